//! Laws of one variable. Their parameters are expressions in earlier variables.

mod continuous;
mod counting;
mod cumulants;
mod range;

pub use continuous::Continuous;
pub use counting::Counting;
pub use cumulants::{Powers, cumulants_from_moments, moments_from_cumulants, parts_of};
pub use range::{Range, compare, order};

use super::{Expr, Symbol, Var, Vars};

/// The law of a variable, given those before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Law {
    Point(Expr),
    Counting(Counting),
    Continuous(Continuous),
    /// Weights that sum to 1.
    Mix(Vec<(Expr, Law)>),
    /// The law given that it falls in the closed range.
    Truncated(Box<Law>, Range),
    /// The law plus the expression.
    Shifted(Box<Law>, Expr),
    /// The image of a law of atoms and densities.
    Mapped(Box<Law>, Box<Map>),
    /// A column of the design.
    Column,
    /// The total of a variable over a subject's observations.
    Total(Var),
    /// Their sample variance, which needs two of them.
    SampleVariance(Var),
    /// Only a model that is read with symbols has one.
    Any(Box<Any>),
}

/// Every law of `var` on some values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Any {
    pub var: Var,
    pub values: Symbol,
    /// The variables on which it may depend, each with what stands for it.
    pub given: Vec<(Var, Expr)>,
}

/// A function that increases from `domain` onto `image`, with its inverse, both in [`Var::Argument`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    pub forward: Expr,
    pub inverse: Expr,
    pub domain: Range,
    pub image: Range,
}

impl Map {
    pub fn at(&self, x: &Expr) -> Expr {
        self.forward.substitute(Var::Argument, x)
    }

    pub fn inverse_at(&self, y: &Expr) -> Expr {
        self.inverse.substitute(Var::Argument, y)
    }

    /// The image of a range with constant ends.
    pub fn of_range(&self, range: &Range) -> Range {
        range.map(&self.domain, &self.image, |x| self.at(x))
    }

    pub fn inverse_of_range(&self, range: &Range) -> Range {
        range.map(&self.image, &self.domain, |y| self.inverse_at(y))
    }
}

impl Law {
    /// The law plus `by`.
    pub fn shifted(self, by: Expr) -> Self {
        match self {
            _ if by.is(0) => self,
            Self::Point(x) => Self::Point(x + by),
            Self::Shifted(law, first) => law.shifted(first + by),
            _ => Self::Shifted(Box::new(self), by),
        }
    }

