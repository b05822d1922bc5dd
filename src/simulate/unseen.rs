//! Short runs that look for what the main run cannot see: digits that are lost, and rare parts of laws.

use super::needs::Needs;
use super::pilot::{over_sample, try_many, try_out};
use super::program::kernels::{PLACE, or_zero};
use super::target::{Typical, averaged};
use super::worker::Common;
use super::{Job, Simulated, simulate};
use crate::Result;
use crate::lang::{Counting, Expr, Head, Law, Vars};
use crate::model::Model;
use crate::number::Op;
use foldhash::HashMap;

/// A value this close to its limit is moved out, to where doubles tell it from its neighbours.
const CROWDED: f64 = 1e-7;
/// The replicates of a run in which the rare parts of laws are common.
const BOOSTED: u64 = 2000;

/// Why `x` depends on digits that are lost where draws crowd at a limit or a function underflows.
/// It is worked out again with such values moved apart, in the same order. A tie that this breaks
/// was false, and draws that were rounded to one double must make no difference.
pub fn lost_digits(x: &Typical, setting: Common, shares: &[f64], n: u64) -> Result<Option<String>> {
    let (model, compared) = (setting.population.model, Expr::postorder(&x.ties, |_| true));
    let (mut apart, mut shaken, mut crowds) = (HashMap::default(), HashMap::default(), Vec::new());
    for (blur, &share) in setting.population.blurs.iter().zip(shares) {
        let (var, Some([nearest, next])) = (Expr::from(blur.var), blur.at) else { continue };
        let (limit, step) = (Expr::float(2.0 * nearest - next), Expr::float(next - nearest));
        let distance = (&var - &limit).unary(Op::Abs);
        let is_drawn = if model.variable(blur.var).law.is_continuous() { &step } else { &distance };
        let put = |moves: &mut HashMap<Expr, Expr>, within: f64, to: Expr| {
            let is_near = distance.at_most(Expr::float(within)) * is_drawn.truth();
            let rest = moves.remove(&var).unwrap_or(var.clone());
            moves.insert(var.clone(), is_near.if_else(&limit + to, rest));
        };
        // Weyl's sequence gives each draw of each variable its own number from 0 to 1.
        let turn = Expr::float((blur.var.place().unwrap_or(0) as f64 + 2.1).sqrt());
        let turns = Expr::new(Head::Lookup(PLACE), [var.clone()]) * turn;
        let own = &turns - turns.unary(Op::Floor);
        if compared.contains(&var) {
            let out = moved_out(&distance) * (1 - &own / 100_000);
            put(&mut apart, CROWDED, out * (next - nearest).signum() as i64);
            crowds.push(distance.less(Expr::float(CROWDED / 100.0)));
        }
        if share > 1e-6 && x.formula.contains(|e| *e == var) {
            put(&mut shaken, (next - nearest).abs(), &step * (1 + 16 * own));
        }
    }
    for e in compared.iter().filter(|e| e.has(Vars::RANDOM)) {
        let is_positive = match e.as_op() {
            Some((Op::Exp | Op::Pnorm | Op::Pt | Op::PgammaUpper, _)) => 1.into(),
            Some((Op::Pow, [_, power])) if power.as_integer().is_some_and(|k| k.abs() < 9) => {
                continue;
            }
            Some((Op::Pow | Op::Pgamma | Op::Pbeta, [base, ..])) => Expr::from(0).less(base),
            _ => continue,
        };
        // What has underflowed is told apart by its arguments.
        let size = Expr::add_all(e.args().iter().map(|arg| arg.unary(Op::Abs)));
        let out = moved_out(e) * (1 - 1 / (2 + size).log() / 100);
        apart.insert(e.clone(), (e.less(Expr::float(CROWDED)) * &is_positive).if_else(out, e));
        crowds.push(e.less(Expr::float(CROWDED / 100.0)) * is_positive);
    }
    let count = |tests: &[Expr]| Expr::add_all(tests.iter().map(over_sample));
    let is_crowded =
        !crowds.is_empty() && try_out(setting, &[count(&crowds)])?[0].last() > Some(&0.0);
    if !is_crowded && shaken.is_empty() {
        return Ok(None);
    }
    let moved = |e: &Expr, moves: &HashMap<Expr, Expr>| e.rewrite(|e| moves.get(e).cloned());
    let change = |moves| or_zero(&(moved(&x.formula, moves) - &x.formula).unary(Op::Abs));
    let mut bias = averaged(&change(&shaken), model.m);
    if is_crowded {
        let ties = count(&x.ties);
        bias = bias + moved(&ties, &apart).less(&ties) * averaged(&change(&apart), model.m);
    }
    // So many replicates show an event whose chance is as large as a standard error.
    let tried = (8 * n.isqrt()).min(n) as usize;
    let found = try_many(setting, &[bias, averaged(&x.formula, model.m)], tried)?;
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let centre = mean(&found[1]);
    let squares: Vec<f64> = found[1].iter().map(|x| (x - centre).powi(2)).collect();
    let why =
        "values are often too close to a limit, such as 0 or 1, for doubles to tell them apart";
    Ok((mean(&found[0]) > (mean(&squares) / n as f64).sqrt() / 2.0 + 4.0 * x.rounding)
        .then(|| why.into()))
}

