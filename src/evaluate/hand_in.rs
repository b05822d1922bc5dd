//! What a simulation is handed from the exact routes: the brackets inside its statistics.

use super::routes::FULL;
use super::{Evaluator, Method, Options};
use crate::exact::{Exact, Rigour, has_step_in};
use crate::lang::{Expr, Head, Var, Vars};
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
    /// Each function, and whether its arguments are discrete.
    functions: Vec<(Expr, bool)>,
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
            Head::Op(_) | Head::Sum => Ok(None),
            _ if e.has(Vars::SUBJECT) => self.conditional(e).map(Some),
            _ => evaluator.number(e).map(Some),
        })
    }

    fn conditional(&mut self, bracket: &Expr) -> Result<Expr> {
        let engine = self.engine.get_mut().unwrap_or_else(PoisonError::into_inner);
        let plan = engine.lower(bracket)?;
        if !has_step_in(&plan, Vars::SUBJECT) {
            let is_constant = |e: &Expr| e.has(Vars::MODEL) && !e.has(Vars::SUBJECT);
            return plan.try_rewrite(&mut |e| {
                is_constant(e).then(|| Ok(Expr::float(accurate(engine.ball(e)?)?))).transpose()
            });
        }
        let vars: Vec<Var> =
            [Var::A, Var::N, Var::Y].into_iter().filter(|var| plan.has(*var)).collect();
        let has_discrete_means = self.model.prior.is_discrete();
        let is_discrete = (!plan.has(Var::A) || has_discrete_means)
            && (!plan.has(Var::Y) || self.model.family.total().is_some());
        self.functions.push((engine.function(&plan, &vars)?, is_discrete));
        Ok(Expr::new(Head::Lookup(self.functions.len() - 1), vars.into_iter().map(Expr::from)))
    }

    /// Whether some function has to be worked out anew for every subject.
    pub fn is_slow(&self) -> bool {
        self.functions.iter().any(|(_, is_discrete)| !is_discrete)
    }

    pub fn lookups(&self) -> Vec<Lookup<'_>> {
        let engine = &self.engine;
        let lookups = self.functions.iter().map(|(function, discrete)| {
            let at = move |values: &[f64]| {
                let engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
                engine.work.refill(FULL / 50);
                let ball = engine.apply(function, values)?;
                let (lower, upper) = ball.bounds_f64();
                accurate(ball).or_else(|rough| {
                    if upper - lower <= NEGLIGIBLE { Ok(ball.to_f64()) } else { Err(rough) }
                })
            };
            Lookup { at: Box::new(at), discrete: *discrete }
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
        _ => {
            Err(Error::unreachable("a bracket inside the statistic is not known accurately enough"))
        }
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
