//! Statistics that are no functions of plain sums, and so are left to the simulator's programs.

use super::jackknife::Why;
use super::sample::Sample;
use crate::Error;
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;

pub fn is_needed(statistic: &Expr) -> bool {
    statistic.contains(|e| {
        matches!(e.head(), Head::Root(_) | Head::OrderStat | Head::Prod | Head::Outer)
    })
}

/// Each subject's data, in the order of the rows.
pub fn subjects(sample: &Sample<f64>) -> Vec<[f64; 3]> {
    let alike = |(row, &copies): (usize, &f64)| {
        std::iter::repeat_n(sample.columns.each_ref().map(|column| column[row]), copies as usize)
    };
    sample.copies.iter().enumerate().flat_map(alike).collect()
}

/// Refuses a statistic that rests on a few subjects, whose jackknife does not settle as m grows
/// (Efron, 1982, The Jackknife, the Bootstrap and Other Resampling Plans, section 3.4).
pub fn require_smooth(statistic: &Expr) -> Result<(), Why> {
    let has_step = |e: &Expr| {
        let Some(root) = e.as_root() else { return false };
        let jumps = |op: Op| op.jumps() || root.is_maximum && op.kinks();
        e.contains(|e| e.has(Vars::SPARE) && e.is_op(jumps))
    };
    if statistic.contains(|e| *e.head() == Head::OrderStat) {
        Err("the jackknife is inconsistent for quantiles and extremes")
    } else if statistic.contains(has_step) {
        Err("the jackknife is inconsistent where an equation jumps, as a quantile's does")
    } else {
        Ok(())
    }
}

/// An error's own words.
pub fn reason(error: &Error) -> String {
    match error {
        Error::Undefined(why) | Error::OutOfReach(why) => why.clone(),
        _ => error.to_string().lines().next().unwrap_or_default().into(),
    }
}
