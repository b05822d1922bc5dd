//! The binomial and Poisson laws, with parameters that differ from lane to lane.
//!
//! A small mean is drawn by inversion and a large one by Hörmann's transformed rejection.
//! The Poisson law is the binomial's limit in both. A parameter that has overflowed gives infinity.

use super::stream::{Stream, with_generator};
use crate::simulate::program::lanes::{
    Column, LANES, Vector, WHOLE, deviance, each, exp, load, log, polynomial, splat, store, to_bits,
};
use fearless_simd::{dispatch, prelude::*};

/// The vectors that are inverted side by side, to share the cost of leaving the loop.
const ABREAST: usize = 4;
/// Slices hold a multiple of this many numbers.
pub const GROUP: usize = ABREAST * LANES;
/// The least mean that is drawn by rejection.
pub const LARGE: f64 = 24.0;

/// 1/k for each k at which inversion can stop. The chance of passing the last is below 1e-30.
const RECIPROCALS: [[f64; 2]; 50] = {
    let (mut pairs, mut k) = ([[0.0; 2]; 50], 0);
    while k < 100 {
        pairs[k / 2][k % 2] = 1.0 / (k + 1) as f64;
        k += 1;
    }
    pairs
};

/// An array of `ABREAST` values. `array::map` would not be inlined into vector code.
macro_rules! abreast {
    (|$j:ident| $value:expr) => {
        [
            {
                let $j = 0;
                $value
            },
            {
                let $j = 1;
                $value
            },
            {
                let $j = 2;
                $value
            },
            {
                let $j = 3;
                $value
            },
        ]
    };
}

/// A search for the count at which the running total of the masses passes a uniform variate.
/// The mass at k is that at k − 1 times `base` + `bonus`/k.
#[derive(Clone, Copy)]
struct SequentialSearch<S: Simd> {
    left: Vector<S>,
    mass: Vector<S>,
    base: Vector<S>,
    bonus: Vector<S>,
    count: Vector<S>,
}

impl<S: Simd> SequentialSearch<S> {
    /// Starts from the mass at 0. A lane with a large mean ends at once, as NaN.
    #[inline(always)]
    fn new(u: Vector<S>, mean: Vector<S>, [mass, base, bonus]: [Vector<S>; 3]) -> Self {
        let (is_small, zero) = (mean.simd_lt(LARGE), splat(u.simd, 0.0));
        let count = is_small.select(zero, splat(u.simd, f64::NAN));
        let left = is_small.select(u - mass, zero);
        Self { left, mass: is_small.select(mass, zero), base, bonus, count }
    }

    #[inline(always)]
    fn finish(searches: &mut [Self; ABREAST]) {
        for pair in &RECIPROCALS {
            for reciprocal in pair {
                for search in searches.iter_mut() {
                    search.count =
                        search.left.simd_gt(0.0).select(search.count + 1.0, search.count);
                    search.mass *= search.base + search.bonus * *reciprocal;
                    search.left -= search.mass;
                }
            }
            let [a, b, c, d] = &*searches;
            let open = (a.left.simd_gt(0.0) | b.left.simd_gt(0.0))
                | (c.left.simd_gt(0.0) | d.left.simd_gt(0.0));
            if !open.any_true() {
                break;
            }
        }
    }

    #[inline(always)]
    fn poisson(u: Vector<S>, mean: Vector<S>) -> Self {
        Self::new(u, mean, [exp(-mean), splat(u.simd, 0.0), mean])
    }

    /// For the rarer outcome. `n` has at most `bits` binary digits.
    #[inline(always)]
    fn binomial(u: Vector<S>, n: Vector<S>, p: Vector<S>, bits: u32) -> Self {
        let p = rarer(p);
        let q = 1.0 - p;
        let none = if bits <= 7 {
            let digits = to_bits(n + WHOLE);
            let (mut power, mut square) = (splat(u.simd, 1.0), q);
            for bit in 0..bits {
                power = (digits & (1 << bit)).simd_eq(0).select(power, power * square);
                square *= square;
            }
            power
        } else {
            // The second term restores what rounding took from q.
            exp(n * (log(q) + ((1.0 - q) - p) / q))
        };
        let odds = p / q;
        Self::new(u, n * p, [none, -odds, odds * (n + 1.0)])
    }
}

