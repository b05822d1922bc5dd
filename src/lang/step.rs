//! The steps of a plan: what it does besides arithmetic.
//!
//! The exact engine turns each bracket into an expression over such steps, and works that out.

use super::{Continuous, Expr, Head, Range, Var, Vars};
use crate::{Error, Result};
use std::sync::Arc;

/// A sum, an integral, or something else that is worked out as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Sum(FiniteSum),
    Series(Series),
    Integral(Integral),
    Line(LineIntegral),
    /// An expression hidden from algebra, and from the integrator, which works out both branches of an `if`.
    Opaque(Expr),
    /// The constant at `index` of a list, counted from 0.
    Entry {
        index: Expr,
        values: Arc<[Expr]>,
    },
    /// The density of a law at a point, or the chance below the point.
    Inversion {
        law: Arc<Inverted>,
        at: Expr,
        is_density: bool,
    },
    /// A number that is estimated to lie between two others.
    Between(Expr, Expr),
    Moment(Moment),
    Ratio(Arc<Ratio>),
    Enumeration(Arc<Enumeration>),
    Lattice(Arc<Lattice>),
}

/// An expectation that only symbols can take further: with `var` drawn from the law `any` of the
/// variable `of`, or else over the whole sample.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Moment {
    pub var: Var,
    pub of: Option<Var>,
    pub term: Expr,
    /// As in [`super::Any`].
    pub given: Vec<(Var, Expr)>,
}

/// The sum of `term` over the whole numbers from `lo` to `hi`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FiniteSum {
    pub var: Var,
    pub lo: Expr,
    pub hi: Expr,
    pub term: Expr,
}

/// The sum of `term` over the whole numbers from `lo` on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Series {
    pub var: Var,
    pub lo: Expr,
    pub term: Expr,
    /// Terms that are not negative, and that show where the series has its mass.
    pub envelope: Expr,
    /// The sum of the envelope, unless the term may outgrow it.
    pub total: Option<Expr>,
    /// If known, a function with |term| ≤ |ratio| × envelope.
    pub ratio: Option<Expr>,
    /// If known, the number from which the term has no step or kink.
    pub smooth_from: Option<i64>,
}

/// The integral of `integrand` over `range`, against the density of `law`. A typed density is
/// taken as it stands, without normalising.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Integral {
    pub var: Var,
    pub law: Continuous,
    /// Part of the law's support.
    pub range: Range,
    pub integrand: Expr,
}

/// The integral of `integrand` over the real line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LineIntegral {
    pub var: Var,
    pub integrand: Expr,
    /// A density of the variable that shows where the integrand may have mass.
    pub weight: Expr,
    /// A closed form with the integrand's rough shape.
    pub guide: Expr,
}

/// A law that is known by its characteristic function.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Inverted {
    /// Σ λ χ²(df, noncentrality), plus a normal variable with mean 0.
    ChiSquares { terms: Vec<[Expr; 3]>, variance: Expr },
    /// A sum of independent terms. Only its density is worked out.
    Sum(Vec<Summand>),
}

/// Independent copies of a term. With each piece's chance, it is the integrand at a draw from that law.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Summand {
    pub copies: u64,
    pub pieces: Vec<(Expr, Integral)>,
}

/// The moment E[S₁ ⋯ S_r / Π D^power] of sums over m alike subjects, where each
/// denominator D depends only on discrete cells of a subject.
#[derive(Debug, PartialEq, Eq, Hash)]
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
/// sums and series from `lo`, whose terms add up to its weight at each cell.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Strip {
    pub var: Var,
    pub lo: Expr,
    /// A subject's share of each denominator, in `var`.
    pub shares: Vec<Expr>,
    /// First E[the shares' total; cell], then E[each block's product; cell].
    pub columns: Vec<Vec<Expr>>,
}

/// The mean of `statistic` over the ways in which subjects can fall into cells.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Enumeration {
    /// For each stratum, its number of subjects and the chance of each of their cells.
    pub groups: Vec<(u64, Vec<Expr>)>,
    /// In the [counts](Self::count) of the cells, numbered through all groups.
    pub statistic: Expr,
}

impl Enumeration {
    /// The number of subjects in a cell.
    pub fn count(cell: usize) -> Expr {
        Expr::new(Head::Lookup(cell), [Var::Argument.into()])
    }
}

/// The whole coordinates of a point of a lattice. A lattice of lower rank uses the last.
pub type Site = [i64; 4];

/// For each stratum, its number of subjects, and the sites that one can take with their weights.
pub type Groups<W> = Vec<(u64, Vec<(Site, Vec<W>)>)>;

/// The mean of a statistic over the law of a sum of independent sites.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Lattice {
    pub rank: usize,
    /// A site's first weight is its chance. The others are E[x^k / k!; site] for the terms x of
    /// sums that are carried along, since those multiply as the coefficients of power series do.
    pub groups: Groups<Expr>,
    /// Each i, j, k for which weight i times weight j adds to weight k.
    pub products: Vec<[usize; 3]>,
    /// What multiplies each weight of the sum, in its coordinates as [`Enumeration::count`]s.
    pub statistics: Vec<Expr>,
    /// At least the chance that some subject has none of the sites.
    pub cut: Expr,
    /// A chance of 2^−depth may be dropped besides.
    pub depth: Option<u32>,
    /// If known, a bound on what an event of chance [`Var::Argument`] adds to the mean.
    pub error: Option<Expr>,
}

