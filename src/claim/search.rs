//! The hunt for a counterexample over ranges of names.
//!
//! It scouts small fractions, corners and evenly spread points, climbs from the worst of them, and
//! simplifies what refutes. The points that it reports are then judged in full.

use super::range::{SearchRange, complexity, round_decimal, spell};
use super::run::{Depth, Finding, Judge};
use super::{Correction, Verdict};
use crate::grid::Draft;
use crate::{Error, Result};
use dashu_int::UBig;
use dashu_ratio::RBig;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// The most points scouted in one search.
pub const MOST_POINTS: usize = 3_000;
/// A search over no more whole numbers than this tries them all.
const MOST_EXHAUSTIVE: usize = 512;
/// The combinations of simple fractions that are tried.
const SIMPLE_POINTS: usize = 49;
/// The evenly spread points for each name.
const SPREAD_POINTS: usize = 32;
/// The most points that scouting leaves unsettled and that are then judged in full.
const MOST_RETRIED: usize = 32;

type Coordinates = Vec<RBig>;

/// The findings in one cell of a grid.
#[derive(Debug, Default)]
pub struct Searched {
    /// The cell itself, or the notable points of its search.
    pub findings: Vec<Finding>,
    /// The points at which the model is valid, and those at which it is not.
    pub tried: usize,
    pub skipped: usize,
    /// Whether some law is `any`.
    pub is_any: bool,
    /// If the claim is proved throughout the cell: under which conditions.
    pub proof: Option<Vec<String>>,
    pub correction: Option<Correction>,
}

pub fn place<'a>(draft: &Draft<'a>, ranges: &[SearchRange], point: &Coordinates) -> Draft<'a> {
    ranges
        .iter()
        .zip(point)
        .fold(draft.clone(), |draft, (range, x)| draft.with(&range.name, spell(x)))
}

/// Every combination of one value from each axis.
pub fn product<T: Clone>(axes: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    axes.fold(vec![Vec::new()], |points, axis| {
        let longer = |point: Vec<T>| {
            axis.iter().map(move |x| [&point[..], std::slice::from_ref(x)].concat())
        };
        points.into_iter().flat_map(longer).collect()
    })
}

fn total_complexity(point: &Coordinates) -> UBig {
    point.iter().map(complexity).sum()
}

/// The points that are scouted first: simple ones in order, corners, and the rest.
fn opening(ranges: &[SearchRange], seed: u64) -> Vec<Coordinates> {
    let each = (2..=16).rfind(|n: &usize| n.pow(ranges.len() as u32) <= SIMPLE_POINTS).unwrap_or(2);
    let mut points = product(ranges.iter().map(|r| r.simple().into_iter().take(each).collect()));
    points.sort_by_cached_key(total_complexity);
    let axes: Option<Vec<_>> = ranges.iter().map(|range| range.all(MOST_EXHAUSTIVE)).collect();
    let count = |axes: &Vec<Vec<RBig>>| axes.iter().map(|axis| axis.len() as f64).product::<f64>();
    if let Some(axes) = axes.filter(|axes| count(axes) <= MOST_EXHAUSTIVE as f64) {
        points.extend(product(axes.into_iter()));
        return points;
    }
    points.extend(product(ranges.iter().map(|range| vec![range.lo.clone(), range.hi.clone()])));
    // Kronecker's sequence, which steps by the root of a prime on each axis, from a seeded start.
    let mut rng = rand_pcg::Pcg64::seed_from_u64(seed);
    let starts: Vec<f64> = ranges.iter().map(|_| rng.random()).collect();
    let steps = [2.0, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0, 19.0].map(f64::sqrt);
    for k in 0..SPREAD_POINTS * ranges.len() {
        let axes = ranges.iter().zip(&starts).zip(steps);
        let share = |start: f64, step: f64| (start + (k / 2) as f64 * step).fract();
        points.push(
            axes.map(|((r, start), step)| r.along(share(*start, step), k % 2 == 1)).collect(),
        );
    }
    points
}

/// The first point at which `read` finds no bad input. With no ranges, that is the draft itself.
pub fn first_valid<T>(
    draft: &Draft,
    ranges: &[SearchRange],
    read: impl Fn(&Draft) -> Result<T>,
) -> Result<(Coordinates, T)> {
    let at = |point: Coordinates| read(&place(draft, ranges, &point)).map(|found| (point, found));
    let simplest = ranges.iter().map(|range| range.simple().swap_remove(0)).collect();
    at(simplest).or_else(|error| {
        let others = if ranges.is_empty() { Vec::new() } else { opening(ranges, 0) };
        others.into_iter().find_map(|point| at(point).ok()).ok_or(error)
    })
}

