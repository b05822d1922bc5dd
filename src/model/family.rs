//! The short form's law of one observation, given the latent mean.

use crate::lang::{Continuous, Counting, Expr, Law, Map, Range, Var};
use crate::number::Op;

/// A family of laws with mean `a`. Parameters are positive constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Bernoulli,
    Poisson,
    Normal {
        sd: Expr,
    },
    Gamma {
        shape: Expr,
    },
    /// Variance a + a²/r.
    NegBinomial {
        r: Expr,
    },
    /// On 0 to 2a.
    Uniform,
    /// Each observation is a.
    Constant,
}

fn a() -> Expr {
    Var::A.into()
}

impl Family {
    /// The variance of one observation, `v`.
    pub fn variance(&self) -> Expr {
        match self {
            Self::Bernoulli => a() * (1 - a()),
            Self::Poisson => a(),
            Self::Normal { sd } => sd * sd,
            Self::Gamma { shape } => a() * a() / shape,
            Self::NegBinomial { r } => a() + a() * a() / r,
            Self::Uniform => a() * a() / 3,
            Self::Constant => 0.into(),
        }
    }

    /// The natural parameter at the mean `a`, in an exponential family. It increases with `a`.
    pub fn theta(&self, a: &Expr) -> Option<Expr> {
        Some(match self {
            Self::Bernoulli => a.log() - (1 - a).log(),
            Self::Poisson => a.log(),
            Self::Normal { sd } => a / (sd * sd),
            Self::Gamma { shape } => -(shape / a),
            Self::NegBinomial { r } => -(r / a).unary(Op::Log1p),
            Self::Uniform | Self::Constant => return None,
        })
    }

    /// The mean at the natural parameter `theta`, in an exponential family.
    pub fn mean_at(&self, theta: &Expr) -> Option<Expr> {
        Some(match self {
            Self::Bernoulli => 1 / (1 + (-theta).exp()),
            Self::Poisson => theta.exp(),
            Self::Normal { sd } => theta * (sd * sd),
            Self::Gamma { shape } => -(shape / theta),
            Self::NegBinomial { r } => r / (-theta).unary(Op::Expm1),
            Self::Uniform | Self::Constant => return None,
        })
    }

    /// The possible means, ends included.
    pub fn means(&self) -> Range {
        match self {
            Self::Bernoulli => Range::between(0.into(), 1.into()),
            Self::Normal { .. } | Self::Constant => Range::ALL,
            _ => Range::above(0.into()),
        }
    }

    /// The possible natural parameters.
    pub fn thetas(&self) -> Range {
        match self {
            Self::Gamma { .. } | Self::NegBinomial { .. } => Range { lo: None, hi: Some(0.into()) },
            _ => Range::ALL,
        }
    }

    /// The mean as a function of the natural parameter, in an exponential family.
    pub fn mean_of_theta(&self) -> Option<Map> {
        let x = Expr::from(Var::Argument);
        let (forward, inverse) = (self.mean_at(&x)?, self.theta(&x)?);
        Some(Map { forward, inverse, domain: self.thetas(), image: self.means() })
    }

    /// The law of one observation.
    pub fn law(&self) -> Law {
        match self {
            Self::Bernoulli => Law::Counting(Counting::Binomial { trials: 1.into(), p: a() }),
            Self::Poisson => Law::Counting(Counting::Poisson { rate: a() }),
            Self::NegBinomial { r } => {
                Law::Counting(Counting::NegBinomial { r: r.clone(), odds: a() / r })
            }
            Self::Normal { sd } => {
                Law::Continuous(Continuous::Normal { mean: a(), sd: sd.clone() })
            }
            Self::Gamma { shape } => {
                Law::Continuous(Continuous::Gamma { shape: shape.clone(), scale: a() / shape })
            }
            Self::Uniform => Law::Continuous(Continuous::Uniform { lo: 0.into(), hi: 2 * a() }),
            Self::Constant => Law::Point(a()),
        }
    }

    /// The law of the total `Y` given `a` and `N`, where it is a count.
    pub fn total(&self) -> Option<Counting> {
        let Law::Counting(law) = self.law() else { return None };
        law.sum_of(&Var::N.into())
    }

    /// The mass or density of `Y` given `a` and `N`, at a possible `Y`, in an exponential family.
    pub fn likelihood(&self) -> Option<Expr> {
        let (n, y) = (Expr::from(Var::N), Expr::from(Var::Y));
        match self {
            Self::Normal { sd } => {
                let twice_variance = 2 * (sd * sd) * &n;
                Some(
                    (-(y - n * a()).pow(2) / &twice_variance).exp()
                        / (Expr::pi() * twice_variance).sqrt(),
                )
            }
            Self::Gamma { shape } => {
                let (scaled, shape) = (&y * shape / a(), shape * n);
                Some(scaled.pow(&shape) * (-scaled).exp() / (y * (shape - 1).unary(Op::Factorial)))
            }
            _ => Some(self.total()?.mass(&y)),
        }
    }

    /// The law of `a` when θ has a density proportional to exp(n0 (tau θ − A(θ))).
    pub fn conjugate(&self, n0: &Expr, tau: &Expr) -> Option<Continuous> {
        let (total, x) = (n0 * tau, Expr::from(Var::Argument));
        Some(match self {
            Self::Bernoulli => Continuous::Beta { q: n0 - &total, p: total },
            Self::Poisson => Continuous::Gamma { shape: total, scale: n0.reciprocal() },
            Self::Normal { sd } => {
                Continuous::Normal { mean: tau.clone(), sd: (sd.square() / n0).sqrt() }
            }
            Self::Gamma { shape } => {
                Continuous::InverseGamma { shape: n0 * shape + 1, scale: total * shape }
            }
            Self::NegBinomial { r } => {
                let kernel = x.pow(&total - 1) / (x + r).pow(total + n0 * r + 1);
                Continuous::Typed { kernel, range: self.means() }
            }
            Self::Uniform | Self::Constant => return None,
        })
    }
}
