//! Forms in normal variables, and sums of continuous ones, against known laws and each other.

use latentcheck::{Error, Estimate, Method, ModelSpec, Options, Replicates};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn eval(spec: &ModelSpec, expr: &str, method: Method) -> Result<Estimate, Error> {
    let mut options = Options::from(method);
    options.replicates = Replicates::Exactly(4000);
    spec.build()?.eval_all(&[expr], &options)?.remove(0)
}

fn exact(spec: &ModelSpec, expr: &str) -> Estimate {
    eval(spec, expr, Method::Quadrature).unwrap_or_else(|e| panic!("{expr} in {spec:?}: {e}"))
}

/// The reference values have at least 13 digits.
fn check(spec: &ModelSpec, expr: &str, truth: f64) {
    let Estimate { value, error, .. } = exact(spec, expr);
    assert!((value - truth).abs() <= error + 1e-13 * truth.abs(), "{expr}: {value} ± {error}");
    assert!(error <= 1e-9 * truth.abs(), "{expr}: {value} ± {error}");
}

fn one_sample(law: &str, m: u64) -> ModelSpec {
    ModelSpec::general(format!("y ~ {law}"))
        .m(m)
        .define("s2 = sum((y - mean(y))^2) / (m - 1)")
        .define("T = mean(y) / sqrt(s2 / m)")
}

fn two_arms(law: &str) -> ModelSpec {
    ModelSpec::general(format!("t ~ fixed(12: 0, 8: 1); y ~ {law}"))
        .define("arm(c) = sum(c * y) / sum(c)")
        .define("ss(c) = sum(c * (y - arm(c))^2)")
        .define("T = (arm(t) - arm(1 - t)) / sqrt((ss(t) + ss(1 - t)) / 18 * (1 / 12 + 1 / 8))")
}

/// Values from SciPy's `t`, `nct`, `f`, `ncf`, `chi2` and `ncx2`.
#[test]
fn t_and_f_events_have_their_named_laws() {
    let shifted = one_sample("normal(0.8, 1)", 10);
    check(&shifted, "P[abs(T) > qt(0.975, m - 1)]", 0.616232763474406);
    check(&shifted, "P[T > 1.8]", 0.7642140535701192);
    check(&shifted, "P[T^2 > 4]", 0.7027831024007342);
    check(&shifted, "Var[T]", 1.8511505996543658);
    check(&one_sample("normal(0, 1)", 2), "P[abs(T) > 12]", 0.052929352119179755);
    let arms = two_arms("normal(t, 2)");
    check(&arms, "P[abs(T) > 2]", 0.20437460756335626);
    check(&arms, "P[T > 2]", 0.20262008929878345);
    check(&arms, "P[ss(t) / 7 / (ss(1 - t) / 11) > 3]", 0.050609514572415804);
    let line = "x ~ fixed(2001, 2002, 2004, 2007, 2008, 2011); y ~ normal(3 + 0.2 * x, 1.5)";
    let line = ModelSpec::general(line)
        .define("sxx = sum((x - mean(x))^2)")
        .define("b = sum((x - mean(x)) * y) / sxx")
        .define("rss = sum((y - (mean(y) - b * mean(x)) - b * x)^2)");
    check(&line, "P[abs(b) > 2 * sqrt(rss / (m - 2) / sxx)]", 0.27912481929414823);
    let groups = ModelSpec::new("normal(1)", "normal(0, 0.5)").size(5).m(10);
    check(&groups, "P[5 * u2 / s2 > 2]", 0.543461514760285);
    let pairs = ModelSpec::general("x ~ normal(0, 1); y ~ normal(x, 1)").m(10);
    check(&pairs, "P[sum((x - mean(x)) * (y - mean(y))) < 0]", 0.007478181955207111);
}

#[test]
fn far_tails_and_large_offsets_keep_their_digits() {
    let weighted = ModelSpec::general("w ~ fixed(0.6, 0.3, 0.1); z ~ normal(0, 1)");
    check(&weighted, "P[sum(w * z^2) > 2]", 0.123959074162326);
    check(&weighted, "P[sum(w * z^2) > 60]", 2.3751333587775e-23);
    check(&one_sample("normal(0, 1)", 30), "P[abs(T) > 30]", 2.1977448450988043e-23);
    check(&one_sample("normal(0, 1)", 30), "P[T > 30]", 1.0988724225494022e-23);
    check(&one_sample("normal(0.8, 1)", 10), "P[s2 > 15]", 1.1086792402224044e-24);
    check(&one_sample("normal(0.8, 1)", 10), "P[sum(y^2) < 0.01]", 1.0599240370347438e-15);
    let offset = one_sample("normal(1e9, 0.001)", 1_000_000);
    check(&offset, "P[abs(mean(y) - 1e9) < 2 * sqrt(s2 / m)]", 0.9544994661484109);
}

