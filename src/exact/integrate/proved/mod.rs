//! Integration with proved bounds, by global adaptive bisection (Petras's algorithm).
//!
//! The panel or tail with the largest bound on its error is improved first, so the peak is found
//! before any values are spent elsewhere. Sizes and errors are held as natural logarithms.

mod improve;

use super::panel::Panel;
use super::{Closed, log_size, sum_of_exps, tail, undefined};
use crate::number::{Ball, Course, Envelope, Interval, Op, Real, Rounded, TaylorModel};
use crate::work::Work;
use crate::{Error, Result};
use improve::Next;
use std::collections::BinaryHeap;
use std::f64::consts::LN_2;

const INF: f64 = f64::INFINITY;

/// The diameter of a panel's disc over the panel's width.
const STRETCH: f64 = 2.0;

/// Where the search for a bound on a tail begins.
const FIRST_TAIL: f64 = 8.0;

/// The course of the tail at each end.
pub const COURSES: [Course; 2] = [Course::Left, Course::Right];

/// One end of the range.
pub enum End<T> {
    At(T),
    Tail(Envelope),
}

/// An integral in progress.
pub struct AdaptiveIntegrator<'a, T> {
    f: Closed<'a, T>,
    work: &'a Work,
    /// Whether f counts as 0 where it is undefined.
    lenient: bool,
    /// Each panel's error may be 2^−`bits` of the largest integral over one.
    bits: u32,
    ends: [End<T>; 2],
    /// Doubles around each finite end.
    covers: [Interval; 2],
    /// Whether each tail may have an asymptotic form that can be integrated.
    expands: [bool; 2],
    open: BinaryHeap<Panel<T>>,
    /// Panels that nothing will improve.
    settled: Vec<Panel<T>>,
    /// The largest integral over one panel, and the largest rounding error in one.
    pub size: f64,
    noise: f64,
}

impl<'a, T: Rounded> AdaptiveIntegrator<'a, T> {
    /// The integral, and whether all but rounding has been made negligible.
    pub fn integrate(
        mut f: Closed<'a, T>,
        ends: [Option<&T>; 2],
        bits: u32,
        work: &'a Work,
    ) -> Result<(T, bool)> {
        const MOST_PANELS: usize = 200_000;
        let mut end = |side: usize| match ends[side] {
            Some(end) => Ok(End::At(end.clone())),
            None => tail::envelope(&mut f, COURSES[side], tail_start(ends, side), work)
                .transpose()
                .map_or_else(
                    || Err(Error::out_of_reach("the tail of an integrand has no proved bound")),
                    |envelope| envelope.map(End::Tail),
                ),
        };
        // That the integral is infinite or undefined at one end matters more than doubt at the other.
        let ends = match [end(0), end(1)] {
            [Err(Error::OutOfReach(_)), Err(error)] => return Err(error),
            [left, right] => [left?, right?],
        };
        let mut integrator = Self::new(f, ends, false, bits, work)?;
        match integrator.refine(MOST_PANELS) {
            Err(Error::OutOfReach(_))
                if integrator.open.peek().is_some_and(|p| p.rank().0 < INF) => {}
            outcome => outcome?,
        }
        integrator.total()
    }

    /// Covers the range with one panel, or with two that meet at 0 if it has a tail and spans 0.
    pub fn new(
        f: Closed<'a, T>,
        ends: [End<T>; 2],
        lenient: bool,
        bits: u32,
        work: &'a Work,
    ) -> Result<Self> {
        let covers = [0, 1].map(|side| match &ends[side] {
            End::At(end) => Interval::from(end.to_ball()),
            End::Tail(tail) => Interval::point(if side == 0 { -tail.start } else { tail.start }),
        });
        let (open, settled) = (BinaryHeap::with_capacity(32), Vec::with_capacity(16));
        let mut integrator = Self {
            f,
            work,
            lenient,
            bits: bits.min(T::precision()),
            ends,
            covers,
            expands: [true; 2],
            open,
            settled,
            size: -INF,
            noise: -INF,
        };
        let all = covers[0].hull(covers[1]);
        let has_tail = integrator.ends.iter().any(|end| matches!(end, End::Tail(_)));
        if has_tail && covers[0].hi < 0.0 && covers[1].lo > 0.0 {
            integrator.add(all.lo, 0.0, 0, None)?;
            integrator.add(0.0, all.hi, 0, None)?;
        } else {
            integrator.add(all.lo, all.hi, 0, None)?;
        }
        Ok(integrator)
    }

    pub fn panels(&self) -> impl Iterator<Item = &Panel<T>> {
        self.open.iter().chain(&self.settled)
    }

    /// The error that each panel may have.
    fn tolerance(&self) -> f64 {
        /// The logarithm of a size so small that doubles can no longer follow its logarithm.
        const LEAST: f64 = -1e13;
        (self.size - f64::from(self.bits) * LN_2).max(self.noise - 2.0).max(LEAST)
    }

    /// Bounds f on a panel.
    pub fn examine(
        &mut self,
        lo: f64,
        hi: f64,
        depth: u32,
        cap: Option<Envelope>,
    ) -> Result<Panel<T>> {
        self.work.spend(self.f.local_cost())?;
        let mut local = *self.f.local(TaylorModel::stretched(lo, hi, STRETCH));
        if local.is_undefined() {
            // A panel that is no wider than the doubt about an end may lie outside the range.
            let is_inside = hi > self.covers[0].hi && lo < self.covers[1].lo;
            if is_inside && !self.lenient {
                return Err(undefined());
            }
            local = TaylorModel::constant(if self.lenient { &Ball::ZERO } else { &Ball::UNKNOWN });
        }
        let panel = Panel::new([lo, hi], &local, depth, cap);
        Ok(Panel { doubtful: panel.doubtful && !self.lenient, ..panel })
    }

