//! An arithmetic of the values that a quantity takes on a box of samples, which may run off to an
//! edge of the support as a parameter t grows. Each statement holds for all large enough t.

use crate::number::{Algebra, Interval, Op, Rational};
use dashu_ratio::RBig;
use std::cmp::Ordering;

const INF: f64 = f64::INFINITY;
/// How far a term that dominates is widened to take in the others.
pub const SLACK: f64 = 1.0 / (1u64 << 40) as f64;
pub const NEAR_ONE: Interval = Interval::new(1.0 - SLACK, 1.0 + SLACK);
/// A power of t between these bounds holds log t.
const LOGARITHM: Interval = Interval::new(0.0, 1.0 / 1024.0);

/// c tᵏ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeadingTerm {
    pub c: Interval,
    pub k: Interval,
}

impl LeadingTerm {
    const ZERO: Self = Self::steady(Interval::ZERO);

    const fn steady(c: Interval) -> Self {
        Self { c, k: Interval::ZERO }
    }

    fn times(self, other: Self) -> Self {
        let c = self.c.binary(Op::Mul, other.c);
        if c.is(0.0) { Self::steady(c) } else { Self { c, k: self.k + other.k } }
    }

    fn scaled(self, by: Interval) -> Self {
        self.times(Self::steady(by))
    }

    fn plus(self, other: Self) -> Self {
        let (big, small) = if self.k.hi < other.k.hi { (other, self) } else { (self, other) };
        let sum = big.c.binary(Op::Add, small.c);
        if big.c.is(0.0) {
            Self { c: sum, ..small }
        } else if small.c.is(0.0) || big.k.is(small.k.lo) && small.k.is(big.k.lo) {
            Self { c: sum, ..big }
        } else if small.k.hi < big.k.lo && small.c.is_bounded() {
            let slack = (big.c.least() * SLACK).max(f64::MIN_POSITIVE);
            Self { c: big.c + small.c.hull(Interval::ZERO).clamp(-slack, slack), ..big }
        } else {
            let c = sum.hull(big.c).hull(small.c);
            Self { c, k: big.k.binary(Op::Max, small.k) }
        }
    }

    /// Whether it surely tends to infinity on the given side.
    pub fn runs_off(self, side: f64) -> bool {
        self.k.lo > 0.0 && (self.c * Interval::point(side)).lo > 0.0
    }
}

/// `exact` + `main` × exp(`exponent`). Unless the value is exact, it may vary within the box.
///
/// Whatever jumps or has an infinite slope inside the box is unknown, so a known value is a
/// Lipschitz function there.
#[derive(Clone, Debug)]
pub struct Value {
    exact: RBig,
    pub main: LeadingTerm,
    pub exponent: LeadingTerm,
}

impl From<LeadingTerm> for Value {
    fn from(main: LeadingTerm) -> Self {
        Self { exact: RBig::ZERO, main, exponent: LeadingTerm::ZERO }
    }
}

impl From<Interval> for Value {
    fn from(c: Interval) -> Self {
        LeadingTerm::steady(c).into()
    }
}

impl From<u64> for Value {
    fn from(x: u64) -> Self {
        Self::ratio(&x.into())
    }
}

impl Value {
    pub fn unknown() -> Self {
        Interval::UNKNOWN.into()
    }

    pub fn power(c: Interval, k: f64) -> Self {
        LeadingTerm { c, k: Interval::point(k) }.into()
    }

    pub fn as_exact(&self) -> Option<&RBig> {
        (self.main.c == Interval::ZERO).then_some(&self.exact)
    }

    pub fn unary(&self, op: Op) -> Self {
        Self::apply(op, self, self, self)
    }

    pub fn binary(&self, op: Op, other: &Self) -> Self {
        Self::apply(op, self, other, other)
    }

    /// The same with the exact part taken into the rest.
    pub fn flat(&self) -> Self {
        let rest = Self { exact: RBig::ZERO, ..*self };
        if self.exact.is_zero() { rest } else { rest.plus(&Interval::ratio(&self.exact).into()) }
    }

    /// A positive value without its constant factor.
    pub fn order(&self) -> Self {
        let flat = self.flat();
        Self { main: LeadingTerm { c: Interval::ONE, ..flat.main }, ..flat }
    }

