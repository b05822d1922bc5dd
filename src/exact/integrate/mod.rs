//! Integrals of a tape in one variable, and bounds on the tails of its series.
//!
//! `docs/mathematics/enclosures.md` states each bound and what is trusted.

mod blocks;
mod closed;
mod estimate;
mod gauss;
mod panel;
mod polynomial;
mod proved;
mod tail;

pub use blocks::{SeriesTerms, sum_by_blocks};
pub use gauss::rule as gauss_rule;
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
    /// If it is 0 but for a short stretch, the tape must say where: `if(condition, inner, 0)`.
    Nested(Box<Inner<'a, T>>),
}

/// Takes the variable, and the bits of the result that are needed.
type Inner<'a, T> = dyn Fn(&T, u32) -> Result<T> + 'a;

/// A function of one real variable.
pub struct Univariate<'a, T> {
    pub tape: &'a Tape,
    /// One for each of the tape's inputs.
    pub inputs: Vec<Input<'a, T>>,
}

impl<T> Univariate<'_, T> {
    pub fn is_nested(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input, Input::Nested(_)))
    }
}

/// The density of the variable of integration, which says where an integrand may have mass.
pub struct Weight<'a, T> {
    /// A factor of the integrand, with a finite integral. It may be nested.
    pub density: &'a Univariate<'a, T>,
    /// The integral of a nested density over the range, if it is known. All of it must be found.
    pub total: Option<Ball>,
    /// A closed form with peaks where a nested density or the integrand is expected to have them.
    pub guide: Option<&'a Univariate<'a, T>>,
}

/// What is asked of an integral.
pub struct Demand<'a> {
    /// Whether every part of the error must be proved.
    pub proof: bool,
    /// The radius need not be below 2^−`bits` of the integral of |f|.
    pub bits: u32,
    pub work: &'a Work,
}

/// The value of an integral or sum.
#[derive(Clone, Debug)]
pub struct Integrated<T> {
    pub value: T,
    /// Whether the radius is proved, given the radii of the constants. Otherwise it is an estimate.
    pub is_proved: bool,
}

/// The integral of `f` from `lo` to `hi`, where `None` is an infinite end.
///
/// The radius is proved, and meets the demand unless the integrand's own rounding is larger or work
/// runs out. Where nothing can be proved and no proof is demanded it is an estimate, which aims at
/// 1e-13 at best and is never 0. Only a nested `f` makes use of its `weight`.
pub fn integrate<T: Rounded>(
    f: &Univariate<T>,
    lo: Option<&T>,
    hi: Option<&T>,
    weight: &Weight<T>,
    demand: &Demand,
) -> Result<Integrated<T>> {
    if let Some(end) = [lo, hi].into_iter().flatten().find(|end| !end.to_f64().is_finite()) {
        return Err(if end.is_undefined() {
            Error::Undefined("an end of an integral has no value".into())
        } else {
            Error::out_of_reach("an end of an integral cannot be computed")
        });
    }
    let proved = |value| Integrated { value, is_proved: true };
    match lo.zip(hi).and_then(|(lo, hi)| hi.sub(lo).sign()) {
        Some(Ordering::Equal) => return Ok(proved(T::float(0.0))),
        Some(Ordering::Less) => {
            let reversed = integrate(f, hi, lo, weight, demand)?;
            return Ok(Integrated { value: reversed.value.unary(Op::Neg), ..reversed });
        }
        _ => {}
    }
    let estimate = |weight: &Weight<T>| {
        let value = estimate::integrate(f, [lo, hi], weight, demand)?;
        Ok(Integrated { value, is_proved: false })
    };
    let Some(closed) = Closed::new(f) else {
        let reason = "an integral or sum inside an integral has no proved bound";
        return if demand.proof { Err(Error::out_of_reach(reason)) } else { estimate(weight) };
    };
    // A closed form is the best guide to its own mass.
    let own = Weight { density: f, total: None, guide: None };
    match AdaptiveIntegrator::integrate(closed, [lo, hi], demand.bits, demand.work) {
        Err(Error::OutOfReach(_)) if !demand.proof => estimate(&own),
        Ok((wide, false)) if !demand.proof => Ok(match estimate(&own) {
            Ok(estimate) if refines(&estimate.value, &wide) => estimate,
            _ => proved(wide),
        }),
        outcome => Ok(proved(outcome?.0)),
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
