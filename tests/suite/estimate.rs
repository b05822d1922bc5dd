//! `estimate` on the command line, and what the other tests of it share.

use crate::binary::{command, rows, run};
use latentcheck::estimate::{Counts, Estimates, RiskOptions, Row, SpeciesOptions, Table};
use latentcheck::estimate::{risk, species};
use serde_json::Value;
use std::io::Write;
use std::process::Stdio;

#[track_caller]
pub fn close(found: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let found = found.into().expect("there is a number");
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} is not {expected}");
}

#[track_caller]
pub fn row<'a>(results: &'a Estimates, quantity: &str) -> &'a Row {
    results.row(None, quantity).expect("the row exists")
}

pub fn table(text: &str) -> Table<'_> {
    Table::new("data", text.as_bytes())
}

pub fn species_of(frequencies: &[(u64, u64)], cutoff: u64) -> Estimates {
    let counts = Counts::from_iter(frequencies.iter().copied());
    species(&counts, &SpeciesOptions { cutoff, ..Default::default() }).unwrap()
}

/// The risks of a table whose last column is the weight, and whose others are keys.
pub fn risk_of(text: &str, missing_matches: bool) -> Estimates {
    let mut keys: Vec<String> = text.lines().next().unwrap().split(',').map(Into::into).collect();
    let weight = keys.pop().unwrap();
    risk(table(text), &RiskOptions { keys, weight, missing_matches, records: true }).unwrap()
}

fn field(rows: &[Value], group: Option<&str>, quantity: &str, field: &str) -> Option<f64> {
    let is_it = |row: &&Value| row["group"].as_str() == group && row["quantity"] == quantity;
    rows.iter().find(is_it).expect("the row exists")[field].as_f64()
}

fn piped(line: &str, input: &str) -> Vec<Value> {
    let mut command = command(&format!("{line} --format json"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

const LITTERS: &str = "estimate mean examples/data/litters.csv --size n --total s";

#[test]
fn weil_litters_match_mpmath() {
    let rows = rows(&format!("{LITTERS} --by treatment"));
    for (quantity, name, expected) in [
        ("subjects", "value", 16.0),
        ("mu1", "value", 0.746_004_689_754_689_8),
        ("mu1", "se", 0.073_137_830_049_559_07),
        ("mu1", "lower", 0.568_637_862_247_109_5),
        ("mu1", "upper", 0.867_442_917_613_159_8),
        ("mu2", "value", 0.772_413_793_103_448_3),
        ("mu2", "se", 0.069_248_322_297_373_07),
        ("mu3_star", "value", 0.750_722_986_446_279_8),
        ("mu3_star", "se", 0.073_718_613_902_434_38),
        ("between", "value", 0.071_007_569_200_376_18),
        ("within", "value", 0.125_275_072_150_072_2),
        ("contrast", "value", 0.026_409_103_348_758_52),
        ("contrast", "se", 0.014_174_202_859_756_64),
        ("contrast", "p_value", 0.082_135_142_024_619_76),
    ] {
        close(field(&rows, Some("1"), quantity, name), expected, 1e-11);
    }
    // R's t.test on the litters' proportions.
    close(field(&rows, Some("1 - 0"), "mu1", "p_value"), 0.07554962140212, 1e-9);
    // By mpmath, from the groups' Wilson intervals.
    close(field(&rows, Some("1 - 0"), "mu1", "lower"), -0.330_319_771_708_172_5, 1e-11);
}

#[test]
fn corbet_butterflies_have_an_open_last_class() {
    let rows = rows("estimate species examples/data/butterflies.csv --count k --frequency n_k");
    let value = |quantity| field(&rows, None, quantity, "value");
    assert_eq!(value("observed"), Some(620.0));
    close(value("gamma_cmle"), 1_484.378_658_904_416, 1e-10);
    close(value("chao1"), 119.0 + 595.081_081_081_081_2, 1e-13);
    close(value("ace"), 119.0 + 593.238_696_195_539_3, 1e-13);
    close(value("chao_bunge"), 119.0 + 637.613_996_494_382_7, 1e-13);
}

#[test]
fn standard_input_serves_as_a_file() {
    let sums = piped(
        "estimate sum --count k --at 0 --weight 'h(Y)' --let 'h(x) = x < 2'",
        "k\n0\n1\n1\n2\n",
    );
    assert_eq!(field(&sums, None, "robbins", "value"), Some(2.0));
    assert_eq!(field(&sums, None, "uv", "value"), Some(4.0));
    let records = piped("estimate risk - --keys a,b --weight w --records", "a,b,w\n\n1,x,10\n");
    assert_eq!(records[0]["line"], 3);
    close(records[0]["risk"].as_f64(), 0.255_842_788_110_449_5, 1e-14);
}

#[test]
fn independent_changes_the_headline() {
    assert!(run(LITTERS).exits(0).stdout.contains("headline estimate is mu1."));
    let stated = run(&format!("{LITTERS} --independent")).exits(0);
    assert!(stated.stdout.contains("headline estimate is mu3_star."));
}

#[test]
fn bad_requests_are_refused_with_their_cure() {
    let refused = |more: &str| run(&format!("{LITTERS} {more}")).exits(2);
    refused("--by dose").complains("the columns are `litter`, `n`, `s`, `treatment`");
    refused("--level 95").complains("0.95");
    refused("--statistic Ybar").complains("mean(Ybar)");
    refused("--statistic mu3").complains("needs the model");
    refused("--statistic 'mean(a)'").complains("latent mean");
    run("estimate mean nowhere.csv --size n --total s").exits(2).complains("nowhere.csv");
}
