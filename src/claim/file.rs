//! Claim files, folders of them, and the embedded catalogue.

use super::range::SearchRange;
use super::statement::Relation;
use super::{Claim, Verdict};
use crate::grid::{self, Entry, File, Grid, TomlTable, read_text};
use crate::{Error, Result};
use std::path::{Path, PathBuf};

/// The name and text of each file in `proofs-check/`, which `build.rs` lists.
const CATALOGUE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

const KEYS: [&str; 8] = ["id", "source", "note", "states", "within", "expect", "search", "control"];

/// The most claims in a file.
const MOST_CLAIMS: usize = 10_000;
/// The most names in a search.
pub const MOST_SEARCHED: usize = 8;

impl Claim {
    /// Reads the text of a claim file. `name` stands for the file in messages.
    pub fn parse_file(name: &str, text: &str) -> Result<Vec<Self>> {
        let file = File::parse(name, text)?;
        let root = file.root();
        if root.keys().any(|key| key == "study") {
            let error = Error::input("this is a study, not a file of claims").within(name);
            return Err(error.cure("run it with `study`"));
        }
        let tables = root.tables("claim")?;
        if tables.is_empty() && root.keys().all(is_claim_key) {
            let error = Error::input("there is no claim").within(name);
            return Err(error.cure("start each claim with a line `[[claim]]`"));
        }
        root.allow(&[&["claim"][..], &grid::KEYS].concat())?;
        if let Some(excess) = tables.get(MOST_CLAIMS) {
            return Err(excess.error(format!("a file may have {MOST_CLAIMS} claims")));
        }
        let defaults = Grid::default().overlay(&root)?;
        let claims: Vec<Self> =
            tables.iter().map(|table| read_claim(table, &defaults)).collect::<Result<_>>()?;
        check_ids(&claims)?;
        Ok(claims)
    }

    /// Reads claim files, and those in folders and their subfolders, in order of name. In a
    /// folder, studies and hidden files are passed over.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>> {
        let mut claims = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let (before, is_folder) = (claims.len(), path.is_dir());
            for file in if is_folder { files_in(path)? } else { vec![path.to_owned()] } {
                let (name, text) = (file.display().to_string(), read_text(&file)?);
                if !(is_folder && File::parse(&name, &text)?.root().keys().any(|k| k == "study")) {
                    claims.extend(Self::parse_file(&name, &text)?);
                }
            }
            if claims.len() == before {
                let error = Error::input(format!("{} holds no claim file", path.display()));
                return Err(error.cure("the name of a claim file ends in `.toml`"));
            }
        }
        check_ids(&claims)?;
        Ok(claims)
    }

    /// The statements of Mittel (2017) and of Zhang's slides.
    pub fn catalogue() -> Result<Vec<Self>> {
        let files = CATALOGUE.iter().map(|(name, text)| Self::parse_file(name, text));
        let claims = files.collect::<Result<Vec<_>>>()?.concat();
        check_ids(&claims)?;
        Ok(claims)
    }
}

fn is_claim_key(key: &str) -> bool {
    KEYS.contains(&key) || grid::KEYS.contains(&key)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_shown) {
        let entry =
            entry.map_err(|error| Error::input(format!("cannot read a folder: {error}")))?;
        let is_toml = entry.path().extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        if is_toml && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn check_ids(claims: &[Claim]) -> Result<()> {
    let mut seen = foldhash::HashMap::default();
    for claim in claims {
        if let Some(first) = seen.insert(&claim.id, claim.place.as_deref().unwrap_or_default()) {
            let error = Error::input(format!("the id `{}` is taken by {first}", claim.id));
            let error = error.cure("give each claim an id of its own, and name each file once");
            return Err(claim.place.iter().fold(error, Error::within));
        }
    }
    Ok(())
}

fn read_claim(table: &TomlTable, defaults: &Grid) -> Result<Claim> {
    table.allow(&[&KEYS[..], &grid::KEYS].concat())?;
    let states = table.one("states")?.ok_or_else(|| {
        table.error("`states` is missing").cure("add a line such as `states = \"E[mu1] == mu\"`")
    })?;
    Relation::parse(&states.text).map_err(|error| states.locate(error.within("states")))?;
    let text = |key| Ok(table.one(key)?.map(|entry| entry.text));
    let mut claim = Claim {
        id: text("id")?.filter(|id| !id.is_empty()).unwrap_or_else(|| table.place()),
        source: text("source")?,
        note: text("note")?,
        expected: table.one("expect")?.map_or(Ok(Verdict::Holds), |entry| verdict(&entry))?,
        within: table.one("within")?,
        control: table.one("control")?,
        search: read_search(table)?,
        place: Some(table.place()),
        ..Claim::over(states, defaults.overlay(table)?)
    };
    claim.search.iter().for_each(|(name, _)| claim.grid.forget(name));
    let mut grid = claim.grid.clone();
    grid.prune(&claim.texts());
    claim.grid = grid.complete(table)?;
    Ok(claim)
}

fn read_search(claim: &TomlTable) -> Result<Vec<(String, Entry)>> {
    let Some(table) = claim.table("search")? else { return Ok(Vec::new()) };
    let mut taken: Vec<&str> =
        claim.table("let")?.iter().flat_map(TomlTable::keys).flat_map(grid::names_in).collect();
    taken.extend(claim.keys().filter(|key| *key == "m"));
    let mut search = Vec::new();
    for name in table.keys().take(MOST_SEARCHED + 1) {
        let entry =
            table.one(name).map_err(|error| error.cure(SearchRange::FORMS))?.unwrap_or_default();
        if taken.contains(&name) {
            let error =
                entry.error("search", format!("`{name}` is both searched and given a value"));
            return Err(error.cure("keep one of the two"));
        }
        search.push((name.to_owned(), entry));
    }
    SearchRange::parse_all(&search)?;
    Ok(search)
}

fn verdict(entry: &Entry) -> Result<Verdict> {
    let words = Verdict::ALL.map(|verdict| verdict.to_string());
    let found = words.iter().position(|word| *word == entry.text);
    found.map(|index| Verdict::ALL[index]).ok_or_else(|| {
        let error = entry.error("expect", format!("`{}` is not a verdict", entry.text));
        error.suggest(&entry.text, words.iter().map(String::as_str))
    })
}
