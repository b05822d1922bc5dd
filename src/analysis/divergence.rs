//! Proofs that a moment is infinite: boxes of samples on which |x|ᵖ grows at least as fast as
//! their chance shrinks. Such boxes run off into a tail, or close in on a pole.

use super::facts::Facts;
use super::sample::{Draw, Kind, Place, Sample};
use super::sources::{Standard, factors};
use super::value::{SLACK, Value};
use super::{Analysis, STEPS};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Interval, Op};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub enum Divergence {
    /// Near the zeros of this denominator.
    Pole(Expr),
    /// At an end of the support of this source.
    Tail(usize),
    /// The same, unless two exponential rates that agree to nine digits differ.
    Borderline(usize),
}

/// A part of a denominator that must vanish, for all the subjects or observations in `over`.
type Zero = (Expr, Vars);
type Pin = (Expr, Place, Value);

impl Analysis<'_> {
    /// With keys, only poles are sought, in the draws on which the keys do not depend.
    pub(super) fn divergence(&self, x: &Expr, order: f64, keys: &[Expr]) -> Option<Divergence> {
        const STARTS: usize = 6;
        self.work.refill(STEPS);
        let (facts, random) = (Facts::new(self), &mut Pcg64::seed_from_u64(0));
        let parts = Expr::postorder(std::slice::from_ref(x), |e| e.has(Vars::RANDOM));
        let mut poles: Vec<Expr> = parts
            .iter()
            .flat_map(|e| factors(e, -1.0))
            .filter(|(e, p)| *p > 0.0 && facts.size(e, -1.0).rate() > 0.0)
            .map(|(e, _)| e)
            .collect();
        poles.sort();
        poles.dedup();
        let ends = parts.iter().filter_map(|e| self.source(e)).flat_map(|(index, source)| {
            match &source.law {
                Standard::Density(_) => vec![(index, 1.0), (index, -1.0)],
                Standard::Count(law) if law.top().is_none() => vec![(index, 1.0)],
                _ => Vec::new(),
            }
        });
        let ends: Vec<(usize, f64)> = ends.filter(|_| keys.is_empty()).collect();
        let mut rays: Vec<Vec<(usize, f64)>> = ends.iter().map(|&end| vec![end]).collect();
        if x.contains(|e| {
            e.as_op().is_some_and(|(op, _)| {
                matches!(op, Op::Exp | Op::Expm1 | Op::Factorial)
                    || op == Op::Pow && e.args()[1].has(Vars::RANDOM)
            })
        }) {
            rays.extend(
                ends.iter().flat_map(|&x| {
                    ends.iter().filter(move |y| x.0 < y.0).map(move |&y| vec![x, y])
                }),
            );
        }
        let mut borderline = None;
        for start in 0..STARTS {
            let Some(kinds) = self.start(x, start, random) else { continue };
            let focus = if start < 2 { 0 } else { random.random_range(0..kinds.len()) };
            for pole in &poles {
                let zeros = zeros(&facts, pole, Vars::NONE);
                if self.has_pole(x, order, &zeros, keys, kinds.clone(), focus).is_some() {
                    return Some(Divergence::Pole(pole.clone()));
                }
            }
            for (ray, over) in rays.iter().flat_map(|ray| {
                [Vars::NONE, Vars::OBSERVATION, Vars::RANDOM].map(|over| (ray, over))
            }) {
                if !self.visit() {
                    break;
                }
                let mut kinds = kinds.clone();
                for (at, &(source, z)) in self
                    .within(&kinds, focus, over)
                    .into_iter()
                    .flat_map(|at| ray.iter().map(move |end| (at, end)))
                {
                    kinds[at.kind].draws[source][at.slot] = Draw { z, reach: 0.0, is_far: true };
                }
                match self.mass(x, order, &kinds, &[], 0.0) {
                    Some(mass) if persists(&mass) => return Some(Divergence::Tail(ray[0].0)),
                    Some(mass) if mass.main.k.lo >= 0.0 && mass.exponent.c.most() < 1e-9 => {
                        borderline = Some(ray[0].0)
                    }
                    _ => {}
                }
            }
        }
        borderline.map(Divergence::Borderline)
    }

    /// An unremarkable sample that the model allows. The first has the least counts.
    fn start(&self, x: &Expr, number: usize, random: &mut Pcg64) -> Option<Vec<Kind>> {
        let mut kinds = self.plain_kinds(if x.has(Vars::SAMPLE) { 2 } else { 1 });
        for (index, source) in self.sources.iter().enumerate() {
            let is_still = number == 0 && !matches!(source.law, Standard::Density(_));
            for draw in
                kinds.iter_mut().flat_map(|kind| &mut kind.draws[index]).filter(|_| !is_still)
            {
                draw.z = random.random_range(-3.0..3.0);
            }
        }
        let goal = if number % 3 == 2 { x.equals(0).if_else(0, 1) } else { 1.into() };
        self.climb(&goal, None, kinds, 12, random)
    }

    /// The places that `over` takes in, besides the leading observations of one kind.
    fn within(&self, kinds: &[Kind], focus: usize, over: Vars) -> Vec<Place> {
        let chosen = (0..kinds.len()).filter(|&kind| kind == focus || over.meets(Vars::SUBJECT));
        let slots = if over.meets(Vars::OBSERVATION) { 2 } else { 1 };
        chosen.flat_map(|kind| (0..slots).map(move |slot| Place { kind, slot, outer: 0 })).collect()
    }

    /// |x|ᵖ times the chance of the box, if x runs off to infinity on it. The pins take up the
    /// share t^−`codimension` of the box.
    fn mass(
        &self,
        x: &Expr,
        p: f64,
        kinds: &[Kind],
        pins: &[Pin],
        codimension: f64,
    ) -> Option<Value> {
        self.work.spend((kinds.len() * self.sources.len()) as u64).ok()?;
        let mut sample = Sample::new(self, kinds);
        pins.iter().for_each(|(e, at, value)| sample.pin(e, *at, value.clone()));
        let is_far = |&kind: &usize| kinds[kind].draws.iter().any(|draw| draw[0].is_far);
        let own = (0..kinds.len()).find(is_far).or(pins.first().map(|pin| pin.1.kind))?;
        let size = sample.value(x, Place::of(own)).unary(Op::Abs);
        (!size.is_steady() && size.range().lo > 1e100 && sample.is_possible()).then_some(())?;
        let chance = sample.chance.binary(Op::Mul, &Value::power(Interval::ONE, -codimension));
        Some(size.binary(Op::Pow, &Interval::point(p).into()).binary(Op::Mul, &chance).flat())
    }

    /// Whether the moment diverges where all of `zeros` vanish.
    ///
    /// A Lipschitz function that changes sign in a box is near 1/t on a share of order 1/t of it.
    /// And n independent copies of one bounded quantity are within 1/t of their mean with a chance
    /// of order t^(1 − n) at least, by the pigeonhole principle.
    fn has_pole(
        &self,
        x: &Expr,
        order: f64,
        zeros: &[Zero],
        keys: &[Expr],
        mut kinds: Vec<Kind>,
        focus: usize,
    ) -> Option<()> {
        let (mut pins, mut codimension) = (Vec::new(), 0.0);
        for (done, (gap, over)) in zeros.iter().enumerate() {
            let places = self.within(&kinds, focus, over.only(gap.vars()));
            if let Some(binder) = centred(gap, self.model.m).filter(|_| {
                zeros.len() == 1
                    && !keys.iter().any(|key| {
                        key.contains(|e| e.has(Vars::OBSERVATION) || gap.has(Vars::SAMPLE))
                    })
            }) {
                let is_total = *binder.head() == Head::Total;
                (if is_total {
                    over.meets(Vars::OBSERVATION)
                } else {
                    over.meets(Vars::SUBJECT) && kinds.iter().all(|kind| kind.stratum == 0)
                })
                .then_some(())?;
                for at in places.iter().filter(|at| at.slot == 0) {
                    let subjects = kinds[at.kind].subjects;
                    if is_total {
                        kinds[at.kind].draws.iter_mut().for_each(|draws| draws[1] = draws[0]);
                        let count = Sample::new(self, &kinds).value(&binder.args()[1], *at);
                        codimension += subjects as f64 * (count.range().hi - 1.0).max(0.0);
                    } else {
                        kinds[at.kind] = Kind { subjects, ..kinds[0].clone() };
                        codimension += subjects as f64 - f64::from(at.kind == 0);
                    }
                    let mut sample = Sample::new(self, &kinds);
                    sample.value(&gap.args()[0], *at).range().is_bounded().then_some(())?;
                }
                pins.extend(
                    places
                        .into_iter()
                        .map(|at| (gap.clone(), at, Value::power(Interval::within(1.0), -1.0))),
                );
                continue;
            }
            let is_shared = gap.has(Vars::SUBJECT) && gap.has(Vars::SAMPLE)
                || gap.has(Vars::OBSERVATION) && gap.contains(|e| *e.head() == Head::Total);
            let is_free = |leaf: &Expr| {
                self.mentions(gap, leaf)
                    && !zeros[..done]
                        .iter()
                        .map(|zero| &zero.0)
                        .chain(keys)
                        .any(|e| self.mentions(e, leaf))
            };
            let sources = self.sources.iter().enumerate().rev().filter(|(_, source)| {
                matches!(source.law, Standard::Density(_))
                    && is_free(&source.leaf)
                    && (!gap.has(Vars::OBSERVATION) || source.leaf.has(Vars::OBSERVATION))
            });
            let width = 2f64.powi(6 * done as i32 - 24);
            let sources: Vec<_> = sources.collect();
            for &at in &places {
                let &(_, source) = sources
                    .iter()
                    .find(|(index, _)| self.cross(gap, at, *index, width, &mut kinds).is_some())?;
                let subjects =
                    if gap.has(Vars::SUBJECT) { kinds[at.kind].subjects as f64 } else { 1.0 };
                let copies =
                    Sample::new(self, &kinds).shares(&source.copies, at)[at.slot].range().hi;
                let count = subjects * if gap.has(Vars::OBSERVATION) { copies } else { 1.0 };
                (!is_shared || count <= 1.0 && places.len() == 1).then_some(())?;
                codimension += count;
                pins.push((gap.clone(), at, Value::power(Interval::new(1.0, 1.0 + SLACK), -1.0)));
            }
        }
        let mirrored: Vec<Pin> =
            pins.iter().map(|(e, at, x)| (e.clone(), *at, x.unary(Op::Neg))).collect();
        let diverges = |pins: &Vec<Pin>| {
            self.mass(x, order, &kinds, pins, codimension).is_some_and(|mass| persists(&mass))
        };
        (codimension > 0.0 && [pins, mirrored].iter().any(diverges)).then_some(())
    }

    /// Moves one source's draws to a narrow box across which `gap` changes sign without a jump.
    fn cross(
        &self,
        gap: &Expr,
        at: Place,
        source: usize,
        width: f64,
        kinds: &mut Vec<Kind>,
    ) -> Option<()> {
        let moved = |by: f64, reach: f64| {
            let mut kinds = kinds.clone();
            for (kind, slot) in (0..kinds.len()).flat_map(|kind| [(kind, 0), (kind, 1)]) {
                if (kind == at.kind || !gap.has(Vars::SUBJECT))
                    && (slot == at.slot || !gap.has(Vars::OBSERVATION))
                {
                    let draw = &mut kinds[kind].draws[source][slot];
                    (draw.z, draw.reach) = (draw.z + by, reach);
                }
            }
            kinds
        };
        let sign = |by: f64| {
            Sample::new(self, &moved(by, 0.0)).value(gap, at).sign().filter(|sign| sign.is_ne())
        };
        let own = sign(0.0)?;
        let mut steps = (0..14).flat_map(|k| [1.0, -1.0].map(|side| side * 8f64.powi(k)));
        let (mut near, mut far) = (0.0, steps.find(|&by| sign(by) == Some(own.reverse()))?);
        while (far - near).abs() > width * (1.0 + far.abs()) && self.visit() {
            let mid = (near + far) / 2.0;
            if sign(mid) == Some(own) { near = mid } else { far = mid }
        }
        let (mid, reach) = ((near + far) / 2.0, 2.0 * (far - near));
        (sign(mid - reach)? == own && sign(mid + reach)? == own.reverse()).then_some(())?;
        let hull = moved(mid, reach.abs());
        let range = Sample::new(self, &hull).value(gap, at).range();
        (range.is_bounded() && !range.maybe_undefined).then(|| *kinds = hull)
    }
}

