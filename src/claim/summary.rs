//! One verdict for a whole grid, with its evidence and counterexamples.

use super::decision::Decision;
use super::run::{Finding, Judge};
use super::search::Searched;
use super::statement::{MeasureKind, Statement};
use super::witness::{self, worst_subject};
use super::{Case, Counterexample, Judgement, Reach, Verdict};
use crate::analysis::Witness;
use crate::grid::quote;
use crate::{Error, Method, Route};

const ESTIMATED: &str = ", with an estimated error";

pub fn summarise(judge: &Judge, cells: Vec<Searched>) -> Judgement {
    let (extent, is_search) = (extent(judge, &cells), cells.iter().any(|cell| cell.tried > 0));
    let findings: Vec<&Finding> = cells.iter().flat_map(|cell| &cell.findings).collect();
    let failed = |test: fn(&Error) -> bool| {
        findings.iter().copied().find(|finding| finding.outcome.as_ref().is_err_and(test))
    };
    let disputed = failed(|error| matches!(error, Error::Disagreement(_)));
    let greatest = findings.iter().map(|finding| finding.verdict()).max().unwrap_or_default();
    let verdict = if disputed.is_some() { Verdict::Inconclusive } else { greatest };
    let unreached = failed(|error| matches!(error, Error::OutOfReach(_)));
    let failing = disputed.or(unreached.filter(|_| verdict == Verdict::Inconclusive));

    let mut deciding: Vec<&Finding> =
        findings.iter().copied().filter(|f| f.verdict() == verdict).collect();
    deciding.sort_by_key(|finding| (&finding.complexity, finding.cell.m));
    let simplest = failing.unwrap_or(deciding[0]);
    let worst =
        deciding.iter().fold(simplest, |x, y| if y.badness() > x.badness() { y } else { x });
    let refuting =
        |finding| (verdict == Verdict::Refuted).then(|| counterexample(judge, finding))?;
    let largest = |size: fn(&Decision) -> f64| {
        let sizes = findings.iter().flat_map(|finding| &finding.outcome).map(size);
        (verdict <= Verdict::Consistent).then(|| sizes.fold(0.0, f64::max))
    };
    let is_proved = cells.iter().any(|cell| cell.proof.is_some());
    let scope = match (is_search, is_proved) {
        (false, false) => Reach::Listed,
        (false, true) if verdict == Verdict::Holds => Reach::All,
        _ => Reach::Searched,
    };
    let is_open =
        verdict == Verdict::Holds && cells.iter().any(|cell| cell.is_any && cell.proof.is_none());
    let mut conditions: Vec<String> = Vec::new();
    for condition in
        cells.iter().flat_map(|cell| &cell.proof).flatten().filter(|_| scope == Reach::All)
    {
        conditions.extend((!conditions.contains(condition)).then(|| condition.clone()));
    }
    let is_deciding =
        |cell: &&Searched| cell.findings.iter().any(|own| std::ptr::eq(own, simplest));
    let correction = cells.iter().find(is_deciding).and_then(|cell| cell.correction.clone());
    let is_single = verdict == Verdict::Holds
        && simplest
            .cell
            .model
            .read()
            .is_ok_and(|model| model.assumes_one_subject(judge.claim.states()));
    let evidence = match &simplest.outcome {
        Err(error) => format!("{error} ({})", simplest.cell),
        Ok(_) if is_open => format!(
            "not refuted {} in {extent}, but not proved for every law",
            routes(&findings, is_search)
        ),
        Ok(_) if verdict == Verdict::Holds => {
            let caveat = if is_single { ", but only at m = 1, since `m` is not given" } else { "" };
            let is_estimated = |finding: &Finding| {
                finding.outcome.as_ref().is_ok_and(Decision::is_exact)
                    && !finding.readings.iter().any(|reading| reading.difference.proved)
            };
            let error = if findings.iter().copied().any(is_estimated) { ESTIMATED } else { "" };
            let routes = routes(&findings, is_search);
            if scope == Reach::All {
                let laws = cells.iter().any(|cell| cell.is_any).then(|| "every law".to_owned());
                let all: Vec<String> =
                    laws.into_iter().chain(ranges(judge).map(|r| format!("all {r}"))).collect();
                let provided = if conditions.is_empty() { "" } else { ", provided that " };
                format!(
                    "proved for {}{caveat}{provided}{}; confirmed {routes} in {extent}",
                    all.join(" and "),
                    conditions.join(" and ")
                )
            } else {
                format!("{routes} in {extent}{error}{caveat}")
            }
        }
        Ok(decision) if verdict == Verdict::Consistent => {
            format!(
                "not refuted {} in {extent}, but {}",
                routes(&findings, is_search),
                shortfall(decision)
            )
        }
        Ok(decision) if verdict == Verdict::Refuted => {
            let is_part = findings.len() > deciding.len() && !is_search;
            let part = if is_part { format!("{} of ", deciding.len()) } else { String::new() };
            let reach = if is_search { "found in" } else { "false in" };
            let grounds = match &decision.witness {
                Some(point) => format!("it fails with positive probability, as for {point}"),
                None => format!("{}, {}", figure(decision), proof(simplest, decision)),
            };
            format!("{grounds}; {reach} {part}{extent}")
        }
        Ok(decision) => format!("{} ({})", obstacle(decision), simplest.cell),
    };
    conditions.extend(is_single.then(|| Judgement::ONE_SUBJECT.to_owned()));
    let claim = judge.claim;
    let unless_proved = |resolution| if scope == Reach::All { 0.0 } else { resolution };
    let case = |finding: &Finding| Case {
        cell: finding.cell.clone(),
        verdict: finding.verdict(),
        readings: finding.readings.clone(),
    };
    Judgement {
        claim: claim.clone(),
        id: claim.id.clone(),
        source: claim.source.clone(),
        states: claim.states().to_owned(),
        note: claim.note.clone(),
        verdict: if is_open { Verdict::Consistent } else { verdict },
        scope,
        conditions,
        correction: correction.filter(|_| verdict == Verdict::Refuted),
        expected: claim.expected,
        evidence,
        resolution: largest(|decision| decision.resolution).map(unless_proved),
        relative_resolution: largest(|decision| decision.relative(decision.resolution))
            .map(unless_proved),
        counterexample: refuting(simplest),
        worst: (worst.cell != simplest.cell).then(|| refuting(worst)).flatten(),
        cases: findings.iter().copied().map(case).collect(),
        failure: failing.and_then(|finding| finding.outcome.clone().err()),
    }
}

