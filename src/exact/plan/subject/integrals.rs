//! Integrals over a density, split wherever the integrand has a step, a kink or a pole.

use super::edges::Region;
use super::eliminate::{needed, vars_of};
use super::fresh;
use crate::exact::plan::Planner;
use crate::exact::poly::{Factors, Poly, as_choice, linear, product, settle};
use crate::lang::{
    Continuous, Expr, Integral, Law, LineIntegral, Range, Step, Var, Vars, compare, order,
};
use crate::model::Variable;
use crate::number::Op;
use crate::{Error, Result};

/// Part of an integral.
#[derive(Clone)]
struct Stretch {
    var: Var,
    law: Continuous,
    range: Range,
    integrand: Expr,
}

impl Stretch {
    /// The integrand, and the density if it is typed.
    fn roots(&self) -> Vec<Expr> {
        let is_typed = matches!(self.law, Continuous::Typed { .. });
        is_typed
            .then(|| self.law.kernel(&self.var.into()))
            .into_iter()
            .chain([self.integrand.clone()])
            .collect()
    }

    /// The same stretch where `condition` is known to hold, or not to.
    fn given(&self, condition: &Expr, holds: bool) -> Self {
        let var = self.var;
        let settled = |e: &Expr| {
            let known = |e: &Expr| {
                if e.has(var) {
                    (e == condition).then(|| i64::from(holds).into())
                } else {
                    Some(e.clone())
                }
            };
            let chosen = e.rewrite(|e| match e.as_op() {
                Some((Op::If, [own, x, y])) if own == condition => {
                    Some(if holds { x } else { y }.clone())
                }
                _ => known(e),
            });
            settle(&chosen, var, |comparison| (comparison == condition).then_some(holds))
        };
        let mut law = self.law.clone();
        if let Continuous::Typed { kernel, .. } = &mut law {
            let own = settled(&kernel.substitute(Var::Argument, &var.into()));
            *kernel = own.substitute(var, &Var::Argument.into());
        }
        Self { law, integrand: settled(&self.integrand), ..self.clone() }
    }
}

