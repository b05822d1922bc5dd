//! What a simulation is handed from the exact routes: the brackets inside its statistics.

use super::routes::FULL;
use super::{Evaluator, Method, Options};
use crate::exact::{Exact, Rigour, is_defined_everywhere};
use crate::lang::{Expr, Function, Head, Var, Vars};
use crate::model::Model;
use crate::number::{Ball, Op, Real};
use crate::simulate::Lookup;
use crate::{Error, Result};
use std::sync::{Mutex, PoisonError};

/// A handed-in value may be in error by this much of its own size.
const TOLERANCE: f64 = 1e-8;
/// A value that cannot be told from 0, or a function's as it passes through 0, may be in error by this much.
const NEGLIGIBLE: f64 = 1e-11;

/// The conditional expectations that a simulation looks up as it draws.
pub struct HandIn<'a> {
    model: &'a Model,
    engine: Mutex<Exact<'a>>,
    functions: Vec<Conditional>,
}

/// A conditional expectation, as a function of a subject's variables.
struct Conditional {
    plan: Function,
    /// The plan at each atom of its first variable. A draw is only a double near the atom, and could
    /// fall on the wrong side of a comparison with it.
    at_atoms: Vec<(f64, Function)>,
    is_discrete: bool,
}

impl Conditional {
    fn plan(&self, values: &[f64]) -> &Function {
        // An atom of θ gives `a` only to rounding, but beside a density a near miss is no atom.
        let slack = if self.is_discrete { 2e-14 } else { 0.0 };
        let is_drawn =
            |(atom, _): &&(f64, Function)| (values[0] - atom).abs() <= slack * atom.abs();
        self.at_atoms.iter().find(is_drawn).map_or(&self.plan, |(_, plan)| plan)
    }
}

impl<'a> HandIn<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            engine: Mutex::new(Exact::new(model, Rigour::Bound, FULL)),
            functions: Vec::new(),
        }
    }

    /// `x` with each bracket replaced by a number, a closed form or a look-up.
    pub fn fill(&mut self, x: &Expr, evaluator: &Evaluator) -> Result<Expr> {
        x.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::MODEL | Var::M) => Ok(Some(e.clone())),
            Head::Op(Op::If) if !e.args()[0].has(Vars::RANDOM) => {
                let holds = !evaluator.number(&e.args()[0])?.is(0);
                self.fill(&e.args()[if holds { 1 } else { 2 }], evaluator).map(Some)
            }
            Head::Op(_) | Head::Sum | Head::Prod | Head::OrderStat | Head::Outer | Head::Total => {
                Ok(None)
            }
            Head::GivenSample => {
                let plan =
                    self.engine.get_mut().unwrap_or_else(PoisonError::into_inner).lower(e)?;
                self.fill(&plan, evaluator).map(Some)
            }
            _ if e.has(Vars::SUBJECT) => self.conditional(e).map(Some),
            _ => evaluator.number(e).map(Some),
        })
    }

    fn conditional(&mut self, bracket: &Expr) -> Result<Expr> {
        let engine = self.engine.get_mut().unwrap_or_else(PoisonError::into_inner);
        let plan = engine.planner().determined(&engine.lower(bracket)?);
        let used: Vec<_> =
            self.model.variables.iter().filter(|variable| plan.has(variable.var)).collect();
        let is_discrete =
            used.iter().all(|variable| self.model.support.discrete.meets(variable.var));
        let has_atoms = self
            .model
            .variables
            .iter()
            .any(|variable| !variable.law.atoms().is_empty() && variable.var != Var::N);
        // Only the engine knows that an undefined term of weight 0 does not count.
        let is_nested = bracket.args().iter().any(|x| x.contains(|e| *e.head() == Head::Given));
        let is_weighted = |e: &Expr| {
            *e.head() == Head::Op(Op::Mul) && !e.args().iter().all(is_defined_everywhere)
        };
        let may_skip = is_discrete
            && plan.has(Vars::SUBJECT)
            && (is_nested || has_atoms && plan.contains(is_weighted));
        if !plan.has_step_in(Vars::SUBJECT) && !may_skip {
            let is_constant = |e: &Expr| e.has(Vars::MODEL) && !e.has(Vars::SUBJECT);
            let number = |e: &Expr| match engine.ball(e) {
                // It may stand in a branch that no subject takes.
                Err(Error::Undefined(_)) => Ok(Expr::undefined()),
                ball => accurate(ball?).map(Expr::float),
            };
            return plan.try_rewrite(&mut |e| is_constant(e).then(|| number(e)).transpose());
        }
        if plan.has(Vars::SAMPLE) {
            return Err(Error::out_of_reach(
                "a conditional bracket in it has no closed form, and depends on the whole sample",
            ));
        }
        let vars: Vec<Var> = used.iter().map(|variable| variable.var).collect();
        let at = |x: &Expr| Ok((x.constant(), Function::new(&plan.substitute(vars[0], x), &vars)?));
        let mut atoms = used.first().map_or(Vec::new(), |first| first.law.atoms());
        atoms.retain(|x| x.vars() == Vars::NONE && x.as_integer().is_none());
        let at_atoms = atoms.iter().map(at).collect::<Result<_>>()?;
        self.functions.push(Conditional {
            plan: Function::new(&plan, &vars)?,
            at_atoms,
            is_discrete,
        });
        Ok(Expr::new(Head::Lookup(self.functions.len() - 1), vars.into_iter().map(Expr::from)))
    }

    /// Whether some function has to be worked out anew for every subject.
    pub fn is_slow(&self) -> bool {
        self.functions.iter().any(|function| !function.is_discrete)
    }

    pub fn lookups(&self) -> Vec<Lookup<'_>> {
        let engine = &self.engine;
        let lookups = self.functions.iter().map(|function| {
            let at = move |values: &[f64]| {
                let engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
                engine.work.refill(FULL / 50);
                let ball = engine.apply(function.plan(values), values)?;
                let (lower, upper) = ball.bounds_f64();
                accurate(ball).or_else(|rough| {
                    if upper - lower <= NEGLIGIBLE { Ok(ball.to_f64()) } else { Err(rough) }
                })
            };
            Lookup { at: Box::new(at), discrete: function.is_discrete }
        });
        lookups.collect()
    }
}

/// The ball's midpoint, if that is close enough to stand for it; NaN if it is undefined.
pub(super) fn accurate(ball: Ball) -> Result<f64> {
    let (lower, upper) = ball.bounds_f64();
    if ball.is_undefined() { Ok(f64::NAN) } else { stand_in(ball.to_f64(), upper - lower) }
}

fn stand_in(value: f64, error: f64) -> Result<f64> {
    match error {
        _ if error <= TOLERANCE * value.abs() => Ok(value),
        _ if error <= NEGLIGIBLE && value.abs() <= error => Ok(0.0),
        _ => Err(Error::out_of_reach(
            "a bracket inside the statistic is not known accurately enough",
        )),
    }
}

impl Evaluator<'_> {
    /// A constant as a plain number, from an exact route.
    pub(super) fn number(&self, constant: &Expr) -> Result<Expr> {
        let options = Options::from(Method::Auto);
        let find = || self.exactly(&|engine| self.solve(constant, engine, &options), &options);
        let exact =
            self.numbers.borrow_mut().entry(constant.clone()).or_insert_with(find).clone()?;
        stand_in(exact.value, exact.error).map(Expr::float)
    }
}
