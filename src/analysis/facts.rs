//! What holds of an expression with probability 1, by its form: above all, its range.

use super::size::Size;
use super::sources::{Standard, factors, merged};
use super::{Analysis, MOST_APART};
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
    /// For statistics, which no assumption about a subject affects, and for a subject's expressions.
    memos: [Rc<Derived>; 2],
}

/// What has been worked out under one set of assumptions, by digest.
#[derive(Default)]
pub struct Derived {
    ranges: RefCell<HashMap<u128, Interval>>,
    pub nonzero: RefCell<HashMap<u128, bool>>,
    /// Of the expression, or of its reciprocal.
    pub sizes: RefCell<HashMap<(u128, bool), Size>>,
}

impl<'a> Facts<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let mut facts =
            Self { analysis, assumed: Vec::new(), general: 0, memos: Default::default() };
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
        let mut facts = Self { assumed, memos: self.memos.clone(), ..*self };
        local.iter().filter(|fact| fact.of.has(vars)).for_each(|fact| facts.forget(&fact.of));
        facts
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

    pub fn memo(&self, e: &Expr) -> &Derived {
        &self.memos[usize::from(e.has(Vars::SUBJECT | Vars::OUTER))]
    }

    /// Forgets what an assumption about `e` bears on.
    fn forget(&mut self, e: &Expr) {
        self.memos[usize::from(e.has(Vars::SUBJECT | Vars::OUTER))..].fill_with(Rc::default);
    }

    fn add(&mut self, of: &Expr, range: Interval, is_nonzero: bool) {
        self.assumed.push(Fact { of: of.clone(), range, is_nonzero });
        self.forget(of);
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

    pub fn is_assumed_nonzero(&self, e: &Expr) -> bool {
        self.assumed.iter().any(|fact| fact.of == *e && fact.is_nonzero)
    }

    pub fn range(&self, e: &Expr) -> Interval {
        if let Some(x) = e.as_number() {
            return Interval::ratio(x);
        } else if let Some(known) = self.memo(e).ranges.borrow().get(&e.digest()) {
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
        self.memo(e).ranges.borrow_mut().insert(e.digest(), range);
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
            (Head::Op(Op::Div), _) if self.is_correlation(e) => Interval::within(1.0),
            (Head::Op(Op::Div), [x, y]) => {
                self.ratio(x, y).meet(self.range(x).binary(Op::Div, self.range(y)))
            }
            _ if self.spacing(e).is_some() => Interval::new(0.0, INF),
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
            (Head::Defined, _) => Interval::new(0.0, 1.0),
            (Head::Root(root), args) => {
                let bounds = root.bounds.iter().zip(root.split(args).1);
                let own = bounds.filter(|(b, x)| b.unknown == root.which && !x.has(Vars::RANDOM));
                own.fold(Interval::ALL, |range, (bound, x)| {
                    let Interval { lo, hi, .. } = self.range(x);
                    if bound.is_upper { range.clamp(-INF, hi) } else { range.clamp(lo, INF) }
                })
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

    /// A range in which some r lies with x = r y: a weighted mean lies among its values.
    fn ratio(&self, x: &Expr, y: &Expr) -> Interval {
        let top = match self.analysis.source(x).map(|(_, source)| &source.law) {
            Some(Standard::Count(law)) => law.top(),
            _ => None,
        };
        match (x.head(), x.args()) {
            _ if top.as_ref() == Some(y) || self.adds_up(y) && y.args()[0] == *x => {
                Interval::new(0.0, 1.0)
            }
            (Head::Op(Op::Mul), [w, r] | [r, w]) if w == y => self.range(r),
            (Head::Total, [r, count]) if count == y => self.terms(x)[0].1.range(r),
            (Head::Sum, [r]) if y.is(self.analysis.model.m as i64) => {
                self.without(Vars::RANDOM).range(r)
            }
            (Head::Sum, [x]) if *y.head() == Head::Sum => {
                let (facts, y) = (self.without(Vars::RANDOM), &y.args()[0]);
                if facts.has_one_sign(y) { facts.ratio(x, y) } else { Interval::ALL }
            }
            _ => Interval::ALL,
        }
    }

    /// Whether `e` is Σ √(xy) / √(Σ x Σ y) up to signs, so at most 1 by Cauchy's inequality.
    fn is_correlation(&self, e: &Expr) -> bool {
        let mut all = if e.has(Vars::SAMPLE) { factors(e, 1.0) } else { Vec::new() };
        all.sort_by(|x, y| x.1.total_cmp(&y.1));
        let [(x, -0.5), (y, -0.5), (both, 1.0)] = &all[..] else { return false };
        let term = |sum: &Expr, p| factors(&sum.args()[0], p);
        all.iter().all(|(sum, _)| *sum.head() == Head::Sum)
            && [x, y].iter().all(|sum| self.without(Vars::RANDOM).has_one_sign(&sum.args()[0]))
            && merged(&term(both, -1.0), [term(x, 0.5), term(y, 0.5)].concat()).is_empty()
    }

    /// For a difference of order statistics of independent terms: the term, and how many whole
    /// spacings lie between them, which is at least 1.
    pub fn spacing<'e>(&self, e: &'e Expr) -> Option<(&'e Expr, f64)> {
        let (Op::Sub, [high, low]) = e.as_op()? else { return None };
        let ([x, above], [y, below]) = (high.args(), low.args()) else { return None };
        let is_alike = [high, low].iter().all(|e| *e.head() == Head::OrderStat)
            && x == y
            && !x.has(Vars::SAMPLE | Vars::OUTER);
        let count = is_alike.then(|| self.range(above).lo.floor() - self.range(below).hi.ceil());
        count.filter(|&count| count >= 1.0).map(|count| (x, count))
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
        let is_step = |e: &Expr| e.is_op(Op::jumps);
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
}
