//! Expressions as polynomials in some of their variables, which are called active.

use super::build::cancel;
use super::{Expr, Head, Polynomial, PowerProduct, Var, Vars};
use crate::number::Op;
use foldhash::HashMap;

/// The highest power that is multiplied out, and the highest degree of [`Expr::coefficients`].
const MOST_POWER: i64 = 60;

/// Sorted atoms and their powers, which may be negative. An atom is an active variable, or any
/// part that depends on one and is no polynomial.
pub type Monomial = Vec<(Expr, i64)>;

/// A coefficient has no active variable and is never expanded, so that a centred factor such as
/// `a - c` stays centred.
pub type Poly = Polynomial<Monomial, Expr>;

impl PowerProduct for Monomial {
    const MOST_PAIRS: usize = 4000;

    fn times(&self, other: &Self) -> Option<Self> {
        let mut powers = self.clone();
        for (atom, power) in other {
            match powers.binary_search_by(|(known, _)| known.cmp(atom)) {
                Ok(at) => powers[at].1 = powers[at].1.checked_add(*power)?,
                Err(at) => powers.insert(at, (atom.clone(), *power)),
            }
        }
        powers.retain(|(_, power)| *power != 0);
        Some(powers)
    }
}

impl Poly {
    pub fn atom(e: &Expr, power: i64) -> Self {
        Self::term(vec![(e.clone(), power)], 1.into())
    }

    /// Removes the term in this power of `atom` alone, and returns its coefficient.
    pub fn take(&mut self, atom: impl Into<Expr>, power: i64) -> Expr {
        self.0.remove(&vec![(atom.into(), power)]).unwrap_or_else(|| 0.into())
    }

    /// The most factors in a monomial.
    pub fn degree(&self) -> i64 {
        let factors = |monomial: &Monomial| monomial.iter().map(|(_, power)| power).sum();
        self.0.keys().map(factors).max().unwrap_or(0)
    }
}

/// Gives the polynomial of a part that has an active variable, or nothing if there is none. It
/// leaves to [`Expansion::arithmetic`] whatever it has no way of its own for.
pub type LeafRule<'a> = &'a dyn Fn(&mut Expansion, &Expr) -> Option<Poly>;

pub struct Expansion<'a> {
    pub active: Vars,
    rule: LeafRule<'a>,
    /// Adds or divides two coefficients.
    combine: fn(Op, Expr, Expr) -> Expr,
    done: HashMap<u128, Option<Poly>>,
}

impl<'a> Expansion<'a> {
    /// For what a user typed: x − x and x / x stay in a coefficient, as x may have no value.
    pub fn new(active: Vars, rule: LeafRule<'a>) -> Self {
        Self { combine: |op, x, y| x.binary(op, y), ..Self::cancelling(active, rule) }
    }

    /// For what is known to be defined.
    pub fn cancelling(active: Vars, rule: LeafRule<'a>) -> Self {
        Self { active, rule, combine: cancel, done: HashMap::default() }
    }

    pub fn of(&mut self, e: &Expr) -> Option<Poly> {
        if !e.has(self.active) {
            return Some(Poly::constant(e));
        }
        if let Some(Some(done)) = self.done.get(&e.digest()) {
            return Some(done.clone());
        }
        let poly = (self.rule)(self, e)?;
        // Few parts recur, so only those that have are copied.
        self.done.entry(e.digest()).and_modify(|kept| *kept = Some(poly.clone())).or_default();
        Some(poly)
    }

    /// Expands a variable, or an operation that distributes over sums.
    pub fn arithmetic(&mut self, e: &Expr) -> Option<Poly> {
        if let Head::Var(_) = e.head() {
            return Some(Poly::atom(e, 1));
        }
        let combine = self.combine;
        let sum = |mut sum: Poly, more: Poly| {
            for (monomial, coefficient) in more.0 {
                sum.add_by(monomial, coefficient, |x, y| combine(Op::Add, x, y));
            }
            sum
        };
        Some(match e.as_op()? {
            (Op::Neg, [x]) => self.of(x)?.negated(),
            (Op::Add, [x, y]) => sum(self.of(x)?, self.of(y)?),
            (Op::Sub, [x, y]) => sum(self.of(x)?, self.of(y)?.negated()),
            (Op::Mul, [x, y]) => self.of(x)?.times(&self.of(y)?)?,
            (Op::Div, [x, y]) if !y.has(self.active) => {
                self.of(x)?.map(|c| combine(Op::Div, c.clone(), y.clone()))
            }
            (Op::Pow, [x, k]) => self.of(x)?.power(k.as_integer().filter(|&k| k <= MOST_POWER)?)?,
            (Op::If, [test, x, y]) if !test.has(self.active) => sum(
                self.of(x)?.map(|c| test.if_else(c, 0)),
                self.of(y)?.map(|c| test.if_else(0, c)),
            ),
            _ => return None,
        })
    }
}

impl Expr {
    /// The coefficients in `var`, from the constant up, if by its form this is a polynomial.
    pub fn coefficients(&self, var: Var) -> Option<Vec<Expr>> {
        let rule: LeafRule =
            &|expansion, e| expansion.arithmetic(e).filter(|x| x.degree() <= MOST_POWER);
        let mut poly = Expansion::cancelling(var.into(), rule).of(self)?;
        let constant = poly.take_constant();
        let higher = (1..=poly.degree()).map(|power| poly.take(var, power));
        Some([constant].into_iter().chain(higher).collect())
    }

    /// The polynomial in `x` with these coefficients, from the constant up.
    pub fn horner(coefficients: impl DoubleEndedIterator<Item = Expr>, x: &Expr) -> Expr {
        coefficients.rev().fold(0.into(), |sum, coefficient| sum * x + coefficient)
    }
}
