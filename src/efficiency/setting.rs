//! The models to which the efficient-score equation applies, and their sizes.

use super::linear::Fetch;
use crate::exact::Exact;
use crate::lang::{Counting, Expr, Law, Var};
use crate::model::{Family, Model};
use crate::number::{Ball, Interval, Real};
use crate::{Error, Result};
use std::collections::BTreeMap;

/// The most sizes that one part of a law of sizes may list.
const MOST_SIZES: i64 = 3000;
/// An endless law of sizes is listed until its mass falls to 2 to this power of its peak.
const NEGLIGIBLE: i64 = -46;

/// An exponential family whose sizes are independent of the latent mean.
pub struct Experiment<'a> {
    pub model: &'a Model,
    pub engine: &'a Exact<'a>,
    /// The positive sizes that can occur, in order. There is at least one.
    pub sizes: Vec<usize>,
    /// Whether no size is left out of `sizes`.
    pub is_bounded: bool,
    /// Proportional to the chance of each of `sizes`.
    weights: Vec<Expr>,
}

impl<'a> Experiment<'a> {
    pub fn of(model: &'a Model, engine: &'a Exact<'a>) -> Result<Self> {
        let (masses, is_bounded) = size_masses(model)?;
        let (sizes, weights) = masses.into_iter().unzip();
        Ok(Self { model, engine, sizes, is_bounded, weights })
    }

