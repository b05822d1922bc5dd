//! Where a comparison holds, as one continuous variable runs along the line.

use crate::exact::plan::Planner;
use crate::exact::poly::{Poly, linear};
use crate::lang::{Expr, Head, Var, order};
use crate::number::Op;

/// How deeply a comparison is taken apart.
const DEPTH: u32 = 12;

/// The truth of a comparison, but for single points. Nothing in it depends on the variable.
#[derive(Clone)]
pub enum Region {
    Always(bool),
    /// The first where the condition holds, and otherwise the second.
    Case(Expr, Box<Region>, Box<Region>),
    /// The first below the point, and the second above it.
    Cut(Expr, Box<Region>, Box<Region>),
}

use Region::{Always, Case, Cut};

impl Region {
    /// `yes` within this region, and `no` outside it.
    fn choose(&self, yes: &Self, no: &Self) -> Self {
        let both = |x: &Self, y: &Self| (Box::new(x.choose(yes, no)), Box::new(y.choose(yes, no)));
        match self {
            Always(true) => yes.clone(),
            Always(false) => no.clone(),
            Case(condition, x, y) => {
                let (x, y) = both(x, y);
                Case(condition.clone(), x, y)
            }
            Cut(point, x, y) => {
                let (x, y) = both(x, y);
                Cut(point.clone(), x, y)
            }
        }
    }

    fn complement(&self) -> Self {
        self.choose(&Always(false), &Always(true))
    }
}

struct EdgeFinder<'a> {
    planner: &'a Planner<'a>,
    var: Var,
    depth: u32,
}

impl Planner<'_> {
    /// Where `comparison` holds, if it can be solved for `var`.
    pub(super) fn region(&self, comparison: &Expr, var: Var) -> Option<Region> {
        let (op, [x, y]) = comparison.as_op()? else { return None };
        let solver = EdgeFinder { planner: self, var, depth: DEPTH };
        let holds = |op| match (x.has(var), y.has(var)) {
            (_, false) => solver.solve(x, op, y),
            (false, _) => solver.solve(&-y, op, &-x),
            _ => solver.solve(&(x - y), op, &0.into()),
        };
        match op {
            Op::Equal => Some(holds(Op::Less)?.choose(&Always(false), &holds(Op::LessEq)?)),
            _ => holds(op),
        }
    }

    /// A condition that is free of the variable, as a region.
    pub(super) fn case(&self, condition: Expr) -> Region {
        match self.full_range(&condition).as_whole() {
            Some(truth) => Always(truth != 0.0),
            None => Case(condition, Box::new(Always(true)), Box::new(Always(false))),
        }
    }
}

/// The operation that gives the complement when the sides are swapped.
fn opposite(op: Op) -> Op {
    if op == Op::Less { Op::LessEq } else { Op::Less }
}

/// The inverse of a distribution function.
fn quantile_of(law: Op) -> Option<Op> {
    match law {
        Op::Pnorm => Some(Op::Qnorm),
        Op::Pt => Some(Op::Qt),
        Op::Pgamma => Some(Op::Qgamma),
        Op::Pbeta => Some(Op::Qbeta),
        _ => None,
    }
}

