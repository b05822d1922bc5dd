//! The report of `study`.

use super::values::{SHOWN, distinct, in_words, point, simulation_note, spelt_out};
use super::{Axis, Block, Cell, Mark, Plot, Point, Report, Row, Table, Tone};
use crate::{Estimate, Route, Study, StudyRow};

/// The digits of an exact value in a pivoted table, unless others are asked for.
const PIVOT_DIGITS: u32 = 5;
/// More lines than this get tangled, unless each has more points than there are lines.
const FEW_LINES: usize = 4;
/// The horizontal axis of a grid that is too rich for any other.
const BY_ROW: &str = "row of the table";

/// The shape of a study's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Layout {
    /// A row for each expression in each model.
    Tidy,
    /// A row for each model, and a column for each expression.
    Pivot,
}

/// The results of a study, model by model.
struct Results<'a> {
    /// A row for each model.
    table: Table,
    results: Vec<&'a [StudyRow]>,
    /// The columns in which models differ.
    varying: Vec<String>,
    /// The columns that all of them share.
    constant: Row,
    digits: Option<u32>,
}

impl Report {
    /// The report of `study`. Without a `layout`, programs get tidy rows and people a pivoted table.
    pub fn of_study(
        study: &Study,
        rows: &[StudyRow],
        layout: Option<Layout>,
        digits: Option<u32>,
    ) -> Self {
        let grid = Results::new(rows, study.expressions().len(), digits);
        let is_tidy = layout == Some(Layout::Tidy);
        let (table, columns) = if is_tidy {
            (grid.tidy().map(spelt_out).collect(), SHOWN.to_vec())
        } else {
            (grid.pivoted(), [study.expressions(), vec!["note"]].concat())
        };
        let keys = grid.varying.iter().map(String::as_str);
        let table = table.select(&keys.chain(columns).collect::<Vec<_>>());
        let table = table.keyed(grid.varying.len() + usize::from(is_tidy));
        let title = study.title.as_deref().unwrap_or("Study");
        let mut report = if layout == Some(Layout::Pivot) {
            Self::new(title, grid.wide())
        } else {
            Self::new(title, grid.tidy())
        };
        report = study.title.clone().into_iter().map(Block::Heading).fold(report, Self::brief);
        let key = if is_tidy { "" } else { " 0.25(3) means 0.25 ± 0.03." };
        let note = simulation_note(rows.iter().flat_map(|row| &row.estimate));
        let note = note.map(|note| Block::text(note + key));
        let is_marked = !is_tidy && rows.iter().flat_map(|row| &row.estimate).any(is_estimated);
        let mark = is_marked
            .then(|| Block::text("The error of a value marked ~ is estimated, not proved."));
        let blocks = [Block::Facts(grid.constant.clone()), table.into()];
        report = blocks.into_iter().chain(note).chain(mark).fold(report, Self::show);
        let models: Vec<_> = grid.results.iter().map(|results| &results[0].cell.model).collect();
        report = report.detail(super::glossary::names(&models, &study.expressions(), &[]));
        grid.plots().into_iter().fold(report, Self::detail)
    }
}

/// The columns in which a grid's models differ, and the plots of its values along them.
pub(super) fn along(rows: &[StudyRow], expressions: usize) -> (Vec<String>, Vec<Plot>) {
    let grid = Results::new(rows, expressions, None);
    (grid.varying.clone(), grid.plots())
}

fn in_brief(estimate: &Estimate, most: u32) -> String {
    let is_trusted = estimate.route == Route::Simulation && estimate.doubt().is_none();
    let concise = super::digits::concise(estimate, most).filter(|_| is_trusted);
    let mark = if is_estimated(estimate) { " ~" } else { "" };
    concise.unwrap_or_else(|| format!("{}{mark}", in_words(estimate, most)))
}

fn is_estimated(estimate: &Estimate) -> bool {
    !estimate.proved && estimate.route != Route::Simulation
}

impl<'a> Results<'a> {
    fn new(rows: &'a [StudyRow], expressions: usize, digits: Option<u32>) -> Self {
        let chunks = rows.chunks(expressions.max(1));
        let table: Table = chunks.clone().map(|results| Row::of_cell(&results[0].cell)).collect();
        let first = table.rows.first().cloned().unwrap_or_default();
        let is_shared =
            |name: &&String| table.rows.iter().all(|row| row.get(name) == first.get(name));
        let (constant, varying): (Vec<_>, Vec<_>) = table.columns.iter().partition(is_shared);
        let constant = first.under(&constant);
        let varying = varying.into_iter().cloned().collect();
        Self { table, results: chunks.collect(), varying, constant, digits }
    }

    /// Each model's columns, and its results in the order of the expressions.
    fn models(&self) -> impl Iterator<Item = (&Row, &'a [StudyRow])> {
        self.table.rows.iter().zip(self.results.iter().copied())
    }

    fn tidy(&self) -> impl Iterator<Item = Row> {
        self.models().flat_map(move |(columns, results)| {
            results.iter().map(move |result| {
                let row = columns
                    .under(&self.table.columns)
                    .with("expr", Cell::Formula(result.expr.clone()));
                row.and(Row::of_answer(&result.estimate, self.digits))
            })
        })
    }

