//! The limits of maximum likelihood and M-estimators. References are inverse informations and
//! sandwich variances from textbooks, or those formulas worked out by mpmath.

use crate::asymptotics::{assert_by_any_route, assert_out_of_reach, assert_refused, assert_values};
use std::f64::consts::PI;

const STANDARD: &str = "y ~ normal(0, 1)";
const SHIFTED: &str = "y ~ normal(1, 1)";
const NORMAL: &str = "y ~ normal(1, 2)";
const STUDIES: &str = "v ~ fixed(0.5, 0.21, 0.13, 0.05, 0.024); y ~ normal(0.3, var = v + 0.1)";

/// Each expression's value, for one model and one fit.
#[track_caller]
fn assert_fit(model: &str, fit: &str, values: &[(&str, f64)]) {
    for (expression, value) in values {
        assert_values(&[(model, &format!("{fit}; {expression}"), *value)]);
    }
}

#[test]
fn the_normal_likelihood_in_any_parameters() {
    let by_sd = "u, s = argmax(sum(-log(s) - (y - u)^2 / (2 * s^2)), s > 0)";
    assert_fit(NORMAL, by_sd, &[("AVar[s]", 2.0), ("ABias[s]", -1.5), ("ACov[u, s]", 0.0)]);
    let by_density = "u, s = argmax(sum(log(dnorm(y, u, s))), s > 0)";
    assert_fit("y ~ normal(1000, 15)", by_density, &[("Limit[u]", 1000.0), ("AVar[s]", 112.5)]);
    let by_log = "u, l = argmax(sum(-l - (y - u)^2 / (2 * exp(2 * l))))";
    assert_fit(NORMAL, by_log, &[("Limit[l]", 2f64.ln()), ("AVar[l]", 0.5)]);
    let scores = "u, s = root(sum((y - u) / s^2), sum((y - u)^2 / s^3 - 1 / s), s > 0)";
    assert_fit(NORMAL, scores, &[("AVar[s]", 2.0)]);
    // For skewed data, the third central moment, and the fourth less the squared variance.
    let by_variance = "u, w = argmax(-m / 2 * log(2 * pi * w) - sum((y - u)^2) / (2 * w))";
    let values = [("ACov[u, w]", 2.0), ("AVar[w]", 8.0), ("ABias[w]", -1.0)];
    assert_fit("y ~ exponential(1)", by_variance, &values);
}

#[test]
fn gamma_beta_and_negative_binomial_likelihoods() {
    // k / (k ψ′(k) − 1), and Bowman and Shenton's bias.
    let shape = [("AVar[k]", 6.899_689_091_365_87), ("ABias[k]", 5.393_270_824_058_54)];
    let by_rate = "k, r = argmax(sum(k * log(r) + k * log(y) - r * y - lgamma(k)), k > 0, r > 0)";
    assert_fit("y ~ gamma(2, 3)", by_rate, &shape);
    let scores = "k, r = root(sum(k / r - y), sum(log(r * y) - digamma(k)), k > 0, r > 0)";
    assert_fit("y ~ gamma(2, 3)", scores, &shape[..1]);
    let by_mean = "u, k = argmax(sum(k * log(k / u) + k * log(y) - k * y / u - lgamma(k)))";
    assert_fit("y ~ lognormal(0, 0.5)", by_mean, &[("Limit[k]", 4.159_378_015_168_949)]);
    let beta = "p, q = argmax(sum(p * log(y) + q * log1p(-y)) - m * lbeta(p, q))";
    assert_fit("y ~ beta(2, 3)", beta, &[("Limit[q]", 3.0), ("AVar[p]", 7.068_929_726_894_937)]);
    let size = 26.009_969_974_098_977;
    let by_chance = "r, p = argmax(sum(lgamma(y + r) - lgamma(r) + r * log(p) + y * log(1 - p)))";
    assert_fit("y ~ negbinomial(2, 3)", by_chance, &[("Limit[p]", 0.4), ("AVar[r]", size)]);
    let by_dispersion = "r = 1 / d; d, u = argmax(sum(lgamma(y + r) - lgamma(r) \
                         + y * log(d * u) - (y + r) * log1p(d * u)), d > 0, u > 0)";
    assert_fit("y ~ negbinomial(2, 3)", by_dispersion, &[("AVar[d]", size / 16.0)]);
}

