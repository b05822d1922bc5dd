//! Plans: expressions whose brackets have become sums and integrals.

use crate::lang::{Expr, Head, Var, Vars};
use crate::model::old::{Law, Range};
use crate::{Error, Result};

/// What a plan does besides arithmetic. Arguments are listed in square brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `[lo, term, hi]`: the sum over whole numbers from lo to hi.
    Finite,
    /// `[lo, term, envelope, total, ratio, smooth]`: the sum over whole numbers from lo on. The envelope is
    /// not negative and sums to the total, and |term| ≤ |ratio| × envelope where the ratio is defined.
    /// From `smooth` on, if that is a number, the term has no step or kink.
    Endless,
    /// `[stretch, h]`: the integral of h over the attached [`Stretch`], up to a factor that depends
    /// only on its law.
    Stretch,
    /// `[integrand, guide, stand-in, weight]`: the integral over the real line. The guide is a closed
    /// form of the integrand's shape, and the stand-in one of the integral's. The weight is the
    /// variable's density, whose integral is 1 if it is nested.
    Integral,
    /// `[x]`: x, hidden from algebra, and from the integrator, which works out both branches of an `if`.
    Lazy,
    /// `[ratio]`: the attached [`Ratio`].
    Ratio,
    /// `[enumeration]`: the attached [`Enumeration`].
    Enumeration,
}

const STEPS: [Step; 7] = [
    Step::Finite,
    Step::Endless,
    Step::Stretch,
    Step::Integral,
    Step::Lazy,
    Step::Ratio,
    Step::Enumeration,
];

/// The variable of an integral over the real line, before it is bound.
pub const U: Var = Var::Spare(9);
/// What varies from one sample to the next in an [`Enumeration`].
pub const COUNTS: Var = Var::Spare(10);

/// The most bound variables, one within another.
const MOST_BOUND: u8 = 31;

impl Step {
    /// The step that `e` is, and the variable that it binds.
    pub fn of(e: &Expr) -> Option<(Self, Var)> {
        match *e.head() {
            Head::Plan(tag, bound) => Some((STEPS[usize::from(tag)], Var::Bound(bound))),
            _ => None,
        }
    }

    /// The variable that a step binds.
    pub fn variable(step: &Expr) -> Var {
        Self::of(step).map_or(U, |(_, var)| var)
    }

    /// Builds the step, binding `var` in its arguments to a number that nothing within uses.
    pub fn bind(self, var: Var, args: &[&Expr]) -> Result<Expr> {
        let unused = |e: &&Expr| e.vars().bound().map(|k| k as u8 + 1).fold(e.binders(), u8::max);
        let bound = args.iter().map(unused).max().unwrap_or(0);
        if bound >= MOST_BOUND {
            return Err(Error::out_of_reach("its conditional brackets nest too deeply"));
        }
        let variable = Var::Bound(bound).into();
        let args = args.iter().map(|arg| arg.substitute(var, &variable));
        Ok(Expr::new(Head::Plan(self as u8, bound), args))
    }

    /// Builds a step that binds nothing.
    pub fn with(self, arg: Expr) -> Expr {
        let unused = arg.vars().bound().map(|k| k as u8 + 1).fold(arg.binders(), u8::max);
        Expr::new(Head::Plan(self as u8, unused.min(MOST_BOUND)), [arg])
    }
}

/// Whether `e` has a sum or integral that depends on `vars`.
pub fn has_step_in(e: &Expr, vars: impl Into<Vars>) -> bool {
    let vars = vars.into();
    let parts = Expr::postorder(std::slice::from_ref(e), |e| e.has(vars) && e.as_op().is_some());
    parts.iter().any(|e| e.has(vars) && Step::of(e).is_some())
}

/// A range within which the density of one of the prior's laws is smooth.
#[derive(Debug, Hash)]
pub struct Stretch {
    pub law: Law,
    /// The law's unnormalised density on the range, in `a`.
    pub density: Expr,
    pub range: Range,
    pub is_whole: bool,
}

/// The moment E[S₁ ⋯ S_r / Π D^power] of sums over m independent subjects, where each
/// denominator D depends only on discrete cells of a subject.
#[derive(Debug, Hash)]
pub struct Ratio {
    pub m: u64,
    /// Each denominator's power, and a positive lower bound on one subject's share of it.
    pub denominators: Vec<(Expr, Expr)>,
    pub strips: Vec<Strip>,
    /// The ways to share the numerator's factors among distinct subjects: how many are alike,
    /// and the block that each subject takes.
    pub partitions: Vec<(u64, Vec<usize>)>,
    /// Whether the numerator is a square.
    pub is_square: bool,
    /// The chance of the model's `given`, by which every cell's weights are still to be divided.
    pub chance: Expr,
}

/// The cells at which `var` runs through the whole numbers from `lo`. A column is a list of
/// series from `lo`, whose terms add up to its weight at each cell.
#[derive(Debug, Hash)]
pub struct Strip {
    pub var: Var,
    pub lo: Expr,
    /// A subject's share of each denominator, in `var`.
    pub shares: Vec<Expr>,
    /// First E[the shares' total; cell], then E[each block's product; cell].
    pub columns: Vec<Vec<Expr>>,
}

/// The mean of `statistic` over the ways in which subjects can fall into cells.
#[derive(Debug, Hash)]
pub struct Enumeration {
    /// For each group of like subjects, their number and the chance of each of their cells.
    pub groups: Vec<(u64, Vec<Expr>)>,
    /// In the counts of the cells, numbered through all groups: see [`count`].
    pub statistic: Expr,
}

/// The number of subjects in a cell of an [`Enumeration`].
pub fn count(cell: usize) -> Expr {
    Expr::new(Head::Lookup(cell), [COUNTS.into()])
}

/// What a step of this kind carries in its first argument.
pub fn attached<T: 'static>(step: &Expr) -> &T {
    step.args()[0].attachment().expect("each kind of step is built with its own kind of attachment")
}
