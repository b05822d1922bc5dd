//! What the form of an expression shows, for every subject and within its unknowns' ranges: its
//! sign, and whether it is convex.

use super::identity::is_zero;
use crate::exact::plan::Planner;
use crate::exact::poly::{Monomial, Poly, factors, linear, product};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Interval, Op};

/// The range of an unknown that is above 0. Its lower end only marks that 0 is left out.
pub const POSITIVE: Interval = Interval::new(0f64.next_up(), f64::INFINITY);

#[derive(Clone)]
pub struct Convexity<'a, 'm> {
    pub planner: &'a Planner<'m>,
    pub ranges: Vec<(Var, Interval)>,
}

impl Convexity<'_, '_> {
    pub fn unknowns(&self) -> Vars {
        self.ranges.iter().map(|(var, _)| *var).collect()
    }

    /// Narrows the ranges to where a logarithm or a gamma function in `e` has a value.
    pub fn narrow(&mut self, e: &Expr) {
        self.narrow_as_typed(e);
        self.narrow_as_typed(&self.plain(e));
    }

    fn narrow_as_typed(&mut self, e: &Expr) {
        for part in e.parts(|e| !e.is_op(|op| op == Op::If)) {
            let Some((Op::Log | Op::Lgamma | Op::Digamma, [x])) = part.as_op() else { continue };
            for (var, range) in &mut self.ranges {
                match linear(x, *var) {
                    Some((c, d)) if c.is(1) && d.is(0) => *range = range.meet(POSITIVE),
                    Some((c, d)) if c.is(-1) && d.is(1) => range.hi = range.hi.min(1.0),
                    _ => {}
                }
            }
        }
    }

    fn range(&self, e: &Expr) -> Interval {
        e.evaluate(|leaf| match (leaf.head(), leaf.args()) {
            (Head::Var(var), _) if let Some(own) = self.ranges.iter().find(|x| x.0 == *var) => {
                closure(own.1)
            }
            (
                Head::Sum | Head::FixedSum | Head::Total | Head::Expect | Head::OrderStat,
                [x, ..],
            ) => {
                let end = |way: f64| if self.has_sign(x, -way) { 0.0 } else { way * f64::INFINITY };
                Interval::new(end(-1.0), end(1.0))
            }
            (Head::Var(Var::M), _) => Interval::new(2.0, f64::INFINITY),
            _ if leaf.has(self.unknowns() | Var::M) => Interval::ALL,
            _ => self.planner.lower(leaf).map_or(Interval::ALL, |x| self.planner.range(&x)),
        })
    }

    /// Whether `way` × e is shown never to be negative.
    pub fn has_sign(&self, e: &Expr, way: f64) -> bool {
        let holds = |e: &Expr| (self.range(e) * Interval::point(way)).lo >= 0.0;
        let terms = || Poly::of(e, Vars::RANDOM | self.unknowns() | Var::M).0;
        self.planner.work.spend(2000).is_ok()
            && (holds(e) || terms().iter().all(|(monomial, c)| holds(&(c * product(monomial)))))
    }

    /// Whether `e` is shown to be above 0, which a range alone loses to underflow.
    pub fn is_positive(&self, e: &Expr) -> bool {
        let is_by_form = match e.as_op() {
            Some((Op::Exp, _)) => true,
            Some((Op::Sqrt | Op::Pow, [x, ..])) => self.is_positive(x),
            Some((Op::Mul | Op::Div, args)) => args.iter().all(|x| self.is_positive(x)),
            _ => self.ranges.iter().any(|&(var, range)| *e == var.into() && range.lo > 0.0),
        };
        is_by_form || Some(self.range(e)).is_some_and(|x| x.lo > 0.0 && !x.maybe_undefined)
    }

    /// `e` without the tests that the bounds or all subjects pass, such as those of `dnorm` and `dgamma`.
    pub fn unguarded(&self, e: &Expr) -> Expr {
        let is_sure = |test: &Expr| {
            test.vars().without(Vars::SUBJECT) == Vars::NONE
                && self.planner.model.given.is(1)
                && self.planner.may_happen(&test.if_else(0, 1)) == Ok(false)
        };
        e.rewrite(|e| match e.as_op() {
            _ if !e.has(self.unknowns()) => Some(e.clone()),
            Some((Op::Less, [zero, x])) if zero.is(0) && self.is_positive(x) => Some(1.into()),
            Some((Op::If, [test, x, _])) if is_sure(test) => Some(self.unguarded(x)),
            _ => None,
        })
    }

