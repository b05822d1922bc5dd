//! Studies: expressions evaluated over a grid of models, with saved cells and shards.

mod earlier;
mod shard;
mod store;

pub use shard::Shard;

use crate::grid::{self, Entry, File, Grid, TomlTable, read_text};
use crate::lang::{Expr, Scope, Vars, digest};
use crate::model::{Model, Shared};
use crate::task::{Unit, checkpoint};
use crate::{Cell, Error, Estimate, Options, Replicates, Result};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use store::{Known, Store};

const TABLE_5_1: &str = include_str!("../../studies/table-5.1.toml");

const KEYS: [&str; 5] = ["title", "expressions", "control", "replicates", "as_precise_as"];

/// The most rows in a study.
const MOST_ROWS: usize = 1_000_000;
/// To save memory, cells share plans and integrals in blocks of this many, and those past the first
/// block are read again when their turn comes.
const BLOCK: usize = 1000;

/// A cell's model, still to be checked, and its expressions.
type ReadCell = (Model, Vec<Expr>);

/// A grid of models and a list of expressions.
///
/// ```
/// use latentcheck::{Options, Study};
///
/// let text = r#"
///     [study]
///     family = "bernoulli"
///     prior = "beta(2, 3)"
///     m = [1, 10]
///     expressions = ["E[mu1]", "Var[mu1]"]
/// "#;
/// let rows = Study::parse_file("means.toml", text)?.run(&Options::default())?;
/// assert_eq!(rows[3].estimate.clone()?.fraction.unwrap(), "3/125");
/// # Ok::<(), latentcheck::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Study {
    /// What the study is about.
    pub title: Option<String>,
    grid: Grid,
    expressions: Vec<Entry>,
    control: Option<Entry>,
    replicates: Replicates,
}

/// One expression in one model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StudyRow {
    /// The model.
    pub cell: Cell,
    /// The expression, as written.
    pub expr: String,
    /// Its value, or why it has none.
    pub estimate: Result<Estimate>,
}

impl StudyRow {
    /// A row for each answer in one model.
    pub(crate) fn all(
        cell: &Cell,
        expressions: &[impl AsRef<str>],
        answers: Vec<Result<Estimate>>,
    ) -> Vec<Self> {
        let row =
            |(expr, estimate): (&str, _)| Self { cell: cell.clone(), expr: expr.into(), estimate };
        expressions.iter().map(AsRef::as_ref).zip(answers).map(row).collect()
    }
}

/// Which cells of a study to compute, and where to keep them.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// A folder in which each finished cell is kept, so that it is never computed again.
    pub save: Option<PathBuf>,
    /// The share of the cells to compute, if not all.
    pub shard: Option<Shard>,
}

impl Study {
    /// Reads the text of a study file. `name` stands for the file in messages.
    pub fn parse_file(name: &str, text: &str) -> Result<Self> {
        let file = File::parse(name, text)?;
        let root = file.root();
        let Some(table) = root.table("study")? else {
            let cure = match root.keys().any(|key| key == "claim") {
                true => "judge claims with `check`",
                false => "start the file with a line `[study]`",
            };
            return Err(Error::input("there is no study").within(name).cure(cure));
        };
        root.allow(&["study", "let"])?;
        table.allow(&[&KEYS[..], &grid::KEYS].concat())?;
        let grid = Grid::default().overlay(&root)?.overlay(&table)?.complete(&table)?;
        let expressions = table.list("expressions")?;
        if expressions.is_empty() {
            let error = table.error("`expressions` is missing");
            return Err(
                error.cure("add a line such as `expressions = [\"E[mu2] - mu\", \"SD[mu2]\"]`")
            );
        }
        let title = table.one("title")?.map(|entry| entry.text);
        let (control, replicates) = (table.one("control")?, replicates(&table)?);
        let study = Self { title, grid, expressions, control, replicates };
        study.of_bearable_size().map_err(|error| error.within(table.place()))
    }

