//! The simulation route: what is checked and rewritten before the draws, and how many are made.

use super::control::{self, Controlled, ControlledFormula, PILOT, with_control};
use super::finiteness::Caveats;
use super::hand_in::{HandIn, inexact, settled};
use super::linear_part::free_control;
use super::routes::{QUICK, quadrature};
use super::{Estimate, Evaluator, Method, Options, Replicates, Route, Sampling};
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::{Design, Model};
use crate::number::{Op, Real};
use crate::simulate::{Job, More, Simulated, assumption, cost, simulate_until, too_close};
use crate::{Error, Result};
use foldhash::HashMap;

/// Unless told otherwise, a simulation has a million replicates or about this many subjects,
/// whichever is less. It has fewer subjects where each needs an integral of its own.
const USUAL_SUBJECTS: u64 = 400_000_000;
const USUAL_SLOW_SUBJECTS: u64 = 20_000;
/// Fewer replicates than this seldom pass the guard against one that dominates.
const LEAST_USUAL: u64 = 4000;
const MOST_USUAL: u64 = 1_000_000;
/// The work limits, in subjects, when the number of replicates is left open and when it is named.
const MOST_UNASKED: f64 = 1e10;
const MOST_ASKED: f64 = 1e13;

/// An expression made ready for the simulation engine.
struct Prepared {
    forms: ControlledFormula,
    caveats: Caveats,
}

impl Prepared {
    /// Whether the exact routes have left it no bracket.
    fn is_settled(&self) -> bool {
        !self.forms.plain.has(Vars::MODEL)
    }
}

