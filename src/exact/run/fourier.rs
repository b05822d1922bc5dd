//! The density of a sum of independent terms, from their characteristic functions.
//!
//! The terms are tilted by exp(θ × term) until the point lies among the sum's likely values, which keeps
//! relative accuracy in light tails. The tilted density is a Fourier series on a window that holds
//! all of its mass. Points near each other share a tilt and its series.

use super::contour::{exp, log1p};
use crate::exact::integrate::gauss_rule;
use crate::lang::Tape;
use crate::number::{Ball, Op, Real};
use crate::work::Work;
use crate::{Error, Result};
use foldhash::HashMap;
use nalgebra::Complex;
use std::f64::consts::TAU;

/// A weight of exp(−this) of the largest counts for nothing.
const NEGLIGIBLE: f64 = 44.0;
const MOST_FREQUENCIES: usize = 1 << 13;

/// Part of one term's law: its density and its value along the real line.
pub struct TermPiece {
    pub tape: Tape,
    /// `None` is the variable.
    pub inputs: Vec<Option<Ball>>,
    pub log_weight: f64,
}

#[derive(Clone, Copy)]
struct Abscissa {
    u: f64,
    value: f64,
    /// The logarithm of the tilted weight, and its rounding error.
    log: f64,
    noise: f64,
}

type Segment<'a> = (&'a TermPiece, [Abscissa; 2]);

impl TermPiece {
    fn node(&self, u: f64, tilt: f64) -> Option<Abscissa> {
        let mut slots = self.inputs.iter().map(|x| x.unwrap_or(Ball::float(u))).collect();
        let weight = *self.tape.run(&mut slots);
        let value = slots[self.tape.outputs[1]].to_f64();
        let log = weight.mid().unary(Op::Log).to_f64() + self.log_weight + tilt * value;
        let noise = weight.spread() + 4.0 * f64::EPSILON * (log.abs() + (tilt * value).abs());
        log.is_finite().then_some(Abscissa { u, value, log, noise })
    }

    /// Nodes that integrate the weight, of which `top` is the largest logarithm, against a wave.
    fn rule(
        &self,
        span: [f64; 2],
        [tilt, top, frequency]: [f64; 3],
        nodes: &mut Vec<(f64, f64)>,
        work: &Work,
    ) -> Result<()> {
        let gauss = |[lo, hi]: [f64; 2]| {
            work.spend(16 * (60 + 6 * self.tape.steps.len() as u64))?;
            let (mut own, mut wave, mut noise) = (Vec::new(), Complex::new(0.0, 0.0), 0.0);
            for (x, weight) in gauss_rule::<Ball>(16).iter() {
                for x in [-x.to_f64(), x.to_f64()] {
                    let node = self
                        .node(lo.midpoint(hi) + x * (hi - lo) / 2.0, tilt)
                        .ok_or_else(refusal)?;
                    let weight = libm::exp(node.log - top) * weight.to_f64() * (hi - lo) / 2.0;
                    wave += exp(Complex::new(0.0, frequency * node.value)) * weight;
                    noise += weight
                        * (node.noise
                            + 4.0 * f64::EPSILON * (1.0 + (frequency * node.value).abs()));
                    own.push((node.value, weight));
                }
            }
            Ok((own, wave, noise))
        };
        let mut open = vec![(span, gauss(span)?)];
        while let Some(([lo, hi], (own, wave, noise))) = open.pop() {
            let halves = [[lo, lo.midpoint(hi)], [lo.midpoint(hi), hi]];
            let [left, right] = [gauss(halves[0])?, gauss(halves[1])?];
            if (left.1 + right.1 - wave).l1_norm() <= 2.0 * noise + 1e-18 * (span[1] - span[0]) {
                nodes.extend(own);
            } else {
                open.extend(halves.into_iter().zip([left, right]));
            }
        }
        Ok(())
    }
}

fn refusal() -> Error {
    Error::out_of_reach("the characteristic function of a sum in it could not be inverted")
}

