//! Shares a simulation among threads, in blocks of replicates that each have their own streams.

use super::compile::Program;
use super::lanes::WIDTH;
use super::machine::Layout;
use super::memo::Lookups;
use super::pilot;
use super::subjects::{Population, specialise};
use super::summary::Summary;
use super::target::{self, NO_VARIATION, Target, overflow};
use super::ties::split_sums;
use super::worker::{Setting, Worker};
use super::{Job, Simulated};
use crate::lang::{Expr, Head, Vars};
use crate::model::Model;
use crate::number::{Ball, Real};
use crate::{Error, Result};
use fearless_simd::Level;
use foldhash::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use xxhash_rust::xxh3::Xxh3Default;

/// About how many subjects make a batch, which stays in cache between passes, and a block.
const BATCH: u64 = 8192;
const BLOCK: u64 = 65_536;
/// The most replicates in a block.
const MOST_IN_BLOCK: u64 = 4096;

/// Estimates each target, with the vector instructions of `level`.
pub fn simulate(job: &Job, level: Level) -> Result<Vec<Result<Simulated>>> {
    if job.replicates < 2 {
        return Err(Error::input("a standard error takes at least 2 replicates"));
    }
    let (model, population) = (job.model, Population::new(job.model)?);
    let prepare = |e| specialise(&split_sums(e, &model.family, population.discrete), model);
    let targets: Vec<Expr> = job.targets.iter().map(prepare).collect();
    let settled: Vec<Option<Result<Simulated>>> = targets.iter().map(settle).collect();
    let open = targets.into_iter().zip(&settled).filter(|(_, answer)| answer.is_none());
    let open: Vec<Expr> = open.map(|(target, _)| target).collect();
    let (lookups, layout) = (Lookups::new(job.lookups), Layout::for_run(model.m, job.replicates));
    let key = key(job.seed, model);
    let setting = Setting { population: &population, lookups: &lookups, layout, key, level };
    let in_all = model.m.saturating_mul(job.replicates);
    let report = |done: u64| job.progress.iter().for_each(|progress| progress(done, in_all));
    let mut found = estimate(setting, &open, job.replicates, &report)?.into_iter();
    Ok(settled.into_iter().filter_map(|answer| answer.or_else(|| found.next())).collect())
}

/// The answer for a target that needs no draws, or that cannot be simulated.
fn settle(target: &Expr) -> Option<Result<Simulated>> {
    let brackets = target::brackets(target);
    if brackets.is_empty() {
        let (value, doubt) = (target.constant::<f64>(), Some(NO_VARIATION.into()));
        return Some(match value.is_finite() {
            true => Ok(Simulated { value, se: 0.0, doubt, dominance: 1.0 }),
            false if target.constant::<Ball>().is_undefined() => {
                Err(Error::Undefined(format!("`{target}` has no value")))
            }
            false => {
                Err(Error::out_of_reach(format!("`{target}` is lost to rounding or overflow")))
            }
        });
    }
    brackets.iter().find_map(|bracket| match bracket.head() {
        Head::Expect | Head::Cov => Program::new(bracket.args(), Vars::NONE).err().map(Err),
        _ => Some(Err(Error::out_of_reach(format!("`{bracket}` cannot be simulated")))),
    })
}

/// What every stream of a run is derived from. The targets have no part in it.
fn key(seed: u64, model: &Model) -> u128 {
    let mut hasher = Xxh3Default::new();
    (seed, &model.family, &model.prior, &model.size, model.m, &model.given).hash(&mut hasher);
    hasher.digest128()
}

impl Layout {
    /// Puts as many replicates side by side as fit a batch, rounded up to a power of two.
    fn for_run(m: u64, replicates: u64) -> Self {
        let fitting = (BATCH / m).clamp(1, WIDTH as u64).min(replicates);
        Self { m, abreast: fitting.next_power_of_two() as usize }
    }
}

