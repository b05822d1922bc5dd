//! Splits text into rows, and keeps the cells of the columns asked for.

use super::cell::Cell;
use super::header::Header;
use super::{LITERAL, quote, unreadable};
use crate::{Error, Result};
use csv_core::{ReadRecordResult, ReaderBuilder};
use std::io::{BufRead, BufReader, Read};

const BLOCK_CELLS: usize = 1 << 14;
const BLOCK_BYTES: usize = 1 << 17;
/// Bytes after the last cell, so that a whole word can be read at each.
const SPARE: usize = 8;
const MOST_ROW_BYTES: usize = 1 << 24;
const SUMMARY_WORDS: [&str; 9] =
    ["total", "totals", "subtotal", "sum", "mean", "average", "overall", "gesamt", "summe"];

/// Consecutive rows, as text.
pub struct Cells<'a> {
    header: &'a Header,
    text: Vec<u8>,
    /// Where each row starts in `text`, and where each of its cells ends from there.
    starts: Vec<u32>,
    ends: Vec<usize>,
    pub lines: Vec<u64>,
}

impl<'a> Cells<'a> {
    pub fn new(header: &'a Header) -> Self {
        let (text, ends) = (vec![0; BLOCK_BYTES + 1024], vec![0; BLOCK_CELLS + header.width + 1]);
        Self { header, text, starts: Vec::new(), ends, lines: Vec::new() }
    }

    /// The cell of each row, in the column that was asked for as number `at`.
    #[inline]
    pub fn column<'c>(&'c self, at: usize) -> impl Fn(usize) -> Cell<'c> + Copy {
        let (place, width) = (self.header.places[at], self.header.width);
        let (text, starts, ends) = (&self.text[..], &self.starts[..], &self.ends[..]);
        move |row| {
            let at = row * width + place;
            let start = if place == 0 { 0 } else { ends[at - 1] };
            Cell { rest: &text[starts[row] as usize + start..], length: ends[at] - start }
        }
    }
}

/// What is known of the last row of data.
#[derive(Default)]
pub struct LastRow {
    pub line: u64,
    pub starts_with_digit: bool,
}

/// One row: its cells back to back, and where each ends.
struct Row<'a> {
    text: &'a [u8],
    ends: &'a [usize],
}

impl Row<'_> {
    #[inline(always)]
    fn first_filled(&self) -> Option<&[u8]> {
        // Only spaces lie before it.
        let start = self.text.len() - self.text.trim_ascii_start().len();
        let end = self.ends.iter().find(|&&end| end > start)?;
        Some(self.text[start..*end].trim_ascii_end())
    }
}

