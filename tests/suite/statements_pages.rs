//! Writes `docs/catalogue.md` from the claims, and keeps `docs/errata.md` in step with them.

use latentcheck::Claim;
use std::path::{Path, PathBuf};
use std::{env, fs};

const INTRODUCTION: &str = "\
# The catalogue

Every checkable statement of two publications, with its verdict:

- L. Mittel (2017), *Efficient Estimation of the Expectation of a Latent Variable in the Presence of Subject-Specific
  Ancillaries*, doctoral dissertation, Columbia University.
- C.-H. Zhang, *Empirical Bayes: Methodologies and Asymptotic Theorems*, part 4, \"Estimation of sums of random variables\",
  lecture slides, Rutgers University.

`latentcheck check` judges all the claims, and `latentcheck check --only ID` one of them. Their files in `proofs-check/` give the
models and define the names. `holds` means that a statement is true in every model tried. The PROVED claims whose ids end in
`-for-all` are also [proved](proofs.md) for every prior, law of sizes and m that they leave open.

Only the verdicts **in bold** are [errata](errata.md). Any other refutation shows that a hypothesis is needed, or that a
result goes no further than its author takes it.
";

/// The statements that tests check: the source, the statement, its verdict and the test.
#[rustfmt::skip]
const TESTED: &[[&str; 4]] = &[
    ["Mittel (2017), chapter 3, discussion", "The unordered data are complete. The text leaves this open; the test takes two binomial subjects of size 3 or less.", "holds", "statements::chapter_3_unordered_binomial_data_are_complete"],
    ["Mittel (2017), Table 5.1", "All 180 figures, within rounding and their Monte Carlo error.", "holds", "study::table_5_1_agrees_with_the_printed_and_the_recomputed_figures"],
    ["Zhang (slides), species, the conditional MLE", "For gamma abundances, the estimate is right where the likelihood has an interior maximum.", "holds", "zhang_fits::s2_conditional_mle_holds_at_an_interior_maximum"],
    ["Zhang (slides), species, the conditional MLE", "Their maximum is always interior.", "refuted", "zhang_fits::s2_conditional_mle_can_lie_on_the_boundary"],
    ["Zhang (slides), species, the nonparametric MLE", "It gives a finite estimate if its atoms are away from 0.", "holds", "zhang_fits::s3_npmle_holds_with_interior_atoms"],
    ["Zhang (slides), species, the nonparametric MLE", "The same with no lower bound on abundance.", "refuted", "zhang_fits::s3_npmle_needs_a_lower_bound_on_the_support"],
    ["Zhang (slides), species, the trinomial likelihood", "The conditional and full MLEs agree, if the estimate is within the number of candidates.", "holds", "zhang_fits::s7_the_two_mles_agree_only_inside_the_candidates"],
    ["Zhang (slides), disclosure, regression models", "The plug-in estimate attains the bound where the parameters grow in number with the table.", "refuted", "zhang_fits::d6_needs_a_fixed_dimension"],
];

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn is_erratum(claim: &Claim) -> bool {
    claim.id.ends_with("-as-printed")
}

fn table(heading: &str, last_column: &str, rows: impl Iterator<Item = [String; 4]>) -> String {
    let line =
        |row: [String; 4]| format!("| {} |\n", row.map(|x| x.replace('|', "\\|")).join(" | "));
    let head = format!("| Source | Statement | Verdict | {last_column} |\n|---|---|---|---|");
    format!("\n## {heading}\n\n{head}\n{}", rows.map(line).collect::<String>())
}

/// A file's claims, under the comment that opens it.
fn section(file: &PathBuf) -> String {
    let text = fs::read_to_string(file).unwrap();
    let heading = text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("# "))
        .map(|line| line.trim_end_matches('.'));
    let heading = heading.unwrap_or_else(|| panic!("{file:?} should open with its title"));
    let row = |claim: Claim| {
        let formula = format!("`{}`", claim.states());
        let within = claim.tolerance().map(|w| format!(", within {w}")).unwrap_or_default();
        let note = claim.note.as_ref().map(|note| format!("{note}<br>")).unwrap_or_default();
        let bold = if is_erratum(&claim) { "**" } else { "" };
        [
            claim.source.unwrap_or_else(|| panic!("{} has no source", claim.id)),
            format!("{note}{formula}{within}"),
            format!("{bold}{}{bold}", claim.expected),
            format!("`{}`", claim.id),
        ]
    };
    table(heading, "Claim", Claim::read(&[file]).unwrap().into_iter().map(row))
}

#[test]
fn the_catalogue_page_is_current() {
    let folder = fs::read_dir(path("proofs-check")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort_by_key(|file| file.with_extension(""));
    let tested = TESTED.iter().map(|&[source, statement, verdict, test]| {
        [source.into(), statement.into(), verdict.into(), format!("`{test}`")]
    });
    let sections: String = files.iter().map(section).collect();
    let claims = Claim::catalogue().unwrap();
    let proved = claims.iter().filter(|claim| claim.id.ends_with("-for-all")).count();
    let introduction = INTRODUCTION.replace("PROVED", &proved.to_string());
    let page = [&*introduction, &sections, &table("Checked by tests", "Test", tested)].concat();
    if env::var_os("LATENTCHECK_REGENERATE").is_some() {
        fs::write(path("docs/catalogue.md"), &page).unwrap();
    }
    assert!(
        fs::read_to_string(path("docs/catalogue.md")).is_ok_and(|old| old == page),
        "docs/catalogue.md is stale: run `LATENTCHECK_REGENERATE=1 cargo test catalogue_page`"
    );
}

#[test]
fn every_listed_test_exists() {
    for [.., test] in TESTED {
        let (module, name) = test.split_once("::").unwrap();
        let source = fs::read_to_string(path(&format!("tests/suite/{module}.rs"))).unwrap();
        assert!(source.contains(&format!("fn {name}()")), "there is no test {test}");
    }
}

#[test]
fn the_errata_are_the_claims_refuted_as_printed() {
    let page = fs::read_to_string(path("docs/errata.md")).unwrap();
    let mut cited: Vec<_> = page.split('`').filter(|code| code.ends_with("-as-printed")).collect();
    let claims = Claim::catalogue().unwrap();
    let mut errata: Vec<_> = claims.iter().filter(|c| is_erratum(c)).map(|c| &*c.id).collect();
    cited.sort_unstable();
    errata.sort_unstable();
    assert_eq!(cited, errata);
}
