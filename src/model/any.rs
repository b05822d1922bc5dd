//! Models with symbols and with laws that are `any`, and the concrete laws that stand in for those.

use super::read::{Application, ModelReader};
use super::read_law::LawRole;
use super::{Design, Model, ModelSpec};
use crate::lang::{Any, Expr, Head, Law, Symbol, Symbols, Syntax, Var, Vars};
use crate::number::Interval;
use crate::{Error, Result};

/// The laws that are tried for `any`, the simplest first: each atom's weight, and its place as a fraction.
/// They have every moment, and no atom at 0.
const TRIED: [&[(u8, i8, u8)]; 10] = [
    &[(1, 1, 1), (2, 2, 1)],
    &[(1, 1, 4), (1, 3, 4)],
    &[(1, -1, 1), (1, 2, 1)],
    &[(3, 1, 1), (2, 2, 1), (1, 5, 1)],
    &[(3, 1, 5), (2, 1, 2), (1, 9, 10)],
    &[(1, -3, 1), (1, -1, 2), (2, 1, 1)],
    &[(99, 1, 1), (1, 20, 1)],
    &[(9, 1, 100), (1, 99, 100)],
    &[(2, 2, 1), (1, 3, 1), (3, 4, 1), (1, 7, 1)],
    &[(1, 1, 7), (2, 1, 3), (3, 3, 5), (5, 5, 6)],
];

/// What a model holds for a symbolic m. It only keeps a planner from its shortcuts for one subject.
const SOME_M: u64 = 997;

impl ModelReader<'_> {
    /// `any`, or `any(...)` with the variables on which it may depend.
    pub(super) fn any(
        &mut self,
        syntax: &Syntax,
        (_, args): Application,
        role: LawRole,
    ) -> Result<Law> {
        let Some(symbols) = self.resolver.symbols() else {
            let error =
                self.frame.error(syntax, "`any` stands for every law, so it gives no number");
            return Err(error.cure("name a law, or use `derive` or `check`"));
        };
        if self.frame.quote(syntax) != self.frame.text.trim() {
            return Err(self.frame.error(syntax, "`any` stands alone").cure("write `y ~ any`"));
        }
        let (var, mut own) = (role.var(), symbols.clone());
        let end = |end: Option<Expr>, infinite| end.map_or(infinite, |x| x.constant::<f64>());
        let range = match role {
            LawRole::Size => Interval::new(1.0, f64::INFINITY),
            LawRole::Prior(family) => {
                let means = family.means();
                Interval::new(end(means.lo, f64::NEG_INFINITY), end(means.hi, f64::INFINITY))
            }
            _ => Interval::ALL,
        };
        let least = Symbol::new(&var.to_string(), range, matches!(role, LawRole::Size));
        own.narrow(least);
        self.resolver.met.push(least);
        let mut given = Vec::new();
        for arg in args {
            let x = self.formula(arg, self.earlier, "`any`")?;
            let Head::Var(parent) = x.head() else {
                let error = self.frame.error(arg, "`any` lists earlier variables");
                return Err(error.cure("write `any(a)`, or `any` for an independent variable"));
            };
            given.push((*parent, x));
        }
        Ok(Law::Any(Box::new(Any { var, values: own.get(least.name).unwrap_or(least), given })))
    }
}

impl ModelSpec {
    /// Reads the model with these symbols, `m` perhaps among them. The first reading finds the ranges
    /// that the laws demand, and the second uses them. Its requirements go unchecked: what is derived
    /// holds wherever the model is one.
    pub(crate) fn read_symbolic(&self, symbols: Symbols) -> Result<Model> {
        let mut symbols = self.read_with(Some(symbols))?.scope.symbols.unwrap_or_default();
        if let Some(empty) = symbols.known.iter().find(|symbol| symbol.range.is_undefined()) {
            return Err(Error::input(format!("no value of `{}` suits the model", empty.name)));
        }
        symbols.is_open = false;
        let mut model = self.read_with(Some(symbols.clone()))?;
        if !model.design.columns.is_empty() {
            symbols.known.retain(|symbol| symbol.name != "m");
        } else if symbols.get("m").is_some() {
            (model.m, model.design) = (SOME_M, Design::alike(SOME_M));
        }
        model.scope.symbols = Some(symbols);
        Ok(model)
    }

