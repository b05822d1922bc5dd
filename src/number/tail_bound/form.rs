//! Arithmetic on functions of the form factor × exp(exponent), both being series.

use super::series::{HalfLine, Term, Transseries};
use crate::number::{Interval, Op};

/// A logarithm beyond which a constant stays in the exponent.
const LARGE: f64 = 100.0;

/// A function on a tail, as `factor` × exp(`exponent`).
#[derive(Clone, Debug, Default)]
pub struct AsymptoticForm {
    pub factor: Transseries,
    /// Terms that may grow, other than a plain multiple of u, and a large constant.
    pub exponent: Transseries,
    /// Whether there is also a factor of ±1, as in (−2)ⁿ.
    pub alternates: bool,
}

impl From<Transseries> for AsymptoticForm {
    fn from(factor: Transseries) -> Self {
        Self { factor, ..Self::default() }
    }
}

impl From<Interval> for AsymptoticForm {
    fn from(x: Interval) -> Self {
        Transseries::constant(Interval::new(x.lo, x.hi)).into()
    }
}

impl AsymptoticForm {
    pub fn number(x: f64) -> Self {
        Interval::point(x).into()
    }

    pub fn is_zero(&self) -> bool {
        self.factor.0.is_empty()
    }

    /// The range, if by its form it does not depend on u.
    pub fn as_constant(&self) -> Option<Interval> {
        match self.factor.0[..] {
            _ if self.alternates || !self.exponent.0.is_empty() => None,
            [] => Some(Interval::ZERO),
            [term] => term.is_like(0.0, 0.0).then_some(term.coefficient),
            _ => None,
        }
    }

    /// A range that has every sign that the function has.
    pub fn signs(&self, scope: &HalfLine) -> Interval {
        let mut signs = self.factor.collapse(scope).coefficient;
        if signs.contains(0.0) && self.factor.0.len() > 1 {
            signs = match self.factor.range(scope) {
                range if range.contains(0.0) => signs,
                range => range,
            };
        }
        if self.alternates { signs.hull(-signs) } else { signs }
    }

    /// Bounds on its values beyond the start.
    pub fn range(&self, scope: &HalfLine) -> Interval {
        self.flat(0.0, scope).range(scope)
    }

    /// The function as one series. An exponential that outruns every rate is replaced by one that
    /// outruns `rate`, with a coefficient that reaches 0 or ∞.
    pub fn flat(&self, rate: f64, scope: &HalfLine) -> Transseries {
        let sign = if self.alternates { Interval::within(1.0) } else { Interval::ONE };
        let (Some(lead), Some(first)) = (self.exponent.0.first(), self.factor.0.first()) else {
            return self.factor.scale(sign);
        };
        let mut term = Term::new(self.exponent.range(scope).exp(), 0.0, 0.0);
        if lead.dwarfs(&Term::new(Interval::ONE, 0.0, 1.0)) {
            let rate = libm::ceil(8.0 + rate + first.rate.most()).copysign(lead.coefficient.hi);
            let line = Transseries::term(Term::new(Interval::point(-rate), 0.0, 1.0));
            let rest = self.exponent.add(&line, scope).range(scope);
            if if rate > 0.0 { rest.lo > -LARGE } else { rest.hi + rate * scope.start < 1.0 } {
                term = Term::new(rest.exp(), rate, 0.0);
            }
        }
        if !term.coefficient.is_bounded() {
            // Each lesser term would otherwise be unbounded too.
            return Transseries::term(self.factor.collapse(scope))
                .mul(&Transseries::term(term), scope)
                .scale(sign);
        }
        self.factor.mul(&Transseries::term(term), scope).scale(sign)
    }

    pub fn scale(&self, by: Interval) -> Self {
        Self { factor: self.factor.scale(by), exponent: self.exponent.clone(), ..*self }
    }

    pub fn neg(&self) -> Self {
        self.scale(-Interval::ONE)
    }

    pub fn mul(&self, other: &Self, scope: &HalfLine) -> Self {
        if self.is_zero() || other.is_zero() {
            return Self::default();
        }
        Self {
            factor: self.factor.mul(&other.factor, scope),
            exponent: self.exponent.add(&other.exponent, scope),
            alternates: self.alternates || other.alternates,
        }
    }

