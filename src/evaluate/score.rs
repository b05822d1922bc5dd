//! The efficient-score equation: its solution, and how the usual estimators compare with it.

use super::residual::{Residual, spread};
use super::routes::{AUTO_FRACTION, FULL};
use super::solved::digits;
use super::{Estimate, Evaluator, Method, Options, Route};
use crate::efficiency::{
    PsiSolution, approximate_psi, local_bound, posterior, rounded_solution, sizes, solution,
};
use crate::exact::{Exact, Rigour};
use crate::lang::{Efficiency, Expr, Head, Var, Vars};
use crate::model::{Family, Model};
use crate::number::Op;
use crate::{Error, Result};
use std::cell::Cell;

const USUAL_ESTIMATORS: [&str; 3] = ["mu1", "mu2", "mu3"];
/// The influence function is tabulated at this many sizes, and this many totals of each.
const SIZES_SHOWN: usize = 5;
const TOTALS_SHOWN: usize = 6;

/// The solution of the efficient-score equation under one model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// `efficiency_bound`: m times the least variance of an estimator of `mu` that is unbiased
    /// under every prior.
    pub bound: Estimate,
    /// The smaller bound that holds if a prior's few atoms are known, and only their masses are not.
    pub local_bound: Option<Estimate>,
    /// Whether ψ solves the equation. If not it is a polynomial that comes close, the influence
    /// function is that polynomial's, and the residual says how close.
    pub is_exact: bool,
    /// The coefficients of ψ as a polynomial in `a`, from the constant up.
    pub psi: Vec<Estimate>,
    /// The efficient influence function at some sizes and totals.
    pub influence: Vec<Influence>,
    /// How far ψ is from solving the equation.
    pub residual: Residual,
    /// `mu1`, `mu2`, `mu3` and the caller's estimators, against the bound.
    pub estimators: Vec<RelativeEfficiency>,
}

/// The value of `E[psi | Y, N]` for one kind of subject.
#[derive(Clone, Debug, PartialEq)]
pub struct Influence {
    /// `N`.
    pub size: u64,
    /// `Y`.
    pub total: f64,
    /// The value.
    pub value: Estimate,
}

/// An estimator of `mu` against the bound.
#[derive(Clone, Debug, PartialEq)]
pub struct RelativeEfficiency {
    /// The estimator, as it was written.
    pub estimator: String,
    /// Its asymptotic variance.
    pub variance: Result<Estimate>,
    /// The bound divided by that. An estimator that does not tend to `mu` has none.
    pub efficiency: Result<Estimate>,
}

impl Model {
    /// Solves the efficient-score equation, and rates `mu1`, `mu2`, `mu3` and `estimators`.
    ///
    /// ```
    /// use latentcheck::{ModelSpec, Options};
    ///
    /// let prior = "mix(0.5: beta(8, 24), 0.5: beta(24, 8))";
    /// let model = ModelSpec::new("bernoulli", prior).size("uniform(1, 5)").build()?;
    /// let score = model.score(&["sum(sqrt(N) * Ybar) / sum(sqrt(N))"], &Options::default())?;
    /// assert_eq!(score.bound.fraction.as_deref(), Some("6792297612205/49481850331932"));
    /// assert_eq!(score.psi.len(), 6);
    /// assert_eq!(score.residual.norm?.value, 0.0);
    /// // The inverse-variance mean falls just short.
    /// assert!((0.9997..0.9998).contains(&score.estimators[2].efficiency.clone()?.value));
    /// # Ok::<(), latentcheck::Error>(())
    /// ```
    pub fn score(&self, estimators: &[&str], options: &Options) -> Result<Score> {
        let sizes = sizes(self)?;
        let read =
            |text: &&str| Ok((text.to_string(), self.scope.read_without(text, Vars::SUBJECT)?));
        let estimators: Vec<_> =
            USUAL_ESTIMATORS.iter().chain(estimators).map(read).collect::<Result<_>>()?;
        options.validate(self)?;
        // The two halves share nothing but the model.
        let (rated, solved) = rayon::join(
            || Evaluator::new(self).rated(estimators, sizes[sizes.len() - 1], options),
            || Evaluator::new(self).solved(&sizes, options),
        );
        let ((bound, local_bound, estimators), (is_exact, psi, influence, residual)) =
            (rated?, solved?);
        Ok(Score { bound, local_bound, is_exact, psi, influence, residual, estimators })
    }
}

fn bound() -> Expr {
    Expr::new(Head::Efficiency(Efficiency::Bound), Vec::new())
}

