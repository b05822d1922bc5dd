//! Verdicts, counterexamples and searches. Each expected value is worked out by hand.

use crate::binary;
use latentcheck::Verdict::{self, Consistent, Holds, Inconclusive, Infinite, Refuted, Undefined};
use latentcheck::{
    Claim, Counterexample, Error, Judgement, Method, ModelSpec, Options, Replicates, Route, check,
};

/// Mean 2/5 and variance 1/25.
fn beta() -> ModelSpec {
    ModelSpec::new("bernoulli", "beta(2, 3)")
}

/// Symmetric about 1/2, with no moment that the rational route knows.
fn logit_normal() -> ModelSpec {
    ModelSpec::new("bernoulli", "natural(normal(0, 1))")
}

#[track_caller]
fn judge(claim: Claim, method: Method) -> Judgement {
    claim.check(&method.into()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_verdicts(model: &ModelSpec, method: Method, cases: &[(&str, Verdict)]) {
    for (states, verdict) in cases {
        let judgement = judge(Claim::new(states, model), method);
        assert_eq!(judgement.verdict, *verdict, "{states}: {}", judgement.evidence);
        assert_eq!(judgement.failure, None, "{states}");
    }
}

fn routes(judgement: &Judgement) -> Vec<Route> {
    judgement.cases[0].readings.iter().map(|reading| reading.difference.route).collect()
}

fn values(example: &Option<Counterexample>) -> Vec<&str> {
    example.iter().flat_map(|e| &e.cell.names).map(|(_, value)| value.as_str()).collect()
}

/// Runs a counterexample's command, and compares what it prints with the sides.
#[track_caller]
fn assert_reproduces(example: &Counterexample) {
    let line = example.command.replacen("latentcheck eval", "eval --format json", 1);
    let rows = binary::run(&line).exits(0).rows();
    for (row, side) in rows.iter().zip(example.sides.as_ref().unwrap()) {
        assert!((row["value"].as_f64().unwrap() - side.value).abs() <= 1e-12, "{line}\n{row}");
    }
}

#[test]
fn fractions_settle_every_relation_and_every_tie() {
    let cases = [
        ("Var[a] == 1/25", Holds),
        ("Var[a] <= 1/25", Holds),
        ("Var[a] >= 1/25", Holds),
        ("Var[a] < 1/25", Refuted),
        ("Var[a] > 1/25", Refuted),
        ("Var[a] >= 0.05", Refuted),
        ("Var[a] <= 0.05", Holds),
        ("Var[a] == 1/25 + 1e-400", Refuted),
        ("Var[a] < 1/25 + 1e-400", Holds),
        ("Var[a] > 1/25 - 1e-400", Holds),
    ];
    assert_verdicts(&beta(), Method::Auto, &cases);
}

#[test]
fn quadrature_cannot_settle_a_strict_tie() {
    let cases = [
        ("mu == 1/2", Holds),
        ("mu <= 1/2", Holds),
        ("mu < 1/2", Inconclusive),
        ("mu == 1/2 + 1e-10", Refuted),
        ("mu < 1/2 + 1e-10", Holds),
    ];
    assert_verdicts(&logit_normal(), Method::Quadrature, &cases);
}

#[test]
fn the_scale_is_the_largest_term() {
    // Both have an error of 6 standard errors of 0.2: too much beside 1, but not beside 400.
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(1_000_000);
    let verdict = |states| Claim::new(states, &beta()).check(&options).unwrap().verdict;
    assert_eq!(verdict("1000 * (mu - 0.4) + 1 == 1"), Inconclusive);
    assert_eq!(verdict("1000 * mu - 400 + 1 == 1"), Consistent);
}

#[test]
fn sides_that_are_both_zero_have_a_natural_scale() {
    let model = logit_normal().size("1 + poisson(2)").m(4);
    let zeros = ["Cov[a, N]", "E[theta]", "2 * (E[mu3] - mu)", "E[prior_score]", "E[a - mu | N]"];
    for zero in zeros {
        let (same, shifted) = (format!("{zero} == 0"), format!("{zero} == 1e-6"));
        assert_verdicts(&model, Method::Quadrature, &[(&same, Holds), (&shifted, Refuted)]);
    }
    assert_verdicts(&model, Method::Simulation, &[("Cov[a, N] == 0", Consistent)]);
}

#[test]
fn within_widens_each_relation_by_an_absolute_tolerance() {
    let cases = [
        ("mu == 0.41", "0.01", Holds),
        ("mu == 0.39", "0.01", Holds),
        ("mu == 0.41", "0.009", Refuted),
        ("mu == 0.39", "0.009", Refuted),
        ("mu >= 0.41", "0.01", Holds),
        ("mu > 0.41", "0.01", Refuted),
        ("mu <= 0.39", "0.009", Refuted),
        ("mu == 0.5", "1 / m", Holds),
        ("mu == 0.8", "1 / sqrt(m)", Refuted),
        ("Y == 1/2", "0.5", Holds),
        ("Y == 1/2", "0.49", Refuted),
    ];
    for (states, within, verdict) in cases {
        let claim = Claim::new(states, &beta().m(10)).within(within);
        assert_eq!(judge(claim, Method::Auto).verdict, verdict, "{states} within {within}");
    }
}

#[test]
fn a_side_with_no_value_is_never_cancelled() {
    let empty = beta().size("poisson(1)");
    let cases = [("E[Ybar] == E[Ybar]", Undefined), ("Ybar == Ybar", Undefined)];
    assert_verdicts(&empty, Method::Auto, &cases);
    let heavy = ModelSpec::new("poisson", "inverse_gamma(1.5, 1)");
    let cases = [
        ("Var[a] == Var[a]", Infinite),
        ("a == Var[a]", Infinite),
        // The violation has an infinite mean square, but each side has a value.
        ("a == 2 * a", Refuted),
        ("E[Y | a] == a", Holds),
    ];
    assert_verdicts(&heavy, Method::Auto, &cases);
    assert_eq!(judge(Claim::new("Var[a] == 1", &heavy), Method::Auto).status(), 3);
}

#[test]
fn relations_between_random_sides_mean_almost_surely() {
    let cases = [
        ("E[a | Y, N] == (2 + Y) / (5 + N)", Holds),
        ("E[a | Y, N] == 1.000001 * (2 + Y) / (5 + N)", Refuted),
        ("Ybar == a", Refuted),
        ("Y <= N", Holds),
        ("Y < N", Refuted),
        ("N >= Y", Holds),
        ("v <= 1/4", Holds),
        ("v <= 0.2499", Refuted),
        ("E[a | Y, N] > 0", Holds),
        ("mu1 == mu2", Refuted),
    ];
    assert_verdicts(&beta().size("uniform(1, 3)").m(3), Method::Auto, &cases);
    for m in [3, 1_000_000] {
        assert_verdicts(&logit_normal().size(3).m(m), Method::Auto, &[("mu1 == mu2", Holds)]);
    }
    let cases = [("mu1 == 1.000001 * mu2", Refuted)];
    assert_verdicts(&logit_normal().size(3).m(50), Method::Auto, &cases);
}

#[test]
fn the_worst_subject_is_a_possible_one() {
    // The posterior mean is furthest from Ybar at Y = N = 2: it is 4/7. N = 1 would be further.
    let claim = Claim::new("E[a | Y, N] == Ybar", &beta().size("mix(0.5: 2, 0.5: 4)"));
    let example = judge(claim, Method::Auto).counterexample.unwrap();
    assert_eq!(example.point.as_deref(), Some("N = 2, Y = 2"));
    assert_eq!(example.sides.as_ref().unwrap()[0].fraction.as_deref(), Some("4/7"));
    assert_reproduces(&example);

    let atoms = ModelSpec::new("poisson", "mix(0.5: point(1), 0.5: point(4))").size("a");
    let example = judge(Claim::new("N <= 2 * a - 3", &atoms), Method::Auto).counterexample;
    assert_eq!(example.unwrap().point.as_deref(), Some("a = 1, N = 1"));
}

#[test]
fn auto_runs_every_route_and_a_named_method_only_its_own() {
    let claim = || Claim::new("Var[mu1] == 0.24 / m", &beta().m(5));
    let judgement = judge(claim(), Method::Auto);
    assert_eq!(routes(&judgement), [Route::Rational, Route::Quadrature, Route::Simulation]);
    assert_eq!(judgement.evidence, "by exact fractions, quadrature and simulation in 1 model");
    assert_eq!(judgement.resolution, Some(0.0));
    assert!(judgement.cases[0].readings[2].z.unwrap().abs() < 4.0);
    assert_eq!(routes(&judge(claim(), Method::Quadrature)), [Route::Quadrature]);
    assert_eq!(routes(&judge(claim(), Method::Simulation)), [Route::Simulation]);

    let beyond = judge(Claim::new("E[a^2] < 1", &logit_normal()), Method::Rational);
    assert_eq!((beyond.verdict, beyond.status()), (Inconclusive, 3));
    assert!(matches!(beyond.failure, Some(Error::OutOfReach(_))));
}

#[test]
fn refutations_and_strict_inequalities_are_proved() {
    for states in ["Var[a] == 0.04", "Var[a] < 0.05"] {
        let judgement = judge(Claim::new(states, &logit_normal()), Method::Auto);
        assert_eq!(routes(&judgement)[0], Route::Enclosure, "{states}");
        assert!(judgement.evidence.contains("enclosure"), "{}", judgement.evidence);
    }
}

#[test]
fn simulation_alone_runs_long_enough_to_find_a_small_bias() {
    // The dissertation's Table 5.1 has a bias of 0.001 here: a quarter of a percent of mu.
    let model = beta().size("uniform(1, 5)").m(25);
    let judgement = judge(Claim::new("E[mu3_star] == mu", &model), Method::Auto);
    assert_eq!((judgement.verdict, routes(&judgement)), (Refuted, vec![Route::Simulation]));
    assert_reproduces(&judgement.counterexample.unwrap());
}

#[test]
fn too_few_replicates_or_an_uninformative_simulation_settle_nothing() {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(20_000);
    let heavy = ModelSpec::new("poisson", "lognormal(0, 3)");
    let cases =
        [("Var[a] == 1/25", &beta()), ("Var[a] == 1", &heavy), ("P[a > 0.9999] == 1e-9", &beta())];
    for (states, model) in cases {
        let judgement = Claim::new(states, model).check(&options).unwrap();
        assert_eq!((judgement.verdict, judgement.status()), (Inconclusive, 1), "{states}");
    }
}

#[test]
fn a_simulated_tie_is_only_consistent() {
    let cases = [("mu == 0.4", Consistent), ("mu <= 0.4", Consistent), ("mu <= 0.41", Holds)];
    assert_verdicts(&beta(), Method::Simulation, &cases);
    for (states, expected, status) in [
        ("mu == 0.4", Holds, 1),
        ("mu == 0.4", Consistent, 0),
        ("mu <= 0.41", Consistent, 0),
        ("mu == 0.41", Consistent, 1),
    ] {
        let mut claim = Claim::new(states, &beta());
        claim.expected = expected;
        assert_eq!(judge(claim, Method::Simulation).status(), status, "{states}, {expected}");
    }
    assert!(Holds < Consistent && Consistent < Inconclusive && Undefined < Refuted);
}

#[test]
fn within_sets_the_length_of_a_simulation() {
    // The standard deviation is 0.2, so six standard errors of a million replicates are 0.0012.
    let replicates = |within: f64| {
        let judgement = judge(Claim::new("mu == 0.4", &beta()).within(within), Method::Simulation);
        assert_eq!(judgement.verdict, Holds, "{}", judgement.evidence);
        judgement.cases[0].readings[0].difference.sampling.as_ref().unwrap().replicates
    };
    assert!(replicates(0.01) < 1_000_000 && replicates(0.001) > 1_440_000);
}

#[test]
fn a_large_mean_does_not_hide_a_wrong_variance() {
    let model = ModelSpec::new("normal(1)", "normal(1e6, 1)").m(4);
    assert_verdicts(
        &model,
        Method::Simulation,
        &[("Var[mu1] == 1", Refuted), ("Var[mu1] < 0.6", Holds)],
    );
}

#[test]
fn evidence_is_short_and_names_only_routes_that_could_disagree() {
    let tiny = judge(Claim::new("mu == 0.4 + 1e-1000", &beta()), Method::Auto);
    assert!(tiny.evidence.starts_with("left - right is -1e-1000,"), "{}", tiny.evidence);
    // Six standard errors of the cross-check are 0.0038, which is over three times either side.
    let noisy = judge(Claim::new("E[a - 0.399] == 0.001", &beta()), Method::Auto);
    assert_eq!(routes(&noisy).last(), Some(&Route::Simulation));
    assert_eq!(noisy.evidence, "by exact fractions and quadrature in 1 model");
}

#[test]
fn a_violation_too_rare_to_see_is_still_found() {
    let normal = |prior| ModelSpec::new("normal(1)", prior);
    for (states, model) in [
        ("a > 0", normal("normal(170, 4)")),
        ("a <= 40", normal("normal(0, 1)")),
        ("P[a < 40] == 1", normal("normal(0, 1)")),
        ("abs(Y) < 100", normal("normal(0, 1)")),
        ("abs(Y) == Y", normal("normal(20, 1)")),
        ("E[a | Y] < 40", normal("normal(0, 10)")),
        ("E[a | Y] == max(min(Y, 15), -15) / 2", normal("normal(0, 1)")),
        ("Y < 500", ModelSpec::new("poisson", "point(1)")),
        ("mu1 > 0", beta().size(2).m(2000)),
    ] {
        assert_verdicts(&model, Method::Auto, &[(states, Refuted)]);
    }
    assert_verdicts(&normal("lognormal(0, 1)"), Method::Auto, &[("a >= 0", Holds)]);
}

#[test]
fn a_tail_hides_no_difference_and_a_rounded_number_still_ties() {
    let cases = [
        ("1 - P[x < 50] == 0", Refuted),
        ("P[x < 50] - 1 >= 0", Refuted),
        ("P[x < 10] == P[x < 11]", Refuted),
        ("Var[min(x, 9)] >= 1", Refuted),
        ("E[max(x - 50, 0)] == 0", Refuted),
        ("P[x > 50 | x > 0] == 0", Refuted),
        ("E[max(x - 50, 0)] >= 0", Holds),
        ("P[x > 40] > 0", Holds),
        ("P[x < 40] < 1", Holds),
        ("P[x < 10] == P[x > -10]", Holds),
        ("1 - P[x^2 >= 0] == 0", Holds),
        ("P[x < 1.959963984540054] == 0.975", Holds),
        ("E[abs(x)] == 0.7978845608028654", Holds),
    ];
    assert_verdicts(&ModelSpec::general("x ~ normal(0, 1)"), Method::Auto, &cases);
}

#[test]
fn a_tie_holds_only_if_it_sees_every_part_of_the_claim() {
    let cases = [
        ("P[x < 40] + P[y < 60] == 2", Refuted),
        ("P[x < 4000] - P[y > 60] >= 1", Refuted),
        ("Limit[mean(x < 50)] == 1", Refuted),
        ("P[x < 40] == P[x < 41]", Refuted),
        ("P[x < 20] == pnorm(21)", Refuted),
        ("E[x | x < 12] == 0", Refuted),
        ("E[pnorm(x + 20)] == 1", Refuted),
        ("1 + exp(-100) == 1", Refuted),
        ("P[x < 400] * P[y < 600] == 1", Consistent),
        ("P[x < 40] + P[x >= 40] == 1", Holds),
        ("P[x < 40] + P[y < 60] <= 2", Holds),
        ("P[x < 20] == pnorm(20)", Holds),
        ("E[x | x > 10] == dnorm(10) / pnorm(-10)", Holds),
    ];
    let model = ModelSpec::general("x ~ normal(0, 1); y ~ normal(x, 1)");
    assert_verdicts(&model, Method::Auto, &cases);
    assert_verdicts(&model, Method::Quadrature, &[("P[x < 10] == P[x < 11]", Consistent)]);
}

#[test]
fn a_tie_is_looked_at_more_closely_and_sees_the_models_thresholds() {
    for (model, states, verdict) in [
        ("x ~ truncated(normal(10, 1), 0, inf)", "E[x] <= 10", Refuted),
        ("x ~ truncated(normal(20, 1), 0, inf)", "E[x] == 20", Refuted),
        ("x ~ truncated(normal(0, 1), -10, 10)", "Var[x] == 1", Refuted),
        ("x ~ truncated(normal(0, 1), -10, 10)", "E[x] == 0", Holds),
        ("x ~ normal(20, 1); y ~ normal(max(x, 0), 1)", "E[y] == 20", Refuted),
        ("x ~ mix(1e-20: 5, 1 - 1e-20: normal(0, 1))", "E[exp(x)] == exp(0.5)", Refuted),
        ("y ~ poisson(50)", "E[1 / (y + 1)] == (1 - exp(-50)) / 50", Holds),
        ("x ~ normal(50, 1)", "E[expit(x)] == 1", Refuted),
        ("x ~ normal(50, 1)", "E[sqrt(x^2)] == 50", Consistent),
    ] {
        assert_verdicts(&ModelSpec::general(model), Method::Auto, &[(states, verdict)]);
    }
    let seen = ModelSpec::general("y ~ poisson(200)").given("y >= 1");
    assert_verdicts(&seen, Method::Auto, &[("E[y] == 200", Refuted)]);
    let cut = ModelSpec::general("x ~ normal(50, 1); y ~ truncated(normal(x, 1), 0, inf)");
    assert_ne!(judge(Claim::new("E[y | x] == x", &cut), Method::Auto).verdict, Holds);
}

#[test]
fn a_grid_has_its_gravest_verdict() {
    let verdict = |shapes| {
        let text = format!(
            "[[claim]]\nstates = 'Var[a] <= 1/4'\nfamily = 'poisson'\n\
             prior = 'inverse_gamma(k, 1)'\nlet = {{ k = {shapes} }}"
        );
        let claims = Claim::parse_file("grid.toml", &text).unwrap();
        check(&claims, &Options::default()).unwrap().remove(0).verdict
    };
    // The variance is 1 / ((k - 1)^2 (k - 2)).
    assert_eq!(["[3, 4]", "[3, 2]", "[3, 2, 2.5]"].map(verdict), [Holds, Infinite, Refuted]);
}

#[test]
fn a_search_reports_the_simplest_counterexample_and_the_worst() {
    // The mean is p / (p + q). It passes 0.7 first at (3, 1), and is largest in a corner.
    let claim = Claim::new("mu <= 0.7", &ModelSpec::new("bernoulli", "beta(p, q)"));
    let judgement = judge(claim.search("p", "0.1..20").search("q", "0.1..20"), Method::Auto);
    assert_eq!(values(&judgement.counterexample), ["3", "1"]);
    assert_eq!(values(&judgement.worst), ["20", "0.1"]);
    assert_reproduces(&judgement.counterexample.unwrap());
    assert_reproduces(&judgement.worst.unwrap());
}

#[test]
fn a_search_climbs_to_a_narrow_violation() {
    // It is false only within 0.002 of (7.3, 0.42).
    let model = ModelSpec::new("poisson", "gamma(p, q)");
    let claim = Claim::new("(mu * q - 7.3)^2 + (q - 0.42)^2 >= 0.002^2", &model);
    let judgement = judge(claim.search("p", "0.1..20").search("q", "0.1..20"), Method::Auto);
    assert_eq!(judgement.verdict, Refuted, "{}", judgement.evidence);
    assert_eq!(values(&judgement.counterexample)[0], "7.3");
}

#[test]
fn a_search_knows_whole_numbers_and_skips_invalid_models() {
    let lone = Claim::new("E[Y] * (k != 37) == 0.4 * k", &beta().size("k")).search("k", "1..200");
    assert_eq!(values(&judge(lone, Method::Auto).counterexample), ["37"]);
    let counts = Claim::new("E[a | Y == k] == (2 + k) / 9", &beta().size(4)).search("k", "0..4");
    assert!(judge(counts, Method::Auto).evidence.ends_with("a search of 5 points of k in 0..4"));
    let sample = Claim::new("Var[mu1] > 0.05", &beta()).search("m", "1..1e6");
    assert_eq!(judge(sample, Method::Auto).counterexample.unwrap().cell.m, 5);

    let point =
        |range| Claim::new("mu <= 1", &ModelSpec::new("bernoulli", "point(p)")).search("p", range);
    let partly = judge(point("0..5"), Method::Auto);
    assert!(partly.verdict == Holds && partly.evidence.contains("no valid model"));
    assert_eq!(point("2..5").check(&Options::default()).unwrap_err().status(), 2);
}

#[test]
fn a_command_survives_the_shell() {
    let model = ModelSpec::new("normal(1)", "normal(x, 1)").define("x = -2").define("h(t) = t^2");
    let claim = Claim::new("-E[h(a)] == -4 *\n 1", &model.given("a > -3"));
    assert_reproduces(&judge(claim, Method::Auto).counterexample.unwrap());
}

#[test]
fn threads_change_nothing() {
    let claims = Claim::parse_file("template.toml", Claim::TEMPLATE).unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| check(&claims, &Options::default()).unwrap())
    });
    assert_eq!(one, three);
    assert_eq!(Judgement::status_of(&one), 0, "{one:#?}");
}

#[test]
fn a_tie_is_refuted_by_a_tail_that_the_model_hides() {
    let cases = [
        ("x ~ truncated(normal(10, 1), 0, inf)", "E[x] == 10"),
        ("x ~ normal(10, 1); y ~ normal(max(x, 0), 1)", "E[y] == 10"),
        ("y ~ poisson(50)", "E[1 / (y + 1)] == 1 / 50"),
    ];
    for (model, states) in cases {
        assert_verdicts(&ModelSpec::general(model), Method::Auto, &[(states, Refuted)]);
    }
}
