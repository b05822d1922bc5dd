//! Conditional expectations of one subject.

use super::Planner;
use super::eliminate::{Chain, at, has_children, needed, vars_of, without};
use super::pieces::Piece;
use super::subject::fresh;
use crate::exact::poly::{Factors, as_choice, inverse};
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars};
use crate::model::Variable;
use crate::number::{Op, Truth};
use crate::{Error, Result};

/// `left == right`, where the left side has a density. It is the limit of ever narrower windows on their difference.
#[derive(Clone)]
pub struct Equation {
    pub left: Expr,
    pub right: Expr,
}

impl Planner<'_> {
    /// E[x | event, keys].
    pub(super) fn conditional(&self, x: &Expr, event: &Expr, keys: &[Expr]) -> Result<Expr> {
        let (rest, equations) = self.equations(&self.lower(event)?)?;
        if keys.is_empty() && equations.is_empty() {
            self.require_defined(x, event)?;
            self.require_absolute_mean(&event.if_else(x, 0))?;
            let chance = self.expectation(&rest)?;
            if self.is_zero(&chance)?.is_shown() {
                if rest.contains(|e| self.is_equation(e)) {
                    return Err(Error::out_of_reach(format!(
                        "`{event}` has probability 0, and is no list of equations about one subject"
                    )));
                }
                return Err(Error::Undefined(format!("the event `{event}` has probability 0")));
            }
            return Ok(self.expectation(&rest.if_else(self.lower(x)?, 0))?.binary(Op::Div, chance));
        }
        self.require_mean_given(&event.if_else(x, 0), keys)?;
        let x = self.lower(x)?;
        if x.has(Vars::SAMPLE) || event.has(Vars::SAMPLE) {
            return Err(Error::out_of_reach(
                "a statistic cannot be conditioned on one value of a continuous variable",
            ));
        }
        let keys = keys.iter().map(|key| self.lower(key)).collect::<Result<Vec<_>>>()?;
        self.given_keys(&x, &rest, &self.sufficient(&x, keys)?, equations)
    }

    /// Whether `e` sets equal two sides whose difference may have a density.
    pub fn is_equation(&self, e: &Expr) -> bool {
        let is_discrete = |gap: Expr| self.model.support.is_discrete(&self.determined(&gap));
        matches!(e.as_op(), Some((Op::Equal, [x, y])) if !is_discrete(x - y))
    }

    /// Takes from a lowered `event` each equation that holds with probability 0.
    pub fn equations(&self, event: &Expr) -> Result<(Expr, Vec<Equation>)> {
        let mut equations = Vec::new();
        let rest = event.try_rewrite(&mut |e| match e.as_op() {
            Some((Op::If, [_, _, otherwise])) if otherwise.is(0) => Ok(None),
            Some((Op::Equal, [x, y])) if !e.has(Vars::SAMPLE) && self.is_equation(e) => {
                match self.is_zero(&self.mean(e)?)? {
                    Truth::No => return Ok(Some(e.clone())),
                    Truth::Unknown => {
                        return Err(Error::out_of_reach(format!(
                            "it cannot be told whether `{e}` has probability 0"
                        )));
                    }
                    Truth::Yes => {}
                }
                let (left, right) = if x.has(Vars::SUBJECT) { (x, y) } else { (y, x) };
                equations.push(Equation { left: left.clone(), right: right.clone() });
                Ok(Some(1.into()))
            }
            _ => Ok(Some(e.clone())),
        })?;
        Ok((rest, equations))
    }

    /// The keys, with each observed variable replaced by its count and total where those are sufficient.
    fn sufficient(&self, x: &Expr, mut keys: Vec<Expr>) -> Result<Vec<Expr>> {
        for own in self.observed(&self.subject.chain) {
            let Some(place) = keys.iter().position(|key| *key == own.var.into()) else { continue };
            let is_exponential = match &own.law {
                Law::Counting(Counting::Poisson { .. }) | Law::Point(_) => true,
                Law::Counting(
                    Counting::Binomial { trials: x, .. } | Counting::NegBinomial { r: x, .. },
                )
                | Law::Continuous(
                    Continuous::Normal { sd: x, .. } | Continuous::Gamma { shape: x, .. },
                ) => !x.has(Vars::SUBJECT.without(self.columns())),
                _ => false,
            };
            let seen = needed(self.determined(x).vars(), &without(&self.subject.chain, own.total));
            if !is_exponential
                || own.law.vars().meets(Vars::OBSERVATION)
                || vars_of(&seen).meets(own.var)
            {
                return Err(Error::out_of_reach(format!(
                    "the observations `{}` tell more than their total, which is all that an exact route can keep",
                    own.var
                )));
            }
            keys[place] = own.total.into();
            keys.push(own.count);
        }
        Ok(keys)
    }

    fn given_keys(
        &self,
        x: &Expr,
        event: &Expr,
        keys: &[Expr],
        mut equations: Vec<Equation>,
    ) -> Result<Expr> {
        let as_var = |key: &Expr| {
            if let Head::Var(var) = self.determined(key).head() { Some(*var) } else { None }
        };
        let keep: Vars = keys.iter().filter_map(as_var).collect();
        let is_told = |key: &Expr| !self.determined(key).has(Vars::SUBJECT.without(keep));
        let Some(place) = keys.iter().rposition(|key| !is_told(key)) else {
            return self.given_equations(x, event, keep, equations);
        };
        let (key, others) = (&keys[place], [&keys[..place], &keys[place + 1..]].concat());
        // Beside its numerator, a ratio tells its denominator, unless both are 0.
        if let Some((Op::Div, [top, bottom])) = key.as_op()
            && others.contains(top)
        {
            let known = self.given_keys(
                x,
                event,
                &[others.clone(), vec![bottom.clone()]].concat(),
                equations.clone(),
            )?;
            if !self.model.support.is_discrete(top) {
                return Ok(known);
            }
            let is_defined = if self.full_range(bottom).contains(0.0) {
                bottom.equals(0).if_else(0, event)
            } else {
                event.clone()
            };
            return Ok(top
                .equals(0)
                .if_else(self.given_keys(x, &is_defined, &others, equations.clone())?, known));
        }
        let taken = keys.iter().chain([x, event]).chain(equations.iter().map(|own| &own.right));
        let spare = fresh(taken.map(Expr::vars).collect())?;
        let (left, right) = (self.determined(key), Expr::from(spare));
        let event = if self.model.support.is_discrete(&left) {
            self.is_equal(&left, &right).if_else(event, 0)
        } else if left.contains(|e| {
            e.has(Vars::SUBJECT) && (as_choice(e).is_some() || e.is_op(|op| op == Op::If))
        }) || self.has_atoms(&left)
        {
            return Err(Error::out_of_reach(format!(
                "`{key}` may have both atoms and a density, so no exact route conditions on it"
            )));
        } else {
            equations.push(Equation { left, right });
            event.clone()
        };
        Ok(self
            .given_keys(x, &event, &others, equations)?
            .substitute(spare, &self.with_constants(key)))
    }

    /// The indicator of `left == right`, which is 0 where `left` divides by 0.
    fn is_equal(&self, left: &Expr, right: &Expr) -> Expr {
        match left.as_op() {
            Some((Op::Div, [top, bottom])) => {
                bottom.equals(0).if_else(0, top.equals(bottom * right))
            }
            _ => left.equals(right),
        }
    }

    /// Whether a variable of `e` has both atoms and a density.
    fn has_atoms(&self, e: &Expr) -> bool {
        let is_mixed = |own: &Variable| {
            own.law.leaves().iter().any(|leaf| matches!(leaf, Law::Continuous(_)))
                && !own.law.is_continuous()
        };
        self.subject.chain.iter().any(|own| e.has(own.var) && is_mixed(own))
    }

    /// E[x | event, keep, equations]. Each equation is solved for its last continuous variable, whose
    /// density at the solution, over the equation's slope there, becomes a weight.
    fn given_equations(
        &self,
        x: &Expr,
        event: &Expr,
        keep: Vars,
        equations: Vec<Equation>,
    ) -> Result<Expr> {
        if equations.is_empty() {
            return self.mean_given(x, event, keep);
        }
        let mut gaps: Vec<Expr> =
            equations.iter().map(|own| self.determined(&(&own.left - &own.right))).collect();
        let event = self.determined(&self.given_and(event));
        let seen = gaps.iter().fold(event.clone(), |seen, gap| seen + gap);
        let (x, chain, weight) = self.conditioned(&self.determined(x), &seen, keep)?;
        let (mut x, mut chain) =
            self.with_totals(&x, &seen, &chain, gaps.iter().map(Expr::vars).collect())?;
        let mut weight = event * weight;
        let taken = x.vars() | seen.vars() | weight.vars();
        let mut may_be_met = true;
        while let Some(gap) = gaps.pop() {
            may_be_met &= self.full_range(&gap).contains(0.0);
            if !gap.has(Vars::RANDOM | Vars::SPARE) {
                weight = gap.equals(0).if_else(weight, 0);
                continue;
            }
            let unsolved = || {
                Error::out_of_reach(format!(
                    "`{gap} == 0` could not be solved for a continuous variable"
                ))
            };
            let is_fit = |own: &&Variable| self.can_solve_for(&gap, own, &chain) == Ok(true);
            let Variable { var, law, .. } =
                chain.iter().rfind(is_fit).ok_or_else(unsolved)?.clone();
            let later = chain
                .iter()
                .position(|own| own.var == var)
                .map_or(Vars::NONE, |place| vars_of(&chain[place + 1..]));
            // A fair coin picks one of two roots. That halves the weight, which changes no mean.
            let coin = fresh(taken | vars_of(&chain))?;
            let sign = 2 * Expr::from(coin) - 1;
            let (root, condition) =
                inverse(&gap, var, &0.into(), Some(&sign)).ok_or_else(unsolved)?;
            if root.has(coin) {
                let law = Counting::Binomial { trials: 1.into(), p: Expr::fraction(1, 2) };
                chain.insert(0, Variable::plain(coin, Law::Counting(law)));
            }
            if root.has(later) && has_children(&chain, var) {
                return Err(unsolved());
            }
            let slope = gap.derivative(var)?.substitute(var, &root);
            let slope =
                if self.full_range(&slope).lo >= 0.0 { slope } else { slope.unary(Op::Abs) };
            let density = self.density_at(var, &law, &root)? / slope;
            weight = condition.if_else(weight.substitute(var, &root) * density, 0);
            gaps.iter_mut().chain([&mut x]).for_each(|e| *e = e.substitute(var, &root));
            chain = at(&chain, var, &root);
        }
        let written = || {
            equations
                .iter()
                .map(|own| format!("`{} == {}`", own.left, own.right))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let density = self.eliminate(&weight, &chain)?;
        let density = if density.has(self.columns().without(keep)) {
            self.over_sample(&density)?
        } else {
            density
        };
        if !density.has(Vars::RANDOM | Vars::SPARE) {
            let unknown = || {
                Error::out_of_reach(format!(
                    "the density at {} is not known to be positive and finite",
                    written()
                ))
            };
            match self.is_zero(&density) {
                Ok(Truth::No) => {
                    self.require_defined(&x, &Factors::of(&weight, Vars::RANDOM).condition())?
                }
                // Windows about a point of density 0 may still have a chance.
                Ok(Truth::Yes) if !may_be_met => {
                    return Err(Error::Undefined(format!("no subject comes near {}", written())));
                }
                Ok(_) | Err(Error::Infinite(_) | Error::Undefined(_)) => {
                    return Err(unknown());
                }
                Err(error) => return Err(error),
            }
        }
        let (chain, weight) = self.absorbed(chain, weight, keep);
        self.quotient(&x, &weight, &chain, keep)
    }

    /// Whether all of the density of `gap` comes through that of `own`. At an atom of `own`, or where
    /// `gap` is flat in it, another variable might supply some.
    pub(super) fn can_solve_for(
        &self,
        gap: &Expr,
        own: &Variable,
        chain: &[Variable],
    ) -> Result<bool> {
        let Variable { var, law, .. } = own;
        if !gap.has(*var) || !law.leaves().iter().any(|leaf| matches!(leaf, Law::Continuous(_))) {
            return Ok(false);
        }
        let spread = vars_of(chain).without(self.model.support.discrete).without(*var);
        let is_total = matches!(self.model.variable(*var).law, Law::Total(_));
        let mut is_flat = false;
        for Piece { base, shift, .. } in self.pieces(*var, law)? {
            let atom = match base {
                Law::Continuous(law) => {
                    self.collapse_of(&law).map(|(_, atom)| if is_total { 0.into() } else { atom })
                }
                Law::Point(x) => Some(x),
                _ => Some(0.into()),
            };
            is_flat |= atom.is_some();
            if atom.is_some_and(|atom| (atom + shift).has(spread)) {
                return Ok(false);
            }
        }
        let slope = gap.derivative(*var)?;
        let with_atoms = self.model.variables.iter().filter(|own| !own.law.is_continuous());
        let is_rough = slope.has(with_atoms.map(|own| own.var).collect::<Vars>())
            || slope
                .contains(|e| e.has(Vars::RANDOM) && (e.is_indicator() || as_choice(e).is_some()));
        is_flat |= is_rough && self.full_range(&slope).contains(0.0);
        Ok(!is_flat || !gap.has(spread))
    }

    /// `f` and the chain, with each of `summaries` as a variable with a law of its own. `seen` has
    /// whatever else is to be evaluated.
    pub(super) fn with_totals(
        &self,
        f: &Expr,
        seen: &Expr,
        chain: &[Variable],
        summaries: Vars,
    ) -> Result<(Expr, Chain)> {
        let (mut f, mut chain) = (f.clone(), chain.to_vec());
        for own in
            self.observed(&chain).iter().filter(|own| summaries.meets(own.total | own.variance))
        {
            let [total, variance] = self.summary_laws(own);
            if variance.is_none() {
                f = self.over_sample_variance(&f, own).unwrap_or(f);
            }
            let used = f.vars() | seen.vars() | summaries;
            let others = needed(used, &without(&chain, own.var | own.total | own.variance));
            let used = others.iter().fold(used, |used, other| used | other.parents());
            if used.meets(own.var)
                || total.is_none()
                || variance.is_none() && used.meets(own.variance)
            {
                return Err(Error::out_of_reach(format!(
                    "no exact route knows the law of `{}` given `{}`",
                    own.var, own.total
                )));
            }
            let law_of = |var: Var| if var == own.total { total.clone() } else { variance.clone() };
            let change = |variable: Variable| match variable.var {
                var if var == own.total || var == own.variance => {
                    Some(Variable::plain(var, law_of(var)?))
                }
                _ => Some(variable),
            };
            chain = without(&chain, own.var).into_iter().filter_map(change).collect();
        }
        Ok((f, chain))
    }

    /// What it takes to condition `f` on `keep`: `f` itself, the other variables, and a weight to
    /// which their joint density is proportional together with their laws. `event` is to be seen too.
    pub(super) fn conditioned(
        &self,
        f: &Expr,
        event: &Expr,
        keep: Vars,
    ) -> Result<(Expr, Chain, Expr)> {
        let (f, chain) = self.with_totals(f, event, &self.subject.chain, keep)?;
        let others = without(&chain, keep);
        let mut weight = Expr::from(1);
        for Variable { var, law, .. } in chain.iter().filter(|own| keep.meets(own.var)) {
            if !law.vars().meets(vars_of(&others) | self.columns().without(keep)) {
                continue;
            }
            let x = Expr::from(*var);
            let (mass, density) = (self.mass_at(*var, law, &x)?, self.density_at(*var, law, &x)?);
            weight = weight
                * if self.model.support.discrete.meets(*var) {
                    mass
                } else if mass.is(0) {
                    density
                } else {
                    // Beside an atom, a density at the same place counts for nothing.
                    self.is_atom(*var, law, vars_of(&others))?.if_else(mass, density)
                };
        }
        let (chain, weight) = self.absorbed(others, weight, keep);
        Ok((f, chain, weight))
    }

    /// The indicator that `var` is at an atom of its law, which must not move with `unknown`.
    fn is_atom(&self, var: Var, law: &Law, unknown: Vars) -> Result<Expr> {
        let mut is_atom = Expr::from(0);
        for piece in self.pieces(var, law)? {
            let atom = match &piece.base {
                Law::Point(x) => Some(x.clone()),
                Law::Continuous(law) => match self.collapse_of(law) {
                    // Only the total of no observations collapses to a point that seems to move.
                    Some(_) if matches!(self.model.variable(var).law, Law::Total(_)) => {
                        Some(0.into())
                    }
                    Some((_, atom)) => Some(atom + &piece.shift),
                    None => continue,
                },
                _ => None,
            };
            let atom = atom.filter(|atom| !atom.has(unknown)).ok_or_else(|| {
                Error::out_of_reach(format!(
                    "`{var}` has atoms that move with other variables, so no exact route conditions on it"
                ))
            })?;
            is_atom = Expr::from(var).equals(atom).if_else(1, is_atom);
        }
        Ok(is_atom)
    }

    /// The chain with as much of `weight` as its laws absorb, and the rest of that, up to a factor in
    /// the kept variables.
    fn absorbed(&self, mut chain: Chain, weight: Expr, keep: Vars) -> (Chain, Expr) {
        let unknown = vars_of(&chain) | self.columns().without(keep);
        let mut weight = Factors::of(&weight, unknown).rest;
        for place in (0..chain.len()).rev() {
            let Variable { var, law, copies } = &chain[place];
            if weight.has(*var) && copies.is_none() {
                let factors = Factors::of(&weight, *var);
                let tilted = self.tilt(&factors.rest, *var, law, vars_of(&chain[place + 1..]));
                if !tilted.rest.has(*var) {
                    weight =
                        Factors::of(&factors.outside(tilted.factor * tilted.rest), unknown).rest;
                    chain[place].law = tilted.law;
                }
            }
        }
        (chain, weight)
    }
}
