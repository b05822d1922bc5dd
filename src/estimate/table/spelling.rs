//! Refuses labels that would split one subject, or join several.

use super::{LITERAL, Labels, MISSING, quote};
use crate::{Error, Result};
use rayon::prelude::*;
use std::borrow::Cow;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

const SPREADSHEET_ERRORS: [&str; 6] = ["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

impl Labels {
    fn refusal(&self, message: String, cure: &str) -> Error {
        Error::input(message).within(&self.column).cure(format!("{cure}, {LITERAL}"))
    }

    /// Refuses the only word among twenty or more numbered ids, such as `All` or `unknown`.
    pub fn check_ids(&self) -> Result<()> {
        let labels = self.texts.iter().skip(MISSING as usize + 1);
        let mut words = labels.filter(|label| !label[0].is_ascii_digit());
        match (words.next(), words.next()) {
            (Some(word), None) if self.len() > 22 => {
                let message = format!("every id is a number, except {}", quote(word));
                Err(self.refusal(message, "correct it, write NA"))
            }
            _ => Ok(()),
        }
    }

    /// [`Self::check_spellings`] for the names of a wide table's columns.
    pub fn check_headings(names: &[String]) -> Result<()> {
        let mut labels = Self::new("");
        labels.column = "the header".into();
        labels.texts.extend(names);
        labels.check_spellings()
    }

    /// Refuses two spellings of what may be one label, and one spelling of what may be several.
    pub(super) fn check_spellings(&self) -> Result<()> {
        let indices = MISSING as usize + 1..self.len();
        let mut unusual =
            indices.clone().map(|at| &self.texts[at]).filter(|label| !is_plain(label));
        if unusual.clone().next().is_none() {
            return Ok(());
        }
        let is_error =
            |label: &[u8]| SPREADSHEET_ERRORS.iter().any(|word| word.as_bytes() == label);
        let is_garbled =
            |label: &&[u8]| str::from_utf8(label).is_ok_and(|x| x.contains('\u{fffd}'));
        if let Some(label) = unusual.clone().find(is_garbled) {
            let message = format!("{} has lost a letter to a wrong encoding", quote(label));
            return Err(self.refusal(message, "name the right one in the option `encoding`"));
        }
        if let Some(label) = unusual.find(|label| is_rounded(label) || is_error(label)) {
            let message = format!("{} is what a spreadsheet has left of a label", quote(label));
            return Err(self.refusal(message, "restore it as text"));
        }
        let key = |at: usize| (xxh3_64(&plain(&self.texts[at])), at);
        let mut keys: Vec<(u64, usize)> = indices.into_par_iter().map(key).collect();
        keys.par_sort_unstable();
        let alike = keys.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        let mut alike = alike.map(|pair| (&self.texts[pair[0].1], &self.texts[pair[1].1]));
        match alike.find(|(first, second)| plain(first) == plain(second)) {
            None => Ok(()),
            Some((first, second)) => {
                let (first, second) = (quote(first), quote(second));
                let message = format!("{first} and {second} may be one label, spelt two ways");
                Err(self.refusal(message, "spell them alike"))
            }
        }
    }
}

fn is_plain(label: &[u8]) -> bool {
    let is_usual = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_lowercase() && *byte != b'e';
    !label.starts_with(b"0") && label.iter().all(is_usual)
}

/// A label without its case, its form in Unicode, a final stop, its leading zeros or its way of writing a number.
fn plain(label: &[u8]) -> Cow<'_, [u8]> {
    if is_plain(label) {
        return label.into();
    }
    let Ok(text) = str::from_utf8(label) else { return label.to_ascii_lowercase().into() };
    let text: String = text.trim().trim_end_matches('.').nfkc().collect();
    // A bare `e`, as in `12e345`, is more likely part of a hexadecimal id.
    let number = text.contains(['.', '+']).then(|| text.parse::<f64>().ok()).flatten();
    let text = match number.filter(|x| x.abs() < 1e15 && text.len() < 17) {
        Some(x) => x.to_string(),
        None => text.to_lowercase(),
    };
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    (if is_number { text.trim_start_matches('0').to_owned() } else { text }).into_bytes().into()
}

/// Whether `label` is like `1E+11` or `1.23457E+11`, as which numbers of twelve digits are saved.
fn is_rounded(label: &[u8]) -> bool {
    let [b'1'..=b'9', fraction @ .., b'E' | b'e', b'+', tens, units] = label else { return false };
    let is_fraction = fraction.iter().all(|byte| b".,0123456789".contains(byte));
    is_fraction && tens.is_ascii_digit() && [*tens, *units] >= *b"11"
}
