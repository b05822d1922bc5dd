//! Streams of random numbers, and the uniform, normal, gamma and beta laws.

use crate::simulate::program::lanes::{
    Column, LANES, Places, Vector, WIDTH, each, exp, load, log, one_to_two, sin_pi, splat, store,
};
use crate::simulate::table::NEAR;
use fearless_simd::{Level, dispatch, prelude::*, u64x8};
use rand::RngExt;
use rand_pcg::Pcg64;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A source of random numbers. Its methods fill slices of whole vectors, up to a column long.
#[derive(Clone)]
pub struct Stream {
    pub level: Level,
    pub state: [[u64; LANES]; 4],
    /// Seeds the lanes, and then serves the draws that are made one at a time.
    pub scalar: Pcg64,
    /// Room for those draws to work in.
    pub scratch: Vec<f64>,
}

/// Eight xoshiro256++ generators side by side, held in registers.
pub struct Generator<S: Simd>([u64x8<S>; 4]);

impl<S: Simd> Generator<S> {
    /// Loads a stream's state, which [`Self::close`] must store again.
    #[inline(always)]
    pub fn open(simd: S, stream: &Stream) -> Self {
        let [a, b, c, d] = &stream.state;
        Self([
            u64x8::load_array_ref(simd, a),
            u64x8::load_array_ref(simd, b),
            u64x8::load_array_ref(simd, c),
            u64x8::load_array_ref(simd, d),
        ])
    }

    #[inline(always)]
    pub fn close(self, stream: &mut Stream) {
        let [a, b, c, d] = self.0;
        stream.state = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }

    /// The next 64 random bits in each lane.
    #[inline(always)]
    pub fn bits(&mut self) -> u64x8<S> {
        let [a, b, c, d] = self.0;
        let (sum, c, d) = (a + d, c ^ a, d ^ b);
        self.0 = [a ^ d, b ^ c, c ^ (b << 17), (d << 45) | (d >> 19)];
        ((sum << 23) | (sum >> 41)) + a
    }

    /// An odd multiple of 2^−53 between 0 and 1.
    #[inline(always)]
    pub fn uniform(&mut self) -> Vector<S> {
        one_to_two(self.bits()) - (1.0 - f64::EPSILON / 2.0)
    }

    /// Standard normal variates, in pairs by Box and Muller's transformation.
    #[inline(always)]
    pub fn normals(&mut self, out: &mut [f64]) {
        let simd = self.0[0].simd;
        for pair in out.chunks_mut(2 * LANES) {
            store((log(self.uniform()) * -2.0).sqrt(), pair, 0);
        }
        for pair in out.chunks_mut(2 * LANES) {
            // The angle is π times this, which lies between −1 and 1.
            let (radius, turn) = (load(simd, pair, 0), self.uniform() * 2.0 - 1.0);
            let folded = 0.5 - turn.abs();
            store(radius * sin_pi(folded), pair, 0);
            if pair.len() > LANES {
                store(radius * sin_pi((0.5 - folded.abs()).copysign(turn)), pair, 1);
            }
        }
    }
}

/// Runs a vector loop with the stream's generator, on the best instructions available.
macro_rules! with_generator {
    ($stream:expr, |$simd:ident, $generator:ident| $body:expr) => {
        fearless_simd::dispatch!($stream.level, $simd => {
            let mut $generator = $crate::simulate::draw::stream::Generator::open($simd, $stream);
            let result = $body;
            $generator.close($stream);
            result
        })
    };
}
pub(crate) use with_generator;

impl Stream {
    /// Stream number `number` of those that `key` names. PCG generators that share a state are
    /// correlated, so each has a hash of its own for a state, and another for an increment.
    pub fn new(level: Level, key: u128, number: usize) -> Self {
        let hash = |half| xxh3_128_with_seed(&key.to_le_bytes(), 2 * number as u64 + half);
        let mut scalar = Pcg64::new(hash(0), hash(1));
        Self { level, state: scalar.random(), scalar, scratch: Vec::new() }
    }

    pub fn uniform(&mut self, out: &mut [f64]) {
        with_generator!(self, |_simd, random| each!(_simd, out, () => random.uniform()));
    }

    /// Replaces each NaN in `out` by the first result of `trial` that is not NaN, on the
    /// parameters in the same place. Those still wanting are packed together for each round.
    pub fn until_accepted(
        &mut self,
        [x, y]: [&[f64]; 2],
        out: &mut [f64],
        trial: fn(&mut Self, [&[f64]; 2], &mut [f64]),
    ) {
        let mut wanting = Places::missing(self.level, out);
        if wanting.len() == out.len() {
            trial(self, [x, y], out);
            wanting = Places::missing(self.level, out);
        }
        if wanting.len() == 0 {
            return;
        }
        let (mut first, mut second, mut results) = (Column::ZERO, Column::ZERO, Column::ZERO);
        let (mut places, mut count) = ([0u16; WIDTH], 0);
        wanting.for_each(|place| {
            places[count] = place as u16;
            count += 1;
        });
        while count > 0 {
            for (i, &place) in places[..count].iter().enumerate() {
                (first[i], second[i]) = (x[usize::from(place)], y[usize::from(place)]);
            }
            let len = count.next_multiple_of(LANES);
            trial(self, [&first[..len], &second[..len]], &mut results[..len]);
            for i in 0..std::mem::take(&mut count) {
                out[usize::from(places[i])] = results[i];
                places[count] = places[i];
                count += usize::from(results[i].is_nan());
            }
        }
    }

