//! Linear and quadratic forms in normal and gamma sources, along axes that make them all diagonal.
//!
//! A form is Σ z′Az over the subjects, plus a few linear sums and their products. Subjects with the same
//! A can be rotated into each other until the linear sums see only a few of them. Those few make one
//! small matrix, and the others repeat the eigenvalues of A, so the cost is free of m.

use super::sources::Sourced;
use crate::exact::plan::Planner;
use crate::exact::poly::Poly;
use crate::lang::{Continuous, Expr, Law, Vars};
use crate::number::Ball;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::collections::BTreeMap;

/// `df` independent standard normal variables z. Each adds λz² + bz to each form, with that form's λ and b.
pub struct PrincipalAxis {
    pub df: Expr,
    pub squares: Vec<Ball>,
    pub slopes: Vec<Ball>,
}

/// A form without its constant. Sources go by their places, and linear sums by their numbers.
#[derive(Default)]
struct QuadraticForm {
    /// The weight, in the design's columns, of each product of two of a subject's sources.
    own: BTreeMap<Vec<usize>, Expr>,
    linear: Vec<usize>,
    /// Products of two linear sums, with their coefficients.
    products: Vec<(f64, usize, usize)>,
}

/// One subject, or a rotation of several: each form's A, and its weight in each linear sum.
type Rotated<'a> = (&'a [DMatrix<f64>], Vec<f64>);

/// The relative error that rounding is taken to leave in a matrix of order 1.
const NOISE: f64 = 8.0 * f64::EPSILON;

pub fn tangled() -> Error {
    let why = "it is no function of two independent quadratic forms and a linear one";
    Error::out_of_reach(why)
}

impl Planner<'_> {
    fn double(&self, constant: &Expr) -> Result<f64> {
        let value = self.work.spend(100).map(|()| self.oracle.double(constant))?;
        value.ok_or_else(|| Error::out_of_reach("a weight in its sums cannot be computed"))
    }

    /// A form's constant and the rest. The source and weight of each linear sum go to `sums`.
    fn quadratic(
        &self,
        sourced: &Sourced,
        form: &Expr,
        sums: &mut Vec<(usize, Expr)>,
    ) -> Result<(Expr, QuadraticForm)> {
        let mut number = |(places, weight): (Vec<usize>, Expr)| {
            let sum = (places[0], weight);
            sums.extend((!sums.contains(&sum)).then(|| sum.clone()));
            sums.iter().take_while(|known| **known != sum).count()
        };
        let (mut poly, mut quadratic) = (Poly::of(form, Vars::SAMPLE), QuadraticForm::default());
        let constant = poly.take_constant();
        for (monomial, coefficient) in &poly.0 {
            let factor = |i: usize| sourced.factors(&monomial[i].0).ok_or_else(tangled);
            if let [(_, 1)] = monomial[..] {
                let (places, weight) = factor(0)?;
                let total = quadratic.own.entry(places).or_insert_with(|| 0.into());
                *total = &*total + coefficient * weight;
            } else {
                let (i, j) = (number(factor(0)?), number(factor(monomial.len() - 1)?));
                quadratic.products.push((self.double(coefficient)?, i, j));
            }
        }
        let linear = quadratic.own.extract_if(.., |places, _| places.len() == 1);
        quadratic.linear = linear.map(number).collect();
        Ok((constant, quadratic))
    }

    /// The constants of `forms`, and their axes.
    pub(super) fn axes(
        &self,
        sourced: &Sourced,
        forms: &[Expr],
    ) -> Result<(Vec<Expr>, Vec<PrincipalAxis>)> {
        let (design, k) = (&self.model.design, sourced.sources.len());
        let (mut sums, mut axes) = (Vec::new(), Vec::new());
        let read = forms.iter().map(|form| self.quadratic(sourced, form, &mut sums));
        let (constants, forms): (Vec<Expr>, Vec<QuadraticForm>) = read.collect::<Result<_>>()?;
        // For each A of the forms: the number of subjects, and each stratum's weights in the sums.
        let mut classes = BTreeMap::<Vec<u64>, (Vec<DMatrix<f64>>, u64, Vec<f64>)>::new();
        for stratum in &design.strata {
            let at = |e: &Expr| self.double(&design.at(e, stratum));
            let mut matrices = vec![DMatrix::zeros(k, k); forms.len()];
            for (matrix, form) in matrices.iter_mut().zip(&forms) {
                for (places, weight) in &form.own {
                    matrix[(places[0], places[1])] = at(weight)? / 2.0;
                }
                *matrix += matrix.transpose();
            }
            for (i, source) in sourced.sources.iter().enumerate() {
                if let Law::Continuous(Continuous::Gamma { shape, .. }) = &source.law {
                    let weights = matrices.iter_mut().map(|own| std::mem::take(&mut own[(i, i)]));
                    let squares = weights.map(|x| Ball::new(x / 2.0, x.abs() * NOISE)).collect();
                    let df = design.at(shape, stratum) * (2 * stratum.subjects as i64);
                    axes.push(PrincipalAxis { df, squares, slopes: vec![Ball::ZERO; forms.len()] });
                }
            }
            // The key drops the last bits, in which equal weights may differ.
            let key = matrices.iter().flatten().map(|x| ((x + 0.0).to_bits() + 2) >> 2).collect();
            let (_, subjects, weights) = classes.entry(key).or_insert((matrices, 0, Vec::new()));
            for (_, weight) in &sums {
                weights.push((stratum.subjects as f64).sqrt() * at(weight)?);
            }
            *subjects += stratum.subjects;
        }
        let (mut seen, mut blocks) = (Vec::<Rotated>::new(), Vec::new());
        for (matrices, subjects, weights) in classes.values() {
            let rows = weights.len() / sums.len().max(1);
            let rows = DMatrix::from_row_slice(rows, sums.len(), weights);
            let rows = if rows.nrows() > sums.len() { rows.qr().r() } else { rows };
            seen.extend(rows.row_iter().map(|row| (&matrices[..], row.iter().copied().collect())));
            let others = subjects - rows.nrows() as u64;
            blocks.extend((others > 0).then(|| ((&matrices[..], vec![0.0; sums.len()]), others)));
        }
        let is_coupled = !matches!(&forms[..], [form] if form.products.is_empty());
        let seen = seen.chunks(if is_coupled { usize::MAX } else { 1 }).map(|units| (units, 1));
        let unseen = blocks.iter().map(|(unit, df)| (std::slice::from_ref(unit), *df));
        for (units, df) in seen.chain(unseen) {
            self.work.spend((((units.len() * k) as f64).powi(3) * forms.len() as f64) as u64)?;
            axes.extend(diagonalise(&forms, &sums, units, df as i64).ok_or_else(tangled)?);
        }
        axes.retain(|axis| !axis.df.is(0));
        Ok((constants, axes))
    }
}

