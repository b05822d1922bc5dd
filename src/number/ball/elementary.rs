//! exp, log and whole powers of narrow double-precision balls, with proved errors.
//!
//! The bounds are derived in `docs/mathematics/arithmetic.md`; u is 2^−53.

use super::{Ball, MOST_SCALE, OUTWARD};
use crate::number::float::{UNIT, exponent, half_ulp, pow2, two_product, two_sum};
use crate::number::power::by_squaring;
use crate::number::{Real, Rounded};
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// log 2 − `LN_2`, to within 2^−109.
const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;

/// The largest argument of `Reduced::new`.
const MOST_REDUCED: f64 = pow2(44);

/// 1/3!, …, 1/14!, each rounded once.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut factorial, mut i) = ([0.0; 12], 2.0, 0);
    while i < 12 {
        factorial *= (i + 3) as f64;
        series[i] = 1.0 / factorial;
        i += 1;
    }
    series
};

/// 2/3, 2/5, …, 2/25.
const LOG_SERIES: [f64; 12] = {
    let (mut series, mut i) = ([0.0; 12], 0);
    while i < 12 {
        series[i] = 2.0 / (2 * i + 3) as f64;
        i += 1;
    }
    series
};

/// Σ cᵢxⁱ by Estrin's scheme, in which c₀ meets four additions.
#[inline]
pub(super) fn polynomial(c: &[f64; 12], x: f64) -> f64 {
    let x2 = x * x;
    let x4 = x2 * x2;
    let four = |i: usize| (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * x2;
    four(0) + four(4) * x4 + four(8) * (x4 * x4)
}

/// Below 2^−60, where the first term of each series suffices.
#[inline]
fn is_tiny(x: Ball) -> bool {
    x.scale < 0 || x.scale == 0 && x.mid.abs() + x.radius < pow2(-60)
}

/// exp x = 2^k (1 + r + rest ± error), with |r| ≤ 0.36.
struct Reduced {
    k: i64,
    r: f64,
    rest: f64,
    error: f64,
}

impl Reduced {
    #[inline]
    fn new(x: Ball) -> Self {
        const ROUNDER: f64 = 1.5 * pow2(52);
        let k = (x.mid * LOG2_E + ROUNDER) - ROUNDER;
        let (high, low) = two_product(k, LN_2);
        let (r, t) = two_sum(x.mid - high, -low - k * LN_2_LOW);
        let square = r * r;
        let rest = square * (0.5 + r * polynomial(&EXP_SERIES, r)) + t * (1.0 + r);
        let moved = (1.0 + r + rest) * x.radius * (1.0 + x.radius);
        let error = 3.2 * UNIT * square + pow2(-100) * k.abs() + moved;
        Self { k: k as i64, r, rest, error }
    }

    /// The midpoint and radius of `start` + `factor`·(r + rest), for a power of two `factor`.
    #[inline]
    fn added_to(&self, start: f64, factor: f64) -> (f64, f64) {
        let (high, low) = two_sum(start, factor * self.r);
        let low = low + factor * self.rest;
        let mid = high + low;
        (mid, (factor * self.error + UNIT * low.abs() + half_ulp(mid)) * OUTWARD)
    }
}

/// exp x, for a radius below 1. The radius is under an ulp more than x's own requires.
#[inline]
pub(super) fn exp(x: Ball) -> Ball {
    if is_tiny(x) {
        return Ball::ONE.widen(&(x + x));
    } else if x.scale > 0 || x.mid.abs() > MOST_REDUCED {
        return exp_of_huge(x);
    }
    let reduced = Reduced::new(x);
    let (mid, radius) = reduced.added_to(1.0, 1.0);
    if reduced.k.abs() < 300 {
        Ball::new(mid * pow2(reduced.k), radius * pow2(reduced.k))
    } else {
        Ball::scaled(mid, radius, reduced.k)
    }
}

/// exp beyond the reach of the argument reduction: a 64th power, then 0 ± tiny or unknown.
#[cold]
fn exp_of_huge(x: Ball) -> Ball {
    if x.to_f64().abs() <= 64.0 * MOST_REDUCED {
        by_squaring(&exp(x.scale2(-6)), 64)
    } else if x.mid < 0.0 {
        Ball::scaled(0.0, 1.0, -MOST_SCALE)
    } else {
        Ball::UNKNOWN
    }
}

/// exp x − 1, for a radius below 1, to within two ulps.
#[inline]
pub(super) fn expm1(x: Ball) -> Ball {
    if is_tiny(x) {
        return x.widen(&(x * x));
    } else if x.scale > 0 || x.mid.abs() > 36.0 {
        return exp(x) - Ball::ONE;
    }
    let reduced = Reduced::new(x);
    let factor = pow2(reduced.k);
    let (mid, radius) = reduced.added_to(factor - 1.0, factor);
    Ball::new(mid, radius)
}

/// k log 2 + log(1 + f) + `small`, where 1 + f is within a factor √2 of 1 and |`small`| ≤ u,
/// widened for an argument of relative radius `spread` ≤ 1/2.
#[inline]
fn log_reduced(k: f64, f: f64, small: f64, spread: f64) -> Ball {
    let s = f / (2.0 + f);
    let z = s * s;
    let deficit = s * (f - z * polynomial(&LOG_SERIES, z));
    let (whole, whole_error) = two_product(k, LN_2);
    let (high, sum_error) = two_sum(whole, f);
    let low = (whole_error + k * LN_2_LOW + small + sum_error) - deficit;
    let mid = high + low;
    let rounding = UNIT * (5.2 * deficit.abs() + low.abs()) + pow2(-98) * high.abs();
    Ball::new(mid, (rounding + half_ulp(mid) + spread * (1.0 + 2.0 * spread)) * OUTWARD)
}

/// (k, f) such that x = 2^k (1 + f) exactly, with 1 + f within a factor √2 of 1.
#[inline]
fn split(x: f64) -> (i64, f64) {
    let k = exponent(x * SQRT_2);
    (k, x * pow2(-k) - 1.0)
}

/// log x, for x > 0 of spread at most 1/2, to within two ulps.
#[inline]
pub(super) fn log(x: Ball) -> Ball {
    let (k, f) = split(x.mid);
    // A spread that underflows must still count.
    let spread = if x.is_exact() { 0.0 } else { x.spread().max(f64::MIN_POSITIVE) };
    log_reduced((k + x.scale) as f64, f, 0.0, spread)
}

/// log(1 + x), for x ≥ −1/2 where 1 + x has spread at most 1/2, to within two ulps.
#[inline]
pub(super) fn log1p(x: Ball) -> Ball {
    if is_tiny(x) {
        return x.widen(&(x * x));
    } else if x.scale > 0 {
        return log(x + Ball::ONE);
    }
    let (sum, error) = two_sum(1.0, x.mid);
    let spread = x.radius / sum;
    if x.mid.abs() < 0.29 {
        return log_reduced(0.0, x.mid, 0.0, spread);
    }
    let (k, f) = split(sum);
    log_reduced(k as f64, f, error / sum, spread)
}

/// xⁿ, for 1 ≤ n ≤ 2^50 and n·spread ≤ 1, by squaring in pairs of doubles. Each product is good
/// to 2^−102, so the midpoint's power is good to n·2^−101 before its one rounding.
pub(super) fn power(x: Ball, n: u64) -> Ball {
    if x.mid == 0.0 {
        return by_squaring(&x, n);
    }
    let own = exponent(x.mid);
    let base = x.mid * pow2(-own);
    let (mut high, mut low, mut scale, mut exact) = (base, 0.0, 0, true);
    for bit in (0..n.ilog2()).rev() {
        let (square, error) = two_product(high, high);
        (high, low) = two_sum(square, error + 2.0 * high * low);
        exact &= low == 0.0;
        if n >> bit & 1 == 1 {
            let (product, error) = two_product(high, base);
            (high, low) = two_sum(product, error + low * base);
            exact &= low == 0.0;
        }
        scale *= 2;
        if high.abs() > pow2(200) {
            let excess = exponent(high);
            (high, low, scale) = (high * pow2(-excess), low * pow2(-excess), scale + excess);
        }
    }
    let moved = n as f64 * x.spread();
    let rounding = if exact && x.is_exact() { 0.0 } else { n as f64 * pow2(-100) };
    let radius = (low.abs() + high.abs() * (rounding + moved * (1.0 + moved))) * OUTWARD;
    Ball::scaled(
        high,
        radius,
        (own + x.scale).saturating_mul(n as i64).clamp(-1 << 60, 1 << 60) + scale,
    )
}
