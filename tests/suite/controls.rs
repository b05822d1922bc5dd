//! The free control: its gain, where it is left out, and the honesty of its error.

use latentcheck::{Estimate, Method, Model, ModelSpec, Options, Replicates};
use rayon::prelude::*;

/// Var[t] / Var[y] in `weighted`, which is the mean of Σw² / (Σw)². From NumPy, to within 7e-7.
const FACTOR: f64 = 0.054_999_1;

fn eval(model: &Model, text: &str, method: Method, replicates: Replicates, seed: u64) -> Estimate {
    let mut options = Options::from(method);
    (options.replicates, options.seed) = (replicates, seed);
    model.eval(text, &options).unwrap()
}

fn short(model: &Model, text: &str, method: Method) -> Estimate {
    eval(model, text, method, Replicates::Exactly(4000), 1)
}

fn is_controlled(found: &Estimate) -> bool {
    found.sampling.as_ref().unwrap().controlled
}

/// `t` is a mean of `y` under weights that depend on the whole sample, but not on `y`.
fn weighted(law: &str) -> Model {
    let spec = ModelSpec::general(format!("x ~ uniform(0, 1); y ~ {law}")).m(20);
    spec.define("w = 1 / (x + mean(x))").define("t = sum(w * y) / sum(w)").build().unwrap()
}

#[test]
fn the_error_of_mu3_star_falls_to_a_tenth() {
    let model = ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 5)").m(50);
    let model = model.build().unwrap();
    let by = |method| eval(&model, "E[mu3_star]", method, Replicates::Exactly(40_000), 1);
    let (plain, free) = (by(Method::Simulation), by(Method::Auto));
    assert!(is_controlled(&free) && !is_controlled(&plain) && free.doubt().is_none());
    assert!(free.error < plain.error / 10.0, "{free:?} against {plain:?}");
    assert!((free.value - plain.value).abs() < 4.0 * plain.error);
}

#[test]
fn errors_are_honest_under_skew_heavy_tails_and_rare_events() {
    let lognormal = (1.5f64 * 1.5).exp();
    let laws = [
        ("exponential(1)", 1.0, 1.0),
        ("lognormal(0, 1.5)", lognormal.sqrt(), lognormal * (lognormal - 1.0)),
        ("bernoulli(0.004)", 0.004, 0.004 * 0.996),
    ];
    let mut scores = Vec::new();
    for (law, mean, variance) in laws {
        let (model, square) = (weighted(law), format!("E[(t - {mean})^2]"));
        let spread = variance * FACTOR;
        for (text, truth) in [("E[t]", mean), ("Var[t]", spread), (&square, spread)] {
            let score = |seed| {
                let found = eval(&model, text, Method::Auto, Replicates::Exactly(4000), seed);
                is_controlled(&found).then(|| (found.value - truth) / found.error)
            };
            let seeds = (0..crate::thorough::cases(10) as u64).map(crate::thorough::seed);
            let own: Vec<f64> =
                seeds.collect::<Vec<_>>().into_par_iter().filter_map(score).collect();
            assert!(own.iter().all(|z| z.abs() < 4.5), "{text} under {law}: {own:?}");
            scores.extend(own);
        }
    }
    let mean_square = scores.iter().map(|z| z * z).sum::<f64>() / scores.len() as f64;
    assert!(scores.len() >= 30, "only {} runs were controlled", scores.len());
    assert!((0.05..1.3).contains(&mean_square), "the mean square of z is {mean_square}");
}

#[test]
fn what_is_too_rare_to_be_drawn_is_allowed_for() {
    // By the law of Irwin and Hall, the statistic jumps with this chance.
    let chance = (4f64.powi(20) - 20.0 * 3f64.powi(20) + 190.0 * 2f64.powi(20)) / 2.432_902e18;
    let found = short(&weighted("exponential(1)"), "E[t + 1e4 * (mean(x) > 0.8)]", Method::Auto);
    assert!((found.value - 1.0 - 1e4 * chance).abs() < 4.0 * found.error, "{found:?}");
    // A spike moves the mean of the linear part by 0.002, and hardly that of the statistic.
    let model = weighted("uniform(0, 1)");
    let text = "E[min(sum(w * (y + 2e6 * (y < 1e-9))) / sum(w), 2)]";
    let found = short(&model, text, Method::Auto);
    assert!((found.value - 0.5).abs() < 4.0 * found.error, "{found:?}");
}

#[test]
fn there_is_no_control_without_moments_or_without_a_gain() {
    assert!(is_controlled(&short(&weighted("inverse_gamma(9, 8)"), "E[t]", Method::Auto)));
    assert!(!is_controlled(&short(&weighted("inverse_gamma(3.5, 8)"), "E[t]", Method::Auto)));
    let (model, text) = (weighted("exponential(1)"), "E[t / 100 + (t - 1)^4]");
    assert_eq!(short(&model, text, Method::Auto), short(&model, text, Method::Simulation));
}

#[test]
fn a_run_goes_on_until_it_is_as_precise_as_asked() {
    let model = weighted("exponential(1)");
    let found = eval(&model, "E[t]", Method::Auto, Replicates::AsPreciseAs(4_000_000), 1);
    let (goal, sampling) = ((FACTOR / 4e6).sqrt(), found.sampling.clone().unwrap());
    assert!(
        (2001..100_000).contains(&sampling.replicates) && sampling.doubt.is_none(),
        "{found:?}"
    );
    assert!(found.error < goal && (found.value - 1.0).abs() < 4.0 * found.error, "{found:?}");
}

#[test]
fn a_target_with_no_bracket_is_not_simulated() {
    let found = short(&weighted("normal(0, 1)"), "m / 3", Method::Simulation);
    assert_eq!((found.fraction.as_deref(), found.sampling), (Some("20/3"), None));
}

#[test]
fn a_rare_branch_with_the_same_limit_counts_in_the_error() {
    let spec = ModelSpec::general("y ~ normal(0, 1); x ~ uniform(1, 2); w ~ uniform(1, 2)");
    let model = spec.m(100).build().unwrap();
    let text = "Var[if(mean(y) < 0.37, mean(y), 2 * mean(y)) * sqrt(mean(x) * mean(w))]";
    let score = |seed| {
        let found = eval(&model, text, Method::Auto, Replicates::Exactly(20_000), seed);
        // The factors' means are 1.5 each, and the rest is one normal integral.
        found.doubt().is_none().then(|| (found.value - 0.022_613_4) / found.error)
    };
    let scores: Vec<f64> = (1..17).filter_map(score).collect();
    assert!(!scores.is_empty() && scores.iter().all(|z| z.abs() < 4.0), "{scores:?}");
}
