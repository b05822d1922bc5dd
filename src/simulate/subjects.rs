//! Draws of whole subjects: `a`, then `N`, then `Y`, then `S2`, subject to the model's condition.

use super::compile::{Program, SUBJECT};
use super::lanes::{Column, WIDTH, each};
use super::machine::{Layout, Machine};
use super::prior::{Blur, Prior};
use super::sizes::Sizes;
use super::spread::{self, Split};
use super::stream::{Stream, with_generator};
use super::ties::at_atoms;
use crate::Result;
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::old::Law;
use crate::model::{Family, Model};
use crate::number::Op;
use fearless_simd::{Level, dispatch, prelude::*};
use std::ops::Range;
use std::sync::OnceLock;

/// The model, ready to be drawn from.
pub struct Population<'a> {
    model: &'a Model,
    pub prior: Prior,
    sizes: Sizes,
    /// The family's parameter, if it has one.
    parameter: f64,
    /// The law of a gamma observation, if its shape lets it be tabulated. Built when first needed.
    observation: OnceLock<Option<Prior>>,
    /// The condition, and how many of the variables come before it can be judged.
    given: Option<(Program, usize)>,
    /// The variables whose laws have no density.
    pub discrete: Vars,
}

/// How many variables must be drawn to reach all of `vars`.
pub fn stages(vars: Vars) -> usize {
    SUBJECT.iter().rposition(|&var| vars.meets(var)).map_or(0, |last| last + 1)
}

/// Writes out what the model settles: `m`, and data that are functions of other variables.
pub fn specialise(e: &Expr, model: &Model) -> Expr {
    let [a, n, y, _] = SUBJECT.map(Expr::from);
    let divide = |x: Expr, y: Expr| x.binary(Op::Div, y);
    let settled = e.rewrite(|e| match (e.head(), &model.family) {
        (Head::Var(Var::M), _) => Some((model.m as i64).into()),
        (Head::Var(Var::S2), Family::Bernoulli) => Some(divide(&y * (&n - &y), &n * (&n - 1))),
        (Head::Var(Var::S2), Family::Constant) => Some(divide(0.into(), &n * (&n - 1))),
        (Head::Var(Var::Y), Family::Constant) => Some(&n * &a),
        (Head::Op(Op::Div), Family::Constant) if e.args() == [y.clone(), n.clone()] => {
            Some(n.if_else(&a, Expr::undefined()))
        }
        _ => None,
    });
    at_atoms(&settled, model)
}

impl<'a> Population<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let mut discrete = Vars::from(Var::N);
        if model.prior.is_discrete() {
            discrete = discrete | Var::A;
        }
        if model.family.total().is_some() {
            discrete = discrete | Var::Y | Var::S2;
        }
        let parameter = match &model.family {
            Family::Normal { sd: x }
            | Family::Gamma { shape: x }
            | Family::NegBinomial { r: x } => x.constant(),
            _ => 0.0,
        };
        let event = specialise(&model.given, model);
        let judged = match stages(event.vars()) {
            3 if model.family == Family::Uniform => 4, // `S2` comes with `Y`.
            judged => judged,
        };
        let given = (!event.is(1)).then(|| Program::new(&[event], discrete)).transpose()?;
        let given = given.map(|program| (program, judged));
        let (prior, sizes) =
            (Prior::new(&model.prior, &model.family)?, Sizes::new(model, discrete)?);
        Ok(Self { model, prior, sizes, parameter, observation: OnceLock::new(), given, discrete })
    }

    /// Whether drawing the first `stages` variables takes time in proportion to the size.
    pub fn draws_observations(&self, stages: usize) -> bool {
        let stages = stages.max(self.given.as_ref().map_or(0, |given| given.1));
        match self.model.family {
            Family::Uniform => stages >= 3,
            Family::Normal { .. } => false,
            _ => stages == 4,
        }
    }

    /// The places at which draws are too close together for doubles to tell them apart.
    pub fn blurs(&self) -> Vec<Blur> {
        let mut blurs = self.prior.blurs();
        if let Family::Gamma { .. } = self.model.family {
            let at = f64::MIN_POSITIVE;
            blurs.push(Blur {
                var: Var::Y,
                at: [at, 2.0 * at],
                mass: libm::pow(at, self.parameter),
            });
        }
        blurs
    }
}

/// All that decides the draws to come, so that a copy repeats them.
#[derive(Clone)]
pub struct Position {
    /// One for each variable, so that none depends on which later ones are drawn.
    streams: [Stream; 4],
    /// Subjects that have been drawn, and the places of those that meet the condition.
    candidates: Vec<Column>,
    accepted: Vec<usize>,
}

/// One thread's supply of subjects.
pub struct Source<'a> {
    population: &'a Population<'a>,
    /// How many of the variables are wanted.
    stages: usize,
    pub position: Position,
    sizes: Machine<'a>,
    given: Option<(Machine<'a>, usize)>,
    natural: Option<Machine<'a>>,
    /// Whether the condition has been undefined for some subject.
    pub is_condition_undefined: bool,
}

impl<'a> Source<'a> {
    pub fn new(population: &'a Population, stages: usize, level: Level) -> Self {
        let machine = |program| Machine::new(program, level);
        let given = population.given.as_ref().map(|(program, stages)| (machine(program), *stages));
        let candidates = vec![Column::ZERO; if given.is_some() { SUBJECT.len() } else { 0 }];
        let streams = [(); 4].map(|()| Stream::new(level, 0, 0));
        Self {
            population,
            stages,
            position: Position { streams, candidates, accepted: Vec::new() },
            sizes: machine(&population.sizes.program),
            given,
            natural: population.prior.to_mean().map(machine),
            is_condition_undefined: false,
        }
    }

