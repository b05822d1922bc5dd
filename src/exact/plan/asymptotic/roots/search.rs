//! The search of one unknown's whole range, where the equation's limit has a closed form.

use super::super::expand::Expander;
use super::super::nearby::SMALL;
use super::super::series::{StochasticSeries, WHOLE};
use super::shape::{closure, share};
use super::system::{LimitSystem, Solution, has_step, slope};
use super::unique::Argued;
use crate::exact::plan::sealed;
use crate::exact::poly::{Poly, product};
use crate::lang::{Expr, Head, Tape, Var, Vars};
use crate::number::{Course, Interval, Op, TailBound};
use crate::{Error, Result};

/// Unknowns beyond one of these sizes, or within its reciprocal of an open end, are left to a tail's bounds.
const FAR: [f64; 4] = [32.0, 512.0, 1e6, 1e15];
const MOST_PIECES: usize = 50_000;
const MOST_CASES: usize = 32;

impl LimitSystem<'_, '_> {
    pub fn searched(&self) -> Argued {
        let (&[var], [equation]) = (self.root.unknowns.as_slice(), self.equations.as_slice())
        else {
            return None;
        };
        let equation = [self.shape.plain(equation)];
        let limit =
            self.population(&equation, &[StochasticSeries::constant(var)], 0).ok()?.remove(0);
        let scale = self.scales().ok()?[0];
        let nearby = self.nearby(&equation[0], &(Expr::from(scale) / WHOLE));
        let is_closed = |f: &Expr| !f.has_step_in(var) && !has_step(f, var.into());
        let nearby = nearby.filter(is_closed);
        let f = Some(limit.at(scale)).filter(is_closed).or(nearby.clone())?;
        Some(self.search(var, &f, nearby.as_ref()))
    }

