//! A target as a function of the means of *features*, which are numbers that each replicate gives.
//!
//! `E[x]` has the feature x − c, for a typical value c. `Cov[x, y]` has those of x and y, and their
//! product. A feature of one subject is averaged over the sample.

use super::Simulated;
use super::summary::Summary;
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// The relative rounding error that is allowed for in a statistic.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// The largest share of the sum of squares that one replicate may supply.
const GUARD: f64 = 0.01;

/// A bracket's argument as the pilot found it.
#[derive(Clone)]
pub struct Typical {
    /// How it is worked out.
    pub formula: Expr,
    /// A range that is sure to hold it.
    pub range: Interval,
    /// Its median, and the range of the values that were seen.
    pub value: f64,
    pub spread: f64,
    /// Whether it could be constant over most samples without being so over all.
    pub has_steps: bool,
    /// The usual bound on its rounding error.
    pub rounding: f64,
    /// For each comparison in it, whether the two sides are taken to be equal.
    pub ties: Vec<Expr>,
}

enum Bracket {
    Expect { x: usize, typical: Typical },
    Cov { x: usize, y: usize, product: usize, typical: [Typical; 2] },
}

/// A formula in brackets, ready to be estimated from the moments of its features.
pub struct Target {
    formula: Expr,
    pub features: Vec<Expr>,
    /// One for each of the tape's inputs that is not a constant.
    brackets: Vec<Bracket>,
    constants: Vec<Option<f64>>,
    /// Gives the value, and then its derivative by each bracket.
    tape: Tape,
}

/// The outermost brackets of a target.
pub fn brackets(target: &Expr) -> Vec<Expr> {
    let mut parts = target.parts(|e| e.as_op().is_some());
    parts.retain(|e| e.as_op().is_none() && e.as_number().is_none());
    parts
}

/// `x` averaged over a sample of `m`, if it is of one subject.
pub fn averaged(x: &Expr, m: u64) -> Expr {
    if x.has(Vars::SUBJECT) { x.sum() / m as i64 } else { x.clone() }
}

