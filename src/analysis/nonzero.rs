//! Expressions that are 0 with probability 0, mostly because they move with a continuous draw.

use super::Analysis;
use super::facts::Facts;
use super::sample::SampleBox;
use super::sources::{Standard, factors, is_bracket};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Interval, Op};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use std::cmp::Ordering;

/// A sum of powers of residuals, such as a sum of squares about a mean or a fitted line. Each
/// residual moves with a continuous draw of its own.
pub struct Residuals {
    pub draw: Expr,
    pub slope: Expr,
    pub power: f64,
    /// The other factors of each term.
    pub weights: Vec<(Expr, f64)>,
    /// The degrees of freedom, which are above 0.
    pub freedom: f64,
}

impl Facts<'_> {
    /// Whether `e` is shown to be 0 with probability 0.
    pub fn is_nonzero(&self, e: &Expr) -> bool {
        if !self.range(e).contains(0.0) || self.is_assumed_nonzero(e) {
            return true;
        } else if let Some(known) = self.memo(e).nonzero.borrow().get(&e.digest()) {
            return *known;
        }
        // A slope may be written in `e` itself.
        self.memo(e).nonzero.borrow_mut().insert(e.digest(), false);
        let found = self.analysis.visit()
            && (self.is_nonzero_by_parts(e)
                || self.slopes(e).next().is_some()
                || self.analysis.is_generic(e));
        self.memo(e).nonzero.borrow_mut().insert(e.digest(), found);
        found
    }

    fn is_nonzero_by_parts(&self, e: &Expr) -> bool {
        let all = |args: &[Expr]| args.iter().all(|x| self.is_nonzero(x));
        let any = |args: &[Expr]| args.iter().any(|x| self.is_nonzero(x));
        match (e.head(), e.args()) {
            (Head::Op(Op::Exp | Op::Pnorm | Op::Factorial | Op::Pt), _) => true,
            (
                Head::Op(Op::Neg | Op::Abs | Op::Sqrt | Op::Div | Op::Pow | Op::Expm1 | Op::Log1p),
                [x, ..],
            ) => self.is_nonzero(x),
            (Head::Op(Op::Max), args)
                if args.iter().any(|x| self.range(x).lo >= 0.0 && self.is_nonzero(x)) =>
            {
                true
            }
            (Head::Op(Op::Mul | Op::Min | Op::Max), args) => all(args),
            _ if let Some((x, _)) = self.spacing(e) => {
                self.without(Vars::RANDOM).slopes(x).next().is_some()
            }
            (Head::Op(Op::Add | Op::Sub), args) => self.adds_up(e) && any(args),
            (Head::Op(Op::If), args) => self.branches(args).iter().all(|(x, f)| f.is_nonzero(x)),
            (Head::Var(var), _) => {
                self.analysis.model.design.values(*var).all(|x| !self.range(x).contains(0.0))
                    && e.has(self.analysis.model.design.vars())
            }
            (Head::Prod | Head::Outer, [x]) => self.without(Vars::RANDOM).is_nonzero(x),
            (Head::OrderStat, [x, _]) => {
                self.has_one_sign(e) && self.without(Vars::RANDOM).is_nonzero(x)
            }
            (Head::Given | Head::GivenSample | Head::Expect, _) => {
                let (x, facts) = self.inside(e);
                facts.has_one_sign(&x) && facts.is_nonzero(&x)
            }
            (Head::Sum | Head::Total, [x, ..]) => {
                let terms = self.terms(e);
                let is_signed = |side: f64| {
                    terms.iter().all(|(_, f)| (f.range(x) * Interval::point(side)).lo >= 0.0)
                };
                let is_in_group = terms.iter().any(|(n, facts)| *n >= 1.0 && facts.is_nonzero(x));
                // One term of an inner sum is that of the enclosing subject.
                let own = || {
                    x.rewrite(|e| {
                        if e.has(Vars::OUTER) {
                            (*e.head() == Head::Outer).then(|| e.args()[0].clone())
                        } else {
                            Some(e.clone())
                        }
                    })
                };
                let is_in_own =
                    || *e.head() == Head::Sum && x.has(Vars::OUTER) && self.is_nonzero(&own());
                (is_signed(1.0) || is_signed(-1.0))
                    && (is_in_group || is_in_own() || self.residuals(e).is_some())
            }
            _ => self.analysis.source(e).is_some_and(|(_, source)| match &source.law {
                Standard::Mix(parts) => parts.iter().all(|(_, x)| self.is_nonzero(x)),
                _ => false,
            }),
        }
    }

    /// The draws with no atoms on which `e` depends.
    fn continuous_draws(&self, e: &Expr) -> Vec<Expr> {
        let parts = e.parts(|e| e.has(Vars::RANDOM) && !is_bracket(e));
        let is_continuous = |e: &Expr| {
            self.analysis.source(e).is_some_and(|(_, source)| match &source.law {
                Standard::Mix(parts) => {
                    parts.iter().all(|(_, x)| self.own_slope(x, source.var).is_some())
                }
                law => matches!(law, Standard::Density(_)),
            })
        };
        parts.into_iter().rev().filter(is_continuous).collect()
    }

    /// The continuous draws in which `e` is nowhere flat, each with the slope.
    pub fn slopes(&self, e: &Expr) -> impl Iterator<Item = (Expr, Expr)> {
        let sloped = move |draw| Some((self.slope(e, &draw, Vars::NONE)?, draw));
        self.continuous_draws(e)
            .into_iter()
            .filter_map(sloped)
            .filter(|(slope, _)| self.is_nonzero(slope))
    }

    /// The slope of a part of a mixture in its own draw, and that draw.
    pub fn own_slope(&self, part: &Expr, var: Var) -> Option<(Expr, Expr)> {
        self.slopes(part).find(|(_, draw)| draw.args().last() == Some(&var.into()))
    }

    /// The size of the slope of `e` in a draw that enters it at one place, and not through a sum
    /// over the levels `closed`. In a sum, it is the sum of those in the terms' own draws.
    fn slope(&self, e: &Expr, draw: &Expr, closed: Vars) -> Option<Expr> {
        if e == draw {
            return Some(1.into());
        }
        let mut moving =
            e.args().iter().enumerate().filter(|(_, x)| self.analysis.mentions(x, draw));
        let (index, x) = moving.next().filter(|_| self.analysis.visit())?;
        moving.next().is_none().then_some(())?;
        let outer = match (e.head(), e.args()) {
            (Head::Op(Op::Neg | Op::Abs | Op::Add | Op::Sub), _) => 1.into(),
            (Head::Op(Op::Mul), args) => args[1 - index].clone(),
            (Head::Op(Op::Div), [_, y]) if index == 0 => 1 / y,
            (Head::Op(Op::Div | Op::Sqrt), _) => e / x,
            (Head::Op(Op::Pow), [_, y]) if index == 0 => y * x.pow(y - 1),
            (Head::Op(Op::Exp), _) => e.clone(),
            (Head::Op(Op::Log), _) => 1 / x,
            (Head::OrderStat, _) if index == 0 && !closed.meets(Vars::SAMPLE) => {
                return Some(e.with_args([
                    self.slope(x, draw, closed | Vars::SAMPLE)?.unary(Op::Abs),
                    1.into(),
                ]));
            }
            (Head::Sum, _) if !closed.meets(Vars::SAMPLE) => {
                return Some(self.slope(x, draw, closed | Vars::SAMPLE)?.unary(Op::Abs).sum());
            }
            (Head::Total, [_, count])
                if index == 0
                    && draw.has(Vars::OBSERVATION)
                    && !closed.meets(Vars::OBSERVATION) =>
            {
                return Some(
                    self.slope(x, draw, closed | Vars::OBSERVATION)?.unary(Op::Abs).total(count),
                );
            }
            _ => return None,
        };
        Some(outer * self.slope(x, draw, closed)?)
    }

    /// A sum or total as one of residuals. Each fitted part that all terms share takes up one
    /// degree of freedom, whatever its value.
    pub fn residuals(&self, binder: &Expr) -> Option<Residuals> {
        let (own, closed) = match binder.head() {
            Head::Total => (Vars::OBSERVATION, Vars::OBSERVATION | Vars::SAMPLE),
            _ => (Vars::SUBJECT, Vars::SAMPLE),
        };
        let (all, terms) = (factors(&binder.args()[0], 1.0), self.terms(binder));
        let candidates = all.iter().filter(|(_, power)| *power > 0.0);
        let mut candidates = candidates.flat_map(|(base, power)| {
            self.continuous_draws(base).into_iter().map(move |draw| (base, *power, draw))
        });
        candidates.find_map(|(base, power, draw)| {
            let mentions = |x: &Expr| self.analysis.mentions(x, &draw);
            let is_common =
                |x: &Expr| factors(x, 1.0).iter().all(|(x, _)| !x.has(own) || !mentions(x));
            let moving = base.terms().into_iter().map(|term| term.1).filter(mentions);
            let (common, own_terms): (Vec<Expr>, Vec<Expr>) = moving.partition(is_common);
            let [term] = &own_terms[..] else { return None };
            let slope = self.slope(term, &draw, closed).filter(|_| draw.has(own))?;
            let rest: Vec<_> = all.iter().filter(|(x, _)| x != base).cloned().collect();
            let is_free =
                |f: &Self| f.is_nonzero(&slope) && rest.iter().all(|(x, _)| f.is_nonzero(x));
            let free: f64 =
                terms.iter().filter(|(_, facts)| is_free(facts)).map(|term| term.0).sum();
            let freedom = free - common.len() as f64;
            (freedom > 0.0).then(|| Residuals {
                draw: draw.clone(),
                slope,
                power,
                weights: rest,
                freedom,
            })
        })
    }
}

