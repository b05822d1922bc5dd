//! Whether a condition can hold with positive probability, and a sample on which it does.
//!
//! Null sets depend on supports alone. So the search starts from draws that are spread far more
//! widely than the model's, and drives the two sides of each comparison towards each other.

use super::facts::Facts;
use super::sample::{Deviate, Individual, SampleBox, SubjectKind};

use super::{Analysis, STEPS};
use crate::lang::{Expr, Vars};
use crate::number::Op;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use std::cmp::Ordering;

/// Whether a condition holds with positive probability.
#[derive(Clone, Debug, PartialEq)]
pub enum Witness {
    /// It does, on the subject or sample described, such as "a subject with a ≈ -2 and N = 3".
    Found(String),
    RuledOut,
    Unknown,
}

/// The distance from a comparison whose sides have no value.
const LOST: f64 = 1e4;

impl Analysis<'_> {
    /// Whether `condition`, which is about some subject or the sample, is not 0 with positive probability.
    pub fn witness(&self, condition: &Expr) -> Witness {
        let goal = self.in_sources(&condition.truth());
        self.work.refill(2 * self.steps());
        if self.rules_out(&goal) {
            return Witness::RuledOut;
        }
        let found = self.work.within(self.steps(), || self.search(&goal));
        found.map_or(Witness::Unknown, |kinds| {
            Witness::Found(self.describe(condition, &goal, &kinds))
        })
    }

    pub(super) fn rules_out(&self, goal: &Expr) -> bool {
        let facts = Facts::new(self);
        let is_never = |facts: &Facts| facts.range(goal).is(0.0);
        self.work.within(STEPS, || {
            is_never(&facts) || facts.strata(goal).iter().all(|(_, f)| is_never(f))
        })
    }

    /// A sample with each stratum cut into `parts` kinds, all but the last of one subject.
    pub(super) fn plain_kinds(&self, parts: u64) -> Vec<SubjectKind> {
        let mut kinds = Vec::new();
        for (stratum, all) in self.model.design.strata.iter().map(|s| s.subjects).enumerate() {
            let singles = parts.min(all) - 1;
            kinds.extend((0..singles).map(|_| 1).chain([all - singles]).map(|subjects| {
                let draws = vec![[Deviate::default(); 2]; self.sources.len()];
                SubjectKind { stratum, subjects, draws, leading: 1 }
            }));
        }
        kinds
    }

    /// Searches until the work runs out.
    pub(super) fn search(&self, goal: &Expr) -> Option<Vec<SubjectKind>> {
        let random = &mut Pcg64::seed_from_u64(0);
        let parts = goal.parts(|e| e.has(Vars::RANDOM));
        let branches: Vec<Expr> = parts.iter().filter_map(branch).collect();
        let is_random = goal.has(Vars::RANDOM) && !self.sources.is_empty();
        for round in 0..if is_random { usize::MAX } else { 1 } {
            let cuts = if goal.has(Vars::SAMPLE) { [1, 2, 3, 5][round % 4] } else { 1 };
            let mut kinds = self.plain_kinds(cuts);
            for _ in 0..(round / 2).min(4) * self.sources.len() * kinds.len().min(8) {
                self.pick_move(&kinds, random).apply(&mut kinds, spread(random));
            }
            // Every other round first makes for one side of a branch.
            let lure = (round % 2 == 1 && !branches.is_empty())
                .then(|| (&branches[random.random_range(0..branches.len())], random.random()));
            let found = self.climb(goal, lure, kinds, 12 + round, random);
            if found.is_some() || !self.visit() {
                return found;
            }
        }
        None
    }

    /// Moves a sample in one direction after another, in steps that double while they help.
    pub(super) fn climb(
        &self,
        goal: &Expr,
        lure: Option<(&Expr, bool)>,
        mut kinds: Vec<SubjectKind>,
        moves: usize,
        random: &mut Pcg64,
    ) -> Option<Vec<SubjectKind>> {
        let mut best = self.distance(goal, lure, &kinds);
        for _ in 0..if self.sources.is_empty() { 0 } else { moves } {
            let (direction, mut step, mut misses) =
                (self.pick_move(&kinds, random), spread(random), 0);
            while best > 0.0 && misses < 6 && step.abs() < 1e200 && self.visit() {
                let mut moved = kinds.clone();
                direction.apply(&mut moved, step);
                let distance = self.distance(goal, lure, &moved);
                (step, misses) =
                    if distance < best { (2.0 * step, 0) } else { (-0.5 * step, misses + 1) };
                if distance <= best {
                    (kinds, best) = (moved, distance);
                }
            }
        }
        (best == 0.0).then_some(kinds)
    }

    fn pick_move(&self, kinds: &[SubjectKind], random: &mut Pcg64) -> Move {
        let (kind, source) =
            (random.random_range(0..kinds.len()), random.random_range(0..self.sources.len()));
        let is_observed = self.sources[source].leaf.has(Vars::OBSERVATION);
        match random.random_range(0..8) {
            0..3 if kinds.get(kind + 1).is_some_and(|next| next.stratum == kinds[kind].stratum) => {
                Move::Subjects(kind)
            }
            3 if is_observed => Move::Leading(kind),
            _ => Move::Draw {
                kind: random.random::<bool>().then_some(kind),
                source,
                slot: (is_observed && random.random()).then(|| random.random_range(0..2)),
            },
        }
    }

    /// How far the sample is from being a witness: 0 if it is shown to be one.
    fn distance(&self, goal: &Expr, lure: Option<(&Expr, bool)>, kinds: &[SubjectKind]) -> f64 {
        let mut sample = SampleBox::new(self, kinds);
        let places = sample.places(goal);
        let holds = |at| sample.value(goal, at).sign() == Some(Ordering::Greater);
        if places.into_iter().any(holds) && sample.is_possible() {
            return 0.0;
        }
        let mut gaps = |e: &Expr, side| {
            let places = sample.places(e).into_iter();
            places.map(|at| gap(&mut sample, e, side, at)).collect::<Vec<_>>().into_iter()
        };
        let unmet: f64 = self.conditions.iter().flat_map(|e| gaps(e, true)).sum();
        let mut least = |(e, side)| gaps(e, side).fold(LOST, f64::min);
        f64::MIN_POSITIVE + least((goal, true)) + 100.0 * (lure.map_or(0.0, least) + 100.0 * unmet)
    }

    fn describe(&self, condition: &Expr, goal: &Expr, kinds: &[SubjectKind]) -> String {
        const MOST_SHOWN: usize = 6;
        self.work.refill(self.steps());
        let mut sample = SampleBox::new(self, kinds);
        let is_of_sample = condition.has(Vars::SAMPLE) && self.model.m > 1;
        let mut holds =
            |kind| sample.value(goal, Individual::of(kind)).sign() == Some(Ordering::Greater);
        let shown: Vec<usize> = (0..kinds.len()).filter(|&k| is_of_sample || holds(k)).collect();
        let mut groups: Vec<(u64, String)> = Vec::new();
        for &kind in shown.iter().take(if is_of_sample { usize::MAX } else { 1 }) {
            let mut values = Vec::new();
            for (variable, form) in self.model.variables.iter().zip(&self.forms) {
                let var = variable.var;
                if !condition.contains(|e| *e == var.into()) {
                    continue;
                }
                let value = sample.value(form, Individual::of(kind));
                let short = format!("{:.5e}", value.range().mid()).parse::<f64>().ok();
                values.extend(match value.as_exact() {
                    Some(x) => Some(format!("{var} = {}", Expr::from(x.clone()))),
                    None => short.filter(|x| x.is_finite()).map(|x| format!("{var} ≈ {x:?}")),
                });
            }
            let text = values.join(", ");
            match groups.iter_mut().find(|(_, known)| *known == text) {
                Some((subjects, _)) => *subjects += kinds[kind].subjects,
                None => groups.push((kinds[kind].subjects, text)),
            }
        }
        let group = |(subjects, text): &(u64, String)| match subjects {
            _ if text.is_empty() => "any subject".into(),
            2.. if is_of_sample => format!("{subjects} subjects with {text}"),
            _ => format!("a subject with {text}"),
        };
        let more = (groups.len() > MOST_SHOWN).then(|| "and others".into());
        groups.iter().take(MOST_SHOWN).map(group).chain(more).collect::<Vec<_>>().join("; ")
    }
}

