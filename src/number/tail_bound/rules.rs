//! Each operation on forms.

use super::form::AsymptoticForm;
use super::series::{HalfLine, Term, Transseries};
use crate::number::{Interval, Op};

/// Why there is no form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// The function is undefined all along the tail.
    Undefined,
    /// It cannot be followed from this start.
    Unknown,
}

pub type FormOrFailure = Result<AsymptoticForm, Failure>;

const UNIT: Interval = Interval::new(0.0, 1.0);
const LOG_ROOT_TWO_PI: Interval = Interval::new(0.918_938_533_204_672, 0.918_938_533_204_673);

pub fn from_range(range: Interval) -> FormOrFailure {
    match range {
        _ if range.is_undefined() => Err(Failure::Undefined),
        _ if range.maybe_undefined => Err(Failure::Unknown),
        _ => Ok(range.into()),
    }
}

/// Anything between the two.
pub fn either(x: &AsymptoticForm, y: &AsymptoticForm, scope: &HalfLine) -> AsymptoticForm {
    let (a, b) = (x.range(scope), y.range(scope));
    if a.hull(b).is_bounded() && !a.contains(0.0) && !b.contains(0.0) {
        return a.hull(b).into();
    }
    x.scale(UNIT).add(&y.scale(UNIT), scope)
}

/// Any operation but `If` and those of laws with parameters.
pub fn apply(op: Op, x: &AsymptoticForm, y: &AsymptoticForm, scope: &HalfLine) -> FormOrFailure {
    let by_range = || {
        let [x, y] = [x, y].map(|x| x.range(scope)).map(|x| Interval::new(x.lo, x.hi));
        from_range(x.binary(op, y))
    };
    let unary = |op: Op, x: &AsymptoticForm| apply(op, x, x, scope);
    let plus = |x: &AsymptoticForm, y: f64| x.add(&AsymptoticForm::number(y), scope);
    let is_small = || x.range(scope).most() <= 0.5;
    Ok(match op {
        Op::Neg => x.neg(),
        Op::Abs => x.abs(scope),
        Op::Near | Op::Whole => x.clone(),
        Op::Add => x.add(y, scope),
        Op::Sub => x.sub(y, scope),
        Op::Mul => x.mul(y, scope),
        Op::Div => x.mul(&power(y, &AsymptoticForm::number(-1.0), scope)?, scope),
        Op::Sqrt => power(x, &AsymptoticForm::number(0.5), scope)?,
        Op::Pow => power(x, y, scope)?,
        Op::Exp => AsymptoticForm::exp(&x.flat(0.0, scope), scope),
        Op::Log if x.signs(scope).hi <= 0.0 => return Err(Failure::Undefined),
        Op::Log => x.log(scope).ok_or(Failure::Unknown)?.into(),
        Op::Expm1 | Op::Log1p if !x.exponent.0.is_empty() && is_small() => {
            x.scale(Interval::ONE + Interval::within(2.0 * x.range(scope).most()).clamp(-0.5, 1.0))
        }
        Op::Expm1 if is_small() => x.flat(0.0, scope).expm1(scope).into(),
        Op::Log1p if is_small() => x.flat(0.0, scope).log1p(scope).into(),
        Op::Expm1 => plus(&unary(Op::Exp, x)?, -1.0),
        Op::Log1p => unary(Op::Log, &plus(x, 1.0))?,
        Op::Floor if !x.range(scope).is_bounded() => x.sub(&UNIT.into(), scope),
        Op::Less | Op::LessEq | Op::Equal => {
            x.sub(y, scope).signs(scope).binary(op, Interval::ZERO).into()
        }
        Op::Max => match x.sub(y, scope).signs(scope) {
            gap if gap.lo >= 0.0 => x.clone(),
            gap if gap.hi <= 0.0 => y.clone(),
            _ => either(x, y, scope),
        },
        Op::Min => apply(Op::Max, &x.neg(), &y.neg(), scope)?.neg(),
        Op::Within => x.add(&y.scale(Interval::within(1.0)), scope),
        Op::Factorial => unary(Op::Exp, &unary(Op::Lgamma, &plus(x, 1.0))?)?,
        Op::Lgamma | Op::Digamma => gamma(op, x, scope).map_or_else(by_range, Ok)?,
        Op::Pnorm => match x.range(scope) {
            range if range.is_bounded() => by_range()?,
            range if range.hi <= -1.0 => normal_tail(&x.neg(), scope)?,
            range if range.lo >= 1.0 => plus(&normal_tail(x, scope)?.neg(), 1.0),
            _ => by_range()?,
        },
        Op::Qnorm => by_range().or_else(|failure| qnorm(x, scope).ok_or(failure))?,
        Op::Choose => choose(x, y, scope).map_or_else(by_range, Ok)?,
        Op::Polygamma => polygamma(x, y, scope).map_or_else(by_range, Ok)?,
        _ => by_range()?,
    })
}

