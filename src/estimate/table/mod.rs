//! Reads named columns of a delimited file, block by block.
//!
//! One thread splits the text into cells while another reads their labels and numbers and tallies
//! them, and no row outlives its block.

mod cell;
mod header;
mod labels;
mod numbers;
mod spelling;
mod split;

pub(super) use labels::{BLANK, Labels, MISSING};
pub(super) use numbers::Kind;

use crate::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use header::Header;
use numbers::Numbers;
use split::Cells;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{channel, sync_channel};

/// The header must lie within this many bytes of the start.
const HEAD: u64 = 1 << 20;
const LITERAL: &str = "or give --literal to take the file as it stands";

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// A table of text with a header, its cells separated by commas, semicolons, tabs or bars.
pub struct Table<'a> {
    name: String,
    bytes: Box<dyn Read + 'a>,
    /// The decimal mark. Stating it allows thousands separators; otherwise they are refused.
    pub decimal: Option<Decimal>,
    /// Accepts what looks like a mistake: a row of totals, or both `a7` and `A7` as labels.
    pub literal: bool,
}

/// Consecutive rows of the columns that were asked for.
pub(super) struct Block<'a> {
    pub lines: &'a [u64],
    /// For each column of labels, each row's index among its [`Labels`].
    pub labels: Vec<Vec<u32>>,
    /// For each column of numbers, each row's value, or NaN where it is missing.
    pub numbers: Vec<Vec<f64>>,
}

impl<'a> Table<'a> {
    /// The table in a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let file = File::open(path).map_err(|e| unreadable(e).within(&name))?;
        Ok(Self::new(name, file))
    }

    /// The table in `bytes`, which errors call `name`.
    pub fn new(name: impl Into<String>, bytes: impl Read + 'a) -> Self {
        Self { name: name.into(), bytes: Box::new(bytes), decimal: None, literal: false }
    }

    /// Hands every row to `take`, and returns the labels met in each column of labels.
    pub(super) fn read(
        self,
        labels: &[&str],
        numbers: &[(&str, Kind)],
        take: impl FnMut(&Block) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        let name = self.name.clone();
        self.scan(labels, numbers, take).map_err(|error| error.within(name))
    }

    fn scan(
        self,
        label_names: &[&str],
        number_names: &[(&str, Kind)],
        mut take: impl FnMut(&Block) -> Result<()> + Send,
    ) -> Result<Vec<Labels>> {
        let Self { bytes, decimal, literal, .. } = self;
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut head = Vec::new();
        text.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        let names = label_names.iter().copied().chain(number_names.iter().map(|(name, _)| *name));
        let header = Header::find(&head, &names.collect::<Vec<_>>())?;

        let mut labels: Vec<Labels> = label_names.iter().map(|_| Labels::new()).collect();
        let column = |&(name, kind)| Numbers::new(name, kind, decimal);
        let mut numbers: Vec<Numbers> = number_names.iter().map(column).collect();
        let mut convert = |cells: &Cells| {
            let indices = labels.iter_mut().zip(0..).map(|(column, at)| column.index(cells, at));
            let labels: Vec<_> = indices.collect();
            let columns = numbers.iter_mut().zip(labels.len()..);
            let numbers =
                columns.map(|(column, at)| column.parse(cells, at)).collect::<Result<_>>()?;
            take(&Block { lines: &cells.lines, labels, numbers })
        };
        let last = std::thread::scope(|scope| {
            let ((sender, receiver), (returner, spent)) = (sync_channel(8), channel());
            let converter = scope.spawn(move || {
                receiver
                    .into_iter()
                    .try_for_each(|cells| convert(&cells).map(|()| _ = returner.send(cells)))
            });
            let header = &header;
            let send = move |cells| {
                sender
                    .send(cells)
                    .ok()
                    .map(|()| spent.try_recv().unwrap_or_else(|_| Cells::new(header)))
            };
            let last = split::rows(Cursor::new(head).chain(text), header, literal, send);
            converter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(last)
        })?;

        numbers.iter().try_for_each(|column| column.check_marks(header.delimiter))?;
        if !literal {
            let has_evidence = numbers.len() > 1 || !numbers.is_empty() && !last.starts_with_digit;
            if has_evidence && numbers.iter().all(Numbers::ends_with_total) {
                return Err(Error::input("the last row holds the totals of the others")
                    .within(format!("line {}", last.line))
                    .cure(format!("delete it, {LITERAL}")));
            }
            for (column, name) in labels.iter().zip(label_names) {
                column.check_spellings().map_err(|e| e.within(format!("column `{name}`")))?;
            }
        }
        Ok(labels)
    }
}

/// An error about the cell of `column` on `line`.
pub(super) fn bad_cell(line: u64, column: &str, message: impl Into<String>) -> Error {
    Error::input(message).within(format!("line {line}, column `{column}`"))
}

fn unreadable(error: std::io::Error) -> Error {
    Error::input(format!("cannot read the data: {error}"))
}

/// How spreadsheets, R, pandas, SQL and Stata write a missing value.
const MISSING_WORDS: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."];

/// The start of a cell, fit for a message.
fn quote(cell: &[u8]) -> String {
    const MOST: usize = 40;
    let text = String::from_utf8_lossy(cell);
    let shown: String =
        text.chars().take(MOST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().count() > MOST { "..." } else { "" })
}
