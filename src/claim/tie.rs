//! What a tie earns when a part of the claim is too small for it to see.
//!
//! `E[min(x, 40)] == 0` ties to 300 digits for a standard normal x, and is false.

use super::Verdict;
use super::decision::Decision;
use super::rules::Budget;
use super::statement::{Criterion, MeasureKind, averaged};
use super::trial::Trial;
use super::witness;
use crate::analysis::{Witness, branch};
use crate::lang::{Expr, Head, Law, Var, Vars};
use crate::model::{Model, Support};
use crate::number::{Interval, Op};
use crate::{Effort, Enclosure, Error, Estimate, Method, Result};
use dashu_base::UnsignedAbs;
use dashu_ratio::RBig;

/// What an enclosure shows of a claim.
enum Sight {
    Fails(Box<Decision>),
    Holds,
    Ties,
    Unknown,
}

impl Trial<'_> {
    /// The decision that replaces a tie: `Refuted` by an enclosure, or `Consistent` if none is fine
    /// enough to see every part of the claim.
    pub fn break_tie(&self, tie: &Decision) -> Option<Decision> {
        let (estimate, statement) = (&tie.reading.difference, self.statement);
        let is_difference = tie.measure.kind == MeasureKind::Difference;
        let is_open = tie.is_exact()
            && tie.verdict != Verdict::Refuted
            && (is_difference || self.is_smooth_identity(tie))
            && statement.within.is_zero()
            && estimate.value.abs() <= estimate.error
            && estimate.error > 0.0;
        (is_open && !self.may_be_rounded() && !(is_difference && self.holds_by_range()))
            .then_some(())?;
        let may_enclose = matches!(self.options.method, Method::Auto | Method::Enclosure);
        // In this unit an enclosure goes on to twice the digits of a double, if that is quick.
        let unit = Expr::float(estimate.error) * Expr::from(10).pow(13);
        if may_enclose && let Sight::Fails(refuted) = self.look(&tie.measure, unit, None) {
            return Some(*refuted);
        }
        let consistent = Decision { verdict: Verdict::Consistent, ..tie.clone() };
        if !is_difference {
            let is_hidden =
                !self.depths_in_model(estimate.error.sqrt().max(f64::EPSILON)).is_empty();
            return (tie.verdict == Verdict::Holds && is_hidden).then_some(consistent);
        }
        // A claim that an event never happens is settled by the supports.
        (tie.verdict == Verdict::Holds && statement.violation().is_none()).then_some(())?;
        let depths = self.hidden_depths(tie).into_iter();
        let mut depths = vec![depths.clone().reduce(f64::min)?, depths.reduce(f64::max)?];
        depths.dedup();
        let as_one = pointwise(&tie.measure.expr).filter(|_| may_enclose).map(|x| {
            let expr = x.unary(Op::Whole).expect();
            self.look(&Criterion { expr, ..tie.measure.clone() }, 1.into(), None)
        });
        let finely = depths.into_iter().map(|depth| {
            const MOST_DEPTH: f64 = 1000.0;
            if !may_enclose || depth > MOST_DEPTH {
                return Sight::Unknown;
            }
            // In this unit, an enclosure that is too wide to tell is out of reach.
            let unit = Expr::float(estimate.error) / Expr::from(10).pow(depth.ceil() as i64);
            let seen = -libm::log10(tie.relative(estimate.error).max(1e-60));
            self.look(&tie.measure, unit, Some((seen + depth + 9.0) as u32))
        });
        for sight in
            as_one.into_iter().filter(|x| matches!(x, Sight::Fails(_) | Sight::Holds)).chain(finely)
        {
            match sight {
                Sight::Fails(refuted) => return Some(*refuted),
                Sight::Holds => return None,
                Sight::Ties => {}
                Sight::Unknown => return Some(consistent),
            }
        }
        None
    }

    /// Whether the claim or the model has a number so long that it may be meant as rounded.
    fn may_be_rounded(&self) -> bool {
        const LONG: u64 = 1_000_000_000;
        let is_long =
            |e: &Expr| e.as_number().is_some_and(|x| x.numerator().unsigned_abs() >= LONG.into());
        let mut parameters = self.model.variables.iter().flat_map(|own| own.law.parameters());
        // A weight such as `1 - 1e-20` is long only because the weights must sum to 1.
        parameters.any(|e| e.contains(|e| is_long(e) && is_long(&(1 - e))))
            || self.statement.sides.iter().chain([&self.model.given]).any(|e| e.contains(is_long))
    }

    /// Whether the ranges of what is averaged settle the claim, as in `P[x < 1000] <= 1`.
    fn holds_by_range(&self) -> bool {
        let support = &self.model.support;
        let of_bracket = |e: &Expr| match e.head() {
            Head::Expect | Head::Given => support.range(&e.args()[0]),
            _ => Interval::ALL,
        };
        support.range_with(&self.statement.excess(), &of_bracket).hi <= 0.0
    }

    /// What an enclosure of the measure, in this unit, shows of the claim.
    fn look(&self, measure: &Criterion, unit: Expr, digits: Option<u32>) -> Sight {
        let mut options = self.settings(Method::Enclosure, Effort::Quick, None);
        options.digits = digits.or(options.digits);
        // The difference alone costs less than a reading.
        let found = self.evaluator.evaluate(&[&measure.expr / unit], &options).remove(0);
        // Its bounds are in decimal, and so do not underflow.
        let Ok(Estimate { enclosure: Some(Enclosure { lower, upper }), .. }) = found else {
            return Sight::Unknown;
        };
        let sign = |end: &str| if end.starts_with('-') { -1 } else { i64::from(end != "0") };
        let fails = |sign: i64| self.statement.excess_of(sign.into()) > RBig::ZERO;
        let signs = sign(&lower)..=sign(&upper);
        if !signs.clone().any(fails) {
            Sight::Holds
        } else if !signs.clone().all(fails) {
            Sight::Ties
        } else {
            let refuted = |read| Decision { verdict: Verdict::Refuted, is_final: true, ..read };
            self.decide(measure, &options)
                .map_or(Sight::Unknown, |read| Sight::Fails(refuted(read).into()))
        }
    }

    /// By how many digits each term or chance in the claim that is not 0 lies below the tie's error.
    fn hidden_depths(&self, tie: &Decision) -> Vec<f64> {
        let (error, terms) = (tie.reading.difference.error, self.statement.terms());
        let least_seen = error.min(tie.relative(error));
        let mut depths: Vec<f64> =
            self.chances().iter().filter_map(|x| self.depth(x, least_seen)).collect();
        depths.extend(self.depths_in_model(least_seen));
        // Of two terms that tie, neither is small beside the other.
        for term in terms.iter().filter(|_| terms.len() > 2) {
            let size = self.quickly(term, Method::Quadrature).ok();
            let size = size.filter(|x| x.error < x.value.abs() && x.value.abs() < error);
            depths.extend(size.map(|x| libm::log10(error / x.value.abs())));
        }
        depths
    }

    /// The same for the model's own chances: the thresholds in its laws, its weights, and what
    /// `given` and each truncation cut off. Each is taken in the model that does not cut it off.
    fn depths_in_model(&self, least_seen: f64) -> Vec<f64> {
        let depths = |variables: Vec<_>, chances: Vec<Expr>| {
            let support = Support::of(&variables, &self.model.design);
            let model = Model { variables, support, given: 1.into(), ..self.model.clone() };
            let trial = Trial::new(&model, self.statement, self.options, self.critical);
            chances.iter().filter_map(|x| trial.depth(x, least_seen)).collect::<Vec<_>>()
        };
        let (variables, given) = (&self.model.variables, &self.model.given);
        let mut roots: Vec<Expr> = variables.iter().flat_map(|own| own.law.parameters()).collect();
        roots.push(given.clone());
        let parts = Expr::postorder(&roots, |_| true);
        let is_plain = |e: &&Expr| e.has(Vars::SUBJECT) && !e.has(Var::Argument);
        let mut chances: Vec<Expr> =
            parts.iter().filter(is_plain).filter_map(both).flatten().collect();
        chances.retain(|x| !given.contains(|e| e == x));
        let mut found = Vec::new();
        for (place, own) in variables.iter().enumerate() {
            let (x, mut open) = (Expr::from(own.var), vec![&own.law]);
            while let Some(law) = open.pop() {
                match law {
                    Law::Mix(parts) => {
                        chances.extend(parts.iter().map(|(weight, _)| weight.clone()));
                        open.extend(parts.iter().map(|(_, law)| law));
                    }
                    Law::Truncated(law, range) => {
                        let mut whole = variables.clone();
                        whole[place].law = (**law).clone();
                        let (below, above) =
                            (range.lo.iter().map(|lo| x.less(lo)), range.hi.iter());
                        found.extend(depths(
                            whole,
                            below.chain(above.map(|hi| hi.less(&x))).collect(),
                        ));
                        open.push(law);
                    }
                    Law::Shifted(law, _) | Law::Mapped(law, _) => open.push(law),
                    _ => {}
                }
            }
        }
        [found, depths(variables.clone(), chances)].concat()
    }

    /// Both sides of each threshold in the claim, and both tails of each distribution function.
    /// The rarity of a bracket's condition hides nothing, and nor does that of a sample in a limit.
    fn chances(&self) -> Vec<Expr> {
        let sides = &self.statement.sides;
        let is_at_m = |e: &Expr| {
            !matches!(e.head(), Head::Limit | Head::ACov | Head::ABias | Head::Coefficient)
        };
        let (all, at_m) = (Expr::postorder(sides, |_| true), Expr::postorder(sides, is_at_m));
        let is_condition = |x: &Expr| {
            all.iter().any(|e| *e.head() == Head::Given && e.args()[1].contains(|e| e == x))
        };
        let is_plain = |e: &&Expr| {
            !e.has(Vars::SPARE | Vars::OUTER | Vars::BOUND)
                && (!e.has(Vars::SAMPLE) || at_m.contains(e))
        };
        all.iter()
            .filter(is_plain)
            .filter_map(both)
            .flatten()
            .filter(|x| !is_condition(x))
            .collect()
    }

    /// By how many digits the mean of `x` lies below `least_seen`, if it may and is not 0.
    fn depth(&self, x: &Expr, least_seen: f64) -> Option<f64> {
        let mut observed = self.model.variables.iter().filter(|own| x.has(own.var));
        let count = observed.find_map(|own| own.copies.as_ref());
        let x = count.map_or(x.clone(), |count| x.total(count));
        let mean = x.expect();
        let found = match self.quickly(&mean, Method::Quadrature) {
            Err(Error::OutOfReach(_))
                if !x.has(Vars::SAMPLE) || self.cost() <= Budget::MOST_TO_CROSS_CHECK =>
            {
                self.quickly(&mean, Method::Simulation)
            }
            found => found,
        };
        match found {
            Ok(found) if found.value > least_seen || found.proved && found.error == 0.0 => None,
            Err(Error::Undefined(_)) => None,
            _ if let Ok(log) = self.quickly(&mean.log(), Method::Quadrature) => {
                Some((libm::log(least_seen) - log.value) / std::f64::consts::LN_10)
            }
            _ => (witness::find(self.model, Some(x)) != Witness::RuledOut).then_some(f64::INFINITY),
        }
    }

    fn quickly(&self, constant: &Expr, method: Method) -> Result<Estimate> {
        let mut options = self.settings(method, Effort::Quick, Budget::GLANCE.replicates(1));
        options.control = None;
        self.evaluator.evaluate(std::slice::from_ref(constant), &options).remove(0)
    }
}

