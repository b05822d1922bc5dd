//! Runs a program on a batch.

use super::batch::{Tile, TileLayout, Tiles, list_owners};
use super::kernels::{self, VectorLoop, combine};
use super::lanes::{Column, LANES, Places, WIDTH, each};
use super::memo::{CallCache, MOST_KEYS};
use super::order;
use super::{Action, Address, Instruction, Program};
use crate::Error;
use crate::number::Op;
use crate::simulate::draw::Draw;
use crate::simulate::draw::stream::Stream;
use crate::simulate::roots::Lapse;
use fearless_simd::{Level, dispatch, prelude::*};

/// The most times that a draw is made again in search of one that is accepted.
const MOST_ROUNDS: usize = 1 << 20;

/// Where the loops around a step have got to.
#[derive(Clone, Copy, Default)]
pub struct LoopIndices {
    tile: usize,
    /// The column of observations, and how many it holds.
    column: usize,
    observations: Option<usize>,
    /// The enclosing subject.
    outer: usize,
}

/// A program, with one thread's registers.
pub struct Machine<'a> {
    program: &'a Program,
    pub level: Level,
    pub layout: TileLayout,
    pub registers: Vec<Column>,
    pub memo: CallCache<'a>,
    /// The draws that the program makes, each with the number of its stream.
    pub draws: &'a [(usize, Draw)],
    pub streams: Vec<Stream>,
    /// If set, whether any step has come near the ends of the range of doubles.
    pub strained: Option<bool>,
    /// The gravest reason why some system has had no solution, and its first unknown.
    pub lapse: Option<(Lapse, &'static str)>,
}

