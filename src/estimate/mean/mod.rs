//! Estimates the mean of the subjects' latent means, in each group and between groups.

mod analysis;
mod columns;
mod deletion;
mod difference;
mod jackknife;
mod refit;
mod sample;
mod separate;
pub mod subjects;
pub mod tally;

use super::interval::{Interval, Level};
use super::{Estimates, Row, SubjectMeans, Subjects, typed};
use crate::lang::Vars;
use crate::work::Work;
use crate::{Error, Result};
use analysis::{GroupAnalysis, GroupEstimate};
use difference::difference;
use jackknife::WORK_LIMIT;
use rayon::prelude::*;
use sample::PART;
use subjects::{Group, SubjectSums};

/// With more groups than this, each is compared with the first alone.
const MOST_FOR_ALL_PAIRS: usize = 6;

/// The settings of [`mean`].
#[derive(Clone, Debug, Default)]
pub struct MeanOptions {
    /// States that a subject's size says nothing of it. Then `mu3_star` is the headline, and
    /// `between` and `within` are the dissertation's.
    pub independent: bool,
    /// States that subjects in different groups are different, even where their ids agree.
    pub nested: bool,
    /// Further estimators, such as `sum(sqrt(N) * Ybar) / sum(sqrt(N))`.
    pub statistics: Vec<String>,
    /// Names for them, each as in `w = sqrt(N)`.
    pub definitions: Vec<String>,
    /// The rule for the intervals.
    pub interval: Interval,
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
    if options.interval == Interval::Wilson && !subjects.is_binary {
        let error = Error::input("Wilson's interval is for observations that are all 0 or 1");
        return Err(error.cure("choose student or hall for the option `interval`"));
    }
    let work = Work::new(WORK_LIMIT);
    let headline = if options.independent { "mu3_star" } else { "mu1" };
    let mut results = Estimates { headline: Some(headline.into()), ..Estimates::default() };
    // Each group that has subjects, with the rows that can be compared between groups.
    let mut compared: Vec<(&Group, Vec<GroupEstimate>)> = Vec::new();
    for group in &subjects.groups {
        let mut rows = census(group);
        if !group.subjects.is_empty() {
            let analysis = GroupAnalysis::new(group, subjects.is_binary, options, &work);
            let (mut estimators, others) = analysis.built_in();
            rows.extend(estimators.iter().map(|estimate| estimate.row.clone()).chain(others));
            for (text, statistic) in options.statistics.iter().zip(&statistics) {
                estimators.push(analysis.typed(text.trim(), statistic));
                rows.extend(estimators.last().map(|estimate| estimate.row.clone()));
            }
            compared.push((group, estimators));
        }
        results.rows.extend(rows.into_iter().map(|row| Row { group: group.name.clone(), ..row }));
        let subjects = group.subjects.par_iter().with_min_len(PART);
        let (sizes, means) = subjects.map(|s| (s.size, SubjectSums::mean(s))).unzip();
        results.subjects.push(SubjectMeans { group: group.name.clone(), sizes, means });
    }
    let bases = if compared.len() <= MOST_FOR_ALL_PAIRS { compared.len() } else { 1 };
    for (at, (base, base_rows)) in compared.iter().enumerate().take(bases) {
        for (other, rows) in &compared[at + 1..] {
            let group =
                other.name.as_ref().zip(base.name.as_ref()).map(|(x, y)| format!("{x} - {y}"));
            for (x, y) in rows.iter().zip(base_rows) {
                let row = difference([(other, x), (base, y)], subjects.is_binary, options);
                results.rows.push(Row { group: group.clone(), ..row });
            }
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
