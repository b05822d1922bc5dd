//! Integration from values alone, with an estimate of the error.
//!
//! The integrand is f = h × weight, and the weight says where to look: a stretch is dismissed only
//! if f and the weight are both negligible on it. `docs/mathematics/estimates.md` has the whole argument.

mod edges;
mod guide;
mod rule;
mod sample;
mod tails;

use super::{Closed, Demand, Univariate, Weight};
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};
use rule::{Nodes, Rule};
use sample::{Ordinate, Sampler};

/// The most bits at which an estimate aims, since its nodes and sums are doubles.
const MOST_BITS: u32 = 45;
/// A nested weight must add up to its known total to this many bits.
const COVERED_BITS: u32 = 36;
/// While nothing is found, the search goes on until 2 to this power of the weight is left.
const NOTHING: i64 = -1000;
const MOST_PANELS: usize = 3000;

struct SampledPanel {
    span: [f64; 2],
    /// Whether each end is beside an edge, or is an end of the range.
    at_edge: [bool; 2],
    /// Whether it comes from a bisection.
    is_half: bool,
    /// Roughly the integrals of |f| and of the weight.
    mass: Ball,
    weight: Ball,
    /// Its integral, once that is settled.
    value: Option<Ball>,
}

struct Estimator<'a, T> {
    sampler: Sampler<'a, T>,
    /// `None` is an infinite end.
    ends: [Option<&'a T>; 2],
    /// The size of the range's features, where nothing says that they are larger.
    unit: f64,
    panels: Vec<SampledPanel>,
    /// The error that each panel may have.
    tolerance: Ball,
    /// The size that h is taken to have where it has not been seen: at least 1.
    height: Ball,
}

/// The integral of `f` between `ends`, where `None` is infinite. The radius is an estimate.
pub fn integrate<T: Rounded>(
    f: &Univariate<T>,
    ends: [Option<&T>; 2],
    weight: &Weight<T>,
    demand: &Demand,
) -> Result<T> {
    let (aim, work) = (demand.bits.min(MOST_BITS), demand.work);
    let guides = weight.guide.into_iter().chain([weight.density, f]).map(Closed::skeleton);
    let mut cuts = guide::cuts(guides.collect(), ends.map(|end| end.map(T::to_f64)), aim, work)?;
    if weight.density.is_nested() {
        // No bound says where such a weight lies, so it is integrated first.
        let sampler = Sampler::new(weight.density, None, aim.min(COVERED_BITS + 4), work);
        let mut cover = Estimator::new(sampler, ends, &cuts)?;
        cover.finish(weight.total)?;
        cuts = cover.panels.iter().flat_map(|panel| panel.span).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
    }
    let sampler = Sampler::new(f, Some(weight.density), aim, work);
    Ok(T::from_ball(&Estimator::new(sampler, ends, &cuts)?.finish(None)?))
}

fn unsettled() -> Error {
    Error::out_of_reach("an integral does not settle: it may be infinite")
}

