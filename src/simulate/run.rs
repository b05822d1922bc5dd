//! Shares a simulation among threads, in blocks of replicates that each have their own streams.

use super::draw::key::key;
use super::draw::subjects::Population;
use super::needs::Needs;
use super::pilot;
use super::program::Program;
use super::program::batch::TileLayout;
use super::program::lanes::WIDTH;
use super::program::memo::Lookups;
use super::program::ranks::as_ranks;
use super::roots::{self, Lapse};
use super::summary::Summary;
use super::target::{self, Target, overflow};
use super::unseen;
use super::worker::{Common, Worker};
use super::{Job, More, Simulated};
use crate::lang::{Expr, Head, Vars};
use crate::model::Model;
use crate::task::Unit;
use crate::{Error, Result};
use fearless_simd::Level;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// About how many subjects make a batch, which stays in cache between passes, and a block.
const BATCH: u64 = 8192;
const BLOCK: u64 = 65_536;
/// About the most observations in a tile.
const TILE: f64 = 65_536.0;
/// The most replicates in a block.
const MOST_IN_BLOCK: u64 = 4096;

/// Estimates each target, with the vector instructions of `level`.
pub fn simulate(job: &Job, level: Level, more: More) -> Result<Vec<Result<Simulated>>> {
    if job.replicates < 2 {
        return Err(Error::input("a standard error takes at least 2 replicates"));
    }
    let model = job.model;
    // Targets share their draws if they need the same observations one by one.
    let (mut answers, mut groups) = (Vec::new(), Vec::<(Needs, Vec<(usize, Expr)>)>::new());
    for (i, target) in job.targets.iter().enumerate() {
        let needs = Needs::of(model, std::slice::from_ref(target));
        let target = prepare(target, model, needs);
        answers.push(target.clone().err().map(Err));
        let Ok(target) = target else { continue };
        match groups.iter_mut().find(|(shared, _)| shared.singly == needs.singly) {
            Some((shared, targets)) => {
                shared.all = shared.all | needs.all;
                targets.push((i, target));
            }
            None => groups.push((needs, vec![(i, target)])),
        }
    }
    for (needs, targets) in groups {
        let (places, targets): (Vec<usize>, Vec<Expr>) = targets.into_iter().unzip();
        let more = |found: &[Option<Simulated>], done: u64| {
            let mut all = vec![None; job.targets.len()];
            places.iter().zip(found).for_each(|(&i, found)| all[i].clone_from(found));
            more(&all, done)
        };
        let run = |setting: Common| estimate(setting, &targets, job.replicates, &more);
        let found = pilot::check_model_ties(job, needs, level)
            .and_then(|()| with_setting(job, needs, level, run));
        let found = found.unwrap_or_else(|error| vec![Err(error); places.len()]);
        for (i, found) in places.into_iter().zip(found) {
            let heed = |found: Simulated| {
                let job = Job { replicates: found.replicates, ..*job };
                unseen::heed_rare_parts(found, &job.targets[i], &job)
            };
            answers[i] = Some(found.map(heed));
        }
    }
    Ok(answers.into_iter().flatten().collect())
}

/// Makes the model ready, and lays its samples out to suit the number of their observations.
pub fn with_setting<T>(
    job: &Job,
    needs: Needs,
    level: Level,
    task: impl FnOnce(Common) -> Result<T>,
) -> Result<T> {
    let Job { model, replicates, .. } = *job;
    let mut setting = Common {
        population: &Population::new(model, needs)?,
        lookups: &Lookups::new(job.lookups),
        layout: TileLayout::for_run(model.m, replicates, 0.0),
        observations: 0.0,
        key: key(job.seed, model),
        level,
    };
    setting.observations = pilot::observations(setting)?;
    setting.layout = TileLayout::for_run(model.m, replicates, setting.observations);
    task(setting)
}

/// About how many plain subjects each subject of this target costs.
pub fn cost(model: &Model, target: &Expr) -> Result<f64> {
    let needs = Needs::of(model, std::slice::from_ref(target));
    let target = prepare(target, model, needs)?;
    if needs.singly == Vars::NONE && !target.contains(|e| e.has(Vars::OUTER | Vars::SPARE)) {
        return Ok(1.0);
    }
    let job = Job { model, targets: &[], lookups: &[], replicates: 2, seed: 0 };
    with_setting(&job, needs, Level::new(), |setting| {
        Ok(plain_program(setting, &target)?.cost(model.m, setting.observations))
    })
}

/// The program of a target's arguments as they stand, which shows what kinds of work they take.
fn plain_program(setting: Common, target: &Expr) -> Result<Program> {
    let averaged = |x: &Expr| target::averaged(x, setting.layout.m);
    setting.compile(&arguments(target).iter().map(averaged).collect::<Vec<_>>())
}

