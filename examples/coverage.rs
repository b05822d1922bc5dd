//! Measures how often the default intervals of `estimate mean` cover the truth, and prints the
//! table in `docs/estimating.md`: `cargo run --release --example coverage [REPLICATES]`.

use latentcheck::estimate::{MeanOptions, Subjects, mean};
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Distribution, Gamma, LogNormal, Normal, Poisson};
use rand_pcg::Pcg64;
use rayon::prelude::*;

const SUBJECTS: [usize; 3] = [10, 25, 100];
const ESTIMATORS: [&str; 3] = ["mu1", "mu2", "mu3_star"];

type Family = (&'static str, fn(f64, &mut Pcg64) -> f64);

struct Design {
    family: Family,
    prior: String,
    draw: Box<dyn Fn(&mut Pcg64) -> f64 + Sync>,
    truth: f64,
    /// Sizes are uniform from 1 to this.
    largest: u32,
}

fn designs() -> Vec<Design> {
    fn design(
        family: Family,
        (prior, law, truth): (String, impl Distribution<f64> + Sync + 'static, f64),
        largest: u32,
    ) -> Design {
        Design { family, prior, draw: Box::new(move |rng| law.sample(rng)), truth, largest }
    }
    let bernoulli: Family = ("bernoulli", |a, rng| rng.random_bool(a).into());
    let poisson: Family = ("poisson", |a, rng| Poisson::new(a).map_or(0.0, |law| law.sample(rng)));
    let gaussian: Family = ("normal(1)", |a, rng| Normal::new(a, 1.0).unwrap().sample(rng));
    let waits: Family = ("gamma(1)", |a, rng| a * Gamma::new(1.0, 1.0).unwrap().sample(rng));
    let beta = |p, q| (format!("beta({p}, {q})"), Beta::new(p, q).unwrap(), p / (p + q));
    let gamma = |shape: f64, rate: f64| {
        (format!("gamma({shape}, {rate})"), Gamma::new(shape, 1.0 / rate).unwrap(), shape / rate)
    };
    let normal = |sd| (format!("normal(0, {sd})"), Normal::new(0.0, sd).unwrap(), 0.0);
    let lognormal = |sd: f64| {
        (format!("lognormal(0, {sd})"), LogNormal::new(0.0, sd).unwrap(), libm::exp(sd * sd / 2.0))
    };
    vec![
        design(bernoulli, beta(2.0, 3.0), 5),
        design(bernoulli, beta(1.0, 9.0), 5),
        design(bernoulli, beta(1.0, 9.0), 20),
        design(bernoulli, beta(0.5, 0.5), 20),
        design(bernoulli, beta(0.3, 2.0), 20),
        design(bernoulli, beta(0.3, 2.0), 100),
        design(bernoulli, beta(0.2, 4.0), 20),
        design(bernoulli, beta(0.2, 4.0), 100),
        design(bernoulli, beta(0.1, 5.0), 1000),
        design(bernoulli, beta(0.05, 0.5), 1000),
        design(bernoulli, beta(20.0, 0.3), 200),
        design(bernoulli, beta(0.2, 0.6), 20),
        design(bernoulli, beta(1.0, 3.0), 100),
        design(gaussian, normal(1.0), 5),
        design(gaussian, normal(0.2), 20),
        design(poisson, gamma(4.0, 1.0), 8),
        design(poisson, gamma(1.0, 0.5), 8),
        design(poisson, gamma(0.5, 2.5), 8),
        design(poisson, gamma(0.25, 0.05), 8),
        design(poisson, lognormal(1.0), 8),
        design(poisson, lognormal(1.5), 8),
        design(waits, gamma(2.0, 1.0), 8),
    ]
}

/// Whether each estimator's interval covers the truth. No interval counts as a miss.
fn covers(design: &Design, m: usize, seed: u64) -> [bool; 3] {
    let rng = &mut Pcg64::seed_from_u64(seed);
    let subject = |_| {
        let (a, size) = ((design.draw)(rng), rng.random_range(1..=design.largest));
        (0..size).map(|_| design.family.1(a, rng)).collect::<Vec<_>>()
    };
    let results =
        mean(&(0..m).map(subject).collect::<Subjects>(), &MeanOptions::default()).unwrap();
    ESTIMATORS.map(|name| {
        let ends = results.row(None, name).and_then(|row| row.lower.zip(row.upper));
        ends.is_some_and(|(lower, upper)| (lower..=upper).contains(&design.truth))
    })
}

fn main() {
    let replicates = std::env::args().nth(1).map_or(10_000, |text| text.parse().expect("a count"));
    println!("| Family | Prior | Sizes | m = 10 | m = 25 | m = 100 |\n|---|---|---|---|---|---|");
    for design in designs() {
        let cells = SUBJECTS.map(|m| {
            let hits: Vec<_> =
                (0..replicates).into_par_iter().map(|i| covers(&design, m, i)).collect();
            let share =
                |k: usize| hits.iter().filter(|hit| hit[k]).count() as f64 / replicates as f64;
            [0, 1, 2].map(|k| format!("{:.1}", 100.0 * share(k))).join(", ")
        });
        let Design { family: (family, _), prior, largest, .. } = design;
        println!("| `{family}` | `{prior}` | 1 to {largest} | {} |", cells.join(" | "));
    }
}
