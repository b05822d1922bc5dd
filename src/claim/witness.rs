//! The subject at which an almost-sure claim fails worst.

use super::range::{complexity, round_decimal, spell};
use super::statement::Statement;
use crate::evaluate::Evaluator;
use crate::lang::{Expr, Var, Vars};
use crate::model::Family;
use crate::model::old::Law;
use crate::number::Op;
use crate::{Effort, Estimate, Model, Options, Replicates};
use dashu_int::UBig;

/// The most values of `a`, and of `N`, that are tried.
const MOST_VALUES: usize = 7;
/// Where candidates lie, in standard deviations from the mean.
const STEPS: [f64; 7] = [0.0, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0];

/// A possible subject that violates a claim.
#[derive(Clone, Debug)]
pub struct Witness {
    /// Such as `N = 3, Y = 0`.
    pub point: String,
    /// The same as an event, if it has a positive chance.
    pub event: Option<String>,
    pub sides: [Estimate; 2],
    pub difference: Estimate,
}

/// What is known of the event that a claim says has no chance.
pub enum Violation {
    At(Box<Witness>),
    Impossible,
    NotFound,
}

pub fn find(model: &Model, statement: &Statement) -> Violation {
    let found = statement.is_almost_sure().then(|| worst_subject(model, statement)).flatten();
    found.map_or(Violation::NotFound, |witness| Violation::At(Box::new(witness)))
}

/// The largest violation among likely values of (a, N, Y): atoms, small counts, and values up to
/// three standard deviations from a mean.
pub fn worst_subject(model: &Model, statement: &Statement) -> Option<Witness> {
    let excess = statement.excess();
    if excess.has(Vars::SAMPLE | Var::S2) {
        return None;
    }
    let options = Options {
        effort: Effort::Quick,
        replicates: Replicates::Exactly(2_000),
        ..Options::default()
    };
    let quick_verdict = Scout { model, evaluator: Evaluator::new(model), options };
    let variables = [Var::A, Var::N, Var::Y];
    let used: Vec<usize> = (0..3).filter(|&index| excess.has(variables[index])).collect();
    let mut points = quick_verdict.likely_subjects();
    let weight = |x: &Expr| x.as_number().map_or(UBig::from(100u8), complexity);
    points
        .sort_by_cached_key(|point| used.iter().map(|&index| weight(&point[index])).sum::<UBig>());
    let mut seen = foldhash::HashSet::default();
    points.retain(|point| seen.insert(used.iter().map(|&k| point[k].clone()).collect::<Vec<_>>()));

    let mut worst: Option<(f64, &[Expr; 3])> = None;
    for point in &points {
        let Some(Estimate { value, error, .. }) = quick_verdict.at(&excess, point) else {
            continue;
        };
        let is_violated = value > error || value == error && statement.relation.is_strict();
        if is_violated && worst.is_none_or(|(largest, _)| value - error > largest) {
            worst = Some((value + error, point));
        }
    }
    let (_, point) = worst?;
    let describe = |sign, joint| {
        let value = |x: &Expr| x.as_number().map_or_else(|| x.to_string(), spell);
        let each = used.iter().map(|&k| format!("{} {sign} {}", variables[k], value(&point[k])));
        each.collect::<Vec<_>>().join(joint)
    };
    let is_discrete = [model.prior.is_discrete(), true, model.family.total().is_some()];
    let event = used.iter().all(|&index| is_discrete[index]).then(|| describe("==", " and "));
    let [left, right] = statement.sides.each_ref().map(|side| quick_verdict.at(side, point));
    let difference = quick_verdict.at(&statement.difference(), point)?;
    Some(Witness { point: describe("=", ", "), event, sides: [left?, right?], difference })
}

struct Scout<'a> {
    model: &'a Model,
    evaluator: Evaluator<'a>,
    options: Options,
}

