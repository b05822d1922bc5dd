//! Names and functions that are defined in the language itself.

use super::root::{MOST_UNKNOWNS, SOLVERS};
use super::syntax::{Form, Syntax, parse};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::sync::{Arc, LazyLock};

/// The estimators of the two publications and the functions that are not primitive, defined as a user would define them.
pub static PRELUDE: LazyLock<Names> = LazyLock::new(|| {
    let define = |line: &str| Definition::parse(line).map(Arc::new).expect("the prelude parses");
    Names(include_str!("prelude.txt").lines().map(define).collect())
});

/// Names that have a meaning in every model.
pub const RESERVED: [&str; 4] = ["m", "inf", "sum", "mean"];

/// How to say what R, NumPy or a textbook calls `word`. The `kind` of word is `function`, `bracket`,
/// `name`, `law` or `family`.
pub fn translation(kind: &str, word: &str) -> Option<&'static str> {
    include_str!("spellings.txt").lines().find_map(|line| {
        let (words, cure) = line.strip_prefix(kind)?.split_once(": ")?;
        words.split_whitespace().any(|own| own.eq_ignore_ascii_case(word)).then_some(cure)
    })
}

/// A user's own names and functions, which may refer to each other in any order.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<Arc<Definition>>);

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// All the names on the left side. Only a root has several.
    pub unknowns: Vec<String>,
    pub parameters: Vec<String>,
    /// The values of the last parameters, where a call leaves them out.
    pub defaults: Vec<RBig>,
    pub body: Syntax,
    /// The right side, into which the spans of `body` point.
    pub text: String,
}

impl Names {
    /// Adds `name = value`, `name(x, y) = value`, `name(x, y = 1) = value` or `b0, b1 = root(...)`.
    pub fn define(&mut self, line: &str) -> Result<()> {
        let definition = Definition::parse(line)?;
        for name in &definition.unknowns {
            self.add(Definition { name: name.clone(), ..definition.clone() }, line)?;
        }
        Ok(())
    }

    fn add(&mut self, definition: Definition, line: &str) -> Result<()> {
        let name = &definition.name;
        let start = line.find(name.as_str()).unwrap_or(0);
        let refuse = |why: String| {
            Err(Error::input(why).at(line, start..start + name.len()).cure("choose another name"))
        };
        if RESERVED.contains(&name.as_str()) {
            return refuse(format!("`{name}` already has a meaning in every model"));
        }
        if self.get(name).is_some() {
            return refuse(format!("`{name}` is defined twice"));
        }
        self.0.push(Arc::new(definition));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.0.iter().map(Arc::as_ref).find(|definition| definition.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|definition| definition.name.as_str())
    }
}

impl Definition {
    /// Whether the right side is a call of `root`, `argmax` or `argmin`.
    pub fn is_root(&self) -> bool {
        matches!(&self.body.form, Form::Call(solver, _) if SOLVERS.contains(&solver.as_str()))
    }

    fn parse(line: &str) -> Result<Self> {
        let malformed = || {
            let error = Error::input("a definition is a name, `=` and a value");
            let cure = "write `w = sqrt(N)` or `h(x) = x^2`, with letters, digits and `_` in names";
            error.at(line, 0..line.len()).cure(cure)
        };
        let form = |text: &str| parse(text).map(|syntax| syntax.form).map_err(|_| malformed());
        let name_of = |text: &str| match form(text)? {
            Form::Name(name) => Ok(name),
            _ => Err(malformed()),
        };
        let (name, rest) = line.split_at(line.find(['(', '=']).ok_or_else(malformed)?);
        let (list, rest) =
            rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
        let unknowns = name.split(',').map(name_of).collect::<Result<Vec<_>>>()?;
        let name = unknowns[0].clone();
        let right = rest.trim_start().strip_prefix('=').ok_or_else(malformed)?;
        let (mut parameters, mut defaults) = (Vec::new(), Vec::new());
        for item in list.split(',').filter(|_| !list.trim().is_empty()) {
            let (parameter, default) = item.split_once('=').unzip();
            parameters.push(name_of(parameter.unwrap_or(item))?);
            match default.map(form).transpose()? {
                None if defaults.is_empty() => {}
                Some(Form::Number(x)) => defaults.push(x),
                _ => {
                    let error = Error::input(
                        "defaults are unsigned numbers, and belong to the last parameters",
                    );
                    return Err(error.at(line, 0..line.len()).cure("write `h(x, k = 2) = x^k`"));
                }
            }
        }
        let text = right.trim().to_owned();
        let body = parse(&text).map_err(|error| {
            let is_function =
                ["function(", "lambda ", "\\("].iter().any(|own| text.starts_with(own));
            if is_function {
                malformed()
            } else {
                error.within(format!("the definition of `{name}`"))
            }
        })?;
        let definition = Self { name, unknowns, parameters, defaults, body, text };
        let most = if definition.is_root() && list.is_empty() { MOST_UNKNOWNS } else { 1 };
        if definition.unknowns.len() > most {
            let message = format!(
                "only `root`, `argmax` and `argmin` define several names, and at most {MOST_UNKNOWNS}"
            );
            return Err(Error::input(message)
                .at(line, 0..line.len())
                .cure("write `b0, b1 = root(EQUATION, EQUATION)`"));
        }
        Ok(definition)
    }
}