    /// Splits the range until the limit `f` is shown, on each piece, not to be 0 or to be monotone.
    fn search(&self, var: Var, f: &Expr, nearby: Option<&Expr>) -> Result<Solution> {
        let (domain, unsure) = (closure(self.ranges()[0]), || self.unsure());
        let tape =
            Tape::new(&[f.clone(), slope(f, var)?, nearby.unwrap_or(f).clone()], |e| !e.has(var));
        let constant = |e: &Expr| (!e.has(var)).then(|| self.planner.oracle.interval(e));
        let constants: Vec<Option<Interval>> = tape.inputs.iter().map(constant).collect();
        let on = |piece: Interval| {
            let mut slots = constants.iter().map(|x| x.unwrap_or(piece)).collect();
            tape.run(&mut slots);
            let [value, rate, sample] = [0, 1, 2].map(|k| slots[tape.outputs[k]]);
            // A pole that fades with m has a root beside it.
            let has_pole = sample.maybe_undefined && !value.maybe_undefined;
            (if has_pole { Interval::UNKNOWN } else { value }, rate)
        };
        // A plain mean has no part that fades with m, so it nears its limit evenly on a bounded range.
        let terms = Poly::of(&share(&self.equations[0]), Var::M).0;
        let is_power = |(x, _): &(Expr, i64)| *x == Var::M.into();
        let is_even = nearby.is_some() || terms.len() == 1 && terms.keys().flatten().all(is_power);
        let is_clear = |end: f64, from: f64| match nearby {
            Some(nearby) => self.is_clear(nearby, end, from),
            // A convex equation that heads away from 0 does so for good.
            None => [1.0, -1.0].into_iter().any(|way| {
                let (value, rate) = on(Interval::new(from.min(end), from.max(end)));
                let [value, rate] = [value, rate].map(|x| x * Interval::point(way));
                let is_outward = (rate * Interval::point(end - from)).lo >= 0.0 && value.lo > 0.0;
                let is_near = end.is_finite() && !value.contains(0.0) && !value.maybe_undefined;
                (is_outward || is_near && is_even) && self.shape.is_convex(&self.equations[0], way)
            }),
        };
        // Where the search stops on one side, and whether a root beyond that is ruled out.
        let stop = |end: f64, side: f64| {
            if self.bounds.iter().any(|(x, _)| x.is_upper == (side > 0.0) && !x.is_strict) {
                return (end, is_even);
            }
            let near = |far: f64| end - side * end.abs().max(1.0) / far;
            let stops = FAR.map(|far| if end.is_finite() { near(far) } else { side * far });
            let clear = stops.into_iter().find(|&x| domain.contains(x) && is_clear(end, x));
            (clear.unwrap_or(stops[FAR.len() - 1]), clear.is_some())
        };
        let ((lo, is_low_clear), (hi, is_high_clear)) =
            (stop(domain.lo, -1.0), stop(domain.hi, 1.0));
        let whole = Interval::new(lo, hi);
        if whole.is_undefined() || !whole.is_bounded() {
            return Err(unsure());
        }
        let (mut open, mut runs, mut pieces) = (vec![whole], Vec::<(Interval, f64)>::new(), 0);
        while let Some(piece) = open.pop() {
            pieces += 1;
            self.planner.work.spend(10 * tape.steps.len() as u64)?;
            let (value, rate) = on(piece);
            let is_whole = !value.maybe_undefined;
            if value.is_undefined() && !self.root.is_maximum
                || !value.contains(0.0) && (is_whole || !self.root.is_maximum)
            {
                continue;
            } else if is_whole && !rate.maybe_undefined && !rate.contains(0.0) {
                match runs.last_mut() {
                    Some((run, _)) if run.hi == piece.lo => run.hi = piece.hi,
                    _ => runs.push((piece, rate.lo.signum())),
                }
                continue;
            }
            let mid = Interval::new(piece.lo.asinh(), piece.hi.asinh()).mid().sinh();
            let mid = if piece.hi - piece.lo > piece.least() + 1.0 { mid } else { piece.mid() };
            if pieces > MOST_PIECES || mid <= piece.lo || mid >= piece.hi {
                return Err(unsure());
            }
            open.extend([Interval::new(mid, piece.hi), Interval::new(piece.lo, mid)]);
        }
        let signs = |run: &Interval| on(Interval::point(run.lo)).0 * on(Interval::point(run.hi)).0;
        runs.retain(|(run, _)| signs(run).lo <= 0.0);
        let none = |what: &str| {
            let when = if self.targets[0].has(Var::M) { " in the limit" } else { "" };
            let name = self.root.names[0];
            Err(Error::Undefined(format!("`{name}` has {what} within its bounds{when}")))
        };
        match (runs.as_slice(), self.root.is_maximum) {
            (_, false) if runs.iter().filter(|(run, _)| signs(run).hi < 0.0).count() > 1 => {
                none("several roots")
            }
            _ if !is_low_clear || !is_high_clear => {
                Err(self.doubt("a solution far out, or at the edge, is not ruled out"))
            }
            ([(run, way)], is_maximum) if *way < 0.0 || !is_maximum => {
                let lo = if run.lo == lo { domain.lo } else { run.lo };
                let hi = if run.hi == hi { domain.hi } else { run.hi };
                self.root_in(&[Interval::new(lo, hi)], *way)
            }
            ([], true) if let Some(solution) = self.on_bound()? => Ok(solution),
            ([], true) => none("no optimum"),
            ([], false) => none("no root"),
            _ => Err(unsure()),
        }
    }

    /// What holds the sample's own equation, over m to the power −`scale`, in nearly all large samples.
    /// Its limit may have lost a term, such as b² / m, that brings a root from far out.
    fn nearby(&self, equation: &Expr, scale: &Expr) -> Option<Expr> {
        let m = Expr::from(Var::M);
        let poly = Poly::of(&(self.with_means(equation).ok()? * m.pow(scale)), Var::M);
        let fades = |e: &Expr| matches!(e.as_op(), Some((Op::Pow, [x, k])) if *x == m && k.as_integer().is_some_and(|k| k < 0));
        let f = poly.to_expr().rewrite(|e| fades(e).then(|| Expr::from(0).within(SMALL)));
        Some(f).filter(|f| !f.has(Var::M))
    }

