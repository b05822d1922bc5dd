//! Draws of the latent mean.
//!
//! Every prior is flattened into a mixture of atoms and densities. Each density is bounded above
//! and below in interval arithmetic, and drawn by rejection under those bounds.

mod chart;
pub mod cover;
pub mod table;

use super::compile::Program;
use super::lanes::{Column, each};
use super::machine::Machine;
use super::stream::{Stream, with_generator};
use crate::lang::{Expr, Var, Vars};
use crate::model::Family;
use crate::model::old::{Law, Range};
use crate::{Error, Result};
use cover::{DOUBT, Envelope, log_mass};
use fearless_simd::{dispatch, prelude::*};
use table::{Piece, Table};

const INF: f64 = f64::INFINITY;

/// An atom or a density, with its weight.
struct Leaf {
    log_weight: f64,
    /// The density, unless the leaf is an atom at the ends of its range.
    density: Option<Expr>,
    range: Range,
    /// Whether this is a law of θ. No atom is.
    is_natural: bool,
}

/// A place where draws of `var` crowd closer than doubles can tell apart.
pub struct Blur {
    pub var: Var,
    /// The double to which they are rounded, and one twice as far from the limit that they approach.
    pub at: [f64; 2],
    /// The share of all draws.
    pub mass: f64,
}

/// The part of a prior that is a law of θ.
struct Natural {
    weight: f64,
    table: Table,
    to_mean: Program,
    /// The least and greatest means that are drawn, which lie strictly inside the family's range.
    limits: [f64; 2],
    blurs: Vec<([f64; 2], f64)>,
}

/// A sampler of `a`: a table for the parts that are laws of `a`, and one for the laws of θ.
pub struct Prior {
    plain: Option<Table>,
    natural: Option<Natural>,
}

impl Prior {
    pub fn new(law: &Law, family: &Family) -> Result<Self> {
        let leaves = flatten(law, family)?;
        let (natural, plain): (Vec<&Leaf>, Vec<&Leaf>) = leaves.iter().partition(|l| l.is_natural);
        let mut prior = Self { plain: tabulate(&plain)?, natural: None };
        if let Some((table, mean)) = tabulate(&natural)?.zip(family.mean_at(&Var::A.into())) {
            let weight = natural.iter().map(|leaf| libm::exp(leaf.log_weight)).sum();
            let (means, mut limits, mut blurs) = (family.means(), [-INF, INF], Vec::new());
            for (side, (end, inward)) in
                [(&means.lo, 1.0), (&means.hi, -1.0)].into_iter().enumerate()
            {
                let Some(at) = end.as_ref().map(|end| chart::beside(end.constant(), inward)) else {
                    continue;
                };
                let theta = family.theta(&Expr::float(at[1])).map_or(0.0, |e| e.constant());
                limits[side] = at[0];
                blurs.push((at, weight * table.share_between(theta, -inward * INF)));
            }
            let to_mean = Program::new(&[mean], Vars::NONE)?;
            prior.natural = Some(Natural { weight, table, to_mean, limits, blurs });
        }
        Ok(prior)
    }

    /// The program from θ to `a`, if `draw` needs a machine for one.
    pub fn to_mean(&self) -> Option<&Program> {
        self.natural.as_ref().map(|natural| &natural.to_mean)
    }

    pub fn blurs(&self) -> Vec<Blur> {
        let plain = self.plain.iter().flat_map(Table::blurs);
        let natural = self.natural.iter().flat_map(|natural| natural.blurs.iter().copied());
        plain.chain(natural).map(|(at, mass)| Blur { var: Var::A, at, mass }).collect()
    }

