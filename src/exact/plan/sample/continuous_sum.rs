//! Functions of a few independent sums of continuous variables, by closure or by inversion.

use crate::exact::plan::Planner;

use super::sources::{Forms, Sourced, is_normal};
use crate::exact::Rigour;
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, linear, product};
use crate::lang::{Continuous, Expr, Integral, Inverted, Law, Range, Step, Summand, Var, Vars};
use crate::model::Variable;
use crate::number::{Interval, Op, Real};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The most independent variables that are integrated over.
pub const MOST_VARIABLES: usize = 3;
/// The most uniform variables whose sum is written as a piecewise polynomial.
const MOST_UNIFORMS: u64 = 30;

/// Independent copies of a function of one source.
struct Copies {
    copies: u64,
    source: Variable,
    value: Expr,
}

/// A variable, and the terms whose sum it is.
type NamedSum = (Var, Vec<Copies>);

/// A statistic in variables that each stand for a sum of terms.
pub struct Sums {
    f: Expr,
    sums: Vec<NamedSum>,
}

/// A variable whose law is known only by its transform.
#[derive(Clone)]
pub struct Unnamed {
    pub var: Var,
    pub law: Arc<Inverted>,
    pub mean: Expr,
    pub variance: Expr,
    /// Its support, cut where the density is known not to be smooth.
    pub ranges: Vec<Range>,
}

