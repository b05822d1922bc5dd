//! Roots and optima, in simulated samples and on data.

use crate::estimate::{close, row};
use crate::estimators::{self, listed, regression};
use latentcheck::estimate::{Estimates, MeanOptions, mean};
use latentcheck::{Error, Estimate, Method, Model, ModelSpec, Options, Replicates};
use rand::{RngExt, SeedableRng};

const LOGISTIC: &str = "b0, b1 = argmax(sum(y * (b0 + b1 * x) - log1p(exp(b0 + b1 * x))))";
const HUBER: &str = "t = root(sum(max(-1.345, min(1.345, y - t))))";

fn model(text: &str, m: u64, definitions: &[&str]) -> Model {
    definitions.iter().fold(ModelSpec::general(text).m(m), ModelSpec::define).build().unwrap()
}

fn normal(m: u64, definitions: &[&str]) -> Model {
    model("y ~ normal(0, 1)", m, definitions)
}

fn simulate(model: &Model, text: &str, replicates: u64) -> Result<Estimate, Error> {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(replicates);
    model.eval(text, &options)
}

#[track_caller]
fn agrees(model: &Model, text: &str, truth: f64, error: f64) {
    let found = simulate(model, text, 2000).unwrap();
    assert!((found.value - truth).abs() < 4.0 * found.error.hypot(error), "{text}: {found:?}");
}

/// Asserts that an event happens in every sample.
#[track_caller]
fn always(model: &Model, event: &str) {
    let found = simulate(model, &format!("P[{event}]"), 256).unwrap();
    assert_eq!(found.value, 1.0, "{event}");
}

#[track_caller]
fn is_undefined(model: &Model, text: &str, why: &str) {
    let found = simulate(model, text, 256);
    assert!(matches!(&found, Err(Error::Undefined(own)) if own.contains(why)), "{found:?}");
}

#[track_caller]
fn is_out_of_reach(model: &Model, text: &str, why: &str) {
    let found = simulate(model, text, 16);
    assert!(matches!(&found, Err(Error::OutOfReach(own)) if own.contains(why)), "{found:?}");
}

#[test]
fn solutions_are_their_closed_forms() {
    let rates = [
        "b = root(m / b - sum(y))",
        "c = argmax(m * log(c) - c * sum(1e6 * y))",
        "d = root(prod(d * y) - 1, d > 0)",
        "k = root(log(k) - digamma(k) - log(mean(y)) + mean(log(y)), k > 0)",
        "a, r = argmax(sum(a * log(r * y) - r * y - lgamma(a)), a > 0, r > 0)",
        "u = root(sum(1 / u - y / k))",
    ];
    let waits = model("y ~ exponential(2)", 10, &rates);
    agrees(&waits, "E[b]", 2.0 * 10.0 / 9.0, 0.0);
    for one in ["b * mean(y)", "1e6 * c / b", "d * exp(mean(log(y)))", "a / k", "u / (k * b)"] {
        always(&waits, &format!("abs({one} - 1) < 1e-7"));
    }
    let middles =
        ["s = root(sum(y <= s) - m / 2)", "l = argmin(sum(abs(y - l)))", "o = root(median(y - o))"];
    always(&normal(5, &middles), "s == median(y) and l == median(y) and o == median(y)");
    let lehmann = "w = root(sum(sum(y + outer(y) > 2 * w)) - m^2 / 2)";
    let at_most = "sum(sum(y + outer(y) < 2 * w - 1e-9)) <= 4";
    always(
        &normal(3, &[lehmann]),
        &format!("{at_most} and sum(sum(y + outer(y) > 2 * w + 1e-9)) <= 4"),
    );
}

