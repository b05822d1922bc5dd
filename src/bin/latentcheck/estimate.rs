//! `latentcheck estimate`.

use crate::files::Files;
use crate::flags::{Definitions, Shared};
use calamine::Reader;
use flate2::read::MultiGzDecoder;
use latentcheck::estimate::{
    self, CellRiskOptions, Counts, Decimal, Estimates, Interval, Layout, Level, Link, MeanOptions,
    RiskOptions, SiteColumns, Sites, SpeciesOptions, Subjects, SumOptions, Table,
};
use latentcheck::report::Report;
use latentcheck::{Error, Result};
use std::fs::File;
use std::io::Cursor;
use std::path::PathBuf;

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
    /// A table with a header, as text, .gz or .xlsx; standard input if it is - or left out
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
    /// The sheet of a workbook [default: its only one]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of text, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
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

/// The mean of the subjects' latent means, from repeated observations
#[derive(clap::Args)]
struct Mean {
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
    data: Data,
}

/// The sum of the Poisson means of the units that have a given count
#[derive(clap::Args)]
struct Sum {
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
    data: Data,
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
    let estimates = match args.command {
        Command::Mean(args) => mean(args),
        Command::Sum(args) => sum(args),
        Command::Species(args) => species(args),
        Command::Risk(args) => risk(args),
    };
    let mut estimates = estimates.map_err(|error| match error {
        Error::Input(_) => Error::input(with_flags(&error.to_string())),
        other => other,
    })?;
    estimates.rows.iter_mut().for_each(|row| row.note = with_flags(&row.note));
    if !args.files.show_plots() {
        // A plot of a million subjects would take as long as their jackknife.
        estimates.subjects.clear();
    }
    args.files.export(&Report::of_estimates(&estimates, shared.digits), shared).map(|()| 0)
}

/// The library's options are this command's flags.
fn with_flags(message: &str) -> String {
    message.replace("the option `", "`--")
}

fn mean(args: Mean) -> Result<Estimates> {
    let Mean { subject, independent, nested, interval, statistic: statistics, .. } = args;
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

fn sum(Sum { count, frequency, at, weight, definitions, data }: Sum) -> Result<Estimates> {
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

impl Data {
    fn open(&self) -> Result<(Table<'static>, Level)> {
        let name = self.file.display().to_string();
        let extension = self.file.extension().unwrap_or_default().to_ascii_lowercase();
        let is_workbook =
            ["xlsx", "xlsm", "xlsb", "xls", "ods"].iter().any(|own| extension == *own);
        let (mut decimal, mut encoding) = (self.decimal, self.encoding.clone());
        let mut table = if is_workbook {
            encoding = None;
            let (text, has_text_numbers) = self.sheet().map_err(|error| error.within(&name))?;
            decimal = decimal.or((!has_text_numbers).then_some(Decimal::Point));
            Table::new(name, Cursor::new(text))
        } else if self.sheet.is_some() {
            return Err(Error::input("only a workbook has sheets")
                .within(name)
                .cure("leave out --sheet"));
        } else if extension == "gz" {
            let file = File::open(&self.file).map_err(|error| unreadable(error).within(&name))?;
            Table::new(name, MultiGzDecoder::new(file))
        } else if name == "-" {
            Table::new("standard input", std::io::stdin())
        } else {
            Table::open(&self.file)?
        };
        (table.decimal, table.encoding, table.literal) = (decimal, encoding, self.literal);
        Ok((table, Level::new(self.level)?))
    }

    /// A sheet as CSV, with a line for each of its rows, and whether a cell of text may be a number
    /// whose marks are in doubt.
    fn sheet(&self) -> Result<(Vec<u8>, bool)> {
        let mut workbook = calamine::open_workbook_auto(&self.file).map_err(unreadable)?;
        let names = workbook.sheet_names();
        let is_wanted = |name: &&String| self.sheet.as_ref().is_none_or(|sheet| sheet == *name);
        let read = names.iter().filter(is_wanted).map(|name| workbook.worksheet_range(name));
        let mut sheets = read.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        sheets.retain(|sheet| !sheet.is_empty());
        let [sheet] = &sheets[..] else {
            let message = match &self.sheet {
                Some(name) => format!("there is no sheet `{name}` with data"),
                None => format!("{} sheets have data", sheets.len()),
            };
            let cure = format!("give --sheet with one of `{}`", names.join("`, `"));
            return Err(Error::input(message).cure(cure));
        };
        let above = sheet.start().map_or(0, |(row, _)| row as usize);
        let mut writer = csv::Writer::from_writer(vec![b'\n'; above]);
        for row in sheet.rows() {
            writer
                .write_record(row.iter().map(|cell| cell_text(cell, self.decimal)))
                .map_err(unreadable)?;
        }
        let is_marked = |text: &str| {
            text.contains(['.', ',']) && text.replace(['.', ',', ' '], "").parse::<i64>().is_ok()
        };
        let in_doubt = |(.., cell): (_, _, &calamine::Data)| matches!(cell, calamine::Data::String(text) if is_marked(text));
        Ok((writer.into_inner().map_err(unreadable)?, sheet.used_cells().any(in_doubt)))
    }
}

/// A date is written out, so that it can be a label but is never taken for a number.
fn cell_text(cell: &calamine::Data, decimal: Option<Decimal>) -> String {
    match cell {
        calamine::Data::Float(x) if decimal == Some(Decimal::Comma) => {
            x.to_string().replace('.', ",")
        }
        calamine::Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
            text.trim_end_matches(" 00:00:00").to_owned()
        }
        // A cell's own lines would pass for rows.
        _ => cell.to_string().replace(['\r', '\n'], " "),
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read the data: {error}"))
}
