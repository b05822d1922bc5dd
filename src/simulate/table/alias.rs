//! A table from which nearly every draw of a mixture takes one random word and one look-up.
//!
//! Each panel is cut into strips. The part of a strip below the lower bound is a plain rectangle.
//! Only in the thin cap above it is the density evaluated, and a rejection starts again within
//! the same component, so no component's normalising constant is needed.

use super::chart::{Zone, beside};
use super::cover::{CoverPanel, DensityCover};
use crate::simulate::draw::stream::{Stream, with_generator};
use crate::simulate::program::lanes::{
    Column, LANES, Places, WIDTH, load, one_to_two, store, to_bits,
};
use fearless_simd::{dispatch, prelude::*, u64x8};
use rand::RngExt;

/// Strips are added until the caps would hold this share of the draws.
const CAPS: f64 = 0.003;
const FEWEST_SLOTS: usize = 64;
const MOST_SLOTS: usize = 4096;

/// One part of a mixture.
pub enum MixturePart {
    Atom(f64),
    Density(DensityCover),
}

/// A uniform law from `start` to `start + width`. If `start` is NaN it stands instead for the
/// caps of the component whose number is `width`.
#[derive(Clone, Copy)]
struct Slab {
    start: f64,
    width: f64,
}

/// Walker's alias table. In each slot, a number from 1 up to 2 falls on one side of the threshold,
/// and its distance from there places it within that side's block.
#[derive(Default)]
struct AliasSlots {
    thresholds: Vec<f64>,
    /// Above and below each threshold in turn, with widths for each unit of that distance.
    sides: Vec<Slab>,
}

/// The part of a strip between the bounds, whose heights are logarithms.
struct Wedge {
    chart: usize,
    lo: f64,
    hi: f64,
    top: f64,
    /// The lower bound as a share of the upper.
    floor: f64,
}

/// What it takes to finish a draw that fell in one of a density's caps.
struct Component {
    cover: DensityCover,
    caps: Vec<Wedge>,
    first_block: usize,
    /// Choices by area, and the caps' share of the whole.
    among_caps: GuideTable,
    among_blocks: GuideTable,
    in_caps: f64,
}

/// A choice in proportion to weights, by a guided search of their running totals.
struct GuideTable {
    totals: Vec<f64>,
    /// Where the search starts, for each equal share of the whole.
    guide: Vec<u32>,
}

impl GuideTable {
    fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut total = 0.0;
        let totals: Vec<f64> = weights
            .map(|weight| {
                total += weight;
                total
            })
            .collect();
        let (step, mut start) = (total / totals.len() as f64, 0);
        let guide = (0..totals.len()).map(|i| {
            start += totals[start..].iter().take_while(|&&below| below < step * i as f64).count();
            start as u32
        });
        Self { guide: guide.collect(), totals }
    }

    fn total(&self) -> f64 {
        self.totals.last().copied().unwrap_or(0.0)
    }

    fn pick(&self, u: f64) -> usize {
        let (last, goal) = (self.totals.len() - 1, u * self.total());
        let start = self.guide[(u * self.guide.len() as f64) as usize] as usize;
        start + self.totals[start..last].iter().take_while(|&&total| total <= goal).count()
    }
}

pub struct AliasTable {
    slots: AliasSlots,
    /// Each block with its chance.
    blocks: Vec<(Slab, f64)>,
    components: Vec<Component>,
}

