//! The options that several commands take.

use crate::grid::Grid;
use crate::report::Format;
use crate::{Error, Method, ModelSpec, Options, Replicates, Result};
use clap::value_parser;

/// The flags that may stand anywhere on the line.
#[derive(clap::Args)]
#[command(next_help_heading = "Shared options", next_display_order = 100)]
pub struct GlobalFlags {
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
    threads: Option<u16>,
    /// The output: table, json, csv, markdown or latex
    #[arg(long, global = true, value_enum, default_value_t, hide_possible_values = true)]
    pub format: Format,
    /// Significant digits to show at most, and for an enclosure to prove [default: 12]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..=300), allow_negative_numbers = true)]
    pub digits: Option<u32>,
    /// A statistic with exact moments, such as mu3, that sharpens a simulation
    #[arg(long, global = true, value_name = "EXPR", allow_hyphen_values = true)]
    pub control: Option<String>,
    /// The arguments that would run the command again.
    #[arg(skip)]
    pub words: Vec<String>,
    /// Whether the user knows the options as flags.
    #[arg(skip)]
    pub has_flags: bool,
}

impl GlobalFlags {
    /// The options of the engines.
    pub fn options(&self) -> Options {
        let mut options = Options::from(self.method);
        options.replicates = self.reps.map_or(Replicates::Auto, Replicates::Exactly);
        options.seed = self.seed;
        options.digits = self.digits;
        options.control = self.control.clone();
        options
    }

    pub fn threads(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }
}

/// Names and functions of the user's own.
#[derive(clap::Args)]
pub struct Definitions {
    /// Define a name or a function, as in 'w = sqrt(N)' or 'h(x) = x^2'; a list, as in
    /// 'p = [1, 2]', spans a grid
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
    #[arg(long, requires = "prior")]
    family: Option<String>,
    /// The law of the latent mean a, such as 'beta(2, 3)' or 'gamma(2, 0.5)'
    #[arg(long, requires = "family", allow_hyphen_values = true)]
    prior: Option<String>,
    /// The law of a subject's size N, such as 5, '1 + poisson(3)' or 'fixed(1, 2, 5)'
    #[arg(long, default_value = "1", allow_hyphen_values = true)]
    size: String,
    /// The number of subjects; a list, such as 10,100, spans a grid [default: 1]
    #[arg(short, long, allow_hyphen_values = true)]
    m: Option<String>,
    /// A condition on each subject, such as 'N >= 1'
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    given: Option<String>,
    #[command(flatten)]
    pub definitions: Definitions,
}

impl ModelFlags {
    /// Whether anything but definitions is given.
    pub fn is_given(&self) -> bool {
        [&self.model, &self.family, &self.m, &self.given].iter().any(|part| part.is_some())
            || self.size != "1"
    }

    /// The model, in which lists may stand.
    pub fn spec(&self) -> Result<ModelSpec> {
        if self.model.is_none() && self.family.is_none() {
            return Err(Error::input("there is no model")
                .cure("give the option `model`, or the option `family` and the option `prior`"));
        }
        let text = |part: &Option<String>| part.clone().unwrap_or_default();
        let mut spec = ModelSpec::new(text(&self.family), text(&self.prior)).size(&self.size);
        spec.model = self.model.clone();
        spec.given = self.given.clone();
        spec.definitions = self.definitions.lines.clone();
        spec.m = self.m.clone();
        Ok(spec)
    }

    /// The model of a command that takes only one.
    pub fn one(&self) -> Result<ModelSpec> {
        let spec = self.spec()?;
        if Grid::of(&spec).len() > 1 {
            return Err(Error::input("only `eval`, `check` and `study` take a list of values")
                .cure("give one value"));
        }
        Ok(spec)
    }
}

fn replicates(text: &str) -> Result<u64, &'static str> {
    let count = text.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && (2.0..=1e15).contains(n));
    count.map(|n| n as u64).ok_or("write a whole number from 2 to 1e15, such as 50000 or 1e6")
}

/// The value parser of a positional expression.
pub fn expression(text: &str) -> Result<String> {
    Ok(text.trim().to_owned())
}
