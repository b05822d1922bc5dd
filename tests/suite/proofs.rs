//! Derived formulas against textbooks and against `eval`, and what is and is not proved.

use crate::binary::{rows, run};
use latentcheck::{Claim, Judgement, Method, ModelSpec, Options, Reach, Replicates, Verdict};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const S2: &str = "s2 = sum((y - mean(y))^2) / (m - 1)";

fn judge(model: &str, states: &str, search: &[(&str, &str)]) -> Judgement {
    let claim = Claim::new(states, &ModelSpec::general(model).define(S2));
    let mut options = Options::default();
    options.replicates = Replicates::Exactly(2000);
    let claim = search.iter().fold(claim, |claim, (name, range)| claim.search(name, range));
    claim.check(&options).unwrap_or_else(|error| panic!("{states}: {error}"))
}

#[test]
fn formulas_are_those_of_the_textbooks() {
    #[rustfmt::skip]
    let known = [
        ("y ~ poisson(l)", "Var[s2]", "l / m + 2 * l^2 / (m - 1)", "m > 1"),
        ("y ~ normal(mu, sigma)", "Var[s2]", "2 * sigma^4 / (m - 1)", "m > 1"),
        ("y ~ any", "Var[s2]", "E[(y - E[y])^4] / m - (m - 3) * Var[y]^2 / (m * (m - 1))", "m > 1; E[y^4] is finite"),
        ("y ~ any", "Cov[mean(y), s2]", "E[(y - E[y])^3] / m", "m > 1; E[y^3] is finite"),
        ("y ~ any", "AVar[s2]", "E[(y - E[y])^4] - Var[y]^2", "E[y^4] is finite"),
        ("y ~ t(df)", "Var[y]", "df / (df - 2)", "df > 2"),
        ("y ~ gamma(k, r)", "E[1 / y]", "r / (k - 1)", "k > 1"),
        ("y ~ binomial(n, p)", "E[(y - n * p)^3]", "n * p * (1 - p) * (1 - 2 * p)", ""),
        ("a ~ beta(p, q); y ~ binomial(n, a)", "E[a | y]", "(p + y) / (n + p + q)", ""),
        ("a ~ beta(p, q); y[n] ~ bernoulli(a)", "Var[mean(total(y) / n)]", "p * q * (n + p + q) / (m * n * (p + q)^2 * (p + q + 1))", "n > 0"),
        ("x ~ any; y ~ any(x)", "Var[E[y | x]] + E[Var[y | x]]", "Var[y]", "E[y^2] is finite; E[E[y | x]^2] is finite"),
    ];
    for (model, expr, formula, conditions) in known {
        let found = ModelSpec::general(model).define(S2).derive(expr).unwrap();
        assert_eq!((&*found.formula, &*found.conditions.join("; ")), (formula, conditions));
    }
}

/// Fisher (1930), in cumulants.
#[test]
fn the_third_k_statistic_has_fishers_variance() {
    let model = "y ~ any; c(j) = E[(y - E[y])^j]; k4 = c(4) - 3 * c(2)^2
        k6 = c(6) - 15 * c(4) * c(2) - 10 * c(3)^2 + 30 * c(2)^3";
    let states = "Var[m * sum((y - mean(y))^3) / ((m - 1) * (m - 2))]
        == k6 / m + 9 * (c(2) * k4 + c(3)^2) / (m - 1) + 6 * m * c(2)^3 / ((m - 1) * (m - 2))";
    let judgement = judge(model, states, &[("m", "3:1e15")]);
    assert_eq!((judgement.verdict, judgement.scope), (Verdict::Holds, Reach::All));
    assert_eq!(judgement.conditions, ["E[y^6] is finite"]);
}

#[test]
fn formulas_for_random_statistics_agree_with_eval() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(17));
    let lopsided = "x ~ mix(1/5: point(-1), 4/5: point(p)); y ~ binomial(3, 1 / (q + x^2))";
    let models = [
        ("x ~ gamma(p, q); y ~ poisson(x)", None),
        ("x ~ beta(p, q); y ~ binomial(n, x)", None),
        ("x ~ uniform(0, p); y ~ normal(n * x, q)", None),
        ("x ~ any; y ~ any(x)", Some(lopsided)),
    ];
    for (symbolic, concrete) in models.into_iter().cycle().take(32) {
        let mut sum = || {
            let term = ["x", "y", "x * y", "(y - 2 * x)", "y * (x - mean(x))", "(y + 1)"];
            format!("{}({})", ["sum", "mean"][rng.random_range(0..2)], term[rng.random_range(0..6)])
        };
        let (first, second) = (format!("{} * {} - {}", sum(), sum(), sum()), sum());
        let expr = match rng.random_range(0..3) {
            0 => format!("E[{first}]"),
            1 => {
                format!("Var[{second} + {}]", ["sum(x)^2", "sum(y^2) / m"][rng.random_range(0..2)])
            }
            _ => format!("Cov[{first}, {second}]"),
        };
        let formula = ModelSpec::general(symbolic).derive(&expr).unwrap().formula;
        let spec = ModelSpec::general(concrete.unwrap_or(symbolic)).m(rng.random_range(1..40));
        let spec = spec
            .define(format!("p = {}/7", rng.random_range(1..50)))
            .define(format!("q = 1 + {}/3", rng.random_range(1..50)))
            .define(format!("n = {}", rng.random_range(0..9)));
        let model = spec.build().unwrap();
        let value =
            |text: &str| model.eval(text, &Method::Rational.into()).unwrap().fraction.unwrap();
        assert_eq!(value(&expr), value(&formula), "{expr} under {symbolic} is not {formula}");
    }
}

