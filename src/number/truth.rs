//! The answer to a question that an engine may be unable to settle.

use std::cmp::Ordering;
use std::ops::Not;

/// Yes, no, or not known.
///
/// There is no conversion to `bool` and no default. A caller matches all three, or asks whether
/// one side is *shown*, so that "unknown" never passes for an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub enum Truth {
    Yes,
    No,
    Unknown,
}

impl Truth {
    pub fn is_shown(self) -> bool {
        self == Self::Yes
    }

    /// Whether a sign, which is `None` if it is not known, passes `test`.
    pub fn of_sign(sign: Option<Ordering>, test: impl FnOnce(Ordering) -> bool) -> Self {
        sign.map_or(Self::Unknown, |sign| test(sign).into())
    }
}

impl From<bool> for Truth {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
        }
    }
}
