//! The evaluator's values, and their reproducibility.

use super::{assert_agrees, one, run_at, spec, subjects};
use crate::lang::{Expr, Head, Var};
use crate::simulate::program::Program;
use crate::simulate::program::batch::{Tile, TileLayout};
use crate::simulate::program::machine::Machine;
use crate::simulate::{Job, Lookup, simulate};
use crate::{Error, ModelSpec};
use fearless_simd::Level;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

fn models() -> [ModelSpec; 7] {
    [
        spec(
            "bernoulli",
            "mix(0.5: beta(0.2, 0.6), 0.5: natural(normal(0, 1)))",
            "uniform(1, 200)",
            25,
        ),
        spec("poisson", "gamma(2, 0.3)", "1 + poisson(a)", 2),
        spec("normal(2)", "normal(1, 3)", "fixed(1, 2, 2, 5)", 4),
        spec("gamma(0.7)", "lognormal(0, 0.5)", "mix(0.5: 2, 0.5: 1 + negbinomial(2, 3))", 7),
        spec("negbinomial(3)", "gamma(3, 1)", "binomial(6, 0.5)", 11).given("Y >= 1"),
        spec("uniform", "density(exp(-a^3), 0, inf)", "uniform(1, 4)", 100),
        spec("constant", "point(2)", "uniform(1, 9)", 3),
    ]
}

const TARGETS: [&str; 3] = ["SD[mu3_star]", "E[log(1 + exp(-abs(mu2)))]", "Cov[abs(a)^1.5, N]"];

fn bits(level: Level, spec: &ModelSpec, texts: &[&str], subjects: u64) -> Vec<String> {
    let found = run_at(level, spec, texts, subjects / spec.read().unwrap().m, 7).unwrap();
    found.iter().map(|result| format!("{:?}", result.as_ref().unwrap())).collect()
}

#[test]
fn bits_are_the_same_on_every_instruction_set() {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx2().map(Level::Avx2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(Level::baseline())];
    for spec in models() {
        let usual = bits(best, &spec, &TARGETS, 10_000);
        levels.iter().flatten().for_each(|&level| {
            assert_eq!(bits(level, &spec, &TARGETS, 10_000), usual, "{level:?}")
        });
    }
}

#[test]
fn bits_depend_on_neither_threads_nor_other_targets() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for spec in models() {
        let together = pool(5).install(|| bits(Level::new(), &spec, &TARGETS, 200_000));
        let alone = pool(1)
            .install(|| TARGETS.map(|text| bits(Level::new(), &spec, &[text], 200_000).remove(0)));
        assert_eq!(together, alone, "{spec:?}");
    }
}

/// A change here changes every seeded result.
#[test]
fn draws_are_pinned() {
    let found = models().map(|spec| subjects(&spec, 3, 1)[0][..3].to_vec());
    let pinned = [
        [3.492555026663341e-7, 169.0, 0.0],
        [1.6735001031486108, 2.0, 4.0],
        [0.045204972116209, 1.0, -1.5989043734334905],
        [1.0345338573031349, 2.0, 2.333086881304085],
        [2.613958703336125, 3.0, 10.0],
        [1.0243231601695395, 2.0, 2.2376503380873953],
        [2.0, 8.0, 16.0],
    ];
    assert_eq!(found, pinned.map(Vec::from));
}

#[test]
fn nested_sums_see_the_same_subjects_in_every_pass() {
    let text = "E[abs(mean((Ybar - mu1)^2) - mean(Ybar^2) + mu1^2)]";
    for (m, replicates) in [(1, 300), (2, 300), (37, 300), (5000, 5), (300_001, 2)] {
        let spec = spec("poisson", "gamma(2, 1)", "poisson(2)", m).given("N >= 1");
        assert!(one(&spec, text, replicates).unwrap().value < 1e-12, "m = {m}");
        assert_eq!(one(&spec, "E[sum(N > 0)]", replicates).unwrap().value, m as f64);
    }
}

#[test]
fn a_subject_beside_the_sample_is_one_of_its_own() {
    assert_agrees(&spec("constant", "normal(0, 1)", "1", 4), "Cov[a, mean(a)]", 50_000, 0.25);
    let fixed = spec("poisson", "point(2)", "fixed(1, 2, 2, 5)", 4);
    assert_agrees(&fixed, "E[N * (Y - sum(Y))]", 50_000, 2.0 * 8.5 - 2.5 * 20.0);
    assert_eq!(one(&fixed, "Var[N]", 1000).unwrap().value, 2.25);
}

