//! Any statistic of a small sample, by listing how its subjects can fall into cells.

use super::Planner;
use super::defined::write_out;
use super::partition::{joint_cumulants, joint_moment};
use super::sample::is_nested;
use crate::exact::poly::{Poly, product};
use crate::lang::{Enumeration, Expr, Head, Powers, Step, Var, Vars};
use crate::model::{Stratum, Support};
use crate::number::Interval;
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A value for each of some variables.
pub type Point = Vec<(Var, Expr)>;

const MOST_CELLS: usize = 1000;
const MOST_POINTS: usize = 5000;
const MOST_INDICATORS: usize = 8;

/// Subjects of one stratum on whom the statistic's features agree.
struct Cell<'a> {
    stratum: &'a Stratum,
    indicator: Expr,
    chance: Expr,
    features: Vec<Expr>,
}

struct Listing<'a> {
    /// Each stratum's number of subjects, and its cells' chances.
    groups: Vec<(u64, Vec<Expr>)>,
    cells: Vec<Cell<'a>>,
    features: Vec<Expr>,
}

/// The largest parts of `roots` that depend on one subject and not on the sample.
fn features(roots: &[Expr]) -> Vec<Expr> {
    let parts = Expr::postorder(roots, |e| e.has(Vars::SAMPLE));
    parts.into_iter().filter(|e| e.has(Vars::SUBJECT) && !e.has(Vars::SAMPLE)).collect()
}

fn out_of_reach(why: &str) -> Error {
    Error::out_of_reach(format!(
        "the statistic is no polynomial in sums or ratio of such, and {why}"
    ))
}

fn too_many() -> Error {
    out_of_reach("there are too many samples to list")
}

/// The number of ways in which like subjects can fall into cells.
pub fn multisets(subjects: u64, cells: usize) -> f64 {
    (1..cells).fold(1.0, |ways, k| ways * (subjects as f64 + k as f64) / k as f64)
}

impl Planner<'_> {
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
            let mut cumulants: BTreeMap<Powers, Expr> = BTreeMap::new();
            for (index, cell) in cells.iter().enumerate() {
                let mean = |f: &Expr, _| {
                    Ok(self.mean_in(&cell.indicator.if_else(f, 0), cell.stratum)? / &cell.chance)
                };
                for (block, cumulant) in joint_cumulants(&summands, &powers, &mean)? {
                    let sum = cumulants.entry(block).or_insert_with(|| 0.into());
                    *sum = &*sum + Enumeration::count(index) * cumulant;
                }
            }
            terms.push(
                coefficient
                    * in_counts(&product(&rest), &features, &cells)
                    * joint_moment(&cumulants, &powers),
            );
        }
        Ok(self.enumeration(groups, Expr::add_all(terms)))
    }

    fn enumeration(&self, groups: Vec<(u64, Vec<Expr>)>, statistic: Expr) -> Expr {
        Step::Enumeration(Arc::new(Enumeration { groups, statistic })).into()
    }

    fn is_listable(&self, features: &[Expr]) -> bool {
        features.iter().all(Expr::is_indicator) || self.has_few_points(features)
    }

    fn cells(&self, roots: &[Expr]) -> Result<Listing<'_>> {
        let features = features(roots);
        let (mut groups, mut all) = (Vec::new(), Vec::new());
        let mut samples = 1.0;
        for stratum in &self.model.design.strata {
            let subjects = stratum.subjects;
            let most = (1..MOST_CELLS)
                .take_while(|&cells| {
                    self.is_affordable(samples * multisets(subjects, cells), all.len() + cells)
                })
                .count();
            let are_indicators =
                features.len() <= MOST_INDICATORS && features.iter().all(Expr::is_indicator);
            let candidates = match (self.has_few_points(&features), are_indicators) {
                // Some of the points may prove impossible.
                (true, _) => {
                    self.cells_at_points(&features, stratum, 2 * most).ok_or_else(too_many)?
                }
                (_, true) => patterns(&features),
                _ => {
                    return Err(out_of_reach("it depends on more of a subject than can be listed"));
                }
            };
            let first = all.len();
            for (features, indicator) in candidates {
                let chance = self.mean_in(&indicator, stratum)?;
                if !self.is_zero(&chance)?.is_shown() {
                    all.push(Cell { stratum, indicator, chance, features });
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
        self.points(&self.variables_of(features), self.model.design.strata.first(), MOST_POINTS)
            .is_some()
    }

    fn variables_of(&self, features: &[Expr]) -> Vec<Var> {
        let used: Vars = features.iter().map(Expr::vars).collect();
        self.subject
            .chain
            .iter()
            .map(|variable| variable.var)
            .filter(|&var| used.meets(var))
            .collect()
    }

    /// Values of `vars`, among which are all that a subject can have, if there are no more than `most`.
    pub(super) fn points(
        &self,
        vars: &[Var],
        stratum: Option<&Stratum>,
        most: usize,
    ) -> Option<Vec<Point>> {
        let model = self.model;
        let row: Point = stratum
            .iter()
            .flat_map(|own| model.design.columns.iter().copied().zip(own.values.iter().cloned()))
            .collect();
        let mut points = vec![Point::new()];
        for &var in vars {
            let (variable, mut longer) = (model.variable(var), Vec::new());
            for point in &points {
                let known = |var: Var| {
                    point.iter().chain(&row).find(|(own, _)| *own == var).map(|(_, x)| x.constant())
                };
                let limits =
                    |var| known(var).unwrap_or_else(|| self.subject.support.of_variable(var));
                let Interval { lo, hi, .. } =
                    Support::within(&model.variables, &model.design, limits).of_variable(var);
                let values: Vec<Expr> = match variable.law.atoms() {
                    _ if variable.copies.is_some() => return None,
                    atoms if variable.law.is_atomic() && variable.law.vars() == Vars::NONE => atoms,
                    _ if model.support.whole.meets(var) && hi - lo < most as f64 => {
                        (lo as i64..=hi as i64).map(Expr::from).collect()
                    }
                    _ => return None,
                };
                longer.extend(values.into_iter().map(|x| [point.clone(), vec![(var, x)]].concat()));
                (longer.len() <= most).then_some(())?;
            }
            points = longer;
        }
        Some(points)
    }

    /// The features' values at every possible subject, each with its indicator, if there are no more than `most`.
    fn cells_at_points(
        &self,
        features: &[Expr],
        stratum: &Stratum,
        most: usize,
    ) -> Option<BTreeMap<Vec<Expr>, Expr>> {
        let mut cells = BTreeMap::new();
        for point in self.points(&self.variables_of(features), Some(stratum), MOST_POINTS)? {
            let at = |e: &Expr| {
                point
                    .iter()
                    .fold(self.model.design.at(e, stratum), |e, (var, x)| e.substitute(*var, x))
            };
            let indicator = Expr::product(point.iter().map(|(var, x)| Expr::from(*var).equals(x)));
            cells.entry(features.iter().map(at).collect()).or_insert_with(Vec::new).push(indicator);
            self.work.spend(2000).ok().filter(|()| cells.len() <= most)?;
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
        Expr::add_all(
            cells.iter().enumerate().map(|(index, cell)| Enumeration::count(index) * at(cell)),
        )
    })
}
