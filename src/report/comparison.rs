//! The report of `compare`.

use super::values::spelt_out;
use super::{Axis, Block, Cell, Mark, Plot, Report, Row, Table, digits};
use crate::{Comparison, Model, Route, TimedRun};

impl Report {
    /// The report of `compare`.
    pub fn of_comparison(
        model: &Model,
        expression: &str,
        comparison: &Comparison,
        digits: Option<u32>,
    ) -> Self {
        let question = Row::of_model(model).with("expr", Cell::Formula(expression.into()));
        let row = |trial: &TimedRun| question.clone().and(row(comparison, trial, digits));
        let rows: Vec<Row> = comparison.trials.iter().map(row).collect();
        let for_people = |(row, trial): (&Row, &TimedRun)| {
            let time = Cell::Number(trial.seconds, duration(trial.seconds));
            let name = trial.name().replace(" simulation", "");
            spelt_out(row.clone()).with("route", name).with("time", time)
        };
        let table: Table = rows.iter().zip(&comparison.trials).map(for_people).collect();
        let table = table.select(&["route", "reps", "value", "error", "miss", "time", "note"]);
        let report = Self::new("Error against time, by route", rows).detail(Block::Facts(question));
        let remarks = remarks(comparison).into_iter().map(Block::text);
        let report = remarks.fold(report.show(table.keyed(2)), Self::show).show(plot(comparison));
        report.detail(super::glossary::names(&[model.spec()], &[expression], &[]))
    }
}

fn row(comparison: &Comparison, trial: &TimedRun, digits: Option<u32>) -> Row {
    let TimedRun { estimate, seconds } = trial;
    let reference = comparison.reference().filter(|reference| *reference != estimate);
    let miss = reference.map(|reference| (estimate.value - reference.value).abs());
    let cost = comparison.to_match_quadrature(trial);
    let is_controlled = estimate.sampling.as_ref().is_some_and(|sampling| sampling.controlled);
    Row::of_answer(&Ok(estimate.clone()), digits)
        .with("control", is_controlled.then(|| Cell::Code(comparison.control.clone())))
        .with("seconds", *seconds)
        .with("miss", miss.map(|miss| Cell::measured(miss, miss)))
        .with("reps_to_match", cost.map(|(replicates, _)| replicates))
        .with("seconds_to_match", cost.map(|(_, seconds)| seconds))
}

/// The trials of each route.
fn routes(comparison: &Comparison) -> impl Iterator<Item = &[TimedRun]> {
    comparison.trials.chunk_by(|a, b| a.name() == b.name())
}

fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut key = "The error is a bound, or one standard error of a simulation.".to_owned();
    if let Some(reference) = comparison.reference().filter(|_| comparison.trials.len() > 1) {
        key += &format!(" The miss is the distance from the {} value.", reference.route);
    }
    if comparison.trials.iter().flat_map(|t| &t.estimate.sampling).any(|s| s.controlled) {
        key += &format!(" The control is {}.", comparison.control);
    }
    let cost = |trial: &TimedRun| {
        let (replicates, seconds) = comparison.to_match_quadrature(trial)?;
        let (name, count) = (trial.name(), digits::rounded(replicates.ceil(), 2));
        let time = duration(seconds);
        Some(format!("To match quadrature, {name} would need {count} replicates and {time}."))
    };
    let costs = routes(comparison).filter_map(|trials| cost(trials.last()?));
    let explain = |routes: &[(String, String)]| {
        let names: Vec<&str> = routes.iter().map(|(name, _)| name.as_str()).collect();
        format!("No {} route: {}.", names.join(" or "), routes[0].1)
    };
    let absent = comparison.absent.chunk_by(|a, b| a.1 == b.1).map(explain);
    [key].into_iter().chain(costs).chain(absent).collect()
}

/// A time to two digits, in the unit that suits it.
fn duration(seconds: f64) -> String {
    const UNITS: [(f64, &str); 5] = [
        (31_557_600.0, "years"),
        (86_400.0, "days"),
        (3600.0, "hours"),
        (60.0, "minutes"),
        (1.0, "s"),
    ];
    let unit = UNITS.into_iter().find(|(length, _)| seconds >= 2.0 * length);
    let (length, name) = unit.unwrap_or((0.001, "ms"));
    format!("{} {name}", digits::rounded(seconds / length, 2))
}

/// An answer without error is drawn at the spacing of doubles, since a logarithmic axis has no 0.
fn plot(comparison: &Comparison) -> Plot {
    let plot = Plot::new("Error against time", Axis::log("seconds"), Axis::log("error"));
    routes(comparison).fold(plot, |plot, trials| {
        let estimate = &trials[0].estimate;
        let floor =
            0.5 * f64::EPSILON * if estimate.value == 0.0 { 1.0 } else { estimate.value.abs() };
        let is_exact = estimate.error == 0.0 && estimate.route != Route::Simulation;
        let name = trials[0].name() + if is_exact { " (exact; drawn at 16 digits)" } else { "" };
        let trusted = trials.iter().filter(|trial| trial.estimate.doubt().is_none());
        let points = trusted.map(|t| (t.seconds, if is_exact { floor } else { t.estimate.error }));
        plot.series(name, if trials.len() > 1 { Mark::Joined } else { Mark::Dots }, points)
    })
}
