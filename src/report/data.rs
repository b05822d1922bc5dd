//! Tables for programs, as JSON and CSV: every column and every digit.

use super::{Cell, Row, Table, printable};
use serde::Serializer;
use serde_json::{Map, Value};

/// An array of flat objects, each with the same keys.
pub fn json(table: &Table) -> String {
    let object = |row: &Row| -> Map<String, Value> {
        table.columns.iter().map(|name| (name.clone(), row.get(name).json())).collect()
    };
    let mut writer = serde_json::Serializer::pretty(Vec::new());
    writer.collect_seq(table.rows.iter().map(object)).expect("memory can be written");
    String::from_utf8(writer.into_inner()).expect("JSON is text") + "\n"
}

/// A header and a record for each row.
pub fn csv(table: &Table) -> String {
    if table.columns.is_empty() {
        return String::new();
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = table.columns.iter().map(|name| as_text(name)).collect::<Vec<_>>();
    let records = table.rows.iter().map(|row| table.columns.iter().map(|n| field(row.get(n))));
    for record in std::iter::once(header).chain(records.map(Iterator::collect)) {
        writer.write_record(record).expect("the records are of one length");
    }
    let bytes = writer.into_inner().expect("memory can be written");
    String::from_utf8(bytes).expect("the fields are text")
}

fn field(cell: &Cell) -> String {
    match (cell, cell.json()) {
        (Cell::Digits(whole, _), _) => whole.clone(),
        (_, Value::Null) => String::new(),
        (_, Value::String(text)) => as_text(&text),
        (_, value) => value.to_string(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn as_text(text: &str) -> String {
    let would_run = text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    format!("{}{}", if would_run && !is_number { "'" } else { "" }, printable(text))
}
