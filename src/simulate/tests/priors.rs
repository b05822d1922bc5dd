//! Every kind of prior against its distribution function.

use super::{assert_agrees, assert_fits, cases, one, spec, subjects};
use crate::lang::{Expr, Law, Range};
use crate::simulate::draw::stream::Stream;
use crate::simulate::program::lanes::Column;
use crate::simulate::table::alias::{AliasTable, MixturePart};
use crate::simulate::table::cover::{DensityCover, log_mass};
use crate::simulate::table::named::density;
use crate::{Error, ModelSpec};
use statrs::distribution::{Beta, ContinuousCDF, Gamma};
use std::f64::consts::{PI, SQRT_2};

#[track_caller]
fn fits_in(family: &str, prior: &str, cdf: impl Fn(f64) -> f64) {
    let draws = subjects(&ModelSpec::new(family, prior), 1, cases(200_000));
    assert_fits(prior, draws.iter().map(|subject| subject[0]).collect(), cdf);
}

#[track_caller]
fn fits(prior: &str, cdf: impl Fn(f64) -> f64) {
    fits_in("constant", prior, cdf);
}

fn normal(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}

fn beta(p: f64, q: f64) -> impl Fn(f64) -> f64 {
    move |x| Beta::new(p, q).unwrap().cdf(x)
}

fn gamma(shape: f64) -> impl Fn(f64) -> f64 {
    // statrs takes a tiny argument for 0.
    move |x| {
        if x < 1e-12 {
            x.powf(shape) / libm::tgamma(shape + 1.0)
        } else {
            Gamma::new(shape, 1.0).unwrap().cdf(x)
        }
    }
}

fn density_of(prior: &str) -> (Expr, Range) {
    let model = ModelSpec::new("constant", prior).read().unwrap();
    let Law::Continuous(law) = &model.variables[0].law else { panic!("{prior} has no density") };
    (density(law), law.support())
}

fn step(at: f64, x: f64) -> f64 {
    f64::from(x >= at)
}

#[test]
fn named_laws_fit() {
    for (p, q) in [(2.0, 3.0), (10.0, 15.0), (3.0, 1.0), (0.5, 0.5), (2000.0, 3000.0)] {
        fits(&format!("beta({p}, {q})"), beta(p, q));
    }
    fits("beta(0.05, 1)", |x| x.powf(0.05));
    fits("beta(1, 1e9)", |x| -(1e9 * (-x).ln_1p()).exp_m1());
    fits("beta(3e7, 3e7)", |x| normal((x - 0.5) * 2.0 * 6.0000001e7f64.sqrt()));
    for shape in [0.001, 0.05, 1.0, 2.5, 900.0] {
        fits(&format!("gamma({shape}, 3)"), |x| gamma(shape)(3.0 * x));
    }
    fits("inverse_gamma(1.5, 2)", |x| 1.0 - gamma(1.5)(2.0 / x));
    fits("inverse_gamma(0.001, 0.001)", |x| 1.0 - gamma(0.001)(0.001 / x));
    fits("normal(0, 1)", normal);
    fits("normal(1e9 + 0.1, 0.01)", |x| normal((x - 1e9 - 0.1) / 0.01));
    fits("lognormal(1, 3)", |x| normal((x.ln() - 1.0) / 3.0));
    fits("lognormal(230, 0.01)", |x| normal((x.ln() - 230.0) / 0.01));
    fits("uniform(-2, 5)", |x| (x + 2.0) / 7.0);
}

