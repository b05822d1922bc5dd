//! A normal form as a person would write it: the shortest of a few arrangements.

use super::Symbolic;
use super::atoms::AtomRole;
use super::fraction::{Denominator, Quotient, too_high};
use super::polynomial::{Polynomial, occurring};
use crate::Result;
use crate::lang::{Var, Vars, parts_of};
use crate::number::Interval;
use dashu_base::Abs;
use dashu_ratio::RBig;
use std::collections::BTreeMap;

/// Whether it is subtracted, and its text.
type Signed = (bool, String);

/// The signs and parentheses outside square brackets.
fn length(text: &str) -> usize {
    let mut depth = 0;
    let counts = |c: &char| {
        depth += i32::from(*c == '[') - i32::from(*c == ']');
        depth == 0 && "+-*/^(".contains(*c)
    };
    text.chars().filter(counts).count()
}

/// `text`, in parentheses unless it is one word.
pub fn closed(text: &str) -> String {
    if length(text) == 0 { text.into() } else { format!("({text})") }
}

/// The sum, which starts with a term that is added if there is one.
fn joined(mut terms: Vec<Signed>) -> String {
    let Some(first) = terms.iter().position(|term| !term.0).or(terms.first().map(|_| 0)) else {
        return "0".into();
    };
    let (is_negative, first) = terms.remove(first);
    let rest =
        terms.iter().map(|(minus, text)| format!(" {} {text}", if *minus { '-' } else { '+' }));
    format!("{}{first}{}", if is_negative { "-" } else { "" }, rest.collect::<String>())
}

