//! Solves a system in all of a batch's samples at once.
//!
//! Each sample, or *lane*, has a search of its own, written as a coroutine that pauses whenever it
//! needs the equations at a point. Once every lane has paused, one run of the program serves them all.

use super::{FAILED, System, line, newton, shape};
use crate::lang::{Expr, Head, Root, Vars};
use crate::number::Op;
use crate::simulate::program::batch::Tiles;
use crate::simulate::program::compile::Writer;
use crate::simulate::program::kernels::VectorLoop;
use crate::simulate::program::machine::{LoopIndices, Machine, repeat};
use crate::simulate::program::{Action, Address, Instruction};
use std::cell::Cell;
use std::task::{Context, Poll, Waker};

/// The rounding of an equation or an objective, as a share of its size.
pub const NOISE: f64 = 64.0 * f64::EPSILON;

/// Why a sample has no solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lapse {
    Absent,
    Unbounded,
    OnStrictBound,
    Several,
    Failed,
}

impl Lapse {
    pub fn describe(self, name: &str) -> String {
        let what = match self {
            Self::Absent => "has no solution within its bounds",
            Self::Unbounded => "runs off without reaching a solution, as under separation",
            Self::OnStrictBound => "falls on a bound that is strict",
            Self::Several => "has several solutions",
            Self::Failed => "is not found by the solver, though it may exist",
        };
        format!("`{name}` {what}")
    }
}

pub type Found = Result<Vec<f64>, Lapse>;

/// A value, and a bound on its rounding.
#[derive(Clone, Copy)]
pub struct Rough {
    pub value: f64,
    pub noise: f64,
}

impl Rough {
    /// 1, −1, NaN, or 0 within the rounding.
    pub fn sign(self) -> f64 {
        let is_lost = self.value.abs() <= self.noise && self.value.is_finite();
        if is_lost { 0.0 } else { self.value.signum() }
    }

    pub fn exceeds(self, other: Self) -> bool {
        self.value - self.noise > other.value + other.noise
    }
}

/// What is known of a system beforehand.
#[derive(Debug)]
pub struct Solver {
    pub(super) root: Root,
    pub(super) centres: Vec<f64>,
    pub(super) scales: Vec<f64>,
    /// Whether the objective is concave, or the equation never rises.
    pub(super) is_single: bool,
    pub(super) is_smooth: bool,
    pub(super) may_overflow: bool,
}

impl Solver {
    /// Whether Newton's plain method is tried first.
    fn is_plain(&self) -> bool {
        self.is_single && self.is_smooth
    }
}

/// One sample's view of the system.
pub struct Lane<'a> {
    pub solver: &'a Solver,
    /// The unknowns, the bounds' values, a number that is NaN if the system has no value anywhere,
    /// and then the system's formulas. After the plain method there follow Newton's step, its
    /// rounding, and the length of the step before.
    pub cells: &'a [Cell<f64>],
}

