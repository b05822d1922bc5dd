//! Bounds on how large a quantity gets as its draws become unlikely.
//!
//! The *surprise* of a draw is minus the log of the chance of one as extreme, so it has an
//! exponential tail. A normal draw is at most √(2s) at surprise s, and one from t(ν) about exp(s / ν).

use std::collections::BTreeMap;

const INF: f64 = f64::INFINITY;

/// The bound (c + o(1)) S^degree exp(Σ rates[j] s[j] + loose S), where s[j] are the independent
/// surprises of the sources, and S is the sum over the subjects of each one's greatest surprise.
#[derive(Clone, Debug)]
pub struct Size {
    /// Infinite if it is finite but not known.
    pub c: f64,
    /// Infinite for anything within exp(o(S)).
    pub degree: f64,
    pub rates: BTreeMap<usize, f64>,
    pub loose: f64,
}

impl Size {
    /// No bound at all.
    pub const WILD: Self = Self::of_rate(INF);

    pub const fn power(c: f64, degree: f64) -> Self {
        Self { c, degree, rates: BTreeMap::new(), loose: 0.0 }
    }

    pub const fn constant(c: f64) -> Self {
        Self::power(c, 0.0)
    }

    pub const fn of_rate(loose: f64) -> Self {
        Self { c: INF, degree: 0.0, rates: BTreeMap::new(), loose }
    }

    /// A tail of the given index in one source.
    pub fn of_tail(source: usize, index: f64) -> Self {
        Self { rates: [(source, 1.0 / index.max(0.0).abs())].into(), ..Self::constant(INF) }
    }

    /// Every moment of an order below 1 over this is finite, by Hölder's inequality.
    pub fn rate(&self) -> f64 {
        self.rates.values().copied().fold(0.0, f64::max) + self.loose
    }

    fn join(mut self, other: &Self, join: fn(f64, f64) -> f64) -> Self {
        for (&source, &rate) in &other.rates {
            self.rates.entry(source).and_modify(|own| *own = join(*own, rate)).or_insert(rate);
        }
        Self {
            degree: join(self.degree, other.degree),
            loose: join(self.loose, other.loose),
            ..self
        }
    }

    pub fn times(self, other: Self) -> Self {
        let c = if self.c.max(other.c) == INF { INF } else { self.c * other.c };
        Self { c, ..self.join(&other, |x, y| x + y) }
    }

    pub fn plus(self, other: Self) -> Self {
        let share = |x: &Self, y: &Self| if x.degree >= y.degree { x.c } else { 0.0 };
        Self { c: share(&self, &other) + share(&other, &self), ..self.join(&other, f64::max) }
    }

    /// The tighter of two bounds.
    pub fn or(self, other: Self) -> Self {
        if (other.rate(), other.degree, other.c) < (self.rate(), self.degree, self.c) {
            other
        } else {
            self
        }
    }

    /// For p above 0.
    pub fn pow(mut self, p: f64) -> Self {
        self.rates.values_mut().for_each(|rate| *rate *= p);
        Self { c: self.c.powf(p), degree: self.degree * p, loose: self.loose * p, ..self }
    }

    /// The least of n independent copies.
    pub fn least_of(self, n: f64) -> Self {
        if self.rate() == 0.0 {
            self
        } else {
            Self { degree: self.degree, ..Self::of_rate(self.rate() / n) }
        }
    }

    /// The positive part of the logarithm.
    pub fn log(self) -> Self {
        match self.rates.values().sum::<f64>() + self.loose {
            INF => Self::WILD,
            0.0 if self.degree == 0.0 => Self::constant(self.c.ln().max(0.0)),
            // A logarithm is below every power.
            0.0 if self.degree < INF => Self::power(0.0, 1.0 / 64.0),
            rate => Self::power(rate, 1.0),
        }
    }

    pub fn exp(self) -> Self {
        match self.degree {
            _ if self.rate() > 0.0 || self.degree > 1.0 => Self::WILD,
            0.0 => Self::constant(self.c.exp()),
            1.0 => Self { degree: INF, ..Self::of_rate(self.c) },
            _ => Self::power(INF, INF),
        }
    }
}

/// The bound on a sum.
impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::constant(0.0), Self::plus)
    }
}
