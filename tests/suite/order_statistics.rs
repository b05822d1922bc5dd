//! Order statistics, products, sums over pairs and quantiles, against known formulas, a listing of
//! every sample, and simulation.

use latentcheck::{Error, Estimate, Method, ModelSpec, Options, Replicates};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn eval(model: &str, m: u64, expr: &str, options: &Options) -> Result<Estimate, Error> {
    let spec = ModelSpec::general(model).define("gini = sum(sum(abs(y - outer(y)))) / (m^2 - m)");
    spec.m(m).build()?.eval(expr, options)
}

fn exact(model: &str, m: u64, expr: &str) -> Estimate {
    eval(model, m, expr, &Method::Quadrature.into())
        .unwrap_or_else(|error| panic!("{model}, m = {m}: {expr}: {error}"))
}

/// Each row is a model, m, a question and its answer as a formula.
fn assert_formulas(rows: &[(&str, u64, &str, &str)]) {
    for &(model, m, expr, formula) in rows {
        let (found, truth) = (exact(model, m, expr), exact(model, m, formula).value);
        let is_near = (found.value - truth).abs() <= found.error + 1e-13 * truth.abs();
        assert!(
            is_near && found.error <= 1e-9 * truth.abs(),
            "{model}: {expr}: {found:?}, {truth}"
        );
    }
}

const NORMAL: &str = "y ~ normal(0, 1)";
const EXPONENTIAL: &str = "y ~ exponential(1)";
const UNIFORM: &str = "y ~ uniform(0, 1)";
const RATES: &str = "r ~ fixed(1, 2, 3); y ~ exponential(r)";

#[test]
fn order_statistics_have_their_known_moments() {
    assert_formulas(&[
        (NORMAL, 3, "Var[median(y)]", "1 - sqrt(3) / pi"),
        (NORMAL, 3, "Cov[min(y), max(y)]", "(9 - 4 * sqrt(3)) / (4 * pi)"),
        (EXPONENTIAL, 1_000_000, "E[max(y)]", "digamma(m + 1) - digamma(1)"),
        (EXPONENTIAL, 4, "Var[median(y)]", "1 / 16 + 1 / 9 + 1 / 16"),
        (EXPONENTIAL, 10, "E[mean(y - min(y))]", "1 - 1 / m"),
        (EXPONENTIAL, 2, "E[min(y) / max(y)]", "2 * log(2) - 1"),
        (EXPONENTIAL, 10, "P[max(y) > 60]", "-expm1(m * log1p(-exp(-60)))"),
        (EXPONENTIAL, 10, "P[max(y) - min(y) <= 2]", "(1 - exp(-2))^(m - 1)"),
        (EXPONENTIAL, 10, "P[max(y) - min(y) > 40]", "-expm1((m - 1) * log1p(-exp(-40)))"),
        (UNIFORM, 10, "Var[max(y) - min(y)]", "2 * (m - 1) / ((m + 1)^2 * (m + 2))"),
        (UNIFORM, 10, "E[quantile(y, 0.3)]", "((m - 1) * 0.3 + 1) / (m + 1)"),
        (NORMAL, 10, "P[order_stat(y, 2) < 0 and 0 < order_stat(y, 9)]", "1 - 22 / 1024"),
        ("u ~ normal(0, 1); y ~ normal(u, 1)", 3, "E[max(y)]", "1.5 * sqrt(2 / pi)"),
        ("x ~ uniform(0, 1); y ~ normal(0, 1)", 1, "E[max(x + y)^2]", "4 / 3"),
        ("y ~ mix(0.3: point(0), 0.7: exponential(1))", 5, "E[min(y)]", "0.7^m / m"),
        ("y ~ geometric(0.2)", 5, "E[min(y)]", "0.8^m / (1 - 0.8^m)"),
        ("y ~ weibull(2, 3)", 10, "E[min(y)]", "1.5 * sqrt(pi / m)"),
        ("y ~ logistic(1, 2)", 5, "E[max(y)]", "1 + 2 * 25 / 12"),
        ("y ~ laplace(1, 2)", 2, "E[max(y)]", "1 + 2 * 3 / 4"),
        ("y ~ lognormal(0, 1)", 2, "E[max(y)]", "2 * exp(1 / 2) * pnorm(sqrt(1 / 2))"),
        ("y ~ inverse_gamma(1, 2)", 5, "E[1 / max(y)]", "1 / (2 * m)"),
        ("y ~ cauchy(1, 2)", 5, "E[median(y)]", "1"),
        (RATES, 3, "E[max(y)]", "1 + 1 / 2 + 1 / 3 - 1 / 3 - 1 / 4 - 1 / 5 + 1 / 6"),
        (RATES, 3, "E[median(y)]", "1 / 3 + 1 / 4 + 1 / 5 - 2 / 6"),
    ]);
    let dice = eval("y ~ uniform_int(1, 6)", 4, "E[min(y)]", &Options::default()).unwrap();
    assert_eq!(dice.fraction.as_deref(), Some("2275/1296"));
}

