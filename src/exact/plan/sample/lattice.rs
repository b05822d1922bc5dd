//! Functions of a few sums whose terms lie on a lattice.
//!
//! A sum is *carried* if the statistic is a polynomial in it. It then needs no lattice, since its
//! moments pass through the convolution of the others.

use super::is_nested;
use super::partition::raised;
use crate::analysis::Assurance;
use crate::exact::Rigour;
use crate::exact::plan::Planner;
use crate::exact::plan::defined::write_out;
use crate::exact::plan::subject::cells::{SubjectClass, SubjectClasses};
use crate::exact::poly::{MOST_DEGREE, Poly, power_of, product};
use crate::lang::{Enumeration, Expr, Head, Lattice, Powers, Site, Step, Var, Vars, parts_of};

use crate::number::{Op, Real, Rounded};
use crate::{Error, Result};
use dashu_base::Abs;
use dashu_ratio::RBig;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MOST_RANK: usize = size_of::<Site>() / size_of::<i64>();
const MOST_MOMENTS: usize = 100;
/// So many samples are listed instead, if the lattice is far larger.
const MOST_LISTED: f64 = 1e5;
/// The bits of relative accuracy that what is left out must spare.
const AIM: f64 = 44.0;
/// At first, and at most, a chance of 2 to minus this is left out. Doubles can follow no less.
const FIRST_DEPTH: f64 = 84.0;
const MOST_DEPTH: f64 = 900.0;
/// The depth of a trial. Its lattice lies within every deeper one, and costs a small part as much.
const SHALLOW: u32 = 8;

/// A statistic as a polynomial in the carried sums, whose coefficients depend on the others.
struct CarriedPolynomial {
    statistic: Expr,
    /// The terms of the other sums.
    terms: Vec<Expr>,
    /// The terms of the carried sums, and the coefficient of each product of their powers.
    carried: Vec<Expr>,
    coefficients: BTreeMap<Powers, Expr>,
}

fn sums_in(roots: &[Expr]) -> Vec<Expr> {
    let parts = Expr::postorder(roots, |e| e.has(Vars::SAMPLE) && e.as_op().is_some());
    parts.into_iter().filter(|e| e.has(Vars::SAMPLE) && e.as_op().is_none()).collect()
}

fn sums_of(x: &Expr) -> Vec<Expr> {
    sums_in(std::slice::from_ref(x))
}

/// `x` with some of its sums replaced.
fn replace(x: &Expr, sums: &[Expr], by: &[Expr]) -> Expr {
    x.rewrite(|e| match sums.iter().position(|sum| sum == e) {
        Some(index) => Some(by[index].clone()),
        None => (!e.has(Vars::SAMPLE) || e.as_op().is_none()).then(|| e.clone()),
    })
}

/// The sums in which `x` is no polynomial.
fn tangled(x: &Expr) -> Vec<Expr> {
    let parts = x.parts(|e| e.has(Vars::SAMPLE) && e.as_op().is_some());
    let inner = parts.iter().flat_map(|e| match e.as_op() {
        None | Some((Op::Neg | Op::Add | Op::Sub | Op::Mul, _)) => &[],
        Some((Op::Pow, [_, k]))
            if k.as_integer().is_some_and(|k| (1..=MOST_DEGREE).contains(&k)) =>
        {
            &[]
        }
        Some((Op::Div, args)) => &args[1..],
        Some((Op::If, args)) => &args[..1],
        Some((_, args)) => args,
    });
    sums_in(&inner.cloned().collect::<Vec<_>>())
}

impl CarriedPolynomial {
    fn of(x: &Expr) -> Option<Self> {
        let (tangled, mut carried) = (tangled(x), sums_of(x));
        carried.retain(|sum| !tangled.contains(sum));
        let spares: Vec<Var> = x.vars().fresh().take(carried.len()).collect();
        (spares.len() == carried.len() && !tangled.is_empty()).then_some(())?;
        let marked =
            replace(x, &carried, &spares.iter().map(|&var| var.into()).collect::<Vec<_>>());
        let poly = Poly::of(&marked, spares.iter().copied().collect::<Vars>());
        let mut coefficients = BTreeMap::from([(vec![0; spares.len()], 0.into())]);
        for (monomial, coefficient) in &poly.0 {
            let powers: Powers = spares.iter().map(|&var| power_of(monomial, var)).collect();
            (poly.is_plain() && powers.iter().sum::<i64>() <= MOST_DEGREE).then_some(())?;
            for (_, part) in parts_of(&powers) {
                coefficients.entry(part).or_insert_with(|| 0.into());
            }
            coefficients.insert(powers, coefficient.clone());
            (coefficients.len() <= MOST_MOMENTS).then_some(())?;
        }
        let [terms, carried] =
            [tangled, carried].map(|sums| sums.iter().map(|sum| sum.args()[0].clone()).collect());
        Some(Self { statistic: x.clone(), terms, carried, coefficients })
    }
}

