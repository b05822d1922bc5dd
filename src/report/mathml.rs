//! Typesets an expression as MathML, from its syntax tree.

use super::html::escape;
use crate::lang::{Form, Syntax, parse};

const GREEK: &str = "alpha α beta β gamma γ delta δ epsilon ε zeta ζ eta η theta θ kappa κ \
    lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ phi φ chi χ psi ψ omega ω inf ∞";

/// How tightly each form holds together, as it is typeset.
const COMPARISON: u8 = 4;
pub const SUM: u8 = 5;
pub const PRODUCT: u8 = 6;
const FRACTION: u8 = 7;
const POWER: u8 = 8;
pub const ATOM: u8 = 9;

/// The formula as `math` elements, between which a line may break. None if it does not parse.
pub fn typeset(text: &str) -> Option<String> {
    let terms = Typesetter(text).terms(&parse(text).ok()?);
    Some(terms.iter().map(|term| format!("<math displaystyle=\"true\">{term}</math>")).collect())
}

/// Holds the text into which the syntax points.
struct Typesetter<'a>(&'a str);

impl Typesetter<'_> {
    /// `syntax`, cut before each outermost relation and each outermost plus or minus.
    fn terms(&self, syntax: &Syntax) -> Vec<String> {
        let level = tightness(syntax);
        let Form::Operator(symbol, operands) = &syntax.form else { return vec![self.set(syntax)] };
        let ([left, right], ..=PRODUCT) = (&operands[..], level) else {
            return vec![self.set(syntax)];
        };
        // Two signs must not meet, and a large operator must not seem to take in the next factor.
        let side = |side: &Syntax, least, needs_fence: bool| match tightness(side) {
            own if own < least || needs_fence => vec![fenced("(", &self.set(side), ")")],
            own if own < PRODUCT || level == PRODUCT => self.terms(side),
            _ => vec![self.set(side)],
        };
        let mut after = side(right, level + 1, level >= SUM && starts_with_sign(right));
        after[0].insert_str(0, &infix(symbol));
        let least = level + u8::from(level == COMPARISON);
        [side(left, least, level == PRODUCT && is_open_ended(left)), after].concat()
    }

    /// `syntax` as one element.
    fn set(&self, syntax: &Syntax) -> String {
        match &syntax.form {
            Form::Number(_) => number(&self.0[syntax.span.clone()]),
            Form::Name(word) => name(word),
            Form::Operator(symbol, operands) => match (*symbol, &operands[..]) {
                ("/", [x, y]) => format!("<mfrac>{}{}</mfrac>", self.set(x), self.set(y)),
                ("^", [x, y]) => format!("<msup>{}{}</msup>", self.within(x, ATOM), self.set(y)),
                ("not", [x]) => row(&format!("<mo>¬</mo>{}", self.within(x, ATOM))),
                (sign, [x]) => {
                    let x = self.within(x, if starts_with_sign(x) { ATOM } else { PRODUCT });
                    row(&format!("<mo>{}</mo>{x}", sign.replace('-', "−")))
                }
                _ => row(&self.terms(syntax).concat()),
            },
            Form::Call(function, arguments) => self.call(function, arguments),
            Form::Bracket(word, arguments, given) => {
                let mut inside = self.list(arguments);
                if !given.is_empty() {
                    inside += "<mo lspace=\"0.25em\" rspace=\"0.25em\" stretchy=\"true\">|</mo>";
                    inside += &self.list(given);
                }
                row(&(upright(word) + &fenced("[", &inside, "]")))
            }
        }
    }

    fn call(&self, function: &str, arguments: &[Syntax]) -> String {
        let applied =
            |head: &str| row(&format!("{head}{}", fenced("(", &self.list(arguments), ")")));
        match (function, arguments) {
            ("sqrt", [x]) => format!("<msqrt>{}</msqrt>", self.set(x)),
            ("abs", [x]) => fenced("|", &self.set(x), "|"),
            ("floor", [x]) => fenced("⌊", &self.set(x), "⌋"),
            ("sum", [x]) => row(&format!("<mo>∑</mo>{}", self.within(x, FRACTION))),
            ("factorial", [x]) => row(&format!("{}<mo>!</mo>", self.within(x, ATOM))),
            ("choose", [n, k]) => {
                let (n, k) = (self.set(n), self.set(k));
                fenced("(", &format!("<mfrac linethickness=\"0\">{n}{k}</mfrac>"), ")")
            }
            ("deriv", [x, by]) => {
                let by = row(&format!("<mi>∂</mi>{}", self.set(by)));
                row(&format!("<mfrac><mi>∂</mi>{by}</mfrac>{}", self.within(x, ATOM)))
            }
            ("if", [condition, x, y]) => {
                let (x, y, condition) = (self.set(x), self.set(y), self.set(condition));
                let cases = format!(
                    "<mtable><mtr><mtd>{x}</mtd><mtd><mtext>if&#160;</mtext>{condition}</mtd></mtr>\
                     <mtr><mtd>{y}</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable>"
                );
                fenced("{", &cases, "}")
            }
            ("pnorm", _) => applied(&upright("Φ")),
            ("lgamma", _) => applied(&upright("log\u{2009}Γ")),
            _ => applied(&name(function)),
        }
    }

    /// `syntax`, in parentheses if it holds together less tightly than `least`.
    fn within(&self, syntax: &Syntax, least: u8) -> String {
        let set = self.set(syntax);
        if tightness(syntax) < least { fenced("(", &set, ")") } else { set }
    }

    fn list(&self, items: &[Syntax]) -> String {
        items.iter().map(|item| self.set(item)).collect::<Vec<_>>().join("<mo>,</mo>")
    }
}