impl<'a, T: Rounded> Estimator<'a, T> {
    fn new(mut sampler: Sampler<'a, T>, ends: [Option<&'a T>; 2], cuts: &[f64]) -> Result<Self> {
        let (n, middle) = (cuts.len() - 1, cuts.len() / 2);
        sampler.begin(cuts[middle - 1].midpoint(cuts[middle]))?;
        let (unit, tolerance, height) = ((cuts[n] - cuts[0]).min(1.0), Ball::ZERO, Ball::ONE);
        let mut estimator = Self { sampler, ends, unit, panels: Vec::new(), tolerance, height };
        for (i, pair) in cuts.windows(2).enumerate() {
            let at_edge = [i == 0 && ends[0].is_some(), i + 1 == n && ends[1].is_some()];
            estimator.cover([pair[0], pair[1]], at_edge)?;
        }
        Ok(estimator)
    }

    fn sum(&self, part: impl Fn(&SampledPanel) -> Ball) -> Ball {
        self.panels.iter().map(part).sum()
    }

    /// Sets the tolerance and the height by what has been found.
    fn take_stock(&mut self) -> Result<()> {
        self.sampler.work.spend(8 * self.panels.len() as u64)?;
        let mass = self.sum(|panel| panel.mass);
        let heavy = self.panels.iter().filter(|panel| panel.mass.scale2(10).exceeds(&mass));
        let heights = heavy.map(|panel| (panel.mass / panel.weight).upper());
        self.height = heights.filter(Ball::is_known).fold(Ball::ONE, Ball::larger);
        self.tolerance = if mass.is_zero() {
            self.sum(|panel| panel.weight).scale2(NOTHING).upper()
        } else {
            mass.scale2(-i64::from(self.sampler.aim)).upper()
        };
        Ok(())
    }

    /// Adds panels for a new stretch, which is cut at the edges of its closed-form gaps.
    fn cover(&mut self, span: [f64; 2], at_edge: [bool; 2]) -> Result<()> {
        let edges = edges::closed_edges(self.sampler.f, span, self.unit, self.sampler.work)?;
        self.cut(span, at_edge, &edges)?;
        self.take_stock()
    }

    /// Adds a panel for each edge, and for each stretch beside one.
    fn cut(&mut self, [lo, hi]: [f64; 2], at_edge: [bool; 2], edges: &[[f64; 2]]) -> Result<()> {
        let points = [&[lo], edges.as_flattened(), &[hi]].concat();
        for (i, pair) in points.windows(2).enumerate().filter(|(_, pair)| pair[0] < pair[1]) {
            let at_edge = [i > 0 || at_edge[0], i + 2 < points.len() || at_edge[1]];
            self.add([pair[0], pair[1]], at_edge, false)?;
        }
        Ok(())
    }

    fn add(&mut self, span: [f64; 2], at_edge: [bool; 2], is_half: bool) -> Result<()> {
        let (mut mass, mut weight, mut value) = (Ball::ZERO, Ball::ZERO, None);
        if self.is_sliver(span) {
            value = Some(self.sliver(span)?);
        } else {
            let pilot = self.sampler.pilot(Rule::ClenshawCurtis, span, self.tolerance)?;
            (mass, weight) = (pilot.area(|s| s.value), pilot.area(|s| s.weight));
        }
        self.panels.push(SampledPanel { span, at_edge, is_half, mass, weight, value });
        Ok(())
    }

    /// Whether a panel is too narrow for a rule.
    fn is_sliver(&self, [lo, hi]: [f64; 2]) -> bool {
        hi - lo <= 256.0 * f64::EPSILON * lo.abs().max(hi.abs()).max(self.unit)
    }

    /// The integral over a sliver: its width times the range of f.
    fn sliver(&mut self, [lo, hi]: [f64; 2]) -> Result<Ball> {
        let mut values = Vec::new();
        let middle = (Ball::float(lo) + Ball::float(hi)).scale2(-1);
        for x in [Ball::float(lo), middle, Ball::float(hi)] {
            values.push(self.sampler.at(x, self.tolerance / Ball::float(hi - lo))?.value);
        }
        let known = values.iter().copied().filter(Ball::is_known);
        let range = known.reduce(|range, value| range.hull(&value)).ok_or_else(unsettled)?;
        // Beside a singularity |x|⁻ᵖ the mean is 1/(1 − p) times the end's value, and `vetted`
        // refuses p near 1.
        let is_singular = !values.iter().all(Ball::is_known);
        let range = if is_singular { range.widen(&range.scale2(4)) } else { range };
        Ok(range * (Ball::float(hi) - Ball::float(lo)))
    }

    /// `value`, unless the samples give reason to doubt it.
    fn vetted(&self, value: Ball) -> Result<Ball> {
        let mass = self.sum(|panel| panel.mass);
        let slivers = self.panels.iter().filter(|panel| self.is_sliver(panel.span));
        let in_slivers: Ball = slivers.filter_map(|panel| Some(panel.value?.upper())).sum();
        // So much mass in so little room is a pole.
        let has_pole = !mass.is_zero() && in_slivers.scale2(14).exceeds(&mass);
        // The tolerance is not 0 unless even the weight was nowhere seen.
        let value = value.widen(&self.tolerance.scale2(-4));
        if has_pole || !value.is_known() || value.is_exact() { Err(unsettled()) } else { Ok(value) }
    }

    /// Settles every panel, the heaviest first.
    fn refine(&mut self) -> Result<()> {
        loop {
            self.take_stock()?;
            let open = (0..self.panels.len()).filter(|&i| self.panels[i].value.is_none());
            let is_heavier = |i: usize, j: usize| self.panels[i].mass.exceeds(&self.panels[j].mass);
            let Some(i) = open.reduce(|i, j| if is_heavier(j, i) { j } else { i }) else {
                return Ok(());
            };
            if self.panels.len() > MOST_PANELS {
                return Err(unsettled());
            }
            let panel = self.panels.swap_remove(i);
            self.improve(panel)?;
        }
    }

    /// Puts a panel back with its value, or else in parts.
    fn improve(&mut self, panel: SampledPanel) -> Result<()> {
        let SampledPanel { span, at_edge, is_half, .. } = panel;
        let mut nodes = self.sampler.pilot(Rule::ClenshawCurtis, span, self.tolerance)?;
        let stake = (panel.mass + panel.weight * self.height).scale2(1);
        if self.may_hide_peak(&nodes, span) {
            return self.bisect(&panel);
        } else if !stake.exceeds(&self.tolerance) {
            self.panels.push(SampledPanel { value: Some(Ball::ZERO.widen(&stake)), ..panel });
            return Ok(());
        }
        let ends = [&nodes.0[0], &nodes.0[nodes.0.len() - 1]];
        let has_vague_end =
            ends.iter().any(|end| !end.value.is_known() || end.value.spread() > 0.1);
        let may_be_singular = has_vague_end || at_edge.contains(&true);
        let mut edge = self.sampler.edge(&nodes.0, self.unit)?;
        let rules =
            [(Rule::ClenshawCurtis, if is_half { 65 } else { 129 }), (Rule::DoubleExponential, 97)];
        for (rule, count) in rules.into_iter().take(1 + usize::from(may_be_singular)) {
            if edge.is_some() {
                break;
            }
            let value;
            (nodes, value) = self.sampler.integrate(rule, span, count, self.tolerance)?;
            edge = self.sampler.edge(&nodes.0, self.unit)?;
            // A gap is known to vanish at an edge.
            let inside = &nodes.0[usize::from(at_edge[0])..nodes.0.len() - usize::from(at_edge[1])];
            if self.sampler.may_hide_island(inside) || self.may_hide_peak(&nodes, span) {
                break;
            } else if edge.is_none() && value.is_some() {
                let (mass, weight) = (nodes.area(|s| s.value), nodes.area(|s| s.weight));
                self.panels.push(SampledPanel { mass, weight, value, ..panel });
                return Ok(());
            }
        }
        match edge {
            Some(edge) => self.cut(span, at_edge, &[edge]),
            None => self.bisect(&panel),
        }
    }

    fn bisect(&mut self, &SampledPanel { span, at_edge, .. }: &SampledPanel) -> Result<()> {
        let middle = span[0].midpoint(span[1]);
        self.add([span[0], middle], [at_edge[0], false], true)?;
        self.add([middle, span[1]], [false, at_edge[1]], true)
    }

    /// Whether the log of f or of the weight points to a peak that matters, far above all `nodes`.
    fn may_hide_peak(&self, nodes: &Nodes, [lo, hi]: [f64; 2]) -> bool {
        let negligible = (self.tolerance / Ball::float(hi - lo)).log2_upper();
        let may_peak = |height: &dyn Fn(&Ordinate) -> Ball| {
            let clear = nodes.0.iter().filter(|s| height(s).spread() < 0.5);
            let logs = clear.map(|s| (s.x, height(s).log2_upper()));
            let logs: Vec<_> = logs.filter(|(_, log)| log.is_finite()).collect();
            let seen = logs.iter().map(|(_, log)| log + 4.0).fold(negligible, f64::max);
            edges::summit(logs) > seen
        };
        may_peak(&|s| s.value) || may_peak(&|s| s.weight * self.height)
    }
}
