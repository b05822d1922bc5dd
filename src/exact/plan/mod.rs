//! From a query to a plan: every bracket becomes arithmetic over sums and integrals.
//!
//! Nothing here knows an estimator or a theorem. An expression is *lowered* once it holds no
//! bracket, only steps.

mod asymptotic;
mod defined;
mod sample;
mod subject;
mod symbols;

pub use sample::enumeration::multisets;
pub use subject::Subject;

use super::memory::Memory;
use super::{Rigour, Symbolic};
use crate::analysis::Assurance;
use crate::lang::{Expr, Head, Step, Tape, Var, Vars};
use crate::model::{Model, Support};
use crate::number::{Algebra, Ball, Interval, Op, Truth};
use crate::work::Work;
use crate::{Error, Result};
use std::cmp::Ordering;
use std::hash::Hash;

/// What a planner may ask about the lowered constants that it has built.
pub trait Oracle {
    /// The sign. `None` means that it cannot be told, and is never to be read as 0.
    fn sign(&self, constant: &Expr) -> Result<Option<Ordering>>;

    /// The constant in double precision.
    fn rounded(&self, constant: &Expr) -> Result<Ball>;

    /// The constant as a fraction, if it is quickly seen to be one, and otherwise as it is.
    fn simplest(&self, constant: &Expr) -> Expr;

    /// A range that holds the constant.
    fn interval(&self, constant: &Expr) -> Interval;

    /// The constant to nearly all the digits of a double, or 0 if many more cannot tell it from 0.
    fn double(&self, constant: &Expr) -> Option<f64>;

    /// A number near the constant, or 0 if that has no value. Any number serves as a centre.
    fn centre(&self, constant: &Expr) -> Expr;

    /// The engine, if constants may hold symbols.
    fn symbolic(&self) -> Option<&Symbolic<'_>> {
        None
    }
}

/// Turns the brackets of one model into steps.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub(super) model: &'a Model,
    pub(super) subject: &'a Subject,
    pub(super) rigour: Rigour,
    pub(super) work: &'a Work,
    pub(super) memory: &'a Memory,
    pub(super) oracle: &'a dyn Oracle,
}

/// The work of planning one thing, besides what it counts itself.
const PLANNING: u64 = 1000;

