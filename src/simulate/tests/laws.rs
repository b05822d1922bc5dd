//! The generator, the elementary functions, and the laws of sizes and data.

use super::{assert_agrees, assert_fits, cases, spec, subjects};
use crate::ModelSpec;
use crate::simulate::draw::counts::{LARGE, binomial_mass, poisson_exponent, propose};
use crate::simulate::draw::stream::{Generator, Stream};
use crate::simulate::program::lanes::{self, splat};
use fearless_simd::{Level, SimdFloat, dispatch};
use rand::{RngExt, SeedableRng};
use rand_distr::Distribution;
use rand_pcg::Pcg64;
use statrs::distribution::{
    Binomial, ContinuousCDF, Discrete, DiscreteCDF, Gamma, NegativeBinomial, Normal, Poisson,
};
use std::f64::consts::PI;

#[track_caller]
fn fits(spec: &ModelSpec, variable: usize, cdf: impl Fn(f64) -> f64) {
    let draws = subjects(spec, variable + 1, cases(100_000));
    assert_fits(&format!("{spec:?}"), draws.iter().map(|subject| subject[variable]).collect(), cdf);
}

fn whole(law: impl DiscreteCDF<u64, f64>) -> impl Fn(f64) -> f64 {
    move |x| law.cdf(x as u64)
}

fn normal(mean: f64, variance: f64) -> impl Fn(f64) -> f64 {
    move |x| Normal::new(mean, variance.sqrt()).unwrap().cdf(x)
}

fn at(family: &str, a: f64, n: u64) -> ModelSpec {
    spec(family, &format!("point({a})"), &n.to_string(), 1)
}

#[test]
fn the_generator_gives_its_authors_first_outputs() {
    let mut stream = Stream::new(Level::new(), 0, 0);
    stream.state = [1, 2, 3, 4].map(|word| [word; 8]);
    let outputs = dispatch!(stream.level, simd => {
        let mut generator = Generator::open(simd, &stream);
        [(); 5].map(|()| generator.bits()[5])
    });
    assert_eq!(
        outputs,
        [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205]
    );
}

#[test]
fn elementary_functions_agree_with_libm() {
    let mut random = Pcg64::seed_from_u64(1);
    for _ in 0..cases(20_000) {
        let u = random.random::<f64>() - 0.5;
        let x = u * [1416.0, 2.0, 1e-6][random.random_range(0..3)];
        let found = dispatch!(Level::new(), simd => {
            [lanes::exp(splat(simd, x)), lanes::log(splat(simd, libm::exp(x))), lanes::sin_pi(splat(simd, u))].map(|x| x[0])
        });
        for (found, truth) in
            found.into_iter().zip([libm::exp(x), libm::log(libm::exp(x)), libm::sin(PI * u)])
        {
            assert!(
                (found - truth).abs() <= 3.0 * f64::EPSILON * truth.abs(),
                "{found} for {truth} at {x}"
            );
        }
    }
}

#[test]
fn the_hat_of_large_counts_lies_above_their_masses() {
    let mut random = Pcg64::seed_from_u64(2);
    for case in 0..cases(300) {
        let mean = LARGE * 1e4f64.powf(random.random::<f64>().powi(4));
        let n = (2.0 * mean / random.random::<f64>().powi(case as i32 % 4)).ceil();
        let p = if case % 5 == 0 { 0.0 } else { mean / n };
        for u in (1..2000).map(|i| f64::from(i) / 2000.0) {
            let [k, hat, mass] = dispatch!(Level::new(), simd => {
                let [u, mean, n, share] = [u, mean, n, p].map(|x| splat(simd, x));
                let (k, hat) = propose(u, mean, share);
                [k, hat, if p == 0.0 { lanes::exp(poisson_exponent(k, mean)) * (k + 1.0).sqrt() / mean } else { binomial_mass(k, n, mean) }].map(|x| x[0])
            });
            if k >= 0.0 && (k <= n || p == 0.0) {
                assert!(mass <= hat, "{mass} above {hat} at {k}, for mean {mean} and p {p}");
                let truth = if p == 0.0 {
                    Poisson::new(mean).unwrap().pmf(k as u64)
                } else {
                    Binomial::new(p, n as u64).unwrap().pmf(k as u64)
                };
                let error = (mass / (2.0 * PI).sqrt() - truth).abs();
                assert!(
                    n > 1000.0 || error < 1e-12,
                    "mass off by {error} at {k}, for mean {mean} and p {p}"
                );
            }
        }
    }
}

