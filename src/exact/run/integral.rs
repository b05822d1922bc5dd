//! Integrals in ball arithmetic: each stretch of the prior is mapped onto the real line.

use super::super::integrate::{Demand, Function, Input, Weight, integrate, integrate_polynomial};
use super::super::poly::{Poly, linear, power_of};
use super::super::step::{Step, Stretch, U, attached};
use super::super::{Rigour, has_step_in};
use super::{Binding, Env, Runner, fingerprint};
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::model::old::{Law, Range};
use crate::number::{Ball, Op, Rounded};
use crate::{Error, Result};

/// A variable as `origin + offset`, where the offset is a function of [`U`].
struct ChangeOfVariable {
    origin: Expr,
    offset: Expr,
    /// A second origin, at the upper end, and the offset from there.
    upper: Option<(Expr, Expr)>,
    /// The logarithm of the variable, where that is simpler.
    log: Option<Expr>,
    slope: Expr,
}

impl ChangeOfVariable {
    fn of(stretch: &Stretch) -> Self {
        let u = Expr::from(U);
        let (up, down) = (u.exp(), (-&u).exp());
        let chart = |origin: &Expr, offset: Expr, slope: Expr| Self {
            origin: origin.clone(),
            offset,
            upper: None,
            log: None,
            slope,
        };
        match (&stretch.law, &stretch.range.lo, &stretch.range.hi) {
            (Law::Normal { mean, sd }, ..) if stretch.is_whole => chart(mean, sd * u, sd.clone()),
            (Law::Lognormal { meanlog, sdlog }, ..) if stretch.is_whole => {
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
    fn apply(&self, e: &Expr, var: Var) -> Expr {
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
    let parts = Expr::postorder(std::slice::from_ref(e), |e| e.has(var));
    parts.iter().filter(|e| e.has(var)).all(|e| match e.as_op() {
        Some((Op::Pow, [_, power])) => power.as_number().is_none_or(|power| power.is_int()),
        Some((op, _)) => matches!(op, Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Div),
        None => e.args().is_empty(),
    })
}

/// A closed form with the shape of `e`, whose inner integrals and sums depend on `var`.
fn stand_in(e: &Expr, var: Var) -> Expr {
    e.rewrite(|e| match Step::of(e) {
        _ if !e.has(var) => Some(e.clone()),
        Some((Step::Integral, _)) => Some(stand_in(&e.args()[2], var)),
        Some(_) => Some(1.into()),
        None => None,
    })
}

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn integrate_stretch(&self, step: &Expr, env: Env<T>) -> Result<T> {
        if T::precision() != Ball::precision() || step.args()[1].has(Vars::MODEL) {
            return self.integrate_anew(step, env);
        }
        let integrate = || self.integrate_anew(step, env).map(|value| value.to_ball());
        Ok(T::from_ball(
            &self.exact.share((fingerprint(step.digest(), step, env), self.bits), integrate)?,
        ))
    }

    fn integrate_anew(&self, step: &Expr, env: Env<T>) -> Result<T> {
        let (h, var) = (self.written_out(step, env)?, Step::variable(step));
        let stretch: &Stretch = attached(step);
        let along = |chart: ChangeOfVariable| {
            let weight = chart.apply(&stretch.density, Var::A) * &chart.slope;
            let guide = match has_step_in(&h, var) {
                true => chart.apply(&stand_in(&h, var), var) * &weight,
                false => 1.into(),
            };
            Step::Integral.bind(U, &[&(chart.apply(&h, var) * &weight), &guide, &1.into(), &weight])
        };
        let key = step.with_args([step.args()[0].clone(), h.clone()]);
        let may_be_polynomial = is_algebraic(&stretch.density, Var::A) && is_algebraic(&h, var);
        if may_be_polynomial && let Some(chart) = ChangeOfVariable::straight(&stretch.range) {
            // The sign only tells this chart's key from the other's.
            let straight = self.rewritten(-&key, || along(chart))?;
            let var = Step::variable(&straight);
            let tape = self.tape(&straight.args()[0], var.into());
            if let Ok(function) = self.function(&tape, var, env)
                && let Some(value) = integrate_polynomial(&function, &self.exact.work)?
            {
                return Ok(value);
            }
        }
        let integral = self.rewritten(key, || along(ChangeOfVariable::of(stretch)))?;
        self.integrate(&integral, env).map_err(|error| match error {
            Error::Infinite(_) if h.is(1) => {
                Error::Infinite("the density has infinite mass".into())
            }
            Error::Infinite(_) => {
                let h = h.rewrite(|e| (*e.head() == Head::Var(var)).then(|| Var::A.into()));
                Error::Infinite(format!(
                    "it needs the integral of `{h}` over the prior, which diverges"
                ))
            }
            error => error,
        })
    }

    fn rewritten(&self, key: Expr, rewrite: impl FnOnce() -> Result<Expr>) -> Result<Expr> {
        let known = self.memo.rewritten.borrow().get(&key).cloned();
        let rewritten = known.map_or_else(rewrite, Ok)?;
        Ok(self.memo.rewritten.borrow_mut().entry(key).or_insert(rewritten).clone())
    }

    /// An integral without a value is undefined and no error, since its weight may be 0.
    pub(super) fn integrate(&self, step: &Expr, env: Env<T>) -> Result<T> {
        match self.integrate_strictly(step, env) {
            Err(Error::Undefined(_)) => Ok(T::from_ball(&Ball::UNDEFINED)),
            result => result,
        }
    }

    fn integrate_strictly(&self, step: &Expr, env: Env<T>) -> Result<T> {
        let (args, var) = (step.args(), Step::variable(step));
        let tape = self.tape(&args[0], var.into());
        let function = self.function(&tape, var, env)?;
        let proof = self.exact.rigour == Rigour::Proof;
        let demand = Demand { proof, bits: self.bits, work: &self.exact.work };
        let mut weight = Weight { density: &function, total: None, guide: None };
        if !function.is_nested() {
            return Ok(integrate(&function, None, None, &weight, &demand)?.value);
        }
        let tapes = [&args[1], &args[3]].map(|e| self.tape(e, var.into()));
        let (guide, density) =
            (self.function(&tapes[0], var, env)?, self.function(&tapes[1], var, env)?);
        weight = Weight {
            density: &density,
            total: Some(Ball::ONE),
            guide: args[1].has(var).then_some(&guide),
        };
        if !step.has(Vars::BOUND)
            && args[1].has(var)
            && let Err(Error::Infinite(_)) = integrate(&guide, None, None, &weight, &demand)
        {
            return Err(Error::out_of_reach(
                "it is infinite without the noise in the observations, and so may be with it",
            ));
        }
        Ok(integrate(&function, None, None, &weight, &demand)?.value)
    }

    /// A tape as a function of `var`.
    pub(super) fn function<'f>(
        &'f self,
        tape: &'f Tape,
        var: Var,
        outer: Env<'f, T>,
    ) -> Result<Function<'f, T>> {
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
        Ok(Function { tape, inputs: tape.inputs.iter().map(input).collect::<Result<_>>()? })
    }
}
