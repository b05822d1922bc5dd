//! Running bounds on rounding error.
//!
//! Each part of an expression gets a bound on its rounding, itself an expression, which is compiled
//! only where it is used.

use super::needs::{outer, total};
use super::program::double_double::Pair;
use super::program::kernels::or_zero;
use super::roots::System;
use crate::lang::{Expr, Head, Law, Var, Vars};
use crate::model::Model;
use crate::number::{Algebra, Interval, Op};
use foldhash::HashMap;

/// Twice the relative error of one rounding, to allow for the rounding of the bounds themselves.
const UNIT: f64 = f64::EPSILON;
/// The relative error of a special function, a variable that is worked out, or a handed-in value.
const ROUGH: f64 = 128.0 * UNIT;

/// The largest sample whose pairs are visited only to watch their rounding.
pub const MOST_PAIRED: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Double,
    DoubleDouble,
}

/// A value whose error is at most `relative` times its size, plus `absolute`.
#[derive(Clone)]
pub(super) struct WithRounding {
    pub value: Pair,
    pub range: Interval,
    pub relative: f64,
    pub absolute: Expr,
}

impl WithRounding {
    pub(super) fn size(&self) -> Expr {
        match self.value.high.as_op() {
            _ if self.range.lo >= 0.0 => self.value.high.clone(),
            // A weighted rank stays one.
            Some((Op::Mul, [x, test])) if test.is_indicator() => x.unary(Op::Abs) * test,
            _ => self.value.high.unary(Op::Abs),
        }
    }

    pub(super) fn bound(&self) -> Expr {
        Expr::float(self.relative) * self.size() + &self.absolute
    }
}

/// Some expressions, rewritten to see their ties.
pub struct Rounding<'a> {
    pub(super) model: &'a Model,
    pub(super) precision: Precision,
    /// The most additions that a subject's term goes through in a sum.
    pub(super) additions: f64,
    pub(super) ranges: HashMap<Expr, Interval>,
    pub(super) done: HashMap<Expr, WithRounding>,
    /// Each difference whose sign is judged, with the bound within which it counts as 0.
    pub judged: Vec<(Expr, Expr)>,
    /// For each comparison, and each value that is judged against 0, whether it is a tie.
    pub(super) ties: HashMap<Expr, Expr>,
}

