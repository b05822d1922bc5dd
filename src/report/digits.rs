//! The digits that an error supports. All rounding is done on exact fractions.

use crate::{Estimate, Route};
use dashu_base::{Abs, EstimatedLog2};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// The significant digits of an exact value, unless more or fewer are asked for.
pub const USUAL: u32 = 12;

/// The value of `estimate`, to the digits that its error supports and to `most` at most.
///
/// Under an error bound, every number within the bound rounds to the digits shown.
pub fn value(estimate: &Estimate, most: u32) -> String {
    let Estimate { value, error, .. } = *estimate;
    if let Some(exact) = estimate.fraction.as_deref().and_then(|text| text.parse().ok()) {
        return shortest(&exact, most);
    }
    if estimate.doubt().is_some() {
        return rounded(value, most.min(3));
    }
    if estimate.route == Route::Simulation {
        let fine = error > 0.0 && leading(&ratio(value)) - place_of(&ratio(error)) < most as isize;
        return if fine { measured(value, error) } else { rounded(value, most) };
    }
    let around = || (ratio(value) - ratio(error), ratio(value) + ratio(error));
    let (lower, upper) = enclosed(estimate).unwrap_or_else(around);
    if lower == upper {
        return shortest(&lower, most);
    }
    if lower <= RBig::ZERO && RBig::ZERO <= upper {
        return "0".into();
    }
    let top = leading(&lower);
    let finest = (top + 1 - most as isize).max(leading(&(&upper - &lower)));
    let agreed = (finest..=top).find(|&place| units(&lower, place) == units(&upper, place));
    agreed.map_or_else(|| measured(value, error), |place| write(&units(&lower, place), place))
}

/// The error of `estimate`: a bound rounded up, or a standard error at the value's last place.
pub fn error(estimate: &Estimate) -> String {
    match (estimate.route, enclosed(estimate)) {
        (Route::Simulation, _) => measured(estimate.error, estimate.error),
        (_, Some((lower, upper))) => rounded_up(&((upper - lower) / RBig::from(2))),
        _ => bound(estimate.error),
    }
}

/// A simulated value with its standard error in units of the last digit, as in `0.0670(4)`.
/// None if it has no decimals to which the error could refer.
pub fn concise(estimate: &Estimate, most: u32) -> Option<String> {
    let (value, error) = (ratio(estimate.value), ratio(estimate.error));
    if error.is_zero() {
        return None;
    }
    let place = place_of(&error).max(leading(&value) + 1 - most as isize);
    let (text, error) = (write(&units(&value, place), place), units(&error, place).max(IBig::ONE));
    let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    mantissa.contains('.').then(|| format!("{mantissa}({error}){exponent}"))
}

/// An upper bound to one or two digits, rounded up.
pub fn bound(size: f64) -> String {
    // Its shortest decimal, since the double nearest to 0.1 would round up to 0.11.
    rounded_up(&decimal(&format!("{size:e}")).unwrap_or_default())
}

fn rounded_up(size: &RBig) -> String {
    if size.is_zero() {
        return "0".into();
    }
    let place = place_of(size);
    write(&(size / ten_to(place)).ceil(), place)
}

fn enclosed(estimate: &Estimate) -> Option<(RBig, RBig)> {
    let enclosure = estimate.enclosure.as_ref()?;
    decimal(&enclosure.lower).zip(decimal(&enclosure.upper))
}

/// `value` to the last place that `standard_error` supports.
pub fn measured(value: f64, standard_error: f64) -> String {
    if !(standard_error > 0.0 && standard_error.is_finite()) {
        return rounded(value, USUAL);
    }
    let place = place_of(&ratio(standard_error)).max(leading(&ratio(value)).saturating_sub(15));
    write(&units(&ratio(value), place), place)
}

/// `value` to at most `significant` digits.
pub fn rounded(value: f64, significant: u32) -> String {
    shortest(&ratio(value), significant)
}

/// A fraction, with the middle of a long numerator or denominator left out.
pub fn elided(fraction: &str) -> String {
    if fraction.len() <= 21 {
        return fraction.into();
    }
    let elide = |part: &str| match part.len() {
        0..=10 => part.to_owned(),
        length => format!("{}…{}", &part[..4], &part[length - 3..]),
    };
    fraction.split('/').map(elide).collect::<Vec<_>>().join("/")
}

/// `x` to `significant` digits, or to fewer if they give it exactly.
fn shortest(x: &RBig, significant: u32) -> String {
    if x.is_zero() {
        return "0".into();
    }
    let mut place = leading(x) + 1 - significant as isize;
    let mut count = units(x, place);
    let shown = RBig::from(count.clone()) * ten_to(place);
    let is_exact = shown == *x || ratio(shown.to_f64().value()) == *x;
    while is_exact && place != 0 && (&count % 10i8) == 0 {
        (count, place) = (count / 10u8, place + 1);
    }
    write(&count, place)
}

/// The last place worth printing of an error: its first digit, or its second after a 1 or a 2.
fn place_of(error: &RBig) -> isize {
    let first = leading(error);
    if *error < RBig::from(3) * ten_to(first) { first - 1 } else { first }
}

