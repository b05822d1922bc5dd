//! Slow functions, worked out one value at a time and remembered where their arguments recur.

use super::kernels::VectorLoop;
use crate::number::{Algebra, Op};
use crate::simulate::Lookup;
use crate::{Error, Result};
use foldhash::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The most values that are kept, for each thread and for all threads.
const OWN: usize = 1 << 13;
const MOST_SHARED: usize = 1 << 18;

/// The most arguments of a look-up.
pub const MOST_KEYS: usize = 6;

/// A function's number and the bits of its arguments.
type CallKey = (usize, [u64; MOST_KEYS]);
type Answer = Arc<OnceLock<Result<f64>>>;

/// The lookups of a job, and the values that any thread has asked of them.
pub struct Lookups<'a> {
    functions: &'a [Lookup<'a>],
    known: Mutex<HashMap<CallKey, Answer>>,
}

impl<'a> Lookups<'a> {
    pub fn new(functions: &'a [Lookup<'a>]) -> Self {
        Self { functions, known: Mutex::default() }
    }

    fn call(&self, key: CallKey, args: &[f64]) -> Result<f64> {
        let function = &self.functions[key.0];
        if !function.discrete {
            return (function.at)(args);
        }
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_SHARED {
            known.clear();
        }
        let answer = Arc::clone(known.entry(key).or_default());
        drop(known);
        answer.get_or_init(|| (function.at)(args)).clone()
    }
}

/// One thread's memory: a table with one place for each key, which a later key may take.
#[derive(Default)]
pub struct CallCache<'a> {
    pub lookups: Option<&'a Lookups<'a>>,
    known: Vec<(CallKey, f64)>,
    /// The first error of a step.
    pub error: Option<Error>,
}

impl CallCache<'_> {
    /// The value of a kernel at one point, which has `len` coordinates and then zeros.
    #[inline(always)]
    pub fn value(&mut self, kernel: VectorLoop, args: [f64; MOST_KEYS], len: usize) -> f64 {
        let number = match kernel {
            VectorLoop::Op(op) => return apply(op, &args[..len]),
            VectorLoop::Remembered(op) => usize::MAX - op as usize,
            VectorLoop::Lookup(index) => index,
            _ => return f64::NAN,
        };
        let key = (number, args.map(f64::to_bits));
        let mixed = key.1.iter().fold(number as u64, |mixed, x| mixed.rotate_left(21) ^ x);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = (mixed >> (64 - OWN.ilog2())) as usize;
        let differences =
            |bits: &[u64; MOST_KEYS]| (0..MOST_KEYS).fold(0, |d, i| d | bits[i] ^ key.1[i]);
        match self.known.get(place) {
            Some(((own, bits), value)) if *own == number && differences(bits) == 0 => *value,
            _ => self.learn(kernel, key, &args[..len], place),
        }
    }

    #[inline(never)]
    fn learn(&mut self, kernel: VectorLoop, key: CallKey, args: &[f64], place: usize) -> f64 {
        let value = match (kernel, self.lookups) {
            (VectorLoop::Remembered(op), _) => apply(op, args),
            (_, Some(lookups)) if !args.iter().any(|x| x.is_nan()) => {
                lookups.call(key, args).unwrap_or_else(|error| {
                    self.error.get_or_insert(error);
                    f64::NAN
                })
            }
            _ => f64::NAN,
        };
        // Any true entry serves for the empty places.
        self.known.resize(OWN, (key, value));
        self.known[place] = (key, value);
        value
    }
}

#[inline(always)]
fn apply(op: Op, args: &[f64]) -> f64 {
    let arg = |i: usize| args.get(i).unwrap_or(&args[0]);
    f64::apply(op, arg(0), arg(1), arg(2))
}