impl EdgeFinder<'_> {
    /// Where `x op bound`, for `op` either `Less` or `LessEq` and a bound that is free of the variable.
    fn solve(&self, x: &Expr, op: Op, bound: &Expr) -> Option<Region> {
        let (var, planner) = (self.var, self.planner);
        if !x.has(var) {
            return Some(planner.case(x.binary(op, bound)));
        } else if *x == var.into() {
            return Some(Cut(bound.clone(), Box::new(Always(true)), Box::new(Always(false))));
        }
        planner.work.spend(500).ok()?;
        let inner = Self { depth: self.depth.checked_sub(1)?, ..*self };
        // For a function that rises from 0.
        let above_zero = |op, region: Region| {
            planner.case(Expr::from(0).binary(op, bound)).choose(&region, &Always(false))
        };
        match x.as_op()? {
            (Op::Neg, [x]) => inner.exceeds(x, op, &-bound),
            (Op::Mul, [x, c] | [c, x]) if !c.has(var) => inner.scaled(c, x, op, bound),
            _ if let Some((slope, intercept)) = linear(x, var) => {
                inner.scaled(&slope, &var.into(), op, &(bound - intercept))
            }
            (Op::Add, [x, c] | [c, x]) if !c.has(var) => inner.solve(x, op, &(bound - c)),
            (Op::Sub, [x, c]) if !c.has(var) => inner.solve(x, op, &(bound + c)),
            (Op::Sub, [c, x]) if !c.has(var) => inner.exceeds(x, op, &(c - bound)),
            (Op::Div, [x, c]) if !c.has(var) => inner.scaled(&(1 / c), x, op, bound),
            (Op::Mul | Op::Div, [x, y]) if bound.is(0) => inner.scaled(y, x, op, bound),
            (Op::Exp, [x]) => Some(above_zero(Op::Less, inner.solve(x, op, &bound.log())?)),
            (Op::Log, [x]) => inner.solve(x, op, &bound.exp()),
            (Op::Log1p, [x]) => inner.solve(x, op, &bound.unary(Op::Expm1)),
            (Op::Sqrt, [x]) => Some(above_zero(op, inner.solve(x, op, &bound.pow(2))?)),
            (law, [x, shapes @ ..])
                if let Some(quantile) = quantile_of(law)
                    && !shapes.iter().any(|shape| shape.has(var)) =>
            {
                // A law whose range ends is flat beyond it, at 0 or 1.
                let is_open = matches!(law, Op::Pnorm | Op::Pt)
                    || planner.full_range(bound).lo > 0.0 && planner.full_range(bound).hi < 1.0;
                let point = Expr::op(quantile, [bound].into_iter().chain(shapes).cloned());
                let inside = above_zero(Op::Less, inner.solve(x, op, &point).filter(|_| is_open)?);
                Some(planner.case(bound.less(1)).choose(&inside, &Always(true)))
            }
            (Op::Pow, [x, k]) if k.as_number().is_some() && k.constant::<f64>() > 0.0 => {
                let root = |bound: &Expr| if k.is(2) { bound.sqrt() } else { bound.pow(1 / k) };
                let below = inner.solve(x, op, &root(bound))?;
                Some(match k.as_integer().map(|k| k % 2) {
                    Some(0) => above_zero(
                        op,
                        below.choose(&inner.exceeds(x, op, &-root(bound))?, &Always(false)),
                    ),
                    Some(_) => planner
                        .case(bound.less(0))
                        .choose(&inner.solve(x, op, &-root(&-bound))?, &below),
                    None => above_zero(op, below),
                })
            }
            _ => inner.expanded(x, op, bound),
        }
    }

    /// Where `bound op x`.
    fn exceeds(&self, x: &Expr, op: Op, bound: &Expr) -> Option<Region> {
        Some(self.solve(x, opposite(op), bound)?.complement())
    }

    /// One of three regions, by whether `x` is negative, 0 or positive.
    fn by_sign(&self, x: &Expr, [negative, zero, positive]: [&Region; 3]) -> Option<Region> {
        if !x.has(self.var)
            && let Some(sign) = self.planner.sure_sign(x)
        {
            return Some(
                if sign.is_lt() {
                    negative
                } else if sign.is_eq() {
                    zero
                } else {
                    positive
                }
                .clone(),
            );
        }
        let rest = self.solve(x, Op::LessEq, &0.into())?.choose(zero, positive);
        Some(self.solve(x, Op::Less, &0.into())?.choose(negative, &rest))
    }

    /// Where `c × x op bound`. If `c` depends on the variable, the bound is 0.
    fn scaled(&self, c: &Expr, x: &Expr, op: Op, bound: &Expr) -> Option<Region> {
        let zero = self.planner.case(Expr::from(0).binary(op, bound));
        if c.is(0) {
            return Some(zero);
        }
        let bound = c.reciprocal() * bound;
        self.by_sign(c, [&self.exceeds(x, op, &bound)?, &zero, &self.solve(x, op, &bound)?])
    }

    /// The same for a quotient, or for a quadratic in one function of the variable.
    fn expanded(&self, x: &Expr, op: Op, bound: &Expr) -> Option<Region> {
        let (mut poly, zero) = (Poly::of(&(x - bound), self.var), Expr::from(0));
        let lowest = poly.0.keys().flatten().min_by_key(|(_, power)| *power).cloned();
        let Some((atom, lowest)) = lowest else { return self.solve(&poly.to_expr(), op, &zero) };
        if lowest < 0 {
            let numerator =
                Poly::of(&poly.times_power(&atom, -lowest)?.to_expr(), self.var).to_expr();
            return self.scaled(
                &if lowest % 2 == 0 { 1.into() } else { atom },
                &numerator,
                op,
                &zero,
            );
        }
        let (b, a) = (poly.take(&atom, lowest), poly.take(&atom, 2 * lowest));
        let (c, u) = (poly.take_constant(), atom.pow(lowest));
        (poly.0.is_empty() && u != *x).then_some(())?;
        let line = self.scaled(&b, &u, op, &-&c)?;
        if a.is(0) {
            return Some(line);
        }
        // a u² + b u + c = a ((u + b/2a)² − discriminant).
        let shift = b / (2 * &a);
        let discriminant = shift.pow(2) - c / &a;
        let square = (u + shift).pow(2);
        self.by_sign(
            &a,
            [
                &self.exceeds(&square, op, &discriminant)?,
                &line,
                &self.solve(&square, op, &discriminant)?,
            ],
        )
    }
}

impl Planner<'_> {
    /// Whether `x` is shown not to be 0 where it has a value. The range of 1/N does not show that.
    pub fn is_never_zero(&self, x: &Expr) -> bool {
        let is_product = |e: &Expr| match e.as_op() {
            Some((Op::Pow, [_, power])) => power.as_number().is_some(),
            _ => e.is_op(|op| matches!(op, Op::Neg | Op::Mul | Op::Div)),
        };
        let is_away = |e: &Expr| !self.full_range(e).contains(0.0);
        is_away(x)
            || is_product(x) && x.parts(is_product).iter().all(|e| is_product(e) || is_away(e))
    }

    /// The sign that `x` has for every subject, but for a set of chance 0, if its range shows one.
    fn sure_sign(&self, x: &Expr) -> Option<std::cmp::Ordering> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        if let Some(sign) = order(x, &0.into()) {
            return Some(sign);
        }
        let range = self.full_range(x);
        let has_density =
            |var: Var| var.place().is_some() && self.model.variable(var).law.is_continuous();
        let is_never_zero =
            self.is_never_zero(x) || matches!(x.head(), Head::Var(var) if has_density(*var));
        if range.is(0.0) {
            Some(Equal)
        } else if is_never_zero && range.lo >= 0.0 {
            Some(Greater)
        } else {
            (is_never_zero && range.hi <= 0.0).then_some(Less)
        }
    }
}
