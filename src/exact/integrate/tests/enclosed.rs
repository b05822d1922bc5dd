//! Integrals with proved bounds, and proofs that there is no value.

use super::*;

const SMOOTH: &[(&str, &str, f64)] = &[
    ("x * y^2 * x * y", "1 / 12", 1e-14),
    ("exp(-a^2 / 2)", "sqrt(2 * pi)", 1e-14),
    ("exp(-a^2 / 2) / (1 + exp(-2 * a))", "sqrt(pi / 2)", 1e-14),
    ("(x - 0.4)^2 * x^2 * y^3", "1 / 300", 2e-14),
    ("x^0.01 * y^0.02", "B(0.01, 0.02)", 1e-14),
    ("x^-0.999 * y^-0.997 * x * y", "B(0.001, 0.003)", 1e-11),
    ("x^369999 * y^629999 * x * y", "B(370000, 630000)", 1e-8),
    ("z^899 * exp(-3 * z) * z", "factorial(899) / 3^900", 1e-11),
    ("z^400 * exp(-z) / factorial(400) * z", "1", 1e-12),
    ("z^4 * exp(-log(z)^2 / 18) / z * z", "exp(72) * sqrt(18 * pi)", 1e-12),
    ("dt / (1 + t^2)", "pi", 1e-14),
    ("1 / (1 + a^2)", "pi", 1e-14),
    ("exp(-t^2) * dt", "sqrt(pi)", 1e-14),
    ("exp(-t - exp(-t)) * dt", "1", 1e-14),
    ("exp(-t) / (1 + exp(-t))^2 * dt", "1", 1e-14),
    ("exp(-z^0.3) * z", "factorial(10 / 3)", 1e-13),
    ("(exp(-z) + exp(-z^2)) * z", "1 + sqrt(pi) / 2", 1e-14),
    ("exp(z) * z * exp(-1.001 * z) * z", "1e6", 1e-11),
    ("z^-2.5 * exp(-1 / z) * z * z", "sqrt(pi)", 1e-14),
    ("log(x) * x * y", "-1", 1e-14),
    ("log1p(z) / z / (1 + z) * z", "pi^2 / 6", 1e-14),
    ("z / expm1(z) * z", "pi^2 / 6", 1e-14),
    ("pnorm(2 * a + 1) * dnorm(a)", "pnorm(1 / sqrt(5))", 1e-13),
    ("log(pnorm(a)) * dnorm(a)", "-1", 1e-13),
    ("pnorm(-z) * z", "dnorm(0)", 1e-13),
    ("lgamma(x) * x * y", "log(2 * pi) / 2", 1e-13),
    ("digamma(1 + z) / factorial(z) * z", "1", 1e-12),
    ("choose(30, 7) * x^7 * y^23 * x * y", "1 / 31", 2e-14),
    ("choose(a, 3); 0; 4", "8 / 3", 1e-14),
    ("exp(-a); 1 / 3;", "exp(-1 / 3)", 1e-14),
    ("exp(a); ; -1000", "exp(-1000)", 1e-12),
    ("exp(-a^2 / 2); 30;", "sqrt(2 * pi) * pnorm(-30)", 1e-12),
    ("exp(-a^2 / 2); -1e9; 1e12", "sqrt(2 * pi)", 1e-14),
    ("a^2; 0.7; 0.1", "-0.114", 1e-14),
    ("exp(-((a - 20) / 1e-6)^2)", "1e-6 * sqrt(pi)", 1e-7),
    ("(1 + 1000 * exp(-((x - 0.637) / 1e-6)^2)) * x * y", "1 + sqrt(pi) / 1000", 1e-11),
];

const ROUGH: &[(&str, &str, f64)] = &[
    ("abs(x - 0.3) * x * y", "0.29", 1e-14),
    ("(1 + (x > 0.71)) * x * y", "1.29", 1e-14),
    ("(x <= 0.5) * x * y", "0.5", 1e-14),
    ("if(x < 0.3, 1, 2)^0.5 * x * y", "0.3 + 0.7 * sqrt(2)", 1e-14),
    ("if(x > 0.36, sqrt(x - 0.36), 0) * x * y", "0.512 * 2 / 3", 1e-14),
    ("sqrt(max(x - 0.36, 0)) * x * y", "0.512 * 2 / 3", 1e-14),
    ("sqrt(abs(a)); -1; 4", "6", 1e-14),
    ("sqrt(1 - a^2); -1; 1", "pi / 2", 1e-14),
    ("sqrt(x - x^2) * x * y", "pi / 8", 1e-13),
    ("min(x, y) * x * y", "1 / 4", 1e-14),
    ("floor(10 * x) * x * y", "4.5", 1e-13),
    ("(x > 0.6) * (x < 0.600001) * x * y", "1e-6", 1e-7),
    ("(z > 1e6) * exp(-z) * z", "exp(-1e6)", 1e-7),
    ("(a > 1e6) / a^2; 1;", "1e-6", 1e-13),
    ("(x < 0.5) * x^3e6 * y^3e6", "B(3e6, 3e6) / 2", 1e-7),
    ("pnorm((x - 0.3) / 1e-6) * x * y", "0.7", 1e-13),
    ("exp(-abs(t - 3)) * dt", "2", 1e-14),
    ("qnorm(x)^2 * x * y", "1", 1e-11),
    ("(1 - exp(-z)) / z * exp(-z) * z", "log(2)", 1e-12),
    ("(x > 2) * x * y", "0", 0.0),
    ("max(0, 1 - abs(t)) * dt", "1", 1e-14),
    ("max(0, 1 - z) * z", "1 / 2", 1e-14),
];

