//! Works out plans, in fractions or in balls of any precision.

mod body;
mod closed_form;
mod convolution;
mod enumeration;
mod integral;
mod laplace;
mod series;
mod stride;
mod table;
mod taylor;
mod transform;

use super::Exact;
use super::step::{Ratio, Step, attached};
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::number::{Ball, Op, Rational, Real, Rounded};
use crate::{Error, Result};
use body::Body;
use foldhash::HashMap;
use std::cell::RefCell;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

/// The most results that are remembered at once.
const MOST_REMEMBERED: usize = 1 << 21;

/// The steps that fractions and balls take differently.
pub trait Backend: Real {
    fn endless(runner: &Runner<Self>, series: &Expr, env: Env<Self>) -> Result<Self>;
    fn stretch(runner: &Runner<Self>, step: &Expr, env: Env<Self>) -> Result<Self>;
    fn integral(runner: &Runner<Self>, step: &Expr, env: Env<Self>) -> Result<Self>;
    fn ratio_of_sums(runner: &Runner<Self>, ratio: &Ratio) -> Result<Self>;
}

impl Backend for Rational {
    fn endless(_: &Runner<Self>, _: &Expr, _: Env<Self>) -> Result<Self> {
        Ok(Self::Unknown)
    }

    fn stretch(runner: &Runner<Self>, step: &Expr, env: Env<Self>) -> Result<Self> {
        runner.closed_form(step, env)
    }

    fn integral(_: &Runner<Self>, _: &Expr, _: Env<Self>) -> Result<Self> {
        Ok(Self::Unknown)
    }

    fn ratio_of_sums(runner: &Runner<Self>, ratio: &Ratio) -> Result<Self> {
        runner.convolve(ratio)
    }
}

impl<T: Rounded> Backend for T {
    fn endless(runner: &Runner<Self>, series: &Expr, env: Env<Self>) -> Result<Self> {
        let mut sum = series::Sum::default();
        let tail = runner.endless_terms(series, env, true, &mut |term| sum.push(term))?;
        Ok(sum.total().widen(&tail))
    }

    fn stretch(runner: &Runner<Self>, step: &Expr, env: Env<Self>) -> Result<Self> {
        runner.integrate_stretch(step, env)
    }

    fn integral(runner: &Runner<Self>, step: &Expr, env: Env<Self>) -> Result<Self> {
        runner.integrate(step, env)
    }

    fn ratio_of_sums(runner: &Runner<Self>, ratio: &Ratio) -> Result<Self> {
        runner.laplace(ratio)
    }
}

/// The values of the bound variables, innermost first.
pub type Env<'a, T> = Option<&'a Binding<'a, T>>;

pub struct Binding<'a, T> {
    var: Var,
    value: &'a T,
    outer: Env<'a, T>,
}

fn look_up<T>(env: Env<'_, T>, var: Var) -> Option<&T> {
    std::iter::successors(env, |binding| binding.outer)
        .find(|binding| binding.var == var)
        .map(|binding| binding.value)
}

/// `seed` mixed with the values of the bound variables that are free in `e`.
fn fingerprint<T: Real>(seed: u128, e: &Expr, env: Env<T>) -> u128 {
    let values = e.vars().bound().filter_map(|k| look_up(env, Var::Bound(k as u8)));
    values.fold(seed, |key, value| {
        xxh3_128([key, value.fingerprint()].map(u128::to_le_bytes).as_flattened())
    })
}

/// What has been worked out in one arithmetic.
pub struct Memo<T> {
    /// Each with the bits that were asked of it.
    values: RefCell<HashMap<u128, (Result<T>, u32)>>,
    tapes: RefCell<HashMap<(Expr, Vars), Arc<Tape>>>,
    /// Steps rewritten for this arithmetic.
    rewritten: RefCell<HashMap<Expr, Expr>>,
    listed: RefCell<HashMap<Expr, Arc<table::Listed<T>>>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        let (values, tapes, rewritten, listed) = Default::default();
        Self { values, tapes, rewritten, listed }
    }
}

pub struct Runner<'a, T> {
    exact: &'a Exact<'a>,
    memo: &'a Memo<T>,
    /// The bits that an enclosing integral needs of whatever depends on its variable.
    bits: u32,
}

impl<'a, T: Backend> Runner<'a, T> {
    pub fn new(exact: &'a Exact<'a>, memo: &'a Memo<T>) -> Self {
        Self { exact, memo, bits: u32::MAX }
    }

    /// The value of a plan, which may be undefined or unknown.
    pub fn value(&self, e: &Expr, env: Env<T>) -> Result<T> {
        if let Head::Var(var) = e.head() {
            return look_up(env, *var)
                .cloned()
                .ok_or_else(|| Error::out_of_reach(format!("`{var}` has no value here")));
        }
        let key = fingerprint(e.digest(), e, env);
        let bits = if e.has(Vars::BOUND) { self.bits } else { u32::MAX };
        if let Some((known, _)) = self.memo.values.borrow().get(&key).filter(|x| x.1 >= bits) {
            return known.clone();
        }
        self.exact.work.spend(20)?;
        let result = Self { bits, ..*self }.compute(e, env);
        // Running out of work says nothing about the next attempt.
        if !matches!(result, Err(Error::OutOfReach(_))) {
            let mut values = self.memo.values.borrow_mut();
            if values.len() == MOST_REMEMBERED {
                values.clear();
            }
            values.insert(key, (result.clone(), bits));
        }
        result
    }

