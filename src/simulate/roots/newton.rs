//! Several unknowns: Newton's method with a line search, projected onto the bounds.

use super::lane::{Found, Lane, Lapse, Rough};

/// Where searches start: a multiple of the centre, plus so many scales for the even and the odd unknowns.
const STARTS: [(f64, [f64; 2]); 6] = [
    (1.0, [0.0, 0.0]),
    (1.0, [3.0, 3.0]),
    (1.0, [-3.0, -3.0]),
    (1.0, [8.0, -8.0]),
    (1.0, [-8.0, 8.0]),
    (-1.0, [0.5, 0.5]),
];
/// The most points that the first search visits, and each of the others.
const MOST_VISITS: [usize; 2] = [300, 50];
/// Less than this has underflowed.
const TINY: f64 = 1e-280;
/// The damping that keeps rounding from passing for curvature.
const LEAST_DAMPING: f64 = 1e-13;

/// The equations, or the objective's gradient, at `x`.
struct Iterate {
    x: Vec<f64>,
    f: Vec<Rough>,
    /// Minus their slopes, by rows.
    matrix: Vec<f64>,
    height: Rough,
}

async fn at(lane: &Lane<'_>, x: Vec<f64>) -> Option<Iterate> {
    lane.visit(&x).await;
    let (n, height) = (x.len(), lane.height());
    let matrix: Vec<f64> = (0..n * n).map(|k| -lane.slope(k / n, k % n)).collect();
    let equation = |i: usize| {
        let moved = (0..n).map(|j| matrix[i * n + j].abs() * (x[j].abs() + lane.solver.scales[j]));
        let Rough { value, noise } = lane.equation(i);
        Rough { value, noise: noise + 4.0 * f64::EPSILON * moved.sum::<f64>() + TINY }
    };
    let f: Vec<Rough> = (0..n).map(equation).collect();
    let is_finite = f.iter().chain([&height]).all(|f| (f.value + f.noise).is_finite());
    is_finite.then_some(Iterate { x, f, matrix, height })
}

pub async fn solve(lane: &Lane<'_>) -> Found {
    let (solver, mut ends) = (lane.solver, Vec::new());
    for (times, offsets) in STARTS {
        let start = |i: usize| times * solver.centres[i] + offsets[i % 2] * solver.scales[i];
        let start = (0..solver.scales.len()).map(|i| lane.inside(i, start(i))).collect();
        let Some(start) = at(lane, start).await else { continue };
        let end = search(lane, start, MOST_VISITS[ends.len().min(1)]).await;
        if solver.is_single && end.0 != Err(Lapse::Failed) {
            return end.0;
        }
        ends.push(end);
    }
    let seen: Vec<Rough> = ends.iter().map(|end| end.1).collect();
    // Without an objective, a search that goes astray from a far start says nothing.
    if !solver.root.is_maximum && ends.iter().any(|end| end.0.is_ok()) {
        ends.retain(|end| end.0.is_ok());
    } else if !solver.root.is_maximum {
        ends.truncate(1);
    }
    ends.retain(|end| end.0 != Err(Lapse::Failed));
    if ends.is_empty() { Err(Lapse::Failed) } else { lane.choose(ends, &seen) }
}

