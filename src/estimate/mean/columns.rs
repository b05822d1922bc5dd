//! Evaluates a formula over columns of data, a block of rows at a time.

use crate::lang::{Expr, Tape};
use crate::number::{Algebra, DoubleDouble, Op};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Rows in a block: enough to hide the interpreter, and few enough to stay in the cache.
pub const BLOCK: usize = 256;

/// An arithmetic for data.
pub trait Number: Algebra + Copy + From<f64> + Send + Sync + 'static {
    /// The relative error of one operation.
    const ROUNDING: f64;
    /// The cost of one operation, in those on doubles.
    const COST: u64;

    /// The nearest double, and the rest.
    fn parts(self) -> (f64, f64);

    fn near(self) -> f64 {
        self.parts().0
    }

    #[inline(always)]
    fn with(self, op: Op, other: Self) -> Self {
        Self::apply(op, &self, &other, &other)
    }
}

impl Number for f64 {
    const ROUNDING: f64 = f64::EPSILON;
    const COST: u64 = 1;

    fn parts(self) -> (f64, f64) {
        (self, 0.0)
    }
}

impl Number for DoubleDouble {
    const ROUNDING: f64 = f64::EPSILON * f64::EPSILON;
    const COST: u64 = 5;

    fn parts(self) -> (f64, f64) {
        (self.0, self.1)
    }
}

/// The blocks that make up `rows`.
pub fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |start| start..rows.end.min(start + BLOCK))
}

/// What a formula reads in one of its inputs.
pub enum Operand<A> {
    Constant(A),
    /// The column of this number.
    Column(usize),
}

/// A tape, with a block of values in each slot.
#[derive(Clone)]
pub struct BlockTape<A> {
    steps: Vec<(Op, [usize; 3])>,
    /// Each input that is a column, and that column.
    columns: Vec<(usize, usize)>,
    output: usize,
    width: usize,
    slots: Vec<A>,
}

impl<A: Number> BlockTape<A> {
    /// `inputs` has one entry for each of the tape's, and no column is longer than `rows`.
    pub fn new(tape: &Tape, inputs: Vec<Operand<A>>, rows: usize) -> Self {
        let is_two = |slot: usize| tape.inputs.get(slot).is_some_and(|e: &Expr| e.is(2));
        let steps = tape.steps.iter().map(|&step| match step {
            (Op::Pow, [x, y, _]) if is_two(y) => (Op::Mul, [x; 3]),
            step => step,
        });
        let (steps, width) = (steps.collect(), rows.clamp(1, BLOCK));
        let slots = vec![0.0.into(); width * (inputs.len() + tape.steps.len())];
        let mut formula =
            Self { steps, columns: Vec::new(), output: tape.outputs[0], width, slots };
        for (slot, input) in inputs.into_iter().enumerate() {
            match input {
                Operand::Constant(value) => formula.fill(slot, value),
                Operand::Column(column) => formula.columns.push((slot, column)),
            }
        }
        formula
    }

    #[inline(always)]
    pub fn fill(&mut self, input: usize, value: A) {
        self.slots[input * self.width..][..self.width].fill(value);
    }

    /// Reads one block of each of its columns.
    pub fn load<'a>(&mut self, block: impl Fn(usize) -> &'a [A]) -> &mut Self {
        for &(slot, column) in &self.columns {
            let values = block(column);
            self.slots[slot * self.width..][..values.len()].copy_from_slice(values);
        }
        self
    }

    /// The values in the block. Past its rows they mean nothing.
    pub fn run(&mut self) -> &[A] {
        let (width, inputs) = (self.width, self.slots.len() / self.width - self.steps.len());
        dispatch!(Level::new(), _simd => for (at, &(op, [x, y, z])) in self.steps.iter().enumerate() {
            let (known, rest) = self.slots.split_at_mut((inputs + at) * width);
            let slot = |slot: usize| &known[slot * width..][..width];
            let places = rest[..width].iter_mut().zip(slot(x)).zip(slot(y)).zip(slot(z));
            // A loop for each common operation lets the compiler vectorise it.
            macro_rules! each {
                ($($name:ident)*) => {
                    match op {
                        $(Op::$name => each!(@ Op::$name),)*
                        _ => each!(@ op),
                    }
                };
                (@ $op:expr) => {
                    for (((out, x), y), z) in places {
                        *out = A::apply($op, x, y, z);
                    }
                };
            }
            each!(Add Sub Mul Div Abs Sqrt Min Max Less LessEq Equal If);
        });
        &self.slots[self.output * width..][..width]
    }
}
