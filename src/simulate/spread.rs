//! The sample variance `S2`, which in most families takes the single observations.

use super::counts::GROUP;
use super::lanes::{Column, LANES, WIDTH, each, load, log, splat, store};
use super::prior::Prior;
use super::stream::{Stream, with_generator};
use fearless_simd::{dispatch, prelude::*};

/// The most observations of one subject that are drawn one by one. More count as an overflow.
const MOST: f64 = 1e9;

/// The law of a subject's observations, given their total.
#[derive(Clone, Copy)]
pub struct Split {
    /// Each observation's share has a Dirichlet law with this shape. Otherwise shares are equal.
    pub shape: Option<f64>,
    /// Whether the total is a count, dealt out at random by the shares.
    pub is_count: bool,
}

/// The subjects that still have observations to draw.
struct Open {
    place: [usize; WIDTH],
    /// The observations to come, and their total.
    n: Column,
    y: Column,
    mean: Column,
    /// The sum of the squared deviations so far.
    squares: Column,
}

impl Split {
    /// Draws `S2` given `N` and `Y`, by breaking one observation at a time off the total. So `Y`
    /// is the same whether or not `S2` is wanted.
    pub fn draw(self, stream: &mut Stream, n: &Column, y: &Column, out: &mut Column) {
        let (place, squares) = (std::array::from_fn(|i| i), Column::ZERO);
        let mut open = Open { place, n: n.clone(), y: y.clone(), mean: Column::ZERO, squares };
        dispatch!(stream.level, simd => {
            each!(simd, open.mean, (n = n, y = y) => y / n);
            each!(simd, open.n, (n = n) => n.simd_le(MOST).select(n, splat(simd, 0.0)));
        });
        let (mut len, mut scratch) = (WIDTH, [Column::ZERO; 3]);
        while len > 0 {
            let unfinished = open.count(stream, len);
            if unfinished.next_multiple_of(GROUP) <= len * 3 / 4 {
                len = open.retire(len, out);
            } else {
                self.break_off(stream, &mut open, len.next_multiple_of(GROUP), &mut scratch);
            }
        }
        dispatch!(stream.level, simd => each!(simd, out, (squares = out, n = n) => {
            let s2 = n.simd_gt(1.0).select(squares / (n - 1.0), splat(simd, f64::NAN));
            n.simd_le(MOST).select(s2, splat(simd, f64::INFINITY))
        }));
    }

    fn break_off(
        self,
        stream: &mut Stream,
        open: &mut Open,
        len: usize,
        scratch: &mut [Column; 3],
    ) {
        let [share, first, rest] = scratch.each_mut().map(|column| &mut column[..len]);
        dispatch!(stream.level, simd => match self.shape {
            None => each!(simd, share, (n = open.n) => 1.0 / n.max(2.0)),
            Some(shape) => {
                first.fill(shape);
                each!(simd, rest, (n = open.n) => (n.max(2.0) - 1.0) * shape);
                stream.beta(first, rest, share);
            }
        });
        if self.is_count {
            stream.binomial(&open.y[..len], share, first);
        }
        dispatch!(stream.level, simd => for i in 0..len / LANES {
            let (n, y) = (load(simd, &open.n, i), load(simd, &open.y, i));
            let x = if self.is_count { load(simd, first, i) } else { y * load(simd, share, i) };
            let (is_open, deviation) = (n.simd_gt(1.0), x - load(simd, &open.mean, i));
            let squares = load(simd, &open.squares, i);
            store(is_open.select(squares + deviation * deviation, squares), &mut open.squares, i);
            store(is_open.select(y - x, y), &mut open.y, i);
            store(is_open.select(n - 1.0, n), &mut open.n, i);
        });
    }
}

impl Open {
    /// How many subjects have more than one observation to come, and something to share.
    fn count(&self, stream: &Stream, len: usize) -> usize {
        dispatch!(stream.level, simd => {
            let mut count = 0;
            for i in 0..len.div_ceil(LANES) {
                let is_open = load(simd, &self.n, i).simd_gt(1.0) & load(simd, &self.y, i).simd_gt(0.0);
                count += is_open.to_bitmask().count_ones() as usize;
            }
            count
        })
    }

    /// Writes the sums of squares of finished subjects, packs the others, and counts them.
    fn retire(&mut self, len: usize, out: &mut Column) -> usize {
        let mut kept = 0;
        for i in 0..len {
            let (n, y, mean) = (self.n[i], self.y[i], self.mean[i]);
            // One last observation is all that is left, and any others are 0.
            out[self.place[i]] =
                self.squares[i] + (y - mean) * (y - mean) + (n - 1.0) * mean * mean;
            (self.place[kept], self.squares[kept]) = (self.place[i], self.squares[i]);
            (self.n[kept], self.y[kept], self.mean[kept]) = (n, y, mean);
            kept += usize::from((n > 1.0) & (y > 0.0));
        }
        self.n[kept..len].fill(0.0);
        self.y[kept..len].fill(0.0);
        kept
    }
}

