//! The routes against each other, and against the quadrature crate's two rules.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use latentcheck::{Method, ModelSpec, Options, Replicates, Study};

use std::hint::black_box;
use std::time::Duration;

/// Builds the model and evaluates, so that nothing is kept from one iteration to the next.
fn eval(spec: &ModelSpec, exprs: &[&str], options: &Options) -> Vec<f64> {
    let results =
        spec.build().and_then(|model| model.eval_all(exprs, options)).expect("the input is good");
    results.into_iter().map(|estimate| estimate.expect("the route answers").value).collect()
}

fn design(largest: u32, m: u64) -> ModelSpec {
    ModelSpec::new("bernoulli", "beta(2, 3)").size(format!("uniform(1, {largest})")).m(m)
}

/// One variance by every route. The simulation reaches two digits, and the others thirteen or more.
fn routes(c: &mut Criterion) {
    let spec = design(5, 25);
    for method in [Method::Rational, Method::Quadrature, Method::Enclosure, Method::Simulation] {
        let mut options = Options::from(method);
        options.replicates = Replicates::Exactly(100_000);
        c.bench_function(&format!("route/{method:?}"), |b| {
            b.iter(|| eval(&spec, &["Var[mu2]"], &options))
        });
    }
}

fn controlled(c: &mut Criterion) {
    let mut options = Options::default();
    options.replicates = Replicates::AsPreciseAs(100_000);
    for (name, control) in [("plain", None), ("mu3", Some("mu3".to_owned()))] {
        options.control = control;
        c.bench_function(&format!("control/{name}"), |b| {
            b.iter(|| eval(&design(5, 25), &["SD[mu3_star]"], &options))
        });
    }
}

fn sample_size(c: &mut Criterion) {
    for m in [10, 1000, 1_000_000, 1_000_000_000] {
        c.bench_with_input(BenchmarkId::new("m", m), &design(20, m), |b, spec| {
            b.iter(|| eval(spec, &["Var[mu2]"], &Method::Quadrature.into()));
        });
    }
}

/// The work of `peers/exact_scipy.py`.
fn exact_columns(c: &mut Criterion) {
    let table = include_str!("../studies/table-5.1.toml")
        .replace(r#""E[mu3_star] - mu", "E[mu3] - mu", "SD[mu3_star]", "#, "");
    let run = || Study::parse_file("table", &table)?.run(&Method::Quadrature.into());
    assert!(
        run().is_ok_and(|rows| rows.len() == 90 && rows.iter().all(|row| row.estimate.is_ok()))
    );
    c.bench_function("exact_columns", |b| b.iter(run));
}

/// The work of `peers/enclosure_arb.py`.
fn enclosures(c: &mut Criterion) {
    let spec = ModelSpec::new("bernoulli", "natural(normal(-1, 2))");
    for (name, digits) in [("double", None), ("40_digits", Some(40))] {
        let mut options = Options::from(Method::Enclosure);
        options.digits = digits;
        c.bench_function(&format!("enclosure/{name}"), |b| {
            b.iter(|| eval(&spec, &["E[a]", "E[a^2]"], &options))
        });
    }
}

/// The work of `peers/convolution.py`, and the same for a hundred times as many subjects.
fn convolution(c: &mut Criterion) {
    for (m, total) in [(1000, 2400), (100_000, 204_000)] {
        let spec = ModelSpec::new("poisson", "gamma(2, 1)").m(m);
        let tail = format!("P[sum(Y) >= {total}]");
        c.bench_function(&format!("convolution/{m}"), |b| {
            b.iter(|| eval(&spec, &[&tail], &Options::default()))
        });
    }
}

/// The mean of a beta law, as a ratio of two integrals. Each contender's error is printed, since
/// a rule used alone is quick but can be far out.
fn rules(c: &mut Criterion) {
    type Rule = fn(&dyn Fn(f64) -> f64) -> f64;
    let rules: [(&str, Rule); 2] = [
        ("double_exponential", |f| {
            quadrature::double_exponential::integrate(f, 0.0, 1.0, 1e-14).integral
        }),
        ("clenshaw_curtis", |f| {
            quadrature::clenshaw_curtis::integrate(f, 0.0, 1.0, 1e-14).integral
        }),
    ];
    for (p, q) in [(2.0, 3.0), (0.01, 0.02), (2000.0, 3000.0)] {
        let (spec, mean) = (ModelSpec::new("bernoulli", format!("beta({p}, {q})")), p / (p + q));
        let density = move |a: f64| {
            ((p - 1.0) * (a / mean).ln() + (q - 1.0) * ((1.0 - a) / (1.0 - mean)).ln()).exp()
        };
        let mut run = |name: &str, integrate: &dyn Fn() -> f64| {
            let mut is_first = true;
            c.bench_function(&format!("beta({p}, {q})/{name}"), |b| {
                if std::mem::take(&mut is_first) {
                    println!("relative error {:.0e}", (integrate() / mean - 1.0).abs());
                }
                b.iter(integrate);
            });
        };
        run("latentcheck", &|| eval(&spec, &["mu"], &Method::Quadrature.into())[0]);
        for (name, rule) in rules {
            run(name, &|| black_box(rule)(&|a| a * density(a)) / rule(&density));
        }
    }
}

/// The tails are those of `peers/quadratic_forms.R`.
fn normal_theory(c: &mut Criterion) {
    let form = ModelSpec::general("w ~ fixed(0.6, 0.3, 0.1); z ~ normal(0, 1)");
    let sample = ModelSpec::general("y ~ normal(0.003, 1)")
        .m(1_000_000)
        .define("s2 = sum((y - mean(y))^2) / (m - 1)");
    for (name, spec, expr) in [
        ("tail", &form, "P[sum(w * z^2) > 2]"),
        ("far tail", &form, "P[sum(w * z^2) > 60]"),
        ("power", &sample, "P[abs(mean(y)) > 2 * sqrt(s2 / m)]"),
    ] {
        c.bench_function(&format!("normal_theory/{name}"), |b| {
            b.iter(|| eval(spec, &[expr], &Method::Quadrature.into()))
        });
    }
}

/// The work of `peers/order_statistics_scipy.py`.
fn order_statistics(c: &mut Criterion) {
    for (name, m, expr) in [("maximum", 10, "E[max(y)]"), ("median", 11, "Var[median(y)]")] {
        let spec = ModelSpec::general("y ~ normal(0, 1)").m(m);
        c.bench_function(&format!("order_statistics/{name}"), |b| {
            b.iter(|| eval(&spec, &[expr], &Method::Quadrature.into()))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = routes, controlled, sample_size, exact_columns, enclosures, convolution, normal_theory, order_statistics, rules
}
criterion_main!(benches);
