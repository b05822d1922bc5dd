//! Taylor models of distribution functions and quantiles, from models of their densities.

use super::{Jet, TaylorModel};
use crate::number::laws::{TailArithmetic, density, far_tail};
use crate::number::{Algebra, Ball, Interval, Op, Real, rules};

impl TailArithmetic for TaylorModel {
    fn values(&self) -> Interval {
        let range = self.flat().range;
        Interval::new(range.lo, range.hi)
    }

    fn extent(&self) -> (f64, f64) {
        let flat = self.flat();
        let is_bounded = flat.size().is_finite();
        if is_bounded { (-flat.neg().top(), flat.size()) } else { (0.0, f64::INFINITY) }
    }

    fn is_positive(&self) -> bool {
        self.signs().lo > 0.0
    }

    fn near_one(&self, most: f64) -> Self {
        let mut epsilon = Jet::rough(Interval::within(most), self.reach());
        epsilon.analytic = self.factor.analytic && self.exponent.analytic;
        Self::plain(Jet::ONE.add(&epsilon))
    }
}

/// The model of `op` with constant parameters, or nothing where ranges are the best to be had.
pub fn apply(op: Op, x: &TaylorModel, p: &TaylorModel, q: &TaylorModel) -> Option<TaylorModel> {
    if x.reach() == 0.0 || [p, q].iter().any(|p| p.reach() > 0.0 || p.values().lo <= 0.0) {
        return None;
    } else if op.is_quantile() {
        return quantile(op, x, p, q);
    }
    match from_density(op, x, p, q) {
        Some(near) if near.factor.swing() < near.factor.centre() => Some(near),
        near => far_tail(op, x, p, q).or(near),
    }
}

/// The density on a disc, unless that leaves the region where it is analytic.
fn density_on(op: Op, disc: Jet, p: &TaylorModel, q: &TaylorModel) -> Option<TaylorModel> {
    let is_inside = match op {
        Op::Pt | Op::Qt | Op::Qnorm => true,
        Op::Pbeta | Op::Qbeta => disc.range.lo > 0.0 && disc.range.hi < 1.0,
        _ => disc.range.lo > 0.0,
    };
    let model = is_inside.then(|| density(op, &TaylorModel::plain(disc), p, q))?;
    model.disc().filter(|disc| disc.leak == 0.0).map(|_| model)
}

/// A distribution function, as its value at the centre times 1 plus an integral.
fn from_density(op: Op, x: &TaylorModel, p: &TaylorModel, q: &TaylorModel) -> Option<TaylorModel> {
    let flat = x.flat();
    let (centre, radius) = (flat.centre(), flat.swing());
    let density = density_on(op, Jet::disc(centre, radius), p, q).filter(|_| radius > 0.0)?;
    let [p, q] = [p, q].map(|p| Ball::float(p.values().lo).hull(&Ball::float(p.values().hi)));
    let at = |x: f64| rules::apply(op, &Ball::float(x), &p, &q);
    let middle = Some(at(centre)).filter(|middle| middle.spread() < 1e-3)?;
    let relative = |x: Ball| Interval::from(x / middle.mid());
    let slope = density.mul(&TaylorModel::constant(&(Ball::ONE / middle.mid()))).flat();
    let slope = if op == Op::PgammaUpper { slope.neg() } else { slope };
    let range = relative(at(flat.range.lo)).hull(relative(at(flat.range.hi)));
    let range = Interval::new(range.lo.max(0.0), range.hi);
    let ratio = TaylorModel::plain(flat.integrate(relative(middle), &slope, radius, range));
    Some(ratio.mul(&TaylorModel::constant(&middle.mid())))
}

/// The quantile solves g′ = 1/density(g). If |g′| ≤ K within h of the centre's quantile, then by
/// Picard's theorem it is analytic within h/K of the centre.
pub fn quantile(op: Op, x: &TaylorModel, p: &TaylorModel, q: &TaylorModel) -> Option<TaylorModel> {
    let flat = x.flat();
    let inside = |x: f64| x > 0.0 && x < 1.0;
    [flat.centre(), flat.range.lo, flat.range.hi].into_iter().all(inside).then_some(())?;
    let at = |x: Interval| Interval::apply(op, &x, &p.values(), &q.values());
    let value = Some(at(Interval::point(flat.centre()))).filter(|value| value.is_bounded())?;
    let height = density(op, &value, &p.values(), &q.values()).lo;
    let (reach, doubt) = (2.5 * flat.swing() / height, 2.0 * (value.hi - value.lo));
    let disc = Jet::disc(value.mid(), (reach + doubt).next_up());
    let slope = density_on(op, disc, p, q)?.pow(&Jet::exact(-1.0)).flat();
    let error = (flat.swing() * slope.swing()).next_up();
    (slope.analytic && (flat.swing() * slope.size()).next_up() <= reach).then(|| {
        TaylorModel::plain(flat.compose(value, [slope.centre(), 0.0], error, at(x.values())))
    })
}