#[test]
fn products_and_sums_over_pairs_have_their_known_moments() {
    let nair = "4 * ((m + 1) / 3 + (2 * sqrt(3) * (m - 2) - 2 * (2 * m - 3)) / pi) / (m^2 - m)";
    let (two, arms) =
        ("x ~ uniform(0, 1); y ~ normal(0, 1)", "t ~ fixed(4: 0, 5: 1); y ~ normal(t, 1)");
    assert_formulas(&[
        (EXPONENTIAL, 10, "Var[prod(y)]", "2^m - 1"),
        (EXPONENTIAL, 10, "E[prod(y) * sum(y)^2]", "2 * m * (2 * m + 1)"),
        (EXPONENTIAL, 10, "Var[log(prod(y)^(1 / m))]", "pi^2 / (6 * m)"),
        ("y ~ lognormal(0, 1)", 4, "P[prod(y) <= 2]", "pnorm(log(2) / 2)"),
        (RATES, 3, "Cov[prod(y), sum(y)]", "11 / 36"),
        (NORMAL, 1_000_000, "Var[gini]", nair),
        (EXPONENTIAL, 10, "Var[gini]", "2 * (2 * m - 1) / (3 * m * (m - 1))"),
        ("y ~ lognormal(0, 1)", 5, "E[gini]", "2 * exp(1 / 2) * (2 * pnorm(sqrt(1 / 2)) - 1)"),
        (NORMAL, 10, "Var[sum((y > 0) * rank(abs(y)))]", "m * (m + 1) * (2 * m + 1) / 24"),
        (two, 8, "Var[sum(rank(x) * rank(y))]", "m^2 * (m + 1)^2 * (m - 1) / 144"),
        (
            two,
            8,
            "Var[sum(sum((x - outer(x)) * (y - outer(y)) > 0))]",
            "m * (m - 1) * (2 * m + 5) / 18",
        ),
        (arms, 9, "E[sum(t * rank(y))]", "15 + 20 * pnorm(sqrt(1 / 2))"),
    ]);
}

#[test]
fn quantiles_invert_distribution_functions() {
    assert_formulas(&[
        (EXPONENTIAL, 1, "Quantile[y, 1e-30]", "1e-30"),
        (EXPONENTIAL, 1, "Quantile[y, 1 - 1e-30]", "30 * log(10)"),
        (EXPONENTIAL, 1, "Quantile[y, 0.5 | y > 2]", "2 + log(2)"),
        (EXPONENTIAL, 10, "Quantile[max(y) - min(y), 0.9]", "-log(1 - 0.9^(1 / 9))"),
        (EXPONENTIAL, 10, "Quantile[sum(y), 0.05]", "qgamma(0.05, m, 1)"),
        (NORMAL, 1_000_000_000, "Quantile[min(y), 0.5]", "qnorm(-expm1(log(0.5) / m))"),
        ("y ~ mix(0.5: uniform(0, 1), 0.5: uniform(2, 3))", 1, "Quantile[y, 0.5]", "1"),
    ]);
    for (model, expr, atom) in [
        ("y ~ uniform_int(1, 6)", "Quantile[y, 0.5]", 3.0),
        ("y ~ uniform_int(1, 6)", "Quantile[y, 0.5 + 1e-30]", 4.0),
        ("y ~ uniform_int(1, 6)", "Quantile[-y, 1]", -1.0),
        ("y ~ bernoulli(0.5)", "Quantile[mean(y), 5 / 16]", 0.25),
        (NORMAL, "Quantile[max(y, 0.25), 0.5]", 0.25),
    ] {
        let found = exact(model, 4, expr);
        assert_eq!((found.value, found.error), (atom, 0.0), "{expr}");
    }
}

#[test]
fn bad_positions_are_input_errors_and_other_statistics_are_out_of_reach() {
    let error = |expr| eval(NORMAL, 10, expr, &Method::Quadrature.into()).unwrap_err();
    for expr in ["E[order_stat(y, 11)]", "Quantile[y, 0]", "Quantile[y, 1.5]"] {
        assert!(matches!(error(expr), Error::Input { .. }), "{expr}");
    }
    for expr in ["E[max(y) / sum(y^2)]", "P[gini > 1]", "P[prod(y) > 1]", "Quantile[y, 1]"] {
        assert!(matches!(error(expr), Error::OutOfReach(_)), "{expr}");
    }
}

/// Subjects' arms and values.
type Sample = [(f64, f64)];

fn sorted(sample: &Sample, k: usize) -> f64 {
    let mut values: Vec<f64> = sample.iter().map(|own| own.1).collect();
    values.sort_by(f64::total_cmp);
    values[k - 1]
}

fn over_pairs(sample: &Sample, term: impl Fn((f64, f64), (f64, f64)) -> f64) -> f64 {
    sample.iter().map(|&outer| sample.iter().map(|&own| term(own, outer)).sum::<f64>()).sum()
}

