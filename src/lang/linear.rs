//! Linear equations and quadratic objectives, solved as formulas.

use super::resolve::Resolver;
use super::{Expr, Head, Root, Var, Vars};
use crate::number::Op;
use dashu_ratio::RBig;
use foldhash::HashMap;
use std::collections::BTreeMap;

/// The coefficient of each product of at most two unknowns, which are given by their places in order.
type Quadratic = BTreeMap<Vec<usize>, Expr>;

struct Reader<'a> {
    resolver: &'a Resolver<'a>,
    unknowns: &'a [Var],
    done: HashMap<Expr, Quadratic>,
}

impl Resolver<'_> {
    /// The solution, if the system is linear and has no bounds. It has no value where the system
    /// is singular, or the objective is not strictly concave.
    pub(super) fn solved(&self, root: &Root, parts: &[Expr]) -> Option<Expr> {
        if !root.bounds.is_empty() {
            return None;
        }
        let n = root.unknowns.len();
        let mut reader =
            Reader { resolver: self, unknowns: &root.unknowns, done: HashMap::default() };
        let forms: Vec<Quadratic> = parts.iter().map(|e| reader.read(e)).collect::<Option<_>>()?;
        let of =
            |form: &Quadratic, key: &[usize]| form.get(key).cloned().unwrap_or_else(|| 0.into());
        if !root.is_maximum {
            let row = |form| (0..n).map(|j| of(form, &[j])).chain([-of(form, &[])]).collect();
            let is_linear = forms.iter().all(|form| degree(form) < 2);
            return is_linear
                .then(|| eliminate(forms.iter().map(row).collect(), true).0[root.which].clone());
        }
        // The gradient is 0 where minus the Hessian, times the unknowns, is the gradient at 0.
        let bend =
            |i: usize, j: usize| -of(&forms[0], &[i.min(j), i.max(j)]) * (1 + i64::from(i == j));
        let row = |i| (0..n).map(|j| bend(i, j)).chain([of(&forms[0], &[i])]).collect();
        let (solution, pivots) = eliminate((0..n).map(row).collect(), false);
        let guard = |x: Expr, pivot: &Expr| Expr::from(0).less(pivot).if_else(x, Expr::undefined());
        let value = solution[root.which].clone();
        Some(if reader.bends(&parts[0], false) {
            value
        } else {
            pivots.iter().rev().fold(value, guard)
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

impl Reader<'_> {
    fn is_free(&self, e: &Expr) -> bool {
        !e.has(self.unknowns.iter().copied().collect::<Vars>())
    }

    fn read(&mut self, e: &Expr) -> Option<Quadratic> {
        if self.is_free(e) {
            return Some([(Vec::new(), e.clone())].into());
        }
        if let Some(done) = self.done.get(e) {
            return Some(done.clone());
        }
        let form = match (e.head(), e.args()) {
            (Head::Var(var), _) => {
                [(vec![self.unknowns.iter().position(|known| known == var)?], 1.into())].into()
            }
            (Head::Op(Op::Neg), [x]) => map(self.read(x)?, |c| -c),
            (Head::Op(Op::Add), [x, y]) => plus(self.read(x)?, self.read(y)?),
            (Head::Op(Op::Sub), [x, y]) => plus(self.read(x)?, map(self.read(y)?, |c| -c)),
            (Head::Op(Op::Mul), [x, y]) => times(&self.read(x)?, &self.read(y)?)?,
            (Head::Op(Op::Pow), [x, k]) if k.is(2) => times(&self.read(x)?, &self.read(x)?)?,
            (Head::Op(Op::Div), [x, y]) if self.is_free(y) => {
                map(self.read(x)?, |c| c.binary(Op::Div, y))
            }
            (Head::Op(Op::If), [test, x, y]) if self.is_free(test) => plus(
                map(self.read(x)?, |c| test.if_else(c, 0)),
                map(self.read(y)?, |c| test.if_else(0, c)),
            ),
            (Head::Sum | Head::FixedSum, [x]) => map(self.read(x)?, |c| self.resolver.summed(c)),
            (Head::Total, [x, count]) => map(self.read(x)?, |c| {
                if c.has(Vars::OBSERVATION) { c.total(count) } else { c * count }
            }),
            (Head::Expect, [x]) => map(self.read(x)?, |c| c.expect()),
            _ => return None,
        };
        self.done.insert(e.clone(), form.clone());
        Some(form)
    }

    /// Whether, by its form, a quadratic is convex (`up`) or concave.
    fn bends(&mut self, e: &Expr, up: bool) -> bool {
        if self.read(e).is_some_and(|form| degree(&form) < 2) {
            return true;
        }
        match (e.head(), e.args()) {
            (Head::Op(Op::Pow), _) => up,
            (Head::Op(Op::Neg), [x]) => self.bends(x, !up),
            (Head::Op(op @ (Op::Add | Op::Sub)), [x, y]) => {
                self.bends(x, up) && self.bends(y, up == (*op == Op::Add))
            }
            (Head::Op(Op::Mul), [c, x] | [x, c]) | (Head::Op(Op::Div), [x, c])
                if c.as_number().is_some() || *c.head() == Head::Var(Var::M) =>
            {
                self.bends(x, up != c.as_number().is_some_and(|c| *c < RBig::ZERO))
            }
            (Head::Sum | Head::FixedSum | Head::Total | Head::Expect, [x, ..]) => self.bends(x, up),
            _ => false,
        }
    }
}

fn degree(form: &Quadratic) -> usize {
    form.keys().map(Vec::len).max().unwrap_or(0)
}

fn map(form: Quadratic, change: impl Fn(Expr) -> Expr) -> Quadratic {
    form.into_iter().map(|(key, c)| (key, change(c))).collect()
}

fn plus(mut form: Quadratic, more: impl IntoIterator<Item = (Vec<usize>, Expr)>) -> Quadratic {
    for (key, c) in more {
        let sum = form.get(&key).map_or(c.clone(), |known| known.binary(Op::Add, &c));
        form.insert(key, sum);
    }
    form
}

fn times(x: &Quadratic, y: &Quadratic) -> Option<Quadratic> {
    let product = |(left, c): (&Vec<usize>, &Expr), (right, d): (&Vec<usize>, &Expr)| {
        let mut key = [left.as_slice(), right].concat();
        key.sort_unstable();
        (key, c * d)
    };
    let products = x.iter().flat_map(|left| y.iter().map(move |right| product(left, right)));
    (degree(x) + degree(y) <= 2).then(|| plus(Quadratic::new(), products))
}
