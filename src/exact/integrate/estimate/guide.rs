//! Where to cut the range of an integrand that is known only by its values.

use crate::exact::integrate::proved::{AdaptiveIntegrator, COURSES, End, tail_start};
use crate::exact::integrate::{Closed, log_size, tail};
use crate::number::{Ball, Real};
use crate::work::Work;
use crate::{Error, Result};

const MOST_PANELS: usize = 20_000;

/// Points that divide the range into few panels, on each of which every guide is smooth or
/// negligible, to `bits`. Towards an infinite end they stop where no guide has any mass left.
pub fn cuts<'a>(
    guides: Vec<Closed<'a, Ball>>,
    ends: [Option<f64>; 2],
    bits: u32,
    work: &'a Work,
) -> Result<Vec<f64>> {
    let (negligible, mut surveys) = (-f64::from(bits + 5) * std::f64::consts::LN_2, Vec::new());
    for guide in guides {
        surveys.push(integrator(guide, ends, bits + 8, work)?);
    }
    let mut points: Vec<f64> = ends.into_iter().flatten().collect();
    surveys.retain(|integrator| integrator.size > f64::NEG_INFINITY);
    for integrator in &surveys {
        let matters = |mass: f64| mass > integrator.size + negligible && mass < f64::INFINITY;
        points.extend(integrator.panels().filter(|p| matters(p.mass())).flat_map(|p| [p.lo, p.hi]));
    }
    points.sort_by(f64::total_cmp);
    points.dedup();
    if points.len() < 2 {
        let anchor = points.first().copied().unwrap_or(0.0);
        let reach = 4f64.max(anchor.abs() / 4.0);
        return Ok(vec![ends[0].unwrap_or(anchor - reach), ends[1].unwrap_or(anchor + reach)]);
    }
    let mut cuts = vec![points[0]];
    for pair in points[1..].windows(2) {
        for integrator in &mut surveys {
            let target = integrator.size + negligible;
            let panel = integrator.examine(cuts[cuts.len() - 1], pair[1], 0, None)?;
            if panel.error > target && integrator.plan(&panel, target)?.is_none() {
                cuts.push(pair[0]);
                break;
            }
        }
    }
    cuts.extend(points.last());
    Ok(cuts)
}

/// Integrates a guide as far as that can be done.
fn integrator<'a>(
    mut guide: Closed<'a, Ball>,
    ends: [Option<f64>; 2],
    bits: u32,
    work: &'a Work,
) -> Result<AdaptiveIntegrator<'a, Ball>> {
    let balls = ends.map(|end| end.map(Ball::float));
    let ends = [0, 1].map(|side| {
        let (start, sign) =
            (tail_start([balls[0].as_ref(), balls[1].as_ref()], side), [-1.0, 1.0][side]);
        balls[side].map_or_else(
            || match tail::envelope(&mut guide, COURSES[side], start, work) {
                Ok(Some(envelope)) => End::Tail(envelope),
                Err(Error::Infinite(_)) => End::At(Ball::float(revival(&mut guide, sign * start))),
                _ => End::At(Ball::float(sign * start.max(512.0))),
            },
            End::At,
        )
    });
    let mut integrator = AdaptiveIntegrator::new(guide, ends, true, bits, work)?;
    // Unfinished work still shows where to cut.
    _ = integrator.refine(MOST_PANELS);
    Ok(integrator)
}

/// A point beyond `start` where a guide whose integral diverges is not negligible. The integrand
/// itself must be seen to be negligible there.
fn revival(guide: &mut Closed<Ball>, start: f64) -> f64 {
    const LOG_VISIBLE: f64 = 17.5;
    let mut log_at = |x: f64| log_size(guide.value(Ball::float(x)));
    let inner = (0..8).map(|i| log_at(start * f64::from(i) / 8.0)).filter(|log| log.is_finite());
    let (peak, mut x) = (inner.fold(f64::NEG_INFINITY, f64::max), start);
    while log_at(x) < peak - LOG_VISIBLE && x.abs() < 1e15 {
        x *= 1.25;
    }
    x
}
