//! The checks of a model that need an engine.

use super::Options;
use super::routes::{FULL, QUICK};
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Vars};
use crate::model::{Demand, Model, ModelSpec, Requirement, Shared, Support, Variable};
use crate::number::{Ball, Real, Truth};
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
        let spec = &model.spec;
        let everyone = Model { given: 1.into(), ..model.clone() };
        let engine = Exact::new(&everyone, Rigour::Bound, FULL / 10);
        model
            .requirements
            .iter()
            .try_for_each(|requirement| meet(&engine, &everyone, requirement))?;
        if let Some(text) = &spec.given {
            let chance = engine.ball(&model.given.expect());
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
    engine.work.refill(FULL / 10);
    let never = |engine: &Exact, violation: &Expr| {
        match engine.planner().can_happen(violation) {
        Ok(Truth::No) => Ok(()),
        Ok(Truth::Yes) | Err(Error::Undefined(_)) => Err(error.clone()),
        _ => Err(error.clone().cure("this could not be confirmed; write it so that it plainly holds, with `max`, `abs` or `floor`")),
    }
    };
    match demand {
        Demand::Never(violation) => never(engine, violation),
        Demand::NeverUnder(violation, var, law) => {
            let place = var.place().unwrap_or(0);
            let mut variables = model.variables[..=place].to_vec();
            variables[place] = Variable { var: *var, law: law.clone(), copies: None };
            let support = Support::of(&variables, &model.design);
            let changed = Model { variables, support, ..model.clone() };
            never(&Exact::new(&changed, Rigour::Bound, FULL / 10), violation)
        }
        Demand::Mass(var) => {
            let masses = engine.planner().masses(*var, &model.variable(*var).law)?;
            engine.work.refill(QUICK);
            // An analytic function of variables with densities is 0 with chance 0.
            let with_atoms = model.variables.iter().filter(|own| !own.law.is_continuous());
            let atomic: Vars = with_atoms.map(|own| own.var).collect();
            let is_step = |e: &Expr| e.has(Vars::RANDOM) && e.is_indicator();
            for mass in masses.iter().filter(|mass| mass.has(atomic) || mass.contains(is_step)) {
                if engine.planner().can_happen(&mass.equals(0)) == Ok(Truth::Yes) {
                    return Err(error.clone().because("its mass is 0 for some subjects"));
                }
            }
            engine.work.refill(FULL / 10);
            let mut constants = masses.iter().filter(|mass| !mass.has(Vars::RANDOM));
            constants
                .try_for_each(|mass| require_positive(engine.ball(mass)))
                .map_err(|why| error.clone().because(&why))
        }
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