/// `target` with what the model settles written out, unless it cannot be simulated.
fn prepare(target: &Expr, model: &Model, needs: Needs) -> Result<Expr> {
    target.try_rewrite(&mut |e| match e.head() {
        Head::Op(_) => Ok(None),
        Head::Expect | Head::Cov => {
            let args = e.args().iter().map(|x| Ok(as_ranks(&needs.specialise(model, x)?, model)));
            Ok(Some(e.with_args(args.collect::<Result<Vec<_>>>()?)))
        }
        Head::Number(_) | Head::Var(_) => needs.specialise(model, e).map(Some),
        _ => Err(Error::out_of_reach(format!("`{e}` cannot be simulated"))),
    })
}

impl TileLayout {
    /// Puts as many replicates side by side as fit a batch, rounded up to a power of two.
    pub fn for_run(m: u64, replicates: u64, observations: f64) -> Self {
        let width = ((TILE / (1.0 + observations)) as usize).clamp(1, WIDTH).next_power_of_two();
        let subjects = BATCH / (1 + observations as u64 / 8);
        let fitting = (subjects / m).clamp(1, width as u64).min(replicates);
        Self { m, abreast: fitting.next_power_of_two() as usize, width }
    }
}

/// The distinct arguments of a target's outermost brackets.
fn arguments(target: &Expr) -> Vec<Expr> {
    let all = target::brackets(target).into_iter().flat_map(|bracket| bracket.args().to_vec());
    Expr::postorder(&all.collect::<Vec<_>>(), |_| false)
}

/// Runs the pilot and then every block, and concludes each of `exprs` from the merged moments.
fn estimate(
    setting: Common,
    exprs: &[Expr],
    replicates: u64,
    more: More,
) -> Result<Vec<Result<Simulated>>> {
    let TileLayout { m, abreast, .. } = setting.layout;
    pilot::check_work(setting, m as f64 * replicates as f64)?;
    let mut pilots = HashMap::default();
    let try_out = |e: &Expr| {
        if e.contains(|e| e.has(Vars::OUTER)) {
            pilot::check_pairs(&plain_program(setting, e)?, m, replicates)?;
        }
        // A long run gains from a centre that is close to the solutions.
        let tried = (replicates / 256).clamp(4, 64) as usize;
        let e = &roots::started(e, m, &|nodes| pilot::try_many(setting, nodes, tried))?;
        let arguments = arguments(e);
        let pilot = pilots.entry(arguments.clone());
        let typical = pilot.or_insert_with(|| pilot::typical(setting, &arguments)).clone()?;
        Ok(Target::new(e, m, &arguments.into_iter().zip(typical).collect()))
    };
    let tried: Vec<Result<Target>> = exprs.iter().map(try_out).collect();
    let targets: Vec<&Target> = tried.iter().flatten().collect();
    let (mut features, mut numbers) = (Vec::new(), HashMap::default());
    for feature in targets.iter().flat_map(|target| &target.features) {
        numbers.entry(feature.clone()).or_insert_with(|| {
            features.push(feature.clone());
            features.len() - 1
        });
    }
    let (program, shares) = (setting.compile(&features)?, pilot::blurred_shares(setting)?);
    let subjects = BLOCK / (1 + setting.observations as u64 / 8);
    let block = (subjects / m).clamp(1, MOST_IN_BLOCK).next_multiple_of(abreast as u64);
    let mut run = Run {
        setting,
        program: &program,
        targets: &targets,
        outputs: targets.iter().map(|t| t.features.iter().map(|f| numbers[f]).collect()).collect(),
        first: 0,
        replicates,
        block,
        failures: targets.iter().map(|_| AtomicU64::new(u64::MAX)).collect(),
        idle: Mutex::default(),
    };
    let mut summaries = if targets.is_empty() { Vec::new() } else { run.stage() };
    let mut done = replicates;
    let mut errors = vec![None; targets.len()];
    let concluded = loop {
        let conclude = |(i, target): (usize, &&Target)| match &summaries[i] {
            Some(summary) if summary.is_finite() => target.conclude(summary),
            _ => Err(errors[i].get_or_insert_with(|| run.explain(i)).clone()),
        };
        let mut found = targets.iter().enumerate().map(conclude);
        let next = |tried: &Result<Target>| {
            tried.as_ref().map_err(Error::clone)?;
            found.next().ok_or_else(overflow)?
        };
        let found: Vec<Result<Simulated>> = tried.iter().map(next).collect();
        let wanted = more(&found.iter().map(|x| x.clone().ok()).collect::<Vec<_>>(), done);
        if wanted <= done || targets.is_empty() {
            break found;
        }
        pilot::check_work(setting, m as f64 * wanted as f64)?;
        pilot::check_pairs(&program, m, wanted - done)?;
        (run.first, run.replicates) = (run.first + run.replicates.div_ceil(block), wanted - done);
        (summaries, done) = (run.merged(summaries, run.stage()), wanted);
    };
    let heed = |((found, target), e): ((Result<Simulated>, &Result<Target>), &Expr)| {
        let mut found = pilot::heed_blurs(found?, &arguments(e), setting, &shares)?;
        for x in target.iter().flat_map(Target::arguments) {
            if let Some(why) = unseen::lost_digits(x, setting, &shares, done)? {
                (found.doubt, found.dominance) = (Some(why), 1.0);
            }
        }
        Ok(found)
    };
    Ok(concluded.into_iter().zip(&tried).zip(exprs).map(heed).collect())
}

