//! Columns of numbers, the vectors that walk along them, and elementary functions of vectors.
//!
//! Vectors have eight lanes on every processor and never fuse a multiplication with an addition,
//! so results have the same bits everywhere. Whatever is generic over `Simd` must be inlined into
//! a `dispatch!`, or it is compiled without the vector instructions.

use fearless_simd::{Level, dispatch, f64x8, prelude::*, u64x8};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};
use std::ops::{Deref, DerefMut};

pub const LANES: usize = 8;
/// The length of a column: long enough to hide the interpreter, short enough to stay in cache.
pub const WIDTH: usize = 256;
/// Adding this to a whole number below 2^51 leaves that number in the low bits.
pub const WHOLE: f64 = (3u64 << 51) as f64;

pub type Vector<S> = f64x8<S>;

#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Column(pub [f64; WIDTH]);

impl Column {
    pub const ZERO: Self = Self([0.0; WIDTH]);
}

impl Deref for Column {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Column {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

/// Vector number `i` of `x`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, x: &[f64], i: usize) -> Vector<S> {
    Vector::load_array_ref(simd, &x.as_chunks().0[i])
}

#[inline(always)]
pub fn store<S: Simd>(value: Vector<S>, x: &mut [f64], i: usize) {
    value.store_array(&mut x.as_chunks_mut().0[i]);
}

/// Sets each vector of `out` to a formula in the matching vectors of other slices.
macro_rules! each {
    ($simd:expr, $out:expr, ($($name:ident = $source:expr),*) => $value:expr) => {
        for i in 0..$out.len() / $crate::simulate::program::lanes::LANES {
            $(let $name = $crate::simulate::program::lanes::load($simd, &$source, i);)*
            $crate::simulate::program::lanes::store($value, &mut $out[..], i);
        }
    };
}
pub(crate) use each;

#[inline(always)]
pub fn splat<S: Simd>(simd: S, x: f64) -> Vector<S> {
    Vector::splat(simd, x)
}

/// The sum of the lanes, in a fixed order.
#[inline(always)]
pub fn total<S: Simd>(x: Vector<S>) -> f64 {
    ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
}

/// `Vector::to_bits` and `Vector::from_bits` are not inlined, which triples the cost of a loop.
#[inline(always)]
pub fn to_bits<S: Simd>(x: Vector<S>) -> u64x8<S> {
    x.bitcast()
}

#[inline(always)]
fn from_bits<S: Simd>(bits: u64x8<S>) -> Vector<S> {
    bits.bitcast()
}

/// The places in a column at which something holds, in order.
#[derive(Clone, Copy)]
pub struct Places([u64; WIDTH / 64]);

impl Places {
    /// Where `x` is NaN.
    pub fn missing(level: Level, x: &[f64]) -> Self {
        let mut words = [0; WIDTH / 64];
        dispatch!(level, simd => for (word, x) in words.iter_mut().zip(x.chunks(64)) {
            for i in 0..x.len() / LANES {
                *word |= load(simd, x, i).is_nan().to_bitmask() << (i * LANES);
            }
        });
        Self(words)
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        for (i, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(64 * i + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

/// The polynomial with these coefficients, lowest first. Its even and odd parts run side by side.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Vector<S>, coefficients: [f64; N]) -> Vector<S> {
    let square = x * x;
    let mut even = splat(x.simd, coefficients[N - 2]);
    let mut odd = splat(x.simd, coefficients[N - 1]);
    for k in (0..N / 2 - 1).rev() {
        even = even * square + coefficients[2 * k];
        odd = odd * square + coefficients[2 * k + 1];
    }
    even + odd * x
}

/// `sign`^k / (`first` + k·`step`)! for each k.
const fn taylor<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut factorial, mut n, mut k) = ([0.0; N], 1.0, 0, 0);
    while k < N {
        while n < first + k * step {
            n += 1;
            factorial *= n as f64;
        }
        terms[k] = 1.0 / factorial;
        factorial *= sign;
        k += 1;
    }
    terms
}

/// log 2 in two parts, the first short enough for its multiples to be exact.
const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() >> 20 << 20);
const LN_2_TAIL: f64 = (LN_2 - LN_2_HEAD) + 2.319_046_813_846_299_6e-17;
/// The largest size of an argument for which [`exp`] is right.
pub const EXP_REACH: f64 = 708.0;

/// e^x to two units in the last place. An `x` beyond [`EXP_REACH`] counts as there.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let x = x.abs().simd_gt(EXP_REACH).select(splat(x.simd, EXP_REACH).copysign(x), x);
    let shifted = x * LOG2_E + WHOLE;
    let k = shifted - WHOLE;
    let r = x - k * LN_2_HEAD - k * LN_2_TAIL;
    let scale = from_bits((to_bits(shifted) + 1023) << 52);
    (polynomial(r, const { taylor::<12>(2, 1, 1.0) }) * (r * r) + r + 1.0) * scale
}

/// artanh(s) − s, for |s| ≤ 0.172.
#[inline(always)]
fn artanh_excess<S: Simd>(s: Vector<S>) -> Vector<S> {
    const TERMS: [f64; 10] = {
        let (mut terms, mut k) = ([0.0; 10], 0);
        while k < 10 {
            terms[k] = 1.0 / (2 * k + 3) as f64;
            k += 1;
        }
        terms
    };
    let square = s * s;
    polynomial(square, TERMS) * (square * s)
}

/// log x to three units in the last place, for a positive normal double.
#[inline(always)]
pub fn log<S: Simd>(x: Vector<S>) -> Vector<S> {
    const LOW: u64 = FRAC_1_SQRT_2.to_bits();
    let bits = to_bits(x) + (1f64.to_bits() - LOW);
    let k = from_bits((bits >> 52) | WHOLE.to_bits()) - (WHOLE + 1023.0);
    let mantissa = from_bits((bits & ((1 << 52) - 1)) + LOW);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    k * LN_2 + (s + artanh_excess(s)) * 2.0
}

/// x log(x / mean) − `gap`, where `gap` is x − mean, without cancellation.
#[inline(always)]
pub fn deviance<S: Simd>(x: Vector<S>, mean: Vector<S>, gap: Vector<S>) -> Vector<S> {
    let s = gap / (x + mean);
    let is_near = s.abs().simd_lt(0.172);
    let near = gap * s + (x + x) * artanh_excess(s);
    if is_near.all_true() { near } else { is_near.select(near, x * log(x / mean) - gap) }
}

/// sin(πx), for |x| ≤ 1/2.
#[inline(always)]
pub fn sin_pi<S: Simd>(x: Vector<S>) -> Vector<S> {
    let angle = x * PI;
    polynomial(angle * angle, const { taylor::<10>(1, 2, -1.0) }) * angle
}

/// The top 52 bits, as a number from 1 up to 2.
#[inline(always)]
pub fn one_to_two<S: Simd>(bits: u64x8<S>) -> Vector<S> {
    from_bits((bits >> 12) | 1f64.to_bits())
}
