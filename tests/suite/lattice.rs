//! Functions of sums on a lattice, against direct sums in mpmath and against lists of every sample.

use crate::reference::exact;
use dashu_ratio::RBig;
use latentcheck::{Error, Estimate, Method, ModelSpec, Options};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn eval(spec: &ModelSpec, expr: &str, method: Method) -> Result<Estimate, Error> {
    spec.build().unwrap().eval(expr, &Options::from(method))
}

fn alike(model: &str, m: u64) -> ModelSpec {
    ModelSpec::general(model).m(m)
}

/// The reference has 15 digits or more.
fn assert_proved(spec: &ModelSpec, expr: &str, reference: f64) {
    let found = eval(spec, expr, Method::Quadrature).expect(expr);
    let is_right = (found.value - reference).abs() <= found.error + 5e-15 * reference;
    assert!(found.proved && is_right && found.error < 1e-10 * reference, "{expr}: {found:?}");
}

#[test]
fn far_tails_keep_their_digits() {
    let spec = alike("y ~ poisson(2)", 30);
    assert_proved(&spec, "P[sum(y) <= 2]", 1.629586652937822e-23);
    assert_proved(&spec, "P[sum(y) >= 160]", 9.433038459088914e-27);
    assert_proved(&spec, "P[sum(y) >= 400]", 2.929366246969949e-184);
    let mixed = ModelSpec::new("poisson", "gamma(2, 1)").m(1000);
    assert_proved(&mixed, "P[sum(Y) >= 2400]", 7.94983123174298e-10);
}

#[test]
fn one_sum_reaches_many_subjects() {
    assert_proved(&alike("y ~ bernoulli(0.3)", 100_000), "P[sum(y) <= 29800]", 0.08424147514225348);
}

#[test]
fn what_is_cut_from_an_unbounded_statistic_is_bounded() {
    let spec = alike("y ~ poisson(2)", 30);
    assert_proved(&spec, "E[exp(mean(y))]", 7.642362711604586);
    assert_proved(&spec, "E[log(mean(y)) | sum(y) > 0]", 0.6846944617885649);
    let pair = alike("x ~ poisson(2); y ~ poisson(3)", 10);
    assert_proved(&pair, "E[sqrt(sum(x) * sum(y))]", 24.23524017289481);
}

#[test]
fn steps_of_continuous_variables_are_on_a_lattice() {
    assert_proved(&alike("y ~ normal(0, 1)", 50), "P[sum(y > 0.5) >= 20]", 0.1077602737678021);
    assert_proved(&alike("y ~ exponential(1)", 20), "P[sum(floor(y)) >= 20]", 0.04541819954864426);
}

#[test]
fn ties_fall_on_the_right_side() {
    let clusters = ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 5)").m(25);
    assert_proved(&clusters, "P[mu2 <= 0.25]", 0.0127981572195851);
    let pair = alike("x ~ poisson(2); y ~ poisson(3)", 50);
    assert_proved(&pair, "P[mean(x) < mean(y) - 0.5]", 0.9397775190775678);
    let arms = ModelSpec::general("t ~ fixed(30: 0, 20: 1); y ~ bernoulli(0.3)")
        .define("rate(c) = log((sum(c * y) + 0.5) / 20)");
    assert_proved(&arms, "P[rate(t) - rate(1 - t) > 0]", 0.1393902471760191);
    // A bracket ties as the fraction that it is.
    let counts = ModelSpec::new("poisson", "gamma(2, 1)").size("uniform(1, 2)").m(3);
    let typed = eval(&counts, "P[abs(mu2 - 2) <= 0.5]", Method::Quadrature).unwrap();
    assert_proved(&counts, "P[abs(mu2 - mu) <= 0.5]", typed.value);
}

#[test]
fn conditioning_on_a_sum_gives_multinomial_counts() {
    let spec = ModelSpec::general("p ~ fixed(0.4, 0.3, 0.2, 0.1); k ~ poisson(10 * p)");
    assert_proved(&spec, "E[sum(k == 1) / 10 - sum(p * (k == 0)) | sum(k) == 10]", 0.01448717);
}

/// The variance is N² (1 − n/N) S²/n (Cochran 1977, Sampling Techniques, theorem 2.2).
#[test]
fn conditioning_on_a_sum_samples_without_replacement() {
    let values: Vec<f64> = (1..=200).map(|i| f64::from(i).sqrt()).collect();
    let mean = values.iter().sum::<f64>() / 200.0;
    let spread = values.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / 199.0;
    let listed: Vec<String> = (1..=200).map(|i| format!("sqrt({i})")).collect();
    let spec = ModelSpec::general(format!("y ~ fixed({}); s ~ bernoulli(0.1)", listed.join(", ")));
    assert_proved(&spec, "Var[10 * sum(s * y) | sum(s) == 20]", 1800.0 * spread);
}

