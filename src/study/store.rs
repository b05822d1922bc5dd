//! Finished cells, kept in a folder.
//!
//! A cell's file is named by the digest of everything that determines it. Its first line is the
//! digest of the rest, which is JSON. A file that fails any check counts as missing.
//! Files of an earlier format have other names, so they are never changed.

use crate::{Error, Estimate, ModelSpec, Options, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// The format and the version in a key. The format is raised whenever the layout of a file changes,
/// or a saved value may have been wrong.
type Edition = (u32, &'static str);
const CURRENT: Edition = (3, env!("CARGO_PKG_VERSION"));
const EARLIER: [Edition; 2] = [(2, "0.2.0"), (1, "0.1.0")];

/// The values of a cell, each of which may be missing.
pub type Known = Vec<Option<Result<Estimate>>>;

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
    #[serde(alias = "unreachable")]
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
            Err(Error::Input(_) | Error::Disagreement(_) | Error::Fault(_)) => None,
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

    /// The saved values of a cell, or else those that `compute` gives, which are then saved. It is
    /// shown what an earlier format holds for the cell.
    pub fn recall_or(
        &self,
        model: &ModelSpec,
        expressions: &[&str],
        options: &Options,
        compute: impl FnOnce(Known) -> Result<Vec<Result<Estimate>>>,
    ) -> Result<Vec<Result<Estimate>>> {
        let key = |edition| key(edition, model, expressions, options);
        if let Some(values) = self.recall(&key(CURRENT), expressions.len()) {
            return Ok(values);
        }
        let earlier = EARLIER.iter().find_map(|&old| self.recall(&key(old), expressions.len()));
        // A folder that cannot be written is found out before the work, not after it. One that
        // holds the cell in an earlier format may be an archive, which is only read.
        let is_writable = match self.scratch() {
            Err(error) if earlier.is_none() => return Err(self.refusal(&error)),
            scratch => scratch.is_ok(),
        };
        let missing = vec![None; expressions.len()];
        let values =
            compute(earlier.map_or(missing, |values| values.into_iter().map(Some).collect()))?;
        if is_writable && let Some(saved) = values.iter().map(Saved::of).collect() {
            self.save(&Record { key: key(CURRENT), values: saved })
                .map_err(|error| self.refusal(&error))?;
        }
        Ok(values)
    }

    fn path(&self, key: &Value) -> PathBuf {
        self.folder.join(format!("{}.cell", digest(&key.to_string())))
    }

    fn recall(&self, key: &Value, count: usize) -> Option<Vec<Result<Estimate>>> {
        let record = load(&self.path(key))?;
        let is_whole = record.key == *key && record.values.len() == count;
        is_whole.then(|| record.values.into_iter().map(Saved::into_value).collect())
    }

    /// A new file with the usual permissions, so that others who share the folder can read it.
    fn scratch(&self) -> io::Result<tempfile::NamedTempFile> {
        tempfile::Builder::new().make_in(&self.folder, |path| File::create_new(path))
    }

    /// Writes under another name and then renames, so that no reader sees half a file.
    fn save(&self, record: &Record) -> io::Result<()> {
        let (mut file, body) = (self.scratch()?, serde_json::to_string_pretty(record)?);
        file.write_all(format!("{}\n{body}", digest(&body)).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.path(&record.key))?;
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
fn key(
    (format, version): Edition,
    model: &ModelSpec,
    expressions: &[&str],
    options: &Options,
) -> Value {
    let ModelSpec { model, family, prior, size, m, given, definitions } = model;
    let Options { method, replicates, seed, digits, control, effort } = options;
    let mut key = json!({
        "format": format,
        "latentcheck": version,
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
    });
    if let Some(text) = model {
        key["model"] = json!(text);
    }
    key
}
