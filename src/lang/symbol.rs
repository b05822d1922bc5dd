//! Symbols: names that stand for every value in a range.

use super::{Expr, Head, Range};
use crate::number::Interval;
use std::hash::{Hash, Hasher};

/// A name, and the values that it may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Symbol {
    pub name: &'static str,
    pub range: Interval,
    pub is_whole: bool,
}

/// The symbols of a model, and under their own names the values of the variables whose law is `any`.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    pub known: Vec<Symbol>,
    /// Whether a name that nothing defines becomes a symbol.
    pub is_open: bool,
}

impl Symbol {
    pub fn new(name: &str, range: Interval, is_whole: bool) -> Self {
        Self { name: super::intern(name), range, is_whole }
    }

    pub fn ends(&self) -> Range {
        let end = |x: f64| x.is_finite().then(|| Expr::float(x));
        Range { lo: end(self.range.lo), hi: end(self.range.hi) }
    }
}

impl Symbols {
    pub fn get(&self, name: &str) -> Option<Symbol> {
        self.known.iter().copied().find(|symbol| symbol.name == name)
    }

    /// Adds a symbol, or keeps of a known one the values that both allow.
    pub fn narrow(&mut self, symbol: Symbol) {
        let Some(own) = self.known.iter_mut().find(|own| own.name == symbol.name) else {
            return self.known.push(symbol);
        };
        (own.range, own.is_whole) = (own.range.meet(symbol.range), own.is_whole || symbol.is_whole);
        if own.is_whole {
            own.range = Interval::new(own.range.lo.ceil(), own.range.hi.floor());
        }
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name, self.range.lo.to_bits(), self.range.hi.to_bits(), self.is_whole).hash(state);
    }
}

impl From<Symbol> for Expr {
    fn from(symbol: Symbol) -> Self {
        Self::new(Head::Symbol(Box::new(symbol)), [])
    }
}
