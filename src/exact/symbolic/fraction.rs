//! Rational functions of atoms. A denominator is kept as a product of factors, so a sum needs no
//! greatest common divisor, and a function is 0 just when its numerator has no term.

use super::Symbolic;
use super::atoms::AtomRole;
use super::polynomial::{Polynomial, occurring};
use crate::lang;
use crate::number::{Algebra, Interval, Op};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::collections::{BTreeMap, BTreeSet};

const MOST_DEGREE: u32 = 200;
/// The work of multiplying two terms.
const TERM: u64 = 40;

/// Primitive polynomials, each with its power.
pub type Denominator = BTreeMap<Polynomial, u32>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quotient {
    pub top: Polynomial,
    pub bottom: Denominator,
}

impl From<Polynomial> for Quotient {
    fn from(top: Polynomial) -> Self {
        Self { top, bottom: Denominator::new() }
    }
}

impl Quotient {
    pub fn number(c: impl Into<RBig>) -> Self {
        Polynomial::constant(c).into()
    }

    pub fn is_zero(&self) -> bool {
        self.top.0.is_empty()
    }

    pub fn as_number(&self) -> Option<RBig> {
        (self.bottom.is_empty() && self.top.degree() == 0)
            .then(|| self.top.coefficient(&Vec::new()))
    }

    pub fn atoms(&self) -> BTreeSet<usize> {
        self.bottom.keys().chain([&self.top]).flat_map(Polynomial::atoms).collect()
    }

    /// `top` over `bottom`, without the factors that they share.
    pub fn reduced(mut top: Polynomial, mut bottom: Denominator) -> Self {
        for (factor, power) in &mut bottom {
            while let Some(quotient) = (*power > 0).then(|| top.over(factor)).flatten() {
                (top, *power) = (quotient, *power - 1);
            }
        }
        bottom.retain(|_, power| *power > 0 && !top.0.is_empty());
        Self { top, bottom }
    }
}

