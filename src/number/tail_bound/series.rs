//! Short sums of terms c·exp(au)·uᵇ, valid for all u beyond a start.

use crate::number::{Interval, Op};

const INF: f64 = f64::INFINITY;

/// Enough for Stirling's formula to cancel down to its constant, with one to spare.
const MOST_TERMS: usize = 5;

/// The relative width up to which a range that holds 0 may count as a tie.
pub const TIE: f64 = 1e-13;

/// Where a series holds.
#[derive(Clone, Copy, Debug)]
pub struct HalfLine {
    /// It holds for u ≥ `start` > 1.
    pub start: f64,
    pub log_start: Interval,
    /// Whether numbers that differ by no more than their rounding count as equal. That proves no
    /// bound, but recognises an integral that only just diverges.
    pub ties: bool,
}

impl HalfLine {
    pub fn new(start: f64, ties: bool) -> Self {
        Self { start, log_start: Interval::point(start).log(), ties }
    }

    /// x + y, or exactly 0 if ties are allowed and the two cancel to within rounding.
    pub fn sum(&self, x: Interval, y: Interval) -> Interval {
        let sum = x + y;
        let tied = self.ties && sum.contains(0.0) && sum.most() < TIE * x.most();
        if tied { Interval::ZERO } else { sum }
    }

    /// An upper bound on au + b log u.
    fn top(&self, a: f64, b: f64) -> f64 {
        let (rate, power) = (Interval::point(a), Interval::point(b));
        if a > 0.0 || a == 0.0 && b > 0.0 {
            INF
        } else if (rate * Interval::point(self.start) + power).hi <= 0.0 {
            (rate * Interval::point(self.start) + power * self.log_start).hi
        } else {
            (power * ((-power / rate).log() - Interval::ONE)).hi
        }
    }
}

/// coefficient × exp(rate × u) × u^power, where each of the three may vary with u in its range.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub coefficient: Interval,
    pub rate: Interval,
    pub power: Interval,
}

impl Term {
    pub const fn new(coefficient: Interval, rate: f64, power: f64) -> Self {
        Self { coefficient, rate: Interval::point(rate), power: Interval::point(power) }
    }

    pub fn is_like(&self, rate: f64, power: f64) -> bool {
        self.rate.is(rate) && self.power.is(power)
    }

    /// Whether it may grow faster than a constant.
    pub fn may_grow(&self) -> bool {
        self.rate.hi > 0.0 || self.rate.hi == 0.0 && self.power.hi > 0.0
    }

    /// Whether, coefficients apart, it comes to dwarf `other`.
    pub fn dwarfs(&self, other: &Self) -> bool {
        let (lead, lag) = (self.rate.lo, other.rate.hi);
        lead > lag || lead == lag && self.power.lo > other.power.hi
    }

    pub fn range(&self, scope: &HalfLine) -> Interval {
        let lo = -scope.top(-self.rate.lo, -self.power.lo);
        self.coefficient * Interval::new(lo, scope.top(self.rate.hi, self.power.hi)).exp()
    }

    /// The integral from `lo` to `hi`, over exp(`scale`). It rises with the rate and the power, so
    /// a formula for fixed ones serves for ranges.
    pub fn integral(&self, [lo, hi]: [f64; 2], scale: Interval) -> Interval {
        let (all, rate) = (Interval::new(lo, hi), self.rate);
        let [lo, hi] = [lo, hi].map(Interval::point);
        let height = |u: Interval| (rate * u - scale).exp();
        if rate.contains(0.0) {
            return self.coefficient * height(all) * all.binary(Op::Pow, self.power) * (hi - lo);
        }
        let plain = height(lo) * (rate * (hi - lo)).unary(Op::Expm1) / rate;
        let Some(power @ 1.0..=4.0) = self.power.as_whole() else {
            return self.coefficient * plain * all.binary(Op::Pow, self.power);
        };
        let by_parts = |lower: Interval, k: u32| {
            let k = Interval::point(k.into());
            let end = |u: Interval| u.binary(Op::Pow, k) * height(u);
            (end(hi) - end(lo) - k * lower) / rate
        };
        self.coefficient * (1..=power as u32).fold(plain, by_parts)
    }

    /// The same coefficient, with the rest divided by the rest of `other`.
    pub fn beside(&self, other: &Self) -> Self {
        Self { rate: self.rate - other.rate, power: self.power - other.power, ..*self }
    }

