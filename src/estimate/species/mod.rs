//! Estimates how many species there are, seen and unseen.

mod npmle;
pub mod sites;

use super::interval::Level;
use super::mixture::{GammaPrior, Likelihood, POISSON_SHAPE};
use super::{Counts, Estimates, Row};
use crate::lang::{Expr, Head, Var};
use crate::number::Op;
use crate::{Error, Result};
use libm::{exp, log1p};
use rayon::prelude::*;
use sites::Sites;

const BY_COVERAGE: [&str; 4] = ["darroch_ratcliff", "ace", "ace1", "chao_bunge"];
const BY_LIKELIHOOD: [&str; 3] = ["equal_cmle", "exponential_cmle", "gamma_cmle"];

/// The settings of [`species`].
#[derive(Clone, Debug, Default)]
pub struct SpeciesOptions {
    /// The highest count of a rare species, from which alone the coverage estimators extrapolate.
    /// By default it is 10, and `chao_bunge` has none, as its gamma law needs every count.
    pub cutoff: Option<u64>,
    /// The level of the intervals.
    pub level: Level,
}

/// Estimates the number of species from how many were seen once, twice and so on.
///
/// ```
/// use latentcheck::estimate::{Counts, SpeciesOptions, species};
///
/// let counts = Counts::from_iter([(1, 10), (2, 4), (3, 2), (5, 1), (8, 1)]);
/// let results = species(&counts, &SpeciesOptions::default())?;
/// assert_eq!(results.row(None, "chao1").unwrap().value, Some(30.5));
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub fn species(counts: &Counts, options: &SpeciesOptions) -> Result<Estimates> {
    species_by_site(&Sites(vec![(None, counts.clone())]), options)
}

/// [`species`] for each site.
pub fn species_by_site(Sites(sites): &Sites, options: &SpeciesOptions) -> Result<Estimates> {
    if sites.iter().all(|(_, counts)| counts.least_total() == 0.0) {
        return Err(Error::input("no species has a count above 0"));
    }
    if let Some(cutoff @ ..2) = options.cutoff {
        let error = Error::input(format!("the cutoff {cutoff} is below 2"));
        return Err(error.cure("the usual cutoff is 10"));
    }
    let rows = sites.par_iter().flat_map_iter(|(site, counts)| {
        rows(counts.clone(), options).into_iter().map(|row| Row { group: site.clone(), ..row })
    });
    Ok(Estimates { rows: rows.collect(), headline: Some("chao1".into()), ..Estimates::default() })
}

fn rows(mut counts: Counts, options: &SpeciesOptions) -> Vec<Row> {
    let absent = counts.closed.remove(&0).unwrap_or(0.0);
    let survey = Abundances { counts: &counts, observed: counts.units(), z: options.level.z() };
    let mut rows = vec![Row::new("observed", survey.observed, "species seen")];
    rows.extend(Row::tally("absent", absent as u64, "species listed with a count of 0, left out"));
    rows.extend(counts.missing_row());
    if survey.observed == 0.0 {
        return rows;
    }
    if counts.at(1) == 0.0 && counts.known_to(1).is_ok() {
        let why = "no estimate: singletons seem to have been filtered out, and every estimator \
                   rests on them; if none was, there is no sign of unseen species";
        let names = ["chao1"].iter().chain(&BY_COVERAGE).chain(&BY_LIKELIHOOD).chain(&["npmle"]);
        rows.extend(names.map(|name| Row::none(name, why)));
        return rows;
    }
    let doubt = "every count is 1, and if that only marks presence, this is no bound";
    let is_flat = counts.at(1) == survey.observed;
    rows.push(if is_flat { survey.chao1().remark(doubt) } else { survey.chao1() });
    rows.extend(survey.by_coverage(options.cutoff));
    rows.extend(survey.by_likelihood());
    rows.extend(npmle::rows(&counts));
    rows
}

