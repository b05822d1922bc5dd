//! Statistics given some variables of every subject. The subjects are then still independent.

use super::partition::mean_in_deviations;
use crate::analysis::Assurance;
use crate::exact::plan::Planner;
use crate::exact::plan::subject::{fresh, without_ratios};
use crate::exact::poly::{Poly, factors, product};
use crate::lang::{Expr, Head, Var, Vars};
use crate::{Error, Result};

fn refuse(why: &str) -> Error {
    Error::out_of_reach(format!("given variables of the whole sample, {why}"))
}

/// Whether `e` holds a variable of the subject that is not kept, within a sum or not.
fn is_open(e: &Expr, keep: Vars) -> bool {
    let parts = e.parts(|e| e.has(Vars::SAMPLE));
    parts.iter().any(|e| e.has(Vars::SUBJECT.without(keep)))
}

impl Planner<'_> {
    /// E[x | event, the keys in the whole sample].
    pub fn given_sample(&self, x: &Expr, event: &Expr, keys: &[Expr]) -> Result<Expr> {
        let (mut keep, keys) = (self.columns(), &without_ratios(keys));
        for key in keys {
            let Head::Var(var @ Var::Subject(..)) = key.head() else {
                return Err(refuse("each must be a declared variable of the subject"));
            };
            keep = keep | *var;
        }
        if keep == self.columns() && x.has(Vars::SUBJECT.without(keep)) {
            return self.by_stratum(x, event, keys);
        }
        let (x, event) =
            (self.with_constants(&self.lower(x)?), self.with_constants(&self.lower(event)?));
        if is_open(&event, keep) || x.has(Vars::SUBJECT.without(keep)) {
            return Err(refuse(
                "the rest must be a statistic, and any event must be in those variables",
            ));
        }
        self.mean_given_sample(&x, keep)
    }

    /// E[x | event] for one of the sample's own subjects, whose values of the columns `keys` are known.
    fn by_stratum(&self, x: &Expr, event: &Expr, keys: &[Expr]) -> Result<Expr> {
        let design = &self.model.design;
        design.strata.iter().try_fold(Expr::from(0), |others, stratum| {
            let is_in = Expr::product(keys.iter().map(|key| key.equals(design.at(key, stratum))));
            Ok(is_in.if_else(self.lower(&x.given(&is_in.if_else(event, 0), &[]))?, others))
        })
    }

    /// E[x] as E[E[x | the first variables of every subject]], which needs x to have a mean or one sign.
    pub(super) fn by_tower_rule(&self, x: &Expr) -> Result<Option<Expr>> {
        let mut keep = self.columns();
        for own in self.subject.chain.iter().take_while(|own| own.copies.is_none()) {
            keep = keep | own.var;
            if is_open(x, keep)
                && let Ok(inner) = self.mean_given_sample(x, keep)
            {
                // A constant that diverges may stand in it with a weight of 0.
                let parts = inner.parts(|e| e.has(Vars::RANDOM) && e.as_step().is_none());
                for constant in parts.into_iter().filter(|e| !e.has(Vars::RANDOM)) {
                    self.of_part(Ok(constant))?;
                }
                let is_sound = self.range(x).lo >= 0.0 || self.moment(x, 1)? == Assurance::Shown;
                return is_sound.then(|| self.expectation(&inner)).transpose();
            }
        }
        Ok(None)
    }

    /// E[x | keep in the whole sample], where x is a polynomial in the sums that those do not tell.
    fn mean_given_sample(&self, x: &Expr, keep: Vars) -> Result<Expr> {
        let is_open = |e: &Expr| is_open(e, keep);
        let x = self.unnested(x);
        // Each sum is its mean given the keys, which is a statistic, plus a deviation.
        let (mut deviations, mut taken) = (Vec::<(Var, Expr)>::new(), x.vars());
        let centred = x.try_rewrite(&mut |e| match (e.head(), e.args()) {
            _ if !is_open(e) => Ok(Some(e.clone())),
            (Head::Op(_), _) => Ok(None),
            (Head::Sum, [term])
                if !e.has(Vars::SUBJECT)
                    && !term.contains(|e| {
                        e.has(Vars::SAMPLE) && !e.has(Vars::SUBJECT) && is_open(e)
                    }) =>
            {
                let (mean, var) = (self.mean_given(term, &1.into(), keep)?, fresh(taken)?);
                taken = taken | var;
                deviations.push((var, term - &mean));
                Ok(Some(self.over_subjects(&mean)? + var))
            }
            _ => Err(refuse("the statistic must be a polynomial in the other sums")),
        })?;
        let poly = Poly::of(&centred, deviations.iter().map(|(var, _)| *var).collect::<Vars>());
        if !poly.is_plain() {
            return Err(refuse("the statistic must be a polynomial in the other sums"));
        }
        let mean = |f: &Expr| self.mean_given(f, &1.into(), keep);
        mean_in_deviations(&poly, &deviations, &mean, &|each| self.over_subjects(each))
    }

    /// The sum of `term` over the sample, term by term and with constants outside.
    fn over_subjects(&self, term: &Expr) -> Result<Expr> {
        let sum = |(monomial, c): (Vec<(Expr, i64)>, Expr)| {
            let (free, term) = factors(&product(&monomial), Vars::SUBJECT);
            let is_random = term.has(Vars::RANDOM.without(self.columns()));
            Ok(c * free * if is_random { term.sum() } else { self.over_sample(&term)? })
        };
        Expr::try_add_all(Poly::of(term, Vars::SUBJECT).0.into_iter().map(sum))
    }
}