impl Planner<'_> {
    /// E[f; var within the range] under `law`.
    pub fn over_density(
        &self,
        f: &Expr,
        var: Var,
        law: &Continuous,
        within: &Range,
    ) -> Result<Expr> {
        let factors = Factors::of(&standardised(f, var), var);
        let (mut factor, mut own, mut f) = (Expr::from(1), law.clone(), factors.rest.clone());
        let others = Law::Continuous(law.clone()).vars() | within.vars();
        if !self.is_left_to_quadrature(&f, var, others)
            && (f.has((Vars::SUBJECT | Vars::SPARE).without(var))
                || (f.vars() | others).meets(Vars::SYMBOL))
        {
            let tilted = self.tilt(&f, var, &Law::Continuous(law.clone()), Vars::NONE);
            if let Law::Continuous(law) = tilted.law {
                (factor, own, f) = (tilted.factor, law, tilted.rest);
            }
        }
        let stretch = |integrand: Expr| Stretch {
            var,
            law: own.clone(),
            range: within.intersect(&own.support()),
            integrand,
        };
        // Held variables that stand only in coefficients stay outside, so that their values share integrals.
        let is_held = |e: &Expr| e.has((Vars::RANDOM | Vars::SPARE).without(var));
        let poly = if is_held(&f) { Poly::of(&f, var) } else { Poly::default() };
        let integral = if is_held(&f) && !poly.0.keys().flatten().any(|(atom, _)| is_held(atom)) {
            let terms = poly
                .0
                .iter()
                .map(|(monomial, c)| Ok(c * self.integral(&stretch(product(monomial)))?));
            Expr::try_add_all(terms)?
        } else {
            self.integral(&stretch(f))?
        };
        // A truncation may miss a support that moves.
        let integral = match within.intersect(&own.support()) {
            Range { lo: Some(lo), hi: Some(hi) }
                if *within != Range::ALL && !self.is_at_most(&lo, &hi) =>
            {
                lo.less(hi).if_else(integral, 0)
            }
            _ => integral,
        };
        Ok(factors.outside(match self.collapse_of(law) {
            Some((is_collapsed, atom)) => is_collapsed.if_else(
                within.guard(&atom, factors.rest.substitute(var, &atom)),
                factor * integral,
            ),
            None => factor * integral,
        }))
    }

    fn integral(&self, stretch: &Stretch) -> Result<Expr> {
        let (var, roots) = (stretch.var, stretch.roots());
        if roots.iter().any(|root| root.is(0)) {
            return Ok(0.into());
        }
        self.work.spend(1000)?;
        let parts = Expr::postorder(&roots, |e| e.has(var) && e.as_op().is_some());
        let edges: Vec<Expr> = parts.iter().filter(|e| e.has(var)).filter_map(edge).collect();
        // A condition on the held variables may be what keeps an edge defined, so it comes first.
        for e in parts.iter().rev().filter(|e| e.has(var) && !edges.is_empty()) {
            if let Some((Op::If, [condition, ..])) = e.as_op().filter(|(_, args)| !args[0].has(var))
            {
                return self.split(stretch, condition, &self.case(condition.truth()));
            }
        }
        for condition in &edges {
            let is_innermost = condition
                .args()
                .iter()
                .all(|side| !side.contains(|e| e.has(var) && edge(e).is_some()));
            if is_innermost && let Some(region) = self.region(condition, var) {
                return self.split(stretch, condition, &region);
            }
        }
        let integrand = stretch.integrand.rewrite(|e| self.staircase(e, var));
        if integrand != stretch.integrand {
            return self.integral(&Stretch { integrand, ..stretch.clone() });
        }
        let mut points = poles(&parts, var);
        if let Continuous::Laplace { location, .. } = &stretch.law {
            points.push(location.clone());
        }
        match points.iter().find(|&point| self.is_inside(point, &stretch.range)) {
            Some(point) => self.cut(stretch, point, |part, _| self.integral(part)),
            None => self.smooth_integral(stretch),
        }
    }

    /// A `floor` as comparisons, if its steps are few and move with another continuous variable.
    fn staircase(&self, e: &Expr, var: Var) -> Option<Expr> {
        const MOST_STEPS: f64 = 32.0;
        let Some((op, args)) = e.as_op().filter(|_| e.has(var)) else { return Some(e.clone()) };
        let (Op::Floor, [x]) = (op, args) else { return None };
        let range = self.full_range(x);
        let is_moving = x.has(Vars::SUBJECT.without(self.model.support.discrete | var));
        (is_moving && range.hi - range.lo <= MOST_STEPS && range.hi.abs() < 1e15).then_some(())?;
        let (lo, hi) = (range.lo.floor() as i64, range.hi.floor() as i64);
        Some((lo..hi).rev().fold(hi.into(), |above, k| x.less(k + 1).if_else(k, above)))
    }

    /// The integral, with `condition` settled on each part of `region`.
    fn split(&self, stretch: &Stretch, condition: &Expr, region: &Region) -> Result<Expr> {
        match region {
            Region::Always(holds) => self.integral(&stretch.given(condition, *holds)),
            Region::Case(case, yes, no) => {
                let [yes, no] =
                    [self.split(stretch, condition, yes)?, self.split(stretch, condition, no)?];
                Ok(if yes == no { yes } else { case.if_else(yes, no) })
            }
            Region::Cut(point, below, above) => self.cut(stretch, point, |part, is_below| {
                self.split(part, condition, if is_below { below } else { above })
            }),
        }
    }

    /// The sum of `each` over the parts of the stretch below and above `point`, either of which may be empty.
    fn cut(
        &self,
        stretch: &Stretch,
        point: &Expr,
        each: impl Fn(&Stretch, bool) -> Result<Expr>,
    ) -> Result<Expr> {
        let Range { lo, hi } = &stretch.range;
        if lo.as_ref().is_some_and(|lo| self.is_at_most(point, lo)) {
            return each(stretch, false);
        } else if hi.as_ref().is_some_and(|hi| self.is_at_most(hi, point)) {
            return each(stretch, true);
        }
        // The ends that may lie beyond the point.
        let lo = lo.as_ref().filter(|lo| !self.is_at_most(lo, point));
        let hi = hi.as_ref().filter(|hi| !self.is_at_most(point, hi));
        let clamped =
            |end: Option<&Expr>, op| Some(end.map_or(point.clone(), |end| end.binary(op, point)));
        let part = |range: Range, is_below| each(&Stretch { range, ..stretch.clone() }, is_below);
        let below = part(Range { hi: clamped(hi, Op::Min), ..stretch.range.clone() }, true)?;
        let above = part(Range { lo: clamped(lo, Op::Max), ..stretch.range.clone() }, false)?;
        let guarded = |guard: Option<Expr>, x: Expr| {
            guard.filter(|_| !x.is(0)).map_or(x.clone(), |guard| guard.if_else(x, 0))
        };
        Ok(guarded(lo.map(|lo| lo.less(point)), below)
            + guarded(hi.map(|hi| point.less(hi)), above))
    }

    /// Whether x ≤ y is shown for every subject.
    fn is_at_most(&self, x: &Expr, y: &Expr) -> bool {
        match (order(x, y), x.as_op(), y.as_op()) {
            (Some(order), ..) => order.is_le(),
            (_, Some((Op::Min, ends)), _) if ends.iter().any(|x| self.is_at_most(x, y)) => true,
            (_, _, Some((Op::Max, ends))) if ends.iter().any(|y| self.is_at_most(x, y)) => true,
            _ => self.full_range(&Poly::of(&(y - x), Vars::SUBJECT).to_expr()).lo >= 0.0,
        }
    }

    fn is_inside(&self, point: &Expr, range: &Range) -> bool {
        !range.lo.iter().any(|lo| self.is_at_most(point, lo))
            && !range.hi.iter().any(|hi| self.is_at_most(hi, point))
    }

    /// The integral over a stretch that has no edge left to solve.
    fn smooth_integral(&self, stretch: &Stretch) -> Result<Expr> {
        let Stretch { var, law, range, integrand } = stretch.clone();
        let factors = Factors::of(&integrand, var);
        let (f, others) = (&factors.rest, Law::Continuous(law.clone()).vars() | range.vars());
        let is_whole = range == law.support() && law.normaliser().is_some();
        if is_whole && let Some(mean) = self.closed_form(f, var, &Law::Continuous(law.clone()))? {
            return Ok(factors.outside(mean));
        }
        let held = (f.vars() | others).without(var);
        let is_moving = held.meets(Vars::RANDOM | Vars::SPARE | Vars::SYMBOL);
        if is_moving && let Some(mean) = self.by_partial_moments(f, var, &law, &range) {
            return Ok(factors.outside(mean));
        }
        if held.meets(Vars::SYMBOL) {
            let why = format!("the integral over `{var}` has no known closed form");
            return Err(Error::out_of_reach(why));
        }
        require_no_hidden_edge(f, var)?;
        Ok(factors
            .outside(Step::Integral(Integral { var, law, range, integrand: f.clone() }).bind()?))
    }

    /// Whether `f` holds a costly function of the last variable that is free of its ancestors, such
    /// as a posterior mean.
    pub(super) fn has_posterior(&self, f: &Expr, last: &Variable, earlier: &[Variable]) -> bool {
        let ancestors = vars_of(&needed(last.parents(), earlier));
        let is_costly = |e: &Expr| e.as_step().is_some() && e.has(last.var) && !e.has(ancestors);
        let is_open = |e: &Expr| e.has(last.var) && e.as_op().is_some();
        let parts = f.parts(is_open);
        ancestors != Vars::NONE && last.law.is_continuous() && parts.iter().any(is_costly)
    }

    /// E[f] with the integral over the last variable outside, on nodes that do not move with its
    /// ancestors, so that each posterior moment is worked out once.
    pub(super) fn over_marginal(
        &self,
        f: &Expr,
        last: &Variable,
        earlier: &[Variable],
    ) -> Result<Expr> {
        const MOST_LANDMARKS: usize = 16;
        let Variable { var, law, .. } = last;
        let own = fresh(
            f.vars()
                | last.parents()
                | earlier.iter().map(Variable::parents).collect::<Vars>()
                | vars_of(earlier)
                | *var,
        )?;
        let (density, u) = (self.density_at(*var, law, &(*var).into())?, Expr::from(own));
        // Typical values of the last variable, each with its density at those of its ancestors.
        let mut landmarks: Vec<[Expr; 2]> = self
            .pieces(*var, law)?
            .iter()
            .map(|piece| [piece.typical(), density.clone()])
            .collect();
        for ancestor in earlier.iter().rev() {
            let typical: Vec<Expr> = self
                .pieces(ancestor.var, &ancestor.law)?
                .iter()
                .map(|piece| piece.typical())
                .collect();
            let pairs = landmarks.iter().flat_map(|mark| {
                typical.iter().map(|x| mark.each_ref().map(|e| e.substitute(ancestor.var, x)))
            });
            landmarks = pairs.take(MOST_LANDMARKS).collect();
        }
        let centre = &landmarks[0][0];
        let (y, slope) = match self.model.support.of_variable(*var).lo {
            0.0.. => (u.exp(), u.exp()),
            // The offset keeps the nodes off 0, where empty subjects have an atom.
            _ => (
                centre + 2 * (u.exp() - (-&u).exp()) + Expr::fraction(1, 7),
                2 * (u.exp() + (-&u).exp()),
            ),
        };
        let along = |e: Expr| e.substitute(*var, &y) * &slope;
        let terms = Poly::of(f, *var).0.into_iter();
        let terms = terms
            .map(|(monomial, h)| self.eliminate(&(product(&monomial) * h * &density), earlier));
        let integrand = along(Expr::try_add_all(terms)?);
        require_no_hidden_edge(&integrand, own)?;
        let guide = along(Expr::add_all(landmarks.iter().map(|[_, density]| density.clone())));
        let mut atoms = Vec::new();
        for piece in self.pieces(*var, law)? {
            if let Law::Continuous(law) = &piece.base
                && let Some((is_collapsed, atom)) = self.collapse_of(law)
            {
                atoms.push((is_collapsed * piece.weight, atom + piece.shift));
            }
        }
        let at_atoms = |f: &Expr| {
            let terms = atoms.iter().map(|(weight, x)| {
                Factors::of(weight, Vars::SUBJECT).times(&f.substitute(*var, x))
            });
            self.eliminate(&Expr::add_all(terms), earlier)
        };
        let spread = 1 - at_atoms(&1.into())?;
        let weight = along(self.eliminate(&density, earlier)?) / &spread;
        let line = Step::Line(LineIntegral { var: own, integrand, weight, guide }).bind()?;
        Ok(spread.equals(0).if_else(0, line) + at_atoms(f)?)
    }
}

