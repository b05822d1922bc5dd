//! Tables, pages and plots.

use crate::binary::run_in;
use latentcheck::report::{
    Axis, Block, Cell, Format, Mark, Plot, Report, Row, Table, Terminal, Tone,
};
use latentcheck::{Claim, ModelSpec, Options};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::fs;

fn report_of(rows: &[Row]) -> Report {
    Report::new("Title", rows.to_vec()).show(Table::from_iter(rows.to_vec()))
}

/// A report of one cell, in a column named `x`.
fn render(cell: impl Into<Cell>, format: Format) -> String {
    report_of(&[Row::new().with("x", cell)]).render(format)
}

#[test]
fn csv_disarms_formulas_and_leaves_numbers_alone() {
    for (cell, field) in [
        (Cell::from("=1+1"), "'=1+1"),
        (" @SUM(A1)".into(), "' @SUM(A1)"),
        (Cell::Formula("-mu".into()), "'-mu"),
        ("-3".into(), "-3"),
        ((-2.5e-30).into(), "-2.5e-30"),
        (Cell::Digits("-17/176".into(), String::new()), "-17/176"),
        ("a, \"b\"".into(), "\"a, \"\"b\"\"\""),
    ] {
        assert_eq!(render(cell, Format::Csv), format!("x\n{field}\n"));
    }
}

#[test]
fn text_stays_text_in_markdown_latex_and_html() {
    let text = "<b>*a*|b</b> 5% & $x_1^2$ \\input{f}";
    let markdown = r"| &lt;b&gt;\*a\*\|b&lt;/b&gt; 5% &amp; \$x\_1^2\$ \\input{f} |";
    assert_eq!(render(text, Format::Markdown).lines().last(), Some(markdown));
    assert!(
        render(Cell::Formula("E[a | Y] * 2".into()), Format::Markdown).contains(r"`E[a \| Y] * 2`")
    );
    let latex = r"5\% \& \$x\_1\textasciicircum{}2\$ \textbackslash{}input\{f\}";
    assert!(render(text, Format::Latex).contains(latex));
    assert!(render(-2.5e-30, Format::Latex).contains(r"$-2.5\times10^{-30}$"));

    let plot = Plot::new(text, text, text).series(text, Mark::Dots, [(1.0, 1.0)]);
    let row = Row::new().with(text, Cell::Formula(text.into()));
    let blocks =
        [Block::Heading(text.into()), Block::Facts(row.clone()), Table::from_iter([row]).into()];
    let page =
        blocks.into_iter().fold(Report::new(text, []), Report::show).show(plot).html(text, 1);
    assert!(page.contains("&lt;b&gt;*a*|b") && !page.contains("<b>"));
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let report = report_of(&[Row::new().with("verdict", Cell::Status("holds".into(), Tone::Good))]);
    assert_eq!(report.render(Format::Table), "verdict\n-------\nholds\n");
    let terminal = Terminal { width: 80, colour: true };
    assert!(report.render_for(Format::Table, terminal).contains("\x1b[32mholds\x1b[0m"));
}

#[test]
fn a_wide_table_is_split_into_panels_that_keep_their_key_and_their_numbers_whole() {
    let row = (0..8).fold(Row::new().with("key", "k"), |row, i| {
        row.with(format!("c{i}"), Cell::rounded(f64::from(i) + 1.0 / 3.0, 15))
    });
    let text = report_of(&[row]).render(Format::Table);
    assert_eq!(text.lines().filter(|line| line.starts_with("k  ")).count(), 2, "{text}");
    assert!((1..8).all(|i| text.contains(&format!("{i}.33333333333333"))), "{text}");
}

proptest! {
    #![proptest_config(Config {
        cases: crate::thorough::cases(64) as u32,
        rng_seed: RngSeed::Fixed(crate::thorough::seed(1)),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_fits_80_columns_and_loses_nothing(
        texts in prop::collection::vec("[xé表 \t\n\x1b]{0,150}", 1..7),
    ) {
        let cells = texts.iter().enumerate();
        let row = cells.fold(Row::new().with("#", 1), |row, (i, text)| row.with(i.to_string(), &**text));
        let shown = report_of(&[row]).render(Format::Table);
        let width = |line: &str| line.chars().count() + line.matches('表').count();
        prop_assert!(shown.lines().all(|line| width(line) <= 80) && !shown.contains(['\x1b', '\t']));
        let letters = |text: &str| text.matches(['x', 'é', '表']).count();
        prop_assert_eq!(letters(&shown), letters(&texts.concat()));
    }

    #[test]
    fn any_points_make_a_plot_with_finite_coordinates(
        points in prop::collection::vec((prop::num::f64::ANY, prop::num::f64::ANY), 0..4),
    ) {
        let svg = Plot::new("", "", Axis::log("")).series("", Mark::Joined, points).svg();
        prop_assert!(!svg.contains("NaN") && !svg.contains("inf"), "{}", svg);
    }
}

