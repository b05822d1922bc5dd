//! Polynomials in sums over pairs of subjects: U- and V-statistics, and ranks.
//!
//! Multiplied out, each term is a sum over several indices. Its mean depends on which of them name
//! the same subject, so it is a sum over the partitions of the indices. In a covariance only the
//! partitions that link the two sides count, which is Hoeffding's (1948) decomposition.

use crate::exact::plan::Planner;
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, product};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};

const MOST_INDICES: usize = 6;

/// A product of factors, summed over the subjects in each of its indices.
#[derive(Clone, Default)]
struct Multiple {
    indices: usize,
    /// Each with the index of its own subject, and that of the one which `outer` names.
    factors: Vec<(Expr, [usize; 2])>,
}

/// Spare variables that stand for expressions of numbered subjects.
struct Held {
    taken: Vars,
    spares: Vec<(usize, Expr, Var)>,
}

impl Held {
    fn spare(&mut self, subject: usize, x: &Expr) -> Result<Var> {
        if let Some(known) = self.spares.iter().find(|own| own.0 == subject && own.1 == *x) {
            return Ok(known.2);
        } else if x.has(Vars::OBSERVATION) {
            return Err(Error::out_of_reach(
                "it sets one subject's observations against another subject",
            ));
        }
        let var = fresh(self.taken)?;
        self.taken = self.taken | var;
        self.spares.push((subject, x.clone(), var));
        Ok(var)
    }

    fn of(&self, subject: usize) -> impl Iterator<Item = (Var, &Expr)> {
        self.spares.iter().filter(move |own| own.0 == subject).map(|(_, x, var)| (*var, x))
    }

    /// A factor in spare variables, with each tie of a subject with itself worked out.
    fn hold(&mut self, factor: &Expr, [own, outer]: [usize; 2]) -> Result<Expr> {
        let held = factor.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::RANDOM) => Ok(Some(e.clone())),
            Head::Outer => self.spare(outer, &e.args()[0]).map(|var| Some(var.into())),
            _ if !e.has(Vars::OUTER) => self.spare(own, e).map(|var| Some(var.into())),
            _ => Ok(None),
        })?;
        Ok(held.rewrite(|e| match e.as_op()? {
            (op, [x, y]) if x == y && (op == Op::Sub || op.is_comparison()) => {
                Some(Expr::from(0).binary(op, 0))
            }
            _ => None,
        }))
    }
}

/// Each partition of n indices, as the number of each one's block.
fn partitions(n: usize) -> Vec<Vec<usize>> {
    let extend =
        |blocks: Vec<usize>| (0..=count(&blocks)).map(move |new| [&blocks[..], &[new]].concat());
    (0..n).fold(vec![Vec::new()], |all, _| all.into_iter().flat_map(extend).collect())
}

fn count(blocks: &[usize]) -> usize {
    blocks.iter().max().map_or(0, |last| last + 1)
}

