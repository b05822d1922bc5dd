//! Functions of one or two order statistics of one expression.
//!
//! The k-th smallest value belongs to one subject, so E[g(X₍ₖ₎)] adds up E[g(x) w(x)] over the
//! subjects, where w(t) is the chance that a subject with the value t is the k-th. Ties are broken
//! at random. See David and Nagaraja (2003), Order Statistics, chapter 2.

use crate::exact::plan::Planner;
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, linear, product};
use crate::lang::{Expr, FiniteSum, Head, Step, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};
use std::collections::BTreeMap;

/// Above this many subjects, a power of a chance near 1 would cost digits.
const MANY: i64 = 1000;
/// The largest whole number that is reached by counting the subjects at each step.
const MOST_STEPS: f64 = 30.0;

/// Subjects who each succeed with one chance, and fail with the other.
#[derive(Clone)]
struct Trials {
    subjects: i64,
    success: Expr,
    failure: Expr,
}

/// The chance of i successes in n trials. The factors are paired, since near the mode their
/// product varies far less than either does.
fn binomial(n: i64, i: i64, success: &Expr, failure: &Expr) -> Expr {
    let both = i.min(n - i);
    let powers = (success * failure).pow(both) * success.pow(i - both) * failure.pow(n - i - both);
    Expr::from(n).binary(Op::Choose, both) * powers
}

/// The chance of k or more successes in n trials, for k from 1 to n.
fn at_least(n: &Expr, k: &Expr, success: &Expr) -> Expr {
    let beta = || Expr::op(Op::Pbeta, [success.clone(), k.clone(), n - k + 1]);
    if n == k { success.pow(n) } else { beta() }
}

/// The sums, products and order statistics of which `x` is a function.
fn statistics_in(x: &Expr) -> Vec<Expr> {
    let mut parts = x.parts(|e| e.as_op().is_some());
    parts.retain(|e| e.has(Vars::SAMPLE) && e.as_op().is_none());
    parts.sort();
    parts
}

/// The term of an order statistic of independent values, and its whole position.
fn as_order(e: &Expr) -> Option<(&Expr, i64)> {
    let (Head::OrderStat, [x, k]) = (e.head(), e.args()) else { return None };
    Some((x, k.as_integer().filter(|_| !x.has(Vars::SAMPLE))?))
}