#[test]
fn discrete_values_tie_despite_rounding() {
    let spec = spec("bernoulli", "point(0.5)", "10", 2);
    assert_agrees(&spec, "P[abs(Ybar - 0.4) <= 0.3]", 50_000, 967.0 / 1024.0);
    assert_agrees(&spec, "P[mu1 == 0.3]", 50_000, 38_760.0 / 1_048_576.0);
    assert_agrees(&spec, "P[sum(Ybar - 0.3) == 0]", 50_000, 38_760.0 / 1_048_576.0);
    let atom = super::spec("bernoulli", "mix(0.5: point(0.1), 0.5: uniform(0, 1))", "1", 1);
    assert_agrees(&atom, "P[3 * a <= 0.3]", 50_000, 0.55);
    let near = super::spec("bernoulli", "mix(0.5: point(1), 0.5: beta(1, 0.1))", "1", 1);
    assert_agrees(&near, "P[a == 1]", 50_000, 0.5);
    let sized = super::spec(
        "bernoulli",
        "mix(0.5: point(0.1), 0.5: uniform(0, 1))",
        "1 + (3 * a <= 0.3)",
        1,
    );
    assert_agrees(&sized, "E[N]", 50_000, 1.55);
}

#[test]
fn every_operation_agrees_with_plain_doubles() {
    let model = ModelSpec::new("poisson", "point(1)").read().unwrap();
    let values = [-2.5, -1.0, 0.0, 1e-310, 0.25, 1.0, 3.0, 709.5, f64::NAN];
    let texts = [
        "N + Y",
        "N - Y",
        "N * Y",
        "N / Y",
        "N^Y",
        "N^7",
        "-N",
        "abs(N)",
        "sqrt(N)",
        "exp(N)",
        "log(N)",
        "log1p(N)",
        "min(N, Y)",
        "max(N, Y)",
        "N < Y",
        "N <= Y",
        "N == Y",
        "if(N, Y, 2)",
        "lgamma(N)",
        "pnorm(N)",
        "choose(N, Y)",
    ];
    for text in texts {
        let e = model.scope.read(text).unwrap();
        let program = Program::new(&model, std::slice::from_ref(&e), 0);
        let mut machine = Machine::new(&program, TileLayout::for_run(1, 1, 0.0), Level::new());
        let mut tile = Tile::new(model.variables.len(), 0);
        for (n, y) in values.into_iter().flat_map(|n| values.map(|y| (n, y))) {
            let truth: f64 = e.evaluate(|e| if *e.head() == Head::Var(Var::N) { n } else { y });
            tile.columns[1].fill(n);
            tile.columns[3].fill(y);
            machine.run_tile(&mut tile);
            let found = machine.output(0, &tile)[0];
            let is_close = found == truth || (found - truth).abs() <= 1e-12 * truth.abs();
            assert!(
                is_close || found.is_nan() && truth.is_nan(),
                "{text} at {n}, {y}: {found} for {truth}"
            );
        }
    }
}

#[test]
fn lookups_are_remembered() {
    let model = spec("bernoulli", "uniform(0, 1)", "4", 3).read().unwrap();
    let calls = AtomicU64::new(0);
    let at = |keys: &[f64]| {
        calls.fetch_add(1, Relaxed);
        if keys[0] == 0.0 { Err(Error::Infinite("at 0".into())) } else { Ok(keys[0] * keys[1]) }
    };
    let [y, n] = [Var::Y, Var::N].map(Expr::from);
    let looked_up = Expr::new(Head::Lookup(0), [y.clone(), n]);
    let found = simulate(&Job {
        model: &model,
        targets: &[y.if_else(&looked_up, 0).expect(), looked_up.expect()],
        lookups: &[Lookup { at: Box::new(at), discrete: true }],
        replicates: 50_000,
        seed: 1,
    });
    let [guarded, bare] = &found.unwrap()[..] else { panic!("two targets") };
    assert!(guarded.as_ref().is_ok_and(|found| (found.value - 8.0).abs() < 4.0 * found.se));
    assert_eq!(*bare, Err(Error::Infinite("at 0".into())));
    assert_eq!(calls.into_inner(), 5);
}
