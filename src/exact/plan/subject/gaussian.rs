//! Linear-Gaussian closure: a linear form in normal variables is normal, and so are they given it.

use super::eliminate::{Chain, vars_of};
use super::fresh;
use crate::Result;
use crate::exact::plan::Planner;
use crate::exact::poly::{Poly, is_plain, linear, product};
use crate::lang::{Continuous, Expr, Law, Var, Vars};
use crate::model::Variable;
use crate::number::Op;
use std::collections::BTreeMap;

/// The mean and variance of a normal variable.
fn normal(variable: &Variable) -> Option<(&Expr, Expr)> {
    let Law::Continuous(Continuous::Normal { mean, sd }) = &variable.law else { return None };
    Some((mean, sd.square()))
}

fn normal_variable(var: Var, mean: Expr, variance: Expr) -> Variable {
    Variable::plain(
        var,
        Law::Continuous(Continuous::Normal { mean: tidy(&mean), sd: variance.sqrt() }),
    )
}

/// `e` multiplied out, so that what cancels is gone.
fn tidy(e: &Expr) -> Expr {
    Poly::of(e, Vars::SUBJECT | Vars::SPARE).to_expr()
}

/// The parts of `f` in which it is no polynomial in `vars`.
fn tangles(f: &Expr, vars: Vars) -> Vec<Expr> {
    let factors = Poly::of(f, vars).0.into_keys().flatten().map(|factor| vec![factor]);
    factors.filter(|factor| !is_plain(factor)).map(|factor| product(&factor)).collect()
}

fn is_linear(e: &Expr, vars: Vars) -> bool {
    let is_simple = |monomial: &Vec<(Expr, i64)>| {
        matches!(monomial.as_slice(), [] | [(_, 1)]) && is_plain(monomial)
    };
    let is_arithmetic =
        |op| matches!(op, Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Pow);
    let is_function = |e: &Expr| e.has(vars) && e.is_op(|op| op != Op::If && !is_arithmetic(op));
    // A power of a sum of functions is long to multiply out.
    !e.contains(is_function) && Poly::of(e, vars).0.keys().all(is_simple)
}

/// `e` with each largest linear form that holds `var` passed through `change`. A comparison of two
/// linear forms counts as one of their difference with 0.
fn map_forms(e: &Expr, var: Var, normals: Vars, change: &mut dyn FnMut(&Expr) -> Expr) -> Expr {
    e.rewrite(|e| match e.as_op() {
        _ if !e.has(var) => Some(e.clone()),
        _ if e.has(Vars::BOUND) => None,
        Some((op, [x, y]))
            if op.is_comparison()
                && x.has(normals)
                && y.has(normals)
                && is_linear(&(x - y), normals) =>
        {
            Some(change(&(x - y)).binary(op, 0))
        }
        Some((Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Div, _)) if is_linear(e, normals) => {
            Some(change(e))
        }
        _ => (*e == var.into()).then(|| change(e)),
    })
}

