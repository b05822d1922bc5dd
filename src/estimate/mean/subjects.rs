//! Repeated observations, reduced to a few sums for each subject.

use super::columns::Number;
use super::sample::Sample;
use crate::number::Op;
use foldhash::HashMap;
use rayon::prelude::*;
use std::hint::select_unpredictable;

/// The sums of a subject's observations, taken about the first so that an offset cannot cancel.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SubjectSums {
    pub size: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl SubjectSums {
    /// Adds `size` observations with the mean `x`, and these `squares` about it.
    #[inline]
    pub fn observe(&mut self, size: f64, x: f64, squares: f64) {
        let origin =
            select_unpredictable(self.size.to_bits() == 0, x.to_bits(), self.origin.to_bits());
        self.origin = f64::from_bits(origin);
        let change = x - self.origin;
        self.size += size;
        self.sum += size * change;
        self.squares += squares + size * change * change;
    }

    /// Adds binary observations, about the origin 0.
    pub fn count(&mut self, size: f64, ones: f64) {
        (self.size, self.sum, self.squares) = (self.size + size, self.sum + ones, self.sum + ones);
    }

    pub fn mean(&self) -> f64 {
        (self.size * self.origin + self.sum) / self.size
    }
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub name: Option<String>,
    /// Those that have observations.
    pub subjects: Vec<SubjectSums>,
    /// Their ids, in rising order, if there are ids and groups.
    pub ids: Vec<u32>,
    pub empty: u64,
    /// Rows without a value or a subject.
    pub missing: u64,
}

impl Group {
    pub fn new(
        name: Option<String>,
        mut subjects: Vec<SubjectSums>,
        ids: Vec<u32>,
        missing: u64,
    ) -> Self {
        let all = subjects.len();
        subjects.retain(|subject| subject.size > 0.0);
        Self { name, empty: (all - subjects.len()) as u64, subjects, ids, missing }
    }

    /// The sample, with `offset` taken from every observation, and the rows of the first subjects.
    /// Each of the others has one of the last rows to itself.
    pub fn sample<A: Number>(&self, offset: f64) -> (Sample<A>, Vec<u32>) {
        /// Subjects that are alike share a row, until this many differ.
        const MOST_SOUGHT: usize = 1 << 15;
        let values = |&SubjectSums { size, origin, sum, squares }: &SubjectSums| {
            let total =
                A::from(origin - offset).with(Op::Mul, size.into()).with(Op::Add, sum.into());
            let variance = (squares * size - sum * sum).max(0.0) / (size * (size - 1.0));
            [size.into(), total, variance.into()]
        };
        let (mut columns, mut copies, mut homes) = ([const { Vec::new() }; 3], vec![], vec![]);
        let (mut rows, mut subjects) = (HashMap::default(), self.subjects.iter());
        while rows.len() < MOST_SOUGHT
            && let Some(values) = subjects.next().map(values)
        {
            let key = values.map(A::parts).map(|(high, low)| [high.to_bits(), low.to_bits()]);
            let row = *rows.entry(key).or_insert(copies.len());
            if row == copies.len() {
                copies.push(0.0);
                columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            }
            copies[row] += 1.0;
            homes.push(row as u32);
        }
        let rest = || subjects.as_slice().par_iter().with_min_len(MOST_SOUGHT);
        for (at, column) in columns.iter_mut().enumerate() {
            column.par_extend(rest().map(|subject| values(subject)[at]));
        }
        copies.par_extend(rest().map(|_| 1.0));
        (Sample::new(columns, copies), homes)
    }
}

/// Subjects with repeated observations, perhaps in groups.
#[derive(Clone, Debug)]
pub struct Subjects {
    pub(super) groups: Vec<Group>,
    /// Whether every observation is known to be 0 or 1.
    pub(super) is_binary: bool,
}

/// Collects each subject's observations, of which NaN is a missing one.
impl<S: IntoIterator<Item = f64>> FromIterator<S> for Subjects {
    fn from_iter<I: IntoIterator<Item = S>>(subjects: I) -> Self {
        let (mut missing, mut is_binary) = (0, true);
        let subject = |values: S| {
            let mut subject = SubjectSums::default();
            for x in values {
                if x.is_nan() {
                    missing += 1;
                } else {
                    subject.observe(1.0, x, 0.0);
                    is_binary &= x == 0.0 || x == 1.0;
                }
            }
            subject
        };
        let subjects = subjects.into_iter().map(subject).collect();
        Self { groups: vec![Group::new(None, subjects, Vec::new(), missing)], is_binary }
    }
}
