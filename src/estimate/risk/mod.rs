//! The risk that a record of a weighted sample is matched to the right member of the population.

mod association;
pub mod rates;
mod reciprocal;

use super::mixture::{GammaPrior, MOST_SHAPE, bisect};
use super::table::{MISSING, NumberKind, Table};
use super::{Estimates, RecordRisk, Row};
use crate::{Error, Result};
use foldhash::{HashMap, HashSet};
use libm::{exp, expm1, log};
use std::collections::BTreeMap;

/// The most pairs of a cell and a pattern of missing keys, when those match anything.
const MOST_MATCHES: usize = 100_000_000;

/// The columns and settings of [`risk`].
#[derive(Clone, Debug, Default)]
pub struct RiskOptions {
    /// The columns that an intruder could know.
    pub keys: Vec<String>,
    /// The column of sampling weights: how many of the population each record stands for.
    pub weight: String,
    /// Lets a missing key match anything. Otherwise it is a category, which never understates risk.
    pub missing_matches: bool,
    /// Also returns each record's risk.
    pub records: bool,
}

/// The records that share their keys.
#[derive(Clone, Copy, Default)]
struct KeyCell {
    count: f64,
    weight: f64,
    squared_weight: f64,
}

impl KeyCell {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.weight += other.weight;
        self.squared_weight += other.squared_weight;
    }
}

/// The occupied cells of the table of all keys.
struct Microdata {
    keys: Vec<Box<[u32]>>,
    cells: Vec<KeyCell>,
    /// For each key, the weight of each of its categories.
    margins: Vec<Vec<f64>>,
}

/// Estimates how many correct matches an intruder who knows the keys should expect.
///
/// ```
/// use latentcheck::estimate::{RiskOptions, Table, risk};
///
/// let table = Table::new("survey", &b"age,town,w\n30,A,10\n30,A,10\n41,B,1\n"[..]);
/// let keys = vec!["age".into(), "town".into()];
/// let results = risk(table, &RiskOptions { keys, weight: "w".into(), ..Default::default() })?;
/// assert_eq!(results.row(None, "argus_uniques").unwrap().value, Some(1.0));
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub fn risk(table: Table, options: &RiskOptions) -> Result<Estimates> {
    let (sample, records) = Microdata::read(table, options)?;
    let matched = if options.missing_matches { sample.matches()? } else { sample.cells.clone() };
    let risks: Vec<f64> = matched.iter().map(|c| reciprocal::argus(c.count, c.weight)).collect();
    let uniques: Vec<usize> = (0..matched.len()).filter(|&at| matched[at].count == 1.0).collect();
    let records_where = |test: &dyn Fn(usize) -> bool| -> u64 {
        (0..matched.len()).filter(|&at| test(at)).map(|at| sample.cells[at].count as u64).sum()
    };
    let over_uniques = |risk: &dyn Fn(usize) -> f64| uniques.iter().map(|&at| risk(at)).sum();

    let mut rows =
        vec![Row::new("records", records_where(&|_| true) as f64, "records in the sample")];
    let treatment =
        if options.missing_matches { "matches anything" } else { "is its own category" };
    let incomplete = records_where(&|at| sample.keys[at].contains(&MISSING));
    let note = format!("records with a missing key, which {treatment}");
    rows.extend(Row::tally("missing", incomplete, &note));
    let light = records_where(&|at| matched[at].weight < matched[at].count);
    let note = "records whose cell's weights average below 1, taken as a census; \
                weights must add up to the population's size";
    rows.extend(Row::tally("underweight", light, note));
    let total = risks.iter().zip(&sample.cells).map(|(risk, cell)| risk * cell.count).sum();
    let poisson = over_uniques(&|at| reciprocal::poisson(unsampled(matched[at])));
    let [mixed, negbin] = [|count| count, |_| 1.0].map(|size| sample.gamma_mixture(&uniques, size));
    rows.extend([
        Row::new("sample_uniques", uniques.len() as f64, "records whose keys no other record has"),
        Row::new("mixed_uniques", mixed, matches_if("if the cells' means vary about independence")),
        Row::new("negbin_uniques", negbin, matches_if("if the cells' means follow one gamma law")),
        Row::new("argus_uniques", over_uniques(&|at| risks[at]), matches_if("as mu-ARGUS assumes")),
        Row::new("argus_total", total, "the same among all records"),
        Row::new("poisson_uniques", poisson, matches_if("if each weight is its cell's mean")),
    ]);
    let cells = sample.keys.iter().zip(&sample.cells).map(|(key, cell)| (&key[..], cell.count));
    let p_value = association::p_value(&cells.collect::<Vec<_>>());
    rows.extend(
        sample.loglinear(&uniques).map(|row| Row { p_value, ..row.unless_rejected(p_value) }),
    );

    let record = |(line, at): (u64, usize)| {
        let KeyCell { count, weight, .. } = matched[at];
        RecordRisk { line, count: count as u64, weight, risk: risks[at] }
    };
    let (records, headline) = (records.into_iter().map(record).collect(), "mixed_uniques".into());
    Ok(Estimates { rows, headline: Some(headline), records, ..Estimates::default() })
}

