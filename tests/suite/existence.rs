//! What has no value is refused by every route, and what has one is shown to.

use latentcheck::{Error, Estimate, Method, ModelSpec, Options, Replicates, Result};

/// The models and expressions in `tests/data/existence.txt` that have this verdict.
fn cases(verdict: &str) -> Vec<(ModelSpec, &'static str)> {
    let case = |line: &'static str| {
        let [own, model, m, x] = line.split(" @ ").collect::<Vec<_>>()[..] else { return None };
        let spec = match model.split(" & ").collect::<Vec<_>>()[..] {
            [family, prior, size] => ModelSpec::new(family, prior).size(size),
            [family, prior, size, given] => {
                ModelSpec::new(family, prior).size(size).given(given.strip_prefix("given ")?)
            }
            _ => ModelSpec::general(model),
        };
        (own == verdict).then(|| (if m == "-" { spec } else { spec.m(m) }, x))
    };
    let cases: Vec<_> = include_str!("../data/existence.txt").lines().filter_map(case).collect();
    assert!(!cases.is_empty());
    cases
}

fn eval(spec: &ModelSpec, text: &str, method: Method) -> Result<Estimate> {
    let mut options = Options::from(method);
    options.replicates = Replicates::Exactly(64);
    spec.build()?.eval(text, &options)
}

/// Tests the mean of each case with this verdict, and lists all that fail.
fn assert_means(verdict: &str, method: Method, is_right: impl Fn(&Result<Estimate>) -> bool) {
    let wrong = |(spec, x): &(ModelSpec, &str)| {
        let found = eval(spec, &format!("E[{x}]"), method);
        (!is_right(&found)).then(|| format!("{x} under {spec:?}: {found:?}"))
    };
    let wrong: Vec<String> = cases(verdict).iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn lacks_variance(estimate: &Estimate) -> bool {
    estimate.doubt().is_some_and(|doubt| doubt.contains("a standard error needs"))
}

#[test]
fn a_fault_is_found_however_rare() {
    for method in [Method::Auto, Method::Simulation] {
        assert_means("undefined", method, |found| matches!(found, Err(Error::Undefined(_))));
    }
}

#[test]
fn a_pole_or_a_tail_leaves_no_mean() {
    for method in [Method::Auto, Method::Simulation] {
        assert_means("infinite", method, |found| matches!(found, Err(Error::Infinite(_))));
    }
}

#[test]
fn a_mean_without_a_variance_has_no_standard_error() {
    let is_right = |found: &Estimate| found.note.is_none() && lacks_variance(found);
    assert_means("heavy", Method::Simulation, |found| found.as_ref().is_ok_and(is_right));
}

#[test]
fn common_statistics_are_shown_to_have_moments() {
    let is_right = |found: &Estimate| found.note.is_none() && !lacks_variance(found);
    assert_means("finite", Method::Simulation, |found| found.as_ref().is_ok_and(is_right));
}

#[test]
fn what_is_not_settled_is_simulated_with_a_note() {
    let is_right = |found: &Estimate| found.note.as_ref().is_some_and(|x| x.starts_with("assumes"));
    assert_means("unsettled", Method::Simulation, |found| found.as_ref().is_ok_and(is_right));
}

#[test]
fn a_pole_is_measured_against_its_codimension() {
    let is_right = |found: &Result<Estimate>| matches!(found, Err(Error::OutOfReach(why)) if why.contains("seems to have no mean"));
    assert_means("spike", Method::Simulation, is_right);
}

#[test]
fn an_assumed_mean_is_refused_if_a_few_draws_outweigh_the_rest() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(20_000);
    for (spec, x) in cases("dominated") {
        let found = spec.build().unwrap().eval(&format!("E[{x}]"), &options);
        assert!(found.as_ref().is_err_and(|error| error.status() == 3), "{x}: {found:?}");
    }
}

#[test]
fn a_posterior_mean_lacks_the_variance_that_its_prior_lacks() {
    let variance = |family, prior, text| eval(&ModelSpec::new(family, prior), text, Method::Auto);
    for (family, prior) in [("poisson", "inverse_gamma(2, 1)"), ("normal(1)", "t(2)")] {
        assert!(matches!(variance(family, prior, "Var[E[a | Y]]"), Err(Error::Infinite(_))));
    }
    let untold = variance("poisson", "inverse_gamma(2, 1)", "Var[E[a | N]]").unwrap();
    assert!(untold.value.abs() <= untold.error);
}

