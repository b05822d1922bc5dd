//! The expectation of an expression over a chain of variables, each with a law in those before it.
//!
//! Whatever has a closed form goes first, from the last variable back. What is left is summed and
//! integrated, with the sums outside and the integrals inside. A variable that is not in the
//! chain is *held*: it stays in the result.

use crate::Result;
use crate::exact::plan::Planner;
use crate::exact::poly::{Factors, Poly, product};
use crate::lang::{Expr, Law, Var, Vars};
use crate::model::Variable;

pub type Chain = Vec<Variable>;

/// A mixture of at most this many laws is taken part by part.
const FEW_PARTS: usize = 16;

pub fn vars_of(chain: &[Variable]) -> Vars {
    chain.iter().map(|variable| variable.var).collect()
}

impl Variable {
    pub fn plain(var: Var, law: Law) -> Self {
        Self { var, law, copies: None }
    }

    /// What its law and its number of observations depend on.
    pub fn parents(&self) -> Vars {
        self.copies.iter().fold(self.law.vars(), |vars, count| vars | count.vars())
    }
}

/// The variables of `chain` that are among `vars`, with their ancestors.
pub fn needed(mut vars: Vars, chain: &[Variable]) -> Chain {
    let mut needed = Chain::new();
    for variable in chain.iter().rev() {
        if vars.meets(variable.var) {
            vars = vars | variable.parents();
            needed.push(variable.clone());
        }
    }
    needed.reverse();
    needed
}

pub fn without(chain: &[Variable], vars: impl Into<Vars>) -> Chain {
    let vars = vars.into();
    chain.iter().filter(|variable| !vars.meets(variable.var)).cloned().collect()
}

/// The other variables of `chain`, given that `var` is `value`.
pub fn at(chain: &[Variable], var: Var, value: &Expr) -> Chain {
    let change = |variable: Variable| Variable {
        law: variable.law.substitute(var, value),
        copies: variable.copies.map(|count| count.substitute(var, value)),
        ..variable
    };
    without(chain, var).into_iter().map(change).collect()
}

pub fn has_children(chain: &[Variable], vars: impl Into<Vars>) -> bool {
    let vars = vars.into();
    chain.iter().any(|variable| !vars.meets(variable.var) && variable.parents().meets(vars))
}

