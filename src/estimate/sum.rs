//! Predicts the sum of the Poisson means of the units that have a given count.

use super::interval::{Level, symmetric};
use super::mixture::{GammaPrior, Likelihood, NO_FIT};
use super::{Counts, Estimates, Row, typed};
use crate::lang::{Tape, Var, Vars};
use crate::{Error, Result};

/// The sums that [`sum`] predicts.
#[derive(Clone, Debug, Default)]
pub struct SumOptions {
    /// The sum of the means of the units with this count.
    pub at: Option<u64>,
    /// The sum of each unit's mean times this expression in its count `Y`.
    pub weight: Option<String>,
    /// Names for `weight`, each as in `h(x) = x^2`.
    pub definitions: Vec<String>,
    /// The level of the prediction intervals.
    pub level: Level,
}

/// Predicts Σ a·h(Y) over units whose counts Y are Poisson with unknown means a.
///
/// ```
/// use latentcheck::estimate::{Counts, SumOptions, sum};
///
/// // Next year's claims by the drivers who made none this year.
/// let claims = Counts::from_iter([(0, 900), (1, 80), (2, 15), (3, 5)]);
/// let results = sum(&claims, &SumOptions { at: Some(0), ..SumOptions::default() })?;
/// assert_eq!(results.row(None, "robbins").unwrap().value, Some(80.0));
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub fn sum(counts: &Counts, options: &SumOptions) -> Result<Estimates> {
    if counts.units() == 0.0 {
        return Err(Error::input("no unit has a count"));
    }
    let z = options.level.z();
    let mut rows = vec![Row::new("units", counts.units(), "units with a count")];
    rows.extend(counts.missing_row());
    if let Some(at) = options.at {
        rows.extend(at_count(counts, at, z));
    }
    if let Some(weight) = &options.weight {
        rows.push(weighted(counts, weight, &options.definitions, z)?);
    }
    let headline = if options.at.is_some() { "robbins" } else { "uv" };
    Ok(Estimates { rows, headline: Some(headline.into()), ..Estimates::default() })
}

fn at_count(counts: &Counts, at: u64, z: f64) -> Vec<Row> {
    const NAMES: [&str; 3] = ["robbins", "exponential", "gamma"];
    if let Err(why) = counts.known_to(at) {
        return NAMES.map(|name| Row::none(name, &why)).into();
    }
    let is_unseen = at == 0 && !counts.lists_zero;
    let units = if is_unseen {
        Row::none("units_at", "no count of 0 is listed, so those units are taken as unseen")
    } else {
        Row::new("units_at", counts.at(at), format!("units with a count of {at}"))
    };
    let rows = if counts.at(at) == 0.0 && !is_unseen {
        let note = format!("no unit has a count of {at}, so the sum is exactly 0");
        NAMES.map(|name| Row::new(name, 0.0, &note).with_se(0.0).with_interval("exact", (0.0, 0.0)))
    } else {
        [robbins(counts, at, z), plug_in(counts, at, false, z), plug_in(counts, at, true, z)]
    };
    [units].into_iter().chain(rows).collect()
}

/// The u,v estimate Σ Y·h(Y − 1), and the unbiased estimate of its mean squared error.
fn unbiased(counts: &Counts, mut h: impl FnMut(f64) -> f64) -> (f64, f64) {
    counts.iter().filter(|&(k, _)| k > 0.0).fold((0.0, 0.0), |(value, error), (k, units)| {
        let (below, further) = (h(k - 1.0), h((k - 2.0).max(0.0)));
        let own_error = k * below * below + k * (k - 1.0) * (below - further).powi(2);
        (value + units * k * below, error + units * own_error)
    })
}

/// A prediction, whose interval stops at `least`.
fn prediction(name: &str, note: &str, (value, error): (f64, f64), z: f64, least: f64) -> Row {
    let row = Row::new(name, value, note);
    if error > 0.0 {
        let (lower, upper) = symmetric(value, z * error.sqrt());
        row.with_se(error.sqrt()).with_interval("normal", (lower.max(least), upper))
    } else {
        row.remark("too few counts bear on it to judge its error")
    }
}

/// Robbins's estimate: `at` + 1 times the number of units with that count.
fn robbins(counts: &Counts, at: u64, z: f64) -> Row {
    if let Err(why) = counts.known_to(at + 1) {
        return Row::none("robbins", why);
    }
    let mut note = "the sum of those units' means, whatever the prior".to_owned();
    if at == 0 && !counts.lists_zero && counts.at(1) == 0.0 {
        note += "; no count is 1, so it is too low if such units were filtered out";
    }
    let (value, error) = unbiased(counts, |k| f64::from(k == at as f64));
    match counts.known_to(at + 2) {
        Ok(()) => prediction("robbins", &note, (value, error), z, 0.0),
        Err(why) => Row::new("robbins", value, note).remark(format!("no standard error, as {why}")),
    }
}

