//! Proved quantiles of a continuous law, in any rounded arithmetic.

use super::rules::{self, Primitives};
use super::{Ball, Op, Real};
use std::cmp::Ordering::Greater;

const MOST_STEPS: u32 = 100;

/// The part of a law that lies above 0, where the log of either mass is concave in log t.
pub(super) trait Mass<T> {
    fn density(&self, t: &T) -> T;

    /// P(X > t) if `tail`, and otherwise P(0 < X < t), given the density at t.
    fn mass(&self, t: &T, density: &T, tail: bool) -> T;
}

/// The t > 0 at which the mass is `target`.
///
/// Newton's method on log mass against log t finds it. One step of the interval Newton method
/// then proves it.
pub(super) fn solve<T: Primitives>(law: &impl Mass<T>, target: &T, tail: bool, start: T) -> T {
    let close = Ball::ONE.scale2(-i64::from(T::precision()) * 3 / 4);
    let mut t = start.midpoint();
    for _ in 0..MOST_STEPS {
        if t.sign() != Some(Greater) {
            break;
        }
        let density = law.density(&t);
        let mass = law.mass(&t, &density, tail);
        let shortfall = if tail { mass.sub(target) } else { target.sub(&mass) };
        let log_ratio = mass.div(target).unary(Op::Log).times(if tail { 1.0 } else { -1.0 });
        let step = log_ratio.mul(&mass).div(&density.mul(&t));
        if step.to_ball().spread() > 0.125 || close.exceeds(&step.to_ball().upper()) {
            let reach = shortfall.div(&density).to_ball().upper().scale2(1);
            let around = t.widen(&reach);
            let change = shortfall.div(&law.density(&around));
            let is_inside = reach.is_known() && !change.to_ball().upper().exceeds(&reach);
            if is_inside && around.sign() == Some(Greater) {
                return t.add(&change);
            }
            break;
        }
        t = t.mul(&step.midpoint().unary(Op::Exp)).midpoint();
    }
    rules::unknown()
}
