//! `latentcheck derive`.

use crate::files::Files;
use crate::flags::{ModelFlags, Shared, expression};
use crate::output;
use latentcheck::report::Report;
use latentcheck::{Error, Result};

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
    files: Files,
}

pub fn run(args: &Args, shared: &Shared) -> Result<u8> {
    args.files.check()?;
    let spec = args.model.spec();
    let formulas: Vec<_> = args.expressions.iter().map(|text| spec.derive(text)).collect();
    let errors = || formulas.iter().filter_map(|formula| formula.as_ref().err());
    if let Some(error) = errors().find(|e| formulas.len() == 1 || matches!(e, Error::Input(_))) {
        return Err(error.clone());
    }
    args.files.export(&Report::of_formulas(&args.expressions, &formulas), shared)?;
    Ok(output::status_of(errors()))
}
