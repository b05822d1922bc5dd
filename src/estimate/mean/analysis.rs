//! The estimates of one group of subjects, with the interval that suits each.

use super::columns::Number;
use super::jackknife::{Jackknife, Why};
use super::refit;
use super::subjects::{Group, SubjectSums};
use crate::estimate::interval::{Ends, Interval, SamplingLaw, hull, logarithmic, wilson};
use crate::estimate::{MeanOptions, Row, range};
use crate::lang::{Expr, Scope, Vars};
use crate::number::{DoubleDouble, Op};
use crate::simulate::DataStatistic;
use crate::work::Work;
use std::sync::LazyLock;

/// A weighted mean of the subjects' means.
struct WeightedMean {
    name: &'static str,
    note: &'static str,
    statistic: Expr,
    /// The number of independent observations that would be as precise, were the subjects alike.
    observations: Expr,
    /// Satterthwaite's degrees of freedom for Σ w²(Ybar − μ)², less one for the mean.
    freedom: Expr,
}

/// The estimators as the engines know them, and what their intervals need.
struct Estimators {
    means: [WeightedMean; 3],
    model_variance: Expr,
    /// `between`, before it is cut off at 0, and `within`, if size says nothing of a subject.
    pooled: [Expr; 2],
    /// The same, where those with one observation have no variance within them, that of the others
    /// if their own spread leaves room for it, and all of that spread.
    by_subject: [[Expr; 2]; 3],
    of_means: Expr,
    contrast: Expr,
}

static ESTIMATORS: LazyLock<Estimators> = LazyLock::new(|| {
    let read = |text: &str| Scope::default().read(text).expect("it uses only predefined names");
    let mean = |name, note, w: &str| WeightedMean {
        name,
        note,
        statistic: read(name),
        observations: read(&format!("sum({w})^2 / sum({w}^2 / N)")),
        freedom: read(&format!("max(1 / sum(({w}^2 / sum({w}^2))^2) - 1, 1)")),
    };
    // Var(Ybar) = between + E[v/N] and E[S2 | N > 1] = E[v | N > 1], however N is chosen.
    let variances = |v: &str| {
        let known = |term| format!("(mean(if(N > 1, {term}, 0)) + mean(N == 1) * {v})");
        [read(&format!("u2 - {}", known("S2 / N"))), read(&known("S2"))]
    };
    let centre = "if(sum(N == 1) > 1, sum(if(N == 1, Y, 0)) / max(sum(N == 1), 1), mu1)";
    let room = format!("sum(if(N == 1, (Y - {centre})^2, 0)) / max(sum(N == 1) - 1, 1)");
    Estimators {
        means: [
            mean("mu1", "the mean over subjects, whether or not size is informative", "1"),
            mean("mu2", "the mean over observations, in which large subjects count for more", "N"),
            mean(
                "mu3_star",
                "the mean over subjects, if size says nothing of a subject's mean",
                "w_star",
            ),
        ],
        model_variance: read("1 / sum(w_star)"),
        pooled: ["u2 - mean(1 / N) * s2", "s2"].map(read),
        by_subject: ["0", &format!("min(s2, {room})"), &room].map(variances),
        of_means: read("u2"),
        contrast: read("mu2 - mu1"),
    }
});

/// A row, with what its difference from another group's needs.
pub struct GroupEstimate {
    pub row: Row,
    pub spread: Option<SamplingLaw>,
    /// The number of trials at which a mean of binary data has Wilson's interval.
    pub trials: Option<f64>,
    /// Empty unless the subjects have ids by which to pair them.
    pub influences: Vec<f64>,
}

pub struct GroupAnalysis<'a> {
    group: &'a Group,
    is_binary: bool,
    options: &'a MeanOptions,
    /// m − 1, and Student's quantile for it.
    freedom: f64,
    t: f64,
    /// The least and the greatest of the subjects' sizes.
    sizes: (f64, f64),
    /// Whether their means differ by no more than rounding.
    are_means_equal: bool,
    /// A level far above the spread of the means, or 0.
    offset: f64,
    work: &'a Work,
}

