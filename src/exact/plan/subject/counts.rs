//! Sums over a count. They stand outside the expectation over the other variables.

use super::eliminate::{at, has_children, vars_of};
use super::fresh;
use super::pieces::Piece;
use crate::Result;
use crate::exact::Rigour;
use crate::exact::plan::Planner;
use crate::exact::poly::{
    Factors, Poly, as_choice, factors, is_defined_everywhere, linear, product, settle,
};
use crate::lang::{Counting, Expr, FiniteSum, Head, Law, Range, Series, Step, Var, Vars};
use crate::model::Variable;
use crate::number::{Interval, Op};
use foldhash::HashMap;

/// A comparison that a count this large has not settled is left alone.
const FAR: f64 = 1e7;
/// A sum of so few terms is written out.
const FEW: i64 = 6;

/// A sum over one piece of a variable's law.
pub struct DiscreteSum<'a> {
    var: Var,
    piece: &'a Piece,
    /// The variables whose expectation is taken inside the sum.
    rest: &'a [Variable],
    /// The least and greatest values, whatever those variables are.
    pub lo: Expr,
    hi: Option<Expr>,
    /// The chance of the variable's value, between those ends.
    mass: Expr,
}

impl Planner<'_> {
    /// The sum over a piece that is a law of counts, or an atom at a whole number.
    pub fn discrete_sum<'a>(
        &self,
        var: Var,
        piece: &'a Piece,
        rest: &'a [Variable],
    ) -> Option<DiscreteSum<'a>> {
        let Piece { weight, base, within, shift, .. } = piece;
        let k = Expr::from(var) - shift;
        let whole = |x: &Expr, sign: i64| {
            if self.model.support.is_whole(x) {
                x.clone()
            } else {
                (x * sign).unary(Op::Floor) * sign
            }
        };
        let within = Range {
            lo: within.lo.as_ref().map(|lo| whole(lo, -1)),
            hi: within.hi.as_ref().map(|hi| whole(hi, 1)),
        };
        let ends = base.support().intersect(&within);
        let mass = weight * if let Law::Counting(count) = base { count.mass(&k) } else { 1.into() };
        // An end that moves with the other variables becomes a condition.
        let (mut moving, mut fixed) = (Range::ALL, ends.clone().shifted(shift));
        if let Some(lo) = fixed.lo.take_if(|lo| lo.has(vars_of(rest))) {
            let least = self.full_range(&lo).lo.ceil();
            (moving.lo, fixed.lo) = (ends.lo, least.is_finite().then(|| Expr::float(least)));
        }
        if let Some(hi) = fixed.hi.take_if(|hi| hi.has(vars_of(rest))) {
            let most = self.full_range(&hi).hi.floor();
            (moving.hi, fixed.hi) = (ends.hi, most.is_finite().then(|| Expr::float(most)));
        }
        let lo = fixed.lo.filter(|_| self.model.support.is_whole(shift))?;
        Some(DiscreteSum { var, piece, rest, lo, hi: fixed.hi, mass: moving.guard(&k, mass) })
    }

    /// The piece's share of E[f], over `var` and `rest`.
    pub(super) fn over_counts(
        &self,
        f: &Expr,
        var: Var,
        piece: &Piece,
        rest: &[Variable],
    ) -> Result<Expr> {
        let Some(sum) = self.discrete_sum(var, piece, rest) else {
            // The count itself is whole, and has a least value.
            let own = fresh(
                rest.iter().fold(f.vars() | vars_of(rest) | piece.shift.vars(), |vars, own| {
                    vars | own.parents()
                }),
            )?;
            let (value, piece) = (&piece.shift + own, Piece { shift: 0.into(), ..piece.clone() });
            return self.over_counts(
                &f.substitute(var, &value),
                own,
                &piece,
                &at(rest, var, &value),
            );
        };
        if let Some(few) = self.written_out(f, &sum, sum.hi.as_ref())? {
            return Ok(few);
        }
        let parts = sum.terms(f).into_iter().map(|(k, h)| self.piecewise(&k, &h, &sum));
        Expr::try_add_all(parts)
    }

    /// Sums and series from the lower end, whose terms add up to E[f; var].
    pub fn column(&self, f: &Expr, sum: &DiscreteSum) -> Result<Vec<Expr>> {
        sum.terms(f).iter().map(|(k, h)| self.series(k, h, sum, sum.hi.as_ref())).collect()
    }

    /// E[f; var = x], for an x within the ends of the sum.
    fn term_at(&self, f: &Expr, sum: &DiscreteSum, x: &Expr) -> Result<Expr> {
        let term = Factors::of(&sum.mass, Vars::RANDOM | Vars::SPARE).times(f);
        Ok(self
            .condensed(&self.eliminate(&term.substitute(sum.var, x), &at(sum.rest, sum.var, x))?))
    }

    /// The sum up to `last` term by term, if it is short. That leaves a closed form in the held
    /// variables, whose own sums can be bounded.
    fn written_out(
        &self,
        f: &Expr,
        sum: &DiscreteSum,
        last: Option<&Expr>,
    ) -> Result<Option<Expr>> {
        let ends = sum.lo.as_integer().zip(last.and_then(Expr::as_integer));
        let Some((lo, last)) = ends.filter(|(lo, last)| last - lo < FEW) else { return Ok(None) };
        let inside = Range { lo: None, hi: sum.hi.clone() };
        let terms =
            (lo..=last).map(|x| Ok(inside.guard(&x.into(), self.term_at(f, sum, &x.into())?)));
        Ok(Some(Expr::try_add_all(terms)?))
    }

    /// The one term of E[h × k], if k is 0 unless the variable has one value.
    fn pinned(&self, k: &Expr, h: &Expr, sum: &DiscreteSum) -> Result<Option<Expr>> {
        let factors = Factors::of(k, sum.var);
        for (condition, _) in factors.conditions().iter().filter(|(_, holds)| *holds) {
            let Some((Op::Equal, [x, y])) =
                condition.as_op().filter(|_| !condition.has(vars_of(sum.rest)))
            else {
                continue;
            };
            let Some((slope, intercept)) = linear(&(x - y), sum.var)
                .filter(|(slope, _)| !self.full_range(slope).contains(0.0))
            else {
                continue;
            };
            let root = -intercept / slope;
            let x = if self.model.support.is_whole(&root) {
                root
            } else {
                (root + Expr::fraction(1, 2)).unary(Op::Floor)
            };
            let inside = Range { lo: Some(sum.lo.clone()), hi: sum.hi.clone() };
            if inside.excludes(&x) {
                return Ok(Some(0.into()));
            }
            return Ok(Some(inside.guard(&x, self.term_at(&(k * h), sum, &x)?)));
        }
        Ok(None)
    }

    /// E[h × k], as a finite sum if k is a polynomial from some count on.
    fn piecewise(&self, k: &Expr, h: &Expr, sum: &DiscreteSum) -> Result<Expr> {
        if let Some(term) = self.pinned(k, h, sum)? {
            return Ok(term);
        }
        let (var, hi, mut start) = (sum.var, sum.hi.as_ref(), 0.0_f64);
        let eventually = settle(k, var, |comparison| {
            let (from, holds) = self.settles(comparison, var, sum.rest)?;
            start = start.max(from);
            Some(holds)
        });
        let last = Expr::float(start - 1.0);
        if eventually.is(0) {
            let hi = hi.map_or(last.clone(), |hi| hi.binary(Op::Min, &last));
            return self
                .written_out(&(k * h), sum, Some(&last))?
                .map_or_else(|| self.series(k, h, sum, Some(&hi)), Ok);
        }
        let poly = Poly::of(&eventually, var);
        let is_simple =
            poly.is_plain() && !eventually.has(vars_of(sum.rest)) && is_defined_everywhere(h);
        let whole =
            if hi.is_none() && eventually != *k && is_simple && !self.fails_at_a_count(&eventually)
            {
                self.whole_sum(&poly.to_expr(), h, sum)?
            } else {
                None
            };
        let Some(whole) = whole else { return self.series(k, h, sum, hi) };
        let early = if last.less(&sum.lo).is(1) {
            0.into()
        } else {
            self.series(&(k - poly.to_expr()), h, sum, Some(&last))?
        };
        let rest = &whole + early;
        if self.rigour == Rigour::Fraction
            || rest.has(Vars::SUBJECT.without(self.model.support.discrete) | Vars::SPARE)
        {
            return Ok(rest);
        }
        // A rare tail would cancel to nothing, so it is summed instead.
        let is_rare = (rest.unary(Op::Abs) * 1000).less(whole.unary(Op::Abs));
        Ok(is_rare.if_else(self.series(k, h, sum, None)?, rest).opaque())
    }

    /// Whether `e` may have no value at some counts, as `log(N)` has none where `Y >= 1` cannot hold.
    pub(super) fn fails_at_a_count(&self, e: &Expr) -> bool {
        let is_mixed = |e: &Expr| e.has(Vars::RANDOM.without(self.model.support.discrete));
        let parts = e.parts(is_mixed);
        let own = parts.into_iter().map(|e| match e.as_op() {
            Some((Op::Div, [_, y])) if is_mixed(&e) => 1 / y,
            _ => e,
        });
        own.filter(|e| !is_mixed(e) && !is_defined_everywhere(e))
            .any(|e| self.full_range(&e).maybe_undefined)
    }

    /// E[h × k] for a polynomial k, from the moments of the count before any truncation.
    fn whole_sum(&self, k: &Expr, h: &Expr, sum: &DiscreteSum) -> Result<Option<Expr>> {
        let Piece { weight, base, within, shift, .. } = sum.piece;
        if *within != Range::ALL || has_children(sum.rest, sum.var) {
            return Ok(None);
        } else if matches!(base, Law::Counting(Counting::Typed { .. })) {
            // Its masses do not add up to 1, and it has no moments in closed form.
            return self.series(k, h, sum, None).map(Some);
        }
        let mean = self.closed_form(k, sum.var, &base.clone().shifted(shift.clone()))?;
        mean.map(|mean| self.eliminate(&(h * weight * mean), sum.rest)).transpose()
    }

    /// The count from which a comparison keeps one outcome, and that outcome.
    fn settles(&self, comparison: &Expr, var: Var, rest: &[Variable]) -> Option<(f64, bool)> {
        let mut support = self.model.support.clone();
        for own in rest.iter().filter(|own| own.var.place().is_none()) {
            let least = own.law.support().lo.map_or(Interval::ALL, |lo| self.full_range(&lo)).lo;
            support = support.with(own.var, Interval::new(least, f64::INFINITY));
        }
        let from =
            |n: f64| self.range_in(comparison, &support.with(var, Interval::new(n, f64::INFINITY)));
        let outcome = from(FAR).as_whole()?;
        let (mut unsettled, mut settled) = (-1.0, FAR);
        while settled - unsettled > 1.0 {
            let middle = f64::midpoint(unsettled, settled).floor().min(2.0 * unsettled + 2.0);
            *(if from(middle).is(outcome) { &mut settled } else { &mut unsettled }) = middle;
        }
        Some((settled, outcome != 0.0))
    }

    /// The count from which `term` has no step or kink, within its own sums and integrals too.
    fn smooth_from(&self, term: &Expr, var: Var) -> Option<f64> {
        let parts = term.parts(|e| e.has(var));
        parts.iter().filter(|e| e.has(var)).try_fold(0.0, |from: f64, e| {
            let comparison = match e.as_op() {
                Some((Op::Floor, _)) => return None,
                Some((Op::Pow, [base, power]))
                    if power.has(var)
                        && !base.has(Vars::BOUND)
                        && self.full_range(base).lo < 0.0 =>
                {
                    return None;
                }
                Some((op, _)) if op.is_comparison() => e.clone(),
                _ => match as_choice(e) {
                    Some(choice) => choice.args()[0].clone(),
                    None => return Some(from),
                },
            };
            Some(from.max(self.settles(&comparison, var, &[])?.0))
        })
    }

    /// The sum of E[h × k; var] up to `hi`, or without end.
    fn series(&self, k: &Expr, h: &Expr, sum: &DiscreteSum, hi: Option<&Expr>) -> Result<Expr> {
        let DiscreteSum { var, piece, rest, lo, .. } = sum;
        let (var, lo) = (*var, lo.clone());
        let (free, mut tangled) = factors(k, vars_of(rest));
        // A factor with a pole may have no finite envelope, although the sum is finite.
        let mut h = h.clone();
        if !is_defined_everywhere(&h) && !self.full_range(&h).is_bounded() {
            tangled = tangled * std::mem::replace(&mut h, 1.into());
        }
        let weighted = |f: &Expr| {
            let term = Factors::of(&sum.mass, Vars::RANDOM | Vars::SPARE).times(f);
            self.eliminate(&term, rest).map(|term| self.condensed(&term))
        };
        let term = &free * weighted(&(&h * &tangled))?;
        if let Some(hi) = hi {
            return Step::Sum(FiniteSum { var, lo, hi: hi.clone(), term }).bind();
        }
        let power = degree(k, var).ceil().clamp(0.0, 12.0) as i64;
        let growth = (Expr::from(var) - &lo + 1).pow(power);
        let bound = Some(self.full_range(&tangled))
            .filter(|bound| bound.is_bounded() && !bound.maybe_undefined);
        let ratio = bound.map(|bound| &free * Expr::float(bound.most()) / &growth);
        let size = if self.full_range(&h).lo >= 0.0 { h } else { h.unary(Op::Abs) };
        let envelope = &growth * weighted(&size)?;
        // The envelope says nothing of a term that outgrows every power.
        let is_unbounded = |e: &Expr| !self.full_range(e).is_bounded();
        let outgrows = |e: &Expr, ops: &[Op]| {
            let is_fast = |e: &Expr| {
                e.as_op()
                    .is_some_and(|(op, args)| ops.contains(&op) && args[args.len() - 1].has(var))
            };
            let parts = || e.parts(|e| e.is_op(|op| op != Op::Whole));
            is_unbounded(e) && parts().iter().any(|e| is_fast(e) && is_unbounded(e))
        };
        let is_wild = outgrows(&free, &[Op::Exp, Op::Expm1, Op::Pow, Op::Factorial])
            || outgrows(&tangled, &[Op::Exp, Op::Expm1]);
        let total = match self.closed_form(
            &growth,
            var,
            &piece.base.clone().shifted(piece.shift.clone()),
        )? {
            Some(mean)
                if !is_wild && !matches!(piece.base, Law::Counting(Counting::Typed { .. })) =>
            {
                // A truncated count leaves out the first terms of its law.
                let whole = Piece { within: Range::ALL, ..(*piece).clone() };
                let skipped = match self
                    .discrete_sum(var, &whole, rest)
                    .filter(|_| piece.within != Range::ALL)
                {
                    Some(all) => self.series(&growth, &size, &all, Some(&(&lo - 1)))?,
                    None => 0.into(),
                };
                let is_exact = !piece.within.vars().meets(vars_of(rest));
                Some(self.eliminate(&(size * &piece.weight * mean), rest)? - skipped)
                    .filter(|_| is_exact)
            }
            _ => None,
        };
        let smooth_from = self.smooth_from(&term, var).map(|from| from as i64);
        Step::Series(Series { var, lo, term, envelope, total, ratio, smooth_from }).bind()
    }
}

