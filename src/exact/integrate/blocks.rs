//! Long sums of a closed form, with a proved error, from a few values in each block of terms.
//!
//! The block with the largest bound is always taken next, so the mass is found wherever it lies and
//! the rest is never summed. `docs/mathematics/enclosures.md` derives the rule and its error.

use super::{Closed, Demand, Univariate, gauss, log_size, sum_of_exps, tail};
use crate::number::{Rounded, TaylorModel};
use crate::{Error, Result};
use std::f64::consts::LN_2;
use std::ops::Range;

const INF: f64 = f64::INFINITY;

/// The diameter of a block's disc over its width.
const STRETCH: f64 = 2.0;
/// Up to here, doubles tell whole numbers apart.
const LAST_WHOLE: f64 = (1u64 << 53) as f64;
/// The search ends after this many single terms, or blocks. Its bound is then kept only if it
/// leaves open no more than e⁻¹⁴ of the sum.
const MOST_TERMS: i64 = 100_000;
const MOST_BLOCKS: usize = 5000;

/// The terms of a sum, in three forms.
pub struct SeriesTerms<'a, T> {
    pub term: &'a Univariate<'a, T>,
    /// A function of a real variable that equals the term at each whole number where it is defined.
    pub extension: &'a Univariate<'a, T>,
    /// The sum over a range, term by term.
    pub add_up: &'a dyn Fn(Range<i64>) -> Result<T>,
}

/// The whole numbers from `lo` up to, but without, `hi`.
struct IntegerRun {
    lo: f64,
    hi: f64,
    /// The logs of bounds on the sum of the terms' magnitudes.
    least: f64,
    most: f64,
}

/// The sum from `lo` up to, but without, `hi`, which may be infinite. Nothing, if the summand is
/// nested or has no bound.
pub fn sum_by_blocks<T: Rounded>(
    summand: &SeriesTerms<T>,
    [lo, hi]: [f64; 2],
    demand: &Demand,
) -> Result<Option<T>> {
    let (Some(mut term), Some(mut f)) = (Closed::new(summand.term), Closed::new(summand.extension))
    else {
        return Ok(None);
    };
    let (work, log_aim) = (demand.work, -f64::from(demand.bits.min(T::precision()) + 2) * LN_2);
    let mut block = |f: &mut Closed<T>, lo: f64, hi: f64| -> Result<IntegerRun> {
        if hi == INF {
            let most = match tail::log_sum(&mut term, lo, work) {
                // The bound cannot see that what is undefined has weight 0.
                Err(Error::Undefined(_)) => INF,
                most => most?,
            };
            return Ok(IntegerRun { lo, hi, least: -INF, most });
        }
        work.spend(f.local_cost())?;
        let local = f.local(TaylorModel::panel(lo, if hi < LAST_WHOLE { hi - 1.0 } else { hi }));
        if local.is_undefined() || local.maybe_undefined() {
            return Ok(IntegerRun { lo, hi, least: -INF, most: INF });
        }
        let (logs, log_length) = (local.log_bounds(), libm::log(hi - lo));
        Ok(IntegerRun {
            lo,
            hi,
            least: logs.lo + log_length,
            most: (logs.hi + log_length).next_up(),
        })
    };
    let (mut open, mut errors) = (vec![block(&mut f, lo, hi)?], Vec::new());
    let (mut sum, mut tolerance, mut terms) = (T::float(0.0), -INF, 0);
    while let Some(worst) = open.pop_if(|worst| worst.most > tolerance.max(f64::MIN)) {
        let length = worst.hi - worst.lo;
        let target = tolerance.max(worst.least + log_aim);
        let farthest = if worst.most < INF { 1e290 } else { LAST_WHOLE };
        let value =
            if terms > MOST_TERMS || worst.lo > farthest || errors.len() + open.len() > MOST_BLOCKS
            {
                open.push(worst);
                break;
            } else if length <= 8.0 * margin::<T>() as f64 && worst.hi < LAST_WHOLE {
                terms += length as i64;
                (summand.add_up)(worst.lo as i64..worst.hi as i64)?
            } else if let Some((value, error)) = by_rule(&mut f, &worst, target, demand)? {
                errors.push(error);
                value
            } else {
                let cut = cut(worst.lo, worst.hi);
                if cut <= worst.lo || cut >= worst.hi {
                    open.push(worst);
                    break;
                }
                // Of two equal bounds the nearer block is taken first.
                for part in [block(&mut f, cut, worst.hi)?, block(&mut f, worst.lo, cut)?] {
                    open.insert(open.partition_point(|other| other.most <= part.most), part);
                }
                continue;
            };
        if !value.is_known() {
            return Ok(Some(value));
        }
        tolerance = tolerance.max(log_size(&value.to_ball()) + log_aim);
        sum = sum.add(&value);
    }
    if open.last().is_some_and(|worst| worst.most > tolerance.max(tolerance - log_aim - 14.0)) {
        return Ok(None);
    }
    errors.extend(open.iter().map(|block| block.most));
    Ok(Some(sum.widen(&sum_of_exps(&errors))).filter(T::is_known))
}

