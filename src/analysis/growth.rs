//! Bounds on an expression, from its form and the tails of the laws.

use super::facts::Facts;
use super::size::Size;
use super::sources::{factors, merged};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Interval, Op};

const INF: f64 = f64::INFINITY;

impl Facts<'_> {
    /// A bound on |e|ᵖ. If p is below 0, it holds where `e` is not 0.
    pub fn size(&self, e: &Expr, p: f64) -> Size {
        let range = self.range(e);
        let most = if p > 0.0 { range.most() } else { 1.0 / range.least().abs() };
        if most < INF || !e.has(Vars::RANDOM) {
            return Size::constant(most.max(0.0).powf(p.abs()));
        }
        let key = (e.digest(), p > 0.0);
        let known = self.memo(e).sizes.borrow().get(&key).cloned();
        let size = known.unwrap_or_else(|| {
            // A slope may be written in `e` itself.
            self.memo(e).sizes.borrow_mut().insert(key, Size::WILD);
            let size = match &factors(e, p.signum())[..] {
                _ if !self.analysis.visit() => Size::WILD,
                [(x, _)] if x == e && p > 0.0 => self.largeness(e),
                [(x, _)] if x == e => self.smallness(e),
                all => self.product(all),
            };
            self.memo(e).sizes.borrow_mut().insert(key, size.clone());
            size
        });
        size.pow(p.abs())
    }

    /// A bound on a product of powers. Where one of them is heavy, it looks for what cancels:
    /// a term of a sum of positive terms is at most that sum, so a weighted mean is at most its
    /// greatest value, and a correlation is bounded.
    fn product(&self, all: &[(Expr, f64)]) -> Size {
        let sizes: Vec<Size> = all.iter().map(|(x, p)| self.size(x, *p)).collect();
        let plain = sizes.iter().cloned().fold(Size::constant(1.0), Size::times);
        if plain.rate() == 0.0 || all.len() == 1 || !self.analysis.visit() {
            return plain;
        }
        let mut order: Vec<usize> = (0..all.len()).filter(|&i| all[i].1 > 0.0).collect();
        order.sort_by(|&i, &j| sizes[j].rate().total_cmp(&sizes[i].rate()));
        let expand =
            |&i: &usize| self.by_terms(&all[i].0, all[i].1, &[&all[..i], &all[i + 1..]].concat());
        let refined = self.cancel(all).map(|rest| self.product(&rest));
        match refined.or_else(|| order.iter().find_map(expand)) {
            Some(size) => plain.or(Size { c: INF, ..size }),
            None => plain,
        }
    }

    /// The same product with a denominator, or a share of it, replaced by one of its own terms.
    fn cancel(&self, all: &[(Expr, f64)]) -> Option<Vec<(Expr, f64)>> {
        let mut open: Vec<_> =
            all.iter().filter(|(_, p)| *p < 0.0).map(|(x, p)| (x, -p, x.clone())).collect();
        while let Some((whole, power, part)) = open.pop().filter(|_| self.analysis.visit()) {
            let is_own = *part.head() == Head::Total
                || *part.head() == Head::Sum && !part.has(Vars::SUBJECT);
            let terms = match part.args() {
                args if self.adds_up(&part) => args,
                args if is_own
                    && self.has_one_sign(&part)
                    && self.without(Vars::RANDOM).has_one_sign(&args[0]) =>
                {
                    &args[..1]
                }
                _ => &[],
            };
            for term in terms {
                let within = factors(term, 1.0);
                let shared = |(x, p): &(Expr, f64)| {
                    all.iter().find(|(y, q)| x == y && p * q > 0.0).map(|(_, q)| q / p)
                };
                let share = within.iter().filter_map(shared).reduce(f64::min);
                let is_safe = |part: &(Expr, f64)| {
                    shared(part).is_some() || !part.0.has(Vars::RANDOM) && self.is_nonzero(&part.0)
                };
                if let Some(share) =
                    share.filter(|_| within.iter().all(is_safe)).map(|s| s.min(power))
                {
                    let change = factors(term, -share).into_iter().chain([(whole.clone(), share)]);
                    return Some(merged(all, change));
                }
                open.push((whole, power, term.clone()));
            }
        }
        None
    }

    /// A bound on |e|ᵖ times `others`, from the terms or branches of `e`.
    fn by_terms(&self, e: &Expr, p: f64, others: &[(Expr, f64)]) -> Option<Size> {
        let with = |facts: &Self, x: &Expr, others: &[_]| {
            if facts.range(x).is(0.0) {
                Size::constant(0.0)
            } else {
                facts.product(&merged(others, factors(x, p)))
            }
        };
        Some(match (e.head(), e.args()) {
            (Head::Op(Op::Add | Op::Sub | Op::Min | Op::Max), args) => {
                args.iter().map(|x| with(self, x, others)).sum()
            }
            (Head::Op(Op::If), args) => {
                self.branches(args).iter().map(|(x, facts)| with(facts, x, others)).sum()
            }
            (Head::Sum | Head::Total, [x, count @ ..]) => {
                let own =
                    if count.is_empty() { Vars::SUBJECT | Vars::OUTER } else { Vars::OBSERVATION };
                let (outside, inside): (Vec<_>, Vec<_>) =
                    others.iter().cloned().partition(|(x, _)| x.has(own));
                let group = |(n, facts): (f64, Self)| match (with(&facts, x, &inside), count) {
                    (size, [count]) => size.times(self.size(count, p)),
                    // The subjects' surprises add up to S.
                    (size, _) if size.degree >= 1.0 && !x.has(Vars::SAMPLE | Vars::OUTER) => size,
                    (size, _) => size.times(Size::constant(n)),
                };
                let terms = self.terms(e).into_iter().map(group);
                terms.sum::<Size>().times(self.product(&outside))
            }
            _ => return None,
        })
    }

    /// A bound on the positive part of `side` × `e`.
    pub fn excess(&self, e: &Expr, side: f64) -> Size {
        let term = |(is_minus, x): &(bool, Expr)| match (self.range(x)
            * Interval::point(if *is_minus { -side } else { side }))
        .hi
        {
            INF => self.size(x, 1.0),
            most => Size::constant(most.max(0.0)),
        };
        e.terms().iter().map(term).sum()
    }

    fn log(&self, x: &Expr) -> Size {
        self.size(x, 1.0).log().plus(self.size(x, -1.0).log())
    }

    /// A bound on |e|, which is no product.
    fn largeness(&self, e: &Expr) -> Size {
        let (m, one) = (self.analysis.model.m as f64, Size::constant(1.0));
        let lgamma =
            |x: &Expr| self.size(x, 1.0).plus(one.clone()).times(self.log(x).plus(one.clone()));
        match (e.head(), e.args()) {
            (Head::Op(Op::Exp | Op::Expm1), [x]) => self.excess(x, 1.0).exp().plus(one),
            (Head::Op(Op::Pow), [x, y]) => self.power(x, y),
            (Head::Op(Op::Floor), [x]) => self.size(x, 1.0).plus(one),
            (Head::Op(Op::Log), [x]) => self.log(x),
            (Head::Op(Op::Log1p), [x]) => self.log(&(1 + x)),
            (Head::Op(Op::Lgamma), [x]) => lgamma(x),
            (Head::Op(Op::Factorial), [x]) => lgamma(&(1 + x)).exp(),
            (Head::Op(Op::Digamma), [x]) => self.log(x).plus(self.size(x, -1.0)),
            (Head::Op(Op::Polygamma), [x, k]) if let Some(k) = k.as_integer() => {
                self.size(x, -1.0 - k as f64).plus(Size::constant(INF))
            }
            (Head::Op(Op::Choose), [n, k]) if self.range(k).hi < INF => {
                self.size(n, 1.0).plus(Size::constant(INF)).pow(self.range(k).hi.max(1.0))
            }
            (Head::Op(Op::Qnorm), [p]) => {
                self.log(p).plus(self.log(&p.complement())).times(Size::constant(2.0)).pow(0.5)
            }
            (Head::Op(Op::Qt), [p, df]) if self.range(df).lo > 0.0 => self
                .size(p, -1.0)
                .plus(self.size(&p.complement(), -1.0))
                .pow(1.0 / self.range(df).lo)
                .times(Size::constant(INF)),
            (Head::Prod | Head::OrderStat | Head::Outer, _) => self.of_subjects(e, 1.0, m),
            // Jensen's inequality.
            (Head::Given | Head::GivenSample, [_, event, ..]) if event.is(1) => {
                let (x, facts) = self.inside(e);
                Size { c: INF, ..facts.size(&x, 1.0).least_of(1.0) }
            }
            _ => match self.analysis.source(e) {
                Some((index, source)) => self.tail(index, source),
                None => self.by_terms(e, 1.0, &[]).unwrap_or(Size::WILD),
            },
        }
    }

    /// A bound on |x|ʸ for a random y.
    pub fn power(&self, x: &Expr, y: &Expr) -> Size {
        let side = |side: f64| match self.range(y) * Interval::point(side) {
            Interval { hi: ..=0.0, .. } => Size::constant(1.0),
            Interval { hi: INF, .. } => self.excess(y, side).times(self.size(x, side).log()).exp(),
            Interval { hi, .. } => self.size(x, side * hi).plus(Size::constant(1.0)),
        };
        side(1.0).plus(side(-1.0))
    }

    /// A bound on a product, an order statistic or `outer`, or on its reciprocal.
    pub fn of_subjects(&self, e: &Expr, side: f64, m: f64) -> Size {
        let (x, facts) = (&e.args()[0], self.without(Vars::RANDOM));
        let (size, is_independent) = (facts.size(x, side), !x.has(Vars::SAMPLE));
        match (e.head(), e.args()) {
            (Head::Prod, _) if is_independent => {
                Size { degree: size.degree * m, c: size.c.powf(m), ..size }
            }
            (Head::Prod, _) => size.pow(m),
            (Head::OrderStat, [_, position]) if is_independent => {
                // For it to be extreme, all the subjects beyond it must be.
                let (range, position) = (facts.range(x), self.range(position));
                let (below, above) = (position.lo.floor(), m + 1.0 - position.hi.ceil());
                let is_plain = side > 0.0 || facts.is_nonzero(x);
                size.least_of(
                    match range.lo >= 0.0 {
                        true if is_plain => {
                            if side > 0.0 {
                                above
                            } else {
                                below
                            }
                        }
                        _ if is_plain => above.min(below),
                        _ => 1.0,
                    }
                    .max(1.0),
                )
            }
            _ => size,
        }
    }
}