    /// A row for each model, with the cells that `add` makes of each result, and all their notes.
    fn by_model(&self, add: impl Fn(Row, &StudyRow, &Row) -> Row) -> impl Iterator<Item = Row> {
        let row = move |(columns, results): (&Row, &[StudyRow])| {
            let (mut row, mut notes) = (columns.under(&self.table.columns), Vec::new());
            for result in results {
                let answer = Row::of_answer(&result.estimate, self.digits);
                row = add(row, result, &answer);
                if let Cell::Text(note) = answer.get("note") {
                    notes.push(format!("{}: {note}", result.expr));
                }
            }
            row.with("note", (!notes.is_empty()).then(|| notes.join("; ")))
        };
        self.models().map(row)
    }

    /// The pivoted table for programs.
    fn wide(&self) -> impl Iterator<Item = Row> {
        self.by_model(|row, result, answer| {
            let row = row.with(&result.expr, answer.get("value").clone());
            let column =
                |name| (format!("{} {name}", result.expr).into(), answer.get(name).clone());
            row.and(Row(["error", "method", "proved"].map(column).into()))
        })
    }

    /// The pivoted table for people.
    fn pivoted(&self) -> Table {
        let digits = self.digits.unwrap_or(PIVOT_DIGITS);
        let rows = self.by_model(|row, result, _| {
            let cell = match &result.estimate {
                Ok(estimate) => Cell::Number(estimate.value, in_brief(estimate, digits)),
                Err(_) => Cell::Status("no value".into(), Tone::Doubtful),
            };
            row.with(&result.expr, cell)
        });
        rows.collect()
    }

    /// Each expression along one column of the grid, with a line for each setting of the others.
    /// They share one plot if there are no others.
    fn plots(&self) -> Vec<Plot> {
        let Some(results) = self.results.first() else { return Vec::new() };
        let (axis, places) = self.abscissae();
        let groups = distinct(places.iter().map(|(group, _)| group.as_str()));
        let mark = if axis.categories.is_empty() && axis.label != BY_ROW {
            Mark::Joined
        } else {
            Mark::Dots
        };
        let points = |expression: usize, group: &str| {
            let members = self.models().zip(&places).filter(|(_, place)| place.0 == group);
            let mut points: Vec<Point> = members
                .filter_map(|(model, place)| {
                    Some(point(place.1, model.1[expression].estimate.as_ref().ok()?))
                })
                .collect();
            points.sort_by(|p, q| p.x.total_cmp(&q.x));
            points
        };
        let plot = |title: &str, series: Vec<(&str, Vec<Point>)>| {
            let all = || series.iter().flat_map(|(_, points)| points);
            let bars =
                if all().any(|p| p.interval.is_some()) { ", with 95% intervals" } else { "" };
            let y = Axis::suiting("value", all().map(|p| p.y));
            let by = if axis.label.is_empty() { "model" } else { &axis.label };
            let plot = Plot::new(format!("{title}, by {by}{bars}"), axis.clone(), y);
            series.into_iter().fold(plot, |plot, (name, points)| plot.series(name, mark, points))
        };
        let expressions = results.iter().map(|result| result.expr.as_str()).enumerate();
        if let ([group], 2..=Plot::MOST_SERIES) = (&groups[..], results.len()) {
            return vec![plot("Values", expressions.map(|(i, e)| (e, points(i, group))).collect())];
        }
        let lines = |i| groups.iter().map(|&group| (group, points(i, group))).collect();
        expressions.map(|(i, expression)| plot(expression, lines(i))).collect()
    }

    /// The axis, and each model's series and place on it: a few lines along a numeric column, or else
    /// a row of dots for each setting of all columns but one, or else the number of the table's row.
    fn abscissae(&self) -> (Axis, Vec<(String, f64)>) {
        let numbers = |name: &str| -> Option<Vec<f64>> {
            self.table.rows.iter().map(|row| row.number(name)).collect()
        };
        let labels = |names: &[&String]| -> Vec<String> {
            self.table.rows.iter().map(|row| row.label(names)).collect()
        };
        let count = |texts: &[String]| distinct(texts.iter().map(String::as_str)).len();
        // Each choice has a rank, the least being the clearest.
        let along = |name: &String| {
            let others: Vec<_> = self.varying.iter().filter(|other| *other != name).collect();
            let (own, rest) = (labels(&[name]), labels(&others));
            let lines =
                numbers(name).filter(|_| count(&rest) <= Plot::MOST_SERIES).map(|numbers| {
                    let is_tangled = count(&rest) > FEW_LINES.max(count(&own));
                    let axis = Axis::suiting(name, numbers.iter().copied());
                    (
                        (if is_tangled { 2 } else { 0 }, count(&rest)),
                        axis,
                        rest.iter().cloned().zip(numbers).collect(),
                    )
                });
            let (series, rows) = if others.is_empty() { (rest, own) } else { (own, rest) };
            let names = distinct(rows.iter().map(String::as_str));
            let places = rows
                .iter()
                .map(|row| names.iter().position(|name| name == row).unwrap_or(0) as f64);
            let is_legible = names.len() <= Plot::MOST_ROWS && count(&series) <= Plot::MOST_SERIES;
            let dots = is_legible.then(|| {
                let axis = Axis::categories("", names.iter().map(|&name| name.into()).collect());
                (
                    (1, 3 * count(&series) + names.len()),
                    axis,
                    series.iter().cloned().zip(places).collect(),
                )
            });
            lines.into_iter().chain(dots)
        };
        let best = self.varying.iter().flat_map(along).min_by_key(|(rank, ..)| *rank);
        let by_row = (1..=self.results.len()).map(|i| (String::new(), i as f64));
        best.map_or_else(|| (BY_ROW.into(), by_row.collect()), |(_, axis, places)| (axis, places))
    }
}