/// The total and the sample variance of `n` observations, which `draw` makes a column at a time.
fn observe(
    stream: &mut Stream,
    n: &Column,
    draw: impl Fn(&mut Stream, &mut Column),
    [y, s2]: [&mut Column; 2],
) {
    let (mut supply, mut used) = (Column::ZERO, WIDTH / LANES);
    dispatch!(stream.level, simd => for i in 0..WIDTH / LANES {
        let (n, zero) = (load(simd, n, i), splat(simd, 0.0));
        let (is_sound, mut first, mut sum, mut squares) = (n.simd_le(MOST), zero, zero, zero);
        for drawn in 0..is_sound.select(n, zero).reduce_max() as u32 {
            if used == WIDTH / LANES {
                draw(stream, &mut supply);
                used = 0;
            }
            let x = load(simd, &supply, used);
            used += 1;
            // Deviations from the first observation keep the variance from cancelling.
            first = if drawn == 0 { x } else { first };
            let deviation = n.simd_gt(f64::from(drawn)).select(x - first, zero);
            sum += deviation;
            squares += deviation * deviation;
        }
        let overflow = splat(simd, f64::INFINITY);
        store(is_sound.select(first * n + sum, overflow), y, i);
        store(is_sound.select((squares - sum * sum / n) / (n - 1.0), overflow), s2, i);
    });
}

/// Draws `S2` for normal observations: a multiple of χ², whatever their total. Its degrees of
/// freedom go in pairs into a gamma variate, and an odd one is a normal variate's square.
pub fn normal(stream: &mut Stream, sd: f64, n: &Column, s2: &mut Column) {
    /// Up to this size, exponential variates for each two degrees of freedom cost less than a gamma one.
    const FEW: f64 = 21.0;
    let mut other = Column::ZERO;
    let largest = dispatch!(stream.level, simd => {
        let mut largest = splat(simd, 0.0);
        for i in 0..WIDTH / LANES {
            let n = load(simd, n, i);
            largest = largest.max(n);
            // Half the even part of the degrees of freedom.
            store(((n - 1.0) * 0.5).floor(), &mut other, i);
        }
        largest.reduce_max()
    });
    if largest <= FEW {
        s2.fill(1.0);
        with_generator!(stream, |simd, random| {
            for taken in 0..((largest - 1.0) * 0.5) as u32 {
                each!(simd, s2, (product = s2, pairs = other) => {
                    pairs.simd_gt(f64::from(taken)).select(product * random.uniform(), product)
                });
            }
            each!(simd, s2, (product = s2) => 0.0 - log(product));
        });
    } else {
        dispatch!(stream.level, simd => each!(simd, other, (pairs = other) => pairs.max(1.0)));
        stream.gamma(&other, s2);
    }
    with_generator!(stream, |simd, random| {
        random.normals(&mut other);
        each!(simd, s2, (half = s2, z = other, n = n) => {
            let (zero, is_odd) = (splat(simd, 0.0), (n * 0.5).floor().simd_eq(n * 0.5));
            let squares = n.simd_gt(2.0).select(half + half, zero) + is_odd.select(z * z, zero);
            n.simd_gt(1.0).select(squares * (sd * sd) / (n - 1.0), splat(simd, f64::NAN))
        });
    });
}

/// Draws `Y` and `S2` for observations that are uniform from 0 to 2a.
pub fn uniform(stream: &mut Stream, [a, n, y, s2]: &mut [Column; 4]) {
    observe(stream, n, |stream, out| stream.uniform(out), [y, s2]);
    dispatch!(stream.level, simd => {
        each!(simd, y, (total = y, a = a) => total * (a + a));
        each!(simd, s2, (variance = s2, a = a) => variance * (a + a) * (a + a));
    });
}

/// Draws `S2` given `N` and `Y` in the gamma family, where the observations' shares are independent
/// of their total: fresh ones from `law` are scaled to fit.
pub fn rescaled(stream: &mut Stream, law: &Prior, n: &Column, y: &Column, s2: &mut Column) {
    let mut fresh = Column::ZERO;
    observe(stream, n, |stream, out| law.draw(stream, None, out), [&mut fresh, s2]);
    dispatch!(stream.level, simd => each!(simd, s2, (variance = s2, y = y, fresh = fresh) => {
        let scale = y / fresh;
        variance * scale * scale
    }));
}
