//! The efficient estimation of a random sum Σ u(Y, a).

use super::parametric::directions;
use super::setting::require_exponential;
use super::submodel::{least_favourable, posterior};
use super::variance::Quadratic;
use crate::lang::{Expr, Var, Vars};
use crate::model::{Family, Model};
use crate::number::Op;
use crate::{Error, Result};

/// The best that an estimator of a random sum can do.
pub struct Efficient {
    /// The efficient influence function φ, a function of `Y` and `N` with mean 0.
    pub influence: Expr,
    /// E(φ − (u − E u))², the least mean squared error for each subject in the sum.
    pub variance: Expr,
}

/// The efficient influence function for the sum of `u`, when the prior is known but for the
/// constants named in `free`, or unrestricted if there are none.
pub fn efficient(model: &Model, u: &Expr, free: &[String]) -> Result<Efficient> {
    require_exponential(model)?;
    if free.is_empty() {
        let estimator = unbiased(model, u)?;
        let variance = (&estimator - u).pow(2).expect();
        return Ok(Efficient { influence: estimator - u.expect(), variance });
    }
    let (mut scores, mut slopes) = (Vec::new(), Vec::new());
    let best_guess = posterior(u);
    for direction in directions(model, free)? {
        let score = posterior(&direction.score);
        let moved = if direction.shift.is(0) { 0.into() } else { u.derivative(Var::A)? };
        let own = u.cov(&direction.score) + (moved * direction.shift).expect();
        slopes.push(own - best_guess.cov(&score));
        scores.push(score - direction.score.expect());
    }
    let (correction, cost) = least_favourable(&scores, &slopes)?;
    let variance = u.cov(u) - best_guess.cov(&best_guess) + cost;
    Ok(Efficient { influence: best_guess - u.expect() + correction, variance })
}

/// The function of `Y` and `N` that has the same mean as `u` at every `a` and `N`. The family is
/// complete, so there is at most one.
fn unbiased(model: &Model, u: &Expr) -> Result<Expr> {
    if model.given.has(Var::Y | Var::S2) && u.has(Var::A) {
        return Err(Error::Undefined(
            "with the prior unrestricted, `given` may not involve the observations".into(),
        ));
    }
    let not_found = || {
        Error::out_of_reach(format!(
            "no estimator was found that has the mean of `{u}` at every `a`, and there may be \
             none; name the prior's free parameters instead, as in `SumBound[u | shape, rate]`"
        ))
    };
    let is_plain = |e: &Expr| !e.has(Vars::SUBJECT) || e.args().is_empty() || e.as_op().is_some();
    let parts = u.parts(|e| e.has(Vars::SUBJECT));
    let terms =
        u.coefficients(Var::A).filter(|_| parts.iter().all(is_plain)).ok_or_else(not_found)?;
    let raised = terms
        .into_iter()
        .rev()
        .map(Some)
        .reduce(|higher, term| Some(times_mean(model.family(), &higher?)? + term?));
    raised.flatten().ok_or_else(not_found)
}

/// A function of `Y` and `N` whose mean, at every `a`, is `a` times that of `h`.
fn times_mean(family: &Family, h: &Expr) -> Option<Expr> {
    let (n, y) = (Expr::from(Var::N), Expr::from(Var::Y));
    let is_rough = |e: &Expr| e.has(Var::Y) && e.is_op(Op::jumps);
    let average = y.binary(Op::Div, &n);
    match family {
        Family::Poisson => {
            let shifted = Expr::from(0).less(&y).if_else(h.substitute(Var::Y, &(&y - 1)), 0);
            Some(average.binary(Op::Mul, shifted))
        }
        Family::Normal { sd } if !h.contains(is_rough) => {
            Some(average * h - sd * sd * h.derivative(Var::Y).ok()?)
        }
        _ => raise_polynomial(&Quadratic::about(family, 0.into()).ok()?, &h.coefficients(Var::Y)?),
    }
}

/// [`times_mean`] for a polynomial in `Y`, by way of its mean, which is a polynomial in `a`.
fn raise_polynomial(variance: &Quadratic, coefficients: &[Expr]) -> Option<Expr> {
    let (a, n) = (Expr::from(Var::A), Expr::from(Var::N));
    let v = &variance.level + &a * (&variance.slope + &a * &variance.curvature);
    // E[Y g(Y)] = N a E[g] + v ∂E[g]/∂a.
    let mut moment = Expr::from(1);
    let mut mean = Vec::new();
    for coefficient in coefficients {
        mean.push(coefficient * &moment);
        let next = &n * &a * &moment + &v * moment.derivative(Var::A).ok()?;
        moment = Expr::horner(next.coefficients(Var::A)?.into_iter(), &a);
    }
    let mean = Expr::add_all(mean).coefficients(Var::A)?;
    let estimators = variance.polynomials(mean.len());
    let term =
        |(k, c): (usize, &Expr)| c * estimators[k + 1].binary(Op::Div, variance.rising(&n, k + 1));
    Some(Expr::add_all(mean.iter().enumerate().map(term)))
}
