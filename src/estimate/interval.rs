//! Confidence levels, the rules for intervals, and tail areas.

use crate::number::{Op, apply_f64};
use crate::{Error, Result};
use libm::{cbrt, erfc, exp};

/// The confidence level of intervals; by default 0.95.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level(f64);

/// A rule for the intervals of means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Interval {
    /// At each end, the further of Hall's and Student's, or for binary data Wilson's
    #[default]
    Auto,
    /// Student's, and Welch's for a difference
    Student,
    /// Wilson's at the effective size, for binary data
    Wilson,
    /// Hall's, which corrects Student's for skewness
    Hall,
}

/// The lower and upper ends of an interval.
pub type Ends = (f64, f64);

/// What is known of the law of an estimate.
#[derive(Clone, Copy)]
pub struct SamplingLaw {
    pub se: f64,
    pub skewness: f64,
    /// The degrees of freedom of `se`.
    pub freedom: f64,
}

impl Default for Level {
    fn default() -> Self {
        Self(0.95)
    }
}

impl Level {
    /// A level from 0.5 to 0.999999.
    pub fn new(level: f64) -> Result<Self> {
        if (0.5..=0.999_999).contains(&level) {
            return Ok(Self(level));
        }
        let error = Error::input(format!("the level {level} is not from 0.5 to 0.999999"));
        Err(error.cure("write 95% as 0.95"))
    }

    /// The chance that an interval misses.
    pub(super) fn alpha(self) -> f64 {
        1.0 - self.0
    }

    /// The normal quantile of a two-sided interval.
    pub(super) fn z(self) -> f64 {
        apply_f64(Op::Qnorm, 0.5 + self.0 / 2.0, 0.0, 0.0)
    }

    /// Student's quantile, or NaN unless `freedom` is positive.
    pub(super) fn t(self, freedom: f64) -> f64 {
        apply_f64(Op::Qt, 0.5 + self.0 / 2.0, freedom, 0.0)
    }
}

/// P(|T| > |t|) under Student's law, or NaN.
pub fn t_tails(t: f64, freedom: f64) -> f64 {
    if t.is_finite() { 2.0 * apply_f64(Op::Pt, -t.abs(), freedom, 0.0) } else { f64::NAN }
}

/// P(Z > z) under the standard normal law.
pub fn normal_tail(z: f64) -> f64 {
    erfc(z * std::f64::consts::FRAC_1_SQRT_2) / 2.0
}

pub fn symmetric(centre: f64, reach: f64) -> Ends {
    (centre - reach, centre + reach)
}

/// The interval that is symmetric in the logarithm of a positive `centre`.
pub fn logarithmic(centre: f64, reach: f64) -> Ends {
    (centre * exp(-reach / centre), centre * exp(reach / centre))
}

/// The further of two intervals at each end, which covers whenever either does.
pub fn hull(x: Ends, y: Ends) -> Ends {
    (x.0.min(y.0), x.1.max(y.1))
}

/// Wilson's interval for a proportion `p` of `size` trials: the μ with (p − μ)² ≤ t²μ(1 − μ)/size.
pub fn wilson(p: f64, size: f64, t: f64) -> Ends {
    let pull = t * t / size;
    let reach = (pull * (p * (1.0 - p) + pull / 4.0)).sqrt();
    // The ends multiply to p²/(1 + pull), a form that is exact at 0.
    let lower = |p: f64| p * p / (p + pull / 2.0 + reach);
    (lower(p), 1.0 - lower(1.0 - p))
}

impl SamplingLaw {
    /// Hall's (1992) interval at Student's quantile `t`, and the p-value of 0 that agrees with it.
    ///
    /// With T = (value − μ)/se and c a sixth of the skewness, the increasing cubic
    /// g(T) = c + T + 2cT² + 4c²T³/3 = c + ((1 + 2cT)³ − 1)/(6c) has no skewness to first order.
    pub fn hall(self, value: f64, t: f64) -> (Ends, f64) {
        let (c, ratio) = (self.skewness / 6.0, value / self.se);
        // x³ − 1 = (x − 1)(x² + x + 1) removes the division by c.
        let factor = |x: f64| (x * x + x + 1.0) / 3.0;
        let end = |g: f64| value - self.se * (g - c) / factor(cbrt(1.0 + 6.0 * c * (g - c)));
        ((end(t), end(-t)), t_tails(c + ratio * factor(1.0 + 2.0 * c * ratio), self.freedom))
    }

    /// The name, the ends and the p-value of 0 under `rule`. Wilson's gives way to Student's.
    pub fn interval(self, value: f64, rule: Interval, t: f64) -> (&'static str, Ends, f64) {
        let (student, hall) = (Self { skewness: 0.0, ..self }.hall(value, t), self.hall(value, t));
        match rule {
            Interval::Student | Interval::Wilson => ("student", student.0, student.1),
            Interval::Hall => ("hall", hall.0, hall.1),
            Interval::Auto => ("student+hall", hull(student.0, hall.0), student.1.max(hall.1)),
        }
    }
}
