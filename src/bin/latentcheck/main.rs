//! The command line: parse, validate, run, export.

mod check;
mod compare;
mod derive;
mod estimate;
mod eval;
mod files;
mod flags;
mod init;
mod output;
mod progress;
mod score;
mod study;

use clap::{CommandFactory, Parser, Subcommand};
use flags::Shared;
use latentcheck::{Error, Result};
use std::process::ExitCode;

/// Room for the most deeply nested expression that is accepted.
const STACK_BYTES: usize = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  latentcheck eval --family poisson --prior 'gamma(2, 1)' 'E[a | Y == 3]'
  latentcheck init my-paper.toml     start a file of your own claims
  latentcheck check my-paper.toml    judge them
  latentcheck check                  judge the built-in catalogue
  latentcheck study table-5.1        recompute a published simulation study

Exit status:
  0 done   1 unexpected verdict   2 bad input   3 no answer   4 routes disagree";

/// Tells whether a formula about a latent-variable model is true
#[derive(Parser)]
#[command(name = "latentcheck", version, after_help = EXAMPLES, max_term_width = 80)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Eval(eval::Args),
    Derive(derive::Args),
    Study(study::Args),
    Score(score::Args),
    Compare(compare::Args),
    Estimate(estimate::Args),
    Init(init::Args),
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  source <(latentcheck completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Cli { command, shared } = Cli::parse_from(flags::shield_minus_signs(std::env::args_os()));
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
    let pool = pool.num_threads(shared.threads.map_or(0, usize::from)).build();
    let status = pool
        .map_err(|e| Error::input(format!("cannot start threads: {e}")).cure("lower --threads"))
        .and_then(|pool| pool.install(|| run(command, &shared)));
    ExitCode::from(status.unwrap_or_else(|error| {
        output::complain(&error);
        error.status()
    }))
}

/// Runs a command, and gives its exit status.
fn run(command: Command, shared: &Shared) -> Result<u8> {
    match command {
        Command::Check(args) => check::run(&args, shared),
        Command::Eval(args) => eval::run(&args, shared),
        Command::Derive(args) => derive::run(&args, shared),
        Command::Study(args) => study::run(&args, shared),
        Command::Score(args) => score::run(&args, shared),
        Command::Compare(args) => compare::run(&args, shared),
        Command::Estimate(args) => estimate::run(args, shared),
        Command::Init(args) => init::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "latentcheck", &mut script);
            output::print(&script).map(|()| 0)
        }
    }
}
