//! The rounded arithmetics against outside values, exact fractions and each other.

mod bounds;
mod laws;
mod properties;

use super::{Algebra, Ball, BigBall, Op, Op::*, Rational, Real, Rounded, apply_f64};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

const OPS: [Op; 37] = [
    Pi,
    Neg,
    Abs,
    Floor,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Lgamma,
    Digamma,
    Factorial,
    Pnorm,
    Qnorm,
    Near,
    Whole,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Min,
    Max,
    Choose,
    Qt,
    Within,
    Less,
    LessEq,
    Equal,
    If,
    Pt,
    Polygamma,
    Pgamma,
    PgammaUpper,
    Qgamma,
    Pbeta,
    Qbeta,
];

struct Row {
    line: &'static str,
    op: Op,
    units: f64,
    arguments: [Ball; 3],
    /// Bounds on the value over 2^`scale`.
    value: [RBig; 2],
    scale: i64,
}

fn table() -> impl Iterator<Item = Row> {
    include_str!("table.txt").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        let mut given = fields[2].split(',');
        let argument = |text: &str| {
            let (double, scale) = text.split_once('p').unwrap_or((text, "0"));
            Ball::float(double.parse().unwrap()).scale2(scale.parse().unwrap())
        };
        let digits: IBig = fields[3].parse().unwrap();
        Row {
            line: &line[..line.len() - 80],
            op: *OPS.iter().find(|op| format!("{op:?}") == fields[0]).unwrap(),
            units: fields[1].parse().unwrap(),
            arguments: [(); 3].map(|()| argument(given.next().unwrap_or("0"))),
            value: [0, 1].map(|up| RBig::from_parts(&digits + up, UBig::from(10u8).pow(90))),
            scale: fields[4].parse().unwrap(),
        }
    })
}

/// The rows whose value is missed, or held by a radius more than `slack` times the one allowed.
fn faults<T: Rounded>(slack: f64, widened: impl Fn(&T) -> BigBall) -> Vec<String> {
    let fault = |row: Row| {
        let [x, y, z] = row.arguments.map(|x| T::from_ball(&x));
        let result = T::apply(row.op, &x, &y, &z);
        let unscale = BigBall::from_ball(&Ball::ONE.scale2(-row.scale));
        let bounds = BigBall::with_precision(2000, || widened(&result).mul(&unscale).bounds());
        let holds = bounds.is_some_and(|(low, high)| low <= row.value[1] && row.value[0] <= high);
        let spread = result.radius() / result.to_ball().mid().upper();
        let units = spread.scale2(T::precision().into()).to_f64();
        let good = holds && units <= row.units * slack;
        (!good).then(|| format!("{}: holds {holds}, {units:.1} units", row.line))
    };
    table().filter_map(fault).collect()
}

