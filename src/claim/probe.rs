//! What an almost-sure claim earns when its violation cannot be told from 0.
//!
//! A small chance or mean square does not tell "never" from "rarely": `a > 0` fails under
//! normal(170, 4) with a chance below the least double.

use super::decision::Decision;
use super::rules::exactly;
use super::statement::MeasureKind;
use super::trial::Trial;
use super::{Reading, Verdict, witness};
use crate::analysis::Witness;
use crate::lang::{Expr, Vars};
use crate::number::Op;
use crate::{Error, Estimate, Result, Route};

impl Trial<'_> {
    /// Settles a claim that an event has no chance, or has some, from the supports of the variables.
    pub fn probe(&self, outcome: Result<Decision>) -> Result<Decision> {
        if outcome.as_ref().is_ok_and(|decision| !decision.is_final)
            && let Witness::Found(_) = witness::find(self.model, self.statement.possibility())
        {
            return outcome.map(|open| Decision {
                verdict: Verdict::Holds,
                is_final: true,
                ..open
            });
        }
        let is_open = match &outcome {
            Ok(decision) => decision.verdict != Verdict::Refuted && !is_proved_zero(decision),
            Err(error) => matches!(error, Error::OutOfReach(_)),
        };
        if !is_open || self.statement.violation().is_none() {
            return outcome;
        }
        match self.violation() {
            Witness::Found(point) => Ok(self.refuted_at(point, outcome.ok())),
            Witness::RuledOut => outcome.map(|decision| Decision {
                verdict: Verdict::Holds,
                resolution: self.statement.within.to_f64().value(),
                is_final: true,
                ..decision
            }),
            Witness::Unknown => outcome.map(|decision| {
                let is_identity = self.is_smooth_identity(&decision);
                let best = if is_identity { Verdict::Holds } else { Verdict::Consistent };
                // However small the scale, an exact route has seen no violation.
                let is_unseen = decision.is_exact() && decision.resolution < f64::EPSILON;
                let worst = if is_unseen { Verdict::Consistent } else { Verdict::Inconclusive };
                let verdict = decision.verdict.clamp(best, worst);
                Decision { verdict, ..decision }
            }),
        }
    }

    pub fn violation(&self) -> &Witness {
        self.violation.get_or_init(|| witness::find(self.model, self.statement.violation()))
    }

    /// Whether an exact route has compared two formulas without branches, which do not part
    /// abruptly in a tail. Their mean square difference then decides, at its resolution.
    pub fn is_smooth_identity(&self, decision: &Decision) -> bool {
        decision.is_exact()
            && decision.measure.kind != MeasureKind::Difference
            && self.statement.is_identity()
            && !self.statement.sides.iter().any(has_branch)
    }

    /// A refutation at `point`, beside what a route has `measured` of the violation.
    fn refuted_at(&self, point: &str, measured: Option<Decision>) -> Decision {
        let decision = measured.unwrap_or_else(|| {
            // No route has narrowed the chance of the violation, so its bounds are 0 and 1.
            let chance = Estimate {
                value: 0.5,
                error: 0.5,
                proved: true,
                note: None,
                route: Route::Enclosure,
                fraction: None,
                enclosure: None,
                sampling: None,
            };
            Decision {
                measure: self.statement.measures().pop().expect("a claim has a measure"),
                reading: Reading::new(chance, None),
                verdict: Verdict::Refuted,
                excess: 0.0,
                resolution: 0.0,
                scale: 1.0,
                is_final: true,
                witness: None,
            }
        });
        Decision {
            verdict: Verdict::Refuted,
            is_final: true,
            witness: Some(point.into()),
            ..decision
        }
    }
}

/// Whether the violation is exactly 0, as opposed to rounding or underflowing to it.
fn is_proved_zero(decision: &Decision) -> bool {
    let estimate = &decision.reading.difference;
    estimate.proved && estimate.error == 0.0 && exactly(estimate).is_zero()
}

/// Whether `e` changes its formula from one subject or sample to another.
fn has_branch(e: &Expr) -> bool {
    let is_random = |e: &Expr| e.has(Vars::RANDOM);
    e.parts(is_random).iter().any(|e| match e.as_op() {
        Some((Op::If, args)) => is_random(&args[0]),
        Some((op, _)) => is_random(e) && is_piecewise(op),
        None => false,
    })
}

/// Whether an operation has a jump or a kink.
pub fn is_piecewise(op: Op) -> bool {
    op.is_comparison() || matches!(op, Op::If | Op::Abs | Op::Min | Op::Max | Op::Floor)
}
