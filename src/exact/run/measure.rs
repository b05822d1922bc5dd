//! Weights on the sites of a lattice, and their convolution.
//!
//! Chances are never subtracted, so each keeps its relative accuracy however small it is. A site
//! whose chance is negligible is dropped, and that chance is noted.

use crate::lang::{Groups, Site};
use crate::number::{Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use dashu_base::BitTest;
use dashu_int::IBig;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

/// The most weights in one measure.
const MOST_WEIGHTS: usize = 1 << 24;

/// A double, whose roundings [`Measure`] counts; a ball; or the numerator of a fraction.
pub trait Chance: Clone {
    fn whole(n: u8) -> Self;
    fn is_nil(&self) -> bool;
    /// At least the magnitude.
    fn most(&self) -> f64;
    /// The steps that it takes to add a product with `other`.
    fn steps(&self, other: &Self) -> f64;
    /// Adds each `a[i] * b[j]` to `out[i + j]`.
    fn convolve(out: &mut [Self], a: &[Self], b: &[Self]);
}

#[inline(always)]
fn pairs<W: Chance>(out: &mut [W], a: &[W], b: &[W], add: impl Fn(&mut W, &W, &W)) {
    /// This many doubles stay in the nearest cache.
    const TILE: usize = 1024;
    for (tile, b) in b.chunks(TILE).enumerate() {
        for (i, x) in a.iter().enumerate().filter(|(_, x)| !x.is_nil()) {
            out[i + tile * TILE..].iter_mut().zip(b).for_each(|(sum, y)| add(sum, x, y));
        }
    }
}

impl Chance for f64 {
    fn whole(n: u8) -> Self {
        n.into()
    }
    fn is_nil(&self) -> bool {
        *self == 0.0
    }
    fn most(&self) -> f64 {
        *self
    }
    fn steps(&self, _: &Self) -> f64 {
        1.0 / 16.0
    }
    fn convolve(out: &mut [Self], a: &[Self], b: &[Self]) {
        dispatch!(Level::new(), _simd => pairs(out, a, b, |sum, &x, y| *sum += x * y));
    }
}

impl<T: Rounded> Chance for T {
    fn whole(n: u8) -> Self {
        T::float(n.into())
    }
    fn is_nil(&self) -> bool {
        self.is_zero()
    }
    fn most(&self) -> f64 {
        self.to_ball().upper().bounds_f64().1
    }
    fn steps(&self, _: &Self) -> f64 {
        2.0 * self.cost() as f64
    }
    fn convolve(out: &mut [Self], a: &[Self], b: &[Self]) {
        pairs(out, a, b, |sum, x, y| *sum = Real::add(sum, &Real::mul(x, y)));
    }
}

impl Chance for IBig {
    fn whole(n: u8) -> Self {
        n.into()
    }
    fn is_nil(&self) -> bool {
        self.is_zero()
    }
    fn most(&self) -> f64 {
        f64::INFINITY
    }
    fn steps(&self, other: &Self) -> f64 {
        let [x, y] = [self, other].map(|x| (1 + x.bit_len() / 64) as f64);
        4.0 + (x + y + x * y) / 4.0
    }
    fn convolve(out: &mut [Self], a: &[Self], b: &[Self]) {
        pairs(out, a, b, |sum, x, y| *sum += x * y);
    }
}

/// The sites from `start` on, along the last coordinate. The first column holds their chances.
#[derive(Clone)]
pub struct SiteRun<W> {
    pub start: Site,
    pub columns: Vec<Vec<W>>,
}

impl<W> SiteRun<W> {
    pub fn site(&self, index: usize) -> Site {
        let mut site = self.start;
        site[LAST] += index as i64;
        site
    }
}

pub const LAST: usize = size_of::<Site>() / size_of::<i64>() - 1;

#[derive(Clone)]
pub struct Measure<W> {
    pub rows: Vec<SiteRun<W>>,
    /// The chance that has been dropped.
    pub lost: f64,
    /// The most roundings that a weight has been through.
    pub roundings: f64,
    /// The number of sites in the rows, and of those with weight.
    length: usize,
    atoms: usize,
}

/// Convolves the measures of one sample's subjects.
pub struct Convolver<'a> {
    pub work: &'a Work,
    /// Each i, j, k for which column i times column j adds to column k.
    pub products: &'a [[usize; 3]],
    /// The chance that may be dropped from one measure.
    pub negligible: f64,
    /// Doubling the subjects multiplies the work by at least 2 to this power.
    pub growth: f64,
}

