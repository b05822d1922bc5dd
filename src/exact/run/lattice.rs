//! The mean of a statistic over the joint law of its sums.

use super::measure::{Chance, Convolver, LAST, Measure};
use super::series::PairwiseSum;
use super::{Backend, Body, Memo, Runner};
use crate::Result;
use crate::lang::{Expr, Groups, Head, Lattice, Site, Var};
use crate::number::{
    Algebra, Ball, BigBall, Interval, Op, Rational, Real, Rounded, common_denominator,
};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

fn convert<V, W>(groups: &Groups<V>, change: impl Fn(&V) -> Result<W>) -> Result<Groups<W>> {
    let cell = |(site, weights): &(Site, Vec<V>)| {
        Ok((*site, weights.iter().map(&change).collect::<Result<_>>()?))
    };
    groups
        .iter()
        .map(|(n, cells)| Ok((*n, cells.iter().map(cell).collect::<Result<_>>()?)))
        .collect()
}

/// The chance that one convolution may drop, given so many more bits than a double has.
fn negligible(lattice: &Lattice, more: u32) -> f64 {
    let m = lattice.groups.iter().map(|(subjects, _)| *subjects as f64).sum::<f64>();
    lattice.depth.map_or(0.0, |bits| libm::exp2(-f64::from((bits + more).min(900))) / m)
}

impl Runner<'_, Rational> {
    pub(super) fn over_lattice(&self, lattice: &Lattice) -> Result<Rational> {
        let (mut groups, mut divisor) = (Groups::<IBig>::new(), Vec::new());
        for (subjects, cells) in convert(&lattice.groups, |weight| self.value(weight, None))? {
            let weights = cells.iter().flat_map(|(_, weights)| weights);
            if !lattice.cut.is(0) || !weights.clone().all(Real::is_known) {
                return Ok(Rational::Unknown);
            }
            let unit = common_denominator(weights.filter_map(Rational::as_ratio));
            let whole = |x: &RBig| x.numerator() * (&unit / x.denominator());
            let cell = |(site, weights): &(Site, Vec<Rational>)| {
                (*site, weights.iter().filter_map(Rational::as_ratio).map(whole).collect())
            };
            groups.push((subjects, cells.iter().map(cell).collect()));
            divisor.push((unit, subjects as usize));
        }
        let law = self.convolver(lattice, 0.0).sum(&groups)?;
        let divisor: UBig = divisor.iter().map(|(unit, subjects)| unit.pow(*subjects)).product();
        let (total, _) = self.mean(lattice, &law, &|x| Rational::Value(x.clone().into()), 0.0)?;
        Ok(total.div(&Rational::Value(divisor.into())))
    }
}

/// The chances of the cells as doubles.
struct Doubles {
    groups: Groups<f64>,
    /// At least the sum of their relative errors over a sample, except with chance `exempt`.
    spread: f64,
    exempt: f64,
}

impl Doubles {
    /// Rare cells tend to have the largest errors, but few subjects fall into them: at least j of n
    /// fall into cells of chance q with a chance of at most (nq)ʲ, and at most e⁻ʲ if j ≥ e²nq.
    fn of(groups: &Groups<Ball>, negligible: f64) -> Result<Self> {
        // What is certain to be dropped is taken at its upper bound.
        let is_dropped = |x: &Ball| x.most() < negligible / f64::from(u32::MAX);
        let error = |x: &Ball| if x.is_known() { x.spread() } else { f64::INFINITY };
        let (mut spread, mut exempt, mut worst) = (0.0, 0.0, 0.0);
        for (subjects, cells) in groups {
            let mut kept: Vec<Ball> =
                cells.iter().map(|cell| cell.1[0]).filter(|x| !is_dropped(x)).collect();
            kept.sort_by(|x, y| error(y).total_cmp(&error(x)));
            let (n, log) = (*subjects as f64, libm::log(kept.len() as f64) - libm::log(negligible));
            let (mut expected, mut placed) = (0.0, 0.0);
            worst += n * kept.first().map_or(0.0, error);
            for chance in &kept {
                expected += n * chance.most();
                let most = if expected < 0.3 {
                    log / -libm::log(expected)
                } else {
                    log.max(8.0 * expected)
                };
                let most = most.ceil().clamp(placed, n);
                exempt += if most < n { negligible / kept.len() as f64 } else { 0.0 };
                spread += (most - std::mem::replace(&mut placed, most)) * error(chance);
            }
        }
        if !(1e-12..1e-3).contains(&worst) {
            (spread, exempt) = (worst, 0.0);
        }
        let groups = convert(groups, |x| Ok(if is_dropped(x) { x.most() } else { x.to_f64() }))?;
        Ok(Self { groups, spread, exempt })
    }
}

