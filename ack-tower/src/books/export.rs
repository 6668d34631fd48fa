//! Writes the books, or any table, as CSV or JSON for an accountant or a spreadsheet.
//!
//! A [`Writer`] takes one row at a time, so a table can be larger than memory. [`start_of`] and
//! [`end_of`] turn a month or a day into the times that select its entries.
//!
//! ```
//! use ack_tower::books::export::{Format, Writer};
//!
//! let mut table = Writer::new(Format::Csv, &["amount", "note"], Vec::new())?;
//! table.row(&[Some("0.05"), Some("=1+1")])?;
//! assert_eq!(table.finish()?, b"amount,note\r\n0.05,\"'=1+1\"\r\n");
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io::{self, Write};
use std::str::FromStr;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::Offset;

use crate::proto::error::{Error, quoted};
use crate::proto::{Money, Timestamp};

/// How a table is written.
///
/// The [module](self) has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// RFC 4180, with a heading. Text that a spreadsheet would run gets an apostrophe in front.
    Csv,
    /// An array with one object on each line. Text is exact.
    Json,
}

impl Format {
    /// The value for a `Content-Type` header.
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Json => "application/json",
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            _ => Err(Error::invalid(format!("{} is neither csv nor json", quoted(text)))),
        }
    }
}

/// Writes a table of text, and keeps no row. Give it a buffered `out`.
///
/// The [module](self) has an example.
#[derive(Debug)]
pub struct Writer<W> {
    format: Format,
    /// The columns' names as JSON strings.
    keys: Vec<String>,
    is_empty: bool,
    out: W,
}

impl<W: Write> Writer<W> {
    /// Starts a table with these columns.
    pub fn new(format: Format, columns: &[&str], out: W) -> io::Result<Self> {
        let keys = columns.iter().map(|name| serde_json::json!(name).to_string()).collect();
        let mut writer = Self { format, keys, is_empty: true, out };
        match format {
            Format::Csv => writer.csv_row(columns.iter().copied())?,
            Format::Json => writer.out.write_all(b"[")?,
        }
        Ok(writer)
    }

    /// Adds a row, with one cell for each column. `None` is an empty cell, or `null`.
    pub fn row(&mut self, cells: &[Option<&str>]) -> io::Result<()> {
        if cells.len() != self.keys.len() {
            return Err(io::Error::other("a row must have one cell for each column"));
        }
        if self.format == Format::Csv {
            return self.csv_row(cells.iter().map(|cell| cell.unwrap_or_default()));
        }
        self.out.write_all(if std::mem::take(&mut self.is_empty) { b"\n{" } else { b",\n{" })?;
        for (index, (key, cell)) in self.keys.iter().zip(cells).enumerate() {
            write!(self.out, "{}{key}:", if index == 0 { "" } else { "," })?;
            serde_json::to_writer(&mut self.out, cell)?;
        }
        self.out.write_all(b"}")
    }

    fn csv_row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> io::Result<()> {
        let cells: Vec<_> = cells.map(csv_cell).collect();
        write!(self.out, "{}\r\n", cells.join(","))
    }

    /// Where the table goes, so that a buffer can be emptied between rows.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Ends the table and flushes it.
    pub fn finish(mut self) -> io::Result<W> {
        if self.format == Format::Json {
            self.out.write_all(b"\n]\n")?;
        }
        self.out.flush().map(|()| self.out)
    }
}

/// A spreadsheet that splits at semicolons or tabs starts a cell after each of those too.
fn csv_cell(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._:-/%#".contains(&byte);
    if text.bytes().all(is_plain) && !text.starts_with('-') {
        return text.to_owned();
    }
    let mut cell = String::from('"');
    for part in text.split_inclusive([';', '\t', '\r', '\n']) {
        let is_skipped = |c: char| c.is_whitespace() || c.is_control() || "\"\u{feff}".contains(c);
        let start = part.trim_start_matches(is_skipped);
        if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            cell.push('\'');
        }
        cell.push_str(&part.replace('"', "\"\""));
    }
    cell + "\""
}

/// An amount without its currency, for a column of numbers.
///
/// ```
/// assert_eq!(ack_tower::books::export::number(&"0.05 USD".parse()?), "0.05");
/// # Ok::<(), ack_tower::Error>(())
/// ```
pub fn number(money: &Money) -> String {
    let mut text = money.to_string();
    text.truncate(text.len() - money.currency().len() - 1);
    text
}

/// The first second of a month (`2027-01`) or a day (`2027-01-31`) in UTC, or an RFC 3339 time.
///
/// [`end_of`] has an example.
pub fn start_of(text: &str) -> Result<Timestamp, Error> {
    span(text).map(|(start, _)| start)
}

/// The first second after a month or a day in UTC, or an RFC 3339 time.
///
/// ```
/// # use ack_tower::books::export::{end_of, start_of};
/// assert_eq!(end_of("2027-01")?, start_of("2027-02-01")?);
/// # Ok::<(), ack_tower::Error>(())
/// ```
pub fn end_of(text: &str) -> Result<Timestamp, Error> {
    span(text).map(|(_, end)| end)
}

fn span(text: &str) -> Result<(Timestamp, Timestamp), Error> {
    let text = text.trim();
    let calendar = || {
        let parts: Vec<_> = text.splitn(4, ['-', '/']).collect();
        let (year, month, day, length) = match parts[..] {
            [year, month] if year.len() == 4 => (year, month, "1", 1.month()),
            [year, month, day] if year.len() == 4 => (year, month, day, 1.day()),
            _ => return None,
        };
        let first = Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
        Some((midnight(first), first.checked_add(length).map_or(Timestamp::MAX, midnight)))
    };
    calendar().or_else(|| text.parse().ok().map(|time| (time, time))).ok_or_else(|| {
        let forms = "2027-01, 2027-01-31 or 2027-01-31T12:00:00Z";
        Error::invalid(format!("{} is not a date such as {forms}", quoted(text)))
    })
}

fn midnight(day: Date) -> Timestamp {
    let seconds = |time: jiff::Timestamp| u64::try_from(time.as_second()).unwrap_or(0);
    Offset::UTC.to_timestamp(day.into()).map(seconds).map_or(Timestamp::MAX, Timestamp::from_unix)
}
