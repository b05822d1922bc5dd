//! Integrals and sums against closed forms: each must be held, and held tightly.

mod enclosed;
mod estimated;
mod series;

use super::*;
use crate::lang::{Expr, Scope, Var};
use crate::number::BigBall;
use crate::thorough::cases;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const PLENTY: u64 = 1 << 31;

/// The variable is `a`; `x` and `y` = 1 − `x` map it onto (0, 1), `z` onto (0, ∞), `t` onto the line.
fn tape(text: &str) -> Tape {
    let mut scope = Scope::default();
    for line in ["x = 1 / (1 + exp(-a))", "y = 1 / (1 + exp(a))", "z = exp(a)"] {
        scope.names.define(line).unwrap();
    }
    scope.names.define("t = (exp(a) - exp(-a)) / 2").unwrap();
    scope.names.define("dt = (exp(a) + exp(-a)) / 2").unwrap();
    scope.names.define("B(p, q) = exp(lgamma(p) + lgamma(q) - lgamma(p + q))").unwrap();
    Tape::new(&[scope.read(text).unwrap()], |e| !e.has(Var::A | Var::N))
}

fn function<T: Rounded>(tape: &Tape) -> Univariate<'_, T> {
    let input = |e: &Expr| {
        if e.has(Var::A) { Input::Variable } else { Input::Constant(e.evaluate(|_| T::float(0.0))) }
    };
    Univariate { tape, inputs: tape.inputs.iter().map(input).collect() }
}

fn constant<T: Rounded>(text: &str) -> T {
    tape(text).inputs[0].constant()
}

/// An integrand, perhaps followed by `; lo; hi`, where an empty end is infinite.
fn integral<T: Rounded>(text: &str, proof: bool, steps: u64) -> Result<T> {
    let parts: Vec<&str> = text.split(';').map(str::trim).collect();
    let [lo, hi] =
        [1, 2].map(|i| parts.get(i).filter(|end| !end.is_empty()).map(|end| constant(end)));
    let (demand, tape) =
        (Demand { proof, bits: u32::MAX, work: &Work::new(steps) }, tape(parts[0]));
    let f = function(&tape);
    let weight = Weight { density: &f, total: None, guide: None };
    Ok(integrate(&f, lo.as_ref(), hi.as_ref(), &weight, &demand)?.value)
}

/// What is wrong with `found`, if it misses `truth` or its relative radius exceeds `width`.
fn fault<T: Rounded>(name: &str, found: Result<T>, truth: &str, width: f64) -> Option<String> {
    let found = match found {
        Ok(found) => found,
        Err(error) => return Some(format!("{name}: {error}")),
    };
    BigBall::with_precision(400, || {
        let truth: BigBall = constant(truth);
        let mid = found.to_ball().mid();
        // Two doubles short of the full precision would do for `Ball`; `BigBall` needs them all.
        let (mut rest, mut gap) = (found.clone(), truth.clone());
        for _ in 0..4 {
            let part = rest.to_ball().mid();
            (rest, gap) = (rest.sub(&T::from_ball(&part)), gap.sub(&BigBall::from_ball(&part)));
        }
        let holds = !gap.to_ball().lower().exceeds(&rest.to_ball().upper()) && truth.is_known();
        let spread = (found.radius() / truth.to_ball().upper()).to_f64();
        let is_tight = spread <= width || found.radius().is_zero();
        (!holds || !is_tight).then(|| {
            format!(
                "{name}: {:e}, not {:e}; holds {holds}, radius {spread:.1e}",
                mid.to_f64(),
                truth.to_f64()
            )
        })
    })
}

fn assert_none(faults: impl Iterator<Item = Option<String>>) {
    let faults: Vec<String> = faults.flatten().collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

/// A seeded integrand with its integral, and the relative radius that its rounding allows.
fn random_case(rng: &mut Pcg64) -> (String, String, f64) {
    let kind = rng.random_range(0..8);
    let mut between = |lo: f64, hi: f64| {
        let x = libm::exp(rng.random_range(libm::log(lo)..libm::log(hi)));
        format!("{x:.3e}").parse::<f64>().unwrap()
    };
    let (p, q, r) = (between(1e-3, 1e7), between(1e-3, 1e7), between(1e-6, 1e6));
    let (c, w, s) = (between(0.02, 0.98), between(1e-6, 1e-3), between(1e-3, 5.0));
    let shapes = 1e-13 * (p + q + 1.0 / p + 1.0 / q);
    match kind {
        0 => (format!("x^({p} - 1) * y^({q} - 1) * x * y"), format!("B({p}, {q})"), shapes),
        1 => (
            format!("(x - {p} / ({p} + {q}))^2 * x^{p} * y^{q}"),
            format!("B({p} + 1, {q} + 1) / ({p} + {q})"),
            shapes * 100.0,
        ),
        2 => (
            format!("z^({p} - 1) * exp(-{r} * z) * z"),
            format!("factorial({p} - 1) / {r}^{p}"),
            shapes,
        ),
        3 => (
            format!("z^(-{p} - 1) * exp(-{r} / z) * z"),
            format!("factorial({p} - 1) / {r}^{p}"),
            shapes,
        ),
        4 => (
            format!("z^2 * exp(-((log(z) - log({r})) / {s})^2 / 2)"),
            format!("{r}^2 * exp(2 * {s}^2) * {s} * sqrt(2 * pi)"),
            1e-12 + 1e-13 / s,
        ),
        5 => (
            format!("(1 + {r} * exp(-((x - {c}) / {w})^2)) * x * y"),
            format!("1 + {r} * {w} * sqrt(pi)"),
            1e-14 / w,
        ),
        6 => (
            format!("exp(-((t - 100 * {p}) / {s})^2) * dt"),
            format!("{s} * sqrt(pi)"),
            1e-13 + 1e-11 * p / s,
        ),
        _ => (
            format!("(abs(x - {c}) + {s} * (y < {w})) * x * y"),
            format!("({c}^2 + (1 - {c})^2) / 2 + {s} * {w}"),
            2e-14,
        ),
    }
}
