//! The values of expressions under a model.

use super::study::along;
use super::{Block, Cell, Plot, Point, Report, Row, Table, Tone, digits};
use crate::{Estimate, Model, ModelSpec, Result, Route, StudyRow};

/// The columns that people see of a value.
pub(super) const SHOWN: [&str; 7] =
    ["expr", "value", "error", "method", "proved", "fraction", "note"];

impl Row {
    /// The column `model`, or else `family`, `prior` and `size`; and then `m` and `given`.
    pub fn of_model(model: &Model) -> Self {
        Self::of_spec(model.spec(), model.m())
    }

    /// The model's columns, and one for each name that varies.
    pub(super) fn of_cell(cell: &crate::Cell) -> Self {
        const TAKEN: &str = "model family prior size given expr value error method fraction lower upper reps note proved";
        cell.names.iter().fold(Self::of_spec(&cell.model, cell.m), |row, (name, text)| {
            let is_taken = TAKEN.split(' ').any(|taken| taken == name);
            let number = text.parse().ok().filter(|x: &f64| x.is_finite());
            let value = number.map_or(Cell::Code(text.clone()), |x| Cell::Number(x, text.clone()));
            row.with(if is_taken { format!("let_{name}") } else { name.clone() }, value)
        })
    }

    /// The model, the expression and the answer.
    pub(super) fn of_result(result: &StudyRow, digits: Option<u32>) -> Self {
        let row = Self::of_cell(&result.cell).with("expr", Cell::Formula(result.expr.clone()));
        row.and(Self::of_answer(&result.estimate, digits))
    }

    fn of_spec(spec: &ModelSpec, m: u64) -> Self {
        let code = |text: &String| Cell::Code(text.clone());
        let form = match spec.model_line() {
            Some(line) => Self::new().with("model", Cell::Code(line)),
            None => Self::new()
                .with("family", code(&spec.family))
                .with("prior", code(&spec.prior))
                .with("size", code(&spec.size)),
        };
        form.with("m", m).with("given", spec.given.as_ref().map(code))
    }

    /// The columns `value`, `error`, `method`, `fraction`, `lower`, `upper`, `reps`, `note` and
    /// `proved`. People see `digits` significant digits at most, by default 12.
    pub fn of_answer(answer: &Result<Estimate>, digits: Option<u32>) -> Self {
        let estimate = answer.as_ref().ok();
        let (mut value, mut error) = (Cell::Empty, Cell::Empty);
        if let Some(e) = estimate {
            let printed = digits::printed(e, digits.unwrap_or(digits::USUAL));
            value = Cell::Number(e.value, printed.value);
            if e.sampling.iter().all(|s| s.doubt.is_none() || s.is_borderline) {
                error = Cell::Number(e.error, printed.error);
            }
        }
        let fraction = estimate.and_then(|e| e.fraction.as_ref());
        let enclosure = estimate.and_then(|e| e.enclosure.as_ref());
        let decimal = |text: &String| Cell::Digits(text.clone(), text.clone());
        Self::new()
            .with("value", value)
            .with("error", error)
            .with("method", estimate.map(|e| e.route.to_string()))
            .with("fraction", fraction.map(|f| Cell::Digits(f.clone(), digits::elided(f))))
            .with("lower", enclosure.map(|e| decimal(&e.lower)))
            .with("upper", enclosure.map(|e| decimal(&e.upper)))
            .with("reps", estimate.and_then(|e| Some(e.sampling.as_ref()?.replicates)))
            .with("note", note(answer))
            .with("proved", estimate.is_some_and(|e| e.proved))
    }
}

/// Why there is no value, or what the reader must know of it.
fn note(answer: &Result<Estimate>) -> Option<String> {
    let estimate = match answer {
        Ok(estimate) => estimate,
        Err(error) => return Some(error.to_string()),
    };
    let doubt = estimate.doubt().map(|doubt| format!("uninformative: {doubt}"));
    doubt.into_iter().chain(estimate.note.clone()).reduce(|x, y| format!("{x}; {y}"))
}

