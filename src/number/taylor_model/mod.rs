//! Proved bounds on a function over a panel of the real line, and on a complex disc around it.
//!
//! Run a tape on [`TaylorModel::panel`] for the variable and [`TaylorModel::constant`] for the other inputs,
//! then read [`TaylorModel::log_bounds`] and [`TaylorModel::signs`]. The bounds close in as the panel shrinks.

mod jet;
mod laws;
mod special;

use super::float::pow2;
use super::laws::TailArithmetic;
use super::{Algebra, Ball, Interval, Op, Real};
use dashu_ratio::RBig;
use jet::Jet;

const INF: f64 = f64::INFINITY;

/// A function near a panel, as factor × exp(exponent), so that huge powers neither overflow nor
/// lose what they have in common.
///
/// Comparisons are decided on the real panel, and the chosen branch is continued into the disc.
#[derive(Clone, Copy, Debug)]
pub struct TaylorModel {
    factor: Jet,
    exponent: Jet,
    doubtful: bool,
    /// A summand that is tiny on the panel but wild on the disc is taken as a parameter, which
    /// the bounds on the disc allow to be 1/`leak` times as large.
    leak: f64,
}

/// What is proved about a function on the disc.
#[derive(Clone, Copy, Debug)]
pub struct Disc {
    /// On the panel the function is within 2·`leak`·M of one that is analytic on the disc, where
    /// its modulus is at most M. This is log M.
    pub log_most: f64,
    pub leak: f64,
}

impl TaylorModel {
    const UNDEFINED: Self = {
        let mut factor = Jet::ZERO;
        factor.range = Interval::UNDEFINED;
        Self { factor, exponent: Jet::ZERO, doubtful: true, leak: 0.0 }
    };

    /// The variable on the finite panel from `lo` to `hi`.
    pub fn panel(lo: f64, hi: f64) -> Self {
        Self::stretched(lo, hi, 1.0)
    }

    /// The same, with a disc whose diameter is `stretch` ≥ 1 times the panel's width.
    pub fn stretched(lo: f64, hi: f64, stretch: f64) -> Self {
        Self::plain(Jet::variable(Interval::new(lo, hi), stretch))
    }

    pub fn constant(x: &Ball) -> Self {
        if !x.is_known() || x.scale == 0 {
            return Self::from_range((*x).into(), 0.0);
        }
        let exponent = Interval::point(x.scale as f64) * Interval::LN_2;
        Self::new(Jet::constant(x.scale2(-x.scale).into()), Jet::constant(exponent))
    }

    /// Whether it is undefined all over the panel. Nothing else may then be asked.
    pub fn is_undefined(&self) -> bool {
        self.factor.range.is_undefined()
    }

    /// Whether it may be undefined somewhere on the panel. The bounds hold wherever it is not.
    pub fn maybe_undefined(&self) -> bool {
        self.doubtful
    }

    /// Bounds on log |f| over the panel: −∞ stands for 0, and ∞ for no bound.
    pub fn log_bounds(&self) -> Interval {
        if self.is_zero() {
            return Interval::point(-INF);
        }
        let bounds = self.factor.range.abs().log() + self.exponent.range;
        Interval::new(bounds.lo, bounds.hi)
    }

    /// A range that has every sign that f has on the panel.
    pub fn signs(&self) -> Interval {
        let sign = |x: f64| if x == 0.0 { 0.0 } else { x.signum() };
        Interval::new(sign(self.factor.range.lo), sign(self.factor.range.hi))
    }

    /// The bound on the disc, if there is one.
    pub fn disc(&self) -> Option<Disc> {
        if self.doubtful || !self.factor.analytic || !self.exponent.analytic {
            return None;
        }
        let size = Interval::point(self.factor.size().max(f64::MIN_POSITIVE));
        let log_most = (size.log().hi + self.exponent.top()).next_up();
        (log_most < INF).then_some(Disc { log_most, leak: self.leak })
    }

    /// Keeps the factor near enough to 1 that products of factors are doubles.
    #[inline]
    fn new(mut factor: Jet, mut exponent: Jet) -> Self {
        let order = factor.order();
        if factor.range.is(0.0) {
            exponent = Jet::ZERO;
        } else if (200..1000).contains(&order.abs()) {
            factor = factor.mul(&Jet::exact(pow2(-order)));
            exponent = exponent.add(&Jet::constant(Interval::point(order as f64) * Interval::LN_2));
        }
        Self { factor, exponent, doubtful: false, leak: 0.0 }
    }

