//! What holds of an expression with probability 1, by its form: its range, and that it is not 0.

use super::Analysis;
use super::size::Size;
use super::sources::{Standard, factors, is_bracket};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Algebra, Interval, Op};
use foldhash::HashMap;
use std::cell::RefCell;
use std::rc::Rc;

const INF: f64 = f64::INFINITY;

/// An assumption about an expression.
#[derive(Clone)]
struct Fact {
    of: Expr,
    range: Interval,
    is_nonzero: bool,
}

/// What is known under some assumptions. Each statement is about where the expression is defined.
pub struct Facts<'a> {
    pub analysis: &'a Analysis<'a>,
    assumed: Vec<Fact>,
    /// How many of the assumptions are the model's, and so hold of every subject.
    general: usize,
    pub memo: Rc<Memo>,
}

/// What has been worked out under one set of assumptions, by digest.
#[derive(Default)]
pub struct Memo {
    ranges: RefCell<HashMap<u128, Interval>>,
    nonzero: RefCell<HashMap<u128, bool>>,
    /// Of the expression, or of its reciprocal.
    pub sizes: RefCell<HashMap<(u128, bool), Size>>,
}

/// A sum of powers of residuals, such as a sum of squares about a mean or a fitted line. Each
/// residual moves with a continuous draw of its own.
pub struct Residuals {
    pub draw: Expr,
    pub slope: Expr,
    pub power: f64,
    /// The other factors of each term.
    pub weights: Vec<(Expr, f64)>,
    /// The degrees of freedom, which are above 0.
    pub freedom: f64,
}

