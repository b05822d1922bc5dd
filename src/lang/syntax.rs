//! Text to syntax trees, with R's precedence. Models and expressions share this grammar.

use crate::{Error, Result};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use std::ops::Range;

/// The most characters in one expression.
pub const MOST_LENGTH: usize = 100_000;
/// The same for a law, which may list a whole design.
const MOST_LAW_LENGTH: usize = 4_000_000;
/// The most levels of nesting. Each further term of a sum or product counts as one.
pub const MOST_DEPTH: u32 = 250;
/// The most digits in a number, and its largest decimal exponent.
const MOST_DIGITS: usize = 1000;

/// A piece of an expression, and where it stands in the text.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub form: Form,
    pub span: Range<usize>,
    depth: u32,
}

#[derive(Clone, Debug)]
pub enum Form {
    Number(RBig),
    Name(String),
    /// An operator and its one or two operands. `:` joins a weight to a law, and `=` a name
    /// to an argument.
    Operator(&'static str, Vec<Syntax>),
    Call(String, Vec<Syntax>),
    /// `name[arguments | conditions]`.
    Bracket(String, Vec<Syntax>, Vec<Syntax>),
}

/// Each infix operator and how tightly it binds, longer spellings before their prefixes.
const INFIX: [(&str, u8); 13] = [
    ("or", 1),
    ("and", 2),
    ("==", COMPARISON),
    ("!=", COMPARISON),
    ("<=", COMPARISON),
    (">=", COMPARISON),
    ("<", COMPARISON),
    (">", COMPARISON),
    ("+", 5),
    ("-", 5),
    ("*", 6),
    ("/", 6),
    ("^", POWER),
];
const COMPARISON: u8 = 4;
const POWER: u8 = 8;

/// Parses the whole of `text`.
pub fn parse(text: &str) -> Result<Syntax> {
    parse_up_to(text, MOST_LENGTH)
}

pub fn parse_law(text: &str) -> Result<Syntax> {
    parse_up_to(text, MOST_LAW_LENGTH)
}

fn parse_up_to(text: &str, length: usize) -> Result<Syntax> {
    if text.len() > length {
        let message = format!("an expression may have {length} characters, not {}", text.len());
        return Err(Error::input(message).cure("name its parts with `let`"));
    }
    let mut parser = Parser { text, at: 0, depth: 0 };
    let syntax = parser.expression(0)?;
    if parser.rest().is_empty() { Ok(syntax) } else { Err(parser.expected("an operator")) }
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '²' | '³') || c == '_'
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: u32,
}

