//! The solution ψ of the efficient-score equation.

use super::linear::{Fetch, dot, enclosing, solve_one, times, total, whole};
use super::polynomials::{BITS, PriorMoments};
use super::setting::{Experiment, atoms};
use super::span::Span;
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Var};
use crate::model::Model;
use crate::number::{BigBall, Op, Rational, Real};
use crate::{Error, Result};
use foldhash::HashMap;

/// The degree of an approximate ψ.
const APPROXIMATE_DEGREE: usize = 6;

/// ψ and what follows from it.
pub struct PsiSolution {
    /// A polynomial in `a`.
    pub psi: Expr,
    /// E[E[ψ | Y, N] | a], worked out from ψ.
    pub smoothed: Expr,
    /// E[ψ | Y, N] at a size and a total, if they are possible.
    pub influence: Box<dyn Fn(usize, usize) -> Option<Expr>>,
}

/// The same in numbers. Coefficients run from the constant up.
struct NumericSolution<T> {
    psi: Vec<T>,
    smoothed: Vec<T>,
    influence: HashMap<(usize, usize), T>,
}

/// ψ for Bernoulli data of bounded size: the mean-zero solution of least norm, a polynomial whose
/// degree is at most the largest size and below the number of the prior's atoms.
///
/// Its coefficients are fractions, or balls that are narrow enough to fix `digits` digits of ψ.
pub fn solution(model: &Model, engine: &Exact, digits: u32) -> Result<PsiSolution> {
    if engine.rigour() != Rigour::Fraction {
        return rounded_solution(model, engine, digits);
    }
    let setting = &Experiment::of(model, engine)?;
    solve::<Rational>(setting, degree(setting)?)?.written()
}

/// The same in balls, whatever the route by which `engine` gives the prior's moments.
pub fn rounded_solution(model: &Model, engine: &Exact, digits: u32) -> Result<PsiSolution> {
    let setting = &Experiment::of(model, engine)?;
    let degree = degree(setting)?;
    let mut failure = Error::out_of_reach("the equation for `psi` is too nearly singular");
    // Elimination in balls loses about this many bits.
    let order = degree.min(1000) as f64;
    let lost = (4.0 * order * libm::log2(order.max(8.0))) as u32;
    for factor in [1, 2, 4] {
        let bits = factor * (80 + digits * 10 / 3 + lost);
        match BigBall::with_precision(bits, || solve::<BigBall>(setting, degree)) {
            Ok(found) if is_sharp(&spans(&found.psi)?, digits) => return found.written(),
            Ok(_) => {}
            Err(Error::OutOfReach(why)) => {
                failure = Error::out_of_reach(format!("{why}; the rational route may reach `psi`"));
            }
            Err(error) => return Err(error),
        }
    }
    Err(failure)
}

impl<T: Real> NumericSolution<T> {
    fn written(self) -> Result<PsiSolution> {
        let polynomial = |list: &[T]| {
            Ok::<_, Error>(Expr::horner(spans(list)?.iter().map(Span::written), &Var::A.into()))
        };
        let (psi, smoothed) = (polynomial(&self.psi)?, polynomial(&self.smoothed)?);
        let influence = move |n, y| Some(Span::of(self.influence.get(&(n, y))?).ok()?.written());
        Ok(PsiSolution { psi, smoothed, influence: Box::new(influence) })
    }
}

fn spans(list: &[impl Real]) -> Result<Vec<Span>> {
    list.iter().map(Span::of).collect()
}

fn degree(setting: &Experiment) -> Result<usize> {
    if !setting.is_finite() {
        return Err(Error::out_of_reach(
            "`psi` is known to exist only for Bernoulli data of bounded size; \
             `latentcheck score` shows an approximation",
        ));
    }
    let most = atoms(setting.model).map_or(usize::MAX, |atoms| atoms.len().saturating_sub(1));
    Ok(setting.largest().min(most))
}

/// Whether the errors of all coefficients together are far below 10^−`digits`.
fn is_sharp(coefficients: &[Span], digits: u32) -> bool {
    let one = Span { lower: 1.into(), upper: 1.into() };
    let widened = |sum: Span, c: &Span| Span { lower: sum.lower - (&c.upper - &c.lower), ..sum };
    coefficients.iter().fold(one, widened).fixes(digits + 4)
}

