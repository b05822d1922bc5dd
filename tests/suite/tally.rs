//! Runs random trials to the end, and reports every wrong answer and the share out of reach.

use crate::thorough::{cases, seed};
use rayon::prelude::*;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(PartialEq)]
pub enum Outcome {
    Right,
    OutOfReach,
    Wrong(String),
}

/// Runs `trial` on many seeds. No outcome may be wrong, and the share `least` must be right.
pub fn tally(trials: usize, least: f64, trial: impl Fn(u64) -> Vec<Outcome> + Sync + Send) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Unlike `eprintln`, this is not held back until the test ends.
    #[expect(clippy::explicit_write)]
    let report = |line: String| writeln!(std::io::stderr(), "{test}: {line}").unwrap();
    let reported = |seed: u64| {
        let outcomes = catch_unwind(AssertUnwindSafe(|| trial(seed)))
            .unwrap_or_else(|_| vec![Outcome::Wrong("it panics".into())]);
        for outcome in &outcomes {
            if let Outcome::Wrong(fault) = outcome {
                report(format!("wrong in trial {seed}: {fault}"));
            }
        }
        outcomes
    };
    let outcomes: Vec<Outcome> =
        (0..cases(trials) as u64).into_par_iter().map(seed).flat_map_iter(reported).collect();
    let count = |kind| outcomes.iter().filter(|outcome| **outcome == kind).count();
    let (all, right, refused) = (outcomes.len(), count(Outcome::Right), count(Outcome::OutOfReach));
    let (wrong, share) = (all - right - refused, 100.0 * refused as f64 / all as f64);
    report(format!("{all} comparisons, {wrong} wrong, {share:.1}% out of reach"));
    assert!(
        wrong == 0 && right as f64 >= least * all as f64,
        "{wrong} wrong, {right} right of {all}"
    );
}
