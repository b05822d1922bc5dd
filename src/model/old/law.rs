//! Priors: laws of the latent mean, or of the natural parameter.

use super::{Family, Range, compare};
use crate::lang::{Expr, Var};

/// A law on the real line. Parameters are constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Law {
    Beta {
        p: Expr,
        q: Expr,
    },
    Gamma {
        shape: Expr,
        rate: Expr,
    },
    InverseGamma {
        shape: Expr,
        scale: Expr,
    },
    Normal {
        mean: Expr,
        sd: Expr,
    },
    Lognormal {
        meanlog: Expr,
        sdlog: Expr,
    },
    Point(Expr),
    /// An unnormalised density in `a`; a uniform law has density 1.
    Density(Expr, Range),
    /// The law given that it falls in the closed range.
    Truncated(Box<Law>, Range),
    /// The law of the mean when θ follows the inner law, which holds no `Natural` itself.
    Natural(Box<Law>),
    /// Positive weights that sum to 1.
    Mix(Vec<(Expr, Law)>),
}

impl Law {
    /// The unnormalised density in `a` of a law that is neither an atom nor made from others.
    pub fn density(&self) -> Option<(Expr, Range)> {
        let (a, positive) = (Expr::from(Var::A), Range::above(0.into()));
        let bell = |z: Expr| (-z.pow(2) / 2).exp();
        Some(match self {
            Self::Beta { p, q } => {
                (a.pow(p - 1) * (1 - &a).pow(q - 1), Range::between(0.into(), 1.into()))
            }
            Self::Gamma { shape, rate } => (a.pow(shape - 1) * (-(rate * &a)).exp(), positive),
            Self::InverseGamma { shape, scale } => {
                (a.pow(-shape - 1) * (-(scale / &a)).exp(), positive)
            }
            Self::Normal { mean, sd } => (bell((a - mean) / sd), Range::ALL),
            Self::Lognormal { meanlog, sdlog } => (bell((a.log() - meanlog) / sdlog) / a, positive),
            Self::Density(density, range) => (density.clone(), range.clone()),
            Self::Point(_) | Self::Truncated(..) | Self::Natural(_) | Self::Mix(_) => return None,
        })
    }

    /// A range that holds the law.
    pub fn support(&self, family: &Family) -> Range {
        match self {
            Self::Point(x) => Range::between(x.clone(), x.clone()),
            Self::Truncated(law, range) => law.support(family).intersect(range),
            Self::Natural(law) => law.support(family).to_means(family),
            Self::Mix(parts) => parts
                .iter()
                .map(|(_, law)| law.support(family))
                .reduce(Range::hull)
                .unwrap_or(Range::ALL),
            _ => self.density().map_or(Range::ALL, |(_, range)| range),
        }
    }

    /// The laws from which this one is made: atoms and densities.
    pub fn leaves(&self) -> Vec<&Law> {
        match self {
            Self::Truncated(law, _) | Self::Natural(law) => law.leaves(),
            Self::Mix(parts) => parts.iter().flat_map(|(_, law)| law.leaves()).collect(),
            leaf => vec![leaf],
        }
    }

    /// The distinct atoms, in order.
    pub fn atoms(&self, family: &Family) -> Vec<Expr> {
        let mut atoms = match self {
            Self::Point(x) => vec![x.clone()],
            Self::Natural(law) => {
                law.atoms(family).iter().filter_map(|x| family.mean_at(x)).collect()
            }
            Self::Truncated(law, range) => {
                law.atoms(family).into_iter().filter(|x| range.holds(x)).collect()
            }
            Self::Mix(parts) => parts.iter().flat_map(|(_, law)| law.atoms(family)).collect(),
            _ => Vec::new(),
        };
        atoms.sort_by(compare);
        atoms.dedup_by(|x, y| compare(x, y).is_eq());
        atoms
    }

    /// Whether the law is made of atoms alone.
    pub fn is_discrete(&self) -> bool {
        self.leaves().iter().all(|leaf| matches!(leaf, Self::Point(_)))
    }

    /// Whether the law has no atom.
    pub fn is_continuous(&self) -> bool {
        !self.leaves().iter().any(|leaf| matches!(leaf, Self::Point(_)))
    }
}