#[test]
fn nothing_is_proved_across_a_branch_a_root_a_divisor_or_a_missing_moment() {
    for (model, states, range) in [
        ("y ~ poisson(c)", "E[y * (c - 1.2345) / (c - 1.2345)] == c", "1..2"),
        ("y ~ poisson(c)", "E[y] == if(c < 1.99998 or c > 1.99999, c, 0)", "1..2"),
        ("y ~ poisson(c)", "E[y / y] == 1", "50..60"),
        ("y ~ normal(c, 1)", "E[y] == sqrt(c^2)", "-1e-9..5"),
        ("y ~ normal(c, 1)", "0 * log(c) == 0", "0..5"),
        ("y ~ normal(c, 1)", "Limit[abs(mean(y))] == c", "-1e-4..5"),
        ("y ~ normal(c, 1)", "Limit[mean(y) / mean(y)] == 1 + 0 * Limit[1 / mean(y)]", "-1e-4..5"),
        ("y ~ normal(c, 1)", "Limit[mean(y) > 0] == 1", "-1e-4..5"),
        ("x ~ t(c); y ~ normal(0, 1)", "E[x * y] == 0", "0.99..50"),
        ("y ~ t(c)", "Var[y] == c / (c - 2)", "1.99..50"),
        ("y ~ t(c)", "Limit[m * Var[mean(y)]] == c / (c - 2)", "1.99..50"),
    ] {
        assert_eq!(judge(model, states, &[("c", range)]).scope, Reach::Searched, "{states}");
    }
    let unbiased = |range| judge("y ~ any", "E[s2] == Var[y]", &[("m", range)]).verdict;
    assert_eq!([unbiased("1:9"), unbiased("2:9")], [Verdict::Undefined, Verdict::Holds]);
}

#[test]
fn proofs_reach_limits_and_dependent_laws() {
    for (model, states) in [
        ("y ~ any", "Limit[m * Var[s2]] == E[(y - E[y])^4] - Var[y]^2"),
        ("y ~ any", "ABias[mean(y)^2] == Var[y]"),
        ("y ~ any", "E[mean(y)^3] == E[y]^3 + 3 * E[y] * Var[y] / m + O(1 / m^2)"),
        ("x ~ any; y ~ any(x)", "AVar[mean(y) / mean(x)] == Var[y - E[y] / E[x] * x] / E[x]^2"),
        (
            "x ~ any; y ~ any(x)",
            "ABias[mean(y) / mean(x)] == (E[y] / E[x] * Var[x] - Cov[x, y]) / E[x]^2",
        ),
        ("x ~ normal(0, 1); y ~ any(x)", "Var[y] == E[Var[y | x]] + Var[E[y | x]]"),
        ("p ~ any; y ~ bernoulli(p)", "Var[y] == E[p] * (1 - E[p])"),
        ("n ~ any; y[n] ~ poisson(3)", "Var[total(y)] == 3 * E[n] + 9 * Var[n]"),
    ] {
        let judgement = judge(model, states, &[]);
        assert_eq!(judgement.scope, Reach::All, "{states}: {}", judgement.evidence);
    }
}

#[test]
fn a_false_identity_is_refuted_however_small_its_error_and_is_mended() {
    let tiny = judge("y ~ poisson(c)", "P[y == 0] == exp(-c) + 1e-60 * c", &[("c", "1..3")]);
    assert_eq!(tiny.verdict, Verdict::Refuted);
    let normal = judge("y ~ any", "Var[s2] == 2 * Var[y]^2 / (m - 1)", &[("m", "2:50")]);
    let command = normal.counterexample.unwrap().command;
    let sides = rows(command.strip_prefix("latentcheck ").unwrap());
    assert_ne!(sides[0]["fraction"], sides[1]["fraction"]);
    let difference = normal.correction.unwrap().difference.unwrap();
    let mended = format!("Var[s2] == 2 * Var[y]^2 / (m - 1) + {difference}");
    assert_eq!(judge("y ~ any", &mended, &[("m", "2:50")]).scope, Reach::All);
}

