//! Expectations over the prior.

use super::super::Exact;
use super::super::poly::{factors, linear, settle};
use super::super::step::{Step, Stretch};
use super::Task;
use crate::lang::{Expr, Var, Vars};
use crate::model::Family;
use crate::model::old::{Law, Range, compare};
use crate::number::Op;
use crate::{Error, Result};

/// An atom or a density of the prior, cut to a range.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The factor that turns its integrals into their share of an expectation.
    weight: Expr,
    law: Law,
    range: Range,
    /// Whether the law and the range are those of θ.
    natural: bool,
}

impl Exact<'_> {
    /// E[h] over `a`, any other variables of h being held.
    pub(super) fn over_prior(&self, h: &Expr) -> Result<Expr> {
        let (free, h) = factors(&standardised(h), Var::A);
        if !h.has(Var::A) {
            return Ok(free * h);
        }
        Ok(free * self.remember(Task::Prior, &h, || self.over_pieces(self.pieces()?, &h))?)
    }

    /// E[h] under another law of `a` than the prior.
    pub fn over_law(&self, law: &Law, h: &Expr) -> Result<Expr> {
        self.over_pieces(&self.flatten(law, false)?, h)
    }

    /// The constants that must be positive and finite for `law` to be a law.
    pub fn masses(&self, law: &Law, natural: bool, all: &mut Vec<Expr>) -> Result<()> {
        match law {
            Law::Density(density, _)
                if density.is(1) && law.support(&self.model.family).is_bounded() => {}
            Law::Density(_, range) => all.push(self.integral(law, range, &1.into())?),
            Law::Natural(law) => self.masses(law, true, all)?,
            Law::Mix(parts) => {
                parts.iter().try_for_each(|(_, law)| self.masses(law, natural, all))?
            }
            Law::Truncated(law, range) => {
                self.masses(law, natural, all)?;
                all.push(self.over_pieces(&self.cut(law, range, natural)?, &1.into())?);
            }
            _ => {}
        }
        Ok(())
    }

    fn pieces(&self) -> Result<&[Piece]> {
        if self.pieces.get().is_none() {
            // No plan is charged for them, as it may or may not be the first to need them.
            let left = self.work.left();
            _ = self.pieces.set(self.flatten(&self.model.prior, false)?);
            self.work.refill(left);
        }
        Ok(self.pieces.get().map_or(&[], Vec::as_slice))
    }

    fn flatten(&self, law: &Law, natural: bool) -> Result<Vec<Piece>> {
        let scaled = |pieces: Vec<Piece>, factor: &Expr| -> Vec<Piece> {
            pieces
                .into_iter()
                .map(|piece| Piece { weight: factor * piece.weight, ..piece })
                .collect()
        };
        Ok(match law {
            Law::Natural(law) => self.flatten(law, true)?,
            Law::Mix(parts) => {
                let parts = parts
                    .iter()
                    .map(|(weight, law)| Ok(scaled(self.flatten(law, natural)?, weight)));
                parts.collect::<Result<Vec<_>>>()?.concat()
            }
            Law::Truncated(law, range) => {
                let pieces = self.cut(law, range, natural)?;
                let mass = self.over_pieces(&pieces, &1.into())?;
                scaled(pieces, &(1 / mass))
            }
            _ => {
                let range = law.support(&self.model.family);
                vec![Piece {
                    weight: 1 / self.integral(law, &range, &1.into())?,
                    law: law.clone(),
                    range,
                    natural,
                }]
            }
        })
    }

    /// The pieces of `law` that lie in `range`, with their weights as they were.
    fn cut(&self, law: &Law, range: &Range, natural: bool) -> Result<Vec<Piece>> {
        let mut pieces = self.flatten(law, natural)?;
        let (family, means) = (&self.model.family, self.model.family.means());
        pieces.retain_mut(|piece| {
            let is_converted = piece.natural && !natural;
            if is_converted && !range.intersect(&means).known_order().is_lt() {
                return false;
            }
            piece.range = piece.range.intersect(&if is_converted {
                range.to_thetas(family)
            } else {
                range.clone()
            });
            piece.range.known_order().is_lt()
                || piece.range.known_order().is_eq() && matches!(piece.law, Law::Point(_))
        });
        Ok(pieces)
    }

    fn over_pieces(&self, pieces: &[Piece], h: &Expr) -> Result<Expr> {
        let share = |piece: &Piece| {
            let h = if piece.natural { self.in_theta(h) } else { h.clone() };
            Ok(self.integral(&piece.law, &piece.range, &h)? * &piece.weight)
        };
        Ok(Expr::add_all(pieces.iter().map(share).collect::<Result<Vec<_>>>()?))
    }

    /// `h` with the variable `a` standing for θ.
    fn in_theta(&self, h: &Expr) -> Expr {
        let (family, a) = (&self.model.family, Expr::from(Var::A));
        let (theta, complement) = (family.theta(&a), 1 - &a);
        h.rewrite(|e| match e {
            _ if !e.has(Var::A) => Some(e.clone()),
            _ if Some(e) == theta.as_ref() => Some(a.clone()),
            _ if *e == complement && *family == Family::Bernoulli => family.mean_at(&-&a),
            _ if *e == a => family.mean_at(&a),
            _ => None,
        })
    }

    /// The integral of `h` against an atom or a density, split where either has a kink, a step
    /// or a pole at a known point.
    fn integral(&self, law: &Law, range: &Range, h: &Expr) -> Result<Expr> {
        let Some((density, whole)) = law.density() else {
            return Ok(range.lo.as_ref().map_or_else(|| h.clone(), |x| h.substitute(Var::A, x)));
        };
        self.stretches(
            &Stretch { law: law.clone(), density, range: range.clone(), is_whole: *range == whole },
            h,
        )
    }

    fn stretches(&self, stretch: &Stretch, h: &Expr) -> Result<Expr> {
        let Stretch { law, density, range, is_whole } = stretch;
        let mut points = breaks(&[h.clone(), density.clone()]);
        self.work.spend(1000 * points.len() as u64)?;
        points.retain(|point| range.surrounds(point));
        points.sort_by(compare);
        points.dedup_by(|x, y| compare(x, y).is_eq());
        let ends: Vec<_> = [range.lo.clone()]
            .into_iter()
            .chain(points.into_iter().map(Some))
            .chain([range.hi.clone()])
            .collect();
        let mut parts = Vec::new();
        for pair in ends.windows(2) {
            let range = Range { lo: pair[0].clone(), hi: pair[1].clone() };
            let inside = range.interior();
            let decide = |comparison: &Expr| {
                root(&(&comparison.args()[0] - &comparison.args()[1]))
                    .filter(|root| !range.surrounds(root))?;
                Some(self.sign(&comparison.substitute(Var::A, &inside)).ok()??.is_gt())
            };
            let (smoother, is_whole) = (settle(h, Var::A, decide), *is_whole && ends.len() == 2);
            let part = Stretch {
                law: law.clone(),
                density: settle(density, Var::A, decide),
                range,
                is_whole,
            };
            if smoother.is(0) || part.density.is(0) {
                continue;
            }
            // Settling one kink may lay bare another, as in `abs(a) < 1`.
            parts.push(match smoother == *h && part.density == *density {
                true => Step::Stretch.bind(Var::A, &[&Expr::attach(part), h])?,
                false => self.stretches(&part, &smoother)?,
            });
        }
        Ok(Expr::add_all(parts))
    }

    /// π′/π in θ, as an expression in `a`.
    pub(super) fn prior_score(&self) -> Result<Expr> {
        let family = &self.model.family;
        let (a, v) = (Expr::from(Var::A), family.variance());
        let (mut total, mut weighted) = (Vec::new(), Vec::new());
        let pieces = self.pieces()?;
        for piece in pieces {
            let (Some((density, _)), Some(theta)) = (piece.law.density(), family.theta(&a)) else {
                return Err(Error::Undefined(
                    "`prior_score` needs a density, but the prior has an atom".into(),
                ));
            };
            let slope = density.log().derivative(Var::A)?;
            let (at, density, score) = match piece.natural {
                true => {
                    (&theta, density.substitute(Var::A, &theta), slope.substitute(Var::A, &theta))
                }
                false => (&a, density * &v, slope * &v + v.derivative(Var::A)?),
            };
            if pieces.len() == 1 {
                return Ok(score);
            }
            let above = piece.range.lo.iter().map(|lo| lo.at_most(at));
            let inside: Vec<Expr> =
                above.chain(piece.range.hi.iter().map(|hi| at.at_most(hi))).collect();
            let guarded = |x: Expr| inside.iter().fold(x, |x, inside| inside.if_else(x, 0));
            weighted.push(guarded(&piece.weight * &density * score));
            total.push(guarded(&piece.weight * density));
        }
        Ok(Expr::add_all(weighted) / Expr::add_all(total))
    }

    /// A mean near which each of the prior's pieces has some mass.
    pub(super) fn landmarks(&self) -> Result<Vec<Expr>> {
        let landmark = |piece: &Piece| {
            let centre = match &piece.law {
                Law::Point(x) | Law::Normal { mean: x, .. } => x.clone(),
                Law::Beta { p, q } => p / (p + q),
                Law::Gamma { shape: x, rate: y } | Law::InverseGamma { scale: x, shape: y } => {
                    x / y
                }
                Law::Lognormal { meanlog, .. } => meanlog.exp(),
                _ => piece.range.interior(),
            };
            let centre = if piece.range.holds(&centre) { centre } else { piece.range.interior() };
            self.model.family.mean_at(&centre).filter(|_| piece.natural).unwrap_or(centre)
        };
        Ok(self.pieces()?.iter().map(landmark).collect())
    }
}

