//! The rules of the `quadrature` crate on one panel, and what they need to be safe.
//!
//! The crate doubles its nodes until two sums agree. It works in doubles to an absolute tolerance
//! and reads a value that is not finite as 0, so values are scaled and checked here.

use super::sample::{Ordinate, Sampler};
use super::unsettled;
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};
use std::rc::Rc;

/// The error is taken to be this many times the change in the last doubling.
const CAUTION: f64 = 8.0;

/// The crate squares its estimate if the logs of two changes are in the ratio 2. Values are
/// magnified by 2 to this power, so that they never are.
const MAGNIFIED: i64 = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// For a smooth panel. It has nodes at the ends, so no step can hide beside one.
    ClenshawCurtis,
    /// For a panel that may be singular at an end. Its nodes stop 2e-14 of the width short.
    DoubleExponential,
}

/// The samples at a rule's nodes, in order.
pub struct Nodes(pub Vec<Rc<Ordinate>>);

impl Nodes {
    /// The terms of the trapezoid sum of `height`, leaving out those that are not known.
    fn terms(&self, height: impl Fn(&Ordinate) -> Ball) -> impl Iterator<Item = Ball> {
        let x = |i: usize| self.0[i.min(self.0.len() - 1)].x;
        let share = move |i: usize| Ball::float(0.5 * (x(i + 1) - x(i.saturating_sub(1))));
        self.0.iter().enumerate().map(move |(i, s)| height(s) * share(i)).filter(Ball::is_known)
    }

    /// Roughly the integral of |`height`|.
    pub fn area(&self, height: impl Fn(&Ordinate) -> Ball) -> Ball {
        self.terms(|sample| height(sample).upper()).sum()
    }

    /// The integral between the outermost values and the ends, from the power law that they follow.
    fn left_out(&self, [lo, hi]: [f64; 2], tolerance: Ball) -> Result<Ball> {
        let mut known: Vec<_> = self.0.iter().filter(|s| s.value.is_known()).collect();
        let mut sum = Ball::ZERO;
        for end in [lo, hi] {
            known.sort_by(|s, t| (s.x - end).abs().total_cmp(&(t.x - end).abs()));
            let distance = |s: &Ordinate| (s.x - end).abs().max(f64::EPSILON * end.abs());
            let near = known.first().ok_or_else(unsettled)?;
            let far = known.iter().find(|s| distance(s) > 1e3 * distance(near)).unwrap_or(near);
            let rise = near.value.log2_upper() - far.value.log2_upper();
            let power = (rise / libm::log2(distance(far) / distance(near))).max(0.0);
            let strip = near.value.upper() * Ball::float(CAUTION * distance(near));
            if power > 0.92 && strip.exceeds(&tolerance) {
                return Err(unsettled());
            }
            sum += strip / Ball::float(1.0 - power.min(0.92));
        }
        Ok(sum)
    }
}