impl Rounding<'_> {
    pub fn range_of(&self, e: &Expr) -> Interval {
        self.ranges[e]
    }

    pub fn value(&self, e: &Expr) -> Expr {
        self.done[e].value.high.clone()
    }

    /// A bound on the error of [`Self::value`], but for its last rounding.
    pub fn bound(&self, e: &Expr) -> Expr {
        or_zero(&self.done[e].bound())
    }

    pub(super) fn range(&self, e: &Expr) -> Interval {
        let arg = |i: usize| self.ranges[e.args().get(i).unwrap_or(&e.args()[0])];
        let times = |count: Interval| count.binary(Op::Mul, arg(0));
        match e.head() {
            Head::Number(_) | Head::Op(Op::Pi) => e.constant(),
            Head::Var(var) => self.model.support.of_variable(*var),
            Head::Op(op) => Interval::apply(*op, &arg(0), &arg(1), &arg(2)),
            Head::Sum => times(Interval::point(self.model.m as f64)),
            Head::Total => times(arg(1)),
            Head::Outer | Head::OrderStat => arg(0),
            Head::Prod if arg(0).lo >= 0.0 => Interval::new(0.0, f64::INFINITY),
            _ => Interval::ALL,
        }
    }

    /// Whether no terms of `e`, which is some kind of sum, can cancel.
    pub(super) fn is_of_one_sign(&self, e: &Expr) -> bool {
        let range = |i: usize| self.ranges[&e.args()[i]];
        let (x, y) = match e.head() {
            Head::Op(Op::Add) => (range(0), range(1)),
            Head::Op(Op::Sub) => (range(0), Interval::new(-range(1).hi, -range(1).lo)),
            _ => (range(0), range(0)),
        };
        x.lo.min(y.lo) >= 0.0 || x.hi.max(y.hi) <= 0.0
    }

    pub(super) fn bounded(&mut self, e: &Expr) -> WithRounding {
        let mut args: Vec<WithRounding> =
            e.args().iter().map(|arg| self.done[arg].clone()).collect();
        // Double-doubles would take all pairs of a large sample, where doubles may take a sort.
        let is_paired = e.args().iter().any(|arg| arg.has(Vars::OUTER)) || e.has(Vars::OUTER);
        let may_be_precise =
            self.precision == Precision::DoubleDouble && !(is_paired && self.model.m > MOST_PAIRED);
        if !may_be_precise {
            args = args.iter().map(as_double).collect();
        }
        let (range, none, judged) = (self.ranges[e], || Expr::from(0), self.judged.len());
        let exact = |value: Expr| WithRounding {
            value: value.into(),
            range,
            relative: 0.0,
            absolute: none(),
        };
        match (e.head(), &args[..]) {
            // A solver watches the rounding of what holds its unknowns.
            _ if e.has(Vars::SPARE) => return exact(plainly(e, &args)),
            _ if let Some(system) = System::of(e) => {
                let (relative, absolute) = (4.0 * ROUGH, system.error());
                return WithRounding { relative, absolute, ..exact(plainly(e, &args)) };
            }
            (Head::Op(op), [x, y]) if op.is_comparison() => {
                let tie = self.compare(Op::Equal, x, y);
                self.ties.insert(e.clone(), tie);
                // That was judged once, and is about to be again.
                self.judged.truncate(judged);
                return exact(self.compare(*op, x, y));
            }
            (Head::Op(Op::Floor), [x]) => return exact(self.floor(x)),
            _ => {}
        }
        let is_exact = args.iter().all(|arg| arg.relative == 0.0 && arg.absolute.is(0));
        if is_exact && range.most() < 1e15 && self.model.support.is_whole(e) {
            return exact(plainly(e, &args));
        }
        let (value, unit) = match may_be_precise.then(|| precisely(e, &args)).flatten() {
            Some(value) => (value, 64.0 * UNIT * UNIT),
            None => {
                args = args.iter().map(as_double).collect();
                (plainly(e, &args).into(), UNIT)
            }
        };
        let mut own = WithRounding { value, range, relative: 0.0, absolute: none() };
        let over = |x: &Expr| match e.head() {
            _ if x.is(0) => none(),
            Head::Total => total(x, &args[1].value.high),
            Head::OrderStat => {
                Expr::new(Head::OrderStat, [x.clone(), (self.model.m as i64).into()])
            }
            _ if x.has(Vars::SUBJECT | Vars::OUTER) => x.sum(),
            _ => x * self.model.m as i64,
        };
        (own.relative, own.absolute) = match (e.head(), &args[..]) {
            (Head::Number(_), _) if is_short(e) => (0.0, none()),
            (Head::Number(_), _) if Pair::number(e).low.is(0) => (ROUGH, none()),
            (Head::Number(_), _) => (unit, none()),
            (Head::Var(var), _) => self.of_variable(*var),
            (Head::Outer, [x]) => (x.relative, outer(&x.absolute)),
            (Head::OrderStat, [x, _]) => (x.relative, over(&x.absolute)),
            (Head::Prod, [x]) => {
                let shares = over(&or_zero(&(&x.absolute / x.size())));
                ((x.relative + UNIT) * self.model.m as f64, own.size() * shares)
            }
            (Head::Sum | Head::Total, [x, ..]) => {
                // A total adds its terms in turn, and their errors grow about as the root of their number.
                let additions = if *e.head() == Head::Sum {
                    self.additions
                } else {
                    self.ranges[&e.args()[1]].hi.min(128.0)
                };
                let relative = x.relative + unit * additions;
                if let Some((r, shift)) = self.deviations(e) {
                    // Each d is within r |d| + shift, and Σ |d| ≤ √(m Σ d²): so no term needs a step.
                    let all = &shift * self.model.m as i64;
                    let sizes = (&own.value.high * self.model.m as i64).sqrt();
                    (relative + 2.0 * r, shift * (2 * sizes + all))
                } else if self.is_of_one_sign(e) {
                    (relative, over(&x.absolute))
                } else {
                    (0.0, over(&WithRounding { relative, ..x.clone() }.bound()))
                }
            }
            (Head::Op(op), _) => self.of_operation(*op, e, &args, &own, unit),
            _ => (ROUGH, none()),
        };
        own
    }

    /// For a sum of (x − c)² about a centre c of the sample: the relative error of x, and a bound on
    /// the error of x − c where that is small.
    fn deviations(&self, sum: &Expr) -> Option<(f64, Expr)> {
        let (Op::Pow, [d, power]) = sum.args()[0].as_op()? else { return None };
        let (Op::Sub, [x, c]) = d.as_op()? else { return None };
        let is_plain = *sum.head() == Head::Sum && self.precision == Precision::Double;
        let is_centred = power.is(2) && !c.has(Vars::SUBJECT) && !d.has(Vars::OUTER);
        let (x, c) = (&self.done[x], &self.done[c]);
        (is_plain && is_centred && x.absolute.is(0))
            .then(|| (x.relative, Expr::float(x.relative) * c.size() + c.bound()))
    }

    /// A draw from a density is exact, whatever it is. An atom is as exact as its place.
    fn of_variable(&self, var: Var) -> (f64, Expr) {
        let Some(law) = var.place().map(|_| &self.model.variable(var).law) else {
            return (ROUGH, 0.into());
        };
        let is_exact = match law {
            _ if self.model.support.whole.meets(var) => true,
            Law::Column => self.model.design.values(var).all(is_short),
            Law::Total(of) => self.model.variable(*of).law.is_continuous(),
            Law::SampleVariance(_) => false,
            _ => {
                law.atoms().iter().all(is_short)
                    && !law.leaves().iter().any(|leaf| matches!(leaf, Law::Counting(_)))
            }
        };
        match law {
            _ if is_exact => (0.0, 0.into()),
            Law::Column => (UNIT, 0.into()),
            Law::Shifted(_, by) if !by.has(Vars::RANDOM) => {
                (ROUGH, Expr::float(UNIT) * by.unary(Op::Abs))
            }
            _ => (ROUGH, 0.into()),
        }
    }

    fn of_operation(
        &self,
        op: Op,
        e: &Expr,
        args: &[WithRounding],
        own: &WithRounding,
        unit: f64,
    ) -> (f64, Expr) {
        let product = |x: &WithRounding, y: &WithRounding| {
            if x.absolute == y.absolute && x.value.high == y.value.high {
                return (2 * x.size() + &x.absolute) * &x.absolute;
            }
            x.size() * &y.absolute + (y.size() + &y.absolute) * &x.absolute
        };
        match (op, args) {
            (Op::Neg | Op::Abs, [x]) => (x.relative, x.absolute.clone()),
            (Op::Min | Op::Max, [x, y]) => (x.relative.max(y.relative), &x.absolute + &y.absolute),
            (Op::If, [_, x, y]) if x.absolute == y.absolute => {
                (x.relative.max(y.relative), x.absolute.clone())
            }
            (Op::If, [test, x, y]) => {
                (x.relative.max(y.relative), test.value.high.if_else(&x.absolute, &y.absolute))
            }
            (Op::Add | Op::Sub, [x, y]) if self.is_of_one_sign(e) => {
                (x.relative.max(y.relative) + unit, &x.absolute + &y.absolute)
            }
            (Op::Add | Op::Sub, [x, y]) => (unit, x.bound() + y.bound()),
            (Op::Mul, [x, y]) => (x.relative + y.relative + unit, product(x, y)),
            (Op::Div, [x, y]) => (
                x.relative + y.relative + unit,
                (&x.absolute + own.size() * &y.absolute) / y.size(),
            ),
            (Op::Pow, [x, _]) if e.args()[1].is(2) => (2.0 * x.relative + unit, product(x, x)),
            (Op::Sqrt, [x]) => (x.relative + unit, or_zero(&(&x.absolute / own.size()))),
            (Op::Pow, [x, _]) if x.absolute.is(0) && e.args()[1].as_number().is_some() => {
                let own = if e.args()[1].as_integer().is_some() { unit } else { ROUGH };
                ((x.relative + own) * e.args()[1].constant::<f64>().abs().max(1.0), 0.into())
            }
            (Op::Exp, [x]) => (2.0 * UNIT, own.size() * x.bound()),
            (Op::Log, [x]) => (4.0 * UNIT, Expr::float(x.relative) + &x.absolute / x.size()),
            // Otherwise, the change that each argument's error makes.
            _ => {
                let highs = || args.iter().map(|arg| arg.value.high.clone());
                let changes = args.iter().enumerate().map(|(i, arg)| {
                    let bound = arg.bound();
                    let moved =
                        highs().enumerate().map(|(j, x)| if i == j { x + &bound } else { x });
                    or_zero(&(Expr::op(op, moved) - Expr::op(op, highs())).unary(Op::Abs))
                });
                (ROUGH, Expr::add_all(changes))
            }
        }
    }
}

