//! From a plan to its normal form: a rational function of atoms.
//!
//! An atom is a symbol, a variable, a function that is not rational, or a sum or expectation that
//! linearity cannot take further apart. Atoms are treated as unrelated, so a true identity may go
//! unproved, but a false one is never proved.

use super::Symbolic;
use super::fraction::{Denominator, Quotient, TINY};
use super::polynomial::Polynomial;
use crate::exact::plan::Oracle;
use crate::exact::poly::as_choice;
use crate::lang::{Expr, FiniteSum, Head, Moment, Step, Symbol, Var, Vars};
use crate::number::{Algebra, Interval, Op};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::rc::Rc;

/// The most terms of a sum that are written out.
const MOST_TERMS: i64 = 200;

pub struct Atom {
    /// As a user would type it. It identifies the atom.
    pub text: String,
    pub kind: AtomRole,
    pub range: Interval,
    /// What it varies with. [`Vars::MODEL`] marks what depends on a law that is `any`.
    pub vars: Vars,
}

#[derive(Clone)]
pub enum AtomRole {
    Plain,
    Symbol(Symbol),
    Variable,
    /// The exponential of this.
    Exp(Quotient),
    /// The square root of this.
    Root(Quotient),
    Indicator,
    /// A power, which needs parentheses to be raised again.
    Power,
    /// An expectation of this text. It may be the moment of some order of one variable.
    Mean(String, Option<(Var, u32)>),
    /// A constant that has no formula.
    Opaque,
}

fn no_formula(e: &Expr) -> Error {
    match e.as_step() {
        Some(_) => Error::out_of_reach("it needs a sum or an integral that has no closed form"),
        None => Error::out_of_reach(format!("no formula is known for `{e}`")),
    }
}

