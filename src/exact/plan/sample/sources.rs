//! Statistics of continuous data, written in sums of independent standard variables: *sources*.

use super::is_nested;
use crate::exact::plan::Planner;
use crate::exact::plan::defined::write_out;
use crate::exact::plan::subject::eliminate::{Chain, needed, vars_of};
use crate::exact::poly::{Monomial, Poly, factors, product};
use crate::lang::{Continuous, Expr, Head, Law, Var, Vars};
use crate::model::Variable;
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;

/// A statistic in which the term of each sum is a weight in the design's columns times a monomial.
pub struct Sourced {
    pub statistic: Expr,
    /// Independent of each other. Each takes over the name of the variable that it drives.
    pub sources: Chain,
}

impl Sourced {
    /// The monomial and the weight of a sum.
    pub fn parts(&self, sum: &Expr) -> (Monomial, Expr) {
        let mut terms = Poly::of(&sum.args()[0], vars_of(&self.sources)).0;
        terms.pop_first().unwrap_or_else(|| (Vec::new(), 0.into()))
    }

    /// The places of the sources that a sum's term multiplies, and its weight, if it is linear or
    /// quadratic in normal sources. A gamma source counts as the square of one.
    pub fn factors(&self, sum: &Expr) -> Option<(Vec<usize>, Expr)> {
        let ((monomial, weight), mut places) = (self.parts(sum), Vec::new());
        for (atom, power) in monomial {
            let place = self.sources.iter().position(|source| atom == source.var.into())?;
            let degree = match (&self.sources[place].law, power) {
                (Law::Continuous(Continuous::Normal { .. }), 1..=2) => power as usize,
                (Law::Continuous(Continuous::Gamma { .. }), 1) => 2,
                _ => return None,
            };
            places.extend(std::iter::repeat_n(place, degree));
        }
        (1..=2).contains(&places.len()).then_some((places, weight))
    }

    /// The place of the one source on which `e` depends.
    pub fn source_of(&self, e: &Expr) -> Option<usize> {
        let mut places = (0..self.sources.len()).filter(|&i| e.has(self.sources[i].var));
        places.next().filter(|_| places.next().is_none())
    }
}

/// The *forms* of a statistic: its largest parts that are polynomials of low degree in its sums.
pub struct Forms {
    degrees: HashMap<Expr, i64>,
    most: i64,
}

impl Forms {
    /// Those of degree up to `most`, where each sum has the degree `of_sum`.
    pub fn of(x: &Expr, most: i64, of_sum: impl Fn(&Expr) -> i64) -> Self {
        let mut degrees = HashMap::<Expr, i64>::default();
        for e in x.parts(|e| e.has(Vars::SAMPLE)) {
            let degree = match (e.head(), e.args()) {
                _ if e.has(Vars::SPARE) => most + 1,
                _ if !e.has(Vars::SAMPLE) => 0,
                (Head::Sum, _) => of_sum(&e),
                (Head::Op(Op::Neg), [x]) => degrees[x],
                (Head::Op(Op::Add | Op::Sub), [x, y]) => degrees[x].max(degrees[y]),
                (Head::Op(Op::Mul), [x, y]) => degrees[x] + degrees[y],
                (Head::Op(Op::Div), [x, y]) if degrees[y] == 0 => degrees[x],
                (Head::Op(Op::Pow), [x, y]) if y.is(2) => 2 * degrees[x],
                _ => most + 1,
            };
            degrees.insert(e, degree.min(most + 1));
        }
        Self { degrees, most }
    }

    pub fn includes(&self, e: &Expr) -> bool {
        self.degrees.get(e).is_some_and(|degree| (1..=self.most).contains(degree))
    }

    /// `x` with its forms replaced by `values`, and those forms. Without values they are only
    /// listed. Two forms that are compared count as their difference.
    pub fn replace(&self, x: &Expr, values: &[Expr]) -> (Expr, Vec<Expr>) {
        let mut forms = Vec::new();
        let mut value = |form: Expr| {
            let place = forms.iter().take_while(|known| **known != form).count();
            forms.extend((place == forms.len()).then(|| form.clone()));
            values.get(place).cloned().unwrap_or(form)
        };
        let x = x.rewrite(|e| match e.as_op() {
            _ if !e.has(Vars::SAMPLE) => Some(e.clone()),
            Some((op, [x, y])) if op.is_comparison() && self.includes(x) && self.includes(y) => {
                Some(value(x - y).binary(op, 0))
            }
            _ => self.includes(e).then(|| value(e.clone())),
        });
        (x, forms)
    }
}

