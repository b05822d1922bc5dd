//! Laws with a density.

use super::{Moments, Range, run};
use crate::lang::{Expr, Var};
use crate::number::Op;

/// A law with a density. A gamma or uniform law may shrink to a point: see [`Continuous::atom`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Continuous {
    Uniform {
        lo: Expr,
        hi: Expr,
    },
    Beta {
        p: Expr,
        q: Expr,
    },
    /// Exponential and chi-square laws too.
    Gamma {
        shape: Expr,
        scale: Expr,
    },
    InverseGamma {
        shape: Expr,
        scale: Expr,
    },
    /// `sd` is a square root if the variance was given, which [`Expr::square`] takes off again.
    Normal {
        mean: Expr,
        sd: Expr,
    },
    Lognormal {
        meanlog: Expr,
        sdlog: Expr,
    },
    /// With one degree of freedom, Cauchy's law.
    Student {
        df: Expr,
        location: Expr,
        scale: Expr,
    },
    Logistic {
        location: Expr,
        scale: Expr,
    },
    Laplace {
        location: Expr,
        scale: Expr,
    },
    Weibull {
        shape: Expr,
        scale: Expr,
    },
    /// An unnormalised density in [`Var::Argument`].
    Typed {
        kernel: Expr,
        range: Range,
    },
}

fn gamma(x: &Expr) -> Expr {
    (x - 1).unary(Op::Factorial)
}

