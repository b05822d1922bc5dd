//! A span for any exponential family and any sizes, from polynomials.
//!
//! The upper side is generalised least squares on the unbiased estimators of the powers of `a`,
//! which needs only the prior's moments. The same matrices suggest a direction for the lower side,
//! whose information the engine works out. Any coefficients give valid sides, so they are found
//! approximately, and only the sides themselves are bounded.

use super::cells::ThinningTable;
use super::linear::{dot, rounding, solve, solve_one, times, total, unit, whole};
use super::setting::Experiment;
use super::span::Span;
use super::submodel::posterior;
use super::variance::Quadratic;
use crate::lang::{Expr, Var};
use crate::model::Family;
use crate::number::{Algebra, Ball, BigBall, Op, Real, Rounded};
use crate::{Error, Result};

/// The precision in which the polynomials are fitted.
pub const BITS: u32 = 160;
/// The degrees of the upper side, and of the lower, that are tried.
const UPPER_DEGREES: [usize; 4] = [2, 8, 16, 24];
const LOWER_DEGREES: [usize; 5] = [1, 4, 8, 12, 16];
/// The chance below which a size is rare.
const RARE: f64 = 1e-7;

type Matrix = Vec<Vec<BigBall>>;

/// The prior's moments of t = a − centre, and what follows from them.
pub struct PriorMoments<'a> {
    setting: &'a Experiment<'a>,
    pub variance: Quadratic,
    /// The level, slope and curvature of `variance`.
    terms: [BigBall; 3],
    shares: Vec<BigBall>,
    /// E[tᵏ].
    pub powers: Vec<BigBall>,
}

/// Generalised least squares on the estimators of t, t², …, up to some degree.
pub struct LeastSquares {
    /// The sum over sizes of each one's share times the inverse of its covariance matrix.
    information: Matrix,
    /// The variance of an unbiased estimator.
    pub upper: BigBall,
}

impl<'a> PriorMoments<'a> {
    pub fn new(setting: &'a Experiment<'a>) -> Result<Self> {
        let mean: Ball = setting.value(&Expr::from(Var::A).expect())?;
        let variance = Quadratic::about(setting.model.family(), Expr::float(mean.to_f64()))?;
        let terms = [&variance.level, &variance.slope, &variance.curvature].map(Expr::constant);
        Ok(Self { setting, variance, terms, shares: setting.shares()?, powers: vec![whole(1)] })
    }

    /// The fit of the highest degree that is of use, or that the prior's tails and the work allow.
    pub fn best_fit(&mut self, digits: u32) -> Result<LeastSquares> {
        self.reach(1)?;
        let mut best = self.fit(1)?;
        let is_bernoulli = *self.setting.model.family() == Family::Bernoulli;
        let most = if is_bernoulli { self.setting.largest() } else { usize::MAX };
        for degree in UPPER_DEGREES.map(|degree| degree.min(most)) {
            let is_last = self.reach(degree).is_err();
            let degree = degree.min((self.powers.len() - 1) / 2);
            let Ok(fit) = self.fit(degree) else { break };
            let Ok(gain) = Span::between(&fit.upper, &best.upper) else { break };
            if !Span::of(&fit.upper)?.fixes(digits) {
                break;
            }
            best = fit;
            // A symmetric prior gains nothing at degree 2, and more later.
            if is_last || degree > 2 && gain.fixes(digits) {
                break;
            }
        }
        Ok(best)
    }

    /// Fetches the moments that a fit of this degree needs, until one fails.
    fn reach(&mut self, degree: usize) -> Result<()> {
        let t = Expr::from(Var::A) - &self.variance.centre;
        for power in self.powers.len()..=2 * degree {
            self.powers.push(self.setting.value(&t.pow(power as i64).expect())?);
        }
        Ok(())
    }

    /// E[vʲ tᵏ], by j and k.
    fn weighted(&self, degree: usize) -> Matrix {
        let mut rows = vec![self.powers[..=2 * degree].to_vec()];
        for j in 0..degree {
            rows.push(rows[j].windows(3).map(|powers| dot(&self.terms, powers)).collect());
        }
        rows
    }