#[test]
fn random_statistics_agree_with_a_listing_of_every_sample() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(15));
    for round in 0..8 {
        let (first, m) = (rng.random_range(1..3), rng.random_range(3..6_usize));
        let (p, effect) = (rng.random_range(1..6) as f64 / 10.0, f64::from(round % 2) * 0.3);
        let chance = if effect == 0.0 { format!("{p}") } else { format!("{p} + {effect} * t") };
        let model = format!("t ~ fixed({first}: 0, {}: 1); y ~ binomial(3, {chance})", m - first);
        let subject = |i: usize, y: i32| {
            let t = f64::from(i >= first);
            let p = p + effect * t;
            (
                (t, f64::from(y)),
                [1.0, 3.0, 3.0, 1.0][y as usize] * p.powi(y) * (1.0 - p).powi(3 - y),
            )
        };
        let samples: Vec<(Vec<(f64, f64)>, f64)> = (0..1 << (2 * m))
            .map(|code: i32| {
                let (sample, chances): (Vec<_>, Vec<f64>) =
                    (0..m).map(|i| subject(i, code >> (2 * i) & 3)).unzip();
                (sample, chances.iter().product())
            })
            .collect();
        let check = |text: &str, statistic: &dyn Fn(&Sample) -> f64| {
            let moment = |k| samples.iter().map(|(x, w)| w * statistic(x).powi(k)).sum::<f64>();
            for (name, truth) in [("E", moment(1)), ("Var", moment(2) - moment(1).powi(2))] {
                let found = exact(&model, m as u64, &format!("{name}[{text}]")).value;
                assert!((found - truth).abs() < 1e-9, "{model}: {name}[{text}]: {found}, {truth}");
            }
        };
        let j = rng.random_range(1..m);
        let k = rng.random_range(j + 1..=m);
        let total = |x: &Sample| x.iter().map(|own| own.1).sum::<f64>();
        check(&format!("sqrt(order_stat(y, {j}))"), &|x| sorted(x, j).sqrt());
        check(&format!("order_stat(y, {k}) >= 2"), &|x| f64::from(sorted(x, k) >= 2.0));
        check("min(y) < 1 and max(y) > 2", &|x| {
            f64::from(sorted(x, 1) < 1.0 && sorted(x, m) > 2.0)
        });
        check("sqrt(prod(y)) + sum(y)", &|x| {
            x.iter().map(|own| own.1.sqrt()).product::<f64>() + total(x)
        });
        check("sum(t * rank(y)) - sum(y)", &|x| {
            over_pairs(x, |own, outer| outer.0 * f64::from(own.1 <= outer.1)) - total(x)
        });
        check("sum(sum(max(y, 2 * outer(y)) * (t == outer(t))))", &|x| {
            over_pairs(x, |own, outer| own.1.max(2.0 * outer.1) * f64::from(own.0 == outer.0))
        });
        if effect == 0.0 {
            let text = format!("order_stat(y, {k}) / (1 + order_stat(y, {j}))");
            check(&text, &|x| sorted(x, k) / (1.0 + sorted(x, j)));
        }
    }
}

#[test]
fn continuous_statistics_agree_with_simulation() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(20_000);
    for (model, m, expr) in [
        ("u ~ gamma(3, 1); y ~ exponential(u)", 5, "E[median(y)]"),
        ("y ~ t(5)", 6, "P[median(y) <= 0.3]"),
        ("y ~ beta(2, 3)", 7, "P[order_stat(y, 6) - 2 * order_stat(y, 2) > 0.1]"),
        ("y ~ inverse_gamma(6, 5)", 4, "E[gini]"),
        ("y ~ weibull(2, 3)", 4, "Cov[gini, mean(y)]"),
        ("t ~ fixed(2: 0, 3: 1); y ~ normal(t, 1 + t)", 5, "Var[median(max(y, 0))]"),
        ("t ~ fixed(2: 0, 3: 1); y ~ normal(t, 1 + t)", 5, "Var[sum(t * rank(y))]"),
    ] {
        let (truth, found) = (exact(model, m, expr), eval(model, m, expr, &options).unwrap());
        assert!((truth.value - found.value).abs() < 4.5 * found.error, "{model}: {expr}");
    }
}

#[test]
fn a_part_without_a_mean_does_not_make_the_whole_infinite() {
    for (model, expr) in [
        ("y ~ cauchy(0, 1)", "E[(sum(y) - max(y) - min(y)) / (m - 2)]"),
        (UNIFORM, "E[sum(1 / y) | min(y) > 0.5]"),
        ("b ~ bernoulli(0.5); y ~ exponential(1)", "E[sum(b / y) | sum(b) == 0]"),
    ] {
        let found = eval(model, 5, expr, &Method::Quadrature.into());
        assert!(matches!(found, Err(Error::OutOfReach(_))), "{expr}: {found:?}");
    }
}
