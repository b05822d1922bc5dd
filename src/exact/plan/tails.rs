//! Signs that a moment which no exact route reaches is finite, or may not be.

use super::Planner;
use super::defined::{is_transparent, smoothly, write_out};
use crate::exact::poly::Poly;
use crate::lang::{Expr, Var, Vars};
use crate::number::{Ball, Interval, Op, Real};
use crate::{Error, Result};
use dashu_base::Sign;

impl Planner<'_> {
    /// Whether, by its form, the lowered `x` has every moment: it has no pole, grows no faster than a
    /// power, and so do the sizes under a prior that has every moment.
    pub fn has_light_tails(&self, x: &Expr) -> bool {
        let can_vanish = |y: &Expr| {
            y.has(Vars::RANDOM)
                && smoothly(&self.collapse(y), self.continuous())
                && self.range(y).contains(0.0)
        };
        let is_wild = |e: &Expr| match e.as_op().filter(|_| e.has(Vars::RANDOM)) {
            Some((Op::Div, [_, y]) | (Op::Log | Op::Lgamma | Op::Digamma, [y])) => can_vanish(y),
            Some((Op::Pow, [x, y])) if let Some(power) = y.as_number() => {
                power.sign() == Sign::Negative && can_vanish(x)
            }
            Some((
                Op::Pow
                | Op::Exp
                | Op::Expm1
                | Op::Log1p
                | Op::Factorial
                | Op::Choose
                | Op::Qnorm
                | Op::Qt
                | Op::Qgamma
                | Op::Polygamma,
                _,
            )) => !self.range(e).is_bounded(),
            _ => false,
        };
        let is_heavy = |law: &&crate::lang::Law| matches!(law, crate::lang::Law::Continuous(law) if law.tail_index().is_some() || law.normaliser().is_none() && !law.support().is_bounded());
        !Expr::postorder(std::slice::from_ref(x), is_transparent).iter().any(is_wild)
            && !self
                .model
                .variables
                .iter()
                .any(|variable| variable.law.leaves().iter().any(is_heavy))
    }

    /// Refuses an expression of one subject that has no absolute mean, although its mean over the
    /// observations or the sizes may cancel and hide that.
    pub(super) fn require_absolute_mean(&self, x: &Expr) -> Result<()> {
        let can_cancel = self.model.short.is_some()
            && x.has(Var::A)
            && x.has(Var::N | Var::Y | Var::S2)
            && !x.has(Vars::SAMPLE)
            && !x.has_step_in(Vars::SUBJECT);
        let is_unbounded_both_ways =
            |range: Interval| range.lo == f64::NEG_INFINITY && range.hi == f64::INFINITY;
        if !can_cancel
            || !is_unbounded_both_ways(self.range(x))
            || !Poly::of(x, Var::Y | Var::S2).is_plain()
            || self.has_light_tails(x)
        {
            return Ok(());
        }
        let size = self.mean_given(&x.pow(2), &1.into(), Var::A | Var::N)?.unary(Op::Abs).sqrt();
        match self.mean(&size).and_then(|mean| self.sign(&mean)) {
            Err(Error::Infinite(_)) if x.has(Var::Y | Var::S2) => {
                Err(Error::out_of_reach(format!("`{x}` may have no absolute mean")))
            }
            Err(Error::Infinite(_)) => Err(Error::Infinite(format!("`{x}` has no absolute mean"))),
            _ => Ok(()),
        }
    }

    /// A denominator in the lowered `x` that passes continuously through 0, if there is one.
    pub fn pole(&self, x: &Expr) -> Option<Expr> {
        let is_continuous = |e: &Expr| smoothly(&self.collapse(e), self.continuous());
        let happens = |indicator: Expr| self.may_happen(&indicator).unwrap_or(false);
        let denominators = Expr::postorder(std::slice::from_ref(x), is_transparent)
            .into_iter()
            .filter_map(|e| match e.as_op()? {
                (Op::Div, [_, y]) => Some(y.clone()),
                (Op::Pow, [x, y]) if y.as_integer().is_some_and(i64::is_negative) => {
                    Some(x.clone())
                }
                _ => None,
            });
        denominators
            .filter(is_continuous)
            .find(|y| happens(y.less(0)) && happens(Expr::from(0).less(y)))
    }

    /// The power of one subject's mean with which the lowered `x` grows, as that mean runs away
    /// and the other subjects stay ordinary.
    pub fn degree_in_mean(&self, x: &Expr) -> Option<f64> {
        const BITS: [i64; 2] = [64, 128];
        let (family, sizes) = (self.model.short.as_ref()?, self.range(&Var::N.into()));
        let n = Expr::float(sizes.lo.max(2.0).min(sizes.hi));
        let subject = |e: &Expr, a: &Expr| {
            let typical =
                e.substitute(Var::S2, &family.variance()).substitute(Var::Y, &(&n * Var::A));
            typical.substitute(Var::N, &n).substitute(Var::A, a)
        };
        let [near, far] = BITS.map(|bits| {
            let large = Expr::from(2).pow(bits);
            let total =
                |term: &Expr| subject(term, &large) + subject(term, &1.into()) * (self.m() - 1);
            Some(subject(&write_out(x, &total), &large).constant::<Ball>())
                .filter(Ball::is_known)
                .map(|value| value.log2_upper())
        });
        Some(((far? - near?) / (BITS[1] - BITS[0]) as f64 * 64.0).round() / 64.0)
    }
}