impl Evaluator<'_> {
    /// The bound, the local bound, and each estimator against the first.
    fn rated(
        &self,
        estimators: Vec<(String, Expr)>,
        largest: usize,
        options: &Options,
    ) -> Result<(Estimate, Option<Estimate>, Vec<RelativeEfficiency>)> {
        let value = self.constant(&bound(), options)?;
        let local = local_bound(self.model, largest).and_then(|e| self.constant(&e, options).ok());
        let rate = |(text, estimator)| self.rate(text, &estimator, options);
        Ok((value, local, estimators.into_iter().map(rate).collect()))
    }

    /// Whether ψ is exact, its coefficients, its influence function and its residual.
    fn solved(
        &self,
        sizes: &[usize],
        options: &Options,
    ) -> Result<(bool, Vec<Estimate>, Vec<Influence>, Residual)> {
        let found = self.best_solution(options);
        let (solution, route) = found.as_ref().map(|(solution, route)| (solution, *route)).unzip();
        let approximate = |engine: &Exact| approximate_psi(self.model, engine);
        let psi = match solution {
            Some(solution) => solution.psi.clone(),
            None => self.with_engine(Rigour::Bound, FULL, approximate)?,
        };
        // What is built on rounded coefficients is no fraction.
        let mut rounded = options.clone();
        if route.is_none_or(|route| route == Route::Quadrature) {
            rounded.method = Method::Quadrature;
        }
        let coefficients = psi.coefficients(Var::A).unwrap_or_default();
        let smoothed = solution.map(|solution| solution.smoothed.clone());
        Ok((
            route.is_some(),
            coefficients.iter().map(|c| self.constant(c, &rounded)).collect::<Result<_>>()?,
            self.influence(&psi, solution, sizes, &rounded)?,
            self.residual(&psi, smoothed, route.map(|_| options))?,
        ))
    }

    /// A constant by an exact route.
    pub(super) fn constant(&self, e: &Expr, options: &Options) -> Result<Estimate> {
        if options.method == Method::Simulation {
            return Err(Error::out_of_reach("the efficient-score equation is not simulated"));
        }
        self.exactly(&|engine| self.solve(e, engine, options), options)
    }

    /// ψ and the route that found it, if one did.
    fn best_solution(&self, options: &Options) -> Option<(PsiSolution, Route)> {
        if options.method != Method::Auto {
            return self.solution(options);
        }
        // Where the bound is a fraction so is ψ, and that is far quicker than its long decimals.
        let as_fraction =
            |engine: &Exact| engine.fraction(&self.solve(&bound(), engine, options)?);
        let is_fraction = self.with_engine(Rigour::Fraction, AUTO_FRACTION, as_fraction).is_ok();
        let fractions = is_fraction.then(|| self.solution(&Method::Rational.into()));
        // Moments in closed form come to a thousand digits far sooner than by quadrature.
        let rounded =
            |engine: &Exact| rounded_solution(self.model, engine, digits(engine, options));
        let from_fractions =
            || Some((self.with_engine(Rigour::Fraction, FULL, rounded).ok()?, Route::Quadrature));
        fractions.flatten().or_else(from_fractions).or_else(|| self.solution(options))
    }

    fn solution(&self, options: &Options) -> Option<(PsiSolution, Route)> {
        let found = Cell::new(None);
        let keep = |engine: &Exact| {
            found.set(Some(solution(self.model, &self.solver(engine), digits(engine, options))?));
            Ok(0.into())
        };
        let route = self.exactly(&keep, options).ok()?.route;
        Some((found.take()?, route))
    }

    fn influence(
        &self,
        psi: &Expr,
        solution: Option<&PsiSolution>,
        sizes: &[usize],
        options: &Options,
    ) -> Result<Vec<Influence>> {
        let (function, family) = (posterior(psi), self.model.family());
        let (a, mut all) = (Expr::from(Var::A), Vec::new());
        let (lo, hi) =
            self.bulk(&(a.cov(&a) + family.variance().expect() / sizes[sizes.len() - 1] as i64))?;
        let mut places: Vec<usize> =
            (0..SIZES_SHOWN).map(|i| sizes[i * (sizes.len() - 1) / (SIZES_SHOWN - 1)]).collect();
        places.dedup();
        for size in places {
            let n = size as f64;
            let across = |lo: f64, hi: f64| {
                let step = ((hi - lo) / (TOTALS_SHOWN - 1) as f64).max(1.0);
                (0..TOTALS_SHOWN).map(|i| (lo + step * i as f64).round()).collect()
            };
            let mut totals: Vec<f64> = match family {
                Family::Bernoulli => across(0.0, n),
                Family::Poisson | Family::NegBinomial { .. } => across((n * lo).max(0.0), n * hi),
                _ => spread(lo, hi, &family.means(), TOTALS_SHOWN)
                    .iter()
                    .map(|x| n * x.to_f64().value())
                    .collect(),
            };
            totals.retain(|&y| *family != Family::Bernoulli || y <= n);
            for total in totals {
                let point = [(Var::N, (size as i64).into()), (Var::Y, Expr::float(total))];
                // A total may be impossible, as when the prior has atoms at 0 and 1 alone.
                let function = solution.map_or(Some(function.clone()), |found| {
                    (found.influence)(size, total as usize)
                });
                if let Some(Ok(value)) =
                    function.map(|function| self.at(&function, &point, options))
                {
                    all.push(Influence { size: size as u64, total, value });
                }
            }
        }
        Ok(all)
    }

    fn rate(&self, estimator: String, statistic: &Expr, options: &Options) -> RelativeEfficiency {
        let spread = Expr::new(Head::ACov, [statistic.clone(), statistic.clone()]);
        let bias = Expr::new(Head::Limit, [statistic.clone()]) - Expr::from(Var::A).expect();
        let efficiency = self.constant(&bias, options).and_then(|bias| {
            if bias.value.abs() > bias.error {
                let why = format!("its limit differs from `mu` by {:.3e}", bias.value);
                return Err(Error::Undefined(why));
            }
            self.constant(&bound().binary(Op::Div, &spread), options)
        });
        RelativeEfficiency { estimator, variance: self.constant(&spread, options), efficiency }
    }
}
