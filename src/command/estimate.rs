//! `latentcheck estimate`.

use super::Outcome;
use super::data::DataFile;
use super::files::Files;
use super::flags::{Definitions, GlobalFlags};
use super::terminal::with_flags;
use crate::Result;
use crate::estimate::{
    self, CellRiskOptions, Column, Counts, Estimates, Interval, Layout, Link, MeanOptions,
    RiskOptions, SiteColumns, Sites, SpeciesOptions, Subjects, SumOptions,
};
use crate::report::Report;

const EXAMPLES: &str = "\
Examples:
  latentcheck estimate mean examples/data/litters.csv --size n --total s \\
      --by treatment
  latentcheck estimate mean visits.csv --subject patient --value score
  latentcheck estimate sum policies.csv --count claims --at 0
  latentcheck estimate species examples/data/butterflies.csv --count k \\
      --frequency n_k
  latentcheck estimate species plots.xlsx --wide --by plot
  latentcheck estimate risk survey.csv --keys age,sex,town --weight weight";

/// Apply the estimators to data
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Estimand,
    #[command(flatten)]
    pub files: Files,
}

#[derive(clap::Subcommand)]
enum Estimand {
    Mean(MeanArgs),
    Sum(SumArgs),
    Species(Species),
    Risk(Risk),
}

/// The mean of the subjects' latent means, from repeated observations
#[derive(clap::Args)]
struct MeanArgs {
    /// The column that names the subject, or several that do so together
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    subject: Vec<String>,
    /// The column of observations, one a row
    #[arg(long, value_name = "COL", requires = "subject", required_unless_present_any = ["size", "summary"])]
    value: Option<String>,
    /// Instead, with a row for each subject: the column of numbers of observations
    #[arg(long, value_name = "COL", requires = "summary", conflicts_with = "value")]
    size: Option<String>,
    /// The column of numbers of successes, for binary data
    #[arg(
        long,
        value_name = "COL",
        group = "summary",
        requires = "size",
        conflicts_with = "value"
    )]
    total: Option<String>,
    /// The column of means, for other data
    #[arg(long, value_name = "COL", group = "summary", requires_all = ["size", "sd"], conflicts_with = "value")]
    mean: Option<String>,
    /// The column of their standard deviations
    #[arg(long, value_name = "COL", requires = "mean", conflicts_with_all = ["value", "total"])]
    sd: Option<String>,
    /// Estimate each group of this column, and their differences
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// The same id in two groups means two subjects, and not a pair
    #[arg(long, requires = "by")]
    nested: bool,
    /// Size says nothing of a subject, so mu3_star is the headline
    #[arg(long)]
    independent: bool,
    /// The rule for intervals
    #[arg(long, value_enum, value_name = "RULE", default_value_t)]
    interval: Interval,
    /// Your own estimator, such as 'sum(sqrt(N) * Ybar) / sum(sqrt(N))'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    statistic: Vec<String>,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    data: DataFile,
}

/// The sum of the Poisson means of the units that have a given count
#[derive(clap::Args)]
struct SumArgs {
    /// The column of counts; the last may be open, as in 25+
    #[arg(long, value_name = "COL")]
    count: String,
    /// The column that says how many have each count [default: one a row]
    #[arg(long, value_name = "COL")]
    frequency: Option<String>,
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
    data: DataFile,
}

/// The number of species, seen and unseen
#[derive(clap::Args)]
struct Species {
    /// The column of counts; the last may be open, as in 25+
    #[arg(long, value_name = "COL", required_unless_present_any = ["species", "wide"])]
    count: Option<String>,
    /// The column that says how many have each count [default: one a row]
    #[arg(long, value_name = "COL", conflicts_with = "species")]
    frequency: Option<String>,
    /// The column of names, whose rows are added up [default: one called species]
    #[arg(long, value_name = "COL")]
    species: Option<String>,
    /// Estimate each site of this column, and all of them pooled
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// Each other column is a site (with --species) or a species (with --by)
    #[arg(long, conflicts_with_all = ["count", "frequency"])]
    wide: bool,
    /// The columns of a wide table that are not counts
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', requires = "wide")]
    ignore: Vec<String>,
    /// The highest count of a rare species [default: 10, and none for chao_bunge]
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    cutoff: Option<u64>,
    #[command(flatten)]
    data: DataFile,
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
    data: DataFile,
}

pub fn run(args: Args, shared: &GlobalFlags) -> Result<Outcome> {
    let estimates = match args.command {
        Estimand::Mean(args) => mean(args),
        Estimand::Sum(args) => sum(args),
        Estimand::Species(args) => species(args),
        Estimand::Risk(args) => risk(args),
    };
    let mut estimates = estimates?;
    if shared.has_flags {
        estimates.rows.iter_mut().for_each(|row| row.note = with_flags(&row.note));
    }
    // A plot of a million subjects would take as long as their jackknife.
    let (subjects, digits) = (std::mem::take(&mut estimates.subjects), shared.digits);
    let mut outcome = Outcome::new(Report::of_estimates(&estimates, digits));
    if !subjects.is_empty() {
        estimates.subjects = subjects;
        outcome.illustrate = Some(Box::new(move || Report::of_estimates(&estimates, digits)));
    }
    Ok(outcome)
}

impl Args {
    /// Puts these columns in place of the file.
    pub fn supply(&mut self, columns: Vec<(String, Column)>) {
        let (Estimand::Mean(MeanArgs { data, .. })
        | Estimand::Sum(SumArgs { data, .. })
        | Estimand::Species(Species { data, .. })
        | Estimand::Risk(Risk { data, .. })) = &mut self.command;
        data.columns = Some(columns);
    }
}

fn mean(args: MeanArgs) -> Result<Estimates> {
    let MeanArgs { subject, independent, nested, interval, statistic: statistics, .. } = args;
    let (table, level) = args.data.open()?;
    let layout = match (args.size, args.total, args.mean.zip(args.sd)) {
        (Some(size), Some(total), _) => Layout::Totals { subject, size, total },
        (Some(size), _, Some((mean, sd))) => Layout::Summaries { subject, size, mean, sd },
        _ => Layout::Observations { subject, value: args.value.unwrap_or_default() },
    };
    let definitions = args.definitions.lines;
    let options = MeanOptions { independent, nested, statistics, definitions, interval, level };
    estimate::mean(&Subjects::read(table, &layout, args.by.as_deref())?, &options)
}

fn sum(SumArgs { count, frequency, at, weight, definitions, data }: SumArgs) -> Result<Estimates> {
    let (table, level) = data.open()?;
    let options =
        SumOptions { at: at.map(u64::from), weight, definitions: definitions.lines, level };
    estimate::sum(&Counts::read(table, &count, frequency.as_deref())?, &options)
}

fn species(args: Species) -> Result<Estimates> {
    let Species { count, frequency, species, by, wide, ignore, cutoff, data } = args;
    let (table, level) = data.open()?;
    let sites = Sites::read(table, &SiteColumns { species, count, frequency, by, wide, ignore })?;
    estimate::species_by_site(&sites, &SpeciesOptions { cutoff, level })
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