impl AliasTable {
    /// The table of a mixture, whose weights need not sum to 1.
    pub fn new(pieces: Vec<(f64, MixturePart)>) -> Self {
        // The caps are least if each panel has strips in proportion to this.
        let need = |weight: f64, cover: &DensityCover, panel: &CoverPanel| {
            (weight * libm::exp(panel.log_area - cover.log_area) * panel.tilt()).sqrt()
        };
        let total: f64 = pieces.iter().map(|piece| piece.0).sum();
        let (mut needs, mut least) = (0.0, pieces.len());
        for (weight, piece) in &pieces {
            if let MixturePart::Density(cover) = piece {
                needs += cover.panels.iter().map(|p| need(weight / total, cover, p)).sum::<f64>();
                least += cover.panels.len();
            }
        }
        let wanted = ((needs * needs / CAPS) as usize).clamp(FEWEST_SLOTS, MOST_SLOTS);
        let slots = wanted.max(least + least / 2).next_power_of_two();
        let spare = (slots - least) as f64 / needs.max(1e-9);
        let mut table =
            Self { slots: AliasSlots::default(), blocks: Vec::new(), components: Vec::new() };
        for (weight, piece) in pieces {
            let weight = weight / total;
            match piece {
                MixturePart::Atom(start) => table.blocks.push((Slab { start, width: 0.0 }, weight)),
                MixturePart::Density(cover) => {
                    let strips =
                        cover.panels.iter().map(|p| 1 + (need(weight, &cover, p) * spare) as usize);
                    let strips = strips.collect();
                    table.add(weight, cover, strips);
                }
            }
        }
        table.slots = alias(&table.blocks);
        table
    }

    fn add(&mut self, weight: f64, cover: DensityCover, strips: Vec<usize>) {
        let (first, mut caps, mut areas) = (self.blocks.len(), Vec::new(), Vec::new());
        for (panel, strips) in cover.panels.iter().zip(strips) {
            let (chart, step) = (&cover.charts[panel.chart], (panel.hi - panel.lo) / strips as f64);
            let edge = |i: usize| if i == strips { panel.hi } else { panel.lo + step * i as f64 };
            // Heights alone could overflow.
            let log_unit = libm::log(step) - cover.log_area;
            for (lo, hi) in (0..strips).map(|i| (edge(i), edge(i + 1))) {
                let [bottom, top] = panel.bounds(lo, hi);
                let area = libm::exp(top + log_unit) * ((hi - lo) / step);
                if area > 0.0 {
                    let (floor, start) = (libm::exp(bottom - top).min(1.0), chart.point(lo));
                    let width =
                        if chart.zone == Zone::Middle { chart.point(hi) - start } else { 0.0 };
                    self.blocks.push((Slab { start, width }, area * floor));
                    areas.push(area * (1.0 - floor));
                    caps.push(Wedge { chart: panel.chart, lo, hi, top, floor });
                }
            }
        }
        let among_caps = GuideTable::new(areas.into_iter());
        let among_blocks = GuideTable::new(self.blocks[first..].iter().map(|(_, area)| *area));
        let total = among_caps.total() + among_blocks.total();
        let marker = Slab { start: f64::NAN, width: self.components.len() as f64 };
        self.blocks.push((marker, among_caps.total()));
        self.blocks[first..].iter_mut().for_each(|(_, area)| *area *= weight / total);
        let in_caps = among_caps.total() / total;
        self.components.push(Component {
            cover,
            caps,
            first_block: first,
            among_caps,
            among_blocks,
            in_caps,
        });
    }

    /// About the share of the draws between `x` and `y`.
    pub fn share_between(&self, x: f64, y: f64) -> f64 {
        let (from, to) = (x.min(y), x.max(y));
        let share = |&(Slab { start, width }, chance): &(Slab, f64)| {
            let (lo, hi) = (start + width.min(0.0), start + width.max(0.0));
            match lo <= to && from <= hi {
                true if lo < hi => chance * (hi.min(to) - lo.max(from)) / (hi - lo),
                true => chance,
                false => 0.0,
            }
        };
        self.blocks.iter().map(share).sum()
    }

    /// The nearest values to each anchor, and the share of the draws that are rounded to them.
    pub fn blurs(&self) -> impl Iterator<Item = ([f64; 2], f64)> {
        let charts = self.components.iter().flat_map(|component| &component.cover.charts);
        let places = charts.filter(|c| c.zone == Zone::Middle).map(|c| beside(c.anchor, c.sign));
        places.map(|at| (at, self.share_between(at[0], at[1])))
    }

