//! A subject or sample at which an almost-sure claim fails.
//!
//! `analysis` settles whether there is one. For the reader, a subject with round values near the
//! centre of the model is then looked for, since both sides can be shown there.

use super::range::{complexity, round_decimal, spell};
use super::rules::exactly;
use super::search::product;
use super::statement::Statement;
use crate::analysis::{Analysis, Engine, Witness};
use crate::evaluate::Evaluator;
use crate::lang::{Expr, Var, Vars};
use crate::model::{Support, Variable};
use crate::number::{Interval, Op};
use crate::{Effort, Estimate, Method, Model, Options};
use dashu_int::UBig;

/// The most subjects at which a claim is evaluated, near the centre and again further out.
const MOST_SUBJECTS: usize = 600;
/// The most violations of which it is asked whether they can happen.
const MOST_ASKED: usize = 60;
/// Where candidates lie, in standard deviations from the mean.
const NEAR: [f64; 9] = [0.0, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0, -0.5, 0.5];
const FAR: [f64; 9] = [0.0, -10.0, 10.0, -100.0, 100.0, -1e3, 1e3, -1e6, 1e6];

/// A possible subject that violates a claim.
pub struct Violator {
    /// Such as `N = 3, Y = 0`.
    pub point: String,
    /// The same as an event.
    pub event: String,
    pub sides: [Estimate; 2],
}

/// Whether an event of a claim has positive probability.
pub fn find(model: &Model, event: Option<Expr>) -> Witness {
    let search = |event| Analysis::new(model, &Finder::new(model)).witness(&event);
    event.map_or(Witness::Unknown, search)
}

/// The largest violation among likely subjects, or else the simplest among unlikely ones.
pub fn worst_subject(model: &Model, statement: &Statement) -> Option<Violator> {
    let (finder, excess) = (Finder::new(model), statement.excess());
    let used: Vec<&Variable> = model.variables.iter().filter(|v| excess.has(v.var)).collect();
    if used.is_empty() || excess.has(Vars::RANDOM.without(Vars::SUBJECT)) {
        return None;
    }
    let analysis = Analysis::new(model, &finder);
    let spreads: Vec<Whereabouts> = used.iter().map(|variable| finder.spread(variable)).collect();
    let each =
        (1..=MOST_SUBJECTS).rfind(|n| n.saturating_pow(used.len() as u32) <= MOST_SUBJECTS)?;
    let point = [NEAR, FAR].iter().find_map(|steps| {
        let mut points = product(spreads.iter().map(|s| s.values(model, steps, each)));
        let weight = |(_, x): &(Var, Expr)| x.as_number().map_or(UBig::from(100u8), complexity);
        points.sort_by_cached_key(|point| point.iter().map(weight).sum::<UBig>());
        let violation = |point: Vec<(Var, Expr)>| {
            let Estimate { value, error, .. } = finder.value_at(&excess, &point)?;
            let is_violated = value > error || value == error && statement.relation.is_strict();
            // Single precision lets violations tie that differ only by rounding.
            is_violated.then_some((value as f32, point))
        };
        let mut violations: Vec<_> = points.into_iter().filter_map(violation).collect();
        if *steps == NEAR {
            violations.sort_by(|x, y| y.0.total_cmp(&x.0));
        }
        let is_possible = |point: &Vec<(Var, Expr)>| {
            let close = spreads.iter().zip(point).map(|(spread, (_, x))| spread.close_to(x));
            let event = close.fold(Expr::from(1), |all, one| one.if_else(all, 0));
            matches!(analysis.witness(&event), Witness::Found(_))
        };
        let points = violations.into_iter().map(|(_, point)| point);
        points.filter(|point| is_in_range(model, point)).take(MOST_ASKED).find(is_possible)
    })?;
    let describe = |sign, joint| {
        let value = |x: &Expr| x.as_number().map_or_else(|| x.to_string(), spell);
        let each = point.iter().map(|(var, x)| format!("{var} {sign} {}", value(x)));
        each.collect::<Vec<_>>().join(joint)
    };
    let [left, right] = statement.sides.each_ref().map(|side| finder.value_at(side, &point));
    Some(Violator {
        point: describe("=", ", "),
        event: describe("==", " and "),
        sides: [left?, right?],
    })
}

