//! Conditional expectations of one subject.

use super::eliminate::{Chain, needed, vars_of, without};
use super::equations::Equation;
use super::fresh;
use crate::exact::plan::Planner;
use crate::exact::poly::{Factors, as_choice};
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars, in_order};
use crate::model::Variable;
use crate::number::{Op, Truth};
use crate::{Error, Result};

impl Planner<'_> {
    /// E[x | event, keys].
    pub fn conditional(&self, x: &Expr, event: &Expr, keys: &[Expr]) -> Result<Expr> {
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
        let keys = &without_ratios(keys);
        self.require_mean_given(&event.if_else(x, 0), keys)?;
        let x = self.lower(x)?;
        if x.has(Vars::SAMPLE) || event.has(Vars::SAMPLE) {
            return Err(Error::out_of_reach(
                "a statistic cannot be conditioned on one value of a continuous variable",
            ));
        }
        let keys = keys.iter().map(|key| self.lower(key)).collect::<Result<Vec<_>>>()?;
        let keys = self.sufficient(&[x.clone(), self.given_and(&self.lower(event)?)], keys)?;
        self.given_keys(&x, &rest, &keys, equations)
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

    /// The keys, with each observed variable replaced by its count and total where those are sufficient
    /// for `asked`. The law's other parameter must be known, which a column is only if it is listed.
    fn sufficient(&self, asked: &[Expr], mut keys: Vec<Expr>) -> Result<Vec<Expr>> {
        for own in self.observed(&self.subject.chain) {
            let Some(place) = keys.iter().position(|key| *key == own.var.into()) else { continue };
            let is_exponential = match &own.law {
                Law::Counting(Counting::Poisson { .. }) | Law::Point(_) => true,
                Law::Counting(
                    Counting::Binomial { trials: x, .. } | Counting::NegBinomial { r: x, .. },
                )
                | Law::Continuous(
                    Continuous::Normal { sd: x, .. } | Continuous::Gamma { shape: x, .. },
                ) => !x.has(Vars::SUBJECT.without(self.kept(&keys))),
                _ => false,
            };
            let others = asked.iter().chain(keys.iter().filter(|key| **key != keys[place]));
            let used = others.map(|e| self.determined(e).vars()).collect();
            let seen = needed(used, &without(&self.subject.chain, own.total));
            if !is_exponential
                || own.law.vars().meets(Vars::OBSERVATION)
                || vars_of(&seen).meets(own.var)
            {
                return Err(Error::out_of_reach(format!(
                    "the observations `{}` may tell more than their total, which is all that an exact route can keep; \
                     list what their spread depends on too",
                    own.var
                )));
            }
            keys[place] = own.total.into();
            keys.push(own.count);
        }
        Ok(keys)
    }

    /// The variables that are among the keys.
    pub fn kept(&self, keys: &[Expr]) -> Vars {
        let as_var = |key: &Expr| {
            if let Head::Var(var) = self.determined(key).head() { Some(*var) } else { None }
        };
        keys.iter().filter_map(as_var).collect()
    }

    fn given_keys(
        &self,
        x: &Expr,
        event: &Expr,
        keys: &[Expr],
        equations: Vec<Equation>,
    ) -> Result<Expr> {
        let keep = self.kept(keys);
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
            let is_never_zero = || {
                let chance = self.mean(&bottom.equals(0).if_else(0, top.equals(0)));
                chance.and_then(|chance| self.is_zero(&chance)) == Ok(Truth::Yes)
            };
            if !self.model.support.is_discrete(top) && is_never_zero() {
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
        let is_at = self.is_equal(&left, &right);
        let at_atom = || self.given_keys(x, &is_at.if_else(event, 0), &others, equations.clone());
        if self.model.support.is_discrete(&left) {
            return Ok(at_atom()?.substitute(spare, &self.with_constants(key)));
        }
        // Beside an atom, a density at the same place counts for nothing.
        let mass = if self.may_have_atoms(&left) {
            numerator(&self.given_keys(&is_at, event, &others, equations.clone())?)
        } else {
            0.into()
        };
        let all = [equations.clone(), vec![Equation { left, right }]].concat();
        let mean = self.given_keys(x, event, &others, all)?;
        let mean = if mass.is(0) { mean } else { mass.equals(0).if_else(mean, at_atom()?) };
        Ok(mean.substitute(spare, &self.with_constants(key)))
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

    /// Whether a key that is not discrete may yet have atoms, as `min(t, 3)` has, or `k * x` for a count k.
    fn may_have_atoms(&self, key: &Expr) -> bool {
        // A total's only atom is where its count is 0.
        let means = self.observed(&self.subject.chain);
        let is_mean =
            means.iter().any(|own| *key == Expr::from(own.total) / self.determined(&own.count));
        let is_sharp = |e: &Expr| as_choice(e).is_some() || e.is_op(Op::jumps);
        !is_mean
            && (key.has(self.model.support.with_atoms)
                || key.contains(|e| e.has(Vars::SUBJECT) && is_sharp(e)))
    }

    /// `f` and the chain, with each of `summaries` as a variable with a law of its own. `seen` has
    /// whatever else is to be evaluated.
    pub fn with_totals(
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
    pub(super) fn absorbed(&self, mut chain: Chain, weight: Expr, keep: Vars) -> (Chain, Expr) {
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

/// Beside its denominator, a ratio such as `Ybar` tells its numerator, wherever it is defined.
pub fn without_ratios(keys: &[Expr]) -> Vec<Expr> {
    let plain = |key: &Expr| match key.as_op() {
        Some((Op::Div, [top, bottom])) if keys.contains(bottom) => top.clone(),
        _ => key.clone(),
    };
    in_order(keys.iter().map(plain).collect())
}

/// What is 0 just where the conditional mean `e` is.
fn numerator(e: &Expr) -> Expr {
    match e.as_op() {
        Some((Op::Whole | Op::Div, [x, ..])) => numerator(x),
        Some((Op::If, [condition, x, y])) => match [x, y].map(numerator) {
            [x, y] if x == y => x,
            [x, y] => condition.if_else(x, y),
        },
        _ => e.clone(),
    }
}