impl Lane<'_> {
    /// Waits until the formulas have been worked out at `point`.
    pub async fn visit(&self, point: &[f64]) {
        self.cells.iter().zip(point).for_each(|(cell, &x)| cell.set(x));
        let mut has_waited = false;
        let wait = |_: &mut Context| {
            if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
        };
        std::future::poll_fn(wait).await;
    }

    fn formula(&self, index: usize) -> f64 {
        self.cells[self.solver.scales.len() + self.solver.root.bounds.len() + 1 + index].get()
    }

    pub fn height(&self) -> Rough {
        Rough { value: self.formula(0), noise: NOISE * self.formula(1) }
    }

    pub fn equation(&self, i: usize) -> Rough {
        Rough { value: self.formula(2 + 2 * i), noise: NOISE * self.formula(3 + 2 * i) }
    }

    pub fn slope(&self, i: usize, j: usize) -> f64 {
        let n = self.solver.scales.len();
        self.formula(2 + 2 * n + i * n + j)
    }

    /// The least and the greatest value of an unknown, with strict bounds taken as closed.
    pub fn bounds(&self, i: usize) -> (f64, f64) {
        let all = self.solver.root.bounds.iter().zip(&self.cells[self.solver.scales.len()..]);
        all.filter(|(bound, _)| bound.unknown == i).fold((-FAILED, FAILED), |(lo, hi), (b, x)| {
            if b.is_upper { (lo, hi.min(x.get())) } else { (lo.max(x.get()), hi) }
        })
    }

    /// `x` if it is inside an unknown's bounds, and otherwise a value that is.
    pub fn inside(&self, i: usize, x: f64) -> f64 {
        let (lo, hi) = self.bounds(i);
        let margin = self.solver.scales[i].min((hi - lo) / 4.0);
        if lo < x && x < hi { x } else { x.max(lo + margin).min(hi - margin) }
    }

    /// `point`, unless a strict bound leaves it out.
    pub fn admit(&self, point: Vec<f64>) -> Found {
        let mut all = self.solver.root.bounds.iter().zip(&self.cells[point.len()..]);
        let is_out = all.any(|(bound, x)| bound.is_strict && point[bound.unknown] == x.get());
        if is_out { Err(Lapse::OnStrictBound) } else { Ok(point) }
    }

    /// The one solution among the ends of several searches, each with its objective. No point that
    /// was `seen` may be higher.
    pub fn choose(&self, mut ends: Vec<(Found, Rough)>, seen: &[Rough]) -> Found {
        if let Some(top) = ends.iter().map(|end| end.1).max_by(|x, y| x.value.total_cmp(&y.value)) {
            ends.retain(|end| !top.exceeds(end.1));
            let is_reached = ends.iter().all(|end| end.0 != Err(Lapse::Unbounded));
            if is_reached && seen.iter().any(|height| height.exceeds(top)) {
                return Err(Lapse::Failed);
            }
        }
        let lapse = ends.iter().filter_map(|end| end.0.as_ref().err().copied()).max();
        let mut points = ends.into_iter().filter_map(|end| end.0.ok());
        let (Some(first), None | Some(Lapse::Absent | Lapse::Unbounded | Lapse::OnStrictBound)) =
            (points.next(), lapse)
        else {
            return Err(lapse.unwrap_or(Lapse::Absent));
        };
        let differs = |other: Vec<f64>| {
            let mut both = first.iter().zip(other).zip(&self.solver.scales);
            both.any(|((x, y), scale)| (x - y).abs() > 1e-5 * scale + 1e-9 * x.abs())
        };
        if points.any(differs) { Err(Lapse::Several) } else { Ok(first) }
    }

    pub fn is_void(&self) -> bool {
        let n = self.solver.scales.len();
        self.cells[n..][..=self.solver.root.bounds.len()].iter().any(|x| x.get().is_nan())
            || (0..n).map(|i| self.bounds(i)).any(|(lo, hi)| lo > hi)
    }

    /// Searches, and leaves the solution in the unknowns' cells.
    async fn solve(self) -> Result<(), Lapse> {
        let point = match self.solver.scales.len() {
            _ if self.is_void() => Err(Lapse::Absent),
            1 => line::solve(&self).await,
            _ => newton::solve(&self).await,
        };
        self.cells.iter().zip(point?).for_each(|(cell, x)| cell.set(x));
        Ok(())
    }
}