/// Each target's summary, unless it has failed.
type Summaries = Vec<Option<Summary>>;

struct Run<'a> {
    setting: Common<'a>,
    program: &'a Program,
    targets: &'a [&'a Target],
    /// The program's outputs that are each target's features.
    outputs: Vec<Vec<usize>>,
    /// The first block of the present stage, and the replicates in that stage.
    first: u64,
    replicates: u64,
    /// The replicates in a block.
    block: u64,
    /// The first block in which each target has no value.
    failures: Vec<AtomicU64>,
    idle: Mutex<Vec<Worker<'a>>>,
}

impl Run<'_> {
    fn stage(&self) -> Summaries {
        Unit::Subjects.expect(self.setting.layout.m.saturating_mul(self.replicates));
        self.blocks(self.first..self.first + self.replicates.div_ceil(self.block))
    }

    /// Halving fixes the order of the merges.
    fn blocks(&self, range: Range<u64>) -> Summaries {
        if self.failures.iter().all(|first| first.load(Relaxed) < range.start) {
            return vec![None; self.targets.len()];
        }
        if range.end - range.start == 1 {
            return self.one_block(range.start);
        }
        let middle = range.start.midpoint(range.end);
        let (early, late) =
            rayon::join(|| self.blocks(range.start..middle), || self.blocks(middle..range.end));
        self.merged(early, late)
    }

    fn merged(&self, early: Summaries, late: Summaries) -> Summaries {
        let merge = |((early, late), target): ((Option<Summary>, Option<Summary>), &&Target)| {
            let mut all = early?;
            all.merge(late?);
            all.prune(&target.weights(&all));
            Some(all)
        };
        early.into_iter().zip(late).zip(self.targets).map(merge).collect()
    }

    fn size_of(&self, block: u64) -> usize {
        self.block.min(self.replicates - (block - self.first) * self.block) as usize
    }

    fn one_block(&self, block: u64) -> Summaries {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let worker = idle().pop();
        let mut worker = worker.unwrap_or_else(|| Worker::new(self.setting, self.program));
        let (n, level) = (self.size_of(block), self.setting.level);
        worker.run(block, n);
        worker.series.iter_mut().for_each(|series| series.centre(level));
        let summarise = |i: usize| {
            let series: Vec<_> =
                self.outputs[i].iter().map(|&output| &worker.series[output]).collect();
            let mut summary = Summary::new(n, &series, level);
            if !summary.is_finite() || worker.source.error().is_some() {
                self.failures[i].fetch_min(block, Relaxed);
                return None;
            }
            summary.find_outliers(&series, &self.targets[i].weights(&summary), level);
            Some(summary)
        };
        let summaries = (0..self.targets.len()).map(summarise).collect();
        idle().push(worker);
        Unit::Subjects.advance(n as u64 * self.setting.layout.m);
        summaries
    }

    /// Repeats the block in which a target failed, to see why.
    fn explain(&self, index: usize) -> Error {
        let block = self.failures[index].load(Relaxed);
        let program = self.setting.compile(&self.targets[index].features);
        let Some(program) = program.ok().filter(|_| block < u64::MAX) else { return overflow() };
        let mut worker = Worker::new(self.setting, &program);
        worker.machine.strained = Some(false);
        worker.source.machines.iter_mut().for_each(|machine| machine.strained = Some(false));
        worker.run(block, self.size_of(block));
        let is_undefined =
            worker.series.iter().flat_map(|series| &series.values).any(|x| x.is_nan());
        let mut machines = worker.source.machines.iter().chain([&worker.machine]);
        match worker.source.error().or(worker.machine.memo.error.as_ref()) {
            Some(error) => error.clone(),
            None if let Some((lapse @ Lapse::Failed, name)) = worker.machine.lapse => {
                let why = lapse.describe(name);
                Error::out_of_reach(format!("in some simulated samples {why}; bounds may help"))
            }
            None if !is_undefined || machines.any(|m| m.strained == Some(true)) => overflow(),
            None if let Some((lapse, name)) = worker.machine.lapse => Error::Undefined(format!(
                "the statistic has no value in some simulated samples, and none is ever dropped: in \
                 some, {}; use `if`, or condition on `defined({name})`",
                lapse.describe(name)
            )),
            None => Error::Undefined(
                "the statistic has no value in some simulated samples, and none is ever dropped; \
                 use `if`, or a condition such as `given = \"N >= 1\"` (which changes `mu`)"
                    .into(),
            ),
        }
    }
}
