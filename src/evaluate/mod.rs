//! The one door to the engines: routing, handed-in constants, finiteness and control variates.

mod compare;
mod control;
mod cross_check;
mod derive;
mod estimate;
mod explain;
mod finiteness;
mod hand_in;
mod linear_part;
mod options;
mod precision;
mod quantities;
mod residual;
mod routes;
mod score;
mod simulation;
mod solved;
mod validate;

pub use compare::{Comparison, TimedRun};
pub use derive::Derivation;
pub use estimate::{Enclosure, Estimate, Fraction, Route, Sampling};
pub use explain::Explanation;
pub use options::{Effort, Method, Options, Replicates};
pub use quantities::{Bias, Covariance};
pub use residual::{Residual, ResidualPoint};
pub(crate) use routes::QUICK;
pub use score::{Influence, RelativeEfficiency, Score};

use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Var, Vars};
use crate::model::Model;
use crate::{Error, Result};
use foldhash::HashMap;
use std::cell::{Cell, RefCell};

impl Model {
    /// Evaluates one expression, which must be a constant of the model.
    ///
    /// ```
    /// use latentcheck::{Method, ModelSpec};
    ///
    /// let model = ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 5)").m(25).build()?;
    /// let exact = model.eval("Var[mu1]", &Method::Rational.into())?;
    /// assert_eq!(exact.fraction.as_deref(), Some("197/37500"));
    /// let integrated = model.eval("Var[mu1]", &Method::Quadrature.into())?;
    /// assert!((integrated.value - exact.value).abs() <= integrated.error);
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn eval(&self, expression: &str, options: &Options) -> Result<Estimate> {
        self.eval_all(&[expression], options)?.remove(0)
    }

    /// Evaluates several expressions. Those that are simulated share their draws.
    ///
    /// Bad input in any expression fails the whole call, before any work is done.
    pub fn eval_all(
        &self,
        expressions: &[impl AsRef<str>],
        options: &Options,
    ) -> Result<Vec<Result<Estimate>>> {
        let read = |text: &str| self.scope.read_without(text, Vars::RANDOM);
        let constants = expressions.iter().map(|text| read(text.as_ref()));
        self.evaluate(&constants.collect::<Result<Vec<_>>>()?, options)
    }

    pub(crate) fn evaluate(
        &self,
        constants: &[Expr],
        options: &Options,
    ) -> Result<Vec<Result<Estimate>>> {
        options.validate(self)?;
        Ok(Evaluator::new(self).evaluate(constants, options))
    }
}

/// Evaluates expressions about one model, remembering what it has worked out.
pub(crate) struct Evaluator<'a> {
    model: &'a Model,
    engines: RefCell<HashMap<Rigour, Exact<'a>>>,
    /// What has been handed to simulations, by the work that it was allowed.
    numbers: RefCell<HashMap<(Expr, u64), Result<Estimate>>>,
    solved: solved::SolvedByRoute,
    /// The work that the exact routes have spent on the expression in hand.
    spent: Cell<u64>,
    /// If only a first look is wanted: the most work that any one try at an exact route may take.
    pub patience: Option<u64>,
    /// Why each route first failed.
    failures: RefCell<Vec<(Route, Error)>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            engines: RefCell::default(),
            numbers: RefCell::default(),
            solved: RefCell::default(),
            spent: Cell::new(0),
            patience: None,
            failures: RefCell::default(),
        }
    }

    /// Evaluates constants of the model.
    pub fn evaluate(&self, constants: &[Expr], options: &Options) -> Vec<Result<Estimate>> {
        let (mut results, mut open) = (Vec::new(), Vec::new());
        for constant in constants {
            self.spent.set(0);
            let result = self.exactly(&|engine| self.solve(constant, engine, options), options);
            results.push(match result {
                Ok(found)
                    if !found.proved
                        && options.method == Method::Auto
                        && options.effort == Effort::Full =>
                {
                    self.cross_check(constant, &found, options).map(|()| found)
                }
                Err(Error::OutOfReach(_))
                    if matches!(options.method, Method::Auto | Method::Simulation) =>
                {
                    open.push((results.len(), (constant.clone(), self.spent.get())));
                    result
                }
                settled => settled,
            });
        }
        let (places, targets): (Vec<usize>, Vec<_>) = open.into_iter().unzip();
        for (place, simulated) in places.into_iter().zip(self.simulate(&targets, options)) {
            results[place] = match (self.noted(Route::Simulation, simulated), &results[place]) {
                (Err(Error::OutOfReach(why)), Err(Error::OutOfReach(first)))
                    if options.method == Method::Auto && why != *first =>
                {
                    Err(Error::out_of_reach(format!(
                        "by the exact routes, {first}; by simulation, {why}"
                    )))
                }
                (simulated, _) => simulated,
            };
        }
        results
    }

    /// Keeps the reason why a route first failed.
    fn noted(&self, route: Route, result: Result<Estimate>) -> Result<Estimate> {
        let mut failures = self.failures.borrow_mut();
        if let Err(error) = &result
            && failures.iter().all(|(own, _)| *own != route)
        {
            failures.push((route, error.clone()));
        }
        result
    }

    /// Evaluates an expression of one subject where its variables have these values, by an exact route.
    pub fn at(&self, expr: &Expr, point: &[(Var, Expr)], options: &Options) -> Result<Estimate> {
        self.exactly(&|engine| engine.at(&self.solve(expr, engine, options)?, point), options)
    }

    /// Runs `task` on the engine of a route, with a fresh work limit.
    fn with_engine<T>(
        &self,
        rigour: Rigour,
        steps: u64,
        task: impl FnOnce(&Exact<'a>) -> Result<T>,
    ) -> Result<T> {
        let steps = self.patience.map_or(steps, |most| most.min(steps));
        let known = self.engines.borrow_mut().remove(&rigour);
        let engine = known.unwrap_or_else(|| Exact::new(self.model, rigour, steps));
        engine.work.refill(steps);
        let result = task(&engine);
        self.spent.set(self.spent.get() + steps.saturating_sub(engine.work.left()));
        // An engine that ran short of work may remember results that are needlessly wide.
        if rigour == Rigour::Fraction || !engine.work.has_run_short() {
            self.engines.borrow_mut().insert(rigour, engine);
        }
        result
    }
}
