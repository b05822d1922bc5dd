//! Conditioning on equations that hold with probability 0.
//!
//! Each equation is solved for its last continuous variable, whose density at the solution, over the
//! equation's slope there, becomes a weight. The weights of several solutions add up.

use super::eliminate::{Chain, at, has_children, vars_of};
use super::pieces::Piece;
use crate::exact::plan::Planner;
use crate::exact::poly::{Factors, Poly, as_choice, inverse};
use crate::lang::{Expr, Law, Var, Vars};
use crate::model::Variable;
use crate::number::{Op, Truth};
use crate::{Error, Result};

/// `left == right`, where the left side has a density. It is the limit of ever narrower windows on their difference.
#[derive(Clone)]
pub struct Equation {
    pub left: Expr,
    pub right: Expr,
}

/// One way of meeting the equations: the mean of `x` over `chain`, with `weight`, once `gaps` are 0.
#[derive(Clone)]
struct Branch {
    gaps: Vec<Expr>,
    x: Expr,
    weight: Expr,
    chain: Chain,
    /// Whether it is one of the cases of an `if`, `min`, `max` or `abs`.
    is_case: bool,
}

impl Planner<'_> {
    /// E[x | event, keep, equations].
    pub(super) fn given_equations(
        &self,
        x: &Expr,
        event: &Expr,
        keep: Vars,
        equations: Vec<Equation>,
    ) -> Result<Expr> {
        if equations.is_empty() {
            return self.mean_given(x, event, keep);
        } else if let [Equation { left, right }] = &equations[..]
            && let others = keep | x.vars() | right.vars() | self.given_and(event).vars()
            && let Some((subject, left)) = self.with_chi_square(left, others)
        {
            let equation = vec![Equation { left, right: right.clone() }];
            return Planner { subject: &subject, ..*self }
                .given_equations(x, event, keep, equation);
        }
        let gaps: Vec<Expr> =
            equations.iter().map(|own| self.determined(&(&own.left - &own.right))).collect();
        let event = self.determined(&self.given_and(event));
        let seen = gaps.iter().fold(event.clone(), |seen, gap| seen + gap);
        let (x, chain, weight) = self.conditioned(&self.determined(x), &seen, keep)?;
        let (x, chain) =
            self.with_totals(&x, &seen, &chain, gaps.iter().map(Expr::vars).collect())?;
        let mut open = vec![Branch { gaps, x, weight: event * weight, chain, is_case: false }];
        let (mut branches, mut may_be_met) = (Vec::new(), false);
        while let Some(mut branch) = open.pop() {
            self.work.spend(1000)?;
            match branch.gaps.pop() {
                Some(gap) if !self.full_range(&gap).contains(0.0) => {}
                Some(gap) => open.extend(self.solved(&gap, branch)?),
                None if branch.weight.is(0) => may_be_met = true,
                None => branches.push(branch),
            }
        }
        let add = |each: &dyn Fn(&Branch) -> Expr| -> Result<Expr> {
            let terms = branches.iter().map(|own| self.eliminate(&each(own), &own.chain));
            Ok(Expr::add_all(terms.collect::<Result<Vec<_>>>()?))
        };
        let density = add(&|own| own.weight.clone())?;
        let is_by_row = density.has(self.columns().without(keep));
        let overall = if is_by_row { self.over_sample(&density)? } else { density.clone() };
        if !overall.has(Vars::RANDOM | Vars::SPARE) {
            let each = equations.iter().map(|own| format!("`{} == {}`", own.left, own.right));
            let written = each.collect::<Vec<_>>().join(" and ");
            match self.is_zero(&overall) {
                Ok(Truth::No) => branches.iter().try_for_each(|Branch { x, weight, .. }| {
                    self.require_defined(x, &Factors::of(weight, Vars::RANDOM).condition())
                })?,
                // Windows about a point of density 0 may still have a chance.
                _ if branches.is_empty() && !may_be_met => {
                    return Err(Error::Undefined(format!("no subject comes near {written}")));
                }
                Ok(_) | Err(Error::Infinite(_) | Error::Undefined(_)) => {
                    return Err(Error::out_of_reach(format!(
                        "the density at {written} is not known to be positive and finite"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
        if let [Branch { x, weight, chain, .. }] = &branches[..] {
            let (chain, weight) = self.absorbed(chain.clone(), weight.clone(), keep);
            return self.quotient(x, &weight, &chain, keep);
        }
        let total = add(&|own| Factors::of(&own.weight, Vars::SUBJECT).times(&own.x))?;
        self.per_chance(total, density, keep)
    }

    /// The branches into which `gap == 0` divides this one.
    fn solved(&self, gap: &Expr, branch: Branch) -> Result<Vec<Branch>> {
        let unsolved = || {
            Error::out_of_reach(format!(
                "`{gap} == 0` could not be solved for a continuous variable"
            ))
        };
        if self.model.support.is_discrete(gap) {
            // A key's atoms have been dealt with, and a repeated equation says nothing new.
            let is_atom = gap.has(Vars::SPARE) && branch.is_case;
            if is_atom || !gap.has(Vars::SPARE) && self.can_happen(&gap.equals(0))? == Truth::No {
                return Ok(vec![Branch { gaps: Vec::new(), weight: 0.into(), ..branch }]);
            } else if gap.has(Vars::RANDOM | Vars::SPARE) || branch.is_case {
                return Err(unsolved());
            }
            return Ok(vec![Branch { weight: gap.equals(0).if_else(&branch.weight, 0), ..branch }]);
        }
        if let Some((part, [condition, yes, no])) = self.choice_in(gap) {
            let case = |(holds, value): (Expr, Expr)| {
                let own = gap.rewrite(|e| (*e == part).then(|| value.clone()));
                let weight = Factors::of(&branch.weight, Vars::RANDOM).times(&holds);
                let gaps = [branch.gaps.clone(), vec![own]].concat();
                Branch { gaps, weight, is_case: true, ..branch.clone() }
            };
            return Ok([(condition.truth(), yes), (condition.if_else(0, 1), no)].map(case).into());
        }
        let Branch { gaps, x, weight, chain, is_case } = &branch;
        let is_fit = |own: &Variable| self.can_solve_for(gap, own, chain) == Ok(true);
        let place = chain.iter().rposition(is_fit).ok_or_else(unsolved)?;
        let (var, law) = (chain[place].var, &chain[place].law);
        let root = |sign: i64| inverse(gap, var, &0.into(), Some(&sign.into()));
        let mut roots = vec![root(1).ok_or_else(unsolved)?, root(-1).ok_or_else(unsolved)?];
        roots.dedup();
        let weight = weight * self.density_at(var, law, &var.into())?;
        let mut branches = Vec::new();
        for (root, condition) in roots {
            if root.has(vars_of(&chain[place + 1..])) && has_children(chain, var) {
                return Err(unsolved());
            }
            let at_root = |e: &Expr| e.substitute(var, &root);
            let slope = at_root(&gap.derivative(var)?);
            let slope =
                if self.full_range(&slope).lo >= 0.0 { slope } else { slope.unary(Op::Abs) };
            let beside = |side| self.beside(&weight, var, &root, side);
            let mut sides = vec![beside(-1)?, beside(1)?];
            sides.dedup();
            branches.extend(sides.iter().map(|side| Branch {
                gaps: gaps.iter().map(at_root).collect(),
                x: at_root(x),
                weight: condition.if_else(side / &slope / sides.len() as i64, 0),
                chain: at(chain, var, &root),
                is_case: *is_case,
            }));
        }
        Ok(branches)
    }

    /// The outermost part of `gap` that a continuous variable can switch, written as an `if`.
    fn choice_in(&self, gap: &Expr) -> Option<(Expr, [Expr; 3])> {
        let continuous = Vars::SUBJECT.without(self.model.support.discrete);
        let is_open = |e: &Expr| e.has(continuous) && e.as_op().is_some();
        let parts = Expr::postorder(std::slice::from_ref(gap), is_open);
        parts.into_iter().rev().filter(is_open).find_map(|part| {
            let choice = match as_choice(&part).unwrap_or_else(|| part.clone()).as_op()? {
                (Op::If, [condition, yes, no]) => [condition, yes, no].map(Expr::clone),
                (op, _) if op.is_comparison() => [part.clone(), 1.into(), 0.into()],
                _ => return None,
            };
            Some((part, choice))
        })
    }

    /// The limit of `weight` as `var` tends to `root` from below, if `side` is −1, or from above. The
    /// two differ at the end of a support, of which a window sees only a half.
    fn beside(&self, weight: &Expr, var: Var, root: &Expr, side: i64) -> Result<Expr> {
        weight.try_rewrite(&mut |e| {
            let Some((op @ (Op::Less | Op::LessEq), [x, y])) = e.as_op().filter(|_| e.has(var))
            else {
                return Ok((*e == var.into()).then(|| root.clone()));
            };
            let gap = Poly::of(&(x - y).substitute(var, root), Vars::SUBJECT).to_expr();
            let is_discrete =
                self.model.support.is_discrete(&gap) && !gap.has(Vars::SPARE | Vars::BOUND);
            if !is_discrete || !self.full_range(&gap).contains(0.0) {
                return Ok(None);
            }
            let drift = (x - y).derivative(var)?.substitute(var, root) * side;
            Ok(Some(gap.equals(0).if_else(drift.binary(op, 0), gap.less(0))))
        })
    }

    /// Whether all of the density of `gap` comes through that of `own`. At an atom of `own`, or where
    /// `gap` is flat in it, another variable might supply some.
    pub fn can_solve_for(&self, gap: &Expr, own: &Variable, chain: &[Variable]) -> Result<bool> {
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
        let is_rough = slope.has(self.model.support.with_atoms)
            || slope
                .contains(|e| e.has(Vars::RANDOM) && (e.is_indicator() || as_choice(e).is_some()));
        is_flat |= is_rough && self.full_range(&slope).contains(0.0);
        Ok(!is_flat || !gap.has(spread))
    }
}
