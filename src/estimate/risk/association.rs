//! Tests whether the keys of a sample are independent, in a table that may be very sparse.

use crate::estimate::interval::normal_tail;
use foldhash::HashMap;
use std::hash::Hash;

/// Bonferroni's p-value over every two keys, and every key against all the others together.
/// Each cell is its keys and its count.
pub fn p_value(cells: &[(&[u32], f64)]) -> Option<f64> {
    let first = cells.first()?.0;
    let varies = |&i: &usize| cells.iter().any(|(key, _)| key[i] != first[i]);
    let keys: Vec<usize> = (0..first.len()).filter(varies).collect();
    let pairs = keys.iter().zip(0..).flat_map(|(&i, at)| keys[..at].iter().map(move |&j| (i, j)));
    let of_pairs = pairs.map(|(i, j)| pearson(cells, i, |key| key[j]));
    let each = keys.iter().filter(|_| keys.len() > 2);
    let of_rest = each.map(|&i| pearson(cells, i, |key| (&key[..i], &key[i + 1..])));
    let tests: Vec<f64> = of_pairs.chain(of_rest).flatten().collect();
    tests.iter().map(|p| (p * tests.len() as f64).min(1.0)).reduce(f64::min)
}

/// The p-value of Pearson's X² for one key against `other`, unless the margins fix X².
///
/// It takes the exact mean and variance of X² over permutations, which hold however sparse the
/// table is, and then takes the cube root of X² to be normal, as that of a chi-square nearly is.
fn pearson<'a, K: Hash + Eq>(
    cells: &[(&'a [u32], f64)],
    key: usize,
    other: impl Fn(&'a [u32]) -> K,
) -> Option<f64> {
    let (mut places, mut table) = (HashMap::default(), std::collections::BTreeMap::new());
    for &(keys, count) in cells {
        let new = places.len();
        let column = *places.entry(other(keys)).or_insert(new);
        *table.entry((keys[key] as usize, column)).or_insert(0.0) += count;
    }
    let mut rows = vec![0.0; table.last_key_value()?.0.0 + 1];
    let mut columns = vec![0.0; places.len()];
    for (&(i, j), count) in &table {
        (rows[i], columns[j]) = (rows[i] + count, columns[j] + count);
    }
    let n: f64 = rows.iter().sum();
    let sum: f64 = table.iter().map(|(&(i, j), x)| x * x / (rows[i] * columns[j])).sum();
    let [(r, nu, sigma), (c, mu, tau)] = [rows, columns].map(|mut margin| {
        margin.retain(|&total| total > 0.0);
        let (k, inverses) = (margin.len() as f64, margin.iter().map(|x| 1.0 / x).sum::<f64>());
        (k, (k - 1.0) * (n - k) / (n - 1.0), (n * inverses - k * k) / (n - 2.0))
    });
    let mean = n * (r - 1.0) * (c - 1.0) / (n - 1.0);
    let variance =
        2.0 * n / (n - 3.0) * (nu - sigma) * (mu - tau) + n * n / (n - 1.0) * sigma * tau;
    let spread = variance / (9.0 * mean * mean);
    let root = libm::cbrt(n * (sum - 1.0) / mean);
    (n > 3.0 && mean > 0.0 && variance > 1e-6)
        .then(|| normal_tail((root - 1.0 + spread) / spread.sqrt()))
}
