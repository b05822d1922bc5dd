//! Zhang's examples against outside values.

use latentcheck::{ModelSpec, Options, Route};

/// Asserts that an exact route finds `value` to ten digits.
#[track_caller]
fn assert_value(model: &ModelSpec, expression: &str, value: f64) {
    let found = model.build().and_then(|model| model.eval(expression, &Options::default()));
    let found = found.unwrap_or_else(|error| panic!("{expression}: {error}"));
    assert_ne!(found.route, Route::Simulation, "{expression}");
    assert!((found.value / value - 1.0).abs() < 1e-10, "{expression}: {found:?}, not {value}");
}

fn motorists(prior: &str, k: u32) -> ModelSpec {
    ModelSpec::new("poisson", prior).define(format!("k = {k}")).define("target = sum(a * (Y == k))")
}

#[test]
fn motorists_posterior_means() {
    let two_kinds = "mix(0.5: point(1/2), 0.5: point(3))";
    assert_value(&motorists("gamma(1, 1/3)", 2), "E[a | Y == k]", 9.0 / 4.0);
    assert_value(&motorists(two_kinds, 1), "E[a | Y == k]", 1.324_969_337_672_732_3);
}

#[test]
fn robbins_mean_squared_errors() {
    let error = "E[((k + 1) * sum(Y == k + 1) - target)^2] / m";
    for (prior, k, value) in
        [("gamma(1, 1)", 0, 0.5), ("gamma(1, 1)", 1, 0.875), ("gamma(2, 1)", 1, 1.5)]
    {
        for m in [1, 1000] {
            assert_value(&motorists(prior, k).m(m), error, value);
        }
    }
}

#[test]
fn plug_in_mean_squared_errors() {
    // The factor is k + 1, but for the last row, which is the estimator as printed.
    for (k, factor, alpha, value) in [
        (0, 1, 0, 1.845_310_070_498_673_5),
        (1, 2, 0, 1.605_655_257_169_681_4),
        (1, 2, 1, 1.534_704_855_526_399_8),
        (1, 1, 0, 3.534_135_744_575_13),
    ] {
        let q = format!("({alpha} + sum(Y)) / (2 * {alpha} + m + sum(Y))");
        let error = format!("E[({factor} * sum(Y == k) * {q} - target)^2]");
        assert_value(&motorists("gamma(1, 1)", k).m(10), &error, value);
    }
}

/// A cell whose population count has the law `size`, sampled at the rate `p`.
fn cell(p: &str, size: &str) -> ModelSpec {
    ModelSpec::new("bernoulli", format!("point({p})")).size(size)
}

#[test]
fn disclosure_risks_in_a_poisson_cell() {
    for (unsampled, expression, value) in [
        ("1e-12", "E[1 / N | Y == 1]", 0.999_999_999_999_5),
        ("1", "E[1 / N | Y == 1]", 0.632_120_558_828_557_7),
        ("18", "E[1 / N | Y == 1]", 0.055_555_554_709_445_57),
        ("1000", "E[1 / N | Y == 1]", 0.001),
        ("2", "E[1 / N | Y == 3]", 0.216_166_179_190_846_83),
        ("1e-8", "Var[1 / N | Y == 1]", 2.499_999_972_222_222_4e-9),
        ("2", "Var[1 / N | Y == 1]", 0.062_367_629_039_260_25),
    ] {
        assert_value(&cell("1/10", &format!("poisson({unsampled} / 0.9)")), expression, value);
    }
}

#[test]
fn disclosure_and_species_members_differ() {
    let cell = cell("1/10", "poisson(20)");
    assert_value(&cell, "E[if(Y == 1, 1 / N, 0)]", 0.015_037_253_463_939_897);
    assert_value(&cell, "E[(1 - exp(-18)) * (Y == 1)]", 0.270_670_562_350_918_14);
    assert_value(&cell, "P[Y == 0]", 0.135_335_283_236_612_7);
}

#[test]
fn disclosure_risks_in_a_negative_binomial_cell() {
    for (p, size, value) in [
        ("0.1", "negbinomial(2, 6)", 0.215_312_5),
        ("0.1", "negbinomial(0.5, 0.5e-10)", 0.999_999_999_932_5),
        ("0.999999999999", "negbinomial(2, 6)", 0.999_999_999_998_875),
    ] {
        assert_value(&cell(p, size), "E[1 / N | Y == 1]", value);
    }
    // Shape 1e-12, scale 1e12 and p = 0.1, as a Poisson cell with a gamma expected sample count.
    let diffuse = ModelSpec::new("poisson", "gamma(1e-12, 1e-11)");
    assert_value(&diffuse, "E[-expm1(-9 * a) / (9 * a) | Y == 1]", 0.255_842_788_111_713_4);
}
