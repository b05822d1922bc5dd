//! The forms that run over a sample's subjects or over a subject's observations.

use super::resolve::{Frame, Resolver, Scope};
use super::syntax::{Form, Syntax};
use super::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};

/// Besides `sum`, `mean`, and `min` and `max` of one argument.
pub const STATISTICS: [&str; 6] = ["prod", "median", "quantile", "order_stat", "outer", "total"];

impl Scope {
    /// The number of observations that `e` has a value at, if it depends on any.
    pub fn count_in(&self, e: &Expr) -> Result<Option<Expr>> {
        let free = e.parts(|e| e.has(Vars::OBSERVATION));
        let mut used = self.counts.iter().filter(|(var, _)| free.contains(&(*var).into()));
        let Some((first, count)) = used.next() else { return Ok(None) };
        match used.find(|(_, other)| other != count) {
            None => Ok(Some(count.clone())),
            Some((second, other)) => {
                let message = format!(
                    "`{first}` has {count} observations and `{second}` has {other}, so they do not pair up"
                );
                Err(Error::input(message).cure("give each a `total` of its own"))
            }
        }
    }
}

impl Resolver<'_> {
    /// Resolves something that may hold no single observation and no loose `outer`.
    pub(super) fn resolve_whole(&mut self, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        let expr = self.resolve_term(syntax, frame)?;
        if expr.has(Vars::OUTER) {
            let culprit = self.culprit(syntax, frame, Vars::OUTER);
            let error = frame.error(culprit, "`outer` stands only in a sum within another sum");
            return Err(error.cure("write it as in `sum(sum(abs(y - outer(y))))`"));
        }
        Ok(expr)
    }

    /// Resolves something that may hold no single observation.
    fn resolve_term(&mut self, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        let expr = self.resolve(syntax, frame)?;
        if expr.has(Vars::OBSERVATION) {
            let culprit = self.culprit(syntax, frame, Vars::OBSERVATION);
            let quoted = frame.quote(culprit);
            let message = format!(
                "`{quoted}` has a value at each observation, so it stands only inside `total`"
            );
            return Err(frame.error(culprit, message).cure(format!("write `total({quoted})`")));
        }
        Ok(expr)
    }

    pub(super) fn statistic(
        &mut self,
        name: &str,
        args: &[Syntax],
        syntax: &Syntax,
        frame: &Frame,
    ) -> Result<Expr> {
        let m = Expr::from(Var::M);
        if matches!(name, "quantile" | "order_stat") {
            let form = if name == "quantile" { "quantile(x, p)" } else { "order_stat(x, k)" };
            let [x, place] = frame.exactly(syntax, args, form)?;
            let position = self.position(name, place, frame)?;
            return Ok(over_subjects(Head::OrderStat, self.term(x, frame)?, Some(position)));
        }
        let [x] = frame.exactly(syntax, args, &format!("{name}(x)"))?;
        let term = match name {
            "total" => return self.total(x, frame),
            "outer" => return self.resolve_whole(x, frame).map(outer),
            _ => self.term(x, frame)?,
        };
        Ok(match name {
            "sum" => self.summed(term),
            "mean" if term.has(Vars::SUBJECT) => self.summed(term) / m,
            "mean" => unwrapped(&term),
            "prod" => over_subjects(Head::Prod, term, None),
            "min" => over_subjects(Head::OrderStat, term, Some(1.into())),
            "max" => over_subjects(Head::OrderStat, term, Some(m)),
            _ => over_subjects(Head::OrderStat, term, Some((m + 1) / 2)),
        })
    }

    /// The sum of `term` over the subjects.
    pub(super) fn summed(&self, term: Expr) -> Expr {
        let is_fixed =
            term.has(Vars::SUBJECT) && !term.has(Vars::RANDOM.without(self.scope.columns));
        over_subjects(if is_fixed { Head::FixedSum } else { Head::Sum }, term, None)
    }

    /// The position among the sorted values that `quantile` (R's type 7) or `order_stat` names.
    fn position(&mut self, name: &str, place: &Syntax, frame: &Frame) -> Result<Expr> {
        let value = self.resolve_without(place, frame, Vars::RANDOM)?;
        let (position, is_wrong, demand) = if name == "quantile" {
            let is_outside = value.less(0).if_else(1, Expr::from(1).less(&value));
            ((Expr::from(Var::M) - 1) * &value + 1, is_outside, "a probability from 0 to 1")
        } else {
            let is_fraction = value.unary(Op::Floor).less(&value);
            (value.clone(), value.less(1).if_else(1, is_fraction), "a whole number from 1 to m")
        };
        if is_wrong.is(1) {
            return Err(frame.error(place, format!("`{name}` needs {demand}, not {value}")));
        }
        Ok(position)
    }

    /// The term of a sum over the subjects.
    fn term(&mut self, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        self.capture = None;
        self.sums += 1;
        let term = self.resolve_term(syntax, frame);
        self.sums -= 1;
        match (term?, self.capture.take()) {
            (term, Some(error)) if !term.has(Vars::SUBJECT) => Err(error),
            (term, _) => Ok(term),
        }
    }

    fn total(&mut self, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        let (term, scope) = (self.resolve(syntax, frame)?, self.scope);
        if let Head::Var(Var::Observation(place, _)) = term.head()
            && let Some(total) = scope.variables.get(usize::from(*place) + 1)
        {
            return Ok((*total).into());
        }
        if let Some(count) = scope.count_in(&term)? {
            return Ok(guarded(term.total(&count), &term, &count));
        }
        match scope.counts.split_first() {
            Some(((_, count), rest)) if rest.iter().all(|(_, other)| other == count) => {
                Ok(guarded(count.binary(Op::Mul, &term), &term, count))
            }
            _ => Err(frame
                .error(syntax, "`total` sums over a subject's observations, and this has none")
                .cure("declare them as in `y[n] ~ ...`; `sum` runs over the subjects")),
        }
    }

    /// Refuses `Y - x` in a function's own sum, if `x` is `Y` of a sum around the call: the inner sum
    /// takes the argument over, and the expression is set against itself.
    pub(super) fn refuse_self_comparison(
        &self,
        symbol: &str,
        sides: &[Syntax],
        values: &[Expr],
        frame: &Frame,
    ) -> Result<()> {
        let ([left, right], [x, y]) = (sides, values) else { return Ok(()) };
        let is_nested = frame.sums_outside > 0 && self.sums > frame.sums_outside;
        let is_opposed = matches!(symbol, "-" | "<" | "<=" | ">" | ">=" | "==" | "!=");
        if is_nested
            && is_opposed
            && x == y
            && x.has(Vars::SUBJECT)
            && has_argument(left, frame) != has_argument(right, frame)
        {
            return Err(captured(frame, if has_argument(left, frame) { left } else { right }));
        }
        Ok(())
    }
}

