//! The difference between the estimates of two groups, which may share subjects.

use super::analysis::GroupEstimate;
use super::jackknife::spread_of;
use super::subjects::Group;
use crate::estimate::interval::{Ends, Interval, SamplingLaw, wilson};
use crate::estimate::mixture::bisect;
use crate::estimate::{MeanOptions, Row};
use crate::number::{Op, apply_f64};
use libm::{exp, hypot};

/// The first estimate less the second, with an interval and the test that agrees with it.
pub fn difference(
    sides: [(&Group, &GroupEstimate); 2],
    is_binary: bool,
    options: &MeanOptions,
) -> Row {
    let [(first, x), (second, y)] = sides;
    let Some((from, less)) = x.row.value.zip(y.row.value) else {
        return Row::none(&x.row.quantity, "one of the groups has no estimate");
    };
    let value = from - less;
    let row = Row::new(&x.row.quantity, value, "the difference between the groups");
    let Some((of_x, of_y)) = x.spread.zip(y.spread) else {
        return row.remark("no standard error, for want of one in the groups");
    };
    let partner = |id: &u32| second.ids.binary_search(id).ok();
    let pairs = if options.nested { 0 } else { first.ids.iter().filter_map(partner).count() };
    let is_default = options.interval == Interval::Auto;
    let is_unvarying = if is_default { of_x.se.min(of_y.se) } else { of_x.se + of_y.se } == 0.0;
    let trials = x.trials.zip(y.trials);
    let (row, spread, rule) = if pairs > 0 {
        // A subject in both groups moves both estimates.
        let mut influences: Vec<f64> = y.influences.iter().map(|influence| -influence).collect();
        for (id, &influence) in first.ids.iter().zip(&x.influences) {
            match partner(id) {
                Some(at) => influences[at] += influence,
                None => influences.push(influence),
            }
        }
        let spread = spread_of(&influences, &vec![1.0; influences.len()]);
        let row =
            row.remark("paired by id; if these are different subjects, set the option `nested`");
        let rounding = f64::EPSILON * from.abs().max(less.abs()) / spread.freedom.sqrt();
        if spread.se <= rounding + 1e-12 * (of_x.se + of_y.se) {
            return row.remark("no one subject changes it, so there is no interval");
        }
        (row, SamplingLaw { freedom: of_x.freedom.min(of_y.freedom), ..spread }, options.interval)
    } else if is_unvarying && let Some(trials) = trials {
        // Welch's rule would take a group without events to have a rate of exactly 0.
        let rates = [(from, trials.0, of_x.freedom), (less, trials.1, of_y.freedom)];
        let (lower, upper) = newcombe(rates, options.level.alpha());
        // The p-value is the alpha at which an end reaches 0. Quantiles of tinier ones may overflow.
        let misses_zero = |(lower, upper): Ends| lower > 0.0 || upper < 0.0;
        let p_value = exp(bisect(-700.0, 0.0, |x| (!misses_zero(newcombe(rates, exp(x)))).into()));
        let row = row.with_se(hypot(of_x.se, of_y.se));
        return row.with_interval("newcombe", (lower, upper)).with_p_value(p_value);
    } else if of_x.se + of_y.se > 0.0 {
        // Cumulants add, and the degrees of freedom are Welch's.
        let se = hypot(of_x.se, of_y.se);
        let third = |side: SamplingLaw| side.skewness * (side.se / se).powi(3);
        let share = |side: SamplingLaw| (side.se / se).powi(4) / side.freedom;
        let (skewness, freedom) = (third(of_x) - third(of_y), 1.0 / (share(of_x) + share(of_y)));
        let rule = if is_binary && is_default { Interval::Student } else { options.interval };
        (row, SamplingLaw { se, skewness, freedom }, rule)
    } else {
        return row.remark("no interval, as neither group varies");
    };
    let (name, ends, p_value) = spread.interval(value, rule, options.level.t(spread.freedom));
    let name = if pairs > 0 { name } else { &name.replace("student", "welch") };
    let most = if is_default && trials.is_some() { 1.0 } else { f64::INFINITY };
    let ends = (ends.0.max(-most), ends.1.min(most));
    row.with_se(spread.se).with_interval(name, ends).with_p_value(p_value)
}

/// Newcombe's (1998) interval for the first rate less the second: the reaches of their own Wilson
/// intervals add in quadrature. Each rate comes with its trials and its degrees of freedom.
fn newcombe(rates: [(f64, f64, f64); 2], alpha: f64) -> Ends {
    let [x, y] = rates.map(|(p, trials, freedom)| {
        let (lower, upper) = wilson(p, trials, apply_f64(Op::Qt, alpha / 2.0, freedom, 0.0));
        (p - lower, upper - p)
    });
    let value = rates[0].0 - rates[1].0;
    (value - hypot(x.0, y.1), value + hypot(x.1, y.0))
}
