//! Which variables a question needs, and what the model settles before anything is drawn.

use super::program::memo::MOST_KEYS;
use super::roots;
use crate::lang::{Continuous, Counting, Expr, Head, Law, Var, Vars};
use crate::model::{Model, Variable};
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;

/// The variables that some expressions depend on, at first hand or through others.
#[derive(Clone, Copy, PartialEq)]
pub struct Needs {
    pub all: Vars,
    /// The observations among them, which are drawn one by one.
    pub singly: Vars,
}

/// Every variable in `exprs`, free or summed over.
pub fn mentioned(exprs: &[Expr]) -> Vars {
    Expr::postorder(exprs, |_| true).iter().map(Expr::vars).collect::<Vars>().only(Vars::SUBJECT)
}

/// How a sample variance is drawn without the single observations.
pub enum VarianceDraw {
    /// It is this multiple of χ², whatever the total.
    Normal(Expr),
    /// It is a function of the total, as the observations are 0 or 1.
    Binary,
    Nil,
}

impl VarianceDraw {
    pub fn of(law: &Law) -> Option<Self> {
        match law {
            Law::Continuous(Continuous::Normal { sd, .. }) => Some(Self::Normal(sd.square())),
            Law::Counting(Counting::Binomial { trials, .. }) if trials.is(1) => Some(Self::Binary),
            Law::Point(_) => Some(Self::Nil),
            _ => None,
        }
    }
}

impl Needs {
    /// Those of `exprs`, and of the model's condition.
    pub fn of(model: &Model, exprs: &[Expr]) -> Self {
        let wanted = mentioned(exprs) | mentioned(std::slice::from_ref(&model.given));
        Self::new(model, wanted, Vars::NONE)
    }

    /// Works back from `wanted`. Where `singly` does not ask for them, observations are left out if
    /// their total and variance can be drawn directly.
    pub fn new(model: &Model, wanted: Vars, singly: Vars) -> Self {
        let (mut all, mut observations) = (wanted, Vars::NONE);
        for Variable { var, law, copies } in model.variables.iter().rev() {
            let mut uses = mentioned(&law.parameters()) | mentioned(copies.as_slice());
            if let Law::Total(of) | Law::SampleVariance(of) = law {
                let Variable { law: each, copies: count, .. } = model.variable(*of);
                let is_direct = !(all | singly).meets(*of)
                    && !each.vars().meets(Vars::OBSERVATION)
                    && count.as_ref().is_some_and(|n| each.sum_of(n).is_some())
                    && (matches!(law, Law::Total(_)) || VarianceDraw::of(each).is_some());
                uses = mentioned(&each.parameters()) | mentioned(count.as_slice());
                uses = uses | if is_direct { Vars::NONE } else { (*of).into() };
                uses = uses | total_of(model, *of);
            }
            if all.meets(*var) {
                all = all | uses;
                observations =
                    observations | if copies.is_some() { (*var).into() } else { Vars::NONE };
            }
        }
        Self { all, singly: observations }
    }

    /// What a variable stands for, if it is a function of others and so is not drawn.
    pub fn definition(self, model: &Model, var: Var) -> Option<Expr> {
        match &model.variable(var).law {
            Law::Point(x) => Some(x.clone()),
            Law::Total(of) => {
                let Variable { law, copies, .. } = model.variable(*of);
                let is_sum = self.singly.meets(*of) || matches!(law, Law::Point(_));
                copies.as_ref().filter(|_| is_sum).map(|count| Expr::from(*of).total(count))
            }
            _ => None,
        }
    }

