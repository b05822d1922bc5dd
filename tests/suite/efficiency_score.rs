//! The `score` command, and the library calls under it.

use crate::binary::{rows, run, run_in};
use crate::efficiency::{BIMODAL, model};
use latentcheck::{Error, Options};
use serde_json::Value;

fn values(rows: &[Value], quantity: &str) -> Vec<f64> {
    let rows = rows.iter().filter(|row| row["quantity"] == quantity);
    rows.map(|row| row["value"].as_f64().unwrap()).collect()
}

#[test]
fn the_command_solves_the_equation_and_rates_estimators() {
    let rows = rows(&format!(
        "score --family bernoulli --prior '{BIMODAL}' --size 'uniform(1, 5)' mu3_star"
    ));
    assert_eq!(rows[0]["fraction"], "6792297612205/49481850331932");
    let (bound, efficiencies) = (values(&rows, "efficiency_bound")[0], values(&rows, "efficiency"));
    assert_eq!(efficiencies.len(), 4);
    assert!((efficiencies[2] - bound * 498_348.0 / 68_425.0).abs() < 1e-15);
    assert_eq!(values(&rows, "residual_norm"), [0.0]);
    assert_eq!(values(&rows, "psi_coefficient").len(), 6);
    assert_eq!(values(&rows, "influence").len(), 20);
    let residuals = values(&rows, "residual");
    assert!(residuals.len() > 20 && residuals.iter().all(|x| x.abs() < 1e-12));
}

#[test]
fn large_sizes_are_solved_from_rounded_moments() {
    let score =
        model("bernoulli", BIMODAL, "uniform(1, 25)").score(&[], &Options::default()).unwrap();
    assert!(score.is_exact && score.psi.len() == 26);
    // By mpmath at 400 digits, from the Gram matrix of the powers of `a`.
    let last = score.influence.last().unwrap();
    assert_eq!((last.size, last.total), (25, 25.0));
    assert!((last.value.value - 0.657139001539584).abs() < 1e-13, "{last:?}");
    assert!((score.psi[25].value / 1.10666100406163e17 - 1.0).abs() < 1e-13, "{:?}", score.psi[25]);
    assert!(score.residual.norm.unwrap().value < 1e-20);
}

#[test]
fn few_atoms_give_a_local_bound() {
    let model = model("bernoulli", "mix(0.5: point(0.25), 0.5: point(0.75))", "3");
    let score = model.score(&["mu1 / 2"], &Options::default()).unwrap();
    assert_eq!(score.bound.fraction.as_deref(), Some("1/8"));
    assert_eq!(score.local_bound.unwrap().fraction.as_deref(), Some("7/58"));
    assert_eq!((score.psi.len(), score.residual.curve.len()), (2, 2));
    assert!(matches!(score.estimators[3].efficiency, Err(Error::Undefined(_))));
}

#[test]
fn outside_bernoulli_data_psi_is_labelled_approximate() {
    let score =
        model("poisson", "gamma(2, 1)", "uniform(1, 2)").score(&[], &Options::default()).unwrap();
    assert!(!score.is_exact);
    // Under a conjugate prior ψ is (a − mu) times the bound, 24/7, over Var[a].
    assert!((score.psi[1].value - 12.0 / 7.0).abs() < 1e-9, "{:?}", score.psi);
    assert!((score.estimators[2].efficiency.clone().unwrap().value - 1.0).abs() < 1e-9);
}

#[test]
fn a_candidate_has_the_residual_worked_out_by_hand() {
    // With one observation Tψ is linear, so every candidate that is correlated with `a` is a solution.
    let options = Options::default();
    let single = model("bernoulli", "uniform(0, 1)", "1").score_residual("a^2", &options).unwrap();
    assert_eq!(single.constant.unwrap().fraction.as_deref(), Some("1/3"));
    assert_eq!(single.norm.unwrap().value, 0.0);
    // With two, T multiplies the Legendre polynomials by 1/2 and 1/10, and a² − 1/3 has the
    // squared lengths 1/12 and 1/180 along them.
    let pair = model("bernoulli", "uniform(0, 1)", "2");
    let residual = pair.score_residual("a^2", &options).unwrap();
    assert_eq!(residual.constant.unwrap().fraction.as_deref(), Some("1/2"));
    assert!((residual.norm.unwrap().value - (1.0_f64 / 376.0).sqrt()).abs() < 1e-12);
    assert!(residual.curve.len() > 20);
    for station in residual.curve {
        let truth = (station.a * station.a - station.a + 1.0 / 6.0) / 10.0;
        assert!((station.residual.value - truth).abs() < 1e-13, "{station:?}");
    }
    assert_eq!(pair.score_residual("3", &options).unwrap().norm.unwrap().value, 1.0);
}

#[test]
fn the_command_writes_a_page_and_a_plot_and_refuses_what_it_must() {
    let (folder, line) =
        (tempfile::tempdir().unwrap(), "score --family bernoulli --prior 'beta(2, 3)'");
    run_in(folder.path(), &format!("{line} --size 2 --candidate a^2 --report p.html --plot p.svg"))
        .exits(0);
    for file in ["p.html", "p.svg"] {
        assert!(
            std::fs::read_to_string(folder.path().join(file))
                .unwrap()
                .contains("psi and the residual")
        );
    }
    run(&format!("{line} --candidate Y")).exits(2).complains("function of `a` alone");
    run(&format!("{line} --size '1 + binomial(2, a)'")).exits(3).complains("Theorem 3.8");
    run(&format!("{line} --method simulation")).exits(3).complains("not simulated");
}
