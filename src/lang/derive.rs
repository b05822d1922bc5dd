//! Derivatives of expressions.

use super::{Expr, Head, Var, Vars};
use crate::number::{Op, density};
use crate::{Error, Result};
use foldhash::HashMap;

impl Expr {
    /// The derivative by `var`, away from kinks and steps.
    pub fn derivative(&self, var: Var) -> Result<Expr> {
        self.derivative_with(var, &mut |e, slopes| {
            let (args, head) = (e.args(), e.head().clone());
            let with = |index: usize| {
                let mut changed = args.to_vec();
                changed[index] = slopes[index].clone();
                Expr::new(head.clone(), changed)
            };
            match head {
                Head::Given | Head::PriorScore | Head::Efficiency(_) | Head::Deriv(_)
                    if !matches!(var, Var::Spare(_)) =>
                {
                    Ok(Expr::new(Head::Deriv(var), [e.clone()]))
                }
                Head::Sum | Head::FixedSum => Ok(with(0)),
                Head::Expect | Head::Given | Head::Limit if !may_jump(e, var) => Ok(with(0)),
                Head::Cov | Head::ACov if !may_jump(e, var) => Ok(with(0) + with(1)),
                _ => Err(Error::input(format!("cannot differentiate through `{e}`"))),
            }
        })
    }

    /// The derivative, with `other` giving that of anything but an operation, from the
    /// derivatives of its arguments.
    pub fn derivative_with(
        &self,
        var: Var,
        other: &mut dyn FnMut(&Expr, &[Expr]) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut done: HashMap<Expr, Expr> = HashMap::default();
        for e in self.parts(|e| e.has(var)) {
            let slope = if e.has(var) {
                let slopes: Vec<Expr> = e.args().iter().map(|arg| done[arg].clone()).collect();
                match e.head() {
                    Head::Var(_) => 1.into(),
                    Head::Op(Op::Log) => log_slope(&e.args()[0], &done, 10),
                    Head::Op(_) => e.chain_rule(&slopes)?,
                    _ => other(&e, &slopes)?,
                }
            } else {
                0.into()
            };
            done.insert(e, slope);
        }
        Ok(done[self].clone())
    }

    /// The derivative of this operation, from the derivatives of its arguments.
    pub fn chain_rule(&self, slopes: &[Expr]) -> Result<Expr> {
        let Some((op, args)) = self.as_op().filter(|_| slopes.iter().any(|slope| !slope.is(0)))
        else {
            return Ok(0.into());
        };
        let (x, dx) = (&args[0], &slopes[0]);
        let (y, dy) = (&args[args.len().min(2) - 1], &slopes[args.len().min(2) - 1]);
        let digamma = |x: Expr| (x + 1).unary(Op::Digamma);
        let density = |at: &Expr| density(op, at, y, &args[args.len() - 1]);
        let is_by_first = slopes[1..].iter().all(|slope| slope.is(0));
        Ok(match op {
            Op::Floor | Op::Less | Op::LessEq | Op::Equal => 0.into(),
            Op::Whole => dx.clone(),
            Op::Neg => -dx,
            Op::Abs => x.less(0).if_else(-dx, dx),
            Op::Sqrt => dx / (2 * self),
            Op::Exp => dx * self,
            Op::Expm1 => dx * x.exp(),
            Op::Log => dx / x,
            Op::Log1p => dx / (1 + x),
            Op::Lgamma => dx * x.unary(Op::Digamma),
            Op::Factorial => dx * self * digamma(x.clone()),
            Op::Digamma => dx * x.binary(Op::Polygamma, 1),
            Op::Polygamma if is_by_first => dx * x.binary(op, y + 1),
            Op::Pnorm | Op::Pt if is_by_first => dx * density(x),
            Op::Pgamma if is_by_first => x.less(0).if_else(0, dx * density(x)),
            Op::PgammaUpper if is_by_first => x.less(0).if_else(0, -dx * density(x)),
            Op::Pbeta if is_by_first => (x * (1 - x)).less(0).if_else(0, dx * density(x)),
            _ if op.is_quantile() && is_by_first => dx / density(self),
            Op::Add => dx + dy,
            Op::Sub => dx - dy,
            Op::Mul => dx * y + x * dy,
            Op::Div => (dx - self * dy) / y,
            // The guard keeps x^0 flat at x = 0.
            Op::Pow if dy.is(0) => y.equals(0).if_else(0, dx * y * x.pow(y - 1)),
            Op::Pow => self * (dy * x.log() + dx * y / x),
            Op::Min => x.less(y).if_else(dx, dy),
            Op::Max => x.less(y).if_else(dy, dx),
            Op::If => x.if_else(dy, &slopes[2]),
            Op::Choose if dy.is(0) => dx * self * (digamma(x.clone()) - digamma(x - y)),
            _ if op.is_of_law() => {
                return Err(Error::input(format!(
                    "cannot differentiate `{self}` by a shape or by degrees of freedom"
                )));
            }
            _ => {
                return Err(Error::input(format!("cannot differentiate `{self}`")));
            }
        })
    }
}

/// The derivative of log x, factor by factor so that no factor divides itself.
fn log_slope(x: &Expr, slopes: &HashMap<Expr, Expr>, depth: u32) -> Expr {
    let inner = |x| log_slope(x, slopes, depth - 1);
    match x.as_op().filter(|_| depth > 0) {
        _ if slopes[x].is(0) => 0.into(),
        Some((Op::Mul, [x, y])) => inner(x) + inner(y),
        Some((Op::Div, [x, y])) => inner(x) - inner(y),
        Some((Op::Pow, [x, y])) if slopes[y].is(0) => y * inner(x),
        Some((Op::Exp, [x])) => slopes[x].clone(),
        _ => &slopes[x] / x,
    }
}

/// Whether `e` may have a step that moves with `var`. A kink over a denominator, as in
/// abs(x) / x, can be one.
fn may_jump(e: &Expr, var: Var) -> bool {
    let has = |test: &dyn Fn(Op, &[Expr]) -> bool| {
        e.contains(|e| e.has(var) && e.as_op().is_some_and(|(op, args)| test(op, args)))
    };
    let has_kink = || has(&|op, _| op.kinks());
    has(&|op, _| op.jumps())
        || has_kink()
            && has(&|op, args| op == Op::Div && args[1].has(var) && args[1].has(Vars::RANDOM))
}
