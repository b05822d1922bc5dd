//! The delete-one-subject jackknife of any statistic.

use super::columns::{BLOCK, Number, blocks};
use super::deletion::Deletion;
use super::refit;
use super::sample::Sample;
use super::subjects::Group;
use crate::estimate::interval::SamplingLaw;
use crate::lang::Expr;
use crate::number::Op;
use crate::simulate::DataStatistic;
use crate::work::Work;
use rayon::prelude::*;

/// The operations, each on one double, that the jackknives of one analysis may take.
pub const WORK_LIMIT: u64 = 50_000_000_000;
const PAST_LIMIT: &str = "its jackknife is past the work limit";

/// Why there is no standard error.
pub type Why = &'static str;

/// The spread of a sum of independent terms, each seen `copies` times, from their own moments.
pub fn spread_of(terms: &[f64], copies: &[f64]) -> SamplingLaw {
    let terms = || terms.iter().zip(copies);
    let (m, sum, largest) = terms()
        .fold((0.0, 0.0, f64::MIN_POSITIVE), |(m, sum, most), (x, k)| {
            (m + k, sum + k * x, if x.abs() > most { x.abs() } else { most })
        });
    // Scaled, so that tiny data do not underflow.
    let (mean, scale) = (sum / m, 1.0 / largest);
    let (squares, cubes) = terms().fold((0.0, 0.0), |(squares, cubes), (x, k)| {
        let x = (x - mean) * scale;
        (squares + k * x * x, cubes + k * x * x * x)
    });
    // The factor makes it the ratio of the unbiased second and third cumulants.
    let skewness = cubes / (squares * f64::sqrt(squares)) * f64::sqrt(m * (m - 1.0)) / (m - 2.0);
    let skewness = if skewness.is_finite() { skewness } else { 0.0 };
    SamplingLaw { se: largest * f64::sqrt(squares), skewness, freedom: m - 1.0 }
}

pub struct Jackknife<'a, A> {
    pub sample: Sample<A>,
    /// How much a statistic falls without a subject of each row.
    changes: Vec<f64>,
    /// The rows of the first subjects.
    homes: Vec<u32>,
    work: &'a Work,
}

impl<'a, A: Number> Jackknife<'a, A> {
    pub fn new(group: &Group, offset: f64, work: &'a Work) -> Self {
        let (sample, homes) = group.sample(offset);
        Self { changes: vec![0.0; sample.rows()], sample, homes, work }
    }

    /// How a statistic varies as each subject is left out in turn, or why that cannot be told.
    pub fn spread(&mut self, statistic: &Expr) -> Result<SamplingLaw, Why> {
        self.spread_by(|this| this.delete_each(statistic))
    }

    /// The same for a statistic with this value that has to be worked out afresh each time.
    pub fn refitted(&mut self, data: &DataStatistic, value: f64) -> Result<SamplingLaw, Why> {
        self.spread_by(|this| {
            refit::require_smooth(data.statistic)?;
            let first = |next: &mut usize, &copies: &f64| {
                Some(std::mem::replace(next, *next + copies as usize))
            };
            let deleted: Vec<usize> = this.sample.copies.iter().scan(0, first).collect();
            let values = data.without(&deleted).map_err(|_| PAST_LIMIT)?;
            if values.iter().any(|x| !x.is_finite()) {
                return Err("no value is found without one of the subjects");
            }
            this.changes = values.iter().map(|x| value - x).collect();
            Ok(())
        })
    }

    /// The spread of the changes that `delete` works out.
    fn spread_by(
        &mut self,
        delete: impl FnOnce(&mut Self) -> Result<(), Why>,
    ) -> Result<SamplingLaw, Why> {
        let m = self.sample.m;
        if m < 2.0 {
            return Err("there is only one subject");
        }
        delete(self)?;
        let spread = spread_of(&self.changes, &self.sample.copies);
        Ok(SamplingLaw { se: spread.se * ((m - 1.0) / m).sqrt(), ..spread })
    }

    /// Each subject's part in the last spread. Their sum is 0, and their squares add up to se².
    pub fn influences(&self) -> Vec<f64> {
        let (m, shared) = (self.sample.m, self.homes.iter().max().map_or(0, |&row| row + 1));
        let rows = self.homes.iter().copied().chain(shared..self.changes.len() as u32);
        let changes = rows.map(|row| self.changes[row as usize]);
        let mean = changes.clone().sum::<f64>() / m;
        changes.map(|change| (change - mean) * ((m - 1.0) / m).sqrt()).collect()
    }

    fn delete_each(&mut self, statistic: &Expr) -> Result<(), Why> {
        /// Rows that a thread takes at a time.
        const SHARE: usize = 16 * BLOCK;
        let Self { sample, changes, work, .. } = self;
        let budget = |operations| work.spend((operations as u64).saturating_mul(A::COST)).is_ok();
        let centre = sample.value(statistic);
        let change = |value: A| centre.with(Op::Sub, value).near();
        let deletion = Deletion::new(statistic, sample, &budget).ok_or(PAST_LIMIT)?;
        let share = |deletion: &mut Deletion<A>, (share, changes): (usize, &mut [f64])| {
            let rows = blocks(share * SHARE..share * SHARE + changes.len());
            for (rows, changes) in rows.zip(changes.chunks_mut(BLOCK)) {
                changes
                    .iter_mut()
                    .zip(deletion.run(sample, &rows))
                    .for_each(|(x, &value)| *x = change(value));
            }
            changes.iter().filter(|x| !x.is_finite()).count()
        };
        let shares = changes.par_chunks_mut(SHARE).enumerate();
        if shares.map_init(|| deletion.clone(), share).sum::<usize>() == 0 {
            return Ok(());
        }
        // Splitting evaluates both branches of an `if`, so only the definition can say "undefined".
        let size = statistic.parts(|_| true).len();
        for (row, x) in changes.iter_mut().enumerate().filter(|(_, x)| !x.is_finite()) {
            if !budget(10 * size * (sample.rows() + 1000)) {
                return Err(PAST_LIMIT);
            }
            *x = change(sample.without(row).value(statistic));
            if !x.is_finite() {
                return Err("it is undefined without one of the subjects");
            }
        }
        Ok(())
    }
}
