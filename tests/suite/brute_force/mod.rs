//! Random expressions on small models: every route against a list of all the samples.

mod term;
mod world;

use crate::tally::{Outcome, tally};
use dashu_ratio::RBig;
use latentcheck::{Effort, Error, Estimate, Method, ModelSpec, Options, Replicates};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use term::{Level, Term, Writer};
use world::{Law, Subject, World};

/// Two atoms, of which the first has the chance 3/10. No double holds 1/3 or 1/10.
const ATOMS: [[&str; 2]; 6] =
    [["1/2", "1/2"], ["1/5", "1/2"], ["0", "1/3"], ["1", "1/3"], ["0", "1"], ["1/10", "2/3"]];
const FIXED: [&[usize]; 4] = [&[1, 2], &[2, 2], &[0, 1, 2], &[1, 3, 1]];

type Sizes = (&'static str, fn(&RBig) -> Law<usize>);
const SIZES: [Sizes; 8] = [
    ("1", |_| uniform(1, 1)),
    ("3", |_| uniform(3, 3)),
    ("uniform(1, 3)", |_| uniform(1, 3)),
    ("uniform(0, 2)", |_| uniform(0, 2)),
    ("mix(0.5: 2, 0.5: 4)", |_| vec![(2, fraction("1/2")), (4, fraction("1/2"))]),
    ("binomial(2, a)", |a| binomial(2, a)),
    ("1 + binomial(2, a)", |a| binomial(2, a).into_iter().map(|(k, p)| (k + 1, p)).collect()),
    ("1 + (3 * a >= 1)", |a| vec![(1 + usize::from(*a >= fraction("1/3")), RBig::ONE)]),
];

fn fraction(text: &str) -> RBig {
    text.parse().unwrap()
}

fn uniform(lo: usize, hi: usize) -> Law<usize> {
    (lo..=hi).map(|n| (n, RBig::ONE / RBig::from(hi - lo + 1))).collect()
}

fn binomial(n: usize, p: &RBig) -> Law<usize> {
    let choose = |k: usize| (0..k).fold(1, |ways, i| ways * (n - i) / (i + 1));
    let mass = |k: usize| {
        RBig::from(choose(k)) * p.pow(k as isize) * (RBig::ONE - p).pow((n - k) as isize)
    };
    (0..=n).map(|k| (k, mass(k))).collect()
}

fn subjects(
    is_bernoulli: bool,
    atoms: [&str; 2],
    sizes: impl Fn(&RBig) -> Law<usize>,
) -> Law<Subject> {
    let mut law: Law<Subject> = Vec::new();
    for (a, p) in atoms.map(fraction).into_iter().zip(["3/10", "7/10"].map(fraction)) {
        for (n, q) in sizes(&a) {
            let totals: Law<RBig> = match is_bernoulli {
                true => binomial(n, &a).into_iter().map(|(y, r)| (y.into(), r)).collect(),
                false => vec![(RBig::from(n) * &a, RBig::ONE)],
            };
            law.extend(
                totals.into_iter().map(|(y, r)| (Subject { a: a.clone(), n, y }, &p * &q * r)),
            );
        }
    }
    law.retain(|(_, chance)| !chance.is_zero());
    law
}

/// A random model, as text and as a list.
fn model(writer: &mut Writer) -> (ModelSpec, World) {
    let (is_bernoulli, atoms) = (writer.0.random_bool(0.8), writer.pick(&ATOMS));
    let family = if is_bernoulli { "bernoulli" } else { "constant" };
    let spec =
        ModelSpec::new(family, format!("mix(0.3: point({}), 0.7: point({}))", atoms[0], atoms[1]));
    if writer.0.random_bool(0.25) {
        let sizes = writer.pick(&FIXED);
        let laws = sizes.iter().map(|&n| subjects(is_bernoulli, atoms, |_| uniform(n, n)));
        let listed = format!("fixed{sizes:?}").replace('[', "(").replace(']', ")");
        return (spec.size(listed), World::new(is_bernoulli, laws.collect()));
    }
    let (size, sizes) = writer.pick(&SIZES);
    let (mut spec, mut law) = (spec.size(size), subjects(is_bernoulli, atoms, sizes));
    let (event, alone) =
        (writer.condition(Level::Subject, 0), World::new(is_bernoulli, Vec::new()));
    let truths: Option<Vec<RBig>> =
        law.iter().map(|(own, _)| alone.value(&event, own, &[])).collect();
    if let Some(truths) =
        truths.filter(|truths| truths.contains(&RBig::ONE) && writer.0.random_bool(0.4))
    {
        law = law
            .into_iter()
            .zip(truths)
            .filter_map(|(own, truth)| truth.is_one().then_some(own))
            .collect();
        spec = spec.given(event);
    }
    let m = writer.pick(&[1, 2, 2, 3]).min(if law.len() > 6 { 2 } else { 3 });
    (spec.m(m), World::new(is_bernoulli, vec![law; m]))
}

fn is_right(found: &Estimate, truth: &RBig) -> bool {
    let near = truth.to_f64().value();
    let gap = (found.value - near).abs();
    match (&found.fraction, &found.sampling) {
        (Some(fraction), _) => *fraction == truth.to_string(),
        (_, Some(sampling)) => {
            let errors = if sampling.doubt.is_some() { 0.0 } else { 6.0 };
            gap <= errors * found.error + 1e-9 * (1.0 + near.abs())
        }
        _ => gap <= found.error + f64::EPSILON * near.abs(),
    }
}

fn trial(seed: u64) -> Vec<Outcome> {
    let mut writer = Writer(Pcg64::seed_from_u64(seed));
    let (spec, world) = model(&mut writer);
    let (model, nobody) = (spec.build().unwrap(), Subject { a: RBig::ZERO, n: 0, y: RBig::ZERO });
    let queries: Vec<Term> = (0..6).map(|_| writer.query()).collect();
    let texts: Vec<String> = queries.iter().map(Term::to_string).collect();
    let mut outcomes = Vec::new();
    for method in [
        Method::Rational,
        writer.pick(&[Method::Quadrature, Method::Enclosure]),
        Method::Simulation,
    ] {
        let mut options = Options::from(method);
        (options.effort, options.replicates) = (Effort::Quick, Replicates::Exactly(10_000));
        for (query, found) in queries.iter().zip(model.eval_all(&texts, &options).unwrap()) {
            outcomes.push(match (found, world.value(query, &nobody, &[])) {
                (Ok(found), Some(truth)) if is_right(&found, &truth) => Outcome::Right,
                (Err(Error::Undefined(_)), None) => Outcome::Right,
                (Ok(found), Some(_)) if found.doubt().is_some() => Outcome::OutOfReach,
                (Err(Error::OutOfReach(_)), _) => Outcome::OutOfReach,
                (found, truth) => Outcome::Wrong(format!(
                    "{query} in {spec:?} is {truth:?}, but {method:?} gives {found:?}"
                )),
            });
        }
    }
    outcomes
}

#[test]
fn every_route_agrees_with_a_list_of_all_samples() {
    tally(300, 0.95, trial);
}