#[test]
fn totals_fit() {
    for (n, p) in [
        (1, 0.3),
        (5, 0.9),
        (20, 0.5),
        (47, 0.5),
        (48, 0.5),
        (100, 0.1),
        (200, 0.97),
        (5000, 0.6),
        (5000, 0.001),
    ] {
        fits(&at("bernoulli", p, n), 2, whole(Binomial::new(p, n).unwrap()));
    }
    fits(&at("bernoulli", 3e-15, 10u64.pow(15)), 2, whole(Poisson::new(3.0).unwrap()));
    fits(&at("bernoulli", 0.25, 10u64.pow(15)), 2, normal(2.5e14, 1.875e14));
    for mean in [0.01, 3.0, 23.9, 24.0, 100.0, 5000.0] {
        fits(&at("poisson", mean / 2.0, 2), 2, whole(Poisson::new(mean).unwrap()));
    }
    fits(&at("poisson", 1e14, 1), 2, normal(1e14, 1e14));
    fits(&at("normal(2)", -1.0, 3), 2, normal(-3.0, 12.0));
    for (shape, n) in [(0.2, 2), (1.0, 1), (2.5, 4), (3.0, 1000)] {
        let law = Gamma::new(shape * n as f64, shape / 7.0).unwrap();
        let tiny = |x: f64| (x * law.rate()).powf(law.shape()) / libm::tgamma(law.shape() + 1.0);
        fits(&at(&format!("gamma({shape})"), 7.0, n), 2, |x| {
            if x < 1e-9 { tiny(x) } else { law.cdf(x) }
        });
    }
    fits(&at("gamma(1e6)", 1.0, 10u64.pow(9)), 2, normal(1e9, 1e3));
    for (r, a, n) in [(0.1, 2.0, 1), (2.0, 3.0, 4), (1.5, 40.0, 20)] {
        let law = NegativeBinomial::new(r * n as f64, r / (r + a)).unwrap();
        fits(&at(&format!("negbinomial({r})"), a, n), 2, whole(law));
    }
    fits(&at("uniform", 0.5, 2), 2, |x| {
        if x < 1.0 { x * x / 2.0 } else { 1.0 - (2.0 - x).powi(2) / 2.0 }
    });
}

#[test]
fn small_and_large_means_mix_in_one_column() {
    fits(&spec("bernoulli", "uniform(0, 1)", "199", 1), 2, |y| (y + 1.0) / 200.0);
    fits(&spec("poisson", "gamma(1, 1 / 30)", "1", 1), 2, |y| 1.0 - (30.0f64 / 31.0).powf(y + 1.0));
}

#[test]
fn sizes_fit() {
    let sized = |size| spec("bernoulli", "uniform(0, 1)", size, 1);
    fits(&sized("uniform(3, 22)"), 1, |n| (n - 2.0) / 20.0);
    fits(&sized("2 + poisson(3)"), 1, |n| Poisson::new(3.0).unwrap().cdf(n as u64 - 2));
    fits(&sized("binomial(3000, 0.4)"), 1, whole(Binomial::new(0.4, 3000).unwrap()));
    fits(&sized("negbinomial(0.5, 20)"), 1, whole(NegativeBinomial::new(0.5, 0.5 / 20.5).unwrap()));
    fits(&sized("1 + binomial(4, a)"), 1, |n| n / 5.0);
    fits(&sized("1 + (a > 0.7)"), 1, |n| if n < 2.0 { 0.7 } else { 1.0 });
    let mixed =
        |n: f64| (n + 1.0).min(2.0) / 8.0 + f64::from(n >= 5.0) / 2.0 + f64::from(n >= 9.0) / 4.0;
    fits(&sized("mix(a / 2: uniform(0, 1), 1 / 2: 5, (1 - a) / 2: 9)"), 1, mixed);
    assert_agrees(&sized("1 + binomial(4, a)"), "Cov[N, a]", 100_000, 1.0 / 3.0);
}