/// A basis in echelon form of the lattice that some vectors generate, each with the place of its
/// first entry that is not 0.
#[derive(Default)]
struct Basis(BTreeMap<usize, Vec<RBig>>);

fn subtract(vector: &mut [RBig], times: &RBig, other: &[RBig]) {
    vector.iter_mut().zip(other).for_each(|(x, y)| *x -= times * y);
}

impl Basis {
    /// Takes in a vector, by Euclid's algorithm on each entry in turn.
    fn add(&mut self, mut vector: Vec<RBig>) {
        while let Some(lead) = vector.iter().position(|x| !x.is_zero()) {
            let Some(known) = self.0.get_mut(&lead) else {
                self.0.insert(lead, vector);
                return;
            };
            let times = RBig::from((&vector[lead] / &known[lead]).round());
            subtract(&mut vector, &times, known);
            if !vector[lead].is_zero() {
                std::mem::swap(known, &mut vector);
            }
        }
    }

    /// The coordinates of a vector of the lattice, if doubles can hold the sum of `m` such.
    fn site(&self, mut vector: Vec<RBig>, m: u64) -> Option<Site> {
        let mut site = Site::default();
        for ((&lead, known), x) in self.0.iter().zip(&mut site[MOST_RANK - self.0.len()..]) {
            let times = &vector[lead] / &known[lead];
            subtract(&mut vector, &times, known);
            *x = i64::try_from(times.numerator())
                .ok()
                .filter(|x| x.unsigned_abs() < (1 << 52) / m)?;
        }
        Some(site)
    }
}