    /// `e` with logarithms of products taken apart, exp(k log x) as a power, and each power of a
    /// sum kept from being multiplied out.
    pub fn plain(&self, e: &Expr) -> Expr {
        let unknowns = self.unknowns();
        e.rewrite(|e| match e.as_op() {
            _ if !e.has(unknowns) => Some(e.clone()),
            Some((Op::Log, [x])) => Some(self.log(&self.plain(x))),
            Some((Op::Log1p, [x])) => Some(self.log(&(1 + self.plain(x)))),
            Some((Op::Sqrt, [x])) if let Some((Op::Pow, [c, k])) = x.as_op() => {
                (k.is(-2) && self.is_positive(c)).then(|| 1 / c)
            }
            Some((Op::Exp, [x])) => {
                let (k, rest) = factors(x, unknowns);
                let (Op::Log, [c]) = rest.as_op()? else { return None };
                k.as_integer().filter(|_| self.has_sign(c, 1.0)).map(|k| self.plain(c).pow(k))
            }
            Some((Op::Pow, [x, k])) if k.as_integer() > Some(1) => {
                let x = self.plain(x);
                (Poly::of(&x, unknowns).0.len() > 1).then(|| x.pow(k).unary(Op::Whole))
            }
            _ => None,
        })
    }

    fn log(&self, e: &Expr) -> Expr {
        let is_size = |x: &Expr| self.has_sign(x, 1.0);
        match e.as_op() {
            _ if e.is(1) => 0.into(),
            _ if !e.has(self.unknowns()) => e.log(),
            Some((Op::Exp, [x])) => x.clone(),
            Some((Op::Sqrt, [x])) => self.log(x) / 2,
            Some((Op::Mul, [x, y])) if is_size(x) || is_size(y) => self.log(x) + self.log(y),
            Some((Op::Div, [x, y])) if is_size(x) || is_size(y) => self.log(x) - self.log(y),
            Some((Op::Pow, [x, k])) if is_size(x) => k * self.log(x),
            Some((Op::Sub, [one, p])) if one.is(1) && p.complement() != *e => {
                self.log(&p.complement())
            }
            _ => e.log(),
        }
    }

    /// Whether `way` × e is convex in the unknowns, term by term.
    pub fn is_convex(&self, e: &Expr, way: f64) -> bool {
        self.bends(&self.plain(&share(e)), way)
    }

    fn bends(&self, e: &Expr, way: f64) -> bool {
        let term = |(monomial, c): (&Monomial, &Expr)| {
            let signs: Vec<f64> =
                [1.0, -1.0].into_iter().filter(|x| self.curves(monomial, way * x)).collect();
            signs.len() == 2 || signs.iter().any(|&sign| self.has_sign(c, sign)) || is_zero(c)
        };
        self.planner.work.spend(500).is_ok() && Poly::of(e, self.unknowns()).0.iter().all(term)
    }

    fn is_affine(&self, e: &Expr) -> bool {
        is_affine(e, self.unknowns())
    }

    /// The rules of composition, for one term.
    fn curves(&self, monomial: &Monomial, way: f64) -> bool {
        let (e, is_up) = (product(monomial), way > 0.0);
        let all = |args: &[Expr]| args.iter().all(|x| self.bends(x, way));
        let root = |(x, k): &(Expr, i64)| match (x.as_op(), x.args().first().and_then(Expr::as_op))
        {
            (Some((Op::Whole, _)), Some((Op::Pow, [x, two]))) if two.is(2) => Some(x.pow(*k)),
            _ => (k % 2 == 0).then(|| x.pow(k / 2)),
        };
        let roots: Option<Vec<Expr>> = monomial.iter().map(root).collect();
        match (e.head(), e.args()) {
            (Head::Var(_) | Head::Number(_), _) => true,
            _ if roots.is_some_and(|x| self.is_affine(&Expr::product(x))) => is_up,
            (Head::Sum | Head::FixedSum | Head::Total | Head::Expect | Head::Outer, [x, ..]) => {
                self.bends(x, way)
            }
            (Head::Op(Op::If), [test, branches @ ..]) => {
                !test.has(self.unknowns()) && all(branches)
            }
            (Head::Op(Op::Max | Op::Exp | Op::Expm1), args) => is_up && all(args),
            (Head::Op(Op::Min | Op::Sqrt), args) => !is_up && all(args),
            (Head::Op(Op::Abs | Op::Lgamma), [x]) => is_up && self.is_affine(x),
            (Head::Op(Op::Log), [x]) if is_up => self.is_log_convex(x),
            (Head::Op(Op::Log), [x]) if let Some((Op::Pnorm, [z])) = x.as_op() => self.is_affine(z),
            // 1 − exp(−exp(z)) is the integral of a log-concave density (Prékopa 1973).
            (Head::Op(Op::Log), [x])
                if let Some((Op::Exp, [u])) = x.complement().as_op()
                    && let Some((Op::Neg, [u])) = u.as_op()
                    && let Some((Op::Exp, [z])) = u.as_op() =>
            {
                self.is_affine(z)
            }
            (Head::Op(Op::Log), args) => all(args),
            (Head::Op(Op::Whole), [x]) => is_up && self.is_convex_power(x),
            _ => is_up && (self.is_convex_power(&e) || self.is_log_convex(&e)),
        }
    }

