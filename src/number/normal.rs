//! The standard normal law, in any rounded arithmetic: tails and quantiles.
//!
//! Near the centre the mass is a series of positive terms with a geometric bound on its remainder.
//! The tail is a continued fraction of positive elements, so its own tail lies between 0 and the
//! element at which it is cut. `docs/mathematics/arithmetic.md` has the formulas.

use super::quantile::{Mass, solve};
use super::rules::{self, Primitives, monotone};
use super::{Ball, Op, Real, apply_f64};
use std::cmp::Ordering::{Equal, Greater, Less};

const MOST_TERMS: u32 = 1 << 16;

struct Normal;

impl<T: Primitives> Mass<T> for Normal {
    fn density(&self, t: &T) -> T {
        let decay = |square: T| square.times(-0.5).unary(Op::Exp);
        let height = if t.to_f64().abs() > 1e6 {
            decay(t.binary(Op::Pow, &T::float(2.0)))
        } else {
            // The square of the leading bits is exact, and exp would magnify its rounding.
            let lead = T::float((t.to_f64() as f32).into());
            decay(lead.mul(&lead)).mul(&decay(t.sub(&lead).mul(&t.add(&lead))))
        };
        height.div(&T::pi().times(2.0).sqrt())
    }

    fn mass(&self, t: &T, density: &T, tail: bool) -> T {
        if tail { t.negated().unary(Op::Pnorm) } else { density.mul(&series(t)) }
    }
}

/// P(0 < X < t)/φ(t).
fn series<T: Primitives>(t: &T) -> T {
    let (square, mut sum, mut term) = (t.mul(t), T::float(0.0), T::float(1.0));
    for n in (0..MOST_TERMS).map(f64::from) {
        let ratio = square.div(&T::float(2.0 * n + 3.0));
        if term.is_negligible_in(&sum) && ratio.to_ball().bounds_f64().1 <= 0.75 {
            return sum.widen(&term.to_ball().scale2(2)).mul(t);
        }
        (sum, term) = (sum.add(&term), term.mul(&ratio));
        if !term.is_known() {
            break;
        }
    }
    rules::unknown()
}

/// Φ(−t)/φ(t), for t ≥ 0.
pub(super) fn mills_ratio<T: Primitives>(t: &T) -> T {
    let one = T::float(1.0);
    if t.to_f64() < 1.0 {
        return T::float(0.5).div(&Normal.density(t)).sub(&series(t));
    }
    let inverse = one.div(&t.mul(t));
    // This estimate of the contraction only chooses the depth.
    let (mut depth, mut bits) = (0, 0.0);
    while bits < f64::from(T::precision() + 10) && depth < MOST_TERMS {
        depth += 1;
        let size = (inverse.to_f64() * f64::from(depth)).max(1e-300);
        bits += libm::log2(1.0 + (0.5 + (0.25 + size).sqrt()) / size);
    }
    let cut = rules::hull(&T::float(0.0), &inverse.times((depth + 1).into()));
    let rest = (1..=depth).rev().fold(cut, |rest, j| inverse.times(j.into()).div(&rest.plus(1.0)));
    one.div(t).div(&rest.plus(1.0))
}

/// The distribution function, with relative accuracy throughout the lower tail.
pub(super) fn pnorm<T: Primitives>(x: &T) -> T {
    let narrow = (x.radius() * (x.to_ball().upper() + Ball::ONE)).to_f64() < 1e-6;
    // Below 0 the series is taken from ½, so it serves less far out.
    let least = -(f64::from(T::precision()) / 30.0 + 0.5).sqrt();
    monotone(x, narrow, |x| match x.to_f64() {
        at if at <= least => Normal.density(x).mul(&mills_ratio(&x.negated())),
        at if at < 4f64.max(-least) => Normal.density(x).mul(&series(x)).plus(0.5),
        _ => Normal.density(x).mul(&mills_ratio(x)).negated().plus(1.0),
    })
}

/// Roughly the t with Φ(−t) = p < ½.
fn rough_quantile<T: Primitives>(p: &T) -> T {
    match p.to_f64() {
        ..1e-300 => p.unary(Op::Log).times(-2.0).unary(Op::Sqrt),
        0.499.. => p.negated().plus(0.5).times(2.5),
        p => T::float(-apply_f64(Op::Qnorm, p, p, p)),
    }
}

/// The quantile at 0 < p < 1 of a law that is symmetric about 0. `upper` finds a t > 0 from a
/// rough normal one, its mass, and whether that is the mass of the tail.
pub(super) fn symmetric<T: Primitives>(p: &T, upper: impl Fn(T, &T, bool) -> T) -> T {
    let size = |p: &T| {
        let tail = p.to_f64() < 0.25;
        upper(rough_quantile(p), &if tail { p.clone() } else { p.negated().plus(0.5) }, tail)
    };
    match p.plus(-0.5).sign() {
        Some(Equal) => T::float(0.0),
        Some(Less) => size(p).negated(),
        Some(Greater) => size(&p.negated().plus(1.0)),
        None => rules::unknown(),
    }
}

/// The quantile at 0 < p < 1.
pub(super) fn qnorm<T: Primitives>(p: &T) -> T {
    symmetric(p, |start, mass, tail| solve(&Normal, mass, tail, start))
}
