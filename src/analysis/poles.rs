//! Boxes of samples that close in on the zeros of a denominator.

use super::Analysis;
use super::facts::Facts;
use super::sample::{Deviate, Individual, SCOPES, SampleBox, SubjectKind, within};
use super::sources::{Source, Standard, factors};
use super::value::{NEAR_ONE, Value};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Interval, Op};

/// A part of a denominator that must vanish, for all the subjects or observations in a scope, and its power there.
type Zero = (Expr, Vars, f64);
/// The value to which an expression is confined at a place.
pub type Pin = (Expr, Individual, Value);
/// A box, the pins that confine it, and the codimension c: they leave a share t⁻ᶜ of it.
type Approach = (Vec<SubjectKind>, Vec<Pin>, f64);

impl Analysis<'_> {
    /// Makes the terms of `denominator` vanish at one rate, with its first part of order 1/t,
    /// by draws on which the keys do not depend.
    ///
    /// A Lipschitz function that changes sign in a box is near 1/t on a share of order 1/t of it.
    pub(super) fn close_in(
        &self,
        facts: &Facts,
        denominator: &Expr,
        keys: &[Expr],
        mut kinds: Vec<SubjectKind>,
        focus: usize,
    ) -> Option<Approach> {
        let mut zeros = zeros(facts, denominator, Vars::NONE, 1.0);
        zeros.dedup_by(|x, y| (&x.0, x.1) == (&y.0, y.1));
        if let [(gap, scope, _)] = &zeros[..]
            && let Some(binder) = centred(gap, self.model.m)
        {
            let is_told =
                |key: &Expr| gap.has(Vars::SAMPLE) || key.contains(|e| e.has(Vars::OBSERVATION));
            let is_whole =
                scope.meets(if gap.has(Vars::SAMPLE) { Vars::SUBJECT } else { Vars::OBSERVATION });
            let places = within(&kinds, focus, scope.only(gap.vars()));
            return (is_whole && !keys.iter().any(is_told))
                .then(|| self.gather(gap, binder, places, kinds))?;
        }
        let (mut pins, mut codimension, mut held) = (Vec::new(), 0.0, keys.to_vec());
        for ((gap, scope, power), done) in zeros.iter().zip(0..) {
            let speed = zeros[0].2 / power;
            let is_single = gap.has(Vars::OBSERVATION);
            let is_shared = gap.has(Vars::SUBJECT) && gap.has(Vars::SAMPLE)
                || is_single && gap.contains(|e| *e.head() == Head::Total);
            let is_free = |Source { law, leaf, .. }: &Source| {
                matches!(law, Standard::Density(_))
                    && (!is_single || leaf.has(Vars::OBSERVATION))
                    && self.mentions(gap, leaf)
                    && !held.iter().any(|e| self.mentions(e, leaf))
            };
            let free: Vec<usize> =
                (0..self.sources.len()).rev().filter(|&i| is_free(&self.sources[i])).collect();
            // Each box is wide enough for its sign to change wherever the earlier ones lie.
            let (width, places) =
                (2f64.powi(6 * done - 24), within(&kinds, focus, scope.only(gap.vars())));
            for &at in &places {
                let mut ways = SCOPES
                    .iter()
                    .rev()
                    .filter(|scope| {
                        !scope.meets(gap.vars().only(Vars::SUBJECT | Vars::OBSERVATION))
                    })
                    .flat_map(|&scope| free.iter().map(move |&source| (scope, source)));
                let crossing = ways.find_map(|(scope, source)| {
                    let movers = if is_single { vec![at] } else { within(&kinds, at.kind, scope) };
                    Some((source, self.cross(gap, at, source, &movers, width, &kinds)?))
                });
                let Some((source, crossed)) = crossing else {
                    kinds = self.corner(gap, at, speed, &free, &kinds)?;
                    continue;
                };
                kinds = crossed;
                let subjects =
                    if gap.has(Vars::SUBJECT) { kinds[at.kind].subjects as f64 } else { 1.0 };
                let copies =
                    &SampleBox::new(self, &kinds).shares(&self.sources[source].copies, at)[at.slot];
                let count = subjects * if is_single { copies.range().hi } else { 1.0 };
                (!is_shared || count <= 1.0 && places.len() == 1).then_some(())?;
                codimension += count * speed;
                pins.push((gap.clone(), at, Value::power(NEAR_ONE, -speed)));
            }
            held.push(gap.clone());
        }
        Some((kinds, pins, codimension))
    }

    /// Sends the draws of `sources` to the ends of their supports at which `gap` vanishes.
    fn corner(
        &self,
        gap: &Expr,
        at: Individual,
        speed: f64,
        sources: &[usize],
        kinds: &[SubjectKind],
    ) -> Option<Vec<SubjectKind>> {
        const MOST_SOURCES: usize = 4;
        (1..=MOST_SOURCES).contains(&sources.len()).then_some(())?;
        (0..1 << sources.len()).find_map(|ends: u32| {
            let mut kinds = kinds.to_vec();
            for (bit, &source) in sources.iter().enumerate() {
                // Each has its own pace, so that a numerator such as x − y does not vanish.
                let pace = (1 + source + at.kind * self.sources.len()) as f64;
                let z = if ends >> bit & 1 == 0 { -pace } else { pace };
                kinds[at.kind].draws[source][at.slot] = Deviate::far(z, speed);
            }
            let value = SampleBox::new(self, &kinds).value(gap, at);
            (!value.is_steady() && value.range().most() < 1.0).then_some(kinds)
        })
    }

    /// Puts the terms of `binder` into one box, where each is `gap` from their mean. By the
    /// pigeonhole principle, n of them are within 1/t with a chance of order t¹⁻ⁿ at least.
    fn gather(
        &self,
        gap: &Expr,
        binder: &Expr,
        places: Vec<Individual>,
        mut kinds: Vec<SubjectKind>,
    ) -> Option<Approach> {
        let mut codimension = 0.0;
        for &at in places.iter().filter(|at| at.slot == 0) {
            let SubjectKind { subjects, stratum, .. } = kinds[at.kind];
            if let [_, count] = binder.args() {
                kinds[at.kind].draws.iter_mut().for_each(|draws| draws[1] = draws[0]);
                let count = SampleBox::new(self, &kinds).value(count, at).range().hi;
                codimension += subjects as f64 * (count - 1.0).max(0.0);
            } else {
                (stratum == 0).then_some(())?;
                kinds[at.kind] = SubjectKind { subjects, ..kinds[0].clone() };
                codimension += subjects as f64 - f64::from(at.kind == 0);
            }
            SampleBox::new(self, &kinds)
                .value(&gap.args()[0], at)
                .range()
                .is_bounded()
                .then_some(())?;
        }
        let pin = |at| (gap.clone(), at, Value::power(Interval::within(1.0), -1.0));
        Some((kinds, places.into_iter().map(pin).collect(), codimension))
    }

    /// Moves one source's draws at `movers` to a narrow box across which `gap` changes sign without a jump.
    fn cross(
        &self,
        gap: &Expr,
        at: Individual,
        source: usize,
        movers: &[Individual],
        width: f64,
        kinds: &[SubjectKind],
    ) -> Option<Vec<SubjectKind>> {
        let moved = |by, reach| moved(kinds, source, movers, by, reach);
        let value = |kinds: &[SubjectKind]| SampleBox::new(self, kinds).value(gap, at);
        let sign = |by: f64| {
            let value = self.visit().then(|| value(&moved(by, 0.0))).filter(Value::is_steady)?;
            value.sign().filter(|sign| sign.is_ne())
        };
        let own = sign(0.0)?;
        let mut steps = (0..11).flat_map(|k| [1.0, -1.0].map(|side| side * 16f64.powi(k)));
        let (mut near, mut far) = (0.0, steps.find(|&by| sign(by) == Some(own.reverse()))?);
        while (far - near).abs() > width * (1.0 + far.abs()) {
            let mid = (near + far) / 2.0;
            if sign(mid) == Some(own) { near = mid } else { far = mid }
        }
        let (mid, reach) = ((near + far) / 2.0, 2.0 * (far - near));
        (sign(mid - reach)? == own && sign(mid + reach)? == own.reverse()).then_some(())?;
        let hull = moved(mid, reach.abs());
        let range = value(&hull).range();
        (range.is_bounded() && !range.maybe_undefined).then_some(hull)
    }
}

