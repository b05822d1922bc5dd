//! Claims about every value of some names, or about every law: a proof if there is one, and else points.

use super::range::SearchRange;
use super::run::{Depth, Finding, Judge};
use super::search::{self, Searched};
use super::statement::Statement;
use super::{Correction, Verdict};
use crate::exact::Symbolic;
use crate::grid::Draft;
use crate::lang::{Symbol, Symbols};
use crate::number::{Algebra, Interval};
use crate::{Error, Method, Result};

/// The work that an attempt at a proof may take: some 0.1 s.
const STEPS: u64 = 20_000_000;
/// The points at which the numeric routes check a proof.
const CHECKS: usize = 2;
/// A formula longer than this helps nobody.
const LONGEST: usize = 400;

/// The drafts that stand for `draft`: itself, or several with concrete laws for `any`.
pub fn instances<'a>(draft: &Draft<'a>, ranges: &[SearchRange]) -> Result<Vec<Draft<'a>>> {
    if !draft.model.mentions_any() {
        return Ok(vec![draft.clone()]);
    }
    let read = |at: &Draft| at.model.read_symbolic(Symbols::default()).map_err(|e| at.locate(e));
    let (_, model) = search::first_valid(draft, ranges, read)?;
    let with = |spec| {
        let mut instance = draft.clone();
        instance.model = spec;
        instance
    };
    Ok(model.instances(&draft.model).into_iter().map(with).collect())
}

/// What symbols tell of an identity.
enum SymbolicFinding {
    /// Under these conditions.
    Proved(Vec<String>),
    /// The two sides have different normal forms.
    Differs { left: Option<String>, difference: String },
}

