//! Newton's plain method in all samples at once, for a smooth system with at most one solution.
//!
//! It needs neither the objective nor bounds on rounding until its last point. A sample whose
//! solution that point does not confirm is left to a search of its own.

use super::System;
use super::lane::{Lane, Lapse, NOISE};
use crate::lang::{Expr, eliminate};
use crate::number::Op;
use crate::simulate::program::Instruction;
use crate::simulate::program::batch::Tiles;
use crate::simulate::program::machine::{LoopIndices, Machine};

const MOST_STEPS: usize = 16;
/// Lengths are in scales. After a step that is so short, and so small a share of the one before,
/// quadratic convergence leaves an error of 1e-14.
const LAST_LENGTH: f64 = 1e-7;
const LAST_SHARE: f64 = 3e-4;

impl System<'_> {
    /// From the system's formulas: the next point within the bounds, and the length of the way there.
    /// And then Newton's full step, and the length by which rounding could change it.
    pub(super) fn newton(&self, formulas: &[Expr]) -> [Vec<Expr>; 2] {
        let (n, abs) = (self.root.unknowns.len(), |x: &Expr| x.unary(Op::Abs));
        let (x, scale) =
            (|i: usize| Expr::from(self.root.unknowns[i]), |i: usize| &self.starts[2 * i + 1]);
        let slopes: Vec<&[Expr]> = formulas[2 + 2 * n..].chunks(n).collect();
        let solve = |right: &dyn Fn(usize) -> Expr| {
            eliminate((0..n).map(|i| [slopes[i], &[right(i)]].concat()).collect(), false).0
        };
        let length = |v: &[Expr]| Expr::add_all((0..n).map(|i| abs(&v[i]) * (1 / scale(i))));
        let mut full = solve(&|i| -&formulas[2 + 2 * i]);
        let mut next: Vec<Expr> = (0..n).map(|i| x(i) + &full[i]).collect();
        for (bound, limit) in self.root.bounds.iter().zip(self.limits) {
            let op = if bound.is_upper { Op::Min } else { Op::Max };
            next[bound.unknown] = next[bound.unknown].binary(op, limit);
        }
        next.push(length(&(0..n).map(|i| &next[i] - x(i)).collect::<Vec<_>>()));
        let doubt = |i: usize| {
            let moved = Expr::add_all((0..n).map(|j| abs(&slopes[i][j]) * (abs(&x(j)) + scale(j))));
            let noise = Expr::float(NOISE) * (&formulas[3 + 2 * i] + moved / 16);
            noise * length(&solve(&|j| i64::from(i == j).into()))
        };
        full.push(Expr::add_all((0..n).map(doubt)));
        [next, full]
    }
}

impl Machine<'_> {
    /// Moves the unknowns, which are the first arguments, until each sample is one step from its
    /// solution or has gone astray. The output is the length of the latest step.
    pub fn approach(
        &mut self,
        centres: &[f64],
        step: &Instruction,
        batch: &mut Tiles,
        at: LoopIndices,
    ) {
        let (n, registers) = (centres.len(), step.registers());
        let strained = self.strained.take();
        self.registers[step.out].fill(0.0);
        for _ in 0..MOST_STEPS {
            self.run(&step.body, batch, at);
            let (mut lengths, mut is_open) = (self.registers[registers[2 * n]].clone(), false);
            for (length, &last) in lengths.iter_mut().zip(self.registers[step.out].iter()) {
                let is_near =
                    (*length <= LAST_SHARE) & (*length <= 0.01 * last) | (*length <= 1e-10);
                *length = if (*length < 1e4) & (last >= 0.0) { *length } else { f64::NAN };
                is_open |= !is_near & !length.is_nan();
            }
            for (i, &centre) in centres.iter().enumerate() {
                let mut next = self.registers[registers[n + i]].clone();
                // A sample that has gone astray idles at the centre, where the vector loops are quick.
                for (x, length) in next.iter_mut().zip(lengths.iter()) {
                    *x = if length.is_nan() { centre } else { *x };
                }
                self.registers[registers[i]] = next;
            }
            self.registers[step.out] = lengths;
            if !is_open {
                break;
            }
        }
        self.strained = strained;
    }
}

impl Lane<'_> {
    /// Takes the last step, if it shows what the solution is or that there is none.
    pub fn confirm(&self) -> Option<Result<(), Lapse>> {
        let (n, scales) = (self.solver.scales.len(), &self.solver.scales);
        let (x, rest) = (&self.cells[..n], &self.cells[self.cells.len() - n - 2..]);
        let (doubt, last) = (rest[n].get(), rest[n + 1].get());
        if self.is_void() || !(self.height().value + last).is_finite() {
            return None;
        }
        let ((lo, hi), sign) = (self.bounds(0), self.equation(0).sign());
        if n == 1 && (x[0].get() == lo && sign < 0.0 || x[0].get() == hi && sign > 0.0) {
            return Some(if self.solver.root.is_maximum {
                self.admit(vec![x[0].get()]).map(drop)
            } else {
                Err(Lapse::Absent)
            });
        }
        let length: f64 = (0..n).map(|i| rest[i].get().abs() / scales[i]).sum();
        let is_inside = |i: usize| {
            let ((lo, hi), margin) = (self.bounds(i), (length + doubt) * scales[i]);
            lo < x[i].get() - margin && x[i].get() + margin < hi
        };
        let is_short = length <= doubt || length <= LAST_LENGTH.min(LAST_SHARE * last);
        (is_short && doubt < 1e-6 && (0..n).all(is_inside)).then(|| {
            x.iter().zip(rest).for_each(|(x, step)| x.set(x.get() + step.get()));
            Ok(())
        })
    }
}