    pub fn is_steady(&self) -> bool {
        let flat = self.flat();
        flat.main.k.is(0.0) && flat.exponent.c.is(0.0)
    }

    /// A range that holds the value.
    pub fn range(&self) -> Interval {
        let Self { main: LeadingTerm { c, k }, exponent, .. } = self.flat();
        let is_plain = exponent.c.is(0.0);
        let size = if exponent.runs_off(1.0) || is_plain && k.lo > 0.0 {
            Interval::new(1e150, INF)
        } else if exponent.runs_off(-1.0) || is_plain && k.hi < 0.0 {
            Interval::new(0.0, 1e-150)
        } else if is_plain && k.is(0.0) {
            return c;
        } else {
            Interval::new(0.0, INF)
        };
        c.binary(Op::Mul, size)
    }

    /// The sign, if the value is surely defined and has one.
    pub fn sign(&self) -> Option<Ordering> {
        let c = self.flat().main.c;
        let is_known = !c.maybe_undefined && (c.is(0.0) || !c.contains(0.0));
        c.lo.partial_cmp(&0.0).filter(|_| is_known)
    }

    /// One of two values that run off alike.
    pub fn either(&self, other: &Self) -> Self {
        let (x, y) = (self.flat(), other.flat());
        let is_alike = !x.is_steady() && x.main.k == y.main.k && x.exponent == y.exponent;
        if is_alike {
            Self { main: LeadingTerm { c: x.main.c.hull(y.main.c), ..x.main }, ..x }
        } else {
            Self::unknown()
        }
    }

    fn plus(&self, other: &Self) -> Self {
        let exact = &self.exact + &other.exact;
        let (x, y) = (self.exponent, other.exponent);
        let gap = x.plus(y.scaled(-Interval::ONE));
        let (main, exponent) = if other.as_exact().is_some() {
            (self.main, x)
        } else if self.as_exact().is_some() || gap.c.is(0.0) {
            (self.main.plus(other.main), y)
        } else if gap.runs_off(1.0) {
            let k = Interval::point(self.main.k.lo - 1.0);
            (self.main.plus(LeadingTerm { k, ..other.main }), x)
        } else if gap.runs_off(-1.0) {
            return other.plus(self);
        } else if x.k == y.k && (self.main.c * other.main.c).lo >= 0.0 {
            (self.main.plus(other.main), LeadingTerm { c: x.c.hull(y.c), ..x })
        } else {
            return Self::unknown();
        };
        Self { exact, main, exponent }
    }

    /// Whether it tends to its exact part, which is not 0.
    fn has_limit(&self) -> bool {
        let is_fading = self.main.k.hi < 0.0 && self.main.c.is_bounded();
        !self.exact.is_zero() && is_fading && self.exponent.c.is(0.0)
    }

    fn times(&self, other: &Self) -> Self {
        match (self.as_exact(), other.as_exact()) {
            (None, Some(_)) => other.times(self),
            (Some(x), _) => Self {
                exact: x * &other.exact,
                main: other.main.scaled(Interval::ratio(x)),
                exponent: if x.is_zero() { LeadingTerm::ZERO } else { other.exponent },
            },
            // Near a corner, a product keeps its distance from its limit.
            _ if self.has_limit() && other.has_limit() => {
                Self::ratio(&self.exact).times(other).plus(&Self::from(self.main).times(other))
            }
            _ => {
                let (x, y) = (self.flat(), other.flat());
                Self { main: x.main.times(y.main), exponent: x.exponent.plus(y.exponent), ..x }
            }
        }
    }

    /// The power with a steady exponent.
    fn raised(&self, y: Interval) -> Self {
        let x = self.flat();
        if x.is_steady() && x.main.c.contains(0.0) && y.lo < 1.0 && !y.is(0.0) {
            return Self::unknown();
        }
        let main = LeadingTerm { c: x.main.c.binary(Op::Pow, y), k: x.main.k * y };
        Self { main, exponent: x.exponent.scaled(y), ..x }
    }