#[test]
fn a_conditional_mean_at_an_impossible_subject_leaves_nothing_undefined() {
    let spec = ModelSpec::new("bernoulli", "mix(0.3: point(0), 0.7: point(1))").size("fixed(1, 2)");
    let text = "Cov[Var[E[0.3 | Ybar] | Y], m <= sum(max(Ybar, -2))]";
    let found = eval(&spec, text, Method::Quadrature).unwrap();
    assert!(found.value.abs() <= found.error);
}

#[test]
fn conditioning_cures_a_pole_and_a_key_hides_none() {
    let spec = ModelSpec::general("x ~ normal(30, 1); y ~ normal(x, 1); u ~ uniform(-1, 2)");
    let eval = |text| eval(&spec, text, Method::Auto);
    assert!(matches!(eval("E[1 / u | u > 0]"), Err(Error::Infinite(_))));
    assert!((eval("E[1 / u | u > 1]").unwrap().value - 2f64.ln()).abs() < 1e-12);
    assert!(matches!(eval("Cov[1 / y, u]"), Err(Error::Infinite(_))));
    assert!(eval("P[E[1 / y | x] > 1 / 30]").is_err());
}

#[test]
fn good_evidence_is_out_of_reach_and_never_a_number() {
    let general = ModelSpec::general;
    for (spec, text, method) in [
        (ModelSpec::new("poisson", "inverse_gamma(2, 1)"), "Var[E[a | Y]]", Method::Simulation),
        (general("x ~ inverse_gamma(1.5, 1); y ~ poisson(x)"), "E[(y - x) * x^3]", Method::Auto),
        (general("y ~ exponential(1)"), "E[exp(y)]", Method::Simulation),
        (general("y ~ normal(30, 1)"), "E[1 / (y^2 - 2 * y + 1)]", Method::Auto),
        (general("y ~ gamma(30, 1)"), "E[1 / (y - 1 - log(y))]", Method::Auto),
        (general("y ~ uniform(0, 1)").m(2), "E[1 / (max(y) - min(y))]", Method::Simulation),
    ] {
        let found = eval(&spec, text, method);
        assert!(found.as_ref().is_err_and(|error| error.status() == 3), "{text}: {found:?}");
    }
}

#[test]
fn a_refusal_names_its_cause_and_its_cure() {
    let refusal = |model: &str, text| {
        eval(&ModelSpec::general(model).m(9), text, Method::Auto).unwrap_err().to_string()
    };
    let empty = refusal("n ~ poisson(40); y[n] ~ normal(0, 1)", "E[total(y) / n]");
    assert!(empty.contains("divides by 0") && empty.contains("`given = \"n >= 1\"`"), "{empty}");
    let pole = refusal("y ~ normal(5, 1)", "E[1 / sum(y)]");
    assert!(pole.contains("the denominator `sum(y)`") && pole.contains("`AVar`"), "{pole}");
    let tail = refusal("x ~ cauchy(0, 1); z ~ normal(0, 1)", "E[x * z]");
    assert!(tail.contains("extreme values of `x`"), "{tail}");
}

#[test]
fn a_long_design_is_settled_like_a_short_one() {
    let rows: Vec<String> = (1..=300).map(|x| x.to_string()).collect();
    let spec = ModelSpec::general(format!("x ~ fixed({}); y ~ normal(x, 1)", rows.join(", ")));
    let spec = spec.define("d = x - mean(x)").define("b = sum(d * y) / sum(d^2)");
    assert!(matches!(eval(&spec, "E[1 / mean(y)]", Method::Auto), Err(Error::Infinite(_))));
    let t = eval(&spec, "E[b / sqrt(sum((y - mean(y) - b * d)^2))]", Method::Simulation);
    assert_eq!(t.unwrap().note, None);
}

const EMPTY: &str = "n ~ poisson(2); y[n] ~ normal(0, 1)";
const SQUARE: &str = "x ~ uniform(0, 1); y ~ uniform(0, 1)";

