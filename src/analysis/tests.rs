//! Conditions whose truth is plain from the model.

use super::{Analysis, Witness};
use crate::ModelSpec;
use crate::lang::Expr;

fn witness(spec: &ModelSpec, condition: &str) -> Witness {
    let model = spec.read().unwrap();
    let condition = model.scope.read(condition).unwrap();
    Analysis::new(&model, &|_: &Expr| None).witness(&condition)
}

fn general(model: &str, m: &str) -> ModelSpec {
    ModelSpec::general(model).m(m)
}

#[test]
fn rare_events_have_witnesses() {
    let counts = ModelSpec::new("poisson", "gamma(30, 1)").size(20);
    let normal = ModelSpec::new("normal(1)", "normal(10, 1)").size(4).m(30);
    let two_arms = ModelSpec::general("t ~ fixed(30: 0, 20: 1); y ~ bernoulli(0.2 + 0.2 * t)");
    for (spec, condition) in [
        (ModelSpec::new("normal(1)", "normal(170, 4)"), "a <= 0"),
        (ModelSpec::new("normal(1)", "normal(1e9, 0.001)"), "Y < 0"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m(2000), "mu1 <= 0"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m("1e15"), "mu1 == 1"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(100), "Y == 37"),
        (ModelSpec::new("uniform", "uniform(0, 1)").size(3), "Y > 5.999"),
        (counts.clone().given("Y > 0"), "S2 == 0"),
        (counts.m(100), "u2 > 0 and u2 < mu1"),
        (normal.clone(), "between == 0"),
        (normal.clone(), "mu3_star < 0"),
        (normal, "if(abs(a - 3) < 1e-6, 1, 0) + 1 > 1"),
        (two_arms, "sum(t * y) == 7 and sum(y) == 7"),
        (general("y ~ truncated(normal(0, 1), 30, 31)", "9"), "median(y) > 30.9"),
        (general("y ~ mix(0.999: normal(0, 1), 0.001: point(1 / 3))", "1"), "3 * y == 1"),
        (general("x ~ uniform(0, 1); y ~ uniform(x, 2 * x)", "5"), "max(y) - min(x) > 1.99"),
        (general("y ~ poisson(3)", "50"), "sum(sum(abs(y - outer(y)))) == 0"),
    ] {
        let found = witness(&spec, condition);
        assert!(matches!(found, Witness::Found(_)), "{condition}: {found:?}");
    }
    let spec = ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m(2000);
    let expected = Witness::Found("2000 subjects with N = 2, Y = 0".into());
    assert_eq!(witness(&spec, "mu1 <= 0"), expected);
}

#[test]
fn null_events_are_ruled_out_or_at_least_have_no_witness() {
    let normal = ModelSpec::new("normal(1)", "normal(10, 1)").size(4).m(30);
    let sparse = ModelSpec::new("poisson", "gamma(4, 2)").size("uniform(0, 2)").given("Y >= 1");
    for (spec, condition) in [
        (&normal, "mu1 == 3"),
        (&normal, "u2 <= 0"),
        (&normal, "S2 <= 0"),
        (&normal, "between < 0"),
        (&normal, "Y < Y"),
        (&sparse, "N == 0"),
        (&general("y ~ gamma(2, 1)", "3"), "prod(y) <= 0"),
        (&general("x ~ fixed(-1, 1); y ~ normal(x, 1)", "2"), "x * y == 0"),
    ] {
        assert_eq!(witness(spec, condition), Witness::RuledOut, "{condition}");
    }
    for (spec, condition) in [
        (&normal, "mu1 != mu2"),
        (&normal, "sum(Y^2) < m * mean(Y)^2"),
        (&general("x ~ uniform(0, 1); y ~ uniform(x, 2 * x)", "1"), "y > 2 * x"),
        (&general("x ~ bernoulli(0.5); y ~ poisson(x)", "1"), "y > 0 and x == 0"),
        (&general("x ~ bernoulli(0.5); y ~ binomial(3, x)", "1"), "y == 1"),
        (&general("y ~ density(max(y, 0), -1, 1)", "1"), "y < 0"),
        (&general("y ~ mass(y != 2, 0, 4)", "1"), "y == 2"),
    ] {
        assert!(!matches!(witness(spec, condition), Witness::Found(_)), "{condition}");
    }
}
