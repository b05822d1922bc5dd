//! The efficient-score equation: its solution, and how the usual estimators compare with it.

use super::residual::{Residual, spread};
use super::routes::FULL;
use super::solved::digits;
use super::{Estimate, Evaluator, Method, Options, Route};
use crate::efficiency::{
    Solution, approximate_psi, local_bound, posterior, rounded_solution, sizes, solution,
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
        let evaluator = Evaluator::new(self);
        let bound = Expr::new(Head::Efficiency(Efficiency::Bound), Vec::new());
        let value = evaluator.constant(&bound, options)?;
        let found = evaluator.best_solution(value.route, options);
        let (solution, route) = found.as_ref().map(|(solution, route)| (solution, *route)).unzip();
        let psi = match solution {
            Some(solution) => solution.psi.clone(),
            None => evaluator
                .with_engine(Rigour::Bound, FULL, |engine| approximate_psi(self, engine))?,
        };
        // What is built on rounded coefficients is no fraction.
        let mut rounded = options.clone();
        if route.is_none_or(|route| route == Route::Quadrature) {
            rounded.method = Method::Quadrature;
        }
        let coefficients = psi.coefficients(Var::A).unwrap_or_default();
        let local = local_bound(self, sizes[sizes.len() - 1]);
        let rate = |(text, estimator)| evaluator.rate(text, &estimator, &bound, options);
        Ok(Score {
            bound: value,
            local_bound: local.and_then(|local| evaluator.constant(&local, options).ok()),
            is_exact: route.is_some(),
            psi: coefficients
                .iter()
                .map(|c| evaluator.constant(c, &rounded))
                .collect::<Result<_>>()?,
            influence: evaluator.influence(&psi, solution, &sizes, &rounded)?,
            residual: evaluator.residual(
                &psi,
                solution.map(|solution| solution.smoothed.clone()),
                route.map(|_| options),
            )?,
            estimators: estimators.into_iter().map(rate).collect(),
        })
    }
}

impl Evaluator<'_> {
    /// A constant by an exact route.
    pub(super) fn constant(&self, e: &Expr, options: &Options) -> Result<Estimate> {
        if options.method == Method::Simulation {
            return Err(Error::out_of_reach("the efficient-score equation is not simulated"));
        }
        self.exactly(&|engine| self.solve(e, engine, options), options)
    }

    /// ψ and the route that found it, if one did, where `route` found the bound.
    fn best_solution(&self, route: Route, options: &Options) -> Option<(Solution, Route)> {
        if options.method != Method::Auto {
            return self.solution(options);
        }
        // Where the bound is a fraction so is ψ, and that is far quicker than its long decimals.
        let fractions = (route == Route::Rational).then(|| self.solution(&Method::Rational.into()));
        // Moments in closed form come to a thousand digits far sooner than by quadrature.
        let rounded =
            |engine: &Exact| rounded_solution(self.model, engine, digits(engine, options));
        let from_fractions =
            || Some((self.with_engine(Rigour::Fraction, FULL, rounded).ok()?, Route::Quadrature));
        fractions.flatten().or_else(from_fractions).or_else(|| self.solution(options))
    }

    fn solution(&self, options: &Options) -> Option<(Solution, Route)> {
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
        solution: Option<&Solution>,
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

    fn rate(
        &self,
        estimator: String,
        statistic: &Expr,
        bound: &Expr,
        options: &Options,
    ) -> RelativeEfficiency {
        let spread = Expr::new(Head::ACov, [statistic.clone(), statistic.clone()]);
        let bias = Expr::new(Head::Limit, [statistic.clone()]) - Expr::from(Var::A).expect();
        let efficiency = self.constant(&bias, options).and_then(|bias| {
            if bias.value.abs() > bias.error {
                let why = format!("its limit differs from `mu` by {:.3e}", bias.value);
                return Err(Error::Undefined(why));
            }
            self.constant(&bound.binary(Op::Div, &spread), options)
        });
        RelativeEfficiency { estimator, variance: self.constant(&spread, options), efficiency }
    }
}
