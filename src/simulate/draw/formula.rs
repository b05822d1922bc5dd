//! Each law as a formula in its parameters and a few basic draws.

use super::Draw;
use crate::lang::{Continuous, Counting, Expr, Head, Law, Map, Range, Var, Vars};
use crate::model::Model;
use crate::number::Op;
use crate::simulate::program::kernels::ACCEPTED;
use crate::simulate::table::named::MOST_TYPED;
use crate::simulate::table::{beside, tabulate};
use crate::{Error, Result};

/// The most alternatives that are worked out for every subject, so that one can be chosen.
const MOST_CASES: f64 = 256.0;
/// A law's spread must be at least this share of its location, to span a thousand doubles or so.
const FINEST: f64 = 1e-13;

/// A place where draws of `var` crowd closer than doubles can tell apart.
pub struct Blur {
    pub var: Var,
    /// The double to which they are rounded, and one twice as far from the limit that they approach.
    /// There are none if the whole law is too narrow.
    pub at: Option<[f64; 2]>,
    /// Its mean is about the share of all draws.
    pub mass: Expr,
}

/// Writes formulas, in which a look-up stands for one of `draws`.
pub struct Formulas<'a> {
    pub model: &'a Model,
    /// The variable that is being drawn, which has a stream of its own.
    pub var: Var,
    pub draws: Vec<(usize, Draw)>,
    pub blurs: Vec<Blur>,
}

