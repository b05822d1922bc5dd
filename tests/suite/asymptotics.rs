//! Limits, expansions and roots, against textbook values and against exact values at large m.

use latentcheck::{Error, Method, ModelSpec, Options};
use rand::{RngExt, SeedableRng};
use std::f64::consts::PI;

const NORMAL: &str = "y ~ normal(0, 1)";
const UNIFORM: &str = "y ~ uniform(0, 1)";
const EXPONENTIAL: &str = "y ~ exponential(1)";

/// `text` is definitions and then an expression, with `;` between them.
fn eval(spec: ModelSpec, text: &str) -> Result<f64, Error> {
    eval_with(spec, text, &Method::Quadrature.into())
}

fn eval_with(spec: ModelSpec, text: &str, options: &Options) -> Result<f64, Error> {
    let mut lines: Vec<&str> = text.split("; ").collect();
    let expr = lines.pop().unwrap();
    let model = lines.into_iter().fold(spec, ModelSpec::define).build()?;
    let estimate = model.eval(expr, options)?;
    assert!(estimate.error <= 1e-9 * estimate.value.abs().max(1.0), "{text}: {estimate:?}");
    Ok(estimate.value)
}

#[track_caller]
pub fn assert_values(cases: &[(&str, &str, f64)]) {
    for &(model, text, truth) in cases {
        let value = eval(ModelSpec::general(model), text);
        let is_right =
            value.as_ref().is_ok_and(|x| (x - truth).abs() <= 1e-9 * truth.abs().max(1.0));
        assert!(is_right, "{text} under {model} is {truth}, not {value:?}");
    }
}

#[track_caller]
pub fn assert_refused(cases: &[(&str, &str, &str)]) {
    for &(model, text, words) in cases {
        let result = eval(ModelSpec::general(model), text);
        let is_right = result.as_ref().is_err_and(|error| error.to_string().contains(words));
        assert!(is_right, "{text} under {model} gave {result:?}");
    }
}

#[test]
fn moments_expand_to_any_order() {
    let s2 = "sum((y - mean(y))^2) / (m - 1)";
    assert_values(&[
        // E[1 / mean(y)] is m / (m - 1).
        (EXPONENTIAL, "Limit[m^4 * (E[1 / mean(y)] - 1 - 1 / m - 1 / m^2 - 1 / m^3)]", 1.0),
        ("y ~ exponential(2)", "Limit[m^2 * (Var[1 / mean(y)] - 4 / m)]", 16.0),
        ("y ~ gamma(2, 2)", "Limit[m^2 * (E[log(mean(y))] + 1 / (4 * m))]", -1.0 / 48.0),
        (NORMAL, "Limit[m * (E[exp(mean(y))] - 1)]", 0.5),
        (NORMAL, &format!("Limit[m * (E[sqrt({s2})] - 1)]"), -0.25),
        ("y ~ poisson(2)", &format!("Limit[m^2 * (Var[{s2}] - 10 / m)]"), 8.0),
        ("y ~ poisson(2)", "Limit[m * (E[1 / mean(y) | sum(y) > 0] - 1 / 2)]", 0.25),
        ("y ~ normal(2, 1)", "ABias[1 / mean(y)]", 0.125),
        (NORMAL, "ABias[mean((y - mean(y))^2) + 3 / m]", 2.0),
        ("x ~ fixed(1, 3); y ~ poisson(x)", "ABias[mean(y)^2]", 2.0),
    ]);
}

#[test]
fn a_moment_that_may_not_follow_its_series_has_no_expansion() {
    assert_refused(&[
        ("y ~ normal(2, 1)", "Limit[E[1 / mean(y)]]", "ABias"),
        ("y ~ poisson(2)", "Limit[E[1 / mean(y)]]", "ABias"),
        ("y ~ bernoulli(0.3)", "Limit[m * E[1 / (sum(y) - 2000)]]", "every large sample"),
        ("y ~ bernoulli(0.3)", "Limit[E[1 / (3 * mean(y) - 1)]]", "every large sample"),
        (NORMAL, "Limit[E[exp(sum(y) - m / 2)]]", "ABias"),
        ("y ~ bernoulli(0.5)", "Limit[E[if(mean(y) == 1, 2^m, 0)]]", "out of reach"),
        ("y ~ bernoulli(0.5)", "Limit[E[1 / pnorm(-1 / (mean(y) + 1 / m))]]", "not bounded"),
        ("y ~ t(3)", "Limit[m^2 * E[1 / (1 + mean(y)^4) - 1]]", "every moment"),
        (NORMAL, "Limit[sqrt(m) * mean(y)]", "settle"),
        (EXPONENTIAL, "Limit[sum(y)]", "infinite"),
        ("y ~ t(2)", "Limit[1 / mean(y^2)]", "out of reach"),
    ]);
}

