//! What the planner sees in an expression: polynomials, factors, and functions that it can invert.

use crate::lang::{Expansion, Expr, Head, Var, Vars};
pub use crate::lang::{Monomial, Poly};
use crate::number::Op;
use foldhash::HashMap;

/// The highest power that is expanded, or whose moment is taken in closed form.
pub const MOST_DEGREE: i64 = 12;

pub fn product(monomial: &[(Expr, i64)]) -> Expr {
    Expr::product(monomial.iter().map(|(atom, power)| atom.pow(*power)))
}

/// Whether the atoms are bare variables, to low positive powers.
pub fn is_plain(monomial: &Monomial) -> bool {
    let is_variable = |atom: &Expr| matches!(atom.head(), Head::Var(_));
    monomial.iter().all(|(atom, power)| is_variable(atom) && (1..=MOST_DEGREE).contains(power))
}

pub fn power_of(monomial: &Monomial, var: Var) -> i64 {
    monomial.iter().find(|(atom, _)| *atom.head() == Head::Var(var)).map_or(0, |(_, power)| *power)
}

impl Poly {
    /// `e` as a polynomial, with an atom for each part that is none.
    pub fn of(e: &Expr, active: impl Into<Vars>) -> Self {
        let rule = |expansion: &mut Expansion, e: &Expr| {
            expand(expansion, e).or_else(|| Some(Self::atom(e, 1)))
        };
        Expansion::cancelling(active.into(), &rule).of(e).unwrap_or_else(|| Self::atom(e, 1))
    }

    pub fn is_plain(&self) -> bool {
        self.0.keys().all(is_plain)
    }

    pub fn to_expr(&self) -> Expr {
        Expr::add_all(self.0.iter().map(|(monomial, coefficient)| coefficient * product(monomial)))
    }

    pub fn times_power(&self, atom: &Expr, power: i64) -> Option<Self> {
        self.times(&Self::atom(atom, power))
    }

    /// Any whole power of one term, or a low positive power of several.
    fn pow(&self, power: i64) -> Option<Self> {
        match self.as_term() {
            Some((monomial, coefficient)) if power != 0 => {
                let raised =
                    monomial.iter().map(|(atom, k)| Some((atom.clone(), k.checked_mul(power)?)));
                Some(Self::term(raised.collect::<Option<_>>()?, coefficient.pow(power)))
            }
            _ if power <= MOST_DEGREE => self.power(power),
            _ => None,
        }
    }
}

/// Besides the usual arithmetic, it takes negative powers and splits any `if`.
fn expand(expansion: &mut Expansion, e: &Expr) -> Option<Poly> {
    let power = |expansion: &mut Expansion, base: &Expr, power: i64| {
        Some(expansion.of(base)?.pow(power).unwrap_or_else(|| Poly::atom(base, power)))
    };
    // An event about the sample is parted from one about a subject.
    let is_parted = expansion.active == Vars::SAMPLE && e.has(Vars::SUBJECT);
    let is_mixed = |c: &Expr| is_parted && c.has(Vars::SAMPLE) != c.has(Vars::SUBJECT);
    match e.as_op()? {
        (Op::Div, [x, y]) if y.has(expansion.active) => {
            expansion.of(x)?.times(&power(expansion, y, -1)?)
        }
        (Op::Pow, [x, y]) => power(expansion, x, y.as_integer()?),
        (Op::If, [condition, ..]) if e.is_indicator() && !is_mixed(condition) => None,
        (Op::If, [condition, x, y]) => {
            choose(condition, [expansion.of(x)?, expansion.of(y)?], expansion.active)
        }
        _ => expansion.arithmetic(e),
    }
}

/// Splits `if` term by term. Nothing that the condition may be guarding leaves it.
fn choose(condition: &Expr, branches: [Poly; 2], active: Vars) -> Option<Poly> {
    let is_active = condition.has(active);
    // A condition on one subject guards nothing in a statistic of them all.
    if !is_active && active != Vars::SAMPLE && !branches.iter().all(Poly::is_plain) {
        return None;
    }
    let mut result = Poly::default();
    for (index, branch) in branches.into_iter().enumerate() {
        let guard = |x: Expr| match index {
            0 if x.is(1) => condition.truth(),
            0 => condition.if_else(x, 0),
            _ => condition.if_else(0, x),
        };
        for (monomial, coefficient) in branch.0 {
            if !is_active {
                result.add(monomial, guard(coefficient));
            } else if is_defined_everywhere(&coefficient) {
                result.add(vec![(guard(product(&monomial)), 1)], coefficient);
            } else {
                result.add(vec![(guard(coefficient * product(&monomial)), 1)], 1.into());
            }
        }
    }
    Some(result)
}

/// Whether, by its form, `e` is defined for every subject.
pub fn is_defined_everywhere(e: &Expr) -> bool {
    let random = Vars::RANDOM | Vars::SPARE;
    e.parts(|e| e.has(random)).iter().all(|e| match e.head() {
        Head::Var(_) | Head::Op(_) => !e.may_fail(random),
        _ => !e.has(random),
    })
}

