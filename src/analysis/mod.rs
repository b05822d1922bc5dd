//! What the laws and supports of a model's variables settle about an expression: whether a
//! condition can hold, whether a value is defined, and whether a moment exists.
//!
//! Each question has three outcomes. One side is shown from the expression's form, and the other by
//! a concrete sample, which is searched for only where the form does not settle the question.

mod defined;
mod divergence;
mod facts;
mod growth;
mod laws;
mod moment;
mod nonzero;
mod poles;
mod sample;
mod size;
mod smallness;
mod sources;
mod spike;
#[cfg(test)]
mod tests;
mod value;
mod witness;

pub use witness::{Witness, branch};

use crate::lang::{Expr, Var};
use crate::model::Model;
use crate::number::Truth;
use crate::work::Work;
use sources::Source;
use std::cell::Cell;

/// The steps that one argument from form, or one search, may take: some 20 ms.
const STEPS: u64 = 4_000_000;
/// The steps that a visit to one part of an expression takes.
const VISIT: u64 = 40;
/// The most strata of a design that an argument from form takes one by one.
const MOST_APART: usize = 64;

/// What only an engine can work out.
pub trait Engine {
    /// A bracket without brackets: a fraction, an `Op::Within`, or a closed form in its keys.
    fn plain(&self, bracket: &Expr) -> Option<Expr>;

    /// The same for a conditional bracket, where the subject's variables have the given values.
    fn at(&self, _bracket: &Expr, _point: &[(Var, Expr)]) -> Option<Expr> {
        None
    }

    /// Whether an indicator holds with positive probability, where no search has found it to.
    fn is_possible(&self, _indicator: &Expr) -> Truth {
        Truth::Unknown
    }
}

/// Any function can stand for [`Engine::plain`].
impl<F: Fn(&Expr) -> Option<Expr>> Engine for F {
    fn plain(&self, bracket: &Expr) -> Option<Expr> {
        self(bracket)
    }
}

/// How a demand fares that is not shown to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Assurance {
    Shown,
    Assumed,
}

/// A model, with each variable written in independent sources of randomness.
pub struct Analysis<'a> {
    model: &'a Model,
    oracle: &'a dyn Engine,
    /// Whether the oracle is left alone for now.
    is_unaided: Cell<bool>,
    work: Work,
    sources: Vec<Source>,
    /// Each variable in terms of the sources.
    forms: Vec<Expr>,
    /// What `given` and `truncated` demand of every subject or observation.
    conditions: Vec<Expr>,
}

impl Analysis<'_> {
    /// Tries an argument without the oracle, whose work is seldom needed.
    fn unaided(&self, argument: impl FnOnce() -> bool) -> bool {
        self.is_unaided.set(true);
        let is_shown = argument();
        self.is_unaided.set(false);
        is_shown
    }

    /// The work of one argument or search, which grows with the rows of a large design.
    fn steps(&self) -> u64 {
        STEPS * (1 + self.model.design.strata.len() / MOST_APART) as u64
    }

    /// Counts a visit to a part of an expression, unless the work has run out.
    fn visit(&self) -> bool {
        self.work.spend(VISIT).is_ok()
    }
}
