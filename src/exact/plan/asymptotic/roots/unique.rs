//! Whether a root is the only one, or an optimum the global one: the arguments, in the order tried.

use super::super::nearby::SMALL;
use super::shape::{Convexity, POSITIVE, share};
use super::system::{LimitSystem, Solution, equations};
use crate::exact::poly::{Poly, product};
use crate::lang::{Bound, Expr, Root, Var, Vars};
use crate::number::Interval;
use crate::{Error, Result};
use std::cmp::Ordering;

/// The solution, or `None` if the argument does not apply.
pub type Argued = Option<Result<Solution>>;

impl LimitSystem<'_, '_> {
    pub fn located(&self) -> Result<Solution> {
        if self.ranges().iter().any(|range| range.is_undefined()) {
            return Err(self
                .doubt("nothing within the bounds has a value, so no optimum or root was found"));
        }
        let arguments: [fn(&Self) -> Argued; 6] = [
            Self::by_form,
            Self::searched,
            Self::in_turn,
            Self::in_other_coordinates,
            Self::about_the_centre,
            Self::as_named_likelihood,
        ];
        let mut doubt = None;
        for attempt in arguments.iter().filter_map(|argument| argument(self)) {
            match attempt {
                Err(error @ Error::OutOfReach(_)) => doubt = doubt.or(Some(error)),
                settled => return settled,
            }
        }
        Err(doubt.unwrap_or_else(|| self.unsure()))
    }

    pub fn unsure(&self) -> Error {
        self.doubt("it cannot be told whether there is just one solution")
    }

    /// A concave objective, or monotone equations.
    fn by_form(&self) -> Argued {
        let (shape, is_maximum) = (&self.shape, self.root.is_maximum);
        let holds = |&way: &f64| {
            let is_concave = is_maximum && shape.is_convex(&self.targets[0], -1.0);
            (way < 0.0 || !is_maximum) && (is_concave || shape.is_monotone(&self.equations, way))
        };
        let way = self.direction.or_else(|| [-1.0, 1.0].into_iter().find(holds))?;
        self.on_bound().transpose().or_else(|| Some(self.root_in(&self.ranges(), way)))
    }

    /// The bound against which an objective of one unknown presses, if it has no other peak.
    pub fn on_bound(&self) -> Result<Option<Solution>> {
        for (place, (bound, value)) in self.bounds.iter().enumerate() {
            let is_allowed = self.bounds.iter().all(|(other, limit)| {
                let inside = if other.is_upper { Ordering::Less } else { Ordering::Greater };
                let sign = self.planner.sign(&(value - limit)).ok().flatten();
                sign == Some(inside)
                    || !other.is_strict && (limit == value || sign == Some(Ordering::Equal))
            });
            if !self.root.is_maximum || self.equations.len() > 1 || !is_allowed {
                continue;
            }
            let outwards = if bound.is_upper { Ordering::Greater } else { Ordering::Less };
            let slope = self.values(std::slice::from_ref(value), &self.scales()?);
            if slope.and_then(|slope| self.planner.sign(&slope[0])) == Ok(Some(outwards)) {
                return Ok(Some(Solution {
                    values: vec![value.clone()],
                    bound: Some((place, true)),
                }));
            }
        }
        Ok(None)
    }

    /// Some unknowns can be found first: they have equations of their own, or the objective's
    /// terms in them only share a factor in one other unknown, as they do with a dispersion.
    fn in_turn(&self) -> Argued {
        let is_proper = |block: &Vars| ![Vars::NONE, self.unknowns()].contains(block);
        let bare: Vec<Expr> = self.targets.iter().map(|e| self.without_factor(e)).collect();
        let mut blocks = bare.iter().map(|e| e.vars().only(self.unknowns())).filter(is_proper);
        blocks.find_map(|block| {
            let is_within = |e: &Expr| !e.has(self.unknowns().without(block));
            let own: Vec<Expr> = bare.iter().filter(|e| is_within(e)).cloned().collect();
            let size = self.root.unknowns.iter().filter(|&&var| block.meets(var)).count();
            let rest = self.targets.iter().zip(&bare);
            let rest = rest.filter(|(_, e)| self.root.is_maximum || !is_within(e));
            (self.root.is_maximum || own.len() == size)
                .then(|| self.after(block, own, rest.map(|(e, _)| e.clone()).collect()))
        })
    }

    /// An equation or objective at one value of an unknown, if any other value only multiplies it
    /// by a positive number, and adds to an objective what is free of the other unknowns.
    fn without_factor(&self, e: &Expr) -> Expr {
        let term = self.shape.plain(&share(e));
        let is_factor = |&&(var, range): &&(Var, Interval)| {
            let others = self.unknowns().without(var);
            let mut terms = Poly::of(&term, var).0;
            terms.retain(|x, c| !self.root.is_maximum || c.has(others) || product(x).has(others));
            let factors: Vec<Expr> = terms.keys().map(|monomial| product(monomial)).collect();
            let is_common = |c: &Expr| !c.has(others | Vars::RANDOM) && self.shape.is_positive(c);
            e.has(var) && range.contains(1.0) && matches!(factors.as_slice(), [c] if is_common(c))
        };
        let found = self.shape.ranges.iter().find(is_factor);
        found.map_or_else(|| e.clone(), |(var, _)| e.substitute(*var, &1.into()))
    }

