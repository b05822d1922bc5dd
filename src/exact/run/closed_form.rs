//! Integrals as fractions, where the integrand takes its form only from the values of outer sums.

use super::{Env, Runner};
use crate::Result;
use crate::lang::{Continuous, Expr, Head, Integral, Polynomial, PowerProduct, Range, Tape, Var};
use crate::number::{Algebra, Op, Rational, Real};
use dashu_int::IBig;
use dashu_ratio::RBig;

/// The highest power of one term, and of several.
const MOST_POWER: u64 = 10_000;
const MOST_EXPANDED: i64 = 200;

/// The monomial aⁱ (1 − a)ʲ exp(−s a), as (i, j, s).
type ExpMonomial = (i64, i64, RBig);

/// A sum of such monomials with rational coefficients.
type ExpPolynomial = Polynomial<ExpMonomial, RBig>;

impl PowerProduct for ExpMonomial {
    const MOST_PAIRS: usize = 100_000;

    fn times(&self, (i, j, s): &Self) -> Option<Self> {
        Some((self.0.checked_add(*i)?, self.1.checked_add(*j)?, &self.2 + s))
    }
}

impl ExpPolynomial {
    /// aⁱ (1 − a)ʲ.
    fn powers(i: i64, j: i64) -> Self {
        Self::term((i, j, RBig::ZERO), RBig::ONE)
    }

    /// The coefficient of aⁱ, if there is no other term.
    fn multiple_of_power(&self, i: i64) -> Option<RBig> {
        let key = (i, 0, RBig::ZERO);
        self.0.keys().all(|own| *own == key).then(|| self.coefficient(&key))
    }

    fn pow(&self, power: i64) -> Option<Self> {
        match self.as_term() {
            Some(((i, j, s), x)) if power.unsigned_abs() <= MOST_POWER => {
                let key = (i.checked_mul(power)?, j.checked_mul(power)?, s * RBig::from(power));
                Some(Self::term(key, raise(x, power)?))
            }
            _ if power <= MOST_EXPANDED => self.power(power),
            _ => None,
        }
    }

    /// The same function with every power of 1 − a multiplied out.
    fn expanded(&self) -> Option<Self> {
        let complement = Self::constant(1).minus(Self::powers(1, 0));
        self.0.iter().try_fold(Self::default(), |sum, ((i, j, s), x)| {
            Some(sum.plus(complement.pow(*j)?.times(&Self::term((*i, 0, s.clone()), x.clone()))?))
        })
    }

    /// Applies `op`, if the result is again such a sum. `None` stands for any other function.
    fn apply(op: Op, [x, y, z]: [Option<&Self>; 3]) -> Option<Self> {
        let constant = |terms: Option<&Self>| terms?.multiple_of_power(0);
        match op {
            Op::If => (if constant(x)?.is_zero() { z } else { y }).cloned(),
            Op::Mul if [x, y].iter().flatten().any(|terms| terms.0.is_empty()) => {
                Some(Self::default())
            }
            _ if let [Some(x), Some(y), Some(z)] = [x, y, z].map(constant) => {
                let [x, y, z] = [x, y, z].map(Rational::Value);
                Rational::apply(op, &x, &y, &z).into_ratio().map(Self::constant)
            }
            Op::Whole => x.cloned(),
            Op::Neg => Some(x?.clone().negated()),
            Op::Add => Some(x?.clone().plus(y?.clone())),
            Op::Sub => Some(x?.clone().minus(y?.clone())),
            Op::Mul => x?.times(y?),
            Op::Div => x?.times(&y?.pow(-1)?),
            Op::Pow => x?.pow(Rational::Value(constant(y)?).to_integer()?),
            Op::Exp => Some(Self::term((0, 0, -x?.multiple_of_power(1)?), RBig::ONE)),
            Op::Expm1 => Some(Self::apply(Op::Exp, [x, y, z])?.minus(Self::constant(1))),
            _ => None,
        }
    }
}

fn raise(x: &RBig, power: impl Into<RBig>) -> Option<RBig> {
    Rational::ratio(x).binary(Op::Pow, &Rational::Value(power.into())).into_ratio()
}

/// Γ(x + k)/Γ(x), for x > 0 and x + k > 0.
fn rising(x: &RBig, k: i64) -> Option<RBig> {
    if k < 0 {
        let start = x + RBig::from(k);
        return (start > RBig::ZERO)
            .then(|| rising(&start, -k))?
            .map(|product| RBig::ONE / product);
    }
    (k as u64 <= MOST_POWER).then_some(())?;
    let top: IBig = (0..k as u64).map(|i| x.numerator() + x.denominator() * i).product();
    Some(RBig::from_parts(top, x.denominator().pow(k as usize)))
}

