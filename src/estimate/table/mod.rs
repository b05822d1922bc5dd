//! Reads named columns of a table, block by block.
//!
//! One thread reads rows while another turns their cells into labels and numbers and tallies them,
//! and no row outlives its block.

mod header;
mod labels;
mod numbers;
mod rows;
mod spelling;

pub(super) use labels::{BLANK, Labels, MISSING};
pub(super) use numbers::Kind;
pub(super) use rows::is_summary;

use crate::{Error, Result};
use header::Header;
use numbers::Numbers;
use rows::{Cells, Place, Rows};
use std::{fs::File, io::Read, path::Path, sync::mpsc::sync_channel};

const LITERAL: &str = "or set the option `literal` to take the data as they stand";
const NOT_UTF8: &str = "set the option `encoding`, such as to windows-1252, or save it in UTF-8";

/// How spreadsheets, R, pandas, SQL and Stata write a missing value.
const MISSING_WORDS: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."];

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// A column in memory. Either kind may serve as labels or as numbers.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers, of which NaN is missing.
    Numbers(Vec<f64>),
    /// Text, which is read as the cells of a file are. `None` is missing.
    Text(Vec<Option<String>>),
}

enum Source<'a> {
    Text(Box<dyn Read + 'a>),
    Columns(Vec<(String, Column)>),
}

/// Named columns of data, in delimited text or in memory.
pub struct Table<'a> {
    name: String,
    source: Source<'a>,
    /// The decimal mark. Stating it allows thousands separators; otherwise they are refused.
    pub decimal: Option<Decimal>,
    /// Accepts what looks like a mistake: a row of totals, or both `a7` and `A7` as labels.
    pub literal: bool,
    /// The encoding of text that has no byte order mark, such as `windows-1252`; by default UTF-8.
    pub encoding: Option<String>,
}

/// A table whose header has been found.
pub(super) struct Reader<'a> {
    pub name: String,
    pub header: Header,
    rows: Rows<'a>,
    decimal: Option<Decimal>,
    literal: bool,
}

/// Consecutive rows of the columns that were asked for.
pub(super) struct Block {
    pub places: Vec<Place>,
    /// For each column of labels, each row's index among its [`Labels`].
    pub labels: Vec<Vec<u32>>,
    /// For each column of numbers, each row's value, or NaN where it is missing.
    pub numbers: Vec<Vec<f64>>,
}

impl<'a> Table<'a> {
    /// The table in a file of text.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let file = File::open(path).map_err(|e| unreadable(e).within(&name))?;
        Ok(Self::new(name, file))
    }

    /// The table in the text `bytes`, which errors call `name`.
    pub fn new(name: impl Into<String>, bytes: impl Read + 'a) -> Self {
        let source = Source::Text(Box::new(bytes));
        Self { name: name.into(), source, decimal: None, literal: false, encoding: None }
    }

    /// The table of these named columns, of one length. Errors call it `name`, and count its rows from 1.
    pub fn from_columns(name: impl Into<String>, columns: Vec<(String, Column)>) -> Self {
        let (source, decimal) = (Source::Columns(columns), Some(Decimal::Point));
        Self { name: name.into(), source, decimal, literal: false, encoding: None }
    }

    /// Finds the header that holds `names`.
    pub(super) fn reader(self, names: &[&str]) -> Result<Reader<'a>> {
        let Self { name, source, decimal, literal, encoding } = self;
        let found = match source {
            Source::Text(bytes) => rows::of_text(bytes, encoding.as_deref(), names, literal),
            Source::Columns(columns) => rows::of_columns(columns),
        };
        let (header, rows) = found.map_err(|error| error.within(&name))?;
        Ok(Reader { name, header, rows, decimal, literal })
    }

    /// [`Reader::read`], where the columns are known beforehand.
    pub(super) fn read(
        self,
        labels: &[&str],
        numbers: &[(&str, Kind)],
        take: impl FnMut(&Block) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        self.reader(&names(labels, numbers))?.read(labels, numbers, take)
    }
}

impl Reader<'_> {
    /// Hands every row to `take`, and returns the labels met in each column of labels.
    pub fn read(
        mut self,
        labels: &[&str],
        numbers: &[(&str, Kind)],
        take: impl FnMut(&Block) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        self.scan(labels, numbers, take).map_err(|error| error.within(self.name))
    }

    fn scan(
        &mut self,
        label_names: &[&str],
        number_names: &[(&str, Kind)],
        mut take: impl FnMut(&Block) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        let names = names(label_names, number_names);
        let wanted =
            names.iter().map(|name| self.header.column(name)).collect::<Result<Vec<_>>>()?;
        let mut labels: Vec<Labels> = label_names.iter().map(|name| Labels::new(name)).collect();
        let column = |&(name, kind)| Numbers::new(name, kind, self.decimal);
        let mut numbers: Vec<Numbers> = number_names.iter().map(column).collect();
        let convert = |cells: Cells| {
            let indices = labels.iter_mut().zip(0..).map(|(column, at)| column.index(&cells, at));
            let labels: Vec<_> = indices.collect();
            let columns = numbers.iter_mut().zip(labels.len()..);
            let numbers =
                columns.map(|(column, at)| column.parse(&cells, at)).collect::<Result<_>>()?;
            take(&Block { places: cells.places, labels, numbers })
        };
        let (last, is_numbered) = std::thread::scope(|scope| {
            let (sender, receiver) = sync_channel(8);
            let converter = scope.spawn(move || receiver.into_iter().try_for_each(convert));
            let last = self.send_rows(&wanted, sender);
            converter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(last)
        })?;

        numbers.iter().try_for_each(|column| column.check_marks(self.header.delimiter))?;
        if !self.literal {
            numbers.iter().try_for_each(Numbers::check_answers)?;
            let has_evidence = numbers.len() > 1 || !numbers.is_empty() && !is_numbered;
            if has_evidence && numbers.iter().all(Numbers::ends_with_total) {
                let error = Error::input("the last row holds the totals of the others");
                return Err(error.within(last).cure(format!("delete it, {LITERAL}")));
            }
            labels.iter().try_for_each(Labels::check_spellings)?;
        }
        Ok(labels)
    }
}

fn names<'n>(labels: &[&'n str], numbers: &[(&'n str, Kind)]) -> Vec<&'n str> {
    labels.iter().copied().chain(numbers.iter().map(|&(name, _)| name)).collect()
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read the data: {error}"))
}

/// The start of a cell, fit for a message.
fn quote(cell: &[u8]) -> String {
    const MOST: usize = 40;
    let text = String::from_utf8_lossy(cell);
    let shown: String =
        text.chars().take(MOST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().count() > MOST { "..." } else { "" })
}