fn too_large() -> Error {
    Error::out_of_reach("the sums in it take too many values together to list their law")
}

fn shifted(site: &Site, by: &Site) -> Site {
    std::array::from_fn(|i| site[i] + by[i])
}

/// The site's row, and its place along that.
fn split(mut site: Site) -> (Site, i64) {
    let place = std::mem::take(&mut site[LAST]);
    (site, place)
}

/// Rows of zeros that cover some runs of sites, each given by its start and its length.
struct Canvas<W> {
    rows: Vec<SiteRun<W>>,
    places: HashMap<Site, usize>,
}

impl<W: Chance> Canvas<W> {
    fn new(runs: impl Iterator<Item = (Site, usize)>, width: usize) -> Result<Self> {
        let (mut places, mut spans) = (HashMap::default(), Vec::<(Site, i64)>::new());
        for (start, length) in runs {
            let (key, from) = split(start);
            let place = *places.entry(key).or_insert_with(|| {
                spans.push((start, from));
                spans.len() - 1
            });
            let (start, end) = &mut spans[place];
            (start[LAST], *end) = (from.min(start[LAST]), (from + length as i64).max(*end));
        }
        let lengths = spans.iter().map(|(start, end)| (end - start[LAST]) as f64);
        if lengths.sum::<f64>() * width as f64 > MOST_WEIGHTS as f64 {
            return Err(too_large());
        }
        let row = |(start, end): (Site, i64)| SiteRun {
            start,
            columns: vec![vec![W::whole(0); (end - start[LAST]) as usize]; width],
        };
        Ok(Self { rows: spans.into_iter().map(row).collect(), places })
    }

    /// The columns of the site's row, and its index in them.
    fn at(&mut self, site: Site) -> (&mut [Vec<W>], usize) {
        let (key, place) = split(site);
        let row = &mut self.rows[self.places[&key]];
        (&mut row.columns, (place - row.start[LAST]) as usize)
    }
}

/// The convolution, with its terms added in pairs of blocks.
fn in_blocks<W: Chance>(a: &[W], b: &[W], block: usize) -> Vec<W> {
    let mut out = vec![W::whole(0); a.len() + b.len() - 1];
    if a.len() <= block {
        W::convolve(&mut out, a, b);
    } else {
        for (from, to) in [(0, a.len() / 2), (a.len() / 2, a.len())] {
            let half = in_blocks(&a[from..to], b, block);
            W::convolve(&mut out[from..], &[W::whole(1)], &half);
        }
    }
    out
}

