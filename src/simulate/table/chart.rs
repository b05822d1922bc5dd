//! Coordinates in which a density can be evaluated without underflow or cancellation.
//!
//! The range is cut at *anchors*: its ends, and the zeros of the density's linear parts. A chart
//! measures the distance d from one anchor, and gives the logarithm of the density.

use crate::lang::{Expr, Head, Range, Tape, Var, compare};

use crate::number::{Algebra, Interval, Op};
use foldhash::HashMap;

/// Distances from `NEAR` to `FAR` are coordinates themselves. Beyond, their logarithms are.
pub const NEAR: f64 = 1e-290;
pub const FAR: f64 = 1e290;
const MOST_ANCHORS: usize = 32;
const LOG_D: Var = Var::Spare(0);

/// The two nearest values that are drawn on one side of `anchor`.
pub fn beside(anchor: f64, sign: f64) -> [f64; 2] {
    let next = if sign > 0.0 { anchor.next_up() } else { anchor.next_down() };
    let step = (next - anchor).abs().max(NEAR);
    [anchor + sign * step, anchor + 2.0 * sign * step]
}

/// What a chart's coordinate x, which is positive, stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    /// d = e^−x.
    Near,
    /// d = x.
    Middle,
    /// d = e^x.
    Far,
}

/// A function of the coordinate.
struct Formula {
    tape: Tape,
    /// The tape's inputs, where `None` is the coordinate.
    inputs: Vec<Option<(Interval, f64)>>,
}

impl Formula {
    fn new(roots: &[Expr]) -> Self {
        let tape = Tape::new(roots, |e| !e.has(Var::Argument));
        let input = |e: &Expr| (!e.has(Var::Argument)).then(|| (e.constant(), e.constant()));
        Self { inputs: tape.inputs.iter().map(input).collect(), tape }
    }

    #[inline]
    fn run<A: Algebra>(&self, x: A, part: impl Fn((Interval, f64)) -> A, slots: &mut Vec<A>) -> A {
        slots.clear();
        slots.extend(self.inputs.iter().map(|input| input.map_or(x.clone(), &part)));
        self.tape.run(slots).clone()
    }
}

/// One side of an anchor.
pub struct HalfChart {
    pub anchor: f64,
    pub sign: f64,
    /// The greatest distance.
    pub reach: f64,
    pub zone: Zone,
    /// The logarithm of the density, in terms of d and `LOG_D`.
    log_density: Expr,
    value: Formula,
    /// The value and its derivative, if there is one.
    with_slope: Option<Formula>,
}

impl HalfChart {
    /// Charts of the middle zone that together cover `range`.
    pub fn atlas(density: &Expr, range: &Range) -> Vec<Self> {
        let lines = lines(density);
        let outermost = density.parts(|e| !lines.contains_key(e));
        let zeros = outermost.iter().filter_map(|e| lines.get(e)).filter(|line| !line.1.is(0));
        let zeros = zeros.map(|(base, slope)| -(base / slope));
        let zeros =
            zeros.filter(|zero| zero.constant::<f64>().is_finite() && range.surrounds(zero));
        let mut anchors: Vec<Expr> =
            [&range.lo, &range.hi].into_iter().flatten().cloned().collect();
        for zero in zeros {
            if anchors.len() < MOST_ANCHORS && anchors.iter().all(|x| compare(x, &zero).is_ne()) {
                anchors.push(zero);
            }
        }
        anchors.extend(anchors.is_empty().then(|| 0.into()));
        anchors.sort_by(compare);
        let mut charts = Vec::new();
        for (i, anchor) in anchors.iter().enumerate() {
            let sides = [(-1, anchors[..i].last(), &range.lo), (1, anchors.get(i + 1), &range.hi)];
            for (sign, neighbour, end) in sides {
                let reach = match neighbour {
                    Some(other) => (other - anchor).constant::<f64>().abs() / 2.0,
                    None if end.is_none() => f64::INFINITY,
                    None => continue,
                };
                let local = density.rewrite(|e| {
                    let (base, slope) = lines.get(e)?;
                    let base = base + slope * anchor;
                    let base = if compare(&base, &0.into()).is_eq() { 0.into() } else { base };
                    Some(base + slope * sign * Var::Argument)
                });
                let log_density = Logarithm { reach, done: HashMap::default() }.of(&local);
                charts.push(Self::new(
                    anchor.constant(),
                    sign as f64,
                    reach,
                    Zone::Middle,
                    log_density,
                ));
            }
        }
        charts
    }

    fn new(anchor: f64, sign: f64, reach: f64, zone: Zone, log_density: Expr) -> Self {
        let x = Expr::from(Var::Argument);
        let value = match zone {
            Zone::Middle => log_density.substitute(LOG_D, &x.log()),
            Zone::Near | Zone::Far => {
                let log_d = if zone == Zone::Near { -x } else { x };
                log_density.substitute(Var::Argument, &log_d.exp()).substitute(LOG_D, &log_d)
                    + log_d
            }
        };
        let slope = value.derivative(Var::Argument).ok();
        let with_slope = slope.map(|slope| Formula::new(&[value.clone(), slope]));
        Self { anchor, sign, reach, zone, log_density, value: Formula::new(&[value]), with_slope }
    }

