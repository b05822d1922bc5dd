//! The scores of the constants that a prior is written in.

use crate::lang::{Continuous, Expr, Head, Law, Symbol, Symbols, Var, compare};
use crate::model::{Family, Model};
use crate::number::Interval;
use crate::{Error, Result};

/// Stands for the constant that changes.
const FREE: Var = Var::Spare(0);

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
        let symbol = Symbol::new(name, Interval::ALL, false);
        let rest = |model: &Model| {
            (model.variables[1..].to_vec(), model.design.clone(), model.given.clone())
        };
        let open = model.spec.read_with(Some(Symbols { known: vec![symbol], is_open: false }));
        let Some(open) = open.ok().filter(|open| rest(open) == rest(model)) else {
            return Err(Error::out_of_reach(format!("`{name}` must stand in the prior alone")));
        };
        let freed =
            |e: &Expr| e.rewrite(|e| matches!(e.head(), Head::Symbol(_)).then(|| FREE.into()));
        let parameter = Parameter { name, value: model.scope.read(name)?, family: model.family() };
        parameter.direction(&open.prior().map(freed))
    };
    free.iter().map(direction).collect()
}

/// The constant for which [`FREE`] stands.
struct Parameter<'a> {
    name: &'a str,
    value: Expr,
    family: &'a Family,
}

impl Parameter<'_> {
    fn at_value(&self, e: &Expr) -> Expr {
        e.substitute(FREE, &self.value)
    }

    fn slope(&self, e: &Expr) -> Result<Expr> {
        Ok(self.at_value(&e.derivative(FREE)?))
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
            if spread.is_empty() { 0.into() } else { self.slope(&Expr::add_all(densities).log())? };
        let mut direction = Direction { score, shift: 0.into() };
        let own_score = (Expr::from(Var::Y) - &a * Var::N) / self.family.variance();
        let mut places: Vec<(&Expr, &Expr)> = atoms
            .iter()
            .filter_map(
                |(weight, law)| if let Law::Point(x) = law { Some((weight, x)) } else { None },
            )
            .collect();
        let order =
            |x: &(_, &Expr), y: &(_, &Expr)| compare(&self.at_value(x.1), &self.at_value(y.1));
        places.sort_by(order);
        // Atoms at one place are one atom.
        for alike in places.chunk_by(|x, y| order(x, y).is_eq()) {
            let mass = Expr::add_all(alike.iter().map(|&(weight, _)| weight.clone()));
            let flows =
                alike.iter().map(|&(weight, place)| Ok(self.at_value(weight) * self.slope(place)?));
            let speed = Expr::try_add_all(flows)? / self.at_value(&mass);
            let here = a.equals(self.at_value(alike[0].1));
            direction.score =
                here.if_else(self.slope(&mass.log())? + &speed * &own_score, direction.score);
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
            Law::Continuous(law) => (self.slope(&law.kernel(&Var::A.into()).log())?, law.support()),
            _ => return Err(self.refuse("in such a law")),
        };
        if range.lo.iter().chain(&range.hi).any(|end| end.has(FREE)) {
            Err(self.refuse("at an end of the prior's range"))
        } else {
            Ok(score)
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
