//! The expression language: its grammar, its levels and its messages.

use latentcheck::{Error, Method, ModelSpec};

fn model() -> ModelSpec {
    let spec = ModelSpec::new("bernoulli", "beta(p, 3)").size("uniform(1, 5)").m("2 * p");
    spec.define("p = 2").define("h(x) = x^3").define("slope(x) = deriv(h(x), x)").define("t = 5")
}

#[test]
fn expressions_mean_what_they_do_in_r() {
    let cases = [
        ("-2^2", "-4"),
        ("2^3^2", "512"),
        ("2^-1", "1/2"),
        ("1 - 2 - 3", "-4"),
        ("12 / 2 / 3", "2"),
        ("0.1 + 0.2 == 0.3", "1"),
        ("1.5e-3 + .5", "1003/2000"),
        ("not 1 > 2 and 0 or 3", "1"),
        ("1 != 1 or 2 <= 1", "0"),
        ("if(1 > 2, 1 / 0, max(1, 7, 3))", "7"),
        ("choose(5, 2) + choose(2, 5) + choose(-0.5, 2)", "83/8"),
        ("sqrt(9 / 4) + 8^(1 / 3)", "7/2"),
        ("m + slope(2)", "16"),
        ("deriv(h(t) + E[t * a], t)", "377/5"),
        ("E[deriv(v, a)]", "1/5"),
        ("E[deriv(a, theta)] == E[v]", "1"),
        ("E[(a - E[a])^2]", "1/25"),
        ("Cor[a, 1 - 2 * a]", "-1"),
    ];
    let model = model().build().unwrap();
    for (text, fraction) in cases {
        assert_eq!(
            model.eval(text, &Method::Rational.into()).unwrap().fraction.unwrap(),
            fraction,
            "{text}"
        );
    }
}

#[test]
fn a_user_may_rename_what_the_prelude_defines() {
    let model = ModelSpec::new("normal(1)", "normal(mu, 1)")
        .m(3)
        .define("mu = 2")
        .define("mu1 = 0")
        .build()
        .unwrap();
    assert_eq!(
        model.eval("mu + mu1 + E[u2]", &Method::Rational.into()).unwrap().fraction.unwrap(),
        "4"
    );
}

#[test]
fn a_mistake_is_pointed_at_with_its_cure() {
    let cases = [
        ("Var[mu2", "       ^", "expected `]`"),
        ("Var[mu22]", "    ^^^^", "did you mean `mu2`"),
        ("var[a]", "^^^", "did you mean `Var`"),
        ("E(a)", "^^^^", "square brackets"),
        ("E[a(1 - a)]", "  ^^^^^^^^", "write a product with `*`"),
        ("E[a²]", "   ^", "`x^2`"),
        ("2 mu", "  ^^", "write a product with `*`"),
        ("mu**2", "  ^^", "`x^2`"),
        ("1 + Ybar", "    ^^^^", "E[Ybar]"),
        ("mu / mean(N)", "     ^^^^^^^", "fixed("),
        ("Limit[mu1 + a]", "            ^", "mean(a)"),
        ("E[a | mean(N)]", "      ^^^^^^^", "cannot condition"),
        ("E[mu1 | N]", "^^^^^^^^^^", "sample to sample"),
        ("0 < mu < 1", "       ^", "do not chain"),
        ("exp(1, 2)", "^^^^^^^^^", "takes 1 argument"),
        ("deriv(mu * p, p)", "              ^", "part of the model"),
    ];
    let model = model().build().unwrap();
    for (text, carets, cure) in cases {
        let error = model.eval(text, &Method::Auto.into()).unwrap_err();
        let message = error.to_string();
        assert!(
            error.status() == 2
                && message.lines().any(|line| line == format!("  | {carets}"))
                && message.contains(cure),
            "{message}"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling = (1..40).fold(model().define("f0(x) = x + 1"), |spec, k| {
        spec.define(format!("f{k}(x) = f{0}(f{0}(x))", k - 1))
    });
    let model = doubling.build().unwrap();
    let deep = format!("{}1{}", "(".repeat(10_000), ")".repeat(10_000));
    for text in [
        deep,
        "-".repeat(10_000),
        "E[a]+".repeat(5000) + "1",
        "1".repeat(200_000),
        "1e999999".into(),
        "f39(mu)".into(),
    ] {
        assert_eq!(model.eval(&text, &Method::Auto.into()).unwrap_err().status(), 2);
    }
}

#[test]
fn input_at_the_nesting_limit_is_answered() {
    let model = model().build().unwrap();
    let nested = |open: &str, close: &str, depth| {
        format!("E[{}a{}]", open.repeat(depth), close.repeat(depth))
    };
    for text in [
        nested("E[", "]", 240),
        nested("abs(", ")", 240),
        nested("(0 * N + ", ")", 120),
        nested("mean(", ")", 240),
    ] {
        for method in [Method::Rational, Method::Quadrature] {
            assert!((model.eval(&text, &method.into()).unwrap().value - 0.4).abs() < 1e-12);
        }
    }
}

/// Values from mpmath, through the names that users type.
#[test]
fn named_functions_take_the_arguments_of_r() {
    let model = model().build().unwrap();
    let value = |text: &str| model.eval(text, &Method::Enclosure.into());
    let cases = [
        ("expit(2)", 0.880_797_077_977_88),
        ("tanh(0.7)", 0.604_367_777_117_16),
        ("atanh(0.7)", 0.867_300_527_694_05),
        ("trigamma(3)", 0.394_934_066_848_23),
        ("lbeta(2, 3.5)", -2.756_840_365_271_6),
        ("dnorm(1, 2, 3)", 0.125_794_409_231),
        ("pnorm(1, 2)", 0.158_655_253_931_46),
        ("qnorm(0.9, 2, 3)", 5.844_654_696_633_8),
        ("pgamma(-1, 2)", 0.0),
        ("pgamma(1, 2, 3)", 0.800_851_726_528_54),
        ("qgamma(0.3, 2, 3)", 0.365_783_070_234_5),
        ("pchisq(3, 5)", 0.300_014_164_121_37),
        ("qchisq(0.95, 3)", 7.814_727_903_251_2),
        ("pf(3, 3, 10)", 0.918_253_048_190_18),
        ("pf(-9, 3, 10)", 0.0),
        ("qf(0.95, 3, 10)", 3.708_264_819_046_8),
        ("pbinom(3.5, 10, 0.3)", 0.649_610_718_4),
        ("pbinom(10, 10, 1)", 1.0),
        ("ppois(2.5, 3)", 0.423_190_081_126_84),
        ("ppois(0, 0)", 1.0),
        ("log(1 - pnorm(40))", -804.608_442_013_75),
        ("qnorm(pnorm(40))", 40.0),
        ("log(1 - pchisq(3000, 2))", -1500.0),
    ];
    for (text, truth) in cases {
        assert!((value(text).unwrap().value - truth).abs() <= 1e-12 * f64::abs(truth), "{text}");
    }
    for text in
        ["pgamma(1, 2, -3)", "pnorm(1, 0, 0)", "pbinom(-1, 5, 2)", "ppois(1, -1)", "qf(1, 2, 3)"]
    {
        assert!(matches!(value(text), Err(Error::Undefined(_))), "{text}");
    }
}