#[test]
fn a_tie_is_answered_only_where_its_sides_agree() {
    let unproved = "y ~ gamma(pi, 1)";
    assert_values(&[
        (unproved, "Limit[1 + abs(mean(y) - sqrt(pi)^2)]", 1.0),
        (unproved, "AVar[mean(y) + max(mean(y) - sqrt(pi)^2, 0)^2]", PI),
        (NORMAL, "AVar[mean(abs(y - mean(y)))]", 1.0 - 2.0 / PI),
        (NORMAL, "Limit[mean(y) + 1 / m > mean(y)]", 1.0),
    ]);
    assert_refused(&[
        (NORMAL, "AVar[abs(mean(y))]", "undefined"),
        (unproved, "Limit[mean(y) > sqrt(pi)^2]", "on the edge"),
    ]);
    let far = ModelSpec::new("normal(1)", "normal(1e9, 0.001)");
    assert!((eval(far, "Limit[1e7 * abs(mean(a) - mu - 1e-7)]").unwrap() - 1.0).abs() < 1e-9);
}

/// A ratio of polynomials in three means, which has exact moments at every m.
fn random_statistic(rng: &mut impl RngExt) -> String {
    let mut mean = || {
        let terms = ["y", "x * y", "y^2", "x", "(y > x)", "(y - mean(y))^2", "x * (y - mean(x))"];
        format!("({} + mean({}))", rng.random_range(1..4), terms[rng.random_range(0..terms.len())])
    };
    format!("({} * {} - {}) / mean(1 + x)", mean(), mean(), mean())
}

/// With exact values at m, 2m and 4m, Richardson's rule gives a limit to O(1/m³).
#[test]
fn expansions_agree_with_exact_values_at_large_m() {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(crate::thorough::seed(16));
    let spec = ModelSpec::general("x ~ bernoulli(0.4); y ~ binomial(2, 0.2 + 0.5 * x)");
    for _ in 0..8 {
        let t = random_statistic(&mut rng);
        let scaled = format!("m * (E[{t}] - Limit[{t}])");
        let at = |m: u64| {
            let model = spec.clone().m(m).build().unwrap();
            model.eval(&scaled, &Method::Quadrature.into()).unwrap().value
        };
        let truth = (at(200) - 6.0 * at(400) + 8.0 * at(800)) / 3.0;
        for text in [format!("ABias[{t}]"), format!("Limit[{scaled}]")] {
            let value = eval(spec.clone(), &text).unwrap();
            assert!(
                (value - truth).abs() < 1e-5 * truth.abs().max(1.0),
                "{text}: {value}, {truth}"
            );
        }
    }
}

#[test]
fn linear_systems_are_solved_as_formulas() {
    let line = "x ~ fixed(1, 2, 3, 5, 9); y ~ normal(1 + 2 * x, 1)";
    assert_values(&[
        (line, "b0, b1 = argmin(sum((y - b0 - b1 * x)^2)); Var[b1]", 0.025),
        (line, "r = y - b0 - b1 * x; b0, b1 = root(sum(r), sum(x * r)); E[sum(r^2)]", 3.0),
        (line, "b = argmin(sum((y - b)^2 / x)); Var[b] * sum(1 / x)^2 / sum(1 / x^2)", 1.0),
        (NORMAL, "p, q = root(q - 1, p + q - 3); p", 2.0),
    ]);
    assert_refused(&[
        (
            "x ~ fixed(2, 2); y ~ normal(x, 1)",
            "b0, b1 = argmin(sum((y - b0 - b1 * x)^2)); E[b0]",
            "undefined",
        ),
        (line, "b = argmax(sum((y - b)^2)); E[b]", "undefined"),
        (NORMAL, "b = root(y - b); E[b]", "from subject to subject"),
        (NORMAL, "b = root(sum(y)); E[b]", "the unknown `b`"),
        (NORMAL, "b = 2 * root(sum(y - b)); E[b]", "whole of a definition"),
        (NORMAL, "b, c = root(sum(y - b)); E[b]", "one equation for each"),
        (NORMAL, "b = root(sum(y - b), b^2 > 0); E[b]", "a bound compares"),
    ]);
}

