//! Every route against values that were computed independently of this crate.

use dashu_base::Abs;
use dashu_ratio::RBig;
use latentcheck::{Error, Estimate, Method, ModelSpec, Options, Replicates, Result};
use rayon::prelude::*;

/// A decimal or a fraction, exactly.
pub fn exact(text: &str) -> RBig {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let mantissa = mantissa.parse().or_else(|_| RBig::from_str_decimal(mantissa)).expect(text);
    mantissa * RBig::from(10).pow(exponent.parse().expect(text))
}

struct Row {
    group: String,
    spec: ModelSpec,
    expr: String,
    value: String,
}

impl Row {
    fn eval(&self, options: impl Into<Options>) -> Result<Estimate> {
        self.spec.build()?.eval(&self.expr, &options.into())
    }

    /// How far the reference may be from the truth, by its rounding.
    fn slack(&self) -> RBig {
        let digits = if self.group == "known" { 15 } else { 18 };
        if self.value.contains('/') {
            RBig::ZERO
        } else {
            exact(&self.value).abs() / RBig::from(10).pow(digits)
        }
    }

    /// What is wrong with a result that should be right to `relative` and within its own error.
    fn fault(&self, result: Result<Estimate>, relative: f64) -> Option<String> {
        let is_right = match (&result, self.value.as_str()) {
            (Err(Error::Undefined(_)), "undefined") | (Err(Error::Infinite(_)), "infinite") => true,
            (Err(_), _) | (_, "undefined" | "infinite") => false,
            (Ok(estimate), text) => {
                let (truth, float) = (exact(text), |x: f64| RBig::try_from(x).unwrap());
                let value =
                    estimate.fraction.as_deref().map_or_else(|| float(estimate.value), exact);
                let is_enclosed = estimate.enclosure.iter().all(|enclosure| {
                    exact(&enclosure.lower) <= &truth + self.slack()
                        && &truth - self.slack() <= exact(&enclosure.upper)
                });
                let size = if truth.is_zero() { 1.0 } else { estimate.value.abs() };
                is_enclosed
                    && (value - truth).abs() <= float(estimate.error) + self.slack()
                    && estimate.error <= relative * size
            }
        };
        (!is_right).then(|| {
            format!("{:?} {} should be {}, not {result:?}", self.spec, self.expr, self.value)
        })
    }
}

/// The rows of `values.jsonl`, which come from mpmath at 19 digits.
fn references() -> Vec<Row> {
    let row = |line: &str| {
        let json: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| json[key].as_str().unwrap().to_owned();
        let mut spec =
            ModelSpec::new(text("family"), text("prior")).size(text("size")).m(&json["m"]);
        spec.given = json["given"].as_str().map(str::to_owned);
        Row { group: text("group"), spec, expr: text("expr"), value: text("value") }
    };
    include_str!("../data/values.jsonl").lines().map(row).collect()
}

