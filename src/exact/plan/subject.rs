//! Expectations over one subject: first its observations, then its size and latent mean.

use super::super::Exact;
use super::super::poly::{Poly, factors, is_plain, power_of, product};
use super::Task;
use super::counts::{Layer, guarded_mass};
use super::partition::Group;
use crate::lang::{Expr, Var, Vars};
use crate::model::Family;
use crate::model::old::Part;
use crate::number::Op;
use crate::{Error, Result};

/// Y − N a, and the sum of squares of the observations about `a`.
const RESIDUAL: Var = Var::Spare(11);
const SQUARES: Var = Var::Spare(12);

impl Exact<'_> {
    /// E[f] for a lowered expression of one subject.
    pub(super) fn mean(&self, f: &Expr) -> Result<Expr> {
        self.mean_given(f, &1.into(), Vars::NONE)
    }

    /// E[f | event, keep], within the model's `given`.
    pub(super) fn mean_given(&self, f: &Expr, event: &Expr, keep: Vars) -> Result<Expr> {
        if !f.has(Vars::SUBJECT.without(keep)) && event.is(1) {
            return Ok(f.clone());
        }
        let event =
            if event.is(1) { self.model.given.clone() } else { self.model.given.if_else(event, 0) };
        let total = self.marginal(&event.if_else(f, 0), keep)?;
        let chance = self.marginal(&event, keep)?;
        Ok(total.binary(Op::Div, chance))
    }

    /// Sums and integrates `f`, against their joint law, over the variables that are not kept.
    /// Factors of that law in kept variables alone are left out.
    pub(super) fn marginal(&self, f: &Expr, keep: Vars) -> Result<Expr> {
        if keep == Vars::NONE && f.is(1) {
            return Ok(f.clone());
        }
        self.remember(Task::Marginal(keep), f, || {
            let over_a =
                |h: &Expr| if keep.meets(Var::A) { Ok(h.clone()) } else { self.over_prior(h) };
            let mut parts = Vec::new();
            for (f, has_total) in self.over_observations(f, keep)? {
                let over_rest = |h: &Expr| {
                    if has_total { self.over_total(h, keep, &over_a) } else { over_a(h) }
                };
                parts.push(self.over_size(&f, keep, has_total, &over_a, &over_rest)?);
            }
            Ok(Expr::add_all(parts))
        })
    }

    /// Takes the expectation over the observations as far as their moments allow. Each part comes
    /// with whether it is still to be summed or integrated over `Y`.
    pub(super) fn over_observations(&self, f: &Expr, keep: Vars) -> Result<Vec<(Expr, bool)>> {
        let f = self.determined(f);
        if keep.meets(Var::Y) {
            let is_all_known = keep.meets(Var::A) && keep.meets(Var::N);
            let f = self.over_sample_variance(&f)?;
            return Ok(vec![(
                if is_all_known { f } else { self.times_likelihood(&f, keep)? },
                false,
            )]);
        }
        if let Some(moment) = self.polynomial_moment(&f)? {
            return Ok(vec![(moment, false)]);
        }
        let (plain, rest) = Poly::of(&f, Var::Y | Var::S2)
            .0
            .into_iter()
            .partition(|(monomial, _)| is_plain(monomial));
        let plain = self.polynomial_moment(&self.guarded(&Poly(plain).to_expr()))?;
        let rest = self.over_sample_variance(&Poly(rest).to_expr())?;
        let (plain, rest) = match plain {
            Some(plain) => (plain, rest),
            None => (0.into(), self.over_sample_variance(&f)?),
        };
        let has_total = rest.has(Var::Y);
        Ok(vec![(plain, false), (rest, has_total)])
    }

    /// `f` with 0 for `S2` where that has no value. Splitting `f` may have parted it from its own guard.
    pub(super) fn guarded(&self, f: &Expr) -> Expr {
        let is_safe = !f.has(Var::S2) || self.all.n.lo >= 2.0;
        if is_safe {
            f.clone()
        } else {
            Expr::from(Var::N).less(2).if_else(f.substitute(Var::S2, &0.into()), f)
        }
    }

    /// Writes out the variables that the family makes functions of the others.
    pub fn determined(&self, f: &Expr) -> Expr {
        let (n, y) = (Expr::from(Var::N), Expr::from(Var::Y));
        match self.model.family {
            _ if !f.has(Var::Y | Var::S2) => f.clone(),
            Family::Bernoulli => f.substitute(Var::S2, &(&y * (&n - &y) / (&n * (&n - 1)))),
            Family::Constant => f.substitute(Var::S2, &0.into()).substitute(Var::Y, &(n * Var::A)),
            _ => f.clone(),
        }
    }

    /// E[f | a, N], if f is a polynomial in `Y` and `S2`.
    fn polynomial_moment(&self, f: &Expr) -> Result<Option<Expr>> {
        if !f.has(Var::Y | Var::S2) {
            return Ok(Some(f.clone()));
        }
        let (n, residual) = (self.at_only_size(&Var::N.into()), Expr::from(RESIDUAL));
        let mut centred = f.substitute(Var::Y, &(&n * Var::A + &residual));
        if f.has(Var::S2) {
            centred = centred
                .substitute(Var::S2, &((Expr::from(SQUARES) - residual.pow(2) / &n) / (&n - 1)));
        }
        let poly = Poly::of(&centred, RESIDUAL | SQUARES);
        if !poly.is_plain() {
            return Ok(None);
        }
        let order = |powers: &[i64]| (powers[0] + 2 * powers[1]) as usize;
        let powers = |monomial| [power_of(monomial, RESIDUAL), power_of(monomial, SQUARES)];
        let central =
            self.central_moments(poly.0.keys().map(|k| order(&powers(k))).max().unwrap_or(0))?;
        let observations = Group {
            size: n,
            block: Box::new(|block| Ok(central[order(block)].clone())),
            idle: None,
        };
        let terms =
            poly.0.iter().map(|(monomial, c)| Ok(c * observations.moment(&powers(monomial))?));
        Ok(Some(Expr::add_all(terms.collect::<Result<Vec<_>>>()?)))
    }

    /// The central moments of one observation, of orders 0 to `highest`.
    fn central_moments(&self, highest: usize) -> Result<Vec<Expr>> {
        let (a, v) = (Expr::from(Var::A), self.model.family.variance());
        let mut moments: Vec<Expr> = vec![1.into(), 0.into(), v.clone()];
        for k in 2..highest {
            moments.push(match self.model.family {
                Family::Uniform if k % 2 == 0 => 0.into(),
                Family::Uniform => a.pow(k as i64 + 1) / (k as i64 + 2),
                // The recursion of every natural exponential family.
                _ => {
                    &v * Poly::of(
                        &(moments[k].derivative(Var::A)? + &moments[k - 1] * k as i64),
                        Var::A,
                    )
                    .to_expr()
                }
            });
        }
        Ok(moments)
    }

    /// `f` times the mass or density of `Y`, and 0 where that `Y` is impossible.
    pub(super) fn times_likelihood(&self, f: &Expr, keep: Vars) -> Result<Expr> {
        let (family, n, y) = (&self.model.family, Expr::from(Var::N), Expr::from(Var::Y));
        let likelihood = family.likelihood().ok_or_else(|| {
            Error::out_of_reach("conditioning on `Y` needs an exponential family")
        })?;
        let (failures, is_size_kept) = (&n - &y, keep.meets(Var::N));
        let likelihood =
            likelihood.rewrite(|e| (*e == failures && !is_size_kept).then(|| e.binary(Op::Max, 0)));
        let (free, rest) = factors(&(f * likelihood), Var::A);
        Ok(match family {
            Family::Bernoulli => y.at_most(&n).if_else(free, 0) * rest,
            _ if self.all.n.lo > 0.0 => free * rest,
            _ if family.total().is_some() => n.equals(0).if_else(y.equals(0), 1) * free * rest,
            _ if is_size_kept || self.extent.n.lo > 0.0 => {
                n.equals(0).if_else(y.equals(0).if_else(f, 0), free * rest)
            }
            // Empty subjects put an atom at 0, beside which a density there counts for nothing.
            _ => {
                y.equals(0).if_else(n.equals(0).if_else(f, 0), n.equals(0).if_else(0, free * rest))
            }
        })
    }

    /// Sums or integrates `f` over `Y`, with `over_a` taking the expectation over `a` inside.
    pub(super) fn over_total(
        &self,
        f: &Expr,
        keep: Vars,
        over_a: &dyn Fn(&Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        match self.model.family.total() {
            Some(count) => self.over_count(f, &Layer::new(Var::Y, 0.into(), count, over_a)),
            None => self.over_continuous_total(f, keep, over_a),
        }
    }

    /// Sums `f` over `N`, with `over_rest` taking the expectation over what remains.
    fn over_size(
        &self,
        f: &Expr,
        keep: Vars,
        has_total: bool,
        over_a: &dyn Fn(&Expr) -> Result<Expr>,
        over_rest: &dyn Fn(&Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let size = &self.model.size;
        let is_settled = keep.meets(Var::N) && (keep.meets(Var::A) || !size.depends_on_a());
        if f.is(0) || is_settled || !(f.has(Var::N) || has_total || keep.meets(Var::N)) {
            return self.separated(f, has_total, over_rest);
        }
        if keep.meets(Var::N) {
            return over_rest(&(self.size_mass() * f));
        }
        let mut whole = None;
        let mut parts = Vec::new();
        for part in size.parts().iter() {
            let layer = Layer {
                whole: has_total.then_some(over_rest),
                ..Layer::new(Var::N, part.shift.clone(), part.count.clone(), over_a)
            };
            parts.push(if part.is_plain() && !part.depends_on_a() {
                let at_any =
                    whole.take().map_or_else(|| self.separated(f, has_total, over_rest), Ok)?;
                whole.insert(at_any).substitute(Var::N, &part.shift) * &part.weight
            } else if part.is_plain() && !has_total {
                over_a(&(f.substitute(Var::N, &part.shift) * &part.weight))?
            } else {
                self.over_count(f, &Layer { weight: part.weight.clone(), ..layer })?
            });
        }
        Ok(Expr::add_all(parts))
    }

    /// P[N | a], at any whole `N`.
    pub(super) fn size_mass(&self) -> Expr {
        let mass = |part: &Part| {
            guarded_mass(&part.count, &(Expr::from(Var::N) - &part.shift)) * &part.weight
        };
        Expr::add_all(self.model.size.parts().iter().map(mass))
    }

    /// `over_rest` of `f`, term by term in `N`, so that all sizes share the same integrals.
    fn separated(
        &self,
        f: &Expr,
        has_total: bool,
        over_rest: &dyn Fn(&Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if has_total || f.has(Var::Y) || !f.has(Var::N) {
            return over_rest(f);
        }
        let terms = Poly::of(f, Var::N)
            .0
            .into_iter()
            .map(|(monomial, h)| over_rest(&(product(&monomial) * h)));
        Ok(Expr::add_all(terms.collect::<Result<Vec<_>>>()?))
    }
}
