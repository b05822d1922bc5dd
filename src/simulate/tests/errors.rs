//! Standard errors, doubts and refusals.

use super::{assert_agrees, cases, one, run_at, spec};
use crate::{Error, ModelSpec};
use fearless_simd::Level;

/// Over many seeds, each estimate's distance from its truth has mean 0 and variance 1 in standard errors.
#[track_caller]
fn assert_calibrated(spec: &ModelSpec, replicates: u64, truths: &[(&str, f64)]) {
    let (seeds, texts) = (cases(200), truths.iter().map(|truth| truth.0).collect::<Vec<_>>());
    let runs: Vec<_> = (0..seeds)
        .map(|seed| run_at(Level::new(), spec, &texts, replicates, seed as u64).unwrap())
        .collect();
    for (i, (text, truth)) in truths.iter().enumerate() {
        let scores = runs
            .iter()
            .map(|run| run[i].as_ref().map(|found| (found.value - truth) / found.se).unwrap());
        let mean = scores.clone().sum::<f64>() / seeds as f64;
        let square = scores.map(|z| z * z).sum::<f64>() / seeds as f64;
        assert!(
            mean.abs() < 0.3 && (0.7..1.4).contains(&square),
            "{text}: mean {mean}, mean square {square}"
        );
    }
}

#[test]
fn standard_errors_are_calibrated() {
    // Var[Y] = 0.05 + 0.05, and its fourth moment is far from a normal one.
    assert_calibrated(
        &spec("poisson", "gamma(0.05, 1)", "1", 3),
        10_000,
        &[
            ("Var[mu1]", 0.1 / 3.0),
            ("SD[mu1]", (0.1f64 / 3.0).sqrt()),
            ("Cov[Y, mu1]", 0.1 / 3.0),
            ("Cov[a, Y] / Var[Y]", 0.5),
            ("E[a * (Y == 0)] / P[Y == 0]", 0.025),
        ],
    );
    assert_calibrated(
        &spec("normal(1)", "normal(1e9, 2)", "fixed(1, 1, 4)", 3),
        2000,
        &[
            ("E[mu2] - 1e9", 0.0),
            ("Var[Ybar]", 4.75),
            ("Var[mu2] - Var[mu1]", (4.0 * 18.0 + 6.0) / 36.0 - 14.25 / 9.0),
            ("Var[mu1 + mu2 / 1000] - Var[mu1]", 0.002 * (4.0 + 0.5) / 3.0 + 1e-6 * 78.0 / 36.0),
            ("E[N * (Ybar - mu2)^2]", (4.0 * 3.0 + 2.0) / 3.0),
        ],
    );
}

#[test]
fn variances_are_unbiased_in_few_replicates() {
    let (spec, seeds) = (spec("normal(1)", "point(0)", "1", 1), 1000);
    let estimate =
        |seed| run_at(Level::new(), &spec, &["Var[Y]"], 3, seed).unwrap().remove(0).unwrap().value;
    let mean = (0..seeds).map(estimate).sum::<f64>() / seeds as f64;
    assert!((mean - 1.0).abs() < 0.13, "{mean}");
}

#[test]
fn undefined_weights_are_not_dropped() {
    assert_agrees(&spec("bernoulli", "beta(1, 9)", "2", 5), "E[mu3_star]", 100_000, 0.1);
}

fn doubt(spec: &ModelSpec, text: &str, replicates: u64) -> String {
    one(spec, text, replicates).unwrap().doubt.unwrap_or_default()
}

#[test]
fn uninformative_runs_are_doubted() {
    let heavy = spec("constant", "lognormal(0, 3)", "1", 1);
    assert!(doubt(&heavy, "Var[a]", 1_000_000).contains("one replicate"));
    assert!(doubt(&heavy, "P[a > 1e5]", 100_000).contains("one replicate"));
    assert!(doubt(&heavy, "P[a > 1e30]", 10_000).contains("do not vary"));
    let plain = spec("normal(1)", "normal(0, 1)", "3", 4);
    for text in
        ["abs(E[Y])", "E[Y]^2", "E[Y] > 0", "E[a] * E[Y - 3 * a]", "1 / E[a]", "max(Var[a], 1)"]
    {
        assert!(doubt(&plain, text, 50_000).contains("bends"), "{text}");
    }
    for text in [
        "abs(E[Y] + 1)",
        "max(Var[a], 2 * Var[Y])",
        "abs(E[Y + 1e-3 * (a + 1)] - E[Y])",
        "qt(0.9, Var[Y])",
    ] {
        assert_eq!(doubt(&plain, text, 50_000), "", "{text}");
    }
}

