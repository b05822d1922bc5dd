//! The values that a subject's variables can take, and with them any expression.

use super::{Design, Variable};
use crate::lang::{Expr, Head, Law, Var, Vars};
use crate::number::{Interval, Op};

const INF: f64 = f64::INFINITY;

/// What is known of each variable from its law alone. Every statement is sure, and none is sharp.
#[derive(Clone, Debug, Default)]
pub struct Support {
    /// A range that holds each variable, by its place.
    ranges: Vec<Interval>,
    /// The same for those spare variables that have been given one.
    spares: Vec<(Var, Interval)>,
    /// The variables that take whole values only.
    pub whole: Vars,
    /// The variables that take countably many values.
    pub discrete: Vars,
    /// The variables that may have atoms.
    pub with_atoms: Vars,
}

impl Support {
    /// The support of all subjects.
    pub fn of(variables: &[Variable], design: &Design) -> Self {
        Self::within(variables, design, |_| Interval::ALL)
    }

    /// The support of the subjects whose variables also lie within `limits`.
    pub fn within(
        variables: &[Variable],
        design: &Design,
        limits: impl Fn(Var) -> Interval,
    ) -> Self {
        let with_atoms = variables.iter().filter(|own| !own.law.is_continuous());
        let mut support =
            Self { with_atoms: with_atoms.map(|own| own.var).collect(), ..Self::default() };
        for Variable { var, law, .. } in variables {
            let (range, is_whole, is_discrete) = match law {
                Law::Column => {
                    let range =
                        design.values(*var).map(|x| support.range(x)).reduce(Interval::hull);
                    let is_whole = design.values(*var).all(|x| support.is_whole(x));
                    (range.unwrap_or(Interval::ALL), is_whole, true)
                }
                Law::Total(of) => {
                    let total = Expr::from(*of).total(&count_of(variables, *of));
                    (support.range(&total), support.is_whole(&total), support.is_discrete(&total))
                }
                Law::SampleVariance(of) => {
                    let is_point = matches!(variables[place(*of)].law, Law::Point(ref x) if !x.has(Vars::OBSERVATION));
                    let top = if is_point { 0.0 } else { INF };
                    (Interval::new(0.0, top), is_point, is_point || support.discrete.meets(*of))
                }
                _ => {
                    let ends = law.support();
                    let end = |end: Option<Expr>| end.map_or(Interval::ALL, |e| support.range(&e));
                    let range = Interval::new(end(ends.lo).lo, end(ends.hi).hi);
                    let all = |test| support.is_every_value(law, test);
                    (range, all(Self::is_whole), all(Self::is_discrete))
                }
            };
            let range = range.meet(limits(*var));
            let (lo, hi) =
                if is_whole { (range.lo.ceil(), range.hi.floor()) } else { (range.lo, range.hi) };
            support.ranges.push(Interval::new(lo, hi));
            support.whole = support.whole | if is_whole { (*var).into() } else { Vars::NONE };
            support.discrete =
                support.discrete | if is_discrete { (*var).into() } else { Vars::NONE };
        }
        support
    }

    /// Whether `law` is made of counts, and of atoms and shifts that pass `test`.
    fn is_every_value(&self, law: &Law, test: fn(&Self, &Expr) -> bool) -> bool {
        match law {
            Law::Counting(_) => true,
            Law::Any(any) => any.values.is_whole,
            Law::Point(x) => test(self, x),
            Law::Mix(parts) => parts.iter().all(|(_, law)| self.is_every_value(law, test)),
            Law::Truncated(law, _) => self.is_every_value(law, test),
            Law::Shifted(law, by) => test(self, by) && self.is_every_value(law, test),
            Law::Mapped(..) => law.is_atomic() && law.atoms().iter().all(|x| test(self, x)),
            _ => false,
        }
    }