impl<'a> GroupAnalysis<'a> {
    pub fn new(
        group: &'a Group,
        is_binary: bool,
        options: &'a MeanOptions,
        work: &'a Work,
    ) -> Self {
        let freedom = (group.subjects.len() - 1) as f64;
        let sizes = range(group.subjects.iter().map(|subject| subject.size));
        let (low, high) = range(group.subjects.iter().map(SubjectSums::mean));
        let are_means_equal = high - low <= 4.0 * f64::EPSILON * high.abs();
        let offset = if !is_binary && high - low < 1e-2 * low.abs() { low } else { 0.0 };
        let t = options.level.t(freedom);
        Self { group, is_binary, options, freedom, t, sizes, are_means_equal, offset, work }
    }

    /// The three means, and then the variances and the contrast. All follow a shift of the data, so
    /// they are worked out without the offset.
    pub fn built_in(&self) -> (Vec<GroupEstimate>, [Row; 3]) {
        let jackknife = &mut Jackknife::new(self.group, self.offset, self.work);
        let means = ESTIMATORS.means.iter().map(|mean| self.mean(jackknife, mean)).collect();
        let [between, within] = [0, 1].map(|which| self.variance(jackknife, which));
        (means, [between, within, self.contrast(jackknife)])
    }

    fn influences<A: Number>(&self, jackknife: &Jackknife<A>) -> Vec<f64> {
        if self.group.ids.is_empty() { Vec::new() } else { jackknife.influences() }
    }

    fn mean(&self, jackknife: &mut Jackknife<f64>, mean: &WeightedMean) -> GroupEstimate {
        let MeanOptions { interval: rule, level, .. } = *self.options;
        let value = jackknife.sample.value(&mean.statistic) + self.offset;
        let row = Row::new(mean.name, value, mean.note);
        let mut spread = match jackknife.spread(&mean.statistic) {
            Ok(spread) if self.are_means_equal => SamplingLaw { se: 0.0, skewness: 0.0, ..spread },
            Ok(spread) => spread,
            Err(why) => return without_se(row, why).into(),
        };
        let (row, influences) = (row.with_se(spread.se), self.influences(jackknife));
        // Where its weights are undefined, mu3_star is mu1.
        let mut of_weights =
            |part: fn(&WeightedMean) -> &Expr| match jackknife.sample.value(part(mean)) {
                x if x.is_finite() => x,
                _ => jackknife.sample.value(part(&ESTIMATORS.means[0])),
            };
        if rule == Interval::Auto {
            spread.freedom = of_weights(|mean| &mean.freedom);
        }
        let t = if spread.freedom == self.freedom { self.t } else { level.t(spread.freedom) };
        let is_wilsons = self.is_binary && matches!(rule, Interval::Auto | Interval::Wilson);
        let p = value.clamp(0.0, 1.0);
        let trials = is_wilsons.then(|| match p {
            0.0 | 1.0 => self.freedom + 1.0,
            _ => (p * (1.0 - p) / spread.se.powi(2)).min(of_weights(|mean| &mean.observations)),
        });
        let row = if let Some(trials) = trials {
            let ends = wilson(p, trials, t);
            let (lower, upper) = hull(ends, spread.hall(p, t).0);
            match rule {
                Interval::Wilson => row.with_interval("wilson", ends),
                _ => row.with_interval("wilson+hall", (lower.max(0.0), upper.min(1.0))),
            }
        } else {
            let of_model = (mean.name == "mu3_star").then_some(&ESTIMATORS.model_variance);
            let of_model = of_model.map_or(0.0, |variance| jackknife.sample.value(variance).sqrt());
            match spread.se.max(of_model) {
                0.0 => row.remark("the subjects' means are all equal, so there is no interval"),
                se => self.with_interval(row, SamplingLaw { se, ..spread }, t),
            }
        };
        GroupEstimate { row, spread: Some(spread), trials, influences }
    }