#[test]
fn the_guard_measures_the_share_of_the_linearisation() {
    // Each of k hits supplies a share (1 − k/n)/k.
    let found = one(&spec("bernoulli", "point(0.0002)", "1", 1), "E[Y]", 100_000).unwrap();
    let share = 100.0 * (1.0 - found.value) / (found.value * 1e5);
    assert_eq!(
        found.doubt.unwrap(),
        format!("one replicate supplies {share:.1}% of the sum of squares")
    );
    // A difference that is tiny beside its terms is judged as itself.
    assert_eq!(
        doubt(
            &spec("normal(1)", "normal(0, 1)", "uniform(1, 5)", 9),
            "Var[mu1 + mu2 / 1e3] - Var[mu1]",
            50_000
        ),
        ""
    );
}

#[test]
fn what_is_identically_0_is_0_with_a_doubt() {
    let equal = spec("normal(1)", "normal(5, 1)", "3", 7);
    let texts = [
        "Var[mu1] - Var[mu2]",
        "E[mu1] - E[mu2]",
        "E[mu1 - mu2]",
        "E[Y + a] - E[Y] - E[a]",
        "Var[mean(N / 7)]",
    ];
    for text in texts {
        let found = one(&equal, text, 20_000).unwrap();
        assert!(found.value == 0.0 && found.doubt.is_some(), "{text}: {found:?}");
    }
}

#[test]
fn agreement_is_neither_certainty_nor_ignorance() {
    let normal = spec("normal(1)", "normal(0, 1)", "1", 1);
    for (text, value) in [("P[Y <= Y]", 1.0), ("P[a > 9]", 0.0), ("E[max(a, 9)]", 9.0)] {
        let found = one(&normal, text, 10_000).unwrap();
        assert!(found.value == value && (0.9e-4..1e-3).contains(&found.se), "{text}: {found:?}");
    }
    // What is analytic and constant on many samples is constant.
    assert!(one(&normal, "E[(Y + a)^2 - Y^2 - a * (a + 2 * Y)]", 10_000).unwrap().se < 1e-12);
}

#[test]
fn the_variance_of_a_fair_coin_has_an_error() {
    for seed in 0..50 {
        let found =
            run_at(Level::new(), &spec("bernoulli", "point(0.5)", "1", 1), &["Var[Y]"], 1000, seed);
        let found = found.unwrap().remove(0).unwrap();
        assert!((found.value - 0.25).abs() < 3.0 * found.se, "{found:?}");
    }
}

#[test]
fn failures_are_told_apart_and_spare_other_targets() {
    let texts = [
        "E[mu1]",
        "E[if(N > 0, Ybar, 0)]",
        "E[exp(1000 * Y) / exp(1000 * Y)]",
        "E[1 / exp(-1000 - N)]",
        "E[a] / P[N > 99]",
    ];
    let found =
        run_at(Level::new(), &spec("poisson", "gamma(2, 1)", "poisson(9)", 3), &texts, 50_000, 1)
            .unwrap();
    assert!(matches!(found[0], Err(Error::Undefined(_))), "{found:?}");
    assert!(found[1].is_ok());
    assert!(
        found[2..].iter().all(|result| matches!(result, Err(Error::OutOfReach(_)))),
        "{found:?}"
    );
}

#[test]
fn hopeless_work_is_refused() {
    let rare = spec("poisson", "gamma(2, 1)", "1", 10).given("Y > 60");
    assert!(matches!(one(&rare, "E[a]", 1000), Err(Error::OutOfReach(_))));
    let long = spec("uniform", "gamma(2, 1)", "1e9", 10);
    assert!(matches!(one(&long, "E[Y]", 1000), Err(Error::OutOfReach(_))));
    let close = ModelSpec::general("x ~ fixed(1, 1 + 1e-18); y ~ bernoulli(0.5)");
    assert!(matches!(one(&close, "P[sum(x * y) > 1]", 1000), Err(Error::OutOfReach(_))));
    let undefined = spec("poisson", "gamma(2, 1)", "poisson(1)", 1).given("Ybar > 1");
    assert!(matches!(one(&undefined, "E[a]", 1000), Err(Error::Undefined(_))));
}
