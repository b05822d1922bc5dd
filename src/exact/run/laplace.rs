//! Ratios in ball arithmetic, by the trapezoid rule in log t, with every error proved.
//!
//! Given the subjects' cells, the numerator is a number and each denominator is some x > 0. With
//! step h, the rule h Σ tᵏ exp(−t x)/Γ(k) is x⁻ᵏ(1 + ε), where |ε| ≤ 2 (cos δ)⁻ᵏ/(exp(2πδ/h) − 1)
//! for every δ < π/2. The same sums over absolute weights, which fall with t, bound the two tails.

use super::Runner;
use super::series::Sum;
use super::transform::Transform;
use crate::lang::Expr;
use crate::lang::{Ratio, Step};
use crate::number::{Ball, Op, Real, Rounded};
use crate::{Error, Result};
use std::f64::consts::LN_2;

/// 2πδ and −log cos δ at δ = 1.5, rounded to the safe side.
const STRIP: f64 = 9.42;
const LOG_SECANT: f64 = 2.65;

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn laplace(&self, ratio: &Ratio) -> Result<T> {
        let terms = |series: &Expr, each: &mut dyn FnMut(T)| match series.as_step() {
            Some(Step::Series(series)) => self.endless_terms(series, None, false, each),
            Some(Step::Sum(sum)) => self.finite_terms(sum, None, each).map(|()| Ball::ZERO),
            _ => Ok(Ball::UNKNOWN),
        };
        Transform::new(self, ratio, self.cells(ratio, &terms)?)?.integrate(
            &mut Vec::new(),
            false,
            T::precision() as i32 + 2,
        )
    }
}

