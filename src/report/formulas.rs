//! The report of `derive`, and formulas in LaTeX.

use super::latex::{breakable, escape, symbol};
use super::mathml::{ATOM, PRODUCT, SUM, greek, starts_with_sign, tightness, typeset};
use super::{Block, Cell, Report, Row, Table};
use crate::lang::{Form, Syntax, parse};
use crate::{Derivation, Result};
use dashu_ratio::RBig;

/// How many letters, digits and signs fit across an article's page in mathematics mode.
const LINE: usize = 44;

impl Derivation {
    /// The formula for LaTeX's mathematics mode. It needs no package.
    pub fn latex(&self) -> String {
        parse(&self.formula).map(|syntax| latex(&syntax)).unwrap_or_default()
    }

    /// The formula as MathML.
    pub fn mathml(&self) -> String {
        typeset(&self.formula).unwrap_or_default()
    }
}

impl Report {
    /// The report of `derive`: each expression with its formula, or why it has none.
    pub fn of_formulas(expressions: &[impl AsRef<str>], formulas: &[Result<Derivation>]) -> Self {
        let row = |(expr, formula): (&str, &Result<Derivation>)| {
            let found = formula.as_ref().ok();
            Row::new()
                .with("expr", Cell::Formula(expr.into()))
                .with("formula", found.map(|found| Cell::Formula(found.formula.clone())))
                .with("latex", found.map(Derivation::latex))
                .with("conditions", found.map(|found| found.conditions.join("; ")))
                .with("note", formula.as_ref().err().map(ToString::to_string))
        };
        let rows: Vec<Row> = expressions.iter().map(AsRef::as_ref).zip(formulas).map(row).collect();
        let table: Table = rows.iter().cloned().collect();
        let mut report = Self::new("Formulas", rows).detail(table.select(&[
            "expr",
            "formula",
            "conditions",
            "note",
        ]));
        for (expr, formula) in expressions.iter().map(AsRef::as_ref).zip(formulas) {
            let blocks = match formula {
                Ok(Derivation { formula, conditions }) => {
                    let left =
                        if formulas.len() > 1 { format!("{expr} == ") } else { String::new() };
                    let provided =
                        Block::text(format!("provided that {}", conditions.join(" and ")));
                    [
                        Some(Block::text(Cell::Formula(left + formula))),
                        (!conditions.is_empty()).then_some(provided),
                    ]
                }
                Err(error) => [Some(Block::text(format!("{expr}: {error}"))), None],
            };
            report = blocks.into_iter().flatten().fold(report, Self::brief);
        }
        report
    }
}

/// A displayed formula, or a paragraph of one that is too long for a line.
pub fn displayed(syntax: &Syntax) -> String {
    let math = latex(syntax);
    if width(syntax) <= LINE {
        return format!("\\[ {math} \\]\n");
    }
    format!(
        "\\begin{{flushleft}}\\lineskiplimit=4pt \\lineskip=4pt\n$\\displaystyle {math}$\n\\end{{flushleft}}\n"
    )
}

/// About how many signs wide `syntax` is set, erring on the wide side.
fn width(syntax: &Syntax) -> usize {
    let all = |items: &[Syntax]| items.iter().map(|item| width(item) + 1).sum::<usize>();
    match &syntax.form {
        Form::Number(x) => x.to_string().len(),
        Form::Name(word) if greek(word).is_some() => 1,
        Form::Name(word) => super::latex::width(word),
        Form::Operator("/", sides) => sides.iter().map(width).max().unwrap_or(0) + 1,
        Form::Operator("*" | "^", sides) => all(sides) - 1,
        Form::Operator(_, sides) => all(sides),
        Form::Call(word, args) => super::latex::width(word) + all(args) + 1,
        Form::Bracket(word, args, given) => word.len() + all(args) + all(given) + 1,
    }
}

