//! Reports for a terminal, wrapped to its width.

use super::cell::one_line;
use super::{Block, Cell, Row, Table, Tone};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: usize = 2;
/// Text is not squeezed into fewer columns than this: the table is split instead.
const NARROWEST: usize = 14;

/// The terminal for which to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal {
    /// Its number of columns.
    pub width: usize,
    /// Whether to use colour.
    pub colour: bool,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { width: 80, colour: false }
    }
}

/// One column of a table: its heading, and then its cells.
#[derive(Clone)]
struct PrintedColumn<'a> {
    name: &'a str,
    texts: Vec<String>,
    /// The width at which nothing wraps.
    full: usize,
    /// The least width that is still easy to read.
    least: usize,
}

impl Terminal {
    pub(super) fn render(self, blocks: &[Block]) -> String {
        let terminal = Self { width: self.width.max(40), ..self };
        let texts = blocks.iter().filter_map(|block| terminal.block(block));
        texts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
    }

    fn block(self, block: &Block) -> Option<Vec<String>> {
        let painted = |text: &str, code| {
            wrap(&one_line(text), self.width).iter().map(|line| self.paint(line, code)).collect()
        };
        let lines: Vec<String> = match block {
            Block::Heading(text) => painted(text, "1"),
            // On one line, so that it can be pasted.
            Block::Text(cell @ Cell::Formula(_)) => vec![cell.line()],
            Block::Text(cell) => painted(&cell.shown(), colour_of(cell)),
            Block::Facts(row) => self.facts(row),
            Block::Command(line) => self.command(line),
            Block::Table(table) => self.table(table),
            Block::Plot(_) => Vec::new(),
        };
        (!lines.is_empty()).then_some(lines)
    }

    fn facts(self, row: &Row) -> Vec<String> {
        let facts = || row.0.iter().filter(|(_, cell)| *cell != Cell::Empty);
        let widest = facts().map(|(name, _)| one_line(name).width()).max().unwrap_or(0);
        let widths = [widest.min(self.width / 3), self.width - widest.min(self.width / 3) - GAP];
        let lines = |(name, cell): &(std::sync::Arc<str>, Cell)| {
            self.side_by_side(&[(&one_line(name), "2"), (&cell.line(), colour_of(cell))], &widths)
        };
        facts().flat_map(lines).collect()
    }

    /// A command on lines that a shell joins again. A break inside quotes needs no backslash,
    /// since it is white space in an expression; but in a model it ends a line, as `;` does.
    fn command(self, line: &str) -> Vec<String> {
        let line = one_line(line);
        let (mut lines, mut current, mut is_quoted) = (Vec::new(), " ".to_owned(), false);
        let mut is_model = false;
        let pieces: Vec<&str> = line.split(' ').collect();
        let toggles = |piece: &str| piece.replace("\\'", "").matches('\'').count() % 2 == 1;
        for (i, piece) in pieces.iter().enumerate() {
            // A flag and its value move to a new line together, and so does a quoted word.
            let mut end =
                (i + usize::from(!is_quoted && piece.starts_with('-'))).min(pieces.len() - 1);
            if !is_quoted && toggles(pieces[end]) {
                end +=
                    pieces[end + 1..].iter().position(|piece| toggles(piece)).map_or(0, |k| k + 1);
            }
            if is_model && is_quoted {
                end += pieces[i..].iter().position(|p| p.ends_with([';', '\''])).unwrap_or(0);
            }
            let follows_flag = !is_quoted && i > 0 && pieces[i - 1].starts_with('-');
            let is_full = current.width() + pieces[i..=end].join(" ").width() + 3 > self.width;
            is_model &= is_quoted || follows_flag;
            let splits_line = is_model && !pieces[i - 1].ends_with(';');
            is_model |= !is_quoted && *piece == "--model";
            if is_full && i > 0 && !follows_flag && !splits_line {
                lines.push(current + if is_quoted { "" } else { " \\" });
                current = "   ".into();
            }
            current = format!("{current} {piece}");
            is_quoted ^= toggles(piece);
        }
        lines.push(current);
        lines
    }

    /// The table, in as many panels as its columns need.
    fn table(self, table: &Table) -> Vec<String> {
        let (asides, names): (Vec<_>, Vec<_>) =
            table.filled().into_iter().partition(|name| table.is_aside(name));
        let columns: Vec<PrintedColumn> =
            names.iter().map(|name| self.column(table, name)).collect();
        let is_key =
            |c: &&PrintedColumn| table.columns.iter().take(table.keys).any(|key| key == c.name);
        let (keys, rest) = columns.split_at(columns.iter().take_while(is_key).count());
        let mut panels = vec![keys.to_vec()];
        for column in rest {
            let panel = panels.last_mut().expect("there is a first panel");
            let needed = panel.iter().map(|c| c.least + GAP).sum::<usize>() + column.least;
            if needed <= self.width || panel.len() == keys.len() {
                panel.push(column.clone());
            } else {
                panels.push([keys, std::slice::from_ref(column)].concat());
            }
        }
        let last = panels.len() - 1;
        let panel = |(i, columns): (usize, &Vec<PrintedColumn>)| {
            self.panel(table, columns, if i == last { &asides } else { &[] })
        };
        panels.iter().enumerate().map(panel).collect::<Vec<_>>().join(&String::new())
    }

