//! Random expressions, as trees that print in the language.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use std::fmt;

pub enum Term {
    Fraction(i64, u64),
    Name(&'static str),
    /// An operator or a function.
    Call(&'static str, Vec<Term>),
    /// `E` or `Var` of one argument, or `Cov` of two, given keys and perhaps an event.
    Bracket(&'static str, Vec<Term>, Vec<&'static str>, Option<Box<Term>>),
}

use Term::{Bracket, Call, Fraction, Name};

impl Term {
    /// Whether it depends on the sample.
    pub fn has_sum(&self) -> bool {
        matches!(self, Call(name, args) if matches!(*name, "sum" | "mean") || args.iter().any(Self::has_sum))
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |terms: &[Term]| terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Fraction(top, bottom) => write!(f, "({top}/{bottom})"),
            Name(name) => write!(f, "{name}"),
            Call(name @ ("min" | "max" | "abs" | "if" | "sum" | "mean"), args) => {
                write!(f, "{name}({})", list(args))
            }
            Call(operator, args) => write!(f, "({} {operator} {})", args[0], args[1]),
            Bracket(name, args, keys, event) => {
                let given = keys
                    .iter()
                    .map(|key| key.to_string())
                    .chain(event.iter().map(|e| e.to_string()));
                let given = given.collect::<Vec<_>>().join(", ");
                write!(
                    f,
                    "{name}[{}{}{given}]",
                    list(args),
                    if given.is_empty() { "" } else { " | " }
                )
            }
        }
    }
}

/// What the leaves of a term are.
#[derive(Clone, Copy)]
pub enum Level {
    Subject,
    Sample,
    Both,
}

pub struct Writer(pub Pcg64);

impl Writer {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn number(&mut self) -> Term {
        let (top, bottom) =
            self.pick(&[(0, 1), (1, 1), (1, 1), (2, 1), (3, 1), (-1, 1), (1, 2), (1, 3), (3, 10)]);
        Fraction(top, bottom)
    }

    pub fn condition(&mut self, level: Level, depth: u32) -> Term {
        let right = if self.0.random_bool(0.6) { self.number() } else { self.term(level, depth) };
        let first = Call(
            self.pick(&["<", "<=", "==", ">", "!=", ">="]),
            vec![self.term(level, depth), right],
        );
        match self.0.random_bool(0.15) {
            true => Call(self.pick(&["and", "or"]), vec![first, self.condition(level, 0)]),
            false => first,
        }
    }

    fn leaf(&mut self, level: Level) -> Term {
        match (level, self.0.random_range(0..100)) {
            (Level::Both, share) => {
                self.leaf(if share < 60 { Level::Subject } else { Level::Sample })
            }
            (_, ..12) => self.number(),
            (Level::Subject, ..15) => Name("S2"),
            (Level::Subject, _) => {
                Name(self.pick(&["a", "a", "N", "N", "Y", "Y", "Ybar", "Ybar", "v"]))
            }
            (_, ..15) => Name("m"),
            (_, share) => {
                let term = if share < 88 {
                    self.term(Level::Subject, share / 70)
                } else {
                    self.term(Level::Both, 1)
                };
                Call(self.pick(&["sum", "mean"]), vec![term])
            }
        }
    }

    fn term(&mut self, level: Level, depth: u32) -> Term {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(level) };
        let first = self.term(level, depth);
        if matches!(level, Level::Subject) && self.0.random_bool(0.3) {
            let keys = self
                .pick(&["a", "a", "N", "Y", "Y", "Ybar", "a N", "a Y", "a Ybar", "N Y", "Y Ybar"]);
            let event = self.0.random_bool(0.2).then(|| Box::new(self.condition(level, 0)));
            return Bracket(
                self.pick(&["E", "E", "Var"]),
                vec![first],
                keys.split(' ').collect(),
                event,
            );
        }
        match self.0.random_range(0..100) {
            ..70 => Call(
                self.pick(&["+", "+", "-", "*", "*", "*", "/", "/", "min", "max"]),
                vec![first, self.term(level, depth)],
            ),
            70..80 => Call("^", vec![first, Fraction(self.pick(&[2, 2, 3, -1, -2]), 1)]),
            80..83 => Call("abs", vec![first]),
            83..90 => self.condition(level, depth),
            _ => Call("if", vec![self.condition(level, 0), first, self.term(level, depth)]),
        }
    }

    /// A constant of the model.
    pub fn query(&mut self) -> Term {
        let level =
            self.pick(&[Level::Subject, Level::Subject, Level::Sample, Level::Sample, Level::Both]);
        let depth =
            self.pick(if matches!(level, Level::Subject) { &[1, 2, 2, 3] } else { &[1, 1, 1, 2] });
        let (x, other) = (self.term(level, depth), self.pick(&[Level::Subject, Level::Sample]));
        match self.0.random_range(0..100) {
            ..65 => Bracket(self.pick(&["E", "E", "Var"]), vec![x], Vec::new(), None),
            65..80 => Bracket("Cov", vec![x, self.term(other, 1)], Vec::new(), None),
            _ => Bracket(
                self.pick(&["E", "Var"]),
                vec![x],
                Vec::new(),
                Some(Box::new(self.condition(other, 0))),
            ),
        }
    }
}
