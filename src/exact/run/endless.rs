//! Endless series, block by block until the rest can be bounded. See `docs/mathematics/enclosures.md`.

use super::series::PairwiseSum;
use super::{Binding, Body, Env, Runner, stride};
use crate::exact::Rigour;
use crate::exact::integrate::{Univariate, series_tail, supremum};
use crate::lang::Series;
use crate::number::{Ball, Real, Rounded};
use crate::{Error, Result};

/// Past so many terms for each bit of precision, blocks cost less than single terms do.
const TERMS_PER_BIT: i64 = 8;
/// A closed form is given so many terms to settle into its asymptotic form.
const SETTLING: i64 = 300;
/// How many terms are taken in the hope of a bound, and how many to bring down one that is known.
const PATIENCE: i64 = 2000;
const MOST_TERMS: i64 = 100_000;

/// A series, part of the way through.
struct Walk<'a, T> {
    runner: &'a Runner<'a, T>,
    series: &'a Series,
    env: Env<'a, T>,
    /// The terms from `lo` up to `to` have been handed over, and their magnitudes add up to `size`.
    lo: i64,
    to: i64,
    size: Ball,
    /// The sum of the envelope up to `covered_to`.
    covered: PairwiseSum<T>,
    covered_to: i64,
    /// The magnitudes of the terms, and of the envelope, in the last block and in the one before.
    term_blocks: [Ball; 2],
    envelope_blocks: [Ball; 2],
}

impl<T: Rounded> Runner<'_, T> {
    /// Hands over the terms of an endless series until the rest is negligible, and bounds that.
    /// If `may_merge`, a long run of terms may be handed over as one.
    pub(super) fn endless_terms(
        &self,
        series: &Series,
        env: Env<T>,
        may_merge: bool,
        each: &mut dyn FnMut(T),
    ) -> Result<Ball> {
        let (var, lo) = (series.var, self.integer(&series.lo, env)?);
        let tapes = [Some(&series.term), series.ratio.as_ref()]
            .map(|e| e.filter(|e| !e.has_step_in(var)).map(|e| self.tape(e, var.into())));
        // A proved bound on the tail costs far more than a rough sum does.
        let is_rough = self.aim < T::precision() && series.total.is_some();
        let tapes = tapes.map(|tape| tape.filter(|_| !is_rough));
        let closed = |i: usize| tapes[i].as_ref().map(|tape| self.function(tape, var, env));
        let (term, ratio) = (closed(0).transpose()?, closed(1).transpose()?);
        let needs_proof = self.rigour == Rigour::Proof;
        let may_stride = may_merge && !needs_proof && series.smooth_from.is_some();
        let (mut walk, mut may_jump) = (Walk::new(self, series, env, lo), may_merge);
        while walk.to < 1 << 52 {
            let before = self.work.left();
            let is_stride = may_stride && (term.is_none() || !may_jump) && walk.can_stride();
            if is_stride { walk.stride(each) } else { walk.step(each, may_merge) }?;
            let length = walk.to - lo;
            if !walk.size.is_known() {
                return Ok(Ball::UNKNOWN);
            }
            if let Some(term) = &term {
                // A bound costs more than a few terms, so it waits until it may suffice.
                let is_fading = walk.is_negligible(walk.term_blocks[0].scale2(-walk.bits() / 2));
                let is_early = may_jump && !is_fading && !walk.term_blocks[1].is_zero();
                let tail = if is_early { None } else { walk.own_tail(term)? };
                if let Some(tail) = tail.filter(|tail| walk.is_negligible(*tail)) {
                    return Ok(tail);
                }
                if length > TERMS_PER_BIT * i64::from(T::precision())
                    && std::mem::take(&mut may_jump)
                    && let Some(rest) = self.by_blocks((&series.term, var), walk.to, None, env)?
                {
                    each(rest);
                    return Ok(Ball::ZERO);
                }
                if length < SETTLING
                    || (is_stride || length < MOST_TERMS) && (tail.is_some() || !is_fading)
                {
                    continue;
                }
            } else if walk.size.is_zero() && series.smooth_from.is_some_and(|from| walk.to <= from)
            {
                continue;
            }
            self.work.spend(2000)?;
            let largest = ratio.as_ref().and_then(|ratio| supremum(ratio, walk.to as u64));
            if largest.is_none() && needs_proof && (length > PATIENCE || ratio.is_none()) {
                break;
            } else if let Some(tail) = walk.tail_by_envelope(largest)? {
                return Ok(tail);
            } else if !may_stride {
                self.work.require(walk.blocks_to_go() * (before - self.work.left()))?;
            }
        }
        Err(no_bound())
    }
}

