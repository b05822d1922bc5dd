//! Proofs that a moment is infinite: boxes of samples on which |x|ᵖ grows at least as fast as
//! their chance shrinks. Such boxes run off into a tail, or close in on a pole.

use super::Analysis;
use super::facts::Facts;
use super::poles::Pin;
use super::sample::{Deviate, Individual, SCOPES, SampleBox, SubjectKind, within};
use super::sources::{Standard, factors};
use super::value::Value;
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
    /// A pole that is seen from the values near it, but not proved.
    Spike(Expr),
}

impl Analysis<'_> {
    /// With keys, only poles are sought, in the draws on which the keys do not depend.
    pub(super) fn divergence(&self, x: &Expr, order: f64, keys: &[Expr]) -> Option<Divergence> {
        const STARTS: usize = 6;
        self.work.refill(self.steps());
        let (facts, random) = (Facts::new(self), &mut Pcg64::seed_from_u64(0));
        // A guard that is almost surely met would be in doubt on a box that closes in on its edge.
        let is_test = |e: &Expr| e.is_op(Op::is_comparison);
        let x = &x.rewrite(|e| match e.head() {
            Head::Lookup(_) => Some(e.clone()),
            _ => is_test(e).then(|| facts.range(e).as_whole().map(Expr::float)).flatten(),
        });
        let parts = x.parts(|e| e.has(Vars::RANDOM));
        let mut poles: Vec<Expr> = parts
            .iter()
            .flat_map(|e| factors(e, -1.0))
            .filter(|(e, p)| *p > 0.0 && facts.size(e, -1.0).rate() > 0.0)
            .map(|(e, _)| e)
            .collect();
        poles.sort();
        poles.dedup();
        let rays = if keys.is_empty() { self.rays(&parts) } else { Vec::new() };
        let mut borderline = None;
        for start in 0..STARTS {
            let Some(kinds) = self.start(x, start, 2, random) else { continue };
            let focus = if start < 2 { 0 } else { random.random_range(0..kinds.len()) };
            for (ray, over) in rays.iter().flat_map(|ray| SCOPES.map(|over| (ray, over))) {
                if !self.visit() {
                    break;
                }
                let mut kinds = kinds.clone();
                for at in within(&kinds, focus, over) {
                    for &(source, z) in ray {
                        kinds[at.kind].draws[source][at.slot] = Deviate::far(z, 1.0);
                    }
                }
                match self.mass(x, order, &kinds, &[], 0.0) {
                    Some(mass) if persists(&mass) => return Some(Divergence::Tail(ray[0].0)),
                    Some(mass) if nearly_persists(&mass) => borderline = Some(ray[0].0),
                    _ => {}
                }
            }
            for pole in &poles {
                let Some((kinds, pins, codimension)) =
                    self.close_in(&facts, pole, keys, kinds.clone(), focus)
                else {
                    continue;
                };
                let mirrored =
                    pins.iter().map(|(e, at, x)| (e.clone(), *at, x.unary(Op::Neg))).collect();
                let mass = |pins: &Vec<Pin>| self.mass(x, order, &kinds, pins, codimension);
                if [pins, mirrored].iter().filter_map(mass).any(|mass| persists(&mass)) {
                    return Some(Divergence::Pole(pole.clone()));
                }
            }
        }
        self.work.refill(3 * self.steps());
        // Subjects that are all alike but one would make any sum of squares touch 0.
        let mut starts = Vec::from_iter(self.start(x, 0, 10, random));
        // Counts may set a few subjects apart, as a random group of two with its one degree of freedom.
        let is_count = |&index: &usize| !matches!(self.sources[index].law, Standard::Density(_));
        let counts: Vec<usize> = (0..self.sources.len()).filter(is_count).collect();
        for (few, others) in [1, 2, 3].into_iter().flat_map(|few| [(few, 0), (few, 1)]) {
            let Some(mut kinds) = starts.first().filter(|_| !counts.is_empty()).cloned() else {
                break;
            };
            for (number, kind) in kinds.iter_mut().enumerate() {
                let z = f64::from(if number < few { 1 - others } else { others });
                counts.iter().for_each(|&index| kind.draws[index][0].z = z);
            }
            starts.push(kinds);
        }
        let is_spike = |pole: &Expr| {
            starts.iter().any(|kinds| self.has_spike(x, order, pole, keys, kinds) == Some(true))
        };
        borderline
            .map(Divergence::Borderline)
            .or_else(|| poles.into_iter().find(is_spike).map(Divergence::Spike))
    }

    /// The sources that can run off, each with its side. Exponential growth may need two at once.
    fn rays(&self, parts: &[Expr]) -> Vec<Vec<(usize, f64)>> {
        let mut ends = Vec::new();
        for (index, source) in parts.iter().filter_map(|e| self.source(e)) {
            match &source.law {
                Standard::Density(_) => ends.extend([(index, 1.0), (index, -1.0)]),
                Standard::Count(law) if law.top().is_none() => ends.push((index, 1.0)),
                _ => {}
            }
        }
        let is_exponential = |e: &Expr| match e.as_op() {
            Some((Op::Pow, [_, y])) => y.has(Vars::RANDOM),
            found => matches!(found, Some((Op::Exp | Op::Expm1 | Op::Factorial, _))),
        };
        let mut rays: Vec<_> = ends.iter().map(|&end| vec![end]).collect();
        for &first in ends.iter().filter(|_| parts.iter().any(is_exponential)) {
            rays.extend(ends.iter().filter(|end| first.0 < end.0).map(|&end| vec![first, end]));
        }
        rays
    }

    /// An unremarkable sample that the model allows. The first two have the least counts.
    fn start(
        &self,
        x: &Expr,
        number: usize,
        parts: u64,
        random: &mut Pcg64,
    ) -> Option<Vec<SubjectKind>> {
        let mut kinds = self.plain_kinds(parts);
        if !x.has(Vars::SAMPLE) {
            kinds.dedup_by_key(|kind| kind.stratum);
        }
        for (index, source) in self.sources.iter().enumerate() {
            let is_random = number > 1 || matches!(source.law, Standard::Density(_));
            for draw in kinds.iter_mut().flat_map(|kind| &mut kind.draws[index]) {
                draw.z = if is_random { random.random_range(-3.0..3.0) } else { number as f64 };
            }
        }
        let goal = if number % 3 == 2 { x.equals(0).if_else(0, 1) } else { 1.into() };
        self.climb(&goal, None, kinds, 12, random)
    }

    /// |x|ᵖ times the chance of the box, if x runs off to infinity on it. The pins take up the
    /// share t^−`codimension` of the box.
    fn mass(
        &self,
        x: &Expr,
        p: f64,
        kinds: &[SubjectKind],
        pins: &[Pin],
        codimension: f64,
    ) -> Option<Value> {
        let mut sample = SampleBox::new(self, kinds);
        pins.iter().for_each(|(e, at, value)| sample.pin(e, *at, value.clone()));
        let is_far = |&kind: &usize| kinds[kind].draws.iter().any(|draw| draw[0].is_far());
        let own = (0..kinds.len()).find(is_far).or(pins.first().map(|pin| pin.1.kind))?;
        let size = sample.value(x, Individual::of(own)).unary(Op::Abs);
        (!size.is_steady() && size.range().lo > 1e100 && sample.is_possible()).then_some(())?;
        let chance = sample.chance.binary(Op::Mul, &Value::power(Interval::ONE, -codimension));
        Some(size.binary(Op::Pow, &Interval::point(p).into()).binary(Op::Mul, &chance).flat())
    }
}

/// Whether a mass stays above some positive number.
fn persists(mass: &Value) -> bool {
    mass.main.c.lo > 0.0
        && (mass.exponent.runs_off(1.0) || mass.exponent.c.is(0.0) && mass.main.k.lo >= 0.0)
}

fn nearly_persists(mass: &Value) -> bool {
    mass.main.k.lo >= 0.0 && mass.exponent.c.contains(0.0) && mass.exponent.c.most() < 1e-9
}
