//! Whether a subject's term behaves near the limits of its statistics as it does at them.
//!
//! Its series holds for each subject alone. It may be averaged if no subject is moved onto a singular
//! point, and if the remainder is dominated (Newey and McFadden 1994, Handbook of Econometrics 4, lemma 4.3).

use super::Planner;
use super::expand::{Expander, not_smooth};
use super::means::{extremes, ranked, unwrapped};
use super::roots::system::slope;
use super::series::{HALF, Power, WHOLE};
use crate::analysis::{Analysis, Assurance};
use crate::exact::plan::sealed;
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, factors, linear, product};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};

/// In large samples 1/m, and each mean's distance from its limit, are below this, as below any number.
pub const SMALL: f64 = 1e-100;
/// What stands for m where a number must.
pub const LARGE: i64 = 1 << 20;

impl Expander<'_, '_> {
    /// `e` with each statistic and unknown off its limit by a multiple of `by`, and with m large.
    fn near(&mut self, e: &Expr, by: &Expr) -> Result<Expr> {
        e.try_rewrite(&mut |e| {
            let is_own = e.has(Vars::SUBJECT | Vars::OUTER);
            if !self.moves(e) {
                return Ok(Some(e.clone()));
            } else if is_own && *e.head() != Head::Sum {
                return self.in_large_samples(e).map(|same| self.near(&same, by)).transpose();
            }
            let series = self.expand(e).map_err(|_| not_smooth(e))?;
            let lead = series.lead().min(0);
            let first = sealed(series.at(lead));
            let unit = match e.args() {
                // A rank's relative error is bounded in probability (Wellner 1978, Z. Wahrsch. 45).
                [term] if is_own && ranked(term).is_some() => 0.into(),
                [term] if is_own => 1 + self.near(&unwrapped(term), by)?.unary(Op::Abs),
                _ if lead < 0 && e.vars() == Var::M.into() => 0.into(),
                _ if self.planner.oracle.interval(&first).contains(0.0) => 1.into(),
                _ => first.clone(),
            };
            // Two statistics with one limit must not cancel.
            let share = Expr::fraction(1024 + (e.digest() % 1024) as i64, 1024);
            Ok(Some((first + unit * share * by) * Expr::from(LARGE).pow(Expr::from(-lead) / WHOLE)))
        })
    }

    /// What a part of one subject comes to for all subjects at once, if that is simpler: the branch that
    /// a statistic chooses, or a statistic beside which the subject is negligible, as in `sum(y) - y`.
    fn in_large_samples(&mut self, e: &Expr) -> Option<Expr> {
        match e.as_op()? {
            (Op::If, [test, x, y])
                if test.is_indicator() && !test.has(Vars::SUBJECT | Vars::OUTER) =>
            {
                Some(if self.expand(test).ok()?.at(0).as_integer()? == 0 { y } else { x }.clone())
            }
            (Op::Add | Op::Sub, _) if !e.has(Vars::OUTER | Vars::OBSERVATION) => {
                let mut poly = Poly::of(e, Vars::SUBJECT);
                let common = poly.take_constant();
                let series = self.expand(&common).ok()?;
                let (series, is_off_zero) = self.trimmed(series).ok()?;
                // The largest of m values is o(m^(1/k)) if they have a kth moment.
                let is_negligible = |(monomial, c): (&_, &Expr)| {
                    let (x, gap) = (
                        product(Vec::as_slice(monomial)),
                        self.expand(c).map_or(0, |c| c.lead() - series.lead()),
                    );
                    gap >= HALF
                        && !self.moves(&x)
                        && self.planner.is_shown_finite(&x, if gap < WHOLE { 2 } else { 1 })
                };
                (is_off_zero.is_shown() && poly.0.iter().all(is_negligible)).then_some(common)
            }
            _ => None,
        }
    }

    /// A range that holds `x` for every subject of nearly all large samples.
    pub fn range_nearby(&mut self, x: &Expr) -> Result<Interval> {
        let near = self.near(x, &Expr::from(0).within(SMALL))?;
        Ok(self.planner.range(&self.planner.lower(&near)?))
    }