    /// The solution, where the unknowns in `block` solve `own`, and then the others solve `rest`.
    pub fn after(&self, block: Vars, own: Vec<Expr>, mut rest: Vec<Expr>) -> Result<Solution> {
        let vars = &self.root.unknowns;
        let mut values: Vec<Expr> = vars.iter().map(|&var| var.into()).collect();
        let (mut targets, is_random) = (own, self.targets.iter().any(|e| e.has(Vars::SAMPLE)));
        let open = [targets.clone(), rest.clone()];
        for (block, open) in [block, self.unknowns().without(block)].into_iter().zip(open) {
            let places: Vec<usize> = (0..vars.len()).filter(|&k| block.meets(vars[k])).collect();
            if places.is_empty() {
                break;
            }
            let (unknowns, names) = places.iter().map(|&k| (vars[k], self.root.names[k])).unzip();
            let moved = |(bound, x): &(Bound, Expr)| {
                let unknown = places.iter().position(|&k| k == bound.unknown)?;
                Some((Bound { unknown, ..*bound }, x.clone()))
            };
            let root = Root { unknowns, names, ..self.root.clone() };
            let bounds = self.bounds.iter().filter_map(moved).collect();
            let system = LimitSystem::new(self.planner, root, targets, bounds)?;
            // A larger term that vanishes only at the first limits would magnify their errors.
            let is_first = !open.iter().any(|e| e.has(self.unknowns().without(block)));
            if !is_first && system.scales()? != self.scales_of(&equations(&system.root, &open)?)? {
                return Err(self.doubt("the equations have no limit"));
            }
            let found = match system.solution() {
                // Of several first solutions, the other equations may leave just one.
                Err(Error::Undefined(why)) => {
                    Err(self.doubt(&format!("{why}, which settles nothing")))
                }
                Ok(found) if found.bound.is_some() => Err(self.doubt("the optimum is on a bound")),
                found => found,
            }?;
            for (k, value) in places.into_iter().zip(found.values) {
                // A sample's value is only near the limit, which may bring a root from far out.
                let near = if is_random {
                    &value + Expr::from(0).within(SMALL) / Var::M
                } else {
                    value.clone()
                };
                rest.iter_mut().for_each(|e| *e = e.substitute(vars[k], &near));
                values[k] = value;
            }
            targets = rest.clone();
        }
        Ok(Solution { values, bound: None })
    }

    /// The objective is concave after a one-to-one change of the unknowns. It is solved there.
    fn in_other_coordinates(&self) -> Argued {
        self.root.is_maximum.then_some(())?;
        let vars = &self.root.unknowns;
        // Each unknown is written in new ones of the same names, so all are replaced at once.
        let changed = |chart: &[(Expr, Interval)]| {
            let place = |e: &Expr| vars.iter().position(|&var| *e == var.into());
            self.targets[0].rewrite(|e| match place(e) {
                _ if !e.has(self.unknowns()) => Some(e.clone()),
                place => place.map(|k| chart[k].0.clone()),
            })
        };
        let chart = self.charts().into_iter().find(|chart| {
            let ranges = vars.iter().zip(chart).map(|(&var, new)| (var, new.1)).collect();
            Convexity { planner: self.planner, ranges }.is_convex(&changed(chart), -1.0)
        })?;
        let ranges: Vec<Interval> = chart.iter().map(|new| new.1).collect();
        let positive = |unknown| (Bound { unknown, is_upper: false, is_strict: true }, 0.into());
        let bounds = (0..vars.len()).filter(|&k| ranges[k].lo > 0.0).map(positive).collect();
        let system =
            LimitSystem::new(self.planner, self.root.clone(), vec![changed(&chart)], bounds);
        Some(system.and_then(|system| system.root_in(&ranges, -1.0)).and_then(|found| {
            let point: Vec<_> = vars.iter().copied().zip(found.values).collect();
            self.root_near(chart.iter().map(|(old, _)| old.substitute_all(&point)).collect())
        }))
    }

    /// Each unknown in terms of new ones, with the range of the one that takes its place. Positive
    /// unknowns are put on a log scale. Or a scale or shape gives way to a precision c, and each
    /// other unknown to c times itself, which makes the likelihood of every log-concave law of
    /// errors concave in its location and scale (Pratt 1981).
    fn charts(&self) -> Vec<Vec<(Expr, Interval)>> {
        let ranges = &self.shape.ranges;
        let chart = |lead: usize, own: (Expr, Interval), by: &Expr, logs: bool| {
            let new = |(k, &(var, range)): (usize, &(Var, Interval))| match Expr::from(var) / by {
                _ if k == lead => own.clone(),
                x if range.lo < 0.0 => (x, Interval::ALL),
                x if logs => (x.exp(), Interval::ALL),
                x => (x, POSITIVE),
            };
            ranges.iter().enumerate().map(new).collect()
        };
        let mut charts = Vec::new();
        for (lead, &(var, range)) in ranges.iter().enumerate() {
            let (c, one) = (Expr::from(var), Expr::from(1));
            let mut scales = vec![-c.log(), c.log(), -2 * c.log()];
            if range.lo >= 0.0 {
                let logged = |logs| chart(lead, (c.exp(), Interval::ALL), &one, logs);
                charts.extend([logged(false), logged(true)]);
                charts.push(chart(lead, (c.clone(), POSITIVE), &one, true));
                scales = vec![1 / &c, c.pow(-2), c.clone()];
            }
            charts.extend(scales.into_iter().map(|s| chart(lead, (s, POSITIVE), &c, true)));
        }
        charts
    }
}