impl Planner<'_> {
    /// The same expectation with one normal variable fewer to integrate, if there is a way.
    pub(super) fn with_fewer_normals(
        &self,
        f: &Expr,
        chain: &[Variable],
    ) -> Result<Option<(Expr, Chain)>> {
        let normals: Vars =
            chain.iter().filter(|own| normal(own).is_some()).map(|own| own.var).collect();
        let count = |f: &Expr, chain: &[Variable]| {
            let tangled: Vars = tangles(f, vars_of(chain)).iter().map(Expr::vars).collect();
            chain.iter().filter(|own| tangled.meets(own.var)).count()
        };
        for (place, variable) in
            chain.iter().enumerate().rev().filter(|(_, own)| normals.meets(own.var))
        {
            if place + 1 < chain.len()
                && tangles(f, variable.var.into()).is_empty()
                && let Some(chain) = self.moved_last(chain, place)
            {
                return Ok(Some((f.clone(), chain)));
            }
        }
        let Some((last, earlier)) = chain.split_last() else { return Ok(None) };
        let Some((mean, variance)) = normal(last) else { return Ok(None) };
        let mut forms = Vec::new();
        for tangle in tangles(f, last.var.into()) {
            map_forms(&tangle, last.var, normals, &mut |form| {
                forms.extend(form.has(vars_of(earlier)).then(|| form.clone()));
                form.clone()
            });
        }
        // The first form that mixes the last variable with others takes its place.
        let Some((slope, rest)) = forms.first().and_then(|form| linear(form, last.var)) else {
            return Ok(None);
        };
        if !self.is_never_zero(&slope) {
            return Ok(None);
        }
        let own =
            fresh(chain.iter().fold(f.vars() | vars_of(chain), |vars, own| vars | own.parents()))?;
        let value = (Expr::from(own) - &rest) / &slope;
        let turned =
            map_forms(f, last.var, normals, &mut |form| tidy(&form.substitute(last.var, &value)));
        let form = normal_variable(own, &slope * mean + rest, slope.pow(2) * variance);
        let new_chain = [earlier, &[form]].concat();
        Ok((count(&turned, &new_chain) < count(f, chain)).then_some((turned, new_chain)))
    }

    /// `f` as a sum whose terms may each need just one linear form, as those of a score do, if
    /// together they need several normal variables.
    /// A term may have no mean though `f` has, so two variables are left together unless that is ruled out.
    pub(super) fn by_forms(&self, f: &Expr, chain: &[Variable]) -> Option<Vec<Expr>> {
        let (vars, mut terms) = (vars_of(chain), BTreeMap::<_, Vec<Expr>>::new());
        let tangled: Vars = tangles(f, vars).iter().map(Expr::vars).collect();
        let count =
            chain.iter().filter(|own| normal(own).is_some() && tangled.meets(own.var)).count();
        for (monomial, c) in Poly::of(f, vars).0.into_iter().filter(|_| count > 1) {
            let term = product(&monomial);
            terms.entry(tangles(&term, vars)).or_default().push(c * term);
        }
        let is_bounded = |x: &Expr| self.full_range(x).is_bounded();
        let is_safe = count > 2 || terms.keys().flatten().all(is_bounded);
        (terms.len() > 1 && is_safe).then(|| terms.into_values().map(Expr::add_all).collect())
    }

    /// The chain with one normal variable moved to its end, if that has children and they are all
    /// normal and linear in it. Each child takes its marginal law, and the variable its law given that.
    fn moved_last(&self, chain: &[Variable], place: usize) -> Option<Chain> {
        let (mut moved, mut result) = (chain[place].clone(), chain[..place].to_vec());
        for child in &chain[place + 1..] {
            if !child.parents().meets(moved.var) {
                result.push(child.clone());
                continue;
            }
            let ((mean, variance), (child_mean, noise)) = (normal(&moved)?, normal(child)?);
            let (slope, intercept) =
                linear(child_mean, moved.var).filter(|_| !noise.has(moved.var))?;
            let (centre, spread) = (&slope * mean + intercept, slope.pow(2) * &variance + &noise);
            let over_spread = |x: Expr, otherwise: Expr| {
                let is_positive = self.full_range(&spread).lo > 0.0;
                if is_positive {
                    x / &spread
                } else {
                    spread.equals(0).if_else(otherwise, x / &spread)
                }
            };
            let gain = over_spread(slope * &variance, 0.into());
            let mean = mean + gain * (Expr::from(child.var) - &centre);
            let variance = over_spread(&variance * noise, variance.clone());
            moved = Variable::plain(
                moved.var,
                Law::Continuous(Continuous::Normal { mean, sd: variance.sqrt() }),
            );
            result.push(normal_variable(child.var, centre, spread));
        }
        (moved != chain[place]).then(|| [result, vec![moved]].concat())
    }
}