#[test]
fn log_concave_errors_with_a_scale() {
    let weibull = "argmax(sum(log(k / s) + (k - 1) * log(y / s) - (y / s)^k), k > 0";
    // 6 k² / π², and 18 k (π² − 2 ζ(3)) / π⁴.
    let shape = [("AVar[k]", 24.0 / (PI * PI)), ("ABias[k]", 2.759_061_382_863_241)];
    assert_fit("y ~ weibull(2, 300)", &format!("k, s = {weibull}, s > 0)"), &shape);
    let profile = "k = root(1 / k + mean(log(y)) - sum(y^k * log(y)) / sum(y^k), k > 0)";
    assert_fit("y ~ weibull(2, 3)", profile, &shape);
    let groups = format!("s = exp(a + b * x); k, a, b = {weibull})");
    assert_fit("x ~ bernoulli(0.5); y ~ weibull(2, exp(x))", &groups, &[("AVar[b]", 1.0)]);
    let logistic = "z = (y - t) / s; t, s = argmax(sum(-z - log(s) - 2 * log1p(exp(-z))), s > 0)";
    let values = [("AVar[t]", 12.0), ("AVar[s]", 36.0 / (3.0 + PI * PI))];
    assert_fit("y ~ logistic(1, 2)", logistic, &values);
    let laplace = "t, s = argmax(sum(-log(s) - abs(y - t) / s))";
    assert_fit("y ~ laplace(0, 2)", laplace, &[("AVar[t]", 4.0), ("AVar[s]", 4.0)]);
    let tobit = "u, s = argmax(sum(if(y > 0, log(dnorm(y, u, s)), log(pnorm(-u / s)))), s > 0)";
    assert_fit("z ~ normal(1, 2); y = max(z, 0)", tobit, &[("Limit[u]", 1.0), ("Limit[s]", 2.0)]);
}

#[test]
fn robust_locations_and_scales() {
    let cauchy = "t = argmin(sum(log(1 + (y - t)^2)))";
    assert_fit("y ~ cauchy(3, 1)", cauchy, &[("Limit[t]", 3.0), ("AVar[t]", 2.0)]);
    assert_fit(STANDARD, cauchy, &[("AVar[t]", 1.313_124_465_043_493)]);
    // (ν + 3) / (ν + 1).
    let student = "t = argmax(sum(log((1 + (y - t)^2 / 5)^(-3))))";
    assert_fit("y ~ t(5)", student, &[("AVar[t]", 8.0 / 6.0)]);
    let both = "t, s = argmax(sum(log(s) - log(s^2 + (y - t)^2)), s > 0)";
    assert_fit("y ~ cauchy(1, 2)", both, &[("AVar[t]", 8.0), ("AVar[s]", 8.0)]);
    let huber = "h(z) = max(-1.5, min(1.5, z)); \
                 t, s = root(sum(h((y - t) / s)), mean(h((y - t) / s)^2) - E[h(y)^2], s > 0)";
    let sum = 1.037_090_757_229_907 + 0.689_446_733_157_411_7;
    assert_fit(STANDARD, huber, &[("AVar[t] + AVar[s]", sum)]);
}

#[test]
fn regressions_with_a_scale() {
    let line = "a, b, s = argmax(sum(-log(s) - (y - a - b * x)^2 / (2 * s^2)), s > 0)";
    let values = [("AVar[b]", 4.0), ("ABias[s^2]", -8.0)];
    assert_fit("x ~ normal(0, 1); y ~ normal(1 + x, 2)", line, &values);
    let hazard = "b, r = argmax(sum(log(r) + b * x - r * exp(b * x) * y), r > 0)";
    assert_fit("x ~ uniform(0, 1); y ~ exponential(exp(1 + x))", hazard, &[("AVar[b]", 12.0)]);
    let gamma = "u = exp(a + b * x); \
                 a, b, k = argmax(sum(k * log(k * y / u) - k * y / u - lgamma(k)), k > 0)";
    let values = [("AVar[b]", 0.75), ("AVar[k]", 6.899_689_091_365_87)];
    assert_fit("x ~ fixed(0, 1, 2); y ~ gamma(2, scale = exp(x) / 2)", gamma, &values);
    // Pearson's dispersion has the variance 2 where each group has a mean of its own.
    let quasi = "u = exp(a + b * x); \
                 a, b, f = root(sum(y - u), sum(x * (y - u)), sum((y - u)^2 / u - f))";
    assert_fit("x ~ bernoulli(0.5); y ~ poisson(exp(x))", quasi, &[("AVar[f]", 2.0)]);
    let probit = "p = pnorm(a + b * x); a, b = argmax(sum(y * log(p) + (1 - y) * log(1 - p)))";
    let doses = "x ~ fixed(-1, 0, 1); y ~ bernoulli(pnorm(0.5 + x))";
    assert_fit(doses, probit, &[("AVar[b]", 3.835_968_893_832_585)]);
}

