//! Whether a root is the only one, or an optimum the global one.
//!
//! The zeros of a monotone map form a convex set, so one at which the slopes are not singular is
//! the only one. Failing that, one unknown's range is searched piece by piece.

use super::series::Series;
use super::solve::{Solution, System, has_step, slope};
use crate::exact::poly::{Poly, product};
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use std::cmp::Ordering;

/// A search leaves out unknowns beyond this size, and those within its reciprocal of a strict bound.
const FAR: f64 = 1e15;
const MOST_PIECES: usize = 50_000;

impl System<'_, '_> {
    pub fn located(&self) -> Result<Solution> {
        let ranges: Vec<Interval> = (0..self.equations.len()).map(|j| self.domain(j)).collect();
        let by_form = || match self.root.is_maximum {
            true if self.bends(&self.targets[0], -1.0) => Some(-1.0),
            is_maximum => [-1.0, 1.0]
                .into_iter()
                .find(|&way| (way < 0.0 || !is_maximum) && self.is_monotone(way)),
        };
        match (self.direction.or_else(by_form), ranges.as_slice()) {
            (Some(_), [_]) if let Some(solution) = self.on_bound()? => Ok(solution),
            (Some(way), [range]) => {
                self.root_in(&ranges, way).or_else(|error| match self.searched(*range) {
                    Err(Error::OutOfReach(_)) => Err(error),
                    settled => settled,
                })
            }
            (Some(way), _) => self.root_in(&ranges, way),
            (None, [range]) => self.searched(*range),
            (None, _) => self.in_turn().unwrap_or_else(|| {
                Err(self.doubt("it cannot be told whether there is just one solution"))
            }),
        }
    }

    /// The solution, if some equation holds one unknown alone: that one is found first.
    fn in_turn(&self) -> Option<Result<Solution>> {
        let vars = &self.root.unknowns;
        let is_alone =
            |i: usize, j: usize| self.equations[i].vars().only(self.unknowns()) == vars[j].into();
        let pairs = (0..vars.len()).flat_map(|i| (0..vars.len()).map(move |j| (i, j)));
        let (i, j) = pairs.filter(|_| !self.root.is_maximum).find(|&(i, j)| is_alone(i, j))?;
        let part = |places: Vec<usize>, equations: Vec<Expr>| {
            let mut root = self.root.clone();
            (root.unknowns, root.names) =
                places.iter().map(|&k| (vars[k], self.root.names[k])).unzip();
            let mut bounds = self.bounds.clone();
            bounds.retain_mut(|(bound, _)| {
                places.iter().position(|&k| k == bound.unknown).map(|k| bound.unknown = k).is_some()
            });
            Ok(System::new(self.planner, root, equations, bounds)?.solution()?.values)
        };
        Some(part(vec![j], vec![self.equations[i].clone()]).and_then(|mut first: Vec<Expr>| {
            let rest = (0..vars.len())
                .filter(|&k| k != i)
                .map(|k| self.equations[k].substitute(vars[j], &first[0]));
            let mut values = part((0..vars.len()).filter(|&k| k != j).collect(), rest.collect())?;
            values.insert(j, first.remove(0));
            Ok(Solution { values, bound: None })
        }))
    }

    /// The bound against which an objective of one unknown presses, if it has no other peak.
    fn on_bound(&self) -> Result<Option<Solution>> {
        for (place, (bound, value)) in self.bounds.iter().enumerate() {
            let is_allowed = self.bounds.iter().all(|(other, limit)| {
                let inside = if other.is_upper { Ordering::Less } else { Ordering::Greater };
                let sign = self.planner.sign(&(value - limit)).ok().flatten();
                sign == Some(inside)
                    || !other.is_strict && (limit == value || sign == Some(Ordering::Equal))
            });
            if !self.root.is_maximum || !is_allowed {
                continue;
            }
            let outwards = if bound.is_upper { Ordering::Greater } else { Ordering::Less };
            let slope = self.values(std::slice::from_ref(value), &self.scales()?);
            if slope.and_then(|slope| self.planner.sign(&slope[0])) == Ok(Some(outwards)) {
                return Ok(Some(Solution {
                    values: vec![value.clone()],
                    bound: Some((place, true)),
                }));
            }
        }
        Ok(None)
    }

