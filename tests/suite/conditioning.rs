//! Conditioning on one value of something that has kinks, atoms or ends. The values are by hand.

use crate::gallery::assert_exact;
use latentcheck::{Error, ModelSpec, Options};

const SQUARE: &str = "x ~ uniform(0, 1); y ~ uniform(0, 1); z ~ uniform(0, 1)";
const COIN: &str = "k ~ bernoulli(0.5); x ~ normal(0, 1)";

fn assert_all(rows: &[(&str, &str, f64)]) {
    for &(model, expr, truth) in rows {
        assert_exact(&ModelSpec::general(model), expr, truth);
    }
}

#[test]
fn the_cases_of_an_equation_add_up() {
    assert_all(&[
        (SQUARE, "E[x | max(x, y) == 0.8]", 0.6),
        (SQUARE, "E[x | max(x, y, z) == 0.9]", 0.6),
        (SQUARE, "E[x | max(x, y) == 0.8, min(x, y) == 0.1]", 0.45),
        ("t ~ exponential(0.5); c ~ exponential(1)", "E[t | min(t, c) == 1]", 7.0 / 3.0),
        ("t ~ exponential(1); c ~ uniform_int(1, 3)", "E[c | min(t, c) == 1.5]", 2.5),
        ("x ~ normal(0, 1); y ~ normal(0, 2)", "E[x^2 | abs(x + y) == 1]", 0.84),
        (COIN, "E[k | if(k, x, 2 * x) == 0]", 2.0 / 3.0),
    ]);
}

#[test]
fn a_window_sees_half_of_the_end_of_a_support() {
    assert_all(&[
        ("k ~ bernoulli(0.5); x ~ uniform(k, k + 2)", "E[k | x == 1]", 1.0 / 3.0),
        ("k ~ bernoulli(0.5); x ~ uniform(k, k + 2)", "E[k | x == 1, x > 1]", 0.5),
        ("k ~ bernoulli(0.5); x ~ uniform(0, 1)", "E[k | x + k / 2 == 1]", 2.0 / 3.0),
        ("t ~ exponential(1); c ~ uniform(1, 3)", "P[t < c | min(t, c) == 1]", 0.8),
        ("z ~ gamma(2, 2); t ~ exponential(z)", "E[z | t == 0]", 1.5),
        (COIN, "E[k | abs(x) + k == 1]", 1.0 / (1.0 + 2.0 * (-0.5f64).exp())),
    ]);
}

#[test]
fn a_key_keeps_its_atoms() {
    assert_all(&[
        (COIN, "E[E[k | k * x]]", 0.5),
        (COIN, "Var[E[k | k * x]]", 0.25),
        (COIN, "Var[E[x | x * (x > 0)]]", 0.5 + std::f64::consts::FRAC_1_PI),
        ("k ~ bernoulli(0.5); y ~ uniform(1, 2)", "Var[E[y | k / y]]", 1.0 / 24.0),
        (SQUARE, "E[E[x | max(x, y) - x]]", 0.5),
        ("t ~ exponential(1)", "Var[E[t | min(t, 1)]]", 1.0 - (-1f64).exp()),
        ("t ~ exponential(1); c ~ uniform_int(1, 3)", "E[E[t | min(t, c)]]", 1.0),
        ("x ~ mix(0.5: 0, 0.5: exponential(1)); y ~ normal(x, 1)", "Var[E[y | 2 * x]]", 0.75),
    ]);
}

#[test]
fn an_infinite_density_is_not_passed_over() {
    let eval = |model, expr| ModelSpec::general(model).build()?.eval(expr, &Options::default());
    assert!(matches!(eval(COIN, "E[k | x^2 + k == 1]"), Err(Error::OutOfReach(_))));
    assert!(matches!(eval(SQUARE, "E[x | max(x, y) == 2]"), Err(Error::Undefined(_))));
}

#[test]
fn a_column_picks_out_a_subject_beside_a_statistic() {
    // The subject's covariance with the mean is v / 4.
    let spec =
        ModelSpec::general("v ~ fixed(1, 2, 2, 5); w ~ fixed(1, 2, 3, 4); y ~ normal(0, var = v)");
    assert_exact(&spec, "E[sum(w * E[y * mean(y) | v])]", 31.0 / 4.0);
}

