//! A run: every claim in every model of its grid.

use super::decision::Decision;
use super::rules::critical_value;
use super::search::{self, Searched};
use super::statement::Statement;
use super::summary::summarise;
use super::trial::Trial;
use super::{Claim, Judgement, Reading, Verdict};
use crate::evaluate::QUICK;
use crate::grid::{Cell, Draft, MOST_CELLS};
use crate::model::Shared;
use crate::task::Unit;
use crate::{Error, Method, Model, Options, Result};
use dashu_int::UBig;
use rayon::prelude::*;

/// How many models a search counts for, in the limit on a run's size.
const SEARCH_WEIGHT: usize = 100;

/// Judges claims. Bad input in any of them fails the whole call.
///
/// [`Method::Auto`](crate::Method::Auto) runs every route that reaches a claim and makes sure that
/// they agree; any other method runs that route alone.
pub fn check(claims: &[Claim], options: &Options) -> Result<Vec<Judgement>> {
    let models = |per_search: usize| {
        let weight = |claim: &Claim| if claim.search.is_empty() { 1 } else { per_search };
        claims
            .iter()
            .map(|claim| claim.grid.len().saturating_mul(weight(claim)))
            .fold(0, usize::saturating_add)
    };
    if models(SEARCH_WEIGHT) > MOST_CELLS {
        let message = format!(
            "these claims have {} models, counting {SEARCH_WEIGHT} for each search, and a run may have {MOST_CELLS}",
            models(SEARCH_WEIGHT)
        );
        return Err(Error::input(message).cure("shorten their lists, or check fewer at a time"));
    }
    let critical = critical_value(models(search::MOST_POINTS));
    claims.par_iter().find_map_first(|claim| claim.proofread().err()).map_or(Ok(()), Err)?;
    let shared = Shared::default();
    let judges = claims.iter().map(|claim| Judge::new(claim, options, critical, &shared));
    let judges = judges.collect::<Vec<_>>();
    let cells =
        judges.iter().flat_map(|judge| (0..judge.claim.grid.len()).map(move |k| (judge, k)));
    let cells: Vec<(&Judge, usize)> = cells.collect();
    Unit::Models.expect(cells.len() as u64);
    let outcomes = cells.par_iter().with_max_len(1).map(|(judge, index)| {
        let outcome = judge.cell(*index);
        Unit::Models.advance(1);
        outcome
    });
    let mut outcomes = outcomes.collect::<Vec<_>>().into_iter();
    let mut take = |judge: &Judge| outcomes.by_ref().take(judge.claim.grid.len()).collect();
    let outcomes = judges.iter().map(&mut take).collect::<Result<Vec<Vec<Searched>>>>()?;
    Ok(judges.par_iter().zip(outcomes).map(|(judge, cells)| summarise(judge, cells)).collect())
}

/// What is found in one model.
#[derive(Clone, Debug)]
pub struct Finding {
    pub cell: Cell,
    /// The decision, or why there is none. It is never bad input.
    pub outcome: Result<Decision>,
    pub readings: Vec<Reading>,
    /// That of the searched values: 0 if there are none.
    pub complexity: UBig,
}

impl Finding {
    pub fn verdict(&self) -> Verdict {
        match &self.outcome {
            Ok(decision) => decision.verdict,
            Err(Error::Undefined(_)) => Verdict::Undefined,
            Err(Error::Infinite(_)) => Verdict::Infinite,
            Err(_) => Verdict::Inconclusive,
        }
    }

    /// The decision, if it rests on draws that varied.
    pub fn simulated(&self) -> Option<&Decision> {
        let decision = self.outcome.as_ref().ok().filter(|decision| !decision.is_exact())?;
        (!decision.reading.difference.never_varied()).then_some(decision)
    }

    /// How far the relation is from true: as a share of the scale, and to break ties, absolutely.
    pub fn badness(&self) -> (f64, f64) {
        let rounded = |share: f64| f64::from(share as f32);
        let of =
            |decision: &Decision| (rounded(decision.relative(decision.excess)), decision.excess);
        self.outcome.as_ref().map_or((f64::NEG_INFINITY, f64::NEG_INFINITY), of)
    }

    /// The same, with the absolute amount first.
    pub fn violation(&self) -> (f64, f64) {
        let (share, amount) = self.badness();
        (amount, share)
    }
}

/// How much work goes into one model.
#[derive(Clone, Copy)]
pub enum Depth {
    /// One route, briefly.
    Scout,
    /// The same, with no more than quick work for any try at an exact route, unless that leaves no answer.
    Hurried,
    /// Plain simulation if that settles it. Otherwise a try at an exact route may cost about as much.
    Drawn,
    /// Plain simulation of any length if that shows the claim to hold, and otherwise in full.
    Prolonged,
    Full,
}

/// One claim, and the settings by which it is judged.
#[derive(Clone)]
pub struct Judge<'a> {
    pub claim: &'a Claim,
    pub options: Options,
    pub critical: f64,
    pub shared: &'a Shared,
}

impl<'a> Judge<'a> {
    pub fn new(claim: &'a Claim, options: &Options, critical: f64, shared: &'a Shared) -> Self {
        let mut options = options.clone();
        options.default_control(claim.control.as_ref().map(|entry| &*entry.text));
        Self { claim, options, critical, shared }
    }

    fn cell(&self, index: usize) -> Result<Searched> {
        let (draft, ranges) = self.claim.cell(index)?;
        self.judge(&draft, &ranges)
    }

    /// Judges one model. Only bad input is an error.
    pub fn try_model(&self, draft: &Draft, depth: Depth) -> Result<Finding> {
        let judge = |model: &Model| {
            let statement = Statement::read(self.claim, model)?;
            let plain = Options { method: Method::Simulation, ..self.options.clone() };
            let trial = |options, patience| {
                let mut trial = Trial::new(model, &statement, options, self.critical);
                trial.evaluator.patience = patience;
                trial
            };
            let scout = |patience| trial(&self.options, Some(patience)).quick_verdict();
            let hurried = |patience| scout(patience).or_else(|_| scout(u64::MAX));
            let judged = match depth {
                Depth::Scout => scout(u64::MAX),
                Depth::Hurried => hurried(QUICK),
                Depth::Drawn => match trial(&plain, None).quick_verdict() {
                    Ok(drawn) if drawn.0.is_final => Ok(drawn),
                    _ => hurried(QUICK / 20),
                },
                Depth::Prolonged
                    if let Ok(drawn) = trial(&plain, None).judge()
                        && drawn.0.verdict == Verdict::Holds =>
                {
                    Ok(drawn)
                }
                Depth::Prolonged | Depth::Full => trial(&self.options, None).judge(),
            };
            judged.map_err(|error| draft.locate(error))
        };
        let (m, judged) = match draft.model.read().and_then(|model| model.checked(self.shared)) {
            Ok(model) => (model.m(), judge(&model)),
            Err(error) => {
                (draft.model.read().map_or(1, |model| model.m()), Err(draft.locate(error)))
            }
        };
        let (outcome, readings) = match judged {
            Ok((decision, readings)) => (Ok(decision), readings),
            Err(error @ Error::Input(_)) => return Err(error),
            Err(error) => (Err(error), Vec::new()),
        };
        Ok(Finding { cell: draft.cell(m), outcome, readings, complexity: UBig::ZERO })
    }
}