    /// Whether `way` × e is shown never to be negative, for any subject and within the bounds.
    fn has_sign(&self, e: &Expr, way: f64) -> bool {
        let span = |e: &Expr| {
            let range = e.evaluate::<Interval>(|leaf| match (leaf.head(), leaf.args()) {
                (Head::Var(var), _)
                    if let Some(j) = self.root.unknowns.iter().position(|own| own == var) =>
                {
                    self.domain(j)
                }
                (Head::Sum | Head::FixedSum | Head::Total | Head::Expect, [x, ..]) => {
                    let end =
                        |way: f64| if self.has_sign(x, -way) { 0.0 } else { way * f64::INFINITY };
                    Interval::new(end(-1.0), end(1.0))
                }
                (Head::Var(Var::M), _) => Interval::new(2.0, f64::INFINITY),
                _ if leaf.has(self.unknowns() | Var::M) => Interval::ALL,
                _ => self.planner.lower(leaf).map_or(Interval::ALL, |x| self.planner.range(&x)),
            });
            (range * Interval::point(way)).lo >= 0.0
        };
        self.planner.work.spend(2000).is_ok()
            && (span(e)
                || self.poly(e).0.iter().all(|(monomial, c)| span(&(c * product(monomial)))))
    }

    fn poly(&self, e: &Expr) -> Poly {
        Poly::of(e, Vars::RANDOM | self.unknowns())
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
                !self.bends(x, -1.0) && !self.has_sign(&(x + i64::from(op == Op::Log1p)), 1.0)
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

    /// Whether `way` times the equations is a monotone map: each subject's slopes form a symmetric
    /// matrix of rank one, with a diagonal of that sign. A step must go the same way.
    fn is_monotone(&self, way: f64) -> bool {
        let vars = &self.root.unknowns;
        let terms: Option<Vec<Expr>> = self
            .equations
            .iter()
            .map(|e| match e.as_op() {
                Some((Op::Div, [sum, m])) if *m == Var::M.into() => summand(sum),
                _ => summand(e),
            })
            .collect();
        let Some(terms) = terms.or_else(|| (vars.len() == 1).then(|| self.equations.clone()))
        else {
            return false;
        };
        let slopes = terms.iter().map(|f| vars.iter().map(|&var| slope(f, var)).collect());
        let Ok(a) = slopes.collect::<Result<Vec<Vec<Expr>>>>() else { return false };
        let is_zero = |e: Expr| self.poly(&e).0.is_empty();
        let is_rank_one = |i: usize, j: usize| {
            is_zero(&a[i][j] - &a[j][i]) && is_zero(&a[i][i] * &a[j][j] - &a[i][j] * &a[j][i])
        };
        let steps_agree = |f: &Expr| {
            let parts = f.parts(|e| e.has(self.unknowns()));
            let mut steps = parts.iter().filter(|e| e.has(self.unknowns()) && e.is_op(Op::jumps));
            steps.all(|step| {
                let [x, y] = step.args() else { return false };
                let settled = |value: i64| f.rewrite(|e| (e == step).then(|| value.into()));
                let is_plain = vars.len() == 1
                    && !f.contains(|e| {
                        e.has(vars[0]) && e.as_op().is_none() && !e.args().is_empty()
                    });
                is_plain
                    && slope(&(y - x), vars[0])
                        .is_ok_and(|rate| self.has_sign(&((settled(1) - settled(0)) * rate), way))
            })
        };
        (0..vars.len()).all(|i| self.has_sign(&a[i][i], way) && (0..i).all(|j| is_rank_one(i, j)))
            && terms.iter().all(|f| self.is_unbroken(f) && steps_agree(f))
    }

    /// Whether `way` × e is convex in the unknowns, by the rules of composition.
    fn bends(&self, e: &Expr, way: f64) -> bool {
        let is_free = |x: &Expr| !x.has(self.unknowns());
        let is_affine = |x: &Expr| self.bends(x, 1.0) && self.bends(x, -1.0);
        // 1 + exp(x) is log-convex.
        let is_logistic = |x: &Expr| matches!(x.as_op(), Some((Op::Add, [one, x] | [x, one])) if one.is(1) && matches!(x.as_op(), Some((Op::Exp, [x])) if is_affine(x)));
        match (e.head(), e.args()) {
            _ if is_free(e) => true,
            _ if self.planner.work.spend(50).is_err() => false,
            (Head::Var(_), _) => true,
            (Head::Sum | Head::FixedSum | Head::Total | Head::Expect | Head::Outer, [x, ..]) => {
                self.bends(x, way)
            }
            (Head::Op(Op::Neg), [x]) => self.bends(x, -way),
            (Head::Op(Op::Add), [x, y]) => self.bends(x, way) && self.bends(y, way),
            (Head::Op(Op::Sub), [x, y]) => self.bends(x, way) && self.bends(y, -way),
            (Head::Op(Op::Mul), [c, x] | [x, c]) | (Head::Op(Op::Div), [x, c]) if is_free(c) => {
                is_affine(x)
                    || [1.0, -1.0]
                        .into_iter()
                        .any(|sign| self.has_sign(c, sign) && self.bends(x, way * sign))
            }
            (Head::Op(Op::If), [c, x, y]) if is_free(c) => self.bends(x, way) && self.bends(y, way),
            (Head::Op(Op::Max), [x, y]) if way > 0.0 => self.bends(x, way) && self.bends(y, way),
            (Head::Op(Op::Min), [x, y]) if way < 0.0 => self.bends(x, way) && self.bends(y, way),
            (Head::Op(Op::Exp | Op::Expm1), [x]) => way > 0.0 && self.bends(x, way),
            (Head::Op(Op::Abs | Op::Lgamma), [x]) => way > 0.0 && is_affine(x),
            (Head::Op(Op::Pow), [x, k]) => {
                way > 0.0 && k.as_integer().is_some_and(|k| k > 0 && k % 2 == 0) && is_affine(x)
            }
            (Head::Op(Op::Log1p), [x]) => self.bends(&(1 + x).log(), way),
            (Head::Op(Op::Log), [x]) if is_logistic(x) => way > 0.0,
            (Head::Op(Op::Log), [x]) => match x.as_op() {
                Some((Op::Div, [c, x])) if c.is(1) && is_logistic(x) => way < 0.0,
                Some((Op::Sub, [one, p])) if one.is(1) && p.complement() != *x => {
                    self.bends(&p.complement().log(), way)
                }
                Some((Op::Pnorm, [x])) => way < 0.0 && is_affine(x),
                Some((Op::Exp, [x])) => self.bends(x, way),
                _ => way < 0.0 && self.bends(x, way),
            },
            (Head::Op(Op::Sqrt), [x]) => way < 0.0 && self.bends(x, way),
            _ => false,
        }
    }

    /// Splits one unknown's range until the equation is shown, on each piece, not to be 0 or to be monotone.
    fn searched(&self, domain: Interval) -> Result<Solution> {
        let unsure = || self.doubt("it cannot be told whether there is just one solution");
        let var = self.root.unknowns[0];
        let limit = self
            .population(&self.equations, &[Series::constant(var)], 0)
            .map_err(|_| unsure())?
            .remove(0);
        let f = limit.at(self.scales()?[0]);
        if f.has_step_in(var) || has_step(&f, var.into()) {
            return Err(unsure());
        }
        let tape = Tape::new(&[f.clone(), slope(&f, var)?], |e| !e.has(var));
        let constants: Vec<Interval> = tape
            .inputs
            .iter()
            .map(|e| if e.has(var) { Interval::ALL } else { self.planner.oracle.interval(e) })
            .collect();
        let on = |piece: Interval| {
            let mut slots = tape
                .inputs
                .iter()
                .zip(&constants)
                .map(|(e, &x)| if e.has(var) { piece } else { x })
                .collect();
            tape.run(&mut slots);
            (slots[tape.outputs[0]], slots[tape.outputs[1]])
        };
        let margin = |is_upper: bool, end: f64| {
            let is_strict =
                self.bounds.iter().any(|(bound, _)| bound.is_upper == is_upper && bound.is_strict);
            if is_strict && end.is_finite() { end.abs().max(1.0) / FAR } else { 0.0 }
        };
        let whole = Interval::new(
            domain.lo + margin(false, domain.lo),
            domain.hi - margin(true, domain.hi),
        )
        .clamp(-FAR, FAR);
        let (mut open, mut runs, mut pieces) = (vec![whole], Vec::<(Interval, f64)>::new(), 0);
        while let Some(piece) = open.pop() {
            pieces += 1;
            self.planner.work.spend(10 * tape.steps.len() as u64)?;
            let (value, rate) = on(piece);
            let is_whole = !value.maybe_undefined;
            if value.is_undefined() && !self.root.is_maximum
                || !value.contains(0.0) && (is_whole || !self.root.is_maximum)
            {
                continue;
            } else if is_whole && !rate.maybe_undefined && !rate.contains(0.0) {
                match runs.last_mut() {
                    Some((run, _)) if run.hi == piece.lo => run.hi = piece.hi,
                    _ => runs.push((piece, rate.lo.signum())),
                }
                continue;
            }
            let mid = Interval::new(piece.lo.asinh(), piece.hi.asinh()).mid().sinh();
            let mid = if piece.hi - piece.lo > piece.least() + 1.0 { mid } else { piece.mid() };
            if pieces > MOST_PIECES || mid <= piece.lo || mid >= piece.hi {
                return Err(unsure());
            }
            open.extend([Interval::new(mid, piece.hi), Interval::new(piece.lo, mid)]);
        }
        let signs = |run: &Interval| on(Interval::point(run.lo)).0 * on(Interval::point(run.hi)).0;
        runs.retain(|(run, _)| signs(run).lo <= 0.0);
        let none = |what: &str| {
            let when = if self.targets[0].has(Var::M) { " in the limit" } else { "" };
            Err(Error::Undefined(format!(
                "`{}` has {what} within its bounds{when}",
                self.root.names[0]
            )))
        };
        let margins = [Interval::new(domain.lo, whole.lo), Interval::new(whole.hi, domain.hi)];
        let may_hide = margins.iter().any(|&x| x.lo < x.hi && on(x).0.contains(0.0));
        match (runs.as_slice(), self.root.is_maximum) {
            ([(run, way)], is_maximum) if *way < 0.0 || !is_maximum => self.root_in(&[*run], *way),
            ([], true) if let Some(solution) = self.on_bound()? => Ok(solution),
            ([], _) if may_hide => Err(self.doubt("no solution was found")),
            ([], true) => none("no optimum"),
            ([], false) => none("no root"),
            (_, false) if runs.iter().filter(|(run, _)| signs(run).hi < 0.0).count() > 1 => {
                none("several roots")
            }
            _ => Err(unsure()),
        }
    }
}

fn summand(e: &Expr) -> Option<Expr> {
    let term = e
        .args()
        .first()
        .filter(|_| matches!(e.head(), Head::Sum | Head::FixedSum | Head::Total | Head::Expect))?;
    summand(term).or_else(|| Some(term.clone()))
}
