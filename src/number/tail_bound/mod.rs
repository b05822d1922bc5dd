//! Proved bounds on a function all along a tail, and proofs that its integral diverges.
//!
//! Run a tape on [`TailBound::variable`] and [`TailBound::constant`]s, then read [`TailBound::envelope`].
//! Where there is none, or it does not fall, a later start may give one.

mod form;
mod laws;
mod rules;
mod series;

use super::{Algebra, Ball, Interval, Op, Real};
use dashu_ratio::RBig;
use form::AsymptoticForm;
use rules::{Failure, FormOrFailure};
use series::{HalfLine, TIE, Term, Transseries};

const INF: f64 = f64::INFINITY;

/// A function of u for all u beyond a start: its few leading terms, with ranges for coefficients.
#[derive(Clone, Debug)]
pub struct TailBound {
    outcome: FormOrFailure,
    /// Nothing, for a constant.
    scope: Option<HalfLine>,
}

/// How the variable of a tail depends on u.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    /// It is u.
    Right,
    /// It is −u.
    Left,
    /// It is exp(u), as suits the terms of a series.
    Count,
}

/// For u ≥ `start`, |f| ≤ exp(`log_height` − `decay`·(u − `start`))·(u/`start`)^`power`.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    pub start: f64,
    pub log_height: f64,
    pub decay: f64,
    /// Never positive.
    pub power: f64,
}

impl Envelope {
    /// The same bound, from a later start.
    pub fn from(&self, start: f64) -> Self {
        let [old, new, decay, power] =
            [self.start, start, self.decay, self.power].map(Interval::point);
        let change = power * (new / old).log() - decay * (new - old);
        let log_height = match self.log_height {
            log if log == -INF => log,
            log => (Interval::point(log) + change).hi,
        };
        Self { start, log_height, ..*self }
    }

    /// An upper bound on the log of its integral over u: ∞ if it does not fall fast enough.
    pub fn log_area(&self) -> f64 {
        if self.log_height == -INF || self.decay < 0.0 {
            return self.log_height.max(if self.decay < 0.0 { INF } else { -INF });
        }
        let over =
            |x: f64, y: Interval| if y.lo > 0.0 { (Interval::point(x) / y).log().hi } else { INF };
        let by_power = over(self.start, Interval::point(-self.power) - Interval::ONE);
        (self.log_height + by_power.min(over(1.0, Interval::point(self.decay)))).next_up()
    }
}

impl TailBound {
    /// The variable, for u ≥ `start` > 1.
    pub fn variable(course: Course, start: f64) -> Self {
        let form = match course {
            Course::Right => rules::variable(1.0, 0.0, 1.0),
            Course::Left => rules::variable(-1.0, 0.0, 1.0),
            Course::Count => rules::variable(1.0, 1.0, 0.0),
        };
        Self { outcome: Ok(form), scope: Some(HalfLine::new(start, false)) }
    }

    /// The same variable, for [`TailBound::diverges`] alone: exponents that are equal to within
    /// rounding will count as equal.
    pub fn with_ties(self) -> Self {
        Self { scope: self.scope.map(|scope| HalfLine { ties: true, ..scope }), ..self }
    }

    pub fn constant(x: &Ball) -> Self {
        let scale = if x.is_known() { x.scale } else { 0 };
        let outcome = rules::from_range(x.scale2(-scale).into()).map(|form| AsymptoticForm {
            exponent: Transseries::constant(Interval::point(scale as f64) * Interval::LN_2),
            ..form
        });
        Self { outcome, scope: None }
    }

    /// Whether it is undefined all along the tail.
    pub fn is_undefined(&self) -> bool {
        matches!(self.outcome, Err(Failure::Undefined))
    }

    /// Whether it could be followed, which shows it to be defined all along the tail.
    pub fn is_known(&self) -> bool {
        self.outcome.is_ok()
    }

