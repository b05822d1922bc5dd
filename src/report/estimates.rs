//! Estimates from data.

use super::{Axis, Block, Cell, Mark, Plot, Point, Report, Row, Table, Tone};
use crate::estimate::{self, Estimates, RecordRisk, SubjectMeans};
use foldhash::HashSet;

impl Report {
    /// The report of `estimate`, which lists the records' risks if there are any. People see
    /// `digits` significant digits, or else those that the standard error supports.
    pub fn of_estimates(estimates: &Estimates, digits: Option<u32>) -> Self {
        if !estimates.records.is_empty() {
            let rows: Vec<Row> = estimates.records.iter().map(record).collect();
            let risks = estimates.records.iter().map(|record| (record.weight, record.risk));
            let title = "Each record's risk against the weight of the records like it";
            let plot = Plot::new(title, Axis::log("weight"), Axis::log("risk"));
            let report = Self::new("Risks", rows.clone()).show(plot.series("", Mark::Dots, risks));
            return report.show(Table::from_iter(rows));
        }
        let rows: Vec<Row> = estimates.rows.iter().map(|row| cells(row, digits)).collect();
        let mut said = HashSet::default();
        let shown = rows.iter().cloned().zip(&estimates.rows).map(|(cells, row)| match row.value {
            None => cells.with("value", Cell::Status("no value".into(), Tone::Doubtful)),
            // What an estimator estimates need not be repeated for each group.
            _ if row.group.is_some() && !said.insert(&row.note) => cells.with("note", Cell::Empty),
            _ => cells,
        });
        let table = shown.collect::<Table>().keyed(2);
        let headline =
            estimates.headline.iter().map(|name| format!("The headline estimate is {name}."));
        let report =
            headline.clone().map(Block::text).fold(Self::new("Estimates", rows), Self::detail);
        let report = headline.map(Block::text).fold(report.show(table), Self::brief);
        plot(estimates).into_iter().fold(report, Self::detail)
    }
}

fn cells(row: &estimate::Row, digits: Option<u32>) -> Row {
    let number = |x: Option<f64>| {
        x.map(|x| match (digits, row.se) {
            (Some(digits), _) => Cell::rounded(x, digits),
            // One place more than a simulation shows, since estimators are compared on the same data.
            (None, Some(se)) if se > 0.0 => Cell::measured(x, se / 10.0),
            (None, _) => Cell::rounded(x, if x.abs() < 1e4 { 6 } else { 12 }),
        })
    };
    Row::new()
        .with("group", row.group.clone())
        .with("quantity", Cell::Code(row.quantity.clone()))
        .with("value", number(row.value))
        .with("se", number(row.se))
        .with("lower", number(row.lower))
        .with("upper", number(row.upper))
        .with("p_value", row.p_value.map(|p| Cell::rounded(p, digits.unwrap_or(2))))
        .with("interval", row.interval.clone())
        .with("note", row.note.clone())
}

fn record(record: &RecordRisk) -> Row {
    let RecordRisk { line, count, weight, risk, .. } = *record;
    Row::new().with("line", line).with("count", count).with("weight", weight).with("risk", risk)
}

/// Each subject's mean against its size, or else the estimates that have intervals.
fn plot(estimates: &Estimates) -> Option<Plot> {
    let groups = &estimates.subjects;
    if !groups.is_empty() {
        let size =
            Axis::suiting("size", groups.iter().flat_map(|group| group.sizes.iter().copied()));
        let plot = Plot::new("Each subject's mean against its size", size, "mean");
        let points = |group: &SubjectMeans| -> Vec<_> {
            group.sizes.iter().copied().zip(group.means.iter().copied()).collect()
        };
        if groups.len() > Plot::MOST_SERIES {
            return Some(plot.series("", Mark::Dots, groups.iter().flat_map(points)));
        }
        let name = |group: &SubjectMeans| {
            group.group.iter().map(|g| format!("group {g}")).collect::<String>()
        };
        return Some(
            groups.iter().fold(plot, |plot, g| plot.series(name(g), Mark::Dots, points(g))),
        );
    }
    let bar = |row: &estimate::Row| {
        let name = row.group.iter().chain([&row.quantity]).cloned().collect::<Vec<_>>().join(" ");
        // The bar of a lower bound ends at the estimate.
        Some((name, (row.value?, (row.lower?, row.upper.or(row.value)?))))
    };
    // Several sites are compared by the headline alone.
    let is_shown = |row: &&estimate::Row| {
        row.group.is_none() || estimates.headline.as_ref() == Some(&row.quantity)
    };
    let (names, bars): (Vec<_>, Vec<_>) =
        estimates.rows.iter().filter(is_shown).filter_map(bar).unzip();
    let value =
        Axis::suiting("estimate", bars.iter().flat_map(|(_, (lower, upper))| [*lower, *upper]));
    let plot = Plot::new("Estimates and their intervals", Axis::categories("", names), value);
    let point = |(i, &(y, interval))| Point { x: i as f64, y, interval: Some(interval) };
    (!bars.is_empty()).then(|| plot.series("", Mark::Dots, bars.iter().enumerate().map(point)))
}
