//! Whether an expression is defined and has a mean: the planner's dealings with `analysis`.
//!
//! An exact route meets every outcome, so it goes on where nothing is shown either way.

use super::Planner;
use crate::analysis::{Analysis, Assurance, Engine, Witness};
use crate::exact::poly::linear;
use crate::lang::{Expr, Head, Step, Var, Vars, digest};
use crate::number::{Interval, Op, Truth};
use crate::{Error, Result};
use foldhash::HashMap;
use std::hash::Hash;

/// The work that one side question may take.
const ASIDE: u64 = 2_000_000;

impl Planner<'_> {
    /// Refuses `x` if, where `event` holds, it is shown to be undefined with positive probability.
    pub fn require_defined(&self, x: &Expr, event: &Expr) -> Result<()> {
        self.definedness(&event.if_else(x, 0)).map(drop)
    }

    pub fn definedness(&self, x: &Expr) -> Result<Assurance> {
        if let Some(engine) = self.oracle.symbolic() {
            return self.require_value(engine, x, &self.subject.support).map(|()| Assurance::Shown);
        }
        self.analyse(x, "defined", |analysis| analysis.require_defined(x))
    }

    /// Refuses `x` if E|x| is shown to be infinite, which cancellation or an estimated integral could hide.
    pub fn require_absolute_mean(&self, x: &Expr) -> Result<()> {
        if self.moment(x, 1)? == Assurance::Assumed
            && self.work.within(ASIDE, || self.may_cancel(x))
        {
            return Err(Error::out_of_reach(format!("`{x}` may have no absolute mean")));
        }
        Ok(())
    }

    /// Whether the root mean square of `x`, given the variables on which others depend, has an
    /// infinite mean. The scatter of a count about a heavy-tailed rate shows only in this way.
    fn may_cancel(&self, x: &Expr) -> bool {
        let all = &self.model.variables;
        let used =
            all.iter().flat_map(|own| own.copies.iter().map(Expr::vars).chain([own.law.vars()]));
        let parents: Vars = used.collect();
        let keys = all.iter().filter(|own| own.copies.is_none() && parents.meets(own.var));
        let keys: Vec<Expr> = keys.map(|own| own.var.into()).collect();
        let size = || {
            let square = self.lower(&x.pow(2).given(&1.into(), &keys)).ok()?;
            Some(
                self.mean(&square.unary(Op::Abs).sqrt()).and_then(|mean| self.sign(&mean.opaque())),
            )
        };
        !keys.is_empty() && !x.has(Vars::SAMPLE) && matches!(size(), Some(Err(Error::Infinite(_))))
    }

    /// The plan of a limit, which is not shown to be infinite by two sums that have no mean.
    pub(super) fn unless_tails_cancel(&self, limit: &Expr, plan: Result<Expr>) -> Result<Expr> {
        let Err(Error::Infinite(why)) = &plan else { return plan };
        let parts = Expr::postorder(limit.args(), |e| e.has(Vars::SAMPLE));
        let sums = parts.iter().filter(|e| *e.head() == Head::Sum);
        let heavy =
            sums.filter(|e| matches!(self.moment(&e.args()[0], 1), Err(Error::Infinite(_))));
        if heavy.count() < 2 {
            return plan;
        }
        Err(Error::out_of_reach(format!("its sums have tails that may cancel: {why}")))
    }

    /// The mean of one part of a statistic. Should that be infinite, the whole may still have a mean.
    pub(super) fn of_part(&self, mean: Result<Expr>) -> Result<Expr> {
        let value = mean.clone().and_then(|mean| {
            if mean.has(Vars::SPARE) { Ok(None) } else { self.oracle.rounded(&mean).map(Some) }
        });
        if matches!(value, Err(Error::Infinite(_))) {
            return Err(Error::out_of_reach("it is worked out in parts, one of which has no mean"));
        }
        mean
    }

    pub fn moment(&self, x: &Expr, order: u8) -> Result<Assurance> {
        if let Some(engine) = self.oracle.symbolic() {
            return self
                .require_mean(engine, &x.pow(i64::from(order)), &[])
                .map(|()| Assurance::Shown);
        }
        self.analyse(x, order, |analysis| analysis.require_moment(x, order))
    }

    /// Whether the moments that a covariance needs exist, or those of its standard error if `order` is 2.
    pub fn cross_moment(&self, x: &Expr, y: &Expr, order: u8) -> Result<Assurance> {
        if x == y {
            let assurance = self.moment(x, 2 * order)?;
            let is_open = assurance == Assurance::Assumed && order == 1;
            let inherited = is_open.then(|| self.work.within(ASIDE, || self.inherited_lack(x)));
            return inherited.flatten().map_or(Ok(assurance), Err);
        }
        let each = self.moment(x, order)?.max(self.moment(y, order)?);
        Ok(each.max(self.moment(&(x * y), order)?))
    }

    /// Why E[x | keys] has no variance, if x has none and a key is a multiple of x plus a noise that
    /// has one: the conditional mean is at least as near to x as that key is.
    fn inherited_lack(&self, mean: &Expr) -> Option<Error> {
        let (Head::Given, [x, event, keys @ ..]) = (mean.head(), mean.args()) else { return None };
        let (Head::Var(var), Err(Error::Infinite(why))) = (x.head(), self.moment(x, 2)) else {
            return None;
        };
        let given_x = |e: &Expr| self.lower(&e.given(event, std::slice::from_ref(x))).ok();
        let is_close = |key: &Expr| {
            let signal = given_x(key)?;
            let (slope, _) = linear(&signal, *var)?;
            let noise = given_x(&(key - signal).pow(2))?;
            Some(
                slope.as_number().is_some_and(|x| !x.is_zero())
                    && self.moment(&noise, 1) == Ok(Assurance::Shown),
            )
        };
        (event.is(1) && keys.iter().any(|key| is_close(key) == Some(true)))
            .then(|| Error::Infinite(format!("`{mean}` has no variance, since {why}")))
    }

    /// Refuses `x` if it has a pole that leaves it no mean given the keys.
    pub(super) fn require_mean_given(&self, x: &Expr, keys: &[Expr]) -> Result<()> {
        if let Some(engine) = self.oracle.symbolic() {
            return self.require_mean(engine, x, keys);
        }
        self.analyse(x, keys, |analysis| analysis.require_mean_given(x, keys)).map(drop)
    }

    /// The answer to a question about `x`, which all routes share unless it may rest on their plans.
    fn analyse(
        &self,
        x: &Expr,
        key: impl Hash,
        question: impl FnOnce(&Analysis) -> Result<Assurance>,
    ) -> Result<Assurance> {
        if x.as_number().is_some() {
            return Ok(Assurance::Shown);
        }
        let rigour = x.has(Vars::MODEL).then_some(self.rigour);
        let key = digest(&("analysis", self.subject.digest, self.model.m, x.digest(), key, rigour));
        if let Some((known, _)) = self.model.shared.get(key) {
            return known;
        }
        let answer = question(&Analysis::new(self.model, self));
        if rigour.is_none() || answer == Ok(Assurance::Shown) {
            self.model.shared.insert(key, answer.clone(), 0);
        }
        answer
    }

    /// Whether an indicator holds with positive probability. It is refused if that cannot be told.
    pub(super) fn may_happen(&self, indicator: &Expr) -> Result<bool> {
        if self.oracle.symbolic().is_some() {
            let unknown = || {
                Error::out_of_reach(format!(
                    "its formula depends on whether `{indicator}` may happen"
                ))
            };
            return self.range(indicator).is(0.0).then_some(false).ok_or_else(unknown);
        }
        // An equation seldom has a witness, and a search that finds none takes all of its work.
        if indicator.is_op(|op| op == Op::Equal) && self.is_possible(indicator) == Truth::No {
            return Ok(false);
        }
        match Analysis::new(self.model, self).witness(indicator) {
            Witness::Found(_) => Ok(true),
            Witness::RuledOut => Ok(false),
            Witness::Unknown => match self.is_possible(indicator) {
                Truth::Unknown => Err(Error::out_of_reach(format!(
                    "it cannot be told whether `{indicator}` may happen"
                ))),
                truth => Ok(truth.is_shown()),
            },
        }
    }

    /// The statistic of a sample of copies of one subject.
    pub(super) fn collapse(&self, statistic: &Expr) -> Expr {
        write_out(statistic, &|term| term.binary(Op::Mul, self.m()))
    }
}

