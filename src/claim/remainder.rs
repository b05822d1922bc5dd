//! Claims that end in `+ O(...)` or `+ o(...)`.

use super::statement::Relation;
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Form, Frame, Head, Resolver, Syntax, Var, Vars};
use crate::number::Op;
use crate::{Model, Result};

/// The work that may go into finding which terms are to be compared.
const STEPS: u64 = 400_000_000;

/// The remainder with which a claim's right side ends.
pub struct Remainder<'s> {
    call: &'s Syntax,
    is_little: bool,
    /// What stands before it, if anything.
    rest: Option<&'s Syntax>,
}

impl<'s> Remainder<'s> {
    pub fn of(right: &'s Syntax, model: &Model) -> Option<Self> {
        let (rest, call) = match &right.form {
            Form::Operator("+" | "-", sides) if sides.len() == 2 => (Some(&sides[0]), &sides[1]),
            _ => (None, right),
        };
        let Form::Call(name, _) = &call.form else { return None };
        let is_own = model.scope.names.get(name).is_some_and(|own| !own.parameters.is_empty());
        (matches!(name.as_str(), "O" | "o") && !is_own).then_some(Self {
            call,
            is_little: name == "o",
            rest,
        })
    }

    /// Two constants that are equal if the expansions agree that far, and their texts: the first
    /// term of the difference that is shown not to be 0, or else the size of all its terms, and 0.
    pub fn sides(
        &self,
        relation: Relation,
        left: &Syntax,
        model: &Model,
        frame: &Frame,
    ) -> Result<([Expr; 2], [String; 2])> {
        let Form::Call(name, args) = &self.call.form else {
            return Err(frame.error(self.call, "this is no remainder"));
        };
        let [size] = frame.exactly(self.call, args, &format!("{name}(1 / m)"))?;
        if relation != Relation::Equal {
            return Err(frame.error(self.call, "a remainder ends an equality").cure("write `==`"));
        }
        let read =
            |syntax| Resolver::new(&model.scope).resolve_without(syntax, frame, Vars::RANDOM);
        let gap = read(left)?.binary(Op::Sub, self.rest.map_or(Ok(0.into()), read)?);
        let text = format!(
            "{} - ({})",
            frame.quote(left),
            self.rest.map_or("0", |rest| frame.quote(rest))
        );
        let engine = Exact::new(model, Rigour::Bound, STEPS);
        let planner = engine.planner();
        let order = planner.power_of_m(&read(size)?).ok_or_else(|| {
            frame
                .error(size, "a remainder is a power of m")
                .cure("write it as in `O(1 / m^2)` or `o(1 / sqrt(m))`")
        })?;

        let texts = |power: &Expr| [format!("Limit[m^({power}) * ({text})]"), "0".into()];
        // No number can tell which terms matter for every value of a symbol.
        if model.scope.symbols.is_some() {
            let last = if self.is_little { order } else { planner.just_below(&order) };
            let scaled = Expr::from(Var::M).pow(&last).binary(Op::Mul, &gap);
            return Ok(([Expr::new(Head::Limit, [scaled]), 0.into()], texts(&last)));
        }
        let term = |power: &Expr| Expr::new(Head::Coefficient, [gap.clone(), power.clone()]);
        // Where there is no expansion, the routes meet the same error and report it.
        let powers = planner
            .open_powers(&gap, &order, self.is_little)
            .unwrap_or_else(|_| vec![order.clone()]);

        let below = if self.is_little { order } else { order - Expr::fraction(1, 10) };
        let (side, power) = match powers.as_slice() {
            [power] => (term(power), power.clone()),
            _ => (Expr::add_all(powers.iter().map(|power| term(power).unary(Op::Abs))), below),
        };
        Ok(([side, 0.into()], texts(&power)))
    }
}
