//! Splits a summand into products of what a subject owns and what the sample shares.
//!
//! Deleting a subject changes the shared factors, but only drops a term from the sums of the owned
//! ones. Each statistic T is first written T₀ + (T − T₀), with T₀ its value on the whole sample, so
//! that a power such as (Ybar − mu1)² expands about its centre and does not cancel.

use crate::lang::{Expansion, Expr, LeafRule, Monomial, Poly, Var, Vars};
use crate::number::Op;
use std::cell::RefCell;
use std::iter::repeat_n;

const MOST_TERMS: usize = 32;
const MOST_FACTORS: i64 = 8;

/// One product in the split summand.
pub struct SplitTerm {
    /// Depends on the subject alone.
    pub own: Expr,
    /// The factors that depend on the sample. One that cannot be split, such as
    /// 1/(between + s2/N), depends on the subject too.
    pub shared: Expr,
}

/// Whether deleting a subject can change `expr` for the others.
pub fn is_shared(expr: &Expr) -> bool {
    expr.has(Vars::SAMPLE | Var::M)
}

/// Terms that add up to `summand`. `value` gives that of a statistic on the whole sample.
pub fn separate(summand: &Expr, value: impl FnMut(&Expr) -> f64) -> Vec<SplitTerm> {
    let value = RefCell::new(value);
    let centred = |statistic: &Expr| {
        let centre =
            Some(value.borrow_mut()(statistic)).filter(|x| x.is_finite()).map(Expr::float)?;
        Some(Poly::atom(&statistic.binary(Op::Sub, &centre), 1).plus(Poly::constant(centre)))
    };
    let is_small = |poly: &Poly| poly.0.len() <= MOST_TERMS && poly.degree() <= MOST_FACTORS;
    let rule: LeafRule = &|expansion, e| {
        let poly = if e.has(Vars::SUBJECT) { split(expansion, e) } else { centred(e) };
        Some(poly.filter(is_small).unwrap_or_else(|| Poly::atom(e, 1)))
    };
    let poly = Expansion::new(Vars::SAMPLE | Var::M, rule).of(summand).unwrap_or_default();
    let term = |(monomial, own): (Monomial, Expr)| {
        let factors = monomial.iter().flat_map(|(atom, power)| repeat_n(atom, *power as usize));
        SplitTerm { own, shared: factors.fold(1.into(), |all: Expr, x| all.binary(Op::Mul, x)) }
    };
    poly.0.into_iter().map(term).collect()
}

/// Besides the usual arithmetic, a shared divisor or condition becomes a factor.
fn split(expansion: &mut Expansion, e: &Expr) -> Option<Poly> {
    let mut times = |x: &Expr, factor: Expr| expansion.of(x)?.times(&Poly::atom(&factor, 1));
    match e.as_op()? {
        (Op::Div, [x, y]) if is_shared(y) => times(x, Expr::from(1).binary(Op::Div, y)),
        (Op::If, [test, x, y]) if is_shared(test) => {
            Some(times(x, test.if_else(1, 0))?.plus(times(y, test.if_else(0, 1))?))
        }
        (Op::Pow, [_, k]) if !(1..=MOST_FACTORS).contains(&k.as_integer()?) => None,
        _ => expansion.arithmetic(e),
    }
}