/// A kink, however idle, takes a system past Newton's plain method.
#[test]
fn the_plain_method_and_the_search_agree() {
    let agree = |text: &str, m: u64, plain: &str, searched: &str, shared: &str| {
        let sample = model(text, m, &[shared, plain, searched]);
        always(&sample, "defined(t) == defined(s)");
        let gap = simulate(&sample, "E[if(defined(t), min(abs(t - s) / (1 + abs(s)), 1), 0)]", 256);
        assert!(gap.unwrap().value < 1e-13, "{plain}");
    };
    let studies =
        "v ~ fixed(0.5, 0.21, 0.13, 0.05, 0.024); y ~ mix(0.9: normal(0, 0.4), 0.1: cauchy(0, 9))";
    agree(
        studies,
        5,
        "t = root(sum((y - c(t))^2 / (v + t)) - 4, t >= 0)",
        "s = root(sum(abs(y - c(s))^2 / (v + s)) - 4, s >= 0)",
        "c(t) = sum(y / (v + t)) / sum(1 / (v + t))",
    );
    agree(
        "x ~ normal(0, 3); y ~ bernoulli(expit(x))",
        6,
        "t = argmax(l(t), t <= 2)",
        "s = argmax(l(min(s, 3)), s <= 2)",
        "l(b) = sum(y * log(expit(b * x)) + (1 - y) * log(1 - expit(b * x)))",
    );
    // Newton's first step may land where a cell's gradient is lost in its rounding.
    let cells = "a, b = argmax(sum(y * if(x, b, a) - log1p(exp(if(x, b, a)))))";
    let rare = model("x ~ fixed(40: 0, 2: 1); y ~ bernoulli(0.2 + 0.3 * x)", 42, &[cells]);
    let inside = "sum(x * y) == 1 and sum((1 - x) * y) > 0";
    always(&rare, &format!("if({inside}, b == 0, not defined(b))"));
}

#[test]
fn separation_leaves_no_value() {
    let overlap = "overlap = max(if(y, -99, x)) > min(if(y, x, 99)) \
                   and max(if(y, x, -99)) > min(if(y, 99, x))";
    let probit =
        "b0, b1 = argmax(sum(y * log(pnorm(b0 + b1 * x)) + (1 - y) * log(1 - pnorm(b0 + b1 * x))))";
    let scores = "b0, b1 = root(sum(y - expit(b0 + b1 * x)), sum(x * (y - expit(b0 + b1 * x))))";
    let binary = "x ~ normal(0, 1); y ~ bernoulli(expit(2 * x))";
    for fit in [LOGISTIC, probit, scores] {
        always(&model(binary, 8, &[fit, overlap]), "defined(b1) == overlap");
    }
    is_undefined(&model(binary, 8, &[LOGISTIC]), "E[b1]", "separation");
    for fit in [
        "b = root(sum(x * (y - expit(b * x))))",
        "b = argmax(sum(y * b * x - log(1 + exp(b * x))))",
    ] {
        let overlap = "min((2 * y - 1) * x) < 0 and max((2 * y - 1) * x) > 0";
        always(&model(binary, 5, &[fit]), &format!("defined(b) == ({overlap})"));
    }
    let fit = "b0, b1 = argmax(sum(y * (b0 + b1 * x) - exp(b0 + b1 * x)))";
    let counts = model(
        "x ~ fixed(3: 0, 3: 1); y ~ poisson(0.5)",
        6,
        &[fit, "s = sum(x * y)", "r = sum(y) - s"],
    );
    always(
        &counts,
        "if(s * r > 0, abs(b1 - log(s / r)) < 1e-9 and (b1 == 0) == (s == r), not defined(b1))",
    );
}

#[test]
fn a_closed_bound_is_a_solution_and_a_strict_one_is_not() {
    let fits = [
        "c = argmin(sum((y - c)^2), c >= 0)",
        "s = argmin(sum((y - s)^2), s > 0)",
        "r = root(sum(y - r), r >= 0)",
        "p, q = argmin(sum((y - p)^2 + (y - p - q)^2), p >= 0)",
    ];
    let sample = normal(4, &fits);
    always(&sample, "c == max(mean(y), 0) and p == c and abs(p + q - mean(y)) < 1e-9");
    always(&sample, "defined(s) == (mean(y) > 0) and defined(r) == (mean(y) > 0)");
    is_undefined(&sample, "E[s]", "strict");
    is_undefined(&sample, "E[r]", "no solution within its bounds");
    let counts = model("y ~ poisson(0.2)", 4, &["r = root(sum(y - r), r >= 0)"]);
    always(&counts, "r == mean(y)");
}

