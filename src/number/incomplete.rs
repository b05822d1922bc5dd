//! The gamma and beta laws and Student's, in any rounded arithmetic: tails and quantiles.
//!
//! A tail is the density times a continued fraction, whose remainders are means of a function that
//! lies between 0 and 1. So it may be cut anywhere. `docs/mathematics/arithmetic.md` has the formulas.

use super::quantile::{Mass, solve};
use super::rules::{self, Primitives};
use super::{Ball, Op, Real, float::pow2, gamma, normal};
use std::cmp::Ordering::{Equal, Greater, Less};

const MOST_TERMS: usize = 1 << 15;

/// r₀, where rₙ = top/(base + weight·rₙ₊₁) for the `elements` of n, and 0 < rₙ < 1 for n ≥ 1.
fn fraction<T: Primitives>(elements: impl Fn(f64) -> [T; 3]) -> T {
    let mut rows = vec![elements(0.0)];
    // This estimate of the contraction only chooses the depth.
    let mut left = Ball::ONE.scale2(i64::from(T::precision()) + 8);
    while left.to_f64() > 1.0 {
        let ([_, base, weight], next) = (&rows[rows.len() - 1], elements(rows.len() as f64));
        let size = weight.to_f64() / base.to_f64() * (next[0].to_f64() / next[1].to_f64());
        let root = 0.5 + (0.25 + size).max(0.0).sqrt();
        left *= Ball::float((size.abs() / (root * root)).min(1.0));
        if rows.len() == MOST_TERMS || !next[1].is_known() {
            return rules::unknown();
        }
        rows.push(next);
    }
    let cut = T::from_ball(&Ball::new(0.5, 0.5));
    rows.iter().rev().fold(cut, |rest, [top, base, weight]| top.div(&base.add(&weight.mul(&rest))))
}

/// The lower tail of Beta(p, q) at x, over xᵖ(1 − x)^q/B(p, q), given qx and gap = p − (p + q)x.
/// With x = 0 it is that of Gamma(p) at qx, the limit as q grows.
fn lower_fraction<T: Primitives>(p: &T, x: &T, qx: &T, gap: &T) -> T {
    fraction(|n| {
        let (nx, above) = (x.times(n), p.plus(2.0 * n + 1.0));
        let base = p.plus(n).mul(&gap.plus(2.0 * n + 1.0).sub(&nx)).div(&above);
        let weight = qx.add(&p.plus(n).mul(x)).mul(&qx.sub(&nx).sub(x)).div(&above);
        if n == 0.0 {
            return [T::float(1.0), base, weight];
        }
        let share = T::float(n).div(&p.plus(2.0 * n - 1.0));
        [share.mul(&p.plus(n - 1.0)), base.plus(n).add(&share.mul(&qx.sub(&nx))), weight]
    })
}

/// Below this point an upper tail of the gamma law converges slowly, and is taken from 1 instead.
fn slow_below<T: Primitives>() -> f64 {
    f64::from(T::precision()) / 40.0
}

/// A tail, or its complement if the other was `found`.
fn side<T: Primitives>(mass: T, found: bool, wanted: bool) -> T {
    if found == wanted { mass } else { mass.negated().plus(1.0) }
}

/// The gamma law, of x > 0.
struct Gamma<'a, T> {
    shape: &'a T,
    normaliser: T,
}

impl<'a, T: Primitives> Gamma<'a, T> {
    fn new(shape: &'a T) -> Self {
        Self { shape, normaliser: gamma::gamma(shape) }
    }

    fn quantile(&self, p: &T, guess: Option<T>) -> T {
        let upper = p.to_f64() > 0.5;
        let target = side(p.clone(), false, upper);
        // By Chernoff's bound, this is beyond an upper quantile.
        let beyond = || self.shape.sub(&target.unary(Op::Log)).times(2.0);
        let start = guess.unwrap_or_else(|| if upper { beyond() } else { self.shape.clone() });
        solve(self, &target, upper, start)
    }
}

