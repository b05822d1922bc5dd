//! Nested sums that are made of ranks, and so cost a sort.

use super::passes::enclosing;
use crate::lang::{Expr, Head, Vars};
use crate::model::Model;
use crate::number::{Interval, Op};

/// Up to this many subjects, vector loops over all pairs are quicker than sorting.
const FEW: u64 = 128;
/// The most products into which a term is multiplied out.
const MOST_PIECES: usize = 16;

/// For each enclosing subject, the total weight of the subjects whose key is below its limit.
pub struct Rank {
    pub key: Expr,
    pub weight: Expr,
    pub limit: Expr,
    /// `Less` or `LessEq`.
    pub op: Op,
}

impl Rank {
    /// Reads a sum in the form that [`as_ranks`] gives.
    pub fn of(sum: &Expr, m: u64) -> Option<Self> {
        let term = sum.args().first().filter(|_| *sum.head() == Head::Sum && m > FEW)?;
        let (weight, test) = match term.as_op()? {
            (Op::Mul, [weight, test]) => (weight.clone(), test),
            _ => (1.into(), term),
        };
        let (op @ (Op::Less | Op::LessEq), [key, limit]) = test.as_op()? else { return None };
        let is_apart = !(key.vars() | weight.vars()).meets(Vars::OUTER) && is_outer(limit);
        is_apart.then(|| Self { key: key.clone(), weight, limit: enclosing(limit), op })
    }
}

fn is_outer(e: &Expr) -> bool {
    !e.has(Vars::SUBJECT)
}

/// A factor of the enclosing subject, one of the inner subject, and perhaps a comparison of the two.
#[derive(Clone)]
struct PairTerm {
    outer: Expr,
    inner: Expr,
    test: Option<Expr>,
}

/// `e` with each nested sum written in weighted ranks, where it can be.
pub fn as_ranks(e: &Expr, model: &Model) -> Expr {
    e.rewrite(|e| {
        if model.m <= FEW || !e.has(Vars::SAMPLE | Vars::MODEL) {
            return Some(e.clone());
        }
        let term = e.args().first().filter(|x| *e.head() == Head::Sum && x.has(Vars::OUTER))?;
        let pieces = pieces(&as_ranks(term, model), model)?;
        let sums = pieces.into_iter().map(|PairTerm { outer, inner, test }| {
            let term = test.map_or(inner.clone(), |test| inner.binary(Op::Mul, test));
            enclosing(&outer).binary(Op::Mul, term.sum())
        });
        sums.reduce(|x, y| x.binary(Op::Add, y))
    })
}

/// `term` as a sum of pieces.
fn pieces(term: &Expr, model: &Model) -> Option<Vec<PairTerm>> {
    let one = PairTerm { outer: 1.into(), inner: 1.into(), test: None };
    if !term.has(Vars::OUTER) {
        return Some(vec![PairTerm { inner: term.clone(), ..one }]);
    } else if is_outer(term) {
        return Some(vec![PairTerm { outer: term.clone(), ..one }]);
    }
    let of = |e: Expr| pieces(&e, model);
    // A branch that is not taken may have no value, which a product would pass on.
    let is_defined = |e: &Expr| !model.support.range_with(e, &|_| Interval::ALL).maybe_undefined;
    let found = match term.as_op()? {
        (Op::Add, [x, y]) => [pieces(x, model)?, pieces(y, model)?].concat(),
        // A total less a rank would cancel.
        (Op::Sub, [one, test])
            if one.is(1)
                && let Some((op @ (Op::Less | Op::LessEq), [x, y])) = test.as_op() =>
        {
            of(y.binary(if op == Op::Less { Op::LessEq } else { Op::Less }, x))?
        }
        (Op::Sub, [x, y]) => [pieces(x, model)?, of(y.binary(Op::Mul, -1))?].concat(),
        (Op::Neg, [x]) => of(x.binary(Op::Mul, -1))?,
        (Op::Div, [x, y]) if !x.is(1) => of(x.binary(Op::Mul, Expr::from(1).binary(Op::Div, y)))?,
        (Op::Mul, [x, y]) => product(&pieces(x, model)?, &pieces(y, model)?)?,
        (Op::If, [test, x, y]) if test.is_indicator() && is_defined(x) && is_defined(y) => {
            of(test * x + (1 - test) * y)?
        }
        (Op::Equal, [x, y]) => of(x.at_most(y) - x.less(y))?,
        (op @ (Op::Less | Op::LessEq), [x, y]) if !x.has(Vars::OUTER) && is_outer(y) => {
            vec![PairTerm { test: Some(x.binary(op, y)), ..one }]
        }
        (op @ (Op::Less | Op::LessEq), [x, y]) if is_outer(x) && !y.has(Vars::OUTER) => {
            vec![PairTerm { test: Some((-y).binary(op, -x)), ..one }]
        }
        _ => return None,
    };
    // Without a comparison, multiplying out gains nothing that is worth the digits it may lose.
    let is_rank = found.iter().any(|piece| piece.test.is_some());
    (found.len() <= MOST_PIECES && (is_rank || found.len() == 1)).then_some(found)
}

fn product(left: &[PairTerm], right: &[PairTerm]) -> Option<Vec<PairTerm>> {
    let times = |x: &PairTerm, y: &PairTerm| {
        (x.test.is_none() || y.test.is_none()).then(|| PairTerm {
            outer: x.outer.binary(Op::Mul, &y.outer),
            inner: x.inner.binary(Op::Mul, &y.inner),
            test: x.test.clone().or(y.test.clone()),
        })
    };
    left.iter().flat_map(|x| right.iter().map(move |y| times(x, y))).collect()
}