#[test]
fn balls_hold_the_table_tightly() {
    let faults = faults(1.0, BigBall::from_ball);
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn wide_balls_hold_the_table_tightly() {
    for bits in [64, 128, 192, 280, 1100] {
        // Truncation costs twice what rounding does, and the shift of Γ grows with the precision.
        let slack = f64::from(bits) / 16.0;
        let faults = BigBall::with_precision(bits, || faults(slack, BigBall::clone));
        assert!(faults.is_empty(), "at {bits} bits: {faults:#?}");
    }
}

#[test]
fn doubles_match_the_table() {
    for row in table().filter(|row| row.scale.abs() < 1000) {
        let [x, y, z] = row.arguments.map(|x| x.to_f64());
        if Ball::float(x) == row.arguments[0] {
            let value = libm::ldexp(row.value[0].to_f64().value(), row.scale as i32);
            let error = (apply_f64(row.op, x, y, z) / value - 1.0).abs();
            assert!(error < 1e-13, "{}: {error:e}", row.line);
        }
    }
}

fn small_cases_match_fractions<T: Rounded>() {
    let values = [-3.0, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 9.0, 12.0];
    for op in OPS {
        for (x, y) in values.iter().flat_map(|&x| values.map(|y| (x, y))) {
            if op.arity() < 2 && y != 0.0 {
                continue;
            }
            let exact = Rational::float(x).binary(op, &Rational::float(y));
            let result = T::float(x).binary(op, &T::float(y));
            let case = format!("{op:?}({x}, {y}) = {result:?}");
            assert_eq!(result.is_undefined(), exact.is_undefined(), "{case}");
            assert_eq!(result.is_known(), !exact.is_undefined(), "{case}");
            assert_eq!(apply_f64(op, x, y, y).is_nan(), exact.is_undefined(), "{case}");
            let Some(value) = exact.as_ratio() else { continue };
            let (low, high) = result.bounds().unwrap();
            assert!(low <= *value && *value <= high, "{case}");
            let is_double = Rational::float(exact.to_f64()) == exact;
            let by_series = op.is_of_law()
                || op == Choose && x != x.floor()
                || op == Pow && y == 0.25 && x != 1.0;
            assert!(low == high || !is_double || by_series, "{case} is not exact");
        }
    }
}

#[test]
fn domains_and_exact_results_match_fractions() {
    small_cases_match_fractions::<Ball>();
    small_cases_match_fractions::<BigBall>();
}

fn doubt_is_kept<T: Rounded>() {
    let ball = |mid, radius| T::from_ball(&Ball::new(mid, radius));
    let spans = |x: T, low: f64, high: f64| {
        let (a, b) = x.to_ball().bounds_f64();
        let slack = 1e-12 * (high - low);
        assert!(low - slack <= a && a <= low && high <= b && b <= high + slack, "{a} to {b}");
    };
    let (around_zero, two, undefined) = (ball(0.0, 0.25), T::float(2.0), T::float(0.0).unary(Log));
    let undecided = around_zero.binary(Less, &T::float(0.0));
    spans(undecided.clone(), 0.0, 1.0);
    spans(T::apply(If, &undecided, &two, &T::float(5.0)), 2.0, 5.0);
    spans(T::apply(If, &two, &two, &undefined), 2.0, 2.0);
    spans(around_zero.binary(Pow, &two), 0.0, 0.0625);
    spans(around_zero.unary(Sqrt), 0.0, 0.5);
    spans(around_zero.binary(Pow, &T::float(1.5)), 0.0, 0.125);
    spans(around_zero.unary(Floor), -1.0, 0.0);
    spans(ball(1.0, 2.0).unary(Abs), 0.0, 3.0);
    spans(ball(2.0, 1.0).binary(Min, &two), 1.0, 2.0);
    spans(two.div(&ball(2.5, 1.5)), 0.5, 2.0);
    let unknowns = [
        T::apply(If, &undecided, &two, &undefined),
        around_zero.unary(Log),
        two.div(&around_zero),
        T::float(1e16).unary(Exp),
        two.binary(Choose, &around_zero),
    ];
    for x in unknowns {
        assert!(!x.is_known() && !x.is_undefined() && x.to_f64().is_nan(), "{x:?}");
    }
    let tiny = T::float(-1e300).unary(Exp);
    assert!(tiny.sign().is_none() && tiny.to_ball().log2_upper() < -1e15);
    assert!(undefined.mul(&T::float(0.0)).is_undefined() && tiny.mul(&T::float(0.0)).is_zero());
    assert!(T::float(1.0).binary(Pow, &ball(3.0, 2.0)).to_integer() == Some(1));
}

#[test]
fn undecided_cases_give_hulls() {
    doubt_is_kept::<Ball>();
    doubt_is_kept::<BigBall>();
}

#[test]
fn magnitudes_round_the_safe_way() {
    let x = Ball::new(-3.0, 1e-30);
    assert_eq!((x.lower().to_f64(), x.upper().to_f64()), (3f64.next_down(), 3f64.next_up()));
    assert_eq!(Ball::new(1.0, 2.0).lower(), Ball::ZERO);
    assert_eq!(Ball::ONE.scale2(-5000).bounds_f64(), (0.0, 5e-324));
    assert_eq!(Ball::ONE.scale2(5000).bounds_f64(), (f64::MAX, f64::INFINITY));
    assert!(Ball::ONE.scale2(-5000).exceeds(&Ball::ONE.scale2(-5001)));
    assert!(Ball::UNKNOWN.exceeds(&x) && !x.exceeds(&Ball::UNKNOWN) && !x.exceeds(&x));
    assert_eq!(Ball::ratio(&RBig::from(1u64 << 60)).to_integer(), Some(1 << 60));
}

#[test]
fn quantiles_are_found_at_every_df() {
    for df in [1e-6, 1e-3, 0.1, 0.9, 2.0, 5.5, 19.9, 20.1, 300.0, 1e5, 1e11, 1e15] {
        for p in [1e-300, 1e-17, 1e-4, 0.06, 0.2499, 0.25, 0.45, 0.5 + 1e-15, 0.9, 1.0 - 1e-16] {
            let t = Ball::float(p).binary(Qt, &Ball::float(df));
            assert!(t.is_known() && t.spread() < 1e-13, "qt({p:e}, {df:e}) = {t:?}");
        }
    }
}

#[test]
fn the_ends_of_the_range_agree() {
    let scales = [-1 << 51, -1 << 50, -1 << 49, -1074, 0, 49, 63, 1023, 1 << 49, 1 << 50];
    let forms = [Ball::float(1.5), Ball::float(-1.0), Ball::new(1.0, 0.75), Ball::new(0.0, 1.0)];
    let balls: Vec<_> = scales.iter().flat_map(|&k| forms.map(|x| x.scale2(k))).collect();
    for op in OPS {
        for (x, y) in balls.iter().flat_map(|x| balls.iter().map(move |y| (x, y))) {
            if op.arity() >= 2 || *y == balls[0] {
                let double = BigBall::from_ball(&x.binary(op, y));
                let wide = BigBall::from_ball(x).binary(op, &BigBall::from_ball(y));
                let apart = double.sub(&wide).sign().is_some_and(|sign| sign.is_ne());
                assert!(!apart, "{op:?}({x:?}, {y:?})");
            }
        }
    }
}
