//! The cells of a ratio, with their numbers worked out.

use super::{Backend, Binding, Body, Runner};
use crate::Result;
use crate::lang::{Expr, Var};
use crate::lang::{Function, Ratio};
use crate::number::Ball;
use std::ops::Range;
use std::sync::Arc;

/// The longest series whose terms are remembered.
const MOST_LISTED: usize = 1000;

/// The first terms of a series, a bound on the rest, and whether any of that is estimated.
pub type Listed<T> = (Vec<T>, Ball, bool);

/// A value of a subject's discrete variables that has positive chance.
pub struct MassPoint<T> {
    /// The subject's share of each denominator.
    pub shares: Vec<T>,
    pub chance: T,
    /// E[each block's product; cell].
    pub blocks: Vec<T>,
}

pub struct MassPoints<T> {
    pub cells: Vec<MassPoint<T>>,
    /// For each column, a bound on the sum of |weight| that the cells leave out.
    pub tails: Vec<Ball>,
}

/// Hands over the terms of a series, and returns a bound on the rest.
pub type Terms<'a, T> = &'a dyn Fn(&Expr, &mut dyn FnMut(T)) -> Result<Ball>;

impl<T: Backend> Runner<'_, T> {
    /// The cells of `ratio`. The tails are still to be divided by the chance of `given`.
    pub(super) fn cells(&self, ratio: &Ratio, terms: Terms<T>) -> Result<MassPoints<T>> {
        let (zero, given) = (T::float(0.0), self.value(&ratio.chance, None)?);
        let conditional =
            |weight: &T| if ratio.chance.is(1) { weight.clone() } else { weight.div(&given) };
        let mut table = MassPoints { cells: Vec::new(), tails: Vec::new() };
        for strip in &ratio.strips {
            table.tails.resize(strip.columns.len(), Ball::ZERO);
            let mut columns = vec![Vec::<T>::new(); strip.columns.len()];
            for ((column, list), tail) in
                columns.iter_mut().zip(&strip.columns).zip(&mut table.tails)
            {
                for series in list {
                    let (list, rest, _) = &*self.listed(series, |each| terms(series, each))?;
                    column.resize(column.len().max(list.len()), zero.clone());
                    column
                        .iter_mut()
                        .zip(list)
                        .for_each(|(weight, term)| *weight = term.add(weight));
                    *tail += *rest;
                }
            }
            let (lo, length) =
                (self.integer(&strip.lo, None)?, columns.iter().map(Vec::len).max().unwrap_or(0));
            let shares = strip
                .shares
                .iter()
                .map(|share| self.sequence(share, strip.var, lo..lo + length as i64));
            let shares = shares.collect::<Result<Vec<_>>>()?;
            for index in 0..length {
                let mut weights: Vec<T> = columns
                    .iter()
                    .map(|column| column.get(index).map_or(zero.clone(), conditional))
                    .collect();
                if weights.iter().any(|weight| !weight.is_zero()) {
                    let shares: Vec<T> = shares.iter().map(|share| share[index].clone()).collect();
                    let total = shares.iter().fold(zero.clone(), |total, share| total.add(share));
                    let chance = weights.remove(0).div(&total);
                    table.cells.push(MassPoint { shares, chance, blocks: weights });
                }
            }
        }
        Ok(table)
    }

    /// The terms of a series, which the moments of one ratio have in common.
    fn listed(
        &self,
        series: &Expr,
        terms: impl FnOnce(&mut dyn FnMut(T)) -> Result<Ball>,
    ) -> Result<Arc<Listed<T>>> {
        if let Some(known) = self.memo.listed.borrow().get(series) {
            self.estimated_if(known.2);
            return Ok(known.clone());
        }
        let mut list = Vec::new();
        let (rest, is_estimated) = self.watch(|| terms(&mut |term| list.push(term)));
        let listed = Arc::new((list, rest?, is_estimated));
        if listed.0.len() <= MOST_LISTED {
            self.memo.listed.borrow_mut().insert(series.clone(), listed.clone());
        }
        Ok(listed)
    }

    /// The values of `e` as `var` runs through `range`.
    fn sequence(&self, e: &Expr, var: Var, range: Range<i64>) -> Result<Vec<T>> {
        let function = Function::new(e, &[var])?;
        let var = function.vars[0];
        let mut body = Body::new(self, &function.body, var.into());
        range
            .map(|n| body.value(Some(&Binding { var, value: &T::float(n as f64), outer: None })))
            .collect()
    }
}

impl Ratio {
    /// m(m − 1)⋯(m − busy + 1) times the number of partitions alike.
    pub(super) fn ways<T: Backend>(&self, alike: u64, busy: usize) -> T {
        (0..busy as u64)
            .fold(T::float(alike as f64), |ways, i| ways.mul(&T::float((self.m - i) as f64)))
    }
}
