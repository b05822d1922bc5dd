//! One model of a grid.

use crate::ModelSpec;
use std::fmt;

/// One model of a grid, or one point of a search.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cell {
    /// The model, with every name defined.
    pub model: ModelSpec,
    /// The number of subjects.
    pub m: u64,
    /// The user's names that vary over the grid or the search, each with its value here.
    pub names: Vec<(String, String)>,
}

impl Cell {
    /// The shell command that evaluates `expressions` in this model. `flags` go in as they stand.
    pub fn eval_command(&self, flags: &[String], expressions: &[impl AsRef<str>]) -> String {
        let mut words = vec!["latentcheck eval".to_owned()];
        let definitions = self.model.definitions.iter().map(|line| ("let", line.clone()));
        for (key, value) in parts(&self.model).chain(definitions) {
            let dashes = if key == "m" { "-" } else { "--" };
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            words.push(format!("{dashes}{key}{joint}{}", quote(&value)));
        }
        words.extend_from_slice(flags);
        if expressions.iter().any(|text| text.as_ref().starts_with('-')) {
            words.push("--".into());
        }
        words.extend(expressions.iter().map(|text| quote(text.as_ref())));
        words.join(" ")
    }
}

/// One line, such as `poisson, gamma(p, 1), size 3, m = 25, p = 2`.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = parts(&self.model).map(|(key, value)| match key {
            "model" | "family" | "prior" => value,
            "m" => format!("m = {}", self.m),
            _ => format!("{key} {value}"),
        });
        let is_shown = |line: &&String| {
            let (name, value) = line.split_once('=').unwrap_or_default();
            !value.contains(char::is_alphabetic)
                || self.names.iter().any(|(varying, _)| varying == name.trim())
        };
        let names = self.model.definitions.iter().filter(is_shown).cloned();
        f.write_str(&parts.chain(names).collect::<Vec<_>>().join(", "))
    }
}

/// The parts of a model that are not left to their defaults.
pub fn parts(model: &ModelSpec) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let unless = |text: &String, default: &str| (text != default).then(|| text.clone());
    let parts = [
        ("model", model.model_line()),
        ("family", unless(&model.family, "")),
        ("prior", unless(&model.prior, "")),
        ("size", unless(&model.size, "1")),
        ("m", model.m.clone()),
        ("given", model.given.clone()),
    ];
    parts.into_iter().filter_map(|(key, value)| Some((key, value?)))
}

/// `text` as one word of a POSIX shell, on one line.
pub fn quote(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./".contains(c)) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
