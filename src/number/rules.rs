//! What every rounded arithmetic shares: domains, undecided comparisons, and wide balls.

use super::power::power;
use super::{Ball, Op, Real, Rounded, float::pow2, gamma, incomplete, normal};
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// Up to this spread a derivative bounds the effect of a radius; beyond it, the ends do.
pub(super) const NARROW: f64 = pow2(-12);

/// The primitives of a rounded arithmetic, besides sums and products. The argument of a function
/// is known, within its domain, and narrow.
pub(super) trait Primitives: Rounded {
    fn pi() -> Self;
    /// Lends `gamma::stirling_coefficients`, computed once.
    fn stirling<R>(with: impl FnOnce(&[Self]) -> R) -> R;
    fn tabulated_factorial(n: usize) -> Option<Self>;
    /// The signs of the lower and upper ends.
    fn signs(&self) -> (Ordering, Ordering);
    fn midpoint(&self) -> Self;
    /// Exact numbers below and above the ball, or 0 ± tiny for one that underflows.
    fn ends(&self) -> [Self; 2];
    /// The floor of one of the `ends`.
    fn floor(&self) -> Self;
    fn over(&self, divisor: &Self) -> Self;
    fn sqrt(&self) -> Self;
    fn exp(&self) -> Self;
    fn expm1(&self) -> Self;
    fn log(&self) -> Self;
    /// For x ≥ −1/2.
    fn log1p(&self) -> Self;
    /// For n ≥ 1.
    fn power(&self, n: u64) -> Self;

    /// `gamma::correction`, which an arithmetic may have a quicker way to.
    fn stirling_correction(&self) -> Self {
        gamma::correction(self)
    }

    fn plus(&self, x: f64) -> Self {
        self.add(&Self::float(x))
    }

    fn times(&self, x: f64) -> Self {
        self.mul(&Self::float(x))
    }

    fn negated(&self) -> Self {
        self.unary(Op::Neg)
    }

    /// Whether it is too small to change the `sum` of a series at the working precision.
    fn is_negligible_in(&self, sum: &Self) -> bool {
        let least = sum.to_ball().upper().scale2(-i64::from(Self::precision()) - 3);
        !self.to_ball().upper().exceeds(&least.upper())
    }
}

pub(super) fn unknown<T: Rounded>() -> T {
    T::from_ball(&Ball::UNKNOWN)
}

pub(super) fn undefined<T: Rounded>() -> T {
    T::from_ball(&Ball::UNDEFINED)
}

/// The result of any operation on these two, unless both are known.
#[inline]
pub(super) fn failure<T: Rounded>(x: &T, y: &T) -> Option<T> {
    let failed = || if x.is_undefined() || y.is_undefined() { undefined() } else { unknown() };
    (!x.is_known() || !y.is_known()).then(failed)
}

/// `value`, where `margin` is certainly positive.
#[inline]
fn where_positive<T: Primitives>(margin: &T, value: impl FnOnce() -> T) -> T {
    match margin.signs() {
        (Greater, _) => value(),
        (_, Greater) => unknown(),
        _ => undefined(),
    }
}

/// Whether the radius is small beside the midpoint.
#[inline]
pub(super) fn is_narrow<T: Primitives>(x: &T) -> bool {
    let ball = x.to_ball();
    ball.radius <= ball.mid.abs() * NARROW
}

/// Whether the radius is small beside 1.
#[inline]
pub(super) fn has_small_radius<T: Primitives>(x: &T) -> bool {
    x.radius().to_f64() <= NARROW
}

/// The image of `x` under a monotone `f`, which is applied to `x` itself if that is `narrow`.
#[inline]
pub(super) fn monotone<T: Primitives>(x: &T, narrow: bool, f: impl Fn(&T) -> T) -> T {
    if narrow { f(x) } else { by_ends(x, &f) }
}

/// The hull of the values at the two ends.
#[cold]
pub(super) fn by_ends<T: Primitives>(x: &T, f: &dyn Fn(&T) -> T) -> T {
    if x.radius() == Ball::ZERO {
        return f(x);
    }
    let [low, high] = x.ends().map(|end| if end.is_known() { f(&end) } else { end });
    if low.is_known() && high.is_known() { hull(&low, &high) } else { unknown() }
}

/// The lesser (for `Less`) or greater of two ends.
fn extreme<T: Primitives>(side: Ordering, x: T, y: T) -> T {
    match x.sub(&y).signs() {
        (_, Less | Equal) => {
            if side == Less {
                x
            } else {
                y
            }
        }
        (Greater | Equal, _) => {
            if side == Less {
                y
            } else {
                x
            }
        }
        // Only beside an underflow are ends inexact.
        _ => x.widen(&x.sub(&y).to_ball()),
    }
}

/// A ball that contains both, and that crosses 0 only if they do.
pub(super) fn hull<T: Primitives>(x: &T, y: &T) -> T {
    if let Some(failure) = failure(x, y) {
        return failure;
    }
    let ([a, b], [c, d]) = (x.ends(), y.ends());
    let (low, high) = (extreme(Less, a, c), extreme(Greater, b, d));
    let mid = low.add(&high).times(0.5).midpoint();
    let [below, above] = [&low, &high].map(|end| end.sub(&mid).to_ball().upper());
    let radius = above.larger(below);
    let ball = mid.widen(&radius);
    match ball.signs() {
        (Less, Greater) if low.signs().0 != Less => T::from_ball(&radius).widen(&radius),
        (Less, Greater) if high.signs().1 != Greater => T::from_ball(&-radius).widen(&radius),
        _ => ball,
    }
}