#[test]
fn what_has_a_value_is_given_it() {
    let general = ModelSpec::general;
    let seen = |prior, size| ModelSpec::new("poisson", prior).size(size).given("Y >= 1");
    for (spec, text, value) in [
        // Σ 1 / k², and the integral of 1 / s against the triangular density.
        (general(SQUARE), "E[1 / (1 - x * y)]", std::f64::consts::PI.powi(2) / 6.0),
        (general(SQUARE), "E[1 / (2 - x - y)]", 4f64.ln()),
        (general("x ~ uniform(0, 1)"), "E[1 / (1 + 1e-30 - x)]", 1e30f64.ln()),
        (seen("gamma(2, 1)", "poisson(2)"), "E[log(Ybar) - log(Y) + log(N)]", 0.0),
        // N is 1, and Y − 1 is geometric(1/2).
        (seen("gamma(1, 1)", "uniform(0, 1)"), "AVar[mean(Ybar)]", 2.0),
        // exp(−2) Σ 2ⁿ / (n n!).
        (general(EMPTY), "E[total(y / n)^2]", 0.498_557_794_3),
        // E[max(n − 1, 0)], and P[n > 0].
        (general(EMPTY), "E[total((y - total(y) / n)^2)]", 1.0 + (-2f64).exp()),
        (general(EMPTY), "E[total(y^2 / n)]", 1.0 - (-2f64).exp()),
        (general("y[0] ~ cauchy(0, 1)"), "E[total(y)]", 0.0),
    ] {
        let found = eval(&spec, text, Method::Quadrature).unwrap_or_else(|e| panic!("{text}: {e}"));
        assert!((found.value - value).abs() < 1e-9 * (1.0 + value), "{text}: {found:?}");
    }
}

#[test]
fn what_has_a_value_is_never_said_to_have_none() {
    for (spec, text) in [
        (ModelSpec::general(SQUARE), "E[1 / (x + y)^1.9]"),
        (ModelSpec::general("x ~ beta(2, 1); y ~ uniform(0, 1)"), "E[1 / (x + y)^2]"),
        (ModelSpec::new("constant", "gamma(0.001, 0.001)").m(2), "E[sum(a^2) / sum(a)^2]"),
        (ModelSpec::general("x ~ cauchy(0, 1); y ~ normal(x, 1)"), "AVar[mean(y) - mean(x)]"),
        (
            ModelSpec::general("n ~ poisson(2); y ~ binomial(n, 0.5)").m(3),
            "E[E[sum(y) / sum(n) | n] | sum(n) > 0]",
        ),
        (ModelSpec::new("normal(1)", "normal(0, 1)"), "E[a | Y == 1 or Y == 2]"),
        (ModelSpec::general("x ~ fixed(1, 2, 3); y ~ normal(x, 1)"), "E[y | sum(y) == 9]"),
    ] {
        let found = eval(&spec, text, Method::Auto);
        assert!(matches!(found, Ok(_) | Err(Error::OutOfReach(_))), "{text}: {found:?}");
    }
}

#[test]
fn a_power_of_a_negative_number_is_not_taken_for_fast_growth() {
    // The generating function 0.7 / (1 - 0.3 s), at s = -3.
    crate::gallery::assert_exact(
        &ModelSpec::general("y ~ geometric(0.7)"),
        "E[(-3)^y]",
        7.0 / 19.0,
    );
    let model = ModelSpec::general("y ~ geometric(0.7)").build().unwrap();
    assert!(model.eval("E[(-4)^y]", &Options::default()).is_err());
}

#[test]
fn a_branch_that_is_never_taken_leaves_nothing_undefined() {
    let spec = ModelSpec::new("bernoulli", "mix(0.3: point(0), 0.7: point(1/3))").m(3);
    let text = "Cov[abs(mean(a)), if(Ybar < 0, S2, Y)]";
    let found = spec.build().unwrap().eval(text, &Options::default()).unwrap();
    // It is Var[a] / 3.
    assert!((found.value - 7.0 / 900.0).abs() <= 5.0 * found.error + 1e-15, "{found:?}");
}
