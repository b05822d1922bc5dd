//! Integration from values alone, with a cautious estimate of the error.
//!
//! Each panel has a Clenshaw-Curtis rule, which reuses its points when its degree doubles, and
//! which sees a step however near it is to an end. The error is taken to be several times the last
//! four Chebyshev coefficients, with no credit for their decay, so that it also covers kinks.

use super::{Closed, Function, Input, closed, guide, undefined};
use crate::number::{Ball, Op, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use foldhash::HashMap;
use std::f64::consts::PI;

/// Each panel's error may be this share of the integral of |f|.
const TOLERANCE: f64 = 3e-14;
const DEGREES: std::ops::RangeInclusive<usize> = 8..=64;
const MOST_PANELS: usize = 5000;

struct Panel {
    lo: f64,
    hi: f64,
    degree: usize,
    /// With the radius that comes from the values' own.
    value: Ball,
    /// About the integral of |f|.
    mass: Ball,
    /// Unknown if a value is.
    error: Ball,
    /// Whether the coefficients fall fast enough for a higher degree to pay.
    is_smooth: bool,
    is_settled: bool,
}

struct Sampler<'a, T> {
    f: &'a Function<'a, T>,
    work: &'a Work,
    known: HashMap<u64, Result<Ball>>,
}

/// The integral of `f` between `ends`, where `None` is infinite. The radius is an estimate.
/// The first panels follow the features of `guide` and of `f`.
pub fn integrate<T: Rounded>(
    f: &Function<T>,
    ends: [Option<&T>; 2],
    guide: Option<&Function<T>>,
    work: &Work,
) -> Result<T> {
    let guides = guide.into_iter().chain([f]).map(|f| Closed::skeleton(f)).collect();
    let cuts = guide::cuts(guides, ends.map(|end| end.map(T::to_f64)), work)?;
    let mut sampler = Sampler { f, work, known: HashMap::default() };
    let first = cuts.windows(2).map(|pair| sampler.panel(pair[0], pair[1], *DEGREES.start()));
    let mut panels: Vec<Panel> = first.collect::<Result<_>>()?;
    let n = cuts.len() - 1;
    // For each end, the outermost cut and the one before it.
    let mut edges = [[cuts[0], cuts[1]], [cuts[n], cuts[n - 1]]];
    loop {
        let mass = sampler.refine(&mut panels, [edges[0][0], edges[1][0]])?;
        let (count, mut beyond) = (panels.len(), Ball::ZERO);
        for (end, [edge, inner]) in ends.into_iter().zip(&mut edges) {
            if let Some(end) = end {
                let height = sampler.height_beside(*edge, *inner)?;
                beyond += end.sub(&T::float(*edge)).to_ball().upper() * height * Ball::float(2.0);
                continue;
            }
            let (tail, reach) = sampler.tail(*edge, *inner, mass)?;
            beyond += tail;
            if reach != 0.0 {
                (*inner, *edge) = (*edge, *edge + reach);
                panels.push(sampler.panel(edge.min(*inner), edge.max(*inner), *DEGREES.start())?);
            }
        }
        if panels.len() == count {
            let error: Ball = panels.iter().map(|panel| panel.error).sum();
            let total =
                panels.iter().map(|panel| panel.value).sum::<Ball>().widen(&(error + beyond));
            return total.is_known().then(|| T::from_ball(&total)).ok_or_else(unsettled);
        }
    }
}

fn unsettled() -> Error {
    Error::out_of_reach("an integral does not settle: it may be infinite")
}

