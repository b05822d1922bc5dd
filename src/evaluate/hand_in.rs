//! What a simulation is handed from the exact routes: the brackets inside its statistics.

use super::routes::FULL;
use super::{Evaluator, Method, Options};
use crate::exact::{Exact, Rigour, is_defined_everywhere};
use crate::lang::{Expr, Function, Head, Var, Vars};
use crate::model::Model;
use crate::number::{Ball, Op, Real};
use crate::simulate::Lookup;
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;
use std::sync::{Mutex, PoisonError};

/// A looked-up value may be in error by this much of its own size, or by the second figure as it
/// passes through 0. Both lie far below any standard error.
const TOLERANCE: f64 = 1e-8;
const NEGLIGIBLE: f64 = 1e-11;
/// So many look-ups, which a pilot makes, show whether a run of the usual length is affordable: they
/// may take this much work together, or about a millisecond each.
const FIRST_LOOKUPS: usize = 64;
const FIRST_WORK: u64 = 13_000_000;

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
            Head::Op(Op::If) if !e.args()[0].has(Vars::RANDOM | Vars::SPARE) => {
                let holds = evaluator.holds(&e.args()[0])?;
                self.fill(&e.args()[if holds { 1 } else { 2 }], evaluator).map(Some)
            }
            Head::Op(_) if let Some(number) = evaluator.difference(e) => Ok(Some(number)),
            Head::Op(_) | Head::Sum | Head::Prod | Head::OrderStat | Head::Outer | Head::Total => {
                Ok(None)
            }
            Head::Root(_) | Head::Defined | Head::FixedSum if e.has(Vars::RANDOM | Vars::SPARE) => {
                Ok(None)
            }
            _ if e.has(Vars::SPARE) => Err(Error::out_of_reach(
                "a root is not simulated if its unknown stands inside a bracket; write that out",
            )),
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
                ball => {
                    let (value, (lower, upper)) = (ball.clone()?.to_f64(), ball?.bounds_f64());
                    Ok(within(value, upper - lower))
                }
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

    /// If `is_usual`, the length of the run is left open, so functions that are too slow are refused.
    pub fn lookups(&self, is_usual: bool) -> Vec<Lookup<'_>> {
        let engine = &self.engine;
        let lookups = self.functions.iter().map(|function| {
            let first_costs = Mutex::new(Vec::new());
            let at = move |values: &[f64]| {
                let engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
                let mut costs = first_costs.lock().unwrap_or_else(PoisonError::into_inner);
                if costs.iter().sum::<u64>() > FIRST_WORK {
                    return Err(Error::out_of_reach(
                        "a bracket needs a slow integral for each subject; ask for a few hundred replicates",
                    ));
                }
                engine.work.refill(FULL / 50);
                let ball = engine.apply(function.plan(values), values);
                if is_usual && !function.is_discrete && costs.len() < FIRST_LOOKUPS {
                    costs.push(FULL / 50 - engine.work.left());
                }
                accurate(ball?)
            };
            Lookup { at: Box::new(at), discrete: function.is_discrete }
        });
        lookups.collect()
    }
}

/// The ball's midpoint, if that is close enough to stand for it; NaN if it is undefined.
pub(super) fn accurate(ball: Ball) -> Result<f64> {
    let (value, (lower, upper)) = (ball.to_f64(), ball.bounds_f64());
    if ball.is_undefined() || upper - lower <= NEGLIGIBLE.max(TOLERANCE * value.abs()) {
        // As in the simulator, what is within its rounding of 0 ties with 0.
        return Ok(if !ball.is_undefined() && lower <= 0.0 && 0.0 <= upper { 0.0 } else { value });
    }
    Err(Error::out_of_reach("a bracket inside the statistic is not known accurately enough"))
}

fn within(value: f64, error: f64) -> Expr {
    Expr::float(value).within(error)
}

/// `e` with each handed-in constant at its middle, but for `moved`, which goes to one end of its range.
pub fn settled(e: &Expr, moved: Option<(&Expr, i64)>) -> Expr {
    e.rewrite(|e| match (e.as_op()?, moved) {
        ((Op::Within, [middle, error]), Some((own, sign))) if own == e => {
            Some(middle + error * sign)
        }
        ((Op::Within, [middle, _]), _) => Some(middle.clone()),
        _ => None,
    })
}

/// The handed-in constants of `e` that have an error.
pub fn inexact(e: &Expr) -> Vec<Expr> {
    let mut parts = e.parts(|_| true);
    parts.retain(|e| *e.head() == Head::Op(Op::Within));
    parts
}

impl Evaluator<'_> {
    /// A constant from an exact route: a fraction, or a number with its error as `Op::Within`.
    pub(super) fn number(&self, constant: &Expr) -> Result<Expr> {
        let (options, steps) = (Options::from(Method::Auto), self.left_for_auto());
        let key = (constant.clone(), steps);
        let known = self.numbers.borrow().get(&key).cloned();
        let find = || {
            self.exactly_within(&|engine| self.solve(constant, engine, &options), &options, steps)
        };
        let exact = known.unwrap_or_else(find);
        self.numbers.borrow_mut().insert(key, exact.clone());
        let exact = exact?;
        let fraction = exact.fraction.and_then(|text| text.parse::<RBig>().ok());
        Ok(fraction.map_or_else(|| within(exact.value, exact.error), Expr::from))
    }

    /// Plans each outermost bracket of `e` that is sure to be needed. One that has no plan within so
    /// many steps is not tried again for a simulation.
    pub(super) fn plan_brackets(&self, engine: &Exact, e: &Expr, steps: u64) -> Result<()> {
        let parts = e.parts(|e| e.is_op(|op| op != Op::If));
        for bracket in parts.iter().filter(|e| matches!(e.head(), Head::Expect | Head::Cov)) {
            if let Err(error) = engine.require_plan(bracket) {
                self.numbers.borrow_mut().insert((bracket.clone(), steps), Err(error.clone()));
                return Err(error);
            }
        }
        Ok(())
    }

    /// A constant that holds a sum or difference as one number, if the exact routes reach all of it. They raise
    /// their precision where its terms cancel.
    pub(super) fn difference(&self, e: &Expr) -> Option<Expr> {
        (!e.has(Vars::RANDOM)).then_some(())?;
        let parts = e.parts(|e| e.as_op().is_some());
        parts.iter().find(|e| matches!(e.head(), Head::Op(Op::Add | Op::Sub)))?;
        let brackets = parts.iter().filter(|e| e.has(Vars::MODEL) && e.as_op().is_none());
        let numbers = brackets.map(|e| self.number(e).ok()).collect::<Option<Vec<_>>>()?;
        numbers.iter().any(|x| x.as_number().is_none()).then(|| self.number(e).ok())?
    }

    /// Whether a constant condition holds.
    pub(super) fn holds(&self, condition: &Expr) -> Result<bool> {
        let sign = self.number(condition)?.constant::<Ball>().sign();
        let unknown =
            || Error::out_of_reach(format!("it cannot be told whether `{condition}` holds"));
        sign.map(Ordering::is_ne).ok_or_else(unknown)
    }
}
