//! The series of a moment: the mean of each term, where the remainder's mean is shown to be as small.
//!
//! A smooth function of means may be averaged term by term if the subjects' terms have every moment,
//! so that the means leave their limits with a chance below any power of 1/m, and if a higher moment of
//! the statistic grows no faster than a power of m (Hall 1992, The Bootstrap and Edgeworth Expansion, §2.4).

use super::expand::Expander;
use super::series::{HALF, Power, StochasticSeries, WHOLE};
use crate::analysis::{Analysis, Assurance, Engine};
use crate::exact::plan::sample::partition::{joint_cumulants, partitions};
use crate::exact::poly::{Poly, factors};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};

/// The least m at which a statistic's moments are examined, and the most that a model may have.
const LARGE: u64 = 1000;
const LARGEST: u64 = 1_000_000_000_000_000;

impl Expander<'_, '_> {
    /// `E[x]`, `E[x | event]` or `Cov[x, y]`.
    pub fn moment(&mut self, e: &Expr) -> Result<StochasticSeries> {
        if e.has(Var::M) && !self.unknowns.is_empty() {
            // A bracket has a sample of its own, whose means keep their variances.
            if self.unknowns.iter().any(|(var, _)| e.has(*var)) {
                return Err(Error::out_of_reach(format!(
                    "`{e}` changes with both m and an unknown"
                )));
            }
            return Expander::new(self.planner, self.depth + WHOLE).expand(e);
        }
        let of_subject = e.args().iter().any(|x| x.has(Vars::SUBJECT));
        let ties = self.ties.len();
        let series = match (e.head(), e.args()) {
            (Head::Given, [x, event]) => {
                self.expand(&(event.if_else(x, 0).expect() / event.expect()))?
            }
            (Head::Cov, [x, y]) if of_subject => {
                self.expand(&((x * y).expect() - x.expect() * y.expect()))?
            }
            (Head::Cov, [x, y]) => {
                let mut centred = |x: &Expr| {
                    let series = self.bounded(x, 2)?;
                    Ok::<_, Error>(series.clone().without(series.lead()))
                };
                let (x, y) = (centred(x)?, centred(y)?);
                let means =
                    self.times(&self.average(&x, Power::MAX)?, &self.average(&y, Power::MAX)?)?;
                self.average(&self.times(&x, &y)?, Power::MAX)?.minus(&means)
            }
            (_, [x, ..]) if !x.has(Var::M) => {
                let was_population = std::mem::replace(&mut self.is_population, true);
                let mean = self.mean(x);
                self.is_population = was_population;
                mean?
            }
            (_, args) => {
                let x = if of_subject { args[0].sum() / Var::M } else { args[0].clone() };
                let series = self.bounded(&x, 1)?;
                self.average(&series, Power::MAX)?
            }
        };
        match self.ties.get(ties) {
            Some((tie, _)) => {
                self.is_shallow = self.depth == 0;
                Err(Error::out_of_reach(format!(
                    "`{tie}` is on the edge in the limit, so `{e}` has no expansion"
                )))
            }
            None => Ok(series),
        }
    }

