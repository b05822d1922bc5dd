//! Containment on random arguments.

use super::*;
use crate::thorough::cases;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn config(usual: usize) -> Config {
    let rng_seed = RngSeed::Fixed(crate::thorough::seed(1));
    Config { cases: cases(usual) as u32, rng_seed, failure_persistence: None, ..Config::default() }
}

/// Balls of every size and width, with the awkward ones common.
fn ball() -> impl Strategy<Value = Ball> {
    let mid =
        prop_oneof![-1.0..1.0, 0.0..3.0, -40.0..40.0, (-8..80).prop_map(|n| f64::from(n) / 2.0)];
    let width = prop_oneof![Just(-5000), Just(-5000), -60..-10i64, -14..3i64, -1100..-900i64];
    let scale = prop_oneof![8 => Just(0), 2 => -70..60i64, 1 => -1200..1200i64, 1 => -403..-397i64];
    (mid, width, 1.0..2.0, scale).prop_map(|(mid, width, radius, scale)| {
        Ball::new(mid, libm::ldexp(radius, width as i32)).scale2(scale)
    })
}

/// A place in a ball, from −1 to 1.
fn place() -> impl Strategy<Value = f64> {
    prop_oneof![Just(-1.0), Just(1.0), Just(0.0), -1.0..1.0]
}

fn fraction_is_held<T: Rounded>(op: Op, arguments: &[RBig; 3]) -> bool {
    let [x, y, z] = arguments.each_ref().map(Rational::ratio);
    let exact = Rational::apply(op, &x, &y, &z);
    let [x, y, z] = arguments.each_ref().map(T::ratio);
    let result = T::apply(op, &x, &y, &z);
    match (exact.as_ratio(), result.bounds()) {
        (Some(value), Some((low, high))) => low <= *value && *value <= high,
        _ => exact.is_undefined() || !result.is_undefined(),
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn fractions_are_held(parts in prop::array::uniform3((
        prop_oneof![-20..20i128, any::<i128>()],
        prop_oneof![Just(1), 1..9u128, 1..u128::MAX],
    ))) {
        let arguments = parts.map(|(top, bottom)| RBig::from_parts(top.into(), bottom.into()));
        for op in OPS.into_iter().filter(|op| !matches!(op, Near | Qnorm | Qt | Pnorm)) {
            prop_assert!(fraction_is_held::<Ball>(op, &arguments), "{op:?}");
            prop_assert!(fraction_is_held::<BigBall>(op, &arguments), "{op:?}");
        }
    }

    /// The image of a point, found at a higher precision, meets the image of its ball.
    #[test]
    fn precisions_overlap(balls in [ball(), ball(), ball()], places in [place(), place(), place()]) {
        let [x, y, z] = balls;
        let wide = balls.map(|x| BigBall::from_ball(&x));
        let points = BigBall::with_precision(3000, || [0, 1, 2].map(|i| {
            let offset = BigBall::from_ball(&balls[i].radius()).mul(&BigBall::float(places[i]));
            wide[i].unary(Near).add(&offset)
        }));
        for op in OPS.into_iter().filter(|op| !matches!(op, Near | Within)) {
            let apply = |[x, y, z]: &[BigBall; 3]| BigBall::apply(op, x, y, z);
            let truth = BigBall::with_precision(160, || apply(&points));
            let double = BigBall::from_ball(&Ball::apply(op, &x, &y, &z));
            for image in [double, BigBall::with_precision(80, || apply(&wide))] {
                let gap = BigBall::with_precision(400, || image.sub(&truth).sign());
                let apart = gap.is_some_and(|sign| sign.is_ne());
                let denied = image.is_undefined() && truth.is_known();
                prop_assert!(!apart && !denied, "{op:?}: {image:?} misses {truth:?}");
            }
        }
    }
}
