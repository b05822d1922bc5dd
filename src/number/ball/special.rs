//! Quick forms, in plain doubles with proved errors, of what integrands and masses use most.

use super::elementary::{exp, polynomial};
use super::{Ball, OUTWARD};
use crate::number::float::{UNIT, pow2, two_product};
use crate::number::rules::{self, Primitives};
use crate::number::{Op, Real, normal};
use std::sync::{LazyLock, OnceLock};

/// Mills' ratio is expanded about each multiple of 1/8 up to here.
const MOST_EXPANDED: usize = 40;

/// The Taylor series of M(t − d) in d about a node t, where Φ(−t) = exp(−t²/2)M(t).
struct MillsSeries {
    coefficients: [f64; 12],
    /// Of its value in doubles, for |d| ≤ 1/16 and d ≤ t.
    error: f64,
}

impl MillsSeries {
    /// The coefficient of dᵏ is ∫ sᵏ/k! exp(−ts − s²/2) ds/√(2π) over s > 0. Integration by parts
    /// gives the recurrence, and its value at t = 0 bounds the remainder by 2^−64. Far out the
    /// recurrence cancels, so it is run downwards on the coefficients' ratios, which are below 1/t.
    fn about(t: f64) -> Self {
        let ratio = |k: usize| {
            let step = |rest: Ball, j: usize| Ball::ONE / rest.times(j as f64).plus(t);
            (k + 1..k + 24).rev().fold(Ball::new(0.0, 0.0625), step)
        };
        let mut before = Ball::ONE / Ball::pi().times(2.0).sqrt();
        let mut next = before * normal::mills_ratio(&Ball::float(t));
        let mut error = 6.0 * UNIT * next.mid + pow2(-64);
        let coefficients = std::array::from_fn(|k| {
            let own = next;
            error += own.radius * pow2(-4 * k as i64);
            let upwards = (before - own.times(t)) / Ball::float(k as f64 + 1.0);
            (before, next) = (own, if t < 16.0 { upwards } else { own * ratio(k + 1) });
            own.mid
        });
        Self { coefficients, error: error * OUTWARD }
    }
}

/// Φ(x), to some tens of ulps.
pub(super) fn pnorm(x: &Ball) -> Ball {
    static NODES: [OnceLock<MillsSeries>; 8 * MOST_EXPANDED + 1] = [const { OnceLock::new() }; _];
    let t = x.mid.abs();
    if !(x.scale == 0 && t > pow2(-100) && t <= MOST_EXPANDED as f64 && x.radius < pow2(-30)) {
        return rules::apply(Op::Pnorm, x, x, x);
    }
    // The distance to the nearest node is exact, by Sterbenz's lemma.
    let index = ((16.0 * t) as usize).div_ceil(2);
    let node = index as f64 / 8.0;
    let expansion = NODES[index].get_or_init(|| MillsSeries::about(node));
    let ratio = polynomial(&expansion.coefficients, node - t);
    // The hazard is below t + 1, and exp(−low/2) is 1 − low/2 to far within an ulp.
    let (square, low) = two_product(t, t);
    let radius =
        (expansion.error + ratio * (2.0 * UNIT + (t + 1.0) * x.radius)) * (1.0 + pow2(-20));
    let tail = exp(Ball::float(-0.5 * square)) * Ball::new(ratio - ratio * 0.5 * low, radius);
    if x.mid < 0.0 { tail } else { Ball::ONE - tail }
}

/// The sum of Stirling's series for log Γ, at a narrow x of 10 or more.
///
/// The first term is rounded 8 times and the rest are below a thousandth of it, as is the part by
/// which the sum's logarithmic slope differs from −1. The remainder is below 2^−63 of the sum.
pub(super) fn stirling_correction(x: &Ball) -> Option<Ball> {
    static SERIES: LazyLock<[f64; 12]> =
        LazyLock::new(|| Ball::stirling(|series| std::array::from_fn(|n| series[n].mid)));
    (x.scale == 0 && x.mid >= 10.0 && rules::is_narrow(x)).then(|| {
        let inverse = 1.0 / x.mid;
        let sum = inverse * polynomial(&SERIES, inverse * inverse);
        Ball::new(sum, sum * (9.0 * UNIT + 1.01 * x.radius * inverse))
    })
}