    /// `between` (0) or `within` (1).
    fn variance(&self, jackknife: &mut Jackknife<f64>, which: usize) -> Row {
        let (name, note) = [
            ("between", "the variance of the subjects' latent means"),
            ("within", "the mean variance within a subject"),
        ][which];
        if self.sizes.1 == 1.0 {
            return Row::none(name, "no subject has two observations");
        }
        if which == 0 && self.freedom == 0.0 {
            return Row::none(name, "there is only one subject");
        }
        let [none, likely, all] = ESTIMATORS.by_subject.each_ref().map(|pair| &pair[which]);
        let (statistic, bounds) = if self.options.independent {
            (&ESTIMATORS.pooled[which], None)
        } else if self.sizes.0 > 1.0 {
            (none, None)
        } else {
            (likely, Some([none, all]))
        };
        let row = Row::new(name, jackknife.sample.value(statistic).max(0.0), note);
        let mut interval = |statistic| self.variance_interval(jackknife, statistic, which == 0);
        let (rule, se, mut ends) = match interval(statistic) {
            Ok(found) => found,
            Err(why) => return without_se(row, why),
        };
        let mut row = row.with_se(se);
        if let Some(bounds) = bounds {
            let bounds = bounds.into_iter().flat_map(interval).map(|(.., ends)| ends);
            ends = bounds.reduce(hull).map_or(ends, |bounds| hull(bounds, ends));
            row = row.remark("the interval spans what subjects with one observation leave open");
        }
        // Neither variance of binary data can be above 1/4, though its estimate can.
        let most = row.value.filter(|_| self.is_binary).map_or(ends.1, |value| value.max(0.25));
        if ends.0 == ends.1 {
            return row.remark("no one subject changes it, so there is no interval");
        }
        row.with_interval(rule, (ends.0.max(0.0), ends.1.min(most).max(0.0)))
    }

    /// The rule, standard error and ends for a variance before its cut at 0, which would hide its
    /// uncertainty. The log scale is that of its first term.
    fn variance_interval(
        &self,
        jackknife: &mut Jackknife<f64>,
        statistic: &Expr,
        is_between: bool,
    ) -> Result<(&'static str, f64, Ends), Why> {
        let (mut spread, value) = (jackknife.spread(statistic)?, jackknife.sample.value(statistic));
        let first = if is_between { jackknife.sample.value(&ESTIMATORS.of_means) } else { value };
        // Its terms may cancel in every replicate, which leaves only their rounding.
        if spread.se <= 1e-14 * first * self.freedom.sqrt() {
            spread.se = 0.0;
        }
        if let rule @ (Interval::Student | Interval::Hall) = self.options.interval {
            let (name, ends, _) = spread.interval(value, rule, self.t);
            return Ok((name, spread.se, ends));
        }
        let base = first.max(spread.se).max(f64::MIN_POSITIVE);
        let (lower, upper) = logarithmic(base, self.t * spread.se);
        let ends = (value + (lower - base), value + (upper - base));
        Ok(("log+hall", spread.se, hull(ends, spread.hall(value, self.t).0)))
    }

    fn contrast(&self, jackknife: &mut Jackknife<f64>) -> Row {
        let note = "mu2 - mu1, which tends to 0 if size says nothing of the mean";
        if self.sizes.0 == self.sizes.1 || self.are_means_equal {
            let why = "there is nothing to test, as the sizes or the means are all equal";
            return Row::new("contrast", 0.0, note).remark(why);
        }
        let value = jackknife.sample.value(&ESTIMATORS.contrast);
        let row = Row::new("contrast", value, note);
        match jackknife.spread(&ESTIMATORS.contrast) {
            Ok(spread) if spread.se > 1e-9 * value.abs() => {
                let (name, ends, p) = spread.interval(value, Interval::Student, self.t);
                row.with_se(spread.se).with_interval(name, ends).with_p_value(p)
            }
            Ok(_) => without_se(row, "no one subject changes it"),
            Err(why) => without_se(row, why),
        }
    }

