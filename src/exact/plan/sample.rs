//! Expectations of statistics: polynomials in sums, over products of sums.

use super::super::Exact;
use super::super::poly::{Monomial, Poly, factors, product};
use super::defined::write_out;
use super::partition::{Group, Idle, moment, raised};
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::old::Size;
use crate::number::Op;
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::collections::BTreeMap;

/// A product of sums, each given by its term: `terms` to `powers`, over `denominators` to theirs.
#[derive(Default)]
pub struct Product {
    pub terms: Vec<Expr>,
    pub powers: Vec<i64>,
    pub denominators: Vec<(Expr, RBig)>,
}

impl Exact<'_> {
    /// E[x] for a lowered expression of any level.
    pub(super) fn expectation(&self, x: &Expr) -> Result<Expr> {
        let x = self.as_statistic(x);
        if !x.has(Vars::SAMPLE) {
            return self.mean(&x);
        }
        self.expand(&self.centred(&x)?).or_else(|error| self.enumerate_instead(&x, error))
    }

    /// Cov[x, y], from deviations about centres so that nothing large cancels.
    pub(super) fn covariance(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let (x, y) = (self.at_only_size(x), self.at_only_size(y));
        if !x.has(Vars::RANDOM) || !y.has(Vars::RANDOM) {
            return Ok(0.into());
        }
        let about_centres =
            |mean: Map| from_moments(mean, both(&|x| Ok(x - self.centre(&mean(x)?)), &x, &y)?);
        if x.has(Vars::SUBJECT) || y.has(Vars::SUBJECT) || self.model.m == 1 {
            return about_centres(&|x| self.expectation(x));
        }
        let deviation = |x: &Expr| {
            let mut poly = Poly::of(&self.centred(x)?, Vars::SAMPLE);
            poly.take_constant();
            Ok(poly.to_expr())
        };
        from_moments(&|x| self.expand(x), both(&deviation, &x, &y)?)
            .or_else(|error| about_centres(&|x| self.enumerate_instead(x, error.clone())))
    }

    fn enumerate_instead(&self, x: &Expr, error: Error) -> Result<Expr> {
        if matches!(error, Error::OutOfReach(_)) { self.enumerate(x) } else { Err(error) }
    }

    /// An expression of one subject or of the sample, but not of both, with the same expectation.
    pub(super) fn as_statistic(&self, x: &Expr) -> Expr {
        let x = self.at_only_size(x);
        match x.has(Vars::SAMPLE) {
            true if self.model.m == 1 => self.collapse(&x),
            true if x.has(Vars::SUBJECT) => x.sum() / self.m(),
            _ => x,
        }
    }

    /// Pulls inner statistics out of the sums in which they stand, wherever they are factors.
    pub(super) fn unnested(&self, x: &Expr) -> Expr {
        write_out(x, &|term| {
            let poly = Poly::of(term, Vars::SAMPLE);
            if poly.0.keys().flatten().any(|(atom, _)| atom.has(Vars::SUBJECT)) {
                return term.sum();
            }
            Expr::add_all(poly.0.iter().map(|(monomial, coefficient)| {
                let (constant, term) = factors(coefficient, Vars::SUBJECT);
                constant
                    * product(monomial)
                    * if term.has(Vars::SUBJECT) { term.sum() } else { term * self.m() }
            }))
        })
    }

    /// The same statistic, with each sum or ratio of sums in its numerators as a constant plus a
    /// deviation whose mean is nearly 0.
    fn centred(&self, x: &Expr) -> Result<Expr> {
        x.try_rewrite(&mut |e| {
            Ok(Some(match (e.head(), e.args()) {
                _ if !e.has(Vars::SAMPLE) => e.clone(),
                (Head::Sum, [term]) if term.has(Vars::SAMPLE) => {
                    let flat = self.unnested(&self.centred(term)?.sum());
                    match flat.contains(is_nested) {
                        _ if self.loses_guard(term, &flat) => e.clone(),
                        true => flat,
                        false => self.centred(&flat)?,
                    }
                }
                _ if let Some(fractions) = self.centred_fractions(e)? => fractions,
                (Head::Op(Op::Div), [top, bottom]) => self.centred(top)? / bottom,
                (Head::Op(Op::Neg | Op::Add | Op::Sub | Op::Mul), _) => return Ok(None),
                (Head::Op(Op::Pow), [_, power]) if power.as_integer().is_some_and(|k| k > 0) => {
                    return Ok(None);
                }
                _ => e.clone(),
            }))
        })
    }

    /// Whether `flat`, the sum of `term` unnested, divides by a 0 that an `if` in `term` kept out.
    fn loses_guard(&self, term: &Expr, flat: &Expr) -> bool {
        term.contains(|e| *e.head() == Head::Op(Op::If) && e.has(Vars::SAMPLE))
            && self.require_defined(flat, &1.into()).is_err()
    }

    /// `x` centred, with one numerator for each denominator, if it adds up sums and ratios of sums.
    fn centred_fractions(&self, x: &Expr) -> Result<Option<Expr>> {
        let mut poly = Poly::of(x, Vars::SAMPLE);
        let mut parts = vec![poly.take_constant()];
        let mut numerators: BTreeMap<Option<Expr>, Vec<Expr>> = BTreeMap::new();
        for (monomial, coefficient) in poly.0 {
            let (below, above): (Monomial, Monomial) =
                monomial.into_iter().partition(|(_, power)| *power < 0);
            let denominator = match below.as_slice() {
                [] => None,
                [(base, -1)] if let Some(term) = self.term_of(base) => Some(term),
                _ => return Ok(None),
            };
            let Some(term) = self.term_of(&(coefficient * product(&above))) else {
                return Ok(None);
            };
            numerators.entry(denominator).or_default().push(term);
        }
        for (denominator, terms) in numerators {
            // Without its factor, such as 1/m, the term shares its centre and integrals with others.
            let (factor, f) = factors(&Expr::add_all(terms), Vars::SUBJECT);
            let g = denominator.clone().unwrap_or_else(|| 1.into());
            let centre = self.centre(&(self.mean(&f)? / self.mean(&g)?));
            let deviation = (f - &centre * &g).sum();
            parts.push(
                factor
                    * if denominator.is_some() {
                        centre + deviation / g.sum()
                    } else {
                        centre * self.m() + deviation
                    },
            );
        }
        Ok(Some(Expr::add_all(parts)))
    }

    /// The term whose sum is `x`, if x is linear in plain sums.
    pub(super) fn term_of(&self, x: &Expr) -> Option<Expr> {
        let term = |(monomial, coefficient): (&Monomial, &Expr)| match monomial.as_slice() {
            [] => Some(coefficient / self.m()),
            [(sum, 1)] if *sum.head() == Head::Sum && !is_nested(sum) => {
                Some(coefficient * &sum.args()[0])
            }
            _ => None,
        };
        let terms = Poly::of(x, Vars::SAMPLE).0.iter().map(term).collect::<Option<Vec<_>>>();
        terms.filter(|_| !x.has(Vars::SUBJECT)).map(Expr::add_all)
    }

    /// E[x], monomial by monomial.
    fn expand(&self, x: &Expr) -> Result<Expr> {
        let mut poly = Poly::of(x, Vars::SAMPLE);
        let constant = poly.take_constant();
        let mut linear = Vec::new();
        let mut products = Vec::new();
        for (monomial, coefficient) in &poly.0 {
            let product = self
                .product(monomial)
                .ok_or_else(|| Error::out_of_reach("it is no ratio of sums"))?;
            match product.powers.as_slice() {
                [1] if product.denominators.is_empty() => {
                    linear.push(coefficient * &product.terms[0])
                }
                _ => products.push((coefficient, product)),
            }
        }
        self.work.spend(3000 * products.len() as u64)?;
        let mut terms = vec![constant, self.mean(&Expr::add_all(linear))? * self.m()];
        for (coefficient, product) in products {
            let value = match product.denominators.is_empty() {
                true => moment(&self.groups(&product.terms, None)?, &product.powers)?,
                false => self.ratio(&product)?,
            };
            terms.push(coefficient * value);
        }
        Ok(Expr::add_all(terms))
    }

    fn product(&self, monomial: &Monomial) -> Option<Product> {
        let mut product = Product::default();
        for (atom, power) in monomial {
            let (base, exponent) = match atom.as_op() {
                Some((Op::Sqrt, [base])) => (base, RBig::ONE / RBig::from(2)),
                Some((Op::Pow, [base, exponent])) => (base, exponent.as_number()?.clone()),
                _ => (atom, RBig::ONE),
            };
            let (term, exponent) = (self.term_of(base)?, exponent * RBig::from(*power));
            let whole = i64::try_from(exponent.ceil()).ok()?.max(0);
            if RBig::from(whole) != exponent {
                product.denominators.push((term.clone(), RBig::from(whole) - exponent));
            }
            if whole > 0 {
                product.terms.push(term);
                product.powers.push(whole);
            }
        }
        Some(product)
    }

    /// The groups of like subjects, whose factors are `terms`. With `decay`, every subject's
    /// factors are also multiplied by exp(−decay).
    pub(super) fn groups<'a>(
        &'a self,
        terms: &'a [Expr],
        decay: Option<&'a Expr>,
    ) -> Result<Vec<Group<'a>>> {
        let mut groups = Vec::new();
        for (subjects, size) in self.strata() {
            let mean = move |f: &Expr| self.mean_in(f, size);
            let tilt = decay.map_or_else(|| 1.into(), |decay| (-decay).exp());
            let mut idle: Option<Idle> = None;
            if let Some(decay) = decay {
                // Near 1, the power goes through the logarithm, or a large m would cost digits.
                let (whole, change) = (mean(&tilt)?, mean(&(-decay).unary(Op::Expm1))?);
                idle = Some(Box::new(move |k| {
                    let is_near =
                        Expr::fraction(99, 100).less(&whole).if_else(Expr::from(30).less(k), 0);
                    is_near.if_else((k * change.unary(Op::Log1p)).exp(), whole.pow(k))
                }));
            }
            let block = Box::new(move |block: &[i64]| mean(&(raised(terms, block) * &tilt)));
            groups.push(Group { size: (subjects as i64).into(), block, idle });
        }
        Ok(groups)
    }

    /// The number of subjects in each group of like subjects, and their size if it is fixed.
    pub(super) fn strata(&self) -> Vec<(u64, Option<u64>)> {
        match &self.model.size {
            Size::Random(_) => vec![(self.model.m, None)],
            Size::Fixed(groups) => {
                groups.iter().map(|&(size, subjects)| (subjects, Some(size))).collect()
            }
        }
    }

    /// E[f] for a subject of the stratum with this size.
    pub(super) fn mean_in(&self, f: &Expr, size: Option<u64>) -> Result<Expr> {
        match size {
            Some(size) => {
                Ok(self.marginal(f, Var::N.into())?.substitute(Var::N, &(size as i64).into()))
            }
            None => self.mean(f),
        }
    }
}

type Map<'a> = &'a dyn Fn(&Expr) -> Result<Expr>;

/// `map` of each of two expressions, which are often the same.
fn both(map: Map, x: &Expr, y: &Expr) -> Result<(Expr, Expr)> {
    let first = map(x)?;
    Ok((first.clone(), if x == y { first } else { map(y)? }))
}

fn from_moments(mean: Map, (x, y): (Expr, Expr)) -> Result<Expr> {
    let (product, means) = (mean(&(&x * &y))?, both(mean, &x, &y)?);
    Ok(product - means.0 * means.1)
}

pub fn is_nested(e: &Expr) -> bool {
    *e.head() == Head::Sum && e.args()[0].has(Vars::SAMPLE)
}
