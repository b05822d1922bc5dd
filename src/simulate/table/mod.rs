//! Tables for laws whose parameters are constants.
//!
//! The law is flattened into a mixture of atoms and densities. Each density is bounded above and
//! below in interval arithmetic, and drawn by rejection under those bounds.

pub mod alias;
mod chart;
pub mod cover;
pub mod named;

pub use alias::AliasTable;
pub use chart::{NEAR, beside};

use crate::lang::{Counting, Expr, Law, Map, Range, Var};
use crate::number::Op;
use crate::{Error, Result};
use alias::MixturePart;
use cover::{DOUBT, DensityCover, log_mass, log_sum};

const INF: f64 = f64::INFINITY;

/// A part of a mixture, given that it lies in `range`.
struct Leaf<'a> {
    log_weight: f64,
    kind: PartLaw<'a>,
    range: Range,
    /// What a density's draws go through afterwards.
    map: Option<&'a Map>,
}

enum PartLaw<'a> {
    /// At the ends of the range.
    Atom,
    Density(Expr),
    /// A count plus a shift.
    Count(&'a Counting, Expr),
}

/// A table with its weight, and the map that its draws go through.
pub type Part<'a> = (f64, AliasTable, Option<&'a Map>);

/// `law` as a mixture of one table for the parts that are mapped, and one for the others.
pub fn tabulate(law: &Law) -> Result<Vec<Part<'_>>> {
    let (mapped, plain): (Vec<Leaf>, Vec<Leaf>) =
        flatten(law)?.into_iter().partition(|leaf| leaf.map.is_some());
    let mut parts = Vec::new();
    for leaves in [plain, mapped].into_iter().filter(|leaves| !leaves.is_empty()) {
        let (log_weight, mut pieces) = (log_sum(leaves.iter().map(|l| l.log_weight)), Vec::new());
        for leaf in &leaves {
            let weight = libm::exp(leaf.log_weight - log_weight);
            let own = leaf.pieces()?.into_iter();
            pieces.extend(own.map(|(share, piece)| (weight * share, piece)));
        }
        parts.push((libm::exp(log_weight), AliasTable::new(pieces), leaves[0].map));
    }
    Ok(parts)
}

/// The values of a shifted count within `range`, with the logarithms of their masses.
fn counts(law: &Counting, shift: &Expr, range: &Range) -> Result<Vec<(f64, f64)>> {
    let from = range.lo.as_ref().map_or(0.0, |lo| -(shift - lo).unary(Op::Floor).constant::<f64>());
    let to = range.hi.as_ref().map_or(INF, |hi| (hi - shift).unary(Op::Floor).constant());
    let shift: f64 = shift.constant();
    Ok(named::masses(law, from, to)?.into_iter().map(|(k, log)| (k + shift, log)).collect())
}

impl Leaf<'_> {
    /// Its pieces, with shares that sum to 1.
    fn pieces(&self) -> Result<Vec<(f64, MixturePart)>> {
        Ok(match &self.kind {
            PartLaw::Atom => {
                vec![(1.0, MixturePart::Atom(self.range.lo.as_ref().map_or(0.0, Expr::constant)))]
            }
            PartLaw::Density(f) => {
                vec![(1.0, MixturePart::Density(DensityCover::new(f, &self.range, DOUBT)?))]
            }
            PartLaw::Count(law, shift) => {
                let counts = counts(law, shift, &self.range)?;
                let total = log_sum(counts.iter().map(|count| count.1));
                if total < -1e100 {
                    return Err(Error::input(format!("the law has no mass from {}", self.range)));
                }
                counts
                    .iter()
                    .map(|&(x, log)| (libm::exp(log - total), MixturePart::Atom(x)))
                    .collect()
            }
        })
    }

    /// The logarithm of its mass in a range, up to a term that is free of the range.
    fn log_mass(&self, range: &Range) -> Result<f64> {
        match &self.kind {
            PartLaw::Atom => Ok(0.0),
            PartLaw::Density(density) => log_mass(density, range),
            PartLaw::Count(law, shift) => {
                Ok(log_sum(counts(law, shift, range)?.iter().map(|c| c.1)))
            }
        }
    }
}

