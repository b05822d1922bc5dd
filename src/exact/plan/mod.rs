//! From a query to a plan: every bracket becomes arithmetic over sums and integrals.
//!
//! Nothing here knows an estimator or a theorem. An expression is *lowered* once it holds no
//! bracket, only steps.

mod asymptotic;
mod cells;
mod conditional;
mod continuous;
mod counts;
mod defined;
mod partition;
mod prior;
mod range;
mod ratio;
mod sample;
mod subject;
mod tails;

pub use cells::multisets;
pub use prior::Piece;
pub use range::Extent;

use super::Exact;
use super::memory::Task;
use super::step::Step;
use crate::lang::{Expr, Head, Var, Vars, steps};
use crate::model::old::Size;
use crate::number::Op;
use crate::{Error, Result};
use std::cmp::Ordering;

impl Exact<'_> {
    /// Replaces every bracket in `e` by its plan, and `m` by its value.
    pub fn lower(&self, e: &Expr) -> Result<Expr> {
        e.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::MODEL | Var::M) => Ok(Some(e.clone())),
            Head::Var(_) => Ok(Some(self.m())),
            Head::Op(Op::If) if !e.args()[0].has(Vars::RANDOM) => self.branch(e.args()).map(Some),
            Head::Number(_) | Head::Op(_) | Head::Sum | Head::Lookup(_) => Ok(None),
            Head::Plan(..) => Ok(Some(e.clone())),
            _ => self.remember(Task::Lower, e, || self.bracket(e).map(sealed)).map(Some),
        })
    }

    fn m(&self) -> Expr {
        (self.model.m as i64).into()
    }

    /// The sign of an expectation's plan, in which a term of weight 0 may be undefined.
    fn sign_of_mean(&self, plan: &Expr) -> Result<Option<Ordering>> {
        self.sign(&sealed(plan.clone()))
    }

    /// Lowers only the branch that a constant condition takes.
    fn branch(&self, args: &[Expr]) -> Result<Expr> {
        let condition = self.lower(&args[0])?;
        match self.sign(&condition)? {
            Some(sign) => self.lower(&args[if sign.is_eq() { 2 } else { 1 }]),
            None => Ok(condition.if_else(self.lower(&args[1])?, self.lower(&args[2])?)),
        }
    }

    fn bracket(&self, e: &Expr) -> Result<Expr> {
        let args = e.args();
        let checked = |x: &Expr| self.require_defined(x, &1.into()).and_then(|()| self.lower(x));
        match (e.head(), &self.model.size) {
            (Head::Expect, _) => {
                let x = checked(&args[0])?;
                self.require_absolute_mean(&x).and_then(|()| self.expectation(&x))
            }
            (Head::Cov, _) if args[0] == args[1] => {
                checked(&args[0]).and_then(|x| self.covariance(&x, &x))
            }
            (Head::Cov, _) => {
                let (x, y) = (checked(&args[0])?, checked(&args[1])?);
                self.require_absolute_mean(&(&x * &y)).and_then(|()| self.covariance(&x, &y))
            }
            (Head::Deriv(Var::N), _) if self.all.n.lo == self.all.n.hi => Err(Error::out_of_reach(
                "a bracket cannot be differentiated by a size that never varies",
            )),
            (Head::Given, _) => self.conditional(&args[0], &args[1], &args[2..]),
            (Head::Limit, _) => self.limit(&args[0]),
            (Head::ACov, _) => self.asymptotic_covariance(&args[0], &args[1]),
            (Head::PriorScore, _) => Ok(self.prior_score()?.substitute(Var::A, &args[0])),
            (Head::Deriv(var), _) => differentiate(&self.lower(&args[0])?, *var),
            (Head::FixedSum, Size::Fixed(groups)) => {
                let term = checked(&args[0])?;
                let at = |&(n, subjects): &(u64, u64)| {
                    term.substitute(Var::N, &(n as i64).into()) * subjects as i64
                };
                Ok(Expr::add_all(groups.iter().map(at)))
            }
            _ => Err(Error::out_of_reach(format!("no exact route reaches `{e}`"))),
        }
    }
}

/// A constant's plan as one step, which later algebra leaves alone, and within which a term of
/// weight 0 may be undefined.
fn sealed(plan: Expr) -> Expr {
    if plan.as_op().is_some() && !plan.has(Vars::RANDOM) { Step::Lazy.with(plan) } else { plan }
}

/// The derivative of a lowered expression, taken inside its sums and integrals.
fn differentiate(e: &Expr, var: Var) -> Result<Expr> {
    e.derivative_with(var, &mut |e, slopes| {
        let refuse = || {
            Error::out_of_reach(format!(
                "`deriv` by `{var}` would have to pass a step or a limit that moves with it"
            ))
        };
        let Some((step, bound)) = Step::of(e) else { return Err(refuse()) };
        let jumps =
            |e: &Expr| e.has(var) && e.has(bound) && e.as_op().is_some_and(|(op, _)| steps(op));
        let mut args = e.args().to_vec();
        let body = usize::from(matches!(step, Step::Finite | Step::Endless | Step::Stretch));
        args[body] = slopes[body].clone();
        match step {
            Step::Finite if args[0].has(var) || args[2].has(var) => return Err(refuse()),
            Step::Stretch | Step::Integral if e.contains(jumps) => return Err(refuse()),
            Step::Endless => args[4] = Expr::undefined(),
            _ => {}
        }
        Ok(e.with_args(args))
    })
}
