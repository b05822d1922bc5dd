//! Conditions whose truth is plain from the model, and the two sides of each question set against each other.

use super::divergence::Divergence;
use super::{Analysis, Witness};
use crate::ModelSpec;
use crate::lang::Expr;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn witness(spec: &ModelSpec, condition: &str) -> Witness {
    let model = spec.read().unwrap();
    let condition = model.scope.read(condition).unwrap();
    Analysis::new(&model, &|_: &Expr| None).witness(&condition)
}

fn general(model: &str, m: &str) -> ModelSpec {
    ModelSpec::general(model).m(m)
}

#[test]
fn rare_events_have_witnesses() {
    let counts = ModelSpec::new("poisson", "gamma(30, 1)").size(20);
    let normal = ModelSpec::new("normal(1)", "normal(10, 1)").size(4).m(30);
    let two_arms = ModelSpec::general("t ~ fixed(30: 0, 20: 1); y ~ bernoulli(0.2 + 0.2 * t)");
    for (spec, condition) in [
        (ModelSpec::new("normal(1)", "normal(170, 4)"), "a <= 0"),
        (ModelSpec::new("normal(1)", "normal(1e9, 0.001)"), "Y < 0"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m(2000), "mu1 <= 0"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m("1e15"), "mu1 == 1"),
        (ModelSpec::new("bernoulli", "beta(2, 3)").size(100), "Y == 37"),
        (ModelSpec::new("uniform", "uniform(0, 1)").size(3), "Y > 5.999"),
        (counts.clone().given("Y > 0"), "S2 == 0"),
        (counts.m(100), "u2 > 0 and u2 < mu1"),
        (normal.clone(), "between == 0"),
        (normal.clone(), "mu3_star < 0"),
        (normal, "if(abs(a - 3) < 1e-6, 1, 0) + 1 > 1"),
        (two_arms, "sum(t * y) == 7 and sum(y) == 7"),
        (general("y ~ truncated(normal(0, 1), 30, 31)", "9"), "median(y) > 30.9"),
        (general("y ~ mix(0.999: normal(0, 1), 0.001: point(1 / 3))", "1"), "3 * y == 1"),
        (general("x ~ uniform(0, 1); y ~ uniform(x, 2 * x)", "5"), "max(y) - min(x) > 1.99"),
        (general("y ~ poisson(3)", "50"), "sum(sum(abs(y - outer(y)))) == 0"),
    ] {
        let found = witness(&spec, condition);
        assert!(matches!(found, Witness::Found(_)), "{condition}: {found:?}");
    }
    let spec = ModelSpec::new("bernoulli", "beta(2, 3)").size(2).m(2000);
    let expected = Witness::Found("2000 subjects with N = 2, Y = 0".into());
    assert_eq!(witness(&spec, "mu1 <= 0"), expected);
}

#[test]
fn null_events_are_ruled_out_or_at_least_have_no_witness() {
    let normal = ModelSpec::new("normal(1)", "normal(10, 1)").size(4).m(30);
    let sparse = ModelSpec::new("poisson", "gamma(4, 2)").size("uniform(0, 2)").given("Y >= 1");
    for (spec, condition) in [
        (&normal, "mu1 == 3"),
        (&normal, "u2 <= 0"),
        (&normal, "S2 <= 0"),
        (&normal, "between < 0"),
        (&normal, "Y < Y"),
        (&sparse, "N == 0"),
        (&general("y ~ gamma(2, 1)", "3"), "prod(y) <= 0"),
        (&general("x ~ fixed(-1, 1); y ~ normal(x, 1)", "2"), "x * y == 0"),
    ] {
        assert_eq!(witness(spec, condition), Witness::RuledOut, "{condition}");
    }
    for (spec, condition) in [
        (&normal, "mu1 != mu2"),
        (&normal, "sum(Y^2) < m * mean(Y)^2"),
        (&general("x ~ uniform(0, 1); y ~ uniform(x, 2 * x)", "1"), "y > 2 * x"),
        (&general("x ~ bernoulli(0.5); y ~ poisson(x)", "1"), "y > 0 and x == 0"),
        (&general("x ~ bernoulli(0.5); y ~ binomial(3, x)", "1"), "y == 1"),
        (&general("y ~ density(max(y, 0), -1, 1)", "1"), "y < 0"),
        (&general("y ~ mass(y != 2, 0, 4)", "1"), "y == 2"),
    ] {
        assert!(!matches!(witness(spec, condition), Witness::Found(_)), "{condition}");
    }
}