    /// The same, without the least values of whole variables as far as `event` rules them out.
    pub fn given(&self, event: &Expr, variables: &[Variable], design: &Design) -> Self {
        const MOST_DROPPED: usize = 100;
        let mut narrowed = self.clone();
        // An event may rule out that all observations are least, and still allow that one is.
        for &Variable { var, .. } in
            variables.iter().filter(|own| own.copies.is_none() && !event.is(1))
        {
            for _ in 0..if self.whole.meets(var) { MOST_DROPPED } else { 0 } {
                let Interval { lo, hi, .. } = narrowed.of_variable(var);
                let least = narrowed.with(var, Interval::point(lo));
                let least = Self::within(variables, design, |var| least.of_variable(var));
                if !lo.is_finite() || lo >= hi || !least.range(event).is(0.0) {
                    break;
                }
                narrowed = narrowed.with(var, Interval::new(lo + 1.0, hi));
            }
        }
        narrowed
    }

    /// A range that holds `var`.
    pub fn of_variable(&self, var: Var) -> Interval {
        let spare = || self.spares.iter().rfind(|(own, _)| *own == var).map(|(_, range)| range);
        let range = var.place().map_or_else(spare, |place| self.ranges.get(place));
        range.copied().unwrap_or(Interval::ALL)
    }

    /// The same with one variable's range replaced.
    pub fn with(&self, var: Var, range: Interval) -> Self {
        let mut changed = self.clone();
        match var.place().and_then(|place| changed.ranges.get_mut(place)) {
            Some(own) => *own = range,
            None => changed.spares.push((var, range)),
        }
        changed
    }

    /// A range that holds an expression of one subject.
    pub fn range(&self, e: &Expr) -> Interval {
        self.range_with(e, &|_| Interval::ALL)
    }

    /// The same, where `other` gives the range of each sum, bracket or step.
    pub fn range_with(&self, e: &Expr, other: &dyn Fn(&Expr) -> Interval) -> Interval {
        e.evaluate(|leaf| match (leaf.head(), leaf.args()) {
            (Head::Var(var), _) => self.of_variable(*var),
            (Head::Symbol(symbol), _) => symbol.range,
            (Head::Total, [term, count]) => {
                let count = self.range_with(count, other);
                let total = count.binary(Op::Mul, self.range_with(term, other));
                if count.is(0.0) { Interval::ZERO } else { total }
            }
            _ => other(leaf),
        })
    }

    /// Whether, by its form, `e` is a whole number for every subject and sample.
    pub fn is_whole(&self, e: &Expr) -> bool {
        let mut open = vec![e];
        let mut seen = foldhash::HashSet::default();
        while let Some(e) = open.pop() {
            match (e.head(), e.args()) {
                _ if !seen.insert(e.digest()) => {}
                (Head::Number(x), _) if x.is_int() => {}
                (Head::Symbol(symbol), _) if symbol.is_whole => {}
                (Head::Var(var), _) if *var == Var::M || self.whole.meets(*var) => {}
                (Head::Op(op), _) if op.jumps() => {}
                (Head::Op(Op::If), [_, branches @ ..]) => open.extend(branches),
                (Head::Op(Op::Pow), [base, power])
                    if self.is_whole(power) && self.range(power).lo >= 0.0 =>
                {
                    open.push(base)
                }
                (
                    Head::Op(Op::Neg | Op::Abs | Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max)
                    | Head::Op(Op::Choose | Op::Factorial | Op::Whole)
                    | Head::Sum
                    | Head::FixedSum
                    | Head::Prod
                    | Head::Outer
                    | Head::Total,
                    args,
                ) => open.extend(args),
                _ => return false,
            }
        }
        true
    }

    /// Whether, by its form, `e` takes countably many values: it sees the other variables only
    /// through comparisons and `floor`.
    pub fn is_discrete(&self, e: &Expr) -> bool {
        let is_step = |e: &Expr| e.is_op(Op::jumps);
        let is_open = |e: &Expr| {
            let is_binder = matches!(e.head(), Head::Given | Head::Step(_));
            e.has(Vars::RANDOM) && !is_step(e) && !is_binder && !e.args().is_empty()
        };
        let parts = e.parts(is_open);
        let continuous = Vars::SUBJECT.without(self.discrete);
        parts.iter().all(|e| is_open(e) || is_step(e) || !e.has(continuous))
    }
}

fn place(var: Var) -> usize {
    var.place().unwrap_or(0)
}

fn count_of(variables: &[Variable], observation: Var) -> Expr {
    variables[place(observation)].copies.clone().unwrap_or_else(|| 1.into())
}
