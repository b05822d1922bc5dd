//! A function in closed form, ready to be evaluated in each arithmetic.

use super::{Input, Univariate};
use crate::lang::{Expr, Tape, Vars};
use crate::number::{Algebra, Ball, Op, Rounded, TailBound, TaylorModel};

/// How many times the work of a value goes into a local model, and into a bound on a tail.
const LOCAL_COST: u64 = 5;
const GROWTH_COST: u64 = 30;

/// The inputs of a tape in one arithmetic, and room for its steps.
struct Slots<A> {
    values: Vec<A>,
}

impl<A: Algebra> Slots<A> {
    fn new<T>(tape: &Tape, constants: &[Option<T>], blank: A, convert: impl Fn(&T) -> A) -> Self {
        let mut values = Vec::with_capacity(tape.inputs.len() + tape.steps.len());
        values.extend(constants.iter().map(|x| x.as_ref().map_or_else(|| blank.clone(), &convert)));
        Self { values }
    }

    #[inline]
    fn run(&mut self, tape: &Tape, variables: &[usize], x: A) -> &A {
        if let [rest @ .., last] = variables {
            rest.iter().for_each(|&slot| self.values[slot] = x.clone());
            self.values[*last] = x;
        }
        tape.run(&mut self.values)
    }
}

/// A function with no nested input.
pub struct Closed<'a, T> {
    tape: &'a Tape,
    variables: Vec<usize>,
    /// The additions that its whole powers take besides, for the bits of their exponents.
    squarings: u64,
    values: Slots<T>,
    locals: Slots<TaylorModel>,
    growths: Slots<TailBound>,
}

impl<'a, T: Rounded> Closed<'a, T> {
    /// Nothing, if `f` has a nested input.
    pub fn new(f: &Univariate<'a, T>) -> Option<Self> {
        let constants = f.inputs.iter().map(|input| match input {
            Input::Variable => Some(None),
            Input::Constant(x) => Some(Some(x.clone())),
            Input::Nested(_) => None,
        });
        Some(Self::with(f.tape, &constants.collect::<Option<Vec<_>>>()?))
    }

    fn with(tape: &'a Tape, constants: &[Option<T>]) -> Self {
        let (local, growth) = (TaylorModel::constant, TailBound::constant);
        let powers = tape.steps.iter().filter(|(op, _)| *op == Op::Pow);
        let exponents =
            powers.filter_map(|(_, args)| constants.get(args[1])?.as_ref()?.to_integer());
        Self {
            tape,
            squarings: exponents.map(|n| 4 * u64::from((n.unsigned_abs() / 8 + 1).ilog2())).sum(),
            variables: (0..constants.len()).filter(|&i| constants[i].is_none()).collect(),
            values: Slots::new(tape, constants, T::float(0.0), T::clone),
            locals: Slots::new(tape, constants, local(&Ball::ZERO), |x| local(&x.to_ball())),
            growths: Slots::new(tape, constants, growth(&Ball::ZERO), |x| growth(&x.to_ball())),
        }
    }

    pub fn value(&mut self, x: T) -> &T {
        self.values.run(self.tape, &self.variables, x)
    }

    pub fn local(&mut self, x: TaylorModel) -> &TaylorModel {
        self.locals.run(self.tape, &self.variables, x)
    }

    /// The model of every slot of the tape.
    pub fn local_slots(&mut self, x: TaylorModel) -> &[TaylorModel] {
        self.local(x);
        &self.locals.values
    }

    pub fn growth(&mut self, x: TailBound) -> &TailBound {
        self.growths.run(self.tape, &self.variables, x)
    }

    /// Whether the integral of |f|·exp(`rate`·u) along the tail `x` is infinite.
    ///
    /// A constant that moves with an outer variable is blurred past the width of a tie. Divergence
    /// then holds on a stretch of that variable, and not just where it rounds to an end of its range.
    pub fn diverges(&self, x: TailBound, rate: f64) -> bool {
        const BLUR: i64 = -36;
        let constant = |(e, value): (&Expr, &T)| {
            let value = value.to_ball();
            let is_moving = e.has(Vars::BOUND) && !value.is_exact();
            TailBound::constant(&if is_moving { value.widen(&value.scale2(BLUR)) } else { value })
        };
        let values = self.tape.inputs.iter().zip(&self.values.values).map(constant).collect();
        Slots { values }.run(self.tape, &self.variables, x.with_ties()).diverges(rate)
    }

    /// Whether bounds on a disc exist for each of its operations.
    pub fn has_models(&self) -> bool {
        let mut varies: Vec<_> =
            (0..self.tape.inputs.len()).map(|i| self.variables.contains(&i)).collect();
        self.tape.steps.iter().all(|&(op, args)| {
            varies.push(args.iter().any(|&slot| varies[slot]));
            let has_varying_shape =
                op.is_of_law() && args[1..op.arity()].iter().any(|&slot| varies[slot]);
            op != Op::Within && !has_varying_shape
        })
    }

    pub fn value_cost(&self) -> u64 {
        (cost(self.tape) + self.squarings) * scale::<T>()
    }

    pub fn local_cost(&self) -> u64 {
        cost(self.tape) * LOCAL_COST
    }

    pub fn growth_cost(&self) -> u64 {
        cost(self.tape) * GROWTH_COST
    }
}

impl<'a> Closed<'a, Ball> {
    /// `f` in double precision, with an unremarkable number for each nested input.
    pub fn skeleton<T: Rounded>(f: &Univariate<'a, T>) -> Self {
        let constants = f.inputs.iter().enumerate().map(|(i, input)| match input {
            Input::Variable => None,
            Input::Constant(x) => Some(x.to_ball()),
            Input::Nested(_) => Some(Ball::new(1.0 / (1.353 + 0.271 * i as f64), 0.0)),
        });
        Self::with(f.tape, &constants.collect::<Vec<_>>())
    }
}

/// The steps in each unit of [`cost`]. At high precision, functions slow down more than sums do.
pub fn scale<T: Rounded>() -> u64 {
    3 * T::float(0.1).cost() - 2
}

/// The cost of running `tape`, in additions.
pub fn cost(tape: &Tape) -> u64 {
    3 + tape.steps.iter().map(|(op, _)| op.cost()).sum::<u64>()
}
