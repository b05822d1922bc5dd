//! Whether a moment that is to be simulated exists, and whether its standard error does.

use super::Evaluator;
use super::routes::QUICK;
use super::simulation::unless_out_of_reach;
use crate::exact::Rigour;
use crate::lang::{Expr, Var};
use crate::number::Op;
use crate::{Error, Result};

impl Evaluator<'_> {
    /// Refuses a moment that is undefined or infinite, and says why its standard error would be
    /// meaningless, if it would.
    pub(super) fn check_moment(&self, bracket: &Expr) -> Result<Option<String>> {
        self.with_engine(Rigour::Bound, QUICK, |engine| {
            for x in bracket.args() {
                unless_out_of_reach(engine.planner().require_defined(x, &1.into()))?;
            }
            engine.work.refill(QUICK);
            let Some(product) =
                unless_out_of_reach(engine.lower(&Expr::product(bracket.args().iter().cloned())))?
            else {
                return Ok(None);
            };
            if engine.planner().range(&product).is_bounded()
                || engine.planner().has_light_tails(&product)
            {
                return Ok(None);
            }
            if let Some(pole) = engine.planner().pole(&product) {
                let why = format!(
                    "the denominator `{pole}` passes through 0, so the moment may be infinite"
                );
                return Err(Error::out_of_reach(why));
            }
            let value = |e: &Expr| {
                engine.work.refill(QUICK);
                engine.ball(e)
            };
            let is_infinite = |x: &Expr| matches!(value(&x.expect()), Err(Error::Infinite(_)));
            // Under a prior with a power tail, one subject can carry a whole sample with it.
            let may_be_infinite = |x: &Expr| {
                let degree =
                    engine.planner().degree_in_mean(x).map_or(60.0, |degree| degree.min(60.0));
                self.model.short.is_some()
                    && degree > 0.0
                    && is_infinite(&Expr::from(Var::A).unary(Op::Abs).pow(Expr::float(degree)))
            };
            if unless_out_of_reach(value(bracket))?.is_none() && may_be_infinite(&product) {
                return Err(Error::out_of_reach(
                    "the prior's tail is so heavy that the moment may be infinite",
                ));
            }
            let square = product.pow(2);
            let is_unsafe = match value(&square.expect()) {
                Err(Error::OutOfReach(_)) => may_be_infinite(&square),
                result => matches!(result, Err(Error::Infinite(_))),
            };
            Ok(is_unsafe.then(|| "the moment that a standard error needs is infinite".into()))
        })
    }
}