    /// Moves to the start of the streams that `key` names.
    pub fn seek(&mut self, key: u128) {
        for (stream, number) in self.position.streams.iter_mut().zip(0..) {
            *stream = Stream::new(stream.level, key, number);
        }
        self.position.accepted.clear();
        self.is_condition_undefined = false;
    }

    /// Draws the next tile, which is number `tile` of its batch.
    pub fn draw(&mut self, layout: Layout, tile: u64, out: &mut [Column]) {
        let Some(&(_, judged)) = self.given.as_ref() else {
            return self.draw_stages(0..self.stages, Some((layout, tile)), out);
        };
        let mut filled = 0;
        while filled < WIDTH {
            while self.position.accepted.is_empty() {
                self.sift();
            }
            let Position { candidates, accepted, .. } = &mut self.position;
            let taken = accepted.len().min(WIDTH - filled);
            let places = &accepted[accepted.len() - taken..];
            for (out, column) in out[..judged].iter_mut().zip(&*candidates) {
                out[filled..].iter_mut().zip(places).for_each(|(x, &place)| *x = column[place]);
            }
            accepted.truncate(accepted.len() - taken);
            filled += taken;
        }
        self.draw_stages(judged..self.stages, None, out);
    }

    /// The mean size in a column of subjects, whether or not they meet the condition.
    pub fn mean_size(&mut self) -> f64 {
        let mut subjects = [Column::ZERO; 4];
        let layout = Layout { m: self.population.model.m, abreast: 1 };
        self.draw_stages(0..2, Some((layout, 0)), &mut subjects);
        subjects[1].iter().sum::<f64>() / WIDTH as f64
    }

    /// Draws a column of candidates, and counts those that meet the condition.
    pub fn sift(&mut self) -> usize {
        let Some((mut given, judged)) = self.given.take() else { return WIDTH };
        let mut candidates = std::mem::take(&mut self.position.candidates);
        self.draw_stages(0..judged, None, &mut candidates);
        given.run_subjects(&candidates[..judged]);
        let (accepted, mut count) = (&mut self.position.accepted, 0);
        accepted.resize(WIDTH, 0);
        for (place, truth) in given.output(0).iter().enumerate() {
            accepted[count] = place;
            count += usize::from(*truth != 0.0);
            self.is_condition_undefined |= truth.is_nan();
        }
        accepted.truncate(count);
        (self.given, self.position.candidates) = (Some((given, judged)), candidates);
        count
    }

    fn draw_stages(
        &mut self,
        stages: Range<usize>,
        tile: Option<(Layout, u64)>,
        out: &mut [Column],
    ) {
        let Ok(out) = <&mut [Column; 4]>::try_from(out) else { return };
        let Population { prior, sizes, .. } = self.population;
        for stage in stages {
            let stream = &mut self.position.streams[stage];
            match SUBJECT[stage] {
                Var::A => prior.draw(stream, self.natural.as_mut(), &mut out[0]),
                Var::N
                    if tile.is_some_and(|(layout, tile)| sizes.list(layout, tile, &mut out[1])) => {
                }
                Var::N => {
                    self.sizes.run_subjects(&out[..usize::from(sizes.depend_on_a)]);
                    sizes.draw(&self.sizes, stream, &mut out[1]);
                }
                Var::Y => self.population.draw_total(stream, out),
                _ => self.population.draw_variance(stream, out),
            }
        }
    }
}

impl Population<'_> {
    fn draw_total(&self, stream: &mut Stream, subjects: &mut [Column; 4]) {
        let (k, [a, n, y, scratch]) = (self.parameter, &mut *subjects);
        match self.model.family {
            Family::Bernoulli => stream.binomial(n, a, y),
            Family::Poisson => {
                dispatch!(stream.level, simd => each!(simd, scratch, (a = a, n = n) => a * n));
                stream.poisson(scratch, y);
            }
            Family::Normal { .. } => with_generator!(stream, |simd, random| {
                random.normals(y);
                each!(simd, y, (z = y, a = a, n = n) => a * n + n.sqrt() * k * z)
            }),
            Family::Gamma { .. } => {
                dispatch!(stream.level, simd => each!(simd, scratch, (n = n) => n * k));
                stream.gamma(scratch, y);
                dispatch!(stream.level, simd => each!(simd, y, (x = y, a = a) => x * (a / k)));
            }
            Family::NegBinomial { .. } => {
                let mut odds = Column::ZERO;
                dispatch!(stream.level, simd => {
                    each!(simd, scratch, (n = n) => n * k);
                    each!(simd, odds, (a = a) => a / k);
                });
                stream.negative_binomial(scratch, &odds, y);
            }
            Family::Uniform => spread::uniform(stream, subjects),
            Family::Constant => {}
        }
    }

    fn draw_variance(&self, stream: &mut Stream, [_, n, y, s2]: &mut [Column; 4]) {
        let k = self.parameter;
        let split = match self.model.family {
            Family::Poisson => Split { shape: None, is_count: true },
            Family::NegBinomial { .. } => Split { shape: Some(k), is_count: true },
            Family::Gamma { ref shape } => {
                // Below this shape, all of a subject's observations could underflow together.
                let law =
                    || (k >= 0.1).then(|| Law::Gamma { shape: shape.clone(), rate: 1.into() });
                match self.observation.get_or_init(|| Prior::new(&law()?, &Family::Constant).ok()) {
                    Some(law) => return spread::rescaled(stream, law, n, y, s2),
                    None => Split { shape: Some(k), is_count: false },
                }
            }
            Family::Normal { .. } => return spread::normal(stream, k, n, s2),
            // Drawn with the total, or a function of it.
            Family::Uniform | Family::Bernoulli | Family::Constant => return,
        };
        split.draw(stream, n, y, s2);
    }
}
