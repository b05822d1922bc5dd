//! Integrals in ball arithmetic: each range is mapped onto the real line.

use super::{Binding, Env, Runner, fingerprint};
use crate::exact::Rigour;
use crate::exact::integrate::{Demand, Input, Univariate, Weight, integrate, integrate_polynomial};
use crate::exact::poly::{Poly, linear, power_of};
use crate::lang::{Continuous, Expr, Head, Integral, LineIntegral, Range, Step, Tape, Var, Vars};
use crate::number::{Ball, Op, Rounded};
use crate::{Error, Result};
use std::cmp::Ordering;

/// The new variable, before it is bound. A plan that is being run has no spare variable of its own.
pub const U: Var = Var::Spare(0);

/// Where a change of variable takes a range.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chart {
    UnitInterval,
    RealLine,
}

/// A variable as `origin + offset`, where the offset is a function of [`U`].
pub struct ChangeOfVariable {
    origin: Expr,
    offset: Expr,
    /// A second origin, at the upper end, and the offset from there.
    upper: Option<(Expr, Expr)>,
    /// The logarithm of the variable, where that is simpler.
    log: Option<Expr>,
    pub slope: Expr,
}

impl ChangeOfVariable {
    pub fn of(law: &Continuous, range: &Range) -> Self {
        let u = Expr::from(U);
        let (up, down) = (u.exp(), (-&u).exp());
        let chart = |origin: &Expr, offset: Expr, slope: Expr| Self {
            origin: origin.clone(),
            offset,
            upper: None,
            log: None,
            slope,
        };
        match (law, &range.lo, &range.hi) {
            (Continuous::Normal { mean, sd }, None, None) => chart(mean, sd * u, sd.clone()),
            (Continuous::Logistic { location, scale }, None, None) => {
                chart(location, scale * u, scale.clone())
            }
            (Continuous::Student { location, scale, .. }, None, None) => {
                chart(location, scale * (&up - &down), scale * (up + down))
            }
            (Continuous::Lognormal { meanlog, sdlog }, ..) if *range == law.support() => {
                let log = meanlog + sdlog * u;
                Self { log: Some(log.clone()), ..chart(&0.into(), log.exp(), sdlog * log.exp()) }
            }
            (_, Some(lo), Some(hi)) => {
                let (below, above) = ((hi - lo) / (1 + down), (hi - lo) / (1 + up));
                Self {
                    upper: Some((hi.clone(), -&above)),
                    ..chart(lo, below.clone(), below * above / (hi - lo))
                }
            }
            (_, Some(lo), None) => Self { log: lo.is(0).then_some(u), ..chart(lo, up.clone(), up) },
            (_, None, Some(hi)) => chart(hi, -&up, up),
            (_, None, None) => chart(&0.into(), &up - &down, up + down),
        }
    }

    /// A bounded range as a line, on which [`U`] runs from 0 to 1.
    fn straight(range: &Range) -> Option<Self> {
        let (lo, hi, u) = (range.lo.as_ref()?, range.hi.as_ref()?, Expr::from(U));
        let (slope, origin) = (hi - lo, lo.clone());
        let upper = Some((hi.clone(), -(&slope * (1 - &u))));
        Some(Self { origin, offset: &slope * u, upper, log: None, slope })
    }

    /// `e` in [`U`]. Each linear part is measured from the origin at which it vanishes, if any,
    /// so that `1 - a` and `a - 1e9` keep their digits.
    pub fn apply(&self, e: &Expr, var: Var) -> Expr {
        let log = Expr::from(var).log();
        e.rewrite(|e| match &self.log {
            _ if !e.has(var) => Some(e.clone()),
            Some(simpler) if *e == log => Some(simpler.clone()),
            _ => {
                let Some((slope, intercept)) = linear(e, var) else {
                    let ends = [Some(&self.origin), self.upper.as_ref().map(|(hi, _)| hi)];
                    return ends
                        .into_iter()
                        .flatten()
                        .find_map(|end| factored(e, var, end))
                        .map(|e| self.apply(&e, var));
                };
                let from = |origin: &Expr| &slope * origin + &intercept;
                let upper = self.upper.as_ref().filter(|(hi, _)| from(hi).is(0));
                let (origin, offset) =
                    upper.map_or((&self.origin, &self.offset), |(hi, offset)| (hi, offset));
                Some(from(origin) + &slope * offset)
            }
        })
    }
}

