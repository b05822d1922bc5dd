//! Claim files: what they may say, and the errors that they get.

use latentcheck::{Claim, Options, Verdict, check};
use std::fs;

const CLAIM: &str = "[[claim]]\nfamily = 'bernoulli'\nprior = 'beta(2, 3)'\nstates = 'mu == 0.4'\n";

fn complaint(text: &str) -> String {
    let claims = Claim::parse_file("paper.toml", text);
    let error = claims.and_then(|claims| check(&claims, &Options::default())).unwrap_err();
    assert_eq!(error.status(), 2, "{error}");
    error.to_string()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let message = complaint(text);
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} in:\n{message}");
}

#[test]
fn a_fault_in_a_key_names_the_line_the_value_and_the_cure() {
    let cases: [(&str, &[&str]); 16] = [
        ("sise = 3", &["unknown key `sise`", "did you mean `size`?"]),
        ("expect = 'hold'", &["expect", "did you mean `holds`?"]),
        ("m = []", &["`m` is an empty list"]),
        ("m = true", &["`m` takes a string or a decimal number"]),
        ("m = 2.5", &["whole number", "2.5"]),
        ("size = 'poison(2)'", &["size", "poison"]),
        ("given = 'N >='", &["given", "text ends"]),
        ("within = -1", &["within", "0 or more"]),
        ("within = 'Var[a]'", &["within", "0 or more"]),
        ("control = 'mu33'", &["control", "did you mean `mu3`?"]),
        ("let = { mean = 3 }", &["`mean` already has a meaning"]),
        ("let = { w = 'sqrt(' }", &["the definition of `w`"]),
        ("search = { p = '3..1' }", &["the range of `p` is empty"]),
        ("search = { p = '0..inf' }", &["finite number", "0.1..20"]),
        ("search = { p = [1, 2] }", &["0.1..20"]),
        ("size = uniform(1, 5)", &["not valid TOML"]),
    ];
    for (line, phrases) in cases {
        assert_says(&format!("{CLAIM}{line}"), &[phrases, &["paper.toml, line 5"]].concat());
    }
}

#[test]
fn a_fault_in_a_list_names_its_own_line() {
    let text =
        CLAIM.replace("'beta(2, 3)'", "[\n'beta(2, 3)',\n'beta(p, 3)']\nlet = { p = [1, -1] }");
    assert_says(&text, &["paper.toml, line 5, at p = -1, prior", "must be above 0"]);
}

