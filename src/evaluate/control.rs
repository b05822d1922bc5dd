//! Control variates, and the number of replicates that they leave necessary.
//!
//! A control turns a bracket B into B − C + c, where C is a like bracket on the same draws and c is
//! its exact value. It is *typed* by the user, or *free*: the statistic's own linear part.

use crate::Result;
use crate::lang::{Expr, Head, Vars};
use crate::simulate::{More, Simulated};

pub const PILOT: u64 = 2000;
/// A free control costs time, so it must leave at most this share of the standard error.
const GAIN: f64 = 0.7;
/// About how many standard deviations out a normal mean lies once in a million samples.
pub const UNSEEN: f64 = 5.0;

/// Simulates targets for so many replicates, and then for as long as more are asked for.
pub type Simulator<'a> = &'a dyn Fn(&[Expr], u64, More) -> Result<Vec<Result<Simulated>>>;
/// A result, and whether a control was used for it.
pub type Controlled = Result<(Simulated, bool)>;

/// `x` with `control` in place of the statistic of which it is a function.
pub fn with_control(x: &Expr, control: &Expr) -> Expr {
    x.rewrite(|e| {
        let random: Vec<&Expr> = e.args().iter().filter(|arg| arg.has(Vars::SAMPLE)).collect();
        match random.as_slice() {
            _ if !e.has(Vars::SAMPLE) => Some(e.clone()),
            [inner] if e.as_op().is_some() && *inner.head() != Head::Sum => None,
            _ => Some(control.clone()),
        }
    })
}

/// How far a statistic could be from its linear part in a sample too rare to be drawn, in standard
/// deviations. Beside a plain run's error that seldom matters, but beside a controlled one's it may.
#[derive(Clone, Copy)]
pub struct Excursion {
    /// The largest departure along another branch of an `if`, `abs`, `min` or `max`.
    pub jump: f64,
    /// The part that single subjects have in the standardised fourth and eighth moments of the linear part.
    pub moments: [f64; 2],
    /// Whether the bracket is a covariance or a mean square.
    pub is_square: bool,
}

impl Excursion {
    /// The effect of an event of chance 1/n, in plain standard errors. By Markov's inequality, such
    /// an event lies no farther out than the kth root of n times the kth moment.
    fn effect(&self, n: f64) -> f64 {
        let root = |x: f64| (n * x).sqrt().sqrt();
        let reach = root(self.moments[0]).min(root(self.moments[1]).sqrt());
        // A jump j from z standard deviations out adds (z + j)² − z² to a square.
        let square = (reach * reach).max(self.jump * (self.jump + 2.0 * UNSEEN));
        if self.is_square { square / (2.0 * n).sqrt() } else { reach.max(self.jump) / n.sqrt() }
    }
}

/// A formula in brackets, without and with its controls.
#[derive(Clone)]
pub struct ControlledFormula {
    pub plain: Expr,
    pub controlled: Expr,
    /// One for each free control.
    pub reaches: Vec<Excursion>,
}

impl ControlledFormula {
    pub fn plain(plain: Expr) -> Self {
        Self { controlled: plain.clone(), plain, reaches: Vec::new() }
    }

    fn is_free(&self) -> bool {
        !self.reaches.is_empty()
    }

    /// The error that the controlled form has earned, unless the plain form is to be preferred.
    ///
    /// What a control leaves has long tails, and seldom passes the guard against a replicate that
    /// dominates. The error is raised to what it would be if that one's share were at the limit.
    fn error(&self, found: &Simulated, plain: &Simulated) -> Option<f64> {
        let effects = self.reaches.iter().map(|reach| reach.effect(plain.replicates as f64));
        let unseen = effects.fold(0.0, f64::max) * plain.se;
        let error = libm::hypot(found.se * found.dominance.sqrt(), unseen);
        let is_sound = |x: &Simulated| x.doubt.is_none() || x.dominance > 1.0;
        let agrees = (found.value - plain.value).abs() < 6.0 * plain.se;
        let gains = is_sound(found) && is_sound(plain) && agrees && error < GAIN * plain.se;
        (gains || !self.is_free()).then_some(error)
    }

