//! Poisson counts whose means follow a gamma law, fitted by maximum likelihood.

use super::Counts;
use crate::number::{Op, apply_f64};
use libm::{exp, expm1, lgamma, log, log1p};
use nalgebra::{Matrix2, Vector2};

/// A shape at which the means are equal, to rounding.
pub const POISSON_SHAPE: f64 = 1e30;
/// Why [`Likelihood::fit`] gives nothing.
pub const NO_FIT: &str = "no fit: the likelihood is highest as the shape falls to 0";
/// Beyond this shape, the likelihood cannot be told from its Poisson limit.
pub const MOST_SHAPE: f64 = 1e7;
/// Rising factorials take this many factors one by one, and the rest by Stirling's series.
const DIRECT: f64 = 40.0;

/// The gamma law of the means, which makes the counts negative binomial.
#[derive(Clone, Copy, Debug)]
pub struct GammaPrior {
    pub shape: f64,
    pub mean: f64,
}

impl GammaPrior {
    pub fn is_poisson(self) -> bool {
        self.shape == POISSON_SHAPE
    }

    /// The chance of a positive count.
    pub fn seen(self) -> f64 {
        -expm1(self.log_mass(0.0))
    }

    /// The log chance of a whole count k ≥ 0, in a form that stays accurate in the Poisson limit.
    pub fn log_mass(self, k: f64) -> f64 {
        let Self { shape, mean } = self;
        // log Π (1 + j/shape) over j < k
        let direct = k.min(DIRECT);
        let mut rising: f64 = (1..direct as u32).map(|j| log1p(f64::from(j) / shape)).sum();
        if k > direct {
            let rest = |x: f64| (1.0 - (1.0 - 2.0 / (7.0 * x * x)) / (30.0 * x * x)) / (12.0 * x);
            let stirling = |j: f64| (shape + j - 0.5) * log1p(j / shape) - j + rest(shape + j);
            rising += stirling(k) - stirling(direct);
        }
        rising - lgamma(k + 1.0) + k * log(mean) - (k + shape) * log1p(mean / shape)
    }

    /// The slope of the log mass in the log of the mean.
    pub fn mean_score(self, k: f64) -> f64 {
        (k - self.mean) / (1.0 + self.mean / self.shape)
    }

    /// The slope of the log mass in the log of the shape.
    pub fn shape_score(self, k: f64) -> f64 {
        let Self { shape, mean } = self;
        // Σ 1/(shape + j) over j < k
        let direct = k.min(DIRECT);
        let mut harmonic: f64 = (0..direct as u32).map(|j| 1.0 / (shape + f64::from(j))).sum();
        if k > direct {
            let rest = |x: f64| (0.5 + (1.0 - 0.1 / (x * x)) / (12.0 * x)) / x;
            harmonic +=
                log1p((k - direct) / (shape + direct)) + rest(shape + direct) - rest(shape + k);
        }
        shape * (harmonic - log1p(mean / shape)) - self.mean_score(k)
    }

    /// The ratio of the masses at k + 1 and k.
    pub fn step(self, k: f64) -> f64 {
        self.mean * (self.shape + k) / ((self.shape + self.mean) * (k + 1.0))
    }
}

/// The likelihood of a frequency table, whose open class is censored.
pub struct Likelihood<'a> {
    pub counts: &'a Counts,
    /// Whether units with a count of 0 go unseen.
    pub truncated: bool,
}

