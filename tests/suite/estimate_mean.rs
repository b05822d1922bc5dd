//! Means of repeated observations, and their jackknife.

use crate::estimate::{close, row, table};
use crate::thorough::cases;
use latentcheck::estimate::{Estimates, Interval, Layout, MeanOptions, Subjects, mean};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn analyse(subjects: &[Vec<f64>], statistics: &[&str]) -> Estimates {
    let statistics = statistics.iter().map(|&text| text.into()).collect();
    let options = MeanOptions { statistics, ..Default::default() };
    mean(&subjects.iter().cloned().collect(), &options).unwrap()
}

fn read(text: &str, by: Option<&str>, nested: bool) -> Estimates {
    let layout = Layout::Observations { subject: vec!["id".into()], value: "x".into() };
    let subjects = Subjects::read(table(text), &layout, by).unwrap();
    mean(&subjects, &MeanOptions { nested, ..Default::default() }).unwrap()
}

/// Subjects of sizes 1 to 4, whose observations are multiples of 1/8 below `spread`.
fn random_subjects(m: usize, spread: u32, rng: &mut Pcg64) -> Vec<Vec<f64>> {
    let subject = |_| {
        let (top, size) = (rng.random_range(1..=spread), rng.random_range(1..=4));
        (0..size).map(|_| f64::from(rng.random_range(0..=top)) / 8.0).collect()
    };
    (0..m).map(subject).collect()
}

fn shifted(subjects: &[Vec<f64>]) -> Vec<Vec<f64>> {
    subjects.iter().map(|values| values.iter().map(|x| x + 1e9).collect()).collect()
}

#[test]
fn variances_do_not_cancel_under_an_offset() {
    let subjects = [vec![1.0, 2.0, 3.0], vec![5.0, 7.0], vec![10.0], vec![2.0, 4.0, 4.0, 6.0]];
    let results = analyse(&shifted(&subjects), &[]);
    close(row(&results, "within").value, 17.0 / 9.0, 1e-14);
    // 35/3 − (1/3 + 2/2 + 17/9 + 8/12)/4
    close(row(&results, "between").value, 385.0 / 36.0, 1e-14);
    close(row(&results, "mu3_star").value, 1e9 + 5.375_105_237_090_768, 2e-16);
}

#[test]
fn an_offset_changes_no_standard_error() {
    let typed = ["sum(Y) / sum(N)", "mu3_star + 0", "mean(Ybar^2) - mu1^2", "mean((Ybar - mu2)^4)"];
    let subjects = random_subjects(5000, 40, &mut Pcg64::seed_from_u64(1));
    let (plain, offset) = (analyse(&subjects, &typed), analyse(&shifted(&subjects), &typed));
    for (plain, offset) in plain.rows.iter().zip(&offset.rows).skip(1) {
        close(offset.se, plain.se.unwrap(), 1e-8);
    }
    let rounded = analyse(&shifted(&subjects), &["exp(mean(log(Ybar + 1e12)))"]);
    assert!(rounded.rows.last().unwrap().note.contains("lost in rounding"));
}

#[test]
fn subjects_come_from_ids_and_not_from_row_order() {
    for ids in ["1234124144", "dcbadcadaa"] {
        let rows =
            ids.chars().zip([1, 5, 10, 2, 2, 7, 4, 3, 4, 6]).map(|(id, x)| format!("{id},{x}\n"));
        let results = read(&format!("id,x\n{}", rows.collect::<String>()), None, false);
        assert_eq!(row(&results, "subjects").value, Some(4.0));
        close(row(&results, "mu2").value, 4.4, 1e-15);
    }
    let rng = &mut Pcg64::seed_from_u64(2);
    let subjects = random_subjects(20_000, 99, rng);
    let rows = subjects
        .iter()
        .zip(0..)
        .flat_map(|(xs, id)| xs.iter().map(move |x| format!("P{id},{x}\n")));
    let mut rows: Vec<String> = rows.collect();
    rows.shuffle(rng);
    let shuffled = read(&format!("id,x\n{}", rows.concat()), None, false);
    for (found, expected) in shuffled.rows.iter().zip(&analyse(&subjects, &[]).rows) {
        close(found.value, expected.value.unwrap(), 1e-10);
        close(found.se.unwrap_or(0.0), expected.se.unwrap_or(0.0), 1e-9);
    }
}

