//! Formulas in a model's symbols.

use crate::exact::{Exact, Rigour, Symbolic};
use crate::lang::{Symbol, Symbols, Vars};
use crate::number::Interval;
use crate::{Error, Model, ModelSpec, Result};

/// The work of one derivation, and of its check at concrete values.
const STEPS: u64 = 200_000_000;
/// How often a symbol's range may be narrowed, as to `m > 1`.
const MOST_NARROWINGS: usize = 16;

/// A formula for an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Derivation {
    /// In the language of expressions, ready to be pasted into a claim.
    pub formula: String,
    /// What it needs besides a valid model, such as `m > 1`.
    pub conditions: Vec<String>,
}

impl ModelSpec {
    /// A formula for `expression`. A name that the model uses and nothing defines is a symbol, as are
    /// `m` unless it is given, and a name that is defined as `any`. A law may be `any` too.
    ///
    /// ```
    /// let model = latentcheck::ModelSpec::general("y ~ poisson(l)");
    /// let variance = model.derive("Var[sum((y - mean(y))^2) / (m - 1)]")?;
    /// assert_eq!(variance.formula, "l / m + 2 * l^2 / (m - 1)");
    /// assert_eq!(variance.conditions, ["m > 1"]);
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn derive(&self, expression: &str) -> Result<Derivation> {
        let (mut spec, mut symbols) = (self.clone(), Symbols { known: Vec::new(), is_open: true });
        spec.definitions.retain(|line| {
            let free = line.split_once('=').filter(|(_, value)| value.trim() == "any");
            symbols
                .known
                .extend(free.map(|(name, _)| Symbol::new(name.trim(), Interval::ALL, false)));
            free.is_none()
        });
        let m = Symbol::new("m", Interval::new(1.0, f64::INFINITY), true);
        symbols.known.extend(spec.m.is_none().then_some(m));
        let mut bounds = std::collections::BTreeMap::new();
        let mut narrowings = 0..MOST_NARROWINGS;
        loop {
            let model = spec.read_symbolic(symbols.clone())?;
            let (e, engine) = (model.scope.read(expression)?, Symbolic::new(&model, true, STEPS));
            let formula = engine.formula(&e);
            if let (Err(_), Some((symbol, bound)), Some(_)) =
                (&formula, engine.wish(), narrowings.next())
            {
                let bound = if symbol.is_whole { bound.floor() } else { bound };
                let least = if symbol.is_whole { bound + 1.0 } else { bound.next_up() };
                symbols.narrow(Symbol { range: Interval::new(least, f64::INFINITY), ..symbol });
                bounds.insert(symbol.name, format!("{} > {}", symbol.name, bound + 0.0));
                continue;
            }
            let concrete = concrete(&model, &spec)?;
            let formula = formula?;
            concrete.iter().try_for_each(|model| confirm(model, expression, &formula))?;
            let conditions = bounds.into_values().chain(engine.conditions()).collect();
            return Ok(Derivation { formula, conditions });
        }
    }
}

impl Model {
    /// [`ModelSpec::derive`] for the text of this model.
    pub fn derive(&self, expression: &str) -> Result<Derivation> {
        self.spec.derive(expression)
    }
}

/// A model with values for the symbols and laws for `any`, if a valid one is found. Where only m is a
/// symbol, it is an error if none is.
fn concrete(model: &Model, spec: &ModelSpec) -> Result<Option<Model>> {
    let is_variable = |name| model.any_laws().any(|any| any.values.name == name);
    let symbols = model.scope.symbols.iter().flat_map(|symbols| &symbols.known);
    let symbols: Vec<&Symbol> = symbols.filter(|symbol| !is_variable(symbol.name)).collect();
    let at = |mut spec: ModelSpec, are_small: bool| {
        for (symbol, k) in symbols.iter().zip(2..) {
            let is_small =
                !symbol.is_whole && symbol.range.lo < 0.1 && (are_small || symbol.range.hi <= 1.0);
            let value = if is_small {
                format!("{k}/{}", k + 9)
            } else {
                format!("{} + {k}", symbol.range.lo.max(0.0).floor())
            };
            spec = if symbol.name == "m" {
                spec.m(value)
            } else {
                spec.define(format!("{} = {value}", symbol.name))
            };
        }
        spec.build()
    };
    let instances = model.instances(spec).into_iter();
    let mut built = instances
        .flat_map(|spec| [false, true].into_iter().map(move |small| at(spec.clone(), small)));
    let is_concrete =
        symbols.iter().all(|symbol| symbol.name == "m") && model.any_vars() == Vars::NONE;
    if is_concrete { built.next().transpose() } else { Ok(built.find_map(Result::ok)) }
}

/// Reads the formula back, and compares it with the expression wherever fractions reach both.
fn confirm(model: &Model, expression: &str, formula: &str) -> Result<()> {
    let Ok(gap) = model.scope.read(&format!("({expression}) - ({formula})")) else { return Ok(()) };
    let gap = if gap.has(Vars::RANDOM) { gap.pow(2).expect() } else { gap };
    match Exact::new(model, Rigour::Fraction, STEPS / 50).fraction(&gap) {
        Ok(gap) if !gap.is_zero() => Err(Error::Disagreement(format!(
            "`{expression}` was derived as `{formula}`, which exact fractions refute"
        ))),
        _ => Ok(()),
    }
}
