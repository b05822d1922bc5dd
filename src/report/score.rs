//! The report of `score`.

use super::values::{point, spelt_out};
use super::{Block, Cell, Mark, Plot, Report, Row, Table, digits};
use crate::{
    Estimate, Influence, Model, RelativeEfficiency, Residual, ResidualPoint, Result, Score,
};

const SHOWN: [&str; 6] = ["quantity", "value", "error", "method", "fraction", "note"];
/// People see this many values of `a`, and this many digits in a table of a function.
const STATIONS_SHOWN: usize = 10;
const FUNCTION_DIGITS: u32 = 6;

impl Report {
    /// The report of `score`.
    pub fn of_score(model: &Model, score: &Score, digits: Option<u32>) -> Self {
        let known = |quantity, value: &Estimate| answer(quantity, &Ok(value.clone()), digits);
        let mut summary = vec![known("efficiency_bound", &score.bound)];
        summary.extend(score.local_bound.iter().map(|local| known("local_bound", local)));
        summary.push(answer("residual_norm", &score.residual.norm, digits));
        let mut rows = summary.clone();
        for RelativeEfficiency { estimator, variance, efficiency } in &score.estimators {
            let named = |row: Row| row.with("expr", Cell::Formula(estimator.clone()));
            let pair = [answer("avar", variance, digits), answer("efficiency", efficiency, digits)];
            rows.extend(pair.map(named));
        }
        let coefficient =
            |(c, power): (&Estimate, u64)| known("psi_coefficient", c).with("power", power);
        let coefficients: Vec<Row> = score.psi.iter().zip(0..).map(coefficient).collect();
        let influence =
            |x: &Influence| known("influence", &x.value).with("N", x.size).with("Y", x.total);
        let function = coefficients.iter().cloned().chain(score.influence.iter().map(influence));
        let function = function.chain(curve(&score.residual, digits));
        rows.extend(function.map(|row| row.with("approximate", !score.is_exact)));
        let label = if score.is_exact { "" } else { ", approximately" };
        let mut report = start("The efficient score", model, rows, summary);
        if let Some(fraction) = &score.bound.fraction {
            report = report.detail(Block::text(format!("The bound is exactly {fraction}.")));
        }
        if score.local_bound.is_some() {
            report = report.show(Block::text(
                "The local bound holds if the prior's atoms are known and only their masses are not.",
            ));
        }
        let coefficients = Table::from_iter(coefficients.into_iter().map(|row| {
            let value = row.get("value").clone();
            row.with("coefficient", value)
        }));
        report = report
            .show(ratings(&score.estimators, digits))
            .show(Block::Heading(format!("The solution psi, in powers of a{label}")));
        if !score.is_exact {
            report = report.show(Block::text(
                "This polynomial only comes close: the solution is out of reach, or there is \
                 none. The bound does not rest on it.",
            ));
        }
        let columns = if score.is_exact {
            &["power", "coefficient", "fraction"][..]
        } else {
            &["power", "coefficient"]
        };
        report = report
            .show(coefficients.select(columns))
            .show(Block::Heading(format!("The efficient influence function E[psi | Y, N]{label}")))
            .show(influences(model, &score.influence));
        plots(report, &score.residual)
    }

    /// The report of `score --candidate`.
    pub fn of_residual(
        model: &Model,
        candidate: &str,
        residual: &Residual,
        digits: Option<u32>,
    ) -> Self {
        let summary = vec![
            answer("constant", &residual.constant, digits),
            answer("residual_norm", &residual.norm, digits),
        ];
        let named = |row: Row| row.with("expr", Cell::Formula(candidate.into()));
        let rows = summary.iter().cloned().chain(curve(residual, digits)).map(named).collect();
        let shown =
            residual.curve.iter().step_by(residual.curve.len().div_ceil(STATIONS_SHOWN).max(1));
        let row = |ResidualPoint { a, psi, residual }: &ResidualPoint| {
            Row::new().with("a", *a).with("psi", brief(psi)).with("residual", brief(residual))
        };
        let finding = match &residual.norm {
            Ok(norm) if norm.value > norm.error => "The candidate does not solve the equation:",
            Ok(_) => "The candidate solves the equation, to within the error shown:",
            Err(_) => "The candidate:",
        };
        let report = start("A candidate for the efficient score", model, rows, summary)
            .show(Block::text(finding))
            .show(Block::Text(Cell::Formula(candidate.into())))
            .show(Block::text(
                "The residual is E[E[psi | Y, N] | a] - constant * (a - mu), for the centred \
                 candidate. Its norm is 0 for a solution, and at most 1.",
            ))
            .show(Table::from_iter(shown.map(row)));
        plots(report, residual)
    }
}