    pub fn draw(&self, stream: &mut Stream, out: &mut Column) {
        let AliasSlots { thresholds, sides } = &self.slots;
        let (bits, mut numbers) = (thresholds.len().ilog2(), [[0; LANES]; WIDTH / LANES]);
        let (thresholds, mut passed) = (&thresholds[..], Column::ZERO);
        // The look-ups have loops of their own, in which many wait on memory at once.
        with_generator!(
            stream,
            |_simd, random| for (i, numbers) in numbers.iter_mut().enumerate() {
                let word = random.bits();
                (word >> (64 - bits)).store_array(numbers);
                store(one_to_two(word << bits), out, i);
            }
        );
        for (threshold, &slot) in passed.iter_mut().zip(numbers.as_flattened()) {
            *threshold = thresholds[slot as usize];
        }
        dispatch!(stream.level, simd => for (i, numbers) in numbers.iter_mut().enumerate() {
            let distance = load(simd, out, i) - load(simd, &passed, i);
            ((u64x8::load_array_ref(simd, numbers) << 1) | (to_bits(distance) >> 63)).store_array(numbers);
            store(distance, out, i);
        });
        let (numbers, sides) = (numbers.as_flattened(), &sides[..]);
        for (x, &number) in out.iter_mut().zip(numbers) {
            let Slab { start, width } = sides[number as usize];
            *x = start + width * *x;
        }
        Places::missing(stream.level, out).for_each(|place| {
            let component = sides[numbers[place] as usize].width as usize;
            out[place] = self.finish(&self.components[component], stream);
        });
    }

    /// Proposes a point of the caps, and after that points of the whole component.
    fn finish(&self, component: &Component, stream: &mut Stream) -> f64 {
        loop {
            let [which, across, up]: [f64; 3] = stream.scalar.random();
            let cap = &component.caps[component.among_caps.pick(which)];
            let (chart, x) =
                (&component.cover.charts[cap.chart], cap.lo + (cap.hi - cap.lo) * across);
            if cap.floor + (1.0 - cap.floor) * up
                < libm::exp(chart.at(x, &mut stream.scratch) - cap.top)
            {
                return chart.point(x);
            }
            let [kind, which, across]: [f64; 3] = stream.scalar.random();
            if kind >= component.in_caps {
                let (block, _) =
                    self.blocks[component.first_block + component.among_blocks.pick(which)];
                return block.start + block.width * across;
            }
        }
    }
}

/// Shares the blocks' chances among a power of two of equal slots, by the alias method.
fn alias(blocks: &[(Slab, f64)]) -> AliasSlots {
    let len = blocks.len().next_power_of_two().max(2);
    let mut left: Vec<f64> = blocks.iter().map(|(_, chance)| chance * len as f64).collect();
    left.resize(len, 0.0);
    let side = |index: usize, length: f64| {
        let Slab { start, width } = blocks[index.min(blocks.len() - 1)].0;
        Slab { start, width: if start.is_nan() || length == 0.0 { width } else { width / length } }
    };
    let (mut small, mut large): (Vec<usize>, Vec<usize>) = (0..len).partition(|&i| left[i] < 1.0);
    let mut slots = AliasSlots::default();
    while let Some(own) = small.pop().or_else(|| large.pop()) {
        // Whatever has no partner fills its slot, up to rounding.
        let other = large.last().copied().filter(|_| left[own] < 1.0);
        let threshold = if other.is_some() { 1.0 + left[own] } else { 2.0 };
        let sides = [side(other.unwrap_or(own), 2.0 - threshold), side(own, 1.0 - threshold)];
        slots.thresholds.push(threshold);
        slots.sides.extend(sides);
        if let Some(other) = other {
            left[other] -= 2.0 - threshold;
            if left[other] < 1.0 {
                small.extend(large.pop());
            }
        }
    }
    slots
}
