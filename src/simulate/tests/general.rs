//! General models: every law with parameters that vary, designs, observations and conditions.

use super::{assert_agrees, assert_fits, cases, one, values};
use crate::{Error, ModelSpec};
use statrs::distribution::{
    Beta, ContinuousCDF, DiscreteCDF, Gamma, Hypergeometric, NegativeBinomial, Poisson, StudentsT,
};
use std::f64::consts::{PI, SQRT_2};

fn normal(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}

/// Tests `law` with `c` as the constant 1, and as a variable that is always 1.
#[track_caller]
fn fits(law: &str, cdf: impl Fn(f64) -> f64) {
    for c in ["c = 1", "c ~ uniform_int(1, 1)"] {
        let model = format!("{c}; x ~ {law}");
        assert_fits(&model, values(&ModelSpec::general(&model), "x", cases(40_000)), &cdf);
    }
}

#[test]
fn continuous_laws_fit() {
    fits("normal(3 * c, var = 4 * c)", |x| normal((x - 3.0) / 2.0));
    fits("normal(0, 1e-200 * c)", |x| normal(x * 1e200));
    fits("lognormal(c, 30)", |x| normal((x.ln() - 1.0) / 30.0));
    fits("uniform(-c, 1e100)", |x| x / 1e100);
    fits("exponential(1e-9 * c)", |x| -(-x * 1e-9).exp_m1());
    fits("gamma(0.01 * c, 1)", |x| {
        if x < 1e-12 {
            x.powf(0.01) / libm::tgamma(1.01)
        } else {
            Gamma::new(0.01, 1.0).unwrap().cdf(x)
        }
    });
    fits("gamma(1e14 * c, 1)", |x| normal((x - 1e14) / 1e7));
    fits("chisq(5 * c)", |x| Gamma::new(2.5, 0.5).unwrap().cdf(x));
    fits("inverse_gamma(1.5 * c, 2)", |x| Gamma::new(1.5, 2.0).unwrap().sf(1.0 / x));
    fits("beta(2.5 * c, 0.7)", |x| Beta::new(2.5, 0.7).unwrap().cdf(x));
    fits("beta(0.02 * c, 1)", |x| x.powf(0.02));
    fits("beta(1e13 * c, 1e13)", |x| normal((x - 0.5) * 8e13f64.sqrt()));
    fits("t(3 * c)", |x| StudentsT::new(0.0, 1.0, 3.0).unwrap().cdf(x));
    fits("t(0.5 * c)", |x| StudentsT::new(0.0, 1.0, 0.5).unwrap().cdf(x));
    fits("t(1e12 * c)", normal);
    fits("cauchy(c, 5)", |x| 0.5 + ((x - 1.0) / 5.0).atan() / PI);
    fits("logistic(c, 5)", |x| 1.0 / (1.0 + ((1.0 - x) / 5.0).exp()));
    fits("laplace(c, 5)", |x| 0.5 - (x - 1.0).signum() * (-(x - 1.0).abs() / 5.0).exp_m1() / 2.0);
    for shape in [0.05, 5.0, 1e6] {
        fits(&format!("weibull({shape} * c, 2)"), |x| -(-(x / 2.0).powf(shape)).exp_m1());
    }
    fits("density(x^c, 0, 2)", |x| x * x / 4.0);
}

#[test]
fn counting_laws_fit() {
    fits("bernoulli(0.2 * c)", |x| if x < 1.0 { 0.8 } else { 1.0 });
    fits("geometric(c / 5)", |x| 1.0 - 0.8f64.powf(x + 1.0));
    fits("geometric(1e-12 * c)", |x| -(-x * 1e-12).exp_m1());
    fits("uniform_int(-3, 6 * c)", |x| (x + 4.0) / 10.0);
    fits("negbinomial(0.05 * c, 3)", |x| {
        NegativeBinomial::new(0.05, 0.05 / 3.05).unwrap().cdf(x as u64)
    });
    for (white, black, drawn) in [(5, 8, 4), (1, 30, 12), (40, 3, 30), (200, 300, 100)] {
        let law = Hypergeometric::new(white + black, white, drawn).unwrap();
        fits(&format!("hypergeometric({white} * c, {black}, {drawn})"), |x| law.cdf(x as u64));
    }
    fits("hypergeometric(1e9 * c, 1e9, 4e4)", |x| normal((x + 0.5 - 2e4) / 99.999));
    fits("mass(choose(6 * c, x), 0, 6)", |x| {
        [1.0, 7.0, 22.0, 42.0, 57.0, 63.0, 64.0][x as usize] / 64.0
    });
    fits("mass((3 * c)^x / factorial(x), 0, inf)", |x| Poisson::new(3.0).unwrap().cdf(x as u64));
    fits("mass(c / (x * (x + 1)), 1, inf)", |x| x / (x + 1.0));
}