#[test]
fn steps_quantiles_and_pairs_are_smooth_in_the_mean() {
    let gini = "sum(sum(abs(y - outer(y)))) / (m * (m - 1))";
    let kendall =
        "s(d) = (d > 0) - (d < 0); AVar[sum(sum(s(x - outer(x)) * s(y - outer(y)))) / m^2]";
    assert_values(&[
        (NORMAL, "AVar[mean(y > mean(y))]", 0.25 - 0.5 / PI),
        (NORMAL, "AVar[median(y)]", PI / 2.0),
        (NORMAL, "ACov[mean(y), median(y)]", 1.0),
        (EXPONENTIAL, "AVar[quantile(y, 0.9)]", 9.0),
        ("y ~ cauchy(0, 1)", "AVar[median(y)]", PI * PI / 4.0),
        ("y ~ poisson(3)", "Limit[median(y)]", 3.0),
        ("y ~ uniform(0, 3)", "Limit[max(y)]", 3.0),
        (EXPONENTIAL, &format!("AVar[{gini}]"), 4.0 / 3.0),
        (EXPONENTIAL, &format!("AVar[{gini} / (2 * mean(y))]"), 1.0 / 12.0),
        ("x ~ uniform(0, 1); y ~ uniform(0, 1)", kendall, 4.0 / 9.0),
        ("t ~ fixed(0, 1); y ~ normal(0, 1)", "AVar[sum(t * rank(y)) / m^2]", 1.0 / 48.0),
    ]);
    assert_refused(&[
        ("y ~ bernoulli(0.5)", "Limit[median(y)]", "compete"),
        ("y ~ mix(0.5: uniform(-1, 0), 0.5: uniform(0, 2))", "AVar[median(y)]", "not smooth"),
        ("y ~ mix(0.5: uniform(-2, -1), 0.5: uniform(1, 2))", "Limit[median(y)]", "flat"),
        (NORMAL, "ABias[median(y)]", "not smooth enough"),
    ]);
}

#[test]
fn roots_have_limits_variances_and_biases() {
    let groups = "x ~ fixed(0, 1); y ~ bernoulli(0.3 + 0.3 * x)";
    let logistic =
        "p = expit(b0 + b1 * x); b0, b1 = argmax(sum(y * log(p) + (1 - y) * log(1 - p)))";
    let shape = "k = root(log(k) - digamma(k) - log(mean(y)) + mean(log(y)), k > 0)";
    let probit = "x ~ normal(0, 1); y ~ bernoulli(pnorm(x))";
    assert_values(&[
        // The intercept is the logit of one group's share.
        (groups, &format!("{logistic}; AVar[b0]"), 2.0 / 0.21),
        (groups, &format!("{logistic}; ABias[b0]"), -0.4 / 0.21),
        ("y ~ gamma(2, 1)", &format!("{shape}; ABias[k]"), 5.393_270_824_058_54),
        (probit, "b = root(sum(x * (y - expit(b * x)))); Limit[b]", 1.698_983_199_065_66),
        (probit, "b = root(E[x * (y - expit(b * x))]); b", 1.698_983_199_065_66),
        (NORMAL, "t = root(sum(max(-1.345, min(1.345, y - t)))); AVar[t]", 1.052_631_291_188_04),
        (NORMAL, "u, s = root(sum(y - u), sum((y - u)^2 - s^2), s > 0); ABias[s]", -0.75),
        (NORMAL, "t = argmin(sum(abs(y - t))); AVar[t]", PI / 2.0),
        (NORMAL, "t = argmin(sum((y - t)^2), t >= 1); Limit[t] + AVar[t]", 1.0),
        (
            EXPONENTIAL,
            "b = root(sum(y - exp(b))); c = root(exp(b) - c^3, c > 0); AVar[c]",
            1.0 / 9.0,
        ),
        (NORMAL, "b = root(b^2 - 2, b > 0); b^2", 2.0),
    ]);
    assert_refused(&[
        (NORMAL, "b = root(b^2 - 2); b", "several roots"),
        (NORMAL, "b = root(b^2 + 2); b", "no root"),
        (NORMAL, "b = root(b^2 - 1e40); b", "out of reach"),
        (NORMAL, "t = argmin(sum((y - t)^2), t >= 0); AVar[t]", "its bound"),
    ]);
}

