//! General models with few outcomes, and the answers that a list of those gives.
//!
//! A subject has a column `c`, counts `x` and `n`, and `n` observations `y`.

use super::writer::Writer;
use latentcheck::{Model, ModelSpec};

#[derive(Clone)]
struct Subject {
    c: f64,
    x: f64,
    y: Vec<f64>,
}

/// Each outcome with its chance.
type Law<T> = Vec<(T, f64)>;
type Term = (&'static str, fn(&Subject) -> f64);

fn binomial(n: f64, p: f64) -> Law<f64> {
    let choose = |k: i32| (0..k).map(|i| (n - f64::from(i)) / f64::from(i + 1)).product::<f64>();
    (0..=n as i32)
        .map(|k| (k.into(), choose(k) * p.powi(k) * (1.0 - p).powi(n as i32 - k)))
        .collect()
}

fn shifted(law: Law<f64>, by: f64) -> Law<f64> {
    law.into_iter().map(|(x, p)| (x + by, p)).collect()
}

fn normalised(law: Law<f64>) -> Law<f64> {
    let total: f64 = law.iter().map(|(_, p)| p).sum();
    law.into_iter().map(|(x, p)| (x, p / total)).collect()
}

type Conditional = fn(f64) -> Law<f64>;

/// Laws in one earlier whole number from 0 to 3, written `K`.
const LAWS: [(&str, Conditional); 8] = [
    ("bernoulli(0.2 + K / 5)", |k| binomial(1.0, 0.2 + k / 5.0)),
    ("binomial(K, 0.25)", |k| binomial(k, 0.25)),
    ("1 + binomial(2, 1 / (2 + K))", |k| shifted(binomial(2.0, 1.0 / (2.0 + k)), 1.0)),
    ("uniform_int(K > 1, 2)", |k| {
        normalised((u8::from(k > 1.0)..=2).map(|x| (x.into(), 1.0)).collect())
    }),
    ("mix(0.25: K, 0.75: bernoulli(0.5))", |k| vec![(k, 0.25), (0.0, 0.375), (1.0, 0.375)]),
    ("truncated(poisson(1 + K), 1, 3)", |k| {
        normalised(
            [(1, 1.0), (2, 2.0), (3, 6.0)].map(|(x, f)| (x.into(), (1.0 + k).powi(x) / f)).into(),
        )
    }),
    ("mass(1 + K * X, 0, 2)", |k| normalised([0.0, 1.0, 2.0].map(|x| (x, 1.0 + k * x)).into())),
    ("hypergeometric(K, 2, 1)", |k| binomial(1.0, k / (k + 2.0))),
];

const TERMS: [Term; 9] = [
    ("c", |s| s.c),
    ("x", |s| s.x),
    ("n", |s| s.y.len() as f64),
    ("total(y)", |s| s.y.iter().sum()),
    ("total(x * y^2)", |s| s.y.iter().map(|y| s.x * y * y).sum()),
    ("total(y == 1)", |s| s.y.iter().filter(|&&y| y == 1.0).count() as f64),
    ("total(y * total(y))", |s| s.y.iter().sum::<f64>().powi(2)),
    ("abs(total(y) - x)", |s| (s.y.iter().sum::<f64>() - s.x).abs()),
    ("(x >= c) / (1 + n)", |s| f64::from(u8::from(s.x >= s.c)) / (1 + s.y.len()) as f64),
];

fn mean<T>(law: &Law<T>, f: impl Fn(&T) -> f64) -> f64 {
    law.iter().map(|(own, p)| p * f(own)).sum()
}

/// E[f | key] for a subject like `own`.
fn given(law: &Law<Subject>, f: Term, key: Term, own: &Subject) -> f64 {
    let is_like = |other: &Subject| f64::from(u8::from(key.1(other) == key.1(own)));
    mean(law, |other| is_like(other) * f.1(other)) / mean(law, is_like)
}

/// A model of two subjects, and questions about it with their answers.
pub fn questions(writer: &mut Writer) -> (Model, Vec<(String, f64)>) {
    let (columns, [of_x, of_n, of_y]) =
        (writer.pick(&[[0.0, 1.0], [2.0, 2.0], [3.0, 1.0]]), [(); 3].map(|()| writer.pick(&LAWS)));
    let line = |name: &str, count: &str, law: &str, parent: &str| {
        format!("{name}{count} ~ {}", law.replace('K', parent).replace('X', name))
    };
    let text = [
        format!("c ~ fixed({}, {})", columns[0], columns[1]),
        line("x", "", of_x.0, "c"),
        line("n", "", of_n.0, "x"),
        line("y", "[n]", of_y.0, "x"),
    ];
    let [first, second] = columns.map(|c| {
        let mut subjects = Law::new();
        for (x, p) in of_x.1(c) {
            for (n, q) in of_n.1(x) {
                let longer = |lists: Law<Vec<f64>>, _| {
                    let each = lists.iter().flat_map(|(list, p)| {
                        of_y.1(x).into_iter().map(move |(y, q)| ([&list[..], &[y]].concat(), p * q))
                    });
                    each.collect()
                };
                let lists = (0..n as usize).fold(vec![(Vec::new(), p * q)], longer);
                subjects.extend(
                    lists
                        .into_iter()
                        .filter(|(_, p)| *p > 0.0)
                        .map(|(y, p)| (Subject { c, x, y }, p)),
                );
            }
        }
        subjects
    });
    let either: Law<Subject> =
        first.iter().chain(&second).map(|(own, p)| (own.clone(), p / 2.0)).collect();
    let over_samples = |statistic: &dyn Fn(&Subject, &Subject) -> f64| {
        mean(&first, |s| mean(&second, |t| statistic(s, t)))
    };
    let (f, g, key) = (writer.pick(&TERMS), writer.pick(&TERMS), writer.pick(&TERMS[..4]));
    let sum = |f: Term, s: &Subject, t: &Subject| f.1(s) + f.1(t);
    let questions = vec![
        (format!("E[({}) * ({})]", f.0, g.0), mean(&either, |s| f.1(s) * g.1(s))),
        (
            format!("E[E[{} | {}]^2]", f.0, key.0),
            mean(&either, |s| given(&either, f, key, s).powi(2)),
        ),
        (
            format!("E[sum({})^2 * sum({})]", f.0, g.0),
            over_samples(&|s, t| sum(f, s, t).powi(2) * sum(g, s, t)),
        ),
        (
            format!("E[sum({}) / sum(1 + {})]", f.0, key.0),
            over_samples(&|s, t| sum(f, s, t) / (2.0 + sum(key, s, t))),
        ),
        (
            format!("E[E[sum({}) | {}]^2]", f.0, key.0),
            over_samples(&|s, t| (given(&first, f, key, s) + given(&second, f, key, t)).powi(2)),
        ),
    ];
    let text = text.join("; ");
    (ModelSpec::general(&text).build().unwrap_or_else(|error| panic!("{text}: {error}")), questions)
}
