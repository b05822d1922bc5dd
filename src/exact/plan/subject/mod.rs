//! Expectations over one subject, and sums over the design.

pub mod cells;
mod closed;
mod conditional;
mod counts;
mod edges;
pub mod eliminate;
mod equations;
mod gaussian;
mod integrals;
mod observations;
mod pieces;
mod quantile;
mod tilt;

use super::Planner;
use super::defined::write_out;
use crate::exact::poly::{Factors, Poly, linear};
use crate::lang::{Expr, FiniteSum, Law, Range, Step, Var, Vars, digest};
use crate::model::{Model, Stratum, Support, Variable};
use crate::number::{Interval, Op, Truth};
use crate::{Error, Result};
pub use conditional::without_ratios;
use eliminate::{Chain, vars_of};

/// A longer list of constants is summed over in a step, and a shorter one written out.
pub const MOST_WRITTEN_OUT: usize = 32;

/// The model of one subject, as the planner reads it.
#[derive(Clone)]
pub struct Subject {
    /// The variables that have one value for every subject.
    pub(super) constants: Vec<(Var, Expr)>,
    /// The other variables but the design's columns, with the constants written into their laws.
    pub(super) chain: Chain,
    /// The variables' values among the subjects that meet the model's `given`.
    pub(super) support: Support,
    /// Identifies all of this.
    pub(super) digest: u128,
}

impl Subject {
    pub fn of(model: &Model) -> Self {
        let (mut constants, mut chain) = (Vec::<(Var, Expr)>::new(), Chain::new());
        for Variable { var, law, copies } in &model.variables {
            let settled = |e: &Expr| e.substitute_all(&constants);
            let (law, copies) = (law.map(settled), copies.as_ref().map(settled));
            let mut values = model.design.values(*var);
            match (law, values.next()) {
                (Law::Point(x), _)
                    if copies.is_none() && x.vars().without(Vars::SYMBOL) == Vars::NONE =>
                {
                    constants.push((*var, x))
                }
                (_, Some(x)) if values.all(|other| other == x) => constants.push((*var, x.clone())),
                (Law::Column, _) => {}
                (law, _) => chain.push(Variable { var: *var, law, copies }),
            }
        }
        let support = model.support.given(&model.given, &model.variables, &model.design);
        let design = (!model.design.columns.is_empty()).then_some(&model.design);
        Self {
            constants,
            chain,
            support,
            digest: digest(&(&model.variables, design, &model.given)),
        }
    }
}