impl Planner<'_> {
    /// The statistic in a few independent sums. Terms belong to one sum if they enter the statistic's
    /// linear forms in the same proportions.
    pub(super) fn independent_sums(&self, sourced: &Sourced) -> Result<Option<Sums>> {
        let (x, design) = (&sourced.statistic, &self.model.design);
        let forms = Forms::of(x, 1, |_| 1);
        let (list, mut values) = (forms.replace(x, &[]).1, Vec::new());
        // For each source and monomial in it, its weight in each form.
        let mut weights = BTreeMap::<(usize, Expr), Vec<Expr>>::new();
        for (i, form) in list.iter().enumerate() {
            let mut poly = Poly::of(form, Vars::SAMPLE);
            values.push(poly.take_constant());
            for (sum, coefficient) in &poly.0 {
                let (monomial, weight) = sourced.parts(&sum[0].0);
                let monomial = product(&monomial);
                let Some(source) = sourced.source_of(&monomial) else { return Ok(None) };
                let row = weights.entry((source, monomial)).or_insert(vec![0.into(); list.len()]);
                row[i] = &row[i] + coefficient * weight;
            }
        }
        let (mut directions, mut cells) = (Vec::<Vec<Expr>>::new(), BTreeMap::new());
        for (place, stratum) in design.strata.iter().enumerate() {
            for ((source, monomial), row) in &weights {
                self.work.spend(300 * row.len() as u64)?;
                let row: Vec<Expr> = row.iter().map(|weight| design.at(weight, stratum)).collect();
                let Some(lead) = row.iter().find(|weight| !self.vanishes(weight)) else { continue };
                if self.sign(lead)?.is_none() {
                    return Ok(None);
                }
                let own: Vec<Expr> = row.iter().map(|weight| weight / lead).collect();
                let is_same = |known: &Vec<Expr>| {
                    known.iter().zip(&own).all(|(x, y)| self.vanishes(&(x - y)))
                };
                let group = directions.iter().position(is_same).unwrap_or(directions.len());
                directions.extend((group == directions.len()).then_some(own));
                let (first, value) =
                    cells.entry((place, *source)).or_insert((group, Expr::from(0)));
                if *first != group || group >= MOST_VARIABLES {
                    return Ok(None);
                }
                *value = &*value + lead * design.at(monomial, stratum);
            }
        }
        let mut sums: Vec<NamedSum> = Vec::new();
        for (direction, var) in directions.iter().zip(x.vars().fresh()) {
            values
                .iter_mut()
                .zip(direction)
                .for_each(|(value, share)| *value = &*value + share * var);
            sums.push((var, Vec::new()));
        }
        for ((place, source), (group, value)) in cells {
            let (stratum, source) = (&design.strata[place], &sourced.sources[source]);
            let source = Variable::plain(source.var, source.law.map(|e| design.at(e, stratum)));
            if source.law.is_continuous() {
                sums[group].1.push(Copies { copies: stratum.subjects, source, value });
            } else if !value.substitute(source.var, &0.into()).is(0) {
                return Ok(None);
            }
        }
        Ok(Some(Sums { f: forms.replace(x, &values).0, sums }))
    }

    fn vanishes(&self, constant: &Expr) -> bool {
        self.sign(constant).is_ok_and(|sign| sign.is_some_and(|sign| sign.is_eq()))
    }

    /// The sum as a multiple of a variable with a named law, and that law.
    fn closed_sum(&self, terms: &[Copies]) -> Option<(Expr, Law)> {
        use Continuous::{Gamma, Normal, Student, Uniform};
        let Some(first) = terms.first() else { return Some((0.into(), Law::Point(0.into()))) };
        let slope =
            |term: &Copies| Some(linear(&term.value, term.source.var).filter(|x| x.1.is(0))?.0);
        let (unit, mut shares) = (slope(first)?, Vec::new());
        let Law::Continuous(kind) = &first.source.law else { return None };
        for term in terms {
            let (slope, Law::Continuous(law)) = (slope(term)?, &term.source.law) else {
                return None;
            };
            let share = match (kind, law) {
                (Normal { .. }, Normal { .. }) => slope.square(),
                (Student { .. }, Student { df, .. }) if df.is(1) => slope.unary(Op::Abs),
                _ if !self.vanishes(&(slope - &unit)) => return None,
                (Gamma { .. }, Gamma { shape, .. }) => shape.clone(),
                (Uniform { .. }, Uniform { .. }) => 1.into(),
                _ => return None,
            };
            shares.push(share * term.copies as i64);
        }
        let total = Expr::add_all(shares);
        Some(match kind {
            Normal { .. } => (total.sqrt(), first.source.law.clone()),
            Student { .. } => (total, first.source.law.clone()),
            Gamma { .. } => (unit, Law::Continuous(Gamma { shape: total, scale: 1.into() })),
            _ => (unit, irwin_hall(total.as_integer().filter(|&n| n as u64 <= MOST_UNIFORMS)?)),
        })
    }

    /// The statistic in the named laws of its sums, and the sums that have none.
    fn closed_sums<'s>(&self, sums: &'s Sums) -> (Expr, Vec<Variable>, Vec<&'s NamedSum>) {
        let (mut f, mut named, mut open) = (sums.f.clone(), Vec::new(), Vec::new());
        for sum @ (var, terms) in &sums.sums {
            match self.closed_sum(terms) {
                Some((unit, law)) => {
                    f = f.substitute(*var, &(unit * *var));
                    named.push(Variable::plain(*var, law));
                }
                None => open.push(sum),
            }
        }
        (f, named, open)
    }

    pub(super) fn by_closure(&self, sums: &Sums) -> Result<Option<Expr>> {
        let (f, named, open) = self.closed_sums(sums);
        open.is_empty().then(|| self.over_independent(&f, named, None)).transpose()
    }

    pub(super) fn by_inversion(&self, sums: &Sums) -> Result<Expr> {
        self.require_estimates()?;
        let (f, named, open) = self.closed_sums(sums);
        let [(var, terms)] = open[..] else {
            return Err(Error::out_of_reach("it depends on two continuous sums with no named law"));
        };
        let (mut summands, mut means, mut variances) = (Vec::new(), Vec::new(), Vec::new());
        let mut support = Interval::ZERO;
        for Copies { copies, source, value } in terms {
            let ends = source.law.support();
            let end = |end: Option<Expr>| end.map_or(Interval::ALL, |x| x.constant());
            let own = Interval::new(end(ends.lo).lo, end(ends.hi).hi);
            let range = |e: &Expr| self.range_in(e, &self.model.support.with(source.var, own));
            if may_be_flat(value, source.var, &range) {
                return Err(Error::out_of_reach(
                    "the terms of its sum may have atoms beside a density",
                ));
            }
            let mut pieces = Vec::new();
            for piece in self.pieces(source.var, &source.law)? {
                let Law::Continuous(law) = piece.base else { continue };
                let z = Expr::from(source.var);
                let drawn = piece.map.map_or(z.clone(), |map| map.at(&z)) + piece.shift;
                let (range, integrand) =
                    (piece.within.intersect(&law.support()), value.substitute(source.var, &drawn));
                pieces.push((piece.weight, Integral { var: source.var, law, range, integrand }));
            }
            summands.push(Summand { copies: *copies, pieces });
            let mean = |f: &Expr| self.over_law(f, source.var, &source.law);
            let centre = self.centre(&mean(value)?);
            let variance = mean(&(value - &centre).pow(2))? - (mean(value)? - &centre).pow(2);
            variances.push(variance * *copies as i64);
            means.push(centre * *copies as i64);
            support = support + range(value) * Interval::point(*copies as f64);
        }
        let variance = self.centre(&Expr::add_all(variances));
        if variance.is(0) {
            return Err(Error::out_of_reach(
                "the terms of its sum have no named law, and no variance",
            ));
        }
        let end = |x: f64| x.is_finite().then(|| Expr::float(x));
        let ranges = vec![Range { lo: end(support.lo), hi: end(support.hi) }];
        let (law, mean) = (Arc::new(Inverted::Sum(summands)), Expr::add_all(means));
        self.over_independent(&f, named, Some(Unnamed { var: *var, law, mean, variance, ranges }))
    }

    /// Refuses to go on unless the route allows an estimated error.
    pub(super) fn require_estimates(&self) -> Result<()> {
        (self.rigour == Rigour::Bound).then_some(()).ok_or_else(|| {
            Error::out_of_reach(
                "the law of its statistic is found numerically, with an estimated error",
            )
        })
    }

    /// E[f] over independent variables.
    pub(super) fn over_independent(
        &self,
        f: &Expr,
        mut named: Vec<Variable>,
        unnamed: Option<Unnamed>,
    ) -> Result<Expr> {
        // A variable's mean of 0 would hide that its coefficient has none.
        let may_cancel = self.range(f).lo < 0.0;
        for (place, own) in named.iter().enumerate().filter(|_| may_cancel) {
            let others = [&named[..place], &named[place + 1..]].concat();
            let poly = Some(Poly::of(f, own.var)).filter(Poly::is_plain);
            for (monomial, c) in poly.into_iter().flat_map(|poly| poly.0) {
                if !monomial.is_empty() && c.has(Vars::SPARE) {
                    let size =
                        self.over_independent(&c.unary(Op::Abs), others.clone(), unnamed.clone());
                    if !self.oracle.rounded(&size?)?.is_known() {
                        return Err(Error::out_of_reach("it may have no absolute mean"));
                    }
                }
            }
        }
        // The last is integrated innermost, where a normal law has the most closed forms.
        named.sort_by_key(is_normal);
        let f = self.over_named(f, named)?;
        let Some(Unnamed { var, law, mean, variance, ranges }) = unnamed else { return Ok(f) };
        // A law of about the same place and width shows the integrator where to look.
        let guide = Continuous::Logistic { location: mean, scale: variance.sqrt() };
        let density = Expr::from(Step::Inversion { law, at: var.into(), is_density: true });
        let f = f * (density * variance.sqrt() / guide.kernel(&var.into())).opaque();
        let parts = ranges.iter().map(|range| self.over_density(&f, var, &guide, range));
        Expr::try_add_all(parts)
    }

    /// Two gamma variables on whose ratio alone `f` depends become one: X / (X + Y) has a beta law.
    fn over_named(&self, f: &Expr, named: Vec<Variable>) -> Result<Expr> {
        if let [x, y] = &named[..]
            && let Law::Continuous(Continuous::Gamma { shape: p, .. }) = &x.law
            && let Law::Continuous(Continuous::Gamma { shape: q, .. }) = &y.law
            && homogeneity(f, x.var | y.var) == Some(0.0)
        {
            let share = fresh(f.vars() | x.var | y.var)?;
            let f = f.substitute(x.var, &share.into()).substitute(y.var, &(1 - Expr::from(share)));
            let law = Law::Continuous(Continuous::Beta { p: p.clone(), q: q.clone() });
            return self.eliminate(&f, &[Variable::plain(share, law)]);
        }
        self.eliminate(f, &named)
    }
}

