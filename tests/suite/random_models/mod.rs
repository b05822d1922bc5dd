//! Random questions about random general models: route against route, against identities that
//! need no oracle, and against a list of every outcome.

mod listed;
mod writer;

use crate::tally::{Outcome, tally};
use latentcheck::{Effort, Error, Estimate, Method, Model, Options, Replicates};
use writer::Writer;

fn ask(model: &Model, question: &str, method: Method) -> Result<Estimate, Error> {
    let mut options = Options::from(method);
    (options.effort, options.replicates) = (Effort::Quick, Replicates::Exactly(20_000));
    model.eval(question, &options)
}

/// Whether two questions, each by its own route, get the same answer within `slack` and their errors.
/// Every question here has a value, so only an agreement or a refusal is right.
fn compare(model: &Model, sides: [(&str, Method); 2], slack: f64) -> Outcome {
    let found = sides.map(|(question, method)| ask(model, question, method));
    let reach = |e: &Estimate| {
        e.error * if e.sampling.is_some() { 6.0 } else { 1.0 } + 1e-13 * e.value.abs()
    };
    let is_refusal = |side: &Result<Estimate, Error>| {
        side.as_ref().map_or_else(|e| matches!(e, Error::OutOfReach(_)), |e| e.doubt().is_some())
    };
    match &found {
        [Ok(x), Ok(y)]
            if (x.value - y.value).abs() <= reach(x) + reach(y) + slack * (1.0 + x.value.abs()) =>
        {
            Outcome::Right
        }
        _ if found.iter().any(is_refusal)
            && found.iter().all(|side| side.is_ok() || is_refusal(side)) =>
        {
            Outcome::OutOfReach
        }
        _ => Outcome::Wrong(format!(
            "{:?}, m = {}: {sides:?} give {found:?}",
            model.spec().model,
            model.m()
        )),
    }
}

fn run(trials: usize, least: f64, trial: impl Fn(&mut Writer) -> Vec<Outcome> + Sync + Send) {
    tally(trials, least, |seed| trial(&mut Writer::new(seed)));
}

const EXACT: Method = Method::Quadrature;

#[test]
fn the_routes_agree_on_one_subject() {
    run(150, 0.7, |writer| {
        let model = writer.model(1);
        let questions = [
            format!("E[{}]", writer.term(2)),
            format!("Cov[{}, {}]", writer.term(1), writer.term(1)),
            format!("P[{}]", writer.event()),
            format!("E[({}) * E[{} | {}]]", writer.term(0), writer.term(1), writer.key()),
        ];
        let mut outcomes = Vec::new();
        for (question, is_simulated) in questions.iter().zip([true, true, true, false]) {
            let others = [Method::Rational, Method::Enclosure, Method::Simulation];
            for other in
                others.into_iter().filter(|&other| is_simulated || other != Method::Simulation)
            {
                let outcome = compare(&model, [(question, EXACT), (question, other)], 0.0);
                outcomes.extend(
                    (other == Method::Simulation || outcome != Outcome::OutOfReach)
                        .then_some(outcome),
                );
            }
        }
        outcomes
    });
}

#[test]
fn identities_hold_for_one_subject() {
    run(150, 0.6, |writer| {
        let model = writer.model(1);
        let (f, g, event, key) = (writer.term(1), writer.term(1), writer.event(), writer.key());
        let identities = [
            [format!("P[{event}] + P[not ({event})]"), "1".into()],
            [format!("E[E[{f} | {key}]]"), format!("E[{f}]")],
            [format!("E[tanh({key}) * E[{g} | {key}]]"), format!("E[tanh({key}) * ({g})]")],
            [format!("Var[1e6 - 3 * ({f})]"), format!("9 * Var[{f}]")],
            [format!("E[max({f}, {g})] + E[min({f}, {g})]"), format!("E[{f}] + E[{g}]")],
            [format!("E[if({event}, {f}, 0)] + E[if({event}, 0, {f})]"), format!("E[{f}]")],
        ];
        identities
            .iter()
            .map(|[left, right]| compare(&model, [(left, EXACT), (right, EXACT)], 0.0))
            .collect()
    });
}

#[test]
fn the_routes_agree_on_statistics() {
    run(100, 0.6, |writer| {
        let model = writer.model(4);
        let (statistic, key) = (writer.statistic(), writer.key());
        let [mean, variance] = ["E", "Var"].map(|bracket| format!("{bracket}[{statistic}]"));
        let total = format!("E[Var[{statistic} | {key}]] + Var[E[{statistic} | {key}]]");
        vec![
            compare(&model, [(&mean, EXACT), (&mean, Method::Simulation)], 0.0),
            compare(&model, [(&variance, EXACT), (&variance, Method::Simulation)], 0.0),
            compare(&model, [(&variance, EXACT), (&total, EXACT)], 0.0),
        ]
    });
}

#[test]
fn limits_agree_with_a_large_sample() {
    run(60, 0.5, |writer| {
        let (model, statistic) = (writer.model(100_000_000), writer.statistic());
        let pairs = [["Limit", "E"], ["AVar", "m * Var"]]
            .map(|pair| pair.map(|bracket| format!("{bracket}[{statistic}]")));
        pairs
            .iter()
            .map(|[limit, finite]| compare(&model, [(limit, EXACT), (finite, EXACT)], 1e-3))
            .collect()
    });
}

#[test]
fn every_route_agrees_with_a_list_of_every_outcome() {
    run(150, 0.8, |writer| {
        let (model, questions) = listed::questions(writer);
        let methods = [Method::Rational, EXACT, Method::Simulation];
        let judge = |(question, truth): &(String, f64)| {
            methods.map(|method| {
                compare(&model, [(question, method), (&format!("{truth:e}"), EXACT)], 1e-11)
            })
        };
        questions.iter().flat_map(judge).collect()
    });
}
