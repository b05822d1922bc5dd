//! Sums over a count: a size, or a total of discrete observations.

use super::super::poly::{
    Monomial, Poly, as_choice, factors, is_defined_everywhere, is_plain, linear, power_of, product,
    settle,
};
use super::super::step::Step;
use super::super::{Exact, Rigour};
use crate::Result;
use crate::lang::{Expr, Head, Var, Vars};
use crate::model::old::{Count, Part};
use crate::number::{Interval, Op};
use foldhash::HashMap;

/// A comparison that a count this large has not settled is left alone.
const FAR: f64 = 1e7;
/// A sum over so few totals is written out.
const FEW: f64 = 6.0;

type Expectation<'a> = &'a dyn Fn(&Expr) -> Result<Expr>;

/// The variable `var`, which with chance `weight` is `shift` plus a count.
#[derive(Clone)]
pub struct Layer<'a> {
    pub var: Var,
    pub weight: Expr,
    pub shift: Expr,
    pub count: Count,
    /// Takes the expectation over `a`. It stands inside the sum.
    pub over_a: Expectation<'a>,
    /// Takes that over `Y` and `a`, where a term still needs it and so depends on `N` unseen.
    pub whole: Option<Expectation<'a>>,
}

impl<'a> Layer<'a> {
    pub fn new(var: Var, shift: Expr, count: Count, over_a: Expectation<'a>) -> Self {
        Self { var, weight: 1.into(), shift, count, over_a, whole: None }
    }

    fn has_moving_ends(&self) -> bool {
        self.shift.has(Var::A) || self.count.top().is_some_and(|top| top.has(Var::A))
    }

    /// The chance of `var`, within the ends of the sum.
    fn mass(&self) -> Expr {
        let k = Expr::from(self.var) - &self.shift;
        &self.weight
            * if self.has_moving_ends() {
                guarded_mass(&self.count, &k)
            } else {
                self.count.mass(&k)
            }
    }

    /// The weight times E[(var + offset)^power | a], from the factorial moments.
    fn moment(&self, offset: i64, power: i64) -> Expr {
        let start = &self.shift + offset;
        let mut coefficients = vec![Expr::from(1)];
        for _ in 0..power {
            let at = |i: usize| coefficients.get(i).cloned().unwrap_or_else(|| 0.into());
            coefficients = (0..=coefficients.len())
                .map(|i| (&start + i as i64) * at(i) + at(i.wrapping_sub(1)))
                .collect();
        }
        &self.weight
            * Expr::add_all(
                coefficients.iter().zip(0..).map(|(c, i)| c * self.count.factorial_moment(i)),
            )
    }
}

/// The mass at a whole number `k` that may lie outside the count's range.
pub fn guarded_mass(count: &Count, k: &Expr) -> Expr {
    let mass = count.mass(k);
    Expr::from(0)
        .at_most(k)
        .if_else(count.top().map_or(mass.clone(), |top| k.at_most(top).if_else(mass, 0)), 0)
}