    /// The sum of two terms of which neither dwarfs the other.
    fn merge(&self, other: &Self, scope: &HalfLine) -> Self {
        let (rate, power) = (self.rate.hull(other.rate), self.power.hull(other.power));
        let narrow = |x: Interval| x.lo == x.hi || scope.ties && x.hi - x.lo < TIE * x.most();
        let (x, y) = (self.coefficient, other.coefficient);
        if narrow(rate) && narrow(power) || !(x.hull(y).lo < 0.0 && x.hull(y).hi > 0.0) {
            // A tie between constants would make a pole of 1 / (1 + 1e-30 − x).
            let coefficient = if self.is_like(0.0, 0.0) { x + y } else { scope.sum(x, y) };
            return Self { coefficient, rate, power };
        }
        Self::new(x.hull(Interval::ZERO) + y.hull(Interval::ZERO), rate.hi, power.hi)
    }
}

/// Terms in falling order of growth. None at all means 0.
#[derive(Clone, Debug, Default)]
pub struct Transseries(pub Vec<Term>);

impl Transseries {
    pub fn term(term: Term) -> Self {
        Self(if term.coefficient.is(0.0) { vec![] } else { vec![term] })
    }

    pub fn constant(x: Interval) -> Self {
        Self::term(Term::new(x, 0.0, 0.0))
    }

    /// The sum of `terms`, with the least of them absorbed in the last one kept.
    pub fn new(mut terms: Vec<Term>, scope: &HalfLine) -> Self {
        let order = |t: &Term| (t.rate.hi, t.power.hi);
        terms.sort_by(|x, y| order(y).partial_cmp(&order(x)).unwrap_or(std::cmp::Ordering::Equal));
        terms.dedup_by(|next, kept| {
            let alike = !kept.dwarfs(next);
            if alike {
                *kept = kept.merge(next, scope);
            }
            alike
        });
        terms.retain(|term| !term.coefficient.is(0.0));
        if terms.len() > MOST_TERMS {
            terms[MOST_TERMS - 1] = absorb(&terms[MOST_TERMS - 1..], scope);
            terms.truncate(MOST_TERMS);
        }
        Self(terms)
    }

    pub fn add(&self, other: &Self, scope: &HalfLine) -> Self {
        Self::new([&self.0[..], &other.0[..]].concat(), scope)
    }

    pub fn scale(&self, by: Interval) -> Self {
        let terms = self.0.iter().map(|t| Term { coefficient: t.coefficient * by, ..*t });
        Self(terms.filter(|term| !term.coefficient.is(0.0)).collect())
    }

    pub fn neg(&self) -> Self {
        self.scale(-Interval::ONE)
    }

    pub fn mul(&self, other: &Self, scope: &HalfLine) -> Self {
        let mut terms = Vec::with_capacity(self.0.len() * other.0.len());
        for x in &self.0 {
            terms.extend(other.0.iter().map(|y| Term {
                coefficient: x.coefficient * y.coefficient,
                rate: scope.sum(x.rate, y.rate),
                power: scope.sum(x.power, y.power),
            }));
        }
        Self::new(terms, scope)
    }

    /// The whole series as one term.
    pub fn collapse(&self, scope: &HalfLine) -> Term {
        if self.0.is_empty() { Term::new(Interval::ZERO, 0.0, 0.0) } else { absorb(&self.0, scope) }
    }

    pub fn range(&self, scope: &HalfLine) -> Interval {
        let by_terms = self.0.iter().fold(Interval::ZERO, |sum, term| sum + term.range(scope));
        match &self.0[..] {
            [lead, _, ..] if lead.may_grow() => by_terms.meet(self.collapse(scope).range(scope)),
            _ => by_terms,
        }
    }

    /// g of this series, for a g with g(0) = 0 and g′(0) = 1, by Taylor's theorem. `slope` and
    /// `bend` bound g′ and g″/2 over a range.
    pub fn through(
        &self,
        slope: impl Fn(Interval) -> Interval,
        bend: impl Fn(Interval) -> Interval,
        scope: &HalfLine,
    ) -> Self {
        if self.0.is_empty() {
            return Self::default();
        }
        let between = self.range(scope).hull(Interval::ZERO);
        if between.most() > 0.5 {
            return self.scale(slope(between));
        }
        let whole = Self::term(self.collapse(scope));
        self.add(&whole.mul(&whole, scope).scale(bend(between)), scope)
    }

    /// log(1 + x), for x > −1.
    pub fn log1p(&self, scope: &HalfLine) -> Self {
        let slope = |x: Interval| Interval::ONE / (Interval::ONE + x).clamp(0.0, INF);
        self.through(slope, |x| slope(x) * slope(x) * Interval::point(-0.5), scope)
    }

    pub fn expm1(&self, scope: &HalfLine) -> Self {
        self.through(Interval::exp, |x| x.exp() * Interval::point(0.5), scope)
    }
}

/// The first of `terms`, with the others taken into its coefficient.
fn absorb(terms: &[Term], scope: &HalfLine) -> Term {
    let lead = terms[0];
    let shares = terms[1..].iter().map(|term| term.beside(&lead).range(scope));
    Term { coefficient: shares.fold(lead.coefficient, |sum, share| sum + share), ..lead }
}
