//! Integrals and sums whose mass is hard to find, against closed forms and symmetries.

use latentcheck::{Estimate, Method, ModelSpec};
use rayon::prelude::*;

/// Each row's value must be held, to its relative error. Returns the results.
fn assert_held(rows: &[(ModelSpec, &str, f64, f64)]) -> Vec<Estimate> {
    let check = |(spec, expr, truth, relative): &(ModelSpec, &str, f64, f64)| {
        let found = spec.build().unwrap().eval(expr, &Method::Quadrature.into());
        let found = found.unwrap_or_else(|error| panic!("{spec:?} {expr}: {error}"));
        let is_held = (found.value - truth).abs() <= found.error + 1e-14 * truth;
        assert!(is_held && found.error <= relative * truth, "{spec:?} {expr}: {found:?}");
        assert!(found.proved || found.error > 0.0, "{spec:?} {expr}: {found:?}");
        found
    };
    rows.par_iter().map(check).collect()
}

#[test]
fn events_about_a_posterior_mean_are_found_in_far_tails() {
    let (normal, gamma) =
        (|prior| ModelSpec::new("normal(1)", prior), |prior| ModelSpec::new("gamma(2)", prior));
    assert_held(&[
        (normal("normal(0, 5)"), "P[E[a | Y] > 35.69]", 1.677034486357534e-13, 1e-10),
        (normal("normal(0, 10)"), "E[max(E[a | Y] - 20, 0)]", 0.08225410815264807, 1e-10),
        (normal("uniform(0, 100)"), "P[E[a | Y] > 90]", 0.1, 1e-10),
        (gamma("inverse_gamma(7, 6)"), "P[E[a | Y] > 50]", 1.348934765625e-12, 1e-10),
        (
            normal("normal(0, 1)"),
            "P[(Y - a - 1)^2 + (a - 1)^2 < 0.0001]",
            1.83939720547401e-5,
            1e-9,
        ),
    ]);
}

#[test]
fn double_and_triple_integrals_keep_a_symmetry() {
    let model = || ModelSpec::general("u ~ normal(0, 1); w ~ gamma(2, 1); x ~ gamma(2, 1)");
    let found = assert_held(&[
        (model(), "E[expit(w - x)]", 0.5, 1e-11),
        (model(), "E[expit(u + w - x)]", 0.5, 1e-9),
    ]);
    assert!(found.iter().all(|found| !found.proved));
}

#[test]
fn sums_far_from_their_start_and_with_power_tails_are_proved() {
    let (count, p) = (|law: &str| ModelSpec::general(format!("y ~ {law}")), 1e-7_f64);
    let found = assert_held(&[
        (count("poisson(1e9)"), "E[1 / (y + 1)]", 1e-9, 1e-11),
        (count("binomial(1e9, 0.3)"), "E[1 / (y + 1)]", 1.0 / (0.3 * (1e9 + 1.0)), 1e-11),
        (count("geometric(1e-7)"), "E[1 / (y + 1)]", -p * p.ln() / (1.0 - p), 1e-11),
        (count("negbinomial(2.5, 1e4)"), "E[1 / (y + 1.5)]", 2.5 / 10002.5 / 1.5, 1e-10),
        (count("uniform_int(1, 1e9)"), "E[1 / (y * (y + 1))]", 1.0 / (1e9 + 1.0), 1e-12),
        // ζ(2) / ζ(3).
        (count("mass(y^-3, 1, inf)"), "E[y]", 1.6449340668482264 / 1.2020569031595942, 1e-13),
    ]);
    assert!(found.iter().all(|found| found.proved));
}

#[test]
fn terms_that_are_0_at_first_are_followed_until_they_revive() {
    // A typed density hides that this is gamma(2, 1). Then E[a | Y] is (Y + 2) / 2, and the chance
    // that Y ≥ k is (k + 2) / 2^(k + 1).
    let model = ModelSpec::new("poisson", "density(a * exp(-a), 0, inf)");
    assert_held(&[(model, "P[E[a | Y] > 50.25]", 101.0 * 0.5_f64.powi(100), 1e-9)]);
}
