//! Joint moments from joint cumulants, and back.
//!
//! Differentiating M = exp K gives, for a multi-index α with a first variable e,
//! μ(α) = Σ C(α − e, β) κ(β + e) μ(α − e − β), over β ≤ α − e (Smith 1995, The American
//! Statistician 49, 217). Cumulants of independent terms add up, which moments do not.

use crate::lang::Expr;
use std::collections::BTreeMap;

/// How many times each of several variables is a factor.
pub type Powers = Vec<i64>;

/// Every `part` ≤ `whole`, in order, with the number of ways to choose it.
pub fn parts_of(whole: &[i64]) -> Vec<(u64, Powers)> {
    whole.iter().fold(vec![(1, Vec::new())], |parts, &n| {
        let choose = |k: i64| (0..k).fold(1, |ways, i| ways * (n - i) as u64 / (i + 1) as u64);
        let extend =
            |(ways, part): &(u64, Powers), k| (ways * choose(k), [part.as_slice(), &[k]].concat());
        parts.iter().flat_map(|part| (0..=n).map(move |k| extend(part, k))).collect()
    })
}

/// The terms of the recursion for μ(`powers`), without the last, which is κ(`powers`).
fn lower_terms(
    powers: &[i64],
    cumulants: &BTreeMap<Powers, Expr>,
    moments: &BTreeMap<Powers, Expr>,
) -> Expr {
    let Some(first) = powers.iter().position(|&power| power > 0) else { return 0.into() };
    let mut others = powers.to_vec();
    others[first] -= 1;
    let lower = parts_of(&others).into_iter().filter(|(_, part)| *part != others);
    Expr::add_all(lower.map(|(ways, mut part)| {
        let rest: Powers = others.iter().zip(&part).map(|(n, k)| n - k).collect();
        part[first] += 1;
        &cumulants[&part] * &moments[&rest] * ways as i64
    }))
}

/// Every moment up to `highest`, from every cumulant up to it.
pub fn moments_from_cumulants(
    cumulants: &BTreeMap<Powers, Expr>,
    highest: &[i64],
) -> BTreeMap<Powers, Expr> {
    let mut moments = BTreeMap::from([(vec![0; highest.len()], Expr::from(1))]);
    for (_, powers) in parts_of(highest).into_iter().skip(1) {
        let moment = lower_terms(&powers, cumulants, &moments) + &cumulants[&powers];
        moments.insert(powers, moment);
    }
    moments
}

/// Every cumulant up to `highest`, from every moment up to it.
pub fn cumulants_from_moments(
    moments: &BTreeMap<Powers, Expr>,
    highest: &[i64],
) -> BTreeMap<Powers, Expr> {
    let mut cumulants = BTreeMap::new();
    for (_, powers) in parts_of(highest).into_iter().skip(1) {
        let cumulant = &moments[&powers] - lower_terms(&powers, &cumulants, moments);
        cumulants.insert(powers, cumulant);
    }
    cumulants
}
