//! Exact fractions.

use super::{Algebra, Op, Real};
use dashu_base::{Abs, BitTest, Gcd, NthRoot, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use std::cmp::Ordering;
use std::hash::BuildHasher;

/// The most bits in a numerator and denominator together. A longer result is unknown.
const MOST_BITS: usize = 1 << 17;

/// A fraction. A result that is irrational, or too long to be of use, is unknown.
#[derive(Clone, Debug, PartialEq)]
pub enum Rational {
    Value(RBig),
    Undefined,
    Unknown,
}

use Rational::{Undefined, Unknown, Value};

impl Rational {
    pub fn as_ratio(&self) -> Option<&RBig> {
        if let Value(x) = self { Some(x) } else { None }
    }

    pub fn into_ratio(self) -> Option<RBig> {
        if let Value(x) = self { Some(x) } else { None }
    }
}

/// The least whole number whose products with the fractions are all whole.
pub fn common_denominator<'a>(fractions: impl IntoIterator<Item = &'a RBig>) -> UBig {
    fractions
        .into_iter()
        .fold(UBig::ONE, |all, x| x.denominator() / (&all).gcd(x.denominator()) * all)
}

fn bits(x: &RBig) -> usize {
    x.numerator().bit_len() + x.denominator().bit_len()
}

fn whole(x: &RBig) -> Option<i64> {
    x.is_int().then(|| x.numerator().try_into().ok())?
}

fn power(x: &RBig, y: &RBig) -> Rational {
    let negative = |x: &RBig| x.sign() == Sign::Negative;
    if x.is_zero() && negative(y) || negative(x) && !y.is_int() {
        return Undefined;
    }
    if x.is_one() || x.is_zero() && !y.is_zero() {
        return Value(x.clone());
    }
    let (Ok(up), Ok(root)) = (isize::try_from(y.numerator()), usize::try_from(y.denominator()))
    else {
        return Unknown;
    };
    if root > 64 || up.unsigned_abs().saturating_mul(bits(x).saturating_sub(2)) > MOST_BITS {
        return Unknown;
    }
    if root == 1 {
        return Value(x.pow(up));
    }
    let top = NthRoot::nth_root(&x.numerator().unsigned_abs(), root);
    let base = RBig::from_parts(top.into(), NthRoot::nth_root(x.denominator(), root));
    if base.pow(root as isize) == *x { Value(base.pow(up)) } else { Unknown }
}

/// n(n − 1)⋯(n − k + 1)/k!.
fn choose(n: &RBig, k: i64) -> Rational {
    let k = whole(n).filter(|&n| n >= 0).map_or(k, |n| k.min(n.saturating_sub(k)));
    match usize::try_from(k) {
        Err(_) => Value(RBig::ZERO),
        Ok(k) if k.saturating_mul(bits(n)) > MOST_BITS => Unknown,
        Ok(k) => {
            let top = (0..k).map(|i| n.numerator() - n.denominator() * i).product();
            Value(RBig::from_parts(top, n.denominator().pow(k) * factorial(k)))
        }
    }
}

fn factorial(k: usize) -> UBig {
    (1..=k).map(UBig::from).product()
}

/// Σ xᵖ(1 − x)ʲ C(p + j − 1, j) over j < q, which is the beta law's lower tail if q is whole.
fn beta_sum(x: &RBig, p: &RBig, q: &RBig) -> Option<RBig> {
    let count = usize::try_from(whole(q)?).ok()?;
    (count.saturating_mul(bits(x) + bits(p)) <= MOST_BITS / 8).then_some(())?;
    let (lead, y) = (power(x, p).into_ratio()?, RBig::ONE - x);
    // Horner's rule, reduced to lowest terms once.
    let (top, bottom) = (1..count).rev().fold((IBig::ONE, UBig::ONE), |(top, bottom), j| {
        let (up, down) = (&y * (p + RBig::from(j - 1)) / RBig::from(j)).into_parts();
        let bottom = bottom * down;
        (top * up + &bottom, bottom)
    });
    Some(lead * RBig::from_parts(top, bottom))
}

/// A distribution function or quantile with the parameters p and q.
fn of_law(op: Op, x: &RBig, p: &RBig, q: &RBig) -> Rational {
    let (zero, one, half) = (&RBig::ZERO, &RBig::ONE, RBig::ONE / RBig::from(2));
    let found = match op {
        _ if p <= zero || q <= zero || op.is_quantile() && (x < zero || x > one) => {
            return Undefined;
        }
        Op::Qt | Op::Qgamma if x == one || op == Op::Qt && x == zero => return Undefined,
        Op::Qt => (*x == half).then_some(RBig::ZERO),
        Op::Pt => x.is_zero().then_some(half),
        _ if x <= zero => Some(u8::from(op == Op::PgammaUpper).into()),
        Op::Pbeta | Op::Qbeta if x >= one => Some(RBig::ONE),
        Op::Pbeta | Op::Qbeta if *x == half && p == q => Some(half),
        Op::Pbeta => beta_sum(x, p, q).or_else(|| Some(one - beta_sum(&(one - x), q, p)?)),
        Op::Qbeta if q == one => power(x, &(one / p)).into_ratio(),
        Op::Qbeta if p == one => power(&(one - x), &(one / q)).into_ratio().map(|y| one - y),
        _ => None,
    };
    found.map_or(Unknown, Value)
}

