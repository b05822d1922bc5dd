//! Double-double arithmetic, written out in operations on doubles so that the vector loops run it.

use crate::lang::{Expr, Vars};
use crate::number::Op;
use crate::simulate::needs::{outer, total};

/// A double, and what it lacks.
#[derive(Clone)]
pub struct Pair {
    pub high: Expr,
    pub low: Expr,
}

// These never cancel, as the operators on expressions would.
fn add(x: &Expr, y: &Expr) -> Expr {
    x.binary(Op::Add, y)
}

fn sub(x: &Expr, y: &Expr) -> Expr {
    x.binary(Op::Sub, y)
}

/// Constants are rounded, since exact algebra on them would hide the error that is sought.
fn rounded(x: Expr) -> Expr {
    if x.as_number().is_some() { Expr::float(x.constant()) } else { x }
}

/// The rounded sum and its exact error (Knuth).
fn two_sum(x: &Expr, y: &Expr) -> Pair {
    if y.is(0) {
        return x.clone().into();
    }
    let high = rounded(add(x, y));
    let from_y = sub(&high, x);
    Pair { low: add(&sub(x, &sub(&high, &from_y)), &sub(y, &from_y)), high }
}

/// The rounded product and its exact error (Dekker).
fn two_product(x: &Expr, y: &Expr) -> Pair {
    let split = |x: &Expr| {
        let spread = rounded(x * 134_217_729);
        let high = sub(&spread, &rounded(sub(&spread, x)));
        (high.clone(), sub(x, &high))
    };
    let ((a, b), (c, d), high) = (split(x), split(y), rounded(x.binary(Op::Mul, y)));
    Pair { low: sub(&(&a * &c), &high) + &a * &d + &b * c + b * d, high }
}

impl From<Expr> for Pair {
    fn from(high: Expr) -> Self {
        Self { high, low: 0.into() }
    }
}

impl Pair {
    pub fn number(x: &Expr) -> Self {
        let high = rounded(x.clone());
        Self { low: rounded(sub(x, &high)), high }
    }

    pub fn map(&self, change: impl Fn(&Expr) -> Expr) -> Self {
        Self {
            high: change(&self.high),
            low: if self.low.is(0) { 0.into() } else { change(&self.low) },
        }
    }

    pub fn add(&self, other: &Self) -> Self {
        let Self { high, low } = two_sum(&self.high, &other.high);
        two_sum(&high, &(low + (&self.low + &other.low)))
    }

    pub fn sub(&self, other: &Self) -> Self {
        self.add(&other.map(|x| -x))
    }

    fn mul(&self, other: &Self) -> Self {
        let Self { high, low } = two_product(&self.high, &other.high);
        two_sum(&high, &(low + (&self.high * &other.low + &self.low * &other.high)))
    }

    fn div(&self, other: &Self) -> Self {
        let first = rounded(self.high.binary(Op::Div, &other.high));
        let left = self.sub(&other.mul(&first.clone().into()));
        two_sum(&first, &rounded(left.high.binary(Op::Div, &other.high)))
    }

    fn choose(test: &Expr, x: &Self, y: &Self) -> Self {
        let low = if x.low == y.low { x.low.clone() } else { test.if_else(&x.low, &y.low) };
        Self { high: test.if_else(&x.high, &y.high), low }
    }

    /// The operations that keep about 30 digits.
    pub fn apply(op: Op, args: &[Self]) -> Option<Self> {
        Some(match (op, args) {
            (Op::Add, [x, y]) => x.add(y),
            (Op::Sub, [x, y]) => x.sub(y),
            (Op::Mul, [x, y]) => x.mul(y),
            (Op::Div, [x, y]) => x.div(y),
            (Op::Neg, [x]) => x.map(|x| -x),
            (Op::Abs, [x]) => Self::choose(&x.high.less(0), &x.map(|x| -x), x),
            (Op::Min, [x, y]) => Self::choose(&x.sub(y).high.less(0), x, y),
            (Op::Max, [x, y]) => Self::choose(&x.sub(y).high.less(0), y, x),
            (Op::If, [test, x, y]) => Self::choose(&test.high, x, y),
            (Op::Sqrt, [x]) => {
                let root = x.high.sqrt();
                let left = x.sub(&two_product(&root, &root)).high;
                two_sum(&root, &root.if_else(left.binary(Op::Div, 2 * &root), 0))
            }
            (Op::Pow, [x, y]) if y.low.is(0) => {
                let n = y.high.as_integer().filter(|n| (1..=16).contains(&n.abs()))?;
                let power = (1..n.abs()).fold(x.clone(), |power, _| power.mul(x));
                if n < 0 { Self::from(Expr::from(1)).div(&power) } else { power }
            }
            _ => return None,
        })
    }

    /// The sum over subjects, or over `count` observations. Rounding each term to the spacing of the
    /// doubles near four times the sum of their sizes leaves parts that add up exactly (Rump, Ogita
    /// and Oishi 2008).
    pub fn sum(&self, count: Option<&Expr>) -> Self {
        let sum = |x: &Expr| count.map_or_else(|| x.sum(), |count| total(x, count));
        let grid = 4 * sum(&self.high.unary(Op::Abs));
        // A nested sum belongs to the enclosing subject, but its term is written in the inner one.
        let is_nested = count.is_none() && self.high.has(Vars::OUTER);
        let grid = if is_nested { outer(&grid) } else { grid };
        let coarse = sub(&add(&self.high, &grid), &grid);
        two_sum(&sum(&coarse), &sum(&(sub(&self.high, &coarse) + &self.low)))
    }
}
