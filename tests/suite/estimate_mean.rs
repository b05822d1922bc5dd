//! Means of repeated observations, and their jackknife.

use crate::estimate::{close, row, table};
use crate::thorough::cases;
use latentcheck::estimate::{Estimates, Layout, MeanOptions, Subjects, mean};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn analyse(subjects: &[Vec<f64>], statistics: &[&str]) -> Estimates {
    let statistics = statistics.iter().map(|&text| text.into()).collect();
    let options = MeanOptions { statistics, ..Default::default() };
    mean(&subjects.iter().cloned().collect(), &options).unwrap()
}

fn read(text: &str, by: Option<&str>, nested: bool) -> Estimates {
    let layout = Layout::Observations { subject: "id".into(), value: "x".into() };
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
    close(row(&results, "between").value, 10.682_870_370_370_37, 1e-14);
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
fn skewed_counts_get_an_interval_that_leans_upwards() {
    let subjects = [0.0, 0.0, 1.0, 0.0, 2.0, 9.0].map(|x| vec![x]);
    let results = analyse(&subjects, &[]);
    let mu1 = row(&results, "mu1");
    // By mpmath, from the sample's own moments.
    close(mu1.lower, 0.31519148643176, 1e-11);
    close(mu1.upper, 28.7902748388969, 1e-11);
    // One large subject gives mu2 a standard error many times its value.
    let uneven = analyse(&[vec![11.0, 13.0], [vec![1.0], vec![0.0; 16]].concat()], &[]);
    assert!(row(&uneven, "mu2").upper.is_some_and(|upper| upper < 1e4));
}

#[test]
fn a_rare_outcome_in_few_subjects_gets_a_longer_side() {
    let subject = |events: usize| (0..100).map(|i| f64::from(i < events)).collect::<Vec<_>>();
    let rare = [0, 0, 1, 0, 2, 0, 7, 0, 0, 3].map(subject);
    let common = rare.clone().map(|values| values.iter().map(|x| 1.0 - x).collect());
    let (rare, common) = (analyse(&rare, &[]), analyse(&common, &[]));
    // By mpmath, from the formulas in the manual.
    let [lower, upper] = [0.00398985122204089, 0.138003734638101];
    close(row(&rare, "mu1").lower, lower, 1e-11);
    close(row(&rare, "mu1").upper, upper, 1e-11);
    close(row(&common, "mu1").lower, 1.0 - upper, 1e-11);
    close(row(&common, "mu1").upper, 1.0 - lower, 1e-11);
}

#[test]
fn intervals_cover_a_rate_that_few_subjects_hold() {
    // Wilson's interval alone covers 87% of these samples.
    let (rng, prior) = (&mut Pcg64::seed_from_u64(5), rand_distr::Beta::new(0.1, 1.0).unwrap());
    let (samples, mut hits) = (cases(600), [0; 3]);
    for _ in 0..samples {
        let subject = |_| {
            let (a, size) = (rng.sample(prior), rng.random_range(1..=100));
            (0..size).map(|_| f64::from(rng.random_bool(a))).collect()
        };
        let results = analyse(&(0..10).map(subject).collect::<Vec<_>>(), &[]);
        for (hits, row) in
            hits.iter_mut().zip(["mu1", "mu2", "mu3_star"].map(|name| row(&results, name)))
        {
            *hits += usize::from((row.lower.unwrap()..=row.upper.unwrap()).contains(&(1.0 / 11.0)));
        }
    }
    assert!(hits.iter().all(|&hits| 100 * hits >= 93 * samples), "{hits:?} of {samples}");
}

#[test]
fn ids_that_recur_across_groups_are_not_taken_as_independent() {
    let text = "id,x,arm\n1,1,10\n2,3,10\n1,2,9\n2,6,9\n3,5,\n";
    let (unsure, nested) = (read(text, Some("arm"), false), read(text, Some("arm"), true));
    let difference = unsure.row(Some("10 - 9"), "mu1").unwrap();
    assert_eq!((difference.value, difference.se), (Some(-2.0), None));
    close(nested.row(Some("10 - 9"), "mu1").unwrap().se, 5f64.sqrt(), 1e-14);
    assert_eq!(nested.row(Some("NA"), "mu1").unwrap().value, Some(5.0));
    assert_eq!(nested.subjects[0].means, [2.0, 6.0]);
}

#[test]
fn binary_groups_differ_by_no_less_than_their_own_intervals_allow() {
    let rows: String = (1..=20).map(|id| format!("{id},{0},{0}\n{id},{0},{0}\n", id % 2)).collect();
    let results = read(&format!("id,x,arm\n{rows}"), Some("arm"), false);
    // Each group's interval reaches t²/(10 + t²) from its end, and the two add in quadrature.
    let difference = results.row(Some("1 - 0"), "mu1").unwrap();
    close(difference.lower, 0.521276514853732, 1e-12);
    assert_eq!((difference.upper, difference.p_value), (Some(1.0), None));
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