/// The Bayes rule under a fitted prior. Its error is that of the rule plus that of the fit.
fn plug_in(counts: &Counts, at: u64, is_shape_fitted: bool, z: f64) -> Row {
    let name = if is_shape_fitted { "gamma" } else { "exponential" };
    let truncated = !counts.lists_zero;
    let fitted = if truncated { ", fitted as truncated at 0" } else { "" };
    let mut note = format!("the same sum, if the prior is {name}{fitted}");
    if counts.least_total() == 0.0 {
        return prediction(name, &note, (0.0, 0.0), z, 0.0);
    }
    if truncated && (counts.closed.is_empty() || counts.at(1) == counts.units()) {
        return Row::none(name, "no fit: no two units have different counts");
    }
    let likelihood = Likelihood { counts, truncated };
    let law = match (is_shape_fitted, counts.known_to(1 + u64::from(truncated))) {
        (false, _) => Some(likelihood.fit_mean(1.0)),
        (true, Ok(())) => likelihood.fit(),
        (true, Err(why)) => return Row::none(name, why),
    };
    let Some(law @ GammaPrior { shape, mean }) = law else {
        return Row::none(name, NO_FIT);
    };
    let (units, k, q) = (counts.at(at), at as f64, mean / (mean + shape));
    let (value, mut error, gradient) = if truncated && at == 0 {
        // Each unit seen adds g = f(1)/(1 − f(0)) to the estimate, and each unseen its mean a to the
        // target. The difference has mean 0, and E[a²; Y = 0] = 2f(2).
        let [zero, g, two] = [0.0, 1.0, 2.0].map(|k| libm::exp(law.log_mass(k)) / law.seen());
        let n = counts.units();
        let slope =
            |score: fn(GammaPrior, f64) -> f64| n * g * (score(law, 1.0) + zero * score(law, 0.0));
        (
            n * g,
            n * (g * g + 2.0 * two),
            [GammaPrior::mean_score, GammaPrior::shape_score].map(slope),
        )
    } else {
        let value = units * (k + shape) * q;
        (value, value * q, [value * (1.0 - q), units * q * (1.0 - q) * (mean - k)])
    };
    error += likelihood.variance(law, gradient, is_shape_fitted);
    if law.is_poisson() {
        note += "; the fit has equal means";
        if truncated {
            return Row::new(name, value, note)
                .remark("on that boundary there is no standard error");
        }
        // The limit of the shape's share of the error, which does not vanish on the boundary.
        error += 2.0 * (units * (k - mean)).powi(2) / counts.units();
    }
    let misfit = likelihood.misfit(law, 1 + u32::from(is_shape_fitted));
    prediction(name, &note, (value, error), z, 0.0).unless_rejected(misfit.map(|[.., p]| p))
}

/// The u,v estimate for the weight written in `text`.
fn weighted(counts: &Counts, text: &str, definitions: &[String], z: f64) -> Result<Row> {
    let weight = typed(text, definitions, Vars::SAMPLE).map_err(|e| e.within("the weight"))?;
    if weight.has(Var::N | Var::S2 | Var::M) {
        let error = Error::input(format!("the weight `{text}` depends on more than the count"));
        return Err(error.cure("write it in `Y`, as in `Y <= 1` or `1 / (1 + Y)`"));
    }
    if let Err(why) = counts.known_to(u64::MAX) {
        return Ok(Row::none("uv", why));
    }
    let tape = Tape::new(&[weight], |e| !e.has(Var::Y));
    let mut slots: Vec<f64> = tape.inputs.iter().map(|e| e.constant()).collect();
    let count = tape.inputs.iter().position(|e| e.has(Var::Y));
    let (mut undefined_at, mut least) = (None, 0.0);
    let mut h = |k: f64| {
        count.into_iter().for_each(|slot| slots[slot] = k);
        let h = *tape.run(&mut slots);
        undefined_at = undefined_at.or((!h.is_finite()).then_some(k));
        least = if h < 0.0 { f64::NEG_INFINITY } else { least };
        h
    };
    // The target needs the weight at each count seen, and the estimate at the two below it.
    counts.iter().for_each(|(k, _)| _ = h(k));
    let estimate = unbiased(counts, h);
    Ok(match undefined_at {
        Some(k) => Row::none("uv", format!("the weight is not finite at Y = {k}")),
        None => {
            let note = format!("the sum of each unit's mean times {text}, whatever the prior");
            prediction("uv", &note, estimate, z, least)
        }
    })
}