#[test]
fn several_solutions_leave_no_value() {
    let fits = [
        "q = root(q^2 - mean(y^2))",
        "s = root(sum(y <= s) - m / 2)",
        "w = argmin((w^2 - mean(y^2))^2)",
        "a, b = argmin(sum(exp(a + b) - y^2 * (a + b)))",
        "u, v = root(u^2 - mean(y^2), v - u)",
    ];
    for unknown in ["q", "s", "w", "a", "u"] {
        is_undefined(&normal(4, &fits), &format!("E[{unknown}]"), "several");
    }
    // Huber's equation is level between two subjects that are far apart.
    always(&normal(2, &[HUBER]), "defined(t) == (max(y) - min(y) < 2 * 1.345)");
    // Of two local optima, the better is the solution.
    let tilted = normal(4, &["t = argmin((t^2 - 1)^2 - t * mean(y))"]);
    always(&tilted, "t * mean(y) > 0");
}

#[test]
fn a_failure_is_not_a_missing_root() {
    let sample = normal(5, &["a, b = argmin(sum(abs(y - a - b * y^2)))"]);
    is_out_of_reach(&sample, "P[defined(a)]", "not found by the solver");
    assert_eq!(simulate(&sample, "E[if(mean(y) > 100, a, 1)]", 16).unwrap().value, 1.0);
    is_out_of_reach(&sample, "P[defined(exp(2000 * y^2) - exp(2000 * y^2))]", "range of doubles");
}

#[test]
fn uniqueness_is_shown_or_stated() {
    let note = |model: &Model, text| simulate(model, text, 64).unwrap().note.unwrap_or_default();
    assert_eq!(note(&normal(5, &[HUBER]), "P[defined(t)]"), "");
    let binary = model("x ~ normal(0, 1); y ~ bernoulli(0.5)", 9, &[LOGISTIC]);
    assert_eq!(note(&binary, "P[b1 > 0 | defined(b1)]"), "");
    let cauchy = normal(5, &["t = argmin(sum(log1p((y - t)^2)))"]);
    assert!(note(&cauchy, "P[defined(t)]").contains("misses no solution"));
}

#[test]
fn estimators_of_heterogeneity_agree_with_numpy() {
    let fits = [
        "Q(w) = sum(w * (y - sum(w * y) / sum(w))^2)",
        "pm = root(Q(1 / (v + pm)) - (m - 1), pm >= 0)",
        "w = 1 / (v + reml)",
        "reml = argmax(sum(log(w)) - log(sum(w)) - Q(w), reml >= 0)",
    ];
    let studies = "v ~ fixed(0.5, 0.21, 0.13, 0.05, 0.024); y ~ normal(0.3, var = v + 0.1)";
    let studies = model(studies, 5, &fits);
    agrees(&studies, "E[if(Q(1 / v) > m - 1, pm, 0)]", 0.125_944, 8.5e-5);
    assert_eq!(simulate(&studies, "P[defined(pm)]", 64).unwrap().note, None);
    // From 200,000 samples, each maximised on a grid and then by sections.
    agrees(&studies, "E[reml]", 0.113_26, 3.4e-4);
}

#[test]
fn asymptotic_variances_agree_with_simulation() {
    let shape = "k = root(log(k) - digamma(k) - log(mean(y)) + mean(log(y)), k > 0)";
    let slope = "b = root(sum(x * (y - exp(b * x))))";
    for (text, fit, unknown) in [
        ("y ~ normal(0, 1)", HUBER, "t"),
        ("y ~ gamma(2, 1)", shape, "k"),
        ("x ~ normal(0, 1); y ~ poisson(exp(0.5 * x))", slope, "b"),
        ("x ~ normal(0, 1); y ~ bernoulli(expit(x - 1))", LOGISTIC, "b1"),
    ] {
        let large = model(text, 500, &[fit]);
        let limit = large.eval(&format!("AVar[{unknown}]"), &Options::default()).unwrap();
        agrees(&large, &format!("m * Var[{unknown}]"), limit.value, limit.error);
    }
}

