//! Sums, species and risks on the inputs that trouble other programs. References are from mpmath.

use crate::estimate::{close, risk_of, row, species_of};
use crate::thorough::cases;
use latentcheck::estimate::{Counts, Estimates, SumOptions, species, sum};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn sum_at(counts: &Counts, at: u64) -> Estimates {
    sum(counts, &SumOptions { at: Some(at), ..Default::default() }).unwrap()
}

#[test]
fn prediction_errors_are_the_efficiency_bounds() {
    // Tables in exact proportion to the marginal laws, under priors gamma(1, 1) and gamma(2, 1).
    let units = (1u64 << 52) as f64;
    let exponential: Counts = (0..52).map(|k| (k, 1 << (51 - k))).collect();
    let gamma: Counts = (0..51).map(|k| (k, (k + 1) << (50 - k))).collect();
    for (counts, at, name, mean, bound) in [
        (&exponential, 0, "robbins", 0.25, 0.5),
        (&exponential, 1, "robbins", 0.25, 7.0 / 8.0),
        (&exponential, 2, "exponential", 0.1875, 57.0 / 512.0),
        (&gamma, 0, "gamma", 0.25, 0.294_488_836_389_788_8),
        (&gamma, 4, "gamma", 15.0 / 64.0, 0.145_946_175_428_690_3),
    ] {
        let results = sum_at(counts, at);
        close(row(&results, name).value, units * mean, 1e-10);
        close(row(&results, name).se, (units * bound).sqrt(), 1e-7);
    }
    // Lumping the tail of a law that fits exactly leaves the fit where it was.
    let lumped = Counts::from_iter([(0, 4), (1, 4), (2, 3)]).with_open_class(3, 5).unwrap();
    let results = sum_at(&lumped, 2);
    close(row(&results, "gamma").value, 6.0, 1e-10);
    assert_eq!(row(&results, "robbins").value, None);
}

#[test]
fn sums_at_the_edges_of_a_table() {
    let counts = Counts::from_iter([(0, 5), (2, 3)]);
    assert_eq!(row(&sum_at(&counts, 1), "robbins").upper, Some(0.0));
    assert_eq!(row(&sum_at(&counts, 2), "robbins").upper, None);
    let weighted = |text: &str| {
        let options = SumOptions { weight: Some(text.into()), ..Default::default() };
        row(&sum(&counts, &options).unwrap(), "uv").clone()
    };
    // With h = 1 the estimate is the total, and so is its variance.
    assert_eq!((weighted("1").value, weighted("1").se), (Some(6.0), Some(6f64.sqrt())));
    assert!(weighted("1 / Y").note.contains("not finite at Y = 0"));
}

#[test]
fn a_prior_is_fitted_as_truncated_unless_zeros_are_listed() {
    let seen = [(1, 20), (2, 14), (3, 7), (4, 4), (5, 2), (6, 1), (8, 1), (12, 1)];
    let counts = Counts::from_iter(seen);
    close(row(&sum_at(&counts, 0), "gamma").value, 21.235_266_626_145_54, 1e-10);
    close(row(&sum_at(&counts, 0), "gamma").se, 6.554_962_037_060_432, 1e-6);
    close(row(&sum_at(&counts, 2), "gamma").value, 24.292_590_305_557_76, 1e-10);
    let listed = seen.into_iter().chain([(0, 0)]).collect();
    assert_eq!(row(&sum_at(&listed, 0), "robbins").upper, Some(0.0));
    assert_eq!(row(&sum_at(&Counts::from_iter([(1, 9)]), 0), "exponential").value, None);
}

#[test]
fn a_law_that_the_data_reject_gives_no_standard_error() {
    // In proportion to a geometric law.
    let counts: Counts = (1..12).map(|k| (k, 1 << (11 - k))).collect();
    let results = species(&counts, &Default::default()).unwrap();
    let has_se = |name| row(&results, name).se.is_some();
    assert_eq!(["equal_cmle", "exponential_cmle"].map(has_se), [false, true]);
    let humped = sum_at(&Counts::from_iter([(0, 50), (1, 150), (2, 220), (3, 220), (4, 170)]), 0);
    assert!(row(&humped, "exponential").note.contains("reject"));
    assert_eq!((row(&humped, "exponential").se, row(&humped, "exponential").upper), (None, None));
}

