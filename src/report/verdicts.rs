//! The report of `check`.

use super::values::in_words;
use super::{Axis, Block, Cell, Mark, Plot, Point, Report, Row, Table, Tone, glossary, sides};
use crate::{Counterexample, Estimate, Judgement, Reach, Verdict};
use Verdict::{Holds, Refuted};
use rayon::prelude::*;

/// The digits of the two sides of a counterexample, unless more are needed to tell them apart.
const SIDE_DIGITS: u32 = 6;

impl Report {
    /// The report of `check`, with the grounds for every verdict. The curves of searched claims are
    /// worked out when a page or a plot is first asked for, on the rayon pool that is then current.
    pub fn of_judgements(judgements: &[Judgement]) -> Self {
        Self::of_verdicts(judgements, |_| true)
    }

    /// The same with one line for each claim that is as expected, unless it is the only one. Rows
    /// for programs and the page are still whole.
    pub fn of_surprises(judgements: &[Judgement]) -> Self {
        Self::of_verdicts(judgements, |j| j.status() != 0 || judgements.len() == 1 || is_for_one(j))
    }

    fn of_verdicts(judgements: &[Judgement], is_detailed: impl Fn(&Judgement) -> bool) -> Self {
        let rows: Vec<Row> = judgements.iter().map(row).collect();
        let lines: Table = judgements.iter().filter(|j| !is_detailed(j)).map(line).collect();
        let table: Table = judgements.iter().filter(|j| is_detailed(j)).map(for_people).collect();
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
        let mut report = Self::new("Verdicts", rows).brief(lines).brief(
            grounds
                .aside("evidence")
                .aside("counterexample")
                .aside("worst")
                .aside("left side")
                .aside("left - right"),
        );
        for judgement in judgements.iter().filter(|j| j.status() != 0 || judgements.len() == 1) {
            report = commands(judgement).into_iter().fold(report, Self::brief);
        }
        Self { claims: judgements.to_vec(), ..report.brief(Block::Text(summary(judgements))) }
    }
}

fn is_for_one(judgement: &Judgement) -> bool {
    judgement.conditions.iter().any(|condition| condition == Judgement::ONE_SUBJECT)
}

/// The commands that reproduce a claim's counterexample and its worst case, each after its lead.
fn commands(judgement: &Judgement) -> Vec<Block> {
    let cases =
        [("counterexample to", &judgement.counterexample), ("worst case of", &judgement.worst)];
    let blocks = |(name, case): (&str, &Option<Counterexample>)| {
        let lead = Block::text(format!("To reproduce the {name} {}:", judgement.id));
        Some([lead, Block::Command(case.as_ref()?.command.clone())])
    };
    cases.into_iter().filter_map(blocks).flatten().collect()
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

/// The page: an overview if there are several claims, and a section for each, the surprises first.
pub(super) fn sections(judgements: &[Judgement]) -> Vec<Block> {
    let mut ordered: Vec<&Judgement> = judgements.iter().collect();
    ordered.sort_by_key(|judgement| judgement.status() == 0);
    let mut blocks = Vec::new();
    if judgements.len() > 1 {
        let line = |j: &&Judgement| for_people(j).with("scope", scope(j));
        let overview: Table = ordered.iter().map(line).collect();
        let overview =
            overview.select(&["id", "verdict", "expected", "scope", "states"]).aside("states");
        blocks = vec![Block::Text(summary(judgements)), overview.into()];
    }
    blocks.par_extend(ordered.into_par_iter().flat_map_iter(section));
    if !judgements.is_empty() && !blocks.iter().any(|block| matches!(block, Block::Plot(_))) {
        blocks.extend([Block::Heading("Models".into()), tally_plot(judgements).into()]);
    }
    blocks
}

/// Where the verdict applies.
fn scope(judgement: &Judgement) -> String {
    let Judgement { claim, scope, conditions, cases, .. } = judgement;
    let mut over: Vec<_> =
        claim.ranges().map(|(name, range)| format!("{name} in {range}")).collect();
    let has_any = |text: &str| glossary::words(text).any(|word| word.eq_ignore_ascii_case("any"));
    if claim.models().iter().flat_map(crate::grid::parts).any(|(_, text)| has_any(&text)) {
        over.insert(0, "laws".into());
    }
    let provided = if conditions.is_empty() { "" } else { ", under conditions" };
    let extent = match (scope, cases.len()) {
        (Reach::All, _) => format!("proved for all {}{provided}", over.join(" and ")),
        (Reach::Searched, _) if !over.is_empty() => format!("a search of {}", over.join(" and ")),
        (_, 1) => "one listed model".into(),
        (_, count) => format!("{count} listed models"),
    };
    extent + if is_for_one(judgement) { "; only at m = 1" } else { "" }
}

/// All that a page says of one claim.
fn section(judgement: &Judgement) -> Vec<Block> {
    let Judgement { id, states, claim, .. } = judgement;
    let within = claim.tolerance().map(|text| Cell::Formula(text.into()));
    let row = for_people(judgement).with("scope", scope(judgement)).with("to within", within);
    let facts = "to within,verdict,expected,scope,counterexample,worst,left side,left - right,evidence,source,note";
    let mut blocks = vec![
        Block::Heading(id.clone()),
        Block::Text(row.get("states").clone()),
        Block::Facts(row.under(&facts.split(',').collect::<Vec<_>>())),
    ];
    blocks.extend(sides::plots(judgement).into_iter().flatten().map(Block::Plot));
    let (models, ranges) = (claim.models(), claim.ranges().collect::<Vec<_>>());
    let models: Vec<_> = models.iter().collect();
    let mended = judgement.correction.as_ref().map(|correction| correction.left.as_str());
    let formulas: Vec<&str> =
        [states.as_str()].into_iter().chain(claim.tolerance()).chain(mended).collect();
    blocks.extend([glossary::facts(&models), glossary::names(&models, &formulas, &ranges).into()]);
    blocks.extend(commands(judgement));
    blocks.retain(Block::has_content);
    blocks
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
