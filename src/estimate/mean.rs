//! Estimates the mean of the subjects' latent means, in each group and between groups.

use super::analysis::Analysis;
use super::interval::{Level, recovered, t_tails};
use super::jackknife::WORK_LIMIT;
use super::sample::PART;
use super::subjects::{Group, Scale, Subject};
use super::{Estimates, Row, SubjectMeans, Subjects, typed};
use crate::lang::Vars;
use crate::work::Work;
use crate::{Error, Result};
use rayon::prelude::*;

/// With more groups than this, each is compared with the first alone.
const MOST_FOR_ALL_PAIRS: usize = 6;

/// The settings of [`mean`].
#[derive(Clone, Debug, Default)]
pub struct MeanOptions {
    /// States that a subject's size says nothing of its mean, which makes `mu3_star` the headline.
    pub independent: bool,
    /// States that subjects in different groups are different, even where their ids agree.
    pub nested: bool,
    /// Further estimators, such as `sum(sqrt(N) * Ybar) / sum(sqrt(N))`.
    pub statistics: Vec<String>,
    /// Names for them, each as in `w = sqrt(N)`.
    pub definitions: Vec<String>,
    /// The level of the intervals.
    pub level: Level,
}

/// Applies `mu1`, `mu2`, `mu3_star` and any typed statistics, with jackknife standard errors.
///
/// ```
/// use latentcheck::estimate::{MeanOptions, Subjects, mean};
///
/// let subjects = Subjects::from_iter([vec![1.0, 2.0, 3.0], vec![5.0, 7.0], vec![10.0]]);
/// let results = mean(&subjects, &MeanOptions::default())?;
/// assert_eq!(results.row(None, "mu1").unwrap().value, Some(6.0));
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub fn mean(subjects: &Subjects, options: &MeanOptions) -> Result<Estimates> {
    let read = |text: &String| typed(text, &options.definitions, Vars::SUBJECT);
    let statistics = options.statistics.iter().map(read).collect::<Result<Vec<_>>>();
    let statistics = statistics.map_err(|e| e.within("the statistic"))?;
    if subjects.groups.iter().all(|group| group.subjects.is_empty()) {
        return Err(Error::input("no subject has an observation: every value is missing"));
    }
    let work = Work::new(WORK_LIMIT);
    let headline = if options.independent { "mu3_star" } else { "mu1" };
    let mut results = Estimates { headline: Some(headline.into()), ..Estimates::default() };
    // Each group that has subjects, with the rows that can be compared between groups.
    let mut compared: Vec<(&Group, Vec<Row>)> = Vec::new();
    for group in &subjects.groups {
        let mut rows = census(group);
        if !group.subjects.is_empty() {
            let analysis = Analysis::new(group, subjects.scale, options.level, &work);
            let (mut estimators, others) = analysis.built_in();
            rows.extend(estimators.iter().cloned().chain(others));
            for (text, statistic) in options.statistics.iter().zip(&statistics) {
                estimators.push(analysis.typed(text.trim(), statistic));
                rows.extend(estimators.last().cloned());
            }
            compared.push((group, estimators));
        }
        results.rows.extend(rows.into_iter().map(|row| Row { group: group.name.clone(), ..row }));
        let subjects = group.subjects.par_iter().with_min_len(PART);
        let (sizes, means) = subjects.map(|s| (s.size, Subject::mean(s))).unzip();
        results.subjects.push(SubjectMeans { group: group.name.clone(), sizes, means });
    }
    let bases = if compared.len() <= MOST_FOR_ALL_PAIRS { compared.len() } else { 1 };
    let are_independent = options.nested || !subjects.share_ids;
    for (at, (base, base_rows)) in compared.iter().enumerate().take(bases) {
        for (other, rows) in &compared[at + 1..] {
            let pairs = rows.iter().zip(base_rows);
            let rows = pairs.map(|(x, y)| {
                difference([(other, x), (base, y)], are_independent, subjects.scale, options.level)
            });
            results.rows.extend(rows);
        }
    }
    Ok(results)
}

/// The rows that count a group's subjects, and what was left out.
fn census(group: &Group) -> Vec<Row> {
    let observations: f64 = group.subjects.iter().map(|subject| subject.size).sum();
    let note = format!("subjects, with {observations} observations");
    let empty = "subjects without observations, left out: the estimates concern those with some";
    let mut rows = vec![Row::new("subjects", group.subjects.len() as f64, note)];
    rows.extend(Row::tally("empty_subjects", group.empty, empty));
    rows.extend(Row::tally(
        "missing",
        group.missing,
        "rows without a value or a subject, left out",
    ));
    rows
}

/// The first estimate less the second, with Welch's test. The interval is Welch's too, or for binary
/// data and counts as much wider as the groups' own intervals call for.
fn difference(
    sides: [(&Group, &Row); 2],
    are_independent: bool,
    scale: Scale,
    level: Level,
) -> Row {
    let [first, second] = sides.map(|(group, _)| group.name.as_deref().unwrap_or_default());
    let [x, y] = sides.map(|(_, row)| row);
    let group = Some(format!("{first} - {second}"));
    let Some(value) = x.value.zip(y.value).map(|(from, less)| from - less) else {
        return Row { group, ..Row::none(&x.quantity, "one of the groups has no estimate") };
    };
    let row = Row { group, ..Row::new(&x.quantity, value, "the difference between the groups") };
    if !are_independent {
        return row.remark(
            "no standard error, as ids recur across groups: give --nested if they are different subjects",
        );
    }
    let reach = |row: &Row| Some([row.value? - row.lower?, row.upper? - row.value?]);
    let own =
        reach(x).zip(reach(y)).filter(|_| scale != Scale::Continuous).map(|(x, y)| recovered(x, y));
    let with_interval = |row: Row, least: f64| {
        let [below, above] = own.unwrap_or_default().map(|reach| reach.max(least));
        row.with_interval((value - below, value + above))
    };
    match x.se.zip(y.se).map(|(x, y)| libm::hypot(x, y)) {
        Some(se) if se > 0.0 => {
            let share = |(group, row): (&Group, &Row)| {
                (row.se.unwrap_or(0.0) / se).powi(4) / (group.subjects.len() - 1) as f64
            };
            let freedom = 1.0 / (share(sides[0]) + share(sides[1]));
            with_interval(row.with_se(se), level.t(freedom) * se)
                .with_p_value(t_tails(value / se, freedom))
        }
        _ if own.is_some() => with_interval(row, 0.0).remark("no test, as neither group varies"),
        _ => row.remark("no standard error, for want of one in the groups"),
    }
}
