//! One claim in one model: which routes run, for how long, and whether they agree.

use super::decision::Decision;
use super::rules::{Budget, TELLING, exactly, precision, ratio};
use super::statement::{Criterion, MeasureKind, Statement};
use super::{Reading, Verdict};
use crate::analysis::Witness;
use crate::evaluate::Evaluator;
use crate::{Effort, Error, Estimate, Method, Model, Options, Replicates, Result, Route};
use dashu_base::Abs;
use std::cell::OnceCell;

pub struct Trial<'a> {
    pub model: &'a Model,
    pub statement: &'a Statement,
    pub evaluator: Evaluator<'a>,
    pub options: &'a Options,
    /// By how many standard errors a simulation must miss.
    pub critical: f64,
    cost: OnceCell<u64>,
    /// Beside an exact value, and beside a simulated one.
    pub natural_sizes: [OnceCell<f64>; 2],
    pub rounding_size: OnceCell<f64>,
    pub violation: OnceCell<Witness>,
}

impl<'a> Trial<'a> {
    pub fn new(
        model: &'a Model,
        statement: &'a Statement,
        options: &'a Options,
        critical: f64,
    ) -> Self {
        Self {
            model,
            statement,
            evaluator: Evaluator::new(model),
            options,
            critical,
            cost: OnceCell::new(),
            natural_sizes: Default::default(),
            rounding_size: OnceCell::new(),
            violation: OnceCell::new(),
        }
    }

    /// A quick verdict by one route, for a point of a search.
    pub fn quick_verdict(&self) -> Result<(Decision, Vec<Reading>)> {
        match self.first_decision(Effort::Quick) {
            // The notable points of the search are probed when they are judged in full.
            Ok(decision) if self.is_smooth_identity(&decision) => Ok(alone(decision)),
            first => self.probe(first).map(alone),
        }
    }

    /// The verdict, and the readings of every route that reaches the claim, the most exact first.
    pub fn judge(&self) -> Result<(Decision, Vec<Reading>)> {
        let first = self.first_decision(self.options.effort);
        let (decision, readings) = match first {
            Ok(first) if self.options.method == Method::Auto && first.is_exact() => {
                self.cross_check(first)?
            }
            // A probe may spare a long simulation.
            first => match self.probe(first)? {
                probed if probed.is_final || probed.is_exact() => {
                    return Ok(alone(self.break_tie(&probed).unwrap_or(probed)));
                }
                probed => alone(self.prolong(probed)?),
            },
        };
        Ok((self.probe(Ok(decision))?, readings))
    }

    /// The work in one replicate, counted in subjects.
    pub fn cost(&self) -> u64 {
        *self.cost.get_or_init(|| self.evaluator.replicate_cost(&self.statement.sides))
    }

    /// The user's options for one route. Their count of replicates overrides the budget.
    pub fn settings(&self, method: Method, effort: Effort, replicates: Option<u64>) -> Options {
        let mut options = Options { method, effort, ..self.options.clone() };
        if let (Replicates::Auto, Some(count)) = (options.replicates, replicates) {
            options.replicates = Replicates::Exactly(count);
        }
        options
    }

    /// The first measure that an exact route settles, with the least work. Failing that, the first
    /// that has any answer.
    fn first_decision(&self, effort: Effort) -> Result<Decision> {
        use {Effort::*, Method::*};
        let mut steps = match self.options.method {
            // Simulation can seldom confirm that something never happens, so it comes last.
            Auto if self.statement.is_almost_sure() => {
                vec![(Quadrature, Quick), (Rational, Quick), (Quadrature, Full), (Auto, Quick)]
            }
            Auto => vec![(Quadrature, Quick), (Rational, Quick), (Auto, Quick), (Quadrature, Full)],
            Simulation => vec![(Simulation, effort)],
            Enclosure if self.options.digits.is_some() => vec![(Enclosure, effort)],
            method => vec![(method, Quick), (method, Full)],
        };
        steps.retain(|step| step.1 == Quick || effort == Full);
        let measures = self.statement.measures();
        let mut best = Err(Error::out_of_reach("no route answers"));
        for (method, effort) in steps {
            let simulates = matches!(method, Auto | Simulation);
            let is_needless = || {
                self.options.method == Auto
                    && effort == Full
                    && matches!(self.violation(), Witness::Found(_))
            };
            if simulates && best.is_ok() || is_needless() {
                continue;
            }
            let options = self.settings(
                method,
                effort,
                simulates.then(|| Budget::BRIEF.replicates(self.cost())).flatten(),
            );
            // `Auto` gives the reasons of every route.
            let refusal_counts = method == self.options.method;
            for (index, measure) in measures.iter().enumerate() {
                match self.decide(measure, &options) {
                    // Its brackets may all have been worked out exactly, which the next step will say.
                    Ok(decision)
                        if method == Auto && decision.reading.difference.never_varied() =>
                    {
                        best = best.or(Ok(decision));
                    }
                    Ok(decision) if decision.is_final || simulates => return Ok(decision),
                    Ok(decision) => best = Ok(decision),
                    Err(error @ Error::OutOfReach(_)) if refusal_counts => {
                        best = best.or(Err(error))
                    }
                    Err(Error::OutOfReach(_)) => {}
                    // A violation may have an infinite mean square, and then its chance decides.
                    Err(Error::Infinite(_)) if index + 1 < measures.len() => {}
                    Err(error) => return Err(error),
                }
            }
        }
        best
    }

