//! Checks formulas about samples of independent subjects.
//!
//! A [`Model`] gives each of `m` subjects some variables and their laws. Expressions such as
//! `Var[mean(y)]` are worked out from their definitions by one of four [routes](Route): exact
//! fractions, proved enclosures, quadrature or simulation. Every [`Estimate`] carries its route and its error.
//!
//! ```
//! use latentcheck::{Claim, Method, ModelSpec, Options, Verdict};
//!
//! // Each subject has four trials, with a chance of success that follows a beta law.
//! let spec = ModelSpec::new("bernoulli", "beta(2, 3)").size(4);
//!
//! let variance = spec.build()?.eval("Var[Ybar]", &Options::from(Method::Rational))?;
//! assert_eq!(variance.fraction.as_deref(), Some("9/100"));
//!
//! // This formula forgets to divide the variance within a subject by the size.
//! let claim = Claim::new("Var[Ybar] == Var[a] + E[v]", &spec);
//! assert_eq!(claim.check(&Options::default())?.verdict, Verdict::Refuted);
//!
//! // Any variables will do: the outcome of a trial, in the arm that is treated.
//! let trial = ModelSpec::general("treated ~ bernoulli(0.5); y ~ poisson(2 + treated)").build()?;
//! let mean = trial.eval("E[y | treated == 1]", &Options::default())?;
//! assert_eq!(mean.fraction.as_deref(), Some("3"));
//! # Ok::<(), latentcheck::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Evaluate expressions | [`ModelSpec`], [`Model::eval`], [`Options`] |
//! | Derive formulas | [`ModelSpec::derive`] |
//! | Judge formulas and search for counterexamples | [`Claim`], [`check`] |
//! | Evaluate over a grid of models | [`Study`] |
//! | Apply estimators to data | [`estimate`] |
//! | Write tables, JSON, CSV, Markdown, LaTeX or HTML | [`report`] |
//! | Run any of these with progress, cancellation and a stack that no input overflows | [`Task`] |
//!
//! A question without a trustworthy answer gives an [`Error`] that says why.
//!
//! The default feature `cli` adds the module `command`, on which the command line and the packages
//! for Python and R are built. The manual in `docs/` describes the language of expressions, the models and the claim files.

mod analysis;
mod claim;
#[cfg(feature = "cli")]
pub mod command;
mod efficiency;
mod error;
pub mod estimate;
mod evaluate;
mod exact;
mod grid;
mod lang;
mod model;
mod number;
pub mod report;
mod simulate;
mod study;
mod task;
#[cfg(test)]
#[path = "../tests/suite/thorough.rs"]
mod thorough;
mod work;

pub use claim::{
    Case, Claim, Correction, Counterexample, Judgement, Reach, Reading, Verdict, check,
};
pub use error::{Diagnostic, Error, Result};
pub use evaluate::{
    Bias, Comparison, Covariance, Derivation, Effort, Enclosure, Estimate, Explanation, Fraction,
    Influence, Method, Options, RelativeEfficiency, Replicates, Residual, ResidualPoint, Route,
    Sampling, Score, TimedRun,
};
pub use grid::Cell;
pub use model::{Model, ModelSpec};
pub use study::{Batch, Shard, Study, StudyRow};
pub use task::{Progress, Task};
