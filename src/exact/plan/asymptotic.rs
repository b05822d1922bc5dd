//! Limits and influence functions, by differentiating a statistic's own definition.

use super::Planner;
use crate::exact::poly::as_choice;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;

/// The most kinks that a statistic may have exactly at its limit.
const MOST_TIES: usize = 4;

/// A quantity that is m^order × (limit + Σ slope × deviation + o(1/√m)), over the deviations of
/// the statistic's means from their limits.
#[derive(Clone, Debug)]
struct Expansion {
    order: f64,
    limit: Expr,
    slopes: Vec<Expr>,
}

impl Expansion {
    fn constant(limit: Expr) -> Self {
        Self { order: 0.0, limit, slopes: Vec::new() }
    }

    fn slope(&self, mean: usize) -> Expr {
        self.slopes.get(mean).cloned().unwrap_or_else(|| 0.into())
    }
}

/// One expansion of a statistic, taking one side of each kink at the limit.
struct Expander<'a, 'm> {
    exact: &'a Planner<'m>,
    wants_slopes: bool,
    /// The influence function of each mean met so far.
    influences: Vec<Expr>,
    done: HashMap<Expr, Expansion>,
    /// A bit for each kink at the limit, and the kinks met so far.
    sides: usize,
    ties: Vec<Expr>,
}

impl Planner<'_> {
    pub(super) fn limit(&self, statistic: &Expr) -> Result<Expr> {
        Ok(self.asymptotics(statistic, false)?.0)
    }

    pub(super) fn asymptotic_covariance(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let first = self.asymptotics(x, true)?.1;
        let second = if x == y { first.clone() } else { self.asymptotics(y, true)?.1 };
        self.covariance_within_strata(&first, &second)
    }

    fn covariance_within_strata(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let (x, y) = (x - self.centre(&self.mean(x)?), y - self.centre(&self.mean(y)?));
        let mean = |f: &Expr| self.mean_by_row(f);
        Ok(self.over_sample(&(mean(&(&x * &y))? - mean(&x)? * mean(&y)?))? / self.m())
    }

    /// The limit and the influence function, on which all sides of any kink at the limit agree.
    fn asymptotics(&self, statistic: &Expr, wants_slopes: bool) -> Result<(Expr, Expr)> {
        let expand = |sides| {
            let (influences, done, ties) = Default::default();
            let mut expander =
                Expander { exact: self, wants_slopes, influences, done, sides, ties };
            let expansion = expander.expand(statistic)?;
            if expansion.order > 0.0
                && self.sign(&expansion.limit)?.is_some_and(|sign| sign.is_ne())
            {
                return Err(Error::Infinite(format!("`{statistic}` grows without bound with m")));
            }
            let expansion = expander.at_order(&expansion, 0.0)?;
            let influence = expander.influence(&expansion.slopes);
            Ok((expansion.limit, influence, expander.ties))
        };
        let (limit, influence, ties) = expand(0)?;
        for sides in 1..if ties.is_empty() { 0 } else { 1 << MOST_TIES } {
            let (other_limit, other_influence, met) = expand(sides)?;
            let gap = &influence - other_influence;
            if sides >> met.len() == 0
                && (self.differs(&(&limit - other_limit))?
                    || self.differs(&self.covariance_within_strata(&gap, &gap)?)?)
            {
                let why = "is on the edge in the limit, and the statistic differs on its two sides";
                return Err(Error::Undefined(format!("`{}` {why}", ties[0])));
            }
        }
        Ok((limit, influence))
    }

    fn differs(&self, gap: &Expr) -> Result<bool> {
        Ok(self.sign(gap)?.is_some_and(|sign| sign.is_ne()))
    }
}

impl Expander<'_, '_> {
    fn influence(&self, slopes: &[Expr]) -> Expr {
        Expr::add_all(
            slopes.iter().zip(&self.influences).map(|(slope, influence)| slope * influence),
        )
    }

    fn expand(&mut self, e: &Expr) -> Result<Expansion> {
        if let Some(done) = self.done.get(e) {
            return Ok(done.clone());
        }
        let expansion = match e.head() {
            _ if !e.has(Var::M) => Expansion::constant(e.clone()),
            Head::Var(_) => Expansion { order: 1.0, ..Expansion::constant(1.into()) },
            Head::Sum | Head::FixedSum => self.sum(&e.args()[0])?,
            Head::Op(op) => self.operate(*op, e)?,
            _ => {
                return Err(Error::out_of_reach(format!(
                    "`{e}` changes with m, so it cannot stand inside a limit"
                )));
            }
        };
        // Parts of one subject stay as typed until their sum has checked that they are defined.
        let lowered =
            |x: &Expr| if x.has(Vars::SUBJECT) { Ok(x.clone()) } else { self.exact.lower(x) };
        let expansion = Expansion { limit: lowered(&expansion.limit)?, ..expansion };
        self.done.insert(e.clone(), expansion.clone());
        Ok(expansion)
    }

