//! One route's reading of a claim: its error, its scale and its verdict.

use super::rules::{self, Budget, ROUNDING, exactly, precision, ratio};
use super::scale::{natural_square, rounding_square};
use super::statement::{Criterion, MeasureKind, Relation};
use super::trial::Trial;
use super::{Reading, Verdict};
use crate::lang::{Expr, Head};
use crate::number::Op;
use crate::{Effort, Error, Estimate, Method, Options, Replicates, Result, Route};
use dashu_base::Abs;

/// What one route's reading decides.
#[derive(Clone, Debug)]
pub struct Decision {
    pub measure: Criterion,
    pub reading: Reading,
    pub verdict: Verdict,
    /// By how much the relation is violated, or minus its slack.
    pub excess: f64,
    /// The smallest error that would have been caught.
    pub resolution: f64,
    pub scale: f64,
    /// Whether a longer simulation could not change the verdict.
    pub is_final: bool,
    /// The subject or sample that refutes an almost-sure claim where no reading does.
    pub witness: Option<String>,
}

impl Decision {
    pub fn route(&self) -> Route {
        self.reading.difference.route
    }

    /// `x` as a share of the scale.
    pub fn relative(&self, x: f64) -> f64 {
        if self.scale > 0.0 { (x / self.scale).clamp(f64::MIN, f64::MAX) } else { x }
    }

    pub fn is_exact(&self) -> bool {
        self.route() != Route::Simulation
    }
}