    /// Whether some law may be `any`, as far as the text tells.
    pub(crate) fn mentions_any(&self) -> bool {
        let mut texts = self.model.iter().chain([&self.prior, &self.size]);
        texts.any(|text| text.to_ascii_lowercase().contains("any"))
    }

    fn with_law(mut self, var: Var, law: String) -> Self {
        let Some(text) = &self.model else {
            *(if var == Var::A { &mut self.prior } else { &mut self.size }) = law;
            return self;
        };
        let change = |(_, line): (usize, String)| match line.split_once('~') {
            Some((left, _)) if left.split('[').next().map(str::trim) == Some(&var.to_string()) => {
                format!("{left}~ {law}")
            }
            _ => line,
        };
        let lines: Vec<String> = super::general::lines(text).into_iter().map(change).collect();
        Self { model: Some(lines.join("; ")), ..self }
    }
}

impl Model {
    /// The symbol of this name.
    pub(crate) fn symbol(&self, name: &str) -> Option<Symbol> {
        self.scope.symbols.as_ref()?.get(name)
    }

    pub(crate) fn any_laws(&self) -> impl Iterator<Item = &Any> {
        self.variables.iter().filter_map(|variable| match &variable.law {
            Law::Any(any) => Some(&**any),
            _ => None,
        })
    }

    pub(crate) fn any_vars(&self) -> Vars {
        self.any_laws().map(|any| any.var).collect()
    }

    /// `spec` with concrete laws for this model's `any`s, in several ways. Two variables get different laws.
    pub(crate) fn instances(&self, spec: &ModelSpec) -> Vec<ModelSpec> {
        let choices: Vec<_> = self.any_laws().map(|any| (any.var, tried(any))).collect();
        let count = choices.iter().map(|(_, laws)| laws.len()).max().unwrap_or(1);
        let instance = |k: usize| {
            choices.iter().enumerate().try_fold(spec.clone(), |spec, (i, (var, laws))| {
                Some(spec.with_law(*var, laws.iter().cycle().nth(k + i)?.clone()))
            })
        };
        (0..count).filter_map(instance).collect()
    }
}

/// The laws that suit `any`, as text. Where it has parents, they move the weight between its ends.
fn tried(any: &Any) -> Vec<String> {
    let fits = |&(_, top, bottom): &(u8, i8, u8)| {
        any.values.range.contains(f64::from(top) / f64::from(bottom))
            && (bottom == 1 || !any.values.is_whole)
    };
    let point = |&(_, top, bottom): &(u8, i8, u8)| {
        format!("point({})", Expr::fraction(top.into(), bottom.into()))
    };
    let law = |atoms: &&[(u8, i8, u8)]| {
        if any.given.is_empty() {
            let total: u64 = atoms.iter().map(|atom| u64::from(atom.0)).sum();
            let part = |atom: &(u8, i8, u8)| {
                format!("{}: {}", Expr::fraction(atom.0.into(), total), point(atom))
            };
            return format!("mix({})", atoms.iter().map(part).collect::<Vec<_>>().join(", "));
        }
        let parents = any.given.iter().zip(1..).map(|((_, x), k): (_, i64)| k * x);
        let weight = format!("1 / (1 + ({})^2)", Expr::add_all(parents) + 1);
        format!(
            "mix({weight}: {}, 1 - {weight}: {})",
            point(&atoms[0]),
            point(&atoms[atoms.len() - 1])
        )
    };
    TRIED.iter().filter(|atoms| atoms.iter().all(fits)).map(law).collect()
}
