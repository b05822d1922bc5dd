//! Claims: their files, their verdicts, and the search for counterexamples.

mod curve;
mod decision;
mod file;
mod judgement;
mod probe;
mod proof;
mod range;
mod remainder;
mod rules;
mod run;
mod scale;
mod search;
mod statement;
mod summary;
mod tie;
mod trial;
mod witness;

pub use judgement::{Case, Correction, Counterexample, Judgement, Reach, Reading, Verdict};
pub(crate) use probe::is_piecewise;
pub(crate) use rules::ROUNDING;
pub use run::check;
pub(crate) use scale::rounding_square;

use crate::grid::{Draft, Entry, Grid, require_used};
use crate::{Error, ModelSpec, Options, Result};
use range::SearchRange;
use statement::Statement;

/// A relation that is said to hold in every model of a grid.
///
/// ```
/// use latentcheck::{Claim, ModelSpec, Options, Verdict};
///
/// let model = ModelSpec::new("bernoulli", "beta(p, 3)").size(4);
/// let claim = Claim::new("Var[Ybar] == Var[a] + E[v]", &model).search("p", "0.1..20");
/// let judgement = claim.check(&Options::default())?;
/// assert_eq!(judgement.verdict, Verdict::Refuted);
/// assert_eq!(judgement.counterexample.unwrap().cell.names, [("p".into(), "1".into())]);
/// # Ok::<(), latentcheck::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// Its name, which is unique in a run.
    pub id: String,
    /// Where it is published.
    pub source: Option<String>,
    /// A remark for the reader.
    pub note: Option<String>,
    /// The verdict that it should get.
    pub expected: Verdict,
    states: Entry,
    within: Option<Entry>,
    control: Option<Entry>,
    grid: Grid,
    /// Each name that is searched, and its range.
    search: Vec<(String, Entry)>,
    /// The file and line at which it starts.
    place: Option<String>,
}

impl Claim {
    /// A commented claim file to start from.
    pub const TEMPLATE: &str = include_str!("template.toml");

    /// The claim that `states` holds in `model`. Its text is read when it is checked.
    pub fn new(states: impl ToString, model: &ModelSpec) -> Self {
        Self::over(Entry::new(states), Grid::of(model))
    }

    fn over(states: Entry, grid: Grid) -> Self {
        Self {
            id: states.text.clone(),
            source: None,
            note: None,
            expected: Verdict::Holds,
            states,
            within: None,
            control: None,
            grid,
            search: Vec::new(),
            place: None,
        }
    }

    /// The relation, as written.
    pub fn states(&self) -> &str {
        &self.states.text
    }

    /// The same claim, with another relation.
    pub fn stating(self, states: impl ToString) -> Self {
        Self { states: Entry::new(states), ..self }
    }

    /// The absolute tolerance, if the relation is approximate.
    pub fn tolerance(&self) -> Option<&str> {
        Some(&self.within.as_ref()?.text)
    }

    /// Each name that is searched, and its range as written.
    pub fn ranges(&self) -> impl Iterator<Item = (&str, &str)> {
        self.search.iter().map(|(name, range)| (name.as_str(), range.text.as_str()))
    }

    /// The models of its grid as written, without the searched names.
    pub(crate) fn models(&self) -> Vec<ModelSpec> {
        (0..self.grid.len()).map(|index| self.grid.draft(index).model).collect()
    }

    /// Widens the relation by an absolute tolerance.
    pub fn within(self, tolerance: impl ToString) -> Self {
        Self { within: Some(Entry::new(tolerance)), ..self }
    }

    /// Hunts for a counterexample as `name` runs over a range, such as `0.1..20`, or `1:10` for
    /// whole numbers.
    pub fn search(mut self, name: &str, range: &str) -> Self {
        self.grid.forget(name);
        self.search.push((name.into(), Entry::new(range)));
        self
    }

