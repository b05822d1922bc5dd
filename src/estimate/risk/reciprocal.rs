//! Moments of 1/Y, where Y is a cell's count in the population, given its count in the sample.

use libm::{exp, expm1, log, log1p};

/// The μ-ARGUS risk E[1/Y] of a cell with `count` ≥ 1 records whose weights sum to `weight` > 0.
///
/// Y − count is negative binomial with size `count` and chance p = min(count/weight, 1), so the risk
/// is (p/count)·₂F₁(1, 1; count + 1; 1 − p). That series has positive terms, and converges quickly
/// unless both p and the count are small, where the recurrence in the count is stable instead.
/// The relative error is below 1e-14.
pub fn argus(count: f64, weight: f64) -> f64 {
    let weight = weight.max(count);
    let (p, q) = (count / weight, (weight - count) / weight);
    if p < 0.25 && count < 20.0 {
        return (1..count as u32)
            .fold(-p / q * log(p), |risk, k| p / q * (1.0 / f64::from(k) - risk));
    }
    let (mut term, mut sum, mut k) = (1.0, 0.0, 1.0);
    while term > 1e-17 {
        sum += term;
        term *= k * q / (count + k);
        k += 1.0;
    }
    (sum / weight).min(1.0 / count)
}

/// E[1/Y] where Y − 1 is Poisson with the mean `unsampled` ≥ 0.
pub fn poisson(unsampled: f64) -> f64 {
    if unsampled == 0.0 { 1.0 } else { -expm1(-unsampled) / unsampled }
}

/// The slope of [`poisson`] in the log of its argument.
pub fn poisson_slope(unsampled: f64) -> f64 {
    exp(-unsampled) - poisson(unsampled)
}

/// Var(1/Y) under the same law: by its masses up to a mean of 50, and beyond that by the
/// asymptotic series of the exponential integral. The relative error is below 1e-13.
pub fn poisson_variance(unsampled: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 0.0);
    if unsampled > 50.0 {
        for k in 1..40 {
            term *= f64::from(k) / unsampled;
            sum += term;
        }
        return sum / (unsampled * unsampled);
    }
    let mean = poisson(unsampled);
    for y in (1..20 + 3 * unsampled.ceil() as u32).map(f64::from) {
        sum += term * (1.0 / y - mean).powi(2);
        term *= unsampled / y;
    }
    sum * exp(-unsampled)
}

/// E[1/Y] where Y − 1 is negative binomial with size `shape` + 1 and mean (`shape` + 1)·`odds`.
pub fn negative_binomial(shape: f64, odds: f64) -> f64 {
    if odds == 0.0 { 1.0 } else { poisson(shape * log1p(odds)) * log1p(odds) / odds }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(found: f64, expected: f64) {
        assert!((found / expected - 1.0).abs() < 1e-13, "{found} is not {expected}");
    }

    #[test]
    fn poisson_moments_match_sums_of_masses_in_high_precision() {
        assert_close(poisson(1e-12), 0.999_999_999_999_5);
        assert_close(poisson(18.0), 0.055_555_554_709_445_57);
        assert_close(poisson_variance(1e-8), 2.499_999_972_222_222e-9);
        assert_close(poisson_variance(2.0), 0.062_367_629_039_260_25);
        assert_close(poisson_variance(50.0), poisson_variance(50f64.next_up()));
    }

    #[test]
    fn negative_binomial_risk_matches_bayes_rule() {
        let risk = |shape, b: f64, p: f64| negative_binomial(shape, (1.0 - p) * b / (1.0 + p * b));
        assert_close(risk(2.0, 3.0, 0.1), 0.215_312_5);
        assert_close(risk(0.5, 1e-10, 0.1), 0.999_999_999_932_5);
        assert_close(risk(1e-12, 1e12, 0.1), 0.255_842_788_111_713_4);
    }
}
