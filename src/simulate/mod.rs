//! Simulation: draws the model's variables, and estimates brackets from the draws.
//!
//! Everything works on columns of [`program::lanes::WIDTH`] numbers, so that each step is a short vector
//! loop. No step depends on the processor or on the number of threads.

mod data;
mod draw;
mod needs;
mod pilot;
mod program;
mod roots;
mod rounding;
mod run;
mod summary;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod ties;
mod unseen;
mod worker;

pub use data::DataStatistic;
pub use target::too_close;

use crate::Result;
use crate::lang::Expr;
use crate::model::Model;
use fearless_simd::Level;

/// A function that `Head::Lookup` calls. NaN means undefined there.
pub struct Lookup<'a> {
    pub at: Box<Callback<'a>>,
    /// Whether its keys take few enough values to be worth remembering.
    pub discrete: bool,
}

type Callback<'a> = dyn Fn(&[f64]) -> Result<f64> + Sync + 'a;

/// What to simulate.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub model: &'a Model,
    /// Operations on outermost `Expect` and `Cov` brackets, and on numbers, which may have errors.
    pub targets: &'a [Expr],
    pub lookups: &'a [Lookup<'a>],
    pub replicates: u64,
    pub seed: u64,
}

/// An estimate and its standard error.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulated {
    pub value: f64,
    pub se: f64,
    /// Why the standard error is not to be trusted.
    pub doubt: Option<String>,
    /// The largest replicate's share of the sum of squares over its limit, where that is the
    /// doubt, and otherwise 1.
    pub dominance: f64,
    /// Whether every replicate gave the same. The error then allows for a rare event that none met.
    pub is_constant: bool,
    pub replicates: u64,
}

/// The replicates that are wanted in all, given the number so far and the results of those targets
/// that share them.
pub type More<'a> = &'a dyn Fn(&[Option<Simulated>], u64) -> u64;

/// Estimates each target, from draws that all of them share.
pub fn simulate(job: &Job) -> Result<Vec<Result<Simulated>>> {
    simulate_until(job, &|_, done| done)
}

/// The same, going on for as long as more replicates are wanted.
pub fn simulate_until(job: &Job, more: More) -> Result<Vec<Result<Simulated>>> {
    run::simulate(job, Level::new(), more)
}

/// What a simulation of this bracket assumes of the roots in it.
pub fn assumption(model: &Model, bracket: &Expr) -> Option<String> {
    let needs = needs::Needs::of(model, bracket.args());
    bracket.args().iter().find_map(|x| roots::assumption(model, &needs.specialise(model, x).ok()?))
}

/// About how many times the work of a plain subject each subject takes, for the dearest of these
/// targets: more where it has single observations, or is set against every other subject.
pub fn cost(model: &Model, targets: &[Expr]) -> u64 {
    let costs = targets.iter().filter_map(|target| run::cost(model, target).ok());
    costs.fold(1.0, f64::max) as u64
}