/// The axes of the forms within some units, which stand for `df` copies of themselves.
fn diagonalise(
    forms: &[QuadraticForm],
    sums: &[(usize, Expr)],
    units: &[Rotated],
    df: i64,
) -> Option<Vec<PrincipalAxis>> {
    /// What is left off the diagonal is not rounding if it exceeds the noise this many times.
    const LEEWAY: f64 = 1e3;
    let k = units[0].0[0].nrows();
    let n = k * units.len();
    let weight = |i: usize, j: usize| if i % k == sums[j].0 { units[i / k].1[j] } else { 0.0 };
    let sum = |j: usize| DVector::from_fn(n, |i, _| weight(i, j));
    // Forms that share their eigenvectors share them with any mixture. Its weights are the powers
    // of −1/log 2, so that no eigenvalues coincide by chance.
    let (mut mixture, mut share, mut parts) = (DMatrix::zeros(n, n), 1.0, Vec::new());
    for (place, form) in forms.iter().enumerate() {
        let mut matrix = DMatrix::zeros(n, n);
        for (i, (own, _)) in units.iter().enumerate() {
            matrix.view_mut((i * k, i * k), (k, k)).copy_from(&own[place]);
        }
        let mut size = matrix.amax() * k as f64;
        for &(coefficient, i, j) in &form.products {
            matrix.ger(coefficient / 2.0, &sum(i), &sum(j), 1.0);
            matrix.ger(coefficient / 2.0, &sum(j), &sum(i), 1.0);
            size += coefficient.abs() * sum(i).norm() * sum(j).norm();
        }
        let slope = form.linear.iter().fold(DVector::zeros(n), |total, &j| total + sum(j));
        if size > 0.0 {
            mixture += &matrix * (share / size);
        } else if slope.norm() > 0.0 {
            mixture.ger(share / slope.norm_squared(), &slope, &slope, 1.0);
        }
        share /= -std::f64::consts::LN_2;
        parts.push((matrix, NOISE * (n as f64).sqrt() * size, slope));
    }
    let basis = mixture.try_symmetric_eigen(f64::EPSILON, 100 * n)?.eigenvectors;
    let axis = |_| PrincipalAxis { df: df.into(), squares: Vec::new(), slopes: Vec::new() };
    let mut axes: Vec<PrincipalAxis> = (0..n).map(axis).collect();
    for (matrix, noise, slope) in parts {
        let (turned, along) = (basis.tr_mul(&matrix) * &basis, basis.tr_mul(&slope));
        let rest = (&turned - DMatrix::from_diagonal(&turned.diagonal())).amax();
        (noise.is_finite() && rest <= LEEWAY * noise).then_some(())?;
        for (i, axis) in axes.iter_mut().enumerate() {
            axis.squares.push(Ball::new(turned[(i, i)], noise + rest));
            axis.slopes.push(Ball::new(along[i], NOISE * n as f64 * slope.norm()));
        }
    }
    Some(axes)
}
