//! Quadratic Taylor models on the complex unit disc.

use crate::number::float::{exponent, pow2};
use crate::number::{Interval, Op};

/// Covers the roundings in a bound that is a short sum of positive products.
const OUTWARD: f64 = 1.0 + pow2(-46);

/// A real function of t on the panel |t| ≤ `reach`, which lies within `rest` of a quadratic.
///
/// If it is `analytic`, so does its continuation to all complex |t| ≤ 1.
#[derive(Clone, Copy, Debug)]
pub struct Jet {
    coefficients: [f64; 3],
    rest: f64,
    /// Its values on the panel. Bounds on the disc never draw on this.
    pub range: Interval,
    /// 0 for a constant.
    pub reach: f64,
    pub analytic: bool,
}

impl Jet {
    pub const ZERO: Self = Self::exact(0.0);
    pub const ONE: Self = Self::exact(1.0);

    pub const fn exact(x: f64) -> Self {
        let range = Interval::point(x);
        Self { coefficients: [x, 0.0, 0.0], rest: 0.0, range, reach: 0.0, analytic: true }
    }

    pub fn constant(range: Interval) -> Self {
        Self::rough(range, 0.0)
    }

    /// A function of which only the range is known.
    pub fn rough(range: Interval, reach: f64) -> Self {
        if range.lo == range.hi {
            return Self::exact(range.lo);
        }
        let (centre, rest) = centred(range);
        let range = Interval::new(range.lo, range.hi);
        Self { coefficients: [centre, 0.0, 0.0], rest, range, reach, analytic: reach == 0.0 }
    }

    /// The variable, on a panel that is 1/`stretch` of the disc's diameter.
    pub fn variable(range: Interval, stretch: f64) -> Self {
        let (centre, radius) = centred(range);
        let coefficients = [centre, radius * stretch * OUTWARD, 0.0];
        Self { coefficients, rest: 0.0, range, reach: 1.0 / stretch, analytic: true }
    }

    /// The same values, taken as a parameter that may be anywhere in a disc of radius `size`.
    pub fn as_parameter(&self, size: f64) -> Self {
        Self { coefficients: [0.0; 3], rest: size, analytic: true, ..*self }
    }

    pub fn centre(&self) -> f64 {
        self.coefficients[0]
    }

    /// The farthest that it strays from its centre.
    pub fn swing(&self) -> f64 {
        (self.coefficients[1].abs() + self.coefficients[2].abs() + self.rest) * OUTWARD
    }

    /// A bound on its modulus.
    pub fn size(&self) -> f64 {
        (self.centre().abs() + self.swing()) * OUTWARD
    }

    /// A bound on its real part.
    pub fn top(&self) -> f64 {
        // On the rim, the quadratic's real part is c₀ + c₁x + c₂(2x² − 1) for some |x| ≤ 1.
        let [centre, slope, bend] = self.coefficients;
        let rise = if slope.abs() < -4.0 * bend {
            -bend - slope * (slope / (8.0 * bend))
        } else {
            slope.abs() + bend + pow2(-50) * bend.abs()
        };
        (centre + (rise + self.rest) * OUTWARD).next_up()
    }

    /// A result from `self` and `other`, whose coefficients were rounded from terms that total
    /// at most `scale`.
    #[inline]
    fn result(
        &self,
        other: &Self,
        model: [f64; 3],
        rest: f64,
        scale: f64,
        range: Interval,
    ) -> Self {
        let reach = self.reach.max(other.reach);
        let rest = (rest + scale * pow2(-51)) * OUTWARD + pow2(-1000);
        if range.lo == range.hi || !(rest + scale).is_finite() {
            return Self::rough(range, reach);
        }
        let [centre, slope, bend] = model;
        let (line, curve) = (slope.abs() * reach + rest, bend * reach * reach);
        let lo = (centre - (line - curve.min(0.0)) * OUTWARD).next_down();
        let hi = (centre + (line + curve.max(0.0)) * OUTWARD).next_up();
        let analytic = self.analytic && other.analytic;
        Self { coefficients: model, rest, range: range.clamp(lo, hi), reach, analytic }
    }

    pub fn neg(&self) -> Self {
        Self { coefficients: self.coefficients.map(|c| -c), range: -self.range, ..*self }
    }

    #[inline]
    pub fn add(&self, other: &Self) -> Self {
        if other.range.is(0.0) {
            return *self;
        } else if self.range.is(0.0) {
            return *other;
        }
        let sum = [0, 1, 2].map(|i| self.coefficients[i] + other.coefficients[i]);
        self.result(other, sum, self.rest + other.rest, norm(sum), self.range + other.range)
    }

    pub fn sub(&self, other: &Self) -> Self {
        self.add(&other.neg())
    }

    #[inline]
    pub fn mul(&self, other: &Self) -> Self {
        if other.range.is(1.0) {
            *self
        } else if self.range.is(1.0) {
            *other
        } else {
            self.product(other, self.range * other.range)
        }
    }