/// A rising function that leaves [`CROWDED`] as it is, and takes 0 to about a fortieth of it.
fn moved_out(distance: &Expr) -> Expr {
    Expr::float(CROWDED * CROWDED.ln()) / distance.binary(Op::Max, Expr::float(1e-300)).log()
}

/// Casts doubt on an estimate that a part of a law would move, though it is too rare to be drawn.
/// Its effect is in proportion to its chance, and is measured in a run where that is larger.
pub fn heed_rare_parts(mut found: Simulated, target: &Expr, job: &Job) -> Simulated {
    let (model, targets) = (job.model, std::slice::from_ref(target));
    let (drawn, most) = (Needs::of(model, targets).all, |e: &Expr| model.support.range(e).hi);
    let (mut variables, mut share) = (model.variables.clone(), 0.0f64);
    for variable in variables.iter_mut().filter(|variable| drawn.meets(variable.var)) {
        let copies = model.m as f64 * variable.copies.as_ref().map_or(1.0, most);
        boost(&mut variable.law, &mut |chance, trials| {
            let each = copies * most(chance) * most(trials);
            let is_rare = each > 1e-300 && each < (10.0 / job.replicates as f64).min(0.01);
            share = share.max(if is_rare { each / 0.1 } else { 0.0 });
            if is_rare { chance * Expr::float(0.1 / each) } else { chance.clone() }
        });
    }
    if share > 0.0 {
        let model = &Model { variables, ..model.clone() };
        let replicates = job.replicates.min(BOOSTED);
        let other = simulate(&Job { model, targets, replicates, ..*job });
        let bias =
            other.and_then(|mut all| all.remove(0)).map(|x| (x.value - found.value).abs() * share);
        if !bias.as_ref().is_ok_and(|&bias| bias <= found.se) {
            let why = "a part of a law is too rare to be drawn, but could move the result";
            (found.doubt, found.dominance) = (Some(why.into()), 1.0);
            found.se += bias.unwrap_or(0.0);
        }
    }
    found
}

/// Changes the chance of each part of `law` by `raised`, which is also told the number of trials.
fn boost(law: &mut Law, raised: &mut dyn FnMut(&Expr, &Expr) -> Expr) {
    match law {
        Law::Counting(Counting::Poisson { rate }) => *rate = raised(rate, &1.into()),
        Law::Counting(Counting::Binomial { trials, p }) => {
            let failure = 1 - raised(p, trials);
            *p = 1 - raised(&failure, trials);
        }
        Law::Shifted(law, _) | Law::Mapped(law, _) | Law::Truncated(law, _) => boost(law, raised),
        Law::Mix(parts) => {
            for (weight, part) in parts.iter_mut() {
                *weight = raised(weight, &1.into());
                boost(part, raised);
            }
            let total = Expr::add_all(parts.iter().map(|part| part.0.clone()));
            parts.iter_mut().for_each(|part| part.0 = &part.0 / &total);
        }
        _ => {}
    }
}