impl Planner<'_> {
    /// E[x] for a statistic that holds order statistics.
    pub(super) fn of_order_statistics(&self, x: &Expr) -> Result<Expr> {
        let x = x.try_rewrite(&mut |e| match e.head() {
            _ if !e.has(Vars::SAMPLE) => Ok(Some(e.clone())),
            Head::OrderStat => self.interpolated(&e.args()[0], &e.args()[1]).map(Some),
            _ => Ok(None),
        })?;
        if let Some((event, k)) = self.as_count(&x) {
            let failure = self.mean_by_row(&event.if_else(0, 1))?;
            let groups = self.groups(&self.mean_by_row(&event)?, &failure);
            if groups.len() == 1 || k == 1 || k == self.model.m as i64 {
                return self.successes(&groups, k, true);
            }
        }
        let has_order = |x: &Expr| x.contains(|e| *e.head() == Head::OrderStat);
        let counted =
            x.rewrite(|e| self.as_count(e).map(|(event, k)| Expr::from(k).at_most(event.sum())));
        if !has_order(&counted) {
            return self.expectation(&counted);
        }
        // Terms in the same statistics share an integral.
        let mut parts: BTreeMap<Vec<Expr>, Expr> = BTreeMap::new();
        for (monomial, coefficient) in Poly::of(&x, Vars::SAMPLE).0 {
            let term = coefficient * product(&monomial);
            let key = if has_order(&term) { statistics_in(&term) } else { Vec::new() };
            let part = parts.entry(key).or_insert_with(|| 0.into());
            *part = &*part + term;
        }
        // Where one integral takes it all, nothing is multiplied out to cancel later.
        if parts.contains_key(&statistics_in(&x)) && statistics_in(&x).len() <= 2 {
            parts = [(statistics_in(&x), x)].into();
        }
        let mean = |(statistics, g): (Vec<Expr>, Expr)| {
            let s = fresh(g.vars())?;
            let t = fresh(g.vars() | s)?;
            let held = |k: i64| {
                g.rewrite(|e| as_order(e).map(|own| if own.1 == k { t } else { s }.into()))
            };
            match statistics.iter().map(as_order).collect::<Option<Vec<_>>>().as_deref() {
                Some([]) => self.expectation(&g),
                Some(&[(x, k)]) => self.over_one(&held(k), x, t, k),
                Some(&[(x, j), (y, k)]) if x == y => {
                    self.over_two(&held(j.max(k)), x, [s, t], [j.min(k), j.max(k)])
                }
                _ => Err(Error::out_of_reach(
                    "it needs the joint law of an order statistic and other statistics, which is known only for two order statistics of one expression of a subject",
                )),
            }
        };
        let is_split = parts.keys().len() > 1;
        let mean = |part| if is_split { self.of_part(mean(part)) } else { mean(part) };
        let means = parts.into_iter().map(mean).collect::<Result<Vec<_>>>();
        means.map(Expr::add_all).or_else(|error| {
            let stepped = counted.rewrite(|e| self.in_steps(e));
            if has_order(&stepped) { Err(error) } else { self.expectation(&stepped).or(Err(error)) }
        })
    }

    /// An order statistic of a few whole numbers, as the steps up that enough subjects have taken.
    fn in_steps(&self, e: &Expr) -> Option<Expr> {
        let (x, k) = as_order(e).filter(|(x, _)| self.model.support.is_whole(x))?;
        let range = Some(self.range(x)).filter(|x| x.most() <= MOST_STEPS)?;
        let (lo, hi) = (range.lo.floor() as i64, range.hi.ceil() as i64);
        Some(Expr::add_all((lo..hi).map(|t| x.at_most(t).sum().less(k))) + lo)
    }

    /// The order statistic at any position, from those at whole ones.
    fn interpolated(&self, x: &Expr, position: &Expr) -> Result<Expr> {
        let whole = position.unary(Op::Floor);
        let k = whole.as_integer().or_else(|| self.range(&whole).as_whole().map(|k| k as i64));
        let k = k.filter(|&k| k >= 1 && k + i64::from(!position.is(k)) <= self.model.m as i64);
        let k = k.ok_or_else(|| Error::out_of_reach(format!("position {position} is in doubt")))?;
        let at = |k: i64| Expr::new(Head::OrderStat, [x.clone(), k.into()]);
        Ok((k + 1 - position) * at(k) + (position - k) * at(k + 1))
    }

    /// A comparison of an order statistic with a constant, as an event that k or more subjects meet.
    fn as_count(&self, e: &Expr) -> Option<(Expr, i64)> {
        let (op @ (Op::Less | Op::LessEq), [left, right]) = e.as_op()? else { return None };
        match (as_order(left), as_order(right)) {
            (Some((x, k)), _) if !right.has(Vars::RANDOM) => Some((x.binary(op, right), k)),
            (_, Some((x, k))) if !left.has(Vars::RANDOM) => {
                Some((left.binary(op, x), self.model.m as i64 + 1 - k))
            }
            _ => None,
        }
    }

    /// The strata with these chances, or the whole sample if they do not differ.
    fn groups(&self, success: &Expr, failure: &Expr) -> Vec<Trials> {
        let design = &self.model.design;
        let group = |subjects: u64, stratum| Trials {
            subjects: subjects as i64,
            success: design.at(success, stratum),
            failure: design.at(failure, stratum),
        };
        if success.has(self.columns()) || failure.has(self.columns()) {
            design.strata.iter().map(|stratum| group(stratum.subjects, stratum)).collect()
        } else {
            vec![group(self.model.m, &design.strata[0])]
        }
    }

    /// The chance of k successes in all, or of k or more. Nothing is subtracted, so tails keep their digits.
    fn successes(&self, groups: &[Trials], k: i64, or_more: bool) -> Result<Expr> {
        let mut left: i64 = groups.iter().map(|group| group.subjects).sum();
        // The chance of each number of successes that is still wanted.
        let (mut wanted, mut reached) = (BTreeMap::from([(k, Expr::from(1))]), Vec::new());
        for Trials { subjects: n, success, failure } in groups {
            left -= n;
            for (k, chance) in std::mem::take(&mut wanted) {
                if or_more && k == *n && k > MANY {
                    let near_one = ((-failure).unary(Op::Log1p) * k).exp();
                    reached.push(&chance * failure.less(success).if_else(near_one, success.pow(k)));
                } else if or_more && k <= *n {
                    reached.push(&chance * at_least(&(*n).into(), &k.into(), success));
                }
                for i in (k - left).max(0)..=(k - i64::from(or_more)).min(*n) {
                    self.work.spend(10_000)?;
                    let sum = wanted.entry(k - i).or_insert_with(|| 0.into());
                    *sum = &*sum + &chance * binomial(*n, i, success, failure);
                }
            }
        }
        Ok(Expr::add_all(reached.into_iter().chain(wanted.into_values())))
    }

    /// The chances that a subject's `x` is below, at and above `t`, in the design's columns.
    fn chances(&self, x: &Expr, t: Var) -> Result<[Expr; 3]> {
        let mean = |event: Expr| self.mean_by_row(&event);
        Ok([mean(x.less(t))?, mean(x.equals(t))?, mean(Expr::from(t).less(x))?])
    }

    /// E[g], where t is the k-th smallest value of x.
    fn over_one(&self, g: &Expr, x: &Expr, t: Var, k: i64) -> Result<Expr> {
        let [below, at, above] = self.chances(x, t)?;
        // P[X₍ₖ₎ = t], from the nearer tail.
        let jump = |near: &Expr, far: &Expr, k: i64| {
            let with = self.successes(&self.groups(&(near + &at), far), k, true)?;
            Ok(with - self.successes(&self.groups(near, &(far + &at)), k, true)?)
        };
        let tied = self.over_sample(&at)?;
        let at_atom = if at.is(0) {
            0.into()
        } else {
            let is_low = self.over_sample(&below)?.less(Expr::fraction(2 * k - 1, 2));
            let from_top = self.model.m as i64 + 1 - k;
            is_low.if_else(jump(&below, &above, k)?, jump(&above, &below, from_top)?) / &tied
        };
        let weighted = |weight: Expr| (g * weight.unary(Op::Whole)).substitute(t, x);
        if self.model.support.is_discrete(x) {
            return Ok(self.mean(&weighted(at_atom))? * self.m());
        }
        let (groups, mut shares) = (self.groups(&below, &above), Vec::new());
        for (own, stratum) in self.model.design.strata.iter().enumerate().take(groups.len()) {
            let mut others = groups.clone();
            others[own].subjects -= 1;
            let f =
                weighted(tied.equals(0).if_else(self.successes(&others, k - 1, false)?, &at_atom));
            let mean = if groups.len() == 1 { self.mean(&f) } else { self.mean_in(&f, stratum) };
            shares.push(mean? * groups[own].subjects);
        }
        Ok(Expr::add_all(shares))
    }

    /// E[g], where s and t are the j-th and k-th smallest values of x, and j < k.
    fn over_two(&self, g: &Expr, x: &Expr, [s, t]: [Var; 2], [j, k]: [i64; 2]) -> Result<Expr> {
        let (m, chances) = (self.model.m as i64, self.chances(x, t)?);
        let [below_s, at_s, above_s] = chances.each_ref().map(|e| e.substitute(t, &s.into()));
        let [below, at, above] = &chances;
        let is_mixed = !at.is(0) && !self.model.support.is_discrete(x);
        if is_mixed || chances.iter().any(|e| e.has(self.columns())) {
            return Err(Error::out_of_reach(
                "the joint law of two order statistics is known only for alike subjects, whose law is discrete or has no atom",
            ));
        }
        let over_pairs = |f: Expr| {
            let inner = self.mean(&Expr::from(s).less(t).if_else(f, 0).substitute(s, x))?;
            self.mean(&inner.substitute(t, x))
        };
        if at.is(0) {
            // Given t, the values below it are independent, so an event that bounds s is a count.
            if let Some((Op::Less | Op::LessEq, [left, right])) = g.as_op()
                && let Some((slope, intercept)) = linear(&(left - right), s)
                && slope.as_number().is_some_and(|slope| !slope.is_zero())
            {
                let (edge, is_upper) = (-intercept / &slope, Expr::from(0).less(slope));
                let share = below.substitute(t, &edge) / below;
                let count = |i: i64, share| at_least(&(k - 1).into(), &i.into(), &share);
                let chance = is_upper.if_else(count(j, share.clone()), count(k - j, 1 - share));
                return self.over_one(&edge.less(t).if_else(chance, is_upper), x, t, k);
            }
            let between = if j + k > m { above_s - above } else { below - &below_s };
            let inner = (g * below_s.pow(j - 1) * between.pow(k - j - 1)).unary(Op::Whole);
            let choose = |n: i64, k: i64| Expr::from(n).binary(Op::Choose, k.min(n - k));
            let ways = choose(m - 2, j - 1) * choose(m - j - 1, m - k) * m * (m - 1);
            return over_pairs(inner * (ways * above.pow(m - k)).unary(Op::Whole));
        }
        // The chance that the j-th value is in a lower tail and the k-th in an upper one: some
        // number i of subjects are in the first, and enough of the others in the second.
        let i = fresh(g.vars() | x.vars() | s | t)?;
        let apart = |low: &Expr, rest: &Expr, high: &Expr| {
            let term = |i: Expr| {
                let first = Expr::from(m).binary(Op::Choose, &i) * low.pow(&i) * rest.pow(m - &i);
                first * at_least(&(m - i), &(m + 1 - k).into(), &(high / rest))
            };
            let sum = FiniteSum { var: i, lo: j.into(), hi: (k - 1).into(), term: term(i.into()) };
            if k == j + 1 { Ok(term(j.into())) } else { Step::Sum(sum).bind() }
        };
        let from_s = |high: &Expr| {
            Ok(apart(&(&below_s + &at_s), &above_s, high)?
                - apart(&below_s, &(&above_s + &at_s), high)?)
        };
        let weight = ((from_s(&(above + at))? - from_s(above)?) / (&at_s * at)).unary(Op::Whole);
        let tied = g.substitute(s, &t.into());
        Ok(self.over_one(&tied, x, t, k)? + over_pairs((g - &tied).unary(Op::Whole) * weight)?)
    }
}
