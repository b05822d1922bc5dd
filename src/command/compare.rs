//! `latentcheck compare`.

use super::Outcome;
use super::files::Files;
use super::flags::{GlobalFlags, ModelFlags, expression};
use crate::Result;
use crate::report::{Format, Report};

const EXAMPLES: &str = "\
Example:
  latentcheck compare --family bernoulli --prior 'beta(2, 3)' -m 25 \\
      --size 'uniform(1, 5)' 'Var[mu2]' --plot routes.svg

Simulations grow tenfold up to --reps. The control is mu3 unless you name one,
or mu1 for an expression about mu3.";

/// Show the error that each route reaches, against its time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A constant of the model, such as `Var[mu2]`
    #[arg(value_name = "EXPR", value_parser = expression)]
    expression: String,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args, shared: &GlobalFlags) -> Result<Outcome> {
    let model = args.model.one()?.build()?;
    let comparison = model.compare(&args.expression, &shared.options())?;
    let report = Report::of_comparison(&model, &args.expression, &comparison, shared.digits);
    let mut outcome = Outcome::new(report);
    // Rows for programs have no place for the routes that are absent.
    if matches!(shared.format, Format::Json | Format::Csv) {
        let note = |(name, reason): &(_, _)| format!("note: no {name} route: {reason}");
        outcome.remarks = comparison.absent.iter().map(note).collect();
    }
    Ok(outcome)
}
