//! `latentcheck derive`.

use super::files::Files;
use super::flags::{ModelFlags, expression};
use super::{Outcome, fatal};
use crate::Result;
use crate::report::Report;

const EXAMPLES: &str = "\
Examples:
  latentcheck derive --family bernoulli --prior 'beta(p, q)' --size n 'Var[mu1]'
  latentcheck derive --model 'y ~ any' 'Var[sum((y - mean(y))^2) / (m - 1)]'

A name that the model uses and nothing defines is a symbol. So is m, unless it
is given, and a name defined as in --let 'c = any'. A law may be `any`.";

/// Derive formulas in a model's symbols
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An expression, such as `Var[mu1]`
    #[arg(value_name = "EXPR", required = true, value_parser = expression)]
    expressions: Vec<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let spec = args.model.one()?;
    let formulas: Vec<_> = args.expressions.iter().map(|text| spec.derive(text)).collect();
    let errors = || formulas.iter().filter_map(|formula| formula.as_ref().err());
    fatal(formulas.len(), errors())?;
    let report = Report::of_formulas(&args.expressions, &formulas);
    Ok(Outcome::new(report.defining(&[&spec], &args.expressions)).despite(errors()))
}
