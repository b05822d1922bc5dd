//! The checks of a model that need an engine.

use super::Options;
use super::routes::FULL;
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Vars};
use crate::model::{Demand, Model, ModelSpec, Requirement, Shared};
use crate::number::{Ball, Real};
use crate::{Error, Replicates, Result};

/// The most significant digits of an enclosure.
const MOST_DIGITS: u32 = 300;

impl ModelSpec {
    /// Reads the model, and checks that it is one.
    pub fn build(&self) -> Result<Model> {
        self.read()?.checked(&Shared::default())
    }
}

impl Model {
    /// Checks a model that has been read, as one of many that share their plans and integrals.
    pub(crate) fn checked(self, shared: &Shared) -> Result<Self> {
        let model = Self { shared: shared.clone(), ..self };
        if model.short.is_none() {
            return Ok(model);
        }
        let spec = &model.spec;
        let engine = Exact::new(&model, Rigour::Bound, FULL / 10);
        let (of_densities, of_sizes): (Vec<_>, Vec<_>) =
            model.requirements.iter().partition(|r| matches!(r.demand, Demand::NeverUnder(..)));
        of_densities.into_iter().try_for_each(|requirement| meet(&engine, &model, requirement))?;
        let mut masses = Vec::new();
        engine.masses(&model.prior, false, &mut masses)?;
        for mass in masses {
            require_positive(engine.ball(&mass)).map_err(|why| {
                Error::input(format!("this is not a probability law: {why}"))
                    .at(&spec.prior, 0..spec.prior.len())
                    .within("prior")
            })?;
        }
        of_sizes.into_iter().try_for_each(|requirement| meet(&engine, &model, requirement))?;
        if let Some(text) = &spec.given {
            let everyone = Model { given: 1.into(), ..model.clone() };
            let chance =
                Exact::new(&everyone, Rigour::Bound, FULL / 10).ball(&model.given.expect());
            require_positive(chance).map_err(|why| {
                Error::input(format!("no subject can be conditioned on this: {why}"))
                    .at(text, 0..text.len())
                    .within("given")
            })?;
        }
        drop(engine);
        Ok(model)
    }
}

/// Why a mass is certainly not positive and finite.
fn require_positive(mass: Result<Ball>) -> Result<(), String> {
    match mass {
        Ok(mass) if mass.is_zero() => Err("its mass is 0".into()),
        Err(Error::Infinite(_)) => Err("its mass is infinite".into()),
        Err(Error::Undefined(why)) => Err(why),
        _ => Ok(()),
    }
}

fn meet(engine: &Exact, model: &Model, Requirement { demand, error }: &Requirement) -> Result<()> {
    /// A violation that may be this likely cannot be dismissed as rounding at a boundary.
    const NEGLIGIBLE: f64 = 1e-6;
    let (violation, under) = match demand {
        Demand::Never(violation) => (violation, None),
        Demand::NeverUnder(violation, _, law) => (violation, Some(crate::model::old::prior(law))),
        Demand::Mass(_) => return Ok(()),
    };
    if violation.is(0) || under.is_none() && engine.range(violation).is(0.0) {
        return Ok(());
    }
    let chance: Result<Expr> = engine.over_law(under.as_ref().unwrap_or(&model.prior), violation);
    match chance.and_then(|chance| engine.ball(&chance)) {
        Ok(chance) if chance.sign().is_some_and(|sign| sign.is_gt()) => Err(error.clone()),
        Ok(chance) if !chance.upper().exceeds(&Ball::float(NEGLIGIBLE)) => Ok(()),
        Err(Error::Undefined(_)) => Err(error.clone()),
        _ => Err(error.clone().cure("this could not be confirmed; write it so that it plainly holds, with `max`, `abs` or `floor`")),
    }
}

impl Options {
    pub(crate) fn validate(&self, model: &Model) -> Result<()> {
        if let Replicates::Exactly(count @ ..2) | Replicates::AsPreciseAs(count @ ..2) =
            self.replicates
        {
            return Err(Error::input(format!(
                "a simulation needs at least 2 replicates, not {count}"
            )));
        }
        if let Some(digits) = self.digits.filter(|digits| !(1..=MOST_DIGITS).contains(digits)) {
            return Err(Error::input(format!(
                "an enclosure may have 1 to {MOST_DIGITS} digits, not {digits}"
            )));
        }
        self.control(model).map(drop)
    }

    pub(super) fn control(&self, model: &Model) -> Result<Option<Expr>> {
        let read = |text: &String| {
            model.scope.read_without(text, Vars::SUBJECT).map_err(|e| e.within("control"))
        };
        self.control.as_ref().map(read).transpose()
    }
}
