//! Taylor models of the special functions.

use super::{Jet, TaylorModel};
use crate::number::{Algebra, Interval, Op};

const ROOT_TWO_PI: Interval = Interval::new(2.506_628_274_631, 2.506_628_274_631_001);

/// Covers the roundings in a bound on a derivative.
const MARGIN: f64 = 1.001;

/// The model of `op`, or nothing where ranges are the best to be had.
pub fn apply(op: Op, x: &TaylorModel, y: &TaylorModel) -> Option<TaylorModel> {
    let flat = x.flat();
    let (range, one) = (flat.range, TaylorModel::number(1.0));
    Some(match op {
        // Here the value is x(1 + ε), where |ε| ≤ |x|, and x may be too small for a double.
        Op::Expm1 | Op::Log1p if flat.size() < 1e-16 => {
            let mut epsilon = flat.as_parameter(flat.size());
            (epsilon.range, epsilon.analytic) = (Interval::within(flat.size()), flat.analytic);
            x.mul(&TaylorModel::plain(Jet::ONE.add(&epsilon)))
        }
        Op::Expm1 if flat.size() < 1.0 => TaylorModel::plain(flat.expm1()),
        Op::Expm1 => x.unary(Op::Exp).binary(Op::Sub, &one),
        Op::Log1p if flat.size() < 0.5 => TaylorModel::plain(flat.log(1.0)),
        Op::Log1p => x.binary(Op::Add, &one).unary(Op::Log),
        Op::Lgamma if range.hi < 0.01 && x.signs().lo > 0.0 => {
            x.binary(Op::Add, &one).unary(Op::Lgamma).binary(Op::Sub, &x.log())
        }
        Op::Lgamma | Op::Digamma => TaylorModel::plain(gamma(op, &flat)?),
        Op::Factorial => x.binary(Op::Add, &one).unary(Op::Lgamma).unary(Op::Exp),
        Op::Pnorm if range.hi <= -2.0 => normal_tail(&flat.neg()),
        Op::Pnorm if range.lo >= 2.0 => one.binary(Op::Sub, &normal_tail(&flat)),
        Op::Pnorm => TaylorModel::plain(pnorm(&flat)),
        Op::Qnorm => super::laws::quantile(op, x, &one, &one)?,
        Op::Polygamma => polygamma(x, y)?,
        Op::Choose => choose(x, y)?,
        _ => return None,
    })
}

impl TaylorModel {
    fn unary(&self, op: Op) -> Self {
        Self::apply(op, self, self, self)
    }

    pub(super) fn binary(&self, op: Op, other: &Self) -> Self {
        Self::apply(op, self, other, other)
    }
}

/// g(x), from g and g′ at the centre and a bound on |g″| over all that x may be.
fn tangent(op: Op, x: &Jet, slope: Interval, curvature: f64) -> Jet {
    let s = x.swing();
    let error = s * (slope.hi - slope.lo + 0.5 * curvature * s) * MARGIN;
    x.compose(Interval::point(x.centre()).unary(op), [slope.lo, 0.0], error, x.range.unary(op))
}

/// log Γ or ψ, where Re z ≥ r > 0, so that |ψ′(z)| ≤ ψ′(r) ≤ 1/r + 1/r².
fn gamma(op: Op, x: &Jet) -> Option<Jet> {
    let least = (x.centre() - x.swing()).next_down();
    let trigamma = (1.0 + 1.0 / least) / least;
    (least > 0.0 && x.range.lo > 0.0).then(|| match op {
        Op::Lgamma if least > x.swing().max(2.0) => parabola(x, least),
        Op::Lgamma => tangent(op, x, Interval::point(x.centre()).unary(Op::Digamma), trigamma),
        _ => tangent(op, x, Interval::new(0.0, trigamma), 0.0),
    })
}

/// log Γ to second order, which keeps what cancels in a ratio of gamma functions. At the centre c,
/// ψ′ is within 1/c² of 1/c, and where Re z ≥ r > 0, |ψ″(z)| ≤ 1/r² + 2/r³.
fn parabola(x: &Jet, least: f64) -> Jet {
    let (c, s, at) = (x.centre(), x.swing(), |op| Interval::point(x.centre()).unary(op));
    let (slope, near, far) = (at(Op::Digamma), s / c, s / least);
    let cubic = far * far * (s + 2.0 * far) / 6.0;
    let error = (s * (slope.hi - slope.lo) + 0.5 * near * near + cubic) * MARGIN;
    x.compose(at(Op::Lgamma), [slope.lo, 0.5 / c], error, x.range.unary(Op::Lgamma))
}

