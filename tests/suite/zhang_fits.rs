//! The fits of `estimate` to Zhang's models, and his statements about them that no claim can make.
//! References are exact fractions, or are from mpmath.

use crate::estimate::{close, risk_of, row, species_of, table};
use latentcheck::estimate::{CellRiskOptions, Estimates, Link, cell_risk};
use libm::{exp, expm1, lgamma, log};
use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};

/// 50 species and 121 individuals.
const SURVEY: [(u64, u64); 8] = [(1, 20), (2, 14), (3, 7), (4, 4), (5, 2), (6, 1), (8, 1), (12, 1)];

#[test]
fn s2_conditional_mle_holds_at_an_interior_maximum() {
    let results = species_of(&SURVEY, 10);
    close(row(&results, "equal_cmle").value, 56.717_354_665_110_37, 1e-12);
    close(row(&results, "exponential_cmle").value, 6050.0 / 71.0, 1e-12);
    close(row(&results, "gamma_cmle").value, 92.764_094_944_426_72, 1e-11);
    close(row(&results, "gamma_cmle").se, 36.671_514_346_264_08, 1e-6);
    close(row(&results, "gamma_shape").value, 0.801_809_626_633_632_2, 1e-11);
}

#[test]
fn s2_conditional_mle_can_lie_on_the_boundary() {
    assert_eq!(row(&species_of(&[(1, 3), (3, 1)], 10), "gamma_cmle").value, None);
    assert_eq!(row(&species_of(&[(1, 7)], 10), "equal_cmle").value, None);
    let results = species_of(&[(1, 1), (2, 1)], 10);
    assert_eq!(row(&results, "gamma_cmle").value, row(&results, "equal_cmle").value);
}

#[test]
fn s3_npmle_holds_with_interior_atoms() {
    let results = species_of(&SURVEY, 10);
    close(row(&results, "npmle").value, 67.347_383_420_053_47, 1e-7);
    assert!(row(&results, "npmle_gap").value.unwrap() < 1e-9);
}

#[test]
fn s3_npmle_needs_a_lower_bound_on_the_support() {
    let results = species_of(&[(1, 1), (3, 1)], 10);
    assert!(row(&results, "npmle").note.contains("no finite estimate"));
    // The slides' EM on a grid that starts at ε reports about 0.6/ε.
    for least in [1e-3, 1e-5] {
        let grid: Vec<f64> = (0..60).map(|i| least + 0.1 * f64::from(i)).collect();
        let mut weights = vec![1.0; grid.len()];
        for _ in 0..3000 {
            let masses = |y: f64| [y / expm1(y), y * y * y / expm1(y)];
            let atoms = || grid.iter().zip(&weights);
            let fitted = [0, 1].map(|k| atoms().map(|(&y, w)| w * masses(y)[k]).sum::<f64>());
            let gain = |y| (masses(y)[0] / fitted[0] + masses(y)[1] / fitted[1]) / 2.0;
            weights = atoms().map(|(&y, w)| w * gain(y)).collect();
        }
        let total: f64 = grid.iter().zip(&weights).map(|(y, w)| -2.0 * w / expm1(-y)).sum();
        close(total, 0.6 / least, 0.03);
    }
}

#[test]
fn the_corrections_match_their_exact_values() {
    let (cut, uncut) = (species_of(&SURVEY, 10), species_of(&SURVEY, 1000));
    for (results, name, value, se) in [
        (&uncut, "darroch_ratcliff", 6050.0 / 101.0, Some(4.620_274_741_618_877)),
        (&cut, "ace", 14_325_770.0 / 213_867.0, Some(8.448_136_459_371_146)),
        (&uncut, "ace", 2_237_290.0 / 30_603.0, None),
        (&cut, "ace1", 35_983_350_910.0 / 513_922_401.0, None),
        (&cut, "chao_bunge", 349_370.0 / 4821.0, Some(15.261_116_143_838_483)),
        (&uncut, "chao_bunge", 146_410.0 / 1567.0, None),
        (&uncut, "chao1", 450.0 / 7.0, None),
    ] {
        close(row(results, name).value, value, 1e-13);
        se.into_iter().for_each(|se| close(row(results, name).se, se, 1e-12));
    }
    // Chao and Bunge's formula gives −49/5 and 1/0.
    for top in [5, 4] {
        assert_eq!(row(&species_of(&[(1, 2), (top, 1)], 10), "chao_bunge").value, None);
    }
}

