//! A statistic's series, from its own definition.

use super::Planner;
use super::roots::identity::is_zero;
use super::series::{EXACT, HALF, Power, StochasticSeries, WHOLE};
use crate::exact::plan::differentiate;
use crate::exact::poly::as_choice;
use crate::lang::{Expr, Head, Step, Var, Vars};
use crate::number::{Op, Truth};
use crate::{Error, Result};
use foldhash::HashMap;
use std::cmp::Ordering;

/// The most kinks that a statistic may have exactly at its limit.
pub const MOST_TIES: usize = 4;

/// One expansion, to one depth, and on one side of each kink at the limit.
pub struct Expander<'a, 'm> {
    pub planner: &'a Planner<'m>,
    /// How far each series is carried beyond its first term.
    pub depth: Power,
    /// Whether every mean stands for its limit, as in the equations that a root's limit solves.
    pub is_population: bool,
    /// Whether the unknowns are at values that are merely tried, where means are examined less closely.
    pub is_trial: bool,
    /// The function of one subject behind each deviation.
    pub deviations: Vec<Expr>,
    /// The series for which each unknown stands.
    pub unknowns: Vec<(Var, StochasticSeries)>,
    pub done: HashMap<Expr, StochasticSeries>,
    /// For a part of one subject, an expression that is defined only where it is, in the limit.
    pub domains: HashMap<Expr, Expr>,
    /// The comparisons of a subject with a statistic in the present sum, and whether each is a step.
    pub edges: Vec<(Expr, bool)>,
    /// The comparisons that are on the edge in the limit, and whether each is shown to fall on
    /// either side by chance. A bit of `sides` says which side is taken.
    pub ties: Vec<(Expr, bool)>,
    pub sides: usize,
    /// Set where a greater depth may cure an error.
    pub is_shallow: bool,
    /// The statistic in question, of which everything else that is expanded is a part.
    pub whole: Option<Expr>,
}

pub fn not_smooth(e: &Expr) -> Error {
    Error::out_of_reach(format!("`{e}` is not smooth at its limit"))
}

/// A constant with its sealed parts open to algebra.
fn opened(e: &Expr) -> Expr {
    e.rewrite(|e| match e.as_step()? {
        Step::Opaque(x) => Some(opened(x)),
        _ => Some(e.clone()),
    })
}

impl<'a, 'm> Expander<'a, 'm> {
    pub fn new(planner: &'a Planner<'m>, depth: Power) -> Self {
        Self {
            planner,
            depth,
            is_population: false,
            is_trial: false,
            deviations: Vec::new(),
            unknowns: Vec::new(),
            done: HashMap::default(),
            domains: HashMap::default(),
            edges: Vec::new(),
            ties: Vec::new(),
            sides: 0,
            is_shallow: false,
            whole: None,
        }
    }

    /// Whether `e` changes with m, or with an unknown.
    pub fn moves(&self, e: &Expr) -> bool {
        e.has(Var::M) || self.unknowns.iter().any(|(var, _)| e.has(*var))
    }

    pub fn expand(&mut self, e: &Expr) -> Result<StochasticSeries> {
        // Parts of one subject stay as typed until their sum has checked that they are defined.
        if !self.moves(e) && e.has(Vars::SUBJECT | Vars::OUTER) {
            return Ok(StochasticSeries::constant(e));
        }
        if let Some(done) = self.done.get(e) {
            return Ok(done.clone());
        }
        let series = match (e.head(), e.args()) {
            _ if !self.moves(e) => StochasticSeries::constant(self.constant(e)?),
            (Head::Var(Var::M), _) => StochasticSeries::term(-WHOLE, Vec::new(), 1.into()),
            (Head::Var(var), _) => self.unknown(*var),
            (Head::Op(op), _) => self.operate(*op, e)?,
            (Head::Sum | Head::FixedSum, [term]) => self.mean(term)?.shifted(-WHOLE),
            (Head::Total, [term, count]) => self
                .within(e, term)?
                .map(|c| if c.has(Vars::OBSERVATION) { c.total(count) } else { c * count }),
            (Head::Outer, [x]) => self.within(e, x)?.map(|c| {
                if c.has(Vars::SUBJECT) { Expr::new(Head::Outer, [c.clone()]) } else { c.clone() }
            }),
            (Head::OrderStat, [x, position]) => self.order_statistic(x, position)?,
            (Head::Root(root), args) => self.root(root, args)?,
            (Head::Expect | Head::Cov, _) | (Head::Given, [_, _]) => self.moment(e)?,
            (Head::Step(_), _) => self.linearised(e)?,
            _ => return Err(Error::out_of_reach(format!("`{e}` has no expansion for large m"))),
        };
        self.planner.work.spend(300 * (1 + series.terms.len() as u64))?;
        if e.has(Vars::SUBJECT) && !self.domains.contains_key(e) {
            let inner = e.args().iter().filter(|_| e.as_op().is_some()).map(|x| self.domain(x));
            let own = Some(series.at(series.lead())).filter(|_| e.as_op().is_some());
            self.domains.insert(e.clone(), Expr::add_all(inner.chain(own)));
        }
        self.done.insert(e.clone(), series.clone());
        Ok(series)
    }