impl Step {
    /// The variable that the step binds, and its expressions that may depend on variables.
    fn open(&mut self) -> (Option<&mut Var>, Vec<&mut Expr>) {
        match self {
            Self::Sum(FiniteSum { var, lo, hi, term }) => (Some(var), vec![lo, hi, term]),
            Self::Series(Series { var, lo, term, envelope, total, ratio, .. }) => {
                (Some(var), [lo, term, envelope].into_iter().chain(total).chain(ratio).collect())
            }
            Self::Integral(Integral { var, law, range, integrand }) => {
                let parts = [integrand].into_iter().chain(law.parameters_mut());
                (Some(var), parts.chain(range.ends_mut()).collect())
            }
            Self::Line(LineIntegral { var, integrand, weight, guide }) => {
                (Some(var), vec![integrand, weight, guide])
            }
            Self::Inversion { at, .. } => (None, vec![at]),
            Self::Between(x, y) => (None, vec![x, y]),
            Self::Moment(Moment { var, term, given, .. }) => {
                (Some(var), given.iter_mut().map(|(_, x)| x).chain([term]).collect())
            }
            Self::Opaque(x) | Self::Entry { index: x, .. } => (None, vec![x]),
            Self::Ratio(_) | Self::Enumeration(_) | Self::Lattice(_) => (None, Vec::new()),
        }
    }

    pub fn var(&self) -> Option<Var> {
        match self {
            Self::Sum(FiniteSum { var, .. })
            | Self::Series(Series { var, .. })
            | Self::Integral(Integral { var, .. })
            | Self::Moment(Moment { var, of: Some(_), .. })
            | Self::Line(LineIntegral { var, .. }) => Some(*var),
            _ => None,
        }
    }

    /// The step as an expression, with its variable renamed to a bound one that nothing within uses.
    pub fn bind(mut self) -> Result<Expr> {
        if let (Some(var), parts) = self.open() {
            let bound = first_unused(parts.iter().map(|e| &**e))?;
            let value = Expr::from(bound);
            parts.into_iter().for_each(|e| *e = e.substitute(*var, &value));
            *var = bound;
        }
        Ok(self.into())
    }

    /// The same step with other expressions, in the order of its node's arguments.
    pub(super) fn with(&self, args: &[Expr]) -> Self {
        let mut step = self.clone();
        step.open().1.into_iter().zip(args).for_each(|(e, new)| *e = new.clone());
        step
    }
}

/// The step as it stands: its variable must be bound already.
impl From<Step> for Expr {
    fn from(mut step: Step) -> Self {
        let args: Vec<Expr> = step.open().1.into_iter().map(|e| e.clone()).collect();
        Self::new(Head::Step(Box::new(step)), args)
    }
}

/// The first bound variable above all that `parts` use.
fn first_unused<'a>(parts: impl Iterator<Item = &'a Expr>) -> Result<Var> {
    let above = |e: &Expr| e.vars().bound().map(|k| k as u8 + 1).fold(e.binders(), u8::max);
    let number = Some(parts.map(above).max().unwrap_or(0)).filter(|&k| k < Var::MOST_BOUND);
    number
        .map(Var::Bound)
        .ok_or_else(|| Error::out_of_reach("its sums and integrals nest too deeply"))
}

/// A plan as a function of some variables.
#[derive(Clone, Debug)]
pub struct Function {
    /// Bound variables, in the order of the arguments.
    pub vars: Vec<Var>,
    pub body: Expr,
}

impl Function {
    pub fn new(plan: &Expr, arguments: &[Var]) -> Result<Self> {
        let mut function = Self { vars: Vec::new(), body: plan.clone() };
        for &argument in arguments {
            let taken: Vec<Expr> = function.vars.iter().map(|&var| var.into()).collect();
            let var = first_unused(taken.iter().chain([&function.body]))?;
            function.body = function.body.substitute(argument, &var.into());
            function.vars.push(var);
        }
        Ok(function)
    }
}

impl Expr {
    pub fn as_step(&self) -> Option<&Step> {
        if let Head::Step(step) = self.head() { Some(step) } else { None }
    }

    /// This as one step, which later algebra leaves alone.
    pub fn opaque(&self) -> Self {
        Step::Opaque(self.clone()).into()
    }

    /// Whether this has a step that depends on `vars`.
    pub fn has_step_in(&self, vars: impl Into<Vars>) -> bool {
        let vars = vars.into();
        let is_open = |e: &Expr| e.has(vars) && e.as_op().is_some();
        let parts = self.parts(is_open);
        parts.iter().any(|e| e.has(vars) && e.as_step().is_some())
    }
}
