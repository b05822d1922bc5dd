//! Efficiency bounds against independent values, and their properties on random models.

use crate::thorough::cases;
use latentcheck::{Error, Estimate, Method, Model, ModelSpec, Options};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;

pub const BIMODAL: &str = "mix(0.5: beta(8, 24), 0.5: beta(24, 8))";
const SKEWED: &str = "mix(0.5: beta(1, 1), 0.5: beta(1, 3))";
const ONE_OR_FIVE: &str = "mix(0.5: 1, 0.5: 5)";

pub fn model(family: &str, prior: &str, size: &str) -> Model {
    ModelSpec::new(family, prior).size(size).build().unwrap()
}

#[track_caller]
fn value(model: &Model, expression: &str, method: Method) -> Estimate {
    model.eval(expression, &method.into()).unwrap_or_else(|e| panic!("{:?}: {e}", model.spec()))
}

#[track_caller]
fn fraction(model: &Model, expression: &str) -> String {
    value(model, expression, Method::Auto).fraction.expect(expression)
}

/// Asserts that the value is within its error of one known to within `slack`, and that its error
/// is at most `relative` of it.
#[track_caller]
fn assert_near(found: &Estimate, truth: f64, slack: f64, relative: f64) {
    assert!((found.value - truth).abs() <= found.error + slack, "{found:?} is not {truth}");
    assert!(found.error <= relative * truth, "{found:?} is too wide");
}

#[test]
fn bernoulli_bounds_are_the_known_fractions() {
    for (prior, size, bound) in [
        ("beta(2, 3)", "uniform(1, 5)", "504/4465"),
        (BIMODAL, "uniform(1, 5)", "6792297612205/49481850331932"),
        (BIMODAL, "fixed(1, 2, 3, 4, 5)", "6792297612205/49481850331932"),
        (BIMODAL, "uniform(1, 3)", "119/716"),
        (BIMODAL, "mix(0.5: 3, 0.5: 20)", "18023893/187342672"),
        (SKEWED, "mix(0.5: 2, 0.5: 3)", "3850067/27347520"),
        (SKEWED, "mix(0.5: 1, 0.5: 9)", "12135/90688"),
        // Empty subjects only dilute the sample: 504/4465 times 6/5.
        ("beta(2, 3)", "uniform(0, 5)", "3024/22325"),
        ("mix(0.5: point(0.25), 0.5: point(0.75))", "3", "1/8"),
        // v / E[N], and Var[a] where there is no noise.
        ("point(0.25)", "uniform(1, 5)", "1/16"),
        ("mix(0.5: point(0), 0.5: point(1))", "uniform(1, 5)", "1/4"),
    ] {
        assert_eq!(fraction(&model("bernoulli", prior, size), "efficiency_bound"), bound);
    }
    let cut = ModelSpec::new("bernoulli", BIMODAL).size("uniform(0, 9)").given("N >= 1 and N <= 3");
    assert_eq!(fraction(&cut.build().unwrap(), "efficiency_bound"), "119/716");
}

/// The first two values are the centres of brackets from a separate program. The rest come from
/// Galerkin's method on fine grids in NumPy, with the change over its last degrees as slack.
#[test]
fn brackets_hold_independent_values() {
    let gammas = "mix(0.5: gamma(2, 2), 0.5: gamma(20, 4))";
    let normals = "mix(0.5: normal(-2, 1), 0.5: normal(2, 1))";
    [
        ("poisson", gammas, ONE_OR_FIVE, 6.355_032_177_6, 9e-10, 1e-10),
        ("poisson", "lognormal(0, 1)", ONE_OR_FIVE, 5.560_488_225, 5e-9, 1e-7),
        ("bernoulli", BIMODAL, "uniform(1, 100)", 0.074_738_767_381_25, 4e-14, 1e-11),
        ("bernoulli", BIMODAL, "1 + poisson(3)", 0.119_075_475_722_8, 8e-13, 1e-10),
        ("negbinomial(2)", "gamma(5, 2)", "uniform(1, 5)", 3.526_113_795_127_7, 1e-13, 1e-9),
        ("gamma(3)", "gamma(5, 2)", ONE_OR_FIVE, 2.375_416_000_55, 1e-11, 1e-5),
        ("normal(1)", normals, ONE_OR_FIVE, 5.545_110_22, 2e-7, 1e-5),
    ]
    .par_iter()
    .for_each(|&(family, prior, size, truth, slack, relative)| {
        let bound = value(&model(family, prior, size), "efficiency_bound", Method::Auto);
        assert_near(&bound, truth, slack, relative);
    });
}

#[test]
fn an_enclosure_reaches_the_digits_asked_for() {
    let mut options = Options::from(Method::Enclosure);
    options.digits = Some(40);
    let bound =
        model("bernoulli", BIMODAL, "uniform(1, 3)").eval("716 * efficiency_bound", &options);
    let enclosure = bound.unwrap().enclosure.unwrap();
    assert!(enclosure.lower.starts_with(&format!("118.{}", "9".repeat(37))), "{enclosure:?}");
    assert!(enclosure.upper.starts_with(&format!("119.{}", "0".repeat(37))), "{enclosure:?}");
}

