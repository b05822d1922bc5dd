//! The normal law and Student's, in any rounded arithmetic: tails and quantiles.
//!
//! Near the centre the mass is a series of positive terms with a geometric bound on its remainder.
//! The tail is a continued fraction of positive elements, so its own tail lies between 0 and the
//! element at which it is cut. `docs/arithmetic.md` has the formulas.

use super::rules::{self, Kernel, monotone};
use super::{Ball, Op, Real, apply_f64, gamma};
use std::cmp::Ordering::{Equal, Greater, Less};

const MOST_TERMS: u32 = 1 << 16;
const MOST_STEPS: u32 = 100;

/// The part of a law that lies above 0, where the log of either mass is concave in log t.
pub(super) trait Mass<T> {
    fn density(&self, t: &T) -> T;

    /// P(X > t) if `tail`, and otherwise P(0 < X < t), given the density at t.
    fn mass(&self, t: &T, density: &T, tail: bool) -> T;
}

/// The t > 0 at which the mass is `target`.
///
/// Newton's method on log mass against log t finds it. One step of the interval Newton method
/// then proves it.
pub(super) fn solve<T: Kernel>(law: &impl Mass<T>, target: &T, tail: bool, start: T) -> T {
    let close = Ball::ONE.scale2(-i64::from(T::precision()) * 3 / 4);
    let mut t = start.midpoint();
    for _ in 0..MOST_STEPS {
        if t.sign() != Some(Greater) {
            break;
        }
        let density = law.density(&t);
        let mass = law.mass(&t, &density, tail);
        let shortfall = if tail { mass.sub(target) } else { target.sub(&mass) };
        let log_ratio = mass.div(target).unary(Op::Log).times(if tail { 1.0 } else { -1.0 });
        let step = log_ratio.mul(&mass).div(&density.mul(&t));
        if step.to_ball().spread() > 0.125 || close.exceeds(&step.to_ball().upper()) {
            let reach = shortfall.div(&density).to_ball().upper().scale2(1);
            let around = t.widen(&reach);
            let change = shortfall.div(&law.density(&around));
            let is_inside = reach.is_known() && !change.to_ball().upper().exceeds(&reach);
            if is_inside && around.sign() == Some(Greater) {
                return t.add(&change);
            }
            break;
        }
        t = t.mul(&step.midpoint().unary(Op::Exp)).midpoint();
    }
    rules::unknown()
}

/// Student's law, or without degrees of freedom the standard normal.
struct Law<'a, T> {
    df: Option<&'a T>,
    /// The density at 0.
    peak: T,
}

impl<'a, T: Kernel> Law<'a, T> {
    fn new(df: Option<&'a T>) -> Self {
        let (top, bottom) = match df {
            None => (T::float(1.0), T::pi().times(2.0)),
            Some(df) => (gamma::gamma_ratio(&df.times(0.5), &T::float(0.5)), T::pi().mul(df)),
        };
        Self { df, peak: top.div(&bottom.unary(Op::Sqrt)) }
    }

    /// Whether the series is quick at t, and loses little when taken from ½.
    fn is_central(&self, t: &T) -> bool {
        let most = f64::from(T::precision()) / 30.0 + 0.5;
        let square = t.mul(t);
        square.to_f64() < most && self.df.is_none_or(|df| square.div(df).to_f64() < 1.0)
    }

    /// P(0 < X < t)/density(t).
    fn series(&self, t: &T) -> T {
        let square = t.mul(t);
        // The ratio of terms, (first + n·step)/(2n + 3), moves steadily towards step/2.
        let (first, step) = match self.df {
            None => (square, T::float(0.0)),
            Some(df) => {
                let share = square.div(&square.add(df));
                (share.mul(&df.plus(1.0)), share.times(2.0))
            }
        };
        let (mut sum, mut term) = (T::float(0.0), T::float(1.0));
        for n in (0..MOST_TERMS).map(f64::from) {
            let ratio = first.add(&step.times(n)).div(&T::float(2.0 * n + 3.0));
            let at_most = |x: &T, most: f64| x.to_ball().bounds_f64().1 <= most;
            if term.is_negligible_in(&sum) && at_most(&ratio, 0.75) && at_most(&step, 1.5) {
                return sum.widen(&term.to_ball().scale2(2)).mul(t);
            }
            (sum, term) = (sum.add(&term), term.mul(&ratio));
            if !term.is_known() {
                break;
            }
        }
        rules::unknown()
    }

