//! Expressions flattened into straight-line code, to be run many times in any arithmetic.

use super::{Expr, Head};
use crate::number::{Algebra, Op};
use dashu_ratio::RBig;
use foldhash::{HashMap, HashMapExt};

/// Slots are numbered inputs first, then one for each step. Shared subexpressions share a slot.
#[derive(Clone, Debug)]
pub struct Tape {
    /// The subexpressions whose values the caller supplies.
    pub inputs: Vec<Expr>,
    /// Each operation, and the slots of its arguments (unused ones repeat the first).
    pub steps: Vec<(Op, [usize; 3])>,
    /// The slot of each root.
    pub outputs: Vec<usize>,
}

impl Tape {
    /// Flattens `roots`. An input is anything that is not an operation on arguments, or for
    /// which `is_input` holds.
    pub fn new(roots: &[Expr], is_input: impl Fn(&Expr) -> bool) -> Self {
        let is_step =
            |e: &Expr| matches!(e.head(), Head::Op(_)) && !e.args().is_empty() && !is_input(e);
        let order = Expr::postorder(roots, is_step);
        let inputs: Vec<Expr> = order.iter().filter(|e| !is_step(e)).cloned().collect();
        let mut slots = HashMap::with_capacity(order.len());
        slots.extend(inputs.iter().zip(0..));
        let mut steps = Vec::with_capacity(order.len() - inputs.len());
        for e in &order {
            if let Some((op, args)) = e.as_op().filter(|_| is_step(e)) {
                steps.push((op, [0, 1, 2].map(|i| slots[args.get(i).unwrap_or(&args[0])])));
                slots.insert(e, slots.len());
            }
        }
        let outputs = roots.iter().map(|e| slots[e]).collect();
        Self { inputs, steps, outputs }
    }

    /// Runs the steps on `slots`, which starts with the inputs, and returns the first output.
    #[inline]
    pub fn run<'a, A: Algebra>(&self, slots: &'a mut Vec<A>) -> &'a A {
        slots.truncate(self.inputs.len());
        for &(op, [x, y, z]) in &self.steps {
            let value = A::apply(op, &slots[x], &slots[y], &slots[z]);
            slots.push(value);
        }
        &slots[self.outputs[0]]
    }
}

impl Expr {
    /// The value in the arithmetic `A`. `leaf` gives that of each part that is neither a number
    /// nor an operation.
    pub fn evaluate<A: Algebra>(&self, mut leaf: impl FnMut(&Expr) -> A) -> A {
        let tape = Tape::new(std::slice::from_ref(self), |_| false);
        let input = |e: &Expr| literal(e).unwrap_or_else(|| leaf(e));
        tape.run(&mut tape.inputs.iter().map(input).collect()).clone()
    }

    /// The value of an expression with no variable or bracket, such as a model's parameter.
    pub fn constant<A: Algebra>(&self) -> A {
        let zero = A::ratio(&RBig::ZERO);
        literal(self).unwrap_or_else(|| self.evaluate(|_| A::apply(Op::Div, &zero, &zero, &zero)))
    }
}

fn literal<A: Algebra>(e: &Expr) -> Option<A> {
    match e.head() {
        Head::Number(x) => Some(A::ratio(x)),
        Head::Op(op) if op.arity() == 0 => {
            let unused = A::ratio(&RBig::ZERO);
            Some(A::apply(*op, &unused, &unused, &unused))
        }
        _ => None,
    }
}