    fn exp(&self) -> Self {
        let (x, range) = (self.flat(), self.range());
        let exponent = match x.exponent {
            _ if range.is_bounded() || x.is_steady() => return range.exp().into(),
            LeadingTerm::ZERO => x.main,
            // An exponential exceeds every power.
            _ => LeadingTerm { c: range, k: Interval::point(64.0) },
        };
        Self { exponent, ..Interval::ONE.into() }
    }

    fn log(&self) -> Self {
        if self.exact.is_one() && self.has_limit() {
            return self.main.scaled(NEAR_ONE).into();
        }
        let Self { main: LeadingTerm { c, k }, exponent, .. } = self.flat();
        if c.lo <= 0.0 || c.hi == INF || k.is(0.0) {
            let c = if k.is(0.0) { c.log() } else { Interval::UNKNOWN };
            return LeadingTerm::steady(c).plus(exponent).into();
        }
        let c =
            if k.contains(0.0) { Interval::within(1.0) } else { Interval::point(k.lo.signum()) };
        LeadingTerm { c, k: LOGARITHM }.plus(exponent).into()
    }
}

impl Algebra for Value {
    fn ratio(x: &RBig) -> Self {
        Self { exact: x.clone(), ..LeadingTerm::ZERO.into() }
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        let args = &[x, y, z][..op.arity()];
        // Fractions are kept to a moderate length.
        let is_short = || op.cost() == 1 || args.iter().all(|x| x.range().most() <= 200.0);
        if op != Op::Pi && args.iter().all(|x| x.as_exact().is_some()) && is_short() {
            let [x, y, z] = [x, y, z].map(|x| Rational::ratio(&x.exact));
            match Rational::apply(op, &x, &y, &z) {
                Rational::Value(x) => return Self::ratio(&x),
                Rational::Undefined => return Interval::UNDEFINED.into(),
                Rational::Unknown => {}
            }
        }
        let by_ranges = || Interval::apply(op, &x.range(), &y.range(), &z.range());
        let step = |x: Interval| match x.as_whole().and_then(|x| RBig::try_from(x).ok()) {
            Some(whole) if !x.maybe_undefined => Self::ratio(&whole),
            _ => Self::unknown(),
        };
        match op {
            Op::Neg => x.times(&Self::ratio(&RBig::NEG_ONE)),
            Op::Add => x.plus(y),
            Op::Sub => x.plus(&y.unary(Op::Neg)),
            Op::Mul => x.times(y),
            Op::Div if y.as_exact().is_some() => x.times(&Self::from(1).binary(op, y)),
            Op::Div => x.times(&y.raised(-Interval::ONE)),
            Op::Sqrt => x.raised(Interval::point(0.5)),
            Op::Pow if y.is_steady() => x.raised(y.range()),
            // A negative base has no logarithm, and its powers alternate.
            Op::Pow if x.range().lo < 0.0 => Self::unknown(),
            Op::Pow => y.times(&x.log()).exp(),
            Op::Exp => x.exp(),
            Op::Log => x.log(),
            Op::Log1p if !x.is_steady() => x.plus(&1.into()).log(),

            Op::Abs => {
                Self { main: LeadingTerm { c: x.flat().main.c.abs(), ..x.flat().main }, ..x.flat() }
            }
            Op::If => x.sign().map_or(Self::unknown(), |s| if s.is_eq() { z } else { y }.clone()),
            Op::Less | Op::LessEq | Op::Equal => {
                step(x.binary(Op::Sub, y).flat().main.c.binary(op, Interval::ZERO))
            }
            Op::Min | Op::Max if let Some(sign) = x.binary(Op::Sub, y).sign() => {
                if sign.is_lt() == (op == Op::Min) { x } else { y }.clone()
            }
            Op::Floor | Op::Expm1 | Op::Lgamma | Op::Factorial
                if !x.is_steady() && x.range().lo > 1.0 / SLACK =>
            {
                let near = x.times(&NEAR_ONE.into());
                match op {
                    Op::Floor => near,
                    Op::Expm1 => near.exp(),

                    Op::Lgamma => near.times(&near.log()),
                    _ => near.times(&near.log()).exp(),
                }
            }
            Op::Floor => step(by_ranges()),
            _ => by_ranges().into(),
        }
    }
}