#[test]
fn heterogeneity_by_likelihood() {
    let weights = [0.5, 0.21, 0.13, 0.05, 0.024].map(|v: f64| 1.0 / (v + 0.1));
    let mean = |power: i32| weights.iter().map(|w| w.powi(power)).sum::<f64>() / 5.0;
    let full = "u, t = argmax(sum(log(dnorm(y, u, sqrt(v + t)))), t >= 0)";
    assert_fit(STUDIES, full, &[("AVar[t]", 2.0 / mean(2)), ("ABias[t]", -1.0 / mean(1))]);
    let restricted = "w = 1 / (v + t); Q = sum(w * (y - sum(w * y) / sum(w))^2); \
                      t = argmax(sum(log(w)) - log(sum(w)) - Q, t >= 0)";
    assert_fit(STUDIES, restricted, &[("AVar[t]", 2.0 / mean(2)), ("ABias[t]", 0.0)]);
    assert_fit("v ~ fixed(0.5, 0.2); y ~ normal(0.3, var = v)", restricted, &[("Limit[t]", 0.0)]);
    // The weights are 5 and 10 / 11, or 10 / 11 and 5 / 3.
    let drawn = "v ~ mix(0.5: 0.1, 0.5: 1); y ~ normal(0, var = v + 0.1)";
    assert_fit(drawn, restricted, &[("AVar[t]", 4.0 / (25.0 + 100.0 / 121.0))]);
    let sizes = "n ~ uniform_int(1, 2); v = 1 / n; y ~ normal(0, var = v + 0.1)";
    assert_fit(sizes, restricted, &[("AVar[t]", 4.0 / (100.0 / 121.0 + 25.0 / 9.0))]);
}

#[test]
fn a_likeness_to_a_known_case_shows_nothing() {
    let cauchy = "t = argmin(sum(log(1 + (y - t)^2))); Limit[t]";
    let gamma = |more: &str| {
        format!(
            "k, r = argmax(sum(k * log(r * y) - r * y - lgamma(k) + {more}), k > 0, r > 0); Limit[k]"
        )
    };
    let untold = "cannot be told";
    assert_refused(&[
        // Each of these has two optima, or a better one far away.
        ("y ~ mix(0.5: normal(-5, 1), 0.5: normal(5, 1))", cauchy, untold),
        ("x ~ fixed(-5, 5); y ~ normal(x, 1)", cauchy, untold),
        ("u ~ mix(0.5: -5, 0.5: 5); y ~ normal(u, 1)", cauchy, untold),
        (STANDARD, "t = argmin(sum(log(1 + ((y - t)^2 - 25)^2))); Limit[t]", untold),
        (STANDARD, "t = argmin(sum(log(1 + (y - t)^2) - 99 * dnorm(t - 50))); Limit[t]", untold),
        (STANDARD, "u, s = argmax(sum(-log(s^2) - (y - u)^2 / s^2)); Limit[s]", untold),
        (STANDARD, "u, s = argmax(sum(-log(s) - (y - u^2 + 1)^2 / s^2), s > 0); Limit[u]", untold),
        ("y ~ gamma(2, 3)", &gamma("1e-30 * k^2"), untold),
        ("y ~ gamma(2, 3)", &gamma("k^2 / m"), untold),
        (
            "y ~ gamma(2, 3)",
            "k, r = argmin(sum(k * log(r * y) - r * y - lgamma(k)), k > 0, r > 0); Limit[k]",
            untold,
        ),
        // Just one of the first equation's roots leaves the second a root.
        (STANDARD, "u, v = root(u^2 - 1, v^2 - u, v > 0); v", "out of reach"),
    ]);
}

