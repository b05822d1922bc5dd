//! Means and joint moments of a few numbers from each replicate, in a form that merges.

use super::program::lanes::{LANES, each, load, splat, total};
use fearless_simd::{Level, dispatch, prelude::*};

/// How many outlying replicates are kept.
const KEPT: usize = 8;

/// One number from each replicate of a block.
#[derive(Clone, Default)]
pub struct Replicated {
    pub mean: f64,
    /// After `centre`, the deviations from the mean, padded with zeros to whole vectors.
    pub values: Vec<f64>,
}

impl Replicated {
    /// Finds the mean of a series that is not empty, and subtracts it.
    pub fn centre(&mut self, level: Level) {
        let (n, first) = (self.values.len(), self.values[0]);
        self.values.resize(n.next_multiple_of(LANES), first);
        dispatch!(level, simd => {
            // Deviations from the first are exactly 0 in a constant series.
            let mut sum = splat(simd, 0.0);
            for i in 0..self.values.len() / LANES {
                sum += load(simd, &self.values, i) - first;
            }
            let mean = first + total(sum) / n as f64;
            each!(simd, self.values, (x = self.values) => x - mean);
            self.mean = mean;
        });
        self.values[n..].fill(0.0);
    }

    fn dot(&self, other: &Self, level: Level) -> f64 {
        dispatch!(level, simd => {
            let mut sum = splat(simd, 0.0);
            for i in 0..self.values.len() / LANES {
                sum += load(simd, &self.values, i) * load(simd, &other.values, i);
            }
            total(sum)
        })
    }
}

/// The means and joint moments of some replicates.
#[derive(Clone, Debug)]
pub struct Summary {
    pub n: f64,
    pub means: Vec<f64>,
    /// The sums of products of deviations, as a lower triangle.
    products: Vec<f64>,
    /// The replicates that matter most to the standard error, so far as could be told.
    outliers: Vec<Vec<f64>>,
}

/// The places of a lower triangle, in order.
fn pairs(len: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

impl Summary {
    /// The moments of `n` replicates.
    pub fn new(n: usize, series: &[&Replicated], level: Level) -> Self {
        let products = pairs(series.len()).map(|(i, j)| series[i].dot(series[j], level)).collect();
        Self {
            n: n as f64,
            means: series.iter().map(|s| s.mean).collect(),
            products,
            outliers: Vec::new(),
        }
    }

    pub fn is_finite(&self) -> bool {
        self.means.iter().chain(&self.products).all(|x| x.is_finite())
    }

    /// The covariance of two means.
    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        let (i, j) = (i.max(j), i.min(j));
        self.products[i * (i + 1) / 2 + j] / self.n / (self.n - 1.0)
    }

    /// Keeps the replicate in each lane that lies farthest out in the direction `weights`.
    pub fn find_outliers(&mut self, series: &[&Replicated], weights: &[f64], level: Level) {
        let vectors = (self.n as usize).div_ceil(LANES);
        let farthest = dispatch!(level, simd => {
            let (mut most, mut at) = (splat(simd, -1.0), splat(simd, 0.0));
            for i in 0..vectors {
                let mut sum = splat(simd, 0.0);
                for (series, &weight) in series.iter().zip(weights) {
                    sum += load(simd, &series.values, i) * weight;
                }
                let is_farther = sum.abs().simd_gt(most);
                most = is_farther.select(sum.abs(), most);
                at = is_farther.select(splat(simd, i as f64), at);
            }
            at.to_array()
        });
        let places = farthest.iter().zip(0..).map(|(&i, lane)| i as usize * LANES + lane);
        let row = |place: usize| series.iter().map(|s| s.values[place] + s.mean).collect();
        self.outliers = places.filter(|&place| place < self.n as usize).map(row).collect();
    }

    /// Takes in later replicates, by the pairwise update of means and sums of products.
    pub fn merge(&mut self, other: Self) {
        let n = self.n + other.n;
        let gaps: Vec<f64> = other.means.iter().zip(&self.means).map(|(x, y)| x - y).collect();
        for ((own, more), (i, j)) in
            self.products.iter_mut().zip(other.products).zip(pairs(gaps.len()))
        {
            *own += more + gaps[i] * gaps[j] * (self.n * other.n / n);
        }
        self.means.iter_mut().zip(gaps).for_each(|(mean, gap)| *mean += gap * (other.n / n));
        self.outliers.extend(other.outliers);
        self.n = n;
    }

    /// Forgets all but the outliers that lie farthest out in the direction `weights`.
    pub fn prune(&mut self, weights: &[f64]) {
        let mut outliers = std::mem::take(&mut self.outliers);
        outliers.sort_by_cached_key(|row| !self.distance(row, weights).to_bits());
        outliers.truncate(KEPT);
        self.outliers = outliers;
    }

    /// The greatest distance of an outlier from the mean in the direction `weights`.
    pub fn farthest(&self, weights: &[f64]) -> f64 {
        self.outliers.iter().map(|row| self.distance(row, weights)).fold(0.0, f64::max)
    }

    fn distance(&self, row: &[f64], weights: &[f64]) -> f64 {
        let terms = row.iter().zip(&self.means).zip(weights).map(|((x, mean), w)| (x - mean) * w);
        terms.sum::<f64>().abs()
    }
}
