//! Bounds on an expression and on its reciprocal, from its form and the tails of the laws.

use super::facts::Facts;
use super::size::Size;
use super::sources::{Source, Standard, factors, is_bracket, merged};
use super::value::Value;
use crate::lang::{Continuous, Counting, Expr, Head, Var, Vars};
use crate::number::{Interval, Op};

const INF: f64 = f64::INFINITY;

impl Facts<'_> {
    /// A bound on |e|ᵖ. If p is below 0, it holds where `e` is not 0.
    pub fn size(&self, e: &Expr, p: f64) -> Size {
        let range = self.range(e);
        let most = if p > 0.0 { range.most() } else { 1.0 / range.least() };
        if most < INF || !e.has(Vars::RANDOM) {
            return Size::constant(most.max(0.0).powf(p.abs()));
        }
        let key = (e.digest(), p > 0.0);
        let known = self.memo.sizes.borrow().get(&key).cloned();
        let size = known.unwrap_or_else(|| {
            // A slope may be written in `e` itself.
            self.memo.sizes.borrow_mut().insert(key, Size::WILD);
            let size = match &factors(e, p.signum())[..] {
                _ if !self.analysis.visit() => Size::WILD,
                [(x, _)] if x == e && p > 0.0 => self.largeness(e),
                [(x, _)] if x == e => self.smallness(e),
                all => self.product(all),
            };
            self.memo.sizes.borrow_mut().insert(key, size.clone());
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
        let with = |facts: &Self, x: &Expr, others: &[_]| match facts.range(x).is(0.0) {
            true => Size::constant(0.0),
            false => facts.product(&merged(others, factors(x, p))),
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
                let number =
                    |n| count.first().map_or(Size::constant(n), |count| self.size(count, p));
                let terms = self
                    .terms(e)
                    .into_iter()
                    .map(|(n, facts)| with(&facts, x, &inside).times(number(n)));
                terms.sum::<Size>().times(self.product(&outside))
            }
            _ => return None,
        })
    }

    /// A bound on the positive part of `side` × `e`.
    fn excess(&self, e: &Expr, side: f64) -> Size {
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
    fn power(&self, x: &Expr, y: &Expr) -> Size {
        let side = |side: f64| match self.range(y) * Interval::point(side) {
            Interval { hi: ..=0.0, .. } => Size::constant(1.0),
            Interval { hi: INF, .. } => self.excess(y, side).times(self.size(x, side).log()).exp(),
            Interval { hi, .. } => self.size(x, side * hi).plus(Size::constant(1.0)),
        };
        side(1.0).plus(side(-1.0))
    }

    /// A bound on a product, an order statistic or `outer`, or on its reciprocal.
    fn of_subjects(&self, e: &Expr, side: f64, m: f64) -> Size {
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

    /// A bound on a draw.
    fn tail(&self, index: usize, source: &Source) -> Size {
        // A gamma or Poisson draw is at most twice its mean and twice its surprise.
        let about = |mean: &Expr, c| match self.range(mean).hi {
            INF => self.size(mean, 1.0).plus(Size::power(1.0, 1.0)).times(Size::constant(2.0)),
            _ => Size::power(c, 1.0),
        };
        let typed = |kernel: &Expr, side: f64| {
            let far = kernel_at(kernel, Value::power(Interval::point(side), 1.0));
            match far.exponent {
                _ if !far.main.c.is_bounded() => Size::WILD,
                x if x.runs_off(-1.0) => Size::power(-1.0 / x.c.hi, 1.0).pow(1.0 / x.k.lo),
                x if x.c.is(0.0) => Size::of_tail(index, -far.main.k.hi - 1.0),
                _ => Size::WILD,
            }
        };
        match &source.law {
            _ if source.is_tilted => Size::WILD,
            Standard::Mix(parts) => parts.iter().map(|(_, x)| self.size(x, 1.0)).sum(),
            Standard::Count(Counting::Poisson { rate }) => about(rate, 0.0),
            Standard::Count(Counting::Typed { kernel, top: None }) => typed(kernel, 1.0),
            Standard::Count(law) => law.top().map_or(Size::WILD, |top| self.size(&top, 1.0)),
            Standard::Density(Continuous::Normal { .. }) => Size::power(2.0, 1.0).pow(0.5),
            Standard::Density(Continuous::Gamma { shape, .. }) => about(shape, 1.0),
            Standard::Density(Continuous::Student { df, .. }) => {
                Size::of_tail(index, self.range(df).lo)
            }
            Standard::Density(Continuous::Typed { kernel, range }) => {
                let end = |end: &Option<Expr>, side| {
                    end.as_ref().map_or_else(|| typed(kernel, side), |end| self.size(end, 1.0))
                };
                end(&range.lo, -1.0).plus(end(&range.hi, 1.0))
            }
            Standard::Density(_) => Size::power(1.0, 1.0),
        }
    }

    /// An order p such that a continuous draw is within ε of an end with a chance of O(εᵖ), or of
    /// any point if no end is named.
    fn order_at(&self, source: &Source, end: Option<&Expr>) -> f64 {
        let Standard::Density(law) = &source.law else { return 0.0 };
        let (support, least) = (law.support(), |shape| self.range(shape).lo);
        let side = |own: &Option<Expr>| end.is_some() && end == own.as_ref();
        match law {
            _ if source.is_tilted => 0.0,
            Continuous::Gamma { shape, .. } if side(&support.lo) => least(shape),
            Continuous::Gamma { shape, .. } => least(shape).min(1.0),
            Continuous::Beta { p, q } if self.range(&(p + q)).hi == INF => 0.0,
            Continuous::Beta { p, .. } if side(&support.lo) => least(p),
            Continuous::Beta { q, .. } if side(&support.hi) => least(q),
            Continuous::Beta { p, q } => least(p).min(least(q)).min(1.0),
            Continuous::Typed { .. } if source.leaf.args().len() > 1 => 0.0,
            Continuous::Typed { kernel, .. } => {
                let inwards = Interval::point(if side(&support.lo) { 1.0 } else { -1.0 });
                let near = match end.filter(|_| side(&support.lo) || side(&support.hi)) {
                    Some(end) => {
                        end.constant::<Value>().binary(Op::Add, &Value::power(inwards, -1.0))
                    }
                    None => self.range(&source.leaf).into(),
                };
                let density = kernel_at(kernel, near);
                let is_clear = density.main.c.is_bounded() && (density.exponent.c.hi <= 0.0);
                if is_clear { 1.0 - density.main.k.hi } else { 0.0 }
            }
            _ => 1.0,
        }
    }

    /// A bound on 1 over the distance of a continuous draw from a point that is free of it.
    fn nearness(&self, draw: &Expr) -> Size {
        match self.analysis.source(draw) {
            Some((_, Source { law: Standard::Mix(parts), .. })) => {
                parts.iter().map(|(_, x)| self.by_slope(x)).sum()
            }
            source => Size::of_rate(
                source.map_or(INF, |(_, source)| 1.0 / self.order_at(source, None).max(0.0)),
            ),
        }
    }

    /// A bound on 1 / |e − c| for any constant c.
    fn by_slope(&self, e: &Expr) -> Size {
        let bound =
            |(slope, draw): (Expr, Expr)| self.nearness(&draw).times(self.size(&slope, -1.0));
        self.slopes(e).map(bound).fold(Size::WILD, Size::or)
    }

    /// A bound on 1 / |e|, which is no product, where `e` is not 0.
    fn smallness(&self, e: &Expr) -> Size {
        if self.is_whole(e) {
            return Size::constant(1.0);
        }
        let m = self.analysis.model.m as f64;
        let at_end = |draw: &Expr, end: &Expr| {
            let (index, source) = self.analysis.source(draw).filter(|_| self.has_one_sign(e))?;
            Some(Size::of_tail(index, self.order_at(source, Some(end))))
        };
        // A sum of terms of one sign is at least each of them.
        let greatest = |args: &[Expr]| {
            let sure = args.iter().filter(|x| self.is_nonzero(x)).map(|x| self.size(x, -1.0));
            sure.fold(args.iter().map(|x| self.size_unless_zero(x)).sum(), Size::or)
        };
        let by_form = match (e.head(), e.args()) {
            (Head::Op(Op::Exp), [x]) => self.excess(x, -1.0).exp(),
            (Head::Op(Op::Expm1 | Op::Log1p), [x]) => self.size(x, -1.0).plus(Size::constant(INF)),
            (Head::Op(Op::Pow), [x, y]) => self.power(x, &-y),
            (Head::Op(Op::Factorial), _) => Size::constant(2.0),
            (Head::Op(Op::Pnorm), [x]) => {
                let z = self.excess(x, -1.0);
                z.clone()
                    .pow(2.0)
                    .times(Size::constant(0.5))
                    .exp()
                    .times(z.plus(Size::constant(INF)))
            }
            (Head::Op(Op::Sub), [end, x] | [x, end])
                if !end.has(Vars::RANDOM)
                    && let Some(size) = at_end(x, end) =>
            {
                size
            }
            (Head::Op(Op::Add | Op::Sub), args) if self.adds_up(e) => greatest(args),
            (Head::Op(Op::Max), args) if args.iter().all(|x| self.range(x).lo >= 0.0) => {
                greatest(args)
            }
            (Head::Op(Op::Min | Op::Max), args) => {
                args.iter().map(|x| self.size_unless_zero(x)).sum()
            }
            (Head::Op(Op::If), args) => {
                self.branches(args).iter().map(|(x, f)| f.size_unless_zero(x)).sum()
            }
            (Head::Sum | Head::Total, [x, ..]) if self.without(Vars::RANDOM).has_one_sign(x) => {
                self.small_sum(e, x)
            }
            (Head::OrderStat, [x, _]) if !self.without(Vars::RANDOM).has_one_sign(x) => Size::WILD,
            (Head::Prod | Head::OrderStat | Head::Outer, _) => self.of_subjects(e, -1.0, m),
            (Head::Given | Head::GivenSample, [_, event, ..])
                if event.is(1) && self.is_nonzero(e) =>
            {
                let (x, facts) = self.inside(e);
                let is_signed = facts.has_one_sign(&x) && facts.is_nonzero(&x);
                if is_signed {
                    Size { c: INF, ..facts.size(&x, -1.0).least_of(1.0) }
                } else {
                    Size::WILD
                }
            }
            _ => match self.analysis.source(e).map(|(_, source)| &source.law) {
                Some(Standard::Mix(parts)) => {
                    parts.iter().map(|(_, x)| self.size_unless_zero(x)).sum()
                }
                _ => at_end(e, &0.into()).unwrap_or(Size::WILD),
            },
        };
        if by_form.rate() < 1.0 { by_form } else { by_form.or(self.by_slope(e)) }
            .or(self.by_values(e))
    }

    fn size_unless_zero(&self, e: &Expr) -> Size {
        if self.range(e).is(0.0) { Size::constant(0.0) } else { self.size(e, -1.0) }
    }

    /// A bound on 1 over a sum of terms of one sign, which is small only if they all are.
    fn small_sum(&self, sum: &Expr, x: &Expr) -> Size {
        let (terms, is_total) = (self.terms(sum), *sum.head() == Head::Total);
        let mut best: Size = terms.iter().map(|(_, facts)| facts.size_unless_zero(x)).sum();
        let mut index = 0.0;
        for (n, facts) in terms.iter().filter(|(n, facts)| *n >= 1.0 && facts.is_nonzero(x)) {
            let mut size = facts.size(x, -1.0);
            if is_total && !x.contains(|e| matches!(e.head(), Head::Total | Head::Sum)) {
                let is_own =
                    |source: usize| self.analysis.sources[source].leaf.has(Vars::OBSERVATION);
                size.rates.iter_mut().filter(|(j, _)| is_own(**j)).for_each(|(_, rate)| *rate /= n);
            } else if !is_total && !x.has(Vars::SAMPLE | Vars::OUTER) && size.rate() > 0.0 {
                index += n / size.rate();
                size = Size { degree: size.degree, ..Size::of_rate(1.0 / index) };
            }
            best = best.or(size);
        }
        let Some(found) = self.residuals(sum).filter(|_| best.rate() > 0.0) else { return best };
        let facts = self.without(Vars::RANDOM);
        let (near, slope) = (facts.nearness(&found.draw), facts.size(&found.slope, -1.0));
        let each = match is_total || found.slope.has(Vars::SAMPLE | Vars::OUTER) {
            true if is_total
                && self
                    .analysis
                    .source(&found.draw)
                    .is_some_and(|(_, s)| matches!(s.law, Standard::Mix(_))) =>
            {
                near.times(slope)
            }
            true => near.least_of(found.freedom).times(slope),
            false => near.times(slope).least_of(found.freedom),
        };
        let weights = found.weights.iter().map(|(x, p)| facts.size(x, -p));
        best.or(weights.fold(each.pow(found.power), Size::times))
    }

    /// A bound on 1 / |e| from the kind of values that it takes. Finitely many keep away from 0,
    /// and a fraction is at least 1 over its denominator. An algebraic function is at least some
    /// power of the distance from its zeros (Łojasiewicz), so its logarithm has every moment.
    fn by_values(&self, e: &Expr) -> Size {
        let is_step = |e: &Expr| e.as_op().is_some_and(|(op, _)| op.is_comparison());
        let law = |e: &Expr| self.analysis.source(e).map(|(_, source)| &source.law);
        let is_open = |e: &Expr| {
            e.has(Vars::RANDOM) && !is_step(e) && matches!(law(e), None | Some(Standard::Mix(_)))
        };
        let (mut is_finite, mut is_fraction, mut is_algebraic) = (true, true, true);
        for part in Expr::postorder(std::slice::from_ref(e), is_open) {
            match (part.head(), part.args(), law(&part)) {
                _ if !self.analysis.visit() || part.has(Vars::RANDOM) && is_bracket(&part) => {
                    return Size::WILD;
                }
                _ if !part.has(Vars::RANDOM) => is_fraction &= part.as_number().is_some(),
                (.., Some(Standard::Count(_))) => {
                    let facts = self.without(Vars::RANDOM);
                    is_finite &= facts.range(&part).is_bounded();
                    is_fraction &= facts.size(&part, 1.0).rate() == 0.0;
                    is_algebraic &= facts.size(&part, 1.0).rate() < INF;
                }
                (.., Some(Standard::Density(_))) => {
                    (is_finite, is_fraction) = (false, false);
                    is_algebraic &= self.size(&part, 1.0).times(self.nearness(&part)).rate() < INF;
                }
                (Head::Op(Op::Div), [_, y], _) => is_fraction &= !y.has(Vars::OBSERVATION),
                (Head::Op(Op::Pow), [_, y], _) if y.as_number().is_some() => {
                    is_fraction &= y.as_integer() > Some(0)
                }
                (Head::Op(Op::Sqrt), ..) => is_fraction = false,
                (Head::Op(op), ..) if op.cost() > 1 => (is_fraction, is_algebraic) = (false, false),
                _ => {}
            }
        }
        match () {
            _ if is_finite => Size::constant(INF),
            _ if is_fraction => Size::power(INF, INF),
            _ if is_algebraic => Size::of_rate(1e100),
            _ => Size::WILD,
        }
    }
}

/// A typed kernel at `x`, which is unknown if its parameters vary.
fn kernel_at(kernel: &Expr, x: Value) -> Value {
    kernel
        .evaluate(|e| if *e == Var::Argument.into() { x.clone() } else { Value::unknown() })
        .flat()
}
