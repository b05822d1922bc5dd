//! Files as people save them give the same result, or a message that names the cause.

use crate::estimate::{close, row, table};
use latentcheck::Result;
use latentcheck::estimate::{Column, Counts, Decimal, Estimates, Layout, Subjects, Table, mean};
use latentcheck::estimate::{RiskOptions, SiteColumns, Sites, risk, species_by_site};

const CLEAN: &str = "id,score\na,1.5\nb,2\na,3\nc,7.25\nb,-4\n";

fn analyse(table: Table) -> Result<Estimates> {
    let layout = Layout::Observations { subject: vec!["id".into()], value: "score".into() };
    mean(&Subjects::read(table, &layout, None)?, &Default::default())
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.status(), 2);
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}

#[test]
fn other_ways_of_saving_give_the_same_result() {
    let expected = analyse(table(CLEAN)).unwrap();
    close(row(&expected, "mu1").value, 8.5 / 3.0, 1e-15);
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let texts = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n ,\n"),
        CLEAN.replace('\n', ",\"two\nlines, \"\"quoted\"\"\"\n"),
        CLEAN.replace('\n', &format!(",{}\n", "x".repeat(100_000))),
        CLEAN.replace("id,score", "\"ID\",Score "),
        CLEAN.replace("-4", "−4"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', " "),
        CLEAN.replacen("a,", "\u{e9},", 1).replacen("a,", "e\u{301},", 1),
        format!("The score of each id\n{CLEAN}"),
        format!("\u{feff}{CLEAN}"),
        format!("Scores, by id\n\nscore\n{CLEAN}"),
    ];
    let others = [utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()];
    let latin = CLEAN.bytes().map(|byte| if byte == b'a' { 0xe9 } else { byte }).collect();
    for bytes in texts.into_iter().map(String::into_bytes).chain(others).chain([latin]) {
        assert_eq!(analyse(Table::new("data", &bytes[..])).unwrap(), expected);
    }
}

#[test]
fn errors_name_the_line_the_column_and_the_value() {
    for end in ["\n", "\r\n", "\r"] {
        let text = format!("{CLEAN}d,high\n").replace('\n', end);
        refused(analyse(table(&text)), &["data, line 7, column `score`", "`high`"]);
    }
    refused(analyse(table("Title\n\nid,score\r\n\r\n\"a\nb\",inf")), &["line 5", "`inf`"]);
    refused(analyse(table("Title\nid;points\n1;2\n")), &["no column `score`", "`id`, `points`"]);
    let long = format!("id,score\n{}1,x\n2,3,4\n", "1,2\n".repeat(20_000));
    refused(analyse(table(&long)), &["line 20002", "`x`"]);
}

#[test]
fn what_could_be_misread_is_refused() {
    let numbered: String = (1..30).map(|id| format!("{id},2\n")).collect();
    for (text, cause) in [
        ("id;score\na;1.234\nb;12\n", "`1.234` could be a decimal or thousands"),
        ("id;score\na;1,234\nb;0.5\n", "`1,234` could be a decimal or thousands"),
        ("id,score\na,1.234\nb,950\n", "`1.234` could be a decimal or thousands"),
        ("id;score\na;1,5\nb;2.5\n", "`2.5` has a point"),
        ("id,score\na,\"1,234.5\"\n", "thousands separators"),
        ("id,score\na,1,5\n", "has 3"),
        ("id,score,note\na,1,5,\n", "has 4"),
        ("id,score\na\n", "has 1"),
        ("id,score,score\na,1,2\n", "columns 2 and 3"),
        ("id,score\na,1\nTotal:,1\n", "summary"),
        ("id,score\na,1\nb,2\nc,4\nAll,7\n", "totals of the others"),
        ("id,score\na,1\n,2\n", "the subject is blank"),
        ("id,score\nab,1\nAB,2\n", "`ab` and `AB`"),
        ("id,score\n007,1\n7,2\n", "`007` and `7`"),
        ("id,score\n7,1\n７,2\n", "spelt two ways"),
        ("id,score\nab,1\nab.,2\n", "spelt two ways"),
        ("id,score\n1e+05,1\n100000,2\n", "spelt two ways"),
        ("id,score\n1.23457E+11,1\n", "spreadsheet"),
        ("id,score\n1E+11,1\n", "spreadsheet"),
        ("id,score\n#REF!,1\n", "spreadsheet"),
        (&format!("id,score\nunknown,1\n{numbered}"), "except `unknown`"),
        ("id,score,note\na,1,\"open\nb,2,x\n", "a quote opens"),
        ("id,score,note\r\na,1,\"open\r\nb,2,x\r\n", "a quote opens"),
        ("id,score,note\na,1,\"open\nb,2,x", "a quote opens"),
        ("i\0d\0,\0", "not plain text"),
        ("id,score\na,7.5\nb,no\n", "`no` stands among numbers"),
        ("id,score\nM\u{fffd}ller,1\n", "wrong encoding"),
        ("id score\n1 a 1.5\n2 b 4\n", "name every column"),
        ("id,score\n", "no rows"),
        ("id,score\na,NA\n", "every value is missing"),
        ("", "empty"),
    ] {
        refused(analyse(table(text)), &[cause]);
    }
}

