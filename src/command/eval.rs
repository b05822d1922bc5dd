//! `latentcheck eval`.

use super::files::Files;
use super::flags::{GlobalFlags, ModelFlags, expression};
use super::{Outcome, fatal};
use crate::grid::Grid;
use crate::report::Report;
use crate::task::Unit;
use crate::{ModelSpec, Result, StudyRow};
use rayon::prelude::*;

const EXAMPLES: &str = "\
Examples:
  latentcheck eval --family poisson --prior 'gamma(2, 1)' 'E[a | Y == 3]'
  latentcheck eval --family bernoulli --prior 'beta(2, 3)' -m 25 \\
      --size 'uniform(1, 5)' --let 'w = sqrt(N)' \\
      'Var[mu2]' 'Var[sum(w * Ybar) / sum(w)]'
  latentcheck eval --model 'x ~ normal(0, 1); y ~ poisson(exp(x))' \
      -m 10,100 'Var[mean(y)]'

In an expression:
  of a subject   the variables of --model; or a, v, theta, N, Y, Ybar, S2
  of the sample  sum(x), mean(x), m, mu1, mu2, mu3, mu3_star
  of the model   E[x], Var[x], SD[x], Cov[x, y], P[c], E[x | Y, N], mu
  as m grows     Limit[T], AVar[T], ACov[T, U]";

/// Evaluate expressions under a model
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A constant of the model, such as `Var[mu2]`
    #[arg(value_name = "EXPR", required = true, value_parser = expression)]
    expressions: Vec<String>,
    #[command(flatten)]
    model: ModelFlags,
    /// Also say which route was taken, why the others were not, and the plan
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    pub files: Files,
}

pub fn run(args: &Args, shared: &GlobalFlags) -> Result<Outcome> {
    let (spec, options) = (args.model.spec()?, shared.options());
    let grid = Grid::of(&spec).of_bearable_size()?;
    let build = |index| {
        let draft = grid.draft(index);
        // A grid holds the model on one line, but errors should count the user's own lines.
        let model = ModelSpec { model: spec.model.clone(), ..draft.model.clone() }.build();
        let model = model.map_err(|error| draft.locate(error))?;
        Ok((draft.cell(model.m()), model))
    };
    let models: Vec<_> = (0..grid.len()).into_par_iter().map(build).collect();
    let models = models.into_iter().collect::<Result<Vec<_>>>()?;
    let is_single = args.expressions.iter().any(|text| models[0].1.assumes_one_subject(text));
    Unit::Models.expect(models.len() as u64);
    let runs = models.into_par_iter().with_max_len(1).map(|(cell, model)| {
        let (mut answers, mut remarks) = (Vec::new(), Vec::new());
        if args.explain {
            for text in &args.expressions {
                let explanation = model.explain(text, &options)?;
                remarks
                    .push(format!("{text}\n  {}", explanation.to_string().replace('\n', "\n  ")));
                answers.push(explanation.answer);
            }
        } else {
            answers = model.eval_all(&args.expressions, &options)?;
        }
        Unit::Models.advance(1);
        Ok((StudyRow::all(&cell, &args.expressions, answers), remarks))
    });
    let (runs, remarks): (Vec<Vec<_>>, Vec<_>) =
        runs.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    let rows: Vec<StudyRow> = runs.into_iter().flatten().collect();
    let errors = || rows.iter().filter_map(|row| row.estimate.as_ref().err());
    // A lone question that fails still has its row, if the user asked why.
    fatal(rows.len() + usize::from(args.explain), errors())?;
    let report = Report::of_grid(&rows, &args.expressions, is_single, shared.digits);
    Ok(Outcome { remarks: remarks.concat(), ..Outcome::new(report).despite(errors()) })
}