    /// Reads a study file. The name `table-5.1` stands for that table of Mittel (2017).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let hint = |error: Error| {
            if path.exists() { error } else { error.cure("name a study file, or `table-5.1`") }
        };
        Self::parse_file(
            &name,
            &if name == "table-5.1" { TABLE_5_1.into() } else { read_text(path).map_err(hint)? },
        )
    }

    /// Defines names or functions, as in `p = 2`, in place of any definitions that they have. The
    /// study must use each.
    pub fn define(mut self, definitions: &[impl AsRef<str>]) -> Result<Self> {
        let defined = self.grid.define(definitions)?;
        let texts: Vec<&str> =
            self.expressions.iter().chain(&self.control).map(|entry| entry.text.as_str()).collect();
        defined.iter().try_for_each(|name| grid::require_used(name, &self.grid.words(&texts)))?;
        self.of_bearable_size()
    }

    fn of_bearable_size(mut self) -> Result<Self> {
        self.grid = self.grid.of_bearable_size()?;
        if self.grid.len() * self.expressions.len() > MOST_ROWS {
            let error = Error::input(format!("this study has over {MOST_ROWS} rows"));
            return Err(error.cure("shorten its lists"));
        }
        Ok(self)
    }

    /// The expressions, which are the columns of a pivoted table.
    pub fn expressions(&self) -> Vec<&str> {
        self.expressions.iter().map(|entry| entry.text.as_str()).collect()
    }

    /// Evaluates every expression in every model: cell by cell, and within a cell in the order of
    /// [`Study::expressions`]. The file's control and replicates apply unless `options` has its own.
    pub fn run(&self, options: &Options) -> Result<Vec<StudyRow>> {
        self.run_batch(options, &Batch::default())
    }

    /// [`Study::run`] for a batch.
    pub fn run_batch(&self, options: &Options, batch: &Batch) -> Result<Vec<StudyRow>> {
        let mut options = options.clone();
        options.default_control(self.control.as_ref().map(|entry| &*entry.text));
        if options.replicates == Replicates::Auto {
            options.replicates = self.replicates;
        }
        // Within the pool, no thread falls asleep between the two passes.
        rayon::scope(|_| self.run_cells(&options, batch))
    }

    fn run_cells(&self, options: &Options, batch: &Batch) -> Result<Vec<StudyRow>> {
        // Every cell is read before any work, so that no fault in the file comes to light late.
        let read = |index| {
            let reading = self.read_cell(index)?;
            let subject = digest(&(&reading.0.variables, &reading.0.given));
            Ok((index, subject, Some(reading).filter(|_| index < BLOCK).map(Box::new)))
        };
        let cells: Vec<_> = (0..self.grid.len()).into_par_iter().map(read).collect();
        let mut cells = cells.into_iter().collect::<Result<Vec<_>>>()?;
        cells.retain(|&(index, ..)| batch.shard.is_none_or(|shard| shard.takes(index)));
        // Cells that differ only in m have the most in common, so they go side by side.
        cells.sort_by_key(|&(_, subject, _)| subject);
        let store = batch.save.as_deref().map(Store::open).transpose()?;
        Unit::Models.expect(cells.len() as u64);
        let mut cells_done = Vec::with_capacity(cells.len());
        for block in cells.chunks_mut(BLOCK) {
            let shared = Shared::default();
            let found = block.par_iter_mut().with_max_len(1).map(|(index, _, kept)| {
                let reading =
                    kept.take().map_or_else(|| self.read_cell(*index), |kept| Ok(*kept))?;
                let rows = self.cell(*index, reading, options, store.as_ref(), &shared);
                Unit::Models.advance(1);
                Ok((*index, rows?))
            });
            for cell in found.collect::<Vec<Result<_>>>() {
                cells_done.push(cell?);
            }
        }
        cells_done.sort_by_key(|&(index, _)| index);
        Ok(cells_done.into_iter().flat_map(|(_, rows)| rows).collect())
    }

    fn read_cell(&self, index: usize) -> Result<ReadCell> {
        checkpoint();
        let draft = self.grid.draft(index);
        let model = draft.model.read().map_err(|error| draft.locate(error))?;
        let read = |key, entry: &Entry, banned| {
            model.scope.read_without(&entry.text, banned).map_err(|e| entry.locate(e.within(key)))
        };
        let constants =
            self.expressions.iter().map(|entry| read("expressions", entry, Vars::RANDOM));
        let constants = constants.collect::<Result<_>>()?;
        self.control.iter().try_for_each(|entry| read("control", entry, Vars::NONE).map(drop))?;
        Ok((model, constants))
    }

    fn cell(
        &self,
        index: usize,
        (model, constants): ReadCell,
        options: &Options,
        store: Option<&Store>,
        shared: &Shared,
    ) -> Result<Vec<StudyRow>> {
        let (draft, expressions, m) = (self.grid.draft(index), self.expressions(), model.m);
        let compute = |known: Known| {
            let values = model
                .checked(shared)
                .and_then(|model| complete(&model, &constants, known, options));
            let values = values.unwrap_or_else(|error| vec![Err(error); expressions.len()]);
            match values.iter().find(|value| matches!(value, Err(Error::Input(_)))) {
                Some(Err(error)) => Err(draft.locate(error.clone())),
                _ => Ok(values),
            }
        };
        let values = match store {
            Some(store) => store.recall_or(&draft.model, &expressions, options, compute)?,
            None => compute(vec![None; expressions.len()])?,
        };
        Ok(StudyRow::all(&draft.cell(m), &expressions, values))
    }
}

/// The values of `constants`: those `known` from an earlier version that are sound, and the rest afresh.
fn complete(
    model: &Model,
    constants: &[Expr],
    mut known: Known,
    options: &Options,
) -> Result<Vec<Result<Estimate>>> {
    let mut open = Vec::new();
    for (value, constant) in known.iter_mut().zip(constants) {
        if !matches!(value, Some(Ok(saved)) if earlier::is_sound(saved, constant, model, options)) {
            *value = None;
            open.push(constant.clone());
        }
    }
    let mut fresh = model.evaluate(&open, options)?.into_iter();
    Ok(known.into_iter().filter_map(|value| value.or_else(|| fresh.next())).collect())
}

fn replicates(table: &TomlTable) -> Result<Replicates> {
    let count = |key: &str, entry: Entry| {
        let count = Scope::default().read(&entry.text).ok().and_then(|e| e.as_integer());
        let error = || entry.error(key, "a number of replicates must be a whole number, 2 or more");
        count.filter(|&count| count >= 2).map(|count| count as u64).ok_or_else(error)
    };
    match (table.one("replicates")?, table.one("as_precise_as")?) {
        (None, None) => Ok(Replicates::Auto),
        (Some(entry), None) => count("replicates", entry).map(Replicates::Exactly),
        (None, Some(entry)) => count("as_precise_as", entry).map(Replicates::AsPreciseAs),
        (Some(_), Some(entry)) => {
            Err(entry.error("as_precise_as", "`replicates` is set too").cure("keep one of the two"))
        }
    }
}
