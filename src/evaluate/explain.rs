//! How an answer came about.

use super::routes::QUICK;
use super::{Estimate, Evaluator, Options, Route};
use crate::exact::Rigour;
use crate::lang::Vars;
use crate::{Error, Model, Result};
use std::fmt;

/// An answer, with the routes that were passed over and the plan of the exact routes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The same as [`Model::eval`] gives.
    pub answer: Result<Estimate>,
    /// Each route that gave no answer, or was not tried, and why.
    pub passed_over: Vec<(Route, String)>,
    /// The sums and integrals to which the exact routes reduce the expression, if they can.
    pub plan: Option<String>,
}

impl Model {
    /// Evaluates one expression, and says how.
    ///
    /// ```
    /// use latentcheck::{ModelSpec, Options, Route};
    ///
    /// let model = ModelSpec::general("x ~ normal(0, 1)").build()?;
    /// let explanation = model.explain("E[log(1 + x^2)]", &Options::default())?;
    /// assert_eq!(explanation.passed_over[0].0, Route::Rational);
    /// assert!(explanation.plan.unwrap().starts_with('∫'));
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn explain(&self, expression: &str, options: &Options) -> Result<Explanation> {
        let constant = self.scope.read_without(expression, Vars::RANDOM)?;
        options.validate(self)?;
        let evaluator = Evaluator::new(self);
        let answer = evaluator.evaluate(std::slice::from_ref(&constant), options).remove(0);
        let (tried, taken) = (evaluator.failures.take(), answer.as_ref().ok().map(|e| e.route));
        let reason = |route: Route| match tried.iter().find(|(own, _)| *own == route) {
            Some((_, Error::OutOfReach(why))) => why.clone(),
            Some((_, error)) => error.to_string(),
            None if options.method != super::Method::Auto => "another route was asked for".into(),
            None if route == Route::Enclosure => "it is taken only on request".into(),
            None => "an earlier route settled it".into(),
        };
        let routes = [Route::Rational, Route::Quadrature, Route::Enclosure, Route::Simulation];
        let others = routes.into_iter().filter(|&route| Some(route) != taken);
        let rigour = if taken == Some(Route::Rational) { Rigour::Fraction } else { Rigour::Bound };
        let plan = evaluator.with_engine(rigour, 10 * QUICK, |engine| engine.lower(&constant));
        Ok(Explanation {
            passed_over: others.map(|route| (route, reason(route))).collect(),
            plan: plan.ok().map(|plan| format!("{plan:?}")),
            answer,
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let taken = self.answer.as_ref().map_or("none".into(), |answer| answer.route.to_string());
        write!(f, "route taken: {taken}")?;
        for (route, why) in &self.passed_over {
            write!(f, "\nnot {route}: {why}")?;
        }
        self.plan.iter().try_for_each(|plan| write!(f, "\nplan: {plan}"))
    }
}
