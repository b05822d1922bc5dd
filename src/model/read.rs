//! The reading of a model's parameters, each against its rule, and of its family.

use super::{Family, Requirement, compare};
use crate::Result;
use crate::lang::{Expr, Form, Frame, Resolver, Syntax, Var, Vars};
use crate::number::{Ball, Op, Real};

/// The largest size or number of subjects. Whole numbers up to here are exact in a double.
const MOST_WHOLE: i64 = 1_000_000_000_000_000;

const FAMILIES: [&str; 7] =
    ["bernoulli", "poisson", "normal(sd)", "gamma(shape)", "negbinomial(r)", "uniform", "constant"];

/// What a parameter must be.
#[derive(Clone, Copy)]
pub enum Rule {
    Any,
    Positive,
    NotNegative,
    Probability,
    /// A whole number, no less than this.
    Whole(i64),
}

impl Rule {
    fn violation(self, x: &Expr) -> Expr {
        match self {
            Self::Any => 0.into(),
            Self::Positive => x.at_most(0),
            Self::NotNegative => x.less(0),
            Self::Probability => x.less(0).if_else(1, Expr::from(1).less(x)),
            Self::Whole(least) => x.less(least).if_else(1, x.unary(Op::Floor).less(x)),
        }
    }

    fn demand(self) -> String {
        match self {
            Self::Any => "a number".into(),
            Self::Positive => "above 0".into(),
            Self::NotNegative => "0 or more".into(),
            Self::Probability => "from 0 to 1".into(),
            Self::Whole(least) => format!("a whole number from {least} to {MOST_WHOLE:e}"),
        }
    }
}

/// Reads one part of a model.
pub struct Reader<'a> {
    pub resolver: Resolver<'a>,
    pub frame: Frame<'a>,
    /// Whether parameters may depend on `a`, as those of a size may.
    pub may_vary: bool,
    pub requirements: Vec<Requirement>,
}

/// A form, such as `beta(p, q)`, and the arguments with which it is called.
pub type Call<'s> = (&'static str, &'s [Syntax]);

pub fn name_of(form: &str) -> &str {
    form.split('(').next().unwrap_or(form)
}