#[test]
fn functions_of_forms_have_their_means() {
    check(&one_sample("normal(5, 1)", 100), "E[sqrt(s2)]", 0.997477976071264);
    let groups = ModelSpec::new("normal(1)", "normal(0, 0.5)").size(5).m(10);
    check(&groups, "E[(5 * u2 - s2) / (5 * u2 + 4 * s2)]", 0.187146150669708);
    let studies = "v ~ fixed(0.5, 0.21, 0.13, 0.05, 0.024); y ~ normal(0.3, var = v + 0.1)";
    let studies = ModelSpec::general(studies)
        .define("Q = sum((y - sum(y / v) / sum(1 / v))^2 / v)")
        .define("dl = (Q - (m - 1)) / (sum(1 / v) - sum(1 / v^2) / sum(1 / v))");
    check(&studies, "E[max(dl, 0)]", 0.108709558556139);
    check(&studies, "P[dl > 0]", 0.742127377957554);
    // In polar coordinates, this is an integral over one angle.
    let saddle = ModelSpec::general("w ~ fixed(0.6, -0.3); z ~ normal(0, 1)");
    check(&saddle, "E[abs(sum(w * z^2))]", 0.6050938584758992);
}

/// Stein's unbiased estimate of the risk is a function of one form, where the loss needs two.
#[test]
fn positive_part_james_stein_meets_steins_identity() {
    let spec =
        ModelSpec::general("u ~ fixed(0, 0.5, 1, 1.5, 2); y ~ normal(u, 1)").define("Q = sum(y^2)");
    let risk = exact(&spec, "E[if(Q < 3, Q - m, m - 9 / Q)]").value;
    check(&spec, "E[sum((max(0, 1 - 3 / Q) * y - u)^2)]", risk);
}

#[test]
fn closed_sums_are_proved() {
    for (law, m, expr, truth) in [
        ("uniform(0, 1)", 12, "P[sum(y) <= 4]", 0.0222755832130832),
        ("uniform(0, 1)", 25, "P[sum(y) > 24] * factorial(25)", 1.0),
        ("exponential(1)", 10, "E[log(mean(y))]", -0.0508325039273246),
        (
            "exponential(1)",
            10,
            "P[abs(mean(y) - 1) <= 1.96 * mean(y) / sqrt(m)]",
            0.903516226006883,
        ),
        ("cauchy(1, 2)", 10, "P[abs(mean(y)) < 1]", 0.25),
        ("normal(0.8, 1)", 10, "E[abs(mean(y))]", 0.8011552151439023),
        ("lognormal(0, 1)", 12, "P[mean(log(y)) > 1]", 0.0002660027525696246),
    ] {
        check(&one_sample(law, m), expr, truth);
        assert!(eval(&one_sample(law, m), expr, Method::Enclosure).unwrap().proved, "{expr}");
    }
}

#[test]
fn gamma_variables_may_differ_in_scale() {
    check(&two_arms("gamma(2, 1 + t)"), "P[arm(t) / arm(1 - t) > 0.8]", 0.06878240265213725);
    // Rényi: this sum has the law of the largest of three standard exponential variables.
    let spacings = ModelSpec::general("r ~ fixed(1, 2, 3); y ~ exponential(r)");
    check(&spacings, "P[sum(y) > 50]", 3.0 * (-50.0_f64).exp());
}

#[test]
fn an_error_that_rests_on_eigenvalues_is_estimated() {
    let spec = one_sample("normal(0, 1)", 2);
    let estimate = exact(&spec, "P[abs(T) > 2]");
    assert!(!estimate.proved && estimate.error > 0.0);
    assert!(matches!(eval(&spec, "P[abs(T) > 2]", Method::Enclosure), Err(Error::OutOfReach(_))));
    // The one eigenvalue that lets this happen is below the rounding of the others.
    match eval(&spec, "P[abs(T) > 1e8]", Method::Quadrature) {
        Ok(found) => assert!((found.value - 6.366197723675814e-9).abs() <= found.error),
        Err(error) => assert!(matches!(error, Error::OutOfReach(_))),
    }
}

#[test]
fn forms_that_are_equal_tie() {
    let spec = ModelSpec::new("normal(1)", "normal(0, 1)").size(3).m(5);
    assert_eq!(exact(&spec, "P[mu2 > mu1]").value, 0.0);
    assert_eq!(exact(&spec, "P[mu2 >= mu1]").value, 1.0);
}

#[test]
fn what_is_beyond_them_is_refused_with_its_reason() {
    let pairs = ModelSpec::general("x ~ normal(0, 1); y ~ normal(x, 1)").m(10);
    for (expr, reason) in [
        ("E[sum(x * y) / sqrt(sum(x^2) * sum(y^2))]", "two independent quadratic forms"),
        ("P[mean(abs(y - mean(y))) > 1]", "depends on another sum"),
    ] {
        let error = eval(&pairs, expr, Method::Quadrature).unwrap_err();
        assert!(matches!(&error, Error::OutOfReach(why) if why.contains(reason)), "{error}");
    }
}