#[test]
fn chao_bunge_uses_every_count_and_chao1_has_no_upper_limit() {
    // The expected table of 2^50 species whose abundances are exponential with mean 1.
    let counts: Counts = (1..50).map(|k| (k, 1 << (49 - k))).collect();
    let results = species(&counts, &Default::default()).unwrap();
    close(row(&results, "chao_bunge").value, 2f64.powi(50), 1e-10);
    let chao1 = row(&results, "chao1");
    assert!(chao1.lower.is_some() && chao1.upper.is_none() && chao1.note.contains("classic"));
}

#[test]
fn counts_that_look_filtered_or_flattened_are_remarked_on() {
    let filtered = sum_at(&Counts::from_iter([(2, 20), (3, 9)]), 0);
    assert!(row(&filtered, "robbins").note.contains("filtered"));
    assert!(row(&species_of(&[(1, 12)], 10), "chao1").note.contains("presence"));
}

#[test]
fn gaps_in_a_table_do_not_move_the_cutoff() {
    let results = species_of(&[(0, 9), (1, 10), (2, 4), (3, 2), (5, 1), (8, 1)], 10);
    close(row(&results, "ace").value, 35.325_102_880_658_44, 1e-13);
    close(row(&results, "ace").se, 11.98, 1e-3);
    close(row(&results, "chao_bunge").value, 280.820_512_820_512_8, 1e-13);
}

#[test]
fn degenerate_tables_give_a_number_or_a_reason() {
    let results = species_of(&[(1, 6), (3, 2), (4, 1), (12, 1)], 10);
    assert_eq!(row(&results, "chao1").value, Some(25.0));
    close(row(&results, "ace").value, 19.624, 1e-13);
    let results = species_of(&[(1, 5), (15, 1)], 10);
    assert_eq!((row(&results, "chao1").value, row(&results, "ace").value), (Some(16.0), None));
    assert!(row(&results, "ace").note.contains("coverage is 0"));
}

#[test]
fn a_boundary_fit_is_not_printed_as_an_answer() {
    let results = species_of(&[(1, 20), (2, 2), (9, 1)], 10);
    assert_eq!([row(&results, "gamma_cmle").value, row(&results, "chao_bunge").value], [None; 2]);
    let results = species_of(&[(1, 5), (2, 10), (3, 5)], 10);
    close(row(&results, "gamma_cmle").value, 25.100_019_498_319_51, 1e-12);
    assert!(row(&results, "gamma_cmle").note.contains("Poisson limit"));
}

#[test]
fn every_table_gives_converged_fits_and_no_fewer_species_than_were_seen() {
    let rng = &mut Pcg64::seed_from_u64(5);
    for _ in 0..cases(60) {
        let (top, most) = (1u64 << rng.random_range(1..12), 1u64 << rng.random_range(1..20));
        let class = |_| (rng.random_range(1..=top).pow(2).div_ceil(top), rng.random_range(1..most));
        let mut counts: Counts = (0..top.min(most).min(30)).map(class).collect();
        if top < 300 && rng.random_bool(0.3) {
            counts = counts.with_open_class(top + 1, most).unwrap();
        }
        let results = species(&counts, &Default::default()).unwrap();
        let observed = row(&results, "observed").value;
        for row in results.rows.iter().filter(|row| row.note.contains("all species")) {
            let is_ordered = row.lower.is_none() || observed <= row.lower && row.lower <= row.value;
            assert!(row.value >= observed && is_ordered, "{row:?} on {counts:?}");
        }
        let is_failure = |note: &str| note.contains("converge") || note.contains("finite value");
        assert!(!results.rows.iter().any(|row| is_failure(&row.note)), "{counts:?}: {results:#?}");
    }
}