/// Whether a mass stays above some positive number.
fn persists(mass: &Value) -> bool {
    mass.main.c.lo > 0.0
        && (mass.exponent.runs_off(1.0) || mass.exponent.c.is(0.0) && mass.main.k.lo >= 0.0)
}

/// Parts whose vanishing makes `e` vanish: each term of a sum of squares, or else `e` itself.
fn zeros(facts: &Facts, e: &Expr, over: Vars) -> Vec<Zero> {
    let inside = |x: &Expr, over: Vars| {
        let small = factors(x, 1.0)
            .into_iter()
            .filter(|(x, p)| *p > 0.0 && facts.size(x, -1.0).rate() > 0.0);
        small.last().map_or(Vec::new(), |(x, _)| zeros(facts, &x, over))
    };
    match (e.head(), e.args()) {
        _ if !facts.analysis.visit() => Vec::new(),
        (_, args) if facts.adds_up(e) => args.iter().flat_map(|x| inside(x, over)).collect(),
        (Head::Op(Op::If), [_, x, zero]) if zero.is(0) => inside(x, over),
        (Head::Sum, [x]) if facts.has_one_sign(e) => inside(x, over | Vars::SUBJECT),
        (Head::Total, [x, _])
            if facts.has_one_sign(e)
                && !facts.analysis.conditions.iter().any(|c| c.contains(|c| c == e)) =>
        {
            inside(x, over | Vars::OBSERVATION)
        }
        _ => vec![(e.clone(), over)],
    }
}

/// The sum or total in `x - mean(x)`, if the terms are independent.
fn centred(e: &Expr, m: u64) -> Option<&Expr> {
    let (Op::Sub, [x, mean]) = e.as_op()? else { return None };
    let (Op::Div, [binder, count]) = mean.as_op()? else { return None };
    let is_mean = match binder.args() {
        [term, n] => {
            *binder.head() == Head::Total
                && term == x
                && n == count
                && !x.contains(|e| *e.head() == Head::Total)
        }
        args => *binder.head() == Head::Sum && args == [x.clone()] && count.is(m as i64),
    };
    (is_mean && !x.has(Vars::SAMPLE)).then_some(binder)
}
