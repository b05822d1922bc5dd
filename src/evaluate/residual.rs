//! How far a candidate is from solving the efficient-score equation.

use super::precision::Attempt;
use super::{Effort, Estimate, Evaluator, Method, Options, Route};
use crate::efficiency::{atoms, posterior, sizes};
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Range, Var, Vars};
use crate::model::Model;
use crate::number::{Ball, Op, Real};
use crate::{Error, Result};
use dashu_ratio::RBig;

/// The residual is worked out at about this many values of `a`; fewer where each is a double integral.
const POINTS: usize = 40;
const SLOW_POINTS: usize = 10;
const CURVE_STEPS: u64 = 400_000_000;
/// The bits and the work for the residual of a ψ that is itself approximate.
const ROUGH_BITS: u32 = 28;
const ROUGH_STEPS: u64 = 150_000_000;

/// A candidate ψ, once centred, in the equation Tψ = c (a − mu), where Tψ is
/// `E[E[psi | Y, N] | a]`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Residual {
    /// The c that fits best, in mean square under the prior.
    pub constant: Result<Estimate>,
    /// The root mean square of Tψ − c (a − mu), relative to that of Tψ: 0 for a solution, and at
    /// most 1. With a continuous family and prior it is a triple integral, which may be out of reach.
    pub norm: Result<Estimate>,
    /// Both functions along the bulk of the prior, or at its atoms, as far as they were reached.
    pub curve: Vec<ResidualPoint>,
}

/// A candidate and its residual at one latent mean.
#[derive(Clone, Debug, PartialEq)]
pub struct ResidualPoint {
    /// The latent mean.
    pub a: f64,
    /// The centred candidate.
    pub psi: Estimate,
    /// Tψ − c (a − mu).
    pub residual: Estimate,
}

impl Model {
    /// Tries `candidate`, a function of `a`, in the efficient-score equation.
    ///
    /// ```
    /// use latentcheck::{ModelSpec, Options};
    ///
    /// let options = Options::default();
    /// let conjugate = ModelSpec::new("bernoulli", "beta(2, 3)").size("uniform(1, 5)").build()?;
    /// let residual = conjugate.score_residual("(a - mu) / Var[a]", &options)?;
    /// assert_eq!(residual.constant?.fraction.as_deref(), Some("4465/504"));
    /// assert_eq!(residual.norm?.value, 0.0);
    /// assert!(conjugate.score_residual("a^2", &options)?.norm?.value > 0.05);
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn score_residual(&self, candidate: &str, options: &Options) -> Result<Residual> {
        sizes(self)?;
        let psi = self.scope.read(candidate)?;
        if psi.has(Vars::RANDOM.without(Var::A)) {
            let error = Error::input("a candidate is a function of `a` alone");
            return Err(error
                .at(candidate, 0..candidate.len())
                .cure("write, say, `(a - mu) / Var[a]`"));
        }
        options.validate(self)?;
        Evaluator::new(self).residual(&psi, None, Some(options))
    }
}

