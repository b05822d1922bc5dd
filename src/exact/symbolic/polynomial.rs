//! Polynomials with fractions for coefficients, fully expanded, so that equal ones look alike.

use crate::lang::{self, PowerProduct};
use crate::number::common_denominator;
use dashu_base::{Gcd, UnsignedAbs};
use dashu_int::UBig;
use dashu_ratio::RBig;
use std::collections::{BTreeMap, BTreeSet};

/// The power of each numbered atom, without trailing zeros. Their order is the lexicographic one.
pub type Exponents = Vec<u32>;

pub type Polynomial = lang::Polynomial<Exponents, RBig>;

impl PowerProduct for Exponents {
    /// The work limit stands in for a limit.
    const MOST_PAIRS: usize = usize::MAX;

    fn times(&self, other: &Self) -> Option<Self> {
        combined(self, other, u32::checked_add)
    }
}

/// The atoms that occur, each with its power.
pub fn occurring(powers: &[u32]) -> impl Iterator<Item = (usize, u32)> {
    powers.iter().copied().enumerate().filter(|(_, power)| *power > 0)
}

fn combined(x: &[u32], y: &[u32], join: impl Fn(u32, u32) -> Option<u32>) -> Option<Exponents> {
    let at = |powers: &[u32], i: usize| powers.get(i).copied().unwrap_or(0);
    (0..x.len().max(y.len())).map(|i| join(at(x, i), at(y, i))).collect::<Option<_>>().map(trimmed)
}

fn trimmed(mut powers: Exponents) -> Exponents {
    powers.truncate(powers.iter().rposition(|&power| power > 0).map_or(0, |last| last + 1));
    powers
}

impl Polynomial {
    pub fn atom(index: usize) -> Self {
        Self::term([vec![0; index], vec![1]].concat(), RBig::ONE)
    }

    pub fn atoms(&self) -> BTreeSet<usize> {
        self.0.keys().flat_map(|powers| occurring(powers)).map(|(atom, _)| atom).collect()
    }

    pub fn degree(&self) -> u32 {
        self.0.keys().map(|powers| powers.iter().sum()).max().unwrap_or(0)
    }

    /// Adds `c` times a monomial times `other`.
    fn add_multiple(&mut self, c: &RBig, monomial: &[u32], other: &Self) {
        for (powers, d) in &other.0 {
            let powers = combined(monomial, powers, u32::checked_add).expect("degrees are limited");
            self.add(powers, c * d);
        }
    }

    /// This plus `c` times `other`.
    pub fn plus_times(mut self, c: impl Into<RBig>, other: &Self) -> Self {
        self.add_multiple(&c.into(), &[], other);
        self
    }

    /// The quotient, if there is no remainder.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        // The last terms of two factors multiply to the last term, as the first do to the first.
        combined(self.0.keys().next()?, divisor.0.keys().next()?, u32::checked_sub)?;
        let (lead, d) = divisor.0.last_key_value()?;
        let (mut rest, mut quotient) = (self.clone(), Self::default());
        while let Some((powers, c)) = rest.0.last_key_value() {
            let (monomial, c) = (combined(powers, lead, u32::checked_sub)?, c / d);
            rest.add_multiple(&-&c, &monomial, divisor);
            quotient.0.insert(monomial, c);
        }
        Some(quotient)
    }

    /// A number, times a polynomial whose coefficients are whole and coprime and whose leading one is positive.
    pub fn primitive(&self) -> (RBig, Self) {
        let Some(lead) = self.0.values().next_back() else {
            return (RBig::ZERO, Self::constant(1));
        };
        let top = self.0.values().fold(UBig::ZERO, |gcd, c| gcd.gcd(c.numerator().unsigned_abs()));
        let content = RBig::from_parts(top.into(), common_denominator(self.0.values()));
        let content = if *lead < RBig::ZERO { -content } else { content };
        (content.clone(), Self::default().plus_times(RBig::ONE / content, self))
    }

    /// Each monomial in the main atoms, with its coefficient in the others.
    pub fn by(&self, is_main: impl Fn(usize) -> bool) -> BTreeMap<Exponents, Self> {
        let mut groups: BTreeMap<Exponents, Self> = BTreeMap::new();
        for (powers, c) in &self.0 {
            let part = |side: bool| {
                let kept = |(i, &power): (usize, &u32)| if is_main(i) == side { power } else { 0 };
                trimmed(powers.iter().enumerate().map(kept).collect())
            };
            groups.entry(part(true)).or_default().0.insert(part(false), c.clone());
        }
        groups
    }
}
