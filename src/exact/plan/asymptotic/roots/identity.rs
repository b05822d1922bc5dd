//! Whether an expression is 0 by the laws of fractions and of logarithms.
//!
//! It is worked out modulo p², with a hash for each variable and for each other function of its
//! arguments. A fraction that is not identically 0 then gives a multiple of p with a chance of
//! about its degree over p (Schwartz 1980). Fermat's quotient (xᵖ⁻¹ − 1)/p stands for log |x|,
//! because modulo p it turns products into sums.

use crate::lang::{Expr, Head, Var, digest};
use crate::number::Op;
use dashu_int::{IBig, ops::RemEuclid};
use foldhash::HashMap;

const PRIMES: [u64; 3] = [4_294_966_297, 4_294_966_427, 4_294_966_769];

/// `false` says nothing.
pub fn is_zero(e: &Expr) -> bool {
    PRIMES.iter().all(|&p| residue(e, p.into()).is_some_and(|x| x % u128::from(p) == 0))
}

/// The c for which `x` is c times `y`, if it is neither 0 nor changes with any variable but m.
pub fn ratio(x: &Expr, y: &Expr) -> Option<Expr> {
    let c = (x / y).rewrite(|e| match e.head() {
        Head::Var(var) if *var != Var::M => Some(Expr::fraction(1 + (e.digest() % 97) as i64, 101)),
        _ => None,
    });
    (is_zero(&(x - &c * y)) && !is_zero(&c)).then_some(c)
}

fn residue(e: &Expr, p: u128) -> Option<u128> {
    let q = p * p;
    let power = |x: u128, k: u128| {
        let step = |y: u128, bit| y * y % q * if k >> bit & 1 == 1 { x } else { 1 } % q;
        (0..u128::BITS - k.leading_zeros()).rev().fold(1, step)
    };
    let over = |x: u128| (!x.is_multiple_of(p)).then(|| power(x, q - p - 1));
    let log = |x: u128| (!x.is_multiple_of(p)).then(|| power(x % q, p - 1) / p);
    let whole = |x: IBig| u128::try_from(x.rem_euclid(IBig::from(q))).ok();
    let mut done: HashMap<Expr, u128> = HashMap::default();
    for part in e.parts(|_| true) {
        let args: Vec<u128> = part.args().iter().map(|arg| done[arg]).collect();
        let value = match (part.head(), args.as_slice()) {
            (Head::Number(x), _) => {
                whole(x.numerator().clone())? * over(whole(x.denominator().clone().into())?)?
            }
            (Head::Op(Op::Whole), &[x]) => x,
            (Head::Op(Op::Neg), &[x]) => q - x,
            (Head::Op(Op::Add), &[x, y]) => x + y,
            (Head::Op(Op::Sub), &[x, y]) => x + q - y,
            (Head::Op(Op::Mul), &[x, y]) => x * y,
            (Head::Op(Op::Div), &[x, y]) => x * over(y)?,
            (Head::Op(Op::Pow), &[x, _]) if let Some(k) = part.args()[1].as_integer() => {
                power(if k < 0 { over(x)? } else { x }, k.unsigned_abs().into())
            }
            (Head::Op(Op::Log), _) if let Some((Op::Exp, [x])) = part.args()[0].as_op() => done[x],
            (Head::Op(Op::Log), &[x]) => log(x)?,
            (Head::Op(Op::Log1p), &[x]) => log(1 + x)?,
            // A function of −x follows from that of x.
            (Head::Op(op @ (Op::Abs | Op::Exp | Op::Pnorm)), &[x]) => {
                let value = digest(&(p, op, x * x % p)) % q;
                match op {
                    Op::Exp if x % p > p / 2 => over(value)?,
                    Op::Pnorm if x % p > p / 2 => 1 + q - value,
                    _ => value,
                }
            }
            (head, _) => digest(&(p, head, args.iter().map(|x| x % p).collect::<Vec<_>>())),
        };
        done.insert(part, value % q);
    }
    done.remove(e)
}
