//! What a newcomer is told after a slip, or after writing R or NumPy.

use latentcheck::{Method, ModelSpec};

fn complaint(spec: &ModelSpec, text: &str) -> String {
    let answer = spec.build().and_then(|model| model.eval(text, &Method::Quadrature.into()));
    let error = answer.unwrap_err();
    assert_eq!(error.status(), 2, "{text}: {error}");
    error.to_string()
}

fn normal() -> ModelSpec {
    ModelSpec::general("x ~ normal(0, 1); y ~ normal(x, 1)").m(5)
}

#[test]
fn only_a_slip_of_the_keys_gets_a_suggestion() {
    let offered = |typed: &str, defined: &str| {
        let spec = ModelSpec::general("k ~ poisson(1)").define(format!("{defined} = 1"));
        complaint(&spec, typed).contains(&format!("did you mean `{defined}`"))
    };
    let others = "mediann meann, trigam digam, nu1 nu2, pchi2 qchi2, least beast, mini maxi, ta tah, \
        b12 b21, Sxx Sx, var_x var_y, Yvar Ybar, bias abias, nu2_star nu3_star, tau tau2, sdev sdevx";
    for (one, other) in others.split(", ").map(|pair| pair.split_once(' ').unwrap()) {
        assert!(!offered(one, other) && !offered(other, one), "{one} and {other}");
    }
    let slips = "tua tau, sgima sigma, sigmma sigma, lamda lambda, tauhat tau_hat, Tau tau, weighr_a weight_a";
    for (typed, meant) in slips.split(", ").map(|pair| pair.split_once(' ').unwrap()) {
        assert!(offered(typed, meant), "{typed}");
    }
}

#[test]
fn no_function_or_law_is_offered_for_another() {
    let functions = "log10 log2 beta sin tan rnorm dchisq dbinom qpois dt df plogis \
        tetragamma std sinh pexp sort mode pmin lchoose asinh probit";
    for name in functions.split_whitespace() {
        let message = complaint(&normal(), &format!("E[{name}(y)]"));
        assert!(!message.contains("did you mean"), "{message}");
    }
    for name in "pois invgamma betabinomial loglogistic halfnormal lognorm f".split(' ') {
        let message = complaint(&ModelSpec::general(format!("y ~ {name}(1)")), "m");
        assert!(!message.contains("did you mean"), "{message}");
    }
}

#[test]
fn another_languages_spelling_is_translated() {
    for (text, cure) in [
        ("E[std(y)]", "`sd(y)`"),
        ("E[ifelse(y > 0, 1, 0)]", "`if(condition, x, y)`"),
        ("E[if (y > 0) 1 else 0]", "`if(condition, x, y)`"),
        ("E[np.mean(y)]", "no dots"),
        ("E[sum(y) / n]", "subjects is `m`"),
        ("E[y[1]]", "no index"),
        ("E[log(abs(y), 2)]", "natural logarithm"),
        ("SE[mean(y)]", "`SD[x]`"),
        ("E[z]", "the model's variables are x, y"),
    ] {
        let message = complaint(&normal(), text);
        assert!(message.contains(cure), "{message}");
    }
    let message = complaint(&ModelSpec::new("poisson", "gamma(alpha, 1)"), "mu");
    assert!(message.ends_with("define it with `let`, as in `alpha = 2`"), "{message}");
}

#[test]
fn a_function_that_looks_like_a_law_is_not_taken_for_a_constant() {
    for (law, cure) in [
        ("exp(1)", "`exponential(rate)`"),
        ("dgamma(2, 1)", "`gamma(shape, rate)`"),
        ("dnorm(0, 1)", "`normal(mean, sd)`"),
    ] {
        assert!(complaint(&ModelSpec::general(format!("y ~ {law}")), "E[y]").contains(cure));
    }
}

#[test]
fn the_sample_variance_of_a_statistic_is_refused() {
    assert!(complaint(&normal(), "E[var(mean(y))]").contains("write `Var[...]`"));
}