struct Abundances<'a> {
    counts: &'a Counts,
    observed: f64,
    z: f64,
}

/// What a rare species with the count k adds to each statistic of [`statistics`].
fn shares(k: f64) -> [f64; 5] {
    [1.0, k, k * (k - 1.0), f64::from(k == 1.0), f64::from(k == 2.0)]
}

/// The numbers of rare species, of their individuals and pairs, of singletons and of doubletons.
fn statistics() -> [Expr; 5] {
    [0, 1, 2, 3, 4].map(|i| Var::Spare(i).into())
}

impl Abundances<'_> {
    fn evaluate(&self, formula: &Expr, cutoff: u64) -> f64 {
        let rare = self.counts.iter().take_while(|&(k, _)| k <= cutoff as f64);
        formula.evaluate(|leaf| match leaf.head() {
            Head::Var(Var::Spare(i)) => rare.clone().map(|(k, n)| n * shares(k)[*i as usize]).sum(),
            _ => f64::NAN,
        })
    }

    /// The estimate that adds `unseen` to those observed, with its variance by the delta method
    /// under the multinomial law of the frequencies.
    fn extrapolate(&self, name: &str, note: &str, unseen: &Expr, cutoff: u64) -> Row {
        if let Err(why) = self.counts.known_to(cutoff) {
            let row = Row::none(name, why);
            return if cutoff > 2 { row.remark("set the option `cutoff` below it") } else { row };
        }
        let slope =
            |i| unseen.derivative(Var::Spare(i)).map_or(f64::NAN, |e| self.evaluate(&e, cutoff));
        let (slopes, unseen) = ([0, 1, 2, 3, 4].map(slope), self.evaluate(unseen, cutoff));
        let (mut first, mut second) = (0.0, 0.0);
        for (k, units) in self.counts.iter().take_while(|&(k, _)| k <= cutoff as f64) {
            let slope: f64 = shares(k).iter().zip(slopes).map(|(share, slope)| share * slope).sum();
            (first, second) = (first + units * slope, second + units * slope * slope);
        }
        // Σ g²n − (Σ gn)²/total with g = 1 + slope, arranged so that `observed` does not cancel.
        let total = self.observed + unseen;
        let variance = second + (self.observed * unseen + first * (2.0 * unseen - first)) / total;
        self.row(name, note, unseen, variance)
    }

    /// Chao's interval takes the number unseen to be lognormal.
    fn row(&self, name: &str, note: &str, unseen: f64, variance: f64) -> Row {
        let row = Row::new(name, self.observed + unseen, note);
        if unseen < 1e-9 {
            return row.remark("it finds no sign of unseen species, and so has no interval");
        }
        let factor = exp(self.z * log1p(variance / (unseen * unseen)).sqrt());
        let ends = (self.observed + unseen / factor, self.observed + unseen * factor);
        row.with_se(variance.sqrt()).with_interval("lognormal", ends)
    }

    fn chao1(&self) -> Row {
        let [.., once, twice] = &statistics();
        let (form, unseen) = match self.counts.at(2) {
            0.0 => ("bias-corrected as there are no doubletons", once * (once - 1) / 2),
            _ => ("in the classic form f1^2/(2 f2), not bias-corrected", once * once / (2 * twice)),
        };
        let note = format!("a lower bound on the number of species, {form}");
        Row { upper: None, ..self.extrapolate("chao1", &note, &unseen, 2) }
    }

    fn by_coverage(&self, cutoff: Option<u64>) -> [Row; 4] {
        let (usual, widest) = (cutoff.unwrap_or(10), cutoff.unwrap_or(u64::MAX));
        let [rare, individuals, pairs, once, _] = &statistics();
        let coverage = &((individuals - once) / individuals);
        let crowding = &(pairs / (coverage * (individuals - 1)));
        let variation = &(rare * crowding / individuals - 1).binary(Op::Max, 0);
        let corrected = &(variation * (1 + (1 - coverage) * crowding));
        let ace = |variation: &Expr| (rare + once * variation) / coverage - rare;
        // The share of all species that were seen more than once, times individuals².
        let repeated = &(individuals * individuals - once * (pairs + individuals));
        let bunge = (rare - once) * individuals * individuals / repeated - rare;

        let bare = (coverage, "undefined: every rare species is a singleton, so the coverage is 0");
        let uneven =
            (repeated, "no finite estimate: the abundances are too uneven for its formula");
        let estimators = [
            ("rare species are equally common", ace(&0.into()), usual, bare),
            ("rare species differ moderately", ace(variation), usual, bare),
            ("rare species differ greatly", ace(corrected), usual, bare),
            ("abundances follow a gamma law", bunge, widest, uneven),
        ];
        std::array::from_fn(|at| {
            let (name, (premise, unseen, cutoff, (divisor, why))) =
                (BY_COVERAGE[at], &estimators[at]);
            if self.counts.known_to(*cutoff).is_ok() && self.evaluate(divisor, *cutoff) <= 0.0 {
                return Row::none(name, *why);
            }
            self.extrapolate(name, &format!("all species, if {premise}"), unseen, *cutoff)
        })
    }

    /// The conditional maximum likelihood estimates; for the gamma law, also its shape and a test.
    fn by_likelihood(&self) -> Vec<Row> {
        const ENDLESS: &str = "no finite estimate: the likelihood rises as species are added";
        let refusal = match self.counts.known_to(2) {
            Err(why) => Some(why),
            _ if self.counts.closed.is_empty() => Some("every species is in the open class".into()),
            _ => (self.counts.at(1) == self.observed).then(|| ENDLESS.into()),
        };
        if let Some(why) = refusal {
            return BY_LIKELIHOOD.map(|name| Row::none(name, &why)).into();
        }
        let likelihood = Likelihood { counts: self.counts, truncated: true };
        let estimate = |name: &str, premise: &str, law: GammaPrior| {
            let unseen = self.observed * exp(law.log_mass(0.0)) / law.seen();
            let gradient =
                [law.mean_score(0.0), law.shape_score(0.0)].map(|x| x * unseen / law.seen());
            let is_shape_fitted = name == BY_LIKELIHOOD[2];
            let variance =
                unseen / law.seen() + likelihood.variance(law, gradient, is_shape_fitted);
            let misfit = likelihood.misfit(law, 1 + u32::from(is_shape_fitted));
            self.row(name, &format!("all species, if abundances {premise}"), unseen, variance)
                .unless_rejected(misfit.map(|[.., p]| p))
        };
        let mut rows = vec![
            estimate(BY_LIKELIHOOD[0], "are equal", likelihood.fit_mean(POISSON_SHAPE)),
            estimate(BY_LIKELIHOOD[1], "follow an exponential law", likelihood.fit_mean(1.0)),
        ];
        let Some(law) = likelihood.fit() else {
            rows.push(Row::none(BY_LIKELIHOOD[2], ENDLESS));
            return rows;
        };
        let row = estimate(BY_LIKELIHOOD[2], "follow a gamma law", law);
        let misfit = likelihood.misfit(law, 2);
        if law.is_poisson() {
            rows.push(row.remark("the fit is its Poisson limit, of equal abundances"));
        } else {
            let se = likelihood.variance(law, [0.0, law.shape], true).sqrt();
            let shape = Row::new("gamma_shape", law.shape, "the shape of that law").with_se(se);
            rows.extend([row, shape.unless_rejected(misfit.map(|[.., p]| p))]);
        }
        rows.extend(misfit.map(|[statistic, freedom, p_value]| {
            let note = format!("chi-square of the gamma fit, on {freedom} degrees of freedom");
            Row::new("gamma_misfit", statistic, note).with_p_value(p_value)
        }));
        rows
    }
}
