//! `latentcheck check`.

use crate::files::Files;
use crate::flags::{Definitions, Shared};
use crate::progress;
use latentcheck::report::{Format, Report};
use latentcheck::{Claim, Judgement, Result, check_with_progress};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  latentcheck check                        the built-in catalogue
  latentcheck check --only lemma-4.1-pooled
  latentcheck check my-paper.toml --report my-paper.html

`latentcheck init` writes a claim file to start from.";

/// Judge the claims in files, or the built-in catalogue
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
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    files: Files,
}

pub fn run(args: &Args, shared: &Shared) -> Result<u8> {
    args.files.check()?;
    let claims = if args.paths.is_empty() { Claim::catalogue() } else { Claim::read(&args.paths) };
    let mut claims = Claim::only(claims?, &args.only)?;
    Claim::define(&mut claims, &args.definitions.lines)?;
    let judgements = check_with_progress(&claims, &shared.options(), progress::of_cells())?;
    let is_plain = shared.format == Format::Table && !args.verbose;
    let report = if is_plain { Report::of_surprises } else { Report::of_judgements };
    args.files.export(&report(&judgements), shared)?;
    Ok(Judgement::status_of(&judgements))
}
