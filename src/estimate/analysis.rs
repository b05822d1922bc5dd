//! The estimates of one group of subjects, with the interval that suits each.

use super::columns::Number;
use super::interval::{Level, logarithmic, proportion, skewed, symmetric, t_tails};
use super::jackknife::{Jackknife, Spread, Why};
use super::subjects::{Group, Scale, Subject};
use super::{Row, range};
use crate::lang::{Expr, Scope, Vars};
use crate::number::{DoubleDouble, Op};
use crate::work::Work;
use std::sync::LazyLock;

/// A weighted mean of the subjects' means.
struct Mean {
    name: &'static str,
    note: &'static str,
    statistic: Expr,
    /// The number of independent observations that would be as precise, were the subjects alike.
    observations: Expr,
    /// Satterthwaite's degrees of freedom for its variance, were they very unlike.
    freedom: Expr,
}

/// The estimators as the engines know them, and what their intervals need.
struct Formulas {
    means: [Mean; 3],
    model_variance: Expr,
    within: Expr,
    between: Expr,
    of_means: Expr,
    contrast: Expr,
}

static FORMULAS: LazyLock<Formulas> = LazyLock::new(|| {
    let read = |text: &str| Scope::default().read(text).expect("it uses only predefined names");
    let mean = |name, note, w: &str| Mean {
        name,
        note,
        statistic: read(name),
        observations: read(&format!("sum({w})^2 / sum({w}^2 / N)")),
        freedom: read(&format!("max(sum({w}^2)^2 / sum(({w}^2)^2) - 1, (m - 1) / 2)")),
    };
    Formulas {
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
        within: read("s2"),
        between: read("between"),
        of_means: read("u2"),
        contrast: read("mu2 - mu1"),
    }
});

pub struct Analysis<'a> {
    group: &'a Group,
    scale: Scale,
    level: Level,
    /// m − 1, and Student's quantile for it.
    freedom: f64,
    t: f64,
    /// The least and the greatest of the subjects' means.
    means: (f64, f64),
    /// A level far above the spread of the means, or 0.
    offset: f64,
    work: &'a Work,
}

impl<'a> Analysis<'a> {
    pub fn new(group: &'a Group, scale: Scale, level: Level, work: &'a Work) -> Self {
        let freedom = (group.subjects.len() - 1) as f64;
        let means @ (low, high) = range(group.subjects.iter().map(Subject::mean));
        let offset =
            if scale != Scale::Binary && high - low < 1e-2 * low.abs() { low } else { 0.0 };
        Self { group, scale, level, freedom, t: level.t(freedom), means, offset, work }
    }

    /// The three means, and then the variances and the contrast. All follow a shift of the data, so
    /// they are worked out without the offset.
    pub fn built_in(&self) -> (Vec<Row>, [Row; 3]) {
        let jackknife = &mut Jackknife::new(self.group.sample(self.offset), self.work);
        let means = FORMULAS.means.iter().map(|mean| self.mean(jackknife, mean)).collect();
        let [between, within] = self.variances(jackknife);
        (means, [between, within, self.contrast(jackknife)])
    }

    fn mean(&self, jackknife: &mut Jackknife<f64>, mean: &Mean) -> Row {
        let value = jackknife.sample.value(&mean.statistic) + self.offset;
        let row = Row::new(mean.name, value, mean.note);
        let Spread { se, skewness } = match jackknife.spread(&mean.statistic) {
            Ok(spread) => spread,
            Err(why) => return without_se(row, why),
        };
        let row = row.with_se(se);
        // Where its weights are undefined, mu3_star is mu1.
        let mut of_weights = |part: fn(&Mean) -> &Expr| match jackknife.sample.value(part(mean)) {
            x if x.is_finite() => x,
            _ => jackknife.sample.value(part(&FORMULAS.means[0])),
        };
        // Skewed data rest on their few heaviest subjects, which m − 1 would overstate.
        let t = match self.scale {
            Scale::Continuous => self.t,
            _ => self.level.t(of_weights(|mean| &mean.freedom)),
        };
        if self.scale == Scale::Binary {
            let p = value.clamp(0.0, 1.0);
            let size = match p {
                0.0 | 1.0 => self.freedom + 1.0,
                _ => (p * (1.0 - p) / (se * se)).min(of_weights(|mean| &mean.observations)),
            };
            return row.with_interval(proportion(p, size, self.freedom + 1.0, t));
        }
        let of_model =
            (mean.name == "mu3_star").then(|| jackknife.sample.value(&FORMULAS.model_variance));
        match se.max(of_model.unwrap_or(0.0).sqrt()) {
            0.0 => row.remark("the subjects' means are all equal, so there is no interval"),
            se if self.scale == Scale::Count => row.with_interval(skewed(value, se, skewness, t)),
            se => row.with_interval(symmetric(value, t * se)),
        }
    }