/// The leaves of a law, with weights that sum to 1.
fn flatten(law: &Law) -> Result<Vec<Leaf<'_>>> {
    let leaf = |kind| vec![Leaf { log_weight: 0.0, kind, range: law.support(), map: None }];
    let untabled = || Error::out_of_reach("the law has no table");
    let mut leaves;
    match law {
        Law::Point(_) => leaves = leaf(PartLaw::Atom),
        Law::Continuous(law) => leaves = leaf(PartLaw::Density(named::density(law))),
        Law::Counting(law) => leaves = leaf(PartLaw::Count(law, 0.into())),
        Law::Truncated(inner, range) => leaves = truncate(flatten(inner)?, range)?,
        Law::Mix(parts) => {
            leaves = Vec::new();
            for (weight, part) in parts {
                let log = libm::log(weight.constant());
                leaves.extend(
                    flatten(part)?
                        .into_iter()
                        .map(|leaf| Leaf { log_weight: leaf.log_weight + log, ..leaf }),
                );
            }
        }
        Law::Shifted(inner, by) => {
            leaves = flatten(inner)?;
            for leaf in &mut leaves {
                leaf.range = leaf.range.clone().shifted(by);
                match &mut leaf.kind {
                    _ if leaf.map.is_some() => return Err(untabled()),
                    PartLaw::Atom => {}
                    PartLaw::Density(f) => *f = f.substitute(Var::Argument, &(-by + Var::Argument)),
                    PartLaw::Count(_, shift) => *shift = &*shift + by,
                }
            }
        }
        Law::Mapped(inner, map) => {
            leaves = flatten(inner)?;
            for leaf in &mut leaves {
                match leaf.kind {
                    PartLaw::Atom => leaf.range = map.of_range(&leaf.range),
                    _ => leaf.map = Some(map),
                }
            }
        }
        _ => return Err(untabled()),
    }
    Ok(leaves)
}

/// Conditions on `range`. Only where several leaves survive does that take their masses.
fn truncate<'a>(leaves: Vec<Leaf<'a>>, range: &Range) -> Result<Vec<Leaf<'a>>> {
    let is_wide = |range: &Range| range.order().is_some_and(|order| order.is_lt());
    let narrow = |leaf: Leaf<'a>| {
        let narrowed = match leaf.map.map(|map| (map, map.image.intersect(range))) {
            Some((_, image)) if !is_wide(&image) => return None,
            Some((map, image)) => leaf.range.intersect(&map.inverse_of_range(&image)),
            None => leaf.range.intersect(range),
        };
        let has_atom = narrowed.order()?.is_eq() && !matches!(leaf.kind, PartLaw::Density(_));
        (is_wide(&narrowed) || has_atom).then_some((leaf, narrowed))
    };
    let survivors: Vec<(Leaf, Range)> = leaves.into_iter().filter_map(narrow).collect();
    let (is_alone, mut leaves) = (survivors.len() == 1, Vec::new());
    for (mut leaf, narrowed) in survivors {
        if !is_alone && narrowed != leaf.range {
            leaf.log_weight += leaf.log_mass(&narrowed)? - leaf.log_mass(&leaf.range)?;
        }
        leaves.extend((leaf.log_weight > -1e100).then_some(Leaf { range: narrowed, ..leaf }));
    }
    if leaves.is_empty() {
        return Err(Error::input(format!("the law has no mass from {range}")));
    }
    let total = log_sum(leaves.iter().map(|leaf| leaf.log_weight));
    leaves.iter_mut().for_each(|leaf| leaf.log_weight -= total);
    Ok(leaves)
}
