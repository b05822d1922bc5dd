//! What a planner does differently under symbols: expectations that stay as they are, and
//! definedness and existence from ranges alone, since no concrete sample speaks for every value.

use super::Planner;
use super::sample::Product;
use super::subject::eliminate::needed;
use super::subject::fresh;
use crate::exact::Symbolic;
use crate::exact::poly::{Monomial, Poly, product};
use crate::lang::{Any, Continuous, Counting, Expr, Head, Law, Moment, Step, Symbol, Var, Vars};
use crate::model::{Support, Variable};
use crate::number::{Algebra, Interval, Op};
use crate::{Error, Result};

impl Planner<'_> {
    /// Whether `e` is shown to be above 0. If not, a narrower range for a symbol may show it.
    pub(super) fn is_positive(&self, e: &Expr) -> bool {
        let is_positive = self.full_range(e).lo > 0.0;
        if let Some(engine) = self.oracle.symbolic().filter(|_| !is_positive) {
            engine.wish_positive(e);
        }
        is_positive
    }

    /// E[f] over a variable whose law is `any`, term by term.
    pub(super) fn over_any(&self, f: &Expr, var: Var, any: &Any) -> Result<Expr> {
        let mut poly = Poly::of(f, var);
        let mut terms = vec![poly.take_constant()];
        for (monomial, c) in poly.0 {
            let (of, term, given) = (Some(any.var), product(&monomial), any.given.clone());
            terms.push(c * Step::Moment(Moment { var, of, term, given }).bind()?);
        }
        Ok(Expr::add_all(terms))
    }

    /// E[f] over an independent variable with a law of its own, where f holds means under a law `any`
    /// that depends on it. Only the terms without those have a closed form.
    pub(super) fn beneath_any(&self, f: &Expr, chain: &[Variable]) -> Result<Option<Expr>> {
        let [own @ Variable { var, .. }] = chain else { return Ok(None) };
        let is_open =
            |e: &Expr| e.contains(|e| e.has(*var) && matches!(e.as_step(), Some(Step::Moment(_))));
        if self.oracle.symbolic().is_none()
            || !is_open(f)
            || !self.subject.chain.contains(own)
            || own.parents().meets(Vars::RANDOM)
        {
            return Ok(None);
        }
        let values = Symbol::new(&var.to_string(), Interval::ALL, false);
        let any = Any { var: *var, values, given: Vec::new() };
        let term = |(monomial, c): (Monomial, Expr)| {
            let x = product(&monomial);
            let mean = if is_open(&x) {
                self.over_any(&x, *var, &any)?
            } else {
                self.eliminate(&x, chain)?
            };
            Ok(c * mean)
        };
        Ok(Some(Expr::try_add_all(Poly::of(f, *var).0.into_iter().map(term))?))
    }

    /// The mean of a ratio of sums, given the variables of its denominators and their ancestors. The
    /// mean over those stays as it is.
    pub(super) fn ratio_in_symbols(&self, ratio: &Product) -> Result<Expr> {
        let above = ratio.terms.iter().zip(&ratio.powers).map(|(term, k)| term.sum().pow(*k));
        let below = ratio.denominators.iter().map(|(term, k)| term.sum().pow(k.clone()));
        let x = Expr::product(above) / Expr::product(below);
        let used =
            ratio.denominators.iter().map(|(term, _)| self.determined(term).vars()).collect();
        let keys: Vec<Expr> =
            needed(used, &self.subject.chain).iter().map(|own| own.var.into()).collect();
        let term = self.given_sample(&x, &1.into(), &keys).map_err(|error| match error {
            Error::OutOfReach(_) => Error::out_of_reach(
                "no formula was found for the mean of this function of the sample; ask for `Limit`, `AVar` or `ABias`, or give the symbols values and evaluate it",
            ),
            other => other,
        })?;
        Ok(Step::Moment(Moment { var: fresh(term.vars())?, of: None, term, given: Vec::new() })
            .into())
    }

    /// Refuses `x` unless it has a value throughout `support`, or that may be stated as a condition.
    pub(super) fn require_value(
        &self,
        engine: &Symbolic,
        x: &Expr,
        support: &Support,
    ) -> Result<()> {
        let is_choice = |e: &Expr| matches!(e.as_op(), Some((Op::If, _)));
        let is_open = |e: &Expr| e.has(Vars::RANDOM) && !is_choice(e) && e.as_step().is_none();
        let plan = |e: &Expr| Ok::<_, Error>(self.determined(&self.lower(e)?));
        let range = |e: &Expr| {
            let range = self.range_in(&plan(e)?, support);
            Ok::<_, Error>(if range.is_undefined() {
                Interval::ALL
            } else {
                Interval::new(range.lo, range.hi)
            })
        };
        let divisor = |y: &Expr| {
            if range(y)?.contains(0.0) { engine.require_divisor(&plan(y)?) } else { Ok(()) }
        };
        for e in x.parts(is_open) {
            self.work.spend(100)?;
            match (e.head(), e.args()) {
                _ if !e.has(Vars::RANDOM) => engine.require_formula(&plan(&e)?)?,
                (Head::Op(Op::If), [c, x, y]) => {
                    self.require_value(engine, c, support)?;
                    let c = plan(c)?.truth();
                    for (event, branch) in [(c.clone(), x), (c.if_else(0, 1), y)] {
                        if !range(&event)?.is(0.0) {
                            let narrowed =
                                support.given(&event, &self.model.variables, &self.model.design);
                            self.require_value(engine, branch, &narrowed)?;
                        }
                    }
                }
                (Head::Op(Op::Div), [_, y]) => divisor(y)?,
                (Head::Op(Op::Pow), [x, k]) if k.as_integer().is_some_and(|k| k < 0) => divisor(x)?,
                (Head::Op(Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Whole), _) => {}
                (Head::Op(op), args) => {
                    let at = |i: usize| range(args.get(i).unwrap_or(&args[0]));
                    if Interval::apply(*op, &at(0)?, &at(1)?, &at(2)?).maybe_undefined {
                        engine.assume_defined(&plan(&e)?)?;
                    }
                }
                (Head::Var(var), _)
                    if let Law::SampleVariance(of) = self.model.variable(*var).law =>
                {
                    let count = self.model.variable(of).copies.clone().unwrap_or_else(|| 1.into());
                    if range(&count)?.lo < 2.0 {
                        engine.wish_positive(&(plan(&count)? - 1));
                        return Err(Error::out_of_reach(format!("`{var}` needs two observations")));
                    }
                }
                (Head::Var(_) | Head::Sum | Head::Total | Head::Step(_), _) => {}
                (Head::Given | Head::GivenSample, [_, event, ..]) if event.is(1) => {}
                _ => return Err(Error::out_of_reach(format!("no formula is known for `{e}`"))),
            }
        }
        Ok(())
    }

    /// Refuses `x` unless its mean exists absolutely once a closed form has been found for it. By
    /// Tonelli's theorem that is so if it has one sign; else it must have every moment, or a finite square.
    pub(super) fn require_mean(&self, engine: &Symbolic, x: &Expr, keys: &[Expr]) -> Result<()> {
        let (plan, any) = (self.lower(x)?, self.model.any_vars());
        let range = self.range(&plan);
        if range.lo >= 0.0 || range.hi <= 0.0 {
            return Ok(());
        }
        // A law that is `any` has the moments that are needed, but lends none to other variables.
        let is_of_any = any != Vars::NONE
            && self.has_light_tails()
            && self.grows_slowly(&self.determined(&plan), any | Vars::SAMPLE);
        if !is_of_any && !self.has_every_moment(&plan) {
            return engine.require_formula(&self.expectation(&plan.pow(2))?);
        }
        // The moments that it needs may cancel from its formula, so they are noted here.
        match self.moments_needed(x, any.without(self.kept(keys))) {
            Some(moments) => moments.into_iter().for_each(|own| engine.assume_moment(own)),
            None if any == Vars::NONE => {}
            None => engine.assume_mean(x),
        }
        Ok(())
    }

    /// Moments of the variables `any` that suffice for `x` to have a mean, if its form shows some.
    fn moments_needed(&self, x: &Expr, any: Vars) -> Option<Vec<(Var, u32)>> {
        let (joint, mut moments, mut are_tied) = (self.order(x, any)?, Vec::new(), false);
        for own in self.model.any_laws().filter(|own| any.meets(own.var)) {
            let order = self.order(x, own.var.into())?;
            moments.extend((order > 0).then_some((own.var, order)));
            are_tied |= order > 0 && !own.given.is_empty();
        }
        // Separate moments do not bound a product of variables that depend on each other.
        let is_sum = moments.iter().all(|&(_, order)| order >= joint);
        (is_sum || !are_tied).then_some(moments)
    }

    /// A power of the variables `any` that bounds `e`, up to a factor that has every moment or is a
    /// power of another such variable. The laws must have light tails.
    fn order(&self, e: &Expr, any: Vars) -> Option<u32> {
        self.work.spend(20).ok()?;
        let of = |e: &Expr| self.order(e, any);
        let most = |all: &[Expr]| all.iter().try_fold(0, |most, e| Some(of(e)?.max(most)));
        let total = |all: &[Expr]| all.iter().try_fold(0u32, |sum, e| sum.checked_add(of(e)?));
        let range = |e: &Expr| self.lower(e).map_or(Interval::ALL, |e| self.range(&e));
        match (e.head(), e.args()) {
            _ if !e.has(Vars::RANDOM) => Some(0),
            (Head::Op(Op::Add | Op::Sub | Op::Neg | Op::Abs | Op::Whole) | Head::Sum, all) => {
                most(all)
            }
            (Head::Op(Op::Mul) | Head::Total, all) => total(all),
            (Head::Op(Op::If), [_, branches @ ..]) => most(branches),
            (Head::Op(Op::Pow), [x, k]) if let Some(k @ 0..1000) = k.as_integer() => {
                of(x)?.checked_mul(k as u32)
            }
            (Head::Op(Op::Div), [x, y]) if !y.has(Vars::RANDOM) => of(x),
            (Head::Given | Head::GivenSample, [x, event, ..]) if event.is(1) => of(x),
            _ if range(e).is_bounded() => Some(0),
            (Head::Op(Op::Min | Op::Max), all) => most(all),
            (Head::Op(Op::Sqrt), [x]) => Some(of(x)?.div_ceil(2)),
            (Head::Op(Op::Div), [x, y]) if range(y).least() >= 1e-100 => {
                // A size takes a power off its own subject's terms, and the sum of the sizes off any.
                let size = if *y.head() == Head::Sum { &y.args()[0] } else { y };
                let is_size = matches!(size.head(), Head::Var(var) if any == (*var).into())
                    && range(size).lo > 0.0
                    && !x.has(Vars::MODEL)
                    && (size != y || !x.has(Vars::SAMPLE));
                Some(of(x)?.saturating_sub(is_size.into()))
            }
            (Head::Var(var), _) => self.order_of_law(&self.model.variable(*var).law, any),
            _ => None,
        }
    }

    fn order_of_law(&self, law: &Law, any: Vars) -> Option<u32> {
        let of = |e: &Expr| self.order(e, any);
        let ends = law.support();
        match law {
            Law::Any(own) => Some(any.meets(own.var).into()),
            Law::Total(var) => {
                of(&Expr::from(*var).total(self.model.variable(*var).copies.as_ref()?))
            }
            Law::SampleVariance(var) => of(&Expr::from(*var).pow(2)),
            _ if !law.vars().meets(Vars::RANDOM) => Some(0),
            _ if let (Some(lo), Some(hi)) = (&ends.lo, &ends.hi) => Some(of(lo)?.max(of(hi)?)),
            Law::Shifted(law, by) => Some(self.order_of_law(law, any)?.max(of(by)?)),
            Law::Counting(Counting::Poisson { rate }) => of(rate),
            Law::Counting(Counting::NegBinomial { r: x, odds: y })
            | Law::Continuous(Continuous::Gamma { shape: x, scale: y }) => {
                of(x)?.checked_add(of(y)?)
            }
            Law::Continuous(Continuous::Normal { mean, sd }) => Some(of(mean)?.max(of(sd)?)),
            _ => None,
        }
    }

    pub(super) fn has_every_moment(&self, x: &Expr) -> bool {
        self.has_light_tails() && self.grows_slowly(x, Vars::NONE)
    }

    /// Whether each variable has every moment, as one whose law is `any` is taken to.
    fn has_light_tails(&self) -> bool {
        let is_light = |law: &&Law| match law {
            Law::Continuous(Continuous::Typed { range, .. }) => range.is_bounded(),
            Law::Counting(Counting::Typed { top, .. }) => top.is_some(),
            Law::Continuous(Continuous::Lognormal { .. } | Continuous::Weibull { .. }) => {
                !law.vars().meets(Vars::RANDOM)
            }
            Law::Continuous(law) => law.tail_index().is_none(),
            _ => true,
        };
        self.subject.chain.iter().all(|own| {
            !matches!(own.law, Law::Mapped(..))
                && own.law.leaves().iter().all(is_light)
                && own
                    .law
                    .parameters()
                    .iter()
                    .chain(&own.copies)
                    .all(|x| self.grows_slowly(x, Vars::NONE))
        })
    }

    /// Whether, by its form, a lowered `x` is bounded by a polynomial in the variables, but for its
    /// functions of those that are `excused`.
    fn grows_slowly(&self, x: &Expr, excused: Vars) -> bool {
        let is_random = |e: &Expr| e.has(Vars::RANDOM);
        let keeps_off_zero =
            |y: &Expr| !is_random(y) || y.has(excused) || self.range(y).least() >= 1e-100;
        let parts = x.parts(is_random);
        parts.iter().filter(|e| is_random(e)).all(|e| match e.as_op() {
            Some((Op::Div, [_, y])) => keeps_off_zero(y),
            Some((Op::Pow, [x, k])) if !is_random(k) => {
                self.range(k).lo >= 0.0 || keeps_off_zero(x)
            }
            Some((Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs | Op::Min | Op::Max, _)) => true,
            Some((Op::If | Op::Sqrt | Op::Whole, _)) => true,
            None if matches!(e.head(), Head::Var(_) | Head::Sum | Head::Total) => true,
            _ => e.has(excused) || self.range(e).is_bounded(),
        })
    }
}
