//! Carries a request from R to latentcheck, and its outcome back. An error of latentcheck's is
//! returned as a list, which R turns into a condition.

use latentcheck::command::{self, Request, Setting};
use latentcheck::estimate::Column;
use latentcheck::{Error, Task};
use savvy::{
    ListSexp, NotAvailableValue, NullSexp, OwnedListSexp, OwnedLogicalSexp, OwnedStringSexp,
    Result, Sexp, StringSexp, TypedSexp, savvy,
};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// How often R gets to see an interrupt.
const PAUSE: Duration = Duration::from_millis(50);

#[savvy]
struct Outcome(Arc<command::Outcome>);

#[savvy]
struct Job(Option<Running>);

enum Running {
    Command(Task<command::Outcome>),
    Rendering(Task<String>),
}

#[savvy]
fn start(
    command: &str,
    arguments: StringSexp,
    options: ListSexp,
    columns: Option<ListSexp>,
) -> Result<Sexp> {
    let mut request = Request::new(command, arguments.iter().map(Into::into).collect());
    request.columns = columns.map(|all| all.iter().map(column).collect()).transpose()?;
    let set = options.iter().try_for_each(|(option, value)| match value.into_typed() {
        TypedSexp::Null(_) => Ok(()),
        TypedSexp::List(table) => (table.iter()).try_for_each(|(key, values)| {
            request.set(option, Some(key), &settings(values.into_typed()))
        }),
        values => request.set(option, None, &settings(values)),
    });
    job(set.and_then(|()| request.start()).map(Running::Command))
}

#[savvy]
fn render(outcome: &Outcome, format: &str) -> Result<Sexp> {
    job(outcome.0.render(format).map(Running::Rendering))
}

/// NULL until the job has ended.
#[savvy]
fn wait(job: &mut Job) -> Result<Sexp> {
    // The bridge's own hook prints through R, which no other thread may do.
    std::panic::set_hook(Box::new(|_| ()));
    let ended = match &mut job.0 {
        Some(Running::Command(task)) => task.wait(PAUSE).map(|result| result.map(found)),
        Some(Running::Rendering(task)) => task.wait(PAUSE).map(|text| text.map(Sexp::try_from)),
        None => None,
    };
    ended.map_or(Ok(NullSexp.into()), |result| result.unwrap_or_else(|error| refusal(&error)))
}

#[savvy]
fn progress(job: &Job) -> Result<Sexp> {
    let Some(Running::Command(task)) = &job.0 else { return Ok(NullSexp.into()) };
    let (done, total) = task.progress().leading();
    vec![done as f64, total as f64].try_into()
}

#[savvy]
fn cancel(job: &mut Job) -> Result<()> {
    job.0 = None;
    Ok(())
}

/// An outcome does not survive being saved to a file.
#[savvy]
fn is_alive(outcome: Sexp) -> Result<Sexp> {
    <&Outcome>::try_from(outcome).is_ok().try_into()
}

#[savvy]
fn options(command: &str) -> Result<Sexp> {
    match command::options(command) {
        Ok(options) => {
            list(options.len(), options.iter().map(|(name, help)| (&**name, (&**help).try_into())))
        }
        Err(error) => refusal(&error),
    }
}

fn job(started: latentcheck::Result<Running>) -> Result<Sexp> {
    started.map_or_else(|error| refusal(&error), |running| Job(Some(running)).try_into())
}

fn settings(values: TypedSexp) -> Vec<Setting> {
    match values {
        TypedSexp::Logical(flags) => flags.iter().map(Setting::Switch).collect(),
        TypedSexp::Real(numbers) => numbers.iter().copied().map(Setting::Number).collect(),
        TypedSexp::String(texts) => texts.iter().map(|text| Setting::Text(text.into())).collect(),
        _ => Vec::new(),
    }
}

fn column((name, cells): (&str, Sexp)) -> Result<(String, Column)> {
    let column = if cells.is_real() {
        Column::Numbers(savvy::RealSexp::try_from(cells)?.to_vec())
    } else {
        let cells = StringSexp::try_from(cells)?;
        Column::Text(cells.iter().map(|text| (!text.is_na()).then_some(text)).collect())
    };
    Ok((name.into(), column))
}

/// Each part must be made as it is asked for, since R may collect whatever is not yet in the list.
fn list<'a>(count: usize, parts: impl Iterator<Item = (&'a str, Result<Sexp>)>) -> Result<Sexp> {
    let mut list = OwnedListSexp::new(count, true)?;
    for (at, (name, value)) in parts.enumerate() {
        list.set_value(at, value?)?;
        list.set_name(at, name)?;
    }
    list.into()
}

/// A list whose parts are made one by one.
fn record<const N: usize>(parts: [(&str, &dyn Fn() -> Result<Sexp>); N]) -> Result<Sexp> {
    list(N, parts.into_iter().map(|(name, make)| (name, make())))
}

fn text(text: Option<&str>) -> Result<Sexp> {
    text.map_or(Ok(NullSexp.into()), Sexp::try_from)
}

fn refusal(error: &Error) -> Result<Sexp> {
    let parts = error.diagnostic().cloned().unwrap_or_default();
    record([
        ("kind", &|| error.kind().try_into()),
        ("message", &|| error.to_string().try_into()),
        ("place", &|| text(parts.place.as_deref())),
        ("cure", &|| text(parts.cure.as_deref())),
    ])
}

fn found(outcome: command::Outcome) -> Result<Sexp> {
    let outcome = Arc::new(outcome);
    let columns: Vec<_> = outcome.report.columns().collect();
    record([
        ("columns", &|| {
            list(columns.len(), columns.iter().map(|(name, values)| (*name, vector(values))))
        }),
        ("status", &|| i32::from(outcome.status).try_into()),
        ("complaint", &|| text(outcome.complaint.as_ref().map(Error::to_string).as_deref())),
        ("remarks", &|| outcome.remarks.clone().try_into()),
        ("outcome", &|| Outcome(outcome.clone()).try_into()),
    ])
}

/// A column as text if any of it is, else as numbers, else as logical values.
fn vector(values: &[Value]) -> Result<Sexp> {
    if values.iter().any(Value::is_string) {
        let mut texts = OwnedStringSexp::new(values.len())?;
        for (at, value) in values.iter().enumerate() {
            match value {
                Value::Null => texts.set_na(at),
                Value::String(text) => texts.set_elt(at, text),
                other => texts.set_elt(at, &other.to_string()),
            }?;
        }
        return texts.into();
    }
    if values.iter().any(Value::is_number) {
        let numbers = values.iter().map(|value| value.as_f64().unwrap_or(f64::na()));
        return numbers.collect::<Vec<_>>().try_into();
    }
    let mut flags = OwnedLogicalSexp::new(values.len())?;
    for (at, value) in values.iter().enumerate() {
        match value.as_bool() {
            Some(flag) => flags.set_elt(at, flag),
            None => flags.set_na(at),
        }?;
    }
    flags.into()
}