impl Evaluator<'_> {
    /// Simulates constants, each of which comes with the work that the exact routes have spent on it.
    pub(super) fn simulate(
        &self,
        constants: &[(Expr, u64)],
        options: &Options,
    ) -> Vec<Result<Estimate>> {
        if constants.is_empty() {
            return Vec::new();
        }
        let mut hand_in = HandIn::new(self.model);
        let prepare = |(constant, spent): &(Expr, u64)| {
            self.spent.set(*spent);
            self.prepare(constant, options, &mut hand_in)
        };
        let targets: Vec<_> = constants.iter().map(prepare).collect();
        let open = targets.iter().flatten().filter(|target| !target.is_settled());
        let open: Vec<ControlledFormula> = open.map(|target| target.forms.clone()).collect();
        let mut drawn = self.draw(&open, &hand_in, options).map(Vec::into_iter);
        let estimate = |(target, (constant, _)): (Result<Prepared>, &(Expr, u64))| {
            let target = target?;
            if target.is_settled() {
                let plain = target.forms.plain;
                let found = self.exactly(&|_| Ok(plain.clone()), &Method::Auto.into())?;
                return Ok(Estimate {
                    proved: found.proved && inexact(&plain).is_empty(),
                    ..found
                });
            }
            let next = drawn.as_mut().map_err(|error| error.clone())?.next();
            let next = next.unwrap_or_else(|| Err(Error::out_of_reach("it was not simulated")));
            let is_planned = |e: &Expr| is_conditional(e) || *e.head() == Head::GivenSample;
            let (found, controlled) = next.map_err(|error| match error {
                // A step of a bracket's plan may lack a value where the bracket has one.
                Error::Undefined(why) if constant.contains(is_planned) => Error::out_of_reach(
                    format!("either a conditional bracket cannot be worked out, or {why}"),
                ),
                error => error,
            })?;
            let Simulated { value, se, doubt, dominance, is_constant, replicates } = found;
            let Prepared { forms, caveats } = target;
            caveats.heed_tail(dominance, replicates)?;
            let used = if controlled { forms.controlled } else { forms.plain };
            let is_borderline =
                caveats.doubt.is_none() && (is_constant || is_borderline(dominance));
            let doubt = caveats.doubt.or(doubt);
            Ok(Estimate {
                value,
                error: se + self.handed_in_error(&used, replicates, &hand_in, options)?,
                proved: false,
                note: caveats.note,
                route: Route::Simulation,
                fraction: None,
                enclosure: None,
                sampling: Some(Sampling {
                    replicates,
                    controlled,
                    doubt,
                    is_borderline,
                    is_constant,
                }),
            })
        };
        targets.into_iter().zip(constants).map(estimate).collect()
    }

    /// How far the result can move as each constant within a bracket runs over its range, on shared draws.
    fn handed_in_error(
        &self,
        target: &Expr,
        replicates: u64,
        hand_in: &HandIn,
        options: &Options,
    ) -> Result<f64> {
        let parts = target.parts(|e| e.as_op().is_some());
        let constants = inexact(&Expr::add_all(parts.into_iter().filter(|e| e.as_op().is_none())));
        if constants.is_empty() {
            return Ok(0.0);
        }
        let ends =
            constants.iter().flat_map(|constant| [Some((constant, -1)), Some((constant, 1))]);
        let twin = |moved| ControlledFormula::plain(settled(target, moved));
        let twins: Vec<ControlledFormula> = [None].into_iter().chain(ends).map(twin).collect();
        let run = |count| {
            let pilot = Options { replicates: Replicates::Exactly(count), ..options.clone() };
            let results = self.draw(&twins, hand_in, &pilot)?;
            Ok::<Vec<_>, Error>(
                results.into_iter().map(|found| Some(found.ok()?.0.value)).collect(),
            )
        };
        let mut values = run(replicates.min(PILOT))?;
        // So short a run may have no value at all, as when no draw meets a rare condition.
        if values[0].is_none() {
            values = run(replicates)?;
        }
        let middle = values[0].ok_or_else(too_close)?;
        let reach =
            |ends: &[Option<f64>]| Some((ends[0]? - middle).abs().max((ends[1]? - middle).abs()));
        values[1..].chunks(2).map(reach).sum::<Option<f64>>().ok_or_else(too_close)
    }

    /// Where nothing is about the sample, a large one would only waste draws.
    fn is_wasteful(&self, targets: &[Expr], hand_in: &HandIn) -> bool {
        !targets.iter().any(|e| e.contains(|e| e.has(Vars::SAMPLE)))
            && self.model.design.columns.is_empty()
            && (self.model.m > 400 || hand_in.is_slow())
    }

    /// The work in one replicate of `exprs`, counted in plain subjects.
    pub fn replicate_cost(&self, exprs: &[Expr]) -> u64 {
        let mut hand_in = HandIn::new(self.model);
        let is_entered =
            |e: &Expr| !matches!(e.head(), Head::Given | Head::Limit | Head::ACov | Head::ABias);
        for bracket in Expr::postorder(exprs, is_entered).iter().filter(|e| is_conditional(e)) {
            _ = hand_in.fill(bracket, self);
        }
        let subjects = if self.is_wasteful(exprs, &hand_in) { 1 } else { self.model.m };
        subjects.saturating_mul(if hand_in.is_slow() { 10_000 } else { 1 })
    }

    fn draw(
        &self,
        targets: &[ControlledFormula],
        hand_in: &HandIn,
        options: &Options,
    ) -> Result<Vec<Controlled>> {
        // The simulator itself allows for the errors of the constants outside the brackets.
        let settle = |e: &Expr| e.rewrite(|e| e.as_op().is_none().then(|| settled(e, None)));
        let mut targets = targets.to_vec();
        for forms in &mut targets {
            (forms.plain, forms.controlled) = (settle(&forms.plain), settle(&forms.controlled));
        }
        let plain: Vec<Expr> = targets.iter().map(|forms| forms.plain.clone()).collect();
        let is_wasteful = self.is_wasteful(&plain, hand_in);
        let single =
            is_wasteful.then(|| Model { m: 1, design: Design::alike(1), ..self.model.clone() });
        let (model, lookups) = (
            single.as_ref().unwrap_or(self.model),
            hand_in.lookups(options.replicates == Replicates::Auto),
        );
        let run = |targets: &[Expr], replicates: u64, more: More| {
            let most =
                if options.replicates == Replicates::Auto { MOST_UNASKED } else { MOST_ASKED };
            let most = (most / if hand_in.is_slow() { 1e4 } else { 1.0 }) as u64 / model.m;
            if replicates > most {
                let why = format!(
                    "{replicates} replicates of {} subjects are past the work limit; ask for fewer",
                    model.m
                );
                return Err(Error::out_of_reach(why));
            }
            let job = Job { model, targets, lookups: &lookups, replicates, seed: options.seed };
            let more = |found: &[Option<Simulated>], done: u64| more(found, done).min(most);
            if targets.is_empty() { Ok(Vec::new()) } else { simulate_until(&job, &more) }
        };
        let is_controlled = targets.iter().any(|forms| forms.controlled != forms.plain);
        let (usual, affordable) = match options.replicates {
            Replicates::AsPreciseAs(count) if is_controlled && count > PILOT => {
                return control::draw(&run, &targets, PILOT, Some(count));
            }
            Replicates::Exactly(count) | Replicates::AsPreciseAs(count) => (count, count),
            Replicates::Auto => {
                let subjects = if hand_in.is_slow() { USUAL_SLOW_SUBJECTS } else { USUAL_SUBJECTS };
                let affordable = (subjects / model.m / cost(model, &plain)).max(LEAST_USUAL);
                (affordable.min(MOST_USUAL), affordable)
            }
        };
        // A short run is its own pilot.
        if usual >= 10 * PILOT {
            control::drop_useless(&run, &mut targets)?;
        }
        let results = control::draw(&run, &targets, usual, None)?;
        // A borderline result becomes informative with a few times the replicates.
        if affordable / 4 < usual
            || !results.iter().flatten().any(|(found, _)| is_borderline(found.dominance))
        {
            return Ok(results);
        }
        control::draw(&run, &targets, affordable.min(20 * usual), None)
    }

    /// The work that the search for a free control may take: about half that of the draws, within
    /// limits. A short run gets none.
    fn steps_for_control(&self, options: &Options) -> Option<u64> {
        let replicates = match options.replicates {
            Replicates::Auto => MOST_USUAL,
            Replicates::Exactly(count) | Replicates::AsPreciseAs(count) => count,
        };
        let steps = (replicates.saturating_mul(self.model.m) / 2).clamp(QUICK / 8, QUICK / 2);
        (options.method == Method::Auto && replicates >= PILOT).then_some(steps)
    }

    fn prepare(
        &self,
        constant: &Expr,
        options: &Options,
        hand_in: &mut HandIn,
    ) -> Result<Prepared> {
        let control = options.control(self.model)?;
        let (mut caveats, mut reaches) = (Caveats::default(), Vec::new());
        let mut corrections = HashMap::default();
        let plain =
            self.unconditional(constant, options)?.try_rewrite(&mut |e| match e.head() {
                _ if !e.has(Vars::MODEL | Var::M) => Ok(Some(e.clone())),
                Head::Op(Op::If)
                    if !e.args()[0].contains(|e| matches!(e.head(), Head::Expect | Head::Cov)) =>
                {
                    let taken = &e.args()[if self.holds(&e.args()[0])? { 1 } else { 2 }];
                    self.prepare(taken, options, hand_in).map(|target| {
                        caveats.add(target.caveats);
                        reaches.extend(target.forms.reaches);
                        corrections.insert(target.forms.plain.clone(), target.forms.controlled);
                        Some(target.forms.plain)
                    })
                }
                Head::Op(_) if options.method == Method::Auto => Ok(self.difference(e)),
                Head::Op(_) => Ok(None),
                Head::Var(_) | Head::FixedSum => self.number(e).map(Some),
                _ if options.method == Method::Auto
                    && let Some(exact) = unless_out_of_reach(self.number(e))? =>
                {
                    Ok(Some(exact))
                }
                Head::Expect | Head::Cov => {
                    let e = &self.solve_for_simulation(e)?;
                    caveats.add(self.check_moment(e)?);
                    let mut filled = |e: &Expr| {
                        Ok::<_, Error>(
                            e.with_args(
                                e.args()
                                    .iter()
                                    .map(|x| hand_in.fill(x, self))
                                    .collect::<Result<Vec<_>>>()?,
                            ),
                        )
                    };
                    let plain = filled(e)?;
                    caveats.assume(assumption(self.model, &plain));
                    let twin = control.as_ref().map(|control| {
                        e.with_args(e.args().iter().map(|x| with_control(x, control)))
                    });
                    if let Some(twin) = twin.filter(|twin| twin != e)
                        && let Some(exact) = unless_out_of_reach(self.moment_of_control(&twin))?
                    {
                        corrections.insert(plain.clone(), &plain - filled(&twin)? + exact);
                    } else if let Some(steps) = self.steps_for_control(options)
                        && let Some((twin, exact, reach)) = free_control(self.model, e, steps)
                    {
                        corrections.insert(plain.clone(), &plain - twin + exact);
                        reaches.push(reach);
                    }
                    Ok(Some(plain))
                }
                _ => Err(Error::out_of_reach(
                    "limits, quantiles of laws and efficiency bounds are not simulated",
                )),
            })?;
        let controlled = plain.rewrite(|e| corrections.get(e).cloned());
        Ok(Prepared { forms: ControlledFormula { plain, controlled, reaches }, caveats })
    }

    /// A fraction would be no better beside a simulated value, and may take far longer.
    fn moment_of_control(&self, bracket: &Expr) -> Result<Expr> {
        let find =
            |engine: &Exact| quadrature(engine, &self.solve(bracket, engine, &Options::default())?);
        let found = self.with_engine(Rigour::Bound, self.left_for_auto(), find)?;
        Ok(Expr::float(found.value).within(found.error))
    }

    /// Whether `event` is shown to hold no equation of probability 0.
    fn is_free_of_equations(&self, event: &Expr) -> Result<bool> {
        self.with_engine(Rigour::Bound, QUICK, |engine| {
            let equations =
                engine.lower(event).and_then(|event| engine.planner().equations(&event));
            let may_have_one = event.contains(|e| engine.planner().is_equation(e));
            let is_null = || engine.ball(&event.expect()).is_ok_and(|chance| chance.is_zero());
            Ok(match equations {
                Ok((_, found)) => found.is_empty() && !(may_have_one && is_null()),
                Err(_) => !may_have_one,
            })
        })
    }

    /// `constant` with each outermost E[x | event] as a ratio of plain expectations.
    fn unconditional(&self, constant: &Expr, options: &Options) -> Result<Expr> {
        constant.try_rewrite(&mut |e| match (e.head(), e.args()) {
            (Head::Given, _)
                if options.method == Method::Auto
                    && let Some(exact) = unless_out_of_reach(self.number(e))? =>
            {
                Ok(Some(exact))
            }
            (Head::Given, [x, event]) if self.is_free_of_equations(event)? => {
                Ok(Some(event.if_else(x, 0).expect().binary(Op::Div, event.expect())))
            }
            (Head::Given, _) => {
                Err(Error::out_of_reach("an event of probability 0 cannot be simulated"))
            }
            (Head::Op(_), _) => Ok(None),
            _ => Ok(Some(e.clone())),
        })
    }
}

/// Whether `e` is a bracket that is given a subject's variables.
fn is_conditional(e: &Expr) -> bool {
    *e.head() == Head::Given && e.has(Vars::SUBJECT)
}

/// Whether one replicate exceeds its limit, but by no more than five times.
fn is_borderline(dominance: f64) -> bool {
    dominance > 1.0 && dominance <= 5.0
}

pub fn unless_out_of_reach<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OutOfReach(_)) => Ok(None),
        result => result.map(Some),
    }
}