#[test]
fn combined_laws_fit() {
    let within = |cdf: &dyn Fn(f64) -> f64, lo, hi, x| (cdf(x) - cdf(lo)) / (cdf(hi) - cdf(lo));
    fits("truncated(normal(c, 1), 31, inf)", |x| 1.0 - normal(1.0 - x) / normal(-30.0));
    fits("truncated(normal(0, c), -1, 3)", |x| within(&normal, -1.0, 3.0, x));
    fits("truncated(lognormal(0, c), 0, 2)", |x| normal(x.ln()) / normal(2f64.ln()));
    fits("truncated(2 + exponential(c), 902, 903)", |x| (902.0 - x).exp_m1() / (-1f64).exp_m1());
    fits("truncated(weibull(2, c), 1, inf)", |x| -(1.0 - x * x).exp_m1());
    fits("truncated(cauchy(0, c), 1, 9)", |x| within(&f64::atan, 1.0, 9.0, x));
    let logistic = |x: f64| 1.0 / (1.0 + (-x).exp());
    fits("truncated(logistic(0, c), -1, 4)", |x| within(&logistic, -1.0, 4.0, x));
    fits("truncated(laplace(0, c), 0, inf)", |x| -(-x).exp_m1());
    let poisson = |x: f64| Poisson::new(2.0).unwrap().cdf(x as u64);
    fits("truncated(poisson(2 * c), 1, 5)", |x| within(&poisson, 0.0, 5.0, x));
    fits("truncated(geometric(c / 5), 2, inf)", |x| 1.0 - 0.8f64.powf(x - 1.0));
    fits("truncated(binomial(3, c / 2), 0, 1)", |x| if x < 1.0 { 0.25 } else { 1.0 });
    let mixed = |x: f64| 0.3 * poisson(x) + 0.7 * -(-x).exp_m1();
    fits("mix(0.3 * c: poisson(2), 1 - 0.3 * c: exponential(1))", mixed);
    fits("truncated(mix(0.3: poisson(2 * c), 0.7: exponential(1)), 0, 2)", |x| {
        mixed(x) / mixed(2.0)
    });
    fits("beta(2, 1) - 4 * c", |x| (x + 4.0).powi(2));
}

#[test]
fn parameters_differ_from_subject_to_subject() {
    for (model, text, truth) in [
        ("x ~ normal(0, 1); y ~ normal(x, 1); z ~ normal(y, 2)", "Var[z]", 6.0),
        ("z ~ gamma(2, 2); t ~ exponential(z)", "P[t > 1]", 4.0 / 9.0),
        ("k ~ uniform(0.1, 3); x ~ gamma(k, 1)", "E[x * k]", 1.55 * 1.55 + 2.9 * 2.9 / 12.0),
        ("w ~ uniform_int(0, 9); x ~ hypergeometric(w, 9 - w, 3)", "E[x * w]", 9.5),
        ("p ~ uniform(0, 1); x ~ mass(p^x * (1 - p)^(1 - x), 0, 1)", "E[x * p]", 1.0 / 3.0),
        ("k ~ bernoulli(0.5); x ~ density(x^k, 0, 1)", "E[x]", 7.0 / 12.0),
        ("u ~ uniform(0, 1); x ~ truncated(beta(1, 1), u / 2, 1)", "E[x]", 0.625),
    ] {
        assert_agrees(&ModelSpec::general(model), text, 40_000, truth);
    }
    let typed = ModelSpec::general("k ~ uniform(0, 1); x ~ density(x^k, 0, 1)");
    assert!(matches!(one(&typed, "E[x]", 100), Err(Error::OutOfReach(_))));
    // A variable that is not needed is not drawn.
    assert_agrees(&typed, "E[k]", 10_000, 0.5);
}

#[test]
fn designs_pair_up_by_position() {
    let design = "y ~ fixed(1, 2, 3, 4); p ~ fixed(0.2, 0.4, 0.6, 0.8); s ~ bernoulli(p)";
    assert_agrees(&ModelSpec::general(design), "Var[sum(s * y / p)]", 40_000, 20.0);
    let rows: Vec<String> = (1..=10_000).map(|i| i.to_string()).collect();
    let long = format!("x ~ fixed({}); t ~ fixed(3001: 0, 6999: 1)", rows.join(", "));
    let found = one(&ModelSpec::general(long), "E[sum(x * t)]", 3).unwrap();
    assert_eq!(found.value, (10_000.0 * 10_001.0 - 3001.0 * 3002.0) / 2.0);
}

#[test]
fn observations_pair_up_and_nest() {
    let lines =
        "u ~ normal(0, 1); n ~ 1 + poisson(2); x[n] ~ normal(0, 1); y[n] ~ normal(u + x, 1)";
    let clusters = ModelSpec::general(format!("{lines}; z ~ normal(total(y), 1)"));
    assert_agrees(&clusters, "Var[total(x * y)]", 100_000, 14.0);
    assert_agrees(&clusters, "E[total((y - total(y) / n)^2)]", 20_000, 4.0);
    assert_agrees(&clusters, "E[z * total(x)]", 100_000, 3.0);
    let centred = "E[sum(total((x - sum(total(x)) / sum(n))^2))]";
    assert_agrees(&clusters.clone().m(7), centred, 20_000, 20.0);
    let seen = clusters.m(3).given("total(x) > 0 and n == 2");
    assert_agrees(&seen, "E[total(y)]", 20_000, 2.0 / PI.sqrt());
    assert_agrees(&seen, "E[total(x * y)]", 20_000, 2.0);
    let long = ModelSpec::general("y[5000] ~ uniform(0, 1); w[2] ~ poisson(1)").m(3);
    let found = one(&long, "E[sum(total(y^2)) + sum(total(w == 0))]", 100).unwrap();
    assert!((found.value - 5000.0 - 6.0 / 1f64.exp()).abs() < 4.5 * found.se, "{found:?}");
}

#[test]
fn totals_of_named_laws_take_no_time() {
    let huge = ModelSpec::general("p ~ beta(2, 2); y[1e12] ~ bernoulli(p); z ~ poisson(total(y))");
    assert_agrees(&huge, "E[z / 1e12]", 20_000, 0.5);
}
