//! Linear algebra in any arithmetic, expressions included.

use crate::exact::{Exact, Rigour};
use crate::lang::Expr;
use crate::number::{Algebra, Ball, BigBall, Op, Rational, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use dashu_ratio::RBig;

/// An arithmetic in which the engine evaluates constants.
pub trait Fetch: Real {
    fn attempt(engine: &Exact, constant: &Expr) -> Result<Self>;

    fn fetch(engine: &Exact, constant: &Expr) -> Result<Self> {
        let value = Some(Self::attempt(engine, constant)?).filter(Self::is_known);
        value.ok_or_else(|| Error::out_of_reach(format!("no bound on `{constant}` was found")))
    }
}

impl Fetch for Rational {
    fn attempt(engine: &Exact, constant: &Expr) -> Result<Self> {
        engine.fraction(constant).map(Self::Value)
    }
}

impl Fetch for Ball {
    fn attempt(engine: &Exact, constant: &Expr) -> Result<Self> {
        engine.ball(constant)
    }
}

impl Fetch for BigBall {
    fn attempt(engine: &Exact, constant: &Expr) -> Result<Self> {
        match engine.rigour() {
            Rigour::Fraction => Ok(Self::ratio(&engine.fraction(constant)?)),
            _ => engine.wide(constant, Self::precision()),
        }
    }
}

impl Algebra for Expr {
    fn ratio(x: &RBig) -> Self {
        x.clone().into()
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        Self::op(op, [x, y, z][..op.arity()].iter().map(|&e| e.clone()))
    }
}

pub fn whole<T: Real>(n: usize) -> T {
    T::float(n as f64)
}

pub fn total<T: Real>(terms: impl IntoIterator<Item = T>) -> T {
    terms.into_iter().reduce(|sum, term| sum.add(&term)).unwrap_or_else(|| whole(0))
}

/// The sum of products, as far as the shorter list goes.
pub fn dot<T: Real>(x: &[T], y: &[T]) -> T {
    total(x.iter().zip(y).map(|(x, y)| x.mul(y)))
}

pub fn times<T: Real>(matrix: &[Vec<T>], x: &[T]) -> Vec<T> {
    matrix.iter().map(|row| dot(row, x)).collect()
}

/// Column `k` of the identity matrix.
pub fn unit<T: Real>(length: usize, k: usize) -> Vec<T> {
    (0..length).map(|i| whole(usize::from(i == k))).collect()
}

/// What is done with each intermediate result of an elimination.
pub type Tidy<'a, T> = &'a dyn Fn(T) -> Result<T>;

/// Keeps each result as it is, so that the solution contains the true one.
pub fn enclosing<T: Real>(work: &Work) -> impl Fn(T) -> Result<T> {
    |x| {
        if x.is_known() {
            work.spend(2 * x.cost()).map(|()| x)
        } else {
            Err(Error::out_of_reach("its linear system is too long or too nearly singular"))
        }
    }
}

/// Keeps only each result's midpoint, so that the solution is approximate unless it is a fraction.
pub fn rounding<T: Real>(work: &Work) -> impl Fn(T) -> Result<T> {
    let keep = enclosing(work);
    move |x: T| keep(x.unary(Op::Near))
}

/// Solves `matrix` · x = b for each b in `sides`, by elimination without pivoting. The matrix is
/// positive definite, and only its lower triangle is read.
pub fn solve<T: Algebra>(
    mut matrix: Vec<Vec<T>>,
    mut sides: Vec<Vec<T>>,
    tidy: Tidy<T>,
) -> Result<Vec<Vec<T>>> {
    let over = |x: &T, y: &T| tidy(T::apply(Op::Div, x, y, y));
    let less = |x: &T, y: &T, z: &T| tidy(T::apply(Op::Sub, x, &T::apply(Op::Mul, y, z, z), x));
    let order = matrix.len();
    for k in 0..order {
        let column: Vec<T> = matrix[k..].iter().map(|row| row[k].clone()).collect();
        for i in k + 1..order {
            let factor = over(&column[i - k], &column[0])?;
            for (entry, other) in matrix[i][k + 1..=i].iter_mut().zip(&column[1..]) {
                *entry = less(entry, &factor, other)?;
            }
            for side in &mut sides {
                side[i] = less(&side[i], &factor, &side[k])?;
            }
            matrix[i][k] = factor;
        }
    }
    for side in &mut sides {
        for k in (0..order).rev() {
            let first = over(&side[k], &matrix[k][k])?;
            side[k] = (k + 1..order).try_fold(first, |x, i| less(&x, &matrix[i][k], &side[i]))?;
        }
    }
    Ok(sides)
}

/// [`solve`] for one right side.
pub fn solve_one<T: Algebra>(matrix: Vec<Vec<T>>, side: Vec<T>, tidy: Tidy<T>) -> Result<Vec<T>> {
    Ok(solve(matrix, vec![side], tidy)?.remove(0))
}