impl Planner<'_> {
    /// E[x], if x is a function of sums of discrete terms and a polynomial in any others.
    pub(super) fn on_lattice(&self, x: &Expr) -> Result<Option<Expr>> {
        let Some(flat) = self.in_plain_sums(x) else { return Ok(None) };
        let [merged, flat] = [self.merged(&flat), flat].map(|x| self.split_irrational(&x));
        if sums_of(&merged).len() < sums_of(&flat).len()
            && let Ok(Some(plan)) = self.deep_enough(&merged, x)
        {
            return Ok(Some(plan));
        }
        self.deep_enough(&flat, x)
    }

    /// `x` in sums that hold no statistic, if that leaves it defined wherever it was.
    fn in_plain_sums(&self, x: &Expr) -> Option<Expr> {
        let is_guard = |e: &Expr| {
            *e.head() == Head::Op(Op::If) && e.args()[0].has(Vars::SUBJECT) && e.has(Vars::SAMPLE)
        };
        let flat = write_out(&self.unnested(x), &|term| self.determined(term).sum());
        // Ties are decided in fractions, so each bracket that is one is written as such.
        let flat = flat.rewrite(|e| match e.as_step() {
            Some(_) if !e.has(Vars::RANDOM | Vars::SPARE) => Some(self.oracle.simplest(e)),
            Some(_) => Some(e.clone()),
            None => None,
        });
        let is_plain = |e: &Expr| *e.head() == Head::Sum && !is_nested(e) && !e.has(Vars::SUBJECT);
        let loses_guard = x.contains(is_guard) && self.range(&flat).maybe_undefined;
        (sums_of(&flat).iter().all(is_plain) && !x.has(Vars::SPARE) && !loses_guard).then_some(flat)
    }

    /// `x` with each linear combination of sums as one sum.
    fn merged(&self, x: &Expr) -> Expr {
        let as_one = |e: &Expr| Some(self.term_of(e).filter(|_| sums_of(e).len() > 1)?.sum());
        x.rewrite(|e| match e.as_op() {
            Some((Op::Add | Op::Sub, _)) if e.has(Vars::SAMPLE) => as_one(e),
            Some((op, [x, y])) if op.is_comparison() => {
                let gap = match (x.as_op(), y.as_op()) {
                    (Some((Op::Div, [x, by])), _) if self.range(by).lo > 0.0 => x - y * by,
                    (_, Some((Op::Div, [y, by]))) if self.range(by).lo > 0.0 => x * by - y,
                    _ => x - y,
                };
                Some(as_one(&gap)?.binary(op, 0))
            }
            Some(_) if e.has(Vars::SAMPLE) => None,
            _ => Some(e.clone()),
        })
    }

    /// `x` with the constants that are no fractions outside its sums, and sums of the design worked out.
    fn split_irrational(&self, x: &Expr) -> Expr {
        let is_random = |e: &Expr| e.has(Vars::SUBJECT.without(self.columns()));
        let sum =
            |term: Expr| if is_random(&term) { term.sum() } else { self.model.design.sum(&term) };
        write_out(x, &|term| {
            let (mut fractions, mut parts) = (Poly::of(term, Vars::SUBJECT), Vec::new());
            for (monomial, factor) in
                fractions.0.extract_if(.., |_, factor| factor.as_number().is_none())
            {
                parts.push(factor * sum(product(&monomial)));
            }
            if parts.is_empty() {
                sum(term.clone())
            } else {
                Expr::add_all(parts) + sum(fractions.to_expr())
            }
        })
    }

    /// The plan that leaves out no chance on which the leading digits of the result depend.
    fn deep_enough(&self, x: &Expr, typed: &Expr) -> Result<Option<Expr>> {
        let Some(form) = CarriedPolynomial::of(x) else { return Ok(None) };
        let plan = |depth, error: &Option<Expr>| {
            let step =
                |lattice| Step::Lattice(Arc::new(Lattice { error: error.clone(), ..lattice }));
            Ok(self.lattice(&form, depth)?.map(step).map(Expr::from))
        };
        if self.rigour == Rigour::Fraction {
            return plan(None, &None);
        }
        let attempt = |depth, error: &Option<Expr>| {
            plan(depth, error)?.map(|plan| Ok((self.oracle.rounded(&plan)?, plan))).transpose()
        };
        // Without a bound, or with doubt about the outcomes left out, only all outcomes give a proof.
        let is_defined =
            !self.range(typed).maybe_undefined || self.definedness(typed) == Ok(Assurance::Shown);
        let error = if is_defined { self.rare_share(x, &sums_of(x)) } else { None };
        if error.is_none() {
            let may_estimate =
                self.rigour == Rigour::Bound && self.moment(typed, 2) == Ok(Assurance::Shown);
            let steps = if may_estimate { self.work.left() / 20 } else { u64::MAX };
            let whole = self.work.within(steps, || attempt(None, &None));
            if !may_estimate || !matches!(whole, Err(Error::OutOfReach(_))) {
                return Ok(whole?.map(|(_, plan)| plan));
            }
        }
        // Endless terms may make a great many cells before their lattice is seen to be too large.
        let is_plain = matches!(&form.terms[..], [term] if self.model.support.is_whole(term));
        if !is_plain
            && form.terms.iter().any(|term| !self.range(term).is_bounded())
            && self.work.within(self.work.left() / 8, || attempt(Some(SHALLOW), &None))?.is_none()
        {
            return Ok(None);
        }
        // The bits of the error for each bit of depth.
        let rate = if error.is_some() && self.range(x).is_bounded() { 1.0 } else { 0.5 };
        let mut depth = FIRST_DEPTH / rate;
        let Some(mut best) = attempt(Some(depth as u32), &error)? else { return Ok(None) };
        while best.0.is_known() && depth < f64::INFINITY {
            let (aim, radius) = (best.0.lower().log2_upper() - AIM, best.0.radius().log2_upper());
            let chance = Expr::float(libm::exp2(4.0 - depth));
            let share = error.as_ref().map(|error| error.substitute(Var::Argument, &chance));
            let left_out =
                share.map_or(Ok(best.0.radius()), |x| self.oracle.rounded(&x))?.log2_upper();
            if radius.min(left_out) <= aim || left_out < radius - 2.0 {
                break;
            }
            let needed = (depth + (left_out - aim + 8.0) / rate).min(3.0 * depth);
            depth = if depth < MOST_DEPTH { needed.min(MOST_DEPTH) } else { f64::INFINITY };
            let deeper = || attempt(depth.is_finite().then_some(depth as u32), &error);
            match self
                .work
                .within(self.work.left() / if depth.is_finite() { 2 } else { 20 }, deeper)
            {
                Ok(Some(next)) if next.0.radius().log2_upper() < radius - 1.0 => best = next,
                Ok(_) | Err(Error::OutOfReach(_)) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Some(best.1))
    }

    /// The lattice, unless the terms are no fractions or the samples are fewer than its sites.
    fn lattice(&self, form: &CarriedPolynomial, depth: Option<u32>) -> Result<Option<Lattice>> {
        let CarriedPolynomial { statistic, terms, carried, coefficients } = form;
        let factorial = |powers: &Powers| {
            Expr::product(powers.iter().map(|&k| Expr::from(k).unary(Op::Factorial)))
        };
        let blocks: Vec<&Powers> = coefficients.keys().collect();
        let factors: Vec<Expr> =
            blocks.iter().map(|block| raised(carried, block) / factorial(block)).collect();
        let SubjectClasses { strata, cut } =
            self.cells(terms, &factors, statistic, depth, &|_, _| false)?;
        if strata.iter().flatten().flat_map(|cell| &cell.values).any(|x| x.as_number().is_none()) {
            return Ok(None);
        }
        // The sum with the most values comes last, since the convolution runs along that.
        let value =
            |cell: &SubjectClass, j: usize| cell.values[j].as_number().cloned().unwrap_or_default();
        let mut order: Vec<usize> = (0..terms.len()).collect();
        order.sort_by_cached_key(|&j| {
            let values: BTreeSet<RBig> =
                strata.iter().flatten().map(|cell| value(cell, j).abs()).collect();
            (values.len(), values.last().cloned())
        });
        let vector = |cell: &SubjectClass, first: &SubjectClass| {
            order.iter().map(|&j| value(cell, j) - value(first, j)).collect()
        };
        let mut basis = Basis::default();
        for cells in &strata {
            cells.iter().for_each(|cell| basis.add(vector(cell, &cells[0])));
        }
        let rank = basis.0.len();
        if rank > MOST_RANK {
            return Err(Error::out_of_reach(format!(
                "it is a function of {rank} linearly independent sums, and the joint law of more than {MOST_RANK} is too large"
            )));
        }
        let (mut groups, mut span) = (Vec::new(), 1.0);
        let mut origin = vec![RBig::ZERO; terms.len()];
        for (stratum, cells) in self.model.design.strata.iter().zip(&strata) {
            let site = |cell: &SubjectClass| {
                Some((basis.site(vector(cell, &cells[0]), self.model.m)?, cell.weights.clone()))
            };
            let Some(sites) = cells
                .iter()
                .map(site)
                .collect::<Option<Vec<_>>>()
                .filter(|sites| !sites.is_empty())
            else {
                return Ok(None);
            };
            let reach = sites.iter().map(|(site, _)| site[MOST_RANK - 1].abs()).max();
            span += stratum.subjects as f64 * reach.unwrap_or(0) as f64;
            origin
                .iter_mut()
                .zip(&order)
                .for_each(|(x, &j)| *x += value(&cells[0], j) * RBig::from(stratum.subjects));
            groups.push((stratum.subjects, sites));
        }
        let samples = self.samples(&strata);
        if cut.is(0) && samples < MOST_LISTED && 100.0 * samples < span {
            return Ok(None);
        }
        let axes = || basis.0.values().zip(MOST_RANK - rank..);
        let in_sites = |(place, origin): (usize, RBig)| {
            Expr::add_all(
                axes().map(|(vector, axis)| Enumeration::count(axis) * vector[place].clone()),
            ) + origin
        };
        let sums: Vec<Expr> = order.iter().map(|&j| terms[j].sum()).collect();
        let values: Vec<Expr> = origin.into_iter().enumerate().map(in_sites).collect();
        let statistics =
            coefficients.iter().map(|(block, x)| replace(x, &sums, &values) * factorial(block));
        let mut products = Vec::new();
        for (k, whole) in blocks.iter().enumerate() {
            for (_, part) in parts_of(whole) {
                let rest: Powers = whole.iter().zip(&part).map(|(n, k)| n - k).collect();
                let [i, j] =
                    [part, rest].map(|block| blocks.partition_point(|known| **known < block));
                products.push([i, j, k]);
            }
        }
        Ok(Some(Lattice {
            rank,
            groups,
            products,
            statistics: statistics.collect(),
            cut,
            depth,
            error: None,
        }))
    }
}