    pub fn domain(&self, e: &Expr) -> Expr {
        let own = if self.moves(e) { self.domains.get(e) } else { Some(e) };
        own.filter(|x| x.has(Vars::SUBJECT)).cloned().unwrap_or_else(|| 0.into())
    }

    /// The series of `e`, which is that of `same`.
    fn as_if(&mut self, e: &Expr, same: &Expr) -> Result<StochasticSeries> {
        let series = self.expand(same)?;
        self.domains.insert(e.clone(), self.domain(same));
        Ok(series)
    }

    /// The series of an argument in which a step cannot be followed.
    fn within(&mut self, e: &Expr, x: &Expr) -> Result<StochasticSeries> {
        let (before, series) = (self.edges.len(), self.expand(x)?);
        if self.edges.len() > before { Err(not_smooth(e)) } else { Ok(series) }
    }

    /// A limit is opened, so that it cancels against the first term of its own statistic.
    fn constant(&self, e: &Expr) -> Result<Expr> {
        let plan = self.planner.lower(e)?;
        Ok(match plan.as_step() {
            Some(Step::Opaque(x)) if *e.head() == Head::Limit => x.clone(),
            _ => plan,
        })
    }

    fn unknown(&self, var: Var) -> StochasticSeries {
        let own = self.unknowns.iter().rfind(|(known, _)| *known == var);
        own.map_or_else(|| StochasticSeries::constant(var), |(_, series)| series.clone())
    }

    /// `e` with each unknown at its limit.
    pub fn at_limits(&self, e: &Expr) -> Expr {
        self.unknowns.iter().rev().fold(e.clone(), |e, (var, x)| e.substitute(*var, &x.at(0)))
    }

    /// A plan in the unknowns, to first order.
    fn linearised(&self, plan: &Expr) -> Result<StochasticSeries> {
        let mut series = StochasticSeries::constant(self.at_limits(plan));
        for (var, x) in self
            .unknowns
            .iter()
            .filter(|(var, x)| plan.has(*var) && x.clone().without(0).lead() < EXACT)
        {
            let (slope, change) =
                (self.at_limits(&differentiate(plan, *var)?), x.clone().without(0));
            series = series.plus(&change.map(|c| c * &slope).cut(change.lead()));
        }
        Ok(series)
    }

    pub fn times(&self, x: &StochasticSeries, y: &StochasticSeries) -> Result<StochasticSeries> {
        self.planner.work.spend(100 * (x.terms.len() * y.terms.len()) as u64)?;
        // A term of one subject fades only if it has a mean, so its sum must see it.
        let is_kept = x.has(Vars::SUBJECT) || y.has(Vars::SUBJECT);
        Ok(x.times(y, if is_kept { EXACT } else { x.lead() + y.lead() + self.depth }))
    }

    fn operate(&mut self, op: Op, e: &Expr) -> Result<StochasticSeries> {
        if let Some(choice) = as_choice(e) {
            let side = self.compare(&choice.args()[0], false)?;
            return self.choose(e, &side, &choice.args()[1..]);
        }
        match (op, e.args()) {
            (Op::If, [test, x, y]) if !test.is_indicator() => {
                self.as_if(e, &test.equals(0).if_else(y, x))
            }
            (Op::If, [test, branches @ ..]) => {
                let side = self.expand(test)?;
                self.choose(e, &side, branches)
            }
            (Op::Less | Op::LessEq | Op::Equal, _) => self.compare(e, true),
            (Op::Whole, [x]) => self.expand(x),
            (Op::Neg, [x]) => Ok(self.expand(x)?.map(|c| -c)),
            (Op::Add, [x, y]) => Ok(self.expand(x)?.plus(&self.expand(y)?)),
            (Op::Sub, [x, y]) => Ok(self.expand(x)?.minus(&self.expand(y)?)),
            (Op::Mul, [x, y]) => {
                let (x, y) = (self.expand(x)?, self.expand(y)?);
                self.times(&x, &y)
            }
            (Op::Div, [x, y]) => {
                let (x, y) = (self.expand(x)?, self.power(e, y, &(-1).into())?);
                if e.has(Vars::SUBJECT) {
                    let both = self.domain(&e.args()[0]) + self.domain(&e.args()[1]);
                    self.domains.insert(e.clone(), both + y.at(y.lead()));
                }
                self.times(&x, &y)
            }
            (Op::Log, [x]) if *x.head() == Head::Prod => self.expand(&x.args()[0].log().sum()),
            (Op::Sqrt, [x]) => self.power(e, x, &Expr::fraction(1, 2)),
            (Op::Pow, [x, y]) if self.moves(y) => {
                // The logarithm has no value at a base of 0, where the power has one.
                let series = self.as_if(e, &y.binary(Op::Mul, x.log()).exp());
                match series.and_then(|x| {
                    self.planner.require_defined(&self.domain(e), &1.into()).map(|()| x)
                }) {
                    Err(Error::Undefined(_)) => Err(not_smooth(e)),
                    series => series,
                }
            }
            (Op::Pow, [x, y]) => self.power(e, x, y),
            _ => self.smooth(op, e),
        }
    }

