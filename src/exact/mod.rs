//! The exact routes: fractions, quadrature and enclosures.
//!
//! [`plan`] turns a query into sums and integrals, and [`run`] works those out in any arithmetic.

mod integrate;
mod memory;
mod plan;
mod poly;
mod run;
mod step;

pub use poly::is_defined_everywhere;
pub use step::has_step_in;

use crate::lang::{Expr, Var, Vars, digest};
use crate::model::Model;
use crate::number::{Ball, BigBall, Interval, Op, Rational, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use dashu_ratio::RBig;
use foldhash::HashMap;
use memory::Task;
use plan::{Extent, Piece};
use run::{Backend, Memo, Runner};
use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Ordering;

/// What a result has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rigour {
    Fraction,
    /// A ball whose radius is proved where it can be, and carefully estimated elsewhere.
    Bound,
    Proof,
}

/// The exact engine for one model and route. It remembers its plans and results.
pub struct Exact<'a> {
    model: &'a Model,
    rigour: Rigour,
    pub work: Work,
    /// The digest of one subject's law.
    subject: u128,
    /// The ranges of a subject's variables, before and after the model's `given`.
    all: Extent,
    extent: Extent,
    pieces: OnceCell<Vec<Piece>>,
    plans: RefCell<HashMap<(Task, Expr), Expr>>,
    /// How often its own memory has been used.
    own_uses: Cell<u64>,
    fractions: Memo<Rational>,
    balls: Memo<Ball>,
    /// By precision.
    wides: RefCell<HashMap<u32, Memo<BigBall>>>,
}

impl<'a> Exact<'a> {
    pub fn new(model: &'a Model, rigour: Rigour, steps: u64) -> Self {
        let all = Extent::of(model);
        let subject = digest(&(&model.family, &model.prior, &model.size, &model.given));
        let (pieces, plans, own_uses, fractions, balls, wides) = Default::default();
        let (work, extent) = (Work::new(steps), all.given(model));
        Self {
            model,
            rigour,
            work,
            subject,
            all,
            extent,
            pieces,
            plans,
            own_uses,
            fractions,
            balls,
            wides,
        }
    }

    pub fn rigour(&self) -> Rigour {
        self.rigour
    }

    /// The exact value of a constant.
    pub fn fraction(&self, e: &Expr) -> Result<RBig> {
        let value = self.run(&self.fractions, &self.lower(e)?)?;
        value.into_ratio().ok_or_else(|| {
            Error::out_of_reach("it is not known to be a fraction of moderate length")
        })
    }

    /// A constant in double precision. The ball may be unknown.
    pub fn ball(&self, e: &Expr) -> Result<Ball> {
        self.run(&self.balls, &self.lower(e)?)
    }

    /// A constant to `bits` of working precision. The ball may be unknown.
    pub fn wide(&self, e: &Expr, bits: u32) -> Result<BigBall> {
        let plan = self.lower(e)?;
        let mut wides = self.wides.borrow_mut();
        BigBall::with_precision(bits, || self.run(wides.entry(bits).or_default(), &plan))
    }

    /// An expression of one subject with `a`, `N` and `Y` written in.
    pub fn at(&self, e: &Expr, point: &[Expr; 3]) -> Result<Expr> {
        let plan = self.determined(&self.lower(e)?);
        if plan.has(Var::S2) {
            return Err(Error::out_of_reach("`S2` is not fixed by `a`, `N` and `Y`"));
        }
        Ok([Var::A, Var::N, Var::Y]
            .iter()
            .zip(point)
            .fold(plan, |plan, (var, value)| plan.substitute(*var, value)))
    }

    /// A plan in `vars` as a function of their values.
    pub fn function(&self, plan: &Expr, vars: &[Var]) -> Result<Expr> {
        run::function(plan, vars)
    }

