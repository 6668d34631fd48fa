//! What became of each sale, and the totals.

use ack_axum::books::{Books, Kind, MemoryBooks, Query, Report, Totals};
use ack_axum::proto::Timestamp;
use serde_json::json;

use super::kit::{entry, lines, money};

async fn books() -> MemoryBooks {
    use Kind::*;
    let stories: [(&str, &[Kind]); 10] = [
        ("served", &[Settling, Sale, Answered]),
        ("failed", &[Settling, NotSettled]),
        ("lost", &[Settling]),
        ("crashed", &[Sale]),
        ("cut", &[Sale, Answered, Unanswered]),
        ("pass", &[Sale, Answered, Unanswered]),
        ("owed", &[Sale, Refunding]),
        ("back", &[Sale, Unanswered, Refunding, Refund]),
        ("young", &[Sale]),
        ("credited", &[Settling, TopUp]),
    ];
    let books = MemoryBooks::new();
    for (payment, kinds) in stories {
        let members = match payment {
            "pass" => json!({"units": {"use": 3}}),
            "young" => json!({"time": 101}),
            _ => json!({}),
        };
        let entries: Vec<_> = kinds.iter().map(|k| entry(*k, payment, members.clone())).collect();
        books.record(&entries).await.unwrap();
    }
    books
}

#[tokio::test]
async fn a_report_shows_each_sale_with_its_state_and_only_the_steps_that_are_open() {
    let listed = lines(Report::new(&books().await, Query::new().at_most(2))).await.join(", ");
    assert_eq!(
        listed,
        "served sale answered, lost settling unknown, crashed sale open, cut sale unanswered, \
         cut unanswered, pass sale unanswered, pass unanswered, owed sale refunding, \
         owed refunding refunding, back sale refunded, back unanswered, back refund, \
         credited top_up, young sale open"
    );
}

#[tokio::test]
async fn those_who_paid_and_got_nothing_are_listed() {
    let (books, open_since) = (books().await, Timestamp::from_unix(100));
    let listed = lines(Report::unanswered(&books, Query::new(), open_since)).await;
    assert_eq!(listed, ["crashed sale open", "cut sale unanswered", "owed sale refunding"]);
}

#[test]
fn totals_are_exact_and_keep_currencies_apart() {
    let mut totals = Totals::new();
    for (kind, members) in [
        (Kind::Sale, json!({})),
        (Kind::Sale, json!({"amount": "0.0000001 USD"})),
        (Kind::Answered, json!({})),
        (Kind::GiveBack, json!({})),
        (Kind::TopUp, json!({"amount": "1.000000 USDC", "credited": "1.00 USD"})),
    ] {
        totals.add_entry(&entry(kind, "p", members)).unwrap();
    }
    let sums: Vec<_> =
        totals.iter().map(|(of, count, sum)| format!("{of} {count} {sum}")).collect();
    assert_eq!(sums, ["sales 2 0.0500001 USD", "credited 1 1.00 USD", "top_ups 1 1.000000 USDC"]);

    let huge = money(&format!("{} JPY", "9".repeat(77)));
    totals.add("sales", &huge).unwrap();
    assert!(totals.add("sales", &huge).is_err());
}
