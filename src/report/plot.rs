//! What a plot shows.

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// A dot at each point.
    Dots,
    /// A line through the points.
    Line,
    /// A dashed line, for reference.
    Dashes,
    /// Dots joined by a line.
    Joined,
    /// A ring around each point, to single it out.
    Ring,
}

/// A point, perhaps with an interval for `y`. Pairs `(x, y)` convert with `into`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// Across.
    pub x: f64,
    /// Up.
    pub y: f64,
    /// The ends of a vertical bar.
    pub interval: Option<(f64, f64)>,
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self { x, y, interval: None }
    }
}

/// An axis. A string converts to a linear axis with that label.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub(super) label: String,
    pub(super) is_log: bool,
    pub(super) categories: Vec<String>,
}

impl Axis {
    /// A logarithmic axis, on which only positive values appear.
    pub fn log(label: &str) -> Self {
        Self { is_log: true, ..label.into() }
    }

    /// A logarithmic axis if `values` are positive and span a factor of 10, and else a linear one.
    /// Values that look like probabilities, such as 0.02 to 0.98, get a linear one too.
    pub fn suiting(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let ends = (f64::INFINITY, f64::NEG_INFINITY);
        let (low, high) = values.into_iter().fold(ends, |(low, high), x| (low.min(x), high.max(x)));
        let is_share = low >= 0.01 && (0.5..=1.0).contains(&high);
        Self { is_log: low > 0.0 && high >= 10.0 * low && !is_share, ..label.into() }
    }

    /// An axis for `x` on which 0, 1, 2, … stand for these names. It is drawn down the side.
    pub fn categories(label: &str, categories: Vec<String>) -> Self {
        Self { categories, ..label.into() }
    }
}

impl From<&str> for Axis {
    fn from(label: &str) -> Self {
        Self { label: label.into(), is_log: false, categories: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trace {
    pub name: String,
    pub mark: Mark,
    pub points: Vec<Point>,
}

/// A plot. Points that are not finite are left out, and crowded ones are thinned.
///
/// ```
/// use latentcheck::report::{Mark, Plot};
///
/// let curve = (0..=100).map(|i| f64::from(i) / 100.0).map(|a| (a, a * (1.0 - a)));
/// let plot = Plot::new("The variance function", "a", "v").series("bernoulli", Mark::Line, curve);
/// assert!(plot.svg().starts_with("<svg"));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Plot {
    pub(super) title: String,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) series: Vec<Trace>,
}

impl Plot {
    /// The most series that a reader can tell apart, and the most categories that fit a screen.
    pub(super) const MOST_SERIES: usize = 10;
    pub(super) const MOST_ROWS: usize = 24;

    /// A plot with nothing in it yet.
    pub fn new(title: impl Into<String>, x: impl Into<Axis>, y: impl Into<Axis>) -> Self {
        Self { title: title.into(), x: x.into(), y: y.into(), series: Vec::new() }
    }

    /// Adds a series. One without a name is left out of the legend.
    pub fn series(
        mut self,
        name: impl Into<String>,
        mark: Mark,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Self {
        let points = points.into_iter().map(Into::into).collect();
        self.series.push(Trace { name: name.into(), mark, points });
        self
    }
}
