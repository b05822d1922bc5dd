//! How heavy the tails of the standard laws are, and how much mass they have near a point.

use super::facts::Facts;
use super::size::Size;
use super::sources::{Source, Standard};
use super::value::Value;
use crate::lang::{Continuous, Counting, Expr, Var};
use crate::number::{Interval, Op};

const INF: f64 = f64::INFINITY;

impl Facts<'_> {
    /// A bound on a draw.
    pub fn tail(&self, index: usize, source: &Source) -> Size {
        // A gamma or Poisson draw is at most twice its mean and twice its surprise.
        let about = |mean: &Expr, c| match self.range(mean).hi {
            INF => self.size(mean, 1.0).plus(Size::power(1.0, 1.0)).times(Size::constant(2.0)),
            _ => Size::power(c, 1.0),
        };
        let typed = |kernel: &Expr, side: f64| {
            let far = kernel_at(kernel, Value::power(Interval::point(side), 1.0));
            match far.exponent {
                _ if !far.main.c.is_bounded() => Size::WILD,
                x if x.runs_off(-1.0) => Size::power(-1.0 / x.c.hi, 1.0).pow(1.0 / x.k.lo),
                x if x.c.is(0.0) => Size::of_tail(index, -far.main.k.hi - 1.0),
                _ => Size::WILD,
            }
        };
        match &source.law {
            _ if source.is_tilted => Size::WILD,
            Standard::Mix(parts) => parts.iter().map(|(_, x)| self.size(x, 1.0)).sum(),
            Standard::Count(Counting::Poisson { rate }) => about(rate, 0.0),
            Standard::Count(Counting::Typed { kernel, top: None }) => typed(kernel, 1.0),
            Standard::Count(law) => law.top().map_or(Size::WILD, |top| self.size(&top, 1.0)),
            Standard::Density(Continuous::Normal { .. }) => Size::power(2.0, 1.0).pow(0.5),
            Standard::Density(Continuous::Gamma { shape, .. }) => about(shape, 1.0),
            Standard::Density(Continuous::Student { df, .. }) => {
                Size::of_tail(index, self.range(df).lo)
            }
            Standard::Density(Continuous::Typed { kernel, range }) => {
                let end = |end: &Option<Expr>, side| {
                    end.as_ref().map_or_else(|| typed(kernel, side), |end| self.size(end, 1.0))
                };
                end(&range.lo, -1.0).plus(end(&range.hi, 1.0))
            }
            Standard::Density(_) => Size::power(1.0, 1.0),
        }
    }

    /// An order p such that a continuous draw is within ε of an end with a chance of O(εᵖ), or of
    /// any point if no end is named.
    pub fn order_at(&self, source: &Source, end: Option<&Expr>) -> f64 {
        let Standard::Density(law) = &source.law else { return 0.0 };
        let (support, least) = (law.support(), |shape| self.range(shape).lo);
        let side = |own: &Option<Expr>| end.is_some() && end == own.as_ref();
        match law {
            _ if source.is_tilted => 0.0,
            Continuous::Gamma { shape, .. } if side(&support.lo) => least(shape),
            Continuous::Gamma { shape, .. } => least(shape).min(1.0),
            Continuous::Beta { p, q } if self.range(&(p + q)).hi == INF => 0.0,
            Continuous::Beta { p, .. } if side(&support.lo) => least(p),
            Continuous::Beta { q, .. } if side(&support.hi) => least(q),
            Continuous::Beta { p, q } => least(p).min(least(q)).min(1.0),
            Continuous::Typed { .. } if source.leaf.args().len() > 1 => 0.0,
            Continuous::Typed { kernel, .. } => {
                let inwards = Interval::point(if side(&support.lo) { 1.0 } else { -1.0 });
                let near = match end.filter(|_| side(&support.lo) || side(&support.hi)) {
                    Some(end) => {
                        end.constant::<Value>().binary(Op::Add, &Value::power(inwards, -1.0))
                    }
                    None => self.range(&source.leaf).into(),
                };
                let density = kernel_at(kernel, near);
                let is_clear = density.main.c.is_bounded() && (density.exponent.c.hi <= 0.0);
                if is_clear { 1.0 - density.main.k.hi } else { 0.0 }
            }
            _ => 1.0,
        }
    }
}

/// A typed kernel at `x`, which is unknown if its parameters vary.
fn kernel_at(kernel: &Expr, x: Value) -> Value {
    kernel
        .evaluate(|e| if *e == Var::Argument.into() { x.clone() } else { Value::unknown() })
        .flat()
}
