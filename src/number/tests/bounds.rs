//! Ranges, local models and tail bounds of random functions, against their values at points.

use super::*;
use crate::number::{Course, Interval, TailBound, TaylorModel};
use crate::thorough::cases;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64;

/// Slot 0 is the variable; then come the constants, and then a slot for each step.
#[derive(Debug)]
struct Program {
    constants: [Ball; 3],
    steps: Vec<(Op, [usize; 3])>,
}

impl Program {
    fn random(rng: &mut Pcg64, whole: bool) -> Self {
        let sizes = [0.0, 1.0, 1.0, 2.0, 3.0, 0.5, 0.3, 7.0, 20.0, 1e-3, 1e4, 1e7, 1e-200];
        let constants = [(); 3].map(|()| {
            let size = sizes.choose(rng).unwrap() * [1.0, 1.0, -1.0].choose(rng).unwrap();
            Ball::float(size).scale2(if rng.random_ratio(1, 30) { 3000 } else { 0 })
        });
        let steps = (4..rng.random_range(5..13)).map(|slots: usize| {
            let common = [Add, Sub, Mul, Div, Exp, Pow, Log];
            let op = *if rng.random() { &common[..] } else { &OPS[..] }.choose(rng).unwrap();
            let mut args = [(); 3].map(|()| rng.random_range(0..=slots) % slots);
            args[rng.random_range(0..op.arity().max(1))] = if slots == 4 { 0 } else { slots - 1 };
            (if matches!(op, Near | Within) || op == Choose && !whole { Exp } else { op }, args)
        });
        Self { constants, steps: steps.collect() }
    }

    /// One function of a law, with valid parameters, of the variable in one of its usual charts.
    fn of_law(rng: &mut Pcg64) -> Self {
        let shapes = [0.01, 0.5, 1.0, 2.0, 3.0, 7.5, 40.0, 1000.0];
        let [p, q] = [(); 2].map(|()| Ball::float(*shapes.choose(rng).unwrap()));
        let logistic = vec![(Exp, [0; 3]), (Add, [4, 1, 1]), (Div, [1, 5, 5])];
        let mut steps =
            [vec![(Whole, [0; 3])], vec![(Exp, [0; 3])], logistic].choose(rng).unwrap().clone();
        let ops = [Pt, Qt, Qnorm, Polygamma, Pgamma, PgammaUpper, Qgamma, Pbeta, Qbeta];
        steps.push((*ops.choose(rng).unwrap(), [3 + steps.len(), 2, 3]));
        Self { constants: [Ball::ONE, p, q], steps }
    }

    /// One program in eight is of a law.
    fn any(rng: &mut Pcg64, whole: bool) -> Self {
        if rng.random_ratio(1, 8) { Self::of_law(rng) } else { Self::random(rng, whole) }
    }

    fn run<A: Algebra>(&self, variable: A, constant: impl Fn(&Ball) -> A) -> A {
        let mut slots: Vec<A> =
            [variable].into_iter().chain(self.constants.iter().map(constant)).collect();
        for &(op, [x, y, z]) in &self.steps {
            slots.push(A::apply(op, &slots[x], &slots[y], &slots[z]));
        }
        slots.pop().unwrap()
    }

    fn at(&self, x: f64) -> Ball {
        self.run(Strict(Ball::float(x)), |&x| Strict(x)).0
    }
}

/// A ball whose root is unknown, where it may be negative.
#[derive(Clone)]
struct Strict(Ball);

impl Algebra for Strict {
    fn ratio(x: &RBig) -> Self {
        Self(Ball::ratio(x))
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        let is_doubtful = matches!(op, Sqrt | Pow) && x.0.is_known() && x.0.sign().is_none();
        Self(if is_doubtful { Ball::UNKNOWN } else { Ball::apply(op, &x.0, &y.0, &z.0) })
    }
}

fn random_panel(rng: &mut Pcg64) -> (f64, f64) {
    let centre =
        rng.random_range(-1.0..1.0) * [0.0, 1.0, 1.0, 5.0, 50.0, 2000.0].choose(rng).unwrap();
    let width = libm::exp2(f64::from(rng.random_range(-12..5)));
    (libm::floor(centre / width) * width, libm::floor(centre / width + 1.0) * width)
}

/// Whether |`value`| may be at most exp(`log`).
fn is_below(value: &Ball, log: f64) -> bool {
    value.lower().is_zero() || Interval::from(value.lower().unary(Log)).lo <= log
}

#[test]
fn ranges_hold_the_values() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(1));
    for _ in 0..cases(20_000) {
        let (f, (lo, hi)) = (Program::any(&mut rng, true), random_panel(&mut rng));
        let all = Interval::new(lo, if rng.random_ratio(1, 4) { f64::INFINITY } else { hi });
        let range = f.run(all, |&x| x.into());
        for x in [lo, hi, rng.random_range(lo..hi)] {
            let (value, found) = (f.at(x), Interval::from(f.at(x)));
            let holds = !value.is_known() || !range.meet(found).is_undefined();
            assert!(
                holds && (range.maybe_undefined || !value.is_undefined()),
                "{f:?} {all:?} {x}: {range:?} {value:?}"
            );
        }
    }
}

