//! Fixed-point constants and the exponential behind `BigBall`, remembered for each precision.
//!
//! Errors are counted in units of the last place.

use crate::number::{BigBall, Rounded};
use dashu_int::IBig;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

/// Extra bits in which a constant is summed. They swallow the few units lost in each term.
const GUARD: usize = 32;

pub(super) struct Tables {
    /// The bits after the binary point.
    pub point: usize,
    /// To 2 units, with `REDUCTION_BITS` more bits.
    log_2: IBig,
    /// 1/1!, 1/2!, …, to 1 unit, as far as matters for an argument below 2^−16.
    inverse_factorials: Vec<IBig>,
    /// exp(j/2^8) and exp(j/2^16), to 2 units.
    steps: [Vec<OnceCell<IBig>>; 2],
    pi: OnceCell<IBig>,
    pub stirling: OnceCell<Vec<BigBall>>,
    pub factorials: OnceCell<Vec<BigBall>>,
}

/// atanh(1/q) if `sign` is 1, or atan(1/q) if it is −1, with `point` + `GUARD` bits.
fn arctangent(q: i32, sign: i32, point: usize) -> IBig {
    let (mut sum, mut power, mut odd) = (IBig::ZERO, (IBig::ONE << (point + GUARD)) / q, 1);
    while !power.is_zero() {
        sum += &power / odd;
        power /= sign * q * q;
        odd += 2;
    }
    sum
}

impl Tables {
    /// The extra bits in the argument of `exp`, so that a multiple of log 2 costs nothing.
    pub const REDUCTION_BITS: usize = 56;

    /// `exp` and `expm1_over_x` are within 2^this units.
    pub const LOST_BITS: i64 = 6;

    /// The tables for the working precision.
    pub fn current() -> Rc<Self> {
        thread_local!(static KEPT: RefCell<Vec<Rc<Tables>>> = const { RefCell::new(Vec::new()) });
        let point = BigBall::precision() as usize + 28;
        KEPT.with_borrow_mut(|kept| {
            kept.iter().find(|tables| tables.point == point).cloned().unwrap_or_else(|| {
                let tables = Rc::new(Self::new(point));
                kept.push(tables.clone());
                tables
            })
        })
    }

    fn new(point: usize) -> Self {
        let mut inverse_factorials = Vec::new();
        let mut next = IBig::ONE << point;
        while !(&next >> (16 * inverse_factorials.len())).is_zero() {
            inverse_factorials.push(next.clone());
            next /= inverse_factorials.len() + 1;
        }
        Self {
            point,
            log_2: arctangent(3, 1, point + Self::REDUCTION_BITS) >> (GUARD - 1),
            inverse_factorials,
            steps: [(); 2].map(|()| vec![OnceCell::new(); 256]),
            pi: OnceCell::new(),
            stirling: OnceCell::new(),
            factorials: OnceCell::new(),
        }
    }

    /// π to 2 units, by Machin's formula.
    pub fn pi(&self) -> &IBig {
        let atan = |q| arctangent(q, -1, self.point);
        self.pi.get_or_init(|| (atan(5) * 16 - atan(239) * 4) >> GUARD)
    }

    fn step(&self, level: usize, j: usize) -> &IBig {
        self.steps[level][j].get_or_init(|| {
            let (mut sum, mut term, mut n) =
                (IBig::ZERO, IBig::ONE << (self.point + GUARD), 1usize);
            while !term.is_zero() {
                sum += &term;
                term = term * j / (n << (8 * level + 8));
                n += 1;
            }
            sum >> GUARD
        })
    }

    /// (exp x − 1)/x to 4 units, for |x| < 2^−16 given to 1 unit, by Horner's rule.
    pub fn expm1_over_x(&self, x: &IBig) -> IBig {
        let terms = self.inverse_factorials.iter().rev();
        terms.fold(IBig::ZERO, |sum, coefficient| ((sum * x) >> self.point) + coefficient)
    }

    /// (y, k) with exp x = y·2^k and y in [1, 2], for |x| ≤ 2^50 given to 1 unit and roughly.
    pub fn exp(&self, x: IBig, rough: f64) -> (IBig, i64) {
        let mut k = (rough * std::f64::consts::LOG2_E).floor() as i64;
        let mut rest = x - &self.log_2 * k;
        while rest < IBig::ZERO {
            (rest, k) = (rest + &self.log_2, k - 1);
        }
        while rest >= self.log_2 {
            (rest, k) = (rest - &self.log_2, k + 1);
        }
        let (_, rest) = (rest >> Self::REDUCTION_BITS).into_parts();
        let (small, lead) = rest.split_bits(self.point - 16);
        let (small, lead) = (IBig::from(small), lead.as_words().first().map_or(0, |&j| j as usize));
        let times = |x: &IBig, y: &IBig| (x * y) >> self.point;
        let tabulated = times(self.step(0, lead >> 8), self.step(1, lead & 255));
        (times(&tabulated, &times(&self.expm1_over_x(&small), &small)) + tabulated, k)
    }
}
