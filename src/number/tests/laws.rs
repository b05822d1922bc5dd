//! The functions of laws against identities, and the quick forms against the general ones.

use super::*;
use crate::thorough::cases;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn meets(x: &Ball, y: &BigBall) -> bool {
    x.is_known() && y.is_known() && BigBall::from_ball(x).sub(y).sign().is_none_or(|s| s.is_eq())
}

#[test]
fn quick_forms_hold_the_general_ones() {
    let mut rng = Pcg64::seed_from_u64(4);
    for _ in 0..cases(1000) {
        let x = rng.random_range(-17.0..17.0);
        for (op, x) in [(Pnorm, x), (Pnorm, x / 20.0), (Lgamma, libm::exp(x / 3.0))] {
            let quick = Ball::float(x).unary(op);
            assert!(meets(&quick, &BigBall::float(x).unary(op)), "{op:?}({x}) = {quick:?}");
            assert!(op == Lgamma || quick.spread() < 1e-14, "{op:?}({x}) = {quick:?}");
        }
    }
}

#[test]
fn quantiles_invert_distribution_functions_at_every_shape() {
    let shapes = [1e-3, 0.3, 1.0, 4.5, 250.0, 1e7].map(Ball::float);
    for level in [1e-300, 1e-9, 0.2, 0.5, 0.6, 0.999, 1.0 - 1e-15] {
        let pairs = shapes.iter().flat_map(|p| shapes.iter().map(move |q| (Qbeta, Pbeta, p, q)));
        for (inverse, op, p, q) in pairs.chain(shapes.iter().map(|p| (Qgamma, Pgamma, p, p))) {
            let x = Ball::apply(inverse, &Ball::float(level), p, q);
            let case = format!("{inverse:?}({level:e}, {p:?}, {q:?}) = {x:?}");
            assert!(x.spread() < 1e-12, "{case}");
            assert!(meets(&Ball::apply(op, &x, p, q), &BigBall::float(level)), "{case}");
        }
    }
}

#[test]
fn beta_tails_with_whole_shapes_are_binomial_sums() {
    let [x, p, q] = [0.25, 2.0, 3.0].map(Rational::float);
    assert_eq!(Rational::apply(Pbeta, &x, &p, &q), Rational::float(67.0 / 256.0));
}

/// Values from mpmath, through the names that users type.
#[test]
fn named_functions_take_the_arguments_of_r() {
    let value = |text: &str| crate::lang::Scope::default().read(text).unwrap().constant::<Ball>();
    let cases = [
        ("expit(2)", 0.880_797_077_977_88),
        ("tanh(0.7)", 0.604_367_777_117_16),
        ("atanh(0.7)", 0.867_300_527_694_05),
        ("trigamma(3)", 0.394_934_066_848_23),
        ("lbeta(2, 3.5)", -2.756_840_365_271_6),
        ("dnorm(1, 2, 3)", 0.125_794_409_231),
        ("pnorm(1, 2)", 0.158_655_253_931_46),
        ("qnorm(0.9, 2, 3)", 5.844_654_696_633_8),
        ("pgamma(-1, 2)", 0.0),
        ("pgamma(1, 2, 3)", 0.800_851_726_528_54),
        ("qgamma(0.3, 2, 3)", 0.365_783_070_234_5),
        ("pchisq(3, 5)", 0.300_014_164_121_37),
        ("qchisq(0.95, 3)", 7.814_727_903_251_2),
        ("pf(3, 3, 10)", 0.918_253_048_190_18),
        ("pf(-9, 3, 10)", 0.0),
        ("qf(0.95, 3, 10)", 3.708_264_819_046_8),
        ("pbinom(3.5, 10, 0.3)", 0.649_610_718_4),
        ("pbinom(10, 10, 1)", 1.0),
        ("ppois(2.5, 3)", 0.423_190_081_126_84),
        ("ppois(0, 0)", 1.0),
        ("log(1 - pnorm(40))", -804.608_442_013_75),
        ("qnorm(pnorm(40))", 40.0),
        ("log(1 - pchisq(3000, 2))", -1500.0),
    ];
    for (text, truth) in cases {
        assert!((value(text).to_f64() - truth).abs() <= 1e-12 * f64::abs(truth), "{text}");
    }
    for text in
        ["pgamma(1, 2, -3)", "pnorm(1, 0, 0)", "pbinom(-1, 5, 2)", "ppois(1, -1)", "qf(1, 2, 3)"]
    {
        assert!(value(text).is_undefined(), "{text}");
    }
}