fn answer(quantity: &str, answer: &Result<Estimate>, digits: Option<u32>) -> Row {
    Row::new().with("quantity", quantity).and(Row::of_answer(answer, digits))
}

fn brief(estimate: &Estimate) -> Cell {
    Cell::Number(estimate.value, digits::printed(estimate, FUNCTION_DIGITS).value)
}

fn start(title: &str, model: &Model, rows: Vec<Row>, summary: Vec<Row>) -> Report {
    let summary: Table = summary.into_iter().map(spelt_out).collect();
    let report = Report::new(title, rows.into_iter().map(|row| Row::of_model(model).and(row)));
    report.detail(Block::Facts(Row::of_model(model))).show(summary.select(&SHOWN))
}

fn curve(residual: &Residual, digits: Option<u32>) -> impl Iterator<Item = Row> {
    residual.curve.iter().flat_map(move |ResidualPoint { a, psi, residual }| {
        [("psi", psi), ("residual", residual)]
            .map(|(quantity, value)| answer(quantity, &Ok(value.clone()), digits).with("a", *a))
    })
}

fn ratings(estimators: &[RelativeEfficiency], digits: Option<u32>) -> Table {
    let row = |RelativeEfficiency { estimator, variance, efficiency }: &RelativeEfficiency| {
        let [variance, efficiency] =
            [variance, efficiency].map(|x| spelt_out(Row::of_answer(x, digits)));
        Row::new()
            .with("estimator", Cell::Formula(estimator.clone()))
            .with("AVar", variance.get("value").clone())
            .with("efficiency", efficiency.get("value").clone())
            .with("note", efficiency.get("note").clone())
    };
    estimators.iter().map(row).collect()
}

/// A column for each size, and a row for each total, or each average if that is continuous.
fn influences(model: &Model, points: &[Influence]) -> Table {
    let is_count = model.family().total().is_some();
    let key = |x: &Influence| if is_count { x.total } else { x.total / x.size as f64 };
    let column = |x: &Influence| format!("N = {}", x.size);
    let name = if is_count { "Y" } else { "Ybar" };
    let mut columns: Vec<String> =
        [name.into()].into_iter().chain(points.iter().map(column)).collect();
    columns.dedup();
    let mut points: Vec<&Influence> = points.iter().collect();
    points.sort_by(|x, y| key(x).total_cmp(&key(y)));
    let label = |x: &Influence| Cell::rounded(key(x), 12);
    let row = |alike: &[&Influence]| {
        let row = Row::new().with(name, label(alike[0]));
        alike.iter().fold(row, |row, x| row.with(column(x), brief(&x.value)))
    };
    let rows = points.chunk_by(|x, y| label(x).shown() == label(y).shown()).map(row);
    Table::from_iter(rows).select(&columns)
}

fn plots(report: Report, residual: &Residual) -> Report {
    if residual.curve.is_empty() {
        return report;
    }
    let mark = if residual.curve.len() > 2 * STATIONS_SHOWN { Mark::Line } else { Mark::Joined };
    let psi = residual.curve.iter().map(|x| (x.a, x.psi.value));
    let rest = || residual.curve.iter().map(|x| point(x.a, &x.residual));
    let both = Plot::new("psi and the residual", "a", "value").series("psi", mark, psi);
    report
        .show(both.series("residual", mark, rest()))
        .show(Plot::new("The residual alone", "a", "residual").series("", mark, rest()))
}