#[test]
fn known_integrals_are_held_tightly() {
    let check = |&(f, truth, width)| fault(f, integral::<Ball>(f, true, PLENTY), truth, width);
    assert_none(SMOOTH.iter().chain(ROUGH).map(check));
}

#[test]
fn smooth_integrals_reach_forty_digits() {
    let check = |&(f, truth, width): &(&str, &str, f64)| {
        let found = BigBall::with_precision(160, || integral::<BigBall>(f, true, PLENTY));
        BigBall::with_precision(160, || fault(f, found, truth, width * 1e-31))
    };
    assert_none(SMOOTH.iter().map(check));
}

#[test]
fn tails_keep_the_digits_that_values_lose() {
    let table = [
        ("(x - x^2)^-0.9 * x * y", "B(0.1, 0.1)"),
        ("(1 - x^2)^-0.5 * x * y", "pi / 2"),
        ("(1 - exp(-z)) / z * z^0.01 * exp(-z)", "factorial(-0.99) * (2^0.99 - 1) / 0.99"),
        ("log(1 - exp(-z)) * (1 - exp(-z))^-0.9 * exp(-z) * z", "-100"),
        ("(1 - y^5)^-0.75 * x * y", "B(0.2, 0.25) / 5"),
    ];
    assert_none(table.into_iter().flat_map(|(f, truth)| {
        let wide = || fault(f, integral::<BigBall>(f, true, PLENTY), truth, 1e-12);
        [
            fault(f, integral::<Ball>(f, true, PLENTY), truth, 1e-7),
            BigBall::with_precision(128, wide),
        ]
    }));
}

#[test]
fn a_starved_integral_is_wider_or_refused() {
    let mut answers = 0;
    for (f, truth, _) in SMOOTH.iter().chain(ROUGH) {
        for steps in [0, 3000, 6000, 12_000, 25_000, 50_000] {
            match integral::<Ball>(f, true, steps) {
                Err(Error::OutOfReach(_)) => {}
                found => {
                    answers += usize::from(found.as_ref().is_ok_and(|x| x.spread() > 1e-6));
                    assert_eq!(fault(f, found, truth, f64::INFINITY), None);
                }
            }
        }
    }
    assert!(answers > 20, "only {answers} answers were cut short");
}

#[test]
fn random_hard_integrals_are_held_tightly() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(1));
    assert_none((0..cases(400)).map(|_| {
        let (f, truth, width) = random_case(&mut rng);
        fault(&f, integral::<Ball>(&f, true, 1 << 23), &truth, width)
    }));
}

#[test]
fn divergence_is_proved() {
    let integrals = [
        "(z - 2)^2 * z^-2.5 * exp(-1 / z) * z",
        "z^2 * z^-3 * exp(-1 / z) * z",
        "z^0.3 * z^-1.3 * exp(-1 / z) * z",
        "1 / x * x * y",
        "exp(-z) / z * z",
        "t / (1 + t^2) * dt",
        "exp(z) * dnorm(100 * a)",
        "exp(0.1 * z) * z * exp(-0.1 * z) * z",
        "exp(a^2 / 2) * dnorm(a)",
        "1 / a; 1;",
        "1 + 0 * a",
    ];
    for f in integrals {
        assert!(matches!(integral::<Ball>(f, false, PLENTY), Err(Error::Infinite(_))), "{f}");
    }
    for f in ["1 / (a + 1)", "a^0.3 / a^1.3", "(-9)^a * 0.2^a", "exp(a^2 / 1e6) / factorial(a)"] {
        assert!(
            matches!(
                series_tail::<Ball>(&function(&tape(f)), 8, &Work::new(PLENTY)),
                Err(Error::Infinite(_))
            ),
            "{f}"
        );
    }
}

#[test]
fn undefined_stretches_are_found() {
    let integrals = [
        "sqrt(x - 0.3) * x * y",
        "log(x - 0.001) * x^100 * y^100",
        "sqrt(1000 + a) * dnorm(a)",
        "sqrt((x - 0.3)^2 - 1e-16) * x * y",
        "x * y / (x > 0.2)",
        "(-2)^a * dnorm(a)",
    ];
    for f in integrals {
        let found = integral::<Ball>(f, false, PLENTY);
        assert!(matches!(found, Err(Error::Undefined(_))), "{f}: {found:?}");
    }
}