/// The standard normal density.
fn density(x: Interval) -> Interval {
    (x.abs() * x.abs() * Interval::point(-0.5)).exp() / ROOT_TWO_PI
}

/// |Φ″(z)| = |zφ(z)|.
fn pnorm(x: &Jet) -> Jet {
    let height = Interval::point(x.square().mul(&Jet::exact(-0.5)).top()).exp().hi;
    tangent(Op::Pnorm, x, density(Interval::point(x.centre())), 0.4 * x.size() * height)
}

/// Φ(−x) = φ(x)M(x) for x ≥ 2. Mills' ratio M(z) = ∫ exp(−zt − t²/2) dt over t > 0 falls, lies
/// between x/(1 + x²) and 1/x, and has |M′(z)| ≤ 1/(Re z)².
fn normal_tail(x: &Jet) -> TaylorModel {
    let mills = |x: f64| {
        let at = Interval::point(x.min(f64::MAX));
        let bounds = (Interval::ONE / (at + Interval::ONE / at)).hull(Interval::ONE / at);
        if x < 37.0 { bounds.meet((-at).unary(Op::Pnorm) / density(at)) } else { bounds }
    };
    let lo = if x.range.is_bounded() { mills(x.range.hi).lo } else { 0.0 };
    let range = Interval::new(lo.max(0.0), mills(x.range.lo).hi);
    let least = (x.centre() - x.swing()).next_down();
    let ratio = if least > 0.5 {
        x.compose(mills(x.centre()), [0.0; 2], x.swing() / least / least * MARGIN, range)
    } else {
        Jet::rough(range, x.reach)
    };
    let factor = ratio.mul(&Jet::constant(Interval::ONE / ROOT_TWO_PI));
    TaylorModel::new(factor, x.square().mul(&Jet::exact(-0.5)))
}

/// A derivative of ψ. Each is at most as large at z as at Re z > 0.
fn polygamma(x: &TaylorModel, order: &TaylorModel) -> Option<TaylorModel> {
    let (n, flat) = (order.flat().range.as_whole().filter(|&n| n >= 1.0)?, x.flat());
    if flat.range.hi < 0.01 && x.signs().lo > 0.0 {
        let pole = x.pow(&Jet::exact(-n - 1.0)).mul(&order.unary(Op::Factorial));
        let next = x.binary(Op::Add, &TaylorModel::number(1.0)).binary(Op::Polygamma, order);
        return Some(next.binary(if n % 2.0 == 1.0 { Op::Add } else { Op::Sub }, &pole));
    }
    let at = |x: Interval, more: f64| x.binary(Op::Polygamma, Interval::point(n + more));
    let (centre, s) = (Interval::point(flat.centre()), flat.swing());
    let least = (flat.centre() - s).next_down();
    (least > 0.0 && flat.range.lo > 0.0).then(|| {
        let (slope, curvature) = (at(centre, 1.0), at(Interval::point(least), 2.0).most());
        let error = s * (slope.hi - slope.lo + 0.5 * curvature * s) * MARGIN;
        TaylorModel::plain(flat.compose(
            at(centre, 0.0),
            [slope.lo, 0.0],
            error,
            at(flat.range, 0.0),
        ))
    })
}

fn choose(n: &TaylorModel, k: &TaylorModel) -> Option<TaylorModel> {
    let (range, one) = (k.flat().range, TaylorModel::number(1.0));
    if let Some(k @ 0.0..=16.0) = range.as_whole() {
        let factor = |i: u32| {
            let i = f64::from(i);
            n.binary(Op::Sub, &TaylorModel::number(i))
                .binary(Op::Div, &TaylorModel::number(i + 1.0))
        };
        return Some((0..k as u32).fold(one, |all, i| all.binary(Op::Mul, &factor(i))));
    }
    let rest = n.binary(Op::Sub, k);
    if range.lo < 0.0 || libm::floor(range.hi) < range.lo || rest.flat().range.lo <= -1.0 {
        return None;
    }
    let [n, k, rest] = [n, k, &rest].map(|x| x.unary(Op::Factorial));
    Some(n.binary(Op::Div, &k.binary(Op::Mul, &rest)).doubt_if(range.as_whole().is_none()))
}