/// Searches one cell. It is an error if the model is valid nowhere.
pub fn run(judge: &Judge, draft: &Draft, ranges: Vec<SearchRange>) -> Result<Searched> {
    let (start, found) = first_valid(draft, &ranges, |at| judge.try_model(at, Depth::Hurried))?;
    let mut search = Search { judge, draft, ranges, scout: Depth::Scout, seen: BTreeMap::new() };
    // The exact routes are not left to fail at every point, where draws settle the first or it needs them.
    if let Some(decision) = found.simulated()
        && (decision.is_final || search.try_point(&start, Depth::Scout)?.simulated().is_some())
    {
        search.scout = Depth::Drawn;
    }
    search.find_whole_ranges(&start, &found);
    search.quick_verdict([start].into_iter().chain(opening(&search.ranges, judge.options.seed)));
    // A share of the scale can level off where the absolute violation does not, and the reverse.
    for height in [Finding::badness, Finding::violation] {
        let starts: Vec<Coordinates> = search.ranked(height).into_iter().take(2).collect();
        starts.into_iter().for_each(|point| search.climb(point, height));
    }
    search.simplify();
    search.report()
}

struct Search<'a> {
    judge: &'a Judge<'a>,
    draft: &'a Draft<'a>,
    ranges: Vec<SearchRange>,
    scout: Depth,
    /// What scouting found at each point: nothing where the model is invalid.
    seen: BTreeMap<Coordinates, Option<Finding>>,
}

/// What a climb makes greater.
type Height = fn(&Finding) -> (f64, f64);

fn compare(height: Height, x: &Finding, y: &Finding) -> Ordering {
    height(x).partial_cmp(&height(y)).unwrap_or(Ordering::Equal)
}

