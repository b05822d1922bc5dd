//! Results as tables for people and rows for programs.
//!
//! A [`Report`] holds flat rows, which JSON and CSV give in full, and blocks, which people see on
//! a terminal, in Markdown, in LaTeX or on a page.
//!
//! ```
//! use latentcheck::report::{Cell, Format, Report, Row, Table};
//!
//! let rows = [Row::new().with("quantity", "mean").with("value", Cell::measured(0.41237, 0.005))];
//! let report = Report::new("Means", rows.clone()).show(Table::from_iter(rows));
//! assert_eq!(report.render(Format::Csv), "quantity,value\nmean,0.41237\n");
//! assert!(report.render(Format::Markdown).ends_with("| mean | 0.412 |\n"));
//! ```

mod cell;
mod comparison;
mod data;
mod digits;
mod estimates;
mod formulas;
mod glossary;
mod html;
mod latex;
mod markdown;
mod mathml;
mod plot;
mod scale;
mod score;
mod sides;
mod study;
mod svg;
mod table;
mod terminal;
mod values;
mod verdicts;

pub use cell::{Cell, Tone, printable};
pub use plot::{Axis, Mark, Plot, Point};
pub use study::Layout;
pub use table::{Row, Table};
pub use terminal::Terminal;

use crate::Judgement;
use std::sync::OnceLock;

/// A form of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Format {
    /// Text for a terminal.
    #[default]
    Table,
    /// An array of flat rows.
    Json,
    /// The same rows as JSON.
    Csv,
    /// GitHub's Markdown.
    Markdown,
    /// A `tabular` that needs no package.
    Latex,
}

/// A part of a report. Tables and plots convert with `into`.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The title of what follows.
    Heading(String),
    /// A paragraph or a displayed formula.
    Text(Cell),
    /// A list of names and values, such as a model.
    Facts(Row),
    /// A shell command, to be copied.
    Command(String),
    /// A table, less its empty columns.
    Table(Table),
    /// A plot, which only a page shows.
    Plot(Plot),
}

impl Block {
    /// A paragraph.
    pub fn text(text: impl Into<Cell>) -> Self {
        Self::Text(text.into())
    }

    fn has_content(&self) -> bool {
        !matches!(self, Self::Table(table) if table.rows.is_empty())
    }
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl From<Plot> for Block {
    fn from(plot: Plot) -> Self {
        Self::Plot(plot)
    }
}

/// The results of one command.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    title: String,
    rows: Table,
    /// What people see on a terminal, in Markdown and in LaTeX.
    shown: Vec<Block>,
    /// What they see on a page.
    page: Vec<Block>,
    /// The claims whose sections follow that. Their plots take work, so they wait until a page is asked for.
    claims: Vec<Judgement>,
    sections: OnceLock<Vec<Block>>,
}

impl Report {
    /// A report whose JSON and CSV are `rows`, and which as yet shows people nothing.
    pub fn new(title: impl Into<String>, rows: impl IntoIterator<Item = Row>) -> Self {
        let (title, rows) = (title.into(), rows.into_iter().collect());
        Self { title, rows, shown: vec![], page: vec![], claims: vec![], sections: OnceLock::new() }
    }

    /// Adds a block that people see in every format.
    pub fn show(self, block: impl Into<Block>) -> Self {
        let block = block.into();
        self.detail(block.clone()).brief(block)
    }

    /// Adds a block to the page alone.
    pub fn detail(mut self, block: impl Into<Block>) -> Self {
        self.page.extend(Some(block.into()).filter(Block::has_content));
        self
    }

    /// Adds a block to every format for people but the page.
    pub fn brief(mut self, block: impl Into<Block>) -> Self {
        self.shown.extend(Some(block.into()).filter(Block::has_content));
        self
    }

    /// The report in a format. A table is 80 columns wide, without colour.
    pub fn render(&self, format: Format) -> String {
        self.render_for(format, Terminal::default())
    }

    /// The report in a format, with a table made to suit `terminal`.
    pub fn render_for(&self, format: Format, terminal: Terminal) -> String {
        match format {
            Format::Table => terminal.render(&self.shown),
            Format::Json => data::json(&self.rows),
            Format::Csv => data::csv(&self.rows),
            Format::Markdown => markdown::render(&self.shown),
            Format::Latex => latex::render(&self.shown),
        }
    }

    /// The columns that JSON and CSV hold: each name, and its value in every row.
    pub fn columns(&self) -> impl Iterator<Item = (&str, Vec<serde_json::Value>)> {
        let values = |name| self.rows.rows.iter().map(|row| row.get(name).json()).collect();
        self.rows.columns.iter().map(move |name| (name.as_str(), values(name)))
    }

    fn page(&self) -> impl Iterator<Item = &Block> {
        self.page.iter().chain(self.sections.get_or_init(|| verdicts::sections(&self.claims)))
    }

    /// The first plot.
    pub fn main_plot(&self) -> Option<&Plot> {
        self.page().find_map(|block| match block {
            Block::Plot(plot) => Some(plot),
            _ => None,
        })
    }
}