/// The lesser of p and 1 − p.
#[inline(always)]
fn rarer<S: Simd>(p: Vector<S>) -> Vector<S> {
    p.simd_gt(0.5).select(1.0 - p, p)
}

/// The successes, given a count of the rarer outcome. NaN stays NaN.
#[inline(always)]
fn successes<S: Simd>(count: Vector<S>, n: Vector<S>, p: Vector<S>) -> Vector<S> {
    let count = count.simd_gt(n).select(n, count);
    p.simd_gt(0.5).select(n - count, count)
}

/// log(x!) less Stirling's approximation. The error is 3e-4 at 1, and below 1e-12 from 10.
#[inline(always)]
fn stirling<S: Simd>(x: Vector<S>) -> Vector<S> {
    let r = 1.0 / x;
    polynomial(r * r, [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0]) * r
}

/// Turns a uniform variate into a proposed count, and √(2π) times the hat's height there.
#[inline(always)]
pub fn propose<S: Simd>(u: Vector<S>, mean: Vector<S>, p: Vector<S>) -> (Vector<S>, Vector<S>) {
    let variance = mean * (1.0 - p);
    let b = variance.sqrt() * 2.53 + 1.15;
    let a = b * 0.0248 + p * 0.01 - 0.0873;
    let u = u - 0.5;
    let stretch = 1.0 / (0.5 - u.abs());
    let count = (((a + a) * stretch + b) * u + (mean + 0.5)).floor();
    // Hörmann's hat is relative to the mass at the mode, which this factor bounds.
    let height = (b * 2.83 + 5.1) * (variance + 0.125);
    (count, height / ((a * stretch * stretch + b) * b * variance))
}

/// The log of the Poisson mass at `k` times mean × √(2π/(k + 1)).
#[inline(always)]
pub fn poisson_exponent<S: Simd>(k: Vector<S>, mean: Vector<S>) -> Vector<S> {
    let x = k + 1.0;
    -stirling(x) - deviance(x, mean, x - mean)
}

/// √(2π) times the binomial mass at `k`.
#[inline(always)]
pub fn binomial_mass<S: Simd>(k: Vector<S>, n: Vector<S>, mean: Vector<S>) -> Vector<S> {
    let (x, y, rest) = (k + 1.0, n - k + 1.0, n - mean);
    let gap = x - mean;
    let deviances = deviance(x, mean, gap) + deviance(y, rest, 2.0 - gap);
    exp(stirling(n) - stirling(x) - stirling(y) - deviances) * (x * y * n).sqrt() / (mean * rest)
}

/// The number of binary digits of the greatest of these whole numbers.
#[inline(always)]
fn binary_digits<S: Simd>(simd: S, n: &[f64]) -> u32 {
    let mut all = to_bits(splat(simd, 0.0));
    for i in 0..n.len() / LANES {
        all |= to_bits(load(simd, n, i) + WHOLE) ^ WHOLE.to_bits();
    }
    u64::BITS - all.reduce_max().leading_zeros()
}

/// Proposes counts, and returns for each a uniform height below the hat.
fn propose_all(stream: &mut Stream, n: &[f64], p: Option<&[f64]>, out: &mut [f64]) -> Column {
    let mut heights = Column::ZERO;
    with_generator!(stream, |simd, random| for i in 0..out.len() / LANES {
        let (mut mean, mut share) = (load(simd, n, i), splat(simd, 0.0));
        if let Some(p) = p {
            share = rarer(load(simd, p, i));
            mean *= share;
        }
        let (count, hat) = propose(random.uniform(), mean, share);
        store(count, out, i);
        store(random.uniform() * hat, &mut heights, i);
    });
    heights
}

