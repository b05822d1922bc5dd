//! The ways in which a question gets no answer.

use std::fmt;
use std::ops::Range;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. Each message names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is wrong, or past a limit of size or nesting.
    #[error("{0}")]
    Input(Box<Diagnostic>),
    /// The quantity is undefined with positive probability.
    #[error("undefined: {0}")]
    Undefined(String),
    /// The moment is infinite.
    #[error("infinite: {0}")]
    Infinite(String),
    /// The route cannot reach the quantity, or cannot within the work limit.
    #[error("out of reach: {0}")]
    OutOfReach(String),
    /// Two routes disagree.
    #[error("two routes disagree, which is a fault in latentcheck: {0}")]
    Disagreement(String),
    /// A [`Task`](crate::Task) broke down.
    #[error("the work broke down, which is a fault in latentcheck: {0}")]
    Fault(String),
}

impl Error {
    /// The command line's exit status for this error.
    pub fn status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Undefined(_) | Self::Infinite(_) | Self::OutOfReach(_) => 3,
            Self::Disagreement(_) | Self::Fault(_) => 4,
        }
    }

    /// The kind of error as a word, for programs in other languages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Input(_) => "input",
            Self::Undefined(_) => "undefined",
            Self::Infinite(_) => "infinite",
            Self::OutOfReach(_) => "out_of_reach",
            Self::Disagreement(_) | Self::Fault(_) => "fault",
        }
    }

    /// The parts of an error about bad input.
    pub fn diagnostic(&self) -> Option<&Diagnostic> {
        if let Self::Input(diagnostic) = self { Some(diagnostic) } else { None }
    }

    /// Bad input.
    pub fn input(message: impl Into<String>) -> Self {
        Self::Input(Box::new(Diagnostic { message: message.into(), ..Diagnostic::default() }))
    }

    pub(crate) fn out_of_reach(reason: impl Into<String>) -> Self {
        Self::OutOfReach(reason.into())
    }

    /// Points at the bytes `span` of `text`, unless the error already points somewhere.
    pub(crate) fn at(self, text: &str, span: Range<usize>) -> Self {
        self.amend(|d| _ = d.excerpt.get_or_insert_with(|| (text.to_owned(), span)))
    }

    /// Adds the reason to what is wrong.
    pub(crate) fn because(self, why: &str) -> Self {
        self.amend(|d| d.message = format!("{}: {why}", d.message))
    }

    /// Says how to mend bad input.
    pub fn cure(self, cure: impl Into<String>) -> Self {
        self.amend(|d| d.cure = Some(cure.into()))
    }

    /// Names where bad input came from, such as `paper.toml, line 7`. Outer places go first.
    pub fn within(self, place: impl fmt::Display) -> Self {
        self.amend(|d| {
            d.place = Some(match d.place.take() {
                Some(inner) => format!("{place}, {inner}"),
                None => place.to_string(),
            });
        })
    }

    /// The outermost place that bad input is said to come from.
    pub(crate) fn place(&self) -> Option<&str> {
        self.diagnostic()?.place.as_deref()?.split(", ").next()
    }

    /// Offers the one of `known` of which `word` is a slip of the keys. Failing that, it lists them,
    /// unless there is a cure already. Names that differ in a digit or at either end, as `mu1` and
    /// `mu2`, `pchisq` and `qchisq` or `tan` and `tanh` do, mean different things and are no slips.
    pub(crate) fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "").replace('z', "s");
        let slips = |name: &str| {
            let mut pair = [word, name].map(|text| fold(text).chars().collect::<Vec<_>>());
            pair.sort_by_key(Vec::len);
            let [short, long] = pair;
            let at = short.iter().zip(&long).take_while(|(x, y)| x == y).count();
            let edits = strsim::generic_damerau_levenshtein(&short, &long);
            let is_last = at + 1 == long.len();
            let is_slip = || match (&short[at..], &long[at..]) {
                (_, [extra, ..]) if short.len() < long.len() => {
                    let is_plain = extra.is_alphabetic() && (!is_last || *extra == 's');
                    at > 0 && long.len() >= 4 && (is_plain || long[at - 1] == *extra)
                }
                ([x, ..], [y, ..]) if !x.is_alphabetic() || !y.is_alphabetic() => false,
                ([w, x, ..], [y, z, ..]) if (w, x) == (z, y) => long.len() >= 3,
                _ => at > 0 && !is_last && long.len() >= 5,
            };
            (edits == 0 || edits == 1 && is_slip()).then_some(edits)
        };
        let mut seen = foldhash::HashSet::default();
        let known: Vec<&str> = known.into_iter().filter(|name| seen.insert(*name)).collect();
        match known.iter().filter_map(|name| Some((slips(name)?, name))).min() {
            Some((_, name)) => self.cure(format!("did you mean `{name}`?")),
            None => self
                .amend(|d| _ = d.cure.get_or_insert(format!("choose from {}", known.join(", ")))),
        }
    }

    fn amend(mut self, change: impl FnOnce(&mut Diagnostic)) -> Self {
        if let Self::Input(diagnostic) = &mut self {
            change(diagnostic);
        }
        self
    }
}

/// What is wrong with an input, where, and how to mend it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// Where, such as `paper.toml, line 7`.
    pub place: Option<String>,
    excerpt: Option<(String, Range<usize>)>,
    /// How to mend it. It speaks of "the option `let`", which the command line shows as `--let`.
    pub cure: Option<String>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  in {place}")?;
        }
        if let Some((text, span)) = &self.excerpt {
            underline(f, text, span)?;
        }
        match &self.cure {
            Some(cure) => write!(f, "\n  help: {cure}"),
            None => Ok(()),
        }
    }
}

/// Writes the part of a line around `span` that fits a terminal, with carets below the span.
fn underline(f: &mut fmt::Formatter<'_>, text: &str, span: &Range<usize>) -> fmt::Result {
    const BEFORE: usize = 40;
    const WIDTH: usize = 72;
    let (head, rest) = text.split_at(text.floor_char_boundary(span.start));
    let before: Vec<char> = head.rsplit('\n').next().unwrap_or("").chars().collect();
    let after = rest.lines().next().unwrap_or("");
    let cut = if before.len() + after.chars().count() > WIDTH { BEFORE } else { WIDTH };
    let before = &before[before.len().saturating_sub(cut)..];
    let line = before.iter().copied().chain(after.chars()).take(WIDTH);
    let line: String = line.map(|c| if c.is_control() { ' ' } else { c }).collect();
    let marked = after[..after.floor_char_boundary(span.len())].chars().count();
    let carets = "^".repeat(marked.min(WIDTH - before.len()).max(1));
    write!(f, "\n  | {line}\n  | {}{carets}", " ".repeat(before.len()))
}