#[test]
fn the_user_can_settle_what_is_ambiguous() {
    let mu1 = |text: &str, decimal, literal| {
        let mut table = table(text);
        (table.decimal, table.literal) = (decimal, literal);
        analyse(table).map(|results| row(&results, "mu1").value.unwrap())
    };
    let (point, comma) = (Some(Decimal::Point), Some(Decimal::Comma));
    assert_eq!(mu1("id;score\na;1.234\n", point, false), Ok(1.234));
    assert_eq!(mu1("id;score\na;1.234\n", comma, false), Ok(1234.0));
    assert_eq!(mu1("id;score\na;-1 234 567,5\n", comma, false), Ok(-1_234_567.5));
    refused(mu1("id;score\na;1.5\n", comma, false), &["`1.5`"]);
    refused(mu1("id;score\na;0,125\n", point, false), &["`0,125`"]);
    assert_eq!(mu1("id,score\na,1.234\n", None, false), Ok(1.234));
    assert_eq!(mu1("id;score\na;1,250\nb;0,75\n", None, false), Ok(1.0));
    assert_eq!(mu1("id,score\ntotal,1\nTotal,2\n", None, true), Ok(1.5));
}

#[test]
fn missing_values_and_empty_subjects_are_counted() {
    let results = analyse(table(&format!("{CLEAN}a,\nd,NA\nNA,5\n"))).unwrap();
    let counts = ["subjects", "empty_subjects", "missing"].map(|name| row(&results, name).value);
    assert_eq!(counts, [3.0, 1.0, 3.0].map(Some));
    close(row(&results, "mu1").value, 8.5 / 3.0, 1e-15);
}

#[test]
fn totals_are_added_up_by_subject_and_checked() {
    let read = |text: &str, subject: Option<&str>| {
        let layout = Layout::Totals {
            size: "n".into(),
            total: "s".into(),
            subject: subject.into_iter().map(Into::into).collect(),
        };
        mean(&Subjects::read(table(text), &layout, None)?, &Default::default())
    };
    let split = read("id,n,s\na,1,1\nb,2,0\na,2,1\n", Some("id")).unwrap();
    assert_eq!(split, read("n,s\n3,2\n2,0\n", None).unwrap());
    assert_eq!(split, analyse(table("id,score\na,TRUE\na,no\na,Yes\nb,FALSE\nb,0\n")).unwrap());
    assert_eq!(split, analyse(table("id,score\na,Y\na,n\na,T\nb,F\nb,N\n")).unwrap());
    refused(read("n,s\n3,4\n", None), &["line 2, column `s`", "exceeds"]);
    refused(read("n,s\n3.5,1\n", None), &["`3.5`", "whole"]);
    refused(read("n,s\n3,1\n4,2\n5,2\n12,5\n", None), &["line 5", "totals"]);
}

#[test]
fn frequency_tables_are_checked() {
    let read = |text: &str| Counts::read(table(text), "k", Some("f"));
    let open = Counts::from_iter([(1, 7)]).with_open_class(3, 2);
    assert_eq!(read("k,f\n>=3,2\n1,3\n2,0\n1,4.0\n"), open);
    refused(read("k,f\n3+,2\n5,1\n"), &["line 3", "overlaps"]);
    refused(read("k,f\n-1,2\n"), &["`-1`"]);
    refused(read("k,f\n1,\n"), &["frequency is missing"]);
    refused(read("k,f\n1,14.000\n2,500\n"), &["`14.000`"]);
}

#[test]
fn summaries_and_ids_of_several_columns_name_the_same_subjects() {
    let read = |text: &str, layout| {
        mean(&Subjects::read(table(text), &layout, None)?, &Default::default())
    };
    let subject = vec!["class".to_owned(), "seat".into()];
    let rows = "class,seat,x\n1,11,1\n11,1,4\n1,11,2\n1,1,9\n1,11,3\n1,11,6\n11,1,4\n";
    let expected = read(rows, Layout::Observations { subject: subject.clone(), value: "x".into() });
    assert_eq!(expected.as_ref().unwrap().subjects[0].means, [3.0, 4.0, 9.0]);
    let layout = Layout::Summaries { subject, size: "n".into(), mean: "m".into(), sd: "s".into() };
    let summaries = "class,seat,n,m,s\n1,11,3,2,1\n11,1,2,4,0\n1,1,1,9,NA\n1,11,1,6,\n";
    assert_eq!(read(summaries, layout.clone()), expected);
    refused(read("class,seat,n,m,s\n1,1,2,4,NA\n", layout.clone()), &["column `s`", "missing"]);
    refused(read("class,seat,n,m,s\n1,,2,4,1\n", layout), &["column `seat`", "blank"]);
}

