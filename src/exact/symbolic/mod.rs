//! Symbols as one more arithmetic: the usual planner, with plans brought to a normal form.
//!
//! A question of the planner's is answered only if the answer is the same over the symbols' whole ranges.

mod atoms;
mod fraction;
mod polynomial;
mod write;

use super::plan::{Oracle, Planner};
use super::{Exact, Rigour};
use crate::lang::{Expr, Head, Symbol, Var, Vars};
use crate::model::Model;
use crate::number::{Ball, Interval, Op};
use crate::{Error, Result};
use atoms::{Atom, AtomRole};
use foldhash::HashMap;
use fraction::Quotient;
use polynomial::Polynomial;
use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The most moments that are named one by one as conditions.
const MOST_NAMED: usize = 3;

/// The symbolic engine for one model that has been read with symbols.
pub struct Symbolic<'a> {
    exact: Exact<'a>,
    /// Whether a condition on the symbols may be stated. One on a law that is `any` always may.
    may_assume: bool,
    atoms: RefCell<Vec<Rc<Atom>>>,
    divisors: RefCell<BTreeSet<Polynomial>>,
    done: RefCell<HashMap<Expr, Result<Quotient>>>,
    assumed: RefCell<BTreeSet<String>>,
    /// The moments of single variables, and the other means, that must exist even if they cancel.
    moments: RefCell<Vec<(Var, u32)>>,
    means: RefCell<BTreeSet<String>>,
    /// Why a constant in the planner's hands may have no value. The planner may have gone on regardless.
    doubt: RefCell<Option<Error>>,
    wish: Cell<Option<(Symbol, f64)>>,
}

impl<'a> Symbolic<'a> {
    pub fn new(model: &'a Model, may_assume: bool, steps: u64) -> Self {
        Self {
            exact: Exact::new(model, Rigour::Fraction, steps),
            may_assume,
            atoms: RefCell::default(),
            divisors: RefCell::default(),
            done: RefCell::default(),
            assumed: RefCell::default(),
            moments: RefCell::default(),
            means: RefCell::default(),
            doubt: RefCell::default(),
            wish: Cell::default(),
        }
    }

