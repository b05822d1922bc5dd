//! The cells of one subject: the values that some discrete features take, with their chances.

use super::eliminate::vars_of;
use crate::exact::Rigour;
use crate::exact::plan::Planner;
use crate::exact::poly::is_defined_everywhere;
use crate::lang::{Expr, FiniteSum, Function, Head, Step, Var, Vars};
use crate::model::{Stratum, Support};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use foldhash::HashMap;
use std::collections::BTreeMap;

/// A value for each of some variables.
pub type Assignment = Vec<(Var, Expr)>;

const MOST_POINTS: usize = 50_000;
const MOST_INDICATORS: usize = 8;
/// A key with no more values than this is planned for each, and one with more for all at once.
const FEW: f64 = 4.0;
/// A key with more values than this is cut short, if that is allowed.
const MANY: f64 = 200.0;

/// The subjects of one stratum on whom the features agree.
pub struct SubjectClass {
    pub values: Vec<Expr>,
    /// E[factor; cell] for each factor that was asked for.
    pub weights: Vec<Expr>,
}

pub struct SubjectClasses {
    pub strata: Vec<Vec<SubjectClass>>,
    /// At least the chance that some subject of the sample is in none of them.
    pub cut: Expr,
}

/// A variable, or a step function of other variables. The keys together determine the features.
struct Classifier {
    expr: Expr,
    range: Interval,
    /// Whether the top of the range stands for all above it too.
    is_capped: bool,
}

fn unlistable() -> Error {
    Error::out_of_reach(
        "no formula is known for the moments of this statistic, and its terms take too many values to list",
    )
}

pub fn too_many_samples() -> Error {
    Error::out_of_reach(
        "no formula is known for the moments of this statistic, and there are too many samples to list",
    )
}

/// `function` at whole numbers, as sums of one term. That spares writing it out anew.
fn apply(function: &Function, values: &[Expr]) -> Expr {
    let bind = |term, (&var, x): (&Var, &Expr)| {
        Step::Sum(FiniteSum { var, lo: x.clone(), hi: x.clone(), term }).into()
    };
    function.vars.iter().zip(values).fold(function.body.clone(), bind)
}

/// A spare variable that stands for a whole number of `least` or more, in a form that shows as much.
fn as_count(spare: Var, least: f64) -> Expr {
    let whole = Expr::from(spare).unary(Op::Floor);
    if least.is_finite() { whole.binary(Op::Max, Expr::float(least)) } else { whole }
}

/// The indicator that a key has this value.
fn has_value(key: &Expr, value: &Expr) -> Expr {
    match key.as_op() {
        Some((Op::Floor, [x])) => value.at_most(x).if_else(x.less(value + 1), 0),
        _ if key.is_indicator() && value.is(1) => key.clone(),
        _ if key.is_indicator() => key.if_else(0, 1),
        _ => key.equals(value),
    }
}

