//! Models: the variables of one subject, each with its law given those before it.

mod any;
mod design;
mod family;
mod general;
mod read;
mod read_law;
mod shared;
mod short;
mod spec;
mod support;

pub use design::{Design, Stratum};
pub use family::Family;
pub use shared::Shared;
pub use spec::ModelSpec;
pub use support::Support;

use crate::Error;
use crate::lang::{Expr, Law, Scope, Var};

/// A checked model of a sample of independent subjects. [`ModelSpec::build`] makes one.
#[derive(Clone, Debug)]
pub struct Model {
    /// In the order declared, so that each is at its own [`Var::place`].
    pub(crate) variables: Vec<Variable>,
    pub(crate) design: Design,
    pub(crate) m: u64,
    /// The indicator on which each subject is conditioned: 1 if there is none.
    pub(crate) given: Expr,
    /// The variables' values, before `given` is taken into account.
    pub(crate) support: Support,
    /// The family, if the model was written in the short form.
    pub(crate) short: Option<Family>,
    /// What names mean in expressions about this model.
    pub(crate) scope: Scope,
    /// What only an engine can check.
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) spec: ModelSpec,
    pub(crate) shared: Shared,
}

/// A variable of one subject.
///
/// One with `copies` is an observation. The next two variables are then its [`Law::Total`] and its
/// [`Law::SampleVariance`], which an engine may reach without the single observations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variable {
    pub var: Var,
    pub law: Law,
    /// The number of observations. Variables with the same number pair up.
    pub copies: Option<Expr>,
}

/// What must hold of a model, but cannot be told from its text.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub demand: Condition,
    /// What to say if it is not met.
    pub error: Error,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// This indicator has chance 0.
    Never(Expr),
    /// The same, where the variable has this law in place of its own.
    NeverUnder(Expr, Var, Law),
    /// The variable's typed and truncated parts have a mass that is positive and finite.
    Mass(Var),
}

impl Model {
    /// The number of subjects in a sample.
    pub fn m(&self) -> u64 {
        self.m
    }

    /// The declaration of a subject's or an observation's variable.
    pub(crate) fn variable(&self, var: Var) -> &Variable {
        &self.variables[var.place().unwrap_or(0)]
    }

    /// The short form's family. A general model has one with nothing to know, and no natural parameter.
    pub(crate) fn family(&self) -> &Family {
        self.short.as_ref().unwrap_or(&Family::Constant)
    }

    /// The short form's prior.
    pub(crate) fn prior(&self) -> &Law {
        &self.variable(Var::A).law
    }

    /// Whether `text` depends on m, which was left at its default of 1, perhaps by oversight.
    pub(crate) fn assumes_one_subject(&self, text: &str) -> bool {
        self.spec.m.is_none()
            && self.design.columns.is_empty()
            && self.scope.read(text).is_ok_and(|e| e.has(Var::M))
    }

    /// The text from which the model was built.
    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }
}
