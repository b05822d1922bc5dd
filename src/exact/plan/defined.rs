//! Whether an expression is defined with probability 1.

use super::Planner;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;

/// A chance that cannot be told from 0, and is below this, is put down to rounding at a boundary.
const ROUNDING: f64 = 1e-6;

/// Where an operation is undefined although its arguments are not, and what to call that.
fn fault(e: &Expr) -> Option<(Expr, &'static str)> {
    let is_fraction = |x: &Expr| x.unary(Op::Floor).less(x);
    let outside_unit = |x: &Expr| x.at_most(0).if_else(1, Expr::from(1).at_most(x));
    Some(match e.as_op() {
        None if *e.head() == Head::Var(Var::S2) => {
            (Expr::from(Var::N).less(2), "needs two observations")
        }
        None if *e.head() == Head::Given && e.args().len() > 2 && !e.args()[1].is(1) => (
            e.args()[1].given(&1.into(), &e.args()[2..]).equals(0),
            "is conditioned on an impossible event",
        ),
        Some((Op::Div, [_, y])) => (y.equals(0), "divides by 0"),
        Some((Op::Sqrt, [x])) => (x.less(0), "is the root of a negative number"),
        Some((Op::Log | Op::Lgamma | Op::Digamma, [x])) => {
            (x.at_most(0), "has an argument of 0 or less")
        }
        Some((Op::Log1p | Op::Factorial, [x])) => (x.at_most(-1), "has an argument of -1 or less"),
        Some((Op::Qnorm, [x])) => (outside_unit(x), "needs a probability strictly between 0 and 1"),
        Some((Op::Qt, [x, y])) => {
            (y.at_most(0).if_else(1, outside_unit(x)), "has an argument out of range")
        }
        Some((Op::Polygamma, [x, n])) => (
            either(x.at_most(0), either(n.less(1), is_fraction(n))),
            "has an argument out of range",
        ),
        Some((op, [x, shapes @ ..])) if op.is_of_law() => {
            let outside = match op {
                Op::Qgamma => either(x.less(0), Expr::from(1).at_most(x)),
                Op::Qbeta => either(x.less(0), Expr::from(1).less(x)),
                _ => 0.into(),
            };
            (
                shapes.iter().fold(outside, |rest, p| either(p.at_most(0), rest)),
                "has an argument out of range",
            )
        }
        Some((Op::Choose, [_, k])) => (is_fraction(k), "needs a whole number to choose"),
        Some((Op::Pow, [x, y])) => {
            let (pole, root) =
                (y.less(0).if_else(x.equals(0), 0), is_fraction(y).if_else(x.less(0), 0));
            (either(pole, root), "is a negative power of 0 or a root of a negative number")
        }
        _ => return None,
    })
}

fn either(x: Expr, y: Expr) -> Expr {
    if y.is(0) { x } else { x.if_else(1, y) }
}

fn both(x: &Expr, y: Expr) -> Expr {
    if y.is(0) { y } else { x.if_else(y, 0) }
}

/// Whether the parts of `e` belong to the same subject and sample as `e`.
pub fn is_transparent(e: &Expr) -> bool {
    e.as_op().is_some() || matches!(e.head(), Head::Sum | Head::Given) && e.has(Vars::RANDOM)
}

/// The indicator that `x` is undefined, given that of each part's own fault. Branches not taken
/// do not count. It is itself defined everywhere if `own` leaves out no fault that can occur.
/// `within` turns one subject's fault into that of the sum or conditional bracket in which it stands.
fn undefined(
    x: &Expr,
    own: impl Fn(&Expr) -> Option<Expr>,
    within: impl Fn(Expr, &Expr) -> Expr,
) -> Expr {
    let mut done: HashMap<Expr, Expr> = HashMap::default();
    for e in Expr::postorder(std::slice::from_ref(x), is_transparent) {
        let (args, inner) = (e.args(), |index: usize| done[&e.args()[index]].clone());
        let inherited = match e.head() {
            _ if !is_transparent(&e) => 0.into(),
            Head::Op(Op::If) if inner(1).is(0) && inner(2).is(0) => inner(0),
            Head::Op(Op::If) => either(inner(0), args[0].if_else(inner(1), inner(2))),
            Head::Given => {
                let fault = within(either(inner(1), both(&args[1], inner(0))), &e);
                either((2..args.len()).map(inner).fold(0.into(), either), fault)
            }
            Head::Sum => within(inner(0), &e),
            _ => (0..args.len()).map(inner).fold(0.into(), either),
        };
        let result = either(inherited, own(&e).unwrap_or_else(|| 0.into()));
        done.insert(e, result);
    }
    done[x].clone()
}

