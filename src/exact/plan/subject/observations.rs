//! Expectations over a subject's observations.
//!
//! A total that has a named law stands in for its observations. Any polynomial in totals follows
//! from the cumulants of one observation. A few observations can be written out one by one.

use super::eliminate::{Chain, has_children, needed, vars_of, without};
use super::{Subject, fresh};
use crate::exact::plan::Planner;
use crate::exact::plan::sample::partition::mean_in_deviations;
use crate::exact::poly::{Poly, factors, product};
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars, digest};
use crate::model::Variable;
use crate::number::Op;
use crate::{Error, Result};

/// The most observations that are written out one by one.
const FEW: f64 = 4.0;

/// An observed variable with its two summaries.
pub struct Observed {
    pub var: Var,
    pub law: Law,
    pub count: Expr,
    pub total: Var,
    pub variance: Var,
}

impl Observed {
    fn is_independent(&self) -> bool {
        !self.law.vars().meets(Vars::OBSERVATION)
    }

    /// The sum of the squares of the observations about `centre`, in the two summaries.
    fn squares(&self, centre: &Expr) -> Expr {
        let n = &self.count;
        (n - 1) * self.variance + (Expr::from(self.total) - n * centre).pow(2) / n
    }
}

/// `e` with each total, innermost first, replaced by `change` of its term and count.
fn map_totals(e: &Expr, change: &dyn Fn(&Expr, &Expr) -> Expr) -> Expr {
    e.rewrite(|e| match (e.head(), e.args()) {
        _ if !e.has(Vars::SUBJECT) => Some(e.clone()),
        (Head::Total, [term, count]) => Some(change(&map_totals(term, change), count)),
        _ => None,
    })
}