    pub fn square(&self) -> Self {
        self.product(self, self.range.abs() * self.range.abs())
    }

    fn product(&self, other: &Self, range: Interval) -> Self {
        let (x, y) = (self.coefficients, other.coefficients);
        let model =
            [x[0] * y[0], x[0] * y[1] + x[1] * y[0], x[0] * y[2] + x[1] * y[1] + x[2] * y[0]];
        let higher = (x[1] * y[2]).abs() + (x[2] * y[1]).abs() + (x[2] * y[2]).abs();
        let rest = higher + self.rest * (norm(y) + other.rest) + other.rest * norm(x);
        self.result(other, model, rest, norm(x) * norm(y), range)
    }

    /// g of this jet, where g(centre + q) is within `error` of `value` + `slope`·q + `bend`·q².
    /// The slope and bend may be off by a few roundings.
    pub fn compose(
        &self,
        value: Interval,
        [slope, bend]: [f64; 2],
        error: f64,
        range: Interval,
    ) -> Self {
        let ([_, c1, c2], swing) = (self.coefficients, self.swing());
        let (centre, radius) = centred(value);
        let model = [centre, slope * c1, slope * c2 + bend * c1 * c1];
        let higher = bend.abs() * (c2.abs() + self.rest) * (swing + c1.abs());
        let rest = radius + slope.abs() * self.rest + higher + error;
        self.result(self, model, rest, 8.0 * swing * (slope.abs() + bend.abs() * swing), range)
    }

    /// g of this jet, where `slope` models g′ on the disc of radius `radius` ≥ the swing about
    /// the centre, and g there is `value`.
    pub fn integrate(&self, value: Interval, slope: &Self, radius: f64, range: Interval) -> Self {
        let [c0, c1, c2] = slope.coefficients;
        let error = self.swing() * (c2.abs() / 3.0 + slope.rest) * OUTWARD;
        self.compose(value, [c0, 0.5 * c1 / radius], error, range)
    }

    /// The variable of the disc of this `radius` about `centre`, exactly.
    pub fn disc(centre: f64, radius: f64) -> Self {
        let range = Interval::point(centre) + Interval::within(radius);
        Self { coefficients: [centre, radius, 0.0], rest: 0.0, range, reach: 1.0, analytic: true }
    }

    /// exp by its Taylor series about the centre, or by its size alone if the model swings widely.
    pub fn exp(&self) -> Self {
        if self.range.is(0.0) {
            return Self::ONE;
        }
        let (s, range) = (self.swing(), self.range.exp());
        if s > 3.0 || self.centre() < -600.0 {
            return self.result(self, [0.0; 3], Interval::point(self.top()).exp().hi, 0.0, range);
        }
        let value = Interval::point(self.centre()).exp();
        self.compose(value, [value.hi, value.hi / 2.0], value.hi * exp_remainder(s), range)
    }

    /// For a jet with a small swing.
    pub fn expm1(&self) -> Self {
        let centre = Interval::point(self.centre());
        let (value, slope) = (centre.unary(Op::Expm1), centre.exp().hi);
        let error = slope * exp_remainder(self.swing());
        self.compose(value, [slope, slope / 2.0], error, self.range.unary(Op::Expm1))
    }

    /// log(`offset` + x) for an offset of 0 or 1, wherever that is defined. It must be somewhere.
    pub fn log(&self, offset: f64) -> Self {
        let log = |x: Interval| if offset == 0.0 { x.log() } else { x.unary(Op::Log1p) };
        let (range, centre) = (log(self.range), self.centre() + offset);
        let q = self.swing() / centre * OUTWARD;
        if range.lo == range.hi || !(0.0..0.97).contains(&q) || !(1e-150..1e150).contains(&centre) {
            return Self::rough(range, self.reach);
        }
        let error = q * q * q * (1.0 / 3.0 + q * (0.25 + q / (5.0 * (1.0 - q)))) * OUTWARD;
        let slopes = [1.0 / centre, -0.5 / (centre * centre)];
        self.compose(log(Interval::point(self.centre())), slopes, error, range)
    }

    /// Roughly the binary logarithm of its largest value.
    pub fn order(&self) -> i64 {
        exponent(self.range.most())
    }
}

fn norm(coefficients: [f64; 3]) -> f64 {
    coefficients[0].abs() + coefficients[1].abs() + coefficients[2].abs()
}

/// A centre and a radius that cover `range`.
fn centred(range: Interval) -> (f64, f64) {
    if !range.is_bounded() {
        return (0.0, f64::INFINITY);
    }
    let centre = range.mid();
    (centre, (range.hi - centre).max(centre - range.lo) * OUTWARD)
}

/// A bound on eˢ − 1 − s − s²/2, for 0 ≤ s ≤ 3.
fn exp_remainder(s: f64) -> f64 {
    s * s * s / 6.0 * (1.0 + s / 4.0 + s * s / (20.0 * (1.0 - s / 6.0)))
}
