//! The forms that bind a subject or a variable: square brackets and `deriv`.

use super::resolve::{Frame, Resolver, Spelling};
use super::syntax::{Form, Syntax};
use super::{Efficiency, Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};

pub const NAMES: [&str; 13] = [
    "E",
    "Var",
    "SD",
    "Cov",
    "Cor",
    "P",
    "Quantile",
    "Limit",
    "AVar",
    "ACov",
    "ABias",
    "SumBound",
    "SumInfluence",
];

impl Resolver<'_> {
    pub(super) fn bracket(
        &mut self,
        name: &str,
        args: &[Syntax],
        given: &[Syntax],
        syntax: &Syntax,
        frame: &Frame,
    ) -> Result<Expr> {
        if !NAMES.contains(&name) {
            let error = Error::input(format!("unknown bracket `{name}[...]`"));
            let index =
                "a variable takes no index: it is one subject's, and `sum(...)` runs over them all";
            let cure =
                self.is_known(name, frame).then_some(index).or(super::translation("bracket", name));
            let error = cure.into_iter().fold(error, Error::cure).suggest(name, NAMES);
            return Err(error.at(frame.text, syntax.span.start..syntax.span.start + name.len()));
        }
        if name == "Quantile" {
            let [x, p] = frame.exactly(syntax, args, "Quantile[x, p]")?;
            let (event, keys) = self.conditions(given, frame, false)?;
            if !keys.is_empty() {
                return Err(frame.error(syntax, "`Quantile` takes only events as conditions"));
            }
            let (x, p) =
                (self.resolve_whole(x, frame)?, self.resolve_without(p, frame, Vars::RANDOM)?);
            return Ok(Expr::new(Head::Quantile, [x, p, event]));
        }
        let (x, y) = if matches!(name, "Cov" | "Cor" | "ACov") {
            let [x, y] = frame.exactly(syntax, args, &format!("{name}[x, y]"))?;
            (x, y)
        } else {
            let [x] = frame.exactly(syntax, args, &format!("{name}[x]"))?;
            (x, x)
        };
        if name.starts_with("Sum") {
            return self.random_sum(name, x, given, frame);
        }
        if matches!(name, "Limit" | "AVar" | "ACov" | "ABias") {
            if let Some(condition) = given.first() {
                return Err(frame.error(condition, format!("`{name}` takes no condition")));
            }
            let mut statistic = |syntax| self.resolve_without(syntax, frame, Vars::SUBJECT);
            return Ok(match name {
                "Limit" => Expr::new(Head::Limit, [statistic(x)?]),
                "ABias" => Expr::new(Head::ABias, [statistic(x)?]),
                _ => Expr::new(Head::ACov, [statistic(x)?, statistic(y)?]),
            });
        }
        let (event, mut keys) = self.conditions(given, frame, self.brackets > 1)?;
        let first = self.resolve_whole(x, frame)?;
        let second = if std::ptr::eq(x, y) { first.clone() } else { self.resolve_whole(y, frame)? };
        // Beside a random sum, a key stands for its values in the whole sample, and a column is known.
        let is_of_sample = [&first, &second, &event].iter().any(|e| e.has(Vars::SAMPLE));
        if is_of_sample && !first.has(Vars::SUBJECT) && !second.has(Vars::SUBJECT) {
            keys.retain(|key| key.has(Vars::SUBJECT.without(self.scope.columns)));
        }
        let head = if is_of_sample && !keys.is_empty() { Head::GivenSample } else { Head::Given };
        let is_plain = event.is(1) && keys.is_empty();
        let expect = |x: &Expr| {
            let args = [x, &event].into_iter().chain(&keys).cloned();
            if is_plain { x.expect() } else { Expr::new(head.clone(), args) }
        };
        let cov = |x: &Expr, y: &Expr| {
            if is_plain { x.cov(y) } else { expect(&((x - expect(x)) * (y - expect(y)))) }
        };
        Ok(match name {
            "E" => expect(&first),
            "P" => expect(&first.truth()),
            "SD" => cov(&first, &first).sqrt(),
            "Cor" => cov(&first, &second)
                .binary(Op::Div, (cov(&first, &first) * cov(&second, &second)).sqrt()),
            _ => cov(&first, &second),
        })
    }

    /// `SumBound[u | free]` or `SumInfluence[u | free]`, where `free` lists names of the prior's.
    fn random_sum(
        &mut self,
        name: &str,
        u: &Syntax,
        free: &[Syntax],
        frame: &Frame,
    ) -> Result<Expr> {
        /// More free parameters than this make a formula too long to evaluate.
        const MOST_FREE: usize = 8;
        if let Some((_, Err(why))) = self.scope.supplied.iter().find(|(known, _)| *known == "psi") {
            return Err(Error::input(why.replace("psi", name)));
        }
        let term = self.resolve_whole(u, frame)?;
        if term.has(Vars::SAMPLE | Var::OBS | Var::S2) {
            let error =
                frame.error(u, "the term of a random sum depends on `a`, `N` and `Y` alone");
            return Err(
                error.cure(format!("write one subject's term, as in `{name}[a * (Y == 0)]`"))
            );
        }
        let mut names = Vec::new();
        for syntax in free {
            let name = frame.quote(syntax).to_owned();
            if !matches!(syntax.form, Form::Name(_)) || !self.scope.in_model.contains(&name) {
                let error =
                    frame.error(syntax, format!("`{name}` is not a name that the prior uses"));
                return Err(error.cure("define it, as in `shape = 2`, and write it in the prior"));
            }
            if names.contains(&name) || names.len() == MOST_FREE {
                return Err(
                    frame.error(syntax, format!("list at most {MOST_FREE} names, once each"))
                );
            }
            names.push(name);
        }
        let quantity =
            if name == "SumBound" { Efficiency::SumBound } else { Efficiency::SumInfluence };
        Ok(Expr::new(Head::Efficiency(quantity(names)), [term]))
    }

    /// Sorts what follows `|` into one event and the variables that are kept.
    fn conditions(
        &mut self,
        given: &[Syntax],
        frame: &Frame,
        is_nested: bool,
    ) -> Result<(Expr, Vec<Expr>)> {
        let (mut event, mut keys, mut named) = (Expr::from(1), Vec::new(), None);
        for syntax in given {
            let mut item = self.resolve(syntax, frame)?;
            if !matches!(item.head(), Head::Var(_)) {
                item = self.resolve_whole(syntax, frame)?;
            }
            let spelling = self.spelling(syntax, frame, &mut 0);
            let may_be_kept = item.has(Vars::SUBJECT) && !item.has(Vars::SAMPLE);
            let is_event = item.is_indicator() && (spelling != Spelling::Value || !may_be_kept);
            named =
                named
                    .or((spelling == Spelling::NamedEvent && is_event && may_be_kept)
                        .then_some(syntax));
            if let Some((Op::Equal, [x, one])) = item.as_op()
                && is_event
                && one.is(1)
                && x.is_indicator()
            {
                item = x.clone();
            }
            if self.theta().is_some_and(|theta| theta == item) {
                keys.push(Var::A.into());
            } else if is_event && captures(&item, frame) {
                let error =
                    frame.error(syntax, "a subject's variable cannot be passed into this event");
                return Err(error.cure("keep the variable instead, as in `E[a | Y]`"));
            } else if is_event {
                event = event.if_else(item, 0);
            } else if may_be_kept {
                keys.push(item);
            } else {
                let error =
                    frame.error(syntax, format!("cannot condition on `{}`", frame.quote(syntax)));
                return Err(error.cure("list a subject's variables, or an event such as `Y == 3`"));
            }
        }
        // In the short form, a named event has always been an event.
        let is_general = !self.scope.variables.contains(&Var::OBS);
        if let Some(syntax) = named.filter(|_| is_general && (is_nested || !keys.is_empty())) {
            let name = frame.quote(syntax);
            let error =
                frame.error(syntax, format!("here `{name}` may mean an event or a variable"));
            return Err(error.cure(format!(
                "write `{name} == 1` for the event, or `if({name}, 1, 0)` for the variable"
            )));
        }
        Ok((event, in_order(keys)))
    }

    fn theta(&self) -> Option<Expr> {
        self.supplied("theta")
    }

    fn supplied(&self, name: &str) -> Option<Expr> {
        self.scope.supplied.iter().find(|(known, _)| *known == name)?.1.clone().ok()
    }

    /// `deriv(x, by)`, by a subject's variable, a function's argument or a name of the user's.
    pub(super) fn derivative(&mut self, x: &Syntax, by: &Syntax, frame: &Frame) -> Result<Expr> {
        let refuse = || {
            let error = frame.error(by, format!("cannot differentiate by `{}`", frame.quote(by)));
            error
                .cure("name a subject's variable, an argument of the function, or a `let` constant")
        };
        let Form::Name(name) = &by.form else { return Err(refuse()) };
        let at = self.resolve(by, frame)?;
        let is_argument = frame.arguments.iter().any(|(known, _)| known == name);
        if is_argument || self.scope.names.get(name).is_some() {
            let (held, var) = self.holding(name, x, frame)?;
            if !is_argument && held.has(Vars::MODEL) && self.scope.in_model.contains(name) {
                let message = format!(
                    "`{name}` is part of the model, so brackets cannot be differentiated by it"
                );
                return Err(frame.error(by, message).cure("write the brackets out as formulas"));
            }
            let is_binder = |e: &Expr| e.as_op().is_none() && !e.args().is_empty() && e.has(var);
            if at.has(Vars::RANDOM) && held.contains(is_binder) {
                return Err(refuse());
            }
            return Ok(held.derivative(var)?.substitute(var, &at));
        }
        let x = self.resolve(x, frame)?;
        match (name.as_str(), at.head(), self.supplied("v")) {
            ("theta", _, Some(v)) => Ok(v * x.derivative(Var::A)?),
            ("Ybar", ..) => Ok(x.derivative(Var::Y)? * Var::N),
            (_, Head::Var(var @ Var::Subject(..)), _) if *var != Var::S2 => x.derivative(*var),
            _ => Err(refuse()),
        }
    }
}

/// The keys of a bracket, once each and in a fixed order.
pub fn in_order(mut keys: Vec<Expr>) -> Vec<Expr> {
    let place = |key: &Expr| if let Head::Var(var) = key.head() { var.place() } else { None };
    keys.sort_by_key(|key| (place(key).unwrap_or(usize::MAX), key.digest()));
    keys.dedup();
    keys
}

/// Whether an argument of the enclosing function carries a subject's variable into an event that
/// has that variable on its other side: the bracket would bind both.
fn captures(event: &Expr, frame: &Frame) -> bool {
    let passed = frame.arguments.iter().filter(|(_, value)| value != event);
    let passed =
        passed.fold(Vars::NONE, |vars, (_, value)| vars | value.vars().only(Vars::SUBJECT));
    matches!(event.as_op(), Some((op, [x, y])) if op.is_comparison() && x.vars().only(y.vars()).meets(passed))
}
