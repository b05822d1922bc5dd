//! Random models and expressions, all of whose moments exist.

use latentcheck::{Model, ModelSpec};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

#[derive(Clone, Copy, PartialEq)]
enum Values {
    Real,
    Positive,
    Unit,
    Count,
}

use Values::{Count, Positive, Real, Unit};

/// In a law, `R` stands for a real parameter, `P` for a positive one, `U` for a chance and `K` for a count.
const LAWS: [(&str, Values); 24] = [
    ("normal(R, P)", Real),
    ("normal(R, 1)", Real),
    ("normal(R, var = 0.3)", Real),
    ("R + uniform(-1, 2)", Real),
    ("laplace(R, 0.5)", Real),
    ("logistic(R, 1)", Real),
    ("mix(0.3: normal(R, 1), 0.7: point(0.5))", Real),
    ("truncated(normal(R, 1), -1, 2)", Real),
    ("gamma(P, 2)", Positive),
    ("gamma(2, scale = P)", Positive),
    ("exponential(2)", Positive),
    ("uniform(0, P)", Positive),
    ("weibull(2, P)", Positive),
    ("beta(2, 3)", Unit),
    ("beta(P, 1)", Unit),
    ("uniform(0, 1)", Unit),
    ("density(1 + abs(X - 0.3), 0, 1)", Unit),
    ("bernoulli(U)", Count),
    ("binomial(K, U)", Count),
    ("poisson(P)", Count),
    ("negbinomial(2, P)", Count),
    ("uniform_int(0, K)", Count),
    ("mix(0.25: 0, 0.75: 1 + poisson(P))", Count),
    ("truncated(poisson(P), 1, inf)", Count),
];

pub struct Writer {
    pub random: Pcg64,
    /// Each variable of the subject, or total of its observations.
    variables: Vec<(String, Values)>,
}

impl Writer {
    pub fn new(seed: u64) -> Self {
        Self { random: Pcg64::seed_from_u64(seed), variables: Vec::new() }
    }

    pub fn pick<T: Clone>(&mut self, list: &[T]) -> T {
        list[self.random.random_range(0..list.len())].clone()
    }

    fn parameter(&mut self, kind: char) -> String {
        let forms = |(name, values): &(String, Values)| {
            let forms: &[&str] = match (kind, values) {
                ('R', _) => &["X", "1 - 0.5 * X"],
                ('P', Real) => &["0.5 + expit(X)"],
                ('P', Count) => &["1 + X / 2"],
                ('P', _) => &["X", "0.5 + X"],
                ('U', Unit) => &["X", "0.2 + 0.6 * X"],
                ('U', _) => &["expit(X)", "if(X > 0.5, 0.3, 0.8)"],
                (_, Count) => &["X", "1 + X"],
                _ => &["2 + (X > 0.5)"],
            };
            forms.iter().map(|form| form.replace('X', name)).collect::<Vec<_>>()
        };
        let mut choices: Vec<String> = self.variables.iter().flat_map(forms).collect();
        choices.push(
            match kind {
                'U' => "0.4",
                'K' => "7",
                _ => "1.5",
            }
            .into(),
        );
        format!("({})", self.pick(&choices))
    }

    /// Two or three variables, of which the last may have observations.
    pub fn model(&mut self, m: u64) -> Model {
        let (mut lines, count) = (Vec::new(), self.pick(&[2, 2, 3]));
        for name in ["u", "w", "y"].into_iter().take(count) {
            let (law, values) = self.pick(&LAWS);
            let mut written = String::new();
            for c in law.chars() {
                written += &match c {
                    'R' | 'P' | 'U' | 'K' => self.parameter(c),
                    'X' => name.into(),
                    _ => c.into(),
                };
            }
            if lines.len() + 1 == count && self.random.random_bool(0.3) {
                lines.push(format!("{name}[{}] ~ {written}", self.parameter('K')));
                self.variables.extend(
                    [name, &format!("{name}^2")].map(|term| (format!("total({term})"), Real)),
                );
            } else {
                lines.push(format!("{name} ~ {written}"));
                self.variables.push((name.into(), values));
            }
        }
        let text = lines.join("; ");
        ModelSpec::general(&text).m(m).build().unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    pub fn key(&mut self) -> String {
        self.pick(&self.variables.clone()).0
    }

    pub fn term(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.key();
        }
        let forms = [
            "X + Z",
            "X * Z",
            "(X - 1)^2",
            "abs(X - Z)",
            "max(X, 0.7)",
            "exp(-(X)^2)",
            "expit(X)",
            "X / (1 + (Z)^2)",
            "if(C, X, Z)",
            "X",
        ];
        let (form, event) = (self.pick(&forms), self.event());
        let [x, z] = [(); 2].map(|()| format!("({})", self.term(depth - 1)));
        form.replace('X', &x).replace('Z', &z).replace('C', &event)
    }

    pub fn event(&mut self) -> String {
        let forms = [
            "X > 0.8",
            "X <= 1",
            "X < Z",
            "X + Z > 1.5",
            "X * Z < 0.5",
            "abs(X - 1) < Z",
            "X^2 + Z^2 < 2",
            "X > 0.2 and Z < 1.2",
            "X == 1",
        ];
        let form = self.pick(&forms);
        form.replace('X', &self.key()).replace('Z', &self.key())
    }

    /// A smooth function of means.
    pub fn statistic(&mut self) -> String {
        let forms = [
            "mean(X)",
            "mean(X) * mean(Z)",
            "mean((X - mean(X)) * Z)",
            "sum(X) / sum(1 + (Z > 1))",
            "mean(X)^2 - mean(Z)",
        ];
        let (form, depth) = (self.pick(&forms), self.pick(&[0, 0, 1]));
        form.replace('X', &format!("({})", self.term(depth))).replace('Z', &self.key())
    }
}
