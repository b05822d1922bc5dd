//! Reports as LaTeX tables that need no package. All but tables, formulas and their conditions is a comment.

use super::cell::one_line;
use super::{Block, Cell, Table};
use unicode_normalization::UnicodeNormalization;

/// The characters of half an em that fit across an article's 345 pt, with a few to spare for wide
/// letters; those that a column's padding takes; and the fewest to which text is narrowed.
const ACROSS: usize = 78;
const PADDING: usize = 3;
const NARROWEST: usize = 16;
/// The rows of one tabular.
const DOWN: usize = 40;

pub fn render(blocks: &[Block]) -> String {
    let comment = |text: &str| format!("% {}\n", one_line(text));
    let is_formula = |block: &Block| matches!(block, Block::Text(Cell::Formula(_)));
    let block = |(i, block): (usize, &Block)| match block {
        Block::Heading(text) | Block::Command(text) => comment(text),
        Block::Text(Cell::Formula(text)) if let Ok(syntax) = crate::lang::parse(text) => {
            super::formulas::displayed(&syntax)
        }
        // A formula is not true without its conditions.
        Block::Text(cell) if i > 0 && is_formula(&blocks[i - 1]) => escape(&cell.shown()) + "\n",
        Block::Text(cell) => comment(&cell.shown()),
        Block::Facts(row) => {
            let facts = row.0.iter().filter(|(_, cell)| *cell != Cell::Empty);
            facts.map(|(name, cell)| comment(&format!("{name}: {}", cell.shown()))).collect()
        }
        Block::Table(rows) => table(rows),
        Block::Plot(_) => String::new(),
    };
    blocks.iter().enumerate().map(block).collect()
}

/// The table as tabulars that each fit a page, with its key columns repeated.
fn table(table: &Table) -> String {
    let (asides, columns): (Vec<_>, Vec<_>) =
        table.filled().into_iter().partition(|name| table.is_aside(name));
    let is_key = |name: &&&str| table.columns.iter().take(table.keys).any(|key| key == **name);
    let (keys, rest) = columns.split_at(columns.iter().take_while(is_key).count());
    let least = |name: &&str| PADDING + least_width(table, name);
    let mut panels = vec![keys.to_vec()];
    for name in rest {
        match panels.last_mut() {
            Some(panel)
                if panel.len() == keys.len()
                    || panel.iter().chain([name]).map(least).sum::<usize>() <= ACROSS =>
            {
                panel.push(name)
            }
            _ => panels.push([keys, &[name]].concat()),
        }
    }
    let rows: Vec<usize> = (0..table.rows.len()).collect();
    let pages = rows.chunks(if asides.is_empty() { DOWN } else { DOWN / 5 });
    let pieces = pages.flat_map(|rows| panels.iter().enumerate().map(move |panel| (rows, panel)));
    let piece = |(rows, (index, columns)): (_, (usize, &Vec<&str>))| {
        tabular(table, rows, columns, if index + 1 == panels.len() { &asides } else { &[] })
    };
    pieces.map(piece).collect::<Vec<_>>().join("\n")
}

/// A `tabular` in which each aside spans the table below its row.
fn tabular(table: &Table, rows: &[usize], columns: &[&str], asides: &[&str]) -> String {
    let widths = paragraph_widths(table, columns);
    let line = |text: &dyn Fn(&str) -> String| {
        let entry = |(name, width): (&&str, &Option<usize>)| match width {
            Some(_) if table.is_numeric(name) => format!("\\raggedleft {}", text(name)),
            Some(_) => format!("\\raggedright {}", text(name)),
            None => text(name),
        };
        let entries = columns.iter().zip(&widths).map(entry);
        format!("{} \\tabularnewline\n", entries.collect::<Vec<_>>().join(" & "))
    };
    let mut body = String::new();
    for (i, row) in rows.iter().map(|&i| (i, &table.rows[i])) {
        body += &line(&|name| {
            if i > rows[0] && table.repeats(i, name) { String::new() } else { entry(row.get(name)) }
        });
        for &name in asides.iter().filter(|name| *row.get(name) != Cell::Empty) {
            let label = if name == "note" { String::new() } else { escape(name) + ": " };
            body += &format!(
                "\\multicolumn{{{}}}{{@{{\\qquad}}p{{30em}}}}{{\\raggedright\\footnotesize {label}{}}} \\tabularnewline\n",
                columns.len(),
                entry(row.get(name))
            );
        }
    }
    let kind = |(name, width): (&&str, &Option<usize>)| match width {
        Some(characters) => format!("p{{{}em}}", characters.div_ceil(2)),
        None => if table.is_numeric(name) { "r" } else { "l" }.into(),
    };
    let (kinds, header) =
        (columns.iter().zip(&widths).map(kind).collect::<String>(), line(&escape));
    format!(
        "{{\\footnotesize\\noindent\n\\begin{{tabular}}{{{kinds}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}\\par\\medskip}}\n"
    )
}

/// The width in characters of each column that is too long for one line. The widest gives way first.
fn paragraph_widths(table: &Table, columns: &[&str]) -> Vec<Option<usize>> {
    let full: Vec<usize> =
        columns.iter().map(|name| widest_cell(table, name).max(width(name))).collect();
    let least: Vec<usize> = columns.iter().map(|name| least_width(table, name)).collect();
    let mut widths: Vec<usize> = full.iter().map(|&width| width.min(ACROSS)).collect();
    while widths.iter().map(|width| width + PADDING).sum::<usize>() > ACROSS {
        let can_narrow = (0..widths.len()).filter(|&i| widths[i] > least[i].min(2));
        let Some(i) = can_narrow.max_by_key(|&i| (widths[i] > least[i], widths[i])) else { break };
        widths[i] -= 1;
    }
    widths.into_iter().zip(full).map(|(width, full)| (width < full).then_some(width)).collect()
}