/// The entry of `forms` that `syntax` calls, in any letter case.
pub fn called<'s>(syntax: &'s Syntax, forms: &[&'static str]) -> Option<Call<'s>> {
    let (name, args) = match &syntax.form {
        Form::Name(name) => (name, &[][..]),
        Form::Call(name, args) => (name, args.as_slice()),
        _ => return None,
    };
    Some((forms.iter().find(|form| name_of(form).eq_ignore_ascii_case(name))?, args))
}

impl Reader<'_> {
    pub fn one_of<'s>(
        &self,
        syntax: &'s Syntax,
        kind: &str,
        forms: &[&'static str],
    ) -> Result<Call<'s>> {
        called(syntax, forms).ok_or_else(|| {
            let quoted = self.frame.quote(syntax);
            let error = self.frame.error(syntax, format!("unknown {kind} `{quoted}`"));
            error.suggest(name_of(quoted).trim(), forms.iter().map(|form| name_of(form)))
        })
    }

    /// An expression that depends on nothing but `allowed`.
    pub fn formula(&mut self, syntax: &Syntax, allowed: Vars, what: &str) -> Result<Expr> {
        let expr = self.resolver.resolve(syntax, &self.frame)?;
        let banned = (Vars::RANDOM | Vars::MODEL | Var::M).without(allowed);
        if !expr.has(banned) {
            return Ok(expr);
        }
        let culprit = self.resolver.culprit(syntax, &self.frame, banned);
        let error = self
            .frame
            .error(culprit, format!("{what} cannot depend on `{}`", self.frame.quote(culprit)));
        Err(error.cure("use a number, or a name of your own from `let`"))
    }

    pub fn parameter(&mut self, syntax: &Syntax, rule: Rule, name: &str) -> Result<Expr> {
        let allowed = if self.may_vary { Var::A.into() } else { Vars::NONE };
        let expr = self.formula(syntax, allowed, name)?;
        let fault = |frame: &Frame, actual: &str| {
            frame.error(syntax, format!("{name} must be {}, but {actual}", rule.demand()))
        };
        if expr.has(Var::A) {
            let error = fault(&self.frame, "under this prior it is not always so");
            self.requirements.push(Requirement {
                violation: rule.violation(&expr),
                under: None,
                error,
            });
            return Ok(expr);
        }
        let value = expr.constant::<Ball>();
        let is_too_large =
            matches!(rule, Rule::Whole(_)) && compare(&expr, &MOST_WHOLE.into()).is_gt();
        let nearest = value.to_f64();
        if !value.is_known() {
            Err(fault(&self.frame, "it has no value"))
        } else if !(nearest.is_normal() || value.sign().is_none_or(|sign| sign.is_eq())) {
            Err(fault(&self.frame, "it is outside the range of a double, 1e-308 to 1e308"))
        } else if is_too_large || !rule.violation(&expr).constant::<Ball>().is_zero() {
            Err(fault(
                &self.frame,
                &format!("it is {}", format!("{nearest:?}").trim_end_matches(".0")),
            ))
        } else {
            Ok(expr)
        }
    }

    /// The parameters of a call, whose form also names them.
    pub fn parameters<const N: usize>(
        &mut self,
        syntax: &Syntax,
        (form, args): Call,
        rules: [Rule; N],
    ) -> Result<[Expr; N]> {
        let args = self.frame.exactly::<N>(syntax, args, form)?;
        let names = form.split(['(', ',', ')']).skip(1).map(str::trim);
        let mut values = std::array::from_fn(|_| 0.into());
        for (index, name) in names.take(N).enumerate() {
            values[index] =
                self.parameter(&args[index], rules[index], &format!("`{name}` in {form}"))?;
        }
        Ok(values)
    }

    pub fn whole(&mut self, syntax: &Syntax, least: i64, name: &str) -> Result<u64> {
        Ok(self.parameter(syntax, Rule::Whole(least), name)?.constant::<f64>().round() as u64)
    }

    /// The weights and laws of a mixture, without those of weight 0.
    pub fn mixture<'s>(
        &mut self,
        syntax: &Syntax,
        (form, args): Call<'s>,
    ) -> Result<Vec<(Expr, &'s Syntax)>> {
        let mut parts = Vec::new();
        for arg in args {
            let Form::Operator(":", pair) = &arg.form else {
                return Err(self
                    .frame
                    .error(arg, "this has no weight")
                    .cure(format!("write `{form}`")));
            };
            parts.push((self.parameter(&pair[0], Rule::Probability, "a weight")?, &pair[1]));
        }
        let total = Expr::add_all(parts.iter().map(|(weight, _)| weight.clone()));
        if total.has(Var::A) {
            let violation = Expr::fraction(1, 1_000_000_000_000).less((total - 1).unary(Op::Abs));
            let error = self.frame.error(syntax, "the weights must sum to 1 at every `a`");
            self.requirements.push(Requirement { violation, under: None, error });
        } else if compare(&total, &1.into()).is_ne() {
            let message =
                format!("the weights must sum to 1, but they sum to {}", total.constant::<f64>());
            return Err(self
                .frame
                .error(syntax, message)
                .cure("a weight may be a fraction, such as `1/3`"));
        }
        parts.retain(|(weight, _)| !weight.is(0));
        Ok(parts)
    }

    pub fn family(&mut self, syntax: &Syntax) -> Result<Family> {
        let call = self.one_of(syntax, "family", &FAMILIES).map_err(|error| {
            match called(syntax, &["binomial"]) {
                Some(_) => {
                    error.cure("write `bernoulli`, and give the number of trials as the size")
                }
                None => error,
            }
        })?;
        if call.0.contains('(') {
            let [x] = self.parameters(syntax, call, [Rule::Positive])?;
            return Ok(match name_of(call.0) {
                "normal" => Family::Normal { sd: x },
                "gamma" => Family::Gamma { shape: x },
                _ => Family::NegBinomial { r: x },
            });
        }
        self.parameters(syntax, call, [])?;
        Ok(match call.0 {
            "bernoulli" => Family::Bernoulli,
            "poisson" => Family::Poisson,
            "uniform" => Family::Uniform,
            _ => Family::Constant,
        })
    }
}
