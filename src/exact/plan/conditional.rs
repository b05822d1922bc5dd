//! Conditional expectations.

use super::super::Exact;

use crate::lang::{Expr, Head, Var, Vars};
use crate::model::Family;
use crate::number::Op;
use crate::{Error, Result};

/// The value of `Ybar` while the sizes that could give it are summed over.
const AVERAGE: Var = Var::Spare(13);

impl Exact<'_> {
    /// E[x | event, keys].
    pub(super) fn conditional(&self, x: &Expr, event: &Expr, keys: &[Expr]) -> Result<Expr> {
        if keys.is_empty() && self.pinned(event).1.is_empty() {
            self.require_defined(x, event)?;
        }
        let (x, event) = (self.lower(x)?, self.lower(event)?);
        let (event, points) = self.pinned(&event);
        if keys.is_empty() && points.is_empty() {
            let chance = self.expectation(&event)?;
            if self.sign_of_mean(&chance)?.is_some_and(|sign| sign.is_eq()) {
                return Err(Error::Undefined(format!("the event `{event}` has probability 0")));
            }
            return Ok(self.expectation(&event.if_else(x, 0))?.binary(Op::Div, chance));
        }
        if x.has(Vars::SAMPLE) || event.has(Vars::SAMPLE) {
            return Err(Error::out_of_reach(
                "a statistic cannot be conditioned on one value of a continuous variable",
            ));
        }
        for (key, value) in &points {
            let is_outside =
                self.range(&value.less(key)).is(1.0) || self.range(&key.less(value)).is(1.0);
            if is_outside {
                return Err(Error::Undefined(format!("`{key}` is never near {value}")));
            }
        }
        if keys.is_empty() {
            self.require_defined(&at_points(&x, &points), &at_points(&event, &points))?;
        }
        let listed = || keys.iter().chain(points.iter().map(|(key, _)| key));
        let keep = listed()
            .filter(|key| key.as_op().is_none())
            .fold(Vars::NONE, |keep, key| keep | key.vars());
        let (n, y) = (Expr::from(Var::N), Expr::from(Var::Y));
        let has_average = listed().any(|key| key.as_op().is_some());
        let given = |keep, has_average| self.given_keys(&x, &event, keep, has_average);
        let is_constant = self.model.family == Family::Constant;
        // A total and an average tell the size, unless both are 0.
        let result = if has_average && keep.meets(Var::Y) && !self.is_size_known(keep) {
            let sized = given(keep | Var::N, true)?;
            match self.model.family.total() {
                _ if is_constant => y.equals(0).if_else(given(keep.without(Var::Y), true)?, sized),
                Some(_) => {
                    // An empty subject has a total of 0 too, but no average.
                    let event = if self.all.n.lo > 0.0 {
                        event.clone()
                    } else {
                        Expr::from(0).less(&n).if_else(&event, 0)
                    };
                    y.equals(0).if_else(self.given_keys(&x, &event, keep, false)?, sized)
                }
                None => sized,
            }
        } else {
            given(keep, has_average)?
        };
        Ok(self.at_only_size(&at_points(&result, &points).substitute(AVERAGE, &(y / n))))
    }

    fn is_size_known(&self, keep: Vars) -> bool {
        keep.meets(Var::N) || self.all.n.lo == self.all.n.hi
    }

    /// E[x | event, keep], and given `Ybar` too if `has_average`.
    fn given_keys(&self, x: &Expr, event: &Expr, keep: Vars, has_average: bool) -> Result<Expr> {
        let is_size_known = self.is_size_known(keep);
        let shows_mean = self.model.family == Family::Constant
            && self.all.n.lo > 0.0
            && (has_average || keep.meets(Var::Y) && is_size_known);
        match has_average {
            _ if shows_mean => Ok(self
                .mean_given(x, event, keep.without(Var::Y) | Var::A)?
                .substitute(Var::A, &(Expr::from(Var::Y) / Var::N))),
            true if is_size_known => self.mean_given(x, event, keep | Var::N | Var::Y),
            true => self.given_average(x, event, keep),
            false => self.mean_given(x, event, keep),
        }
    }

    /// Takes from `event` each continuous variable that it sets to a constant.
    pub fn pinned(&self, event: &Expr) -> (Expr, Vec<(Expr, Expr)>) {
        let (family, mut points) = (&self.model.family, Vec::<(Expr, Expr)>::new());
        let ybar = Expr::from(Var::Y) / Var::N;
        let is_continuous = |key: &Expr| match key.head() {
            Head::Var(Var::A) => self.model.prior.is_continuous(),
            head => {
                (*head == Head::Var(Var::Y) || *key == ybar)
                    && matches!(family, Family::Normal { .. } | Family::Gamma { .. })
            }
        };
        let rest = event.rewrite(|e| match e.as_op() {
            Some((Op::If, [_, _, otherwise])) if otherwise.is(0) => None,
            Some((Op::Equal, [key, value] | [value, key]))
                if is_continuous(key)
                    && !value.has(Vars::RANDOM)
                    && points.iter().all(|(known, _)| known != key) =>
            {
                points.push((key.clone(), value.clone()));
                Some(1.into())
            }
            _ => Some(e.clone()),
        });
        (rest, points)
    }

    /// E[x | event, keep, Ybar] where the size is unknown, as an expression in [`AVERAGE`].
    fn given_average(&self, x: &Expr, event: &Expr, keep: Vars) -> Result<Expr> {
        let (n, event) = (Expr::from(Var::N), self.model.given.if_else(event, 0));
        let total = &n * AVERAGE;
        let marginal = |f: &Expr| {
            let joint = self.times_likelihood(
                &self.over_sample_variance(&self.determined(f))?,
                keep | Var::N,
            )?;
            let joint = match self.model.family.total() {
                None => joint.substitute(Var::Y, &total) * &n,
                Some(_) => {
                    let whole = (&total + Expr::fraction(1, 2)).unary(Op::Floor);
                    whole.equals(&total) * Expr::from(0).less(&n) * joint.substitute(Var::Y, &whole)
                }
            };
            self.marginal(&joint, keep)
        };
        Ok(marginal(&event.if_else(x, 0))? / marginal(&event)?)
    }

    /// `e` with the size written in, within its sums too, if there is only one size.
    pub(super) fn at_only_size(&self, e: &Expr) -> Expr {
        if self.all.n.lo < self.all.n.hi {
            return e.clone();
        }
        let size = Expr::float(self.all.n.lo);
        let sum = |term: &Expr| {
            let term = term.substitute(Var::N, &size);
            if term.has(Vars::SUBJECT) { term.sum() } else { term * self.m() }
        };
        super::defined::write_out(e, &sum).substitute(Var::N, &size)
    }
}

/// `e` with each key at its value.
fn at_points(e: &Expr, points: &[(Expr, Expr)]) -> Expr {
    points.iter().fold(e.clone(), |e, (key, value)| match key.head() {
        Head::Var(var) => e.substitute(*var, value),
        _ => e.substitute(AVERAGE, value).substitute(Var::Y, &(value * Var::N)),
    })
}