    fn plain(value: Jet) -> Self {
        Self::new(value, Jet::ZERO)
    }

    fn number(x: f64) -> Self {
        Self::plain(Jet::exact(x))
    }

    fn from_range(range: Interval, reach: f64) -> Self {
        if range.is_undefined() {
            return Self::UNDEFINED;
        }
        Self::plain(Jet::rough(range, reach)).doubt_if(range.maybe_undefined)
    }

    fn doubt_if(self, doubtful: bool) -> Self {
        Self { doubtful: self.doubtful || doubtful, ..self }
    }

    fn is_zero(&self) -> bool {
        self.factor.range.is(0.0)
    }

    fn is_plain(&self) -> bool {
        self.exponent.range.is(0.0)
    }

    fn reach(&self) -> f64 {
        self.factor.reach.max(self.exponent.reach)
    }

    /// The value as one jet, which may overflow.
    fn flat(&self) -> Jet {
        self.factor.mul(&self.exponent.exp())
    }

    /// log |f|, for an f that is not 0 throughout.
    fn log_size(&self) -> Jet {
        let Self { factor, exponent, .. } = self;
        exponent.add(&match factor.range {
            range if range.is(1.0) => Jet::ZERO,
            range if range.lo > 0.0 => factor.log(0.0),
            range if range.hi < 0.0 => factor.neg().log(0.0),
            range => Jet::rough(range.abs().log(), self.reach()),
        })
    }

    fn neg(&self) -> Self {
        Self { factor: self.factor.neg(), ..*self }
    }

    fn mul(&self, other: &Self) -> Self {
        Self::new(self.factor.mul(&other.factor), self.exponent.add(&other.exponent))
    }

    /// Takes the larger term's exponential outside the sum.
    fn add(&self, other: &Self) -> Self {
        if self.is_zero() || other.is_zero() {
            return *if self.is_zero() { other } else { self };
        }
        let gap = other.exponent.sub(&self.exponent);
        let factors = (other.factor.order() - self.factor.order()) as f64 * std::f64::consts::LN_2;
        let (above, below) = (gap.range.hi + factors, -gap.range.lo - factors);
        let (large, small, gap) =
            if above <= below { (self, other, gap) } else { (other, self, gap.neg()) };
        if above.min(below) > 30.0 {
            return self.either(other, self.reach().max(other.reach())).mul(&Self::number(2.0));
        }
        let mut term = small.factor.mul(&gap.exp());
        let (room, mut leak) = (large.factor.range.most() * pow2(-10), 0.0);
        if term.range.most() < room * pow2(-60) && !(term.analytic && term.size() <= room) {
            leak = (term.range.most() / room).next_up().max(f64::MIN_POSITIVE);
            term = term.as_parameter(room);
        }
        Self { leak, ..Self::new(large.factor.add(&term), large.exponent) }
    }

    /// Anything between the two.
    fn either(&self, other: &Self, reach: f64) -> Self {
        if self.is_plain() && other.is_plain() {
            return Self::plain(Jet::rough(self.factor.range.hull(other.factor.range), reach));
        }
        let signs = self.signs().hull(other.signs());
        let logs = self.log_bounds().hull(other.log_bounds());
        Self::new(Jet::rough(signs, reach), Jet::rough(logs, reach))
    }

    fn abs(&self) -> Self {
        match self.factor.range {
            range if range.lo >= 0.0 => *self,
            range if range.hi <= 0.0 => self.neg(),
            range => Self::new(Jet::rough(range.abs(), self.reach()), self.exponent),
        }
    }

    fn max(&self, other: &Self) -> Self {
        let gap = self.add(&other.neg()).signs();
        if gap.lo >= 0.0 || gap.hi <= 0.0 {
            return *if gap.lo >= 0.0 { self } else { other };
        }
        let mut both = self.either(other, self.reach().max(other.reach()));
        if self.signs().lo >= 0.0 || other.signs().lo >= 0.0 {
            both.factor.range = both.factor.range.clamp(0.0, INF);
        }
        both
    }

