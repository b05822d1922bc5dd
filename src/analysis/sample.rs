//! Boxes of samples, described by a few kinds of subject, and the values of expressions on them.

use super::sources::{Source, Standard};
use super::value::{NEAR_ONE, SLACK, Value};
use super::{Analysis, STEPS, VISIT};
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars};
use crate::number::{Algebra, Interval, Op};
use foldhash::HashMap;
use std::cmp::Ordering::{Equal, Greater};

/// Where a source's draw lies. Every real `z` stands for a point of its support, with 0 for a
/// middling value or the least count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviate {
    pub z: f64,
    /// How far the box reaches from `z`, beyond a sliver.
    pub reach: f64,
    /// Unless this is 0, it runs off to the end of the support on the side of `z`, as |`z`| times this power of t.
    pub speed: f64,
}

impl Deviate {
    pub fn far(z: f64, speed: f64) -> Self {
        Self { z, reach: 0.0, speed }
    }

    pub fn is_far(&self) -> bool {
        self.speed > 0.0
    }
}

/// Subjects of one stratum whose draws lie in one box.
#[derive(Clone, Debug)]
pub struct SubjectKind {
    pub stratum: usize,
    pub subjects: u64,
    /// For each source, the draw of the leading observations (or of the subject) and of the others.
    pub draws: Vec<[Deviate; 2]>,
    /// How many observations lead.
    pub leading: u64,
}

/// A subject or observation: its kind, which of the two draws it has, and the enclosing subject's kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Individual {
    pub kind: usize,
    pub slot: usize,
    pub outer: usize,
}

impl Individual {
    pub fn of(kind: usize) -> Self {
        Self { kind, ..Self::default() }
    }
}

/// What a change may take in: one observation, one kind of subject, or the whole sample.
pub const SCOPES: [Vars; 3] = [Vars::NONE, Vars::OBSERVATION, Vars::RANDOM];

/// The places that `over` takes in, besides the leading observations of one kind.
pub fn within(kinds: &[SubjectKind], focus: usize, over: Vars) -> Vec<Individual> {
    let chosen = (0..kinds.len()).filter(|&kind| kind == focus || over.meets(Vars::SUBJECT));
    let slots = if over.meets(Vars::OBSERVATION) { 2 } else { 1 };
    chosen
        .flat_map(|kind| (0..slots).map(move |slot| Individual { kind, slot, outer: 0 }))
        .collect()
}

/// The values of expressions on a box of samples. Sources are drawn as they are needed.
pub struct SampleBox<'a> {
    analysis: &'a Analysis<'a>,
    kinds: &'a [SubjectKind],
    known: HashMap<(u128, Individual), Value>,
    /// The chance of the draws so far is at least a constant times this.
    pub chance: Value,
}

impl<'a> SampleBox<'a> {
    pub fn new(analysis: &'a Analysis<'a>, kinds: &'a [SubjectKind]) -> Self {
        analysis.work.spend((VISIT * kinds.len() as u64).min(analysis.work.left())).ok();
        Self { analysis, kinds, known: HashMap::default(), chance: 1.into() }
    }

    /// The places at which `e` may have different values.
    pub fn places(&self, e: &Expr) -> Vec<Individual> {
        within(self.kinds, 0, e.vars())
    }

    /// Whether the box is shown to have positive probability, under the model's conditions.
    pub fn is_possible(&mut self) -> bool {
        let conditions = &self.analysis.conditions;
        let holds =
            |e| self.places(e).into_iter().all(|at| self.value(e, at).sign() == Some(Greater));
        conditions.iter().all(holds) && self.chance.sign() == Some(Greater)
    }

    /// Confines `e` to a part of the box.
    pub fn pin(&mut self, e: &Expr, at: Individual, value: Value) {
        self.known.insert(key(e, at), value);
    }

    pub fn value(&mut self, e: &Expr, at: Individual) -> Value {
        if let Some(x) = e.as_number() {
            return Value::ratio(x);
        } else if let Some(known) = self.known.get(&key(e, at)) {
            return known.clone();
        }
        let value = if self.analysis.visit() { self.work_out(e, at) } else { Value::unknown() };
        self.known.insert(key(e, at), value.clone());
        value
    }

