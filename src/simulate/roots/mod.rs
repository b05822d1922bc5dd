//! `root`, `argmax` and `argmin`, solved in each sample, and `defined`.
//!
//! Here a root's node is a *system*: its arguments begin with a centre and a scale for each unknown,
//! from which the search starts. Its value is NaN where the sample has no solution or several, and
//! [`FAILED`] where the solver cannot tell.

mod lane;
mod line;
mod newton;
mod plain;
mod shape;

pub use lane::{Lapse, Solver};

use super::needs::{outer, total};
use super::pilot::over_sample;
use super::program::kernels::or_zero;
use crate::lang::{Expr, Head, Root, Var, Vars};
use crate::model::Model;
use crate::number::Op;
use crate::{Error, Result};
use shape::{EXPIT, SOFTPLUS};

const FAILED: f64 = 1e149;

pub struct System<'e> {
    root: &'e Root,
    starts: &'e [Expr],
    /// The equations, or the objective.
    targets: &'e [Expr],
    limits: &'e [Expr],
}

impl<'e> System<'e> {
    pub fn of(node: &'e Expr) -> Option<Self> {
        let root = node.as_root()?;
        let (starts, rest) = node.args().split_at(2 * root.unknowns.len());
        let (targets, limits) = root.split(rest);
        Some(Self { root, starts, targets, limits })
    }

    /// The error that is allowed for in a solution, besides a relative one.
    pub fn error(&self) -> Expr {
        Expr::float(1e-13 * self.starts[2 * self.root.which + 1].constant::<f64>())
    }

    /// What a solver asks for at each point: the objective and each equation, each followed by its
    /// size, and then the equations' slopes by rows. An objective's equations are its gradient.
    fn formulas(&self, is_rising: bool) -> Result<Vec<Expr>> {
        let Root { unknowns, is_maximum, .. } = self.root;
        let signed = |e| if is_rising { -shape::stable(e) } else { shape::stable(e) };
        let mut values: Vec<Expr> = self.targets.iter().map(signed).collect();
        if *is_maximum {
            for &var in unknowns {
                values.push(slope(&values[0], var)?);
            }
        } else {
            values.insert(0, 0.into());
        }
        let mut all: Vec<Expr> = values.iter().flat_map(|e| [e.clone(), size(e)]).collect();
        for (i, j) in (0..unknowns.len().pow(2)).map(|k| (k / unknowns.len(), k % unknowns.len())) {
            let (i, j) = if *is_maximum { (i.min(j), i.max(j)) } else { (i, j) };
            all.push(slope(&values[1 + i], unknowns[j])?);
        }
        Ok(all.iter().map(shape::written_out).collect())
    }
}

/// The statistic for a root with these arguments, which has no value where the solver fails.
pub fn lower(root: &Root, args: Vec<Expr>) -> Result<Expr> {
    let starts = root.unknowns.iter().flat_map(|_| [0.into(), 1.into()]);
    let node = root.node(root.which, &starts.chain(args).collect::<Vec<_>>());
    if node.has(Vars::SPARE) {
        return Err(Error::out_of_reach(format!(
            "`{node}` is solved within an equation whose unknown it holds; solve for both at once"
        )));
    }
    System::of(&node).map(|system| system.formulas(false)).transpose()?;
    Ok(node.less(Expr::float(FAILED / 2.0)).if_else(&node, Expr::undefined()))
}

/// 1 where `x` has a value, and otherwise 0, unless a solver or the range of doubles may be to blame.
pub fn defined(x: &Expr) -> Expr {
    let has_value = |x: &Expr| Expr::from(0).less(or_zero(&x.if_else(1, 1)));
    let doubt = |e: &Expr| match (e.head(), e.args()) {
        _ if e.has(Vars::SPARE) => None,
        (Head::Root(_), _) => Some(Expr::float(FAILED / 2.0).less(e)),
        (Head::Op(Op::Exp), [x]) => Some(Expr::from(700).less(x.unary(Op::Abs))),
        (Head::Op(Op::Pnorm), [x]) => Some(x.less(-37)),
        (Head::Prod, [x]) => Some(has_value(&x.sum()) - has_value(e)),
        (Head::Lookup(index), _) if *index != super::program::kernels::OR_ZERO => {
            Some(1 - has_value(e))
        }
        _ => None,
    };
    let parts = x.parts(|_| true);
    let doubts = Expr::add_all(parts.iter().filter_map(doubt).map(|e| over_sample(&e)));
    has_value(x).if_else(1, doubts.if_else(Expr::undefined(), 0))
}

