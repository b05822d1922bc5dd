//! Sums over whole numbers, and bounds on their tails.

use super::{Backend, Binding, Body, Env, Runner, stride};
use crate::exact::Rigour;
use crate::exact::integrate::{series_tail, supremum};
use crate::lang::{Expr, FiniteSum, Series, Var};
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};

/// A sum taken in pairs, so that its rounding error grows with the logarithm of its length.
pub struct Sum<T> {
    partial: Vec<T>,
    length: u64,
}

impl<T> Default for Sum<T> {
    fn default() -> Self {
        Self { partial: Vec::new(), length: 0 }
    }
}

impl<T: Real> Sum<T> {
    pub fn push(&mut self, mut term: T) {
        for earlier in (0..self.length.trailing_ones()).filter_map(|_| self.partial.pop()) {
            term = earlier.add(&term);
        }
        self.partial.push(term);
        self.length += 1;
    }

    pub fn total(&self) -> T {
        self.partial.iter().rev().fold(T::float(0.0), |sum, part| sum.add(part))
    }
}

impl<T: Real> FromIterator<T> for Sum<T> {
    fn from_iter<I: IntoIterator<Item = T>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.push(term));
        sum
    }
}

impl<T: Backend> Runner<'_, T> {
    pub(super) fn integer(&self, e: &Expr, env: Env<T>) -> Result<i64> {
        self.value(e, env)?
            .to_integer()
            .ok_or_else(|| Error::out_of_reach("a sum has no whole number for its end"))
    }

    /// Hands over `term` at each whole number of `range`, and says whether all were known. It stops
    /// after the first that is not.
    pub(super) fn terms(
        &self,
        (term, var): (&Expr, Var),
        range: std::ops::Range<i64>,
        outer: Env<T>,
        each: &mut dyn FnMut(T),
    ) -> Result<bool> {
        self.work.spend(4 * (range.end - range.start).max(0) as u64)?;
        let mut body = Body::new(self, term, var.into());
        for n in range {
            let value = body.value(Some(&Binding { var, value: &T::float(n as f64), outer }))?;
            let is_known = value.is_known();
            each(value);
            if !is_known {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn finite_terms(
        &self,
        sum: &FiniteSum,
        env: Env<T>,
        each: &mut dyn FnMut(T),
    ) -> Result<()> {
        let range = self.integer(&sum.lo, env)?..self.integer(&sum.hi, env)? + 1;
        self.terms((&sum.term, sum.var), range, env, each).map(drop)
    }
}

impl<T: Rounded> Runner<'_, T> {
    /// Hands over the terms of an endless series until the rest is negligible, and bounds that.
    /// If `may_stride`, a long run of costly terms may be handed over as one.
    ///
    /// A closed-form term bounds its own tail. Otherwise the bound is the largest ratio to come
    /// times what is left of the envelope. Short of a proof, the tail is also taken to be four
    /// times the last block of terms, once the envelope is spent and the blocks shrink fast.
    pub(super) fn endless_terms(
        &self,
        series: &Series,
        env: Env<T>,
        may_stride: bool,
        each: &mut dyn FnMut(T),
    ) -> Result<Ball> {
        let Series { var, lo, term, envelope, total, ratio, smooth_from } = series;
        let var = *var;
        let (lo, precision, needs_proof) =
            (self.integer(lo, env)?, i64::from(T::precision()), self.rigour == Rigour::Proof);
        let tapes = [Some(term), ratio.as_ref()]
            .map(|e| e.filter(|e| !e.has_step_in(var)).map(|e| self.tape(e, var.into())));
        let [closed_term, closed_ratio] = tapes
            .each_ref()
            .map(|tape| tape.as_ref().map(|tape| self.function(tape, var, env)).transpose());
        let (closed_term, closed_ratio) = (closed_term?, closed_ratio?);
        let has_closed_form = closed_term.is_some() || closed_ratio.is_some();
        let stride_from =
            smooth_from.filter(|_| may_stride && !needs_proof && closed_term.is_none());
        let total = || match total
            .as_ref()
            .map_or(Ok(T::from_ball(&Ball::UNKNOWN)), |total| self.value(total, env))
        {
            Err(Error::Infinite(_)) => {
                Err(Error::out_of_reach("the tail of a sum is too heavy to bound"))
            }
            total => total,
        };
        let (mut size, mut last_block, mut covered, mut covered_to, mut to) =
            (Ball::ZERO, Ball::ZERO, Sum::default(), lo, lo);
        while to < 1 << 52 {
            let (from, mut block) = (to, Ball::ZERO);
            let mut take = |term: T| {
                block += term.to_ball().upper();
                each(term);
            };
            if stride_from.is_some_and(|smooth| from >= smooth.max(lo + 4 * stride::FINEST)) {
                let mut bodies = [term, envelope].map(|e| Body::new(self, e, var.into()));
                let mut at = |n: i64| {
                    let [term, envelope] = bodies.each_mut().map(|body| {
                        body.value(Some(&Binding { var, value: &T::float(n as f64), outer: env }))
                    });
                    Ok([term?, envelope?])
                };
                to += 1 << (from - lo).ilog2();
                let [terms, envelopes] =
                    stride::sum(&mut at, from, to - from, &total()?.to_ball())?;
                self.estimated_if(true);
                take(terms);
                covered.push(envelopes);
                covered_to = to;
            } else {
                to += 12.max((from - lo) / 3);
                self.terms((term, var), from..to, env, &mut take)?;
            }
            if !block.is_known() {
                return Ok(Ball::ZERO);
            }
            size += block;
            let is_fading = !block.scale2(1).exceeds(&std::mem::replace(&mut last_block, block));
            if size.is_zero() && smooth_from.is_some_and(|smooth| to <= smooth) {
                continue;
            }
            let tolerance = if size.is_zero() {
                Ball::ONE.scale2(-40 * precision)
            } else {
                size.scale2(-precision)
            };
            let is_small = |tail: &Ball| !tail.exceeds(&tolerance);
            if let Some(function) = &closed_term {
                self.work.spend(2000)?;
                let tail = match series_tail(function, to as u64) {
                    // The bound cannot see that what is undefined has weight 0.
                    Err(Error::Undefined(_))
                        if self.terms((term, var), to..to + 1, env, &mut drop)? =>
                    {
                        None
                    }
                    tail => tail?,
                };
                match tail {
                    Some(tail) if is_small(&tail) => return Ok(tail),
                    Some(_) if to - lo < 100_000 => continue,
                    None if to - lo < 300 || block.scale2(precision / 2).exceeds(&size) => continue,
                    _ => {}
                }
            }
            let largest = closed_ratio.as_ref().and_then(|ratio| supremum(ratio, to as u64));
            if largest.is_some_and(|largest| largest.is_zero()) {
                return Ok(Ball::ZERO);
            }
            self.terms(
                (envelope, var),
                std::mem::replace(&mut covered_to, to)..to,
                env,
                &mut |term| covered.push(term),
            )?;
            let left = total()?.sub(&covered.total()).to_ball();
            // Once it is spent, the envelope's own rounding sets the bound, and more terms cannot lower it.
            let is_spent = left.lower().is_zero();
            match largest.map(|largest| (largest * left).upper()) {
                _ if !left.is_known() => break,
                Some(tail) if is_small(&tail) => return Ok(tail),
                Some(tail)
                    if is_spent
                        && (is_small(&tail.scale2(-12)) || size.is_zero() || needs_proof) =>
                {
                    return Ok(tail);
                }
                None if needs_proof && (to - lo > 2000 || !has_closed_form) => break,
                _ if !needs_proof
                    && is_spent
                    && is_fading
                    && is_small(&block)
                    && (!size.is_zero() || to - lo > 2000) =>
                {
                    self.estimated_if(true);
                    return Ok(block.scale2(2).upper());
                }
                _ => {}
            }
        }
        Err(Error::out_of_reach("no bound was found for the tail of a sum"))
    }
}