    /// Defines names or functions in each claim, as in `p = 2`, in place of any definitions or
    /// searches that they have there. Some claim must use each.
    pub fn define(claims: &mut [Self], definitions: &[impl AsRef<str>]) -> Result<()> {
        let (mut defined, mut words) = (Vec::new(), foldhash::HashSet::default());
        for claim in claims {
            defined = claim.grid.define(definitions)?;
            claim.search.retain(|(name, _)| !defined.contains(name));
            words.extend(claim.grid.words(&claim.texts()));
        }
        defined.iter().try_for_each(|name| require_used(name, &words))
    }

    /// Finds the faults in this claim's text, in every model of its grid, without evaluating it.
    pub fn proofread(&self) -> Result<()> {
        let words = self.grid.words(&self.texts());
        for (name, range) in self.search.iter().filter(|(name, _)| name != "m") {
            require_used(name, &words).map_err(|error| range.locate(error.within("search")))?;
        }
        let read = |draft: &Draft| draft.model.read().map_err(|error| draft.locate(error));
        (0..self.grid.len()).try_for_each(|index| {
            let (draft, ranges) = self.cell(index)?;
            let instances = proof::instances(&draft, &ranges)?;
            let valid = instances.iter().map(|draft| search::first_valid(draft, &ranges, read));
            let first = valid.reduce(|first, next| first.or_else(|error| next.or(Err(error))));
            let Some((_, model)) = first.transpose()? else { return Ok(()) };
            // The short form has always had a default m.
            if model.spec().model.is_some()
                && self.grid.words_in_use(&draft, &self.texts()).contains("m")
                && model.assumes_one_subject(self.states())
            {
                let error = Error::input("the claim is a formula in `m`, which is not given");
                return Err(self
                    .states
                    .locate(error.cure("give `m`, or search it, as over `1:1000`")));
            }
            Statement::read(self, &model).map(drop)
        })
    }

    /// Its expressions, other than those of the model.
    fn texts(&self) -> Vec<&str> {
        let entries = [&self.states].into_iter().chain(&self.within).chain(&self.control);
        entries.map(|entry| entry.text.as_str()).collect()
    }

    /// One model of the grid, and the ranges of the searched names that matter in it.
    fn cell(&self, index: usize) -> Result<(Draft<'_>, Vec<SearchRange>)> {
        let (draft, mut ranges) = (self.grid.draft(index), SearchRange::parse_all(&self.search)?);
        if !ranges.is_empty() {
            let used = self.grid.words_in_use(&draft, &self.texts());
            ranges.retain(|range| range.name == "m" || used.contains(&range.name));
        }
        Ok((draft, ranges))
    }

    /// Judges this claim alone.
    pub fn check(&self, options: &Options) -> Result<Judgement> {
        Ok(check(std::slice::from_ref(self), options)?.remove(0))
    }

    /// Keeps the claims that `ids` name, or all of them if it is empty. An id that names no claim
    /// takes those that continue it after a hyphen: `lemma-4.1` takes `lemma-4.1-pooled`.
    pub fn only(claims: Vec<Self>, ids: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        let mut kept = vec![ids.is_empty(); claims.len()];
        for id in ids.iter().map(AsRef::as_ref) {
            let is_whole = claims.iter().any(|claim| claim.id == id);
            let takes = |claim: &Self| match claim.id.strip_prefix(id) {
                Some(rest) => rest.is_empty() || !is_whole && rest.starts_with('-'),
                None => false,
            };
            if !claims.iter().any(takes) {
                let error = Error::input(format!("no claim has the id `{id}`"));
                return Err(error.suggest(id, claims.iter().map(|claim| claim.id.as_str())));
            }
            kept.iter_mut().zip(&claims).for_each(|(keep, claim)| *keep |= takes(claim));
        }
        Ok(claims.into_iter().zip(kept).filter_map(|(claim, keep)| keep.then_some(claim)).collect())
    }
}
