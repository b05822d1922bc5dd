//! `efficiency_bound`: which method serves which model.

use super::cells::ThinningTable;
use super::linear::{Fetch, dot, total, whole};
use super::polynomials;
use super::setting::Experiment;
use super::span::Span;
use crate::exact::Rigour;
use crate::lang::{Expr, Var};
use crate::number::{Ball, BigBall, Op, Rational, Real};
use crate::{Error, Result};

/// Where the data have endless outcomes, a span that fixes this many digits is left as it is.
const ENOUGH_DIGITS: u32 = 10;

/// The least variance of an estimator of `mu` from one subject that is unbiased under every prior:
/// a fraction, or a ball that holds both sides of the narrowest span found.
pub fn efficiency_bound(setting: &Experiment, digits: u32) -> Result<Expr> {
    let (a, n) = (Expr::from(Var::A), Expr::from(Var::N));
    let noise = setting.model.family().variance().expect();
    let is_silent = matches!(setting.value::<Ball>(&noise), Ok(noise) if noise.is_zero());
    let seen = Expr::from(0).less(&n).expect();
    // No estimator does better than it would if every subject had the largest size.
    let floor = if setting.is_bounded {
        (a.cov(&a) + &noise / setting.largest() as i64) / seen
    } else {
        a.cov(&a) / seen
    };
    if is_silent || setting.is_bounded && setting.sizes.len() == 1 {
        return Ok(floor);
    }
    if setting.engine.rigour() == Rigour::Fraction {
        if !setting.is_finite() {
            return Err(Error::out_of_reach(
                "the bound is known to be a fraction only for Bernoulli data of bounded size",
            ));
        }
        return Ok(Span::of(&ThinningTable::<Rational>::new(setting)?.least_variance()?)?.written());
    }
    let mut span = Span::between(&setting.value(&floor)?, &linear_variance(setting)?)?;
    let mut narrow = |found: Result<Span>| match found {
        Err(Error::OutOfReach(_)) => Ok(None),
        found => span.narrow(found?).map(|()| Some(span.clone())),
    };
    if setting.is_bounded && setting.model.family().total().is_some() {
        let mut known =
            narrow(ThinningTable::<Ball>::new(setting).and_then(|l| l.span(&l.descend()?)))?;
        for bits in [1, 2, 4].map(|factor| factor * (64 + digits * 10 / 3).max(128)) {
            if !setting.is_finite() || known.as_ref().is_none_or(|known| known.fixes(digits)) {
                break;
            }
            let wide =
                || ThinningTable::<BigBall>::new(setting).and_then(|l| l.span(&l.eliminate()?));
            known = narrow(BigBall::with_precision(bits, wide))?;
        }
    }
    if !span.fixes(ENOUGH_DIGITS) {
        polynomials::narrow(setting, &mut span, ENOUGH_DIGITS)?;
    }
    Ok(span.written())
}

/// The variance of the best weighted mean of the subjects' averages, over the listed sizes.
fn linear_variance(setting: &Experiment) -> Result<Ball> {
    let precisions = average_variances::<Ball>(setting)?.into_iter().map(|v| Ball::ONE.div(&v));
    Ok(dot(&setting.shares()?, &precisions.collect::<Vec<_>>()).binary(Op::Pow, &Ball::float(-1.0)))
}

/// The variance of `Ybar` at each size.
pub(super) fn average_variances<T: Fetch>(setting: &Experiment) -> Result<Vec<T>> {
    let a = Expr::from(Var::A);
    let between: T = setting.value(&a.cov(&a))?;
    let within: T = setting.value(&setting.model.family().variance().expect())?;
    Ok(setting.sizes.iter().map(|&n| total([between.clone(), within.div(&whole(n))])).collect())
}
