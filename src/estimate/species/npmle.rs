//! The nonparametric maximum likelihood estimate of the number of species.
//!
//! It fits a mixture of zero-truncated Poisson laws by Wang's constrained Newton method: add an
//! atom at each peak of the likelihood's directional derivative, then move the weights by
//! non-negative least squares. The highest peak bounds the log likelihood that is still to gain.
//! It is driven to about 1e-15 for each species, which fixes the atoms to about the root of that.

use crate::estimate::mixture::bisect;
use crate::estimate::{Counts, Row};
use libm::{exp, expm1, lgamma, log, log1p};
use nalgebra::{DMatrix, DVector};
use statrs::function::gamma::checked_gamma_lr;

/// Counts from here up say nothing of unseen species, and are fitted as one class.
const ABUNDANT: u64 = 200;
/// The spacing of the search for peaks, in the root of the mean, where a count's sd is 1/2.
const SPACING: f64 = 0.02;
const MOST_ROUNDS: usize = 300;
/// The rounds without a smaller gap after which rounding is taken to have set its floor.
const PATIENCE: usize = 10;
/// The gap, for each species, at which to stop, and the most that is accepted.
const GAPS: (f64, f64) = (1e-15, 1e-7);

/// The estimate, or why there is none, and the log likelihood that the fit may have left to gain.
pub fn rows(counts: &Counts) -> Vec<Row> {
    if let Err(why) = counts.known_to(2) {
        return vec![Row::none("npmle", why)];
    }
    let (observed, classes) = (counts.units(), Frequencies::new(counts));
    let MixingLaw { atoms, gap, is_flat } = classes.fit();
    let row = if gap.is_nan() || gap > GAPS.1 {
        Row::none("npmle", "the fit did not converge")
    } else if is_flat {
        Row::none("npmle", "not identified: many laws of abundance fit these classes exactly")
    } else if atoms.iter().any(|&(mean, weight)| mean < 1e-6 && weight > GAPS.1) {
        Row::none("npmle", "no finite estimate: the fit puts species at an abundance of 0")
    } else {
        let seen = atoms.iter().filter(|(mean, _)| *mean > 0.0);
        let unseen: f64 = seen.map(|&(mean, weight)| weight / expm1(mean)).sum();
        let note = "all species, whatever the law of abundance; no finite upper limit is valid";
        Row::new("npmle", observed * (1.0 + unseen), note)
    };
    let note = "the most by which any law of abundance has a higher log likelihood";
    vec![row, Row::new("npmle_gap", observed * gap.max(0.0), note)]
}

struct MixingLaw {
    /// Each Poisson mean, with its share of the species seen.
    atoms: Vec<(f64, f64)>,
    gap: f64,
    /// Whether every atom would serve as well as those chosen.
    is_flat: bool,
}

struct Frequencies {
    /// Each count, with the log of its factorial. The open class, if any, follows them.
    closed: Vec<(f64, f64)>,
    open: Option<f64>,
    shares: DVector<f64>,
}

impl Frequencies {
    fn new(counts: &Counts) -> Self {
        let start = counts.open.map_or(ABUNDANT, |(start, _)| start.min(ABUNDANT)) as f64;
        let (closed, mut units): (Vec<_>, Vec<_>) = counts
            .iter()
            .filter(|&(k, _)| k < start)
            .map(|(k, n)| ((k, lgamma(k + 1.0)), n))
            .unzip();
        let lumped = counts.units() - units.iter().sum::<f64>();
        units.extend((lumped > 0.0).then_some(lumped));
        let shares = DVector::from(units) / counts.units();
        Self { closed, open: (lumped > 0.0).then_some(start), shares }
    }

    /// The chance of each class for a species that was seen, and its slope in the log of the mean.
    fn masses(&self, mean: f64) -> (DVector<f64>, DVector<f64>) {
        let mean = mean.max(1e-300);
        let (log_mean, seen) = (log(mean), -expm1(-mean));
        let mass = |k: f64, log_factorial: f64| {
            exp((k - 1.0) * log_mean - mean - log_factorial) * (mean / seen)
        };
        let closed = self.closed.iter().map(|&(k, log_factorial)| {
            let mass = mass(k, log_factorial);
            (mass, mass * (k - mean / seen))
        });
        let open = self.open.map(|start| {
            let tail = checked_gamma_lr(start, mean).unwrap_or(0.0) / seen;
            (tail, start * mass(start, lgamma(start + 1.0)) - tail * mean / expm1(mean))
        });
        let (masses, slopes): (Vec<f64>, Vec<f64>) = closed.chain(open).unzip();
        (masses.into(), slopes.into())
    }

    fn matrix(&self, means: &[f64]) -> DMatrix<f64> {
        DMatrix::from_columns(&means.iter().map(|&mean| self.masses(mean).0).collect::<Vec<_>>())
    }

