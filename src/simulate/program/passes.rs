//! The loops over a sample.
//!
//! A *reduction* is a sum, product or order statistic over the subjects. It is known only after a
//! pass over them, so nested ones take several passes.

use super::compile::Writer;
use super::kernels::VectorLoop;
use super::order::Selection;
use super::ranks::Rank;
use super::{Action, Address, Instruction};
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;
use foldhash::HashMap;
use std::mem::take;

pub fn is_reduction(e: &Expr) -> bool {
    matches!(e.head(), Head::Sum | Head::Prod | Head::OrderStat)
}

impl Writer<'_> {
    fn is_known(&self, e: &Expr) -> bool {
        self.sample.known.contains_key(e) || self.kept.contains_key(e)
    }

    /// Writes the passes for every reduction in `roots`, as few as their nesting allows.
    pub fn reduce(&mut self, roots: &[Expr]) {
        for e in Expr::postorder(roots, |e| !self.is_known(e) && e.as_root().is_none()) {
            if e.as_root().is_some() && !self.is_known(&e) {
                self.solve(&e);
            }
        }
        let mut passes_before: HashMap<Expr, usize> = HashMap::default();
        let mut due: Vec<Vec<Expr>> = Vec::new();
        for e in Expr::postorder(roots, |e| !self.is_known(e)) {
            let mut passes = 0;
            if !self.is_known(&e) {
                passes = e.args().iter().map(|arg| passes_before[arg]).max().unwrap_or(0);
                if is_reduction(&e) {
                    due.resize(due.len().max(passes + 1), Vec::new());
                    due[passes].push(e.clone());
                    passes += 1;
                }
            }
            passes_before.insert(e, passes);
        }
        for reductions in due {
            let (nested, plain): (Vec<Expr>, Vec<Expr>) =
                reductions.into_iter().partition(|e| e.args()[0].has(Vars::OUTER));
            self.pass(&plain);
            let pairs: Vec<Expr> = nested.into_iter().filter(|e| !self.rank(e)).collect();
            self.pairs(&pairs);
        }
    }

    /// The operation that builds up a reduction one subject at a time, and what it starts from.
    fn fold(&self, reduction: &Expr) -> Option<(Op, f64)> {
        match (reduction.head(), reduction.args()) {
            (Head::Sum, _) => Some((Op::Add, 0.0)),
            (Head::Prod, _) => Some((Op::Mul, 1.0)),
            (_, [_, position]) if position.is(1) => Some((Op::Min, f64::INFINITY)),
            (_, [_, position]) if position.is(self.model.m as i64) => {
                Some((Op::Max, f64::NEG_INFINITY))
            }
            _ => None,
        }
    }

    /// One pass, for reductions whose terms are ready.
    fn pass(&mut self, reductions: &[Expr]) {
        let (mut after, mut selected) = (Vec::new(), Vec::<(&Expr, Vec<&Expr>)>::new());
        for reduction in reductions {
            let term = &reduction.args()[0];
            let Some((op, start)) = self.fold(reduction) else {
                match selected.iter_mut().find(|(other, _)| *other == term) {
                    Some((_, alike)) => alike.push(reduction),
                    None => selected.push((term, vec![reduction])),
                }
                continue;
            };
            let (kernel, args) = match term.as_op() {
                Some((Op::Mul, [x, y])) if op == Op::Add => {
                    (VectorLoop::AddProduct, vec![self.value(x), self.value(y)])
                }
                Some((Op::Pow, [x, power])) if op == Op::Add && power.is(2) => {
                    (VectorLoop::AddProduct, vec![self.value(x); 2])
                }
                _ => (VectorLoop::Fold(op), vec![self.value(term)]),
            };
            let clear = self.step(Action::Compute(VectorLoop::Fill(start)), Vec::new());
            let out = clear.out;
            let step = |action, args| Instruction { action, args, out, body: Vec::new() };
            self.sample.steps.push(clear);
            self.subject.steps.push(step(Action::Compute(kernel), args));
            after.push(step(Action::Share(op), Vec::new()));
            self.sample.known.insert(reduction.clone(), Address::Register(out));
        }
        for (term, alike) in selected {
            let position = |e: &Expr| e.args()[1].as_integer().unwrap_or(1) as usize - 1;
            let selection = Selection::new(self.model.m, alike.iter().map(|e| position(e)));
            let column = self.store(term);
            after.push(self.step(Action::Select(column, selection), Vec::new()));
            for reduction in alike {
                let read = self.step(Action::Read(column, Some(position(reduction))), Vec::new());
                self.sample.known.insert(reduction.clone(), Address::Register(read.out));
                after.push(read);
            }
        }
        self.end_pass();
        self.sample.steps.extend(after);
    }

    fn end_pass(&mut self) {
        let body = take(&mut self.subject.steps);
        for (e, place) in self.subject.known.drain() {
            self.earlier.entry(e).or_insert((self.sample.steps.len(), place));
        }
        if !body.is_empty() {
            let each = Instruction { body, ..self.step(Action::EachTile, Vec::new()) };
            self.sample.steps.push(each);
        }
    }

    fn column(&mut self) -> usize {
        self.program.keeps_batch = true;
        self.program.kept += 1;
        self.model.variables.len() + self.program.kept - 1
    }

    /// A new column of the tiles, to which the current pass writes `e`.
    fn store(&mut self, e: &Expr) -> usize {
        let (value, column) = (self.value(e), self.column());
        let store = self.step(Action::Store(Address::Tile(column)), vec![value]);
        self.subject.steps.push(store);
        column
    }

    /// The kept column that holds `e`, if there is one or an earlier pass can fill one.
    pub fn recall(&mut self, e: &Expr) -> Option<usize> {
        if let Some(&(pass, value)) = self.earlier.get(e)
            && !self.kept.contains_key(e)
            && (self.room > 0 || self.program.keeps_batch && *e.head() == Head::Total)
        {
            let column = self.column();
            let store = self.step(Action::Store(Address::Tile(column)), vec![value]);
            self.sample.steps[pass].body.push(store);
            self.kept.insert(e.clone(), column);
            self.room = self.room.saturating_sub(1);
        }
        self.kept.get(e).copied()
    }

    /// Makes a pass that leaves each of `values` in a column of the tiles.
    pub fn keep(&mut self, values: &[Expr]) -> Vec<usize> {
        self.reduce(values);
        self.program.keeps_batch = true;
        let mut column = |e: &Expr| match self.value(e) {
            Address::Tile(column) => column,
            _ => self.store(e),
        };
        let columns: Vec<usize> = values.iter().map(&mut column).collect();
        self.end_pass();
        let kept = values.iter().cloned().zip(columns.iter().copied());
        self.kept.extend(kept.filter(|(e, _)| e.has(Vars::SUBJECT)));
        columns
    }

    /// Steps that can be run again and again on the same batch, and the places in which they leave
    /// the statistics `roots`. Each of `inputs`, a spare variable or a function of one, stands for a register, which holds a value
    /// for each sample and may change between runs. What is free of the inputs is worked out once,
    /// beforehand.
    ///
    /// The steps become the body of a [`Instruction`], whose action the machine carries out by running that
    /// body as often as it likes. Every register that the action itself reads or writes must be
    /// among the step's arguments, and one that it sets first must be the output of an earlier step.
    pub fn repeated(
        &mut self,
        inputs: &[(impl Into<Expr> + Clone, usize)],
        roots: &[Expr],
    ) -> (Vec<Instruction>, Vec<Address>) {
        let inputs = inputs.iter().map(|(e, at)| (e.clone().into(), Address::Register(*at)));
        let varying: Vars = inputs.clone().map(|(e, _): (Expr, _)| e.vars()).collect();
        let is_open = |e: &Expr| e.has(varying | Vars::OBSERVATION | Vars::OUTER);
        let fixed = Expr::postorder(roots, is_open).into_iter().filter(|e| !is_open(e));
        let (of_subject, of_sample): (Vec<Expr>, Vec<Expr>) =
            fixed.partition(|e| e.has(Vars::SUBJECT));
        self.reduce(&of_sample);
        self.keep(&of_subject);
        of_sample.iter().for_each(|e| _ = self.value(e));

        let (steps, earlier) = (take(&mut self.sample.steps), take(&mut self.earlier));
        let around = (self.sample.known.clone(), self.kept.clone(), self.inputs);
        self.inputs = self.inputs | varying;
        self.sample.known.extend(inputs);
        self.reduce(roots);
        let outputs = roots.iter().map(|e| self.value(e)).collect();
        (self.sample.known, self.kept, self.inputs) = around;
        self.earlier = earlier;
        (std::mem::replace(&mut self.sample.steps, steps), outputs)
    }

    /// Reductions whose terms hold `outer`: an ordinary pass for each enclosing subject in turn.
    fn pairs(&mut self, nested: &[Expr]) {
        let Some(spare) = self.inputs.fresh().next().filter(|_| !nested.is_empty()) else { return };
        let terms: Vec<Expr> = nested.iter().map(|e| e.args()[0].clone()).collect();
        let is_outer = |e: &Expr| e.has(Vars::OUTER) && !e.has(Vars::SUBJECT);
        let mut outers = Expr::postorder(&terms, |e| e.has(Vars::OUTER) && !is_outer(e));
        outers.retain(is_outer);
        let columns = self.keep(&outers.iter().map(enclosing).collect::<Vec<_>>());
        let read = |column| self.step(Action::Read(column, None), Vec::new());
        let mut body: Vec<Instruction> = columns.into_iter().map(read).collect();
        let name = |i: usize| Expr::from(spare) + i as i64;
        let inputs: Vec<_> = body.iter().enumerate().map(|(i, read)| (name(i), read.out)).collect();
        let named = |e: &Expr| match outers.iter().position(|outer| outer == e) {
            Some(i) => Some(name(i)),
            None => (!e.has(Vars::OUTER)).then(|| e.clone()),
        };
        let plain = |e: &Expr| e.with_args(e.args().iter().map(|arg| arg.rewrite(named)));
        let (steps, values) = self.repeated(&inputs, &nested.iter().map(plain).collect::<Vec<_>>());
        body.extend(steps);
        for (reduction, value) in nested.iter().zip(values) {
            let column = self.column();
            body.push(self.step(Action::Write(column), vec![value]));
            self.kept.insert(reduction.clone(), column);
        }
        let each = Instruction { body, ..self.step(Action::EachOuter, Vec::new()) };
        self.sample.steps.push(each);
    }

    /// Works out a nested sum by sorting, if it is a weighted rank and that is quicker.
    fn rank(&mut self, nested: &Expr) -> bool {
        let Some(Rank { key, weight, limit, op }) = Rank::of(nested, self.model.m) else {
            return false;
        };
        let (from, out) = (self.keep(&[key, weight, limit]), self.column());
        let rank = self.step(Action::Rank([from[0], from[1], from[2], out], op), Vec::new());
        self.sample.steps.push(rank);
        self.kept.insert(nested.clone(), out);
        true
    }
}

/// An expression in `outer` alone, as one of the enclosing subject.
pub fn enclosing(e: &Expr) -> Expr {
    e.rewrite(|e| match e.head() {
        Head::Outer => Some(e.args()[0].clone()),
        _ => (!e.has(Vars::OUTER)).then(|| e.clone()),
    })
}