    /// The series of `x`, if it may be averaged for a moment of this order.
    fn bounded(&mut self, x: &Expr, order: u8) -> Result<StochasticSeries> {
        let refuse = |why: String| {
            Error::out_of_reach(format!(
                "{why}, so the moments of `{x}` have no expansion; `ABias` and `AVar` need none"
            ))
        };
        let parts = x.parts(|e| e.has(Var::M));
        let divides = |part: &Expr| {
            parts.iter().any(|e| match e.as_op() {
                Some((Op::Pow, [_, k])) if k.as_integer() > Some(0) => false,
                Some((Op::Div, [_, y]) | (Op::Pow, [y, _])) => y.contains(|e| e == part),
                _ => false,
            })
        };
        let (mut is_polynomial, mut is_exponential) = (true, false);
        for e in parts.iter().filter(|e| e.has(Var::M)) {
            match (e.head(), e.args()) {
                (Head::Var(_) | Head::Sum | Head::FixedSum | Head::Total | Head::Outer, _) => {}
                (Head::Op(Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Whole), _) => {}
                (Head::Op(Op::Div), [_, y]) => is_polynomial &= !y.has(Vars::SAMPLE),
                (Head::Op(Op::Pow), [x, k]) if !k.has(Var::M) => {
                    is_polynomial &= k.as_integer() > Some(0) || !x.has(Vars::SAMPLE)
                }
                // By Jensen's inequality, a moment of exp(mean) that is finite stays bounded.
                (Head::Op(Op::Exp | Op::Expm1), [x]) if is_in_means(x) => {
                    (is_polynomial, is_exponential) = (false, true)
                }
                (Head::Op(Op::Pow), [c, x]) if !c.has(Vars::RANDOM | Var::M) && is_in_means(x) => {
                    (is_polynomial, is_exponential) = (false, true)
                }
                (Head::Op(op), _)
                    if op.is_comparison()
                        || matches!(
                            op,
                            Op::If | Op::Abs | Op::Min | Op::Max | Op::Sqrt | Op::Log | Op::Log1p
                        ) =>
                {
                    is_polynomial = false
                }
                // A tail's reciprocal grows exponentially, as `exp` does.
                (Head::Op(Op::Pnorm | Op::Pt), args)
                    if divides(e) && !args.iter().all(is_in_means) =>
                {
                    return Err(refuse(format!("the growth of 1 / `{e}` with m is not bounded")));
                }
                // A branch that is not taken in the limit must not hide a fast growth in m.
                (head, _)
                    if !e.has(Vars::SAMPLE)
                        || matches!(
                            head,
                            Head::Op(Op::Pnorm | Op::Pt | Op::Lgamma | Op::Digamma)
                        ) =>
                {
                    self.expand(e)?;
                    is_polynomial &= !e.has(Vars::SAMPLE);
                }
                _ => return Err(refuse(format!("the growth of `{e}` with m is not bounded"))),
            }
        }
        if self.planner.oracle.symbolic().is_some() {
            let mut terms = parts.iter().filter(|e| e.has(Vars::SUBJECT) && !e.has(Var::M));
            let is_light =
                |f: &Expr| self.planner.lower(f).is_ok_and(|f| self.planner.has_every_moment(&f));
            if !is_polynomial || !terms.all(is_light) {
                return Err(refuse(
                    "they are not shown to be finite for every value of the symbols".into(),
                ));
            }
            return self.expand(x);
        }
        let [large, largest] = [LARGE, LARGEST].map(|m| {
            let mut model = self.planner.model.clone();
            let repeats = m.div_ceil(model.m);
            model.design.strata.iter_mut().for_each(|stratum| stratum.subjects *= repeats);
            model.m *= repeats;
            model
        });
        // Only ranges, signs and continuity may show it. An engine could find that a lattice misses
        // a pole at this m, which says nothing of the next. Ranges widen with m, so both ends are tried.
        let brackets = |bracket: &Expr| Engine::plain(self.planner, bracket);
        let is_defined = |model| {
            matches!(Analysis::new(model, &brackets).require_defined(x), Ok(Assurance::Shown))
        };
        if !is_defined(&large) || !is_defined(&largest) {
            return Err(refuse("it is not shown to have a value in every large sample".into()));
        }
        let analysis = Analysis::new(&large, self.planner);
        let growth = analysis.growth(x);
        if growth.order <= order.into()
            || !(growth.is_polynomial || is_exponential || is_polynomial)
        {
            return Err(refuse("they are not shown to be finite".into()));
        }
        let terms = parts.iter().filter(|e| e.has(Var::M) && !is_polynomial).flat_map(Expr::args);
        if let Some(f) = terms
            .filter(|f| f.has(Vars::SUBJECT) && !f.has(Var::M))
            .find(|f| analysis.growth(f).order.is_finite())
        {
            return Err(refuse(format!("`{f}` is not shown to have every moment")));
        }
        // The moment is finite, whatever a term of its series lacks.
        self.expand(x).map_err(|error| match error {
            Error::Infinite(why) => refuse(why),
            error => error,
        })
    }

    /// The mean of each term, up to the power `most`. A product of k deviations has the mean
    /// Σ Π κ(block) m^(blocks − k/2), over its partitions into blocks of two or more.
    pub fn average(&self, x: &StochasticSeries, most: Power) -> Result<StochasticSeries> {
        let (planner, mut mean) = (self.planner, StochasticSeries::small(x.known.min(most)));
        for ((power, deviations), coefficient) in x.terms.iter().filter(|((_, z), _)| z.len() != 1)
        {
            let groups = || deviations.chunk_by(|x, y| x == y);
            let powers: Vec<i64> = groups().map(|same| same.len() as i64).collect();
            let terms = groups().map(|same| planner.centred_term(&self.deviations[same[0]]));
            let terms = terms.collect::<Result<Vec<_>>>()?;
            for (blocks, alike) in partitions(&powers)? {
                let power = power + HALF * deviations.len() as i64 - WHOLE * blocks.len() as i64;
                if power > mean.known || blocks.iter().any(|block| block.iter().sum::<i64>() < 2) {
                    continue;
                }
                let mut product = coefficient * alike as i64;
                for block in &blocks {
                    let cumulants = joint_cumulants(&terms, block, &|f, _| planner.mean_by_row(f))?;
                    product = product * (planner.over_sample(&cumulants[block])? / planner.m());
                }
                planner.work.spend(1000)?;
                mean.add(power, Vec::new(), product);
            }
        }
        Ok(mean)
    }
}

/// Whether `x` is linear in plain means, with coefficients that are free of m.
fn is_in_means(x: &Expr) -> bool {
    Poly::of(x, Vars::SAMPLE).0.iter().all(|(monomial, coefficient)| match monomial.as_slice() {
        [] => !coefficient.has(Var::M),
        [(sum, 1)] if *sum.head() == Head::Sum && !sum.args()[0].has(Var::M) => {
            factors(coefficient, Var::M).1 == 1 / Expr::from(Var::M)
        }
        _ => false,
    })
}