    fn work_out(&mut self, e: &Expr, at: Individual) -> Value {
        let (analysis, kinds) = (self.analysis, self.kinds);
        match (e.head(), e.args()) {
            (Head::Op(Op::If), [condition, x, y]) => match self.value(condition, at).sign() {
                Some(sign) => self.value(if sign.is_eq() { y } else { x }, at),
                None => self.value(x, at).either(&self.value(y, at)),
            },
            (Head::Op(Op::Pi), _) => Interval::PI.into(),
            (Head::Op(op), [x, y]) if op.is_comparison() && x == y => {
                let zero = self.value(x, at).binary(Op::Mul, &0.into());
                zero.binary(*op, &zero)
            }
            (Head::Op(op), args) if analysis.work.spend(op.cost()).is_ok() => {
                let [x, y, z] = [0, 1, 2].map(|i| args.get(i).map(|arg| self.value(arg, at)));
                let x = x.unwrap_or_else(Value::unknown);
                let y = y.as_ref().unwrap_or(&x);
                Value::apply(*op, &x, y, z.as_ref().unwrap_or(y))
            }
            (Head::Var(_), _) => {
                let design = &analysis.model.design;
                design.at(e, &design.strata[kinds[at.kind].stratum]).evaluate(|_| Value::unknown())
            }
            (Head::Outer, [x]) => self.value(x, Individual::of(at.outer)),
            (Head::Sum | Head::Prod | Head::OrderStat, [x, rest @ ..]) => {
                let term = |(kind, SubjectKind { subjects, .. }): (usize, &SubjectKind)| {
                    (self.value(x, Individual { kind, slot: 0, outer: at.kind }), *subjects)
                };
                let terms: Vec<_> = kinds.iter().enumerate().map(term).collect();
                let (repeat, join, unit) = match (e.head(), rest) {
                    (_, [position]) => return order_statistic(terms, &self.value(position, at)),
                    (Head::Sum, _) => (Op::Mul, Op::Add, 0),
                    _ => (Op::Pow, Op::Mul, 1),
                };
                let repeated = terms.iter().map(|(x, n)| x.binary(repeat, &(*n).into()));
                repeated.fold(unit.into(), |all, x| all.binary(join, &x))
            }
            (Head::Total, [x, count]) => {
                let mut total = Value::from(0);
                for (slot, n) in self.shares(count, at).iter().enumerate() {
                    if n.sign() != Some(Equal) {
                        let part = self.value(x, Individual { slot, ..at }).binary(Op::Mul, n);
                        total = total.binary(Op::Add, &part);
                    }
                }
                total
            }
            _ => match analysis.source(e) {
                Some((index, source)) => self.draw(source, index, at),
                None => self.ask_oracle(e, at),
            }
            .unwrap_or_else(Value::unknown),
        }
    }

    /// The numbers of leading and of other observations.
    pub fn shares(&mut self, count: &Expr, at: Individual) -> [Value; 2] {
        let count = self.value(count, at);
        let leading = count.binary(Op::Min, &self.kinds[at.kind].leading.into());
        [leading.clone(), count.binary(Op::Sub, &leading)]
    }

    fn draw(&mut self, source: &Source, index: usize, at: Individual) -> Option<Value> {
        let (at, kind) = (key(&source.leaf, at).1, &self.kinds[at.kind]);
        let draw = kind.draws[index][at.slot];
        self.analysis.work.spend(4 * VISIT).ok()?;
        let (value, chance) = match &source.law {
            Standard::Density(law) => self.continuous(law, draw, at)?,
            Standard::Count(law) => self.count(law, draw, at)?,
            Standard::Mix(parts) => {
                let (weight, x) = &parts[draw.z.abs() as usize % parts.len()];
                (self.value(x, at), self.value(weight, at))
            }
        };
        chance.sign().filter(|sign| sign.is_gt())?;
        let mut copies = Value::from(kind.subjects);
        if source.leaf.has(Vars::OBSERVATION) {
            copies = copies.binary(Op::Mul, &self.shares(&source.copies, at)[at.slot]);
        }
        // A constant factor, which is above 1 / t, counts only where ever more draws must share it.
        let some = Value::power(Interval::ONE, -1.0);
        let each =
            if copies.is_steady() { chance.order() } else { chance.order().binary(Op::Mul, &some) };
        self.chance = self.chance.binary(Op::Mul, &each.binary(Op::Pow, &copies));
        Some(value)
    }