    /// Simulates for longer, at most twice, while that could change the verdict.
    fn prolong(&self, mut decision: Decision) -> Result<Decision> {
        let drawn =
            |decision: &Decision| Some(decision.reading.difference.sampling.as_ref()?.replicates);
        if self.options.replicates != Replicates::Auto || drawn(&decision).is_none() {
            return Ok(decision);
        }
        let [Some(usual), Some(utmost)] =
            [Budget::USUAL, Budget::UTMOST].map(|budget| budget.replicates(self.cost()))
        else {
            return Ok(decision);
        };
        let again = |decision: Decision, count| {
            if drawn(&decision) >= Some(count) {
                return Ok(decision);
            }
            let options = self.settings(self.options.method, Effort::Quick, Some(count));
            self.decide(&decision.measure, &options)
        };
        // The replicates at which the error would be below `goal`, with half as many to spare.
        let needed = |decision: &Decision, goal: f64| {
            let shortfall = self.spread(&decision.reading.difference) / goal;
            (drawn(decision).unwrap_or(0) as f64 * 1.5 * shortfall * shortfall) as u64
        };
        let within = self.statement.within.to_f64().value();
        let has_tolerance = within > 0.0 && decision.measure.kind == MeasureKind::Difference;
        if !decision.is_final {
            let fitting = if has_tolerance { needed(&decision, within / 1.25) } else { 0 };
            decision = again(decision, fitting.clamp(usual, utmost))?;
        }
        let goal = match decision.verdict {
            _ if decision.is_final || decision.reading.difference.error == 0.0 => None,
            _ if has_tolerance => Some(decision.excess.abs() / 1.5),
            Verdict::Inconclusive => Some(precision(Route::Simulation) * decision.scale),
            _ => None,
        };
        let Some(goal) = goal else { return Ok(decision) };
        let count = needed(&decision, goal).max(4 * drawn(&decision).unwrap_or(0));
        again(decision, count.min(utmost))
    }

    /// Runs the other routes beside an exact one, and makes sure that they all agree.
    fn cross_check(&self, first: Decision) -> Result<(Decision, Vec<Reading>)> {
        let measure = first.measure.clone();
        let mut decisions = vec![first];
        let routes = [
            (Method::Rational, Route::Rational),
            (Method::Quadrature, Route::Quadrature),
            (Method::Enclosure, Route::Enclosure),
        ];
        for (method, route) in routes {
            let has = |route| decisions.iter().any(|decision| decision.route() == route);
            let needs_proof = |decision: &Decision| {
                decision.verdict != Verdict::Holds || self.statement.relation.is_strict()
            };
            let is_wanted = route != Route::Enclosure
                || !has(Route::Rational) && decisions.iter().all(needs_proof);
            if has(route) || !is_wanted {
                continue;
            }
            match self.decide(&measure, &self.settings(method, Effort::Quick, None)) {
                Ok(decision) => decisions.push(decision),
                Err(Error::OutOfReach(_)) => {}
                Err(error @ (Error::Undefined(_) | Error::Infinite(_))) => {
                    let (text, first) = (&measure.text, decisions[0].route());
                    let why =
                        format!("`{text}` has a value by {first}, but by {route} it is {error}");
                    return Err(Error::Disagreement(why));
                }
                Err(error) => return Err(error),
            }
        }
        if decisions.iter().all(|decision| decision.route() != Route::Rational)
            && let Some(closer) = self.break_tie(&decisions[0])
        {
            decisions
                .retain(|one| one.route() != Route::Enclosure && one.route() != closer.route());
            decisions.push(closer);
        }
        decisions.sort_by_key(|decision| decision.route() as u8);
        let mut readings: Vec<Reading> = decisions.iter().map(|one| one.reading.clone()).collect();
        readings.extend(self.second_opinion(&measure, &readings[0]));
        for (index, reading) in readings.iter().enumerate() {
            readings[..index]
                .iter()
                .try_for_each(|other| self.compare(&measure, other, reading))?;
        }
        let order = [Verdict::Refuted, Verdict::Holds];
        let deciding = order.iter().find_map(|v| decisions.iter().position(|d| d.verdict == *v));
        Ok((decisions.swap_remove(deciding.unwrap_or(0)), readings))
    }

