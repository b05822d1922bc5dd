//! Cramér-Rao bounds of small submodels, as formulas in brackets.

use super::linear::solve_one;
use super::setting::{atoms, require_exponential};
use crate::lang::{Expr, Var};
use crate::model::{Family, Model};
use crate::number::Op;
use crate::{Error, Result};

/// The most atoms for which the local bound is worked out.
const MOST_ATOMS: usize = 6;

/// The posterior mean.
pub fn posterior(x: &Expr) -> Expr {
    x.given(&1.into(), &[Var::N.into(), Var::Y.into()])
}

/// The least favourable combination of `scores`, along which a target has these `slopes`: the
/// combination itself, and its variance.
pub fn least_favourable(scores: &[Expr], slopes: &[Expr]) -> Result<(Expr, Expr)> {
    let row = |k: usize| scores[..=k].iter().map(|other| scores[k].cov(other)).collect();
    let weights = solve_one((0..scores.len()).map(row).collect(), slopes.to_vec(), &Ok)?;
    let combine = |list: &[Expr]| Expr::add_all(weights.iter().zip(list).map(|(w, x)| w * x));
    Ok((combine(scores), combine(slopes)))
}

/// The bound for `mu` when the prior's few atoms are known and only their masses are not, unless
/// that is the same as `efficiency_bound` or too long to work out.
pub fn local_bound(model: &Model, largest_size: usize) -> Option<Expr> {
    let (a, atoms) = (Expr::from(Var::A), atoms(model)?);
    let is_rich = *model.family() == Family::Bernoulli && atoms.len() > largest_size;
    if is_rich || atoms.len() > MOST_ATOMS {
        return None;
    }
    let tilts: Vec<Expr> = atoms.iter().skip(1).map(|atom| a.equals(atom)).collect();
    let slopes: Vec<Expr> = tilts.iter().map(|tilt| tilt.cov(&a)).collect();
    let scores: Vec<Expr> = tilts.iter().map(posterior).collect();
    Some(least_favourable(&scores, &slopes).ok()?.1)
}

/// The least variance of an estimator of `mu` from one subject that is unbiased under every joint
/// law of `a` and `N`.
///
/// Such an estimator has the mean `a` at each `a` and `N`, so its variance is that of `a` plus the
/// mean of its conditional variance, and the latter is minimised at each `a` and `N` on its own.
/// The constraint, differentiated in θ, fixes the estimator's covariance with the score `Y`; the
/// shortest vector with a given inner product is a multiple of the other.
pub fn joint_bound(model: &Model) -> Result<Expr> {
    require_exponential(model)?;
    if model.given.has(Var::Y | Var::S2) {
        return Err(Error::Undefined(
            "`joint_bound` needs observations that follow the family, but `given` selects them"
                .into(),
        ));
    }
    let [a, n, y] = [Var::A, Var::N, Var::Y].map(Expr::from);
    let mean = y.given(&1.into(), &[a.clone(), n]);
    // The covariance is ∂a/∂θ, and the score's variance is ∂E[Y]/∂θ.
    let best = &a + (y - &mean).binary(Op::Div, mean.derivative(Var::A)?);
    Ok(best.cov(&best))
}