    /// The covariances of the unbiased estimators of the powers of t at a size, or of the powers
    /// themselves if there is none.
    fn covariances(&self, weighted: &Matrix, size: Option<usize>) -> Matrix {
        let is_bernoulli = *self.setting.model.family() == Family::Bernoulli;
        let degree = size.filter(|_| is_bernoulli).unwrap_or(usize::MAX).min(weighted.len() - 1);
        let factor = |n: usize, j: usize| {
            whole::<BigBall>(1).div(&self.terms[2].mul(&whole(j)).add(&whole(n)).mul(&whole(j + 1)))
        };
        let factors: Vec<BigBall> =
            size.iter().flat_map(|&n| (0..degree).map(move |j| factor(n, j))).collect();
        let entry = |k: usize, l: usize| {
            let mut sum = self.powers[k + l].sub(&self.powers[k].mul(&self.powers[l]));
            let mut weight: BigBall = whole(1);
            for (j, factor) in factors.iter().enumerate().take(k.min(l)) {
                weight = weight.mul(factor).mul(&whole((k - j) * (l - j)));
                sum = sum.add(&weight.mul(&weighted[j + 1][k + l - 2 * j - 2]));
            }
            sum
        };
        (1..=degree).map(|k| (1..=degree).map(|l| entry(k, l)).collect()).collect()
    }

    fn fit(&self, degree: usize) -> Result<LeastSquares> {
        let (sizes, work) = (&self.setting.sizes, &self.setting.engine.work);
        // One fit may take a quarter of the work that is left.
        work.require(4 * (100 * sizes.len() * degree.pow(3)) as u64)?;
        let (weighted, tidy) = (self.weighted(degree), rounding(work));
        let covariances: Vec<Matrix> =
            sizes.iter().map(|&n| self.covariances(&weighted, Some(n))).collect();
        let (mut information, mut inverses) =
            (vec![vec![whole::<BigBall>(0); degree]; degree], vec![]);
        for (matrix, share) in covariances.iter().zip(&self.shares) {
            let identity = (0..matrix.len()).map(|k| unit(matrix.len(), k)).collect();
            let inverse = solve(matrix.clone(), identity, &tidy)?;
            for (sums, row) in information.iter_mut().zip(&inverse) {
                sums.iter_mut().zip(row).for_each(|(sum, x)| *sum = sum.add(&x.mul(share)));
            }
            inverses.push(inverse);
        }
        let multipliers = solve_one(information.clone(), unit(degree, 0), &tidy)?;
        let near = |x: Vec<BigBall>| x.iter().map(|x| x.unary(Op::Near)).collect();
        let mut weights: Matrix = inverses.iter().map(|x| near(times(x, &multipliers))).collect();
        // The commonest size that estimates every power takes up the bias that rounding leaves.
        let share = |i: &usize| self.shares[*i].to_f64();
        let full = (0..sizes.len()).filter(|&i| weights[i].len() == degree);
        let spare = full.max_by(|i, j| share(i).total_cmp(&share(j))).unwrap_or(0);
        weights[spare].clear();
        let needed = |(k, target): (usize, BigBall)| {
            let others =
                weights.iter().zip(&self.shares).filter_map(|(w, p)| Some(w.get(k)?.mul(p)));
            target.sub(&total(others)).div(&self.shares[spare])
        };
        weights[spare] = unit(degree, 0).into_iter().enumerate().map(needed).collect();
        let variances =
            weights.iter().zip(&covariances).map(|(w, matrix)| dot(w, &times(matrix, w)));
        Ok(LeastSquares { information, upper: dot(&self.shares, &variances.collect::<Vec<_>>()) })
    }

    /// The least favourable score among the estimators at size `reference` of the powers of t up
    /// to `degree`, as far as `fit` can tell: its coefficients, and the slope of `mu` along it.
    pub fn direction(
        &self,
        fit: &LeastSquares,
        reference: Option<usize>,
        degree: usize,
    ) -> Result<(Vec<BigBall>, BigBall)> {
        let mut rows = self.covariances(&self.weighted(fit.degree()), reference);
        rows.truncate(degree);
        let slopes: Vec<BigBall> = rows.iter().map(|row| row[0].clone()).collect();
        let gram = rows.iter().map(|row| times(&rows, &times(&fit.information, row))).collect();
        let solution = solve_one(gram, slopes.clone(), &rounding(&self.setting.engine.work))?;
        let solution: Vec<BigBall> = solution.iter().map(|x| BigBall::float(x.to_f64())).collect();
        let slope = dot(&solution, &slopes);
        Ok((solution, slope))
    }

