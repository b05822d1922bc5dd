//! Rows of named cells.

use super::Cell;
use std::sync::Arc;

/// The named cells of one row, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row(pub(super) Vec<(Arc<str>, Cell)>);

impl Row {
    /// A row without cells.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a cell, or replaces the one of that name.
    pub fn with(mut self, name: impl Into<String>, cell: impl Into<Cell>) -> Self {
        let (name, cell) = (Arc::from(name.into()), cell.into());
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = cell,
            None => self.0.push((name, cell)),
        }
        self
    }

    /// Adds the cells of `other`.
    pub fn and(self, other: Self) -> Self {
        other.0.into_iter().fold(self, |row, (name, cell)| row.with(&*name, cell))
    }

    /// The cells of these names, empty ones too, in this order.
    pub(super) fn under(&self, names: &[impl AsRef<str>]) -> Self {
        Self(
            names
                .iter()
                .map(|name| (name.as_ref().into(), self.get(name.as_ref()).clone()))
                .collect(),
        )
    }

    /// The cells of these names in running text, such as `beta(2, 3), m = 25`.
    pub(super) fn label(&self, names: &[&String]) -> String {
        let part = |name: &&String| match (name.as_str(), self.get(name).shown()) {
            ("model" | "family" | "prior", text) => text.into_owned(),
            (name, text) => format!("{name} = {text}"),
        };
        let filled = names.iter().filter(|name| *self.get(name) != Cell::Empty);
        filled.map(part).collect::<Vec<_>>().join(", ")
    }

    /// The cell of that name as a number, if it reads as a decimal or a fraction.
    pub(super) fn number(&self, name: &str) -> Option<f64> {
        let text = self.get(name).shown();
        let (top, bottom) = text.split_once('/').unwrap_or((&text, "1"));
        Some(top.trim().parse::<f64>().ok()? / bottom.trim().parse::<f64>().ok()?)
    }

    /// The cell of that name.
    pub fn get(&self, name: &str) -> &Cell {
        self.0.iter().find(|(known, _)| **known == *name).map_or(&Cell::Empty, |(_, cell)| cell)
    }
}

/// Rows that all have the same columns. Collect it from [`Row`]s: missing cells are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub(super) columns: Vec<String>,
    /// Copies of a table share its rows, and the rows their names: a study may have a million.
    pub(super) rows: Arc<[Row]>,
    /// How many leading columns name a row, and are repeated if the table has to be split.
    pub(super) keys: usize,
    /// The columns of prose that a terminal shows below their row.
    pub(super) asides: Vec<String>,
}

impl FromIterator<Row> for Table {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut names: Vec<Arc<str>> = Vec::new();
        let mut share = |(name, cell): (Arc<str>, Cell)| {
            let known = names.iter().find(|known| **known == name).cloned();
            let name = known.unwrap_or_else(|| names.push_mut(name).clone());
            (cell != Cell::Empty).then_some((name, cell))
        };
        let compact = |row: Row| {
            let mut cells: Vec<_> = row.0.into_iter().filter_map(&mut share).collect();
            cells.shrink_to_fit();
            Row(cells)
        };
        let rows = rows.into_iter().map(compact).collect();
        let columns = names.iter().map(|name| name.to_string()).collect();
        Self { columns, rows, keys: 1, asides: vec!["note".into()] }
    }
}

impl Table {
    /// The table of these columns, in this order.
    pub fn select(&self, columns: &[impl AsRef<str>]) -> Self {
        Self { columns: columns.iter().map(|name| name.as_ref().into()).collect(), ..self.clone() }
    }

    /// Says how many leading columns name a row: one, unless this is called.
    pub fn keyed(self, keys: usize) -> Self {
        Self { keys, ..self }
    }

    /// Shows this column below its row on a terminal, as `note` always is.
    pub fn aside(mut self, column: &str) -> Self {
        self.asides.push(column.into());
        self
    }

    /// The columns in which there is something to see.
    pub(super) fn filled(&self) -> Vec<&str> {
        let is_filled = |name: &&str| self.rows.iter().any(|row| *row.get(name) != Cell::Empty);
        self.columns.iter().map(String::as_str).filter(is_filled).collect()
    }

    pub(super) fn is_aside(&self, column: &str) -> bool {
        self.asides.iter().any(|aside| aside == column)
    }

    /// Whether a key, other than the last, is as in the row above, and so are the keys before it.
    pub(super) fn repeats(&self, row: usize, column: &str) -> bool {
        let place = self.columns.iter().position(|name| name == column);
        let is_as_above = |key: &String| self.rows[row].get(key) == self.rows[row - 1].get(key);
        place.is_some_and(|i| {
            row > 0 && i + 1 < self.keys && self.columns[..=i].iter().all(is_as_above)
        })
    }

    pub(super) fn is_numeric(&self, column: &str) -> bool {
        self.rows.iter().any(|row| row.get(column).is_numeric())
    }
}