/// A row of [`Row::of_answer`] for people, who are told in words what is missing.
pub(super) fn spelt_out(row: Row) -> Row {
    let word = |word: &str| Cell::Status(word.into(), Tone::Doubtful);
    match (row.get("value"), row.get("error")) {
        (Cell::Empty, _) => row.with("value", word("no value")).with("proved", Cell::Empty),
        (_, Cell::Empty) => row.with("error", word("unknown")),
        _ => row,
    }
}

impl Report {
    /// The report of `eval`: the answers of [`Model::eval_all`] to `expressions`.
    pub fn of_values(
        model: &Model,
        expressions: &[impl AsRef<str>],
        answers: &[Result<Estimate>],
        digits: Option<u32>,
    ) -> Self {
        let cell = crate::Cell { model: model.spec().clone(), m: model.m(), names: Vec::new() };
        let rows = StudyRow::all(&cell, expressions, answers.into());
        let is_single = expressions.iter().any(|text| model.assumes_one_subject(text.as_ref()));
        Self::of_grid(&rows, expressions, is_single, digits)
    }

    /// The same for several models, in which `is_single` says that m was taken to be 1.
    pub(crate) fn of_grid(
        results: &[StudyRow],
        expressions: &[impl AsRef<str>],
        is_single: bool,
        digits: Option<u32>,
    ) -> Self {
        let rows: Vec<Row> = results.iter().map(|row| Row::of_result(row, digits)).collect();
        let is_grid = results.len() > expressions.len();
        let (keys, plots) =
            if is_grid { along(results, expressions.len()) } else { (vec![], vec![]) };
        let columns: Vec<&str> = keys.iter().map(String::as_str).chain(SHOWN).collect();
        let shown: Table = rows.iter().cloned().map(spelt_out).collect();
        let report = Self::new("Values", rows).show(shown.select(&columns).keyed(keys.len() + 1));
        let single =
            is_single.then(|| "The sample has one subject, since `m` is not given.".into());
        let simulated = simulation_note(results.iter().flat_map(|row| &row.estimate));
        let report = single.into_iter().chain(simulated).map(Block::text).fold(report, Self::show);
        let models = results.iter().step_by(expressions.len().max(1)).map(|row| &row.cell.model);
        plots
            .into_iter()
            .fold(report.defining(&models.collect::<Vec<_>>(), expressions), Self::detail)
    }
}

/// Says what a simulated error means, if there is one.
pub(super) fn simulation_note<'a>(estimates: impl Iterator<Item = &'a Estimate>) -> Option<String> {
    let simulated = estimates.filter(|e| e.route == Route::Simulation && e.doubt().is_none());
    let samplings: Vec<_> = simulated.filter_map(|e| e.sampling.as_ref()).collect();
    let counts = || samplings.iter().map(|sampling| sampling.replicates);
    let (least, most) = (counts().min()?, counts().max()?);
    let count = if least == most { most.to_string() } else { format!("{least} to {most}") };
    let control = if samplings.iter().any(|s| s.controlled) { " with a control" } else { "" };
    Some(format!("A simulated error is one standard error, from {count} replicates{control}."))
}

/// A value in running text, with its error unless its digits are certain.
pub(super) fn in_words(estimate: &Estimate, most: u32) -> String {
    let digits::Printed { value, error, is_certain } = digits::printed(estimate, most);
    match estimate.doubt() {
        Some(_) => format!("{value} ± ?"),
        None if is_certain => value,
        None => format!("{value} ± {error}"),
    }
}

/// The point at `x`, with a 95% interval if it comes from an informative simulation.
pub(super) fn point(x: f64, estimate: &Estimate) -> Point {
    // What an exact route cannot tell from 0 is drawn at 0, or the plot would magnify rounding.
    let is_zero = estimate.route != Route::Simulation && estimate.value.abs() <= estimate.error;
    let (y, reach) = (if is_zero { 0.0 } else { estimate.value }, 1.96 * estimate.error);
    let has_interval = estimate.route == Route::Simulation && estimate.doubt().is_none();
    Point { x, y, interval: has_interval.then_some((y - reach, y + reach)) }
}

/// The different texts, in order of appearance, as far as one more than a plot can show.
pub(super) fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for text in texts {
        if seen.len() <= Plot::MOST_ROWS && !seen.contains(&text) {
            seen.push(text);
        }
    }
    seen
}