    fn variances(&self, jackknife: &mut Jackknife<f64>) -> [Row; 2] {
        let Formulas { within, between, of_means, .. } = &*FORMULAS;
        let [value_within, value_between, total] =
            [within, between, of_means].map(|e| jackknife.sample.value(e));
        if value_within.is_nan() {
            return ["between", "within"]
                .map(|name| Row::none(name, "no subject has two observations"));
        }
        let row = Row::new("within", value_within, "the mean variance within a subject");
        let within = match jackknife.spread(within) {
            Ok(Spread { se, .. }) if se == 0.0 => row.with_se(se),
            Ok(Spread { se, .. }) => {
                self.with_variance_interval(row.with_se(se), logarithmic(value_within, self.t * se))
            }
            Err(why) => without_se(row, why),
        };
        // Cutting the estimate off at 0 would hide its uncertainty, so the error is that of the
        // difference before the cut. The interval is that of its first term, on the log scale.
        let row = Row::new("between", value_between, "the variance of the subjects' latent means");
        let between = match jackknife.spread(&between.args()[0]) {
            _ if self.freedom == 0.0 => Row::none("between", "there is only one subject"),
            // Its two terms may cancel in every replicate, which leaves only their rounding.
            Ok(Spread { se, .. }) if se <= 1e-14 * total * self.freedom.sqrt() => row.with_se(0.0),
            Ok(Spread { se, .. }) => {
                let base = total.max(se);
                let (lower, upper) = logarithmic(base, self.t * se);
                let ends = ((value_between + lower - base).max(0.0), value_between + upper - base);
                self.with_variance_interval(row.with_se(se), ends)
            }
            Err(why) => without_se(row, why),
        };
        [between, within]
    }

    /// Neither variance of binary data can be above 1/4, though its estimate can.
    fn with_variance_interval(&self, row: Row, (lower, upper): (f64, f64)) -> Row {
        let most = row
            .value
            .filter(|_| self.scale == Scale::Binary)
            .map_or(upper, |value| value.max(0.25));
        row.with_interval((lower, upper.min(most)))
    }

    fn contrast(&self, jackknife: &mut Jackknife<f64>) -> Row {
        let note = "mu2 - mu1, which tends to 0 if size says nothing of the mean";
        let (sizes, (low, high)) = (range(self.group.subjects.iter().map(|s| s.size)), self.means);
        if sizes.0 == sizes.1 || high - low <= 4.0 * f64::EPSILON * high.abs() {
            let why = "there is nothing to test, as the sizes or the means are all equal";
            return Row::new("contrast", 0.0, note).remark(why);
        }
        let value = jackknife.sample.value(&FORMULAS.contrast);
        let row = Row::new("contrast", value, note);
        match jackknife.spread(&FORMULAS.contrast) {
            Ok(Spread { se, .. }) if se > 1e-9 * value.abs() => {
                self.with_t(row, se).with_p_value(t_tails(value / se, self.freedom))
            }
            Ok(_) => without_se(row, "no one subject changes it"),
            Err(why) => without_se(row, why),
        }
    }

    /// A statistic that need not follow a shift, so an offset is met with twice the precision.
    pub fn typed(&self, text: &str, statistic: &Expr) -> Row {
        // The standard error that rounding each replicate to a double would give by itself.
        let noise = |value: f64| f64::EPSILON * value.abs() * self.freedom.sqrt();
        let is_clear =
            |&(value, se): &(f64, Result<f64, Why>)| !se.is_ok_and(|se| se < 1e5 * noise(value));
        let plain =
            (self.offset == 0.0).then(|| self.in_arithmetic::<f64>(statistic)).filter(is_clear);
        let (value, se) = plain.unwrap_or_else(|| self.in_arithmetic::<DoubleDouble>(statistic));
        if !value.is_finite() {
            return Row::none(text, "it is undefined or infinite on these data");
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
        match se {
            Ok(se) if se < 300.0 * noise(value) && statistic.contains(rounds) => {
                without_se(row, "what one subject changes is lost in rounding")
            }
            Ok(0.0) => {
                row.with_se(0.0).remark("no one subject changes it, so there is no interval")
            }
            Ok(se) => self.with_t(row, se),
            Err(why) => without_se(row, why),
        }
    }

    fn in_arithmetic<A: Number>(&self, statistic: &Expr) -> (f64, Result<f64, Why>) {
        let mut jackknife = Jackknife::<A>::new(self.group.sample(0.0), self.work);
        (jackknife.sample.value(statistic).near(), jackknife.spread(statistic).map(|s| s.se))
    }

    fn with_t(&self, row: Row, se: f64) -> Row {
        let ends = symmetric(row.value.unwrap_or(f64::NAN), self.t * se);
        row.with_se(se).with_interval(ends)
    }
}

fn without_se(row: Row, why: Why) -> Row {
    row.remark(format!("no standard error, as {why}"))
}
