//! Functions of linear and quadratic forms in normal variables, and in gamma variables, which count as
//! their squares.
//!
//! Eigenvalues are rounded. So each plan is made twice, from either end of their ranges, and the
//! gap between the two values is the estimate of what that costs.

use super::continuous_sum::{MOST_VARIABLES, Unnamed};
use super::sources::{Forms, Sourced};
use super::spectrum::{PrincipalAxis, tangled};
use crate::exact::plan::Planner;
use crate::lang::{Continuous, Expr, Head, Inverted, Law, Range, Step, Var, Vars};
use crate::model::Variable;
use crate::number::{Ball, Op, Real, Rounded};
use crate::{Error, Result};
use dashu_ratio::RBig;
use std::sync::Arc;

/// Axes that enter the forms in the same proportions, and so make up one variable.
struct Eigenspace<'a> {
    /// The multiple of the variable in each form. It is 1 in the `lead`.
    shares: Vec<Ball>,
    lead: usize,
    axes: Vec<&'a PrincipalAxis>,
}

impl Eigenspace<'_> {
    fn fits(&self, axis: &PrincipalAxis) -> bool {
        [&axis.squares, &axis.slopes].iter().all(|row| {
            row.iter().zip(&self.shares).all(|(x, share)| may_be_zero(*x - row[self.lead] * *share))
        })
    }
}

fn may_be_zero(x: Ball) -> bool {
    x.lower().is_zero()
}

/// The lower or upper end of `x`, as `side` is −1 or 1.
fn end(x: Ball, side: f64) -> Expr {
    Expr::float(x.to_f64() + side * x.radius().to_f64())
}

/// The simplest fraction within `x`, which keeps exact relations between forms.
fn simplest(x: Ball) -> Expr {
    x.bounds().map_or_else(Expr::undefined, |(lo, hi)| RBig::simplest_in(lo, hi).into())
}

fn groups(axes: &[PrincipalAxis]) -> Result<Vec<Eigenspace<'_>>> {
    let mut groups: Vec<Eigenspace> = Vec::new();
    for axis in axes {
        let lead = |row: &Vec<Ball>| row.iter().position(|x| !may_be_zero(*x));
        let mut rows = [&axis.squares, &axis.slopes].into_iter();
        let Some((lead, row)) = rows.find_map(|row| Some((lead(row)?, row))) else { continue };
        if let Some(group) = groups.iter_mut().find(|own| own.fits(axis) && own.fits(own.axes[0])) {
            group.axes.push(axis);
            continue;
        }
        if groups.len() == MOST_VARIABLES {
            return Err(tangled());
        }
        let shares = row.iter().map(|x| *x / row[lead]).collect();
        groups.push(Eigenspace { shares, lead, axes: vec![axis] });
    }
    // Three integrals within each other are too slow, unless one is over a linear form.
    let is_linear = |group: &Eigenspace| group.axes[0].squares.iter().all(|x| may_be_zero(*x));
    (groups.len() < MOST_VARIABLES || groups.iter().any(is_linear))
        .then_some(groups)
        .ok_or_else(tangled)
}

/// One form along some axes, with its squares completed: λz² + bz is λ(z + b/2λ)² − b²/4λ.
struct Completed {
    /// The λ, degrees of freedom and noncentrality of each chi-square variable.
    terms: Vec<(Ball, Expr, Ball)>,
    /// The variance of the normal part.
    variance: Ball,
    offset: Ball,
}

impl Completed {
    fn of(mut axes: Vec<&PrincipalAxis>, form: usize) -> Self {
        let mut all = Self { terms: Vec::new(), variance: Ball::ZERO, offset: Ball::ZERO };
        axes.sort_by(|x, y| x.squares[form].to_f64().total_cmp(&y.squares[form].to_f64()));
        for PrincipalAxis { df, squares, slopes } in axes {
            let (square, slope) = (squares[form], slopes[form]);
            let spread = if may_be_zero(slope) { Ball::ZERO } else { slope * slope };
            if may_be_zero(square) {
                all.variance += spread;
                continue;
            }
            let shift = spread / (square * square).scale2(2);
            all.offset += -spread / square.scale2(2);
            let same = all.terms.pop_if(|last| may_be_zero(last.0 - square));
            let (like, more, further) = same.unwrap_or((square, 0.into(), Ball::ZERO));
            all.terms.push((like.hull(&square), more + df, further + shift));
        }
        all
    }

    /// Whether the form takes values of this sign, apart from its offset.
    fn reaches(&self, sign: f64) -> bool {
        !self.variance.is_zero() || self.terms.iter().any(|term| term.0.to_f64() * sign > 0.0)
    }

