//! Reads a file as a study and as claims, and judges the claims for a moment.
#![no_main]

use latentcheck::{Claim, Effort, Error, Options, Replicates, Study, Task, check};
use std::time::Duration;

/// A sound file may ask for any amount of work, so running out of time is no fault.
const PATIENCE: Duration = Duration::from_millis(200);

fn judge(text: &str) -> Result<(), Error> {
    let claims = Claim::parse_file("fuzz.toml", text)?;
    claims.iter().try_for_each(Claim::proofread)?;
    let mut options = Options::default();
    (options.effort, options.replicates) = (Effort::Quick, Replicates::Exactly(1000));
    let mut task = Task::start(Some(1), move || check(&claims, &options).map(drop))?;
    task.wait(PATIENCE).unwrap_or(Ok(()))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for error in [judge(text).err(), Study::parse_file("fuzz.toml", text).err()].iter().flatten() {
        assert!(!matches!(error, Error::Fault(_)) && !error.to_string().is_empty(), "{error}");
    }
});
