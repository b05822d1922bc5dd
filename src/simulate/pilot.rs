//! What is found out beside the main run: its cost, typical values, and the effect of rounding.

use super::draw::formula::Blur;
use super::draw::subjects::SubjectSupply;
use super::needs::Needs;
use super::program::Program;
use super::program::batch::{Tile, TileLayout};
use super::program::kernels::or_zero;
use super::program::lanes::WIDTH;
use super::rounding::{MOST_PAIRED, Precision, Rounding};
use super::run::with_setting;
use super::target::{Typical, averaged};
use super::worker::{Common, Worker};
use super::{Job, Simulated};
use crate::lang::{Expr, Head, Law, Var, Vars};
use crate::model::{Design, Model, Variable};
use crate::number::Op;
use crate::{Error, Result};
use fearless_simd::Level;

/// The pilot's block, which no run reaches.
const PILOT: u64 = u64::MAX;
/// The most rejected subjects and single observations in a run, unless they are few for each subject.
const MOST_EXTRA: f64 = 5e10;
const FEW: f64 = 100.0;
/// The most pairs of subjects in a run.
const MOST_PAIRS: f64 = 2e11;
/// The most subjects and observations that are tried for the few subjects that meet a condition.
const MOST_SIFTED: f64 = 4.2e6;
/// Rounding could move a result if its bound is more than this share of what it is set against.
const CLOSE: f64 = 1e-5;
/// Where many differences lie within this many bounds of 0, some within one bound are no ties.
const TOO_NEAR: f64 = 1e3;

/// About how many single observations are drawn for each subject.
pub fn observations(setting: Common) -> Result<f64> {
    let model = setting.population.model;
    if setting.population.needs.singly == Vars::NONE {
        return Ok(0.0);
    }
    let layout = TileLayout { m: model.m, abreast: 1, width: 1 };
    let (mut source, mut tile) = (
        SubjectSupply::new(setting.population, layout, setting.level),
        Tile::new(model.variables.len(), 0),
    );
    source.seek(setting.key_of(PILOT));
    let (mut subjects, mut observations) = (0, 0);
    while subjects < 16 && observations < 1 << 20 {
        // The subjects are spread over the design.
        observations +=
            source.observations((u128::from(model.m) * subjects / 16) as u64, &mut tile);
        subjects += 1;
    }
    source.error().cloned().map_or(Ok(observations as f64 / subjects as f64), Err)
}

/// Refuses a run that would not end in good time.
pub fn check_work(setting: Common, subjects: f64) -> Result<()> {
    let refuse = |why: String| Err(Error::out_of_reach(why));
    let each = 1.0 + setting.observations;
    let is_too_much = |each: f64| each > FEW && each * subjects > MOST_EXTRA;
    if is_too_much(each) {
        return refuse(format!(
            "{subjects:.1e} subjects of about {each:.1e} observations each are too many to \
             simulate one by one; ask for fewer replicates"
        ));
    }
    let mut source = SubjectSupply::new(setting.population, setting.layout, setting.level);
    source.seek(setting.key_of(PILOT));
    let (mut tried, mut accepted) = (0, 0);
    while accepted < 16 && (tried < 16 || tried as f64 * (each / 10.0).max(1.0) < MOST_SIFTED) {
        (tried, accepted) = (tried + setting.layout.width, accepted + source.sift());
    }
    if let Some(error) = source.error() {
        Err(error.clone())
    } else if accepted < 4 || is_too_much(each * tried as f64 / accepted as f64) {
        refuse(format!(
            "only {accepted} of {tried} simulated subjects meet the `given` condition, which is too \
             few to draw {subjects:.1e} of them"
        ))
    } else {
        Ok(())
    }
}

