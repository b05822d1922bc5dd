//! Disclosure risk where the cells' population means are known and their sampling rates are fitted.

use super::matches_if;
use super::reciprocal;
use crate::estimate::interval::{Level, normal_tail, symmetric};
use crate::estimate::table::{NumberKind, Table};
use crate::estimate::{Estimates, Row};
use crate::{Error, Result};
use libm::{exp, log};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

const MOST_COVARIATES: usize = 50;

/// How a cell's sampling rate depends on a linear function of its covariates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Link {
    /// Through the logistic function.
    #[default]
    Logit,
    /// Through the normal distribution function.
    Probit,
}

impl Link {
    /// The rate and its slope. Both links are symmetric, so 1 − rate is the rate at −x.
    fn rate(self, x: f64) -> (f64, f64) {
        match self {
            Self::Logit => (1.0 / (1.0 + exp(-x)), 1.0 / (2.0 + exp(x) + exp(-x))),
            Self::Probit => (normal_tail(-x), exp(-x * x / 2.0) / TAU.sqrt()),
        }
    }
}

/// The columns and settings of [`cell_risk`].
#[derive(Clone, Debug, Default)]
pub struct CellRiskOptions {
    /// The column of counts in the sample. Cells with a count of 0 must be listed too.
    pub count: String,
    /// The column of expected counts in the population, without which rates are not identified.
    pub expected: String,
    /// The column that says how many cells each row stands for.
    pub frequency: Option<String>,
    /// The numeric columns on which the sampling rate depends.
    pub covariates: Vec<String>,
    /// The form of that dependence.
    pub link: Link,
    /// The level of the prediction interval.
    pub level: Level,
}

struct PoissonCell {
    count: f64,
    expected: f64,
    frequency: f64,
    /// 1, then the covariates.
    terms: DVector<f64>,
}

/// Estimates the correct matches among sample uniques from a table with a row for each cell, whose
/// count is Poisson with mean `expected` × rate. The error adds that of the fit to that of the
/// Bayes rule, which is the efficiency bound.
pub fn cell_risk(table: Table, options: &CellRiskOptions) -> Result<Estimates> {
    let (cells, link) = (read(table, options)?, options.link);
    let name = if link == Link::Logit { "logit_uniques" } else { "probit_uniques" };
    let uniques = sample_uniques(&cells);
    let mut rows = vec![
        Row::new("cells", cells.iter().map(|cell| cell.frequency).sum(), "cells, empty ones too"),
        Row::new("sample_uniques", uniques, "cells with one record"),
    ];
    rows.push(match fit(&cells, link) {
        Err(why) => Row::none(name, why),
        Ok((coefficients, covariance)) => {
            let (mut value, mut error, mut gradient) = (0.0, 0.0, &coefficients * 0.0);
            // For a Poisson count, (X − μ)² − X has mean 0 and variance 2μ². Misfit raises its mean.
            let (mut excess, mut variance) = (0.0, 0.0);
            for cell in &cells {
                let x = cell.terms.dot(&coefficients);
                let ((rate, slope), (missed, _)) = (link.rate(x), link.rate(-x));
                let (sampled, rest) = (cell.expected * rate, cell.expected * missed);
                excess += cell.frequency * ((cell.count - sampled).powi(2) - cell.count);
                variance += cell.frequency * 2.0 * sampled * sampled;
                let expected_uniques = cell.frequency * sampled * exp(-sampled);
                value += cell.frequency * f64::from(cell.count == 1.0) * reciprocal::poisson(rest);
                error += expected_uniques * reciprocal::poisson_variance(rest);
                let change = -reciprocal::poisson_slope(rest) * slope / missed.max(1e-300);
                gradient += &cell.terms * (expected_uniques * change);
            }
            let se = (error + gradient.dot(&(covariance * &gradient))).sqrt();
            let (lower, upper) = symmetric(value, options.level.z() * se);
            let row =
                Row::new(name, value, matches_if("if the sampling rates follow the regression"));
            let row = row.with_se(se).with_interval("normal", (lower.max(0.0), upper.min(uniques)));
            let row = row.with_p_value(normal_tail(excess / variance.sqrt()));
            row.clone().unless_rejected(row.p_value)
        }
    });
    Ok(Estimates { rows, headline: Some(name.into()), ..Estimates::default() })
}

/// The number of cells with one record.
fn sample_uniques(cells: &[PoissonCell]) -> f64 {
    cells.iter().filter(|cell| cell.count == 1.0).map(|cell| cell.frequency).sum()
}