impl Convolver<'_> {
    /// The law of the sum of all subjects. Each group has its number of them, and one's cells.
    pub fn sum<W: Chance>(&self, groups: &Groups<W>) -> Result<Measure<W>> {
        let mut all: Option<Measure<W>> = None;
        for (index, (subjects, cells)) in groups.iter().enumerate() {
            let width = cells.first().ok_or_else(too_large)?.1.len();
            let mut canvas = Canvas::new(cells.iter().map(|(site, _)| (*site, 1)), width)?;
            for (site, weights) in cells {
                let (columns, at) = canvas.at(*site);
                columns.iter_mut().zip(weights).for_each(|(column, x)| column[at] = x.clone());
            }
            let group = self.power(&self.pruned(canvas.rows, 0.0, 0.0)?, *subjects, 1.0)?;
            let left = (groups.len() - index) as f64;
            all = Some(match all {
                Some(all) => self.product(&all, &group, 1.0, left.min(index as f64))?,
                None => group,
            });
        }
        all.ok_or_else(too_large)
    }

    /// The law of the sum of `n` subjects, of which the sample holds so many `copies`. The second
    /// half joins the first as a whole or subject by subject, whichever is less work.
    fn power<W: Chance>(&self, one: &Measure<W>, n: u64, copies: f64) -> Result<Measure<W>> {
        if n == 1 {
            return Ok(one.clone());
        }
        let mut law = self.power(one, n / 2, 2.0 * copies)?;
        let (mut left, ahead) = (n - n / 2, libm::pow(copies, self.growth));
        if self.steps(&law, &law) < self.steps(one, &law) * (n / 2) as f64 {
            (law, left) = (self.product(&law, &law, copies, ahead)?, n % 2);
        }
        for to_come in (1..=left).rev() {
            law = self.product(one, &law, copies * left as f64, ahead * to_come as f64)?;
        }
        Ok(law)
    }

    /// The work of adding a multiple of `b` for each atom of `a`.
    fn steps<W: Chance>(&self, a: &Measure<W>, b: &Measure<W>) -> f64 {
        let typical = |law: &Measure<W>| {
            let chances = &law.rows[law.rows.len() / 2].columns[0];
            chances[chances.len() / 2..]
                .iter()
                .find(|x| !x.is_nil())
                .cloned()
                .unwrap_or(W::whole(0))
        };
        let (each, rows) = (typical(a).steps(&typical(b)), b.rows.len() as f64);
        let one_column =
            a.atoms as f64 * (b.length as f64 * each + rows) + a.length as f64 * rows / 8.0;
        one_column * self.products.len() as f64 + 6.0 * a.rows.len() as f64 * rows
    }

    /// The convolution, whose error the sample takes in `repeats` times. It is refused at once unless
    /// the work limit allows `ahead` times its own work.
    fn product<W: Chance>(
        &self,
        a: &Measure<W>,
        b: &Measure<W>,
        repeats: f64,
        ahead: f64,
    ) -> Result<Measure<W>> {
        let (a, b) = if self.steps(a, b) <= self.steps(b, a) { (a, b) } else { (b, a) };
        let steps = self.steps(a, b);
        self.work.require((steps * ahead) as u64).map_err(|_| too_large())?;
        self.work.spend(steps as u64)?;
        let both = || a.rows.iter().flat_map(|x| b.rows.iter().map(move |y| (x, y)));
        let runs = both().map(|(x, y)| {
            (shifted(&x.start, &y.start), x.columns[0].len() + y.columns[0].len() - 1)
        });
        let mut canvas = Canvas::new(runs, a.rows[0].columns.len())?;
        // A sum of n terms takes n roundings, which are too many if they are repeated often.
        let (block, mut terms) = ((4096.0 / repeats).max(2.0) as usize, a.atoms as f64);
        if let ([x], [y], [_]) = (&a.rows[..], &b.rows[..], self.products)
            && a.atoms > block
        {
            canvas.rows[0].columns[0] = in_blocks(&x.columns[0], &y.columns[0], block);
            terms = block as f64 + f64::from((a.length / block).ilog2() + 1);
        } else {
            for (x, y) in both() {
                let (columns, at) = canvas.at(shifted(&x.start, &y.start));
                for &[i, j, k] in self.products {
                    W::convolve(&mut columns[k][at..], &x.columns[i], &y.columns[j]);
                }
            }
        }
        self.pruned(canvas.rows, a.lost + b.lost, a.roundings + b.roundings + terms)
    }

    fn pruned<W: Chance>(
        &self,
        mut rows: Vec<SiteRun<W>>,
        mut lost: f64,
        roundings: f64,
    ) -> Result<Measure<W>> {
        let length =
            |rows: &[SiteRun<W>]| rows.iter().map(|row| row.columns[0].len()).sum::<usize>();
        self.work.spend(length(&rows) as u64 / 2)?;
        let (least, mut atoms) = (self.negligible / length(&rows) as f64, 0);
        rows.retain_mut(|SiteRun { start, columns }| {
            let mut kept = None;
            for index in 0..columns[0].len() {
                let chance = &columns[0][index];
                if chance.is_nil() {
                } else if least > 0.0 && chance.most() < least {
                    lost += chance.most();
                    columns.iter_mut().for_each(|column| column[index] = W::whole(0));
                } else {
                    kept = Some((kept.map_or(index, |(first, _)| first), index));
                    atoms += 1;
                }
            }
            let Some((first, last)) = kept else { return false };
            for column in columns {
                column.truncate(last + 1);
                column.drain(..first);
            }
            start[LAST] += first as i64;
            true
        });
        let length = Some(length(&rows)).filter(|&length| length > 0).ok_or_else(too_large)?;
        Ok(Measure { rows, lost, roundings, length, atoms })
    }
}