    /// The law without the offset, with every chi-square variable moved to one side.
    fn law(&self, side: f64) -> Arc<Inverted> {
        let term = |(square, df, shift): &(Ball, Expr, Ball)| {
            [end(*square, side), df.clone(), end(*shift, side * square.to_f64().signum())]
        };
        let terms = self.terms.iter().map(term).collect();
        Arc::new(Inverted::ChiSquares { terms, variance: end(self.variance, side) })
    }

    fn unnamed(&self, var: Var, side: f64) -> Unnamed {
        let (mut mean, mut variance) = (0.0, self.variance.to_f64());
        for (square, df, shift) in &self.terms {
            let (square, df, shift) = (square.to_f64(), df.constant::<f64>(), shift.to_f64());
            mean += square * (df + shift);
            variance += 2.0 * square * square * (df + 2.0 * shift);
        }
        let below = self.reaches(-1.0).then(|| Range::below(0.into()));
        let above = self.reaches(1.0).then(|| Range::above(0.into()));
        let ranges = below.into_iter().chain(above).collect();
        let [mean, variance] = [mean, variance].map(Expr::float);
        Unnamed { var, law: self.law(side), mean, variance, ranges }
    }
}

/// `e` squared without its roots and absolute values, and whether `e` is shown never to be negative.
fn squared(e: &Expr, is_positive: &dyn Fn(&Expr) -> bool) -> (Expr, bool) {
    match e.as_op() {
        _ if !e.has(Vars::SAMPLE) => (e.square(), is_positive(e)),
        Some((Op::Sqrt, [x])) if is_positive(x) => (x.clone(), true),
        Some((Op::Abs, [x])) => (squared(x, is_positive).0, true),
        Some((op @ (Op::Mul | Op::Div), [x, y])) => {
            let (x, y) = (squared(x, is_positive), squared(y, is_positive));
            (x.0.binary(op, y.0), x.1 && y.1)
        }
        _ => (e.pow(2), false),
    }
}

/// `e` as a numerator and a denominator, as far as it is made of forms.
fn as_fraction(e: &Expr, forms: &Forms) -> (Expr, Expr) {
    match e.as_op().filter(|_| e.has(Vars::SAMPLE) && !forms.includes(e)) {
        Some((op @ (Op::Add | Op::Sub | Op::Mul | Op::Div), [x, y])) => {
            let ((a, b), (c, d)) = (as_fraction(x, forms), as_fraction(y, forms));
            match op {
                Op::Mul => (a * c, b * d),
                Op::Div => (a * d, b * c),
                _ => ((a * &d).binary(op, c * &b), b * d),
            }
        }
        _ => (e.clone(), 1.into()),
    }
}

fn quadratic_forms(sourced: &Sourced, x: &Expr) -> Forms {
    Forms::of(x, 2, |sum| sourced.factors(sum).map_or(3, |(places, _)| places.len() as i64))
}