impl Exact<'_> {
    /// The expectation of `f` over the layer, in closed form where that is possible.
    pub(super) fn over_count(&self, f: &Expr, layer: &Layer) -> Result<Expr> {
        let mut parts = Vec::new();
        for (monomial, h) in terms(f, layer) {
            parts.push(match self.closed_form(&monomial, &h, layer)? {
                Some(closed) => closed,
                None => self.piecewise(&product(&monomial), &h, layer)?,
            });
        }
        Ok(Expr::add_all(parts))
    }

    /// Series from the layer's lower end, whose terms add up to E[f; var].
    pub(super) fn column(&self, f: &Expr, layer: &Layer) -> Result<Vec<Expr>> {
        let hi = self.ends(layer).1;
        terms(f, layer)
            .iter()
            .map(|(monomial, h)| self.series(&product(monomial), h, layer, hi.as_ref()))
            .collect()
    }

    /// The least and greatest values of the layer's variable.
    pub(super) fn ends(&self, layer: &Layer) -> (Expr, Option<Expr>) {
        if !layer.has_moving_ends() {
            return (layer.shift.clone(), layer.count.top().map(|top| &layer.shift + top));
        }
        let sizes = self.all.sizes(&Part {
            weight: 1.into(),
            shift: layer.shift.clone(),
            count: layer.count.clone(),
        });
        (Expr::float(sizes.lo), sizes.hi.is_finite().then(|| Expr::float(sizes.hi)))
    }

    /// E[h × monomial] for a power of the count, or for a Poisson count times an exponential.
    fn closed_form(&self, monomial: &Monomial, h: &Expr, layer: &Layer) -> Result<Option<Expr>> {
        if layer.whole.is_some() {
            return Ok(None);
        }
        if is_plain(monomial) {
            return (layer.over_a)(&(h * layer.moment(0, power_of(monomial, layer.var)))).map(Some);
        }
        let Count::Poisson { rate } = &layer.count else { return Ok(None) };
        for (index, (atom, power)) in monomial.iter().enumerate() {
            let (exponent, base) = match atom.as_op() {
                Some((Op::Exp, [exponent])) => (exponent, None),
                Some((Op::Pow, [base, exponent])) if !base.has(layer.var) => (exponent, Some(base)),
                _ => continue,
            };
            let mut rest = monomial.clone();
            rest.remove(index);
            let Some((slope, _)) = linear(exponent, layer.var).filter(|_| is_plain(&rest)) else {
                continue;
            };
            let ratio =
                base.map_or_else(|| (&slope * *power).exp(), |base| base.pow(&slope * *power));
            let first = atom.substitute(layer.var, &layer.shift).pow(*power);
            let tilted = Layer { count: Count::Poisson { rate: rate * &ratio }, ..layer.clone() };
            return self.closed_form(&rest, &(h * first * (rate * (ratio - 1)).exp()), &tilted);
        }
        Ok(None)
    }

    /// E[h × k], as a finite sum if k is a polynomial from some count on.
    fn piecewise(&self, k: &Expr, h: &Expr, layer: &Layer) -> Result<Expr> {
        let (lo, hi) = self.ends(layer);
        let mut start = 0.0_f64;
        let eventually = settle(k, layer.var, |comparison| {
            let (from, holds) = self.settles(comparison, layer.var)?;
            start = start.max(from);
            Some(holds)
        });
        let last = Expr::float(start - 1.0);
        if eventually.is(0) && layer.var == Var::Y && start <= FEW {
            // Written out, the few terms leave a closed form in `N`, whose own sum can be bounded.
            let term = |y: i64| {
                let (k, mass) = (k.substitute(Var::Y, &y.into()), layer.count.mass(&y.into()));
                let (free, tangled) = factors(&k, Var::A);
                let is_possible = hi.as_ref().map_or(1.into(), |hi| Expr::from(y).at_most(hi));
                Ok(is_possible
                    .if_else(free * (layer.over_a)(&(h * tangled * mass * &layer.weight))?, 0))
            };
            return Ok(Expr::add_all((0..start as i64).map(term).collect::<Result<Vec<_>>>()?));
        }
        if eventually.is(0) {
            return self.series(
                k,
                h,
                layer,
                Some(&hi.map_or(last.clone(), |hi| hi.binary(Op::Min, last))),
            );
        }
        let poly = Poly::of(&eventually, layer.var);
        if hi.is_some()
            || layer.whole.is_some()
            || eventually == *k
            || eventually.has(Var::A)
            || !poly.is_plain()
            || !is_defined_everywhere(h)
        {
            return self.series(k, h, layer, hi.as_ref());
        }
        let eventually = poly.to_expr();
        let early = if last.less(lo).is(1) {
            0.into()
        } else {
            self.series(&(k - &eventually), h, layer, Some(&last))?
        };
        let whole = self.over_count(&(h * eventually), layer)?;
        let rest = &whole + early;
        if self.rigour == Rigour::Fraction || rest.has(Var::A) {
            return Ok(rest);
        }
        // A rare tail would cancel to nothing, so it is summed instead.
        let is_rare = (rest.unary(Op::Abs) * 1000).less(whole.unary(Op::Abs));
        Ok(Step::Lazy.with(is_rare.if_else(self.series(k, h, layer, None)?, rest)))
    }

    /// The count from which a comparison keeps one outcome, and that outcome.
    fn settles(&self, comparison: &Expr, var: Var) -> Option<(f64, bool)> {
        let from = |n: f64| {
            self.range_in(comparison, &self.all.with(var, Interval::new(n, f64::INFINITY)))
        };
        let outcome = from(FAR).as_whole()?;
        let (mut unsettled, mut settled) = (-1.0, FAR);
        while settled - unsettled > 1.0 {
            let middle = f64::midpoint(unsettled, settled).floor().min(2.0 * unsettled + 2.0);
            *(if from(middle).is(outcome) { &mut settled } else { &mut unsettled }) = middle;
        }
        Some((settled, outcome != 0.0))
    }

    /// The count from which `term` has no step or kink, within its own sums and integrals too.
    fn smooth_from(&self, term: &Expr, var: Var) -> Option<f64> {
        let parts = Expr::postorder(std::slice::from_ref(term), |e| e.has(var));
        parts.iter().filter(|e| e.has(var)).try_fold(0.0, |from: f64, e| {
            let comparison = match e.as_op() {
                Some((Op::Floor, _)) => return None,
                Some((Op::Pow, [base, power]))
                    if power.has(var)
                        && !base.has(Vars::BOUND)
                        && self.range_in(base, &self.all).lo < 0.0 =>
                {
                    return None;
                }
                Some((op, _)) if op.is_comparison() => e.clone(),
                _ => match as_choice(e) {
                    Some(choice) => choice.args()[0].clone(),
                    None => return Some(from),
                },
            };
            Some(from.max(self.settles(&comparison, var)?.0))
        })
    }

    /// The sum of E[h × k; var] up to `hi`, or without end.
    fn series(&self, k: &Expr, h: &Expr, layer: &Layer, hi: Option<&Expr>) -> Result<Expr> {
        let (lo, mass, var) = (self.ends(layer).0, layer.mass(), Expr::from(layer.var));
        let unseen = if layer.whole.is_some() { Var::A | Var::Y } else { Var::A.into() };
        let (free, mut tangled) = factors(k, unseen);
        // A factor with a pole may have no finite envelope, although the sum is finite.
        let mut h = h.clone();
        if !is_defined_everywhere(&h) && !self.range_in(&h, &self.all).is_bounded() {
            tangled = tangled * std::mem::replace(&mut h, 1.into());
        }
        let h = &h;
        let term = &free * layer.whole.unwrap_or(layer.over_a)(&(h * &tangled * &mass))?;
        if let Some(hi) = hi {
            return Step::Finite.bind(layer.var, &[&lo, &term, hi]);
        }
        let (bound, power) = (
            self.range_in(&tangled, &self.all),
            degree(k, layer.var).ceil().clamp(0.0, 12.0) as i64,
        );
        let is_bounded = bound.is_bounded() && !bound.maybe_undefined;
        let growth = (&var + 1).pow(power);
        let ratio = if is_bounded {
            &free * Expr::float(bound.most()) / &growth
        } else {
            Expr::undefined()
        };
        let size = if self.range_in(h, &self.all).lo >= 0.0 { h.clone() } else { h.unary(Op::Abs) };
        let envelope = growth * (layer.over_a)(&(&size * mass))?;
        // The envelope says nothing of a term that outgrows every power.
        let is_fast = |e: &Expr, ops: &[Op]| {
            e.as_op()
                .is_some_and(|(op, args)| ops.contains(&op) && args[args.len() - 1].has(layer.var))
        };
        let is_unbounded = |e: &Expr| !self.range_in(e, &self.all).is_bounded();
        let outgrows = |e: &Expr, ops: &[Op]| {
            is_unbounded(e)
                && Expr::postorder(std::slice::from_ref(e), |e| e.as_op().is_some())
                    .iter()
                    .any(|e| is_fast(e, ops) && is_unbounded(e))
        };
        let total = if outgrows(&free, &[Op::Exp, Op::Expm1, Op::Pow, Op::Factorial])
            || outgrows(&tangled, &[Op::Exp, Op::Expm1])
        {
            Expr::undefined()
        } else {
            (layer.over_a)(&(size * layer.moment(1, power)))?
        };
        let smooth = self.smooth_from(&term, layer.var).map_or_else(Expr::undefined, Expr::float);
        Step::Endless.bind(layer.var, &[&lo, &term, &envelope, &total, &ratio, &smooth])
    }
}

