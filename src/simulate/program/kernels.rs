//! The vector loops that carry out a program's steps. NaN stands for undefined.

use super::batch::Tile;
use super::lanes::{Column, EXP_REACH, LANES, Vector, WIDTH, each, exp, log, splat};
use crate::lang::{Expr, Head};
use crate::number::Op;
use fearless_simd::prelude::*;

/// The numbers of two look-ups that the simulator supplies itself. The first gives its argument if
/// that is finite, and otherwise 0. The second draws its argument again until that has a value.
pub const OR_ZERO: usize = usize::MAX;
pub const ACCEPTED: usize = usize::MAX - 1;
/// A third numbers the draws of its argument, a variable, so that no two in a sample are alike.
pub const PLACE: usize = usize::MAX - 2;

pub fn or_zero(x: &Expr) -> Expr {
    if x.as_number().is_some() { x.clone() } else { Expr::new(Head::Lookup(OR_ZERO), [x.clone()]) }
}

/// What one vector loop does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VectorLoop {
    Op(Op),
    /// A slow operation whose arguments recur.
    Remembered(Op),
    /// A whole power from 2 to 64.
    Power(u32),
    /// The numbered function.
    Lookup(usize),
    OrZero,
    Place,
    /// x y + z, rounded twice.
    MulAdd,
    Fill(f64),
    /// Takes the tile's subjects into the output, by `Add`, `Mul`, `Min` or `Max`.
    Fold(Op),
    /// The same for a sum of products.
    AddProduct,
    /// Gives each of this group's observations the value of its subject.
    Spread(usize),
    /// Adds each of this group's observations to its subject's place in the output.
    Total(usize),
}

impl VectorLoop {
    /// Whether a function's vector loop is quicker than looking its values up.
    pub fn is_quick(op: Op) -> bool {
        matches!(op, Op::Exp | Op::Log | Op::Log1p)
    }
}

/// `value` where the mask holds, and NaN elsewhere.
#[inline(always)]
fn only_if<S: Simd>(holds: <Vector<S> as SimdBase<S>>::Mask, value: Vector<S>) -> Vector<S> {
    holds.select(value, splat(value.simd, f64::NAN))
}

/// `Add`, `Min`, `Max` or `Mul`. A product that leaves the range of doubles is lost, since later
/// factors could have brought it back.
#[inline(always)]
pub fn combine<S: Simd>(op: Op, x: Vector<S>, y: Vector<S>) -> Vector<S> {
    match op {
        Op::Add => x + y,
        Op::Min => (x.simd_lt(y) | x.is_nan()).select(x, y),
        Op::Max => (x.simd_gt(y) | x.is_nan()).select(x, y),
        _ => {
            let size = (x * y).abs();
            let is_held = size.simd_ge(1e-300) & size.simd_le(1e300);
            only_if(is_held | x.simd_eq(0.0) | y.simd_eq(0.0), x * y)
        }
    }
}

