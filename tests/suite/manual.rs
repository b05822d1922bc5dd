//! The README and the walk-through show what the commands really print.

use crate::binary::{run, run_in};
use std::fs;
use std::path::Path;

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Saves each TOML block under the name that introduces it, runs each console block, and returns
/// how many commands were run.
fn follow(name: &str) -> usize {
    let (text, folder) = (page(name), tempfile::tempdir().unwrap());
    let pieces: Vec<&str> = text.split("```").collect();
    let mut commands = 0;
    for pair in pieces.chunks_exact(2) {
        match pair[1].split_once('\n').unwrap() {
            ("toml", body) => {
                fs::write(folder.path().join(pair[0].rsplit('`').nth(1).unwrap()), body).unwrap()
            }
            ("console", body) => {
                let (line, shown) =
                    body.strip_prefix("$ latentcheck ").unwrap().split_once('\n').unwrap();
                let run = run_in(folder.path(), line);
                assert_eq!(run.stdout + &run.stderr, shown, "{name}: latentcheck {line}");
                commands += 1;
            }
            _ => {}
        }
    }
    commands
}

#[test]
fn the_readme_is_true() {
    assert_eq!(follow("README.md"), 2);
    assert!(page("README.md").contains("cargo run --release -- check "));
    run("check").exits(0);
}

#[test]
fn the_walkthrough_is_true() {
    assert_eq!(follow("docs/walkthrough.md"), 6);
}

#[test]
fn the_page_on_proofs_is_true() {
    assert_eq!(follow("docs/proofs.md"), 3);
}

#[test]
fn the_language_page_shows_the_prelude() {
    assert!(page("docs/language.md").contains(&page("src/lang/prelude.txt")));
}

#[test]
fn links_lead_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = ["docs", "docs/mathematics"].map(|name| fs::read_dir(root.join(name)).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.is_file());
    for path in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(&path).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}
