//! A root of a system: found by Newton's method, and enclosed by Krawczyk's.

use super::super::series::Power;
use super::identity::is_zero;
use super::shape::share;
use super::system::{LimitSystem, MOST_ITERATIONS, Matrix, Solution, start};
use crate::lang::{Expr, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;

const MOST_SWEEPS: usize = 4;
/// The relative step at which a sweep leaves an unknown.
const ROUGH: f64 = 1e-3;
/// A step of this relative size is the last that doubles can take.
const SETTLED: f64 = 1e-13;
/// The work that may go into showing that a short fraction is the exact root.
const ASIDE: u64 = 100_000;

impl LimitSystem<'_, '_> {
    /// One root within `ranges`. With one unknown, the equation crosses 0 in `direction`.
    pub fn root_in(&self, ranges: &[Interval], direction: f64) -> Result<Solution> {
        let scales = self.scales()?;
        let mut point: Vec<f64> = ranges.iter().map(|&range| start(range, 0.0)).collect();
        let is_peak = |end: f64| {
            self.root.is_maximum
                && end == 0.0
                && self.planner.work.within(ASIDE, || self.is_root(&[0.into()], &scales))
        };
        match ranges {
            // Newton's method never reaches an end, where a variance component may have its limit.
            [range] if is_peak(range.lo) && self.ranges()[0].contains(0.0) => point[0] = 0.0,
            [range] => {
                point[0] = start(*range, 0.377);
                self.bracketed(&mut point, 0, *range, direction, &scales)
                    .map_err(|error| self.at_trial(error))?;
            }
            _ if let Ok(found) = self.damped(point.clone(), &scales) => point = found,
            _ => return self.swept(direction),
        }
        self.root_at(&point, &scales)
    }

    /// A root of several equations, by Newton's method once each in turn has been solved for its own
    /// unknown. That gets near from where the slopes mislead.
    pub fn swept(&self, direction: f64) -> Result<Solution> {
        let (ranges, scales) = (self.ranges(), self.scales()?);
        let mut point: Vec<f64> = ranges.iter().map(|&range| start(range, 0.0)).collect();
        for round in 0..MOST_SWEEPS {
            for (j, &range) in ranges.iter().enumerate() {
                let mut moved = point.clone();
                if self.bracketed(&mut moved, j, range, direction, &scales).is_ok() {
                    point = moved;
                }
            }
            if round > 0
                && let Ok(found) = self.damped(point.clone(), &scales)
            {
                return self.root_at(&found, &scales);
            }
        }
        self.planner.work.require(5000)?;
        Err(self.doubt("no root was found"))
    }

    /// The root that another system has led to.
    pub fn root_near(&self, values: Vec<Expr>) -> Result<Solution> {
        self.root_at(&self.mids(&[values])?[0], &self.scales()?)
    }

    fn root_at(&self, point: &[f64], scales: &[Power]) -> Result<Solution> {
        let (values, mut bound) = (self.enclosed(point, scales)?, None);
        for (place, (own, value)) in self.bounds.iter().enumerate() {
            let inside = if own.is_upper { Ordering::Less } else { Ordering::Greater };
            match self.planner.sign(&(&values[own.unknown] - value))? {
                Some(sign) if sign == inside => {}
                Some(Ordering::Equal) if self.root.is_maximum && !own.is_strict => {
                    bound = Some((place, false))
                }
                _ => return Err(self.doubt("the limit is not shown to lie within the bounds")),
            }
        }
        Ok(Solution { values, bound })
    }

    fn residuals(&self, point: &[f64], scales: &[Power]) -> Result<Vec<f64>> {
        self.planner.work.spend(5000)?;
        Ok(self.mids(&[self.values(&floats(point), scales)?])?.remove(0))
    }

    fn rough_inverse(&self, point: &[f64]) -> Result<Matrix<f64>> {
        let slopes = self.mids(&self.slopes(&floats(point))?.0)?;
        inverse(&slopes).ok_or_else(|| self.doubt("the equations are singular"))
    }

    /// Newton's method on the unknown in place `j`, which bisects or strides out where its step leaves the bracket.
    fn bracketed(
        &self,
        point: &mut [f64],
        j: usize,
        mut range: Interval,
        direction: f64,
        scales: &[Power],
    ) -> Result<()> {
        let (mut x, mut stride, mut last) = (point[j], f64::INFINITY, None);
        let (settled, most) =
            if point.len() > 1 { (ROUGH, MOST_ITERATIONS / 8) } else { (SETTLED, MOST_ITERATIONS) };
        for _ in 0..most {
            point[j] = x;
            let value = match (self.residuals(point, scales), last) {
                // The step has left the values at which the equation has a limit.
                (Err(Error::Infinite(_) | Error::Undefined(_)), Some(last)) => {
                    range = Interval::point(last).hull(Interval::point(x));
                    x = range.mid();
                    continue;
                }
                (values, _) => values?[j],
            };
            last = Some(x);
            let is_above = value * direction > 0.0;
            range = if is_above { range.clamp(range.lo, x) } else { range.clamp(x, range.hi) };
            let slope =
                self.slopes(&floats(point)).and_then(|(slopes, _)| self.range(&slopes[j][j]));
            let step = slope.map_or(f64::NAN, |slope| value / slope.mid());
            let (next, reach) = (x - step, 4.0 * x.abs().max(1.0));
            if step.abs().min(range.hi - range.lo) <= settled * x.abs() || value == 0.0 {
                point[j] = if range.contains(next) { next } else { x };
                return Ok(());
            }
            let is_good =
                range.lo < next && next < range.hi && step.abs() < reach.min(stride * 0.9);
            let next = match range {
                _ if is_good => next,
                _ if range.is_bounded() => range.mid(),
                _ => x + if is_above { -reach } else { reach },
            };
            if is_good && next.abs() < SETTLED * SETTLED.sqrt() && stride < 1e-6 {
                point[j] = next;
                return Ok(());
            }
            (stride, x) = ((next - x).abs(), next);
        }
        Err(self.doubt("no root was found"))
    }

    /// Newton's method, with each step halved until the next one would be shorter (Deuflhard's test).
    fn damped(&self, mut x: Vec<f64>, scales: &[Power]) -> Result<Vec<f64>> {
        let ranges = self.ranges();
        let length = |x: &[f64]| x.iter().fold(0.0, |most, x| x.abs().max(most));
        for _ in 0..MOST_ITERATIONS {
            let inverse = self.rough_inverse(&x)?;
            let step_at = |x: &[f64]| Ok::<_, Error>(apply(&inverse, &self.residuals(x, scales)?));
            let step = step_at(&x)?;
            let moved = |share: f64| {
                x.iter().zip(&step).map(|(x, step)| x - share * step).collect::<Vec<_>>()
            };
            if length(&step) <= SETTLED.sqrt() / 100.0 * length(&x).max(SETTLED.sqrt()) {
                return Ok(moved(1.0));
            }
            let is_better = |next: &Vec<f64>| {
                next.iter().zip(&ranges).all(|(&x, range)| range.lo < x && x < range.hi)
                    && step_at(next).is_ok_and(|next| length(&next) < length(&step))
            };
            let next = (0..30).map(|k| moved(0.5f64.powi(k))).find(is_better);
            x = next.ok_or_else(|| self.doubt("no root was found"))?;
        }
        Err(self.doubt("no root was found"))
    }

    /// Whether the equations' limits are shown to be 0 at a point. Those of a model that is right
    /// have a mean of 0 already over the response, which needs no integral.
    fn is_root(&self, point: &[Expr], scales: &[Power]) -> bool {
        let planner = self.planner;
        let at: Vec<_> = self.root.unknowns.iter().copied().zip(point.to_vec()).collect();
        let is_unbiased = |e: &Expr| {
            let f = planner.with_constants(&share(e)).substitute_all(&at);
            let y = planner.subject.chain.iter().rfind(|own| f.has(own.var));
            let mean = y.and_then(|y| planner.closed_form(&f, y.var, &y.law).ok()?);
            !f.has(Vars::SAMPLE | Vars::OUTER) && mean.is_some_and(|mean| is_zero(&mean))
        };
        let vanishes = |x: &Expr| planner.is_zero(x).is_ok_and(|is_zero| is_zero.is_shown());
        planner.model.given.is(1) && self.equations.iter().all(is_unbiased)
            || self.values(point, scales).is_ok_and(|x| x.iter().all(vanishes))
    }

    /// The root near `point`. With Y a rough inverse of the slopes J, if x − Y F(x) + (I − Y J(X)) (X − x)
    /// lies within the box X about x, it holds the only root there (Krawczyk 1969).
    fn enclosed(&self, point: &[f64], scales: &[Power]) -> Result<Vec<Expr>> {
        let short: Vec<Expr> = point.iter().map(|&x| shortest(x)).collect();
        let is_exact = self.planner.work.within(ASIDE, || self.is_root(&short, scales));
        let centre = if is_exact { short } else { floats(point) };
        let (near, values) = (self.rough_inverse(point)?, self.values(&centre, scales)?);
        let step = |row: &Vec<f64>| {
            Expr::add_all(row.iter().zip(&values).map(|(&y, x)| Expr::float(y) * x))
        };
        let steps: Vec<Expr> = near.iter().map(step).collect();
        let mut radius = f64::MIN_POSITIVE.sqrt();
        for (step, x) in steps.iter().zip(point) {
            radius = radius.max(4.0 * self.range(step)?.most() + f64::EPSILON * x.abs());
        }
        let blurred: Vec<Expr> = centre.iter().map(|x| x.within(radius)).collect();
        let (slopes, powers) = self.slopes(if is_exact { &centre } else { &blurred })?;
        if powers != scales {
            return Err(self.noisy());
        }
        let mut roots = Vec::new();
        for (i, row) in near.iter().enumerate() {
            let mut spread = Interval::ZERO;
            for j in 0..point.len() {
                let entry = Expr::add_all(
                    row.iter().zip(&slopes).map(|(&y, slopes)| Expr::float(y) * &slopes[j]),
                );
                spread = spread + self.range(&(entry - i64::from(i == j)))?.abs();
            }
            if spread.hi > 0.5 {
                return Err(self.doubt("the root could not be enclosed"));
            }
            let error = Expr::float((spread.hi * radius).next_up());
            roots.push(if is_exact {
                centre[i].clone()
            } else {
                (&centre[i] - &steps[i]).binary(Op::Within, error).opaque()
            });
        }
        Ok(roots)
    }
}

fn floats(point: &[f64]) -> Vec<Expr> {
    point.iter().map(|&x| Expr::float(x)).collect()
}

/// The simplest fraction that is as near to `x` as a root found in doubles may be.
fn shortest(x: f64) -> Expr {
    let slack = 100.0 * SETTLED * x.abs().max(1.0);
    let ends = RBig::try_from(x - slack).ok().zip(RBig::try_from(x + slack).ok());
    ends.map_or_else(Expr::undefined, |(lo, hi)| RBig::simplest_in(lo, hi).into())
}

fn apply(matrix: &Matrix<f64>, x: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| row.iter().zip(x).map(|(y, x)| y * x).sum()).collect()
}

/// By Gauss-Jordan elimination with partial pivoting.
pub fn inverse(matrix: &Matrix<f64>) -> Option<Matrix<f64>> {
    let n = matrix.len();
    let widened = |(i, row): (usize, &Vec<f64>)| {
        row.iter().copied().chain((0..n).map(|j| f64::from(i == j))).collect()
    };
    let mut rows: Matrix<f64> = matrix.iter().enumerate().map(widened).collect();
    for k in 0..n {
        let best = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs()))?;
        rows.swap(k, best);
        let pivot: Vec<f64> = rows[k].iter().map(|x| x / rows[k][k]).collect();
        for row in &mut rows {
            *row = row.iter().zip(&pivot).map(|(x, y)| x - row[k] * y).collect();
        }
        rows[k] = pivot;
    }
    rows.iter()
        .flatten()
        .all(|x| x.is_finite())
        .then(|| rows.iter().map(|row| row[n..].to_vec()).collect())
}