/// The columns that a step may read: all but its output.
struct Operands<'a> {
    below: &'a [Column],
    above: &'a [Column],
    tile: &'a Tile,
    column: usize,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    fn new(
        registers: &'a mut [Column],
        step: &Instruction,
        tile: &'a Tile,
        at: LoopIndices,
    ) -> (Self, &'a mut Column) {
        let (below, rest) = registers.split_at_mut(step.out);
        let (out, above) = rest.split_at_mut(1);
        (Self { below, above, tile, column: at.column }, &mut out[0])
    }

    #[inline(always)]
    fn get(&self, place: Option<&Address>) -> &'a Column {
        match place {
            Some(&Address::Register(i)) if i < self.below.len() => &self.below[i],
            Some(&Address::Register(i)) => &self.above[i - self.below.len() - 1],
            Some(&Address::Tile(i)) => &self.tile.columns[i],
            Some(&Address::Observed(i)) => &self.tile.observed[i][self.column],
            None => &Column::ZERO,
        }
    }

    #[inline(always)]
    fn first_three(&self, args: &[Address]) -> [&'a Column; 3] {
        [self.get(args.first()), self.get(args.get(1)), self.get(args.get(2))]
    }
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, layout: TileLayout, level: Level) -> Self {
        let mut registers = vec![Column::ZERO; program.registers];
        program.constants.iter().for_each(|&(register, x)| registers[register].fill(x));
        let (memo, streams) = (CallCache::default(), Vec::new());
        Self {
            program,
            level,
            layout,
            registers,
            memo,
            draws: &[],
            streams,
            strained: None,
            lapse: None,
        }
    }

    /// One of the program's results, after a run that left `tile` as the first.
    pub fn output<'b>(&'b self, index: usize, tile: &'b Tile) -> &'b Column {
        match self.program.outputs[index] {
            Address::Register(register) => &self.registers[register],
            Address::Tile(column) | Address::Observed(column) => &tile.columns[column],
        }
    }

    /// Runs a program with no sum on one tile.
    pub fn run_tile(&mut self, tile: &mut Tile) {
        self.run_batch(&mut Tiles { tiles: std::slice::from_mut(tile), supply: None });
    }

    pub fn run_batch(&mut self, batch: &mut Tiles) {
        self.run(&self.program.steps, batch, LoopIndices::default());
    }

    pub fn run(&mut self, steps: &[Instruction], batch: &mut Tiles, at: LoopIndices) {
        dispatch!(self.level, simd => for step in steps {
            if let Action::Compute(kernel) = step.action {
                let tile = &batch.tiles[at.tile];
                let (operands, out) = Operands::new(&mut self.registers, step, tile, at);
                let args = operands.first_three(&step.args);
                if !kernels::apply(simd, kernel, args, out, (tile, at.column)) {
                    finish(self.level, kernel, &step.args, &operands, out, &mut self.memo);
                }
                if self.strained == Some(false) {
                    self.strained = Some(strains(kernel, args, out));
                }
            } else {
                self.act(step, batch, at);
            }
        });
    }

    /// Carries out a step that is not one vector loop.
    #[inline(never)]
    fn act(&mut self, step: &Instruction, batch: &mut Tiles, at: LoopIndices) {
        let (level, layout) = (self.level, self.layout);
        match step.action {
            Action::EachTile => self.each_tile(&step.body, batch, at),
            Action::EachObservation(group) => {
                let all = batch.tiles[at.tile].owners[group].len();
                for column in 0..all.div_ceil(WIDTH) {
                    let observations = Some(WIDTH.min(all - column * WIDTH));
                    self.run(&step.body, batch, LoopIndices { column, observations, ..at });
                }
            }
            Action::EachOuter => {
                for outer in 0..layout.m as usize {
                    self.run(&step.body, batch, LoopIndices { outer, ..at });
                }
            }
            Action::UntilAccepted => self.until_accepted(step, batch, at),
            Action::Approach(ref centres) => self.approach(centres, step, batch, at),
            Action::Solve(ref solver) => self.solve(solver, step, batch, at),
            Action::Select(column, ref wanted) => wanted.apply(level, layout, batch.tiles, column),
            Action::Rank(columns, op) => order::rank(layout, batch.tiles, columns, op),
            Action::Share(op) => {
                let column = &mut self.registers[step.out];
                let is_watched = self.strained.is_some() && !column.iter().any(|x| x.is_nan());
                share(level, op, column, layout.abreast);
                if is_watched && column.iter().any(|x| x.is_nan()) {
                    self.strained = Some(true);
                }
            }
            Action::Read(column, subject) => {
                let (tile, place) = layout.locate(subject.unwrap_or(at.outer));
                let (row, out) =
                    (&batch.tiles[tile].columns[column], &mut self.registers[step.out]);
                out[..layout.abreast].copy_from_slice(&row[place..][..layout.abreast]);
                repeat(out, layout.abreast);
            }
            Action::Draw(index) => {
                let tile = &batch.tiles[at.tile];
                let (operands, out) = Operands::new(&mut self.registers, step, tile, at);
                let (stream, draw) = &self.draws[index];
                draw.fill(&mut self.streams[*stream], operands.first_three(&step.args), out);
            }
            Action::Store(_) | Action::Write(_) | Action::Count(_) => self.write(step, batch, at),
            Action::Compute(_) => self.run(std::slice::from_ref(step), batch, at),
        }
    }

    /// Runs `body` on each tile, after drawing it unless it is kept from an earlier pass.
    fn each_tile(&mut self, body: &[Instruction], batch: &mut Tiles, at: LoopIndices) {
        for number in 0..self.layout.tiles() {
            let tile = if self.program.keeps_batch { number as usize } else { 0 };
            if let Some(supply) = &mut batch.supply {
                supply(number, &mut batch.tiles[tile]);
            }
            self.run(body, batch, LoopIndices { tile, ..at });
        }
        batch.supply.take_if(|_| self.program.keeps_batch);
    }

    /// Carries out a step that writes its argument into the tiles.
    fn write(&mut self, step: &Instruction, batch: &mut Tiles, at: LoopIndices) {
        let copy;
        let value = if let Address::Register(register) = step.args[0] {
            &self.registers[register]
        } else {
            let tile = &batch.tiles[at.tile];
            copy =
                Operands::new(&mut self.registers, step, tile, at).0.get(step.args.first()).clone();
            &copy
        };
        let (tile, layout) = (&mut batch.tiles[at.tile], self.layout);
        match step.action {
            Action::Store(Address::Tile(column)) => tile.columns[column].copy_from_slice(value),
            Action::Store(Address::Observed(place)) => {
                match tile.observed[place].get_mut(at.column) {
                    Some(column) => column.copy_from_slice(value),
                    None => tile.observed[place].push(value.clone()),
                }
            }
            Action::Write(column) => {
                let (tile, place) = layout.locate(at.outer);
                let row = &mut batch.tiles[tile].columns[column][place..];
                row[..layout.abreast].copy_from_slice(&value[..layout.abreast]);
            }
            Action::Count(group) => {
                if let Err(error) = list_owners(&value[..tile.live], &mut tile.owners[group]) {
                    self.memo.error.get_or_insert(error);
                }
            }
            _ => {}
        }
    }

    fn until_accepted(&mut self, step: &Instruction, batch: &mut Tiles, at: LoopIndices) {
        let live = at.observations.unwrap_or(batch.tiles[at.tile].live);
        self.registers[step.out].fill(0.0);
        self.registers[step.out][..live].fill(f64::NAN);
        for _ in 0..if self.memo.error.is_none() { MOST_ROUNDS } else { 0 } {
            self.run(&step.body, batch, at);
            let (operands, out) =
                Operands::new(&mut self.registers, step, &batch.tiles[at.tile], at);
            let new = operands.get(step.args.first());
            dispatch!(self.level, simd => each!(simd, out, (x = out, y = new) => x.is_nan().select(y, x)));
            if Places::missing(self.level, out).len() == 0 {
                return;
            }
        }
        self.memo.error.get_or_insert(Error::out_of_reach(
            "for some subjects, a truncated law has too little of its mass in its range to be simulated",
        ));
    }
}