impl Formulas<'_> {
    pub fn draw<const N: usize>(&mut self, draw: Draw, parameters: [Expr; N]) -> Expr {
        self.draws.push((self.var.place().unwrap_or(0), draw));
        let args = parameters.into_iter().chain([self.var.into()]);
        Expr::new(Head::Lookup(self.draws.len() - 1), args)
    }

    fn uniform(&mut self) -> Expr {
        self.draw(Draw::Uniform, [])
    }

    /// A parameter that is whole, though perhaps only up to rounding.
    pub fn whole(&self, e: &Expr) -> Expr {
        let is_whole = self.model.support.is_whole(e);
        if is_whole { e.clone() } else { (e + Expr::fraction(1, 2)).unary(Op::Floor) }
    }

    pub fn of(&mut self, law: &Law) -> Result<Expr> {
        if law.vars() == Vars::NONE && gains_from_table(law) {
            match self.tabled(law) {
                Err(Error::OutOfReach(_)) if !is_typed_density(law) => {}
                formula => return formula,
            }
        }
        Ok(match law {
            Law::Point(x) => x.clone(),
            Law::Continuous(Continuous::Typed { .. }) => self.by_cases(law)?,
            Law::Continuous(law) => self.continuous(law)?,
            Law::Counting(law) => self.counting(law)?,
            Law::Shifted(law, by) => self.of(law)? + by,
            Law::Mapped(law, map) => {
                let x = self.of(law)?;
                self.mapped(&x, map)
            }
            Law::Truncated(law, range) => self.truncated(law, range)?,
            Law::Mix(parts) => {
                let part = |(weight, law): &(Expr, Law)| Ok((weight.clone(), self.of(law)?));
                let parts = parts.iter().map(part).collect::<Result<Vec<_>>>()?;
                self.mixture(parts, &1.into())
            }
            _ => return Err(Error::out_of_reach(format!("`{}` cannot be simulated", self.var))),
        })
    }

    fn tabled(&mut self, law: &Law) -> Result<Expr> {
        let mut parts = Vec::new();
        for (weight, table, map) in tabulate(law)? {
            for (at, mass) in table.blurs().filter(|_| map.is_none()) {
                self.blur(at, Expr::float(weight * mass));
            }
            let x = self.draw(Draw::Table(table), []);
            parts.push((Expr::float(weight), map.map_or(x.clone(), |map| self.mapped(&x, map))));
        }
        Ok(self.mixture(parts, &1.into()))
    }

    fn blur(&mut self, at: [f64; 2], mass: Expr) {
        self.blurs.push(Blur { var: self.var, at: Some(at), mass });
    }

    /// One of the values, with chances in proportion to weights that sum to `total`.
    fn mixture(&mut self, mut parts: Vec<(Expr, Expr)>, total: &Expr) -> Expr {
        let (mut passed, mut chosen) = parts.remove(0);
        if !parts.is_empty() {
            let u = self.uniform() * total;
            for (weight, value) in parts {
                chosen = passed.less(&u).if_else(value, chosen);
                passed = passed + weight;
            }
        }
        chosen
    }

    /// The image of `x`, kept strictly inside the map's range.
    fn mapped(&mut self, x: &Expr, map: &Map) -> Expr {
        let mut y = map.at(x);
        for (end, inward, op) in [(&map.image.lo, 1.0, Op::Max), (&map.image.hi, -1.0, Op::Min)] {
            if let Some(at) = end.as_ref().map(|end| beside(end.constant(), inward)) {
                y = y.binary(op, Expr::float(at[0]));
                self.blur(at, Expr::from(self.var).equals(Expr::float(at[0])));
            }
        }
        y
    }

    /// `location + scale * z`, with a note of where doubles are too coarse for it.
    fn placed(&mut self, location: &Expr, scale: &Expr, z: Expr) -> Expr {
        let is_lost = scale.less(location.unary(Op::Abs) * Expr::float(FINEST));
        self.blurs.push(Blur { var: self.var, at: None, mass: scale.if_else(is_lost, 0) });
        location + scale * z
    }

    /// A gamma variate of rate 1.
    fn gamma(&mut self, shape: &Expr) -> Expr {
        if shape.is(1) {
            return -self.uniform().log();
        }
        let law = Law::Continuous(Continuous::Gamma { shape: shape.clone(), scale: 1.into() });
        if let Some(Ok(x)) = (shape.vars() == Vars::NONE).then(|| self.tabled(&law)) {
            return x;
        }
        self.crowding(0.0, 1.0, shape);
        let spread = shape.sqrt();
        self.placed(shape, &spread, 0.into());
        self.draw(Draw::Gamma, [shape.clone()])
    }

    /// Notes that the chance of a distance d from `end` is about d to the power `shape`.
    fn crowding(&mut self, end: f64, inward: f64, shape: &Expr) -> Expr {
        let at = beside(end, inward);
        self.blur(at, shape.if_else(Expr::float((at[0] - end).abs()).pow(shape), 0));
        Expr::float(at[0])
    }

    fn continuous(&mut self, law: &Continuous) -> Result<Expr> {
        Ok(match law {
            Continuous::Uniform { lo, hi } => {
                let u = self.uniform();
                self.placed(lo, &(hi - lo), u)
            }
            Continuous::Normal { mean, sd } => {
                let z = self.draw(Draw::Normal, []);
                self.placed(mean, sd, z)
            }
            Continuous::Lognormal { meanlog, sdlog } => {
                let z = self.draw(Draw::Normal, []);
                self.placed(&1.into(), sdlog, 0.into());
                (meanlog + sdlog * z).exp()
            }
            Continuous::Gamma { shape, scale } => scale * self.gamma(shape),
            Continuous::InverseGamma { shape, scale } => scale / self.gamma(shape),
            Continuous::Beta { p, q } => {
                let (least, most) = (self.crowding(0.0, 1.0, p), self.crowding(1.0, -1.0, q));
                let x = self.draw(Draw::Beta, [p.clone(), q.clone()]);
                x.binary(Op::Max, least).binary(Op::Min, most)
            }
            Continuous::Student { df, location, scale } => {
                let blurs = self.blurs.len();
                let t = self.draw(Draw::Normal, []) * (df / 2 / self.gamma(&(df / 2))).sqrt();
                self.blurs.truncate(blurs);
                self.placed(location, scale, t)
            }
            Continuous::Logistic { location, scale } => {
                let u = self.uniform();
                self.placed(location, scale, (&u / (1 - &u)).log())
            }
            Continuous::Laplace { location, scale } => {
                let z = (self.uniform() / self.uniform()).log();
                self.placed(location, scale, z)
            }
            Continuous::Weibull { shape, scale } => scale * self.gamma(&1.into()).pow(1 / shape),
            Continuous::Typed { .. } => self.by_cases(&Law::Continuous(law.clone()))?,
        })
    }

    fn counting(&mut self, law: &Counting) -> Result<Expr> {
        Ok(match law {
            Counting::Uniform { top } => (self.uniform() * (self.whole(top) + 1)).unary(Op::Floor),
            Counting::Poisson { rate } => self.draw(Draw::Poisson, [rate.clone()]),
            Counting::Binomial { trials, p } if trials.is(1) => self.uniform().less(p),
            Counting::Binomial { trials, p } => {
                self.draw(Draw::Binomial, [self.whole(trials), p.clone()])
            }
            Counting::NegBinomial { r, odds } => {
                let blurs = self.blurs.len();
                let rate = self.gamma(r) * odds;
                self.blurs.truncate(blurs);
                self.draw(Draw::Poisson, [rate])
            }
            Counting::Hypergeometric { white, black, drawn } => {
                self.draw(Draw::Hypergeometric, [white, black, drawn].map(|e| self.whole(e)))
            }
            Counting::Typed { kernel, top } => self.typed_mass(law, kernel, top.as_ref())?,
        })
    }

    fn typed_mass(&mut self, law: &Counting, kernel: &Expr, top: Option<&Expr>) -> Result<Expr> {
        let at = |k: Expr| kernel.substitute(Var::Argument, &k);
        let most = top.map_or(f64::INFINITY, |top| self.model.support.range(top).hi);
        let law = Law::Counting(law.clone());
        match top {
            // The whole part of a draw from a density with a step for each count.
            _ if law.vars() == Vars::NONE => {
                let kernel = at(Expr::from(Var::Argument).unary(Op::Floor));
                let range = Range { lo: Some(0.into()), hi: top.map(|top| top + 1) };
                let x = self.tabled(&Law::Continuous(Continuous::Typed { kernel, range }));
                x.map(|x| x.unary(Op::Floor)).map_err(|_| {
                    Error::out_of_reach(format!(
                        "the mass typed for `{}` has no close bounds, so it cannot be simulated; \
                         use a named law, or give it at most {MOST_TYPED} counts",
                        self.var
                    ))
                })
            }
            Some(top) if most <= MOST_CASES => {
                let part = |k: Expr| (k.at_most(self.whole(top)).if_else(at(k.clone()), 0), k);
                let parts: Vec<_> = (0..=most as i64).map(|k| part(k.into())).collect();
                let total = Expr::add_all(parts.iter().map(|part| part.0.clone()));
                // Masses that have all underflowed, or one that has overflowed, give no value.
                Ok(self.mixture(parts, &total) * total.binary(Op::Div, &total))
            }
            _ => self.by_cases(&law),
        }
    }

    /// Draws from a table for each value of the variables on which the law depends, if they have few.
    fn by_cases(&mut self, law: &Law) -> Result<Expr> {
        let given = self.model.variables.iter().filter(|earlier| law.vars().meets(earlier.var));
        let given: Vec<(Var, Vec<Expr>)> = given.map(|v| (v.var, self.values(v.var))).collect();
        let cases: f64 = given.iter().map(|(_, values)| values.len() as f64).product();
        let Some((var, values)) = given.first().filter(|_| (1.0..=MOST_CASES).contains(&cases))
        else {
            return Err(Error::out_of_reach(format!(
                "the law typed for `{}` changes with earlier variables, and can be simulated only if \
                 they have at most {MOST_CASES} values between them; use a named law, shifted or \
                 truncated if need be",
                self.var
            )));
        };
        let mut chosen = Expr::undefined();
        for value in values {
            let x = self.of(&law.substitute(*var, value))?;
            chosen = value.equals(*var).if_else(x, chosen);
        }
        Ok(chosen)
    }

    /// The values of a variable, or none if they are not few.
    fn values(&self, var: Var) -> Vec<Expr> {
        let (law, range) = (&self.model.variable(var).law, self.model.support.of_variable(var));
        let mut values: Vec<Expr> = match law {
            Law::Column => self.model.design.values(var).cloned().collect(),
            _ if law.is_atomic() && law.vars() == Vars::NONE => law.atoms(),
            _ if self.model.support.whole.meets(var) && range.hi - range.lo < MOST_CASES => {
                (range.lo as i64..=range.hi as i64).map(Expr::from).collect()
            }
            _ => Vec::new(),
        };
        values.sort_by(crate::lang::compare);
        values.dedup();
        values
    }

    /// By inversion where the distribution function is quick to invert, and otherwise by rejection.
    fn truncated(&mut self, law: &Law, range: &Range) -> Result<Expr> {
        let Range { lo, hi } = law.support().intersect(range);
        let ends = |f: &dyn Fn(&Expr) -> Expr| (lo.as_ref().map(f), hi.as_ref().map(f));
        let x = match law {
            Law::Shifted(law, by) if law.is_continuous() => {
                return Ok(self.truncated(law, &range.clone().shifted(&-by))? + by);
            }
            Law::Continuous(Continuous::Uniform { .. })
                if let Some((lo, hi)) = lo.clone().zip(hi.clone()) =>
            {
                self.continuous(&Continuous::Uniform { lo, hi })?
            }
            Law::Continuous(Continuous::Normal { mean, sd }) => {
                let z = self.normal_between(ends(&|x| (x - mean) / sd));
                self.placed(mean, sd, z)
            }
            Law::Continuous(Continuous::Lognormal { meanlog, sdlog }) => {
                let log = |x: &Expr| x.binary(Op::Max, Expr::float(f64::MIN_POSITIVE)).log();
                (meanlog + sdlog * self.normal_between(ends(&|x| (log(x) - meanlog) / sdlog))).exp()
            }
            Law::Continuous(Continuous::Gamma { shape, scale }) if shape.is(1) => {
                scale * self.exponential_between(ends(&|x| x / scale))
            }
            Law::Continuous(Continuous::Weibull { shape, scale }) => {
                scale * self.exponential_between(ends(&|x| (x / scale).pow(shape))).pow(1 / shape)
            }
            _ => {
                let x = self.of(law)?;
                let accepted = range.guard(&x, 1.into()).if_else(&x, Expr::undefined());
                let x = Expr::new(Head::Lookup(ACCEPTED), [accepted.clone()]);
                return Ok(if accepted.has(self.var) { x } else { accepted });
            }
        };
        let x = lo.iter().fold(x, |x, lo| x.binary(Op::Max, lo));
        Ok(hi.iter().fold(x, |x, hi| x.binary(Op::Min, hi)))
    }

    /// The range is reflected into the lower tail, where `pnorm` keeps its digits.
    fn normal_between(&mut self, ends: (Option<Expr>, Option<Expr>)) -> Expr {
        let (u, pnorm) = (self.uniform(), |z: &Expr| z.unary(Op::Pnorm));
        let (sign, below, up_to) = match ends {
            (Some(lo), Some(hi)) => {
                let sign = (-&hi).less(&lo).if_else(-1, 1);
                (sign.clone(), pnorm(&(&sign * lo)), pnorm(&(sign * hi)))
            }
            (Some(lo), None) => ((-1).into(), 0.into(), pnorm(&-lo)),
            (None, hi) => (1.into(), 0.into(), hi.as_ref().map_or(1.into(), pnorm)),
        };
        sign * (&below + u * (up_to - &below)).unary(Op::Qnorm)
    }

    fn exponential_between(&mut self, (lo, hi): (Option<Expr>, Option<Expr>)) -> Expr {
        let lo = lo.unwrap_or_else(|| 0.into());
        let less_share = hi.map_or((-1).into(), |hi| (&lo - hi).unary(Op::Expm1));
        lo - (self.uniform() * less_share).unary(Op::Log1p)
    }
}

fn is_typed_density(law: &Law) -> bool {
    matches!(law, Law::Continuous(Continuous::Typed { .. }))
}

/// Whether a constant law has no formula that is as quick as a table.
fn gains_from_table(law: &Law) -> bool {
    use Continuous::{Beta, Gamma, InverseGamma, Student, Typed};
    match law {
        Law::Continuous(Gamma { shape, .. }) => !shape.is(1),
        Law::Continuous(law) => {
            matches!(law, Beta { .. } | InverseGamma { .. } | Student { .. } | Typed { .. })
        }
        Law::Counting(law) => {
            matches!(law, Counting::Hypergeometric { .. } | Counting::Typed { .. })
        }
        Law::Shifted(law, _) => gains_from_table(law),
        _ => matches!(law, Law::Mix(_) | Law::Truncated(..) | Law::Mapped(..)),
    }
}
