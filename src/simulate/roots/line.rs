//! One unknown: a scan for changes of sign, each narrowed by Newton's method with bisection.

use super::lane::{Found, Lane, Lapse, Rough};

/// The distances from the centre that are scanned on each side, in scales.
const SCAN: [f64; 19] = [
    0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1e3, 1e4, 1e6, 1e9,
    1e15, 1e30,
];

/// The most points of a scan that has been refined.
const MOST_POINTS: usize = 2000;

/// The equation, or the objective's derivative, at `x`.
#[derive(Clone, Copy)]
struct LinePoint {
    x: f64,
    f: Rough,
    sign: f64,
    slope: f64,
    height: Rough,
}

async fn at(lane: &Lane<'_>, x: f64) -> LinePoint {
    lane.visit(&[x]).await;
    let (f, height) = (lane.equation(0), lane.height());
    // An objective that has a value but no derivative is at a cusp, which may be its peak.
    let is_cusp = f.value.is_nan() && lane.solver.root.is_maximum && !lane.solver.may_overflow;
    let sign = match height.value {
        height if height.is_nan() => f64::NAN,
        height if height.is_finite() && is_cusp => 0.0,
        _ => f.sign(),
    };
    LinePoint { x, f, sign, slope: lane.slope(0, 0), height }
}

pub async fn solve(lane: &Lane<'_>) -> Found {
    let (solver, (lo, hi)) = (lane.solver, lane.bounds(0));
    let centre = at(lane, lane.inside(0, solver.centres[0])).await;
    let mut points = Vec::with_capacity(2 * SCAN.len() + 2);
    points.push(centre);
    for side in [-1.0, 1.0] {
        let mut last = centre;
        for distance in SCAN {
            let x = (centre.x + side * distance * solver.scales[0]).clamp(lo, hi);
            if x == last.x || solver.is_single && last.sign == -side {
                break;
            }
            last = at(lane, x).await;
            points.push(last);
        }
    }
    // Poles and the edges of domains are most often at 0.
    if !solver.is_single && lo < 0.0 && 0.0 < hi && points.iter().all(|point| point.x != 0.0) {
        points.push(at(lane, 0.0).await);
    }
    if !solver.is_single {
        refine(lane, &mut points).await?;
    }
    // While there is no solution, the scan closes in on the places where the equation loses its value,
    // and on a highest point whose peak it has not found.
    for round in 0..=72 {
        points.sort_unstable_by(|p, q| p.x.total_cmp(&q.x));
        let found = judge(lane, &points).await;
        let top = points.iter().map(|point| point.height.value).fold(f64::NEG_INFINITY, f64::max);
        let has_missed = solver.root.is_maximum && found == Err(Lapse::Failed) && round < 30;
        let is_open = |[p, q]: &[LinePoint; 2]| {
            let is_top = |end: &LinePoint| end.height.value == top && end.sign != 0.0;
            p.sign.is_nan() != q.sign.is_nan() || has_missed && is_top(p) != is_top(q)
        };
        let edges: Vec<_> = points.array_windows().copied().filter(is_open).collect();
        if edges.is_empty() || matches!(found, Ok(_) | Err(Lapse::Several)) {
            return found;
        } else if round == 72 {
            let is_own = |p: &LinePoint| p.sign == 0.0 || [lo, 0.0, hi].contains(&p.x);
            let may_hide = solver.may_overflow && !edges.iter().all(|edge| edge.iter().any(is_own));
            return if may_hide { Err(Lapse::Failed) } else { found };
        }
        for [p, q] in edges {
            points.push(at(lane, between(p.x, q.x, round)).await);
        }
    }
    Err(Lapse::Failed)
}

/// Adds points wherever the slopes of two neighbours show that roots may lie unseen between them.
async fn refine(lane: &Lane<'_>, points: &mut Vec<LinePoint>) -> Result<(), Lapse> {
    points.sort_unstable_by(|p, q| p.x.total_cmp(&q.x));
    let mut open: Vec<_> = points.windows(2).map(|pair| (pair[0], pair[1], 0)).collect();
    while let Some((p, q, round)) = open.pop() {
        let (width, rise) = (q.x - p.x, q.f.value - p.f.value);
        let against = [p, q].map(|end| end.slope * rise < 0.0);
        // In a convex valley, 0 is reached only if the tangents cross beyond it.
        let is_valley = p.sign * p.slope < 0.0 && q.sign * q.slope > 0.0;
        let may_reach = (p.f.value / p.slope).abs() + (q.f.value / q.slope).abs() < 2.0 * width;
        let (low, high) = if p.sign > 0.0 { (p, q) } else { (q, p) };
        let may_hide = match p.sign * q.sign {
            1.0 if low.height.exceeds(high.height) => true,
            1.0 => {
                is_valley && may_reach || against == [true; 2] && rise.abs() > p.f.noise + q.f.noise
            }
            -1.0 => against != [false; 2],
            _ => false,
        };
        let x = between(p.x, q.x, round);
        let is_spent = x == p.x || x == q.x || width < 1e-9 * lane.solver.scales[0];
        if may_hide && !is_spent && points.len() < MOST_POINTS {
            let new = at(lane, x).await;
            points.push(new);
            open.extend([(p, new, round + 1), (new, q, round + 1)]);
        } else if may_hide
            && (!is_spent || is_valley && p.sign == q.sign && !lane.solver.root.is_maximum)
        {
            // The equation may touch 0, or has too many turns to follow.
            return Err(Lapse::Failed);
        }
    }
    Ok(())
}

/// Where to bisect. After 8 rounds it halves the doubles in between, which takes at most 64 more.
fn between(lo: f64, hi: f64, round: u32) -> f64 {
    if round < 8 {
        lo.midpoint(hi)
    } else if lo < 0.0 && 0.0 < hi {
        0.0
    } else {
        f64::from_bits(lo.abs().to_bits().midpoint(hi.abs().to_bits())).copysign(lo + hi)
    }
}

