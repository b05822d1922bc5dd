//! The reading of a law.

use super::read::Constraint::{
    self, Any, Chance, Integer, NotNegative, Positive, Probability, Whole,
};
use super::read::{Application, ModelReader, called, name_of, pair};
use super::{Condition, Family};
use crate::lang::{Continuous, Counting, Expr, Form, Law, Range, Syntax, Var, Vars, compare};
use crate::number::Op;
use crate::{Error, Result};

/// A law that has several forms is read in the first that has every argument named in the call.
const CONTINUOUS: [&str; 18] = [
    "beta(p, q)",
    "gamma(shape, rate)",
    "gamma(shape, scale)",
    "inverse_gamma(shape, scale)",
    "normal(mean, sd)",
    "normal(mean, var)",
    "lognormal(meanlog, sdlog)",
    "uniform(lo, hi)",
    "exponential(rate)",
    "exponential(scale)",
    "exponential(mean)",
    "t(df)",
    "chisq(df)",
    "cauchy(location, scale)",
    "logistic(location, scale)",
    "laplace(location, scale)",
    "weibull(shape, scale)",
    "density(expression, lo, hi)",
];
const COUNTING: [&str; 8] = [
    "bernoulli(p)",
    "binomial(n, p)",
    "poisson(rate)",
    "negbinomial(r, mean)",
    "geometric(p)",
    "hypergeometric(white, black, drawn)",
    "uniform_int(lo, hi)",
    "mass(expression, lo, hi)",
];
const COMBINED: [&str; 3] = ["point(x)", "truncated(law, lo, hi)", "mix(weight: law, ...)"];
const OF_FAMILY: [&str; 2] = ["conjugate(n0, tau)", "natural(law)"];

/// Where a law stands, which decides what it may be.
#[derive(Clone, Copy)]
pub enum LawRole<'a> {
    /// In a line of a general model, which declares this variable.
    Variable(Var),
    /// As the short form's law of sizes, in which `uniform` counts.
    Size,
    /// As its prior.
    Prior(&'a Family),
    /// Inside `natural`, as the law of θ.
    Natural(&'a Family),
}

impl LawRole<'_> {
    pub(super) fn var(self) -> Var {
        match self {
            Self::Variable(var) => var,
            Self::Size => Var::N,
            Self::Prior(_) | Self::Natural(_) => Var::A,
        }
    }

    fn forms(self) -> (&'static str, Vec<&'static str>) {
        match self {
            Self::Variable(_) => ("law", [&CONTINUOUS[..], &COUNTING, &COMBINED].concat()),
            Self::Size => {
                ("law of sizes", [&["uniform(lo, hi)"][..], &COUNTING, &COMBINED].concat())
            }
            _ => ("prior", [&CONTINUOUS[..], &COMBINED, &OF_FAMILY].concat()),
        }
    }

    /// What a point or a shift must be.
    fn rule(self) -> Constraint {
        if matches!(self, Self::Size) { Whole(0) } else { Any }
    }
}

