//! How to evaluate.

/// Which route to take. A named route that cannot answer says so, and never falls back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Method {
    /// The most exact route that is quick.
    #[default]
    Auto,
    /// Exact fractions.
    Rational,
    /// Integration over the prior and sums over the data, with an error bound.
    Quadrature,
    /// An interval that provably contains the value.
    Enclosure,
    /// Plain Monte Carlo, independent of the other routes.
    Simulation,
}

/// How many samples to simulate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Replicates {
    /// A million, or fewer where samples are large.
    #[default]
    Auto,
    /// This many.
    Exactly(u64),
    /// As many as make every figure as precise as this many plain replicates would. That is
    /// fewer only with a control, and a seeded pilot sets the count.
    AsPreciseAs(u64),
}

/// The work limit of the exact routes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Some tens of milliseconds for each route.
    Quick,
    /// Some seconds.
    #[default]
    Full,
}

/// The settings of an evaluation. Threads come from the [`Task`](crate::Task) or rayon pool in which
/// it runs, and change no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The route.
    pub method: Method,
    /// The length of a simulation.
    pub replicates: Replicates,
    /// The seed of a simulation.
    pub seed: u64,
    /// The significant digits that an enclosure must reach, if more than 12.
    pub digits: Option<u32>,
    /// A statistic with exact moments, close to those that [`Method::Auto`] has to simulate.
    /// Only their difference is then simulated.
    pub control: Option<String>,
    /// The work limit.
    pub effort: Effort,
}

impl Options {
    /// Takes the control that a file names, unless one is set or plain simulation is asked for.
    pub(crate) fn default_control(&mut self, control: Option<&str>) {
        if self.control.is_none() && self.method != Method::Simulation {
            self.control = control.map(str::to_owned);
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Method::Auto.into()
    }
}

impl From<Method> for Options {
    fn from(method: Method) -> Self {
        Self {
            method,
            replicates: Replicates::default(),
            seed: 2017,
            digits: None,
            control: None,
            effort: Effort::default(),
        }
    }
}