/// The slope and intercept of `e`, if it is a short expression that is linear in `var`.
pub fn linear(e: &Expr, var: Var) -> Option<(Expr, Expr)> {
    fn walk(e: &Expr, var: Var, depth: u32) -> Option<(Expr, Expr)> {
        if !e.has(var) {
            return Some((0.into(), e.clone()));
        }
        let inner = |e| walk(e, var, depth.checked_sub(1)?);
        match e.as_op() {
            None => (*e.head() == Head::Var(var)).then(|| (1.into(), 0.into())),
            Some((Op::Neg, [x])) => inner(x).map(|(s, i)| (-s, -i)),
            Some((Op::Add, [x, y])) => {
                inner(x).and_then(|(s, i)| inner(y).map(|(t, j)| (s + t, i + j)))
            }
            Some((Op::Sub, [x, y])) => {
                inner(x).and_then(|(s, i)| inner(y).map(|(t, j)| (s - t, i - j)))
            }
            Some((Op::Mul, [c, x] | [x, c])) if !c.has(var) => {
                inner(x).map(|(s, i)| (s * c, i * c))
            }
            Some((Op::Div, [x, c])) if !c.has(var) => inner(x).map(|(s, i)| (s / c, i / c)),
            _ => None,
        }
    }
    walk(e, var, 8)
}

/// Splits a product into the factors that are free of `vars` and the rest.
pub fn factors(e: &Expr, vars: impl Into<Vars>) -> (Expr, Expr) {
    fn walk(e: &Expr, vars: Vars, depth: u32) -> (Expr, Expr) {
        let inner = |e| walk(e, vars, depth - 1);
        match e.as_op().filter(|_| depth > 0) {
            _ if !e.has(vars) => (e.clone(), 1.into()),
            Some((Op::Neg, [x])) => {
                let (free, rest) = inner(x);
                (-free, rest)
            }
            Some((op @ (Op::Mul | Op::Div), [x, y])) => {
                let ((f, r), (g, s)) = (inner(x), inner(y));
                if op == Op::Mul { (f * g, r * s) } else { (f / g, r / s) }
            }
            Some((Op::Pow, [x, y])) if y.as_integer().is_some() => {
                let (free, rest) = inner(x);
                (free.pow(y), rest.pow(y))
            }
            _ => (1.into(), e.clone()),
        }
    }
    walk(e, vars.into(), 10)
}

/// A product, taken apart into what is free of some variables and the rest.
pub struct Factors {
    /// Conditions, each with the truth without which the product is 0. The outermost come first.
    guards: Vec<(Expr, bool)>,
    free: Expr,
    pub rest: Expr,
    /// The conditions of that kind within `rest`.
    inner_guards: Vec<(Expr, bool)>,
    bare: Expr,
}

impl Factors {
    pub fn of(e: &Expr, vars: impl Into<Vars>) -> Self {
        let vars = vars.into();
        let mut all = Vec::new();
        let (free, bare) = factors(&strip_guards(e, vars, &mut all, 40), vars);
        // A free condition or factor may rely on an earlier condition that is not free.
        let first = all.iter().position(|(condition, _)| condition.has(vars)).unwrap_or(all.len());
        let is_safe = |e: &Expr| !e.has(vars) && is_defined_everywhere(e);
        let inner = all.split_off(first);
        let (outer, inner_guards): (Vec<_>, Vec<_>) =
            inner.into_iter().partition(|(condition, _)| is_safe(condition));
        all.extend(outer);
        Self { guards: all, free, rest: guarded(&inner_guards, bare.clone()), inner_guards, bare }
    }

    /// The product with `rest` replaced by `x`.
    pub fn outside(&self, x: Expr) -> Expr {
        guarded(&self.guards, &self.free * x)
    }

    /// The product times `x`, which stands within all of its conditions.
    pub fn times(&self, x: &Expr) -> Expr {
        self.outside(guarded(&self.inner_guards, &self.bare * x))
    }

    /// The indicator that all of its conditions are met.
    pub fn condition(&self) -> Expr {
        guarded(&self.guards, guarded(&self.inner_guards, 1.into()))
    }

    /// The conditions that depend on the variables, each with the truth that it must have.
    pub fn conditions(&self) -> &[(Expr, bool)] {
        &self.inner_guards
    }

    /// `e` where all of its conditions are met.
    pub fn unguarded(e: &Expr) -> Expr {
        strip_guards(e, Vars::RANDOM, &mut Vec::new(), 40)
    }
}

