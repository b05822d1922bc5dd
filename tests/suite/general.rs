//! General models against values from outside this crate, and the faults of version 0.1.

use latentcheck::{Claim, Error, Estimate, Method, ModelSpec, Options, Replicates, Route, Verdict};
use rayon::prelude::*;
use serde_json::Value;
use statrs::distribution::{self as law, ContinuousCDF, DiscreteCDF};

pub fn rows(text: &str, key: &str, kinds: &[&str]) -> Vec<Value> {
    let rows = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.filter(|row| kinds.is_empty() || kinds.contains(&row[key].as_str().unwrap())).collect()
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or(value.to_string(), str::to_owned))
}

pub fn spec_of(row: &Value) -> ModelSpec {
    let field = |key: &str| text(&row[key]);
    let mut spec = field("model").map_or_else(
        || {
            ModelSpec::new(field("family").unwrap(), field("prior").unwrap())
                .size(field("size").unwrap_or("1".into()))
        },
        ModelSpec::general,
    );
    (spec.m, spec.given) = (field("m"), field("given"));
    row["let"]
        .as_array()
        .into_iter()
        .flatten()
        .fold(spec, |spec, line| spec.define(text(line).unwrap()))
}

fn assert_none(rows: &[Value], fault: impl Fn(&Value) -> Option<String> + Sync + Send) {
    assert!(!rows.is_empty());
    let faults: Vec<String> =
        rows.par_iter().filter_map(|row| Some(format!("{row}: {}", fault(row)?))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn eval(row: &Value, options: &Options) -> Result<Estimate, Error> {
    spec_of(row).build()?.eval(&text(&row["expr"]).unwrap(), options)
}

fn references(groups: &[&str]) -> Vec<Value> {
    rows(include_str!("../data/general.jsonl"), "group", groups)
}

fn truth(row: &Value) -> f64 {
    text(&row["value"]).unwrap().parse().unwrap()
}

#[test]
fn an_exact_route_reaches_every_reference_value() {
    assert_none(&references(&["model", "law", "estimator", "expansion"]), |row| {
        let (found, truth) = (eval(row, &Options::default()), truth(row));
        let is_right = found.as_ref().is_ok_and(|found| {
            // The references have 13 safe digits.
            let is_near = (found.value - truth).abs() <= found.error + 1e-12 * truth.abs();
            found.route != Route::Simulation && is_near && found.error <= 1e-9 * truth.abs()
        });
        (!is_right).then(|| format!("{found:?}"))
    });
}

/// The values are closed forms, or integrals by SciPy.
#[test]
fn textbook_results_have_exact_values() {
    assert_none(&rows(include_str!("../data/textbook.jsonl"), "", &[]), |row| {
        let (found, truth) = (eval(row, &Method::Quadrature.into()), truth(row));
        let allowed = if truth == 0.0 { 1e-12 } else { 1e-9 * truth.abs() };
        let is_near = |found: &Estimate| (found.value - truth).abs().max(found.error) <= allowed;
        (!found.as_ref().is_ok_and(is_near)).then(|| format!("{found:?}"))
    });
}

#[test]
fn an_event_of_probability_0_is_never_half_answered() {
    let cases = [
        ("x ~ normal(0, 1); y ~ mix(0.5: point(x), 0.5: normal(x, 1))", "E[x | y == 1]"),
        ("x ~ normal(0, 1)", "E[x | x == 1 or x == 2]"),
        ("x ~ normal(0, 1)", "E[x^2 | sum(x) == 1]"),
        ("x ~ beta(2, 2); y ~ normal(x, 1)", "E[y | x == 0]"),
    ];
    for (model, expression) in cases {
        let found =
            ModelSpec::general(model).m(3).build().unwrap().eval(expression, &Options::default());
        assert!(matches!(found, Err(Error::OutOfReach(_))), "{expression}: {found:?}");
    }
}

#[test]
fn simulation_agrees_with_the_reference_values() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(100_000);
    let mut rows = references(&["model", "simulated"]);
    // Limits and events of probability 0 are not simulated.
    rows.retain(|row| {
        !["Limit", "AVar", "z == 1", "y == 1", "y == 0.5"]
            .iter()
            .any(|word| row["expr"].as_str().unwrap().contains(word))
    });
    assert_none(&rows, |row| {
        let (found, se) = (eval(row, &options), row["se"].as_f64().unwrap_or(0.0));
        let is_near = |found: &Estimate| {
            (found.value - truth(row)).abs() <= 5.0 * found.error.hypot(se) + 1e-12
        };
        // A standard error that needs a moment which is infinite says nothing.
        let is_right = found.as_ref().is_ok_and(|found| is_near(found) || found.doubt().is_some());
        (!is_right).then(|| format!("{found:?}"))
    });
}

#[test]
fn no_fault_of_the_first_version_is_left() {
    assert_none(&rows(include_str!("../data/faults.jsonl"), "kind", &[]), |row| {
        let method = if row["method"] == "enclosure" { Method::Enclosure } else { Method::Auto };
        if let Some(statement) = text(&row["states"]) {
            let claim = Claim::new(statement, &spec_of(row));
            let claim =
                text(&row["within"]).into_iter().fold(claim, |claim, within| claim.within(within));
            let verdict = claim.check(&method.into()).map(|judgement| judgement.verdict);
            let is_right = match row["right"].as_str().unwrap() {
                "true" => matches!(verdict, Ok(Verdict::Holds | Verdict::Consistent)),
                "false" => matches!(
                    verdict,
                    Ok(Verdict::Refuted | Verdict::Consistent | Verdict::Inconclusive)
                ),
                _ => matches!(
                    verdict,
                    Ok(Verdict::Undefined | Verdict::Infinite) | Err(Error::OutOfReach(_))
                ),
            };
            return (!is_right).then(|| format!("{verdict:?}"));
        }
        let found = eval(row, &method.into());
        let is_right = match (&found, row["right"].as_f64()) {
            (Ok(found), Some(truth)) => {
                let error = found.error * if found.route == Route::Simulation { 5.0 } else { 1.0 };
                (found.value - truth).abs() <= error + 1e-12 * truth.abs()
                    && error <= truth.abs() / 10.0 + 1e-4
            }
            (Err(error), None) => error.status() == 3,
            _ => false,
        };
        (!is_right).then(|| format!("{found:?}"))
    });
}

#[test]
fn each_law_has_its_own_distribution_function() {
    let continuous = |law: &dyn ContinuousCDF<f64, f64>, x: f64| (x, law.cdf(x));
    let discrete = |law: &dyn DiscreteCDF<u64, f64>, k: u64| (k as f64, law.cdf(k));
    let cases = [
        ("exponential(1e-6)", continuous(&law::Exp::new(1e-6).unwrap(), 3e5)),
        ("exponential(mean = 4)", continuous(&law::Exp::new(0.25).unwrap(), 1.0)),
        ("t(0.5)", continuous(&law::StudentsT::new(0.0, 1.0, 0.5).unwrap(), -3.0)),
        ("t(300)", continuous(&law::StudentsT::new(0.0, 1.0, 300.0).unwrap(), 1.5)),
        ("chisq(0.02)", continuous(&law::ChiSquared::new(0.02).unwrap(), 0.5)),
        ("chisq(5000)", continuous(&law::ChiSquared::new(5000.0).unwrap(), 4900.0)),
        ("cauchy(1e6, 0.5)", continuous(&law::Cauchy::new(1e6, 0.5).unwrap(), 1e6 + 2.0)),
        ("laplace(-2, 1e5)", continuous(&law::Laplace::new(-2.0, 1e5).unwrap(), 7e4)),
        ("logistic(1, 0.25)", (2.0, 1.0 / (1.0 + (-4.0_f64).exp()))),
        ("weibull(0.1, 3)", continuous(&law::Weibull::new(0.1, 3.0).unwrap(), 0.25)),
        ("weibull(200, 3)", continuous(&law::Weibull::new(200.0, 3.0).unwrap(), 3.0 - 1.0 / 64.0)),
        ("gamma(scale = 3, shape = 2)", continuous(&law::Gamma::new(2.0, 1.0 / 3.0).unwrap(), 4.0)),
        ("2 + lognormal(0, 3)", (3.0, 0.5)),
        ("binomial(2000, 0.001)", discrete(&law::Binomial::new(0.001, 2000).unwrap(), 3)),
        ("poisson(2500)", discrete(&law::Poisson::new(2500.0).unwrap(), 2450)),
        ("negbinomial(0.5, 4.5)", discrete(&law::NegativeBinomial::new(0.5, 0.1).unwrap(), 9)),
        ("geometric(0.001)", (499.0, 1.0 - 0.999_f64.powi(500))),
        (
            "hypergeometric(50, 20, 40)",
            discrete(&law::Hypergeometric::new(70, 50, 40).unwrap(), 27),
        ),
        ("uniform_int(-10, 89)", (-1.0, 0.1)),
        ("mass(2^-x, 3, inf)", (4.0, 0.75)),
        ("truncated(poisson(2), 1, inf)", (1.0, 2.0 / 2.0_f64.exp_m1())),
    ];
    for (law, (x, chance)) in cases {
        let model = ModelSpec::general(format!("x ~ {law}")).build().unwrap();
        let found = model.eval(&format!("P[x <= {x}]"), &Method::Quadrature.into());
        assert!(
            found.as_ref().is_ok_and(|found| (found.value - chance).abs() < 1e-9),
            "{law}: {found:?}, not {chance}"
        );
    }
}

#[test]
fn moment_formulas_agree_with_sums_and_integrals_of_each_law() {
    let laws = [
        "uniform(-1, 4)",
        "beta(0.5, 3)",
        "gamma(2.5, 3)",
        "inverse_gamma(9, 2)",
        "normal(1, var = 3)",
        "lognormal(0.5, 0.25)",
        "t(9)",
        "logistic(1, 2)",
        "laplace(1, 2)",
        "weibull(1.5, 2)",
        "binomial(9, 0.3)",
        "poisson(2.5)",
        "negbinomial(1.5, 2)",
        "hypergeometric(9, 4, 7)",
        "hypergeometric(1, 1, 1)",
        "uniform_int(-3, 8)",
    ];
    for law in laws {
        // Beside a second variable the formulas are used. Under `abs` they cannot be.
        let model = ModelSpec::general(format!("w ~ uniform(0, 2); x ~ {law}")).build().unwrap();
        for power in [2, 4, 6] {
            let gap =
                format!("E[(w * (x - 1))^{power}] / E[w^{power}] / E[sqrt((x - 1)^{})]", 2 * power);
            let found = model.eval(&gap, &Method::Quadrature.into()).unwrap();
            assert!((found.value - 1.0).abs() < 1e-10, "{law} to the power {power}: {found:?}");
        }
    }
}

#[test]
fn a_bad_model_gets_the_place_the_value_and_the_cure() {
    let cases = [
        (
            "y ~ normal(x, 1); x ~ normal(0, 1)",
            "E[y]",
            "`x` is used before the line",
            "move the line",
        ),
        ("x ~ fixed(1, 2)\nw ~ fixed(1, 2, 3)", "m", "`w` has 3 values, but `x` has 2", "line 2"),
        ("y[3] ~ poisson(1)", "E[y + 1]", "`y` has a value at each observation", "total(y)"),
        ("y[3] ~ poisson(1); z ~ normal(y, 1)", "m", "cannot depend on `y`", "total(y)"),
        (
            "x[2] ~ poisson(1); y[3] ~ poisson(1)",
            "E[total(x * y)]",
            "do not pair up",
            "a `total` of its own",
        ),
        (
            "x ~ normal(9, 1); y ~ poisson(x)",
            "m",
            "`x` is not always so: take a subject with x ≈ -",
            "keep it in range",
        ),
        ("x[2] ~ normal(0, 1); y[2] ~ bernoulli(x)", "m", "must be from 0 to 1", "expit"),
        ("x ~ fixed(1, 0); y ~ normal(0, x)", "m", "must be above 0", "keep it in range"),
        ("n ~ gamma(2, 1); y[n] ~ poisson(1)", "m", "must be a whole number", "^"),
        ("x ~ bernoulli(0.5); y ~ truncated(poisson(x), 1, inf)", "m", "0 for some subjects", "^"),
        ("x ~ uniform(0, 2); y ~ truncated(uniform(0, x), 1, 2)", "m", "0 for some subjects", "^"),
        ("y ~ normal(0)", "m", "takes 2 arguments, not 1", "normal(mean, sd)"),
        ("y ~ normal(0, sigma = 1)", "m", "no argument `sigma`", "mean, sd"),
        ("y ~ normall(0, 1)", "m", "unknown law", "did you mean `normal`"),
        ("y ~ 2 * normal(0, 1)", "m", "can only be shifted", "define another"),
        ("y ~ poisson(1); y ~ poisson(2)", "m", "declared twice", "another name"),
        ("y ~ poisson(1)", "E[mu1]", "needs `Y`", "let"),
        ("y ~ poisson(1)", "efficiency_bound", "short form", "^"),
        (
            "y ~ poisson(1); g(x) = sum((y - x)^2)",
            "E[sum(g(y))]",
            "enclosing subject is lost",
            "outer",
        ),
        (
            "y ~ poisson(1); g(x) = sum((y - x)^2)",
            "E[sum(y * g(y))]",
            "enclosing subject is lost",
            "outer",
        ),
    ];
    for (model, expression, cause, cure) in cases {
        let found = ModelSpec::general(model)
            .build()
            .and_then(|model| model.eval(expression, &Options::default()));
        let error = found.expect_err(model);
        let text = error.to_string();
        assert!(
            error.status() == 2 && text.contains(cause) && text.contains(cure),
            "{model}: {text}"
        );
    }
}

#[test]
fn a_long_design_is_summed_row_by_row() {
    let column: Vec<f64> = (1..=10_000).map(|row| 1.0 + f64::from(row) / 1024.0).collect();
    let listed: Vec<String> = column.iter().map(f64::to_string).collect();
    let model =
        ModelSpec::general(format!("v ~ fixed({}); y ~ normal(1, var = v)", listed.join(", ")));
    let found =
        model.build().unwrap().eval("Var[sum(y / v) / sum(1 / v)]", &Options::default()).unwrap();
    let truth = 1.0 / column.iter().map(|v| 1.0 / v).sum::<f64>();
    assert!(found.proved && (found.value / truth - 1.0).abs() < 1e-11, "{found:?}");
    let repeated =
        ModelSpec::general("t ~ fixed(1e12: 0, 3e12: 1); y ~ bernoulli(0.5 * t)").build().unwrap();
    assert_eq!(repeated.eval("Var[sum(y)]", &Options::default()).unwrap().value, 0.75e12);
}
