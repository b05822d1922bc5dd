//! The images of intervals under functions, from balls at the ends of each monotone piece.

use super::{INF, Interval};
use crate::number::{Algebra, Ball, Op, Real, incomplete, rules};
use dashu_ratio::RBig;

impl Interval {
    pub fn exp(self) -> Self {
        let bounds = self.rising(|x| match x {
            0.0 => Self::ONE,
            ..-800.0 => Self::new(0.0, 0f64.next_up()),
            800.0.. => Self::new(f64::MAX, INF),
            _ => Ball::float(x).unary(Op::Exp).into(),
        });
        let hi = if self.hi <= 0.0 { bounds.hi.min(1.0) } else { bounds.hi };
        Self { lo: bounds.lo.max(if self.lo >= 0.0 { 1.0 } else { 0.0 }), hi, ..bounds }
    }

    pub fn log(self) -> Self {
        self.above(0.0).rising(|x| match x {
            1.0 => Self::ZERO,
            0.0 | INF => Self::ALL,
            _ => Ball::float(x).unary(Op::Log).into(),
        })
    }

    pub fn unary(self, op: Op) -> Self {
        Self::apply(op, &self, &self, &self)
    }

    pub fn binary(self, op: Op, other: Self) -> Self {
        Self::apply(op, &self, &other, &other)
    }

    /// The part in a domain that begins just above `edge`.
    fn above(self, edge: f64) -> Self {
        if self.hi <= edge {
            return Self::UNDEFINED;
        }
        Self { lo: self.lo.max(edge), ..self.doubt_if(self.lo <= edge) }
    }

    /// The image under a rising function, given bounds on its value at a point.
    #[inline]
    fn rising(self, at: impl Fn(f64) -> Self) -> Self {
        if self.is_undefined() {
            return self;
        }
        let left = at(self.lo);
        Self { lo: left.lo, hi: if self.lo == self.hi { left.hi } else { at(self.hi).hi }, ..self }
    }

    fn whole_power(self, n: f64) -> Self {
        let at = |x: f64| {
            let (mut base, mut power, mut left) = (Self::point(x.abs()), Self::ONE, n.abs() as u64);
            while left > 0 {
                power = if left & 1 == 1 { power * base } else { power };
                (base, left) = (if left > 1 { base * base } else { base }, left >> 1);
            }
            if x < 0.0 { -power } else { power }
        };
        let power = if (n as i64) % 2 == 0 { self.abs() } else { self }.rising(at);
        if n < 0.0 { power.recip() } else { power }
    }

    fn pow(self, y: Self) -> Self {
        if let Some(n) = y.as_whole().filter(|n| n.abs() < 1e18) {
            return self.whole_power(n).doubt(y, y);
        }
        let size = |x: Self| if x.hi > 0.0 { (x.log() * y).exp() } else { Self::UNDEFINED };
        let mut all = size(self);
        if self.contains(0.0) && y.hi >= 0.0 {
            all = all.hull(Self::new(f64::from(y.hi == 0.0), f64::from(y.lo <= 0.0)));
        }
        if self.lo < 0.0 && libm::floor(y.hi) >= y.lo {
            all = all.hull(Self::within(size(-self).hi));
        }
        let doubtful = self.lo < 0.0 || self.lo == 0.0 && y.lo < 0.0;
        Self::new(all.lo, all.hi).doubt(self, y).doubt_if(doubtful)
    }

    fn lgamma(self) -> Self {
        // log Γ falls to its least value, −0.12148…, at 1.46163…, and then rises.
        let x = self.above(0.0);
        let at = |x: f64| special(Op::Lgamma, x, 0.0);
        if x.is_undefined() || x.lo >= 1.4617 {
            return x.rising(at);
        }
        let (left, right) = (at(x.lo), at(x.hi));
        Self { lo: if x.hi <= 1.4616 { right.lo } else { -0.1215 }, hi: left.hi.max(right.hi), ..x }
    }

    fn choose(self, k: Self) -> Self {
        let bounds = match k.as_whole() {
            _ if libm::floor(k.hi) < k.lo => return Self::UNDEFINED,
            _ if k.hi < 0.0 => Self::ZERO,
            Some(k) if k <= 64.0 => {
                let whole = |i: u32| Self::point(i.into());
                (0..k as u32).fold(Self::ONE, |all, i| all * (self - whole(i)) / whole(i + 1))
            }
            _ if k.lo >= 0.0 && (self - k).lo > -1.0 => {
                let log = |x: Self| (x + Self::ONE).lgamma();
                (log(self) - log(k) - log(self - k)).exp()
            }
            _ => Self::ALL,
        };
        bounds.doubt(self, k).doubt_if(k.as_whole().is_none())
    }

    /// A derivative of ψ, which has one sign and shrinks.
    fn polygamma(self, order: Self) -> Self {
        let Some(n) = order.as_whole().filter(|&n| n >= 1.0) else { return Self::UNKNOWN };
        let sign = |x: Self| if n % 2.0 == 0.0 { x } else { -x };
        let rising = self.above(0.0).rising(|x| sign(special(Op::Polygamma, x, n)));
        sign(rising.clamp(-INF, 0.0)).doubt(order, order)
    }

