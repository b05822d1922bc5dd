//! Tests of the engine alone: no exact route takes part.

mod errors;
mod general;
mod laws;
mod priors;
mod results;
mod statistics;

use super::draw::subjects::Population;
use super::needs::Needs;
use super::program::batch::TileLayout;
use super::program::lanes::WIDTH;
use super::program::memo::Lookups;
use super::worker::{Common, Worker};
use super::{Job, Simulated, run};
use crate::lang::Expr;
use crate::thorough::cases;
use crate::{ModelSpec, Result};
use fearless_simd::Level;
use statrs::distribution::{ChiSquared, ContinuousCDF};

fn spec(family: &str, prior: &str, size: &str, m: u64) -> ModelSpec {
    ModelSpec::new(family, prior).size(size).m(m)
}

fn run_at(
    level: Level,
    spec: &ModelSpec,
    texts: &[&str],
    replicates: u64,
    seed: u64,
) -> Result<Vec<Result<Simulated>>> {
    let model = spec.read().unwrap();
    let read = |text: &&str| model.scope.read(text).unwrap();
    let targets: Vec<Expr> = texts.iter().map(read).collect();
    let job = Job { model: &model, targets: &targets, lookups: &[], replicates, seed };
    run::simulate(&job, level, &|_, done| done)
}

fn one(spec: &ModelSpec, text: &str, replicates: u64) -> Result<Simulated> {
    run_at(Level::new(), spec, &[text], replicates, 1)?.remove(0)
}

#[track_caller]
fn assert_agrees(spec: &ModelSpec, text: &str, replicates: u64, truth: f64) {
    let found = one(spec, text, replicates).unwrap();
    assert!(
        (found.value - truth).abs() < 4.5 * found.se,
        "{text} is {truth}, not {found:?}, in {spec:?}"
    );
    assert_eq!(found.doubt, None, "{text} in {spec:?}");
}

/// The values of each expression for `count` subjects.
fn columns(spec: &ModelSpec, texts: &[&str], count: usize) -> Vec<Vec<f64>> {
    let model = spec.read().unwrap();
    let exprs: Vec<Expr> = texts.iter().map(|text| model.scope.read(text).unwrap()).collect();
    let needs = Needs::of(&model, &exprs);
    let setting = Common {
        population: &Population::new(&model, needs).unwrap_or_else(|e| panic!("{e} in {spec:?}")),
        lookups: &Lookups::new(&[]),
        layout: TileLayout { m: 1, abreast: WIDTH, width: WIDTH },
        observations: 0.0,
        key: super::draw::key::key(1, &model),
        level: Level::new(),
    };
    let roots: Vec<Expr> =
        exprs.iter().map(|e| needs.specialise(&model, e).unwrap().sum()).collect();
    let program = setting.compile(&roots).unwrap();
    let mut worker = Worker::new(setting, &program);
    worker.run(0, count);
    worker.series.into_iter().map(|series| series.values).collect()
}

fn values(spec: &ModelSpec, text: &str, count: usize) -> Vec<f64> {
    columns(spec, &[text], count).remove(0)
}

/// Subjects as `[a, N, Y, S2]`, of which only the first `stages` are drawn.
fn subjects(spec: &ModelSpec, stages: usize, count: usize) -> Vec<[f64; 4]> {
    let columns = columns(spec, &["a", "N", "Y", "S2"][..stages], count);
    (0..count).map(|i| [0, 1, 2, 3].map(|j| columns.get(j).map_or(0.0, |x| x[i]))).collect()
}

/// Pearson's test, on cells that halve towards both tails. `cdf(x)` is P(X ≤ x).
#[track_caller]
fn assert_fits(what: &str, mut draws: Vec<f64>, cdf: impl Fn(f64) -> f64) {
    assert!(draws.iter().all(|x| !x.is_nan()), "{what} gave NaN");
    // The cells come from other draws than those that are counted.
    let mut guide = draws.split_off(draws.len() * 7 / 8);
    guide.sort_unstable_by(f64::total_cmp);
    let tails = (1..).map(|k| guide.len() >> (6 + k)).take_while(|&rank| rank >= 2);
    let ranks = tails
        .flat_map(|rank| [rank, guide.len() - rank])
        .chain((1..64).map(|k| k * guide.len() / 64));
    let mut edges: Vec<f64> = ranks.map(|rank| guide[rank]).chain([f64::INFINITY]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let mut counts = vec![0.0; edges.len()];
    draws.iter().for_each(|x| counts[edges.partition_point(|edge| edge < x)] += 1.0);
    let (mut below, mut statistic) = (0.0, 0.0);
    for (&edge, count) in edges.iter().zip(counts) {
        let up_to = if edge.is_finite() { cdf(edge) } else { 1.0 };
        let expected = (up_to - below) * draws.len() as f64;
        statistic += (count - expected).powi(2) / expected.max(1e-3);
        below = up_to;
    }
    let p = ChiSquared::new((edges.len() - 1) as f64).unwrap().sf(statistic);
    assert!(p > 1e-5, "{what} does not fit: {statistic} on {} cells", edges.len());
}
