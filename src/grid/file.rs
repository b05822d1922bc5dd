//! TOML files, read so that every value remembers its line.

use crate::{Error, Result};
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The most bytes in a claim or study file.
const MOST_BYTES: usize = 4_000_000;
const BACKSLASHES: &str = r"put text with backslashes in single quotes, as in '\theta'";

/// A value as text, and where it was written, such as `paper.toml, line 7`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub text: String,
    pub place: Option<String>,
}

impl Entry {
    /// A value that comes from no file.
    pub fn new(text: impl ToString) -> Self {
        Self { text: text.to_string(), place: None }
    }

    /// Adds this value's place to an error.
    pub fn locate(&self, error: Error) -> Error {
        self.place.iter().fold(error, Error::within)
    }

    /// An error that shows the whole of this value, which stands under `key`.
    pub fn error(&self, key: &str, message: impl Into<String>) -> Error {
        self.locate(Error::input(message).at(&self.text, 0..self.text.len()).within(key))
    }
}

/// The text of a file, read no further than the limit on its size.
pub fn read_text(path: &Path) -> Result<String> {
    let refuse = |why: String| Error::input(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(error.to_string()))?;
    check_size(bytes.len()).map_err(|error| error.within(path.display()))?;
    String::from_utf8(bytes).map_err(|_| refuse("it is not UTF-8".into()).cure("save it as UTF-8"))
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MOST_BYTES {
        return Ok(());
    }
    Err(Error::input(format!("a file may have {MOST_BYTES} bytes")).cure("split it into several"))
}

/// A parsed file.
pub struct File<'a> {
    name: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
    root: DeTable<'a>,
}

impl<'a> File<'a> {
    pub fn parse(name: &'a str, text: &'a str) -> Result<Self> {
        check_size(text.len()).map_err(|error| error.within(name))?;
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let file = Self { name, text, line_ends, root: DeTable::new() };
        match DeTable::parse(text) {
            Ok(root) => Ok(Self { root: root.into_inner(), ..file }),
            Err(error) => {
                let message = format!("this is not valid TOML: {}", error.message());
                let span = error.span().unwrap_or(0..0);
                let line = text
                    .lines()
                    .nth(file.line_ends.partition_point(|&end| end < span.start))
                    .unwrap_or_default();
                let error = file.error(span, message);
                Err(match line {
                    _ if line.contains(['“', '”', '‘', '’']) => {
                        error.cure("use straight quotes")
                    }
                    _ if line.contains('\\') => error.cure(BACKSLASHES),
                    _ => error,
                })
            }
        }
    }

    pub fn root(&self) -> TomlTable<'_> {
        TomlTable { file: self, entries: &self.root, span: 0..0 }
    }

    fn place(&self, at: usize) -> String {
        format!("{}, line {}", self.name, 1 + self.line_ends.partition_point(|&end| end < at))
    }

    fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        let place = self.place(span.start);
        Error::input(message).at(self.text, span).within(place)
    }
}

/// A table in a file.
pub struct TomlTable<'a> {
    file: &'a File<'a>,
    entries: &'a DeTable<'a>,
    span: Range<usize>,
}

type TomlValue<'a> = &'a Spanned<DeValue<'a>>;

impl<'a> TomlTable<'a> {
    pub fn place(&self) -> String {
        self.file.place(self.span.start)
    }

    /// An error that shows the table's first line.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.file.error(self.span.clone(), message)
    }

    /// The keys, in the order written.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.entries.keys().map(|key| key.get_ref().as_ref())
    }

    /// Refuses any key that is not among `known`.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        let Some(key) = self.entries.keys().find(|key| !known.contains(&key.get_ref().as_ref()))
        else {
            return Ok(());
        };
        let error = self.file.error(key.span(), format!("unknown key `{key}`"));
        Err(error.suggest(key.get_ref(), known.iter().copied()))
    }

    /// The string or number under `key`.
    pub fn one(&self, key: &str) -> Result<Option<Entry>> {
        self.entries.get(key).map(|value| self.entry(key, value)).transpose()
    }

    /// The string, number or list of them under `key`. It is empty only if the key is missing.
    pub fn list(&self, key: &str) -> Result<Vec<Entry>> {
        self.items(key)?.iter().map(|item| self.entry(key, item)).collect()
    }

    /// The table under `key`.
    pub fn table(&self, key: &str) -> Result<Option<Self>> {
        self.entries.get(key).map(|value| self.inner(key, value)).transpose()
    }

    /// The table or list of them under `key`.
    pub fn tables(&self, key: &str) -> Result<Vec<Self>> {
        self.items(key)?.iter().map(|item| self.inner(key, item)).collect()
    }

    fn items(&self, key: &str) -> Result<&'a [Spanned<DeValue<'a>>]> {
        let Some(value) = self.entries.get(key) else { return Ok(&[]) };
        match value.get_ref() {
            DeValue::Array(items) if items.is_empty() => {
                let error = self.file.error(value.span(), format!("`{key}` is an empty list"));
                Err(error.cure("list at least one value"))
            }
            DeValue::Array(items) => Ok(items),
            _ => Ok(std::slice::from_ref(value)),
        }
    }

    fn inner(&self, key: &str, value: TomlValue<'a>) -> Result<Self> {
        let entries = value.get_ref().as_table();
        let entries = entries.ok_or_else(|| self.mistyped(key, value, "a table"))?;
        Ok(Self { file: self.file, entries, span: value.span() })
    }

    /// A number keeps its digits, so that 0.1 stays 1/10.
    fn entry(&self, key: &str, value: TomlValue) -> Result<Entry> {
        let typed = &self.file.text[value.span()];
        if typed.starts_with('"')
            && ["\\b", "\\f", "\\r", "\\t"]
                .iter()
                .any(|escape| typed.replace("\\\\", "").contains(escape))
        {
            return Err(self
                .file
                .error(value.span(), "a backslash here would become a control character")
                .cure(BACKSLASHES));
        }
        let text = match value.get_ref() {
            DeValue::String(text) => Some(text.trim().to_owned()),
            DeValue::Float(x) => Some(x.as_str().to_owned()),
            DeValue::Integer(x) if x.radix() == 10 => Some(x.as_str().to_owned()),
            _ => None,
        };
        let text = text.ok_or_else(|| self.mistyped(key, value, "a string or a decimal number"))?;
        Ok(Entry { text, place: Some(self.file.place(value.span().start)) })
    }

    fn mistyped(&self, key: &str, value: TomlValue, wanted: &str) -> Error {
        let found = value.get_ref().type_str();
        self.file.error(value.span(), format!("`{key}` takes {wanted}, not this {found}"))
    }
}
