//! Runs a program on columns.

use super::compile::{Program, SUBJECT, Step};
use super::kernels::{self, Kernel};
use super::lanes::{Column, Places, WIDTH};
use super::memo::Memo;
use crate::number::Op;
use fearless_simd::{Level, dispatch};

/// How samples lie in columns. A *batch* is `abreast` samples, and a *tile* is a column of their
/// subjects, in which place i belongs to sample i mod `abreast`. A sample's statistic fills all of
/// that sample's places, so steps need not tell subjects from samples.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub m: u64,
    /// A power of two, up to `WIDTH`.
    pub abreast: usize,
}

impl Layout {
    /// The subjects of one sample in a tile.
    pub fn depth(self) -> u64 {
        (WIDTH / self.abreast) as u64
    }

    pub fn tiles(self) -> u64 {
        self.m.div_ceil(self.depth())
    }
}

/// A program, with one thread's registers.
pub struct Machine<'a> {
    program: &'a Program,
    level: Level,
    registers: Vec<Column>,
    /// The columns that are kept between passes, tile by tile.
    kept: Vec<Column>,
    pub memo: Memo<'a>,
    /// If set, whether any step has come near the ends of the range of doubles.
    pub strained: Option<bool>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, level: Level) -> Self {
        let mut registers = vec![Column::ZERO; program.registers];
        program.constants.iter().for_each(|&(register, x)| registers[register].fill(x));
        Self { program, level, registers, kept: Vec::new(), memo: Memo::default(), strained: None }
    }

    pub fn output(&self, index: usize) -> &Column {
        &self.registers[self.program.outputs[index]]
    }

    /// Runs a program with no sum on a tile, whose columns are the first of `SUBJECT`.
    pub fn run_subjects(&mut self, subjects: &[Column]) {
        self.registers[..subjects.len()].clone_from_slice(subjects);
        self.run(&self.program.last, 0, WIDTH);
    }

    /// Runs the program on a batch. `supply(tile, columns)` writes a tile's `SUBJECT`
    /// columns, and must give the same subjects in every pass that asks.
    pub fn run_sample(&mut self, layout: Layout, mut supply: impl FnMut(u64, &mut [Column])) {
        let kept = self.program.kept;
        self.kept.resize(layout.tiles() as usize * kept, Column::ZERO);
        for (number, pass) in self.program.passes.iter().enumerate() {
            self.run(&pass.before, 0, WIDTH);
            pass.sums.iter().for_each(|&sum| self.registers[sum].fill(0.0));
            for tile in 0..layout.tiles() {
                if number == 0 || kept == 0 {
                    supply(tile, &mut self.registers[..SUBJECT.len()]);
                }
                let subjects = layout.depth().min(layout.m - tile * layout.depth());
                self.run(&pass.each, tile as usize * kept, subjects as usize * layout.abreast);
            }
            pass.sums
                .iter()
                .for_each(|&sum| share_totals(&mut self.registers[sum], layout.abreast));
        }
        self.run(&self.program.last, 0, WIDTH);
    }

    fn run(&mut self, steps: &[Step], first_kept: usize, live: usize) {
        dispatch!(self.level, simd => for step in steps {
            if !kernels::apply(simd, step, &mut self.registers, &mut self.kept[first_kept..], live) {
                self.finish(step);
            }
            if self.strained == Some(false) {
                self.strained = Some(self.strains(step));
            }
        });
    }

    /// Works out the places that a vector loop has left.
    #[inline(never)]
    fn finish(&mut self, step: &Step) {
        let [x, y, z] = step.args;
        Places::missing(self.level, &self.registers[step.out]).for_each(|place| {
            let args =
                [self.registers[x][place], self.registers[y][place], self.registers[z][place]];
            self.registers[step.out][place] = self.memo.value(step.kernel, args);
        });
    }

    #[cold]
    fn strains(&self, step: &Step) -> bool {
        let is_extreme = |x: &f64| x.abs() > 1e150 || *x != 0.0 && x.abs() < 1e-150;
        // Rounding can also put a value on the edge of a later step's domain.
        let is_on_edge = |place: usize| {
            let [x, y, out] =
                [step.args[0], step.args[1], step.out].map(|r| self.registers[r][place]);
            match step.kernel {
                Kernel::Op(Op::Exp, _) => out == 0.0,
                Kernel::Op(Op::Pnorm | Op::Pt, _) => out == 0.0 || out == 1.0,
                Kernel::Op(op, _) if op.is_of_law() => {
                    x > 0.0 && x != 1.0 && (out == 0.0 || out == 1.0)
                }
                Kernel::Op(Op::Add | Op::Sub, _) => x * y != 0.0 && (out == x || out == y),
                _ => false,
            }
        };
        let mut touched = step.args.iter().chain([&step.out]);
        touched.any(|&register| self.registers[register].iter().any(is_extreme))
            || (0..WIDTH).any(is_on_edge)
    }
}

/// Adds up each sample's places, and writes the total in all of them.
fn share_totals(sums: &mut Column, abreast: usize) {
    let mut len = WIDTH;
    while len > abreast {
        len /= 2;
        let (low, high) = sums.split_at_mut(len);
        low.iter_mut().zip(high).for_each(|(x, y)| *x += *y);
    }
    while len < WIDTH {
        sums.copy_within(..len, len);
        len *= 2;
    }
}