impl Likelihood<'_> {
    /// The best law of the given shape. Some count must be above the least that can be seen.
    pub fn fit_mean(&self, shape: f64) -> GammaPrior {
        let average = self.counts.least_total() / self.counts.units();
        if !self.truncated && self.counts.open.is_none() {
            return GammaPrior { shape, mean: average };
        }
        let law = |log_mean: f64| GammaPrior { shape, mean: exp(log_mean) };
        let centre = log(average);
        law(bisect(centre - 70.0, centre + 70.0, |x| self.score(law(x), GammaPrior::mean_score)))
    }

    /// The best law, which may be the Poisson limit, or `None` if the likelihood is highest as the
    /// shape falls to 0. It compares every maximum of the profile likelihood that a scan of the
    /// shape brackets, each found by bisection on its score to about 1e-12.
    pub fn fit(&self) -> Option<GammaPrior> {
        let positive = self.counts.units() - self.counts.at(0);
        let least = log(1e-9 * (positive / self.counts.units()).max(1e-200));
        let slope = |x: f64| self.score(self.fit_mean(exp(x)), GammaPrior::shape_score);
        let grid = (0..).map(|i| least + 0.5 * f64::from(i)).take_while(|&x| x < log(MOST_SHAPE));
        let slopes: Vec<(f64, f64)> = grid.map(|x| (x, slope(x))).collect();
        let peaks = slopes.windows(2).filter(|pair| pair[0].1 > 0.0 && pair[1].1 <= 0.0);
        let mut shapes: Vec<f64> = peaks.map(|p| exp(bisect(p[0].0, p[1].0, slope))).collect();
        shapes.extend((slopes[0].1 <= 0.0).then(|| exp(least)));
        shapes.extend((slopes[slopes.len() - 1].1 > 0.0).then_some(POISSON_SHAPE));
        let laws = shapes.into_iter().map(|shape| self.fit_mean(shape));
        let best = laws.max_by(|&x, &y| self.log_value(x).total_cmp(&self.log_value(y)))?;
        (best.shape > exp(least)).then_some(best)
    }

    /// The variance, by the delta method with observed information, of an estimate whose slopes in
    /// the logs of the mean and the shape are `gradient`. NaN if the information is singular.
    pub fn variance(&self, law: GammaPrior, gradient: [f64; 2], is_shape_fitted: bool) -> f64 {
        const STEP: f64 = 1e-4;
        let scores = |mean: f64, shape: f64| {
            let law = GammaPrior { shape: law.shape * exp(shape), mean: law.mean * exp(mean) };
            Vector2::new(
                self.score(law, GammaPrior::mean_score),
                self.score(law, GammaPrior::shape_score),
            )
        };
        let changes =
            [scores(-STEP, 0.0) - scores(STEP, 0.0), scores(0.0, -STEP) - scores(0.0, STEP)];
        let information = Matrix2::from_columns(&changes) / (2.0 * STEP);
        if !is_shape_fitted || law.is_poisson() {
            return gradient[0] * gradient[0] / information[(0, 0)];
        }
        let gradient = Vector2::from(gradient);
        information.cholesky().map_or(f64::NAN, |root| gradient.dot(&root.solve(&gradient)))
    }

    /// Pearson's statistic for a law with so many `fitted` parameters, over classes that each expect
    /// five units or more; its degrees of freedom; and its p-value.
    pub fn misfit(&self, law: GammaPrior, fitted: u32) -> Option<[f64; 3]> {
        const LEAST_EXPECTED: f64 = 5.0;
        let (units, last) =
            (self.counts.units(), self.counts.open.map_or(1000, |(start, _)| start));
        let (mut classes, mut class, mut rest) = (Vec::new(), (0.0, 0.0), (units, units));
        for k in self.truncated.into()..last {
            let expected = units * exp(law.log_mass(k as f64)) / self.visible(law);
            class = (class.0 + self.counts.at(k), class.1 + expected);
            if class.1 >= LEAST_EXPECTED && rest.1 - class.1 >= LEAST_EXPECTED {
                rest = (rest.0 - class.0, rest.1 - class.1);
                classes.push(std::mem::take(&mut class));
            }
        }
        classes.push(rest);
        let statistic: f64 = classes.iter().map(|(seen, mean)| (seen - mean).powi(2) / mean).sum();
        let freedom = classes.len() as f64 - f64::from(fitted + 1);
        let p_value = || apply_f64(Op::PgammaUpper, statistic / 2.0, freedom / 2.0, 0.0);
        (freedom > 0.0 && statistic.is_finite()).then(|| [statistic, freedom, p_value()])
    }

    fn visible(&self, law: GammaPrior) -> f64 {
        if self.truncated { law.seen() } else { 1.0 }
    }

    fn log_value(&self, law: GammaPrior) -> f64 {
        let closed: f64 = self.counts.iter().map(|(k, units)| units * law.log_mass(k)).sum();
        let open = self
            .counts
            .open
            .map_or(0.0, |(start, units)| units * self.tail(law, start, GammaPrior::mean_score).0);
        closed + open - self.counts.units() * log(self.visible(law))
    }

    fn score(&self, law: GammaPrior, of_count: impl Fn(GammaPrior, f64) -> f64) -> f64 {
        let closed: f64 = self.counts.iter().map(|(k, units)| units * of_count(law, k)).sum();
        let open = self.counts.open;
        let open = open.map_or(0.0, |(start, units)| units * self.tail(law, start, &of_count).1);
        closed + open + self.counts.units() * self.hidden(law, of_count)
    }

    /// What truncation adds to the score of each unit.
    fn hidden(&self, law: GammaPrior, of_count: impl Fn(GammaPrior, f64) -> f64) -> f64 {
        if self.truncated { of_count(law, 0.0) / expm1(-law.log_mass(0.0)) } else { 0.0 }
    }

    /// The log chance of a count of `start` or more, and its score.
    fn tail(
        &self,
        law: GammaPrior,
        start: u64,
        of_count: impl Fn(GammaPrior, f64) -> f64,
    ) -> (f64, f64) {
        // Masses relative to that at `from`, which may itself underflow.
        let sums = |from: u64, to: u64| {
            let (mut mass, mut total, mut score) = (1.0, 0.0, 0.0);
            for k in (from..to).map(|k| k as f64) {
                (total, score) = (total + mass, score + mass * of_count(law, k));
                mass *= law.step(k);
                if mass < 1e-18 * total {
                    break;
                }
            }
            (law.log_mass(from as f64) + log(total), score / total)
        };
        let (log_below, score_below) = sums(self.truncated.into(), start);
        let below = exp(log_below) / self.visible(law);
        if below > 0.999 && below < 2.0 {
            return sums(start, 1000 * start);
        }
        // Masses that overflow belong to a mean far above the class's start.
        let (below, score_below) = if below < 2.0 { (below, score_below) } else { (0.0, 0.0) };
        let score = -(self.hidden(law, &of_count) + below * score_below) / (1.0 - below);
        (log1p(-below) + log(self.visible(law)), score)
    }
}

/// Where `slope` turns from positive to negative between `low` and `high`.
pub fn bisect(mut low: f64, mut high: f64, slope: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if slope(middle) > 0.0 { &mut low } else { &mut high }) = middle;
    }
    (low + high) / 2.0
}
