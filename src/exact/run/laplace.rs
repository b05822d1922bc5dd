//! Ratios in ball arithmetic, by the trapezoid rule in log t, with every error proved.
//!
//! Given the subjects' cells, the numerator is a number and each denominator is some x > 0. With
//! step h, the rule h Σ tᵏ exp(−t x)/Γ(k) is x⁻ᵏ(1 + ε), where |ε| ≤ 2 (cos δ)⁻ᵏ/(exp(2πδ/h) − 1)
//! for every δ < π/2, by Poisson's summation formula (derived in `docs/mathematics/enclosures.md`). The same
//! sums over absolute weights, which fall with t, bound the two tails.

use super::Runner;
use super::series::PairwiseSum;
use super::transform::Transform;
use crate::lang::{Expr, Ratio, Step};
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

/// The rule for one denominator x, whose power is k. Its nodes are t = exp(j × step) / scale.
struct Trapezoid<T> {
    power: T,
    step: f64,
    /// A typical x, and a lower bound on x.
    scale: T,
    smallest: Ball,
    /// step / (scaleᵏ Γ(k)), the weight of node 0.
    unit: T,
    /// The transform at t = 0 with absolute weights, which bounds it at every t.
    whole: Ball,
    /// Whether the numerator cannot be negative.
    is_positive: bool,
    /// The bits to which the nodes are summed, and those of the rule itself: |ε| ≤ 2^−`rule_bits`.
    bits: i64,
    rule_bits: i64,
}

/// The transform at one t, by magnitudes if asked, to so many bits.
type TransformAt<'a, T> = dyn FnMut(&T, bool, i32) -> Result<T> + 'a;

impl<T: Rounded> Trapezoid<T> {
    /// Node j and its weight, step × tᵏ / Γ(k).
    fn node(&self, j: i64) -> (T, T) {
        let u = T::float(j as f64 * self.step);
        let growth = u.unary(Op::Exp);
        let raised = match self.power.to_integer() {
            Some(1) => growth.clone(),
            Some(2) => growth.mul(&growth),
            _ => u.mul(&self.power).unary(Op::Exp),
        };
        (growth.div(&self.scale), self.unit.mul(&raised))
    }

    /// Adds the nodes from `first` on to `sum`, and widens it by the rest and by the rule's error.
    fn finish(
        &self,
        mut sum: PairwiseSum<T>,
        first: i64,
        absolute: bool,
        at: &mut TransformAt<T>,
    ) -> Result<T> {
        let &Self { smallest, whole, is_positive, bits, .. } = self;
        let over = |x: Ball| x.binary(Op::Pow, &-self.power.to_ball());
        let (floor, over_smallest) =
            ((whole * over(self.scale.to_ball())).scale2(-3 * bits), over(smallest));
        let (mut tolerance, mut needed, mut j) = (Ball::ZERO, bits as i32, first - 1);
        loop {
            j += 1;
            let (t, weight) = self.node(j);
            let value = at(&t, absolute, needed)?;
            if !value.is_known() {
                return Ok(value);
            }
            let term = value.mul(&weight);
            let size = term.to_ball().upper();
            tolerance += size.scale2(-bits);
            sum.push(term);
            if j < 0 {
                continue;
            } else if is_positive {
                // The terms now fall, so the next needs no more bits than this one has above the tolerance.
                needed = needed.min(((size / tolerance).log2_upper() as i32).clamp(0, needed) + 4);
            }
            // The transform falls at least as fast as exp(−t × smallest), so the log of a term falls
            // by step × (reach − k) or more. Above 0.7, which exceeds log 2, the rest is less than
            // this term. Otherwise it is less than the whole rule for x = smallest.
            let reach = t.to_ball() * smallest;
            let is_halving = self.step * (reach.lower().to_f64() - self.power.to_f64()) > 0.7;
            let rest = if is_halving {
                weight.to_ball()
            } else {
                (reach.unary(Op::Exp) * over_smallest).scale2(1)
            };
            if (value.to_ball().upper() * rest).exceeds(&(tolerance + floor)) {
                continue;
            }
            let magnitude = if is_positive { value } else { at(&t, true, needed)? };
            let tail = magnitude.to_ball().upper() * rest;
            let allowed = if is_positive { tolerance + floor } else { floor.scale2(2 * bits) };
            if !tail.exceeds(&allowed) {
                let total = sum.total().widen(&tail);
                let size =
                    if is_positive { total.to_ball().scale2(1) } else { whole * over_smallest };
                return Ok(total.widen(&size.scale2(-self.rule_bits)));
            }
        }
    }
}

