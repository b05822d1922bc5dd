//! On random models, the routes agree with each other and with brute force.

use crate::reference::exact;
use crate::tally::{Outcome, tally};
use dashu_ratio::RBig;
use latentcheck::{Effort, Error, Estimate, Method, ModelSpec, Options, Replicates};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

fn draw<S: Strategy>(seed: u64, strategy: S) -> S::Value {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(seed), ..Default::default() };
    strategy.new_tree(&mut TestRunner::new(config)).unwrap().current()
}

fn judged(is_right: bool, case: impl std::fmt::Debug) -> Outcome {
    if is_right { Outcome::Right } else { Outcome::Wrong(format!("{case:?}")) }
}

fn tenths(range: std::ops::Range<u32>) -> impl Strategy<Value = f64> {
    range.prop_map(|k| f64::from(k) / 10.0)
}

/// Models whose moments are rational.
fn models() -> impl Strategy<Value = ModelSpec> {
    let laws = select(vec![
        ("bernoulli", "beta(p, q)"),
        ("bernoulli", "mix(0.3: beta(p, 1), 0.6: beta(2, q), 0.1: point(1))"),
        ("bernoulli", "density(p + a^2 * (a > q / 10), 0, 1)"),
        ("poisson", "gamma(p, q)"),
        ("poisson", "uniform(p, p + q)"),
        ("normal(q)", "normal(1000 * p, 2)"),
        ("gamma(p)", "inverse_gamma(30 + p, q)"),
        ("negbinomial(q)", "gamma(3 + p, 2)"),
        ("uniform", "beta(p, q)"),
        ("constant", "gamma(p, q)"),
    ]);
    let sizes = select(vec![
        "3",
        "uniform(1, 4)",
        "mix(0.8: 1, 0.2: 7)",
        "1 + binomial(3, 0.3)",
        "fixed(1, 2, 2, 5)",
        "1 + binomial(2, a)",
    ]);
    (laws, sizes, tenths(2..60), tenths(2..60), 2..7).prop_filter_map(
        "a model",
        |((family, prior), size, p, q, m)| {
            let spec = ModelSpec::new(family, prior)
                .size(size)
                .define(format!("p = {p}"))
                .define(format!("q = {q}"));
            Some(if size.starts_with("fixed") { spec } else { spec.m(m) })
                .filter(|spec| spec.build().is_ok())
        },
    )
}

fn moments() -> impl Strategy<Value = &'static str> {
    select(vec![
        "Var[mu1]",
        "Var[mu2]",
        "Var[mu3]",
        "E[mu2] - mu",
        "Cov[mu1, mu2]",
        "Cov[mu2, sum(N^2 * Ybar) / sum(N^2)]",
        "E[(mu2 - mu)^3]",
        "E[u2]",
        "Var[mean(if(N > 1, S2, 0))]",
        "E[(1 / mean(N) - 1 / E[N]) * N * a]",
        "Cov[a, Y | N > 1]",
        "E[Var[Ybar | a, N]]",
    ])
}

/// A subject of the brute-force model.
#[derive(Clone)]
struct Subject {
    a: RBig,
    n: RBig,
    y: RBig,
    chance: RBig,
}

/// Every Bernoulli sequence, where `a` is `low` or `high` equally and N is 1 + binomial(2, a).
fn subjects(low: f64, high: f64) -> Vec<Subject> {
    let mut all = Vec::new();
    for a in [low, high].map(|a| exact(&a.to_string())) {
        let chance = |ones: u32, length: u32| {
            a.pow(ones as isize) * (RBig::ONE - &a).pow((length - ones) as isize)
        };
        for extra in [0, 1, 1, 2] {
            for y in (0..2_u32 << extra).map(u32::count_ones) {
                let chance = chance(extra, 2) * chance(y, extra + 1) / RBig::from(2);
                all.push(Subject { a: a.clone(), n: (extra + 1).into(), y: y.into(), chance });
            }
        }
    }
    all
}

type Statistic = fn(&[&Subject; 2]) -> RBig;

fn total(sample: &[&Subject; 2], term: impl Fn(&Subject) -> RBig) -> RBig {
    term(sample[0]) + term(sample[1])
}

fn pooled(sample: &[&Subject; 2]) -> RBig {
    total(sample, |s| s.y.clone()) / total(sample, |s| s.n.clone())
}

