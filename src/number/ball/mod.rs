//! Double-precision balls: their form, their arithmetic, and their use as magnitudes.

mod elementary;
mod kernel;
mod special;

pub(super) use kernel::written;

use super::float::{exponent, half_ulp, pow2, shift, sum_up, two_product, two_sum};
use super::{Op, Real, rules};
use dashu_base::{BitTest, Sign};
use dashu_int::{IBig, UBig};
use std::hint::cold_path;

/// A midpoint and a radius, both times 2^`scale`.
///
/// Its size, |midpoint| + radius, is 0, or lies within 2^±400 at scale 0, or else lies in [1, 2).
/// So no product of two sizes underflows or overflows. The midpoint is NaN unless it is known.
///
/// `==` compares the forms, not the numbers enclosed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ball {
    pub(super) mid: f64,
    pub(super) radius: f64,
    pub(super) scale: i64,
}

const MODERATE: i64 = 400;

/// Beyond 2^±this, a large number is unknown and a small one is 0 ± tiny.
const MOST_SCALE: i64 = 1 << 50;

/// Covers up to 30 roundings in a radius, and any underflow in its lesser terms.
const OUTWARD: f64 = 1.0 + pow2(-48);

/// Runs `job` out of line, and hands its result back in registers. A ball returned through memory
/// would drag the fast path beside it through memory too, which triples the cost of a product.
#[inline(always)]
fn aside(job: impl FnOnce() -> Ball) -> Ball {
    #[inline(never)]
    fn run(job: impl FnOnce() -> Ball, scale: &mut i64) -> (f64, f64) {
        let ball = job();
        *scale = ball.scale;
        (ball.mid, ball.radius)
    }
    let mut scale = 0;
    let (mid, radius) = run(job, &mut scale);
    Ball { mid, radius, scale }
}

impl Ball {
    pub const ZERO: Self = Self { mid: 0.0, radius: 0.0, scale: 0 };
    pub const ONE: Self = Self { mid: 1.0, radius: 0.0, scale: 0 };
    pub const UNKNOWN: Self = Self { mid: f64::NAN, radius: f64::INFINITY, scale: 0 };
    pub const UNDEFINED: Self = Self { mid: f64::NAN, radius: f64::NAN, scale: 0 };

    /// `mid` ± `radius`, for a radius that is not negative; unknown unless both are finite.
    #[inline]
    pub fn new(mid: f64, radius: f64) -> Self {
        Self::scaled(mid, radius, 0)
    }

    /// (`mid` ± `radius`)·2^`scale`, in normal form.
    #[inline]
    pub(super) fn scaled(mid: f64, radius: f64, scale: i64) -> Self {
        let ball = Self { mid, radius, scale };
        if scale == 0 && ball.is_moderate() {
            Self { mid, radius, scale }
        } else if mid.abs() + radius == 0.0 {
            Self::ZERO
        } else {
            cold_path();
            aside(move || Self { mid, radius, scale }.normalised())
        }
    }

    #[inline]
    fn is_moderate(&self) -> bool {
        let (least, most) = (pow2(-MODERATE).to_bits(), pow2(MODERATE).to_bits());
        (self.mid.abs() + self.radius).to_bits().wrapping_sub(least) < most - least
    }

    #[inline]
    fn normalised(self) -> Self {
        let size = self.mid.abs() + self.radius;
        if size == 0.0 {
            return Self::ZERO;
        } else if !size.is_finite() {
            return Self::UNKNOWN;
        }
        let own = if size.is_normal() { exponent(size) } else { libm::ilogb(size).into() };
        match own + self.scale {
            total if (-MODERATE..MODERATE).contains(&total) => self.at_scale(0),
            total if total > MOST_SCALE => Self::UNKNOWN,
            total if total < -MOST_SCALE => Self { mid: 0.0, radius: 1.0, scale: -MOST_SCALE },
            total => self.at_scale(total),
        }
    }

