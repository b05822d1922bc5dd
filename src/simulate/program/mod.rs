//! Programs: steps on columns, within loops over tiles, observations and enclosing subjects.

pub mod batch;
pub mod compile;
pub mod double_double;
pub mod kernels;
pub mod lanes;
pub mod machine;
pub mod memo;
mod order;
mod passes;
pub mod ranks;

use super::roots::Solver;
use crate::number::Op;
use kernels::VectorLoop;
use order::Selection;

/// Where a step finds a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address {
    Register(usize),
    /// A variable or a kept value of the current tile.
    Tile(usize),
    /// The current column of a variable's observations.
    Observed(usize),
}

/// What a step does. A number is a column of the tiles, unless it is said to be something else.
#[derive(Debug)]
pub enum Action {
    /// A vector loop from the arguments to the output.
    Compute(VectorLoop),
    /// Copies the argument to a column of the tile, or to a variable's observations.
    Store(Address),
    /// Combines each sample's places of the output by this operation, and writes that in all of them.
    Share(Op),
    /// Makes the draw with this number, whose parameters are the arguments.
    Draw(usize),
    /// Lists the owners of this group's observations, whose counts are the argument.
    Count(usize),
    /// Gives each sample's value at this subject, or else at the enclosing one.
    Read(usize, Option<usize>),
    /// Writes the argument as the enclosing subject's value.
    Write(usize),
    /// Moves some order statistics of each sample to their own positions.
    Select(usize, Selection),
    /// From keys, weights and limits to the total weight of the keys below each limit, or up to it.
    Rank([usize; 4], Op),
    /// Runs the body on each tile.
    EachTile,
    /// Runs the body on each column of this group's observations.
    EachObservation(usize),
    /// Runs the body with each subject in turn as the enclosing one.
    EachOuter,
    /// Runs the body until the argument has had a value in each place, and gives the first.
    UntilAccepted,
    /// Takes the Newton steps that the body gives, from these centres.
    Approach(Vec<f64>),
    /// Runs the body at one point after another, until a system is solved in each sample.
    Solve(Box<Solver>),
}

#[derive(Debug)]
pub struct Instruction {
    pub action: Action,
    pub args: Vec<Address>,
    /// A register.
    pub out: usize,
    pub body: Vec<Instruction>,
}

impl Instruction {
    /// The arguments of a step whose arguments are all statistics.
    pub fn registers(&self) -> Vec<usize> {
        let register =
            |place: &Address| if let Address::Register(i) = place { *i } else { self.out };
        self.args.iter().map(register).collect()
    }
}

#[derive(Debug, Default)]
pub struct Program {
    pub registers: usize,
    pub constants: Vec<(usize, f64)>,
    pub steps: Vec<Instruction>,
    pub outputs: Vec<Address>,
    /// How many columns it adds to each tile.
    pub kept: usize,
    /// Whether it needs all of a batch's tiles at once.
    pub keeps_batch: bool,
}

/// The times at which each register is first written and last read.
struct Lives {
    spans: Vec<(usize, usize)>,
    time: usize,
}

impl Lives {
    fn touch(&mut self, register: usize) {
        let (first, last) = &mut self.spans[register];
        (*first, *last) = (self.time.min(*first), self.time.max(*last));
    }

    fn follow(&mut self, steps: &[Instruction]) {
        for step in steps {
            self.time += 1;
            self.touch(step.out);
            if !step.body.is_empty() {
                let start = self.time;
                self.follow(&step.body);
                // What a loop shares with the steps before it lives to its end.
                let shared = self.spans.iter_mut().filter(|s| s.0 <= start && start <= s.1);
                shared.for_each(|span| span.1 = span.1.max(self.time));
            }
            for arg in &step.args {
                if let Address::Register(register) = arg {
                    self.touch(*register);
                }
            }
        }
    }
}

impl Program {
    /// How many of its outermost steps do what `test` asks.
    pub fn count(&self, test: impl Fn(&Action) -> bool) -> usize {
        self.steps.iter().filter(|step| test(&step.action)).count()
    }

    /// How many loops over the enclosing subjects a run makes, about.
    pub fn loops(&self) -> f64 {
        weigh(&self.steps, &|action| f64::from(matches!(action, Action::EachOuter)))
    }

    /// About how many plain subjects each of m subjects costs, if it has so many observations.
    pub fn cost(&self, m: u64, observations: f64) -> f64 {
        let (m, each) = (m as f64, 1.0 + observations);
        let passes = |steps| weigh(steps, &|action| f64::from(matches!(action, Action::EachTile)));
        let own = |step| match step {
            &Instruction { action: Action::Solve(_), ref body, .. } => {
                2.0 * PROBES * each * passes(body) + 1000.0 / m
            }
            _ => 0.0,
        };
        let sorts = weigh(&self.steps, &|action| f64::from(matches!(action, Action::Rank(..))));
        let solving: f64 = self.steps.iter().map(own).sum();
        each * (1.0 + self.loops() * m / 8.0) + 20.0 * sorts + solving
    }

    /// Renumbers the registers so that each is used again once its value is dead, to stay in cache.
    pub fn share_registers(mut self) -> Self {
        let mut lives = Lives { spans: vec![(usize::MAX, 0); self.registers], time: 0 };
        self.constants.iter().for_each(|constant| lives.spans[constant.0] = (0, usize::MAX));
        lives.follow(&self.steps);
        for output in &self.outputs {
            if let Address::Register(register) = output {
                lives.spans[*register].1 = usize::MAX;
            }
        }
        let mut order: Vec<usize> = (0..self.registers).collect();
        order.sort_by_key(|&register| lives.spans[register].0);
        let (mut busy_until, mut renamed) = (Vec::new(), vec![0; self.registers]);
        for register in order {
            let (first, last) = lives.spans[register];
            renamed[register] =
                busy_until.iter().position(|&end| end < first).unwrap_or_else(|| {
                    busy_until.push(0);
                    busy_until.len() - 1
                });
            busy_until[renamed[register]] = last;
        }
        self.constants.iter_mut().for_each(|constant| constant.0 = renamed[constant.0]);
        rename(&mut self.steps, &mut self.outputs, &renamed);
        Self { registers: busy_until.len(), ..self }
    }
}

/// About how often a solver runs its body.
const PROBES: f64 = 20.0;

/// The total weight of the outermost steps, with those that a solver repeats.
fn weigh(steps: &[Instruction], weight: &dyn Fn(&Action) -> f64) -> f64 {
    let own = |step: &Instruction| match step.action {
        Action::Solve(_) => PROBES * weigh(&step.body, weight),
        _ => weight(&step.action),
    };
    steps.iter().map(own).sum()
}

fn rename(steps: &mut [Instruction], places: &mut [Address], renamed: &[usize]) {
    for place in places {
        if let Address::Register(register) = place {
            *register = renamed[*register];
        }
    }
    for step in steps {
        step.out = renamed[step.out];
        rename(&mut step.body, &mut step.args, renamed);
    }
}
