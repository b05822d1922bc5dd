//! The ties that bounds on rounding reveal.
//!
//! Two values within their bounds of each other are equal, and a value within its bound of 0 is 0
//! wherever that matters. The pilot checks that this takes no near miss for a tie.

use super::program::kernels::or_zero;
use super::rounding::{Precision, Rounding, WithRounding};
use crate::lang::{Expr, Head};
use crate::model::Model;
use crate::number::{Interval, Op};
use foldhash::{HashMap, HashSet};

impl<'a> Rounding<'a> {
    pub fn new(model: &'a Model, precision: Precision, additions: u64, roots: &[Expr]) -> Self {
        let (ranges, done, additions) = (HashMap::default(), HashMap::default(), additions as f64);
        let (judged, ties) = (Vec::new(), HashMap::default());
        let mut rounding = Self { model, precision, additions, ranges, done, judged, ties };
        let order = Expr::postorder(roots, |_| true);
        for e in &order {
            rounding.ranges.insert(e.clone(), rounding.range(e));
        }
        let (mut signed, mut snapped) = (HashSet::default(), HashSet::default());
        for e in order.iter().rev() {
            signed.extend(singular_arguments(e).iter().cloned());
            if signed.contains(e) && rounding.ranges[e].contains(0.0) {
                match rounding.sources_of_sign(e) {
                    Some(args) => signed.extend(args.iter().cloned()),
                    None => _ = snapped.insert(e),
                }
            }
        }
        // A solver works in doubles, and would take the steps of double-doubles for cancellation.
        let has_solver =
            precision != Precision::Double && order.iter().any(|e| e.as_root().is_some());
        let plain =
            has_solver.then(|| Self::new(model, Precision::Double, additions as u64, roots));
        for e in &order {
            let mut bounded = match &plain {
                Some(plain) if e.as_root().is_some() => plain.done[e].clone(),
                _ => rounding.bounded(e),
            };
            if snapped.contains(e) && !bounded.absolute.is(0) {
                let bound = rounding.judge(&bounded.value.high, bounded.bound());
                let is_zero = bounded.value.high.unary(Op::Abs).at_most(bound);
                bounded.value = bounded.value.map(|x| is_zero.if_else(0, x));
                rounding.ties.insert(e.clone(), is_zero);
            }
            rounding.done.insert(e.clone(), bounded);
        }
        rounding
    }

    pub fn ties(&self, e: &Expr) -> Vec<Expr> {
        let parts = e.parts(|_| true);
        parts.iter().filter_map(|part| self.ties.get(part).cloned()).collect()
    }

    fn judge(&mut self, gap: &Expr, bound: Expr) -> Expr {
        let bound = or_zero(&bound);
        self.judged.push((gap.clone(), bound.clone()));
        bound
    }

    /// The arguments whose signs settle that of `e`, if any do.
    fn sources_of_sign<'e>(&self, e: &'e Expr) -> Option<&'e [Expr]> {
        use Op::*;
        match e.head() {
            Head::Op(Mul | Div | Neg | Abs | Sqrt | Min | Max | If) => Some(e.args()),
            Head::Op(Pow) | Head::Prod | Head::OrderStat | Head::Outer => Some(&e.args()[..1]),
            Head::Op(Add | Sub) if self.is_of_one_sign(e) => Some(e.args()),
            Head::Sum | Head::Total if self.is_of_one_sign(e) => Some(&e.args()[..1]),
            _ => None,
        }
    }

    /// Each side is moved by its own bound, so that a rank is still a comparison of two subjects' values.
    pub(super) fn compare(&mut self, op: Op, x: &WithRounding, y: &WithRounding) -> Expr {
        let (left, right) = (&x.value.high, &y.value.high);
        let is_double = x.value.low.is(0) && y.value.low.is(0);
        let keeps_sign = |x: &WithRounding, other: &Expr| x.absolute.is(0) && other.is(0);
        let bounds = [x.bound(), y.bound()];
        if keeps_sign(x, right)
            || keeps_sign(y, left)
            || is_double && bounds.iter().all(|b| b.is(0))
        {
            return left.binary(op, right);
        }
        let gap = if is_double { left.binary(Op::Sub, right) } else { x.value.sub(&y.value).high };
        let bound = self.judge(&gap, &bounds[0] + &bounds[1]);
        let [on_left, on_right] = bounds.map(|bound| or_zero(&bound));
        let (less, at_most) = if is_double {
            ((left + &on_left).less(right - &on_right), (left - on_left).at_most(right + on_right))
        } else {
            (gap.less(-&bound), gap.at_most(bound))
        };
        match op {
            Op::Less => less,
            Op::LessEq => at_most,
            _ => at_most.binary(Op::Sub, less),
        }
    }

    pub(super) fn floor(&mut self, x: &WithRounding) -> Expr {
        if x.bound().is(0) {
            return x.value.high.unary(Op::Floor);
        }
        let nearest = (&x.value.high + Expr::fraction(1, 2)).unary(Op::Floor);
        let whole = WithRounding {
            value: nearest.clone().into(),
            range: Interval::ALL,
            relative: 0.0,
            absolute: 0.into(),
        };
        nearest.binary(Op::Sub, self.compare(Op::Less, x, &whole))
    }
}

/// The arguments at whose zeros `e` jumps or loses its value.
fn singular_arguments(e: &Expr) -> &[Expr] {
    match e.as_op() {
        Some((Op::Div, args)) => &args[1..],
        Some((Op::Pow, [_, power])) if power.as_integer().is_some_and(|power| power >= 0) => &[],
        Some((Op::If | Op::Pow | Op::Sqrt | Op::Log | Op::Lgamma | Op::Digamma, args)) => {
            &args[..1]
        }
        _ => &[],
    }
}
