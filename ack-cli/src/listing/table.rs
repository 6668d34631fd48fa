//! Printing rows as they come, so that memory does not grow with their number.

use std::io::{self, ErrorKind, IsTerminal, Write};

use ack_axum::books::Totals;
use ack_axum::books::export::{self, Writer};
use ack_axum::proto::{Money, Timestamp};
use serde_json::{Map, Value, json};

use super::Style;
use super::progress::Progress;
use crate::failure::Failure;
use crate::output::{self, Output};

const BUFFER_BYTES: usize = 64 << 10;

/// Each row starts with its time, amount and currency.
pub(crate) struct Row<'a> {
    pub(crate) time: Timestamp,
    pub(crate) amount: &'a Money,
    /// One for each of the table's own columns.
    pub(crate) cells: &'a [Option<&'a str>],
    /// The columns that a line for people shows.
    pub(crate) shown: &'a [&'a str],
}

enum Sink {
    Lines(Vec<u8>),
    /// The one object of `--json`.
    Object(Vec<u8>),
    Export(Writer<Vec<u8>>),
    Nothing,
}

pub(crate) struct Table {
    out: Output,
    columns: &'static [&'static str],
    sink: Sink,
    is_empty: bool,
    progress: Progress,
}

impl Table {
    pub(crate) fn new(
        out: Output,
        style: Style,
        name: &'static str,
        columns: &'static [&'static str],
    ) -> Result<Self, Failure> {
        let sink = match style {
            Style::Total => Sink::Nothing,
            _ if out.json => Sink::Object(format!("{{\"{name}\":[").into()),
            Style::List => Sink::Lines(Vec::new()),
            Style::Export { format, .. } => {
                let columns = [&["time", "amount", "currency"], columns].concat();
                Sink::Export(Writer::new(format, &columns, Vec::new()).map_err(Failure::usage)?)
            }
        };
        let progress = Progress::new(!matches!(sink, Sink::Nothing));
        Ok(Self { out, columns, sink, is_empty: true, progress })
    }

    pub(crate) fn add(&mut self, row: &Row) -> Result<(), Failure> {
        self.progress.add_row(row.time);
        let is_first = std::mem::take(&mut self.is_empty);
        let named = self.columns.iter().zip(row.cells);
        let buffer = match &mut self.sink {
            Sink::Nothing => return Ok(()),
            Sink::Lines(buffer) => {
                let cell = |name| *named.clone().find(|(column, _)| *column == name)?.1;
                let shown: Vec<_> = row.shown.iter().filter_map(cell).collect();
                let line = format!("{}  {:>14}  {}", row.time, short(row.amount), shown.join("  "));
                buffer.extend((output::line(&line) + "\n").bytes());
                buffer
            }
            Sink::Object(buffer) => {
                let cells =
                    named.filter_map(|(name, cell)| Some((name.to_string(), json!((*cell)?))));
                let mut object: Map<_, _> = cells.collect();
                object.insert("time".into(), row.time.to_string().into());
                object.insert("amount".into(), output::money(row.amount));
                buffer.extend((!is_first).then_some(b','));
                buffer.extend(output::line(&Value::Object(object).to_string()).bytes());
                buffer
            }
            Sink::Export(writer) => {
                let (time, number) = (row.time.to_string(), export::number(&short(row.amount)));
                let start = [time.as_str(), &number, row.amount.currency()].map(Some);
                writer.row(&[&start[..], row.cells].concat()).map_err(Failure::usage)?;
                writer.get_mut()
            }
        };
        if buffer.len() >= BUFFER_BYTES {
            print(&std::mem::take(buffer))?;
        }
        Ok(())
    }

    pub(crate) fn finish(self, totals: &Totals) -> Result<(), Failure> {
        drop(self.progress);
        let sums = totals.iter().map(|(of, count, sum)| (of, count, short(sum)));
        let (json, lines): (Vec<_>, Vec<_>) = sums
            .map(|(of, count, sum)| {
                let json = json!({"of": of, "count": count, "amount": output::money(&sum)});
                (json, format!("{of:20}  {sum:>14}  ({count})"))
            })
            .unzip();
        match self.sink {
            Sink::Export(writer) => return print(&writer.finish().map_err(Failure::usage)?),
            Sink::Object(mut buffer) => {
                buffer.extend(format!("],\"totals\":{}}}\n", json!(json)).bytes());
                return print(&buffer);
            }
            Sink::Lines(mut buffer) => {
                buffer.extend((!lines.is_empty()).then_some(b'\n'));
                print(&buffer)?;
            }
            Sink::Nothing => {}
        }
        if self.is_empty && !self.out.json {
            output::note("there are none");
        }
        self.out.result(&json!({"totals": json}), lines)
    }
}

/// The same money without the zeros that end a long fraction.
pub(crate) fn short(money: &Money) -> Money {
    let mut shorter = (2..money.decimals()).filter_map(|decimals| money.rescale(decimals));
    shorter.next().unwrap_or_else(|| money.clone())
}

/// A reader that has seen enough, such as `head`, ends the run.
fn print(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(output::page(&String::from_utf8_lossy(bytes)).as_bytes()),
        false => stdout.write_all(bytes),
    };
    match written.and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        done => {
            done.map_err(|cause| Failure::usage(format_args!("cannot write the output: {cause}")))
        }
    }
}
