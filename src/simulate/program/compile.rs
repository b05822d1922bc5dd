//! From expressions to programs: the steps that work out one value.
//!
//! Each value is worked out at its own level: once for a batch, for each tile of subjects, or for
//! each column of observations. `passes.rs` adds the loops over a sample.

use super::batch::Storage;
use super::kernels::{ACCEPTED, OR_ZERO, PLACE, VectorLoop};
use super::{Action, Address, Instruction, Program};
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::Model;
use crate::number::Op;
use foldhash::HashMap;
use std::mem::take;

/// The steps so far at one level, and the values that they give.
#[derive(Default)]
pub struct LoopLevel {
    pub steps: Vec<Instruction>,
    pub known: HashMap<Expr, Address>,
}

/// Writes a program in which every value has a register of its own.
pub struct Writer<'a> {
    pub model: &'a Model,
    pub program: Program,
    constants: HashMap<Expr, Address>,
    pub sample: LoopLevel,
    pub subject: LoopLevel,
    observation: LoopLevel,
    /// The group of the observations that are being looped over.
    group: usize,
    /// The values that the tiles hold besides their variables.
    pub kept: HashMap<Expr, usize>,
    /// The values of earlier passes, each with its pass's place among the sample's steps.
    pub earlier: HashMap<Expr, (usize, Address)>,
    /// How many more of those may be kept to save working them out again.
    pub room: usize,
    /// The variables that stand for the inputs of the loops that are being written.
    pub inputs: Vars,
    /// Whether a look-up stands for a draw, whose last argument is the variable that is drawn.
    draws: bool,
}

/// Where a tile stores a variable.
pub fn stored(model: &Model, var: Var) -> Storage {
    let copies = &model.variable(var).copies;
    let group = model.variables.iter().position(|first| first.copies == *copies);
    Storage { place: var.place().unwrap_or(0), group: group.filter(|_| copies.is_some()) }
}

/// Some variable of which `e` holds a single observation.
pub fn observation_in(e: &Expr) -> Option<Var> {
    match e.head() {
        Head::Var(var @ Var::Observation(..)) => Some(*var),
        _ => e.args().iter().find(|arg| arg.has(Vars::OBSERVATION)).and_then(observation_in),
    }
}

impl Program {
    /// Compiles statistics, keeping up to `room` values of each subject between passes.
    pub fn new(model: &Model, roots: &[Expr], room: usize) -> Self {
        let mut writer = Writer { room, ..Writer::new(model) };
        writer.reduce(roots);
        writer.finish(roots)
    }

    /// A program that sets variables of one tile to their formulas, and then works out `roots`.
    /// The observations of the groups `counted` are listed already.
    pub fn drawing(
        model: &Model,
        formulas: &[(Var, Expr, Option<Expr>)],
        roots: &[Expr],
        mut counted: Vec<usize>,
    ) -> Self {
        let mut writer = Writer { draws: true, ..Writer::new(model) };
        for (var, formula, count) in formulas {
            let Storage { place, group } = stored(model, *var);
            let Some((group, count)) = group.zip(count.as_ref()) else {
                let value = writer.value(formula);
                let store = writer.step(Action::Store(Address::Tile(place)), vec![value]);
                writer.subject.steps.push(store);
                continue;
            };
            if !counted.contains(&group) {
                let count = writer.value(count);
                let list = writer.step(Action::Count(group), vec![count]);
                writer.subject.steps.push(list);
                counted.push(group);
            }
            let each = writer.each_observation(group, formula, |writer, value| {
                writer.step(Action::Store(Address::Observed(place)), vec![value])
            });
            writer.subject.steps.push(each);
        }
        writer.finish(roots)
    }
}

impl<'a> Writer<'a> {
    fn new(model: &'a Model) -> Self {
        Self {
            model,
            program: Program::default(),
            constants: HashMap::default(),
            sample: LoopLevel::default(),
            subject: LoopLevel::default(),
            observation: LoopLevel::default(),
            group: 0,
            kept: HashMap::default(),
            earlier: HashMap::default(),
            room: 0,
            inputs: Vars::NONE,
            draws: false,
        }
    }

    fn finish(mut self, roots: &[Expr]) -> Program {
        let outputs = roots.iter().map(|e| self.value(e)).collect();
        let steps = self.sample.steps.into_iter().chain(self.subject.steps).collect();
        Program { steps, outputs, ..self.program }.share_registers()
    }

    pub fn register(&mut self) -> usize {
        self.program.registers += 1;
        self.program.registers - 1
    }

    /// A step with a new register for its output.
    pub fn step(&mut self, action: Action, args: Vec<Address>) -> Instruction {
        Instruction { action, args, out: self.register(), body: Vec::new() }
    }

    fn level(&mut self, e: &Expr) -> &mut LoopLevel {
        match e.vars() {
            vars if vars.meets(Vars::OBSERVATION) => &mut self.observation,
            vars if vars.meets(Vars::SUBJECT) => &mut self.subject,
            _ => &mut self.sample,
        }
    }

