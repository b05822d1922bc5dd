//! Products, order statistics and nested sums, and the effect of rounding.

use super::{assert_agrees, one, spec};
use crate::{Error, ModelSpec};

fn general(model: &str, m: u64) -> ModelSpec {
    ModelSpec::general(model).m(m)
}

#[track_caller]
fn assert_always(spec: &ModelSpec, event: &str, replicates: u64) {
    let found = one(spec, &format!("P[{event}]"), replicates).unwrap();
    assert_eq!(found.value, 1.0, "{event} in {spec:?}");
}

#[test]
fn order_statistics_and_products_have_their_means() {
    let uniform = general("u ~ uniform(0, 1)", 10);
    for (text, truth) in [
        ("min(u)", 1.0 / 11.0),
        ("max(u)", 10.0 / 11.0),
        ("order_stat(u, 3)", 3.0 / 11.0),
        ("quantile(u, 0.3)", 3.7 / 11.0),
        ("prod(u + 0.5)", 1.0),
        ("max(u) - mean(abs(u - min(u)))", 0.5),
    ] {
        assert_agrees(&uniform, &format!("E[{text}]"), 30_000, truth);
    }
    assert!(matches!(one(&uniform, "E[order_stat(u, 11)]", 10), Err(Error::Input(_))));
    assert!(matches!(one(&uniform, "E[median(log(u - 0.1))]", 100), Err(Error::Undefined(_))));
    let geometric = one(&general("u ~ uniform(0, 1)", 2000), "E[prod(u)^(1 / m)]", 10);
    assert!(matches!(geometric, Err(Error::OutOfReach(_))), "{geometric:?}");
}

#[test]
fn an_order_statistic_has_its_own_rank() {
    for m in [2, 3, 8, 13, 101, 700, 3000] {
        let spec = general("x ~ normal(0, 1)", m);
        let (k, l) = (m.div_ceil(3), m.div_ceil(2));
        let ranks = format!(
            "sum(x <= order_stat(x, {k})) == {k} and sum(x < order_stat(x, {l})) == {l} - 1"
        );
        assert_always(&spec, &ranks, 20);
    }
}

#[test]
fn nested_sums_have_their_moments() {
    let pairs = general("x ~ normal(0, 1); y ~ exponential(1)", 10);
    let tau = "sum(sum(if((x - outer(x)) * (y - outer(y)) > 0, 1, 0))) * 2 / (m * (m - 1)) - 1";
    assert_agrees(&pairs, &format!("Var[{tau}]"), 40_000, 5.0 / 81.0);
    assert_agrees(&pairs, "E[sum(sum(abs(y - outer(y)))) / 90]", 20_000, 1.0);
    assert_always(&pairs, "min(prod(1 + (x < outer(x)))) == 1", 100);
    assert_always(&pairs, "max(median(x - outer(x))) == median(x) - min(x)", 100);
    assert_always(&pairs, "sum(sum(rank(x) * outer(y))) == 55 * sum(y)", 100);
    let censored = general("t ~ exponential(1); c ~ exponential(0.5); x = min(t, c)", 10);
    let km = "E[prod(1 - (t <= c and t <= 1) / sum(x >= outer(x)))]";
    assert_agrees(&censored, km, 20_000, 0.368_819);
    let within = general("u ~ uniform(0, 1); y[3] ~ uniform(0, 1)", 4);
    assert_agrees(&within, "E[sum(sum(total(y < outer(u))))]", 20_000, 24.0);
}

#[test]
fn sorted_ranks_agree_with_all_pairs() {
    let spec =
        general("g ~ bernoulli(0.4); k ~ poisson(9); x = k / 10 + g / 10; w ~ gamma(2, 1)", 150);
    for term in [
        "x <= outer(x)",
        "(x < outer(x)) + (x == outer(x)) / 2",
        "w * (x >= outer(x)) / outer(w)",
        "g and not outer(g) and k > outer(k)",
    ] {
        // `abs` hides the ranks.
        assert_always(&spec, &format!("sum(w * sum({term})) == sum(w * sum(abs({term})))"), 8);
    }
    assert_always(&general("x ~ normal(0, 1)", 50_000), "sum(rank(x)) == m * (m + 1) / 2", 2);
    let gini = one(&general("x ~ normal(0, 1)", 50_000), "E[sum(sum(abs(x - outer(x))))]", 1000);
    assert!(matches!(gini, Err(Error::OutOfReach(_))));
}

#[test]
fn rounding_breaks_no_tie() {
    let equal = spec("normal(1)", "normal(0, 1)", "3", 10);
    for event in [
        "mean(Ybar - mu1) == 0",
        "mu1 == mu2",
        "abs(mu3_star - 0.1) >= abs(mu1 - 0.1)",
        "sqrt(a^2) == abs(a)",
        "log(exp(a)) == a",
        "floor(a / 3 * 3 - a + 2) == 2",
    ] {
        assert_always(&equal, event, 2000);
    }
    let mostly = spec("normal(1)", "normal(0, 1)", "mix(0.9: 3, 0.1: 6)", 5);
    assert_agrees(&mostly, "P[mu2 > mu1]", 40_000, 0.20475);
    assert!(matches!(one(&equal, "E[1 / (mu1 - mu2)]", 100), Err(Error::Undefined(_))));
}

#[test]
fn an_offset_costs_no_digits() {
    let far = spec("normal(1)", "normal(1e8, 1)", "1", 10);
    assert_agrees(&far, "E[abs(sum(Ybar^2) - m * mu1^2)]", 5000, 18.0);
    // A chi-square variate with 9 degrees of freedom has median 8.34283.
    assert_agrees(&far, "P[sum(Ybar^2) - m * mu1^2 < 2 * 8.34283]", 5000, 0.5);
    assert_agrees(&general("x ~ normal(0, 1)", 1), "P[1 + 1e-20 * x > 1]", 5000, 0.5);
    for (model, text) in [
        ("x ~ normal(1e17, 1); y ~ normal(x - 1e17, 1)", "Var[y]"),
        ("x ~ normal(0, 9)", "P[pnorm(x) < 1]"),
    ] {
        let found = one(&general(model, 1), text, 5000);
        assert!(matches!(found, Err(Error::OutOfReach(_))), "{text}: {found:?}");
    }
}