    /// The same side of the same anchor, in another zone.
    pub fn in_zone(&self, zone: Zone) -> Self {
        Self::new(self.anchor, self.sign, self.reach, zone, self.log_density.clone())
    }

    /// Where the middle zone starts. If the density is so steep that much of its mass is rounded
    /// to the double beside the anchor, all of that is left to the near zone.
    pub fn near_edge(&self) -> f64 {
        let step = (beside(self.anchor, self.sign)[0] - self.anchor).abs();
        let log_mass = |d: f64| self.at(d, &mut Vec::new()) + libm::log(d);
        let is_steep = step < self.reach.min(0.5) && log_mass(NEAR) > log_mass(step) - 200.0;
        if is_steep { step } else { NEAR }
    }

    /// The point at coordinate `x`, rounded away from the anchor if need be.
    pub fn point(&self, x: f64) -> f64 {
        let point = self.anchor + self.sign * x;
        match self.zone {
            Zone::Middle if point != self.anchor => point,
            Zone::Far => self.sign * f64::INFINITY,
            _ => beside(self.anchor, self.sign)[0],
        }
    }

    /// The logarithm of the density of the coordinate.
    pub fn at(&self, x: f64, slots: &mut Vec<f64>) -> f64 {
        self.value.run(x, |input| input.1, slots)
    }

    /// Bounds on that logarithm.
    pub fn over(&self, x: Interval, slots: &mut Vec<Interval>) -> Interval {
        self.value.run(x, |input| input.0, slots)
    }

    /// The same, and bounds on its slope if it is certainly smooth throughout `x`.
    pub fn with_slope(
        &self,
        x: Interval,
        slots: &mut Vec<Interval>,
    ) -> (Interval, Option<Interval>) {
        let Some(formula) = &self.with_slope else { return (self.over(x, slots), None) };
        let (value, tape) = (formula.run(x, |input| input.0, slots), &formula.tape);
        let results = tape.steps.iter().zip(&slots[tape.inputs.len()..]);
        let mut jumps = results.filter(|((op, _), _)| op.jumps());
        let is_switched = |(op, args): &(Op, [usize; 3])| {
            *op == Op::If && slots[args[0]].contains(0.0) && !slots[args[0]].is(0.0)
        };
        let slope = slots[tape.outputs[1]];
        let is_smooth = jumps.all(|(_, result)| result.lo >= result.hi)
            && !tape.steps.iter().any(is_switched)
            && !value.maybe_undefined
            && !slope.maybe_undefined;
        (value, (is_smooth && slope.is_bounded()).then_some(slope))
    }
}

/// The parts of `root` that are linear in the argument, with the intercept and slope of each.
fn lines(root: &Expr) -> HashMap<Expr, (Expr, Expr)> {
    let mut lines = HashMap::default();
    for e in root.parts(|e| e.has(Var::Argument)) {
        let line = |x: &Expr| {
            if x.has(Var::Argument) {
                lines.get(x).cloned()
            } else {
                Some((x.clone(), Expr::from(0)))
            }
        };
        let found = match e.as_op() {
            _ if !e.has(Var::Argument) => None,
            Some((Op::Neg, [x])) => line(x).map(|(b, s): (Expr, Expr)| (-b, -s)),
            Some((Op::Add, [x, y])) => line(x).zip(line(y)).map(|(x, y)| (x.0 + y.0, x.1 + y.1)),
            Some((Op::Sub, [x, y])) => line(x).zip(line(y)).map(|(x, y)| (x.0 - y.0, x.1 - y.1)),
            Some((Op::Mul, [c, x] | [x, c])) if !c.has(Var::Argument) => {
                line(x).map(|(b, s)| (c * b, c * s))
            }
            Some((Op::Div, [x, c])) if !c.has(Var::Argument) => {
                line(x).map(|(b, s)| (b / c, s / c))
            }
            Some(_) => None,
            None => Some((0.into(), 1.into())),
        };
        lines.extend(found.map(|line| (e, line)));
    }
    lines
}

/// Writes log |e| factor by factor, for an expression in the distance d from 0 to `reach`.
struct Logarithm {
    reach: f64,
    done: HashMap<Expr, Expr>,
}

