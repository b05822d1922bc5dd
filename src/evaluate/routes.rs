//! The exact routes: their work limits, and the precision that each is taken to.

use super::precision::{Attempt, refine};
use super::{Effort, Enclosure, Estimate, Evaluator, Method, Options, Route};
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Vars};
use crate::number::{Ball, Op, Real, decimal};
use crate::{Error, Result};
use dashu_ratio::RBig;

/// Work limits, in steps of some 5 ns.
pub const QUICK: u64 = 8_000_000;
pub const FULL: u64 = 1_000_000_000;
pub const AUTO_FRACTION: u64 = 4_000_000;
const AUTO_QUADRATURE: u64 = 400_000_000;

/// The relative errors above which the working precision is raised.
const QUADRATURE_AIM: f64 = 2e-11;
const FIRST_LOOK_AIM: f64 = 1e-3;
const ENCLOSURE_AIM: f64 = 2.5e-13;

/// Gives the constant to evaluate, in the terms of a route's engine.
type Query<'q> = &'q dyn Fn(&Exact) -> Result<Expr>;

impl Evaluator<'_> {
    /// Takes the exact route that `options` names, or the most exact one that is quick.
    pub(super) fn exactly(&self, query: Query, options: &Options) -> Result<Estimate> {
        self.exactly_within(query, options, AUTO_QUADRATURE)
    }

    /// The work that `auto` has left for the quadrature of the expression in hand. Each part of it
    /// still gets a quick try.
    pub(super) fn left_for_auto(&self) -> u64 {
        if self.spent.get() < AUTO_QUADRATURE / 2 { AUTO_QUADRATURE } else { 2 * QUICK }
    }

    pub(super) fn exactly_within(
        &self,
        query: Query,
        options: &Options,
        auto_steps: u64,
    ) -> Result<Estimate> {
        let limit =
            |full: u64| if options.effort == Effort::Quick { QUICK.min(full) } else { full };
        let by_quadrature = |steps| {
            let task = |engine: &Exact| {
                let e = query(engine)?;
                self.plan_brackets(engine, &e, limit(steps))?;
                // A first look needs no second precision for a difference whose leading digits are clear.
                if self.patience.is_some()
                    && let Ok(ball) = engine.ball(&e)
                    && ball.spread() < FIRST_LOOK_AIM
                {
                    return Attempt::of(&ball, engine).estimate(Route::Quadrature);
                }
                quadrature(engine, &e)
            };
            self.with_engine(Rigour::Bound, limit(steps), task)
        };
        match options.method {
            Method::Rational => {
                let task = |engine: &Exact| fraction(engine, &query(engine)?);
                self.noted(Route::Rational, self.with_engine(Rigour::Fraction, limit(FULL), task))
            }
            Method::Quadrature => self.noted(Route::Quadrature, by_quadrature(FULL)),
            Method::Enclosure => {
                let steps = limit(FULL) * if options.digits.is_some() { 4 } else { 1 };
                let task = |engine: &Exact| enclosure(engine, &query(engine)?, options.digits);
                self.noted(Route::Enclosure, self.with_engine(Rigour::Proof, steps, task))
            }
            Method::Simulation => Err(Error::out_of_reach("it is to be simulated")),
            Method::Auto => {
                let first = self.with_engine(Rigour::Fraction, AUTO_FRACTION, |engine| {
                    let e = query(engine)?;
                    let steps =
                        if is_likely_irrational(&e) { AUTO_FRACTION / 6 } else { AUTO_FRACTION };
                    engine.work.within(steps, || fraction(engine, &e))
                });
                match self.noted(Route::Rational, first) {
                    Err(Error::OutOfReach(_)) => self.noted(
                        Route::Quadrature,
                        by_quadrature(auto_steps).and_then(better_than_simulation),
                    ),
                    settled => settled,
                }
            }
        }
    }
}

/// Refuses a result that a simulation would beat.
fn better_than_simulation(found: Estimate) -> Result<Estimate> {
    const ROUGH: f64 = 0.01;
    let is_rough = found.error > ROUGH * found.value.abs() && found.error < found.value.abs();
    if is_rough { Err(too_rough(&found)) } else { Ok(found) }
}

pub(super) fn too_rough(found: &Estimate) -> Error {
    Error::out_of_reach(format!("it is known only as {:.2e} ± {:.1e}", found.value, found.error))
}

fn is_likely_irrational(e: &Expr) -> bool {
    let parts = e.parts(|e| e.as_op().is_some());
    parts.iter().any(|e| {
        e.has(Vars::MODEL)
            && matches!(e.as_op(), Some((Op::Sqrt | Op::Exp | Op::Log | Op::Pnorm, _)))
    })
}

pub fn estimate(value: f64, error: f64, route: Route) -> Result<Estimate> {
    if !(value.is_finite() && error.is_finite()) {
        return Err(Error::out_of_reach("its magnitude is beyond 1e308; ask for its logarithm"));
    }
    Ok(Estimate {
        value: value + 0.0,
        error,
        proved: matches!(route, Route::Rational | Route::Enclosure),
        note: None,
        route,
        fraction: None,
        enclosure: None,
        sampling: None,
    })
}

fn fraction(engine: &Exact, e: &Expr) -> Result<Estimate> {
    let exact = engine.fraction(e)?;
    Ok(Estimate {
        fraction: Some(exact.to_string()),
        ..estimate(exact.to_f64().value(), 0.0, Route::Rational)?
    })
}

pub fn quadrature(engine: &Exact, e: &Expr) -> Result<Estimate> {
    refine(engine, e, Ball::float(QUADRATURE_AIM), None)?.estimate(Route::Quadrature)
}

fn enclosure(engine: &Exact, e: &Expr, digits: Option<u32>) -> Result<Estimate> {
    let digits = digits.filter(|&digits| digits > 12);
    let aim = digits.map_or(Ball::float(ENCLOSURE_AIM), |digits| {
        Ball::float(10.0).binary(Op::Pow, &Ball::float(-f64::from(digits + 2)))
    });
    let best = refine(engine, e, aim, digits.map(|digits| digits * 10 / 3 + 32))?;
    let (lower, upper) = best.ball.bounds_f64();
    let fallback = || Some((RBig::try_from(lower).ok()?, RBig::try_from(upper).ok()?));
    let estimate = best.estimate(Route::Enclosure)?;
    let enclosure = best.bounds.or_else(fallback).map(|(lower, upper)| {
        let (lower, upper) =
            decimal(&lower, &upper, digits.map_or(17, |digits| digits as usize + 3));
        Enclosure { lower, upper }
    });
    Ok(Estimate { enclosure, ..estimate })
}