    pub fn largest(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// Whether the data have finitely many outcomes, so that the equation is a finite system.
    pub fn is_finite(&self) -> bool {
        self.is_bounded && *self.model.family() == Family::Bernoulli
    }

    /// Whether the lower side is sought among tilts of the prior, rather than among scores at the
    /// largest size.
    pub fn is_reached_by_tilts(&self) -> bool {
        !self.is_bounded && !self.model.prior().is_atomic()
    }

    pub fn value<T: Fetch>(&self, constant: &Expr) -> Result<T> {
        T::fetch(self.engine, constant)
    }

    /// The chance of each of `sizes`.
    pub fn shares<T: Fetch>(&self) -> Result<Vec<T>> {
        let first = Expr::from(Var::N).equals(self.sizes[0] as i64).expect();
        let scale = if self.model.given.has(Var::N) { first / &self.weights[0] } else { 1.into() };
        let scale: T = self.value(&scale)?;
        self.weights.iter().map(|weight| Ok(self.value::<T>(weight)?.mul(&scale))).collect()
    }
}

/// The positive sizes that are likely enough to be shown, in order. There is at least one.
pub fn sizes(model: &Model) -> Result<Vec<usize>> {
    let (masses, is_bounded) = size_masses(model)?;
    let mass = |e: &Expr| e.constant::<Ball>().to_f64();
    let least = if is_bounded { 0.0 } else { 0.01 * masses.values().map(mass).fold(0.0, f64::max) };
    Ok(masses.into_iter().filter(|(_, e)| mass(e) >= least).map(|(size, _)| size).collect())
}

/// The positive sizes with numbers proportional to their chances, and whether that is all of them.
/// Refuses a model to which the equation does not apply.
fn size_masses(model: &Model) -> Result<(BTreeMap<usize, Expr>, bool)> {
    require_exponential(model)?;
    let (given, size) = (&model.given, &model.variable(Var::N).law);
    let reason = match () {
        () if size.vars().meets(Var::A) => Some("the size depends on `a`"),
        () if given.has(Var::Y | Var::S2) => Some("`given` involves the observations"),
        () if given.has(Var::A) && given.has(Var::N) => Some("`given` ties `N` to `a`"),
        () => None,
    };
    if let Some(reason) = reason {
        return Err(Error::Undefined(format!(
            "the efficient-score equation needs sizes that are independent of the data and of \
                 `a`, but {reason}; for sizes that depend on `a`, ask for `joint_bound`, the bound \
                 of Theorem 3.8"
        )));
    }
    let allowed = if given.has(Var::N) { given.clone() } else { 1.into() };
    let mut masses = BTreeMap::new();
    let fixed = model.design.strata.iter().filter_map(|stratum| {
        Some((
            Expr::fraction(stratum.subjects as i64, model.m),
            Law::Point(stratum.values.first()?.clone()),
        ))
    });
    let size = if *size == Law::Column { &Law::Mix(fixed.collect()) } else { size };
    let is_bounded = list(size, &1.into(), &0.into(), &allowed, &mut masses)?;
    masses.remove(&0);
    if masses.is_empty() {
        return Err(Error::Infinite("no subject has an observation".into()));
    }
    Ok((masses, is_bounded))
}

pub fn require_exponential(model: &Model) -> Result<()> {
    if model.short.is_none() {
        let error = Error::input("efficiency needs a model in the short form");
        return Err(error.cure("give a family, a prior and a size in place of `model`"));
    }
    match model.family().theta(&Var::A.into()) {
        Some(_) => Ok(()),
        None => Err(Error::Undefined("efficiency bounds need an exponential family".into())),
    }
}

/// Adds `weight` times the masses of the `allowed` sizes of `law` plus `shift`, and says whether that
/// is all of them.
fn list(
    law: &Law,
    weight: &Expr,
    shift: &Expr,
    allowed: &Expr,
    masses: &mut BTreeMap<usize, Expr>,
) -> Result<bool> {
    let too_many =
        || Error::out_of_reach(format!("it has more than {MOST_SIZES} sizes to sum over"));
    let unnamed = || {
        Error::out_of_reach(
            "efficiency bounds take no truncated or typed law of sizes; use `given`",
        )
    };
    let (counting, shift) = match law {
        Law::Mix(parts) => {
            let mut each =
                |(share, law): &(Expr, Law)| list(law, &(weight * share), shift, allowed, masses);
            return parts.iter().try_fold(true, |is_bounded, part| Ok(each(part)? && is_bounded));
        }
        Law::Shifted(law, by) => return list(law, weight, &(shift + by), allowed, masses),
        Law::Point(size) => (&Counting::Uniform { top: 0.into() }, shift + size),
        Law::Counting(counting) => (counting, shift.clone()),
        _ => return Err(unnamed()),
    };
    let number = |e: &Expr| e.constant::<Ball>();
    let shift = number(&shift).to_integer().ok_or_else(too_many)?;
    let top = counting.top().and_then(|top| number(&top).to_integer());
    let mean = counting
        .moments(1)
        .map(|moments| &moments.centre + &moments.about[1])
        .ok_or_else(unnamed)?;
    let (mean, mut peak) = (number(&mean).to_f64(), Ball::ZERO);
    for count in 0..MOST_SIZES {
        let size = shift + count;
        let rest = allowed.evaluate(|_| Interval::new(size as f64, f64::INFINITY));
        if top.is_some_and(|top| count > top) || rest.is(0.0) {
            return Ok(true);
        }
        let mass = weight * counting.mass(&count.into());
        let value = number(&mass);
        if top.is_none() && count as f64 > mean && !value.exceeds(&peak.scale2(NEGLIGIBLE)) {
            return Ok(value.is_zero());
        }
        if !value.is_zero() && !number(&allowed.substitute(Var::N, &size.into())).is_zero() {
            peak = peak.larger(value);
            let entry = masses.entry(size as usize).or_insert_with(|| 0.into());
            *entry = &*entry + mass;
        }
    }
    Err(too_many())
}

/// The values that the latent mean takes, in order, if they are finitely many.
pub fn atoms(model: &Model) -> Option<Vec<Expr>> {
    let mut atoms = model.prior().is_atomic().then(|| model.prior().atoms())?;
    atoms.retain(|x| !model.given.substitute(Var::A, x).is(0));
    Some(atoms)
}