impl Continuous {
    pub fn parameters_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Uniform { lo: x, hi: y }
            | Self::Beta { p: x, q: y }
            | Self::Gamma { shape: x, scale: y }
            | Self::InverseGamma { shape: x, scale: y }
            | Self::Normal { mean: x, sd: y }
            | Self::Lognormal { meanlog: x, sdlog: y }
            | Self::Logistic { location: x, scale: y }
            | Self::Laplace { location: x, scale: y }
            | Self::Weibull { shape: x, scale: y } => vec![x, y],
            Self::Student { df, location, scale } => vec![df, location, scale],
            Self::Typed { kernel, range } => [kernel].into_iter().chain(range.ends_mut()).collect(),
        }
    }

    /// The point to which the law has shrunk, as a family's does where its mean is 0.
    pub fn atom(&self) -> Option<Expr> {
        match self {
            Self::Uniform { lo, hi } if lo == hi => Some(lo.clone()),
            Self::Gamma { shape, scale } if shape.is(0) || scale.is(0) => Some(0.into()),
            Self::Normal { mean, sd } if sd.is(0) => Some(mean.clone()),
            _ => None,
        }
    }

    pub fn support(&self) -> Range {
        match self {
            Self::Uniform { lo, hi } => Range::between(lo.clone(), hi.clone()),
            Self::Beta { .. } => Range::between(0.into(), 1.into()),
            Self::Gamma { .. }
            | Self::InverseGamma { .. }
            | Self::Lognormal { .. }
            | Self::Weibull { .. } => Range::above(0.into()),
            Self::Normal { .. }
            | Self::Student { .. }
            | Self::Logistic { .. }
            | Self::Laplace { .. } => Range::ALL,
            Self::Typed { range, .. } => range.clone(),
        }
    }

    /// The density at an `x` inside the support, up to a factor that is free of `x`.
    pub fn kernel(&self, x: &Expr) -> Expr {
        let bell = |deviation: Expr, sd: &Expr| (-(deviation.pow(2) / (2 * sd.square()))).exp();
        match self {
            Self::Uniform { .. } => 1.into(),
            Self::Beta { p, q } => x.pow(p - 1) * (1 - x).pow(q - 1),
            Self::Gamma { shape, scale } => x.pow(shape - 1) * (-(scale.reciprocal() * x)).exp(),
            Self::InverseGamma { shape, scale } => x.pow(-shape - 1) * (-(scale / x)).exp(),
            Self::Normal { mean, sd } => bell(x - mean, sd),
            Self::Lognormal { meanlog, sdlog } => bell(x.log() - meanlog, sdlog) / x,
            Self::Student { df, location, scale } => {
                (1 + ((x - location) / scale).pow(2) / df).pow(-(df + 1) / 2)
            }
            Self::Logistic { location, scale } => {
                let z = (x - location) / scale;
                1 / ((1 + z.exp()) * (1 + (-z).exp()))
            }
            Self::Laplace { location, scale } => (-((x - location).unary(Op::Abs) / scale)).exp(),
            Self::Weibull { shape, scale } => x.pow(shape - 1) * (-(x / scale).pow(shape)).exp(),
            Self::Typed { kernel, .. } => kernel.substitute(Var::Argument, x),
        }
    }

    /// The integral of the kernel over the support, unless the density is typed.
    pub fn normaliser(&self) -> Option<Expr> {
        Some(match self {
            Self::Uniform { lo, hi } => hi - lo,
            Self::Beta { p, q } => gamma(p) * gamma(q) / gamma(&(p + q)),
            Self::Gamma { shape, scale } => gamma(shape) * scale.pow(shape),
            Self::InverseGamma { shape, scale } => gamma(shape) / scale.pow(shape),
            Self::Normal { sd, .. } | Self::Lognormal { sdlog: sd, .. } => {
                (2 * Expr::pi()).sqrt() * sd
            }
            Self::Student { df, scale, .. } => {
                scale * (df * Expr::pi()).sqrt() * gamma(&(df / 2)) / gamma(&((df + 1) / 2))
            }
            Self::Logistic { scale, .. } => scale.clone(),
            Self::Laplace { scale, .. } => 2 * scale,
            Self::Weibull { shape, scale } => scale.pow(shape) / shape,
            Self::Typed { .. } => return None,
        })
    }

    /// A point near which the law has mass.
    pub fn typical(&self) -> Expr {
        match self {
            Self::Beta { p, q } => p / (p + q),
            Self::Gamma { shape, scale } => shape * scale,
            Self::InverseGamma { shape, scale } => scale / shape,
            Self::Lognormal { meanlog, .. } => meanlog.exp(),
            Self::Normal { mean: x, .. }
            | Self::Student { location: x, .. }
            | Self::Logistic { location: x, .. }
            | Self::Laplace { location: x, .. }
            | Self::Weibull { scale: x, .. } => x.clone(),
            Self::Uniform { .. } | Self::Typed { .. } => self.support().interior(),
        }
    }

    /// The order from which moments are infinite, for a named law that has such an order.
    pub fn tail_index(&self) -> Option<&Expr> {
        match self {
            Self::InverseGamma { shape: index, .. } | Self::Student { df: index, .. } => {
                Some(index)
            }
            _ => None,
        }
    }

    /// The moments up to order `highest`, which must be below the tail index, unless the density is typed.
    pub fn moments(&self, highest: i64) -> Option<Moments> {
        // A symmetric law, from the ratio of each even moment to the one before.
        let symmetric = |centre: &Expr, ratio: &dyn Fn(i64) -> Expr| {
            let moment = |k: i64| match k % 2 {
                0 => Expr::product((1..=k / 2).map(|j| ratio(2 * j))),
                _ => 0.into(),
            };
            Moments { centre: centre.clone(), about: (0..=highest).map(moment).collect() }
        };
        Some(match self {
            Self::Uniform { lo, hi } => {
                symmetric(&((lo + hi) / 2), &|k| ((hi - lo) / 2).pow(2) * (k - 1) / (k + 1))
            }
            Self::Normal { mean, sd } => symmetric(mean, &|k| sd.square() * (k - 1)),
            Self::Student { df, location, scale } => {
                symmetric(location, &|k| scale.square() * df * (k - 1) / (df - k))
            }
            Self::Laplace { location, scale } => {
                symmetric(location, &|k| scale.square() * (k * (k - 1)))
            }
            Self::Logistic { location, scale } => {
                let unit = (Expr::pi() * scale).pow(2);
                symmetric(location, &|k| &unit * (logistic_moment(k) / logistic_moment(k - 2)))
            }
            Self::Gamma { shape, scale } => Moments::central(shape * scale, highest, |k| {
                shape * run(&1.into(), 1, k - 1) * scale.pow(k)
            }),
            Self::Beta { p, q } => Moments::raw(highest, |k| run(p, 1, k) / run(&(p + q), 1, k)),
            Self::InverseGamma { shape, scale } => {
                Moments::raw(highest, |k| scale.pow(k) / run(&(shape - 1), -1, k))
            }
            Self::Lognormal { meanlog, sdlog } => {
                Moments::raw(highest, |k| (meanlog * k + sdlog.square() * (k * k) / 2).exp())
            }
            Self::Weibull { shape, scale } => {
                Moments::raw(highest, |k| scale.pow(k) * (k / shape).unary(Op::Factorial))
            }
            Self::Typed { .. } => return None,
        })
    }

    /// The law of the sum of `n` independent copies, for `n` above 0.
    pub fn sum_of(&self, n: &Expr) -> Option<Self> {
        Some(match self {
            Self::Normal { mean, sd } => {
                Self::Normal { mean: n * mean, sd: (n * sd.square()).sqrt() }
            }
            Self::Gamma { shape, scale } => Self::Gamma { shape: n * shape, scale: scale.clone() },
            Self::Student { df, location, scale } if df.is(1) => {
                Self::Student { df: df.clone(), location: n * location, scale: n * scale }
            }
            _ => return None,
        })
    }
}

/// The moment of even order of the logistic law with scale 1/π. Its generating function is
/// t / sin t, so its product with the series of sin t / t is 1.
fn logistic_moment(order: i64) -> Expr {
    let mut moments = vec![Expr::from(1)];
    for n in 1..=order / 2 {
        let term = |j: i64| {
            let ways = Expr::from(2 * n).binary(Op::Choose, 2 * j);
            ways * &moments[(n - j) as usize] * Expr::from(-1).pow(j + 1) / (2 * j + 1)
        };
        moments.push(Expr::add_all((1..=n).map(term)));
    }
    moments.swap_remove((order / 2) as usize)
}
