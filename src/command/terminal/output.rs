//! Standard output, for results, and standard error, for everything else.

use super::progress;
use crate::command::Outcome;
use crate::command::flags::GlobalFlags;
use crate::report::{Terminal, printable};
use crate::{Error, Result};
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};

/// Prints a report in the format that was asked for. The gravest failure in it is written to
/// standard error too, since the output may be going to a file.
pub fn show(outcome: &Outcome, shared: &GlobalFlags) -> Result<()> {
    let mut terminal = Terminal::default();
    if stdout().is_terminal() {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        terminal.colour = !is_set("NO_COLOR") && std::env::var("TERM").as_deref() != Ok("dumb");
        if let Some((width, _)) = terminal_size::terminal_size_of(stdout()) {
            terminal.width = width.0.into();
        }
    }
    outcome.remarks.iter().for_each(tell);
    print(outcome.report.render_for(shared.format, terminal).as_bytes())?;
    outcome.complaint.iter().for_each(complain);
    Ok(())
}

/// Writes to standard output. A reader that has stopped reading is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    progress::clear();
    match stdout().write_all(bytes).and_then(|()| stdout().flush()) {
        Err(e) if e.kind() != ErrorKind::BrokenPipe => {
            Err(Error::input(format!("cannot write the output: {e}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, if that is still open.
pub fn tell(message: impl Display) {
    progress::clear();
    _ = writeln!(stderr(), "{}", printable(&message.to_string()));
}

pub fn complain(error: &Error) {
    tell(with_flags(&format!("error: {error}")));
}

/// The library's options are the command line's flags.
pub fn with_flags(message: &str) -> String {
    message.replace("the option `", "`--")
}
