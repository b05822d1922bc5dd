//! Models: a family of observations, a prior for the latent mean, and a law of sizes.

mod count;
mod family;
mod law;
mod range;
mod read;
mod read_prior;
mod read_size;
mod shared;
mod size;
mod spec;

pub use count::Count;
pub use family::Family;
pub use law::Law;
pub use range::{Range, compare};
pub use shared::Shared;
pub use size::{Part, Size};
pub use spec::ModelSpec;

use crate::Error;
use crate::lang::{Expr, Scope, Var};

/// A checked model of a sample of independent subjects. [`ModelSpec::build`] makes one.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) family: Family,
    pub(crate) prior: Law,
    pub(crate) size: Size,
    pub(crate) m: u64,
    /// The indicator on which each subject is conditioned: 1 if there is none.
    pub(crate) given: Expr,
    /// What names mean in expressions about this model.
    pub(crate) scope: Scope,
    /// What only an engine can check.
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) spec: ModelSpec,
    pub(crate) shared: Shared,
}

/// A fault in the model if `violation`, an indicator in `a`, holds with positive chance.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub violation: Expr,
    /// The law of `a`, where it is not the prior.
    pub under: Option<Law>,
    pub error: Error,
}

impl Model {
    /// The number of subjects in a sample.
    pub fn m(&self) -> u64 {
        self.m
    }

    /// Whether `text` depends on m, which was left at its default of 1, perhaps by oversight.
    pub(crate) fn assumes_one_subject(&self, text: &str) -> bool {
        self.spec.m.is_none()
            && !self.scope.fixed
            && self.scope.read(text).is_ok_and(|e| e.has(Var::M))
    }

    /// The text from which the model was built.
    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }
}
