//! Moments with sums in the denominator, from D⁻ᵏ = ∫ tᵏ⁻¹ exp(−t D) dt / Γ(k).

use super::super::Exact;
use super::super::step::{Ratio, Step, Strip, U};
use super::Task;
use super::counts::Layer;
use super::partition::{Powers, moment, partitions, raised};
use super::sample::Product;
use crate::lang::{Expr, Var, Vars};
use crate::model::old::{Part, Size};
use crate::number::Op;
use crate::{Error, Result};

/// The most sizes whose totals are listed cell by cell.
const MOST_STRIPS: f64 = 100.0;

impl Exact<'_> {
    pub(super) fn ratio(&self, product: &Product) -> Result<Expr> {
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
        let is_stratified = matches!(&self.model.size, Size::Fixed(groups) if groups.len() > 1);
        if total.has(Var::A | Var::S2)
            || is_stratified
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
        let columns: Vec<Expr> = columns.map(|f| self.model.given.if_else(f, 0)).collect();
        let strips = match shares.iter().any(|share| share.has(Var::Y)) {
            true => self.strips_of_totals(&shares, &columns)?,
            false => self.strips_of_sizes(&shares, &columns)?,
        };
        let Some(strips) = strips else { return Ok(None) };
        Ok(Some(
            Step::Ratio.with(Expr::attach(Ratio {
                m: self.model.m,
                denominators: denominators
                    .iter()
                    .map(|(_, power, least)| (power.clone(), Expr::float(*least)))
                    .collect(),
                strips,
                partitions,
                is_square: product.powers.iter().all(|power| power % 2 == 0),
                chance: self.marginal(&self.model.given, Vars::NONE)?,
            })),
        ))
    }

    fn strips_of_sizes(&self, shares: &[Expr], columns: &[Expr]) -> Result<Option<Vec<Strip>>> {
        let (parts, over_a) = (self.model.size.parts(), |h: &Expr| self.over_prior(h));
        let over_rest = |h: &Expr| self.over_total(h, Vars::NONE, &over_a);
        let layer = |part: &Part| Layer {
            weight: part.weight.clone(),
            ..Layer::new(Var::N, part.shift.clone(), part.count.clone(), &over_a)
        };
        let layers: Vec<Layer> = parts.iter().map(layer).collect();
        let strip = |layer| Strip {
            var: Var::N,
            lo: self.ends(layer).0,
            shares: shares.to_vec(),
            columns: Vec::new(),
        };
        let mut strips: Vec<Strip> = layers.iter().map(strip).collect();
        for f in columns {
            let by_layer: Vec<Vec<Expr>> = self.share_plan(Task::Column, f, || {
                let terms = self.over_observations(f, Vars::NONE)?;
                let column = |layer: &Layer| {
                    let series = terms.iter().map(|(f, has_total)| {
                        self.column(
                            f,
                            &Layer { whole: has_total.then_some(&over_rest), ..layer.clone() },
                        )
                    });
                    Ok(series.collect::<Result<Vec<_>>>()?.concat())
                };
                layers.iter().map(column).collect()
            })?;
            strips.iter_mut().zip(by_layer).for_each(|(strip, column)| strip.columns.push(column));
        }
        Ok(Some(strips))
    }

    fn strips_of_totals(&self, shares: &[Expr], columns: &[Expr]) -> Result<Option<Vec<Strip>>> {
        let (sizes, over_a) = (self.extent.n, |h: &Expr| self.over_prior(h));
        let Some(count) = self.model.family.total().filter(|_| sizes.hi - sizes.lo < MOST_STRIPS)
        else {
            return Ok(None);
        };
        let weight = if sizes.lo < sizes.hi || self.all.n.lo < self.all.n.hi {
            self.size_mass()
        } else {
            1.into()
        };
        let layer = Layer { weight, ..Layer::new(Var::Y, 0.into(), count, &over_a) };
        let column =
            |f: &Expr| self.column(&self.over_sample_variance(&self.determined(f))?, &layer);
        let columns = columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let strip = |n: i64| {
            let at = |list: &[Expr]| list.iter().map(|e| e.substitute(Var::N, &n.into())).collect();
            Strip {
                var: Var::Y,
                lo: 0.into(),
                shares: at(shares),
                columns: columns.iter().map(|list| at(list)).collect(),
            }
        };
        Ok(Some((sizes.lo as i64..=sizes.hi as i64).map(strip).collect()))
    }

    /// The ratio as an integral over t of expectations that depend on t.
    fn nested(&self, product: &Product, denominators: &[(Expr, Expr, f64)]) -> Result<Expr> {
        let rates = [Var::Spare(14), Var::Spare(15)];
        if denominators.len() > rates.len() {
            return Err(Error::out_of_reach("it has more than two different denominators"));
        }
        let decay = Expr::add_all(denominators.iter().zip(rates).map(|((term, ..), t)| term * t));
        let mut plan = moment(&self.groups(&product.terms, Some(&decay))?, &product.powers)?;
        for ((term, power, _), rate) in denominators.iter().zip(rates) {
            let typical = self.centre(&self.mean(term)?);
            let scale = if typical.is(0) { self.m() } else { typical * self.m() };
            let (growth, t) = (Expr::from(U).exp(), Expr::from(U).exp() / scale);
            let integrand = t.pow(power) * Step::Lazy.with(plan.substitute(rate, &t));
            let weight = t.pow(power) * (-growth).exp();
            plan = Step::Integral.bind(U, &[&integrand, &1.into(), &1.into(), &weight])?
                / (power - 1).unary(Op::Factorial);
        }
        Ok(plan)
    }
}
