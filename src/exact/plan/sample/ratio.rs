//! Moments with sums in the denominator, from D⁻ᵏ = ∫ tᵏ⁻¹ exp(−t D) dt / Γ(k).

use super::Product;
use super::partition::{partitions, raised};
use crate::exact::plan::Planner;
use crate::exact::plan::subject::eliminate::{needed, without};
use crate::exact::poly::Factors;
use crate::lang::{Expr, Law, LineIntegral, Powers, Ratio, Step, Strip, Var, Vars};
use crate::model::Variable;
use crate::number::Op;
use crate::{Error, Result};
use std::sync::Arc;

/// The most strips of cells.
const MOST_STRIPS: usize = 100;

impl Planner<'_> {
    pub fn ratio(&self, product: &Product) -> Result<Expr> {
        if self.oracle.symbolic().is_some() {
            return self.ratio_in_symbols(product);
        }
        let mut denominators = Vec::new();
        let mut sign = Expr::from(1);
        for (term, power) in &product.denominators {
            let (range, power) = (self.range(&self.determined(term)), Expr::from(power.clone()));
            if range.lo >= 0.0 {
                denominators.push((term.clone(), power, range.lo));
            } else if range.hi <= 0.0 && power.as_integer().is_some() {
                sign = sign * Expr::from(-1).pow(&power);
                denominators.push((-term, power, -range.hi));
            } else {
                return Err(Error::out_of_reach(format!(
                    "the terms of `sum({term})` may take either sign"
                )));
            }
        }
        let tabulated = self.tabulated(product, &denominators)?;
        Ok(sign * tabulated.map_or_else(|| self.nested(product, &denominators), Ok)?)
    }

    /// The ratio as a table of cells, if its denominators are discrete and stay away from 0.
    fn tabulated(
        &self,
        product: &Product,
        denominators: &[(Expr, Expr, f64)],
    ) -> Result<Option<Expr>> {
        let shares: Vec<Expr> =
            denominators.iter().map(|(term, ..)| self.determined(term)).collect();
        let total = Expr::add_all(shares.iter().cloned());
        let is_stratified = self.model.design.strata.len() > 1;
        let is_whole = !total.has(Vars::SUBJECT.without(self.model.support.whole) | Vars::SPARE);
        if !is_whole
            || is_stratified
            || product.terms.iter().any(|term| term.has(Vars::SPARE))
            || denominators.iter().any(|&(.., least)| least == 0.0)
        {
            return Ok(None);
        }
        let mut blocks: Vec<Powers> = Vec::new();
        let mut index = |block: Powers| {
            blocks.iter().position(|known| *known == block).unwrap_or_else(|| {
                blocks.push(block);
                blocks.len() - 1
            })
        };
        let partitions = partitions(&product.powers)?
            .into_iter()
            .filter(|(list, _)| list.len() as u64 <= self.model.m);
        let partitions = partitions
            .map(|(list, alike)| (alike, list.into_iter().map(&mut index).collect()))
            .collect();
        let columns =
            [total].into_iter().chain(blocks.iter().map(|block| raised(&product.terms, block)));
        let given = self.determined(&self.model.given);
        let columns: Vec<Expr> = columns.map(|f| given.if_else(self.determined(&f), 0)).collect();
        let Some(strips) = self.strips(&shares, &columns)? else { return Ok(None) };
        let ratio = Ratio {
            m: self.model.m,
            denominators: denominators
                .iter()
                .map(|(_, power, least)| (power.clone(), Expr::float(*least)))
                .collect(),
            strips,
            partitions,
            is_square: product.powers.iter().all(|power| power % 2 == 0),
            chance: self.eliminate(&given, &self.subject.chain)?,
        };
        Ok(Some(Step::Ratio(Arc::new(ratio)).into()))
    }

    /// The cells in strips along the last variable of `shares`, one for each piece of its law and
    /// each value of their other variables.
    fn strips(&self, shares: &[Expr], columns: &[Expr]) -> Result<Option<Vec<Strip>>> {
        let used: Vars = shares.iter().map(Expr::vars).collect();
        let own = self.by_summaries(
            &Expr::add_all(shares.iter().cloned()),
            needed(used, &self.subject.chain),
        );
        let mut cell: Vec<&Variable> =
            own.iter().filter(|variable| used.meets(variable.var)).collect();
        let Some(Variable { var, law, .. }) = cell.pop().filter(|_| self.observed(&own).is_empty())
        else {
            return Ok(None);
        };
        let held: Vec<Var> = cell.iter().map(|variable| variable.var).collect();
        let Some(points) = self.points(&held, None, &self.subject.support, MOST_STRIPS) else {
            return Ok(None);
        };
        let masses =
            cell.iter().map(|other| self.mass_at(other.var, &other.law, &other.var.into()));
        let mass = Factors::of(&Expr::product(masses.collect::<Result<Vec<_>>>()?), Vars::SUBJECT);
        let (pieces, mut strips) = (self.pieces(*var, law)?, Vec::new());
        if pieces.iter().any(|piece| matches!(piece.base, Law::Continuous(_))) {
            return Ok(None);
        }
        for (number, piece) in pieces.iter().enumerate() {
            let ancestors = without(&own, held.iter().copied().collect::<Vars>() | *var);
            let Some(lo) = self.discrete_sum(*var, piece, &ancestors).map(|sum| sum.lo) else {
                return Ok(None);
            };
            let column = |f: &Expr| {
                let key = (self.subject.digest, "column", used, number, f.digest());
                self.memory.share(self.work, key, || {
                    let mut series = Vec::new();
                    for (f, chain) in self.reduced(f, &self.subject.chain, used)? {
                        let rest = without(&chain, used);
                        if let Some(sum) = self.discrete_sum(*var, piece, &rest) {
                            series.extend(self.column(&mass.times(&f), &sum)?);
                        }
                    }
                    Ok(series)
                })
            };
            let columns = columns.iter().map(column).collect::<Result<Vec<Vec<Expr>>>>()?;
            for point in &points {
                let at = |e: &Expr| e.substitute_all(point);
                let each = |list: &[Expr]| list.iter().map(at).collect();
                strips.push(Strip {
                    var: *var,
                    lo: at(&lo),
                    shares: each(shares),
                    columns: columns.iter().map(|list| each(list)).collect(),
                });
            }
        }
        Ok(Some(strips))
    }

    /// The ratio as an integral over each log t of expectations that depend on t.
    fn nested(&self, product: &Product, denominators: &[(Expr, Expr, f64)]) -> Result<Expr> {
        if denominators.len() > 2 {
            return Err(Error::out_of_reach("it has more than two different denominators"));
        }
        let terms = product.terms.iter().chain(denominators.iter().map(|(term, ..)| term));
        let logs: Vec<Var> = terms.map(Expr::vars).collect::<Vars>().fresh().take(2).collect();
        let mut rates = Vec::new();
        for ((term, ..), &log) in denominators.iter().zip(&logs) {
            let typical = self.centre(&self.mean(term)?);
            rates.push(
                Expr::from(log).exp() / if typical.is(0) { self.m() } else { typical * self.m() },
            );
        }
        let decay = Expr::add_all(denominators.iter().zip(&rates).map(|((term, ..), t)| term * t));
        let mut plan = self.moment_of_sums(product, Some(&decay))?;
        for (((_, power, _), t), var) in denominators.iter().zip(rates).zip(logs) {
            let growth = Expr::from(var).exp();
            let hidden = if plan.has_step_in(var) { plan.opaque() } else { plan };
            let weight = growth.pow(power) * (-growth).exp() / (power - 1).unary(Op::Factorial);
            let line =
                LineIntegral { var, integrand: t.pow(power) * hidden, weight, guide: 1.into() };
            plan = Step::Line(line).bind()? / (power - 1).unary(Op::Factorial);
        }
        Ok(plan)
    }
}
