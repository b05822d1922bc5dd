//! What is fixed in advance about each subject.

use crate::lang::{Expr, Var, Vars};
use foldhash::HashMap;

/// The columns of `fixed` values. Subjects with the same values form a *stratum*. Without columns,
/// all subjects form one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Design {
    pub columns: Vec<Var>,
    /// In the order in which they are first listed.
    pub strata: Vec<Stratum>,
}

/// Subjects that are alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stratum {
    pub subjects: u64,
    /// A constant for each column.
    pub values: Vec<Expr>,
}

/// A column's values in order, each with the number of times that it is repeated.
pub type Runs = Vec<(u64, Expr)>;

impl Design {
    pub fn alike(m: u64) -> Self {
        Self { columns: Vec::new(), strata: vec![Stratum { subjects: m, values: Vec::new() }] }
    }

    /// Pairs up columns of one length by position, at a cost free of the repeats.
    pub fn new(columns: &[(Var, Runs)]) -> Self {
        let mut left: Vec<Runs> =
            columns.iter().map(|(_, runs)| runs.iter().rev().cloned().collect()).collect();
        let (mut strata, mut places) = (Vec::<Stratum>::new(), HashMap::default());
        while let Some(subjects) = left.iter().filter_map(|runs| Some(runs.last()?.0)).min() {
            let mut values = Vec::new();
            for runs in &mut left {
                let Some((repeats, value)) = runs.pop() else { continue };
                runs.extend((repeats > subjects).then(|| (repeats - subjects, value.clone())));
                values.push(value);
            }
            let place = *places.entry(values.clone()).or_insert_with(|| {
                strata.push(Stratum { subjects: 0, values });
                strata.len() - 1
            });
            strata[place].subjects += subjects;
        }
        Self { columns: columns.iter().map(|(var, _)| *var).collect(), strata }
    }

    pub fn m(&self) -> u64 {
        self.strata.iter().map(|stratum| stratum.subjects).sum()
    }

    pub fn vars(&self) -> Vars {
        self.columns.iter().copied().collect()
    }

    /// The value of a column in each stratum.
    pub fn values(&self, column: Var) -> impl Iterator<Item = &Expr> {
        let place = self.columns.iter().position(|&var| var == column);
        self.strata.iter().filter_map(move |stratum| stratum.values.get(place?))
    }

    /// An expression of one subject, with a stratum's values written in.
    pub fn at(&self, e: &Expr, stratum: &Stratum) -> Expr {
        let values = self.columns.iter().zip(&stratum.values);
        values.fold(e.clone(), |e, (&column, value)| e.substitute(column, value))
    }

    /// The sum over the sample of an expression in the columns.
    pub fn sum(&self, e: &Expr) -> Expr {
        if !e.has(self.vars()) {
            return e * self.m() as i64;
        }
        let term = |stratum: &Stratum| self.at(e, stratum) * stratum.subjects as i64;
        Expr::add_all(self.strata.iter().map(term))
    }
}
