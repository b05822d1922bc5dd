//! The classic results in `examples/gallery/`, and the parts of the language that they need.

use latentcheck::{
    Claim, Error, Judgement, Method, ModelSpec, Options, Reach, Route, Verdict, check,
};
use std::f64::consts::PI;
use std::sync::LazyLock;

static GALLERY: LazyLock<Vec<Judgement>> = LazyLock::new(|| {
    let claims = Claim::read(&[concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gallery")]);
    check(&claims.unwrap_or_else(|error| panic!("{error}")), &Options::default()).unwrap()
});

/// `proof`, or else the least exact route that decided one of the claim's models.
fn route(judgement: &Judgement) -> &'static str {
    let needs = |route| judgement.cases.iter().any(|c| c.readings[0].difference.route == route);
    if judgement.scope == Reach::All {
        "proof"
    } else if needs(Route::Simulation) {
        "simulation"
    } else if needs(Route::Quadrature) || needs(Route::Enclosure) {
        "quadrature"
    } else {
        "fractions"
    }
}

#[test]
fn every_result_gets_its_expected_verdict() {
    for Judgement { id, verdict, expected, evidence, failure, .. } in GALLERY.iter() {
        assert!(verdict == expected && failure.is_none(), "{id}: {verdict}, {evidence}");
        assert!(matches!(verdict, Verdict::Holds | Verdict::Refuted), "{id}");
    }
}

#[test]
fn all_but_two_results_are_judged_by_an_exact_route() {
    let simulated = GALLERY.iter().filter(|j| route(j) == "simulation").map(|j| j.id.as_str());
    assert_eq!(Vec::from_iter(simulated), ["positive-part", "kaplan-meier-bias"]);
    assert!(GALLERY.len() >= 100);
}

#[test]
fn the_index_has_a_true_line_for_each_result() {
    let index = include_str!("../../examples/README.md");
    for judgement in GALLERY.iter() {
        let Judgement { id, note, source, verdict, .. } = judgement;
        let (note, source) = (note.as_deref().unwrap(), source.as_deref().unwrap_or(""));
        let line = format!("| `{id}` | {note} | {source} | {verdict} | {} |", route(judgement));
        assert!(index.lines().any(|own| own == line), "examples/README.md lacks\n{line}");
    }
    let is_result = |line: &&str| line.contains("| holds |") || line.contains("| refuted |");
    assert_eq!(index.lines().filter(is_result).count(), GALLERY.len());
}

#[track_caller]
pub fn assert_exact(spec: &ModelSpec, expr: &str, truth: f64) {
    let found = spec.build().and_then(|model| model.eval(expr, &Method::Quadrature.into()));
    let found = found.unwrap_or_else(|error| panic!("{expr}: {error}"));
    let is_near = (found.value - truth).abs() <= found.error + 1e-14 * truth.abs();
    assert!(is_near && found.error < 1e-9, "{expr}: {found:?}, not {truth}");
}

#[test]
fn the_predefined_functions_are_those_of_r() {
    let spec = ModelSpec::general("x ~ fixed(1, 2, 6); y ~ fixed(3, 1, 8)");
    for (expr, truth) in [
        ("var(x)", 7.0),
        ("sd(y)", 13f64.sqrt()),
        ("cov(x, y)", 8.5),
        ("cor(x, y)", 8.5 / 91f64.sqrt()),
        ("sign(-2) + 10 * sign(0) + 100 * sign(0.1)", 99.0),
        ("ceiling(-1.5) + 10 * ceiling(2) + 100 * ceil(2.1)", 319.0),
        ("round(2.345, 2)", 2.34),
        ("round(1251, -2)", 1300.0),
        ("gamma(0.5)", PI.sqrt()),
        ("gamma(5)", 24.0),
        ("atan(-7)", (-7f64).atan()),
        ("asin(1)", PI / 2.0),
        ("acos(-0.3)", (-0.3f64).acos()),
        ("dgamma(1, 3, 2)", 4.0 * (-2f64).exp()),
        ("dgamma(0, 1, 2) + dgamma(0, 2) + dgamma(-1, 0.5)", 2.0),
    ] {
        assert_exact(&spec, expr, truth);
    }
    for quarters in -12..=12 {
        let x = f64::from(quarters) / 4.0;
        assert_exact(&spec, &format!("round({x})"), x.round_ties_even());
    }
}

#[test]
fn the_names_of_predefined_functions_stay_free() {
    let spec = ModelSpec::general("gamma = 2; sd = 4; cov ~ gamma(gamma, sd)");
    assert_exact(&spec, "E[cov] * gamma(sd)", 3.0);
    assert_exact(&spec.define("round(x) = floor(x + 0.5)"), "round(0.5)", 1.0);
    let error = ModelSpec::general("y ~ normal(0, sd)").build().unwrap_err();
    assert!(error.to_string().contains("with `let`"), "{error}");
    assert!(ModelSpec::general("y ~ gamma(2)").build().is_err());
}

#[test]
fn a_floor_of_two_continuous_variables_is_exact() {
    // Adding a uniform fraction makes rounding down unbiased.
    assert_exact(
        &ModelSpec::general("u ~ uniform(0, 1); y ~ beta(2, 3)"),
        "E[floor(u + 3 * y)]",
        1.2,
    );
    assert_exact(
        &ModelSpec::general("x ~ uniform(0, 1); y ~ uniform(0, 2)"),
        "Var[round(x + y)]",
        0.5,
    );
}

#[test]
fn tail_areas_and_logarithms_have_proofs() -> Result<(), Error> {
    for (model, states) in [
        ("y ~ exponential(p)", "E[y | y > q] == q + 1 / p"),
        ("y ~ normal(p, q)", "E[y | y > 0] == p + q * dnorm(p / q) / pnorm(p / q)"),
        ("y ~ weibull(p, q)", "log(P[y > 2]) == -(2 / q)^p"),
        ("x ~ exponential(p); y ~ exponential(q)", "P[x < y] == p / (p + q)"),
        ("y ~ gamma(p, q)", "log(E[y]) == log(p) - log(q)"),
    ] {
        let claim = Claim::new(states, &ModelSpec::general(model));
        let judgement =
            claim.search("p", "0.5..3").search("q", "0.5..3").check(&Options::default())?;
        assert_eq!((judgement.verdict, judgement.scope), (Verdict::Holds, Reach::All), "{states}");
    }
    Ok(())
}
