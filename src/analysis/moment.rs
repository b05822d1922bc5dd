//! Whether a moment exists.

use super::divergence::Divergence;
use super::facts::Facts;
use super::sources::factors;
use super::{Analysis, Assurance};
use crate::lang::{Expr, Vars};
use crate::{Error, Result};

/// What is shown of how an expression grows, at the model's m.
pub struct Growth {
    /// Every absolute moment of a lower order is finite.
    pub order: f64,
    /// Whether it is bounded by powers of the variables and of its denominators' reciprocals.
    pub is_polynomial: bool,
}

impl Analysis<'_> {
    pub fn growth(&self, x: &Expr) -> Growth {
        /// Keeps rounding from passing a moment at the very edge, such as the third of t(3).
        const MARGIN: f64 = 1.0 - 1e-9;
        self.work.refill(self.steps());
        let size = Facts::new(self).size(&self.in_sources(x), 1.0);
        Growth {
            order: MARGIN / size.rate(),
            is_polynomial: size.degree.is_finite() && size.rate().is_finite(),
        }
    }

    /// Refuses `x` if E|x|^`order` is shown to be infinite, or all but shown to be.
    pub fn require_moment(&self, x: &Expr, order: u8) -> Result<Assurance> {
        self.settle(x, order, &[])
    }

    /// Refuses `x` if a pole leaves it no mean at some values of the keys, which may not matter.
    pub fn require_mean_given(&self, x: &Expr, keys: &[Expr]) -> Result<Assurance> {
        self.settle(x, 1, keys).map_err(|error| match error {
            Error::Infinite(why) => Error::OutOfReach(why),
            error => error,
        })
    }

    fn settle(&self, x: &Expr, order: u8, keys: &[Expr]) -> Result<Assurance> {
        let is_shown = || self.growth(x).order > order.into();
        if self.unaided(is_shown) || x.has(Vars::MODEL) && is_shown() {
            return Ok(Assurance::Shown);
        }
        let moment = match order {
            1 => "mean".into(),
            2 => "variance".into(),
            _ => format!("moment of order {order}"),
        };
        let name = |source: usize| self.sources[source].var;
        let large_m =
            if x.has(Vars::SAMPLE) { ", or ask for `Limit`, `AVar` or `ABias`" } else { "" };
        let keys: Vec<Expr> = keys.iter().map(|key| self.in_sources(key)).collect();
        Err(match self.divergence(&self.in_sources(x), order.into(), &keys) {
            None => return Ok(Assurance::Assumed),
            Some(Divergence::Pole(pole)) => {
                let pole = self.as_typed(&pole, x);
                Error::Infinite(format!(
                    "`{x}` has no {moment}, as {pole} is too often near 0; condition on its keeping away from 0{large_m}"
                ))
            }
            Some(Divergence::Tail(source)) => Error::Infinite(format!(
                "`{x}` has no {moment}, as it grows too fast at the extreme values of `{}`; condition on a narrower range{large_m}",
                name(source)
            )),
            Some(Divergence::Spike(pole)) => Error::out_of_reach(format!(
                "`{x}` seems to have no {moment}, as {} is seen to be too often near 0",
                self.as_typed(&pole, x)
            )),
            Some(Divergence::Borderline(source)) => Error::out_of_reach(format!(
                "`{x}` seems to have no {moment}, as it grows as fast as the tail of `{}` falls",
                name(source)
            )),
        })
    }

    /// The denominator in `x` from which `pole` comes.
    fn as_typed(&self, pole: &Expr, x: &Expr) -> String {
        let parts = x.parts(|e| e.has(Vars::RANDOM));
        let mut typed = parts.iter().flat_map(|e| factors(e, -1.0)).filter(|(_, p)| *p > 0.0);
        let typed = typed.find(|(e, _)| self.in_sources(e).contains(|e| e == pole));
        typed.map_or("a denominator".into(), |(e, _)| format!("the denominator `{e}`"))
    }
}
