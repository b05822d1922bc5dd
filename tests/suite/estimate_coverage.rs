//! Intervals cover, and the headline risk holds up, on the designs of the manual's tables.

#[expect(dead_code, reason = "its `main` prints the tables")]
#[path = "../../examples/coverage.rs"]
mod coverage;

use crate::thorough::cases;
use coverage::{Design, Family, Keys, Population, Prior, Sizes};

/// Asserts that no coverage among `columns` is two standard errors below the percent `least`.
#[track_caller]
fn covers(design: Design, m: usize, columns: &[usize], least: f64) {
    let replicates = cases(300);
    let found = design.coverage(m, replicates);
    let se = (least * (100.0 - least) / replicates as f64).sqrt();
    assert!(columns.iter().all(|&k| found[k] >= least - 2.0 * se), "{found:?}");
}

#[test]
fn intervals_cover_normal_and_binary_data() {
    let all = [0, 1, 2, 3, 4, 5, 6];
    covers(Design(Family::Normal, Prior::Normal(1.0), Sizes::UpTo(5)), 10, &all, 94.0);
    covers(Design(Family::Bernoulli, Prior::Beta(2.0, 3.0), Sizes::UpTo(5)), 10, &all, 94.0);
}

#[test]
fn intervals_of_means_cover_skewed_data() {
    for design in [
        Design(Family::Bernoulli, Prior::Beta(0.2, 4.0), Sizes::UpTo(100)),
        Design(Family::Poisson, Prior::Gamma(0.25, 0.05), Sizes::UpTo(8)),
        Design(Family::Poisson, Prior::Lognormal, Sizes::UpTo(8)),
        Design(Family::Exponential, Prior::Lognormal, Sizes::UpTo(8)),
    ] {
        covers(design, 10, &[0, 1, 2, 3], 90.0);
    }
}

#[test]
fn intervals_cover_when_size_is_informative() {
    let design = Design(Family::Bernoulli, Prior::Beta(1.0, 3.0), Sizes::Informative(1, 8));
    covers(design, 100, &[0, 3, 4, 5, 6], 94.0);
}

#[test]
fn the_headline_risk_holds_up_on_known_populations() {
    for (keys, unequal) in
        [(Keys::Independent, false), (Keys::Independent, true), (Keys::Classes, true)]
    {
        let population = Population { categories: [2, 40, 15, 8], keys, unequal };
        let [mixed, .., rejected] = population.risks(cases(20));
        assert!((85.0..115.0).contains(&mixed), "{keys:?}: {mixed}");
        assert_eq!(rejected > 25.0, keys != Keys::Independent, "{keys:?}: {rejected}");
    }
}