impl Planner<'_> {
    /// Refuses `x` if, where `event` holds, it is undefined with positive probability.
    ///
    /// For a statistic, this tries the samples whose subjects are all alike, and the others if they
    /// are few. Any other fault is left for the route to meet.
    pub fn require_defined(&self, x: &Expr, event: &Expr) -> Result<()> {
        let x = both(event, x.clone());
        self.once("defined", &x, || self.find_fault(&x).map(|()| 1.into())).map(drop)
    }

    fn find_fault(&self, x: &Expr) -> Result<()> {
        let mut suspects: Vec<(Expr, Expr, &str)> = Vec::new();
        for e in Expr::postorder(std::slice::from_ref(x), is_transparent) {
            let Some((condition, why)) = fault(&e) else { continue };
            if !condition.is(0) && !self.lower(&condition).is_ok_and(|c| self.range(&c).hi == 0.0) {
                suspects.push((e, condition, why));
            }
        }
        // Inner parts come first, so each test may rely on those before it.
        for (suspect, condition, why) in &suspects {
            let own = |e: &Expr| (e == suspect).then(|| condition.clone());
            let indicator = undefined(x, own, |fault, _| fault);
            let by_others = || {
                let others = undefined(x, own, |fault, binder| self.among_others(fault, binder));
                others != indicator && self.is_known_to_happen(&others)
            };
            if self.may_happen(&self.lower(&indicator)?)? || by_others() {
                return Err(Error::Undefined(format!(
                    "`{suspect}` {why}{}",
                    self.advice(suspect, condition)
                )));
            }
        }
        Ok(())
    }

    /// The indicator that some subject whom a sum or a conditional bracket takes in has the fault.
    fn among_others(&self, fault: Expr, binder: &Expr) -> Expr {
        match binder.head() {
            _ if !fault.has(Vars::SUBJECT) => fault,
            Head::Sum if !fault.has(Vars::SAMPLE) && self.is_known_to_happen(&fault) => {
                Expr::from(0).less(fault.sum())
            }
            Head::Given if self.is_known_to_happen(&fault) => {
                Expr::from(0).less(fault.given(&1.into(), &binder.args()[2..]))
            }
            _ => fault,
        }
    }

    fn is_known_to_happen(&self, indicator: &Expr) -> bool {
        self.lower(indicator).and_then(|indicator| self.may_happen(&indicator)) == Ok(true)
    }

    fn advice(&self, suspect: &Expr, condition: &Expr) -> String {
        if !condition.has(Vars::RANDOM) {
            return String::new();
        }
        let least = if *suspect.head() == Head::Var(Var::S2) { 2.0 } else { 1.0 };
        let of_data = |e: &Expr| matches!(*e.head(), Head::Var(Var::A | Var::Y));
        let is_random = self.model.short.is_some() && self.columns() == Vars::NONE;
        if is_random && self.range(&Var::N.into()).lo < least && !condition.contains(of_data) {
            format!(
                " with positive probability; `given = \"N >= {least}\"` cures that, but may change `mu`"
            )
        } else {
            " with positive probability; say what it is there with `if(...)`, or condition with `given`".into()
        }
    }

    /// Whether a lowered indicator certainly holds with positive probability.
    pub(super) fn may_happen(&self, indicator: &Expr) -> Result<bool> {
        if self.range(indicator).hi == 0.0 {
            return Ok(false);
        }
        if let Some(each) = self.for_each_subject(indicator) {
            let is_possible = |stratum| self.is_positive(&self.mean_in(&each, stratum)?);
            let strata = &self.model.design.strata;
            if strata.len() < 100
                && strata
                    .iter()
                    .map(is_possible)
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .all(|&is_possible| is_possible)
            {
                return Ok(true);
            }
        }
        if indicator.has(Vars::SAMPLE) && self.happens_in_a_listed_sample(indicator) {
            return Ok(true);
        }
        if self.model.design.strata.len() > 1 && indicator.has(Vars::SAMPLE) {
            return Ok(false);
        }
        let chance = self.mean(&self.alike(indicator))?;
        match self.sign(&chance.opaque())? {
            Some(sign) => Ok(sign.is_gt()),
            None if self.range(&chance).hi < ROUNDING => Ok(false),
            None => Err(Error::out_of_reach(format!(
                "it cannot be told whether `{indicator}` may happen"
            ))),
        }
    }

    fn happens_in_a_listed_sample(&self, indicator: &Expr) -> bool {
        const MOST_SUBJECTS: u64 = 10;
        let work = crate::work::Work::new(500_000);
        let planner = Planner { work: &work, ..*self };
        let list = || planner.is_positive(&planner.enumerate(&planner.as_statistic(indicator))?);
        (2..=MOST_SUBJECTS).contains(&self.model.m) && list() == Ok(true)
    }

    pub(super) fn is_positive(&self, constant: &Expr) -> Result<bool> {
        Ok(self.sign(&constant.opaque())?.is_some_and(|sign| sign.is_gt()))
    }

    /// The variables whose laws are not made of atoms.
    pub(super) fn continuous(&self) -> Vars {
        Vars::SUBJECT.without(self.model.support.discrete)
    }

    /// A comparison of sums, as one of their terms: it holds if that does for every subject.
    fn for_each_subject(&self, comparison: &Expr) -> Option<Expr> {
        let (op, [x, y]) = comparison
            .as_op()
            .filter(|(op, _)| op.is_comparison() && comparison.has(Vars::SAMPLE))?
        else {
            return None;
        };
        Some(self.term_of(&(x - y))?.binary(op, 0))
    }

    /// An indicator of one subject which, where it holds with positive probability, shows that
    /// `indicator` does so for a sample of subjects that are all alike, or nearly so.
    fn alike(&self, indicator: &Expr) -> Expr {
        if !indicator.has(Vars::SAMPLE) || self.model.m == 1 {
            return self.collapse(indicator);
        }
        let continuous = self.continuous();
        let varies =
            |e: &Expr| e.contains(|e| *e.head() == Head::Sum && smoothly(&e.args()[0], continuous));
        // Subjects that are only nearly alike keep a strict inequality, and need not keep a tie.
        let mut sound = true;
        let open = indicator.rewrite(|e| match e.as_op() {
            Some((Op::Equal, _)) if varies(e) => {
                Some(self.for_each_subject(e).unwrap_or_else(|| 0.into()))
            }
            Some((Op::LessEq, [x, y])) if varies(e) => Some(x.less(y)),
            Some((Op::If, [condition, _, otherwise])) if varies(condition) && !otherwise.is(0) => {
                sound = false;
                None
            }
            _ => None,
        });
        if sound { self.collapse(&open) } else { 0.into() }
    }

    /// The statistic of a sample of copies of one subject.
    pub(super) fn collapse(&self, statistic: &Expr) -> Expr {
        write_out(statistic, &|term| term.binary(Op::Mul, self.m()))
    }
}

/// Replaces each sum, innermost first, by `total` of its term.
pub fn write_out(statistic: &Expr, total: &dyn Fn(&Expr) -> Expr) -> Expr {
    let mut done: HashMap<Expr, Expr> = HashMap::default();
    let is_open = |e: &Expr| e.has(Vars::SAMPLE);
    for e in Expr::postorder(std::slice::from_ref(statistic), is_open).into_iter().filter(is_open) {
        let args: Vec<Expr> =
            e.args().iter().map(|arg| done.get(arg).unwrap_or(arg).clone()).collect();
        let new = if *e.head() == Head::Sum { total(&args[0]) } else { e.with_args(args) };
        done.insert(e, new);
    }
    done.remove(statistic).unwrap_or_else(|| statistic.clone())
}

/// Whether `e` depends on `vars` other than through comparisons.
pub fn smoothly(e: &Expr, vars: Vars) -> bool {
    let is_smooth = |e: &Expr| !e.as_op().is_some_and(|(op, _)| op.is_comparison());
    let parts = Expr::postorder(std::slice::from_ref(e), |e| e.as_op().is_some() && is_smooth(e));
    parts.iter().any(|e| e.as_op().is_none() && e.has(vars))
}