#[test]
fn a_claim_with_a_remainder_holds_as_far_as_the_series_agree() {
    use latentcheck::{Claim, Verdict, check};
    let cases = [
        ("2 + 2 / m + O(1 / m^2)", Verdict::Holds),
        ("2 + 2 / m + o(1 / m^1.5)", Verdict::Holds),
        ("2 + 2 / m + o(1 / m^2)", Verdict::Refuted),
        ("2 + O(1 / m^2)", Verdict::Refuted),
    ];
    for (right, verdict) in cases {
        let claim = Claim::new(
            format!("E[1 / mean(y)] == {right}"),
            &ModelSpec::general("y ~ exponential(2)"),
        );
        let judgement = &check(&[claim], &Options::default()).unwrap()[0];
        assert_eq!(judgement.verdict, verdict, "{right}");
    }
}

#[test]
fn a_shift_onto_a_singular_point_is_not_expanded() {
    let coin = "y ~ bernoulli(0.3)";
    assert_refused(&[
        // These are 0.7, 0.3 and infinite, which no Taylor series shows.
        (coin, "Limit[sqrt(m) * (E[sqrt(y + 1 / m)] - 0.3)]", "not smooth"),
        (coin, "Limit[mean(y / (y + 1 / m))]", "not smooth"),
        ("y ~ gamma(0.25, 1)", "Limit[sqrt(m) * (E[log(y + 1 / m)] - E[log(y)])]", "not smooth"),
        ("y ~ uniform(0, 1)", "Limit[mean(log(y - min(y)))]", "not smooth"),
        ("y ~ uniform(0, 1)", "Limit[order_stat(y, m + 1)]", "no subject"),
        (NORMAL, "Limit[mean(y)^2 > 0]", "out of reach"),
    ]);
}

#[test]
fn an_optimum_lies_where_its_objective_and_bounds_allow() {
    assert_refused(&[
        ("y ~ normal(-1, 1)", "t = argmax(sum(log(t) - t * y), t < 0); Limit[t]", "no optimum"),
        (NORMAL, "t = argmax(sum(log(y) + t - exp(t))); Limit[t]", "no optimum"),
        (NORMAL, "t = argmin(sum((y - t)^2), t >= 1, t > 1); Limit[t]", "no optimum"),
    ]);
}

#[test]
fn a_value_that_is_merely_tried_does_not_make_a_root_infinite() {
    // E[exp(t y)] is 1 / (1 - t), for t < 1.
    assert_values(&[(EXPONENTIAL, "t = root(mean(exp(t * y)) - 4); Limit[t]", 0.75)]);
    let heavy = "y ~ lognormal(0, 1)";
    assert_refused(&[(heavy, "t = root(mean(exp(t * y)) - 4); Limit[t]", "out of reach")]);
}

#[test]
fn an_edge_may_have_two_sides() {
    // 1 / (16 φ(q)²), where q is the upper quartile.
    let mad = 0.618922489703423;
    assert_values(&[
        (NORMAL, "AVar[median(abs(y))]", mad),
        (NORMAL, "AVar[median(abs(y - median(y)))]", mad),
        // 1 / (4 f²), at the median of the chi-squared law.
        (NORMAL, "AVar[median(y^2)]", 1.1262815346157409),
        // p (1 - p), with p = P[|y| < 1]: the two edges cancel.
        (NORMAL, "AVar[mean(abs(y - mean(y)) < 1)]", 0.21662454946269363),
        ("y ~ mix(0.3: 0, 0.7: normal(0, 1))", "AVar[median(y)]", 0.0),
    ]);
    // Where x is the larger, the density comes through x.
    let pair = "x ~ normal(0, 1); y ~ normal(0, 1)";
    assert_refused(&[(pair, "AVar[quantile(max(x, y), 0.25)]", "not smooth")]);
}

#[test]
fn the_extreme_ranks_must_have_a_value() {
    assert_refused(&[
        (NORMAL, "Limit[mean(qnorm(rank(y) / m))]", "most extreme"),
        (NORMAL, "Limit[mean(qnorm((rank(y) - 1) / m))]", "most extreme"),
        (NORMAL, "AVar[mean(y * log(sum(y > outer(y)) / m))]", "most extreme"),
    ]);
    assert_values(&[
        (NORMAL, "Limit[mean(qnorm(rank(y) / (m + 1))^2)]", 1.0),
        (NORMAL, "Limit[mean(log(rank(y) / m))]", -1.0),
    ]);
}

