//! A report as one page that needs nothing else.

use super::cell::one_line;
use super::{Block, Cell, Report, Row, Table, Tone, mathml};
use foldhash::HashMap;

impl Report {
    /// The page, which ends with what reproduces it: this version, `command` and `seed`.
    pub fn html(&self, command: &str, seed: u64) -> String {
        let version = concat!("latentcheck ", env!("CARGO_PKG_VERSION"));
        let origin = [
            Block::Heading("To reproduce this page".into()),
            Block::Command(command.into()),
            Block::Facts(Row::new().with("version", version).with("seed", seed)),
        ];
        let blocks = || self.page.iter().chain(&origin).enumerate();
        let sections = blocks().filter_map(|(i, block)| match block {
            Block::Heading(text) => Some((text.as_str(), i)),
            _ => None,
        });
        let sections: HashMap<&str, usize> = sections.collect();
        let body: String = blocks().map(|(i, part)| block(part, i, &sections)).collect();
        let (title, style) = (escape(&self.title), include_str!("page.css"));
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
             <body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
        )
    }
}

fn block(block: &Block, index: usize, sections: &HashMap<&str, usize>) -> String {
    match block {
        Block::Heading(text) => format!("<h2 id=\"s{index}\">{}</h2>\n", escape(text)),
        Block::Text(cell @ Cell::Formula(_)) => {
            format!("<div class=\"display\">{}</div>\n", entry(cell))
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

/// A table whose first column links to the sections that it names.
fn table(table: &Table, sections: &HashMap<&str, usize>) -> String {
    let columns = table.filled();
    let class = |name: &&str| {
        let is_long = table.rows.iter().any(|row| row.get(name).shown().len() > 40);
        match (table.is_numeric(name), is_long) {
            (true, true) => " class=\"number long\"",
            (true, false) => " class=\"number\"",
            _ if table.is_aside(name) => " class=\"aside\"",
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
        html + "</tr>\n"
    };
    let header: String = columns.iter().zip(&classes).map(heading).collect();
    let lines: String = table.rows.iter().enumerate().map(line).collect();
    format!(
        "<div class=\"wide\"><table>\n<thead><tr>{header}</tr></thead>\n{lines}</table></div>\n"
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
