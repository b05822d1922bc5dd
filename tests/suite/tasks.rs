//! Tasks and requests: progress, cancellation, and the commands as other languages ask for them.

use crate::binary;
use latentcheck::command::{Request, Setting, options};
use latentcheck::estimate::Column;
use latentcheck::{Error, Method, ModelSpec, Options, Progress, Replicates, Result, Task};
use serde_json::Value;
use std::sync::mpsc::{RecvError, channel};
use std::time::Duration;

/// The result of `job`, and all the progress that it made.
pub fn watched<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> (Result<T>, Progress) {
    let mut task = Task::start(None, job).unwrap();
    let result = std::iter::repeat_with(|| task.wait(Duration::from_secs(1))).flatten().next();
    (result.unwrap(), task.progress())
}

fn simulation(replicates: u64) -> Options {
    let mut options = Options::from(Method::Simulation);
    options.replicates = Replicates::Exactly(replicates);
    options
}

#[test]
fn progress_adds_up() {
    let spec = ModelSpec::general("y ~ poisson(2)").m(3);
    let (_, progress) = watched(move || spec.build()?.eval("E[sum(y)]", &simulation(50_000)));
    assert_eq!(progress.subjects, (150_000, 150_000));
    assert_eq!(progress.to_string(), "100% simulated");
}

#[test]
fn a_dropped_task_stops_on_every_route_and_gives_nothing() {
    let routes = [Method::Rational, Method::Quadrature, Method::Enclosure].map(Options::from);
    for options in routes.into_iter().chain([simulation(1000)]) {
        let (sender, results) = channel();
        // Only a checkpoint inside the route can end this loop.
        let task = Task::<()>::start(None, move || {
            let model = ModelSpec::new("bernoulli", "beta(2, 3)").size(4).m(3).build()?;
            loop {
                _ = sender.send(model.eval("Var[mu1]", &options));
            }
        });
        let first = results.recv().unwrap();
        drop(task);
        assert!(first.is_ok() && results.iter().all(|later| later == first));
        assert_eq!(results.recv().map(drop), Err(RecvError));
    }
}

#[test]
fn a_panic_is_an_error_and_the_next_task_works() {
    let broken = Task::<()>::start(None, || panic!("on purpose")).unwrap().finish().unwrap_err();
    assert_eq!((&broken, broken.status()), (&Error::Fault("on purpose".into()), 4));
    assert_eq!(Task::start(None, || Ok(7)).unwrap().finish(), Ok(7));
}

#[test]
fn a_caller_needs_no_stack_of_its_own() {
    let nested = |depth| format!("E[{}y{}]", "abs(1 + ".repeat(depth), ")".repeat(depth));
    let ask =
        move |depth| column(request("eval", &nested(depth), &[("model", "y ~ bernoulli(0.5)")]));
    let caller = std::thread::Builder::new().stack_size(256 << 10);
    let [deep, too_deep] = caller.spawn(move || [45, 100_000].map(ask)).unwrap().join().unwrap();
    assert_eq!(deep.unwrap(), [45.5]);
    assert_eq!(too_deep.unwrap_err().kind(), "input");
}

fn request(command: &str, argument: &str, options: &[(&str, &str)]) -> Result<Request> {
    let mut request = Request::new(command, argument.lines().map(Into::into).collect());
    for (name, text) in options {
        request.set(name, None, &[Setting::Text((*text).into())])?;
    }
    Ok(request)
}

/// The column `value`.
fn column(request: Result<Request>) -> Result<Vec<Value>> {
    let outcome = request?.start()?.finish()?;
    let mut columns = outcome.report.columns();
    Ok(columns.find(|(name, _)| *name == "value").unwrap().1)
}

#[test]
fn lists_span_a_grid() {
    let rows =
        binary::rows("eval --model 'y ~ poisson(l)' -m 2,4 --let 'l = [1, 3]' 'Var[mean(y)]'");
    let found = rows.iter().map(|row| ["m", "l", "value"].map(|name| row[name].as_f64().unwrap()));
    assert!(found.eq([[2.0, 1.0, 0.5], [2.0, 3.0, 1.5], [4.0, 1.0, 0.25], [4.0, 3.0, 0.75]]));
    let line = "check --model 'y ~ poisson(l)' --states 'E[y^2] == 2 * l' --format json";
    binary::run(&format!("{line} --let 'l = 1'")).exits(0);
    let rows = binary::run(&format!("{line} --let 'l = [1, 3]'")).exits(1).rows();
    assert!(rows[0]["counterexample"].as_str().unwrap().contains("l = 3"));
    binary::run(&format!("{line} --search 'l = 0.5..2'")).exits(1);
    binary::run(&format!("{line} --let 'l = 3' --within 7")).exits(0);
    binary::run("derive --model 'y ~ poisson(l)' -m 2,3 'E[y]'").exits(2).complains("one value");
}

#[test]
fn a_design_takes_the_columns_that_it_uses() {
    let numbers = |name: &str, values: &[f64]| (name.to_owned(), Column::Numbers(values.into()));
    let ask = |model, expression| {
        let mut request = request("eval", expression, &[("model", model)])?;
        request.columns = Some(vec![
            numbers("v", &[0.5, 0.5, 2.0]),
            numbers("y", &[9.0; 3]),
            numbers("mean", &[f64::NAN; 3]),
            numbers("var", &[f64::NAN; 3]),
            numbers("x", &[1.0, f64::NAN, 3.0]),
            ("lab".into(), Column::Text([Some("a"); 3].into_iter().collect())),
        ]);
        column(Ok(request))
    };
    assert_eq!(ask("y ~ normal(0, var = v)", "Var[3 * mean(y)]").unwrap(), [3.0]);
    let refusal = |model| ask(model, "E[sum(y)]").unwrap_err().to_string();
    assert!(refusal("y ~ normal(x, 1)").contains("column `x`, row 2"));
    assert!(refusal("y ~ normal(lab, 1)").contains("not text"));
    assert!(refusal("y ~ normal(0, 1)").contains("uses no column"));
}

#[test]
fn no_message_or_help_for_a_program_names_a_flag() {
    let refusals = [
        (request("eval", "1", &[("modle", "y ~ t(3)")]), "did you mean `model`?"),
        (request("eval", "1", &[("model", "y ~ t(3)"), ("reps", "1.5")]), "for `reps`"),
        (request("eval", "1", &[("family", "poisson")]), "`prior`"),
        (request("eval", "1", &[]), "the option `model`"),
        (request("estimate mean", "x.csv", &[("value", "y")]), "`subject`"),
        (request("estimate risk", "x.csv", &[("missing_matches", "y")]), "true or false"),
    ];
    for (request, words) in refusals {
        let message = column(request).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("--"), "{message}");
    }
    for command in ["eval", "check", "study", "score", "estimate mean", "estimate species"] {
        let options = options(command).unwrap();
        assert!(options.iter().any(|(name, _)| name == "seed"));
        assert!(options.iter().all(|(name, help)| !name.contains('-') && !help.contains("--")));
    }
}
