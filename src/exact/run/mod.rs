//! Works out plans, in fractions or in balls of any precision.

mod body;
mod closed_form;
mod contour;
mod convolution;

mod endless;
mod enumeration;
mod fourier;
mod integral;
mod inversion;
mod laplace;
mod lattice;
mod measure;
mod series;
mod stride;
mod table;
mod taylor;
mod transform;

use super::Rigour;
use super::memory::Memory;
use crate::lang::{Expr, Function, Head, Integral, Step, Tape, Var, Vars};
use crate::number::{Ball, Op, Rational, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use body::Body;
use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

/// The most results that are remembered at once.
const MOST_REMEMBERED: usize = 1 << 21;

/// The steps that fractions and balls take differently.
pub trait Backend: Real {
    /// A sum, a series, an integral or a ratio.
    fn step(runner: &Runner<Self>, plan: &Expr, step: &Step, env: Env<Self>) -> Result<Self>;
}

impl Backend for Rational {
    fn step(runner: &Runner<Self>, _: &Expr, step: &Step, env: Env<Self>) -> Result<Self> {
        match step {
            Step::Sum(sum) => runner.term_by_term(sum, env),
            Step::Integral(integral) => runner.closed_form(integral, env),

            Step::Ratio(ratio) => runner.convolve(ratio),
            Step::Lattice(lattice) => runner.over_lattice(lattice),
            _ => Ok(Self::Unknown),
        }
    }
}

impl<T: Rounded> Backend for T {
    fn step(runner: &Runner<Self>, plan: &Expr, step: &Step, env: Env<Self>) -> Result<Self> {
        match step {
            Step::Sum(sum) => runner.finite_sum(sum, env),
            Step::Series(series) => {
                let mut sum = series::PairwiseSum::default();
                let tail = runner.endless_terms(series, env, true, &mut |term| sum.push(term))?;
                Ok(sum.total().widen(&tail))
            }
            Step::Integral(integral) => runner.integrate_against(plan, integral, env),
            Step::Line(line) => runner.integrate(line, env),
            Step::Ratio(ratio) => runner.laplace(ratio),
            Step::Lattice(lattice) => runner.over_lattice_rounded(lattice),
            Step::Inversion { law, at, is_density } => runner.invert(law, at, *is_density, env),
            Step::Between(x, y) => runner.between([x, y], env),
            _ => Ok(T::from_ball(&Ball::UNKNOWN)),
        }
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
    values: RefCell<HashMap<u128, Remembered<T>>>,
    tapes: RefCell<HashMap<(Expr, Vars), Arc<Tape>>>,
    /// Steps rewritten for this arithmetic.
    rewritten: RefCell<HashMap<(integral::Chart, Expr), Expr>>,
    sums: RefCell<HashMap<u128, fourier::IndependentSum>>,
    listed: RefCell<HashMap<Expr, Arc<table::Listed<T>>>>,
}

struct Remembered<T> {
    result: Result<T>,
    /// The bits that were asked of it.
    bits: u32,
    is_estimated: bool,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self {
            values: RefCell::default(),
            tapes: RefCell::default(),
            rewritten: RefCell::default(),
            sums: RefCell::default(),
            listed: RefCell::default(),
        }
    }
}

/// Works out plans in the arithmetic `T`. It knows nothing of models.
pub struct Runner<'a, T> {
    rigour: Rigour,
    work: &'a Work,
    memory: &'a Memory,
    memo: &'a Memo<T>,
    /// Set once a radius has been estimated rather than proved.
    is_estimated: &'a Cell<bool>,
    /// The bits that an enclosing integral needs of whatever depends on its variable.
    bits: u32,
    /// The bits that are needed of a constant.
    pub aim: u32,
}

impl<'a, T: Backend> Runner<'a, T> {
    pub fn new(
        rigour: Rigour,
        work: &'a Work,
        memory: &'a Memory,
        memo: &'a Memo<T>,
        is_estimated: &'a Cell<bool>,
    ) -> Self {
        Self { rigour, work, memory, memo, is_estimated, bits: u32::MAX, aim: u32::MAX }
    }

