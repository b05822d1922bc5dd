//! A command, as a program in another language asks for it.

use super::flags::GlobalFlags;
use super::{Outcome, Question, design};
use crate::estimate::Column;
use crate::grid::{Grid, names_in, require_used};
use crate::report::Format;
use crate::{Error, Result, Task};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, ValueEnum};
use std::cell::RefCell;
use std::sync::Arc;

#[derive(clap::Parser)]
#[command(no_binary_name = true)]
struct Call {
    #[command(subcommand)]
    question: Question,
    #[command(flatten)]
    shared: GlobalFlags,
}

thread_local! {
    /// Kept, since building it takes longer than a small question.
    static PARSER: RefCell<clap::Command> = {
        let mut parser = whole_values(Call::command());
        parser.build();
        RefCell::new(parser)
    };
}

/// A program passes lists as lists, so a comma is part of its value.
fn whole_values(command: clap::Command) -> clap::Command {
    command.mut_args(|arg| arg.value_delimiter(None)).mut_subcommands(whole_values)
}

/// One value of an option.
#[derive(Clone, Debug)]
pub enum Setting {
    /// Whether a switch is on.
    Switch(bool),
    /// A number, which stands for the shortest decimal that rounds to it.
    Number(f64),
    /// Text, as the command line takes it.
    Text(String),
}

/// A command with its arguments, options and data.
///
/// ```
/// use latentcheck::command::{Request, Setting};
///
/// let mut request = Request::new("eval", vec!["E[y^2]".into()]);
/// request.set("model", None, &[Setting::Text("y ~ poisson(rate)".into())])?;
/// request.set("let", Some("rate"), &[Setting::Number(1.0), Setting::Number(2.0)])?;
/// let outcome = request.start()?.finish()?;
/// let (_, values) = outcome.report.columns().find(|(name, _)| *name == "value").unwrap();
/// assert_eq!(values, [2.0, 6.0]);
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub struct Request {
    command: String,
    arguments: Vec<String>,
    options: Vec<(String, Option<String>)>,
    /// The names that the call itself defines, and so must use.
    redefined: Vec<String>,
    /// The data of an estimator, or else the columns from which a model takes its fixed design.
    pub columns: Option<Vec<(String, Column)>>,
}

impl Request {
    /// A command such as `eval` or `estimate mean`, with its expressions or paths.
    pub fn new(command: &str, arguments: Vec<String>) -> Self {
        Self {
            command: command.into(),
            arguments,
            options: Vec::new(),
            redefined: Vec::new(),
            columns: None,
        }
    }

    /// Gives an option its values. With a `key`, they are those of one name in a table such as `let`.
    ///
    /// The option `own_let` is `let` for one call about a model. It replaces what that has defined so
    /// far, and must be used, so that a misspelt name is not passed over.
    pub fn set(&mut self, option: &str, key: Option<&str>, values: &[Setting]) -> Result<()> {
        if option == "own_let" {
            return self.redefine(key, values);
        }
        let action = with_options(&self.command, |known| {
            let found = known.iter().find(|arg| name_of(arg) == option);
            found.map(|arg| arg.get_action().clone()).ok_or_else(|| {
                let names: Vec<String> = known.iter().map(|arg| name_of(arg)).collect();
                Error::input(format!("`{}` has no option `{option}`", self.command))
                    .suggest(option, names.iter().map(String::as_str))
            })
        })??;
        let flag = option.replace('_', "-");
        let place = || {
            format!(
                "the option `{option}`{}",
                key.map_or_else(String::new, |key| format!(", `{key}`"))
            )
        };
        let refuse = |what: &str| Err(Error::input(format!("{} {what}", place())));
        if !action.takes_values() {
            let [Setting::Switch(is_on)] = values else { return refuse("is true or false") };
            self.options.extend(is_on.then_some((flag, None)));
            return Ok(());
        }
        let Some(texts) = values.iter().map(Setting::text).collect::<Option<Vec<_>>>() else {
            return refuse("takes numbers or text, and no missing value");
        };
        let whole = |text: &String| text.parse::<i32>().ok().map(i64::from);
        let is_run =
            |pair: &[String]| whole(&pair[0]).is_some_and(|x| whole(&pair[1]) == Some(x + 1));
        let list = match &texts[..] {
            [one] => one.clone(),
            [lo, hi] if option == "search" => format!("{lo}..{hi}"),
            [lo, .., hi] if option == "search" && texts.windows(2).all(is_run) => {
                format!("{lo}:{hi}")
            }
            _ => format!("[{}]", texts.join(", ")),
        };
        let texts = match (key, action) {
            (Some(_), _) if texts.is_empty() => return refuse("has no value"),
            (Some(key), ArgAction::Append) => vec![format!("{key} = {list}")],
            (Some(_), _) => return refuse("takes a value without a name"),
            (None, ArgAction::Append) => texts,
            (None, _) if texts.len() == 1 || option == "m" && !texts.is_empty() => vec![list],
            (None, _) => return refuse(&format!("takes one value, not {}", texts.len())),
        };
        self.options.extend(texts.into_iter().map(|text| (flag.clone(), Some(text))));
        Ok(())
    }

