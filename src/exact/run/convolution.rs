//! Ratios as fractions: the law of the denominators, by convolution over the subjects.

use super::Runner;
use super::table::MassPoint;
use crate::Result;
use crate::exact::plan::multisets;
use crate::lang::Expr;
use crate::lang::{Ratio, Step};
use crate::number::{Ball, Op, Rational, Real, common_denominator};
use dashu_base::{BitTest, DivRem, Gcd, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use foldhash::HashMap;

/// Weights, over a common denominator, on the values of the denominators packed into one integer.
#[derive(Clone)]
struct PackedLaw {
    weights: HashMap<UBig, IBig>,
    divisor: UBig,
}

/// The fractions as whole numbers over their least common denominator.
fn on_lattice<'a>(values: impl Iterator<Item = &'a Rational> + Clone) -> Option<(Vec<IBig>, UBig)> {
    let divisor =
        common_denominator(values.clone().map(Rational::as_ratio).collect::<Option<Vec<_>>>()?);
    Some((
        values
            .filter_map(Rational::as_ratio)
            .map(|x| x.numerator() * (&divisor / x.denominator()))
            .collect(),
        divisor,
    ))
}

impl PackedLaw {
    fn new<'a>(keys: &[UBig], weights: impl Iterator<Item = &'a Rational> + Clone) -> Option<Self> {
        let (whole, divisor) = on_lattice(weights)?;
        let mut measure = Self { weights: HashMap::default(), divisor };
        for (key, weight) in keys.iter().zip(whole).filter(|(_, weight)| !weight.is_zero()) {
            *measure.weights.entry(key.clone()).or_default() += weight;
        }
        Some(measure)
    }

    fn convolve(&self, other: &Self) -> Self {
        let mut weights: HashMap<UBig, IBig> = HashMap::default();
        for (x, p) in &self.weights {
            for (y, q) in &other.weights {
                *weights.entry(x + y).or_default() += p * q;
            }
        }
        Self { weights, divisor: &self.divisor * &other.divisor }
    }
}

impl Runner<'_, Rational> {
    pub(super) fn convolve(&self, ratio: &Ratio) -> Result<Rational> {
        let is_endless = |series: &Expr| matches!(series.as_step(), Some(Step::Series(_)));
        if ratio
            .strips
            .iter()
            .flat_map(|strip| strip.columns.concat())
            .any(|series| is_endless(&series))
        {
            return Ok(Rational::Unknown);
        }
        let cells = self
            .cells(ratio, &|series, each| {
                let Some(Step::Sum(sum)) = series.as_step() else { return Ok(Ball::UNKNOWN) };
                self.finite_terms(sum, None, each).map(|()| Ball::ZERO)
            })?
            .cells;
        let counts = |blocks: &Vec<usize>| {
            blocks.iter().all(|&block| cells.iter().any(|cell| !cell.blocks[block].is_zero()))
        };
        let partitions: Vec<_> =
            ratio.partitions.iter().filter(|(_, blocks)| counts(blocks)).collect();
        let Some(most_busy) = partitions.iter().map(|(_, blocks)| blocks.len() as u64).max() else {
            return Ok(Rational::float(0.0));
        };
        let Some((keys, digits)) = pack(&cells, ratio.m) else { return Ok(Rational::Unknown) };
        let block =
            |block: usize| PackedLaw::new(&keys, cells.iter().map(move |cell| &cell.blocks[block]));
        let Some(one) = PackedLaw::new(&keys, cells.iter().map(|cell| &cell.chance)) else {
            return Ok(Rational::Unknown);
        };
        self.work.spend(cost(&one, ratio.m, partitions.len()))?;

        let mut idle = PackedLaw {
            weights: [(UBig::ZERO, IBig::ONE)].into_iter().collect(),
            divisor: UBig::ONE,
        };
        (0..ratio.m - most_busy).for_each(|_| idle = idle.convolve(&one));
        let mut total = Rational::float(0.0);
        for (alike, busy) in partitions {
            let measure = (busy.len() as u64..most_busy)
                .fold(idle.clone(), |measure, _| measure.convolve(&one));
            let Some(measure) = busy
                .iter()
                .try_fold(measure, |measure, &index| Some(measure.convolve(&block(index)?)))
            else {
                return Ok(Rational::Unknown);
            };
            let mut terms: Vec<_> = measure.weights.into_iter().collect();
            terms.sort();
            let mut sum = super::series::PairwiseSum::default();
            for (mut key, weight) in terms {
                let mut term = Rational::Value(weight.into());
                for (Digit { radix, unit }, (power, _)) in digits.iter().zip(&ratio.denominators) {
                    let (rest, digit) = key.div_rem(radix);
                    term = term.div(
                        &Rational::Value(RBig::from_parts(digit.into(), unit.clone()))
                            .binary(Op::Pow, &power.constant()),
                    );
                    key = rest;
                }
                self.work.spend(3 * term.cost())?;
                sum.push(term);
            }
            let ways = ratio.ways::<Rational>(*alike, busy.len());
            total =
                total.add(&sum.total().mul(&ways).div(&Rational::Value(measure.divisor.into())));
        }
        Ok(total)
    }
}

/// One denominator within a packed integer. It counts in steps of 1/`unit`.
struct Digit {
    radix: UBig,
    unit: UBig,
}

/// Each cell's shares as the digits of one integer.
fn pack(cells: &[MassPoint<Rational>], m: u64) -> Option<(Vec<UBig>, Vec<Digit>)> {
    let (mut keys, mut digits, mut place) = (vec![UBig::ZERO; cells.len()], Vec::new(), UBig::ONE);
    for index in 0..cells.first()?.shares.len() {
        let (shares, unit) = on_lattice(cells.iter().map(|cell| &cell.shares[index]))?;
        let radix = shares.iter().max()?.unsigned_abs() * m + 1u8;
        keys.iter_mut().zip(shares).for_each(|(key, share)| *key += share.unsigned_abs() * &place);
        place *= &radix;
        digits.push(Digit { radix, unit });
    }
    Some((keys, digits))
}

/// The steps of m convolutions, and of adding up a fraction for each value that they reach.
fn cost(one: &PackedLaw, m: u64, partitions: usize) -> u64 {
    let (keys, m) = (one.weights.keys(), m as f64);
    let least = keys.clone().min().cloned().unwrap_or_default();
    let gaps: Vec<UBig> = keys.map(|key| key - &least).filter(|gap| !gap.is_zero()).collect();
    let pitch = gaps.iter().cloned().reduce(|x, y| x.gcd(y));
    let span =
        pitch.zip(gaps.iter().max()).map_or(0.0, |(pitch, gap)| (gap / pitch).to_f64().value());
    let multisets = multisets(m as u64, gaps.len() + 1);
    let states = multisets.min(m * span + 1.0);
    let words = m * one.divisor.bit_len() as f64 / 64.0;
    // Consecutive denominators share most of their factors; scattered ones share none.
    let bits_each =
        if states < multisets { 3.0 } else { 2.0 * (least.bit_len() as f64 + libm::log2(m)) };
    let sum_words = states * bits_each / 64.0;
    (m * states * (gaps.len() + 1) as f64 * (4.0 + words / 4.0)
        + partitions as f64 * sum_words * sum_words) as u64
}
