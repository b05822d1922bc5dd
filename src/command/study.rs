//! `latentcheck study`.

use super::Outcome;
use super::files::Files;
use super::flags::{Definitions, GlobalFlags};
use crate::report::{Layout, Report};
use crate::{Batch, Result, Shard, Study};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  latentcheck study table-5.1 --format latex
  latentcheck study my-study.toml --format csv > results.csv
  latentcheck study my-study.toml --save cells --shard 2/8   one job of eight
  latentcheck study my-study.toml --save cells               gather them";

/// Evaluate expressions over a grid of models
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A study file, or table-5.1 for that table of Mittel (2017)
    file: PathBuf,
    /// tidy (a row for each value) or pivot (a row for each model) [default: tidy in JSON and
    /// CSV, else pivot]
    #[arg(long, value_enum, hide_possible_values = true)]
    layout: Option<Layout>,
    /// Keep each finished cell in this folder, and compute only those that it lacks
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Compute every Nth cell, starting from the Ith
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args, shared: &GlobalFlags) -> Result<Outcome> {
    let study = Study::read(&args.file)?.define(&args.definitions.lines)?;
    let batch = Batch { save: args.save.clone(), shard: args.shard };
    let rows = study.run_batch(&shared.options(), &batch)?;
    let report = Report::of_study(&study, &rows, args.layout, shared.digits);
    Ok(Outcome::new(report).despite(rows.iter().filter_map(|row| row.estimate.as_ref().err())))
}
