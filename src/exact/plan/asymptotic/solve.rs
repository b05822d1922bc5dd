//! The limit of a root: found by Newton's method, and enclosed by Krawczyk's.

use super::Planner;
use super::expand::Expander;
use super::series::{HALF, Power, Series};
use crate::exact::plan::{differentiate, sealed};
use crate::lang::{Bound, Expr, Head, Root, Step, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;

const MOST_ITERATIONS: usize = 200;
/// A step of this relative size is the last that doubles can take.
const SETTLED: f64 = 1e-13;
/// The work that may go into showing that a short fraction is the exact root.
const ASIDE: u64 = 100_000;

type Matrix<T> = Vec<Vec<T>>;

/// Equations in no unknowns but their own, in the limit.
pub struct System<'a, 'm> {
    pub planner: &'a Planner<'m>,
    pub root: Root,
    /// The equations or the objective, as typed.
    pub targets: Vec<Expr>,
    /// The equations, or the objective's gradient.
    pub equations: Vec<Expr>,
    pub bounds: Vec<(Bound, Expr)>,
    /// 1 or −1, if the equations are known to be a rising or a falling map.
    pub direction: Option<f64>,
}

pub struct Solution {
    pub values: Vec<Expr>,
    /// The place of a bound on which it lies, and whether the objective presses against that.
    pub bound: Option<(usize, bool)>,
}

/// The derivative by an unknown, through sums and means. Steps count as flat.
pub fn slope(e: &Expr, var: Var) -> Result<Expr> {
    let slope = e.derivative_with(var, &mut |e, slopes| match e.head() {
        Head::Sum | Head::FixedSum | Head::Total | Head::Outer | Head::Expect
            if slopes[0].is(0) =>
        {
            Ok(0.into())
        }
        Head::Sum | Head::FixedSum | Head::Total | Head::Outer | Head::Expect => {
            Ok(e.with_args(slopes[..1].iter().chain(&e.args()[1..]).cloned()))
        }
        _ => differentiate(e, var),
    });
    slope.map_err(|_| Error::out_of_reach(format!("`{e}` cannot be differentiated by its unknown")))
}

pub fn has_step(e: &Expr, unknowns: Vars) -> bool {
    e.contains(|e| e.has(unknowns) && e.is_op(Op::jumps))
}

pub fn equations(root: &Root, targets: &[Expr]) -> Result<Vec<Expr>> {
    if !root.is_maximum {
        return Ok(targets.to_vec());
    } else if has_step(&targets[0], root.unknowns.iter().copied().collect()) {
        return Err(Error::out_of_reach(
            "an objective has a comparison in its unknown; write kinks with `abs` or `max`",
        ));
    }
    root.unknowns.iter().map(|&var| slope(&targets[0], var)).collect()
}

impl<'a, 'm> System<'a, 'm> {
    pub fn new(
        planner: &'a Planner<'m>,
        root: Root,
        targets: Vec<Expr>,
        bounds: Vec<(Bound, Expr)>,
    ) -> Result<Self> {
        let equations = equations(&root, &targets)?;
        Ok(Self { planner, root, targets, equations, bounds, direction: None })
    }

    pub fn unknowns(&self) -> Vars {
        self.root.unknowns.iter().copied().collect()
    }

    pub fn doubt(&self, what: &str) -> Error {
        Error::out_of_reach(format!("{what} for `{}`", self.root.names.join("`, `")))
    }

    /// What goes wrong at a value that is merely tried says nothing of the root.
    fn at_trial(&self, error: Error) -> Error {
        match error {
            Error::Infinite(why) | Error::Undefined(why) => {
                self.doubt(&format!("at a value that was tried, {why}. No root was found"))
            }
            error => error,
        }
    }

    /// The range that the bounds leave to an unknown.
    pub fn domain(&self, unknown: usize) -> Interval {
        self.bounds.iter().filter(|(bound, _)| bound.unknown == unknown).fold(
            Interval::ALL,
            |range, (bound, x)| {
                let x = self.planner.oracle.interval(x);
                if bound.is_upper {
                    range.clamp(range.lo, x.hi)
                } else {
                    range.clamp(x.lo, range.hi)
                }
            },
        )
    }

    /// The limits of `parts`, each over its own power of m, and then of `change` times the slopes.
    pub fn population(
        &self,
        parts: &[Expr],
        point: &[Series],
        depth: Power,
    ) -> Result<Vec<Series>> {
        let mut expander = Expander { is_population: true, ..Expander::new(self.planner, depth) };
        // No mean has a deviation here, so the first stand for changes in the unknowns.
        expander.deviations = self.root.unknowns.iter().map(|&var| var.into()).collect();
        let series = expander.at(&self.root.unknowns, point, parts)?;
        if expander.ties.is_empty() {
            Ok(series)
        } else {
            Err(self.doubt("a kink lies at the limit"))
        }
    }

    /// The equations' limits at a point, each over the power of m that `scales` gives.
    pub fn values(&self, point: &[Expr], scales: &[Power]) -> Result<Vec<Expr>> {
        let point: Vec<Series> = point.iter().map(Series::constant).collect();
        let value = |(x, &scale): (&Series, &Power)| {
            let is_known = x.lead() >= scale && x.known >= scale;
            is_known.then(|| x.at(scale)).ok_or_else(|| self.doubt("the equations have no limit"))
        };
        self.population(&self.equations, &point, 0)?.iter().zip(scales).map(value).collect()
    }

    /// The slope of each equation's limit in each unknown, and the power of 1/m that each is over.
    pub fn slopes(&self, point: &[Expr]) -> Result<(Matrix<Expr>, Vec<Power>)> {
        let moved = |(j, x)| Series::constant(x).plus(&Series::term(HALF, vec![j], 1.into()));
        let moved: Vec<Series> = point.iter().enumerate().map(moved).collect();
        let row = |x: &Series| {
            let (power, _) = x
                .terms
                .keys()
                .find(|(_, changes)| changes.len() == 1)
                .ok_or_else(|| self.doubt("an equation is flat"))?;
            let slope = |j| x.terms.get(&(*power, vec![j])).cloned().unwrap_or_else(|| 0.into());
            Ok(((0..point.len()).map(slope).collect::<Vec<_>>(), power - HALF))
        };
        self.population(&self.equations, &moved, HALF)?.iter().map(row).collect()
    }

    /// The power of 1/m that each equation is over.
    pub fn scales(&self) -> Result<Vec<Power>> {
        let n = self.root.unknowns.len();
        // Any point serves at which nothing happens to cancel.
        let inside = |j: usize| {
            Series::constant(Expr::float(start(self.domain(j), 0.377 + j as f64 / 64.0)))
        };
        Ok(self
            .population(&self.equations, &(0..n).map(inside).collect::<Vec<_>>(), 0)
            .map_err(|error| self.at_trial(error))?
            .iter()
            .map(Series::lead)
            .collect())
    }

    pub fn range(&self, x: &Expr) -> Result<Interval> {
        let range = Interval::from(self.planner.oracle.rounded(&sealed(x.clone()))?);
        Some(range)
            .filter(|x| x.is_bounded())
            .ok_or_else(|| self.doubt("the equations could not be worked out"))
    }

    pub fn mids(&self, matrix: &[Vec<Expr>]) -> Result<Matrix<f64>> {
        matrix.iter().map(|row| row.iter().map(|x| Ok(self.range(x)?.mid())).collect()).collect()
    }

    pub fn solution(&self) -> Result<Solution> {
        let key = (&self.root.unknowns, self.root.is_maximum, &self.targets, &self.bounds);
        let key = Expr::from(RBig::from(crate::lang::digest(&key)));
        // The planner remembers expressions, so the values are kept as a list that is indexed by the bound.
        let list = self.planner.once("root", &key, || {
            let Solution { values, bound } = self.located()?;
            // An objective's slope may have a value where the objective has none.
            let point: Vec<Series> = values.iter().map(Series::constant).collect();
            if self.root.is_maximum
                && let Err(Error::Undefined(why)) = self.population(&self.targets, &point, 0)
            {
                return Err(self.doubt(&format!("{why}, so no optimum was found")));
            }
            let index = bound
                .map_or(0, |(place, presses)| (place as i64 + 1) * if presses { 1 } else { -1 });
            Ok(Step::Entry { index: index.into(), values: values.into() }.into())
        })?;
        let Some(Step::Entry { index, values }) = list.as_step() else {
            return Err(self.doubt("no root was found"));
        };
        let bound =
            index.as_integer().filter(|&k| k != 0).map(|k| (k.unsigned_abs() as usize - 1, k > 0));
        Ok(Solution { values: values.to_vec(), bound })
    }

    /// One root within `ranges`. With one unknown, the equation crosses 0 in `direction`.
    pub fn root_in(&self, ranges: &[Interval], direction: f64) -> Result<Solution> {
        let scales = self.scales()?;
        let point = match ranges {
            [range] => self.bracketed(*range, direction, &scales).map(|x| vec![x]),
            _ => self.damped(ranges, &scales),
        }
        .map_err(|error| self.at_trial(error))?;
        let (values, mut bound) = (self.enclosed(&point, &scales)?, None);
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

    /// Newton's method, which bisects or strides out where its step leaves the bracket.
    fn bracketed(&self, mut range: Interval, direction: f64, scales: &[Power]) -> Result<f64> {
        let (mut x, mut stride) = (start(range, 0.377), f64::INFINITY);
        let mut last = None;
        for _ in 0..MOST_ITERATIONS {
            let value = match (self.residuals(&[x], scales), last) {
                // The step has left the values at which the equation has a limit.
                (Err(Error::Infinite(_) | Error::Undefined(_)), Some(last)) => {
                    range = Interval::point(last).hull(Interval::point(x));
                    x = range.mid();
                    continue;
                }
                (values, _) => values?[0],
            };
            last = Some(x);
            let is_above = value * direction > 0.0;
            range = if is_above { range.clamp(range.lo, x) } else { range.clamp(x, range.hi) };
            let step = self.rough_inverse(&[x]).map_or(f64::NAN, |inverse| inverse[0][0] * value);
            let (next, reach) = (x - step, 4.0 * x.abs().max(1.0));
            if step.abs() <= SETTLED * x.abs()
                || value == 0.0
                || range.hi - range.lo <= SETTLED * x.abs()
            {
                return Ok(if range.contains(next) { next } else { x });
            }
            let is_good =
                range.lo < next && next < range.hi && step.abs() < reach.min(stride * 0.9);
            let next = match range {
                _ if is_good => next,
                _ if range.is_bounded() => range.mid(),
                _ => x + if is_above { -reach } else { reach },
            };
            if is_good && next.abs() < SETTLED * SETTLED.sqrt() && stride < 1e-6 {
                return Ok(next);
            }
            (stride, x) = ((next - x).abs(), next);
        }
        Err(self.doubt("no root was found"))
    }

    /// Newton's method, with each step halved until the next one would be shorter (Deuflhard's test).
    fn damped(&self, ranges: &[Interval], scales: &[Power]) -> Result<Vec<f64>> {
        let mut x: Vec<f64> = ranges.iter().map(|&range| start(range, 0.0)).collect();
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
                next.iter().zip(ranges).all(|(&x, range)| range.lo < x && x < range.hi)
                    && step_at(next).is_ok_and(|next| length(&next) < length(&step))
            };
            let next = (0..30).map(|k| moved(0.5f64.powi(k))).find(is_better);
            x = next.ok_or_else(|| self.doubt("no root was found"))?;
        }
        Err(self.doubt("no root was found"))
    }

    /// The root near `point`. With Y a rough inverse of the slopes J, if x − Y F(x) + (I − Y J(X)) (X − x)
    /// lies within the box X about x, it holds the only root there (Krawczyk 1969).
    fn enclosed(&self, point: &[f64], scales: &[Power]) -> Result<Vec<Expr>> {
        let (planner, short) =
            (self.planner, point.iter().map(|&x| shortest(x)).collect::<Vec<_>>());
        let is_zero = |x: &Expr| planner.is_zero(x).is_ok_and(|is_zero| is_zero.is_shown());
        let is_exact = self
            .values(&short, scales)
            .is_ok_and(|x| planner.work.within(ASIDE, || x.iter().all(is_zero)));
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
        let slopes = self.slopes(if is_exact { &centre } else { &blurred })?.0;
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

    /// The atom of `x` that is its quantile at `p`, with room on both sides.
    pub fn atom(&self, x: &Expr, p: &Expr) -> Result<Option<Expr>> {
        let planner = self.planner;
        let excess = |event: Expr| planner.sign(&sealed(planner.mean(&event)? - p));
        if x.has(Vars::SUBJECT.without(planner.model.support.discrete)) {
            // Of a law that is partly continuous only 0 is tried, where inflated data have their atom.
            let is_zero = planner.may_happen(&x.equals(0))?
                && excess(x.less(0))? == Some(Ordering::Less)
                && excess(x.at_most(0))? == Some(Ordering::Greater);
            return Ok(is_zero.then(|| 0.into()));
        }
        let mut range = Interval::ALL;
        for _ in 0..MOST_ITERATIONS {
            let at =
                if range.is_bounded() { range.mid() } else { start(range, range.least() + 0.377) };
            let simplest = RBig::try_from(range.lo).ok().zip(RBig::try_from(range.hi).ok());
            let simplest = simplest.map(|(lo, hi)| RBig::simplest_in(lo, hi).into());
            for t in &[simplest.unwrap_or_else(|| Expr::float(at.round())), Expr::float(at)] {
                match (excess(x.less(t))?, excess(x.at_most(t))?) {
                    (Some(Ordering::Less), Some(Ordering::Greater)) => return Ok(Some(t.clone())),
                    (Some(Ordering::Greater), _) => range.hi = range.hi.min(t.constant()),
                    (_, Some(Ordering::Less)) => range.lo = range.lo.max(t.constant()),
                    _ => return Err(self.doubt("two values compete")),
                }
            }
        }
        Err(self.doubt("no value was found"))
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

/// A point inside a range, which `offset` moves a little.
fn start(range: Interval, offset: f64) -> f64 {
    let room = |end: f64| 1.0 + offset + end.abs() / 1024.0;
    match (range.lo.is_finite(), range.hi.is_finite()) {
        (true, true) => range.lo + (range.hi - range.lo) / (2.0 + offset),
        (true, false) => range.lo + room(range.lo),
        (false, true) => range.hi - room(range.hi),
        (false, false) => offset,
    }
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
