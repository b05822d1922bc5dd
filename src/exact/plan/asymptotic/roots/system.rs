//! The equations that the limit of a root solves.

use super::super::expand::Expander;
use super::super::series::{HALF, Power, StochasticSeries};
use super::shape::{Convexity, POSITIVE};
use crate::exact::plan::{Planner, differentiate, sealed};
use crate::lang::{Bound, Expr, Head, Root, Step, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;

pub const MOST_ITERATIONS: usize = 200;

pub type Matrix<T> = Vec<Vec<T>>;

/// Equations in no unknowns but their own, in the limit.
pub struct LimitSystem<'a, 'm> {
    pub planner: &'a Planner<'m>,
    pub root: Root,
    /// The equations or the objective, as typed.
    pub targets: Vec<Expr>,
    /// The equations, or the objective's gradient.
    pub equations: Vec<Expr>,
    pub bounds: Vec<(Bound, Expr)>,
    pub shape: Convexity<'a, 'm>,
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

impl<'a, 'm> LimitSystem<'a, 'm> {
    pub fn new(
        planner: &'a Planner<'m>,
        root: Root,
        targets: Vec<Expr>,
        bounds: Vec<(Bound, Expr)>,
    ) -> Result<Self> {
        let mut ranges: Vec<_> = root.unknowns.iter().map(|&var| (var, Interval::ALL)).collect();
        for (bound, x) in &bounds {
            let (x, range) = (planner.oracle.interval(x), &mut ranges[bound.unknown].1);
            *range = range.meet(match x {
                _ if bound.is_upper => Interval::new(f64::NEG_INFINITY, x.hi),
                _ if bound.is_strict && x.is(0.0) => POSITIVE,
                _ => Interval::new(x.lo, f64::INFINITY),
            });
        }
        let mut shape = Convexity { planner, ranges };
        let targets: Vec<Expr> = targets.iter().map(|e| shape.unguarded(e)).collect();
        targets.iter().for_each(|e| shape.narrow(e));
        let equations = equations(&root, &targets)?;
        Ok(Self { planner, root, targets, equations, bounds, shape, direction: None })
    }

    pub fn unknowns(&self) -> Vars {
        self.shape.unknowns()
    }

    /// Where each unknown may lie.
    pub fn ranges(&self) -> Vec<Interval> {
        self.shape.ranges.iter().map(|(_, range)| *range).collect()
    }

    pub fn doubt(&self, what: &str) -> Error {
        Error::out_of_reach(format!("{what} for `{}`", self.root.names.join("`, `")))
    }

    /// What goes wrong at a value that is merely tried says nothing of the root.
    pub fn at_trial(&self, error: Error) -> Error {
        match error {
            Error::Infinite(why) | Error::Undefined(why) => {
                self.doubt(&format!("at a value that was tried, {why}. No root was found"))
            }
            error => error,
        }
    }

    /// The series of `parts` at a point, with each mean at its limit.
    pub fn population(
        &self,
        parts: &[Expr],
        point: &[StochasticSeries],
        depth: Power,
    ) -> Result<Vec<StochasticSeries>> {
        let mut expander = Expander::new(self.planner, depth);
        (expander.is_population, expander.is_trial) = (true, true);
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
        let point: Vec<StochasticSeries> = point.iter().map(StochasticSeries::constant).collect();
        let value = |(x, &scale): (&StochasticSeries, &Power)| {
            let is_known = x.lead() >= scale && x.known >= scale;
            is_known.then(|| x.at(scale)).ok_or_else(|| self.doubt("the equations have no limit"))
        };
        self.population(&self.equations, &point, 0)?.iter().zip(scales).map(value).collect()
    }

    /// The slope of each equation's limit in each unknown, and the power of 1/m that each is over.
    pub fn slopes(&self, point: &[Expr]) -> Result<(Matrix<Expr>, Vec<Power>)> {
        let moved = |(j, x)| {
            StochasticSeries::constant(x).plus(&StochasticSeries::term(HALF, vec![j], 1.into()))
        };
        let moved: Vec<StochasticSeries> = point.iter().enumerate().map(moved).collect();
        let row = |x: &StochasticSeries| {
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
        self.scales_of(&self.equations)
    }

    /// Each mean is taken with its sampling error, which must be of a lower order.
    pub fn scales_of(&self, equations: &[Expr]) -> Result<Vec<Power>> {
        // Any point serves at which nothing happens to cancel.
        let inside = |(j, range)| Expr::float(start(range, 0.377 + j as f64 / 64.0));
        let point = self.ranges().into_iter().enumerate().map(inside);
        let point: Vec<_> = point.map(StochasticSeries::constant).collect();
        let mut expander = Expander { is_trial: true, ..Expander::new(self.planner, 0) };
        let series = expander.at(&self.root.unknowns, &point, equations);
        let scale = |x: &StochasticSeries| {
            (!x.terms.is_empty()).then(|| x.lead()).ok_or_else(|| self.noisy())
        };
        series.map_err(|error| self.at_trial(error))?.iter().map(scale).collect()
    }

    pub fn noisy(&self) -> Error {
        self.doubt("the equations are flat, or are not shown to outweigh their sampling error,")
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
            let point: Vec<StochasticSeries> =
                values.iter().map(StochasticSeries::constant).collect();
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

/// A point inside a range, which `offset` moves a little.
pub fn start(range: Interval, offset: f64) -> f64 {
    let room = |end: f64| 1.0 + offset + end.abs() / 1024.0;
    match (range.lo.is_finite(), range.hi.is_finite()) {
        (true, true) => range.lo + (range.hi - range.lo) / (2.0 + offset),
        (true, false) => range.lo + room(range.lo),
        (false, true) => range.hi - room(range.hi),
        (false, false) => offset,
    }
}