impl<T: Rounded> Runner<'_, T> {
    pub(super) fn over_lattice_rounded(&self, lattice: &Lattice) -> Result<T> {
        let groups = convert(&lattice.groups, |weight| self.value(weight, None))?;
        let negligible = negligible(lattice, T::precision() - Ball::precision());
        let convolver = self.convolver(lattice, negligible);
        let is_plain = T::precision() == Ball::precision() && lattice.products.len() == 1;
        let doubles = if is_plain { self.doubles(lattice, negligible)? } else { None };
        let ((mean, largest), lost) = if let Some(Doubles { groups, spread, exempt }) = doubles {
            let law = convolver.sum(&groups)?;
            // Relative errors that add up to less than 1e-3 compound to less than 1.001 times that.
            let error = 1.001 * (spread + law.roundings * f64::EPSILON / 2.0);
            let error = if error < 1e-3 { error } else { f64::INFINITY };
            // The product of two weights that were kept underflows only at a great depth.
            let underflow =
                if 0.0 < negligible && negligible < 1e-130 { libm::exp2(-980.0) } else { 0.0 };
            (self.mean(lattice, &law, &|&x| T::float(x), error)?, law.lost + exempt + underflow)
        } else {
            let law = convolver.sum(&groups)?;
            (self.mean(lattice, &law, &T::clone, 0.0)?, law.lost)
        };
        // Twice the dropped chance covers its own rounding.
        let lost = &lattice.cut + Expr::float(2.0 * lost);
        let error = match &lattice.error {
            _ if lost.is(0) => return Ok(mean),
            Some(error) => error.substitute(Var::Argument, &lost),
            None => {
                self.estimated_if(true);
                Expr::float(largest) * lost.unary(Op::Abs).sqrt()
            }
        };
        Ok(mean.widen(&self.value(&error, None)?.to_ball()))
    }

    /// The chances as doubles, if those are accurate enough. Many subjects need them right to the last bit.
    fn doubles(&self, lattice: &Lattice, negligible: f64) -> Result<Option<Doubles>> {
        let rounded = |groups: Groups<Ball>| Doubles::of(&groups, negligible);
        let mut best = rounded(convert(&lattice.groups, |x| Ok(self.value(x, None)?.to_ball()))?)?;
        if best.spread > 1.5e-11 {
            let memo = Memo::<BigBall>::default();
            let wide = Runner::new(self.rigour, self.work, self.memory, &memo, self.is_estimated);
            let chances = || convert(&lattice.groups, |x| Ok(wide.value(x, None)?.to_ball()));
            let again =
                self.work.within(self.work.left() / 8, || BigBall::with_precision(96, chances));
            best = again.and_then(rounded).unwrap_or(best);
        }
        // Where nothing is dropped, even the rarest sample must not underflow.
        let rarest = |(subjects, cells): &(u64, Vec<(Site, Vec<f64>)>)| {
            *subjects as f64 * libm::log2(cells.iter().map(|cell| cell.1[0]).fold(1.0, f64::min))
        };
        let is_in_range = negligible > 0.0 || best.groups.iter().map(rarest).sum::<f64>() > -1000.0;
        Ok((best.spread < 1e-9 && is_in_range).then_some(best))
    }
}