    /// The same ball written at another scale, widened by whatever underflows.
    #[inline]
    fn at_scale(self, scale: i64) -> Self {
        let by = self.scale - scale;
        let (mid, mut radius) = (shift(self.mid, by), shift(self.radius, by));
        let lost = |old: f64, new: f64| by < 0 && old != 0.0 && new.abs() <= f64::MIN_POSITIVE;
        if lost(self.mid, mid) || lost(self.radius, radius) {
            radius = sum_up(radius, f64::MIN_POSITIVE);
        }
        Self { mid, radius, scale }
    }

    /// A ball that contains `whole`·2^`scale`.
    pub(super) fn dyadic(whole: &IBig, scale: i64) -> Self {
        let (sign, words) = whole.as_sign_words();
        let mut top = 0u128;
        let taken = words.len().min((128 / dashu_int::Word::BITS) as usize);
        let (rest, leading) = words.split_at(words.len() - taken);
        for &word in leading.iter().rev() {
            top = top << dashu_int::Word::BITS | u128::from(word);
        }
        let spare = (128 - top.leading_zeros()).saturating_sub(62);
        let kept = (top >> spare) as i64;
        let cut = (kept as u128) << spare != top || rest.iter().any(|&word| word != 0);
        // A sticky last bit makes the midpoint the nearest double.
        let kept = kept | i64::from(cut);
        let mid = kept as f64;
        let radius = ((kept - mid as i64).abs() + i64::from(cut)) as f64;
        let scale = scale + i64::from(spare) + rest.len() as i64 * i64::from(dashu_int::Word::BITS);
        Self::scaled(if sign == Sign::Negative { -mid } else { mid }, radius, scale)
    }

    /// A ball that contains `top`/`bottom`.
    pub(super) fn fraction(top: &IBig, bottom: &UBig) -> Self {
        let [x, y] = [top, bottom.as_ibig()].map(|whole| Self::dyadic(whole, 0));
        if bottom.is_one() || x.is_exact() && y.is_exact() {
            return x / y;
        }
        // An odd last bit stands for the remainder, and lies within the radius of `dyadic`.
        let extra = (bottom.bit_len() + 70).saturating_sub(top.bit_len());
        let quotient = (top << extra) / bottom;
        Self::dyadic(&((quotient << 1) + top.signum()), -(extra as i64) - 1)
    }

    #[inline]
    pub fn is_exact(&self) -> bool {
        self.radius == 0.0
    }

    /// The radius over the magnitude of the midpoint, rounded; 0 if exact.
    #[inline]
    pub fn spread(&self) -> f64 {
        if self.is_exact() { 0.0 } else { self.radius / self.mid.abs() }
    }

    /// The midpoint, as an exact ball.
    #[inline]
    pub fn mid(&self) -> Self {
        self.map(|x| Self::scaled(x.mid, 0.0, x.scale))
    }

    /// An exact ball that is at least |x|.
    #[inline]
    pub fn upper(&self) -> Self {
        self.map(|x| Self::scaled(sum_up(x.mid.abs(), x.radius), 0.0, x.scale))
    }

    /// An exact ball that is at most |x|: 0 if x may be 0.
    pub fn lower(&self) -> Self {
        let gap = -sum_up(self.radius, -self.mid.abs());
        let least = self.map(|x| Self::scaled(gap.max(0.0), 0.0, x.scale));
        if least.mid == 0.0 { Self::ZERO } else { least }
    }

    /// An upper bound on log₂ |x|: −∞ for 0, and ∞ unless known.
    pub fn log2_upper(&self) -> f64 {
        if !self.is_known() {
            return f64::INFINITY;
        }
        let log = libm::log2(self.mid.abs() + self.radius) + self.scale as f64;
        if log.is_finite() { log + (log.abs() + 1.0) * pow2(-50) } else { log }
    }

    /// Whether this midpoint is greater than the other. What is not known exceeds all that is.
    #[inline]
    pub fn exceeds(&self, other: &Self) -> bool {
        other.is_known() && (!self.is_known() || (*self - *other).mid > 0.0)
    }

    /// The other ball if it exceeds this one, and otherwise this one.
    #[inline]
    pub(crate) fn larger(self, other: Self) -> Self {
        if other.exceeds(&self) { other } else { self }
    }