impl Planner<'_> {
    /// E[x], or Cov[x, y].
    pub(super) fn over_pairs(&self, x: &Expr, y: Option<&Expr>) -> Result<Expr> {
        let mut terms = Vec::new();
        for first in self.times(&Multiple::default(), x, [0, 0])? {
            let split = y.and(Some(first.factors.len()));
            for whole in self.times(&first, y.unwrap_or(&1.into()), [0, 0])? {
                for blocks in partitions(whole.indices) {
                    let (left, right) = blocks.split_at(first.indices);
                    let is_linked = right.iter().any(|&block| block < count(left));
                    if count(&blocks) as u64 <= self.model.m && (y.is_none() || is_linked) {
                        terms.push(self.share(&whole, &blocks, split)?);
                    }
                }
            }
        }
        Ok(Expr::add_all(terms))
    }

    /// The terms of `start` times `e`, whose own and outer subjects have these indices.
    fn times(&self, start: &Multiple, e: &Expr, [own, outer]: [usize; 2]) -> Result<Vec<Multiple>> {
        let mut all = Vec::new();
        for (monomial, coefficient) in Poly::of(e, Vars::SAMPLE).0 {
            self.work.spend(3000)?;
            let mut terms = vec![start.clone()];
            terms[0].factors.push((coefficient, [own, outer]));
            for (atom, power) in &monomial {
                let times = |mut term: Multiple| match atom.head() {
                    Head::Sum if *power > 0 && term.indices < MOST_INDICES => {
                        let inner = [term.indices, own];
                        term.indices += 1;
                        self.times(&term, &atom.args()[0], inner)
                    }
                    Head::Outer if *power > 0 => self.times(&term, &atom.args()[0], [outer; 2]),
                    _ => Err(Error::out_of_reach(format!(
                        "ranks and sums over pairs have exact moments only in polynomials of up to {MOST_INDICES} subjects at a time"
                    ))),
                };
                for _ in 0..power.abs() {
                    terms = terms.into_iter().map(times).collect::<Result<Vec<_>>>()?.concat();
                }
            }
            all.extend(terms);
        }
        Ok(all)
    }

    /// The share of a term in which each block of indices is another subject. With `split`, the
    /// share of the covariance of the factors before that place and the rest.
    fn share(&self, term: &Multiple, blocks: &[usize], split: Option<usize>) -> Result<Expr> {
        let taken = term.factors.iter().map(|(factor, _)| factor.vars()).collect();
        let (mut held, mut factors) = (Held { taken, spares: Vec::new() }, Vec::new());
        for (factor, indices) in &term.factors {
            factors.push(held.hold(factor, indices.map(|i| blocks.get(i).copied().unwrap_or(0)))?);
        }
        if factors.contains(&0.into()) {
            return Ok(0.into());
        }
        let columns = &self.model.design.columns;
        let mut rows = vec![columns.clone(); count(blocks)];
        for var in rows.iter_mut().flatten() {
            *var = fresh(held.taken)?;
            held.taken = held.taken | *var;
        }
        let mean = |factors: &[Expr]| self.over_several(factors.to_vec(), &held, &rows);
        let mut share = mean(&factors)?;
        if let Some(split) = split {
            share = share - mean(&factors[..split])? * mean(&factors[split..])?;
        }
        // Each subject in turn runs over the sample, less the subjects that are still to come.
        while let Some(row) = rows.pop() {
            if !row.iter().any(|&var| share.has(var)) {
                share = share * (self.m() - rows.len() as i64);
                continue;
            }
            self.work
                .spend((100 * size(&share) * self.model.design.strata.len().min(32)) as u64)?;
            let mut parts: Vec<Expr> =
                rows.iter().map(|other| -renamed(&share, &row, other)).collect();
            for (monomial, factor) in Poly::of(&renamed(&share, &row, columns), self.columns()).0 {
                parts.push(factor * self.over_sample(&product(&monomial))?);
            }
            share = Expr::add_all(parts);
        }
        Ok(share)
    }

    /// The mean of a product over independent subjects, in the variables of their `rows` of the
    /// design. The subject that is tied to the fewest others, by the simplest factors, goes first.
    fn over_several(&self, mut factors: Vec<Expr>, held: &Held, rows: &[Vec<Var>]) -> Result<Expr> {
        let vars = |subject: usize| held.of(subject).map(|(var, _)| var).collect::<Vars>();
        loop {
            let tangle = |&subject: &usize| {
                let own = Expr::product(factors.iter().filter(|e| e.has(vars(subject))).cloned());
                ((0..rows.len()).filter(|&other| own.has(vars(other))).count(), size(&own))
            };
            let Some(next) = (0..rows.len()).filter(|own| tangle(own).0 > 0).min_by_key(tangle)
            else {
                return Ok(Expr::product(factors));
            };
            self.work.spend(5000)?;
            let f = Expr::product(factors.extract_if(.., |factor| factor.has(vars(next))));
            let mean =
                self.mean_by_row(&held.of(next).fold(f, |f, (var, x)| f.substitute(var, x)))?;
            factors.push(renamed(&mean, &self.model.design.columns, &rows[next]));
        }
    }
}

fn size(e: &Expr) -> usize {
    e.parts(|_| true).len()
}

fn renamed(e: &Expr, old: &[Var], new: &[Var]) -> Expr {
    old.iter().zip(new).fold(e.clone(), |e, (&old, &new)| e.substitute(old, &new.into()))
}
