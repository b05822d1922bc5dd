//! Objectives that are not concave, but are known to have one peak.

use super::identity::{is_zero, ratio};
use super::shape::{POSITIVE, is_affine, share};
use super::system::{LimitSystem, slope};
use super::unique::Argued;
use crate::exact::plan::subject::fresh;
use crate::exact::poly::{Poly, inverse};
use crate::lang::{Continuous, Counting, Expr, Law, Var, Vars};
use crate::number::Op;

impl LimitSystem<'_, '_> {
    /// The objective sees some unknowns only through a linear residual, and falls with its size.
    /// If the response is symmetric and unimodal, each subject's term has its greatest mean where
    /// the residual is centred (Anderson 1955), and a quadratic has it where the residual's mean is
    /// 0. That fixes those unknowns, whatever the others are.
    pub fn about_the_centre(&self) -> Argued {
        let (planner, unknowns) = (self.planner, self.unknowns());
        (self.root.is_maximum && planner.model.given.is(1)).then_some(())?;
        let f = planner.with_constants(&share(&self.targets[0]));
        let y = planner.subject.chain.iter().rfind(|own| f.has(own.var))?;
        let is_residual = |e: &Expr| {
            let is_own = e.has(y.var) && e.has(unknowns) && !e.has(Var::M | Vars::OUTER);
            is_own && is_affine(e, unknowns | y.var)
        };
        let residual = f.parts(|_| true).into_iter().rfind(is_residual)?;
        let (z, block) = (fresh(f.vars()).ok()?, residual.vars().only(unknowns));
        let g = f.rewrite(|e| match e.as_op() {
            None => Some(e.clone()),
            _ => (*e == residual).then(|| z.into()),
        });
        let (rate, mut shape) = (slope(&g, z).ok()?, self.shape.clone());
        shape.ranges.push((z, POSITIVE));
        let is_even = is_zero(&(&g - g.substitute(z, &-Expr::from(z))));
        (!g.has(block | y.var | Vars::OUTER) && is_even && shape.has_sign(&rate, -1.0))
            .then_some(())?;
        let centre = if is_affine(&rate, z.into()) {
            let others = f.vars().only(Vars::SUBJECT).without(y.var) | planner.columns();
            planner.mean_given(&y.var.into(), &1.into(), others).ok()?
        } else {
            centre(&y.law)?
        };
        // The residual is centred for every subject if each of its coefficients is 0.
        let coefficients = Poly::of(&residual.substitute(y.var, &centre), Vars::SUBJECT).0;
        let size = self.root.unknowns.iter().filter(|&&var| block.meets(var)).count();
        let misfit = Expr::add_all(coefficients.values().map(|c| c.pow(2)));
        let found = (coefficients.len() == size)
            .then(|| self.after(block, vec![-misfit], self.targets.clone()))?;
        Some(found.and_then(|found| self.root_near(found.values)))
    }

    /// The equations are the scores of a gamma, beta or negative binomial sample, in any of the
    /// usual parameters. Whatever the data, these have at most one root, which is the maximum: the
    /// first two are exponential families, and for the third see Levin and Reeds (1977).
    pub fn as_named_likelihood(&self) -> Argued {
        let &[first, second] = self.root.unknowns.as_slice() else { return None };
        let equations: Vec<Expr> = self.equations.iter().map(share).collect();
        let parts = Expr::postorder(&equations, |_| true);
        let is_score = |log_density: &Expr, var: Var, own: &Expr| {
            let rises = |c: Expr| !self.root.is_maximum || self.shape.has_sign(&c, 1.0);
            let fits = |score: &Expr, e: &Expr| ratio(e, score).is_some_and(rises);
            self.planner.work.spend(20_000).is_ok()
                && slope(log_density, var).is_ok_and(|score| {
                    equations.iter().any(|e| (e == own || !self.root.is_maximum) && fits(&score, e))
                })
        };
        let is_datum = |e: &&Expr| e.has(Vars::SUBJECT) && !e.has(self.unknowns() | Var::M);
        let is_likelihood = |(p, q): &(Expr, Expr)| {
            let mut all = parts.iter().filter(is_datum).flat_map(|y| self.log_densities(y, p, q));
            all.any(|f| is_score(&f, first, &equations[0]) && is_score(&f, second, &equations[1]))
        };
        let pairs = [(first, second), (second, first)].map(|(a, b)| self.parameters(&parts, a, b));
        pairs.concat().iter().any(is_likelihood).then(|| self.swept(-1.0))
    }

    /// A shape in `a` that stands in a digamma function among `parts`, with each way in which `b`
    /// may give a second parameter. All are positive, and one-to-one with the unknowns.
    fn parameters(&self, parts: &[Expr], a: Var, b: Var) -> Vec<(Expr, Expr)> {
        let (b, mut all) = (Expr::from(b), Vec::new());
        let is_size = |x: &Expr| self.shape.has_sign(x, 1.0);
        for part in parts.iter().filter(|e| e.vars() == a.into()) {
            let Some((Op::Digamma, [p])) = part.as_op() else { continue };
            if is_size(p) && inverse(p, a, &1.into(), None).is_some() {
                let forms = [b.clone(), 1 / &b, b.exp(), &b / (1 - &b), (1 - &b) / &b];
                let forms = forms.into_iter().filter(is_size).flat_map(|q| [&q / p, &q * p, q]);
                all.extend(forms.map(|q| (p.clone(), q)));
            }
        }
        all
    }

    fn log_densities(&self, y: &Expr, p: &Expr, q: &Expr) -> Vec<Expr> {
        let gamma = Continuous::Gamma { shape: p.clone(), scale: q.clone() };
        let laws = [gamma, Continuous::Beta { p: p.clone(), q: q.clone() }];
        let densities = laws.iter().filter_map(|law| Some(law.kernel(y) / law.normaliser()?));
        let is_count = self.planner.model.support.is_whole(y) && self.shape.has_sign(y, 1.0);
        let mass =
            is_count.then(|| Counting::NegBinomial { r: p.clone(), odds: q.clone() }.mass(y));
        densities.chain(mass).map(|f| f.log()).collect()
    }
}

/// The point about which a law is symmetric, if its density never rises away from there.
fn centre(law: &Law) -> Option<Expr> {
    match law {
        Law::Continuous(
            law @ (Continuous::Normal { .. }
            | Continuous::Student { .. }
            | Continuous::Logistic { .. }
            | Continuous::Laplace { .. }
            | Continuous::Uniform { .. }),
        ) => Some(law.moments(0)?.centre),
        Law::Shifted(law, by) => Some(centre(law)? + by),
        Law::Mix(parts) => parts
            .iter()
            .map(|(_, law)| centre(law))
            .reduce(|x, y| x.filter(|x| Some(x) == y.as_ref()))?,
        _ => None,
    }
}