#[test]
fn an_indicator_is_a_variable_unless_it_is_written_as_an_event() {
    let times = "t ~ exponential(1); c ~ exponential(2); d = if(t <= c, 1, 0); died = t <= c";
    assert_all(&[
        // Two thirds are censored, and the rest of such a life has variance 1.
        (times, "E[Var[t | min(t, c), d]]", 2.0 / 3.0),
        (times, "E[E[t | 1 * (t > 1)]]", 1.0),
        (times, "E[t | died]", 1.0 / 3.0),
    ]);
    let model = ModelSpec::general(times).build().unwrap();
    let found = model.eval("E[Var[t | min(t, c), died]]", &Options::default());
    assert!(matches!(found, Err(Error::Input(_))), "{found:?}");
}

#[test]
fn a_ratio_says_nothing_where_its_numerator_is_0() {
    let model = "x ~ mix(0.5: 0, 0.5: exponential(1)); n ~ 1 + bernoulli(0.5)";
    assert_all(&[(model, "E[Var[n | x, x / n]]", 0.125)]);
}

#[test]
fn a_total_stands_for_its_observations_only_if_their_spread_is_known() {
    let model = "s ~ fixed(1, 10); u ~ normal(0, 1); y[5] ~ normal(u, s)";
    assert_all(&[(model, "E[Var[u | y, s]]", (1.0 / 6.0 + 1.0 / 1.05) / 2.0)]);
    let found =
        ModelSpec::general(model).build().unwrap().eval("E[Var[u | y]]", &Options::default());
    assert!(matches!(found, Err(Error::OutOfReach(_))), "{found:?}");
}

#[test]
fn a_plan_without_a_value_does_not_make_its_bracket_undefined() {
    let model = ModelSpec::general("x ~ normal(0, 1); z ~ normal(0, 1)").build().unwrap();
    let found = model.eval("E[Var[x | x + z, exp(x + z)]]", &Options::default());
    assert!(matches!(found, Err(Error::OutOfReach(_))), "{found:?}");
}

#[test]
fn an_impossible_condition_is_found_deep_within_other_brackets() {
    let spec = ModelSpec::new("bernoulli", "mix(0.3: point(0), 0.7: point(1/3))");
    let model = spec.size("fixed(1, 3, 1)").build().unwrap();
    let found = model.eval("E[Var[Var[Ybar | a, Y, a < Ybar] | Ybar]]", &Options::default());
    assert!(matches!(found, Err(Error::Undefined(_))), "{found:?}");
}

#[test]
fn a_spelling_is_followed_through_names_and_arguments() {
    let times = "t ~ exponential(1); c ~ exponential(2); d = if(t <= c, 1, 0); died = t <= c
        given(x) = E[t | x]";
    assert_all(&[
        (times, "E[Var[t | min(t, c), if(died, 1, 0)]]", 2.0 / 3.0),
        (times, "E[E[t | (t <= c) + 0]]", 1.0),
        (times, "E[given(d)] - given(t <= c)", 2.0 / 3.0),
        (times, "E[t - E[t | died == 1]]", 2.0 / 3.0),
    ]);
    for expr in ["Var[E[t | died]]", "E[Var[t | died]]", "given(died) + E[given(died)]"] {
        assert!(matches!(refusal(times, expr), Error::Input(_)), "{expr}");
    }
}

#[test]
fn a_key_without_a_value_leaves_its_bracket_none() {
    let found = refusal("x ~ normal(0, 1); n ~ poisson(1)", "E[Var[x | n, x / n]]");
    assert!(matches!(found, Error::Undefined(_)), "{found}");
}

#[test]
fn what_a_plan_would_get_wrong_is_out_of_reach() {
    let atom = "k ~ bernoulli(0.5); x ~ normal(0, 1); y ~ mix(k: 0, 1 - k: normal(x, 1))";
    for (model, expr) in [
        ("k ~ fixed(1, 2); y[2] ~ binomial(k, 0.5)", "Var[E[k | y]]"),
        ("u ~ normal(0, 1); y[5] ~ normal(u, 1)", "E[Var[u | y, u + total(y^2)]]"),
        (atom, "E[E[x^2 | k, y == 0]]"),
    ] {
        assert!(matches!(refusal(model, expr), Error::OutOfReach(_)), "{expr}");
    }
}

fn refusal(model: &str, expr: &str) -> Error {
    ModelSpec::general(model).build().unwrap().eval(expr, &Options::default()).unwrap_err()
}
