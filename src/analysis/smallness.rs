//! Bounds on the reciprocal of an expression, from the chance that it is near 0.

use super::facts::Facts;
use super::size::Size;
use super::sources::{Source, Standard, is_bracket};
use crate::lang::{Expr, Head, Vars};
use crate::number::Op;

const INF: f64 = f64::INFINITY;

impl Facts<'_> {
    /// A bound on 1 over the distance of a continuous draw from a point that is free of it.
    fn nearness(&self, draw: &Expr) -> Size {
        match self.analysis.source(draw) {
            Some((_, Source { law: Standard::Mix(parts), var, .. })) => parts
                .iter()
                .map(|(_, x)| {
                    self.own_slope(x, *var).map_or(Size::WILD, |slope| self.by_slope(slope))
                })
                .sum(),
            source => source.map_or(Size::WILD, |(index, source)| {
                Size::of_tail(index, self.order_at(source, None)).least_of(1.0)
            }),
        }
    }

    fn by_slope(&self, (slope, draw): (Expr, Expr)) -> Size {
        self.nearness(&draw).times(self.size(&slope, -1.0))
    }

    /// A bound on 1 / |e − c| for any constant c.
    fn by_slopes(&self, e: &Expr) -> Size {
        self.slopes(e).map(|slope| self.by_slope(slope)).fold(Size::WILD, Size::or)
    }

    /// A bound on 1 / |e|, which is no product, where `e` is not 0.
    pub fn smallness(&self, e: &Expr) -> Size {
        if self.is_whole(e) {
            return Size::constant(1.0);
        }
        let m = self.analysis.model.m as f64;
        let at_end = |draw: &Expr, end: &Expr| {
            let (index, source) = self.analysis.source(draw).filter(|_| self.has_one_sign(e))?;
            Some(Size::of_tail(index, self.order_at(source, Some(end))))
        };
        // A sum of terms of one sign is at least each of them, and so any geometric mean of them.
        let both = |x: Size, y: Size| {
            let share = y.rate() / (x.rate() + y.rate());
            let is_mean = share > 0.0 && share < 1.0;
            let mean = is_mean.then(|| x.clone().pow(share).times(y.clone().pow(1.0 - share)));
            mean.into_iter().fold(x.or(y), Size::or)
        };
        let greatest = |args: &[Expr]| {
            let sure = args.iter().filter(|x| self.is_nonzero(x)).map(|x| self.size(x, -1.0));
            let any = args.iter().map(|x| self.size_unless_zero(x)).sum();
            sure.reduce(both).into_iter().fold(any, Size::or)
        };
        let by_form = match (e.head(), e.args()) {
            _ if let Some((x, count)) = self.spacing(e) => {
                self.without(Vars::RANDOM).by_slopes(x).least_of(count)
            }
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
        if by_form.rate() < 1.0 { by_form } else { by_form.or(self.by_slopes(e)) }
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
        let is_step = |e: &Expr| e.is_op(Op::is_comparison);
        let law = |e: &Expr| self.analysis.source(e).map(|(_, source)| &source.law);
        let is_open = |e: &Expr| {
            e.has(Vars::RANDOM) && !is_step(e) && matches!(law(e), None | Some(Standard::Mix(_)))
        };
        let (mut is_finite, mut is_fraction, mut is_algebraic) = (true, true, true);
        for part in e.parts(is_open) {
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