impl<T: Primitives> Mass<T> for Gamma<'_, T> {
    fn density(&self, x: &T) -> T {
        x.binary(Op::Pow, self.shape).mul(&x.negated().unary(Op::Exp)).div(&self.normaliser.mul(x))
    }

    fn mass(&self, x: &T, density: &T, upper: bool) -> T {
        let (a, gap) = (self.shape, self.shape.sub(x));
        let is_above = gap.to_ball().mid < 0.0 && x.to_f64() > slow_below::<T>();
        let ratio = if !density.is_known() {
            rules::unknown()
        } else if is_above {
            fraction(|n| {
                [T::float(n.max(1.0)), gap.negated().plus(2.0 * n + 1.0), a.plus(-n - 1.0)]
            })
        } else {
            lower_fraction(a, &T::float(0.0), x, &gap)
        };
        side(density.mul(x).mul(&ratio), is_above, upper)
    }
}

/// The beta law, of the odds x/(1 − x), which keep the digits of both ends.
struct Beta<'a, T> {
    p: &'a T,
    q: &'a T,
    normaliser: T,
}

impl<'a, T: Primitives> Beta<'a, T> {
    fn new(p: &'a T, q: &'a T) -> Self {
        let (small, large) = if p.to_f64() < q.to_f64() { (p, q) } else { (q, p) };
        Self { p, q, normaliser: gamma::gamma(small).div(&gamma::gamma_ratio(large, small)) }
    }

    /// xᵖy^q/B(p, q), where y = 1 − x.
    fn height(&self, x: &T, y: &T) -> T {
        let power = |x: &T, y: &T, p: &T| {
            let is_rounded = x.radius() != Ball::ZERO && y.to_f64() < 0.5;
            if is_rounded {
                y.negated().unary(Op::Log1p).mul(p).unary(Op::Exp)
            } else {
                x.binary(Op::Pow, p)
            }
        };
        power(x, y, self.p).mul(&power(y, x, self.q)).div(&self.normaliser)
    }

    fn tail(&self, x: &T, y: &T, height: &T, upper: bool) -> T {
        let (py, qx) = (self.p.mul(y), self.q.mul(x));
        let gap = py.sub(&qx);
        let is_above = if py.to_f64().max(qx.to_f64()) < slow_below::<T>() {
            x.to_f64() > 0.5
        } else {
            gap.to_ball().mid < 0.0
        };
        let ratio = if !height.is_known() {
            rules::unknown()
        } else if is_above {
            lower_fraction(self.q, y, &py, &gap.negated())
        } else {
            lower_fraction(self.p, x, &qx, &gap)
        };
        side(height.mul(&ratio), is_above, upper)
    }

    fn odds_quantile(&self, p: &T, guess: Option<T>) -> T {
        let upper = p.to_f64() > 0.5;
        let start = guess.unwrap_or_else(|| self.p.div(self.q));
        solve(self, &side(p.clone(), false, upper), upper, start)
    }
}

/// x and 1 − x, from the odds.
fn shares<T: Primitives>(odds: &T) -> (T, T) {
    let total = odds.plus(1.0);
    (odds.div(&total), T::float(1.0).div(&total))
}

impl<T: Primitives> Mass<T> for Beta<'_, T> {
    fn density(&self, odds: &T) -> T {
        let (x, y) = shares(odds);
        self.height(&x, &y).div(odds)
    }

    fn mass(&self, odds: &T, density: &T, upper: bool) -> T {
        let (x, y) = shares(odds);
        self.tail(&x, &y, &density.mul(odds), upper)
    }
}

/// Under Student's law, t²/`df` is the odds of Beta(½, `df`/2).
fn pt<T: Primitives>(t: &T, df: &T) -> T {
    let (p, q) = (T::float(0.5), df.times(0.5));
    if t.is_zero() {
        return p;
    } else if t.sign().is_none() {
        // The density is below 1.
        return p.widen(&t.to_ball());
    }
    let (law, (x, y)) = (Beta::new(&p, &q), shares(&t.mul(t).div(df)));
    let tail = law.tail(&x, &y, &law.height(&x, &y), true).times(0.5);
    side(tail, t.sign() == Some(Greater), false)
}

fn qt<T: Primitives>(level: &T, df: &T) -> T {
    let (p, q) = (T::float(0.5), df.times(0.5));
    normal::symmetric(level, |z, mass, tail| {
        // Wallace's (1959) relation between the two quantiles.
        let start = z.mul(&z).div(&df.plus(if df.to_f64() > 2.0 { -0.5 } else { 0.0 }));
        let odds = solve(&Beta::new(&p, &q), &mass.times(2.0), tail, start.unary(Op::Expm1));
        odds.mul(df).unary(Op::Sqrt)
    })
}