    fn column<'a>(self, table: &Table, name: &'a str) -> PrintedColumn<'a> {
        let cells = || table.rows.iter().map(|row| row.get(name));
        let whole_part = |cell: &Cell| {
            let text = cell.shown();
            cell.is_numeric().then(|| text.find(['.', 'e', ' ', '/', '(']).unwrap_or(text.len()))
        };
        let point = cells().filter(|c| !matches!(c, Cell::Digits(..))).filter_map(whole_part).max();
        let aligned = |cell: &Cell| {
            let indent = point.zip(whole_part(cell)).map_or(0, |(p, own)| p.saturating_sub(own));
            " ".repeat(indent) + &cell.line()
        };
        let texts: Vec<_> = std::iter::once(one_line(name)).chain(cells().map(aligned)).collect();
        let full = texts.iter().map(|text| text.width()).max().unwrap_or(0);
        let unbroken = |text: &String| {
            if table.is_numeric(name) {
                text.width()
            } else {
                text.split(' ').map(str::width).max().unwrap_or(0)
            }
        };
        let least = texts[1..].iter().map(unbroken).max().unwrap_or(0);
        let least = least.max(texts[0].width().min(2 * NARROWEST)).min(self.width / 2);
        PrintedColumn { name, full, least: least.max(NARROWEST).min(full), texts }
    }

    fn panel(self, table: &Table, columns: &[PrintedColumn], asides: &[&str]) -> Vec<String> {
        let widths = self.widths(columns);
        let headings: Vec<_> = columns.iter().map(|c| (c.texts[0].as_str(), "1")).collect();
        let mut lines = self.side_by_side(&headings, &widths);
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>();
        lines.push(self.paint(&rule.join(&" ".repeat(GAP)), "2"));
        for (i, row) in table.rows.iter().enumerate() {
            let entries = columns.iter().map(|c| {
                if table.repeats(i, c.name) {
                    ("", "")
                } else {
                    (&*c.texts[i + 1], colour_of(row.get(c.name)))
                }
            });
            lines.extend(self.side_by_side(&entries.collect::<Vec<_>>(), &widths));
            for name in asides.iter().filter(|name| *row.get(name) != Cell::Empty) {
                let label = if *name == "note" { String::new() } else { format!("{name}: ") };
                let text = label + &row.get(name).line();
                lines.extend(self.side_by_side(&[("", ""), (&text, "2")], &[2, self.width - 4]));
            }
        }
        lines
    }

    /// Narrows the widest column until all fit, sparing those at their least while it can.
    fn widths(self, columns: &[PrintedColumn]) -> Vec<usize> {
        let mut widths: Vec<usize> = columns.iter().map(|c| c.full.min(self.width)).collect();
        while widths.iter().map(|width| width + GAP).sum::<usize>() > self.width + GAP {
            let slack = |&i: &usize| (widths[i] > columns[i].least, widths[i]);
            match (0..widths.len()).filter(|&i| widths[i] > 2).max_by_key(slack) {
                Some(i) => widths[i] -= 1,
                None => break,
            }
        }
        widths
    }

    /// Texts, each with its colour, wrapped in columns of these widths.
    fn side_by_side(self, entries: &[(&str, &str)], widths: &[usize]) -> Vec<String> {
        let wrapped: Vec<_> = entries.iter().zip(widths).map(|(e, w)| wrap(e.0, *w)).collect();
        let line = |i: usize| {
            let pieces = wrapped.iter().zip(entries).zip(widths).map(|((lines, entry), width)| {
                let piece = lines.get(i).map_or("", String::as_str);
                self.paint(piece, entry.1)
                    + &" ".repeat((width + GAP).saturating_sub(piece.width()))
            });
            pieces.collect::<String>().trim_end().to_owned()
        };
        (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
    }

    fn paint(self, text: &str, code: &str) -> String {
        let is_painted = self.colour && !code.is_empty() && !text.is_empty();
        if is_painted { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }
}

fn colour_of(cell: &Cell) -> &'static str {
    match cell {
        Cell::Status(_, Tone::Good) => "32",
        Cell::Status(_, Tone::Doubtful) => "33",
        Cell::Status(_, Tone::Bad) => "31",
        _ => "",
    }
}

/// Breaks a line at spaces, if possible not beside `=` or in parentheses, and inside a word only if the word alone is too wide.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), text);
    loop {
        let mut used = 0;
        let overflow = rest.char_indices().find(|&(i, c)| {
            used += c.width().unwrap_or(0);
            used > width && i > 0
        });
        let Some((end, c)) = overflow else { break };
        let spaces = rest[..end + c.len_utf8()].rmatch_indices(' ').map(|(i, _)| i);
        let spaces = spaces.filter(|&i| !rest[..i].trim().is_empty());
        let splits_equation = |i: usize| rest[..i].ends_with('=') || rest[i..].starts_with(" =");
        let depth = |i: usize| {
            rest[..i].matches('(').count() as isize - rest[..i].matches(')').count() as isize
        };
        let space = spaces.min_by_key(|&i| (2 * i < end, splits_equation(i), depth(i)));
        let joint = rest[..end].rfind(['_', ',', '-']).map(|i| i + 1);
        let (line, after) = rest.split_at(space.or(joint).unwrap_or(end));
        lines.push(line.to_owned());
        rest = after.trim_start();
    }
    lines.push(rest.to_owned());
    lines
}