/// Whether `term` may be constant on only a part of the range of `var`. That takes a function with a
/// flat part, or a kink on one side of which two parts cancel, as in y + |y|.
fn may_be_flat(term: &Expr, var: Var, range: &dyn Fn(&Expr) -> Interval) -> bool {
    let is_kink = |e: &Expr| match e.as_op().filter(|_| e.has(var)) {
        Some((Op::Abs, [x])) => range(x).lo < 0.0 && range(x).hi > 0.0,
        Some((Op::Pow, [_, k])) if k.as_integer().is_some() => false,
        Some((Op::Sqrt | Op::Pow, [x, ..])) => range(x).lo <= 0.0 && linear(x, var).is_none(),
        _ => false,
    };
    term.contains(|e| match e.as_op().filter(|_| e.has(var)) {
        None => false,
        Some((Op::Min | Op::Max | Op::Floor | Op::Less | Op::LessEq | Op::Equal, _)) => true,
        Some((Op::Pgamma | Op::PgammaUpper, [x, _])) if range(x).lo < 0.0 => true,
        Some((Op::Pbeta, [x, ..])) if range(x).lo < 0.0 || range(x).hi > 1.0 => true,
        Some((_, args)) => args.iter().filter(|x| x.has(var)).count() > 1 && e.contains(is_kink),
    })
}

