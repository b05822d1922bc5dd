//! The difference between the estimates of two groups, which may share subjects.

use super::analysis::Estimate;
use super::interval::{Interval, Spread};
use super::jackknife::spread_of;
use super::subjects::Group;
use super::{MeanOptions, Row};
use libm::hypot;

/// The first estimate less the second, with an interval and the test that agrees with it.
pub fn difference(sides: [(&Group, &Estimate); 2], is_binary: bool, options: &MeanOptions) -> Row {
    let [(first, x), (second, y)] = sides;
    let Some(value) = x.row.value.zip(y.row.value).map(|(from, less)| from - less) else {
        return Row::none(&x.row.quantity, "one of the groups has no estimate");
    };
    let row = Row::new(&x.row.quantity, value, "the difference between the groups");
    let Some((of_x, of_y)) = x.spread.zip(y.spread) else {
        return row.remark("no standard error, for want of one in the groups");
    };
    let partner = |id: &u32| second.ids.binary_search(id).ok();
    let pairs = if options.nested { 0 } else { first.ids.iter().filter_map(partner).count() };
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
        if spread.se <= 1e-12 * (of_x.se + of_y.se) {
            return row.remark("no one subject changes it, so there is no interval");
        }
        (row, Spread { freedom: of_x.freedom.min(of_y.freedom), ..spread }, options.interval)
    } else if of_x.se + of_y.se > 0.0 {
        // Cumulants add, and the degrees of freedom are Welch's.
        let se = hypot(of_x.se, of_y.se);
        let third = |side: Spread| side.skewness * (side.se / se).powi(3);
        let share = |side: Spread| (side.se / se).powi(4) / side.freedom;
        let (skewness, freedom) = (third(of_x) - third(of_y), 1.0 / (share(of_x) + share(of_y)));
        let is_plain = is_binary && options.interval == Interval::Auto;
        let rule = if is_plain { Interval::Student } else { options.interval };
        (row, Spread { se, skewness, freedom }, rule)
    } else {
        // Newcombe's rule adds the reaches of the groups' own intervals in quadrature.
        let reach = |row: &Row| Some((row.value? - row.lower?, row.upper? - row.value?));
        let row = row.remark("no test, as neither group varies");
        let Some((x, y)) = reach(&x.row).zip(reach(&y.row)) else { return row };
        return row.with_interval("newcombe", (value - hypot(x.0, y.1), value + hypot(x.1, y.0)));
    };
    let (name, ends, p_value) = spread.interval(value, rule, options.level.t(spread.freedom));
    let name = if pairs > 0 { name } else { &name.replace("student", "welch") };
    row.with_se(spread.se).with_interval(name, ends).with_p_value(p_value)
}