/// The solution that some points, in order, reveal.
async fn judge(lane: &Lane<'_>, points: &[LinePoint]) -> Found {
    let (is_maximum, is_smooth) = (lane.solver.root.is_maximum, lane.solver.is_smooth);
    let ((lo, hi), mut ends, mut has_pole) = (lane.bounds(0), Vec::new(), false);
    for run in points.split(|point| point.sign.is_nan()).filter(|run| !run.is_empty()) {
        let signed = || run.iter().enumerate().filter(|(_, point)| point.sign != 0.0);
        for ((i, &p), (j, &q)) in signed().zip(signed().skip(1)) {
            if p.sign > q.sign || p.sign < q.sign && !is_maximum {
                let end = narrow(lane, p, q).await;
                has_pole |= !is_maximum && end.0 == Err(Lapse::Unbounded);
                ends.push(end);
            } else if j > i + 1 && !is_maximum {
                ends.push(isolate(lane, run[i + 1], run[i + 1].x).await);
            }
        }
        let sides = [
            (-1.0, lo, run[0], signed().next()),
            (1.0, hi, run[run.len() - 1], signed().next_back()),
        ];
        for (side, bound, end, inner) in sides {
            // A smooth equation that is 0 far out has only faded into its rounding.
            let has_faded = is_smooth && end.sign == 0.0 && end.x != bound;
            let is_level = end.sign == 0.0
                && inner
                    .is_none_or(|(i, _)| 1 < i && side < 0.0 || i + 2 < run.len() && side > 0.0);
            match inner {
                Some((_, last)) if has_faded && is_maximum && last.sign != side => {}
                Some((_, last)) if has_faded => ends.push((Err(Lapse::Unbounded), last.height)),
                _ if end.sign != 0.0 && !(is_maximum && end.sign == side) => {}
                _ if is_level && lo < hi => ends.push((Err(Lapse::Several), end.height)),
                _ if end.x == bound => ends.push((lane.admit(vec![bound]), end.height)),
                _ => ends.push((Err(Lapse::Unbounded), end.height)),
            }
        }
    }
    let seen: Vec<Rough> = points.iter().filter(|p| !p.sign.is_nan()).map(|p| p.height).collect();
    // A scan may have stepped over a peak on a plateau, or over a root beside a pole.
    let is_level = !lane.solver.is_single && points.iter().all(|point| point.sign.abs() != 1.0);
    let is_blind = is_level || has_pole && ends.iter().all(|end| end.0.is_err());
    if seen.is_empty() || is_blind { Err(Lapse::Failed) } else { lane.choose(ends, &seen) }
}

/// Finds where the sign changes between `p` and `q`: at a root, a step or a pole.
async fn narrow(lane: &Lane<'_>, mut p: LinePoint, mut q: LinePoint) -> (Found, Rough) {
    let (most, mut reach) = (p.f.value.abs().max(q.f.value.abs()), q.x - p.x);
    let (mut round, climb) = (0, most * reach);
    loop {
        let near = if p.f.value.abs() < q.f.value.abs() { p } else { q };
        let mut x = near.x - near.f.value / near.slope;
        if p.x < x && x < q.x && (x - near.x).abs() < reach && round < 40 {
            reach = 0.75 * (x - near.x).abs();
        } else {
            (x, reach) = (between(p.x, q.x, round), q.x - p.x);
        }
        let new = at(lane, x).await;
        if new.sign == 0.0 {
            let polished = x - new.f.value / new.slope;
            return isolate(lane, new, if p.x < polished && polished < q.x { polished } else { x })
                .await;
        } else if x == p.x || x == q.x || new.sign.is_nan() {
            // Of two neighbours, the shorter is the likelier place of a step.
            let shorter = |x: f64| (x.to_bits() << 1).trailing_zeros();
            // At a cusp the derivative has a pole, but the objective has stopped climbing.
            let is_cusp =
                lane.solver.root.is_maximum && near.f.value.abs() * (q.x - p.x) < 1e-3 * climb;
            let found = if near.f.value.abs() > 1e3 * most && !is_cusp {
                Err(Lapse::Unbounded)
            } else if q.x - p.x > 1e-12 * (x.abs() + lane.solver.scales[0]) {
                Err(Lapse::Failed)
            } else {
                lane.admit(vec![if shorter(p.x) > shorter(q.x) { p.x } else { q.x }])
            };
            return (found, if p.height.value > q.height.value { p.height } else { q.height });
        }
        *(if new.sign == p.sign { &mut p } else { &mut q }) = new;
        round += 1;
    }
}

/// `x`, which is close to a point where the equation is 0, unless it is 0 beside that point too.
async fn isolate(lane: &Lane<'_>, point: LinePoint, x: f64) -> (Found, Rough) {
    let blur = if point.slope.is_normal() { 4.0 * point.f.noise / point.slope.abs() } else { 0.0 };
    let (scale, is_smooth) = (lane.solver.scales[0], lane.solver.is_smooth);
    let gap =
        if is_smooth { 1e-6 * (scale + x.abs()) } else { 1e-9 * scale + 1e-12 * x.abs() + blur };
    if (!is_smooth || blur > gap || point.slope == 0.0)
        && (at(lane, x - gap).await.sign == 0.0 || at(lane, x + gap).await.sign == 0.0)
    {
        // A smooth equation is level only to its rounding, which hides where the root is.
        let is_hidden = is_smooth && point.slope != 0.0;
        return (Err(if is_hidden { Lapse::Failed } else { Lapse::Several }), point.height);
    }
    (lane.admit(vec![x]), point.height)
}
