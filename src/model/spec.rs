//! A model as text, and the reading of it.

use super::design::Runs;
use super::read::ModelReader;
use super::{Design, Model, Requirement, Support, Variable};
use crate::lang::{Expr, Frame, Law, Resolver, Scope, Symbols, Syntax, Var, Vars, parse_law};
use crate::task::checkpoint;
use crate::{Error, Result};

/// A model as a user writes it. [`ModelSpec::build`] checks it.
///
/// ```
/// use latentcheck::ModelSpec;
///
/// let spec = ModelSpec::new("bernoulli", "beta(p, 3)").size("uniform(1, 5)").m(25).define("p = 2");
/// assert_eq!(spec.build()?.m(), 25);
///
/// let trial = ModelSpec::general("arm ~ fixed(30: 0, 20: 1); y ~ normal(arm, 1)");
/// assert_eq!(trial.build()?.m(), 50);
/// # Ok::<(), latentcheck::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ModelSpec {
    /// The lines that describe one subject, such as `x ~ normal(0, 1); y ~ poisson(exp(x))`. They
    /// take the place of `family`, `prior` and `size`.
    pub model: Option<String>,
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
        let (size, definitions) = ("1".into(), Vec::new());
        Self { model: None, family, prior, size, m: None, given: None, definitions }
    }

    /// One subject, described by lines such as `x ~ normal(0, 1); y ~ poisson(exp(x))`.
    pub fn general(model: impl ToString) -> Self {
        Self { model: Some(model.to_string()), ..Self::new("", "") }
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

    /// The general form on one line, without its comments.
    pub(crate) fn model_line(&self) -> Option<String> {
        let text = self.model.as_ref()?;
        if !text.contains(['\n', '#']) {
            return Some(text.clone());
        }
        let lines = super::general::lines(text).into_iter().map(|(_, line)| line);
        Some(lines.collect::<Vec<_>>().join("; "))
    }

    /// Reads the model, leaving its requirements unchecked.
    pub(crate) fn read(&self) -> Result<Model> {
        self.read_with(None)
    }

    pub(crate) fn read_with(&self, symbols: Option<Symbols>) -> Result<Model> {
        checkpoint();
        let mut reading = PartialModel::new();
        reading.scope.symbols = symbols;
        self.definitions.iter().try_for_each(|line| reading.scope.names.define(line))?;
        let short = match &self.model {
            Some(_) if !self.family.is_empty() || !self.prior.is_empty() || self.size != "1" => {
                let error = Error::input("`model` takes the place of `family`, `prior` and `size`");
                return Err(error.cure("give either a model, or a family and a prior"));
            }
            Some(text) => reading.general_form(text).map(|()| None)?,
            None => Some(reading.short_form(self)?),
        };
        let m = self.m.as_ref().map(|m| {
            reading.part("m", m, Vars::NONE, |reader, syntax| reader.whole(syntax, 1, "m"))
        });
        let m = m.transpose()?;
        let given = self.given.as_ref().map(|given| {
            reading.part("given", given, Vars::SUBJECT, |reader, syntax| {
                reader.formula(syntax, Vars::SUBJECT, "`given`")
            })
        });
        let given = given.transpose()?.map_or(1.into(), |event| event.truth());
        let PartialModel { scope, requirements, variables, support, mut design, .. } = reading;
        if design.columns.is_empty() {
            design = Design::alike(m.unwrap_or(1));
        } else {
            self.require_plain_design(design.m(), m)?;
        }
        Ok(Model {
            m: design.m(),
            variables,
            design,
            given,
            support,
            short,
            scope,
            requirements,
            spec: self.clone(),
            shared: Default::default(),
        })
    }

    /// Refuses a design beside another m, or beside `given`.
    fn require_plain_design(&self, listed: u64, m: Option<u64>) -> Result<()> {
        let (place, text, what) = self
            .model
            .as_ref()
            .map_or(("size", &self.size, "sizes"), |text| ("model", text, "values"));
        let start = text.to_ascii_lowercase().find("fixed").unwrap_or(0);
        let refuse =
            |why, cure| Err(Error::input(why).at(text, start..start + 5).cure(cure).within(place));
        match m {
            Some(m) if m != listed => {
                refuse(format!("`fixed` lists {listed} {what}, but m is {m}"), "leave m out")
            }
            _ if self.given.is_some() => refuse(
                format!("`fixed` {what} cannot be combined with `given`"),
                "use a law in place of `fixed`, or `truncated` in place of `given`",
            ),
            _ => Ok(()),
        }
    }
}

/// A model as far as it has been read.
pub(super) struct PartialModel {
    pub scope: Scope,
    pub variables: Vec<Variable>,
    pub design: Design,
    columns: Vec<(Var, Runs)>,
    support: Support,
    requirements: Vec<Requirement>,
}

impl PartialModel {
    fn new() -> Self {
        Self {
            scope: Scope::default(),
            variables: Vec::new(),
            design: Design::alike(1),
            columns: Vec::new(),
            support: Support::default(),
            requirements: Vec::new(),
        }
    }

    /// Reads `text`, whose parameters may depend on the variables `earlier`.
    pub fn part<T>(
        &mut self,
        place: &str,
        text: &str,
        earlier: Vars,
        read: impl FnOnce(&mut ModelReader, &Syntax) -> Result<T>,
    ) -> Result<T> {
        let mut reader = ModelReader {
            resolver: Resolver::new(&self.scope),
            frame: Frame::top(text),
            earlier,
            support: &self.support,
            design: &self.design,
            requirements: Vec::new(),
        };
        let part = parse_law(text)
            .and_then(|syntax| read(&mut reader, &syntax))
            .map_err(|e| e.within(place))?;
        let ModelReader { resolver: Resolver { used, met, .. }, requirements, .. } = reader;
        self.scope.in_model.extend(used);
        if let Some(symbols) = &mut self.scope.symbols {
            met.into_iter().for_each(|symbol| symbols.narrow(symbol));
        }
        let placed = |r: Requirement| Requirement { error: r.error.within(place), ..r };
        self.requirements.extend(requirements.into_iter().map(placed));
        Ok(part)
    }

    pub fn declare(&mut self, var: Var, law: Law) {
        self.push([Variable { var, law, copies: None }]);
    }

    pub fn declare_column(&mut self, var: Var, values: Runs) {
        self.columns.push((var, values));
        self.design = Design::new(&self.columns);
        self.scope.columns = self.design.vars();
        self.declare(var, Law::Column);
    }

    /// Declares an observation with its total and its sample variance.
    pub fn declare_observation(&mut self, [var, total, variance]: [Var; 3], law: Law, count: Expr) {
        self.scope.counts.push((var, count.clone()));
        self.push([
            Variable { var, law, copies: Some(count) },
            Variable { var: total, law: Law::Total(var), copies: None },
            Variable { var: variance, law: Law::SampleVariance(var), copies: None },
        ]);
    }

    fn push(&mut self, variables: impl IntoIterator<Item = Variable>) {
        self.variables.extend(variables);
        self.support = Support::of(&self.variables, &self.design);
    }
}