#[test]
fn a_million_points_make_a_small_plot_that_keeps_its_outlier() {
    let cloud = (0..1_000_000).map(|i| (f64::from(i % 1000), f64::from(i / 1000)));
    let svg = |outlier| {
        Plot::new("", "", "").series("", Mark::Dots, cloud.clone().chain([outlier])).svg()
    };
    let (one, other) = (svg((100.0, 2000.0)), svg((900.0, 2000.0)));
    assert!(one.len() < 100_000 && one != other);
}

/// The MathML of a formula, with tokens as their text and layouts as `name{children}`.
fn typeset(formula: &str) -> String {
    let page = Report::new("", []).show(Block::Text(Cell::Formula(formula.into()))).html("", 1);
    let math = &page[page.find("<math").unwrap()..page.rfind("</math>").unwrap()];
    let piece = |piece: &str| {
        let (tag, text) = piece.split_once('>').unwrap();
        match tag.split(' ').next().unwrap() {
            name @ ("mfrac" | "msup" | "msub" | "msqrt") => format!("{}{{", &name[1..]),
            "/mfrac" | "/msup" | "/msub" | "/msqrt" => "}".into(),
            _ => text.into(),
        }
    };
    math.split('<').skip(1).map(piece).collect()
}

#[test]
fn a_typeset_formula_keeps_the_parentheses_that_matter_and_no_others() {
    for (formula, set) in [
        ("Var[mu2] <= (a + (2)) / sqrt(m)", "Var[sub{μ2}]≤frac{a+2sqrt{m}}"),
        ("a - (b - c) - (d * e)", "a−(b−c)−d⋅e"),
        ("-a^2 + (-a)^2 + (a^2)^3 - -(a + b)", "−sup{a2}+sup{(−a)2}+sup{(sup{a2})3}−(−(a+b))"),
        ("(a / b)^2 * (N > 1)", "sup{(frac{ab})2}⋅(N&gt;1)"),
        ("sum(N)^2 - sum(N^2) * m", "sup{(∑N)2}−(∑sup{N2})⋅m"),
        ("a * sum(N + 1) * m", "a⋅(∑(N+1))⋅m"),
        ("E[a | Y == 3, N]", "E[a|Y=3,N]"),
    ] {
        assert_eq!(typeset(formula), set);
    }
}

const COMPARE: &str = "compare --family bernoulli --prior 'beta(2, 3)' --reps 1e4";

#[test]
fn each_command_writes_a_self_contained_page_and_its_plot() {
    let folder = tempfile::tempdir().unwrap();
    let study =
        "[study]\nfamily = 'poisson'\nprior = 'gamma(2, 1)'\nm = [1, 5]\nexpressions = ['SD[mu1]']";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    fs::write(folder.path().join("data.csv"), "n,s\n3,1\n5,4\n2,2\n4,1\n").unwrap();
    run_in(folder.path(), "init").exits(0);
    for line in [
        "check claims.toml",
        "study study.toml",
        &format!("{COMPARE} 'Var[a]'"),
        "estimate mean data.csv --size n --total s",
    ] {
        let line = format!("{line} --seed 77 --report page.html --plot plot.svg");
        run_in(folder.path(), &line).exits(0);
        let [page, plot] = ["page.html", "plot.svg"]
            .map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        assert!(plot.starts_with("<svg") && page.contains(&plot));
        assert!(page.contains(&format!("<pre>latentcheck {line}</pre>")), "{line}");
        assert!(page.contains("<dd>77</dd>") && page.contains(env!("CARGO_PKG_VERSION")));
        assert!(
            !page.contains("src=") && !page.contains("href=\"http") && !page.contains("<script")
        );
    }
}

