//! Linear equations and quadratic objectives, solved as formulas.

use super::resolve::Resolver;
use super::{Expansion, Expr, Head, LeafRule, Poly, Root, Var, Vars};
use crate::number::Op;
use dashu_ratio::RBig;

impl Resolver<'_> {
    /// The solution, if the system is linear and has no bounds. It has no value where the system
    /// is singular, or the objective is not strictly concave.
    pub(super) fn solved(&self, root: &Root, parts: &[Expr]) -> Option<Expr> {
        if !root.bounds.is_empty() {
            return None;
        }
        let most = if root.is_maximum { 2 } else { 1 };
        let rule: LeafRule =
            &|expansion, e| self.polynomial(expansion, e).filter(|x| x.degree() <= 2);
        let mut expansion = Expansion::new(root.unknowns.iter().copied().collect(), rule);
        let forms = parts.iter().map(|e| expansion.of(e).filter(|form| form.degree() <= most));
        let forms: Vec<Poly> = forms.collect::<Option<_>>()?;
        let unknowns: Vec<Expr> = root.unknowns.iter().map(|&var| var.into()).collect();
        let slope = |form: &Poly, x: &Expr| form.coefficient(&vec![(x.clone(), 1)]);
        if !root.is_maximum {
            let row = |form: &Poly| {
                let right = -form.coefficient(&Vec::new());
                unknowns.iter().map(|x| slope(form, x)).chain([right]).collect()
            };
            return Some(eliminate(forms.iter().map(row).collect(), true).0[root.which].clone());
        }
        // The gradient is 0 where minus the Hessian, times the unknowns, is the gradient at 0.
        let bend = |x: &Expr, y: &Expr| {
            if x == y {
                -forms[0].coefficient(&vec![(x.clone(), 2)]) * 2
            } else {
                -forms[0].coefficient(&vec![(x.min(y).clone(), 1), (x.max(y).clone(), 1)])
            }
        };
        let row = |x| unknowns.iter().map(|y| bend(x, y)).chain([slope(&forms[0], x)]).collect();
        let (solution, pivots) = eliminate(unknowns.iter().map(row).collect(), false);
        let guard = |x: Expr, pivot: &Expr| Expr::from(0).less(pivot).if_else(x, Expr::undefined());
        let value = solution[root.which].clone();
        Some(if bends(&mut expansion, &parts[0], false) {
            value
        } else {
            pivots.iter().rev().fold(value, guard)
        })
    }

    /// Sums and expectations are linear, so the unknowns come out of them.
    fn polynomial(&self, expansion: &mut Expansion, e: &Expr) -> Option<Poly> {
        Some(match (e.head(), e.args()) {
            (Head::Sum | Head::FixedSum, [x]) => expansion.of(x)?.map(|c| self.summed(c.clone())),
            (Head::Total, [x, count]) => expansion
                .of(x)?
                .map(|c| if c.has(Vars::OBSERVATION) { c.total(count) } else { c * count }),
            (Head::Expect, [x]) => expansion.of(x)?.map(Expr::expect),
            _ => expansion.arithmetic(e)?,
        })
    }
}

/// The solution and the pivots, by Gaussian elimination on rows that end in their right sides.
/// Nothing is cancelled, so a pivot of 0 leaves every unknown without a value. With `may_swap`, a
/// row whose pivot is 0 first has later rows added to it.
pub fn eliminate(mut rows: Vec<Vec<Expr>>, may_swap: bool) -> (Vec<Expr>, Vec<Expr>) {
    let n = rows.len();
    let less = |x: &Expr, factor: &Expr, y: &Expr| x.binary(Op::Sub, factor.binary(Op::Mul, y));
    for k in 0..n {
        for i in (k + 1..n).filter(|_| may_swap) {
            let is_zero = rows[k][k].equals(0);
            rows[k] =
                (0..=n).map(|j| is_zero.if_else(&rows[k][j] + &rows[i][j], &rows[k][j])).collect();
        }
        for i in k + 1..n {
            let factor = rows[i][k].binary(Op::Div, &rows[k][k]);
            rows[i] = (0..=n).map(|j| less(&rows[i][j], &factor, &rows[k][j])).collect();
        }
    }
    let mut solution = vec![Expr::from(0); n];
    for k in (0..n).rev() {
        let rest = (k + 1..n).fold(rows[k][n].clone(), |x, j| less(&x, &rows[k][j], &solution[j]));
        solution[k] = rest.binary(Op::Div, &rows[k][k]);
    }
    (solution, (0..n).map(|k| rows[k][k].clone()).collect())
}

/// Whether, by its form, a quadratic is convex (`up`) or concave.
fn bends(expansion: &mut Expansion, e: &Expr, up: bool) -> bool {
    if expansion.of(e).is_some_and(|form| form.degree() < 2) {
        return true;
    }
    match (e.head(), e.args()) {
        (Head::Op(Op::Pow), _) => up,
        (Head::Op(Op::Neg), [x]) => bends(expansion, x, !up),
        (Head::Op(op @ (Op::Add | Op::Sub)), [x, y]) => {
            bends(expansion, x, up) && bends(expansion, y, up == (*op == Op::Add))
        }
        (Head::Op(Op::Mul), [c, x] | [x, c]) | (Head::Op(Op::Div), [x, c])
            if c.as_number().is_some() || *c.head() == Head::Var(Var::M) =>
        {
            bends(expansion, x, up != c.as_number().is_some_and(|c| *c < RBig::ZERO))
        }
        (Head::Sum | Head::FixedSum | Head::Total | Head::Expect, [x, ..]) => {
            bends(expansion, x, up)
        }
        _ => false,
    }
}
