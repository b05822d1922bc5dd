//! What the form of a system shows: that it is smooth, monotone or concave.

use super::{FAILED, System, slope};
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::Model;
use crate::number::{Algebra, Interval, Op};
use std::cell::Cell;

impl System<'_> {
    /// Whether some part that holds an unknown passes `test`.
    pub(super) fn holds(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.targets.iter().any(|e| e.contains(|e| e.has(Vars::SPARE) && test(e)))
    }

    pub(super) fn is_smooth(&self) -> bool {
        !self.holds(|e| match e.head() {
            Head::Op(op) => op.jumps() || matches!(op, Op::Abs | Op::Min | Op::Max),
            head => *head == Head::OrderStat,
        })
    }
}

/// −1 if the objective is shown to be concave or the one equation never to rise, and 1 if the
/// equation is shown never to fall. The solutions then form one convex set.
pub fn direction(model: &Model, system: &System) -> Option<f64> {
    let shape = Shape { model, system, visits: Cell::new(2000) };
    let ([target], unknowns) = (system.targets, &system.root.unknowns) else { return None };
    if system.root.is_maximum {
        let is_solved = unknowns.len() == 1 || system.is_smooth();
        return (is_solved && shape.bends(target, -1.0)).then_some(-1.0);
    }
    let may_break = |e: &Expr| {
        e.as_op().is_some_and(|(op, args)| {
            let at = |i: usize| shape.range(args.get(i).unwrap_or(&args[0]));
            op.jumps() || Interval::apply(op, &at(0), &at(1), &at(2)).maybe_undefined
        })
    };
    shape.sign(&slope(target, unknowns[0]).ok()?).filter(|_| !system.holds(may_break))
}

struct Shape<'a> {
    model: &'a Model,
    system: &'a System<'a>,
    /// How many more parts may be visited.
    visits: Cell<u32>,
}

impl Shape<'_> {
    fn is_spent(&self) -> bool {
        self.visits.replace(self.visits.get().saturating_sub(1)) == 0
    }

    fn range(&self, e: &Expr) -> Interval {
        let range = e.evaluate(|leaf| match (leaf.head(), leaf.args()) {
            (Head::Var(var @ Var::Spare(_)), _) => self.allowed(*var),
            (Head::Var(var), _) => self.model.support.of_variable(*var),
            (Head::Sum, [x]) => self.range(x) * Interval::point(self.model.m as f64),
            _ => Interval::ALL,
        });
        Interval::new(range.lo, range.hi)
    }

    /// The range that its bounds leave an unknown.
    fn allowed(&self, var: Var) -> Interval {
        let System { root, limits, .. } = self.system;
        let own = root.bounds.iter().zip(*limits).filter(|(b, _)| root.unknowns[b.unknown] == var);
        own.fold(Interval::new(-FAILED, FAILED), |range, (bound, limit)| {
            let (limit, gap) = (self.range(limit), if bound.is_strict { 1e-100 } else { 0.0 });
            let (lo, hi) = (limit.lo + gap, limit.hi - gap);
            if bound.is_upper { range.clamp(range.lo, hi) } else { range.clamp(lo, range.hi) }
        })
    }

    /// 1 if `e` is never below 0, or −1 if it is never above.
    fn sign(&self, e: &Expr) -> Option<f64> {
        let range = (!self.is_spent()).then(|| self.range(e))?;
        let alike = |x: &Expr, y: &Expr| self.sign(x).filter(|&sign| self.sign(y) == Some(sign));
        match (e.head(), e.args()) {
            _ if range.lo >= 0.0 => Some(1.0),
            _ if range.hi <= 0.0 => Some(-1.0),
            (Head::Sum | Head::Total, [x, ..]) => self.sign(x),
            (Head::Op(Op::Add), [x, y]) => alike(x, y),
            (Head::Op(Op::Sub), [x, y]) => alike(x, &-y),
            (Head::Op(Op::Mul | Op::Div | Op::Neg), _) => {
                // Equal factors pair off.
                let (mut open, mut odd, mut sign) = (vec![e], Vec::new(), 1.0);
                while let Some(e) = open.pop() {
                    match (e.as_op(), odd.iter().position(|&other| other == e)) {
                        (Some((op @ (Op::Mul | Op::Div | Op::Neg), args)), _)
                            if !self.is_spent() =>
                        {
                            sign *= if op == Op::Neg { -1.0 } else { 1.0 };
                            open.extend(args);
                        }
                        (_, Some(twin)) => _ = odd.swap_remove(twin),
                        _ => odd.push(e),
                    }
                }
                odd.iter().try_fold(sign, |sign, e| Some(sign * self.sign(e)?))
            }
            _ => None,
        }
    }

    /// Whether `side` × `e` is convex in the unknowns, by the rules for compositions.
    fn bends(&self, e: &Expr, side: f64) -> bool {
        let is_free = |x: &Expr| !x.has(Vars::SPARE);
        let is_affine = |x: &Expr| self.bends(x, 1.0) && self.bends(x, -1.0);
        let all = |args: &[Expr]| args.iter().all(|x| self.bends(x, side));
        match (e.head(), e.args()) {
            _ if is_free(e) => true,
            _ if self.is_spent() => false,
            _ if let Some((sign, x)) = as_softplus(e) => sign == side && self.bends(&x, 1.0),
            (Head::Var(_) | Head::Sum | Head::Total | Head::Op(Op::Add), args) => all(args),
            (Head::Op(Op::Neg), [x]) => self.bends(x, -side),
            (Head::Op(Op::Sub), [x, y]) => self.bends(x, side) && self.bends(y, -side),
            (Head::Op(Op::If), [test, branches @ ..]) => is_free(test) && all(branches),
            (Head::Op(Op::Mul), [c, x] | [x, c]) | (Head::Op(Op::Div), [x, c]) if is_free(c) => {
                self.sign(c).map_or_else(|| is_affine(x), |sign| self.bends(x, sign * side))
            }
            _ if let Some(x) = as_log_pnorm(e) => side < 0.0 && self.bends(x, side),
            (Head::Op(Op::Exp | Op::Max), args) => side > 0.0 && all(args),
            (Head::Op(Op::Log | Op::Log1p | Op::Sqrt | Op::Min), args) => side < 0.0 && all(args),
            (Head::Op(Op::Abs), [x]) => side > 0.0 && is_affine(x),
            (Head::Op(Op::Pow), [x, power]) => side > 0.0 && power.is(2) && is_affine(x),
            _ => false,
        }
    }
}

