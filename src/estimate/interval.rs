//! Confidence levels, the shapes of intervals, and tail areas.

use crate::number::{Op, apply_f64};
use crate::{Error, Result};
use libm::{erfc, exp, hypot, log1p};
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::f64::consts::E;

/// The confidence level of intervals; by default 0.95.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level(f64);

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
///
/// The incomplete beta function of statrs decays as its shapes grow, so past 20,000 degrees of
/// freedom this uses Hill's transformation to normality, whose error there is below 1e-9.
pub fn t_tails(t: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(law) if t.is_finite() && freedom <= 2e4 => 2.0 * law.sf(t.abs()),
        Ok(_) if t.is_finite() => erfc(((freedom - 0.5) * log1p(t * t / freedom) / 2.0).sqrt()),
        _ => f64::NAN,
    }
}

pub fn symmetric(centre: f64, reach: f64) -> (f64, f64) {
    (centre - reach, centre + reach)
}

/// The interval that is symmetric in the logarithm of a positive `centre`.
pub fn logarithmic(centre: f64, reach: f64) -> (f64, f64) {
    (centre * exp(-reach / centre), centre * exp(reach / centre))
}

/// Wilson's interval for a proportion `p` of `size` trials, at the quantile `t`.
fn wilson(p: f64, size: f64, t: f64) -> (f64, f64) {
    let pull = t * t / size;
    let reach = (pull * (p * (1.0 - p) + pull / 4.0)).sqrt();
    // The ends multiply to p²/(1 + pull), a form that is exact at 0.
    let lower = |p: f64| p * p / (p + pull / 2.0 + reach);
    (lower(p), 1.0 - lower(1.0 - p))
}

/// By what share to widen the side of the long tail, for an estimate as precise as a count of `events`.
///
/// A sample with few events may have missed the subjects who hold most of them, and then has both
/// a low mean and a low standard error. The constants are set by simulation.
fn doubt(events: f64) -> f64 {
    (30.0 / events - 1.0).max(0.0) / 5.0
}

/// Wilson's interval, in which a rare outcome's end towards ½ takes a smaller size. That is never
/// below the number of `subjects`, which would do even if each one's observations were all alike.
pub fn proportion(p: f64, size: f64, subjects: f64, t: f64) -> (f64, f64) {
    // The rarer the outcome, the more room there is for a long tail below the ceiling of 1.
    let rate = p.min(1.0 - p);
    let widening = 1.0 + (1.0 - 5.0 * rate).max(0.0) * doubt(size * rate);
    let cautious = (size / (widening * widening)).max(subjects.min(size));
    let [below, above] = if p < 0.5 { [size, cautious] } else { [cautious, size] };
    (wilson(p, below, t).0, wilson(p, above, t).1)
}

/// An interval for the mean of counts, whose `estimate` has the given `skewness`.
///
/// Before it is widened, the upper end solves (μ − estimate)² = t²·(se² + 2·skewness·se·(μ − estimate)),
/// in which the variance grows with μ. An exponential family would have 1 for the 2; simulation shows
/// that small samples understate their skewness by about that factor. Neither end is below that of
/// the log scale, whose exponential gives way to its tangent at e times the estimate.
pub fn skewed(estimate: f64, se: f64, skewness: f64, t: f64) -> (f64, f64) {
    let (lower, upper) = logarithmic(estimate, t * se);
    let upper = if t * se > estimate { E * t * se } else { upper };
    let drift = t * t * skewness.max(0.0) * se;
    let reach = (upper - estimate).max(drift + hypot(drift, t * se));
    let events = (estimate / se) * (estimate / se);
    (lower, estimate + reach * (1.0 + doubt(events).min(1.0)))
}

/// How far below and above a difference its interval reaches, from how far those of its two sides do.
pub fn recovered([below, above]: [f64; 2], [other_below, other_above]: [f64; 2]) -> [f64; 2] {
    [hypot(below, other_above), hypot(above, other_below)]
}
