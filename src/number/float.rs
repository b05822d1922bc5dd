//! Plain doubles: error-free transformations, and the operations with no account of error.

use super::{Algebra, Ball, Op, Real};
use dashu_ratio::RBig;
use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

/// The largest relative error of one rounding.
pub(super) const UNIT: f64 = pow2(-53);

/// 2^k, for −1022 ≤ k ≤ 1023.
#[inline]
pub(super) const fn pow2(k: i64) -> f64 {
    f64::from_bits(((k + 1023) as u64) << 52)
}

/// ⌊log₂ |x|⌋, for a normal double.
#[inline]
pub(super) fn exponent(x: f64) -> i64 {
    (x.to_bits() >> 52 & 0x7ff) as i64 - 1023
}

/// x·2^k, rounded once.
#[inline]
pub(super) fn shift(x: f64, k: i64) -> f64 {
    if k.abs() <= 1022 { x * pow2(k) } else { libm::scalbn(x, k.clamp(-4000, 4000) as i32) }
}

/// The most by which a real that rounds to `x` differs from it, barring underflow.
#[inline]
pub(super) fn half_ulp(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & 0x7ff << 52) * UNIT
}

/// The rounded sum and its exact error (Knuth).
#[inline]
pub(super) fn two_sum(x: f64, y: f64) -> (f64, f64) {
    let sum = x + y;
    let from_y = sum - x;
    (sum, (x - (sum - from_y)) + (y - from_y))
}

/// The least double that is at least x + y.
#[inline]
pub(super) fn sum_up(x: f64, y: f64) -> f64 {
    let (sum, error) = two_sum(x, y);
    if error > 0.0 { sum.next_up() } else { sum }
}

/// The rounded product and its exact error, barring underflow and overflow (Dekker).
#[inline]
pub(super) fn two_product(x: f64, y: f64) -> (f64, f64) {
    let split = |x: f64| {
        let spread = x * 134_217_729.0;
        let high = spread - (spread - x);
        (high, x - high)
    };
    let ((a, b), (c, d), product) = (split(x), split(y), x * y);
    (product, a * c - product + a * d + b * c + b * d)
}

/// Applies `op` in plain floating point, where NaN stands for undefined.
#[inline(always)]
pub fn apply_f64(op: Op, x: f64, y: f64, z: f64) -> f64 {
    let given = |holds: bool, value: f64| if holds { value } else { f64::NAN };
    let ordered = !x.is_nan() && !y.is_nan();
    let truth = |holds: bool| given(ordered, u8::from(holds).into());
    let by_balls = || {
        // A distribution function has a value even where x has overflowed.
        let x = if op.is_of_law() { x.clamp(f64::MIN, f64::MAX) } else { x };
        Ball::apply(op, &Ball::float(x), &Ball::float(y), &Ball::float(z)).to_f64()
    };
    match op {
        Op::Pi => PI,
        Op::Neg => -x,
        Op::Abs => x.abs(),
        Op::Floor => x.floor(),
        Op::Sqrt => x.sqrt(),
        Op::Exp => libm::exp(x),
        Op::Expm1 => libm::expm1(x),
        Op::Log => given(x > 0.0, libm::log(x)),
        Op::Log1p => given(x > -1.0, libm::log1p(x)),
        Op::Lgamma => given(x > 0.0, libm::lgamma(x)),
        Op::Factorial if x > 171.0 => f64::INFINITY,
        Op::Factorial if x != x.floor() => given(x > -1.0, libm::tgamma(x + 1.0)),
        Op::Digamma | Op::Factorial | Op::Choose | Op::Polygamma | Op::Pt | Op::Qt => by_balls(),
        Op::Pgamma | Op::PgammaUpper | Op::Qgamma | Op::Pbeta | Op::Qbeta => by_balls(),
        Op::Pnorm => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2),
        Op::Qnorm if x > 0.0 && x < 1.0 => 0.0 - SQRT_2 * statrs::function::erf::erfc_inv(2.0 * x),
        Op::Qnorm => f64::NAN,
        Op::Near | Op::Whole => x,
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul => x * y,
        Op::Div => given(y != 0.0, x / y),
        Op::Pow if y == 2.0 => x * x,
        Op::Pow => given(ordered && (x != 0.0 || y >= 0.0), libm::pow(x, y)),
        Op::Min => given(ordered, x.min(y)),
        Op::Max => given(ordered, x.max(y)),
        Op::Within => given(ordered, x),
        Op::Less => truth(x < y),
        Op::LessEq => truth(x <= y),
        Op::Equal => truth(x == y),
        Op::If => given(!x.is_nan(), if x == 0.0 { z } else { y }),
    }
}

impl Algebra for f64 {
    fn ratio(x: &RBig) -> Self {
        x.to_f64().value()
    }

    #[inline(always)]
    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        apply_f64(op, *x, *y, *z)
    }
}
