//! The tails of integrals and of series.

use super::{Closed, Univariate, log_size, sum_of_exps, undefined};
use crate::number::{Ball, Course, Envelope, Interval, Rounded, TailBound, TaylorModel};
use crate::work::Work;
use crate::{Error, Result};

const INF: f64 = f64::INFINITY;

/// The first term of a series whose logarithm exceeds 1, as `TailBound` requires.
const FIRST_FOLLOWED: u64 = 3;

/// A bound with finite area on the tail of an integrand, from `start` or else from as soon after
/// it as there is one. Nothing, if there is none.
pub fn envelope<T: Rounded>(
    f: &mut Closed<T>,
    course: Course,
    mut start: f64,
    work: &Work,
) -> Result<Option<Envelope>> {
    let last = (start * 4.0).max(1e18);
    while start < last {
        work.spend(f.growth_cost())?;
        let growth = f.growth(TailBound::variable(course, start));
        if growth.is_undefined() {
            return Err(undefined());
        } else if let Some(envelope) = growth.envelope().filter(|e| e.log_area() < INF) {
            return Ok(Some(envelope));
        }
        work.spend(f.growth_cost())?;
        if f.diverges(TailBound::variable(course, start), 0.0) {
            let end = if course == Course::Left { "lower" } else { "upper" };
            return Err(Error::Infinite(format!("an integral diverges at its {end} end")));
        }
        start *= if start < 1e3 { 2.0 } else { 16.0 };
    }
    Ok(None)
}

/// The variable of a series, for n ≥ `from`.
fn count(from: f64) -> TailBound {
    TailBound::variable(Course::Count, Interval::point(from).log().lo.next_down())
}

/// An upper bound on log |f(n)|.
fn log_term<T: Rounded>(f: &mut Closed<T>, n: u64) -> f64 {
    log_size(&f.value(T::float(n as f64)).to_ball())
}

/// The log of a bound on the sum from `from`: the first term, and the integral of the envelope.
pub fn log_sum<T: Rounded>(f: &mut Closed<T>, from: f64, work: &Work) -> Result<f64> {
    if from < FIRST_FOLLOWED as f64 {
        return Ok(INF);
    }
    work.spend(f.growth_cost())?;
    let growth = f.growth(count(from));
    if growth.is_undefined() {
        return Err(Error::Undefined("the terms of a sum have no value".into()));
    }
    if let Some(envelope) = growth.envelope() {
        let decay = (Interval::point(envelope.decay) - Interval::ONE).lo;
        let rest = Envelope { decay, ..envelope }.log_area() + libm::log(from);
        if rest == -INF {
            return Ok(rest);
        } else if rest < INF {
            return Ok(log_size(&sum_of_exps(&[envelope.log_height, rest.next_up()])));
        }
    }
    work.spend(f.growth_cost())?;
    if f.diverges(count(from), 1.0) {
        return Err(Error::Infinite("a sum diverges".into()));
    }
    Ok(INF)
}

/// Adds to `logs` bounds on the sum from `first` to `last`, in pieces that aim at `target`.
fn bridge<T: Rounded>(
    f: &mut Closed<T>,
    [first, last]: [u64; 2],
    target: f64,
    logs: &mut Vec<f64>,
) {
    const MOST_PIECES: usize = 200;
    let mut open = vec![(first, last)];
    while let Some((lo, hi)) = open.pop() {
        let local = f.local(TaylorModel::panel(lo as f64, hi as f64));
        let bounds = if local.is_undefined() { Interval::ALL } else { local.log_bounds() };
        let log = bounds.hi + libm::log((hi - lo + 1) as f64);
        let is_final = log <= target || bounds.hi - bounds.lo < 3.0 || lo == hi;
        if is_final || logs.len() + open.len() > MOST_PIECES {
            logs.push(log.next_up());
        } else {
            open.extend([(lo, lo.midpoint(hi)), (lo.midpoint(hi) + 1, hi)]);
        }
    }
}

/// A proved upper bound on the sum of |f(n)| over whole n ≥ `from`, if there is one from this start.
///
/// Where the terms fall but their asymptotic form has yet to set in, local models bridge the gap.
pub fn series_tail<T: Rounded>(f: &Univariate<T>, from: u64, work: &Work) -> Result<Option<Ball>> {
    const LAST_START: u64 = 1 << 50;
    let Some(mut f) = Closed::new(f) else { return Ok(None) };
    let first = from.max(FIRST_FOLLOWED);
    let mut logs: Vec<f64> = (from..first).map(|n| log_term(&mut f, n)).collect();
    let (mut start, mut rest) = (first, log_sum(&mut f, first as f64, work)?);
    let term = log_term(&mut f, first);
    let target = term + libm::log(first as f64) + 3.0;
    if rest > target && log_term(&mut f, first + 1) < term {
        let direct = rest;
        while rest > target && start < LAST_START {
            start *= if start < 16 * first { 2 } else { 16 };
            rest = log_sum(&mut f, start as f64, work)?;
        }
        let mut pieces = vec![rest];
        if start > first && rest < direct && f.growth(count(first as f64)).is_known() {
            bridge(&mut f, [first, start - 1], target, &mut pieces);
            work.spend(2 * pieces.len() as u64 * f.local_cost())?;
            rest = direct.min(log_size(&sum_of_exps(&pieces)));
        } else {
            rest = direct;
        }
    }
    logs.push(rest);
    Ok(logs
        .iter()
        .all(|&log| log < INF)
        .then(|| sum_of_exps(&logs))
        .filter(|sum| log_size(sum) < INF))
}

/// A proved upper bound on |f(n)| over whole n ≥ `from`.
pub fn supremum<T: Rounded>(f: &Univariate<T>, from: u64) -> Option<Ball> {
    let (mut f, first) = (Closed::new(f)?, from.max(FIRST_FOLLOWED));
    let envelope =
        f.growth(count(first as f64)).envelope().filter(|envelope| envelope.decay >= 0.0)?;
    let log = (from..first).map(|n| log_term(&mut f, n)).fold(envelope.log_height, f64::max);
    Some(sum_of_exps(&[log])).filter(|most| log_size(most) < INF)
}
