//! Carries a request from Python to latentcheck, and its outcome back.

use latentcheck::command::{self, Request, Setting};
use latentcheck::estimate::{Column, Texts};
use latentcheck::{Error, Task};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString};
use serde_json::Value;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

/// How often Python gets to see a Ctrl-C.
const PAUSE: Duration = Duration::from_millis(50);

type Object<'py> = Bound<'py, PyAny>;

/// What a command found.
#[pyclass(frozen)]
struct Outcome(Arc<command::Outcome>);

#[pymethods]
impl Outcome {
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let columns = PyDict::new(py);
        for (name, values) in self.0.report.columns() {
            let values = values.into_iter().map(|value| object(py, value));
            columns.set_item(name, values.collect::<PyResult<Vec<_>>>()?)?;
        }
        Ok(columns)
    }

    fn render(&self, py: Python, format: &str) -> PyResult<String> {
        finish(py, self.0.render(format), None)
    }

    #[getter]
    fn status(&self) -> u8 {
        self.0.status
    }

    #[getter]
    fn complaint(&self) -> Option<String> {
        self.0.complaint.as_ref().map(Error::to_string)
    }

    #[getter]
    fn remarks(&self) -> Vec<String> {
        self.0.remarks.clone()
    }
}

#[pyfunction]
fn run(
    py: Python,
    command: &str,
    arguments: Vec<String>,
    settings: Vec<(String, Option<String>, Vec<Object>)>,
    columns: Option<Vec<(String, Object)>>,
    progress: Option<Object>,
) -> PyResult<Outcome> {
    let mut request = Request::new(command, arguments);
    for (option, key, values) in settings {
        let values = values.iter().map(setting).collect::<PyResult<Vec<_>>>()?;
        request.set(&option, key.as_deref(), &values).map_err(|error| exception(py, &error))?;
    }
    let named = |(name, cells): (String, Object)| Ok((name, column(&cells)?));
    request.columns =
        columns.map(|all| all.into_iter().map(named).collect::<PyResult<_>>()).transpose()?;
    finish(py, request.start(), progress).map(|outcome| Outcome(Arc::new(outcome)))
}

#[pyfunction]
fn options(py: Python, command: &str) -> PyResult<Vec<(String, String)>> {
    command::options(command).map_err(|error| exception(py, &error))
}

#[pyfunction]
fn main(py: Python, words: Vec<OsString>) -> u8 {
    py.detach(|| command::main(words))
}

/// Waits without the interpreter's lock. An exception drops the task, which cancels it.
fn finish<T: Send + 'static>(
    py: Python,
    task: latentcheck::Result<Task<T>>,
    progress: Option<Object>,
) -> PyResult<T> {
    let mut task = task.map_err(|error| exception(py, &error))?;
    loop {
        let result = py.detach(|| task.wait(PAUSE));
        if let Some(progress) = &progress {
            progress.call1(task.progress().leading())?;
        }
        match result {
            Some(result) => return result.map_err(|error| exception(py, &error)),
            None => py.check_signals()?,
        }
    }
}

fn exception(py: Python, error: &Error) -> PyErr {
    let parts = error.diagnostic().cloned().unwrap_or_default();
    let facts = (error.kind(), error.to_string(), parts.place, parts.cure);
    let made =
        py.import("latentcheck.errors").and_then(|errors| errors.call_method1("of_kind", facts));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn setting(value: &Object) -> PyResult<Setting> {
    Ok(if value.is_instance_of::<PyBool>() {
        Setting::Switch(value.extract()?)
    } else if value.is_instance_of::<PyFloat>() {
        Setting::Number(value.extract()?)
    } else {
        Setting::Text(value.extract()?)
    })
}

/// Bytes are doubles. A list is text, in which anything but a string is written out.
fn column(cells: &Object) -> PyResult<Column> {
    if let Ok(bytes) = cells.cast::<PyBytes>() {
        let doubles = bytes.as_bytes().as_chunks().0.iter().copied().map(f64::from_ne_bytes);
        return Ok(Column::Numbers(doubles.collect()));
    }
    let mut texts = Texts::default();
    for cell in cells.cast::<PyList>()? {
        match cell.cast::<PyString>() {
            Ok(text) => texts.push(Some(text.to_str()?)),
            Err(_) => {
                let is_present = |text: &&str| !["None", "nan", "<NA>", "NaT"].contains(text);
                texts.push(Some(cell.str()?.to_str()?).filter(is_present));
            }
        }
    }
    Ok(Column::Text(texts))
}

fn object(py: Python, value: Value) -> PyResult<Object> {
    match value {
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        whole if whole.is_u64() => whole.as_u64().into_bound_py_any(py),
        other => other.as_f64().into_bound_py_any(py),
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Outcome, main, options, run};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
