//! Truncated series in powers of 1/m, whose terms are products of deviations.

use crate::lang::{Expr, Vars};
use crate::number::Op;
use std::collections::BTreeMap;

/// A power of 1/m, in steps that make its halves, thirds, quarters and fifths whole.
pub type Power = i64;
pub const WHOLE: Power = 120;
pub const HALF: Power = WHOLE / 2;
/// Beyond every power that is met, so that a series which is known this far has no remainder.
pub const EXACT: Power = 1 << 40;

/// Sorted numbers of *deviations*. Each is √m (mean(f) − E[f]) for some f of one subject.
pub type Deviations = Vec<usize>;

/// Σ coefficient × deviations × m^−power + o(m^−known), in probability. Within a sum, a
/// coefficient may depend on the subject.
#[derive(Clone, Debug)]
pub struct StochasticSeries {
    pub terms: BTreeMap<(Power, Deviations), Expr>,
    pub known: Power,
}

impl StochasticSeries {
    /// Nothing but a remainder.
    pub fn small(known: Power) -> Self {
        Self { terms: BTreeMap::new(), known: if known > EXACT / 2 { EXACT } else { known } }
    }

    pub fn term(power: Power, deviations: Deviations, coefficient: Expr) -> Self {
        let mut series = Self::small(EXACT);
        series.add(power, deviations, coefficient);
        series
    }

    pub fn constant(x: impl Into<Expr>) -> Self {
        Self::term(0, Vec::new(), x.into())
    }

    pub fn add(&mut self, power: Power, deviations: Deviations, coefficient: Expr) {
        let key = (power, deviations);
        let sum = self.terms.remove(&key).map_or(coefficient.clone(), |own| own + coefficient);
        if !sum.is(0) && power <= self.known {
            self.terms.insert(key, sum);
        }
    }

    /// The lowest power that it may hold.
    pub fn lead(&self) -> Power {
        self.terms.first_key_value().map_or(self.known, |((power, _), _)| *power)
    }

    /// The coefficient of a power, without deviations.
    pub fn at(&self, power: Power) -> Expr {
        self.terms.get(&(power, Vec::new())).cloned().unwrap_or_else(|| 0.into())
    }

    pub fn is_random_by(&self, power: Power) -> bool {
        self.terms.keys().any(|(own, deviations)| *own <= power && !deviations.is_empty())
    }

    pub fn has(&self, vars: Vars) -> bool {
        self.terms.values().any(|coefficient| coefficient.has(vars))
    }

    /// With the terms beyond `known` left to the remainder.
    pub fn cut(mut self, known: Power) -> Self {
        self.terms.retain(|(power, _), _| *power <= known);
        Self { known: self.known.min(known), ..self }
    }

    /// Without the term that [`Self::at`] gives.
    pub fn without(mut self, power: Power) -> Self {
        self.terms.remove(&(power, Vec::new()));
        self
    }

    /// Times m^−`by`.
    pub fn shifted(&self, by: Power) -> Self {
        let terms = self.terms.iter().map(|((power, z), c)| ((power + by, z.clone()), c.clone()));
        Self { terms: terms.collect(), ..Self::small(self.known + by) }
    }

    pub fn map(&self, change: impl Fn(&Expr) -> Expr) -> Self {
        let mut series = Self::small(self.known);
        self.terms.iter().for_each(|((power, z), c)| series.add(*power, z.clone(), change(c)));
        series
    }

    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone().cut(other.known);
        other.terms.iter().for_each(|((power, z), c)| sum.add(*power, z.clone(), c.clone()));
        sum
    }

    pub fn minus(&self, other: &Self) -> Self {
        let mut gap = self.clone().cut(other.known);
        for ((power, z), c) in &other.terms {
            let own = gap.terms.remove(&(*power, z.clone())).unwrap_or_else(|| 0.into());
            gap.add(*power, z.clone(), own - c);
        }
        gap
    }

    /// The product, with no term beyond `most`.
    pub fn times(&self, other: &Self, most: Power) -> Self {
        let known = (self.known + other.lead()).min(other.known + self.lead());
        let mut product = Self::small(known);
        for ((p, left), x) in &self.terms {
            for ((q, right), y) in &other.terms {
                if p + q > most {
                    product.known = product.known.min(most);
                } else if p + q <= known {
                    let mut deviations = [left.as_slice(), right].concat();
                    deviations.sort_unstable();
                    product.add(p + q, deviations, x * y);
                }
            }
        }
        product
    }

    /// `self` where a condition on the subject holds, and `other` elsewhere.
    pub fn choose(&self, condition: &Expr, other: &Self) -> Self {
        let mut series = Self::small(self.known.min(other.known));
        let keys =
            self.terms.keys().chain(other.terms.keys().filter(|key| !self.terms.contains_key(key)));
        for key in keys {
            let [x, y] =
                [self, other].map(|side| side.terms.get(key).cloned().unwrap_or_else(|| 0.into()));
            series.add(key.0, key.1.clone(), Expr::op(Op::If, [condition.clone(), x, y]));
        }
        series
    }
}
