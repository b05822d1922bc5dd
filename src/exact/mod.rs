//! The exact routes: fractions, quadrature and enclosures.
//!
//! A [`Planner`] turns a query into sums and integrals, and a [`Runner`] works those out in any
//! arithmetic. [`Exact`] joins the two: it is the planner's [`Oracle`].

mod integrate;
mod memory;
mod plan;
mod poly;
mod run;
mod symbolic;

pub use poly::is_defined_everywhere;
pub use symbolic::Symbolic;

use crate::analysis::Assurance;
use crate::lang::{Expr, Function, Head, Var, Vars};
use crate::model::Model;
use crate::number::{Ball, BigBall, Interval, Op, Rational, Real, Rounded};
use crate::work::Work;
use crate::{Error, Result};
use dashu_ratio::RBig;
use foldhash::HashMap;
use memory::Memory;
use plan::{Oracle, Planner, Subject};
use run::{Backend, Memo, Runner};
use std::cell::{Cell, RefCell};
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
    /// The bits that are needed of each sum and integral, if fewer than the arithmetic has.
    pub aim: u32,
    subject: Subject,
    memory: Memory,
    /// Whether the latest value rests on an estimated error.
    is_estimated: Cell<bool>,
    fractions: Memo<Rational>,
    balls: Memo<Ball>,
    /// By precision.
    big_balls: RefCell<HashMap<u32, Memo<BigBall>>>,
}

impl<'a> Exact<'a> {
    pub fn new(model: &'a Model, rigour: Rigour, steps: u64) -> Self {
        Self {
            model,
            rigour,
            work: Work::new(steps),
            aim: u32::MAX,
            subject: Subject::of(model),
            memory: Memory::new(rigour, &model.shared),
            is_estimated: Cell::new(false),
            fractions: Memo::default(),
            balls: Memo::default(),
            big_balls: RefCell::default(),
        }
    }

    pub fn rigour(&self) -> Rigour {
        self.rigour
    }

    pub fn planner(&self) -> Planner<'_> {
        let Self { model, subject, rigour, work, memory, .. } = self;
        Planner { model, subject, rigour: *rigour, work, memory, oracle: self }
    }

    /// Replaces every bracket in `e` by its plan, and `m` by its value.
    pub fn lower(&self, e: &Expr) -> Result<Expr> {
        self.planner().lower(e)
    }

    /// Refuses a constant that has no plan.
    pub fn require_plan(&self, e: &Expr) -> Result<()> {
        self.query(e, |_| Ok(()))
    }

    /// The exact value of a constant.
    pub fn fraction(&self, e: &Expr) -> Result<RBig> {
        let value = self.query(e, |plan| self.run(&self.fractions, plan))?;
        value.into_ratio().ok_or_else(|| {
            Error::out_of_reach("it is not known to be a fraction of moderate length")
        })
    }

    /// A constant in double precision. The ball may be unknown.
    pub fn ball(&self, e: &Expr) -> Result<Ball> {
        self.query(e, |plan| self.run(&self.balls, plan))
    }

    /// A constant to `bits` of working precision. The ball may be unknown.
    pub fn wide(&self, e: &Expr, bits: u32) -> Result<BigBall> {
        self.query(e, |plan| {
            let mut big_balls = self.big_balls.borrow_mut();
            BigBall::with_precision(bits, || self.run(big_balls.entry(bits).or_default(), plan))
        })
    }

    /// Whether the radius of the value that was last worked out is proved. Otherwise it is estimated.
    pub fn is_proved(&self) -> bool {
        !self.is_estimated.get()
    }

    /// An expression of one subject, with values written in for its variables.
    pub fn at(&self, e: &Expr, point: &[(Var, Expr)]) -> Result<Expr> {
        let plan = self.planner().determined(&self.lower(e)?);
        let value = plan.substitute_all(point);
        if value.has(Vars::SUBJECT) {
            return Err(Error::out_of_reach(format!(
                "`{e}` depends on more of a subject than is given"
            )));
        }
        Ok(value)
    }

    /// The value of a plan at these arguments, in double precision.
    pub fn apply(&self, function: &Function, values: &[f64]) -> Result<Ball> {
        self.runner(&self.balls).apply(function, values)
    }

    fn runner<'r, T: Backend>(&'r self, memo: &'r Memo<T>) -> Runner<'r, T> {
        self.is_estimated.set(false);
        let mut runner =
            Runner::new(self.rigour, &self.work, &self.memory, memo, &self.is_estimated);
        runner.aim = self.aim;
        runner
    }

    /// The value of a constant. A plan may split a moment into parts that have no value although
    /// the whole has, so what is shown to exist is never called undefined or infinite.
    fn query<T>(&self, e: &Expr, run: impl Fn(&Expr) -> Result<T>) -> Result<T> {
        let (result, planner) = (self.lower(e).and_then(|plan| run(&plan)), self.planner());
        let Err(error @ (Error::Undefined(_) | Error::Infinite(_))) = &result else {
            return result;
        };
        let fails = |part: &Expr| {
            let value = || run(&self.lower(part)?);
            let is_constant = part.has(Vars::MODEL) && !part.has(Vars::RANDOM);
            is_constant && matches!(value(), Err(Error::Undefined(_) | Error::Infinite(_)))
        };
        let culprit = e.parts(|_| true).into_iter().find(fails);
        let Some(culprit) = culprit else { return result };
        let assurance = match (error, culprit.head(), culprit.args()) {
            (Error::Undefined(_), Head::Expect, [x]) => planner.definedness(x),
            (Error::Undefined(_), Head::Cov, [x, y]) => planner.definedness(&x.binary(Op::Max, y)),
            (_, Head::Expect, [x]) => planner.moment(x, 1),
            (_, Head::Cov, [x, y]) => planner.cross_moment(x, y, 1),
            _ => return result,
        };
        if assurance != Ok(Assurance::Shown) {
            return result;
        }
        Err(Error::out_of_reach(format!(
            "`{culprit}` exists, but a step on the way to it has no value"
        )))
    }

    fn run<T: Backend>(&self, memo: &Memo<T>, plan: &Expr) -> Result<T> {
        self.memory.use_own();
        let runner = self.runner(memo);
        let value = runner.answer(plan)?;
        if value.is_undefined() { Err(runner.why_undefined(plan)) } else { Ok(value) }
    }
}

