//! Rewrites that let exact ties be seen.
//!
//! Discrete values tie when they differ only by rounding, which is judged from their own size.

use crate::lang::{Expr, Head, Var, Vars};
use crate::model::{Family, Model};
use crate::number::Op;
use dashu_ratio::RBig;
use foldhash::{HashMap, HashSet};

/// `e` with its steps in `a` written out at each atom, if the prior has a density too. Only there
/// is `a` discrete.
pub fn at_atoms(e: &Expr, Model { prior, family, .. }: &Model) -> Expr {
    if prior.is_discrete() || prior.is_continuous() {
        return e.clone();
    }
    let (atoms, a) = (prior.atoms(family), Expr::from(Var::A));
    e.rewrite(|e| {
        let (op, _) = e.as_op().filter(|_| e.has(Var::A) && !e.has(Vars::SAMPLE))?;
        (op.is_comparison() || op == Op::Floor).then(|| {
            let is_atom = Expr::add_all(atoms.iter().map(|atom| a.equals(atom)));
            let cases =
                atoms.iter().map(|atom| a.equals(atom).if_else(e.substitute(Var::A, atom), 0));
            is_atom.if_else(Expr::add_all(cases), e)
        })
    })
}

/// A part of an expression, as it is to be simulated.
struct Simulated {
    expr: Expr,
    is_continuous: bool,
    /// Whether it may be negative.
    is_signed: bool,
}

/// `e` with each discrete sum that a step or a division meets taken as its positive less its negative
/// terms, since a sum that cancels to 0 has lost its size.
pub fn split_sums(e: &Expr, family: &Family, discrete: Vars) -> Expr {
    let discrete = if *family == Family::Constant && discrete.meets(Var::A) {
        Vars::SUBJECT
    } else {
        discrete
    };
    let order = Expr::postorder(std::slice::from_ref(e), |_| true);
    let tested = order.iter().filter_map(Expr::as_op).flat_map(|(op, args)| match op {
        Op::Div => &args[1..],
        Op::Pow if args[1].as_integer().is_some_and(|power| power >= 0) => &[],
        Op::If | Op::Floor | Op::Pow | Op::Sqrt | Op::Log => &args[..1],
        _ if op.is_comparison() => args,
        _ => &[],
    });
    let tested: Vec<Expr> = tested.cloned().collect();
    let tested: HashSet<Expr> = Expr::postorder(&tested, |_| true).into_iter().collect();
    let mut done: HashMap<&Expr, Simulated> = HashMap::default();
    for part in &order {
        let args = || part.args().iter().map(|arg| &done[arg]);
        let is_continuous =
            part.has(Vars::SUBJECT.without(discrete)) || args().any(|arg| arg.is_continuous);
        let mut signs = args().map(|arg| arg.is_signed);
        let is_signed = match part.head() {
            Head::Number(x) => *x < RBig::ZERO,
            Head::Var(var) => {
                matches!(
                    (*var, family),
                    (Var::A | Var::Y, Family::Normal { .. } | Family::Constant)
                )
            }
            Head::Op(Op::Pow) if part.args()[1].as_integer().is_some_and(|k| k % 2 == 0) => false,
            Head::Op(Op::Abs | Op::Exp | Op::Sqrt | Op::Pnorm) => false,
            Head::Op(op) if op.is_comparison() => false,
            Head::Op(Op::Max) => signs.all(|is_signed| is_signed),
            Head::Op(Op::Add | Op::Mul | Op::Div | Op::Pow | Op::Min | Op::If) | Head::Sum => {
                signs.any(|is_signed| is_signed)
            }
            _ => true,
        };
        let mut new = part.with_args(args().map(|arg| arg.expr.clone()));
        if *part.head() == Head::Sum && is_signed && !is_continuous && tested.contains(part) {
            let side = |op| new.args()[0].binary(op, 0).sum();
            new = side(Op::Max).binary(Op::Add, side(Op::Min));
        }
        done.insert(part, Simulated { expr: new, is_continuous, is_signed });
    }
    done[e].expr.clone()
}
