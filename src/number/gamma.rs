//! The gamma function and its kin, in any rounded arithmetic, by Stirling's series.
//!
//! For real x > 0 the remainders of the series for log Γ and for ψ are at most the first term
//! omitted (DLMF 5.11(ii)). Small arguments are first shifted up by Γ(x + 1) = xΓ(x).

use super::power::alternate;
use super::rules::{self, Primitives, has_small_radius, is_narrow, is_whole, monotone};
use super::{Ball, Op, Real, float::pow2};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use std::cmp::Ordering::{Greater, Less};

/// B₂ₙ/(2n(2n − 1)) for n = 1, 2, …, as many as the precision needs, from the tangent numbers.
pub(super) fn stirling_coefficients<T: Primitives>() -> Vec<T> {
    let count = T::precision() as usize / 8 + 6;
    let mut tangent = vec![UBig::ONE; count];
    for k in 1..count {
        tangent[k] = &tangent[k - 1] * k;
    }
    for k in 1..count {
        for j in k..count {
            tangent[j] = &tangent[j - 1] * (j - k) + &tangent[j] * (j - k + 2);
        }
    }
    let coefficient = |(tangent, n): (UBig, usize)| {
        let four = UBig::ONE << (2 * n);
        let top = if n % 2 == 1 { IBig::from(tangent) } else { -tangent };
        T::ratio(&RBig::from_parts(top, (&four - 1u8) * four * (2 * n - 1)))
    };
    tangent.into_iter().zip(1..).map(coefficient).collect()
}

/// 0!, …, 1024!, each rounded once.
pub(super) fn factorials<T>(round: impl Fn(&IBig) -> T) -> Vec<T> {
    let mut product = IBig::ONE;
    let next = |n: usize| {
        product *= n.max(1);
        round(&product)
    };
    (0..=1024).map(next).collect()
}

/// How far x must be shifted for the series to reach the working precision.
fn shortfall<T: Primitives>(x: &T) -> u32 {
    let least = (f64::from(T::precision()) / 3.0 - 8.0).max(10.0);
    (least - x.to_f64()).ceil() as u32
}

/// Σ weight(n)·cₙ/x^(2n − 1) over Stirling's coefficients, with its remainder.
fn series<T: Primitives>(x: &T, weight: impl Fn(T, f64) -> T) -> T {
    let mut power = T::float(1.0).div(x);
    let step = power.mul(&power);
    T::stirling(|coefficients| {
        let (mut sum, one) = (T::float(0.0), T::float(1.0));
        for (coefficient, n) in coefficients.iter().zip(1..) {
            let term = weight(coefficient.mul(&power), n as f64);
            if n == coefficients.len() || term.is_negligible_in(&one) {
                return sum.widen(&term.to_ball());
            }
            (sum, power) = (sum.add(&term), power.mul(&step));
        }
        rules::unknown()
    })
}

/// log Γ(x) − (x − ½) log x + x − ½ log 2π.
pub(super) fn correction<T: Primitives>(x: &T) -> T {
    series(x, |term, _| term)
}

/// x(x + 1)⋯(x + count − 1).
fn rising<T: Primitives>(x: &T, count: u32) -> T {
    (0..count).fold(T::float(1.0), |product, i| product.mul(&x.plus(i.into())))
}

/// Γ(x) for a narrow x > 0. Forming x^x directly keeps a large exact x good to a few ulps.
fn narrow_gamma<T: Primitives>(x: &T) -> T {
    let whole = x.to_integer().and_then(|n| usize::try_from(n - 1).ok());
    if let Some(value) = whole.and_then(T::tabulated_factorial) {
        return value;
    }
    let count = shortfall(x);
    let shifted = x.plus(count.into());
    let y = shifted.midpoint();
    let root = T::pi().times(2.0).div(&y).unary(Op::Sqrt);
    let decay = y.negated().exp().mul(&y.stirling_correction().exp());
    let at_midpoint = y.binary(Op::Pow, &y).mul(&decay).mul(&root);
    if shifted.radius() == Ball::ZERO {
        return at_midpoint.div(&rising(x, count));
    }
    // 0 < ψ < log above 2, which bounds the effect of the radius.
    let moved = (shifted.radius() * shifted.to_ball().unary(Op::Log)).upper().unary(Op::Expm1);
    at_midpoint.widen(&(at_midpoint.to_ball() * moved)).div(&rising(x, count))
}

