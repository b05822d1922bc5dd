//! What happens as m grows: `Limit`, `ACov` and `ABias`, all read from one series.
//!
//! A design is repeated, so a mean over it is that of the listed subjects.

mod expand;
mod functions;
mod means;
mod moments;
mod nearby;
mod roots;
mod series;
mod terms;

use super::Planner;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::{Op, Truth};
use crate::{Error, Result};
use expand::{Expander, MOST_TIES, not_smooth};
use series::{HALF, Power, StochasticSeries, WHOLE};

/// How far a series may be carried beyond its first term.
const MOST_DEPTH: Power = 8 * WHOLE;

/// A statistic's series on one side of its kinks.
struct OneSided<'a, 'm> {
    series: StochasticSeries,
    expander: Expander<'a, 'm>,
}

impl<'m> Planner<'m> {
    pub(super) fn limit(&self, statistic: &Expr) -> Result<Expr> {
        let (limit, _) = self.agreed(statistic, 0, 0).or_else(|error| match error {
            // The next term may settle a comparison that the limits do not.
            (Error::OutOfReach(_), true) => {
                self.agreed(statistic, 0, HALF).map_err(|(next, _)| match next {
                    Error::Infinite(_) => error.0,
                    next => next,
                })
            }
            _ => Err(error.0),
        })?;
        Ok(limit)
    }

    pub(super) fn asymptotic_covariance(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let influence =
            |x| Ok::<_, Error>(self.agreed(x, HALF, HALF).map_err(|(error, _)| error)?.1);
        let first = influence(x)?;
        let second = if x == y { first.clone() } else { influence(y)? };
        let covariance = self.covariance_within_strata(&first.function, &second.function)?;
        if first.doubt == 0.0 && second.doubt == 0.0 {
            return Ok(covariance);
        }
        // By the Cauchy-Schwarz inequality.
        let size = |x: &InfluenceFunction| Ok::<_, Error>(self.spread(&x.function)? + x.doubt);
        let radius = first.doubt * size(&second)? + second.doubt * size(&first)?;
        Ok(covariance.within(2.0 * radius))
    }

    pub(super) fn asymptotic_bias(&self, statistic: &Expr) -> Result<Expr> {
        let OneSided { series, expander } = self.expansion(statistic, WHOLE, WHOLE, 0)?;
        match expander.ties.first() {
            Some((tie, _)) => Err(not_smooth(tie)),
            None => Ok(expander.average(&series, WHOLE)?.at(WHOLE)),
        }
    }

    /// The first terms of a statistic's series: a constant, and a term whose centred mean is added to
    /// it. Nothing is claimed of the remainder.
    pub fn linear_part(&self, statistic: &Expr) -> Result<(Expr, Expr)> {
        let OneSided { series, expander } = self.deepened(statistic, HALF, 0, Power::MIN)?;
        let (mut constant, mut term) = (Expr::from(0), Expr::from(0));
        for ((power, deviations), coefficient) in &series.terms {
            let times =
                |power: Power| coefficient * Expr::from(Var::M).pow(Expr::from(power) / WHOLE);
            match deviations[..] {
                [] => constant = constant + times(-power),
                [z] => term = term + times(HALF - power) * &expander.deviations[z],
                _ => {}
            }
        }
        Ok((constant, term))
    }

    /// The series of `x` up to the power `wanted`. The depth is raised for as long as cancellation
    /// calls for it, unless a statistic is seen to grow.
    fn deepened(
        &self,
        x: &Expr,
        mut depth: Power,
        sides: usize,
        wanted: Power,
    ) -> Result<OneSided<'_, 'm>> {
        let mut reached = Power::MIN;
        while depth <= MOST_DEPTH {
            let mut expander =
                Expander { sides, whole: Some(x.clone()), ..Expander::new(self, depth) };
            let series = match expander.expand(x) {
                Err(Error::OutOfReach(_)) if expander.is_shallow && depth < 2 * WHOLE => {
                    depth += HALF;
                    continue;
                }
                series => series?,
            };
            let grows =
                || matches!(expander.trimmed(series.clone()), Ok((x, Truth::Yes)) if x.lead() < 0);
            if series.known >= wanted || x.has(Vars::SAMPLE) && grows() {
                return Ok(OneSided { series, expander });
            } else if series.known <= reached {
                break;
            }
            reached = series.known;
            depth += ((wanted - series.known) as u64).next_multiple_of(HALF as u64) as Power;
        }
        Err(Error::out_of_reach(format!("`{x}` is not smooth enough to be expanded that far")))
    }

