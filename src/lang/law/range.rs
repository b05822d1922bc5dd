//! Ranges of the real line, with expressions for ends.

use crate::lang::{Expr, Vars};
use crate::number::{Ball, BigBall, Op, Real};
use std::cmp::Ordering;
use std::fmt;

/// A closed range. A missing end is infinite.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub lo: Option<Expr>,
    pub hi: Option<Expr>,
}

/// How two of a model's constants compare. Two that agree to 1,024 bits, as `sqrt(2)^2` and 2 do,
/// are taken as two spellings of one number.
pub fn compare(x: &Expr, y: &Expr) -> Ordering {
    if let (Some(x), Some(y)) = (x.as_number(), y.as_number()) {
        return x.cmp(y);
    }
    let gap = x - y;
    let closely = || BigBall::with_precision(1024, || gap.constant::<BigBall>().sign());
    gap.constant::<Ball>().sign().or_else(closely).unwrap_or(Ordering::Equal)
}

/// How two expressions compare, if they are the same or both are plain constants.
pub fn order(x: &Expr, y: &Expr) -> Option<Ordering> {
    (x == y || x.vars() | y.vars() == Vars::NONE).then(|| compare(x, y))
}

/// The `Op::Min` or `Op::Max` of two ends: the second, where they tie.
fn extreme(op: Op, x: &Expr, y: &Expr) -> Expr {
    match order(x, y) {
        Some(order) if order.is_ne() && order.is_lt() == (op == Op::Min) => x.clone(),
        Some(_) => y.clone(),
        None => x.binary(op, y),
    }
}

impl Range {
    pub const ALL: Self = Self { lo: None, hi: None };

    pub fn between(lo: Expr, hi: Expr) -> Self {
        Self { lo: Some(lo), hi: Some(hi) }
    }

    pub fn above(lo: Expr) -> Self {
        Self { lo: Some(lo), hi: None }
    }

    pub fn below(hi: Expr) -> Self {
        Self { lo: None, hi: Some(hi) }
    }

    pub fn ends(&self) -> impl Iterator<Item = &Expr> {
        self.lo.iter().chain(&self.hi)
    }

    pub fn ends_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.lo.iter_mut().chain(&mut self.hi)
    }

    pub fn vars(&self) -> Vars {
        self.ends().map(Expr::vars).collect()
    }

    /// How the lower end compares with the upper, `Greater` if the range is empty, unless they vary.
    pub fn order(&self) -> Option<Ordering> {
        self.lo.as_ref().zip(self.hi.as_ref()).map_or(Some(Ordering::Less), |(x, y)| order(x, y))
    }

    /// The common part. Where ends tie, it has those of `other`.
    pub fn intersect(&self, other: &Self) -> Self {
        let end = |op, x: &Option<Expr>, y: &Option<Expr>| match (x, y) {
            (Some(x), Some(y)) => Some(extreme(op, x, y)),
            _ => x.clone().or_else(|| y.clone()),
        };
        Self { lo: end(Op::Max, &self.lo, &other.lo), hi: end(Op::Min, &self.hi, &other.hi) }
    }

    pub fn hull(self, other: Self) -> Self {
        let lo = self.lo.zip(other.lo).map(|(x, y)| extreme(Op::Min, &x, &y));
        Self { lo, hi: self.hi.zip(other.hi).map(|(x, y)| extreme(Op::Max, &x, &y)) }
    }

    pub fn shifted(mut self, by: &Expr) -> Self {
        self.ends_mut().for_each(|end| *end = &*end + by);
        self
    }

    /// Whether `other` is shown to lie within this range.
    pub fn includes(&self, other: &Self) -> bool {
        self.intersect(other) == *other
    }

    /// Whether `x` is shown to lie outside.
    pub fn excludes(&self, x: &Expr) -> bool {
        let is_less = |x, y| order(x, y) == Some(Ordering::Less);
        self.lo.iter().any(|lo| is_less(x, lo)) || self.hi.iter().any(|hi| is_less(hi, x))
    }

    /// Whether `x` is shown to lie strictly between the ends.
    pub fn surrounds(&self, x: &Expr) -> bool {
        let is_less = |x, y| order(x, y) == Some(Ordering::Less);
        self.lo.iter().all(|lo| is_less(lo, x)) && self.hi.iter().all(|hi| is_less(x, hi))
    }

    /// `value` where `x` lies in the range, and 0 elsewhere.
    pub fn guard(&self, x: &Expr, value: Expr) -> Expr {
        let below = self.hi.iter().fold(value, |value, hi| x.at_most(hi).if_else(value, 0));
        self.lo.iter().fold(below, |value, lo| lo.at_most(x).if_else(value, 0))
    }

    pub fn is_bounded(&self) -> bool {
        self.lo.is_some() && self.hi.is_some()
    }

    /// Some point between the ends.
    pub fn interior(&self) -> Expr {
        match (&self.lo, &self.hi) {
            (Some(lo), Some(hi)) => (lo + hi) / 2,
            (Some(lo), None) => lo + 1,
            (None, Some(hi)) => hi - 1,
            (None, None) => 0.into(),
        }
    }

    /// The image under a function that increases from the range `from` onto the range `to`.
    pub(super) fn map(&self, from: &Self, to: &Self, function: impl Fn(&Expr) -> Expr) -> Self {
        let end = |end: &Option<Expr>, limit: &Option<Expr>| match end {
            Some(end) if from.surrounds(end) => Some(function(end)),
            _ => limit.clone(),
        };
        Self { lo: end(&self.lo, &to.lo), hi: end(&self.hi, &to.hi) }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: &Option<Expr>, infinite: &str| {
            end.as_ref().map_or(infinite.into(), Expr::to_string)
        };
        write!(f, "{} to {}", end(&self.lo, "-inf"), end(&self.hi, "inf"))
    }
}