/// The k for which, by its form, scaling `vars` by any t > 0 scales `e` by tᵏ.
fn homogeneity(e: &Expr, vars: Vars) -> Option<f64> {
    let mut orders = foldhash::HashMap::<Expr, f64>::default();
    for e in e.parts(|e| e.has(vars)) {
        let shared = |args: &[Expr]| {
            let mut all = args.iter().filter(|arg| !arg.is(0)).map(|arg| orders[arg]);
            all.next().filter(|first| all.all(|order| order == *first))
        };
        let order = match e.as_op() {
            _ if !e.has(vars) => 0.0,
            None => e.args().is_empty().then_some(1.0)?,
            Some((Op::Mul, [x, y])) => orders[x] + orders[y],
            Some((Op::Div, [x, y])) => orders[x] - orders[y],
            Some((Op::Sqrt, [x])) => orders[x] / 2.0,
            Some((Op::Pow, [x, y])) if y.as_number().is_some() => orders[x] * y.constant::<f64>(),
            Some((Op::If, [_, args @ ..]))
            | Some((Op::Neg | Op::Abs | Op::Add | Op::Sub | Op::Min | Op::Max, args)) => {
                shared(args)?
            }
            Some((op, args)) => {
                shared(args).filter(|&order| op.is_comparison() || order == 0.0)? * 0.0
            }
        };
        orders.insert(e, order);
    }
    Some(orders[e])
}

/// The law of the sum of `n` standard uniform variables. Its density at k + s, for s in (0, 1), is
/// Σ (−1)ʲ C(n, j) (s + k − j)ⁿ⁻¹ / (n − 1)! over j ≤ k, and is symmetric about n / 2.
fn irwin_hall(n: i64) -> Law {
    let choose = |n: i64, k: i64| Expr::from(n).binary(Op::Choose, k);
    let piece = |place: i64| {
        let (k, s) = (place.min(n - 1 - place), Expr::from(Var::Argument));
        let s = if k < place { 1 - s } else { s };
        let signed: Vec<Expr> = (0..=k).map(|j| choose(n, j) * (1 - j % 2 * 2)).collect();
        let (mut kernel, mut mass) = (Expr::from(0), Expr::from(0));
        for i in (0..n).rev() {
            let term = |j: i64| &signed[j as usize] * Expr::from(k - j).pow(n - 1 - i);
            let coefficient = choose(n - 1, i) * Expr::add_all((0..=k).map(term));
            (kernel, mass) = (kernel * &s + &coefficient, mass + coefficient / (i + 1));
        }
        let law = Continuous::Typed { kernel, range: Range::between(0.into(), 1.into()) };
        (mass / Expr::from(n - 1).unary(Op::Factorial), Law::Continuous(law).shifted(place.into()))
    };
    Law::Mix((0..n).map(piece).collect())
}