    fn log(&self) -> Self {
        match self.signs() {
            signs if signs.hi <= 0.0 => Self::UNDEFINED,
            signs => Self::plain(self.log_size()).doubt_if(signs.lo <= 0.0),
        }
    }

    fn small_power(&self, n: u32) -> Self {
        if n == 1 {
            return *self;
        }
        let half = self.small_power(n / 2);
        let square = Self::new(half.factor.square(), half.exponent.add(&half.exponent));
        if n % 2 == 1 { square.mul(self) } else { square }
    }

    fn pow(&self, y: &Jet) -> Self {
        let (signs, reach) = (self.signs(), self.reach().max(y.reach));
        match y.range.as_whole() {
            Some(0.0) => return Self::number(1.0),
            Some(n @ 1.0..=8.0) => return self.small_power(n as u32),
            Some(-1.0) if self.factor.reach == 0.0 && !signs.contains(0.0) => {
                let factor = Jet::constant(Interval::ONE / self.factor.range);
                return Self::new(factor, self.exponent.neg());
            }
            _ => {}
        }
        let result = if signs.lo > 0.0 {
            Interval::ONE
        } else {
            signs.binary(Op::Pow, Interval::new(y.range.lo, y.range.hi))
        };
        if result.is_undefined() || self.is_zero() {
            return Self::from_range(result, reach);
        }
        let factor = Jet::rough(result.clamp(-1.0, 1.0), reach);
        Self::new(factor, self.log_size().mul(y)).doubt_if(result.maybe_undefined)
    }

    fn if_else(&self, then: &Self, otherwise: &Self) -> Self {
        if self.is_zero() || !self.signs().contains(0.0) {
            return *if self.is_zero() { otherwise } else { then };
        }
        let reach = self.reach().max(then.reach()).max(otherwise.reach());
        match (then.is_undefined(), otherwise.is_undefined()) {
            (true, _) => otherwise.doubt_if(true),
            (_, true) => then.doubt_if(true),
            _ => then.either(otherwise, reach).doubt_if(then.doubtful || otherwise.doubtful),
        }
    }

    /// Any operation but `If`, from ranges alone.
    fn by_range(&self, op: Op, y: &Self, z: &Self) -> Self {
        let reach = self.reach().max(y.reach()).max(z.reach());
        Self::from_range(Interval::apply(op, &self.values(), &y.values(), &z.values()), reach)
    }
}

impl Algebra for TaylorModel {
    fn ratio(x: &RBig) -> Self {
        Self::constant(&Ball::ratio(x))
    }

    fn apply(op: Op, x: &Self, y: &Self, z: &Self) -> Self {
        let [x, y, z] = op.used(x, y, z);
        if op == Op::Pi {
            return Self::from_range(Interval::PI, 0.0);
        } else if x.is_undefined() || op != Op::If && (y.is_undefined() || z.is_undefined()) {
            return Self::UNDEFINED;
        }
        let mut result = match op {
            Op::If => return x.if_else(y, z).doubt_if(x.doubtful),
            Op::Neg => x.neg(),
            Op::Abs => x.abs(),
            Op::Near | Op::Whole => *x,
            Op::Sqrt => x.pow(&Jet::exact(0.5)),
            Op::Exp => Self::new(Jet::ONE, x.flat()),
            Op::Log => x.log(),
            Op::Add => x.add(y),
            Op::Sub => x.add(&y.neg()),
            Op::Mul => x.mul(y),
            Op::Div => match y.pow(&Jet::exact(-1.0)) {
                recip if recip.is_undefined() => recip,
                recip => x.mul(&recip).doubt_if(recip.doubtful),
            },
            Op::Pow => x.pow(&y.flat()),
            Op::Max => x.max(y),
            Op::Min => x.neg().max(&y.neg()).neg(),
            Op::Less | Op::LessEq | Op::Equal => {
                let truth = x.add(&y.neg()).signs().binary(op, Interval::ZERO);
                Self::from_range(truth, x.reach().max(y.reach()))
            }
            _ if op.is_of_law() => laws::apply(op, x, y, z).unwrap_or_else(|| x.by_range(op, y, z)),
            _ => special::apply(op, x, y).unwrap_or_else(|| x.by_range(op, y, z)),
        };
        result.leak = result.leak.max(x.leak).max(y.leak).max(z.leak);
        result.doubt_if(x.doubtful || y.doubtful || z.doubtful)
    }
}