async fn search(lane: &Lane<'_>, mut point: Iterate, mut visits: usize) -> (Found, Rough) {
    let (is_maximum, scales, n) = (lane.solver.root.is_maximum, &lane.solver.scales, point.x.len());
    let length = |v: &dyn Fn(usize) -> f64| (0..n).map(|i| v(i).abs() / scales[i]).sum::<f64>();
    let within = |i: usize, x: f64| x.clamp(lane.bounds(i).0, lane.bounds(i).1);
    let (mut last, mut stride, mut has_leapt) = (vec![0.0; n], 1.0, false);
    loop {
        let Iterate { x, f, height, .. } = &point;
        // An unknown stays at a bound against which the objective presses.
        let is_held = |i: usize| {
            let (lo, hi) = lane.bounds(i);
            is_maximum && (x[i] == lo && f[i].sign() < 0.0 || x[i] == hi && f[i].sign() > 0.0)
        };
        let free: Vec<usize> = (0..n).filter(|&i| !is_held(i)).collect();
        let mut dampings = (0..24).map(|k| LEAST_DAMPING * 10f64.powi(k));
        let damped = |damping| Some((damping, inverse(lane, &point, &free, damping)?));
        let Some((damping, inverse)) = dampings.find_map(damped) else { break };
        // `doubt` is how far rounding could move the solution, as a share of its size.
        let (mut step, mut doubt) = (vec![0.0; n], 0.0);
        for (&i, row) in free.iter().zip(inverse.chunks(free.len().max(1))) {
            for (&j, weight) in free.iter().zip(row) {
                step[i] += weight * f[j].value;
                doubt += weight.abs() * f[j].noise / (x[i].abs() + scales[i]);
            }
        }
        let distance = length(&|i| x[i] - lane.solver.centres[i]);
        if distance > 1e30 {
            return (Err(Lapse::Unbounded), *height);
        } else if free.iter().all(|&i| f[i].sign() == 0.0) {
            let is_curved = damping == LEAST_DAMPING;
            let found = if is_curved && doubt < 1e-5 {
                lane.admit((0..n).map(|i| within(i, x[i] + step[i])).collect())
            } else if is_curved && doubt < 1e-3 {
                Err(Lapse::Failed)
            } else {
                Err(if has_leapt { Lapse::Unbounded } else { Lapse::Several })
            };
            return (found, *height);
        }
        // Where the solution is at infinity, Newton's steps stay the same, and may be taken many at a time.
        let full = length(&|i| step[i]);
        stride = if length(&|i| step[i] - last[i]) < 0.1 * full { 4.0 * stride } else { 1.0 };
        stride = f64::min(stride, 4.0 * (1.0 + distance) / full);
        let excess = |new: &[Rough]| -> f64 {
            (0..n).map(|i| (new[i].value.abs() - new[i].noise).max(0.0) / f[i].noise).sum()
        };
        let is_better = |new: &Iterate| {
            let promised = (0..n).map(|i| f[i].value * (new.x[i] - x[i])).sum::<f64>().max(0.0);
            let wanted = Rough { value: height.value + 1e-4 * promised, ..*height };
            if is_maximum { !wanted.exceeds(new.height) } else { excess(&new.f) < excess(f) }
        };
        point = loop {
            let next: Vec<f64> = (0..n).map(|i| within(i, x[i] + stride * step[i])).collect();
            visits -= 1;
            if visits == 0 || next == *x || !(stride * full).is_normal() {
                return (Err(Lapse::Failed), *height);
            }
            match at(lane, next).await.filter(is_better) {
                Some(new) => break new,
                None => stride /= 4.0,
            }
        };
        (last, has_leapt, stride) = (step, has_leapt || stride > 1.0, stride.max(0.25));
    }
    (Err(Lapse::Failed), point.height)
}

/// The inverse, by Gauss-Jordan elimination, of the free unknowns' matrix with Marquardt's damping.
/// For an objective there is none unless it is positive definite.
fn inverse(lane: &Lane, point: &Iterate, free: &[usize], damping: f64) -> Option<Vec<f64>> {
    let (n, is_maximum) = (free.len(), lane.solver.root.is_maximum);
    let (mut left, mut right) = (vec![0.0; n * n], vec![0.0; n * n]);
    for (k, &i) in free.iter().enumerate() {
        (0..n).for_each(|l| left[k * n + l] = point.matrix[i * point.x.len() + free[l]]);
        let own = left[k * n + k].abs() + point.f[i].value.abs() / lane.solver.scales[i] + TINY;
        left[k * n + k] += damping * own;
        right[k * n + k] = 1.0;
    }
    for k in 0..n {
        let rows = k..if is_maximum { k + 1 } else { n };
        let best = rows.max_by(|i, j| left[i * n + k].abs().total_cmp(&left[j * n + k].abs()))?;
        let pivot =
            Some(left[best * n + k]).filter(|x| x.is_normal() && (*x > 0.0 || !is_maximum))?;
        for side in [&mut left, &mut right] {
            (0..n).for_each(|l| side.swap(k * n + l, best * n + l));
            side[k * n..][..n].iter_mut().for_each(|x| *x /= pivot);
        }
        for i in (0..n).filter(|&i| i != k) {
            let factor = left[i * n + k];
            for side in [&mut left, &mut right] {
                (0..n).for_each(|l| side[i * n + l] -= factor * side[k * n + l]);
            }
        }
    }
    Some(right)
}
