//! Integrals over continuous observations.

use super::super::Exact;
use super::super::poly::{Poly, product};
use super::super::step::{Step, U, has_step_in};
use crate::lang::{Expr, Var, Vars};
use crate::model::Family;
use crate::number::Op;
use crate::{Error, Result};

/// A gamma variable of this shape and mean 1, and its density, both in [`U`].
fn unit_gamma(shape: &Expr) -> (Expr, Expr) {
    let x = Expr::from(U).exp();
    let scaled = shape * &x;
    (x, scaled.pow(shape) * (-scaled).exp() / (shape - 1).unary(Op::Factorial))
}

/// E[f] where `var` is `value` and [`U`] has `density`. `typical` is the mean of `var`.
fn over(f: &Expr, var: Var, (value, density): (Expr, Expr), typical: &Expr) -> Result<Expr> {
    let integrand = without_idle_mean(&f.substitute(var, &value)) * &density;
    let stand_in = if integrand.has(Var::A) { f.substitute(var, typical) } else { 1.into() };
    Step::Integral.bind(U, &[&integrand, &1.into(), &stand_in, &density])
}

/// Cancels `a` from such parts as (N a + noise) / N − a, which often saves a whole integral.
fn without_idle_mean(f: &Expr) -> Expr {
    f.rewrite(|e| match e.as_op() {
        _ if !e.has(Var::A) || !e.has(U) => Some(e.clone()),
        Some((Op::Add | Op::Sub, _)) => Some(Poly::of(e, Var::A | Var::N | U).to_expr())
            .filter(|expanded| !expanded.has(Var::A)),
        _ => None,
    })
}

impl Exact<'_> {
    /// E[f | a, N, Y], which takes away `S2`.
    pub(super) fn over_sample_variance(&self, f: &Expr) -> Result<Expr> {
        if !f.has(Var::S2) {
            return Ok(f.clone());
        }
        let (family, n) = (&self.model.family, Expr::from(Var::N));
        let poly = Poly::of(f, Var::S2);
        let is_linear =
            poly.0.keys().all(|monomial| monomial.is_empty() || *monomial == [(Var::S2.into(), 1)]);
        let v = family.variance();
        if is_linear && family.likelihood().is_some() {
            // Where v is a quadratic in a, this is the one function of Y that is unbiased for it.
            let curvature =
                v.derivative(Var::A)?.derivative(Var::A)?.substitute(Var::A, &0.into()) / 2;
            let unbiased = v.substitute(Var::A, &(Expr::from(Var::Y) / &n)) * &n / (&n + curvature);
            return Ok(self.guarded(f).substitute(Var::S2, &unbiased));
        }
        if !matches!(family, Family::Normal { .. }) {
            return Err(Error::out_of_reach(
                "for this family, the exact routes reach only moments of `S2`",
            ));
        }
        let (x, density) = unit_gamma(&((&n - 1) / 2));
        Ok(n.less(2)
            .if_else(f.substitute(Var::S2, &0.into()), over(f, Var::S2, (&v * x, density), &v)?))
    }

    /// E[f | N], with `over_a` taking the expectation over `a`.
    pub(super) fn over_continuous_total(
        &self,
        f: &Expr,
        keep: Vars,
        over_a: &dyn Fn(&Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let (n, u) = (Expr::from(Var::N), Expr::from(U));
        let mean = &n * Var::A;
        let given_a = |law| over_a(&over(f, Var::Y, law, &mean)?);
        let whole = match &self.model.family {
            _ if self.has_posterior(f) => self.over_marginal_total(f, keep, over_a)?,
            Family::Normal { sd } => given_a((
                &mean + sd * n.sqrt() * &u,
                (-u.pow(2) / 2).exp() / (2 * Expr::pi()).sqrt(),
            ))?,
            Family::Gamma { shape } => {
                let (x, density) = unit_gamma(&(shape * &n));
                given_a((&mean * x, density))?
            }
            _ if self.all.n.hi <= 1.0 => {
                let logistic = |u: &Expr| 1 / (1 + u.exp());
                given_a((2 * &mean * logistic(&-&u), logistic(&u) * logistic(&-&u)))?
            }
            _ => {
                return Err(Error::out_of_reach(
                    "for the uniform family, the exact routes reach only moments of `Y` beyond size 1",
                ));
            }
        };
        Ok(if self.all.n.lo > 0.0 {
            whole
        } else {
            n.equals(0).if_else(over_a(&f.substitute(Var::Y, &0.into()))?, whole)
        })
    }

    fn has_posterior(&self, f: &Expr) -> bool {
        let is_posterior = |e: &Expr| Step::of(e).is_some() && e.has(Var::Y) && !e.has(Var::A);
        let has_prior = |e: &Expr| {
            e.contains(|e| e.has(Var::Y) && matches!(Step::of(e), Some((Step::Stretch, _))))
        };
        has_step_in(f, Var::Y) && f.contains(|e| is_posterior(e) && has_prior(e))
    }

    /// The same with the integral over `Y` outside, on nodes that do not move with `a`, so that
    /// each posterior moment is worked out once. The law of `Y` must integrate to 1 there too.
    fn over_marginal_total(
        &self,
        f: &Expr,
        keep: Vars,
        over_a: &dyn Fn(&Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let (n, u, landmarks) = (Expr::from(Var::N), Expr::from(U), self.landmarks()?);
        let (y, slope) = match &self.model.family {
            Family::Normal { sd } => {
                let (scale, up, down) = (sd * n.sqrt() * 2, u.exp(), (-&u).exp());
                // The offset keeps the nodes off 0, where empty subjects have an atom.
                (
                    &n * &landmarks[0] + &scale * (&up - &down + Expr::fraction(1, 7)),
                    scale * (up + down),
                )
            }
            _ => (&n * u.exp(), n * u.exp()),
        };
        let likelihood = self.model.family.likelihood().unwrap_or_else(Expr::undefined);
        let peaks = if keep.meets(Var::A) { vec![Var::A.into()] } else { landmarks };
        let guide = Expr::add_all(peaks.iter().map(|a| likelihood.substitute(Var::A, a)))
            .substitute(Var::Y, &y)
            * &slope;
        let integrand = |f: &Expr| -> Result<Expr> {
            let terms = Poly::of(f, Var::Y).0.into_iter();
            let terms = terms.map(|(monomial, h)| over_a(&(product(&monomial) * h * &likelihood)));
            Ok(Expr::add_all(terms.collect::<Result<Vec<_>>>()?).substitute(Var::Y, &y) * &slope)
        };
        // The weight is that of `Y` itself, whatever factors `over_a` brings with it.
        let density =
            if keep.meets(Var::A) { likelihood.clone() } else { self.over_prior(&likelihood)? };
        let weight = density.substitute(Var::Y, &y) * &slope;
        Step::Integral.bind(U, &[&integrand(f)?, &guide, &1.into(), &weight])
    }
}
