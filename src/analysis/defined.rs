//! Whether an expression is defined with probability 1.

use super::facts::Facts;
use super::{Analysis, Assurance, STEPS};
use crate::lang::{Expr, Head, Law, Var, Vars};
use crate::number::{Op, Truth};
use crate::{Error, Result};
use foldhash::HashMap;

impl Analysis<'_> {
    /// Refuses `x` if it is shown to be undefined with positive probability. Branches not taken do
    /// not count, and neither do the insides of constant brackets.
    pub fn require_defined(&self, x: &Expr) -> Result<Assurance> {
        let parts = x.parts(is_transparent);
        self.work.refill(3 * self.steps());
        let (facts, mut assurance) = (Facts::new(self), Assurance::Shown);
        if may_lack_root(x) {
            assurance = Assurance::Assumed;
        }
        // Inner parts come first, so each test may rely on those before it.
        for (suspect, (condition, why)) in parts.iter().filter_map(|e| Some((e, self.fault(e)?))) {
            let is_plain = || facts.range(&self.in_sources(&condition)).is(0.0);
            if self.unaided(|| self.work.within(STEPS, is_plain)) {
                continue;
            }
            let any = reaches(&parts, suspect, &condition, true);
            // The subject's own fault is the simpler to find, and is enough.
            let is_own = || {
                let own = reaches(&parts, suspect, &condition, false);
                own != any && self.oracle.is_possible(&own).is_shown()
            };
            let is_met = match self.is_possible(&any) {
                Truth::Unknown if is_own() => Truth::Yes,
                truth => truth,
            };
            match is_met {
                Truth::Yes if *suspect.head() == Head::OrderStat => {
                    return Err(Error::input(format!("`{suspect}` {why} = {}", self.model.m)));
                }
                Truth::Yes => {
                    return Err(Error::Undefined(format!(
                        "`{suspect}` {why}{}",
                        self.advice(suspect, &condition)
                    )));
                }
                Truth::No => {}
                Truth::Unknown => assurance = Assurance::Assumed,
            }
        }
        Ok(assurance)
    }

    /// Whether a fault happens. The search leaves most of the work for later faults.
    fn is_possible(&self, fault: &Expr) -> Truth {
        if self.unaided(|| self.rules_out(&self.in_sources(fault))) {
            return Truth::No;
        }
        let goal = self.in_sources(fault);
        if fault.has(Vars::MODEL) && self.rules_out(&goal) {
            Truth::No
        } else if self.work.within(self.work.left() / 3, || self.search(&goal)).is_some() {
            Truth::Yes
        } else if self.work.spend(STEPS / 4).is_ok() {
            self.oracle.is_possible(fault)
        } else {
            Truth::Unknown
        }
    }

    /// The number of observations, if `e` is their sample variance.
    fn count_in_variance(&self, e: &Expr) -> Option<&Expr> {
        let Head::Var(var @ Var::Subject(..)) = e.head() else { return None };
        let Law::SampleVariance(of) = self.model.variable(*var).law else { return None };
        self.model.variable(of).copies.as_ref()
    }

    /// Where an operation is undefined although its arguments are not, and what to call that.
    fn fault(&self, e: &Expr) -> Option<(Expr, &'static str)> {
        const OUT_OF_RANGE: &str = "has an argument out of range";
        let is_fraction = |x: &Expr| x.unary(Op::Floor).less(x);
        let one = Expr::from(1);
        // An equation in continuous variables stands for ever narrower windows, so it is not impossible.
        let is_window = |e: &Expr| matches!(e.as_op(), Some((Op::Equal, [x, y])) if !self.model.support.is_discrete(&(x - y)));
        let found = match (e.head(), e.args()) {
            _ if let Some(count) = self.count_in_variance(e) => {
                (count.less(2), "needs two observations")
            }
            (Head::Given, [_, event, keys @ ..])
                if !keys.is_empty() && !event.is(1) && !event.contains(is_window) =>
            {
                (event.given(&one, keys).equals(0), "is conditioned on an impossible event")
            }
            (Head::OrderStat, [_, k]) => {
                (either(k.less(1), Expr::from(Var::M).less(k)), "needs a position from 1 to m")
            }
            (Head::Op(Op::Div), [_, y]) => (y.equals(0), "divides by 0"),
            (Head::Op(Op::Sqrt), [x]) => (x.less(0), "is the root of a negative number"),
            (Head::Op(Op::Log | Op::Lgamma | Op::Digamma), [x]) => {
                (x.at_most(0), "has an argument of 0 or less")
            }
            (Head::Op(Op::Log1p | Op::Factorial), [x]) => {
                (x.at_most(-1), "has an argument of -1 or less")
            }
            (Head::Op(Op::Qnorm), [x]) => (
                either(x.at_most(0), one.at_most(x)),
                "needs a probability strictly between 0 and 1",
            ),
            (Head::Op(Op::Polygamma), [x, n]) => {
                (either(x.at_most(0), either(n.less(1), is_fraction(n))), OUT_OF_RANGE)
            }
            (Head::Op(op), [x, shapes @ ..]) if op.is_of_law() => {
                let outside = match op {
                    Op::Qt => either(x.at_most(0), one.at_most(x)),
                    Op::Qgamma => either(x.less(0), one.at_most(x)),
                    Op::Qbeta => either(x.less(0), one.less(x)),
                    _ => 0.into(),
                };
                (shapes.iter().fold(outside, |rest, p| either(p.at_most(0), rest)), OUT_OF_RANGE)
            }
            (Head::Op(Op::Choose), [_, k]) => (is_fraction(k), "needs a whole number to choose"),
            (Head::Op(Op::Pow), [x, y]) => {
                let (pole, root) =
                    (y.less(0).if_else(x.equals(0), 0), is_fraction(y).if_else(x.less(0), 0));
                (either(pole, root), "is a negative power of 0 or a root of a negative number")
            }
            _ => return None,
        };
        Some(found).filter(|(condition, _)| !condition.is(0))
    }

    fn advice(&self, suspect: &Expr, condition: &Expr) -> String {
        self.work.refill(STEPS);
        let least = if self.count_in_variance(suspect).is_some() { 2 } else { 1 };
        let is_cause = |count: &&Expr| {
            let is_other =
                |e: &Expr| matches!(e.head(), Head::Var(_)) && e.has(Vars::RANDOM) && e != *count;
            let is_low = Facts::new(self).range(&self.in_sources(count)).lo < f64::from(least);
            is_low
                && condition.contains(|e| e == *count)
                && !condition.contains(is_other)
                && self.model.design.columns.is_empty()
        };
        let cure =
            match self.model.variables.iter().filter_map(|v| v.copies.as_ref()).find(is_cause) {
                _ if !condition.has(Vars::RANDOM) => return String::new(),
                Some(count) => {
                    let changed = if self.model.short.is_some() {
                        "`mu`"
                    } else {
                        "the other variables' laws"
                    };
                    format!("`given = \"{count} >= {least}\"` cures that, but may change {changed}")
                }
                None => "say what it is there with `if(...)`, or condition with `given`".into(),
            };
        format!(" with positive probability; {cure}")
    }
}

