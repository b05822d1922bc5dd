//! Variables as functions of standard draws: a normal variable is `mean + sd * z`.
//!
//! Null sets and tails are then questions about the draws, however deep the hierarchy.

use super::{Analysis, Engine, MOST_APART, STEPS};
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars};
use crate::model::{Model, Variable};
use crate::number::Op;
use crate::work::Work;

/// A draw. It depends on earlier ones only through the parameters that are left in its law.
pub struct Source {
    /// What stands for it in expressions: a `Lookup` of its variable and those parameters.
    pub leaf: Expr,
    pub var: Var,
    pub law: Standard,
    /// How many a subject has.
    pub copies: Expr,
    /// Whether it is truncated in a way that varies, which may thicken its tails without limit.
    pub is_tilted: bool,
}

pub enum Standard {
    Density(Continuous),
    Count(Counting),
    /// Weights and values.
    Mix(Vec<(Expr, Expr)>),
}

impl<'a> Analysis<'a> {
    pub fn new(model: &'a Model, oracle: &'a dyn Engine) -> Self {
        let (sources, forms, conditions) = (Vec::new(), Vec::new(), Vec::new());
        let mut analysis = Self {
            model,
            oracle,
            is_unaided: false.into(),
            work: Work::new(STEPS),
            sources,
            forms,
            conditions,
        };
        for Variable { var, law, .. } in &model.variables {
            let form = analysis.form(*var, &law.map(|e| analysis.in_sources(e)));
            analysis.forms.push(form);
        }
        let given = analysis.in_sources(&model.given);
        analysis.conditions.extend((!given.is(1)).then_some(given));
        analysis
    }

    /// `e` in sources and columns. Brackets that the oracle cannot work out stay as they are.
    pub(super) fn in_sources(&self, e: &Expr) -> Expr {
        e.rewrite(|e| match (e.head(), e.args()) {
            (Head::Var(Var::M), _) => Some((self.model.m as i64).into()),
            (Head::Var(var), _) => self.forms.get(var.place()?).cloned(),
            (Head::Op(Op::Whole), [x]) => Some(self.in_sources(x)),
            (Head::Op(Op::Sub), [one, p]) if one.is(1) => Some(self.in_sources(p).complement()),
            (Head::Op(Op::Sub), [x, y])
                if e.has(Vars::SAMPLE)
                    && let Some(squares) = self.about_mean(x, y) =>
            {
                Some(squares)
            }
            (Head::Op(_) | Head::Sum | Head::Prod | Head::OrderStat | Head::Outer, _) => None,
            (Head::Total, [x, count]) => Some(total(&self.in_sources(x), &self.in_sources(count))),
            (Head::FixedSum, [x]) if self.model.design.strata.len() <= MOST_APART => {
                Some(self.model.design.sum(&self.in_sources(x)))
            }
            _ if e.as_number().is_some() || self.is_unaided.get() => Some(e.clone()),
            _ => match self.oracle.plain(e) {
                Some(plain) if !plain.contains(|part| part == e) => Some(self.in_sources(&plain)),
                _ => Some(e.clone()),
            },
        })
    }

    /// `mean(y^2) - mean(y)^2`, however scaled, as a sum of squares about the mean.
    fn about_mean(&self, x: &Expr, y: &Expr) -> Option<Expr> {
        let split = |e: &Expr, power: f64| {
            let mut random = factors(e, 1.0).into_iter().filter(|(e, _)| e.has(Vars::RANDOM));
            let (sum, _) =
                random.next().filter(|(sum, p)| *sum.head() == Head::Sum && *p == power)?;
            let is_plain = random.next().is_none()
                && !e.contains(|e| matches!(e.head(), Head::Op(Op::Abs | Op::Sqrt)));
            is_plain.then(|| (self.in_sources(&e.rewrite(|e| (*e == sum).then(|| 1.into()))), sum))
        };
        let ((scale, squares), (other, sum)) = (split(x, 1.0)?, split(y, 2.0)?);
        let (term, m) = (&sum.args()[0], self.model.m as i64);
        let is_square = [term.pow(2), term.binary(Op::Mul, term)].contains(&squares.args()[0]);
        (is_square && scale == other * m)
            .then(|| scale * self.in_sources(&(term - &sum / m).pow(2).sum()))
    }

    /// The source for which `e` stands, and its number.
    pub(super) fn source(&self, e: &Expr) -> Option<(usize, &Source)> {
        let Head::Lookup(index) = *e.head() else { return None };
        self.sources.get(index).filter(|source| source.leaf == *e).map(|source| (index, source))
    }

    /// Whether `e` may depend on the source `leaf`.
    pub(super) fn mentions(&self, e: &Expr, leaf: &Expr) -> bool {
        self.visit();
        e.contains(|e| e == leaf || e.has(Vars::RANDOM) && is_bracket(e))
    }

