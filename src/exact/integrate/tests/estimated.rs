//! Integrals whose error can only be estimated.

use super::*;
use std::cell::Cell;

/// `outer` as a function in which `N` stands for `inner`, and is hidden from the bounds.
fn hiding<'a>(outer: &'a Tape, inner: &'a Tape, calls: &'a Cell<usize>) -> Univariate<'a, Ball> {
    let mut f = function::<Ball>(outer);
    if let Some(slot) = outer.inputs.iter().position(|e| e.has(Var::N)) {
        f.inputs[slot] = Input::Nested(Box::new(|x, bits| {
            calls.set(calls.get() + 1);
            let value = *Closed::new(&function(inner)).unwrap().value(*x);
            // It errs as much as it is allowed to.
            let error = if bits < 50 { value.scale2(-i64::from(bits)) } else { Ball::ZERO };
            let value =
                (value + error * Ball::float(0.3 * libm::sin(1e3 * x.to_f64()))).widen(&error);
            if value.is_undefined() { Err(undefined()) } else { Ok(value) }
        }));
    }
    f
}

/// The estimated integral of `h` × `density`, and the calls of `inner`, which is `N` in either.
fn nested(h: &str, density: &str, inner: &str, guide: Option<&str>) -> (Result<Ball>, usize) {
    let (product, calls) = (tape(&format!("({h}) * ({density})")), Cell::new(0));
    let (density, inner, guide) = (tape(density), tape(inner), guide.map(tape));
    let (density, guide) = (hiding(&density, &inner, &calls), guide.as_ref().map(function));
    let weight = Weight { density: &density, total: Some(Ball::ONE), guide: guide.as_ref() };
    let demand = Demand { proof: false, bits: u32::MAX, work: &Work::new(PLENTY) };
    let found = integrate(&hiding(&product, &inner, &calls), None, None, &weight, &demand);
    assert!(found.iter().all(|found| !found.is_proved && !found.value.is_exact()), "{h}");
    (found.map(|found| found.value), calls.get())
}

/// Each row has h, the density, the inner function, the integral, its relative radius and the calls.
fn assert_table(table: &[(&str, &str, &str, &str, f64, usize)]) {
    assert_none(table.iter().map(|&(h, density, inner, truth, width, most)| {
        let (found, calls) = nested(h, density, inner, None);
        let name = format!("{h}, {density}, {inner}, {calls} calls");
        println!("{name} {:?}", found.clone().map(|x| x.spread()));
        fault(&name, found, truth, width).or((calls > most).then_some(name))
    }));
}

#[test]
fn random_hard_integrals_are_estimated_honestly() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(2));
    assert_none((0..cases(150)).map(|_| {
        let (f, truth, width) = random_case(&mut rng);
        let found = nested("N", &f, "1 + 0 * a", None).0;
        fault(&f, found, &truth, 100.0 * width)
    }));
}

#[test]
fn nested_integrals_take_few_calls() {
    assert_table(&[
        ("N", "x^2 * y^3", "x", "1 / 30", 1e-12, 400),
        ("N", "dnorm(a)", "x", "1 / 2", 1e-12, 200),
        ("N", "z^3 * exp(-z)", "z^2", "24", 1e-12, 300),
        ("N", "dnorm(a / 3)", "z^4", "3 * exp(72)", 1e-12, 600),
        ("N", "exp(-z) * z", "z^400 / factorial(400)", "1", 1e-11, 1000),
        ("abs(N - 0.3)", "x * y", "x", "0.29", 1e-12, 700),
        ("N > 0.71", "x * y", "x", "0.29", 1e-12, 600),
        ("floor(3 * N)", "x * y", "x", "1", 1e-12, 900),
        ("if(x > 0.36, N, 0)", "x * y", "(x - 0.36)^2.5", "0.8^7 / 3.5", 1e-12, 600),
    ]);
}

#[test]
fn steps_and_kinks_inside_a_nested_input_are_closed_in_on() {
    assert_table(&[
        ("N", "x * y", "abs(x - 0.3)", "0.29", 1e-12, 3000),
        ("N", "x * y", "x > 0.71", "0.29", 1e-11, 5000),
    ]);
}

#[test]
fn mass_is_found_where_the_first_values_are_0() {
    let island = "pnorm(0.771) - pnorm(0.769)";
    assert_table(&[
        ("N > 7", "dnorm(a)", "a", "pnorm(-7)", 1e-11, 800),
        ("N > 30", "dnorm(a)", "a", "pnorm(-30)", 1e-10, 1200),
        ("abs(N) > 12", "dnorm(a)", "a", "2 * pnorm(-12)", 1e-11, 1200),
        ("1e-40 + (N > 11)", "dnorm(a)", "a", "1e-40 + pnorm(-11)", 1e-11, 1200),
        ("max(N - 20, 0)", "exp(-z) * z", "z", "exp(-20)", 1e-11, 1200),
        ("(N - 0.77)^2 < 1e-6", "dnorm(a)", "a", island, 1e-9, 1200),
        ("(N > 0.769) * (N < 0.771)", "dnorm(a)", "a", island, 1e-9, 1200),
        ("N > exp(-1)", "dnorm(a)", "exp(-1e6 * (a - 0.77)^2)", island, 1e-9, 1200),
        ("if((a - 0.77)^2 < 1e-6, N, 0)", "dnorm(a)", "1 + 0 * a", island, 1e-9, 300),
        (
            "if(abs(a) < 1e-3, N, 0)",
            "dnorm(a)",
            "sqrt(1e-6 - a^2) / dnorm(a)",
            "pi / 2e6",
            1e-9,
            600,
        ),
        ("N", "dnorm(a)", "exp(-1e6 * (a - 0.77)^2) / dnorm(a)", "sqrt(pi) / 1000", 1e-9, 1200),
    ]);
}