    /// P(X > t)/density(t), for t > 0.
    fn fraction(&self, t: &T) -> T {
        let one = T::float(1.0);
        let inverse = one.div(&t.mul(t));
        let element = |j: f64| match self.df {
            None => inverse.times(j),
            Some(df) => {
                let top = df.mul(&df.plus(j - 1.0)).times(j);
                top.div(&df.plus(2.0 * j - 2.0).mul(&df.plus(2.0 * j))).mul(&inverse)
            }
        };
        // This estimate of the contraction only chooses the depth.
        let (mut elements, mut bits) = (Vec::new(), 0.0);
        while bits < f64::from(T::precision() + 10) && elements.len() < MOST_TERMS as usize {
            let next = element(elements.len() as f64 + 1.0);
            let size = next.to_f64().max(1e-300);
            bits += libm::log2(1.0 + (0.5 + (0.25 + size).sqrt()) / size);
            elements.push(next);
        }
        let cut = rules::hull(&T::float(0.0), &element(elements.len() as f64 + 1.0));
        let rest = elements.iter().rev().fold(cut, |rest, element| element.div(&rest.plus(1.0)));
        let lead = self.df.map_or(one.div(t), |df| one.div(t).add(&t.div(df)));
        lead.div(&rest.plus(1.0))
    }

    /// The t > 0 with P(X > t) = p < ½.
    fn upper_quantile(&self, p: &T) -> T {
        let normal = apply_f64(Op::Qnorm, p.to_f64(), 0.0, 0.0);
        if p.to_f64() >= 0.25 {
            let target = p.negated().plus(0.5);
            let is_normal = self.df.is_none() && p.to_f64() < 0.499;
            let start = if is_normal { T::float(-normal) } else { target.div(&self.peak) };
            return solve(self, &target, false, start);
        }
        let is_double = p.to_f64() > 1e-300;
        let square =
            if is_double { T::float(normal * normal) } else { p.unary(Op::Log).times(-2.0) };
        // Wallace's (1959) relation between the two quantiles.
        let student = |df: &T| {
            square
                .div(&df.plus(if df.to_f64() > 2.0 { -0.5 } else { 0.0 }))
                .unary(Op::Expm1)
                .mul(df)
        };
        solve(self, p, true, self.df.map_or(square.clone(), student).unary(Op::Sqrt))
    }

    /// P(X ≤ x), for a narrow x.
    fn below(&self, x: &T) -> T {
        let upper = |t: &T| self.mass(t, &self.density(t), true);
        if x.to_f64() <= 0.0 { upper(&x.negated()) } else { upper(x).negated().plus(1.0) }
    }
}

impl<T: Kernel> Mass<T> for Law<'_, T> {
    fn density(&self, t: &T) -> T {
        let decay = |exponent: T| exponent.times(-0.5).unary(Op::Exp);
        self.peak.mul(&match self.df {
            Some(df) => decay(t.mul(t).div(df).unary(Op::Log1p).mul(&df.plus(1.0))),
            None if t.to_f64().abs() > 1e6 => decay(t.binary(Op::Pow, &T::float(2.0))),
            None => {
                // The square of the leading bits is exact, and exp would magnify its rounding.
                let lead = T::float((t.to_f64() as f32).into());
                decay(lead.mul(&lead)).mul(&decay(t.sub(&lead).mul(&t.add(&lead))))
            }
        })
    }

    fn mass(&self, t: &T, density: &T, tail: bool) -> T {
        let central = self.is_central(t);
        let mass = density.mul(&if central { self.series(t) } else { self.fraction(t) });
        if central == tail { mass.negated().plus(0.5) } else { mass }
    }
}

/// Φ(−t)/φ(t), for t ≥ 0, by the continued fraction wherever that is affordable.
pub(super) fn mills_ratio<T: Kernel>(t: &T) -> T {
    let law = Law::new(None);
    if t.to_f64() < 1.0 {
        T::float(0.5).div(&law.density(t)).sub(&law.series(t))
    } else {
        law.fraction(t)
    }
}

/// The standard normal distribution function, with relative accuracy throughout the lower tail.
pub(super) fn pnorm<T: Kernel>(x: &T) -> T {
    let (law, ball) = (Law::<T>::new(None), x.to_ball());
    let narrow = (x.radius() * (ball.upper() + Ball::ONE)).to_f64() < 1e-6;
    monotone(x, narrow, |x| {
        // Above 0 the series is added to ½, so it serves further out.
        if x.to_f64() > 0.0 && x.to_f64() < 4.0 {
            return law.density(x).mul(&law.series(x)).plus(0.5);
        }
        law.below(x)
    })
}

/// The distribution function of Student's law with `df` > 0, which is monotone in both.
pub(super) fn pt<T: Kernel>(x: &T, df: &T) -> T {
    let is_tight = |x: &T| x.to_ball().spread() < 1e-12;
    monotone(df, is_tight(df), |df| {
        let law = Law::new(Some(df));
        monotone(x, is_tight(x), |x| law.below(x))
    })
}

/// The quantile at 0 < `p` < 1 of Student's law with `df` > 0, or of the normal law.
pub(super) fn quantile<T: Kernel>(p: &T, df: Option<&T>) -> T {
    match p.plus(-0.5).sign() {
        Some(Equal) => T::float(0.0),
        Some(Less) => Law::new(df).upper_quantile(p).negated(),
        Some(Greater) => Law::new(df).upper_quantile(&p.negated().plus(1.0)),
        None => rules::unknown(),
    }
}
