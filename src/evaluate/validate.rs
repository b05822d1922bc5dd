//! The checks of a model that need an engine.

use super::Options;
use super::routes::{FULL, QUICK};
use crate::analysis::{Analysis, Witness};
use crate::exact::{Exact, Rigour};
use crate::lang::{Continuous, Counting, Expr, Law, Range, Var, Vars};
use crate::model::{Condition, Model, ModelSpec, Requirement, Shared, Support, Variable};
use crate::number::{Ball, Op, Real, Truth};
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
        Condition::Never(violation) => never(engine, model, violation),
        Condition::NeverUnder(violation, var, law) => {
            let place = var.place().unwrap_or(0);
            let mut variables = model.variables[..=place].to_vec();
            variables[place] = Variable { var: *var, law: law.clone(), copies: None };
            let support = Support::of(&variables, &model.design);
            let changed = Model { variables, support, ..model.clone() };
            never(&Exact::new(&changed, Rigour::Bound, FULL / 10), &changed, violation)
        }
        Condition::Mass(var) => {
            let masses = engine.planner().masses(*var, &model.variable(*var).law)?;
            if lacks_mass(engine, model, *var)? == Truth::Yes {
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

/// Whether a typed or truncated part of the variable's law has no mass for some subjects.
fn lacks_mass(engine: &Exact, model: &Model, var: Var) -> Result<Truth> {
    engine.work.refill(QUICK);
    let (law, mut found) = (&model.variable(var).law, Truth::No);
    let is_ruled_out = |event: &Expr| witness(model, event) == Witness::RuledOut;
    // An analytic function of variables with densities is 0 with chance 0.
    let is_step = |e: &Expr| e.has(Vars::RANDOM) && e.is_indicator();
    let mut masses = engine.planner().masses(var, law)?;
    masses.retain(|mass| mass.has(model.support.with_atoms) || mass.contains(is_step));
    if masses.is_empty() || ways_to_be_empty(law).is_some_and(|all| all.iter().all(is_ruled_out)) {
        return Ok(Truth::No);
    }
    for mass in masses {
        match engine.planner().can_happen(&mass.equals(0)) {
            Ok(Truth::Yes) => return Ok(Truth::Yes),
            Ok(Truth::No) => {}
            _ => found = Truth::Unknown,
        }
    }
    Ok(found)
}

/// For a truncated law with a name, events outside which it has mass: the limits miss its support,
/// or it shrinks to a point.
fn ways_to_be_empty(law: &Law) -> Option<Vec<Expr>> {
    let Law::Truncated(inner, range) = law else { return None };
    let Range { lo, hi } = inner.support().intersect(range);
    let mut ways = match &**inner {
        Law::Continuous(Continuous::Typed { .. }) => return None,
        Law::Continuous(_) => {
            return Some(lo.zip(hi).iter().map(|(lo, hi)| hi.at_most(lo)).collect());
        }
        Law::Counting(Counting::Poisson { rate: x } | Counting::NegBinomial { odds: x, .. }) => {
            vec![x.equals(0)]
        }
        Law::Counting(Counting::Binomial { p, .. }) => vec![p.equals(0), p.equals(1)],
        _ => return None,
    };
    ways.extend(lo.zip(hi).map(|(lo, hi)| hi.unary(Op::Floor).less(lo)));
    Some(ways)
}

/// A variable whose law is not shown to have mass for every subject. The exact routes meet every
/// subject, but a simulation must assume it.
pub(super) fn of_doubtful_mass(engine: &Exact, model: &Model) -> Option<Var> {
    model.requirements.iter().find_map(|requirement| match requirement.demand {
        Condition::Mass(var) if lacks_mass(engine, model, var) != Ok(Truth::No) => Some(var),
        _ => None,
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
