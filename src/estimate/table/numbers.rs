//! Turns the cells of a column into numbers, without guessing what `1.234` or `1,234` means.

use super::rows::{ColumnChunk, RowPlace};
use super::{Decimal, LITERAL, MISSING_WORDS, NOT_UTF8, quote};
use crate::Result;

/// Beyond this, doubles skip whole numbers.
const MOST_WHOLE: f64 = 1e15;
/// Sums of fourth powers of such numbers are still finite.
const MOST_REAL: f64 = 1e70;
const CHOOSE_MARK: &str =
    "set the option `decimal` to point for numbers like 1,234.5, or to comma for 1.234,5";

/// What a column of numbers may hold.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum NumberKind {
    #[default]
    Real,
    Positive,
    /// 0, 1, 2 and so on.
    Whole,
    /// A whole number, or an open class such as `25+`, which is read as −25.
    Count,
}

/// A cell, and its place.
type Example = Option<(RowPlace, Vec<u8>)>;

#[derive(Default)]
pub struct Numbers<'a> {
    name: &'a str,
    kind: NumberKind,
    decimal: Option<Decimal>,
    /// For the point and the comma, the first cell in which it can only be a decimal mark.
    certain: [Example; 2],
    /// Likewise, the first in which it could also separate thousands.
    doubtful: [Example; 2],
    /// Whether there is a whole number from 100 to 999, such as stands beside grouped thousands.
    has_hundreds: bool,
    /// The first word for yes or no, and whether any number is neither 0 nor 1.
    answer: Example,
    has_others: bool,
    sum: f64,
    nonzero: u64,
    last: f64,
}

impl<'a> Numbers<'a> {
    pub fn new(name: &'a str, kind: NumberKind, decimal: Option<Decimal>) -> Self {
        Self { name, kind, decimal, ..Self::default() }
    }

    /// The value of each cell, or NaN where it is missing.
    pub fn parse(&mut self, cells: ColumnChunk, places: &[RowPlace]) -> Result<Vec<f64>> {
        let mut out = Vec::with_capacity(places.len());
        for (row, &place) in places.iter().enumerate() {
            self.last = match cells {
                ColumnChunk::Numbers(values) => match values[row] + 0.0 {
                    x if self.admits(x) || x.is_nan() => x,
                    x => self.unusual(x.to_string().as_bytes(), place, Some(x))?,
                },
                ColumnChunk::Texts(texts) => match self.number(texts.get(row), place) {
                    Some(x) if self.admits(x) => x,
                    number => self.unusual(texts.get(row), place, number)?,
                },
            };
            self.sum += if self.last.is_nan() { 0.0 } else { self.last };
            self.nonzero += u64::from(self.last.abs() > 0.0);
            self.has_others |= (self.last.abs() > 0.0) & (self.last != 1.0);
            out.push(self.last);
        }
        Ok(out)
    }

    #[inline]
    fn admits(&self, x: f64) -> bool {
        match self.kind {
            NumberKind::Real => x.abs() <= MOST_REAL,
            NumberKind::Positive => x > 0.0 && x <= MOST_REAL,
            NumberKind::Whole | NumberKind::Count => {
                (0.0..=MOST_WHOLE).contains(&x) && x == x as i64 as f64
            }
        }
    }

    #[inline]
    fn number(&mut self, cell: &[u8], place: RowPlace) -> Option<f64> {
        let usual = (self.decimal != Some(Decimal::Comma)).then(|| fast_float2::parse(cell).ok());
        if let Some(Some(x)) = usual {
            if self.certain[0].is_none() {
                self.note_mark(0, cell, place);
            }
            return Some(x);
        }
        let text = str::from_utf8(cell).ok()?.trim().replace('−', "-");
        let text = match self.decimal {
            Some(Decimal::Point) => ungrouped(&text, '.', ',')?,
            Some(Decimal::Comma) => ungrouped(&text, ',', '.')?,
            None => text,
        };
        let x = text.replace(',', ".").parse().ok()?;
        (0..2).for_each(|mark| self.note_mark(mark, text.as_bytes(), place));
        Some(x)
    }

    /// Remembers what a number shows about the point (0) or the comma (1).
    fn note_mark(&mut self, mark: usize, cell: &[u8], place: RowPlace) {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        let Some(at) = digits.iter().position(|&byte| byte == b".,"[mark]) else {
            self.has_hundreds |= digits.len() == 3 && digits.iter().all(u8::is_ascii_digit);
            return;
        };
        let could_group = (1..=3).contains(&at)
            && digits[0] != b'0'
            && digits.len() == at + 4
            && digits[at + 1..].iter().all(u8::is_ascii_digit);
        let examples = if could_group { &mut self.doubtful } else { &mut self.certain };
        examples[mark].get_or_insert_with(|| (place, cell.to_vec()));
    }

