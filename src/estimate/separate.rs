//! Splits a summand into products of what a subject owns and what the sample shares.
//!
//! Deleting a subject changes the shared factors, but only drops a term from the sums of the owned
//! ones. Each statistic T is first written T₀ + (T − T₀), with T₀ its value on the whole sample, so
//! that a power such as (Ybar − mu1)² expands about its centre and does not cancel.

use crate::lang::{Expr, Var, Vars};
use crate::number::Op;
use foldhash::HashMap;

const MOST_TERMS: usize = 32;
const MOST_FACTORS: usize = 8;

/// One product in the split summand.
#[derive(Clone)]
pub struct Term {
    /// Depends on the subject alone.
    pub own: Expr,
    /// The factors that depend on the sample, sorted. One that cannot be split, such as
    /// 1/(between + s2/N), depends on the subject too.
    shared: Vec<Expr>,
}

impl Term {
    pub fn shared(&self) -> Expr {
        self.shared.iter().fold(1.into(), |product: Expr, factor| product.binary(Op::Mul, factor))
    }
}

/// Whether deleting a subject can change `expr` for the others.
pub fn is_shared(expr: &Expr) -> bool {
    expr.has(Vars::SAMPLE | Var::M)
}

/// Terms that add up to `summand`. `value` gives that of a statistic on the whole sample.
pub fn separate(summand: &Expr, mut value: impl FnMut(&Expr) -> f64) -> Vec<Term> {
    let is_mixed = |e: &Expr| is_shared(e) && e.has(Vars::SUBJECT);
    let mut done: HashMap<Expr, Vec<Term>> = HashMap::default();
    for e in Expr::postorder(std::slice::from_ref(summand), is_mixed) {
        let terms = if !is_shared(&e) {
            Some(vec![Term { own: e.clone(), shared: Vec::new() }])
        } else if is_mixed(&e) {
            combine(&e, &done)
        } else {
            Some(value(&e)).filter(|x| x.is_finite()).map(Expr::float).map(|centre| {
                vec![whole(e.binary(Op::Sub, &centre)), Term { own: centre, shared: Vec::new() }]
            })
        };
        let is_small = |terms: &Vec<Term>| {
            terms.len() <= MOST_TERMS && terms.iter().all(|term| term.shared.len() <= MOST_FACTORS)
        };
        let terms = terms.map(collect).filter(is_small).unwrap_or_else(|| vec![whole(e.clone())]);
        done.insert(e, terms);
    }
    done.remove(summand).unwrap_or_default()
}

fn whole(factor: Expr) -> Term {
    Term { own: 1.into(), shared: vec![factor] }
}

/// The terms of an operation, from those of its arguments, if it distributes over them.
fn combine(expr: &Expr, done: &HashMap<Expr, Vec<Term>>) -> Option<Vec<Term>> {
    let (op, args) = expr.as_op()?;
    let each = |arg: &Expr, change: &dyn Fn(&Expr) -> Expr| -> Vec<Term> {
        done[arg].iter().map(|term| Term { own: change(&term.own), ..term.clone() }).collect()
    };
    let times = |arg: &Expr, factor: Expr| product(&done[arg], &[whole(factor)]);
    Some(match (op, args) {
        (Op::Neg, [x]) => each(x, &|own| -own),
        (Op::Add, [x, y]) => [done[x].clone(), done[y].clone()].concat(),
        (Op::Sub, [x, y]) => [done[x].clone(), each(y, &|own| -own)].concat(),
        (Op::Mul, [x, y]) => product(&done[x], &done[y]),
        (Op::Div, [x, y]) if !is_shared(y) => each(x, &|own| own.binary(Op::Div, y)),
        (Op::Div, [x, y]) => times(x, Expr::from(1).binary(Op::Div, y)),
        (Op::Pow, [x, power]) => {
            let power = power.as_integer().filter(|k| (1..=MOST_FACTORS as i64).contains(k))?;
            (1..power).try_fold(done[x].clone(), |terms, _| {
                (terms.len() <= MOST_TERMS).then(|| collect(product(&terms, &done[x])))
            })?
        }
        (Op::If, [test, x, y]) if !is_shared(test) => {
            [each(x, &|own| test.if_else(own, 0)), each(y, &|own| test.if_else(0, own))].concat()
        }
        (Op::If, [test, x, y]) => {
            [times(x, test.if_else(1, 0)), times(y, test.if_else(0, 1))].concat()
        }
        _ => return None,
    })
}

fn product(left: &[Term], right: &[Term]) -> Vec<Term> {
    let pair = |x: &Term, y: &Term| {
        let mut shared = [&x.shared[..], &y.shared[..]].concat();
        shared.sort_unstable();
        Term { own: x.own.binary(Op::Mul, &y.own), shared }
    };
    left.iter().flat_map(|x| right.iter().map(move |y| pair(x, y))).collect()
}

/// Adds up the terms that have the same shared factors.
fn collect(terms: Vec<Term>) -> Vec<Term> {
    let mut distinct: Vec<Term> = Vec::new();
    for term in terms.into_iter().filter(|term| !term.own.is(0)) {
        match distinct.iter_mut().find(|known| known.shared == term.shared) {
            Some(known) => known.own = known.own.binary(Op::Add, term.own),
            None => distinct.push(term),
        }
    }
    distinct
}
