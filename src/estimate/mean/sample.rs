//! The subjects of one large sample, and sums over them.

use super::columns::{BLOCK, BlockTape, Number, Operand, blocks};
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::number::Op;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use rayon::prelude::*;
use std::ops::Range;

/// The columns of data: `N`, `Y` and `S2`.
pub const DATA: usize = 3;
/// Rows that are added up by one thread, so that no sum depends on the number of threads.
pub const PART: usize = 1 << 15;

/// A sum that keeps its rounding errors, so that any one term can be taken out again.
#[derive(Clone, Copy)]
pub struct Compensated<A> {
    sum: A,
    lost: A,
}

impl<A: Number> Compensated<A> {
    fn zero() -> Self {
        Self { sum: 0.0.into(), lost: 0.0.into() }
    }

    /// Merges the total of other terms.
    fn and(self, other: Self) -> Self {
        Self { lost: self.lost.with(Op::Add, other.lost), ..self }.plus(other.sum)
    }

    #[inline(always)]
    fn plus(self, term: A) -> Self {
        let sum = self.sum.with(Op::Add, term);
        let taken = sum.with(Op::Sub, self.sum);
        let of_sum = self.sum.with(Op::Sub, sum.with(Op::Sub, taken));
        Self { sum, lost: self.lost.with(Op::Add, of_sum.with(Op::Add, term.with(Op::Sub, taken))) }
    }

    /// The sum of all the other terms.
    #[inline(always)]
    pub fn without(self, term: A) -> A {
        self.sum.with(Op::Sub, term).with(Op::Add, self.lost)
    }

    pub fn value(self) -> A {
        self.sum.with(Op::Add, self.lost)
    }
}

/// The subjects, sorted by the values of some keys.
pub struct Classes<A> {
    /// Empty if there are no keys, and so one class.
    pub of_row: Vec<u32>,
    /// Each class's size, and its value of each key.
    pub members: Vec<(f64, Vec<A>)>,
}

/// The subjects of one sample. Those that are alike may share a row.
pub struct Sample<A> {
    pub columns: [Vec<A>; DATA],
    /// How many subjects each row stands for.
    pub copies: Vec<f64>,
    pub m: f64,
    /// The total of each term.
    totals: HashMap<Expr, Compensated<A>>,
}

impl<A: Number> Sample<A> {
    pub fn new(columns: [Vec<A>; DATA], copies: Vec<f64>) -> Self {
        Self { columns, m: copies.iter().sum(), copies, totals: HashMap::default() }
    }

    pub fn rows(&self) -> usize {
        self.copies.len()
    }

    /// The sample without one subject of `row`.
    pub fn without(&self, row: usize) -> Self {
        let (mut columns, mut copies) = (self.columns.clone(), self.copies.clone());
        copies[row] -= 1.0;
        if copies[row] == 0.0 {
            copies.remove(row);
            columns.iter_mut().for_each(|column| _ = column.remove(row));
        }
        Self::new(columns, copies)
    }

    /// The value of a statistic, or NaN.
    pub fn value(&mut self, statistic: &Expr) -> A {
        statistic.evaluate(|leaf| match leaf.head() {
            Head::Sum => self.total(&leaf.args()[0]).value(),
            _ => self.m.into(),
        })
    }

    /// An expression of one subject, as a formula in the columns of data.
    pub fn formula(&mut self, expr: &Expr) -> BlockTape<A> {
        let tape = Tape::new(std::slice::from_ref(expr), |e| !e.has(Vars::SUBJECT));
        let input = |e: &Expr| {
            if e.has(Vars::SUBJECT) {
                Operand::Column(usize::from(e.has(Var::Y)) + 2 * usize::from(e.has(Var::S2)))
            } else {
                Operand::Constant(self.value(e))
            }
        };
        let inputs = tape.inputs.iter().map(input).collect();
        BlockTape::new(&tape, inputs, self.rows())
    }

