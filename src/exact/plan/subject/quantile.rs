//! Quantiles, by bracketing the point at which a distribution function reaches a level.
//!
//! Each chance is planned at its own point, so any route to `P[x <= q]` serves.

use crate::exact::Rigour;
use crate::exact::plan::Planner;
use crate::lang::{Expr, Vars};
use crate::number::{Op, Real};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;

/// The relative width at which a bracket is narrow enough.
const NARROW: f64 = 5e-14;

/// A point q, with the plan of P[x ≤ q] less the level, and the rough value and the sign of that.
struct Probe {
    at: RBig,
    gap: Expr,
    value: f64,
    is_reached: Option<bool>,
}

impl Probe {
    fn place(&self) -> f64 {
        self.at.to_f64().value()
    }
}

/// The simplest fraction within `slack` of `x`, which is the likeliest to be an atom.
fn simplest(x: f64, slack: f64) -> RBig {
    let [lo, hi] = [x - slack, x + slack].map(|end| RBig::try_from(end).unwrap_or_default());
    RBig::simplest_in(lo, hi)
}

impl Planner<'_> {
    /// The least q with P[x ≤ q | event] ≥ p.
    pub fn quantile(&self, x: &Expr, p: &Expr, event: &Expr) -> Result<Expr> {
        self.require_defined(x, event)?;
        let (x, p) = (self.lower(x)?, self.lower(p)?);
        let (level, is_discrete) = (self.range(&p), self.model.support.is_discrete(&x));
        if level.hi <= 0.0 || level.lo > 1.0 {
            return Err(Error::input(format!("`Quantile` needs a level in (0, 1], not {p}")));
        } else if [&x, &p, event].iter().any(|e| e.has(Vars::SPARE)) {
            return Err(Error::out_of_reach("a `Quantile` cannot depend on an unknown"));
        } else if p.is(1) && self.range(&x).hi == f64::INFINITY {
            return Err(Error::out_of_reach(format!(
                "`{x}` is not known to have a greatest value"
            )));
        } else if self.rigour == Rigour::Fraction && !is_discrete {
            return Err(Error::out_of_reach("the quantile is not known to be a fraction"));
        }
        let chance = |e: Expr| {
            if event.is(1) { self.expectation(&e) } else { self.conditional(&e, event, &[]) }
        };
        // P[x op q] − p, from the nearer tail.
        let gap = |op: Op, q: &RBig| {
            let q = Expr::from(q.clone());
            let beyond = if op == Op::Less { q.at_most(&x) } else { q.less(&x) };
            if level.lo > 0.5 {
                return Ok((1 - &p - chance(beyond)?).opaque());
            }
            Ok((chance(x.binary(op, q))? - &p).opaque())
        };
        let probe = |at: RBig| {
            let gap = gap(Op::LessEq, &at)?;
            let (value, sign) = (self.oracle.rounded(&gap)?.to_f64(), self.sign(&gap)?);
            Ok(Probe { at, gap, value, is_reached: sign.map(Ordering::is_ge) })
        };
        let is_atom = |q: &Probe| {
            Ok(q.is_reached == Some(true)
                && self.sign(&gap(Op::Less, &q.at)?)? == Some(Ordering::Less))
        };
        // The first point, in growing steps, that is shown to lie on the side to which they lead.
        let outward = |from: f64, step: f64| -> Result<Probe> {
            let next =
                |far: &f64| Some((4.0 * far).max(libm::pow(*far, 1.2))).filter(|far| *far < 1e300);
            for far in std::iter::successors(Some(1.0), next) {
                let found = probe(simplest(from + far * step, far * step.abs() / 4.0))?;
                if found.is_reached == Some(step > 0.0) {
                    return Ok(found);
                }
            }
            Err(Error::out_of_reach("no point was found at which its chance passes the level"))
        };
        // Working the chances out beside the result marks it as estimated if they are.
        let resting_on = |gaps: Expr, q: Expr| gaps.if_else(&q, &q);
        let zero = probe(RBig::ZERO)?;
        let mut ends = match zero.is_reached {
            _ if is_atom(&zero)? => return Ok(resting_on(zero.gap, 0.into())),
            Some(true) => [outward(0.0, -1.0)?, zero],
            Some(false) => [zero, outward(0.0, 1.0)?],
            None => [outward(0.0, -NARROW)?, outward(0.0, NARROW)?],
        };
        // The Illinois method, with bisection for a discrete law and wherever progress is slow.
        let (mut widths, mut moved) = ([f64::INFINITY; 3], 1);
        loop {
            let [lo, hi] = ends.each_ref().map(Probe::place);
            let least =
                (lo.abs().max(hi.abs()) * NARROW).max(if hi == 0.0 { 1e-18 } else { 1e-300 });
            if is_discrete && moved == 1 && is_atom(&ends[1])? {
                return Ok(resting_on(ends[1].gap.clone(), ends[1].at.clone().into()));
            } else if hi - lo <= 3.0 * least || lo < 0.0 && hi > 0.0 {
                break;
            }
            let secant = lo + (hi - lo) * ends[0].value / (ends[0].value - ends[1].value);
            let aim = match secant {
                _ if is_discrete => lo.midpoint(hi),
                _ if secant.is_finite() && hi - lo < widths[0] / 2.0 => secant,
                _ if lo >= 0.0 && hi < 0.01 => lo.max(least).sqrt() * hi.sqrt(),
                _ => lo.midpoint(hi),
            };
            let (aim, slack) =
                (aim.clamp(lo + least, hi - least), if is_discrete { hi - lo } else { least });
            let new = probe(simplest(aim, slack / 4.0))?;
            let Some(side) = new.is_reached.map(usize::from) else {
                ends = [outward(new.place(), -least)?, outward(new.place(), least)?];
                break;
            };
            ends[1 - side].value /= if side == moved { 2.0 } else { 1.0 };
            (ends[side], moved, widths) = (new, side, [widths[1], widths[2], hi - lo]);
        }
        let [lo, hi] = ends;
        let width = &hi.at - &lo.at;
        if is_discrete && width.to_f64().value() > 1e-9 * hi.place().abs() {
            return Err(Error::out_of_reach("the chance up to an atom is too near the level"));
        }
        let centre = RBig::simplest_in(lo.at, &hi.at + &width / RBig::from(8));
        let is_exact =
            *centre.denominator() <= 1_000_000_u32.into() && is_atom(&probe(centre.clone())?)?;
        let radius = if is_exact { 0.into() } else { Expr::from(width) * 9 / 8 };
        Ok(resting_on(hi.gap - lo.gap, Expr::from(centre).binary(Op::Within, radius)))
    }
}
