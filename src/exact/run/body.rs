//! An expression that is worked out many times, each time only as far as its value needs.

use super::{Backend, Env, Runner, look_up};
use crate::Result;
use crate::lang::{Expr, Head, Step, Tape, Vars};
use crate::number::{Algebra, Op, Rational, Real};
use std::sync::Arc;

pub struct Body<'a, T> {
    runner: &'a Runner<'a, T>,
    pub tape: Arc<Tape>,
    slots: Vec<Option<T>>,
    /// The inputs that change from one evaluation to the next.
    pub varying: Vec<usize>,
    cost: u64,
    /// Definedness is settled before a plan is made, so within a plan what has weight 0 does not count.
    skips_weightless: bool,
}

impl<'a, T: Backend> Body<'a, T> {
    pub fn new(runner: &'a Runner<'a, T>, e: &Expr, varying: Vars) -> Self {
        let tape = runner.tape(e, varying);
        let varying =
            (0..tape.inputs.len()).filter(|&index| tape.inputs[index].has(varying)).collect();
        Self {
            runner,
            slots: vec![None; tape.inputs.len() + tape.steps.len()],
            tape,
            varying,
            cost: 0,
            skips_weightless: true,
        }
    }

    pub fn strict(self) -> Self {
        Self { skips_weightless: false, ..self }
    }

    /// Supplies an input for the next evaluation.
    pub fn set(&mut self, input: usize, value: T) {
        self.slots[input] = Some(value);
    }

    /// Adds to the work that the next evaluation is charged.
    pub fn charge(&mut self, steps: u64) {
        self.cost += steps;
    }

    pub fn value(&mut self, env: Env<T>) -> Result<T> {
        let output = self.tape.outputs[0];
        let value = self.fill(output, env).map(|()| self.slot(output).clone());
        self.varying.iter().for_each(|&input| self.slots[input] = None);
        self.slots[self.tape.inputs.len()..].fill(None);
        self.runner.work.spend(std::mem::take(&mut self.cost) + 2)?;
        value
    }

    fn slot(&self, slot: usize) -> &T {
        self.slots[slot].as_ref().expect("a slot is filled before it is read")
    }

    fn fill(&mut self, slot: usize, env: Env<T>) -> Result<()> {
        if self.slots[slot].is_none() {
            self.slots[slot] = Some(match slot.checked_sub(self.tape.inputs.len()) {
                None => self.runner.value(&self.tape.inputs[slot], env)?,
                Some(step) => self.step(step, env)?,
            });
        }
        Ok(())
    }

    fn step(&mut self, step: usize, env: Env<T>) -> Result<T> {
        let (op, [x, y, z]) = self.tape.steps[step];
        self.fill(x, env)?;
        match (op, self.slot(x).sign()) {
            (Op::If, Some(sign)) => {
                let taken = if sign.is_eq() { z } else { y };
                return self.fill(taken, env).map(|()| self.slot(taken).clone());
            }

            (Op::Mul, Some(sign)) if sign.is_eq() && self.skips_weightless => {
                return Ok(self.slot(x).clone());
            }
            _ => {}
        }
        self.fill(y, env)?;
        self.fill(z, env)?;
        if op == Op::Mul && self.slot(y).is_zero() && self.skips_weightless {
            return Ok(self.slot(y).clone());
        }
        if op == Op::If && self.slot(y).is_zero() && self.slot(z).is_zero() && self.skips_weightless
        {
            return Ok(self.slot(y).clone());
        }
        let value = T::apply(op, self.slot(x), self.slot(y), self.slot(z));
        self.cost += value.cost().max(self.slot(x).cost()) * op.cost();
        let is_undecided = (op.is_comparison() || op == Op::Floor) && value.to_integer().is_none();
        if is_undecided
            && let Some(exact) =
                self.exactly(self.tape.inputs.len() + step, env, &mut Vec::new()).as_ratio()
        {
            return Ok(T::ratio(exact));
        }
        Ok(value)
    }

    /// A slot in fractions, which settle the ties that rounding cannot.
    fn exactly(&mut self, slot: usize, env: Env<T>, done: &mut Vec<Option<Rational>>) -> Rational {
        let exact = |value: Option<&T>| {
            value
                .and_then(T::bounds)
                .filter(|(lo, hi)| lo == hi)
                .map_or(Rational::Unknown, |(x, _)| Rational::Value(x))
        };
        done.resize(self.slots.len(), None);
        if let Some(known) = &done[slot] {
            return known.clone();
        }
        let value = match slot.checked_sub(self.tape.inputs.len()) {
            None => match exact(self.slots[slot].as_ref()) {
                Rational::Unknown => self.tape.inputs[slot].evaluate(|leaf| match leaf.head() {
                    Head::Var(var) => exact(look_up(env, *var)),
                    Head::Step(step) if let Step::Entry { index, values } = &**step => {
                        let index = self.runner.integer(index, env);
                        index.map_or(Rational::Unknown, |index| values[index as usize].constant())
                    }
                    Head::Step(step) if let Step::Opaque(x) = &**step => {
                        x.evaluate(|_| Rational::Unknown)
                    }
                    _ => Rational::Unknown,
                }),
                known => known,
            },
            Some(step) => {
                let (op, [x, y, z]) = self.tape.steps[step];
                let x = self.exactly(x, env, done);
                if op == Op::Mul && x.is_zero() {
                    x
                } else {
                    Rational::apply(
                        op,
                        &x,
                        &self.exactly(y, env, done),
                        &self.exactly(z, env, done),
                    )
                }
            }
        };
        self.cost += value.cost();
        done[slot].insert(value).clone()
    }
}