fn no_bound() -> Error {
    Error::out_of_reach("no bound was found for the tail of a sum")
}

impl<'a, T: Rounded> Walk<'a, T> {
    fn new(runner: &'a Runner<'a, T>, series: &'a Series, env: Env<'a, T>, lo: i64) -> Self {
        let (size, covered, blocks) = (Ball::ZERO, PairwiseSum::default(), [Ball::ZERO; 2]);
        let (term_blocks, envelope_blocks) = (blocks, blocks);
        Self {
            runner,
            series,
            env,
            lo,
            to: lo,
            size,
            covered,
            covered_to: lo,
            term_blocks,
            envelope_blocks,
        }
    }

    fn bits(&self) -> i64 {
        self.runner.bits.min(T::precision()).into()
    }

    /// What may be left out. While every term has been 0, that is next to nothing.
    fn tolerance(&self) -> Ball {
        if self.size.is_zero() {
            Ball::ONE.scale2(-40 * self.bits())
        } else {
            self.size.scale2(-self.bits())
        }
    }

    fn is_negligible(&self, tail: Ball) -> bool {
        !tail.exceeds(&self.tolerance())
    }

    fn note(&mut self, to: i64, size: Ball) {
        (self.to, self.size, self.term_blocks) =
            (to, self.size + size, [size, self.term_blocks[0]]);
    }

    fn note_envelope(&mut self, size: Ball) {
        (self.covered_to, self.envelope_blocks) = (self.to, [size, self.envelope_blocks[0]]);
    }

    /// Takes a third as many terms again. Those that are not merged are kept, at a price.
    fn step(&mut self, each: &mut dyn FnMut(T), may_merge: bool) -> Result<()> {
        let (range, mut size) = (self.to..self.to + 12.max((self.to - self.lo) / 3), Ball::ZERO);
        if !may_merge {
            self.runner.reserve_terms(&range)?;
        }
        self.runner.terms(
            (&self.series.term, self.series.var),
            range.clone(),
            self.env,
            &mut |term| {
                size += term.to_ball().upper();
                each(term);
            },
        )?;
        self.note(range.end, size);
        Ok(())
    }

    fn can_stride(&self) -> bool {
        let is_smooth = self.series.smooth_from.is_some_and(|from| self.to >= from);
        is_smooth && self.to >= self.lo + 4 * stride::FINEST
    }

    /// Takes up to as many terms again, from a few of them.
    fn stride(&mut self, each: &mut dyn FnMut(T)) -> Result<()> {
        let (Series { var, term, envelope, .. }, outer) = (self.series, self.env);
        self.cover()?;
        let mut bodies = [term, envelope].map(|e| Body::new(self.runner, e, (*var).into()));
        let mut at = |n: i64| {
            let binding = Binding { var: *var, value: &T::float(n as f64), outer };
            let [term, envelope] = bodies.each_mut().map(|body| body.value(Some(&binding)));
            Ok([term?, envelope?])
        };
        let length = 1 << (self.to - self.lo).ilog2();
        let total =
            if self.series.total.is_some() { self.total()?.to_ball() } else { Ball::UNKNOWN };
        let [terms, envelopes] = stride::sum(&mut at, self.to, length, &total, self.runner.bits)?;
        self.runner.estimated_if(true);
        self.note(self.to + length, terms.to_ball().upper());
        self.note_envelope(envelopes.to_ball().upper());
        self.covered.push(envelopes);
        each(terms);
        Ok(())
    }

