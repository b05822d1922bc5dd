//! The value of a statistic without each subject in turn, with everything in it estimated afresh.
//!
//! Each sum is split into terms by [`separate`]. Where a term's shared factor also depends on the
//! subject, subjects that agree in those parts form a class. The cost is the distinct subjects times
//! the classes: one for a polynomial, and the distinct sizes for `mu3_star`.

use super::columns::{BLOCK, BlockTape, Number, Operand};
use super::sample::{Classes, Compensated, Sample};
use super::separate::{SplitTerm, is_shared, separate};
use crate::lang::{Expr, Head, Tape, Vars};
use crate::number::Op;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// One term of a sum.
#[derive(Clone)]
struct Addend<A> {
    own: BlockTape<A>,
    shared: BlockTape<A>,
    /// The inputs of `shared` that take a class's keys.
    keys: Vec<usize>,
    classes: Arc<Classes<A>>,
    /// The sum of `own` in each class.
    totals: Arc<[Compensated<A>]>,
}

/// One of the statistics within another. It reads earlier stages as columns.
#[derive(Clone)]
enum Stage<A> {
    Plain(BlockTape<A>),
    Sum(Vec<Addend<A>>),
}

/// The stages of a statistic, itself the last, each with its values in one block.
#[derive(Clone)]
pub struct Deletion<A> {
    stages: Vec<Stage<A>>,
    values: Vec<Vec<A>>,
}

/// Says whether so many more operations may be taken.
pub type Allowance<'a> = &'a dyn Fn(usize) -> bool;

struct Stager<'a, A> {
    sample: &'a mut Sample<A>,
    budget: Allowance<'a>,
    stages: Vec<Stage<A>>,
    places: HashMap<Expr, usize>,
    classes: HashMap<Vec<Expr>, Arc<Classes<A>>>,
}

impl<A: Number> Deletion<A> {
    /// Nothing, if that is past the budget.
    pub fn new(statistic: &Expr, sample: &mut Sample<A>, budget: Allowance) -> Option<Self> {
        let block = vec![0.0.into(); BLOCK.min(sample.rows())];
        let (places, classes) = (HashMap::default(), HashMap::default());
        let mut planner = Stager { sample, budget, stages: Vec::new(), places, classes };
        planner.stage(statistic)?;
        Some(Self { values: vec![block; planner.stages.len()], stages: planner.stages })
    }

    /// The statistic without one subject of each of a block of rows.
    pub fn run(&mut self, sample: &Sample<A>, rows: &Range<usize>) -> &[A] {
        for (at, stage) in self.stages.iter_mut().enumerate() {
            let (earlier, rest) = self.values.split_at_mut(at);
            let out = &mut rest[0][..rows.len()];
            match stage {
                Stage::Plain(formula) => {
                    out.copy_from_slice(&formula.load(|stage| &earlier[stage]).run()[..rows.len()]);
                }
                Stage::Sum(addends) => add_up(addends, sample, rows, earlier, out),
            }
        }
        &self.values[self.stages.len() - 1][..rows.len()]
    }
}

fn add_up<A: Number>(
    addends: &mut [Addend<A>],
    sample: &Sample<A>,
    rows: &Range<usize>,
    earlier: &[Vec<A>],
    sums: &mut [A],
) {
    sums.fill(0.0.into());
    let Some((last, others)) = addends.split_last_mut() else { return };
    if others.is_empty() {
        return last.add(sample, rows, earlier, sums);
    }
    let mut largest = [0.0_f64; BLOCK];
    for addend in others {
        addend.add(sample, rows, earlier, sums);
        largest.iter_mut().zip(&*sums).for_each(|(most, x)| *most = x.near().abs().max(*most));
    }
    last.add(sample, rows, earlier, sums);
    // Terms that cancel to within their rounding stand for 0, as in the variance of equal means.
    for (sum, largest) in sums.iter_mut().zip(largest) {
        *sum = if sum.near().abs() < 16.0 * A::ROUNDING * largest { 0.0.into() } else { *sum };
    }
}