impl Scout<'_> {
    fn at(&self, expr: &Expr, point: &[Expr; 3]) -> Option<Estimate> {
        self.evaluator.at(expr, point, &self.options).ok()
    }

    fn value(&self, constant: Expr) -> Option<Estimate> {
        self.evaluator.evaluate(&[constant], &self.options).remove(0).ok()
    }

    fn is_possible(&self, event: &Expr) -> bool {
        self.value(event.expect()).is_some_and(|chance| chance.value > chance.error)
    }

    /// The mean and standard deviation, with 1 for one that does not exist.
    fn moments(&self, var: Var) -> (f64, f64) {
        let x = Expr::from(var);
        let or_one = |constant| self.value(constant).map_or(1.0, |estimate| estimate.value);
        (or_one(x.expect()), or_one(x.cov(&x)).max(0.0).sqrt())
    }

    /// Values of `a`, each with the event that `a` is there or close by.
    fn latent_means(&self) -> Vec<(Expr, Expr)> {
        let (a, family, prior) = (Expr::from(Var::A), &self.model.family, &self.model.prior);
        let atoms = prior.leaves().into_iter().filter_map(|leaf| match leaf {
            Law::Point(x) => Some([Some(x.clone()), family.mean_at(x)]),
            _ => None,
        });
        let mut values: Vec<_> =
            atoms.flatten().flatten().map(|x| (x.clone(), a.equals(x))).collect();
        if !prior.is_discrete() {
            let ((mean, sd), support) = (self.moments(Var::A), prior.support(family));
            let close =
                |x: &Expr| (&a - x).unary(Op::Abs).at_most(round_decimal(sd / 500.0, sd / 500.0));
            let spread = STEPS.into_iter().chain([-0.5, 0.5]).map(|k| around(mean, k, sd));
            values.extend(spread.filter(|x| support.surrounds(x)).map(|x| (x.clone(), close(&x))));
        }
        values.into_iter().filter(|(_, event)| self.is_possible(event)).take(MOST_VALUES).collect()
    }

    fn sizes(&self) -> Vec<Expr> {
        let (mean, sd) = self.moments(Var::N);
        let listed =
            self.model.size.parts().iter().map(|part| part.shift.clone()).collect::<Vec<_>>();
        let spread = STEPS.map(|k| Expr::float((mean + k * sd).round()));
        let sizes =
            listed.into_iter().take(MOST_VALUES).chain(spread).chain((0..6).map(Expr::from));
        let mut seen = foldhash::HashSet::default();
        let sizes = sizes.filter(|n| n.as_integer().is_some() && seen.insert(n.clone()));
        sizes.filter(|n| self.is_possible(&n.equals(Var::N))).take(MOST_VALUES).collect()
    }

    /// Possible values of `Y`, given `a` and `N`.
    fn totals(&self, a: &Expr, n: &Expr) -> Vec<Expr> {
        let family = &self.model.family;
        let variance = (n * family.variance().substitute(Var::A, a)).constant::<f64>();
        let (mean, sd) = ((a * n).constant::<f64>(), variance.sqrt());
        if !sd.is_normal() {
            return vec![a * n];
        }
        let is_possible = |y: &Expr| match (family, y.constant::<f64>()) {
            (Family::Normal { .. }, _) => true,
            (Family::Bernoulli, y) => 0.0 <= y && y <= n.constant::<f64>(),
            (Family::Uniform, y) => 0.0 < y && y < 2.0 * mean,
            (Family::Gamma { .. }, y) => 0.0 < y,
            (_, y) => 0.0 <= y,
        };
        let total = |k: f64| match family.total() {
            Some(_) => Expr::float((mean + k * sd).round()),
            None => around(mean, k, sd),
        };
        STEPS.into_iter().map(total).filter(is_possible).collect()
    }

    fn likely_subjects(&self) -> Vec<[Expr; 3]> {
        let (mut points, sizes) = (Vec::new(), self.sizes());
        for (a, there) in self.latent_means() {
            let is_free = !self.model.size.depends_on_a();
            let fits = |n: &&Expr| is_free || self.is_possible(&there.if_else(n.equals(Var::N), 0));
            for n in sizes.iter().filter(fits) {
                points.extend(self.totals(&a, n).into_iter().map(|y| [a.clone(), n.clone(), y]));
            }
        }
        let given = &self.model.given;
        points.retain(|point| given.is(1) || self.at(given, point).is_some_and(|x| x.value == 1.0));
        points
    }
}

/// A short decimal about `k` standard deviations from a mean.
fn around(mean: f64, k: f64, sd: f64) -> Expr {
    round_decimal(mean + k * sd, sd / 2.0).into()
}
