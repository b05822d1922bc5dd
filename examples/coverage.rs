//! Measures `estimate` on simulated data, and prints the tables in `docs/estimating.md`:
//! `cargo run --release --example coverage [REPLICATES]`. The tests use the same designs.

use latentcheck::estimate::{Column, Layout, RiskOptions, Subjects, Table, mean, risk};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Distribution, Exp1, Gamma, LogNormal, Normal, Poisson};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use std::collections::HashMap;

/// A law of observations with the mean `a`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Bernoulli,
    Normal,
    Poisson,
    Exponential,
}

/// A law of the latent means.
#[derive(Clone, Copy)]
pub(crate) enum Prior {
    Beta(f64, f64),
    Normal(f64),
    Gamma(f64, f64),
    Lognormal,
}

/// Sizes up to a number.
#[derive(Clone, Copy)]
pub(crate) enum Sizes {
    /// Uniform from 1.
    UpTo(u32),
    /// Uniform on the upper half of the range if `a` is above its mean, and else on the lower.
    Informative(u32, u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Design(pub(crate) Family, pub(crate) Prior, pub(crate) Sizes);

const DESIGNS: [Design; 14] = [
    Design(Family::Normal, Prior::Normal(1.0), Sizes::UpTo(5)),
    Design(Family::Normal, Prior::Normal(0.2), Sizes::UpTo(20)),
    Design(Family::Normal, Prior::Normal(1.0), Sizes::Informative(1, 8)),
    Design(Family::Bernoulli, Prior::Beta(2.0, 3.0), Sizes::UpTo(5)),
    Design(Family::Bernoulli, Prior::Beta(1.0, 9.0), Sizes::UpTo(20)),
    Design(Family::Bernoulli, Prior::Beta(0.5, 0.5), Sizes::UpTo(20)),
    Design(Family::Bernoulli, Prior::Beta(0.2, 4.0), Sizes::UpTo(100)),
    Design(Family::Bernoulli, Prior::Beta(1.0, 3.0), Sizes::Informative(1, 8)),
    Design(Family::Bernoulli, Prior::Beta(1.0, 3.0), Sizes::Informative(2, 9)),
    Design(Family::Poisson, Prior::Gamma(4.0, 1.0), Sizes::UpTo(8)),
    Design(Family::Poisson, Prior::Gamma(4.0, 1.0), Sizes::Informative(2, 9)),
    Design(Family::Poisson, Prior::Gamma(0.25, 0.05), Sizes::UpTo(8)),
    Design(Family::Poisson, Prior::Lognormal, Sizes::UpTo(8)),
    Design(Family::Exponential, Prior::Lognormal, Sizes::UpTo(8)),
];

impl Prior {
    fn draw(self, rng: &mut Pcg64) -> f64 {
        match self {
            Self::Beta(p, q) => Beta::new(p, q).unwrap().sample(rng),
            Self::Normal(sd) => Normal::new(0.0, sd).unwrap().sample(rng),
            Self::Gamma(shape, rate) => Gamma::new(shape, 1.0 / rate).unwrap().sample(rng),
            Self::Lognormal => LogNormal::new(0.0, 1.0).unwrap().sample(rng),
        }
    }

    /// Its name, mean and variance.
    fn facts(self) -> (String, f64, f64) {
        let e = std::f64::consts::E;
        match self {
            Self::Beta(p, q) => {
                (format!("beta({p}, {q})"), p / (p + q), p * q / (p + q).powi(2) / (p + q + 1.0))
            }
            Self::Normal(sd) => (format!("normal(0, {sd})"), 0.0, sd * sd),
            Self::Gamma(k, rate) => (format!("gamma({k}, {rate})"), k / rate, k / rate / rate),
            Self::Lognormal => ("lognormal(0, 1)".into(), e.sqrt(), e * e - e),
        }
    }
}

impl Design {
    /// Group 1 has m subjects. Group 2 has 2m others, and group 3 the first m again at half their means.
    fn sample(self, m: usize, rng: &mut Pcg64) -> Subjects {
        let Self(family, prior, sizes) = self;
        let latent: Vec<f64> = (0..3 * m).map(|_| prior.draw(rng)).collect();
        let (mu, mut columns) = (prior.facts().1, [const { Vec::new() }; 3]);
        for (group, ids, factor) in [(1.0, 0..m, 1.0), (2.0, m..3 * m, 1.0), (3.0, 0..m, 0.5)] {
            for id in ids {
                let a = factor * latent[id];
                let size = rng.random_range(match sizes {
                    Sizes::UpTo(most) => 1..=most,
                    Sizes::Informative(least, most) if a > mu => (least + most) / 2 + 1..=most,
                    Sizes::Informative(least, most) => least..=(least + most) / 2,
                });
                for _ in 0..size {
                    let y = match family {
                        Family::Bernoulli => rng.random_bool(a).into(),
                        Family::Normal => Normal::new(a, 1.0).unwrap().sample(rng),
                        Family::Poisson => Poisson::new(a).map_or(0.0, |law| law.sample(rng)),
                        Family::Exponential => a * rng.sample::<f64, _>(Exp1),
                    };
                    columns.iter_mut().zip([group, id as f64, y]).for_each(|(to, x)| to.push(x));
                }
            }
        }
        let layout = Layout::Observations { subject: vec!["id".into()], value: "y".into() };
        Subjects::read(table(&["group", "id", "y"], columns), &layout, Some("group")).unwrap()
    }

    /// The percent of samples whose default interval covers the truth, for `mu1`, `mu2`, `mu3_star`,
    /// a difference, a paired one, `between` and `within`. No interval counts as a miss.
    pub(crate) fn coverage(self, m: usize, replicates: usize) -> [f64; 7] {
        let (_, mu, between) = self.1.facts();
        let within = match self.0 {
            Family::Bernoulli => mu - mu * mu - between,
            Family::Normal => 1.0,
            Family::Poisson => mu,
            Family::Exponential => mu * mu + between,
        };
        let targets = [
            ("1", "mu1", mu),
            ("1", "mu2", mu),
            ("1", "mu3_star", mu),
            ("2 - 1", "mu1", 0.0),
            ("3 - 1", "mu1", -mu / 2.0),
            ("1", "between", between),
            ("1", "within", within),
        ];
        let sums = totals(replicates, |rng| {
            let results = mean(&self.sample(m, rng), &Default::default()).unwrap();
            targets.map(|(group, name, truth)| {
                let ends = results.row(Some(group), name).and_then(|row| row.lower.zip(row.upper));
                ends.is_some_and(|(lower, upper)| (lower..=upper).contains(&truth)).into()
            })
        });
        sums.map(|hits| 100.0 * hits / replicates as f64)
    }
}

fn table(names: &[&str], columns: impl IntoIterator<Item = Vec<f64>>) -> Table<'static> {
    let columns =
        names.iter().map(|&name| name.into()).zip(columns.into_iter().map(Column::Numbers));
    Table::from_columns("simulated", columns.collect())
}

/// The sums of what `run` gives under each seed.
fn totals<const K: usize>(count: usize, run: impl Fn(&mut Pcg64) -> [f64; K] + Sync) -> [f64; K] {
    let seeded = |seed: usize| run(&mut Pcg64::seed_from_u64(seed as u64));
    let runs: Vec<_> = (0..count).into_par_iter().map(seeded).collect();
    std::array::from_fn(|k| runs.iter().map(|run| run[k]).sum())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Keys {
    Independent,
    /// People are of five classes, each of which has its own order of every key's categories.
    Classes,
    /// Each of the last two keys is a function of the second in 70% of people.
    Tied,
}

/// 20,000 people with four keys, whose categories have geometrically falling chances.
#[derive(Clone, Copy)]
pub(crate) struct Population {
    pub(crate) categories: [u32; 4],
    pub(crate) keys: Keys,
    /// Whether the weights are 8 and 40, by the first key, and not 20.
    pub(crate) unequal: bool,
}

impl Population {
    /// In percent of the correct matches among sample uniques: `mixed_uniques`, `negbin_uniques`,
    /// `argus_uniques` and `loglinear_uniques`. Then the percent of samples that reject the last.
    pub(crate) fn risks(self, replicates: usize) -> [f64; 5] {
        let [estimates @ .., rejected, truth] = totals(replicates, |rng| {
            let (mut counts, mut columns) = (HashMap::new(), [const { Vec::new() }; 5]);
            let orders = [(); 5].map(|()| {
                self.categories.map(|count| {
                    let mut order: Vec<u32> = (0..count).collect();
                    order.shuffle(rng);
                    order
                })
            });
            for person in 0..20_000 {
                // The last category has about a twentieth of the first's chance.
                let mut keys = self.categories.map(|count| {
                    (rng.sample::<f64, _>(Exp1) * f64::from(count) / 3.0) as u32 % count
                });
                for k in 0..4 {
                    if self.keys == Keys::Classes {
                        keys[k] = orders[person % 5][k][keys[k] as usize];
                    } else if self.keys == Keys::Tied && k > 1 && rng.random_bool(0.7) {
                        keys[k] = keys[1] % self.categories[k];
                    }
                }
                let weight = if self.unequal { [40.0, 8.0][keys[0] as usize % 2] } else { 20.0 };
                let (all, sampled) = counts.entry(keys).or_insert((0, 0));
                *all += 1;
                if rng.random_bool(1.0 / weight) {
                    *sampled += 1;
                    let row = keys.map(f64::from).into_iter().chain([weight]);
                    columns.iter_mut().zip(row).for_each(|(to, x)| to.push(x));
                }
            }
            let uniques = counts.values().filter(|(_, sampled)| *sampled == 1);
            let truth = uniques.map(|&(all, _)| 1.0 / f64::from(all)).sum();
            let keys = ["a", "b", "c", "d"].map(Into::into).into();
            let options = RiskOptions { keys, weight: "w".into(), ..Default::default() };
            let results = risk(table(&["a", "b", "c", "d", "w"], columns), &options).unwrap();
            let rows = ["mixed", "negbin", "argus", "loglinear"]
                .map(|model| results.row(None, &format!("{model}_uniques")).unwrap());
            let [a, b, c, d] = rows.map(|row| row.value.unwrap());
            [a, b, c, d, rows[3].se.is_none().into(), truth]
        });
        let [a, b, c, d] = estimates.map(|sum| 100.0 * sum / truth);
        [a, b, c, d, 100.0 * rejected / replicates as f64]
    }
}

fn main() {
    let replicates = std::env::args().nth(1).map_or(1000, |text| text.parse().expect("a count"));
    println!(
        "| Family, prior | Sizes | `mu1` | `mu2` | `mu3_star` | Difference | Paired | `between` | `within` |"
    );
    println!("{}|", "|---".repeat(9));
    for design @ Design(family, prior, sizes) in DESIGNS {
        let found = [10, 25, 100].map(|m| design.coverage(m, replicates));
        let mut cells: Vec<_> =
            (0..7).map(|k| found.map(|x| format!("{:.0}", x[k])).join(" ")).collect();
        let sizes = match sizes {
            Sizes::UpTo(most) => format!("1 to {most}"),
            Sizes::Informative(least, most) => {
                cells[1..3].fill("".into());
                format!("{least} to {most}, informative")
            }
        };
        let family = ["bernoulli", "normal(1)", "poisson", "gamma(1)"][family as usize];
        println!("| `{family}`, `{}` | {sizes} | {} |", prior.facts().0, cells.join(" | "));
    }
    println!(
        "\n| Categories | Keys | Weights | `mixed` | `negbin` | `argus` | `loglinear` | Rejected |"
    );
    println!("{}|", "|---".repeat(8));
    for categories in [[2, 12, 8, 6], [2, 40, 15, 8], [2, 80, 40, 20]] {
        let kinds = [Keys::Independent, Keys::Classes, Keys::Tied];
        for (keys, unequal) in kinds.into_iter().flat_map(|keys| [(keys, false), (keys, true)]) {
            let found = Population { categories, keys, unequal }.risks(replicates / 20);
            let weights = if unequal { "8 and 40" } else { "20" };
            let [categories, found] = [
                categories.map(|count| count.to_string()).join(" × "),
                found.map(|percent| format!("{percent:.0}")).join(" | "),
            ];
            println!("| {categories} | {keys:?} | {weights} | {found} |");
        }
    }
}