impl<T: Rounded> Transform<'_, T> {
    /// E[numerator × exp(−Σ t D) / the denominators that have no t yet]. If `absolute`, a bound on
    /// the same with the numerator's magnitude given the cells. The caller needs `needed` bits of it.
    fn integrate(&self, rates: &mut Vec<T>, absolute: bool, needed: i32) -> Result<T> {
        let (index, is_positive) = (rates.len(), absolute || self.ratio.is_square);
        if index == self.ratio.denominators.len() {
            return self.at(rates, absolute, needed);
        }
        let mut at = |t: &T, absolute: bool, needed: i32| {
            rates.push(t.clone());
            let value = self.integrate(rates, absolute, needed);
            rates.pop();
            value
        };
        let zero = T::float(0.0);
        let at_zero = at(&zero, absolute, needed)?;
        let whole = if is_positive { at_zero.clone() } else { at(&zero, true, needed)? };
        if whole.is_zero() {
            return Ok(at_zero);
        } else if !whole.is_known() {
            return Ok(at_zero.add(&whole));
        }
        let rule = self.rule(index, &whole, absolute)?;
        let (k, bits) = (rule.power.to_f64(), rule.bits as f64);

        // The nodes before the first are summed in closed form, with the transform as a polynomial:
        // its Taylor series if that reaches further, and otherwise its value at 0.
        let by_value = -(bits + 3.0) * LN_2 / (k + 1.0);
        let taylor = self.taylor_reach(rule.scale.to_ball(), k, bits);
        let taylor = taylor.filter(|&(u, ..)| !absolute && u > by_value);
        let first = (taylor.map_or(by_value, |(u, ..)| u) / rule.step).floor() as i64;
        let (start, mut weight) = rule.node(first);
        let (mut polynomial, error) = match taylor {
            Some((_, largest, degree)) => {
                let (reach, next) = (start.to_ball() * largest, Ball::float(degree as f64 + 1.0));
                let left_out = reach.binary(Op::Pow, &next) / next.unary(Op::Factorial);
                (self.coefficients(degree)?, rule.whole * left_out)
            }
            None => {
                let magnitude = at(&start, absolute || !is_positive, needed)?;
                (vec![at_zero], rule.whole - magnitude.to_ball())
            }
        };
        polynomial[0] = polynomial[0].widen(&error);
        let mut sum = PairwiseSum::default();
        for (n, coefficient) in polynomial.iter().enumerate() {
            // Towards t = 0, weight × tⁿ is a geometric series with the ratio exp(−step × (k + n)).
            let fall = T::float(rule.step).mul(&rule.power.add(&T::float(n as f64)));
            sum.push(coefficient.mul(&weight).div(&fall.unary(Op::Expm1)));
            weight = weight.mul(&start);
        }
        rule.finish(sum, first, absolute, &mut at)
    }

    /// The rule for the denominator at `index`. Its choices affect the width, but not the proof.
    fn rule(&self, index: usize, whole: &T, absolute: bool) -> Result<Trapezoid<T>> {
        let (power, least) = &self.ratio.denominators[index];
        let (power, least, m) =
            (power.constant::<T>(), least.constant::<Ball>().lower(), self.ratio.m as f64);
        let (k, is_positive) = (power.to_f64(), absolute || self.ratio.is_square);
        let shares = self.table.cells.iter().map(|cell| cell.chance.mul(&cell.shares[index]));
        let typical = shares.map(|share| share.to_f64()).sum::<f64>().max(least.to_f64());
        if !(typical * m).is_normal() {
            return Err(Error::out_of_reach("its denominator is too large or too small"));
        }
        let mut aim = f64::from(T::precision()) * if absolute { 0.7 } else { 1.0 };
        if index + 1 == self.ratio.denominators.len() {
            // Nothing is gained by a rule that is much better than the weights.
            aim = aim.min((whole.to_ball().log2_upper() - whole.radius().log2_upper()).max(4.0));
        }
        // A numerator of either sign may cancel to m^(−degree/2) of its magnitude, or to 0.
        let pairs = self.ratio.partitions.iter().map(|(_, blocks)| blocks.len() / 2).max();
        let cancelled = if is_positive { 0.0 } else { pairs.unwrap_or(0) as f64 * libm::log2(m) };
        let bits = (aim + 2.0 + cancelled).ceil();
        let spread = if is_positive { 0.0 } else { k * libm::log2(typical / least.to_f64()) };
        let rule_bits = (bits + spread).ceil();
        // The bound on ε solved for the step, which is rounded down so that the nodes' logs are exact.
        let step = (1024.0 * STRIP / ((rule_bits + 2.0) * LN_2 + k * LOG_SECANT)).floor() / 1024.0;
        if step == 0.0 {
            return Err(Error::out_of_reach("the power of its denominator is too high"));
        }
        let (scale, gamma) =
            (T::float(typical * m), power.sub(&T::float(1.0)).unary(Op::Factorial));
        Ok(Trapezoid {
            unit: T::float(step).mul(&scale.binary(Op::Pow, &power.unary(Op::Neg))).div(&gamma),
            power,
            step,
            scale,
            smallest: least * Ball::float(m),
            whole: whole.to_ball(),
            is_positive,
            bits: bits as i64,
            rule_bits: rule_bits as i64,
        })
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