/// Panels on which the tilted weight varies mildly or is negligible, and its largest logarithm.
/// There are none if it has no finite mass.
fn panels<'a>(
    pieces: &'a [TermPiece],
    tilt: f64,
    work: &Work,
) -> Result<Option<(Vec<Segment<'a>>, f64)>> {
    let (mut open, mut ends) = (Vec::<Segment>::new(), f64::NEG_INFINITY);
    for piece in pieces {
        work.spend(10_000)?;
        let nodes: Vec<Abscissa> =
            (-15..=15).filter_map(|k| piece.node(libm::sinh(f64::from(k) * 0.48), tilt)).collect();
        ends = nodes
            .first()
            .into_iter()
            .chain(nodes.last())
            .fold(ends, |most, node| node.log.max(most));
        open.extend(nodes.windows(2).map(|pair| (piece, [pair[0], pair[1]])));
    }
    loop {
        let height = |(_, [lo, hi]): &Segment| lo.log.max(hi.log);
        let top = open.iter().map(height).fold(f64::NEG_INFINITY, f64::max);
        let is_steep = |panel @ (_, [lo, hi]): &Segment| {
            height(panel) > top - NEGLIGIBLE && (hi.u - lo.u > 2.0 || (hi.log - lo.log).abs() > 6.0)
        };
        if ends >= top {
            return Ok(None);
        }
        let (steep, mild): (Vec<_>, Vec<_>) = open.into_iter().partition(is_steep);
        if steep.is_empty() {
            return Ok((ends < top - NEGLIGIBLE).then_some((mild, top)));
        }
        open = mild;
        for (piece, [lo, hi]) in steep {
            work.spend(500)?;
            let Some(mid) =
                piece.node(lo.u.midpoint(hi.u), tilt).filter(|mid| lo.u < mid.u && mid.u < hi.u)
            else {
                return Ok(None);
            };
            open.extend([(piece, [lo, mid]), (piece, [mid, hi])]);
        }
    }
}

/// One tilted term as a discrete law, about its mean.
struct Discrete {
    nodes: Vec<(f64, f64)>,
    log_mass: f64,
    mean: f64,
    /// The mean width of a panel, below which the density has no features.
    grain: f64,
}

fn discretise(
    pieces: &[TermPiece],
    tilt: f64,
    frequency: f64,
    work: &Work,
) -> Result<Option<Discrete>> {
    let Some((panels, top)) = panels(pieces, tilt, work)? else { return Ok(None) };
    let (mut nodes, mut grain) = (Vec::new(), 0.0);
    for (piece, [lo, hi]) in
        panels.iter().filter(|(_, [lo, hi])| lo.log.max(hi.log) > top - NEGLIGIBLE)
    {
        let before = nodes.len();
        piece.rule([lo.u, hi.u], [tilt, top, frequency], &mut nodes, work)?;
        grain +=
            (hi.value - lo.value).abs() * nodes[before..].iter().map(|node| node.1).sum::<f64>();
    }
    let mass: f64 = nodes.iter().map(|node| node.1).sum();
    let mean = nodes.iter().map(|(x, weight)| x * weight).sum::<f64>() / mass;
    nodes.iter_mut().for_each(|node| *node = (node.0 - mean, node.1 / mass));
    Ok(Some(Discrete { nodes, log_mass: top + libm::log(mass), mean, grain: grain / mass }))
}

/// The sum under one tilt.
#[derive(Clone, Copy, Default)]
struct TiltedSum {
    tilt: f64,
    /// The cumulant function at the tilt.
    log_mass: f64,
    mean: f64,
    sd: f64,
    /// How far the window reaches below the mean and above it.
    reach: [f64; 2],
    grain: f64,
}

/// A sum of independent terms, with what has been worked out about it.
#[derive(Default)]
pub struct IndependentSum {
    /// Each term, and its number of copies.
    pub terms: Vec<(f64, Vec<TermPiece>)>,
    tilts: HashMap<u64, Option<TiltedSum>>,
    series: HashMap<(u64, usize), Vec<Complex<f64>>>,
}

