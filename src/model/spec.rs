//! A model as text, and the reading of it.

use super::read::Reader;
use super::{Family, Model, Requirement, Size};
use crate::lang::{
    Efficiency, Expr, Frame, Head, Names, Resolver, Scope, Syntax, Var, Vars, parse,
};
use crate::{Error, Result};

/// A model as a user writes it. [`ModelSpec::build`] checks it.
///
/// ```
/// use latentcheck::ModelSpec;
///
/// let spec = ModelSpec::new("bernoulli", "beta(p, 3)").size("uniform(1, 5)").m(25).define("p = 2");
/// assert_eq!(spec.build()?.m(), 25);
/// # Ok::<(), latentcheck::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ModelSpec {
    /// The law of one observation given the latent mean, such as `poisson`.
    pub family: String,
    /// The law of the latent mean `a`, such as `gamma(2, 0.5)`.
    pub prior: String,
    /// The law of a subject's size `N`, such as `1 + poisson(3)`.
    pub size: String,
    /// The number of subjects: by default 1, or as many as `fixed` lists.
    pub m: Option<String>,
    /// A condition on each subject, such as `N >= 1`.
    pub given: Option<String>,
    /// Names and functions, such as `w = sqrt(N)`, for the model and for expressions about it.
    pub definitions: Vec<String>,
}

impl ModelSpec {
    /// One subject of size 1.
    pub fn new(family: impl ToString, prior: impl ToString) -> Self {
        let (family, prior) = (family.to_string(), prior.to_string());
        Self { family, prior, size: "1".into(), m: None, given: None, definitions: Vec::new() }
    }

    /// Sets the law of the sizes.
    pub fn size(self, size: impl ToString) -> Self {
        Self { size: size.to_string(), ..self }
    }

    /// Sets the number of subjects.
    pub fn m(self, m: impl ToString) -> Self {
        Self { m: Some(m.to_string()), ..self }
    }

    /// Conditions each subject on an event.
    pub fn given(self, event: impl ToString) -> Self {
        Self { given: Some(event.to_string()), ..self }
    }

    /// Defines a name or a function.
    pub fn define(mut self, definition: impl ToString) -> Self {
        self.definitions.push(definition.to_string());
        self
    }

    /// Reads the model, leaving its requirements unchecked.
    pub(crate) fn read(&self) -> Result<Model> {
        let mut names = Names::default();
        self.definitions.iter().try_for_each(|line| names.define(line))?;
        let mut state =
            Reading { scope: Scope { names, ..Scope::default() }, requirements: Vec::new() };
        let family = state.part("family", &self.family, |reader, syntax| reader.family(syntax))?;
        state.scope.supplied = supplied(&family);
        let prior = state
            .part("prior", &self.prior, |reader, syntax| reader.prior(syntax, &family, false))?;
        let size = state.part("size", &self.size, |reader, syntax| reader.size(syntax))?;
        let m = self
            .m
            .as_ref()
            .map(|m| state.part("m", m, |reader, syntax| reader.whole(syntax, 1, "m")));
        let mut m = m.transpose()?;
        let given = self.given.as_ref().map(|given| {
            state.part("given", given, |reader, syntax| {
                reader.formula(syntax, Vars::SUBJECT, "`given`")
            })
        });
        let given = given.transpose()?.map_or(1.into(), |event| event.truth());
        let Reading { mut scope, requirements } = state;
        if let Size::Fixed(groups) = &size {
            let listed = groups.iter().map(|(_, subjects)| subjects).sum();
            let refuse = |why: String, cure| {
                Err(Error::input(why).at(&self.size, 0..5).cure(cure).within("size"))
            };
            if let Some(m) = m.replace(listed).filter(|&m| m != listed) {
                return refuse(
                    format!("`fixed` lists {listed} sizes, but m is {m}"),
                    "leave m out",
                );
            }
            if self.given.is_some() {
                return refuse(
                    "`fixed` sizes cannot be combined with `given`".into(),
                    "use a law of sizes",
                );
            }
            scope.fixed = true;
        }
        Ok(Model {
            family,
            prior,
            size,
            m: m.unwrap_or(1),
            given,
            scope,
            requirements,
            spec: self.clone(),
            shared: Default::default(),
        })
    }
}

struct Reading {
    scope: Scope,
    requirements: Vec<Requirement>,
}

impl Reading {
    fn part<T>(
        &mut self,
        place: &str,
        text: &str,
        read: impl FnOnce(&mut Reader, &Syntax) -> Result<T>,
    ) -> Result<T> {
        let (resolver, frame) = (Resolver::new(&self.scope), Frame::top(text));
        let mut reader = Reader { resolver, frame, may_vary: false, requirements: Vec::new() };
        let part = parse(text)
            .and_then(|syntax| read(&mut reader, &syntax))
            .map_err(|e| e.within(place))?;
        let Reader { resolver: Resolver { used, .. }, requirements, .. } = reader;
        self.scope.in_model.extend(used);
        let placed = |r: Requirement| Requirement { error: r.error.within(place), ..r };
        self.requirements.extend(requirements.into_iter().map(placed));
        Ok(part)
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