/// A negative base is taken to have a whole exponent, unless the exponent's range rules that out.
fn power(x: &AsymptoticForm, y: &AsymptoticForm, scope: &HalfLine) -> FormOrFailure {
    let whole = y.as_constant().and_then(Interval::as_whole);
    match whole {
        Some(0.0) => return Ok(AsymptoticForm::number(1.0)),
        Some(n @ 1.0..=4.0) => return Ok(x.small_power(n as u32, scope)),
        _ => {}
    }
    if let Some(power) = x.pow(y, scope) {
        return Ok(power);
    }
    let (signs, range) = (x.signs(scope), y.range(scope));
    let result =
        Interval::new(signs.lo, signs.hi).binary(Op::Pow, Interval::new(range.lo, range.hi));
    if result.is_undefined() || x.is_zero() {
        return from_range(result);
    }
    let size = x.abs(scope);
    if let Some(power) = size.pow(y, scope).filter(|_| whole.is_some() || signs.hi < 0.0) {
        return Ok(match whole {
            Some(n) if n % 2.0 == 0.0 => power,
            Some(_) if signs.hi < 0.0 => power.neg(),
            _ => AsymptoticForm { alternates: true, ..power },
        });
    }
    // The base may vanish, which leaves only a bound from above.
    let mut top = size.factor.collapse(scope);
    top.coefficient = Interval::point(top.coefficient.most());
    if result.maybe_undefined || range.lo <= 0.0 || !top.coefficient.is_bounded() {
        return Err(Failure::Unknown);
    }
    let most = AsymptoticForm { factor: Transseries::term(top), ..size }
        .pow(y, scope)
        .ok_or(Failure::Unknown)?;
    Ok(most.scale(Interval::new(if result.lo < 0.0 { -1.0 } else { 0.0 }, 1.0)))
}

/// log Γ or ψ of a positive function that tends to 0 or ∞. For all x > 0,
/// log Γ(x) = (x − ½) log x − x + log √(2π) + θ/(12x) and ψ(x) = log x − (1 + θ)/(2x), with
/// each θ between 0 and 1.
fn gamma(op: Op, x: &AsymptoticForm, scope: &HalfLine) -> Option<AsymptoticForm> {
    let range = x.range(scope);
    if range.is_bounded() && range.lo > 0.0 {
        return None;
    }
    let (log, recip) =
        (AsymptoticForm::from(x.log(scope)?), x.pow(&AsymptoticForm::number(-1.0), scope)?);
    if range.is_bounded() {
        let next = (Interval::ONE + range.clamp(0.0, range.hi)).unary(op);
        return Some(
            AsymptoticForm::from(next).sub(if op == Op::Lgamma { &log } else { &recip }, scope),
        );
    } else if op == Op::Digamma {
        return Some(log.sub(&recip.scale(Interval::new(0.5, 1.0)), scope));
    }
    let main = x.sub(&AsymptoticForm::number(0.5), scope).mul(&log, scope).sub(x, scope);
    let rest = recip.scale(Interval::new(0.0, 0.083_334)).add(&LOG_ROOT_TWO_PI.into(), scope);
    Some(main.add(&rest, scope))
}

