//! Where an integrand jumps, bends or blows up: at the roots of its gaps.
//!
//! The *gap* of `x < y` or `max(x, y)` is x − y, and that of `abs(x)` or `1 / x` is x. It is smooth
//! where the integrand is not. An *edge* is a short range that holds a root of a gap.

use super::sample::{Ordinate, Sampler};
use crate::exact::integrate::{Closed, Input, Univariate};
use crate::number::{Algebra, Ball, Op, Real, Rounded, TaylorModel};
use crate::work::Work;
use crate::{Error, Result};
use std::rc::Rc;

/// One slot of a tape, less another if there is one.
#[derive(Clone, Copy, PartialEq)]
pub struct Gap {
    left: usize,
    right: Option<usize>,
    /// Whether every whole number counts as a root.
    is_floor: bool,
}

/// The gaps of `f` that depend on a nested input, or else those in closed form.
pub fn gaps<T: Rounded>(f: &Univariate<T>, nested: bool) -> Vec<Gap> {
    let is_natural = |slot: usize| match f.inputs.get(slot) {
        Some(Input::Constant(power)) => power.to_integer().is_some_and(|power| power >= 0),
        _ => false,
    };
    let mut is_nested: Vec<bool> = f.inputs.iter().map(|x| matches!(x, Input::Nested(_))).collect();
    let mut gaps = Vec::new();
    for &(op, [x, y, z]) in &f.tape.steps {
        is_nested.push(is_nested[x] || is_nested[y] || is_nested[z]);
        let (left, right) = match op {
            Op::Less | Op::LessEq | Op::Equal | Op::Min | Op::Max => (x, Some(y)),
            Op::Abs | Op::Floor | Op::If => (x, None),
            Op::Sqrt | Op::Log if !nested => (x, None),
            Op::Pow if !nested && !is_natural(y) => (x, None),
            Op::Div if !nested => (y, None),
            _ => continue,
        };
        let gap = Gap { left, right, is_floor: op == Op::Floor };
        if nested == (is_nested[left] || is_nested[right.unwrap_or(left)]) && !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }
    gaps
}

impl Gap {
    pub fn sides<A>(&self, zero: A, slot: impl Fn(usize) -> A) -> [A; 2] {
        [slot(self.left), self.right.map_or(zero, slot)]
    }

    /// A number that changes at each root, where it is certain.
    fn branch(&self, [left, right]: [Ball; 2]) -> Option<i64> {
        if self.is_floor {
            left.unary(Op::Floor).to_integer()
        } else {
            (left - right).sign().map(|sign| sign as i64)
        }
    }

    /// Whether models of the slots show that it has no root, or nothing but roots.
    fn is_decided(&self, slots: &[TaylorModel]) -> bool {
        let apply = |op, x: &TaylorModel, y: &TaylorModel| TaylorModel::apply(op, x, y, y);
        let [mut left, mut right] = self.sides(TaylorModel::constant(&Ball::ZERO), |i| slots[i]);
        if self.is_floor {
            left = apply(Op::Floor, &left, &left);
            right = left;
        }
        let gap = apply(Op::Sub, &left, &right);
        gap.is_undefined() || gap.signs().lo == gap.signs().hi
    }
}

/// Whether two points are too close for another to be worth placing between them, in a range
/// whose features have about the size `unit`.
fn is_tight([lo, hi]: [f64; 2], unit: f64) -> bool {
    hi - lo <= 2.0 * f64::EPSILON * lo.abs().max(hi.abs()).max(unit)
}

/// Ranges, in order, that provably hold every root of `f`'s closed-form gaps within `span`.
pub fn closed_edges<T: Rounded>(
    f: &Univariate<T>,
    span: [f64; 2],
    unit: f64,
    work: &Work,
) -> Result<Vec<[f64; 2]>> {
    const MOST_PIECES: usize = 50_000;
    let mut skeleton = Closed::skeleton(f);
    let mut undecided = |gaps: &[Gap], lo: f64, hi: f64| -> Result<Vec<Gap>> {
        work.spend(skeleton.local_cost())?;
        let slots = skeleton.local_slots(TaylorModel::panel(lo, hi));
        Ok(gaps.iter().filter(|gap| !gap.is_decided(slots)).copied().collect())
    };
    let (mut open, mut edges) = (vec![(span, gaps(f, false))], Vec::<[f64; 2]>::new());
    for _ in 0..MOST_PIECES {
        let Some(([lo, hi], gaps)) = open.pop() else { return Ok(edges) };
        let mut gaps = undecided(&gaps, lo, hi)?;
        // Bisection is vain for a gap that rounding hides at single points too.
        let mut blurred = gaps.clone();
        for x in [0.457, 0.071, 0.913].map(|share| lo + share * (hi - lo)) {
            if !blurred.is_empty() && !is_tight([lo, hi], unit) {
                blurred = undecided(&blurred, x, x)?;
            }
        }
        gaps.retain(|gap| !blurred.contains(gap));
        if !gaps.is_empty() {
            open.extend([([lo.midpoint(hi), hi], gaps.clone()), ([lo, lo.midpoint(hi)], gaps)]);
        } else if !blurred.is_empty() {
            let start = edges.pop_if(|last| last[1] == lo).map_or(lo, |last| last[0]);
            edges.push([start, hi]);
        }
    }
    Err(Error::out_of_reach("an integrand has too many steps or kinks to follow"))
}

