//! Grids of models, and the TOML files in which claims and studies spell them.

mod cell;
mod file;

pub use cell::{Cell, parts, quote};
pub use file::{Entry, File, TomlTable, read_text};

use crate::lang::Names;
use crate::{Error, ModelSpec, Result};
use foldhash::HashSet;
use std::sync::Arc;

/// The most models in one run. A model in which a search runs counts for a hundred.
pub const MOST_CELLS: usize = 100_000;
/// The most names in a `let` table.
const MOST_NAMES: usize = 500;

/// The keys that spell a grid. All but the last are the parts of a model.
pub const KEYS: [&str; 7] = ["model", "family", "prior", "size", "m", "given", "let"];
/// The keys for which `model` stands.
const SHORT_FORM: [&str; 3] = ["family", "prior", "size"];

/// A key, or the left side of a definition, with the values that it takes. Claims share the axes
/// that their file sets for them all.
#[derive(Clone, Debug, PartialEq)]
struct Dimension {
    key: String,
    values: Arc<[Entry]>,
}

impl Dimension {
    /// A definition with one value, or with a list in square brackets.
    fn listed(key: &str, text: &str) -> Self {
        let text = text.trim();
        let values = if text.starts_with('[') { items(text).collect() } else { vec![text] };
        Self { key: key.trim().into(), values: values.into_iter().map(Entry::new).collect() }
    }

    fn defines(&self, name: &str) -> bool {
        names_in(&self.key).any(|own| own == name)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|value| value.text.as_str())
    }
}

/// The items of `10, max(k, 2)` or `[10, 100]`.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let inner = list.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let mut depth = 0;
    let is_joint = move |c| {
        depth += i32::from(c == '(' || c == '[') - i32::from(c == ')' || c == ']');
        c == ',' && depth == 0
    };
    inner.unwrap_or(list).split(is_joint).map(str::trim)
}

/// The names that the left side of a definition defines: that of `w` or `h(x, y)`, or both of `b0, b1`.
pub fn names_in(left: &str) -> impl Iterator<Item = &str> {
    left.split('(').next().unwrap_or_default().split(',').map(str::trim)
}

/// The words in `open`, and in the definitions to which they lead.
fn words_in_use<'a>(mut open: Vec<&'a str>, definitions: &'a [Dimension]) -> HashSet<String> {
    let mut used = HashSet::default();
    while let Some(text) = open.pop() {
        let code = text.lines().filter_map(|line| line.split('#').next());
        for word in code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')) {
            if used.insert(word.to_owned()) {
                open.extend(
                    definitions.iter().filter(|d| d.defines(word)).flat_map(Dimension::texts),
                );
            }
        }
    }
    used
}

/// Refuses a name that is not among the `words` in use, since it is most likely misspelt.
pub fn require_used(name: &str, words: &HashSet<String>) -> Result<()> {
    if words.contains(name) {
        return Ok(());
    }
    let mut names: Vec<&str> = words
        .iter()
        .map(String::as_str)
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    names.sort_unstable();
    Err(Error::input(format!("nothing uses the name `{name}`")).suggest(name, names))
}

/// Every combination of some parts of a model and some values of names. The last varies fastest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    parts: Vec<Dimension>,
    definitions: Vec<Dimension>,
}

/// One model of a grid, as yet unread.
#[derive(Clone, Debug)]
pub struct Draft<'a> {
    pub model: ModelSpec,
    /// The names that vary, each with its value here.
    pub names: Vec<(String, String)>,
    parts: Vec<(&'a str, &'a Entry)>,
}

impl Grid {
    /// The grid of a model, in which `m` and any definition may be a list.
    pub fn of(model: &ModelSpec) -> Self {
        let definitions = model.definitions.iter().map(|line| {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            Dimension::listed(key, value)
        });
        let parts = cell::parts(model).map(|(key, text)| match key {
            "m" => Dimension { key: key.into(), values: items(&text).map(Entry::new).collect() },
            _ => Dimension { key: key.into(), values: [Entry::new(text)].into() },
        });
        Self { parts: parts.collect(), definitions: definitions.collect() }
    }

    /// Reads the grid's keys from `table`. What it leaves out comes from this grid.
    pub fn overlay(&self, table: &TomlTable) -> Result<Self> {
        let mut grid = Self { parts: Vec::new(), definitions: self.definitions.clone() };
        let has = |key: &str| table.keys().any(|own| own == key);
        let short = SHORT_FORM.into_iter().find(|key| has(key));
        if let (Some(key), Some(model)) = (short, table.list("model")?.first()) {
            let error =
                Error::input(format!("`model` takes the place of `{key}`, and both are given"));
            return Err(
                model.locate(error.cure("keep `model`, or else `family`, `prior` and `size`"))
            );
        }
        for &key in KEYS.iter().filter(|&&key| key != "let") {
            let is_dropped = if key == "model" {
                short.is_some()
            } else {
                has("model") && SHORT_FORM.contains(&key)
            };
            if has(key) {
                grid.parts.push(Dimension { key: key.into(), values: table.list(key)?.into() });
            } else if !is_dropped {
                grid.parts.extend(self.part(key).cloned());
            }
        }
        let Some(names) = table.table("let")? else { return Ok(grid) };
        if names.keys().count() > MOST_NAMES {
            return Err(names.error(format!("`let` may define {MOST_NAMES} names")));
        }
        let mut own = Vec::new();
        for key in names.keys() {
            let axis = Dimension { key: key.into(), values: names.list(key)?.into() };
            for value in axis.values.iter() {
                let defined = Names::default().define(&format!("{key} = {}", value.text));
                defined.map_err(|error| value.locate(error))?;
            }
            names_in(key).for_each(|name| grid.forget(name));
            own.push(axis);
        }
        grid.definitions.extend(own);
        Ok(grid)
    }

