//! Raises the working precision for as long as cancellation calls for it.

use super::routes::{estimate, too_rough};
use super::{Estimate, Route};
use crate::exact::{Exact, Rigour};
use crate::lang::Expr;
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};
use dashu_ratio::RBig;

/// A further attempt of more steps than this is made only for a result that is far from its aim.
const COSTLY: u64 = 40_000_000;

/// A result in any precision.
pub struct Attempt {
    pub ball: Ball,
    radius: Ball,
    pub bounds: Option<(RBig, RBig)>,
    is_proved: bool,
}

impl Attempt {
    pub fn of(value: &impl Rounded, engine: &Exact) -> Self {
        Self {
            ball: value.to_ball(),
            radius: value.radius(),
            bounds: value.bounds(),
            is_proved: engine.is_proved(),
        }
    }

    /// Whether the radius meets `aim`, or the value is 0 as far as it is worth telling.
    fn suffices(&self, engine: &Exact, e: &Expr, aim: Ball, is_costly: bool) -> bool {
        let is_within = |size: Ball, slack: i64| !self.radius.exceeds(&(size * aim).scale2(slack));
        let is_proof = engine.rigour() == Rigour::Proof;
        if !self.ball.lower().is_zero() {
            return is_within(self.ball.lower(), if is_costly && !is_proof { 3 } else { 0 });
        }
        let terms = e.terms();
        let is_cancelled = |(_, term): &(bool, Expr)| {
            engine
                .ball(term)
                .is_ok_and(|term| is_within(term.lower(), if is_costly { 0 } else { -4 }))
        };
        is_within(Ball::ONE, -44)
            || (is_costly || !is_proof) && terms.len() > 1 && terms.iter().any(is_cancelled)
    }

    /// Whether the ball leaves nothing known: it holds 0, and is not small beside 1 or beside any
    /// term of `e`.
    fn is_vacuous(&self, engine: &Exact, e: &Expr) -> bool {
        /// A ball about 0 whose radius is 2 to this power of a size says that it is 0 to six digits.
        const SMALL: i64 = -20;
        let is_small_beside = |size: Ball| !self.radius.exceeds(&size.scale2(SMALL));
        let terms = e.terms();
        let is_cancelled = |(_, term): &(bool, Expr)| {
            engine.ball(term).is_ok_and(|term| is_small_beside(term.lower()))
        };
        self.ball.lower().is_zero()
            && !is_small_beside(Ball::ONE)
            && (terms.len() == 1 || !terms.iter().any(is_cancelled))
    }

    pub fn estimate(&self, route: Route) -> Result<Estimate> {
        let (value, (lower, upper)) = (self.ball.to_f64(), self.ball.bounds_f64());
        let error = (upper - value).max(value - lower);
        let error = if error > 0.0 || !self.is_proved { error.next_up() } else { error };
        Ok(Estimate { proved: self.is_proved, ..estimate(value, error, route)? })
    }
}

/// Works out `e` in double precision, or at `bits`, and again at twice the precision for as long as
/// its relative radius is above `aim`, the radius shrinks and the work limit allows.
pub fn refine(engine: &Exact, e: &Expr, aim: Ball, bits: Option<u32>) -> Result<Attempt> {
    // Each attempt comes with a guess at the steps of the next.
    let attempt = |bits: Option<u32>| {
        let before = engine.work.left();
        let (result, growth) = match bits {
            Some(bits) => (engine.wide(e, bits).map(|value| Attempt::of(&value, engine)), 3),
            None => (engine.ball(e).map(|value| Attempt::of(&value, engine)), 20),
        };
        (result, growth * (before - engine.work.left()))
    };
    let (mut best, mut next_cost) = attempt(bits);
    for bits in [2, 4, 8].map(|factor| factor * bits.unwrap_or(64)) {
        let is_final = match &best {
            Ok(best) => best.ball.is_known() && best.suffices(engine, e, aim, next_cost > COSTLY),
            Err(error) => !matches!(error, Error::OutOfReach(_)),
        };
        if is_final || next_cost > engine.work.left() || engine.lower(e).is_err() {
            break;
        }
        let (next, cost) = attempt(Some(bits));
        match (&best, &next) {
            (Ok(old), Ok(new))
                if old.ball.is_known() && new.radius.scale2(4).exceeds(&old.radius) =>
            {
                break;
            }
            (_, Err(Error::OutOfReach(_))) => break,
            _ => (best, next_cost) = (next, cost),
        }
    }
    let unbounded = || {
        Error::out_of_reach("no bound on its error was found; it may divide by 0, or by nearly 0")
    };
    let best = Some(best?).filter(|best| best.ball.is_known()).ok_or_else(unbounded)?;
    if best.is_vacuous(engine, e) {
        Err(too_rough(&best.estimate(Route::Quadrature)?))
    } else {
        Ok(best)
    }
}
