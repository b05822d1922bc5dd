//! The series of a mean over the subjects: smooth, with steps, or within another mean.

use super::Planner;
use super::expand::{Expander, not_smooth};
use super::nearby::LARGE;
use super::series::{EXACT, HALF, Power, StochasticSeries};
use crate::analysis::Engine;
use crate::exact::plan::sealed;
use crate::exact::plan::subject::eliminate::{at, has_children};
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, as_choice, factors, inverse};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Interval, Op, Truth};
use crate::{Error, Result};

impl Expander<'_, '_> {
    /// Each coefficient c of the term has the mean E[c] + deviation / √m.
    pub fn mean(&mut self, term: &Expr) -> Result<StochasticSeries> {
        // Each sum has to meet its own edges, so it does not share the parts of one subject.
        self.done.retain(|e, _| !e.has(Vars::SUBJECT | Vars::OUTER));
        let outside = std::mem::take(&mut self.edges);
        let (planner, is_moving) = (self.planner, self.moves(term) && !self.is_trial);
        planner.require_value_at_extremes(term)?;
        // A part of a term, or of its series, may lack a mean that the term has.
        let of_part = |error| match error {
            Error::Infinite(why) if is_moving => Error::OutOfReach(why),
            error => error,
        };
        let series = self.expand(term).map_err(of_part)?;
        let (lead, edges) = (series.lead(), std::mem::take(&mut self.edges));
        planner.require_defined(&unwrapped(&self.domain(term)), &1.into())?;
        let reach = series.known.min(lead + self.depth);
        if is_moving && (series.known < EXACT || self.unknowns.iter().any(|x| term.has(x.0))) {
            self.require_dominated(term, self.depth.min(reach - lead.min(0)))?;
        }
        let mut mean = StochasticSeries::small(series.known);
        for ((power, deviations), coefficient) in &series.terms {
            let own = planner.with_constants(&planner.lower(coefficient)?);
            self.require_mean(coefficient, &own, is_moving).map_err(of_part)?;
            if *power > lead + self.depth {
                mean = mean.cut(lead + self.depth);
            } else if deviations.iter().any(|&z| self.deviations[z].has(Vars::OUTER)) {
                // Hájek's projection: the other subject's deviation, averaged over this subject.
                let (&[z], false) = (deviations.as_slice(), own.has(Vars::OUTER)) else {
                    return Err(not_smooth(term));
                };
                let projection = planner.pair_mean(&(swapped(&self.deviations[z]) * own))?;
                let (z, factor) = self.deviation(&projection).map_err(of_part)?;
                mean.add(*power, vec![z], factor);
            } else if let Some(value) = planner.sure_value(&own) {
                mean.add(*power, deviations.clone(), value);
            } else {
                mean.add(*power, deviations.clone(), planner.pair_mean(&own)?);
                if self.is_population
                    || !own.has(Vars::SUBJECT.without(planner.columns())) && !own.has(Vars::OUTER)
                {
                    continue;
                } else if power + HALF > mean.known.min(lead + self.depth) {
                    mean = mean.cut(lead + self.depth);
                    continue;
                }
                let is_main = (*power, lead) == (0, 0) && !term.contains(|e| e.has(Vars::OUTER));
                let (z, factor) =
                    self.deviation(&own).map_err(|x| if is_main { x } else { of_part(x) })?;
                let mut deviations = [deviations.as_slice(), &[z]].concat();
                deviations.sort_unstable();
                mean.add(power + HALF, deviations, factor);
            }
        }
        if term.has(Vars::OUTER) {
            mean = mean.cut(lead + HALF);
        }
        let mean = edges.iter().enumerate().try_fold(mean, |mean, (i, edge)| {
            let is_new = !edges[..i]
                .iter()
                .any(|(other, is_step)| *is_step == edge.1 && is_alike(other, &edge.0));
            if is_new { self.with_edge(mean, term, (reach, series.known), edge) } else { Ok(mean) }
        });
        self.done.retain(|e, _| !e.has(Vars::SUBJECT | Vars::OUTER));
        self.edges = outside;
        mean
    }

