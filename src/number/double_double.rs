//! Double-double numbers, for data whose spread is tiny beside their level.

use super::float::{two_product, two_sum};
use super::{Algebra, Op, apply_f64};
use dashu_ratio::RBig;

/// A double and what it lacks. Arithmetic, whole powers and roots keep about 30 digits; comparisons
/// and all other functions see the double alone. NaN stands for undefined.
#[derive(Clone, Copy, Debug)]
pub struct DoubleDouble(pub f64, pub f64);

impl DoubleDouble {
    #[inline]
    fn new(high: f64, low: f64) -> Self {
        let (high, low) = two_sum(high, low);
        Self(high, low)
    }

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }

    #[inline]
    fn add(self, other: Self) -> Self {
        let (sum, error) = two_sum(self.0, other.0);
        Self::new(sum, error + (self.1 + other.1))
    }

    #[inline]
    fn mul(self, other: Self) -> Self {
        let (product, error) = two_product(self.0, other.0);
        Self::new(product, error + (self.0 * other.1 + self.1 * other.0))
    }

    #[inline]
    fn div(self, other: Self) -> Self {
        let first = self.0 / other.0;
        Self::new(first, self.add(other.mul((-first).into())).0 / other.0)
    }
}

impl From<f64> for DoubleDouble {
    #[inline]
    fn from(x: f64) -> Self {
        Self(x, 0.0)
    }
}

impl Algebra for DoubleDouble {
    fn ratio(x: &RBig) -> Self {
        let high = f64::ratio(x);
        Self(high, RBig::try_from(high).map_or(0.0, |high| f64::ratio(&(x - high))))
    }

    #[inline(always)]
    fn apply(op: Op, &x: &Self, &y: &Self, &z: &Self) -> Self {
        let plain = || apply_f64(op, x.0, y.0, z.0);
        match op {
            Op::Add => x.add(y),
            Op::Sub => x.add(y.neg()),
            Op::Mul => x.mul(y),
            Op::Div => x.div(y),
            Op::Neg => x.neg(),
            Op::Abs => {
                if x.0 < 0.0 {
                    x.neg()
                } else {
                    x
                }
            }
            Op::Sqrt if x.0 > 0.0 => {
                let root = Self::from(x.0.sqrt());
                root.add(x.div(root)).mul(0.5.into())
            }
            Op::Pow if y.0.fract() == 0.0 && (1.0..=16.0).contains(&y.0.abs()) => {
                let power = (1..y.0.abs() as u32).fold(x, |power, _| power.mul(x));
                if y.0 < 0.0 { Self::from(1.0).div(power) } else { power }
            }
            Op::Min | Op::Max if !plain().is_nan() => {
                if ((x.0, x.1) < (y.0, y.1)) == (op == Op::Min) { x } else { y }
            }
            Op::If if !x.0.is_nan() => {
                if x.0 == 0.0 {
                    z
                } else {
                    y
                }
            }
            _ => plain().into(),
        }
    }
}
