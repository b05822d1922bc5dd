//! How far an estimated integral goes, and what it allows for the rest.

use super::{COVERED_BITS, Estimator, unsettled};
use crate::exact::integrate::Closed;
use crate::exact::integrate::proved::AdaptiveIntegrator;
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};

/// Once 2 to this power of the weight is left, the rest of it can stand as an error.
const SLIGHT: i64 = -50;
/// The search beyond that may cost this many times the work done so far.
const PERSISTENCE: u64 = 8;

/// What lies beyond the outermost panel on one side.
struct Tail {
    /// The outer end of the panels, and the signed width of the last stretch.
    edge: f64,
    width: f64,
    /// The integrals of |f| and of the weight. They are unknown unless seen to fall.
    mass: Ball,
    weight: Ball,
    /// The bits by which the slower of them falls over the last half of that stretch.
    fall: f64,
}

impl<T: Rounded> Estimator<'_, T> {
    /// The integral, once its tails are negligible and it has reached `total`, if that is known.
    pub(super) fn finish(&mut self, total: Option<Ball>) -> Result<Ball> {
        let (work, before) = (self.sampler.work, self.sampler.work.left());
        let outermost = |side: usize| {
            let sign = [-1.0, 1.0][side];
            let spans = self.panels.iter().map(|panel| panel.span);
            let span = spans.max_by(|p, q| (sign * p[side]).total_cmp(&(sign * q[side])));
            span.map_or((0.0, sign), |[lo, hi]| ([lo, hi][side], sign * (hi - lo).max(self.unit)))
        };
        let [left, right] = [0, 1].map(outermost);
        let mut tails = [self.tail(0, left.0, left.1)?, self.tail(1, right.0, right.1)?];
        (0..2).try_for_each(|side| self.climb(side, &mut tails[side]))?;
        self.refine()?;
        // An answer that is sound but for the weight not yet searched, and the work left for that.
        let (mut fallback, mut reserve) = (None::<Ball>, 0);
        loop {
            let found = self.sum(|panel| panel.value.unwrap_or(Ball::UNKNOWN));
            let value = tails.iter().fold(found, |sum, tail| sum.widen(&self.stake(tail)));
            let is_whole = total.is_none_or(|total| {
                let slack = total.scale2(-i64::from(COVERED_BITS));
                (found - total).widen(&slack).sign().is_none()
            });
            let is_open = |side: &usize| {
                let is_negligible = !self.stake(&tails[*side]).exceeds(&self.tolerance);
                self.ends[*side].is_none() && !(is_negligible && is_whole)
            };
            let open: Vec<usize> = (0..2).filter(is_open).collect();
            if open.is_empty() && is_whole {
                return self.vetted(value);
            }
            let slight = self.sum(|panel| panel.weight).scale2(SLIGHT);
            let is_slight = |&side: &usize| {
                !tails[side].mass.exceeds(&self.tolerance) && !tails[side].weight.exceeds(&slight)
            };
            if open.iter().all(is_slight) {
                if reserve == 0 {
                    reserve = work
                        .left()
                        .saturating_sub(PERSISTENCE * (before - work.left()) + 1_000_000);
                }
                fallback = is_whole.then_some(value);
            }
            let outcome = work.within(work.left() - reserve, || {
                open.iter().try_for_each(|&side| {
                    self.extend(side, &mut tails[side])?;
                    self.climb(side, &mut tails[side])
                })?;
                self.refine()
            });
            match (outcome, fallback) {
                (Ok(()), _) if !open.is_empty() => {}
                (Ok(()) | Err(Error::OutOfReach(_)), _) if !is_whole => {
                    return Err(Error::out_of_reach("part of a density's mass cannot be found"));
                }
                (Err(Error::OutOfReach(_)), Some(value)) if self.allows(value) => {
                    return self.vetted(value);
                }
                (outcome, _) => outcome?,
            }
        }
    }

    /// Whether nothing seen since `value` was found lies outside its error.
    fn allows(&self, value: Ball) -> bool {
        let so_far = self.sum(|panel| panel.value.map_or(panel.mass, |value| value.mid()));
        (so_far - value).sign().is_none()
    }

    fn stake(&self, tail: &Tail) -> Ball {
        (tail.mass + tail.weight * self.height).upper()
    }

    /// Follows a tail for as long as f rises, since what comes before may prove negligible.
    fn climb(&mut self, side: usize, tail: &mut Tail) -> Result<()> {
        while !tail.mass.is_known() {
            self.extend(side, tail)?;
        }
        Ok(())
    }

    /// Covers more of a tail. Inner sums can cost much more farther out, so it goes little beyond
    /// what seems needed.
    fn extend(&mut self, side: usize, tail: &mut Tail) -> Result<()> {
        if tail.edge.abs() > 1e18 {
            return Err(unsettled());
        }
        let excess = self.stake(tail).log2_upper() - self.tolerance.log2_upper();
        let is_falling = tail.fall > 0.1 && excess > 0.0;
        let widths =
            if is_falling { (0.6 * (excess + 2.0) / tail.fall).clamp(0.25, 2.0) } else { 2.0 };
        let (near, far) = (tail.edge, tail.edge + widths * tail.width);
        self.cover([near.min(far), near.max(far)], [false; 2])?;
        *tail = self.tail(side, far, far - near)?;
        Ok(())
    }

    fn tail(&mut self, side: usize, edge: f64, width: f64) -> Result<Tail> {
        let allowed = self.tolerance / Ball::float(16.0 * width.abs());
        let outer = self.sampler.at(Ball::float(edge), allowed)?;
        if let Some(end) = self.ends[side] {
            // A finite end need not be a double. A singularity there has been allowed for.
            let beyond = end.sub(&T::float(edge)).to_ball() * outer.value.scale2(1);
            let mass = if beyond.is_known() { beyond.upper() } else { Ball::ZERO };
            return Ok(Tail { edge, width, mass, weight: Ball::ZERO, fall: 0.0 });
        }
        let inner = self.sampler.at(Ball::float(edge - 0.5 * width), allowed)?;
        // An exponential that falls by `fall` bits in half the width has an area of 0.72 × height ×
        // width / fall. Five times that is allowed, and no credit is given beyond 8 bits.
        let beyond = |inner: Ball, outer: Ball| match inner.log2_upper() - outer.log2_upper() {
            // What is 0, or has underflowed even a ball, cannot be seen to fall.
            _ if outer.log2_upper() < -1e14 => (outer.upper(), f64::INFINITY),
            fall if fall > 0.1 => {
                (outer.upper() * Ball::float(4.0 * width.abs() / fall.min(8.0)), fall)
            }
            _ => (Ball::UNKNOWN, 0.0),
        };
        let (mass, mass_fall) = beyond(inner.value, outer.value);
        let (weight, weight_fall) = beyond(inner.weight, outer.weight);
        let weight = self.weight_beyond(side, edge).unwrap_or(weight);
        Ok(Tail { edge, width, mass, weight, fall: mass_fall.min(weight_fall) })
    }

    /// A proved bound on what is left of a weight in closed form.
    fn weight_beyond(&self, side: usize, edge: f64) -> Option<Ball> {
        let density = self.sampler.weight.filter(|density| !density.is_nested())?;
        let edge = Ball::float(edge);
        let ends = if side == 0 { [None, Some(&edge)] } else { [Some(&edge), None] };
        let rest =
            AdaptiveIntegrator::integrate(Closed::skeleton(density), ends, 1, self.sampler.work);
        Some(rest.ok()?.0.upper())
    }
}
