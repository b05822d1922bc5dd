//! Proved upper and lower bounds on a density, panel by panel.

use super::chart::{FAR, HalfChart, NEAR, Zone};
use crate::lang::{Expr, Range};
use crate::number::Interval;
use crate::{Error, Result};
use std::cmp::Ordering;
use std::collections::BinaryHeap;

const INF: f64 = f64::INFINITY;
/// The usual share of the area that may lie in doubt between the bounds.
pub const DOUBT: f64 = 0.0015;
/// The splits after which a loose cover will do, and after which none is found.
const ENOUGH_SPLITS: usize = 2_000;
const MOST_SPLITS: usize = 50_000;
/// The largest logarithm of a distance.
const LAST: f64 = 1e15;

/// A stretch of one chart, with bounds on the log density there.
#[derive(Clone, Copy)]
pub struct CoverPanel {
    pub chart: usize,
    pub lo: f64,
    pub hi: f64,
    plain: Interval,
    /// Where it is smooth: bounds at the middle, and on the slope throughout.
    line: Option<(Interval, Interval)>,
    /// The logarithm of an upper bound on the mass.
    pub log_area: f64,
    /// The logarithm of the part of that which splitting could settle.
    log_doubt: f64,
}

impl CoverPanel {
    fn new(
        charts: &[HalfChart],
        chart: usize,
        [lo, hi]: [f64; 2],
        slots: &mut Vec<Interval>,
    ) -> Self {
        let (plain, slope) = charts[chart].with_slope(Interval::new(lo, hi), slots);
        let middle = |slope| (charts[chart].over(Interval::point(lo.midpoint(hi)), slots), slope);
        let line = slope.map(middle).filter(|(middle, _)| middle.is_bounded());
        let mut panel = Self { chart, lo, hi, plain, line, log_area: 0.0, log_doubt: -INF };
        let [bottom, top] = panel.bounds(lo, hi);
        panel.log_area = top + libm::log(hi - lo);
        if panel.cut().is_some() && top > -INF {
            let doubt = (top - bottom).min(1.0);
            let is_gentle = |_: &_| top - bottom <= 1.0;
            let bend = line.filter(is_gentle).map_or(1.0, |_| panel.bend() / 4.0);
            panel.log_doubt =
                if top < INF { panel.log_area + libm::log(doubt.min(bend)) } else { INF };
        }
        panel
    }

    /// The least and greatest log density from `from` to `to`, by the mean value theorem.
    #[inline]
    pub fn bounds(&self, from: f64, to: f64) -> [f64; 2] {
        let Some((middle, slope)) = self.line else { return [self.plain.lo, self.plain.hi] };
        let centre = self.lo.midpoint(self.hi);
        let (from, to) = (from - centre, to - centre);
        let changes = [slope.lo * from, slope.hi * from, slope.lo * to, slope.hi * to];
        let (least, most) =
            (changes.into_iter().fold(INF, f64::min), changes.into_iter().fold(-INF, f64::max));
        // The margin is for rounding, which matters where a steep line cancels the middle.
        let margin = 4.0 * f64::EPSILON * most.max(-least);
        [
            self.plain.lo.max(middle.lo + least - margin),
            self.plain.hi.min(middle.hi + most + margin),
        ]
    }

    /// How much of the log density's variation thinner strips would remove, up to 1.
    pub fn tilt(&self) -> f64 {
        self.line.map_or(0.0, |(_, slope)| (slope.mid().abs() * (self.hi - self.lo)).min(1.0))
    }

    /// How far the log density may stray from a line.
    fn bend(&self) -> f64 {
        self.line.map_or(INF, |(_, slope)| (slope.hi - slope.lo) * (self.hi - self.lo))
    }

    /// The rounding error of the log density, up to 1.
    fn noise(&self) -> f64 {
        self.line.map_or(0.0, |(middle, _)| (middle.hi - middle.lo).min(1.0))
    }

    fn cut(&self) -> Option<f64> {
        let Self { lo, hi, .. } = *self;
        let cut = if hi > 2.0 * lo { lo.sqrt() * hi.sqrt() } else { lo.midpoint(hi) };
        (lo < cut && cut < hi).then_some(cut)
    }

    fn halves(&self, charts: &[HalfChart], slots: &mut Vec<Interval>) -> Option<[Self; 2]> {
        let cut = self.cut()?;
        Some(
            [[self.lo, cut], [cut, self.hi]].map(|ends| Self::new(charts, self.chart, ends, slots)),
        )
    }
}

impl Ord for CoverPanel {
    fn cmp(&self, other: &Self) -> Ordering {
        self.log_doubt.total_cmp(&other.log_doubt)
    }
}

impl PartialOrd for CoverPanel {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for CoverPanel {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for CoverPanel {}

/// log Σ e^x.
pub fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = logs.clone().fold(-INF, f64::max);
    if most.is_infinite() {
        return most;
    }
    let large = logs.map(|x| x - most).filter(|&x| x > -40.0);
    most + libm::log(large.map(libm::exp).sum())
}

/// Panels that cover the range of a density, each with bounds on it.
pub struct DensityCover {
    pub charts: Vec<HalfChart>,
    pub panels: Vec<CoverPanel>,
    /// The logarithm of the panels' total area.
    pub log_area: f64,
}

impl DensityCover {
    /// Splits panels until at most a share `doubt` of the area lies in doubt.
    pub fn new(density: &Expr, range: &Range, doubt: f64) -> Result<Self> {
        let cover = Self::of_any_mass(density, range, doubt)?;
        if cover.is_empty() {
            return Err(Error::input(format!("the density `{density}` has no mass from {range}")));
        }
        Ok(cover)
    }

    fn is_empty(&self) -> bool {
        self.log_area < -1e100
    }

