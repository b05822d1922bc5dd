//! Balls of any precision.

mod fixed;
mod kernel;

use super::ball::written;
use super::float::{exponent, shift};
use super::rules::{self, Primitives};
use super::{Algebra, Ball, Op, Real, Rounded};
use dashu_base::BitTest;
use dashu_int::IBig;
use dashu_ratio::RBig;
use std::cell::Cell;
use std::cmp::Ordering;

thread_local!(static PRECISION: Cell<u32> = const { Cell::new(128) });

/// The midpoint `mantissa`·2^`exponent`, plus something in `error`.
///
/// The error is a double-precision ball about 0, so `Ball` does all the outward rounding.
#[derive(Clone, Debug)]
pub struct BigBall {
    /// Odd, or 0.
    mantissa: IBig,
    exponent: i64,
    /// Contains the midpoint.
    near: Ball,
    /// Also says whether the number is undefined or unknown.
    error: Ball,
}

/// 0 ± 2^k.
fn unit_error(k: i64) -> Ball {
    Ball::scaled(0.0, 1.0, k)
}

fn length(x: &IBig) -> i64 {
    x.bit_len() as i64
}

fn precision() -> i64 {
    PRECISION.get().into()
}

/// ⌊x·2^k⌋.
fn shifted(x: &IBig, k: i64) -> IBig {
    if k < 0 { x >> (-k).min(length(x) + 1) as usize } else { x << k as usize }
}

impl BigBall {
    /// Runs `job` with `bits` (at least 64) of working precision, on this thread only.
    /// Elsewhere the precision is 128 bits. Numbers remain valid at every precision.
    pub fn with_precision<R>(bits: u32, job: impl FnOnce() -> R) -> R {
        struct Restore(u32);
        impl Drop for Restore {
            fn drop(&mut self) {
                PRECISION.set(self.0);
            }
        }
        let _restore = Restore(PRECISION.replace(bits.max(64)));
        job()
    }

    fn about_zero(error: Ball) -> Self {
        Self { mantissa: IBig::ZERO, exponent: 0, near: Ball::ZERO, error }
    }

    fn unrounded(mut mantissa: IBig, mut exponent: i64, error: Ball) -> Self {
        let Some(zeros) = mantissa.trailing_zeros().filter(|_| error.is_known()) else {
            return Self::about_zero(error);
        };
        if zeros > 0 {
            mantissa >>= zeros;
            exponent += zeros as i64;
        }
        let near = Ball::dyadic(&mantissa, exponent);
        let in_range = near.mid.abs() > 0.0;
        if in_range {
            Self { mantissa, exponent, near, error }
        } else {
            Self::about_zero(error + near)
        }
    }

    fn rounded(mantissa: IBig, exponent: i64, error: Ball) -> Self {
        let excess = length(&mantissa) - precision();
        if excess <= mantissa.trailing_zeros().unwrap_or(0) as i64 {
            return Self::unrounded(mantissa, exponent, error);
        }
        let exponent = exponent + excess;
        Self::unrounded(mantissa >> excess as usize, exponent, error + unit_error(exponent))
    }

    /// The result of `job` with `extra` bits, rounded back.
    fn guarded(extra: u32, job: impl FnOnce() -> Self) -> Self {
        let Self { mantissa, exponent, error, .. } =
            Self::with_precision(PRECISION.get() + extra, job);
        Self::rounded(mantissa, exponent, error)
    }

    /// The midpoint's magnitude is at most 2 to this power.
    fn top(&self) -> i64 {
        self.exponent + length(&self.mantissa)
    }

    /// The midpoint plus y·2^`exponent`, exactly.
    fn aligned_sum(&self, y: &IBig, exponent: i64) -> (IBig, i64) {
        match self.exponent - exponent {
            gap @ 0.. => ((&self.mantissa << gap as usize) + y, exponent),
            gap => ((y << -gap as usize) + &self.mantissa, self.exponent),
        }
    }

    fn sum(&self, other: &Self) -> Self {
        let error = self.error + other.error;
        if !error.is_known() {
            return Self::about_zero(error);
        }
        let swamps = |x: &Self, y: &Self| {
            y.mantissa.is_zero() || !x.mantissa.is_zero() && x.top() - y.top() > precision() + 2
        };
        for (x, y) in [(self, other), (other, self)] {
            if swamps(x, y) {
                return Self { error: error.widen(&y.near), ..x.clone() };
            }
        }
        let (mantissa, exponent) = self.aligned_sum(&other.mantissa, other.exponent);
        Self::rounded(mantissa, exponent, error)
    }