/// A variable with this law in terms of its source `z`, and the law of that.
fn standardised(law: &Law, z: Expr) -> (Expr, Law) {
    use Continuous::{Gamma, Lognormal, Normal, Student, Uniform};
    let (zero, one) = (Expr::from(0), Expr::from(1));
    let (value, source) = match law.clone() {
        Law::Point(x) => (x, Normal { mean: zero, sd: one }),
        Law::Shifted(law, by) => {
            let (value, source) = standardised(&law, z);
            return (by + value, source);
        }
        Law::Continuous(Normal { mean, sd }) => (mean + sd * z, Normal { mean: zero, sd: one }),
        Law::Continuous(Lognormal { meanlog, sdlog }) => {
            ((meanlog + sdlog * z).exp(), Normal { mean: zero, sd: one })
        }
        Law::Continuous(Gamma { shape, scale }) => (scale * z, Gamma { shape, scale: one }),
        Law::Continuous(Uniform { lo, hi }) => {
            (&lo + (hi - &lo) * z, Uniform { lo: zero, hi: one })
        }
        Law::Continuous(Student { df, location, scale }) => {
            (location + scale * z, Student { df, location: zero, scale: one })
        }
        law => return (z, law),
    };
    (value, Law::Continuous(source))
}

pub fn is_normal(source: &Variable) -> bool {
    matches!(source.law, Law::Continuous(Continuous::Normal { .. }))
}

impl Planner<'_> {
    /// E[x] from the law of x, if all of its variables are continuous.
    pub(super) fn by_continuous_law(&self, x: &Expr) -> Result<Option<Expr>> {
        let Some(sourced) = self.sourced(x)? else { return Ok(None) };
        let sums = self.independent_sums(&sourced)?;
        if let Some(sums) = &sums
            && let Some(plan) = self.by_closure(sums)?
        {
            return Ok(Some(plan));
        }
        match (self.by_normal_theory(&sourced)?, sums) {
            (Some(plan), _) => Ok(Some(plan)),
            (None, Some(sums)) => self.by_inversion(&sums).map(Some),
            (None, None) => Err(Error::out_of_reach(
                "it depends on several sums of continuous data that are not independent, and are not linear or quadratic in normal variables",
            )),
        }
    }

    fn sourced(&self, x: &Expr) -> Result<Option<Sourced>> {
        let x = write_out(x, &|term| self.determined(term).sum());
        let parts = x.parts(|e| e.has(Vars::SAMPLE));
        let all = Expr::add_all(parts.into_iter().filter(|e| e.has(Vars::SUBJECT)));
        let mut sources = self.by_summaries(&all, needed(all.vars(), &self.subject.chain));
        let mut values: Vec<(Var, Expr)> = Vec::new();
        for source in sources.iter_mut().rev() {
            let (value, law) = standardised(&source.law, source.var.into());
            let is_free = !law.vars().meets(Vars::RANDOM.without(self.columns()));
            if source.copies.is_some() || !law.is_continuous() || !is_free {
                return Ok(None);
            }
            source.law = law;
            values.push((source.var, value));
        }
        if self.model.support.is_discrete(&all) || !self.model.given.is(1) || all.has(Vars::SPARE) {
            return Ok(None);
        }
        let flat = self.unnested(&x);
        if flat.contains(is_nested) || self.loses_guard(&x, &flat) {
            return Err(Error::out_of_reach(
                "a term of one of its sums depends on another sum, and not through powers alone",
            ));
        }
        let statistic = flat.try_rewrite(&mut |e| match (e.head(), e.args()) {
            _ if !e.has(Vars::SAMPLE) => Ok(Some(e.clone())),
            (Head::Sum, [term]) => {
                let term = term.substitute_all(&values);
                self.sum_by_monomials(&term, vars_of(&sources)).map(Some)
            }
            _ => Ok(None),
        })?;
        Ok(Some(Sourced { statistic, sources }))
    }

    fn sum_by_monomials(&self, term: &Expr, sources: Vars) -> Result<Expr> {
        let term = term.rewrite(|e| match e.as_op()? {
            (Op::Log, [x]) if let Some((Op::Exp, [power])) = x.as_op() => Some(power.clone()),
            _ => None,
        });
        let mut poly = Poly::of(&term, sources);
        let constant = self.over_sample(&poly.take_constant())?;
        let sums = poly.0.iter().map(|(monomial, weight)| {
            let (factor, weight) = factors(weight, self.columns());
            factor * (weight * product(monomial)).sum()
        });
        Ok(constant + Expr::add_all(sums))
    }
}
