//! The models of a page, and the meaning of every name in its formulas.

use super::values::distinct;
use super::{Block, Cell, Plot, Report, Row, Table};
use crate::ModelSpec;
use crate::grid::{names_in, parts};
use crate::lang::PRELUDE;

/// The names that have no formula in the language.
const IN_WORDS: &str = "\
m: the number of subjects in a sample
a: a subject's latent mean, drawn from the prior
v: the variance of one observation, given a
theta: the natural parameter that corresponds to a
N: a subject's size: its number of observations
obs: one observation, drawn from the family with mean a
Y: the sum of a subject's observations
S2: the sample variance of a subject's observations
prior_score: the derivative of the logarithm of the prior's density, in theta
likelihood: the mass or density of Y, given a and N
efficiency_bound: m times the least variance of an estimator of E[a] that is unbiased under every prior
joint_bound: m times the least variance of an estimator of E[a] that is unbiased under every joint law of a and N
psi: the solution of the efficient-score equation, a function of a
Limit: the limit as m grows, in probability for a statistic
AVar: m times the variance of a statistic's normal law for large m
ACov: m times the covariance of two statistics' normal law for large m
ABias: the mean of the 1/m term in a statistic's expansion
SumBound: the least mean squared error, per subject, in estimating a random sum
SumInfluence: the influence function that attains the least mean squared error for a random sum
outer: its argument's value for the subject of the enclosing sum
total: the sum over a subject's observations";

impl Report {
    /// Adds to the page these models, and the meanings of the names in `formulas`.
    pub fn defining(self, models: &[&ModelSpec], formulas: &[impl AsRef<str>]) -> Self {
        let formulas: Vec<&str> = formulas.iter().map(AsRef::as_ref).collect();
        self.detail(facts(models)).detail(names(models, &formulas, &[]))
    }
}

/// The first few different texts.
fn some<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut texts = distinct(texts);
    if texts.len() > Plot::MOST_SERIES {
        texts.splice(Plot::MOST_SERIES.., ["…"]);
    }
    texts
}

/// The values that each part of the model takes. Laws stand one to a line.
pub fn facts(models: &[&ModelSpec]) -> Block {
    let parts: Vec<_> = models.iter().copied().flat_map(parts).collect();
    let mut facts = Vec::new();
    for key in distinct(parts.iter().map(|(key, _)| *key)) {
        let values = some(parts.iter().filter(|part| part.0 == key).map(|part| part.1.as_str()));
        let lines: Vec<String> = match (key, &values[..]) {
            ("model", [only]) => only.split(';').map(|line| line.trim().into()).collect(),
            ("m", _) => vec![values.join(", ")],
            _ => values.into_iter().map(String::from).collect(),
        };
        let keys = [key].into_iter().chain(std::iter::repeat(""));
        facts.extend(keys.zip(lines).map(|(key, line)| (key.into(), Cell::Code(line))));
    }
    Block::Facts(Row(facts))
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Each name to which `formulas` or the models lead, with its meaning or its searched range. What
/// a general model declares or defines is left to [`facts`].
pub fn names(models: &[&ModelSpec], formulas: &[&str], ranges: &[(&str, &str)]) -> Table {
    let parts: Vec<_> = models.iter().copied().flat_map(parts).collect();
    let lines = parts.iter().filter(|part| part.0 == "model").flat_map(|part| part.1.split(';'));
    let lefts = lines.filter_map(|line| line.split(['~', '=', '[']).next());
    let declared: foldhash::HashSet<&str> = lefts.flat_map(names_in).collect();
    let definitions = models.iter().flat_map(|model| &model.definitions);
    let definitions: Vec<_> = definitions.map(|line| split(line)).collect();
    let mut texts =
        [formulas.to_vec(), parts.iter().map(|part| part.1.as_str()).collect()].concat();
    // Each word, and whether the user's meaning holds for it, as it does not within the prelude.
    let mut open: std::collections::VecDeque<_> =
        texts.iter().flat_map(|text| words(text)).map(|word| (word, true)).collect();
    texts.extend(definitions.iter().map(|(_, right)| *right));
    let (mut seen, mut rows) = (foldhash::HashSet::default(), Vec::new());
    while let Some((word, is_users)) = open.pop_front() {
        if !seen.insert((word, is_users)) {
            continue;
        }
        let is_own = |left: &str| names_in(left).any(|name| name == word);
        let is_users = is_users || ["a", "v", "N", "Y", "S2"].contains(&word);
        let mut own = definitions.iter().filter(|(left, _)| is_users && is_own(left)).peekable();
        // In `normal(0, sd = 2)`, `sd` is not the function.
        let is_called = || !is_users || texts.iter().any(|text| text.contains(&format!("{word}(")));
        let predefined = PRELUDE
            .get(word)
            .filter(|own| !is_standard(word) && (own.parameters.is_empty() || is_called()));
        let (name, meaning) = if let Some((_, range)) =
            ranges.iter().find(|own| is_users && own.0 == word && word != "m")
        {
            (word.into(), format!("any value in {range}").into())
        } else if let Some(&&(left, _)) = own.peek() {
            let values = some(own.map(|(_, right)| *right));
            let used = values.iter().flat_map(|text| words(text));
            open.extend(
                used.filter(|used| words(left).all(|own| own != *used)).map(|used| (used, true)),
            );
            let cell = if let [only] = values[..] {
                Cell::Formula(only.into())
            } else {
                Cell::Code(values.join("; "))
            };
            (left.into(), cell)
        } else if is_users && declared.contains(word) {
            continue;
        } else if let Some(definition) = predefined {
            let (text, parameters) = (&definition.text, &definition.parameters);
            open.extend(
                words(text)
                    .filter(|used| parameters.iter().all(|own| own != used))
                    .map(|used| (used, false)),
            );
            let left = if parameters.is_empty() {
                word.into()
            } else {
                format!("{word}({})", parameters.join(", "))
            };
            let is_taken =
                declared.contains(word) || definitions.iter().any(|(left, _)| is_own(left));
            (if is_taken { left + ", as predefined" } else { left }, Cell::Formula(text.clone()))
        } else if let Some(text) =
            IN_WORDS.lines().find_map(|line| line.strip_prefix(word)?.strip_prefix(": "))
        {
            (word.to_owned(), text.into())
        } else {
            continue;
        };
        let row = Row::new().with("name", Cell::Formula(name)).with("meaning", meaning);
        rows.extend((!rows.contains(&row)).then_some(row));
    }
    rows.into_iter().collect()
}

/// The two sides of a definition, whose left may have defaults, as in `h(x, k = 2) = x^k`.
fn split(line: &str) -> (&str, &str) {
    let is_outside = |at: &usize| line[..*at].contains('(') == line[..*at].contains(')');
    let at = line.match_indices('=').map(|(at, _)| at).find(is_outside);
    at.map_or((line, ""), |at| (line[..at].trim(), line[at + 1..].trim()))
}

/// Whether a predefined name is a function that R has too, such as `pchisq`, and so needs no formula.
fn is_standard(word: &str) -> bool {
    const OTHERS: &str = "tanh atanh asin acos atan gamma trigamma lbeta sign ceil ceiling round";
    word.starts_with(['d', 'p', 'q']) || words(OTHERS).any(|other| other == word)
}
