//! What an almost-sure claim earns when its violation cannot be told from 0.
//!
//! A small chance or mean square does not tell "never" from "rarely": `a > 0` fails under
//! normal(170, 4) with a chance below the least double.

use super::decision::Decision;
use super::rules::exactly;
use super::statement::Kind;
use super::trial::Trial;
use super::witness::{self, Violation, Witness};
use super::{Reading, Verdict};
use crate::lang::{Expr, Vars};
use crate::number::Op;
use crate::{Error, Result};

impl Trial<'_> {
    /// Settles a claim that some event has no chance, from the supports of the variables.
    pub fn probe(&self, outcome: Result<Decision>) -> Result<Decision> {
        let is_open = match &outcome {
            Ok(decision) => decision.verdict != Verdict::Refuted && !is_proved_zero(decision),
            Err(error) => matches!(error, Error::OutOfReach(_)),
        };
        if !is_open || self.statement.violation().is_none() {
            return outcome;
        }
        match self.violation() {
            Violation::At(witness) => Ok(self.refuted_at(witness.clone())),
            Violation::Impossible => outcome.map(|decision| Decision {
                verdict: Verdict::Holds,
                resolution: self.statement.within.to_f64().value(),
                is_final: true,
                ..decision
            }),
            Violation::NotFound => outcome.map(|decision| {
                let is_identity = decision.is_exact() && self.is_smooth_identity(&decision);
                let best = if is_identity { Verdict::Holds } else { Verdict::Consistent };
                // However small the scale, an exact route has seen no violation.
                let is_unseen = decision.is_exact() && decision.resolution < f64::EPSILON;
                let worst = if is_unseen { Verdict::Consistent } else { Verdict::Inconclusive };
                let verdict = decision.verdict.clamp(best, worst);
                Decision { verdict, ..decision }
            }),
        }
    }

    pub fn violation(&self) -> &Violation {
        self.violation.get_or_init(|| witness::find(self.model, self.statement))
    }

    /// Whether the claim equates two formulas without branches. They cannot agree on the likely
    /// values and then part, so their mean square difference does decide.
    fn is_smooth_identity(&self, decision: &Decision) -> bool {
        decision.measure.kind != Kind::Difference
            && self.statement.is_identity()
            && !self.statement.sides.iter().any(has_branch)
    }

    fn refuted_at(&self, witness: Box<Witness>) -> Decision {
        let size = |side: &crate::Estimate| side.value.abs();
        Decision {
            measure: self.statement.measures().swap_remove(0),
            reading: Reading::new(witness.difference.clone(), None),
            verdict: Verdict::Refuted,
            excess: self.statement.excess_of(exactly(&witness.difference)).to_f64().value(),
            resolution: 0.0,
            scale: witness.sides.iter().map(size).fold(0.0, f64::max),
            is_final: true,
            witness: Some(witness),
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
    Expr::postorder(std::slice::from_ref(e), is_random).iter().any(|e| match e.as_op() {
        Some((Op::If, args)) => is_random(&args[0]),
        Some((op, _)) => is_random(e) && is_piecewise(op),
        None => false,
    })
}

/// Whether an operation has a jump or a kink.
pub fn is_piecewise(op: Op) -> bool {
    op.is_comparison() || matches!(op, Op::If | Op::Abs | Op::Min | Op::Max | Op::Floor)
}
