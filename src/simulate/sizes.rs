//! Draws of the size, given the latent mean.

use super::compile::Program;
use super::lanes::{Column, WHOLE, each, splat};
use super::machine::{Layout, Machine};
use super::stream::{Stream, with_generator};
use super::ties::at_atoms;
use crate::Result;
use crate::lang::{Expr, Vars};
use crate::model::Model;
use crate::model::old::{Count, Size};
use fearless_simd::{dispatch, prelude::*};
use std::iter::repeat_n;

pub struct Sizes {
    /// For each part of the mixture: its weight, its shift and two parameters of its count.
    pub program: Program,
    /// Each part's count, unless it is always 0.
    counts: Vec<Option<Count>>,
    /// Every subject's size, if they are fixed.
    listed: Vec<f64>,
    pub depend_on_a: bool,
}

impl Sizes {
    pub fn new(model: &Model, discrete: Vars) -> Result<Self> {
        let size = &model.size;
        let (mut roots, mut counts, mut listed) = (Vec::<Expr>::new(), Vec::new(), Vec::new());
        match size {
            Size::Fixed(groups) => {
                listed.extend(
                    groups.iter().flat_map(|&(n, times)| repeat_n(n as f64, times as usize)),
                );
            }
            Size::Random(parts) => {
                for part in parts {
                    let parameters = part.count.parameters().into_iter().cycle().take(2);
                    roots.extend(
                        [part.weight.clone(), part.shift.clone()]
                            .into_iter()
                            .chain(parameters)
                            .map(|e| at_atoms(&e, model)),
                    );
                    counts.push((!part.is_plain()).then(|| part.count.clone()));
                }
            }
        }
        Ok(Self {
            program: Program::new(&roots, discrete)?,
            counts,
            listed,
            depend_on_a: size.depends_on_a(),
        })
    }

    /// Writes the fixed sizes of a tile, and returns whether sizes are fixed.
    pub fn list(&self, layout: Layout, tile: u64, out: &mut Column) -> bool {
        let Some(from_tile) = self.listed.get((tile * layout.depth()) as usize..) else {
            return false;
        };
        let from_tile = from_tile.iter().cycle();
        out.chunks_mut(layout.abreast).zip(from_tile).for_each(|(places, &n)| places.fill(n));
        !self.listed.is_empty()
    }

    /// Draws random sizes, once `machine` has run the program. Every part of a mixture is drawn
    /// everywhere, and then one is chosen.
    pub fn draw(&self, machine: &Machine, stream: &mut Stream, out: &mut Column) {
        self.draw_part(0, machine, stream, out);
        if self.counts.len() == 1 {
            return;
        }
        let (mut left, mut other) = (Column::ZERO, Column::ZERO);
        stream.uniform(&mut left);
        for part in 1..self.counts.len() {
            self.draw_part(part, machine, stream, &mut other);
            let passed = machine.output(4 * (part - 1));
            dispatch!(stream.level, simd => {
                each!(simd, left, (u = left, weight = passed) => u - weight);
                each!(simd, out, (n = out, k = other, u = left) => u.simd_gt(0.0).select(k, n));
            });
        }
    }

    fn draw_part(&self, part: usize, machine: &Machine, stream: &mut Stream, out: &mut Column) {
        let [shift, x, y] = [1, 2, 3].map(|i| machine.output(4 * part + i));
        match &self.counts[part] {
            None => out.fill(0.0),
            Some(Count::Uniform { .. }) => with_generator!(stream, |simd, random| {
                each!(simd, out, (top = x) => (random.uniform() * (top + 1.0)).floor())
            }),
            Some(Count::Hypergeometric { .. } | Count::Typed { .. }) => out.fill(f64::NAN),
            Some(Count::Poisson { .. }) => stream.poisson(x, out),
            Some(Count::Binomial { .. }) => stream.binomial(x, y, out),
            Some(Count::NegBinomial { .. }) => stream.negative_binomial(x, y, out),
        }
        // A shift that depends on `a` is whole only up to rounding.
        dispatch!(stream.level, simd => each!(simd, out, (count = out, shift = shift) => {
            let n = count + ((shift + WHOLE) - WHOLE);
            n.simd_ge(0.0).select(n, splat(simd, f64::INFINITY))
        }));
    }
}