    /// Refuses a coefficient that lacks a mean. Hájek's projection needs a pair's variance too.
    fn require_mean(&self, coefficient: &Expr, lowered: &Expr, is_moving: bool) -> Result<()> {
        let (planner, order) = (self.planner, if self.depth > 0 { 2 } else { 1 });
        if lowered.has(Vars::SPARE) {
            return Ok(());
        } else if lowered.has(Vars::OUTER) {
            let is_shown = self.is_trial || planner.is_shown_finite(coefficient, order);
            let why =
                || format!("`{coefficient}` is not shown to have the moments that pairs need");
            return is_shown.then_some(()).ok_or_else(|| Error::out_of_reach(why()));
        } else if self.is_trial {
            return planner.moment(coefficient, 1).map(drop);
        }
        planner.require_absolute_mean(coefficient)?;
        if is_moving && !planner.is_shown_finite(coefficient, 1) {
            planner.of_part(planner.mean(lowered))?;
        }
        Ok(())
    }

    /// The number of the deviation of `f`, and the constant factor that is taken out of it.
    fn deviation(&mut self, f: &Expr) -> Result<(usize, Expr)> {
        let (factor, f) = factors(f, Vars::SUBJECT | Vars::OUTER);
        let place =
            self.deviations.iter().position(|known| *known == f).unwrap_or(self.deviations.len());
        if place == self.deviations.len() {
            if !f.has(Vars::OUTER) && !f.has_step_in(Vars::SUBJECT) {
                _ = self.planner.moment(&f, 2).map_err(|error| match error {
                    Error::Infinite(why) if self.depth > HALF => Error::OutOfReach(why),
                    error => error,
                })?;
            }
            self.deviations.push(f);
        }
        Ok((place, factor))
    }

    /// Adds what a comparison of the subject with a statistic gives to the mean, to first order. As
    /// its gap g moves by d, the step 1{g < 0} changes a mean by −E[jump × d × δ(g)]. A kink adds nothing.
    /// The mean is wanted up to `reach`, and the term's series ends at `known`.
    fn with_edge(
        &mut self,
        mean: StochasticSeries,
        term: &Expr,
        (reach, known): (Power, Power),
        (comparison, is_step): &(Expr, bool),
    ) -> Result<StochasticSeries> {
        let (planner, gap) = (self.planner, self.gap(comparison)?.0);
        let (own, change) =
            (planner.lower(&gap.at(gap.lead()))?, gap.shifted(-gap.lead()).without(0));
        let is_value = change.lead() == 0;
        if !is_step && (is_value || reach < known) {
            return Ok(mean.cut(reach));
        } else if own.has(Vars::OUTER)
            || planner.is_possible(&own.equals(0)) != Truth::No
                && planner.may_happen(&own.equals(0))?
        {
            return Err(Error::out_of_reach(format!(
                "`{comparison}` is on the edge for some subjects, in the limit"
            )));
        } else if is_value
            || !is_step
            || !own.has(Vars::SUBJECT.without(planner.model.support.discrete))
        {
            return Ok(mean);
        }
        let mut side = |is_below: bool| {
            let settled = term.rewrite(|e| match e.as_op() {
                _ if !e.has(Vars::SUBJECT) || *e.head() == Head::Sum => Some(e.clone()),
                Some((op, sides)) if op.is_comparison() && is_alike(e, comparison) => Some(
                    i64::from(op != Op::Equal && is_below == (sides == comparison.args())).into(),
                ),
                _ => None,
            });
            self.expand(&settled)
        };
        let jump = side(true)?.minus(&side(false)?);
        let lead = jump.lead();
        if reach <= lead {
            return Ok(mean.cut(lead));
        } else if jump.is_random_by(lead) {
            return Err(not_smooth(comparison));
        }
        let rate = |d: &Expr| {
            let weight = planner.lower(&(jump.at(lead) * d))?;
            let rate = match planner.on_edge(&weight, &own)? {
                // Another step on the same edge may cancel from the jump.
                None => planner.on_edge(&Poly::of(&weight, Vars::SUBJECT).to_expr(), &own)?,
                rate => rate,
            };
            rate.ok_or_else(|| not_smooth(comparison))
        };
        if change.lead() > HALF || change.terms.is_empty() {
            // Even a change that is left to the remainder needs a bounded density.
            rate(&1.into())?;
        }
        let mut more = StochasticSeries::small(lead + change.known.min(change.lead()));
        for ((power, deviations), d) in change.terms.iter().filter(|((power, _), _)| *power <= HALF)
        {
            if deviations.iter().any(|&z| self.deviations[z].has(Vars::OUTER)) {
                return Err(not_smooth(comparison));
            }
            more.add(lead + power, deviations.clone(), -rate(d)?);
        }
        Ok(mean.plus(&more))
    }
}

