//! Finds the header: the first row that, under some delimiter, holds every column asked for.

use super::{NOT_UTF8, quote};
use crate::{Error, Result};
use csv::{ByteRecord, ReaderBuilder, Trim};
use std::cmp::Reverse;
use unicode_normalization::UnicodeNormalization;

/// The most rows of titles and notes above the header.
const MOST_ABOVE: usize = 100;

#[derive(Default)]
pub struct Header {
    pub names: ByteRecord,
    pub delimiter: u8,
    pub line_end: u8,
    /// The number of rows down to it, not counting empty lines.
    pub skip: usize,
}

impl Header {
    pub fn dialect(delimiter: u8) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        // R's write.table, which separates by spaces, writes a quote within quotes as \".
        builder.escape((delimiter == b' ').then_some(b'\\'));
        builder
    }

    pub fn find(head: &[u8], names: &[&str]) -> Result<Self> {
        if head.contains(&0) {
            let message = "this is not plain text, but a workbook, an archive or unmarked UTF-16";
            return Err(Error::input(message).cure("save it as CSV in UTF-8"));
        }
        let candidates = b",;\t| ".iter().flat_map(|&mark| Self::candidates(head, mark, names));
        let best = candidates.min_by_key(|header| {
            let lacking = names.iter().filter(|name| header.matches(name).is_empty()).count();
            // A row with a single cell is more likely a title, even if it is a column's name.
            let is_single = filled(&header.names) < 2;
            let doubts = (lacking, lacking > 0 && is_single, header.delimiter == b' ', is_single);
            (doubts, header.skip, Reverse(header.names.len()))
        });
        best.ok_or_else(|| Error::input("the file is empty"))
    }

    /// The rows that could be the header under `delimiter`.
    fn candidates(head: &[u8], delimiter: u8, names: &[&str]) -> Vec<Self> {
        let rows = Self::dialect(delimiter).trim(Trim::All).from_reader(head).into_byte_records();
        let rows: Vec<ByteRecord> = rows.map_while(Result::ok).take(MOST_ABOVE + 2).collect();
        let start = |row: &ByteRecord| row.position().map_or(0, |at| at.byte() as usize);
        let is_quoted = |row| head[start(row)..].trim_ascii_start().starts_with(b"\"");
        let could_be_data = names.iter().any(|name| name.trim().parse::<f64>().is_ok());
        let is_one_asked = names.len() == 1;
        let candidate = |(at, row): (usize, &ByteRecord)| {
            let next = rows.get(at + 1).unwrap_or(row);
            let mut names = row.clone();
            // R quotes its row names, and gives their column no name.
            let ends_filled = next.iter().next_back().is_some_and(|cell| !cell.is_empty());
            let is_digits = |cell: &[u8]| cell.iter().all(u8::is_ascii_digit);
            let may_be_decimal = delimiter == b','
                && next.iter().skip(1).rev().take(2).filter(|cell| is_digits(cell)).count() == 2;
            if next.len() == row.len() + 1 && ends_filled && is_quoted(&rows[at]) && !may_be_decimal
            {
                let mut below = rows[at + 1..].iter();
                let mut seen = std::collections::BTreeSet::new();
                if below.all(|row| is_quoted(row) && seen.insert(&row[0])) {
                    names = [&b""[..]].into_iter().chain(row).collect();
                }
            }
            let has_marks = row.as_slice().iter().any(|byte| b",;\t|".contains(byte));
            // Rows of plain words, such as `Quercus robur`, may each be one cell.
            let is_wordy =
                has_marks || is_one_asked && !next.as_slice().iter().any(u8::is_ascii_digit);
            let is_prose = delimiter == b' '
                && (names.len() != next.len() || is_wordy && !is_quoted(&rows[at]));
            // Below a row that is as full as a header, a number is a value and not a name.
            let is_header = |above| filled(above) + 1 >= row.len() && above.len() == row.len();
            let is_data = could_be_data && rows[..at].iter().any(is_header);
            let ends_in_return = head[..start(next)].ends_with(b"\r");
            let line_end = if ends_in_return { b'\r' } else { b'\n' };
            (!is_prose && !is_data).then_some(Self { names, delimiter, line_end, skip: at + 1 })
        };
        rows.iter().take(MOST_ABOVE + 1).enumerate().filter_map(candidate).collect()
    }

    /// The columns called `name`, or failing that, called so but for case and word separators.
    pub fn matches(&self, name: &str) -> Vec<usize> {
        let matching = |spell: fn(&str) -> String| {
            let name = spell(name.trim());
            let is_it = |&at: &usize| spell(&String::from_utf8_lossy(&self.names[at])) == name;
            (0..self.names.len()).filter(is_it).collect::<Vec<_>>()
        };
        let exact = matching(|text| text.nfc().collect());
        let loosely = |text: &str| {
            let text: String = text.trim().nfc().filter(|&c| c != ',').collect();
            text.to_lowercase().replace([' ', '.', '-'], "_")
        };
        if exact.is_empty() { matching(loosely) } else { exact }
    }

    /// The one column called `name`.
    pub fn column(&self, name: &str) -> Result<usize> {
        const MOST_SHOWN: usize = 50;
        match self.matches(name)[..] {
            [at] => return Ok(at),
            [] => {}
            [x, y, ..] => {
                let message = format!("columns {} and {} are both called `{name}`", x + 1, y + 1);
                return Err(Error::input(message).cure("rename one of them"));
            }
        }
        let mut known: Vec<String> = self.names.iter().take(MOST_SHOWN).map(quote).collect();
        if self.names.len() > MOST_SHOWN {
            known.push(format!("and {} more", self.names.len() - MOST_SHOWN));
        }
        let advice = if str::from_utf8(self.names.as_slice()).is_err() {
            format!("; the file is not UTF-8, so {NOT_UTF8}")
        } else if self.names.len() == 1 && self.skip > 0 || self.delimiter == b' ' {
            "; separate cells by commas, semicolons, tabs, bars or single spaces, and name every column"
                .into()
        } else {
            String::new()
        };
        Err(Error::input(format!("there is no column `{name}`"))
            .cure(format!("the columns are {}{advice}", known.join(", "))))
    }
}

fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}
