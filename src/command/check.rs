//! `latentcheck check`.

use super::Outcome;
use super::files::Files;
use super::flags::{GlobalFlags, ModelFlags};
use crate::report::{Format, Report};
use crate::{Claim, Error, Judgement, Result, check};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  latentcheck check                        the built-in catalogue
  latentcheck check --only lemma-4.1-pooled
  latentcheck check my-paper.toml --report my-paper.html
  latentcheck check --model 'y ~ poisson(l)' -m 30 --search 'l = 0.1..20' \\
      --states 'Var[mean(y)] == l / m'

`latentcheck init` writes a claim file to start from.";

/// Judge the claims in files, claims about one model, or the built-in catalogue
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Claim files, or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Judge only this claim; may be repeated
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Give the grounds for every verdict, and not only for the unexpected ones
    #[arg(short, long)]
    verbose: bool,
    /// A relation to judge under the model, in place of files; may be repeated
    #[arg(long, value_name = "RELATION", allow_hyphen_values = true, conflicts_with_all = ["paths", "only"])]
    states: Vec<String>,
    /// The absolute tolerance of that relation
    #[arg(long, value_name = "EXPR", requires = "states")]
    within: Option<String>,
    /// A name to search for a counterexample, as in 'p = 0.1..20', or 'n = 1:10' for whole numbers
    #[arg(long, value_name = "NAME=RANGE", requires = "states")]
    search: Vec<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args, shared: &GlobalFlags) -> Result<Outcome> {
    let claims = if args.states.is_empty() { written(args) } else { stated(args) };
    let judgements = check(&claims?, &shared.options())?;
    let is_plain = shared.format == Format::Table && !args.verbose;
    let report = if is_plain { Report::of_surprises } else { Report::of_judgements };
    Ok(Outcome { status: Judgement::status_of(&judgements), ..Outcome::new(report(&judgements)) })
}

/// The claims in files, or in the catalogue.
fn written(args: &Args) -> Result<Vec<Claim>> {
    if args.model.is_given() {
        return Err(Error::input("a model is given, but no claim about it")
            .cure("add the option `states`; claims in files have their own models"));
    }
    let claims = if args.paths.is_empty() { Claim::catalogue() } else { Claim::read(&args.paths) };
    let mut claims = Claim::only(claims?, &args.only)?;
    Claim::define(&mut claims, &args.model.definitions.lines)?;
    Ok(claims)
}

/// The claims in the options.
fn stated(args: &Args) -> Result<Vec<Claim>> {
    let model = args.model.spec()?;
    let claim = |states: &String| {
        let claim = args.within.iter().fold(Claim::new(states, &model), Claim::within);
        args.search.iter().try_fold(claim, |claim, line| {
            let (name, range) = line.split_once('=').ok_or_else(|| {
                Error::input(format!("the search `{line}` has no range"))
                    .cure("write `p = 0.1..20`")
            })?;
            Ok(claim.search(name.trim(), range.trim()))
        })
    };
    args.states.iter().map(claim).collect()
}