/// Carries out `kernel` on a tile, or on one column of its observations. Returns whether that is
/// all: otherwise each NaN in the output is still to be worked out on its own.
#[inline(always)]
pub fn apply<S: Simd>(
    simd: S,
    kernel: VectorLoop,
    [xs, ys, zs]: [&Column; 3],
    out: &mut Column,
    (tile, column): (&Tile, usize),
) -> bool {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    macro_rules! set {
        (|$x:ident| $value:expr) => { each!(simd, out, ($x = xs) => $value) };
        (|$x:ident, $y:ident| $value:expr) => { each!(simd, out, ($x = xs, $y = ys) => $value) };
    }
    macro_rules! compare {
        ($test:ident) => {
            set!(|x, y| only_if(!(x - y).is_nan(), x.$test(y).select(one, zero)))
        };
    }
    macro_rules! fold {
        (|$so_far:ident, $x:ident, $y:ident| $value:expr) => {{
            let mut place = Vector::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            each!(simd, out, ($so_far = out, $x = xs, $y = ys) => {
                let is_live = place.simd_lt(tile.live as f64);
                place += LANES as f64;
                is_live.select($value, $so_far)
            })
        }};
    }
    match kernel {
        VectorLoop::Fill(x) => each!(simd, out, () => splat(simd, x)),
        VectorLoop::Fold(Op::Add) if tile.live == WIDTH => {
            each!(simd, out, (sum = out, x = xs) => sum + x)
        }
        VectorLoop::AddProduct if tile.live == WIDTH => {
            each!(simd, out, (sum = out, x = xs, y = ys) => sum + x * y)
        }
        VectorLoop::Fold(op) => fold!(|so_far, x, _y| combine(op, so_far, x)),
        VectorLoop::AddProduct => fold!(|sum, x, y| sum + x * y),
        VectorLoop::Spread(group) => {
            let owners = tile.owners(group, column);
            out.iter_mut().zip(owners).for_each(|(x, &owner)| *x = xs.0[usize::from(owner)]);
            let last = out[owners.len() - 1];
            out[owners.len()..].fill(last);
        }
        VectorLoop::Total(group) => {
            let owners = tile.owners(group, column);
            xs.iter().zip(owners).for_each(|(x, &owner)| out.0[usize::from(owner)] += x);
        }
        VectorLoop::Place => {
            let first = ((tile.number as usize) << 16 | column) * WIDTH;
            out.iter_mut().zip(first + 1..).for_each(|(x, place)| *x = place as f64);
        }
        VectorLoop::OrZero => set!(|x| x.abs().simd_le(f64::MAX).select(x, zero)),
        VectorLoop::MulAdd => each!(simd, out, (x = xs, y = ys, z = zs) => x * y + z),
        VectorLoop::Power(2) => set!(|x| x * x),
        VectorLoop::Power(n) => set!(|x| {
            let mut power = x;
            for bit in (0..n.ilog2()).rev() {
                power *= if n >> bit & 1 == 1 { power * x } else { power };
            }
            power
        }),
        VectorLoop::Op(Op::Neg) => set!(|x| -x),
        VectorLoop::Op(Op::Abs) => set!(|x| x.abs()),
        VectorLoop::Op(Op::Sqrt) => set!(|x| x.sqrt()),
        VectorLoop::Op(Op::Floor) => set!(|x| x.floor()),
        VectorLoop::Op(Op::Add) => set!(|x, y| x + y),
        VectorLoop::Op(Op::Sub) => set!(|x, y| x - y),
        VectorLoop::Op(Op::Mul) => set!(|x, y| x * y),
        VectorLoop::Op(Op::Div) => set!(|x, y| only_if(!y.simd_eq(zero), x / y)),
        VectorLoop::Op(Op::Min) => set!(|x, y| combine(Op::Min, x, y)),
        VectorLoop::Op(Op::Max) => set!(|x, y| combine(Op::Max, x, y)),
        VectorLoop::Op(Op::Less) => compare!(simd_lt),
        VectorLoop::Op(Op::LessEq) => compare!(simd_le),
        VectorLoop::Op(Op::Equal) => compare!(simd_eq),
        VectorLoop::Op(Op::If) => each!(simd, out, (x = xs, y = ys, z = zs) => {
            x.is_nan().select(x, x.simd_eq(zero).select(z, y))
        }),
        VectorLoop::Op(op @ (Op::Exp | Op::Log | Op::Log1p | Op::Pow)) => {
            match op {
                Op::Exp => set!(|x| exp_within_reach(x)),
                Op::Log => set!(|x| log_within_reach(x)),
                // The second term restores what rounding took from 1 + x.
                Op::Log1p => {
                    set!(|x| log_within_reach(x + 1.0) + (x - (x + 1.0 - 1.0)) / (x + 1.0))
                }
                _ => set!(|x, y| exp_within_reach(y * log_within_reach(x))),
            }
            return false;
        }
        VectorLoop::Op(_) | VectorLoop::Remembered(_) | VectorLoop::Lookup(_) => {
            out.fill(f64::NAN);
            return false;
        }
    }
    true
}

#[inline(always)]
fn exp_within_reach<S: Simd>(x: Vector<S>) -> Vector<S> {
    only_if(x.abs().simd_le(EXP_REACH), exp(x))
}

#[inline(always)]
fn log_within_reach<S: Simd>(x: Vector<S>) -> Vector<S> {
    only_if(x.simd_ge(f64::MIN_POSITIVE) & x.simd_le(f64::MAX), log(x))
}