    /// Takes the larger term's exponential outside the sum.
    pub fn add(&self, other: &Self, scope: &HalfLine) -> Self {
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other } else { self }.clone();
        }
        let gap = other.exponent.add(&self.exponent.neg(), scope);
        let (large, small, gap) = match gap.0.first() {
            Some(lead) if lead.coefficient.lo > 0.0 => (other, self, gap.neg()),
            _ => (self, other, gap),
        };
        let inside = |x: &Self, exponent: Transseries| {
            let x = Self { factor: x.factor.clone(), exponent, ..*x };
            x.flat(large.factor.0[0].rate.most(), scope)
        };
        let factor = inside(large, Transseries::default()).add(&inside(small, gap), scope);
        let exponent =
            if factor.0.is_empty() { Transseries::default() } else { large.exponent.clone() };
        Self { factor, exponent, alternates: false }
    }

    pub fn sub(&self, other: &Self, scope: &HalfLine) -> Self {
        self.add(&other.neg(), scope)
    }

    pub fn abs(&self, scope: &HalfLine) -> Self {
        let whole = self.factor.collapse(scope);
        let factor = match whole.coefficient {
            signs if signs.lo >= 0.0 => self.factor.clone(),
            signs if signs.hi <= 0.0 => self.factor.neg(),
            signs => Transseries::term(Term { coefficient: signs.abs(), ..whole }),
        };
        Self { factor, exponent: self.exponent.clone(), alternates: false }
    }

    pub fn exp(x: &Transseries, scope: &HalfLine) -> Self {
        let mut lead = Term::new(Interval::ONE, 0.0, 0.0);
        let (mut exponent, mut small, mut constant) = (vec![], vec![], Interval::ZERO);
        for term in &x.0 {
            if term.is_like(0.0, 1.0) && term.coefficient.is_bounded() {
                lead.rate = term.coefficient;
            } else if term.may_grow() {
                exponent.push(*term);
            } else if term.is_like(0.0, 0.0) || term.range(scope).most() > 1.0 {
                constant = constant + term.range(scope);
            } else {
                small.push(*term);
            }
        }
        if constant.most() < LARGE {
            lead.coefficient = constant.exp();
        } else {
            exponent.push(Term::new(constant, 0.0, 0.0));
        }
        let factor =
            Transseries::constant(Interval::ONE).add(&Transseries(small).expm1(scope), scope);
        let factor = factor.mul(&Transseries::term(lead), scope);
        Self { factor, exponent: Transseries::new(exponent, scope), alternates: false }
    }

    /// For a positive function: the factor's leading term, and the log of the rest of the factor.
    fn split(&self, scope: &HalfLine) -> Option<(Term, Transseries)> {
        let (&lead, rest) = self.factor.0.split_first().filter(|_| !self.alternates)?;
        if lead.coefficient.lo > 0.0 {
            let rest = Transseries(rest.iter().map(|term| term.beside(&lead)).collect());
            let rest = rest.scale(Interval::ONE / lead.coefficient);
            if rest.range(scope).lo > -1.0 {
                return Some((lead, rest.log1p(scope)));
            }
        }
        let range = self.factor.range(scope);
        (range.lo > 0.0 && range.is_bounded())
            .then(|| (Term::new(range, 0.0, 0.0), Transseries::default()))
    }

    /// The logarithm of a function that is seen to be positive.
    pub fn log(&self, scope: &HalfLine) -> Option<Transseries> {
        let (lead, Transseries(mut terms)) = self.split(scope)?;
        // With U for the start, 1 ≤ log u / log U ≤ u^(1 / log U).
        let power = Interval::new(0.0, (Interval::ONE / scope.log_start).hi);
        let log_u = Term { coefficient: lead.power * scope.log_start, rate: Interval::ZERO, power };
        let own =
            [Term::new(lead.coefficient.log(), 0.0, 0.0), Term::new(lead.rate, 0.0, 1.0), log_u];
        terms.extend(own.iter().filter(|term| !term.coefficient.is(0.0)).chain(&self.exponent.0));
        Some(Transseries::new(terms, scope))
    }

    /// The power of a function that is seen to be positive.
    pub fn pow(&self, y: &Self, scope: &HalfLine) -> Option<Self> {
        let Some(y) = y.as_constant().filter(|y| y.is_bounded()) else {
            return Some(Self::exp(&self.log(scope)?.mul(&y.flat(0.0, scope), scope), scope));
        };
        let (lead, mut logs) = self.split(scope)?;
        let mut coefficient = lead.coefficient.binary(Op::Pow, y);
        if !(coefficient.lo > 1e-40 && coefficient.hi < 1e40) {
            coefficient = Interval::ONE;
            logs = logs.add(&Transseries::constant(lead.coefficient.log()), scope);
        }
        let lead =
            Transseries::term(Term { coefficient, rate: lead.rate * y, power: lead.power * y });
        Some(Self::exp(&logs.add(&self.exponent, scope).scale(y), scope).mul(&lead.into(), scope))
    }

    /// For n ≥ 1.
    pub fn small_power(&self, n: u32, scope: &HalfLine) -> Self {
        if n == 1 {
            return self.clone();
        }
        let half = self.small_power(n / 2, scope).abs(scope);
        let square = half.mul(&half, scope);
        match n % 2 {
            0 => square,
            _ => square.mul(self, scope),
        }
    }
}