    /// Writes out m, the variables that are functions of others, and positions between two ranks.
    pub fn specialise(self, model: &Model, e: &Expr) -> Result<Expr> {
        e.try_rewrite(&mut |e| {
            let arg = |i: usize| self.specialise(model, &e.args()[i]);
            Ok(Some(match e.head() {
                Head::Var(Var::M) => (model.m as i64).into(),
                Head::Var(var) if var.place().is_some() => match self.definition(model, *var) {
                    Some(definition) => self.specialise(model, &definition)?,
                    None => e.clone(),
                },
                Head::Op(Op::Near | Op::Whole | Op::Within) => arg(0)?,
                Head::Op(op) if (op.is_comparison() || *op == Op::Log) && e.contains(is_exp) => {
                    let args = (0..e.args().len()).map(arg).collect::<Result<Vec<_>>>()?;
                    match logarithms(&args, model).as_deref() {
                        Some([x]) => x.clone(),
                        logs => e.with_args(logs.unwrap_or(&args).iter().cloned()),
                    }
                }
                Head::FixedSum => arg(0)?.sum(),
                Head::Outer => outer(&arg(0)?),
                Head::Total => total(&arg(0)?, &arg(1)?),
                Head::OrderStat => order_statistic(&arg(0)?, &arg(1)?, model.m)?,
                Head::Root(root) => {
                    roots::lower(root, (0..e.args().len()).map(arg).collect::<Result<_>>()?)?
                }
                Head::Defined => roots::defined(&arg(0)?),
                Head::Lookup(_) if e.args().len() <= MOST_KEYS => return Ok(None),
                Head::Var(Var::Argument | Var::Spare(_)) => return Ok(None),
                Head::Number(_) | Head::Op(_) | Head::Sum | Head::Prod => return Ok(None),
                _ => return Err(Error::out_of_reach(format!("`{e}` cannot be simulated"))),
            }))
        })
    }
}

fn is_exp(e: &Expr) -> bool {
    *e.head() == Head::Op(Op::Exp)
}

/// The logarithms of products, quotients and powers of exponentials and positive factors, in a form
/// that cannot underflow.
fn logarithms(sides: &[Expr], model: &Model) -> Option<Vec<Expr>> {
    let (parts, mut logs) = (Expr::postorder(sides, |e| !is_exp(e)), HashMap::<_, Expr>::default());
    // A density has no value unless its scale is positive: it is `if(0 < sd, .., log(sd))`.
    let scale = |e: &Expr| match e.as_op()? {
        (Op::If, [test, _, other]) => test
            .args()
            .get(1)
            .filter(|sd| *test == Expr::from(0).less(*sd) && *other == sd.log())
            .cloned(),
        _ => None,
    };
    for e in &parts {
        let log = |i: usize| logs.get(&e.args()[i]);
        let own = || match e.head() {
            Head::Op(Op::Exp) => Some(e.args()[0].clone()),
            Head::Op(Op::Mul) => Some(log(0)? + log(1)?),
            Head::Op(Op::Div) => Some(log(0)? - log(1)?),
            Head::Op(Op::Sqrt) => Some(log(0)? / 2),
            Head::Op(Op::Pow) => Some(log(0)? * &e.args()[1]),
            Head::Prod => Some(log(0)?.sum()),
            Head::Outer => Some(outer(log(0)?)),
            _ => {
                let sd = scale(e)?;
                let standard = e.args()[1].as_op().filter(|x| x.0 == Op::Div && x.1[1] == sd)?;
                Some(logs.get(&standard.1[0])? - sd.log())
            }
        };
        let is_plain = || !e.contains(is_exp) && model.support.range(e).lo > 0.0;
        if let Some(log) = if is_plain() { Some(e.log()) } else { own() } {
            logs.insert(e.clone(), log);
        }
    }
    sides.iter().map(|side| logs.get(side).cloned()).collect()
}

/// The variable that is the total of an observation.
pub fn total_of(model: &Model, observation: Var) -> Var {
    model.variables[observation.place().unwrap_or(0) + 1].var
}

pub fn outer(x: &Expr) -> Expr {
    if x.has(Vars::SUBJECT) { Expr::new(Head::Outer, [x.clone()]) } else { x.clone() }
}

pub fn total(x: &Expr, count: &Expr) -> Expr {
    match x.head() {
        _ if x.has(Vars::OBSERVATION) => x.total(count),
        Head::Number(_) | Head::Var(_) => count * x,
        _ => count.if_else(count.binary(Op::Mul, x), 0),
    }
}

/// The value at a position from 1 to m, in order statistics at whole positions.
fn order_statistic(x: &Expr, position: &Expr, m: u64) -> Result<Expr> {
    let at = position.constant::<f64>();
    if !(1.0..=m as f64).contains(&at) {
        let error = Error::input(format!(
            "an order statistic's position must be from 1 to {m}, not {position}"
        ));
        return Err(error.cure("choose a position up to m, or a probability from 0 to 1"));
    }
    let whole = |k: f64| Expr::new(Head::OrderStat, [x.clone(), (k as i64).into()]);
    if at.fract() == 0.0 {
        return Ok(whole(at));
    }
    let (lower, share) = (whole(at.floor()), position - at.floor() as i64);
    Ok(&lower + share * (whole(at.ceil()) - &lower))
}