fn either(x: Expr, y: Expr) -> Expr {
    if y.is(0) { x } else { x.if_else(1, y) }
}

/// Whether the parts of `e` are worked out in the same sample as `e`.
fn is_transparent(e: &Expr) -> bool {
    e.as_op().is_some()
        || *e.head() == Head::FixedSum
        || e.has(Vars::RANDOM)
            && !matches!(
                e.head(),
                Head::Step(_) | Head::Efficiency(_) | Head::Root(_) | Head::Defined
            )
}

/// Whether `x` needs the root of a sample's equations, other than where `defined` vouches for it.
fn may_lack_root(x: &Expr) -> bool {
    let unvouched = x.rewrite(|e| {
        let (Op::If, [test, then, otherwise]) = e.as_op()? else { return None };
        let vouched = test.args().first().filter(|_| *test.head() == Head::Defined)?;
        let is_same =
            |e: &Expr| e == vouched || e.as_root().is_some() && e.args() == vouched.args();
        Some(test.if_else(then.rewrite(|e| is_same(e).then(|| 1.into())), otherwise))
    });
    let parts = Expr::postorder(&[unvouched], is_transparent);
    parts.iter().any(|e| e.as_root().is_some() && e.has(Vars::RANDOM))
}

/// The indicator that the last of `parts` meets `suspect` where `condition` holds: for the subject
/// in hand, or also `by_others` whom its brackets average over.
fn reaches(parts: &[Expr], suspect: &Expr, condition: &Expr, by_others: bool) -> Expr {
    let mut done: HashMap<&Expr, Expr> = HashMap::default();
    for e in parts {
        let inner = |x: &Expr| done[x].clone();
        let any = |args: &[Expr]| args.iter().map(inner).fold(0.into(), either);
        let result = match (e.head(), e.args()) {
            _ if e == suspect => condition.clone(),
            (_, args) if !is_transparent(e) || any(args).is(0) => 0.into(),
            (Head::Op(Op::If), [first, x, y]) if !any(&e.args()[1..]).is(0) => {
                either(inner(first), first.if_else(inner(x), inner(y)))
            }
            (Head::Sum | Head::FixedSum | Head::Prod | Head::OrderStat, [x, rest @ ..]) => {
                either(any(rest), Expr::from(0).less(inner(x).sum()))
            }
            (Head::Total, [x, count]) => {
                either(inner(count), Expr::from(0).less(inner(x).total(count)))
            }
            (Head::Outer, [x]) => e.with_args([inner(x)]),
            // This subject has the fault, or another with the same keys does.
            (Head::Given | Head::GivenSample, [x, event, keys @ ..]) => {
                let own = either(inner(event), event.if_else(inner(x), 0));
                let others =
                    e.with_args([own.clone(), 1.into()].into_iter().chain(keys.iter().cloned()));
                either(
                    any(keys),
                    if by_others { either(own, Expr::from(0).less(others)) } else { own },
                )
            }
            (_, args) => any(args),
        };
        done.insert(e, result);
    }
    parts.last().map_or(0.into(), |x| done[x].clone())
}
