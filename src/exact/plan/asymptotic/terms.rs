//! Single terms of a constant's series, by which a claim with a remainder is decided.

use super::Planner;
use super::expand::{Expander, not_smooth};
use super::series::{Power, StochasticSeries, WHOLE};
use crate::lang::Expr;
use crate::{Error, Result};

fn in_steps(power: &Expr) -> Result<Power> {
    (power * WHOLE)
        .as_integer()
        .ok_or_else(|| Error::out_of_reach(format!("no series has a power {power} of 1/m")))
}

impl Planner<'_> {
    /// The p for which `size` is of the order of m^−p.
    pub fn power_of_m(&self, size: &Expr) -> Option<Expr> {
        let series = Expander::new(self, 0).expand(size).ok().filter(|x| !x.terms.is_empty())?;
        Some(Expr::from(series.lead()) / WHOLE)
    }

    /// The last power below `order` that a series can have.
    pub fn just_below(&self, order: &Expr) -> Expr {
        order - Expr::from(1) / WHOLE
    }

    fn series_to(&self, x: &Expr, power: Power) -> Result<StochasticSeries> {
        let expansion = self.deepened(x, 0, 0, power)?;
        expansion
            .expander
            .ties
            .first()
            .map_or(Ok(expansion.series), |(tie, _)| Err(not_smooth(tie)))
    }

    /// The coefficient of m^−`power` in a constant that changes with m.
    pub(in crate::exact::plan) fn coefficient(&self, x: &Expr, power: &Expr) -> Result<Expr> {
        Ok(self.series_to(x, in_steps(power)?)?.at(in_steps(power)?))
    }

    /// The powers of 1/m below `order`, or up to it, whose terms in `x` are not shown to be 0. If
    /// one is shown not to be, it is the first such alone.
    pub fn open_powers(&self, x: &Expr, order: &Expr, is_inclusive: bool) -> Result<Vec<Expr>> {
        let (order, mut open) = (in_steps(order)?, Vec::new());
        let series = self.series_to(x, order)?.cut(order - Power::from(!is_inclusive));
        for ((power, _), coefficient) in &series.terms {
            match self.sign(coefficient)? {
                Some(sign) if sign.is_ne() => return Ok(vec![Expr::from(*power) / WHOLE]),
                Some(_) => {}
                None => open.push(Expr::from(*power) / WHOLE),
            }
        }
        Ok(open)
    }
}