fn on_values(op: Op, x: &RBig, y: &RBig, z: &RBig) -> Rational {
    let half = || RBig::from_parts_const(Sign::Positive, 1, 2);
    let truth = |holds: bool| Value(u8::from(holds).into());
    let is_probability = || *x > RBig::ZERO && *x < RBig::ONE;
    match op {
        Op::Neg => Value(-x),
        Op::Abs => Value(x.clone().abs()),
        Op::Floor => Value(x.floor().into()),
        Op::Near | Op::Whole => Value(x.clone()),
        Op::Add => Value(x + y),
        Op::Sub => Value(x - y),
        Op::Mul => Value(x * y),
        Op::Div if y.is_zero() => Undefined,
        Op::Div => Value(x / y),
        Op::Sqrt => power(x, &half()),
        Op::Pow => power(x, y),
        Op::Min => Value(x.min(y).clone()),
        Op::Max => Value(x.max(y).clone()),
        Op::Less => truth(x < y),
        Op::LessEq => truth(x <= y),
        Op::Equal => truth(x == y),
        Op::Choose if !y.is_int() => Undefined,
        Op::Choose => whole(y).map_or(Unknown, |k| choose(x, k)),
        _ if op.is_of_law() => of_law(op, x, y, z),
        Op::Polygamma if !y.is_int() || *y < RBig::ONE => Undefined,
        Op::Log | Op::Lgamma | Op::Digamma | Op::Polygamma if *x <= RBig::ZERO => Undefined,
        Op::Log1p | Op::Factorial if *x <= RBig::NEG_ONE => Undefined,
        Op::Qnorm if !is_probability() => Undefined,
        Op::Factorial => match whole(x) {
            Some(k @ 0..=10_000) => Value(factorial(k as usize).into()),
            _ => Unknown,
        },
        Op::Exp if x.is_zero() => Value(RBig::ONE),
        Op::Pnorm if x.is_zero() => Value(half()),
        Op::Expm1 | Op::Log1p if x.is_zero() => Value(RBig::ZERO),
        Op::Log if x.is_one() => Value(RBig::ZERO),
        Op::Lgamma if matches!(whole(x), Some(1 | 2)) => Value(RBig::ZERO),
        Op::Qnorm if *x == half() => Value(RBig::ZERO),
        Op::Within if y.is_zero() => Value(x.clone()),
        _ => Unknown,
    }
}

impl Algebra for Rational {
    fn ratio(x: &RBig) -> Self {
        Value(x.clone())
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        match (op, op.used(x, y, z)) {
            (Op::Pi, ..) => Unknown,
            (Op::If, [Value(x), ..]) => (if x.is_zero() { z } else { y }).clone(),
            (Op::If, _) => x.clone(),
            (_, [Value(x), Value(y), Value(z)]) => match on_values(op, x, y, z) {
                Value(result) if bits(&result) > MOST_BITS => Unknown,
                result => result,
            },
            (_, all) if all.contains(&&Undefined) => Undefined,
            _ => Unknown,
        }
    }
}

impl Real for Rational {
    fn float(x: f64) -> Self {
        RBig::try_from(x).map_or(Unknown, Value)
    }

    fn is_known(&self) -> bool {
        matches!(self, Value(_))
    }

    fn is_undefined(&self) -> bool {
        *self == Undefined
    }

    fn sign(&self) -> Option<Ordering> {
        Some(self.as_ratio()?.cmp(&RBig::ZERO))
    }

    fn to_integer(&self) -> Option<i64> {
        whole(self.as_ratio()?)
    }

    fn to_f64(&self) -> f64 {
        self.as_ratio().map_or(f64::NAN, |x| x.to_f64().value())
    }

    fn bounds(&self) -> Option<(RBig, RBig)> {
        self.as_ratio().map(|x| (x.clone(), x.clone()))
    }

    fn fingerprint(&self) -> u128 {
        let half = |seed| foldhash::quality::FixedState::with_seed(seed).hash_one(self.as_ratio());
        u128::from(half(1)) << 64 | u128::from(half(2))
    }

    fn cost(&self) -> u64 {
        let words = self.as_ratio().map_or(0, bits) as u64 / 64;
        12 + 25 * words + words * words / 2
    }
}