    fn redefine(&mut self, key: Option<&str>, values: &[Setting]) -> Result<()> {
        let kept = self.options.len();
        self.set("let", key, values)?;
        let own = self.options.split_off(kept);
        // Unknowns that are solved for together need not all be asked about.
        let single = own.iter().filter(|option| defined_by(option).count() == 1);
        self.redefined.extend(single.flat_map(defined_by).map(str::to_owned));
        self.options.retain(|old| {
            own.iter().flat_map(defined_by).all(|name| defined_by(old).all(|own| own != name))
        });
        self.options.extend(own);
        Ok(())
    }

    /// Refuses a definition of the call's own that no other text mentions.
    fn require_redefined_used(&self) -> Result<()> {
        self.redefined.iter().try_for_each(|name| {
            let others = self.options.iter().filter(|own| defined_by(own).all(|own| own != name));
            let texts = others
                .filter_map(|(_, text)| text.as_deref())
                .chain(self.arguments.iter().map(String::as_str));
            require_used(name, &Grid::default().words(&texts.collect::<Vec<_>>()))
        })
    }

    /// Starts the work.
    pub fn start(mut self) -> Result<Task<Outcome>> {
        self.require_redefined_used()?;
        if let Some(columns) = self.columns.take_if(|_| !self.command.starts_with("estimate")) {
            design::add(&mut self.options, &self.arguments, &columns)?;
        }
        let flag = |(name, value): &(String, Option<String>)| match value {
            Some(value) => format!("--{name}={value}"),
            None => format!("--{name}"),
        };
        let mut words: Vec<String> = self.command.split(' ').map(str::to_owned).collect();
        words.extend(self.options.iter().map(flag));
        words.extend((!self.arguments.is_empty()).then(|| "--".to_owned()));
        words.extend(self.arguments);
        let matches = PARSER.with_borrow_mut(|parser| parser.try_get_matches_from_mut(&words));
        let call = matches.and_then(|mut matches| Call::from_arg_matches_mut(&mut matches));
        let Call { mut question, mut shared } = call.map_err(|error| {
            let text = error.to_string();
            let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or("");
            Error::input(without_flags(message))
        })?;
        if let (Question::Estimate(args), Some(columns)) = (&mut question, self.columns) {
            args.supply(columns);
            // A page's command names the file to which the data would have to be saved.
            words.push("DATA.csv".into());
        }
        shared.words = words;
        Task::start(shared.threads(), move || question.ask(&shared, |_| Ok(())))
    }
}

