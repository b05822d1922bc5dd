//! The delete-one-subject jackknife of any statistic.

use super::columns::{BLOCK, Number, blocks};
use super::deletion::Deletion;
use super::sample::{PART, Sample};
use crate::lang::Expr;
use crate::number::Op;
use crate::work::Work;
use rayon::prelude::*;

/// The operations, each on one double, that the jackknives of one analysis may take.
pub const WORK_LIMIT: u64 = 50_000_000_000;
const PAST_LIMIT: &str = "its jackknife is past the work limit";

/// Why there is no standard error.
pub type Why = &'static str;

/// What the jackknife says of a statistic's law.
#[derive(Clone, Copy)]
pub struct Spread {
    pub se: f64,
    pub skewness: f64,
}

pub struct Jackknife<'a, A> {
    pub sample: Sample<A>,
    /// How much a statistic falls without a subject of each row.
    changes: Vec<f64>,
    work: &'a Work,
}

impl<'a, A: Number> Jackknife<'a, A> {
    pub fn new(sample: Sample<A>, work: &'a Work) -> Self {
        Self { changes: vec![0.0; sample.rows()], sample, work }
    }

    /// How a statistic varies as each subject is left out in turn, or why that cannot be told.
    pub fn spread(&mut self, statistic: &Expr) -> Result<Spread, Why> {
        let m = self.sample.m;
        if m < 2.0 {
            return Err("there is only one subject");
        }
        self.delete_each(statistic)?;
        let first = self
            .fold(|[sum, most], x, k| [sum + k * x, if x.abs() > most { x.abs() } else { most }]);
        let mean = first.iter().map(|[sum, _]| sum).sum::<f64>() / m;
        let largest = first.iter().map(|&[_, most]| most).fold(f64::MIN_POSITIVE, f64::max);
        // Scaled, so that tiny data do not underflow.
        let scale = 1.0 / largest;
        let second = self.fold(|[squares, cubes], x, k| {
            let x = (x - mean) * scale;
            [squares + k * x * x, cubes + k * x * x * x]
        });
        let [squares, cubes] = [0, 1].map(|at| second.iter().map(|part| part[at]).sum::<f64>());
        let se = largest * (squares * (m - 1.0) / m).sqrt();
        Ok(Spread { se, skewness: cubes / (squares * squares.sqrt()) })
    }

    /// Folds each part's changes, with their copies.
    fn fold(&self, step: impl Fn([f64; 2], f64, f64) -> [f64; 2] + Sync) -> Vec<[f64; 2]> {
        let parts = self.changes.par_chunks(PART).zip(self.sample.copies.par_chunks(PART));
        parts
            .map(|(x, k)| x.iter().zip(k).fold([0.0; 2], |all, (&x, &k)| step(all, x, k)))
            .collect()
    }

    fn delete_each(&mut self, statistic: &Expr) -> Result<(), Why> {
        /// Rows that a thread takes at a time.
        const SHARE: usize = 16 * BLOCK;
        let Self { sample, changes, work } = self;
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
        let size = Expr::postorder(std::slice::from_ref(statistic), |_| true).len();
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