    /// Refuses a grid, read from `table`, that lacks a model or is too large.
    pub fn complete(self, table: &TomlTable) -> Result<Self> {
        for (key, example) in [("family", "poisson"), ("prior", "gamma(2, 1)")] {
            if self.part(key).or(self.part("model")).is_none() {
                let error = table.error(format!("`{key}` is missing"));
                return Err(error.cure(format!(
                    "add a line such as `{key} = \"{example}\"`, or describe a subject with `model`"
                )));
            }
        }
        self.of_bearable_size().map_err(|error| error.within(table.place()))
    }

    /// Refuses a grid that is too large.
    pub fn of_bearable_size(self) -> Result<Self> {
        if self.len() > MOST_CELLS {
            let error = Error::input(format!("this grid has over {MOST_CELLS} models"));
            return Err(error.cure("shorten its lists"));
        }
        Ok(self)
    }

    fn part(&self, key: &str) -> Option<&Dimension> {
        self.parts.iter().find(|axis| axis.key == key)
    }

    /// Adds definitions such as `p = 2`, in place of any that their names have. Returns the names.
    pub fn define(&mut self, lines: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let mut defined = Vec::new();
        for line in lines.iter().map(AsRef::as_ref) {
            let Some((key, value)) = line.split_once('=') else {
                return Names::default().define(line).map(|()| defined);
            };
            let axis = Dimension::listed(key, value);
            axis.texts().try_for_each(|text| Names::default().define(&format!("{key}= {text}")))?;
            for name in names_in(key) {
                self.forget(name);
                defined.push(name.to_owned());
            }
            self.definitions.push(axis);
        }
        Ok(defined)
    }

    /// Drops the definition of `name`.
    pub fn forget(&mut self, name: &str) {
        self.definitions.retain(|axis| !axis.defines(name));
    }

    /// Drops the definitions to which neither the model nor `texts` lead, so that they span no grid.
    pub fn prune(&mut self, texts: &[&str]) {
        let used = self.words(texts);
        self.definitions.retain(|axis| names_in(&axis.key).any(|name| used.contains(name)));
    }

    /// The words to which any of the models or `texts` lead.
    pub fn words(&self, texts: &[&str]) -> HashSet<String> {
        let parts = self.parts.iter().flat_map(Dimension::texts);
        words_in_use(texts.iter().copied().chain(parts).collect(), &self.definitions)
    }

    /// The number of models.
    pub fn len(&self) -> usize {
        let axes = self.parts.iter().chain(&self.definitions);
        axes.fold(1, |count, axis| count.saturating_mul(axis.values.len()))
    }

    /// The words to which `draft` or `texts` lead.
    pub fn words_in_use(&self, draft: &Draft, texts: &[&str]) -> HashSet<String> {
        let parts = draft.parts.iter().map(|(_, value)| value.text.as_str());
        words_in_use(texts.iter().copied().chain(parts).collect(), &self.definitions)
    }

    /// The model at `index`, which is below [`Grid::len`].
    pub fn draft(&self, mut index: usize) -> Draft<'_> {
        let mut stride = self.len();
        let mut pick = |axis: &Dimension| {
            stride /= axis.values.len();
            let picked = index / stride;
            index %= stride;
            picked
        };
        let parts: Vec<_> =
            self.parts.iter().map(|axis| (axis.key.as_str(), &axis.values[pick(axis)])).collect();
        let text = |key| parts.iter().find(|part| part.0 == key).map(|part| part.1.text.clone());
        let mut model =
            ModelSpec::new(text("family").unwrap_or_default(), text("prior").unwrap_or_default());
        (model.model, model.m, model.given) = (text("model"), text("m"), text("given"));
        model.size = text("size").unwrap_or(model.size);
        let mut names = Vec::new();
        for axis in &self.definitions {
            let value = &axis.values[pick(axis)].text;
            model.definitions.push(format!("{} = {value}", axis.key));
            if axis.values.len() > 1 {
                names.push((axis.key.clone(), value.clone()));
            }
        }
        Draft { model, names, parts }
    }
}

impl Draft<'_> {
    /// The same with one more name. `m` stands for the number of subjects.
    pub fn with(mut self, name: &str, value: String) -> Self {
        if name == "m" {
            self.model.m = Some(value);
        } else {
            self.model.definitions.push(format!("{name} = {value}"));
            self.names.push((name.into(), value));
        }
        self
    }

    /// The cell, once the model has been read and its `m` is known.
    pub fn cell(&self, m: u64) -> Cell {
        Cell { model: self.model.clone(), m, names: self.names.clone() }
    }

    /// Adds to an error about the model the line of the part at fault, and the names' values.
    pub fn locate(&self, error: Error) -> Error {
        let named = |key| self.parts.iter().find(|part| Some(part.0) == key);
        let part = named(error.place()).or(named(Some("prior"))).or(named(Some("model")));
        let names = self.names.iter().map(|(name, value)| format!("at {name} = {value}"));
        let error = names.rev().fold(error, Error::within);
        part.iter().fold(error, |error, part| part.1.locate(error))
    }
}