    /// A proved bound on the rest of a term in closed form.
    fn own_tail(&self, term: &Univariate<T>) -> Result<Option<Ball>> {
        let (runner, Series { term: e, var, .. }) = (self.runner, self.series);
        let Ok(from) = self.to.try_into() else { return Ok(None) };
        match series_tail(term, from, runner.work) {
            // The bound cannot see that what is undefined has weight 0.
            Err(Error::Undefined(_))
                if runner.terms((e, *var), self.to..self.to + 1, self.env, &mut drop)? =>
            {
                Ok(None)
            }
            tail => tail,
        }
    }

    /// The sum of the whole envelope.
    fn total(&self) -> Result<T> {
        match self.runner.value(self.series.total.as_ref().ok_or_else(no_bound)?, self.env) {
            Err(Error::Infinite(_)) => {
                Err(Error::out_of_reach("the tail of a sum is too heavy to bound"))
            }
            total => total,
        }
    }

    /// Sums the envelope as far as the terms have gone.
    fn cover(&mut self) -> Result<()> {
        let (range, mut size) = (self.covered_to..self.to, Ball::ZERO);
        if !range.is_empty() {
            self.runner.terms(
                (&self.series.envelope, self.series.var),
                range,
                self.env,
                &mut |term| {
                    size += term.to_ball().upper();
                    self.covered.push(term);
                },
            )?;
            self.note_envelope(size);
        }
        Ok(())
    }

    /// The size of the rest, if it is time to stop. `largest` bounds |term| / envelope from here on.
    fn tail_by_envelope(&mut self, largest: Option<Ball>) -> Result<Option<Ball>> {
        if largest.is_some_and(|largest| largest.is_zero()) {
            return Ok(largest);
        }
        let total = self.total()?;
        self.cover()?;
        let left = Some(total.sub(&self.covered.total()).to_ball())
            .filter(Ball::is_known)
            .ok_or_else(no_bound)?;
        // Once the envelope is spent, its own rounding sets the bound, and more terms cannot lower it.
        let (is_spent, needs_proof) = (left.lower().is_zero(), self.runner.rigour == Rigour::Proof);
        if let Some(bound) = largest.map(|largest| (largest * left).upper())
            && (self.is_negligible(bound)
                || is_spent && (needs_proof || self.is_negligible(bound.scale2(-12))))
        {
            return Ok(Some(bound));
        }
        let is_halving = |[last, before]: [Ball; 2]| !last.scale2(1).exceeds(&before);
        if needs_proof
            || !is_spent
            || !is_halving(self.term_blocks)
            || !is_halving(self.envelope_blocks)
        {
            return Ok(None);
        }
        // Blocks that go on halving add up to the last one. Terms that are 0 or tiny may yet revive,
        // so the envelope counts too, at the height that the terms have had and at least at 1.
        let typical = Some((self.size / total.to_ball()).upper()).filter(Ball::is_known);
        let height = largest.unwrap_or(typical.unwrap_or(Ball::ONE).larger(Ball::ONE));
        let rest = self.term_blocks[0] + height * self.envelope_blocks[0];
        let is_done = self.is_negligible(rest)
            || self.to - self.lo > PATIENCE && self.is_negligible(self.term_blocks[0]);
        self.runner.estimated_if(is_done);
        Ok(is_done.then(|| rest.scale2(2).larger(self.tolerance()).upper()))
    }

    /// A low guess at how many blocks like the last one a slow tail of the envelope still needs:
    /// a quarter of what it would take at its present rate of decay.
    fn blocks_to_go(&self) -> u64 {
        let (Ok(total), [last, before]) = (self.total(), self.envelope_blocks) else { return 0 };
        let left = total.sub(&self.covered.total()).to_ball();
        let gained = total.to_ball().log2_upper() - left.log2_upper();
        let rate = (left + last).log2_upper() - left.log2_upper();
        let needed = (-libm::log2(left.spread())).min(self.bits() as f64 - gained);
        // The bulk is behind, and this is neither a steep fall nor the valley before another mode.
        let is_slow = gained > 7.0 && before.exceeds(&last) && last.scale2(1).exceeds(&before);
        if is_slow && rate > 0.02 { (needed / rate / 4.0) as u64 } else { 0 }
    }
}
