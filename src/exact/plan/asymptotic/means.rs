//! The series of a mean over the subjects.

use super::expand::{Expander, not_smooth};
use super::series::{HALF, Series};
use crate::exact::poly::factors;
use crate::lang::{Expr, Vars};
use crate::{Error, Result};

impl Expander<'_, '_> {
    /// Each coefficient c of the term has the mean E[c] + deviation / √m.
    pub fn mean(&mut self, term: &Expr) -> Result<Series> {
        // Each sum has to meet its own edges, so it does not share the parts of one subject.
        self.done.retain(|e, _| !e.has(Vars::SUBJECT));
        let outside = std::mem::take(&mut self.edges);
        let (planner, series) = (self.planner, self.expand(term)?);
        let (lead, edges) = (series.lead(), std::mem::take(&mut self.edges));
        planner.require_defined(&self.domain(term), &1.into())?;
        let mut mean = Series::small(series.known);
        for ((power, deviations), coefficient) in &series.terms {
            let own = planner.with_constants(&planner.lower(coefficient)?);
            planner.require_absolute_mean(coefficient)?;
            let range = planner.range(&own);
            if *power > lead + self.depth {
                mean = mean.cut(lead + self.depth);
            } else if range.is(range.lo) {
                mean.add(*power, deviations.clone(), Expr::float(range.lo));
            } else {
                mean.add(*power, deviations.clone(), planner.mean(&own)?);
                if !own.has(Vars::SUBJECT.without(planner.columns())) {
                    continue;
                } else if power + HALF > mean.known.min(lead + self.depth) {
                    mean = mean.cut(lead + self.depth);
                    continue;
                }
                let (z, factor) = self.deviation(&own)?;
                let mut deviations = [deviations.as_slice(), &[z]].concat();
                deviations.sort_unstable();
                mean.add(power + HALF, deviations, factor);
            }
        }
        // A kink adds nothing to first order, and a step nothing to the limit, unless subjects lie on it.
        for (comparison, is_step) in edges {
            let gap = self.gap(&comparison)?.0;
            let is_on_edge = || planner.may_happen(&planner.lower(&gap.at(gap.lead()))?.equals(0));
            if is_step && self.depth > 0 || (is_step || self.depth > 0) && is_on_edge()? {
                return Err(not_smooth(&comparison));
            }
        }
        self.done.retain(|e, _| !e.has(Vars::SUBJECT));
        self.edges = outside;
        Ok(mean)
    }

    /// The number of the deviation of `f`, and the constant factor that is taken out of it.
    fn deviation(&mut self, f: &Expr) -> Result<(usize, Expr)> {
        let (factor, f) = factors(f, Vars::SUBJECT | Vars::OUTER);
        let place =
            self.deviations.iter().position(|known| *known == f).unwrap_or(self.deviations.len());
        if place == self.deviations.len() {
            if !f.has(Vars::OUTER) && !f.has_step_in(Vars::SUBJECT) {
                _ = self.planner.moment(&f, 2).map_err(|error| match error {
                    Error::Infinite(why) if self.depth > HALF => Error::OutOfReach(why),
                    error => error,
                })?;
            }
            self.deviations.push(f);
        }
        Ok((place, factor))
    }
}