    /// The value of a query, in which a factor of 0 excuses nothing.
    pub fn answer(&self, query: &Expr) -> Result<T> {
        match query.as_op() {
            Some(_) => Body::new(self, query, Vars::NONE).strict().value(None),
            None => self.value(query, None),
        }
    }

    fn compute(&self, e: &Expr, env: Env<T>) -> Result<T> {
        let Some((step, _)) = Step::of(e) else {
            return match e.head() {
                Head::Op(_) if !e.args().is_empty() => Body::new(self, e, Vars::NONE).value(env),
                Head::Number(_) | Head::Op(_) => Ok(e.constant()),
                _ => Err(Error::out_of_reach(format!("`{e}` has no value here"))),
            };
        };
        match step {
            Step::Finite => {
                let mut sum = series::Sum::default();
                self.finite_terms(e, env, &mut |term| sum.push(term))?;
                Ok(sum.total())
            }
            Step::Endless => T::endless(self, e, env),
            Step::Stretch => T::stretch(self, e, env),
            Step::Integral => T::integral(self, e, env),
            Step::Lazy => self.value(&e.args()[0], env),
            Step::Ratio => T::ratio_of_sums(self, attached(e)),
            Step::Enumeration => self.enumerate(attached(e)),
        }
    }

    /// `e` as straight-line code whose inputs are its steps and, unless `varying` is empty, its
    /// parts that do not depend on that.
    fn tape(&self, e: &Expr, varying: Vars) -> Arc<Tape> {
        let is_input = |e: &Expr| varying != Vars::NONE && !e.has(varying);
        let mut tapes = self.memo.tapes.borrow_mut();
        tapes
            .entry((e.clone(), varying))
            .or_insert_with(|| Arc::new(Tape::new(std::slice::from_ref(e), is_input)))
            .clone()
    }

    /// The error for a plan whose value is undefined.
    pub fn why_undefined(&self, plan: &Expr) -> Error {
        let is_undefined = |e: &&Expr| self.answer(e).is_ok_and(|value| value.is_undefined());
        let mut culprit = plan;
        while let Some(inner) = culprit.as_op().and_then(|(_, args)| args.iter().find(is_undefined))
        {
            culprit = inner;
        }
        let values =
            culprit.args().iter().filter_map(|arg| Some(self.value(arg, None).ok()?.to_f64()));
        Error::Undefined(match culprit.as_op() {
            Some((Op::Div, _)) => "it divides by 0".into(),
            Some((op, _)) => {
                let values: Vec<String> = values.map(|value| value.to_string()).collect();
                format!("it needs {}({})", format!("{op:?}").to_lowercase(), values.join(", "))
            }
            None => {
                "it has no value with positive probability; say what it is there with `if(...)`"
                    .into()
            }
        })
    }

    /// The integrand of a step with its short sums over whole numbers written out term by term,
    /// which leaves a closed form in the step's variable.
    fn written_out(&self, step: &Expr, env: Env<T>) -> Result<Expr> {
        const MOST_TERMS: i64 = 3000;
        fn walk(e: &Expr, var: Var, left: &mut i64) -> Expr {
            e.rewrite(|e| match Step::of(e) {
                _ if !e.has(var) => Some(e.clone()),
                Some((Step::Finite, index)) => {
                    let (lo, hi) = (e.args()[0].as_integer()?, e.args()[2].as_integer()?);
                    *left -= (hi - lo + 1).max(0);
                    (*left >= 0).then(|| {
                        Expr::add_all(
                            (lo..=hi).map(|k| {
                                walk(&e.args()[1].substitute(index, &k.into()), var, left)
                            }),
                        )
                    })
                }
                _ => None,
            })
        }
        let (var, mut h) = (Step::variable(step), step.args()[1].clone());
        if !super::has_step_in(&h, var) {
            return Ok(h);
        }
        for outer in step.vars().bound().map(|k| Var::Bound(k as u8)) {
            if let Some(value) = look_up(env, outer).and_then(Real::to_integer) {
                h = h.substitute(outer, &value.into());
            }
        }
        let mut left = MOST_TERMS;
        let whole = walk(&h, var, &mut left);
        self.exact.work.spend(2000 * (MOST_TERMS - left.max(0)) as u64)?;
        Ok(if left < 0 { h } else { whole })
    }
}

/// A plan as a function of `vars`: a nest of steps, each of which binds one argument.
pub fn function(plan: &Expr, vars: &[Var]) -> Result<Expr> {
    vars.iter().rev().try_fold(plan.clone(), |inner, var| Step::Lazy.bind(*var, &[&inner]))
}

impl Runner<'_, Ball> {
    pub fn apply(&self, function: &Expr, values: &[f64]) -> Result<Ball> {
        fn enter(
            runner: &Runner<Ball>,
            e: &Expr,
            values: &[f64],
            outer: Env<Ball>,
        ) -> Result<Ball> {
            match (values.split_first(), Step::of(e)) {
                (Some((value, rest)), Some((_, var))) => enter(
                    runner,
                    &e.args()[0],
                    rest,
                    Some(&Binding { var, value: &Ball::float(*value), outer }),
                ),
                _ => runner.value(e, outer),
            }
        }
        enter(self, function, values, None)
    }
}