/// Statistics in the language, and written out again in Rust.
fn statistics() -> impl Strategy<Value = (&'static str, Statistic)> {
    let statistics: Vec<(&str, Statistic)> = vec![
        ("mu2", pooled),
        ("sum(N * a) / sum(N^2)", |x| total(x, |s| &s.n * &s.a) / total(x, |s| s.n.sqr())),
        ("sum(a) / (1 + sum(Y))", |x| {
            total(x, |s| s.a.clone()) / (RBig::ONE + total(x, |s| s.y.clone()))
        }),
        ("u2", |x| (&x[0].y / &x[0].n - &x[1].y / &x[1].n).sqr() / RBig::from(2)),
        ("Y / mean(N)", |x| &x[0].y * RBig::from(2) / total(x, |s| s.n.clone())),
        ("max(mu2, 0.5) * mean(a)", |x| {
            pooled(x).max(exact("1/2")) * total(x, |s| s.a.clone()) / RBig::from(2)
        }),
        ("sum(Ybar >= mu2)", |x| total(x, |s| u8::from(&s.y / &s.n >= pooled(x)).into())),
    ];
    select(statistics)
}

#[test]
fn balls_contain_the_fraction() {
    tally(150, 0.9, |seed| {
        let (spec, expr, is_starved) = draw(seed, (models(), moments(), any::<bool>()));
        let model = spec.build().unwrap();
        let truth = exact(&model.eval(expr, &Method::Rational.into()).unwrap().fraction.unwrap());
        let is_right = |found: &Estimate| {
            let [value, error] = [found.value, found.error].map(|x| RBig::try_from(x).unwrap());
            let is_tight = truth.is_zero() || found.error <= 1e-10 * found.value.abs();
            &value - &error <= truth && truth <= value + error && (is_starved || is_tight)
        };
        let by = |method| {
            let mut options = Options::from(method);
            options.effort = if is_starved { Effort::Quick } else { Effort::Full };
            match model.eval(expr, &options) {
                Err(Error::OutOfReach(_)) if is_starved => Outcome::OutOfReach,
                found => judged(found.as_ref().is_ok_and(is_right), (&spec, expr, &found)),
            }
        };
        vec![by(Method::Quadrature), by(Method::Enclosure)]
    });
}

#[test]
fn simulation_agrees_with_the_fraction() {
    tally(150, 0.5, |seed| {
        let (spec, expr) = draw(seed, (models(), moments()));
        let (model, mut options) = (spec.build().unwrap(), Options::from(Method::Simulation));
        options.replicates = Replicates::Exactly(40_000);
        let truth = model.eval(expr, &Method::Rational.into()).unwrap().value;
        let found = model.eval(expr, &options).unwrap();
        if found.doubt().is_some() {
            return vec![Outcome::OutOfReach];
        }
        let is_right = (found.value - truth).abs() <= 5.0 * found.error + 1e-12;
        vec![judged(is_right, (&spec, expr, truth, &found))]
    });
}

#[test]
fn the_exact_routes_agree_with_brute_force() {
    tally(150, 1.0, |seed| {
        let (low, high, (text, statistic)) =
            draw(seed, (tenths(0..5), tenths(5..11), statistics()));
        let prior = format!("mix(0.5: point({low}), 0.5: point({high}))");
        let spec = ModelSpec::new("bernoulli", &prior).size("1 + binomial(2, a)").m(2);
        let (model, subjects) = (spec.build().unwrap(), subjects(low, high));
        let samples =
            subjects.iter().flat_map(|first| subjects.iter().map(move |second| [first, second]));
        let moment = |k| {
            let term = |x: [&Subject; 2]| &x[0].chance * &x[1].chance * statistic(&x).pow(k);
            samples.clone().map(term).fold(RBig::ZERO, |sum, term| sum + term)
        };
        let judge = |expr: String, truth: RBig| {
            let fraction = model.eval(&expr, &Method::Rational.into()).unwrap().fraction.unwrap();
            let ball = model.eval(&expr, &Method::Quadrature.into()).unwrap();
            let is_held = (ball.value - truth.to_f64().value()).abs() <= ball.error;
            let is_right = exact(&fraction) == truth && is_held && ball.error < 1e-11;
            judged(is_right, (&prior, expr, truth, fraction, ball))
        };
        vec![
            judge(format!("E[{text}]"), moment(1)),
            judge(format!("Var[{text}]"), moment(2) - moment(1).sqr()),
        ]
    });
}
