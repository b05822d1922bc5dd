//! Names and functions that are defined in the language itself.

use super::syntax::{Form, Syntax, parse};
use crate::{Error, Result};
use std::sync::{Arc, LazyLock};

/// The estimators of the two publications, defined as a user would define them.
pub static PRELUDE: LazyLock<Names> = LazyLock::new(|| {
    let define = |line: &str| Definition::parse(line).map(Arc::new).expect("the prelude parses");
    Names(include_str!("prelude.txt").lines().map(define).collect())
});

/// Names that have a meaning in every model.
pub const RESERVED: [&str; 4] = ["m", "inf", "sum", "mean"];

/// A user's own names and functions, which may refer to each other in any order.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<Arc<Definition>>);

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Syntax,
    /// The right side, into which the spans of `body` point.
    pub text: String,
}

impl Names {
    /// Adds `name = value` or `name(x, y) = value`.
    pub fn define(&mut self, line: &str) -> Result<()> {
        let definition = Definition::parse(line)?;
        let name = &definition.name;
        let refuse = |why: String| {
            Err(Error::input(why).at(line, 0..name.len()).cure("choose another name"))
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
    fn parse(line: &str) -> Result<Self> {
        let malformed = || {
            let error = Error::input("a definition is a name, `=` and a value");
            error.at(line, 0..line.len()).cure("write `w = sqrt(N)` or `h(x) = x^2`")
        };
        let name_of = |syntax: Syntax| match syntax.form {
            Form::Name(name) => Ok(name),
            _ => Err(malformed()),
        };
        let (left, right) = line.split_once('=').ok_or_else(malformed)?;
        let (name, parameters) = match parse(left).map_err(|_| malformed())?.form {
            Form::Name(name) => (name, Vec::new()),
            Form::Call(name, args) => (name, args.into_iter().map(name_of).collect::<Result<_>>()?),
            _ => return Err(malformed()),
        };
        let text = right.trim().to_owned();
        let body = parse(&text).map_err(|e| e.within(format!("the definition of `{name}`")))?;
        Ok(Self { name, parameters, body, text })
    }
}
