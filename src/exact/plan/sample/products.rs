//! Products over the subjects. The mean of a product of independent factors is the product of their means.

use super::partition::moment_of_totals;
use crate::exact::plan::Planner;
use crate::exact::poly::{Poly, product};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Op, Truth};
use crate::{Error, Result};

impl Planner<'_> {
    /// E[x] for a statistic that holds products.
    pub(super) fn of_products(&self, x: &Expr) -> Result<Expr> {
        let has_product = |x: &Expr| x.contains(|e| *e.head() == Head::Prod);
        let log_of = |e: &Expr| {
            let (constant, w) = self.as_product(e).filter(|_| has_product(e))?;
            let is_positive = self.range(&w).lo >= 0.0
                && self.range(&constant).lo > 0.0
                && self.can_happen(&w.equals(0)) == Ok(Truth::No);
            is_positive
                .then(|| w.log().sum() + if constant.is(1) { 0.into() } else { constant.log() })
        };
        let x = x.rewrite(|e| match e.as_op()? {
            (Op::Log, [x]) => log_of(x),
            // Logarithms would hide the ties of a discrete product.
            (op @ (Op::Less | Op::LessEq), [x, y]) if !self.model.support.is_discrete(&(x - y)) => {
                let log = |x: &Expr| {
                    let is_constant = !x.has(Vars::RANDOM) && self.range(x).lo > 0.0;
                    if is_constant { Some(x.log()) } else { log_of(x) }
                };
                Some(log(x)?.binary(op, log(y)?))
            }
            _ => None,
        });
        if !has_product(&x) {
            return self.expectation(&x);
        }
        self.by_independence(&x)?.ok_or_else(|| {
            Error::out_of_reach(
                "a product over the subjects is reached only through its powers, times polynomials in sums, and through its logarithm",
            )
        })
    }

    /// E[x], if x has terms that are a product times a polynomial in sums.
    pub(super) fn by_independence(&self, x: &Expr) -> Result<Option<Expr>> {
        let (mut means, mut others) = (Vec::new(), Vec::new());
        for (monomial, coefficient) in Poly::of(x, Vars::SAMPLE).0 {
            let (products, sums): (Vec<_>, Vec<_>) =
                monomial.iter().cloned().partition(|(atom, _)| self.as_product(atom).is_some());
            let sums = self.product(&sums).filter(|sums| sums.denominators.is_empty());
            let (Some((constant, w)), Some(sums), false) =
                (self.as_product(&product(&products)), sums, products.is_empty())
            else {
                others.push(coefficient * product(&monomial));
                continue;
            };
            let (design, mass) = (&self.model.design, self.mean_by_row(&w)?);
            self.work.spend(2000 * design.strata.len() as u64)?;
            let masses: Vec<Expr> = design.strata.iter().map(|own| design.at(&mass, own)).collect();
            for mass in masses.iter().filter(|_| !sums.terms.is_empty()) {
                if mass.has(Vars::SPARE) || self.is_zero(mass)? != Truth::No {
                    return Ok(None);
                }
            }
            // Tilted by w, the subjects are still independent, so their cumulants add up.
            let tilted = |f: &Expr, _| Ok(self.mean_by_row(&(f * &w))? / &mass);
            let moment =
                moment_of_totals(&sums.terms, &sums.powers, &tilted, &|x| self.over_sample(x))?;
            let powers =
                masses.iter().zip(&design.strata).map(|(x, own)| x.pow(own.subjects as i64));
            let scale = coefficient * constant * Expr::product(powers);
            means.push(scale * moment);
        }
        if means.is_empty() {
            return Ok(None);
        }
        Ok(Some(Expr::add_all(means) + self.expectation(&Expr::add_all(others))?))
    }

    /// `e` as a constant times the product over the subjects of an expression of one.
    fn as_product(&self, e: &Expr) -> Option<(Expr, Expr)> {
        let power = |x: &Expr, k: &Expr| {
            let (constant, w) = self.as_product(x)?;
            let is_real = k.as_integer().is_some() || self.range(&w).lo >= 0.0;
            is_real.then(|| (constant.pow(k), w.pow(k)))
        };
        match (e.head(), e.args()) {
            _ if !e.has(Vars::RANDOM) => Some((e.clone(), 1.into())),
            (Head::Prod, [w]) if !w.has(Vars::SAMPLE) => Some((1.into(), w.clone())),
            (Head::Op(op @ (Op::Mul | Op::Div)), [x, y]) => {
                let ((c, v), (d, w)) = (self.as_product(x)?, self.as_product(y)?);
                Some((c.binary(*op, d), v.binary(*op, w)))
            }
            (Head::Op(Op::Abs), [x]) => {
                self.as_product(x).map(|(c, w)| (c.unary(Op::Abs), w.unary(Op::Abs)))
            }
            (Head::Op(Op::Sqrt), [x]) => power(x, &Expr::fraction(1, 2)),
            (Head::Op(Op::Pow), [x, k]) if !k.has(Vars::RANDOM) => power(x, k),
            (Head::Op(Op::Exp), [x]) => Some((1.into(), self.term_of(x)?.exp())),
            _ => None,
        }
    }
}
