//! The steps that rest on a law found in double precision, whose errors are estimated.

use super::contour::ChiSquares;
use super::fourier::{IndependentSum, TermPiece};
use super::integral::{ChangeOfVariable, U};
use super::{Env, Runner};
use crate::Result;
use crate::lang::{Expr, Integral, Inverted, Summand, Tape, digest};
use crate::number::{Ball, Op, Real, Rounded};

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn between(&self, ends: [&Expr; 2], env: Env<T>) -> Result<T> {
        self.estimated_if(true);
        let (x, y) = (self.value(ends[0], env)?.to_ball(), self.value(ends[1], env)?.to_ball());
        Ok(T::from_ball(&x.hull(&y)))
    }

    pub(super) fn invert(
        &self,
        law: &Inverted,
        at: &Expr,
        is_density: bool,
        env: Env<T>,
    ) -> Result<T> {
        self.estimated_if(true);
        let at = self.value(at, env)?;
        if !at.to_f64().is_finite() {
            return Ok(if at.is_known() { T::from_ball(&Ball::UNKNOWN) } else { at });
        }
        let value = match law {
            Inverted::ChiSquares { terms, variance } => {
                let terms = terms.iter().map(|term| term.each_ref().map(Expr::constant)).collect();
                let law = ChiSquares { terms, variance: variance.constant() };
                let (lo, hi) = at.to_ball().bounds_f64();
                if is_density {
                    law.at(at.to_f64(), true, self.work)?
                } else {
                    law.at(lo, false, self.work)?.hull(&law.at(hi, false, self.work)?)
                }
            }
            Inverted::Sum(summands) => {
                let known = self.memo.sums.borrow_mut().remove(&digest(law));
                let mut sum = known.map_or_else(|| self.sum_of(summands), Ok)?;
                let density = sum.density(at.to_f64(), self.bits, self.work)?;
                self.memo.sums.borrow_mut().insert(digest(law), sum);
                density
            }
        };
        Ok(T::from_ball(&value))
    }

    fn sum_of(&self, summands: &[Summand]) -> Result<IndependentSum> {
        let constant = |e: &Expr| Ok(self.value(e, None)?.to_ball());
        let piece = |(weight, Integral { var, law, range, integrand }): &(Expr, Integral)| {
            let chart = ChangeOfVariable::of(law, range);
            let density = chart.apply(&law.kernel(&(*var).into()), *var) * &chart.slope;
            let tape = Tape::new(&[density, chart.apply(integrand, *var)], |e| !e.has(U));
            let inputs =
                tape.inputs.iter().map(|e| (*e != U.into()).then(|| constant(e)).transpose());
            let weight = constant(&(weight / law.normaliser().unwrap_or_else(|| 1.into())))?;
            Ok(TermPiece {
                inputs: inputs.collect::<Result<_>>()?,
                log_weight: weight.unary(Op::Log).to_f64(),
                tape,
            })
        };
        let mut sum = IndependentSum::default();
        for Summand { copies, pieces } in summands {
            sum.terms.push((*copies as f64, pieces.iter().map(piece).collect::<Result<_>>()?));
        }
        Ok(sum)
    }
}
