//! Factors that a law absorbs: E[factor × g] is a constant times E[g] under another law of its family.
//!
//! This gives generating functions, the masses of mixed laws such as the beta-binomial, and
//! conjugate posteriors, all from the form of the integrand.

use super::observations::Observed;
use crate::exact::plan::Planner;
use crate::exact::poly::{Poly, factors, linear};
use crate::lang::{Continuous, Counting, Expr, Law, Var, Vars};
use crate::number::Op;

/// E[f] under the old law is `factor` times E[`rest`] under `law`.
pub struct Tilted {
    pub factor: Expr,
    pub law: Law,
    pub rest: Expr,
}

/// The function `scale` × x^`power` × (1 − x)^`co_power` × exp(`rate` x + `inverse` / x) × `ratio`^x.
#[derive(Clone)]
struct Kernel {
    scale: Expr,
    ratio: Expr,
    power: Expr,
    co_power: Expr,
    rate: Expr,
    inverse: Expr,
}

impl Kernel {
    fn constant(scale: Expr) -> Self {
        let zero = || Expr::from(0);
        Self {
            scale,
            ratio: 1.into(),
            power: zero(),
            co_power: zero(),
            rate: zero(),
            inverse: zero(),
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            scale: self.scale * other.scale,
            ratio: self.ratio * other.ratio,
            power: self.power + other.power,
            co_power: self.co_power + other.co_power,
            rate: self.rate + other.rate,
            inverse: self.inverse + other.inverse,
        }
    }

    fn pow(self, k: &Expr) -> Self {
        Self {
            scale: self.scale.pow(k),
            ratio: self.ratio.pow(k),
            power: self.power * k,
            co_power: self.co_power * k,
            rate: self.rate * k,
            inverse: self.inverse * k,
        }
    }

    fn of(e: &Expr, var: Var) -> Option<Self> {
        let inner = |e| Self::of(e, var);
        if let Some((slope, intercept)) = linear(e, var) {
            return match (slope.is(0), intercept.is(0)) {
                (true, _) => Some(Self::constant(intercept)),
                (_, true) => Some(Self { power: 1.into(), ..Self::constant(slope) }),
                _ => (slope + &intercept)
                    .is(0)
                    .then(|| Self { co_power: 1.into(), ..Self::constant(intercept) }),
            };
        }
        match e.as_op()? {
            (Op::Neg, [x]) => Some(inner(x)?.times(Self::constant((-1).into()))),
            (Op::Mul, [x, y]) => Some(inner(x)?.times(inner(y)?)),
            (Op::Div, [x, y]) => Some(inner(x)?.times(inner(y)?.pow(&(-1).into()))),
            (Op::Sqrt, [x]) => Some(inner(x)?.pow(&Expr::fraction(1, 2))),
            (Op::Pow, [x, k]) if !k.has(var) => Some(inner(x)?.pow(k)),
            (Op::Pow, [x, k]) if !x.has(var) => {
                let (slope, intercept) = linear(k, var)?;
                Some(Self { ratio: x.pow(slope), ..Self::constant(x.pow(intercept)) })
            }
            (Op::Exp, [exponent]) => {
                let mut poly = Poly::of(exponent, var);
                let (rate, inverse) = (poly.take(var, 1), poly.take(var, -1));
                let kernel = Self { rate, inverse, ..Self::constant(poly.take_constant().exp()) };
                poly.0.is_empty().then_some(kernel)
            }
            _ => None,
        }
    }

    /// Whether it has only the parts that `law` can absorb.
    fn suits(&self, law: &Law) -> bool {
        let lacks = |parts: &[&Expr]| parts.iter().all(|part| part.is(0));
        match law {
            Law::Counting(_) => lacks(&[&self.power, &self.co_power, &self.inverse]),
            _ if !self.ratio.is(1) => false,
            Law::Continuous(Continuous::Beta { .. }) => lacks(&[&self.rate, &self.inverse]),
            Law::Continuous(Continuous::Gamma { .. }) => lacks(&[&self.co_power, &self.inverse]),
            Law::Continuous(Continuous::InverseGamma { .. }) => {
                lacks(&[&self.co_power, &self.rate])
            }
            _ => false,
        }
    }
}

/// The factors of a product. A divisor becomes a power of −1.
fn multiplicands(f: &Expr, var: Vars, all: &mut Vec<Expr>) {
    match f.as_op().filter(|_| f.has(var) && all.len() < 200) {
        Some((Op::Mul, [x, y])) => [x, y].into_iter().for_each(|e| multiplicands(e, var, all)),
        Some((Op::Div, [x, y])) => {
            multiplicands(x, var, all);
            let mut below = Vec::new();
            multiplicands(y, var, &mut below);
            all.extend(below.iter().map(|y| 1 / y));
        }
        _ => all.push(f.clone()),
    }
}

