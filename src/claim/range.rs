//! The range over which a name is searched, and the fractions that stand for its points.

use super::file::MOST_SEARCHED;
use crate::Result;
use crate::grid::Entry;
use crate::lang::{Names, Scope};
use dashu_base::UnsignedAbs;
use dashu_int::UBig;
use dashu_ratio::RBig;

/// A closed range of fractions, or of whole numbers.
#[derive(Clone, Debug)]
pub struct SearchRange {
    pub name: String,
    pub lo: RBig,
    pub hi: RBig,
    pub is_whole: bool,
}

/// How hard a fraction is to work with by hand. 0 and 1 are the simplest.
pub fn complexity(x: &RBig) -> UBig {
    x.numerator().unsigned_abs() + x.denominator() * 2u8 + u8::from(*x < RBig::ZERO)
}

/// A fraction as a user would type it: `3`, `2/7`, or `0.375` where that is no longer.
pub fn spell(x: &RBig) -> String {
    let (fraction, decimal) = (x.to_string(), x.to_f64().value().to_string());
    let is_exact = || number(&decimal).is_some_and(|read| read == *x);
    if *x.denominator() > UBig::from(9u8) && decimal.len() <= fraction.len() + 1 && is_exact() {
        decimal
    } else {
        fraction
    }
}

fn number(text: &str) -> Option<RBig> {
    Scope::default().read(text).ok()?.as_number().cloned()
}

/// `x` rounded to a multiple of the largest power of ten that is at most `step`, which is above 0.
pub fn round_decimal(x: f64, step: f64) -> RBig {
    let unit = RBig::from(10).pow(libm::log10(step).floor().clamp(-330.0, 308.0) as isize);
    RBig::from((RBig::try_from(x).unwrap_or_default() / &unit).round()) * unit
}

impl SearchRange {
    pub const FORMS: &str = "write a range as \"0.1..20\", or as \"1:10\" for whole numbers";

    pub fn parse_all(search: &[(String, Entry)]) -> Result<Vec<Self>> {
        if let Some((_, entry)) = search.get(MOST_SEARCHED) {
            let error = entry.error("search", format!("a search may have {MOST_SEARCHED} names"));
            return Err(error.cure("fix some with `let`"));
        }
        search.iter().map(|(name, entry)| Self::parse(name, entry)).collect()
    }

    fn parse(name: &str, entry: &Entry) -> Result<Self> {
        if name != "m" {
            let defined = Names::default().define(&format!("{name} = 0"));
            defined.map_err(|error| entry.locate(error.within("search")))?;
        }
        let refuse = |why: &str| {
            entry.error("search", format!("the range of `{name}` {why}")).cure(Self::FORMS)
        };
        let text = &entry.text;
        let ends = text.split_once("..").filter(|(_, hi)| !hi.starts_with('.'));
        let ends = ends.or(text.split_once(':'));
        let is_moderate =
            |x: &RBig| x.is_zero() || (1e-100..=1e100).contains(&x.to_f64().value().abs());
        let Some([Some(lo), Some(hi)]) = ends.map(|(lo, hi)| [lo, hi].map(number)) else {
            return Err(refuse("needs a finite number at each end"));
        };
        if !is_moderate(&lo) || !is_moderate(&hi) {
            return Err(refuse("may have ends of size 1e-100 to 1e100, or 0"));
        }
        let range = Self { name: name.into(), lo, hi, is_whole: false };
        let range = if text.contains(':') || name == "m" { range.whole() } else { range };
        if range.lo > range.hi { Err(refuse("is empty")) } else { Ok(range) }
    }

    /// The whole numbers in the range.
    pub fn whole(self) -> Self {
        Self { lo: self.lo.ceil().into(), hi: self.hi.floor().into(), is_whole: true, ..self }
    }

    pub fn holds(&self, x: &RBig) -> bool {
        self.lo <= *x && *x <= self.hi && (x.is_int() || !self.is_whole)
    }

    /// The point of the range that is nearest to `x`.
    pub fn nearest(&self, x: RBig) -> RBig {
        let x = if self.is_whole { x.round().into() } else { x };
        x.clamp(self.lo.clone(), self.hi.clone())
    }

    /// The simplest fractions in the range, simplest first, and at least one.
    pub fn simple(&self) -> Vec<RBig> {
        let fraction = |top: i32, bottom: u32| RBig::from_parts(top.into(), bottom.into());
        let small = (1..=10).flat_map(|bottom| (-20..=20).map(move |top| fraction(top, bottom)));
        let inner = self.nearest(RBig::simplest_in(self.lo.clone(), self.hi.clone()));
        let first = (0..8).map(|k| RBig::from(self.lo.ceil() + k));
        let values = small.chain(first).chain([inner, self.lo.clone(), self.hi.clone()]);
        let mut values: Vec<RBig> = values.filter(|x| self.holds(x)).collect();
        values.sort_by_cached_key(|x| (complexity(x), x.clone()));
        values.dedup();
        values
    }

    /// Every point, if the range is whole and has at most `most`.
    pub fn all(&self, most: usize) -> Option<Vec<RBig>> {
        let is_single = self.lo == self.hi;
        let values = (0..=most).map(|k| &self.lo + RBig::from(k)).take_while(|x| *x <= self.hi);
        Some(values.collect::<Vec<_>>())
            .filter(|all| is_single || self.is_whole && all.len() <= most)
    }

    pub fn width(&self) -> f64 {
        (&self.hi - &self.lo).to_f64().value().max(f64::MIN_POSITIVE)
    }

    /// A short decimal about `share` of the way along: evenly, or so that each order of magnitude
    /// gets the same share, down to a millionth of the width where the range meets 0.
    pub fn along(&self, share: f64, by_magnitude: bool) -> RBig {
        let (lo, hi) = (self.lo.to_f64().value(), self.hi.to_f64().value());
        let least = if lo * hi > 0.0 { lo.abs().min(hi.abs()) } else { self.width() * 1e-6 };
        let least = if self.is_whole { least.max(1.0) } else { least };
        let between = |from: f64, to: f64| from + share * (to - from);
        let x = if by_magnitude {
            least * libm::sinh(between(libm::asinh(lo / least), libm::asinh(hi / least)))
        } else {
            between(lo, hi)
        };
        self.nearest(round_decimal(x, x.abs().max(least).min(self.width()) / 100.0))
    }
}