    /// Reads a cell that is not simply a number of the right kind, or says what is wrong with it.
    #[cold]
    fn unusual(&mut self, cell: &[u8], place: RowPlace, number: Option<f64>) -> Result<f64> {
        if cell.is_empty() || MISSING_WORDS.iter().any(|word| word.as_bytes() == cell) {
            return Ok(f64::NAN);
        }
        let is_it = |word: &&str| cell.eq_ignore_ascii_case(word.as_bytes());
        let truth = ["false", "true", "f", "t", "no", "yes", "n", "y"].iter().position(is_it);
        if let Some(truth) = truth.filter(|_| self.kind != NumberKind::Positive) {
            self.answer.get_or_insert_with(|| (place, cell.to_vec()));
            return Ok((truth % 2) as f64);
        }
        let open = cell.strip_suffix(b"+").or_else(|| cell.strip_prefix(b">="));
        let open = open.filter(|_| self.kind == NumberKind::Count);
        let open = open.and_then(|start| self.number(start.trim_ascii(), place));
        if let Some(start) = open.filter(|&start| start > 0.0 && self.admits(start)) {
            return Ok(-start);
        }
        let fault = match (number, self.kind) {
            (None, _) => "is not a number",
            (Some(_), NumberKind::Real) => "is not a number from -1e70 to 1e70",
            (Some(_), NumberKind::Positive) => "is not a positive number below 1e70",
            (Some(_), NumberKind::Whole | NumberKind::Count) => {
                "is not a whole number from 0 to 1e15"
            }
        };
        let error = place.error(self.name, format!("{} {fault}", quote(cell)));
        let text = String::from_utf8_lossy(cell);
        let is_grouped = |(mark, other)| {
            ungrouped(&text, mark, other).is_some_and(|plain| plain.len() < text.len())
        };
        Err(error.cure(if [('.', ','), (',', '.')].into_iter().any(is_grouped) {
            format!("if it has thousands separators, {CHOOSE_MARK}")
        } else if str::from_utf8(cell).is_err() {
            format!("the file is not UTF-8, so {NOT_UTF8}")
        } else if self.kind == NumberKind::Count && number.is_none() {
            "write a count as 3, an open last class as 25+, and a missing count as NA; a wide table \
             of species has the option `ignore` for columns that are not counts".to_owned()
        } else {
            "correct it, write NA if it is missing, or delete the row if it is not data".to_owned()
        }))
    }

    /// Refuses the column unless its marks have one reading.
    pub fn check_marks(&self, delimiter: u8) -> Result<()> {
        let first = |mark: usize| self.certain[mark].as_ref().or(self.doubtful[mark].as_ref());
        let unsettled = |mark: usize| first(mark).filter(|_| self.certain[mark].is_none());
        // Where commas or spaces separate cells, points are decimal marks unless something suggests otherwise.
        let point = unsettled(0).filter(|_| !b", ".contains(&delimiter) || self.has_hundreds);
        let (place, message) = match (first(0), first(1), unsettled(1).or(point)) {
            _ if self.decimal.is_some() => return Ok(()),
            (.., Some((place, cell))) => {
                (place, format!("{} could be a decimal or thousands", quote(cell)))
            }
            (Some((place, point)), Some((other, comma)), _) => {
                let (point, comma) = (quote(point), quote(comma));
                (place, format!("{point} has a point, but {comma} on {other} a comma"))
            }
            _ => return Ok(()),
        };
        Err(place.error(self.name, message).cure(CHOOSE_MARK))
    }

    /// Refuses yes or no among measurements, where it need not mean 1 or 0.
    pub fn check_answers(&self) -> Result<()> {
        let Some((place, cell)) = self.answer.as_ref().filter(|_| self.has_others) else {
            return Ok(());
        };
        let message = format!("{} stands among numbers other than 0 and 1", quote(cell));
        Err(place.error(self.name, message).cure(format!("write its number or NA, {LITERAL}")))
    }

    /// Whether the last number is the sum of at least three others.
    pub fn ends_with_total(&self) -> bool {
        self.nonzero > 3 && (self.sum - 2.0 * self.last).abs() < 1e-9 * self.last.abs()
    }
}

/// `text` without its thousands separators (`other`, spaces or apostrophes), if they stand right.
fn ungrouped(text: &str, mark: char, other: char) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let is_separator = |c: char| c == other || c == '\'' || c.is_whitespace();
    let groups: Vec<&str> = whole.split(is_separator).collect();
    let has_digits = |group: &str, least: usize| {
        (least..=3).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    let lead = groups[0].trim_start_matches('-');
    let is_right = groups.len() == 1
        || has_digits(lead, 1)
            && !lead.starts_with('0')
            && groups[1..].iter().all(|group| has_digits(group, 3));
    (is_right && !fraction.contains(other)).then(|| groups.concat() + fraction)
}
