//! Numbers the distinct labels of a column.

use super::rows::ColumnChunk;
use super::{MISSING_WORDS, NOT_UTF8, quote};
use crate::{Error, Result};
use csv::ByteRecord;
use foldhash::HashMap;
use std::borrow::Cow;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_128;

/// The index of an empty cell.
pub const BLANK: u32 = 0;
/// The index of `NA` and its like. The real labels follow, in order of first appearance.
pub const MISSING: u32 = 1;

/// Whole numbers of up to this many digits are looked up directly.
const DIGITS: usize = 7;
const MOST_GROUPS: usize = 10_000;

/// The distinct labels of a column. Two Unicode forms of one text are one label.
pub struct Labels {
    pub(super) column: String,
    pub(super) texts: ByteRecord,
    /// The index of each small number, or 0. Pages that are never touched cost nothing.
    numbered: Vec<u32>,
    /// The index of every other label, by a digest, which spares a visit to its text.
    digested: HashMap<[u32; 3], u32>,
}

enum LabelKey {
    Number(usize),
    Digest([u32; 3]),
}

fn composed(label: &[u8]) -> Cow<'_, [u8]> {
    let text = (!label.is_ascii()).then(|| str::from_utf8(label).ok()).flatten();
    text.map_or(label.into(), |text| text.nfc().collect::<String>().into_bytes().into())
}

fn digest(label: &[u8]) -> [u32; 3] {
    let digest = xxh3_128(&composed(label));
    [0, 32, 64].map(|shift| (digest >> shift) as u32)
}

fn key(label: &[u8]) -> LabelKey {
    let is_short = matches!(label, [b'1'..=b'9', ..]) && label.len() <= DIGITS;
    let append = |x, d: &u8| d.is_ascii_digit().then(|| 10 * x + usize::from(d - b'0'));
    let number = is_short.then(|| label.iter().try_fold(0, append)).flatten();
    number.map_or_else(|| LabelKey::Digest(digest(label)), LabelKey::Number)
}

/// The key of a label that is a number in memory, which is not written out unless it is new.
fn key_of_number(x: f64) -> LabelKey {
    match x as usize {
        _ if x.is_nan() => key(b"NA"),
        number if number as f64 == x && number < 10_usize.pow(DIGITS as u32) => {
            LabelKey::Number(number)
        }
        _ => LabelKey::Digest([x.to_bits() as u32, (x.to_bits() >> 32) as u32, 0]),
    }
}

fn written(x: f64) -> String {
    // Whole numbers are written far faster.
    if x == x as i32 as f64 { (x as i32).to_string() } else { x.to_string() }
}

impl Labels {
    pub(super) fn new(column: &str) -> Self {
        let missing = MISSING_WORDS.map(|word| (digest(word.as_bytes()), MISSING));
        Self {
            column: format!("column `{column}`"),
            texts: vec!["", "NA"].into(),
            numbered: vec![0; 10_usize.pow(DIGITS as u32)],
            digested: missing.into_iter().chain([(digest(b""), BLANK)]).collect(),
        }
    }

    /// The number of indices in use, [`BLANK`] and [`MISSING`] among them.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// The index of each of `count` cells.
    pub(super) fn index(&mut self, cells: ColumnChunk, count: usize) -> Vec<u32> {
        // With the keys at hand, the look-ups of many rows wait for memory together.
        let keys: Vec<LabelKey> = match cells {
            ColumnChunk::Numbers(values) => values.iter().copied().map(key_of_number).collect(),
            ColumnChunk::Texts(texts) => (0..count).map(|row| key(texts.get(row))).collect(),
        };
        let find = |(row, key)| {
            let mut admit = || {
                self.texts.push_field(&match cells {
                    ColumnChunk::Numbers(values) => written(values[row]).into_bytes().into(),
                    ColumnChunk::Texts(texts) => composed(texts.get(row)),
                });
                self.texts.len() as u32 - 1
            };
            match key {
                LabelKey::Digest(digest) => *self.digested.entry(digest).or_insert_with(admit),
                LabelKey::Number(number) => {
                    if self.numbered[number] == 0 {
                        self.numbered[number] = admit();
                    }
                    self.numbered[number]
                }
            }
        };
        keys.into_iter().enumerate().map(find).collect()
    }

    /// Each index with its label as the name of a group: numbers in order, then words, then `NA`.
    pub fn groups(&self) -> Result<Vec<(usize, String)>> {
        if self.len() > MOST_GROUPS + 2 {
            let error = Error::input(format!("there are more than {MOST_GROUPS} groups"));
            return Err(error.within(&self.column).cure("group by a column with fewer values"));
        }
        let named = |(at, label): (usize, &[u8])| match str::from_utf8(label) {
            Ok(name) => Ok((at, name.to_owned())),
            Err(_) => Err(Error::input(format!("the group {} is not in UTF-8", quote(label)))),
        };
        let groups = self.texts.iter().enumerate().skip(1).map(named).collect::<Result<Vec<_>>>();
        let mut groups = groups.map_err(|error| error.within(&self.column).cure(NOT_UTF8))?;
        let number = |name: &str| name.parse().unwrap_or(f64::INFINITY);
        groups[1..].sort_by(|(_, x), (_, y)| number(x).total_cmp(&number(y)).then(x.cmp(y)));
        groups.rotate_left(1);
        Ok(groups)
    }
}