/// Works out the places that a vector loop has left.
#[inline(never)]
fn finish(
    level: Level,
    kernel: VectorLoop,
    args: &[Address],
    operands: &Operands,
    out: &mut Column,
    memo: &mut CallCache,
) {
    let missing = Places::missing(level, out);
    if missing.len() > 0 {
        let columns: [&Column; MOST_KEYS] = std::array::from_fn(|i| operands.get(args.get(i)));
        missing.for_each(|place| {
            out[place] = memo.value(kernel, columns.map(|column| column[place]), args.len());
        });
    }
}

#[cold]
fn strains(kernel: VectorLoop, args: [&Column; 3], out: &Column) -> bool {
    let is_extreme = |x: &f64| x.abs() > 1e150 || *x != 0.0 && x.abs() < 1e-150;
    let is_never_zero =
        matches!(kernel, VectorLoop::Op(Op::Exp | Op::Pnorm) | VectorLoop::Remembered(Op::Pnorm));
    let only_chooses = matches!(
        kernel,
        VectorLoop::Fill(_)
            | VectorLoop::Fold(Op::Min | Op::Max)
            | VectorLoop::Op(Op::Min | Op::Max)
    );
    !only_chooses && args.into_iter().chain([out]).any(|column| column.iter().any(is_extreme))
        || is_never_zero && out.contains(&0.0)
}

/// Combines each sample's places, and writes the result in all of them.
fn share(level: Level, op: Op, column: &mut Column, abreast: usize) {
    let mut len = WIDTH;
    dispatch!(level, simd => while len > abreast {
        len /= 2;
        // Less than a vector is padded to one, whose other lanes are never used.
        let padded = len.max(LANES);
        let mut short = [0.0; LANES];
        short.copy_from_slice(&column[len..][..LANES]);
        let (low, high) = column.split_at_mut(padded);
        let high = if len < padded { &short[..] } else { &*high };
        each!(simd, low, (x = low, y = high) => combine(op, x, y));
    });
    repeat(column, abreast);
}

/// Fills a column with copies of its first `len` places.
pub fn repeat(column: &mut Column, mut len: usize) {
    while len < WIDTH {
        column.copy_within(..len, len);
        len *= 2;
    }
}