/// A sum of powers of `var` that vanishes at `root`, with the factor `var - root` taken out.
fn factored(e: &Expr, var: Var, root: &Expr) -> Option<Expr> {
    matches!(e.as_op()?.0, Op::Add | Op::Sub).then_some(())?;
    let vanishes = !root.is(0) && e.substitute(var, root).is(0);
    let poly = vanishes.then(|| Poly::of(e, var)).filter(Poly::is_plain)?;
    let x = Expr::from(var);
    let quotient = |k: i64| Expr::add_all((0..k).map(|i| x.pow(i) * root.pow(k - 1 - i)));
    let quotient =
        Expr::add_all(poly.0.iter().map(|(monomial, c)| c * quotient(power_of(monomial, var))));
    Some((x - root) * quotient)
}

/// Whether `var` meets only the four operations and powers that may be whole.
fn is_algebraic(e: &Expr, var: Var) -> bool {
    let parts = e.parts(|e| e.has(var));
    parts.iter().filter(|e| e.has(var)).all(|e| match e.as_op() {
        Some((Op::Pow, [_, power])) => power.as_number().is_none_or(|power| power.is_int()),
        Some((op, _)) => matches!(op, Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Div),
        None => e.args().is_empty(),
    })
}

/// A closed form with the shape of `e`, whose inner integrals and sums depend on `var`.
fn stand_in(e: &Expr, var: Var) -> Expr {
    e.rewrite(|e| match e.as_step() {
        _ if !e.has(var) => Some(e.clone()),
        Some(Step::Integral(inner))
            if inner.range == inner.law.support() && inner.law.normaliser().is_some() =>
        {
            Some(stand_in(&inner.integrand.substitute(inner.var, &inner.law.typical()), var))
        }
        Some(_) => Some(1.into()),
        None => None,
    })
}

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn integrate_against(
        &self,
        plan: &Expr,
        integral: &Integral,
        env: Env<T>,
    ) -> Result<T> {
        if T::precision() != Ball::precision() || plan.args().iter().any(|e| e.has(Vars::MODEL)) {
            return self.normalised(integral, env);
        }
        let integrate = || {
            let (value, is_estimated) = self.watch(|| self.normalised(integral, env));
            Ok((value?.to_ball(), is_estimated))
        };
        let (value, is_estimated) = self.memory.share(
            self.work,
            (fingerprint(plan.digest(), plan, env), self.bits),
            integrate,
        )?;
        self.estimated_if(is_estimated);
        Ok(T::from_ball(&value))
    }

    fn normalised(&self, integral: &Integral, env: Env<T>) -> Result<T> {
        let (law, whole) = (&integral.law, integral.law.support());
        let Some(normaliser) = law.normaliser() else {
            return self.integrate_kernel(integral, None, env);
        };
        let mut mass = self.value(&normaliser, env)?;
        // At large shapes the gamma functions cost digits, which the kernel's own integral keeps.
        let is_rough = mass.radius().exceeds(&mass.to_ball().scale2(8 - i64::from(T::precision())));
        if is_rough && normaliser.vars() == Vars::NONE {
            let integral =
                Integral { range: whole.clone(), integrand: 1.into(), ..integral.clone() };
            mass = self.integrate_kernel(&integral, None, env)?;
        }
        let total = (integral.range == whole).then(|| mass.to_ball());
        Ok(self.integrate_kernel(integral, total, env)?.div(&mass))
    }

    /// The integral against the law's kernel, whose own integral may be known as `total`.
    fn integrate_kernel(&self, integral: &Integral, total: Option<Ball>, env: Env<T>) -> Result<T> {
        let (h, Integral { var, law, range, .. }) = (self.written_out(integral, env)?, integral);
        let (var, kernel) = (*var, law.kernel(&(*var).into()));
        if let (Some(lo), Some(hi)) = (&range.lo, &range.hi)
            && range.vars() != Vars::NONE
        {
            // Moving ends may meet or cross, and then the range is empty or lies within their rounding.
            let (lo, hi) = (self.value(lo, env)?, self.value(hi, env)?);
            let width = hi.sub(&lo);
            if width.sign().is_some_and(Ordering::is_le) {
                return Ok(T::float(0.0));
            } else if width.sign().is_none() {
                let anywhere = Binding { var, value: &lo.widen(&width.to_ball()), outer: env };
                return Ok(width.mul(&self.value(&(h * kernel), Some(&anywhere))?));
            }
        }
        let along = |chart: ChangeOfVariable| {
            let weight = chart.apply(&kernel, var) * &chart.slope;
            let guide = if h.has_step_in(var) {
                chart.apply(&stand_in(&h, var), var) * &weight
            } else {
                1.into()
            };
            Step::Line(LineIntegral {
                var: U,
                integrand: chart.apply(&h, var) * &weight,
                weight,
                guide,
            })
            .bind()
        };
        let key = Expr::from(Step::Integral(Integral { integrand: h.clone(), ..integral.clone() }));
        let may_be_polynomial = is_algebraic(&kernel, var) && is_algebraic(&h, var);
        if may_be_polynomial && let Some(chart) = ChangeOfVariable::straight(range) {
            let straight = self.rewritten(Chart::UnitInterval, &key, || along(chart))?;
            let tape = self.tape(&straight.integrand, straight.var.into());
            if let Ok(function) = self.function(&tape, straight.var, env)
                && let Some(value) = integrate_polynomial(&function, self.work)?
            {
                return Ok(value);
            }
        }
        let line =
            self.rewritten(Chart::RealLine, &key, || along(ChangeOfVariable::of(law, range)))?;
        self.integrate_line(&line, total, env).map_err(|error| match error {
            Error::Infinite(_) if h.is(1) => {
                Error::Infinite("the density has infinite mass".into())
            }
            Error::Infinite(_) => {
                let h = h.substitute(var, &Var::Argument.into());
                Error::Infinite(format!(
                    "it needs the integral of `{h}` over x from {range}, which diverges"
                ))
            }
            error => error,
        })
    }

    fn rewritten(
        &self,
        chart: Chart,
        key: &Expr,
        rewrite: impl FnOnce() -> Result<Expr>,
    ) -> Result<LineIntegral> {
        let known = self.memo.rewritten.borrow().get(&(chart, key.clone())).cloned();
        let rewritten = known.map_or_else(rewrite, Ok)?;
        self.memo.rewritten.borrow_mut().insert((chart, key.clone()), rewritten.clone());
        let Some(Step::Line(line)) = rewritten.as_step() else {
            return Err(Error::out_of_reach("its variable could not be changed"));
        };
        Ok(line.clone())
    }

    pub(super) fn integrate(&self, line: &LineIntegral, env: Env<T>) -> Result<T> {
        self.integrate_line(line, Some(Ball::ONE), env)
    }

    /// An integral without a value is undefined and no error, since its weight may be 0.
    fn integrate_line(&self, line: &LineIntegral, total: Option<Ball>, env: Env<T>) -> Result<T> {
        let var = line.var;
        let tapes = [&line.integrand, &line.weight, &line.guide].map(|e| self.tape(e, var.into()));
        let function = self.function(&tapes[0], var, env)?;
        let demand =
            Demand { proof: self.rigour == Rigour::Proof, bits: self.bits, work: self.work };
        let result = if function.is_nested() {
            let (density, guide) =
                (self.function(&tapes[1], var, env)?, self.function(&tapes[2], var, env)?);
            let weight =
                Weight { density: &density, total, guide: line.guide.has(var).then_some(&guide) };
            let is_outermost = !line.guide.vars().without(var).meets(Vars::BOUND);
            if is_outermost
                && weight.guide.is_some()
                && let Err(Error::Infinite(_)) = integrate(&guide, None, None, &weight, &demand)
            {
                return Err(Error::out_of_reach(
                    "it is infinite with its inner variables at typical values, and so may be as they vary",
                ));
            }
            integrate(&function, None, None, &weight, &demand)
        } else {
            integrate(
                &function,
                None,
                None,
                &Weight { density: &function, total: None, guide: None },
                &demand,
            )
        };
        match result {
            Err(Error::Undefined(_)) => Ok(T::from_ball(&Ball::UNDEFINED)),
            result => {
                result.inspect(|found| self.estimated_if(!found.is_proved)).map(|found| found.value)
            }
        }
    }

    /// A tape as a function of `var`.
    pub(super) fn function<'f>(
        &'f self,
        tape: &'f Tape,
        var: Var,
        outer: Env<'f, T>,
    ) -> Result<Univariate<'f, T>> {
        let input = |e: &'f Expr| {
            Ok(match e.head() {
                _ if !e.has(var) => Input::Constant(
                    Self { bits: self.bits.saturating_add(8), ..*self }.value(e, outer)?,
                ),
                Head::Var(_) => Input::Variable,
                _ => Input::Nested(Box::new(move |value, bits| {
                    Self { bits, ..*self }.value(e, Some(&Binding { var, value, outer }))
                })),
            })
        };
        Ok(Univariate { tape, inputs: tape.inputs.iter().map(input).collect::<Result<_>>()? })
    }
}