#[test]
fn ill_conditioning_and_starved_work_give_no_wrong_bound() {
    let mut quick = Options::from(Method::Quadrature);
    quick.effort = latentcheck::Effort::Quick;
    // Under a conjugate prior the bound is known, however the masses and shares are scaled.
    for (prior, size) in [
        ("beta(0.01, 0.02)", "uniform(1, 30)"),
        ("beta(2000, 3000000)", "uniform(1, 12)"),
        ("beta(2, 3)", "1 + binomial(24, 0.05)"),
        ("beta(2, 3)", "mix(0.5: 2, 0.5: 3000)"),
    ] {
        let model = model("bernoulli", prior, size);
        let truth = value(&model, "1 / E[1 / (Var[a] + E[v] / N)]", Method::Rational).value;
        let slack = truth * f64::EPSILON;
        assert_near(&value(&model, "efficiency_bound", Method::Quadrature), truth, slack, 1e-9);
        assert_near(&model.eval("efficiency_bound", &quick).unwrap(), truth, slack, 1.0);
    }
}

fn random_models(
    count: usize,
    make: impl Fn(&mut Pcg64) -> Model + Sync,
    test: impl Fn(Model) + Sync,
) {
    (0..cases(count) as u64)
        .into_par_iter()
        .for_each(|seed| test(make(&mut Pcg64::seed_from_u64(crate::thorough::seed(seed)))));
}

fn two_sizes(random: &mut Pcg64) -> String {
    let (tenths, small) = (random.random_range(1..10), random.random_range(1..4));
    let large = small + random.random_range(1..4);
    format!("mix({tenths} / 10: {small}, 1 - {tenths} / 10: {large})")
}

#[test]
fn on_random_bernoulli_models_the_sides_meet_below_mu3() {
    let make = |random: &mut Pcg64| {
        let [p, q, r, s] = [(); 4].map(|()| random.random_range(1..12));
        let prior = format!("mix(0.3: beta({p}, {q}), 0.7: beta({r}, {s}))");
        model("bernoulli", &prior, &two_sizes(random))
    };
    random_models(12, make, |model| {
        let exact = |expression| value(&model, expression, Method::Rational);
        // Two separate systems: one in the masses of the total, one in the powers of `a`.
        let bound = exact("efficiency_bound");
        assert_eq!(exact("Cov[psi, a]").fraction, bound.fraction);
        assert_eq!(exact("Var[E[psi | Y, N]]").fraction, bound.fraction);
        assert!(exact("AVar[mu3] - efficiency_bound").value >= 0.0);
        for method in [Method::Quadrature, Method::Enclosure] {
            assert_near(&value(&model, "efficiency_bound", method), bound.value, 1e-17, 1e-11);
        }
    });
}

#[test]
fn mu3_is_efficient_under_random_conjugate_priors() {
    let make = |random: &mut Pcg64| {
        let families = ["bernoulli", "poisson", "normal(2)", "gamma(3)", "negbinomial(4)"];
        let prior =
            format!("conjugate({}, 0.{})", random.random_range(3..9), random.random_range(2..9));
        model(families[random.random_range(0..5)], &prior, &two_sizes(random))
    };
    random_models(8, make, |model| {
        let mu3 = value(&model, "AVar[mu3]", Method::Auto);
        assert_near(
            &value(&model, "efficiency_bound", Method::Auto),
            mu3.value,
            mu3.error + 1e-16,
            1e-8,
        );
    });
}

#[test]
fn the_efficient_estimator_is_unbiased_under_other_priors_and_attains_the_bound() {
    let size = "mix(0.5: 2, 0.5: 3)";
    let own = model("bernoulli", SKEWED, size);
    let cells =
        [2, 3].into_iter().flat_map(|n| (0..=n).map(move |y| format!("Y == {y} and N == {n}")));
    let term = |cell| format!("({cell}) * ({})", fraction(&own, &format!("mu + E[psi | {cell}]")));
    let estimator = cells.map(term).collect::<Vec<_>>().join(" + ");
    for prior in ["beta(9, 2)", "point(0.1)", BIMODAL] {
        assert_eq!(
            fraction(&model("bernoulli", prior, size), &format!("E[{estimator}] - mu")),
            "0"
        );
    }
    let simulated = value(&own, "Var[E[psi | Y, N]]", Method::Simulation);
    assert!((simulated.value - 3_850_067.0 / 27_347_520.0).abs() < 4.0 * simulated.error);
    assert!(simulated.error < 2e-4);
}

#[test]
fn psi_is_a_function_like_any_other() {
    let conjugate = model("bernoulli", "beta(2, 3)", "uniform(1, 5)");
    // A multiple of a - mu: the bound over Var[a].
    assert_eq!(fraction(&conjugate, "E[deriv(psi, a)]"), "2520/893");
    assert_eq!(fraction(&model("bernoulli", "point(0.3)", "uniform(1, 5)"), "E[psi^2]"), "0");
    let logit_normal = model("bernoulli", "natural(normal(-1, 1.5))", "uniform(1, 8)");
    let bound = value(&logit_normal, "Cov[psi, a]", Method::Quadrature);
    assert_near(&bound, 0.104_831_520_234_960_71, 1e-17, 1e-10);
}