impl IndependentSum {
    fn tilted(&mut self, tilt: f64, work: &Work) -> Result<Option<TiltedSum>> {
        if let Some(known) = self.tilts.get(&tilt.to_bits()) {
            return Ok(*known);
        }
        self.tilts.insert(tilt.to_bits(), None);
        let (mut sum, mut terms) = (TiltedSum { tilt, ..TiltedSum::default() }, Vec::new());
        for (n, pieces) in &self.terms {
            let Some(term) = discretise(pieces, tilt, 0.0, work)? else { return Ok(None) };
            let variance: f64 = term.nodes.iter().map(|(x, weight)| x * x * weight).sum();
            (sum.log_mass, sum.mean) = (sum.log_mass + n * term.log_mass, sum.mean + n * term.mean);
            (sum.sd, sum.grain) = (sum.sd.hypot((n * variance).sqrt()), sum.grain.max(term.grain));
            work.spend(400 * term.nodes.len() as u64)?;
            terms.push((n, term.nodes));
        }
        // Chernoff's bound at the best of several rates.
        let reach = |rate: f64| {
            let growth = |nodes: &[(f64, f64)]| {
                libm::log(nodes.iter().map(|(x, w)| w * libm::exp(rate * x)).sum())
            };
            (terms.iter().map(|(n, nodes)| *n * growth(nodes)).sum::<f64>() + NEGLIGIBLE - 6.0)
                / rate.abs()
        };
        let rates = || (-14..8).map(|k| libm::exp2(f64::from(k)) / sum.sd);
        sum.reach = [-1.0, 1.0]
            .map(|side| rates().map(|rate| reach(side * rate)).fold(f64::INFINITY, f64::min));
        self.tilts.insert(tilt.to_bits(), Some(sum));
        Ok(Some(sum))
    }

    /// The characteristic function about the mean, at the window's first `count` frequencies.
    fn series(&mut self, sum: &TiltedSum, count: usize, work: &Work) -> Result<&[Complex<f64>]> {
        let (key, step) = ((sum.tilt.to_bits(), count), TAU / (sum.reach[0] + sum.reach[1]));
        if !self.series.contains_key(&key) {
            let (mut logs, mut shift) = (vec![Complex::new(0.0, 0.0); count], -sum.mean);
            for (n, pieces) in &self.terms {
                let term =
                    discretise(pieces, sum.tilt, step * count as f64, work)?.ok_or_else(refusal)?;
                work.spend((count * (term.nodes.len() / 2 + 20)) as u64)?;
                // Each wave less 1, which keeps the digits that a high power of their mean needs.
                let turn = |x: f64| {
                    Complex::new(-2.0 * libm::sin(step * x / 2.0).powi(2), libm::sin(step * x))
                };
                let mut waves: Vec<_> =
                    term.nodes.iter().map(|&(x, w)| (Complex::new(0.0, 0.0), turn(x), w)).collect();
                for log in &mut logs {
                    let mut mean = Complex::new(0.0, 0.0);
                    for (wave, turn, weight) in &mut waves {
                        *wave += *turn + *wave * *turn;
                        mean += *wave * *weight;
                    }
                    *log += log1p(mean) * *n;
                }
                shift += n * term.mean;
            }
            let at = |(k, log): (usize, &Complex<f64>)| {
                exp(log + Complex::new(0.0, shift * step * (k + 1) as f64))
            };
            self.series.insert(key, logs.iter().enumerate().map(at).collect());
        }
        Ok(&self.series[&key])
    }

    /// A bound on the chance that the sum lies `distance` from its mean: some term must go its share of that.
    fn far_chance(&self, distance: f64, mean: f64, work: &Work) -> Result<f64> {
        let (m, mut chance) = (self.terms.iter().map(|term| term.0).sum::<f64>(), 0.0);
        for (n, pieces) in &self.terms {
            let is_far = |node: &Abscissa| (m * node.value - mean).abs() >= distance;
            let (panels, _) = panels(pieces, 0.0, work)?.ok_or_else(refusal)?;
            let far = panels.iter().map(|panel| panel.1).filter(|ends| ends.iter().any(is_far));
            chance +=
                n * far.map(|[lo, hi]| (hi.u - lo.u) * libm::exp(lo.log.max(hi.log))).sum::<f64>();
        }
        Ok(chance)
    }