/// The searched ranges, if there are any.
fn ranges(judge: &Judge) -> Option<String> {
    let ranges = judge.claim.ranges().map(|(name, range)| format!("{name} in {range}"));
    ranges.reduce(|list, range| format!("{list}, {range}"))
}

/// What was tried, such as `6 models`.
fn extent(judge: &Judge, cells: &[Searched]) -> String {
    let count = |n: usize, noun| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
    let tried: usize = cells.iter().map(|cell| cell.tried).sum();
    let search = match cells.iter().map(|cell| cell.skipped).sum::<usize>() {
        0 if tried == 1 => "the first model of a search".to_owned(),
        0 => format!("a search of {}", count(tried, "point")),
        skipped => {
            format!("a search of {} ({skipped} more gave no valid model)", count(tried, "point"))
        }
    };
    let search =
        ranges(judge).map_or(count(tried, "model"), |ranges| format!("{search} of {ranges}"));
    match cells.iter().filter(|cell| cell.tried == 0).map(|cell| cell.findings.len()).sum() {
        0 => search,
        models if tried == 0 => count(models, "model"),
        models => format!("{} and {search}", count(models, "model")),
    }
}

/// The routes that could have contradicted a claim, each with its count of models unless it reached them all.
fn routes(findings: &[&Finding], is_search: bool) -> String {
    let names = [
        (Route::Rational, "exact fractions"),
        (Route::Enclosure, "proved enclosure"),
        (Route::Quadrature, "quadrature"),
        (Route::Simulation, "simulation"),
    ];
    let readings = findings.iter().flat_map(|finding| &finding.readings);
    let telling: Vec<Route> =
        readings.filter(|r| r.is_telling).map(|r| r.difference.route).collect();
    let mut used = Vec::new();
    for (route, name) in names {
        match telling.iter().filter(|&&other| other == route).count() {
            0 => {}
            count if count == findings.len() => used.push(name.to_owned()),
            _ if is_search => used.push(format!("{name} (in part)")),
            count => used.push(format!("{name} (in {count} of {})", findings.len())),
        }
    }
    match used.split_last() {
        Some((last, others @ [_, ..])) => format!("by {} and {last}", others.join(", ")),
        None => "by the ranges of the variables".to_owned(),
        _ if telling[0] == Route::Simulation => "by simulation alone".to_owned(),
        _ => format!("by {}", used.concat()),
    }
}

/// Three significant digits.
fn brief(x: f64) -> String {
    let scientific = format!("{x:.2e}");
    let rounded: f64 = scientific.parse().unwrap_or(x);
    if x == 0.0 || (1e-3..1e6).contains(&x.abs()) { rounded.to_string() } else { scientific }
}

/// The same for a fraction that is too small for a double.
fn tiny(fraction: &str) -> String {
    let (top, bottom) = fraction.trim_start_matches('-').split_once('/').unwrap_or_default();
    let leading = |digits: &str| format!("0.{digits}").parse().unwrap_or(1.0);
    let (mut mantissa, mut power): (f64, _) =
        (leading(top) / leading(bottom), top.len() as i64 - bottom.len() as i64);
    if mantissa < 1.0 {
        (mantissa, power) = (10.0 * mantissa, power - 1);
    }
    format!("{}{}e{power}", if fraction.starts_with('-') { "-" } else { "" }, brief(mantissa))
}

