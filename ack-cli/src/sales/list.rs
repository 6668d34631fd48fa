//! Choosing entries, and printing them.

use std::time::Duration;

use ack_axum::Error;
use ack_axum::books::{Books, Entry, Kind, Query, Report, State, Totals, export};
use ack_axum::proto::{Clock, SystemClock};
use clap::Args;

use crate::failure::Failure;
use crate::listing::{Filter, Row, Style, Table, short};
use crate::output::Output;

const COLUMNS: [&str; 21] = [
    "kind",
    "state",
    "payment",
    "route",
    "caller",
    "owner",
    "payer",
    "protocol",
    "network",
    "asset",
    "recipient",
    "settlement",
    "balance",
    "credited",
    "creditedCurrency",
    "units",
    "reason",
    "grant",
    "grantor",
    "id",
    "proof",
];

#[derive(Args)]
pub(super) struct Selection {
    #[command(flatten)]
    pub(super) filter: Filter,
    /// Only entries of this kind, such as sale, top-up, charge or refund. It can be repeated
    #[arg(long, global = true, value_delimiter = ',', help_heading = "Filters")]
    kind: Vec<Kind>,
    /// Only the entries of this payment
    #[arg(long, global = true, value_name = "ID", help_heading = "Filters")]
    payment: Option<String>,
    /// Only the sales of those who paid and got nothing
    #[arg(long, global = true, conflicts_with = "kind", help_heading = "Filters")]
    pub(super) unanswered: bool,
    /// With --unanswered: how long a sale may have waited for its answer
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 600)]
    #[arg(help_heading = "Filters")]
    older_than: u64,
}

impl Selection {
    /// Whether it has a condition other than dates and `--unanswered`.
    pub(super) fn is_narrowed(&self) -> bool {
        self.filter.party.is_some() || self.payment.is_some() || !self.kind.is_empty()
    }

    pub(super) fn report<'a>(&self, books: &'a dyn Books) -> Report<'a> {
        let Filter { from, to, party } = &self.filter;
        let mut query = from.iter().copied().fold(Query::new(), Query::since);
        query = to.iter().copied().fold(query, Query::before);
        query = party.iter().fold(query, Query::of_party);
        query = self.payment.iter().map(|id| id.trim()).fold(query, Query::of_payment);
        if self.unanswered {
            let now = SystemClock::default().now();
            return Report::unanswered(books, query, now - Duration::from_secs(self.older_than));
        }
        Report::new(
            books,
            if self.kind.is_empty() { query } else { query.of_kinds(self.kind.clone()) },
        )
    }
}

pub(super) async fn print(
    books: &dyn Books,
    selection: &Selection,
    style: Style,
    out: Output,
) -> Result<(), Failure> {
    let (mut table, mut totals) = (Table::new(out, style, "entries", &COLUMNS)?, Totals::new());
    let mut report = selection.report(books);
    while let Some(page) = report.next().await.map_err(Error::from)? {
        for (entry, state) in page {
            add(&mut table, &entry, state, style.has_proofs())?;
            totals.add_entry(&entry)?;
        }
    }
    table.finish(&totals)
}

fn add(
    table: &mut Table,
    entry: &Entry,
    state: Option<State>,
    has_proof: bool,
) -> Result<(), Failure> {
    let units: Vec<_> = entry.units().map(|(unit, count)| format!("{count} {unit}")).collect();
    let units = Some(units.join(", ")).filter(|units| !units.is_empty());
    let credited = entry.credited().map(|credited| export::number(&short(credited)));
    let cells: [_; COLUMNS.len()] = [
        Some(entry.kind().as_str()),
        state.map(State::as_str),
        entry.payment(),
        entry.route(),
        entry.caller(),
        entry.owner(),
        entry.payer(),
        entry.protocol(),
        entry.network(),
        entry.asset(),
        entry.recipient(),
        entry.settlement(),
        entry.balance(),
        credited.as_deref(),
        entry.credited().map(|credited| credited.currency()),
        units.as_deref(),
        entry.reason(),
        entry.grant(),
        entry.grantor(),
        Some(entry.id()),
        entry.proof().filter(|_| has_proof),
    ];
    let party = if entry.caller().is_some() { "caller" } else { "payer" };
    let shown = &["kind", "state", "payment", party, "route", "units", "reason"];
    table.add(&Row { time: entry.time(), amount: entry.amount(), cells: &cells, shown })
}