impl Symbolic<'_> {
    /// Each variable's moments are central if that is no longer.
    pub(super) fn write(&self, x: &Quotient) -> Result<String> {
        let (mut x, mut best) = (x.clone(), self.arranged(x)?);
        for any in self.exact.model.any_laws() {
            let values = self.central_moments(&x, any.var)?;
            if !values.is_empty() {
                let central = self.replaced(&x, &values)?;
                let text = self.arranged(&central)?;
                if length(&text) <= length(&best) {
                    (x, best) = (central, text);
                }
            }
        }
        Ok(best)
    }

    /// The higher moments of `var` in `x`, by E[yⁿ] = Σ C(n, k) μⁿ⁻ᵏ E[(y − μ)ᵏ].
    fn central_moments(&self, x: &Quotient, var: Var) -> Result<BTreeMap<usize, Quotient>> {
        let mut values = BTreeMap::new();
        for index in x.atoms() {
            let AtomRole::Mean(_, Some((of, order @ 2..=24))) = self.atom(index).kind else {
                continue;
            };
            if of != var || self.atom(index).vars.meets(Vars::RANDOM) {
                continue;
            }
            let range = self.exact.model.support.of_variable(var);
            let kind = AtomRole::Mean(var.to_string(), Some((var, 1)));
            let (mean, mut sum) =
                (self.named(format!("E[{var}]"), kind, range, Vars::MODEL), Quotient::default());
            for (ways, k) in parts_of(&[order.into()]) {
                let named = |text| self.named(text, AtomRole::Plain, Interval::ALL, Vars::MODEL);
                let central = match k[0] {
                    k @ 0..2 => Quotient::number(1 - k),
                    2 => named(format!("Var[{var}]")),
                    k => named(format!("E[({var} - E[{var}])^{k}]")),
                };
                let term = self.times(&central, &self.power(&mean, order - k[0] as u32)?)?;
                sum = self.plus(&sum, ways, &term)?;
            }
            values.insert(index, sum);
        }
        Ok(values)
    }

    /// As one quotient, or term by term in some of its atoms with a quotient for each coefficient.
    fn arranged(&self, x: &Quotient) -> Result<String> {
        let atoms = x.top.atoms();
        let those =
            |test: &dyn Fn(usize) -> bool| atoms.iter().copied().filter(|&i| test(i)).collect();
        let mut choices: Vec<Vec<usize>> = vec![
            those(&|i| self.atom(i).text != "m"),
            those(&|i| self.atom(i).text.ends_with(']')),
            Vec::new(),
        ];
        choices.extend(atoms.iter().map(|&atom| vec![atom]).filter(|_| atoms.len() <= 6));
        choices.dedup();
        let arrangement = |main: &Vec<usize>| {
            let mut groups: Vec<_> =
                x.top.by(|atom| main.contains(&atom)).into_iter().rev().collect();
            groups.sort_by_key(|(powers, _)| powers.iter().sum::<u32>());
            let is_alone = groups.len() == 1;
            let terms = groups.into_iter().map(|(powers, c)| {
                let top = c.times(&Polynomial::term(powers, RBig::ONE)).ok_or_else(too_high)?;
                let Quotient { top, bottom } = Quotient::reduced(top, x.bottom.clone());
                let (c, top) = self.factored(&top)?;
                self.quotient(c, &top, &bottom, is_alone)
            });
            terms.collect::<Result<_>>().map(joined)
        };
        let mut texts = choices.iter().map(arrangement).collect::<Result<Vec<_>>>()?;
        if x.bottom.is_empty() {
            texts.push(self.expanded(&x.top)?);
        }
        Ok(texts.into_iter().min_by_key(|text| length(text)).unwrap_or_default())
    }

    /// Term by term, from the highest degree down.
    pub(super) fn expanded(&self, x: &Polynomial) -> Result<String> {
        let mut terms = Vec::new();
        for (powers, c) in &x.0 {
            let factors = occurring(powers).map(|(atom, k)| (Polynomial::atom(atom), k)).collect();
            let term = self.quotient(c.clone(), &factors, &Denominator::new(), false)?;
            let name = term.1.trim_start_matches(|c: char| !c.is_alphabetic()).to_owned();
            terms.push((std::cmp::Reverse(powers.iter().sum::<u32>()), name, term));
        }
        terms.sort();
        Ok(joined(terms.into_iter().map(|(.., term)| term).collect()))
    }

    /// A difference is turned round to save a minus, if it holds moments or the quotient stands alone.
    fn quotient(
        &self,
        mut c: RBig,
        top: &Denominator,
        bottom: &Denominator,
        is_alone: bool,
    ) -> Result<Signed> {
        // 1 − p reads better than p − 1.
        let all = || top.iter().chain(bottom).filter(|(factor, _)| factor.0.len() > 1);
        let mut turned: Vec<_> =
            all().filter(|(factor, _)| self.polynomial_range(factor).hi <= 0.0).collect();
        if (c < RBig::ZERO) == (turned.iter().map(|(_, k)| *k).sum::<u32>() % 2 == 0) {
            let may_turn = |(factor, k): &(&Polynomial, &u32)| {
                let range = self.polynomial_range(factor);
                let has_moments = self.vars(&(*factor).clone().into()).meets(Vars::MODEL);
                **k % 2 == 1
                    && range.hi > 0.0
                    && (is_alone && range.lo < 0.0
                        || has_moments && factor.0.values().any(|c| *c < RBig::ZERO))
            };
            turned.extend(all().find(may_turn));
        }
        let mut sides = [Vec::new(), Vec::new()];
        for (side, factors) in sides.iter_mut().zip([top, bottom]) {
            for (factor, &k) in factors {
                let sign = if turned.contains(&(factor, &k)) { -1 } else { 1 };
                c *= RBig::from(sign).pow(k as isize);
                let atom =
                    factor.atoms().first().filter(|_| factor.0.len() == 1).map(|&i| self.atom(i));
                let base = match &atom {
                    Some(atom) => atom.text.clone(),
                    None => {
                        format!(
                            "({})",
                            self.expanded(&Polynomial::default().plus_times(sign, factor))?
                        )
                    }
                };
                let text = match atom.as_ref().map(|atom| &atom.kind) {
                    _ if k == 1 => base,
                    Some(AtomRole::Exp(x)) => {
                        format!("exp({})", self.write(&self.plus(&Quotient::default(), k, x)?)?)
                    }
                    Some(AtomRole::Power) => format!("({base})^{k}"),
                    _ => format!("{base}^{k}"),
                };
                side.push((text.contains('['), text.contains('('), text.len(), text));
            }
        }
        let numbers = [c.numerator().clone().abs().to_string(), c.denominator().to_string()];
        let [top, bottom] = [0, 1].map(|i| {
            sides[i].sort();
            let number = Some(&*numbers[i]).filter(|number| *number != "1");
            number
                .into_iter()
                .chain(sides[i].iter().map(|factor| &*factor.3))
                .map(String::from)
                .collect::<Vec<_>>()
        });
        let above = if top.is_empty() { "1".into() } else { top.join(" * ") };
        Ok((
            c < RBig::ZERO,
            match &bottom[..] {
                [] => above,
                [below] => format!("{above} / {below}"),
                _ => format!("{above} / ({})", bottom.join(" * ")),
            },
        ))
    }
}
