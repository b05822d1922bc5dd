//! Integrals of a tape in one variable, and bounds on the tails of its series.
//!
//! `docs/enclosures.md` states each bound and what is trusted.

mod closed;
mod estimate;
mod gauss;
mod guide;
mod panel;
mod polynomial;
mod proved;
mod tail;

pub use polynomial::integrate_polynomial;
pub use tail::{series_tail, supremum};

use crate::lang::Tape;
use crate::number::{Ball, Op, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use closed::Closed;
use proved::AdaptiveIntegrator;
use std::cmp::Ordering;

/// What stands for one of a tape's inputs.
pub enum Input<'a, T> {
    Variable,
    Constant(T),
    /// An inner integral or sum: a costly function of the variable, known only by its values.
    Nested(Box<Inner<'a, T>>),
}

type Inner<'a, T> = dyn Fn(&T) -> Result<T> + 'a;

/// A function of one real variable.
pub struct Function<'a, T> {
    pub tape: &'a Tape,
    /// One for each of the tape's inputs.
    pub inputs: Vec<Input<'a, T>>,
}

/// What is asked of an integral.
pub struct Demand<'a> {
    /// Whether every part of the error must be proved.
    pub proof: bool,
    pub work: &'a Work,
}

/// The integral of `f` from `lo` to `hi`, where `None` is an infinite end.
///
/// The radius is proved, and is a few units of `T`'s precision relative to the integral of |f|
/// unless the integrand's own rounding is larger or work runs out. Where nothing can be proved and
/// no proof is demanded it is a cautious estimate, which aims at 1e-13 and starts from the peaks,
/// steps and tails of `guide`.
pub fn integrate<T: Rounded>(
    f: &Function<T>,
    lo: Option<&T>,
    hi: Option<&T>,
    guide: Option<&Function<T>>,
    demand: &Demand,
) -> Result<T> {
    if let Some(end) = [lo, hi].into_iter().flatten().find(|end| !end.to_f64().is_finite()) {
        return Err(match end.is_undefined() {
            true => Error::Undefined("an end of an integral has no value".into()),
            false => Error::out_of_reach("an end of an integral cannot be computed"),
        });
    }
    match lo.zip(hi).and_then(|(lo, hi)| hi.sub(lo).sign()) {
        Some(Ordering::Equal) => return Ok(T::float(0.0)),
        Some(Ordering::Less) => return Ok(integrate(f, hi, lo, guide, demand)?.unary(Op::Neg)),
        _ => {}
    }
    let proved = Closed::new(f)
        .ok_or_else(|| {
            Error::out_of_reach("an integral or sum inside an integral has no proved bound")
        })
        .and_then(|f| AdaptiveIntegrator::integrate(f, [lo, hi], demand.work));
    let estimate = || estimate::integrate(f, [lo, hi], guide, demand.work);
    match proved {
        Err(Error::OutOfReach(_)) if !demand.proof => estimate(),
        Ok((proved, false)) if !demand.proof => Ok(match estimate() {
            Ok(estimate) if refines(&estimate, &proved) => estimate,
            _ => proved,
        }),
        _ => Ok(proved?.0),
    }
}

/// Whether `estimate` is the narrower of the two, and agrees with `proved`.
fn refines<T: Rounded>(estimate: &T, proved: &T) -> bool {
    proved.radius().exceeds(&estimate.radius()) && estimate.sub(proved).sign().is_none()
}

fn undefined() -> Error {
    Error::Undefined("an integrand has no value on part of its range".into())
}

/// An upper bound on log |x|.
fn log_size(x: &Ball) -> f64 {
    let log = x.log2_upper() * std::f64::consts::LN_2;
    if log.is_finite() { log + log.abs() * 1e-15 } else { log }
}

/// An upper bound on the sum of exp(x) over `logs`.
fn sum_of_exps(logs: &[f64]) -> Ball {
    let most = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if most == f64::NEG_INFINITY {
        return Ball::ZERO;
    }
    let shares: f64 = logs.iter().map(|log| libm::exp(log - most)).sum();
    (Ball::float(most).unary(Op::Exp) * Ball::float(shares * 1.001)).upper()
}

#[cfg(test)]
mod tests;