/// log Γ of a narrow x > 0: Stirling's series if x is large enough, and otherwise the log of Γ.
fn narrow_lgamma<T: Primitives>(x: &T) -> T {
    if x.to_f64() < 10.0 || x.to_integer().is_some_and(|n| n <= 1000) || shortfall(x) > 0 {
        return narrow_gamma(x).unary(Op::Log);
    }
    let constant = T::pi().times(2.0).log().plus(-1.0).times(0.5);
    x.plus(-0.5).mul(&x.unary(Op::Log).plus(-1.0)).add(&constant.add(&x.stirling_correction()))
}

/// The image of x > 0 under Γ or log Γ, which are convex with a minimum above `least` at 1.4616….
fn convex<T: Primitives>(x: &T, narrow: bool, least: f64, f: impl Fn(&T) -> T) -> T {
    let ends = monotone(x, narrow, f);
    let (low, high) = x.to_ball().bounds_f64();
    if !narrow && low < 1.4617 && high > 1.4616 {
        rules::hull(&ends, &T::float(least))
    } else {
        ends
    }
}

/// log Γ(x) for x > 0, to within some tens of ulps of the larger of 1 and the result.
pub(super) fn lgamma<T: Primitives>(x: &T) -> T {
    convex(x, is_narrow(x), -0.121_486_3, narrow_lgamma)
}

/// Γ of a ball of any width. It is unknown unless the ball is positive.
pub(super) fn gamma<T: Primitives>(x: &T) -> T {
    if x.sign() != Some(Greater) {
        return rules::unknown();
    }
    convex(x, is_narrow(x) && has_small_radius(x), 0.885_603, narrow_gamma)
}

/// Γ(x + 1) for x > −1.
pub(super) fn factorial<T: Primitives>(x: &T) -> T {
    let whole = x.to_integer().and_then(|n| usize::try_from(n).ok());
    whole.and_then(T::tabulated_factorial).unwrap_or_else(|| {
        // x + 1 may round.
        if x.to_f64() > 10.0 && is_narrow(x) { gamma(x).mul(x) } else { gamma(&x.plus(1.0)) }
    })
}

/// ψ(x) for a narrow x > 0, to within some tens of ulps of the larger of 1 and the result.
pub(super) fn digamma<T: Primitives>(x: &T) -> T {
    let (count, one) = (shortfall(x), T::float(1.0));
    let y = x.plus(count.into());
    let rest = series(&y, |term, n| term.times(2.0 * n - 1.0)).plus(0.5).div(&y);
    let rest = (0..count).rev().fold(rest, |sum, i| sum.add(&one.div(&x.plus(i.into()))));
    y.unary(Op::Log).sub(&rest)
}

/// The derivative of ψ of whole `order` ≥ 1, for a narrow x > 0. The remainder of the
/// Euler–Maclaurin sum (DLMF 5.15.8) is at most the first term omitted.
fn narrow_polygamma<T: Primitives>(x: &T, order: u32) -> T {
    let n = f64::from(order);
    let count = shortfall(&x.plus(-2.0 * n));
    let (y, scale) = (x.plus(count.into()), factorial(&T::float(n - 1.0)));
    let weight =
        |term: T, k: f64| term.mul(&rising(&T::float(2.0 * k - 1.0), order + 1)).div(&scale);
    let far = series(&y, weight).plus(0.5 * n).div(&y).plus(1.0).div(&y.power(order.into()));
    let near = |i: u32| T::float(n).div(&x.plus(i.into()).power(u64::from(order) + 1));
    let size = (0..count).rev().fold(far, |sum, i| sum.add(&near(i))).mul(&scale);
    if order % 2 == 1 { size } else { size.negated() }
}

/// The derivative of ψ of any `order`, for x > 0.
pub(super) fn polygamma<T: Primitives>(x: &T, order: &T) -> T {
    match order.to_integer() {
        Some(order @ 1..=100) => rules::away_from_zero(x, |x| narrow_polygamma(x, order as u32)),
        _ if is_whole(order) == Some(false) || order.signs().1 != Greater => rules::undefined(),
        _ => rules::unknown(),
    }
}