    /// Whether no statistic can move a subject's `x` onto 0, as one does in `y - min(y)`.
    pub fn has_room(&mut self, x: &Expr) -> Result<bool> {
        if self.is_trial || !self.moves(x) || !x.has(Vars::SUBJECT | Vars::OUTER) {
            return Ok(true);
        }
        let series = self.expand(x)?;
        let (planner, limit) = (self.planner, self.planner.lower(&series.at(series.lead()))?);
        let first = planner.range(&limit);
        // Finitely many kinds of subject all reach their limits at once.
        let support = &planner.model.support;
        let is_finite =
            |var: Var| support.discrete.meets(var) && support.of_variable(var).is_bounded();
        let is_of_kinds = !x.has(Vars::OUTER)
            && !series.is_random_by(series.lead())
            && planner.model.variables.iter().all(|own| !x.has(own.var) || is_finite(own.var));
        let parts = match x.as_op() {
            Some((Op::Exp | Op::Pnorm, _)) => Vec::new(),
            _ if is_of_kinds
                && first.contains(0.0)
                && planner.may_happen(&limit.equals(0)) == Ok(false) =>
            {
                Vec::new()
            }
            _ if is_between_ranks(x) || !self.range_nearby(x)?.hull(first).contains(0.0) => {
                Vec::new()
            }
            Some((
                Op::Mul | Op::Div | Op::Neg | Op::Abs | Op::Sqrt | Op::Whole | Op::Expm1,
                all,
            ))
            | Some((Op::If, [_, all @ ..])) => all.to_vec(),
            Some((Op::Pow, [base, _])) => vec![base.clone()],
            Some((Op::Sub, [one, p])) if one.is(1) && p.complement() != *x => vec![p.complement()],
            Some((Op::Sub, [one, p])) if one.is(1) && p.is_op(|op| op == Op::Exp) => {
                p.args().to_vec()
            }
            Some((Op::Add, [y, z]))
                if self.expand(y)?.lead() == self.expand(z)?.lead()
                    && self.range_nearby(y)?.lo.min(self.range_nearby(z)?.lo) >= 0.0 =>
            {
                x.args().to_vec()
            }
            _ => return Ok(false),
        };
        parts.iter().try_fold(true, |all, x| Ok(all && self.has_room(x)?))
    }

    /// Refuses a term unless it has an absolute mean near the limits, and so do the derivatives that
    /// bound its remainder `reach` beyond its first term.
    pub fn require_dominated(&mut self, term: &Expr, reach: Power) -> Result<()> {
        let (planner, var) = (self.planner, fresh(term.vars())?);
        let mut f = planner.lower(&self.near(term, &var.into())?)?;
        for order in 0..=(reach + HALF - 1) / HALF {
            if order > 0 {
                f = slope(&f, var)?;
            }
            let at = |by: Expr| f.substitute(var, &by);
            let is_shown = |by: Expr| planner.is_shown_finite(&at(by), 1);
            // Where the form shows nothing even at the limits, each side is examined as they are.
            let passes = |side: i64| {
                !f.has(Vars::OUTER)
                    && planner.require_absolute_mean(&at(Expr::from(side) / LARGE)).is_ok()
            };
            if !is_shown(Expr::from(0).within(SMALL))
                && (is_shown(0.into()) || !passes(1) || !passes(-1))
            {
                return Err(Error::out_of_reach(format!(
                    "`{term}` is not shown to have a mean that is smooth near the limit"
                )));
            }
        }
        Ok(())
    }
}

impl Planner<'_> {
    /// Whether a term is shown to have this moment. That of a pair also needs a mean where its two
    /// subjects are one.
    pub(super) fn is_shown_finite(&self, f: &Expr, order: u8) -> bool {
        if !f.has(Vars::OUTER) {
            return self.moment(f, order) == Ok(Assurance::Shown);
        }
        let (own, other) = factors(f, Vars::OUTER);
        let is_shown = match self.oracle.symbolic() {
            _ if !other.has(Vars::SUBJECT) => {
                [own, unwrapped(&other)].iter().all(|x| self.is_shown_finite(x, order))
            }
            Some(_) => self.has_every_moment(f),
            None => Analysis::new(self.model, self).growth(f).order > order.into(),
        };
        is_shown && self.is_shown_finite(&unwrapped(f), 1)
    }
}

/// Whether `x` is linear in one rank, and has one sign at both its ends.
fn is_between_ranks(x: &Expr) -> bool {
    let [(_, ends)] = &extremes(x)[..] else { return false };
    let open = x.rewrite(|e| (*e.head() == Head::Sum).then(|| Var::Argument.into()));
    let [first, last] = ends.each_ref().map(|x| x.evaluate(|_| Interval::ALL));
    linear(&open, Var::Argument).is_some() && (first * last).lo > 0.0
}