    /// Fills `out` with draws. `machine` must run [`Self::to_mean`], if there is such a program.
    pub fn draw(&self, stream: &mut Stream, machine: Option<&mut Machine>, out: &mut Column) {
        if let Some((natural, machine)) = self.natural.as_ref().zip(machine) {
            natural.table.draw(stream, out);
            machine.run_subjects(std::slice::from_ref(out));
            let (means, [least, most]) = (machine.output(0), natural.limits);
            dispatch!(stream.level, simd => each!(simd, out, (a = means) => a.max(least).min(most)));
            if let Some(plain) = &self.plain {
                let mut other = Column::ZERO;
                plain.draw(stream, &mut other);
                with_generator!(stream, |simd, random| each!(simd, out, (x = out, y = other) => {
                    random.uniform().simd_lt(natural.weight).select(x, y)
                }));
            }
        } else if let Some(plain) = &self.plain {
            plain.draw(stream, out);
        }
    }
}

/// The table of a mixture of `leaves`, unless there are none.
fn tabulate(leaves: &[&Leaf]) -> Result<Option<Table>> {
    let most = leaves.iter().map(|leaf| leaf.log_weight).fold(-INF, f64::max);
    let piece = |leaf: &&Leaf| {
        let piece = match &leaf.density {
            Some(density) => Piece::Density(Envelope::new(density, &leaf.range, DOUBT)?),
            None => Piece::Atom(leaf.range.lo.as_ref().map_or(0.0, Expr::constant)),
        };
        Ok((libm::exp(leaf.log_weight - most), piece))
    };
    let pieces: Vec<(f64, Piece)> = leaves.iter().map(piece).collect::<Result<_>>()?;
    Ok((!pieces.is_empty()).then(|| Table::new(pieces)))
}

/// The leaves of a law, with weights that sum to 1.
fn flatten(law: &Law, family: &Family) -> Result<Vec<Leaf>> {
    let leaf = |density, range| vec![Leaf { log_weight: 0.0, density, range, is_natural: false }];
    Ok(match law {
        Law::Point(x) => leaf(None, Range::between(x.clone(), x.clone())),
        Law::Mix(parts) => {
            let mut leaves = Vec::new();
            for (weight, part) in parts {
                let log = libm::log(weight.constant());
                let weighted = |leaf: Leaf| Leaf { log_weight: leaf.log_weight + log, ..leaf };
                leaves.extend(flatten(part, family)?.into_iter().map(weighted));
            }
            leaves
        }
        Law::Natural(inner) => {
            let convert = |leaf: Leaf| match leaf.density {
                Some(_) => Leaf { is_natural: true, ..leaf },
                None => Leaf { range: leaf.range.to_means(family), ..leaf },
            };
            flatten(inner, family)?.into_iter().map(convert).collect()
        }
        Law::Truncated(inner, range) => truncate(flatten(inner, family)?, range, family)?,
        _ => law.density().map_or(Vec::new(), |(density, range)| leaf(Some(density), range)),
    })
}

/// Conditions on `range`. Only where several leaves survive does that take their masses.
fn truncate(leaves: Vec<Leaf>, range: &Range, family: &Family) -> Result<Vec<Leaf>> {
    let narrow = |leaf: Leaf| {
        let means = family.means().intersect(range);
        let narrowed = match leaf.is_natural {
            true if means.known_order().is_ge() => return None,
            true => leaf.range.intersect(&means.to_thetas(family)),
            false => leaf.range.intersect(range),
        };
        let order = narrowed.known_order();
        (order.is_lt() || order.is_eq() && leaf.density.is_none()).then_some((leaf, narrowed))
    };
    let survivors: Vec<(Leaf, Range)> = leaves.into_iter().filter_map(narrow).collect();
    let (is_alone, mut leaves) = (survivors.len() == 1, Vec::new());
    for (mut leaf, narrowed) in survivors {
        if let Some(density) = leaf.density.as_ref().filter(|_| !is_alone && narrowed != leaf.range)
        {
            leaf.log_weight += log_mass(density, &narrowed)? - log_mass(density, &leaf.range)?;
        }
        leaves.extend((leaf.log_weight > -INF).then_some(Leaf { range: narrowed, ..leaf }));
    }
    if leaves.is_empty() {
        return Err(Error::input(format!("the prior has no mass from {range}")));
    }
    let total = cover::log_sum(leaves.iter().map(|leaf| leaf.log_weight));
    leaves.iter_mut().for_each(|leaf| leaf.log_weight -= total);
    Ok(leaves)
}