impl Planner<'_> {
    /// E[f] for a lowered expression of one subject, chosen uniformly from the sample.
    pub(super) fn mean(&self, f: &Expr) -> Result<Expr> {
        let mut by_row = self.mean_by_row(f)?;
        // Such as 1 / 0, where a count of 0 has been written into a term of weight 0.
        let is_void = |e: &Expr| {
            let is_plain = e.as_op().is_some() && e.args().iter().all(|x| x.as_number().is_some());
            is_plain && e.constant::<Interval>().is_undefined()
        };
        if by_row.contains(is_void) && self.fails_at_a_count(f) {
            by_row = super::sealed(by_row);
        }
        Ok(if by_row.has(self.columns()) { self.over_sample(&by_row)? / self.m() } else { by_row })
    }

    /// E[f] as an expression in the design's columns.
    pub(super) fn mean_by_row(&self, f: &Expr) -> Result<Expr> {
        self.mean_given(f, &1.into(), self.columns())
    }

    /// E[f] for a subject of one stratum.
    pub(super) fn mean_in(&self, f: &Expr, stratum: &Stratum) -> Result<Expr> {
        Ok(self.model.design.at(&self.mean_by_row(f)?, stratum))
    }

    pub(super) fn columns(&self) -> Vars {
        self.model.design.vars()
    }

    /// The sum over the sample of an expression in the design's columns.
    pub(super) fn over_sample(&self, e: &Expr) -> Result<Expr> {
        let design = &self.model.design;
        if !e.has(design.vars()) {
            return Ok(e * self.m());
        }
        let subjects = design.strata.iter().map(|stratum| (stratum.subjects as i64).into());
        let columns =
            design.columns.iter().map(|&var| (var, design.values(var).cloned().collect()));
        self.over_list(e, subjects.collect(), columns.filter(|(var, _)| e.has(*var)).collect())
    }

    /// Σᵢ weights[i] × e, with each variable at the i-th of its constant values.
    pub(super) fn over_list(
        &self,
        e: &Expr,
        weights: Vec<Expr>,
        values: Vec<(Var, Vec<Expr>)>,
    ) -> Result<Expr> {
        if weights.len() <= MOST_WRITTEN_OUT {
            let at =
                |i: usize| values.iter().fold(e.clone(), |e, (var, x)| e.substitute(*var, &x[i]));
            return Ok(Expr::add_all(weights.iter().enumerate().map(|(i, weight)| at(i) * weight)));
        }
        self.work.spend(10 * weights.len() as u64)?;
        let (var, hi) = (fresh(e.vars())?, Expr::from(weights.len() as i64 - 1));
        let entry = |values: Vec<Expr>| {
            Expr::from(Step::Entry { index: var.into(), values: values.into() })
        };
        let term = values.into_iter().fold(e.clone(), |e, (var, x)| e.substitute(var, &entry(x)));
        Step::Sum(FiniteSum { var, lo: 0.into(), hi, term: term * entry(weights) }).bind()
    }

    /// E[f | event, keep], within the model's `given`.
    pub(super) fn mean_given(&self, f: &Expr, event: &Expr, keep: Vars) -> Result<Expr> {
        let f = self.determined(f);
        if !f.has(Vars::SUBJECT.without(keep)) && event.is(1) {
            return Ok(f);
        }
        let event = self.determined(&self.given_and(event));
        self.shared(("mean", keep, f.digest(), event.digest()), || {
            let (f, chain, weight) = self.conditioned(&f, &event, keep)?;
            let mean = self.quotient(&f, &(&event * &weight), &chain, keep)?;
            // An integral over a key may stray where that has no density. Nothing counts there.
            let has_density = keep.without(self.model.support.discrete).meets(weight.vars());
            if has_density && !Factors::of(&weight, Vars::SUBJECT).conditions().is_empty() {
                return Ok(self.eliminate(&weight, &chain)?.equals(0).if_else(0, mean));
            }
            Ok(mean)
        })
    }

    /// Whether an indicator of one subject, or of one of its observations, holds with positive chance.
    pub fn can_happen(&self, indicator: &Expr) -> Result<Truth> {
        let indicator = &indicator.rewrite(|e| match e.as_op()? {
            (Op::Less, [x, y]) if self.least(&(x - y)) >= 0.0 => Some(0.into()),
            (Op::LessEq, [x, y]) if self.least(&(x - y)) > 0.0 => Some(0.into()),
            _ => None,
        });
        if self.range(indicator).is(0.0) {
            return Ok(Truth::No);
        }
        let single = |own: &Variable| Variable::plain(own.var, own.law.clone());
        let chain: Chain = self.subject.chain.iter().map(single).collect();
        let chain = if indicator.has(Vars::OBSERVATION) { &chain } else { &self.subject.chain };
        let chance = self.eliminate(&self.determined(indicator), chain)?;
        Ok(!self.is_zero(&self.over_sample(&chance)?)?)
    }

    /// A lower bound on `e`. Each variable in which it is linear goes to an end of its own law, which
    /// may be an earlier variable, as `n` is for `k ~ binomial(n, p)`.
    fn least(&self, e: &Expr) -> f64 {
        let mut e = self.with_constants(e);
        for Variable { var, law, .. } in self.subject.chain.iter().rev() {
            let Some((slope, _)) = linear(&e, *var).filter(|_| e.has(*var)) else { continue };
            let (slope, Range { lo, hi }) = (self.full_range(&slope), law.support());
            if let Some(end) = lo.filter(|_| slope.lo >= 0.0).or(hi.filter(|_| slope.hi <= 0.0)) {
                e = Poly::of(&e.substitute(*var, &end), Vars::SUBJECT).to_expr();
            }
        }
        let range = self.full_range(&e);
        if range.maybe_undefined { f64::NEG_INFINITY } else { range.lo }
    }

    /// The model's `given` together with `event`.
    pub(super) fn given_and(&self, event: &Expr) -> Expr {
        if event.is(1) { self.model.given.clone() } else { self.model.given.if_else(event, 0) }
    }

    /// E[f × weight]/E[weight] over `chain`, and over the design's columns that are not kept. `f` may be
    /// undefined where an indicator among the weight's factors is 0.
    pub(super) fn quotient(
        &self,
        f: &Expr,
        weight: &Expr,
        chain: &[Variable],
        keep: Vars,
    ) -> Result<Expr> {
        let product = Factors::of(weight, vars_of(chain) | Vars::SUBJECT).times(f);
        let (total, chance) = (self.eliminate(&product, chain)?, self.eliminate(weight, chain)?);
        self.per_chance(total, chance, keep)
    }

    /// `total` over `chance`, each averaged over the columns that are not kept.
    pub(super) fn per_chance(&self, total: Expr, chance: Expr, keep: Vars) -> Result<Expr> {
        let unknown = self.columns().without(keep);
        if !total.has(unknown) && !chance.has(unknown) {
            // In one piece, a posterior mean is not taken for the huge masses of which it is the ratio.
            let is_posterior = chance.has((Vars::SUBJECT | Vars::SPARE).without(self.columns()));
            let quotient = total.binary(Op::Div, chance);
            return Ok(if is_posterior { quotient.unary(Op::Whole) } else { quotient });
        }
        // Only the rows that agree with the kept columns count.
        let design = &self.model.design;
        let kept: Vec<Var> =
            design.columns.iter().copied().filter(|&var| keep.meets(var)).collect();
        let spares: Vec<Var> = (total.vars() | chance.vars()).fresh().take(kept.len()).collect();
        let pairs = || kept.iter().copied().zip(spares.iter().map(|&spare| Expr::from(spare)));
        let over_rows = |e: Expr| {
            let e = pairs().fold(e, |e, (var, spare)| spare.equals(var).if_else(e, 0));
            let sum = self.over_sample(&e)?;
            Ok(kept
                .iter()
                .zip(&spares)
                .fold(sum, |e, (&var, &spare)| e.substitute(spare, &var.into())))
        };
        Ok(over_rows(total)?.binary(Op::Div, over_rows(chance)?))
    }

    /// `e` with the variables that never vary written in, within its sums too.
    pub(super) fn with_constants(&self, e: &Expr) -> Expr {
        let constants = &self.subject.constants;
        if constants.is_empty() {
            return e.clone();
        }
        let settled = |e: &Expr| e.substitute_all(constants);
        let sum = |term: &Expr| {
            let term = settled(term);
            if term.has(Vars::SUBJECT | Vars::OUTER) { term.sum() } else { term * self.m() }
        };
        settled(&write_out(e, &sum))
    }
}

/// A spare variable that is not among `taken`.
pub fn fresh(taken: Vars) -> Result<Var> {
    taken.fresh().next().ok_or_else(|| Error::out_of_reach("it has too many unknowns at once"))
}