/// `h` with each linear part written as a multiple of `a - root`, so that equal integrals look alike.
fn standardised(h: &Expr) -> Expr {
    let complement = 1 - Expr::from(Var::A);
    h.rewrite(|e| match e.as_op() {
        _ if !e.has(Var::A) || *e == complement => Some(e.clone()),
        Some((op, [x, y]))
            if op.is_comparison()
                && let Some((_, gap)) =
                    linear(&(x - y), Var::A).filter(|(slope, _)| slope.is(0)) =>
        {
            Some(gap.binary(op, 0))
        }
        Some((Op::Add | Op::Sub, _)) => {
            let (slope, intercept) = linear(e, Var::A).filter(|(slope, intercept)| {
                slope.as_number().and(intercept.as_number()).is_some()
            })?;
            Some(if slope.is(0) {
                intercept
            } else {
                (Expr::from(Var::A) + intercept / &slope) * slope
            })
        }
        Some(_) => None,
        None => Some(e.clone()),
    })
}

/// The zero of `e`, if it is linear in `a` with known coefficients.
fn root(e: &Expr) -> Option<Expr> {
    let (slope, intercept) = linear(e, Var::A)?;
    let is_known = |e: &Expr| e.vars() == Vars::NONE;
    (is_known(&slope) && is_known(&intercept) && compare(&slope, &0.into()).is_ne())
        .then(|| -intercept / slope)
}

/// The known points at which any of `roots` may have a kink, a step or a pole.
fn breaks(roots: &[Expr]) -> Vec<Expr> {
    let mut points = Vec::new();
    for e in Expr::postorder(roots, |e| e.has(Var::A) && e.as_op().is_some()) {
        let mut critical = match e.as_op().filter(|_| e.has(Var::A)) {
            Some((Op::Less | Op::LessEq | Op::Equal | Op::Min | Op::Max, [x, y])) => vec![x - y],
            Some((Op::Abs | Op::Log | Op::Sqrt, [x]) | (Op::Div, [_, x])) => vec![x.clone()],
            Some((Op::Pow, [x, y])) if y.as_integer().is_none_or(|power| power < 0) => {
                vec![x.clone()]
            }
            _ => continue,
        };
        // A product or power vanishes where a factor does.
        let is_product = |e: &Expr| matches!(e.as_op(), Some((Op::Mul | Op::Pow | Op::Neg, _)));
        critical = Expr::postorder(&critical, is_product);
        points.extend(critical.iter().filter_map(root));
    }
    points
}