/// The comparison at which `e` has a step or a kink.
fn edge(e: &Expr) -> Option<Expr> {
    let is_comparison = |e: &Expr| e.is_op(Op::is_comparison);
    let choice = as_choice(e).and_then(|choice| choice.args().first().cloned());
    Some(choice.unwrap_or_else(|| e.clone())).filter(is_comparison)
}

/// Refuses an integrand whose inner integrals have a step that moves with `var`. All that lies
/// within such a step could fall between two nodes.
fn require_no_hidden_edge(f: &Expr, var: Var) -> Result<()> {
    for e in f.parts(|e| e.has(var)) {
        let Some(
            Step::Integral(Integral { var: inner, integrand, .. })
            | Step::Line(LineIntegral { var: inner, integrand, .. }),
        ) = e.as_step().filter(|_| e.has(var))
        else {
            continue;
        };
        if integrand.contains(|e| e.has(var) && e.has(*inner) && e.is_op(Op::jumps)) {
            return Err(Error::out_of_reach(
                "the edge of an event in several continuous variables could not be solved for any of them",
            ));
        }
    }
    Ok(())
}

/// `f` with each linear part written as a multiple of `var - root`, so that equal integrals look alike.
fn standardised(f: &Expr, var: Var) -> Expr {
    let complement = 1 - Expr::from(var);
    f.rewrite(|e| match e.as_op() {
        _ if !e.has(var) || *e == complement => Some(e.clone()),
        Some((Op::Add | Op::Sub, _)) => {
            let (slope, intercept) = linear(e, var)?;
            slope.as_number().and(intercept.as_number())?;
            Some(if slope.is(0) {
                intercept
            } else {
                (Expr::from(var) + intercept / &slope) * slope
            })
        }
        Some(_) => None,
        None => Some(e.clone()),
    })
}

/// The constant points at which any of `parts` may have a pole or a branch point.
fn poles(parts: &[Expr], var: Var) -> Vec<Expr> {
    let critical = parts.iter().filter(|e| e.has(var)).filter_map(|e| match e.as_op()? {
        (Op::Log | Op::Sqrt, [x]) | (Op::Div, [_, x]) => Some(x.clone()),
        (Op::Pow, [x, y]) if y.as_integer().is_none_or(|power| power < 0) => Some(x.clone()),
        _ => None,
    });
    // A product or power vanishes where a factor does.
    let is_product = |e: &Expr| matches!(e.as_op(), Some((Op::Mul | Op::Pow | Op::Neg, _)));
    let root = |e: &Expr| {
        let (slope, intercept) = linear(e, var)?;
        let is_known = slope.vars() | intercept.vars() == Vars::NONE;
        (is_known && compare(&slope, &0.into()).is_ne()).then(|| -intercept / slope)
    };
    Expr::postorder(&critical.collect::<Vec<_>>(), is_product).iter().filter_map(root).collect()
}