#[test]
fn a_pole_in_one_part_does_not_show_that_the_whole_has_no_limit() {
    assert_refused(&[
        // These tend to 1, 0 and 0.
        (NORMAL, "Limit[mean(y) / mean(y)]", "out of reach"),
        (NORMAL, "Limit[mean(y)^2 / mean(y)]", "out of reach"),
        (NORMAL, "Limit[1 / (1 + 1 / mean(y))]", "out of reach"),
        (NORMAL, "Limit[1 / mean(y)]", "undefined"),
        (NORMAL, "Limit[1 + log(mean(y) - 1)]", "undefined"),
    ]);
}

/// Each of these is out of reach: it has no value, or one that no series shows.
#[track_caller]
pub fn assert_out_of_reach(model: &str, texts: &[&str]) {
    for options in [Options::default(), Method::Quadrature.into()] {
        for text in texts {
            let result = eval_with(ModelSpec::general(model), text, &options);
            assert!(
                matches!(result, Err(Error::OutOfReach(_))),
                "{text} under {model}: {result:?}"
            );
        }
    }
}

/// For leading terms that cancel, which only closed forms can show.
#[track_caller]
pub fn assert_by_any_route(model: &str, text: &str, truth: f64) {
    let value = eval_with(ModelSpec::general(model), text, &Options::default());
    assert!(value.as_ref().is_ok_and(|x| (x - truth).abs() < 1e-9), "{text}: {value:?}");
}

#[test]
fn a_moving_step_is_followed_or_refused() {
    let density = (2.0 * PI).sqrt().recip();
    assert_values(&[
        (NORMAL, "AVar[mean((y < mean(y)) - (y < 0))]", 0.5 / PI),
        (NORMAL, "Limit[sqrt(m) * (P[y < 1 / sqrt(m)] - P[y < 0])]", density),
        (NORMAL, "Limit[m^0.2 * mean((y < m^-0.2) - (y < 0))]", density),
    ]);
    // The density jumps at these edges, or has no bound.
    assert_out_of_reach(
        NORMAL,
        &["Limit[m^0.2 * mean(abs(y) < m^-0.2) / 2]", "Limit[sqrt(m) * mean(y^2 < 1 / m)]"],
    );
    assert_out_of_reach(UNIFORM, &["Limit[sqrt(m) * mean(y < 1 / sqrt(m))]"]);
    assert_out_of_reach("y ~ gamma(0.5, 1)", &["Limit[sqrt(m) * P[y < 1 / m]]"]);
    // A kink moves the mean where it meets an atom.
    assert_out_of_reach("y ~ poisson(2)", &["AVar[mean(abs(y - mean(y)) - abs(y - 2))]"]);

    use latentcheck::{Claim, Verdict, check};
    for (right, wrong) in [("2 / sqrt(m)", Verdict::Refuted), ("0", Verdict::Holds)] {
        let text = format!("P[y < 1 / sqrt(m)] == {right} + o(1 / sqrt(m))");
        let claim = Claim::new(text, &ModelSpec::general("y ~ exponential(2)"));
        assert_ne!(check(&[claim], &Options::default()).unwrap()[0].verdict, wrong, "{right}");
    }
}

#[test]
fn no_statistic_may_move_a_subject_onto_a_singular_point() {
    assert_out_of_reach(
        UNIFORM,
        &[
            "Limit[mean(log(1 - y / max(y)))]",
            "Limit[mean(log1p(-y / max(y)))]",
            "Limit[mean(logit(y / max(y)))]",
            "Limit[mean(qnorm(y / max(y)))]",
            "Limit[mean(log(1 - y / (2 * mean(y))))]",
            "Limit[mean(sqrt(1 - y / (2 * mean(y))))]",
            "Limit[mean(log(abs(rank(y) - 2) / m))]",
        ],
    );
    assert_out_of_reach(NORMAL, &["Limit[mean(log(abs(y - median(y))))]"]);
    assert_refused(&[
        (UNIFORM, "Limit[quantile(y, 1 + 1 / m)]", "no subject"),
        (UNIFORM, "Limit[quantile(y, -1 / m)]", "no subject"),
    ]);
    assert_values(&[
        (UNIFORM, "Limit[quantile(y, 1 - 1 / m)]", 1.0),
        (UNIFORM, "Limit[mean(log(y / max(y)))]", -1.0),
        (UNIFORM, "Limit[mean(sqrt(abs(y - mean(y))))]", 2f64.sqrt() / 3.0),
    ]);
}

