//! Densities and far tails of the continuous laws, as formulas in any arithmetic.

use super::{Algebra, Interval, Op};
use dashu_ratio::RBig;

/// A value in any arithmetic, with operators so that formulas can be read.
#[derive(Clone)]
struct Infix<A>(A);

impl<A: Algebra> Infix<A> {
    fn of(x: f64) -> Self {
        Self(A::ratio(&RBig::try_from(x).unwrap_or_default()))
    }

    fn with(&self, op: Op, y: &Self) -> Self {
        Self(A::apply(op, &self.0, &y.0, &y.0))
    }

    fn unary(&self, op: Op) -> Self {
        self.with(op, self)
    }

    fn plus(&self, y: f64) -> Self {
        self.with(Op::Add, &Self::of(y))
    }

    fn times(&self, y: f64) -> Self {
        self.with(Op::Mul, &Self::of(y))
    }

    fn complement(&self) -> Self {
        Self::of(1.0).with(Op::Sub, self)
    }

    fn log_beta(&self, q: &Self) -> Self {
        let [p, q, total] = [self, q, &self.with(Op::Add, q)].map(|x| x.unary(Op::Lgamma));
        p.with(Op::Add, &q).with(Op::Sub, &total)
    }

    /// This, times exp(−`log`).
    fn over_exp(&self, log: &Self) -> Self {
        self.with(Op::Mul, &log.unary(Op::Neg).unary(Op::Exp))
    }
}

/// The density at x, within its support, of the law that `op` belongs to.
pub fn density<A: Algebra>(op: Op, x: &A, p: &A, q: &A) -> A {
    let [x, p, q] = [x, p, q].map(|x| Infix(x.clone()));
    let square = || x.with(Op::Pow, &Infix::of(2.0));
    let power = |x: &Infix<A>, p: &Infix<A>| x.with(Op::Pow, &p.plus(-1.0));
    let density = match op {
        Op::Pnorm | Op::Qnorm => {
            let root = x.unary(Op::Pi).times(2.0).unary(Op::Sqrt);
            square().times(-0.5).unary(Op::Exp).with(Op::Div, &root)
        }
        Op::Pt | Op::Qt => {
            let decay =
                square().with(Op::Div, &p).plus(1.0).with(Op::Pow, &p.plus(1.0).times(-0.5));
            decay
                .over_exp(&p.times(0.5).log_beta(&Infix::of(0.5)))
                .with(Op::Div, &p.unary(Op::Sqrt))
        }
        Op::Pbeta | Op::Qbeta => {
            power(&x, &p).with(Op::Mul, &power(&x.complement(), &q)).over_exp(&p.log_beta(&q))
        }
        _ => power(&x, &p).over_exp(&x.with(Op::Add, &p.unary(Op::Lgamma))),
    };
    density.0
}

/// An arithmetic of functions, in which a far tail is its leading term times a factor near 1.
pub(super) trait TailArithmetic: Algebra {
    /// Its real values.
    fn values(&self) -> Interval;
    /// Bounds on its real part from below and on its modulus from above, wherever it is followed.
    fn extent(&self) -> (f64, f64);
    /// Whether it is seen to be above 0, even where doubles underflow.
    fn is_positive(&self) -> bool;
    /// 1 + ε, for some analytic function ε of this one whose modulus is at most `most`.
    fn near_one(&self, most: f64) -> Self;
}

/// `lead` times 1 + ε, where |ε| ≤ ρ + ρ² + ⋯, if ρ is small enough for that to be of use.
fn geometric<A: TailArithmetic>(
    x: &A,
    ratio: Interval,
    lead: impl FnOnce() -> Infix<A>,
) -> Option<Infix<A>> {
    let factor = || Infix(x.near_one((ratio / (Interval::ONE - ratio)).hi));
    (x.is_positive() && ratio.lo >= 0.0 && ratio.hi <= 0.4).then(|| lead().with(Op::Mul, &factor()))
}

/// The lower tail of the beta law, from its hypergeometric series (DLMF 8.17.8).
fn beta_tail<A: TailArithmetic>(x: &Infix<A>, p: &Infix<A>, q: &Infix<A>) -> Option<Infix<A>> {
    let (a, b) = (p.0.values(), q.0.values());
    let growth = Interval::point(((a + b) / (a + Interval::ONE)).hi.max(1.0));
    geometric(&x.0, growth * Interval::point(x.0.extent().1), || {
        let powers = x.with(Op::Pow, p).with(Op::Mul, &x.complement().with(Op::Pow, q));
        powers.over_exp(&p.log_beta(q)).with(Op::Div, p)
    })
}

