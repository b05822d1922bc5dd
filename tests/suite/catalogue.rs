//! The claims in `proofs-check/` get their verdicts, and could fail.

use latentcheck::{Claim, Judgement, Method, Options, Reach, Verdict, check};
use std::sync::LazyLock;

pub static CATALOGUE: LazyLock<Vec<(Claim, Judgement)>> = LazyLock::new(|| {
    let claims = Claim::catalogue().unwrap_or_else(|error| panic!("{error}"));
    let judgements = check(&claims, &Options::default()).unwrap_or_else(|error| panic!("{error}"));
    claims.into_iter().zip(judgements).collect()
});

#[track_caller]
fn assert_as_expected<'a>(judgements: impl IntoIterator<Item = &'a Judgement>) {
    let is_wrong = |j: &&Judgement| j.status() != 0 || j.verdict == Verdict::Inconclusive;
    let describe = |j: &Judgement| format!("{}: {}, {}\n", j.id, j.verdict, j.evidence);
    let wrong: String = judgements.into_iter().filter(is_wrong).map(describe).collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

/// The sides of an equality: what stands around the `==` that is in no bracket.
fn sides(states: &str) -> Option<(&str, &str)> {
    let is_outermost = |(left, _): &(&str, &str)| {
        left.matches(['(', '[']).count() == left.matches([')', ']']).count()
    };
    states.match_indices("==").map(|(at, _)| (&states[..at], &states[at + 2..])).find(is_outermost)
}

#[test]
fn every_statement_gets_its_expected_verdict() {
    assert_as_expected(CATALOGUE.iter().map(|(_, judgement)| judgement));
}

#[test]
fn the_claims_for_all_are_proved() {
    let named = CATALOGUE.iter().filter(|(claim, _)| claim.id.ends_with("-for-all"));
    let proved = named.map(|(_, j)| assert_eq!(j.scope, Reach::All, "{}: {}", j.id, j.evidence));
    assert!(proved.count() >= 40);
}

#[test]
fn the_binary_embeds_the_whole_folder() {
    let folder = Claim::read(&[concat!(env!("CARGO_MANIFEST_DIR"), "/proofs-check")]).unwrap();
    let embedded = Claim::catalogue().unwrap();
    assert!(folder.iter().map(|claim| &claim.id).eq(embedded.iter().map(|claim| &claim.id)));
}

/// An approximation, or a claim that only simulation reaches, is moved by its stated resolution.
#[test]
fn every_true_equality_is_refuted_once_a_side_is_off_by_a_millionth() {
    let mut mutants = Vec::new();
    for (claim, judgement) in CATALOGUE.iter() {
        let (Some((left, right)), Some(resolution)) = (sides(claim.states()), judgement.resolution)
        else {
            continue;
        };
        let best = || judgement.cases.iter().map(|case| &case.readings[0]);
        let is_zero = [left, right].iter().any(|side| side.trim() == "0")
            || best().all(|r| r.sides.as_ref().is_some_and(|[x, _]| x.value.abs() <= x.error));
        let is_coarse =
            claim.tolerance().is_some() || best().all(|r| r.difference.sampling.is_some());
        let change = match (is_coarse, is_zero) {
            (true, _) => format!("+ 1.01 * {resolution:e}"),
            (_, true) => "+ 1e-6".into(),
            _ => "* 1.000001".into(),
        };
        let mut mutant = claim.clone().stating(format!("({left}) {change} == {right}"));
        mutant.expected = Verdict::Refuted;
        mutants.push(mutant);
    }
    let is_true_equality =
        |claim: &Claim| claim.expected <= Verdict::Consistent && sides(claim.states()).is_some();
    let equalities = CATALOGUE.iter().map(|(claim, _)| claim).filter(|c| is_true_equality(c));
    assert!(equalities.map(|c| &c.id).eq(mutants.iter().map(|c| &c.id)), "one has no mutant");
    assert!(
        2 * mutants.len() > CATALOGUE.iter().filter(|(_, j)| j.verdict == Verdict::Holds).count()
    );
    assert_as_expected(&check(&mutants, &Method::Auto.into()).unwrap());
}
