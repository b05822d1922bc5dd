//! The short form of a model: a family, a prior and a law of sizes.
//!
//! It is read as `a ~ PRIOR; N ~ SIZE; obs[N] ~ FAMILY with mean a; Y = total(obs)`.

use super::read::Constraint::{Any, Positive, Whole};
use super::read::{Application, ModelReader, called, name_of};
use super::read_law::LawRole;
use super::spec::PartialModel;
use super::{Family, ModelSpec};
use crate::Result;
use crate::lang::{Efficiency, Expr, Head, Law, Scope, Syntax, Var, Vars};

const FAMILIES: [&str; 7] =
    ["bernoulli", "poisson", "normal(sd)", "gamma(shape)", "negbinomial(r)", "uniform", "constant"];

impl PartialModel {
    pub(super) fn short_form(&mut self, spec: &ModelSpec) -> Result<Family> {
        let symbols = self.scope.symbols.take();
        self.scope = Scope { symbols, ..Scope::short_form(self.scope.names.clone())? };
        let family =
            self.part("family", &spec.family, Vars::NONE, |reader, syntax| reader.family(syntax))?;
        self.scope.supplied = supplied(&family);
        let prior = self.part("prior", &spec.prior, Vars::NONE, |reader, syntax| {
            reader.prior(syntax, LawRole::Prior(&family))
        })?;
        self.declare(Var::A, prior);
        let fixed = self.part("size", &spec.size, Vars::NONE, |reader, syntax| {
            reader.column(syntax, Whole(0), "a fixed size")
        })?;
        match fixed {
            Some(sizes) => self.declare_column(Var::N, sizes),
            None => {
                let read =
                    |reader: &mut ModelReader, syntax: &Syntax| reader.law(syntax, LawRole::Size);
                let size = self.part("size", &spec.size, Var::A.into(), read)?;
                self.declare(Var::N, size);
            }
        }
        self.declare_observation([Var::OBS, Var::Y, Var::S2], family.law(), Var::N.into());
        Ok(family)
    }
}

impl ModelReader<'_> {
    fn family(&mut self, syntax: &Syntax) -> Result<Family> {
        let call = self.one_of(syntax, "family", &FAMILIES).map_err(|error| {
            match called(syntax, &["binomial"]) {
                Some(_) => {
                    error.cure("write `bernoulli`, and give the number of trials as the size")
                }
                None => error,
            }
        })?;
        if call.0.contains('(') {
            let [x] = self.parameters(syntax, call, [Positive])?;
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

    /// A law of `a` or, inside `natural`, of θ, which must lie where the family allows.
    fn prior(&mut self, syntax: &Syntax, role: LawRole) -> Result<Law> {
        let law = self.law(syntax, role)?;
        let (allowed, what) = match role {
            LawRole::Natural(family) => (family.thetas(), "θ"),
            LawRole::Prior(family) => (family.means(), "mean"),
            _ => return Ok(law),
        };
        let support = law.support();
        let is_at_edge = what == "θ" && law.atoms().iter().any(|x| !allowed.surrounds(x));
        if allowed.includes(&support) && !is_at_edge || law.vars().meets(Vars::SYMBOL) {
            return Ok(law);
        }
        let message =
            format!("this law ranges from {support}, but the family's {what} lies from {allowed}");
        let (quoted, limits) =
            (self.frame.quote(syntax), allowed.to_string().replace(" to ", ", "));
        let cure = format!("choose another law, or write `truncated({quoted}, {limits})`");
        Err(self.frame.error(syntax, message).cure(cure))
    }

    /// `natural` or `conjugate`.
    pub(super) fn of_family(
        &mut self,
        syntax: &Syntax,
        call: Application,
        role: LawRole,
    ) -> Result<Law> {
        let name = name_of(call.0);
        let LawRole::Prior(family) = role else {
            return Err(self
                .frame
                .error(syntax, format!("`{name}` cannot stand inside `natural`")));
        };
        let Some(map) = family.mean_of_theta() else {
            return Err(self.frame.error(syntax, format!("`{name}` needs an exponential family")));
        };
        if name == "natural" {
            let [law] = self.arguments(syntax, call)?;
            return Ok(Law::Mapped(
                Box::new(self.prior(law, LawRole::Natural(family))?),
                Box::new(map),
            ));
        }
        let ([n0, tau], means) = (self.parameters(syntax, call, [Positive, Any])?, family.means());
        let law =
            family.conjugate(&n0, &tau).filter(|_| means.surrounds(&tau) || tau.has(Vars::SYMBOL));
        law.map(Law::Continuous).ok_or_else(|| {
            let message = format!("`tau` must lie strictly inside {means}, but it is {tau}");
            self.frame.error(&call.1[1], message)
        })
    }
}

/// The names whose meaning depends on the family.
fn supplied(family: &Family) -> Vec<(&'static str, Result<Expr, String>)> {
    let a = Expr::from(Var::A);
    let theta = family.theta(&a);
    let score = theta.as_ref().map(|_| Expr::new(Head::PriorScore, [a.clone()]));
    let efficiency = |quantity, args| Ok(Expr::new(Head::Efficiency(quantity), args));
    let exponential = |name, meaning: Option<Expr>| {
        (name, meaning.ok_or_else(|| format!("`{name}` needs an exponential family")))
    };
    vec![
        ("v", Ok(family.variance())),
        exponential("theta", theta),
        exponential("prior_score", score),
        exponential("likelihood", family.likelihood()),
        ("efficiency_bound", efficiency(Efficiency::Bound, Vec::new())),
        ("joint_bound", efficiency(Efficiency::JointBound, Vec::new())),
        ("psi", efficiency(Efficiency::Psi, vec![a])),
    ]
}

/// The same names in a general model, in which they mean nothing.
pub fn unsupplied() -> Vec<(&'static str, Result<Expr, String>)> {
    let why =
        |name| format!("`{name}` needs a model in the short form: a family, a prior and a size");
    supplied(&Family::Constant).into_iter().map(|(name, _)| (name, Err(why(name)))).collect()
}