/// A product without the conditions under which a factor in `vars` is 0, which go to `guards`.
fn strip_guards(e: &Expr, vars: Vars, guards: &mut Vec<(Expr, bool)>, depth: u32) -> Expr {
    let Some((op, args)) = e.as_op().filter(|_| depth > 0 && e.has(vars)) else { return e.clone() };
    match (op, args) {
        (Op::If, [condition, x, zero]) if zero.is(0) => {
            let rest = if condition.is_indicator() {
                strip_guards(condition, vars, guards, depth - 1)
            } else {
                condition.clone()
            };
            guards.extend((!rest.is(1)).then_some((rest, true)));
            strip_guards(x, vars, guards, depth - 1)
        }
        (Op::If, [condition, zero, x]) if zero.is(0) => {
            guards.push((condition.clone(), false));
            strip_guards(x, vars, guards, depth - 1)
        }
        (Op::Mul, [x, y]) => {
            strip_guards(x, vars, guards, depth - 1) * strip_guards(y, vars, guards, depth - 1)
        }
        (Op::Div, [x, y]) => strip_guards(x, vars, guards, depth - 1) / y,
        _ if op.is_comparison() => {
            guards.push((e.clone(), true));
            1.into()
        }
        _ => e.clone(),
    }
}

fn guarded(guards: &[(Expr, bool)], x: Expr) -> Expr {
    guards.iter().rev().fold(x, |x, (condition, holds)| match (holds, x) {
        (_, x) if x.is(0) => x,
        (true, x) if x.is(1) => condition.truth(),
        (true, x) => condition.if_else(x, 0),
        (false, x) => condition.if_else(0, x),
    })
}

/// The value of `var` at which `e` is `value`, and the indicator that there is one. Where there are
/// two, `sign` chooses between them. Without one, `e` must be strictly monotone.
pub fn inverse(e: &Expr, var: Var, value: &Expr, sign: Option<&Expr>) -> Option<(Expr, Expr)> {
    let only_if = |condition: Expr, (root, more): (Expr, Expr)| (root, condition.if_else(more, 0));
    let inner = |x, value: Expr| inverse(x, var, &value, sign);
    let is_not_zero = |x: &Expr| x.equals(0).if_else(0, 1);
    if let Some((slope, intercept)) = linear(e, var) {
        let divisor =
            if let Some((Op::Div, [_, divisor])) = slope.as_op() { divisor } else { &slope };
        let root = slope.reciprocal() * (value - intercept);
        return Some((root, is_not_zero(divisor).if_else(is_not_zero(&slope), 0)));
    }
    match e.as_op()? {
        (Op::Neg, [x]) => inner(x, -value),
        (Op::Add, [x, c] | [c, x]) if !c.has(var) => inner(x, value - c),
        (Op::Sub, [x, c]) if !c.has(var) => inner(x, value + c),
        (Op::Sub, [c, x]) if !c.has(var) => inner(x, c - value),
        (Op::Mul, [x, c] | [c, x]) if !c.has(var) => {
            Some(only_if(is_not_zero(c), inner(x, value / c)?))
        }
        (Op::Div, [x, c]) if !c.has(var) => inner(x, value * c),
        (Op::Div, [c, x]) if !c.has(var) => {
            Some(only_if(is_not_zero(&(c * value)), inner(x, c / value)?))
        }
        (Op::Exp, [x]) => Some(only_if(Expr::from(0).less(value), inner(x, value.log())?)),
        (Op::Log, [x]) => inner(x, value.exp()),
        (Op::Sqrt, [x]) => Some(only_if(Expr::from(0).less(value), inner(x, value.pow(2))?)),
        // A double root stays, so that its infinite density is seen.
        (Op::Pow, [x, k]) if k.is(2) => {
            let root = inverse(x, var, &(sign? * value.sqrt()), None)?;
            Some(only_if(Expr::from(0).at_most(value), root))
        }
        _ => None,
    }
}

/// `abs`, `min` or `max` as the `if` that it is.
pub fn as_choice(e: &Expr) -> Option<Expr> {
    Some(match e.as_op()? {
        (Op::Abs, [x]) => x.less(0).if_else(-x, x),
        (Op::Min, [x, y]) => x.less(y).if_else(x, y),
        (Op::Max, [x, y]) => x.less(y).if_else(y, x),
        _ => return None,
    })
}

/// Replaces each comparison in `var` that `decide` settles, those of `abs`, `min` and `max` too.
pub fn settle(e: &Expr, var: Var, mut decide: impl FnMut(&Expr) -> Option<bool>) -> Expr {
    let is_open = |e: &Expr| e.has(var) && e.as_op().is_some();
    let mut done: HashMap<Expr, Expr> = HashMap::default();
    for part in e.parts(is_open).into_iter().filter(is_open) {
        let mut new =
            part.with_args(part.args().iter().map(|arg| done.get(arg).unwrap_or(arg).clone()));
        if let Some(choice) = as_choice(&new).filter(|choice| choice.args().len() == 3) {
            new = decide(&choice.args()[0])
                .map_or(new, |holds| choice.args()[2 - usize::from(holds)].clone());
        } else if new.is_op(Op::is_comparison) {
            new = decide(&new).map_or(new, |holds| i64::from(holds).into());
        } else if let Some((Op::Mul, [x, y])) = new.as_op() {
            new = x * y;
        }
        done.insert(part, new);
    }
    done.remove(e).unwrap_or_else(|| e.clone())
}