    /// A statistic that need not follow a shift, so an offset is met with twice the precision.
    pub fn typed(&self, text: &str, statistic: &Expr) -> GroupEstimate {
        // The standard error that rounding each replicate to a double would give by itself.
        let noise = |value: f64| f64::EPSILON * value.abs() * self.freedom.sqrt();
        if refit::is_needed(statistic) {
            return self.refitted(text, statistic);
        }
        let is_clear = |(value, spread, _): &(f64, Result<SamplingLaw, Why>, _)| {
            !spread.is_ok_and(|spread| spread.se < 1e5 * noise(*value))
        };
        let plain =
            (self.offset == 0.0).then(|| self.in_arithmetic::<f64>(statistic)).filter(is_clear);
        let (value, spread, influences) =
            plain.unwrap_or_else(|| self.in_arithmetic::<DoubleDouble>(statistic));
        if !value.is_finite() {
            return Row::none(text, "it is undefined or infinite on these data").into();
        }
        let rounds = |e: &Expr| {
            use Op::*;
            let kept = [Add, Sub, Mul, Div, Neg, Abs, Sqrt, Min, Max, If, Less, LessEq, Equal];
            let is_kept = |(op, args): (Op, &[Expr])| {
                kept.contains(&op)
                    || op == Pow && args[1].as_integer().is_some_and(|k| k.abs() <= 16)
            };
            e.has(Vars::SAMPLE) && !e.as_op().is_none_or(is_kept)
        };
        let row = Row::new(text, value, "the statistic as typed");
        if spread.is_ok_and(|spread| spread.se < 300.0 * noise(value)) && statistic.contains(rounds)
        {
            return without_se(row, "what one subject changes is lost in rounding").into();
        }
        GroupEstimate {
            row: self.with_spread(row, spread),
            spread: spread.ok(),
            trials: None,
            influences,
        }
    }

    /// A statistic that is worked out afresh without each subject.
    fn refitted(&self, text: &str, statistic: &Expr) -> GroupEstimate {
        let mut jackknife = Jackknife::<f64>::new(self.group, 0.0, self.work);
        let subjects = refit::subjects(&jackknife.sample);
        let data = DataStatistic {
            statistic,
            subjects: &subjects,
            is_precise: self.offset != 0.0,
            work: self.work,
        };
        let (value, assumed) = match data.value() {
            Ok(found) => found,
            Err(error) => {
                return Row::none(text, format!("on these data, {}", refit::reason(&error))).into();
            }
        };
        let mut row = Row::new(text, value, "the statistic as typed");
        if let Some(assumed) = assumed {
            row = row.remark(format!("assumes that {assumed}"));
        }
        let spread = jackknife.refitted(&data, value);
        GroupEstimate {
            row: self.with_spread(row, spread),
            spread: spread.ok(),
            trials: None,
            influences: self.influences(&jackknife),
        }
    }

    fn with_spread(&self, row: Row, spread: Result<SamplingLaw, Why>) -> Row {
        match spread {
            Ok(SamplingLaw { se: 0.0, .. }) => {
                row.with_se(0.0).remark("no one subject changes it, so there is no interval")
            }
            Ok(spread) => self.with_interval(row.with_se(spread.se), spread, self.t),
            Err(why) => without_se(row, why),
        }
    }

    fn in_arithmetic<A: Number>(
        &self,
        statistic: &Expr,
    ) -> (f64, Result<SamplingLaw, Why>, Vec<f64>) {
        let mut jackknife = Jackknife::<A>::new(self.group, 0.0, self.work);
        let (value, spread) = (jackknife.sample.value(statistic), jackknife.spread(statistic));
        (value.near(), spread, self.influences(&jackknife))
    }

    fn with_interval(&self, row: Row, spread: SamplingLaw, t: f64) -> Row {
        let (name, ends, _) = spread.interval(row.value.unwrap_or(0.0), self.options.interval, t);
        row.with_interval(name, ends)
    }
}

impl From<Row> for GroupEstimate {
    fn from(row: Row) -> Self {
        Self { row, spread: None, trials: None, influences: Vec::new() }
    }
}

fn without_se(row: Row, why: Why) -> Row {
    row.remark(format!("no standard error, as {why}"))
}
