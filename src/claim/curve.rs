//! The two sides of a claim along a searched name, for a plot. No verdict rests on them.

use super::range::{SearchRange, spell};
use super::rules::critical_value;
use super::run::{Depth, Judge};
use super::statement::Statement;
use super::{Claim, Judgement};
use crate::grid::Grid;
use crate::{Cell, Estimate, Options, Route};
use dashu_ratio::RBig;
use rayon::prelude::*;

/// The steps from one end of a range to the other: by an exact route, and by simulation.
const STEPS: u32 = 80;
const SIMULATED_STEPS: u32 = 12;

/// A value of a name, and the two sides there.
type SidesAt = (f64, [Estimate; 2]);

impl Judgement {
    /// The texts of the two numbers that are compared in `cell`, unless the claim is almost-sure.
    pub(crate) fn sides(&self, cell: &Cell) -> Option<[String; 2]> {
        let statement = Statement::read(&self.claim, &cell.model.read().ok()?).ok()?;
        (!statement.is_almost_sure()).then_some(statement.texts)
    }

    /// The first searched name of `cell`, and the sides at values all over its range, with the
    /// rest of `cell` held fixed. Values at which a quick attempt finds none are left out.
    pub(crate) fn curve(&self, cell: &Cell) -> Option<(String, Vec<SidesAt>)> {
        let has = |name: &str| name == "m" || cell.names.iter().any(|(own, _)| own == name);
        let mut ranges = SearchRange::parse_all(&self.claim.search).ok()?.into_iter();
        let range = ranges.find(|range| range.lo < range.hi && has(&range.name))?;
        let mut claim = Claim { grid: Grid::of(&cell.model), ..self.claim.clone() };
        claim.grid.forget(&range.name);
        let (shared, [left, _]) = (Default::default(), self.sides(cell)?);
        let judge = Judge::new(&claim, &Options::default(), critical_value(1), &shared);
        let at = |x: RBig| {
            let draft = claim.grid.draft(0).with(&range.name, spell(&x));
            let decision = judge.try_model(&draft, Depth::Scout).ok()?.outcome.ok()?;
            // A claim with a remainder may compare another power of m here.
            let sides = decision.reading.sides.filter(|_| decision.measure.text.contains(&left))?;
            Some((x.to_f64().value(), sides))
        };
        let mut best = self.cases.iter().filter_map(|case| case.readings.first());
        let is_simulated = best.any(|reading| reading.difference.route == Route::Simulation);
        let steps = if is_simulated { SIMULATED_STEPS } else { STEPS };
        let along = |range: &SearchRange| -> Vec<_> {
            // Every other step is even in the logarithm, so that either kind of axis is covered.
            let step = |k| range.along(f64::from(k) / f64::from(steps), k % 2 == 1);
            let mut values: Vec<RBig> = (0..=steps).map(step).collect();
            values.sort();
            values.dedup();
            range.all(steps as usize).unwrap_or(values).into_par_iter().filter_map(at).collect()
        };
        // A name such as a size is whole even if its range does not say so.
        let (mut points, whole) = (along(&range), range.clone().whole());
        if !range.is_whole && whole.lo < whole.hi && points.iter().all(|(x, _)| x.fract() == 0.0) {
            points = along(&whole);
        }
        Some((range.name, points))
    }
}