    /// The result of `compute`, and whether it rests on an estimated radius.
    fn watch<V>(&self, compute: impl FnOnce() -> V) -> (V, bool) {
        let before = self.is_estimated.replace(false);
        let result = (compute(), self.is_estimated.get());
        self.estimated_if(before);
        result
    }

    fn estimated_if(&self, is_estimated: bool) {
        self.is_estimated.set(self.is_estimated.get() || is_estimated);
    }

    /// The value of a plan, which may be undefined or unknown.
    pub fn value(&self, e: &Expr, env: Env<T>) -> Result<T> {
        if let Head::Var(var) = e.head() {
            return look_up(env, *var)
                .cloned()
                .ok_or_else(|| Error::out_of_reach(format!("`{var}` has no value here")));
        }
        if let Some(Step::Entry { index, values }) = e.as_step() {
            return self
                .work
                .spend(20)
                .and_then(|()| Ok(values[self.integer(index, env)? as usize].constant()));
        }
        let key = fingerprint(e.digest(), e, env);
        let bits = if e.has(Vars::BOUND) { self.bits } else { self.aim };
        if let Some(known) = self.memo.values.borrow().get(&key).filter(|known| known.bits >= bits)
        {
            self.estimated_if(known.is_estimated);
            return known.result.clone();
        }
        self.work.spend(20)?;
        let (result, is_estimated) = self.watch(|| Self { bits, ..*self }.compute(e, env));
        // Running out of work says nothing about the next attempt.
        if !matches!(result, Err(Error::OutOfReach(_))) {
            let mut values = self.memo.values.borrow_mut();
            if values.len() == MOST_REMEMBERED {
                values.clear();
            }
            values.insert(key, Remembered { result: result.clone(), bits, is_estimated });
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
        let Some(step) = e.as_step() else {
            return match e.head() {
                Head::Op(_) if !e.args().is_empty() => Body::new(self, e, Vars::NONE).value(env),
                Head::Number(_) | Head::Op(_) => Ok(e.constant()),
                _ => Err(Error::out_of_reach(format!("`{e}` has no value here"))),
            };
        };
        match step {
            Step::Opaque(x) => self.value(x, env),
            Step::Enumeration(enumeration) => self.enumerate(enumeration),
            _ => T::step(self, e, step, env),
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
    fn written_out(&self, integral: &Integral, env: Env<T>) -> Result<Expr> {
        const MOST_TERMS: i64 = 3000;
        fn walk(e: &Expr, var: Var, left: &mut i64) -> Expr {
            e.rewrite(|e| match e.as_step() {
                _ if !e.has(var) => Some(e.clone()),
                Some(Step::Sum(sum)) => {
                    let (lo, hi) = (sum.lo.as_integer()?, sum.hi.as_integer()?);
                    *left -= (hi - lo + 1).max(0);
                    (*left >= 0).then_some(())?;
                    let term = |k: i64| walk(&sum.term.substitute(sum.var, &k.into()), var, left);
                    Some(Expr::add_all((lo..=hi).map(term)))
                }
                _ => None,
            })
        }
        let (var, mut h) = (integral.var, integral.integrand.clone());
        if !h.has_step_in(var) {
            return Ok(h);
        }
        for outer in h.vars().without(var).bound().map(|k| Var::Bound(k as u8)) {
            if let Some(value) = look_up(env, outer).and_then(Real::to_integer) {
                h = h.substitute(outer, &value.into());
            }
        }
        let mut left = MOST_TERMS;
        let whole = walk(&h, var, &mut left);
        self.work.spend(2000 * (MOST_TERMS - left.max(0)) as u64)?;
        Ok(if left < 0 { h } else { whole })
    }
}

impl Runner<'_, Ball> {
    pub fn apply(&self, function: &Function, values: &[f64]) -> Result<Ball> {
        self.enter(&function.body, &function.vars, values, None)
    }

    fn enter(&self, body: &Expr, vars: &[Var], values: &[f64], outer: Env<Ball>) -> Result<Ball> {
        let (Some((&var, vars)), Some((&value, values))) =
            (vars.split_first(), values.split_first())
        else {
            return self.value(body, outer);
        };
        self.enter(body, vars, values, Some(&Binding { var, value: &Ball::float(value), outer }))
    }
}