/// Γ(x + d)/Γ(x), for x > 0 and x + d > 0. The error is some |d| ulps, however large x is.
pub(super) fn gamma_ratio<T: Primitives>(x: &T, d: &T) -> T {
    let end = x.add(d);
    if x.sign() != Some(Greater) || end.sign() != Some(Greater) {
        return rules::unknown();
    } else if shortfall(x) > 0 || shortfall(&end) > 0 {
        return gamma(&end).div(&gamma(x));
    }
    let log = x.plus(-0.5).mul(&d.div(x).unary(Op::Log1p)).sub(d);
    let log = log.add(&end.stirling_correction().sub(&x.stirling_correction()));
    end.binary(Op::Pow, d).mul(&log.unary(Op::Exp))
}

/// Γ(m + k)/(Γ(m) k!), for m > 0, which increases with m.
fn multiset<T: Primitives>(m: &T, k: &T) -> T {
    monotone(m, is_narrow(m) && m.to_ball().spread() * k.to_f64() < 1e-3, |m| {
        let top = m.add(k);
        if top.radius() == Ball::ZERO && top.to_f64() < 1e12 {
            gamma(&top).div(&gamma(m).mul(&factorial(k)))
        } else if m.to_f64() > k.to_f64() {
            gamma_ratio(m, k).div(&factorial(k))
        } else {
            gamma_ratio(k, m).div(&gamma(m).mul(k))
        }
    })
}

/// n(n − 1)⋯(n − k + 1)/k!, for real n and whole k, in a time that does not grow with k.
pub(super) fn choose<T: Primitives>(n: &T, k: &T) -> T {
    match k.to_integer().map(|_| true).or_else(|| is_whole(k)) {
        None => return rules::unknown(),
        Some(false) => return rules::undefined(),
        Some(true) if k.sign() == Some(Less) => return T::float(0.0),
        Some(true) => {}
    }
    let whole = n.to_integer();
    if let (Some(n @ 0..), Some(k)) = (whole, k.to_integer()) {
        if k > n {
            return T::float(0.0);
        } else if k == 0 || k == n {
            return T::float(1.0);
        }
    }
    let value = match k.to_integer() {
        Some(k @ 0..=6) => {
            let top = (0..k).fold(T::float(1.0), |top, i| top.mul(&n.plus(-i as f64)));
            top.div(&factorial(&T::float(k as f64)))
        }
        _ => choose_by_gamma(n, k),
    };
    // A whole number is the only one in a ball narrower than 1.
    if whole.is_some() && value.to_f64().abs() < pow2(i64::from(T::precision().min(1000)) - 3) {
        let nearest = value.midpoint().plus(0.5).midpoint().floor();
        if value.sub(&nearest).to_ball().upper().to_f64() < 0.75 {
            return nearest;
        }
    }
    value
}

/// The binomial coefficient for a whole k, from ratios of Γ on each side of its factors' sign change.
fn choose_by_gamma<T: Primitives>(n: &T, k: &T) -> T {
    let least_factor = n.sub(&k.plus(-1.0));
    if least_factor.sign() == Some(Greater) {
        return multiset(&least_factor, k);
    } else if n.sign() == Some(Less) {
        return alternate(multiset(&n.negated(), k), k);
    }
    // The factors change sign at d = n − j: j of them lie above it, and `below` below.
    let j = n.midpoint().plus(0.5).midpoint().floor();
    let (d, below) = (n.sub(&j), k.sub(&j).plus(-1.0));
    if d.to_ball().upper().to_f64() < 0.9 && j.signs().0 != Less && below.signs().0 != Less {
        let positive = multiset(&d.plus(1.0), &j).mul(&factorial(&j).div(&factorial(k)));
        let negative = gamma(&k.sub(n)).div(&gamma(&d.negated().plus(1.0)));
        return alternate(positive.mul(&d).mul(&negative), &below);
    }
    // Between −1 and k the magnitude is at most 1, and beyond them it is monotone.
    let [low, high] = n.ends();
    let outside = |is_outside: bool, m: T| if is_outside { multiset(&m, k) } else { T::float(1.0) };
    let left = outside(low.plus(1.0).signs().0 == Less, low.negated()).to_ball().upper();
    let right = outside(high.sub(k).signs().1 == Greater, high.sub(k).plus(1.0)).to_ball().upper();
    T::float(0.0).widen(if left.exceeds(&right) { &left } else { &right })
}
