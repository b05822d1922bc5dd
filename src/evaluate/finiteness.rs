//! Whether a moment that is to be simulated exists, and whether its standard error does.

use super::Evaluator;
use super::routes::QUICK;
use super::validate::of_doubtful_mass;
use crate::analysis::Assurance;
use crate::exact::{Exact, Rigour};
use crate::lang::{Expr, Head, Vars};
use crate::number::{Op, Real};
use crate::{Error, Result};

/// What stands between a simulated moment and its value.
#[derive(Clone, Default)]
pub struct Caveats {
    /// Why its standard error is meaningless.
    pub doubt: Option<String>,
    /// What is assumed of it.
    pub note: Option<String>,
    /// A moment in it that is not shown to exist.
    pub unproved: Option<Expr>,
}

impl Caveats {
    pub fn add(&mut self, more: Self) {
        self.doubt = self.doubt.take().or(more.doubt);
        self.note = self.note.take().or(more.note);
        self.unproved = self.unproved.take().or(more.unproved);
    }

    /// Refuses a long run whose own draws put in doubt a moment that is only assumed to exist. Where
    /// there is no mean, one replicate nearly always supplies over 5% of the sum of squares.
    pub fn heed_tail(&self, dominance: f64, replicates: u64) -> Result<()> {
        let is_heavy = dominance > 5.0 && replicates >= 20_000;
        self.unproved.as_ref().filter(|_| is_heavy).map_or(Ok(()), |moment| {
            Err(Error::out_of_reach(format!(
                "`{moment}` may be infinite: it is not shown to exist, and a few replicates outweigh the rest; condition on a narrower range, or ask for a probability"
            )))
        })
    }

    /// Adds an assumption to the note.
    pub fn assume(&mut self, more: Option<String>) {
        let Some(more) = more else { return };
        match &mut self.note {
            Some(note) if note.contains(&more) => {}
            Some(note) => *note += &format!(" and that {more}"),
            None => self.note = Some(format!("assumes that {more}")),
        }
    }
}

impl Evaluator<'_> {
    /// Refuses an expectation or covariance that is undefined or infinite.
    pub(super) fn check_moment(&self, bracket: &Expr) -> Result<Caveats> {
        self.with_engine(Rigour::Bound, QUICK, |engine| {
            let mut assumed = Vec::new();
            for x in bracket.args() {
                if engine.planner().definedness(x)? == Assurance::Assumed && assumed.is_empty() {
                    assumed.push(format!("`{x}` is defined with probability 1"));
                }
            }
            let massless = of_doubtful_mass(engine, self.model);
            assumed.extend(massless.map(|var| format!("the law of `{var}` always has mass")));
            let first = moment(engine, bracket, 1)?;
            if first == Assurance::Assumed {
                assumed.push(format!("`{bracket}` is finite"));
            }
            let doubt = match moment(engine, bracket, 2) {
                Ok(second) => {
                    assumed.extend(
                        (second > first)
                            .then(|| format!("the standard error of `{bracket}` is finite")),
                    );
                    None
                }
                Err(Error::Infinite(_)) => {
                    Some("the moment that a standard error needs is infinite".into())
                }
                Err(_) => Some("the moment that a standard error needs may be infinite".into()),
            };
            let note = (!assumed.is_empty())
                .then(|| format!("assumes that {}", assumed.join(" and that ")));
            let unproved = (first == Assurance::Assumed).then(|| bracket.clone());
            Ok(Caveats { doubt, note, unproved })
        })
    }
}

/// Whether what `bracket` averages has an absolute moment of this order.
fn moment(engine: &Exact, bracket: &Expr, order: u8) -> Result<Assurance> {
    let by_analysis = |args: &[Expr]| match args {
        [x, y] => engine.planner().cross_moment(x, y, order),
        _ => engine.planner().moment(&args[0], order),
    };
    engine.work.refill(QUICK);
    if by_analysis(bracket.args())? == Assurance::Shown {
        return Ok(Assurance::Shown);
    }
    engine.work.refill(QUICK);
    let product = Expr::product(bracket.args().iter().cloned());
    if order == 1 {
        engine.planner().require_absolute_mean(&product)?;
    }
    let size = product.unary(Op::Abs).pow(i64::from(order));
    match engine.ball(&size.expect()) {
        Ok(ball) if ball.is_known() && engine.is_proved() => return Ok(Assurance::Shown),
        Err(error @ Error::Infinite(_)) => return Err(error),
        _ => {}
    }
    // A conditional mean usually has the tails of what it averages.
    let bare: Vec<Expr> = bracket.args().iter().map(unconditioned).collect();
    match by_analysis(&bare) {
        Err(Error::Infinite(why)) => {
            Err(Error::out_of_reach(format!("`{bracket}` may be infinite, since {why}")))
        }
        _ => Ok(Assurance::Assumed),
    }
}

/// `x` with each conditional mean replaced by what it averages.
fn unconditioned(x: &Expr) -> Expr {
    x.rewrite(|e| match e.head() {
        _ if !e.has(Vars::RANDOM) => Some(e.clone()),
        Head::Given | Head::GivenSample => Some(unconditioned(&e.args()[0])),
        _ => None,
    })
}