impl Writer<'_> {
    /// Writes the step that solves for all the unknowns of a system. Its arguments are a lane's cells.
    pub fn solve(&mut self, node: &Expr) {
        let Some(system @ System { root, starts, targets, limits }) = System::of(node) else {
            return;
        };
        let direction = shape::direction(self.model, &system);
        let Ok(mut formulas) = system.formulas(direction == Some(1.0)) else { return };
        let is_needed = |e: &Expr| e.has(Vars::SPARE) && *e.head() != Head::Op(Op::If);
        let mut needed = Expr::postorder(targets, is_needed);
        needed.retain(|e| e.has(Vars::SAMPLE) && !e.has(Vars::SPARE | Vars::SUBJECT | Vars::OUTER));
        let given = [limits, &[Expr::add_all(needed)]].concat();
        self.reduce(&given);
        let given: Vec<Address> = given.iter().map(|e| self.value(e)).collect();
        let solver = Solver {
            root: root.clone(),
            centres: starts.iter().step_by(2).map(Expr::constant).collect(),
            scales: starts[1..].iter().step_by(2).map(Expr::constant).collect(),
            is_single: direction.is_some(),
            is_smooth: system.is_smooth(),
            may_overflow: system.holds(|e| match (e.head(), e.args()) {
                (Head::Op(Op::Pow), [_, power]) => power.has(Vars::SPARE),
                (head, _) => matches!(head, Head::Prod | Head::Op(Op::Exp | Op::Pnorm)),
            }),
        };
        let mut inputs = Vec::new();
        for (&var, &centre) in root.unknowns.iter().zip(&solver.centres) {
            let fill = self.step(Action::Compute(VectorLoop::Fill(centre)), Vec::new());
            inputs.push((var, fill.out));
            self.sample.steps.push(fill);
        }
        let unknowns: Vec<Address> =
            inputs.iter().map(|input| Address::Register(input.1)).collect();
        let mut last = Vec::new();
        if solver.is_plain() {
            let [next, full] = system.newton(&formulas);
            let (body, next) = self.repeated(&inputs, &next);
            let approach = Action::Approach(solver.centres.clone());
            let step = self.step(approach, [unknowns.clone(), next].concat());
            last.push(Address::Register(step.out));
            self.sample.steps.push(Instruction { body, ..step });
            formulas.extend(full);
        }
        let (body, outputs) = self.repeated(&inputs, &formulas);
        let nodes = (0..).map(|which| root.node(which, node.args()));
        self.sample.known.extend(nodes.zip(unknowns.clone()));
        let args = [unknowns, given, outputs, last].concat();
        let step = self.step(Action::Solve(Box::new(solver)), args);
        self.sample.steps.push(Instruction { body, ..step });
    }
}

impl Machine<'_> {
    /// Carries out that step, and leaves the solutions in the unknowns' registers.
    pub fn solve(
        &mut self,
        solver: &Solver,
        step: &Instruction,
        batch: &mut Tiles,
        at: LoopIndices,
    ) {
        let (n, abreast, len) = (solver.scales.len(), self.layout.abreast, step.args.len());
        let (registers, cells) = (step.registers(), vec![Cell::new(0.0); abreast * len]);
        let read = |machine: &Self, first: usize| {
            for (k, &register) in registers.iter().enumerate().skip(first) {
                let column = cells[k..].iter().step_by(len).zip(&machine.registers[register][..]);
                column.for_each(|(cell, &x)| cell.set(x));
            }
        };
        let mut gravest = None;
        let mut end = |cells: &[Cell<f64>], found: Result<(), Lapse>| {
            let Err(lapse) = found else { return };
            gravest = gravest.max(Some(lapse));
            cells[..n]
                .iter()
                .for_each(|x| x.set(if lapse == Lapse::Failed { FAILED } else { f64::NAN }));
        };
        // A search goes far afield, which says nothing of the statistic's range.
        let strained = self.strained.take();
        if solver.is_plain() {
            self.run(&step.body, batch, at);
        }
        read(self, 0);
        let mut open = Vec::new();
        for cells in cells.chunks(len) {
            let lane = Lane { solver, cells };
            match solver.is_plain().then(|| lane.confirm()).flatten() {
                Some(found) => end(cells, found),
                None => open.push((cells, Box::pin(lane.solve()))),
            }
        }
        loop {
            open.retain_mut(|(cells, search)| {
                let poll = search.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                poll.map(|found| end(cells, found)).is_pending()
            });
            for (i, &register) in registers[..n].iter().enumerate() {
                let column = &mut self.registers[register];
                for (x, cell) in column.iter_mut().zip(cells[i..].iter().step_by(len)) {
                    // A lane that has ended idles at the centre, where the vector loops are quick.
                    let is_idle = !open.is_empty() && (cell.get().is_nan() || cell.get() == FAILED);
                    *x = if is_idle { solver.centres[i] } else { cell.get() };
                }
                repeat(column, abreast);
            }
            if open.is_empty() {
                break;
            }
            self.run(&step.body, batch, at);
            read(self, n);
        }
        self.lapse = self.lapse.max(gravest.map(|lapse| (lapse, solver.root.names[0])));
        self.strained = strained;
    }
}