    /// A plain simulation, with its z-scores against an exact reading.
    fn second_opinion(&self, measure: &Criterion, exact: &Reading) -> Option<Reading> {
        // Rounded draws tie where real numbers do not, so they cannot check the chance of a tie.
        if self.cost() > Budget::MOST_TO_CROSS_CHECK || measure.kind == MeasureKind::Chance {
            return None;
        }
        let replicates = Budget::BRIEF.replicates(self.cost());
        let options = self.settings(Method::Simulation, Effort::Quick, replicates);
        let (mut reading, _) = self.read(measure, &options, Vec::new()).ok()?;
        let z = |simulated: &Estimate, exact: &Estimate| {
            let is_fair = simulated.route == Route::Simulation && exact.route != Route::Simulation;
            let z = (simulated.value - exact.value) / simulated.error;
            // A larger score is either a disagreement, or rounding error over rounding error.
            (is_fair && simulated.doubt().is_none() && z.abs() <= self.critical).then_some(z)
        };
        reading.z = z(&reading.difference, &exact.difference);
        if let (Some(simulated), Some(exact)) = (&reading.sides, &exact.sides) {
            reading.side_z = [0, 1].map(|side| z(&simulated[side], &exact[side]));
        }
        if reading.difference.route != Route::Simulation {
            return None;
        }
        let spread = self.spread(&reading.difference);
        let error = if measure.kind == MeasureKind::Difference { spread } else { spread.sqrt() };
        let sides = exact.sides.iter().flatten().filter(|side| side.value.abs() > side.error);
        let largest = sides.map(|side| side.value.abs()).reduce(f64::max);
        let scale = || largest.unwrap_or_else(|| self.natural_size(Route::Simulation));
        reading.is_telling = reading.difference.doubt().is_none() && error <= TELLING * scale();
        Some(reading)
    }

    fn compare(&self, measure: &Criterion, one: &Reading, other: &Reading) -> Result<()> {
        let sides = one.sides.iter().flatten().zip(other.sides.iter().flatten());
        let pairs = [(&one.difference, &other.difference)].into_iter().chain(sides);
        for ((x, y), text) in pairs.zip([&measure.text].into_iter().chain(&self.statement.texts)) {
            let gap = (exactly(x) - exactly(y)).abs();
            let agree = |bound: &dyn Fn(&Estimate) -> f64| gap <= ratio(bound(x)) + ratio(bound(y));
            let is_doubted = x.doubt().or(y.doubt()).is_some();
            if !(is_doubted
                || agree(&|e| self.spread(e))
                || agree(&|e| self.bound(e, measure.kind)))
            {
                let show = |e: &Estimate| format!("{:e} ± {:.1e} by {}", e.value, e.error, e.route);
                return Err(Error::Disagreement(format!(
                    "`{text}` is {}, but {}",
                    show(x),
                    show(y)
                )));
            }
        }
        Ok(())
    }
}

/// A decision that rests on one route.
fn alone(decision: Decision) -> (Decision, Vec<Reading>) {
    let readings = vec![decision.reading.clone()];
    (decision, readings)
}

#[cfg(test)]
mod tests {
    use super::super::run::{Finding, Judge};
    use super::super::search::Searched;
    use super::super::summary::summarise;
    use super::*;
    use crate::{Claim, Judgement, ModelSpec};

    /// No sound engine disagrees with another, so the test spoils a reading itself.
    #[test]
    fn routes_that_disagree_give_status_4() {
        let spec = ModelSpec::new("bernoulli", "beta(2, 3)");
        let (claim, model) = (Claim::new("Var[a] == 0.04", &spec), spec.build().unwrap());
        let (statement, options) = (Statement::read(&claim, &model).unwrap(), Options::default());
        let trial = Trial::new(&model, &statement, &options, 6.0);
        let mut first = trial.first_decision(Effort::Quick).unwrap();
        assert!(trial.cross_check(first.clone()).is_ok());
        let side = &mut first.reading.sides.as_mut().unwrap()[0];
        (side.value, side.fraction) = (0.040_000_001, None);
        let outcome = trial.cross_check(first).map(|(decision, _)| decision);

        let cell = claim.grid.draft(0).cell(1);
        let finding = Finding { cell, outcome, readings: Vec::new(), complexity: 0u8.into() };
        let (shared, findings) = (Default::default(), vec![finding]);
        let judge = Judge::new(&claim, &options, 6.0, &shared);
        let disputed = summarise(&judge, vec![Searched { findings, ..Searched::default() }]);
        assert_eq!((disputed.verdict, disputed.status()), (Verdict::Inconclusive, 4));
        assert!(disputed.evidence.contains("`Var[a]` is 4"), "{}", disputed.evidence);
        let refuted = claim.clone().stating("Var[a] == 1").check(&options).unwrap();
        assert_eq!(Judgement::status_of(&[refuted, disputed]), 4);
    }
}
