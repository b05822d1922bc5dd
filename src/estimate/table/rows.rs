//! The rows of text, and the cells of them that were asked for.

use super::header::Header;
use super::{LITERAL, quote, unreadable};
use crate::task::checkpoint;
use crate::{Error, Result};
use csv::ByteRecord;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{Cursor, Read};
use std::{fmt, mem, sync::mpsc::SyncSender};

/// The header must lie within this many bytes of the start.
const HEAD: u64 = 1 << 20;
pub const BLOCK_CELLS: usize = 1 << 13;
const SUMMARY_WORDS: [&str; 9] =
    ["total", "totals", "subtotal", "sum", "mean", "average", "overall", "gesamt", "summe"];

/// Where a row is.
#[derive(Clone, Copy)]
pub enum RowPlace {
    Line(u64),
    Row(u64),
}

impl RowPlace {
    /// An error about this row's cell of `column`.
    pub fn error(self, column: &str, message: impl Into<String>) -> Error {
        Error::input(message).within(format!("{self}, column `{column}`"))
    }

    pub fn number(self) -> u64 {
        let (Self::Line(number) | Self::Row(number)) = self;
        number
    }
}

impl fmt::Display for RowPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if let Self::Line(_) = self { "line" } else { "row" }, self.number())
    }
}

/// Fills in the next row, if there is one.
pub type Rows<'a> = Box<dyn FnMut(&mut ByteRecord) -> Result<Option<RowPlace>> + 'a>;

pub fn of_text<'a>(
    bytes: impl Read + 'a,
    encoding: Option<&str>,
    names: &[&str],
    literal: bool,
) -> Result<(Header, Rows<'a>)> {
    let known = |name: &str| {
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            Error::input(format!("there is no encoding `{name}`"))
                .cure("name one such as windows-1252, macintosh, shift_jis or utf-16le")
        })
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.map(known).transpose()?).bom_override(true);
    let (mut text, mut head) = (decoder.utf8_passthru(true).strip_bom(true).build(bytes), vec![]);
    text.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
    let header = Header::find(&head, names)?;
    let Header { delimiter, line_end, mut skip, .. } = header;
    let width = header.names.len();
    let text = Cursor::new(head).chain(text).chain(Cursor::new([line_end]));
    let (mut reader, mut last) = (Header::dialect(delimiter).from_reader(text), 0);
    let next = move |row: &mut ByteRecord| loop {
        if !reader.read_byte_record(row).map_err(unreadable)? {
            return Ok(None);
        }
        // The reader counts the line feeds that it has passed, and it stops at a carriage return.
        let mut line = (last + 1).max(reader.position().line() - u64::from(line_end == b'\n'));
        let previous = mem::replace(&mut last, line);
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        if (line > previous + 1 || line_end == b'\r') && row.as_slice().iter().any(is_break) {
            let feeds = row.as_slice().iter().filter(|&&byte| byte == b'\n').count();
            line = line.saturating_sub(feeds as u64).max(previous + 1);
            let is_row = |text: &[u8]| text.split(|&byte| byte == delimiter).count() == width;
            let below = row.as_slice().split(is_break).skip(1);
            if skip == 0 && !literal && below.filter(|text| !text.is_empty()).any(is_row) {
                let error = Error::input("a quote opens here and takes in the rows below it");
                return Err(error
                    .within(RowPlace::Line(line))
                    .cure(format!("close it, {LITERAL}")));
            }
        }
        if skip == 0 {
            return Ok(Some(RowPlace::Line(line)));
        }
        skip -= 1;
    };
    Ok((header, Box::new(next)))
}

/// One column's cells in consecutive rows.
#[derive(Clone, Copy)]
pub enum ColumnChunk<'c> {
    Numbers(&'c [f64]),
    Texts(Strided<'c>),
}

/// Every so many fields of a record.
#[derive(Clone, Copy)]
pub struct Strided<'c> {
    pub fields: &'c ByteRecord,
    pub start: usize,
    pub step: usize,
}

impl<'c> Strided<'c> {
    #[inline]
    pub fn get(self, row: usize) -> &'c [u8] {
        self.fields[self.start + row * self.step].trim_ascii()
    }
}

/// The cells that were asked for in consecutive rows, row after row.
pub struct RowChunk {
    fields: ByteRecord,
    width: usize,
    places: Vec<RowPlace>,
}

impl RowChunk {
    fn new(width: usize) -> Self {
        let fields = ByteRecord::with_capacity(8 * BLOCK_CELLS, BLOCK_CELLS);
        Self { fields, width, places: Vec::with_capacity(BLOCK_CELLS / 2) }
    }

    pub fn hand_to(
        self,
        take: impl FnOnce(&[ColumnChunk], Vec<RowPlace>) -> Result<()>,
    ) -> Result<()> {
        let column =
            |start| ColumnChunk::Texts(Strided { fields: &self.fields, start, step: self.width });
        take(&(0..self.width).map(column).collect::<Vec<_>>(), self.places)
    }
}

/// Sends the `wanted` columns of rows of this `width`, until they end or none is taken. Returns
/// the place of the last row, and whether it starts with a digit.
pub fn send(
    rows: &mut Rows,
    width: usize,
    wanted: &[usize],
    literal: bool,
    to: SyncSender<RowChunk>,
) -> Result<(RowPlace, bool)> {
    let (mut row, mut batch, mut last) = (ByteRecord::new(), RowChunk::new(wanted.len()), None);
    let end = loop {
        let place = match rows(&mut row) {
            Ok(Some(place)) => place,
            end => break end.map(drop),
        };
        let mut cells = row.iter().map(<[u8]>::trim_ascii);
        let Some(first) = cells.find(|cell| !cell.is_empty()) else { continue };
        if is_summary(first) && !literal {
            break Err(summary_row(first).within(place));
        }
        if row.len() != width {
            break Err(ragged_row(first, row.len(), width).within(place));
        }
        last = Some((place, row[0].first().is_some_and(u8::is_ascii_digit)));
        wanted.iter().for_each(|&at| batch.fields.push_field(&row[at]));
        batch.places.push(place);
        if batch.fields.len() >= BLOCK_CELLS {
            checkpoint();
            if to.send(mem::replace(&mut batch, RowChunk::new(wanted.len()))).is_err() {
                break Ok(());
            }
        }
    };
    // A fault in an earlier row is to be named first.
    _ = to.send(batch);
    end.and(last.ok_or_else(|| Error::input("there are no rows below the header")))
}

pub fn summary_row(first: &[u8]) -> Error {
    Error::input(format!("the row {} looks like a summary of other rows", quote(first)))
        .cure(format!("delete it, {LITERAL}"))
}

fn ragged_row(first: &[u8], found: usize, wanted: usize) -> Error {
    let start = quote(first);
    let message =
        format!("the header has {wanted} cells, but the row that starts {start} has {found}");
    Error::input(message).cure(if found > wanted {
        "name every column, that of R's row names too, and quote any cell that holds the \
         separator, such as \"12,5\""
    } else {
        "delete the row if it is a note, and otherwise give it a cell for every column"
    })
}

/// Whether a cell reads like the label of a spreadsheet's totals.
#[inline]
pub fn is_summary(cell: &[u8]) -> bool {
    if cell.last().is_some_and(u8::is_ascii_digit) {
        return false;
    }
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    let tail = &cell[cell.len().saturating_sub(6)..];
    tail.eq_ignore_ascii_case(b" total")
        || SUMMARY_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}
