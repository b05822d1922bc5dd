//! Times the questions of a `questions.json` through the library, for `benches/hosts.py`.

use latentcheck::command::{Request, Setting};
use latentcheck::{ModelSpec, Options, Result};
use serde_json::Value;
use std::time::Instant;

fn seconds(job: impl FnOnce() -> Result<()>) -> f64 {
    let start = Instant::now();
    job().map_or(f64::INFINITY, |()| start.elapsed().as_secs_f64())
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

fn ask(question: &Value) -> Result<()> {
    let mut request = Request::new(&texts(&question["command"])[0], texts(&question["arguments"]));
    for (name, value) in question["options"].as_object().into_iter().flatten() {
        let settings = match value {
            Value::Bool(is_on) => vec![Setting::Switch(*is_on)],
            _ => texts(value).into_iter().map(Setting::Text).collect(),
        };
        request.set(&name.replace('-', "_"), None, &settings)?;
    }
    request.start()?.finish().map(drop)
}

fn main() {
    // The smallest call is made directly, with no task, no options to read and no report.
    let smallest = || {
        let model = ModelSpec::general("y ~ poisson(2)").m(30).build()?;
        model.eval("Var[mean(y)]", &Options::default()).map(drop)
    };
    let mut times: Vec<f64> = (0..2001).map(|_| seconds(smallest)).collect();
    times.sort_by(f64::total_cmp);
    println!("{}", times[1000]);
    let Some(path) = std::env::args().nth(1).filter(|path| path.ends_with(".json")) else { return };
    let text = std::fs::read_to_string(path).expect("the questions can be read");
    for question in serde_json::from_str::<Vec<Value>>(&text).expect("they are a list") {
        println!("{}", seconds(|| ask(&question)));
    }
}