/// The ranked expression, if `e` compares it with the enclosing subject's own; then how, and whether
/// those below are counted.
pub fn ranked(e: &Expr) -> Option<(Expr, Op, bool)> {
    match e.as_op()? {
        (op @ (Op::Less | Op::LessEq), [x, y]) if swapped(x) == *y && x != y => {
            Some((unwrapped(x), op, y.has(Vars::OUTER)))
        }
        _ => None,
    }
}

/// For each ranking in `term`: what is ranked, and the term of the first and of the last subject.
pub fn extremes(term: &Expr) -> Vec<(Expr, [Expr; 2])> {
    let extreme = |x: &Expr, is_last: bool| {
        term.rewrite(|e| match e.head() {
            Head::Var(Var::M) => Some(LARGE.into()),
            Head::Sum => Some(match ranked(&e.args()[0]).filter(|own| own.0 == *x) {
                Some((_, op, is_below)) => {
                    let others = if is_below == is_last { LARGE - 1 } else { 0 };
                    (others + i64::from(op == Op::LessEq)).into()
                }
                None => e.clone(),
            }),
            _ => None,
        })
    };
    let parts = term.parts(|e| e.has(Vars::SAMPLE));
    let ranks =
        parts.iter().filter(|e| *e.head() == Head::Sum).filter_map(|e| ranked(&e.args()[0]));
    ranks.map(|(x, ..)| (x.clone(), [false, true].map(|is_last| extreme(&x, is_last)))).collect()
}

impl Planner<'_> {
    /// Refuses a term that has no value for the first or the last subject in a ranking, as
    /// `qnorm(rank(y) / m)` has none. In the limit that subject has no weight.
    fn require_value_at_extremes(&self, term: &Expr) -> Result<()> {
        let lacks = |end: &Expr| end.evaluate(|_| Interval::ALL).is_undefined();
        for (x, ends) in extremes(term) {
            if !self.model.support.is_discrete(&x) && ends.iter().any(lacks) {
                return Err(Error::out_of_reach(format!(
                    "`{term}` has no value where `{x}` is most extreme; a rank runs from 1 to m"
                )));
            }
        }
        Ok(())
    }

    /// The value of `f`, if all subjects have the same.
    fn sure_value(&self, f: &Expr) -> Option<Expr> {
        if !f.has(Vars::SUBJECT) {
            return Some(unwrapped(f));
        }
        let range = Some(f).filter(|f| !f.has(Vars::SPARE | Vars::OUTER)).map(|f| self.range(f))?;
        range.is(range.lo).then(|| Expr::float(range.lo))
    }

    /// E[f], as an expression of the enclosing subject if `f` has an `outer`.
    fn pair_mean(&self, f: &Expr) -> Result<Expr> {
        let mut held: Vec<(Var, Expr)> = Vec::new();
        let open = f.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::OUTER) => Ok(Some(e.clone())),
            Head::Outer => {
                let var = fresh(held.iter().fold(f.vars(), |taken, (var, _)| taken | *var))?;
                held.push((var, e.args()[0].clone()));
                Ok::<_, Error>(Some(var.into()))
            }
            _ => Ok(None),
        })?;
        Ok(held.iter().fold(self.mean(&open)?, |mean, (var, x)| mean.substitute(*var, x)))
    }

    /// E[weight × δ(gap)]: the density of the gap at 0, times the mean weight there. It must be
    /// continuous, which is tried by blurring the 0.
    fn on_edge(&self, weight: &Expr, gap: &Expr) -> Result<Option<Expr>> {
        const BLUR: f64 = 1e-13;
        const MOST_CHANGE: f64 = 1e-4;
        let (weight, gap) =
            (self.determined(&self.model.given.if_else(weight, 0)), self.determined(gap));
        let chain = &self.subject.chain;
        let is_continuous = |var: &Var| gap.has(*var) && !self.model.support.discrete.meets(*var);
        let mut vars: Vec<Var> =
            chain.iter().rev().map(|own| own.var).filter(is_continuous).collect();
        vars.sort_by_key(|&var| has_children(chain, var));
        let Some((var, pieces)) =
            vars.iter().find_map(|&var| Some((var, invertible(&gap, var, 3)?)))
        else {
            return Ok(None);
        };
        let (weight, chain) = self.with_totals(&weight, &1.into(), chain, var.into())?;
        let Some(own) = chain.iter().find(|own| own.var == var) else { return Ok(None) };
        if !pieces.iter().all(|(_, gap)| self.can_solve_for(gap, own, &chain) == Ok(true)) {
            return Ok(None);
        }
        let chance = self.eliminate(&self.determined(&self.model.given), &self.subject.chain)?;
        let on_piece = |(within, gap): &(Expr, Expr), level: &Expr| {
            let (Some((root, exists)), Ok(slope)) =
                (inverse(gap, var, level, None), gap.derivative(var))
            else {
                return Ok(Expr::undefined());
            };
            let f = within.if_else(&weight / slope.unary(Op::Abs), 0).substitute(var, &root);
            let f = exists.if_else(f * self.density_at(var, &own.law, &root)?, 0);
            Ok::<_, Error>(
                self.over_sample(&self.eliminate(&f, &at(&chain, var, &root))?)?
                    / self.m()
                    / &chance,
            )
        };
        let rate = |level: Expr| {
            pieces
                .iter()
                .map(|x| on_piece(x, &level))
                .collect::<Result<Vec<_>>>()
                .map(Expr::add_all)
        };
        let blurred = rate(Expr::from(0).within(BLUR))?;
        let range = self.oracle.interval(&sealed(blurred));
        let is_steady = range.is_bounded()
            && range.hi - range.lo <= MOST_CHANGE * range.most().max(BLUR.sqrt());
        is_steady.then(|| rate(0.into())).transpose()
    }
}