#[test]
fn a_fault_in_the_shape_of_a_file_is_explained() {
    assert_says("", &["there is no claim", "[[claim]]"]);
    assert_says(&CLAIM.replace("[[claim]]", ""), &["there is no claim"]);
    assert_says(&CLAIM.replace("claim", "claims"), &["did you mean `claim`?"]);
    assert_says("[study]", &["with `study`"]);
    assert_says(&CLAIM.replace("family", "note"), &["`family` is missing", "line 1"]);
    assert_says(&CLAIM.replace("== 0.4", ""), &["compares two sides", "line 4, states"]);
    assert_says(&CLAIM.replace("==", "!="), &["expect = \"refuted\""]);
    assert_says(&CLAIM.replace("mu ==", "E[Ybr] =="), &["line 4, states", "did you mean `Ybar`?"]);
    assert_says(
        &format!("{CLAIM}id = 'x'\n").repeat(2),
        &["taken by paper.toml, line 1", "line 6"],
    );
    assert_says(&format!("{CLAIM}let = {{ p = 1 }}\nsearch = {{ p = '0..1' }}"), &["both"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let list = format!("{:?}", (1..=100).collect::<Vec<_>>());
    let wide = format!("{CLAIM}m = {list}\nsize = {list}\n");
    assert_says(&format!("{wide}given = {list}"), &["over 100000 models"]);
    assert_says(&wide.repeat(11), &["110000 models"]);
    assert_says(&"#".repeat(4_000_001), &["4000000 bytes"]);
    let names: Vec<_> = (0..9).map(|k| format!("p{k} = '0..1'")).collect();
    assert_says(&format!("{CLAIM}search = {{ {} }}", names.join(", ")), &["may have 8 names"]);
}

#[test]
fn numbers_are_exact_and_a_file_sets_defaults() {
    let text = "
        family = 'bernoulli'
        prior = 'point(p)'
        let = { p = 0.1, unused = [1, 2, 3], 'twice(x)' = '2 * x' }
        [[claim]]
        states = 'twice(mu) * m == 200'
        m = 1_000.0
        [[claim]]
        states = 'E[Y] == 3'
        family = ['poisson', 'constant']
        let = { p = 30e-1 }
    ";
    let claims = Claim::parse_file("paper.toml", text).unwrap();
    let judgements = check(&claims, &Options::default()).unwrap();
    let found: Vec<_> =
        judgements.iter().map(|j| (j.verdict, j.resolution, j.cases.len())).collect();
    assert_eq!(found, [(Verdict::Holds, Some(0.0), 1), (Verdict::Holds, Some(0.0), 2)]);
}

#[test]
fn folders_are_read_in_order_and_ids_select() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    assert!(Claim::read(&[folder.path()]).unwrap_err().to_string().contains("no claim file"));
    fs::create_dir(folder.path().join("c")).unwrap();
    for (name, id) in [("b.toml", "1-b"), ("a.toml", "1-a"), ("c/d.toml", "10"), (".e.toml", "e")] {
        write(name, format!("{CLAIM}id = '{id}'"));
    }
    write("study.toml", "[study]".into());
    write("notes.txt", "not TOML".into());
    let claims = Claim::read(&[folder.path()]).unwrap();
    let only = |ids: &[&str]| {
        Claim::only(claims.clone(), ids)
            .map(|kept| kept.into_iter().map(|c| c.id).collect::<Vec<_>>())
    };
    assert_eq!(only(&[]).unwrap(), ["1-a", "1-b", "10"]);
    assert_eq!(only(&["1"]).unwrap(), ["1-a", "1-b"]);
    assert!(only(&["1_b"]).unwrap_err().to_string().contains("did you mean `1-b`?"));
    assert!(Claim::read(&[folder.path().join("none.toml")]).is_err());
}

#[test]
fn a_name_that_nothing_uses_is_taken_for_a_misspelling() {
    let model = latentcheck::ModelSpec::new("poisson", "gamma(tau, 1)").define("tau = 1");
    let claim = Claim::new("mu == 1", &model);
    let searched = claim.clone().search("tua", "0.1..5").check(&Default::default());
    assert!(searched.unwrap_err().to_string().contains("did you mean `tau`"));
    assert!(
        Claim::define(&mut [claim], &["tua = 2"])
            .unwrap_err()
            .to_string()
            .contains("did you mean `tau`")
    );
}

#[test]
fn a_claim_that_holds_only_at_the_default_m_says_so() {
    let model = latentcheck::ModelSpec::new("poisson", "gamma(2, 1)").size("uniform(1, 5)");
    let evidence = |states| Claim::new(states, &model).check(&Default::default()).unwrap().evidence;
    assert!(evidence("Var[mu1] == Var[mu2]").contains("only at m = 1"));
    assert!(!evidence("Limit[mu1] == Limit[mu2]").contains("m = 1"));
}

#[test]
fn a_claims_own_form_drops_the_other_forms_defaults() {
    let short = "family = 'poisson'\nprior = 'point(2)'\nsize = 3\n";
    let general =
        "model = ['Y ~ poisson(1)', \'\'\'\nx ~ point(1) # a rate\nY ~ poisson(x)\n\'\'\']\n";
    let judge = |file: &str, own: &str| {
        let text = format!("{file}[[claim]]\nstates = 'E[Y] == 6'\n{own}");
        Claim::parse_file("forms.toml", &text)?[0].check(&Options::default())
    };
    assert_eq!(judge(general, short).unwrap().verdict, Verdict::Holds);
    let refuted = judge(short, general).unwrap();
    assert_eq!(refuted.cases[1].cell.to_string(), "x ~ point(1); Y ~ poisson(x)");
    let command = "latentcheck eval --model 'Y ~ poisson(1)' 'E[Y]' 6";
    assert_eq!(refuted.counterexample.unwrap().command, command);
    for (file, own) in [(&*format!("{short}{general}"), ""), ("", &*format!("size = 2\n{general}"))]
    {
        let message = judge(file, own).unwrap_err().to_string();
        assert!(message.contains("takes the place of") && message.contains("line"), "{message}");
    }
}

#[test]
fn a_forgotten_m_is_not_passed_over() {
    let claim = |states: &str| format!("[[claim]]\nmodel = 'y ~ any'\nstates = '{states}'\n");
    assert_says(&claim("Var[mean(y)] == Var[y] / m^2"), &["line 3", "give `m`, or search it"]);
    let claims = Claim::parse_file("paper.toml", &claim("Var[mean(y)] == Var[y]")).unwrap();
    let found = check(&claims, &Options::default()).unwrap().remove(0);
    assert!(found.conditions.contains(&"m == 1".to_owned()), "{:?}", found.conditions);
}
