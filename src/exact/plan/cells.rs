//! Any statistic of a small sample, by listing how its subjects can fall into cells.

use super::super::Exact;
use super::super::poly::{Poly, product};
use super::super::step::{Enumeration, Step, count};
use super::defined::write_out;
use super::partition::{Group, moment, raised};
use super::sample::is_nested;

use crate::lang::{Expr, Head, Var, Vars};
use crate::model::Family;
use crate::model::old::Size;
use crate::{Error, Result};
use std::collections::{BTreeMap, BTreeSet};

const MOST_CELLS: usize = 1000;
const MOST_POINTS: usize = 5000;
const MOST_INDICATORS: usize = 8;

/// Subjects of one stratum on whom the statistic's features agree.
struct Cell {
    size: Option<u64>,
    indicator: Expr,
    chance: Expr,
    features: Vec<Expr>,
}

struct Listing {
    /// Each stratum's number of subjects, and its cells' chances.
    groups: Vec<(u64, Vec<Expr>)>,
    cells: Vec<Cell>,
    features: Vec<Expr>,
}

/// The largest parts of `roots` that depend on one subject and not on the sample.
fn features(roots: &[Expr]) -> Vec<Expr> {
    let parts = Expr::postorder(roots, |e| e.has(Vars::SAMPLE));
    parts.into_iter().filter(|e| e.has(Vars::SUBJECT) && !e.has(Vars::SAMPLE)).collect()
}

fn out_of_reach(why: &str) -> Error {
    Error::out_of_reach(format!("the statistic is no ratio of sums, and {why}"))
}

fn too_many() -> Error {
    out_of_reach("there are too many samples to list")
}

/// The number of ways in which like subjects can fall into cells.
pub fn multisets(subjects: u64, cells: usize) -> f64 {
    (1..cells).fold(1.0, |ways, k| ways * (subjects as f64 + k as f64) / k as f64)
}