impl Runner<'_, Rational> {
    pub(super) fn closed_form(&self, integral: &Integral, env: Env<Rational>) -> Result<Rational> {
        let Some(h) = self.expand(&self.written_out(integral, env)?, integral.var, env)? else {
            return Ok(Rational::Unknown);
        };
        self.work.spend(
            h.0.keys().map(|(i, j, _)| 200 + 20 * (i.abs() + j.abs()).min(100_000) as u64).sum(),
        )?;
        let (mut law, mut range) = (integral.law.clone(), integral.range.clone());
        let is_whole = range == law.support();
        for e in law
            .parameters_mut()
            .into_iter()
            .chain(range.ends_mut())
            .filter(|e| !e.has(Var::Argument))
        {
            let Some(value) = self.value(e, env)?.into_ratio() else {
                return Ok(Rational::Unknown);
            };
            *e = value.into();
        }
        let by_powers =
            |range: &Range, h: &ExpPolynomial| self.polynomial_integral(&law, range, h, env);
        let value = match law {
            Continuous::Typed { .. } => by_powers(&range, &h)?,
            _ if is_whole && let Some(mean) = moments(&law, &h) => Some(mean),
            Continuous::Uniform { .. } | Continuous::Beta { .. } => {
                let mass = by_powers(&law.support(), &ExpPolynomial::constant(RBig::ONE))?;
                by_powers(&range, &h)?
                    .zip(mass.filter(|mass| !mass.is_zero()))
                    .map(|(part, mass)| part / mass)
            }
            _ => None,
        };
        Ok(value.map_or(Rational::Unknown, Rational::Value))
    }

    fn expand(&self, e: &Expr, var: Var, env: Env<Rational>) -> Result<Option<ExpPolynomial>> {
        let complement = 1 - Expr::from(var);
        let tape = Tape::new(std::slice::from_ref(e), |e| !e.has(var) || *e == complement);
        let mut slots = Vec::new();
        for input in &tape.inputs {
            slots.push(match input.head() {
                _ if !input.has(var) => {
                    self.value(input, env)?.into_ratio().map(ExpPolynomial::constant)
                }
                Head::Var(_) => Some(ExpPolynomial::powers(1, 0)),
                _ => (*input == complement).then(|| ExpPolynomial::powers(0, 1)),
            });
        }
        for &(op, args) in &tape.steps {
            let terms = ExpPolynomial::apply(op, args.map(|slot| slots[slot].as_ref()));
            self.work.spend(
                terms.as_ref().map_or(10, |terms| 60 * (1 + terms.0.len().pow(2) / 4) as u64),
            )?;
            slots.push(terms);
        }
        Ok(slots.swap_remove(tape.outputs[0]))
    }

    /// The integral of `h` times the law's kernel, where that is a sum of powers.
    fn polynomial_integral(
        &self,
        law: &Continuous,
        range: &Range,
        h: &ExpPolynomial,
        env: Env<Rational>,
    ) -> Result<Option<RBig>> {
        let density = self.expand(&law.kernel(&Var::Argument.into()), Var::Argument, env)?;
        let (lo, hi) = (range.lo.as_ref(), range.hi.as_ref());
        let integral = || {
            let mut total = RBig::ZERO;
            for ((i, _, s), coefficient) in density?.times(h)?.expanded()?.0 {
                (s.is_zero() && i != -1 && (i >= 0 || range.excludes(&0.into()))).then_some(())?;
                let primitive = |end: Option<&Expr>| {
                    end.map_or((i < 0).then_some(RBig::ZERO), |end| raise(end.as_number()?, i + 1))
                };
                total += coefficient * (primitive(hi)? - primitive(lo)?) / RBig::from(i + 1);
            }
            Some(total)
        };
        Ok(integral())
    }
}

/// E[h] under a named law, if every term has a finite rational mean.
fn moments(law: &Continuous, h: &ExpPolynomial) -> Option<RBig> {
    let h = if matches!(law, Continuous::Beta { .. }) { h.clone() } else { h.expanded()? };
    h.0.iter().try_fold(RBig::ZERO, |total, ((i, j, s), coefficient)| {
        let moment = match law {
            Continuous::Gamma { shape, scale } => {
                let rate = scale.reciprocal();
                let (shape, rate) = (shape.as_number()?, rate.as_number()?);
                let tilted = Some(rate + s).filter(|rate| *rate > RBig::ZERO)?;
                rising(shape, *i)? * raise(&(rate / &tilted), shape.clone())? / raise(&tilted, *i)?
            }
            _ if !s.is_zero() => return None,
            Continuous::Beta { p, q } => {
                let (p, q) = (p.as_number()?, q.as_number()?);
                rising(p, *i)? * rising(q, *j)? / rising(&(p + q), i + j)?
            }
            Continuous::InverseGamma { shape, scale } => {
                rising(shape.as_number()?, -i)? * raise(scale.as_number()?, *i)?
            }
            Continuous::Normal { mean, sd } if (0..=200).contains(i) => {
                let (mean, variance) = (mean.as_number()?, sd.as_number()?.sqr());
                let next = |(before, last): (RBig, RBig), k: i64| {
                    (last.clone(), mean * last + &variance * RBig::from(k) * before)
                };
                (0..*i).fold((RBig::ZERO, RBig::ONE), next).1
            }
            _ => (*i == 0).then_some(RBig::ONE)?,
        };
        Some(total + coefficient * moment)
    })
}