#[test]
fn a_wide_table_does_not_count_its_totals_as_a_species() {
    let columns = SiteColumns { wide: true, by: Some("site".into()), ..Default::default() };
    refused(Sites::read(table("site,oak,ash,Total\nA,1,2,3\n"), &columns), &["`Total`", "ignore"]);
    refused(Sites::read(table("site\nA\nB\n"), &columns), &["no columns of counts"]);
}

#[test]
fn two_spellings_of_a_heading_are_not_two_species() {
    let columns = SiteColumns { wide: true, by: Some("site".into()), ..Default::default() };
    let text = "site,oak,ash,Oak\nA,1,2,3\n";
    refused(Sites::read(table(text), &columns), &["the header", "oak", "Oak", "two ways"]);
    let mut literal = table(text);
    literal.literal = true;
    let results = species_by_site(&Sites::read(literal, &columns).unwrap(), &Default::default());
    assert_eq!(results.unwrap().row(Some("A"), "observed").unwrap().value, Some(3.0));
}

#[test]
fn a_site_may_be_called_pooled() {
    let columns = SiteColumns { wide: true, by: Some("site".into()), ..Default::default() };
    let sites = Sites::read(table("site,oak,ash\npooled,1,0\nB,0,2\n"), &columns).unwrap();
    let results = species_by_site(&sites, &Default::default()).unwrap();
    let observed = |site| results.row(Some(site), "observed").unwrap().value;
    assert_eq!(["pooled", "pooled (all sites)"].map(observed), [Some(1.0), Some(2.0)]);
}

#[test]
fn a_key_counts_once_however_it_is_spelt() {
    use latentcheck::estimate::{RiskOptions, risk};
    let with = |keys: &[&str]| {
        let keys = keys.iter().map(|&key| key.into()).collect();
        let options = RiskOptions { keys, weight: "w".into(), ..Default::default() };
        risk(table("a,b,w\n1,x,5\n1,y,7\n2,x,3\n3,y,9\n3,y,4\n"), &options)
    };
    assert_eq!(with(&["a", "A", "b"]).unwrap(), with(&["a", "b"]).unwrap());
    refused(with(&["a", "c", "d"]), &["no column `c`"]);
}

#[test]
fn a_title_may_be_the_name_of_a_column() {
    for (title, name) in [("Plot,,", "plot"), ("Plot", "plot"), ("Trees,,", "")] {
        let text = format!("{title}\n{name},oak,ash\nA,1,2\nB,4,0\n");
        let columns = SiteColumns { wide: true, by: Some(name.into()), ..Default::default() };
        let sites = Sites::read(table(&text), &columns).unwrap();
        let results = species_by_site(&sites, &Default::default()).unwrap();
        assert_eq!(results.row(Some("A"), "chao1").unwrap().value, Some(2.5));
    }
}

#[test]
fn a_wrong_encoding_does_not_merge_subjects() {
    let mut latin = Table::new("data", &b"id,score\nM\xe4ller,1\nM\xfcller,2\n"[..]);
    latin.encoding = Some("utf-8".into());
    refused(analyse(latin), &["column `id`", "wrong encoding"]);
    refused(analyse(Table::new("data", &b"id,score\na,\x962\n"[..])), &["line 2", "windows-1252"]);
}

#[test]
fn columns_in_memory_serve_as_a_file() {
    let frame = |scores: &[f64]| {
        let ids = [Some("a"), Some("b, \"c\""), Some("a"), None];
        let columns = [
            ("id", Column::Text(ids.into_iter().collect())),
            ("score", Column::Numbers(scores.into())),
            ("k", Column::Numbers(vec![1.0, 1.0, f64::NAN, 2.0])),
        ];
        Table::from_columns("frame", columns.map(|(name, column)| (name.into(), column)).into())
    };
    let scores = [1.234, 950.0, 1.0 / 3.0, 7.0];
    let text = format!("id,score,k\na,1.234,1\nb,950,1\na,{},NA\nNA,7,2\n", 1.0 / 3.0);
    assert_eq!(analyse(frame(&scores)).unwrap(), analyse(table(&text)).unwrap());
    let counts = |table| Counts::read(table, "k", None).unwrap();
    assert_eq!(counts(frame(&scores)), counts(table(&text)));
    let options =
        RiskOptions { keys: vec!["id".into()], weight: "score".into(), ..Default::default() };
    assert_eq!(risk(frame(&scores), &options).unwrap(), risk(table(&text), &options).unwrap());
    refused(analyse(frame(&[1.0, f64::INFINITY, 2.0, 4.0])), &["frame, row 2, column `score`"]);
    refused(analyse(frame(&[1.0])), &["`id` has 4 rows, but `score` has 1"]);
}

#[test]
fn a_space_or_a_decimal_comma_within_a_cell_is_no_separator() {
    let columns = SiteColumns { species: Some("species".into()), ..Default::default() };
    let names = table("Species list\nQuercus robur\nQuercus ilex\n");
    refused(Sites::read(names, &columns), &["no column `species`", "`Species list`"]);
    refused(analyse(table("\"id\",\"score\"\n\"a\",1,5\n\"b\",2,25\n")), &["line 2"]);
}