    fn form(&mut self, var: Var, law: &Law) -> Expr {
        match law {
            Law::Point(x) => x.clone(),
            Law::Column | Law::Any(_) => var.into(),
            Law::Shifted(law, by) => self.form(var, law) + by,
            Law::Mapped(law, map) => map.at(&self.form(var, law)),
            Law::Continuous(law) => self.continuous(var, law),
            Law::Counting(Counting::NegBinomial { r, odds }) => {
                let rate = odds * self.draw(var, gamma(r));
                self.draw(var, Standard::Count(Counting::Poisson { rate }))
            }
            Law::Counting(law) => self.draw(var, Standard::Count(law.clone())),
            Law::Mix(parts) => {
                let parts = parts.iter().map(|(w, law)| (w.clone(), self.form(var, law))).collect();
                self.draw(var, Standard::Mix(parts))
            }
            Law::Truncated(inner, range) => {
                let first = self.sources.len();
                let form = self.form(var, inner);
                // A named count that is cut at fixed places is at most a constant more than it was.
                let is_tame = |law: &&Law| matches!(law, Law::Counting(law) if !matches!(law, Counting::Typed { .. }));
                let moving =
                    if inner.leaves().iter().all(is_tame) { range.vars() } else { law.vars() };
                let is_tilted = moving.meets(Vars::RANDOM.without(self.model.design.vars()));
                self.sources[first..].iter_mut().for_each(|source| source.is_tilted |= is_tilted);
                self.conditions.push(range.guard(&form, 1.into()));
                form
            }
            Law::Total(of) | Law::SampleVariance(of) => {
                let (x, count) = (self.in_sources(&(*of).into()), self.copies(*of));
                match law {
                    Law::Total(_) => total(&x, &count),
                    _ if !x.has(Vars::OBSERVATION) => 0.into(),
                    _ => (&x - x.total(&count) / &count).pow(2).total(&count) / (count - 1),
                }
            }
        }
    }

    fn continuous(&mut self, var: Var, law: &Continuous) -> Expr {
        use Continuous::*;
        let (zero, one) = (|| Expr::from(0), || Expr::from(1));
        let mut z = |law| self.draw(var, Standard::Density(law));
        let normal = Normal { mean: zero(), sd: one() };
        match law {
            Uniform { lo, hi } => lo + (hi - lo) * z(Uniform { lo: zero(), hi: one() }),
            Normal { mean, sd } => mean + sd * z(normal),
            Lognormal { meanlog, sdlog } => (meanlog + sdlog * z(normal)).exp(),
            Student { df, location, scale } => {
                location + scale * z(Student { df: df.clone(), location: zero(), scale: one() })
            }
            Logistic { location, scale } => {
                location + scale * z(Logistic { location: zero(), scale: one() })
            }
            Laplace { location, scale } => {
                location + scale * z(Laplace { location: zero(), scale: one() })
            }
            Beta { .. } | Typed { .. } => z(law.clone()),
            Gamma { shape, scale } => scale * self.draw(var, gamma(shape)),
            InverseGamma { shape, scale } => scale / self.draw(var, gamma(shape)),
            Weibull { shape, scale } => scale * self.draw(var, gamma(&one())).pow(1 / shape),
        }
    }

    fn draw(&mut self, var: Var, law: Standard) -> Expr {
        let parameters = match &law {
            Standard::Density(law) => Law::Continuous(law.clone()).parameters(),
            Standard::Count(law) => Law::Counting(law.clone()).parameters(),
            Standard::Mix(parts) => parts.iter().flat_map(|(w, x)| [w, x]).cloned().collect(),
        };
        let random = parameters.into_iter().filter(|e| e.has(Vars::RANDOM));
        let leaf = Expr::new(Head::Lookup(self.sources.len()), random.chain([var.into()]));
        let copies = self.copies(var);
        self.sources.push(Source { leaf: leaf.clone(), var, law, copies, is_tilted: false });
        leaf
    }

    fn copies(&self, var: Var) -> Expr {
        self.model.variable(var).copies.as_ref().map_or(1.into(), |count| self.in_sources(count))
    }
}

fn gamma(shape: &Expr) -> Standard {
    Standard::Density(Continuous::Gamma { shape: shape.clone(), scale: 1.into() })
}

fn total(x: &Expr, count: &Expr) -> Expr {
    if x.has(Vars::OBSERVATION) { x.total(count) } else { count * x }
}

/// Whether `e` is something that only an engine can work out.
pub fn is_bracket(e: &Expr) -> bool {
    use Head::*;
    (e.has(Vars::MODEL) || e.as_root().is_some())
        && !matches!(e.head(), Op(_) | Sum | Prod | OrderStat | Outer | Total | Lookup(_))
}

/// `e` as a product of powers of distinct parts, up to its sign. The powers are `power` times those in `e`.
pub fn factors(e: &Expr, power: f64) -> Vec<(Expr, f64)> {
    const MOST: usize = 1000;
    let (mut open, mut found) = (vec![(e, power)], Vec::<(Expr, f64)>::new());
    let mut opened = 0;
    while let Some((e, p)) = open.pop() {
        opened += 1;
        match e.as_op().filter(|_| opened < MOST && e.has(Vars::RANDOM)) {
            Some((Op::Neg | Op::Abs, [x])) => open.push((x, p)),
            Some((Op::Sqrt, [x])) => open.push((x, p / 2.0)),
            Some((Op::Mul, [x, y])) => open.extend([(x, p), (y, p)]),
            Some((Op::Div, [x, y])) => open.extend([(x, p), (y, -p)]),
            Some((Op::Pow, [x, y])) if y.vars() == Vars::NONE => {
                open.push((x, p * y.constant::<f64>()))
            }
            _ => found.push((e.clone(), p)),
        }
    }
    merged(&[], found)
}

/// A product of powers, times some more.
pub fn merged(
    all: &[(Expr, f64)],
    more: impl IntoIterator<Item = (Expr, f64)>,
) -> Vec<(Expr, f64)> {
    let mut all = all.to_vec();
    for (x, p) in more {
        match all.iter_mut().find(|(known, _)| *known == x) {
            Some((_, power)) => *power += p,
            None => all.push((x, p)),
        }
    }
    all.retain(|(_, power)| *power != 0.0);
    all
}
