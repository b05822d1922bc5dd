//! Syntax trees to checked expressions: names, calls and operators.

use super::names::{Definition, Names, PRELUDE, translation};
use super::root::{SOLVERS, misplaced};
use super::statistics::STATISTICS;
use super::syntax::{Form, MOST_DEPTH, Syntax, parse, too_deep};
use super::{Expr, Head, Symbol, Symbols, Var, Vars};
use crate::number::{Interval, Op};
use crate::{Error, Result};
use foldhash::HashMap;

/// The most operations in an expression, once its names are written out.
const MOST_NODES: usize = 200_000;
/// The most names that are held as variables at once.
const MOST_HELD: usize = 12;

const FUNCTIONS: [(&str, Op); 24] = [
    ("exp", Op::Exp),
    ("expm1", Op::Expm1),
    ("log", Op::Log),
    ("log1p", Op::Log1p),
    ("sqrt", Op::Sqrt),
    ("abs", Op::Abs),
    ("floor", Op::Floor),
    ("min", Op::Min),
    ("max", Op::Max),
    ("lgamma", Op::Lgamma),
    ("digamma", Op::Digamma),
    ("factorial", Op::Factorial),
    ("choose", Op::Choose),
    ("pnorm", Op::Pnorm),
    ("qnorm", Op::Qnorm),
    ("qt", Op::Qt),
    ("pt", Op::Pt),
    ("psigamma", Op::Polygamma),
    ("pgamma", Op::Pgamma),
    ("pgamma_upper", Op::PgammaUpper),
    ("qgamma", Op::Qgamma),
    ("pbeta", Op::Pbeta),
    ("qbeta", Op::Qbeta),
    ("if", Op::If),
];
const SPECIAL_FORMS: [&str; 7] = ["sum", "mean", "deriv", "defined", "root", "argmax", "argmin"];
/// The names by which the prelude knows a model, if that has them.
const OF_MODEL: [&str; 5] = ["a", "v", "N", "Y", "S2"];

/// The function by which a user calls `op`.
pub fn name_of(op: Op) -> Option<&'static str> {
    FUNCTIONS.iter().find(|(_, own)| *own == op).map(|(name, _)| *name)
}

/// What the names in an expression mean.
#[derive(Clone, Debug)]
pub struct Scope {
    pub names: Names,
    /// The names that the model supplies, such as `v`, or why one has no meaning under it.
    pub supplied: Vec<(&'static str, Result<Expr, String>)>,
    /// The model's variables, each at its place.
    pub variables: Vec<Var>,
    /// The number of observations of each variable that has them.
    pub counts: Vec<(Var, Expr)>,
    /// The design's columns. A sum in these alone is a constant.
    pub columns: Vars,
    /// While a model is being read, the names of all its variables.
    pub undeclared: Vec<String>,
    /// The user's names that the model refers to.
    pub in_model: Vec<String>,
    /// Present if the model is read with symbols.
    pub symbols: Option<Symbols>,
}

/// The short form's variables, and no names of the user's.
impl Default for Scope {
    fn default() -> Self {
        Self {
            names: Names::default(),
            supplied: Vec::new(),
            variables: vec![Var::A, Var::N, Var::OBS, Var::Y, Var::S2],
            counts: Vec::new(),
            columns: Vars::NONE,
            undeclared: Vec::new(),
            in_model: Vec::new(),
            symbols: None,
        }
    }
}

impl Scope {
    /// The scope of the short form, whose own names the user's may not take over.
    pub fn short_form(names: Names) -> Result<Self> {
        let mut own = OF_MODEL.into_iter().chain(["theta", "Ybar"]);
        if let Some(name) = own.find(|name| names.get(name).is_some()) {
            let error = Error::input(format!("`{name}` already has a meaning in this model"));
            return Err(error.at(name, 0..name.len()).cure("choose another name"));
        }
        Ok(Self { names, ..Self::default() })
    }

    /// Reads an expression of any level.
    pub fn read(&self, text: &str) -> Result<Expr> {
        self.read_without(text, Vars::NONE)
    }