/// A distribution function with constant, positive parameters, where x is far out on either side.
pub(super) fn far_tail<A: TailArithmetic>(op: Op, x: &A, p: &A, q: &A) -> Option<A> {
    let ((least, most), shape, values) = (x.extent(), p.values(), x.values());
    let [x, p, q] = [x, p, q].map(|x| Infix(x.clone()));
    let (lower, upper) = match op {
        Op::Pbeta => (beta_tail(&x, &p, &q), beta_tail(&x.complement(), &q, &p)),
        Op::Pt => {
            let share = p.with(Op::Div, &x.with(Op::Pow, &Infix::of(2.0)).with(Op::Add, &p));
            let tail = beta_tail(&share, &p.times(0.5), &Infix::of(0.5)).map(|x| x.times(0.5));
            (tail.clone().filter(|_| values.hi < 0.0), tail.filter(|_| values.lo > 0.0))
        }
        // DLMF 8.7.1, and 8.11.2 with the integral for its remainder.
        _ => {
            let lead = || Infix(density(op, &x.0, &p.0, &p.0));
            let below = Interval::point(most) / (shape + Interval::ONE);
            let above = || (shape - Interval::ONE).abs() / Interval::point(least);
            let lower = geometric(&x.0, below, || lead().with(Op::Mul, &x).with(Op::Div, &p));
            (lower, (least >= 1.0).then(|| geometric(&x.0, above(), lead)).flatten())
        }
    };
    let (wanted, other) = if op == Op::PgammaUpper { (upper, lower) } else { (lower, upper) };
    Some(wanted.or_else(|| Some(other?.complement()))?.0)
}

/// A quantile with constant, positive parameters, on the real line, where x is near 0 or 1.
pub(super) fn far_quantile<A: TailArithmetic>(op: Op, x: &A, p: &A, q: &A) -> Option<A> {
    let [x, p, q] = [x, p, q].map(|x| Infix(x.clone()));
    let is_small = |x: &Infix<A>| x.0.is_positive() && x.0.values().hi < 0.25;
    let (upper, rest) = (!is_small(&x), x.complement());
    let level = Some(if upper { &rest } else { &x }).filter(|level| is_small(level))?;
    let quantile = match op {
        Op::Qt => {
            let share =
                small_quantile(Op::Qbeta, &level.times(2.0), &p.times(0.5), &Infix::of(0.5))?;
            let size = p.with(Op::Mul, &share.complement()).with(Op::Div, &share).unary(Op::Sqrt);
            if upper { size } else { size.unary(Op::Neg) }
        }
        _ if !upper => small_quantile(op, level, &p, &q)?,
        Op::Qbeta => small_quantile(op, level, &q, &p)?.complement(),
        // The hazard is monotone and tends to 1, so the quantile over −log(level) moves steadily to 1.
        _ => {
            let quartile = Interval::point(0.75).binary(op, p.0.values());
            let ratio = (quartile / Interval::point(4.0).log()).hull(Interval::ONE);
            let middle = Some(ratio.mid()).filter(|_| ratio.is_bounded())?;
            let spread = x.0.near_one((ratio / Interval::point(middle) - Interval::ONE).most());
            level.unary(Op::Log).times(-middle).with(Op::Mul, &Infix(spread))
        }
    };
    Some(quantile.0)
}

/// A lower quantile t, from `level` = c·tᵖ/(pB). B is the law's normaliser, and c is the value
/// somewhere below t of the density's other factor, exp(−t) or (1 − t)^(q − 1).
fn small_quantile<A: TailArithmetic>(
    op: Op,
    level: &Infix<A>,
    p: &Infix<A>,
    q: &Infix<A>,
) -> Option<Infix<A>> {
    let (a, b) = (p.0.values(), q.0.values());
    let top = Interval::point(level.0.values().hi);
    let below = Interval::new(0.0, Interval::apply(op, &top, &a, &b).hi);
    let (log_other, log_normaliser) = match op {
        Op::Qbeta => ((-below).unary(Op::Log1p) * (b - Interval::ONE), p.log_beta(q)),
        _ => (-below, p.unary(Op::Lgamma)),
    };
    let most = (-log_other / a).unary(Op::Expm1).most();
    let scaled = level.with(Op::Mul, p).with(Op::Mul, &log_normaliser.unary(Op::Exp));
    let lead = scaled.with(Op::Pow, &Infix::of(1.0).with(Op::Div, p));
    (most <= 0.5).then(|| lead.with(Op::Mul, &Infix(level.0.near_one(most))))
}
