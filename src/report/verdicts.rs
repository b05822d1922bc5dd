//! The report of `check`.

use super::values::{distinct, in_words, point};
use super::{Axis, Block, Cell, Mark, Plot, Point, Report, Row, Table, Tone};
use crate::{Counterexample, Estimate, Judgement, Reach, Route, Verdict};
use Verdict::{Holds, Refuted};

/// The digits of the two sides of a counterexample, unless more are needed to tell them apart.
const SIDE_DIGITS: u32 = 6;

impl Report {
    /// The report of `check`, with the grounds for every verdict.
    pub fn of_judgements(judgements: &[Judgement]) -> Self {
        Self::of_verdicts(judgements, |_| true)
    }

    /// The same with one line for each claim that is as expected, unless it is the only one. Rows
    /// for programs and the page are still whole.
    pub fn of_surprises(judgements: &[Judgement]) -> Self {
        Self::of_verdicts(judgements, |j| j.status() != 0 || judgements.len() == 1)
    }

    fn of_verdicts(judgements: &[Judgement], is_detailed: impl Fn(&Judgement) -> bool) -> Self {
        let rows: Vec<Row> = judgements.iter().map(row).collect();
        let lines: Table = judgements.iter().filter(|j| !is_detailed(j)).map(line).collect();
        let table: Table = judgements.iter().filter(|j| is_detailed(j)).map(for_people).collect();
        let is_noted = |j: &Judgement| j.expected != Holds;
        let overview = |j: &Judgement| row(j).with("note", j.note.clone().filter(|_| is_noted(j)));
        let overview: Table = judgements.iter().map(overview).collect();
        let grounds = table.select(&[
            "id",
            "verdict",
            "expected",
            "source",
            "evidence",
            "counterexample",
            "worst",
            "left side",
            "left - right",
        ]);
        let mut report = Self::new("Verdicts", rows)
            .brief(lines)
            .brief(
                grounds
                    .aside("evidence")
                    .aside("counterexample")
                    .aside("worst")
                    .aside("left side")
                    .aside("left - right"),
            )
            .detail(Block::Text(summary(judgements)))
            .detail(
                overview
                    .select(&["id", "verdict", "expected", "scope", "resolution", "source", "note"])
                    .aside("note"),
            );
        for judgement in judgements.iter().filter(|j| j.status() != 0 || judgements.len() == 1) {
            for (name, case) in [
                ("counterexample to", &judgement.counterexample),
                ("worst case of", &judgement.worst),
            ] {
                if let Some(case) = case {
                    let lead = format!("To reproduce the {name} {}:", judgement.id);
                    report =
                        report.brief(Block::text(lead)).brief(Block::Command(case.command.clone()));
                }
            }
        }
        report = report.brief(Block::Text(summary(judgements)));
        let plots = plots(judgements).into_iter().map(Block::Plot);
        plots.chain(judgements.iter().flat_map(section)).fold(report, Self::detail)
    }
}

fn row(judgement: &Judgement) -> Row {
    let counterexample = judgement.counterexample.as_ref();
    let correction = judgement.correction.as_ref();
    let resolution = |size: Option<f64>| size.map(|size| Cell::Number(size, rough(size)));
    Row::new()
        .with("id", Cell::Code(judgement.id.clone()))
        .with("source", judgement.source.clone())
        .with("verdict", status(judgement.verdict))
        .with("expected", judgement.expected.to_string())
        .with("evidence", judgement.evidence.as_str())
        .with("resolution", resolution(judgement.resolution))
        .with("counterexample", counterexample.map(describe))
        .with("states", Cell::Formula(judgement.states.clone()))
        .with("relative_resolution", resolution(judgement.relative_resolution))
        .with("cells", judgement.cases.len() as u64)
        .with("command", counterexample.map(|c| Cell::Code(c.command.clone())))
        .with("worst", judgement.worst.as_ref().map(describe))
        .with("worst_command", judgement.worst.as_ref().map(|c| Cell::Code(c.command.clone())))
        .with("note", judgement.note.clone())
        .with("scope", judgement.scope.to_string())
        .with("conditions", Some(judgement.conditions.join("; ")).filter(|text| !text.is_empty()))
        .with("left_formula", correction.map(|c| Cell::Formula(c.left.clone())))
        .with(
            "difference_formula",
            correction.and_then(|c| c.difference.clone()).map(Cell::Formula),
        )
}

/// The verdict, and the least exact route on which it rests.
fn line(judgement: &Judgement) -> Row {
    let deciding = judgement.cases.iter().filter(|case| case.verdict == judgement.verdict);
    let routes = deciding.filter_map(|case| Some(case.readings.first()?.difference.route));
    let route = routes.max_by_key(|&route| route as u8).map(|route| route.to_string());
    Row::new()
        .with("id", Cell::Code(judgement.id.clone()))
        .with("verdict", status(judgement.verdict))
        .with(
            "method",
            if judgement.scope == Reach::All { Some("proved for all".into()) } else { route },
        )
}

