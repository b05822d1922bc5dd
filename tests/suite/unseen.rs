//! A simulation is right or uninformative where values underflow, draws crowd or a part is rare.

use latentcheck::{Estimate, Method, ModelSpec, Options, Replicates};

fn simulated(model: &str, m: u64, text: &str) -> Estimate {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(if m > 100 { 2500 } else { 20_000 });
    let found = ModelSpec::general(model).m(m).build().unwrap().eval(text, &options);
    found.unwrap_or_else(|error| panic!("{text} in {model}: {error}"))
}

#[track_caller]
fn assert_right(model: &str, m: u64, text: &str, truth: f64) {
    let found = simulated(model, m, text);
    let is_right = found.doubt().is_none() && (found.value - truth).abs() < 4.5 * found.error;
    assert!(is_right, "{text} in {model} is {truth}, not {found:?}");
}

#[track_caller]
fn assert_doubted(model: &str, m: u64, text: &str, why: &str) {
    let found = simulated(model, m, text);
    assert!(found.doubt().is_some_and(|doubt| doubt.contains(why)), "{text} in {model}: {found:?}");
}

const WIDE: &str = "x ~ normal(0, 50); y ~ normal(0, 50); s ~ gamma(9, 9)";

#[test]
fn exponentials_are_compared_by_their_logarithms() {
    // These two are P[mean(x) < 1/2], which is pnorm(0.02) and pnorm(0.2).
    assert_right(WIDE, 4, "P[exp(-sum(x^2)) > exp(-sum((x - 1)^2))]", 0.507_978);
    assert_right(WIDE, 400, "P[prod(dnorm(x)) / prod(dnorm(x, 1)) > 1]", 0.579_260);
    assert_right(WIDE, 1, "P[dnorm(x) < dnorm(y)]", 0.5);
    assert_right(WIDE, 1, "P[dnorm(x, 0, s) < dnorm(y, 0, s)]", 0.5);
    assert_right(WIDE, 1, "P[sqrt(exp(x^2)) < exp(y^2 / 4)^2]", 0.5);
    assert_right(WIDE, 1, "E[log(dnorm(x))]", -1_250.918_939);
    assert_right(WIDE, 3, "P[sum(dnorm(x) <= outer(dnorm(x))) == 1 and y > 0]", 1.0 / 6.0);
}

#[test]
fn other_underflows_are_not_passed_as_ties() {
    for text in [
        "P[pnorm(-abs(x)) < pnorm(-abs(y))]",
        "P[dnorm(x) + dnorm(x, 1) < dnorm(y) + dnorm(y, 1)]",
        "P[0.5^(x^2) < 0.5^(y^2)]",
        "P[x * dnorm(x) > 0]",
    ] {
        assert_doubted(WIDE, 1, text, "too close");
    }
    assert_right(WIDE, 1, "P[pnorm(x) < 0.5]", 0.5);
    assert_right(WIDE, 1, "P[(y > 0) * pnorm(x / 50) > 0]", 0.5);
}

#[test]
fn crowded_draws_are_not_passed_as_ties() {
    let gammas = "x ~ gamma(0.001, 1); y ~ gamma(0.002, 1)";
    for (model, m, text) in [
        ("x ~ beta(0.01, 0.01); y ~ beta(0.01, 0.01)", 1, "P[x < y]"),
        (gammas, 1, "P[x < y]"),
        (gammas, 1, "E[x / (x + y)]"),
        (gammas, 2, "E[max(x) / sum(x)]"),
        (gammas, 3, "E[y * rank(x)]"),
        (gammas, 200, "E[rank(x)]"),
        ("x ~ beta(0.02, 0.02); y ~ binomial(2, x)", 3, "P[mean(y / 2) > mean(x)]"),
        ("x ~ beta(0.05, 0.05)", 2, "P[sum((x - mean(x))^2) > 0]"),
    ] {
        assert_doubted(model, m, text, "too close");
    }
    assert_right(gammas, 1, "P[x < 1e-100]", 0.794_787);
    for law in ["beta(0.2, 0.6)", "beta(0.5, 0.5)", "gamma(0.1, 1)"] {
        let model = format!("x ~ {law}; y ~ {law}; z ~ bernoulli(0.5)");
        assert_right(&model, 1, "P[x < y]", 0.5);
        assert_right(&model, 1, "E[x / (x + y)]", 0.5);
        assert_right(&model, 1, "P[x * z > 0]", 0.5);
        assert_right(&model, 3, "E[z * rank(x)]", 1.0);
    }
}

#[test]
fn a_rare_part_is_doubted_if_it_matters() {
    let mixed = "x ~ mix(1e-12: normal(1e12, 1), 1 - 1e-12: normal(0, 1))";
    let event = "x ~ normal(0, 1); y ~ bernoulli(1e-10); z ~ normal(1e10 * y, 1)";
    assert_doubted(mixed, 1, "E[abs(x)]", "too rare");
    assert_doubted(event, 3, "E[abs(mean(x + 1e10 * y))]", "too rare");
    assert_doubted(event, 1, "Var[z]", "too rare");
    assert_doubted("x ~ normal(0, 1); y ~ poisson(1e-9)", 1, "E[x + 1e9 * y]", "too rare");
    assert_right(mixed, 1, "P[x > 0]", 0.5);
    assert_right(event, 3, "E[mean(x + y)]", 0.0);
}

#[test]
fn a_false_tie_in_the_model_is_refused() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(2000);
    let normal = "x ~ normal(0, 1); y ~ bernoulli";
    for spec in [
        ModelSpec::general(format!("{normal}(if(1 + 1e-20 * x > 1, 0.9, 0.1))")),
        ModelSpec::general(format!("{normal}(expit(x))")).given("1e17 + x >= 1e17"),
    ] {
        let found = spec.build().unwrap().eval("E[y]", &options);
        assert!(found.as_ref().is_err_and(|e| e.to_string().contains("in the model")), "{found:?}");
    }
    assert_right("k ~ uniform_int(1, 4); y ~ bernoulli(if(0.1 * k <= 0.3, 1, 0))", 1, "E[y]", 0.75);
}

#[test]
fn a_rare_part_is_heeded_inside_a_truncation() {
    let model = "x ~ truncated(mix(1e-8: normal(1e9, 1), 1 - 1e-8: normal(0, 1)), 0, inf)";
    assert_doubted(model, 1, "E[x]", "too rare");
}