impl Target {
    /// `typical` has a value for each argument of the outermost brackets, about which it is centred.
    pub fn new(target: &Expr, m: u64, typical: &HashMap<Expr, Typical>) -> Self {
        let (listed, mut features) = (brackets(target), Vec::<Expr>::new());
        let mut feature = |x: &Expr| {
            let x = averaged(x, m);
            features.iter().position(|known| *known == x).unwrap_or_else(|| {
                features.push(x);
                features.len() - 1
            })
        };
        let centred = |x: &Expr| typical[x].formula.binary(Op::Sub, Expr::float(typical[x].value));
        let (mut brackets, mut roots) = (Vec::new(), vec![target.clone()]);
        for bracket in &listed {
            brackets.push(match (bracket.head(), bracket.args()) {
                (Head::Cov, [x, y]) => Bracket::Cov {
                    x: feature(&centred(x)),
                    y: feature(&centred(y)),
                    product: feature(&centred(x).binary(Op::Mul, centred(y))),
                    typical: [typical[x].clone(), typical[y].clone()],
                },
                (_, args) => Bracket::Expect {
                    x: feature(&centred(&args[0])),
                    typical: typical[&args[0]].clone(),
                },
            });
            roots.push(slope(target, bracket));
        }
        let tape = Tape::new(&roots, |_| false);
        let constant = |e: &Expr| (!listed.contains(e)).then(|| e.constant());
        let constants = tape.inputs.iter().map(constant).collect();
        Self { formula: target.clone(), features, brackets, constants, tape }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &Typical> {
        self.brackets.iter().flat_map(|bracket| match bracket {
            Bracket::Expect { typical, .. } => std::slice::from_ref(typical),
            Bracket::Cov { x, y, typical, .. } => &typical[usize::from(x == y)..],
        })
    }

    /// The estimate of each bracket, from the features' means. Covariances are unbiased.
    fn estimates(&self, means: &[f64], summary: &Summary) -> Vec<f64> {
        let estimate = |bracket: &Bracket| match *bracket {
            Bracket::Expect { x, ref typical } => typical.value + means[x],
            Bracket::Cov { x, y, product, .. } => {
                let value = means[product] - means[x] * means[y] + summary.covariance(x, y);
                if x == y && value < 0.0 { 0.0 } else { value }
            }
        };
        self.brackets.iter().map(estimate).collect()
    }

    /// The value at these brackets, and its derivative by each.
    fn at(&self, brackets: &[f64]) -> (f64, Vec<f64>) {
        let mut brackets = brackets.iter().copied();
        let inputs = self.constants.iter().filter_map(|x| x.or_else(|| brackets.next()));
        let mut slots: Vec<f64> = inputs.collect();
        let value = *self.tape.run(&mut slots);
        (value, self.tape.outputs[1..].iter().map(|&slot| slots[slot]).collect())
    }

    /// The derivative by each feature's mean. A bracket's slope counts as 0 if it has none.
    pub fn weights(&self, summary: &Summary) -> Vec<f64> {
        let (_, slopes) = self.at(&self.estimates(&summary.means, summary));
        let mut weights = vec![0.0; self.features.len()];
        for (bracket, slope) in self.brackets.iter().zip(slopes).filter(|(_, s)| s.is_finite()) {
            match *bracket {
                Bracket::Expect { x, .. } => weights[x] += slope,
                Bracket::Cov { x, y, product, .. } => {
                    weights[product] += slope;
                    weights[x] -= slope * summary.means[y];
                    weights[y] -= slope * summary.means[x];
                }
            }
        }
        weights
    }

    /// The estimate, and its standard error by the delta method.
    pub fn conclude(&self, summary: &Summary) -> Result<Simulated> {
        let estimates = self.estimates(&summary.means, summary);
        let (value, slopes) = self.at(&estimates);
        if !value.is_finite() {
            return Err(Error::out_of_reach(
                "the formula has no value at the simulated moments, as when no draw meets a \
                 condition; try more replicates",
            ));
        }
        let slopes: Vec<f64> =
            slopes.iter().map(|&s| if s.is_finite() { s } else { 0.0 }).collect();
        let weights = self.weights(summary);
        let (mut linear, mut uncancelled) = (0.0, 0.0);
        for (i, j) in (0..weights.len()).flat_map(|i| (0..weights.len()).map(move |j| (i, j))) {
            let term = weights[i] * weights[j] * summary.covariance(i, j);
            (linear, uncancelled) = (linear + term, uncancelled + term.abs());
        }
        let (rounding, noise) = (self.rounding(&estimates, &slopes), 1e-13 * uncancelled);
        let variance = linear.max(noise) + self.second_order(&slopes, summary).max(0.0);
        let is_constant = linear <= noise || (linear * summary.n).sqrt() <= rounding;
        let unseen = self.unseen(&slopes, summary, is_constant);
        let se = libm::hypot(variance.sqrt(), rounding + unseen);
        if !se.is_finite() {
            return Err(overflow());
        }
        let (known, replicates) = (self.error_of_constants(&estimates, value)?, summary.n as u64);
        let mut found = Simulated {
            value,
            se: se + known,
            doubt: None,
            dominance: 1.0,
            is_constant: false,
            replicates,
        };
        let share = (summary.farthest(&weights) / summary.n).powi(2) / linear * summary.n
            / (summary.n - 1.0);
        if let Some(spread) = self.curvature(value, &weights, summary, rounding) {
            let why = "the formula bends or jumps within a few standard errors of the estimate";
            (found.se, found.doubt) = (se.max(spread) + known, Some(why.into()));
        } else if is_constant {
            found.value = if value.abs() <= rounding { 0.0 } else { value };
            (found.is_constant, found.doubt) = (true, Some("the replicates do not vary".into()));
        } else if share > GUARD {
            let percent = 100.0 * share.min(1.0);
            let doubt = format!("one replicate supplies {percent:.1}% of the sum of squares");
            (found.dominance, found.doubt) = (share / GUARD, Some(doubt));
        }
        Ok(found)
    }

    /// How far the value can move as the numbers outside the brackets run over their ranges.
    fn error_of_constants(&self, estimates: &[f64], value: f64) -> Result<f64> {
        if !self.formula.contains(|e| *e.head() == Head::Op(Op::Within)) {
            return Ok(0.0);
        }
        let known: HashMap<Expr, &f64> =
            brackets(&self.formula).into_iter().zip(estimates).collect();
        let range = self.formula.evaluate(|bracket| Interval::point(*known[bracket]));
        let is_sound = range.is_bounded() && !range.maybe_undefined;
        is_sound.then(|| (range.hi - value).max(value - range.lo)).ok_or_else(too_close)
    }

    /// A bound on the value's rounding error, which more replicates need not reduce.
    fn rounding(&self, estimates: &[f64], slopes: &[f64]) -> f64 {
        let size = |bracket: &Bracket| match *bracket {
            Bracket::Expect { ref typical, .. } => typical.rounding,
            Bracket::Cov { typical: [ref x, ref y], .. } => {
                x.rounding * (y.rounding + y.spread) + y.rounding * x.spread
            }
        };
        let parts = self.brackets.iter().zip(estimates).zip(slopes);
        parts.map(|((b, x), slope)| (size(b) + ROUNDING * x.abs()) * slope.abs()).sum()
    }

    /// The error of the brackets on which every replicate agrees, or of all if the whole formula is
    /// constant. Some other value may have a chance of about one in the number of replicates. It is
    /// taken to lie within the range, and no farther off than 1 or the value's own size.
    fn unseen(&self, slopes: &[f64], summary: &Summary, is_constant: bool) -> f64 {
        let reach = |x: &Typical| (x.range.hi - x.range.lo).min(x.value.abs().max(1.0));
        let is_still = |feature, x: &Typical| {
            let spread = (summary.covariance(feature, feature) * summary.n).sqrt();
            x.has_steps && (is_constant || spread <= x.rounding)
        };
        let error = |bracket: &Bracket| match bracket {
            Bracket::Expect { x, typical } if is_still(*x, typical) => reach(typical),
            Bracket::Cov { x, y, typical: [first, second], .. }
                if is_still(*x, first) || is_still(*y, second) =>
            {
                reach(first) * reach(second)
            }
            _ => 0.0,
        };
        self.brackets.iter().zip(slopes).map(|(b, slope)| error(b) * slope.abs() / summary.n).sum()
    }

    /// The variance of the products of means in the covariances. It is all there is in the
    /// variance of a fair coin.
    fn second_order(&self, slopes: &[f64], summary: &Summary) -> f64 {
        let products =
            self.brackets.iter().zip(slopes).filter_map(|(bracket, slope)| match *bracket {
                Bracket::Cov { x, y, .. } => Some((x, y, slope)),
                Bracket::Expect { .. } => None,
            });
        let c = |i, j| summary.covariance(i, j);
        let row = |(x, y, g): (usize, usize, &f64)| -> f64 {
            products.clone().map(|(u, v, h)| g * h * (c(x, u) * c(y, v) + c(x, v) * c(y, u))).sum()
        };
        products.clone().map(row).sum()
    }

    /// Tries the formula at means scattered 2.5 times as widely as their errors. If it strays from
    /// its tangent there, gives the spread of its values.
    fn curvature(
        &self,
        value: f64,
        weights: &[f64],
        summary: &Summary,
        rounding: f64,
    ) -> Option<f64> {
        const TRIES: usize = 64;
        const WIDER: f64 = 2.5;
        let (centre, root) = (self.estimates(&summary.means, summary), square_root(summary));
        let mut random = Pcg64::seed_from_u64(0);
        let (mut straight, mut astray, mut whole, mut is_broken) = (0.0, 0.0, 0.0, false);
        for _ in 0..TRIES {
            let mut normal = || 2.0 * (random.random::<[f64; 3]>().iter().sum::<f64>() - 1.5);
            let z: Vec<f64> = root.iter().map(|_| WIDER * normal()).collect();
            let shifts: Vec<f64> = root.iter().map(|row| dot(row, &z)).collect();
            // Each bracket moves along its own tangent: `second_order` has dealt with the rest.
            let moved = self.brackets.iter().zip(&centre).map(|(bracket, at)| match *bracket {
                Bracket::Expect { x, .. } => at + shifts[x],
                Bracket::Cov { x, y, product, .. } => {
                    at + shifts[product]
                        - shifts[x] * summary.means[y]
                        - shifts[y] * summary.means[x]
                }
            });
            let (change, tangent) =
                (self.at(&moved.collect::<Vec<_>>()).0 - value, dot(weights, &shifts));
            is_broken |= !change.is_finite();
            if change.is_finite() {
                straight += tangent * tangent;
                astray += (change - tangent) * (change - tangent);
                whole += change * change;
            }
        }
        let noise = rounding + ROUNDING * value.abs();
        let allowed = straight / 16.0 + TRIES as f64 * noise * noise;
        (is_broken || astray > allowed).then(|| (whole / TRIES as f64).sqrt())
    }
}

pub fn too_close() -> Error {
    Error::out_of_reach("a constant in it is too close to where it has no value")
}

pub fn overflow() -> Error {
    Error::out_of_reach(
        "the simulated values pass the range of doubles, 1e-308 to 1e308, or are lost to rounding",
    )
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// The rows of Cholesky's factor of the covariance of the means, which may be singular.
fn square_root(summary: &Summary) -> Vec<Vec<f64>> {
    let mut rows: Vec<Vec<f64>> = Vec::new();
    for i in 0..summary.means.len() {
        let mut row = Vec::new();
        for (j, above) in rows.iter().enumerate() {
            let left = summary.covariance(i, j) - dot(&row, above);
            row.push(if above[j] > 0.0 { left / above[j] } else { 0.0 });
        }
        let left = summary.covariance(i, i) - dot(&row, &row);
        row.push(if left > 1e-13 * summary.covariance(i, i) { left.sqrt() } else { 0.0 });
        rows.push(row);
    }
    rows
}

/// The derivative of `target` by one of its brackets: a central difference if there is no formula.
fn slope(target: &Expr, bracket: &Expr) -> Expr {
    let with = |value: Expr| {
        target.rewrite(|e| {
            e.as_op().is_none().then(|| if e == bracket { value.clone() } else { e.clone() })
        })
    };
    let (spare, step) = (Var::Spare(0), bracket / 1_000_000);
    match with(spare.into()).derivative(spare) {
        Ok(slope) => slope.substitute(spare, bracket),
        Err(_) => (with(bracket + &step) - with(bracket - &step)) / (2 * step),
    }
}