/// Both sides of a threshold, or both tails of a distribution function.
fn both(e: &Expr) -> Option<[Expr; 2]> {
    match e.as_op()? {
        (Op::Pnorm | Op::Pt | Op::Pgamma | Op::PgammaUpper | Op::Pbeta, _) => {
            Some([e.clone(), e.complement()])
        }
        (Op::Sqrt, [x])
            if let Some((Op::Pow, [x, k])) = x.as_op()
                && k.is(2) =>
        {
            both(&x.unary(Op::Abs))
        }
        _ => branch(e).map(|test| [test.equals(0), test]),
    }
}

/// What a linear combination of means is the mean of. Its terms then cancel before they are rounded.
fn pointwise(e: &Expr) -> Option<Expr> {
    let is_plain = |x: &Expr| !x.has(Vars::MODEL);
    match e.as_op() {
        _ if is_plain(e) => Some(e.clone()),
        Some((Op::Add | Op::Sub | Op::Neg, args)) => {
            Some(e.with_args(args.iter().map(pointwise).collect::<Option<Vec<_>>>()?))
        }
        Some((Op::Mul, [c, x] | [x, c])) if is_plain(c) => Some(c * pointwise(x)?),
        Some((Op::Div, [x, c])) if is_plain(c) => Some(pointwise(x)? / c),
        _ => averaged(e).cloned(),
    }
}