/// Writes `count` × 10^`place`, with an exponent where it is very small or very large.
fn write(count: &IBig, place: isize) -> String {
    let text = count.to_string();
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let exponent = place + digits.len() as isize - 1;
    if count.is_zero() && !(-8..0).contains(&place) {
        "0".into()
    } else if (exponent < -6 && !count.is_zero()) || (place > 0 && exponent > 5) {
        let (first, rest) = digits.split_at(1);
        format!("{sign}{first}{}{rest}e{exponent}", if rest.is_empty() { "" } else { "." })
    } else if place >= 0 {
        format!("{sign}{digits}{}", "0".repeat(place as usize))
    } else {
        let decimals = place.unsigned_abs();
        let padded = format!("{digits:0>width$}", width = decimals + 1);
        let (whole, fraction) = padded.split_at(padded.len() - decimals);
        format!("{sign}{whole}.{fraction}")
    }
}

/// The place of the first digit of `x`, which is ⌊log₁₀ |x|⌋, and far down for 0.
fn leading(x: &RBig) -> isize {
    if x.is_zero() {
        return -1_000_000;
    }
    let size = x.clone().abs();
    let mut place = (f64::from(size.log2_est()) * std::f64::consts::LOG10_2) as isize + 2;
    while ten_to(place) > size {
        place -= 1;
    }
    place
}

/// The whole number of units of 10^`place` nearest to `x`.
fn units(x: &RBig, place: isize) -> IBig {
    (x / ten_to(place)).round()
}

fn ten_to(power: isize) -> RBig {
    RBig::from(UBig::from(10u8)).pow(power)
}

fn ratio(x: f64) -> RBig {
    RBig::try_from(x).unwrap_or_default()
}

fn decimal(text: &str) -> Option<RBig> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let count: IBig = format!("{whole}{decimals}").parse().ok()?;
    Some(RBig::from(count) * ten_to(exponent.parse::<isize>().ok()? - decimals.len() as isize))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Enclosure, Sampling};

    fn estimate(route: Route, value: f64, error: f64) -> Estimate {
        let (proved, note) = (route != Route::Simulation, None);
        Estimate {
            value,
            error,
            proved,
            note,
            route,
            fraction: None,
            enclosure: None,
            sampling: None,
        }
    }

    #[test]
    fn a_fraction_gives_as_many_digits_as_are_asked_for() {
        let shown = |fraction: &str, most| {
            let fraction = Some(fraction.into());
            value(&Estimate { fraction, ..estimate(Route::Rational, 0.0, 0.0) }, most)
        };
        assert_eq!(shown("17/176", 12), "0.0965909090909");
        assert_eq!(shown("-2/3", 25), "-0.6666666666666666666666667");
        assert_eq!(shown("2/5", 12), "0.4");
        assert_eq!(shown("1200", 12), "1200");
        assert_eq!(shown("1/4000000000", 12), "2.5e-10");
        assert_eq!(shown("1000000000000001/1000000000000000", 5), "1.0000");
        assert_eq!(shown("123456789012345678", 4), "1.235e17");
    }

    #[test]
    fn a_bound_leaves_only_digits_that_are_certain() {
        let shown = |x, bound| value(&estimate(Route::Quadrature, x, bound), 12);
        assert_eq!(shown(0.123456789, 2e-6), "0.1235");
        assert_eq!(shown(-0.123412, 1e-6), "-0.12341");
        assert_eq!(shown(0.25, 1e-16), "0.250000000000");
        assert_eq!(shown(3e-17, 1e-16), "0");
        assert_eq!(error(&estimate(Route::Quadrature, 1.0, 4.1e-13)), "5e-13");
    }

    #[test]
    fn an_enclosure_gives_proved_digits_beyond_a_double() {
        let (lower, upper) = ("3.14159265358979323846261", "3.14159265358979323846279");
        let enclosure = Some(Enclosure { lower: lower.into(), upper: upper.into() });
        let enclosed = Estimate { enclosure, ..estimate(Route::Enclosure, 3.0, 1e-15) };
        assert_eq!(value(&enclosed, 40), "3.141592653589793238463");
        assert_eq!([value(&enclosed, 5), error(&enclosed)], ["3.1416", "9e-23"]);
    }

    #[test]
    fn a_simulation_ends_where_its_standard_error_does() {
        let simulated = estimate(Route::Simulation, 0.0123456, 0.000_042);
        assert_eq!([value(&simulated, 12), error(&simulated)], ["0.01235", "0.00004"]);
        assert_eq!(concise(&simulated, 12).unwrap(), "0.01235(4)");
        assert_eq!(concise(&simulated, 2).unwrap(), "0.012(1)");
        assert_eq!(
            concise(&estimate(Route::Simulation, -2.5e-9, 1.4e-10), 5).unwrap(),
            "-2.50(14)e-9"
        );
        assert_eq!(concise(&estimate(Route::Simulation, 1480.0, 380.0), 5), None);
        assert_eq!(measured(-0.000_003, 0.000_14), "0.00000");
        assert_eq!(measured(123_456_789.0, 5000.0), "1.23457e8");
        let doubt = Some("one replicate dominates".into());
        let sampling =
            Some(Sampling { replicates: 9, controlled: false, doubt, is_borderline: false });
        assert_eq!(value(&Estimate { sampling, ..simulated }, 12), "0.0123");
    }
}
