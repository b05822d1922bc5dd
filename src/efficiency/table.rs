//! The law of the total at the largest size, for counts.

use super::linear::Fetch;
use super::setting::Experiment;
use crate::lang::{Counting, Expr, Var};
use crate::model::Family;
use crate::number::Op;
use crate::{Error, Result};

/// The most totals that are tabulated, and the most for their square times the number of sizes.
const MOST_TOTALS: usize = 2500;
const MOST_PRODUCTS: usize = 16_000_000;

/// E[`f`; the total is y] for each y, where `f` is a function of `a`.
pub fn column<'a, T: Fetch>(
    setting: &'a Experiment<'a>,
    f: &Expr,
) -> Result<impl Fn(usize) -> Result<T> + use<'a, T>> {
    let law =
        setting.model.family().total().ok_or_else(|| Error::out_of_reach("`Y` is no count"))?;
    let size = Expr::from(setting.largest() as i64);
    let plan =
        setting.engine.planner().at_counts(&|y| f * law.mass(y).substitute(Var::N, &size))?;
    Ok(move |y: usize| setting.value(&plan(y as i64)))
}

/// The chance, given `a`, that the total at the largest size is `count` or more, if it has no end.
pub fn beyond(setting: &Experiment, count: usize) -> Expr {
    let count = Expr::from(count as i64);
    let chance = match setting.model.family().total() {
        Some(Counting::Poisson { rate }) => rate.binary(Op::Pgamma, count),
        Some(Counting::NegBinomial { r, odds }) => {
            Expr::op(Op::Pbeta, [&odds / (1 + &odds), count, r])
        }
        _ => 0.into(),
    };
    chance.substitute(Var::N, &(setting.largest() as i64).into())
}

/// The masses of the total at the largest size, as far as they matter or the work allows.
pub fn masses<T: Fetch>(setting: &Experiment, mean: f64, variance: f64) -> Result<Vec<T>> {
    let too_many = || Error::out_of_reach("the totals are too many to tabulate");
    let (size, mass) = (setting.largest(), column(setting, &1.into())?);
    if *setting.model.family() == Family::Bernoulli {
        return if size > MOST_TOTALS { Err(too_many()) } else { (0..=size).map(mass).collect() };
    }
    let most = MOST_TOTALS.min((MOST_PRODUCTS / setting.sizes.len()).isqrt());
    if size as f64 * (mean + 3.0 * variance.sqrt()) > most as f64 {
        return Err(too_many());
    }
    let (mut masses, mut rest) = (Vec::new(), 1.0);
    for y in 0..most {
        let mass: T = mass(y)?;
        let part = mass.to_f64() * (y as f64 / size as f64 - mean).powi(2) / variance;
        masses.push(mass);
        rest -= part;
        if rest < 1e-10 && part * (y as f64) < 1e-18 {
            break;
        }
    }
    Ok(masses)
}
