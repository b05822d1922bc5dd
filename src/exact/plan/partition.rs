//! Moments of sums of independent terms, by the set partitions of their factors.

use crate::lang::Expr;
use crate::{Error, Result};
use std::collections::BTreeMap;

/// How many times each of several sums is a factor.
pub type Powers = Vec<i64>;

/// The most partitions of one product.
const MOST_PARTITIONS: usize = 5000;

/// Every `part` ≤ `whole`, with the number of ways to choose it.
pub fn parts_of(whole: &[i64]) -> Vec<(u64, Powers)> {
    whole.iter().fold(vec![(1, Vec::new())], |parts, &n| {
        let choose = |k: i64| (0..k).fold(1, |ways, i| ways * (n - i) as u64 / (i + 1) as u64);
        let extend =
            |(ways, part): &(u64, Powers), k| (ways * choose(k), [part.as_slice(), &[k]].concat());
        parts.iter().flat_map(|part| (0..=n).map(move |k| extend(part, k))).collect()
    })
}

pub fn minus(whole: &[i64], part: &[i64]) -> Powers {
    whole.iter().zip(part).map(|(n, k)| n - k).collect()
}

/// The partitions of the factors into blocks, each with the number of those alike.
pub fn partitions(powers: &[i64]) -> Result<BTreeMap<Vec<Powers>, u64>> {
    let Some(first) = powers.iter().position(|&power| power > 0) else {
        return Ok([(Vec::new(), 1)].into());
    };
    let too_high = || Error::out_of_reach("the moment is of too high a degree");
    if powers.iter().sum::<i64>() > 12 {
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

type Block<'a> = Box<dyn Fn(&[i64]) -> Result<Expr> + 'a>;
pub type Idle<'a> = Box<dyn Fn(&Expr) -> Expr + 'a>;

/// Independent terms with one law.
pub struct Group<'a> {
    pub size: Expr,
    /// One term's expectation of a block of factors.
    pub block: Block<'a>,
    /// The joint expectation of so many terms that take no factor, where it is not 1.
    pub idle: Option<Idle<'a>>,
}

impl Group<'_> {
    /// The expectation of the product of the group's sums to `powers`.
    pub fn moment(&self, powers: &[i64]) -> Result<Expr> {
        let mut terms = Vec::new();
        for (blocks, alike) in partitions(powers)? {
            let busy = blocks.len() as i64;
            let mut term = Expr::product((0..busy).map(|i| &self.size - i)) * alike as i64;
            for block in &blocks {
                term = if term.is(0) { term } else { term * (self.block)(block)? };
            }
            terms.push(self.idle.iter().fold(term, |term, idle| term * idle(&(&self.size - busy))));
        }
        Ok(Expr::add_all(terms))
    }
}

/// The expectation of the product of sums to `powers`, each sum running over all the groups.
pub fn moment(groups: &[Group], powers: &[i64]) -> Result<Expr> {
    fn all_moments(groups: &[Group], wanted: &[(u64, Powers)]) -> Result<BTreeMap<Powers, Expr>> {
        if let [group] = groups {
            return wanted
                .iter()
                .map(|(_, powers)| Ok((powers.clone(), group.moment(powers)?)))
                .collect();
        }
        let (left, right) = groups.split_at(groups.len() / 2);
        let (left, right) = (all_moments(left, wanted)?, all_moments(right, wanted)?);
        let joint = |whole: &Powers| {
            let term = |(ways, part): (u64, Powers)| {
                &left[&part] * &right[&minus(whole, &part)] * ways as i64
            };
            Expr::add_all(parts_of(whole).into_iter().map(term))
        };
        Ok(wanted.iter().map(|(_, powers)| (powers.clone(), joint(powers))).collect())
    }
    partitions(powers)?;
    match groups {
        [group] => group.moment(powers),
        _ => Ok(all_moments(groups, &parts_of(powers))?[powers].clone()),
    }
}
