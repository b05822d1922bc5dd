//! Whether equations are a monotone map, by their form.
//!
//! The zeros of such a map form a convex set, so one at which the slopes are not singular is the
//! only one.

use super::identity::{is_zero, ratio};
use super::shape::{Convexity, share};
use super::system::slope;
use crate::exact::poly::{as_choice, linear};
use crate::lang::{Expr, Var};
use crate::number::Op;

/// The most kinks that are taken apart, one within another.
const MOST_KINKS: u8 = 6;

impl Convexity<'_, '_> {
    /// Whether `way` times the equations rises, once each is multiplied by a suitable constant.
    pub fn is_monotone(&self, equations: &[Expr], way: f64) -> bool {
        let terms: Vec<Expr> = equations.iter().map(share).collect();
        let holds = match (terms.as_slice(), self.ranges.as_slice()) {
            ([f], &[(var, _)]) => self.rises(f, var, way) && self.steps_agree(f, var, way),
            _ => self.pieces(terms.clone(), MOST_KINKS).is_some_and(|x| self.has_rank_one(&x, way)),
        };
        holds && terms.iter().all(|f| self.is_unbroken(f))
    }

    /// Whether the slope has that sign, once terms that are slopes of convex logarithms are set
    /// aside, as sum(y^k log y) / sum(y^k) is.
    fn rises(&self, f: &Expr, var: Var, way: f64) -> bool {
        let is_tilted = |(minus, term): &(bool, Expr)| {
            let Some((Op::Div, [x, y])) = term.as_op() else { return false };
            *minus == (way < 0.0)
                && slope(y, var).is_ok_and(|slope| is_zero(&(slope - x)))
                && self.is_log_convex(&self.plain(y))
        };
        let rest = f.terms().into_iter().filter(|term| !is_tilted(term));
        let rest = Expr::add_all(rest.map(|(minus, x)| if minus { -x } else { x }));
        slope(&rest, var).is_ok_and(|slope| self.has_sign(&slope, way))
    }

    fn steps_agree(&self, f: &Expr, var: Var, way: f64) -> bool {
        let is_plain = !f.contains(|e| e.has(var) && e.as_op().is_none() && !e.args().is_empty());
        !f.contains(|step| {
            let Some((_, sides)) = step.as_op().filter(|(op, _)| op.jumps() && step.has(var))
            else {
                return false;
            };
            let settled = |value: i64| f.rewrite(|e| (e == step).then(|| value.into()));
            let jump = settled(1) - settled(0);
            let agrees = |gap: Expr| {
                slope(&gap, var).is_ok_and(|rate| self.has_sign(&(&jump * rate), way))
                    || vanishes_with(&jump, &gap, var)
            };
            !(is_plain && matches!(sides, [x, y] if agrees(y - x)))
        })
    }

    /// The terms on each side of each kink, unless they have a step or an inner sum.
    fn pieces(&self, terms: Vec<Expr>, kinks: u8) -> Option<Vec<Vec<Expr>>> {
        let moves = |e: &Expr| e.has(self.unknowns());
        let parts = Expr::postorder(&terms, moves);
        for part in parts.iter().filter(|e| moves(e)) {
            match as_choice(part).as_ref().unwrap_or(part).as_op() {
                Some((op, _)) if op.jumps() => return None,
                None if !part.args().is_empty() => return None,
                Some((Op::If, [_, branches @ ..])) => {
                    let side = |branch: &Expr| {
                        let taken = |f: &Expr| f.rewrite(|e| (e == part).then(|| branch.clone()));
                        self.pieces(terms.iter().map(taken).collect(), kinks.checked_sub(1)?)
                    };
                    return Some(branches.iter().map(side).collect::<Option<Vec<_>>>()?.concat());
                }
                _ => {}
            }
        }
        Some(vec![terms])
    }

    /// Whether on each piece the slopes are 0, or form a symmetric matrix of rank one whose corner
    /// has that sign, with the same multiple of each equation. The scores of a generalised linear
    /// model do, and so do the equations of Huber's proposal 2.
    fn has_rank_one(&self, pieces: &[Vec<Expr>], way: f64) -> bool {
        let (n, mut multiples) = (self.ranges.len(), None);
        pieces.iter().all(|terms| {
            let row = |f| self.ranges.iter().map(|(var, _)| slope(f, *var).ok()).collect();
            let Some(a) = terms.iter().map(row).collect::<Option<Vec<Vec<Expr>>>>() else {
                return false;
            };
            if a.iter().flatten().all(is_zero) {
                return true;
            }
            let multiples: &Vec<Option<Expr>> = multiples
                .get_or_insert_with(|| (0..n).map(|i| ratio(&a[0][i], &a[i][0])).collect());
            let fits = |i: usize| {
                multiples[i].as_ref().is_some_and(|c| is_zero(&(c * &a[i][0] - &a[0][i])))
                    && (1..n).all(|j| is_zero(&(&a[i][j] * &a[0][0] - &a[i][0] * &a[0][j])))
            };
            !is_zero(&a[0][0]) && self.has_sign(&a[0][0], way) && (1..n).all(fits)
        })
    }

    /// Whether no pole or edge of a domain splits the unknowns' range.
    fn is_unbroken(&self, e: &Expr) -> bool {
        !e.contains(|e| match e.as_op() {
            Some((Op::Div, [_, x])) if x.has(self.unknowns()) => {
                !self.has_sign(x, 1.0) && !self.has_sign(x, -1.0) || self.may_touch_zero(x)
            }
            Some((Op::Pow, [x, k])) if x.has(self.unknowns()) && k.as_integer() < Some(0) => {
                !self.has_sign(x, 1.0) || self.may_touch_zero(x)
            }
            Some((op @ (Op::Log | Op::Sqrt | Op::Lgamma | Op::Digamma | Op::Log1p), [x]))
                if x.has(self.unknowns()) =>
            {
                !self.is_convex(x, -1.0) && !self.has_sign(&(x + i64::from(op == Op::Log1p)), 1.0)
            }
            _ => false,
        })
    }

    /// Whether `x`, which has one sign, may be 0 inside the range, as a square may.
    fn may_touch_zero(&self, x: &Expr) -> bool {
        let is_even = |e: &Expr| matches!(e.as_op(), Some((Op::Pow | Op::Abs, [base, ..])) if base.has(self.unknowns()) && !self.has_sign(base, 1.0));
        x.contains(is_even)
            && !matches!(x.as_op(), Some((Op::Add, [c, _] | [_, c])) if c.as_number().is_some())
    }
}

/// Whether `jump` is 0 where `gap` is, whichever way its own steps fall, as that of an expectile is.
fn vanishes_with(jump: &Expr, gap: &Expr, var: Var) -> bool {
    linear(gap, var).is_some_and(|(slope, rest)| {
        let edge = -rest / &slope;
        let on_edge = jump.rewrite(|e| match e {
            _ if e.is_op(Op::jumps) => Some(e.clone()),
            _ => (*e == var.into()).then(|| edge.clone()),
        });
        slope.as_number().is_some() && is_zero(&on_edge)
    })
}
