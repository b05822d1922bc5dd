//! Expectations of statistics: polynomials in sums, over products of sums.

mod continuous_sum;
pub mod enumeration;
mod lattice;
mod majorant;
mod normal_theory;
mod order;
mod pairs;
pub mod partition;
mod products;
mod ratio;
mod sources;
mod spectrum;
mod whole_sample;

use super::Planner;
use super::defined::write_out;
use crate::exact::poly::{Monomial, Poly, factors, product};
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;
use crate::{Error, Result};
use dashu_ratio::RBig;
use partition::moment_of_totals;
use std::collections::BTreeMap;

/// A product of sums, each given by its term: `terms` to `powers`, over `denominators` to theirs.
#[derive(Default)]
pub struct Product {
    pub terms: Vec<Expr>,
    pub powers: Vec<i64>,
    pub denominators: Vec<(Expr, RBig)>,
}

/// A way to the expectation of a statistic. It gives nothing for a statistic that is not of its kind.
type Reduction = fn(&Planner, &Expr) -> Result<Option<Expr>>;

impl Planner<'_> {
    /// E[x] for a lowered expression of any level.
    pub(super) fn expectation(&self, x: &Expr) -> Result<Expr> {
        if let Some(head) = beyond_sums(x) {
            let x = if x.has(Vars::SUBJECT) { x.sum() / self.m() } else { x.clone() };
            return match head {
                Head::Outer => self.over_pairs(&x, None),
                Head::OrderStat => self.of_order_statistics(&self.unnested(&x)),
                _ => self.of_products(&self.unnested(&x)),
            };
        }
        let x = self.as_statistic(x);
        if !x.has(Vars::SAMPLE) {
            return self.mean(&x);
        }
        self.expand(&self.centred(&x)?).or_else(|error| self.by_law(&x, error))
    }

    /// Cov[x, y], from deviations about centres so that nothing large cancels.
    pub(super) fn covariance(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let (x, y) = (self.with_constants(x), self.with_constants(y));
        if !x.has(Vars::RANDOM) || !y.has(Vars::RANDOM) {
            return Ok(0.into());
        }
        let about_centres =
            |mean: Mapping| from_moments(mean, both(&|x| Ok(x - self.centre(&mean(x)?)), &x, &y)?);
        let (head, is_of_subject) = (beyond_sums(&(&x * &y)), (&x * &y).has(Vars::SUBJECT));
        if head == Some(Head::Outer) && !is_of_subject {
            return self.over_pairs(&x, Some(&y));
        } else if head.is_some() || is_of_subject || self.model.m == 1 {
            return about_centres(&|x| self.expectation(x));
        }
        let deviation = |x: &Expr| {
            let mut poly = Poly::of(&self.centred(x)?, Vars::SAMPLE);
            poly.take_constant();
            Ok(poly.to_expr())
        };
        from_moments(&|x| self.expand(x), both(&deviation, &x, &y)?)
            .or_else(|error| about_centres(&|x| self.by_law(x, error.clone())))
    }

    /// E[x] from the law of the statistic, where expanding it has failed with `error`. The first
    /// route that reaches it answers, and otherwise the first that gives a reason why not.
    fn by_law(&self, x: &Expr, error: Error) -> Result<Expr> {
        if !matches!(error, Error::OutOfReach(_)) || self.oracle.symbolic().is_some() {
            return Err(error);
        }
        let routes: &[Reduction] = &[
            // In order of preference.
            |planner, x| planner.by_continuous_law(x),
            |planner, x| planner.by_independence(x),
            |planner, x| planner.on_lattice(x),
            |planner, x| planner.enumerate(x).map(Some),
            |planner, x| planner.by_tower_rule(x),
        ];
        let mut reason = None;
        for route in routes {
            match route(self, x) {
                Ok(Some(plan)) => return Ok(plan),
                Ok(None) => {}
                Err(refusal @ Error::OutOfReach(_)) => reason = reason.or(Some(refusal)),
                Err(error) => return Err(error),
            }
        }
        Err(reason.unwrap_or(error))
    }

    /// An expression of one subject or of the sample, but not of both, with the same expectation.
    pub(super) fn as_statistic(&self, x: &Expr) -> Expr {
        let x = self.with_constants(x);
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
                        // A sum cancels against a denominator first, lest the parts have no mean.
                        false => self.centred(&Poly::of(&flat, Vars::SAMPLE).to_expr())?,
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
    pub(super) fn loses_guard(&self, term: &Expr, flat: &Expr) -> bool {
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
            let product = self.product(monomial).ok_or_else(|| {
                Error::out_of_reach("no formula is known for the moments of such a function of the sample; `Limit`, `AVar` and `ABias` give its large-sample behaviour")
            })?;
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
            let value = if product.denominators.is_empty() {
                self.moment_of_sums(&product, None)?
            } else {
                self.ratio(&product)?
            };
            terms.push(coefficient * value);
        }
        Ok(Expr::add_all(terms))
    }

    pub(super) fn product(&self, monomial: &Monomial) -> Option<Product> {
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

    /// The expectation of the product's numerator. With `decay`, every subject also multiplies it by
    /// exp(−decay), which is to tilt the subject's law and to scale the whole.
    pub(super) fn moment_of_sums(&self, product: &Product, decay: Option<&Expr>) -> Result<Expr> {
        /// Above this many subjects, a power of something near 1 would cost digits.
        const MANY: u64 = 1000;
        let tilt = decay.map_or_else(|| 1.into(), |decay| (-decay).exp());
        let kept = self.mean_by_row(&tilt)?;
        let mean = |f: &Expr, _| Ok(self.mean_by_row(&(f * &tilt))? / &kept);
        let moment =
            moment_of_totals(&product.terms, &product.powers, &mean, &|x| self.over_sample(x))?;
        let scale = match decay {
            Some(decay) if self.model.m > MANY => {
                let near = self.mean_by_row(&(-decay).unary(Op::Expm1))?.unary(Op::Log1p);
                self.over_sample(&Expr::fraction(99, 100).less(&kept).if_else(near, kept.log()))?
                    .exp()
                    .opaque()
            }
            _ if kept.has(self.columns()) => self.over_sample(&kept.log())?.exp(),
            _ => kept.pow(self.m()),
        };
        Ok(scale * moment)
    }
}

/// What decides the route to `x`, unless it runs over the sample by plain sums alone.
fn beyond_sums(x: &Expr) -> Option<Head> {
    let parts = x.parts(|e| e.has(Vars::RANDOM));
    let is_used = |head: &Head| parts.iter().any(|e| e.head() == head);
    [Head::Outer, Head::OrderStat, Head::Prod].into_iter().find(is_used)
}

type Mapping<'a> = &'a dyn Fn(&Expr) -> Result<Expr>;

/// `map` of each of two expressions, which are often the same.
fn both(map: Mapping, x: &Expr, y: &Expr) -> Result<(Expr, Expr)> {
    let first = map(x)?;
    Ok((first.clone(), if x == y { first } else { map(y)? }))
}

fn from_moments(mean: Mapping, (x, y): (Expr, Expr)) -> Result<Expr> {
    let (product, means) = (mean(&(&x * &y))?, both(mean, &x, &y)?);
    Ok(product - means.0 * means.1)
}

pub fn is_nested(e: &Expr) -> bool {
    *e.head() == Head::Sum && e.args()[0].has(Vars::SAMPLE)
}
