//! E[numerator × exp(−Σ t D)] for a ratio, from its cells.

use super::Runner;
use super::table::MassPoints;
use super::taylor::Taylor;
use crate::Result;
use crate::lang::Ratio;
use crate::number::{Ball, Op, Real, Rounded};
use smallvec::{SmallVec, smallvec};

/// Up to this exponent, exp(−x) − 1 is worked out as such.
const SMALL: f64 = 0.5;

pub struct Transform<'a, T> {
    runner: &'a Runner<'a, T>,
    pub ratio: &'a Ratio,
    pub table: MassPoints<T>,
    /// Each partition's number of ways.
    ways: Vec<T>,
    taylor: Option<Taylor<T>>,
}

/// One subject's expectations at given rates, each with the factor exp(−Σ t × share).
struct SubjectTransform<T> {
    /// That of 1, and the same less 1.
    kept: T,
    lost: T,
    blocks: SmallVec<[T; 2]>,
}

impl<'a, T: Rounded> Transform<'a, T> {
    pub fn new(
        runner: &'a Runner<'a, T>,
        ratio: &'a Ratio,
        mut table: MassPoints<T>,
    ) -> Result<Self> {
        let given = runner.value(&ratio.chance, None)?.to_ball();
        table.tails.iter_mut().for_each(|tail| *tail = (*tail / given).upper());
        let ways = ratio
            .partitions
            .iter()
            .map(|(alike, blocks)| ratio.ways(*alike, blocks.len()))
            .collect();
        let taylor =
            (ratio.denominators.len() == 1 && table.cells.len() > 2).then(|| Taylor::new(&table));
        Ok(Self { runner, ratio, table, ways, taylor })
    }

    /// The transform at `rates`, of which `bits` are needed. If `absolute`, every weight is taken by its magnitude.
    pub fn at(&self, rates: &[T], absolute: bool, bits: i32) -> Result<T> {
        let quick = if absolute { None } else { self.by_series(&rates[0], bits) };
        let cells = if quick.is_some() { 2 } else { self.table.cells.len() };
        self.runner
            .work
            .spend(rates[0].cost() * (40 + cells * (8 + self.table.tails.len())) as u64)?;
        let SubjectTransform { kept, lost, blocks } =
            self.with_tails(quick.unwrap_or_else(|| self.by_cells(rates, absolute)), rates);
        // Near 1, the power goes through the logarithm, or a large m would cost digits.
        let log =
            (!lost.to_ball().upper().exceeds(&Ball::float(SMALL))).then(|| lost.unary(Op::Log1p));
        let terms = self.ratio.partitions.iter().zip(&self.ways).map(|((_, busy), ways)| {
            let idle = T::float((self.ratio.m - busy.len() as u64) as f64);
            let idle = log
                .as_ref()
                .map_or_else(|| kept.binary(Op::Pow, &idle), |log| log.mul(&idle).unary(Op::Exp));
            busy.iter().fold(ways.mul(&idle), |term, &block| term.mul(&blocks[block]))
        });
        Ok(terms.fold(T::float(0.0), |sum, term| sum.add(&term)))
    }

    /// If there is only one denominator and the cells leave nothing out: a bound on it, and the
    /// degree to which the transform's Taylor series is known.
    pub fn expansion(&self) -> Option<(Ball, usize)> {
        let taylor = self.taylor.as_ref().filter(|_| self.table.tails.iter().all(Ball::is_zero))?;
        Some((taylor.largest_share * Ball::float(self.ratio.m as f64), taylor.degree()))
    }

    /// The Taylor coefficients of the transform, where it has an [`Self::expansion`].
    pub fn coefficients(&self, degree: usize) -> Result<Vec<T>> {
        let (partitions, mut sums) = (&self.ratio.partitions, vec![T::float(0.0); degree + 1]);
        let Some(taylor) = &self.taylor else { return Ok(sums) };
        let most = partitions.iter().map(|(_, busy)| busy.len()).max().unwrap_or(0);
        let steps = (2 + most * partitions.len()) * degree * degree;
        self.runner.work.spend(sums[0].cost() * steps as u64)?;
        let idle = taylor.of_idle((self.ratio.m - most as u64) as f64, degree);
        for ((_, busy), ways) in partitions.iter().zip(&self.ways) {
            let others = (0..most).map(|subject| busy.get(subject).copied());
            let series =
                others.fold(idle.clone(), |series, block| taylor.with_subject(&series, block));
            sums.iter_mut().zip(series).for_each(|(sum, term)| *sum = sum.add(&term.mul(ways)));
        }
        Ok(sums)
    }

    fn by_series(&self, t: &T, bits: i32) -> Option<SubjectTransform<T>> {
        let mut columns = self.taylor.as_ref()?.at(t, self.ratio.m, bits)?;
        let (whole, lost) = columns.next()?;
        let blocks = columns.map(|(whole, change)| whole.add(&change)).collect();
        Some(SubjectTransform { kept: whole.add(&lost), lost, blocks })
    }

    fn by_cells(&self, rates: &[T], absolute: bool) -> SubjectTransform<T> {
        let (zero, one) = (T::float(0.0), T::float(1.0));
        let mut sums = SubjectTransform {
            kept: zero.clone(),
            lost: zero.clone(),
            blocks: smallvec![zero.clone(); self.table.tails.len() - 1],
        };
        for cell in self.table.cells.iter().rev() {
            let exponent = rates
                .iter()
                .zip(&cell.shares)
                .fold(zero.clone(), |sum, (t, share)| sum.sub(&t.mul(share)));
            let (decay, change) = if exponent.to_ball().upper().exceeds(&Ball::float(SMALL)) {
                let decay = exponent.unary(Op::Exp);
                (decay.clone(), decay.sub(&one))
            } else {
                let change = exponent.unary(Op::Expm1);
                (one.add(&change), change)
            };
            sums.kept = sums.kept.add(&cell.chance.mul(&decay));
            sums.lost = sums.lost.add(&cell.chance.mul(&change));
            for (sum, weight) in sums.blocks.iter_mut().zip(&cell.blocks) {
                *sum = sum.add(&if absolute {
                    weight.unary(Op::Abs).mul(&decay)
                } else {
                    weight.mul(&decay)
                });
            }
        }
        sums
    }

    /// Allows for the cells that the table leaves out.
    fn with_tails(&self, sums: SubjectTransform<T>, rates: &[T]) -> SubjectTransform<T> {
        let tails = &self.table.tails;
        if tails.iter().all(Ball::is_zero) {
            return sums;
        }
        let rates = rates.iter().map(Rounded::to_ball);
        let least = self.ratio.denominators.iter().map(|(_, least)| least.constant::<Ball>());
        let decay = (-rates.clone().zip(least.clone()).map(|(t, least)| t * least).sum::<Ball>())
            .unary(Op::Exp);
        SubjectTransform {
            kept: sums.kept.widen(&(tails[0] * decay / least.sum())),
            lost: sums.lost.widen(&(tails[0] * rates.sum())),
            blocks: sums
                .blocks
                .iter()
                .zip(&tails[1..])
                .map(|(sum, tail)| sum.widen(&(*tail * decay)))
                .collect(),
        }
    }
}