impl ModelReader<'_> {
    /// A law, with any shift. Outside a prior, a plain expression is a point.
    pub fn law(&mut self, syntax: &Syntax, role: LawRole) -> Result<Law> {
        if let Some(call) = called(syntax, &["any"])
            && !self.resolver.is_known("any", &self.frame)
        {
            return self.any(syntax, call, role);
        }
        let is_prior = matches!(role, LawRole::Prior(_) | LawRole::Natural(_));
        match &syntax.form {
            Form::Operator(sign @ ("+" | "-"), args) if args.len() == 2 => {
                match [0, 1].map(|side| self.has_law(&args[side], role)) {
                    [true, false] if *sign == "-" && !matches!(role, LawRole::Size) => {
                        let by = self.parameter(&args[1], Any, "a shift")?;
                        return Ok(self.law(&args[0], role)?.shifted(-by));
                    }
                    [first, second] if *sign == "+" && first != second => {
                        let by =
                            self.parameter(&args[usize::from(first)], role.rule(), "a shift")?;
                        return Ok(self.law(&args[usize::from(second)], role)?.shifted(by));
                    }
                    _ => {}
                }
            }
            Form::Call(..) | Form::Name(_) if is_prior => return self.named(syntax, role),
            // These are functions here, but laws to a reader of textbooks or of BUGS.
            Form::Call(name, _) if ["exp", "dnorm", "dgamma"].contains(&name.as_str()) => {
                return self.named(syntax, role);
            }
            _ => {}
        }
        if !self.has_law(syntax, role) && !is_prior {
            let name = if matches!(role, LawRole::Size) { "a size" } else { "a value" };
            return self.parameter(syntax, role.rule(), name).map(Law::Point);
        }
        if matches!(syntax.form, Form::Operator(..)) && self.has_law(syntax, role) {
            let error = self.frame.error(syntax, "a law can only be shifted");
            return Err(error.cure(match role {
                LawRole::Variable(_) => {
                    "declare the variable, then define another, as in `y = 2 * x`"
                }
                _ => "add a number to one law, as in `1 + poisson(3)`",
            }));
        }
        self.named(syntax, role)
    }

    /// Whether `syntax` calls a law, or something that is no function and so is meant as one.
    fn has_law(&self, syntax: &Syntax, role: LawRole) -> bool {
        let is_named = || called(syntax, &role.forms().1).is_some();
        match &syntax.form {
            Form::Operator(_, args) => args.iter().any(|arg| self.has_law(arg, role)),
            // Here `gamma` is the law, and not the predefined function.
            Form::Call(name, _) => {
                is_named() && !self.resolver.is_own_function(name, &self.frame)
                    || !self.resolver.is_function(name, &self.frame)
            }
            Form::Name(name) => is_named() && !self.resolver.is_known(name, &self.frame),
            _ => false,
        }
    }

    fn named(&mut self, syntax: &Syntax, role: LawRole) -> Result<Law> {
        if called(syntax, &["fixed"]).is_some()
            && matches!(role, LawRole::Variable(_) | LawRole::Size)
        {
            let error =
                self.frame.error(syntax, "`fixed` stands alone, with one value for each subject");
            return Err(error.cure("write it as in `x ~ fixed(1, 2, 2, 5)`"));
        }
        let (kind, forms) = role.forms();
        let (first, args) = self.one_of(syntax, kind, &forms)?;
        let has_names = |form: &&str| {
            let mut names = args.iter().filter_map(|arg| pair(arg, "="));
            let words = || form.split(['(', ',', ')']).skip(1).map(str::trim);
            names.all(|(name, _)| words().any(|word| word == self.frame.quote(name)))
        };
        let alike = forms.into_iter().filter(|form| name_of(form) == name_of(first));
        let call = (alike.into_iter().find(has_names).unwrap_or(first), args);
        match (name_of(first), role) {
            ("point", _) => self.parameters(syntax, call, [role.rule()]).map(|[x]| Law::Point(x)),
            ("truncated", _) => self.truncated(syntax, call, role),
            ("mix", _) => self.mixture(syntax, call, role),
            ("conjugate" | "natural", _) => self.of_family(syntax, call, role),
            ("uniform", LawRole::Size) => self.counting(syntax, call, role),
            _ if COUNTING.contains(&first) => self.counting(syntax, call, role),
            _ => self.continuous(syntax, call, role).map(Law::Continuous),
        }
    }

    fn continuous(
        &mut self,
        syntax: &Syntax,
        call: Application,
        role: LawRole,
    ) -> Result<Continuous> {
        use Continuous::*;
        let gamma = |shape, scale| Gamma { shape, scale };
        let student = |df, location, scale| Student { df, location, scale };
        match call.0 {
            "density(expression, lo, hi)" => return self.density(syntax, call, role),
            "uniform(lo, hi)" => {
                let [lo, hi] = self.parameters(syntax, call, [Any; 2])?;
                self.require_ordered(&Range::between(lo.clone(), hi.clone()), syntax, Op::LessEq)?;
                return Ok(Uniform { lo, hi });
            }
            form if !form.contains(',') => {
                let [x] = self.parameters(syntax, call, [Positive])?;
                return Ok(match form {
                    "exponential(rate)" => gamma(1.into(), x.reciprocal()),
                    "t(df)" => student(x, 0.into(), 1.into()),
                    "chisq(df)" => gamma(x / 2, 2.into()),
                    _ => gamma(1.into(), x),
                });
            }
            _ => {}
        }
        let has_location = ["(mean", "(location"].iter().any(|word| call.0.contains(word));
        let [x, y] =
            self.parameters(syntax, call, [if has_location { Any } else { Positive }, Positive])?;
        Ok(match call.0 {
            "beta(p, q)" => Beta { p: x, q: y },
            "gamma(shape, rate)" => gamma(x, y.reciprocal()),
            "gamma(shape, scale)" => gamma(x, y),
            "inverse_gamma(shape, scale)" => InverseGamma { shape: x, scale: y },
            "normal(mean, sd)" => Normal { mean: x, sd: y },
            "normal(mean, var)" => Normal { mean: x, sd: y.sqrt() },
            "lognormal(meanlog, sdlog)" => Lognormal { meanlog: x, sdlog: y },
            "cauchy(location, scale)" => student(1.into(), x, y),
            "logistic(location, scale)" => Logistic { location: x, scale: y },
            "laplace(location, scale)" => Laplace { location: x, scale: y },
            _ => Weibull { shape: x, scale: y },
        })
    }

    fn counting(&mut self, syntax: &Syntax, call: Application, role: LawRole) -> Result<Law> {
        use Counting::*;
        let end = if matches!(role, LawRole::Size) { Whole(0) } else { Integer };
        let law = match name_of(call.0) {
            "bernoulli" => {
                let [p] = self.parameters(syntax, call, [Probability])?;
                Binomial { trials: 1.into(), p }
            }
            "binomial" => {
                let [trials, p] = self.parameters(syntax, call, [Whole(0), Probability])?;
                Binomial { trials, p }
            }
            "poisson" => {
                self.parameters(syntax, call, [NotNegative]).map(|[rate]| Poisson { rate })?
            }
            "negbinomial" => {
                let [r, mean] = self.parameters(syntax, call, [Positive, NotNegative])?;
                NegBinomial { odds: mean / &r, r }
            }
            "geometric" => {
                let [p] = self.parameters(syntax, call, [Chance])?;
                NegBinomial { r: 1.into(), odds: p.complement() / p }
            }
            "hypergeometric" => {
                let [white, black, drawn] = self.parameters(syntax, call, [Whole(0); 3])?;
                let error = self.frame.error(syntax, "more balls are drawn than there are");
                let error = error.cure("make `drawn` at most `white + black`");
                self.require(Condition::Never((&white + &black).less(&drawn)), error);
                Hypergeometric { white, black, drawn }
            }
            "mass" => return self.mass(syntax, call, role, end),
            _ => {
                let [lo, hi] = self.parameters(syntax, call, [end; 2])?;
                self.require_ordered(&Range::between(lo.clone(), hi.clone()), syntax, Op::Less)?;
                return Ok(Law::Counting(Uniform { top: hi - &lo }).shifted(lo));
            }
        };
        Ok(Law::Counting(law))
    }

    /// A typed density or mass, in [`Var::Argument`].
    fn kernel(&mut self, syntax: &Syntax, role: LawRole, what: &str) -> Result<Expr> {
        // The variable of a density for θ may be written `theta` or `a`.
        let (own, argument) = (role.var(), Expr::from(Var::Argument));
        self.frame
            .arguments
            .extend(matches!(role, LawRole::Natural(_)).then(|| ("theta", argument.clone())));
        let kernel = self.formula(syntax, self.earlier | own, what);
        self.frame.arguments.clear();
        let kernel = kernel?;
        if kernel.has(Var::Argument) && kernel.has(own) {
            let error = self
                .frame
                .error(syntax, "inside `natural`, `a` and `theta` both name the law's variable");
            return Err(error.cure("write the density in `theta` alone"));
        }
        Ok(kernel.substitute(own, &argument))
    }

    /// Any law `everywhere` that has mass on the whole range shows whether a kernel is negative.
    fn require_kernel(&mut self, kernel: &Expr, everywhere: Law, role: LawRole, syntax: &Syntax) {
        let (var, range) = (role.var(), everywhere.support());
        let is_negative = kernel.substitute(Var::Argument, &var.into()).less(0);
        let error =
            self.frame.error(syntax, format!("this must be 0 or more all the way from {range}"));
        self.require(Condition::NeverUnder(is_negative, var, everywhere), error);
        self.require_mass(role, syntax);
    }

    fn require_mass(&mut self, role: LawRole, syntax: &Syntax) {
        let error = self.frame.error(syntax, "this is not a probability law");
        self.require(Condition::Mass(role.var()), error);
    }

    fn density(&mut self, syntax: &Syntax, call: Application, role: LawRole) -> Result<Continuous> {
        let [typed, lo, hi] = self.arguments(syntax, call)?;
        let kernel = self.kernel(typed, role, "a density")?;
        let range = self.range([lo, hi], Any, Op::LessEq)?;
        let cauchy = 1 / (1 + Expr::from(Var::Argument).pow(2));
        let everywhere = Continuous::Typed { kernel: cauchy, range: range.clone() };
        self.require_kernel(&kernel, Law::Continuous(everywhere), role, typed);
        Ok(Continuous::Typed { kernel, range })
    }

    fn mass(
        &mut self,
        syntax: &Syntax,
        call: Application,
        role: LawRole,
        end: Constraint,
    ) -> Result<Law> {
        let [typed, lo, hi] = self.arguments(syntax, call)?;
        let kernel = self.kernel(typed, role, "a mass")?;
        let Range { lo: Some(least), hi } = self.range([lo, hi], end, Op::Less)? else {
            let error = self.frame.error(lo, "a mass needs a least value");
            return Err(error.cure("mix two laws for the two directions"));
        };
        let (k, top) = (Expr::from(Var::Argument), hi.map(|hi| hi - &least));
        let law = |kernel| {
            Law::Counting(Counting::Typed { kernel, top: top.clone() }).shifted(least.clone())
        };
        self.require_kernel(&kernel, law(Expr::fraction(1, 2).pow(&k)), role, typed);
        Ok(law(kernel.substitute(Var::Argument, &(k + &least))))
    }

    fn truncated(&mut self, syntax: &Syntax, call: Application, role: LawRole) -> Result<Law> {
        let [law, lo, hi] = self.arguments(syntax, call)?;
        let law = self.law(law, role)?;
        let range = self.range([lo, hi], Any, Op::LessEq)?;
        let overlap = law.support().intersect(&range).order();
        if overlap.is_some_and(|order| order.is_gt() || order.is_eq() && law.is_continuous()) {
            return Err(self.frame.error(syntax, format!("the law has no mass from {range}")));
        }
        self.require_mass(role, syntax);
        Ok(Law::Truncated(Box::new(law), range))
    }

    /// The weights and laws of a mixture, without those of weight 0.
    fn mixture(
        &mut self,
        syntax: &Syntax,
        (form, args): Application,
        role: LawRole,
    ) -> Result<Law> {
        let mut parts = Vec::new();
        for arg in args {
            let unweighted =
                || self.frame.error(arg, "this has no weight").cure(format!("write `{form}`"));
            let (weight, law) = pair(arg, ":").ok_or_else(unweighted)?;
            let weight = self.parameter(weight, Probability, "a weight")?;
            if !weight.is(0) {
                parts.push((weight, self.law(law, role)?));
            }
        }
        let total = Expr::add_all(parts.iter().map(|(weight, _)| weight.clone()));
        if total.has(Vars::RANDOM) {
            let violation = Expr::fraction(1, 1_000_000_000_000).less((total - 1).unary(Op::Abs));
            let error = self.frame.error(syntax, "the weights must sum to 1 for every subject");
            self.require(
                Condition::Never(violation),
                error.cure("write the last as 1 less the others"),
            );
        } else if !total.has(Vars::SYMBOL) && compare(&total, &1.into()).is_ne() {
            let message =
                format!("the weights must sum to 1, but they sum to {}", total.constant::<f64>());
            let error = self.frame.error(syntax, message);
            return Err(error.cure("a weight may be a fraction, such as `1/3`"));
        }
        Ok(Law::Mix(parts))
    }

    /// Two limits, which may be infinite. They are at fault if `hi` stands in the relation `fault` to `lo`.
    fn range(&mut self, [lo, hi]: [&Syntax; 2], rule: Constraint, fault: Op) -> Result<Range> {
        let mut end = |syntax: &Syntax, infinite: &[&str]| {
            let spelt = self.frame.quote(syntax).replace(' ', "").to_lowercase();
            let is_finite = !infinite.contains(&spelt.as_str());
            is_finite.then(|| self.parameter(syntax, rule, "a limit")).transpose()
        };
        let range = Range { lo: end(lo, &["-inf"])?, hi: end(hi, &["inf", "+inf"])? };
        self.require_ordered(&range, lo, fault).map(|()| range)
    }

    fn require_ordered(&mut self, range: &Range, syntax: &Syntax, fault: Op) -> Result<()> {
        let demand = if fault == Op::Less { "not be above" } else { "be below" };
        let message = format!("the lower limit must {demand} the upper, but they are {range}");
        let error = Error::input(message).at(self.frame.text, syntax.span.clone());
        match (range.order(), &range.lo, &range.hi) {
            (Some(order), ..) if order.is_gt() || order.is_eq() && fault == Op::LessEq => {
                return Err(error);
            }
            (None, Some(lo), Some(hi)) => {
                self.require(Condition::Never(hi.binary(fault, lo)), error)
            }
            _ => {}
        }
        Ok(())
    }
}
