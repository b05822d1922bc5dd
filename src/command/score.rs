//! `latentcheck score`.

use super::Outcome;
use super::files::Files;
use super::flags::{GlobalFlags, ModelFlags, expression};
use crate::report::Report;
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  latentcheck score --family bernoulli --size 'uniform(1, 5)' \\
      --prior 'mix(0.5: beta(8, 24), 0.5: beta(24, 8))' mu3_star
  latentcheck score --family bernoulli --size 'uniform(1, 5)' \\
      --prior 'beta(2, 3)' --candidate '(a - mu) / Var[a]'

The equation is E[E[psi | Y, N] | a] = a - mu. It needs an exponential family,
and sizes that are independent of a.";

/// Solve the efficient-score equation, or try a candidate in it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An estimator of mu to rate besides mu1, mu2 and mu3
    #[arg(value_name = "ESTIMATOR", value_parser = expression)]
    estimators: Vec<String>,
    /// A function of a to try in the equation, instead of solving it
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, conflicts_with = "estimators")]
    candidate: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args, shared: &GlobalFlags) -> Result<Outcome> {
    let (model, options) = (args.model.one()?.build()?, shared.options());
    if model.spec().model.is_some() {
        let error = Error::input("the efficient-score equation needs a family and a prior");
        return Err(error.cure(
            "give the option `family` and the option `prior` in place of the option `model`",
        ));
    }
    if let Some(candidate) = &args.candidate {
        let residual = model.score_residual(candidate, &options)?;
        let report = Report::of_residual(&model, candidate, &residual, shared.digits);
        return Ok(Outcome::new(report).despite(residual.norm.as_ref().err().into_iter()));
    }
    let estimators: Vec<&str> = args.estimators.iter().map(String::as_str).collect();
    let score = model.score(&estimators, &options)?;
    let outcome = Outcome::new(Report::of_score(&model, &score, shared.digits));
    // Only what was asked for by name decides the exit status.
    let asked = score.estimators.iter().rev().take(estimators.len());
    Ok(outcome.despite(asked.filter_map(|rating| rating.efficiency.as_ref().err())))
}
