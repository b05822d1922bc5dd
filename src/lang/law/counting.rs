//! Laws on 0, 1, 2, ….

use super::{Moments, run};
use crate::lang::{Expr, Var};
use crate::number::Op;

/// A law of counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Counting {
    /// Equal mass on 0 to `top`.
    Uniform {
        top: Expr,
    },
    Poisson {
        rate: Expr,
    },
    Binomial {
        trials: Expr,
        p: Expr,
    },
    /// Mean `r * odds` and variance `r * odds * (1 + odds)`.
    NegBinomial {
        r: Expr,
        odds: Expr,
    },
    /// The white balls among those drawn without replacement.
    Hypergeometric {
        white: Expr,
        black: Expr,
        drawn: Expr,
    },
    /// An unnormalised mass in [`Var::Argument`], from 0 to `top` or without end.
    Typed {
        kernel: Expr,
        top: Option<Expr>,
    },
}

impl Counting {
    pub fn parameters_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Uniform { top: x } | Self::Poisson { rate: x } => vec![x],
            Self::Binomial { trials: x, p: y } | Self::NegBinomial { r: x, odds: y } => vec![x, y],
            Self::Hypergeometric { white, black, drawn } => vec![white, black, drawn],
            Self::Typed { kernel, top } => [kernel].into_iter().chain(top).collect(),
        }
    }

    pub fn least(&self) -> Expr {
        match self {
            Self::Hypergeometric { black, drawn, .. } => (drawn - black).binary(Op::Max, 0),
            _ => 0.into(),
        }
    }

    /// The largest count, if there is one.
    pub fn top(&self) -> Option<Expr> {
        match self {
            Self::Uniform { top } | Self::Binomial { trials: top, .. } => Some(top.clone()),
            Self::Hypergeometric { white, drawn, .. } => Some(white.binary(Op::Min, drawn)),
            Self::Typed { top, .. } => top.clone(),
            Self::Poisson { .. } | Self::NegBinomial { .. } => None,
        }
    }

    /// The mass at a whole number `k` from 0 to the top. A typed mass is not normalised.
    pub fn mass(&self, k: &Expr) -> Expr {
        let choose = |n: &Expr, k: &Expr| n.binary(Op::Choose, k);
        match self {
            Self::Uniform { top } => 1 / (top + 1),
            Self::Poisson { rate } => rate.pow(k) * (-rate).exp() / k.unary(Op::Factorial),
            Self::Binomial { trials, p } => {
                choose(trials, k) * p.pow(k) * p.complement().pow(trials - k)
            }
            Self::NegBinomial { r, odds } => {
                choose(&(k - 1 + r), k) * (odds / (1 + odds)).pow(k) / (1 + odds).pow(r)
            }
            Self::Hypergeometric { white, black, drawn } => {
                choose(white, k) * choose(black, &(drawn - k)) / choose(&(white + black), drawn)
            }
            Self::Typed { kernel, .. } => kernel.substitute(Var::Argument, k),
        }
    }

    /// The moments up to order `highest`, unless the mass is typed.
    pub fn moments(&self, highest: i64) -> Option<Moments> {
        Some(match self {
            Self::Poisson { rate } => Moments::central(rate.clone(), highest, |_| rate.clone()),
            Self::Binomial { trials, p } => {
                let variance = trials * (p * p.complement());
                Moments::central(trials * p, highest, |k| &variance * cumulant_ratio(k, p, -1))
            }
            Self::NegBinomial { r, odds } => {
                let variance = r * odds * (1 + odds);
                Moments::central(r * odds, highest, |k| &variance * cumulant_ratio(k, odds, 1))
            }
            Self::Uniform { top } => from_factorial_moments(highest, |k| run(top, -1, k) / (k + 1)),
            Self::Hypergeometric { white, black, drawn } => from_factorial_moments(highest, |k| {
                let all = white + black;
                let moment = run(white, -1, k) * run(drawn, -1, k) / run(&all, -1, k);
                all.less(k).if_else(0, moment)
            }),
            Self::Typed { .. } => return None,
        })
    }

    /// The law of the sum of `n` independent copies.
    pub fn sum_of(&self, n: &Expr) -> Option<Self> {
        Some(match self {
            Self::Poisson { rate } => Self::Poisson { rate: rate * n },
            Self::Binomial { trials, p } => Self::Binomial { trials: trials * n, p: p.clone() },
            Self::NegBinomial { r, odds } => Self::NegBinomial { r: r * n, odds: odds.clone() },
            _ => return None,
        })
    }
}

/// κₖ/κ₂ in an exponential family whose variance is a multiple of V = x + `sign` x², where the mean
/// is the same multiple of x. Each cumulant is V times the derivative of the one before.
fn cumulant_ratio(order: i64, x: &Expr, sign: i64) -> Expr {
    let mut coefficients = vec![Expr::from(1)];
    for _ in 2..order {
        let at = |i: usize| coefficients.get(i).cloned().unwrap_or_else(|| 0.into());
        let next = |i: usize| (at(i) + at(i.wrapping_sub(1)) * sign) * (i as i64 + 1);
        coefficients = (0..=coefficients.len()).map(next).collect();
    }
    Expr::add_all(coefficients.iter().zip(0..).map(|(c, power)| c * x.pow(power)))
}

/// Raw moments from E[K(K − 1)⋯(K − k + 1)], by Stirling's numbers S(n + 1, k) = k S(n, k) + S(n, k − 1).
fn from_factorial_moments(highest: i64, factorial: impl Fn(i64) -> Expr) -> Moments {
    Moments::raw(highest, |order| {
        let mut stirling = vec![Expr::from(1)];
        for _ in 0..order {
            let at = |k: usize| stirling.get(k).cloned().unwrap_or_else(|| 0.into());
            let next = |k: usize| at(k) * k as i64 + at(k.wrapping_sub(1));
            stirling = (0..=stirling.len()).map(next).collect();
        }
        let term = |(s, k): (&Expr, i64)| if k == 0 { s.clone() } else { s * factorial(k) };
        Expr::add_all(stirling.iter().zip(0..).map(term))
    })
}
