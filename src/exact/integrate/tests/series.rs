//! Long sums, and bounds on the tails of series.

use super::*;

#[test]
fn series_tails_bound_the_sums() {
    // Each series, a start, and how many times the true tail the bound may be.
    let table = [
        ("3^a * exp(-3) / factorial(a) * sqrt(a)", 16, 10.0),
        ("1000^a * exp(-1000) / factorial(a)", 2048, 10.0),
        ("choose(a + 2.5 - 1, a) * 0.9^a / (1 + a)", 64, 10.0),
        ("choose(a + 1e6 - 1, a) * 5e-6^a", 32, 1e4),
        ("choose(-0.3, a) * (-0.5)^a", 8, 10.0),
        ("(-9)^(a - 1) * 0.1^a", 0, 10.0),
        ("(a > 7) / a * 0.5^a", 4, 100.0),
        ("choose(20, a) * 0.3^a", 32, 1.0),
        ("(a == 3) * 4", 4, 1.0),
        ("B(a + 2, 4)", 100, 10.0),
        ("1 / (1 + a)^2.5", 0, 3.0),
    ];
    for (text, from, excess) in table {
        let tape = tape(text);
        let bound =
            series_tail::<Ball>(&function(&tape), from, &Work::new(PLENTY)).unwrap().expect(text);
        let mut f = Closed::<Ball>::new(&function(&tape)).unwrap();
        let terms: Vec<Ball> =
            (from..from + 3000).map(|n| f.value(Ball::float(n as f64)).upper()).collect();
        let sum: Ball = terms.iter().copied().sum();
        assert!(
            !sum.exceeds(&bound) && !bound.exceeds(&(sum * Ball::float(excess))),
            "{text}: {sum:?} {bound:?}"
        );
        let most = supremum::<Ball>(&function(&tape), from);
        assert!(most.is_none_or(|most| terms.iter().all(|term| !term.exceeds(&most))), "{text}");
    }
}

#[test]
fn a_supremum_is_tight() {
    let most = supremum::<Ball>(&function(&tape("a / (a + 1)")), 0).unwrap().to_f64();
    assert!((1.0..1.2).contains(&most), "{most}");
}

/// The sum of `text` over a range by blocks, and the steps that it took.
fn by_blocks<T: Rounded>(text: &str, range: [f64; 2]) -> (Result<T>, u64) {
    let (tape, work) = (tape(text), Work::new(PLENTY));
    let term = function::<T>(&tape);
    let add_up = |range: std::ops::Range<i64>| {
        let mut f = Closed::new(&term).unwrap();
        work.spend((range.end - range.start) as u64 * f.value_cost())?;
        Ok(range.fold(T::float(0.0), |sum, n| sum.add(f.value(T::float(n as f64)))))
    };
    let summand = SeriesTerms { term: &term, extension: &term, add_up: &add_up };
    let sum = sum_by_blocks(&summand, range, &Demand { proof: true, bits: u32::MAX, work: &work });
    (sum.map(|sum| sum.expect(text)), PLENTY - work.left())
}

const INF: f64 = f64::INFINITY;

/// A term, its range, the sum, and the relative radius that doubles allow.
const LONG_SUMS: &[(&str, [f64; 2], &str, f64)] = &[
    ("a^-2", [1.0, INF], "pi^2 / 6", 1e-13),
    ("a^-4", [1.0, INF], "pi^4 / 90", 1e-13),
    ("a^-0.5 - (a + 1)^-0.5", [1.0, 1e6], "1 - 1e-3", 1e-9),
    ("1 / (a * (a + 1) * (a + 2))", [1.0, INF], "1 / 4", 1e-13),
    ("1 / a", [1.0, 1e15], "digamma(1e15) - digamma(1)", 1e-13),
    ("log(a)", [1.0, 1e12], "lgamma(1e12)", 1e-13),
    ("a^3", [-1e6, 2e6], "((2e6 * (2e6 - 1))^2 - (1e6 * (1e6 + 1))^2) / 4", 1e-13),
    ("abs(a - 123456.5)", [0.0, 1e6], "(123457^2 + (1e6 - 123457)^2) / 2", 1e-13),
    ("(a == 777777) + 1 / 1e6", [0.0, 1e6], "2", 1e-13),
    ("(1 - 1e-7)^a", [0.0, INF], "1e7", 1e-7),
    ("a * 1e6^a * exp(-1e6) / factorial(a)", [0.0, INF], "1e6", 1e-7),
    ("1e9^a * exp(-1e9) / factorial(a) / (a + 1)", [0.0, INF], "1e-9", 1e-4),
    ("(-0.5)^a", [0.0, INF], "2 / 3", 1e-13),
];

#[test]
fn long_sums_are_held_tightly_in_few_steps() {
    assert_none(LONG_SUMS.iter().map(|&(term, range, truth, width)| {
        let (sum, steps) = by_blocks::<Ball>(term, range);
        println!("{term} {steps} {:?}", sum.clone().map(|x| x.spread()));
        fault(term, sum, truth, width).or((steps > 1_000_000).then(|| format!("{term}: {steps}")))
    }));
}

#[test]
fn long_sums_reach_thirty_digits() {
    assert_none(LONG_SUMS.iter().map(|&(term, range, truth, width)| {
        let sum = || fault(term, by_blocks::<BigBall>(term, range).0, truth, width * 1e-21);
        BigBall::with_precision(128, sum)
    }));
}

#[test]
fn blocks_agree_with_single_terms() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(4));
    assert_none((0..cases(40)).map(|_| {
        let [centre, scale, step] = [0; 3].map(|_| rng.random_range(1..4000));
        let power = f64::from(rng.random_range(-30..30)) / 10.0;
        let text = format!("a^{power} * exp(-((a - {centre}) / {scale})^2) * (2 + (a > {step}))");
        let tape = tape(&text);
        let mut f = Closed::<Ball>::new(&function(&tape)).unwrap();
        let terms: Ball = (1..4000).map(|n| *f.value(Ball::float(n.into()))).sum();
        let blocks = by_blocks::<Ball>(&text, [1.0, 4000.0]).0.unwrap();
        ((blocks - terms).sign().is_some() || blocks.spread() > 1e-11).then_some(text)
    }));
}

#[test]
fn a_term_without_a_value_is_met_however_light() {
    for fault in ["1 / (a - 5)", "sqrt(abs(a - 5000) - 1)"] {
        let term = format!("{fault} * 1e6^a * exp(-1e6) / factorial(a)");
        assert!(by_blocks::<Ball>(&term, [0.0, INF]).0.unwrap().is_undefined(), "{fault}");
    }
}