/// The note of a row that estimates correct matches under `premise`.
pub(super) fn matches_if(premise: &str) -> String {
    format!("expected correct matches among sample uniques, {premise}")
}

/// How many of the population a sample unique stands for, beside itself.
fn unsampled(cell: KeyCell) -> f64 {
    (cell.weight - 1.0).max(0.0)
}

/// Merges values whose logarithms agree to 1/256, keeping their weighted mean and their weight.
fn pooled(values: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut bins = BTreeMap::<i64, (f64, f64)>::new();
    for (x, weight) in values {
        let bin = bins.entry((256.0 * log(x)).floor() as i64).or_default();
        *bin = (bin.0 + weight * x, bin.1 + weight);
    }
    bins.into_values().map(|(sum, weight)| (sum / weight, weight)).collect()
}

impl Microdata {
    /// Also returns each record's line and cell, if they are wanted.
    fn read(table: Table, options: &RiskOptions) -> Result<(Self, Vec<(u64, usize)>)> {
        let mut names: Vec<&str> = options.keys.iter().map(|name| name.trim()).collect();
        names.sort_unstable();
        if names.is_empty() {
            return Err(Error::input("there are no keys").cure("name the columns that identify"));
        }
        let reader = table.reader(&[&names[..], &[&options.weight]].concat())?;
        // Two spellings may name one column. A name that fits none is refused in reading.
        let mut seen = HashSet::default();
        names.retain(|name| seen.insert(reader.header.matches(name)));
        let mut places: HashMap<Box<[u32]>, usize> = HashMap::default();
        let (mut cells, mut records, mut key) = (Vec::<KeyCell>::new(), Vec::new(), Vec::new());
        let labels = reader.read(&names, &[(&options.weight, NumberKind::Positive)], |block| {
            for (row, (&weight, place)) in block.numbers[0].iter().zip(&block.places).enumerate() {
                if weight.is_nan() {
                    return Err(place
                        .error(&options.weight, "the weight is missing")
                        .cure("supply it, as leaving the record out would change who is unique"));
                }
                key.clear();
                key.extend(block.labels.iter().map(|column| column[row].max(MISSING)));
                let at = places.get(&key[..]).copied().unwrap_or(cells.len());
                if at == cells.len() {
                    places.insert(key[..].into(), at);
                    cells.push(KeyCell::default());
                }
                cells[at].add(KeyCell { count: 1.0, weight, squared_weight: weight * weight });
                records.extend(options.records.then_some((place.number(), at)));
            }
            Ok(())
        })?;
        let mut keys = vec![Box::default(); cells.len()];
        places.into_iter().for_each(|(key, at)| keys[at] = key);
        let margins = labels.iter().map(|column| vec![0.0; column.len()]).collect();
        let mut sample = Self { keys, cells, margins };
        sample.margins =
            sample.by_category(sample.cells.iter().map(|cell| cell.weight).enumerate());
        Ok((sample, records))
    }

    /// For each key, the sum of the cells' values in each of its categories.
    fn by_category(&self, values: impl Iterator<Item = (usize, f64)>) -> Vec<Vec<f64>> {
        let mut sums: Vec<_> = self.margins.iter().map(|margin| vec![0.0; margin.len()]).collect();
        for (at, value) in values {
            sums.iter_mut().zip(&self.keys[at]).for_each(|(sum, &k)| sum[k as usize] += value);
        }
        sums
    }

