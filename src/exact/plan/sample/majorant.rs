//! What a rare event can add to the mean of a statistic.

use crate::exact::plan::Planner;
use crate::exact::poly::Poly;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Op, common_denominator};
use dashu_base::Abs;
use dashu_ratio::RBig;

impl Planner<'_> {
    /// A bound on E[|x|; A] in the chance of A, which is [`Var::Argument`], for a function x of `sums`.
    ///
    /// Let u be at least each of a subject's terms in magnitude, and |x| ≤ M(s) for a rising M wherever
    /// no sum exceeds s. Then x² ≤ Σ M(m u)² over the subjects, and Cauchy-Schwarz does the rest.
    pub(super) fn rare_share(&self, x: &Expr, sums: &[Expr]) -> Option<Expr> {
        let (range, chance) = (self.range(x), Expr::from(Var::Argument));
        if range.is_bounded() {
            return Some(Expr::float(range.most()) * chance);
        }
        let size = |term: &Expr| match self.range(term) {
            range if range.is_bounded() => Expr::float(range.most()),
            range if range.lo >= 0.0 => term.clone(),
            _ => 1 + term.pow(2),
        };
        let u = Expr::add_all(sums.iter().map(|sum| size(&sum.args()[0])));
        let square = self.mean(&self.above(x, &(u * self.m()))?.pow(2)).ok()?.opaque() * self.m();
        self.oracle.interval(&square).is_bounded().then(|| (square * chance.unary(Op::Abs)).sqrt())
    }

    /// A bound on |x| that rises with the bound `s` on its sums.
    fn above(&self, x: &Expr, s: &Expr) -> Option<Expr> {
        self.work.spend(1000).ok()?;
        let (range, above) = (self.range(x), |x| self.above(x, s));
        Some(match x.as_op() {
            _ if range.is_bounded() => Expr::float(range.most()),
            None if *x.head() == Head::Sum => s.clone(),
            Some((Op::Neg | Op::Abs | Op::Whole, [x])) => above(x)?,
            Some((Op::Sqrt | Op::Floor, [x])) => above(x)? + 1,
            Some((Op::Add | Op::Sub | Op::Min | Op::Max | Op::If, [.., x, y])) => {
                above(x)? + above(y)?
            }
            Some((Op::Mul, [x, y])) => above(x)? * above(y)?,
            Some((Op::Div, [x, y])) => above(x)? * self.above_reciprocal(y, s)?,
            Some((Op::Exp | Op::Expm1, [x])) => above(x)?.exp(),
            Some((Op::Log, [x])) => above(x)? + self.above_reciprocal(x, s)?,
            Some((Op::Log1p, [x])) => above(x)? + self.above_reciprocal(&(x + 1), s)?,
            Some((Op::Pow, [x, power])) => {
                let power = power.as_number()?;
                let base =
                    if *power > RBig::ZERO { above(x)? } else { self.above_reciprocal(x, s)? };
                (base + 1).pow(RBig::from(power.clone().abs().ceil()))
            }
            _ => return None,
        })
    }

    /// The same for 1/|x|, where x is not 0.
    fn above_reciprocal(&self, x: &Expr, s: &Expr) -> Option<Expr> {
        let (least, inner) = (self.range(x).least(), |x| self.above_reciprocal(x, s));
        Some(match x.as_op() {
            _ if least > 0.0 => 1 / Expr::float(least),
            Some((Op::Neg | Op::Abs, [x])) => inner(x)?,
            Some((Op::Sqrt, [x])) => inner(x)? + 1,
            Some((Op::Mul, [x, y])) => inner(x)? * inner(y)?,
            Some((Op::Div, [x, y])) => inner(x)? * self.above(y, s)?,
            // A polynomial in whole numbers is a multiple of one fraction.
            _ => {
                let poly = Poly::of(x, Vars::SAMPLE);
                let is_whole =
                    |(atom, power): &(Expr, i64)| *power > 0 && self.model.support.is_whole(atom);
                poly.0.keys().flatten().all(is_whole).then_some(())?;
                let coefficients =
                    poly.0.values().map(Expr::as_number).collect::<Option<Vec<_>>>()?;
                RBig::from(common_denominator(coefficients)).into()
            }
        })
    }
}
