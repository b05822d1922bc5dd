//! The draws from which every law is built.

pub mod counts;
pub mod formula;
pub mod key;
pub mod stream;
pub mod subjects;

use super::program::lanes::{Column, LANES, WIDTH, each, load, log, splat, store};
use super::table::AliasTable;
use fearless_simd::{dispatch, prelude::*};
use rand::RngExt;
use stream::{Stream, with_generator};

/// A sampler. Its parameters, listed in square brackets, may differ from place to place.
pub enum Draw {
    /// Strictly between 0 and 1.
    Uniform,
    Normal,
    /// `[shape]`, with rate 1.
    Gamma,
    /// `[p, q]`
    Beta,
    /// `[df]`, for whole degrees of freedom.
    ChiSquare,
    /// `[rate]`
    Poisson,
    /// `[trials, p]`
    Binomial,
    /// `[white, black, drawn]`
    Hypergeometric,
    Table(AliasTable),
}

impl Draw {
    pub fn fill(&self, stream: &mut Stream, [x, y, z]: [&Column; 3], out: &mut Column) {
        match self {
            Self::Uniform => stream.uniform(out),
            Self::Normal => with_generator!(stream, |_simd, random| random.normals(out)),
            Self::Gamma => stream.gamma(x, out),
            Self::Beta => stream.beta(x, y, out),
            Self::ChiSquare => chi_square(stream, x, out),
            Self::Poisson => stream.poisson(x, out),
            Self::Binomial => stream.binomial(x, y, out),
            Self::Hypergeometric => {
                for (i, out) in out.iter_mut().enumerate() {
                    *out = hypergeometric([x[i], y[i], z[i]], stream);
                }
            }
            Self::Table(table) => table.draw(stream, out),
        }
    }
}

/// Degrees of freedom go in pairs into a gamma variate, and an odd one is a normal variate's square.
fn chi_square(stream: &mut Stream, df: &Column, out: &mut Column) {
    /// Up to this many pairs, an exponential variate for each costs less than a gamma one.
    const FEW: f64 = 10.0;
    let mut other = Column::ZERO;
    let most = dispatch!(stream.level, simd => {
        let mut most = splat(simd, 0.0);
        for i in 0..WIDTH / LANES {
            let pairs = (load(simd, df, i) * 0.5).floor();
            most = pairs.simd_gt(most).select(pairs, most);
            store(pairs, &mut other, i);
        }
        most.reduce_max()
    });
    if most <= FEW {
        out.fill(1.0);
        with_generator!(stream, |simd, random| {
            for taken in 0..most as u32 {
                each!(simd, out, (product = out, pairs = other) => {
                    pairs.simd_gt(f64::from(taken)).select(product * random.uniform(), product)
                });
            }
            each!(simd, out, (product = out) => 0.0 - log(product));
        });
    } else {
        dispatch!(stream.level, simd => each!(simd, other, (pairs = other) => pairs.max(1.0)));
        stream.gamma(&other, out);
    }
    with_generator!(stream, |simd, random| {
        random.normals(&mut other);
        each!(simd, out, (half = out, z = other, df = df) => {
            let (zero, is_even) = (splat(simd, 0.0), (df * 0.5).floor().simd_eq(df * 0.5));
            df.simd_gt(1.0).select(half + half, zero) + is_even.select(zero, z * z)
        });
    });
}

/// Rejection under a hat that is flat around the mode and geometric beyond, which lies above any
/// log-concave mass. Masses are products of the ratios of neighbours, so no digits are lost.
fn hypergeometric([white, black, drawn]: [f64; 3], stream: &mut Stream) -> f64 {
    let (all, least, most) = (white + black, (drawn - black).max(0.0), white.min(drawn));
    let variance = drawn * (white / all) * (black / all) * (all - drawn) / (all - 1.0);
    if least == most {
        return least;
    } else if !(least < most && variance < 1e12 && all < 1e15) {
        return f64::INFINITY;
    }
    let mode = ((drawn + 1.0) * (white + 1.0) / (all + 2.0)).floor().clamp(least, most);
    let reach = variance.sqrt().floor() + 2.0;
    // The mass at k + 1 over that at k.
    let ratio = |k: f64| (white - k) * (drawn - k) / ((k + 1.0) * (black - drawn + k + 1.0));
    // The log of the factor by which the mass falls, at least, at each step beyond the flat part.
    let below =
        if mode - reach > least { -libm::log(ratio(mode - reach)) } else { f64::NEG_INFINITY };
    let above =
        if mode + reach < most { libm::log(ratio(mode + reach)) } else { f64::NEG_INFINITY };
    let [left, right] = [below, above].map(|slope| 1.0 / libm::expm1(-slope));
    let flat = 2.0 * reach + 1.0;
    loop {
        let [part, u, height]: [f64; 3] = stream.scalar.random();
        let part = part * (left + flat + right);
        let (k, hat) = if part < flat {
            (mode - reach + part.floor(), 1.0)
        } else {
            let (side, slope) = if part < flat + left { (-1.0, below) } else { (1.0, above) };
            let steps = 1.0 + (libm::log1p(-u) / slope).floor();
            (mode + side * (reach + steps), libm::exp(steps * slope))
        };
        if (least..=most).contains(&k) {
            let between = (0..(k - mode).abs() as u64).map(|i| ratio(k.min(mode) + i as f64));
            let product: f64 = between.product();
            if height * hat < if k < mode { 1.0 / product } else { product } {
                return k;
            }
        }
    }
}