#[test]
fn pairs_need_their_moments() {
    assert_out_of_reach(NORMAL, &["Limit[mean(mean(y / outer(y)^2))]"]);
    assert_values(&[("y ~ t(3)", "AVar[mean(mean((y + 1) * outer(y)))]", 3.0)]);
    assert_out_of_reach("y ~ t(1.2)", &["AVar[mean(mean(y * outer(y)))]"]);
    assert_out_of_reach(UNIFORM, &["Limit[mean(mean(if(y == outer(y), 1 / y^3, 0)))]"]);
}

#[test]
fn a_remainder_must_be_dominated() {
    assert_out_of_reach(EXPONENTIAL, &["Limit[mean((mean(y) - 1)^2 / y^3)]"]);
    assert_out_of_reach(
        "y ~ normal(0, 1); x ~ cauchy(0, 1)",
        &[
            "Limit[mean((mean(y) * x)^4)]",
            "Limit[mean((y - mean(y) * x)^2)]",
            "Limit[mean(exp(x^2 / m))]",
            "Limit[sqrt(m) * E[log(1 + x^2 / m)]]",
            "AVar[mean(log(1 + (mean(y) * x)^2))]",
        ],
    );
    assert_out_of_reach(
        "x ~ t(3); y ~ bernoulli(0.5)",
        &["Limit[mean(exp(logit(mean(y)) * x^2))]"],
    );
}

#[test]
fn a_term_of_a_series_without_a_mean_shows_nothing() {
    // These are √(π / 2), 1, 4 / π, 0, 0 and 0.
    assert_out_of_reach(NORMAL, &["Limit[E[m / (1 + m^2 * y^2)]]"]);
    assert_out_of_reach(
        "y ~ cauchy(0, 1)",
        &[
            "Limit[sqrt(m) * E[y^2 / (m + y^2)]]",
            "Limit[E[min(y^2, m^2)] / m]",
            "Limit[mean(1 / (1 + y^2) / mean(y^2))]",
        ],
    );
    assert_out_of_reach("y ~ t(3)", &["Limit[sqrt(m) * (E[y^2 / (1 + y^2 / m)] - 3)]"]);
    assert_out_of_reach(UNIFORM, &["Limit[mean(1 / rank(y))]", "AVar[mean(log(rank(y) / m))]"]);
}

#[test]
fn transforms_of_a_proportion() {
    let logit = "Limit[m * (E[log((sum(y) + 0.5) / (m - sum(y) + 0.5))] - logit(0.3))]";
    assert_by_any_route("y ~ bernoulli(0.3)", logit, 0.0);
    assert_by_any_route("y ~ bernoulli(0.3)", "Limit[m * Var[asin(sqrt(mean(y)))]]", 0.25);
}

#[test]
fn a_subject_is_negligible_beside_a_total() {
    // Quenouille's jackknife of 1 / mean(y) has its limit and variance, and no bias.
    let jackknife = "m / mean(y) - (m - 1) * mean((m - 1) / (sum(y) - y))";
    for (bracket, truth) in [("Limit", 1.0 / 3.0), ("AVar", 1.0 / 27.0), ("ABias", 0.0)] {
        assert_by_any_route("y ~ gamma(3, 1)", &format!("{bracket}[{jackknife}]"), truth);
    }
    // Not so if the largest value is as large as the total: these diverge, or have no limit.
    assert_out_of_reach("y ~ cauchy(0, 1)", &["Limit[mean(1 / (1 - y / m))]"]);
    assert_out_of_reach("a ~ beta(2, 3)", &["Limit[mean(a + 1 / (a^5 * m))]"]);
}

#[test]
fn statistics_within_groups_clusters_and_likelihoods_are_followed() {
    let residual = "y - sum(y * (x == outer(x))) / sum(x == outer(x))";
    let anova = format!("AVar[mean(({residual})^2)]");
    assert_by_any_route("x ~ fixed(1, 2, 3); y ~ normal(x, 1)", &anova, 2.0);
    // The logarithm of a mean of 2 m counts of mean 2.
    assert_by_any_route("y[2] ~ poisson(2); b = root(sum(total(y - exp(b))))", "AVar[b]", 0.25);
    // It is -log(sd(y)), plus a constant.
    assert_by_any_route(NORMAL, "AVar[mean(log(dnorm(y, mean(y), sd(y))))]", 0.5);
    // exp(-2 γ) π² / 6.
    assert_by_any_route("y ~ exponential(1)", "AVar[prod(y)^(1 / m)]", 0.518_543_671_973);
}
