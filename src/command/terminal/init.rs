//! `latentcheck init`.

use super::output;
use crate::command::files::unwritable;
use crate::{Claim, Result};
use std::fs::{File, create_dir_all};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

/// Write a claim file to start from
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  latentcheck init my-paper.toml && latentcheck check my-paper.toml"
)]
pub struct Args {
    /// The file, which must not exist yet
    #[arg(default_value = "claims.toml")]
    file: PathBuf,
}

pub fn run(Args { file }: &Args) -> Result<u8> {
    let created =
        file.parent().map_or(Ok(()), create_dir_all).and_then(|()| File::create_new(file));
    let written = created.and_then(|mut new| new.write_all(Claim::TEMPLATE.as_bytes()));
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            unwritable(file, "it already exists").cure("choose another name")
        }
        _ => unwritable(file, error),
    })?;
    let name = file.to_string_lossy();
    let name = shlex::try_quote(&name).unwrap_or_default();
    output::tell(format_args!("Wrote {name}. Edit it, then run: latentcheck check {name}"));
    Ok(0)
}
