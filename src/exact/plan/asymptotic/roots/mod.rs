//! The series of a root or a quantile, by implicit differentiation.

pub mod identity;
mod likelihoods;
mod monotone;
mod newton;
mod search;
mod shape;
pub(super) mod system;
mod unique;

use super::Planner;
use super::expand::{Expander, not_smooth};
use super::series::{EXACT, HALF, StochasticSeries};
use crate::exact::plan::subject::fresh;
use crate::lang::{Bound, Expr, Head, Law, Range, Root, Var, Vars, eliminate};
use crate::{Error, Result};
use newton::inverse;
use std::cmp::Ordering;
use system::{LimitSystem, Solution, equations};

impl Planner<'_> {
    /// A root of equations that are constants, at the model's m.
    pub(in crate::exact::plan) fn constant_root(&self, root: &Root, args: &[Expr]) -> Result<Expr> {
        let at_m = |e: &Expr| {
            e.try_rewrite(&mut |e| match e.head() {
                _ if !e.has(Var::M) => Ok(Some(e.clone())),
                Head::Op(_) | Head::Root(_) => Ok(None),
                _ => self.lower(e).map(Some),
            })
        };
        let args = args.iter().map(at_m).collect::<Result<Vec<_>>>()?;
        let system = Expander::new(self, 0).system(root, &args)?;
        Ok(system.solution()?.values[root.which].clone())
    }
}

impl<'a, 'm> Expander<'a, 'm> {
    /// The system that a root's limit solves.
    fn system(&mut self, root: &Root, args: &[Expr]) -> Result<LimitSystem<'a, 'm>> {
        let (targets, values) = root.split(args);
        let mut bounds = Vec::new();
        for (bound, value) in root.bounds.iter().zip(values) {
            let series = self.expand(value)?;
            let (series, is_off_zero) = self.trimmed(series)?;
            let away = if bound.is_upper { Ordering::Greater } else { Ordering::Less };
            if series.lead() >= 0 && !series.is_random_by(0) {
                bounds.push((*bound, series.at(0)));
            } else if !is_off_zero.is_shown()
                || self.planner.sign(&series.at(series.lead()))? != Some(away)
            {
                return Err(Error::out_of_reach(format!("the bound `{value}` has no limit")));
            }
        }
        // Bounds that meet in the limit may leave no room in a sample.
        for (lower, lo) in bounds.iter().filter(|(bound, _)| !bound.is_upper) {
            for (_, hi) in bounds.iter().filter(|(x, _)| x.is_upper && x.unknown == lower.unknown) {
                if values.iter().any(|x| self.moves(x))
                    && self.planner.sign(&(hi - lo))? != Some(Ordering::Greater)
                {
                    return Err(Error::out_of_reach("the bounds leave no room in the limit"));
                }
            }
        }
        let outer = self.unknowns.iter().filter(|(var, _)| !root.unknowns.contains(var));
        let closed = |e: &Expr| {
            outer.clone().rev().fold(e.clone(), |e, (var, x)| e.substitute(*var, &x.at(0)))
        };
        LimitSystem::new(self.planner, root.clone(), targets.iter().map(closed).collect(), bounds)
    }

    pub fn root(&mut self, root: &Root, args: &[Expr]) -> Result<StochasticSeries> {
        let system = self.system(root, args)?;
        let (targets, limits) = root.split(args);
        let Solution { values, bound } = system.solution().map_err(|error| match error {
            // A sample's bounds may hold a solution that their limits do not.
            Error::Undefined(why) if limits.iter().any(|x| self.moves(x)) => Error::OutOfReach(why),
            error => error,
        })?;
        let targets: Vec<Expr> = targets.iter().map(|e| system.shape.unguarded(e)).collect();
        let equations = equations(root, &targets)?;
        match bound {
            // The optimum sticks to a bound against which the objective presses.
            Some((place, true)) => {
                self.require_steady(&system, &equations, &values)?;
                let is_same = |bound: &Bound| *bound == system.bounds[place].0;
                let mut typed = root.bounds.iter().zip(limits).filter(|(bound, _)| is_same(bound));
                match (typed.next(), typed.next()) {
                    (Some((_, value)), None) => self.expand(value),
                    _ => Ok(StochasticSeries::constant(&values[0]).cut(0)),
                }
            }
            Some(_) if self.depth > 0 => Err(Error::out_of_reach(format!(
                "`{}` tends to its bound, where its law is not normal in the limit",
                root.names[root.which]
            ))),
            _ => self.implicit(&system, &equations, &values),
        }
    }