    /// Every expression in the law. A typed density or mass is one in [`Var::Argument`].
    pub fn parameters_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Point(x) => vec![x],
            Self::Counting(law) => law.parameters_mut(),
            Self::Continuous(law) => law.parameters_mut(),
            Self::Mix(parts) => parts
                .iter_mut()
                .flat_map(|(w, law)| law.parameters_mut().into_iter().chain([w]))
                .collect(),
            Self::Truncated(law, range) => {
                law.parameters_mut().into_iter().chain(range.ends_mut()).collect()
            }
            Self::Shifted(law, by) => law.parameters_mut().into_iter().chain([by]).collect(),
            Self::Mapped(law, _) => law.parameters_mut(),
            Self::Any(any) => any.given.iter_mut().map(|(_, x)| x).collect(),
            Self::Column | Self::Total(_) | Self::SampleVariance(_) => Vec::new(),
        }
    }

    pub fn parameters(&self) -> Vec<Expr> {
        self.clone().parameters_mut().into_iter().map(|e| e.clone()).collect()
    }

    /// What the law depends on.
    pub fn vars(&self) -> Vars {
        match self {
            Self::Total(var) | Self::SampleVariance(var) => (*var).into(),
            _ => self.parameters().iter().map(Expr::vars).collect::<Vars>().without(Var::Argument),
        }
    }

    /// The same law with `change` applied to each parameter.
    pub fn map(&self, mut change: impl FnMut(&Expr) -> Expr) -> Self {
        let mut law = self.clone();
        law.parameters_mut().into_iter().for_each(|e| *e = change(e));
        match &law {
            Self::Continuous(continuous) => continuous.atom().map_or(law, Self::Point),
            _ => law,
        }
    }

    pub fn substitute(&self, var: Var, value: &Expr) -> Self {
        self.map(|e| e.substitute(var, value))
    }

    /// A range that holds the law. Its ends may depend on earlier variables.
    pub fn support(&self) -> Range {
        match self {
            Self::Point(x) => Range::between(x.clone(), x.clone()),
            Self::Counting(law) => Range { lo: Some(law.least()), hi: law.top() },
            Self::Continuous(law) => law.support(),
            Self::Mix(parts) => {
                parts.iter().map(|(_, law)| law.support()).reduce(Range::hull).unwrap_or(Range::ALL)
            }
            Self::Truncated(law, range) => law.support().intersect(range),
            Self::Shifted(law, by) => law.support().shifted(by),
            Self::Mapped(law, map) => map.of_range(&law.support()),
            Self::Any(any) => any.values.ends(),
            Self::SampleVariance(_) => Range::above(0.into()),
            Self::Column | Self::Total(_) => Range::ALL,
        }
    }

    /// The laws from which this one is made.
    pub fn leaves(&self) -> Vec<&Law> {
        match self {
            Self::Truncated(law, _) | Self::Shifted(law, _) | Self::Mapped(law, _) => law.leaves(),
            Self::Mix(parts) => parts.iter().flat_map(|(_, law)| law.leaves()).collect(),
            leaf => vec![leaf],
        }
    }

    /// The places of the law's `point` parts, in order and distinct if they are constants.
    pub fn atoms(&self) -> Vec<Expr> {
        let mut atoms: Vec<Expr> = match self {
            Self::Point(x) => vec![x.clone()],
            Self::Mix(parts) => parts.iter().flat_map(|(_, law)| law.atoms()).collect(),
            Self::Truncated(law, range) => {
                law.atoms().into_iter().filter(|x| !range.excludes(x)).collect()
            }
            Self::Shifted(law, by) => law.atoms().iter().map(|x| x + by).collect(),
            Self::Mapped(law, map) => law.atoms().iter().map(|x| map.at(x)).collect(),
            _ => Vec::new(),
        };
        if atoms.iter().all(|x| x.vars() == Vars::NONE) {
            atoms.sort_by(compare);
            atoms.dedup_by(|x, y| compare(x, y).is_eq());
        }
        atoms
    }

    /// Whether the law is made of `point` parts alone.
    pub fn is_atomic(&self) -> bool {
        self.leaves().iter().all(|leaf| matches!(leaf, Self::Point(_)))
    }

    /// Whether the law is made of densities alone.
    pub fn is_continuous(&self) -> bool {
        self.leaves().iter().all(|leaf| matches!(leaf, Self::Continuous(_)))
    }

    /// The law of the sum of `n` independent copies, where that is a named law. A law with a
    /// density needs `n` above 0.
    pub fn sum_of(&self, n: &Expr) -> Option<Self> {
        Some(match self {
            _ if n.is(1) => self.clone(),
            Self::Point(x) => Self::Point(n * x),
            Self::Counting(law) => Self::Counting(law.sum_of(n)?),
            Self::Continuous(law) => Self::Continuous(law.sum_of(n)?),
            Self::Shifted(law, by) => law.sum_of(n)?.shifted(n * by),
            _ => return None,
        })
    }
}

/// A law's moments of orders 0, 1, 2, … about a centre: its mean, or 0 where that is simpler.
pub struct Moments {
    pub centre: Expr,
    pub about: Vec<Expr>,
}

impl Moments {
    /// The central moments, from the mean and the cumulant of each order from 2.
    fn central(mean: Expr, highest: i64, cumulant: impl Fn(i64) -> Expr) -> Self {
        let cumulants = (2..=highest).map(|k| (vec![k], cumulant(k))).chain([(vec![1], 0.into())]);
        let about = moments_from_cumulants(&cumulants.collect(), &[highest]);
        Self { centre: mean, about: about.into_values().collect() }
    }

    fn raw(highest: i64, moment: impl Fn(i64) -> Expr) -> Self {
        Self { centre: 0.into(), about: (0..=highest).map(moment).collect() }
    }
}

/// x (x + step) (x + 2 step) ⋯, with `length` factors.
fn run(x: &Expr, step: i64, length: i64) -> Expr {
    Expr::product((0..length).map(|i| x + i * step))
}