    /// The same series without leading terms that are shown to be 0, and whether the first that is
    /// left is shown to be a nonzero constant. Deviations make it `No`.
    pub fn trimmed(&self, mut x: StochasticSeries) -> Result<(StochasticSeries, Truth)> {
        loop {
            let (lead, first) = (x.lead(), x.at(x.lead()));
            if x.terms.is_empty() || x.is_random_by(lead) {
                return Ok((x, Truth::No));
            } else if first.has(Vars::SUBJECT | Vars::OUTER | Vars::SPARE) {
                return Ok((x, Truth::Yes));
            }
            match self.planner.sign(&first)? {
                Some(Ordering::Equal) => x = x.without(lead),
                // Logarithms cancel, as in log(3 / 7) − logit(0.3).
                None if !first.contains(|e| e.is_op(|op| op == Op::Within))
                    && is_zero(&opened(&first)) =>
                {
                    x = x.without(lead)
                }
                sign => return Ok((x, Truth::of_sign(sign, Ordering::is_ne))),
            }
        }
    }

    /// Left minus right of a comparison, trimmed.
    pub fn gap(&mut self, comparison: &Expr) -> Result<(StochasticSeries, Truth)> {
        let sides = comparison.args();
        let gap = self.expand(&sides[0])?.minus(&self.expand(&sides[1])?);
        self.trimmed(gap)
    }

    /// The indicator that a comparison holds in the limit. `is_step` is false where the two
    /// branches meet, as those of `max` do.
    fn compare(&mut self, comparison: &Expr, is_step: bool) -> Result<StochasticSeries> {
        let Some((op, _)) = comparison.as_op() else {
            return Ok(StochasticSeries::constant(comparison));
        };
        let (gap, is_decided) = self.gap(comparison)?;
        let (lead, first) = (gap.lead(), gap.at(gap.lead()));
        if first.has(Vars::SUBJECT | Vars::OUTER) && is_decided.is_shown() {
            let [x, y] = [0, 1].map(|i| self.expand(&comparison.args()[i]).map(|x| x.at(lead)));
            let holds = StochasticSeries::constant(x?.binary(op, y?));
            let change = gap.without(lead).lead() - lead;
            if change > EXACT / 2 {
                return Ok(holds);
            }
            self.edges.push((comparison.clone(), is_step));
            return Ok(holds.cut(change.min(HALF)));
        }
        if gap.has(Vars::SUBJECT | Vars::OUTER) || first.has(Vars::SPARE) {
            self.is_shallow = gap.terms.is_empty();
            return Err(not_smooth(comparison));
        }
        let holds = if is_decided.is_shown() {
            op != Op::Equal && self.planner.sign(&first)? == Some(Ordering::Less)
        } else if gap.lead() == EXACT {
            op != Op::Less
        } else {
            let place = self
                .ties
                .iter()
                .position(|(known, _)| known == comparison)
                .unwrap_or(self.ties.len());
            if place == MOST_TIES || comparison.has(Vars::SUBJECT) {
                self.is_shallow = gap.terms.is_empty();
                return Err(not_smooth(comparison));
            } else if place == self.ties.len() {
                let is_normal = gap.terms.iter().any(|((power, z), c)| {
                    (*power, z.len()) == (HALF, 1)
                        && matches!(self.planner.sign(c), Ok(Some(sign)) if sign.is_ne())
                });
                let is_chance = op != Op::Equal && lead == HALF && is_normal;
                self.ties.push((comparison.clone(), is_chance));
            }
            self.sides >> place & 1 == 1
        };
        Ok(StochasticSeries::constant(i64::from(holds)))
    }

    fn choose(
        &mut self,
        e: &Expr,
        side: &StochasticSeries,
        branches: &[Expr],
    ) -> Result<StochasticSeries> {
        let condition = side.at(0);
        if !condition.has(Vars::SUBJECT | Vars::OUTER) {
            let sign = self.planner.sign(&condition)?;
            let sign = sign.ok_or_else(|| {
                Error::out_of_reach("a condition is too close to call in the limit")
            })?;
            return self.as_if(e, &branches[usize::from(sign.is_eq())]);
        }
        let (x, y) = (self.expand(&branches[0])?, self.expand(&branches[1])?);
        self.domains.insert(
            e.clone(),
            condition.if_else(self.domain(&branches[0]), self.domain(&branches[1])),
        );
        Ok(x.choose(&condition, &y).cut(x.lead().min(y.lead()) + side.known))
    }
}