/// Whether each value lies in the range that those before it leave, which is quick to tell.
fn is_in_range(model: &Model, point: &[(Var, Expr)]) -> bool {
    let pinned = |var| point.iter().find(|(own, _)| *own == var).map(|(_, x)| x.constant());
    let limits = |var| pinned(var).unwrap_or(Interval::ALL);
    let support = Support::within(&model.variables, &model.design, limits);
    point.iter().all(|(var, _)| support.of_variable(*var).lo <= support.of_variable(*var).hi)
}

/// Where a variable's values lie.
struct Whereabouts {
    var: Var,
    mean: f64,
    sd: f64,
    /// Its atoms, or its values in the design.
    listed: Vec<Expr>,
    is_whole: bool,
    is_discrete: bool,
}

impl Whereabouts {
    /// Up to `most` candidates: listed values, short decimals at `steps`, and small counts.
    fn values(&self, model: &Model, steps: &[f64], most: usize) -> Vec<(Var, Expr)> {
        let range = model.support.of_variable(self.var);
        let at = |k: &f64| self.mean + k * self.sd;
        let mut values: Vec<Expr> = self.listed.iter().take(most).cloned().collect();
        if self.is_whole {
            let counts = steps.iter().map(at).chain((0..6).map(f64::from));
            values.extend(counts.map(|x| Expr::float(x.round().max(range.lo).min(range.hi))));
        } else if !self.is_discrete {
            let round = |k: &f64| round_decimal(at(k), self.sd * (k.abs() / 10.0).max(0.5));
            let is_inside = |x: &Expr| range.lo < x.constant() && x.constant::<f64>() < range.hi;
            values.extend(steps.iter().map(|k| Expr::from(round(k))).filter(is_inside));
        }
        let mut seen = foldhash::HashSet::default();
        values.retain(|x| seen.insert(x.clone()));
        values.into_iter().take(most).map(|x| (self.var, x)).collect()
    }

    /// The event that the variable is at `x`, or close by if it has a density there.
    fn close_to(&self, x: &Expr) -> Expr {
        if self.is_discrete || self.listed.contains(x) {
            return x.equals(self.var);
        }
        let reach = round_decimal(self.sd / 500.0, self.sd / 500.0);
        (Expr::from(self.var) - x).unary(Op::Abs).at_most(reach)
    }
}

/// Works out brackets by the exact routes, as far as they are quick.
struct Finder<'a> {
    model: &'a Model,
    evaluator: Evaluator<'a>,
}

impl<'a> Finder<'a> {
    fn new(model: &'a Model) -> Self {
        Self { model, evaluator: Evaluator::new(model) }
    }

    fn value_at(&self, expr: &Expr, point: &[(Var, Expr)]) -> Option<Estimate> {
        let options = Options { effort: Effort::Quick, ..Method::Auto.into() };
        self.evaluator.at(expr, point, &options).ok()
    }

    /// A mean or standard deviation that is not found counts as 1.
    fn spread(&self, Variable { var, law, .. }: &Variable) -> Whereabouts {
        let (x, Model { support, design, .. }) = (Expr::from(*var), self.model);
        let or_one = |e: Expr| self.value_at(&e, &[]).map_or(1.0, |estimate| estimate.value);
        let mut listed = law.atoms();
        listed.retain(|atom| !atom.has(Vars::RANDOM));
        if design.vars().meets(*var) {
            listed.extend(design.values(*var).cloned());
        }
        Whereabouts {
            var: *var,
            mean: or_one(x.expect()),
            sd: or_one(x.cov(&x)).max(0.0).sqrt(),
            listed,
            is_whole: support.whole.meets(*var),
            is_discrete: support.discrete.meets(*var),
        }
    }
}

impl Engine for Finder<'_> {
    fn plain(&self, bracket: &Expr) -> Option<Expr> {
        let is_constant = bracket.has(Vars::MODEL) && !bracket.has(Vars::RANDOM);
        if is_constant { self.at(bracket, &[]) } else { None }
    }

    fn at(&self, bracket: &Expr, point: &[(Var, Expr)]) -> Option<Expr> {
        let found = self.value_at(bracket, point)?;
        let value = Expr::from(exactly(&found));
        Some(if found.error == 0.0 { value } else { value.within(found.error) })
    }
}