fn moved(
    kinds: &[SubjectKind],
    source: usize,
    movers: &[Individual],
    by: f64,
    reach: f64,
) -> Vec<SubjectKind> {
    let mut kinds = kinds.to_vec();
    for mover in movers {
        let draw = &mut kinds[mover.kind].draws[source][mover.slot];
        (draw.z, draw.reach) = (draw.z + by, reach);
    }
    kinds
}

/// Parts whose vanishing makes `e` vanish: each term of a sum of squares, or else `e` itself.
fn zeros(facts: &Facts, e: &Expr, over: Vars, power: f64) -> Vec<Zero> {
    let inside = |x: &Expr, over: Vars| {
        let small = factors(x, 1.0)
            .into_iter()
            .filter(|(x, p)| *p > 0.0 && facts.size(x, -1.0).rate() > 0.0);
        small.last().map_or(Vec::new(), |(x, p)| zeros(facts, &x, over, power * p))
    };
    match (e.head(), e.args()) {
        _ if !facts.analysis.visit() => Vec::new(),
        (_, args) if facts.adds_up(e) => args.iter().flat_map(|x| inside(x, over)).collect(),
        (Head::Op(Op::If), [_, x, zero]) | (Head::Op(Op::Min | Op::Max), [x, zero] | [zero, x])
            if zero.is(0) =>
        {
            inside(x, over)
        }
        (Head::Sum, [x]) if facts.has_one_sign(e) => inside(x, over | Vars::SUBJECT),
        (Head::Total, [x, _])
            if facts.has_one_sign(e)
                && !facts.analysis.conditions.iter().any(|c| c.contains(|c| c == e)) =>
        {
            inside(x, over | Vars::OBSERVATION)
        }
        _ => vec![(e.clone(), over, power)],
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
