//! Order statistics and ranks within each sample of a batch.

use super::batch::{Tile, TileLayout};
use super::lanes::{LANES, load, splat, store};
use crate::number::Op;
use fearless_simd::{Level, dispatch, prelude::*};

/// The longest samples that go through a network of comparisons, eight samples at a time.
const MOST_IN_NETWORK: u64 = 2048;

/// Some positions among a sample's sorted values, counted from 0.
#[derive(Debug)]
pub struct Selection {
    positions: Vec<usize>,
    /// The exchanges of Batcher's sorting network on which those positions depend.
    network: Vec<[u16; 2]>,
}

impl Selection {
    pub fn new(m: u64, positions: impl Iterator<Item = usize>) -> Self {
        let mut positions: Vec<usize> = positions.collect();
        positions.sort_unstable();
        let mut network = Vec::new();
        if m <= MOST_IN_NETWORK {
            let mut matters = vec![false; m as usize];
            positions.iter().for_each(|&position| matters[position] = true);
            for [i, j] in merge_exchange(m as usize).into_iter().rev() {
                if matters[i] || matters[j] {
                    (matters[i], matters[j]) = (true, true);
                    network.push([i as u16, j as u16]);
                }
            }
            network.reverse();
        }
        Self { positions, network }
    }

    /// Puts each sample's order statistics at their positions in `column`: NaN if any value is.
    pub fn apply(&self, level: Level, layout: TileLayout, tiles: &mut [Tile], column: usize) {
        let m = layout.m as usize;
        if layout.abreast < LANES || self.network.is_empty() {
            for sample in 0..layout.abreast {
                let mut values: Vec<f64> = values(layout, tiles, column, sample).collect();
                let (is_undefined, mut done) = (values.iter().any(|x| x.is_nan()), 0);
                for &position in &self.positions {
                    let (_, x, _) =
                        values[done..].select_nth_unstable_by(position - done, f64::total_cmp);
                    let (tile, place) = layout.locate(position);
                    tiles[tile].columns[column][place + sample] =
                        if is_undefined { f64::NAN } else { *x };
                    done = position;
                }
            }
            return;
        }
        dispatch!(level, simd => {
            let mut rows = vec![splat(simd, 0.0); m];
            for vector in 0..layout.abreast / LANES {
                let mut undefined = splat(simd, 0.0);
                for (subject, row) in rows.iter_mut().enumerate() {
                    let (tile, place) = layout.locate(subject);
                    *row = load(simd, &tiles[tile].columns[column], place / LANES + vector);
                    undefined = row.is_nan().select(*row, undefined);
                }
                for &[i, j] in &self.network {
                    let (x, y) = (rows[usize::from(i)], rows[usize::from(j)]);
                    (rows[usize::from(i)], rows[usize::from(j)]) = (x.min(y), x.max(y));
                }
                for &position in &self.positions {
                    let (tile, place) = layout.locate(position);
                    let out = &mut tiles[tile].columns[column];
                    store(rows[position] + undefined, out, place / LANES + vector);
                }
            }
        });
    }
}

/// The exchanges that sort any n values (Knuth, volume 3, algorithm 5.2.2M).
fn merge_exchange(n: usize) -> Vec<[usize; 2]> {
    let (top, mut exchanges) = (n.next_power_of_two() / 2, Vec::new());
    for p in std::iter::successors(Some(top), |p| Some(p / 2)).take_while(|&p| p > 0) {
        let (mut q, mut r, mut d) = (top, 0, p);
        loop {
            exchanges.extend((0..n - d).filter(|i| i & p == r).map(|i| [i, i + d]));
            if q == p {
                break;
            }
            (d, q, r) = (q - p, q / 2, p);
        }
    }
    exchanges
}

/// One sample's values in a column of the tiles.
fn values(
    layout: TileLayout,
    tiles: &[Tile],
    column: usize,
    sample: usize,
) -> impl Iterator<Item = f64> {
    (0..layout.m as usize).map(move |subject| {
        let (tile, place) = layout.locate(subject);
        tiles[tile].columns[column][place + sample]
    })
}

/// Writes to `out` the total weight of the keys that stand in the relation `op` to each limit.
pub fn rank(layout: TileLayout, tiles: &mut [Tile], [key, weight, limit, out]: [usize; 4], op: Op) {
    // Whole numbers in the order of the doubles sort twice as fast. Adding 0 makes −0 the same as 0.
    let ordinal = |x: f64| {
        let bits = (x + 0.0).to_bits() as i64;
        bits ^ (bits >> 63 & i64::MAX)
    };
    for sample in 0..layout.abreast {
        let [keys, weights, limits] = [key, weight, limit]
            .map(|column| values(layout, tiles, column, sample).collect::<Vec<_>>());
        let is_undefined = keys.iter().chain(&weights).any(|x| x.is_nan());
        let mut by_key: Vec<(i64, usize)> = keys.into_iter().map(ordinal).zip(0..).collect();
        by_key.sort_unstable_by_key(|pair| pair.0);
        // The limits are most often in the order of the keys, and then take no sorting.
        let mut by_limit: Vec<_> = by_key.iter().map(|&(_, i)| (ordinal(limits[i]), i)).collect();
        by_limit.sort_unstable_by_key(|pair| pair.0);
        let (mut keys, mut total) = (by_key.into_iter().peekable(), 0.0);
        for (limit, subject) in by_limit {
            let counts = |&(key, _): &(i64, usize)| key < limit || op == Op::LessEq && key == limit;
            while let Some((_, other)) = keys.next_if(counts) {
                total += weights[other];
            }
            let (tile, place) = layout.locate(subject);
            tiles[tile].columns[out][place + sample] =
                if is_undefined || limits[subject].is_nan() { f64::NAN } else { total };
        }
    }
}