impl<T: Rounded> Sampler<'_, T> {
    /// An edge of a nested gap whose branch changes among `samples`, which are in order.
    pub fn edge(&mut self, samples: &[Rc<Ordinate>], unit: f64) -> Result<Option<[f64; 2]>> {
        let width = samples[samples.len() - 1].x - samples[0].x;
        for (i, gap) in self.gaps.clone().into_iter().enumerate() {
            let branches = samples.iter().filter_map(|s| Some((s.x, gap.branch(s.sides[i])?)));
            let branches: Vec<(f64, i64)> = branches.collect();
            let Some(pair) = branches.windows(2).find(|pair| pair[0].1 != pair[1].1) else {
                continue;
            };
            // Beside the root the branch is uncertain, so each end of the edge has its own search.
            let mut bisect = |is_before: &dyn Fn(Option<i64>) -> bool| -> Result<[f64; 2]> {
                let mut ends = [pair[0].0, pair[1].0];
                while !is_tight(ends, unit) {
                    let middle = self.at(Ball::float(ends[0].midpoint(ends[1])), Ball::ZERO)?;
                    ends[usize::from(!is_before(gap.branch(middle.sides[i])))] = middle.x;
                }
                Ok(ends)
            };
            let [lo, _] = bisect(&|branch| branch == Some(pair[0].1))?;
            let [_, hi] = bisect(&|branch| branch.is_none_or(|branch| branch == pair[0].1))?;
            // Where the doubt fills the panel, the radii of the values already allow for it.
            if hi - lo < 0.9 * width {
                return Ok(Some([lo, hi]));
            }
        }
        Ok(None)
    }

    /// Whether a nested gap may reach 0 and return between two of `samples`. The log of the ratio
    /// of its sides shows a spike that their difference does not.
    pub fn may_hide_island(&self, samples: &[Rc<Ordinate>]) -> bool {
        let may_vanish = |gap: &dyn Fn(&Ordinate) -> Ball| {
            let clear = samples.iter().map(|s| (s.x, gap(s))).filter(|(_, gap)| gap.spread() < 0.1);
            let points = clear.map(|(x, gap)| (x, -gap.to_f64().abs()));
            summit(points.filter(|(_, depth)| depth.is_normal()).collect()) >= 0.0
        };
        self.gaps.iter().enumerate().any(|(i, gap)| {
            let offsets: &[f64] = if gap.is_floor { &[0.0, 1.0] } else { &[0.0] };
            offsets.iter().any(|&offset| {
                let sides = |sample: &Ordinate| match sample.sides[i] {
                    [x, _] if gap.is_floor => (x, x.unary(Op::Floor) + Ball::float(offset)),
                    [x, y] => (x, y),
                };
                may_vanish(&|s| sides(s).0 - sides(s).1)
                    || may_vanish(&|s| (sides(s).0 / sides(s).1).unary(Op::Log))
            })
        })
    }
}

/// The most that a function can be between `points` (x, y), if it is concave about its peaks: it
/// then lies below the extensions of the chords on either side, as in adaptive rejection sampling.
pub fn summit(mut points: Vec<(f64, f64)>) -> f64 {
    points.dedup_by_key(|point| point.0);
    let slope = |i: usize| {
        let ((x0, y0), (x1, y1)) = (points.get(i)?, points.get(i.checked_add(1)?)?);
        Some((y1 - y0) / (x1 - x0))
    };
    let tops = points.windows(2).enumerate().filter_map(|(i, pair)| {
        let width = pair[1].0 - pair[0].0;
        let from_left = slope(i.wrapping_sub(1)).map(|slope| pair[0].1 + slope.max(0.0) * width);
        let from_right = slope(i + 1).map(|slope| pair[1].1 - slope.min(0.0) * width);
        from_left.into_iter().chain(from_right).reduce(f64::min)
    });
    tops.fold(f64::NEG_INFINITY, f64::max)
}
