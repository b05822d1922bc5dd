//! The ranges of lowered expressions, by interval arithmetic.

use super::super::Exact;
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::model::old::Part;
use crate::model::{Family, Model};
use crate::number::{Algebra, Interval, Op};

const INF: f64 = f64::INFINITY;

/// Ranges that hold a subject's variables.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub a: Interval,
    pub n: Interval,
    pub y: Interval,
}

impl Extent {
    /// The ranges before the model's `given` is taken into account.
    pub fn of(model: &Model) -> Self {
        let support = model.prior.support(&model.family);
        let end = |end: &Option<Expr>| end.as_ref().map_or(Interval::ALL, Expr::constant);
        let a = Interval::new(end(&support.lo).lo, end(&support.hi).hi);
        let mut extent = Self { a, n: Interval::ALL, y: Interval::ALL };
        let sizes = model.size.parts().iter().map(|part| extent.sizes(part)).reduce(Interval::hull);
        extent = extent.with_sizes(sizes.unwrap_or(Interval::ALL), &model.family);
        extent
    }

    /// A range that holds the sizes of `part`.
    pub fn sizes(&self, part: &Part) -> Interval {
        let range = |e: &Expr| e.evaluate(|_| self.a);
        let shift = range(&part.shift);
        let top = part.count.top().map_or(INF, |top| range(&top).hi);
        Interval::new(shift.lo.ceil().max(0.0), (shift.hi + top).floor())
    }

    fn with_sizes(self, n: Interval, family: &Family) -> Self {
        let y = match family {
            _ if n.hi == 0.0 => Interval::ZERO,
            Family::Bernoulli => Interval::new(0.0, n.hi),
            Family::Normal { .. } => Interval::ALL,
            Family::Constant => n.binary(Op::Mul, self.a),
            Family::Uniform => Interval::new(0.0, 2.0 * n.binary(Op::Mul, self.a).hi),
            _ => Interval::new(0.0, INF),
        };
        Self { n, y, ..self }
    }

    /// Drops the least sizes and totals, as far as the model's `given` rules them out.
    pub fn given(mut self, model: &Model) -> Self {
        const MOST_DROPPED: usize = 100;
        let is_out = |extent: Self| model.given.evaluate(|e| extent.leaf(e)).is(0.0);
        for _ in 0..if model.given.is(1) { 0 } else { MOST_DROPPED } {
            if self.n.lo < self.n.hi
                && is_out(self.with_sizes(Interval::point(self.n.lo), &model.family))
            {
                self.n.lo += 1.0;
            } else if model.family.total().is_some()
                && is_out(self.with(Var::Y, Interval::point(self.y.lo)))
            {
                self.y.lo += 1.0;
            } else {
                break;
            }
        }
        self
    }

    pub fn with(mut self, var: Var, range: Interval) -> Self {
        *(if var == Var::N { &mut self.n } else { &mut self.y }) = range;
        self
    }

    fn leaf(&self, e: &Expr) -> Interval {
        match e.head() {
            Head::Var(Var::A) => self.a,
            Head::Var(Var::N) => self.n,
            Head::Var(Var::Y) => self.y,
            Head::Var(Var::S2) => Interval::new(0.0, INF),
            _ => Interval::ALL,
        }
    }
}

impl Exact<'_> {
    /// A range that holds `e` for every subject or sample of the model.
    pub fn range(&self, e: &Expr) -> Interval {
        self.range_in(e, &self.extent)
    }

    pub(super) fn range_in(&self, e: &Expr, extent: &Extent) -> Interval {
        let is_constant = |e: &Expr| !e.has(Vars::RANDOM | Vars::SPARE | Vars::BOUND);
        let tape = Tape::new(std::slice::from_ref(e), is_constant);
        let input = |e: &Expr| match e.head() {
            Head::Number(x) => Interval::ratio(x),
            _ if is_constant(e) => self.interval(e).unwrap_or(Interval::UNKNOWN),
            Head::Var(Var::S2) if self.model.family == Family::Constant => Interval::ZERO,
            Head::Sum => self
                .range_in(&e.args()[0], &self.extent)
                .binary(Op::Mul, Interval::point(self.model.m as f64)),
            _ => extent.leaf(e),
        };
        *tape.run(&mut tape.inputs.iter().map(input).collect())
    }
}
