//! The values of an integrand, each worked out once and no more accurately than it matters.

use super::edges::{Gap, gaps};
use crate::exact::integrate::{Input, Univariate, closed, undefined};
use crate::number::{Ball, Op, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use std::rc::Rc;

/// The fewest bits asked of an inner integral, and how many more than its value needs.
const LEAST_BITS: f64 = 12.0;
const SPARE_BITS: u32 = 3;

/// No integral takes fewer values, so the first may have only this share of the work.
const LEAST_SAMPLES: u64 = 40;

/// Values that cost this many steps are themselves double integrals, or as bad. The integral of
/// such values aims at [`COSTLY_AIM`] bits.
const COSTLY: u64 = 1_000_000;
const COSTLY_AIM: u32 = 34;

/// What is known at one point.
pub struct Ordinate {
    pub x: f64,
    pub value: Ball,
    /// The magnitude of the weight: 0 if there is none, or if it is not known.
    pub weight: Ball,
    /// The two sides of each nested gap. They are unknown in a branch that is not taken.
    pub sides: Vec<[Ball; 2]>,
    /// Why the value is not known.
    pub failure: Option<Error>,
    bits: u32,
}

pub struct Sampler<'a, T> {
    pub f: &'a Univariate<'a, T>,
    pub weight: Option<&'a Univariate<'a, T>>,
    /// The gaps that are known only by their values.
    pub gaps: Vec<Gap>,
    /// The bits at which the integral aims.
    pub aim: u32,
    pub work: &'a Work,
    /// In order of `x`.
    known: Vec<Rc<Ordinate>>,
}

impl<'a, T: Rounded> Sampler<'a, T> {
    pub fn new(
        f: &'a Univariate<'a, T>,
        weight: Option<&'a Univariate<'a, T>>,
        aim: u32,
        work: &'a Work,
    ) -> Self {
        Self { f, weight, gaps: gaps(f, true), aim, work, known: Vec::new() }
    }

    /// Takes the first sample, whose cost shows what can be afforded. A nest of integrals that is
    /// too deep fails here at once, since each level divides the allowance again.
    pub fn begin(&mut self, x: f64) -> Result<()> {
        let (work, before) = (self.work, self.work.left());
        work.within(before / LEAST_SAMPLES, || {
            let failure = self.at(Ball::float(x), Ball::ZERO)?.failure.clone();
            failure.filter(|error| matches!(error, Error::OutOfReach(_))).map_or(Ok(()), Err)
        })?;
        if before - work.left() > COSTLY {
            self.aim = self.aim.min(COSTLY_AIM);
        }
        Ok(())
    }

    /// The sample at `x`. Its radius is within `allowed` or the aim, unless rounding forbids.
    pub fn at(&mut self, x: Ball, allowed: Ball) -> Result<Rc<Ordinate>> {
        let place = self.known.partition_point(|sample| sample.x < x.to_f64());
        if self.known.get(place).is_none_or(|sample| sample.x != x.to_f64()) {
            // Its neighbours suggest its size, and so the bits that it needs.
            let near = &self.known[place.saturating_sub(1)..self.known.len().min(place + 1)];
            let size = near.iter().map(|near| near.value.upper()).fold(allowed, Ball::larger);
            let needed = (size / allowed).log2_upper().clamp(LEAST_BITS, self.aim.into());
            self.work.spend(self.known.len() as u64 / 16)?;
            self.known.insert(place, self.evaluate(x, needed as u32 + SPARE_BITS)?);
        }
        let Ordinate { value, bits, .. } = *self.known[place];
        let allowed = allowed.larger(value.lower().scale2(-i64::from(self.aim)));
        if bits < T::precision() && value.radius().exceeds(&allowed) {
            // Cancellation has cost it some bits, or a comparison is too close to call.
            let lost = (value.radius() / allowed).log2_upper() as u32;
            let bits = bits.saturating_add(lost).saturating_add(2 * SPARE_BITS);
            self.known[place] = self.evaluate(x, bits)?;
            return self.at(x, allowed);
        }
        Ok(self.known[place].clone())
    }

    fn evaluate(&self, x: Ball, bits: u32) -> Result<Rc<Ordinate>> {
        let (point, bits) = (T::from_ball(&x), bits.min(T::precision()));
        let f = Evaluation::of(self.f, &point, bits, self.work)?;
        let weight = match self.weight {
            Some(weight) => Evaluation::of(weight, &point, LEAST_BITS as u32, self.work)?.value(),
            None => Ball::ZERO,
        };
        let value = f.value();
        let sides = self.gaps.iter().map(|gap| gap.sides(Ball::ZERO, |slot| f.ball(slot)));
        Ok(Rc::new(Ordinate {
            x: x.to_f64(),
            value,
            weight: if weight.is_known() { weight.upper() } else { Ball::ZERO },
            sides: sides.collect(),
            failure: value
                .is_undefined()
                .then(undefined)
                .or(f.failure)
                .filter(|_| !value.is_known()),
            bits: if self.f.is_nested() { bits } else { T::precision() },
        }))
    }
}

/// A tape at one point. What an `if` or a factor of 0 discards is not worked out.
struct Evaluation<'a, T> {
    f: &'a Univariate<'a, T>,
    slots: Vec<Option<T>>,
    /// That of the first nested input to fail.
    failure: Option<Error>,
}

impl<'a, T: Rounded> Evaluation<'a, T> {
    fn of(f: &'a Univariate<'a, T>, x: &T, bits: u32, work: &Work) -> Result<Self> {
        work.spend(closed::cost(f.tape) * closed::scale::<T>() + 40)?;
        let slots = vec![None; f.inputs.len() + f.tape.steps.len()];
        let mut evaluation = Self { f, slots, failure: None };
        evaluation.fill(f.tape.outputs[0], x, bits);
        Ok(evaluation)
    }

    fn ball(&self, slot: usize) -> Ball {
        self.slots[slot].as_ref().map_or(Ball::UNKNOWN, T::to_ball)
    }

    fn value(&self) -> Ball {
        self.ball(self.f.tape.outputs[0])
    }

    fn fill(&mut self, slot: usize, x: &T, bits: u32) -> T {
        if let Some(known) = &self.slots[slot] {
            return known.clone();
        }
        let value = match self.f.inputs.get(slot) {
            Some(Input::Variable) => x.clone(),
            Some(Input::Constant(constant)) => constant.clone(),
            Some(Input::Nested(inner)) => inner(x, bits).unwrap_or_else(|error| {
                self.failure.get_or_insert(error);
                T::from_ball(&Ball::UNKNOWN)
            }),
            None => {
                let (op, args) = self.f.tape.steps[slot - self.f.inputs.len()];
                let mut arg = |i: usize| self.fill(args[i], x, bits);
                let first = arg(0);
                match (op, first.sign()) {
                    (Op::If, Some(sign)) => arg(if sign.is_eq() { 2 } else { 1 }),
                    (Op::Mul, Some(sign)) if sign.is_eq() => first,
                    _ => T::apply(op, &first, &arg(1), &arg(2)),
                }
            }
        };
        self.slots[slot].insert(value).clone()
    }
}