impl<'a> Facts<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let mut facts = Self { analysis, assumed: Vec::new(), general: 0, memo: Rc::default() };
        for (variable, form) in analysis.model.variables.iter().zip(&analysis.forms) {
            let range = analysis.model.support.of_variable(variable.var);
            facts.assumed.extend((range != Interval::ALL).then(|| Fact {
                of: form.clone(),
                range,
                is_nonzero: false,
            }));
        }
        analysis.conditions.iter().for_each(|condition| facts.assume(condition, true));
        facts.general = facts.assumed.len();
        facts
    }

    /// The same without the assumptions that are about the present subject, observation or sample.
    pub fn without(&self, vars: Vars) -> Self {
        let (general, local) = self.assumed.split_at(self.general);
        let kept = general.iter().chain(local.iter().filter(|fact| !fact.of.has(vars)));
        let assumed: Vec<Fact> = kept.cloned().collect();
        let memo =
            if assumed.len() == self.assumed.len() { self.memo.clone() } else { Rc::default() };
        Self { assumed, memo, ..*self }
    }

    /// The same where `condition` is true, or false.
    pub fn when(&self, condition: &Expr, holds: bool) -> Self {
        let mut facts = self.without(Vars::NONE);
        facts.assume(condition, holds);
        facts
    }

    /// The branches of an `if` that may be taken, each with what is known there.
    pub fn branches<'e>(&self, args: &'e [Expr]) -> Vec<(&'e Expr, Self)> {
        let condition = self.range(&args[0]);
        let ways = [(1, !condition.is(0.0)), (2, condition.contains(0.0))].into_iter();
        ways.filter(|way| way.1).map(|(i, _)| (&args[i], self.when(&args[0], i == 1))).collect()
    }

    /// What is known in each stratum that `e` tells apart, with the number of subjects. After the
    /// first few, the strata are taken together.
    pub fn strata(&self, e: &Expr) -> Vec<(f64, Self)> {
        const MOST_APART: usize = 64;
        let design = &self.analysis.model.design;
        let (mut left, mut all) = (design.m(), Vec::new());
        for stratum in design.strata.iter().take(if e.has(design.vars()) { MOST_APART } else { 0 })
        {
            let mut facts = self.without(Vars::NONE);
            for (&column, value) in design.columns.iter().zip(&stratum.values) {
                facts.add(&column.into(), value.constant(), false);
            }
            all.push((stratum.subjects as f64, facts));
            left -= stratum.subjects;
        }
        all.extend((left > 0).then(|| (left as f64, self.without(Vars::NONE))));
        all
    }

    /// What is known of the terms of a sum or total, in groups, with the least number in each.
    pub fn terms(&self, binder: &Expr) -> Vec<(f64, Self)> {
        match (binder.head(), binder.args()) {
            (Head::Total, [_, count]) => {
                vec![(self.range(count).lo, self.without(Vars::OBSERVATION).when(count, true))]
            }
            (_, args) => self.without(Vars::SUBJECT | Vars::OUTER).strata(&args[0]),
        }
    }

    fn add(&mut self, of: &Expr, range: Interval, is_nonzero: bool) {
        self.assumed.push(Fact { of: of.clone(), range, is_nonzero });
        self.memo = Rc::default();
        if is_nonzero || !range.contains(0.0) {
            match (of.head(), of.args()) {
                (Head::Total, [_, x]) | (Head::Op(Op::Div | Op::Abs | Op::Sqrt), [x, ..]) => {
                    self.assume(x, true)
                }
                (Head::Op(Op::Mul), both) => both.iter().for_each(|x| self.assume(x, true)),
                _ => {}
            }
        }
    }

    fn assume(&mut self, condition: &Expr, holds: bool) {
        let fails = |x: &Expr| x.as_number().is_some() && x.is(0) == holds;
        match condition.as_op() {
            _ if !condition.has(Vars::RANDOM) || !self.analysis.visit() => {}
            Some((Op::If, [first, x, y])) if fails(x) || fails(y) => {
                self.assume(first, fails(y));
                self.assume(if fails(y) { x } else { y }, holds);
            }
            Some((op, [x, y])) if op.is_comparison() => {
                // The range of x − y, and whether 0 is left out of it.
                let (gap, is_strict) = match (op, holds) {
                    (Op::Equal, true) => (Interval::ZERO, false),
                    (Op::Equal, false) => (Interval::ALL, true),
                    (_, true) => (Interval::new(-INF, 0.0), op == Op::Less),
                    (_, false) => (Interval::new(0.0, INF), op == Op::LessEq),
                };
                for (x, y, gap) in [(x, y, gap), (y, x, -gap)] {
                    let other = self.range(y);
                    let is_apart = is_strict && self.is_whole(x) && self.is_whole(y);
                    let by = if is_apart && op != Op::Equal {
                        gap + Interval::point(gap.mid().signum())
                    } else {
                        gap
                    };
                    if x.has(Vars::RANDOM) {
                        self.add(x, other.binary(Op::Add, by), is_strict && other.is(0.0));
                    }
                    self.add(&(x - y), gap, is_strict);
                }
            }
            _ => self.add(condition, if holds { Interval::ALL } else { Interval::ZERO }, holds),
        }
    }

    pub fn range(&self, e: &Expr) -> Interval {
        if let Some(x) = e.as_number() {
            return Interval::ratio(x);
        } else if let Some(known) = self.memo.ranges.borrow().get(&e.digest()) {
            return *known;
        }
        let found = if self.analysis.visit() { self.find_range(e) } else { Interval::ALL };
        let mut range = Interval::new(found.lo, found.hi);
        for fact in self.assumed.iter().filter(|fact| fact.of == *e) {
            let is_whole = self.is_whole(e);
            range = range.meet(fact.range);
            if is_whole {
                let step = |end: f64| f64::from(fact.is_nonzero && end == 0.0);
                let (lo, hi) = (range.lo.ceil(), range.hi.floor());
                range = Interval::new(lo + step(lo), hi - step(hi));
            }
        }
        self.memo.ranges.borrow_mut().insert(e.digest(), range);
        range
    }

    fn find_range(&self, e: &Expr) -> Interval {
        let hull = |all: Vec<Interval>| all.into_iter().fold(Interval::UNDEFINED, Interval::hull);
        match (e.head(), e.args()) {
            (Head::Op(Op::If), args) => {
                hull(self.branches(args).iter().map(|(x, f)| f.range(x)).collect())
            }
            (Head::Op(Op::Mul), [x, y]) if x == y => self.range(&x.pow(2)),
            (Head::Op(Op::Less), [x, y]) if *x == y.unary(Op::Floor) && self.is_whole(y) => {
                Interval::ZERO
            }
            (Head::Op(op), [x, y]) if op.is_comparison() => {
                let difference = x - y;
                let gap =
                    self.range(x).binary(Op::Sub, self.range(y)).meet(self.range(&difference));
                let truth = gap.binary(*op, Interval::ZERO);
                let is_at_edge = *op == Op::Equal || gap.lo == 0.0 || gap.hi == 0.0;
                match truth {
                    _ if gap.is_undefined() => Interval::ZERO,
                    _ if truth.lo == truth.hi || !is_at_edge || !self.is_nonzero(&difference) => {
                        truth
                    }
                    _ => Interval::point(f64::from(*op != Op::Equal && gap.hi == 0.0)),
                }
            }
            (Head::Op(op), args) => {
                let at = |i: usize| {
                    args.get(i).or(args.last()).map_or(Interval::ZERO, |x| self.range(x))
                };
                Interval::apply(*op, &at(0), &at(1), &at(2))
            }
            (Head::Var(var), _) => self.analysis.model.support.of_variable(*var),
            (Head::Total, [x, count]) if !self.range(count).is(0.0) => {
                self.range(count).binary(Op::Mul, self.terms(e)[0].1.range(x))
            }
            (Head::Total, _) => Interval::ZERO,
            (Head::Sum | Head::Prod, [x]) => {
                let (repeat, join) =
                    if *e.head() == Head::Sum { (Op::Mul, Op::Add) } else { (Op::Pow, Op::Mul) };
                let group = |(n, facts): (f64, Self)| match facts.range(x) {
                    x if repeat == Op::Pow && x.lo < 0.0 => {
                        Interval::within(x.binary(repeat, Interval::point(n)).most())
                    }
                    x => x.binary(repeat, Interval::point(n)),
                };
                self.terms(e)
                    .into_iter()
                    .map(group)
                    .reduce(|x, y| x.binary(join, y))
                    .unwrap_or(Interval::ALL)
            }
            (Head::OrderStat | Head::Outer, [x, ..]) => self.without(Vars::RANDOM).range(x),
            (Head::Given | Head::GivenSample | Head::Expect, _) => {
                let (x, facts) = self.inside(e);
                facts.range(&x)
            }
            (Head::Cov | Head::ACov, [x, y]) if x == y => Interval::new(0.0, INF),
            _ => {
                let (lo, hi) = match self.analysis.source(e).map(|(_, source)| &source.law) {
                    Some(Standard::Density(law)) => (law.support().lo, law.support().hi),
                    Some(Standard::Count(law)) => (Some(law.least()), law.top()),
                    Some(Standard::Mix(parts)) => {
                        return hull(parts.iter().map(|(_, x)| self.range(x)).collect());
                    }
                    None => (None, None),
                };
                let end = |end: Option<Expr>| end.map_or(Interval::ALL, |end| self.range(&end));
                Interval::new(end(lo).lo, end(hi).hi)
            }
        }
    }

    /// What a bracket averages, and what is known of it.
    pub fn inside(&self, bracket: &Expr) -> (Expr, Self) {
        let argument =
            |i: usize| bracket.args().get(i).map_or(1.into(), |x| self.analysis.in_sources(x));
        (argument(0), self.without(Vars::RANDOM).when(&argument(1), true))
    }

    /// Whether `e` is never below 0 or never above it.
    pub fn has_one_sign(&self, e: &Expr) -> bool {
        self.range(e).lo >= 0.0 || self.range(e).hi <= 0.0
    }

    /// Whether the terms of a sum or difference cannot cancel.
    pub fn adds_up(&self, e: &Expr) -> bool {
        let Some((op @ (Op::Add | Op::Sub), [x, y])) = e.as_op() else { return false };
        let (x, y) = (self.range(x), if op == Op::Add { self.range(y) } else { -self.range(y) });
        x.lo >= 0.0 && y.lo >= 0.0 || x.hi <= 0.0 && y.hi <= 0.0
    }

    pub fn is_whole(&self, e: &Expr) -> bool {
        let is_step =
            |e: &Expr| e.as_op().is_some_and(|(op, _)| op.is_comparison() || op == Op::Floor);
        match (e.head(), e.args()) {
            _ if !self.analysis.visit() => false,
            (Head::Op(Op::If), [_, parts @ ..])
            | (
                Head::Op(Op::Neg | Op::Abs | Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max),
                parts,
            )
            | (Head::Sum | Head::Prod | Head::Total | Head::Outer, parts) => {
                parts.iter().all(|x| self.is_whole(x))
            }
            (Head::Op(Op::Pow), [x, y]) => y.as_integer() >= Some(0) && self.is_whole(x),
            (Head::Number(_) | Head::Var(_), _) => self.analysis.model.support.is_whole(e),
            _ => match self.analysis.source(e).map(|(_, source)| &source.law) {
                Some(Standard::Mix(parts)) => parts.iter().all(|(_, x)| self.is_whole(x)),
                Some(law) => matches!(law, Standard::Count(_)),
                None => is_step(e),
            },
        }
    }

    /// Whether `e` is shown to be 0 with probability 0.
    pub fn is_nonzero(&self, e: &Expr) -> bool {
        if !self.range(e).contains(0.0) || self.assumed.iter().any(|f| f.of == *e && f.is_nonzero) {
            return true;
        } else if let Some(known) = self.memo.nonzero.borrow().get(&e.digest()) {
            return *known;
        }
        // A slope may be written in `e` itself.
        self.memo.nonzero.borrow_mut().insert(e.digest(), false);
        let found = self.analysis.visit()
            && (self.is_nonzero_by_parts(e)
                || self.slopes(e).next().is_some()
                || self.analysis.is_generic(e));
        self.memo.nonzero.borrow_mut().insert(e.digest(), found);
        found
    }

    fn is_nonzero_by_parts(&self, e: &Expr) -> bool {
        let all = |args: &[Expr]| args.iter().all(|x| self.is_nonzero(x));
        let any = |args: &[Expr]| args.iter().any(|x| self.is_nonzero(x));
        match (e.head(), e.args()) {
            (Head::Op(Op::Exp | Op::Pnorm | Op::Factorial | Op::Pt), _) => true,
            (
                Head::Op(Op::Neg | Op::Abs | Op::Sqrt | Op::Div | Op::Pow | Op::Expm1 | Op::Log1p),
                [x, ..],
            ) => self.is_nonzero(x),
            (Head::Op(Op::Max), args)
                if args.iter().any(|x| self.range(x).lo >= 0.0 && self.is_nonzero(x)) =>
            {
                true
            }
            (Head::Op(Op::Mul | Op::Min | Op::Max), args) => all(args),
            (Head::Op(Op::Add | Op::Sub), args) => self.adds_up(e) && any(args),
            (Head::Op(Op::If), args) => self.branches(args).iter().all(|(x, f)| f.is_nonzero(x)),
            (Head::Var(var), _) => {
                self.analysis.model.design.values(*var).all(|x| !self.range(x).contains(0.0))
                    && e.has(self.analysis.model.design.vars())
            }
            (Head::Prod | Head::Outer, [x]) => self.without(Vars::RANDOM).is_nonzero(x),
            (Head::OrderStat, [x, _]) => {
                self.has_one_sign(e) && self.without(Vars::RANDOM).is_nonzero(x)
            }
            (Head::Given | Head::GivenSample | Head::Expect, _) => {
                let (x, facts) = self.inside(e);
                facts.has_one_sign(&x) && facts.is_nonzero(&x)
            }
            (Head::Sum | Head::Total, [x, ..]) => {
                let terms = self.terms(e);
                let is_signed = |side: f64| {
                    terms.iter().all(|(_, f)| (f.range(x) * Interval::point(side)).lo >= 0.0)
                };
                let is_in_group = terms.iter().any(|(n, facts)| *n >= 1.0 && facts.is_nonzero(x));
                (is_signed(1.0) || is_signed(-1.0)) && (is_in_group || self.residuals(e).is_some())
            }
            _ => self.analysis.source(e).is_some_and(|(_, source)| match &source.law {
                Standard::Mix(parts) => parts.iter().all(|(_, x)| self.is_nonzero(x)),
                _ => false,
            }),
        }
    }

    /// The draws with no atoms on which `e` depends.
    fn continuous_draws(&self, e: &Expr) -> Vec<Expr> {
        let parts =
            Expr::postorder(std::slice::from_ref(e), |e| e.has(Vars::RANDOM) && !is_bracket(e));
        let is_continuous = |e: &Expr| match self.analysis.source(e).map(|(_, source)| &source.law)
        {
            Some(Standard::Mix(parts)) => {
                parts.iter().all(|(_, x)| self.slopes(x).next().is_some())
            }
            law => matches!(law, Some(Standard::Density(_))),
        };
        parts.into_iter().rev().filter(is_continuous).collect()
    }

    /// The continuous draws in which `e` is nowhere flat, each with the slope.
    pub fn slopes(&self, e: &Expr) -> impl Iterator<Item = (Expr, Expr)> {
        let sloped = move |draw| Some((self.slope(e, &draw, Vars::NONE)?, draw));
        self.continuous_draws(e)
            .into_iter()
            .filter_map(sloped)
            .filter(|(slope, _)| self.is_nonzero(slope))
    }

    /// The size of the slope of `e` in a draw that enters it at one place, and not through a sum
    /// over the levels `closed`. In a sum, it is the sum of those in the terms' own draws.
    fn slope(&self, e: &Expr, draw: &Expr, closed: Vars) -> Option<Expr> {
        if e == draw {
            return Some(1.into());
        }
        let mut moving =
            e.args().iter().enumerate().filter(|(_, x)| self.analysis.mentions(x, draw));
        let (index, x) = moving.next().filter(|_| self.analysis.visit())?;
        moving.next().is_none().then_some(())?;
        let outer = match (e.head(), e.args()) {
            (Head::Op(Op::Neg | Op::Abs | Op::Add | Op::Sub), _) => 1.into(),
            (Head::Op(Op::Mul), args) => args[1 - index].clone(),
            (Head::Op(Op::Div), [_, y]) if index == 0 => 1 / y,
            (Head::Op(Op::Div | Op::Sqrt), _) => e / x,
            (Head::Op(Op::Pow), [_, y]) if index == 0 => y * x.pow(y - 1),
            (Head::Op(Op::Exp), _) => e.clone(),
            (Head::Op(Op::Log), _) => 1 / x,
            (Head::Sum, _) if !closed.meets(Vars::SAMPLE) => {
                return Some(self.slope(x, draw, closed | Vars::SAMPLE)?.unary(Op::Abs).sum());
            }
            (Head::Total, [_, count])
                if index == 0
                    && draw.has(Vars::OBSERVATION)
                    && !closed.meets(Vars::OBSERVATION) =>
            {
                return Some(
                    self.slope(x, draw, closed | Vars::OBSERVATION)?.unary(Op::Abs).total(count),
                );
            }
            _ => return None,
        };
        Some(outer * self.slope(x, draw, closed)?)
    }

    /// A sum or total as one of residuals. Each fitted part that all terms share takes up one
    /// degree of freedom, whatever its value.
    pub fn residuals(&self, binder: &Expr) -> Option<Residuals> {
        let (own, closed) = match binder.head() {
            Head::Total => (Vars::OBSERVATION, Vars::OBSERVATION | Vars::SAMPLE),
            _ => (Vars::SUBJECT, Vars::SAMPLE),
        };
        let (all, terms) = (factors(&binder.args()[0], 1.0), self.terms(binder));
        let candidates = all.iter().filter(|(_, power)| *power > 0.0);
        let mut candidates = candidates.flat_map(|(base, power)| {
            self.continuous_draws(base).into_iter().map(move |draw| (base, *power, draw))
        });
        candidates.find_map(|(base, power, draw)| {
            let mentions = |x: &Expr| self.analysis.mentions(x, &draw);
            let is_common =
                |x: &Expr| factors(x, 1.0).iter().all(|(x, _)| !x.has(own) || !mentions(x));
            let moving = base.terms().into_iter().map(|term| term.1).filter(mentions);
            let (common, own_terms): (Vec<Expr>, Vec<Expr>) = moving.partition(is_common);
            let [term] = &own_terms[..] else { return None };
            let slope = self.slope(term, &draw, closed).filter(|_| draw.has(own))?;
            let rest: Vec<_> = all.iter().filter(|(x, _)| x != base).cloned().collect();
            let is_free =
                |f: &Self| f.is_nonzero(&slope) && rest.iter().all(|(x, _)| f.is_nonzero(x));
            let free: f64 =
                terms.iter().filter(|(_, facts)| is_free(facts)).map(|term| term.0).sum();
            let freedom = free - common.len() as f64;
            (freedom > 0.0).then(|| Residuals {
                draw: draw.clone(),
                slope,
                power,
                weights: rest,
                freedom,
            })
        })
    }
}