#[test]
fn the_jackknife_is_what_deleting_each_subject_gives() {
    const STATISTICS: [&str; 12] = [
        "mu3_star + 0",
        "sqrt(u2)",
        "1 / u2",
        "mean(S2)",
        "mean((Ybar - mu2)^3) / u2^1.5",
        "mean(abs(Ybar - mu1))",
        "sum(if(N > 1, (S2 - s2)^2, 0)) / m",
        "mean(if(Ybar > mu1 + 0.001, Ybar, mu2 * N))",
        "mean(if(sum(N > 1) > 0, Ybar / s2, Y))",
        "if(sum(N == 1) > 0, mu1, mean(S2))",
        "mean(exp(-mu1 * Y / m) * N + max(N, mean(N)))",
        "mean((Ybar - weighted_mean(N / (1 + N * u2)))^2 / N)",
    ];
    let rng = &mut Pcg64::seed_from_u64(3);
    for _ in 0..cases(60) {
        let subjects = random_subjects(rng.random_range(2..9), rng.random_range(1..20), rng);
        let m = subjects.len() as f64;
        let deleted =
            |at: usize| analyse(&[&subjects[..at], &subjects[at + 1..]].concat(), &STATISTICS);
        let deleted: Vec<Estimates> = (0..subjects.len()).map(deleted).collect();
        let whole = analyse(&subjects, &STATISTICS);
        for name in STATISTICS.into_iter().filter(|name| row(&whole, name).value.is_some()) {
            let values: Option<Vec<f64>> = deleted.iter().map(|d| row(d, name).value).collect();
            let expected = values.map(|values| {
                let centre = values.iter().sum::<f64>() / m;
                (values.iter().map(|x| (x - centre).powi(2)).sum::<f64>() * (m - 1.0) / m).sqrt()
            });
            let found = row(&whole, name);
            let agrees = match (found.se, expected) {
                (Some(found), Some(expected)) => (found - expected).abs() < 1e-9 * (1.0 + expected),
                (None, Some(expected)) => expected < 1e-12,
                (found, None) => found.is_none(),
            };
            assert!(agrees, "{found:?} against {expected:?} on {subjects:?}");
        }
    }
}

#[test]
fn a_jackknife_past_the_work_limit_leaves_the_value() {
    // Subjects that are alike count once.
    let alike: Vec<Vec<f64>> = (0..150_000).map(|i| vec![f64::from(i % 3)]).collect();
    assert!(analyse(&alike, &["mean(abs(Ybar - mu1))"]).rows.last().unwrap().se.is_some());
    let subjects: Vec<Vec<f64>> = (0..150_000).map(|i| vec![f64::from(i)]).collect();
    let results = analyse(&subjects, &["mean(abs(Ybar - mu1))"]);
    let typed = results.rows.last().unwrap();
    assert_eq!((typed.value, typed.se), (Some(37_500.0), None));
    assert!(typed.note.contains("work limit"));
}

#[test]
fn degenerate_samples_say_what_is_missing() {
    let single = analyse(&[vec![1.0, 3.0]], &[]);
    assert_eq!((row(&single, "mu3_star").value, row(&single, "mu3_star").se), (Some(2.0), None));
    assert_eq!(row(&single, "between").value, None);

    let singletons = analyse(&[vec![0.1], vec![0.7], vec![0.4]], &["mean(S2)"]);
    assert_eq!(row(&singletons, "mu3_star").upper, row(&singletons, "mu1").upper);
    assert!(row(&singletons, "within").note.contains("no subject has two"));
    assert_eq!(row(&singletons, "contrast").p_value, None);
    assert_eq!(row(&singletons, "mean(S2)").value, None);

    let constant = analyse(&[vec![0.1; 3], vec![0.1; 7], vec![0.1]], &[]);
    assert_eq!((row(&constant, "mu1").lower, row(&constant, "contrast").p_value), (None, None));

    // Wilson's upper end at p = 0 is t²/(m + t²), and qt(0.975, 2)² = 722/39.
    let zeros = analyse(&[vec![0.0; 3], vec![0.0; 7], vec![0.0]], &[]);
    assert_eq!(row(&zeros, "mu3_star").lower, Some(0.0));
    close(row(&zeros, "mu3_star").upper, 722.0 / 839.0, 1e-12);
}

#[test]
fn every_interval_follows_a_shift_a_scale_and_a_reflection() {
    let whole = |x: f64| 8.0 * x;
    let subjects = random_subjects(12, 30, &mut Pcg64::seed_from_u64(6));
    let [plain, moved] = [&whole as &dyn Fn(f64) -> f64, &|x| 0.3 - 2.5 * whole(x)].map(|change| {
        let changed = subjects.iter().map(|values| values.iter().map(|&x| change(x)).collect());
        analyse(&changed.collect::<Vec<_>>(), &[])
    });
    for name in ["mu1", "mu2", "mu3_star"] {
        close(row(&moved, name).lower, 0.3 - 2.5 * row(&plain, name).upper.unwrap(), 1e-10);
        close(row(&moved, name).upper, 0.3 - 2.5 * row(&plain, name).lower.unwrap(), 1e-10);
    }
    for name in ["between", "within"] {
        close(row(&moved, name).upper, 6.25 * row(&plain, name).upper.unwrap(), 1e-10);
    }
}