impl DiscreteSum<'_> {
    /// Pairs k, h whose products add up to `f`, where neither h nor its expectation depends on the variable.
    fn terms(&self, f: &Expr) -> Vec<(Expr, Expr)> {
        if has_children(self.rest, self.var) {
            return vec![(f.clone(), 1.into())];
        }
        Poly::of(f, self.var).0.into_iter().map(|(monomial, h)| (product(&monomial), h)).collect()
    }
}

/// A guess at the power of `var` with which `e` grows. A wrong guess costs only time.
fn degree(e: &Expr, var: Var) -> f64 {
    let mut done: HashMap<Expr, f64> = HashMap::default();
    for part in e.parts(|e| e.has(var) && e.as_op().is_some()) {
        let of = |index: usize| done[&part.args()[index]];
        let degree = match part.head() {
            _ if !part.has(var) => 0.0,
            Head::Var(_) => 1.0,
            Head::Op(Op::Mul) => of(0) + of(1),
            Head::Op(Op::Div) => of(0) - of(1),
            Head::Op(Op::Sqrt) => of(0) / 2.0,
            Head::Op(Op::Pow) if part.args()[1].as_number().is_some() => {
                of(0) * part.args()[1].constant::<f64>()
            }
            Head::Op(Op::Log | Op::Log1p | Op::Digamma) => 0.1,
            Head::Op(Op::Lgamma) => 1.1 * of(0),
            Head::Op(
                Op::Less | Op::LessEq | Op::Equal | Op::Pnorm | Op::Exp | Op::Expm1 | Op::Whole,
            )
            | Head::Step(_) => 0.0,
            _ => (0..part.args().len()).map(of).fold(f64::NEG_INFINITY, f64::max),
        };
        done.insert(part, degree);
    }
    done[e]
}