impl Engine for Planner<'_> {
    fn plain(&self, bracket: &Expr) -> Option<Expr> {
        let plain = self.lower(bracket).ok()?.try_rewrite(&mut |e| match e.head() {
            Head::Step(_) if !e.has(Vars::RANDOM | Vars::SPARE | Vars::BOUND) => {
                let range = Some(self.oracle.interval(e)).filter(|x| x.is_bounded()).ok_or(())?;
                let (mid, radius) = (range.mid(), (range - Interval::point(range.mid())).most());
                let mid = Expr::float(mid);
                Ok(Some(if radius == 0.0 { mid } else { mid.within(radius) }))
            }
            Head::Step(step) if let Step::Opaque(x) = &**step => self.plain(x).map(Some).ok_or(()),
            Head::Step(_) => Err(()),
            _ => Ok(None),
        });
        plain.ok()
    }

    fn at(&self, bracket: &Expr, point: &[(Var, Expr)]) -> Option<Expr> {
        let plan = self.lower(bracket).ok()?;
        let value = plan.substitute_all(point);
        self.work.within(ASIDE / 16, || self.plain(&value)).filter(|x| !x.has(Vars::RANDOM))
    }

    fn is_possible(&self, indicator: &Expr) -> Truth {
        let is_never = || self.is_zero(&self.expectation(&self.lower(indicator)?)?);
        self.work.within(ASIDE, is_never).map_or(Truth::Unknown, |is_never| !is_never)
    }
}

/// Replaces each sum, innermost first, by `total` of its term.
pub fn write_out(statistic: &Expr, total: &dyn Fn(&Expr) -> Expr) -> Expr {
    let mut done: HashMap<Expr, Expr> = HashMap::default();
    let is_open = |e: &Expr| e.has(Vars::SAMPLE);
    for e in statistic.parts(is_open).into_iter().filter(is_open) {
        let args: Vec<Expr> =
            e.args().iter().map(|arg| done.get(arg).unwrap_or(arg).clone()).collect();
        let new = if *e.head() == Head::Sum { total(&args[0]) } else { e.with_args(args) };
        done.insert(e, new);
    }
    done.remove(statistic).unwrap_or_else(|| statistic.clone())
}
