//! A claim's relation, read in one model, and the numbers that can decide it.

use super::Claim;
use super::remainder::Remainder;
use crate::grid::Entry;
use crate::lang::{Expr, Form, Frame, Head, Resolver, Syntax, Var, Vars, parse};
use crate::number::{Ball, Op, Real};
use crate::{Error, Model, Result};
use dashu_ratio::RBig;
use std::cmp::Ordering;

/// How the left side is said to compare with the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    AtMost,
    Below,
    AtLeast,
    Above,
}

impl Relation {
    /// The relation in `text`, and its two sides.
    pub fn parse(text: &str) -> Result<(Self, [Syntax; 2])> {
        let syntax = parse(text)?;
        let error = || {
            let error = Error::input("a claim compares two sides").at(text, syntax.span.clone());
            error.cure("write one relation, with `==`, `<=`, `<`, `>=` or `>`")
        };
        let Form::Operator(symbol, sides) = &syntax.form else { return Err(error()) };
        let relation = match *symbol {
            "==" => Self::Equal,
            "<=" => Self::AtMost,
            "<" => Self::Below,
            ">=" => Self::AtLeast,
            ">" => Self::Above,
            "!=" => return Err(error().cure("write `==`, and add `expect = \"refuted\"`")),
            _ => return Err(error()),
        };
        Ok((relation, [sides[0].clone(), sides[1].clone()]))
    }

    pub fn is_strict(self) -> bool {
        matches!(self, Self::Below | Self::Above)
    }

    /// The operation that turns left minus right into what is said to be at most 0, or below it.
    pub fn orientation(self) -> Option<Op> {
        match self {
            Self::Equal => Some(Op::Abs),
            Self::AtMost | Self::Below => None,
            Self::AtLeast | Self::Above => Some(Op::Neg),
        }
    }
}

/// What kind of number decides a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeasureKind {
    /// Left minus right, between constants.
    Difference,
    /// The mean square of the violation, which is worked out before it is squared.
    MeanSquare,
    /// The same with the square multiplied out, which reaches more and keeps half the digits.
    Expanded,
    /// The chance of a violation.
    Chance,
}

/// A constant of the model that can decide a claim.
#[derive(Clone, Debug)]
pub struct Criterion {
    pub kind: MeasureKind,
    pub expr: Expr,
    /// The same as a user would type it.
    pub text: String,
}

/// A claim's relation in one model.
pub struct Statement {
    pub relation: Relation,
    pub sides: [Expr; 2],
    pub texts: [String; 2],
    /// The absolute tolerance.
    pub within: RBig,
}

impl Statement {
    /// Reads everything in `claim` that is not part of the model.
    pub fn read(claim: &Claim, model: &Model) -> Result<Self> {
        let text = claim.states();
        let locate = |error: Error| claim.states.locate(error.within("states"));
        let (relation, syntax) = Relation::parse(text).map_err(locate)?;
        let (mut resolver, frame) = (Resolver::new(&model.scope), Frame::top(text));
        let (sides, texts) = match Remainder::of(&syntax[1], model) {
            Some(remainder) => {
                remainder.sides(relation, &syntax[0], model, &frame).map_err(locate)?
            }
            None => {
                let [left, right] = syntax.each_ref().map(|side| resolver.resolve(side, &frame));
                let texts = syntax.each_ref().map(|side| frame.quote(side).to_owned());
                ([left.map_err(locate)?, right.map_err(locate)?], texts)
            }
        };
        if let Some(control) = &claim.control {
            let read = model.scope.read(&control.text);
            read.map_err(|error| control.locate(error.within("control")))?;
        }
        let within = claim.within.as_ref().map_or(Ok(RBig::ZERO), |e| tolerance(e, model))?;
        Ok(Self { relation, sides, texts, within })
    }

    /// Whether the sides are random, so that the relation means "almost surely".
    pub fn is_almost_sure(&self) -> bool {
        self.sides.iter().any(|side| side.has(Vars::RANDOM))
    }

    /// Whether the claim is an equality without a tolerance.
    pub fn is_identity(&self) -> bool {
        self.relation == Relation::Equal && self.within.is_zero()
    }

    /// The event that the claim says has no chance: the failure of an almost-sure relation, or
    /// the like in `P[event] == 0` and `P[event] == 1`.
    pub fn violation(&self) -> Option<Expr> {
        let zero = Expr::from(0);
        if self.is_almost_sure() {
            let excess = self.excess();
            return Some(if self.relation.is_strict() {
                zero.at_most(excess)
            } else {
                zero.less(excess)
            });
        }
        self.extreme_chance().filter(|_| !self.relation.is_strict())
    }

    /// The event that the claim says has some chance, as in `P[event] > 0` and `P[event] < 1`.
    pub fn possibility(&self) -> Option<Expr> {
        self.extreme_chance().filter(|_| self.relation.is_strict())
    }

