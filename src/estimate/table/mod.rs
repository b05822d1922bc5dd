//! Reads named columns of a table, block by block.
//!
//! Of a file, one thread reads rows while another turns their cells into labels and numbers and tallies them,
//! and no row outlives its block.

mod frame;
mod header;
mod labels;
mod numbers;
mod rows;
mod spelling;

pub use frame::{Column, Texts};
pub(super) use labels::{BLANK, Labels, MISSING};
pub(super) use numbers::NumberKind;
pub(super) use rows::is_summary;

use crate::task::checkpoint;
use crate::{Error, Result};
use header::Header;
use numbers::Numbers;
use rows::{ColumnChunk, RowChunk, RowPlace, Rows};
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

/// Text, as bytes or as rows; or columns in memory.
enum Origin<T> {
    Text(T),
    Columns(Vec<(String, Column)>),
}

/// Named columns of data, in delimited text or in memory.
pub struct Table<'a> {
    name: String,
    source: Origin<Box<dyn Read + 'a>>,
    /// The decimal mark. Stating it allows thousands separators; otherwise they are refused.
    pub decimal: Option<Decimal>,
    /// Accepts what looks like a mistake: a row of totals, or both `a7` and `A7` as labels.
    pub literal: bool,
    /// The encoding of text that has no byte order mark, such as `windows-1252`; by default UTF-8.
    pub encoding: Option<String>,
}

/// A table whose header has been found.
pub(super) struct TableReader<'a> {
    pub name: String,
    pub header: Header,
    source: Origin<Rows<'a>>,
    decimal: Option<Decimal>,
    literal: bool,
}

/// Consecutive rows of the columns that were asked for.
pub(super) struct ParsedRows {
    pub places: Vec<RowPlace>,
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
        let source = Origin::Text(Box::new(bytes) as Box<dyn Read>);
        Self { name: name.into(), source, decimal: None, literal: false, encoding: None }
    }

    /// The table of these named columns, of one length. Errors call it `name`, and count its rows from 1.
    pub fn from_columns(name: impl Into<String>, columns: Vec<(String, Column)>) -> Self {
        let source = Origin::Columns(columns);
        Self { name: name.into(), source, decimal: None, literal: false, encoding: None }
    }

    /// Finds the header that holds `names`.
    pub(super) fn reader(self, names: &[&str]) -> Result<TableReader<'a>> {
        let Self { name, source, decimal, literal, encoding } = self;
        let found = match source {
            Origin::Text(bytes) => rows::of_text(bytes, encoding.as_deref(), names, literal)
                .map(|(header, rows)| (header, Origin::Text(rows))),
            Origin::Columns(columns) => {
                frame::header(&columns).map(|header| (header, Origin::Columns(columns)))
            }
        };
        let (header, source) = found.map_err(|error| error.within(&name))?;
        Ok(TableReader { name, header, source, decimal, literal })
    }

    /// [`TableReader::read`], where the columns are known beforehand.
    pub(super) fn read(
        self,
        labels: &[&str],
        numbers: &[(&str, NumberKind)],
        take: impl FnMut(&ParsedRows) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        self.reader(&names(labels, numbers))?.read(labels, numbers, take)
    }
}

impl TableReader<'_> {
    /// Hands every row to `take`, and returns the labels met in each column of labels.
    pub fn read(
        mut self,
        labels: &[&str],
        numbers: &[(&str, NumberKind)],
        take: impl FnMut(&ParsedRows) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        self.scan(labels, numbers, take).map_err(|error| error.within(self.name))
    }

    fn scan(
        &mut self,
        label_names: &[&str],
        number_names: &[(&str, NumberKind)],
        mut take: impl FnMut(&ParsedRows) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        let names = names(label_names, number_names);
        let wanted =
            names.iter().map(|name| self.header.column(name)).collect::<Result<Vec<_>>>()?;
        let mut labels: Vec<Labels> = label_names.iter().map(|name| Labels::new(name)).collect();
        let column = |&(name, kind)| Numbers::new(name, kind, self.decimal);
        let mut numbers: Vec<Numbers> = number_names.iter().map(column).collect();
        let mut convert = |cells: &[ColumnChunk], places: Vec<RowPlace>| {
            checkpoint();
            let (of_labels, of_numbers) = cells.split_at(labels.len());
            let indices = labels.iter_mut().zip(of_labels);
            let labels =
                indices.map(|(column, cells)| column.index(*cells, places.len())).collect();
            let values = numbers.iter_mut().zip(of_numbers);
            let numbers = values.map(|(column, cells)| column.parse(*cells, &places));
            let numbers = numbers.collect::<Result<_>>()?;
            take(&ParsedRows { places, labels, numbers })
        };
        let (width, literal) = (self.header.names.len(), self.literal);
        let (last, is_numbered) = match &mut self.source {
            Origin::Columns(columns) => frame::scan(columns, &wanted, literal, convert)?,
            Origin::Text(rows) => std::thread::scope(|scope| {
                let (sender, receiver) = sync_channel::<RowChunk>(8);
                let each = move |batch: RowChunk| batch.hand_to(&mut convert);
                let converter = scope.spawn(|| receiver.into_iter().try_for_each(each));
                let last = rows::send(rows, width, &wanted, literal, sender);
                converter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(last)
            })?,
        };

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

fn names<'n>(labels: &[&'n str], numbers: &[(&'n str, NumberKind)]) -> Vec<&'n str> {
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
