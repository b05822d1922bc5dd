//! Draws of whole subjects: each variable in turn, subject to the model's condition.

use super::Draw;
use super::formula::{Blur, Formulas};
use super::stream::Stream;
use crate::lang::{Expr, Law, Var, Vars};
use crate::model::{Model, Variable};
use crate::number::Op;
use crate::simulate::needs::{Needs, VarianceDraw, mentioned, total, total_of};
use crate::simulate::program::Program;
use crate::simulate::program::batch::{Storage, Tile, TileLayout, transfer};
use crate::simulate::program::compile::stored;
use crate::simulate::program::machine::Machine;
use crate::simulate::rounding::{Precision, Rounding};
use crate::{Error, Result};
use fearless_simd::Level;
use foldhash::HashMap;

/// The variables of a model that are needed, ready to be drawn.
pub struct Population<'a> {
    pub model: &'a Model,
    pub needs: Needs,
    /// The design's columns by their places, with a value for each stratum, and where each stratum ends.
    columns: Vec<(usize, Vec<f64>)>,
    ends: Vec<u64>,
    /// Draws the variables that the condition needs, which are listed, and judges it.
    given: Option<(Program, Vec<Storage>)>,
    /// Draws the others.
    rest: Program,
    draws: Vec<(usize, Draw)>,
    pub blurs: Vec<Blur>,
}

impl<'a> Population<'a> {
    pub fn new(model: &'a Model, needs: Needs) -> Result<Self> {
        let judged = Needs::new(model, mentioned(std::slice::from_ref(&model.given)), needs.singly);
        let mut formulas = Formulas { model, var: Var::M, draws: Vec::new(), blurs: Vec::new() };
        let (mut columns, mut first, mut then) = (Vec::new(), Vec::new(), Vec::new());
        for variable @ Variable { var, law, copies } in &model.variables {
            if !needs.all.meets(*var) || needs.definition(model, *var).is_some() {
                continue;
            } else if *law == Law::Column {
                let values = model.design.values(*var).map(Expr::constant).collect();
                let mut seen = HashMap::default();
                let is_lost = |x| *seen.entry(Expr::constant::<f64>(x).to_bits()).or_insert(x) != x;
                if model.design.values(*var).any(is_lost) {
                    formulas.blurs.push(Blur { var: *var, at: None, mass: 1.into() });
                }
                columns.push((stored(model, *var).place, values));
                continue;
            }
            formulas.var = *var;
            let count = copies.as_ref().map(|count| parameter(model, needs, count)).transpose()?;
            let list = if judged.all.meets(*var) { &mut first } else { &mut then };
            list.push((*var, formula(&mut formulas, needs, variable)?, count));
        }
        let moved: Vec<Storage> = first.iter().map(|(var, ..)| stored(model, *var)).collect();
        let rest =
            Program::drawing(model, &then, &[], moved.iter().filter_map(|v| v.group).collect());
        let event = parameter(model, needs, &model.given)?;
        let given = (!model.given.is(1))
            .then(|| (Program::drawing(model, &first, &[event], Vec::new()), moved));
        let ends = model.design.strata.iter().scan(0, |end, stratum| {
            *end += stratum.subjects;
            Some(*end)
        });
        let Formulas { draws, blurs, .. } = formulas;
        Ok(Self { model, needs, columns, ends: ends.collect(), given, rest, draws, blurs })
    }

    /// Writes the design's values for the subjects from `first` on, which start again after the last.
    fn list_design(&self, layout: TileLayout, first: u64, tile: &mut Tile) {
        for (place, values) in &self.columns {
            let mut stratum = self.ends.partition_point(|&end| end <= first);
            for (row, subject) in tile.columns[*place].chunks_mut(layout.abreast).zip(first..) {
                stratum += usize::from(subject == self.ends[stratum] && subject < layout.m);
                row.fill(values[stratum]);
            }
        }
    }
}

/// An expression of one subject within the model, ready to be compiled.
fn parameter(model: &Model, needs: Needs, e: &Expr) -> Result<Expr> {
    let e = needs.specialise(model, e)?;
    if !e.has(Vars::RANDOM) || e.has(Var::Argument) {
        return Ok(e);
    }
    Ok(Rounding::new(model, Precision::Double, 0, std::slice::from_ref(&e)).value(&e))
}

/// A variable's value, in earlier variables and fresh draws.
fn formula(formulas: &mut Formulas, needs: Needs, variable: &Variable) -> Result<Expr> {
    let model = formulas.model;
    let ready = |law: &Law| {
        let mut law = law.clone();
        for e in law.parameters_mut() {
            *e = parameter(model, needs, e)?;
        }
        Ok::<_, Error>(law.map(Expr::clone))
    };
    let (Law::Total(of) | Law::SampleVariance(of)) = variable.law else {
        return formulas.of(&ready(&variable.law)?);
    };
    let Variable { law, copies, .. } = model.variable(of);
    let n = formulas.whole(copies.as_ref().unwrap_or(&1.into()));
    if let Some(sum) = law.sum_of(&n).filter(|_| variable.law == Law::Total(of)) {
        return formulas.of(&ready(&sum)?);
    }
    let (sum, df) = (Expr::from(total_of(model, of)), &n - 1);
    let squares = match VarianceDraw::of(law).filter(|_| !needs.singly.meets(of)) {
        Some(VarianceDraw::Binary) => {
            return needs.specialise(model, &(&sum * (&n - &sum)).binary(Op::Div, &n * df));
        }
        Some(VarianceDraw::Nil) => 0.into(),
        Some(VarianceDraw::Normal(variance)) => {
            let df = parameter(model, needs, &df)?;
            parameter(model, needs, &variance)? * formulas.draw(Draw::ChiSquare, [df])
        }
        None => {
            let (mean, n) = (sum.binary(Op::Div, &n), needs.specialise(model, &n)?);
            let mean = needs.specialise(model, &mean)?;
            let rounding = Rounding::new(model, Precision::Double, 0, std::slice::from_ref(&mean));
            let deviation = needs.specialise(model, &of.into())? - rounding.value(&mean);
            // Equal observations differ from their mean by its rounding, and perhaps by their own.
            let (squares, noise) = (total(&deviation.pow(2), &n), 2 * rounding.bound(&mean));
            squares.at_most(n * noise.pow(2)).if_else(0, squares)
        }
    };
    Ok(squares.binary(Op::Div, parameter(model, needs, &df.binary(Op::Max, 0))?))
}

