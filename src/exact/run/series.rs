//! Sums over whole numbers.

use super::{Backend, Binding, Body, Env, Runner};
use crate::exact::integrate::{Demand, SeriesTerms, sum_by_blocks};
use crate::exact::poly::linear;
use crate::lang::{Expr, FiniteSum, Var};
use crate::number::{Op, Real, Rounded};
use crate::{Error, Result};
use std::ops::Range;

/// A sum taken in pairs, so that its rounding error grows with the logarithm of its length.
pub struct PairwiseSum<T> {
    partial: Vec<T>,
    length: u64,
}

impl<T> Default for PairwiseSum<T> {
    fn default() -> Self {
        Self { partial: Vec::new(), length: 0 }
    }
}

impl<T: Real> PairwiseSum<T> {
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

impl<T: Real> FromIterator<T> for PairwiseSum<T> {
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
        range: Range<i64>,
        outer: Env<T>,
        each: &mut dyn FnMut(T),
    ) -> Result<bool> {
        self.work.spend(4 * (range.end - range.start).max(0) as u64)?;
        let mut body = Body::new(self, term, var.into());
        // The first term pays for what all have in common.
        let mut after_first = 0;
        for n in range.clone() {
            let value = body.value(Some(&Binding { var, value: &T::float(n as f64), outer }))?;
            let is_known = value.is_known();
            each(value);
            if !is_known {
                return Ok(false);
            } else if n == range.start {
                after_first = self.work.left();
            } else if self.work.left() < after_first / 8 * 7 {
                // The terms so far show whether even half of the rest can be afforded.
                let each = (after_first - self.work.left()) / (n - range.start) as u64;
                self.work.require(each.saturating_mul((range.end - n) as u64 / 2))?;
            }
        }
        Ok(true)
    }

    /// Pays for the memory of terms that are to be kept, at about a step for each byte.
    pub(super) fn reserve_terms(&self, range: &Range<i64>) -> Result<()> {
        self.work.spend(range.size_hint().0.saturating_mul(200) as u64)
    }

    fn range(&self, sum: &FiniteSum, env: Env<T>) -> Result<Range<i64>> {
        Ok(self.integer(&sum.lo, env)?..self.integer(&sum.hi, env)? + 1)
    }

    /// Hands over each term, to be kept.
    pub(super) fn finite_terms(
        &self,
        sum: &FiniteSum,
        env: Env<T>,
        each: &mut dyn FnMut(T),
    ) -> Result<()> {
        let range = self.range(sum, env)?;
        self.reserve_terms(&range)?;
        self.terms((&sum.term, sum.var), range, env, each).map(drop)
    }

    fn add_up(&self, term: (&Expr, Var), range: Range<i64>, env: Env<T>) -> Result<T> {
        let mut sum = PairwiseSum::default();
        self.terms(term, range, env, &mut |term| sum.push(term))?;
        Ok(sum.total())
    }

    pub(super) fn term_by_term(&self, sum: &FiniteSum, env: Env<T>) -> Result<T> {
        self.add_up((&sum.term, sum.var), self.range(sum, env)?, env)
    }
}

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn finite_sum(&self, sum: &FiniteSum, env: Env<T>) -> Result<T> {
        /// Up to so many terms, blocks save nothing.
        const FEW: i64 = 500;
        let (term, range) = ((&sum.term, sum.var), self.range(sum, env)?);
        if range.end - range.start > FEW
            && let Some(sum) = self.by_blocks(term, range.start, Some(range.end), env)?
        {
            return Ok(sum);
        }
        self.add_up(term, range, env)
    }

    /// The sum of a closed form from `lo` up to, but without, `hi`, if its blocks can be bounded.
    pub(super) fn by_blocks(
        &self,
        (term, var): (&Expr, Var),
        lo: i64,
        hi: Option<i64>,
        env: Env<T>,
    ) -> Result<Option<T>> {
        if term.has_step_in(var) || lo.abs().max(hi.unwrap_or(0)) >= 1 << 53 {
            return Ok(None);
        }
        self.work.spend(2000)?;
        let tapes = [term, &extended(term, var)].map(|e| self.tape(e, var.into()));
        let summand = SeriesTerms {
            term: &self.function(&tapes[0], var, env)?,
            extension: &self.function(&tapes[1], var, env)?,
            add_up: &|range| self.add_up((term, var), range, env),
        };
        let demand = Demand { proof: true, bits: self.bits, work: self.work };
        sum_by_blocks(&summand, [lo as f64, hi.map_or(f64::INFINITY, |hi| hi as f64)], &demand)
    }
}

/// `term` with `choose` as a polynomial or in factorials, which have values between the whole numbers too.
fn extended(term: &Expr, var: Var) -> Expr {
    term.rewrite(|e| match e.as_op() {
        _ if !e.has(var) => Some(e.clone()),
        Some((Op::Choose, [n, k])) if k.has(var) => {
            let (n, k) = (extended(n, var), extended(k, var));
            let rest = linear(&(&n - &k), var).filter(|(slope, _)| slope.is(0));
            let rest = rest.map_or(&n - &k, |(_, constant)| constant);
            let factorial = |x: &Expr| x.unary(Op::Factorial);
            Some(match rest.as_integer() {
                Some(0..=16) => k.less(0).if_else(0, n.binary(Op::Choose, &rest)),
                _ => factorial(&n) / (factorial(&k) * factorial(&rest)),
            })
        }
        _ => None,
    })
}
