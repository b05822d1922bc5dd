//! The short form in the types that the engines still read.

mod law;
mod size;

pub use crate::lang::{Counting as Count, Range, compare};
pub use law::Law;
pub use size::{Part, Size};

use super::{Design, Family, Variable};
use crate::lang::{self, Continuous, Expr, Var};

impl Range {
    pub fn holds(&self, x: &Expr) -> bool {
        !self.excludes(x)
    }
    pub fn known_order(&self) -> std::cmp::Ordering {
        self.order().unwrap()
    }
    pub fn to_means(&self, family: &Family) -> Self {
        family.mean_of_theta().unwrap().of_range(self)
    }
    pub fn to_thetas(&self, family: &Family) -> Self {
        family.mean_of_theta().unwrap().inverse_of_range(self)
    }
}

impl Count {
    pub fn parameters(&self) -> Vec<Expr> {
        lang::Law::Counting(self.clone()).parameters()
    }
    pub fn factorial_moment(&self, order: i64) -> Expr {
        let run = |from: &Expr, step: i64| Expr::product((0..order).map(|i| from + i * step));
        match self {
            Self::Uniform { top } => run(top, -1) / (order + 1),
            Self::Poisson { rate } => rate.pow(order),
            Self::Binomial { trials, p } => run(trials, -1) * p.pow(order),
            Self::NegBinomial { r, odds } => run(r, 1) * odds.pow(order),
            _ => Expr::undefined(),
        }
    }
}

pub fn prior(law: &lang::Law) -> Law {
    match law.clone() {
        lang::Law::Point(x) => Law::Point(x),
        lang::Law::Mix(parts) => {
            Law::Mix(parts.into_iter().map(|(w, law)| (w, prior(&law))).collect())
        }
        lang::Law::Truncated(law, range) => Law::Truncated(Box::new(prior(&law)), range),
        lang::Law::Mapped(law, _) => Law::Natural(Box::new(prior(&law))),
        lang::Law::Continuous(law) => match law {
            Continuous::Beta { p, q } => Law::Beta { p, q },
            Continuous::Gamma { shape, scale } => Law::Gamma { shape, rate: scale.reciprocal() },
            Continuous::InverseGamma { shape, scale } => Law::InverseGamma { shape, scale },
            Continuous::Normal { mean, sd } => Law::Normal { mean, sd },
            Continuous::Lognormal { meanlog, sdlog } => Law::Lognormal { meanlog, sdlog },
            _ => Law::Density(law.kernel(&Var::A.into()), law.support()),
        },
        _ => Law::Point(0.into()),
    }
}

fn parts(law: &lang::Law) -> Vec<Part> {
    match law {
        lang::Law::Point(x) => vec![Part::plain(1.into(), x.clone())],
        lang::Law::Counting(count) => {
            vec![Part { weight: 1.into(), shift: 0.into(), count: count.clone() }]
        }
        lang::Law::Shifted(law, by) => {
            parts(law).into_iter().map(|p| Part { shift: by + p.shift, ..p }).collect()
        }
        lang::Law::Mix(all) => all
            .iter()
            .flat_map(|(w, law)| {
                parts(law).into_iter().map(move |p| Part { weight: w * p.weight, ..p })
            })
            .collect(),
        _ => vec![Part::plain(1.into(), 1.into())],
    }
}

pub fn convert(variables: &[Variable], design: &Design, is_short: bool) -> (Law, Size) {
    if !is_short {
        return (Law::Point(0.into()), Size::Random(vec![Part::plain(1.into(), 1.into())]));
    }
    let mut groups: Vec<(u64, u64)> = design
        .strata
        .iter()
        .filter_map(|s| Some((s.values.first()?.constant::<f64>() as u64, s.subjects)))
        .collect();
    groups.sort();
    (
        prior(&variables[0].law),
        if groups.is_empty() {
            Size::Random(parts(&variables[1].law))
        } else {
            Size::Fixed(groups)
        },
    )
}