impl Search<'_> {
    fn try_point(&self, point: &Coordinates, depth: Depth) -> Result<Finding> {
        let finding = self.judge.try_model(&place(self.draft, &self.ranges, point), depth)?;
        Ok(Finding { complexity: total_complexity(point), ..finding })
    }

    fn in_full(&self, point: &Coordinates) -> Result<Finding> {
        let scouted = self.seen[point].as_ref().map(Finding::verdict);
        let may_hold = matches!(scouted, Some(Verdict::Holds | Verdict::Inconclusive));
        let is_drawn = may_hold && matches!(self.scout, Depth::Drawn);
        self.try_point(point, if is_drawn { Depth::Prolonged } else { Depth::Full })
    }

    /// A name is whole, as a size is, if the claim makes sense at a whole value and not beside it.
    fn find_whole_ranges(&mut self, start: &Coordinates, found: &Finding) {
        let is_defined = |finding: &Finding| finding.verdict() != Verdict::Undefined;
        for (index, x) in start.iter().enumerate().filter(|(_, x)| x.is_int()) {
            let makes_sense = |thousandths: i32| {
                let mut point = start.clone();
                point[index] = x + RBig::from_parts(thousandths.into(), 1009u32.into());
                let beside = self.try_point(&point, self.scout);
                beside.is_ok_and(|beside| is_defined(&beside) || !is_defined(found))
            };
            if !self.ranges[index].is_whole && ![1, -1].into_iter().any(makes_sense) {
                self.ranges[index] = self.ranges[index].clone().whole();
            }
        }
    }

    fn quick_verdict(&mut self, points: impl IntoIterator<Item = Coordinates>) {
        let mut new: Vec<Coordinates> =
            points.into_iter().filter(|p| !self.seen.contains_key(p)).collect();
        new.truncate(MOST_POINTS - self.seen.len());
        new.sort();
        new.dedup();
        let found: Vec<_> = new.par_iter().map(|p| self.try_point(p, self.scout).ok()).collect();
        self.seen.extend(new.into_iter().zip(found));
    }

    fn valid(&self) -> impl Iterator<Item = (&Coordinates, &Finding)> {
        self.seen.iter().filter_map(|(point, finding)| Some((point, finding.as_ref()?)))
    }

    /// The valid points, the highest first.
    fn ranked(&self, height: Height) -> Vec<Coordinates> {
        let mut valid: Vec<_> = self.valid().collect();
        valid.sort_by(|x, y| compare(height, y.1, x.1).then(x.1.complexity.cmp(&y.1.complexity)));
        valid.into_iter().map(|(point, _)| point.clone()).collect()
    }

    /// The points with a verdict, the simplest first.
    fn with(&self, verdict: Verdict) -> Vec<Coordinates> {
        let points = self.valid().filter(|(_, finding)| finding.verdict() == verdict);
        let mut points: Vec<Coordinates> = points.map(|(point, _)| point.clone()).collect();
        points.sort_by_cached_key(total_complexity);
        points
    }

    /// A compass search towards larger violations, with a step that shrinks when it cannot move.
    fn climb(&mut self, mut point: Coordinates, height: Height) {
        let mut share = 0.25;
        for _ in 0..60 {
            let Some(Some(here)) = self.seen.get(&point).cloned() else { return };
            // Where the sides tie, what slope there is belongs to the error.
            let is_flat = here.outcome.as_ref().is_ok_and(|d| d.excess.abs() <= d.resolution);
            if is_flat || here.outcome.is_err() || share < 1e-6 {
                return;
            }
            let mut near = Vec::new();
            for (index, range) in self.ranges.iter().enumerate() {
                let (x, width) = (point[index].to_f64().value(), range.width());
                let step = share * (4.0 * x.abs()).clamp(width * 1e-3, width);
                let step = if range.is_whole { step.max(1.0) } else { step };
                for moved in [x - step, x + step] {
                    let mut other = point.clone();
                    other[index] = range.nearest(round_decimal(moved, step / 2.0));
                    near.push(other);
                }
            }
            self.quick_verdict(near.clone());
            let found = near.iter().filter_map(|p| Some((p, self.seen.get(p)?.as_ref()?)));
            match found.max_by(|x, y| compare(height, x.1, y.1)) {
                Some((next, there)) if compare(height, there, &here).is_gt() => {
                    point = next.clone()
                }
                _ => share /= 4.0,
            }
        }
    }

    /// Tries simpler values for each name of the simplest counterexample, until none refutes.
    fn simplify(&mut self) {
        let mut last = None;
        while let Some(best) = self.with(Verdict::Refuted).into_iter().next() {
            if last.replace(best.clone()).as_ref() == Some(&best) {
                return;
            }
            let mut simpler = Vec::new();
            for (index, range) in self.ranges.iter().enumerate() {
                let x = &best[index];
                let close = (0..16).map(|k| {
                    let reach = x / RBig::from(1 << k);
                    range.nearest(RBig::simplest_in(x - &reach, x + &reach))
                });
                for value in range.simple().into_iter().take(16).chain(close) {
                    if complexity(&value) < complexity(x) {
                        simpler.push([&best[..index], &[value], &best[index + 1..]].concat());
                    }
                }
            }
            self.quick_verdict(simpler);
        }
    }

    /// Judges in full the simplest point of each verdict, the worst, and the unsettled.
    fn report(self) -> Result<Searched> {
        use Verdict::*;
        let simplest = [Refuted, Undefined, Infinite, Consistent, Holds]
            .map(|v| self.with(v).into_iter().next());
        let resolution = |f: &Finding| f.outcome.as_ref().map_or(0.0, |d| d.resolution);
        let coarsest = self.valid().filter(|(_, finding)| finding.verdict() <= Consistent);
        let coarsest = coarsest.max_by(|x, y| resolution(x.1).total_cmp(&resolution(y.1)));
        let by_badness = self.ranked(Finding::badness);
        let verdict_at = |point: &Coordinates| self.seen[point].as_ref().map(Finding::verdict);
        let worst = by_badness.iter().find(|point| verdict_at(point) == Some(Refuted));
        let mut notable: Vec<&Coordinates> = Vec::new();
        let worst = worst.or(by_badness.first());
        for point in simplest.iter().flatten().chain(worst).chain(coarsest.map(|(point, _)| point))
        {
            notable.extend((!notable.contains(&point)).then_some(point));
        }
        let findings = notable.par_iter().map(|point| self.in_full(point));
        let mut findings = findings.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        let mut retried = 0;
        for point in by_badness.iter().filter(|point| !notable.contains(point)) {
            let so_far = findings.iter().map(Finding::verdict).max().unwrap_or_default();
            // Only a point that could worsen a verdict of `holds` or `consistent` matters.
            let matters = |scouted: &&Finding| so_far < scouted.verdict() && so_far <= Consistent;
            let Some(scouted) = self.seen[point].as_ref().filter(matters) else { continue };
            if scouted.verdict() > Inconclusive {
                continue;
            }
            let mut finding = scouted.clone();
            if retried < MOST_RETRIED {
                finding = self.in_full(point)?;
            } else if scouted.verdict() == Inconclusive {
                let why =
                    format!("the search leaves over {MOST_RETRIED} points that need long work");
                finding.outcome =
                    Err(Error::out_of_reach(why + "; list values with `let` instead"));
            }
            retried += 1;
            findings.push(finding);
        }
        let tried = self.valid().count();
        Ok(Searched { findings, tried, skipped: self.seen.len() - tried, ..Searched::default() })
    }
}