impl Planner<'_> {
    /// A mixed law's mass without what tilting has put both above and below its line.
    pub(super) fn condensed(&self, mass: &Expr) -> Expr {
        if let Some((Op::If, [condition, x, zero])) = mass.as_op()
            && zero.is(0)
        {
            return condition.if_else(self.condensed(x), zero);
        }
        let joined = |x: &Expr, y: &Expr| match (x.as_op()?, y.as_op()?) {
            ((Op::Div, [one, below]), (Op::Factorial, _)) if one.is(1) && below == y => {
                Some(1.into())
            }
            ((Op::Pow, [x, k]), (Op::Pow, [y, own])) if k == own && k.as_number().is_none() => {
                self.model.support.is_whole(k).then(|| (x * y).pow(k))
            }
            _ => None,
        };
        let (mut all, mut kept) = (Vec::new(), Vec::<Expr>::new());
        multiplicands(mass, Vars::SUBJECT | Vars::SPARE, &mut all);
        for factor in &all {
            match kept.iter_mut().find_map(|own| Some((joined(own, factor)?, own))) {
                Some((both, own)) => *own = both,
                None => kept.push(factor.clone()),
            }
        }
        if kept.len() == all.len() { mass.clone() } else { Expr::product(kept) }
    }

    /// Lets `law` absorb what it can of the factors of `f` that are free of `banned`.
    pub(super) fn tilt(&self, f: &Expr, var: Var, law: &Law, banned: Vars) -> Tilted {
        let untouched = || Tilted { factor: 1.into(), law: law.clone(), rest: f.clone() };
        let mut all = Vec::new();
        multiplicands(f, var.into(), &mut all);
        let mut law = match law {
            Law::Continuous(Continuous::Uniform { lo, hi }) if lo.is(0) && hi.is(1) => {
                Law::Continuous(Continuous::Beta { p: 1.into(), q: 1.into() })
            }
            _ => law.clone(),
        };
        let (mut kernel, mut rest, mut is_tilted) = (Kernel::constant(1.into()), Vec::new(), false);
        for e in &all {
            if !e.has(var) {
                kernel.scale = kernel.scale * e;
            } else if e.has(banned) {
                rest.push(e.clone());
            } else if let Some((factor, tilted)) = self.tilt_normal(e, var, &law) {
                (kernel.scale, law, is_tilted) = (kernel.scale * factor, tilted, true);
            } else if let Some(own) = Kernel::of(e, var).filter(|own| own.suits(&law)) {
                (kernel, is_tilted) = (kernel.times(own), true);
            } else {
                rest.push(e.clone());
            }
        }
        let absorbed = match &law {
            _ if !is_tilted => None,
            Law::Counting(law) => self.tilt_counts(law, &kernel),
            Law::Continuous(Continuous::Normal { .. }) => Some((1.into(), law)),
            Law::Continuous(law) => self.tilt_density(law, &kernel, &all),
            _ => None,
        };
        absorbed.map_or_else(untouched, |(factor, law)| Tilted {
            factor: kernel.scale * factor,
            law,
            rest: Expr::product(rest),
        })
    }

    /// A normal law times exp(c L²) for a linear L, or times any other exponential of a quadratic.
    fn tilt_normal(&self, e: &Expr, var: Var, law: &Law) -> Option<(Expr, Law)> {
        let Law::Continuous(Continuous::Normal { mean, sd }) = law else { return None };
        let exponent = match e.as_op()? {
            (Op::Exp, [x]) => x.clone(),
            (Op::Pow, [base, k])
                if !k.has(var)
                    && let Some((Op::Exp, [x])) = base.as_op() =>
            {
                k * x
            }
            _ => return None,
        };
        let (variance, (c, square)) = (sd.square(), factors(&exponent, var));
        // The exponent as c₀ + c₁ d + c₂ d², for d = x − mean.
        let mut poly = Poly::of(&exponent.substitute(var, &(mean + var)), var);
        let (slope, curvature) = (poly.take(var, 1), poly.take(var, 2));
        let constant = poly.take_constant();
        let shrinkage = 1 - 2 * curvature * &variance;
        (poly.0.is_empty() && self.full_range(&shrinkage).lo > 0.0).then_some(())?;
        let log_factor = match square.as_op() {
            Some((Op::Pow, [form, two])) if two.is(2) && linear(form, var).is_some() => {
                c / &shrinkage * form.substitute(var, mean).pow(2)
            }
            _ => constant + slope.pow(2) * &variance / (2 * &shrinkage),
        };
        let variance = variance / &shrinkage;
        let tilted = Continuous::Normal { mean: mean + slope * &variance, sd: variance.sqrt() };
        Some((log_factor.exp() / shrinkage.sqrt(), Law::Continuous(tilted)))
    }

    /// A law of counts times rᵏ. The factor is its generating function at r.
    fn tilt_counts(&self, law: &Counting, kernel: &Kernel) -> Option<(Expr, Law)> {
        let r = &kernel.ratio * kernel.rate.exp();
        let gain = if kernel.ratio.is(1) { kernel.rate.unary(Op::Expm1) } else { &r - 1 };
        let is_positive = |e: &Expr| self.full_range(e).lo > 0.0;
        let (factor, tilted) = match law {
            Counting::Poisson { rate } => {
                ((rate * gain).exp(), Counting::Poisson { rate: rate * r })
            }
            Counting::Binomial { trials, p } if is_positive(&kernel.ratio) => {
                let each = p.complement() + p * &r;
                (each.pow(trials), Counting::Binomial { trials: trials.clone(), p: p * r / each })
            }
            Counting::NegBinomial { r: size, odds } if self.full_range(&r).lo >= 0.0 => {
                let left = Some(1 - odds * gain).filter(is_positive)?;
                (left.pow(-size), Counting::NegBinomial { r: size.clone(), odds: odds * r / left })
            }
            _ => return None,
        };
        Some((factor, Law::Counting(tilted)))
    }

    /// Whether `k` is a binomial count taken from its number of trials, which no range shows to be 0 or more.
    fn counts_failures(&self, k: &Expr) -> bool {
        let chain = &self.subject.chain;
        let total = |own: Observed| Some((own.total, own.law.sum_of(&own.count)?));
        let totals = self.observed(chain).into_iter().filter_map(total);
        chain.iter().map(|own| (own.var, own.law.clone())).chain(totals).any(|(var, law)| {
            matches!(law, Law::Counting(Counting::Binomial { trials, .. }) if *k == &trials - var)
        })
    }

    /// A beta, gamma or inverse gamma law times its own kind of kernel. `all` has every factor.
    fn tilt_density(&self, law: &Continuous, kernel: &Kernel, all: &[Expr]) -> Option<(Expr, Law)> {
        // Beside choose(n, k), which is 0 for k > n, an exponent n − k may be taken to be 0 or more.
        let coefficients = Expr::postorder(all, |e| matches!(e.as_op(), Some((Op::Mul, _))));
        let is_count = |k: &Expr| {
            let fits = |e: &Expr| matches!(e.as_op(), Some((Op::Choose, [n, own])) if self.model.support.is_whole(n) && (*k == n - own || k == own));
            self.full_range(k).lo >= 0.0 || coefficients.iter().any(fits) || self.counts_failures(k)
        };
        let raised = |shape: &Expr, k: &Expr| {
            let shape = shape + k;
            (is_count(k) || self.is_positive(&shape)).then_some(shape)
        };
        // Γ(x + k)/Γ(x), in a form that is a fraction for whole k.
        let rising = |x: &Expr, k: &Expr| match k.as_integer() {
            Some(k @ 0..=12) => Expr::product((0..k).map(|i| x + i)),
            Some(k @ -12..0) => 1 / Expr::product((k..0).map(|i| x + i)),
            _ if self.model.support.is_whole(k) && is_count(k) => {
                (x - 1 + k).binary(Op::Choose, k) * k.unary(Op::Factorial)
            }
            _ => (x - 1 + k).unary(Op::Factorial) / (x - 1).unary(Op::Factorial),
        };
        let positive = |e: Expr| Some(e).filter(|e| self.full_range(e).lo > 0.0);
        let (factor, tilted) = match law {
            Continuous::Beta { p, q } => {
                let (i, j) = (&kernel.power, &kernel.co_power);
                let both = Poly::of(&(i + j), Vars::SUBJECT).to_expr();
                let tilted = Continuous::Beta { p: raised(p, i)?, q: raised(q, j)? };
                (rising(p, i) * rising(q, j) / rising(&(p + q), &both), tilted)
            }
            Continuous::Gamma { shape, scale } => {
                let (k, left) = (&kernel.power, positive(1 - &kernel.rate * scale)?);
                let can_vanish = self.collapse_of(law).is_some()
                    && k.as_integer().is_none_or(|k| !(0..=12).contains(&k));
                let tilted = Continuous::Gamma {
                    shape: raised(shape, k).filter(|_| !can_vanish)?,
                    scale: scale / &left,
                };
                (rising(shape, k) * (scale / &left).pow(k) / left.pow(shape), tilted)
            }
            Continuous::InverseGamma { shape, scale } => {
                let (k, wider) = (-&kernel.power, positive(scale - &kernel.inverse)?);
                let tilted =
                    Continuous::InverseGamma { shape: raised(shape, &k)?, scale: wider.clone() };
                (rising(shape, &k) * (scale / &wider).pow(shape) / wider.pow(k), tilted)
            }
            _ => return None,
        };
        Some((factor, Law::Continuous(tilted)))
    }
}
