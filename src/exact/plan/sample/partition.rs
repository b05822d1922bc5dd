//! Moments of sums of independent terms: by cumulants, or by the set partitions of their factors.

use crate::exact::poly::{MOST_DEGREE, Poly, power_of};
use crate::lang::{Expr, Powers, Var, cumulants_from_moments, moments_from_cumulants, parts_of};
use crate::{Error, Result};
use std::collections::BTreeMap;

/// The most partitions of one product.
const MOST_PARTITIONS: usize = 5000;

fn too_high() -> Error {
    Error::out_of_reach("the moment is of too high a degree")
}

fn minus(whole: &[i64], part: &[i64]) -> Powers {
    whole.iter().zip(part).map(|(n, k)| n - k).collect()
}

/// The partitions of the factors into blocks, each with the number of those alike.
pub fn partitions(powers: &[i64]) -> Result<BTreeMap<Vec<Powers>, u64>> {
    let Some(first) = powers.iter().position(|&power| power > 0) else {
        return Ok([(Vec::new(), 1)].into());
    };
    if powers.iter().sum::<i64>() > MOST_DEGREE {
        return Err(too_high());
    }
    let mut others = powers.to_vec();
    others[first] -= 1;
    let mut all = BTreeMap::new();
    for (ways, mut block) in parts_of(&others) {
        let rest = partitions(&minus(&others, &block))?;
        block[first] += 1;
        for (mut blocks, alike) in rest {
            blocks.push(block.clone());
            blocks.sort();
            *all.entry(blocks).or_insert(0) += ways * alike;
        }
        if all.len() > MOST_PARTITIONS {
            return Err(too_high());
        }
    }
    Ok(all)
}

/// The product of `terms` to `powers`.
pub fn raised(terms: &[Expr], powers: &[i64]) -> Expr {
    Expr::product(terms.iter().zip(powers).map(|(term, power)| term.pow(*power)))
}

/// Gives the expectation of a product of one subject's terms, and is told how many factors that has.
type ProductMean<'a> = &'a dyn Fn(&Expr, i64) -> Result<Expr>;

/// The joint cumulants of `terms`, up to `powers`. Those of a sum of independent terms are their sums.
pub fn joint_cumulants(
    terms: &[Expr],
    powers: &[i64],
    mean: ProductMean,
) -> Result<BTreeMap<Powers, Expr>> {
    let parts: i64 = powers.iter().map(|power| power + 1).fold(1, i64::saturating_mul);
    if powers.iter().sum::<i64>() > MOST_DEGREE || parts > 1024 {
        return Err(too_high());
    }
    let moment = |(_, block): (u64, Powers)| {
        let degree = block.iter().sum();
        Ok((
            block.clone(),
            if degree == 0 { 1.into() } else { mean(&raised(terms, &block), degree)? },
        ))
    };
    Ok(cumulants_from_moments(
        &parts_of(powers).into_iter().map(moment).collect::<Result<_>>()?,
        powers,
    ))
}

/// The expectation of the product of variables to `powers`, from their joint cumulants.
pub fn joint_moment(cumulants: &BTreeMap<Powers, Expr>, powers: &[i64]) -> Expr {
    moments_from_cumulants(cumulants, powers)[powers].clone()
}

/// An operation on an expression of one subject or observation, such as its mean or its total.
type Operator<'a> = &'a dyn Fn(&Expr) -> Result<Expr>;

/// The expectation of the product of the totals of `terms`, to `powers`. The copies of the terms are
/// independent, so `total` adds up their cumulants.
pub fn moment_of_totals(
    terms: &[Expr],
    powers: &[i64],
    mean: ProductMean,
    total: Operator,
) -> Result<Expr> {
    let mut cumulants = joint_cumulants(terms, powers, mean)?;
    for cumulant in cumulants.values_mut() {
        *cumulant = total(cumulant)?;
    }
    Ok(joint_moment(&cumulants, powers))
}

/// The expectation of a polynomial in `deviations`: variables that each stand for the total of a
/// term with mean 0.
pub fn mean_in_deviations(
    poly: &Poly,
    deviations: &[(Var, Expr)],
    mean: Operator,
    total: Operator,
) -> Result<Expr> {
    let mean = |f: &Expr, degree| if degree == 1 { Ok(0.into()) } else { mean(f) };
    Expr::try_add_all(poly.0.iter().map(|(monomial, coefficient)| {
        let used = deviations.iter().map(|(var, term)| (term.clone(), power_of(monomial, *var)));
        let (terms, powers): (Vec<Expr>, Powers) = used.filter(|(_, power)| *power > 0).unzip();
        Ok(coefficient * moment_of_totals(&terms, &powers, &mean, total)?)
    }))
}
