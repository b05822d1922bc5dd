//! Poles that are measured, not proved: a denominator is driven to 0, and the order of the pole
//! there is set against the codimension of the zeros. A pole of order k at zeros of codimension c
//! leaves the moments of order c / k and above infinite.

use super::Analysis;
use super::sample::{Individual, SampleBox, SubjectKind};
use super::sources::{Source, Standard};
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// The distance from a zero at which it is measured, and how closely it is located.
const NEAR: f64 = 1.0 / 8192.0;
const LOCATED: f64 = NEAR / 64.0;

/// The samples that differ from one in some continuous draws, as the points of a Euclidean space.
struct Neighbourhood<'a> {
    analysis: &'a Analysis<'a>,
    kinds: &'a [SubjectKind],
    /// The kind of subject and the source that each coordinate moves.
    axes: Vec<(usize, usize)>,
}

impl Analysis<'_> {
    /// Whether |x|ᵖ is seen to have no mean near a zero of `denominator`, with the keys held fixed.
    pub(super) fn has_spike(
        &self,
        x: &Expr,
        p: f64,
        denominator: &Expr,
        keys: &[Expr],
        kinds: &[SubjectKind],
    ) -> Option<bool> {
        let is_free = |Source { law, leaf, .. }: &Source| {
            matches!(law, Standard::Density(_))
                && self.mentions(denominator, leaf)
                && !keys.iter().any(|key| self.mentions(key, leaf))
        };
        let moved = if denominator.has(Vars::SAMPLE) { kinds.len() } else { 1 };
        let free = (0..self.sources.len()).filter(|&source| is_free(&self.sources[source]));
        let axes = free.flat_map(|source| (0..moved).map(move |kind| (kind, source))).collect();
        // Observations or subjects that move as one make a large codimension look small.
        let parts = denominator.parts(|_| true);
        let count = |head: Head| parts.iter().filter(|e| *e.head() == head).count();
        let is_tied = kinds[..moved].iter().any(|kind| kind.subjects > 1);
        let ties_observations = |e: &Expr| {
            let (Head::Total, [term, n]) = (e.head(), e.args()) else { return false };
            let mut sample = SampleBox::new(self, kinds);
            let is_long = |kind| sample.value(n, Individual::of(kind)).range().hi > 2.0;
            !self.is_linear(term)
                && ((0..moved).any(is_long) || kinds.iter().any(|kind| kind.leading != 1))
        };
        let totals = if parts.iter().any(ties_observations) { count(Head::Total) } else { 0 };
        let trusted = match totals {
            0 if !is_tied => f64::INFINITY,
            0 if count(Head::OrderStat) == 0 => 4.0,
            0 | 1 if kinds[0].subjects == 1 && kinds[0].leading == 1 => 1.0,
            _ => return None,
        };
        let chart = Neighbourhood { analysis: self, kinds, axes };
        let zero = self.work.within(self.work.left() / 2, || chart.zero(denominator))?;
        let normals = |count: usize, distance: f64| {
            let random = &mut Pcg64::seed_from_u64(0);
            let normal = |_| {
                let way: Vec<f64> = zero.iter().map(|_| random.random_range(-1.0..1.0)).collect();
                Some(chart.slope(denominator, &along(&zero, &way, distance), LOCATED, LOCATED)?.1)
            };
            (0..count).map(normal).collect::<Option<Vec<_>>>()
        };
        let normal = normals(1, NEAR)?.pop()?;
        let orders = [1.0, -1.0].map(|side| chart.order(x, &zero, &normal, side));
        // The order is measured to about 1%.
        let order = 1.02 * orders.into_iter().flatten().reduce(f64::max)?;
        let most = Some(((p * order).min(trusted) as usize).min(zero.len())).filter(|&c| c > 0)?;
        // Beside the zeros, gradients are normal to them. If these span `most` dimensions, what is
        // left of them is rounding, or comes from curvature and so shrinks with the distance.
        let left = |distance| Some(leftover(normals(most + 4, distance)?, most));
        let near = left(NEAR)?;
        Some(near < 3e-5 || near < 0.01 && near < left(16.0 * NEAR)? / 4.0)
    }

    /// Whether a term is linear in the draws of an observation.
    fn is_linear(&self, term: &Expr) -> bool {
        let is_fixed = |e: &Expr| !e.has(Vars::OBSERVATION);
        term.parts(|e| !is_fixed(e) && self.source(e).is_none()).iter().all(|e| match e.as_op() {
            None | Some((Op::Add | Op::Sub | Op::Neg, _)) => true,
            Some((Op::Mul, [x, y])) => is_fixed(x) || is_fixed(y),
            _ => is_fixed(e),
        })
    }
}