    /// A distribution function or quantile with parameters, from two corners.
    fn of_law(self, op: Op, p: Self, q: Self) -> Self {
        let (x, least, most) = match op {
            Op::Qt => (self.above(0.0).below_one(), -INF, INF),
            Op::Qgamma => (self.below_one().clamp(0.0, 1.0).doubt_if(self.lo < 0.0), 0.0, INF),
            Op::Qbeta => (self.clamp(0.0, 1.0).doubt_if(self.lo < 0.0 || self.hi > 1.0), 0.0, 1.0),
            _ => (self, 0.0, 1.0),
        };
        let all @ [_, p, q] = [x, p.above(0.0), q.above(0.0)];
        if all.iter().any(|x| x.is_undefined()) {
            return Self::UNDEFINED;
        }
        let ends = all.map(|x| [x.lo, x.hi].map(Ball::float));
        let at = |top: bool| {
            let [x, p, q] = incomplete::corner(op, &ends, top);
            rules::apply(op, x, p, q).bounds_f64()
        };
        Self::new(at(false).0, at(true).1).clamp(least, most).doubt(x, p).doubt(q, q)
    }

    fn below_one(self) -> Self {
        -(-self).above(-1.0)
    }
}

/// Bounds on a function at a point; everything, at an end of its domain.
fn special(op: Op, x: f64, y: f64) -> Interval {
    let apply = if op == Op::Pnorm { Ball::apply } else { rules::apply };
    let (lo, hi) = apply(op, &Ball::float(x), &Ball::float(y), &Ball::ZERO).bounds_f64();
    Interval::new(lo, hi)
}

impl Algebra for Interval {
    fn ratio(x: &RBig) -> Self {
        Ball::ratio(x).into()
    }

    fn apply(op: Op, &x: &Self, &y: &Self, &z: &Self) -> Self {
        let [x, y, z] = op.used(&x, &y, &z).map(|x| *x);
        if op != Op::Pi
            && (x.is_undefined() || op != Op::If && (y.is_undefined() || z.is_undefined()))
        {
            return Self::UNDEFINED;
        }
        let truth = |yes: bool, no: bool| Self::new(yes.into(), (!no).into()).doubt(x, y);
        let at = |x: f64| if x == 0.0 { Self::ZERO } else { special(op, x, x) };
        match op {
            Op::Pi => Self::PI,
            Op::Neg => -x,
            Op::Abs => x.abs(),
            Op::Floor => x.rising(|x| Self::point(libm::floor(x))),
            Op::Sqrt if x.hi < 0.0 => Self::UNDEFINED,
            Op::Sqrt => Self { lo: x.lo.max(0.0), ..x.doubt_if(x.lo < 0.0) }.rising(at),
            Op::Exp => x.exp(),
            Op::Expm1 => x.rising(at).clamp(-1.0, INF),
            Op::Log => x.log(),
            Op::Log1p => x.above(-1.0).rising(at),
            Op::Lgamma => x.lgamma(),
            Op::Digamma => x.above(0.0).rising(|x| special(op, x, x)),
            Op::Factorial if x.lo >= 0.5 => x.rising(at),
            Op::Factorial => (x + Self::ONE).lgamma().exp(),
            // Beyond ±40 the doubles either side of the value no longer change.
            Op::Pnorm => x.rising(|x| special(op, x.clamp(-40.0, 40.0), 0.0)).clamp(0.0, 1.0),
            Op::Qnorm => x.above(0.0).below_one().rising(|x| special(op, x, x)),
            Op::Polygamma => x.polygamma(y),
            Op::Pt | Op::Pgamma | Op::PgammaUpper | Op::Pbeta => x.of_law(op, y, z),
            Op::Qt | Op::Qgamma | Op::Qbeta => x.of_law(op, y, z),
            Op::Near | Op::Whole => x,
            Op::Add => x + y,
            Op::Sub => x - y,
            Op::Mul => x * y,
            Op::Div => x / y,
            Op::Pow => x.pow(y),
            Op::Min => Self::new(x.lo.min(y.lo), x.hi.min(y.hi)).doubt(x, y),
            Op::Max => Self::new(x.lo.max(y.lo), x.hi.max(y.hi)).doubt(x, y),
            Op::Choose => x.choose(y),
            Op::Within => (x + Self::within(y.most())).doubt(y, y),
            Op::Less => truth(x.hi < y.lo, x.lo >= y.hi),
            Op::LessEq => truth(x.hi <= y.lo, x.lo > y.hi),
            Op::Equal => truth(x.is(y.lo) && y.is(x.lo), x.lo > y.hi || x.hi < y.lo),
            Op::If if x.is(0.0) => z.doubt(x, x),
            Op::If if !x.contains(0.0) => y.doubt(x, x),
            Op::If => y.hull(z).doubt(x, x),
        }
    }
}
