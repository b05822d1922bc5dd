//! What is found out beside the main run: its cost, typical values, and the effect of rounding.

use super::Simulated;
use super::lanes::WIDTH;
use super::machine::Layout;
use super::prior::Blur;
use super::subjects::{self, Source};
use super::target::{Typical, averaged};
use super::worker::{Setting, Worker};
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;

/// The pilot's block, which no run reaches.
const PILOT: u64 = u64::MAX;
/// The most rejected subjects and single observations in a run, unless they are few for each subject.
const MOST_EXTRA: f64 = 5e10;
const FEW: f64 = 100.0;
/// The columns of subjects that are tried for the few that meet a condition.
const MOST_SIFTS: usize = 1 << 14;

/// How many of a subject's variables these expressions need.
pub fn stages(exprs: &[Expr]) -> usize {
    let vars = Expr::postorder(exprs, |_| true).iter().fold(Vars::NONE, |vars, e| vars | e.vars());
    subjects::stages(vars)
}

pub fn undefined_condition() -> Error {
    Error::Undefined("the `given` condition has no value for some subjects".into())
}

/// Refuses a run that would not end in good time.
pub fn check_work(setting: Setting, stages: usize, subjects: f64) -> Result<()> {
    let refuse = |why: String| Err(Error::out_of_reach(why));
    let mut source = Source::new(setting.population, 2, setting.level);
    source.seek(setting.key_of(PILOT));
    let mut observations = 1.0;
    if setting.population.draws_observations(stages) {
        observations += source.mean_size();
    }
    let is_too_much = |each: f64| each > FEW && each * subjects.max(WIDTH as f64) > MOST_EXTRA;
    if is_too_much(observations) {
        return refuse(format!(
            "{subjects:.1e} subjects of about {observations:.1e} observations each are too many to \
             simulate one by one; ask for fewer replicates"
        ));
    }
    let (mut sifts, mut accepted) = (0, 0);
    while accepted < 16 && (sifts as f64) < MOST_SIFTS as f64 / observations.max(10.0) * 10.0 {
        (sifts, accepted) = (sifts + 1, accepted + source.sift());
    }
    let tried = sifts * WIDTH;
    if source.is_condition_undefined {
        Err(undefined_condition())
    } else if accepted < 4 || is_too_much(observations * tried as f64 / accepted as f64) {
        refuse(format!(
            "only {accepted} of {tried} simulated subjects meet the `given` condition, which is too \
             few to draw {subjects:.1e} of them"
        ))
    } else {
        Ok(())
    }
}

/// The median of each argument in a few replicates. Any value near it would serve as its centre.
pub fn typical(
    setting: Setting,
    stages: usize,
    arguments: &[Expr],
) -> Result<HashMap<Expr, Typical>> {
    let Layout { m, abreast } = setting.layout;
    let abreast = (WIDTH as u64 / m).clamp(4, 16).next_power_of_two().min(abreast as u64) as usize;
    let (mut roots, mut starts) = (Vec::new(), HashMap::default());
    for x in arguments {
        starts.entry(x.clone()).or_insert_with(|| {
            let size = Expr::add_all(x.terms().iter().map(|(_, term)| term.unary(Op::Abs)));
            roots.extend([averaged(x, m), averaged(&size, m)]);
            roots.len() - 2
        });
    }
    let setting = Setting { layout: Layout { m, abreast }, ..setting };
    let program = setting.compile(&roots)?;
    let mut worker = Worker::new(setting, stages, &program);
    worker.run(PILOT, abreast);
    let median = |output: usize| {
        let mut values = worker.series[output].values.clone();
        values.retain(|x| x.is_finite());
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    };
    let typical = |(x, start)| (x, Typical { value: median(start), size: median(start + 1) });
    Ok(starts.into_iter().map(typical).collect())
}

/// Casts doubt on an estimate that depends on digits which the draws have lost, as `log(1 - a)`
/// does where `a` is often within 1e-16 of 1.
pub fn heed_blurs(mut found: Simulated, target: &Expr, blurs: &[Blur]) -> Simulated {
    let is_formula = |e: &Expr| {
        !e.contains(|e| !matches!(e.head(), Head::Number(_) | Head::Var(_) | Head::Op(_)))
    };
    for &Blur { var, at, mass } in blurs.iter().filter(|blur| blur.mass > 1e-12) {
        let mut parts = Expr::postorder(std::slice::from_ref(target), |e| !is_formula(e));
        parts.retain(|e| e.has(var) && is_formula(e));
        let change = |part: &Expr| {
            let leaf = |x: f64| {
                move |e: &Expr| match e.head() {
                    Head::Var(own) if *own == var => x,
                    Head::Var(Var::N) => 2.0,
                    Head::Var(Var::A) => 0.5,
                    _ => 1.0,
                }
            };
            (part.evaluate(leaf(at[0])) - part.evaluate(leaf(at[1]))).abs()
        };
        // The true values may lie thousands of halvings closer to the limit.
        if parts.iter().any(|part| 1e4 * mass * change(part) > found.se) {
            found.dominance = 1.0;
            let (name, limit) = (Expr::from(var), 2.0 * at[0] - at[1]);
            found.doubt = Some(format!(
                "`{name}` is often too close to {limit} for doubles to tell the difference"
            ));
        }
    }
    found
}
