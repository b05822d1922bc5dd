//! A statistic of samples that are given, not drawn.

use super::needs::Needs;
use super::program::Program;
use super::program::batch::{Tile, TileLayout, Tiles};
use super::program::machine::Machine;
use super::program::ranks::as_ranks;
use super::roots::{self, Lapse};
use super::rounding::{Precision, Rounding};
use crate::lang::{Expr, Var, Vars};
use crate::model::{Model, ModelSpec};
use crate::work::Work;
use crate::{Error, Result};
use fearless_simd::Level;
use rayon::prelude::*;

/// A statistic in `N`, `Y` and `S2`, and the subjects' values of those.
pub struct DataStatistic<'a> {
    pub statistic: &'a Expr,
    pub subjects: &'a [[f64; 3]],
    /// Whether to use double-doubles where they reach.
    pub is_precise: bool,
    pub work: &'a Work,
}

impl DataStatistic<'_> {
    /// The statistic, and what is assumed of its roots.
    pub fn value(&self) -> Result<(f64, Option<String>)> {
        let (model, statistic) = self.prepare(self.subjects.len())?;
        match self.run(&model, &statistic, &[usize::MAX])?[0] {
            (x, _) if x.is_finite() => Ok((x, roots::assumption(&model, &statistic))),
            (_, Some((lapse, name))) => Err(Error::Undefined(lapse.describe(name))),
            _ => Err(Error::Undefined("it is undefined or infinite".into())),
        }
    }

    /// The statistic without each of these subjects in turn, or NaN.
    pub fn without(&self, deleted: &[usize]) -> Result<Vec<f64>> {
        let (model, statistic) = self.prepare(self.subjects.len() - 1)?;
        Ok(self.run(&model, &statistic, deleted)?.into_iter().map(|found| found.0).collect())
    }

    /// A model of m subjects that allows any data, and the statistic with its searches started.
    fn prepare(&self, m: usize) -> Result<(Model, Expr)> {
        let model =
            ModelSpec::new("normal(1)", "normal(0, 1)").size("1 + poisson(1)").m(m).read()?;
        let needs = Needs { all: Vars::SUBJECT, singly: Vars::NONE };
        let statistic = as_ranks(&needs.specialise(&model, self.statistic)?, &model);
        let once = |node: &Expr| Ok(vec![self.run(&model, node, &[usize::MAX])?[0].0]);
        let statistic =
            roots::started(&statistic, model.m, &|nodes| nodes.iter().map(once).collect())?;
        Ok((model, statistic))
    }

    /// The values on the first m subjects that are left by each deletion.
    fn run(&self, model: &Model, statistic: &Expr, deleted: &[usize]) -> Result<Vec<ValueOrLapse>> {
        let layout = TileLayout::for_run(model.m, deleted.len() as u64, 0.0);
        let precision = if self.is_precise { Precision::DoubleDouble } else { Precision::Double };
        let rounding =
            Rounding::new(model, precision, layout.tiles() + 8, std::slice::from_ref(statistic));
        let mut program = Program::new(model, &[as_ranks(&rounding.value(statistic), model)], 0);
        program.keeps_batch = true;
        let each = 10.0 * program.cost(model.m, 0.0) * model.m as f64;
        self.work.spend((each * deleted.len() as f64) as u64)?;
        let batch = |deleted: &[usize]| {
            let mut tiles =
                vec![Tile::new(model.variables.len(), program.kept); layout.tiles() as usize];
            tiles.iter_mut().zip(0..).for_each(|(tile, number)| tile.live = layout.live(number));
            for (subject, sample) in
                (0..model.m as usize).flat_map(|i| (0..layout.abreast).map(move |j| (i, j)))
            {
                let is_later = subject >= deleted[sample.min(deleted.len() - 1)];
                let (values, (tile, place)) =
                    (self.subjects[subject + usize::from(is_later)], layout.locate(subject));
                for (var, x) in [Var::N, Var::Y, Var::S2].into_iter().zip(values) {
                    tiles[tile].columns[var.place().unwrap_or(0)][place + sample] = x;
                }
            }
            let mut machine = Machine::new(&program, layout, Level::new());
            machine.run_batch(&mut Tiles { tiles: &mut tiles, supply: None });
            let values = &machine.output(0, &tiles[0])[..deleted.len()];
            values.iter().map(|&x| (x, machine.lapse)).collect::<Vec<_>>()
        };
        Ok(deleted.par_chunks(layout.abreast).flat_map_iter(batch).collect())
    }
}

type ValueOrLapse = (f64, Option<(Lapse, &'static str)>);
