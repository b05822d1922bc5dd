//! The command line's own behaviour: flags, exit statuses and streams.

use crate::binary::{command, rows, run, run_in};
use serde_json::{Value, json};
use std::fs;
use std::process::Stdio;

/// Here E[a] = 2/5, Var[a] = 1/25 and E[v] = 1/5.
const MODEL: &str = "--family bernoulli --prior 'beta(2, 3)'";

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// A folder that holds `file.toml`.
fn folder_with(text: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file.toml"), text).unwrap();
    folder
}

#[test]
fn a_row_has_the_documented_columns() {
    let expected = json!([{
        "family": "bernoulli", "prior": "beta(2, 3)", "size": "1", "m": 10, "given": null,
        "expr": "Var[mu1]", "value": 0.024, "error": 0.0, "method": "rational",
        "fraction": "3/125", "lower": null, "upper": null, "reps": null, "note": null, "proved": true,
    }]);
    assert_eq!(Value::from(rows(&format!("eval {MODEL} -m 10 'Var[mu1]'"))), expected);
}

#[test]
fn expressions_may_start_with_a_minus_sign_and_flags_may_stand_anywhere() {
    let line = format!("--format json eval -mu -m10 {MODEL} '-m * mu' --let 'k = -2' -k -- --mu");
    let rows = run(&line).exits(0).rows();
    assert_eq!(column(&rows, "expr"), json!(["-mu", "-m * mu", "-k", "--mu"]));
    assert_eq!(column(&rows, "fraction"), json!(["-2/5", "-4", "2", "2/5"]));
}

#[test]
fn bad_input_has_status_2_and_prints_no_result() {
    for (words, complaint) in [
        ("mu 'Var[mu22]'", "did you mean `mu2`?"),
        ("mu -m -3", "-3"),
        ("mu --reps 1.5", "whole number"),
        ("mu --reps -5", "whole number"),
        ("mu --threads 0", "--threads"),
        ("mu --format yaml", "markdown"),
        ("mu --metod rational", "--method"),
    ] {
        assert_eq!(run(&format!("eval {MODEL} {words}")).exits(2).complains(complaint).stdout, "");
    }
}

#[test]
fn an_expression_without_a_value_leaves_the_others_their_rows() {
    let line = format!("eval {MODEL} --size 'poisson(2)' --format json");
    let rows = run(&format!("{line} 'E[N]' 'E[1 / N]'")).exits(3).complains("undefined").rows();
    assert_eq!(column(&rows, "value"), json!([2.0, null]));
    assert!(rows[1]["note"].as_str().unwrap().starts_with("undefined"));
    assert_eq!(run(&format!("{line} 'E[1 / N]'")).exits(3).complains("undefined").stdout, "");
}

#[test]
fn the_seed_changes_a_simulation_and_the_threads_do_not() {
    let line = format!("eval {MODEL} -m 5 'Var[mu1]' --method simulation --reps 2e4");
    let one = rows(&format!("{line} --threads 1"));
    assert_eq!(one[0]["reps"], 20_000);
    assert_eq!(one, rows(&format!("{line} --threads 3")));
    assert_ne!(one[0]["value"], rows(&format!("{line} --seed 1"))[0]["value"]);
}

