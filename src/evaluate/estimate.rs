//! A number, with the route that gave it and its error.

use serde::{Deserialize, Serialize};
use std::fmt;

/// An exact fraction of any size.
pub type Fraction = dashu_ratio::RBig;

/// The route by which a value was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// Exact fractions.
    Rational,
    /// A proved interval.
    Enclosure,
    /// Integration and summation in ball arithmetic.
    Quadrature,
    /// Monte Carlo.
    Simulation,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The value of an expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The nearest double. It is always finite.
    pub value: f64,
    /// The absolute error: 0 for a fraction, a bound under quadrature or enclosure, and one
    /// standard error under simulation, where [`Estimate::doubt`] says whether to trust it.
    pub error: f64,
    /// Whether the error is a proved bound. Otherwise it is estimated, or a standard error.
    #[serde(default)]
    pub proved: bool,
    /// What a simulated moment assumes, such as that it exists. A claim that rests on it is at
    /// best consistent.
    pub note: Option<String>,
    /// The route.
    pub route: Route,
    /// The exact value in lowest terms, such as `17/176` or `3`, by the rational route.
    pub fraction: Option<String>,
    /// The proved interval, by the enclosure route.
    pub enclosure: Option<Enclosure>,
    /// How it was simulated, by the simulation route.
    pub sampling: Option<Sampling>,
}

/// An interval that provably contains a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enclosure {
    /// A decimal, rounded down.
    pub lower: String,
    /// A decimal, rounded up.
    pub upper: String,
}

/// The facts of a simulation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// The number of samples drawn.
    pub replicates: u64,
    /// Whether a control variate was used.
    pub controlled: bool,
    /// Why the standard error cannot be trusted, if it cannot.
    pub doubt: Option<String>,
    /// Whether the only doubt is a replicate whose share of the sum of squares is from 1% to 5%,
    /// or that all replicates agree. The standard error is then still a rough guide.
    pub is_borderline: bool,
    /// Whether all replicates agree.
    #[serde(default)]
    pub is_constant: bool,
}

impl Estimate {
    /// The exact value, by the rational route.
    pub fn rational(&self) -> Option<Fraction> {
        self.fraction.as_ref()?.parse().ok()
    }

    /// Why a simulation is uninformative, if it is. Its standard error then decides nothing.
    pub fn doubt(&self) -> Option<&str> {
        self.sampling.as_ref()?.doubt.as_deref()
    }

    /// Whether it comes from no replicates, or from ones that were all alike.
    pub(crate) fn never_varied(&self) -> bool {
        self.sampling.as_ref().is_none_or(|sampling| sampling.is_constant)
    }
}