#[test]
fn a_root_far_out_is_not_overlooked() {
    let far = "not ruled out";
    assert_refused(&[
        (STANDARD, "b = root((b - 1) * (b - 1e20)); b", far),
        (STANDARD, "b = root((b - 1) * (b - 1e-30), b > 0); b", far),
        (STANDARD, "b = root((b - 1) * (log(b) - 1000)); b", far),
        (STANDARD, "b = root((b - 1) * (log(b) + 1000)); b", far),
        (NORMAL, "b = root((b - mean(y)) * (1 - b / m)); Limit[b]", far),
        (STANDARD, "b = root(sum(b - 1 - y * b^2)); Limit[b]", far),
        (STANDARD, "b = argmax(b^4 / m^3 - (b - 1)^2); Limit[b]", far),
        (STANDARD, "a, b = root(sum(y - a), b - 1 - a * b^2); Limit[b]", far),
        (STANDARD, "b = root(b - 1 + 1 / (m * (b - 5))); Limit[b]", "cannot be told"),
    ]);
    assert_values(&[
        (NORMAL, "b = root(b^3 - b - 6 * sum(y) / (m - 1)); AVar[b]", 4.0 * 36.0 / 121.0),
        (STANDARD, "b = root(b * (b - 2), b > 0); b", 2.0),
        // −W(−0.1), on the lower branch of Lambert's function.
        (STANDARD, "b = root(b * exp(-b) - 0.1, b > 1); b", 3.577_152_063_957_297),
        (STANDARD, "t = root(mean(exp(t * y)) - 4, t > 0); Limit[t]^2", 16f64.ln()),
        // The correlation of standard normal pairs has the variance (1 − ρ²)² / (1 + ρ²).
        (
            "x ~ normal(0, 1); y ~ normal(0.5 * x, var = 0.75)",
            "r = root(r - r^3 + (1 + r^2) * mean(x * y) - r * mean(x^2 + y^2)); AVar[r]",
            0.45,
        ),
    ]);
}

#[test]
fn a_bracket_in_an_equation_keeps_its_variance() {
    assert_by_any_route(STANDARD, "b = root(m * E[mean(y)^2] - b^3 - b + 1); Limit[b]", 1.0);
    assert_by_any_route(STANDARD, "b = root(m * Var[mean(y)] - exp(b) + 1); Limit[b]", 2f64.ln());
    let bias = "b = root(m * (E[1 / mean(y)] - 2) - exp(b)); Limit[b]";
    // This is log 2, but quadrature cannot show that the first terms cancel.
    assert_out_of_reach("y ~ exponential(2)", &[bias]);
}

#[test]
fn equations_must_outweigh_their_sampling_error() {
    assert_out_of_reach(SHIFTED, &["b = root(sum(y - mean(y)) + 2 - exp(b)); Limit[b]"]);
    assert_out_of_reach(
        STANDARD,
        &[
            "b = root(sum(y) - b^3 - b); Limit[b]",
            "b = root(b * sum(y) - b^3 - b); Limit[b]",
            "b = root(sum(y) / sqrt(m) - b^3 - b); Limit[b]",
            "b = root(sum(y) / sqrt(m) - b^3 - b); AVar[b]",
            "b = argmax(b * sum(y) - b, b >= 0, b <= 1); Limit[b]",
            "a, b = root(sum(y - a^3 - a), b - m * a^2); Limit[b]",
            "a, b = root(sum(y - a^3 - a), b - sqrt(m) * a); Limit[b]",
            "a = root(sum(y - a^3 - a)); b = root(b + b^3 - m * a^2); Limit[b]",
        ],
    );
}

#[test]
fn bounds_excuse_no_check() {
    assert_out_of_reach(
        SHIFTED,
        &[
            "b = argmax(-(b - mean(y))^2 + 5 / (1 + m * b^2), b >= -3, b <= 3); Limit[b]",
            "b = argmin(sum((y - b)^2), b >= 2 * mean(y), b <= 2); Limit[b]",
            "b = argmin(sum((y - b)^2), b >= 2, b <= 2 - 1 / m); Limit[b]",
            "b = argmax(b * mean(y), b <= m, b >= 0); Limit[b / m]",
            // A saddle.
            "a, b, c = argmax(sum(y * (a + b + c) - a^2 / 2 - b^2 / 2 - c^2 / 2 - a * b - a * c + b * c), \
         a > -100); Limit[a]",
        ],
    );
    assert_values(&[(SHIFTED, "b = root(exp(2 * log(b)) - mean(y)); Limit[b]", 1.0)]);
}