#[test]
fn an_uninformative_simulation_has_no_standard_error() {
    let line =
        "eval --family constant --prior 'lognormal(0, 3)' 'Var[a]' --method simulation --reps 1e4";
    let row = &rows(line)[0];
    assert!(row["value"].is_f64() && row["error"].is_null());
    assert!(run(line).exits(0).stdout.contains("uninformative"));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(&format!("eval {MODEL} mu")).stdout(Stdio::from(writer)).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn no_control_character_reaches_the_terminal() {
    let run = run(&format!("eval {MODEL} mu --let 'k\x1b[2J = 1'")).exits(2);
    assert!(!run.stderr.contains('\x1b'));
    assert!(!self::run("check '\x1b[2J.toml'").exits(2).complains("u{1b}").stderr.contains('\x1b'));
}

#[test]
fn every_command_has_help_that_fits_and_is_completed() {
    let script = run("completions bash").exits(0).stdout;
    for name in ["check", "eval", "study", "compare", "estimate", "init", "completions"] {
        let help = run(&format!("{name} --help")).exits(0).stdout;
        assert!(help.contains(&format!("  latentcheck {name}")) || name == "completions");
        assert!(help.lines().all(|line| line.chars().count() <= 80), "{help}");
        assert!(script.contains(&format!("latentcheck,{name})")), "{name}");
    }
}

#[test]
fn init_writes_claims_that_pass_and_never_overwrites() {
    let folder = folder_with("mine");
    run_in(folder.path(), "init file.toml").exits(2).complains("already exists");
    assert_eq!(fs::read_to_string(folder.path().join("file.toml")).unwrap(), "mine");
    run_in(folder.path(), "init").exits(0);
    run_in(folder.path(), "check claims.toml").exits(0);
}

#[test]
fn check_tells_by_its_status_whether_verdicts_are_as_expected() {
    let claim = |id, states| {
        format!(
            "[[claim]]\nid = '{id}'\nstates = '{states}'\nfamily = 'bernoulli'\nprior = 'beta(2, 3)'\n"
        )
    };
    let claims = [("true", "mu == k"), ("false", "mu == 0.5"), ("void", "E[1 / Y] == 1")];
    let folder =
        folder_with(&format!("let.k = 0.4\n{}", claims.map(|(id, s)| claim(id, s)).concat()));
    let check =
        |flags: &str| run_in(folder.path(), &format!("check file.toml --format json {flags}"));
    let rows = check("").exits(1).rows();
    assert_eq!(column(&rows, "verdict"), json!(["holds", "refuted", "undefined"]));
    assert!(rows[1]["counterexample"].as_str().unwrap().contains("left 2/5"));
    check("--only true").exits(0);
    check("--only true --let 'k = 0.3'").exits(1);
    check("--only void").exits(3);
    check("--only ture").exits(2).complains("did you mean `true`?");
}

const STUDY: &str = "[study]\nfamily = 'bernoulli'\nprior = 'beta(2, 3)'\nsize = 'uniform(1, 5)'\n";

#[test]
fn a_study_is_tidy_or_pivoted() {
    let folder = folder_with(&format!(
        "{STUDY}m = [1, 10]\nlet.value = [2, 3]\nexpressions = ['m * value', 'mu']"
    ));
    let study =
        |flags: &str| run_in(folder.path(), &format!("study file.toml --format json {flags}"));
    let tidy = study("").exits(0).rows();
    assert_eq!(column(&tidy, "value"), json!([2.0, 0.4, 3.0, 0.4, 20.0, 0.4, 30.0, 0.4]));
    let pivoted = study("--layout pivot").exits(0).rows();
    assert_eq!(column(&pivoted, "let_value"), json!([2.0, 3.0, 2.0, 3.0]));
    assert_eq!(column(&pivoted, "m * value"), json!([2.0, 3.0, 20.0, 30.0]));
    assert_eq!(study("--shard 2/4 --save cells").exits(0).rows(), tidy[2..4]);
    assert_eq!(
        run_in(folder.path(), "study file.toml --shard 5/5 --format csv").exits(0).stdout,
        ""
    );
    assert_eq!(study("--let 'value = 5'").exits(0).rows()[2]["value"], 50.0);
}

#[test]
fn a_pivoted_table_says_once_what_its_rows_share() {
    let folder = folder_with(&format!(
        "{STUDY}m = [1, 10]\nlet.k = [2, 30]\nexpressions = ['mu / k', 'm * k']"
    ));
    let table = "\
        family  bernoulli\n\
        prior   beta(2, 3)\n\
        size    uniform(1, 5)\n\
        \n\
        m   k   mu / k    m * k\n\
        --  --  --------  -----\n \
         1   2  0.2         2\n    \
            30  0.013333   30\n\
        10   2  0.2        20\n    \
            30  0.013333  300\n";
    assert_eq!(run_in(folder.path(), "study file.toml").exits(0).stdout, table);
}

#[test]
fn plain_simulation_takes_a_typed_control_but_not_that_of_a_file() {
    let folder =
        folder_with(&format!("{STUDY}m = 25\ncontrol = 'mu3'\nexpressions = ['E[mu3_star]']"));
    let error = |flags: &str| {
        let line = format!("study file.toml --format json --reps 1e4 {flags}");
        run_in(folder.path(), &line).exits(0).rows()[0]["error"].as_f64().unwrap()
    };
    // Table 5.1 gives SD[mu3_star] = 0.067 here.
    let plain = error("--method simulation");
    assert!((plain / 0.000_67 - 1.0).abs() < 0.05, "{plain}");
    assert!(error("--method simulation --control mu3") < plain / 3.0);
    assert!(error("") < plain / 3.0);
}

#[test]
fn compare_sets_every_route_beside_the_exact_value() {
    let rows = rows(&format!("compare {MODEL} --size 'uniform(1, 5)' -m 4 'Var[mu1]' --reps 1e5"));
    // (Var[a] + E[v] E[1/N]) / m, with E[1/N] = 137/300.
    let truth = (0.04 + 0.2 * 137.0 / 300.0) / 4.0;
    let number = |row: &Value, name: &str| row[name].as_f64().unwrap();
    assert_eq!(column(&rows[..2], "method"), json!(["rational", "quadrature"]));
    let longest: Vec<_> = rows.iter().filter(|row| row["reps"] == 100_000).collect();
    assert_eq!([&longest[0]["control"], &longest[1]["control"]], [&Value::Null, &json!("mu3")]);
    assert!(number(longest[1], "error") < number(longest[0], "error"));
    for row in longest {
        let (miss, error) = ((number(row, "value") - truth).abs(), number(row, "error"));
        assert!(miss < 5.0 * error && (number(row, "miss") - miss).abs() < 1e-15);
        let matched = error * (1e5 / number(row, "reps_to_match")).sqrt();
        assert!((matched / number(&rows[1], "error") - 1.0).abs() < 1e-9);
    }
}

#[test]
fn compare_says_why_a_route_is_absent() {
    let line = format!("compare {MODEL} --size 'uniform(1, 5)' --reps 1e4 --format json");
    let run_of = |expression: &str| run(&format!("{line} {expression}"));
    let rows = run_of("'AVar[mu2]'").exits(0).complains("no simulation route").rows();
    assert!(rows.iter().all(|row| row["method"] != "simulation"));
    assert_eq!(run_of("-m 3 'Var[mu3]'").exits(0).rows().last().unwrap()["control"], "mu1");
    run_of("'E[1 / Y]'").exits(3).complains("undefined");
    run_of("'Var[mu2]' --control mu33").exits(2).complains("did you mean");
}

#[test]
fn eval_takes_a_general_model_and_a_list_for_m() {
    let rows = rows("eval --model 'y ~ poisson(2)' -m '4, max(2, 10)' 'Var[mean(y)]'");
    let column = |name: &str| rows.iter().map(|row| row[name].to_string()).collect::<Vec<_>>();
    assert_eq!([column("m"), column("fraction")], [["4", "10"], ["\"1/2\"", "\"1/5\""]]);
    assert_eq!((&rows[0]["model"], &rows[0]["proved"]), (&"y ~ poisson(2)".into(), &true.into()));
    run("eval --model 'y ~ poisson(2)' --size 3 'E[y]'").exits(2).complains("--size");
    run("compare --model 'y ~ poisson(2)' -m 4,10 'E[y]'").exits(2).complains("only `eval`");
}

#[test]
fn check_gives_one_line_for_an_expected_verdict() {
    let plain = run("check examples/gallery/weighting.toml").exits(0).stdout;
    assert_eq!(plain.lines().filter(|line| line.contains("holds")).count(), 6);
    assert_eq!(plain.lines().count(), 2 + 7 + 2, "{plain}");
    assert!(run("check -v examples/gallery/weighting.toml").stdout.contains("evidence: by "));
}

#[test]
fn two_spellings_of_one_path_are_one_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    for other in ["./n.html", "sub/../n.html"] {
        run_in(folder.path(), &format!("check --report n.html --plot {other}"))
            .exits(2)
            .complains("one file");
    }
}

#[test]
fn a_wrapped_command_keeps_each_line_of_its_model_whole() {
    let shown = run("check --only disclosure-cells-are-dependent").exits(0).stdout;
    let command =
        shown.split("\n\n").find_map(|block| block.strip_prefix("  latentcheck ")).unwrap();
    assert!(command.contains(";\n"), "{command}");
    let values = rows(&command.replace("\\\n", ""));
    for (row, risk) in values.iter().zip([0.8, 0.75]) {
        assert!((row["value"].as_f64().unwrap() - risk).abs() < 1e-9, "{row}");
    }
}