    /// Refuses equations that do not tend to their limits, or whose means do not exist there.
    fn require_steady(
        &mut self,
        system: &LimitSystem,
        equations: &[Expr],
        limits: &[Expr],
    ) -> Result<()> {
        let point: Vec<_> = limits.iter().map(StochasticSeries::constant).collect();
        let residuals = self.at(&system.root.unknowns, &point, equations)?;
        let is_steady =
            |(x, scale): (&StochasticSeries, _)| x.known >= scale && !x.is_random_by(scale);
        residuals
            .iter()
            .zip(system.scales()?)
            .all(is_steady)
            .then_some(())
            .ok_or_else(|| system.noisy())
    }

    /// Newton's method on series, with the slopes J at the limit: where the equations' first terms
    /// are r m^−p, the unknowns gain the terms −J⁻¹ r m^−p.
    fn implicit(
        &mut self,
        system: &LimitSystem,
        equations: &[Expr],
        limits: &[Expr],
    ) -> Result<StochasticSeries> {
        let (root, n) = (&system.root, limits.len());
        let mut unknowns: Vec<StochasticSeries> =
            limits.iter().map(StochasticSeries::constant).collect();
        if self.depth == 0 {
            self.require_steady(system, equations, limits)?;
            return Ok(unknowns[root.which].clone().cut(0));
        }
        let (slopes, scales) = system.slopes(limits)?;
        let near =
            inverse(&system.mids(&slopes)?).ok_or_else(|| not_smooth(&limits[root.which]))?;
        // Multiplied by a rough inverse, the slopes are nearly the identity, and need no pivoting.
        let entry = |i: usize, j: usize| {
            Expr::add_all((0..n).map(|k| Expr::float(near[i][k]) * &slopes[k][j]))
        };
        let column = |c: usize| {
            let rows = (0..n)
                .map(|i| (0..n).map(|j| entry(i, j)).chain([Expr::float(near[i][c])]).collect());
            eliminate(rows.collect(), false).0.into_iter().map(crate::exact::plan::sealed).collect()
        };
        let columns: Vec<Vec<Expr>> = (0..n).map(column).collect();
        let (mut solved, mut known) = (0, self.depth);
        while solved < known {
            let mut residuals = self.at(&root.unknowns, &unknowns, equations)?;
            for (residual, scale) in residuals.iter_mut().zip(&scales) {
                *residual = residual.shifted(-scale);
                if residual.known < 0 || residual.is_random_by(0) {
                    return Err(system.noisy());
                }
                residual.terms.retain(|(power, _), _| *power > solved);
                known = known.min(residual.known);
            }
            solved = residuals
                .iter()
                .filter(|r| !r.terms.is_empty())
                .map(StochasticSeries::lead)
                .min()
                .unwrap_or(EXACT);
            for (residual, column) in residuals.iter().zip(&columns) {
                for ((_, deviations), r) in
                    residual.terms.iter().filter(|((power, _), _)| *power == solved)
                {
                    unknowns
                        .iter_mut()
                        .zip(column)
                        .for_each(|(x, c)| x.add(solved, deviations.clone(), -(c * r)));
                }
            }
        }
        Ok(unknowns[root.which].clone().cut(known))
    }

