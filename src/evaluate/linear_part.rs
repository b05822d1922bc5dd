//! The free control: a bracket with each smooth statistic replaced by its linear part.

use super::control::{Excursion, UNSEEN};
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Head, Poly, Var, Vars};
use crate::model::Model;
use crate::number::{Op, Real};

/// The controlling bracket and its exact value, if these are found within so many steps.
pub fn free_control(model: &Model, bracket: &Expr, steps: u64) -> Option<(Expr, Expr, Excursion)> {
    let is_smooth = |x: &Expr| x.has(Vars::SAMPLE) && !x.has(Vars::SUBJECT) && !x.is_indicator();
    bracket.args().iter().all(is_smooth).then_some(())?;
    let reach = Excursion { jump: 0.0, moments: [0.0; 2], is_square: bracket.args().len() == 2 };
    // An engine of its own makes the outcome the same whatever else is asked.
    let mut search =
        Lineariser { engine: Exact::new(model, Rigour::Bound, steps), m: model.m as f64, reach };
    let twin = match bracket.args() {
        [x, y] if x == y => search.linear(x).map(|x| x.cov(&x))?,
        [x, y] => search.linear(x)?.cov(&search.linear(y)?),
        args => search.with_squares(&args[0])?.expect(),
    };
    let (value, error) = search.proved(&twin)?;
    Some((twin, Expr::float(value).within(error), search.reach))
}

struct Lineariser<'a> {
    engine: Exact<'a>,
    m: f64,
    reach: Excursion,
}