fn one_cell(count: usize, weight: f64) -> f64 {
    risk_of(&format!("key,w\n{}", format!("1,{weight:e}\n").repeat(count)), false).records[0].risk
}

#[test]
fn the_argus_risk_is_right_for_every_weight_and_count() {
    for (count, weight, risk) in [
        (12, 1.01, 0.082_571_179_373_751_44),
        (30, 1.5, 0.022_466_306_010_204_38),
        (2, 1.000_000_001, 0.499_999_999_666_666_7),
        (3, 2.0, 0.193_147_180_559_945_3),
        (1, 10.0, 0.255_842_788_110_449_5),
        (1, 1e12, 2.763_102_111_595_618e-11),
        (1, 1.0 / 0.999_999_999_999, 0.999_999_999_999_5),
        (2, 10.0, 0.082_684_134_654_394_5),
        (2, 1.0 / 0.999_999_99, 0.499_999_996_666_666_7),
        (5, 100.0, 0.002_491_747_769_354_888),
        (4, 1.0, 0.25),
        (1, 0.5, 1.0),
    ] {
        close(one_cell(count, weight), risk, 1e-14);
    }
    // Jensen's inequality bounds it below, and E[1/(Y − 1)] above.
    for count in [2, 3, 19, 20, 21, 1000] {
        for weight in [1.0, 1.3, 3.999, 4.001, 50.0, 1e6, 1e60] {
            let (risk, x) = (one_cell(count, weight), count as f64);
            assert!(risk * x * weight > 1.0 - 1e-13 && risk * (x - 1.0) * weight < 1.0 + 1e-13);
        }
    }
}

#[test]
fn missing_keys_are_a_category_unless_they_match_anything() {
    let text = "a,b,w\n1,1,5\n1,1,5\n2,1,5\n2,2,5\nNA,2,5\n";
    let widened = format!("c,d,{}", text.trim_end().replace('\n', "\nsame,,"));
    for (matches, expected) in [(false, [2, 2, 1, 1, 1]), (true, [2, 2, 1, 2, 2])] {
        let (plain, widened) = (risk_of(text, matches), risk_of(&widened, matches));
        assert_eq!(plain.records.iter().map(|record| record.count).collect::<Vec<_>>(), expected);
        assert_eq!(plain.records, widened.records);
        for name in ["mixed_uniques", "negbin_uniques", "loglinear_uniques"] {
            assert_eq!(row(&plain, name), row(&widened, name));
        }
    }
}

#[test]
fn the_negative_binomial_risk_counts_the_empty_cells() {
    let text = format!("a,b,w\n1,1,10\n2,2,20\n3,3,10\n{}1,3,10\n1,3,10\n", "2,1,10\n".repeat(6));
    close(row(&risk_of(&text, false), "negbin_uniques").value, 0.44912224763397, 1e-10);
}

#[test]
fn the_mixed_risk_matches_its_likelihood_and_bayes_rule() {
    let counts = [19, 1, 0, 1, 12, 1, 0, 1, 8];
    let records = (0..9).map(|at| format!("{},{},10\n", at / 3, at % 3).repeat(counts[at]));
    let results = risk_of(&format!("a,b,w\n{}", records.collect::<String>()), false);
    close(row(&results, "mixed_uniques").value, 0.651_183_566_254_115_7, 1e-6);
    assert_eq!(row(&results, "loglinear_uniques").se, None);
}

#[test]
fn the_test_of_independence_has_the_moments_of_all_permutations() {
    // From the mean and variance of X² over all 70 arrangements of the second key.
    let text = "a,b,w\n0,0,9\n0,0,9\n0,0,9\n1,0,9\n1,1,9\n1,1,9\n2,1,9\n2,1,9\n";
    close(row(&risk_of(text, false), "loglinear_uniques").p_value, 0.075_477_102_531_323_82, 1e-12);
}