/// Refuses a program that visits too many pairs of subjects.
pub fn check_pairs(program: &Program, m: u64, replicates: u64) -> Result<()> {
    let each = program.loops() * m as f64 * m as f64;
    if each * replicates as f64 > MOST_PAIRS {
        return Err(Error::out_of_reach(format!(
            "{replicates} replicates of {each:.1e} pairs of subjects are past the work limit; ask \
             for fewer"
        )));
    }
    Ok(())
}

/// The finite values of each of `roots` in a few replicates, in order.
pub fn try_out(setting: Common, roots: &[Expr]) -> Result<Vec<Vec<f64>>> {
    try_many(setting, roots, 4)
}

/// The same, in at least this many replicates.
pub fn try_many(setting: Common, roots: &[Expr], least: usize) -> Result<Vec<Vec<f64>>> {
    let TileLayout { m, abreast, .. } = setting.layout;
    let replicates = (2 * WIDTH as u64 / m).clamp(4, WIDTH as u64).next_power_of_two() as usize;
    let abreast = abreast.min(replicates);
    let setting = Common { layout: TileLayout { abreast, ..setting.layout }, ..setting };
    let program = setting.compile(roots)?;
    check_pairs(&program, m, abreast.max(least) as u64)?;
    let mut worker = Worker::new(setting, &program);
    worker.run(PILOT, abreast.max(least));
    if let Some(error) = worker.source.error() {
        return Err(error.clone());
    }
    let sorted = |mut values: Vec<f64>| {
        values.retain(|x| x.is_finite());
        values.sort_by(f64::total_cmp);
        values
    };
    Ok(worker.series.into_iter().map(|series| sorted(series.values)).collect())
}

/// The sum of `x` over all that it varies with in a sample, without the places where it has no value.
pub fn over_sample(x: &Expr) -> Expr {
    // A rank stays one.
    let is_rank = x.has(Vars::OUTER) && !x.has(Vars::OBSERVATION);
    let mut x = or_zero(&if is_rank { x.sum() } else { x.clone() });
    if x.has(Vars::OBSERVATION) {
        // The observations themselves say how many they are.
        x = x.total(&Expr::undefined());
    }
    while x.has(Vars::SUBJECT | Vars::OUTER) {
        x = x.sum();
    }
    x
}

/// Whether `x` holds anything but analytic functions of variables with densities. If not, it is the
/// same for all samples if it is for many.
fn has_steps(x: &Expr, model: &Model) -> bool {
    let drawn = Needs::of(model, std::slice::from_ref(x)).all;
    let is_rough = |variable: &Variable| match &variable.law {
        Law::Column | Law::Total(_) | Law::SampleVariance(_) => false,
        Law::Point(x) => has_step(x),
        law => !matches!(law, Law::Continuous(_)) || law.parameters().iter().any(has_step),
    };
    has_step(x) || model.variables.iter().any(|v| drawn.meets(v.var) && is_rough(v))
}

fn has_step(x: &Expr) -> bool {
    x.contains(|e| match e.head() {
        Head::Op(op) => op.jumps() || matches!(op, Op::Abs | Op::Min | Op::Max | Op::If | Op::Sqrt),
        head => matches!(head, Head::OrderStat | Head::Root(_) | Head::Lookup(_)),
    })
}

/// How many of a sample's judged differences are within their bounds, and how many are at least close.
fn tie_counts(rounding: &Rounding, model: &Model, precision: Precision) -> [Expr; 2] {
    let near = if precision == Precision::Double { 1.0 / CLOSE } else { TOO_NEAR };
    [1.0, near].map(|reach| {
        let count = |(gap, bound): &(Expr, Expr)| {
            let is_within = gap.unary(Op::Abs).less(bound * Expr::float(reach));
            // All pairs of a large sample would cost more than the run, which may only sort them.
            let is_cheap = !is_within.has(Vars::OUTER) || model.m <= MOST_PAIRED;
            if is_cheap { over_sample(&or_zero(&is_within)) } else { 0.into() }
        };
        Expr::add_all(rounding.judged.iter().map(count))
    })
}