#[test]
fn a_test_and_its_interval_agree() {
    let (rng, mut significant) = (&mut Pcg64::seed_from_u64(7), 0);
    for case in 0..cases(48) {
        let (is_binary, nested) = (case % 2 == 0, case % 4 < 2);
        let interval = [Interval::Auto, Interval::Student, Interval::Hall][case % 3];
        let mut text = String::from("id,x,arm\n");
        for arm in (0..90).map(|row| row % 3) {
            let x = rng.random::<f64>().powi(3) * f64::from(2 + arm * arm);
            let x = if is_binary { f64::from(x > 0.7) } else { x };
            text += &format!("{},{x},{arm}\n", rng.random_range(1..12));
        }
        let layout = Layout::Observations { subject: vec!["id".into()], value: "x".into() };
        let subjects = Subjects::read(table(&text), &layout, Some("arm")).unwrap();
        let results = mean(&subjects, &MeanOptions { nested, interval, ..Default::default() });
        for row in results.unwrap().rows.iter().filter(|row| row.p_value.is_some()) {
            let excludes = row.lower.unwrap() > 0.0 || row.upper.unwrap() < 0.0;
            assert_eq!(row.p_value < Some(0.05), excludes, "{row:?}");
            significant += usize::from(excludes);
        }
    }
    assert!(significant > 40, "{significant}");
}

#[test]
fn subjects_with_one_observation_leave_the_variances_open() {
    // Half have the means ±1 and no variance. The others' variance of 9 could be of either kind.
    let subject = |i: usize| [vec![1.0; 2], vec![-1.0; 2], vec![3.0], vec![-3.0]][i % 4].clone();
    let results = analyse(&(0..40_000).map(subject).collect::<Vec<_>>(), &[]);
    close(row(&results, "between").lower, 0.5, 0.02);
    close(row(&results, "between").upper, 5.0, 0.02);
    assert_eq!(row(&results, "within").lower, Some(0.0));
    close(row(&results, "within").upper, 4.5, 0.02);
    // With none, each subject has its own noise taken off: 8 − (2/2 + 9/3)/2.
    close(row(&analyse(&[vec![0.0, 2.0], vec![2.0, 5.0, 8.0]], &[]), "between").value, 6.0, 1e-14);
}

#[test]
fn a_rare_outcome_in_few_subjects_gets_a_longer_side() {
    let subject = |events: usize| (0..100).map(|i| f64::from(i < events)).collect::<Vec<_>>();
    let rare = [0, 0, 1, 0, 2, 0, 7, 0, 0, 3].map(subject);
    let common = rare.clone().map(|values| values.iter().map(|x| 1.0 - x).collect());
    let (rare, common) = (analyse(&rare, &[]), analyse(&common, &[]));
    // Hall's cubic solved by bisection. Wilson's interval, 0.0040 to 0.0415, lies within.
    let [lower, upper] = [0.001_905_519_307_285_523, 0.071_855_949_752_781_53];
    close(row(&rare, "mu1").lower, lower, 1e-11);
    close(row(&rare, "mu1").upper, upper, 1e-11);
    close(row(&common, "mu1").lower, 1.0 - upper, 1e-11);
    close(row(&common, "mu1").upper, 1.0 - lower, 1e-11);
}

#[test]
fn ids_that_recur_across_groups_are_paired_unless_nested() {
    let text = "id,x,arm\n1,1,10\n2,3,10\n1,2,9\n2,6,9\n3,5,\n";
    let (paired, nested) = (read(text, Some("arm"), false), read(text, Some("arm"), true));
    let difference = paired.row(Some("10 - 9"), "mu1").unwrap();
    assert_eq!(difference.value, Some(-2.0));
    close(difference.se, 1.0, 1e-14);
    close(nested.row(Some("10 - 9"), "mu1").unwrap().se, 5f64.sqrt(), 1e-14);
    assert_eq!(nested.row(Some("NA"), "mu1").unwrap().value, Some(5.0));
    assert_eq!(nested.subjects[0].means, [2.0, 6.0]);
}

#[test]
fn paired_differences_match_the_paired_t_test() {
    let difference = |shift: usize| {
        let rows = [(1, 2), (3, 6), (4, 5), (8, 13), (9, 10)].into_iter().zip(1..);
        let rows: String =
            rows.map(|((x, y), id)| format!("{id},{x},a\n{},{y},b\n", id + shift)).collect();
        read(&format!("id,x,arm\n{rows}"), Some("arm"), false).row(Some("b - a"), "mu1").cloned()
    };
    // SciPy's ttest_rel, and Hall's cubic solved by bisection.
    let paired = difference(0).unwrap();
    close(paired.se, 0.8, 1e-14);
    close(paired.p_value, 0.051_374_430_844_368_07, 1e-10);
    close(paired.lower, -0.021_156_084_158_234_556, 1e-9);
    close(paired.upper, 10.094_041_346_955_839, 1e-10);
    // Four pairs, and a subject in each group alone: the two variances less twice the covariance.
    close(difference(1).unwrap().se, 1.794_435_844_492_636_3, 1e-14);
}