/// A direction in which a sample can change. `None` stands for all kinds, or both draws.
enum Move {
    Draw {
        kind: Option<usize>,
        source: usize,
        slot: Option<usize>,
    },
    Leading(usize),
    /// Takes subjects from the last kind of the stratum.
    Subjects(usize),
}

impl Move {
    fn apply(&self, kinds: &mut [SubjectKind], step: f64) {
        let is_picked = |pick: Option<usize>, index| pick.is_none_or(|pick| pick == index);
        let whole = step.abs().ceil().copysign(step) as i64;
        match *self {
            Self::Draw { kind, source, slot } => {
                for (k, s) in (0..kinds.len()).flat_map(|k| [(k, 0), (k, 1)]) {
                    if is_picked(kind, k) && is_picked(slot, s) {
                        kinds[k].draws[source][s].z += step;
                    }
                }
            }
            Self::Leading(k) => kinds[k].leading = kinds[k].leading.saturating_add_signed(whole),
            Self::Subjects(k) => {
                let last = kinds.partition_point(|kind| kind.stratum <= kinds[k].stratum) - 1;
                let both = kinds[k].subjects + kinds[last].subjects;
                kinds[k].subjects =
                    kinds[k].subjects.saturating_add_signed(whole).clamp(1, both - 1);
                kinds[last].subjects = both - kinds[k].subjects;
            }
        }
    }
}

