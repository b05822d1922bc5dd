//! Whether a moment exists.

use super::divergence::Divergence;
use super::facts::Facts;
use super::sources::factors;
use super::{Analysis, Assurance, STEPS};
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
        self.work.refill(STEPS);
        let size = Facts::new(self).size(&self.in_sources(x), 1.0);
        Growth {
            order: MARGIN / size.rate(),
            is_polynomial: size.degree.is_finite() && size.rate().is_finite(),
        }
    }

    /// Refuses `x` if E|x|^`order` is shown to be infinite, or all but shown to be.
    pub fn require_moment(&self, x: &Expr, order: f64) -> Result<Assurance> {
        if self.unaided(|| self.growth(x).order > order)
            || x.has(Vars::MODEL) && self.growth(x).order > order
        {
            return Ok(Assurance::Shown);
        }
        let moment = if order == 1.0 {
            "mean".into()
        } else if order == 2.0 {
            "variance".into()
        } else {
            format!("moment of order {order}")
        };
        let name = |source: usize| {
            self.sources[source].leaf.args().last().map(Expr::to_string).unwrap_or_default()
        };
        let large_m =
            if x.has(Vars::SAMPLE) { ", or ask for `Limit`, `AVar` or `ABias`" } else { "" };
        Err(match self.divergence(&self.in_sources(x), order) {
            None => return Ok(Assurance::Assumed),
            Some(Divergence::Pole(pole)) => {
                let parts = Expr::postorder(std::slice::from_ref(x), |e| e.has(Vars::RANDOM));
                let mut typed =
                    parts.iter().flat_map(|e| factors(e, -1.0)).filter(|(_, p)| *p > 0.0);
                let typed = typed.find(|(e, _)| self.in_sources(e).contains(|e| *e == pole));
                let pole =
                    typed.map_or("a denominator".into(), |(e, _)| format!("the denominator `{e}`"));
                Error::Infinite(format!(
                    "`{x}` has no {moment}, as {pole} is too often near 0; condition on its keeping away from 0{large_m}"
                ))
            }
            Some(Divergence::Tail(source)) => Error::Infinite(format!(
                "`{x}` has no {moment}, as it grows too fast at the extreme values of `{}`; condition on a bounded range{large_m}",
                name(source)
            )),
            Some(Divergence::Borderline(source)) => Error::out_of_reach(format!(
                "`{x}` seems to have no {moment}, as it grows as fast as the tail of `{}` falls",
                name(source)
            )),
        })
    }
}