impl Logarithm {
    fn of(&mut self, e: &Expr) -> Expr {
        if let Some(known) = self.done.get(e) {
            return known.clone();
        }
        let log = match e.as_op() {
            _ if *e.head() == Head::Var(Var::Argument) => LOG_D.into(),
            Some((Op::Neg | Op::Abs | Op::Whole, [x])) => self.of(x),
            Some((Op::Mul, [x, y])) => self.of(x) + self.of(y),
            Some((Op::Div, [x, y])) => self.of(x) - self.of(y),
            Some((Op::Sqrt, [x])) => self.of(x) / 2,
            Some((Op::Pow, [x, y])) => self.plain(y) * self.of(x),
            Some((Op::Exp, [x])) => self.plain(x),
            Some((Op::Factorial, [x])) => (self.plain(x) + 1).unary(Op::Lgamma),
            Some((Op::If, [c, x, y])) => self.plain(c).if_else(self.of(x), self.of(y)),
            Some((Op::Add, [x, y])) if e.has(Var::Argument) => {
                self.of_sum(x, y).unwrap_or_else(|| self.whole(e))
            }
            Some((Op::Sub, [x, y])) if self.may_overflow([x, y]) => {
                let (x, y) = (self.of(x), self.of(y));
                let gap = (&x - &y).unary(Op::Abs);
                let apart = x.binary(Op::Max, &y) + (-(-&gap).exp()).unary(Op::Log1p);
                Expr::fraction(1, 100).less(&gap).if_else(apart, self.whole(e))
            }
            _ => self.whole(e),
        };
        self.done.insert(e.clone(), log.clone());
        log
    }

    fn bounds(&self, e: &Expr) -> Interval {
        e.evaluate(|_| Interval::new(0.0, self.reach))
    }

    /// Whether both terms of a difference are 0 or more, and one outgrows doubles, as in e^a − 1.
    fn may_overflow(&self, terms: [&Expr; 2]) -> bool {
        let grows =
            |e: &Expr| e.evaluate(|_| Interval::new(0.0, self.reach.min(FAR))).hi > f64::MAX;
        terms.iter().all(|e| self.bounds(e).lo >= 0.0) && terms.into_iter().any(grows)
    }

    fn of_sum(&mut self, x: &Expr, y: &Expr) -> Option<Expr> {
        let (first, second) = (self.bounds(x), self.bounds(y));
        if first.least() > 0.0 && second.most() <= 0.75 * first.least() {
            return Some(self.of(x) + (self.plain(y) / self.plain(x)).unary(Op::Log1p));
        }
        (first.lo >= 0.0 && second.lo >= 0.0).then(|| {
            let (x, y) = (self.of(x), self.of(y));
            x.binary(Op::Max, &y) + (-(&x - &y).unary(Op::Abs)).exp().unary(Op::Log1p)
        })
    }

    /// `e` itself, with the logarithms in it written out.
    fn plain(&mut self, e: &Expr) -> Expr {
        e.rewrite(|e| match e.as_op() {
            _ if !e.has(Var::Argument) => Some(e.clone()),
            Some((Op::Log, [x])) => Some(self.of(x)),
            _ => None,
        })
    }

    /// The logarithm of something that does not come apart. That of 0 is −1e200, not undefined.
    fn whole(&mut self, e: &Expr) -> Expr {
        let value = self.plain(e);
        let log = value.unary(Op::Abs).log();
        if self.bounds(e).least() > 0.0 {
            return log;
        }
        let log = value.equals(0).if_else(Expr::float(-1e200), log);
        Self::near_zero(e).map_or(log.clone(), |(limit, series)| {
            Expr::from(Var::Argument).less(Expr::float(limit)).if_else(series, log)
        })
    }

    /// Where `e` has a simple zero at the anchor, as 1 − a² has at 1, its digits cancel nearby.
    /// Gives a distance below which two terms of its series are better, and their logarithm.
    fn near_zero(e: &Expr) -> Option<(f64, Expr)> {
        let at_anchor = |e: &Expr| e.evaluate(|_| Interval::ZERO);
        let is_plain = |x: Interval| x.is_bounded() && !x.maybe_undefined;
        Some(at_anchor(e)).filter(|&x| is_plain(x) && x.contains(0.0))?;
        if e.contains(|e| e.is_op(|op| op.jumps() || op.kinks() || op == Op::If)) {
            return None;
        }
        let first = e.derivative(Var::Argument).ok()?;
        let second = first.derivative(Var::Argument).ok()?;
        let [slope, bend, twist] =
            [&first, &second, &second.derivative(Var::Argument).ok()?].map(at_anchor);
        if ![slope, bend, twist].into_iter().all(is_plain) || slope.contains(0.0) {
            return None;
        }
        let (slope, bend) = (slope.mid(), bend.mid() / slope.mid());
        let rate = bend.abs().max((twist.most() / slope.abs()).sqrt()).max(1.0);
        let series = (Expr::float(bend / 2.0) * Var::Argument).unary(Op::Log1p);
        Some((1e-6 / rate, Expr::float(slope.abs()).log() + LOG_D + series))
    }
}

/// log |e| as a function of an argument from 0 to `reach`, with no overflow in its factors.
pub fn logarithm(e: &Expr, reach: f64) -> impl Fn(f64) -> f64 {
    let log = Logarithm { reach, done: HashMap::default() }.of(e);
    let log = log.substitute(LOG_D, &Expr::from(Var::Argument).log());
    let (log, plain) = (Formula::new(&[log]), Formula::new(std::slice::from_ref(e)));
    move |x| {
        let at = |formula: &Formula| formula.run(x, |input| input.1, &mut Vec::new());
        // A factor that is 0 has no logarithm.
        Some(at(&log)).filter(|log| !log.is_nan()).unwrap_or_else(|| libm::log(at(&plain)))
    }
}