impl Judge<'_> {
    /// Judges one cell of the grid.
    pub(super) fn judge(&self, draft: &Draft, ranges: &[SearchRange]) -> Result<Searched> {
        let instances = instances(draft, ranges)?;
        let is_any = instances.first().is_none_or(|first| first.model != draft.model);
        if !is_any && ranges.is_empty() {
            return self.points(draft, ranges);
        }
        let attempt = self.attempt(draft, ranges);
        if let Some(SymbolicFinding::Proved(conditions)) = &attempt
            && let Some(findings) = self.cross_check(&instances, ranges)
        {
            return Ok(Searched {
                findings,
                is_any,
                proof: Some(conditions.clone()),
                ..Searched::default()
            });
        }
        let mut all = self.in_instances(&instances, ranges, is_any)?;
        if let Some(SymbolicFinding::Differs { left, difference }) = attempt {
            if all.findings.iter().all(|finding| finding.verdict() <= Verdict::Consistent) {
                all.findings.extend(self.small_difference(&difference, &instances, ranges, is_any));
            }
            let short = |text: String| Some(text).filter(|text| text.len() <= LONGEST);
            all.correction =
                left.and_then(short).map(|left| Correction { left, difference: short(difference) });
        }
        Ok(all)
    }

    /// Tries each instance until one refutes the claim. A search is spared if `any` is false at its simplest point.
    fn in_instances(
        &self,
        instances: &[Draft],
        ranges: &[SearchRange],
        is_any: bool,
    ) -> Result<Searched> {
        let (mut all, mut fault) = (Searched { is_any, ..Searched::default() }, None);
        let is_refuted = |finding: &Finding| finding.verdict() == Verdict::Refuted;
        for instance in instances {
            let simplest =
                || search::first_valid(instance, ranges, |at| self.try_model(at, Depth::Full)).ok();
            let first =
                (is_any && !ranges.is_empty()).then(simplest).flatten().map(|(_, first)| first);
            let found = match first.filter(is_refuted) {
                Some(first) => Ok(Searched { findings: vec![first], ..Searched::default() }),
                None => self.points(instance, ranges),
            };
            match found {
                Ok(found) => {
                    all.findings.extend(found.findings);
                    all.tried += found.tried.max(1);
                    all.skipped += found.skipped;
                }
                Err(error) => fault = fault.or(Some(error)),
            }
            if all.findings.iter().any(is_refuted) {
                break;
            }
        }
        if all.findings.is_empty() {
            return Err(
                fault.unwrap_or_else(|| Error::input("no law that is tried suits `any` here"))
            );
        }
        Ok(all)
    }

    /// Where the formula for left minus right is not 0. Nothing cancels in that, so no rounding hides it.
    fn small_difference(
        &self,
        difference: &str,
        instances: &[Draft],
        ranges: &[SearchRange],
        is_any: bool,
    ) -> Vec<Finding> {
        let claim = self.claim.clone().stating(format!("{difference} == 0"));
        let judge = Judge { claim: &claim, ..self.clone() };
        let mut findings =
            judge.in_instances(instances, ranges, is_any).unwrap_or_default().findings;
        findings.retain(|finding| finding.verdict() == Verdict::Refuted);
        for finding in &mut findings {
            let deciding = finding.outcome.iter_mut().map(|decision| &mut decision.reading);
            deciding.chain(&mut finding.readings).for_each(|reading| reading.sides = None);
        }
        findings
    }

    fn points(&self, draft: &Draft, ranges: &[SearchRange]) -> Result<Searched> {
        if !ranges.is_empty() {
            return search::run(self, draft, ranges.to_vec());
        }
        Ok(Searched { findings: vec![self.try_model(draft, Depth::Full)?], ..Searched::default() })
    }

    fn attempt(&self, draft: &Draft, ranges: &[SearchRange]) -> Option<SymbolicFinding> {
        let symbol = |range: &SearchRange| {
            let ends = Interval::ratio(&range.lo).hull(Interval::ratio(&range.hi));
            Symbol::new(&range.name, ends, range.is_whole)
        };
        let symbols = Symbols { known: ranges.iter().map(symbol).collect(), is_open: false };
        let mut spec = draft.model.clone();
        spec.m = spec.m.filter(|_| symbols.get("m").is_none());
        let model =
            spec.read_symbolic(symbols).ok().filter(|_| self.options.method == Method::Auto)?;
        let statement = Statement::read(self.claim, &model).ok().filter(Statement::is_identity)?;
        let engine = Symbolic::new(&model, false, STEPS);
        if engine.is_zero(&statement.difference()).ok()? {
            return Some(SymbolicFinding::Proved(engine.conditions()));
        }
        let difference = engine.formula(&statement.difference()).ok()?;
        Some(SymbolicFinding::Differs {
            left: engine.formula(&statement.sides[0]).ok(),
            difference,
        })
    }

    /// What the numeric routes find at a few points of a proved identity, unless it has no value at one
    /// of them, or none is reached. A refutation is a disagreement.
    fn cross_check(&self, instances: &[Draft], ranges: &[SearchRange]) -> Option<Vec<Finding>> {
        let simple: Vec<_> = ranges.iter().map(SearchRange::simple).collect();
        let mut findings = Vec::new();
        let count = if ranges.is_empty() { instances.len() } else { instances.len().max(12) };
        for (k, instance) in instances.iter().cycle().take(count).enumerate() {
            let point = simple
                .iter()
                .enumerate()
                .map(|(i, values)| values[(1 + k + k * i) % values.len()].clone());
            // One simulation is enough to check the planner, which the exact routes share with the proof.
            let depth = if findings.is_empty() { Depth::Full } else { Depth::Scout };
            let Ok(mut finding) =
                self.try_model(&search::place(instance, ranges, &point.collect()), depth)
            else {
                continue;
            };
            match (finding.verdict(), &mut finding.outcome) {
                (Verdict::Holds | Verdict::Consistent, Ok(decision)) => {
                    decision.verdict = Verdict::Holds
                }
                (Verdict::Refuted, outcome) => {
                    let why = format!(
                        "`{}` is proved with symbols, but refuted with numbers",
                        self.claim.states()
                    );
                    *outcome = Err(Error::Disagreement(why));
                }
                (_, Err(Error::Disagreement(_))) => {}
                _ => return None,
            }
            findings.push(finding);
            if findings.len() == CHECKS {
                break;
            }
        }
        (!findings.is_empty()).then_some(findings)
    }
}