/// `e` with each search starting from the middle of the sorted values that `try_out` finds.
pub fn started(
    e: &Expr,
    m: u64,
    try_out: &impl Fn(&[Expr]) -> Result<Vec<Vec<f64>>>,
) -> Result<Expr> {
    e.try_rewrite(&mut |e| {
        let Some(root) = e.as_root() else { return Ok(None) };
        let mut args =
            e.args().iter().map(|x| started(x, m, try_out)).collect::<Result<Vec<_>>>()?;
        // An unknown that is taken from the data is first sought among them.
        let mut fallbacks = vec![None; root.unknowns.len()];
        for (i, &var) in root.unknowns.iter().enumerate() {
            let Some(x) = located_by(&args, var) else { continue };
            let mean = x.sum() / m as i64;
            let found = try_out(&[mean.clone(), ((x - mean).pow(2).sum() / m as i64).sqrt() / 2])?;
            let middle = |values: &Vec<f64>| values.get(values.len() / 2).copied();
            if let (Some(centre), Some(scale)) = (middle(&found[0]), middle(&found[1]))
                && centre.is_finite()
                && scale.is_normal()
                && scale > 1e-9 * centre.abs()
            {
                (args[2 * i], args[2 * i + 1]) = (Expr::float(centre), Expr::float(scale));
                fallbacks[i] = Some((centre, scale));
            }
        }
        let nodes: Vec<Expr> = (0..root.unknowns.len()).map(|i| root.node(i, &args)).collect();
        let starts = args.chunks_mut(2).zip(fallbacks);
        for (mut values, (start, fallback)) in try_out(&nodes)?.into_iter().zip(starts) {
            values.retain(|&x| x < FAILED);
            let first = fallback.map_or(0.0, |x| x.0);
            let at = |quarter: usize| values.get(values.len() * quarter / 4).map_or(first, |x| *x);
            let (centre, spread) = (at(2), at(3) - at(1));
            let varies = spread > 1e-14 + 1e-9 * centre.abs();
            let usual = fallback.map_or(centre.abs().max(1.0) / 4.0, |x| x.1);
            let scale = if varies { spread } else { usual };
            start.clone_from_slice(&[centre, scale].map(Expr::float));
        }
        Ok(Some(e.with_args(args)))
    })
}

/// A subject's value from which the unknown `var` is subtracted, or that is subtracted from it.
fn located_by(args: &[Expr], var: Var) -> Option<Expr> {
    let is_datum =
        |x: &Expr| x.has(Vars::SUBJECT) && !x.has(Vars::SPARE | Vars::OUTER | Vars::OBSERVATION);
    Expr::postorder(args, |e| e.has(var) && e.as_root().is_none()).iter().find_map(|e| {
        match e.as_op()? {
            (Op::Sub, [x, t] | [t, x]) if *t == var.into() && is_datum(x) => Some(x.clone()),
            _ => None,
        }
    })
}

/// What is assumed of the systems in `x`, if one is not shown to have at most one solution.
pub fn assumption(model: &Model, x: &Expr) -> Option<String> {
    let parts = x.parts(|_| true);
    let is_open = |e: &&Expr| System::of(e).is_some_and(|s| shape::direction(model, &s).is_none());
    let node = parts.iter().find(is_open)?;
    Some(format!("the search for `{node}` misses no solution"))
}

fn slope(e: &Expr, var: Var) -> Result<Expr> {
    let found = e.derivative_with(var, &mut |e, slopes| match (e.head(), e.args(), &slopes[0]) {
        (.., dx) if dx.is(0) => Ok(0.into()),
        (Head::Lookup(SOFTPLUS), [x], dx) => Ok(shape::expit(x) * dx),
        (Head::Lookup(EXPIT), _, dx) => Ok(e * (1 - e) * dx),
        // The deviations from a weighted mean sum to 0, so that mean's own change has no effect.
        (Head::Sum, [term], _) if let Some([w, y, d]) = shape::as_weighted_square(term) => {
            Ok((slope(&w, var)? * d.pow(2) + 2 * w * d * slope(&y, var)?).sum())
        }
        (Head::Sum, _, dx) if let Some((Op::Neg, [x])) = dx.as_op() => Ok(-x.sum()),
        (Head::Sum, _, dx) => Ok(dx.sum()),
        (Head::Total, [_, count], dx) => Ok(total(dx, count)),
        (Head::Outer, _, dx) => Ok(outer(dx)),
        (Head::Prod, [x], dx) => Ok(e * (dx / x).sum()),
        (Head::OrderStat, [x, _], dx) if !x.has(Vars::OUTER) => {
            Ok(x.equals(e).if_else(dx, 0).sum() / x.equals(e).sum())
        }
        _ => Err(Error::input(format!("cannot differentiate `{e}`"))),
    });
    found.map_err(|error| Error::out_of_reach(format!("the solver {error}")))
}

/// What `e` would be if none of its terms cancelled. Its rounding is in proportion to this.
fn size(e: &Expr) -> Expr {
    let abs = |x: &Expr| x.unary(Op::Abs);
    // The factor by which cancellation magnifies the rounding in x, as in 1 − exp(−t) near 0.
    let magnified = |x: &Expr| {
        let is_rounded = |e: &Expr| {
            let is_linear = matches!(e.head(), Head::Op(Op::Add | Op::Sub | Op::Neg | Op::Mul));
            e.has(Vars::SPARE) && !is_linear && !e.args().is_empty()
        };
        let is_sum = |e: &Expr| e.has(Vars::SPARE) && e.is_op(|op| op == Op::Add || op == Op::Sub);
        if x.contains(|e| is_sum(e) && e.contains(is_rounded)) {
            or_zero(&(size(x) / abs(x)))
        } else {
            1.into()
        }
    };
    e.rewrite(|e| match (e.head(), e.args()) {
        // A rank stays one.
        _ if e.is_indicator() => Some(e.clone()),
        (Head::Op(Op::Add | Op::Mul) | Head::Sum | Head::Total, _) => None,
        (Head::Op(Op::Sub), [x, y]) => Some(size(&x.binary(Op::Add, y))),
        (Head::Op(Op::Neg), [x]) => Some(size(x)),
        (Head::Op(Op::Div), [x, y]) => Some(size(x) / abs(y) * magnified(y)),
        (Head::Op(Op::Sqrt | Op::Pow), [x, ..]) => Some(abs(e) * magnified(x)),
        (Head::Op(Op::Log), [x]) => Some(abs(e) + abs(&(magnified(x) - 1))),
        (Head::Op(Op::If), [test, x, y]) => Some(test.if_else(size(x), size(y))),
        _ => Some(abs(e)),
    })
}
