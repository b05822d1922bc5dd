//! The operations that every arithmetic provides.

/// An operation on real numbers. Outside its domain, and on an undefined argument, it is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Pi,
    Neg,
    Abs,
    Floor,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    /// log Γ(x), for x > 0.
    Lgamma,
    /// The derivative of `Lgamma`.
    Digamma,
    /// Γ(x + 1), for x > −1.
    Factorial,
    Pnorm,
    Qnorm,
    /// Some exactly known number close to x: a ball's midpoint. For centring, where any will do.
    Near,
    /// x itself, which algebra on expressions leaves in one piece.
    Whole,
    Add,
    Sub,
    Mul,
    Div,
    /// x^y, for x > 0, for x = 0 ≤ y (0^0 is 1), and for x < 0 with y whole.
    Pow,
    Min,
    Max,
    /// As in R for whole k: n(n − 1)⋯(n − k + 1)/k! for any real n, and 0 if k < 0.
    /// Undefined for any other k.
    Choose,
    /// The quantile at probability x of Student's t law with y > 0 degrees of freedom.
    Qt,
    /// The distribution function of that law at x.
    Pt,
    /// The derivative of `Digamma` of whole order y ≥ 1, for x > 0.
    Polygamma,
    /// The distribution function at any x of the gamma law with shape y > 0 and rate 1.
    Pgamma,
    /// 1 − `Pgamma`, with relative accuracy in the upper tail.
    PgammaUpper,
    /// The inverse of `Pgamma`, for 0 ≤ x < 1.
    Qgamma,
    /// The distribution function at any x of the beta law with shapes y > 0 and z > 0.
    Pbeta,
    /// The inverse of `Pbeta`, for 0 ≤ x ≤ 1.
    Qbeta,
    /// A number known only to lie within y of x.
    Within,
    /// 1 or 0, like the next two.
    Less,
    LessEq,
    Equal,
    /// y if x is not 0, and otherwise z. The branch not taken may be undefined.
    If,
}

impl Op {
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Pi => 0,
            Neg | Abs | Floor | Sqrt | Exp | Expm1 | Log | Log1p | Lgamma | Digamma | Factorial
            | Pnorm | Qnorm | Near | Whole => 1,
            Add | Sub | Mul | Div | Pow | Min | Max | Choose | Qt | Within | Less | LessEq
            | Equal | Pt | Polygamma | Pgamma | PgammaUpper | Qgamma => 2,
            If | Pbeta | Qbeta => 3,
        }
    }

    /// Roughly how many additions of balls it takes as long as.
    pub fn cost(self) -> u64 {
        use Op::*;
        match self {
            Exp | Expm1 | Log | Log1p | Pow => 6,
            Pnorm => 15,
            Factorial | Choose => 30,
            Lgamma => 80,
            Digamma => 200,
            Polygamma | Qnorm => 300,
            Pt | Pgamma | PgammaUpper | Pbeta => 1000,
            Qt | Qgamma | Qbeta => 5000,
            _ => 1,
        }
    }

    /// The same in additions of plain doubles, which run some 20 times as fast as those of balls.
    /// What the C library lacks is worked out in balls even so.
    pub fn cost_in_doubles(self) -> u64 {
        use Op::*;
        match self {
            Digamma | Factorial | Choose | Polygamma => 20 * self.cost(),
            _ if self.is_of_law() => 20 * self.cost(),
            _ if self.cost() > 1 => 30,
            _ => 1,
        }
    }

    /// Its three arguments, with those that it ignores replaced by the last that it does not.
    #[inline]
    pub(super) fn used<'a, A>(self, x: &'a A, y: &'a A, z: &'a A) -> [&'a A; 3] {
        match self.arity() {
            0 | 1 => [x, x, x],
            2 => [x, y, y],
            _ => [x, y, z],
        }
    }

    /// Whether it is a distribution function or a quantile with parameters.
    pub fn is_of_law(self) -> bool {
        use Op::*;
        matches!(self, Pt | Qt | Pgamma | PgammaUpper | Qgamma | Pbeta | Qbeta)
    }

    pub fn is_quantile(self) -> bool {
        matches!(self, Self::Qnorm | Self::Qt | Self::Qgamma | Self::Qbeta)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Less | Self::LessEq | Self::Equal)
    }

    /// Whether it is a step function, whose derivative does not pass through an expectation.
    pub fn jumps(self) -> bool {
        self.is_comparison() || self == Self::Floor
    }

    /// Whether it is continuous, but its slope jumps.
    pub fn kinks(self) -> bool {
        matches!(self, Self::Abs | Self::Min | Self::Max)
    }
}
