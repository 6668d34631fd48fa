//! How the cost of a call, and of a page of a list, grows with a seller's business.

use ack_axum::balance::Balances;
use ack_axum::books::{Books, Entry, MemoryBooks, Query, SqlBooks};
use ack_axum::proto::Timestamp;
use ack_benches::table::{self, Target::AtMost};
use ack_benches::{Caller, Comparison, Server};
use futures_util::{StreamExt, TryStreamExt};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;
use tempfile::TempDir;

use crate::scaling::Crowd;
use crate::{ALGORITHM, BATCH, OK, batch, cost, folder, seller};

/// Sales in one round. They are few, so that the rounds add little to the smaller size.
const SALES: usize = 20;
/// A balance's record is at its full size once it has this many lines.
const LINES: usize = 20;
const PAGE: usize = 50;
/// The books' rows are those of this many buyers, and one follows the other by a second.
const BUYERS: u64 = 100;
const FIRST_ROW_AT: u64 = 1_700_000_000;

/// Microseconds of the whole process's CPU, since SQLite has threads of its own.
async fn spent_on(work: impl Future) -> f64 {
    let started = clock_gettime(ClockId::ProcessCPUTime);
    work.await;
    let spent = clock_gettime(ClockId::ProcessCPUTime) - started;
    spent.tv_sec as f64 * 1e6 + spent.tv_nsec as f64 / 1e3
}

/// The cost of each of `count` sales with a key, to a caller who writes its own receipts.
async fn sell(server: &Server, caller: &Caller, count: usize) -> f64 {
    let requests = batch(count, async || caller.keyed_get(server, caller).await).await;
    spent_on(cost(&server.app, requests, OK)).await / count as f64
}

pub(crate) async fn sales() {
    let caller = Caller::new(ALGORITHM);
    let after = async |sales: usize| {
        let server = seller(ALGORITHM, &caller, |agent| agent.books(MemoryBooks::new()));
        batch(sales / BATCH, async || sell(&server, &caller, BATCH).await).await;
        server
    };
    let (many, few) = (after(20_000).await, after(2000).await);
    let round = async || (sell(&many, &caller, SALES).await, sell(&few, &caller, SALES).await);
    let job = "Paid request after 20,000 sales (µs)";
    table::compare(job, "2,000", Comparison::of(round).await, AtMost(1.2));
}

/// The callers take turns, so each balance is the one that has rested longest.
async fn with_balances(callers: &[Caller]) -> Crowd<'_> {
    let server = Server::new(ALGORITHM, &callers[0]);
    for caller in callers {
        caller.top_up(&server, &callers[0]).await;
    }
    let mut crowd = Crowd::new(server, callers);
    batch(LINES - 2, async || crowd.call("/complete", callers.len()).await).await;
    crowd
}

async fn page_of_statements(server: &Server) -> f64 {
    let page = Balances::new(&server.agent).statements().take(PAGE).try_collect::<Vec<_>>();
    spent_on(async { assert_eq!(page.await.expect("statements").len(), PAGE) }).await
}

pub(crate) async fn balances() {
    let callers: Vec<_> = (0..5000).map(|_| Caller::new(ALGORITHM)).collect();
    let (mut many, mut few) = (with_balances(&callers).await, with_balances(&callers[..500]).await);
    let round = async || (many.call("/complete", BATCH).await, few.call("/complete", BATCH).await);
    let job = "Metered call without a key among 5,000 balances (µs)";
    table::compare(job, "500", Comparison::of(round).await, AtMost(1.2));

    let round =
        async || (page_of_statements(&many.server).await, page_of_statements(&few.server).await);
    let job = "A page of 50 statements of 5,000 balances (µs)";
    table::compare(job, "500", Comparison::of(round).await, AtMost(1.2));
}

fn buyer(number: u64) -> String {
    format!("did:web:buyer-{}.example", number % BUYERS)
}

/// A sale with a receipt of the usual size, and its answer.
fn rows_of(sale: u64) -> [Entry; 2] {
    let (payment, buyer) = (uuid::Uuid::new_v4().to_string(), buyer(sale));
    [("sale", Some("r".repeat(2000)), 0), ("answered", None, 1)].map(|(kind, proof, later)| {
        let record = json!({
            "v": 1, "id": format!("{kind}:{payment}"), "kind": kind, "amount": "0.05 USD",
            "time": FIRST_ROW_AT + 2 * sale + later, "payment": payment, "caller": buyer,
            "payer": buyer, "route": "GET /report", "protocol": "ack", "proof": proof,
        });
        Entry::from_record(&record.to_string(), 0).expect("an entry")
    })
}

struct Shop {
    server: Server,
    books: SqlBooks,
    rows: u64,
    _folder: TempDir,
}

impl Shop {
    async fn with_rows(rows: u64, receipts: &Caller) -> Self {
        let folder = folder();
        let books = SqlBooks::open(folder.path().join("books.db")).await.expect("books");
        for first in (0..rows / 2).step_by(1000) {
            let entries: Vec<_> = (first..first + 1000).flat_map(rows_of).collect();
            books.record(&entries).await.expect("room");
        }
        let server = seller(ALGORITHM, receipts, |agent| agent.books(books.clone()));
        Self { server, books, rows, _folder: folder }
    }

    /// The cost of a page that starts in the middle of the books.
    async fn page(&self, query: Query) -> f64 {
        let query = query.since(Timestamp::from_unix(FIRST_ROW_AT + self.rows / 2)).at_most(PAGE);
        let reading = async { self.books.read(&query).await.expect("a page") };
        spent_on(async { assert_eq!(reading.await.len(), PAGE) }).await
    }
}

pub(crate) async fn books() {
    let caller = Caller::new(ALGORITHM);
    let many = Shop::with_rows(100_000, &caller).await;
    let few = Shop::with_rows(10_000, &caller).await;
    let sell = async |shop: &Shop| sell(&shop.server, &caller, SALES).await;
    let round = async || (sell(&many).await, sell(&few).await);
    let job = "Paid request with 100,000 rows in SQLite's books (µs)";
    table::compare(job, "10,000", Comparison::of(round).await, AtMost(1.2));

    let mut number = 0;
    let round = async || {
        number += 1;
        let query = Query::new().of_party(&buyer(number).parse().expect("a DID"));
        (many.page(query.clone()).await, few.page(query).await)
    };
    let job = "A page of 50 of one buyer's entries, of 100,000 rows (µs)";
    table::compare(job, "10,000", Comparison::of(round).await, AtMost(1.2));
}