/// A formula in mathematics mode. TeX breaks no line within a fraction, a root or stretched
/// parentheses, so what is too long for a line is written without them.
fn latex(syntax: &Syntax) -> String {
    let is_long = |x: &Syntax| width(x) + 4 > LINE;
    let list = |items: &[Syntax]| items.iter().map(latex).collect::<Vec<_>>().join(", ");
    let fenced = |open, inside: String, close, whole: &Syntax| {
        let (left, right) =
            if is_long(whole) { ("\\bigl", "\\bigr") } else { ("\\left", "\\right") };
        format!("{left}{open}{inside}{right}{close}")
    };
    let within = |x: &Syntax, least| {
        if tightness(x) < least { fenced('(', latex(x), ')', x) } else { latex(x) }
    };
    let after_sign = |x: &Syntax, least| within(x, if starts_with_sign(x) { ATOM } else { least });
    match &syntax.form {
        Form::Number(x) => {
            let (mut whole, mut places) = (x.clone(), 0);
            while !whole.is_int() {
                (whole, places) = (whole * RBig::from(10), places + 1);
            }
            let digits = format!("{:0>1$}", whole.to_string(), places + 1);
            let (units, decimals) = digits.split_at(digits.len() - places);
            breakable(format!("{units}.{decimals}").trim_end_matches('.'))
        }
        Form::Name(word) => name(word, "mathit"),
        Form::Operator(sign, operands) => match (*sign, &operands[..]) {
            ("/", [x, y]) if is_long(syntax) => {
                format!("{} \\mathbin{{\\big/}} {}", within(x, PRODUCT), within(y, ATOM))
            }
            ("/", [x, y]) => format!("\\frac{{{}}}{{{}}}", latex(x), latex(y)),
            ("^", [x, y]) if is_long(x) => format!("{}^{{{}}}", within(x, ATOM), latex(y)),
            ("^", [x, y]) => format!("{{{}}}^{{{}}}", within(x, ATOM), latex(y)),
            ("*", [x, y]) => {
                let (left, right) = (within(x, PRODUCT), after_sign(y, PRODUCT));
                // Side by side, two numbers would read as one, and a/b c as a/(b c).
                let is_number =
                    right.trim_start_matches('{').starts_with(|c: char| c.is_ascii_digit());
                format!(
                    "{left} {} {right}",
                    if is_number || is_long(syntax) { "\\cdot" } else { "\\," }
                )
            }
            (sign, [x, y]) => {
                let own = tightness(syntax);
                let sign = match sign {
                    "==" => "=",
                    "!=" => "\\ne",
                    "<=" => "\\le",
                    ">=" => "\\ge",
                    "and" => "\\wedge",
                    "or" => "\\vee",
                    other => other,
                };
                let right = if own == SUM {
                    after_sign(y, SUM + u8::from(sign == "-"))
                } else {
                    within(y, own + 1)
                };
                format!("{} {sign} {right}", within(x, if own == SUM { SUM } else { own + 1 }))
            }
            (sign, operands) => {
                format!("{}{}", sign.replace("not", "\\neg "), after_sign(&operands[0], PRODUCT))
            }
        },
        Form::Call(function, args) if function == "sqrt" && !is_long(syntax) => {
            format!("\\sqrt{{{}}}", list(args))
        }
        Form::Call(function, args) => {
            name(function, "mathrm") + &fenced('(', list(args), ')', syntax)
        }
        Form::Bracket(word, args, given) => {
            let bar = if given.is_empty() { "" } else { " \\mid " };
            format!(
                "\\mathrm{{{word}}}{}",
                fenced('[', list(args) + bar + &list(given), ']', syntax)
            )
        }
    }
}

fn name(word: &str, font: &str) -> String {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_letter = |stem: &str| stem.chars().count() == 1 && stem != "_";
    match word {
        _ if greek(word).is_some() => format!("\\{word}"),
        _ if stem != word && (is_letter(stem) || greek(stem).is_some()) => {
            format!("{}_{{{}}}", name(stem, font), &word[stem.len()..])
        }
        _ if is_letter(word) && word.is_ascii() => word.into(),
        _ if word.is_ascii() => format!("\\{font}{{{}}}", word.replace('_', "\\_")),
        _ if let Some(command) = word.parse().ok().and_then(symbol) => command,
        _ => format!("\\textrm{{{}}}", escape(word)),
    }
}
