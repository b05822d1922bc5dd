//! The ways to improve one panel: a Gauss-Legendre rule, an asymptotic form, or bisection.

use super::{AdaptiveIntegrator, COURSES, INF, STRETCH};
use crate::exact::integrate::panel::Panel;
use crate::exact::integrate::{gauss, log_size};
use crate::number::{Rounded, TailBound, TaylorModel};
use crate::{Error, Result};
use std::f64::consts::LN_2;

/// What becomes of a panel.
pub(super) enum Next<T> {
    Keep,
    Settle,
    Split(Vec<Panel<T>>),
}

impl<T: Rounded> AdaptiveIntegrator<'_, T> {
    /// The number of points that would bring a panel's error down to `target`, and that error.
    pub fn plan(&mut self, panel: &Panel<T>, target: f64) -> Result<Option<(usize, f64)>> {
        let (mut disc, mut stretch, mut best) = (panel.disc, STRETCH, None);
        while let Some(bound) = disc {
            let n = gauss::points::<T>(&bound, stretch, target - panel.log_width());
            match (n, best) {
                (Some(n), Some((least, _))) if n >= least => break,
                (None, Some(_)) => break,
                _ => {
                    best = n.map(|n| (n, gauss::log_error(&bound, stretch, n) + panel.log_width()))
                }
            }
            // A wider disc saves about a third of the points, if the function is still tame there.
            let saving = n.unwrap_or(self.bits as usize / 4) as u64 / 3 * self.f.value_cost();
            let is_tame = bound.log_most - panel.logs.hi < 0.2 * f64::from(T::precision());
            if saving < 4 * self.f.local_cost() || !is_tame || stretch > 1e12 {
                break;
            }
            stretch *= (0.5 * stretch).max(1.5);
            self.work.spend(self.f.local_cost())?;
            disc = self.f.local(TaylorModel::stretched(panel.lo, panel.hi, stretch)).disc();
        }
        Ok(best)
    }

    /// Takes one step on a panel: a rule if some number of points will do, or else a cut.
    pub(super) fn improve(&mut self, panel: &mut Panel<T>) -> Result<Next<T>> {
        // Until there is a value, the panel's bound stands in for the size of the integral.
        let own = panel.mass() - 2.0 - f64::from(self.bits) * LN_2;
        let is_first = panel.value.is_none() && own < INF;
        let target = if is_first { self.tolerance().max(own) } else { self.tolerance() };
        if let Some((n, error)) = self.plan(panel, target)?.filter(|plan| plan.1 < panel.error) {
            self.work.spend(n as u64 * self.f.value_cost())?;
            let span = self.span(panel);
            let value = gauss::sum(&mut self.f, span, n);
            let (size, noise) = (log_size(&value.to_ball()), log_size(&value.radius()));
            if noise > target + 8.0 && self.expand(panel, noise)? {
                return Ok(Next::Settle);
            }
            if noise >= panel.error && panel.value.is_none() || !value.is_known() {
                return Ok(Next::Settle);
            }
            (self.size, self.noise) = (self.size.max(size), self.noise.max(noise));
            (panel.value, panel.error) = (Some(value), error.next_up());
            return Ok(Next::Keep);
        }
        let (lo, cut, hi, depth) = (panel.lo, panel.cut(), panel.hi, panel.depth + 1);
        let is_inside = cut > lo.max(self.covers[0].hi) && cut < hi.min(self.covers[1].lo);
        if !is_inside || hi - lo < 1e-290 || depth % 4 == 0 && self.is_blurred(panel)? {
            self.expand(panel, INF)?;
            return Ok(Next::Settle);
        } else if panel.mass() - 36.0 < self.tolerance() && self.expand(panel, self.tolerance())? {
            return Ok(Next::Settle);
        }
        let halves = [(lo, cut), (cut, hi)].map(|(lo, hi)| self.examine(lo, hi, depth, panel.cap));
        let [left, right] = halves;
        Ok(Next::Split(vec![left?, right?]))
    }

    /// Integrates the asymptotic form of f over a panel from a tail, if that errs by under `limit`.
    fn expand(&mut self, panel: &mut Panel<T>, limit: f64) -> Result<bool> {
        let (side, near, far) =
            if panel.lo < 0.0 { (0, -panel.hi, -panel.lo) } else { (1, panel.lo, panel.hi) };
        if panel.cap.is_none() || !self.expands[side] {
            return Ok(false);
        }
        self.work.spend(self.f.growth_cost())?;
        let value = self.f.growth(TailBound::variable(COURSES[side], near)).integral(near, far);
        self.expands[side] = value.is_some();
        let Some(value) = value.filter(|value| log_size(&value.radius()) < limit.min(panel.error))
        else {
            return Ok(false);
        };
        self.size = self.size.max(log_size(&value.lower()));
        (panel.value, panel.error) = (Some(T::from_ball(&value.mid())), log_size(&value.radius()));
        Ok(true)
    }

    /// Whether single points are bounded little better than the panel, so that bisection is vain.
    fn is_blurred(&mut self, panel: &Panel<T>) -> Result<bool> {
        for share in [0.071, 0.913, 0.457] {
            let x = panel.lo + share * (panel.hi - panel.lo);
            let point = match self.examine(x, x, 0, panel.cap) {
                // In so narrow a panel, the point may be the only one of its kind.
                Err(Error::Undefined(_)) if panel.hi - panel.lo < 1e-6 * x.abs() => continue,
                point => point?,
            };
            if if panel.doubtful { !point.doubtful } else { point.blur() < panel.blur() - 1.5 } {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
