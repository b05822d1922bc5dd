//! Models small enough to list every sample, and the value of a term from that list.

use super::term::Term::{self, Bracket, Call, Fraction, Name};
use dashu_ratio::RBig;
use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Clone, PartialEq)]
pub struct Subject {
    pub a: RBig,
    pub n: usize,
    pub y: RBig,
}

/// A law with finitely many outcomes, and the chance of each.
pub type Law<T> = Vec<(T, RBig)>;

/// A bracket's text, and the values of its keys.
type Key = (String, Vec<RBig>);

pub struct World {
    is_bernoulli: bool,
    /// The law of each subject of the sample.
    subjects: Vec<Law<Subject>>,
    known: RefCell<HashMap<Key, Option<RBig>>>,
}

impl World {
    pub fn new(is_bernoulli: bool, subjects: Vec<Law<Subject>>) -> Self {
        Self { is_bernoulli, subjects, known: RefCell::default() }
    }

    /// The value for one subject of a sample, or nothing where it is undefined.
    pub fn value(&self, term: &Term, own: &Subject, sample: &[Subject]) -> Option<RBig> {
        let (name, args) = match term {
            Fraction(top, bottom) => return Some(RBig::from(*top) / RBig::from(*bottom)),
            Name(name) => return self.variable(name, own),
            Bracket(_, _, keys, _) => {
                let key = (term.to_string(), self.keys(keys, own)?);
                let known = self.known.borrow().get(&key).cloned();
                let value = known.unwrap_or_else(|| self.bracket(term, &key.1));
                return self.known.borrow_mut().entry(key).or_insert(value).clone();
            }
            Call(name, args) => (*name, args),
        };
        let arg = |at: usize| self.value(&args[at], own, sample);
        let holds = |at: usize| arg(at).map(|x| !x.is_zero());
        let sum = || {
            sample
                .iter()
                .try_fold(RBig::ZERO, |sum, each| Some(sum + self.value(&args[0], each, sample)?))
        };
        let truth = |holds: bool| Some(RBig::from(u8::from(holds)));
        match name {
            "sum" => sum(),
            "mean" => Some(sum()? / RBig::from(sample.len())),
            "if" => arg(if holds(0)? { 1 } else { 2 }),
            "and" => truth(holds(0)? && holds(1)?),
            "or" => truth(holds(0)? || holds(1)?),
            "abs" => arg(0).map(|x| x.clone().max(-x)),
            "+" => Some(arg(0)? + arg(1)?),
            "-" => Some(arg(0)? - arg(1)?),
            "*" => Some(arg(0)? * arg(1)?),
            "/" => divided(arg(0)?, arg(1)?),
            "^" => match isize::try_from(arg(1)?.floor()).ok()? {
                power @ 0.. => Some(arg(0)?.pow(power)),
                power => divided(RBig::ONE, arg(0)?.pow(-power)),
            },
            "min" => Some(arg(0)?.min(arg(1)?)),
            "max" => Some(arg(0)?.max(arg(1)?)),
            "!=" => truth(arg(0)? != arg(1)?),
            comparison => truth(
                comparison.contains(['<', '=', '>'][(arg(0)?.cmp(&arg(1)?) as i8 + 1) as usize]),
            ),
        }
    }

    fn variable(&self, name: &str, Subject { a, n, y }: &Subject) -> Option<RBig> {
        let (n, noise) = (RBig::from(*n), RBig::from(u8::from(self.is_bernoulli)));
        match name {
            "m" => Some(self.subjects.len().into()),
            "a" => Some(a.clone()),
            "v" => Some(noise * a * (RBig::ONE - a)),
            "N" => Some(n),
            "Y" => Some(y.clone()),
            "Ybar" => divided(y.clone(), n),
            _ => divided(noise * y * (&n - y), &n * (&n - RBig::ONE)),
        }
    }

    fn keys(&self, keys: &[&str], subject: &Subject) -> Option<Vec<RBig>> {
        keys.iter().map(|key| self.variable(key, subject)).collect()
    }

    fn samples(&self) -> Law<Vec<Subject>> {
        self.subjects.iter().fold(vec![(Vec::new(), RBig::ONE)], |samples, law| {
            let extended = samples.iter().flat_map(|(sample, p)| {
                law.iter().map(move |(next, q)| {
                    ([sample.as_slice(), std::slice::from_ref(next)].concat(), p * q)
                })
            });
            extended.collect()
        })
    }

    fn bracket(&self, term: &Term, values: &[RBig]) -> Option<RBig> {
        let Bracket(name, args, keys, event) = term else { return None };
        let samples = match args.iter().chain(event.as_deref()).any(Term::has_sum) {
            true => self.samples(),
            false => self
                .subjects
                .iter()
                .flatten()
                .map(|(own, p)| (vec![own.clone()], p.clone()))
                .collect(),
        };
        let mut sums = [RBig::ZERO; 4];
        for (sample, chance) in &samples {
            for own in sample.iter().filter(|own| self.keys(keys, own).as_deref() == Some(values)) {
                let value = |term| self.value(term, own, sample);
                if event.as_deref().map_or(Some(RBig::ONE), value)?.is_zero() {
                    continue;
                }
                let (x, y) = (value(&args[0])?, value(&args[args.len() - 1])?);
                sums.iter_mut()
                    .zip([RBig::ONE, &x * &y, x, y])
                    .for_each(|(sum, z)| *sum += chance * z);
            }
        }
        let [_, product, x, y] = sums.clone().map(|sum| divided(sum, sums[0].clone()));
        if *name == "E" { x } else { Some(product? - x? * y?) }
    }
}

fn divided(x: RBig, y: RBig) -> Option<RBig> {
    (!y.is_zero()).then(|| x / y)
}
