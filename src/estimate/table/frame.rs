//! Columns in memory, such as those of a data frame.

use super::header::Header;
use super::rows::{BLOCK_CELLS, ColumnChunk, RowPlace, Strided, is_summary, summary_row};
use crate::{Error, Result};
use csv::ByteRecord;

/// A column in memory. Either kind may serve as labels or as numbers.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers, of which NaN is missing.
    Numbers(Vec<f64>),
    /// Text, which is read as the cells of a file are.
    Text(Texts),
}

/// The cells of a column of text. Collect it from options of strings, of which `None` is missing.
#[derive(Clone, Debug, Default)]
pub struct Texts(ByteRecord);

impl<S: AsRef<str>> FromIterator<Option<S>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut texts = Self::default();
        cells.into_iter().for_each(|cell| texts.push(cell.as_ref().map(AsRef::as_ref)));
        texts
    }
}

impl Texts {
    /// Adds a cell.
    pub fn push(&mut self, cell: Option<&str>) {
        self.0.push_field(cell.unwrap_or("NA").as_bytes());
    }
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(texts) => texts.0.len(),
        }
    }

    fn cells(&self, start: usize, end: usize) -> ColumnChunk<'_> {
        match self {
            Self::Numbers(values) => ColumnChunk::Numbers(&values[start..end]),
            Self::Text(texts) => ColumnChunk::Texts(Strided { fields: &texts.0, start, step: 1 }),
        }
    }
}

/// The names of columns that are of one length.
pub fn header(columns: &[(String, Column)]) -> Result<Header> {
    let count = columns.first().map_or(0, |(_, column)| column.len());
    if let Some((name, other)) = columns.iter().find(|(_, column)| column.len() != count) {
        let (first, rows) = (&columns[0].0, other.len());
        return Err(Error::input(format!("`{first}` has {count} rows, but `{name}` has {rows}")));
    }
    if count == 0 {
        return Err(Error::input("there are no rows"));
    }
    let names = columns.iter().map(|(name, _)| name.trim()).collect();
    Ok(Header { names, delimiter: b',', ..Header::default() })
}

/// Hands the `wanted` columns to `take`, block by block. Returns the place of the last row, and
/// whether it starts with a number.
pub fn scan(
    columns: &[(String, Column)],
    wanted: &[usize],
    literal: bool,
    mut take: impl FnMut(&[ColumnChunk], Vec<RowPlace>) -> Result<()>,
) -> Result<(RowPlace, bool)> {
    let (first, place) = (&columns[0].1, |row: usize| RowPlace::Row(row as u64 + 1));
    let count = first.len();
    let is_numbered = match first {
        Column::Numbers(values) => !values[count - 1].is_nan(),
        Column::Text(Texts(cells)) => {
            let summary = cells.iter().position(|cell| !literal && is_summary(cell.trim_ascii()));
            if let Some(row) = summary {
                return Err(summary_row(&cells[row]).within(place(row)));
            }
            cells[count - 1].first().is_some_and(u8::is_ascii_digit)
        }
    };
    for start in (0..count).step_by(BLOCK_CELLS) {
        let end = count.min(start + BLOCK_CELLS);
        let cells: Vec<ColumnChunk> =
            wanted.iter().map(|&at| columns[at].1.cells(start, end)).collect();
        take(&cells, (start..end).map(place).collect())?;
    }
    Ok((place(count - 1), is_numbered))
}