    /// Whether it is shown to keep one sign all along the tail.
    pub fn is_never_zero(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|form| !form.signs(&self.scope()).contains(0.0))
    }

    fn scope(&self) -> HalfLine {
        self.scope.unwrap_or(HalfLine { start: 2.0, log_start: Interval::LN_2, ties: false })
    }

    /// A bound on the function, which need not fall.
    pub fn envelope(&self) -> Option<Envelope> {
        let (form, scope) = (self.outcome.as_ref().ok()?, self.scope());
        let (lead, start) = (form.factor.collapse(&scope), Interval::point(scope.start));
        if form.is_zero() {
            return Some(Envelope { start: start.lo, log_height: -INF, decay: INF, power: 0.0 });
        }
        // The log of the bound is a sum of terms with fixed numbers, which can be differentiated.
        let [size, rate, power] =
            [lead.coefficient.most(), lead.rate.hi, lead.power.hi].map(Interval::point);
        let mut height = size.log() + rate * start + power * scope.log_start;
        let mut slopes = vec![
            Term::new(rate, 0.0, 0.0),
            Term::new(Interval::point(power.hi.max(0.0)), 0.0, -1.0),
        ];
        for term in &form.exponent.0 {
            let side = |x: Interval| if term.coefficient.hi > 0.0 { x.hi } else { x.lo };
            let [c, a, b] =
                [term.coefficient.hi, side(term.rate), side(term.power)].map(Interval::point);
            height = height + c * (a * start + b * scope.log_start).exp();
            slopes.push(Term { coefficient: c * a, rate: a, power: b });
            slopes.push(Term { coefficient: c * b, rate: a, power: b - Interval::ONE });
        }
        slopes.retain(|term| !term.coefficient.is(0.0));
        let decay = -Transseries::new(slopes, &scope).range(&scope).hi;
        let envelope =
            Envelope { start: start.lo, log_height: height.hi, decay, power: power.hi.min(0.0) };
        (height.hi < INF && decay > -INF && size.is_bounded()).then_some(envelope)
    }

    /// The integral over u from `lo`, not before the start, to `hi`, term by term, if the exponent is constant.
    ///
    /// This keeps the digits that values lose in a difference such as 1 − exp(−a) at small a.
    pub fn integral(&self, lo: f64, hi: f64) -> Option<Ball> {
        let (form, scope) = (self.outcome.as_ref().ok()?, self.scope());
        if form.alternates || form.exponent.0.iter().any(Term::may_grow) {
            return None;
        }
        let scale = Interval::point(form.factor.0.first().map_or(0.0, |lead| lead.rate.mid() * lo));
        let areas = form.factor.0.iter().map(|term| term.integral([lo, hi], scale));
        let sum = areas.fold(Interval::ZERO, |sum, area| sum + area);
        let ball = |x: Interval| Ball::float(x.lo).hull(&Ball::float(x.hi));
        let height = ball(form.exponent.range(&scope) + scale).unary(Op::Exp);
        Some(ball(sum) * height).filter(Ball::is_known)
    }

    /// Whether the integral of |f|·exp(`rate`·u) is certainly infinite.
    pub fn diverges(&self, rate: f64) -> bool {
        let (Ok(form), scope) = (&self.outcome, self.scope()) else { return false };
        let lead = form.factor.collapse(&scope);
        let line = Term::new(scope.sum(lead.rate, Interval::point(rate)), 0.0, 1.0);
        let log = form.exponent.add(&Transseries::term(line), &scope).collapse(&scope);
        let outruns_powers = log.dwarfs(&Term::new(Interval::ONE, 0.0, 0.0));
        let is_level = log.coefficient.lo >= 0.0 || !log.may_grow() && log.coefficient.lo > -INF;
        lead.coefficient.least() > 0.0
            && (outruns_powers && log.coefficient.lo > 0.0
                || is_level && lead.power.lo >= -1.0 - TIE)
    }
}

impl Algebra for TailBound {
    fn ratio(x: &RBig) -> Self {
        Self::constant(&Ball::ratio(x))
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        let [x, y, z] = op.used(x, y, z);
        let varying = [x, y, z].into_iter().find(|x| x.scope.is_some()).unwrap_or(x);
        let scope = varying.scope();
        let outcome = match (op, &x.outcome, &y.outcome) {
            (Op::Pi, ..) => Ok(Interval::PI.into()),
            (Op::If, Ok(test), _) if test.is_zero() => z.outcome.clone(),
            (Op::If, Ok(test), _) if !test.signs(&scope).contains(0.0) => y.outcome.clone(),
            (Op::If, Ok(_), then) => match (then, &z.outcome) {
                (Ok(then), Ok(otherwise)) => Ok(rules::either(then, otherwise, &scope)),
                _ => Err(Failure::Unknown),
            },
            (_, Ok(_), Ok(_)) if op.is_of_law() && z.is_known() => laws::apply(op, x, y, z),
            (_, Ok(x), Ok(y)) if z.is_known() => rules::apply(op, x, y, &scope),
            _ if x.is_undefined() || op != Op::If && (y.is_undefined() || z.is_undefined()) => {
                Err(Failure::Undefined)
            }
            _ => Err(Failure::Unknown),
        };
        Self { outcome, scope: varying.scope }
    }
}