#[test]
fn typed_densities_fit() {
    fits("density(a^369999 * (1 - a)^369999, 0, 1)", |x| {
        normal((x - 0.5) * 2.0 * 740_001f64.sqrt())
    });
    let spike =
        |x: f64| (x + (2.0 * PI).sqrt() * normal((x - 0.3) / 1e-6)) / (1.0 + (2.0 * PI).sqrt());
    fits("density(1 + 1e6 * exp(-((a - 0.3) / 1e-6)^2 / 2), 0, 1)", spike);
    let boxed = |x: f64| (x + 2.0 * ((x - 0.7) / 2e-6 + 0.5).clamp(0.0, 1.0)) / 3.0;
    fits("density(1 + 1e6 * (abs(a - 0.7) < 1e-6), 0, 1)", boxed);
    fits("density((a < 0.2) + 2 * (a > 0.6), 0, 1)", |x| x.min(0.2) + 2.0 * (x - 0.6).max(0.0));
    fits("density(1 / (1 + a^2), -inf, inf)", |x| 0.5 + x.atan() / PI);
    fits("density(a^-1.05, 1, inf)", |x| 1.0 - x.powf(-0.05));
    fits("density(1 / sqrt(1 - a^2), -1, 1)", |x| 0.5 + x.asin() / PI);
    let root = |x: f64| x.signum() * x.abs().sqrt();
    fits("density(abs(a - 0.36)^-0.5, 0, 1)", |x| (root(x - 0.36) + 0.6) / 1.4);
    fits("density(exp(a) / (1 + exp(a))^2, -inf, inf)", |x| 1.0 / (1.0 + (-x).exp()));
    fits("density(exp(-a) - exp(-2 * a), 0, inf)", |x| (-x).exp_m1().powi(2));
    fits("density(exp(-abs(a - 2)), -inf, inf)", |x| {
        0.5 - (x - 2.0).signum() * (-(x - 2.0).abs()).exp_m1() / 2.0
    });
    fits("density(max(0, 1 - abs(a)), -3, inf)", |x| 0.5 + x - x * x.abs() / 2.0);
    let log_share = |x: f64| (-(-x).exp_m1()).ln();
    fits("density(1 / (exp(a) - 1), 0.001, inf)", |x| 1.0 - log_share(x) / log_share(0.001));
    fits("density(exp(a) / (exp(a) - 1)^0.5 / exp(a)^1.5, 0, inf)", |x| (-(-x).exp_m1()).sqrt());
    let bose =
        |x: f64| (1..3000).map(|k| gamma(3.0)(k as f64 * x) / (k as f64).powi(3)).sum::<f64>();
    fits("density(a^2 / (exp(a) - 1), 0, inf)", |x| bose(x) / bose(1e3));
    fits("density(-log(a), 0, 1)", |x| x - x * x.ln());
    fits("density(dnorm(a) * pnorm(a), -inf, inf)", |x| normal(x).powi(2));
    fits("density(dnorm(a - 1000) + 3 * dnorm(a + 1000), -inf, inf)", |x| {
        (normal(x - 1e3) + 3.0 * normal(x + 1e3)) / 4.0
    });
    fits("density(1 / (a * log(a)^2), 0, exp(-1))", |x| -1.0 / x.ln());
    fits_in("negbinomial(2)", "conjugate(3, 1.5)", |x| beta(4.5, 7.0)(x / (x + 2.0)));
}

#[test]
fn laws_made_from_others_fit() {
    fits("mix(0.5: beta(8, 24), 0.5: beta(24, 8))", |x| {
        (beta(8.0, 24.0)(x) + beta(24.0, 8.0)(x)) / 2.0
    });
    fits("mix(0.2: point(0), 0.7: gamma(2, 1), 0.1: point(3))", |x| {
        0.2 + 0.7 * gamma(2.0)(x) + 0.1 * step(3.0, x)
    });
    fits("truncated(normal(0, 1), 30, inf)", |x| 1.0 - normal(-x) / normal(-30.0));
    fits("truncated(gamma(1, 1), 5000, 5001)", |x| (5000.0 - x).exp_m1() / (-1f64).exp_m1());
    let tail = |x: f64| 0.999 * normal(-x) + 0.001 * normal((0.3 - x) / 1.003);
    fits("truncated(mix(0.999: normal(0, 1), 0.001: normal(0.3, 1.003)), 20, inf)", |x| {
        1.0 - tail(x) / tail(20.0)
    });
    let mixed = |x: f64| 0.1 * step(1.0, x) + 0.8 * gamma(0.5)(x);
    let prior = "truncated(mix(0.1: point(1), 0.1: point(9), 0.8: gamma(0.5, 1)), 0, 2)";
    fits(prior, |x| mixed(x) / mixed(2.0));
    let logit = |x: f64| (x / (1.0 - x)).ln();
    fits_in("bernoulli", "natural(normal(-1, 2))", |x| normal((logit(x) + 1.0) / 2.0));
    fits_in("poisson", "natural(uniform(0, 2))", |x| x.ln() / 2.0);
    fits_in("gamma(2)", "natural(uniform(-3, -1))", |x| (3.0 - 2.0 / x) / 2.0);
    let mixed = |x: f64| 0.3 * normal(logit(x)) + 0.6 * x + 0.1 * step(0.5, x);
    let prior = "truncated(mix(0.3: natural(normal(0, 1)), 0.6: uniform(0, 1), 0.1: natural(point(0))), 0, 0.6)";
    fits_in("bernoulli", prior, |x| mixed(x) / mixed(0.6));
}