    /// A ball that contains both.
    pub fn hull(&self, other: &Self) -> Self {
        rules::hull(self, other)
    }

    /// x·2^k.
    #[inline]
    pub fn scale2(&self, k: i64) -> Self {
        let k = k.clamp(-4 * MOST_SCALE, 4 * MOST_SCALE);
        self.map(|x| Self::scaled(x.mid, x.radius, x.scale + k))
    }

    /// Doubles below and above the ball: infinite if it is too large or not known.
    pub fn bounds_f64(&self) -> (f64, f64) {
        if !self.is_known() {
            return (f64::NEG_INFINITY, f64::INFINITY);
        }
        let above = |mid: f64| {
            let end = sum_up(mid, self.radius);
            let near = shift(end, self.scale);
            if shift(near, -self.scale) < end { near.next_up() } else { near }
        };
        (0.0 - above(-self.mid), above(self.mid))
    }

    #[inline]
    fn map(&self, known: impl FnOnce(&Self) -> Self) -> Self {
        if self.is_known() { known(self) } else { *self }
    }

    /// The sum of two balls at one scale, not yet normalised.
    #[inline]
    fn aligned_sum(self, other: Self) -> Self {
        let (mid, error) = two_sum(self.mid, other.mid);
        let radius = (self.radius + other.radius + error.abs()) * (1.0 + pow2(-51));
        Self { mid, radius, scale: self.scale }
    }

    #[inline]
    fn extended_sum(self, other: Self) -> Self {
        if let Some(failure) = rules::failure(&self, &other) {
            failure
        } else if self == Self::ZERO {
            other
        } else if other == Self::ZERO {
            self
        } else {
            let scale = self.scale.max(other.scale);
            self.at_scale(scale).aligned_sum(other.at_scale(scale)).normalised()
        }
    }

    /// The quotient by a ball whose spread is below 1.
    #[inline]
    pub(super) fn quotient(self, other: Self) -> Self {
        let mid = self.mid / other.mid;
        let radius = if self.radius + other.radius != 0.0 {
            let moved = (self.radius + mid.abs() * other.radius) / (other.mid.abs() - other.radius);
            (moved + half_ulp(mid)) * OUTWARD
        } else if two_product(mid, other.mid) == (self.mid, 0.0) {
            0.0
        } else {
            half_ulp(mid)
        };
        Self::scaled(mid, radius, self.scale - other.scale)
    }
}

impl std::ops::Neg for Ball {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { mid: 0.0 - self.mid, ..self }
    }
}

impl std::ops::Add for Ball {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.aligned_sum(other);
        if self.scale | other.scale == 0 && sum.is_moderate() {
            sum
        } else {
            cold_path();
            aside(move || self.extended_sum(other))
        }
    }
}

impl std::ops::Sub for Ball {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl std::ops::Mul for Ball {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let mid = self.mid * other.mid;
        let radius = if self.radius + other.radius == 0.0 {
            two_product(self.mid, other.mid).1.abs()
        } else {
            let moved =
                self.mid.abs() * other.radius + self.radius * (other.mid.abs() + other.radius);
            (moved + half_ulp(mid)) * OUTWARD
        };
        let product = Self { mid, radius, scale: self.scale + other.scale };
        if product.scale == 0 && product.is_moderate() {
            product
        } else {
            cold_path();
            aside(move || rules::failure(&self, &other).unwrap_or_else(|| product.normalised()))
        }
    }
}

impl std::ops::Div for Ball {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        if self.is_known() && other.radius < other.mid.abs() * rules::NARROW {
            self.quotient(other)
        } else {
            aside(move || rules::apply(Op::Div, &self, &other, &other))
        }
    }
}

impl std::ops::AddAssign for Ball {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::ops::MulAssign for Ball {
    #[inline]
    fn mul_assign(&mut self, other: Self) {
        *self = *self * other;
    }
}

impl std::iter::Sum for Ball {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, |sum, term| sum + term)
    }
}
