//! Distribution functions and quantiles along a tail.

use super::TailBound;
use super::rules::{FormOrFailure, from_range};
use crate::number::laws::{TailArithmetic, far_quantile, far_tail};
use crate::number::{Algebra, Interval, Op};

impl TailArithmetic for TailBound {
    fn values(&self) -> Interval {
        let range = self.outcome.as_ref().map_or(Interval::ALL, |form| form.range(&self.scope()));
        Interval::new(range.lo, range.hi)
    }

    fn extent(&self) -> (f64, f64) {
        (self.values().lo, self.values().most())
    }

    fn is_positive(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|form| form.signs(&self.scope()).lo > 0.0)
    }

    fn near_one(&self, most: f64) -> Self {
        Self { outcome: from_range(Interval::ONE + Interval::within(most)), scope: self.scope }
    }
}

/// The leading term if the parameters are constant and x is far out, and otherwise the range.
pub fn apply(op: Op, x: &TailBound, p: &TailBound, q: &TailBound) -> FormOrFailure {
    let is_constant = |p: &TailBound| p.scope.is_none() && p.values().lo > 0.0;
    let far = if op.is_quantile() { far_quantile } else { far_tail };
    let form = (is_constant(p) && is_constant(q)).then(|| far(op, x, p, q)?.outcome.ok());
    let by_range = || from_range(Interval::apply(op, &x.values(), &p.values(), &q.values()));
    form.flatten().map_or_else(by_range, Ok)
}