#[test]
fn a_typed_density_an_expectile_and_a_complementary_log_log_link() {
    let gamma = "k, r = argmax(sum(log(dgamma(y, k, r))), k > 0, r > 0)";
    assert_fit("y ~ gamma(3, 2)", gamma, &[("ABias[k]", 8.371_821_756_733_642)]);
    let expectile = "b = root(sum(if(y > b, 0.8, 0.2) * (y - b)))";
    assert_fit(STANDARD, expectile, &[("Limit[b]", 0.549_155_821_099_303_9)]);
    let link = "u = exp(a + b * x); a, b = argmax(sum(y * log(1 - exp(-u)) - (1 - y) * u))";
    let groups = "x ~ fixed(0, 1); y ~ bernoulli(1 - exp(-exp(x - 1)))";
    assert_fit(groups, link, &[("AVar[b]", 10.007_915_197_703_406)]);
}

/// The terms `term(1)` to `term(n - 1)`, with `between` between them.
pub fn listed(n: usize, between: &str, term: impl Fn(usize) -> String) -> String {
    (1..n).map(term).collect::<Vec<_>>().join(between)
}

/// The definitions of a fit of `n` coefficients, where the k-th covariate is `covariate(k)`.
pub fn regression(n: usize, objective: &str, covariate: impl Fn(usize) -> String) -> [String; 2] {
    let slopes = listed(n, " + ", |k| format!("b{k} * {}", covariate(k)));
    let names = listed(n, ", ", |k| format!("b{k}"));
    [format!("eta = b0 + {slopes}"), format!("b0, {names} = argmax(sum({objective}))")]
}

pub const LINEAR: &str = "-(y - eta)^2";
pub const LOGISTIC: &str = "y * eta - log1p(exp(eta))";
pub const POISSON: &str = "y * eta - exp(eta)";

/// With a coefficient for each group, each is a difference of two links of a mean.
#[test]
fn up_to_ten_coefficients_of_groups() {
    for n in [3, 5, 10] {
        let design = format!("g ~ fixed(0, {})", listed(n, ", ", |k| k.to_string()));
        let (size, last) = (n as f64, (n - 1) as f64);
        let of_chance = |p: f64| (1.0 / (p * (1.0 - p)), (p - 0.5) / (p * (1.0 - p)));
        let of_rate = |rate: f64| (1.0 / rate, -0.5 / rate);
        for (law, objective, first, other) in [
            ("normal(g, 1 + g)", LINEAR, (1.0, 0.0), (size * size, 0.0)),
            ("bernoulli((3 + g) / 20)", LOGISTIC, of_chance(0.15), of_chance((3.0 + last) / 20.0)),
            ("poisson(1 + g)", POISSON, of_rate(1.0), of_rate(size)),
        ] {
            let fit = regression(n, objective, |k| format!("(g == {k})")).join("; ");
            let (variance, bias) = (format!("AVar[b{}]", n - 1), format!("ABias[b{}]", n - 1));
            let values =
                [(&*variance, size * (first.0 + other.0)), (&*bias, size * (other.1 - first.1))];
            assert_fit(&format!("{design}; y ~ {law}"), &fit, &values);
        }
    }
}

#[test]
fn up_to_ten_coefficients_of_normal_covariates() {
    // The logistic values are from integrals along the linear predictor.
    for (n, logistic) in
        [(3, 4.318_612_604_252_917), (5, 4.526_505_200_927_504), (10, 6.166_174_430_241_53)]
    {
        let covariates = listed(n, "; ", |k| format!("x{k} ~ normal(0, 1)"));
        let truth = format!("0.5 + {}", listed(n, " + ", |k| format!("(-1)^{k} * 0.{k} * x{k}")));
        let square: f64 = (1..n).map(|k| (k * k) as f64 / 100.0).sum();
        for (law, objective, variance) in [
            (format!("normal({truth}, 2)"), LINEAR, 4.0),
            (format!("poisson(exp({truth}))"), POISSON, (-0.5 - square / 2.0).exp()),
            (format!("bernoulli(expit({truth}))"), LOGISTIC, logistic),
        ] {
            let fit = regression(n, objective, |k| format!("x{k}")).join("; ");
            assert_fit(&format!("{covariates}; y ~ {law}"), &fit, &[("AVar[b1]", variance)]);
        }
    }
}