    /// A function of `a`, `Y` and `N` whose posterior mean is the score of a direction: the mean of
    /// the score at size `reference`, given `a` and the first `N` observations.
    fn score(&self, coefficients: &[BigBall], reference: Option<usize>) -> Result<Expr> {
        let (variance, degree) = (&self.variance, coefficients.len());
        let mut coefficients = coefficients.to_vec();
        coefficients.insert(0, dot(&coefficients, &self.powers[1..]).unary(Op::Neg));
        let coefficients = coefficients.iter().map(|c| Expr::float(c.to_f64()));
        let t = Expr::from(Var::A) - &variance.centre;
        let Some(size) = reference.map(|size| Expr::from(size as i64)) else {
            return Ok(Expr::horner(coefficients, &t).unary(Op::Whole));
        };
        let scaled: Vec<Expr> =
            coefficients.zip(0..).map(|(c, k)| c / variance.rising(&size, k)).collect();
        let (seen, hidden) = (variance.polynomials(degree), size - Var::N);
        let coefficient = |i: usize| {
            let term = |k: usize| {
                Expr::from(k as i64).binary(Op::Choose, i as i64) * &scaled[k] * &seen[k - i]
            };
            variance.rising(&hidden, i) * Expr::add_all((i..=degree).map(term))
        };
        Ok(Expr::horner((0..=degree).map(coefficient), &t).unary(Op::Whole))
    }

    /// The Cramér-Rao bound along a direction, whose information `table` finds if there is one.
    fn lower(
        &self,
        fit: &LeastSquares,
        degree: usize,
        table: Option<&ThinningTable<Ball>>,
    ) -> Result<Span> {
        let setting = self.setting;
        let reference = (!setting.is_reached_by_tilts()).then(|| setting.largest());
        let (coefficients, slope) = self.direction(fit, reference, degree)?;
        let score = self.score(&coefficients, reference)?;
        let information: Ball = match table {
            Some(table) => table.most_information(setting, &score)?,
            // At the reference size the score is a function of the data, with a known variance.
            None if setting.is_bounded => {
                let matrix = self.covariances(&self.weighted(degree), reference);
                let variance = dot(&coefficients, &times(&matrix, &coefficients));
                let own = self.shares[self.shares.len() - 1].mul(&variance).to_ball();
                let is_smaller = Expr::from(Var::N).less(setting.largest() as i64);
                own + setting.value(&is_smaller.if_else(posterior(&score).pow(2), 0).expect())?
            }
            // At rare sizes the score itself stands in for its posterior mean, which is no larger.
            None => {
                let is_common = Expr::from(Var::N).at_most(self.largest_common() as i64);
                setting.value::<Ball>(&is_common.if_else(posterior(&score).pow(2), 0).expect())?
                    + setting.value(&is_common.if_else(0, score.pow(2)).expect())?
            }
        };
        let most = BigBall::ratio(&Span::of(&information)?.upper);
        Span::between(&slope.mul(&slope).div(&most), &fit.upper)
    }

    fn largest_common(&self) -> usize {
        let last = self.shares.iter().rposition(|share| share.to_f64() > RARE);
        last.map_or(0, |last| self.setting.sizes[last])
    }
}

impl LeastSquares {
    pub fn degree(&self) -> usize {
        self.information.len()
    }
}

/// Narrows `span` towards `digits` digits, for as long as work is left.
pub fn narrow(setting: &Experiment, span: &mut Span, digits: u32) -> Result<()> {
    match BigBall::with_precision(BITS, || climb(setting, span, digits)) {
        Err(Error::OutOfReach(_)) => Ok(()),
        result => result,
    }
}

/// The work of [`narrow`]: the best upper side, then lower sides of rising degree.
fn climb(setting: &Experiment, span: &mut Span, digits: u32) -> Result<()> {
    let mut moments = PriorMoments::new(setting)?;
    let fit = moments.best_fit(digits)?;
    let upper = Span::of(&fit.upper)?.upper;
    let excess = Span { lower: span.upper.clone(), upper: upper.clone() };
    if !excess.fixes(digits) {
        // The tail is too heavy for polynomials to rival what is known already.
        return Ok(());
    }
    span.narrow(Span { lower: span.lower.clone(), upper })?;
    let has_table = setting.is_reached_by_tilts() && setting.model.family().total().is_some();
    let table = has_table.then(|| ThinningTable::new(setting).ok()).flatten();
    // A pass down the table costs as much at a low degree as at a high one.
    let degrees = LOWER_DEGREES.into_iter().step_by(if table.is_some() { 2 } else { 1 });
    let mut degrees: Vec<usize> = degrees.map(|degree| degree.min(fit.degree())).collect();
    degrees.dedup();
    for degree in degrees {
        let before = span.lower.clone();
        span.narrow(moments.lower(&fit, degree, table.as_ref())?)?;
        if span.fixes(digits) || degree > 2 && span.lower == before {
            break;
        }
    }
    Ok(())
}
