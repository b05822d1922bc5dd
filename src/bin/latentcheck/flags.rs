//! The flags that several commands take.

use crate::progress;
use clap::value_parser;
use latentcheck::report::Format;
use latentcheck::{Error, Method, Model, ModelSpec, Options, Replicates, Result};
use std::ffi::OsString;

/// The flags that may stand anywhere on the line.
#[derive(clap::Args)]
#[command(next_help_heading = "Shared options", next_display_order = 100)]
pub struct Shared {
    /// The route: auto, rational, quadrature, enclosure or simulation
    #[arg(long, global = true, value_enum, default_value_t, hide_possible_values = true)]
    pub method: Method,
    /// Samples to simulate, such as 1e6
    #[arg(long, global = true, value_name = "N", value_parser = replicates, allow_negative_numbers = true)]
    pub reps: Option<u64>,
    /// The seed of every simulation
    #[arg(long, global = true, value_name = "N", default_value_t = Options::default().seed, allow_negative_numbers = true)]
    pub seed: u64,
    /// Threads to use, which changes no result [default: every core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024), allow_negative_numbers = true)]
    pub threads: Option<u16>,
    /// The output: table, json, csv, markdown or latex
    #[arg(long, global = true, value_enum, default_value_t, hide_possible_values = true)]
    pub format: Format,
    /// Significant digits to show at most, and for an enclosure to prove [default: 12]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..=300), allow_negative_numbers = true)]
    pub digits: Option<u32>,
    /// A statistic with exact moments, such as mu3, that sharpens a simulation
    #[arg(long, global = true, value_name = "EXPR", allow_hyphen_values = true)]
    pub control: Option<String>,
}

impl Shared {
    /// The options of the engines.
    pub fn options(&self) -> Options {
        let mut options = Options::from(self.method);
        options.replicates = self.reps.map_or(Replicates::Auto, Replicates::Exactly);
        options.seed = self.seed;
        options.digits = self.digits;
        options.control = self.control.clone();
        options
    }

    /// The same, with a progress bar that follows each simulation.
    pub fn options_with_progress(&self) -> Options {
        let mut options = self.options();
        options.progress = Some(progress::of_simulations());
        options
    }
}

/// Names and functions of the user's own.
#[derive(clap::Args)]
pub struct Definitions {
    /// Define a name or a function, as in 'w = sqrt(N)' or 'h(x) = x^2'
    #[arg(long = "let", value_name = "NAME=EXPR")]
    pub lines: Vec<String>,
}

/// The flags that state a model.
#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// One subject's variables, as in 'x ~ normal(0, 1); y ~ poisson(exp(x))', in place of
    /// --family, --prior and --size
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["family", "prior", "size"])]
    model: Option<String>,
    /// The law of an observation with mean a: bernoulli, poisson, normal(sd), gamma(shape),
    /// negbinomial(r), uniform or constant
    #[arg(long, required_unless_present = "model")]
    family: Option<String>,
    /// The law of the latent mean a, such as 'beta(2, 3)' or 'gamma(2, 0.5)'
    #[arg(long, required_unless_present = "model", allow_hyphen_values = true)]
    prior: Option<String>,
    /// The law of a subject's size N, such as 5, '1 + poisson(3)' or 'fixed(1, 2, 5)'
    #[arg(long, default_value = "1", allow_hyphen_values = true)]
    size: String,
    /// The number of subjects; `eval` takes a list, such as 10,100 [default: 1]
    #[arg(short, long, allow_hyphen_values = true)]
    m: Option<String>,
    /// A condition on each subject, such as 'N >= 1'
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    given: Option<String>,
    #[command(flatten)]
    definitions: Definitions,
}

impl ModelFlags {
    pub fn build(&self) -> Result<Model> {
        let mut models = self.build_each()?;
        if models.len() > 1 {
            return Err(Error::input("only `eval` takes a list for -m").cure("give one number"));
        }
        Ok(models.remove(0))
    }

    pub fn spec(&self) -> ModelSpec {
        let text = |part: &Option<String>| part.clone().unwrap_or_default();
        let mut spec = ModelSpec::new(text(&self.family), text(&self.prior)).size(&self.size);
        spec.model = self.model.clone();
        spec.given = self.given.clone();
        spec.definitions = self.definitions.lines.clone();
        spec.m = self.m.clone();
        spec
    }

    /// The model at each m that is listed.
    pub fn build_each(&self) -> Result<Vec<Model>> {
        let spec = self.spec();
        match &self.m {
            Some(list) => items(list).map(|m| spec.clone().m(m).build()).collect(),
            None => Ok(vec![spec.build()?]),
        }
    }
}

/// The items of `10, max(k, 2)` or `[10, 100]`.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let inner = list.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let mut depth = 0;
    let is_joint = move |c| {
        depth += i32::from(c == '(' || c == '[') - i32::from(c == ')' || c == ']');
        c == ',' && depth == 0
    };
    inner.unwrap_or(list).split(is_joint).map(str::trim)
}

fn replicates(text: &str) -> Result<u64, &'static str> {
    let count = text.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && (2.0..=1e15).contains(n));
    count.map(|n| n as u64).ok_or("write a whole number from 2 to 1e15, such as 50000 or 1e6")
}

/// Puts a space before each expression that starts with a minus sign, which [`expression`] takes
/// off again. Otherwise `-mu` would be read as `-m u`.
pub fn shield_minus_signs(args: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut takes_expressions, mut is_value) = (false, false);
    let shield = |arg: OsString| {
        let text = arg.to_string_lossy().into_owned();
        let attached = text.strip_prefix("-m");
        let is_flag = text.starts_with("--")
            || text == "-h"
            || attached.is_some_and(|m| {
                m.is_empty() || m.starts_with('=') || items(m).all(|m| m.parse::<f64>().is_ok())
            });
        let is_expression = takes_expressions && !is_value && !is_flag;
        takes_expressions |=
            !is_value && ["eval", "derive", "compare", "score"].contains(&text.as_str());
        is_value = !is_value && (text == "-m" || text.starts_with("--") && !text.contains('='));
        if is_expression && text.starts_with('-') { format!(" {text}").into() } else { arg }
    };
    args.map(shield).collect()
}

/// The value parser of a positional expression.
pub fn expression(text: &str) -> Result<String> {
    Ok(text.trim().to_owned())
}
