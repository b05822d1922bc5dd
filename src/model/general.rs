//! The general form of a model: lines that declare a subject's variables, or define names.

use super::read::Constraint::{Any, Whole};
use super::read_law::LawRole;
use super::spec::PartialModel;
use crate::lang::{Expr, Form, Var, Vars, intern, parse};
use crate::{Error, Result};

/// `name ~ law` or `name[count] ~ law`.
struct Declaration<'a> {
    place: String,
    name: String,
    count: Option<&'a str>,
    law: &'a str,
    line: &'a str,
}

/// The lines of `text` without their comments, each with its number. A line goes on while a
/// bracket is open.
pub(super) fn lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut depth) = (Vec::<(usize, String)>::new(), 0_usize);
    for (row, number) in text.lines().zip(1..) {
        for piece in row.split('#').next().unwrap_or(row).split(';') {
            match lines.last_mut() {
                Some((_, open)) if depth > 0 => *open = format!("{open} {}", piece.trim()),
                _ if piece.trim().is_empty() => {}
                _ => lines.push((number, piece.trim().into())),
            }
            let count = |brackets: [char; 2]| piece.matches(brackets).count();
            depth = (depth + count(['(', '['])).saturating_sub(count([')', ']']));
        }
    }
    lines
}

impl<'a> Declaration<'a> {
    fn parse(line: &'a str, left: &'a str, law: &'a str, place: String) -> Result<Self> {
        let malformed = || {
            let error =
                Error::input("a declaration is a name, `~` and a law").at(line, 0..left.len());
            error.cure("write `y ~ normal(0, 1)`, or `y[n] ~ normal(0, 1)` for n observations")
        };
        let (name, count) = match parse(left).map_err(|_| malformed())?.form {
            Form::Name(name) => (name, None),
            Form::Bracket(name, count, given) if count.len() == 1 && given.is_empty() => {
                (name, Some(&left[count[0].span.clone()]))
            }
            _ => return Err(malformed()),
        };
        Ok(Self { place, name, count, law: law.trim(), line })
    }

    fn error(&self, message: String, cure: &str) -> Error {
        Error::input(message).at(self.line, 0..self.name.len()).cure(cure).within(&self.place)
    }
}

impl PartialModel {
    pub(super) fn general_form(&mut self, text: &str) -> Result<()> {
        let (lines, mut declarations) = (lines(text), Vec::new());
        for (number, line) in &lines {
            let is_alone = !text.trim().contains('\n');
            let place = if is_alone { "model".into() } else { format!("model, line {number}") };
            let read = match line.split_once('~') {
                Some((left, law)) => Declaration::parse(line, left, law, place.clone())
                    .map(|declaration| declarations.push(declaration)),
                None if line.contains('=') => self.scope.names.define(line),
                None => {
                    Err(Error::input("a line of a model declares a variable or defines a name")
                        .at(line, 0..line.len())
                        .cure("write `y ~ normal(0, 1)` or `p = expit(y)`"))
                }
            };
            read.map_err(|error| error.within(place))?;
        }
        if declarations.is_empty() {
            let error = Error::input("the model declares no variable").within("model");
            return Err(error.cure("write a line such as `y ~ normal(0, 1)`"));
        }
        self.scope.variables.clear();
        self.scope.supplied = super::short::unsupplied();
        self.scope.undeclared = declarations.iter().map(|line| line.name.clone()).collect();
        declarations.iter().try_for_each(|declaration| self.declaration(declaration))?;
        self.scope.undeclared.clear();
        Ok(())
    }

    fn declaration(&mut self, declaration: &Declaration) -> Result<()> {
        let Declaration { place, name, count, law, .. } = declaration;
        self.require_new(declaration)?;
        let (index, interned) = (self.variables.len() as u8, intern(name));
        let earlier: Vars = self.variables.iter().map(|variable| variable.var).collect();
        let Some(count) = count else {
            let var = Var::Subject(index, interned);
            self.scope.variables.push(var);
            let read = self.part(place, law, earlier, |reader, syntax| {
                Ok(match reader.column(syntax, Any, "a fixed value")? {
                    Some(values) => Err(values),
                    None => Ok(reader.law(syntax, LawRole::Variable(var))?),
                })
            })?;
            match read {
                Ok(law) => self.declare(var, law),
                Err(values) => {
                    let length: u64 = values.iter().map(|run| run.0).sum();
                    if let Some(first) =
                        self.design.columns.first().filter(|_| length != self.design.m())
                    {
                        let message = format!(
                            "`{name}` has {length} values, but `{first}` has {}",
                            self.design.m()
                        );
                        return Err(declaration
                            .error(message, "give each column one value for each subject"));
                    }
                    self.declare_column(var, values);
                }
            }
            return Ok(());
        };
        let count = self.part(place, count, earlier, |reader, syntax| {
            reader.parameter(syntax, Whole(0), "a number of observations")
        })?;
        let summary = |step, word| Var::Subject(index + step, intern(&format!("{word}({name})")));
        let vars = [Var::Observation(index, interned), summary(1, "total"), summary(2, "variance")];
        self.scope.variables.extend(vars);
        let law = self.part(place, law, earlier | Vars::OBSERVATION, |reader, syntax| {
            reader.law(syntax, LawRole::Variable(vars[0]))
        })?;
        let counts =
            law.parameters().iter().map(|e| self.scope.count_in(e)).collect::<Result<Vec<_>>>();
        let other =
            counts.map_err(|e| e.within(place))?.into_iter().flatten().find(|own| *own != count);
        if let Some(other) = other {
            let message = format!(
                "`{name}` has {count} observations, but its law uses a variable with {other}"
            );
            return Err(declaration.error(message, "give both the same count, or use a `total`"));
        }
        self.declare_observation(vars, law, Expr::clone(&count));
        Ok(())
    }

    fn require_new(&self, declaration: &Declaration) -> Result<()> {
        let (name, needed) = (&declaration.name, if declaration.count.is_some() { 3 } else { 1 });
        let rename =
            |why: &str| Err(declaration.error(format!("`{name}` {why}"), "choose another name"));
        if crate::lang::RESERVED.contains(&name.as_str()) {
            return rename("already has a meaning in every model");
        } else if self.scope.variables.iter().any(|var| var.to_string() == *name) {
            return rename("is declared twice");
        } else if self.scope.names.get(name).is_some() {
            return rename("is both declared as a variable and defined as a name");
        } else if self.variables.len() + needed > usize::from(Var::MOST_SUBJECT) {
            let most = Var::MOST_SUBJECT;
            let message = format!(
                "a model may have {most} variables, where one with observations counts for 3"
            );
            return Err(
                declaration.error(message, "write like variables as observations, as in `x[10]`")
            );
        }
        Ok(())
    }
}
