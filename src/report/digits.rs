//! The digits that an error supports. All rounding is done on exact fractions.

use crate::{Estimate, Route};
use dashu_base::{Abs, EstimatedLog2};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// The significant digits of an exact value, unless more or fewer are asked for.
pub const USUAL: u32 = 12;

/// An estimate as people see it. Under a bound, `value` ± `error` holds all that was computed.
pub struct Printed {
    pub value: String,
    /// A bound rounded up, which covers the rounding of the value too; or a standard error.
    pub error: String,
    /// Whether the value can stand without its error.
    pub is_certain: bool,
}

/// `estimate` to the digits that its error supports, and to `most` at most.
pub fn printed(estimate: &Estimate, most: u32) -> Printed {
    let Estimate { value, error, .. } = *estimate;
    if let Some(exact) = estimate.fraction.as_deref().and_then(|text| text.parse().ok()) {
        return Printed { value: shortest(&exact, most), error: "0".into(), is_certain: true };
    }
    if estimate.route == Route::Simulation {
        let most = if estimate.doubt().is_some() { most.min(3) } else { most };
        let is_fine = error > 0.0
            && estimate.doubt().is_none()
            && leading(&ratio(value)) - place_of(&ratio(error)) < most as isize;
        let text = if is_fine { measured(value, error) } else { rounded(value, most) };
        let error = error.max((text.parse().unwrap_or(value) - value).abs());
        return Printed { value: text, error: measured(error, error), is_certain: false };
    }
    let around = || (ratio(value) - ratio(error), ratio(value) + ratio(error));
    let (lower, upper) = enclosed(estimate).unwrap_or_else(around);
    let (value, is_certain) = between(&lower, &upper, most);
    let shown = decimal(&value).unwrap_or_default();
    Printed { value, error: rounded_up(&(&upper - &shown).max(&shown - &lower)), is_certain }
}

/// A decimal for an interval, and whether every number in the interval rounds to it.
fn between(lower: &RBig, upper: &RBig, most: u32) -> (String, bool) {
    let width = upper - lower;
    if width.is_zero() {
        return (shortest(lower, most), true);
    }
    if *lower <= RBig::ZERO && RBig::ZERO <= *upper {
        return ("0".into(), leading(&width) < -(most as isize));
    }
    let middle = (lower + upper) / RBig::from(2);
    let last = leading(&middle) + 1 - most as isize;
    let finest = last.max(leading(&width));
    // Zeros that only hold a place would pass for digits.
    let is_agreed = |&place: &isize| {
        (place <= 0 || place == last)
            && place <= leading(&middle)
            && units(lower, place) == units(upper, place)
    };
    let agreed = (finest..=finest + 2).find(is_agreed);
    let place = agreed.unwrap_or_else(|| last.max(place_of(&(width / RBig::from(2)))));
    (write(&units(&middle, place), place), agreed.is_some())
}

fn enclosed(estimate: &Estimate) -> Option<(RBig, RBig)> {
    let enclosure = estimate.enclosure.as_ref()?;
    decimal(&enclosure.lower).zip(decimal(&enclosure.upper))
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

    fn value(estimate: &Estimate, most: u32) -> String {
        printed(estimate, most).value
    }

    fn error(estimate: &Estimate) -> String {
        printed(estimate, 40).error
    }

    #[test]
    fn what_is_printed_contains_what_was_computed() {
        let rough = printed(&estimate(Route::Quadrature, 20119.68, 38.0), 12);
        assert_eq!((&*rough.value, &*rough.error, rough.is_certain), ("20120", "40", false));
        for k in 0..2000 {
            let x = (f64::from(k) * 0.7).sin() * 10f64.powi(k % 23 - 11);
            let bound = x.abs() * 1.37 * 10f64.powi(-(k % 17));
            let shown = printed(&estimate(Route::Quadrature, x, bound), 1 + k as u32 % 13);
            let gap = (decimal(&shown.value).unwrap() - ratio(x)).abs();
            assert!(gap + ratio(bound) <= decimal(&shown.error).unwrap(), "{x} ± {bound}");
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
        assert_eq!([value(&enclosed, 5), error(&enclosed)], ["3.1416", "4e-22"]);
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
        let sampling = Some(Sampling {
            replicates: 9,
            controlled: false,
            doubt,
            is_borderline: false,
            is_constant: false,
        });
        assert_eq!(value(&Estimate { sampling, ..simulated }, 12), "0.0123");
    }
}