impl<'a> Parser<'a> {
    /// Skips white space, and returns what is left.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn sees(&mut self, token: &str) -> bool {
        let after = self.rest().strip_prefix(token);
        after.is_some_and(|after| !(token.starts_with(in_word) && after.starts_with(in_word)))
    }

    fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.at += if seen { token.len() } else { 0 };
        seen
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.find(|c| !test(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn node(&self, start: usize, form: Form) -> Result<Syntax> {
        let deepest = |list: &[Syntax]| list.iter().map(|s| s.depth).max().unwrap_or(0);
        let depth = 1 + match &form {
            Form::Number(_) | Form::Name(_) => 0,
            Form::Operator(_, args) | Form::Call(_, args) => deepest(args),
            Form::Bracket(_, args, given) => deepest(args).max(deepest(given)),
        };
        let span = start..self.text[..self.at].trim_end().len();
        if depth > MOST_DEPTH {
            Err(too_deep().at(self.text, span))
        } else {
            Ok(Syntax { form, span, depth })
        }
    }

    /// An expression whose operators bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Syntax> {
        self.rest();
        let start = self.at;
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(too_deep().at(self.text, start..start));
        }
        let mut left = self.operand()?;
        let mut compared = false;
        while let Some(&(symbol, level)) = INFIX.iter().find(|(s, l)| *l > floor && self.sees(s)) {
            if self.sees("**") {
                return Err(self.expected("an operator"));
            }
            if compared && level == COMPARISON {
                let error =
                    Error::input("comparisons do not chain").cure("write `x < y and y < z`");
                return Err(error.at(self.text, self.at..self.at + symbol.len()));
            }
            compared = level == COMPARISON;
            self.eat(symbol);
            let right = self.expression(if level == POWER { POWER - 1 } else { level })?;
            left = self.node(start, Form::Operator(symbol, vec![left, right]))?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Syntax> {
        let (rest, start) = (self.rest(), self.at);
        for (symbol, floor) in [("-", POWER - 1), ("+", POWER - 1), ("not", COMPARISON - 1)] {
            if self.eat(symbol) {
                let operand = self.expression(floor)?;
                return self.node(start, Form::Operator(symbol, vec![operand]));
            }
        }
        if self.eat("(") {
            let inner = self.expression(0)?;
            self.close(")")?;
            return Ok(Syntax { span: start..self.at, ..inner });
        }
        if rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
            let number = self.number().map_err(|e| e.at(self.text, start..self.at))?;
            return self.node(start, Form::Number(number));
        }
        if !rest.starts_with(in_word) || self.sees("and") || self.sees("or") {
            return Err(self.expected("a number, a name or `(`"));
        }
        let name = self.take_while(in_word).to_owned();
        let form = if self.eat("(") {
            let args = if self.sees(")") { Vec::new() } else { self.list()? };
            self.close(")")?;
            Form::Call(name, args)
        } else if self.eat("[") {
            let args = self.list()?;
            let given = if !self.sees("||") && self.eat("|") { self.list()? } else { Vec::new() };
            self.close("]")?;
            Form::Bracket(name, args, given)
        } else {
            Form::Name(name)
        };
        self.node(start, form)
    }

    fn list(&mut self) -> Result<Vec<Syntax>> {
        let mut items = Vec::new();
        loop {
            let mut item = self.expression(0)?;
            if let Some(symbol) = [":", "="].into_iter().find(|symbol| self.eat(symbol)) {
                let (start, value) = (item.span.start, self.expression(0)?);
                item = self.node(start, Form::Operator(symbol, vec![item, value]))?;
            }
            items.push(item);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    fn close(&mut self, closer: &str) -> Result<()> {
        if self.eat(closer) { Ok(()) } else { Err(self.expected(&format!("`{closer}`"))) }
    }

    /// A decimal, at its exact value.
    fn number(&mut self) -> Result<RBig> {
        let mantissa = self.take_while(|c| c.is_ascii_digit() || c == '.');
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut exponent = Some(0);
        if let Some(after) = self.text[self.at..].strip_prefix(['e', 'E']) {
            let unsigned = after.strip_prefix(['+', '-']).unwrap_or(after);
            if unsigned.starts_with(|c: char| c.is_ascii_digit()) {
                let start = self.at + 1;
                self.at = self.text.len() - unsigned.len();
                self.take_while(|c| c.is_ascii_digit());
                exponent = self.text[start..self.at].parse::<isize>().ok();
            }
        }
        let Some(exponent) =
            exponent.filter(|e| e.unsigned_abs().max(mantissa.len()) <= MOST_DIGITS)
        else {
            return Err(Error::input(format!(
                "a number may have {MOST_DIGITS} digits and an exponent of ±{MOST_DIGITS}"
            )));
        };
        let digits: IBig = format!("{whole}{decimals}")
            .parse()
            .map_err(|_| Error::input(format!("`{mantissa}` is not a number")))?;
        Ok(RBig::from(digits)
            * RBig::from(UBig::from(10u8)).pow(exponent - decimals.len() as isize))
    }

    fn expected(&mut self, wanted: &str) -> Error {
        let rest = self.rest();
        let found = match rest.chars().next() {
            None => {
                let error = Error::input(format!("expected {wanted}, but the text ends"));
                return error.at(self.text, self.at..self.at);
            }
            Some(c) if in_word(c) => rest.split(|c| !in_word(c)).next().unwrap_or(rest),
            Some(_) if ["**", "&&", "||"].iter().any(|pair| rest.starts_with(pair)) => &rest[..2],
            Some(c) => &rest[..c.len_utf8()],
        };
        let error =
            Error::input(format!("expected {wanted}, but found `{}`", found.escape_debug()))
                .at(self.text, self.at..self.at + found.len());
        let cure = match found {
            "**" | "²" | "³" => "write a power as `x^2`",
            "=" => "write a comparison as `==`, `<=` or `>=`",
            ":" => "write a grid as `[1, 2, 3]`, and a range of sizes as `uniform(1, 5)`",
            "&" | "&&" => "write `and`",
            "||" | "|" => "write `or`; a condition stands in square brackets, as in `E[a | Y]`",
            "!" => "write `not x`, or `factorial(n)`",
            "." => {
                "a name has no dots: write `mean(y)` for `np.mean(y)` or `y.mean()`, and leave out options such as `na.rm`"
            }
            "%" => {
                "write a remainder as `x - k * floor(x / k)`, and an inner product as `sum(x * y)`"
            }
            "?" => "write `if(condition, x, y)`",
            _ if rest.split(|c| !in_word(c)).any(|word| word == "else") => {
                "write `if(condition, x, y)`"
            }
            "{" => "moments take square brackets, as in `E[y]`, and functions round ones",
            "," if rest.contains('~') => "separate the lines of a model with `;`",
            "~" => {
                "`~` stands only in a model; the slope of y on x is `sum((x - mean(x)) * y) / sum((x - mean(x))^2)`"
            }
            "," => "give one value: a decimal as `0.5`, a sample's sizes as `fixed(1, 2, 3)`",
            "−" | "–" | "×" | "·" | "≤" | "≥" => {
                "write operators in ASCII: `-`, `*`, `<=`, `>=`"
            }
            "in" => "leave out `in a`, as in `density(a * (1 - a), 0, 1)`",
            ")" | "]" => "check that the brackets pair up, and that no operand is missing",
            _ if found.starts_with(|c| in_word(c) || c == '(') => "write a product with `*`",
            _ => return error,
        };
        error.cure(cure)
    }
}

pub fn too_deep() -> Error {
    Error::input(format!("an expression may nest {MOST_DEPTH} levels deep"))
        .cure("group the terms of a long sum in parentheses")
}