fn known() -> Vec<Row> {
    let row = |line: &str| {
        let [family, prior, size, m, expr, value] = line.split(" ; ").collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let mut parts = size.split(" given ");
        let mut spec = ModelSpec::new(family, prior).size(parts.next().unwrap()).m(m);
        spec.given = parts.next().map(str::to_owned);
        Row { group: "known".into(), spec, expr: expr.into(), value: value.into() }
    };
    include_str!("../data/known.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(row)
        .collect()
}

fn assert_no_fault(rows: &[Row], fault: impl Fn(&Row) -> Option<String> + Sync + Send) {
    let faults: Vec<String> = rows.par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Checks the rows that the route reaches. The snapshot `name` lists the others, so that none drops out unseen.
fn assert_right_where_reached(rows: &[Row], options: &Options, relative: f64, name: &str) {
    let results = rows.par_iter().map(|row| (row, row.eval(options.clone())));
    let (unreached, reached): (Vec<_>, Vec<_>) =
        results.partition(|(_, result)| matches!(result, Err(Error::OutOfReach(_))));
    let faults: Vec<String> =
        reached.into_iter().filter_map(|(row, result)| row.fault(result, relative)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let line = |(Row { spec, expr, .. }, _): &(&Row, _)| {
        format!("{} ; {} ; {} ; {expr}\n", spec.family, spec.prior, spec.size)
    };
    crate::snapshots::assert_snapshot(name, &unreached.iter().map(line).collect::<String>());
}

fn quick(method: Method) -> Options {
    let mut options = Options::from(method);
    options.effort = latentcheck::Effort::Quick;
    options
}

#[test]
fn quadrature_reaches_every_reference_value() {
    assert_no_fault(&references(), |row| row.fault(row.eval(Method::Quadrature), 1e-10));
}

#[test]
fn quadrature_reaches_every_known_value() {
    assert_no_fault(&known(), |row| row.fault(row.eval(Method::Quadrature), 1e-10));
}

#[test]
fn the_default_route_reaches_every_known_value() {
    assert_no_fault(&known(), |row| row.fault(row.eval(Method::Auto), 1e-10));
}

#[test]
fn every_reference_value_is_enclosed() {
    assert_no_fault(&references(), |row| row.fault(row.eval(Method::Enclosure), 5e-13));
}

#[test]
fn known_values_are_enclosed_where_reached() {
    assert_right_where_reached(
        &known(),
        &quick(Method::Enclosure),
        1e-6,
        "beyond-a-quick-enclosure",
    );
}

#[test]
fn fractions_are_exact() {
    assert_right_where_reached(
        &references().into_iter().chain(known()).collect::<Vec<_>>(),
        &quick(Method::Rational),
        0.0,
        "beyond-a-quick-fraction",
    );
}

#[test]
fn forty_digits_are_reached() {
    let mut options = Options::from(Method::Enclosure);
    options.digits = Some(40);
    let cases = [
        ("bernoulli", "beta(0.2, 0.6)", "uniform(1, 3)", "Var[mu2]"),
        ("poisson", "gamma(2, 0.5)", "uniform(1, 4)", "Var[mu3]"),
        ("bernoulli", "density(abs(a - 0.3), 0, 1)", "1 + binomial(2, a)", "E[mu2] - mu"),
    ];
    for (family, prior, size, expr) in cases {
        let model = ModelSpec::new(family, prior).size(size).m(5).build().unwrap();
        let truth = exact(&model.eval(expr, &Method::Rational.into()).unwrap().fraction.unwrap());
        let enclosure = model.eval(expr, &options).unwrap().enclosure.unwrap();
        let (lower, upper) = (exact(&enclosure.lower), exact(&enclosure.upper));
        assert!(
            lower <= truth && truth <= upper && upper - lower < truth * exact("1e-40"),
            "{expr}"
        );
    }
}

#[test]
fn simulation_agrees_where_m_is_moderate() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(60_000);
    let is_simulated = |row: &Row| {
        let is_limit =
            ["Limit", "AVar", "ACov", "bound"].iter().any(|name| row.expr.contains(name));
        row.group != "hard" && !is_limit && row.spec.build().unwrap().m() <= 400
    };
    let rows: Vec<Row> = references().into_iter().filter(is_simulated).collect();
    let scores: Vec<f64> = rows
        .par_iter()
        .filter_map(|row| {
            let estimate = row.eval(options.clone()).unwrap();
            estimate
                .doubt()
                .is_none()
                .then(|| (estimate.value - row.value.parse::<f64>().unwrap()) / estimate.error)
        })
        .collect();
    let mean_square = scores.iter().map(|z| z * z).sum::<f64>() / scores.len() as f64;
    assert!(scores.len() >= 30 && scores.iter().all(|z| z.abs() < 4.0), "{scores:?}");
    assert!((0.3..2.2).contains(&mean_square), "the standard errors are off: {scores:?}");
}

#[test]
fn simulation_gives_no_number_where_there_is_none() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(1000);
    let mut rows = known();
    rows.retain(|row| matches!(row.value.as_str(), "undefined" | "infinite"));
    assert_no_fault(&rows, |row| {
        row.eval(options.clone()).ok().map(|estimate| format!("{} gave {estimate:?}", row.expr))
    });
}

#[test]
fn simulation_passes_over_totals_that_cannot_occur() {
    // Y is 0 or 2, so the inner bracket has no value at 1. The outer one is 0 or 2 as well.
    let spec = ModelSpec::new("bernoulli", "mix(0.5: point(0), 0.5: point(1))").size("fixed(2, 2)");
    let found = spec.build().unwrap().eval("E[E[E[2 * a | Y] | a]]", &Method::Simulation.into());
    assert!(found.as_ref().is_ok_and(|x| (x.value - 1.0).abs() < 6.0 * x.error), "{found:?}");
}

#[test]
fn heavy_tails_get_no_standard_error() {
    let simulated = |prior: &str, expr: &str| {
        let model = ModelSpec::new("poisson", prior).size("uniform(1, 3)").m(10).build().unwrap();
        let mut options = Options::from(Method::Simulation);
        options.replicates = Replicates::Exactly(5000);
        model.eval(expr, &options)
    };
    assert!(simulated("inverse_gamma(3.5, 1)", "Var[mu2]").unwrap().doubt().is_some());
    assert!(simulated("inverse_gamma(3.5, 1)", "Var[mu3_star]").unwrap().doubt().is_some());
    assert!(simulated("inverse_gamma(1.5, 1)", "Var[mu3_star]").is_err());
    let ratio = ModelSpec::new("normal(1)", "normal(10, 1)").m(10).build().unwrap();
    assert!(ratio.eval("E[1 / mu1]", &Options::default()).is_err());
}

#[test]
fn a_model_that_is_no_model_is_bad_input() {
    let spec = |prior: &str| ModelSpec::new("bernoulli", prior);
    let cases = [
        (spec("density(1 / a, 0, 1)"), "its mass is infinite"),
        (spec("density(a - 0.1, 0, 1)"), "must be 0 or more"),
        (spec("density(log(a - 0.5), 0, 1)"), "must be 0 or more"),
        (spec("density(a > 2, 0, 1)"), "its mass is 0"),
        (spec("truncated(mix(0.5: point(0), 0.5: point(1)), 0.2, 0.8)"), "its mass is 0"),
        (spec("beta(2, -3)"), "must be above 0, but it is -3"),
        (spec("gamma(2, 3)"), "ranges from 0 to inf"),
        (spec("mix(0.5: beta(1, 1), 0.4: point(0))"), "sum to 0.9"),
        (spec("beta(2, 3)").size("a"), "a whole number"),
        (spec("beta(2, 3)").size("poisson(a - 0.001)"), "0 or more"),
        (spec("beta(2, 3)").size("binomial(3, 2 * a)"), "from 0 to 1"),
        (spec("beta(2, 3)").size("uniform(5, 1)"), "lower limit must not be above"),
        (spec("beta(2, 3)").size("1 + poison(3)"), "did you mean `poisson`"),
        (spec("beta(2, 3)").size("fixed(1, 2)").m(3), "lists 2 sizes"),
        (spec("beta(2, 3)").size(2).given("Y > 2"), "its mass is 0"),
        (spec("beta(p, 3)").define("p = q").define("q = p"), "in terms of itself"),
        (ModelSpec::new("poisson", "density(1, 0, inf)"), "its mass is infinite"),
    ];
    for (spec, cause) in cases {
        let error = spec.build().expect_err(cause);
        assert!(error.status() == 2 && error.to_string().contains(cause), "{error}");
    }
}

/// The truth is √((κ₄ + 2κ₂²)/replicates), from the cumulants of a mean of three negative binomial counts.
#[test]
fn the_error_of_a_simulated_variance_uses_the_fourth_moment() {
    let model = ModelSpec::new("poisson", "gamma(0.05, 1)").m(3).build().unwrap();
    let estimate = model.eval("Var[mu1]", &Method::Simulation.into()).unwrap();
    let (second, fourth): (f64, f64) = (0.05 * 2.0 / 3.0, 0.05 * 26.0 / 27.0);
    let truth = ((fourth + 2.0 * second * second)
        / estimate.sampling.as_ref().unwrap().replicates as f64)
        .sqrt();
    assert!(
        estimate.doubt().is_none() && (estimate.error / truth - 1.0).abs() < 0.1,
        "{estimate:?} against {truth}"
    );
}

#[test]
fn what_an_expansion_cannot_settle_gets_no_number() {
    let bernoulli = ModelSpec::new("bernoulli", "beta(2, 3)").define("k = 0.5");
    let unequal = bernoulli.clone().size("uniform(1, 3)");
    let cases = [
        (&unequal, "Limit[abs(mean(a) - mu) <= 1.96 / sqrt(m)]"),
        (&unequal, "Limit[abs(sum(N - 2)) <= 10]"),
        (&unequal, "Limit[mean(Y^(1 / m))]"),
        (&unequal, "AVar[((mu1 - mu)^2)^0.5]"),
        (&unequal, "Limit[if(mu1 - mu, 1, 2)]"),
        (&unequal, "Limit[mean(if(N - mean(N), 1, 0))]"),
        (&unequal, "Limit[sqrt(mu1 - mu)]"),
        (&bernoulli, "E[deriv(E[Y | N], N)]"),
        (&bernoulli, "deriv(E[abs(a - k) / (a - k)], k)"),
        (&ModelSpec::new("normal(1)", "normal(0, 1)"), "E[Y / a]"),
        (&ModelSpec::new("poisson", "inverse_gamma(1.5, 1)"), "E[(Y - a) * a^3]"),
    ];
    for (spec, expr) in cases {
        let result = spec.build().unwrap().eval(expr, &Options::default());
        assert!(result.is_err(), "{expr} gave {result:?}");
    }
}

#[test]
fn a_simulation_is_handed_right_values() {
    let agrees = |spec: ModelSpec, expr: &str, method: Method, truth: f64| {
        let estimate = spec.build().unwrap().eval(expr, &method.into()).unwrap();
        assert!(
            estimate.sampling.is_some() && (estimate.value - truth).abs() < 4.0 * estimate.error,
            "{expr}: {estimate:?}"
        );
    };
    // The chance is 1/2 by symmetry.
    agrees(
        ModelSpec::general("y ~ poisson(1); z ~ normal(0, 1)").m(5),
        "E[y | y > 100] + P[median(z) > mean(z)]",
        Method::Auto,
        101.009_899_068_871_28 + 0.5,
    );
    let atoms = ModelSpec::new("bernoulli", "mix(0.5: point(1), 0.5: point(0.5))")
        .size("mix(0.5: 2, 0.5: 4)");
    agrees(atoms, "E[E[a | Y]]", Method::Simulation, 0.75);
    // The size tells `a`, so its variance is 0.
    let told = ModelSpec::new("bernoulli", "mix(0.3: point(0), 0.7: point(1))");
    agrees(told.size("binomial(2, a)"), "E[a * (Var[a | N, Y] == 0)]", Method::Simulation, 0.7);
}
