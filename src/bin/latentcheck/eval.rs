//! `latentcheck eval`.

use crate::flags::{ModelFlags, Shared, expression};
use crate::output;
use latentcheck::report::Report;
use latentcheck::{Error, Model, Result};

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
    /// Also say, on standard error, which route was taken, why the others were not, and the plan
    #[arg(long)]
    explain: bool,
}

pub fn run(args: &Args, shared: &Shared) -> Result<u8> {
    let (models, options) = (args.model.build_each()?, shared.options_with_progress());
    let explained = |model: &Model, text: &String| {
        let explanation = model.explain(text, &options)?;
        output::tell(format_args!("{text}\n  {}", explanation.to_string().replace('\n', "\n  ")));
        Ok(explanation.answer)
    };
    let answers = models.iter().map(|model| {
        if args.explain {
            return args.expressions.iter().map(|text| explained(model, text)).collect();
        }
        model.eval_all(&args.expressions, &options)
    });
    let answers = answers.collect::<Result<Vec<_>>>()?;
    let errors = || answers.iter().flatten().filter_map(|answer| answer.as_ref().err());
    let is_alone = models.len() * args.expressions.len() == 1;
    if let Some(error) = errors().find(|e| is_alone || matches!(e, Error::Input(_))) {
        return Err(error.clone());
    }
    let runs: Vec<_> = models.iter().zip(answers.iter().map(Vec::as_slice)).collect();
    output::show(&Report::of_values_by_m(&runs, &args.expressions, shared.digits), shared)?;
    Ok(output::status_of(errors()))
}