/// Solves the equation on the powers of `a`.
fn solve<T: Fetch>(setting: &Experiment, degree: usize) -> Result<NumericSolution<T>> {
    let (work, largest) = (&setting.engine.work, setting.largest());
    let (top, unit) = (largest + degree, whole::<T>(1).cost());
    let products = top.saturating_mul(top).saturating_mul(degree / 4 + 1);
    work.spend((products as u64).saturating_mul(unit))?;
    let moment = |k: usize| setting.value(&Expr::from(Var::A).pow(k as i64).expect());
    // E[aⁱ (1 − a)ʲ], by j and i.
    let mut mixed: Vec<Vec<T>> = vec![(0..=top).map(moment).collect::<Result<_>>()?];
    for j in 0..largest {
        mixed.push(mixed[j].windows(2).map(|pair| pair[0].sub(&pair[1])).collect());
    }
    let moments = &mixed[0];
    let choose = |n: usize, k: usize| whole::<T>(n).binary(Op::Choose, &whole(k));
    // By size, each possible total and its weight.
    let mut weights = vec![Vec::new(); largest + 1];
    let shares = setting.shares::<T>()?;
    for (&n, share) in setting.sizes.iter().zip(&shares) {
        let totals = (0..=n).filter(|&y| !mixed[n - y][y].is_zero());
        weights[n].extend(totals.map(|y| (y, share.mul(&choose(n, y)).div(&mixed[n - y][y]))));
    }
    let whole_share = total(shares);
    let (mut gram, mut at_largest) = (Vec::new(), Vec::<Vec<T>>::new());
    for k in 1..=degree {
        // T of a power, in the basis aʸ (1 − a)ⁿ⁻ʸ, which Pascal's rule raises from size to size.
        let mut image: Vec<T> = Vec::new();
        for (n, weights) in weights.iter().enumerate() {
            image.push(whole(0));
            (1..=n).rev().for_each(|y| image[y] = image[y].add(&image[y - 1]));
            for (y, weight) in weights {
                image[*y] = image[*y].add(&weight.mul(&mixed[n - y][y + k]));
            }
            work.spend(2 * n as u64 * image[n / 2].cost().saturating_sub(unit))?;
        }
        at_largest.push((0..=largest).map(|y| mixed[largest - y][y + k].clone()).collect());
        work.spend((k * largest) as u64 * image[largest / 2].cost().saturating_sub(unit))?;
        let level = moments[k].mul(&whole_share);
        let products = times(&at_largest, &image).into_iter().zip(&moments[1..]);
        gram.push(products.map(|(product, mean)| product.sub(&mean.mul(&level))).collect());
    }
    let slopes = (1..=degree).map(|k| moments[k + 1].sub(&moments[k].mul(&moments[1]))).collect();
    let mut solution = solve_one(gram, slopes, &enclosing(work))?;
    solution.insert(0, dot(&solution, &moments[1..]).unary(Op::Neg));
    // The coefficients of aⁱ (1 − a)ʲ, by j and i, gathered by Horner's rule in 1 − a.
    let mut terms = vec![vec![whole::<T>(0); largest + 1]; largest + 1];
    let mut influence = HashMap::default();
    for (n, weights) in weights.into_iter().enumerate() {
        for (y, weight) in weights {
            let joint = dot(&solution, &mixed[n - y][y..]);
            terms[n - y][y] = weight.mul(&joint);
            influence.insert((n, y), joint.div(&mixed[n - y][y]));
        }
    }
    let gather = |higher: Vec<T>, row: Vec<T>| {
        let shifted = [whole(0)].into_iter().chain(higher.iter().cloned());
        row.iter()
            .zip(&higher)
            .zip(shifted)
            .map(|((own, same), below)| own.add(same).sub(&below))
            .collect()
    };
    let smoothed = terms.into_iter().rev().reduce(gather).unwrap_or_default();
    Ok(NumericSolution { psi: solution, smoothed, influence })
}

/// A mean-zero polynomial in `a` of low degree that nearly solves the equation, for any
/// exponential family. No error is claimed for it: its residual says how near it comes.
pub fn approximate_psi(model: &Model, engine: &Exact) -> Result<Expr> {
    let setting = Experiment::of(model, engine)?;
    BigBall::with_precision(BITS, || {
        let mut moments = PriorMoments::new(&setting)?;
        let fit = moments.best_fit(6)?;
        let most = atoms(model).map_or(usize::MAX, |atoms| atoms.len().saturating_sub(1));
        let degree = APPROXIMATE_DEGREE.min(fit.degree().div_ceil(2)).min(most);
        let (mut coefficients, _) = moments.direction(&fit, None, degree)?;
        coefficients.insert(0, dot(&coefficients, &moments.powers[1..]).unary(Op::Neg));
        let t = Expr::from(Var::A) - &moments.variance.centre;
        Ok(Expr::horner(coefficients.iter().map(|c| Expr::float(c.to_f64())), &t))
    })
}
