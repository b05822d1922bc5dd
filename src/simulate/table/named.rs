//! The densities and masses of the named laws, written from their definitions. The exact routes have
//! their own, so that a slip in either shows as a disagreement.

use crate::lang::{Continuous, Counting, Expr, Var};
use crate::number::Op;
use crate::{Error, Result};
use libm::{lgamma, log, log1p};

/// The most counts that are listed one by one.
const MOST_COUNTS: usize = 1 << 16;
pub const MOST_TYPED: f64 = 4096.0;

/// A law's density in [`Var::Argument`], up to a factor.
pub fn density(law: &Continuous) -> Expr {
    let x = Expr::from(Var::Argument);
    let standard = |location: &Expr, scale: &Expr| (&x - location) / scale;
    let normal = |z: Expr| (z.pow(2) / -2).exp();
    match law {
        Continuous::Uniform { .. } => 1.into(),
        Continuous::Beta { p, q } => (1 - &x).pow(q - 1) * x.pow(p - 1),
        Continuous::Gamma { shape, scale } => x.pow(shape - 1) / (&x / scale).exp(),
        Continuous::InverseGamma { shape, scale } => 1 / (x.pow(shape + 1) * (scale / &x).exp()),
        Continuous::Normal { mean, sd } => normal(standard(mean, sd)),
        Continuous::Lognormal { meanlog, sdlog } => normal((x.log() - meanlog) / sdlog) / &x,
        Continuous::Student { df, location, scale } => {
            1 / (standard(location, scale).pow(2) / df + 1).pow((df + 1) / 2)
        }
        Continuous::Logistic { location, scale } => {
            let tail = (-standard(location, scale).unary(Op::Abs)).exp();
            &tail / (1 + &tail).pow(2)
        }
        Continuous::Laplace { location, scale } => {
            1 / standard(location, scale).unary(Op::Abs).exp()
        }
        Continuous::Weibull { shape, scale } => {
            (&x / scale).pow(shape - 1) / (&x / scale).pow(shape).exp()
        }
        Continuous::Typed { kernel, .. } => kernel.clone(),
    }
}

/// The counts from `from` to `to` that have any share of that stretch's mass, each with the logarithm
/// of its mass up to a term that depends on the law alone.
pub fn masses(law: &Counting, from: f64, to: f64) -> Result<Vec<(f64, f64)>> {
    let value = |e: &Expr| e.constant::<f64>();
    let top = law.top().as_ref().map_or(f64::INFINITY, value);
    let (from, to) = (from.max(value(&law.least())), to.min(top));
    let times_log = |n: f64, x: f64| if n == 0.0 { 0.0 } else { n * log(x) };
    let choose = |n: f64, k: f64| lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0);
    // Beyond this size, the logarithms of factorials leave a mass too few digits.
    let small = |x: f64| if x < 1e7 { Ok(x) } else { Err(too_many()) };
    let (centre, log_mass): (f64, Box<dyn Fn(f64) -> f64>) = match law {
        Counting::Uniform { .. } => (0.0, Box::new(|_| 0.0)),
        Counting::Poisson { rate } => {
            let rate = small(value(rate))?;
            (rate, Box::new(move |k| times_log(k, rate) - lgamma(k + 1.0)))
        }
        Counting::Binomial { p, .. } => {
            let (n, p, q) = (small(top)?, value(p), value(&(1 - p)));
            (n * p, Box::new(move |k| choose(n, k) + times_log(k, p) + times_log(n - k, q)))
        }
        Counting::NegBinomial { r, odds } => {
            let (r, odds) = (small(value(r))?, value(odds));
            let log_mass = move |k| choose(k + r - 1.0, k) + times_log(k, odds) - k * log1p(odds);
            ((r - 1.0) * odds, Box::new(log_mass))
        }
        Counting::Hypergeometric { white, black, drawn } => {
            let (white, black, n) = (small(value(white))?, small(value(black))?, value(drawn));
            let centre = (n + 1.0) * (white + 1.0) / (white + black + 2.0);
            (centre, Box::new(move |k| choose(white, k) + choose(black, n - k)))
        }
        Counting::Typed { kernel, .. } if top <= MOST_TYPED => {
            let log = super::chart::logarithm(kernel, top);
            let all = (from as i64..=to as i64).map(|k| k as f64);
            let listed: Vec<_> = all.map(|k| (k, log(k))).collect();
            if listed.iter().any(|(_, log)| log.is_nan() || *log == f64::INFINITY) {
                return Err(Error::out_of_reach(format!(
                    "the mass `{kernel}` cannot be simulated"
                )));
            }
            return Ok(listed);
        }
        Counting::Typed { .. } => return Err(too_many()),
    };
    // Each named mass has one peak, which is within a step of `centre`.
    let start = small(centre.floor().max(from).min(to))?;
    let (negligible, mut listed) = (log_mass(start) - 50.0, Vec::new());
    for (first, step) in [(start, -1.0), (start + 1.0, 1.0)] {
        let counts = (0..=MOST_COUNTS).map(|i| first + step * i as f64);
        let within = counts.take_while(|k| (from..=to).contains(k)).map(|k| (k, log_mass(k)));
        listed.extend(within.take_while(|&(k, log)| log > negligible || (k - start).abs() <= 1.0));
    }
    if listed.len() > MOST_COUNTS { Err(too_many()) } else { Ok(listed) }
}

fn too_many() -> Error {
    Error::out_of_reach("a law has too many counts to list")
}
