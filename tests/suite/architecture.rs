//! Modules depend on each other one way, and the two engines not at all.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use only those in earlier layers.
const LAYERS: [&[&str]; 15] = [
    &["error"],
    &["task"],
    &["work"],
    &["number"],
    &["lang"],
    &["model"],
    &["analysis"],
    &["exact", "simulate"],
    &["efficiency"],
    &["evaluate"],
    &["grid", "estimate"],
    &["claim"],
    &["study"],
    &["report"],
    &["command"],
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path
            .extension()
            .filter(|extension| *extension == "rs")
            .map(|_| path.to_owned())
            .into_iter()
            .collect(),
    }
}

/// The words of the paths that start at the crate's root, outside comments.
fn imports(source: &str) -> Vec<String> {
    let code: Vec<&str> =
        source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let first_word =
        |path: &str| path.trim_start().chars().take_while(|&c| is_word(c)).collect::<String>();
    let mut words = Vec::new();
    for path in code.join("\n").split("crate::").skip(1) {
        match path.strip_prefix('{').and_then(|list| list.split_once(';')) {
            Some((list, _)) => words.extend(list.split(',').map(first_word)),
            None => words.push(first_word(path)),
        }
    }
    words
}

#[test]
fn modules_use_only_earlier_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let exports = fs::read_to_string(root.join("lib.rs")).unwrap();
    // A name that the crate's root exports stands for the module that it comes from.
    let home = |word: &str| {
        let lists = exports
            .split("pub use ")
            .skip(1)
            .filter_map(|item| item.split_once(';')?.0.split_once("::"));
        let mut lists = lists.filter(|(_, names)| {
            names.split(|c: char| !c.is_alphanumeric() && c != '_').any(|name| name == word)
        });
        lists.next().map_or(word, |(module, _)| module).to_owned()
    };
    let mut checked = 0;
    for file in sources(&root) {
        let relative = file.strip_prefix(&root).unwrap();
        let module =
            Path::new(relative.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        if matches!(module, "lib" | "main") {
            continue;
        }
        let (source, own) = (fs::read_to_string(&file).unwrap(), layer(module).expect(module));
        let to_root =
            "super::".repeat(relative.iter().count() - usize::from(relative.ends_with("mod.rs")));
        let code =
            source.split("#[cfg(test)]\nmod tests {").next().unwrap().replace(&to_root, "crate::");
        for used in imports(&code)
            .iter()
            .filter(|word| !word.is_empty())
            .map(|word| home(word))
            .filter(|used| used != module)
        {
            assert!(
                layer(&used).is_none_or(|used| used < own),
                "{} uses `{used}`",
                relative.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 300);
}