/// One round of transformed rejection for Poisson counts. NaN marks a rejected lane.
fn poisson_trial(stream: &mut Stream, [means, _]: [&[f64]; 2], out: &mut [f64]) {
    let (heights, mut exponents) = (propose_all(stream, means, None, out), Column::ZERO);
    dispatch!(stream.level, simd => {
        each!(simd, exponents[..out.len()], (k = out, mean = means) => poisson_exponent(k, mean));
        each!(simd, out, (k = out, height = heights, exponent = exponents, mean = means) => {
            // Squaring both sides saves a root and a division.
            let height = height * mean;
            let accepted = k.simd_ge(0.0) & (height * height).simd_le(exp(exponent + exponent) * (k + 1.0));
            // Beyond 1e40 the standard deviation is far below the spacing of doubles.
            let huge = mean.is_nan().select(splat(simd, f64::INFINITY), mean);
            mean.simd_lt(1e40).select(accepted.select(k, splat(simd, f64::NAN)), huge)
        });
    });
}

/// One round of transformed rejection for binomial counts. NaN marks a rejected lane.
fn binomial_trial(stream: &mut Stream, [n, p]: [&[f64]; 2], out: &mut [f64]) {
    let heights = propose_all(stream, n, Some(p), out);
    dispatch!(stream.level, simd => each!(simd, out, (k = out, height = heights, n = n, p = p) => {
        let mean = n * rarer(p);
        let accepted = k.simd_ge(0.0) & k.simd_le(n) & height.simd_le(binomial_mass(k, n, mean));
        let count = successes(accepted.select(k, splat(simd, f64::NAN)), n, p);
        (n.simd_lt(1e90) & mean.simd_ge(0.0)).select(count, splat(simd, f64::INFINITY))
    }));
}

impl Stream {
    /// Fills `out` with a Poisson count for each mean: by inversion if it is small, or else by rejection.
    pub fn poisson(&mut self, mean: &[f64], out: &mut [f64]) {
        with_generator!(self, |simd, random| for i in (0..out.len() / LANES).step_by(ABREAST) {
            let means = abreast!(|j| load(simd, mean, i + j));
            if !is_any_small(means) {
                out[i * LANES..][..GROUP].fill(f64::NAN);
                continue;
            }
            let mut searches = abreast!(|j| SequentialSearch::poisson(random.uniform(), means[j]));
            SequentialSearch::finish(&mut searches);
            for (j, search) in searches.iter().enumerate() {
                store(search.count, out, i + j);
            }
        });
        self.until_accepted([mean, mean], out, poisson_trial);
    }

    /// Fills `out` with a binomial count for each `n` and `p`, by the same two methods.
    pub fn binomial(&mut self, n: &[f64], p: &[f64], out: &mut [f64]) {
        with_generator!(self, |simd, random| {
            let bits = binary_digits(simd, n);
            for i in (0..out.len() / LANES).step_by(ABREAST) {
                let n = abreast!(|j| load(simd, n, i + j));
                let p = abreast!(|j| load(simd, p, i + j));
                if bits > 5 && !is_any_small(abreast!(|j| n[j] * rarer(p[j]))) {
                    out[i * LANES..][..GROUP].fill(f64::NAN);
                    continue;
                }
                let mut searches =
                    abreast!(|j| SequentialSearch::binomial(random.uniform(), n[j], p[j], bits));
                SequentialSearch::finish(&mut searches);
                for (j, search) in searches.iter().enumerate() {
                    store(successes(search.count, n[j], p[j]), out, i + j);
                }
            }
        });
        self.until_accepted([n, p], out, binomial_trial);
    }
}

#[inline(always)]
fn is_any_small<S: Simd>([a, b, c, d]: [Vector<S>; ABREAST]) -> bool {
    ((a.simd_lt(LARGE) | b.simd_lt(LARGE)) | (c.simd_lt(LARGE) | d.simd_lt(LARGE))).any_true()
}