impl Planner<'_> {
    /// The expectation of the statistic, if all of its sums are linear or quadratic.
    pub(super) fn by_normal_theory(&self, sourced: &Sourced) -> Result<Option<Expr>> {
        let x = &sourced.statistic;
        let forms = quadratic_forms(sourced, x);
        let list = forms.replace(x, &[]).1;
        if list.is_empty() || x.contains(|e| *e.head() == Head::Sum && !forms.includes(e)) {
            return Ok(None);
        }
        self.require_estimates()?;
        if let Some(form) = self.as_sign(sourced)
            && let Some(chance) = self.chance_below_zero(sourced, form)?
        {
            return Ok(Some(chance));
        }
        let (constants, axes) = self.axes(sourced, &list)?;
        let plan = |side| self.over_groups(x, &forms, &constants, &axes, side);
        Ok(Some(Step::Between(plan(-1.0)?, plan(1.0)?).into()))
    }

    /// A form that is negative just where the statistic holds, if that compares ratios of forms.
    fn as_sign(&self, sourced: &Sourced) -> Option<Expr> {
        /// Taking a taller statistic apart could take exponential time.
        const MOST_HEIGHT: u32 = 28;
        let event = Some(&sourced.statistic).filter(|event| event.height() <= MOST_HEIGHT)?;
        let (Op::Less | Op::LessEq, [x, y]) = event.as_op()? else { return None };
        let is_positive = |e: &Expr| self.is_positive_form(sourced, e);
        let difference = match (squared(x, &is_positive), squared(y, &is_positive)) {
            ((x, true), (y, true)) => x - y,
            _ => x - y,
        };
        let (top, bottom) = as_fraction(&difference, &quadratic_forms(sourced, &difference));
        (quadratic_forms(sourced, &top).includes(&top) && is_positive(&bottom)).then_some(top)
    }

    /// Whether `e` is a constant or a form, and is positive with probability 1.
    fn is_positive_form(&self, sourced: &Sourced, e: &Expr) -> bool {
        if !quadratic_forms(sourced, e).includes(e) {
            return !e.has(Vars::SAMPLE | Vars::SPARE) && self.range(e).lo > 0.0;
        }
        self.axes(sourced, std::slice::from_ref(e)).is_ok_and(|(constants, axes)| {
            let own = Completed::of(axes.iter().collect(), 0);
            let least = self.range(&self.offset(&constants[0], own.offset, 0.0)).lo;
            own.reaches(1.0) && !own.reaches(-1.0) && least >= 0.0
        })
    }

    /// P[form < 0], unless the form is a constant. All may hang on an eigenvalue that is nearly 0.
    fn chance_below_zero(&self, sourced: &Sourced, form: Expr) -> Result<Option<Expr>> {
        let (constants, axes) = self.axes(sourced, &[form])?;
        let mut own = Completed::of(axes.iter().collect(), 0);
        let doubtful = axes.iter().filter(|axis| axis.squares[0].sign().is_none());
        own.terms.extend(doubtful.map(|axis| (axis.squares[0], axis.df.clone(), Ball::ZERO)));
        if own.terms.is_empty() && own.variance.is_zero() {
            return Ok(None);
        }
        let chance = |side| {
            let at = -(&constants[0] + end(own.offset, side));
            Step::Inversion { law: own.law(side), at, is_density: false }.into()
        };
        Ok(Some(Step::Between(chance(1.0), chance(-1.0)).into()))
    }

    /// A form's constant once its squares are completed. What rounding alone may have left is 0.
    fn offset(&self, constant: &Expr, offset: Ball, side: f64) -> Expr {
        let total = self.oracle.double(constant).map(|constant| Ball::float(constant) + offset);
        if total.is_some_and(may_be_zero) { 0.into() } else { constant + end(offset, side) }
    }

    /// E[x] over the variables that make up its forms. Those move to opposite sides in turn, so that
    /// the move does not cancel in a ratio.
    fn over_groups(
        &self,
        x: &Expr,
        forms: &Forms,
        constants: &[Expr],
        axes: &[PrincipalAxis],
        mut side: f64,
    ) -> Result<Expr> {
        let offset = |i: usize| Completed::of(axes.iter().collect(), i).offset;
        let start = |(i, constant)| self.offset(constant, offset(i), side);
        let mut values: Vec<Expr> = constants.iter().enumerate().map(start).collect();
        let (mut named, mut unnamed) = (Vec::new(), Vec::new());
        for (group, var) in groups(axes)?.into_iter().zip(x.vars().fresh()) {
            let standard = Continuous::Normal { mean: 0.into(), sd: 1.into() };
            if !group.fits(group.axes[0]) {
                // The forms along this axis are no multiples of each other, so its own z is kept.
                let PrincipalAxis { squares, slopes, .. } = group.axes[0];
                for (value, (&square, &slope)) in values.iter_mut().zip(squares.iter().zip(slopes))
                {
                    let whole =
                        || end(square, side) * (simplest(slope / square.scale2(1)) + var).pow(2);
                    *value =
                        &*value + if may_be_zero(square) { simplest(slope) * var } else { whole() };
                }
                named.push(Variable::plain(var, Law::Continuous(standard)));
                continue;
            }
            let own = Completed::of(group.axes, group.lead);
            let (scale, law) = match &own.terms[..] {
                [] => (own.variance.unary(Op::Sqrt), Some(standard)),
                [(square, df, shift)] if (*shift + own.variance).is_zero() => {
                    (square.scale2(1), Some(Continuous::Gamma { shape: df / 2, scale: 1.into() }))
                }
                _ => (Ball::ONE, None),
            };
            for (value, share) in values.iter_mut().zip(group.shares) {
                *value = &*value + simplest(share) * end(scale, side) * var;
            }
            unnamed.extend(law.is_none().then(|| own.unnamed(var, side)));
            named.extend(law.map(|law| Variable::plain(var, Law::Continuous(law))));
            side = -side;
        }
        if unnamed.len() > 1 {
            return Err(Error::out_of_reach("two quadratic forms in it have no named law"));
        }
        self.over_independent(&forms.replace(x, &values).0, named, unnamed.pop())
    }
}
