//! The table that an estimator reads: text, a workbook, or columns in memory.

use crate::estimate::{Column, Decimal, Level, Table};
use crate::{Error, Result};
use calamine::Reader;
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::Cursor;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataFile {
    /// A table with a header, as text, .gz or .xlsx; standard input if it is - or left out
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
    /// The sheet of a workbook [default: its only one]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of text, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The decimal mark, for numbers with thousands separators
    #[arg(long, value_enum, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Accept what looks like a row of totals, or one label spelt two ways
    #[arg(long)]
    literal: bool,
    /// The level of intervals
    #[arg(long, default_value_t = 0.95, allow_negative_numbers = true)]
    level: f64,
    /// The columns that stand in place of the file.
    #[arg(skip)]
    pub columns: Option<Vec<(String, Column)>>,
}

impl DataFile {
    pub fn open(mut self) -> Result<(Table<'static>, Level)> {
        let name = self.file.display().to_string();
        let extension = self.file.extension().unwrap_or_default().to_ascii_lowercase();
        let is_workbook =
            ["xlsx", "xlsm", "xlsb", "xls", "ods"].iter().any(|own| extension == *own);
        let (mut decimal, mut encoding) = (self.decimal, self.encoding.clone());
        let mut table = if is_workbook {
            encoding = None;
            let (text, has_text_numbers) = self.sheet().map_err(|error| error.within(&name))?;
            decimal = decimal.or((!has_text_numbers).then_some(Decimal::Point));
            Table::new(name, Cursor::new(text))
        } else if self.sheet.is_some() {
            return Err(Error::input("only a workbook has sheets")
                .within(name)
                .cure("leave out the option `sheet`"));
        } else if let Some(columns) = self.columns.take() {
            Table::from_columns("the data", columns)
        } else if extension == "gz" {
            let file = File::open(&self.file).map_err(|error| unreadable(error).within(&name))?;
            Table::new(name, MultiGzDecoder::new(file))
        } else if name == "-" {
            Table::new("standard input", std::io::stdin())
        } else {
            Table::open(&self.file)?
        };
        (table.decimal, table.encoding, table.literal) = (decimal, encoding, self.literal);
        Ok((table, Level::new(self.level)?))
    }

    /// A sheet as CSV, with a line for each of its rows, and whether a cell of text may be a number
    /// whose marks are in doubt.
    fn sheet(&self) -> Result<(Vec<u8>, bool)> {
        let mut workbook = calamine::open_workbook_auto(&self.file).map_err(unreadable)?;
        let names = workbook.sheet_names();
        let is_wanted = |name: &&String| self.sheet.as_ref().is_none_or(|sheet| sheet == *name);
        let read = names.iter().filter(is_wanted).map(|name| workbook.worksheet_range(name));
        let mut sheets = read.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        sheets.retain(|sheet| !sheet.is_empty());
        let [sheet] = &sheets[..] else {
            let message = match &self.sheet {
                Some(name) => format!("there is no sheet `{name}` with data"),
                None => format!("{} sheets have data", sheets.len()),
            };
            let cure = format!("give the option `sheet` with one of `{}`", names.join("`, `"));
            return Err(Error::input(message).cure(cure));
        };
        let above = sheet.start().map_or(0, |(row, _)| row as usize);
        let mut writer = csv::Writer::from_writer(vec![b'\n'; above]);
        for row in sheet.rows() {
            writer
                .write_record(row.iter().map(|cell| cell_text(cell, self.decimal)))
                .map_err(unreadable)?;
        }
        let is_marked = |text: &str| {
            text.contains(['.', ',']) && text.replace(['.', ',', ' '], "").parse::<i64>().is_ok()
        };
        let in_doubt = |(.., cell): (_, _, &calamine::Data)| matches!(cell, calamine::Data::String(text) if is_marked(text));
        Ok((writer.into_inner().map_err(unreadable)?, sheet.used_cells().any(in_doubt)))
    }
}

/// A date is written out, so that it can be a label but is never taken for a number.
fn cell_text(cell: &calamine::Data, decimal: Option<Decimal>) -> String {
    match cell {
        calamine::Data::Float(x) if decimal == Some(Decimal::Comma) => {
            x.to_string().replace('.', ",")
        }
        calamine::Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
            text.trim_end_matches(" 00:00:00").to_owned()
        }
        // A cell's own lines would pass for rows.
        _ => cell.to_string().replace(['\r', '\n'], " "),
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read the data: {error}"))
}