fn min_or_max<T: Primitives>(side: Ordering, x: &T, y: &T) -> T {
    if x.sub(y).signs() != (Less, Greater) {
        return extreme(side, x.clone(), y.clone());
    }
    let ([a, b], [c, d]) = (x.ends(), y.ends());
    hull(&extreme(side, a, c), &extreme(side, b, d))
}

pub(super) fn abs<T: Primitives>(x: &T) -> T {
    match x.signs() {
        (Less, Greater) => hull(&T::float(0.0), &T::from_ball(&x.to_ball().upper())),
        (Less, _) => x.negated(),
        _ => x.clone(),
    }
}

fn compare<T: Primitives>(op: Op, x: &T, y: &T) -> T {
    let signs = if y.is_zero() {
        x.signs()
    } else if x.is_zero() {
        y.negated().signs()
    } else {
        x.sub(y).signs()
    };
    match (op, signs) {
        (Op::Less, (_, Less)) | (Op::LessEq, (_, Less | Equal)) | (Op::Equal, (Equal, Equal)) => {
            T::float(1.0)
        }
        (_, (Greater, _)) | (Op::Less, (Equal, _)) | (Op::Equal, (_, Less)) => T::float(0.0),
        _ => T::from_ball(&Ball::new(0.5, 0.5)),
    }
}

/// Whether it is a whole number, where that is certain.
pub(super) fn is_whole<T: Primitives>(x: &T) -> Option<bool> {
    let [low, high] = x.ends();
    if low.sub(&high.floor()).sign() == Some(Greater) {
        Some(false)
    } else {
        (x.radius() == Ball::ZERO).then_some(true)
    }
}

/// `f` of a ball that is certainly not 0, unless an end underflows.
#[inline]
pub(super) fn away_from_zero<T: Primitives>(x: &T, f: impl Fn(&T) -> T) -> T {
    if is_narrow(x) {
        f(x)
    } else {
        by_ends(x, &|end| if is_narrow(end) { f(end) } else { unknown() })
    }
}

fn divide<T: Primitives>(x: &T, y: &T) -> T {
    match y.sign() {
        None => unknown(),
        Some(Equal) => undefined(),
        _ if is_narrow(y) => x.over(y),
        _ => away_from_zero(y, |y| monotone(x, is_narrow(x), |x| x.over(y))),
    }
}

/// The square root, which ignores the negative part of a ball that straddles 0.
fn sqrt<T: Primitives>(x: &T) -> T {
    match x.signs() {
        (Greater, _) => away_from_zero(x, T::sqrt),
        (_, Less) => undefined(),
        (_, Equal) => T::float(0.0),
        (_, Greater) => hull(&T::float(0.0), &away_from_zero(&x.ends()[1], T::sqrt)),
    }
}

#[inline]
fn log<T: Primitives>(x: &T) -> T {
    where_positive(x, || away_from_zero(x, T::log))
}

#[inline]
fn log1p<T: Primitives>(x: &T) -> T {
    let narrow = |x: &T| if x.to_f64() < -0.5 { log(&x.plus(1.0)) } else { x.log1p() };
    if has_small_radius(x) {
        return narrow(x);
    }
    where_positive(&x.plus(1.0), || monotone(x, x.to_f64() > 0.0 && is_narrow(x), narrow))
}

fn choice<T: Primitives>(condition: &T, then: &T, otherwise: &T) -> T {
    match condition.sign() {
        Some(Equal) => otherwise.clone(),
        Some(_) => then.clone(),
        None if condition.is_undefined() => undefined(),
        None if condition.is_known() && then.is_known() && otherwise.is_known() => {
            hull(then, otherwise)
        }
        None => unknown(),
    }
}

/// `Algebra::apply`, for all but the negation, sums and products that each arithmetic does itself.
pub(super) fn apply<T: Primitives>(op: Op, x: &T, y: &T, z: &T) -> T {
    let all @ [x, y, z] = op.used(x, y, z);
    if !matches!(op, Op::Pi | Op::If) && !all.iter().all(|x| x.is_known()) {
        return if all.iter().any(|x| x.is_undefined()) { undefined() } else { unknown() };
    }
    match op {
        Op::Neg | Op::Add | Op::Sub | Op::Mul => T::apply(op, x, y, z),
        Op::Pi => T::pi(),
        Op::Abs => abs(x),
        Op::Floor => by_ends(x, &T::floor),
        Op::Sqrt => sqrt(x),
        Op::Exp => monotone(x, has_small_radius(x), T::exp),
        Op::Expm1 => monotone(x, has_small_radius(x), T::expm1),
        Op::Log => log(x),
        Op::Log1p => log1p(x),
        Op::Lgamma => where_positive(x, || gamma::lgamma(x)),
        Op::Digamma => where_positive(x, || away_from_zero(x, gamma::digamma)),
        Op::Factorial => where_positive(&x.plus(1.0), || gamma::factorial(x)),
        Op::Pnorm => normal::pnorm(x),
        Op::Qnorm => where_positive(&x.negated().plus(1.0), || {
            where_positive(x, || by_ends(x, &normal::qnorm))
        }),
        Op::Polygamma => where_positive(x, || gamma::polygamma(x, y)),
        Op::Pt | Op::Pgamma | Op::PgammaUpper | Op::Pbeta => incomplete::apply(op, x, y, z),
        Op::Qt | Op::Qgamma | Op::Qbeta => incomplete::apply(op, x, y, z),
        Op::Near => x.midpoint(),
        Op::Whole => x.clone(),
        Op::Div => divide(x, y),
        Op::Pow => power(x, y),
        Op::Min => min_or_max(Less, x, y),
        Op::Max => min_or_max(Greater, x, y),
        Op::Choose => gamma::choose(x, y),
        Op::Within => x.widen(&y.to_ball()),
        Op::Less | Op::LessEq | Op::Equal => compare(op, x, y),
        Op::If => choice(x, y, z),
    }
}