/// All that decides the draws to come, so that a copy repeats them.
#[derive(Clone)]
pub struct Position {
    /// For each program, a stream for each variable, so that none depends on which others are drawn.
    streams: Vec<Vec<Stream>>,
    candidates: Option<Tile>,
    accepted: Vec<u8>,
}

/// One thread's supply of subjects.
pub struct SubjectSupply<'a> {
    population: &'a Population<'a>,
    /// The machine that draws subjects, and then any that draws candidates.
    pub machines: Vec<Machine<'a>>,
    /// Subjects that have been drawn, and the places of those that meet the condition.
    candidates: Option<Tile>,
    accepted: Vec<u8>,
}

impl<'a> SubjectSupply<'a> {
    pub fn new(population: &'a Population, layout: TileLayout, level: Level) -> Self {
        let programs = [&population.rest].into_iter().chain(population.given.iter().map(|g| &g.0));
        let machine = |program| {
            let mut machine = Machine::new(program, layout, level);
            machine.draws = &population.draws;
            machine
        };
        let tile =
            |_| Tile { live: layout.width, ..Tile::new(population.model.variables.len(), 0) };
        let candidates = population.given.as_ref().map(tile);
        Self {
            population,
            machines: programs.map(machine).collect(),
            candidates,
            accepted: Vec::new(),
        }
    }

    /// Moves to the start of the streams that `key` names.
    pub fn seek(&mut self, key: u128) {
        let streams = self.population.draws.last().map_or(0, |(stream, _)| stream + 1);
        for machine in &mut self.machines {
            machine.streams = (0..streams).map(|i| Stream::new(machine.level, key, i)).collect();
            machine.memo.error = None;
        }
        self.accepted.clear();
    }

    pub fn position(&self) -> Position {
        let streams = self.machines.iter().map(|machine| machine.streams.clone()).collect();
        Position { streams, candidates: self.candidates.clone(), accepted: self.accepted.clone() }
    }

    pub fn go_to(&mut self, position: Position) {
        self.machines.iter_mut().zip(position.streams).for_each(|(m, streams)| m.streams = streams);
        (self.candidates, self.accepted) = (position.candidates, position.accepted);
    }

    /// Why the subjects since the last `seek` are not to be used.
    pub fn error(&self) -> Option<&Error> {
        self.machines.iter().find_map(|machine| machine.memo.error.as_ref())
    }

    /// Draws the next tile, which is tile `number` of its batch.
    pub fn draw(&mut self, number: u64, tile: &mut Tile) {
        let (population, layout) = (self.population, self.machines[0].layout);
        (tile.number, tile.live) = (number, layout.live(number));
        population.list_design(layout, number * layout.depth(), tile);
        if let Some((_, moved)) = &population.given {
            let mut filled = 0;
            while filled < tile.live {
                while self.accepted.is_empty() {
                    self.sift();
                }
                let kept = self.accepted.len().saturating_sub(tile.live - filled);
                if let Some(from) = &self.candidates {
                    transfer(from, &self.accepted[kept..], moved, tile, filled);
                }
                filled += self.accepted.len() - kept;
                self.accepted.truncate(kept);
            }
            // The places that hold no subject must still hold sound parameters.
            for drawn in moved {
                let first = tile.columns[drawn.place][0];
                tile.columns[drawn.place][filled..].fill(first);
            }
        }
        self.machines[0].run_tile(tile);
    }

    /// Draws a tile of candidates, and counts those that meet the condition. After an error all do.
    pub fn sift(&mut self) -> usize {
        let (Some(tile), [_, machine]) = (&mut self.candidates, &mut self.machines[..]) else {
            return self.machines[0].layout.width;
        };
        machine.run_tile(tile);
        let (mut count, mut is_undefined) = (0, false);
        self.accepted.resize(tile.live, 0);
        for (place, truth) in machine.output(0, tile)[..tile.live].iter().enumerate() {
            self.accepted[count] = place as u8;
            count += usize::from(*truth != 0.0 || machine.memo.error.is_some());
            is_undefined |= truth.is_nan();
        }
        self.accepted.truncate(count);
        if is_undefined {
            let why = "the `given` condition has no value for some subjects";
            machine.memo.error.get_or_insert(Error::Undefined(why.into()));
        }
        count
    }

    /// Draws subject `number` alone, whether or not it meets the condition, and counts its observations.
    pub fn observations(&mut self, number: u64, tile: &mut Tile) -> usize {
        self.sift();
        match &self.candidates {
            Some(candidates) => tile.clone_from(candidates),
            None => self.population.list_design(self.machines[0].layout, number, tile),
        }
        tile.live = 1;
        self.machines[0].run_tile(tile);
        tile.owners.iter().map(Vec::len).sum()
    }
}