/// Where to divide a block: so as to halve its length, or else its orders of magnitude.
fn cut(lo: f64, hi: f64) -> f64 {
    let near = lo.max(4.0);
    libm::floor(match hi / near {
        INF => 2.0 * near,
        16.0.. => near.sqrt() * hi.sqrt(),
        _ => lo.midpoint(hi),
    })
}

/// The most terms beyond each end of a block that its rule uses.
fn margin<T: Rounded>() -> usize {
    T::precision() as usize / 6
}

/// The sum over a block as an integral and two end corrections, and the log of its error, if that
/// can be kept to about `target`.
///
/// Where |f| ≤ M within r of a cell, Cauchy's estimate puts f within M (p!)²/r²ᵖ⁺¹ of the polynomial
/// through the 2p + 1 nearest terms.
fn by_rule<T: Rounded>(
    f: &mut Closed<T>,
    &IntegerRun { lo, hi, most, .. }: &IntegerRun,
    target: f64,
    demand: &Demand,
) -> Result<Option<(T, f64)>> {
    if hi == INF || most == INF {
        return Ok(None);
    }
    demand.work.spend(f.local_cost())?;
    let (left, right) =
        ((lo - margin::<T>() as f64).next_down(), (hi + margin::<T>() as f64).next_up());
    let local = f.local(TaylorModel::stretched(left, right, STRETCH));
    let Some(disc) = (!local.is_undefined()).then(|| local.disc()).flatten() else {
        return Ok(None);
    };
    let (log_length, log_reach) = (libm::log(hi - lo) + 1e-9, libm::log(0.49 * (right - left)));
    let of_cells = |p: usize| {
        let log = 2.0 * libm::lgamma(p as f64 + 1.0) - (2 * p + 1) as f64 * log_reach;
        // A leak moves the sum and the corrections by less than 4 × leak × M for each term.
        disc.log_most + log_length + libm::log(4.0 * disc.leak).max(log) + 0.7
    };
    let order = (0..=margin::<T>()).find(|&p| of_cells(p) <= target);
    let Some((p, n)) = order.zip(gauss::points::<T>(&disc, STRETCH, target - log_length)) else {
        return Ok(None);
    };
    demand.work.spend((n + 4 * p + p * p / 4) as u64 * f.value_cost())?;
    let ends = [lo, hi].map(|end| T::float(end).sub(&T::float(0.5)));
    let value = gauss::sum(f, ends, n).add(&correction(f, lo, p)).sub(&correction(f, hi, p));
    let error = of_cells(p).max(gauss::log_error(&disc, STRETCH, n) + log_length) + 0.7;
    Ok(Some((value, error)).filter(|(value, _)| value.is_known()))
}

/// Σ cⱼ δ²ʲ⁻¹f(`end` − ½) over j from 1 to `p`, where δ is the central difference and cⱼ is the
/// integral of t²(t² − 1)⋯(t² − (j − 1)²)/(2j)! from −½ to ½: 1/24, −17/5760, and so on.
fn correction<T: Rounded>(f: &mut Closed<T>, end: f64, p: usize) -> T {
    let number = |n: usize| T::float(n as f64);
    let first = T::float(end).sub(&number(p));
    let mut row: Vec<T> = (0..2 * p).map(|i| f.value(first.add(&number(i))).clone()).collect();
    let differences = |row: &[T]| row.windows(2).map(|x| x[1].sub(&x[0])).collect::<Vec<T>>();
    // The integrals of t²ᵏ times the product so far, for k from 0. Each factor shortens the list.
    let of_power = |k: usize| T::float(libm::scalbn(1.0, -2 * k as i32)).div(&number(2 * k + 1));
    let (mut moments, mut sum): (Vec<T>, T) = ((0..=p).map(of_power).collect(), number(0));
    for j in 1..=p {
        let (square, divisor) = (number((j - 1) * (j - 1)), number(2 * j * (2 * j - 1)));
        moments = moments.windows(2).map(|m| m[1].sub(&m[0].mul(&square)).div(&divisor)).collect();
        row = differences(&row);
        sum = sum.add(&moments[0].mul(&row[p - j]));
        row = differences(&row);
    }
    sum
}
