//! The series of a power or of another smooth function, by Taylor's formula.

use super::expand::{Expander, not_smooth};
use super::series::{EXACT, HALF, Power, StochasticSeries};
use crate::exact::plan::sealed;
use crate::exact::poly::MOST_DEGREE;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Interval, Op, Truth};
use crate::{Error, Result};
use dashu_ratio::RBig;

fn no_value(e: &Expr) -> Error {
    Error::Undefined(format!("`{e}` has no value in the limit"))
}

impl Expander<'_, '_> {
    /// `base` to a power that does not move, as a part of `e`.
    pub fn power(&mut self, e: &Expr, base: &Expr, exponent: &Expr) -> Result<StochasticSeries> {
        let (x, planner) = (self.expand(base)?, self.planner);
        if let Some(k) = exponent.as_integer().filter(|k| (1..=MOST_DEGREE).contains(k)) {
            return (1..k).try_fold(x.clone(), |product, _| self.times(&product, &x));
        }
        let (mut x, is_off_zero) = self.trimmed(x)?;
        let (lead, first) = (x.lead(), x.at(x.lead()));
        let is_positive = exponent.as_number().is_some_and(|p| *p > RBig::ZERO);
        if !self.has_room(base)? {
            if !is_positive || self.range_nearby(base)?.lo < 0.0 {
                return Err(not_smooth(e));
            }
            // At 0 a positive power is continuous, and one above 1 has a slope.
            let has_slope = exponent.as_number().is_some_and(|p| *p > RBig::ONE);
            let change = if has_slope { x.clone().without(lead).lead() } else { lead };
            x = x.cut(change.min(lead + HALF));
        }
        let is_off_zero = match planner.oracle.symbolic() {
            Some(engine) if is_off_zero == Truth::Unknown => {
                engine.require_divisor(&first).map(|()| Truth::Yes)?
            }
            _ => is_off_zero,
        };
        let scaled = (exponent * lead).as_number().cloned();
        if !is_off_zero.is_shown() {
            self.is_shallow = x.terms.is_empty() && x.known < EXACT;
            if is_positive && self.is_never_negative(base) {
                let size =
                    scaled.and_then(|power| Power::try_from(power.floor()).ok()).unwrap_or(0);
                return Ok(match is_off_zero {
                    Truth::Unknown if lead == 0 => {
                        StochasticSeries::constant(first.binary(Op::Max, 0).pow(exponent)).cut(0)
                    }
                    _ => StochasticSeries::small(size - Power::from(!x.terms.is_empty())),
                });
            } else if is_positive || is_off_zero == Truth::Unknown || lead <= 0 || self.is_shallow {
                return Err(not_smooth(e));
            }
            return Err(self.at_pole(e));
        }
        let shift = (exponent * lead)
            .as_integer()
            .filter(|power| power.abs() < 1 << 20)
            .ok_or_else(|| not_smooth(e))?;
        let raised = |x: &Expr| match exponent {
            _ if exponent.is(-1) => Expr::from(1).binary(Op::Div, x),
            _ if *exponent == Expr::fraction(1, 2) => x.sqrt(),
            _ => x.binary(Op::Pow, exponent),
        };
        let exponent = planner.lower(exponent)?;
        let mut slope = Expr::from(1);
        let taylor = |k: i64| {
            slope = &slope * (&exponent - (k - 1));
            Ok(&slope * first.pow(&exponent - k))
        };
        Ok(self.taylor(e, raised(&first), &x.shifted(-lead).without(0), taylor)?.shifted(shift))
    }

    /// The error for `e`, whose argument tends to the edge of its domain. A larger statistic may have
    /// a limit all the same, and so may a quotient whose two sides fade.
    fn at_pole(&self, e: &Expr) -> Error {
        let is_steady = |x: &Expr| {
            let limit = self.planner.limit(x).and_then(|x| self.planner.sign(&sealed(x)));
            matches!(limit, Ok(Some(sign)) if sign.is_ne())
        };
        match e.as_op() {
            _ if self.whole.as_ref() != Some(e) => not_smooth(e),
            Some((Op::Div, [x, _])) if !is_steady(x) => not_smooth(e),
            _ => no_value(e),
        }
    }

