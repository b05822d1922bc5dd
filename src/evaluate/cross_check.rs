//! The check of an estimated error against a short simulation.

use super::{Effort, Estimate, Evaluator, Method, Options, Replicates};
use crate::lang::Expr;
use crate::{Error, Result};

/// The most subjects in the simulation, and its least and greatest length.
const SUBJECTS: u64 = 400_000;
const FEWEST: u64 = 2_000;
const MOST: u64 = 40_000;
/// An informative simulation lies this many standard errors from the truth about once in 1e8 runs at most, by the
/// rule of `claim::rules`.
const STANDARD_ERRORS: f64 = 7.0;

impl Evaluator<'_> {
    /// Fails if a short simulation of `constant` contradicts `found`. One that is too costly, is
    /// uninformative or rests on an assumption says nothing.
    pub(super) fn cross_check(
        &self,
        constant: &Expr,
        found: &Estimate,
        options: &Options,
    ) -> Result<()> {
        let constants = std::slice::from_ref(constant);
        let replicates = (SUBJECTS / self.replicate_cost(constants)).min(MOST);
        if replicates < FEWEST {
            return Ok(());
        }
        let plain = Options {
            replicates: Replicates::Exactly(replicates),
            seed: options.seed,
            effort: Effort::Quick,
            ..Method::Simulation.into()
        };
        let simulated = self.simulate(&[(constant.clone(), 0)], &plain).remove(0);
        let decisive = simulated.ok().filter(|own| own.doubt().is_none() && own.note.is_none());
        decisive.map_or(Ok(()), |simulated| agree(found, &simulated))
    }
}

fn agree(found: &Estimate, simulated: &Estimate) -> Result<()> {
    if (found.value - simulated.value).abs() <= found.error + STANDARD_ERRORS * simulated.error {
        return Ok(());
    }
    let text = |e: &Estimate| format!("{} gives {} ± {:.1e}", e.route, e.value, e.error);
    Err(Error::Disagreement(format!("{}, but {}", text(found), text(simulated))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ModelSpec;

    #[test]
    fn an_estimate_that_misses_mass_gets_status_4() {
        let model = ModelSpec::general("u ~ normal(0, 1); w ~ gamma(2, 2)").build().unwrap();
        let (text, options) = ("E[expit(u + w)]", Options::default());
        let right = model.eval(text, &options).unwrap();
        assert!(!right.proved && right.error > 0.0);
        let wrong = Estimate { value: 0.97 * right.value, ..right };
        let checked =
            Evaluator::new(&model).cross_check(&model.scope.read(text).unwrap(), &wrong, &options);
        assert_eq!(checked.map_err(|error| error.status()), Err(4));
    }
}