impl Planner<'_> {
    /// Replaces every bracket in `e` by its plan, and `m` by its value.
    pub fn lower(&self, e: &Expr) -> Result<Expr> {
        e.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::MODEL | Var::M) => Ok(Some(e.clone())),
            Head::Var(_) => Ok(Some(self.m())),
            Head::Op(Op::If) if !e.args()[0].has(Vars::RANDOM) => self.branch(e.args()).map(Some),
            Head::Number(_) | Head::Op(_) | Head::Lookup(_) => Ok(None),
            Head::Sum | Head::Prod | Head::OrderStat | Head::Outer | Head::Total => Ok(None),
            Head::Step(_) => Ok(Some(e.clone())),
            _ => self.once("lower", e, || self.bracket(e).map(sealed)).map(Some),
        })
    }

    fn m(&self) -> Expr {
        self.model.symbol("m").map_or_else(|| (self.model.m as i64).into(), Expr::from)
    }

    /// The result of `task` on `e`, worked out once for this model.
    fn once(&self, task: &str, e: &Expr, plan: impl FnOnce() -> Result<Expr>) -> Result<Expr> {
        self.memory.remember(self.work, (task, e.digest()), || {
            self.memory.use_own();
            self.work.spend(PLANNING).and_then(|()| plan())
        })
    }

    /// A plan about one subject, which models that differ only in m share.
    fn shared(&self, key: impl Hash + Copy, plan: impl FnOnce() -> Result<Expr>) -> Result<Expr> {
        let plan = || self.work.spend(PLANNING).and_then(|()| plan());
        let shared = || self.memory.share(self.work, (self.subject.digest, key), plan);
        self.memory.remember(self.work, key, shared)
    }

    fn sign(&self, constant: &Expr) -> Result<Option<Ordering>> {
        self.oracle.sign(constant)
    }

    /// Whether an expectation's plan is 0. A term of weight 0 in it may be undefined.
    fn is_zero(&self, plan: &Expr) -> Result<Truth> {
        Ok(Truth::of_sign(self.sign(&sealed(plan.clone()))?, Ordering::is_eq))
    }

    fn centre(&self, constant: &Expr) -> Expr {
        self.oracle.centre(constant)
    }

    /// A range that holds a lowered expression for every subject or sample of the model.
    pub fn range(&self, e: &Expr) -> Interval {
        self.range_in(e, &self.subject.support)
    }

    /// The same for every subject, whether or not it meets the model's `given`.
    fn full_range(&self, e: &Expr) -> Interval {
        self.range_in(e, &self.model.support)
    }

    fn range_in(&self, e: &Expr, support: &Support) -> Interval {
        let is_constant =
            |e: &Expr| !e.has(Vars::RANDOM | Vars::SPARE | Vars::BOUND | Var::Argument);
        let tape = Tape::new(std::slice::from_ref(e), is_constant);
        let m = self.model.symbol("m").map_or(Interval::point(self.model.m as f64), |m| m.range);
        let input = |e: &Expr| match (e.head(), e.args()) {
            (Head::Number(x), _) => Interval::ratio(x),
            _ if e.vars() == Vars::NONE => e.constant(),
            _ if is_constant(e) => self.oracle.interval(e),
            (Head::Var(var), _) => support.of_variable(*var),
            (Head::Sum, [term]) => self.range(term).binary(Op::Mul, m),
            (Head::Prod, [term]) if self.range(term).lo >= 0.0 => {
                self.range(term).binary(Op::Pow, m)
            }
            (Head::OrderStat | Head::Outer, [term, ..]) => self.range(term),
            (Head::Total, [term, count]) => {
                self.range_in(term, support).binary(Op::Mul, self.range_in(count, support))
            }
            _ => Interval::ALL,
        };
        *tape.run(&mut tape.inputs.iter().map(input).collect())
    }

    /// Lowers only the branch that a constant condition takes, if that is known.
    fn branch(&self, args: &[Expr]) -> Result<Expr> {
        let condition = self.lower(&args[0])?;
        let sign = if condition.has(Vars::SPARE) { None } else { self.sign(&condition)? };
        match sign {
            Some(sign) => self.lower(&args[if sign.is_eq() { 2 } else { 1 }]),
            None => Ok(condition.if_else(self.lower(&args[1])?, self.lower(&args[2])?)),
        }
    }

    /// The proof that E[x] is infinite, if a quick try at working it out finds one.
    fn divergence(&self, x: &Expr) -> Option<Error> {
        const QUICK: u64 = 4_000_000;
        (self.range(x).lo >= 0.0 && self.oracle.symbolic().is_none()).then_some(())?;
        let tried = self.work.within(QUICK, || self.oracle.rounded(&self.expectation(x)?));
        tried.err().filter(|error| matches!(error, Error::Infinite(_)))
    }

    fn bracket(&self, e: &Expr) -> Result<Expr> {
        let args = e.args();
        let checked = |x: &Expr| self.require_defined(x, &1.into()).and_then(|()| self.lower(x));
        match e.head() {
            Head::Expect => {
                let x = checked(&args[0])?;
                match self.require_absolute_mean(&args[0]) {
                    Ok(()) => self.expectation(&x),
                    Err(doubt @ Error::OutOfReach(_)) => Err(self.divergence(&x).unwrap_or(doubt)),
                    Err(error) => Err(error),
                }
            }
            Head::Cov => {
                let (x, y) = (checked(&args[0])?, checked(&args[1])?);
                if self.cross_moment(&args[0], &args[1], 1)? == Assurance::Assumed && x != y {
                    self.require_absolute_mean(&(&args[0] * &args[1]))?;
                }
                self.covariance(&x, &y)
            }
            Head::Given => self.conditional(&args[0], &args[1], &args[2..]),
            Head::GivenSample => self.given_sample(&args[0], &args[1], &args[2..]),
            Head::Quantile => self.quantile(&args[0], &args[1], &args[2]),
            Head::Limit => self.unless_tails_cancel(e, self.limit(&args[0])),
            Head::Coefficient => self.coefficient(&args[0], &args[1]),
            Head::ABias => self.unless_tails_cancel(e, self.asymptotic_bias(&args[0])),
            Head::Root(root) if !e.has(Vars::RANDOM | Vars::SPARE) => {
                self.constant_root(root, args)
            }
            Head::ACov => {
                self.unless_tails_cancel(e, self.asymptotic_covariance(&args[0], &args[1]))
            }
            Head::PriorScore => Ok(self.prior_score()?.substitute(Var::A, &args[0])),
            Head::Deriv(var) if self.subject.constants.iter().any(|(own, _)| own == var) => {
                Err(Error::out_of_reach(format!(
                    "a bracket cannot be differentiated by `{var}`, which never varies"
                )))
            }
            Head::Deriv(var) => differentiate(&self.lower(&args[0])?, *var),
            Head::FixedSum => self.over_sample(&checked(&args[0])?),
            _ => Err(Error::out_of_reach(format!("no exact route reaches `{e}`"))),
        }
    }
}

/// A constant's plan as one step, which later algebra leaves alone, and within which a term of
/// weight 0 may be undefined.
fn sealed(plan: Expr) -> Expr {
    if plan.as_op().is_some() && !plan.has(Vars::RANDOM | Vars::SPARE) {
        plan.opaque()
    } else {
        plan
    }
}

/// The derivative of a lowered expression, taken inside its sums and integrals.
fn differentiate(e: &Expr, var: Var) -> Result<Expr> {
    e.derivative_with(var, &mut |e, slopes| {
        let refuse = || {
            Error::out_of_reach(format!(
                "`deriv` by `{var}` would have to pass a step or a limit that moves with it"
            ))
        };
        let mut step = e.as_step().ok_or_else(refuse)?.clone();
        let jumps = |part: &Expr| {
            let is_inside = e.as_step().and_then(Step::var).is_some_and(|bound| part.has(bound));
            part.has(var) && is_inside && part.is_op(Op::jumps)
        };
        let slope = |x: &Expr| e.args().iter().position(|arg| arg == x).map(|i| slopes[i].clone());
        let body = match &mut step {
            Step::Sum(sum) if !sum.lo.has(var) && !sum.hi.has(var) => &mut sum.term,
            Step::Series(series) if !series.lo.has(var) => {
                series.ratio = None;
                &mut series.term
            }
            Step::Integral(integral) if !e.contains(jumps) && !integral.range.vars().meets(var) => {
                // A law that moves adds its score: ∂(h p) = (∂h + h ∂ log p) p.
                let (x, law) = (Expr::from(integral.var), &integral.law);
                let density = law.kernel(&x) / law.normaliser().unwrap_or_else(|| 1.into());
                let score = differentiate(&density.log(), var)?;
                integral.integrand =
                    slope(&integral.integrand).ok_or_else(refuse)? + &integral.integrand * score;
                return Ok(step.into());
            }
            Step::Line(line) if !e.contains(jumps) => &mut line.integrand,
            Step::Opaque(x) => x,
            _ => return Err(refuse()),
        };
        *body = slope(body).ok_or_else(refuse)?;
        Ok(step.into())
    })
}
