//! Efficiency bounds, and the solution of the efficient-score equation.
//!
//! Each quantity is replaced, for one route, by what the exact engine can already evaluate: a
//! number, a ball, a polynomial or a formula in brackets. `docs/mathematics/efficiency.md` has the reasoning.

mod bound;
mod cells;
mod descent;
mod linear;
mod parametric;
mod polynomials;
mod psi;
mod setting;
mod span;
mod submodel;
mod sums;
mod table;
mod variance;

pub use psi::{PsiSolution, approximate_psi, rounded_solution, solution};
pub use setting::{atoms, sizes};
pub use submodel::{local_bound, posterior};

use crate::Result;
use crate::exact::Exact;
use crate::lang::{Efficiency, Expr, Head, Var, Vars};
use crate::model::Model;
use foldhash::HashMap;
use setting::Experiment;

/// What has been solved for one model, route and number of digits.
pub type Solved = HashMap<Expr, Expr>;

/// Whether `e` holds anything that [`write_out`] has to replace.
pub fn is_needed(e: &Expr) -> bool {
    e.contains(|e| matches!(e.head(), Head::Efficiency(_)))
}

/// `e` with each efficiency quantity replaced by its value on the route of `engine`, to `digits`
/// significant digits where that can be done.
pub fn write_out(
    e: &Expr,
    model: &Model,
    engine: &Exact,
    digits: u32,
    solved: &mut Solved,
) -> Result<Expr> {
    e.try_rewrite(&mut |e| {
        if let (Head::Deriv(var), [x]) = (e.head(), e.args()) {
            return write_out(x, model, engine, digits, solved)?.derivative(*var).map(Some);
        }
        let Head::Efficiency(quantity) = e.head() else {
            return Ok((!e.has(Vars::MODEL)).then(|| e.clone()));
        };
        if let Some(known) = solved.get(e) {
            return Ok(Some(known.clone()));
        }
        let mut term = || write_out(&e.args()[0], model, engine, digits, solved);
        let value = match quantity {
            Efficiency::Bound => bound::efficiency_bound(&Experiment::of(model, engine)?, digits)?,
            Efficiency::Psi => {
                solution(model, engine, digits)?.psi.substitute(Var::A, &e.args()[0])
            }
            Efficiency::JointBound => submodel::joint_bound(model)?,
            Efficiency::SumBound(free) => sums::efficient(model, &term()?, free)?.variance,
            Efficiency::SumInfluence(free) => sums::efficient(model, &term()?, free)?.influence,
        };
        solved.insert(e.clone(), value.clone());
        Ok(Some(value))
    })
}
