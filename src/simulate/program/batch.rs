//! How samples lie in memory.
//!
//! A *batch* is several samples side by side, and a *tile* is a column of their subjects, in which
//! place i belongs to sample i mod `abreast`. A sample's statistic fills all of that sample's
//! places, so steps need not tell subjects from samples.

use super::lanes::{Column, WIDTH};
use crate::{Error, Result};

/// The most observations that a tile holds of one variable.
pub const MOST_OBSERVATIONS: f64 = 2e7;

/// The shape of a batch.
#[derive(Clone, Copy, Debug)]
pub struct TileLayout {
    pub m: u64,
    /// The samples in a batch: a power of two, up to `width`.
    pub abreast: usize,
    /// The places of a tile that are used: a power of two, below `WIDTH` only for long subjects.
    pub width: usize,
}

impl TileLayout {
    /// The subjects of one sample in a tile.
    pub fn depth(self) -> u64 {
        (self.width / self.abreast) as u64
    }

    pub fn tiles(self) -> u64 {
        self.m.div_ceil(self.depth())
    }

    /// The places of a tile that hold subjects.
    pub fn live(self, tile: u64) -> usize {
        self.depth().min(self.m - tile * self.depth()) as usize * self.abreast
    }

    /// The tile in which each sample has this subject, and the place of the first sample's.
    pub fn locate(self, subject: usize) -> (usize, usize) {
        let place = subject * self.abreast;
        (place >> self.width.ilog2(), place & (self.width - 1))
    }
}

/// A column of subjects.
#[derive(Clone)]
pub struct Tile {
    /// Each variable, by its place in the model, and then the values that a program keeps.
    pub columns: Vec<Column>,
    /// The places that hold subjects.
    pub live: usize,
    /// Its number in its batch.
    pub number: u64,
    /// By the place of a variable: its observations, packed without gaps.
    pub observed: Vec<Vec<Column>>,
    /// The place of each observation's subject. Variables that pair up share the first one's list.
    pub owners: Vec<Vec<u8>>,
}

/// The tiles that a program runs on: all of a batch, or one that is drawn again and again.
pub struct Tiles<'a> {
    pub tiles: &'a mut [Tile],
    /// Draws the tile with this number, unless it is kept from an earlier pass.
    pub supply: Option<Supply<'a>>,
}

type Supply<'a> = &'a mut dyn FnMut(u64, &mut Tile);

impl Tile {
    pub fn new(variables: usize, kept: usize) -> Self {
        Self {
            columns: vec![Column::ZERO; variables + kept],
            live: WIDTH,
            number: 0,
            observed: vec![Vec::new(); variables],
            owners: vec![Vec::new(); variables],
        }
    }

    /// The owners of one column of a group's observations.
    pub fn owners(&self, group: usize, column: usize) -> &[u8] {
        let rest = &self.owners[group][column * WIDTH..];
        &rest[..rest.len().min(WIDTH)]
    }
}

/// Lists the owners of `counts` observations: every first one, then every second, and so on.
/// Neighbours then differ, so that additions to their totals need not wait for each other.
pub fn list_owners(counts: &[f64], owners: &mut Vec<u8>) -> Result<()> {
    owners.clear();
    let (mut whole, mut open, mut len, mut all) = ([0; WIDTH], [0; WIDTH], 0, 0);
    for (place, &count) in counts.iter().enumerate() {
        // A count that is worked out is whole only up to rounding.
        whole[place] = if count > -0.5 { (count + 0.5) as u32 } else { u32::MAX };
        open[len % WIDTH] = place as u8;
        len += usize::from(whole[place] > 0);
        all += u64::from(whole[place]);
    }
    if all as f64 > MOST_OBSERVATIONS {
        return Err(Error::out_of_reach(format!(
            "some subjects have too many observations to simulate one by one: over \
             {MOST_OBSERVATIONS:e} among the {} that are drawn together",
            counts.len()
        )));
    }
    let mut listed = 0;
    while len > 0 {
        owners.extend_from_slice(&open[..len]);
        listed += 1;
        for i in 0..std::mem::take(&mut len) {
            let place = open[i % WIDTH];
            open[len % WIDTH] = place;
            len += usize::from(whole[usize::from(place)] > listed);
        }
    }
    Ok(())
}

/// Copies subjects of `from`, with their observations, to the places of `to` from `start` on.
pub fn transfer(from: &Tile, places: &[u8], variables: &[Storage], to: &mut Tile, start: usize) {
    for &Storage { place, .. } in variables.iter().filter(|drawn| drawn.group.is_none()) {
        let moves = to.columns[place][start..].iter_mut().zip(places);
        moves.for_each(|(x, &old)| *x = from.columns[place][usize::from(old)]);
    }
    for group in (0..from.owners.len()).filter(|&g| variables.iter().any(|v| v.group == Some(g))) {
        let mut moved = [None; WIDTH];
        places.iter().zip(start..).for_each(|(&old, new)| moved[usize::from(old)] = Some(new));
        if start == 0 {
            to.owners[group].clear();
        }
        for (i, &owner) in from.owners[group].iter().enumerate() {
            let Some(new) = moved[usize::from(owner)] else { continue };
            let j = to.owners[group].len();
            to.owners[group].push(new as u8);
            for &Storage { place, .. } in variables.iter().filter(|v| v.group == Some(group)) {
                if to.observed[place].len() <= j / WIDTH {
                    to.observed[place].push(Column::ZERO);
                }
                to.observed[place][j / WIDTH][j % WIDTH] =
                    from.observed[place][i / WIDTH][i % WIDTH];
            }
        }
        // What is left of the last column must not depend on earlier tiles.
        let Some(last) = to.owners[group].len().checked_sub(1) else { continue };
        for drawn in variables.iter().filter(|v| v.group == Some(group)) {
            let rest = &mut to.observed[drawn.place][last / WIDTH][last % WIDTH..];
            rest.fill(rest[0]);
        }
    }
}

/// Where a variable is stored in a tile.
#[derive(Clone, Copy)]
pub struct Storage {
    pub place: usize,
    /// For an observation, the place of the first variable with which it pairs up.
    pub group: Option<usize>,
}