    fn sum(&mut self, term: &Expr) -> Result<Expansion> {
        let (exact, term) = (self.exact, self.expand(term)?);
        exact.require_defined(&term.limit, &1.into())?;
        let own = exact.with_constants(&exact.lower(&term.limit)?);
        exact.require_absolute_mean(&own)?;
        let (order, limit) = (term.order + 1.0, exact.mean(&own)?);
        if !self.wants_slopes {
            return Ok(Expansion { order, limit, slopes: Vec::new() });
        }
        let passed = term
            .slopes
            .iter()
            .map(|slope| exact.mean(&exact.lower(slope)?))
            .collect::<Result<Vec<_>>>()?;
        self.influences.push(own + self.influence(&passed));
        let slopes = (1..=self.influences.len())
            .map(|k| i64::from(k == self.influences.len()).into())
            .collect();
        Ok(Expansion { order, limit, slopes })
    }

    /// `x` as a multiple of m^order, which must be at least its own order.
    fn at_order(&self, x: &Expansion, order: f64) -> Result<Expansion> {
        match order - x.order {
            0.0 => Ok(x.clone()),
            gap if gap >= 0.5 || gap > 0.0 && !self.wants_slopes => {
                // A term of one subject fades only if it has a mean.
                if x.limit.has(Vars::SUBJECT) {
                    self.exact.sign(&self.exact.lower(&x.limit.expect())?)?;
                }
                Ok(Expansion { order, ..Expansion::constant(0.into()) })
            }
            _ => Err(Error::out_of_reach("the statistic is no smooth function of means")),
        }
    }

    fn aligned(&mut self, x: &Expr, y: &Expr) -> Result<[Expansion; 2]> {
        let (mut first, mut second) = (self.expand(x)?, self.expand(y)?);
        // A typed 0 is of every order.
        if x.is(0) {
            first.order = second.order;
        } else if y.is(0) {
            second.order = first.order;
        }
        let order = first.order.max(second.order);
        Ok([self.at_order(&first, order)?, self.at_order(&second, order)?])
    }

    fn operate(&mut self, op: Op, e: &Expr) -> Result<Expansion> {
        let args = e.args();
        if let Some(choice) = as_choice(e) {
            let side = self.compare(&choice.args()[0], false)?;
            return self.choose(&side, &choice.args()[1..]);
        }
        let (order, inner) = match op {
            Op::If if !args[0].is_indicator() => {
                return self.expand(&args[0].equals(0).if_else(&args[2], &args[1]));
            }
            Op::If => {
                return self
                    .expand(&args[0])
                    .and_then(|condition| self.choose(&condition.limit, &args[1..]));
            }
            Op::Less | Op::LessEq | Op::Equal => {
                return self.compare(e, true).map(Expansion::constant);
            }
            Op::Floor => {
                return Err(Error::out_of_reach(
                    "`floor` of a statistic is no smooth function of means",
                ));
            }
            Op::Add | Op::Sub => {
                self.aligned(&args[0], &args[1]).map(|pair| (pair[0].order, pair.to_vec()))?
            }
            _ => {
                let inner = args.iter().map(|arg| self.expand(arg)).collect::<Result<Vec<_>>>()?;
                match op {
                    Op::Neg | Op::Whole => (inner[0].order, inner),
                    Op::Mul => (inner[0].order + inner[1].order, inner),
                    Op::Div => (inner[0].order - inner[1].order, inner),
                    Op::Sqrt => (inner[0].order / 2.0, inner),
                    Op::Pow if args[1].vars() == Vars::NONE => {
                        (inner[0].order * args[1].constant::<f64>(), inner)
                    }
                    _ => (0.0, inner.iter().map(|x| self.at_order(x, 0.0)).collect::<Result<_>>()?),
                }
            }
        };
        if op == Op::Sqrt || op == Op::Pow && args[1].as_integer().is_none() {
            self.require_off_zero(e, &inner[0])?;
        }
        let limit = self.apply(op, order, &inner)?;
        if !limit.limit.has(Vars::SUBJECT) {
            self.require_inside(e, &limit.limit)?;
        }
        Ok(limit)
    }

