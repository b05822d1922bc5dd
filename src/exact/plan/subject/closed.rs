//! Expectations over one variable in closed form, from the moments of its law.

use super::{MOST_WRITTEN_OUT, fresh};
use crate::Result;
use crate::exact::Rigour;
use crate::exact::plan::Planner;
use crate::exact::poly::{Poly, power_of, product};
use crate::lang::{Continuous, Expr, Law, Moments, Range, Var, Vars};
use crate::number::Op;

impl Planner<'_> {
    /// E[f] over `var`, if f is a polynomial in it, times factors that its law can absorb.
    pub fn closed_form(&self, f: &Expr, var: Var, law: &Law) -> Result<Option<Expr>> {
        match law {
            _ if !f.has(var) => Ok(Some(f.clone())),
            Law::Point(x) => Ok(Some(f.substitute(var, x))),
            Law::Any(any) => self.over_any(f, var, any).map(Some),
            Law::Mix(parts) if parts.len() > MOST_WRITTEN_OUT && law.vars() == Vars::NONE => {
                let atom = |(weight, law): &(Expr, Law)| {
                    if let Law::Point(x) = law { Some((weight.clone(), x.clone())) } else { None }
                };
                let Some((weights, atoms)) = parts.iter().map(atom).collect() else {
                    return Ok(None);
                };
                self.over_list(f, weights, vec![(var, atoms)]).map(Some)
            }
            Law::Mix(parts) => {
                let part = |(weight, law): &(Expr, Law)| {
                    Ok(self.closed_form(f, var, law)?.map(|mean| weight * mean))
                };
                Ok(parts.iter().map(part).collect::<Result<Option<Vec<_>>>>()?.map(Expr::add_all))
            }
            Law::Shifted(inner, by) => {
                let own = fresh(f.vars() | law.vars())?;
                self.closed_form(&f.substitute(var, &(by + own)), own, inner)
            }
            Law::Continuous(_) if self.is_left_to_quadrature(f, var, law.vars()) => Ok(None),
            Law::Counting(_) | Law::Continuous(_) => {
                self.work.spend(300)?;
                if let Some(mean) =
                    self.by_moments(f, var, law).or_else(|| self.by_tilting(f, var, law))
                {
                    return Ok(Some(mean));
                }
                let poly = Poly::of(f, var);
                let term = |(monomial, c): (&Vec<_>, &Expr)| {
                    Some(c * self.by_tilting(&product(monomial), var, law)?)
                };
                Ok(poly.0.iter().map(term).collect::<Option<Vec<_>>>().map(Expr::add_all))
            }
            _ => Ok(None),
        }
    }

    /// Whether this is a plain integral in one variable, given what its law and ends depend on.
    /// Quadrature and enclosures take those from the density, and so check the formulas here.
    pub(super) fn is_left_to_quadrature(&self, f: &Expr, var: Var, others: Vars) -> bool {
        let others = (f.vars() | others).without(var);
        self.rigour != Rigour::Fraction && !others.meets(Vars::RANDOM | Vars::SPARE)
    }

    fn by_tilting(&self, f: &Expr, var: Var, law: &Law) -> Option<Expr> {
        let tilted = self.tilt(f, var, law, Vars::NONE);
        Some(tilted.factor * self.by_moments(&tilted.rest, var, &tilted.law)?)
    }

    /// E[f] for a polynomial, expanded about the law's centre so that nothing large cancels.
    fn by_moments(&self, f: &Expr, var: Var, law: &Law) -> Option<Expr> {
        if !f.has(var) {
            return Some(f.clone());
        }
        let moments = |highest: i64| match law {
            Law::Counting(law) => law.moments(highest),
            Law::Continuous(law) => {
                let has_them = |index: &Expr| self.is_positive(&(index - highest));
                law.moments(highest).filter(|_| law.tail_index().is_none_or(has_them))
            }
            _ => None,
        };
        against(f, var, &moments(0)?.centre, moments)
    }

    /// E[f; var in range] for a polynomial, where the law has such moments in closed form.
    pub(super) fn by_partial_moments(
        &self,
        f: &Expr,
        var: Var,
        law: &Continuous,
        range: &Range,
    ) -> Option<Expr> {
        let support = law.support();
        let lo = range.lo.as_ref().filter(|_| range.lo != support.lo);
        let hi = range.hi.as_ref().filter(|_| range.hi != support.hi);
        // A chance from a distribution function and its complement, each where it is the more accurate.
        let between = |below: &dyn Fn(&Expr) -> Expr, above: &dyn Fn(&Expr) -> Expr| match (lo, hi)
        {
            (Some(lo), Some(hi)) => above(lo) - above(hi),
            (Some(lo), None) => above(lo),
            (None, Some(hi)) => below(hi),
            (None, None) => 1.into(),
        };
        // An outer integral over the shape of a distribution function has no good bound.
        let is_steady = |shape: &Expr| self.model.support.is_discrete(shape);
        // The same where an end may be 0, at which the formulas have no value.
        let positive = |below: &dyn Fn(&Expr) -> Expr, above: &dyn Fn(&Expr) -> Expr| {
            between(&|x| x.at_most(0).if_else(0, below(x)), &|x| x.at_most(0).if_else(1, above(x)))
        };
        let symmetric = |location: &Expr, scale: &Expr, below: &dyn Fn(Expr) -> Expr| {
            between(&|x| below((x - location) / scale), &|x| below((location - x) / scale))
        };
        // The chance where a rising function of the variable has a gamma law with rate 1.
        let of_gamma = |shape: Expr, z: &dyn Fn(&Expr) -> Expr| {
            if shape.is(1) {
                return between(&|x| -(-z(x)).unary(Op::Expm1), &|x| (-z(x)).exp());
            } else if let Some(n @ 2..=4) = shape.as_integer().filter(|_| hi.is_none()) {
                // The chance of fewer than n Poisson events.
                let term = |z: &Expr, j| z.pow(j) / Expr::from(j).unary(Op::Factorial);
                let above = |z: Expr| Expr::add_all((0..n).map(|j| term(&z, j))) * (-z).exp();
                return lo.map_or_else(|| 1.into(), |x| above(z(x)));
            }
            between(&|x| z(x).binary(Op::Pgamma, &shape), &|x| z(x).binary(Op::PgammaUpper, &shape))
        };
        let whole = |k: i64| if k == 0 { Some(1.into()) } else { law.moments(k)?.about.pop() };
        let centre =
            if let Continuous::Normal { mean, .. } = law { mean.clone() } else { 0.into() };
        against(f, var, &centre, |highest| {
            let mut about: Vec<Expr> = Vec::new();
            for k in 0..=highest {
                about.push(match law {
                    Continuous::Uniform { lo, hi } => {
                        let primitive =
                            |end: &Option<Expr>| Some(end.as_ref()?.pow(k + 1) / (k + 1));
                        (primitive(&range.hi)? - primitive(&range.lo)?) / (hi - lo)
                    }
                    Continuous::Normal { mean, sd } if k == 0 => {
                        let chance = |deviation: Expr| (deviation / sd).unary(Op::Pnorm);
                        between(&|x| chance(x - mean), &|x| chance(mean - x))
                    }
                    // By parts, since (x − mean) times the density is −sd² times its derivative.
                    Continuous::Normal { mean, sd } => {
                        let normaliser = law.normaliser()?;
                        let edge = |end: Option<&Expr>| {
                            end.map_or(0.into(), |x| (x - mean).pow(k - 1) * law.kernel(x))
                        };
                        let lower = if k > 1 { &about[k as usize - 2] * (k - 1) } else { 0.into() };
                        sd.square() * (lower + (edge(lo) - edge(hi)) / normaliser)
                    }
                    // xᵏ times the density is a multiple of the density with the shape raised by k.
                    Continuous::Gamma { shape, scale } if is_steady(shape) => {
                        let chance = of_gamma(shape + k, &|x| scale.reciprocal() * x);
                        Expr::product((0..k).map(|i| (shape + i) * scale)) * chance
                    }
                    Continuous::Weibull { shape, scale } => {
                        whole(k)? * of_gamma(1 + k / shape, &|x| (x / scale).pow(shape))
                    }
                    Continuous::InverseGamma { shape, scale }
                        if self.full_range(shape).lo > k as f64 =>
                    {
                        let tail = |op, x: &Expr| (scale / x).binary(op, shape - k);
                        whole(k)?
                            * positive(&|x| tail(Op::PgammaUpper, x), &|x| tail(Op::Pgamma, x))
                    }
                    Continuous::Lognormal { meanlog, sdlog } => {
                        let z = |x: &Expr| (x.log() - meanlog) / sdlog - sdlog * k;
                        whole(k)?
                            * positive(&|x| z(x).unary(Op::Pnorm), &|x| (-z(x)).unary(Op::Pnorm))
                    }
                    Continuous::Student { df, location, scale } if k == 0 => {
                        symmetric(location, scale, &|z| z.binary(Op::Pt, df))
                    }
                    Continuous::Logistic { location, scale } if k == 0 => {
                        symmetric(location, scale, &|z| 1 / (1 + (-z).exp()))
                    }
                    Continuous::Laplace { location, scale } if k == 0 => {
                        symmetric(location, scale, &|z| {
                            z.less(0).if_else(z.exp() / 2, 1 - (-z).exp() / 2)
                        })
                    }
                    Continuous::Beta { p, q } if is_steady(p) && is_steady(q) => {
                        let below = |x: &Expr| Expr::op(Op::Pbeta, [x.clone(), p + k, q.clone()]);
                        let above =
                            |x: &Expr| Expr::op(Op::Pbeta, [x.complement(), q.clone(), p + k]);
                        Expr::product((0..k).map(|i| (p + i) / (p + q + i)))
                            * between(&below, &above)
                    }
                    _ => return None,
                });
            }
            Some(Moments { centre: centre.clone(), about })
        })
    }
}

/// `f` with each power of `var − centre` replaced by its moment, if `f` is a polynomial.
fn against(
    f: &Expr,
    var: Var,
    centre: &Expr,
    moments: impl Fn(i64) -> Option<Moments>,
) -> Option<Expr> {
    let poly = Some(Poly::of(&f.substitute(var, &(centre + var)), var)).filter(Poly::is_plain)?;
    let about = moments(poly.degree())?.about;
    Some(Expr::add_all(
        poly.0.iter().map(|(monomial, c)| c * &about[power_of(monomial, var) as usize]),
    ))
}