#[test]
fn binary_groups_differ_by_no_less_than_their_own_intervals_allow() {
    let rows: String = (1..=20).map(|id| format!("{id},{0},{0}\n{id},{0},{0}\n", id % 2)).collect();
    let results = read(&format!("id,x,arm\n{rows}"), Some("arm"), false);
    // Each group's interval reaches t²/(10 + t²) from its end, and the two add in quadrature.
    let difference = results.row(Some("1 - 0"), "mu1").unwrap();
    close(difference.lower, 0.521276514853732, 1e-12);
    assert_eq!(difference.upper, Some(1.0));
    close(difference.p_value, 0.000832060680909, 1e-9);
}

#[test]
fn a_group_without_events_does_not_have_a_known_rate() {
    let ones = [0, 0, 0, 2, 2, 2, 1, 3].into_iter().enumerate();
    let rows = ones.flat_map(|(id, ones)| {
        (0..8).map(move |at| format!("{id},{},{}\n", u8::from(at < ones), u8::from(id > 2)))
    });
    let results = read(&format!("id,x,arm\n{}", rows.collect::<String>()), Some("arm"), false);
    // From scipy, for 1/4 of 40 trials against 0 of 3. Welch's test has p = 0.003.
    let difference = results.row(Some("1 - 0"), "mu1").unwrap();
    close(difference.lower, -0.621588767478, 1e-9);
    close(difference.upper, 0.469077077633, 1e-9);
    close(difference.p_value, 0.429003115253, 1e-9);
}

#[test]
fn a_difference_of_rates_is_at_most_one() {
    let results = read("id,x,arm\n1,0,a\n1,1,b\n2,0,a\n2,1,b\n3,1,a\n3,0,b\n", Some("arm"), false);
    let difference = results.row(Some("b - a"), "mu1").unwrap();
    assert_eq!((difference.lower, difference.upper), (Some(-1.0), Some(1.0)));
}

#[test]
fn rounding_is_not_taken_for_variation() {
    let equal = "1,.1,a\n1,.2,a\n1,.3,a\n2,.2,a\n3,.15,b\n3,.25,b\n4,.2,b\n5,.05,b\n5,.35,b\n";
    let parallel =
        "1,100000.1,a\n1,100000.2,b\n2,100000.3,a\n2,100000.4,b\n3,100000.7,a\n3,100000.8,b\n";
    for rows in [equal, parallel] {
        let results = read(&format!("id,x,arm\n{rows}"), Some("arm"), false);
        for name in ["mu1", "mu2"] {
            let difference = results.row(Some("b - a"), name).unwrap();
            assert_eq!((difference.lower, difference.p_value), (None, None));
        }
    }
}

#[test]
fn the_degrees_of_freedom_do_not_depend_on_the_unit() {
    let subjects = random_subjects(6, 30, &mut Pcg64::seed_from_u64(6));
    let upper = row(&analyse(&subjects, &[]), "mu3_star").upper.unwrap();
    for unit in [1e-60, 1e60] {
        let scaled = subjects.iter().map(|values| values.iter().map(|x| x * unit).collect());
        let results = analyse(&scaled.collect::<Vec<_>>(), &[]);
        close(row(&results, "mu3_star").upper, upper * unit, 1e-10);
    }
}

#[test]
fn variances_of_binary_data_stay_within_what_is_possible() {
    let results = analyse(&[vec![0.0, 0.0], vec![0.0; 3], vec![0.0, 0.0, 1.0], vec![1.0; 3]], &[]);
    assert_eq!(["between", "within"].map(|name| row(&results, name).upper), [Some(0.25); 2]);
    let cancelled = analyse(&[vec![0.0; 3], vec![0.0; 3], vec![0.0, 0.0, 1.0]], &[]);
    assert_eq!(
        (row(&cancelled, "between").se, row(&cancelled, "between").upper),
        (Some(0.0), None)
    );
}

#[test]
fn p_values_hold_at_many_subjects() {
    let results = analyse(&random_subjects(30_001, 9, &mut Pcg64::seed_from_u64(4)), &[]);
    let contrast = row(&results, "contrast");
    let t = (contrast.value.unwrap() / contrast.se.unwrap()).abs();
    // Fisher's expansion of Student's tails in 1/ν.
    let density = (-t * t / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let tails = libm::erfc(t / 2f64.sqrt()) + density * (t * t * t + t) / 60_000.0;
    close(contrast.p_value, tails, 1e-7);
}