#[test]
fn models_outside_the_theory_are_refused() {
    let refusal = |spec: ModelSpec, expression: &str| {
        spec.build().unwrap().eval(expression, &Options::default()).unwrap_err()
    };
    let plain = || ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 3)");
    for spec in
        [plain().size("1 + binomial(4, a)"), plain().given("Y >= 1"), plain().given("N > 3 * a")]
    {
        for expression in ["efficiency_bound", "E[psi]"] {
            let error = refusal(spec.clone(), expression);
            assert!(
                matches!(&error, Error::Undefined(why) if why.contains("Theorem 3.8")),
                "{error}"
            );
        }
    }
    let counts = |prior| ModelSpec::new("poisson", prior).size("uniform(1, 3)");
    assert!(matches!(refusal(plain().size("0"), "efficiency_bound"), Error::Infinite(_)));
    assert!(matches!(
        refusal(counts("inverse_gamma(2, 1)"), "efficiency_bound"),
        Error::Infinite(_)
    ));
    assert!(matches!(refusal(counts("gamma(2, 1)"), "E[psi^2]"), Error::OutOfReach(_)));
    assert!(matches!(refusal(plain().size("uniform(0, 2)"), "joint_bound"), Error::Undefined(_)));
    assert!(matches!(refusal(plain(), "SumBound[a * (Y == 0)]"), Error::OutOfReach(_)));
    assert!(matches!(refusal(plain(), "SumBound[a | shape]"), Error::Input(_)));
    let outside = ModelSpec::new("uniform", "gamma(2, 1)");
    assert!(matches!(refusal(outside, "efficiency_bound"), Error::Undefined(_)));
    let simulated = plain().build().unwrap().eval("efficiency_bound", &Method::Simulation.into());
    assert!(matches!(simulated, Err(Error::OutOfReach(_))));
}

fn with_names(family: &str, prior: &str, names: &[&str]) -> Model {
    names.iter().fold(ModelSpec::new(family, prior), ModelSpec::define).build().unwrap()
}

#[test]
fn bounds_for_random_sums_are_zhangs() {
    let exponential = with_names("poisson", "gamma(1, 1 / scale)", &["scale = 1"]);
    let gamma = with_names("poisson", "gamma(shape, rate)", &["shape = 2", "rate = 1"]);
    let plug_in = |count| {
        format!(
            "E[(deriv(scale^({count} + 1) * ({count} + 1) / (1 + scale)^({count} + 2), scale) * (Y - 1) - a * (Y == {count}) + E[a * (Y == {count})])^2]"
        )
    };
    for (model, expression, truth) in [
        (&exponential, "SumBound[a * (Y == 0)]", 0.5),
        (&exponential, "SumBound[a * (Y == 1)]", 0.875),
        (&gamma, "SumBound[a * (Y == 1)]", 1.5),
        (&exponential, "SumBound[a * (Y == 0) | scale]", 5.0 / 32.0),
        (&exponential, "SumBound[a * (Y == 1) | scale]", 5.0 / 32.0),
        (&exponential, "SumBound[a * (Y == 2) | scale]", 57.0 / 512.0),
        (&exponential, &plug_in(0), 3.0 / 16.0),
        (&exponential, &plug_in(1), 11.0 / 32.0),
        (&gamma, "SumBound[a * (Y == 0) | shape, rate]", 0.294_488_836_389_788_76),
        (&gamma, "SumBound[a * (Y == 1) | shape, rate]", 0.261_122_209_097_447_2),
        (&gamma, "SumBound[a * (Y == 4) | shape, rate]", 0.145_946_175_428_690_3),
    ] {
        assert_near(&value(model, expression, Method::Auto), truth, 1e-16, 1e-9);
    }
}

#[test]
fn mixtures_and_atoms_have_scores() {
    // With as many free constants as the data can tell apart, the prior may as well be unrestricted.
    for (prior, names, free) in [
        ("mix(w: point(0.2), 1 - w: point(x))", ["w = 0.3", "x = 0.7"], "w, x"),
        ("mix(w: point(0), 1 - w: beta(x, 2))", ["w = 0.3", "x = 3"], "w, x"),
        ("mix(w: beta(2, 5), 1 - w: beta(x, 2))", ["w = 0.3", "x = 3"], "w, x"),
        ("mix(w: point(0.2), 0.1: point(0.2), 0.9 - w: point(x))", ["w = 0.3", "x = 0.7"], "w, x"),
        ("natural(normal(w, x))", ["w = 0.3", "x = 1"], "w, x"),
    ] {
        let spec = names.iter().fold(ModelSpec::new("bernoulli", prior).size(2), ModelSpec::define);
        let model = spec.build().unwrap();
        let truth = value(&model, "E[v] / 2", Method::Auto).value;
        assert_near(
            &value(&model, &format!("SumBound[a | {free}]"), Method::Auto),
            truth,
            1e-14,
            1e-9,
        );
    }
}