/// Refuses a model whose condition or parameters, which are worked out in doubles, have ties that
/// double-doubles break. Subjects are drawn without the condition, which may reject just those.
pub fn check_model_ties(job: &Job, needs: Needs, level: Level) -> Result<()> {
    let drawn = job.model.variables.iter().filter(|own| needs.all.meets(own.var));
    let parts = drawn.flat_map(|own| own.law.parameters().into_iter().chain(own.copies.clone()));
    let mut parts: Vec<Expr> = parts.chain([job.model.given.clone()]).collect();
    parts.retain(|e| e.has(Vars::RANDOM) && !e.has(Var::Argument) && has_step(e));
    if parts.is_empty() {
        return Ok(());
    }
    let mut model = Model { given: 1.into(), ..job.model.clone() };
    if model.design.columns.is_empty() {
        (model.m, model.design) = (1, Design::alike(1));
    }
    let needs = Needs::of(&model, &parts);
    let parts = parts.iter().map(|e| needs.specialise(&model, e)).collect::<Result<Vec<_>>>()?;
    let counts = [Precision::Double, Precision::DoubleDouble].map(|precision| {
        tie_counts(&Rounding::new(&model, precision, 0, &parts), &model, precision)
    });
    if counts[0][0].is(0) {
        return Ok(());
    }
    let job = Job { model: &model, replicates: WIDTH as u64, ..*job };
    let found = with_setting(&job, needs, level, |setting| try_out(setting, &counts.concat()))?;
    let [ties, _, true_ties, close] = [0, 1, 2, 3].map(|i| found[i].iter().sum::<f64>());
    if ties > true_ties || close > true_ties + 2.0 {
        Err(too_close("in the model "))
    } else {
        Ok(())
    }
}

fn too_close(place: &str) -> Error {
    Error::out_of_reach(format!(
        "the two sides of a comparison {place}are often too close for rounding to tell whether they \
         are equal; write it so that less cancels"
    ))
}

/// How a target's arguments fare in one precision.
struct PilotRun {
    arguments: Vec<Typical>,
    /// How many judged differences are within their bounds, and how many more are close to them.
    ties: f64,
    near_misses: f64,
}

impl PilotRun {
    fn new(setting: Common, arguments: &[Expr], precision: Precision) -> Result<Self> {
        let (model, layout) = (setting.population.model, setting.layout);
        let additions = layout.m.min(layout.tiles() + u64::from(WIDTH.ilog2()));
        let rounding = Rounding::new(model, precision, additions, arguments);
        let mut roots = tie_counts(&rounding, model, precision).to_vec();
        for x in arguments {
            roots.extend([rounding.value(x), rounding.bound(x)].map(|x| averaged(&x, model.m)));
        }
        let found = try_out(setting, &roots)?;
        let [ties, close] = [0, 1].map(|i| found[i].iter().sum::<f64>());
        let typical = |(x, found): (&Expr, &[Vec<f64>])| {
            let at = |values: &[f64], quarter: usize| {
                values.get(values.len() * quarter / 4).copied().unwrap_or(0.0)
            };
            Typical {
                formula: rounding.value(x),
                range: rounding.range_of(x),
                has_steps: has_steps(x, model),
                value: at(&found[0], 2),
                spread: found[0].last().map_or(0.0, |most| most - found[0][0]),
                rounding: at(&found[1], 3),
                ties: rounding.ties(x),
            }
        };
        let arguments = arguments.iter().zip(found[2..].chunks(2)).map(typical).collect();
        Ok(Self { arguments, ties, near_misses: close - ties })
    }
}

