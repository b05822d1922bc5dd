//! The error that each route reaches, against the time that it takes.

use super::{Estimate, Method, Options, Replicates, Route};
use crate::{Error, Model, Result};
use std::time::Instant;

/// A quick route is timed again until this many seconds have passed, and its best time is kept.
const TIMING_SECONDS: f64 = 0.02;
/// The shortest simulation worth showing.
const FEWEST_REPLICATES: u64 = 1000;

/// What every route makes of one expression.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The routes that answer: the exact ones, then plain and controlled simulations by length.
    pub trials: Vec<TimedRun>,
    /// The name of each route that does not answer, and the reason.
    pub absent: Vec<(String, String)>,
    /// The control of the controlled simulations.
    pub control: String,
}

/// One route, run once.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimedRun {
    /// What it found.
    pub estimate: Estimate,
    /// The time that it took, by the clock.
    pub seconds: f64,
}

impl TimedRun {
    /// The route's name, which tells a controlled simulation from a plain one.
    pub fn name(&self) -> String {
        let is_controlled = self.estimate.sampling.as_ref().is_some_and(|s| s.controlled);
        if is_controlled { CONTROLLED.into() } else { self.estimate.route.to_string() }
    }
}

const CONTROLLED: &str = "controlled simulation";

impl Comparison {
    /// The most accurate answer of an exact route, if one answers.
    pub fn reference(&self) -> Option<&Estimate> {
        let estimates = self.trials.iter().map(|trial| &trial.estimate);
        estimates
            .filter(|e| e.route != Route::Simulation)
            .min_by(|a, b| a.error.total_cmp(&b.error))
    }

    /// The replicates and the seconds after which the standard error of `trial`, falling as 1/√n,
    /// would equal the error bound of quadrature. None unless it is an informative simulation.
    pub fn to_match_quadrature(&self, trial: &TimedRun) -> Option<(f64, f64)> {
        let quadrature = self.trials.iter().find(|t| t.estimate.route == Route::Quadrature)?;
        let sampling = trial.estimate.sampling.as_ref().filter(|s| s.doubt.is_none())?;
        let ratio = trial.estimate.error / quadrature.estimate.error;
        let cost = (sampling.replicates as f64 * ratio * ratio, trial.seconds * ratio * ratio);
        (ratio > 0.0 && cost.0.is_finite()).then_some(cost)
    }

    /// Fails if two exact routes lie further apart than their errors allow.
    fn cross_check(&self) -> Result<()> {
        let Some(best) = self.reference() else { return Ok(()) };
        let strays = |e: &&Estimate| {
            let allowed = e.error + best.error + 2.0 * f64::EPSILON * best.value.abs();
            e.route != Route::Simulation && (e.value - best.value).abs() > allowed
        };
        self.trials.iter().map(|trial| &trial.estimate).find(strays).map_or(Ok(()), |e| {
            let found = |e: &Estimate| format!("{} gives {} ± {:.1e}", e.route, e.value, e.error);
            Err(Error::Disagreement(format!("{}, but {}", found(best), found(e))))
        })
    }
}

impl Model {
    /// Evaluates `expression` by every route, or by the one that `options` names, and times each.
    ///
    /// Simulations grow tenfold up to the length in `options`. Unless `options` has a control, it
    /// is `mu3`, or `mu1` for an expression about `mu3` itself. It fails if no route answers.
    ///
    /// ```
    /// use latentcheck::{ModelSpec, Options, Replicates};
    ///
    /// let model = ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 5)").m(5).build()?;
    /// let mut options = Options::default();
    /// options.replicates = Replicates::Exactly(10_000);
    /// let comparison = model.compare("Var[mu2]", &options)?;
    /// let simulation = comparison.trials.last().unwrap();
    /// let (replicates, _seconds) = comparison.to_match_quadrature(simulation).unwrap();
    /// assert!(replicates > 1e15);
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn compare(&self, expression: &str, options: &Options) -> Result<Comparison> {
        let control = options.control.clone().unwrap_or_else(|| self.usual_control(expression));
        let mut comparison =
            Comparison { trials: vec![], absent: vec![], control: control.clone() };
        let routes = [
            ("rational", Method::Rational, None),
            ("quadrature", Method::Quadrature, None),
            ("enclosure", Method::Enclosure, None),
            ("simulation", Method::Simulation, None),
            (CONTROLLED, Method::Simulation, Some(control)),
        ];
        for (name, method, control) in routes {
            // The usual controls are estimators of the short form.
            let lacks_control =
                control.is_some() && options.control.is_none() && self.short.is_none();
            if lacks_control || ![Method::Auto, method].contains(&options.method) {
                continue;
            }
            let is_our_choice = control.is_some() && options.control.is_none();
            match self.trials(expression, &Options { method, control, ..options.clone() }) {
                Ok(trials) => comparison.trials.extend(trials),
                Err(Error::OutOfReach(reason)) => comparison.absent.push((name.into(), reason)),
                Err(error) if is_our_choice => {
                    comparison.absent.push((name.into(), error.to_string()))
                }
                Err(error) => return Err(error),
            }
        }
        if comparison.trials.is_empty() {
            let reasons = comparison.absent.iter().map(|(name, why)| format!("\n  {name}: {why}"));
            return Err(Error::out_of_reach(format!(
                "no route answers{}",
                reasons.collect::<String>()
            )));
        }
        comparison.cross_check().map(|()| comparison)
    }

    fn usual_control(&self, expression: &str) -> String {
        let texts = self.spec.definitions.iter().map(String::as_str).chain([expression]);
        let mut words =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        if words.any(|word| word == "mu3") { "mu1" } else { "mu3" }.into()
    }

    /// One trial of an exact route, or simulations of growing length.
    fn trials(&self, expression: &str, options: &Options) -> Result<Vec<TimedRun>> {
        let longest = self.trial(expression, options)?;
        let sampling = longest.estimate.sampling.as_ref();
        if let Some(control) = &options.control
            && !sampling.is_some_and(|sampling| sampling.controlled)
        {
            return Err(Error::out_of_reach(format!("the control {control} does not apply here")));
        }
        let replicates = sampling.map_or(0, |sampling| sampling.replicates);
        let shorter = [100, 10].map(|divisor| replicates / divisor).into_iter();
        let shorter = shorter.filter(|&count| count >= FEWEST_REPLICATES).map(Replicates::Exactly);
        let shorter = shorter
            .map(|replicates| self.trial(expression, &Options { replicates, ..options.clone() }));
        Ok(shorter.flatten().chain([longest]).collect())
    }

    fn trial(&self, expression: &str, options: &Options) -> Result<TimedRun> {
        let (first, mut seconds) = (Instant::now(), f64::INFINITY);
        loop {
            let start = Instant::now();
            let estimate = self.eval(expression, options)?;
            seconds = seconds.min(start.elapsed().as_secs_f64());
            if first.elapsed().as_secs_f64() >= TIMING_SECONDS {
                return Ok(TimedRun { estimate, seconds });
            }
        }
    }
}