    /// The place of `e`, after adding the steps that it needs. Its sums must be known already.
    pub fn value(&mut self, e: &Expr) -> Address {
        if let Some(&place) = self.level(e).known.get(e) {
            return place;
        }
        let step = match (e.head(), e.args()) {
            _ if is_constant(e) => return self.constant(e),
            (Head::Var(Var::Observation(place, _)), _) => {
                return Address::Observed((*place).into());
            }
            (Head::Var(Var::Subject(place, _)), _) => return Address::Tile((*place).into()),
            _ if let Some(column) = self.recall(e) => return Address::Tile(column),
            (Head::Total, [term, _]) => self.total(term),
            (Head::Lookup(ACCEPTED), _) => {
                let start = self.level(e).steps.len();
                let args = self.arguments(e, e.args());
                let body = self.level(e).steps.split_off(start);
                Instruction { body, ..self.step(Action::UntilAccepted, args) }
            }
            (Head::Op(Op::Add), [product, z] | [z, product])
                if let Some((Op::Mul, [x, y])) = product.as_op()
                    && self.is_new_beside(product, e) =>
            {
                let args = self.arguments(e, &[x.clone(), y.clone(), z.clone()]);
                self.step(Action::Compute(VectorLoop::MulAdd), args)
            }
            (head, args) => {
                let (action, args) = self.choose(head, args);
                let args = self.arguments(e, args);
                self.step(action, args)
            }
        };
        let (place, level) = (Address::Register(step.out), self.level(e));
        level.steps.push(step);
        level.known.insert(e.clone(), place);
        place
    }

    /// Whether `part` is still to be worked out, and at the same level as `e`.
    fn is_new_beside(&mut self, part: &Expr, e: &Expr) -> bool {
        let is_alike = |level: Vars| part.has(level) == e.has(level);
        [Vars::RANDOM, Vars::SUBJECT, Vars::OBSERVATION].into_iter().all(is_alike)
            && !is_constant(part)
            && !self.level(part).known.contains_key(part)
            && !self.kept.contains_key(part)
    }

    /// The action for a head, and those of the arguments that it takes.
    fn choose<'e>(&self, head: &Head, args: &'e [Expr]) -> (Action, &'e [Expr]) {
        let kernel = match (head, args) {
            (Head::Lookup(OR_ZERO), _) => VectorLoop::OrZero,
            (Head::Lookup(PLACE), _) => VectorLoop::Place,
            (Head::Lookup(index), [rest @ .., _]) if self.draws => {
                return (Action::Draw(*index), rest);
            }
            (Head::Lookup(index), _) => VectorLoop::Lookup(*index),
            (Head::Op(Op::Pow), [_, power]) if let Some(power @ 2..=64) = power.as_integer() => {
                return (Action::Compute(VectorLoop::Power(power as u32)), &args[..1]);
            }
            (Head::Op(op), _) if op.cost() > 1 && !VectorLoop::is_quick(*op) => {
                let recurs = args.iter().all(|arg| self.model.support.is_discrete(arg));
                if recurs { VectorLoop::Remembered(*op) } else { VectorLoop::Op(*op) }
            }
            (Head::Op(op), _) => VectorLoop::Op(*op),
            _ => VectorLoop::Fill(f64::NAN),
        };
        (Action::Compute(kernel), args)
    }

    fn constant(&mut self, e: &Expr) -> Address {
        if !self.constants.contains_key(e) {
            let register = self.register();
            self.program.constants.push((register, e.constant()));
            self.constants.insert(e.clone(), Address::Register(register));
        }
        self.constants[e]
    }

    fn arguments(&mut self, of: &Expr, args: &[Expr]) -> Vec<Address> {
        let value = if of.has(Vars::OBSERVATION) { Self::at_observations } else { Self::value };
        args.iter().map(|arg| value(self, arg)).collect()
    }

    /// The place of `e` with a value for each observation, though it may have one for each subject.
    fn at_observations(&mut self, e: &Expr) -> Address {
        if e.has(Vars::OBSERVATION) || is_constant(e) {
            return self.value(e);
        }
        if !self.observation.known.contains_key(e) {
            let value = self.value(e);
            let spread = self.step(Action::Compute(VectorLoop::Spread(self.group)), vec![value]);
            self.observation.known.insert(e.clone(), Address::Register(spread.out));
            self.observation.steps.push(spread);
        }
        self.observation.known[e]
    }

    /// A loop over a group's observations, which works out `term` and hands it to the step `last`.
    fn each_observation(
        &mut self,
        group: usize,
        term: &Expr,
        last: impl FnOnce(&mut Self, Address) -> Instruction,
    ) -> Instruction {
        let around = (take(&mut self.observation), std::mem::replace(&mut self.group, group));
        let value = self.at_observations(term);
        let mut body = take(&mut self.observation.steps);
        body.push(last(self, value));
        (self.observation, self.group) = around;
        Instruction { body, ..self.step(Action::EachObservation(group), Vec::new()) }
    }

    fn total(&mut self, term: &Expr) -> Instruction {
        let group = observation_in(term).and_then(|var| stored(self.model, var).group).unwrap_or(0);
        let clear = self.step(Action::Compute(VectorLoop::Fill(0.0)), Vec::new());
        let (out, action) = (clear.out, Action::Compute(VectorLoop::Total(group)));
        let add =
            |_: &mut Self, value| Instruction { action, args: vec![value], out, body: Vec::new() };
        let each = self.each_observation(group, term, add);
        self.subject.steps.push(clear);
        Instruction { out, ..each }
    }
}

/// Whether `e` is made of numbers and operations alone.
pub fn is_constant(e: &Expr) -> bool {
    e.vars() == Vars::NONE && !e.contains(|e| matches!(e.head(), Head::Lookup(_)))
}