impl Symbolic<'_> {
    pub(super) fn atom(&self, index: usize) -> Rc<Atom> {
        self.atoms.borrow()[index].clone()
    }

    pub(super) fn named(
        &self,
        text: String,
        kind: AtomRole,
        range: Interval,
        vars: Vars,
    ) -> Quotient {
        let mut atoms = self.atoms.borrow_mut();
        let index = atoms.iter().position(|atom| atom.text == text).unwrap_or_else(|| {
            let range = Interval::new(range.lo, range.hi);
            atoms.push(Rc::new(Atom { text, kind, range, vars }));
            atoms.len() - 1
        });
        Polynomial::atom(index).into()
    }

    pub(super) fn vars(&self, x: &Quotient) -> Vars {
        x.atoms().into_iter().map(|atom| self.atom(atom).vars).collect()
    }

    /// The normal form of a lowered expression.
    pub(super) fn normal(&self, e: &Expr) -> Result<Quotient> {
        if let Some(known) = self.done.borrow().get(e) {
            return known.clone();
        }
        self.exact.work.spend(200)?;
        let (planner, model) = (self.planner(), self.exact.model);
        let x = match (e.head(), e.args()) {
            (Head::Number(x), _) => Ok(Quotient::number(x.clone())),
            (Head::Symbol(own), _) => {
                Ok(self.named(own.name.into(), AtomRole::Symbol(**own), own.range, Vars::SYMBOL))
            }
            (Head::Var(var), _) if var.place().is_some() => {
                let mark = if e.has(model.any_vars()) { Vars::MODEL } else { Vars::NONE };
                Ok(self.named(e.to_string(), AtomRole::Variable, planner.range(e), e.vars() | mark))
            }
            (Head::Sum, [term]) => self.summed(
                "sum",
                &planner.determined(term),
                Vars::SUBJECT,
                &planner.lower(&Var::M.into())?,
            ),
            (Head::Total, [term, count]) => self.summed("total", term, Vars::OBSERVATION, count),
            (Head::Op(op), _) => self.operate(*op, e),
            (Head::Step(step), _) => self.step(e, step),
            _ => Err(no_formula(e)),
        };
        self.done.borrow_mut().insert(e.clone(), x.clone());
        x
    }

    fn step(&self, e: &Expr, step: &Step) -> Result<Quotient> {
        match step {
            Step::Opaque(x) => self.normal(x),
            Step::Moment(moment) => self.expected(moment),
            Step::Sum(FiniteSum { var, lo, hi, term })
                if let (Some(lo), Some(hi)) = (lo.as_integer(), hi.as_integer())
                    && hi.saturating_sub(lo) < MOST_TERMS =>
            {
                self.normal(&Expr::add_all((lo..=hi).map(|k| term.substitute(*var, &k.into()))))
            }
            _ if e.vars() != Vars::MODEL => Err(no_formula(e)),
            _ if let Ok(x) = self.exact.fraction(e) => Ok(Quotient::number(x)),
            _ => {
                let range = Some(self.exact.interval(e)).filter(|range| range.is_bounded());
                let text = format!("constant{}", e.digest());
                Ok(self.named(
                    text,
                    AtomRole::Opaque,
                    range.ok_or_else(|| no_formula(e))?,
                    Vars::NONE,
                ))
            }
        }
    }

    /// A linear operation over `vars`, which `apply` carries out on each part that has no other factor.
    fn linear(
        &self,
        x: &Quotient,
        vars: Vars,
        apply: impl Fn(&Quotient) -> Result<Quotient>,
    ) -> Result<Quotient> {
        let is_inside = |atom: usize| self.atom(atom).vars.meets(vars);
        let (inside, outside): (Denominator, Denominator) =
            x.bottom.clone().into_iter().partition(|(f, _)| f.atoms().into_iter().any(is_inside));
        let mut sum = Quotient::default();
        for (powers, c) in x.top.by(is_inside) {
            let part = Quotient::reduced(Polynomial::term(powers, RBig::ONE), inside.clone());
            sum = self.plus(&sum, 1, &self.times(&c.into(), &apply(&part)?)?)?;
        }
        self.times(&sum, &Quotient { top: Polynomial::constant(1), bottom: outside })
    }

    fn summed(&self, name: &str, term: &Expr, vars: Vars, count: &Expr) -> Result<Quotient> {
        let count = self.normal(count)?;
        self.linear(&self.normal(term)?, vars, |part| {
            if part.as_number().is_some() {
                return Ok(count.clone());
            }
            let range = self.range(part)?.binary(Op::Mul, self.range(&count)?);
            let own = self.vars(part).without(vars) | self.vars(&count);
            let own = if vars == Vars::SUBJECT { own | Vars::SAMPLE } else { own };
            Ok(self.named(format!("{name}({})", self.write(part)?), AtomRole::Plain, range, own))
        })
    }

    fn expected(&self, Moment { var, of, term, given }: &Moment) -> Result<Quotient> {
        let (vars, term) = match of {
            Some(of) if term.has(*of) || given.iter().any(|(_, x)| x.has(*of)) => {
                return Err(Error::out_of_reach(format!(
                    "it is no polynomial in the copies of `{of}`"
                )));
            }
            Some(of) => (Vars::from(*of), term.substitute(*var, &(*of).into())),
            None => (Vars::SAMPLE, term.clone()),
        };
        let (mut keys, mut parents) = (Vec::new(), Vars::MODEL);
        for (parent, value) in given {
            let value = self.normal(value)?;
            let (name, text) = (parent.to_string(), self.write(&value)?);
            keys.push(if name == text { name } else { format!("{name} == {text}") });
            parents = parents | self.vars(&value);
        }
        self.linear(&self.normal(&term)?, vars, |part| {
            if part.as_number().is_some() {
                return Ok(part.clone());
            }
            let own = (self.vars(part) | parents).without(vars);
            let own = if own.meets(Vars::SUBJECT) { own } else { own.without(Vars::OBSERVATION) };
            let (mut keys, atoms) = (keys.clone(), self.atoms.borrow().clone());
            for atom in atoms.iter().filter(|atom| matches!(atom.kind, AtomRole::Variable)) {
                if own.meets(atom.vars.only(Vars::SUBJECT)) && !keys.contains(&atom.text) {
                    keys.push(atom.text.clone());
                }
            }
            // One conditional mean among the factors needs no bracket of its own.
            let (mut inner, is_product) = (self.write(part)?, part.bottom.is_empty());
            let means: Vec<_> = part
                .atoms()
                .into_iter()
                .filter(|&i| !matches!(atoms[i].kind, AtomRole::Variable))
                .collect();
            let is_power = is_product && means.is_empty();
            let mut order = of.filter(|_| is_power).map(|of| (of, part.top.degree()));
            if let [mean] = means[..]
                && let AtomRole::Mean(text, own_order) = &atoms[mean].kind
                && is_product
                && part.top.0.keys().all(|powers| powers[mean] == 1)
            {
                inner = inner.replace(&atoms[mean].text, text).replace(" * 1 / ", " / ");
                order = own_order.filter(|_| part.top.degree() == 1);
            }

            let bar = if keys.is_empty() { "" } else { " | " };
            let text = format!("E[{inner}{bar}{}]", keys.join(", "));
            let kind = if keys.iter().any(|key| key.contains("==")) {
                AtomRole::Plain
            } else {
                AtomRole::Mean(inner, order)
            };
            Ok(self.named(text, kind, self.range(part)?, own))
        })
    }

    /// 1 / e, factor by factor. A random divisor has been looked at before it was planned.
    fn reciprocal(&self, e: &Expr) -> Result<Quotient> {
        match e.as_op() {
            Some((Op::Mul, [x, y])) => self.times(&self.reciprocal(x)?, &self.reciprocal(y)?),
            Some((Op::Pow, [x, k])) if let Some(k @ 1..100) = k.as_integer() => {
                self.power(&self.reciprocal(x)?, k as u32)
            }
            _ => {
                let inverse = self.inverse(&self.normal(e)?)?;
                let is_constant =
                    |f: &&Polynomial| !self.vars(&(*f).clone().into()).meets(Vars::RANDOM);
                inverse
                    .bottom
                    .keys()
                    .filter(is_constant)
                    .try_for_each(|f| self.require_nonzero(f))?;
                Ok(inverse)
            }
        }
    }

    fn operate(&self, op: Op, e: &Expr) -> Result<Quotient> {
        let of = |e: &Expr| self.normal(e);
        let whole = |k: &Expr| {
            let k = of(k).ok()?.as_number().filter(RBig::is_int)?;
            i32::try_from(k.numerator()).ok()
        };
        match (op, e.args()) {
            (Op::Add, [x, y]) => self.plus(&of(x)?, 1, &of(y)?),
            (Op::Sub, [x, y]) => self.plus(&of(x)?, -1, &of(y)?),
            (Op::Neg, [x]) => self.plus(&Quotient::default(), -1, &of(x)?),
            (Op::Mul, [x, y]) => self.times(&of(x)?, &of(y)?),
            (Op::Div, [x, y]) => self.times(&of(x)?, &self.reciprocal(y)?),
            (Op::Whole, [x]) => of(x),
            (Op::Pow, [x, k]) if let Some(k) = whole(k) => {
                self.power(&if k < 0 { self.reciprocal(x)? } else { of(x)? }, k.unsigned_abs())
            }
            (Op::Pow, [x, k]) if let Some(halves) = whole(&(k * 2)) => {
                of(&x.sqrt().pow(i64::from(halves)))
            }
            (Op::Choose, [n, k]) if let Some(k @ 0..=30) = whole(k) => {
                of(&Expr::product((0..i64::from(k)).map(|i| (n - i) / (i + 1))))
            }
            (Op::Exp, [x]) => self.exponential(&of(x)?),
            (Op::Expm1, [x]) => of(&(x.exp() - 1)),
            (Op::Log1p, [x]) => of(&(x + 1).log()),
            (Op::Log, [x]) if let Some(terms) = self.logarithm(x) => of(&terms),
            (Op::Abs | Op::Min | Op::Max, _) if !e.has(Vars::RANDOM) => {
                of(&as_choice(e).ok_or_else(|| no_formula(e))?)
            }
            (Op::Less | Op::LessEq | Op::Equal, [x, y]) => self.compared(op, &of(x)?, &of(y)?),
            (Op::If, [c, x, y]) if !c.is_indicator() => of(&c.equals(0).if_else(y, x)),
            (Op::If, [c, x, y]) => {
                let c = of(c)?;
                if let Some(c) = c.as_number() {
                    return of(if c.is_zero() { y } else { x });
                }
                let (x, y) = (of(x)?, of(y)?);
                let may_vanish = |f: &Polynomial| self.polynomial_range(f).contains(0.0);
                if x.bottom.keys().chain(y.bottom.keys()).any(may_vanish) {
                    return self.function(op, e);
                }
                self.plus(&y, 1, &self.times(&c, &self.plus(&x, -1, &y)?)?)
            }
            (Op::Near | Op::Within, _) => Err(no_formula(e)),
            _ => self.function(op, e),
        }
    }

    /// log(x) taken apart, if x is a product or a power of what is positive throughout.
    fn logarithm(&self, x: &Expr) -> Option<Expr> {
        let log = |x: &Expr| (self.interval(x).lo > 0.0).then(|| x.log());
        let x = if let Some(Step::Opaque(inner)) = x.as_step() { inner } else { x };
        match x.as_op()? {
            (Op::Exp, [x]) => Some(x.clone()),
            (Op::Mul, [x, y]) => Some(log(x)? + log(y)?),
            (Op::Div, [x, y]) => Some(log(x)? - log(y)?),
            (Op::Pow, [x, k]) => Some(k * log(x)?),
            (Op::Sqrt, [x]) => Some(log(x)? / 2),
            _ => None,
        }
    }

    /// A product of powers of exp(term / 2), so that most exponentials combine as they should.
    fn exponential(&self, x: &Quotient) -> Result<Quotient> {
        let mut product = Quotient::number(1);
        for (powers, c) in &x.top.0 {
            let halves = c * RBig::from(2);
            let count = i8::try_from(halves.numerator()).ok().filter(|_| halves.is_int());
            let count = count.unwrap_or(if *c < RBig::ZERO { -1 } else { 1 });
            let unit = Polynomial::term(powers.clone(), c / RBig::from(count));
            let unit = Quotient::reduced(unit, x.bottom.clone());
            let (text, range) = (format!("exp({})", self.write(&unit)?), self.range(&unit)?.exp());
            let range = range.clamp(TINY, f64::INFINITY);
            let atom = self.named(text, AtomRole::Exp(unit.clone()), range, self.vars(&unit));
            let atom = if count < 0 { self.inverse(&atom)? } else { atom };
            product = self.times(&product, &self.power(&atom, count.unsigned_abs().into())?)?;
        }
        Ok(product)
    }

    /// A comparison of constants must come out the same over the symbols' whole ranges.
    fn compared(&self, op: Op, x: &Quotient, y: &Quotient) -> Result<Quotient> {
        let gap = self.plus(x, -1, y)?;
        if let Some(truth) = self.range(&gap)?.binary(op, Interval::ZERO).as_whole() {
            return Ok(Quotient::number(truth as i64));
        }
        let sign = match op {
            Op::Less => "<",
            Op::LessEq => "<=",
            _ => "==",
        };
        let (text, vars) =
            (format!("{} {sign} {}", self.write(x)?, self.write(y)?), self.vars(&gap));
        if !vars.meets(Vars::RANDOM) {
            self.wish_above(&gap.top, true);
            return Err(Error::out_of_reach(format!("its formula depends on whether `{text}`")));
        }
        Ok(self.named(format!("({text})"), AtomRole::Indicator, Interval::new(0.0, 1.0), vars))
    }

    fn function(&self, op: Op, e: &Expr) -> Result<Quotient> {
        let args = e.args().iter().map(|x| self.normal(x)).collect::<Result<Vec<_>>>()?;
        if let Some(numbers) = args.iter().map(Quotient::as_number).collect::<Option<Vec<_>>>()
            && let Some(x) = Expr::op(op, numbers.into_iter().map(Expr::from)).as_number()
        {
            return Ok(Quotient::number(x.clone()));
        }
        let texts = args.iter().map(|x| self.write(x)).collect::<Result<Vec<_>>>()?;
        let ranges = args.iter().map(|x| self.range(x)).collect::<Result<Vec<_>>>()?;
        let at = |i: usize| ranges.get(i).or(ranges.first()).unwrap_or(&Interval::ZERO);
        let is_count = |k: &Expr| self.exact.model.support.is_whole(k) && at(1).lo >= 0.0;
        let positive = Interval::new(TINY, f64::INFINITY);
        let range = match (op, e.args(), Interval::apply(op, at(0), at(1), at(2))) {
            (Op::Pow, _, range) if at(0).lo > 0.0 => range.meet(positive),
            (Op::Pnorm, _, range) => range.meet(positive),
            (Op::Choose, [n, k], _) if is_count(k) && self.interval(&(n - k + 1)).lo > 0.0 => {
                positive
            }
            (Op::Pow | Op::Choose, [_, k], range) if is_count(k) => range.meet(Interval::ALL),
            (.., range) => range,
        };
        let text = match (op, &texts[..]) {
            (Op::Pi, _) => "pi".into(),
            (Op::Pow, [x, k]) => {
                format!("{}^{}", super::write::closed(x), super::write::closed(k))
            }
            _ => format!(
                "{}({})",
                crate::lang::name_of(op).ok_or_else(|| no_formula(e))?,
                texts.join(", ")
            ),
        };
        let vars: Vars = args.iter().map(|x| self.vars(x)).collect();
        if range.is_undefined() || range.maybe_undefined && !vars.meets(Vars::RANDOM) {
            self.assume(format!("defined({text})"), vars)?;
        }
        let kind = match op {
            Op::Sqrt => AtomRole::Root(args[0].clone()),
            Op::Pow => AtomRole::Power,
            _ => AtomRole::Plain,
        };
        Ok(self.named(text, kind, if range.is_undefined() { Interval::ALL } else { range }, vars))
    }
}