    /// Reads an expression that must not depend on `banned`, which is among [`Vars::RANDOM`].
    pub fn read_without(&self, text: &str, banned: Vars) -> Result<Expr> {
        Resolver::new(self).resolve_without(&parse(text)?, &Frame::top(text), banned)
    }
}

/// How something is written, which decides its meaning after `|`: `t <= c` is an event, though
/// `1 * (t <= c)`, with the same values, is a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spelling {
    Value,
    Event,
    /// A name or a call that is defined as an event.
    NamedEvent,
}

/// A definition, its arguments and their spellings, and whether it stands in a sum and in a bracket.
type Use = (*const Definition, Vec<Expr>, Vec<Spelling>, [bool; 2]);

/// The text in which a piece of syntax stands, and the arguments of the function that it defines.
pub struct Frame<'a> {
    pub text: &'a str,
    pub arguments: Vec<(&'a str, Expr)>,
    spellings: &'a [Spelling],
    /// The prelude does not see the user's names.
    in_prelude: bool,
    /// How many sums stood open where the function was called.
    pub(super) sums_outside: u32,
}

impl<'a> Frame<'a> {
    pub fn top(text: &'a str) -> Self {
        Self { text, arguments: Vec::new(), spellings: &[], in_prelude: false, sums_outside: 0 }
    }

    /// Whether the user's meaning of `name` holds here.
    fn sees(&self, name: &str) -> bool {
        !self.in_prelude || OF_MODEL.contains(&name)
    }

    pub fn error(&self, syntax: &Syntax, message: impl Into<String>) -> Error {
        Error::input(message).at(self.text, syntax.span.clone())
    }

    pub fn quote(&self, syntax: &Syntax) -> &'a str {
        &self.text[syntax.span.clone()]
    }

    /// The `N` arguments of a call or bracket.
    pub fn exactly<'s, const N: usize>(
        &self,
        call: &Syntax,
        args: &'s [Syntax],
        form: &str,
    ) -> Result<&'s [Syntax; N]> {
        args.try_into()
            .map_err(|_| self.miscount(call, N, args.len()).cure(format!("write `{form}`")))
    }

    fn miscount(&self, call: &Syntax, wanted: usize, given: usize) -> Error {
        let plural = if wanted == 1 { "" } else { "s" };
        self.error(call, format!("this takes {wanted} argument{plural}, not {given}"))
    }
}

pub struct Resolver<'a> {
    pub(super) scope: &'a Scope,
    /// The definitions being written out, innermost last.
    open: Vec<&'a Definition>,
    /// Names held as variables while `deriv` differentiates by them, or a root is read.
    held: Vec<(String, Expr)>,
    done: HashMap<Use, Expr>,
    /// The user's names met so far.
    pub used: Vec<String>,
    /// The symbols met so far, with the values that they may take where they stood.
    pub met: Vec<Symbol>,
    nodes: usize,
    depth: u32,
    /// How many sums over the subjects stand open.
    pub(super) sums: u32,
    /// And how many brackets.
    pub(super) brackets: u32,
    /// The last call whose own sums took over the subject of an argument.
    pub(super) capture: Option<Error>,
}

