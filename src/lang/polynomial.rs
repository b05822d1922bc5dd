//! Sparse polynomials, with any kind of monomial and of coefficient.

use super::Expr;
use dashu_ratio::RBig;
use std::collections::BTreeMap;
use std::ops::{Add, Neg};

/// A product of powers. The default is the empty product, 1.
pub trait PowerProduct: Clone + Default + Ord {
    /// The most pairs of terms that one multiplication of polynomials takes on.
    const MOST_PAIRS: usize;

    /// The product, unless a power overflows.
    fn times(&self, other: &Self) -> Option<Self>;
}

pub trait Coefficient: Clone + From<i64> + Add<Output = Self> + Neg<Output = Self> {
    fn is_zero(&self) -> bool;

    fn times(&self, other: &Self) -> Self;
}

impl Coefficient for Expr {
    fn is_zero(&self) -> bool {
        self.is(0)
    }

    fn times(&self, other: &Self) -> Self {
        self * other
    }
}

impl Coefficient for RBig {
    fn is_zero(&self) -> bool {
        RBig::is_zero(self)
    }

    fn times(&self, other: &Self) -> Self {
        self * other
    }
}

/// Monomials, each with a coefficient that is not 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial<M, C>(pub BTreeMap<M, C>);

impl<M, C> Default for Polynomial<M, C> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<M: PowerProduct, C: Coefficient> Polynomial<M, C> {
    pub fn term(monomial: M, coefficient: C) -> Self {
        let mut polynomial = Self::default();
        polynomial.add(monomial, coefficient);
        polynomial
    }

    pub fn constant(x: impl Into<C>) -> Self {
        Self::term(M::default(), x.into())
    }

    /// Its only term, if it has just one.
    pub fn as_term(&self) -> Option<(&M, &C)> {
        self.0.first_key_value().filter(|_| self.0.len() == 1)
    }

    pub fn coefficient(&self, monomial: &M) -> C {
        self.0.get(monomial).cloned().unwrap_or_else(|| 0.into())
    }

    /// Removes the constant term, and returns it.
    pub fn take_constant(&mut self) -> C {
        self.0.remove(&M::default()).unwrap_or_else(|| 0.into())
    }

    pub fn add(&mut self, monomial: M, coefficient: C) {
        self.add_by(monomial, coefficient, C::add);
    }

    /// Adds a term, with `add` giving the sum of two coefficients.
    pub fn add_by(&mut self, monomial: M, coefficient: C, add: impl FnOnce(C, C) -> C) {
        let sum = match self.0.remove(&monomial) {
            Some(known) => add(known, coefficient),
            None => coefficient,
        };
        if !sum.is_zero() {
            self.0.insert(monomial, sum);
        }
    }

    pub fn plus(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(monomial, coefficient)| self.add(monomial, coefficient));
        self
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.negated())
    }

    pub fn negated(self) -> Self {
        self.map(|coefficient| -coefficient.clone())
    }

    /// With each coefficient changed to one that is not 0 either.
    pub fn map(mut self, change: impl Fn(&C) -> C) -> Self {
        self.0.values_mut().for_each(|coefficient| *coefficient = change(coefficient));
        self
    }

    /// The product, unless it is too long.
    pub fn times(&self, other: &Self) -> Option<Self> {
        if self.0.len() * other.0.len() > M::MOST_PAIRS {
            return None;
        }
        let mut product = Self::default();
        for (left, x) in &self.0 {
            for (right, y) in &other.0 {
                product.add(left.times(right)?, x.times(y));
            }
        }
        Some(product)
    }

    /// The product of `count` copies, which the caller keeps to a modest number.
    pub fn power(&self, count: i64) -> Option<Self> {
        match count {
            ..0 => None,
            0 => Some(Self::constant(1)),
            _ => (1..count).try_fold(self.clone(), |product, _| product.times(self)),
        }
    }
}