    /// By what factor the run must grow to be as precise as `count` plain replicates.
    fn shortfall(&self, found: &Simulated, plain: &Simulated, count: u64) -> f64 {
        let n = plain.replicates as f64;
        // The margin allows for the error in the plain standard error: a tenth, in a pilot.
        let goal = plain.se * (n / count as f64).sqrt() * (1.0 - 0.1 * (PILOT as f64 / n).sqrt());
        // A standard error falls with the root of the replicates, and one replicate's part with their number.
        match self.error(found, plain) {
            Some(0.0) => 0.0,
            Some(error) => (found.se / goal).powi(2).max(error / goal),
            None => f64::INFINITY,
        }
    }

    /// The result to report. One that is as precise as `count` plain replicates is not in doubt for
    /// the shortness of its run.
    fn choose(
        &self,
        found: Result<Simulated>,
        plain: Result<Simulated>,
        count: Option<u64>,
    ) -> Controlled {
        let is_controlled = self.controlled != self.plain;
        if let (Ok(own), Ok(plain)) = (&found, &plain)
            && let Some(se) = self.error(own, plain)
        {
            if count.is_some_and(|count| self.shortfall(own, plain, count) <= 1.0) {
                let doubt = own.doubt.clone().filter(|_| own.dominance <= 1.0);
                return Ok((Simulated { se, doubt, ..own.clone() }, is_controlled));
            } else if self.is_free() {
                return Ok((Simulated { value: own.value, se, ..plain.clone() }, true));
            }
        }
        if self.is_free() { Ok((plain?, false)) } else { Ok((found?, is_controlled)) }
    }
}

/// Simulates both forms of each target. With a `count`, it goes on until each is as precise as that
/// many plain replicates would make it.
pub fn draw(
    run: Simulator,
    targets: &[ControlledFormula],
    replicates: u64,
    count: Option<u64>,
) -> Result<Vec<Controlled>> {
    let is_compared = |forms: &&ControlledFormula| forms.is_free() || count.is_some();
    let mut exprs: Vec<Expr> = targets.iter().map(|forms| forms.controlled.clone()).collect();
    exprs.extend(targets.iter().filter(is_compared).map(|forms| forms.plain.clone()));
    let more = |results: &[Option<Simulated>], done: u64| {
        let Some(count) = count else { return done };
        let shortfall = |(i, forms): (usize, &ControlledFormula)| match (
            &results[i],
            &results[targets.len() + i],
        ) {
            (Some(found), Some(plain)) => forms.shortfall(found, plain, count),
            (None, Some(_)) if forms.is_free() => f64::INFINITY,
            (Some(_), None) => f64::INFINITY,
            (None, _) => 0.0,
        };
        let factor = targets.iter().enumerate().map(shortfall).fold(0.0, f64::max);
        if factor <= 1.0 { done } else { count.min((factor.clamp(1.1, 4.0) * done as f64) as u64) }
    };
    let mut found = run(&exprs, replicates, &more)?;
    let mut plain = found.split_off(targets.len()).into_iter();
    let choose = |(forms, found): (&ControlledFormula, Result<Simulated>)| {
        let plain = is_compared(&forms).then(|| plain.next()).flatten();
        forms.choose(found.clone(), plain.unwrap_or(found), count)
    };
    Ok(targets.iter().zip(found).map(choose).collect())
}

/// Drops each free control for which a pilot shows no gain.
pub fn drop_useless(run: Simulator, targets: &mut [ControlledFormula]) -> Result<()> {
    let free: Vec<&mut ControlledFormula> =
        targets.iter_mut().filter(|forms| forms.is_free()).collect();
    let both = free.iter().flat_map(|forms| [forms.controlled.clone(), forms.plain.clone()]);
    let tried = run(&both.collect::<Vec<_>>(), PILOT, &|_, done| done)?;
    for (forms, pair) in free.into_iter().zip(tried.chunks(2)) {
        if !matches!(pair, [Ok(found), Ok(plain)] if found.se < GAIN * plain.se && !found.is_constant)
        {
            *forms = ControlledFormula::plain(forms.plain.clone());
        }
    }
    Ok(())
}