    /// The values of such a formula in a block of rows.
    pub fn run<'f>(&self, formula: &'f mut BlockTape<A>, rows: &Range<usize>) -> &'f [A] {
        &formula.load(|column| &self.columns[column][rows.clone()]).run()[..rows.len()]
    }

    /// What `add` makes of each part of the rows, a block of the term's values at a time.
    fn by_parts<S: Send>(
        &self,
        term: &BlockTape<A>,
        start: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, &[A], Range<usize>) + Sync,
    ) -> Vec<S> {
        let part = |first: usize| {
            let (mut term, mut state) = (term.clone(), start());
            for rows in blocks(first..self.rows().min(first + PART)) {
                add(&mut state, self.run(&mut term, &rows), rows);
            }
            state
        };
        (0..self.rows()).into_par_iter().step_by(PART).map(part).collect()
    }

    /// The sum of a term over the subjects.
    fn total(&mut self, term: &Expr) -> Compensated<A> {
        if let Some(&known) = self.totals.get(term) {
            return known;
        }
        let formula = self.formula(term);
        let start = || [[A::from(0.0); BLOCK]; 2];
        // Each place in a block has a sum of its own, so that the additions run side by side.
        let parts = self.by_parts(&formula, start, |[sums, losses], values, rows| {
            let terms = values.iter().zip(&self.copies[rows]);
            dispatch!(Level::new(), _simd => for ((sum, lost), (x, &copies)) in sums.iter_mut().zip(losses).zip(terms) {
                let total = Compensated { sum: *sum, lost: *lost }.plus(x.with(Op::Mul, copies.into()));
                (*sum, *lost) = (total.sum, total.lost);
            });
        });
        let places =
            parts.iter().flat_map(|[sums, losses]| sums.iter().zip(losses)).take(self.rows());
        let total = places
            .map(|(&sum, &lost)| Compensated { sum, lost })
            .fold(Compensated::zero(), Compensated::and);
        *self.totals.entry(term.clone()).or_insert(total)
    }

    /// The sum of a term over the subjects of each class.
    pub fn totals(&mut self, term: &Expr, classes: &Classes<A>) -> Vec<Compensated<A>> {
        if classes.of_row.is_empty() {
            return vec![self.total(term)];
        }
        let (formula, count) = (self.formula(term), classes.members.len());
        let parts = self.by_parts(
            &formula,
            || vec![Compensated::zero(); count],
            |totals, values, rows| {
                for (x, row) in values.iter().zip(rows) {
                    let total = &mut totals[classes.of_row[row] as usize];
                    *total = total.plus(x.with(Op::Mul, self.copies[row].into()));
                }
            },
        );
        (0..count)
            .map(|k| parts.iter().map(|part| part[k]).fold(Compensated::zero(), Compensated::and))
            .collect()
    }

    /// Sorts the subjects by `keys`, which are expressions of one subject.
    pub fn classes(&mut self, keys: &[Expr]) -> Classes<A> {
        let mut of_row = vec![0; if keys.is_empty() { 0 } else { self.rows() }];
        let mut members = vec![(self.m, Vec::new())];
        for key in keys {
            let (mut places, mut finer) = (HashMap::default(), Vec::<(f64, Vec<A>)>::new());
            let mut key = self.formula(key);
            for rows in blocks(0..self.rows()) {
                for (&value, row) in self.run(&mut key, &rows).iter().zip(rows) {
                    let ((high, low), class) = (value.parts(), &mut of_row[row]);
                    *class = *places.entry((*class, high.to_bits(), low.to_bits())).or_insert_with(
                        || {
                            finer.push((0.0, [&members[*class as usize].1[..], &[value]].concat()));
                            finer.len() as u32 - 1
                        },
                    );
                    finer[*class as usize].0 += self.copies[row];
                }
            }
            members = finer;
        }
        Classes { of_row, members }
    }
}
