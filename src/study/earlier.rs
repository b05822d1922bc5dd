//! Which values in a cell saved by version 0.1.0 can still be used.
//!
//! That version could miss mass in an integral, take the wrong side of a kink or a tie, simulate a
//! moment that does not exist, and drop the error of a constant. Its exact values and its refusals
//! take seconds at most, so they are all worked out again. A simulated value may have taken hours:
//! it is kept unless a short pilot, or the form of the expression, points to one of those faults.

use crate::claim::{ROUNDING, is_piecewise, rounding_square};
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;
use crate::{Effort, Estimate, Method, Model, Options, Replicates};

const LEAST_REPLICATES: u64 = 4_000;
/// By how many standard errors a saved value may miss its pilot.
const MOST_MISS: f64 = 6.0;
/// Two sides that are this close, as a share of their size, may have been told apart by rounding.
const NEAR_TIE: f64 = 1e-9;

/// Whether `saved` is a simulated value of `constant` that none of the faults can have touched.
pub fn is_sound(saved: &Estimate, constant: &Expr, model: &Model, options: &Options) -> bool {
    let Some(sampling) = &saved.sampling else { return false };
    // Ties matter once their chance reaches the standard error, which falls as 1 / √replicates.
    let replicates = (10 * sampling.replicates.isqrt()).max(LEAST_REPLICATES);
    let options = Options {
        replicates: Replicates::Exactly(replicates),
        effort: Effort::Quick,
        ..options.clone()
    };
    let pilot = Pilot { model, options };
    pilot.has_sure_constants(constant)
        && pilot.agrees(saved, constant)
        && pilot.is_above_rounding(saved, constant)
        && pilot.has_no_ties(constant)
}

struct Pilot<'a> {
    model: &'a Model,
    options: Options,
}

impl Pilot<'_> {
    fn value(&self, constant: &Expr, options: &Options) -> Option<Estimate> {
        self.model.evaluate(std::slice::from_ref(constant), options).ok()?.remove(0).ok()
    }

    /// The same without the control, which is for the expression itself.
    fn plain_value(&self, constant: &Expr) -> Option<Estimate> {
        self.value(constant, &Options { control: None, ..self.options.clone() })
    }

    /// Whether the value is shown to exist, and is near the saved one.
    fn agrees(&self, saved: &Estimate, constant: &Expr) -> bool {
        self.value(constant, &self.options).is_some_and(|now| {
            let is_blind = now.sampling.is_some() && now.error == 0.0;
            let is_near =
                (now.value - saved.value).abs() <= MOST_MISS * now.error.hypot(saved.error);
            now.note.is_none() && (is_near || is_blind)
        })
    }

    /// Whether the errors that were dropped are small beside the standard error. The size that
    /// bounds them is a second moment, so this also refuses a standard error that does not exist.
    fn is_above_rounding(&self, saved: &Estimate, constant: &Expr) -> bool {
        let square = self.plain_value(&rounding_square(constant));
        square.is_some_and(|square| ROUNDING * square.value.sqrt() <= saved.error)
    }

    /// Whether each limit or integral that was handed to the simulation is smooth.
    fn has_sure_constants(&self, constant: &Expr) -> bool {
        let all = |roots: &[Expr]| Expr::postorder(roots, |_| true);
        let is_bracket = |e: &&Expr| {
            matches!(e.head(), Head::Expect | Head::Cov | Head::Given | Head::Limit | Head::ACov)
        };
        let outer = Expr::postorder(std::slice::from_ref(constant), |e| e.as_op().is_some());
        let is_simulated = |e: &Expr| {
            let is_moment = outer.contains(e) && !matches!(e.head(), Head::Limit | Head::ACov);
            let is_statistic = e.args().iter().any(|x| x.has(Vars::SAMPLE));
            is_moment
                && (is_statistic || e == constant || self.options.method == Method::Simulation)
        };
        let is_kink =
            |e: &Expr| e.has(Vars::RANDOM) && e.as_op().is_some_and(|(op, _)| is_piecewise(op));
        let is_smooth =
            |e: &Expr| !all(e.args()).iter().any(|e| is_kink(e) && !self.compares_counts(e));
        all(std::slice::from_ref(constant))
            .iter()
            .filter(is_bracket)
            .all(|e| is_simulated(e) || is_smooth(e))
    }

    /// Whether no comparison came within rounding of a tie, but those that doubles get right.
    fn has_no_ties(&self, constant: &Expr) -> bool {
        // The guards of `mu3_star` compare counts, and a sum of squares with 0.
        let guarded: Vec<Expr> = self.model.scope.read("mu3_star").into_iter().collect();
        let guards = Expr::postorder(&guarded, |_| true);
        let parts = Expr::postorder(std::slice::from_ref(constant), |_| true);
        let is_suspect =
            |e: &&Expr| e.has(Vars::RANDOM) && !guards.contains(e) && !self.compares_counts(e);
        parts.iter().filter(is_suspect).all(|e| {
            let (x, y) = match e.as_op() {
                Some((op, [x, y])) if op.is_comparison() => (x.clone(), y.clone()),
                Some((Op::Floor, [x])) => (x.clone(), (x + Expr::fraction(1, 2)).unary(Op::Floor)),
                _ => return true,
            };
            let size = x.unary(Op::Abs).binary(Op::Max, 1);
            let is_near = (x - y).unary(Op::Abs).at_most(size * Expr::float(NEAR_TIE));
            let count = if is_near.has(Vars::SUBJECT) { is_near.sum() } else { is_near };
            // By simulation, since an exact route knows nothing of what rounding does.
            let options =
                Options { method: Method::Simulation, control: None, ..self.options.clone() };
            self.value(&count.expect(), &options).is_some_and(|ties| ties.value == 0.0)
        })
    }

    /// Whether `e` compares whole numbers, in which there is no rounding.
    fn compares_counts(&self, e: &Expr) -> bool {
        let is_whole = |side| self.model.support.is_whole(side);
        e.as_op().is_some_and(|(op, sides)| op.is_comparison() && sides.iter().all(is_whole))
    }
}
