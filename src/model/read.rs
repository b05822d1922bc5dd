//! The reading of a model's parameters, each against its rule.

use super::design::Runs;
use super::{Condition, Design, Requirement, Support};
use crate::lang::{Expr, Form, Frame, Head, Resolver, Symbol, Syntax, Var, Vars, compare};
use crate::number::{Ball, Interval, Op, Real};
use crate::{Error, Result};

/// The largest size or number of subjects. Whole numbers up to here are exact in a double.
const MOST_WHOLE: i64 = 1_000_000_000_000_000;
/// The most values that one `fixed` may list.
const MOST_LISTED: usize = 100_000;

/// What a parameter must be.
#[derive(Clone, Copy)]
pub enum Constraint {
    Any,
    Positive,
    NotNegative,
    Probability,
    /// A probability above 0.
    Chance,
    Integer,
    /// A whole number, no less than this.
    Whole(i64),
}

impl Constraint {
    fn violation(self, x: &Expr, is_whole: bool) -> Expr {
        let is_fraction = if is_whole { 0.into() } else { x.unary(Op::Floor).less(x) };
        match self {
            Self::Any => 0.into(),
            Self::Positive => x.at_most(0),
            Self::NotNegative => x.less(0),
            Self::Probability => x.less(0).if_else(1, Expr::from(1).less(x)),
            Self::Chance => x.at_most(0).if_else(1, Expr::from(1).less(x)),
            Self::Integer => is_fraction,
            Self::Whole(least) => x.less(least).if_else(1, is_fraction),
        }
    }

    /// The values that the rule leaves to `name`. A positive parameter is at least the least normal double.
    fn allows(self, name: &str) -> Symbol {
        let lo = match self {
            Self::Any | Self::Integer => f64::NEG_INFINITY,
            Self::Positive | Self::Chance => f64::MIN_POSITIVE,
            Self::NotNegative | Self::Probability => 0.0,
            Self::Whole(least) => least as f64,
        };
        let hi = if matches!(self, Self::Probability | Self::Chance) { 1.0 } else { f64::INFINITY };
        Symbol::new(name, Interval::new(lo, hi), matches!(self, Self::Integer | Self::Whole(_)))
    }

    fn demand(self) -> String {
        match self {
            Self::Any => "a number".into(),
            Self::Positive => "above 0".into(),
            Self::NotNegative => "0 or more".into(),
            Self::Probability => "from 0 to 1".into(),
            Self::Chance => "above 0 and at most 1".into(),
            Self::Integer => "a whole number".into(),
            Self::Whole(least) => format!("a whole number from {least} to {MOST_WHOLE:e}"),
        }
    }
}

/// Reads one part of a model.
pub struct ModelReader<'a> {
    pub resolver: Resolver<'a>,
    pub frame: Frame<'a>,
    /// The variables on which parameters may depend.
    pub earlier: Vars,
    pub support: &'a Support,
    pub design: &'a Design,
    pub requirements: Vec<Requirement>,
}

/// A form, such as `beta(p, q)`, and the arguments with which it is called.
pub type Application<'s> = (&'static str, &'s [Syntax]);

pub fn name_of(form: &str) -> &str {
    form.split('(').next().unwrap_or(form)
}

/// The entry of `forms` that `syntax` calls, in any letter case.
pub fn called<'s>(syntax: &'s Syntax, forms: &[&'static str]) -> Option<Application<'s>> {
    let (name, args) = match &syntax.form {
        Form::Name(name) => (name, &[][..]),
        Form::Call(name, args) => (name, args.as_slice()),
        _ => return None,
    };
    Some((forms.iter().find(|form| name_of(form).eq_ignore_ascii_case(name))?, args))
}

/// The two sides of `name = value` or `weight: law`.
pub fn pair<'s>(syntax: &'s Syntax, symbol: &str) -> Option<(&'s Syntax, &'s Syntax)> {
    match &syntax.form {
        Form::Operator(own, sides) if *own == symbol => Some((&sides[0], &sides[1])),
        _ => None,
    }
}

