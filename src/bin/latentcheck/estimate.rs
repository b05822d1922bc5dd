//! `latentcheck estimate`.

use crate::files::Files;
use crate::flags::{Definitions, Shared};
use latentcheck::Result;
use latentcheck::estimate::{
    self, CellRiskOptions, Counts, Decimal, Estimates, Layout, Level, Link, MeanOptions,
    RiskOptions, SpeciesOptions, Subjects, SumOptions, Table,
};
use latentcheck::report::Report;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  latentcheck estimate mean examples/data/litters.csv --size n --total s \\
      --by treatment
  latentcheck estimate mean visits.csv --subject patient --value score
  latentcheck estimate sum policies.csv --count claims --at 0
  latentcheck estimate species examples/data/butterflies.csv --count k \\
      --frequency n_k
  latentcheck estimate risk survey.csv --keys age,sex,town --weight weight";

/// Apply the estimators to data
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Subcommand)]
enum Command {
    Mean(Mean),
    Sum(Sum),
    Species(Species),
    Risk(Risk),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
struct Data {
    /// A table with a header; standard input if it is - or left out
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
    /// The decimal mark, for numbers with thousands separators
    #[arg(long, value_enum, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Accept what looks like a row of totals, or one label spelt two ways
    #[arg(long)]
    literal: bool,
    /// The level of intervals
    #[arg(long, default_value_t = 0.95, allow_negative_numbers = true)]
    level: f64,
}

#[derive(clap::Args)]
struct CountColumns {
    /// The column of counts; the last may be open, as in 25+
    #[arg(long, value_name = "COL")]
    count: String,
    /// The column that says how many have each count [default: one a row]
    #[arg(long, value_name = "COL")]
    frequency: Option<String>,
}

/// The mean of the subjects' latent means, from repeated observations
#[derive(clap::Args)]
struct Mean {
    /// The column that names the subject
    #[arg(long, value_name = "COL")]
    subject: Option<String>,
    /// The column of observations, one a row
    #[arg(long, value_name = "COL", requires = "subject", required_unless_present_any = ["size", "total"])]
    value: Option<String>,
    /// Instead, for binary data: the column of numbers of trials
    #[arg(long, value_name = "COL", requires = "total", conflicts_with = "value")]
    size: Option<String>,
    /// The column of numbers of successes
    #[arg(long, value_name = "COL", requires = "size", conflicts_with = "value")]
    total: Option<String>,
    /// Estimate each group of this column, and their differences
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// The same id in two groups means two subjects
    #[arg(long, requires = "by")]
    nested: bool,
    /// Size says nothing of a subject's mean, so mu3_star is the headline
    #[arg(long)]
    independent: bool,
    /// Your own estimator, such as 'sum(sqrt(N) * Ybar) / sum(sqrt(N))'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    statistic: Vec<String>,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    data: Data,
}

/// The sum of the Poisson means of the units that have a given count
#[derive(clap::Args)]
struct Sum {
    #[command(flatten)]
    columns: CountColumns,
    /// The count of the units to sum over
    #[arg(
        long,
        value_name = "K",
        required_unless_present = "weight",
        allow_negative_numbers = true
    )]
    at: Option<u32>,
    /// Sum each unit's mean times this function of its count Y, such as 'Y <= 1'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    weight: Option<String>,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    data: Data,
}

/// The number of species, seen and unseen
#[derive(clap::Args)]
struct Species {
    #[command(flatten)]
    columns: CountColumns,
    /// The highest count of a rare species
    #[arg(long, value_name = "K", default_value_t = SpeciesOptions::default().cutoff, allow_negative_numbers = true)]
    cutoff: u64,
    #[command(flatten)]
    data: Data,
}

/// The risk that records of a sample are identified
#[derive(clap::Args)]
struct Risk {
    /// The columns that an intruder could know
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', requires = "weight", required_unless_present_any = ["count", "expected"])]
    keys: Vec<String>,
    /// The column of sampling weights
    #[arg(long, value_name = "COL", requires = "keys")]
    weight: Option<String>,
    /// A missing key matches anything, instead of being its own category
    #[arg(long, conflicts_with = "count")]
    missing_matches: bool,
    /// Give each record's risk, instead of the totals
    #[arg(long, conflicts_with = "count")]
    records: bool,
    /// Instead, with a row for each cell: the column of counts in the sample
    #[arg(long, value_name = "COL", requires = "expected", conflicts_with_all = ["keys", "weight"])]
    count: Option<String>,
    /// The column of the cells' expected counts in the population
    #[arg(long, value_name = "COL", requires = "count", conflicts_with = "keys")]
    expected: Option<String>,
    /// The column that says how many cells each row stands for
    #[arg(long, value_name = "COL", conflicts_with = "keys")]
    frequency: Option<String>,
    /// The numeric columns on which the sampling rate depends
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', conflicts_with = "keys")]
    covariates: Vec<String>,
    /// The form of that dependence
    #[arg(long, value_enum, default_value_t, conflicts_with = "keys")]
    link: Link,
    #[command(flatten)]
    data: Data,
}

pub fn run(args: Args, shared: &Shared) -> Result<u8> {
    args.files.check()?;
    let mut estimates = match args.command {
        Command::Mean(args) => mean(args),
        Command::Sum(Sum { columns, at, weight, definitions, data }) => {
            let (table, level) = data.open()?;
            let (at, definitions) = (at.map(u64::from), definitions.lines);
            estimate::sum(&columns.read(table)?, &SumOptions { at, weight, definitions, level })
        }
        Command::Species(Species { columns, cutoff, data }) => {
            let (table, level) = data.open()?;
            estimate::species(&columns.read(table)?, &SpeciesOptions { cutoff, level })
        }
        Command::Risk(args) => risk(args),
    }?;
    if !args.files.show_plots() {
        // A plot of a million subjects would take as long as their jackknife.
        estimates.subjects.clear();
    }
    args.files.export(&Report::of_estimates(&estimates, shared.digits), shared).map(|()| 0)
}

fn mean(args: Mean) -> Result<Estimates> {
    let Mean { subject, independent, nested, statistic: statistics, .. } = args;
    let (table, level) = args.data.open()?;
    let layout = match args.size.zip(args.total) {
        Some((size, total)) => Layout::Totals { size, total, subject },
        None => {
            let (subject, value) = subject.zip(args.value).unwrap_or_default();
            Layout::Observations { subject, value }
        }
    };
    let definitions = args.definitions.lines;
    let options = MeanOptions { independent, nested, statistics, definitions, level };
    estimate::mean(&Subjects::read(table, &layout, args.by.as_deref())?, &options)
}

fn risk(args: Risk) -> Result<Estimates> {
    let Risk { keys, missing_matches, records, frequency, covariates, link, .. } = args;
    let (table, level) = args.data.open()?;
    if let Some((count, expected)) = args.count.zip(args.expected) {
        let options = CellRiskOptions { count, expected, frequency, covariates, link, level };
        return estimate::cell_risk(table, &options);
    }
    let weight = args.weight.unwrap_or_default();
    estimate::risk(table, &RiskOptions { keys, weight, missing_matches, records })
}

impl Data {
    fn open(&self) -> Result<(Table<'static>, Level)> {
        let mut table = match self.file.to_str() {
            Some("-") => Table::new("standard input", std::io::stdin()),
            _ => Table::open(&self.file)?,
        };
        (table.decimal, table.literal) = (self.decimal, self.literal);
        Ok((table, Level::new(self.level)?))
    }
}

impl CountColumns {
    fn read(&self, table: Table) -> Result<Counts> {
        Counts::read(table, &self.count, self.frequency.as_deref())
    }
}