#[test]
fn asymptotic_variances_of_random_roots_agree_with_simulation() {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(16);
    let mut pick = |all: &[&'static str]| all[rng.random_range(0..all.len())];
    for _ in 0..6 {
        let law = pick(&["normal(x, 1)", "gamma(3, 1 + x)", "poisson(1 + x)", "uniform(x, 3)"]);
        let score = pick(&["tanh(y - b)", "y - exp(b)", "expit(y - 2 * b) - 0.3", "y - b - b^3"]);
        let fit = format!("b = root(sum({} * ({score})))", pick(&["1", "(1 + x)", "exp(-x)"]));
        let large = model(&format!("x ~ bernoulli(0.4); y ~ {law}"), 200, &[&fit]);
        let limit = large.eval("AVar[b]", &Options::default()).unwrap();
        agrees(&large, "m * Var[b]", limit.value, limit.error);
    }
}

/// With a coefficient for each group, each is a difference of two links of a mean.
#[test]
fn up_to_ten_coefficients_are_solved_in_each_sample() {
    for n in [3, 5, 10] {
        let design = format!("g ~ fixed(8: 0, {})", listed(n, ", ", |k| format!("8: {k}")));
        for (law, objective, link) in [
            ("normal(g, 1)", estimators::LINEAR, "p"),
            ("bernoulli(0.3 + g / 20)", estimators::LOGISTIC, "logit(p)"),
            ("poisson(0.4 + g / 5)", estimators::POISSON, "log(p)"),
        ] {
            let [eta, fit] = regression(n, objective, |k| format!("(g == {k})"));
            let (link, own) = (format!("link(p) = {link}"), "own(k) = link(sum(y * (g == k)) / 8)");
            let sample =
                model(&format!("{design}; y ~ {law}"), 8 * n as u64, &[&eta, &fit, &link, own]);
            let (last, all) = (n - 1, listed(n, " + ", |k| format!("own({k})")));
            let is_right = format!("abs(b{last} - own({last}) + own(0)) < 1e-8");
            always(&sample, &format!("if(defined(own(0) + {all}), {is_right}, not defined(b1))"));
        }
    }
}

/// The last but one subject is the fourth again.
fn on_data(definitions: &[&str], statistics: &[&str]) -> Estimates {
    let subjects: [&[f64]; 9] = [
        &[1.5, 2.25, 3.0],
        &[5.0, 7.5],
        &[10.25],
        &[2.0, 4.0, 4.0, 6.5],
        &[0.5, 1.0],
        &[3.25],
        &[30.0, 12.0],
        &[2.0, 4.0, 4.0, 6.5],
        &[6.0, 1.0, 2.5],
    ];
    let owned = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
    let (definitions, statistics) = (owned(definitions), owned(statistics));
    let options = MeanOptions { definitions, statistics, ..Default::default() };
    mean(&subjects.iter().map(|values| values.to_vec()).collect(), &options).unwrap()
}

#[test]
fn data_agree_with_scipy() {
    let fits = [
        "h = root(sum(max(-2, min(2, Ybar - h))))",
        "k = root(log(k) - digamma(k) - log(mean(Ybar)) + mean(log(Ybar)), k > 0)",
        "b0, b1 = argmax(sum(Y * (b0 + b1 * N) - exp(b0 + b1 * N)))",
    ];
    // By brentq, gamma.fit, root, gmean and rankdata, with a jackknife written in NumPy.
    let expected = [
        ("h", 4.183_333_333_333_334, 0.903_306_587_762_537_5),
        ("k", 1.458_063_643_779_605_5, 1.035_908_749_615_625_6),
        ("b1", 0.117_732_959_108_997_92, 0.233_121_464_385_328_94),
        ("prod(Ybar)^(1 / m)", 4.189_436_571_931_094, 1.327_370_246_853_983_4),
        (
            "sum(sum(abs(Ybar - outer(Ybar)))) / (m * (m - 1))",
            6.224_537_037_037_036,
            3.118_451_468_511_646_7,
        ),
        ("mean(N * rank(Ybar))", 12.111_111_111_111_11, 2.509_857_110_683_670_5),
    ];
    let results = on_data(&fits, &expected.map(|row| row.0));
    for (statistic, value, se) in expected {
        close(row(&results, statistic).value, value, 1e-10);
        close(row(&results, statistic).se, se, 1e-9);
    }
}

#[test]
fn quantiles_and_extremes_of_data_have_no_jackknife() {
    let expected = [
        ("min(Ybar)", 0.75),
        ("max(Ybar)", 21.0),
        ("median(Ybar)", 4.125),
        ("quantile(Ybar, 0.3)", 3.2),
        ("order_stat(Ybar, 2)", 2.25),
        ("l", 4.125),
    ];
    let results = on_data(&["l = argmin(sum(abs(Ybar - l)))"], &expected.map(|row| row.0));
    for (statistic, value) in expected {
        let found = row(&results, statistic);
        close(found.value, value, 1e-14);
        assert!(found.se.is_none() && found.note.contains("inconsistent"), "{found:?}");
    }
    let results = on_data(&["q = root(q^2 - mean(Ybar))"], &["q", "order_stat(Ybar, 10)"]);
    for (statistic, why) in [("q", "several solutions"), ("order_stat(Ybar, 10)", "from 1 to 9")] {
        let found = row(&results, statistic);
        assert!(found.value.is_none() && found.note.contains(why), "{found:?}");
    }
}

#[test]
fn a_root_may_tie_with_a_constant() {
    // t > 1 where a Poisson(10) total exceeds 10.
    agrees(&model("y ~ poisson(1)", 10, &["t = root(mean(y) - t^3)"]), "P[t > 1]", 0.416_960, 0.0);
    // t is max(mean(y^2) - 1, 0), so this is pchisq(5 / 1.44, 5).
    let variance = "t = argmax(sum(-log(1 + t) - y^2 / (1 + t)), t >= 0)";
    agrees(&model("y ~ normal(0, 1.2)", 5, &[variance]), "P[t == 0]", 0.372_405, 0.0);
    // Only five counts of 0 leave no root: 1 - exp(-sum(exp(x))).
    let design = "x ~ fixed(0.1, 0.2, 0.3, 0.4, 0.5); y ~ poisson(exp(x))";
    let slope = "b = root(sum(x * y) - sum(x * exp(b * x)))";
    let found = simulate(&model(design, 5, &[slope]), "P[defined(b)]", 20_000).unwrap();
    assert!((found.value - 0.998_905).abs() < 1e-3, "{found:?}");
}

#[test]
fn rounding_makes_no_root() {
    // There is no root where all three counts are 1.
    let rate = "t = root(t / (1 - exp(-t)) - mean(y), t > 0)";
    let counts = model("y ~ truncated(poisson(0.5), 1, inf)", 3, &[rate]);
    agrees(&counts, "P[defined(t)]", 0.542_137, 0.0);
    // The root is mean(y), but between two far values the equation is 0 to its rounding.
    let level = model("y ~ normal(0, 5)", 2, &["t = root(sum(pnorm(y - t) - 0.5))"]);
    let found = simulate(&level, "P[abs(t - mean(y)) > 0.5]", 4000);
    assert!(matches!(found, Err(Error::OutOfReach(_))), "{found:?}");
}

#[test]
fn roots_between_the_points_of_the_scan_are_found() {
    // The cubic has one root only where |y| > 2.
    let cubic = normal(1, &["b = root(b^3 - 3 * b - mean(y))"]);
    agrees(&cubic, "P[defined(b)]", 0.045_500, 0.0);
    // From the roots of the score's numerator, by NumPy.
    let fits = ["r = root(sum((y - r) / (1 + (y - r)^2)))", "t = argmin(sum(log(1 + (y - t)^2)))"];
    let cauchy = model("y ~ cauchy(0, 1)", 5, &fits);
    agrees(&cauchy, "P[defined(r)]", 0.668, 0.0075);
    agrees(&cauchy, "P[t > 1]", 0.0878, 0.0045);
}

#[test]
fn what_the_scan_cannot_tell_is_no_missing_root() {
    for root in ["t = root((t - mean(y))^2)", "t = root(sum(1 / (y - t)))"] {
        let found = simulate(&model("y ~ uniform(0, 1)", 2, &[root]), "P[defined(t)]", 500);
        assert!(matches!(found, Err(Error::OutOfReach(_))), "{root}: {found:?}");
    }
}

#[test]
fn a_peak_may_be_a_cusp_or_far_from_0() {
    // Half thresholding gives 0 for a mean below 1.5 (Xu, Chang, Xu and Zhang, 2012).
    let half = normal(1, &["b = argmin((mean(y) - b)^2 / 2 + sqrt(abs(b)))"]);
    agrees(&half, "P[b == 0]", 0.866_386, 0.0);
    let biweight = "t = argmin(sum(1 - max(0, 1 - ((y - t) / 4.685)^2)^3))";
    agrees(&model("y ~ normal(170, 1)", 10, &[biweight]), "E[t]", 170.0, 0.0);
}

#[test]
fn a_root_is_found_however_close_to_its_bound() {
    let tiny = model("y ~ gamma(0.05, 1)", 1, &["t = argmax(sum(y) * log(t) - t, t > 0)"]);
    agrees(&tiny, "E[t]", 0.05, 0.0);
}