#[test]
fn a_condition_tilts_the_prior() {
    let seen = spec("bernoulli", "uniform(0, 1)", "2", 1).given("Y >= 1");
    fits(&seen, 0, |a| 1.5 * (a * a - a * a * a / 3.0));
    fits(&spec("poisson", "point(1)", "poisson(0.1)", 1).given("N >= 1"), 1, |n| {
        1.0 - Poisson::new(0.1).unwrap().sf(n as u64) / -(-0.1f64).exp_m1()
    });
    // Two uniform observations that sum to over 1 differ by less than two that are free.
    assert_agrees(
        &spec("uniform", "point(0.5)", "2", 1).given("Y > 1.5"),
        "E[S2]",
        100_000,
        1.0 / 48.0,
    );
}

/// `S2`, and its ratio to the mean, against the same from single observations by `rand_distr`.
#[test]
fn sample_variances_fit_those_of_single_observations() {
    let gamma = |shape: f64, mean: f64, random: &mut Pcg64| {
        rand_distr::Gamma::new(shape, mean / shape).unwrap().sample(random)
    };
    let poisson = |mean: f64, random: &mut Pcg64| {
        rand_distr::Poisson::new(mean.max(1e-300)).unwrap().sample(random)
    };
    type Observe<'a> = &'a dyn Fn(&mut Pcg64) -> f64;
    let families: [(&str, f64, Observe); 8] = [
        ("poisson", 0.3, &|random| poisson(0.3, random)),
        ("poisson", 60.0, &|random| poisson(60.0, random)),
        ("negbinomial(0.7)", 4.0, &|random| poisson(gamma(0.7, 4.0, random), random)),
        ("gamma(2)", 3.0, &|random| gamma(2.0, 3.0, random)),
        ("gamma(0.3)", 3.0, &|random| gamma(0.3, 3.0, random)),
        ("gamma(0.04)", 3.0, &|random| gamma(0.04, 3.0, random)),
        ("normal(2)", 50.0, &|random| rand_distr::Normal::new(50.0, 2.0).unwrap().sample(random)),
        ("uniform", 3.0, &|random| 6.0 * random.random::<f64>()),
    ];
    let mut random = Pcg64::seed_from_u64(3);
    // Normal subjects take another method where some are large.
    let runs = families.iter().map(|family| (family, "uniform(2, 9)"));
    for (&(family, a, observe), size) in
        runs.chain([(&families[6], "mix(0.3: 2, 0.6: uniform(3, 5), 0.1: 24)")])
    {
        let ours = subjects(&spec(family, &format!("point({a})"), size, 1), 4, cases(40_000));
        let theirs = ours.iter().map(|&[_, n, ..]| {
            let x: Vec<f64> = (0..n as usize).map(|_| observe(&mut random)).collect();
            let y: f64 = x.iter().sum();
            [a, n, y, x.iter().map(|x| (x - y / n).powi(2)).sum::<f64>() / (n - 1.0)]
        });
        let theirs: Vec<[f64; 4]> = theirs.collect();
        for power in [0, 1] {
            let [ours, theirs] = [&ours, &theirs].map(|subjects| {
                let mut x: Vec<f32> = subjects
                    .iter()
                    .map(|[_, n, y, s2]| (s2 / (0.1 + y / n).powi(power)) as f32)
                    .collect();
                x.sort_unstable_by(f32::total_cmp);
                x
            });
            let below =
                |x: &[f32], at: f32| x.partition_point(|&x| x <= at) as f64 / x.len() as f64;
            let gap = ours
                .iter()
                .step_by(50)
                .map(|&x| (below(&ours, x) - below(&theirs, x)).abs())
                .fold(0.0, f64::max);
            // Kolmogorov and Smirnov's test, at a level of 1e-5.
            assert!(gap * (ours.len() as f64 / 2.0).sqrt() < 2.47, "{family} at {a}: {gap}");
        }
    }
    assert_agrees(&spec("bernoulli", "point(0.3)", "uniform(2, 9)", 1), "E[S2]", 100_000, 0.21);
    assert_agrees(
        &spec("poisson", "point(0.01)", "50 + negbinomial(1, 300)", 1),
        "E[S2]",
        20_000,
        0.01,
    );
}

#[test]
fn a_subject_of_size_0_has_total_0_and_no_variance() {
    for family in ["poisson", "normal(1)", "gamma(0.5)", "negbinomial(2)", "uniform"] {
        for [_, n, y, s2] in subjects(&spec(family, "beta(2, 2)", "uniform(0, 2)", 1), 4, 1000) {
            assert!(
                y.is_finite() && (n > 0.0 || y == 0.0) && s2.is_nan() == (n < 2.0),
                "{family}: {n}, {y}, {s2}"
            );
        }
    }
}