    fn planner(&self) -> Planner<'_> {
        Planner { oracle: self, ..self.exact.planner() }
    }

    fn value(&self, e: &Expr) -> Result<Quotient> {
        let is_searched_for = |e: &Expr| {
            matches!(
                e.head(),
                Head::Root(_)
                    | Head::Quantile
                    | Head::Prod
                    | Head::OrderStat
                    | Head::Outer
                    | Head::Defined
            )
        };
        if e.contains(is_searched_for) {
            return Err(Error::out_of_reach(
                "no formula is derived for roots, products, ranks or quantiles; give the symbols values and evaluate it",
            ));
        }
        // Which side of a kink a limit takes is a sign that the expansion would go on without.
        let is_kink = |e: &Expr| {
            let is_sharp = |op: Op| op.is_comparison() || op.kinks() || op == Op::If;
            e.has(Vars::SAMPLE)
                && e.as_op().is_some_and(|(op, args)| {
                    is_sharp(op) && (op != Op::If || args[0].has(Vars::SAMPLE))
                })
        };
        if e.contains(|e| {
            matches!(e.head(), Head::Limit | Head::ACov | Head::ABias) && e.contains(is_kink)
        }) {
            return Err(Error::out_of_reach("formulas reach the limits of smooth statistics only"));
        }
        let planner = self.planner();
        planner.require_defined(e, &1.into())?;
        let x = self.normal(&planner.determined(&planner.lower(e)?))?;
        self.doubt.borrow().clone().map_or(Ok(x), Err)
    }

    /// Whether `e` is shown to be 0 for every value of the symbols, under [`Self::conditions`].
    pub fn is_zero(&self, e: &Expr) -> Result<bool> {
        Ok(self.value(e)?.is_zero())
    }

    /// `e` as text in the language.
    pub fn formula(&self, e: &Expr) -> Result<String> {
        let text = self.write(&self.value(e)?)?;
        let is_in =
            |atom: &Rc<Atom>| matches!(atom.kind, AtomRole::Opaque) && text.contains(&atom.text);
        if self.atoms.borrow().iter().any(is_in) {
            return Err(Error::out_of_reach(
                "it needs a sum or an integral that has no closed form",
            ));
        }
        Ok(text)
    }

    /// What has been assumed so far.
    pub fn conditions(&self) -> Vec<String> {
        let (mut highest, mut moments) = (BTreeMap::new(), Vec::new());
        let is_open = |atom: &&Rc<Atom>| !atom.range.is_bounded() && !atom.vars.meets(Vars::RANDOM);
        for atom in self.atoms.borrow().iter().filter(is_open) {
            match atom.kind {
                AtomRole::Mean(_, Some((var, order))) => {
                    let known = highest.entry(Var::place(var)).or_insert((0, String::new()));
                    *known = known.clone().max((order, atom.text.clone()));
                }
                AtomRole::Mean(..) => moments.push(atom.text.clone()),
                _ => {}
            }
        }
        let mut unlisted = BTreeMap::new();
        for &(var, order) in self.moments.borrow().iter() {
            let known = highest.entry(var.place()).or_insert((0, String::new()));
            if known.0 < order {
                *known = (order, String::new());
                unlisted.insert(
                    var.place(),
                    Expr::from(var).pow(i64::from(order)).expect().to_string(),
                );
            }
        }
        moments.splice(..0, highest.into_values().map(|(_, text)| text).filter(|x| !x.is_empty()));
        let is_unnamed = self.means.borrow().iter().any(|mean| !moments.contains(mean));
        let exist = is_unnamed.then(|| "each mean in it exists".to_owned());
        if moments.len() > MOST_NAMED {
            moments = vec!["each moment in it".into()];
        }
        let finite =
            moments.into_iter().chain(unlisted.into_values()).map(|x| format!("{x} is finite"));
        exist.into_iter().chain(self.assumed.borrow().iter().cloned()).chain(finite).collect()
    }

    /// States that a variable whose law is `any` has the moment of this order.
    pub(super) fn assume_moment(&self, moment: (Var, u32)) {
        self.moments.borrow_mut().push(moment);
    }

    /// States that `x` has a mean.
    pub(super) fn assume_mean(&self, x: &Expr) {
        self.means.borrow_mut().insert(x.expect().to_string());
    }

    /// A symbol, and a bound above which it would have settled what could not be.
    pub fn wish(&self) -> Option<(Symbol, f64)> {
        self.wish.get()
    }

    /// Notes the wish that a linear function of one symbol were past its root, and says whether it is one.
    fn wish_above(&self, x: &Polynomial, only_if_whole: bool) -> bool {
        let atoms = Vec::from_iter(x.atoms());
        let (&[atom], 1, Some(slope)) = (&atoms[..], x.degree(), x.0.values().next_back()) else {
            return false;
        };
        let AtomRole::Symbol(symbol) = self.atom(atom).kind else { return false };
        let root = (-x.coefficient(&Vec::new()) / slope).to_f64().value();
        let is_wish = (symbol.is_whole || !only_if_whole)
            && symbol.range.lo <= root
            && root < symbol.range.hi;
        self.wish.set(is_wish.then_some((symbol, root)).or(self.wish.get()));
        is_wish
    }

    /// Notes the wish that `e` were above 0.
    pub(super) fn wish_positive(&self, e: &Expr) {
        self.normal(e).iter().for_each(|x| _ = self.wish_above(&x.top, false));
    }

    /// States a condition that depends on `vars`, if it may be stated.
    fn assume(&self, condition: String, vars: Vars) -> Result<()> {
        if !vars.meets(Vars::MODEL)
            && (!self.may_assume || vars.meets(Vars::RANDOM) || !vars.meets(Vars::SYMBOL))
        {
            let cure = if vars.meets(Vars::SAMPLE) {
                "no formula is derived for such a function of the sample, so evaluate it, or ask for `ABias`"
            } else {
                "say what it is otherwise with `if(...)`"
            };
            return Err(Error::out_of_reach(format!(
                "it has a value only if `{condition}`, which is not shown; {cure}"
            )));
        }
        self.assumed.borrow_mut().insert(condition);
        Ok(())
    }

    fn require_nonzero(&self, factor: &Polynomial) -> Result<()> {
        let is_continuous = |own: &crate::model::Variable| {
            own.law.is_continuous() && self.normal(&own.var.into()).is_ok_and(|x| x.top == *factor)
        };
        let vars = self.vars(&factor.clone().into());
        let mut variables = self.exact.model.variables.iter().filter(|own| vars.meets(own.var));
        if !self.polynomial_range(factor).contains(0.0) || variables.any(is_continuous) {
            return Ok(());
        }
        let vars = if self.wish_above(factor, true) { Vars::NONE } else { vars };
        let mut text = self.write(&factor.clone().into())?;
        if text.starts_with('-') {
            text = self.write(&self.plus(&Quotient::default(), -1, &factor.clone().into())?)?;
        }
        self.assume(format!("{text} != 0"), vars)
    }

    /// Refuses a lowered divisor unless it is shown, or may be assumed, almost never to be 0.
    pub(super) fn require_divisor(&self, e: &Expr) -> Result<()> {
        self.inverse(&self.normal(e)?)?.bottom.keys().try_for_each(|f| self.require_nonzero(f))
    }

    /// Refuses a lowered expression unless it has a normal form.
    pub(super) fn require_formula(&self, e: &Expr) -> Result<()> {
        self.normal(e).map(drop)
    }

    /// Refuses a lowered expression unless it may be assumed to have a value.
    pub(super) fn assume_defined(&self, e: &Expr) -> Result<()> {
        let x = self.normal(e)?;
        self.assume(format!("defined({})", self.write(&x)?), self.vars(&x))
    }
}

impl Oracle for Symbolic<'_> {
    fn sign(&self, constant: &Expr) -> Result<Option<Ordering>> {
        let x = self
            .normal(constant)
            .inspect_err(|error| *self.doubt.borrow_mut() = Some(error.clone()))?;
        Ok(match self.range(&x)? {
            _ if x.is_zero() => Some(Ordering::Equal),
            range if range.lo > 0.0 => Some(Ordering::Greater),
            range => (range.hi < 0.0).then_some(Ordering::Less),
        })
    }

    fn rounded(&self, constant: &Expr) -> Result<Ball> {
        if constant.has(Vars::SYMBOL) { Ok(Ball::UNKNOWN) } else { self.exact.rounded(constant) }
    }

    fn interval(&self, constant: &Expr) -> Interval {
        self.normal(constant).and_then(|x| self.range(&x)).unwrap_or(Interval::UNKNOWN)
    }

    fn simplest(&self, constant: &Expr) -> Expr {
        constant.clone()
    }

    fn double(&self, _: &Expr) -> Option<f64> {
        None
    }

    /// Nothing is rounded, so nothing needs centring.
    fn centre(&self, _: &Expr) -> Expr {
        0.into()
    }

    fn symbolic(&self) -> Option<&Symbolic<'_>> {
        Some(self)
    }
}
