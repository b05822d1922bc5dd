//! What an analysis of data returns.

/// The results of one analysis.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Estimates {
    /// The estimates. Each group's rows stand together.
    pub rows: Vec<Row>,
    /// The quantity to report if only one is wanted.
    pub headline: Option<String>,
    /// From `mean`: each group's subjects, for a plot of their means against their sizes.
    pub subjects: Vec<SubjectMeans>,
    /// From `risk`, on request: the risk of each record, in the order of the file.
    pub records: Vec<RecordRisk>,
}

/// One estimate. Every number that is present is finite.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The group, or a difference of groups such as `1 - 0`.
    pub group: Option<String>,
    /// The estimator's name.
    pub quantity: String,
    /// The estimate, unless there is no finite one.
    pub value: Option<f64>,
    /// Its standard error.
    pub se: Option<f64>,
    /// The lower end of its interval.
    pub lower: Option<f64>,
    /// The upper end of its interval, which a lower bound lacks.
    pub upper: Option<f64>,
    /// The rule that gave the interval.
    pub interval: Option<String>,
    /// The p-value of a contrast, a difference or a test of fit.
    pub p_value: Option<f64>,
    /// What it estimates, or why there is no estimate.
    pub note: String,
}

/// The subjects of one group that have observations.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SubjectMeans {
    /// The group, if the data were grouped.
    pub group: Option<String>,
    /// Each subject's number of observations.
    pub sizes: Vec<f64>,
    /// Each subject's mean, in the same order.
    pub means: Vec<f64>,
}

/// The chance that a match to one record of a sample is right.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RecordRisk {
    /// The record's line in the file, or its row among columns in memory, from 1.
    pub line: u64,
    /// How many records of the sample share its keys, itself included.
    pub count: u64,
    /// The sum of those records' weights.
    pub weight: f64,
    /// The μ-ARGUS risk: the expected reciprocal of the population's count.
    pub risk: f64,
}

impl Estimates {
    /// The row of `quantity` in `group`.
    pub fn row(&self, group: Option<&str>, quantity: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.group.as_deref() == group && row.quantity == quantity)
    }
}

fn finite(x: f64) -> Option<f64> {
    // Adding zero turns −0 into 0.
    x.is_finite().then_some(x + 0.0)
}

impl Row {
    pub(super) fn new(quantity: &str, value: f64, note: impl Into<String>) -> Self {
        match finite(value) {
            Some(value) => Self { value: Some(value), ..Self::none(quantity, note) },
            None => Self::none(quantity, "it has no finite value on these data"),
        }
    }

    /// A row with no estimate, and the reason.
    pub(super) fn none(quantity: &str, why: impl Into<String>) -> Self {
        Self { quantity: quantity.to_owned(), note: why.into(), ..Self::default() }
    }

    /// A count of something irregular, if there is any of it.
    pub(super) fn tally(quantity: &str, count: u64, note: &str) -> Option<Self> {
        (count > 0).then(|| Self::new(quantity, count as f64, note))
    }

    pub(super) fn with_se(self, se: f64) -> Self {
        Self { se: self.value.and(finite(se)), ..self }
    }

    pub(super) fn with_interval(self, rule: &str, (lower, upper): (f64, f64)) -> Self {
        let (lower, upper) = self.value.and(finite(lower).zip(finite(upper))).unzip();
        Self { lower, upper, interval: lower.map(|_| rule.into()), ..self }
    }

    pub(super) fn with_p_value(self, p_value: f64) -> Self {
        Self { p_value: self.value.and(finite(p_value)), ..self }
    }

    /// Drops the standard error and the interval, if a test of the model rejects it at 5%.
    pub(super) fn unless_rejected(self, p_value: Option<f64>) -> Self {
        if self.se.is_none() || !p_value.is_some_and(|p| p < 0.05) {
            return self;
        }
        Self { se: None, lower: None, upper: None, interval: None, ..self }
            .remark("the data reject this model, so there is no standard error")
    }

    /// Adds to the note.
    pub(super) fn remark(self, more: impl std::fmt::Display) -> Self {
        Self { note: format!("{}; {more}", self.note), ..self }
    }
}
