//! The report of `derive`, and formulas in LaTeX.

use super::mathml::{ATOM, PRODUCT, SUM, greek, tightness, typeset};
use super::{Block, Cell, Report, Row, Table};
use crate::lang::{Form, Syntax, parse};
use crate::{Derivation, Result};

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

/// A formula, whose numbers are whole and whose names are words, in mathematics mode.
pub fn latex(syntax: &Syntax) -> String {
    let list = |items: &[Syntax]| items.iter().map(latex).collect::<Vec<_>>().join(", ");
    let within = |x: &Syntax, least| {
        if tightness(x) < least { format!("\\left({}\\right)", latex(x)) } else { latex(x) }
    };
    match &syntax.form {
        Form::Number(x) => x.to_string(),
        Form::Name(word) => name(word, "mathit"),
        Form::Operator(sign, operands) => match (*sign, &operands[..]) {
            ("/", [x, y]) => format!("\\frac{{{}}}{{{}}}", latex(x), latex(y)),
            ("^", [x, y]) => format!("{{{}}}^{{{}}}", within(x, ATOM), latex(y)),
            ("*", [x, y]) => format!("{} \\, {}", within(x, PRODUCT), within(y, PRODUCT)),
            (sign, [x, y]) => {
                let sign = sign.replace("<=", "\\le").replace("==", "=");
                format!(
                    "{} {sign} {}",
                    within(x, SUM),
                    within(y, if sign == "-" { PRODUCT } else { SUM })
                )
            }
            (sign, operands) => format!("{sign}{}", within(&operands[0], PRODUCT)),
        },
        Form::Call(function, args) if function == "sqrt" => format!("\\sqrt{{{}}}", list(args)),
        Form::Call(function, args) => {
            format!("{}\\left({}\\right)", name(function, "mathrm"), list(args))
        }
        Form::Bracket(word, args, given) => {
            let bar = if given.is_empty() { "" } else { " \\mid " };
            format!("\\mathrm{{{word}}}\\left[{}{bar}{}\\right]", list(args), list(given))
        }
    }
}

fn name(word: &str, font: &str) -> String {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    match word {
        _ if greek(word).is_some() => format!("\\{word}"),
        _ if word.len() == 1 => word.into(),
        _ if stem != word && (stem.len() == 1 || greek(stem).is_some()) => {
            format!("{}_{{{}}}", name(stem, font), &word[stem.len()..])
        }
        _ => format!("\\{font}{{{}}}", word.replace('_', "\\_")),
    }
}
