//! Expressions written back as text, for messages.

use super::{Efficiency, Expr, FiniteSum, Head, Integral, LineIntegral, Series, Step, Var};
use crate::number::Op;
use std::fmt;

/// Deeper parts are elided, which also bounds the text of an expression that shares much.
const DEPTH: u32 = 7;

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text(self, 0, DEPTH))
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text(self, 0, 2 * DEPTH))
    }
}

/// `e` in a place that binds as tightly as `context`.
fn text(e: &Expr, context: u8, depth: u32) -> String {
    if depth == 0 && (!e.args().is_empty() || e.as_step().is_some()) {
        return "…".into();
    }
    let arg = |i: usize, context| text(&e.args()[i], context, depth - 1);
    let list =
        |from: usize| (from..e.args().len()).map(|i| arg(i, 0)).collect::<Vec<_>>().join(", ");
    let infix =
        |symbol, level| (format!("{} {symbol} {}", arg(0, level), arg(1, level + 1)), level);
    let closed = |text: String| (text, u8::MAX);
    let (written, level) = match e.head() {
        Head::Number(x) if x.is_int() && !x.to_string().starts_with('-') => closed(x.to_string()),
        Head::Number(x) if x.to_string().len() <= 9 => (x.to_string(), 3),
        Head::Number(x) => (format!("{:?}", x.to_f32().value()), 4),
        Head::Symbol(symbol) => closed(symbol.name.into()),
        Head::Var(var) => closed(var.to_string()),
        Head::Op(Op::Div) if e.args() == [Var::Y.into(), Var::N.into()] => closed("Ybar".into()),
        Head::Op(Op::Pi) => closed("pi".into()),
        Head::Op(Op::Near | Op::Whole | Op::Within) => closed(arg(0, context)),
        Head::Op(Op::Less) => infix("<", 1),
        Head::Op(Op::LessEq) => infix("<=", 1),
        Head::Op(Op::Equal) => infix("==", 1),
        Head::Op(Op::Add) => infix("+", 2),
        Head::Op(Op::Sub) => infix("-", 2),
        Head::Op(Op::Mul) => infix("*", 3),
        Head::Op(Op::Div) => infix("/", 3),
        Head::Op(Op::Neg) => (format!("-{}", arg(0, 4)), 4),
        Head::Op(Op::Pow) => (format!("{}^{}", arg(0, 6), arg(1, 5)), 5),
        Head::Op(op) => closed(format!("{}({})", format!("{op:?}").to_lowercase(), list(0))),
        Head::Sum | Head::FixedSum => closed(format!("sum({})", list(0))),
        Head::Prod => closed(format!("prod({})", list(0))),
        Head::OrderStat => closed(format!("order_stat({})", list(0))),
        Head::Outer => closed(format!("outer({})", list(0))),
        Head::Total => closed(format!("total({})", arg(0, 0))),
        Head::Root(root) => closed(root.names[root.which].into()),
        Head::Defined => closed(format!("defined({})", list(0))),
        Head::Quantile if e.args()[2].is(1) => {
            closed(format!("Quantile[{}, {}]", arg(0, 0), arg(1, 0)))
        }
        Head::Expect => closed(format!("E[{}]", list(0))),
        Head::Cov if e.args()[0] == e.args()[1] => closed(format!("Var[{}]", list(1))),
        Head::ACov if e.args()[0] == e.args()[1] => closed(format!("AVar[{}]", list(1))),
        Head::Given | Head::GivenSample => {
            let item = |i: usize| {
                let is_kept = i > 1 && e.args()[i].is_indicator();
                if is_kept { format!("if({}, 1, 0)", arg(i, 0)) } else { arg(i, 0) }
            };
            let items: Vec<_> =
                (1 + usize::from(e.args()[1].is(1))..e.args().len()).map(item).collect();
            closed(format!("E[{} | {}]", arg(0, 0), items.join(", ")))
        }
        Head::Deriv(var) => closed(format!("deriv({}, {var})", list(0))),
        Head::PriorScore => closed("prior_score".into()),
        Head::Efficiency(quantity) => closed(match quantity {
            Efficiency::Bound => "efficiency_bound".into(),
            Efficiency::Psi => "psi".into(),
            Efficiency::JointBound => "joint_bound".into(),
            Efficiency::SumBound(_) => format!("SumBound[{}]", list(0)),
            Efficiency::SumInfluence(_) => format!("SumInfluence[{}]", list(0)),
        }),
        Head::Step(step) if let Step::Opaque(x) = &**step => return text(x, context, depth),
        Head::Step(step) => closed(step_text(step, depth - 1)),
        head => closed(format!("{head:?}[{}]", list(0))),
    };
    if level < context { format!("({written})") } else { written }
}

fn step_text(step: &Step, depth: u32) -> String {
    let inner = |e: &Expr| text(e, 0, depth);
    match step {
        Step::Sum(FiniteSum { var, lo, hi, term }) => {
            format!("Σ({var} = {} to {}: {})", inner(lo), inner(hi), inner(term))
        }
        Step::Series(Series { var, lo, term, .. }) => {
            format!("Σ({var} = {} to inf: {})", inner(lo), inner(term))
        }
        Step::Integral(Integral { var, law, range, integrand }) => {
            let density = text(&law.kernel(&(*var).into()), 0, depth);
            format!("∫({var} = {range}, with density ∝ {density}: {})", inner(integrand))
        }
        Step::Line(LineIntegral { var, integrand, .. }) => {
            format!("∫({var} = -inf to inf: {})", inner(integrand))
        }
        Step::Opaque(x) => inner(x),
        Step::Moment(moment) => format!("E[{}]", inner(&moment.term)),
        Step::Entry { index, .. } => format!("listed[{}]", inner(index)),
        Step::Inversion { at, .. } => format!("the law of a sum at {}", inner(at)),
        Step::Between(x, _) => inner(x),
        Step::Ratio(ratio) => format!("E[a ratio of sums over {} subjects]", ratio.m),
        Step::Enumeration(_) | Step::Lattice(_) => "E[over every sample]".into(),
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subject(_, name) | Self::Observation(_, name) => f.write_str(name),
            Self::Argument => f.write_str("x"),
            Self::M => f.write_str("m"),
            Self::Spare(k) => write!(f, "t{k}"),
            Self::Bound(k) => write!(f, "x{k}"),
        }
    }
}