impl<T: Backend> Runner<'_, T> {
    fn convolver<'a>(&'a self, lattice: &'a Lattice, negligible: f64) -> Convolver<'a> {
        let growth =
            if negligible > 0.0 { 1.0 } else { 2.0 } + if lattice.rank > 1 { 0.5 } else { 0.0 };
        Convolver { work: self.work, products: &lattice.products, negligible, growth }
    }

    /// The sum of statistic × weight, where each weight has this relative error, and the largest
    /// magnitude of the statistic.
    fn mean<W: Chance>(
        &self,
        lattice: &Lattice,
        law: &Measure<W>,
        number: &dyn Fn(&W) -> T,
        error: f64,
    ) -> Result<(T, f64)> {
        let (mut total, mut largest) = (PairwiseSum::default(), 0.0_f64);
        let blur = T::float(1.0).binary(Op::Within, &T::float(error));
        for (column, statistic) in lattice.statistics.iter().enumerate().filter(|(_, x)| !x.is(0)) {
            let mut statistic = Statistic::new(self, statistic);
            for row in &law.rows {
                let (chances, weights) = (&row.columns[0], &row.columns[column]);
                let mut open = vec![(0, chances.len())];
                while let Some((from, to)) = open.pop() {
                    let site = row.site(from);
                    let value = match to - from {
                        1 if chances[from].is_nil() => continue,
                        1 => statistic.at(&site)?,
                        length if let Some(value) = statistic.along(&site, length)? => value,
                        _ => {
                            open.extend([(from.midpoint(to), to), (from, from.midpoint(to))]);
                            continue;
                        }
                    };
                    if !value.is_known() {
                        let is_possible = number(&chances[from]).sign().is_some();
                        return Ok((if is_possible { value } else { T::float(f64::NAN) }, 0.0));
                    } else if !value.is_zero() {
                        let weight = weights[from..to]
                            .iter()
                            .map(number)
                            .collect::<PairwiseSum<T>>()
                            .total();
                        let term = value.mul(&weight.mul(&blur));
                        self.work.spend((to - from + 4) as u64 * term.cost())?;
                        largest = largest.max(value.to_f64().abs());
                        total.push(term);
                    }
                }
            }
        }
        Ok((total.total(), largest))
    }
}

fn at_site(statistic: &Expr, site: &Site) -> Expr {
    statistic.rewrite(|e| match *e.head() {
        Head::Lookup(axis) => Some(site[axis].into()),
        _ => (!e.has(Var::Argument)).then(|| e.clone()),
    })
}

/// A function of a site's coordinates.
struct Statistic<'a, T> {
    runner: &'a Runner<'a, T>,
    expr: &'a Expr,
    body: Body<'a, T>,
    /// The inputs that are coordinates, each with its axis.
    axes: Vec<(usize, usize)>,
    /// The range of each input, if the statistic may be constant along runs of sites.
    ranges: Option<Vec<Interval>>,
}

impl<'a, T: Backend> Statistic<'a, T> {
    fn new(runner: &'a Runner<'a, T>, expr: &'a Expr) -> Self {
        let body = Body::new(runner, expr, Var::Argument.into()).strict();
        let axis = |&input: &usize| match *body.tape.inputs[input].head() {
            Head::Lookup(axis) => Some((input, axis)),
            _ => None,
        };
        let range = |e: &Expr| match runner.value(e, None).ok().and_then(|x| x.bounds()) {
            Some((lo, hi)) => Interval::ratio(&lo).hull(Interval::ratio(&hi)),
            None => Interval::UNKNOWN,
        };
        let has_steps = expr.contains(|e| e.is_op(Op::is_comparison));
        let ranges = has_steps.then(|| body.tape.inputs.iter().map(range).collect());
        Self { runner, expr, axes: body.varying.iter().filter_map(axis).collect(), body, ranges }
    }

    /// The value at `length` sites from `start`, if intervals show it to be the same at all.
    fn along(&mut self, start: &Site, length: usize) -> Result<Option<T>> {
        let Some(ranges) = self.ranges.as_mut().filter(|_| length >= 8) else { return Ok(None) };
        for &(input, axis) in &self.axes {
            let reach = if axis == LAST { length as i64 - 1 } else { 0 };
            ranges[input] = Interval::new(start[axis] as f64, (start[axis] + reach) as f64);
        }
        self.runner.work.spend(self.body.tape.steps.iter().map(|(op, _)| 2 * op.cost()).sum())?;
        let range = self.body.tape.run(ranges);
        Ok((range.lo == range.hi && !range.maybe_undefined).then(|| T::float(range.lo)))
    }

    /// The value at one site. What rounding leaves open is worked out again with its fractions
    /// exact, so that equal irrational numbers are seen to tie.
    fn at(&mut self, site: &Site) -> Result<T> {
        for &(input, axis) in &self.axes {
            self.body.set(input, T::float(site[axis] as f64));
        }
        let value = self.body.value(None)?;
        if value.sign().is_some() {
            return Ok(value);
        }
        self.runner.work.spend(100 * self.body.tape.steps.len() as u64)?;

        let is_known = |x: &Expr| self.runner.answer(x).is_ok_and(|x| x.is_known());
        self.runner.answer(&at_site(self.expr, site).rewrite(|e| match e.as_op() {
            Some((op, [x, y]))
                if (op == Op::Sub || op.is_comparison()) && x == y && is_known(x) =>
            {
                Some(Expr::from(0).binary(op, 0))
            }
            Some(_) => None,
            None => Some(e.clone()),
        }))
    }
}
