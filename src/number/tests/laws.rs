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
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(4));
    for _ in 0..cases(1000) {
        let x = rng.random_range(-17.0..17.0);
        for (op, x) in [(Pnorm, x), (Pnorm, x / 20.0), (Lgamma, libm::exp(x / 3.0))] {
            let quick = Ball::float(x).unary(op);
            assert!(meets(&quick, &BigBall::float(x).unary(op)), "{op:?}({x}) = {quick:?}");
            assert!(op == Lgamma || quick.spread() < 1e-14, "{op:?}({x}) = {quick:?}");
        }
        let (quick, wide) =
            (Ball::float(2.4 * x).unary(Pnorm), BigBall::float(2.4 * x).unary(Pnorm));
        assert!(meets(&quick, &wide) && quick.spread() < 1e-13, "at {x}: {quick:?}");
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