/// The greatest value of `f` between `low` and `high`, and its place, by ternary search.
fn maximise(mut low: f64, mut high: f64, f: impl Fn(f64) -> f64) -> (f64, f64) {
    for _ in 0..45 {
        let (left, right) = ((2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0);
        if f(left) < f(right) { low = left } else { high = right }
    }
    (f(low), low)
}

/// The maximum over gamma laws of Σ n_k log f(k) + `rest`(f(0)), and f(0) there.
fn best_gamma(rest: impl Fn(f64) -> f64) -> (f64, f64) {
    let log_mass = |k: f64, s: f64, q: f64| {
        lgamma(k + s) - lgamma(s) - lgamma(k + 1.0) + k * log(q) + s * log(1.0 - q)
    };
    let of_shape = |s: f64| {
        maximise(0.05, 0.95, |q| {
            let seen: f64 = SURVEY.iter().map(|&(k, n)| n as f64 * log_mass(k as f64, s, q)).sum();
            seen + rest(exp(log_mass(0.0, s, q)))
        })
    };
    let (value, shape) = maximise(0.1, 6.0, |s| of_shape(s).0);
    (value, exp(log_mass(0.0, shape, of_shape(shape).1)))
}

#[test]
fn s7_the_two_mles_agree_only_inside_the_candidates() {
    let conditional = row(&species_of(&SURVEY, 10), "gamma_cmle").value.unwrap();
    // Of n candidates, a share 1 − p exists. Given f(0), the best share is 50/(n (1 − f(0))), or 1.
    let unconditional = |n: f64| {
        let share = |zero: f64| (50.0 / (n * (1.0 - zero))).min(1.0);
        let rest = |zero: f64| {
            (n - 50.0) * log(1.0 - share(zero) * (1.0 - zero)) + 50.0 * log(share(zero))
        };
        n * share(best_gamma(rest).1)
    };
    close(unconditional(100.0), conditional, 1e-4);
    close(unconditional(1000.0), conditional, 1e-4);
    assert!(unconditional(70.0) == 70.0 && conditional > 90.0);
    // Taking the number of species as a parameter gives yet another estimate.
    let profile =
        |d: f64| best_gamma(|zero| (d - 50.0) * log(zero)).0 + lgamma(d + 1.0) - lgamma(d - 49.0);
    assert!(profile(84.0) < profile(85.0) && profile(85.0) > profile(86.0));
}

/// The risks of a two-way table with `width` columns, in which every record has one weight.
fn two_way(counts: &[usize], width: usize, weight: f64) -> Estimates {
    let records = |(at, &count): (usize, &usize)| {
        format!("{},{},{weight}\n", at / width, at % width).repeat(count)
    };
    risk_of(
        &format!("row,column,w\n{}", counts.iter().enumerate().map(records).collect::<String>()),
        false,
    )
}

#[test]
fn the_loglinear_risks_match_their_exact_values() {
    let results = two_way(&[5, 1, 0, 1, 2, 1, 0, 1, 1], 3, 10.0);
    close(row(&results, "loglinear_uniques").value, 0.760_355_835_904_047_7, 1e-14);
    close(row(&results, "loglinear_population_uniques").value, 0.054_744_603_181_156_15, 1e-14);
}

/// The fit to 10^13 cells at each z of −1, 0 and 1, whose counts are in proportion to their chances.
fn regression(link: Link, covariates: &[&str], rate: impl Fn(f64) -> f64) -> Estimates {
    let mut text = String::from("z,twice,x,mean,cells\n");
    for (z, x) in [-1.0, 0.0, 1.0].into_iter().flat_map(|z| (0..25).map(move |x| (z, f64::from(x))))
    {
        let sampled = 3.0 * rate(z / 2.0 - 1.0);
        let cells = 1e13 * exp(x * log(sampled) - sampled - lgamma(x + 1.0));
        text += &format!("{z},{},{x},3,{}\n", 2.0 * z, cells.round());
    }
    let options = CellRiskOptions {
        count: "x".into(),
        expected: "mean".into(),
        frequency: Some("cells".into()),
        covariates: covariates.iter().map(|&name| name.into()).collect(),
        link,
        ..Default::default()
    };
    cell_risk(table(&text), &options).unwrap()
}

#[test]
fn the_error_of_a_regression_is_the_bound() {
    let logit = regression(Link::Logit, &["z"], |x| 1.0 / (1.0 + exp(-x)));
    close(row(&logit, "logit_uniques").se, (3e13 * 0.022_270_290_203_771_244f64).sqrt(), 1e-10);
    let rate = |x: f64| libm::erfc(-x / 2f64.sqrt()) / 2.0;
    // E[1{X = 1}/Y] = p (e^(−3p) − e^(−3))/(1 − p), for Y Poisson with mean 3.
    let truth = [-1.5, -1.0, -0.5].map(rate).map(|p| p * (exp(-3.0 * p) - exp(-3.0)) / (1.0 - p));
    let probit = regression(Link::Probit, &["z"], rate);
    close(row(&probit, "probit_uniques").value, 1e13 * truth.iter().sum::<f64>(), 1e-10);
}

#[test]
fn a_regression_on_many_rows_is_that_on_their_frequencies() {
    let fit = |text: &str, frequency: Option<&str>| {
        let (count, expected, covariates) = ("x".into(), "e".into(), vec!["z".into()]);
        let frequency = frequency.map(Into::into);
        let options =
            CellRiskOptions { count, expected, covariates, frequency, ..Default::default() };
        row(&cell_risk(table(text), &options).unwrap(), "logit_uniques").value
    };
    for scale in 20..32 {
        let classes = (0..12).map(|k| {
            (format!("{},3,{}", k % 4, k / 4), scale * [90 - 4 * k, 60, 20 + 2 * k, 3 + k][k % 4])
        });
        let listed: String =
            classes.clone().map(|(cell, times)| format!("{cell}\n").repeat(times)).collect();
        let counted: String = classes.map(|(cell, times)| format!("{cell},{times}\n")).collect();
        let expected = fit(&format!("x,e,z,f\n{counted}"), Some("f")).unwrap();
        close(fit(&format!("x,e,z\n{listed}"), None), expected, 1e-9);
    }
}

#[test]
fn a_regression_that_the_data_reject_gives_no_standard_error() {
    let ignored = regression(Link::Logit, &[], |x| 1.0 / (1.0 + exp(-x)));
    let row = row(&ignored, "logit_uniques");
    assert!(row.value.is_some() && row.se.is_none() && row.p_value < Some(1e-9), "{row:?}");
}

#[test]
fn a_regression_that_is_not_identified_says_so() {
    let collinear = regression(Link::Logit, &["z", "twice"], |_| 0.3);
    assert!(row(&collinear, "logit_uniques").note.contains("not identified"));
    let oversampled = regression(Link::Logit, &["z"], |_| 1.1);
    assert!(row(&oversampled, "logit_uniques").note.contains("rate is 0 or 1"));
}

#[test]
fn d6_needs_a_fixed_dimension() {
    // In K × K tables of cells with sample mean 0.2 and rate 0.1, the bias is about −0.15 K.
    const REPLICATES: u32 = 200;
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(6);
    let (sampled, unsampled) = (Poisson::new(0.2).unwrap(), Poisson::new(1.8).unwrap());
    for side in [30, 90] {
        let error = |_| {
            let counts: Vec<usize> =
                (0..side * side).map(|_| sampled.sample(rng) as usize).collect();
            let uniques = counts.iter().filter(|&&count| count == 1);
            let truth: f64 = uniques.map(|_| 1.0 / (1.0 + unsampled.sample(rng))).sum();
            row(&two_way(&counts, side, 10.0), "loglinear_uniques").value.unwrap() - truth
        };
        let bias = (0..REPLICATES).map(error).sum::<f64>() / f64::from(REPLICATES);
        // Four standard errors.
        close(bias, -0.15 * side as f64, 0.3);
    }
}