    pub fn visit(&self) -> bool {
        self.analysis.visit()
    }

    /// The value of a parameter that must keep away from 0 and infinity.
    fn steady(&mut self, e: &Expr, at: Individual) -> Option<Value> {
        Some(self.value(e, at)).filter(|x| x.is_steady() && x.range().is_bounded())
    }

    /// A typed or standard kernel at `x`.
    fn kernel(&mut self, kernel: &Expr, x: &Value, at: Individual) -> Value {
        kernel.evaluate(|e| if *e == Var::Argument.into() { x.clone() } else { self.value(e, at) })
    }

    /// A draw from a density, and its chance.
    fn continuous(
        &mut self,
        law: &Continuous,
        draw: Deviate,
        at: Individual,
    ) -> Option<(Value, Value)> {
        let is_typed = matches!(law, Continuous::Typed { .. });
        for e in Law::Continuous(law.clone()).parameters().iter().filter(|e| e.has(Vars::RANDOM)) {
            let is_free = |e: &Expr| e.has(Var::Argument) && e.as_op().is_some();
            for e in e.parts(is_free) {
                if e.has(Vars::RANDOM) && !is_free(&e) {
                    self.steady(&e, at).filter(|x| is_typed || x.sign() == Some(Greater))?;
                }
            }
        }
        let (support, side) = (law.support(), if draw.z < 0.0 { -1.0 } else { 1.0 });
        let [lo, hi] = [support.lo, support.hi].map(|end| end.map(|end| self.value(&end, at)));
        let reach = draw.reach + SLACK * (1.0 + draw.z.abs());
        let z = Interval::new(draw.z - reach, draw.z + reach);
        // A normal draw runs off as √t, so that it is about as unlikely as a gamma draw of t.
        let speed = draw.speed * if matches!(law, Continuous::Normal { .. }) { 0.5 } else { 1.0 };
        let odds = |z: f64| if z < 0.0 { 1.0 / (1.0 - z) } else { 1.0 + z };
        let far = |k: f64| Value::power(NEAR_ONE * Interval::point(draw.z.abs()), k * speed);
        let u =
            if draw.is_far() { far(side) } else { Interval::new(odds(z.lo), odds(z.hi)).into() };
        let (x, width) = match (lo, hi) {
            (None, None) if draw.is_far() => {
                (far(1.0).binary(Op::Mul, &Interval::point(side).into()), far(1.0))
            }
            (None, None) => (z.into(), u),
            (Some(lo), None) => (lo.binary(Op::Add, &u), u),
            (None, Some(hi)) => (hi.binary(Op::Sub, &u), u),
            (Some(lo), Some(hi)) => {
                let (from, to, u) = if side < 0.0 {
                    (lo, hi, Value::from(1).binary(Op::Div, &u))
                } else {
                    (hi, lo, u)
                };
                let step = to.binary(Op::Sub, &from).binary(Op::Div, &u.binary(Op::Add, &1.into()));
                (from.binary(Op::Add, &step), step.unary(Op::Abs))
            }
        };
        if !draw.is_far() && !is_typed {
            return Some((x, 1.into()));
        }
        let density = self.kernel(&law.kernel(&Var::Argument.into()), &x, at);
        Some((x, density.binary(Op::Mul, &width)))
    }