#[test]
fn an_unwritable_path_fails_before_the_work() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("paper.toml"), "mine").unwrap();
    for flag in ["--report no/such/folder.html", "--plot .", "--report paper.toml"] {
        // The expression is wrong too, and is never read.
        run_in(folder.path(), &format!("{COMPARE} oops {flag}")).exits(2).complains("cannot write");
    }
}

#[test]
fn a_failed_run_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("page.html"), "old").unwrap();
    run_in(folder.path(), &format!("{COMPARE} 'E[1 / Y]' --report page.html --plot new.svg"))
        .exits(3);
    assert_eq!(fs::read_to_string(folder.path().join("page.html")).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn latex_is_given_only_characters_that_it_can_set() {
    assert!(
        render("η ξ ∈ é ŷ 中", Format::Latex)
            .contains(r"$\eta$ $\xi$ $\in$ \'{e} \^{y} {[U+4E2D]}")
    );
}

#[test]
fn a_fragment_is_the_body_of_the_page_and_styles_only_itself() {
    let row = Row::new().with("x", Cell::Formula("a / b".into())).with("y", "</div><b>");
    let plot = Plot::new("", "", "").series("", Mark::Dots, [(1.0, 1.0)]);
    let report = report_of(&[row]).show(plot);
    let body = report.fragment();
    assert!(report.html("", 1).contains(body.trim_end_matches("</div>\n")));
    assert!(["<table>", "<mfrac>", "<svg"].iter().all(|part| body.contains(part)));
    let fragment = report.show(Block::Heading("Part".into())).fragment();
    for part in ["<html", "<head>", "<body", "<h2", " id=", "<b>", "<script"] {
        assert!(!fragment.contains(part), "{part}");
    }
    let style = fragment.split_once("<style>\n").unwrap().1.split_once("</style>").unwrap().0;
    for rule in style.lines().map(str::trim).filter(|line| !line.starts_with(['@', '}'])) {
        // A comma outside `:is(...)` would start a selector without the scope.
        let selector = rule.split(['(', '{']).next().unwrap();
        assert!(selector.starts_with(".latentcheck ") && !selector.contains(','), "{rule}");
    }
}

fn report_on(claim: Claim) -> Report {
    Report::of_judgements(&[claim.check(&Options::default()).unwrap()])
}

/// The numbers in each attribute `name` of the elements `tag`, below the legend's own mark.
fn numbers(svg: &str, tag: &str, name: &str) -> Vec<Vec<f64>> {
    let panel = svg.split_once("<g ").unwrap().1;
    let start = format!("<{tag}");
    let values = panel.split(&start).skip(1).map(|element| {
        let value = element.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next();
        value.unwrap().split([' ', ',']).filter_map(|x| x.parse().ok()).collect()
    });
    values.filter(|values: &Vec<f64>| !values.is_empty()).collect()
}

#[test]
fn the_first_plot_is_both_sides_along_the_search_with_the_counterexample_ringed() {
    // The variance is p, so the sides are the line p and the parabola p^2, which part at p = 2.
    let model = ModelSpec::general("y ~ poisson(p)");
    let report = report_on(Claim::new("Var[y] == p^2", &model).search("p", "1..4"));
    let svg = report.main_plot().unwrap().svg();
    assert!(svg.contains(">left: Var[y]<") && svg.contains(">counterexample<"), "{svg}");
    let lines = numbers(&svg, "polyline", "points");
    // The parabola runs from (1, 1) to (4, 16), which gives the scales.
    let (&[x0, y0, .., x1, y1], 2) = (&lines[1][..], lines.len()) else { panic!("{svg}") };
    let read =
        |x: f64, y: f64| (1.0 + 3.0 * (x - x0) / (x1 - x0), 16f64.powf((y - y0) / (y1 - y0)));
    for (line, power) in lines.iter().zip([1, 2]) {
        assert!(line.len() > 100);
        let mut points = line.chunks(2).map(|place| read(place[0], place[1]));
        assert!(points.all(|(p, value)| (value / p.powi(power) - 1.0).abs() < 0.01), "{svg}");
    }
    let [xs, ys] = ["cx", "cy"].map(|name| numbers(&svg, "circle", name).concat());
    let rings = xs.iter().zip(ys).map(|(x, y)| read(*x, y)).map(|(p, y)| format!("{p:.1} {y:.1}"));
    assert_eq!(rings.collect::<Vec<_>>(), ["2.0 2.0", "2.0 4.0"]);
    let page = report.fragment();
    assert!(page.find("a search of p in 1..4").unwrap() < page.find("<svg xmlns").unwrap());
}

#[test]
fn a_counterexample_at_a_fraction_is_ringed() {
    let model = ModelSpec::general("y ~ bernoulli(p)");
    let report = report_on(Claim::new("Var[y] == p", &model).search("p", "0.1..0.9"));
    assert!(report.fragment().contains("p = 1/2"));
    assert_eq!(numbers(&report.main_plot().unwrap().svg(), "circle", "cx").len(), 2);
}

#[test]
fn a_search_over_a_size_is_plotted_at_whole_numbers() {
    let model = ModelSpec::new("bernoulli", "beta(2, 3)").size("n");
    let report = report_on(Claim::new("Var[Ybar] == Var[a]", &model).search("n", "1..12"));
    let svg = report.main_plot().unwrap().svg();
    assert_eq!(numbers(&svg, "polyline", "points")[0].len(), 2 * 12);
}

/// The first column of a page's table of names, as typed.
fn defined(page: &str) -> Vec<&str> {
    let table = page.split_once("<th>meaning</th>").unwrap().1.split("</table>").next().unwrap();
    let rows = table.split("<tr><td><span class=\"formula\" title=\"").skip(1);
    rows.map(|row| row.split('"').next().unwrap()).collect()
}

#[test]
fn a_page_defines_the_names_that_it_uses_and_no_others() {
    let model = ModelSpec::new("bernoulli", "beta(p, 3)").size(2).m(2);
    let model = model.define("p = 2").define("h(v, k = 2) = v^k").define("idle = 1");
    let page = report_on(Claim::new("Var[mu2] <= h(E[Ybar])", &model)).fragment();
    assert_eq!(defined(&page), ["mu2", "h(v, k = 2)", "Ybar", "p", "Y", "N"]);

    let model = ModelSpec::general("x ~ gamma(2, 1); y ~ normal(x, sd = 2)").m(2);
    let page = report_on(Claim::new("E[var(y)] == 6", &model)).fragment();
    assert_eq!(defined(&page), ["var(x)", "m"]);

    // Here `mu` and `a` are the user's, and the model says what they are.
    let model = ModelSpec::general("mu = 1; a ~ normal(mu, 1)").m(2);
    let page = report_on(Claim::new("m * Var[mean(a)] == mu", &model)).fragment();
    assert_eq!(defined(&page), ["m"]);
    assert!(page.contains(">mu = 1<") && page.contains(">a ~ normal(mu, 1)<"));
}

#[test]
fn a_study_of_many_settings_gives_each_a_row_and_no_tangle_of_lines() {
    let folder = tempfile::tempdir().unwrap();
    let study = "[study]\nfamily = 'poisson'\nprior = ['gamma(1, 1)', 'gamma(2, 1)', 'gamma(3, 1)']\n\
        size = ['uniform(1, 2)', 'uniform(1, 3)']\nm = [1, 5]\nexpressions = ['SD[mu1]']";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    run_in(folder.path(), "study study.toml --plot plot.svg").exits(0);
    let svg = fs::read_to_string(folder.path().join("plot.svg")).unwrap();
    assert!(!svg.contains("<polyline") && svg.contains(">gamma(3, 1), "), "{svg}");
}

#[test]
fn a_formula_in_latex_keeps_its_meaning_and_is_broken_if_long() {
    let set = |text: &str| {
        Report::new("", []).show(Block::text(Cell::Formula(text.into()))).render(Format::Latex)
    };
    for (formula, math) in [
        ("η1 * 中 + ŷ_ + _", r"\eta _{1} \, \textrm{{[U+4E2D]}} + \textrm{\^{y}\_} + \mathit{\_}"),
        ("2 * 0.05^2 * -x", r"2 \cdot {0.05}^{2} \, \left(-x\right)"),
        ("(x >= 0 or y != 1) and z", r"\left(x \ge 0 \vee y \ne 1\right) \wedge z"),
    ] {
        assert_eq!(set(formula), format!("\\[ {math} \\]\n"));
    }
    let long = set(&format!("({}) / (x * y)", ["x^2"; 30].join(" + ")));
    assert!(
        !long.contains("\\frac") && long.contains(r"\bigr) \mathbin{\big/} \left(x \, y\right)$")
    );
}