    /// `e` with each mean that is free of the unknown put within [`SMALL`] of its limit.
    fn with_means(&self, e: &Expr) -> Result<Expr> {
        let (planner, moving) = (self.planner, self.unknowns() | Var::M);
        planner.work.spend(500)?;
        e.try_rewrite(&mut |e| match (e.head(), e.args()) {
            _ if !e.has(moving) => planner.lower(e).map(Some),
            (Head::Op(Op::Whole), [x]) => self.with_means(x).map(Some),
            (Head::Var(_), _) => Ok(None),
            _ if !e.has(self.unknowns() | Vars::SUBJECT | Vars::OUTER) => {
                let series = Expander::new(planner, 0).expand(e)?;
                let (lead, m) = (series.lead(), Expr::from(Var::M));
                let first =
                    sealed(series.at(lead)).within(SMALL) * m.pow(Expr::from(-lead) / WHOLE);
                if series.is_random_by(lead) { Err(self.unsure()) } else { Ok(Some(first)) }
            }
            (Head::Op(_), args) => {
                let tidy = |x| Ok(Poly::of(&self.with_means(x)?, Var::M).to_expr());
                Ok(Some(e.with_args(args.iter().map(tidy).collect::<Result<Vec<_>>>()?)))
            }
            (Head::Sum | Head::FixedSum, [term]) if !term.has(Vars::OUTER) => {
                let term = Poly::of(&self.by_cases(self.with_means(term)?), Var::M).to_expr();
                let mut parts = Vec::new();
                for (monomial, c) in Poly::of(&term, Vars::SUBJECT.without(planner.columns())).0 {
                    let f = Some(product(&monomial)).filter(|f| !f.has(moving));
                    let mean = sealed(planner.mean_by_row(&f.ok_or_else(|| self.unsure())?)?);
                    parts.push(if monomial.is_empty() { c } else { c * mean.within(SMALL) });
                }
                let mut mean = Expr::add_all(parts);
                if mean.has(planner.columns()) {
                    mean = planner.over_sample(&mean)? / planner.m();
                }
                Ok(Some(mean * Var::M))
            }
            _ if !e.has(Var::M) => planner.lower(e).map(Some),
            _ => Err(self.unsure()),
        })
    }

    /// A term as a sum over the values of each variable that has few, and from which the unknown
    /// cannot be parted otherwise.
    fn by_cases(&self, term: Expr) -> Expr {
        let (planner, unknown) = (self.planner, self.unknowns());
        planner.subject.chain.iter().fold(term, |term, own| {
            let (x, poly) = (Expr::from(own.var), Poly::of(&term, own.var));
            let (range, mut values) = (planner.range(&x), own.law.atoms());
            if planner.model.support.is_whole(&x) && range.most() <= MOST_CASES as f64 {
                values = (range.lo as i64..=range.hi as i64).map(Expr::from).collect();
            } else if !own.law.is_atomic()
                || values.len() > MOST_CASES
                || values.iter().any(|x| x.has(Vars::RANDOM))
            {
                return term;
            }
            let is_tangled = poly.0.keys().any(|monomial| product(monomial).has(unknown));
            if !is_tangled
                || planner
                    .work
                    .spend(100 * (values.len() * term.parts(|_| true).len()) as u64)
                    .is_err()
            {
                return term;
            }
            Expr::add_all(
                values.iter().map(|value| x.equals(value) * term.substitute(own.var, value)),
            )
        })
    }

    /// Whether `f` has no root on the way from `from` to `end`, the end of the unknown's range.
    fn is_clear(&self, f: &Expr, end: f64, from: f64) -> bool {
        let (var, oracle) = (self.root.unknowns[0], self.planner.oracle);

        let (x, start) = match Expr::from(if end > from { 1 } else { -1 }) {
            side if end.is_infinite() => (side * var, from.abs()),
            side => (Expr::float(end) - side / var, 0.5 / (end - from).abs()),
        };
        let tape = Tape::new(&[f.substitute(var, &x)], |e| !e.has(var));
        let holds = |&(course, start): &(Course, f64)| {
            let input = |e: &Expr| match e {
                _ if *e == var.into() => (start > 1.0).then(|| TailBound::variable(course, start)),

                _ => oracle.rounded(&sealed(e.clone())).ok().map(|x| TailBound::constant(&x)),
            };
            tape.inputs.iter().map(input).collect::<Option<_>>().is_some_and(|mut slots| {
                let tail = tape.run(&mut slots);
                tail.is_never_zero() || tail.is_undefined()
            })
        };
        // Logarithms cancel only where the variable is itself an exponential.
        [(Course::Right, start), (Course::Count, libm::log(start) - 1.0)].iter().any(holds)
    }
}