    fn product(&self, other: &Self) -> Self {
        let error = if self.error == Ball::ZERO && other.error == Ball::ZERO {
            Ball::ZERO
        } else {
            self.near * other.error + self.error * other.to_ball()
        };
        Self::rounded(&self.mantissa * &other.mantissa, self.exponent + other.exponent, error)
    }
}

impl Algebra for BigBall {
    fn ratio(x: &RBig) -> Self {
        let [top, bottom] = [x.numerator(), x.denominator().as_ibig()]
            .map(|whole| Self::unrounded(whole.clone(), 0, Ball::ZERO));
        top.over(&bottom)
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        match op {
            Op::Add => x.sum(y),
            Op::Sub => x.sum(&y.negated()),
            Op::Mul => x.product(y),
            Op::Neg => Self { mantissa: -&x.mantissa, near: -x.near, ..*x },
            // These sum long series, and lose about a bit in 40 where a tail is taken from ½.
            Op::Lgamma
            | Op::Digamma
            | Op::Factorial
            | Op::Choose
            | Op::Pnorm
            | Op::Qnorm
            | Op::Polygamma => {
                Self::guarded(PRECISION.get() / 32 + 16, || rules::apply(op, x, y, z))
            }
            // These also raise rounded numbers to the power of a shape.
            _ if op.is_of_law() => {
                Self::guarded(PRECISION.get() / 12 + 32, || rules::apply(op, x, y, z))
            }
            _ => rules::apply(op, x, y, z),
        }
    }
}

impl Real for BigBall {
    fn float(x: f64) -> Self {
        Self::from_ball(&Ball::float(x))
    }

    fn is_known(&self) -> bool {
        self.error.is_known()
    }

    fn is_undefined(&self) -> bool {
        self.error.is_undefined()
    }

    fn sign(&self) -> Option<Ordering> {
        let (low, high) = self.signs();
        (low == high).then_some(low)
    }

    fn to_integer(&self) -> Option<i64> {
        let fits = self.error == Ball::ZERO && (0..64).contains(&self.exponent);
        fits.then(|| shifted(&self.mantissa, self.exponent).try_into().ok())?
    }

    fn to_f64(&self) -> f64 {
        if self.is_known() { self.near.to_f64() } else { f64::NAN }
    }

    fn bounds(&self) -> Option<(RBig, RBig)> {
        // A radius that is too small to write down is rounded up.
        let rounded = || RBig::try_from(self.error.bounds_f64().1).ok();
        let radius = self.error.bounds().map(|(_, radius)| radius).or_else(rounded)?;
        let mid = written(self.mantissa.clone().into(), self.exponent)?;
        Some((&mid - &radius, mid + radius))
    }

    fn fingerprint(&self) -> u128 {
        let mut bytes = self.mantissa.to_le_bytes().into_vec();
        bytes.extend(self.exponent.to_le_bytes());
        bytes.extend(self.error.fingerprint().to_le_bytes());
        xxhash_rust::xxh3::xxh3_128(&bytes)
    }

    fn cost(&self) -> u64 {
        let words = u64::from(PRECISION.get().div_ceil(64));
        20 + 2 * words + words * words / 4
    }
}

impl Rounded for BigBall {
    fn precision() -> u32 {
        PRECISION.get()
    }

    fn to_ball(&self) -> Ball {
        self.near + self.error
    }

    fn from_ball(ball: &Ball) -> Self {
        if !ball.is_known() {
            return Self::about_zero(*ball);
        }
        let last = exponent(ball.mid).max(-1022) - 52;
        let mantissa = shift(ball.mid, -last) as i64;
        Self::unrounded(
            mantissa.into(),
            last + ball.scale,
            Ball::scaled(0.0, ball.radius, ball.scale),
        )
    }

    fn radius(&self) -> Ball {
        self.error.radius()
    }

    fn widen(&self, error: &Ball) -> Self {
        Self::unrounded(self.mantissa.clone(), self.exponent, self.error.widen(error))
    }
}