pub fn tightness(syntax: &Syntax) -> u8 {
    match &syntax.form {
        Form::Operator(symbol, operands) => match *symbol {
            ":" => 0,
            "or" => 1,
            "and" => 2,
            "not" => 3,
            "+" | "-" if operands.len() == 2 => SUM,
            "+" | "-" => PRODUCT,
            "*" => PRODUCT,
            "/" => FRACTION,
            "^" => POWER,
            _ => COMPARISON,
        },
        Form::Call(..) if is_open_ended(syntax) => PRODUCT,
        Form::Call(function, _) if function == "factorial" => POWER,
        _ => ATOM,
    }
}

pub fn starts_with_sign(syntax: &Syntax) -> bool {
    match &syntax.form {
        Form::Operator("*", operands) => starts_with_sign(&operands[0]),
        Form::Operator("+" | "-", operands) => operands.len() == 1,
        _ => false,
    }
}

fn is_open_ended(syntax: &Syntax) -> bool {
    match &syntax.form {
        Form::Call(function, _) => function == "sum" || function == "deriv",
        Form::Operator("-" | "+", operands) => operands.len() == 1 && is_open_ended(&operands[0]),
        _ => false,
    }
}

fn infix(symbol: &str) -> String {
    let sign = match symbol {
        "==" => "=",
        "!=" => "≠",
        "<=" => "≤",
        ">=" => "≥",
        "-" => "−",
        "*" => "⋅",
        other => other,
    };
    let space = if symbol == "*" { "0.15em" } else { "0.28em" };
    format!("<mo form=\"infix\" lspace=\"{space}\" rspace=\"{space}\">{}</mo>", escape(sign))
}

/// A number as it was typed, less any parentheses around it.
fn number(text: &str) -> String {
    format!("<mn>{}</mn>", text.trim_matches(|c: char| c.is_whitespace() || "()".contains(c)))
}

/// A name, with Greek letters, bars, hats, stars and subscripts where it spells them.
fn name(word: &str) -> String {
    let is_letter = |stem: &str| stem.chars().count() == 1 || greek(stem).is_some();
    let stem_before = |suffix| word.strip_suffix(suffix).map(|stem| stem.trim_end_matches('_'));
    let plain = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if word == "S2" {
        "<msup><mi>S</mi><mn>2</mn></msup>".into()
    } else if let Some(stem) = word.strip_suffix("_star").filter(|stem| !stem.contains('_')) {
        match name(stem).strip_prefix("<msub>").and_then(|rest| rest.strip_suffix("</msub>")) {
            Some(parts) => format!("<msubsup>{parts}<mo>∗</mo></msubsup>"),
            None => format!("<msup>{}<mo>∗</mo></msup>", name(stem)),
        }
    } else if let Some(stem) = stem_before("bar").filter(|stem| is_letter(stem)) {
        // A macron all but merges with a capital Y in the usual fonts.
        let rule = "border-top: 0.06em solid; padding-top: 0.12em";
        format!("<mrow style=\"{rule}\">{}</mrow>", name(stem))
    } else if let Some(stem) = stem_before("hat").filter(|stem| is_letter(stem)) {
        format!("<mover accent=\"true\">{}<mo stretchy=\"false\">ˆ</mo></mover>", name(stem))
    } else if plain != word && is_letter(plain) && !["s2", "u2"].contains(&word) {
        format!("<msub>{}<mn>{}</mn></msub>", name(plain), &word[plain.len()..])
    } else {
        format!("<mi>{}</mi>", greek(word).map_or_else(|| escape(word), Into::into))
    }
}

pub fn greek(word: &str) -> Option<&'static str> {
    GREEK.split(' ').skip_while(|known| *known != word).nth(1).filter(|_| word.is_ascii())
}

fn upright(word: &str) -> String {
    format!("<mi mathvariant=\"normal\">{}</mi>", escape(word))
}

fn row(inside: &str) -> String {
    format!("<mrow>{inside}</mrow>")
}

/// Fences stretch only around what is tall: a stretched one is spaced widely.
fn fenced(open: &str, inside: &str, close: &str) -> String {
    let is_tall = ["<mfrac", "<mtable", "∑"].iter().any(|tall| inside.contains(tall));
    let fence = |sign| format!("<mo stretchy=\"{is_tall}\" lspace=\"0\" rspace=\"0\">{sign}</mo>");
    row(&format!("{}{}{}", fence(open), row(inside), fence(close)))
}