/// The least width at which a column is easy to read. Only very long numbers are broken.
fn least_width(table: &Table, name: &str) -> usize {
    let cells = widest_cell(table, name);
    let cells = if table.is_numeric(name) { cells.min(ACROSS / 2) } else { cells.min(NARROWEST) };
    cells.max(width(name).min(NARROWEST))
}

fn widest_cell(table: &Table, name: &str) -> usize {
    let each = |cell: &Cell| {
        // An exponent is set as a power of 10.
        width(&cell.line()) + if cell.is_numeric() && cell.shown().contains('e') { 4 } else { 0 }
    };
    table.rows.iter().map(|row| each(row.get(name))).max().unwrap_or(0)
}

/// About how many characters `text` takes when it is set.
pub fn width(text: &str) -> usize {
    let each = |c: char| match c {
        _ if c.is_ascii_uppercase() || SYMBOLS.contains(c) && !c.is_ascii() => 3,
        _ if c.is_ascii() || SETTABLE.contains(c) || accented(c).is_some() => 2,
        _ => 20,
    };
    text.chars().map(each).sum::<usize>().div_ceil(2)
}

fn entry(cell: &Cell) -> String {
    let text = cell.line();
    match cell {
        Cell::Code(_) | Cell::Formula(_) => {
            format!("\\texttt{{\\frenchspacing {}}}", escape(&text))
        }
        _ if cell.is_numeric() => format!("${}$", text.split(' ').map(number).collect::<String>()),
        _ => escape(&text),
    }
}

/// One word of a numeric cell, in mathematics mode.
fn number(word: &str) -> String {
    let is_figure = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || "+-./()…".contains(c))
    };
    match word.split_once('e') {
        Some((mantissa, exponent)) if is_figure(mantissa) && is_figure(exponent) => {
            format!("{}\\times10^{{{exponent}}}", breakable(mantissa))
        }
        _ if word == "±" => "\\pm ".into(),
        _ if is_figure(word) => breakable(word).replace('…', "\\ldots "),
        _ => format!("\\mbox{{ {}}}", escape(word)),
    }
}

/// Digits, between which a line may break if they would fill half of one.
pub fn breakable(digits: &str) -> String {
    let digits: Vec<char> = digits.chars().collect();
    let run = if digits.len() > ACROSS / 2 { 5 } else { ACROSS };
    digits.chunks(run).map(String::from_iter).collect::<Vec<_>>().join("\\allowbreak ")
}

/// Characters that pdfLaTeX sets only in mathematics mode.
const SYMBOLS: &str = "α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta \
    ϑ vartheta ι iota κ kappa λ lambda μ mu µ mu ν nu ξ xi π pi ϖ varpi ρ rho ϱ varrho σ sigma \
    ς varsigma τ tau υ upsilon φ varphi ϕ phi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta \
    Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega ℓ ell ≤ le ≥ ge ≠ ne ≈ approx ≡ equiv \
    ∼ sim ± pm × times · cdot ∞ infty → to √ surd ′ prime … ldots ∈ in ∉ notin ⊂ subset ∑ sum \
    ∏ prod ∫ int ∂ partial ∝ propto ⊥ perp ∀ forall";

/// The other characters beyond ASCII that LaTeX sets without a package.
const SETTABLE: &str = "ÆØßæøıŁłŒœ–—‘’“”§";

/// The command for a character of [`SYMBOLS`].
pub fn symbol(c: char) -> Option<String> {
    let name = SYMBOLS.split(' ').skip_while(|word| c.is_ascii() || !word.starts_with(c)).nth(1)?;
    Some(format!("\\{name} "))
}

/// A Latin letter with an accent, such as `ŷ`.
fn accented(c: char) -> Option<String> {
    const MARKS: &str = "\u{300}`\u{301}'\u{302}^\u{303}~\u{304}=\u{306}u\u{307}.\u{308}\"\u{30a}r\u{30b}H\u{30c}v\u{327}c";
    let [letter, mark] = c.nfd().collect::<Vec<_>>()[..] else { return None };
    let accent = MARKS.chars().skip_while(|known| *known != mark).nth(1)?;
    letter.is_ascii_alphabetic().then(|| format!("\\{accent}{{{letter}}}"))
}

pub fn escape(text: &str) -> String {
    let character = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '`' => "{`}".into(),
        '−' => "$-$".into(),
        _ if c.is_ascii() || SETTABLE.contains(c) => c.into(),
        _ if let Some(name) = symbol(c) => format!("${}$", name.trim_end()),
        _ => accented(c).unwrap_or_else(|| format!("{{[U+{:04X}]}}", u32::from(c))),
    };
    let word = |word: &str| {
        // A word that could overflow its column may be broken after a sign, or where it must be.
        let (mut escaped, mut unbroken) = (String::new(), 0);
        for c in word.chars() {
            escaped += &character(c);
            unbroken += width(c.encode_utf8(&mut [0; 4]));
            if width(word) > NARROWEST && ("-_,/(".contains(c) || unbroken >= NARROWEST) {
                escaped += "\\allowbreak{}";
                unbroken = 0;
            }
        }
        escaped
    };
    let escaped = one_line(text).split(' ').map(word).collect::<Vec<_>>().join(" ");
    // At the start of a row, a bracket or a star would be read as part of the line break above.
    if escaped.starts_with(['[', '*']) { format!("{{}}{escaped}") } else { escaped }
}