    fn of_any_mass(density: &Expr, range: &Range, doubt: f64) -> Result<Self> {
        let refuse = |why| {
            Error::out_of_reach(format!("the density `{density}` {why}, so it cannot be simulated"))
        };
        let mut cover =
            Self { charts: HalfChart::atlas(density, range), panels: Vec::new(), log_area: 0.0 };
        if cover.charts.iter().any(|chart| chart.reach <= NEAR) {
            return Err(refuse("changes on a scale too small for doubles"));
        }
        let middles = 0..cover.charts.len();
        middles.clone().for_each(|chart| {
            cover.add(chart, [cover.charts[chart].near_edge(), cover.charts[chart].reach.min(FAR)])
        });
        cover.refine(doubt);
        // The outer zones are charted only if the density at their edge could matter.
        for middle in middles {
            for (zone, edge) in [(Zone::Near, cover.charts[middle].near_edge()), (Zone::Far, FAR)] {
                let (chart, start) = (&cover.charts[middle], libm::log(edge));
                if edge < chart.reach
                    && chart.at(edge, &mut Vec::new()) + start > cover.log_area - 80.0
                {
                    cover.charts.push(chart.in_zone(zone));
                    cover.add(cover.charts.len() - 1, [start.abs(), LAST]);
                }
            }
        }
        cover.refine(doubt);
        if cover.is_empty() {
            return Ok(cover);
        }
        let mut outer = cover.charts.iter().filter(|chart| chart.zone != Zone::Middle);
        let mean = |part: fn(&CoverPanel) -> f64| -> f64 {
            cover.panels.iter().map(|p| libm::exp(p.log_area - cover.log_area) * part(p)).sum()
        };
        if outer
            .any(|chart| chart.at(LAST, &mut Vec::new()) + libm::log(LAST) > cover.log_area - 25.0)
        {
            Err(refuse("has no finite mass within reach"))
        } else if cover.panels.iter().any(|panel| panel.plain.is_undefined()) {
            Err(refuse("is undefined in part of its range"))
        } else if cover.log_area == INF || mean(CoverPanel::sure_share) < 0.01 {
            Err(refuse("has no close bounds"))
        } else if mean(CoverPanel::noise) > 1e-4 {
            Err(refuse("loses too many digits in doubles"))
        } else {
            Ok(cover)
        }
    }

    fn add(&mut self, chart: usize, ends: [f64; 2]) {
        self.panels.push(CoverPanel::new(&self.charts, chart, ends, &mut Vec::new()));
    }

    /// Splits the most doubtful panel, again and again.
    fn refine(&mut self, goal: f64) {
        let (mut heap, mut slots) =
            (BinaryHeap::from(std::mem::take(&mut self.panels)), Vec::new());
        loop {
            self.log_area = log_sum(heap.iter().map(|panel| panel.log_area));
            let doubt =
                libm::exp(log_sum(heap.iter().map(|panel| panel.log_doubt)) - self.log_area);
            let is_stuck = heap.peek().is_none_or(|panel| panel.log_doubt == -INF);
            let allowed = if heap.len() < ENOUGH_SPLITS { goal } else { goal.max(0.1) };
            if doubt <= allowed || is_stuck || self.is_empty() || heap.len() > MOST_SPLITS {
                self.panels = heap.into_vec();
                return;
            }
            for _ in 0..8 + heap.len() / 8 {
                let Some(halves) = heap.peek().and_then(|p| p.halves(&self.charts, &mut slots))
                else {
                    break;
                };
                heap.pop();
                heap.extend(halves);
            }
        }
    }
}

impl CoverPanel {
    /// The share of the area that lies below the lower bound.
    fn sure_share(&self) -> f64 {
        let [bottom, top] = self.bounds(self.lo, self.hi);
        if top > -INF { libm::exp(bottom - top) } else { 0.0 }
    }
}

/// The logarithm of the integral of `density` over `range`, to about 1e-12 or the rounding error
/// of the density. Panels are split until their bounds leave no room for a hidden peak, and until
/// the Clenshaw-Curtis rule gives the same on the whole as on the halves.
pub fn log_mass(density: &Expr, range: &Range) -> Result<f64> {
    let DensityCover { charts, panels: mut open, log_area } =
        match DensityCover::of_any_mass(density, range, DOUBT)? {
            cover if cover.is_empty() => return Ok(-INF),
            cover => cover,
        };
    let rule = |panel: &CoverPanel| {
        let (chart, width) = (&charts[panel.chart], panel.hi - panel.lo);
        let shift = libm::log(width) - log_area;
        let integrand = |t: f64| libm::exp(chart.at(panel.lo + t * width, &mut Vec::new()) + shift);
        quadrature::clenshaw_curtis::integrate(integrand, 0.0, 1.0, 1e-15).integral
    };
    let (mut mass, mut slots) = (0.0, Vec::new());
    for _ in 0..20 * MOST_SPLITS {
        let Some(panel) = open.pop() else { return Ok(log_area + libm::log(mass)) };
        let area = libm::exp(panel.log_area - log_area);
        match panel.halves(&charts, &mut slots).filter(|_| area > 1e-15) {
            None => mass += area * panel.sure_share(),
            Some(halves) if panel.bend() > 0.25 || panel.sure_share() < 0.1 => open.extend(halves),
            Some(halves) => {
                let parts = rule(&halves[0]) + rule(&halves[1]);
                if (rule(&panel) - parts).abs() <= 1e-15 + area * (1e-13 + panel.noise()) {
                    mass += parts;
                } else {
                    open.extend(halves);
                }
            }
        }
    }
    Err(Error::out_of_reach(format!(
        "the mass of `{density}` from {range} is out of the simulator's reach"
    )))
}
