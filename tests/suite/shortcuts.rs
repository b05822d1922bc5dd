//! Methods that exist for speed give right values, and give them within the quick work limit.
//! The values are from mpmath.

use latentcheck::{Claim, Effort, Error, Estimate, Method, ModelSpec, Options, Study, Verdict};

fn quickly(spec: &ModelSpec, expr: &str, method: Method) -> Result<Estimate, Error> {
    let mut options = Options::from(method);
    options.effort = Effort::Quick;
    spec.build()?.eval(expr, &options)
}

#[track_caller]
fn assert_quick(spec: &ModelSpec, expr: &str, truth: f64) {
    let found = quickly(spec, expr, Method::Quadrature).unwrap();
    let miss = (found.value - truth).abs() - 1e-15 * truth;
    assert!(miss <= found.error && found.error < 1e-7 * truth, "{expr}: {found:?}");
}

#[test]
fn a_total_of_squares_can_be_given() {
    for (model, total, truth) in [
        ("s ~ gamma(2, 2); y[3] ~ normal(0, var = s)", "total(y^2) == 6", 1.474_744_871_391_589),
        ("s ~ gamma(2, 2); y[30] ~ normal(0, var = s)", "total(y^2) == 6", 0.239_639_449_902_113_7),
        (
            "s ~ lognormal(0, 1); y[5] ~ normal(2, s)",
            "total((y - 2)^2) == 6",
            1.246_339_320_142_309,
        ),
        ("s ~ gamma(2, 2); y[3] ~ poisson(s)", "total(y^2) == 6", 1.2),
        ("s ~ gamma(2, 2); y[4] ~ poisson(s)", "total(y^2) == 50", 2.400_325_491_220_465),
    ] {
        assert_quick(&ModelSpec::general(model), &format!("E[s | {total}]"), truth);
    }
}

#[test]
fn a_t_interval_covers_at_every_size_of_a_poisson_law() {
    let spec = ModelSpec::new("normal(1)", "normal(0, 1)").size("2 + poisson(0.1)");
    let covers = "P[abs(Ybar - a) <= qt(0.975, N - 1) * sqrt(S2 / N)]";
    let found = spec.build().unwrap().eval(covers, &Method::Quadrature.into()).unwrap();
    assert!((found.value - 0.95).abs() <= found.error && found.error < 1e-10, "{found:?}");
}

#[test]
fn a_huge_mixed_count_is_summed() {
    let spec = ModelSpec::new("poisson", "gamma(2, 1)").size("1e6");
    assert_quick(&spec, "E[sqrt(Y)]", 1_329.340_277_400_674_7);
}

#[test]
fn a_far_normal_tail_keeps_its_digits() {
    let spec = ModelSpec::general("x ~ normal(0, 1)");
    assert_quick(&spec, "pnorm(-20)", 2.753_624_118_606_233_7e-89);
    assert_quick(&spec, "pnorm(-37.3) * 1e300", 8.205_494_844_929_903e-5);
}

#[test]
fn a_lattice_that_is_too_fine_is_given_up_before_the_work_limit() {
    let spec = ModelSpec::new("poisson", "gamma(1, 1)").size("1 + poisson(3)").m(20);
    let refusal = spec.build().unwrap().eval("P[mu1 < sqrt(u2)]", &Method::Quadrature.into());
    assert!(matches!(&refusal, Err(Error::OutOfReach(why)) if why.contains("too many values")));
}

#[test]
fn a_search_that_is_simulated_still_finds_the_fault() {
    // m times the variance is about tau² + 0.6.
    let spec = ModelSpec::new("normal(1)", "normal(0, tau)").size("uniform(1, 3)").m(6);
    let verdict = |most: u8| {
        let claim = Claim::new(format!("m * Var[mu3_star] <= {most}"), &spec).search("tau", "1:3");
        claim.check(&Options::default()).unwrap().verdict
    };
    assert_eq!([verdict(7), verdict(12)], [Verdict::Refuted, Verdict::Holds]);
}

#[test]
fn a_study_keeps_its_order_however_its_cells_are_worked_out() {
    let text = "[study]\nmodel = 'y ~ poisson(k)'\nm = [1, 2]\nlet = { k = [1, 2, 3, 4, 5] }\n\
                expressions = ['E[y] + 10 * m']";
    let rows = Study::parse_file("order.toml", text).unwrap().run(&Options::default()).unwrap();
    let values: Vec<f64> = rows.into_iter().map(|row| row.estimate.unwrap().value).collect();
    assert_eq!(values, [11.0, 12.0, 13.0, 14.0, 15.0, 21.0, 22.0, 23.0, 24.0, 25.0]);
}

#[test]
fn a_simulation_of_slow_integrals_is_refused_after_its_first_subjects() {
    let model =
        ModelSpec::general("s ~ gamma(3, 2); y[4] ~ normal(0, var = 1 / s)").build().unwrap();
    let refusal = model.eval("E[Var[s | total(y^2)]]", &Options::default()).unwrap_err();
    assert!(matches!(refusal, Error::OutOfReach(_)), "{refusal}");
}