impl ModelReader<'_> {
    pub fn one_of<'s>(
        &self,
        syntax: &'s Syntax,
        kind: &str,
        forms: &[&'static str],
    ) -> Result<Application<'s>> {
        called(syntax, forms).ok_or_else(|| {
            let quoted = self.frame.quote(syntax);
            let error = self.frame.error(syntax, format!("unknown {kind} `{quoted}`"));
            let word = name_of(quoted).trim();
            let cure = crate::lang::translation(if kind == "family" { kind } else { "law" }, word);
            let error = cure.into_iter().fold(error, Error::cure);
            error.suggest(word, forms.iter().map(|form| name_of(form)))
        })
    }

    pub fn require(&mut self, demand: Condition, error: Error) {
        self.requirements.push(Requirement { demand, error });
    }

    /// An expression that depends on nothing but `allowed`. The mean of a column is a constant.
    pub fn formula(&mut self, syntax: &Syntax, allowed: Vars, what: &str) -> Result<Expr> {
        let expr = self.resolver.resolve(syntax, &self.frame)?;
        let expr = self.without_means(&expr);
        let banned = (Vars::RANDOM | Vars::MODEL | Var::M).without(allowed);
        if !expr.has(banned) {
            return Ok(expr);
        }
        let culprit = self.resolver.culprit(syntax, &self.frame, banned);
        let quoted = self.frame.quote(culprit);
        let error = self.frame.error(culprit, format!("{what} cannot depend on `{quoted}`"));
        Err(error.cure(if expr.vars().only(banned) == Vars::OBSERVATION {
            format!("it has a value at each observation: write `total({quoted})`")
        } else if allowed == Vars::NONE {
            "use a number, or a name of your own from `let`".into()
        } else {
            "use numbers, names of your own from `let`, and the variables before it".into()
        }))
    }

    fn without_means(&self, e: &Expr) -> Expr {
        e.rewrite(|e| match e.as_op() {
            _ if !e.has(Var::M) => Some(e.clone()),
            Some((Op::Div, [sum, m])) if *sum.head() == Head::FixedSum && *m == Var::M.into() => {
                Some(self.design.sum(&self.without_means(&sum.args()[0])) / self.design.m() as i64)
            }
            _ => None,
        })
    }

    pub fn parameter(&mut self, syntax: &Syntax, rule: Constraint, name: &str) -> Result<Expr> {
        let expr = match &syntax.form {
            Form::Number(x) => x.clone().into(),
            _ => self.formula(syntax, self.earlier, name)?,
        };
        let base = match (expr.as_op(), rule) {
            (Some((Op::Div, [one, x])), Constraint::Positive) if one.is(1) => x,
            (Some((Op::Sqrt, [x])), Constraint::Positive) => x,
            _ => &expr,
        };
        let is_any =
            |var: &Var| self.resolver.symbols().is_some_and(|s| s.get(&var.to_string()).is_some());
        match base.head() {
            Head::Symbol(symbol) => self.resolver.met.push(rule.allows(symbol.name)),
            Head::Var(var) if is_any(var) => self.resolver.met.push(rule.allows(&var.to_string())),
            _ => {}
        }
        if expr.has(Vars::SYMBOL) {
            return Ok(expr);
        }
        let fault = |frame: &Frame, actual: &str| {
            frame.error(syntax, format!("{name} must be {}, but {actual}", rule.demand()))
        };
        let violation = rule.violation(&expr, self.support.is_whole(&expr));
        if expr.has(Vars::RANDOM) {
            let error =
                fault(&self.frame, &format!("`{}` is not always so", self.frame.quote(syntax)));
            let cure =
                "keep it in range, as with `exp`, `expit` or `max`, or truncate an earlier law";
            self.require(Condition::Never(violation), error.cure(cure));
            return Ok(expr);
        }
        let value = expr.constant::<Ball>();
        let is_too_large =
            matches!(rule, Constraint::Whole(_)) && compare(&expr, &MOST_WHOLE.into()).is_gt();
        let nearest = value.to_f64();
        if !value.is_known() {
            Err(fault(&self.frame, "it has no value"))
        } else if !(nearest.is_normal() || value.sign().is_none_or(|sign| sign.is_eq())) {
            Err(fault(&self.frame, "it is outside the range of a double, 1e-308 to 1e308"))
        } else if is_too_large || !violation.constant::<Ball>().is_zero() {
            let shown = format!("{nearest:?}");
            Err(fault(&self.frame, &format!("it is {}", shown.trim_end_matches(".0"))))
        } else {
            Ok(expr)
        }
    }

    /// The arguments of a call in the order of its form, whether they are named or not.
    pub fn arguments<'s, const N: usize>(
        &self,
        syntax: &Syntax,
        (form, args): Application<'s>,
    ) -> Result<[&'s Syntax; N]> {
        let names: Vec<&str> = form.split(['(', ',', ')']).skip(1).map(str::trim).take(N).collect();
        let args = self.frame.exactly::<N>(syntax, args, form)?;
        let mut placed: [Option<&Syntax>; N] = [None; N];
        for (name, value) in args.iter().filter_map(|arg| pair(arg, "=")) {
            let word = self.frame.quote(name);
            let place = names.iter().position(|known| *known == word).ok_or_else(|| {
                let error = self.frame.error(name, format!("{form} has no argument `{word}`"));
                error.suggest(word, names.iter().copied())
            })?;
            if placed[place].replace(value).is_some() {
                let error = self.frame.error(name, format!("`{word}` is given twice"));
                return Err(error.cure(format!("write `{form}`")));
            }
        }
        let mut unnamed = args.iter().filter(|arg| pair(arg, "=").is_none());
        Ok(placed.map(|arg| arg.or_else(|| unnamed.next()).unwrap_or(&args[0])))
    }

    /// The parameters of a call, whose form also names them.
    pub fn parameters<const N: usize>(
        &mut self,
        syntax: &Syntax,
        call @ (form, _): Application,
        rules: [Constraint; N],
    ) -> Result<[Expr; N]> {
        let args = self.arguments::<N>(syntax, call)?;
        let names = form.split(['(', ',', ')']).skip(1).map(str::trim);
        let mut values = std::array::from_fn(|_| 0.into());
        for (index, name) in names.take(N).enumerate() {
            values[index] =
                self.parameter(args[index], rules[index], &format!("`{name}` in {form}"))?;
        }
        Ok(values)
    }

    /// A constant that is a whole number.
    pub fn whole(&mut self, syntax: &Syntax, least: i64, name: &str) -> Result<u64> {
        let value = self.constant(syntax, Constraint::Whole(least), name)?;
        if value.has(Vars::SYMBOL) {
            let error = self.frame.error(syntax, format!("{name} cannot be a symbol here"));
            return Err(error.cure("give it a value; m is a symbol if it is left out"));
        }
        Ok(value.constant::<f64>().round() as u64)
    }

    fn constant(&mut self, syntax: &Syntax, rule: Constraint, name: &str) -> Result<Expr> {
        let earlier = std::mem::take(&mut self.earlier);
        let value = self.parameter(syntax, rule, name);
        self.earlier = earlier;
        value
    }

    /// The values of `fixed(...)`, if that is what `syntax` is.
    pub fn column(
        &mut self,
        syntax: &Syntax,
        rule: Constraint,
        name: &str,
    ) -> Result<Option<Runs>> {
        let Some((_, args)) = called(syntax, &["fixed"]) else { return Ok(None) };
        if args.len() > MOST_LISTED {
            let message = format!("`fixed` may list {MOST_LISTED} values, not {}", args.len());
            return Err(self
                .frame
                .error(syntax, message)
                .cure("repeat values, as in `fixed(30: 0, 20: 1)`"));
        }
        let mut runs = Runs::new();
        for arg in args {
            let (repeats, value) = match pair(arg, ":") {
                Some((repeats, value)) => (self.whole(repeats, 0, "a number of repeats")?, value),
                None => (1, arg),
            };
            let value = self.constant(value, rule, name)?;
            runs.extend((repeats > 0).then_some((repeats, value)));
        }
        let length = runs.iter().fold(0, |length: u64, run| length.saturating_add(run.0));
        if !(1..=MOST_WHOLE as u64).contains(&length) {
            let message = format!("`fixed` lists 1 to {MOST_WHOLE:e} subjects, not {length}");
            return Err(self.frame.error(syntax, message).cure("write `fixed(1, 2, 2, 5)`"));
        }
        Ok(Some(runs))
    }
}