#[test]
fn ranges_are_exact_on_whole_numbers() {
    let (range, inf) = (Interval::new, f64::INFINITY);
    assert_eq!(range(1.0, inf) - Interval::ONE, range(0.0, inf));
    assert_eq!(range(0.0, 1.0) * range(0.0, inf), range(0.0, inf));
    assert_eq!(range(-3.0, 2.0).binary(Pow, range(2.0, 2.0)), range(0.0, 9.0));
    assert_eq!(range(-inf, 0.0).exp(), range(0.0, 1.0));
    assert_eq!(range(0.0, 4.0).unary(Sqrt), range(0.0, 2.0));
}

#[test]
fn local_models_hold_the_values() {
    const ORDER: i32 = 10;
    let (mut rng, mut discs) = (Pcg64::seed_from_u64(crate::thorough::seed(2)), 0);
    for _ in 0..cases(20_000) {
        let (f, (lo, hi)) = (Program::any(&mut rng, true), random_panel(&mut rng));
        let stretch = *[1.0, 2.0, 8.0, 64.0].choose(&mut rng).unwrap();
        let local = f.run(TaylorModel::stretched(lo, hi, stretch), TaylorModel::constant);
        let context = || format!("{f:?} {lo} {hi} {stretch}: {local:?}");
        let points = (0..=ORDER).map(|i| lo + (hi - lo) * f64::from(i + 6 * (i / 6)) / 16.0);
        let values: Vec<(f64, Ball)> = points.map(|x| (x, f.at(x))).collect();
        for (x, value) in &values {
            assert!(!value.is_undefined() || local.maybe_undefined(), "{x} {}", context());
            if value.is_known() {
                assert!(!local.is_undefined(), "{x} {}", context());
                let (logs, sign) =
                    (local.log_bounds(), value.sign().map(|sign| f64::from(sign as i8)));
                assert!(sign.is_none_or(|sign| local.signs().contains(sign)), "{x} {}", context());
                let is_above = value.is_zero() || is_below(&(Ball::ONE / value.upper()), -logs.lo);
                assert!(is_below(value, logs.hi) && is_above, "{x} {value:?} {}", context());
            }
        }
        // By Cauchy's formula, a divided difference of order k is at most MR/(R − r)ᵏ⁺¹.
        let Some(disc) = local.disc().filter(|disc| stretch > 1.0 && disc.leak == 0.0) else {
            continue;
        };
        for order in [1, 2, 3, ORDER] {
            let nodes = &values[..=order as usize];
            let terms = nodes.iter().map(|&(x, value)| {
                let others = nodes.iter().filter(|other| other.0 != x);
                others
                    .fold(value, |term, other| term / Ball::float((x - other.0) * 2.0 / (hi - lo)))
            });
            let log = libm::log(stretch) - f64::from(order + 1) * libm::log(stretch - 1.0);
            let difference: Ball = terms.sum();
            assert!(
                !difference.is_known() || is_below(&difference, disc.log_most + log),
                "{order} {}",
                context()
            );
        }
        discs += 1;
    }
    assert!(discs > 5000, "only {discs} bounds on discs were tried");
}

#[test]
fn envelopes_hold_the_values() {
    let (mut rng, mut envelopes) = (Pcg64::seed_from_u64(crate::thorough::seed(3)), 0);
    for _ in 0..cases(20_000) {
        let course = *[Course::Left, Course::Right, Course::Count].choose(&mut rng).unwrap();
        let f = Program::any(&mut rng, course == Course::Count);
        let first = *[4.0, 8.0, 16.0, 1024.0].choose(&mut rng).unwrap();
        let place = |x: f64| if course == Course::Count { libm::log(x).next_down() } else { x };
        let run = |start: f64, ties: bool| {
            let variable = TailBound::variable(course, start);
            f.run(if ties { variable.with_ties() } else { variable }, TailBound::constant)
        };
        let growth = run(place(first), false);
        let envelope = growth.envelope();
        envelopes += usize::from(envelope.is_some());
        if let Some(area) = growth.integral(first, first + 0.5).filter(|_| course == Course::Right)
        {
            let mean = area.scale2(1);
            let range = f.run(Interval::new(first, first + 0.5), |&x| x.into());
            assert!(
                range.maybe_undefined || !range.meet(mean.into()).is_undefined(),
                "{f:?} {first} {mean:?}"
            );
        }
        for x in [1.0, 1.25, 2.0, 5.0, 30.0, 1e3, 1e6].map(|times| first * times) {
            let value = f.at(if course == Course::Left { -x } else { x });
            let context =
                || format!("{f:?} {course:?} {first} {x}: {value:?} {growth:?} {envelope:?}");
            assert!(!(growth.is_undefined() && value.is_known()), "{}", context());
            assert!(
                !(growth.is_known() && value.is_undefined())
                    || f.steps.iter().any(|s| matches!(s.0, Pow | Choose)),
                "{}",
                context()
            );
            if let Some(envelope) = envelope.filter(|_| value.is_known()) {
                let log = envelope.from(place(x)).log_height;
                assert!(
                    is_below(&value, log + 1e-12 * log.abs().clamp(1.0, f64::MAX)),
                    "{}",
                    context()
                );
            }
            let converges =
                run(place(x), false).envelope().is_some_and(|e| e.log_area() < f64::INFINITY);
            assert!(!(converges && run(place(first), true).diverges(0.0)), "{}", context());
        }
    }
    assert!(envelopes > 5000, "only {envelopes} envelopes were tried");
}