impl Planner<'_> {
    /// The observed variables of `chain`.
    pub fn observed(&self, chain: &[Variable]) -> Vec<Observed> {
        let observed = |variable: &Variable| {
            let (count, place) = (variable.copies.clone()?, variable.var.place()?);
            let [total, variance] = [1, 2].map(|step| self.model.variables[place + step].var);
            Some(Observed { var: variable.var, law: variable.law.clone(), count, total, variance })
        };
        chain.iter().filter_map(observed).collect()
    }

    /// An expression of one subject in the fewest variables: constants are written in, and totals are
    /// written in their observation's summaries wherever those determine them.
    pub fn determined(&self, f: &Expr) -> Expr {
        let mut f = self.with_constants(f);
        for own in self.observed(&self.subject.chain).iter().rev() {
            let (n, y) = (&own.count, Expr::from(own.total));
            if f.has(own.var) {
                f = map_totals(&f, &|term, count| {
                    self.in_summaries(term, own).unwrap_or_else(|| term.total(count))
                });
            }
            match &own.law {
                Law::Point(x) if own.is_independent() => {
                    f = f.substitute(own.variance, &0.into()).substitute(own.total, &(n * x));
                }
                law if is_binary(law) && f.has(own.variance) => {
                    f = f.substitute(own.variance, &(&y * (n - &y) / (n * (n - 1))));
                }
                _ => {}
            }
        }
        f
    }

    /// The total of `term`, if the summaries of its one observed variable determine that.
    fn in_summaries(&self, term: &Expr, own: &Observed) -> Option<Expr> {
        let (var, n, y) = (own.var, &own.count, Expr::from(own.total));
        let at = |x: &Expr| {
            let free = |e: &Expr| {
                if e.has(Vars::OBSERVATION) {
                    (*e == var.into()).then(|| x.clone())
                } else {
                    Some(e.clone())
                }
            };
            Some(term.rewrite(free)).filter(|e| !e.has(Vars::OBSERVATION))
        };
        let spare = fresh(term.vars()).ok().filter(|_| term.has(Vars::OBSERVATION))?;
        let mut poly = Poly::of(&at(&spare.into())?, spare);
        let highest = poly.degree();
        let times = |count: Expr, x: Expr| count.equals(0).if_else(0, &count * x);
        let (is_plain, constant) = (poly.is_plain(), poly.take_constant());
        match &own.law {
            _ if is_plain && highest <= 1 && self.full_range(n).lo >= 1.0 => {
                Some(n * constant + poly.take(spare, 1) * y)
            }
            Law::Point(x) => Some(times(n.clone(), at(x)?)),
            law if is_binary(law) => {
                let [zero, one] = [at(&0.into())?, at(&1.into())?];
                let is_safe = [&zero, &one].iter().all(|x| !self.full_range(x).maybe_undefined);
                Some(if is_safe {
                    (n - &y) * zero + y * one
                } else {
                    times(n - &y, zero) + times(y, one)
                })
            }
            Law::Continuous(Continuous::Normal { .. })
                if own.is_independent()
                    && is_plain
                    && highest == 2
                    && self.full_range(n).lo >= 2.0 =>
            {
                let total = n * constant
                    + poly.take(spare, 1) * y
                    + poly.take(spare, 2) * own.squares(&0.into());
                Some(Poly::of(&total, Vars::SUBJECT).to_expr())
            }
            _ => None,
        }
    }

    /// The laws of an observation's total and sample variance, where they are named and independent.
    pub(super) fn summary_laws(&self, own: &Observed) -> [Option<Law>; 2] {
        let (n, range) = (&own.count, self.full_range(&own.count));
        let total = match own.law.sum_of(n) {
            _ if !own.is_independent() => return [None, None],
            _ if n.is(0) => Some(Law::Point(0.into())),
            None if range.hi <= 1.0 => {
                Some(Law::Mix(vec![(1 - n, Law::Point(0.into())), (n.clone(), own.law.clone())]))
            }
            total => total,
        };
        let Law::Continuous(Continuous::Normal { sd, .. }) = &own.law else { return [total, None] };
        let at_least =
            |least: i64| if range.lo >= 2.0 { n - 1 } else { (n - 1).binary(Op::Max, least) };
        let variance =
            Continuous::Gamma { shape: at_least(0) / 2, scale: 2 * sd.square() / at_least(1) };
        [total, Some(Law::Continuous(variance))]
    }

    /// Where `gap` sees normal observations only by the total of their squared deviations, and nothing
    /// in `others` sees them: the subject with that total as a gamma variable, and `gap` in it.
    pub(super) fn with_chi_square(&self, gap: &Expr, others: Vars) -> Option<(Subject, Expr)> {
        let (chain, gap) = (&self.subject.chain, self.with_constants(gap));
        let own = self.observed(chain).into_iter().find(|own| gap.has(own.var))?;
        let Law::Continuous(Continuous::Normal { mean, sd }) = &own.law else { return None };
        let (n, vars) = (&own.count, own.var | own.total | own.variance);
        let is_alone = !others.meets(vars) && !gap.has(own.variance) && !has_children(chain, vars);
        (is_alone && own.is_independent() && self.full_range(n).lo >= 2.0).then_some(())?;
        // The total takes the place of the sample variance, which has the same range.
        let total = (Expr::from(own.var) - mean).pow(2).total(n);
        let gap = gap.rewrite(|e| (*e == total).then(|| own.variance.into()));
        let law = Law::Continuous(Continuous::Gamma { shape: n / 2, scale: 2 * sd.square() });
        let chain = [without(chain, vars), vec![Variable::plain(own.variance, law)]].concat();
        let digest = digest(&(self.subject.digest, total.digest()));
        (!gap.has(own.var | own.total))
            .then(|| (Subject { chain, digest, ..self.subject.clone() }, gap))
    }

    /// The chain without the observations that are seen only through summaries with named laws.
    pub fn by_summaries(&self, f: &Expr, mut chain: Chain) -> Chain {
        for own in self.observed(&chain).iter().rev() {
            let is_summary =
                |variable: &Variable| [own.total, own.variance].contains(&variable.var);
            let is_seen = f.has(own.var)
                || chain.iter().any(|other| !is_summary(other) && other.parents().meets(own.var));
            let [total, variance] = self.summary_laws(own);
            let law_of = |var: Var| if var == own.total { total.clone() } else { variance.clone() };
            if !is_seen
                && chain
                    .iter()
                    .filter(|other| is_summary(other))
                    .all(|other| law_of(other.var).is_some())
            {
                chain = without(&chain, own.var);
                for summary in chain.iter_mut().filter(|other| is_summary(other)) {
                    summary.law = law_of(summary.var).unwrap_or(Law::Column);
                }
            }
        }
        chain
    }

    /// Takes from `f` its polynomial in the totals over `count` observations, if nothing else depends on those.
    pub(super) fn over_observations(
        &self,
        f: &Expr,
        chain: &[Variable],
        count: &Expr,
        spared: Vars,
    ) -> Result<Option<Vec<(Expr, Chain)>>> {
        let group: Vec<Observed> =
            self.observed(chain).into_iter().filter(|own| own.count == *count).collect();
        let vars: Vars = group.iter().map(|own| own.var | own.total | own.variance).collect();
        let singles: Chain =
            group.iter().map(|own| Variable::plain(own.var, own.law.clone())).collect();
        let is_total = |e: &Expr| *e.head() == Head::Total && e.has(vars);
        let sees_totals = |law: &Law| {
            law.vars().meets(vars.without(vars_of(&singles)))
                || law.parameters().iter().any(|e| e.contains(is_total))
        };
        if has_children(chain, vars)
            || spared.meets(vars)
            || singles.iter().any(|own| sees_totals(&own.law))
        {
            return Ok(None);
        }
        let mut totals =
            Totals { planner: self, singles, count, terms: Vec::new(), taken: f.vars() };
        let (mut closed, mut left) = (Vec::new(), Vec::new());
        match totals.mean(f, &group)? {
            Some(mean) => closed.push(mean),
            None => {
                for (monomial, c) in Poly::of(f, vars).0 {
                    match totals.mean(&(&c * product(&monomial)), &group)? {
                        Some(mean) => closed.push(mean),
                        None => left.push(c * product(&monomial)),
                    }
                }
            }
        }
        let parts = vec![
            (Expr::add_all(closed.clone()), without(chain, vars)),
            (Expr::add_all(left), chain.to_vec()),
        ];
        Ok((!closed.is_empty()).then_some(parts))
    }

    /// `f` with the sample variance replaced by its mean given the total, if `f` is linear in it.
    ///
    /// Where one observation's variance is a quadratic V in its mean, with leading coefficient c, the
    /// total is complete, and n V(total/n)/(n + c) is its one function that is unbiased for V (Morris 1983).
    pub(super) fn over_sample_variance(&self, f: &Expr, own: &Observed) -> Option<Expr> {
        let is_linear =
            |monomial: &Vec<_>| monomial.is_empty() || *monomial == [(own.variance.into(), 1)];
        (f.has(own.variance)
            && own.is_independent()
            && Poly::of(f, own.variance).0.keys().all(is_linear))
        .then_some(())?;
        let (n, mean) = (&own.count, Expr::from(own.total) / &own.count);
        let (linear, curvature) = match &own.law {
            Law::Counting(Counting::Poisson { .. }) => (mean.clone(), 0.into()),
            Law::Counting(Counting::Binomial { trials, .. }) => (mean.clone(), -1 / trials),
            Law::Counting(Counting::NegBinomial { r, .. }) => (mean.clone(), 1 / r),
            Law::Continuous(Continuous::Gamma { shape, .. }) => (0.into(), 1 / shape),
            _ => return None,
        };
        let unbiased = (linear + &curvature * mean.pow(2)) * n / (n + curvature);
        Some(self.guarded(f, own).substitute(own.variance, &unbiased))
    }

    /// `f` with 0 for a sample variance that has no value. Splitting `f` may have parted it from its own guard.
    fn guarded(&self, f: &Expr, own: &Observed) -> Expr {
        if !f.has(own.variance) || self.full_range(&own.count).lo >= 2.0 {
            return f.clone();
        }
        own.count.less(2).if_else(f.substitute(own.variance, &0.into()), f)
    }

    /// The same expectation with fewer observations in the chain, if it has any.
    pub(super) fn without_observations(
        &self,
        f: &Expr,
        chain: &[Variable],
    ) -> Result<Option<Vec<(Expr, Chain)>>> {
        let observed = self.observed(chain);
        let Some(last) = observed.last() else { return Ok(None) };
        if let Some(f) = observed.iter().find_map(|own| self.over_sample_variance(f, own)) {
            return Ok(Some(vec![(f, chain.to_vec())]));
        }
        let group: Vec<&Observed> = observed.iter().filter(|own| own.count == last.count).collect();
        let simpler = self
            .as_binomial(f, chain, &group)?
            .map_or_else(|| self.one_by_one(f, chain, &group), |found| Ok(Some(found)))?;
        let why = format!(
            "the observations `{}` enter through neither a polynomial in totals nor a total with a named law",
            last.var
        );
        simpler.map(|part| Some(vec![part])).ok_or_else(|| Error::out_of_reach(why))
    }

    /// The observations as one binomial count, if they are seen only through the total of one indicator.
    fn as_binomial(
        &self,
        f: &Expr,
        chain: &[Variable],
        group: &[&Observed],
    ) -> Result<Option<(Expr, Chain)>> {
        let vars: Vars = group.iter().map(|own| own.var | own.total | own.variance).collect();
        let whole = group.iter().filter(|own| is_binary(&own.law)).fold(f.clone(), |f, own| {
            f.substitute(own.total, &Expr::from(own.var).equals(1).total(&own.count))
        });
        let parts = whole.parts(|e| e.has(vars) && *e.head() != Head::Total);
        let Some(total) = parts.iter().find(|e| *e.head() == Head::Total && e.has(vars)) else {
            return Ok(None);
        };
        let (own, term) = (fresh(f.vars() | vars_of(chain))?, &total.args()[0]);
        let f = whole.rewrite(|e| (e == total).then(|| own.into()));
        let is_plain = term.is_indicator()
            && !term
                .contains(|e| *e.head() == Head::Total || e.has(vars) && !e.has(Vars::OBSERVATION));
        if !is_plain || f.has(vars) || has_children(chain, vars) {
            return Ok(None);
        }
        let singles: Chain =
            group.iter().map(|own| Variable::plain(own.var, own.law.clone())).collect();
        let law = Counting::Binomial {
            trials: group[0].count.clone(),
            p: self.eliminate(term, &singles)?,
        };
        Ok(Some((
            f,
            [without(chain, vars), vec![Variable::plain(own, Law::Counting(law))]].concat(),
        )))
    }

    /// The observations as variables of their own, if they are few.
    fn one_by_one(
        &self,
        f: &Expr,
        chain: &[Variable],
        group: &[&Observed],
    ) -> Result<Option<(Expr, Chain)>> {
        let (n, most) = (&group[0].count, self.full_range(&group[0].count).hi);
        let taken = chain.iter().fold(f.vars() | vars_of(chain), |vars, own| vars | own.parents());
        let spares: Vec<Var> = taken.fresh().collect();
        if most > FEW || most as usize * group.len() > spares.len() {
            return Ok(None);
        }
        let copy = |k: usize, i: usize| spares[k * group.len() + i];
        let at = |e: &Expr, k: usize| {
            (0..group.len()).fold(e.clone(), |e, i| e.substitute(group[i].var, &copy(k, i).into()))
        };
        let total = |term: &Expr| {
            Expr::add_all(
                (0..most as usize).map(|k| Expr::from(k as i64).less(n).if_else(at(term, k), 0)),
            )
        };
        let written_out = |e: &Expr| {
            let e = group.iter().fold(e.clone(), |e, own| {
                let (x, mean) = (Expr::from(own.var), total(&own.var.into()) / n);
                e.substitute(own.variance, &(total(&(&x - mean).pow(2)) / (n - 1)))
                    .substitute(own.total, &total(&x))
            });
            map_totals(&e, &|term, count| if count == n { total(term) } else { term.total(count) })
        };
        let mut written = Chain::new();
        for variable in chain {
            let law = variable.law.map(written_out);
            match group.iter().position(|own| own.var == variable.var) {
                Some(i) => written.extend(
                    (0..most as usize).map(|k| Variable::plain(copy(k, i), law.map(|e| at(e, k)))),
                ),
                None if group
                    .iter()
                    .any(|own| [own.total, own.variance].contains(&variable.var)) => {}
                None => written.push(Variable {
                    law,
                    copies: variable.copies.as_ref().map(written_out),
                    ..*variable
                }),
            }
        }
        let f = written_out(f);
        Ok(Some((f.clone(), needed(f.vars(), &written))))
    }
}

