//! Polynomials as expressions, and expressions as polynomials.

use crate::lang::{Expr, Var};
use crate::number::Op;

/// The highest degree of an expression that is taken apart.
const MOST_DEGREE: usize = 60;

/// The polynomial in `x` with these coefficients, from the constant up.
pub fn horner(coefficients: impl DoubleEndedIterator<Item = Expr>, x: &Expr) -> Expr {
    coefficients.rev().fold(0.into(), |sum, coefficient| sum * x + coefficient)
}

/// The coefficients of `e` in `var`, from the constant up, if by its form it is a polynomial.
pub fn polynomial(e: &Expr, var: Var) -> Option<Vec<Expr>> {
    let product = |x: &[Expr], y: &[Expr]| -> Vec<Expr> {
        let at = |k: usize| {
            let terms =
                x.iter().enumerate().filter_map(|(i, x)| Some(x * y.get(k.checked_sub(i)?)?));
            Expr::add_all(terms)
        };
        (0..x.len() + y.len() - 1).map(at).collect()
    };
    let pairwise = |x: &[Expr], y: &[Expr], join: &dyn Fn(Expr, Expr) -> Expr| -> Vec<Expr> {
        let at = |list: &[Expr], k: usize| list.get(k).cloned().unwrap_or_else(|| 0.into());
        (0..x.len().max(y.len())).map(|k| join(at(x, k), at(y, k))).collect()
    };
    let mut done: foldhash::HashMap<Expr, Vec<Expr>> = Default::default();
    for e in Expr::postorder(std::slice::from_ref(e), |e| e.has(var)) {
        let mut terms = match e.as_op() {
            _ if !e.has(var) => vec![e.clone()],
            _ if e == var.into() => vec![0.into(), 1.into()],
            Some((Op::Neg, [x])) => done[x].iter().map(|x| -x).collect(),
            Some((Op::Add, [x, y])) => pairwise(&done[x], &done[y], &|x, y| x + y),
            Some((Op::Sub, [x, y])) => pairwise(&done[x], &done[y], &|x, y| x - y),
            Some((Op::Mul, [x, y])) => product(&done[x], &done[y]),
            Some((Op::Div, [x, y])) if !y.has(var) => done[x].iter().map(|x| x / y).collect(),
            Some((Op::If, [c, x, y])) if !c.has(var) => {
                pairwise(&done[x], &done[y], &|x, y| if x == y { x } else { c.if_else(x, y) })
            }
            Some((Op::Pow, [x, y])) => {
                let power = usize::try_from(y.as_integer()?).ok()?;
                (power.checked_mul(done[x].len())? <= 2 * MOST_DEGREE).then_some(())?;
                (0..power).fold(vec![1.into()], |all, _| product(&all, &done[x]))
            }
            _ => return None,
        };
        while terms.len() > 1 && terms[terms.len() - 1].is(0) {
            terms.pop();
        }
        (terms.len() <= MOST_DEGREE + 1).then_some(())?;
        done.insert(e, terms);
    }
    done.remove(e)
}
