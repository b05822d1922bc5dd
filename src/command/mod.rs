//! The commands, as the command line and the packages for Python and R run them.
//!
//! Each command declares its options once, for clap. [`main`] reads them from a command line, and a
//! [`Request`] from another language. Both then get the same [`Outcome`].

mod check;
mod compare;
mod data;
mod derive;
mod design;
mod estimate;
mod eval;
mod files;
mod flags;
mod request;
mod score;
mod study;
mod terminal;

pub use request::{Request, Setting, options};
pub use terminal::main;

use crate::report::Report;
use crate::{Error, Result};
use files::Files;
use flags::GlobalFlags;
use std::borrow::Cow;

/// A command that gives a report.
#[derive(clap::Subcommand)]
enum Question {
    Check(check::Args),
    Eval(eval::Args),
    Derive(derive::Args),
    Study(study::Args),
    Score(score::Args),
    Compare(compare::Args),
    Estimate(estimate::Args),
}

impl Question {
    /// Runs the command, shows its outcome to `show`, and then writes the files that it asks for.
    fn ask(
        self,
        shared: &GlobalFlags,
        show: impl FnOnce(&Outcome) -> Result<()>,
    ) -> Result<Outcome> {
        let files = self.files().clone();
        files.check()?;
        let mut outcome = match self {
            Self::Check(args) => check::run(&args, shared),
            Self::Eval(args) => eval::run(&args, shared),
            Self::Derive(args) => derive::run(&args),
            Self::Study(args) => study::run(&args, shared),
            Self::Score(args) => score::run(&args, shared),
            Self::Compare(args) => compare::run(&args, shared),
            Self::Estimate(args) => estimate::run(args, shared),
        }?;
        outcome.origin = (shared.words.clone(), shared.seed);
        show(&outcome)?;
        files.write(&outcome)?;
        Ok(outcome)
    }

    fn files(&self) -> &Files {
        match self {
            Self::Check(args) => &args.files,
            Self::Eval(args) => &args.files,
            Self::Derive(args) => &args.files,
            Self::Study(args) => &args.files,
            Self::Score(args) => &args.files,
            Self::Compare(args) => &args.files,
            Self::Estimate(args) => &args.files,
        }
    }
}

/// What a command found.
pub struct Outcome {
    /// The rows and the tables.
    pub report: Report,
    /// The command line's exit status.
    pub status: u8,
    /// The gravest reason why a row has no value.
    pub complaint: Option<Error>,
    /// What else the user should be told, such as the explanation that was asked for.
    pub remarks: Vec<String>,
    /// Makes the report again, with plots that cost too much to be made unasked.
    illustrate: Option<Box<dyn Fn() -> Report + Send + Sync>>,
    /// The arguments and the seed that reproduce it.
    origin: (Vec<String>, u64),
}

impl Outcome {
    fn new(report: Report) -> Self {
        let origin = (Vec::new(), 0);
        Self { report, status: 0, complaint: None, remarks: Vec::new(), illustrate: None, origin }
    }

    /// The same, where these questions got no answer.
    fn despite<'a>(self, errors: impl DoubleEndedIterator<Item = &'a Error>) -> Self {
        let complaint = errors.rev().max_by_key(|error| error.status()).cloned();
        Self { status: complaint.as_ref().map_or(0, Error::status), complaint, ..self }
    }

    fn illustrated(&self) -> Cow<'_, Report> {
        self.illustrate.as_ref().map_or(Cow::Borrowed(&self.report), |make| Cow::Owned(make()))
    }

    fn page(&self, report: &Report) -> String {
        let (words, seed) = &self.origin;
        let words = ["latentcheck"].into_iter().chain(words.iter().map(String::as_str));
        report.html(&shlex::try_join(words).unwrap_or_default(), *seed)
    }
}

/// The error that stands for a whole command: bad input, or the failure of its only question.
fn fatal<'a>(count: usize, mut errors: impl Iterator<Item = &'a Error>) -> Result<()> {
    errors.find(|error| count == 1 || matches!(error, Error::Input(_))).cloned().map_or(Ok(()), Err)
}