fn is_binary(law: &Law) -> bool {
    matches!(law, Law::Counting(Counting::Binomial { trials, .. }) if trials.is(1))
}

/// The totals over one group of observations, each as its mean plus a deviation.
struct Totals<'a> {
    planner: &'a Planner<'a>,
    /// The variables of one observation.
    singles: Chain,
    count: &'a Expr,
    /// Each deviation's stand-in, and one observation's share of it, which has mean 0.
    terms: Vec<(Var, Expr)>,
    taken: Vars,
}

impl Totals<'_> {
    /// E[f] over the observations, if f is a polynomial in their totals.
    fn mean(&mut self, f: &Expr, group: &[Observed]) -> Result<Option<Expr>> {
        let mut f = f.clone();
        for own in group {
            let (x, n) = (Expr::from(own.var), self.count);
            if f.has(own.variance) {
                let deviation = &x - self.planner.eliminate(&x, &self.singles)?;
                let squares = deviation.pow(2).total(n) - deviation.total(n).pow(2) / n;
                f = self.planner.guarded(&f, own).substitute(own.variance, &(squares / (n - 1)));
            }
            f = f.substitute(own.total, &x.total(n));
        }
        let Some(f) = self.centred(&f)? else { return Ok(None) };
        let poly = Poly::of(&f, self.deviations());
        if !poly.is_plain() {
            return Ok(None);
        }
        let mean = |f: &Expr| self.planner.eliminate(f, &self.singles);
        mean_in_deviations(&poly, &self.terms, &mean, &|each| Ok(self.count * each)).map(Some)
    }

    fn deviations(&self) -> Vars {
        self.terms.iter().map(|(var, _)| *var).collect()
    }

    /// `f` with each total as its mean plus a deviation, if every inner total can be taken out of the outer.
    fn centred(&mut self, f: &Expr) -> Result<Option<Expr>> {
        let (vars, mut is_tangled) = (vars_of(&self.singles), false);
        let centred = f.try_rewrite(&mut |e| match (e.head(), e.args()) {
            _ if !e.has(vars) => Ok(Some(e.clone())),
            (Head::Total, [term, _]) => {
                let poly = self.centred(term)?.map(|term| Poly::of(&term, self.deviations()));
                let Some(poly) =
                    poly.filter(|poly| !poly.0.keys().flatten().any(|(atom, _)| atom.has(vars)))
                else {
                    is_tangled = true;
                    return Ok(Some(e.clone()));
                };
                let terms =
                    poly.0.iter().map(|(monomial, term)| Ok(product(monomial) * self.total(term)?));
                Ok::<_, Error>(Some(Expr::try_add_all(terms)?))
            }
            _ => Ok(None),
        })?;
        Ok((!is_tangled).then_some(centred))
    }

    fn total(&mut self, term: &Expr) -> Result<Expr> {
        let (free, term) = factors(term, vars_of(&self.singles));
        let mean = self.planner.eliminate(&term, &self.singles)?;
        let deviation = &term - &mean;
        if deviation.is(0) {
            return Ok(free * self.count * mean);
        }
        let known = self.terms.iter().find(|(_, known)| *known == deviation).map(|(var, _)| *var);
        let taken = self
            .singles
            .iter()
            .fold(self.taken | self.deviations(), |vars, own| vars | own.parents());
        let var = known.map_or_else(|| fresh(taken), Ok)?;
        self.terms.extend(known.is_none().then_some((var, deviation)));
        Ok(free * (self.count * mean + var))
    }
}
