//! Two exact numbers between which a value lies.

use crate::lang::Expr;
use crate::number::{Op, Real};
use crate::{Error, Result};
use dashu_ratio::RBig;

/// A lower and an upper side.
#[derive(Clone, Debug)]
pub struct Span {
    pub lower: RBig,
    pub upper: RBig,
}

impl Span {
    /// The ends of a ball or a fraction, which must be known.
    pub fn of(x: &impl Real) -> Result<Self> {
        let (lower, upper) =
            x.bounds().ok_or_else(|| Error::out_of_reach("no bound on its error was found"))?;
        Ok(Self { lower, upper })
    }

    /// From the least that `lower` may be to the most that `upper` may be.
    pub fn between<T: Real>(lower: &T, upper: &T) -> Result<Self> {
        Ok(Self { lower: Self::of(lower)?.lower, upper: Self::of(upper)?.upper })
    }

    /// Takes in what another span says of the same value.
    pub fn narrow(&mut self, other: Self) -> Result<()> {
        self.lower = other.lower.max(self.lower.clone());
        self.upper = other.upper.min(self.upper.clone());
        if self.lower <= self.upper {
            Ok(())
        } else {
            Err(Error::Disagreement("the two sides of the bound have crossed".into()))
        }
    }

    /// Whether the width is at most 10^−`digits` of the upper end.
    pub fn fixes(&self, digits: u32) -> bool {
        (&self.upper - &self.lower) * RBig::from(10).pow(digits as isize) <= self.upper
    }

    /// A number or a ball.
    pub fn written(&self) -> Expr {
        let radius = (&self.upper - &self.lower) / RBig::from(2);
        Expr::from(&self.lower + &radius).binary(Op::Within, radius)
    }
}