/// The row with the resolution in the evidence, and the expected verdict only if it is another.
fn for_people(judgement: &Judgement) -> Row {
    let Judgement { verdict, expected, evidence, resolution, .. } = judgement;
    let resolution = resolution.filter(|&size| size > 0.0);
    let resolution = resolution.map(|size| format!("; resolution {}", rough(size)));
    let row = row(judgement);
    row.clone()
        .with("left side", row.get("left_formula").clone())
        .with("left - right", row.get("difference_formula").clone())
        .with("expected", (!verdict.meets(*expected)).then(|| expected.to_string()))
        .with("evidence", evidence.clone() + &resolution.unwrap_or_default())
}

fn rough(size: f64) -> String {
    if size == 0.0 { "exact".into() } else { super::digits::bound(size) }
}

fn status(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Holds => Tone::Good,
        Refuted => Tone::Bad,
        _ => Tone::Doubtful,
    };
    Cell::Status(verdict.to_string(), tone)
}

/// One line, such as `5 claims: 3 hold, 2 refuted. Every verdict is as expected.`
fn summary(judgements: &[Judgement]) -> Cell {
    let proved = judgements.iter().filter(|j| j.scope == Reach::All).count();
    let tally = |verdict| match judgements.iter().filter(|j| j.verdict == verdict).count() {
        0 => None,
        count if verdict == Holds && count > 1 && proved > 0 => {
            Some(format!("{count} hold ({proved} proved for all)"))
        }
        count if verdict == Holds && count > 1 => Some(format!("{count} hold")),
        count => Some(format!("{count} {verdict}")),
    };
    let tallies = Verdict::ALL.map(tally);
    let tallies = tallies.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let unexpected: Vec<_> =
        judgements.iter().filter(|j| j.status() != 0).map(|j| &*j.id).collect();
    let (outcome, tone) = match unexpected.len() {
        0 => ("Every verdict is as expected.".into(), Tone::Good),
        1..=5 => (format!("Not as expected: {}.", unexpected.join(", ")), Tone::Bad),
        count => (format!("{count} verdicts are not as expected."), Tone::Bad),
    };
    let claims = if judgements.len() == 1 { "claim" } else { "claims" };
    Cell::Status(format!("{} {claims}: {tallies}. {outcome}", judgements.len()), tone)
}

/// The model, and what the two sides come to in it.
fn describe(counterexample: &Counterexample) -> String {
    let Counterexample { cell, point, sides, difference, .. } = counterexample;
    let place = point.as_ref().map_or(cell.to_string(), |point| format!("{cell}, at {point}"));
    let Some(sides) = sides else { return place };
    let mut written =
        [SIDE_DIGITS, 12].into_iter().map(|most| sides.each_ref().map(|e| side(e, most)));
    match written.find(|[left, right]| left != right || difference.value == 0.0) {
        Some([left, right]) => format!("{place}: left {left}, right {right}"),
        None => format!("{place}: left − right = {}", side(difference, SIDE_DIGITS)),
    }
}

/// A value, after its fraction if that is short.
fn side(estimate: &Estimate, most: u32) -> String {
    let decimal = in_words(estimate, most);
    match estimate.fraction.as_ref().filter(|f| f.contains('/') && f.len() <= 13) {
        Some(fraction) => format!("{fraction} ({decimal})"),
        None => decimal,
    }
}

/// All that a page says of one claim.
fn section(judgement: &Judgement) -> Vec<Block> {
    let row = for_people(judgement);
    let facts = [
        "source",
        "verdict",
        "expected",
        "evidence",
        "note",
        "counterexample",
        "worst",
        "left side",
        "left - right",
    ];
    let facts = row.under(&facts);

    let mut blocks =
        vec![Block::Heading(judgement.id.clone()), Block::Text(row.get("states").clone())];
    let definitions = definitions(judgement);
    blocks.extend((!definitions.is_empty()).then(|| Block::text("where")));
    blocks.extend(definitions.into_iter().map(Block::Text));
    blocks.push(Block::Facts(facts.and(grid(judgement))));
    blocks.extend(
        judgement
            .counterexample
            .iter()
            .chain(&judgement.worst)
            .map(|c| Block::Command(c.command.clone())),
    );
    blocks
}

/// The definitions that are the same in every model, as equations.
fn definitions(judgement: &Judgement) -> Vec<Cell> {
    let Some(case) = judgement.cases.first() else { return Vec::new() };
    let varies = |left: &str| case.cell.names.iter().any(|(name, _)| name == left.trim());
    let sides = case.cell.model.definitions.iter().filter_map(|line| line.split_once('='));
    let equation =
        |(left, right): (&str, &str)| Cell::Formula(format!("{left}== ({})", right.trim()));
    sides.filter(|(left, _)| !varies(left)).map(equation).collect()
}