/// A hierarchy with a random design, and a random form `Q` in it.
fn random_form(rng: &mut Pcg64) -> ModelSpec {
    let repeats: Vec<u32> = (0..rng.random_range(1..5)).map(|_| rng.random_range(2..6)).collect();
    let mut column = |lo: i32| {
        let value = |n: &u32| format!("{n}: {} / 4", rng.random_range(lo..9));
        repeats.iter().map(value).collect::<Vec<_>>().join(", ")
    };
    let (x, v) = (column(-8), column(1));
    let model = format!(
        "x ~ fixed({x}); v ~ fixed({v}); u ~ normal(x / 2, 1); y ~ normal(u / 2 + 1, var = v)"
    );
    let parts = [
        "sum((y - mean(y))^2)",
        "sum(x * y^2)",
        "sum((y - sum(y / v) / sum(1 / v))^2 / v)",
        "sum(u * y)",
        "mean(y) * sum(x * u)",
        "sum(y - u)^2",
        "sum(x * y)",
    ];
    let mut part =
        || format!("{} / 4 * {}", rng.random_range(-8..9), parts[rng.random_range(0..7)]);
    let form = format!("Q = sum(y^2) / 3 + {} + {}", part(), part());
    ModelSpec::general(model).define(form).define("c = E[Q] + 0.4 * SD[Q]")
}

#[test]
fn random_forms_agree_with_their_moments_and_with_simulation() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(15));
    for _ in 0..crate::thorough::cases(6) {
        let spec = random_form(&mut rng);
        check(&spec, "P[Q < c] + P[Q >= c]", 1.0);
        // These integrate the density. The first meets a tail, and the second the cumulants.
        check(&spec, "E[if(Q < c, 1, 2)] + P[Q < c]", 2.0);
        check(&spec, "(E[max(Q - c, 0)] - E[max(c - Q, 0)]) / SD[Q]", -0.4);
        let simulated = eval(&spec, "P[Q < c]", Method::Simulation).unwrap();
        let gap = (simulated.value - exact(&spec, "P[Q < c]").value).abs();
        assert!(gap < 5.0 * simulated.error, "{spec:?}");
    }
}

/// Each of these sums has a known law that the engine does not see.
#[test]
fn other_sums_are_inverted() {
    for (law, m, expr, truth) in [
        ("uniform(0, 1)", 100, "P[sum(y) < 25]", 8.948883717589998e-20),
        ("weibull(1, 2)", 10, "P[sum(y) > 150]", 6.285681673933351e-22),
        ("weibull(2, 1)", 5, "E[log(sum(y^2))]", 1.5061176684318003),
        ("beta(3, 1)", 8, "P[sum(log(y)) < -4]", 0.08950449684017583),
        ("mix(0.9: normal(0, 1), 0.1: normal(0, 3))", 10, "P[sum(y) > 8]", 0.031090400927689013),
        (
            "mix(0.5: normal(0, 0.02), 0.5: normal(1, 0.02))",
            100,
            "P[sum(y) > 50.2]",
            0.4728301607865754,
        ),
    ] {
        check(&one_sample(law, m), expr, truth);
        assert!(!exact(&one_sample(law, m), expr).proved);
    }
    let heavy = one_sample("lognormal(0, 1)", 10);
    check(&heavy, "P[mean(y) < 2] + P[mean(y) > 2]", 1.0);
    // A heavy tail has only absolute accuracy, so a function that grows along it has eight digits.
    let whole = exact(&heavy, "E[min(mean(y), 2)] + E[max(mean(y), 2)]");
    assert!((whole.value - 2.0 - 0.5_f64.exp()).abs() <= whole.error && whole.error < 1e-8);
}

#[test]
fn a_ratio_of_gamma_means_is_proved() {
    let spec = two_arms("gamma(2, 1 + t)");
    check(&spec, "Var[log(arm(t) / arm(1 - t))]", 0.10704055777157603);
    assert!(eval(&spec, "P[arm(t) / arm(1 - t) > 0.8]", Method::Enclosure).unwrap().proved);
}

/// Each chance is positive, though it would be 0 if the sum had a density.
#[test]
fn a_sum_with_atoms_is_not_inverted() {
    for (law, expr) in [
        ("normal(0, 1)", "P[sum(abs(y)) == sum(y)]"),
        ("normal(0, 1)", "P[sum(y / abs(y)) == 1]"),
        ("normal(0, 1)", "P[sum(sqrt(y^2) - y) == 0]"),
        ("exponential(1)", "P[sum(pgamma(y - 1, 2)) == 0]"),
        ("exponential(1)", "P[sum(log(2 * y) - log(y)) == 3 * log(2)]"),
    ] {
        let found = eval(&one_sample(law, 3), expr, Method::Quadrature);
        assert!(matches!(found, Err(Error::OutOfReach(_))), "{expr}: {found:?}");
    }
}

/// With three subjects, s2 is exponential with mean 1.
#[test]
fn symmetry_gives_no_mean_where_there_is_none() {
    let spec = one_sample("normal(0, 1)", 3);
    let found = eval(&spec, "E[mean(y) * exp(s2)]", Method::Quadrature);
    assert!(matches!(found, Err(Error::OutOfReach(_) | Error::Infinite(_))), "{found:?}");
    check(&spec, "E[(1 + mean(y)) * exp(s2 / 2)]", 2.0);
}
