//! What checking a claim finds.

use crate::{Cell, Claim, Error, Estimate};
use std::fmt;

/// The outcome of a claim. A grid has the greatest verdict of its cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// True, to the stated resolution.
    #[default]
    Holds,
    /// Not refuted at the stated resolution, and not established.
    Consistent,
    /// The error is too large to tell, or no route reaches the claim.
    Inconclusive,
    /// A moment in it is infinite.
    Infinite,
    /// Something in it is undefined with positive probability.
    Undefined,
    /// False.
    Refuted,
}

impl Verdict {
    /// Every verdict, in the order in which reports list them.
    pub const ALL: [Self; 6] = {
        use Verdict::*;
        [Holds, Consistent, Refuted, Inconclusive, Undefined, Infinite]
    };

    /// Whether this is what was `expected`. A claim that holds is also consistent.
    pub fn meets(self, expected: Self) -> bool {
        self == expected || (self, expected) == (Self::Holds, Self::Consistent)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How far a verdict reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// It is proved for every searched value and every law that is `any`.
    All,
    /// Only points of the search, or some laws for `any`, were tried.
    Searched,
    /// The claim lists its models, with neither a search nor an `any`.
    Listed,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a false identity should have said, as formulas in the searched names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Correction {
    /// What the left side is.
    pub left: String,
    /// Left minus right, if that is short enough to read.
    pub difference: Option<String>,
}

/// The verdict on one claim, and the grounds for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// The claim that was judged.
    pub claim: Claim,
    /// The claim's name.
    pub id: String,
    /// Where the claim is published.
    pub source: Option<String>,
    /// The relation, as written.
    pub states: String,
    /// The author's remark.
    pub note: Option<String>,
    /// The verdict for the whole grid.
    pub verdict: Verdict,
    /// The verdict that the claim expects.
    pub expected: Verdict,
    /// Whether it is proved for all, or checked at points.
    pub scope: Reach,
    /// What a proof needs besides valid models, such as a finite moment.
    pub conditions: Vec<String>,
    /// If it is a refuted identity: its formulas in the counterexample's cell, where they can be derived.
    pub correction: Option<Correction>,
    /// The grounds, in one line.
    pub evidence: String,
    /// If it holds or is consistent: the smallest absolute error that would have been caught in every cell.
    pub resolution: Option<f64>,
    /// The same as a share of each cell's scale.
    pub relative_resolution: Option<f64>,
    /// If it is refuted: the simplest counterexample.
    pub counterexample: Option<Counterexample>,
    /// The counterexample that misses by the largest share of its scale, if that is another.
    pub worst: Option<Counterexample>,
    /// Each cell of the grid, or the notable points of a search.
    pub cases: Vec<Case>,
    /// What made it inconclusive, if not the size of the error: [`Error::OutOfReach`] or
    /// [`Error::Disagreement`].
    pub failure: Option<Error>,
}

impl Judgement {
    /// The condition of a claim that depends on m, and holds where that is left at its default.
    pub(crate) const ONE_SUBJECT: &str = "m == 1";

    /// The command line's exit status for this claim: 0 if the verdict is the expected one,
    /// 3 if there is no answer, 4 if routes disagree, and otherwise 1.
    pub fn status(&self) -> u8 {
        match (&self.failure, self.verdict) {
            (Some(failure), _) => failure.status(),
            (_, verdict) if verdict.meets(self.expected) => 0,
            (_, Verdict::Undefined | Verdict::Infinite) => 3,
            _ => 1,
        }
    }

    /// The exit status for a whole run: 4 if any claim has it, else 1, else 3, else 0.
    pub fn status_of(judgements: &[Self]) -> u8 {
        let occurs = |status: &u8| judgements.iter().any(|one| one.status() == *status);
        [4, 1, 3].into_iter().find(occurs).unwrap_or(0)
    }
}

/// A claim in one model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// The model.
    pub cell: Cell,
    /// The verdict in this model.
    pub verdict: Verdict,
    /// What each route found, the most exact first.
    pub readings: Vec<Reading>,
}

/// What one route found in one model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// Left minus right, as one quantity. For an almost-sure claim, the mean square of the
    /// violation, or its chance if the relation is strict.
    pub difference: Estimate,
    /// The left and right sides, unless the claim is almost-sure.
    pub sides: Option<[Estimate; 2]>,
    /// For an informative simulation beside an exact route: by how many standard errors its
    /// difference misses the exact one.
    pub z: Option<f64>,
    /// The same for each side.
    pub side_z: [Option<f64>; 2],
    /// Whether its error is small enough that it could have contradicted the claim.
    pub is_telling: bool,
}

impl Reading {
    pub(super) fn new(difference: Estimate, sides: Option<[Estimate; 2]>) -> Self {
        Self { difference, sides, z: None, side_z: [None; 2], is_telling: false }
    }

    /// What its simulated moments assume, if anything.
    pub fn assumption(&self) -> Option<&str> {
        let mut estimates = [&self.difference].into_iter().chain(self.sides.iter().flatten());
        estimates.find_map(|estimate| estimate.note.as_deref())
    }
}

/// A model in which a claim is false.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counterexample {
    /// The model.
    pub cell: Cell,
    /// For an almost-sure claim, a subject or sample at which it fails, such as `N = 3, Y = 0`.
    pub point: Option<String>,
    /// The left and right sides, at that point if there is one. An almost-sure claim for which
    /// no point was found has none.
    pub sides: Option<[Estimate; 2]>,
    /// As in [`Reading::difference`].
    pub difference: Estimate,
    /// The shell command that reproduces it.
    pub command: String,
}