impl<T: Rounded> Sampler<'_, T> {
    /// f at `x`. An inner sum or integral is not worked out for a branch that is not taken.
    fn evaluate(&self, x: &T) -> Result<Ball> {
        let Function { tape, inputs } = self.f;
        self.work.spend(2 * closed::cost(tape) * closed::scale::<T>())?;
        let outline = inputs.iter().map(|input| match input {
            Input::Variable => x.clone(),
            Input::Constant(constant) => constant.clone(),
            Input::Nested(_) => T::from_ball(&Ball::UNKNOWN),
        });
        let mut slots: Vec<T> = outline.collect();
        tape.run(&mut slots);
        let mut needed = vec![false; slots.len()];
        needed[tape.outputs[0]] = true;
        for (i, &(op, args)) in tape.steps.iter().enumerate().rev() {
            let taken = match slots[args[0]].sign().filter(|_| op == Op::If) {
                Some(sign) => [args[if sign.is_eq() { 2 } else { 1 }]; 3],
                None => args,
            };
            if needed[inputs.len() + i] {
                taken.iter().for_each(|&arg| needed[arg] = true);
            }
        }
        let mut failure = None;
        for (i, input) in inputs.iter().enumerate() {
            if let (Input::Nested(inner), true) = (input, needed[i]) {
                match inner(x) {
                    Ok(value) => slots[i] = value,
                    Err(error) => _ = failure.get_or_insert(error),
                }
            }
        }
        match (tape.run(&mut slots).to_ball(), failure) {
            (value, _) if value.is_undefined() => Err(undefined()),
            (value, Some(error)) if !value.is_known() => Err(error),
            (value, _) => Ok(value),
        }
    }

    fn at(&mut self, x: Ball) -> Result<Ball> {
        let key = x.to_f64().to_bits();
        if !self.known.contains_key(&key) {
            self.known.insert(key, self.evaluate(&T::from_ball(&x)));
        }
        self.known[&key].clone()
    }

    fn height(&mut self, x: f64) -> Result<Ball> {
        Ok(self.at(Ball::float(x))?.upper())
    }

    /// |f| at a finite end, or else just inside it.
    fn height_beside(&mut self, edge: f64, inner: f64) -> Result<Ball> {
        let inside = edge + (edge.abs() * 1e-15).copysign(inner - edge);
        match self.height(edge) {
            Ok(height) if height.is_known() => Ok(height),
            _ if edge == 0.0 => Ok(Ball::ZERO),
            _ => self.height(inside),
        }
    }

    fn panel(&mut self, lo: f64, hi: f64, degree: usize) -> Result<Panel> {
        let [left, right, half] = [lo, hi, 0.5].map(Ball::float);
        let (centre, radius) = ((left + right) * half, (right - left) * half);
        let cosines: Vec<f64> =
            (0..2 * degree).map(|j| libm::sin(PI * (0.5 - j as f64 / degree as f64))).collect();
        let mut values = Vec::with_capacity(degree + 1);
        let mut is_first_gap = true;
        for (j, &cosine) in cosines[..=degree].iter().enumerate() {
            let node = centre + radius * Ball::new(cosine, cosine.abs() * f64::EPSILON);
            values.push(
                match self.at(if j == 0 {
                    right
                } else if j == degree {
                    left
                } else {
                    node
                }) {
                    // One point without a value is not a stretch.
                    Err(Error::Undefined(_)) if std::mem::take(&mut is_first_gap) => Ball::UNKNOWN,
                    value => value?,
                },
            );
        }
        let (zero, error) = (Ball::ZERO, Ball::UNKNOWN);
        let blank = Panel {
            lo,
            hi,
            degree,
            value: zero,
            mass: zero,
            error,
            is_smooth: false,
            is_settled: false,
        };
        let most = values.iter().map(Ball::upper).fold(zero, Ball::larger);
        if values.iter().filter(|value| !value.is_known()).count() > degree / 2
            && !is_narrow(lo, hi)
        {
            return Err(Error::out_of_reach(
                "an integrand cannot be computed on part of its range",
            ));
        } else if !most.is_known() || most.is_zero() {
            let is_smooth = most.is_zero() && degree < *DEGREES.end() && !is_narrow(lo, hi);
            return Ok(Panel { error: most, is_smooth, ..blank });
        }
        let shares: Vec<f64> = values.iter().map(|&value| (value / most).to_f64()).collect();
        let mut noises: Vec<f64> =
            values.iter().map(|value| (value.radius() / most).to_f64()).collect();
        let coefficient = |k: usize| {
            let halved = |j: usize| if j.is_multiple_of(degree) { 0.5 } else { 1.0 };
            let terms = (0..=degree).map(|j| halved(j) * shares[j] * cosines[j * k % (2 * degree)]);
            halved(k) * 2.0 / degree as f64 * terms.sum::<f64>()
        };
        let block = |last: usize| (last - 3..=last).map(|k| coefficient(k).abs()).sum::<f64>();
        let area =
            (0..=degree).rev().step_by(2).map(|k| 2.0 * coefficient(k) / (1.0 - (k * k) as f64));
        let mean = |sizes: &[f64]| sizes.iter().map(|x| x.abs()).sum::<f64>() / degree as f64;
        let (last, scale) = (block(degree), most * radius);
        let value = Ball::new(area.sum(), PI * mean(&noises) + 16.0 * f64::EPSILON * mean(&shares));
        noises.sort_by(f64::total_cmp);
        Ok(Panel {
            value: value * scale,
            mass: Ball::float(mean(&shares)) * scale,
            error: (Ball::float(2.0 * last) * scale).upper(),
            is_smooth: degree == *DEGREES.start() || last < 0.02 * block(degree / 2 + 2),
            is_settled: last < 2.0 * noises[degree / 2] + 4.0 * f64::EPSILON,
            ..blank
        })
    }

    /// Improves the worst panel until all are good enough, and returns the integral of |f|.
    fn refine(&mut self, panels: &mut Vec<Panel>, range: [f64; 2]) -> Result<Ball> {
        loop {
            self.work.spend(2 * panels.len() as u64)?;
            let mass: Ball = panels.iter().map(|panel| panel.mass).sum();
            let (mut worst, mut error) = (None, mass * Ball::float(TOLERANCE));
            for (i, panel) in panels.iter().enumerate().filter(|(_, panel)| !panel.is_settled) {
                if panel.error.exceeds(&error) {
                    (worst, error) = (Some(i), panel.error);
                }
            }
            // Nothing but zeros is believed only after a closer look.
            let coarse = || {
                panels
                    .iter()
                    .position(|panel| panel.is_smooth && !panel.is_settled && mass.is_zero())
            };
            let Some(i) = worst.or_else(coarse) else { return Ok(mass) };
            let Panel { lo, hi, degree, is_smooth, .. } = panels[i];
            if panels.len() > MOST_PANELS {
                return Err(unsettled());
            } else if is_narrow(lo, hi) {
                let error = self.singularity(lo, hi, range)?;
                let zero = Ball::ZERO;
                panels[i] = Panel { value: zero, mass: zero, error, is_settled: true, ..panels[i] };
            } else if is_smooth && degree < *DEGREES.end() {
                panels[i] = self.panel(lo, hi, 2 * degree)?;
            } else {
                panels[i] = self.panel(lo, lo.midpoint(hi), *DEGREES.start())?;
                panels.push(self.panel(lo.midpoint(hi), hi, *DEGREES.start())?);
            }
        }
    }

    /// The size of the integral over a narrow panel, from the power law that f follows near it.
    fn singularity(&mut self, lo: f64, hi: f64, [first, last]: [f64; 2]) -> Result<Ball> {
        const NEAR: f64 = 16.0;
        const FAR: f64 = 65536.0;
        let (width, mut height) = (hi - lo, None);
        for (edge, step) in [(lo, -width), (hi, width)] {
            if (first..=last).contains(&(edge + FAR * step)) {
                let [near, far] =
                    [self.height(edge + NEAR * step)?, self.height(edge + FAR * step)?];
                let rise = if far.is_zero() { 0.0 } else { near.log2_upper() - far.log2_upper() };
                let power = (rise / libm::log2(FAR / NEAR)).max(0.0);
                if power > 0.92 {
                    return Err(unsettled());
                }
                let share = Ball::float(2.0 * libm::pow(NEAR + 1.0, power) / (1.0 - power));
                *height.get_or_insert(Ball::ZERO) += near * share;
            }
        }
        Ok((height.ok_or_else(unsettled)? * Ball::float(width)).upper())
    }

    /// The size of the integral beyond `edge`, or else how much farther to go.
    fn tail(&mut self, edge: f64, inner: f64, mass: Ball) -> Result<(Ball, f64)> {
        let (outer, middle) = (self.height(edge)?, self.height(edge.midpoint(inner))?);
        let (width, fall) = (edge - inner, middle.log2_upper() - outer.log2_upper());
        let tail = outer * Ball::float(4.0 * width.abs() / fall.clamp(0.1, 8.0));
        let excess = tail.log2_upper() - (mass * Ball::float(TOLERANCE)).log2_upper();
        // What has underflowed even a ball cannot be seen to fall.
        if outer.log2_upper() < -1e14 {
            return Ok((outer, 0.0));
        } else if fall > 0.1 && excess < 0.0 {
            return Ok((tail.upper(), 0.0));
        } else if edge.abs() > 1e18 || !outer.is_known() {
            return Err(unsettled());
        }
        // Inner sums can cost much more farther out, so go little beyond what seems needed.
        let widths = if fall > 0.1 { (0.6 * (excess + 2.0) / fall).clamp(0.25, 2.0) } else { 2.0 };
        Ok((Ball::ZERO, widths * width))
    }
}

/// Whether a panel is too narrow for its nodes to be told apart.
fn is_narrow(lo: f64, hi: f64) -> bool {
    hi - lo < 3e-14 * lo.abs().max(hi.abs()).max(1.0)
}