impl Neighbourhood<'_> {
    fn value(&self, e: &Expr, point: &[f64]) -> Option<f64> {
        let mut kinds = self.kinds.to_vec();
        for (&(kind, source), by) in self.axes.iter().zip(point) {
            kinds[kind].draws[source][0].z += by / (self.kinds[kind].subjects as f64).sqrt();
        }
        let mut sample = SampleBox::new(self.analysis, &kinds);
        let range = sample.value(e, Individual::of(0)).range();
        (range.is_bounded() && !range.maybe_undefined && sample.is_possible()).then(|| range.mid())
    }

    /// The value over the length of the gradient, and the gradient's direction, by differences
    /// between `back` before the point and `forth` after it.
    fn slope(&self, e: &Expr, point: &[f64], back: f64, forth: f64) -> Option<(f64, Vec<f64>)> {
        let value = self.value(e, point)?;
        let moved = |axis: usize, by: f64| {
            let mut point = point.to_vec();
            point[axis] += by;
            if by == 0.0 { Some(value) } else { self.value(e, &point) }
        };
        let partial = |axis| Some((moved(axis, forth)? - moved(axis, -back)?) / (back + forth));
        let gradient = (0..point.len()).map(partial).collect::<Option<Vec<f64>>>()?;
        let length = Some(dot(&gradient, &gradient).sqrt()).filter(|x| x.is_normal())?;
        Some((value / length, gradient.iter().map(|x| x / length).collect()))
    }

    /// A zero of `e`, by Polyak's steps. They are lengthened by half, as most zeros are double.
    fn zero(&self, e: &Expr) -> Option<Vec<f64>> {
        let (mut point, mut step) = (vec![0.0; self.axes.len()], 1.0f64);
        while step.abs() > LOCATED {
            let (distance, direction) = self.slope(e, &point, 0.0, step.abs().min(1.0) / 64.0)?;
            step = Some(1.5 * distance).filter(|step| step.abs() < 1e9)?;
            point = along(&point, &direction, -step);
        }
        Some(point)
    }

    /// The k for which `x` grows like the distance to the power −k, on one side of `zero`.
    fn order(&self, x: &Expr, zero: &[f64], direction: &[f64], side: f64) -> Option<f64> {
        let at = |distance: f64| self.value(x, &along(zero, direction, side * distance));
        let (near, middle, far) = (at(NEAR)?, at(4.0 * NEAR)?, at(16.0 * NEAR)?);
        // Differences leave out a constant part, unless that is all there is.
        let k = libm::log2((near - middle) / (middle - far)) / 2.0;
        (k.is_finite() && (near / middle - 1.0).abs() > 0.01).then_some(k)
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn along(point: &[f64], direction: &[f64], by: f64) -> Vec<f64> {
    point.iter().zip(direction).map(|(z, u)| z + by * u).collect()
}

/// The greatest length left when so many directions are taken out, by Gram and Schmidt's method with pivots.
fn leftover(mut vectors: Vec<Vec<f64>>, directions: usize) -> f64 {
    let mut square = 1.0;
    for _ in 0..=directions {
        vectors.sort_by(|x, y| dot(x, x).total_cmp(&dot(y, y)));
        let pivot = vectors.pop().unwrap_or_default();
        square = dot(&pivot, &pivot).max(f64::MIN_POSITIVE);
        vectors.iter_mut().for_each(|x| *x = along(x, &pivot, -dot(x, &pivot) / square));
    }
    square.sqrt()
}