impl Lineariser<'_> {
    /// A constant and a proved bound on its error. A moment that has these exists.
    fn proved(&self, constant: &Expr) -> Option<(f64, f64)> {
        let ball = self.engine.ball(constant).ok().filter(|_| self.engine.is_proved())?;
        let (lower, upper) = ball.bounds_f64();
        (upper - lower).is_finite().then(|| (ball.to_f64(), upper - lower))
    }

    /// As [`Self::linear`], but a squared error becomes the square of the error's linear part.
    fn with_squares(&mut self, x: &Expr) -> Option<Expr> {
        let is_linear = |e: &Expr| match e.as_op() {
            Some((Op::Mul, args)) => !args.iter().all(|arg| arg.has(Vars::SAMPLE)),
            Some((Op::Div, [_, by])) => !by.has(Vars::SAMPLE),
            op => matches!(op, Some((Op::Add | Op::Sub | Op::Neg, _))),
        };
        let base = |e: &Expr| match e.as_op() {
            Some((Op::Pow, [x, power])) if power.is(2) && x.has(Vars::SAMPLE) => Some(x.clone()),
            _ => None,
        };
        if !x.parts(is_linear).iter().any(|e| base(e).is_some()) {
            return self.linear(x);
        }
        self.reach.is_square = true;
        let mut rule = |e: &Expr| match base(e) {
            _ if !e.has(Vars::SAMPLE) => self.rounded(&self.engine.lower(e).ok()?).map(Some),
            Some(x) => Some(Some(self.linear(&x)?.pow(2))),
            None if is_linear(e) => Some(None),
            None => self.linear(e).map(Some),
        };
        x.try_rewrite(&mut |e| rule(e).ok_or(())).ok()
    }

    /// A constant plus a mean over the subjects, whose terms have a fourth moment.
    fn linear(&mut self, x: &Expr) -> Option<Expr> {
        let (centre, term) = self.parts(x).filter(|(_, term)| term.has(Vars::SUBJECT))?;
        let mean = term.sum() / Var::M;
        let average = self.proved(&term.expect())?.0;
        self.affordable(&term, 2)?;
        let sd = self.proved(&mean.cov(&mean)).filter(|x| x.0 > 0.0)?.0.sqrt();
        let fourth = self.norm(&term, 4)?;
        let eighth = self.engine.work.within(self.engine.work.left() / 2, || self.norm(&term, 8));
        let norms = [(fourth, 4), (eighth.unwrap_or(f64::INFINITY), 8)];
        for (most, (norm, k)) in self.reach.moments.iter_mut().zip(norms) {
            *most = most.max(self.m * libm::pow(norm / (self.m * sd), f64::from(k)));
        }
        for part in x.parts(|e| e.has(Vars::SAMPLE)) {
            // The other branches, and whether the statistic jumps to them or only bends.
            let (branches, jumps) = match part.as_op() {
                _ if !part.has(Vars::SAMPLE)
                    || part.has(Vars::SUBJECT | Vars::OUTER | Vars::SPARE) =>
                {
                    continue;
                }
                Some((Op::If, [test, ..])) if !test.is_indicator() => return None,
                Some((op, _)) if op.is_comparison() => {
                    (vec![Expr::float(1.0 - self.parts(&part)?.0)], true)
                }
                Some((Op::Abs, [x])) => (vec![x.clone(), -x], false),
                Some((Op::Min | Op::Max, args)) => (args.to_vec(), false),
                _ => continue,
            };
            for branch in branches {
                let other = x.rewrite(|e| (*e == part).then(|| branch.clone()));
                let (other_centre, other_term) = self.parts(&other)?;
                let gap = (other_term - &term).sum() / Var::M;
                let spread = self.proved(&gap.cov(&gap))?.0.max(0.0).sqrt();
                // An unseen sample is far out, but at most a standard deviation past a kink.
                let jump =
                    if jumps { (other_centre - centre).abs() + UNSEEN * spread } else { spread };
                self.reach.jump = self.reach.jump.max(jump / sd);
            }
        }
        Some(mean + Expr::float(centre - average))
    }

    /// Pays for multiplying out the kth power of `term`, if that has few enough monomials.
    fn affordable(&self, term: &Expr, k: i64) -> Option<()> {
        let own = Poly::of(term, Vars::SUBJECT).0.len() as u64;
        let monomials = (1..=k as u64).fold(1u64, |ways, i| ways.saturating_mul(own + i) / i);
        (monomials <= if k == 2 { 500 } else { 130 }).then_some(())?;
        self.engine.work.spend(10_000 * monomials).ok()
    }

    /// The kth root of the kth central moment, or a bound on it by Minkowski's inequality.
    fn norm(&self, term: &Expr, k: i64) -> Option<f64> {
        if self.affordable(term, k).is_none() {
            let terms = Some(term.terms()).filter(|terms| terms.len() > 1)?;
            return terms.iter().map(|(_, term)| self.norm(term, k)).sum();
        }
        let centred = term - Expr::float(self.proved(&term.expect())?.0);
        let (moment, error) = self.proved(&centred.pow(k).expect())?;
        Some(libm::pow(moment + error, 1.0 / k as f64))
    }

    /// About where a statistic lies, and the term whose mean gives its deviations from there.
    fn parts(&self, x: &Expr) -> Option<(f64, Expr)> {
        let (centre, term) = self.engine.planner().linear_part(x).ok()?;
        let term = self.rounded(&term).filter(|term| !term.has(Vars::MODEL | Vars::OUTER))?;
        Some((self.engine.ball(&centre).ok()?.to_f64(), term))
    }

    /// A plan with numbers for its constants. Any numbers serve, if both engines read them alike. With
    /// 30 bits, one is either equal to an atom or far enough from it for the simulator to see no tie.
    fn rounded(&self, plan: &Expr) -> Option<Expr> {
        let number = |e: &Expr| {
            let ball = self.engine.ball(e).ok().filter(|ball| ball.to_f64().is_finite())?;
            let short = f64::from_bits((ball.to_f64().to_bits() + (1 << 22)) >> 23 << 23);
            Some(Expr::float(if ball.sign().is_some() { short } else { 0.0 }))
        };
        let rule = |e: &Expr| match e.head() {
            _ if e.has(Vars::MODEL | Var::M) && !e.has(Vars::RANDOM) => number(e).map(Some),
            Head::Op(Op::Mul) if let Some(c) = e.args().iter().find(|c| !c.has(Vars::RANDOM)) => {
                Some(number(c).filter(|c| c.is(0)))
            }
            _ => Some(None),
        };
        plan.try_rewrite(&mut |e| rule(e).ok_or(())).ok()
    }
}