#[test]
fn random_tails_and_islands_are_found() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(3));
    assert_none((0..cases(100)).map(|_| {
        let centre = f64::from(rng.random_range(-12_000..12_000)) / 1000.0;
        let half = format!("1e-{}", rng.random_range(0..6));
        let (lo, hi) = (format!("({centre} - {half})"), format!("({centre} + {half})"));
        let (h, inner) = match rng.random_range(0..4) {
            0 => (format!("abs(N - {centre}) < {half}"), "a".into()),
            1 => (format!("N < {half}^2"), format!("(a - {centre})^2")),
            2 => (format!("(N > exp({lo})) - (N > exp({hi}))"), "z".into()),
            _ => (format!("N > 1 / (1 + {half}^2)"), format!("1 / (1 + (a - {centre})^2)")),
        };
        let truth = format!("pnorm({half} - abs({centre})) - pnorm(-{half} - abs({centre}))");
        fault(&format!("{h}, {inner}"), nested(&h, "dnorm(a)", &inner, None).0, &truth, 1e-3)
    }));
}

#[test]
fn all_of_a_nested_weight_is_found() {
    let apart = "(dnorm(a) + dnorm(a - 300)) / 2";
    assert_table(&[
        ("a", "N", apart, "150", 1e-11, 3000),
        ("a > 305", "N", apart, "pnorm(-5) / 2", 1e-10, 3000),
        ("a", "N", "dnorm((a - 40) * 100) * 100", "40", 1e-9, 3000),
    ]);
    let half = nested("a > 1", "N", "dnorm(a) / 2", None).0;
    assert!(matches!(half, Err(Error::OutOfReach(_))), "{half:?}");
}

#[test]
fn with_nothing_found_the_error_is_the_weight_that_is_left() {
    let never = nested("N > 2", "dnorm(a)", "x", None).0.unwrap();
    assert!(never.mid().is_zero() && never.upper().to_f64() < 1e-290, "{never:?}");
    // This inner function cannot be computed beyond 20, where the event may yet happen.
    let inner = "a + if(a < 20, 0, 1 / (x + y - 1))";
    let unseen = nested("if(N > 25, 1, 0)", "dnorm(a)", inner, None).0;
    assert_eq!(fault("unseen", unseen, "pnorm(-25)", 1e125), None);
}

#[test]
fn nested_integrals_without_a_value_get_none() {
    let diverging = nested("N", "dnorm(100 * a)", "exp(z)", Some("exp(z) * dnorm(100 * a)"));
    assert!(matches!(diverging.0, Err(Error::OutOfReach(_))));
    for inner in ["1 / x", "1 / abs(x - 0.3)", "1 / (x - 0.3)"] {
        assert!(
            matches!(nested("N", "x * y", inner, None).0, Err(Error::OutOfReach(_))),
            "{inner}"
        );
    }
    assert!(matches!(nested("N", "x * y", "log(x - 0.1)", None).0, Err(Error::Undefined(_))));
}

#[test]
fn singularities_are_estimated_but_not_proved() {
    let table = [
        ("abs(x - 0.36)^-0.5 * x * y", "2.8", 1e-5),
        ("log(abs(x - 0.5)) * x * y", "-1 - log(2)", 1e-10),
        ("a^-0.25; 0; 1", "4 / 3", 1e-8),
        ("expm1(a) / a - (expm1(a) / a - 1); -1; 1", "2", 1e-12),
    ];
    assert_none(table.into_iter().map(|(f, truth, width)| {
        assert!(matches!(integral::<Ball>(f, true, PLENTY), Err(Error::OutOfReach(_))), "{f}");
        fault(f, integral::<Ball>(f, false, PLENTY), truth, width)
    }));
    for f in ["x * y / abs(x - 0.3)", "x * y / (x - 0.3)", "x * y / (x - 0.5)^2", "1 / a; 0; 1"] {
        assert!(integral::<Ball>(f, false, PLENTY).is_err(), "{f}");
    }
}

#[test]
fn noise_ends_quickly() {
    for f in ["(x + y - 1) * x * y", "abs(x + y - 1) * x * y", "(x^2 - x * x) * dnorm(a)"] {
        let work = Work::new(1 << 24);
        let (demand, tape) = (Demand { proof: false, bits: u32::MAX, work: &work }, tape(f));
        let weight = Weight { density: &function(&tape), total: None, guide: None };
        let found = integrate::<Ball>(weight.density, None, None, &weight, &demand).unwrap().value;
        assert!(found.lower().is_zero() && found.upper().to_f64() < 1e-13, "{f}: {found:?}");
        assert!(work.left() > 1 << 23, "{f}");
    }
}