/// Runs the pilot and then every block, and concludes each of `exprs` from the merged moments.
fn estimate(
    setting: Setting,
    exprs: &[Expr],
    replicates: u64,
    report: &(dyn Fn(u64) + Sync),
) -> Result<Vec<Result<Simulated>>> {
    let Layout { m, abreast } = setting.layout;
    let brackets = exprs.iter().flat_map(target::brackets);
    let arguments: Vec<Expr> = brackets.flat_map(|bracket| bracket.args().to_vec()).collect();
    let stages = pilot::stages(&arguments);
    pilot::check_work(setting, stages, m as f64 * replicates as f64)?;
    let typical = pilot::typical(setting, stages, &arguments)?;
    let targets: Vec<Target> = exprs.iter().map(|e| Target::new(e, m, &typical)).collect();
    let (mut features, mut numbers) = (Vec::new(), HashMap::default());
    for feature in targets.iter().flat_map(|target| &target.features) {
        numbers.entry(feature.clone()).or_insert_with(|| {
            features.push(feature.clone());
            features.len() - 1
        });
    }
    let program = setting.compile(&features)?;
    let block = (BLOCK / m).clamp(1, MOST_IN_BLOCK).next_multiple_of(abreast as u64);
    let run = Run {
        setting,
        stages,
        program: &program,
        targets: &targets,
        outputs: targets.iter().map(|t| t.features.iter().map(|f| numbers[f]).collect()).collect(),
        replicates,
        block,
        failures: targets.iter().map(|_| AtomicU64::new(u64::MAX)).collect(),
        idle: Mutex::default(),
        report,
    };
    let summaries = run.blocks(0..replicates.div_ceil(block));
    let blurs = setting.population.blurs();
    let conclude = |(i, summary): (usize, Option<Summary>)| match summary {
        Some(summary) if summary.is_finite() => {
            targets[i].conclude(&summary).map(|found| pilot::heed_blurs(found, &exprs[i], &blurs))
        }
        _ => Err(run.explain(i)),
    };
    Ok(summaries.into_iter().enumerate().map(conclude).collect())
}

struct Run<'a> {
    setting: Setting<'a>,
    stages: usize,
    program: &'a Program,
    targets: &'a [Target],
    /// The program's outputs that are each target's features.
    outputs: Vec<Vec<usize>>,
    replicates: u64,
    /// The replicates in a block.
    block: u64,
    /// The first block in which each target has no value.
    failures: Vec<AtomicU64>,
    idle: Mutex<Vec<Worker<'a>>>,
    report: &'a (dyn Fn(u64) + Sync),
}

impl Run<'_> {
    /// Each target's summary, unless it has failed. Halving fixes the order of the merges.
    fn blocks(&self, range: Range<u64>) -> Vec<Option<Summary>> {
        if self.failures.iter().all(|first| first.load(Relaxed) < range.start) {
            return vec![None; self.targets.len()];
        }
        if range.end - range.start == 1 {
            return self.one_block(range.start);
        }
        let middle = range.start.midpoint(range.end);
        let (early, late) =
            rayon::join(|| self.blocks(range.start..middle), || self.blocks(middle..range.end));
        let merge = |((early, late), target): ((Option<Summary>, Option<Summary>), &Target)| {
            let mut all = early?;
            all.merge(late?);
            all.prune(&target.weights(&all));
            Some(all)
        };
        early.into_iter().zip(late).zip(self.targets).map(merge).collect()
    }

    fn size_of(&self, block: u64) -> usize {
        self.block.min(self.replicates - block * self.block) as usize
    }

    fn one_block(&self, block: u64) -> Vec<Option<Summary>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let worker = idle().pop();
        let mut worker =
            worker.unwrap_or_else(|| Worker::new(self.setting, self.stages, self.program));
        let (n, level) = (self.size_of(block), self.setting.level);
        worker.run(block, n);
        worker.series.iter_mut().for_each(|series| series.centre(level));
        let summarise = |i: usize| {
            let series: Vec<_> =
                self.outputs[i].iter().map(|&output| &worker.series[output]).collect();
            let mut summary = Summary::new(n, &series, level);
            if !summary.is_finite() || worker.source.is_condition_undefined {
                self.failures[i].fetch_min(block, Relaxed);
                return None;
            }
            summary.find_outliers(&series, &self.targets[i].weights(&summary), level);
            Some(summary)
        };
        let summaries = (0..self.targets.len()).map(summarise).collect();
        idle().push(worker);
        (self.report)(n as u64 * self.setting.layout.m);
        summaries
    }

    /// Repeats the block in which a target failed, to see why.
    fn explain(&self, index: usize) -> Error {
        let block = self.failures[index].load(Relaxed);
        let program = self.setting.compile(&self.targets[index].features);
        let Some(program) = program.ok().filter(|_| block < u64::MAX) else { return overflow() };
        let mut worker = Worker::new(self.setting, self.stages, &program);
        worker.machine.strained = Some(false);
        worker.run(block, self.size_of(block));
        let is_undefined =
            worker.series.iter().flat_map(|series| &series.values).any(|x| x.is_nan());
        match worker.machine.memo.error {
            _ if worker.source.is_condition_undefined => pilot::undefined_condition(),
            Some(error) => error,
            None if !is_undefined || worker.machine.strained == Some(true) => overflow(),
            None => Error::Undefined(
                "the statistic has no value in some simulated samples, and none is ever dropped; \
                 use `if`, or a condition such as `given = \"N >= 1\"` (which changes `mu`)"
                    .into(),
            ),
        }
    }
}