    /// The event on which the claim turns, if all that it says is whether its chance is 0. That is
    /// so if it sets a sum or difference of chances against the least or the most that it can be.
    fn extreme_chance(&self) -> Option<Expr> {
        let (mut least, mut events) = (RBig::ZERO, Vec::new());
        for (is_minus, term) in self.difference().terms() {
            match term.as_number() {
                Some(x) => least += if is_minus { -x } else { x.clone() },
                None => {
                    least -= RBig::from(u8::from(is_minus));
                    events.push((is_minus, averaged(&term).filter(|x| x.is_indicator())?.clone()));
                }
            }
        }
        self.within.is_zero().then_some(())?;
        let most = &least + RBig::from(events.len());
        let elsewhere = if self.relation.is_strict() { Ordering::Less } else { Ordering::Greater };
        let is_at_least = match [least, most].map(|end| self.excess_of(end).cmp(&RBig::ZERO)) {
            [Ordering::Equal, other] if other == elsewhere => true,
            [other, Ordering::Equal] if other == elsewhere => false,
            _ => return None,
        };
        let departure = |(is_minus, event): (bool, Expr)| {
            if is_minus == is_at_least { event.equals(0) } else { event }
        };
        events.into_iter().map(departure).reduce(|x, y| x.if_else(1, y))
    }

    /// Whether a simulated measure of this `value` means that no draw was a violation.
    pub fn is_never_violated(&self, kind: MeasureKind, value: f64) -> bool {
        value == 0.0 && (kind != MeasureKind::Difference || self.violation().is_some())
    }

    /// Left minus right. It is undefined wherever either side is.
    pub fn difference(&self) -> Expr {
        self.sides[0].binary(Op::Sub, &self.sides[1])
    }

    /// By how much the relation is violated: it says that this is at most 0, or below 0.
    pub fn excess(&self) -> Expr {
        let oriented =
            self.relation.orientation().iter().fold(self.difference(), |d, op| d.unary(*op));
        oriented.binary(Op::Sub, self.within.clone())
    }

    /// The same, for a value of left minus right.
    pub fn excess_of(&self, difference: RBig) -> RBig {
        let is_flipped = match self.relation.orientation() {
            Some(Op::Abs) => difference < RBig::ZERO,
            orientation => orientation.is_some(),
        };
        (if is_flipped { -difference } else { difference }) - &self.within
    }

    /// The terms of both sides.
    pub fn terms(&self) -> Vec<Expr> {
        self.sides.iter().flat_map(Expr::terms).map(|(_, term)| term).collect()
    }

    /// The numbers that can decide the claim, the best first.
    pub fn measures(&self) -> Vec<Criterion> {
        let difference = format!("{} - ({})", self.texts[0], self.texts[1]);
        let Some(violated) = self.violation().filter(|_| self.is_almost_sure()) else {
            return vec![Criterion {
                kind: MeasureKind::Difference,
                expr: self.difference(),
                text: difference,
            }];
        };
        let mut excess = match self.relation.orientation() {
            Some(Op::Abs) => format!("abs({difference})"),
            Some(_) => format!("-({difference})"),
            None => difference.clone(),
        };
        if !self.within.is_zero() {
            excess += &format!(" - {}", self.within);
        }
        let chance = |sign| Criterion {
            kind: MeasureKind::Chance,
            expr: violated.expect(),
            text: format!("P[{excess} {sign} 0]"),
        };
        let square = |kind, violation: Expr, text: &str| Criterion {
            kind,
            expr: violation.pow(2).expect(),
            text: format!("E[{text}^2]"),
        };
        if self.relation.is_strict() {
            return vec![chance(">=")];
        }
        let last_resort = chance(">");
        if self.is_identity() {
            let text = format!("({difference})");
            let whole = square(MeasureKind::MeanSquare, self.difference().unary(Op::Whole), &text);
            return vec![
                whole,
                square(MeasureKind::Expanded, self.difference(), &text),
                last_resort,
            ];
        }
        let violation = self.excess().binary(Op::Max, 0).unary(Op::Whole);
        vec![square(MeasureKind::MeanSquare, violation, &format!("max({excess}, 0)")), last_resort]
    }
}

/// The x in `E[x]` or in `Limit[mean(x)]`.
pub fn averaged(e: &Expr) -> Option<&Expr> {
    match (e.head(), e.args()) {
        (Head::Expect, [x]) => Some(x),
        (Head::Limit, [mean]) => {
            let (Op::Div, [sum, m]) = mean.as_op()? else { return None };
            let is_mean = *sum.head() == Head::Sum && *m == Var::M.into();
            sum.args().first().filter(|x| is_mean && !x.has(Vars::SAMPLE | Var::M))
        }
        _ => None,
    }
}

/// A tolerance: a number, or a formula in `m` and the user's names.
fn tolerance(entry: &Entry, model: &Model) -> Result<RBig> {
    let expr = model.scope.read(&entry.text).map_err(|e| entry.locate(e.within("within")))?;
    let expr = expr.substitute(Var::M, &RBig::from(model.m()).into());
    let rounded = || expr.constant::<Ball>().bounds().map(|(_, upper)| upper);
    let value = expr.as_number().cloned().or_else(rounded);
    value.filter(|x| *x >= RBig::ZERO && x.to_f64().value().is_finite()).ok_or_else(|| {
        let error = entry.error("within", "a tolerance must be a number, 0 or more");
        error.cure("write a number such as `1e-6`, or a formula in `m` such as `\"10 / m\"`")
    })
}