impl Symbolic<'_> {
    fn product(&self, x: &Polynomial, y: &Polynomial) -> Result<Polynomial> {
        if x.degree() + y.degree() > MOST_DEGREE {
            return Err(too_high());
        }
        let words = |x: &Polynomial| {
            let bits = |c| dashu_base::BitTest::bit_len(RBig::numerator(c)) as u64;
            x.0.values().map(|c| 1 + bits(c) / 512).sum::<u64>()
        };
        self.exact.work.spend(TERM * words(x) * words(y))?;
        x.times(y).ok_or_else(too_high)
    }

    /// x + c y.
    pub(super) fn plus(&self, x: &Quotient, c: impl Into<RBig>, y: &Quotient) -> Result<Quotient> {
        let mut bottom = x.bottom.clone();
        for (factor, &power) in &y.bottom {
            bottom.entry(factor.clone()).and_modify(|own| *own = power.max(*own)).or_insert(power);
        }
        let raised = |x: &Quotient| {
            let mut lacking = bottom.iter().flat_map(|(factor, power)| {
                (x.bottom.get(factor).copied().unwrap_or(0)..*power).map(move |_| factor)
            });
            self.exact.work.spend(TERM * (x.top.0.len() * (1 + bottom.len())) as u64)?;
            lacking.try_fold(x.top.clone(), |top, factor| self.product(&top, factor))
        };
        let top = raised(x)?.plus_times(c, &raised(y)?);
        Ok(Quotient::reduced(top, bottom))
    }

    pub(super) fn times(&self, x: &Quotient, y: &Quotient) -> Result<Quotient> {
        let first = Quotient::reduced(x.top.clone(), y.bottom.clone());
        let Quotient { top, mut bottom } = Quotient::reduced(y.top.clone(), x.bottom.clone());
        for (factor, power) in first.bottom {
            let own = bottom.entry(factor).or_default();
            *own = Some(*own + power).filter(|&power| power <= MOST_DEGREE).ok_or_else(too_high)?;
        }
        let top = self.product(&first.top, &top)?;
        self.without_squares(if top.0.is_empty() { top.into() } else { Quotient { top, bottom } })
    }

    /// `x` with the square of each root and indicator written out.
    fn without_squares(&self, mut x: Quotient) -> Result<Quotient> {
        for index in x.atoms() {
            let atom = Polynomial::atom(index);
            let square = match &self.atom(index).kind {
                AtomRole::Root(square) => square.clone(),
                AtomRole::Indicator => atom.clone().into(),
                _ => continue,
            };
            if let Some(power) = x.bottom.get_mut(&atom).filter(|power| **power > 1) {
                *power -= 2;
                return self.times(&x, &self.inverse(&square)?);
            }
            let high = x.top.0.extract_if(.., |powers, _| powers.get(index) > Some(&1)).collect();
            if let Some(top) = atom.power(2).and_then(|square| lang::Polynomial(high).over(&square))
            {
                let high = self.times(&Quotient { top, bottom: x.bottom.clone() }, &square)?;
                return self.plus(&self.without_squares(x)?, 1, &high);
            }
        }
        Ok(x)
    }

    pub(super) fn power(&self, x: &Quotient, k: u32) -> Result<Quotient> {
        (k <= MOST_DEGREE).then_some(()).ok_or_else(too_high)?;
        (0..k).try_fold(Quotient::number(1), |product, _| self.times(&product, x))
    }

    /// 1 / x, which it is for the caller to show defined.
    pub(super) fn inverse(&self, x: &Quotient) -> Result<Quotient> {
        if x.is_zero() {
            return Err(Error::Undefined("it divides by 0".into()));
        }
        let (c, bottom) = self.factored(&x.top)?;
        self.divisors.borrow_mut().extend(bottom.keys().cloned());
        let mut factors = x.bottom.iter().flat_map(|(factor, &k)| (0..k).map(move |_| factor));
        let top = Polynomial::constant(RBig::ONE / c);
        Ok(Quotient { top: factors.try_fold(top, |top, f| self.product(&top, f))?, bottom })
    }

    /// A number times factors, which need not be irreducible. It finds earlier divisors, the factors
    /// that lack some atom, and the simplest linear ones.
    pub(super) fn factored(&self, x: &Polynomial) -> Result<(RBig, Denominator)> {
        let ((c, mut rest), mut factors) = (x.primitive(), Denominator::new());
        let mut take = |rest: &mut Polynomial, factor: Polynomial| {
            self.exact.work.spend(TERM * rest.0.len() as u64)?;
            while let Some(quotient) = rest.over(&factor) {
                *rest = quotient;
                *factors.entry(factor.clone()).or_default() += 1;
            }
            Ok::<_, Error>(())
        };
        x.atoms().into_iter().try_for_each(|atom| take(&mut rest, Polynomial::atom(atom)))?;
        for atom in rest.atoms() {
            let coefficients = rest.by(|other| other == atom).into_values();
            let shortest = coefficients.min_by_key(|c| c.0.len()).filter(|c| c.0.len() > 1);
            if let Some(shortest) = shortest.filter(|c| *c != rest) {
                self.factored(&shortest)?.1.into_keys().try_for_each(|f| take(&mut rest, f))?;
            }
        }
        let is_plain = |atom: &usize| !matches!(self.atom(*atom).kind, AtomRole::Exp(_));
        let atoms: Vec<_> =
            rest.atoms().into_iter().filter(is_plain).map(Polynomial::atom).collect();
        let linear = match &atoms[..] {
            _ if rest.degree() < 2 => Vec::new(),
            [x] => {
                let roots = (1..=3).flat_map(|q| (-12..=12).map(move |p| (p, q)));
                let divides = |&(p, _): &(i32, i32)| {
                    p != 0 && (rest.coefficient(&Vec::new()) / RBig::from(p)).is_int()
                };
                roots
                    .filter(divides)
                    .map(|(p, q)| Polynomial::constant(p).plus_times(q, x))
                    .collect()
            }
            [x, y] => vec![x.clone().plus(y.clone()), x.clone().minus(y.clone())],
            _ => Vec::new(),
        };
        for factor in linear.iter().map(|f| f.primitive().1).chain(self.divisors.borrow().clone()) {
            take(&mut rest, factor)?;
        }
        factors.extend((rest.degree() > 0).then_some((rest, 1)));
        Ok((c, factors))
    }

    /// `x` with other values for some of its atoms.
    pub(super) fn replaced(
        &self,
        x: &Quotient,
        values: &BTreeMap<usize, Quotient>,
    ) -> Result<Quotient> {
        let at = |x: &Polynomial| {
            let mut sum = Quotient::default();
            for (powers, rest) in x.by(|atom| values.contains_key(&atom)) {
                let term = occurring(&powers).try_fold(rest.into(), |term, (atom, k)| {
                    self.times(&term, &self.power(&values[&atom], k)?)
                })?;
                sum = self.plus(&sum, 1, &term)?;
            }
            Ok::<_, Error>(sum)
        };
        x.bottom.iter().try_fold(at(&x.top)?, |quotient, (factor, &k)| {
            self.times(&quotient, &self.power(&self.inverse(&at(factor)?)?, k)?)
        })
    }

    pub(super) fn polynomial_range(&self, x: &Polynomial) -> Interval {
        let term = |(powers, c): (&Vec<u32>, &RBig)| {
            product_range(c, occurring(powers).map(|(atom, k)| (self.atom(atom).range, k.into())))
        };
        x.0.iter().map(term).fold(Interval::ZERO, |x, y| x.binary(Op::Add, y))
    }

    /// A range that holds `x` wherever it has a value.
    pub(super) fn range(&self, x: &Quotient) -> Result<Interval> {
        let (c, top) = self.factored(&x.top)?;
        let above = top.iter().map(|(f, &k)| (self.polynomial_range(f), f64::from(k)));
        let below = x.bottom.iter().map(|(f, &k)| (self.polynomial_range(f), -f64::from(k)));
        Ok(product_range(&c, above.chain(below)))
    }
}

/// As the end of a range, it stands for "just above 0".
pub const TINY: f64 = f64::from_bits(1);

/// The range of `c` times powers. One that keeps off 0 is said to, however it underflows.
fn product_range(c: &RBig, powers: impl Iterator<Item = (Interval, f64)>) -> Interval {
    let (mut range, mut sign) = (Interval::ratio(c), c.cmp(&RBig::ZERO) as i32);
    for (own, k) in powers {
        sign *= (i32::from(own.lo > 0.0) - i32::from(own.hi < 0.0)).pow(k.abs() as u32);
        let end = |x: f64, is_inner: bool| if is_inner && x.abs() < 1e-300 { 0.0 } else { x };
        let own = Interval::new(end(own.lo, own.lo > 0.0), end(own.hi, own.hi < 0.0));
        let power = own.binary(Op::Pow, Interval::point(k.abs()));
        range = range.binary(if k < 0.0 { Op::Div } else { Op::Mul }, power);
    }
    let range = if range.is_undefined() { Interval::ALL } else { range };
    match sign {
        1 => Interval::new(range.lo.max(TINY), range.hi),
        -1 => Interval::new(range.lo, range.hi.min(-TINY)),
        _ => Interval::new(range.lo, range.hi),
    }
}

pub fn too_high() -> Error {
    Error::out_of_reach("its formula is of too high a degree")
}