    fn apply(&self, op: Op, order: f64, inner: &[Expansion]) -> Result<Expansion> {
        let limit = Expr::new(Head::Op(op), inner.iter().map(|x| x.limit.clone()));
        let slope =
            |mean| limit.chain_rule(&inner.iter().map(|x| x.slope(mean)).collect::<Vec<_>>());
        let slopes = (0..inner.iter().map(|x| x.slopes.len()).max().unwrap_or(0))
            .map(slope)
            .collect::<Result<_>>()?;
        Ok(Expansion { order, limit: Expr::op(op, limit.args().to_vec()), slopes })
    }

    /// Refuses a root or a real power of something that tends to 0, unless only its limit is
    /// wanted and it is continuous there.
    fn require_off_zero(&self, power: &Expr, base: &Expansion) -> Result<()> {
        let (exact, args) = (self.exact, power.args());
        let is_exponent_fixed = !args[1..].iter().any(|exponent| exponent.has(Var::M));
        let limit = exact.lower(&base.limit)?;
        let is_safe = match limit.has(Vars::SUBJECT) {
            true => is_exponent_fixed || !exact.may_happen(&limit.equals(0))?,
            false => {
                exact.differs(&limit)?
                    || is_exponent_fixed
                        && !self.wants_slopes
                        && exact.range(&exact.lower(&args[0])?).lo >= 0.0
            }
        };
        if is_safe {
            Ok(())
        } else {
            Err(Error::out_of_reach(format!("`{power}` is not smooth at its limit")))
        }
    }

    /// Refuses an operation whose limit is outside its domain.
    fn require_inside(&self, e: &Expr, limit: &Expr) -> Result<()> {
        match self.exact.sign(limit) {
            Err(Error::Undefined(_)) => {
                Err(Error::Undefined(format!("`{e}` has no value in the limit")))
            }
            other => other.map(drop),
        }
    }

    /// The indicator that a comparison holds in the limit. `is_step` is false where the two
    /// branches meet, as those of `max` do.
    fn compare(&mut self, comparison: &Expr, is_step: bool) -> Result<Expr> {
        let Some((op, [x, y])) = comparison.as_op() else { return Ok(comparison.clone()) };
        let [x, y] = self.aligned(x, y)?;
        let exact = self.exact;
        let gap = exact.lower(&(&x.limit - &y.limit))?;
        if gap.has(Vars::SUBJECT) {
            let is_at_risk = is_step || self.wants_slopes;
            if is_step && self.wants_slopes || is_at_risk && exact.may_happen(&gap.equals(0))? {
                return Err(Error::out_of_reach(format!(
                    "`{comparison}` compares a subject with a statistic, which is not smooth"
                )));
            }
            return Ok(x.limit.binary(op, y.limit));
        }
        let holds = match exact.sign(&gap)? {
            Some(sign) if sign.is_ne() => op != Op::Equal && sign.is_lt(),
            _ if comparison.args().iter().all(|side| self.is_always_zero(side)) => op != Op::Less,
            _ if is_step && (x.order != 0.0 || !comparison.has(Vars::SAMPLE)) => {
                return Err(Error::out_of_reach(format!(
                    "the leading terms of `{comparison}` cancel"
                )));
            }
            _ if self.ties.len() == MOST_TIES => {
                return Err(Error::out_of_reach("the statistic has too many kinks at its limit"));
            }
            _ => {
                self.ties.push(comparison.clone());
                self.sides >> (self.ties.len() - 1) & 1 == 1
            }
        };
        Ok(i64::from(holds).into())
    }

    /// Whether `e` is 0 in every sample, whatever m.
    fn is_always_zero(&self, e: &Expr) -> bool {
        match (e.head(), e.args()) {
            (Head::Sum | Head::FixedSum, [term]) if !term.has(Var::M) => {
                self.exact.lower(term).is_ok_and(|term| self.exact.range(&term).is(0.0))
            }
            (Head::Op(Op::Div), [top, _]) => self.is_always_zero(top),
            _ => e.is(0),
        }
    }

    fn choose(&mut self, condition: &Expr, branches: &[Expr]) -> Result<Expansion> {
        if !condition.has(Vars::SUBJECT) {
            let sign = self.exact.sign(condition)?;
            let sign = sign.ok_or_else(|| {
                Error::out_of_reach("a condition is too close to call in the limit")
            })?;
            return self.expand(&branches[usize::from(sign.is_eq())]);
        }
        let [x, y] = self.aligned(&branches[0], &branches[1])?;
        self.apply(Op::If, x.order, &[Expansion::constant(condition.clone()), x, y])
    }
}