/// Hands the rows below `header` to `send` in blocks, until they end or it gives no block to fill next.
pub fn rows<'a>(
    text: impl Read,
    header: &'a Header,
    literal: bool,
    mut send: impl FnMut(Cells<'a>) -> Option<Cells<'a>>,
) -> Result<LastRow> {
    let mut input = BufReader::with_capacity(BLOCK_BYTES, text);
    let mut parser = ReaderBuilder::new().delimiter(header.delimiter).build();
    let (mut cells, mut bytes) = (Cells::new(header), &[][..]);
    // Where the row starts in the block's text and among its cells, and how far it has come.
    let (mut start, mut first_cell, mut filled, mut ended) = (0, 0, 0, 0);
    let (mut to_skip, mut last_line, mut last) = (header.above + 1, 0, LastRow::default());
    loop {
        if bytes.is_empty() {
            input.consume(input.buffer().len());
            bytes = input.fill_buf().map_err(unreadable)?;
        }
        let room = cells.text.len() - SPARE;
        let (state, read, written, more) =
            parser.read_record(bytes, &mut cells.text[filled..room], &mut cells.ends[ended..]);
        let past_newline = bytes[..read].last() == Some(&b'\n');
        (bytes, filled, ended) = (&bytes[read..], filled + written, ended + more);
        match state {
            ReadRecordResult::Record => {}
            ReadRecordResult::End => break,
            _ if filled - start + ended - first_cell > MOST_ROW_BYTES => {
                let error = Error::input("a row is longer than 16 MB");
                return Err(error
                    .within(format!("line {}", last_line + 1))
                    .cure("close its quote"));
            }
            ReadRecordResult::InputEmpty => continue,
            ReadRecordResult::OutputFull => {
                cells.text.resize(2 * filled + SPARE, 0);
                continue;
            }
            ReadRecordResult::OutputEndsFull => {
                cells.ends.resize(2 * ended, 0);
                continue;
            }
        }
        let row = Row { text: &cells.text[start..filled], ends: &cells.ends[first_cell..ended] };
        // The parser counts line feeds, of which a file from an old Mac has none.
        let next_line = last_line + 1;
        last_line = next_line.max(parser.line() - u64::from(past_newline));
        let breaks = || row.text.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let line = if last_line == next_line { last_line } else { last_line - breaks() };
        if to_skip > 0 {
            to_skip -= 1;
        } else if let Some(first) = row.first_filled() {
            let is_usual =
                row.ends.len() == header.width && line == last_line && !is_summary(first);
            if !is_usual && let Some(error) = fault(&row, header, line < last_line, literal) {
                send(cells);
                return Err(error.within(format!("line {line}")));
            }
            last =
                LastRow { line, starts_with_digit: row.ends[0] > 0 && first[0].is_ascii_digit() };
            cells.starts.push(start as u32);
            cells.lines.push(line);
            (start, first_cell) = (filled, ended);
        }
        if first_cell >= BLOCK_CELLS || start >= BLOCK_BYTES {
            let Some(next) = send(cells) else { return Ok(last) };
            (cells, start, first_cell) = (next, 0, 0);
            cells.starts.clear();
            cells.lines.clear();
        }
        (filled, ended) = (start, first_cell);
    }
    send(cells);
    if last.line == 0 { Err(Error::input("there are no rows below the header")) } else { Ok(last) }
}

#[cold]
fn fault(row: &Row, header: &Header, has_breaks: bool, literal: bool) -> Option<Error> {
    let first = row.first_filled()?;
    suspect(row, first, header, has_breaks)
        .filter(|_| !literal)
        .or_else(|| ragged(row, first, header))
}

/// The error for a row whose width is not the header's.
fn ragged(row: &Row, first: &[u8], header: &Header) -> Option<Error> {
    let (found, wanted) = (row.ends.len(), header.width);
    (found != wanted).then(|| {
        let message = format!(
            "the header has {wanted} cells, but the row that starts {} has {found}",
            quote(first)
        );
        Error::input(message).cure(if found > wanted {
            "name every column, and quote any cell that holds the separator, such as \"12,5\""
        } else {
            "delete the row if it is a note, and otherwise give it a cell for every column"
        })
    })
}

/// Refuses a row that could be read, but is probably not one row of data.
fn suspect(row: &Row, first: &[u8], header: &Header, has_breaks: bool) -> Option<Error> {
    let is_row = |line: &[u8]| {
        line.iter().filter(|&&byte| byte == header.delimiter).count() + 1 == header.width
    };
    if has_breaks && row.text.split(|&byte| byte == b'\n').skip(1).any(is_row) {
        let error = Error::input("a quote opens here and takes in the rows below it");
        return Some(error.cure(format!("close it, {LITERAL}")));
    }
    is_summary(first).then(|| {
        Error::input(format!("the row {} looks like a summary of other rows", quote(first)))
            .cure(format!("delete it, {LITERAL}"))
    })
}

/// Whether a cell reads like the label of a spreadsheet's row of totals.
#[inline(always)]
fn is_summary(cell: &[u8]) -> bool {
    if cell.last().is_some_and(u8::is_ascii_digit) {
        return false;
    }
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    let tail = &cell[cell.len().saturating_sub(6)..];
    tail.eq_ignore_ascii_case(b" total")
        || SUMMARY_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}