/// Caps are usually too thin for a test of fit to see, so here the bounds are loose on purpose.
#[test]
fn rejection_is_exact_under_loose_bounds() {
    let loose = |prior| {
        let (density, range) = density_of(prior);
        MixturePart::Density(DensityCover::new(&density, &range, 0.7).unwrap())
    };
    let table = AliasTable::new(vec![(0.3, loose("beta(3, 2)")), (0.7, loose("gamma(4, 1)"))]);
    assert!(table.share_between(0.0, f64::INFINITY) < 0.9);
    let (mut stream, mut draws) = (Stream::new(fearless_simd::Level::new(), 1, 0), Vec::new());
    while draws.len() < cases(400_000) {
        let mut column = Column::ZERO;
        table.draw(&mut stream, &mut column);
        draws.extend_from_slice(&column);
    }
    assert_fits("a loose table", draws, |x| 0.3 * beta(3.0, 2.0)(x) + 0.7 * gamma(4.0)(x));
}

#[test]
fn masses_are_right_to_eleven_digits() {
    let log_beta = |p: f64, q: f64| libm::lgamma(p) + libm::lgamma(q) - libm::lgamma(p + q);
    for (prior, truth) in [
        ("normal(3, 2)", (2.0 * (2.0 * PI).sqrt()).ln()),
        ("beta(0.01, 0.02)", log_beta(0.01, 0.02)),
        ("beta(200, 300)", log_beta(200.0, 300.0)),
        ("density(1 / (1 + a^2), -inf, inf)", PI.ln()),
        ("density(1 + 1e-3 * exp(-((a - 0.3) / 1e-6)^2), 0, 1)", 1e-9 * PI.sqrt()),
        ("density(1 + (a^2 > 0.5), 0, 1)", (2.0 - 0.5f64.sqrt()).ln()),
    ] {
        let (density, range) = density_of(prior);
        let found = log_mass(&density, &range).unwrap();
        assert!((found - truth).abs() < 1e-11, "{prior}: {found} for {truth}");
    }
}

#[test]
fn tiny_shapes_and_narrow_peaks_give_their_moments() {
    let tiny = spec("bernoulli", "beta(0.001, 0.003)", "3", 1);
    assert_agrees(&tiny, "E[a]", 200_000, 0.25);
    assert_agrees(&tiny, "Var[a]", 200_000, 0.186_752_988_047_808_8);
    assert_agrees(&tiny, "E[Ybar]", 200_000, 0.25);
    assert_eq!(one(&tiny, "P[a > 0 and a < 1]", 10_000).unwrap().value, 1.0);
    assert_agrees(
        &spec("constant", "beta(0.01, 0.02)", "1", 1),
        "E[a^5]",
        200_000,
        0.319_908_741_574_670_3,
    );
    assert_agrees(&spec("constant", "gamma(900, 3)", "1", 1), "E[a]", 200_000, 300.0);
    assert_agrees(&spec("constant", "beta(370000, 630000)", "1", 1), "E[a]", 200_000, 0.37);
    assert_agrees(
        &spec("constant", "beta(3e6, 7e6)", "1", 1),
        "P[a < 0.3]",
        200_000,
        0.500_036_706_177_615_5,
    );
}

#[test]
fn digits_that_the_draws_lose_cast_doubt() {
    for (prior, text) in [
        ("beta(1, 0.02)", "E[log(1 - a)]"),
        ("gamma(0.001, 1)", "E[log(a)]"),
        ("natural(normal(5, 20))", "E[theta]"),
    ] {
        let family = if prior.starts_with("gamma") { "poisson" } else { "bernoulli" };
        let doubt = one(&spec(family, prior, "1", 1), text, 50_000).unwrap().doubt;
        assert!(doubt.is_some_and(|why| why.contains("too close")), "{text} under {prior}");
    }
    assert_agrees(
        &spec("bernoulli", "beta(0.2, 0.6)", "1", 1),
        "E[log(1 - a)]",
        200_000,
        -0.575_610_647_187_052,
    );
}

#[test]
fn improper_densities_are_refused() {
    for prior in [
        "density(1 / a, 0, 1)",
        "density(1, 0, inf)",
        "density(1 / abs(a^2 - 2), 0, 2)",
        "density(a > 2, 0, 1)",
    ] {
        let result = one(&spec("constant", prior, "1", 1), "P[a < 0.5]", 1000);
        assert!(
            matches!(result, Err(Error::OutOfReach(_) | Error::Input(_))),
            "{prior}: {result:?}"
        );
    }
}