/// `e` on these arguments in doubles.
fn plainly(e: &Expr, args: &[WithRounding]) -> Expr {
    match (e.head(), args) {
        (Head::Outer, [x]) => outer(&x.value.high),
        (Head::Total, [x, count]) => total(&x.value.high, &count.value.high),
        _ => e.with_args(args.iter().map(|arg| arg.value.high.clone())),
    }
}

/// The same in double-doubles, where they reach.
fn precisely(e: &Expr, args: &[WithRounding]) -> Option<Pair> {
    let pairs: Vec<Pair> = args.iter().map(|arg| arg.value.clone()).collect();
    match (e.head(), &pairs[..]) {
        (Head::Number(_), _) => Some(Pair::number(e)),
        (Head::Op(op), _) => Pair::apply(*op, &pairs),
        (Head::Outer, [x]) => Some(x.map(outer)),
        (Head::Sum, [x]) => Some(x.sum(None)),
        (Head::Total, [x, count]) => Some(x.sum(Some(&count.high))),
        _ => None,
    }
}

/// The same with its low part dropped.
fn as_double(x: &WithRounding) -> WithRounding {
    let relative = x.relative + if x.value.low.is(0) { 0.0 } else { UNIT };
    WithRounding { value: x.value.high.clone().into(), relative, ..x.clone() }
}

/// Whether `e` is a double with digits to spare, and so not the rounding of some other number.
fn is_short(e: &Expr) -> bool {
    let Some(x) = e.as_number().map(f64::ratio) else { return false };
    Expr::float(x) == *e && (x.to_bits().trailing_zeros() >= 16 || x.fract() == 0.0)
}