/// The pieces on which `gap` can be solved for `var`, each as its condition and the gap there. Up to
/// `splits` kinks and even powers are taken apart.
fn invertible(gap: &Expr, var: Var, splits: u8) -> Option<Vec<(Expr, Expr)>> {
    if inverse(gap, var, &0.into(), None).is_some() {
        return Some(vec![(1.into(), gap.clone())]);
    }
    let parts = gap.parts(|e| e.has(var) && e.as_op().is_some());
    let (part, [test, x, y]) = parts.iter().rev().filter(|e| e.has(var)).find_map(|e| {
        match as_choice(e).as_ref().unwrap_or(e).as_op()? {
            (Op::If, [test, x, y]) => Some((e, [test.truth(), x.clone(), y.clone()])),
            (Op::Pow, [x, k]) if k.as_integer().is_some_and(|k| k % 2 == 0) => {
                let raised = |x: &Expr| k.binary(Op::Mul, x.log()).exp();
                Some((e, [x.less(0), raised(&-x), raised(x)]))
            }
            _ => None,
        }
    })?;
    let mut pieces = Vec::new();
    for (side, branch) in [(test.clone(), x), (test.if_else(0, 1), y)] {
        let gap = gap.rewrite(|e| (e == part).then(|| branch.clone()));
        let inner = invertible(&gap, var, splits.checked_sub(1)?)?;
        pieces.extend(inner.into_iter().map(|(within, gap)| (side.if_else(within, 0), gap)));
    }
    Some(pieces)
}

/// Whether two comparisons have the same sides, in either order.
fn is_alike(x: &Expr, y: &Expr) -> bool {
    x.args() == y.args() || x.args().iter().rev().eq(y.args())
}

/// A function of a pair of subjects, where they are one and the same.
pub fn unwrapped(f: &Expr) -> Expr {
    f.rewrite(|e| match e.head() {
        _ if !e.has(Vars::OUTER) => Some(e.clone()),
        Head::Outer => Some(e.args()[0].clone()),
        _ => None,
    })
}

/// A function of a pair of subjects, with their roles exchanged.
fn swapped(f: &Expr) -> Expr {
    f.rewrite(|e| match e.head() {
        _ if !e.has(Vars::SUBJECT | Vars::OUTER) => Some(e.clone()),
        Head::Outer => Some(e.args()[0].clone()),
        _ if !e.has(Vars::OUTER) => Some(Expr::new(Head::Outer, [e.clone()])),
        _ => None,
    })
}