    /// The series of `equations`, where the variables stand for `values`.
    pub fn at(
        &mut self,
        vars: &[Var],
        values: &[StochasticSeries],
        equations: &[Expr],
    ) -> Result<Vec<StochasticSeries>> {
        let (before, bound): (_, Vars) = (self.unknowns.len(), vars.iter().copied().collect());
        let outside = (self.done.clone(), self.domains.clone());
        self.done.retain(|e, _| !e.has(bound));
        self.domains.retain(|e, _| !e.has(bound));
        self.unknowns.extend(vars.iter().copied().zip(values.iter().cloned()));
        // The first terms of a moment are often there to be cancelled.
        let is_moment = |e: &Expr| e.has(Var::M) && matches!(e.head(), Head::Expect | Head::Cov);
        let expand = |e: &Expr| match self.expand(e)? {
            x if e.contains(is_moment) => Ok(self.trimmed(x)?.0),
            x => Ok(x),
        };
        let series = equations.iter().map(expand).collect();
        self.unknowns.truncate(before);
        (self.done, self.domains) = outside;
        series
    }

    /// A quantile solves mean(x <= t) = p, but for a remainder o(1/√m) (Bahadur 1966).
    pub fn order_statistic(&mut self, x: &Expr, position: &Expr) -> Result<StochasticSeries> {
        let (planner, share) = (self.planner, position / Var::M);
        let p = self.expand(&share)?;
        let p = Some(p.at(0)).filter(|_| p.lead() >= 0).ok_or_else(|| not_smooth(position))?;
        let ends = (planner.sign(&p)?, planner.sign(&(&p - 1))?);
        if ends != (Some(Ordering::Greater), Some(Ordering::Less)) {
            let is_end = ends.0 == Some(Ordering::Equal) || ends.1 == Some(Ordering::Equal);
            for excess in [1 - position, position - Var::M] {
                let excess = self.expand(&excess)?;
                let (gap, is_decided) = self.trimmed(excess)?;
                if !is_decided.is_shown() && gap.lead() < EXACT {
                    self.is_shallow = gap.terms.is_empty();
                    return Err(not_smooth(position));
                } else if planner.sign(&gap.at(gap.lead()))? == Some(Ordering::Greater) {
                    return Err(Error::Undefined(format!(
                        "there is no subject in place `{position}`"
                    )));
                }
            }
            let range = planner.plain_support(x).filter(|_| is_end);
            let Range { lo, hi } = range.ok_or_else(|| {
                Error::out_of_reach(format!("the ends of the range of `{x}` are not known"))
            })?;
            let end = if ends.0 == Some(Ordering::Equal) { lo } else { hi };
            let end = end.ok_or_else(|| {
                Error::out_of_reach(format!("the extremes of `{x}` grow without bound with m"))
            })?;
            return Ok(StochasticSeries::constant(end).cut(0));
        }
        let t = fresh(
            self.unknowns.iter().fold(x.vars() | position.vars(), |taken, (var, _)| taken | *var),
        )?;
        let equation = x.at_most(t).sum() / Var::M - share;
        let root = Root {
            unknowns: vec![t],
            names: vec!["the quantile"],
            which: 0,
            is_maximum: false,
            bounds: Vec::new(),
        };
        let mut system =
            LimitSystem::new(planner, root, vec![self.at_limits(&equation)], Vec::new())?;
        system.direction = Some(1.0);
        if !self.moves(x)
            && let Some(atom) = system.atom(&planner.lower(x)?, &p)?
        {
            return Ok(StochasticSeries::constant(atom));
        }
        let limits = system.solution()?.values;
        Ok(self.implicit(&system, &[equation], &limits)?.cut(HALF))
    }
}

impl Planner<'_> {
    /// The support of a variable whose law has a named density with constant parameters.
    fn plain_support(&self, x: &Expr) -> Option<Range> {
        let own = self.subject.chain.iter().find(|own| *x == own.var.into())?;
        let Law::Continuous(law) = &own.law else { return None };
        let is_plain = own.law.vars() == Vars::NONE && self.model.given.is(1);
        law.normaliser().filter(|_| is_plain).map(|_| law.support())
    }
}