impl<T: Rounded> Transform<'_, T> {
    /// E[numerator × exp(−Σ t D) / the denominators that have no t yet]. If `absolute`, a bound on
    /// the same with the numerator's magnitude given the cells. The caller needs `needed` bits of it.
    fn integrate(&self, rates: &mut Vec<T>, absolute: bool, needed: i32) -> Result<T> {
        let Some((power, least)) = self.ratio.denominators.get(rates.len()) else {
            return self.at(rates, absolute, needed);
        };
        let (power, least, m) =
            (power.constant::<T>(), least.constant::<f64>(), self.ratio.m as f64);
        let (k, is_positive) = (power.to_f64(), absolute || self.ratio.is_square);
        let typical = self
            .table
            .cells
            .iter()
            .map(|cell| cell.chance.mul(&cell.shares[rates.len()]).to_f64())
            .sum::<f64>()
            .max(least);
        if !(typical * m).is_normal() {
            return Ok(T::from_ball(&Ball::UNKNOWN));
        }
        let is_last = rates.len() + 1 == self.ratio.denominators.len();
        let mut at = |t: &T, absolute: bool, needed: i32| {
            rates.push(t.clone());
            let value = self.integrate(rates, absolute, needed);
            rates.pop();
            value
        };

        let zero = T::float(0.0);
        let at_zero = at(&zero, absolute, needed)?;
        let whole = if is_positive { at_zero.clone() } else { at(&zero, true, needed)? };
        let accuracy = if is_last {
            whole.to_ball().log2_upper() - whole.radius().log2_upper()
        } else {
            f64::INFINITY
        };
        let whole = whole.to_ball();
        if whole.is_zero() || !whole.is_known() {
            return Ok(at_zero);
        }

        // A numerator of either sign may cancel to m^(−degree/2) of its magnitude, or to 0.
        let pairs =
            self.ratio.partitions.iter().map(|(_, blocks)| blocks.len() / 2).max().unwrap_or(0);
        // Nothing is gained by a rule that is much better than the weights.
        let aim = (f64::from(T::precision()) * if absolute { 0.7 } else { 1.0 })
            .min(accuracy.max(4.0))
            + 2.0;
        let bits = (aim + if is_positive { 0.0 } else { pairs as f64 * libm::log2(m) }).ceil();
        let rule_bits =
            (bits + if is_positive { 0.0 } else { k * libm::log2(typical / least) }).ceil();
        let step = (1024.0 * STRIP / ((rule_bits + 2.0) * LN_2 + k * LOG_SECANT)).floor() / 1024.0;
        if step == 0.0 {
            return Err(Error::out_of_reach("the power of its denominator is too high"));
        }
        let (h, one) = (T::float(step), T::float(1.0));
        let (scale, smallest) = (T::float(typical * m), Ball::float(least) * Ball::float(m));
        let over_smallest = smallest.binary(Op::Pow, &-power.to_ball());
        let over_scale = scale.binary(Op::Pow, &power.unary(Op::Neg));
        let unit = h.mul(&over_scale).div(&power.sub(&one).unary(Op::Factorial));
        let node = |j: i64| {
            let u = T::float(j as f64 * step);
            let growth = u.unary(Op::Exp);
            let raised = match power.to_integer() {
                Some(1) => growth.clone(),
                Some(2) => growth.mul(&growth),
                _ => u.mul(&power).unary(Op::Exp),
            };
            (growth.div(&scale), unit.mul(&raised))
        };

        // The nodes before the first are summed in closed form, with the transform as a polynomial:
        // its Taylor series if that reaches further, and otherwise its value at 0.
        let by_value = -(bits + 3.0) * LN_2 / (k + 1.0);
        let taylor = self
            .taylor_reach(scale.to_ball(), k, bits)
            .filter(|&(u, ..)| !absolute && u > by_value);
        let first = (taylor.map_or(by_value, |(u, ..)| u) / step).floor() as i64;
        let (start, mut weight) = node(first);
        let (mut polynomial, error) = match taylor {
            Some((_, largest, degree)) => {
                let (reach, next) = (start.to_ball() * largest, Ball::float(degree as f64 + 1.0));
                let left_out = reach.binary(Op::Pow, &next) / next.unary(Op::Factorial);
                (self.coefficients(degree)?, whole * left_out)
            }
            None => {
                (vec![at_zero], whole - at(&start, absolute || !is_positive, needed)?.to_ball())
            }
        };
        polynomial[0] = polynomial[0].widen(&error);
        let mut sum = Sum::default();
        for (n, coefficient) in polynomial.iter().enumerate() {
            let fall = h.mul(&power.add(&T::float(n as f64))).unary(Op::Expm1);
            sum.push(coefficient.mul(&weight).div(&fall));
            weight = weight.mul(&start);
        }

        let floor = (whole * over_scale.to_ball()).scale2(-3 * bits as i64);
        let (mut tolerance, mut needed) = (Ball::ZERO, bits as i32);
        for j in first.. {
            let (t, weight) = node(j);
            let value = at(&t, absolute, needed)?;
            if !value.is_known() {
                return Ok(value);
            }
            let term = value.mul(&weight);
            let size = term.to_ball().upper();
            tolerance += size.scale2(-bits as i64);
            sum.push(term);
            if j < 0 {
                continue;
            }
            if is_positive {
                // The terms now fall, so the next needs no more bits than this one has above the tolerance.
                needed = needed.min(((size / tolerance).log2_upper() as i32).clamp(0, needed) + 4);
            }
            // Later nodes fall at least as fast as exp(−t × the smallest denominator).
            let reach = t.to_ball() * smallest;
            let is_halving = step * (reach.lower().to_f64() - k) > 0.7;
            let rest = if is_halving {
                weight.to_ball()
            } else {
                (reach.unary(Op::Exp) * over_smallest).scale2(1)
            };
            if (value.to_ball().upper() * rest).exceeds(&(tolerance + floor)) {
                continue;
            }
            let tail = if is_positive { value.to_ball() } else { at(&t, true, needed)?.to_ball() }
                .upper()
                * rest;
            let allowed =
                if is_positive { tolerance + floor } else { floor.scale2(2 * bits as i64) };
            if !tail.exceeds(&allowed) {
                let total = sum.total().widen(&tail);
                let size =
                    if is_positive { total.to_ball().scale2(1) } else { whole * over_smallest };
                return Ok(total.widen(&size.scale2(-rule_bits as i64)));
            }
        }
        Err(Error::out_of_reach("the integral for its denominator does not end"))
    }

    /// The log of t × `scale` up to which the Taylor series gives the integral for the power `k` to
    /// `bits`, with the bound on the denominator and the degree for which it does.
    fn taylor_reach(&self, scale: Ball, k: f64, bits: f64) -> Option<(f64, Ball, usize)> {
        let (largest, degree) = self.expansion()?;
        let degree = degree.min(bits as usize / 4);
        let (next, log_ratio) = (degree as f64 + 1.0, (largest / scale).log2_upper() * LN_2);
        let u = (libm::lgamma(next + 1.0) - next * log_ratio - (bits + 3.0) * LN_2) / (k + next);
        // Further out, its terms would cancel.
        Some((u.min(-log_ratio), largest, degree))
    }
}
