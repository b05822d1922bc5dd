//! The report of `study`.

use super::values::{SHOWN, distinct, in_words, point, simulation_note, spelt_out};
use super::{Axis, Block, Cell, Mark, Plot, Point, Report, Row, Table, Tone};
use crate::{Estimate, Route, Study, StudyRow};

/// The digits of an exact value in a pivoted table, unless others are asked for.
const PIVOT_DIGITS: u32 = 5;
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
struct Grid<'a> {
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
        let grid = Grid::new(rows, study.expressions().len(), digits);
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
        let blocks = blocks.into_iter().chain(note).chain(mark);
        blocks.chain(grid.plots().into_iter().map(Block::Plot)).fold(report, Self::show)
    }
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

impl<'a> Grid<'a> {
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
            let plot = Plot::new(format!("{title}, by {}{bars}", axis.label), axis.clone(), y);
            series.into_iter().fold(plot, |plot, (name, points)| plot.series(name, mark, points))
        };
        let expressions = results.iter().map(|result| result.expr.as_str()).enumerate();
        if let ([group], 2..=Plot::MOST_SERIES) = (&groups[..], results.len()) {
            return vec![plot("Values", expressions.map(|(i, e)| (e, points(i, group))).collect())];
        }
        let lines = |i| groups.iter().map(|&group| (group, points(i, group))).collect();
        expressions.map(|(i, expression)| plot(expression, lines(i))).collect()
    }

    /// The horizontal axis, and each model's series and place on it. The axis is a numeric column
    /// if there is one, and else a column of names; or the row's number, if the grid is too rich.
    fn abscissae(&self) -> (Axis, Vec<(String, f64)>) {
        let cells =
            |name: &str| self.table.rows.iter().map(|row| row.get(name)).collect::<Vec<_>>();
        let numbers = |name: &str| -> Option<Vec<f64>> {
            cells(name).iter().map(|cell| cell.shown().parse().ok()).collect()
        };
        let along = |name: &String| {
            let label = |columns: &Row| {
                let others = self.varying.iter().filter(|other| *other != name);
                let parts =
                    others.map(|other| match (other.as_str(), columns.get(other).shown()) {
                        ("model" | "family" | "prior", text) => text.into_owned(),
                        (other, text) => format!("{other} = {text}"),
                    });
                parts.collect::<Vec<_>>().join(", ")
            };
            let groups: Vec<String> = self.table.rows.iter().map(label).collect();
            let texts: Vec<String> = cells(name).iter().map(|cell| cell.shown().into()).collect();
            let (axis, places) = match numbers(name) {
                Some(numbers) => (Axis::suiting(name, numbers.iter().copied()), numbers),
                None => {
                    let names = distinct(texts.iter().map(String::as_str));
                    let place = |text| names.iter().position(|name| name == text).map(|i| i as f64);
                    let places = texts.iter().map(place).collect::<Option<_>>()?;
                    (
                        Axis::categories(name, names.iter().map(|&name| name.into()).collect()),
                        places,
                    )
                }
            };
            let series = distinct(groups.iter().map(String::as_str)).len();
            let rank = (!axis.categories.is_empty(), series);
            let is_legible = series.max(axis.categories.len()) <= Plot::MOST_SERIES;
            is_legible.then(|| (rank, (axis, groups.into_iter().zip(places).collect())))
        };
        let best = self.varying.iter().filter_map(along).min_by_key(|(rank, _)| *rank);
        let by_row = (1..=self.results.len()).map(|i| (String::new(), i as f64));
        best.map_or_else(|| (BY_ROW.into(), by_row.collect()), |(_, best)| best)
    }
}