    /// The entries of `table` for the categories of a cell.
    fn categories<'a>(
        &'a self,
        at: usize,
        table: &'a [Vec<f64>],
    ) -> impl Iterator<Item = f64> + 'a {
        table.iter().zip(&self.keys[at]).map(|(column, &category)| column[category as usize])
    }

    /// For each cell, the total of the cells that agree with it wherever both have a key.
    fn matches(&self) -> Result<Vec<KeyCell>> {
        let mut patterns = BTreeMap::<Vec<bool>, Vec<usize>>::new();
        for (at, key) in self.keys.iter().enumerate() {
            patterns.entry(key.iter().map(|&k| k != MISSING).collect()).or_default().push(at);
        }
        if patterns.len() * self.cells.len() > MOST_MATCHES {
            return Err(Error::out_of_reach(format!(
                "matching {} patterns of missing keys against {} cells is past the work limit; \
                 let missing be its own category",
                patterns.len(),
                self.cells.len()
            )));
        }
        let mut matched = vec![KeyCell::default(); self.cells.len()];
        for (own, members) in &patterns {
            for (other, candidates) in &patterns {
                let shared = |at: usize| -> Vec<u32> {
                    (0..own.len())
                        .filter(|&k| own[k] && other[k])
                        .map(|k| self.keys[at][k])
                        .collect()
                };
                let mut totals = HashMap::<Vec<u32>, KeyCell>::default();
                candidates
                    .iter()
                    .for_each(|&at| totals.entry(shared(at)).or_default().add(self.cells[at]));
                for &at in members {
                    matched[at].add(totals.get(&shared(at)).copied().unwrap_or_default());
                }
            }
        }
        Ok(matched)
    }

    /// The correct matches if each cell's mean, an empty one's too, is a gamma factor times the
    /// product of its categories' shares. A category's share is in proportion to `size` of its count.
    ///
    /// The shape is fitted by maximum likelihood. Given its count of 1, a cell's factor is gamma
    /// with the shape raised by 1, so its unsampled members are negative binomial.
    fn gamma_mixture(&self, uniques: &[usize], size: fn(f64) -> f64) -> f64 {
        let counts = || self.cells.iter().map(|cell| cell.count);
        let (n, mut shares) = (counts().sum::<f64>(), self.by_category(counts().enumerate()));
        // The means of all cells, with how many have each. Those within 0.4% are pooled, which
        // moves a smooth sum over them by about 1e-6 of itself.
        let mut all = vec![(n, 1.0)];
        for shares in &mut shares {
            shares.iter_mut().filter(|count| **count > 0.0).for_each(|count| *count = size(*count));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
            let factors = pooled(shares.iter().filter(|&&x| x > 0.0).map(|&x| (x, 1.0)));
            all = pooled(all.iter().flat_map(|x| factors.iter().map(|y| (x.0 * y.0, x.1 * y.1))));
        }
        let mean = |at: usize| n * self.categories(at, &shares).product::<f64>();
        let means: Vec<f64> = (0..self.cells.len()).map(mean).collect();
        let score = |shape: f64| {
            let score = |mean: f64, count: f64| GammaPrior { shape, mean }.shape_score(count);
            let occupied = means.iter().zip(counts()).map(|(&x, k)| score(x, k) - score(x, 0.0));
            all.iter().map(|&(mean, cells)| cells * score(mean, 0.0)).chain(occupied).sum()
        };
        let shape = exp(bisect(-600.0, log(MOST_SHAPE), |x| score(exp(x))));
        let odds = |at: usize| unsampled(self.cells[at]) * means[at] / (means[at] + shape);
        uniques.iter().map(|&at| reciprocal::negative_binomial(shape, odds(at))).sum()
    }

    /// The plug-in under independent keys, whose cell means are products of weighted margins.
    fn loglinear(&self, uniques: &[usize]) -> [Row; 2] {
        let population: f64 = self.cells.iter().map(|cell| cell.weight).sum();
        let rest = |&at: &usize| {
            let share: f64 = self.categories(at, &self.margins).map(|w| w / population).product();
            population * share * unsampled(self.cells[at]) / self.cells[at].weight
        };
        let rests: Vec<f64> = uniques.iter().map(rest).collect();
        let row = |name, note: &str, [mean, slope, variance]: [fn(f64) -> f64; 3]| {
            // The delta method: a record moves the total through each margin that it is in.
            let slopes = || uniques.iter().copied().zip(rests.iter().map(|&rest| slope(rest)));
            let (by_category, overall) =
                (self.by_category(slopes()), slopes().map(|s| s.1).sum::<f64>());
            let of_fit = self.cells.iter().enumerate().map(|(at, cell)| {
                let margins =
                    self.categories(at, &by_category).zip(self.categories(at, &self.margins));
                let own: f64 =
                    margins.map(|(slope, weight)| slope / weight - overall / population).sum();
                cell.squared_weight * (own + overall / population).powi(2)
            });
            let error = of_fit.chain(rests.iter().map(|&rest| variance(rest))).sum::<f64>();
            Row::new(name, rests.iter().map(|&rest| mean(rest)).sum(), note).with_se(error.sqrt())
        };
        let matches =
            [reciprocal::poisson, reciprocal::poisson_slope, reciprocal::poisson_variance];
        let alone: [fn(f64) -> f64; 3] = [|x| exp(-x), |x| -x * exp(-x), |x| -exp(-x) * expm1(-x)];
        let note = "sample uniques that are unique in the population, if the keys are independent";
        [
            row("loglinear_uniques", &matches_if("if the keys are independent"), matches),
            row("loglinear_population_uniques", note, alone),
        ]
    }
}
