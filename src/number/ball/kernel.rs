//! `Ball` as an arithmetic.

use super::{Ball, OUTWARD, aside, elementary, special};
use crate::number::float::{half_ulp, pow2, shift, sum_up, two_product};
use crate::number::power::by_squaring;
use crate::number::rules::{self, Primitives};
use crate::number::{Algebra, BigBall, Op, Real, Rounded, gamma};
use dashu_int::UBig;
use dashu_ratio::RBig;
use std::cmp::Ordering;
use std::sync::LazyLock;

/// The largest binary exponent of a bound that is written out as a fraction.
const MOST_WRITTEN: i64 = 1 << 20;

/// x·2^`scale`, unless it is too long to write.
pub(in crate::number) fn written(x: RBig, scale: i64) -> Option<RBig> {
    let power = || RBig::from(UBig::ONE << scale.unsigned_abs() as usize);
    (scale.abs() <= MOST_WRITTEN).then(|| if scale < 0 { x / power() } else { x * power() })
}

/// `op`, taken again in more bits where exact arguments give a loose result, as they do for
/// t quantiles at tiny degrees of freedom and for binomial coefficients of huge numbers.
fn refined(op: Op, x: &Ball, y: &Ball, z: &Ball) -> Ball {
    let (result, arguments) = (rules::apply(op, x, y, z), op.used(x, y, z));
    let is_tight =
        result.spread() <= pow2(if matches!(op, Op::Choose | Op::Qt) { -44 } else { -42 });
    if result.is_undefined() || is_tight || !arguments.iter().all(|x| x.is_exact()) {
        return result;
    }
    let [x, y, z] = arguments.map(BigBall::from_ball);
    BigBall::with_precision(96, || BigBall::apply(op, &x, &y, &z).to_ball())
}

impl Algebra for Ball {
    fn ratio(x: &RBig) -> Self {
        Self::fraction(x.numerator(), x.denominator())
    }

    #[inline(always)]
    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        match op {
            Op::Add => *x + *y,
            Op::Sub => *x - *y,
            Op::Mul => *x * *y,
            Op::Div => *x / *y,
            Op::Neg => -*x,
            Op::Pnorm => aside(|| special::pnorm(x)),
            _ if op == Op::Choose || op.is_of_law() => aside(|| refined(op, x, y, z)),
            _ => aside(|| rules::apply(op, x, y, z)),
        }
    }
}

impl Real for Ball {
    #[inline]
    fn float(x: f64) -> Self {
        Self::new(x, 0.0)
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        *self + *other
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        *self - *other
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        *self * *other
    }

    #[inline]
    fn is_known(&self) -> bool {
        !self.mid.is_nan()
    }

    #[inline]
    fn is_undefined(&self) -> bool {
        self.radius.is_nan()
    }

    #[inline]
    fn sign(&self) -> Option<Ordering> {
        let (low, high) = self.signs();
        (low == high).then_some(low)
    }

    #[inline]
    fn to_integer(&self) -> Option<i64> {
        let whole = self.mid as i64;
        let fits = self.is_exact() && self.scale == 0 && whole != i64::MAX;
        (fits && whole as f64 == self.mid).then_some(whole)
    }

    #[inline]
    fn to_f64(&self) -> f64 {
        shift(self.mid, self.scale)
    }

    fn bounds(&self) -> Option<(RBig, RBig)> {
        let (mid, radius) = (RBig::try_from(self.mid).ok()?, RBig::try_from(self.radius).ok()?);
        Some((written(&mid - &radius, self.scale)?, written(mid + radius, self.scale)?))
    }

    fn fingerprint(&self) -> u128 {
        let parts = [(self.mid + 0.0).to_bits(), self.radius.to_bits(), self.scale as u64];
        xxhash_rust::xxh3::xxh3_128(parts.map(u64::to_le_bytes).as_flattened())
    }

    #[inline]
    fn cost(&self) -> u64 {
        1
    }
}

impl Rounded for Ball {
    #[inline]
    fn precision() -> u32 {
        53
    }

    #[inline]
    fn to_ball(&self) -> Ball {
        *self
    }

    #[inline]
    fn from_ball(ball: &Ball) -> Self {
        *ball
    }

    #[inline]
    fn radius(&self) -> Ball {
        Self::scaled(self.radius, 0.0, self.scale)
    }

    #[inline]
    fn widen(&self, error: &Ball) -> Self {
        let error = error.upper();
        if self.scale == error.scale && self.is_known() && error.is_known() && error.is_exact() {
            Self::scaled(self.mid, sum_up(self.radius, error.mid), self.scale)
        } else {
            let around_zero = Self { mid: 0.0, radius: error.mid + error.radius, ..error };
            *self + if error.is_known() { around_zero } else { error }
        }
    }
}

impl Primitives for Ball {
    fn pi() -> Self {
        Self::new(std::f64::consts::PI, 1.23e-16)
    }

    fn stirling<R>(with: impl FnOnce(&[Self]) -> R) -> R {
        static COEFFICIENTS: LazyLock<Vec<Ball>> = LazyLock::new(gamma::stirling_coefficients);
        with(&COEFFICIENTS)
    }

    #[inline]
    fn stirling_correction(&self) -> Self {
        special::stirling_correction(self).unwrap_or_else(|| gamma::correction(self))
    }

    fn tabulated_factorial(n: usize) -> Option<Self> {
        static FACTORIALS: LazyLock<Vec<Ball>> =
            LazyLock::new(|| gamma::factorials(|x| Ball::dyadic(x, 0)));
        FACTORIALS.get(n).copied()
    }

    #[inline]
    fn signs(&self) -> (Ordering, Ordering) {
        let low = self.mid.partial_cmp(&self.radius).unwrap_or(Ordering::Less);
        (low, self.mid.partial_cmp(&-self.radius).unwrap_or(Ordering::Greater))
    }

    #[inline]
    fn midpoint(&self) -> Self {
        self.mid()
    }

    fn ends(&self) -> [Self; 2] {
        let ends = [-sum_up(-self.mid, self.radius), sum_up(self.mid, self.radius)];
        ends.map(|end| Self::scaled(end, 0.0, self.scale))
    }

    fn floor(&self) -> Self {
        match self.scale {
            0 => Self::float(self.mid.floor()),
            1.. => *self,
            _ if !self.is_exact() => Self::new(-0.5, 0.5),
            _ => Self::float(if self.mid < 0.0 { -1.0 } else { 0.0 }),
        }
    }

    #[inline]
    fn over(&self, divisor: &Self) -> Self {
        self.quotient(*divisor)
    }

    fn sqrt(&self) -> Self {
        let odd = (1 + (self.scale & 1)) as f64;
        let (square, spread) = (self.mid * odd, self.spread());
        let root = square.sqrt();
        let exact = self.is_exact() && two_product(root, root) == (square, 0.0);
        let radius = (0.5 * root * spread * (1.0 + spread) + half_ulp(root)) * OUTWARD;
        Self::scaled(root, if exact { 0.0 } else { radius }, self.scale >> 1)
    }

    #[inline]
    fn exp(&self) -> Self {
        elementary::exp(*self)
    }

    #[inline]
    fn expm1(&self) -> Self {
        elementary::expm1(*self)
    }

    #[inline]
    fn log(&self) -> Self {
        elementary::log(*self)
    }

    #[inline]
    fn log1p(&self) -> Self {
        elementary::log1p(*self)
    }

    #[inline]
    fn power(&self, n: u64) -> Self {
        if n <= 8 { by_squaring(self, n) } else { elementary::power(*self, n) }
    }
}