impl Planner<'_> {
    /// E[f] over the variables of `chain`.
    pub fn eliminate(&self, f: &Expr, chain: &[Variable]) -> Result<Expr> {
        let factors = Factors::of(f, vars_of(chain));
        if factors.rest.is(1) {
            return Ok(factors.outside(1.into()));
        }
        let parts = self.reduced(&factors.rest, chain, Vars::NONE)?;
        let parts = parts.iter().map(|(f, chain)| self.summed(f, chain));
        Ok(factors.outside(Expr::try_add_all(parts)?))
    }

    /// Terms whose expectations add up to that of `f`, each with the variables that no closed form
    /// could take from it. Those in `spared` stay in every chain.
    pub fn reduced(
        &self,
        f: &Expr,
        chain: &[Variable],
        spared: Vars,
    ) -> Result<Vec<(Expr, Chain)>> {
        let (mut open, mut done) = (vec![(f.clone(), chain.to_vec())], Vec::new());
        while let Some((f, chain)) = open.pop() {
            self.work.spend(400)?;
            let chain = self.by_summaries(&f, needed(f.vars() | spared, &chain));
            match self.reduce(&f, &chain, spared)? {
                Some(parts) => open.extend(parts.into_iter().filter(|(f, _)| !f.is(0))),
                None => done.push((f, chain)),
            }
        }
        Ok(done)
    }

    /// One step of [`Self::reduced`], if any can be taken.
    fn reduce(
        &self,
        f: &Expr,
        chain: &[Variable],
        spared: Vars,
    ) -> Result<Option<Vec<(Expr, Chain)>>> {
        for Variable { var, law, copies } in chain.iter().rev().filter(|own| !spared.meets(own.var))
        {
            match law {
                Law::Total(_) | Law::SampleVariance(_) => {}
                _ if let Some(count) = copies => {
                    if let Some(parts) = self.over_observations(f, chain, count, spared)? {
                        return Ok(Some(parts));
                    }
                }
                Law::Point(x) => {
                    return Ok(Some(vec![(f.substitute(*var, x), at(chain, *var, x))]));
                }
                _ if has_children(chain, *var) => {}
                _ => {
                    let (closed, left) = self.closed_part(f, *var, law)?;
                    if left != *f {
                        return Ok(Some(vec![
                            (closed, without(chain, *var)),
                            (left, chain.to_vec()),
                        ]));
                    }
                }
            }
        }
        self.without_observations(f, chain)
    }

    /// The expectation over `var` of those terms of `f` that have a closed form, and the other terms.
    /// Only a sum gains from being spared some of its terms.
    fn closed_part(&self, f: &Expr, var: Var, law: &Law) -> Result<(Expr, Expr)> {
        if let Some(closed) = self.closed_form(f, var, law)? {
            return Ok((closed, 0.into()));
        }
        let poly = if is_counted(law) { Poly::of(f, var) } else { Poly::default() };
        let (mut closed, mut left) = (Vec::new(), Vec::new());
        for (monomial, coefficient) in poly.0.iter().filter(|_| poly.0.len() > 1) {
            match self.closed_form(&product(monomial), var, law)? {
                Some(mean) => closed.push(coefficient * mean),
                None => left.push(coefficient * product(monomial)),
            }
        }
        let left = if closed.is_empty() { f.clone() } else { Expr::add_all(left) };
        Ok((Expr::add_all(closed), left))
    }

    /// E[f] where no variable of `chain` can be taken in closed form at once.
    fn summed(&self, f: &Expr, chain: &[Variable]) -> Result<Expr> {
        let Some((last, earlier)) = chain.split_last() else { return Ok(f.clone()) };
        if let Some(mean) = self.beneath_any(f, chain)? {
            return Ok(mean);
        }
        if let Some(Variable { var, law, .. }) = chain.iter().find(|own| self.is_count(&own.law)) {
            let rest = without(chain, *var);
            let pieces = self.pieces(*var, law)?;
            let parts = pieces.iter().map(|piece| self.over_piece(f, *var, piece, &rest));
            return Expr::try_add_all(parts);
        }
        for (place, variable) in earlier.iter().enumerate() {
            let Law::Mix(parts) = &variable.law else { continue };
            if parts.len() <= FEW_PARTS && !self.has_posterior(f, last, earlier) {
                let part = |(weight, law): &(Expr, Law)| {
                    let mut chain = chain.to_vec();
                    chain[place].law = law.clone();
                    self.eliminate(&(weight * f), &chain)
                };
                return Expr::try_add_all(parts.iter().map(part));
            }
        }
        if let Some((f, chain)) = self.with_fewer_normals(f, chain)? {
            return self.eliminate(&f, &chain);
        }
        if self.has_posterior(f, last, earlier) {
            return self.over_marginal(f, last, earlier);
        }
        if let Some(terms) = self.by_forms(f, chain) {
            return terms
                .iter()
                .map(|f| self.eliminate(f, chain))
                .collect::<Result<Vec<_>>>()
                .map(Expr::add_all);
        }
        self.eliminate(&self.over_law(f, last.var, &last.law)?, earlier)
    }

    /// E[f] over one variable, with all others held.
    pub fn over_law(&self, f: &Expr, var: Var, law: &Law) -> Result<Expr> {
        let pieces = self.pieces(var, law)?;
        let parts = pieces.iter().map(|piece| self.over_piece(f, var, piece, &[]));
        Expr::try_add_all(parts)
    }

    /// Whether a variable with this law is summed over outside all integrals.
    pub(super) fn is_count(&self, law: &Law) -> bool {
        let leaves = law.leaves();
        let is_whole = |x: &Expr| x.as_integer().is_some();
        let has_density =
            leaves.iter().any(|leaf| matches!(leaf, Law::Continuous(_) | Law::Any(_)));
        !has_density
            && (is_counted(law) || leaves.len() <= FEW_PARTS && law.atoms().iter().all(is_whole))
    }
}

fn is_counted(law: &Law) -> bool {
    law.leaves().iter().any(|leaf| matches!(leaf, Law::Counting(_)))
}