/// The names that an option defines, if it is `let`.
fn defined_by((flag, text): &(String, Option<String>)) -> impl Iterator<Item = &str> {
    let definition =
        text.as_deref().filter(|_| flag == "let").and_then(|text| text.split_once('='));
    definition.into_iter().flat_map(|(left, _)| names_in(left))
}

impl Setting {
    fn text(&self) -> Option<String> {
        match self {
            Self::Switch(is_on) => Some(u8::from(*is_on).to_string()),
            Self::Number(x) => (!x.is_nan()).then(|| (x + 0.0).to_string()),
            Self::Text(text) => Some(text.clone()),
        }
    }
}

impl Outcome {
    /// Starts to write the report in one of the command line's formats, or as `html` (a whole page),
    /// `fragment` (HTML for a notebook) or `svg` (the main plot).
    pub fn render(self: &Arc<Self>, format: &str) -> Result<Task<String>> {
        let (outcome, format) = (self.clone(), format.to_owned());
        Task::start(None, move || match (format.as_str(), Format::from_str(&format, true)) {
            (_, Ok(format)) => Ok(outcome.report.render(format)),
            ("html", _) => Ok(outcome.page(&outcome.illustrated())),
            ("fragment", _) => Ok(outcome.illustrated().fragment()),
            ("svg", _) => (outcome.illustrated().main_plot().map(|plot| plot.svg()))
                .ok_or_else(|| Error::input("there is nothing to plot")),
            _ => {
                let plain = Format::value_variants().iter().filter_map(Format::to_possible_value);
                let plain: Vec<_> = plain.collect();
                let known =
                    plain.iter().map(|own| own.get_name()).chain(["html", "fragment", "svg"]);
                Err(Error::input(format!("there is no format `{format}`")).suggest(&format, known))
            }
        })
    }
}

/// The name and the meaning of each option of a command, for its help page.
pub fn options(command: &str) -> Result<Vec<(String, String)>> {
    let describe = |arg: &&Arg| {
        let mut help = without_flags(&arg.get_help().map(ToString::to_string).unwrap_or_default());
        if arg.get_action().takes_values() {
            let choices = arg.get_possible_values();
            let choices: Vec<&str> = choices.iter().map(|choice| choice.get_name()).collect();
            if !choices.is_empty() && !arg.is_hide_possible_values_set() {
                help += &format!(": {}", choices.join(" or "));
            }
            for default in arg.get_default_values() {
                help += &format!(" [default: {}]", default.display());
            }
        }
        (name_of(arg), help)
    };
    with_options(command, |known| known.iter().map(describe).collect())
}

fn with_options<T>(command: &str, job: impl FnOnce(&[&Arg]) -> T) -> Result<T> {
    PARSER.with_borrow(|parser| {
        let found = command.split(' ').try_fold(parser, |outer, name| outer.find_subcommand(name));
        let found =
            found.ok_or_else(|| Error::input(format!("there is no command `{command}`")))?;
        // A program gets rows, and renders them when it likes.
        let is_offered =
            |arg: &&Arg| arg.get_long().is_some_and(|name| !["help", "format"].contains(&name));
        Ok(job(&found.get_arguments().filter(is_offered).collect::<Vec<_>>()))
    })
}

fn name_of(arg: &Arg) -> String {
    arg.get_long().unwrap_or_default().replace('-', "_")
}

/// Text of clap's in which each `--missing-matches` or `'--level <LEVEL>'` is the option's name.
fn without_flags(text: &str) -> String {
    let mut pieces = text.split("--");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(piece.len());
        let (name, mut rest) = piece.split_at(end);
        if let Some((_, after)) = rest.strip_prefix(" <").and_then(|rest| rest.split_once('>')) {
            rest = after;
        }
        if plain.ends_with('\'') && rest.starts_with('\'') {
            plain.pop();
            rest = &rest[1..];
        }
        plain += &format!("`{}`{rest}", name.replace('-', "_"));
    }
    plain
}