impl Exact<'_> {
    /// E[x] for a statistic whose features are discrete, apart from those of sums that enter it as
    /// plain factors. Given the cells' counts, such sums have moments in closed form.
    pub(super) fn enumerate(&self, x: &Expr) -> Result<Expr> {
        let x = write_out(x, &|term| self.determined(term).sum());
        if self.is_listable(&features(std::slice::from_ref(&x))) {
            let Listing { groups, cells, features } = self.cells(std::slice::from_ref(&x))?;
            return Ok(self.enumeration(groups, in_counts(&x, &features, &cells)));
        }
        let poly = Poly::of(&self.unnested(&x), Vars::SAMPLE);
        let is_factor = |(atom, power): &(Expr, i64)| {
            *atom.head() == Head::Sum && *power > 0 && !is_nested(atom)
        };
        let tangled: Vec<Expr> = poly
            .0
            .keys()
            .flatten()
            .filter(|atom| !is_factor(atom))
            .map(|(atom, _)| atom.clone())
            .collect();
        let Listing { groups, cells, features } = self.cells(&tangled)?;
        let mut terms = Vec::new();
        for (monomial, coefficient) in poly.0 {
            let (sums, rest): (Vec<_>, Vec<_>) = monomial.into_iter().partition(is_factor);
            let (summands, powers): (Vec<Expr>, Vec<i64>) =
                sums.iter().map(|(sum, power)| (sum.args()[0].clone(), *power)).unzip();
            let summands = &summands;
            let groups = cells.iter().enumerate().map(|(index, cell)| {
                let block = move |block: &[i64]| {
                    Ok(self
                        .mean_in(&cell.indicator.if_else(raised(summands, block), 0), cell.size)?
                        / &cell.chance)
                };
                Group { size: count(index), block: Box::new(block), idle: None }
            });
            terms.push(
                coefficient
                    * in_counts(&product(&rest), &features, &cells)
                    * moment(&groups.collect::<Vec<_>>(), &powers)?,
            );
        }
        Ok(self.enumeration(groups, Expr::add_all(terms)))
    }

    fn enumeration(&self, groups: Vec<(u64, Vec<Expr>)>, statistic: Expr) -> Expr {
        Step::Enumeration.with(Expr::attach(Enumeration { groups, statistic }))
    }

    fn is_listable(&self, features: &[Expr]) -> bool {
        features.iter().all(Expr::is_indicator) || self.has_few_points(features)
    }

    fn cells(&self, roots: &[Expr]) -> Result<Listing> {
        let features = features(roots);
        let (mut groups, mut all) = (Vec::new(), Vec::new());
        let mut samples = 1.0;
        for (subjects, size) in self.strata() {
            let most = (1..MOST_CELLS)
                .take_while(|&cells| {
                    self.is_affordable(samples * multisets(subjects, cells), all.len() + cells)
                })
                .count();
            let are_indicators =
                features.len() <= MOST_INDICATORS && features.iter().all(Expr::is_indicator);
            let candidates = match (self.has_few_points(&features), are_indicators) {
                // Some of the points may prove impossible.
                (true, _) => self.points(&features, size, 2 * most).ok_or_else(too_many)?,
                (_, true) => patterns(&features),
                _ => {
                    return Err(out_of_reach("it depends on more of a subject than can be listed"));
                }
            };
            let first = all.len();
            for (features, indicator) in candidates {
                let chance = self.mean_in(&indicator, size)?;
                if !self.sign_of_mean(&chance)?.is_some_and(|sign| sign.is_eq()) {
                    all.push(Cell { size, indicator, chance, features });
                }
                if all.len() - first > most {
                    return Err(too_many());
                }
            }
            samples *= multisets(subjects, all.len() - first);
            groups.push((subjects, all[first..].iter().map(|cell| cell.chance.clone()).collect()));
        }
        Ok(Listing { groups, cells: all, features })
    }

    fn is_affordable(&self, samples: f64, cells: usize) -> bool {
        samples * (20.0 + 4.0 * cells as f64) <= self.work.left() as f64
    }

    /// Whether the variables of `features` take few enough values to list.
    fn has_few_points(&self, features: &[Expr]) -> bool {
        let used = features.iter().fold(Vars::NONE, |used, feature| used | feature.vars());
        let totals = |n: i64| if used.meets(Var::Y) { n as usize + 1 } else { 1 };
        let is_fixed = matches!(self.model.size, Size::Fixed(_));
        !used.meets(Var::S2)
            && (!used.meets(Var::Y) || self.model.family == Family::Bernoulli)
            && (!used.meets(Var::A) || self.model.prior.is_discrete())
            && (is_fixed
                || !used.meets(Var::N | Var::Y)
                || self.sizes().is_some_and(|sizes| {
                    sizes.into_iter().map(totals).sum::<usize>() <= MOST_POINTS
                }))
    }

    /// The sizes that the parts of the law of sizes allow, if they are few.
    fn sizes(&self) -> Option<BTreeSet<i64>> {
        let mut sizes = BTreeSet::new();
        for part in self.model.size.parts().iter() {
            let range = Some(self.all.sizes(part))
                .filter(|range| range.hi - range.lo < MOST_POINTS as f64)?;
            sizes.extend(range.lo.max(self.extent.n.lo) as i64..=range.hi as i64);
        }
        Some(sizes)
    }

    /// The features' values at every possible subject, each with its indicator, if there are no more than `most`.
    fn points(
        &self,
        features: &[Expr],
        size: Option<u64>,
        most: usize,
    ) -> Option<BTreeMap<Vec<Expr>, Expr>> {
        let used = features.iter().fold(Vars::NONE, |used, feature| used | feature.vars());
        let sizes = match size {
            _ if !used.meets(Var::N | Var::Y) => vec![None],
            Some(size) => vec![Some(size as i64)],
            None => self.sizes()?.into_iter().map(Some).collect(),
        };
        let atoms: BTreeSet<Option<Expr>> = match used.meets(Var::A) {
            true => self.model.prior.atoms(&self.model.family).into_iter().map(Some).collect(),
            false => [None].into(),
        };
        let mut cells = BTreeMap::new();
        for n in sizes {
            let totals = (0..=n.filter(|_| used.meets(Var::Y)).unwrap_or(0))
                .map(|y| used.meets(Var::Y).then(|| Expr::from(y)));
            for (y, a) in totals.flat_map(|y| atoms.iter().map(move |a| (y.clone(), a.clone()))) {
                let point = [(Var::N, n.map(Expr::from)), (Var::Y, y), (Var::A, a)];
                let point =
                    || point.iter().filter_map(|(var, value)| Some((*var, value.as_ref()?)));
                let at =
                    |e: &Expr| point().fold(e.clone(), |e, (var, value)| e.substitute(var, value));
                let indicator =
                    Expr::product(point().map(|(var, value)| Expr::from(var).equals(value)));
                cells
                    .entry(features.iter().map(at).collect())
                    .or_insert_with(Vec::new)
                    .push(indicator);
                self.work.spend(2000).ok().filter(|()| cells.len() <= most)?;
            }
        }
        Some(
            cells
                .into_iter()
                .map(|(values, indicators)| (values, Expr::add_all(indicators)))
                .collect(),
        )
    }
}

/// Every pattern of 0 and 1 among indicators, with its own indicator.
fn patterns(indicators: &[Expr]) -> BTreeMap<Vec<Expr>, Expr> {
    let pattern = |bits: i64| {
        let values: Vec<Expr> = (0..indicators.len()).map(|k| (bits >> k & 1).into()).collect();
        let pairs = indicators.iter().zip(&values);
        let indicator = pairs.fold(Expr::from(1), |all, (x, value)| {
            if value.is(1) { x.if_else(all, 0) } else { x.if_else(0, all) }
        });
        (values, indicator)
    };
    (0..1 << indicators.len()).map(pattern).collect()
}

/// The statistic as a function of the cells' counts.
fn in_counts(statistic: &Expr, features: &[Expr], cells: &[Cell]) -> Expr {
    write_out(statistic, &|term| {
        let at = |cell: &Cell| {
            term.rewrite(|e| match features.iter().position(|feature| feature == e) {
                Some(index) => Some(cell.features[index].clone()),
                None => (!e.has(Vars::SUBJECT)).then(|| e.clone()),
            })
        };
        Expr::add_all(cells.iter().enumerate().map(|(index, cell)| count(index) * at(cell)))
    })
}
