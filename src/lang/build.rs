//! Ways to build expressions.
//!
//! [`Expr::op`] keeps every undefined value undefined, so it serves for what a user typed. The
//! operators also cancel (`0 * x`, `x - x`, `x / x`), so they serve once definedness is settled.

use super::expr::Args;
use super::{Expr, Head, Var, Vars};
use crate::Result;
use crate::number::{Algebra, Op, Rational};
use dashu_ratio::RBig;
use smallvec::{SmallVec, smallvec};
use std::ops::{Add, Div, Mul, Neg, Sub};

impl Expr {
    /// Applies `op`, working out what involves only fractions.
    pub fn op(op: Op, args: impl IntoIterator<Item = Expr>) -> Self {
        Self::simplified(op, args.into_iter().collect())
    }

    pub(super) fn simplified(op: Op, args: Args) -> Self {
        debug_assert_eq!(args.len(), op.arity());
        match (op, args.as_slice()) {
            (Op::If, [c, x, y]) if c.as_number().is_some() => (if c.is(0) { y } else { x }).clone(),
            (Op::Add, [zero, x]) if zero.is(0) => x.clone(),
            (Op::Add | Op::Sub, [x, zero]) if zero.is(0) => x.clone(),
            (Op::Mul, [one, x]) if one.is(1) => x.clone(),
            (Op::Mul | Op::Div | Op::Pow, [x, one]) if one.is(1) => x.clone(),
            // These keep the digits of a far upper tail.
            (Op::Sub, [one, p])
                if one.is(1)
                    && let Some(rest) = other_tail(p) =>
            {
                rest
            }
            (Op::Qnorm, [p]) if let Some((Op::Pnorm, [x])) = p.as_op() => x.clone(),
            _ => fold(op, &args).unwrap_or_else(|| Self::node(Head::Op(op), args)),
        }
    }

    /// The double `x`, exactly. It must be finite.
    pub fn float(x: f64) -> Self {
        RBig::try_from(x).map_or_else(|_| Self::undefined(), Self::from)
    }

    pub fn fraction(numerator: i64, denominator: u64) -> Self {
        RBig::from_parts(numerator.into(), denominator.into()).into()
    }

    /// An expression with no value.
    pub fn undefined() -> Self {
        Self::op(Op::Div, [0.into(), 0.into()])
    }

    pub fn pi() -> Self {
        Self::op(Op::Pi, [])
    }

    pub fn unary(&self, op: Op) -> Self {
        Self::op(op, [self.clone()])
    }

    pub fn binary(&self, op: Op, other: impl Into<Expr>) -> Self {
        Self::simplified(op, smallvec![self.clone(), other.into()])
    }

    pub fn exp(&self) -> Self {
        self.unary(Op::Exp)
    }

    pub fn log(&self) -> Self {
        self.unary(Op::Log)
    }

    pub fn sqrt(&self) -> Self {
        self.unary(Op::Sqrt)
    }

    pub fn pow(&self, exponent: impl Into<Expr>) -> Self {
        let exponent = exponent.into();
        if exponent.is(0) || self.is(1) { 1.into() } else { self.binary(Op::Pow, exponent) }
    }

    /// The square, which undoes a square root. It serves where that root is defined.
    pub fn square(&self) -> Self {
        if let Some((Op::Sqrt, [x])) = self.as_op() { x.clone() } else { self.pow(2) }
    }

    /// 1 over this, which turns a quotient over. It serves where neither side is 0.
    pub fn reciprocal(&self) -> Self {
        if let Some((Op::Div, [x, y])) = self.as_op() { y / x } else { 1 / self }
    }

    /// 1 less this probability, in a form that keeps its digits when it is near 1.
    pub fn complement(&self) -> Self {
        match self.as_op() {
            Some((Op::Sub, [one, p])) if one.is(1) => p.clone(),
            Some((Op::Pnorm, [z])) => (-z).unary(Op::Pnorm),
            Some((Op::Div, [one, sum]))
                if one.is(1)
                    && let Some((Op::Add, [one, odds])) = sum.as_op()
                    && let Some((Op::Exp, [z])) = odds.as_op().filter(|_| one.is(1)) =>
            {
                1 / (1 + (-z).exp())
            }
            _ => 1 - self,
        }
    }

