//! Finished cells, kept in a folder.
//!
//! A cell's file is named by the digest of everything that determines it. Its first line is the
//! digest of the rest, which is JSON. A file that fails any check counts as missing.

use crate::{Error, Estimate, ModelSpec, Options, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// Raised whenever the layout of a file changes.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    key: Value,
    values: Vec<Saved>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Saved {
    Estimate(Estimate),
    Undefined(String),
    Infinite(String),
    OutOfReach(String),
}

impl Saved {
    /// A fault is never kept, so that the next run meets it again.
    fn of(value: &Result<Estimate>) -> Option<Self> {
        match value.clone() {
            Ok(estimate) => Some(Self::Estimate(estimate)),
            Err(Error::Undefined(why)) => Some(Self::Undefined(why)),
            Err(Error::Infinite(why)) => Some(Self::Infinite(why)),
            Err(Error::OutOfReach(why)) => Some(Self::OutOfReach(why)),
            Err(Error::Input(_) | Error::Disagreement(_)) => None,
        }
    }

    fn into_value(self) -> Result<Estimate> {
        match self {
            Self::Estimate(estimate) => Ok(estimate),
            Self::Undefined(why) => Err(Error::Undefined(why)),
            Self::Infinite(why) => Err(Error::Infinite(why)),
            Self::OutOfReach(why) => Err(Error::OutOfReach(why)),
        }
    }
}

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let store = Self { folder: folder.to_owned() };
        fs::create_dir_all(folder).map_err(|error| store.refusal(&error))?;
        Ok(store)
    }

    /// The saved values of a cell, or else those that `compute` gives, which are then saved.
    pub fn recall_or(
        &self,
        model: &ModelSpec,
        expressions: &[&str],
        options: &Options,
        compute: impl FnOnce() -> Result<Vec<Result<Estimate>>>,
    ) -> Result<Vec<Result<Estimate>>> {
        let key = key(model, expressions, options);
        let path = self.folder.join(format!("{}.cell", digest(&key.to_string())));
        let is_whole =
            |record: &Record| record.key == key && record.values.len() == expressions.len();
        if let Some(record) = load(&path).filter(is_whole) {
            return Ok(record.values.into_iter().map(Saved::into_value).collect());
        }
        // A folder that cannot be written is found out before the work, not after it.
        self.scratch().map_err(|error| self.refusal(&error))?;
        let values = compute()?;
        if let Some(saved) = values.iter().map(Saved::of).collect() {
            self.save(&path, &Record { key, values: saved })
                .map_err(|error| self.refusal(&error))?;
        }
        Ok(values)
    }

    /// A new file with the usual permissions, so that others who share the folder can read it.
    fn scratch(&self) -> io::Result<tempfile::NamedTempFile> {
        tempfile::Builder::new().make_in(&self.folder, |path| File::create_new(path))
    }

    /// Writes under another name and then renames, so that no reader sees half a file.
    fn save(&self, path: &Path, record: &Record) -> io::Result<()> {
        let (mut file, body) = (self.scratch()?, serde_json::to_string_pretty(record)?);
        file.write_all(format!("{}\n{body}", digest(&body)).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    fn refusal(&self, error: &io::Error) -> Error {
        Error::input(format!("cannot save cells in {}: {error}", self.folder.display()))
    }
}

fn load(path: &Path) -> Option<Record> {
    let text = fs::read_to_string(path).ok()?;
    let (checksum, body) = text.split_once('\n')?;
    (checksum == digest(body)).then(|| serde_json::from_str(body).ok())?
}

fn digest(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// Everything that determines a cell. The patterns list every field, so a new one cannot be missed.
fn key(model: &ModelSpec, expressions: &[&str], options: &Options) -> Value {
    let ModelSpec { family, prior, size, m, given, definitions, .. } = model;
    let Options { method, replicates, seed, digits, control, effort, progress: _ } = options;
    json!({
        "format": FORMAT,
        "latentcheck": env!("CARGO_PKG_VERSION"),
        "family": family,
        "prior": prior,
        "size": size,
        "m": m,
        "given": given,
        "let": definitions,
        "expressions": expressions,
        "method": format!("{method:?}"),
        "replicates": format!("{replicates:?}"),
        "seed": seed,
        "digits": digits,
        "control": control,
        "effort": format!("{effort:?}"),
    })
}
