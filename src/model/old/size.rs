//! The law of a subject's size.

use super::Count;
use crate::lang::{Expr, Var};
use std::borrow::Cow;

/// How the sizes of a sample arise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// Each subject draws its own from this mixture.
    Random(Vec<Part>),
    /// The distinct sizes, in order, each with its number of subjects.
    Fixed(Vec<(u64, u64)>),
}

/// With chance `weight`, the size is `shift` plus a count. All three may depend on `a`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub weight: Expr,
    pub shift: Expr,
    pub count: Count,
}

impl Part {
    pub fn plain(weight: Expr, size: Expr) -> Self {
        Self { weight, shift: size, count: Count::Uniform { top: 0.into() } }
    }

    /// Whether the size is `shift` itself.
    pub fn is_plain(&self) -> bool {
        self.count.top().is_some_and(|top| top.is(0))
    }

    pub fn depends_on_a(&self) -> bool {
        self.count
            .parameters()
            .into_iter()
            .chain([self.weight.clone(), self.shift.clone()])
            .any(|e| e.has(Var::A))
    }
}

impl Size {
    /// The law of the size of one subject, chosen uniformly from the sample.
    pub fn parts(&self) -> Cow<'_, [Part]> {
        match self {
            Self::Random(parts) => parts.into(),
            Self::Fixed(groups) => {
                let m = groups.iter().map(|(_, subjects)| subjects).sum();
                let part = |&(size, subjects): &(u64, u64)| {
                    Part::plain(Expr::fraction(subjects as i64, m), (size as i64).into())
                };
                groups.iter().map(part).collect()
            }
        }
    }

    pub fn depends_on_a(&self) -> bool {
        matches!(self, Self::Random(parts) if parts.iter().any(Part::depends_on_a))
    }
}