    /// The value of a [`Self::function`] in double precision.
    pub fn apply(&self, function: &Expr, values: &[f64]) -> Result<Ball> {
        Runner::new(self, &self.balls).apply(function, values)
    }

    fn run<T: Backend>(&self, memo: &Memo<T>, plan: &Expr) -> Result<T> {
        self.use_own_memory();
        let runner = Runner::new(self, memo);
        let value = runner.answer(plan)?;
        if value.is_undefined() { Err(runner.why_undefined(plan)) } else { Ok(value) }
    }

    /// The sign of a lowered constant, unless it lies within rounding of 0.
    fn sign(&self, constant: &Expr) -> Result<Option<Ordering>> {
        let exact = match self.rigour {
            _ if constant.as_number().is_some() => constant.constant::<Rational>().sign(),
            Rigour::Fraction => self.run(&self.fractions, constant)?.sign(),
            _ => None,
        };
        if exact.is_some() {
            return Ok(exact);
        }
        let ball = self.run(&self.balls, constant)?;
        ball.is_known()
            .then(|| ball.sign())
            .ok_or_else(|| Error::out_of_reach("a condition in it cannot be decided"))
    }

    /// A range that holds a lowered constant.
    fn interval(&self, constant: &Expr) -> Option<Interval> {
        if self.rigour == Rigour::Fraction && constant.has(Vars::MODEL) {
            return Some(Expr::from(self.fraction(constant).ok()?).constant());
        }
        let (lo, hi) = self.run(&self.balls, constant).ok().filter(Ball::is_known)?.bounds_f64();
        Some(Interval::new(lo, hi))
    }

    /// A plain number near a lowered constant, or 0 if that has no value. Any number serves as a
    /// centre; a round one lets different queries share their integrals.
    fn centre(&self, constant: &Expr) -> Expr {
        let rounded = |ball: Ball| {
            let unit = (ball.radius().log2_upper() + 4.0)
                .max(ball.log2_upper() - 40.0)
                .clamp(-1000.0, 1000.0) as i64;
            let multiple = (ball.mid().scale2(-unit) + Ball::float(0.5)).unary(Op::Floor);
            Some(multiple.mid().scale2(unit).to_f64()).filter(|x| x.is_finite()).map(Expr::float)
        };
        let centre = match self.rigour {
            Rigour::Fraction => self.fraction(constant).ok().map(Expr::from),
            _ => self
                .run(&self.balls, constant)
                .ok()
                .filter(|ball| ball.sign().is_some_and(Ordering::is_ne))
                .and_then(rounded),
        };
        centre.unwrap_or_else(|| 0.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ModelSpec;

    #[test]
    fn a_starved_route_is_wider_or_silent_but_never_wrong() {
        let spec = ModelSpec::new("bernoulli", "mix(0.5: beta(0.2, 0.6), 0.5: beta(30, 8))");
        let model = spec.size("1 + binomial(3, a)").m(6).read().unwrap();
        let (mut answers, mut refusals) = (0, 0);
        for text in ["Var[mu2]", "E[a | Y == 2]", "E[max(mu2, 0.5)]", "AVar[mu3]"] {
            let e = model.scope.read(text).unwrap();
            let truth = Exact::new(&model, Rigour::Fraction, u64::MAX).fraction(&e).unwrap();
            for steps in (60..150).map(|k| libm::exp2(f64::from(k) / 6.0) as u64) {
                match Exact::new(&model, Rigour::Proof, steps).ball(&e).map(|ball| ball.bounds()) {
                    Ok(Some((lower, upper))) => {
                        assert!(lower <= truth && truth <= upper, "{text} in {steps} steps");
                        answers += 1;
                    }
                    Ok(None) | Err(Error::OutOfReach(_)) => refusals += 1,
                    Err(error) => panic!("{text} in {steps} steps: {error}"),
                }
            }
        }
        assert!(answers > 50 && refusals > 50, "{answers} answers and {refusals} refusals");
    }
}