    /// A draw from a law of counts, and its chance.
    fn count(&mut self, law: &Counting, draw: Deviate, at: Individual) -> Option<(Value, Value)> {
        let (mass, top) = (|| law.mass(&Var::Argument.into()), law.top());
        let (mean, chances) = match law {
            Counting::Poisson { rate } => (rate.clone(), [rate.clone(), 1.into()]),
            Counting::Binomial { trials, p } => (trials * p, [p.clone(), p.complement()]),
            _ => (0.into(), [1.into(), 1.into()]),
        };
        let mean = self.value(&mean, at);
        if !mean.is_steady() && mean.range().lo > 1.0 / SLACK {
            return Some((mean.binary(Op::Mul, &NEAR_ONE.into()), 1.into()));
        } else if draw.is_far() && top.is_none() {
            let k = Value::power(NEAR_ONE, 1.0);
            return Some((k.clone(), self.kernel(&mass(), &k, at).binary(Op::Mul, &k)));
        }
        mean.range().is_bounded().then_some(())?;
        let (least, steps) = (self.value(&law.least(), at), (draw.z.abs() as u64).into());
        let top = top.map(|top| self.value(&top, at));
        let [success, failure] = chances.map(|p| self.value(&p, at));
        let k = match &top {
            _ if success.sign() != Some(Greater) => least,
            Some(top) if failure.sign() != Some(Greater) => top.clone(),
            Some(top) if draw.z < 0.0 => top.binary(Op::Sub, &steps).binary(Op::Max, &least),
            Some(top) => least.binary(Op::Add, &steps).binary(Op::Min, top),
            None => steps,
        };
        let left = top.map_or(0.into(), |top| top.binary(Op::Sub, &k));
        left.as_exact().and(k.as_exact())?;
        let share = |p: Value, n: &Value| match p.sign() {
            _ if n.sign() == Some(Equal) => 1.into(),
            Some(Greater) => p.order().binary(Op::Pow, n),
            _ => Value::unknown(),
        };
        let chance = match law {
            Counting::Typed { .. } => self.kernel(&mass(), &k, at),
            _ => share(success, &k).binary(Op::Mul, &share(failure, &left)),
        };
        Some((k, chance))
    }

    /// A conditional bracket with no closed form. Each question takes a good share of the work.
    fn ask_oracle(&mut self, bracket: &Expr, at: Individual) -> Option<Value> {
        let analysis = self.analysis;
        (bracket.has(Vars::SUBJECT) && !bracket.has(Vars::SAMPLE)).then_some(())?;
        analysis.work.spend(STEPS / 64).ok()?;
        let mut point = Vec::new();
        for (variable, form) in analysis.model.variables.iter().zip(&analysis.forms) {
            if bracket.has(variable.var) {
                let value = self.steady(form, at)?;
                let (mid, range) = (value.range().mid(), value.range());
                let radius = (range - Interval::point(mid)).most();
                let near = || Expr::float(mid).within(radius);
                point
                    .push((variable.var, value.as_exact().map_or_else(near, |x| x.clone().into())));
            }
        }
        Some(analysis.oracle.at(bracket, &point)?.evaluate(|_| Value::unknown()))
    }
}

/// `e` with as much of the place as it depends on.
fn key(e: &Expr, at: Individual) -> (u128, Individual) {
    let only = |vars, index| if e.has(vars) { index } else { 0 };
    let (kind, slot) = (only(Vars::SUBJECT, at.kind), only(Vars::OBSERVATION, at.slot));
    (e.digest(), Individual { kind, slot, outer: only(Vars::OUTER, at.outer) })
}

/// The value at a position among the sorted terms, each of which is repeated.
fn order_statistic(mut terms: Vec<(Value, u64)>, position: &Value) -> Value {
    if terms.iter().any(|(x, _)| x.range().maybe_undefined) {
        return Value::unknown();
    }
    terms.sort_by(|x, y| x.0.range().mid().total_cmp(&y.0.range().mid()));
    // Whatever the order, a value lies between the least after it and the greatest before it.
    let at = |position: &Value| {
        let mut seen = 0;
        let index = terms.iter().position(|(_, n)| {
            seen += n;
            seen as f64 >= position.range().lo
        })?;
        let extreme = |op, part: &[(Value, u64)]| {
            part.iter().map(|term| term.0.clone()).reduce(|x, y| x.binary(op, &y))
        };
        let (lo, hi) = (extreme(Op::Min, &terms[index..])?, extreme(Op::Max, &terms[..=index])?);
        let is_clear =
            lo.as_exact() == hi.as_exact() && lo.main == hi.main && lo.exponent == hi.exponent;
        Some(if is_clear && lo.range() == hi.range() {
            lo
        } else {
            lo.range().hull(hi.range()).into()
        })
    };
    let below = position.unary(Op::Floor);
    let share = position.binary(Op::Sub, &below);
    let Some(first) = below.as_exact().and_then(|_| at(&below)) else { return Value::unknown() };
    let next = at(&below.binary(Op::Add, &1.into())).unwrap_or_else(|| first.clone());
    let rest = Value::from(1).binary(Op::Sub, &share);
    first.binary(Op::Mul, &rest).binary(Op::Add, &next.binary(Op::Mul, &share))
}