/// The number that decides, in words.
fn figure(decision: &Decision) -> String {
    let estimate = &decision.reading.difference;
    let value = match &estimate.fraction {
        Some(fraction) if fraction.len() <= 20 => fraction.clone(),
        Some(fraction) if !estimate.value.is_normal() => tiny(fraction),
        None if estimate.value == 0.0
            && estimate.error > 0.0
            && decision.verdict == Verdict::Refuted =>
        {
            "not 0, but below the least double".into()
        }
        _ => brief(estimate.value),
    };
    match decision.measure.kind {
        MeasureKind::Difference => format!("left - right is {value}"),
        MeasureKind::Chance => format!("it fails with chance {value}"),
        _ => format!("it fails by {} in root mean square", brief(decision.excess)),
    }
}

/// How firmly a refutation is established.
fn proof(finding: &Finding, decision: &Decision) -> String {
    let estimate = &decision.reading.difference;
    let has = |route| finding.readings.iter().any(|reading| reading.difference.route == route);
    match decision.route() {
        Route::Rational => "proved by exact fractions".into(),
        Route::Enclosure if has(Route::Quadrature) => {
            "by quadrature, and proved by enclosure".into()
        }
        Route::Enclosure => "proved by enclosure".into(),
        Route::Quadrature if estimate.proved => "proved by quadrature".into(),
        Route::Quadrature => format!("by quadrature{ESTIMATED}"),
        Route::Simulation => {
            let errors = (estimate.value / estimate.error).abs();
            let assumed = decision.reading.assumption().map(|note| format!(" ({note})"));
            format!(
                "by simulation alone, {} standard errors from 0{}",
                brief(errors),
                assumed.unwrap_or_default()
            )
        }
    }
}

/// Why a claim that is not refuted is not established either.
fn shortfall(decision: &Decision) -> String {
    if let Some(note) = decision.reading.assumption() {
        format!("it rests on an assumption: {note}")
    } else if decision.measure.kind != MeasureKind::Difference
        || decision.reading.difference.value == 0.0
        || decision.is_exact()
    {
        "a violation could be too rare to see".into()
    } else {
        let error = brief(decision.reading.difference.error);
        format!(
            "{} with standard error {error}, which only a margin or a `within` that covers it can establish",
            figure(decision)
        )
    }
}

/// Why a reading settles nothing.
fn obstacle(decision: &Decision) -> String {
    let (estimate, figure) = (&decision.reading.difference, figure(decision));
    let (error, scale) = (brief(estimate.error), brief(decision.scale));
    match (estimate.doubt(), decision.route()) {
        (Some(doubt), _) => format!("the simulation is uninformative: {doubt}"),
        (_, Route::Simulation) => {
            format!(
                "{figure}, with standard error {error} on a scale of {scale}; more replicates may settle it"
            )
        }
        (_, route) => format!("{figure} by {route}, with error {error} on a scale of {scale}"),
    }
}

fn counterexample(judge: &Judge, finding: &Finding) -> Option<Counterexample> {
    let (decision, options) = (finding.outcome.as_ref().ok()?, &judge.options);
    let model = finding.cell.model.build().ok()?;
    let statement = Statement::read(judge.claim, &model).ok()?;
    let difference = decision.reading.difference.clone();
    let mut flags = Vec::new();
    if options.method != Method::Auto {
        flags.push(format!("--method {:?}", options.method).to_lowercase());
    }
    if let Some(sampling) = &difference.sampling {
        flags.push(format!("--reps {} --seed {}", sampling.replicates, options.seed));
        let control = options.control.as_deref().filter(|_| sampling.controlled);
        flags.extend(control.map(|control| format!("--control {}", quote(control))));
    }
    let (mut point, mut sides, mut texts) = (None, decision.reading.sides.clone(), Vec::new());
    if !statement.is_almost_sure() {
        texts.extend(statement.texts.clone());
    } else if let Some(subject) = worst_subject(&model, &statement) {
        texts.extend(statement.texts.iter().map(|side| format!("E[{side} | {}]", subject.event)));
        (point, sides) = (Some(subject.point), Some(subject.sides));
    } else if let Witness::Found(found) = witness::find(&model, statement.violation()) {
        point = Some(found);
    }
    // Sides alone reproduce an exact difference; a simulated one has an error of its own.
    if statement.is_almost_sure() || difference.sampling.is_some() {
        texts.push(decision.measure.text.clone());
    }
    let command = finding.cell.eval_command(&flags, &texts);
    Some(Counterexample { cell: finding.cell.clone(), point, sides, difference, command })
}