impl Trial<'_> {
    /// The error bound of an exact route, or the sampling error that the run's level allows.
    pub fn spread(&self, estimate: &Estimate) -> f64 {
        estimate.error * if estimate.route == Route::Simulation { self.critical } else { 1.0 }
    }

    /// The same, with the rounding error that a standard error leaves out.
    pub fn bound(&self, estimate: &Estimate, kind: MeasureKind) -> f64 {
        let size = || self.largest_size(rounding_square, true);
        let rounding = || ROUNDING * self.rounding_size.get_or_init(size);
        self.spread(estimate)
            + match (estimate.route, kind) {
                (Route::Simulation, MeasureKind::Difference) => {
                    rounding() + ROUNDING * estimate.value.abs()
                }
                (Route::Simulation, MeasureKind::MeanSquare | MeasureKind::Expanded) => {
                    rounding() * rounding()
                }
                _ => 0.0,
            }
    }

    /// The size that the largest term would have if nothing in it cancelled.
    pub fn natural_size(&self, route: Route) -> f64 {
        let is_simulated = route == Route::Simulation;
        let size = || self.largest_size(natural_square, is_simulated);
        *self.natural_sizes[usize::from(is_simulated)].get_or_init(size)
    }

    /// The root of the largest `square` of a term. Beside a simulated value it is simulated too, and
    /// kept whole so that no exact route labours over it first.
    fn largest_size(&self, square: fn(&Expr) -> Expr, is_simulated: bool) -> f64 {
        let terms = self.statement.terms();
        let squares = terms.iter().map(square).chain(terms.iter().map(|t| t.pow(2)));
        let average = |e: Expr| if self.statement.is_almost_sure() { e.expect() } else { e };
        let whole = |e: &Expr| match e.head() {
            _ if !is_simulated => Some(e.clone()),
            Head::Expect => Some(e.args()[0].unary(Op::Whole).expect()),
            Head::Op(_) => None,
            _ => Some(e.clone()),
        };
        let squares: Vec<Expr> = squares.map(|e| average(e).rewrite(whole)).collect();
        let method = if is_simulated { Method::Simulation } else { self.options.method };
        let replicates = Budget::GLANCE.replicates(self.cost());
        let options = Options {
            replicates: replicates.map_or(Replicates::Auto, Replicates::Exactly),
            control: None,
            ..self.settings(method, Effort::Quick, None)
        };
        let values = self.evaluator.evaluate(&squares, &options);
        values.iter().flatten().map(|square| square.value).fold(0.0, f64::max).sqrt()
    }

    /// The measure and both sides, on shared draws, and those of `others` that have a value.
    pub fn read(
        &self,
        measure: &Criterion,
        options: &Options,
        others: Vec<Expr>,
    ) -> Result<(Reading, Vec<Estimate>)> {
        let sides =
            if measure.kind == MeasureKind::Difference { &self.statement.sides[..] } else { &[] };
        // A term that is a whole side is evaluated once.
        let (repeated, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|e| sides.contains(e));
        let constants = [std::slice::from_ref(&measure.expr), sides, &others].concat();
        // Where an exact route misses the measure, it need not try the rest.
        let is_exact = !matches!(options.method, Method::Auto | Method::Simulation);
        let (first, mut rest) = constants.split_at(usize::from(is_exact));
        let mut values = self.evaluator.evaluate(first, options);
        match &values[..] {
            [Err(error)] => return Err(error.clone()),
            // An exact tie needs no scale.
            [Ok(tie)] if tie.value == 0.0 && tie.error == 0.0 => rest = sides,
            _ => {}
        }
        values.extend(self.evaluator.evaluate(rest, options));
        let mut others = values.split_off(1 + sides.len());
        let is_term = |(side, _): &(&Expr, _)| repeated.contains(side);
        others
            .extend(sides.iter().zip(&values[1..]).filter(is_term).map(|(_, value)| value.clone()));
        let others = others.into_iter().flatten().collect();
        // A side that has no value settles the matter, even where the difference is out of reach.
        let mut errors = values.iter().filter_map(|value| value.as_ref().err());
        if let Some(error) = errors.find(|error| !matches!(error, Error::OutOfReach(_))) {
            return Err(error.clone());
        }
        let difference = values.remove(0)?;
        let sides = values.into_iter().flatten().collect::<Vec<_>>().try_into().ok();
        Ok((Reading::new(difference, sides), others))
    }

    /// The largest term, or where none can be told from 0, the natural size. For an almost-sure
    /// claim, `terms` holds mean squares.
    fn scale(&self, terms: &[Estimate], kind: MeasureKind, route: Route) -> f64 {
        let largest = terms.iter().map(|term| term.value.abs()).fold(0.0, f64::max);
        match (kind, terms.iter().any(|term| term.value.abs() > self.bound(term, kind))) {
            (MeasureKind::Chance, _) => 1.0,
            (_, false) => self.natural_size(route),
            (MeasureKind::Difference, _) => largest,
            _ => largest.sqrt(),
        }
    }

    pub fn decide(&self, measure: &Criterion, options: &Options) -> Result<Decision> {
        let (statement, kind) = (self.statement, measure.kind);
        let terms = match kind {
            MeasureKind::Difference => statement.terms(),
            MeasureKind::Chance => Vec::new(),
            _ => statement.terms().iter().map(|term| term.pow(2).expect()).collect(),
        };
        let (mut reading, terms) = self.read(measure, options, terms)?;
        let (estimate, is_strict) = (&reading.difference, statement.relation.is_strict());
        let (error, size) = (self.bound(estimate, kind), estimate.value.abs());
        let is_exact_zero = size == 0.0 && error == 0.0;
        let scale = if is_exact_zero { 1.0 } else { self.scale(&terms, kind, estimate.route) };
        let (allowed, within) = (precision(estimate.route), statement.within.to_f64().value());
        let x = match kind {
            MeasureKind::Difference => statement.excess_of(exactly(estimate)),
            _ => exactly(estimate).abs(),
        };
        let (is_precise, resolution) = match kind {
            MeasureKind::Difference if statement.relation == Relation::Equal => {
                (error <= allowed * scale, within + error + error.max(size))
            }
            MeasureKind::Difference => (error <= allowed * scale, within + 2.0 * error),
            MeasureKind::MeanSquare => {
                (error.sqrt() <= allowed * scale, within + 2.0 * (2.0 * error).sqrt())
            }
            MeasureKind::Expanded => (error / scale <= allowed * scale, 2.0 * (2.0 * error).sqrt()),
            MeasureKind::Chance => (error <= allowed, 2.0 * error),
        };
        let is_simulated = estimate.route == Route::Simulation;
        let tie = match (is_precise, is_simulated) {
            (false, _) => Verdict::Inconclusive,
            (true, true) => Verdict::Consistent,
            (true, false) => Verdict::Holds,
        };
        // Rounded draws differ where real numbers tie, so they cannot count slight violations.
        let is_unfit = is_simulated && kind == MeasureKind::Chance && !is_strict;
        let is_never_violated = is_simulated && statement.is_never_violated(kind, estimate.value);
        let found = if is_never_violated {
            Verdict::Consistent
        } else if is_unfit || estimate.doubt().is_some() {
            Verdict::Inconclusive
        } else {
            rules::verdict(&x, &ratio(error), is_strict && kind == MeasureKind::Difference, tie)
        };
        let is_final = matches!(found, Verdict::Holds | Verdict::Refuted);
        let is_assumed = reading.assumption().is_some();
        let verdict = if is_assumed { found.max(Verdict::Consistent) } else { found };
        reading.is_telling = verdict != Verdict::Inconclusive;
        let excess = match kind {
            MeasureKind::MeanSquare | MeasureKind::Expanded => size.sqrt(),
            _ => x.to_f64().value().clamp(f64::MIN, f64::MAX),
        };
        let (measure, resolution) = (measure.clone(), resolution.min(f64::MAX));
        Ok(Decision {
            measure,
            reading,
            verdict,
            excess,
            resolution,
            scale,
            is_final,
            witness: None,
        })
    }
}
