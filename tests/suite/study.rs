//! Studies: grids, saved cells, shards, and Table 5.1.

use crate::tasks::watched;
use latentcheck::{Batch, Error, Method, Options, Progress, Replicates, Route, Study, StudyRow};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const SMALL: &str = "
[study]
family = 'bernoulli'
prior = 'beta(p, 3)'
size = ['uniform(1, 5)', 'uniform(0, 2)']
m = 30
let = { p = [1, 2, 0.5] }
expressions = ['mu', 'E[mu3_star]']
replicates = 3000
";

fn small() -> Study {
    Study::parse_file("small.toml", SMALL).unwrap()
}

/// The rows, and whether anything was simulated for them.
fn run(
    study: &Study,
    options: Options,
    folder: &Path,
    shard: Option<&str>,
) -> (Vec<StudyRow>, bool) {
    let batch = Batch { save: Some(folder.into()), shard: shard.map(|text| text.parse().unwrap()) };
    let study = study.clone();
    let (rows, progress) = watched(move || study.run_batch(&options, &batch));
    (rows.unwrap(), progress.subjects.0 > 0)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn rows_come_cell_by_cell_with_the_grids_names() {
    let rows = small().run(&Options::default()).unwrap();
    let means = rows.iter().step_by(2).map(|row| row.estimate.clone().unwrap().fraction.unwrap());
    assert!(means.eq(["1/4", "2/5", "1/7"].repeat(2)));
    assert_eq!(
        rows[5].cell.to_string(),
        "bernoulli, beta(p, 3), size uniform(1, 5), m = 30, p = 0.5"
    );
    assert_eq!(rows[5].estimate.clone().unwrap().sampling.unwrap().replicates, 3000);
    assert!(matches!(rows[7].estimate, Err(Error::Undefined(_))), "{:?}", rows[7]);
}

#[test]
fn shards_gather_to_the_bits_of_one_run() {
    let (folder, options) = (tempfile::tempdir().unwrap(), Options::default);
    for (shard, cells, saved) in [("2/4", 2, 2), ("4/4", 1, 3), ("1/4", 2, 5), ("3/4", 1, 6)] {
        assert_eq!(run(&small(), options(), folder.path(), Some(shard)).0.len(), 2 * cells);
        assert_eq!(files(folder.path()).len(), saved);
    }
    assert_eq!(
        run(&small(), options(), folder.path(), None),
        (small().run(&options()).unwrap(), false)
    );
    for bad in ["0/4", "5/4", "1/0", "4", "-1/4", "a/b"] {
        assert!(bad.parse::<latentcheck::Shard>().is_err(), "{bad}");
    }
}

#[test]
fn what_cells_share_changes_no_bit() {
    let text = "
        [study]
        family = 'bernoulli'
        prior = ['beta(2, 3)', 'mix(0.5: beta(0.5, 4), 0.5: point(0.9))']
        size = ['uniform(1, 4)', '1 + binomial(3, a)']
        given = ['N >= 1', 'Y >= 1']
        m = [1, 2, 7, 1000]
        expressions = ['SD[mu3]', 'E[mu2] - mu', 'Var[mu1]', 'E[N / m * E[a | Y]]']";
    let study = Study::parse_file("shared.toml", text).unwrap();
    for options in [Options::default(), Method::Quadrature.into()] {
        for rows in study.run(&options).unwrap().chunks(4) {
            let alone =
                rows[0].cell.model.build().unwrap().eval_all(&study.expressions(), &options);
            let together: Vec<_> = rows.iter().map(|row| row.estimate.clone()).collect();
            assert!(together.iter().all(Result::is_ok), "{rows:?}");
            assert_eq!(together, alone.unwrap());
        }
    }
}

/// A folder with the cells that version 0.1.0 saved, and the path and text of each.
fn first_cells() -> (tempfile::TempDir, Vec<(PathBuf, String)>) {
    let folder = tempfile::tempdir().unwrap();
    let copy = |file: PathBuf| {
        let copy = folder.path().join(file.file_name().unwrap());
        fs::copy(&file, &copy).unwrap();
        (copy, fs::read_to_string(file).unwrap())
    };
    let saved = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/saved-1"));
    let cells = saved.into_iter().map(copy).collect();
    (folder, cells)
}

#[test]
fn cells_saved_in_format_1_are_still_read() {
    let (folder, cells) = first_cells();
    let (rows, _) = run(&small(), Options::default(), folder.path(), Some("1/3"));
    let simulated = rows[1].estimate.clone().unwrap().value.to_string();
    assert!(
        cells.iter().any(|(_, text)| text.contains(&simulated)),
        "{simulated} is not the saved"
    );
    assert_eq!(rows[0].estimate.clone().unwrap().fraction.unwrap(), "1/4");
    assert_eq!(rows[1].estimate.clone().unwrap().sampling.unwrap().replicates, 3000);
    assert!(matches!(rows[3].estimate, Err(Error::Undefined(_))));
}

#[test]
fn only_the_sound_values_of_a_format_1_cell_are_used() {
    let (folder, mut cells) = first_cells();
    // One more replicate marks the saved values, whatever numbers a new simulation draws.
    let (path, text) = cells.iter_mut().find(|(_, text)| text.contains("mu2 > mu1")).unwrap();
    let body = text.split_once('\n').unwrap().1.replace(": 20000,", ": 20001,");
    *text = format!("{:032x}\n{body}", xxhash_rust::xxh3::xxh3_128(body.as_bytes()));
    fs::write(path, text).unwrap();
    let study = Study::parse_file("saved.toml", include_str!("../data/saved-1.toml")).unwrap();
    let (rows, _) = run(&study, Options::default(), folder.path(), None);
    let is_kept = |row: &&StudyRow| {
        row.estimate.iter().flat_map(|e| &e.sampling).any(|sampling| sampling.replicates == 20_001)
    };
    let kept: Vec<_> = rows.iter().filter(is_kept).map(|row| &*row.expr).collect();
    assert_eq!(kept, study.expressions()[1..4]);
    assert_eq!(run(&study, Options::default(), folder.path(), None), (rows, false));
    assert!(cells.iter().all(|(path, text)| fs::read_to_string(path).unwrap() == *text));
}

#[test]
fn damaged_and_foreign_files_are_recomputed() {
    let folder = tempfile::tempdir().unwrap();
    let (rows, _) = run(&small(), Options::default(), folder.path(), None);
    let paths = files(folder.path());
    let texts: Vec<String> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let damage = [
        texts[0].replace("\"value\": 0.", "\"value\": 1."),
        texts[1][..texts[1].len() / 2].to_owned(),
        String::new(),
        texts[4].clone(),
    ];
    paths.iter().zip(damage).for_each(|(path, text)| fs::write(path, text).unwrap());
    assert_eq!(run(&small(), Options::default(), folder.path(), None).0, rows);
    assert!(paths.iter().map(|path| fs::read_to_string(path).unwrap()).eq(texts));
}

#[test]
fn a_saved_cell_serves_only_the_same_question() {
    let folder = tempfile::tempdir().unwrap();
    let changes: [fn(&mut Options); 5] = [
        |_| (),
        |options| options.seed = 1,
        |options| options.replicates = Replicates::Exactly(3001),
        |options| options.method = Method::Simulation,
        |options| options.control = Some("mu3".into()),
    ];
    for change in changes {
        let mut options = Options::default();
        change(&mut options);
        assert!(run(&small(), options, folder.path(), Some("1/6")).1);
    }
    for (old, new) in
        [("[1,", "[4,"), ("m = 30", "m = 31"), ("'mu'", "'SD[a]'"), ("(1, 5)", "(1, 6)")]
    {
        let study = Study::parse_file("small.toml", &SMALL.replace(old, new)).unwrap();
        assert!(run(&study, Options::default(), folder.path(), Some("1/6")).1, "{new}");
    }
}

#[test]
fn faults_are_found_before_any_work() {
    let cases = [
        ("'mu'", "'mu1'", "line 8, expressions"),
        ("0.5]", "0]", "line 4, at p = 0, prior"),
        ("expressions", "expression", "did you mean `expressions`?"),
        ("3000", "1.5", "line 9, replicates"),
        ("[study]", "[[claim]]", "with `check`"),
    ];
    for (old, new, phrase) in cases {
        let study = Study::parse_file("small.toml", &SMALL.replace(old, new));
        let (rows, progress) = watched(|| study?.run(&Options::default()));
        assert_eq!(progress, Progress::default(), "the work began");
        let message = rows.unwrap_err().to_string();
        assert!(message.contains(phrase), "{message}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let batch = Batch { save: Some(file.path().into()), shard: None };
    let error = small().run_batch(&Options::default(), &batch).unwrap_err();
    assert!(error.to_string().starts_with("cannot save cells in"));
}

/// The figures of each row, from the largest size onwards.
fn figures(text: &str) -> Vec<Vec<f64>> {
    let numbers = |row: csv::StringRecord| row.iter().skip(1).map(|x| x.parse().unwrap()).collect();
    csv::Reader::from_reader(text.as_bytes())
        .into_records()
        .map(|row| numbers(row.unwrap()))
        .collect()
}

pub static TABLE_5_1: LazyLock<Vec<StudyRow>> =
    LazyLock::new(|| Study::read("table-5.1").unwrap().run(&Options::default()).unwrap());

#[test]
fn table_5_1_agrees_with_the_printed_and_the_recomputed_figures() {
    let rows = &*TABLE_5_1;
    let printed = figures(include_str!("../reference/table-5.1-printed.csv"));
    let recomputed = figures(include_str!("../reference/table-5.1-recomputed.csv"));
    assert_eq!((rows.len(), printed.len(), recomputed.len()), (180, 30, 30));
    for ((rows, printed), other) in rows.chunks(6).zip(printed).zip(recomputed) {
        let cell = &rows[0].cell;
        assert_eq!(cell.model.size, format!("uniform(1, {})", printed[0]));
        assert_eq!((cell.m as f64, &printed[..2]), (printed[1], &other[..2]));
        let ours: Vec<_> = rows.iter().map(|row| row.estimate.clone().unwrap()).collect();
        // The standard error of each column, after the dissertation's million replicates.
        let paper = |column: usize| match column {
            0 | 1 => ours[column + 2].value / 1000.0,
            _ => ours[column].value / 2e6_f64.sqrt(),
        };
        for (column, row) in rows.iter().enumerate() {
            let gap = (ours[column].value - printed[column + 2]).abs();
            assert!(gap <= 0.00005 + 4.0 * paper(column), "{cell}: {} is off by {gap}", row.expr);
            assert!(ours[column].error <= paper(column), "{cell}: {} is imprecise", row.expr);
            assert_eq!(ours[column].route == Route::Simulation, column == 0 || column == 2);
        }
        assert!(ours[1].value.abs() <= ours[1].error.min(1e-12), "{cell}: mu3 is biased");
        for (column, exact) in [(3, other[2]), (4, other[3]), (5, other[4])] {
            assert!((ours[column].value - exact).abs() <= 5.1e-10, "{cell}: {}", rows[column].expr);
        }
        for (column, value, error) in [(0, other[5], other[6]), (2, other[7], other[8])] {
            let allowed = 5e-7 + 4.0 * ours[column].error.hypot(error);
            assert!((ours[column].value - value).abs() <= allowed, "{cell}: {}", rows[column].expr);
        }
    }
}

#[test]
fn the_example_study_has_an_answer_in_every_row() {
    let study = Study::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/coverage-study.toml"));
    let mut options = Options::default();
    options.replicates = Replicates::Exactly(2000);
    let rows = study.unwrap().run(&options).unwrap();
    assert_eq!(rows.iter().filter(|row| row.estimate.is_ok()).count(), 27);
}
