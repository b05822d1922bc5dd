//! Efficiency bounds and `psi`, written out for the engine that is to meet them.

use super::hand_in::{accurate, settled};
use super::routes::FULL;
use super::{Evaluator, Options};
use crate::Result;
use crate::efficiency::{Solved, is_needed, write_out};
use crate::exact::{Exact, Rigour};
use crate::lang::{Efficiency, Expr, Head};
use crate::number::{Ball, Real};
use foldhash::HashMap;
use std::cell::RefCell;

/// What has been solved, by route, digits and work limit.
pub type SolvedByRoute = RefCell<HashMap<(Rigour, u32, u64), Solved>>;

/// The significant digits that a solution aims at.
pub fn digits(engine: &Exact, options: &Options) -> u32 {
    match engine.rigour() {
        Rigour::Proof => options.digits.filter(|&digits| digits > 12).map_or(12, |d| d + 2),
        _ => 11,
    }
}

impl Evaluator<'_> {
    /// `e` with its efficiency quantities worked out on the route of `engine`.
    pub(super) fn solve(&self, e: &Expr, engine: &Exact, options: &Options) -> Result<Expr> {
        if !is_needed(e) {
            return Ok(e.clone());
        }
        let (own, digits) = (self.solver(engine), digits(engine, options));
        let mut store = self.solved.borrow_mut();
        let solved = store.entry((own.rigour(), digits, own.work.left())).or_default();
        write_out(e, self.model, &own, digits, solved)
    }

    /// An engine for solving, on the route of `engine`. It has a work limit of its own, because a
    /// bound takes many integrals and narrows for as long as work is left.
    pub(super) fn solver(&self, engine: &Exact) -> Exact<'_> {
        let steps = engine.work.left();
        Exact::new(self.model, engine.rigour(), steps.max(FULL.min(4 * steps)))
    }

    /// The same for a bracket that is to be simulated, in numbers that doubles can stand for.
    pub(super) fn solve_for_simulation(&self, bracket: &Expr) -> Result<Expr> {
        bracket.try_rewrite(&mut |e| {
            let Head::Efficiency(quantity) = e.head() else { return Ok(None) };
            let solve = |engine: &Exact| self.solve(e, engine, &Options::default());
            let solved = match quantity {
                Efficiency::Bound | Efficiency::JointBound | Efficiency::SumBound(_) => {
                    return self.number(e).map(Some);
                }
                _ => self.with_engine(Rigour::Bound, FULL, solve)?,
            };
            if *quantity == Efficiency::Psi {
                // Its terms cancel most where `a` is largest.
                accurate(solved.evaluate(|_| Ball::float(1.0)))?;
            }
            Ok(Some(settled(&solved, None)))
        })
    }
}
