//! An approximate least favourable change, by conjugate gradients in plain doubles.
//!
//! Nothing here affects whether a span holds, only how narrow it is.

use super::cells::{SizeRow, ThinningTable};
use crate::Result;
use crate::number::{Ball, Op, Real};
use nalgebra::DVector;

const MOST_ITERATIONS: usize = 500;
/// The logarithm below which an entry of a [`Thinning`] is dropped.
const NEGLIGIBLE: f64 = -45.0;

/// The conditional expectation from one size to the one below, between functions scaled by the
/// root of their masses. Each row is a first column and the entries from there.
struct Thinning(Vec<(usize, DVector<f64>)>);

impl Thinning {
    fn between(below: &SizeRow<Ball>, above: &SizeRow<Ball>) -> Self {
        let log = |x: &Ball| x.unary(Op::Log).to_f64();
        let scales = |row: &SizeRow<Ball>| -> Vec<f64> {
            row.ways.iter().zip(&row.reduced).map(|(w, u)| (log(w) - log(u)) / 2.0).collect()
        };
        let (columns, step): (_, Vec<f64>) = (scales(above), above.step.iter().map(log).collect());
        let row = |(y, scale): (usize, f64)| {
            let logs: Vec<f64> =
                step.iter().zip(&columns[y..]).map(|(s, c)| scale + s - c).collect();
            let first = logs.iter().position(|&log| log > NEGLIGIBLE).unwrap_or(0);
            let end = logs.iter().rposition(|&log| log > NEGLIGIBLE).map_or(0, |last| last + 1);
            (
                y + first,
                logs[first..end].iter().map(|&log| libm::exp(log)).collect::<Vec<_>>().into(),
            )
        };
        Self(scales(below).into_iter().enumerate().map(row).collect())
    }

    fn down(&self, x: &DVector<f64>) -> DVector<f64> {
        let entry = |(first, row): &(usize, DVector<f64>)| row.dot(&x.rows(*first, row.len()));
        DVector::from_iterator(self.0.len(), self.0.iter().map(entry))
    }

    /// Adds the transpose, times `x`, to `sum`.
    fn add_up(&self, x: &DVector<f64>, sum: &mut DVector<f64>) {
        for ((first, row), &x) in self.0.iter().zip(x) {
            sum.rows_mut(*first, row.len()).axpy(x, row, 1.0);
        }
    }
}

impl ThinningTable<'_, Ball> {
    /// A change near the least favourable one. It stops once the residual has fallen by 1e-15.
    pub fn descend(&self) -> Result<Vec<Ball>> {
        let (top, pairs) = (self.top(), self.rows.windows(2));
        let thinnings: Vec<_> = pairs.map(|pair| Thinning::between(&pair[0], &pair[1])).collect();
        let entries: usize =
            thinnings.iter().flat_map(|t| &t.0).map(|(_, row)| row.len() + 8).sum();
        let roots = top.ways.iter().zip(&top.reduced).map(|(w, u)| w.mul(u).unary(Op::Sqrt));
        let roots: Vec<Ball> = roots.collect();
        let slopes = roots.iter().zip(&top.deviation).map(|(root, g)| root.mul(g).to_f64());
        let mut residual = DVector::from_iterator(roots.len(), slopes);
        let (mut x, mut direction) = (DVector::zeros(roots.len()), residual.clone());
        let goal = 1e-30 * residual.norm_squared();
        for _ in 0..MOST_ITERATIONS {
            self.work.spend(entries as u64 / 4)?;
            let image = information(&self.rows, &thinnings, &direction);
            let (before, curvature) = (residual.norm_squared(), direction.dot(&image));
            if !(before > goal && curvature > 0.0) {
                break;
            }
            x.axpy(before / curvature, &direction, 1.0);
            residual.axpy(-before / curvature, &image, 1.0);
            direction.axpy(1.0, &residual, residual.norm_squared() / before);
        }
        let change = x.iter().zip(roots.iter().zip(&top.ways));
        Ok(change.map(|(&x, (root, ways))| Ball::float(x).mul(root).div(ways).mid()).collect())
    }
}

/// The information matrix of `rows`, times `x`.
fn information(rows: &[SizeRow<Ball>], thinnings: &[Thinning], x: &DVector<f64>) -> DVector<f64> {
    let mut thinned = vec![x.clone()];
    for thinning in thinnings.iter().rev() {
        thinned.push(thinning.down(&thinned[thinned.len() - 1]));
    }
    let mut terms = thinned.into_iter().rev().zip(rows).map(|(x, row)| x * row.share.to_f64());
    let lowest = terms.next().unwrap_or_else(|| x.clone());
    terms.zip(thinnings).fold(lowest, |below, (mut sum, thinning)| {
        thinning.add_up(&below, &mut sum);
        sum
    })
}
