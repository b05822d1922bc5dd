//! The manual's examples are run, and its links are followed.
//!
//! Each page has a folder of its own, in which its fenced blocks are taken in order:
//!
//! - `toml`: saved under the name that introduces it, as in `` `draft.toml`: ``;
//! - `console`: one command, and exactly what it prints;
//! - `sh`: commands that must succeed.
//!
//! Only `latentcheck` is ever run. `LATENTCHECK_REGENERATE=1` writes what was printed into the pages,
//! whose diff must then be read, with the prose around it.

use crate::binary::{command, run, run_in};
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(page: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

/// The README, and every page under `docs/`.
fn pages() -> Vec<PathBuf> {
    let mut pages = vec![Path::new(ROOT).join("README.md")];
    let mut folders = vec![Path::new(ROOT).join("docs")];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }
    pages
}

/// The text outside the fenced blocks.
fn prose(text: &str) -> String {
    text.split("```").step_by(2).collect()
}

/// The arguments of each `latentcheck` command in a script, with the repository's files in full.
fn commands(script: &str) -> Vec<String> {
    let examples = format!(" {}/examples/", shlex::try_quote(ROOT).unwrap());
    let script = script.replace("\\\n", " ").replace(" examples/", &examples);
    script.lines().filter_map(|line| line.strip_prefix("latentcheck ")).map(String::from).collect()
}

/// Both streams of a command, in the order in which a terminal shows them.
fn printed(folder: &Path, arguments: &str) -> String {
    let screen = tempfile::NamedTempFile::new().unwrap();
    let stream = || screen.as_file().try_clone().unwrap();
    command(arguments).current_dir(folder).stdout(stream()).stderr(stream()).status().unwrap();
    fs::read_to_string(screen.path()).unwrap()
}

/// A console block with its command's real output, unless it is about another program.
fn replayed(folder: &Path, block: &str) -> String {
    if !block.contains("$ latentcheck ") {
        return block.into();
    }
    let lines = 1 + block.lines().take_while(|line| line.ends_with('\\')).count();
    let typed: String = block.split_inclusive('\n').take(lines).collect();
    let arguments = commands(typed.strip_prefix("$ ").unwrap()).remove(0);
    typed + &printed(folder, &arguments)
}

/// Runs a page's examples, and describes each that does not do what the page says.
fn follow(page: &Path) -> Vec<String> {
    let (text, folder) = (read(page), tempfile::tempdir().unwrap());
    let mut pieces: Vec<String> = text.split("```").map(String::from).collect();
    let regenerate = std::env::var_os("LATENTCHECK_REGENERATE").is_some();
    let mut faults = Vec::new();
    for place in (1..pieces.len()).step_by(2) {
        match pieces[place].split_once('\n').unwrap() {
            ("toml", body) => match pieces[place - 1].trim_end().strip_suffix(".toml`:") {
                Some(before) => {
                    let name = format!("{}.toml", before.rsplit('`').next().unwrap());
                    if !commands(&text.replace("$ ", "")).iter().any(|line| line.contains(&name)) {
                        faults.push(format!("no command reads {name}"));
                    }
                    fs::write(folder.path().join(name), body).unwrap();
                }
                None => faults.push(format!("this file has no name:\n{body}")),
            },
            ("sh", script) => {
                let runs = commands(script).into_iter().map(|line| run_in(folder.path(), &line));
                let failed = runs.filter(|run| run.status != 0);
                faults.extend(failed.map(|run| format!("{script}{}{}", run.stdout, run.stderr)));
            }
            ("console", shown) => {
                let real = replayed(folder.path(), shown);
                if regenerate {
                    pieces[place] = format!("console\n{real}");
                } else if real != shown {
                    faults.push(format!("it shows\n{shown}but should show\n{real}"));
                }
            }
            _ => {}
        }
    }
    if pieces.join("```") != text {
        fs::write(page, pieces.join("```")).unwrap();
    }
    faults.iter().map(|fault| format!("{}: {fault}", page.display())).collect()
}

#[test]
fn every_example_does_what_its_page_says() {
    let faults: Vec<String> = pages().iter().flat_map(|page| follow(page)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_main_job_of_the_readme_succeeds() {
    assert!(read("README.md").contains("cargo run --release -- check "));
    run("check").exits(0);
}

#[test]
fn the_rust_example_of_the_page_on_claims_runs() -> latentcheck::Result<()> {
    use latentcheck::{Claim, ModelSpec, Options, Verdict};

    let model = ModelSpec::general("rate ~ gamma(k, 2); y ~ poisson(rate)").m(10);
    let claim = Claim::new("Var[mean(y)] == 3 * k / (4 * m)", &model).search("k", "0.1..20");
    assert_eq!(claim.check(&Options::default())?.verdict, Verdict::Holds);

    let page = read("docs/claims.md");
    let (shown, _) = page.split_once("```rust\n").unwrap().1.split_once("```").unwrap();
    assert!(shown.lines().all(|line| include_str!("manual.rs").contains(line)), "{shown}");
    Ok(())
}

#[test]
fn the_language_page_shows_the_prelude() {
    assert!(read("docs/language.md").contains(&read("src/lang/prelude.txt")));
}

/// The name by which GitHub links to a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
}

#[test]
fn links_lead_somewhere() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain([Path::new(ROOT).join("CHANGELOG.md")]) {
        let text = prose(&read(&page));
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_section = |line: &str| line.starts_with('#') && anchor(line) == section;
            if !target.exists() || !section.is_empty() && !read(target).lines().any(is_section) {
                broken.push(format!("{} links to {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_files_that_are_named_exist() {
    let text: String = pages().iter().map(|page| prose(&read(page))).collect();
    let is_path = |code: &&str| {
        ["src/", "tests/", "examples/"].iter().any(|top| code.starts_with(top))
            && !code.contains([' ', '*'])
    };
    let paths = text.split('`').filter(is_path);
    let missing: Vec<&str> = paths.filter(|path| !Path::new(ROOT).join(path).exists()).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_page_is_in_the_index_of_its_folder() {
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("]({})", page.file_name().unwrap().display());
        assert!(read(page.with_file_name("README.md")).contains(&link), "{}", page.display());
    }
}
