//! The primitives of `BigBall`: ends, quotients, roots, exp and log.

use super::fixed::Tables;
use super::{BigBall, length, precision, shifted, unit_error};
use crate::number::power::by_squaring;
use crate::number::rules::{self, Primitives};
use crate::number::{Ball, Op, Real, Rounded, float::pow2, gamma};
use dashu_base::{DivRem, SquareRootRem, UnsignedAbs};
use std::cmp::Ordering;

impl BigBall {
    /// exp x, or exp x − 1 if `less_one`, by `Tables::exp`.
    fn exponential(&self, less_one: bool) -> Self {
        let x = self.to_f64();
        if x.abs() > pow2(50) || self.is_zero() {
            return Self::from_ball(&self.to_ball().unary(if less_one {
                Op::Expm1
            } else {
                Op::Exp
            }));
        }
        let tables = Tables::current();
        let point = tables.point as i64;
        let error = unit_error(Tables::LOST_BITS - point);
        let midpoint = |point: i64| shifted(&self.mantissa, self.exponent + point);
        if less_one && x.abs() < pow2(-17) {
            let value = tables.expm1_over_x(&midpoint(point)) * &self.mantissa;
            let moved = self.error * self.to_ball().unary(Op::Exp);
            return Self::rounded(value, self.exponent - point, error * self.near + moved);
        }
        let (value, k) = tables.exp(midpoint(point + Tables::REDUCTION_BITS as i64), x);
        let mut power = Self::unrounded(value, k - point, error.scale2(k));
        if self.error != Ball::ZERO {
            power = power.widen(&(power.to_ball() * self.error.unary(Op::Expm1)));
        }
        if less_one {
            power.plus(-1.0)
        } else {
            Self::rounded(power.mantissa, power.exponent, power.error)
        }
    }

    /// `start` + log(1 + d) for a small d, by its series, whose remainder is below |d|ⁿ.
    fn add_log1p(start: &Self, d: &Self) -> Self {
        if d.to_ball().upper().exceeds(&Ball::float(0.5)) {
            return rules::unknown();
        }
        let (mut sum, mut power, step) = (start.add(d), d.clone(), d.negated());
        for n in 2.. {
            let next = power.to_ball() * step.to_ball();
            if Self::about_zero(Ball::ZERO.widen(&next)).is_negligible_in(&sum) {
                return sum.widen(&next);
            }
            power = power.mul(&step);
            sum = sum.add(&if n == 2 {
                power.times(0.5)
            } else {
                power.over(&Self::float(n.into()))
            });
        }
        rules::unknown()
    }
}

impl Primitives for BigBall {
    fn pi() -> Self {
        let tables = Tables::current();
        let exponent = -(tables.point as i64);
        Self::rounded(tables.pi().clone(), exponent, unit_error(exponent + 1))
    }

    fn stirling<R>(with: impl FnOnce(&[Self]) -> R) -> R {
        with(Tables::current().stirling.get_or_init(gamma::stirling_coefficients))
    }

    fn tabulated_factorial(n: usize) -> Option<Self> {
        let build = || gamma::factorials(|x| Self::rounded(x.clone(), 0, Ball::ZERO));
        Tables::current().factorials.get_or_init(build).get(n).cloned()
    }

    fn signs(&self) -> (Ordering, Ordering) {
        let rough = self.to_ball().signs();
        if rough.0 == rough.1 || !self.is_known() {
            return rough;
        }
        let [low, high] = self.ends().map(|end| end.to_ball().signs());
        (low.0, high.1)
    }

    fn midpoint(&self) -> Self {
        if self.is_known() { Self { error: Ball::ZERO, ..self.clone() } } else { self.clone() }
    }

    fn ends(&self) -> [Self; 2] {
        [-1i8, 1].map(|side| {
            let end =
                self.midpoint().sum(&Self::from_ball(&(self.radius() * Ball::float(side.into()))));
            if end.error == Ball::ZERO || end.mantissa.is_zero() {
                return end;
            }
            // The sum is out by less than this step.
            let (mantissa, exponent) = end.aligned_sum(&side.into(), end.top() - precision() + 1);
            Self::unrounded(mantissa, exponent, Ball::ZERO)
        })
    }

    fn floor(&self) -> Self {
        if self.error != Ball::ZERO {
            Self::from_ball(&self.to_ball().unary(Op::Floor))
        } else if self.exponent < 0 {
            Self::unrounded(shifted(&self.mantissa, self.exponent), 0, Ball::ZERO)
        } else {
            self.clone()
        }
    }

    fn over(&self, divisor: &Self) -> Self {
        let extra = (precision() + 2 + length(&divisor.mantissa) - length(&self.mantissa)).max(0);
        let (quotient, remainder) = shifted(&self.mantissa, extra).div_rem(&divisor.mantissa);
        let exponent = self.exponent - divisor.exponent - extra;
        let moved = (self.error + self.near / divisor.near * divisor.error) / divisor.to_ball();
        let error = if remainder.is_zero() { moved } else { moved + unit_error(exponent) };
        Self::rounded(quotient, exponent, error)
    }

    fn sqrt(&self) -> Self {
        let extra = 2 * precision() + 2 + (self.exponent & 1);
        let (root, remainder) = shifted(&self.mantissa, extra).unsigned_abs().sqrt_rem();
        let exponent = (self.exponent - extra) / 2;
        let moved = self.error / self.to_ball().unary(Op::Sqrt).scale2(1);
        let error = if remainder.is_zero() { moved } else { moved + unit_error(exponent) };
        Self::rounded(root.into(), exponent, error)
    }

    fn exp(&self) -> Self {
        self.exponential(false)
    }

    fn expm1(&self) -> Self {
        self.exponential(true)
    }

    /// y + log(x·exp(−y)), where y is the logarithm in double precision.
    fn log(&self) -> Self {
        if (0.5..1.5).contains(&self.to_f64()) {
            return self.plus(-1.0).log1p();
        }
        let y = Self::from_ball(&self.near.unary(Op::Log).mid());
        Self::add_log1p(&y, &self.mul(&y.negated().exp()).plus(-1.0))
    }

    fn log1p(&self) -> Self {
        if self.to_f64() > 0.75 {
            return self.plus(1.0).log();
        }
        let y = Self::from_ball(&self.near.unary(Op::Log1p).mid());
        let less_one = y.negated().expm1();
        let midpoint = self.midpoint();
        let d = midpoint.add(&less_one).add(&midpoint.mul(&less_one));
        Self::add_log1p(&y, &d).widen(&(self.error / (self.to_ball() + Ball::ONE)))
    }

    fn power(&self, n: u64) -> Self {
        Self::guarded(n.ilog2(), || by_squaring(self, n))
    }
}