    fn is_convex_power(&self, e: &Expr) -> bool {
        let Some((Op::Pow, [x, k])) = e.as_op() else { return false };
        k.as_integer().is_some_and(|k| k > 0 && k % 2 == 0) && self.is_affine(x)
            || !k.has(self.unknowns())
                && self.has_sign(&(k - 1), 1.0)
                && self.has_sign(x, 1.0)
                && self.bends(x, 1.0)
    }

    /// Sums of log-convex functions are log-convex, by Hölder's inequality.
    pub fn is_log_convex(&self, e: &Expr) -> bool {
        let is_term = |x: &Expr| match (x.head(), self.log(x)) {
            (Head::Sum | Head::FixedSum | Head::Total | Head::Expect, _) => {
                self.is_log_convex(&x.args()[0])
            }
            (_, log) => log != x.log() && self.has_sign(x, 1.0) && self.bends(&log, 1.0),
        };
        Poly::of(e, self.unknowns()).0.iter().all(|(monomial, c)| {
            self.has_sign(c, 1.0) && (monomial.is_empty() || is_term(&product(monomial)))
        })
    }
}

pub fn closure(range: Interval) -> Interval {
    if range.lo == POSITIVE.lo { Interval::new(0.0, range.hi) } else { range }
}

pub fn is_affine(e: &Expr, vars: Vars) -> bool {
    let is_variable = |x: &Expr| matches!(x.head(), Head::Var(_));
    Poly::of(e, vars).0.keys().all(|term| match term.as_slice() {
        [(x, 1)] => is_variable(x),
        term => term.is_empty(),
    })
}

/// A function of one subject, or of one observation, whose average is `e`: each sum in which `e` is
/// linear becomes a multiple of its term. Expectations are not mixed with the sample's means.
pub fn share(e: &Expr) -> Expr {
    fn walk(e: &Expr, is_constant: bool, depth: u32) -> Expr {
        let inner = |x: &Expr| walk(x, is_constant, depth - 1);
        let is_multiple = |c: &Expr, x: &Expr| {
            let is_common = !c.has(Vars::RANDOM.without(Vars::SAMPLE));
            let is_of_sum = is_common
                && !(c.has(Vars::SAMPLE) && c.has(Vars::SPARE))
                && x.has(Vars::RANDOM | Vars::MODEL);
            // A subject's own value is common to its observations.
            let is_total = |e: &Expr| *e.head() == Head::Total;
            is_of_sum || is_total(x) && !c.has(Vars::SPARE) && !c.contains(is_total)
        };
        match (e.head(), e.args()) {
            _ if depth == 0 => e.clone(),
            (Head::Sum | Head::FixedSum, [x]) => inner(x) * Var::M,
            (Head::Total, [x, count]) => inner(x) * count,
            (Head::Expect, [x]) if is_constant && x.has(Vars::SPARE) => x.clone(),
            (Head::Op(Op::Add | Op::Sub | Op::Neg), args) => e.with_args(args.iter().map(inner)),
            (Head::Op(Op::Mul), [c, x] | [x, c]) if is_multiple(c, x) => c * inner(x),
            (Head::Op(Op::Div), [x, c]) if is_multiple(c, x) => inner(x) / c,
            _ => e.clone(),
        }
    }
    walk(e, !e.has(Vars::SAMPLE), 16)
}