/// x, if `e` is 1 + exp(x).
fn as_one_plus_exp(e: &Expr) -> Option<Expr> {
    let (Op::Add, [x, y]) = e.as_op()? else { return None };
    let (Op::Exp, [power]) = (if x.is(1) { y } else { x }).as_op()? else { return None };
    (x.is(1) || y.is(1)).then(|| power.clone())
}

/// x, if `p` is expit(x).
fn as_expit(p: &Expr) -> Option<Expr> {
    match p.as_op()? {
        (Op::Sub, [one, q]) if one.is(1) => Some(-as_expit(q)?),
        (Op::Div, [one, y]) if one.is(1) => Some(-as_one_plus_exp(y)?),
        (Op::Div, [odds, y]) => as_one_plus_exp(y).filter(|x| x.exp() == *odds),
        _ => None,
    }
}

/// A sign and x, if `e` is that sign times log(1 + exp(x)).
fn as_softplus(e: &Expr) -> Option<(f64, Expr)> {
    match e.as_op()? {
        (Op::Log1p, [x]) => Some((1.0, as_one_plus_exp(&(1 + x))?)),
        (Op::Log, [p]) if let Some(x) = as_expit(p) => Some((-1.0, -x)),
        (Op::Log, [x]) => Some((1.0, as_one_plus_exp(x)?)),
        _ => None,
    }
}

/// x, if `e` is log Φ(x).
fn as_log_pnorm(e: &Expr) -> Option<&Expr> {
    let (Op::Log, [p]) = e.as_op()? else { return None };
    if let (Op::Pnorm, [x]) = p.as_op()? { Some(x) } else { None }
}

/// w, y and y − c, if `term` is w (y − c)² and c is the mean of y under the weights w.
pub fn as_weighted_square(term: &Expr) -> Option<[Expr; 3]> {
    let weighted = |e: &Expr| match e.as_op() {
        Some((Op::Mul, [x, y])) => vec![(x.clone(), y.clone()), (y.clone(), x.clone())],
        Some((Op::Div, [x, y])) => vec![(1 / y, x.clone())],
        _ => Vec::new(),
    };
    weighted(term).into_iter().find_map(|(w, square)| {
        let (Op::Pow, [d, power]) = square.as_op()? else { return None };
        let (Op::Sub, [y, c]) = d.as_op()? else { return None };
        let (Op::Div, [sum, weights]) = c.as_op()? else { return None };
        let is_mean = *sum.head() == Head::Sum
            && *weights == w.sum()
            && weighted(&sum.args()[0]).contains(&(w.clone(), y.clone()));
        (power.is(2) && is_mean && !term.has(Vars::OUTER)).then(|| [w, y.clone(), d.clone()])
    })
}

/// The look-ups that stand for log(1 + exp(x)) and its derivative while derivatives are taken.
pub const SOFTPLUS: usize = usize::MAX / 2;
pub const EXPIT: usize = SOFTPLUS + 1;

pub fn expit(x: &Expr) -> Expr {
    Expr::new(Head::Lookup(EXPIT), [x.clone()])
}

/// `e` with its logistic and probit functions in forms that never overflow, nor do their derivatives.
pub fn stable(e: &Expr) -> Expr {
    e.rewrite(|e| {
        if !e.has(Vars::SPARE) {
            Some(e.clone())
        } else if let Some((sign, x)) = as_softplus(e) {
            Some(sign as i64 * Expr::new(Head::Lookup(SOFTPLUS), [x]))
        } else if let Some(x) = as_log_pnorm(e) {
            // Mills' ratio to five terms is good to 1e-12 there.
            let series =
                [7, 5, 3, 1].iter().fold(Expr::from(1), |rest, &k| 1 - k * rest / x.pow(2));
            let far = (series / -x).log() - (x.pow(2) + (2 * Expr::pi()).log()) / 2;
            Some(x.less(-35).if_else(far, e))
        } else {
            as_expit(e).map(|x| expit(&x))
        }
    })
}

/// `e` without those look-ups, and with no second division for the derivative of a reciprocal.
pub fn written_out(e: &Expr) -> Expr {
    e.rewrite(|e| match (e.head(), e.args()) {
        (Head::Op(Op::Div), [x, y]) if *x == -(1 / y) => Some(-written_out(&(1 / y)).pow(2)),
        (Head::Lookup(EXPIT), [x]) => Some(1 / (1 + (-x).exp())),
        (Head::Lookup(SOFTPLUS), [x]) => {
            Some(x.binary(Op::Max, 0) + (-x.unary(Op::Abs)).exp().unary(Op::Log1p))
        }
        _ => None,
    })
}