impl Evaluator<'_> {
    /// The residual of `psi`. `smoothed` is Tψ, if that is known already. Without `options`, a few digits will do.
    pub(super) fn residual(
        &self,
        psi: &Expr,
        smoothed: Option<Expr>,
        options: Option<&Options>,
    ) -> Result<Residual> {
        let mut engine = Exact::new(self.model, Rigour::Bound, CURVE_STEPS);
        if options.is_none() {
            engine.aim = ROUGH_BITS;
            engine.work.refill(ROUGH_STEPS);
        }
        let quick = Options { effort: Effort::Quick, ..Options::default() };
        let value = |e: &Expr| match self.constant(e, options.unwrap_or(&quick)) {
            Err(Error::OutOfReach(_)) if options.is_none() => {
                let ball = engine.ball(e)?;
                let unknown = || Error::out_of_reach("no bound on its error was found");
                Attempt::of(&ball, &engine).estimate(Route::Quadrature).map_err(|_| unknown())
            }
            found => found,
        };
        let a = Expr::from(Var::A);
        let (variance, deviation) = (a.cov(&a), &a - a.expect());
        let (centred, covariance, smoothed) = match smoothed {
            Some(smoothed) => (psi.clone(), smoothed.cov(&a), smoothed),
            None => {
                let centred = psi - psi.expect();
                let score = posterior(&centred);
                // The same covariance, with one integral fewer.
                let covariance = (&score * posterior(&deviation)).expect();
                (centred, covariance, score.given(&1.into(), std::slice::from_ref(&a)))
            }
        };
        let best = variance.equals(0).if_else(0, covariance / &variance);
        let constant = match value(&best) {
            Err(error @ Error::OutOfReach(_)) => {
                return Ok(Residual {
                    constant: Err(error.clone()),
                    norm: Err(error),
                    curve: Vec::new(),
                });
            }
            constant => Ok(constant?),
        };
        let residual = &smoothed - &best * deviation;
        let (left, size) = (residual.pow(2).expect(), smoothed.pow(2).expect());
        let norm = size.equals(0).if_else(1, (left / &size).unary(Op::Abs).sqrt());
        let curve = self.curve(&engine, &centred, &residual)?;
        // The norm needs the residual at several times as many places, so it cannot follow a costly curve.
        if engine.work.left() < ROUGH_STEPS / 4 * 3 {
            engine.work.refill(0);
        }
        let norm = value(&norm).map_err(|error| match error {
            Error::OutOfReach(why) if self.is_slow() => {
                Error::out_of_reach(format!("the norm is a triple integral here, and {why}"))
            }
            error => error,
        });
        Ok(Residual { constant, norm, curve })
    }

    /// Both functions by quadrature, at as many places as one work limit allows.
    fn curve(&self, engine: &Exact, psi: &Expr, residual: &Expr) -> Result<Vec<ResidualPoint>> {
        let options = Options::from(Method::Quadrature);
        let residual = self.solve(residual, engine, &options)?;
        let at = |x: &Expr| {
            let point = [(Var::A, x.clone())];
            let ball = engine.at(&residual, &point).and_then(|e| engine.ball(&e)).ok()?;
            let residual = Attempt::of(&ball, engine).estimate(Route::Quadrature).ok()?;
            let psi = self.at(psi, &point, &options).ok()?;
            Some(ResidualPoint { a: x.constant::<Ball>().to_f64(), psi, residual })
        };
        Ok(self.places()?.iter().filter_map(at).collect())
    }

    fn is_slow(&self) -> bool {
        self.model.family().total().is_none()
    }

    /// The latent means at which the residual is shown.
    fn places(&self) -> Result<Vec<Expr>> {
        let (a, model) = (Expr::from(Var::A), self.model);
        let count = if self.is_slow() { SLOW_POINTS } else { POINTS };
        let mut places = match atoms(model) {
            Some(atoms) => atoms,
            None => {
                let ((lo, hi), support) = (self.bulk(&a.cov(&a))?, model.prior().support());
                spread(lo, hi, &support, count).into_iter().map(Expr::from).collect()
            }
        };
        places.retain(|x| !model.given.substitute(Var::A, x).is(0));
        Ok(places)
    }

    /// Three standard deviations either side of `mu`, for this variance.
    pub(super) fn bulk(&self, variance: &Expr) -> Result<(f64, f64)> {
        let value = |e: &Expr| self.constant(e, &Options::default()).map(|e| e.value);
        let (mean, reach) = (value(&Expr::from(Var::A).expect())?, 3.0 * value(variance)?.sqrt());
        Ok((mean - reach, mean + reach))
    }
}

/// Up to `count` round numbers, evenly spaced from `lo` to `hi` and strictly inside `range`.
pub(super) fn spread(lo: f64, hi: f64, range: &Range, count: usize) -> Vec<RBig> {
    let end = |end: &Option<Expr>| end.as_ref().map(|end| end.constant::<Ball>().to_f64());
    let (lo, hi) = (
        end(&range.lo).map_or(lo, |end| end.max(lo)),
        end(&range.hi).map_or(hi, |end| end.min(hi)),
    );
    let least = (hi - lo) / count as f64;
    if !least.is_normal() {
        return Vec::new();
    }
    let power = libm::log10(least).floor();
    let unit = libm::exp10(power) / 10.0;
    let tenths =
        [10, 20, 25, 50].into_iter().find(|&k| f64::from(k) * unit >= least * 0.999).unwrap_or(100);
    let (step, exact) =
        (f64::from(tenths) * unit, RBig::from(10).pow(power as isize - 1) * RBig::from(tenths));
    let multiples = ((lo / step).ceil() as i64..=(hi / step).floor() as i64).take(count + 1);
    multiples
        .map(|k| RBig::from(k) * &exact)
        .filter(|x| range.surrounds(&x.clone().into()))
        .collect()
}
