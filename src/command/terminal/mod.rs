//! The command line: parse, validate, run, export.

mod init;
mod output;
mod progress;

pub use output::with_flags;

use super::Question;
use super::flags::GlobalFlags;
use crate::grid::items;
use crate::{Result, Task};
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;

const EXAMPLES: &str = "\
Examples:
  latentcheck eval --family poisson --prior 'gamma(2, 1)' 'E[a | Y == 3]'
  latentcheck init my-paper.toml     start a file of your own claims
  latentcheck check my-paper.toml    judge them
  latentcheck check                  judge the built-in catalogue
  latentcheck study table-5.1        recompute a published simulation study

Exit status:
  0 done   1 unexpected verdict   2 bad input   3 no answer   4 routes disagree";

/// Tells whether a formula about a sample of independent subjects is true
#[derive(Parser)]
#[command(name = "latentcheck", version, after_help = EXAMPLES, max_term_width = 80)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: GlobalFlags,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Question(Box<Question>),
    Init(init::Args),
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  source <(latentcheck completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs a command line, whose first word is the program's name, and gives its exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words: Vec<OsString> = words.into_iter().collect();
    let Cli { command, mut shared } = Cli::parse_from(shield_minus_signs(&words));
    shared.words = words.iter().skip(1).map(|word| word.to_string_lossy().into()).collect();
    shared.has_flags = true;
    let task = Task::start(shared.threads(), move || run(command, &shared));
    task.and_then(progress::follow).unwrap_or_else(|error| {
        output::complain(&error);
        error.status()
    })
}

fn run(command: Command, shared: &GlobalFlags) -> Result<u8> {
    match command {
        Command::Question(question) => {
            question.ask(shared, |outcome| output::show(outcome, shared)).map(|done| done.status)
        }
        Command::Init(args) => init::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "latentcheck", &mut script);
            output::print(&script).map(|()| 0)
        }
    }
}

/// Puts a space before each expression that starts with a minus sign, which its value parser takes
/// off again. Otherwise `-mu` would be read as `-m u`.
fn shield_minus_signs(words: &[OsString]) -> Vec<OsString> {
    let (mut takes_expressions, mut is_value) = (false, false);
    let shield = |arg: OsString| {
        let text = arg.to_string_lossy().into_owned();
        let attached = text.strip_prefix("-m");
        let is_flag = text.starts_with("--")
            || text == "-h"
            || attached.is_some_and(|m| {
                m.is_empty() || m.starts_with('=') || items(m).all(|m| m.parse::<f64>().is_ok())
            });
        let is_expression = takes_expressions && !is_value && !is_flag;
        takes_expressions |=
            !is_value && ["eval", "derive", "compare", "score"].contains(&text.as_str());
        is_value = !is_value && (text == "-m" || text.starts_with("--") && !text.contains('='));
        if is_expression && text.starts_with('-') { format!(" {text}").into() } else { arg }
    };
    words.iter().cloned().map(shield).collect()
}
