//! Integrals whose error can only be estimated.

use super::*;

/// The integral by estimate: `N` in the integrand stands for `inner`, and is hidden from the bounds.
fn nested(outer: &str, inner: &str, guide: Option<&str>) -> (Result<Ball>, usize) {
    let (outer, inner, guide) = (tape(outer), tape(inner), guide.map(tape));
    let calls = std::cell::Cell::new(0);
    let mut f = function::<Ball>(&outer);
    let slot = outer.inputs.iter().position(|e| e.has(Var::N)).unwrap();
    f.inputs[slot] = Input::Nested(Box::new(|x| {
        calls.set(calls.get() + 1);
        let value = *Closed::new(&function(&inner)).unwrap().value(*x);
        if value.is_undefined() { Err(undefined()) } else { Ok(value) }
    }));
    let demand = Demand { proof: false, work: &Work::new(PLENTY) };
    let found = integrate(&f, None, None, guide.as_ref().map(function).as_ref(), &demand);
    (found, calls.get())
}

#[test]
fn random_hard_integrals_are_estimated_honestly() {
    let mut rng = Pcg64::seed_from_u64(2);
    assert_none((0..cases(150)).map(|_| {
        let (f, truth, width) = random_case(&mut rng);
        fault(&f, nested("N", &f, Some(&f)).0, &truth, 100.0 * width)
    }));
}

#[test]
fn nested_integrals_take_few_calls() {
    let table = [
        ("N * x^2 * y^3", "x", None, "1 / 30", 400),
        ("N * dnorm(a)", "x", None, "1 / 2", 200),
        ("N * z^3 * exp(-z)", "z^2", None, "24", 300),
        ("N * dnorm(a / 3)", "z^4", None, "3 * exp(72)", 600),
        ("N * x * y", "abs(x - 0.3)", None, "0.29", 1500),
        ("N * x * y", "abs(x - 0.3)", Some("abs(x - 0.3) * x * y"), "0.29", 500),
        ("N * x * y", "x > 0.71", None, "0.29", 2000),
        ("N * x * y", "x > 0.71", Some("(x > 0.71) * x * y"), "0.29", 300),
        ("N * x * y", "x", Some("(x > 0.9) * x * y"), "1 / 2", 500),
        ("N * x * y", "1 + 0 * x", Some("y"), "1", 500),
        ("N * z", "z^400 * exp(-z) / factorial(400)", Some("exp(-z) * z"), "1", 1000),
        ("if(x > 0.36, N, 0) * x * y", "(x - 0.36)^2.5", None, "0.8^7 / 3.5", 1500),
    ];
    assert_none(table.into_iter().map(|(outer, inner, guide, truth, most)| {
        let (found, calls) = nested(outer, inner, guide);
        let name = format!("{outer}, {inner}, {calls} calls");
        println!("{name} {:?}", found.clone().map(|x| x.spread()));
        fault(&name, found, truth, 1e-12).or((calls > most).then_some(name))
    }));
}

#[test]
fn nested_integrals_without_a_value_get_none() {
    let diverging = nested("N * dnorm(100 * a)", "exp(z)", Some("exp(z) * dnorm(100 * a)"));
    assert!(matches!(diverging.0, Err(Error::OutOfReach(_))));
    assert!(matches!(nested("N * x * y", "1 / x", None).0, Err(Error::OutOfReach(_))));
    assert!(matches!(nested("N * x * y", "log(x - 0.1)", None).0, Err(Error::Undefined(_))));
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
        let demand = Demand { proof: false, work: &work };
        let found = integrate::<Ball>(&function(&tape(f)), None, None, None, &demand).unwrap();
        assert!(found.lower().is_zero() && found.upper().to_f64() < 1e-13, "{f}: {found:?}");
        assert!(work.left() > 1 << 23, "{f}");
    }
}
