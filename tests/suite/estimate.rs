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
    species(&counts, &SpeciesOptions { cutoff: Some(cutoff), ..Default::default() }).unwrap()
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
    let rows = rows(&format!("{LITTERS} --by treatment --interval wilson --independent"));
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
    // SciPy's ttest_ind.
    close(field(&rows, Some("1 - 0"), "mu1", "lower"), -0.310_775_166_228_652_2, 1e-11);
}

#[test]
fn corbet_butterflies_have_an_open_last_class() {
    let line = "estimate species examples/data/butterflies.csv --count k --frequency n_k";
    assert!(run(line).exits(0).stdout.contains("set `--cutoff`"));
    let rows = rows(&format!("{line} --cutoff 10"));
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

/// `estimate LINE`, in which `@` stands for the folder of small files.
fn on_file(line: &str) -> String {
    format!("estimate {}", line.replace('@', "tests/data/estimate/"))
}

fn ends(rows: &[Value], group: Option<&str>, quantity: &str) -> [f64; 2] {
    ["lower", "upper"].map(|end| field(rows, group, quantity, end).unwrap())
}

#[test]
fn a_difference_of_rates_has_welchs_test_and_interval() {
    let rows = rows(&on_file("mean @p-vs-interval-binary.csv --subject id --value y --by arm"));
    // SciPy's ttest_ind.
    close(field(&rows, Some("B - A"), "mu1", "p_value"), 1.205_166_877_199_838e-6, 1e-9);
    let [lower, upper] = ends(&rows, Some("B - A"), "mu1");
    close(lower, 0.156_765_648_982_127_5, 1e-11);
    close(upper, 0.309_901_017_684_539_2, 1e-11);
    assert_eq!(rows.last().unwrap()["interval"], "welch");
}

#[test]
fn whole_scores_get_the_interval_of_any_other_numbers() {
    // SciPy's t interval, and Hall's cubic solved by bisection.
    let student = [8.382_028_741_507_115, 10.367_971_258_492_885];
    let hall = [6.495_636_776_016_575, 9.989_060_705_775_241];
    let both = [hall[0], student[1]];
    for (flags, expected) in [
        ("score --interval student", student),
        ("score --interval hall", hall),
        ("score", both),
        ("loss", [10.0 - both[1], 10.0 - both[0]]),
        ("half", both.map(|end| end / 2.0)),
    ] {
        let rows = rows(&on_file(&format!("mean @whole-scores.csv --subject id --value {flags}")));
        ends(&rows, None, "mu1").into_iter().zip(expected).for_each(|(x, y)| close(x, y, 1e-10));
    }
    let line = on_file("mean @whole-scores.csv --subject id --value score --interval wilson");
    run(&line).exits(2).complains("0 or 1").complains("`--interval`");
}

#[test]
fn variances_stay_right_when_size_is_informative() {
    let rows = rows(&on_file("mean @between-informative.csv --size n --total s"));
    for (quantity, truth) in [("between", 0.0441), ("within", 0.1114)] {
        let [lower, upper] = ends(&rows, None, quantity);
        assert!(lower < truth && truth < upper && upper - lower < 0.05, "{lower} to {upper}");
    }
}

#[test]
fn the_headline_risk_is_near_that_of_the_known_population() {
    let line = on_file("risk @risk-headline.csv --keys k0,k1,k2,k3 --weight w");
    assert!(run(&line).exits(0).stdout.contains("headline estimate is mixed_uniques."));
    // The sum of 1/true_F over the sample uniques.
    close(field(&rows(&line), None, "mixed_uniques", "value"), 206.7, 0.1);
}

#[test]
fn a_table_without_zeros_has_unseen_units() {
    let rows = rows(&on_file("sum @good-turing.csv --count k --frequency n --at 0"));
    assert_eq!(field(&rows, None, "robbins", "value"), Some(40.0));
    // By mpmath, from the truncated geometric law.
    close(field(&rows, None, "exponential", "value"), 36.734_693_877_551_02, 1e-11);
    close(field(&rows, None, "exponential", "se"), 7.726_552_591_961_904, 1e-7);
}

#[test]
fn a_species_counts_once_however_many_sites_have_it() {
    let observed = |rows: &[Value], site| field(rows, site, "observed", "value").unwrap();
    assert_eq!(observed(&rows(&on_file("species @species-long.csv --count n")), None), 4.0);
    let long = rows(&on_file("species @species-long.csv --count n --species species --by site"));
    assert_eq!(["A", "B", "pooled"].map(|site| observed(&long, Some(site))), [3.0, 3.0, 4.0]);
    // Pooled, the counts are 2, 5, 2 and 1.
    assert_eq!(field(&long, Some("pooled"), "chao1", "value"), Some(4.25));
    let individuals = "s,x\nA,oak\nA,ash\nA,elm\nA,elm\nB,oak\nB,ash\nB,ash\nB,ash\nB,ash\nB,yew\n";
    for (flags, text) in [
        ("--wide --species x", "x,A,B\noak,1,1\nash,1,4\nelm,2,0\nyew,0,1\n"),
        ("--wide --by s --ignore pH", "s,pH,oak,ash,elm,yew\nA,6.5,1,1,2,0\nB,7,1,4,0,1\n"),
        ("--wide --by ''", "\"oak\" \"ash\" \"elm\" \"yew\"\n\"A\" 1 1 2 0\n\"B\" 1 4 0 1\n"),
        ("--species x --by s", individuals),
    ] {
        let mut found = piped(&format!("estimate species {flags}"), text);
        found.retain(|row| row["quantity"] != "absent");
        assert_eq!(found, long, "{flags}");
    }
}

#[test]
fn a_table_without_singletons_gives_no_estimate() {
    let rows = rows(&on_file("species @no-singletons.csv --count n"));
    assert_eq!((rows.len(), &rows[0]["value"]), (10, &9.0.into()));
    for row in &rows[1..] {
        assert!(row["value"].is_null() && row["note"].as_str().unwrap().contains("filtered out"));
    }
}

#[test]
fn the_files_that_people_have_are_read() {
    for flags in [
        "@write-table.txt --subject id --value y",
        "@small.csv.gz --subject id --value y",
        "@excel-1252.csv --subject Prénom --value Réaction --encoding windows-1252",
        "@workbook.xlsx --subject id --value y --sheet trial",
        "@workbook.xlsx --subject id --value y --sheet trial --decimal comma",
    ] {
        let rows = rows(&on_file(&format!("mean {flags}")));
        assert_eq!(field(&rows, None, "subjects", "value"), Some(3.0));
        close(field(&rows, None, "mu1", "value"), 10.0 / 3.0, 1e-15);
    }
    let summaries = rows(&on_file("mean @summaries.csv --size n --mean mean --sd sd"));
    close(field(&summaries, None, "mu1", "value"), 5.5, 1e-15);
    close(field(&summaries, None, "mu3_star", "value"), 5.375_105_237_090_768, 1e-12);
}

#[test]
fn files_that_would_be_misread_are_refused() {
    for (line, cause) in [
        ("species @column-number.csv --count 2", "the columns are `species`, `count`"),
        ("mean @open-quote-cr.csv --subject id --value x", "a quote opens"),
        ("mean @excel-1252.csv --subject Prénom --value Réaction", "set `--encoding`"),
        ("mean @excel-1252.csv --subject a --value b --encoding ansi", "no encoding `ansi`"),
        ("mean @workbook.xlsx --subject id --value y", "`trial`, `notes`"),
        ("mean @workbook.xlsx --subject id --value day --sheet trial", "line 4, column `day`"),
    ] {
        run(&on_file(line)).exits(2).complains(cause);
    }
}