    /// The same for a statistic that must have a limit.
    fn expansion(
        &self,
        statistic: &Expr,
        wanted: Power,
        depth: Power,
        sides: usize,
    ) -> Result<OneSided<'_, 'm>> {
        let is_mean = matches!(statistic.as_op(), Some((Op::Div, [x, m])) if *x.head() == Head::Sum && *m == Var::M.into());
        let deepened =
            self.deepened(statistic, depth, sides, wanted).map_err(|error| match error {
                // A function of a mean that has no limit may have one, as `1 / mean(y^2)` has.
                Error::Infinite(why) if statistic.has(Vars::SAMPLE) && !is_mean => {
                    Error::OutOfReach(why)
                }
                error => error,
            });
        let OneSided { mut series, expander } = deepened?;
        if series.lead() < 0 {
            let (trimmed, is_off_zero) = expander.trimmed(series)?;
            if trimmed.lead() < 0 && is_off_zero.is_shown() && expander.ties.is_empty() {
                return Err(Error::Infinite(format!("`{statistic}` grows without bound with m")));
            }
            series = trimmed;
        }
        if series.lead() < 0 || series.is_random_by(0) {
            return Err(Error::out_of_reach(format!(
                "`{statistic}` is not shown to settle as m grows"
            )));
        }
        Ok(OneSided { series, expander })
    }

    /// The limit and, if `wanted` is that far, the influence function. Every side of a kink at the limit
    /// must give the same, and what cannot be told of that goes into their errors. An error comes with
    /// whether a kink was met.
    fn agreed(
        &self,
        statistic: &Expr,
        wanted: Power,
        depth: Power,
    ) -> Result<(Expr, InfluenceFunction), (Error, bool)> {
        let first = self.expansion(statistic, wanted, depth, 0).map_err(|error| (error, false))?;
        let has_ties = !first.expander.ties.is_empty();
        let compare = || {
            let (limit, function) = (first.series.at(0), first.influence(statistic, wanted)?);
            let (mut radius, mut doubt, mut ties) = (0.0f64, 0.0f64, first.expander.ties.len());
            for sides in 1..1 << MOST_TIES {
                if sides >> ties > 0 {
                    break;
                }
                let other = self.expansion(statistic, wanted, depth, sides)?;
                ties = ties.max(other.expander.ties.len());
                let (gap, change) =
                    (&limit - other.series.at(0), &function - other.influence(statistic, wanted)?);
                for x in [&gap, &self.covariance_within_strata(&change, &change)?] {
                    if self.sign(x)?.is_some_and(|sign| sign.is_ne()) {
                        let (tie, is_chance) = &first.expander.ties[0];
                        let why = format!(
                            "`{tie}` is on the edge in the limit, and the statistic differs on its two sides"
                        );
                        return Err(if *is_chance && ties == 1 {
                            Error::Undefined(why)
                        } else {
                            Error::OutOfReach(why)
                        });
                    }
                }
                radius = radius.max(self.size(&gap)?);
                doubt = doubt.max(self.spread(&change)?);
            }
            let limit = if radius > 0.0 { limit.within(radius) } else { limit };
            Ok((limit, InfluenceFunction { function, doubt }))
        };
        compare().map_err(|error| (error, has_ties))
    }

    /// A bound on the absolute value of a constant.
    fn size(&self, x: &Expr) -> Result<f64> {
        if self.is_zero(x)?.is_shown() {
            return Ok(0.0);
        }
        let size = Some(self.oracle.interval(x).most()).filter(|size| size.is_finite());
        size.ok_or_else(|| Error::out_of_reach("no bound on its error was found"))
    }

    /// A bound on the standard deviation of an influence function.
    fn spread(&self, f: &Expr) -> Result<f64> {
        let variance = self.size(&self.covariance_within_strata(f, f)?)?;
        Ok(if variance > 0.0 { variance.sqrt().next_up() } else { 0.0 })
    }

    fn centred_term(&self, f: &Expr) -> Result<Expr> {
        Ok(f - self.centre(&self.mean(f)?))
    }

    fn covariance_within_strata(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        if !x.has(Vars::SUBJECT) || !y.has(Vars::SUBJECT) {
            return Ok(0.into());
        }
        let (x, y) = (self.centred_term(x)?, self.centred_term(y)?);
        let mean = |f: &Expr| self.mean_by_row(f);
        Ok(self.over_sample(&(mean(&(&x * &y))? - mean(&x)? * mean(&y)?))? / self.m())
    }
}

/// An influence function, and a bound on the standard deviation of its error.
#[derive(Clone)]
struct InfluenceFunction {
    function: Expr,
    doubt: f64,
}

impl OneSided<'_, '_> {
    fn influence(&self, statistic: &Expr, wanted: Power) -> Result<Expr> {
        let random =
            self.series.terms.iter().filter(|((power, z), _)| *power <= wanted && !z.is_empty());
        let terms = random.map(|(key, coefficient)| match (key.0, key.1.as_slice()) {
            (HALF, &[z]) => Ok(coefficient * &self.expander.deviations[z]),
            _ => Err(Error::out_of_reach(format!("`{statistic}` is not a smooth function of sample means, so the delta method does not apply"))),
        });
        terms.collect::<Result<Vec<_>>>().map(Expr::add_all)
    }
}