impl Planner<'_> {
    /// E[f(k)] for each count k, from one plan.
    pub fn at_counts(&self, f: &dyn Fn(&Expr) -> Expr) -> Result<impl Fn(i64) -> Expr + use<>> {
        let spare = Var::Spare(0);
        let plan = Function::new(&self.mean(&self.lower(&f(&as_count(spare, 0.0)))?)?, &[spare])?;
        Ok(move |k: i64| apply(&plan, &[k.into()]))
    }

    /// The cells of each stratum that are not shown to be empty. The first of `factors` is 1. Values
    /// that `statistic` does not tell apart may be taken as one, and a chance of 2^−depth left out.
    pub fn cells(
        &self,
        features: &[Expr],
        factors: &[Expr],
        statistic: &Expr,
        depth: Option<u32>,
        is_too_many: &dyn Fn(&Stratum, usize) -> bool,
    ) -> Result<SubjectClasses> {
        let (mut keys, mut support) = (Vec::new(), self.subject.support.clone());
        for factor in factors.iter().filter(|factor| !self.range(factor).is_bounded()) {
            self.of_part(self.mean(factor))?;
        }
        let (exprs, mut cells) =
            (self.keys(features)?, SubjectClasses { strata: Vec::new(), cut: 0.into() });
        for expr in &exprs {
            let mut key =
                Classifier { expr: expr.clone(), range: support.range(expr), is_capped: false };
            let var = if let Head::Var(var) = *expr.head() { Some(var) } else { None };
            let is_whole = self.model.support.is_whole(expr);
            let is_atomic = var.is_some_and(|var| self.model.variable(var).law.is_atomic());
            if is_whole && !is_atomic && key.range.hi - key.range.lo > MANY {
                let is_settled = |from: f64| {
                    let beyond = |var| support.with(var, Interval::new(from, f64::INFINITY));
                    exprs.len() == 1
                        && var.is_some_and(|var| self.is_settled(statistic, &beyond(var)))
                };
                cells.cut = &cells.cut + self.shorten(&mut key, depth, &is_settled)?;
                let limits = var.map_or(support.clone(), |var| support.with(var, key.range));
                let (variables, design) = (&self.model.variables, &self.model.design);
                support = Support::within(variables, design, |var| limits.of_variable(var));
            }
            keys.push(key);
        }
        for stratum in &self.model.design.strata {
            let points = self.points_of(&keys, stratum, &support).ok_or_else(unlistable)?;
            // In fractions no chance is dropped, so two subjects alone make a product for each pair of cells.
            if self.rigour == Rigour::Fraction && stratum.subjects > 1 && features == exprs {
                self.work.require(points.len().pow(2) as u64)?;
            }
            self.work.spend((points.len() * (300 + 300 * factors.len())) as u64)?;
            let is_full = |cells: usize| is_too_many(stratum, cells);
            cells.strata.push(self.cells_at(&points, &keys, features, factors, stratum, &is_full)?);
        }
        Ok(cells)
    }

    /// Whether the statistic has one value in all samples in which some subject has this support.
    fn is_settled(&self, statistic: &Expr, support: &Support) -> bool {
        let others = Interval::point((self.model.m - 1) as f64);
        let range = statistic.evaluate(|e| match (e.head(), e.args()) {
            (Head::Sum, [term]) => self.range_in(term, support) + others * self.range(term),
            _ => self.range(e),
        });
        range.lo == range.hi && !range.maybe_undefined
    }

    /// The variables that the features need, in order, and then their steps in other variables.
    fn keys(&self, features: &[Expr]) -> Result<Vec<Expr>> {
        let (chain, support) = (&self.subject.chain, &self.subject.support);
        let is_step = |e: &Expr| {
            let is_safe = || {
                features.contains(e)
                    || is_defined_everywhere(e)
                    || !self.full_range(e).maybe_undefined
            };
            (e.is_indicator() || matches!(e.head(), Head::Op(Op::Floor) | Head::Total)) && is_safe()
        };
        let leaves = |listed: Vars| {
            let is_free = move |e: &Expr| e.has(vars_of(chain).without(listed));
            let is_open = |e: &Expr| is_free(e) && e.as_op().is_some() && !is_step(e);
            let parts = Expr::postorder(features, is_open);
            parts.into_iter().filter(|e| is_free(e) && !is_open(e)).collect::<Vec<_>>()
        };
        let (plain, used) = (leaves(Vars::NONE), features.iter().map(Expr::vars).collect::<Vars>());
        let is_listed = |var: &Var| {
            let is_few = || self.points(&[*var], None, support, 12).is_some();
            plain.iter().any(|e| e.has(*var) && !is_step(e) && !e.has(Vars::OBSERVATION))
                || used.meets(*var) && is_few()
        };
        let vars: Vec<Var> = chain.iter().map(|own| own.var).filter(is_listed).collect();
        let steps = leaves(vars.iter().copied().collect());
        let is_discrete = |e: &Expr| support.is_whole(e) && is_step(e);
        let is_discrete =
            steps.iter().all(is_discrete) && vars.iter().all(|&var| support.discrete.meets(var));
        let keys = vars.into_iter().map(Expr::from).chain(steps.iter().cloned());
        (is_discrete && steps.len() <= MOST_INDICATORS)
            .then(|| keys.collect())
            .ok_or_else(unlistable)
    }

    /// Narrows the key's range to where its values matter, and bounds the chance that some subject
    /// is beyond that.
    fn shorten(
        &self,
        key: &mut Classifier,
        depth: Option<u32>,
        is_settled: &dyn Fn(f64) -> bool,
    ) -> Result<Expr> {
        let Classifier { expr, range, is_capped } = key;
        let distances = || {
            let next = |distance: &f64| Some((distance * 1.125 + 1.0).floor());
            std::iter::successors(Some(1.0), next).take_while(|&far| far < MOST_POINTS as f64)
        };
        let cap =
            distances().map(|far| range.lo + far).find(|&top| top < range.hi && is_settled(top));
        let uncut = *range;
        let mut window = || {
            let negligible = libm::exp2(-f64::from(depth?)) / self.model.m as f64;
            let mean = |f: &Expr| self.mean(f).ok();
            let centre = self.oracle.interval(&mean(expr)?).mid().floor();
            let spare = expr.vars().fresh().next().filter(|_| centre.abs() < 1e15)?;
            let mass =
                Function::new(&mean(&has_value(expr, &as_count(spare, uncut.lo)))?, &[spare])
                    .ok()?;
            let is_small = |chance: &Expr| self.oracle.interval(chance).lo < negligible;
            let mut cut = Expr::from(0);
            for (sign, end) in [(-1.0, &mut range.lo), (1.0, &mut range.hi)] {
                let mut edges = distances().map(|far| centre + sign * far);
                loop {
                    let edge = edges.next().filter(|&edge| cap.is_none_or(|cap| edge < cap))?;
                    let last = Expr::float(edge);
                    if sign * (edge - *end) >= 0.0 {
                        break;
                    } else if is_small(&apply(&mass, std::slice::from_ref(&last))) {
                        let tail =
                            mean(&if sign < 0.0 { expr.less(&last) } else { last.less(&*expr) })?;
                        if is_small(&tail.opaque()) {
                            (cut, *end) = (cut + tail.opaque() * self.m(), edge);
                            break;
                        }
                    }
                }
            }
            Some(cut)
        };
        let cut = if cap.is_some_and(|cap| cap - uncut.lo <= MANY) { None } else { window() };
        if cut.is_none() {
            (*range, *is_capped) =
                (Interval { hi: cap.unwrap_or(uncut.hi), ..uncut }, cap.is_some());
        }
        Ok(cut.unwrap_or_else(|| 0.into()))
    }

    /// Values of the keys, among which are all that a subject can have, unless they are too many.
    fn points_of(
        &self,
        keys: &[Classifier],
        stratum: &Stratum,
        support: &Support,
    ) -> Option<Vec<Vec<Expr>>> {
        let as_var =
            |key: &Classifier| if let Head::Var(var) = *key.expr.head() { Some(var) } else { None };
        let vars: Vec<Var> = keys.iter().filter_map(as_var).collect();
        let points = self.points(&vars, Some(stratum), support, MOST_POINTS)?.into_iter();
        let mut points: Vec<Vec<Expr>> =
            points.map(|point| point.into_iter().map(|(_, x)| x).collect()).collect();
        for Classifier { range, .. } in &keys[vars.len()..] {
            ((range.hi - range.lo + 1.0) * points.len() as f64 <= MOST_POINTS as f64)
                .then_some(())?;
            let longer = |point: Vec<Expr>| {
                (range.lo as i64..=range.hi as i64).map(move |x| [&point[..], &[x.into()]].concat())
            };
            points = points.into_iter().flat_map(longer).collect();
        }
        Some(points)
    }

    fn cells_at(
        &self,
        points: &[Vec<Expr>],
        keys: &[Classifier],
        features: &[Expr],
        factors: &[Expr],
        stratum: &Stratum,
        is_too_many: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<SubjectClass>> {
        let spares: Vec<Var> = Vars::NONE.fresh().take(keys.len()).collect();
        let mut plans: HashMap<Expr, Vec<Function>> = HashMap::default();
        let mut cells: BTreeMap<Vec<Expr>, Vec<Vec<Expr>>> = BTreeMap::new();
        for point in points {
            let (mut event, mut vars, mut values) = (Expr::from(1), Vec::new(), Vec::new());
            for ((Classifier { expr, range, is_capped }, value), &spare) in
                keys.iter().zip(point).zip(&spares).rev()
            {
                let condition = match value.as_integer() {
                    Some(top) if *is_capped && top as f64 == range.hi => value.at_most(expr),
                    Some(_) if range.hi - range.lo >= FEW && self.model.support.is_whole(expr) => {
                        vars.push(spare);
                        values.push(value.clone());
                        has_value(expr, &as_count(spare, range.lo))
                    }
                    _ => has_value(expr, value),
                };
                event = if event.is(1) { condition } else { condition.if_else(event, 0) };
            }
            if !plans.contains_key(&event) {
                let within = |f: &Expr| if f.is(1) { event.clone() } else { event.if_else(f, 0) };
                let plan = |f| Function::new(&self.mean_in(&within(f), stratum)?, &vars);
                plans.insert(event.clone(), factors.iter().map(plan).collect::<Result<_>>()?);
            }
            let weights: Vec<Expr> = plans[&event].iter().map(|f| apply(f, &values)).collect();
            if self.is_zero(&weights[0])?.is_shown() {
                continue;
            }
            let at = |feature: &Expr| {
                let value = feature.rewrite(|e| match keys.iter().position(|key| key.expr == *e) {
                    Some(index) => Some(point[index].clone()),
                    None => (!e.has(Vars::SUBJECT)).then(|| e.clone()),
                });
                self.model.design.at(&value, stratum)
            };
            cells.entry(features.iter().map(at).collect()).or_default().push(weights);
            if is_too_many(cells.len()) {
                return Err(too_many_samples());
            }
        }
        let cell = |(values, parts): (Vec<Expr>, Vec<Vec<Expr>>)| {
            let total =
                |k| Expr::add_all(parts.iter().map(|weights: &Vec<Expr>| Expr::clone(&weights[k])));
            SubjectClass { values, weights: (0..factors.len()).map(total).collect() }
        };
        Ok(cells.into_iter().map(cell).collect())
    }

    /// Values of `vars`, among which are all that a subject can have, if there are no more than `most`.
    pub fn points(
        &self,
        vars: &[Var],
        stratum: Option<&Stratum>,
        support: &Support,
        most: usize,
    ) -> Option<Vec<Assignment>> {
        let model = self.model;
        let row: Assignment = stratum
            .iter()
            .flat_map(|own| model.design.columns.iter().copied().zip(own.values.iter().cloned()))
            .collect();
        let mut points = vec![Assignment::new()];
        for &var in vars {
            let (variable, mut longer) = (model.variable(var), Vec::new());
            for point in &points {
                let known = |var: Var| {
                    point.iter().chain(&row).find(|(own, _)| *own == var).map(|(_, x)| x.constant())
                };
                let limits = |var| known(var).unwrap_or_else(|| support.of_variable(var));
                let Interval { lo, hi, .. } =
                    Support::within(&model.variables, &model.design, limits).of_variable(var);
                let values: Vec<Expr> = match variable.law.atoms() {
                    _ if variable.copies.is_some() => return None,
                    atoms if variable.law.is_atomic() && variable.law.vars() == Vars::NONE => atoms,
                    _ if model.support.whole.meets(var) && hi - lo < most as f64 => {
                        (lo as i64..=hi as i64).map(Expr::from).collect()
                    }
                    _ => return None,
                };
                longer.extend(values.into_iter().map(|x| [point.clone(), vec![(var, x)]].concat()));
                (longer.len() <= most).then_some(())?;
            }
            points = longer;
        }
        Some(points)
    }
}