impl<A: Number> Addend<A> {
    /// Adds, for each deleted subject, the term's sum over the others.
    fn add(&mut self, sample: &Sample<A>, rows: &Range<usize>, earlier: &[Vec<A>], sums: &mut [A]) {
        let Classes { of_row, members } = &*self.classes;
        let homes = of_row.get(rows.clone()).unwrap_or(&[0; BLOCK]);
        let own = sample.run(&mut self.own, rows);
        self.shared.load(|stage| &earlier[stage]);
        dispatch!(Level::new(), _simd => {
            for (class, ((size, keys), total)) in (0..).zip(members.iter().zip(&*self.totals)) {
                for (&input, &key) in self.keys.iter().zip(keys) {
                    self.shared.fill(input, key);
                }
                let (total, whole, is_lone) = (*total, total.value(), *size == 1.0);
                let factors = self.shared.run().iter().zip(own);
                for ((sum, &home), (&shared, &own)) in sums.iter_mut().zip(homes).zip(factors) {
                    let others = if home == class { total.without(own) } else { whole };
                    let more = sum.with(Op::Add, others.with(Op::Mul, shared));
                    *sum = if (home == class) & is_lone { *sum } else { more };
                }
            }
        });
    }
}

impl<A: Number> Stager<'_, A> {
    /// The place of a statistic among the stages.
    fn stage(&mut self, statistic: &Expr) -> Option<usize> {
        if let Some(&place) = self.places.get(statistic) {
            return Some(place);
        }
        let stage = if *statistic.head() == Head::Sum {
            let terms = separate(&statistic.args()[0], |inner| self.sample.value(inner).near());
            Stage::Sum(terms.iter().map(|term| self.addend(term)).collect::<Option<_>>()?)
        } else {
            let is_input = |e: &Expr| !is_shared(e) || self.places.contains_key(e);
            let tape = Tape::new(std::slice::from_ref(statistic), is_input);
            Stage::Plain(self.formula(&tape)?)
        };
        self.stages.push(stage);
        Some(*self.places.entry(statistic.clone()).or_insert(self.stages.len() - 1))
    }

    /// A tape in statistics. Its inputs of a subject are left for the caller to fill.
    fn formula(&mut self, tape: &Tape) -> Option<BlockTape<A>> {
        let fewer = A::from(self.sample.m - 1.0);
        let input = |e: &Expr| {
            if e.has(Vars::SAMPLE) {
                self.stage(e).map(Operand::Column)
            } else {
                Some(Operand::Constant(e.evaluate(|_| fewer)))
            }
        };
        let inputs = tape.inputs.iter().map(input).collect::<Option<_>>()?;
        Some(BlockTape::new(tape, inputs, self.sample.rows()))
    }

    fn addend(&mut self, term: &SplitTerm) -> Option<Addend<A>> {
        let tape = Tape::new(std::slice::from_ref(&term.shared), |e| {
            !is_shared(e) || !e.has(Vars::SUBJECT)
        });
        let (inputs, keys): (Vec<usize>, Vec<Expr>) =
            tape.inputs.iter().cloned().enumerate().filter(|(_, e)| e.has(Vars::SUBJECT)).unzip();
        let sort = |keys: &Vec<Expr>| Arc::new(self.sample.classes(keys));
        let classes = self.classes.entry(keys).or_insert_with_key(sort).clone();
        let steps =
            2 + tape.steps.iter().map(|(op, _)| op.cost_in_doubles() as usize).sum::<usize>();
        (self.budget)((self.sample.rows() * classes.members.len()).saturating_mul(steps))
            .then_some(())?;
        Some(Addend {
            shared: self.formula(&tape)?,
            own: self.sample.formula(&term.own),
            totals: self.sample.totals(&term.own, &classes).into(),
            keys: inputs,
            classes,
        })
    }
}