    /// The density at `x`. The radius is an estimate.
    pub fn density(&mut self, x: f64, bits: u32, work: &Work) -> Result<Ball> {
        /// Beyond a chance of exp(−this), the density is only bounded.
        const FARTHEST: f64 = 250.0;
        let m: f64 = self.terms.iter().map(|term| term.0).sum();
        let plain = self
            .tilted(0.0, work)?
            .filter(|sum| sum.log_mass.abs() < 1e-10 * m)
            .ok_or_else(refusal)?;
        let exponent = |sum: &TiltedSum| sum.log_mass - plain.log_mass - sum.tilt * x;
        let (mut sum, side) = (plain, (x - plain.mean).signum());
        while exponent(&sum) > -FARTHEST {
            let mut next = None;
            for stride in [3.0, 1.5, 0.7, 0.3] {
                let found = self.tilted(sum.tilt + side * stride / sum.sd, work)?;
                next = found.filter(|next| next.sd < 3.0 * sum.sd);
                if next.is_some() {
                    break;
                }
            }
            work.spend(50)?;

            let Some(next) = next.filter(|next| exponent(next) < exponent(&sum)) else { break };
            sum = next;
        }
        let distance = (x - plain.mean).abs() + plain.sd;
        let is_heavy = sum.tilt == 0.0 && plain.reach[0] + plain.reach[1] > 60.0 * plain.sd;
        if is_heavy {
            let side = (plain.reach[1] - plain.reach[0]).signum();
            let chance = if distance > 100.0 * plain.sd {
                self.far_chance(distance, plain.mean, work)?
            } else {
                1.0
            };
            if chance < 1e-17 {
                return Ok(Ball::new(0.0, (chance / distance).max(f64::MIN_POSITIVE)));
            }
            // No tilt leads into a heavy tail. One that leads away shortens the window.
            sum = self
                .tilted(-side * libm::exp2(1.0 - libm::floor(libm::log2(distance))), work)?
                .unwrap_or(plain);
        }
        let (period, offset) = (sum.reach[0] + sum.reach[1], x - sum.mean);
        let rounding =
            4.0 * f64::EPSILON * (m + sum.log_mass.abs() + (sum.tilt * x).abs() + x.abs() / sum.sd);
        let factor = Ball::new(exponent(&sum), rounding).unary(Op::Exp) / Ball::float(period);
        if exponent(&sum) <= -FARTHEST || offset < -sum.reach[0] || offset > sum.reach[1] {
            let bound = if exponent(&sum) <= -FARTHEST { period / sum.sd } else { f64::EPSILON };
            return Ok(Ball::new(0.0, bound) * factor.upper());
        }
        // Frequencies up to the grain's show any lattice that the terms nearly lie on.
        let least =
            if is_heavy && distance > 8.0 * plain.sd { 0.0 } else { period / sum.grain / 2.0 };
        let mut count = (least as usize).clamp(64, 2 * MOST_FREQUENCIES).next_power_of_two();
        let most = (4 * count).clamp(MOST_FREQUENCIES / 4, MOST_FREQUENCIES);
        let tolerance = libm::exp2(-f64::from(bits.clamp(20, 43)));
        while count <= most {
            work.spend(30 * count as u64)?;
            let series = self.series(&sum, count, work)?;
            let wave = |k: usize| {
                (series[k] * exp(Complex::new(0.0, -TAU * offset / period * (k + 1) as f64))).re
            };
            let waves: Vec<f64> = (0..count).map(wave).collect();
            // A smooth cut-off converges wherever the density is smooth, whatever it is elsewhere.
            let filtered = |n: usize| {
                (0..n)
                    .map(|k| waves[k] * libm::erfc(12.0 * (k + 1) as f64 / n as f64 - 6.0))
                    .sum::<f64>()
            };
            let size = |part: &[Complex<f64>]| 2.0 * part.iter().map(|c| c.l1_norm()).sum::<f64>();
            let (noise, rest) =
                (4.0 * f64::EPSILON * (1.0 + size(series)), size(&series[count * 3 / 4..]));
            let (value, error) = if rest < noise {
                (2.0 * waves.iter().sum::<f64>(), rest)
            } else {
                (filtered(count), (filtered(count) - filtered(count / 2)).abs())
            };
            if error < 8.0 * noise + tolerance * (1.0 + value) || count == most {
                return Ok(factor * Ball::new(1.0 + value, error + noise));
            }
            count *= 2;
        }
        Err(refusal())
    }
}