    /// A number known only to lie within `radius` of this one.
    pub fn within(&self, radius: f64) -> Self {
        self.binary(Op::Within, Self::float(radius))
    }

    pub fn less(&self, other: impl Into<Expr>) -> Self {
        self.binary(Op::Less, other)
    }

    pub fn at_most(&self, other: impl Into<Expr>) -> Self {
        self.binary(Op::LessEq, other)
    }

    pub fn equals(&self, other: impl Into<Expr>) -> Self {
        self.binary(Op::Equal, other)
    }

    /// `then` where this condition holds, and `otherwise` elsewhere.
    pub fn if_else(&self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Self {
        Self::op(Op::If, [self.clone(), then.into(), otherwise.into()])
    }

    /// 1 where this is not 0, and otherwise 0.
    pub fn truth(&self) -> Self {
        if self.is_indicator() { self.clone() } else { self.if_else(1, 0) }
    }

    /// Whether, by its form, this is always 0 or 1.
    pub fn is_indicator(&self) -> bool {
        let is_choice = |e: &Expr| matches!(e.as_op(), Some((Op::If, _)));
        let is_plain = |e: &Expr| match e.head() {
            Head::Op(op) => op.is_comparison(),
            head => *head == Head::Defined || e.is(0) || e.is(1),
        };
        let choices = self.parts(is_choice);
        let mut branches = choices.iter().filter(|e| is_choice(e)).flat_map(|e| &e.args()[1..]);
        is_plain(self) || is_choice(self) && branches.all(|e| is_plain(e) || is_choice(e))
    }

    /// Whether this operation may have no value for some values of `vars`, though its arguments have.
    pub fn may_fail(&self, vars: Vars) -> bool {
        use Op::*;
        match self.as_op() {
            None | Some((Neg | Abs | Floor | Exp | Add | Sub | Mul | Min | Max | If, _)) => false,
            Some((Div, [_, y])) => y.has(vars),
            Some((Pow, [_, k])) if k.as_integer().is_some_and(|k| k >= 0) => false,
            Some((op, _)) => !op.is_comparison() && self.has(vars),
        }
    }

    pub fn expect(&self) -> Self {
        Self::new(Head::Expect, [self.clone()])
    }

    pub fn cov(&self, other: &Expr) -> Self {
        Self::new(Head::Cov, [self.clone(), other.clone()])
    }

    /// The expectation given `event` and `keys`.
    pub fn given(&self, event: &Expr, keys: &[Expr]) -> Self {
        Self::new(Head::Given, [self, event].into_iter().chain(keys).cloned())
    }

    /// The sum over the sample's subjects.
    pub fn sum(&self) -> Self {
        Self::new(Head::Sum, [self.clone()])
    }

    /// The sum over a subject's `count` observations.
    pub fn total(&self, count: &Expr) -> Self {
        Self::new(Head::Total, [self.clone(), count.clone()])
    }

    /// The sum of `terms`, as a balanced tree.
    pub fn add_all(terms: impl IntoIterator<Item = Expr>) -> Self {
        fn halves(terms: &[Expr]) -> Expr {
            match terms {
                [] => 0.into(),
                [term] => term.clone(),
                _ => halves(&terms[..terms.len() / 2]) + halves(&terms[terms.len() / 2..]),
            }
        }
        halves(&terms.into_iter().collect::<SmallVec<[_; 8]>>())
    }

    /// [`Expr::add_all`] for terms that may fail.
    pub fn try_add_all(terms: impl IntoIterator<Item = Result<Expr>>) -> Result<Self> {
        terms.into_iter().collect::<Result<Vec<_>>>().map(Self::add_all)
    }

    pub fn product(factors: impl IntoIterator<Item = Expr>) -> Self {
        factors.into_iter().reduce(|x, y| x * y).unwrap_or_else(|| 1.into())
    }

    /// The terms of a sum or difference, each with whether it is subtracted.
    pub fn terms(&self) -> Vec<(bool, Expr)> {
        const MOST: usize = 1000;
        let (mut open, mut terms) = (vec![(false, self)], Vec::new());
        while let Some((minus, e)) = open.pop() {
            match e.as_op().filter(|_| terms.len() + open.len() < MOST) {
                Some((Op::Add, [x, y])) => open.extend([(minus, y), (minus, x)]),
                Some((Op::Sub, [x, y])) => open.extend([(!minus, y), (minus, x)]),
                Some((Op::Neg, [x])) => open.push((!minus, x)),
                _ => terms.push((minus, e.clone())),
            }
        }
        terms
    }
}

/// 1 − `p`, where that is itself a distribution function's tail.
fn other_tail(p: &Expr) -> Option<Expr> {
    Some(match p.as_op()? {
        (Op::Pnorm, [x]) => (-x).unary(Op::Pnorm),
        (Op::Pt, [x, df]) => (-x).binary(Op::Pt, df),
        (Op::Pgamma, [x, shape]) => x.binary(Op::PgammaUpper, shape),
        (Op::PgammaUpper, [x, shape]) => x.binary(Op::Pgamma, shape),
        _ => return None,
    })
}

fn fold(op: Op, args: &[Expr]) -> Option<Expr> {
    if args.is_empty() || args.iter().any(|arg| arg.as_number().is_none()) {
        return None;
    }
    let values: SmallVec<[Rational; 3]> =
        args.iter().filter_map(Expr::as_number).map(Rational::ratio).collect();
    let value = |i: usize| values.get(i).unwrap_or(&values[0]);
    Rational::apply(op, value(0), value(1), value(2)).into_ratio().map(Expr::from)
}

/// Applies an arithmetic operator, with the cancellations that hold wherever it is defined.
pub(super) fn cancel(op: Op, x: Expr, y: Expr) -> Expr {
    let negates = |x: &Expr, y: &Expr| matches!(x.as_op(), Some((Op::Neg, [inner])) if inner == y);
    match op {
        Op::Add if negates(&x, &y) || negates(&y, &x) => 0.into(),
        Op::Sub if x == y => 0.into(),
        Op::Sub if x.is(0) => -y,
        Op::Mul if x.is(0) || y.is(0) => 0.into(),
        Op::Mul if x.is(-1) => -y,
        Op::Mul if y.is(-1) => -x,
        Op::Mul if x == y => x.pow(2),
        Op::Div if x.is(0) && !y.is(0) => x,
        Op::Div if x == y && !y.is(0) => 1.into(),
        _ => Expr::simplified(op, smallvec![x, y]),
    }
}

macro_rules! operator {
    ($($name:ident $method:ident),*) => {$(
        impl<Y: Into<Expr>> $name<Y> for Expr {
            type Output = Expr;
            fn $method(self, other: Y) -> Expr {
                cancel(Op::$name, self, other.into())
            }
        }

        impl<Y: Into<Expr>> $name<Y> for &Expr {
            type Output = Expr;
            fn $method(self, other: Y) -> Expr {
                cancel(Op::$name, self.clone(), other.into())
            }
        }

        impl $name<&Expr> for i64 {
            type Output = Expr;
            fn $method(self, other: &Expr) -> Expr {
                cancel(Op::$name, self.into(), other.clone())
            }
        }

        impl $name<Expr> for i64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                cancel(Op::$name, self.into(), other)
            }
        }
    )*};
}

operator!(Add add, Sub sub, Mul mul, Div div);

impl Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        match self.as_op() {
            Some((Op::Neg, [inner])) => inner.clone(),
            _ => self.unary(Op::Neg),
        }
    }
}

impl Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -&self
    }
}

impl From<RBig> for Expr {
    fn from(x: RBig) -> Self {
        Self::new(Head::Number(x), [])
    }
}

impl From<i64> for Expr {
    fn from(x: i64) -> Self {
        thread_local! {
            static COMMON: [Expr; 4] = [-1, 0, 1, 2].map(|x| RBig::from(x).into());
        }
        match x {
            -1..=2 => COMMON.with(|common| common[(x + 1) as usize].clone()),
            _ => RBig::from(x).into(),
        }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::new(Head::Var(var), [])
    }
}

impl From<&Expr> for Expr {
    fn from(e: &Expr) -> Self {
        e.clone()
    }
}
