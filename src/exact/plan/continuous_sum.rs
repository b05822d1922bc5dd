//! Functions of one sum of alike continuous variables, where that has a named law.

use super::Planner;
use super::sources::Sourced;
use super::subject::fresh;
use crate::Result;
use crate::lang::{Continuous, Expr, Law, Range, Var, Vars};
use crate::number::Op;

/// The most uniform variables whose sum is written as a piecewise polynomial.
const MOST_UNIFORMS: u64 = 100;

impl Planner<'_> {
    pub(super) fn by_closure(&self, sourced: &Sourced) -> Result<Option<Expr>> {
        let [source] = &sourced.sources[..] else { return Ok(None) };
        let (sum, var) = (Expr::from(source.var).sum(), fresh(sourced.statistic.vars())?);
        let f = sourced.statistic.rewrite(|e| (*e == sum).then(|| var.into()));
        let law = match &source.law {
            law if f.has(Vars::SAMPLE) || law.vars() != Vars::NONE => None,
            Law::Continuous(Continuous::Uniform { .. }) if self.model.m <= MOST_UNIFORMS => {
                self.work.spend(20 * self.model.m.pow(3))?;
                Some(irwin_hall(self.model.m as i64))
            }
            law => law.sum_of(&self.m()),
        };
        law.map(|law| self.over_law(&f, var, &law)).transpose()
    }
}

/// The law of the sum of `n` standard uniform variables. Its density at k + s, for s in (0, 1), is
/// Σ (−1)ʲ C(n, j) (s + k − j)ⁿ⁻¹ / (n − 1)! over j ≤ k, and is symmetric about n / 2.
fn irwin_hall(n: i64) -> Law {
    let choose = |n: i64, k: i64| Expr::from(n).binary(Op::Choose, k);
    let piece = |place: i64| {
        let (k, s) = (place.min(n - 1 - place), Expr::from(Var::Argument));
        let s = if k < place { 1 - s } else { s };
        let signed: Vec<Expr> = (0..=k).map(|j| choose(n, j) * (1 - j % 2 * 2)).collect();
        let (mut kernel, mut mass) = (Expr::from(0), Expr::from(0));
        for i in (0..n).rev() {
            let term = |j: i64| &signed[j as usize] * Expr::from(k - j).pow(n - 1 - i);
            let coefficient = choose(n - 1, i) * Expr::add_all((0..=k).map(term));
            (kernel, mass) = (kernel * &s + &coefficient, mass + coefficient / (i + 1));
        }
        let law = Continuous::Typed { kernel, range: Range::between(0.into(), 1.into()) };
        (mass / Expr::from(n - 1).unary(Op::Factorial), Law::Continuous(law).shifted(place.into()))
    };
    Law::Mix((0..n).map(piece).collect())
}