impl<T: Rounded> Sampler<'_, T> {
    /// The first few nodes of a rule, at which the values may together err by `tolerance`.
    pub fn pilot(&mut self, rule: Rule, span: [f64; 2], tolerance: Ball) -> Result<Nodes> {
        let count = if rule == Rule::ClenshawCurtis { 9 } else { 25 };
        let (nodes, _) = self.run(rule, span, count, tolerance, 0.0, |_, _| 0.0)?;
        if 2 * nodes.0.iter().filter(|s| s.value.is_known()).count() < count {
            return Err(Error::out_of_reach(
                "an integrand cannot be computed on part of its range",
            ));
        }
        Ok(nodes)
    }

    /// The integral over `span`, if at most `count` nodes bring its error down to `tolerance` or to
    /// the noise in the values.
    pub fn integrate(
        &mut self,
        rule: Rule,
        span: [f64; 2],
        count: usize,
        tolerance: Ball,
    ) -> Result<(Nodes, Option<Ball>)> {
        let pilot = self.pilot(rule, span, tolerance)?;
        let left_out = |nodes: &Nodes| match rule {
            Rule::ClenshawCurtis => Ok(Ball::ZERO),
            Rule::DoubleExponential => nodes.left_out(span, tolerance),
        };
        // One vague value is not noise: it is a point to be cut out.
        let radii = || pilot.terms(|s| s.value.radius());
        let noise = radii().sum::<Ball>() - radii().fold(Ball::ZERO, Ball::larger);
        let size = pilot.area(|s| s.value).larger(tolerance).upper();
        let goal = tolerance / Ball::float(CAUTION) + noise + left_out(&pilot)? + size.scale2(-51);
        let (half, scale) = (Ball::float(0.5 * (span[1] - span[0])), size.scale2(-MAGNIFIED));
        let goal = (goal / scale).to_f64();
        // Five nodes can agree with nine by chance. This polynomial has the integral 0, which nine
        // nodes find and five do not, so the rule takes at least 17.
        let decoy = if rule == Rule::ClenshawCurtis { 1e4 * goal } else { 0.0 };
        let scaled = |t: f64, value: Ball| {
            (value * half / scale).to_f64() + decoy * (t * t * t * t * t * t - 1.0 / 7.0)
        };
        let (nodes, sums) = self.run(rule, span, count, tolerance, goal, scaled)?;
        let Some(sums) = sums.filter(|sums| sums.error_estimate < goal) else {
            return Ok((nodes, None));
        };
        let rounding =
            nodes.area(|s| s.value).scale2(-49) + nodes.area(|s| s.value.radius()).scale2(1);
        let sum = if rounding.is_zero() { 0.0 } else { sums.integral };
        let value = Ball::new(sum, CAUTION * sums.error_estimate) * scale;
        let value = value.widen(&(rounding + left_out(&nodes)?));
        Ok((nodes, Some(value)))
    }

    /// Runs a rule on `scaled`(t, f) for t in [−1, 1], until its sums agree to `goal`. There are no
    /// sums if that takes more than `count` nodes, or a value that is needed is not known.
    fn run(
        &mut self,
        rule: Rule,
        [lo, hi]: [f64; 2],
        count: usize,
        tolerance: Ball,
        goal: f64,
        scaled: impl Fn(f64, Ball) -> f64,
    ) -> Result<(Nodes, Option<quadrature::Output>)> {
        let (width, allowed) =
            (Ball::float(hi) - Ball::float(lo), tolerance / Ball::float(hi - lo));
        let (mut samples, mut failures, mut is_sound) = (Vec::new(), Vec::new(), true);
        let mut error = None;
        let at = std::cell::RefCell::new(|t: f64| {
            if samples.len() == count || error.is_some() {
                is_sound = false;
                return 0.0;
            }
            // Nodes are measured from the nearer end, and their radii allow for rounding.
            let depth = Ball::new(0.5 - 0.5 * t.abs(), f64::EPSILON * (1.0 - t.abs())) * width;
            let x = if t < 0.0 { Ball::float(lo) + depth } else { Ball::float(hi) - depth };
            let Ok(sample) = self.at(x, allowed).map_err(|cause| error = Some(cause)) else {
                return 0.0;
            };
            let (value, is_inside) = (scaled(t, sample.value), t.abs() < 0.9999);
            is_sound &= value.is_finite() || rule == Rule::DoubleExponential && !is_inside;
            // One point without a value is not a stretch.
            failures.extend(sample.failure.clone().filter(|_| is_inside));
            error = failures.get(1).cloned();
            samples.push(sample);
            value
        });
        // The crate aims at a quarter of the tolerance that it is given.
        let (f, goal) = (|t| at.borrow_mut()(t), 4.0 * goal);
        let sums = match rule {
            Rule::ClenshawCurtis => quadrature::clenshaw_curtis::integrate(f, -1.0, 1.0, goal),
            Rule::DoubleExponential => quadrature::integrate(f, -1.0, 1.0, goal),
        };
        samples.sort_by(|s, t| s.x.total_cmp(&t.x));
        error.map_or(Ok((Nodes(samples), is_sound.then_some(sums))), Err)
    }
}