/// A rough answer in double precision, from which a longer arithmetic starts.
fn guess<T: Primitives>(rough: impl FnOnce() -> Ball) -> Option<T> {
    (T::precision() > 53).then(rough).filter(|x| x.spread() < 1e-6).map(|x| T::from_ball(&x))
}

/// `op` at narrow arguments, with positive shapes.
fn at_point<T: Primitives>(op: Op, [x, p, q]: [&T; 3]) -> T {
    let (upper, y) = (op == Op::PgammaUpper, x.negated().plus(1.0));
    let rough = || [x, p, q].map(T::to_ball);
    match (op, x.sign(), y.sign()) {
        (Op::Pt, ..) => pt(x, p),
        (Op::Qt, ..) => qt(x, p),
        (_, None, _) => rules::unknown(),
        (_, Some(Less | Equal), _) => T::float(u8::from(upper).into()),
        (Op::Pgamma | Op::PgammaUpper, ..) => {
            let law = Gamma::new(p);
            law.mass(x, &law.density(x), upper)
        }
        (Op::Pbeta | Op::Qbeta, _, Some(Less | Equal)) => T::float(1.0),
        (_, _, None | Some(Less | Equal)) => rules::unknown(),
        (Op::Pbeta, ..) => {
            let law = Beta::new(p, q);
            law.tail(x, &y, &law.height(x, &y), false)
        }
        (Op::Qgamma, ..) => {
            let [level, shape, _] = rough();
            Gamma::new(p).quantile(x, guess(|| Gamma::new(&shape).quantile(&level, None)))
        }
        _ => {
            let [level, a, b] = rough();
            let start = guess(|| Beta::new(&a, &b).odds_quantile(&level, None));
            shares(&Beta::new(p, q).odds_quantile(x, start)).0
        }
    }
}

/// Which of the `ends` of each argument make `op` greatest if `top`, and otherwise least.
pub(super) fn corner<T: Primitives>(op: Op, ends: &[[T; 2]; 3], top: bool) -> [&T; 3] {
    let x = &ends[0][usize::from(top)];
    let rises = match op {
        Op::Pt => [true, x.sign() == Some(Greater), true],
        Op::Qt => [true, x.plus(-0.5).sign() == Some(Less), true],
        Op::PgammaUpper => [false, true, true],
        Op::Pgamma | Op::Pbeta => [true, false, true],
        _ => [true, true, false],
    };
    [0, 1, 2].map(|i| &ends[i][usize::from(rises[i] == top)])
}

/// A distribution function or quantile of any of these laws. A law with one parameter repeats it.
pub(super) fn apply<T: Primitives>(op: Op, x: &T, p: &T, q: &T) -> T {
    let (low, high) = (x.signs(), x.negated().plus(1.0).signs());
    let is_quantile = op.is_quantile();
    // A quantile is defined at 0 and at 1 only where the law has an end.
    let least = [(low, op != Op::Qt), (high, op == Op::Qbeta)]
        .map(|(signs, has_end)| (signs, if has_end { Equal } else { Greater }));
    let is_outside = least.iter().any(|&(signs, least)| signs.1 < least);
    let may_be_outside = least.iter().any(|&(signs, least)| signs.0 < least);
    if p.signs().1 != Greater || q.signs().1 != Greater || is_quantile && is_outside {
        return rules::undefined();
    } else if p.sign().is_none() || q.sign().is_none() || is_quantile && may_be_outside {
        return rules::unknown();
    }
    // Large powers would magnify the radii, which two corners then carry instead.
    let arguments = [x, p, q];
    let is_narrow = |x: &&T| x.to_ball().spread() < pow2(-44) && x.to_f64() < 50.0;
    let is_exact = |x: &&T| x.radius() == Ball::ZERO;
    if arguments.iter().all(is_exact) || arguments.iter().all(is_narrow) && high.0 == high.1 {
        return at_point(op, arguments);
    }
    let ends = arguments.map(T::ends);
    if !ends.iter().flatten().all(T::is_known) {
        return rules::unknown();
    }
    rules::hull(&at_point(op, corner(op, &ends, false)), &at_point(op, corner(op, &ends, true)))
}
