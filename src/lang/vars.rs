//! Variables, and sets of them.

use foldhash::HashSet;
use std::ops::BitOr;
use std::sync::{LazyLock, Mutex, PoisonError};

/// A variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Var {
    /// A variable of one subject: its place among the model's variables, and its name.
    Subject(u8, &'static str),
    /// The same for a variable with a value at each of a subject's observations.
    Observation(u8, &'static str),
    /// The number of subjects.
    M,
    /// The variable of a typed density or mass, or of a map between laws.
    Argument,
    /// A stand-in that an algorithm removes before it returns. [`Vars::fresh`] supplies them.
    Spare(u8),
    /// The variable of a sum or integral in a plan.
    Bound(u8),
}

impl Var {
    /// The variables of the short form: the latent mean, the size, one observation, and the
    /// observations' total and sample variance.
    pub const A: Self = Self::Subject(0, "a");
    pub const N: Self = Self::Subject(1, "N");
    pub const OBS: Self = Self::Observation(2, "obs");
    pub const Y: Self = Self::Subject(3, "Y");
    pub const S2: Self = Self::Subject(4, "S2");

    /// How many there may be of a subject's variables, of spare ones and of bound ones.
    pub const MOST_SUBJECT: u8 = 48;
    pub const MOST_SPARE: u8 = 40;
    pub const MOST_BOUND: u8 = 32;

    /// The place of a subject's or an observation's variable among the model's.
    pub fn place(self) -> Option<usize> {
        match self {
            Self::Subject(place, _) | Self::Observation(place, _) => Some(place.into()),
            _ => None,
        }
    }
}

/// `name`, stored once for the life of the process so that a variable can be copied freely.
pub fn intern(name: &str) -> &'static str {
    static NAMES: LazyLock<Mutex<HashSet<&'static str>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let stored = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(stored);
    stored
}

/// A set of variables, and of other things on which an expression depends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vars(u128);

const FIRST_FLAG: u8 = Var::MOST_SUBJECT;
const FIRST_SPARE: u8 = FIRST_FLAG + 8;
const FIRST_BOUND: u8 = FIRST_SPARE + Var::MOST_SPARE;

impl Vars {
    pub const NONE: Self = Self(0);
    /// The variables of one subject, with those of its observations.
    pub const SUBJECT: Self = Self((1 << Var::MOST_SUBJECT) - 1);
    /// The sample, through a `sum` or the like.
    pub const SAMPLE: Self = Self(1 << (FIRST_FLAG + 2));
    /// The model, through a bracket or anything else that only an engine can work out.
    pub const MODEL: Self = Self(1 << (FIRST_FLAG + 3));
    /// A single observation, which no `total` has bound yet.
    pub const OBSERVATION: Self = Self(1 << (FIRST_FLAG + 4));
    /// The enclosing subject, through an `outer` that no `sum` has bound yet.
    pub const OUTER: Self = Self(1 << (FIRST_FLAG + 5));
    /// A symbol, or an expectation under a law that is `any`.
    pub const SYMBOL: Self = Self(1 << (FIRST_FLAG + 7));
    pub const RANDOM: Self =
        Self(Self::SUBJECT.0 | Self::SAMPLE.0 | Self::OBSERVATION.0 | Self::OUTER.0);
    pub const SPARE: Self = Self(((1 << Var::MOST_SPARE) - 1) << FIRST_SPARE);
    pub const BOUND: Self = Self(u128::MAX << FIRST_BOUND);

    pub fn meets(self, other: impl Into<Self>) -> bool {
        self.0 & other.into().0 != 0
    }

    pub fn only(self, other: impl Into<Self>) -> Self {
        Self(self.0 & other.into().0)
    }

    pub fn without(self, other: impl Into<Self>) -> Self {
        Self(self.0 & !other.into().0)
    }

    /// The numbers of the bound variables in the set.
    pub fn bound(self) -> impl Iterator<Item = usize> {
        let bits = (self.0 >> FIRST_BOUND) as u32;
        (0..(u32::BITS - bits.leading_zeros()) as usize).filter(move |k| bits >> k & 1 == 1)
    }

    /// The spare variables that are not in the set. The supply depends on nothing else, so equal
    /// questions get equal plans.
    pub fn fresh(self) -> impl Iterator<Item = Var> {
        (0..Var::MOST_SPARE).map(Var::Spare).filter(move |&var| !self.meets(var))
    }
}

impl From<Var> for Vars {
    fn from(var: Var) -> Self {
        Self(
            1 << match var {
                Var::Subject(place, _) | Var::Observation(place, _) => place,
                Var::M => FIRST_FLAG,
                Var::Argument => FIRST_FLAG + 1,
                Var::Spare(k) => FIRST_SPARE + k,
                Var::Bound(k) => FIRST_BOUND + k,
            },
        )
    }
}

impl<V: Into<Vars>> FromIterator<V> for Vars {
    fn from_iter<I: IntoIterator<Item = V>>(all: I) -> Self {
        all.into_iter().fold(Self::NONE, |vars, more| vars | more)
    }
}

impl<V: Into<Vars>> BitOr<V> for Vars {
    type Output = Self;
    fn bitor(self, other: V) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<V: Into<Vars>> BitOr<V> for Var {
    type Output = Vars;
    fn bitor(self, other: V) -> Vars {
        Vars::from(self) | other
    }
}