    /// Whether `x` is shown never to be negative for large m, by its terms and factors.
    fn is_never_negative(&self, x: &Expr) -> bool {
        match (x.head(), x.args()) {
            _ if !x.has(Var::M) => {
                self.planner.lower(x).is_ok_and(|x| self.planner.range(&x).lo >= 0.0)
            }
            (Head::Var(_) | Head::Op(Op::Abs | Op::Sqrt | Op::Exp), _) => true,
            (Head::Op(Op::Sub), [m, k]) => *m == Var::M.into() && k.as_number().is_some(),
            (Head::Op(Op::Pow), [_, k]) if k.as_integer().is_some_and(|k| k % 2 == 0) => true,
            (Head::Op(Op::Max), args) => args.iter().any(|x| self.is_never_negative(x)),
            (Head::Cov, [x, y]) => x == y,
            (
                Head::Op(Op::Add | Op::Mul | Op::Div) | Head::Sum | Head::FixedSum | Head::Expect,
                args,
            ) => args.iter().all(|x| self.is_never_negative(x)),
            _ => x.is_indicator(),
        }
    }

    /// Any other function, of arguments that have limits.
    pub fn smooth(&mut self, op: Op, e: &Expr) -> Result<StochasticSeries> {
        let mut inner = Vec::new();
        for arg in e.args() {
            let mut x = self.expand(arg)?;
            if x.lead() < 0 {
                x = self.trimmed(x)?.0;
            }
            if x.lead() < 0 || x.is_random_by(0) || op == Op::Floor {
                self.is_shallow = x.terms.is_empty();
                return Err(Error::out_of_reach(format!(
                    "`{e}` is not a smooth function of sample means, so the delta method does not apply"
                )));
            }
            inner.push(x);
        }
        let mut limits: Vec<Expr> = inner.iter().map(|x| x.at(0)).collect();
        let x = &e.args()[0];
        let edges = match op {
            Op::Log | Op::Lgamma | Op::Digamma | Op::Polygamma => vec![x.clone()],
            Op::Log1p | Op::Factorial => vec![1 + x],
            Op::Qnorm | Op::Qt | Op::Qgamma | Op::Qbeta => vec![x.clone(), x.complement()],
            _ => Vec::new(),
        };
        if !edges.iter().try_fold(true, |all, x| self.has_room(x).map(|own| all && own))? {
            return Err(not_smooth(e));
        }
        let value = Expr::op(op, limits.clone());
        let moving: Vec<usize> = (0..inner.len()).filter(|&i| self.moves(&e.args()[i])).collect();
        let (&[place], true) = (moving.as_slice(), self.depth > 0) else {
            return Ok(self
                .taylor(e, value, &StochasticSeries::small(0), |_| Ok(0.into()))?
                .cut(0));
        };
        let var = crate::exact::plan::subject::fresh(value.vars())?;
        let at = std::mem::replace(&mut limits[place], var.into());
        let mut slope = Expr::op(op, limits);
        self.taylor(e, value, &inner[place].clone().without(0), |_| {
            slope = slope.derivative(var).map_err(|_| not_smooth(e))?;
            Ok(slope.substitute(var, &at))
        })
    }

    /// value + Σ derivative(k) changeᵏ / k!, for k = 1, 2, …
    fn taylor(
        &self,
        e: &Expr,
        value: Expr,
        change: &StochasticSeries,
        mut derivative: impl FnMut(i64) -> Result<Expr>,
    ) -> Result<StochasticSeries> {
        if !value.has(Vars::SUBJECT | Vars::OUTER | Vars::SPARE)
            && let Err(Error::Undefined(_)) = self.planner.sign(&sealed(value.clone()))
        {
            let blurred = |x: &Expr| {
                let x = self.planner.oracle.interval(&sealed(x.clone()));
                x + Interval::within(f64::EPSILON * x.most().max(1.0))
            };
            let is_outside = matches!(value.as_op(), Some((op, [x, rest @ ..]))
                if blurred(x).binary(op, rest.first().map_or(Interval::ONE, Expr::constant)).is_undefined());
            return Err(if is_outside { no_value(e) } else { self.at_pole(e) });
        }
        // A subject's first change fades as fast as it seems to only if it has a mean, so its sum must see it.
        let is_kept = self.depth > 0 && change.has(Vars::SUBJECT | Vars::OUTER);
        let depth = if is_kept { self.depth.max(change.lead()) } else { self.depth };
        let known = if change.terms.is_empty() { change.known } else { change.known.min(depth) };
        let (mut sum, mut power) =
            (StochasticSeries::constant(value).cut(known), StochasticSeries::constant(1));
        for k in (1..).take_while(|k| !change.terms.is_empty() && k * change.lead() <= known) {
            self.planner.work.spend(100 * (power.terms.len() * change.terms.len()) as u64)?;
            power = power.times(change, known).map(|c| c / k);
            let slope = derivative(k)?;
            sum = sum.plus(&power.map(|c| c * &slope));
        }
        Ok(sum)
    }
}