#[test]
fn a_claim_for_any_law_is_at_best_consistent_without_a_proof() {
    let verdict = |model, states| judge(model, states, &[]).verdict;
    assert_eq!(verdict("y ~ any", "E[y^2] >= E[y]^2"), Verdict::Consistent);
    assert_eq!(verdict("y ~ any", "E[mean(y)^3] == E[y]^3 + O(1 / m^2)"), Verdict::Refuted);
    assert_eq!(verdict("y ~ any", "E[abs(y)] == E[y]"), Verdict::Refuted);
    assert_eq!(verdict("x ~ any; y ~ any", "E[x] == E[y]"), Verdict::Refuted);
    assert_eq!(verdict("x ~ any; y ~ any", "Cov[x, y] == 0"), Verdict::Holds);
    assert_eq!(verdict("x ~ any; y ~ any(x)", "Cov[x, y] == 0"), Verdict::Refuted);
    assert_eq!(judge("y ~ poisson(2)", "E[y] == 2", &[]).scope, Reach::Listed);
}

#[test]
fn the_command_gives_rows_and_refuses_with_reasons() {
    let found = rows("derive --model 'y ~ poisson(lambda)' --let 'c = any' 'Var[c * mean(y)]'");
    assert_eq!(found[0]["formula"], "c^2 * lambda / m");
    assert_eq!(found[0]["latex"], r"\frac{{c}^{2} \, \lambda}{m}");
    run("derive --model 'y ~ poisson(l)' 'Var[ybar]'").exits(2).complains("unknown name");
    run("derive --model 'x ~ normal(0, 1); y ~ poisson(x)' 'E[y]'").exits(2);
    run("derive --model 'y ~ any' 'E[median(y)]'").exits(3);
    run("eval --model 'y ~ any' 'E[y]'").exits(2).complains("every law");
}

#[test]
fn any_law_lends_no_mean_to_other_variables() {
    let model = ModelSpec::general("z ~ any; x ~ normal(0, 1); y ~ normal(b * x, s)");
    for expr in ["E[y / x]", "E[z * y / x]", "E[(y - b * x) * exp(x^2)]"] {
        assert!(model.derive(expr).is_err(), "{expr}");
    }
    assert_eq!(model.derive("E[z * x * y]").unwrap().formula, "b * E[z]");
}

/// E[mean(y)²] is E[y]² + Var[y] / m.
#[test]
fn a_remainder_is_proved_only_as_far_as_the_series_agree() {
    let wide = judge("y ~ any", "E[mean(y)^2] == E[y]^2 + O(1 / m)", &[]);
    assert_eq!((wide.verdict, wide.scope), (Verdict::Holds, Reach::All));
    let narrow = judge("y ~ poisson(l)", "E[mean(y)^2] == l^2 + O(1 / m^2)", &[("l", "1..3")]);
    assert_eq!(narrow.verdict, Verdict::Refuted);
}

#[test]
fn a_mean_that_cancels_must_still_exist() {
    // For a normal x it does not.
    let found = judge("x ~ any; y ~ normal(2 * x, 1)", "E[y / x] == 2", &[]);
    assert_eq!(found.conditions, ["each mean in it exists", "x != 0"]);
}

#[test]
fn a_moment_that_cancels_is_still_a_condition() {
    for (model, expr, condition) in [
        ("x ~ any; y ~ normal(0, 1)", "E[x * y]", "E[x] is finite"),
        ("x ~ any; y ~ normal(0, x^2)", "E[x * y] + E[x]", "E[x^3] is finite"),
        ("x ~ any; y ~ normal(b * x, 1)", "E[y / x]", "each mean in it exists"),
        ("x ~ any; y ~ normal(2 * x, 1)", "E[sum(y) / sum(x)]", "each mean in it exists"),
    ] {
        let found = ModelSpec::general(model).derive(expr).unwrap().conditions;
        assert!(found.iter().any(|own| own == condition), "{expr}: {found:?}");
    }
    let conditions = |spec: ModelSpec, expr| spec.derive(expr).unwrap().conditions;
    let pooled = ModelSpec::new("normal(1)", "any").size("any");
    assert_eq!(conditions(pooled, "E[mu1]"), ["E[a] is finite"]);
    assert!(conditions(ModelSpec::general("x ~ any; y ~ normal(x, 1)"), "E[y | x]").is_empty());
}