    /// Gamma variates of rate 1. A shape of 0 gives 0, and no other gives less than [`NEAR`].
    pub fn gamma(&mut self, shape: &[f64], out: &mut [f64]) {
        if let Some(exponent) = self.gamma_factors(shape, out) {
            dispatch!(self.level, simd => each!(simd, out, (x = out, e = exponent, k = shape) => {
                k.simd_gt(0.0).select((x * exp(e)).max(NEAR), splat(simd, 0.0))
            }));
        }
    }

    /// Beta variates, for positive shapes however small.
    pub fn beta(&mut self, p: &[f64], q: &[f64], out: &mut [f64]) {
        let mut other = Column::ZERO;
        let other = &mut other[..out.len()];
        let exponents = [self.gamma_factors(p, out), self.gamma_factors(q, other)];
        dispatch!(self.level, simd => {
            if exponents.iter().any(Option::is_some) {
                let [e, f] = exponents.each_ref().map(|e| e.as_ref().unwrap_or(&Column::ZERO));
                each!(simd, other, (y = other, e = e, f = f) => y * exp(f - e));
            }
            each!(simd, out, (x = out, y = other) => x / (x + y));
        });
    }

    /// Draws gamma variates as `out` times e^exponent, and returns the exponents unless all are 0.
    /// Below shape 1, a variate is one of shape + 1 times u^(1/shape).
    fn gamma_factors(&mut self, shape: &[f64], out: &mut [f64]) -> Option<Column> {
        self.gamma_trial([shape, shape], out);
        self.until_accepted([shape, shape], out, Self::gamma_trial);
        let is_any_small = dispatch!(self.level, simd => {
            let mut any = false;
            for i in 0..shape.len() / LANES {
                any |= load(simd, shape, i).simd_lt(1.0).any_true();
            }
            any
        });
        is_any_small.then(|| {
            let mut exponent = Column([0.0; WIDTH]);
            with_generator!(self, |simd, random| {
                each!(simd, exponent[..shape.len()], (k = shape) => {
                    k.simd_lt(1.0).select(log(random.uniform()) / k, splat(simd, 0.0))
                })
            });
            exponent
        })
    }

    /// One trial of the Marsaglia-Tsang method. A shape that has overflowed gives infinity.
    fn gamma_trial(&mut self, [shape, _]: [&[f64]; 2], out: &mut [f64]) {
        // Short loops overlap in the processor, where one long one would wait on itself.
        let (mut roots, mut heights, mut doubtful) = (Column::ZERO, Column::ZERO, 0u32);
        with_generator!(self, |simd, random| {
            random.normals(out);
            each!(simd, roots[..out.len()], (z = out, k = shape) => z / (offset_shape(k) * 9.0).sqrt() + 1.0);
            for i in 0..out.len() / LANES {
                let (d, root) = (offset_shape(load(simd, shape, i)), load(simd, &roots, i));
                // The test below surely passes, as −log u ≥ 1 − u and its rest is at least −w⁴/(4 min(1, 1 + w)).
                let (u, square) = (random.uniform(), (root - 1.0) * (root - 1.0));
                let room = (1.0 - u) * root.simd_lt(1.0).select(root, splat(simd, 1.0));
                let is_sure = room.simd_gt(d * 0.7501 * (square * square)) & d.simd_lt(1e300);
                doubtful |= u32::from(!is_sure.all_true()) << i;
                store(u, &mut heights, i);
                store(d * (root * root * root), out, i);
            }
            while doubtful != 0 {
                let i = doubtful.trailing_zeros() as usize;
                doubtful &= doubtful - 1;
                // log(1 + w) less three terms of its series, or else the next two.
                let (d, root) = (offset_shape(load(simd, shape, i)), load(simd, &roots, i));
                let (w, log_u) = (root - 1.0, log(load(simd, &heights, i)));
                let square = w * w;
                let far = log(root) - w + square * (0.5 - w * (1.0 / 3.0));
                let rest = w.abs().simd_lt(1e-4).select(square * square * (w * 0.2 - 0.25), far);
                let accepted = root.simd_gt(0.0) & log_u.simd_lt(d * 3.0 * rest);
                let x = accepted.select(load(simd, out, i), splat(simd, f64::NAN));
                store(d.simd_lt(1e300).select(x, splat(simd, f64::INFINITY)), out, i);
            }
        });
    }
}

/// Marsaglia and Tsang's d, for a shape that is first raised above 1.
#[inline(always)]
fn offset_shape<S: Simd>(shape: Vector<S>) -> Vector<S> {
    shape.simd_lt(1.0).select(shape.abs() + 1.0, shape) - 1.0 / 3.0
}
