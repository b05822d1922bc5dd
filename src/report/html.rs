//! A report as a page, or as a part of another's page. Neither needs anything else.

use super::cell::one_line;
use super::{Block, Cell, Report, Row, Table, Tone, mathml};
use foldhash::HashMap;

/// What a page adds to `page.css`, which takes its font and colours from whatever is around it.
const PAGE_STYLE: &str = ":root { color-scheme: light dark; } h1 { font-size: 1.7em; line-height: 1.25; } \
    body { font-family: system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }";

impl Report {
    /// The page, which ends with what reproduces it: this version, `command` and `seed`.
    pub fn html(&self, command: &str, seed: u64) -> String {
        let version = concat!("latentcheck ", env!("CARGO_PKG_VERSION"));
        let origin = [
            Block::Heading("To reproduce this page".into()),
            Block::Command(command.into()),
            Block::Facts(Row::new().with("version", version).with("seed", seed)),
        ];
        let blocks = || self.page().chain(&origin);
        let sections = blocks().enumerate().filter_map(|(i, block)| match block {
            Block::Heading(text) => Some((text.as_str(), i)),
            _ => None,
        });
        let (title, body) = (escape(&self.title), styled(blocks(), &sections.collect()));
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>{PAGE_STYLE}</style>\n</head>\n\
             <body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
        )
    }

    /// The page's tables, formulas and plots as one `div`, for a notebook or a knitted document. It
    /// takes the host's font and colours, styles nothing outside itself, and has no `id` or heading
    /// that could clash with the host's.
    pub fn fragment(&self) -> String {
        styled(self.page(), &HashMap::default())
    }
}

/// The blocks and their styles. The further classes keep a host's MathJax from reading `$` in text.
fn styled<'a>(blocks: impl Iterator<Item = &'a Block>, sections: &HashMap<&str, usize>) -> String {
    let body: String = blocks.enumerate().map(|(i, part)| block(part, i, sections)).collect();
    let (class, style) = ("latentcheck tex2jax_ignore mathjax_ignore", include_str!("page.css"));
    format!("<div class=\"{class}\">\n<style>\n{style}</style>\n{body}</div>\n")
}

fn block(block: &Block, index: usize, sections: &HashMap<&str, usize>) -> String {
    match block {
        Block::Heading(text) if sections.is_empty() => {
            format!("<p class=\"section\">{}</p>\n", escape(text))
        }
        Block::Heading(text) => {
            format!("<h2 class=\"section\" id=\"s{index}\">{}</h2>\n", escape(text))
        }
        Block::Text(cell @ Cell::Formula(_)) => {
            format!("<div class=\"equation\">{}</div>\n", entry(cell))
        }
        Block::Text(cell) => format!("<p>{}</p>\n", entry(cell)),
        Block::Facts(row) => {
            let facts = row.0.iter().filter(|(_, cell)| *cell != Cell::Empty);
            let fact = |(name, cell): &(std::sync::Arc<str>, Cell)| {
                format!("<dt>{}</dt><dd>{}</dd>\n", escape(name), entry(cell))
            };
            format!("<dl>\n{}</dl>\n", facts.map(fact).collect::<String>())
        }
        Block::Command(line) => format!("<pre>{}</pre>\n", escape(line)),
        Block::Table(rows) => table(rows, sections),
        Block::Plot(plot) => format!("<figure>\n{}</figure>\n", plot.svg()),
    }
}

/// A table whose first column links to the sections that it names. An aside stands below its row.
fn table(table: &Table, sections: &HashMap<&str, usize>) -> String {
    let (asides, columns): (Vec<_>, Vec<_>) =
        table.filled().into_iter().partition(|name| table.is_aside(name));
    let class = |name: &&str| {
        let is_long = table.rows.iter().any(|row| row.get(name).shown().len() > 40);
        match (table.is_numeric(name), is_long) {
            (true, true) => " class=\"number long\"",
            (true, false) => " class=\"number\"",
            _ => "",
        }
    };
    let classes: Vec<_> = columns.iter().map(class).collect();
    let heading = |(name, class): (&&str, &&str)| {
        let cell = if name.contains('[') { Cell::Formula((*name).into()) } else { (*name).into() };
        format!("<th{class}>{}</th>", entry(&cell))
    };
    let line = |(position, row): (usize, &Row)| {
        let mut html = "<tr>".to_owned();
        for (i, (name, class)) in columns.iter().zip(&classes).enumerate() {
            let cell = if table.repeats(position, name) { &Cell::Empty } else { row.get(name) };
            html += &match sections.get(&*cell.shown()).filter(|_| i == 0) {
                Some(index) => format!("<td><a href=\"#s{index}\">{}</a></td>", entry(cell)),
                None => format!("<td{class}>{}</td>", entry(cell)),
            };
        }
        for cell in asides.iter().map(|name| row.get(name)).filter(|cell| **cell != Cell::Empty) {
            let (span, text) = (columns.len().max(1), entry(cell));
            html += &format!(
                "</tr>\n<tr class=\"remark\"><td colspan=\"{span}\"><div>{text}</div></td>"
            );
        }
        html + "</tr>\n"
    };
    let header: String = columns.iter().zip(&classes).map(heading).collect();
    let lines: String = table.rows.iter().enumerate().map(line).collect();
    format!(
        "<div class=\"scroll\"><table>\n<thead><tr>{header}</tr></thead>\n{lines}</table></div>\n"
    )
}

fn entry(cell: &Cell) -> String {
    let text = escape(&cell.shown());
    match cell {
        Cell::Formula(formula) => match mathml::typeset(formula) {
            Some(math) => format!("<span class=\"formula\" title=\"{text}\">{math}</span>"),
            None => format!("<code>{text}</code>"),
        },
        Cell::Code(code) if code.len() <= 24 => format!("<code class=\"short\">{text}</code>"),
        Cell::Code(_) => format!("<code>{text}</code>"),
        Cell::Status(_, Tone::Good) => format!("<span class=\"good\">{text}</span>"),
        Cell::Status(_, Tone::Doubtful) => format!("<span class=\"doubtful\">{text}</span>"),
        Cell::Status(_, Tone::Bad) => format!("<span class=\"bad\">{text}</span>"),
        _ => text,
    }
}

/// Text for an element or a quoted attribute, in HTML or XML.
pub fn escape(text: &str) -> String {
    let text = one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