impl Analysis<'_> {
    /// Whether `e` is a meromorphic function of continuous draws that is not 0 at some sample,
    /// and so at almost every one.
    fn is_generic(&self, e: &Expr) -> bool {
        // Where x ± y is 0, so is x² − y², which may be free of roots.
        let square =
            |x: &Expr| Expr::product(factors(x, 2.0).iter().map(|(x, p)| x.pow(Expr::float(*p))));
        let e = &match e.as_op() {
            Some((Op::Add | Op::Sub, [x, y])) if !x.has(Vars::RANDOM) || !y.has(Vars::RANDOM) => {
                square(x) - square(y)
            }
            _ => e.clone(),
        };
        let is_smooth = |e: &Expr| match (e.head(), e.args()) {
            _ if !e.has(Vars::RANDOM.without(self.model.design.vars())) => true,
            (Head::Op(Op::Pow), [_, y]) => y.as_integer().is_some(),
            (Head::Op(op), _) => {
                matches!(op, Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Exp | Op::Pnorm)
            }
            (Head::Sum | Head::Prod | Head::Total | Head::Outer, _) => true,
            _ => {
                self.source(e).is_some_and(|(_, source)| matches!(source.law, Standard::Density(_)))
            }
        };
        let parts = e.parts(|e| self.source(e).is_none());
        parts.iter().all(is_smooth)
            && !e.has(Vars::OUTER)
            && !(e.has(Vars::SUBJECT) && e.has(Vars::SAMPLE | self.model.design.vars()))
            && {
                let (mut kinds, random) = (self.plain_kinds(5), &mut Pcg64::seed_from_u64(0));
                let draws = kinds.iter_mut().flat_map(|kind| kind.draws.iter_mut().flatten());
                draws.for_each(|draw| draw.z = random.random_range(-1.0..1.0));
                let mut sample = SampleBox::new(self, &kinds);
                sample
                    .places(e)
                    .into_iter()
                    .all(|at| sample.value(e, at).sign().is_some_and(Ordering::is_ne))
            }
    }
}
