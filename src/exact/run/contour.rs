//! The density and the tails of a weighted sum of chi-square variables and a normal one.
//!
//! With K the cumulant function, the density at x is ∫ exp(K(t) − tx) dt / 2πi upwards through the
//! complex plane, and a tail has a further factor 1/|t| (Imhof 1961). The path here crosses the real line at
//! the saddle point, so nothing cancels in far tails. It then bends along a hyperbola, on which the
//! integrand dies fast and the trapezoid rule converges geometrically.

use crate::number::{Ball, Op, Real};
use crate::work::Work;
use crate::{Error, Result};
use nalgebra::Complex;

/// Σ λ χ²(df, noncentrality), plus a normal variable with mean 0.
pub struct ChiSquares {
    pub terms: Vec<[f64; 3]>,
    pub variance: f64,
}

/// log(1 + z), with relative accuracy near 0.
pub fn log1p(z: Complex<f64>) -> Complex<f64> {
    let is_small = z.norm_sqr() < 0.25;
    let size = if is_small {
        libm::log1p(2.0 * z.re + z.norm_sqr())
    } else {
        libm::log((z + 1.0).norm_sqr())
    };
    Complex::new(size / 2.0, libm::atan2(z.im, 1.0 + z.re))
}

pub fn exp(z: Complex<f64>) -> Complex<f64> {
    let (sin, cos) = libm::sincos(z.im);
    Complex::new(cos, sin) * libm::exp(z.re)
}

impl ChiSquares {
    /// K′(t), for t between the poles.
    fn slope(&self, t: f64) -> f64 {
        let term = |&[weight, df, shift]: &[f64; 3]| {
            let gap = (1.0 - 2.0 * weight * t).max(f64::MIN_POSITIVE);
            weight * (df + shift / gap) / gap
        };
        self.variance * t + self.terms.iter().map(term).sum::<f64>()
    }

    /// The density at `x`, or the chance below it.
    pub fn at(&self, x: f64, is_density: bool, work: &Work) -> Result<Ball> {
        if x > self.slope(0.0) {
            let above = self.above_mean(x, !is_density, work)?;
            return Ok(if is_density { above } else { Ball::ONE - above });
        }
        let terms = self.terms.iter().map(|&[weight, df, shift]| [-weight, df, shift]).collect();
        Self { terms, ..*self }.above_mean(-x, !is_density, work)
    }

    /// The density at an `x` that is not below the mean, or the chance above it.
    fn above_mean(&self, x: f64, is_tail: bool, work: &Work) -> Result<Ball> {
        let (most, pole) =
            (self.terms.iter().fold(0.0, |most, term| term[0].max(most)), f64::from(is_tail));
        if most == 0.0 && self.variance == 0.0 && x >= 0.0 {
            return Ok(Ball::ZERO);
        }
        // Positive doubles are ordered as their bits. The saddle point need not be exact.
        let (mut lo, mut hi) = (0, ((0.5 - 1e-9) / most).min(1e300).to_bits());
        while hi - lo > 1 << 12 {
            let t = f64::from_bits(u64::midpoint(lo, hi));
            *if self.slope(t) - pole / t < x { &mut lo } else { &mut hi } = t.to_bits();
        }
        let t = f64::from_bits(hi);
        // Tilted by exp(tx), the law is of the same kind. The factor is exp(K(t) − tx).
        let mut logs = vec![-t * x, self.variance * t * t / 2.0];
        let mut tilted = Vec::new();
        for &[weight, df, shift] in &self.terms {
            let gap = 1.0 - 2.0 * weight * t;
            logs.push(shift * weight * t / gap - df / 2.0 * libm::log1p(-2.0 * weight * t));
            tilted.push([2.0 * weight / gap, df / 2.0, shift / gap / 2.0]);
        }
        let nearest = tilted
            .iter()
            .fold(pole / t, |most, term| term[0].abs().max(most))
            .max(self.variance.sqrt());
        let curvature =
            tilted.iter().map(|[rate, df, shift]| (rate / nearest).powi(2) * (df + 2.0 * shift));
        let curvature = curvature.sum::<f64>()
            + (pole / t / nearest).powi(2)
            + self.variance / nearest / nearest;
        let unit = 1.0 / nearest / curvature.sqrt().max(1.0);
        let drift = self.variance * t - x;
        let rounding = logs.iter().map(|log| log.abs()).sum::<f64>() + (drift * unit).abs() + 16.0;
        let factor = Ball::new(logs.iter().sum(), 4.0 * f64::EPSILON * rounding).unary(Op::Exp);
        let factor =
            factor * Ball::float(unit / if is_tail { t } else { 1.0 } / std::f64::consts::PI);
        if factor.log2_upper() < -2000.0 {
            return Ok(Ball::new(0.0, 100.0) * factor.upper());
        }
        let integrand = |u: f64, bend: f64| {
            work.spend(30 + 20 * tilted.len() as u64)?;
            let (sinh, cosh) = (libm::sinh(u), libm::cosh(u));
            let s = Complex::new(bend * (cosh - 1.0), sinh) * unit;
            let mut log = s * (s * (self.variance / 2.0) + drift) - log1p(s / t) * pole;
            for &[rate, df, shift] in &tilted {
                log += s * rate * shift / (1.0 - s * rate) - log1p(-s * rate) * df;
            }
            Ok(exp(log) * Complex::new(cosh, -bend * sinh))
        };
        let side = if x < 0.0 { -1.0 } else { 1.0 };
        for bend in [0.5, -0.5, 0.125, -0.125] {
            if let Some(integral) = trapezoid(|u| integrand(u, side * bend))? {
                return Ok(factor * integral);
            }
        }
        Err(Error::out_of_reach("the law of a quadratic form in it could not be inverted"))
    }
}

/// The real part of the integral from 0 to ∞ of an `f` with f(0) = 1 and f(−u) conjugate to f(u),
/// unless `f` grows large or the sums do not settle.
fn trapezoid(f: impl Fn(f64) -> Result<Complex<f64>>) -> Result<Option<Ball>> {
    const MOST_STEPS: u32 = 1200;
    let (mut step, mut steps, mut sum, mut mass, mut size) = (0.25, 0, 0.5, 0.5, 1.0);
    while size > 1e-18 {
        steps += 1;
        let value = f(f64::from(steps) * step)?;
        size = value.l1_norm();
        (sum, mass) = (sum + value.re, mass + size);
        // A density near a pole has a long plateau, but nothing that is larger does not cancel.
        if !size.is_finite() || size > 30.0 * sum.abs().max(1.0) || steps == MOST_STEPS {
            return Ok(None);
        }
    }
    let mass = mass * step;
    for _ in 0..6 {
        let before = sum * step;
        for i in 0..steps {
            sum += f((f64::from(i) + 0.5) * step)?.re;
        }
        (step, steps) = (step / 2.0, 2 * steps);
        // Halving the step squares the error, so the last change overstates it.
        let change = (sum * step - before).abs();
        if change < 1e-11 * mass && mass < 1e3 * sum * step {
            return Ok(Some(Ball::new(sum * step, 1e-4 * change + 16.0 * f64::EPSILON * mass)));
        }
    }
    Ok(None)
}