/// The terms of `f` in the layer's variable, or `f` in one piece where it has more to it.
fn terms(f: &Expr, layer: &Layer) -> Vec<(Monomial, Expr)> {
    match layer.whole {
        Some(_) => vec![(vec![(f.clone(), 1)], 1.into())],
        None => Poly::of(f, layer.var).0.into_iter().collect(),
    }
}

/// A guess at the power of `var` with which `e` grows. A wrong guess costs only time.
fn degree(e: &Expr, var: Var) -> f64 {
    let mut done: HashMap<Expr, f64> = HashMap::default();
    for part in Expr::postorder(std::slice::from_ref(e), |e| e.has(var) && e.as_op().is_some()) {
        let of = |index: usize| done[&part.args()[index]];
        let degree = match part.head() {
            _ if !part.has(var) => 0.0,
            Head::Var(_) => 1.0,
            Head::Op(Op::Mul) => of(0) + of(1),
            Head::Op(Op::Div) => of(0) - of(1),
            Head::Op(Op::Sqrt) => of(0) / 2.0,
            Head::Op(Op::Pow) if part.args()[1].as_number().is_some() => {
                of(0) * part.args()[1].constant::<f64>()
            }
            Head::Op(Op::Log | Op::Log1p | Op::Digamma) => 0.1,
            Head::Op(Op::Lgamma) => 1.1 * of(0),
            Head::Op(Op::Less | Op::LessEq | Op::Equal | Op::Pnorm | Op::Exp | Op::Expm1)
            | Head::Plan(..) => 0.0,
            _ => (0..part.args().len()).map(of).fold(f64::NEG_INFINITY, f64::max),
        };
        done.insert(part, degree);
    }
    done[e]
}