    fn add(&mut self, lo: f64, hi: f64, depth: u32, cap: Option<Envelope>) -> Result<()> {
        let panel = self.examine(lo, hi, depth, cap)?;
        self.push(panel);
        Ok(())
    }

    fn push(&mut self, panel: Panel<T>) {
        if !panel.doubtful {
            self.size = self.size.max(panel.logs.lo + panel.log_width());
        }
        self.open.push(panel);
    }

    /// No other panel need be much better than one that cannot be improved.
    fn settle(&mut self, panel: Panel<T>) {
        if panel.error < INF && !self.lenient {
            self.noise = self.noise.max(panel.error - 3.0);
        }
        self.settled.push(panel);
    }

    /// Improves panels and tails until all are within the tolerance or past help. After an
    /// error, they still cover the range.
    pub fn refine(&mut self, most_panels: usize) -> Result<()> {
        let most_panels = if self.f.has_models() { most_panels } else { 100 };
        loop {
            // An integrand that is nowhere seen to differ from 0 sets no tolerance.
            let most_panels = if self.size > -INF { most_panels } else { most_panels.min(3000) };
            let tail = |side: usize| match self.ends[side] {
                End::Tail(tail) if tail.start < 1e290 => tail.log_area(),
                _ => -INF,
            };
            let (left, right) = (tail(0), tail(1));
            let worst = self.open.peek().map_or(-INF, |panel| panel.rank().0);
            if worst.max(left).max(right) <= self.tolerance() {
                return Ok(());
            } else if self.open.len() + self.settled.len() > most_panels {
                return Err(Error::out_of_reach("an integrand has too many features to follow"));
            } else if left.max(right) > worst {
                self.extend(usize::from(right > left))?;
            } else if let Some(mut panel) = self.open.pop() {
                match self.improve(&mut panel) {
                    Ok(Next::Split(halves)) => halves.into_iter().for_each(|half| self.push(half)),
                    Ok(Next::Settle) => self.settle(panel),
                    outcome => {
                        self.open.push(panel);
                        outcome?;
                    }
                }
            }
        }
    }

    /// Cuts a panel from a tail: enough to leave it negligible, if that is in sight.
    fn extend(&mut self, side: usize) -> Result<()> {
        let End::Tail(old) = self.ends[side] else { return Ok(()) };
        let needed = old.start + (old.log_area() - self.tolerance() + 1.0) / old.decay.abs();
        let mut new = old.from(if needed < 8.0 * old.start {
            needed.max(1.01 * old.start)
        } else {
            2.0 * old.start
        });
        if new.log_area() > self.tolerance()
            && let Some(fresh) = tail::envelope(&mut self.f, COURSES[side], new.start, self.work)?
            && fresh.start == new.start
            && fresh.log_area() < new.log_area()
        {
            new = fresh;
        }
        let (near, far) = if side == 0 { (-old.start, -new.start) } else { (old.start, new.start) };
        let kept = std::mem::replace(&mut self.covers[side], Interval::point(far));
        self.add(near.min(far), near.max(far), 0, Some(old))
            .inspect_err(|_| self.covers[side] = kept)?;
        self.ends[side] = End::Tail(new);
        Ok(())
    }

    /// The true ends of a panel, which at the ends of the range need not be doubles.
    fn span(&self, panel: &Panel<T>) -> [T; 2] {
        let outermost = [panel.lo <= self.covers[0].lo, panel.hi >= self.covers[1].hi];
        [(0, panel.lo), (1, panel.hi)].map(|(side, x)| match &self.ends[side] {
            End::At(end) if outermost[side] => end.clone(),
            _ => T::float(x),
        })
    }

    /// The sum over the panels, widened by every error, and whether those errors are negligible.
    fn total(&self) -> Result<(T, bool)> {
        let (mut sum, mut errors) = (T::float(0.0), Vec::with_capacity(self.open.len() + 8));
        for end in &self.ends {
            errors.extend(if let End::Tail(tail) = end { Some(tail.log_area()) } else { None });
        }
        for panel in self.panels().filter(|panel| panel.logs.hi > -INF) {
            if panel.doubtful && panel.error > self.size - 14.0 {
                return Err(Error::out_of_reach(
                    "an integrand may have no value on part of its range",
                ));
            } else if let Some(value) = &panel.value {
                sum = sum.add(value);
            } else if let Some(spread) = panel.spread() {
                let [lo, hi] = self.span(panel);
                let share = Ball::float(panel.sign) * (Ball::ONE - Ball::float(spread));
                let height = Ball::float(panel.logs.hi).unary(Op::Exp) * share;
                sum = sum.add(&T::from_ball(&height).mul(&hi.sub(&lo)));
            }
            errors.push(panel.error);
        }
        let error = sum_of_exps(&errors);
        let total = sum.widen(&error);
        if !total.is_known() {
            return Err(Error::out_of_reach(
                "an integrand has no proved bound on part of its range",
            ));
        }
        let negligible = (self.size - 28.0).max(self.tolerance() + 8.0);
        Ok((total, log_size(&error) < negligible || error.is_zero()))
    }
}

/// How far out a tail must begin to be clear of the other end.
pub fn tail_start<T: Rounded>(ends: [Option<&T>; 2], side: usize) -> f64 {
    let other = ends[1 - side].map_or(Interval::ZERO, |end| end.to_ball().into());
    let edge = if side == 0 { -other.lo } else { other.hi };
    FIRST_TAIL.max(edge + 1.0).max(edge * 1.001)
}