/// A step of either sign: often 1 or 2, and now and then huge.
fn spread(random: &mut Pcg64) -> f64 {
    let size = match random.random_range(0..4) {
        0 => f64::from(random.random_range(1..=2)),
        1 | 2 => 4.0 * random.random::<f64>(),
        _ => libm::exp2(24.0 * random.random::<f64>().powi(2)),
    };
    if random.random() { size } else { -size }
}

/// The comparison on which `e` turns, if it is one or is `min`, `max` or `abs`.
pub fn branch(e: &Expr) -> Option<Expr> {
    match e.as_op().filter(|_| e.has(Vars::RANDOM))? {
        (op, _) if op.is_comparison() => Some(e.clone()),
        (Op::Min | Op::Max, [x, y]) => Some(x.less(y)),
        (Op::Abs, [x]) => Some(x.less(0)),
        _ => None,
    }
}

/// How far `condition` is from being true, or false if that is the `side` wanted.
fn gap(sample: &mut SampleBox, condition: &Expr, side: bool, at: Individual) -> f64 {
    if sample.value(condition, at).sign().is_some_and(|sign| sign.is_ne() == side) {
        return 0.0;
    }
    match condition.as_op().filter(|_| sample.visit()) {
        Some((Op::If, [first, x, y])) => {
            let mut way = |turn, then: &Expr| match then.as_number() {
                Some(_) if then.is(0) == side => LOST,
                _ => gap(sample, first, turn, at) + gap(sample, then, side, at).min(LOST / 100.0),
            };
            way(true, x).min(way(false, y))
        }
        Some((op, [x, y])) if op.is_comparison() => {
            let size =
                sample.value(x, at).binary(Op::Sub, &sample.value(y, at)).range().mid().abs();
            if size.is_finite() { 1e-9 + libm::log1p(size) } else { LOST }
        }
        _ => LOST,
    }
}
