//! The rules of a run: the table of verdicts, the level of its tests, and its budget of draws.

use super::Verdict;
use crate::{Estimate, Route};
use dashu_ratio::RBig;
use statrs::distribution::{ContinuousCDF, Normal};

/// The chance that any simulation in a whole run wrongly refutes a claim or contradicts a route.
const LEVEL: f64 = 1e-6;
/// The most tests in one model: of the difference at three lengths, or of it and both sides.
const TESTS_IN_A_MODEL: usize = 3;
/// The most skewness in the mean of an informative simulation. No replicate supplies over 1% of
/// the sum of squares, so Σ|x|³ ≤ 0.1 (Σx²)^(3/2).
const MOST_SKEWNESS: f64 = 0.1;
/// The share of a quantity's natural size that rounding may add to a simulated value.
pub const ROUNDING: f64 = 1e-11;
/// The largest share of the scale that a simulation's error may be, to count as a cross-check.
pub const TELLING: f64 = 0.1;

/// The largest share of the scale that the error may be, for a tie to count.
pub fn precision(route: Route) -> f64 {
    if route == Route::Simulation { 1e-2 } else { 1e-8 }
}

/// By how many standard errors a simulation must miss, in a run over `models` models.
///
/// It is the two-sided normal quantile after Bonferroni's correction, plus the Cornish-Fisher term
/// of a studentised mean at the largest skewness.
pub fn critical_value(models: usize) -> f64 {
    let tests = (TESTS_IN_A_MODEL * models.max(1)) as f64;
    let z = -Normal::standard().inverse_cdf(LEVEL / (2.0 * tests));
    let critical = z + MOST_SKEWNESS * (2.0 * z * z + 1.0) / 6.0;
    // Rounded up, so that no bit of a result depends on the platform's logarithm.
    (critical * 100.0).ceil() / 100.0
}

/// The verdict on "x is at most 0", or "below 0" if `is_strict`, given x to within `error`.
/// `tie` is what the first earns where x cannot be told from 0.
pub fn verdict(x: &RBig, error: &RBig, is_strict: bool, tie: Verdict) -> Verdict {
    let (is_above, is_below) =
        if is_strict { (x >= error, *x < -error) } else { (x > error, *x <= -error) };
    if is_above {
        Verdict::Refuted
    } else if is_below {
        Verdict::Holds
    } else if is_strict {
        Verdict::Inconclusive
    } else {
        tie
    }
}

/// A value with all its digits: the fraction if there is one.
pub fn exactly(estimate: &Estimate) -> RBig {
    let fraction = estimate.fraction.as_ref().and_then(|text| text.parse().ok());
    fraction.unwrap_or_else(|| ratio(estimate.value))
}

/// A double as a fraction. One that has overflowed counts as the largest.
pub fn ratio(x: f64) -> RBig {
    RBig::try_from(x.min(f64::MAX)).unwrap_or_default()
}

/// A length of simulation. It is counted in subjects, so that it takes about the same time for any m.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    subjects: u64,
    most_replicates: u64,
}

impl Budget {
    /// Fewer replicates than this are seldom informative.
    const LEAST_REPLICATES: u64 = 2_000;

    /// To size up a quantity.
    pub const GLANCE: Self = Self { subjects: 0, most_replicates: Self::LEAST_REPLICATES };
    /// For a cross-check, or a first look.
    pub const BRIEF: Self = Self { subjects: 400_000, most_replicates: 100_000 };
    /// For a claim that only simulation reaches.
    pub const USUAL: Self = Self { subjects: 25_000_000, most_replicates: 1_000_000 };
    /// For one that is still unsettled after that.
    pub const UTMOST: Self = Self { subjects: 400_000_000, most_replicates: 30_000_000 };

    /// The largest sample in which an exact route is cross-checked by simulation.
    pub const MOST_TO_CROSS_CHECK: u64 = 1_000;

    /// The replicates for samples of `m` subjects, unless even the fewest are past every budget.
    pub fn replicates(self, m: u64) -> Option<u64> {
        let count = (self.subjects / m).clamp(Self::LEAST_REPLICATES, self.most_replicates);
        (m <= Self::UTMOST.subjects / Self::LEAST_REPLICATES).then_some(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    #[test]
    fn verdicts_at_each_edge_of_the_table() {
        let at = |x: i32, e: i32, strict, tie| verdict(&x.into(), &e.into(), strict, tie);
        let row = |strict, tie| [-2, -1, 0, 1, 2].map(|x| at(x, 1, strict, tie));
        for tie in [Holds, Consistent, Inconclusive] {
            assert_eq!(row(false, tie), [Holds, Holds, tie, tie, Refuted]);
            assert_eq!(row(true, tie), [Holds, Inconclusive, Inconclusive, Refuted, Refuted]);
            assert_eq!([at(0, 0, false, tie), at(0, 0, true, tie)], [Holds, Refuted]);
        }
    }

    #[test]
    fn the_critical_value_grows_with_the_run() {
        // From R: z <- -qnorm(1e-6 / (6 * c(1, 1000))); z + (2 * z^2 + 1) / 60
        assert_eq!([critical_value(1), critical_value(1000)], [5.99, 7.62]);
    }
}
