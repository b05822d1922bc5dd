//! Snapshots of the published results, in `snapshots/`. They show only digits that every machine
//! and any accurate integrator give. Review a change with `cargo insta review`.

use crate::catalogue::CATALOGUE;
use latentcheck::{Estimate, Judgement, Method, ModelSpec, Options, Replicates, Route, Study};

pub fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Lines of aligned columns.
fn aligned(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(String::len).max();
    let pad = |(column, cell): (usize, &String)| format!("{cell:0$}  ", width(column).unwrap_or(0));
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<String>();
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

/// A fixed number of decimals, with no sign on a zero.
fn decimals(value: f64, places: usize) -> String {
    let text = format!("{value:.places$}");
    if text.trim_matches(['-', '0', '.']).is_empty() { text.replace('-', "") } else { text }
}

/// A side of a counterexample: a short fraction, or else decimals.
fn side(side: &Estimate) -> String {
    match (&side.fraction, side.route) {
        (Some(fraction), _) if fraction.len() <= 20 => fraction.clone(),
        (_, Route::Simulation) => "simulated".into(),
        _ => decimals(side.value, 6),
    }
}

#[test]
fn the_catalogues_verdicts() {
    let row = |judgement: &Judgement| {
        let mut row = vec![judgement.id.clone(), judgement.verdict.to_string()];
        let sides = judgement.counterexample.as_ref().and_then(|example| example.sides.as_ref());
        row.extend(sides.map(|[left, right]| format!("{} against {}", side(left), side(right))));
        row
    };
    let rows: Vec<_> = CATALOGUE.iter().map(|(_, judgement)| row(judgement)).collect();
    assert_snapshot("verdicts", &aligned(&rows));
}

#[test]
fn table_5_1() {
    let study = Study::read("table-5.1").unwrap();
    let head = ["prior", "size", "m"].into_iter().chain(study.expressions());
    let mut rows = vec![head.map(String::from).collect()];
    for figures in crate::study::TABLE_5_1.chunks(study.expressions().len()) {
        let cell = &figures[0].cell;
        let mut row = vec![cell.model.prior.clone(), cell.model.size.clone(), cell.m.to_string()];
        row.extend(figures.iter().map(|figure| match figure.estimate.as_ref().unwrap() {
            x if x.route == Route::Simulation => {
                format!("{} ({:.6})", decimals(x.value, 6), x.error)
            }
            x => decimals(x.value, 7),
        }));
        rows.push(row);
    }
    assert_snapshot("table-5.1", &aligned(&rows));
}

/// Each expression in each model by the three routes, with the simulation's z-score.
fn three_ways(models: &[ModelSpec], expressions: &[&str]) -> String {
    let section = |spec: &ModelSpec| {
        let model = spec.build().unwrap();
        let head = ["", "fraction", "quadrature", "simulation (se)", "z"];
        let mut rows = vec![head.map(String::from).to_vec()];
        for expression in expressions {
            let by = |method: Method| {
                let mut options = Options::from(method);
                options.replicates = Replicates::Exactly(40_000);
                model.eval(expression, &options)
            };
            let exact = by(Method::Quadrature).unwrap().value;
            let fraction = by(Method::Rational).map(|x| {
                assert!((x.value - exact).abs() < 1e-11, "{expression}: {x:?} against {exact}");
                x.fraction.unwrap()
            });
            let mut row = vec![expression.to_string(), fraction.unwrap_or("-".into())];
            row.push(decimals(exact, 9));
            row.extend(match by(Method::Simulation) {
                Ok(x) if x.doubt().is_some() || exact.abs() < 1e-11 => {
                    ["uninformative".into(), "-".into()]
                }
                Ok(x) => {
                    let z = (x.value - exact) / x.error;
                    assert!(z.abs() < 4.5, "{expression}: {x:?} against {exact}");
                    [format!("{:.6} ({:.6})", x.value, x.error), format!("{z:+.1}")]
                }
                Err(_) => ["-".into(), "-".into()],
            });
            rows.push(row);
        }
        let ModelSpec { family, prior, size, .. } = spec;
        format!("{family}, {prior}, size {size}, m = {}\n{}\n", model.m(), aligned(&rows))
    };
    models.iter().map(section).collect()
}

const BIMODAL: &str = "mix(0.5: beta(8, 24), 0.5: beta(24, 8))";

/// A conjugate prior, a bimodal one, and another family.
fn models(size: &str) -> [ModelSpec; 3] {
    [("bernoulli", "beta(2, 3)"), ("bernoulli", BIMODAL), ("normal(1)", "beta(0.2, 0.6)")]
        .map(|(family, prior)| ModelSpec::new(family, prior).size(size))
}

#[test]
fn lemma_4_1() {
    let expressions = [
        "Var[mu1]",
        "(Var[a] + E[v] * mean(1 / N)) / m",
        "Var[mu2]",
        "(Var[a] * mean(N^2) / mean(N)^2 + E[v] / mean(N)) / m",
    ];
    assert_snapshot("lemma-4.1", &three_ways(&models("fixed(1, 2, 2, 5)"), &expressions));
}

#[test]
fn theorem_3_3_and_corollary_3_4() {
    let remainder = "remainder = E[(1 / mean(N) - 1 / E[N]) * N * a]";
    let models = models("1 + binomial(2, a)").map(|model| model.m(2).define(remainder));
    let expressions = [
        "E[mu2]",
        "mu + Cov[a, N] / E[N] + remainder",
        "remainder",
        "Limit[mu2]",
        "mu + Cov[a, N] / E[N]",
    ];
    assert_snapshot("theorem-3.3", &three_ways(&models, &expressions));
}

/// Simulation reaches no limit, but it reaches the formulas, and the moments at a finite m.
#[test]
fn lemma_a_3() {
    let expressions = [
        "AVar[mu1]",
        "Var[a] + E[v] * E[1 / N]",
        "m * Var[mu1]",
        "AVar[mu2]",
        "Var[a] * E[N^2] / E[N]^2 + E[v] / E[N]",
        "m * Var[mu2]",
        "ACov[mu1, mu2]",
        "Var[a] + E[v] / E[N]",
        "m * Cov[mu1, mu2]",
    ];
    let models = models("uniform(1, 2)").map(|model| model.m(8));
    assert_snapshot("lemma-a.3", &three_ways(&models, &expressions));
}

/// Equation 4.2 for a candidate g: its constant c, found from the covariances of both sides with `a`
/// and with `a^3`, and the mean square of what is left. The conjugate solution fails under the
/// bimodal prior.
#[test]
fn theorem_4_4() {
    let models = [
        ("beta(2, 3)", "uniform(1, 3)", "(a - mu) / Var[a]"),
        (BIMODAL, "uniform(1, 3)", "(a - mu) / Var[a]"),
        ("beta(2, 3)", "3", "a - mu - prior_score / 3"),
        (BIMODAL, "3", "a - mu - prior_score / 3"),
    ];
    let section = |(prior, size, candidate)| {
        let model = ModelSpec::new("bernoulli", prior)
            .size(size)
            .define(format!("g = {candidate}"))
            .define("c(x) = Cov[E[g | Y, N], x] / Cov[a, x]")
            .define("residual = E[E[g | Y, N] | a] - c(a) * (a - mu)");
        format!("g = {candidate}\n{}", three_ways(&[model], &["c(a)", "c(a^3)", "E[residual^2]"]))
    };
    assert_snapshot("theorem-4.4", &models.map(section).concat());
}
