//! Taylor series in t for a ratio with one denominator, whose cost does not grow with the cells.
//!
//! For x ≥ 0, the terms of exp(−x) that are left out add up to less than the first of them.

use super::table::MassPoints;
use crate::number::{Ball, Real, Rounded};

const MOST_DEGREE: usize = 15;

/// E[weight × exp(−t × share)] of one subject, where the weight is first 1 and then each block.
pub struct Taylor<T> {
    pub largest_share: Ball,
    /// For each weight: Σ weight × (−share)ʲ/j! for each j, and Σ |weight|.
    columns: Vec<(Vec<T>, Ball)>,
}

impl<T: Rounded> Taylor<T> {
    pub fn new(table: &MassPoints<T>) -> Self {
        let degree = degree_for(table);
        let mut columns = vec![(vec![T::float(0.0); degree + 1], Ball::ZERO); table.tails.len()];
        let (mut largest_share, mut powers) = (Ball::ZERO, Vec::with_capacity(degree + 1));
        for cell in table.cells.iter().rev() {
            largest_share = largest_share.larger(cell.shares[0].to_ball().upper());
            powers.clear();
            powers.extend([T::float(1.0), cell.shares[0].clone()]);
            (2..=degree).for_each(|j| powers.push(powers[j / 2].mul(&powers[j - j / 2])));
            for (weight, (sums, size)) in
                [&cell.chance].into_iter().chain(&cell.blocks).zip(&mut columns)
            {
                *size += weight.to_ball().upper();
                sums.iter_mut().zip(&powers).for_each(|(sum, x)| *sum = sum.add(&weight.mul(x)));
            }
        }
        for (sums, _) in &mut columns {
            let mut divisor = 1.0;
            for (j, sum) in sums.iter_mut().enumerate().skip(1) {
                divisor *= -(j as f64);
                *sum = sum.div(&T::float(divisor));
            }
        }
        Self { largest_share, columns }
    }

    pub fn degree(&self) -> usize {
        self.columns[0].0.len() - 1
    }

    /// Each expectation at 0, and its change from there to `t`, if a few terms give that so well
    /// that a product over `m` subjects keeps `bits`.
    pub fn at(&self, t: &T, m: u64, bits: i32) -> Option<impl Iterator<Item = (&T, T)>> {
        let reach = (t.to_ball() * self.largest_share).upper();
        let near = reach.to_f64().max(1e-300);
        let aim = libm::scalbn(1.0, -bits - 2) / (m as f64 * near).max(1.0);
        let (mut power, mut factorial) = (1.0, 1.0);
        let degree = (1..=self.degree()).find(|&degree| {
            (power, factorial) = (power * near, factorial * (degree + 1) as f64);
            near < 2.0 && power < aim * factorial
        })?;
        // The margin covers the roundings in `power`, and its underflow.
        let left_out = reach * Ball::float(1.001 * power / factorial + f64::MIN_POSITIVE);
        Some(self.columns.iter().map(move |(sums, size)| {
            let terms = sums[1..=degree].iter().rev();
            let change = terms.fold(T::float(0.0), |sum, term| sum.add(term).mul(t));
            (&sums[0], change.widen(&(*size * left_out)))
        }))
    }

    /// The series, to `degree`, of `subjects` with the weight 1.
    pub fn of_idle(&self, subjects: f64, degree: usize) -> Vec<T> {
        // P = φ^subjects obeys φP′ = subjects φ′P, and φ(0) is exactly 1.
        let chance = &self.columns[0].0;
        let slopes: Vec<T> = (1..=degree).map(|i| chance[i].mul(&T::float(i as f64))).collect();
        let (mut series, mut derivative) = (vec![T::float(1.0)], Vec::new());
        for n in 1..=degree {
            let gain = convolved(&series, &slopes).mul(&T::float(subjects));
            let slope = gain.sub(&convolved(&derivative, &chance[1..]));
            series.push(slope.div(&T::float(n as f64)));
            derivative.push(slope);
        }
        series
    }

    /// `series` times that of one more subject, who takes the block, if there is one.
    pub fn with_subject(&self, series: &[T], block: Option<usize>) -> Vec<T> {
        let Some(block) = block else {
            let changes =
                (0..series.len()).map(|n| convolved(&series[..n], &self.columns[0].0[1..]));
            return changes.zip(series).map(|(change, x)| x.add(&change)).collect();
        };
        (1..=series.len()).map(|n| convolved(&series[..n], &self.columns[block + 1].0)).collect()
    }
}

/// Blocks that have cancelled to a few bits, as a centred mean has, need only a few terms.
fn degree_for<T: Rounded>(table: &MassPoints<T>) -> usize {
    let blocks = || table.cells.iter().flat_map(|cell| &cell.blocks);
    let size: Ball = blocks().map(|block| block.to_ball().upper()).sum();
    let is_rough = blocks().map(Rounded::radius).sum::<Ball>().exceeds(&size.scale2(-16));
    if is_rough { MOST_DEGREE / 2 } else { MOST_DEGREE }
}

/// The last of `x` times the first of `y`, plus the last but one times the second, and so on.
fn convolved<T: Real>(x: &[T], y: &[T]) -> T {
    x.iter()
        .rev()
        .zip(y)
        .map(|(x, y)| x.mul(y))
        .reduce(|sum, term| sum.add(&term))
        .unwrap_or(T::float(0.0))
}