/// For all x > 0, the derivative of ψ of order n is ±(n − 1)!(1 + θn/x)/xⁿ, with ½ ≤ θ ≤ 1.
fn polygamma(
    x: &AsymptoticForm,
    order: &AsymptoticForm,
    scope: &HalfLine,
) -> Option<AsymptoticForm> {
    let (n, range) = (order.as_constant()?.as_whole().filter(|&n| n >= 1.0)?, x.range(scope));
    if range.is_bounded() && range.lo > 0.0 {
        return None;
    }
    let power = |n: f64| x.pow(&AsymptoticForm::number(-n), scope);
    let size = power(n)?.add(&power(n + 1.0)?.scale(Interval::new(0.5 * n, n)), scope);
    let size = size.scale(Interval::point(n - 1.0).unary(Op::Factorial));
    Some(if n % 2.0 == 1.0 { size } else { size.neg() })
}

/// Φ(−x) for x ≥ 1: between φ(x)/x and x²/(1 + x²) times that.
fn normal_tail(x: &AsymptoticForm, scope: &HalfLine) -> FormOrFailure {
    let least = Interval::point(x.range(scope).lo);
    let share =
        Interval::new((Interval::ONE / (Interval::ONE + Interval::ONE / (least * least))).lo, 1.0);
    let log = x.mul(x, scope).scale(Interval::point(-0.5)).sub(&LOG_ROOT_TWO_PI.into(), scope);
    let density = AsymptoticForm::exp(&log.flat(0.0, scope), scope);
    Ok(density.mul(&power(x, &AsymptoticForm::number(-1.0), scope)?, scope).scale(share))
}

/// For p ≤ ½, the normal quantile lies between −√(−2 log p) and 0.
fn qnorm(p: &AsymptoticForm, scope: &HalfLine) -> Option<AsymptoticForm> {
    let lower = |p: &AsymptoticForm| {
        let square =
            p.log(scope).filter(|_| p.range(scope).hi <= 0.5)?.scale(Interval::point(-2.0));
        let root = AsymptoticForm::from(square).pow(&AsymptoticForm::number(0.5), scope)?;
        Some(root.scale(-UNIT))
    };
    lower(p).or_else(|| Some(lower(&AsymptoticForm::number(1.0).sub(p, scope))?.neg()))
}

/// A `k` that varies is taken to be whole.
fn choose(n: &AsymptoticForm, k: &AsymptoticForm, scope: &HalfLine) -> Option<AsymptoticForm> {
    let (one, range) = (AsymptoticForm::number(1.0), k.range(scope));
    if let Some(k @ 0.0..=16.0) = range.as_whole() {
        let factor = |i: f64| {
            n.sub(&AsymptoticForm::number(i), scope).scale(Interval::ONE / Interval::point(i + 1.0))
        };
        return Some((0..k as u32).fold(one, |all, i| all.mul(&factor(i.into()), scope)));
    } else if range.lo < 0.0 || libm::floor(range.hi) < range.lo {
        return None;
    }
    let (rest, top) = (n.sub(k, scope), n.range(scope));
    if top.as_whole().is_some_and(|n| n >= 0.0) && rest.signs(scope).hi < 0.0 {
        return Some(AsymptoticForm::default());
    } else if rest.add(&one, scope).signs(scope).lo > 0.0 {
        let log = |x: &AsymptoticForm| apply(Op::Lgamma, &x.add(&one, scope), x, scope).ok();
        let total = log(n)?.sub(&log(k)?, scope).sub(&log(&rest)?, scope);
        return Some(AsymptoticForm::exp(&total.flat(0.0, scope), scope));
    }
    let mirror = rest.neg().sub(&one, scope);
    let is_mirrored = top.hi < 0.0 && mirror.sub(k, scope).add(&one, scope).signs(scope).lo > 0.0;
    Some(AsymptoticForm { alternates: true, ..is_mirrored.then(|| choose(&mirror, k, scope))?? })
}

/// The variable itself: ±u, or exp(u).
pub fn variable(sign: f64, rate: f64, power: f64) -> AsymptoticForm {
    Transseries::term(Term::new(Interval::point(sign), rate, power)).into()
}