/// The values that each part of the model takes, or the first few of them.
fn grid(judgement: &Judgement) -> Row {
    let models: Table = judgement.cases.iter().map(|case| Row::of_cell(&case.cell)).collect();
    let values = |name: &str| {
        let texts: Vec<String> = models.rows.iter().map(|row| row.get(name).line()).collect();
        let mut values = distinct(texts.iter().map(String::as_str));
        values.iter_mut().skip(Plot::MOST_SERIES).for_each(|value| *value = "…");
        (name.into(), Cell::Code(values.join("; ")))
    };
    Row(models.filled().into_iter().map(values).collect())
}

/// Simulated sides against exact ones, and their z-scores; or else left sides against right ones.
fn plots(judgements: &[Judgement]) -> Vec<Plot> {
    let (mut simulated, mut scores, mut holding, mut failing) = (vec![], vec![], vec![], vec![]);
    for case in judgements.iter().flat_map(|judgement| &judgement.cases) {
        let Some(best) = case.readings.first().and_then(|r| r.sides.as_ref()) else { continue };
        let points = if case.verdict == Refuted { &mut failing } else { &mut holding };
        points.push(point(best[1].value, &best[0]));
        for reading in case.readings.iter().filter(|r| r.difference.route == Route::Simulation) {
            let sides = reading.sides.iter().flatten().zip(best).zip(reading.side_z);
            for ((side, exact), z) in sides.filter_map(|(pair, z)| Some((pair, z?))) {
                simulated.push(point(exact.value, side));
                scores.push((scores.len() as f64 + 1.0, z));
            }
        }
    }
    if simulated.is_empty() {
        let series = [("not refuted", holding), ("refuted", failing)];
        let plot = diagonal("The two sides in each model", ["right side", "left side"], &series);
        return vec![plot.unwrap_or_else(|| tally_plot(judgements))];
    }
    let title = "Simulated against exact values, with 95% intervals";
    let values = diagonal(title, ["exact value", "simulated value"], &[("", simulated)]);
    let band = |z: f64| [(0.0, z), (scores.len() as f64 + 1.0, z)];
    let title = "How far each simulation misses: about 95% should lie between the lines";
    let misses = Plot::new(title, "side of a claim in one model, in order", "standard errors")
        .series("", Mark::Dashes, band(1.96))
        .series("", Mark::Dashes, band(-1.96))
        .series("", Mark::Dots, scores);
    values.into_iter().chain([misses]).collect()
}

/// The number of models with each verdict: all there is to draw when no claim has two numbers.
fn tally_plot(judgements: &[Judgement]) -> Plot {
    let cases = || judgements.iter().flat_map(|judgement| &judgement.cases);
    let bar = |(i, verdict)| {
        let y = cases().filter(|case| case.verdict == verdict).count() as f64;
        Point { x: i as f64, y, interval: Some((0.0, y)) }
    };
    let names = Axis::categories("verdict", Verdict::ALL.map(|verdict| verdict.to_string()).into());
    let bars = Verdict::ALL.into_iter().enumerate().map(bar);
    Plot::new("Models by verdict", names, "models").series("", Mark::Dots, bars)
}

/// Points about the line y = x. Where sizes vary widely, the axes are logarithmic and each point
/// is reflected so that x is positive; those that then have no place are counted in the title.
fn diagonal(title: &str, [x, y]: [&str; 2], series: &[(&str, Vec<Point>)]) -> Option<Plot> {
    let all = || series.iter().flat_map(|(_, points)| points);
    let sizes = || all().map(|p| p.x.abs()).filter(|&size| size > 1e-12);
    let is_wide = sizes().reduce(f64::max) > sizes().reduce(f64::min).map(|least| 100.0 * least);
    let placed = |p: &Point| {
        let sign = if is_wide { p.x.signum() } else { 1.0 };
        let interval = p.interval.map(|(lower, upper)| (sign * lower, sign * upper));
        let point = Point { x: sign * p.x, y: sign * p.y, interval };
        (!is_wide || point.x.min(point.y) > 1e-12).then_some(point)
    };
    let coordinates = || all().filter_map(placed).flat_map(|p| [p.x, p.y]);
    let ends = [coordinates().reduce(f64::min)?, coordinates().reduce(f64::max)?];
    let title = match all().filter(|p| placed(p).is_none()).count() {
        0 => title.into(),
        hidden => format!("{title} ({hidden} at or across zero not shown)"),
    };
    let axis = |label: &str| if is_wide { Axis::log(&format!("|{label}|")) } else { label.into() };
    let plot = Plot::new(title, axis(x), axis(y)).series("", Mark::Dashes, ends.map(|x| (x, x)));
    let add = |plot: Plot, (name, points): &(&str, Vec<Point>)| {
        plot.series(*name, Mark::Dots, points.iter().filter_map(placed))
    };
    Some(series.iter().fold(plot, add))
}