fn has_argument(syntax: &Syntax, frame: &Frame) -> bool {
    match &syntax.form {
        Form::Number(_) => false,
        Form::Name(name) => frame.arguments.iter().any(|(known, _)| known == name),
        Form::Operator(_, args) | Form::Call(_, args) | Form::Bracket(_, args, _) => {
            args.iter().any(|arg| has_argument(arg, frame))
        }
    }
}

/// The error for a function whose own sum takes over an argument that was meant for an outer one.
pub(super) fn captured(frame: &Frame, syntax: &Syntax) -> Error {
    let message =
        "the function's own sum runs over its argument too, so the enclosing subject is lost";
    frame
        .error(syntax, message)
        .cure("write `outer(x)` in the function, as in `g(x) = sum((Y - outer(x))^2)`")
}

fn outer(x: Expr) -> Expr {
    if x.has(Vars::SUBJECT) { Expr::new(Head::Outer, [x]) } else { x }
}

/// A term that is the same for every subject, as an expression of the enclosing one.
fn unwrapped(term: &Expr) -> Expr {
    term.rewrite(|e| match e.head() {
        _ if !e.has(Vars::OUTER) => Some(e.clone()),
        Head::Outer => Some(e.args()[0].clone()),
        _ => None,
    })
}

/// A sum, product or order statistic, worked out if its term is the same for every subject.
fn over_subjects(head: Head, term: Expr, position: Option<Expr>) -> Expr {
    match head {
        _ if term.has(Vars::SUBJECT) => Expr::new(head, [term].into_iter().chain(position)),
        Head::Prod => unwrapped(&term).binary(Op::Pow, Var::M),
        Head::OrderStat => unwrapped(&term),
        _ => Expr::from(Var::M).binary(Op::Mul, unwrapped(&term)),
    }
}

/// The `total` of `term`, said to be 0 for a subject without observations if `term` may have no value
/// for one. Algebra would otherwise take n × (1/n) for 1.
fn guarded(total: Expr, term: &Expr, count: &Expr) -> Expr {
    let may_fail = |e: &Expr| e.may_fail(Vars::SUBJECT.without(Vars::OBSERVATION));
    if count.is(0) || term.contains(may_fail) { count.equals(0).if_else(0, total) } else { total }
}
