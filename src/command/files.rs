//! The page and the plot: checked before the work, and written whole or not at all.

use super::Outcome;
use crate::{Error, Result};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The files that a command may write besides its output.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Files")]
pub struct Files {
    /// Also write one self-contained page, with formulas and plots
    #[arg(long, global = true, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Also write the main plot
    #[arg(long, global = true, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

impl Files {
    /// Fails if a file could not be written. Call it before the work starts.
    pub fn check(&self) -> Result<()> {
        if let (Some(report), Some(plot)) = (&self.report, &self.plot)
            && target(report).is_ok_and(|report| target(plot).is_ok_and(|plot| plot == report))
        {
            return Err(Error::input("the option `report` and the option `plot` name one file")
                .cure("name two"));
        }
        self.report.iter().try_for_each(|path| check(path, "html"))?;
        self.plot.iter().try_for_each(|path| check(path, "svg"))
    }

    /// Writes the files that were asked for.
    pub fn write(&self, outcome: &Outcome) -> Result<()> {
        if self.report.is_none() && self.plot.is_none() {
            return Ok(());
        }
        let report = outcome.illustrated();
        if let Some(path) = &self.report {
            replace(path, &outcome.page(&report)).map_err(|error| unwritable(path, error))?;
        }
        if let Some(path) = &self.plot {
            let plot =
                report.main_plot().ok_or_else(|| unwritable(path, "there is nothing to plot"));
            replace(path, &plot?.svg()).map_err(|error| unwritable(path, error))?;
        }
        Ok(())
    }
}

fn check(path: &Path, extension: &str) -> Result<()> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(unwritable(path, "it is a folder").cure(format!("name a .{extension} file")));
    }
    if let Ok(existing) = fs::metadata(path) {
        // In `check --report paper.toml`, the claims must not be taken for an old report.
        let is_ours = path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        if !existing.is_file() || existing.len() > 0 && !is_ours {
            let error = unwritable(path, format!("it exists, and is not a .{extension} file"));
            return Err(error.cure(format!("name a new file, or one that ends in .{extension}")));
        }
        fs::File::options().append(true).open(path).map_err(|error| unwritable(path, error))?;
    }
    if path.extension().is_some_and(|own| {
        ["pdf", "png", "jpg", "eps", "tex"].iter().any(|other| own.eq_ignore_ascii_case(other))
    }) {
        return Err(unwritable(path, "it would not be of that format")
            .cure(format!("name a .{extension} file")));
    }
    draft(path).map(drop).map_err(|error| {
        unwritable(path, error.kind()).cure("choose a folder that exists and that you may write to")
    })
}

/// The file that `path` leads to, which need not exist yet.
fn target(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

/// A temporary file beside the one that `path` leads to, and the path of that one.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = target(path)?;
    let create = |path: &Path| fs::File::create_new(path);
    let draft = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create)?;
    Ok((draft, target))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let (mut draft, target) = draft(path)?;
    if let Ok(existing) = fs::metadata(&target) {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}

pub fn unwritable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot write `{}`: {reason}", path.display()))
}
