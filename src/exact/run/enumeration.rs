//! The mean of a statistic over every way in which subjects can fall into cells.

use super::series::PairwiseSum;
use super::{Backend, Body, Runner};
use crate::Result;
use crate::lang::Head;
use crate::lang::{Enumeration, Var};
use crate::number::Op;

/// A cell's chance, and the subjects that its group brings: none unless it is the group's first.
struct Bin<T> {
    chance: T,
    joining: u64,
    is_last: bool,
}

struct Listing<'a, T> {
    cells: Vec<Bin<T>>,
    counts: Vec<u64>,
    statistic: Body<'a, T>,
    sum: PairwiseSum<T>,
    is_known: bool,
}

impl<T: Backend> Runner<'_, T> {
    pub(super) fn enumerate(&self, enumeration: &Enumeration) -> Result<T> {
        let mut cells = Vec::new();
        for (subjects, chances) in &enumeration.groups {
            for (index, chance) in chances.iter().enumerate() {
                let joining = if index == 0 { *subjects } else { 0 };
                cells.push(Bin {
                    chance: self.value(chance, None)?,
                    joining,
                    is_last: index + 1 == chances.len(),
                });
            }
        }
        let statistic = Body::new(self, &enumeration.statistic, Var::Argument.into());
        let mut walk = Listing {
            counts: vec![0; cells.len()],
            cells,
            statistic,
            sum: PairwiseSum::default(),
            is_known: true,
        };
        walk.share(0, 0, T::float(1.0))?;
        Ok(walk.sum.total())
    }
}

impl<T: Backend> Listing<'_, T> {
    /// Goes through the counts of the cells from `cell` on, with `left` subjects to place.
    fn share(&mut self, cell: usize, left: u64, chance: T) -> Result<()> {
        let Some(&Bin { joining, is_last, .. }) = self.cells.get(cell) else {
            return self.visit(&chance);
        };
        let left = left + joining;
        for count in if is_last { left } else { 0 }..=left {
            self.counts[cell] = count;
            let chance = if count == 0 {
                chance.clone()
            } else {
                let (left, count) = (T::float(left as f64), T::float(count as f64));
                chance
                    .mul(&left.binary(Op::Choose, &count))
                    .mul(&self.cells[cell].chance.binary(Op::Pow, &count))
            };
            if self.is_known {
                self.share(cell + 1, left - count, chance)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, chance: &T) -> Result<()> {
        for index in 0..self.statistic.varying.len() {
            let input = self.statistic.varying[index];
            if let Head::Lookup(cell) = *self.statistic.tape.inputs[input].head() {
                self.statistic.set(input, T::float(self.counts[cell] as f64));
            }
        }
        let term = self.statistic.value(None)?.mul(chance);
        self.statistic.charge(8 * term.cost());
        self.is_known = term.is_known();
        self.sum.push(term);
        Ok(())
    }
}
