//! Any law as a mixture of atoms, counts and densities, and its mass or density at a point.

use super::eliminate::at;
use super::fresh;
use crate::exact::plan::Planner;
use crate::exact::poly::Factors;
use crate::lang::{Continuous, Counting, Expr, Law, Map, Range, Var};
use crate::model::Variable;
use crate::number::Op;
use crate::{Error, Result};

/// With chance `weight`, the variable is `map` of a draw from `base`, plus `shift`. Draws outside
/// `within` count for nothing.
#[derive(Clone, Debug)]
pub struct Piece {
    pub weight: Expr,
    /// An atom, a law of counts or a density. An atom has no map and no shift.
    pub base: Law,
    pub within: Range,
    pub map: Option<Map>,
    pub shift: Expr,
}

impl Piece {
    pub fn of(base: Law) -> Self {
        Self { weight: 1.into(), base, within: Range::ALL, map: None, shift: 0.into() }
    }

    fn scaled(self, factor: &Expr) -> Self {
        Self { weight: factor * self.weight, ..self }
    }

    fn shifted(self, by: &Expr) -> Self {
        match &self.base {
            Law::Point(x) => {
                Self { base: Law::Point(x + by), within: self.within.shifted(by), ..self }
            }
            _ => Self { shift: self.shift + by, ..self },
        }
    }

    fn mapped(self, map: &Map) -> Self {
        if let Law::Point(x) = &self.base {
            return Self {
                base: Law::Point(map.at(x)),
                within: map.of_range(&self.within),
                ..self
            };
        }
        let map = Map {
            forward: map.at(&(&self.shift + Var::Argument)),
            inverse: &map.inverse - &self.shift,
            domain: map.domain.clone().shifted(&-&self.shift),
            image: map.image.clone(),
        };
        Self { map: Some(map), shift: 0.into(), ..self }
    }

    /// The part whose values lie in `range`, unless there is shown to be none.
    fn cut(self, range: &Range) -> Option<Self> {
        let mut range = range.clone().shifted(&-&self.shift);
        if let Some(map) = &self.map {
            range.intersect(&map.image).order().is_none_or(|order| order.is_lt()).then_some(())?;
            range = map.inverse_of_range(&range);
        }
        let within = self.within.intersect(&range);
        let is_empty = within.intersect(&self.base.support()).order().is_some_and(|order| {
            order.is_gt() || order.is_eq() && matches!(self.base, Law::Continuous(_))
        });
        (!is_empty).then_some(Self { within, ..self })
    }

    /// A value near which the piece has mass.
    pub fn typical(&self) -> Expr {
        let inside = self.within.intersect(&self.base.support());
        let x = match &self.base {
            Law::Continuous(law) if !inside.excludes(&law.typical()) => law.typical(),
            _ => inside.interior(),
        };
        self.map.as_ref().map_or(x.clone(), |map| map.at(&x)) + &self.shift
    }
}