impl Oracle for Exact<'_> {
    /// What doubles cannot tell goes to fractions, and then to more bits.
    fn sign(&self, constant: &Expr) -> Result<Option<Ordering>> {
        const BITS: u32 = 256;
        /// The most work that more bits may take, as a multiple of what doubles took.
        const GROWTH: u64 = 40;
        if let Some(number) = constant.as_number() {
            return Ok(Some(number.cmp(&RBig::ZERO)));
        }
        let by_fractions = || self.run(&self.fractions, constant).map(|value| value.sign());
        if self.rigour == Rigour::Fraction
            && let Some(sign) = by_fractions()?
        {
            return Ok(Some(sign));
        }
        let before = self.work.left();
        let ball = self.run(&self.balls, constant)?;
        let (is_proved, cost) = (self.is_proved(), before - self.work.left());
        if ball.sign().is_some() || !is_proved {
            return Ok(ball.sign().filter(|sign| is_proved || sign.is_ne()));
        }
        let closer = || {
            let sign = by_fractions().ok().flatten();
            sign.or_else(|| self.wide(constant, BITS).ok()?.sign())
        };
        match self.work.within(GROWTH * cost + 200_000, closer) {
            None if !ball.is_known() => {
                Err(Error::out_of_reach("a condition in it cannot be decided"))
            }
            sign => Ok(sign),
        }
    }

    fn rounded(&self, constant: &Expr) -> Result<Ball> {
        self.run(&self.balls, constant)
    }

    fn simplest(&self, constant: &Expr) -> Expr {
        let value = self.work.within(100_000, || self.run(&self.fractions, constant));
        value.ok().and_then(Rational::into_ratio).map_or_else(|| constant.clone(), Expr::from)
    }

    fn interval(&self, constant: &Expr) -> Interval {
        if self.rigour == Rigour::Fraction
            && let Ok(value) = self.fraction(constant)
        {
            return Expr::from(value).constant();
        }
        let ball = self.run(&self.balls, constant).ok().filter(Ball::is_known);
        ball.map_or(Interval::UNKNOWN, |ball| {
            let (lo, hi) = ball.bounds_f64();
            Interval::new(lo, hi)
        })
    }

    fn double(&self, constant: &Expr) -> Option<f64> {
        let mut ball = self.run(&self.balls, constant).ok()?;
        if !ball.is_known() || ball.spread() > 4.0 * f64::EPSILON {
            ball = self.wide(constant, 192).ok()?.to_ball();
        }
        let is_zero = ball.is_known() && ball.sign().is_none() && self.is_proved();
        let value = Some(ball.to_f64()).filter(|x| x.is_normal() && ball.spread() < 1e-13);
        if is_zero || ball.is_zero() { Some(0.0) } else { value }
    }

    /// A round number lets different queries share their integrals.
    fn centre(&self, constant: &Expr) -> Expr {
        let rounded = |ball: Ball| {
            let unit = (ball.radius().log2_upper() + 4.0)
                .max(ball.log2_upper() - 40.0)
                .clamp(-1000.0, 1000.0) as i64;
            let multiple = (ball.mid().scale2(-unit) + Ball::float(0.5)).unary(Op::Floor);
            Some(multiple.mid().scale2(unit).to_f64()).filter(|x| x.is_finite()).map(Expr::float)
        };
        let centre = match self.rigour {
            _ if constant.has(Vars::RANDOM | Vars::SPARE) => None,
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