    fn fit(&self) -> MixingLaw {
        let top = self.open.or(self.closed.last().map(|&(k, _)| k)).unwrap_or(1.0).sqrt();
        let reach = top + if self.open.is_some() { 6.0 } else { 1.0 };
        let grid: Vec<f64> =
            (0..(reach / SPACING) as u32).map(|i| (f64::from(i) * SPACING).powi(2)).collect();
        let on_grid = self.matrix(&grid);
        let mut means: Vec<f64> = grid.iter().copied().step_by(25).collect();
        let mut weights = DVector::repeat(means.len(), 1.0 / means.len() as f64);
        let mut best = MixingLaw { atoms: Vec::new(), gap: f64::INFINITY, is_flat: false };
        let mut best_round = 0;
        for round in 0..MOST_ROUNDS {
            let fitted = self.matrix(&means) * &weights;
            let ratios = self.shares.component_div(&fitted);
            let heights = on_grid.tr_mul(&ratios);
            let peaks = self.peaks(&grid, heights.as_slice(), &ratios);
            let gap = self.matrix(&peaks).tr_mul(&ratios).max().max(heights.max()) - 1.0;
            if gap < best.gap {
                let atoms = means.iter().copied().zip(weights.iter().copied()).collect();
                best = MixingLaw { atoms, gap, is_flat: heights.min() > 1.0 - 1e-5 };
                best_round = round;
            } else if best.gap < GAPS.1 && round > best_round + PATIENCE {
                break;
            }
            means.extend(peaks);
            weights = weights.resize_vertically(means.len(), 0.0);
            match (gap > GAPS.0).then(|| self.improve(&means, &weights, &fitted)).flatten() {
                Some(better) => weights = better,
                None => break,
            }
            let kept = means.iter().zip(&weights).filter(|(_, weight)| **weight > 0.0);
            let (kept_means, kept_weights): (Vec<f64>, Vec<f64>) = kept.unzip();
            (means, weights) = (kept_means, kept_weights.into());
        }
        best
    }

    /// The means at which the directional derivative peaks, from its `heights` on `grid`.
    fn peaks(&self, grid: &[f64], heights: &[f64], ratios: &DVector<f64>) -> Vec<f64> {
        let last = grid.len() - 1;
        let is_peak = |&i: &usize| {
            (i == 0 || heights[i] > heights[i - 1]) && (i == last || heights[i] >= heights[i + 1])
        };
        let slope = |mean: f64| self.masses(mean).1.dot(ratios);
        let refine = |i: usize| bisect(grid[i.saturating_sub(1)], grid[last.min(i + 1)], slope);
        let peaks = (0..=last).filter(is_peak).map(refine);
        // Zero is always a candidate, so that no atom near it stands in for it.
        peaks.filter(|&mean| mean > 1e-6).chain([0.0]).collect()
    }

    /// Weights with a higher likelihood, by a Newton step that is halved until it gains.
    fn improve(
        &self,
        means: &[f64],
        weights: &DVector<f64>,
        fitted: &DVector<f64>,
    ) -> Option<DVector<f64>> {
        let masses = self.matrix(means);
        // Minimises Σ share·(mass/fitted − 2)² over weights that sum to 1. Made homogeneous, that
        // needs only a last row to fix the scale.
        let classes = self.shares.len();
        let design = DMatrix::from_fn(classes + 1, means.len(), |k, j| {
            if k == classes {
                1.0
            } else {
                self.shares[k].sqrt() * (masses[(k, j)] / fitted[k] - 2.0)
            }
        });
        let target = DVector::from_fn(classes + 1, |k, _| f64::from(k == classes));
        let solution = nonnegative_least_squares(&design, &target)?;
        let step = &solution / solution.sum() - weights;
        let change = (masses * &step).component_div(fitted);
        let gain = |size: f64| self.shares.dot(&change.map(|x| log1p(size * x)));
        // Near the maximum the gain is lost in rounding, while the step still shrinks the gap.
        let size = (0..30).map(|i| 0.5f64.powi(i)).find(|&size| gain(size) > -1e-15)?;
        Some(weights + step * size)
    }
}

/// The x ≥ 0 that minimises |design·x − target|, by Lawson and Hanson's active set method.
fn nonnegative_least_squares(design: &DMatrix<f64>, target: &DVector<f64>) -> Option<DVector<f64>> {
    let solve = |free: &[usize]| {
        let factors = design.select_columns(free).qr();
        let mut turned = target.clone();
        factors.q_tr_mul(&mut turned);
        let solution = factors.r().solve_upper_triangular(&turned.rows(0, free.len()))?;
        solution.iter().all(|x| x.is_finite()).then_some(solution)
    };
    let (mut x, mut free) = (DVector::zeros(design.ncols()), Vec::new());
    let mut barred = Vec::new();
    for _ in 0..5 * design.ncols() {
        let slopes = design.tr_mul(&(target - design * &x));
        let bound = (0..x.len()).filter(|j| !free.contains(j) && !barred.contains(j));
        let steepest = bound.max_by(|&i, &j| slopes[i].total_cmp(&slopes[j]));
        let Some(entering) = steepest.filter(|&j| slopes[j] > 1e-15 && free.len() < design.nrows())
        else {
            break;
        };
        free.push(entering);
        let Some(mut trial) = solve(&free).filter(|trial| trial[free.len() - 1] > 0.0) else {
            barred.extend(free.pop());
            continue;
        };
        loop {
            let blocked = free.iter().zip(&trial).filter(|(_, to)| **to <= 0.0);
            let blocked = blocked.map(|(&j, to)| (x[j] / (x[j] - to), j));
            let first = blocked.min_by(|a, b| a.0.total_cmp(&b.0));
            let size = first.map_or(1.0, |(size, _)| size);
            free.iter().zip(&trial).for_each(|(&j, to)| x[j] += size * (to - x[j]));
            let Some((_, leaving)) = first else { break };
            x[leaving] = 0.0;
            free.retain(|&j| j != leaving);
            trial = solve(&free)?;
        }
    }
    (x.sum() > 0.0).then(|| x.map(|x| x.max(0.0)))
}
