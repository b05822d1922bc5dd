//! The checks of a model that need an engine.

use super::Options;
use super::routes::{FULL, QUICK};
use crate::analysis::{Analysis, Witness};
use crate::exact::{Exact, Rigour};
use crate::lang::{Continuous, Expr, Law, Var, Vars};
use crate::model::{Demand, Model, ModelSpec, Requirement, Shared, Support, Variable};
use crate::number::{Ball, Real, Truth};
use crate::{Error, Replicates, Result};

/// The most significant digits of an enclosure.
const MOST_DIGITS: u32 = 300;

const UNCONFIRMED: &str =
    "this could not be confirmed; write it so that it plainly holds, with `max`, `abs` or `floor`";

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
    let never = |engine: &Exact, model: &Model, violation: &Expr| {
        let happens = engine.planner().can_happen(violation);
        if happens == Ok(Truth::No) {
            return Ok(());
        }
        match (witness(model, violation), happens) {
            (Witness::Found(subject), _) => Err(error.clone().because(&format!("take {subject}"))),
            (_, Ok(Truth::Yes) | Err(Error::Undefined(_))) => Err(error.clone()),
            _ => Err(error.clone().cure(UNCONFIRMED)),
        }
    };
    match demand {
        Demand::Never(violation) => never(engine, model, violation),
        Demand::NeverUnder(violation, var, law) => {
            let place = var.place().unwrap_or(0);
            let mut variables = model.variables[..=place].to_vec();
            variables[place] = Variable { var: *var, law: law.clone(), copies: None };
            let support = Support::of(&variables, &model.design);
            let changed = Model { variables, support, ..model.clone() };
            never(&Exact::new(&changed, Rigour::Bound, FULL / 10), &changed, violation)
        }
        Demand::Mass(var) => {
            let masses = engine.planner().masses(*var, &model.variable(*var).law)?;
            if may_vanish(engine, model, &masses) == Truth::Yes {
                return Err(error.clone().because("its mass is 0 for some subjects"));
            }
            engine.work.refill(FULL / 10);
            let mut constants = masses.iter().filter(|mass| !mass.has(Vars::RANDOM));
            constants
                .try_for_each(|mass| require_positive(engine.ball(mass)))
                .map_err(|why| error.clone().because(&why))
        }
    }
}

fn witness(model: &Model, event: &Expr) -> Witness {
    Analysis::new(model, &|_: &Expr| None).witness(event)
}

/// Whether one of `masses` is 0 for some subjects.
fn may_vanish(engine: &Exact, model: &Model, masses: &[Expr]) -> Truth {
    engine.work.refill(QUICK);
    // An analytic function of variables with densities is 0 with chance 0.
    let is_step = |e: &Expr| e.has(Vars::RANDOM) && e.is_indicator();
    let is_rough = |mass: &&Expr| mass.has(model.support.with_atoms) || mass.contains(is_step);
    let mut found = Truth::No;
    for is_zero in masses.iter().filter(is_rough).map(|mass| mass.equals(0)) {
        match engine.planner().can_happen(&is_zero) {
            Ok(Truth::Yes) => return Truth::Yes,
            Ok(Truth::No) => {}
            _ if witness(model, &is_zero) == Witness::RuledOut => {}
            _ => found = Truth::Unknown,
        }
    }
    found
}

/// A variable whose law is not shown to have mass for every subject. The exact routes meet every
/// subject, but a simulation must assume it.
pub(super) fn of_doubtful_mass(engine: &Exact, model: &Model) -> Option<Var> {
    model.requirements.iter().find_map(|requirement| {
        let Demand::Mass(var) = requirement.demand else { return None };
        let law = &model.variable(var).law;
        // The limits of a truncation are apart, so a density on the whole line has mass between them.
        let is_everywhere = |law: &Law| {
            matches!(law, Law::Continuous(own) if !matches!(own, Continuous::Typed { .. }))
                && law.support().lo.or(law.support().hi).is_none()
        };
        if matches!(law, Law::Truncated(inner, _) if is_everywhere(inner)) {
            return None;
        }
        let masses = engine.planner().masses(var, law);
        (!masses.is_ok_and(|masses| may_vanish(engine, model, &masses) == Truth::No)).then_some(var)
    })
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