/// How each of a target's arguments is to be worked out, and what it is like. Doubles serve unless
/// double-doubles show that rounding could move a result.
pub fn typical(setting: Common, arguments: &[Expr]) -> Result<Vec<Typical>> {
    let plain = PilotRun::new(setting, arguments, Precision::Double)?;
    let is_noisy = |x: &Typical| x.rounding > CLOSE * x.spread;
    if plain.ties + plain.near_misses == 0.0 && !plain.arguments.iter().any(is_noisy) {
        return Ok(plain.arguments);
    }
    let precise = PilotRun::new(setting, arguments, Precision::DoubleDouble)?;
    if precise.near_misses > 2.0 {
        return Err(too_close(""));
    }
    // A value that hardly varies gains nothing from digits beyond its tenth.
    let gains = |(x, y): (&Typical, &Typical)| {
        let is_constant =
            y.spread <= 4.0 * y.rounding && x.rounding < 1e-10 * y.value.abs().max(1.0);
        is_noisy(x) && !is_constant && y.rounding < x.rounding / 4.0
    };
    let is_moved = plain.near_misses > 0.0
        || plain.ties != precise.ties
        || plain.arguments.iter().zip(&precise.arguments).any(gains);
    Ok(if is_moved { precise.arguments } else { plain.arguments })
}

/// The share of the draws that each of the population's blurs takes.
pub fn blurred_shares(setting: Common) -> Result<Vec<f64>> {
    let (model, blurs) = (setting.population.model, &setting.population.blurs);
    let mean = |blur: &Blur| {
        if blur.mass.has(Vars::RANDOM) {
            over_sample(&blur.mass) / model.m as i64
        } else {
            blur.mass.clone()
        }
    };
    if !blurs.iter().any(|blur| blur.mass.has(Vars::RANDOM)) {
        return Ok(blurs.iter().map(|blur| blur.mass.constant()).collect());
    }
    let found = try_out(setting, &blurs.iter().map(mean).collect::<Vec<_>>())?;
    Ok(found.iter().map(|all| all.iter().sum::<f64>() / all.len().max(1) as f64).collect())
}

/// Casts doubt on an estimate that depends on digits which the draws have lost, as `log(1 - a)`
/// does where `a` is often within 1e-16 of 1.
pub fn heed_blurs(
    mut found: Simulated,
    arguments: &[Expr],
    setting: Common,
    shares: &[f64],
) -> Result<Simulated> {
    let (model, blurs) = (setting.population.model, &setting.population.blurs);
    let is_formula = |e: &Expr| {
        !e.contains(|e| !matches!(e.head(), Head::Number(_) | Head::Var(_) | Head::Op(_)))
    };
    let drawn = Needs::of(model, arguments).all;
    for (&Blur { var, at, .. }, mass) in blurs.iter().zip(shares).filter(|blur| *blur.1 > 1e-12) {
        let Some(at) = at else {
            let why =
                format!("`{var}` varies by too little beside its size for doubles to hold it");
            if drawn.meets(var) && *mass > 0.5 {
                return Err(Error::out_of_reach(why + "; measure it from a nearer origin"));
            } else if drawn.meets(var) && mass * found.value.abs() > found.se {
                (found.doubt, found.dominance) = (Some(format!("for some subjects, {why}")), 1.0);
            }
            continue;
        };
        let mut parts = Expr::postorder(arguments, |e| !is_formula(e));
        parts.retain(|e| e.has(var) && is_formula(e));
        let change = |part: &Expr| {
            let leaf = |x: f64| {
                move |e: &Expr| match e.head() {
                    Head::Var(own) if *own == var => x,
                    Head::Var(other) if model.support.whole.meets(*other) => 2.0,
                    _ => 0.5,
                }
            };
            (part.evaluate(leaf(at[0])) - part.evaluate(leaf(at[1]))).abs()
        };
        // The true values may lie thousands of halvings closer to the limit.
        if parts.iter().any(|part| 1e4 * mass * change(part) > found.se) {
            let limit = 2.0 * at[0] - at[1];
            found.dominance = 1.0;
            found.doubt = Some(format!(
                "`{var}` is often too close to {limit} for doubles to tell the difference"
            ));
        }
    }
    Ok(found)
}
