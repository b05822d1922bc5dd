//! Powers in any rounded arithmetic: whole ones by squaring, and the rest as exp(y log x).

use super::float::pow2;
use super::rules::{
    NARROW, Primitives, abs, by_ends, hull, is_narrow, is_whole, monotone, undefined, unknown,
};
use super::{Ball, Op};
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// The largest exponent of `Primitives::power`.
const MOST_POWER: u64 = 1 << 50;

/// (−1)ⁿx, for a whole n.
pub(super) fn alternate<T: Primitives>(x: T, n: &T) -> T {
    match is_whole(&n.times(0.5)) {
        Some(true) => x,
        Some(false) => x.negated(),
        None => T::float(0.0).widen(&x.to_ball()),
    }
}

/// xⁿ, for n ≥ 1.
#[inline]
pub(super) fn by_squaring<T: Primitives>(x: &T, n: u64) -> T {
    (0..n.ilog2()).rev().fold(x.clone(), |power, bit| {
        let square = power.mul(&power);
        if n >> bit & 1 == 1 { square.mul(x) } else { square }
    })
}

/// xⁿ for any x, with 0⁰ = 1.
fn whole_power<T: Primitives>(x: &T, n: i64) -> T {
    let count = n.unsigned_abs();
    if n == 0 {
        return T::float(1.0);
    } else if n < 0 {
        let direct = T::float(1.0).div(&whole_power(x, -n));
        let inverse = || T::float(1.0).div(x);
        let retry = !direct.is_known() && x.sign().is_some_and(Ordering::is_ne);
        return if retry { inverse().binary(Op::Pow, &T::float(count as f64)) } else { direct };
    }
    let narrow = n == 1 || x.to_ball().spread() * count as f64 <= NARROW;
    if narrow {
        return x.power(count);
    }
    by_ends(&if n % 2 == 0 { abs(x) } else { x.clone() }, &|end| end.power(count))
}

/// x^y for x > 0. It is monotone in each, so a wide result is the hull of the corners.
fn positive_power<T: Primitives>(x: &T, y: &T) -> T {
    if let Some(halves @ -3..=3) = y.times(2.0).to_integer() {
        return whole_power(&x.unary(Op::Sqrt), halves);
    }
    let narrow = |x: &T, y: &T| {
        let whole = y.to_f64().trunc();
        let exact = x.radius() == Ball::ZERO && y.radius() == Ball::ZERO;
        // exp magnifies the rounding of a large y log x, which a whole power escapes.
        if exact && (2.0..pow2(40)).contains(&whole.abs()) {
            let rest = y.plus(-whole).mul(&x.log()).unary(Op::Exp);
            let power = whole_power(x, whole as i64).mul(&rest);
            if power.is_known() {
                return power;
            }
        }
        y.mul(&x.unary(Op::Log)).unary(Op::Exp)
    };
    monotone(x, is_narrow(x), |x| monotone(y, is_narrow(y), |y| narrow(x, y)))
}

/// x^y. A negative x needs a whole y, and 0 needs y ≥ 0; where that is in doubt, so is the result.
pub(super) fn power<T: Primitives>(x: &T, y: &T) -> T {
    if let Some(n) = y.to_integer().filter(|n| n.unsigned_abs() <= MOST_POWER) {
        return whole_power(x, n);
    }
    match (x.signs(), y.sign()) {
        ((Greater, _), _) => positive_power(x, y),
        ((_, Less), _) => match is_whole(y) {
            Some(true) => alternate(positive_power(&x.negated(), y), y),
            Some(false) => undefined(),
            None => unknown(),
        },
        ((Equal, Equal), Some(Less)) => undefined(),
        ((low, _), Some(Greater)) => {
            let from_zero = |end: &T| match end.signs() {
                (Greater, _) => hull(&T::float(0.0), &positive_power(end, y)),
                (_, Greater) => unknown(),
                _ => T::float(0.0),
            };
            if low == Less && is_whole(y) != Some(false) {
                let most = from_zero(&T::from_ball(&x.to_ball().upper()));
                T::float(0.0).widen(&most.to_ball())
            } else {
                from_zero(&x.ends()[1])
            }
        }
        _ => unknown(),
    }
}
