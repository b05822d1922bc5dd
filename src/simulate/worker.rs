//! One thread's work: the values of a program on a block of replicates.

use super::draw::subjects::{Population, SubjectSupply};
use super::program::batch::{Tile, TileLayout, Tiles};
use super::program::lanes::WIDTH;
use super::program::machine::Machine;
use super::program::memo::Lookups;
use super::program::ranks::as_ranks;
use super::program::{Action, Program};
use super::summary::Replicated;
use crate::lang::Expr;
use crate::{Error, Result};
use fearless_simd::Level;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// The most numbers in a batch that is kept between passes to save time, and in one that has to be.
const MOST_WORTH_KEEPING: f64 = 2e6;
const MOST_KEPT: f64 = 2.5e7;
/// The most values of each subject that are kept to save working them out again.
const ROOM: usize = 6;

/// What all of a simulation's threads share.
#[derive(Clone, Copy)]
pub struct Common<'a> {
    pub population: &'a Population<'a>,
    pub lookups: &'a Lookups<'a>,
    pub layout: TileLayout,
    /// About how many single observations are drawn for each subject.
    pub observations: f64,
    /// A hash of the seed and the model.
    pub key: u128,
    pub level: Level,
}

impl Common<'_> {
    pub fn compile(&self, roots: &[Expr]) -> Result<Program> {
        let (model, TileLayout { abreast, width, .. }) = (self.population.model, self.layout);
        let numbers = |kept: usize| {
            let columns = (model.variables.len() + kept) * WIDTH / width;
            model.m as f64 * abreast as f64 * (columns as f64 + self.observations)
        };
        let is_small = numbers(0) <= MOST_WORTH_KEEPING;
        let roots: Vec<Expr> = roots.iter().map(|e| as_ranks(e, model)).collect();
        let mut program = Program::new(model, &roots, if is_small { ROOM } else { 0 });
        program.keeps_batch |= is_small && program.count(|a| matches!(a, Action::EachTile)) > 1;
        if program.keeps_batch && numbers(program.kept) > MOST_KEPT {
            return Err(Error::out_of_reach(format!(
                "the statistic needs a whole sample at once, and {} subjects take too much memory",
                model.m
            )));
        }
        Ok(program)
    }

    /// The key of a block's streams.
    pub fn key_of(&self, block: u64) -> u128 {
        xxh3_128_with_seed(&self.key.to_le_bytes(), block)
    }
}

pub struct Worker<'a> {
    setting: Common<'a>,
    program: &'a Program,
    tiles: Vec<Tile>,
    pub machine: Machine<'a>,
    pub source: SubjectSupply<'a>,
    /// Each output's values.
    pub series: Vec<Replicated>,
}

impl<'a> Worker<'a> {
    pub fn new(setting: Common<'a>, program: &'a Program) -> Self {
        let Common { population, layout, level, .. } = setting;
        let mut machine = Machine::new(program, layout, level);
        machine.memo.lookups = Some(setting.lookups);
        let tile = Tile::new(population.model.variables.len(), program.kept);
        Self {
            setting,
            program,
            tiles: vec![tile; if program.keeps_batch { layout.tiles() as usize } else { 1 }],
            machine,
            source: SubjectSupply::new(population, layout, level),
            series: vec![Replicated::default(); program.outputs.len()],
        }
    }

    /// Fills `series` from the first `n` replicates of a block.
    pub fn run(&mut self, block: u64, n: usize) {
        let abreast = self.setting.layout.abreast;
        self.source.seek(self.setting.key_of(block));
        self.series.iter_mut().for_each(|series| series.values.clear());
        for done in (0..n).step_by(abreast) {
            self.run_batch();
            for (output, series) in self.series.iter_mut().enumerate() {
                let values = self.machine.output(output, &self.tiles[0]);
                series.values.extend_from_slice(&values[..abreast.min(n - done)]);
            }
        }
    }

    /// What is too large to keep between passes is drawn again, from the same position.
    fn run_batch(&mut self) {
        crate::task::checkpoint();
        let Self { machine, source, program, tiles, .. } = self;
        let is_pass = |action: &Action| matches!(action, Action::EachTile);
        // A tile is best drawn just before its first pass, while it is in cache.
        let first = program.steps.iter().find(|step| !matches!(step.action, Action::Compute(_)));
        if program.keeps_batch && !first.is_some_and(|step| is_pass(&step.action)) {
            tiles.iter_mut().zip(0..).for_each(|(tile, number)| source.draw(number, tile));
            return machine.run_batch(&mut Tiles { tiles, supply: None });
        }
        let start = (!program.keeps_batch && program.count(is_pass) > 1).then(|| source.position());
        let mut supply = |number, tile: &mut Tile| {
            if let Some(start) = start.as_ref().filter(|_| number == 0) {
                source.go_to(start.clone());
            }
            source.draw(number, tile);
        };
        machine.run_batch(&mut Tiles { tiles, supply: Some(&mut supply) });
    }
}