impl Planner<'_> {
    pub fn pieces(&self, var: Var, law: &Law) -> Result<Vec<Piece>> {
        let (pieces, mass) = self.unnormalised(var, law)?;
        let factor = 1 / mass;
        Ok(pieces.into_iter().map(|piece| piece.scaled(&factor)).collect())
    }

    /// The pieces, and the mass by which their weights are still to be divided.
    fn unnormalised(&self, var: Var, law: &Law) -> Result<(Vec<Piece>, Expr)> {
        let each = |law: &Law, change: &dyn Fn(Piece) -> Option<Piece>| {
            Ok(self.pieces(var, law)?.into_iter().filter_map(change).collect::<Vec<_>>())
        };
        let pieces = match law {
            Law::Mix(parts) => {
                let parts = parts.iter().map(|(w, law)| each(law, &|piece| Some(piece.scaled(w))));
                parts.collect::<Result<Vec<_>>>()?.concat()
            }
            Law::Shifted(law, by) => each(law, &|piece| Some(piece.shifted(by)))?,
            Law::Mapped(law, map) => each(law, &|piece| Some(piece.mapped(map)))?,
            Law::Truncated(law, range) => each(law, &|piece| piece.cut(range))?,
            Law::Any(_) => {
                return Err(Error::out_of_reach(format!(
                    "it needs more of `{var}` than its moments"
                )));
            }
            _ => vec![Piece::of(law.clone())],
        };
        if !needs_normalising(law) {
            return Ok((pieces, 1.into()));
        }
        // The mass may lie beyond the values that `var` takes.
        let var = if law.is_continuous() { fresh(law.vars())? } else { var };
        let mass = self.shared(("mass", var, law), || {
            let parts = pieces.iter().map(|piece| self.over_piece(&1.into(), var, piece, &[]));
            Expr::try_add_all(parts)
        })?;
        Ok((pieces, mass))
    }

    /// The masses that must be positive and finite for `law` to be a law, the innermost first.
    pub fn masses(&self, var: Var, law: &Law) -> Result<Vec<Expr>> {
        let mut masses = match law {
            Law::Mix(parts) => {
                let parts = parts.iter().map(|(_, law)| self.masses(var, law));
                parts.collect::<Result<Vec<_>>>()?.concat()
            }
            Law::Shifted(law, _) | Law::Mapped(law, _) | Law::Truncated(law, _) => {
                self.masses(var, law)?
            }
            _ => Vec::new(),
        };
        if needs_normalising(law) {
            masses.push(self.unnormalised(var, law)?.1);
        }
        Ok(masses)
    }

    /// The piece's share of E[f] over `var`, and over `rest` inside. A density has no `rest`.
    pub(super) fn over_piece(
        &self,
        f: &Expr,
        var: Var,
        piece: &Piece,
        rest: &[Variable],
    ) -> Result<Expr> {
        let Piece { weight, base, within, map, shift } = piece;
        match base {
            Law::Point(x) => {
                let f = within.guard(x, weight * f.substitute(var, x));
                self.eliminate(&f, &at(rest, var, x))
            }
            Law::Counting(_) => self.over_counts(f, var, piece, rest),
            Law::Continuous(law) if map.is_none() && shift.is(0) => {
                Ok(weight * self.over_density(f, var, law, within)?)
            }
            Law::Continuous(law) => {
                let own = fresh(f.vars() | base.vars() | within.vars() | shift.vars())?;
                let (x, u) = (Expr::from(var), Expr::from(own));
                let value = map.as_ref().map_or(u.clone(), |map| map.at(&u)) + shift;
                let (inverse, complement) =
                    (map.as_ref().map(|map| map.inverse_at(&(&x - shift))), 1 - &x);
                let f = f.rewrite(|e| match e {
                    _ if !e.has(var) => Some(e.clone()),
                    _ if Some(e) == inverse.as_ref() => Some(u.clone()),
                    _ if *e == complement => Some(value.complement()),
                    _ => (*e == x).then(|| value.clone()),
                });
                Ok(weight * self.over_density(&f, own, law, within)?)
            }
            _ => Err(Error::out_of_reach(format!("no exact route knows the law of `{var}`"))),
        }
    }

    /// The chance that a variable with this law is `x`.
    pub fn mass_at(&self, var: Var, law: &Law, x: &Expr) -> Result<Expr> {
        let mass = |Piece { weight, base, within, shift, .. }: Piece| match &base {
            Law::Point(atom) => x.equals(atom).if_else(within.guard(atom, weight), 0),
            Law::Counting(count) => {
                let (k, support) = (x - shift, within.intersect(&base.support()));
                let is_whole = self.model.support.is_whole(&k);
                let whole =
                    if is_whole { k.clone() } else { (&k + Expr::fraction(1, 2)).unary(Op::Floor) };
                let mass = support.guard(&whole, weight * count.mass(&whole));
                if is_whole { mass } else { whole.equals(k).if_else(mass, 0) }
            }
            Law::Continuous(law) => match self.collapse_of(law) {
                Some((is_collapsed, atom)) => {
                    is_collapsed.if_else(x.equals(atom).if_else(weight, 0), 0)
                }
                None => 0.into(),
            },
            _ => 0.into(),
        };
        Ok(Expr::add_all(self.pieces(var, law)?.into_iter().map(mass)))
    }

    /// The density at `x` of the part of the law that has one.
    pub fn density_at(&self, var: Var, law: &Law, x: &Expr) -> Result<Expr> {
        let mut parts = Vec::new();
        for Piece { weight, base, within, map, shift } in self.pieces(var, law)? {
            let Law::Continuous(law) = &base else { continue };
            let (y, support) = (x - shift, within.intersect(&law.support()));
            let (u, slope, image) = match &map {
                Some(map) => {
                    let slope =
                        map.inverse.derivative(Var::Argument)?.substitute(Var::Argument, &y);
                    (map.inverse_at(&y), slope, map.of_range(&support))
                }
                None => (y.clone(), 1.into(), support),
            };
            let density =
                weight * law.kernel(&u) * slope / law.normaliser().unwrap_or_else(|| 1.into());
            let density = image.guard(&y, density);
            parts.push(
                self.collapse_of(law)
                    .map_or(density.clone(), |(is_collapsed, _)| is_collapsed.if_else(0, density)),
            );
        }
        Ok(Expr::add_all(parts))
    }

    /// If the law may shrink to a point with positive probability, as the total of no observations
    /// does: the indicator of that, and the point.
    pub(super) fn collapse_of(&self, law: &Continuous) -> Option<(Expr, Expr)> {
        let (spread, atom) = match law {
            Continuous::Normal { mean, sd } => (sd.square(), mean.clone()),
            Continuous::Gamma { shape, scale } => (shape * scale, 0.into()),
            Continuous::Student { location, scale, .. } => (scale.clone(), location.clone()),
            Continuous::Uniform { lo, hi } => (hi - lo, lo.clone()),
            _ => return None,
        };
        let atomic = self.model.support.with_atoms;
        let factor = Factors::of(&spread, atomic).rest;
        (factor.has(atomic) && !self.is_never_zero(&factor)).then(|| (factor.equals(0), atom))
    }

    /// π′/π in θ, as an expression in `a`.
    pub fn prior_score(&self) -> Result<Expr> {
        let (prior, a) = (&self.model.variable(Var::A).law, Expr::from(Var::A));
        let Some(family) = self.model.short.as_ref().filter(|_| prior.is_continuous()) else {
            return Err(Error::Undefined(
                "`prior_score` needs a density, but the prior has an atom".into(),
            ));
        };
        let log_slope = |law: &Law| {
            let density = self.density_at(Var::A, law, &a)?;
            let density =
                if law.leaves().len() == 1 { Factors::unguarded(&density) } else { density };
            density.log().derivative(Var::A)
        };
        match prior {
            Law::Mapped(law, map) => Ok(log_slope(law)?.substitute(Var::A, &map.inverse_at(&a))),
            // The density of θ is that of `a` times da/dθ, which is v.
            _ => Ok(log_slope(prior)? * family.variance() + family.variance().derivative(Var::A)?),
        }
    }
}

fn needs_normalising(law: &Law) -> bool {
    matches!(
        law,
        Law::Truncated(..)
            | Law::Continuous(Continuous::Typed { .. })
            | Law::Counting(Counting::Typed { .. })
    )
}
