//! Any statistic of a small sample, by listing how its subjects can fall into cells.

use super::is_nested;
use super::partition::{joint_cumulants, joint_moment, raised};
use crate::Result;
use crate::exact::plan::Planner;
use crate::exact::plan::defined::write_out;
use crate::exact::plan::subject::cells::{SubjectClass, too_many_samples};
use crate::exact::poly::{MOST_DEGREE, Poly, product};
use crate::lang::{Enumeration, Expr, Head, Powers, Step, Vars, parts_of};
use crate::model::Stratum;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_CELLS: usize = 1000;

/// The largest parts of `roots` that depend on one subject and not on the sample.
fn features(roots: &[Expr]) -> Vec<Expr> {
    let parts = Expr::postorder(roots, |e| e.has(Vars::SAMPLE));
    parts.into_iter().filter(|e| e.has(Vars::SUBJECT) && !e.has(Vars::SAMPLE)).collect()
}

/// The number of ways in which like subjects can fall into cells.
pub fn multisets(subjects: u64, cells: usize) -> f64 {
    (1..cells).fold(1.0, |ways, k| ways * (subjects as f64 + k as f64) / k as f64)
}

impl Planner<'_> {
    /// E[x] for a statistic whose features are discrete, apart from those of sums that enter it as
    /// plain factors. Given the cells' counts, such sums have moments in closed form.
    pub fn enumerate(&self, x: &Expr) -> Result<Expr> {
        let x = write_out(x, &|term| self.determined(term).sum());
        let all = features(std::slice::from_ref(&x));
        let refusal = match self.few_cells(&all, &[1.into()], &x) {
            Ok(strata) => {
                let cells: Vec<&SubjectClass> = strata.iter().flatten().collect();
                return Ok(self.enumeration(&strata, in_counts(&x, &all, &cells)));
            }
            Err(refusal) => refusal,
        };
        let is_factor = |(atom, power): &(Expr, i64)| {
            *atom.head() == Head::Sum && (1..=MOST_DEGREE).contains(power) && !is_nested(atom)
        };
        let (mut monomials, mut factors) = (Vec::new(), vec![Expr::from(1)]);
        for (monomial, coefficient) in Poly::of(&self.unnested(&x), Vars::SAMPLE).0 {
            let (sums, rest): (Vec<_>, Vec<_>) = monomial.into_iter().partition(is_factor);
            let (terms, powers): (Vec<Expr>, Powers) =
                sums.iter().map(|(sum, power)| (sum.args()[0].clone(), *power)).unzip();
            if powers.iter().sum::<i64>() > MOST_DEGREE {
                return Err(refusal);
            }
            for (_, block) in parts_of(&powers) {
                let factor = raised(&terms, &block);
                factors.extend((!factors.contains(&factor)).then_some(factor));
            }
            monomials.push((coefficient * product(&rest), terms, powers));
        }
        let tangled: Vec<Expr> = monomials.iter().map(|(rest, ..)| rest.clone()).collect();
        let features = features(&tangled);
        let strata = self.few_cells(&features, &factors, &x)?;
        let (cells, mut parts): (Vec<&SubjectClass>, _) =
            (strata.iter().flatten().collect(), Vec::new());
        for (rest, terms, powers) in monomials {
            let mut cumulants: BTreeMap<Powers, Expr> = BTreeMap::new();
            for (index, SubjectClass { weights, .. }) in cells.iter().enumerate() {
                let mean = |f: &Expr, _| {
                    let place = factors.iter().position(|factor| factor == f);
                    Ok(&weights[place.expect("each block is a factor")] / &weights[0])
                };
                for (block, cumulant) in joint_cumulants(&terms, &powers, &mean)? {
                    let sum = cumulants.entry(block).or_insert_with(|| 0.into());
                    *sum = &*sum + Enumeration::count(index) * cumulant;
                }
            }
            parts.push(in_counts(&rest, &features, &cells) * joint_moment(&cumulants, &powers));
        }
        Ok(self.enumeration(&strata, Expr::add_all(parts)))
    }

    fn enumeration(&self, strata: &[Vec<SubjectClass>], statistic: Expr) -> Expr {
        let chances =
            |cells: &Vec<SubjectClass>| cells.iter().map(|cell| cell.weights[0].clone()).collect();
        let subjects = self.model.design.strata.iter().map(|stratum| stratum.subjects);
        let groups = subjects.zip(strata.iter().map(chances)).collect();
        Step::Enumeration(Arc::new(Enumeration { groups, statistic })).into()
    }

    /// The number of samples that differ in the counts of their cells.
    pub(super) fn samples(&self, strata: &[Vec<SubjectClass>]) -> f64 {
        let both = self.model.design.strata.iter().zip(strata);
        both.map(|(stratum, cells)| multisets(stratum.subjects, cells.len())).product()
    }

    /// The cells, if the work limit allows every sample to be listed.
    fn few_cells(
        &self,
        features: &[Expr],
        factors: &[Expr],
        x: &Expr,
    ) -> Result<Vec<Vec<SubjectClass>>> {
        let is_too_many = |samples: f64, cells: usize| {
            cells > MOST_CELLS || samples * (20.0 + 4.0 * cells as f64) > self.work.left() as f64
        };
        let in_one = |own: &Stratum, cells| is_too_many(multisets(own.subjects, cells), cells);
        let strata = self.cells(features, factors, x, None, &in_one)?.strata;
        if is_too_many(self.samples(&strata), strata.iter().map(Vec::len).sum()) {
            return Err(too_many_samples());
        }
        Ok(strata)
    }
}

/// The statistic as a function of the cells' counts.
fn in_counts(statistic: &Expr, features: &[Expr], cells: &[&SubjectClass]) -> Expr {
    write_out(statistic, &|term| {
        let at = |cell: &SubjectClass| {
            term.rewrite(|e| match features.iter().position(|feature| feature == e) {
                Some(index) => Some(cell.values[index].clone()),
                None => (!e.has(Vars::SUBJECT)).then(|| e.clone()),
            })
        };
        Expr::add_all(
            cells.iter().enumerate().map(|(index, cell)| Enumeration::count(index) * at(cell)),
        )
    })
}