impl<'a> Resolver<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        let (open, held, used) = (Vec::new(), Vec::new(), Vec::new());
        let done = HashMap::default();
        Self {
            scope,
            open,
            held,
            done,
            used,
            met: Vec::new(),
            nodes: 0,
            depth: 0,
            sums: 0,
            brackets: 0,
            capture: None,
        }
    }

    pub fn resolve(&mut self, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        let here = |error: Error| error.at(frame.text, syntax.span.clone());
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            let message =
                format!("with its names written out, this has over {MOST_NODES} operations");
            return Err(here(Error::input(message)));
        }
        if self.depth > 2 * MOST_DEPTH {
            return Err(here(too_deep()));
        }
        self.depth += 1;
        let expr = match &syntax.form {
            Form::Number(x) => Ok(x.clone().into()),
            Form::Name(name) => self.name_or_symbol(name, syntax, frame),
            Form::Operator("=", _) => Err(Error::input("only a law takes named arguments")
                .cure("give the arguments in order, without names; write a comparison as `==`")),
            Form::Operator(symbol, sides) => self.each(sides, frame).and_then(|args| {
                self.refuse_self_comparison(symbol, sides, &args, frame)?;
                operate(symbol, &args)
            }),
            Form::Call(name, args) => self.call(name, args, syntax, frame),
            Form::Bracket(name, args, given) => {
                self.brackets += 1;
                let bracket = self.bracket(name, args, given, syntax, frame);
                self.brackets -= 1;
                bracket
            }
        };
        self.depth -= 1;
        expr.and_then(|e| if e.height() > 2 * MOST_DEPTH { Err(too_deep()) } else { Ok(e) })
            .map_err(here)
    }

    pub(super) fn each(&mut self, list: &[Syntax], frame: &Frame) -> Result<Vec<Expr>> {
        list.iter().map(|syntax| self.resolve(syntax, frame)).collect()
    }

    /// The spelling of `syntax`, which has been resolved. `steps` counts the pieces looked at.
    pub(super) fn spelling(&self, syntax: &Syntax, frame: &Frame, steps: &mut u32) -> Spelling {
        *steps += 1;
        let (definition, args) = match &syntax.form {
            // Both readings stay open, so that neither is taken for granted.
            _ if *steps > 4 * MOST_DEPTH => return Spelling::NamedEvent,
            Form::Operator("==" | "!=" | "<" | "<=" | ">" | ">=" | "and" | "or" | "not", _) => {
                return Spelling::Event;
            }
            Form::Name(name) => match frame.arguments.iter().position(|(known, _)| known == name) {
                Some(place) => {
                    return frame.spellings.get(place).copied().unwrap_or(Spelling::Value);
                }
                None => (self.definition(name, frame), &[][..]),
            },
            Form::Call(name, args) => match self.function(name, frame) {
                None if name == "defined" => return Spelling::Event,
                function => (function, &args[..]),
            },
            _ => return Spelling::Value,
        };
        // Nothing in the prelude is an event.
        let Some((Definition { parameters, body, text, .. }, false)) = definition else {
            return Spelling::Value;
        };
        let spellings: Vec<_> = args.iter().map(|arg| self.spelling(arg, frame, steps)).collect();
        let arguments = parameters.iter().map(|name| (name.as_str(), 0.into())).collect();
        match self.spelling(
            body,
            &Frame { arguments, spellings: &spellings, ..Frame::top(text) },
            steps,
        ) {
            Spelling::Value => Spelling::Value,
            _ => Spelling::NamedEvent,
        }
    }

    /// The smallest piece of `syntax` that makes it depend on `banned`.
    pub fn culprit<'s>(&mut self, syntax: &'s Syntax, frame: &Frame, banned: Vars) -> &'s Syntax {
        let args = match &syntax.form {
            Form::Call(name, args) if FUNCTIONS.iter().any(|(known, _)| known == name) => args,
            Form::Operator(_, args) => args,
            _ => return syntax,
        };
        let guilty = args.iter().find(|arg| self.resolve(arg, frame).is_ok_and(|e| e.has(banned)));
        guilty.map_or(syntax, |arg| self.culprit(arg, frame, banned))
    }

    /// Resolves `syntax`, and refuses it if it depends on `banned`, which is among [`Vars::RANDOM`].
    pub fn resolve_without(
        &mut self,
        syntax: &Syntax,
        frame: &Frame,
        banned: Vars,
    ) -> Result<Expr> {
        let expr = self.resolve_whole(syntax, frame)?;
        if !expr.has(banned) {
            return Ok(expr);
        }
        let culprit = self.culprit(syntax, frame, banned);
        let (value, quoted) = (self.resolve(culprit, frame)?, frame.quote(culprit));
        let of_sample = value.has(Vars::SAMPLE);
        let unit = if of_sample { "sample to sample" } else { "subject to subject" };
        let error =
            frame.error(culprit, format!("`{quoted}` varies from {unit}, so it cannot stand here"));
        let is_sum = |e: &Expr| *e.head() == Head::Sum;
        let of_data = |e: &Expr| is_sum(e) && e.args()[0].has(Vars::SUBJECT.without(Var::N));
        let is_short = self.scope.variables.get(1) == Some(&Var::N);
        Err(error.cure(if is_short && value.contains(is_sum) && !value.contains(of_data) {
            "condition on the sizes, with a size such as `fixed(1, 2, 2, 5)`, or take `E[...]` of it".into()
        } else if banned.meets(Vars::SAMPLE) {
            format!("ask for a moment of it, such as `E[{quoted}]` or `Var[{quoted}]`")
        } else {
            format!("put it inside `sum(...)` or `mean(...)`, as in `mean({quoted})`")
        }))
    }

    /// The definition that `name` has in `frame`, and whether it is a predefined value.
    fn definition(&self, name: &str, frame: &Frame) -> Option<(&'a Definition, bool)> {
        let own = self.scope.names.get(name).filter(|_| frame.sees(name));
        let predefined = || PRELUDE.get(name).filter(|known| known.parameters.is_empty());
        own.map(|own| (own, false)).or_else(|| Some((predefined()?, true)))
    }

    /// The model's variable of this name, unless the user has taken the name over.
    fn variable(&self, name: &str, frame: &Frame) -> Option<Var> {
        let is_named = |var: &Var| matches!(var, Var::Subject(_, own) | Var::Observation(_, own) if *own == name);
        let is_seen = frame.sees(name) && self.scope.names.get(name).is_none();
        self.scope.variables.iter().copied().find(is_named).filter(|_| is_seen)
    }

    /// Whether `name` is a variable or has a definition.
    pub fn is_known(&self, name: &str, frame: &Frame) -> bool {
        self.variable(name, frame).is_some() || self.definition(name, frame).is_some()
    }

    /// The definition of `name` as a function. A constant of that name hides no built-in function.
    fn function(&self, name: &str, frame: &Frame) -> Option<(&'a Definition, bool)> {
        let is_function = |(definition, _): &(&Definition, bool)| !definition.parameters.is_empty();
        let own = self.definition(name, frame).filter(is_function);
        own.or_else(|| Some((PRELUDE.get(name)?, true)).filter(is_function))
    }

    pub fn is_own_function(&self, name: &str, frame: &Frame) -> bool {
        self.function(name, frame).is_some_and(|(_, in_prelude)| !in_prelude)
    }

    pub fn is_function(&self, name: &str, frame: &Frame) -> bool {
        let is_built_in = FUNCTIONS.iter().any(|(known, _)| *known == name);
        let is_form = SPECIAL_FORMS.contains(&name) || STATISTICS.contains(&name);
        is_built_in || is_form || self.function(name, frame).is_some()
    }

    pub fn symbols(&self) -> Option<&'a Symbols> {
        self.scope.symbols.as_ref()
    }

    /// In a model, even a predefined name such as `mu` is a new symbol, if it could not stand there otherwise.
    fn name_or_symbol(&mut self, name: &str, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        let meaning = self.name(name, syntax, frame);
        let is_free = self.symbols().is_some_and(|symbols| symbols.is_open)
            && !frame.in_prelude
            && !meaning.as_ref().is_ok_and(|e| !e.has(Vars::MODEL | Vars::SAMPLE))
            && self.scope.names.get(name).is_none()
            && !frame.arguments.iter().any(|(known, _)| *known == name)
            && !self.scope.undeclared.iter().any(|known| known == name)
            && !super::RESERVED.contains(&name)
            && name != "any";
        if is_free {
            Ok((*self.met.push_mut(Symbol::new(name, Interval::ALL, false))).into())
        } else {
            meaning
        }
    }

    fn name(&mut self, name: &str, syntax: &Syntax, frame: &Frame) -> Result<Expr> {
        if let Some((_, value)) = frame.arguments.iter().find(|(known, _)| *known == name) {
            return Ok(value.clone());
        }
        if let Some((_, value)) =
            self.held.iter().find(|(known, _)| known == name && !frame.in_prelude)
        {
            return Ok(value.clone());
        }
        if let Some(var) = self.variable(name, frame) {
            return Ok(var.into());
        }
        if frame.sees(name) && self.scope.undeclared.iter().any(|known| known == name) {
            let error = Error::input(format!("`{name}` is used before the line that declares it"));
            return Err(error.cure(format!("move the line `{name} ~ ...` above this one")));
        }
        let symbol = self.symbols().and_then(|symbols| symbols.get(name));
        if let Some(symbol) = symbol.filter(|_| name != "m" && frame.sees(name)) {
            return Ok(symbol.into());
        }
        if let Some(definition) = self.definition(name, frame) {
            return self.expand(definition, Vec::new(), syntax, frame);
        }
        match (name, self.scope.supplied.iter().find(|(known, _)| *known == name)) {
            (_, Some((_, meaning))) => meaning.clone().map_err(Error::input),
            ("m", _) => Ok(Var::M.into()),
            _ if frame.in_prelude && OF_MODEL.contains(&name) => {
                let error = Error::input(format!(
                    "this predefined name needs `{name}`, which the model lacks"
                ));
                Err(error.cure("to give the name a meaning of your own, define it with `let`"))
            }
            ("pi", _) => Ok(Expr::pi()),
            ("inf", _) => {
                Err(Error::input("`inf` stands only as a limit of `density` or `truncated`"))
            }
            _ if self.is_function(name, frame) => {
                Err(Error::input(format!("`{name}` is a function"))
                    .cure(format!("write `{name}(...)`, or give the name a value with `let`")))
            }
            _ => Err(self.unknown(name, frame)),
        }
    }

    /// The error for a name that means nothing here.
    fn unknown(&self, name: &str, frame: &Frame) -> Error {
        let Scope { names, supplied, variables, counts, undeclared, .. } = self.scope;
        let supplied = supplied.iter().filter(|(_, meaning)| meaning.is_ok());
        let mut own: Vec<String> = variables.iter().map(Var::to_string).collect();
        own.retain(|name| !name.contains('('));
        let is_short = variables.contains(&Var::OBS);
        let mut cure = format!("define it with `let`, as in `{name} = 2`");
        // While the model is read, its variables are not yet there to be used.
        if undeclared.is_empty() && !(is_short && counts.is_empty()) {
            cure += &format!("; the model's variables are {}", own.join(", "));
        }
        let predefined = PRELUDE.iter().filter(|name| is_short && !self.is_function(name, frame));
        let known = frame.arguments.iter().map(|(known, _)| *known).chain(names.iter());
        let known = known.chain(own.iter().map(String::as_str)).chain(predefined);
        let error = Error::input(format!("unknown name `{name}`"));
        let error = error.cure(translation("name", name).unwrap_or(&cure));
        error.suggest(name, known.chain(supplied.map(|(known, _)| *known)).chain(["m", "pi"]))
    }

    fn call(
        &mut self,
        name: &str,
        args: &[Syntax],
        syntax: &Syntax,
        frame: &Frame,
    ) -> Result<Expr> {
        // The prelude gives some primitives further arguments, such as a rate.
        let is_primitive =
            FUNCTIONS.iter().any(|&(known, op)| known == name && op.arity() == args.len());
        if let Some(definition) =
            self.function(name, frame).filter(|&(_, in_prelude)| !(in_prelude && is_primitive))
        {
            let args = self.each(args, frame)?;
            let is_of_subject = args.iter().any(|arg| arg.has(Vars::SUBJECT));
            if definition.1 && !is_of_subject && ["var", "sd", "cov"].contains(&name) {
                let error = format!(
                    "`{name}` is taken over the subjects, but its argument is the same for all"
                );
                return Err(Error::input(error).cure(
                    "for a statistic's own spread, write `Var[...]`, `SD[...]` or `Cov[...]`",
                ));
            }
            let value = self.expand(definition, args, syntax, frame)?;
            if is_of_subject && value.has(Vars::SAMPLE) && !value.has(Vars::SUBJECT) {
                self.capture = Some(super::statistics::captured(frame, syntax));
            }
            return Ok(value);
        }
        if STATISTICS.contains(&name)
            || matches!((name, args.len()), ("sum" | "mean", _) | ("min" | "max", 1))
        {
            return self.statistic(name, args, syntax, frame);
        }
        match (name, FUNCTIONS.iter().find(|(known, _)| *known == name)) {
            (_, Some(&(_, op @ (Op::Min | Op::Max)))) if args.len() > 2 => {
                let args = self.each(args, frame)?;
                args[1..].iter().try_fold(args[0].clone(), |x, y| {
                    if x.height() > MOST_DEPTH { Err(too_deep()) } else { Ok(x.binary(op, y)) }
                })
            }
            (_, Some(&(_, op))) if args.len() == op.arity() => {
                Ok(Expr::op(op, self.each(args, frame)?))
            }
            (_, Some(&(_, op))) => {
                let error = frame.miscount(syntax, op.arity(), args.len());
                Err(translation("function", name).into_iter().fold(error, Error::cure))
            }
            ("defined", _) => {
                let [x] = frame.exactly(syntax, args, "defined(x)")?;
                Ok(Expr::new(Head::Defined, [self.resolve(x, frame)?]))
            }
            _ if SOLVERS.contains(&name) => Err(misplaced(name)),
            ("deriv", _) => {
                let [x, by] = frame.exactly(syntax, args, "deriv(x, variable)")?;
                self.derivative(x, by, frame)
            }
            _ if self.name(name, syntax, frame).is_ok() => {
                Err(Error::input(format!("`{name}` is not a function"))
                    .cure("write a product with `*`"))
            }
            _ if super::brackets::NAMES.contains(&name) => {
                let error = Error::input(format!("`{name}` takes square brackets"));
                Err(error.cure(format!("write `{name}[...]`")))
            }
            _ => {
                let defined = self.scope.names.iter().chain(PRELUDE.iter());
                let defined = defined.filter(|name| self.function(name, frame).is_some());
                let known = FUNCTIONS
                    .iter()
                    .map(|(known, _)| *known)
                    .chain(SPECIAL_FORMS)
                    .chain(STATISTICS);
                let error = Error::input(format!("unknown function `{name}`"));
                let error = error.at(frame.text, syntax.span.start..syntax.span.start + name.len());
                Err(match translation("function", name) {
                    Some(cure) => error.cure(cure),
                    None => error.suggest(name, known.chain(defined).chain(super::brackets::NAMES)),
                })
            }
        }
    }

    /// Writes out a definition at its arguments.
    fn expand(
        &mut self,
        (definition, in_prelude): (&'a Definition, bool),
        mut args: Vec<Expr>,
        syntax: &Syntax,
        frame: &Frame,
    ) -> Result<Expr> {
        let Definition { name, unknowns, parameters, defaults, body, text } = definition;
        let least = parameters.len() - defaults.len();
        let wanted = args.len().clamp(least, parameters.len());
        if args.len() != wanted {
            return Err(frame.miscount(syntax, wanted, args.len()));
        }
        args.extend(defaults[wanted - least..].iter().cloned().map(Expr::from));
        // A root may use the definition through which it was reached, with its unknowns held.
        let mut since_root = self
            .open
            .iter()
            .rev()
            .take_while(|open| !open.is_root() || std::ptr::eq(**open, definition));
        if since_root.any(|open| std::ptr::eq(*open, definition)) {
            return Err(Error::input(format!("`{name}` is defined in terms of itself")));
        }
        let spelling = |(arg, value): (&Syntax, &Expr)| {
            if value.is_indicator() { self.spelling(arg, frame, &mut 0) } else { Spelling::Value }
        };
        let written = if let Form::Call(_, args) = &syntax.form { &args[..] } else { &[] };
        let spellings: Vec<_> = written.iter().zip(&args).map(spelling).collect();
        let place = [self.sums > 0, self.brackets > 0];
        let key = (std::ptr::from_ref(definition), args.clone(), spellings.clone(), place);
        if let Some(done) = self.done.get(&key) {
            return Ok(done.clone());
        }
        if !in_prelude {
            self.used.push(name.clone());
        }
        let arguments = parameters.iter().map(String::as_str).zip(args).collect();
        self.open.push(definition);
        let inner =
            Frame { text, arguments, spellings: &spellings, in_prelude, sums_outside: self.sums };
        let expr = match &body.form {
            Form::Call(solver, args)
                if SOLVERS.contains(&solver.as_str())
                    && self.function(solver, &inner).is_none() =>
            {
                self.root((name, unknowns), (solver, args), body, &inner)
            }
            _ => self.resolve(body, &inner),
        };
        self.open.pop();
        let is_outermost = self.open.is_empty();
        let expr = expr
            .map_err(|e| if is_outermost { e.within(format!("the use of `{name}`")) } else { e })?;
        self.done.insert(key, expr.clone());
        Ok(expr)
    }

    /// Resolves `x` with the name `by` held as a variable of its own, which comes back too.
    pub(super) fn holding(&mut self, by: &str, x: &Syntax, frame: &Frame) -> Result<(Expr, Var)> {
        let mut arguments = frame.arguments.clone();
        let place = arguments.iter().position(|(known, _)| *known == by);
        let name = if place.is_some() { String::new() } else { by.to_owned() };
        let (expr, vars) = self.holding_all(&[name], |this, vars| {
            place.into_iter().for_each(|place| arguments[place].1 = vars[0].into());
            this.resolve(x, &Frame { arguments, ..*frame })
        })?;
        Ok((expr, vars[0]))
    }

    /// Runs `read` with each of `names` held as a variable of its own, and gives those too.
    pub(super) fn holding_all<T>(
        &mut self,
        names: &[String],
        read: impl FnOnce(&mut Self, &[Var]) -> Result<T>,
    ) -> Result<(T, Vec<Var>)> {
        let before = self.held.len();
        if before + names.len() > MOST_HELD {
            return Err(Error::input(format!(
                "derivatives and unknowns may nest {MOST_HELD} deep"
            )));
        }
        let vars: Vec<Var> = (before..before + names.len()).map(|k| Var::Spare(k as u8)).collect();
        self.held.splice(..0, names.iter().cloned().zip(vars.iter().map(|&var| var.into())));
        let done = std::mem::take(&mut self.done);
        let result = read(self, &vars);
        self.done = done;
        self.held.drain(..names.len());
        Ok((result?, vars))
    }
}

fn operate(symbol: &str, args: &[Expr]) -> Result<Expr> {
    Ok(match (symbol, args) {
        ("-", [x]) => x.unary(Op::Neg),
        ("+", [x]) => x.clone(),
        ("not", [x]) => x.if_else(0, 1),
        ("+", [x, y]) => x.binary(Op::Add, y),
        ("-", [x, y]) => x.binary(Op::Sub, y),
        ("*", [x, y]) => x.binary(Op::Mul, y),
        ("/", [x, y]) => x.binary(Op::Div, y),
        ("^", [x, y]) => x.binary(Op::Pow, y),
        ("<", [x, y]) | (">", [y, x]) => x.less(y),
        ("<=", [x, y]) | (">=", [y, x]) => x.at_most(y),
        ("==", [x, y]) => x.equals(y),
        ("!=", [x, y]) => x.equals(y).if_else(0, 1),
        ("and", [x, y]) => x.if_else(y.truth(), 0),
        ("or", [x, y]) => x.if_else(1, y.truth()),
        _ => return Err(Error::input("`weight: law` stands only in `mix(...)`")),
    })
}
