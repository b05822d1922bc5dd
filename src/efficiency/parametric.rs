//! The scores of the constants that a prior is written in.

use crate::lang::{Continuous, Expr, Law, Var, compare};
use crate::model::{Family, Model};
use crate::{Error, Result};

/// Stands for a small change in one constant.
const CHANGE: Var = Var::Spare(0);
/// A zero that no simplification removes, and that marks where a constant stands in the model.
const MARK: &str = "0 * log(1234567)";

/// What a change in one of the prior's constants does to a subject.
pub struct Direction {
    /// The score if `a` were seen too, up to an added constant.
    pub score: Expr,
    /// The speed at which `a` moves, where it is an atom.
    pub shift: Expr,
}

/// The direction of each of the user's names in `free`.
pub fn directions(model: &Model, free: &[String]) -> Result<Vec<Direction>> {
    let direction = |name: &String| {
        let mut spec = model.spec.clone();
        for line in &mut spec.definitions {
            if let Some((_, value)) = line.split_once('=').filter(|(left, _)| left.trim() == name) {
                *line = format!("{name} = ({value}) + {MARK}");
            }
        }
        let marked = spec.read()?;
        let rest = |model: &Model| {
            (model.variables[1..].to_vec(), model.design.clone(), model.given.clone())
        };
        if rest(&marked) != rest(model) {
            return Err(Error::out_of_reach(format!("`{name}` must stand in the prior alone")));
        }
        Marked { mark: marked.scope.read(MARK)?, name, family: model.family() }
            .direction(marked.prior())
    };
    free.iter().map(direction).collect()
}

struct Marked<'a> {
    mark: Expr,
    name: &'a str,
    family: &'a Family,
}

impl Marked<'_> {
    fn with(&self, e: &Expr, change: Expr) -> Expr {
        e.rewrite(|e| (*e == self.mark).then(|| change.clone()))
    }

    fn slope(&self, e: &Expr) -> Result<Expr> {
        Ok(self.with(e, CHANGE.into()).derivative(CHANGE)?.substitute(CHANGE, &0.into()))
    }

    fn log_slope(&self, e: &Expr) -> Result<Expr> {
        Ok(self.with(e, CHANGE.into()).log().derivative(CHANGE)?.substitute(CHANGE, &0.into()))
    }

    fn refuse(&self, place: &str) -> Error {
        Error::out_of_reach(format!("no score is known for `{}` {place}", self.name))
    }

    fn direction(&self, prior: &Law) -> Result<Direction> {
        if !matches!(prior, Law::Mix(_) | Law::Point(_)) {
            return Ok(Direction { score: self.unnormalised(prior)?, shift: 0.into() });
        }
        let (a, mut parts) = (Expr::from(Var::A), Vec::new());
        flatten(prior, 1.into(), &mut parts);
        let (atoms, spread): (Vec<_>, Vec<_>) =
            parts.iter().partition(|(_, law)| matches!(law, Law::Point(_)));
        let density = |(weight, law): &&(Expr, &Law)| {
            Ok(weight * normalised(law).ok_or_else(|| self.refuse("in a mixture of such laws"))?)
        };
        let densities = spread.iter().map(density).collect::<Result<Vec<_>>>()?;
        let score =
            if spread.is_empty() { 0.into() } else { self.log_slope(&Expr::add_all(densities))? };
        let mut direction = Direction { score, shift: 0.into() };
        let own_score = (Expr::from(Var::Y) - &a * Var::N) / self.family.variance();
        let mut places: Vec<(&Expr, &Expr)> = atoms
            .iter()
            .filter_map(
                |(weight, law)| if let Law::Point(x) = law { Some((weight, x)) } else { None },
            )
            .collect();
        places.sort_by(|x, y| compare(x.1, y.1));
        // Atoms at one place are one atom.
        for alike in places.chunk_by(|x, y| compare(x.1, y.1).is_eq()) {
            let mass = Expr::add_all(alike.iter().map(|&(weight, _)| weight.clone()));
            let flows = alike.iter().map(|&(weight, place)| Ok(weight * self.slope(place)?));
            let speed = Expr::add_all(flows.collect::<Result<Vec<_>>>()?) / &mass;
            let here = a.equals(self.with(alike[0].1, 0.into()));
            direction.score =
                here.if_else(self.log_slope(&mass)? + &speed * &own_score, direction.score);
            direction.shift = direction.shift + here * speed;
        }
        Ok(direction)
    }

    /// The score of a law with one density, up to an added constant.
    fn unnormalised(&self, law: &Law) -> Result<Expr> {
        let (score, range) = match law {
            Law::Mapped(inner, map) => {
                return Ok(self
                    .unnormalised(inner)?
                    .substitute(Var::A, &map.inverse_at(&Var::A.into())));
            }
            Law::Truncated(inner, range) => (self.unnormalised(inner)?, range.clone()),
            Law::Continuous(law) => (self.log_slope(&law.kernel(&Var::A.into()))?, law.support()),
            _ => return Err(self.refuse("in such a law")),
        };
        match range.lo.iter().chain(&range.hi).any(|end| end.contains(|e| *e == self.mark)) {
            true => Err(self.refuse("at an end of the prior's range")),
            false => Ok(score),
        }
    }
}

/// Adds to `all` the parts of nested mixtures, each with its overall weight.
fn flatten<'a>(law: &'a Law, weight: Expr, all: &mut Vec<(Expr, &'a Law)>) {
    match law {
        Law::Mix(parts) => parts.iter().for_each(|(share, law)| flatten(law, &weight * share, all)),
        _ => all.push((weight, law)),
    }
}

/// The density of a named law.
fn normalised(law: &Law) -> Option<Expr> {
    let Law::Continuous(law) = law else { return None };
    let (a, range) = (Expr::from(Var::A), law.support());
    let density =
        law.kernel(&a) / law.normaliser().filter(|_| !matches!(law, Continuous::Uniform { .. }))?;
    let inside = range.lo.iter().map(|lo| lo.less(&a)).chain(range.hi.iter().map(|hi| a.less(hi)));
    Some(inside.fold(density, |density, inside| inside.if_else(density, 0)))
}