#[test]
fn growth_tells_powers_from_exponentials() {
    let model = general("y ~ exponential(1)", "10").read().unwrap();
    let growth =
        |text| Analysis::new(&model, &|_: &Expr| None).growth(&model.scope.read(text).unwrap());
    // The sum is gamma(10), whose reciprocal has the moments below the tenth.
    let reciprocal = growth("1 / mean(y)");
    assert!(reciprocal.is_polynomial && reciprocal.order < 10.0 && reciprocal.order > 9.99);
    assert_eq!(growth("mean(y)^7").order, f64::INFINITY);
    assert!(!growth("exp(mean(y))").is_polynomial);
}

fn pick<'a>(random: &mut Pcg64, list: &'a str) -> &'a str {
    let all: Vec<&str> = list.split("; ").collect();
    all[random.random_range(0..all.len())]
}

fn random_model(random: &mut Pcg64) -> ModelSpec {
    let x = pick(
        random,
        "normal(1, 2); t(3); gamma(0.5, 1); gamma(3, 2); beta(2, 1); uniform(-1, 2); \
         poisson(2); inverse_gamma(2, 1); lognormal(0, 1); \
         mix(0.5: point(0), 0.5: laplace(0, 1)); truncated(cauchy(0, 1), 0, inf); \
         density(x^-3, 1, inf); mass(x^-4, 1, inf)",
    );
    let n = pick(random, "1; 2; 5; uniform_int(0, 3); 2 + poisson(1)");
    let z = pick(
        random,
        "normal(x, 1); normal(0, 1 + x^2); gamma(2, 1 + x^2); poisson(abs(x)); \
         bernoulli(expit(x)); uniform(x, x + 1); geometric(0.5); \
         mix(0.5: point(x), 0.5: normal(0, 1))",
    );
    general(&format!("x ~ {x}; n ~ {n}; z[n] ~ {z}; y = total(z)"), pick(random, "1; 2; 3; 8"))
}

fn random_term(random: &mut Pcg64, depth: u32) -> String {
    if depth == 0 {
        return pick(random, "x; y; x; y; n; 1; total(z^2); total((z - y / n)^2)").into();
    }
    let form = pick(
        random,
        "(A + B); (A - B); (A * B); (A / B); (A / B); (1 / A); A; A; (A^2); abs(A); \
         sqrt(abs(A)); exp(A); log(abs(A)); max(A, B); if(A > B, A, 0); sum(A); mean(A); \
         sum(A^2); sum((A - mean(A))^2); median(A); max(A); prod(A); \
         (sum(A^2 * B) / sum(A^2)); (A^2 / (A^2 + B^2))",
    );
    let [first, second] = [0, 1].map(|_| random_term(random, depth - 1));
    form.replace('A', &first).replace('B', &second)
}

/// A bound from form and a concrete box come from separate code, and must never contradict each other.
#[test]
fn what_form_shows_no_sample_contradicts() {
    let (random, mut counts) = (&mut Pcg64::seed_from_u64(crate::thorough::seed(13)), [0; 4]);
    let cases = crate::thorough::cases(100);
    for _ in 0..cases {
        let (spec, depth) = (random_model(random), random.random_range(1..=3));
        let (model, text) = (spec.read().unwrap(), random_term(random, depth));
        let analysis = Analysis::new(&model, &|_: &Expr| None);
        let typed = model.scope.read(&text).unwrap();
        let (x, order) = (analysis.in_sources(&typed), analysis.growth(&typed).order);
        if order > 0.0 && analysis.require_defined(&typed).is_ok() {
            counts[0] += 1;
            let found = analysis.divergence(&x, (0.99 * order).min(8.0), &[]);
            // A spike is only evidence, which cannot tell orders as close as these.
            let is_contradicted = !matches!(found, None | Some(Divergence::Spike(_)));
            assert!(!is_contradicted, "{text} has moments below {order} under {spec:?}");
        }
        counts[1] += usize::from(analysis.divergence(&x, 2.0, &[]).is_some());
        for goal in [x.equals(0), x.less(0), Expr::from(1).less(&x)] {
            analysis.work.refill(super::STEPS);
            let is_ruled_out = analysis.rules_out(&goal);
            analysis.work.refill(super::STEPS / 100);
            let is_found = analysis.search(&goal).is_some();
            assert!(!(is_ruled_out && is_found), "{goal} for {text} under {spec:?}");
            counts[2] += usize::from(is_ruled_out);
            counts[3] += usize::from(is_found);
        }
    }
    assert!(counts.iter().all(|&count| count > cases / 20), "{counts:?}");
}