#[test]
fn a_condition_on_each_subject_loses_no_cell() {
    let spec = ModelSpec::new("bernoulli", "point(1 / 2)").size("uniform(1, 2)").given("Ybar < Y");
    assert_proved(&spec.m(2), "P[sum(N * Y) == 4]", 4.0 / 9.0);
}

#[test]
fn a_fault_in_a_negligible_sample_is_still_a_fault() {
    let result = eval(&alike("y ~ bernoulli(0.3)", 1000), "E[1 / (sum(y) - 3)]", Method::Auto);
    assert!(matches!(result, Err(Error::Undefined(_))), "{result:?}");
}

#[test]
fn too_many_sums_are_refused_with_the_reason() {
    let expr = "P[sum(y) * sum(y^2) * sum(y^5) < sum(y^3) * sum(y^4)]";
    let refusal = eval(&alike("y ~ poisson(2)", 30), expr, Method::Quadrature).unwrap_err();
    assert!(refusal.to_string().contains("5 linearly independent sums"), "{refusal}");
}

/// Text, with what it computes from one subject's column and count, or from three sums.
type Term = (&'static str, fn(RBig, RBig) -> RBig);
type Statistic = (&'static str, fn([RBig; 3]) -> RBig);

fn is(holds: bool) -> RBig {
    u8::from(holds).into()
}

const TERMS: [Term; 7] = [
    ("y", |_, y| y),
    ("y^2", |_, y| y.sqr()),
    ("w * y", |w, y| w * y),
    ("y / 3 - w", |w, y| y / exact("3") - w),
    ("(y == 1)", |_, y| is(y.is_one())),
    ("(y > w)", |w, y| is(y > w)),
    ("w / (1 + y)", |w, y| w / (y + RBig::ONE)),
];

const STATISTICS: [Statistic; 7] = [
    ("A <= B", |[a, b, _]| is(a <= b)),
    ("A - B == C", |[a, b, c]| is(a - b == c)),
    ("A / (1 + B^2) < 0.5", |[a, b, _]| is(a * exact("2") < b.sqr() + RBig::ONE)),
    ("max(A, B * C)", |[a, b, c]| a.max(b * c)),
    ("if(A > 2, B^2 * C, C)", |[a, b, c]| if a > exact("2") { b.sqr() * c } else { c }),
    ("(A - C)^2 / (1 + B^2)", |[a, b, c]| (a - c).sqr() / (b.sqr() + RBig::ONE)),
    ("floor(A / 2) * B", |[a, b, _]| RBig::from((a / exact("2")).floor()) * b),
];

#[test]
fn random_statistics_agree_with_a_list_of_every_sample() {
    let mut rng = Pcg64::seed_from_u64(crate::thorough::seed(2017));
    for _ in 0..crate::thorough::cases(40) {
        let (m, trials) = (rng.random_range(2..6), rng.random_range(1..4_usize));
        let column: Vec<&str> =
            (0..m).map(|_| ["0.5", "1", "2.2"][rng.random_range(0..3)]).collect();
        let terms = [(); 3].map(|()| TERMS[rng.random_range(0..TERMS.len())]);
        let (text, statistic) = STATISTICS[rng.random_range(0..STATISTICS.len())];
        let model = format!("w ~ fixed({}); y ~ binomial({trials}, w / 3)", column.join(", "));
        let spec = terms
            .iter()
            .zip(["A", "B", "C"])
            .fold(ModelSpec::general(&model), |spec, (term, name)| {
                spec.define(format!("{name} = sum({})", term.0))
            });
        let mut mean = RBig::ZERO;
        for sample in 0..(trials + 1).pow(m) {
            let (mut chance, mut sums) = (RBig::ONE, [RBig::ZERO; 3]);
            for (subject, w) in (0..).zip(column.iter().map(|w| exact(w))) {
                let (y, p) = (sample / (trials + 1).pow(subject) % (trials + 1), &w / exact("3"));
                let ways = if y == 0 || y == trials { 1 } else { trials };
                chance *= RBig::from(ways) * p.pow(y as _) * (RBig::ONE - p).pow((trials - y) as _);
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term.1(w.clone(), y.into()));
            }
            mean += chance * statistic(sums);
        }
        let (expr, case) =
            (format!("E[{text}]"), format!("{text} of {:?} in {model}", terms.map(|t| t.0)));
        let fraction = eval(&spec, &expr, Method::Rational).expect(&case).fraction;
        assert_eq!(fraction, Some(mean.to_string()), "{case}");
        let Estimate { value, error, .. } = eval(&spec, &expr, Method::Quadrature).expect(&case);
        let [lo, hi] =
            [-error, error].map(|by| RBig::try_from(value).unwrap() + RBig::try_from(by).unwrap());
        assert!(lo <= mean && mean <= hi && error <= 1e-10 * (1.0 + value.abs()), "{case}");
    }
}