/// Reads the cells, and centres and scales their covariates.
fn read(table: Table, options: &CellRiskOptions) -> Result<Vec<PoissonCell>> {
    let width = options.covariates.len();
    if width > MOST_COVARIATES {
        return Err(Error::input(format!("{width} covariates are more than {MOST_COVARIATES}")));
    }
    let mut columns: Vec<_> =
        options.covariates.iter().map(|name| (&name[..], NumberKind::Real)).collect();
    columns.extend([
        (&options.count[..], NumberKind::Whole),
        (&options.expected[..], NumberKind::Positive),
    ]);
    columns.extend(options.frequency.as_deref().map(|name| (name, NumberKind::Whole)));
    let mut cells = Vec::new();
    table.read(&[], &columns, |block| {
        for (at, place) in block.places.iter().enumerate() {
            let row: Vec<f64> = block.numbers.iter().map(|column| column[at]).collect();
            if let Some(column) = row.iter().position(|x| x.is_nan()) {
                return Err(place
                    .error(columns[column].0, "the value is missing")
                    .cure("supply it"));
            }
            let terms = DVector::from_row_slice(&row[..width]).insert_row(0, 1.0);
            let frequency = row.get(width + 2).copied().unwrap_or(1.0);
            cells.push(PoissonCell {
                count: row[width],
                expected: row[width + 1],
                frequency,
                terms,
            });
        }
        Ok(())
    })?;
    cells.retain(|cell| cell.frequency > 0.0);
    for k in 1..=width {
        let values = cells.iter().map(|cell| cell.terms[k]);
        let (low, high) = crate::estimate::range(values);
        let (centre, scale) = ((low + high) / 2.0, (high - low).max(1e-300));
        cells.iter_mut().for_each(|cell| cell.terms[k] = (cell.terms[k] - centre) / scale);
    }
    Ok(cells)
}

/// The maximum likelihood coefficients and their covariance, by Fisher scoring with step halving.
fn fit(cells: &[PoissonCell], link: Link) -> Result<(DVector<f64>, DMatrix<f64>), &'static str> {
    const AT_BOUNDARY: &str = "no fit: the likelihood is highest where a sampling rate is 0 or 1";
    if !cells.iter().any(|cell| cell.count == 0.0) && cells.iter().any(|cell| cell.count == 1.0) {
        let cell_count: f64 = cells.iter().map(|cell| cell.frequency).sum();
        let uniques = sample_uniques(cells);
        if uniques >= 20.0 && uniques > cell_count / 10.0 {
            return Err("many cells have one record but none has 0: list the empty cells too");
        }
    }
    let width = cells.first().ok_or("there are no cells")?.terms.len();
    // The log likelihood, and the most that rounding can have moved it.
    let log_likelihood = |coefficients: &DVector<f64>| {
        let of_cell = |cell: &PoissonCell| {
            let rate = link.rate(cell.terms.dot(coefficients)).0.max(1e-300);
            cell.frequency * (cell.count * log(rate) - cell.expected * rate)
        };
        // No term is positive, so the sum is as large as any part of it.
        let sum: f64 = cells.iter().map(of_cell).sum();
        (sum, (cells.len() + 50) as f64 * f64::EPSILON * sum.abs())
    };
    let mut coefficients = DVector::zeros(width);
    for round in 0..500 {
        let (mut score, mut information) = (DVector::zeros(width), DMatrix::zeros(width, width));
        for cell in cells {
            let (rate, slope) = link.rate(cell.terms.dot(&coefficients));
            let gain = cell.frequency * slope / rate.max(1e-300);
            score.axpy(gain * (cell.count - cell.expected * rate), &cell.terms, 1.0);
            information.ger(gain * slope * cell.expected, &cell.terms, &cell.terms, 1.0);
        }
        let spectrum = information.symmetric_eigenvalues();
        let is_regular = spectrum.min() > 1e-13 * spectrum.max();
        let why =
            if round == 0 { "not identified: the covariates are collinear" } else { AT_BOUNDARY };
        let covariance = information.cholesky().filter(|_| is_regular).ok_or(why)?.inverse();
        let step = &covariance * score;
        if step.amax() < 1e-10 {
            return Ok((coefficients + step, covariance));
        }
        let (step, (level, noise)) = (&step / step.amax().max(1.0), log_likelihood(&coefficients));
        let mut trials = (0..40).map(|i| &coefficients + &step * 0.5f64.powi(i));
        let better = trials.find(|trial| log_likelihood(trial).0 >= level - noise);
        coefficients = better.filter(|trial| trial.amax() < 200.0).ok_or(AT_BOUNDARY)?;
    }
    Err(AT_BOUNDARY)
}
