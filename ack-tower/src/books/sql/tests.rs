use sqlx::AssertSqlSafe;
use tempfile::TempDir;

use super::*;
use crate::books::{Kind, MemoryBooks, Pages};
use crate::proto::{Did, Money, Timestamp};

fn did(name: impl fmt::Display) -> Did {
    format!("did:web:{name}.example").parse().unwrap()
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix(1_800_000_000 + seconds)
}

fn sale(payment: &str) -> Entry {
    Entry::of_payment(Kind::Sale, payment, at(0), "0.05 USD".parse().unwrap())
}

fn location(folder: &TempDir) -> String {
    folder.path().join("books.db").display().to_string()
}

async fn all(books: &dyn Books, query: Query) -> Vec<String> {
    let (mut pages, mut records) = (Pages::new(books, query), Vec::new());
    while let Some(page) = pages.next().await.unwrap() {
        records.extend(page.iter().map(Entry::to_record));
    }
    records
}

async fn run(books: &SqlBooks, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(books.database.pool()).await.unwrap();
}

fn queries() -> Vec<Query> {
    let filters = [
        Query::new(),
        Query::new().of_kinds([Kind::Sale]),
        Query::new().of_kinds([Kind::Charge, Kind::TopUp]).since(at(3)).before(at(9)),
        Query::new().of_caller(&did(1)).of_balance("b'0"),
        Query::new().of_party(&did(2)).since(at(2)),
        Query::new().of_payment("p3").of_kinds([Kind::Refunding, Kind::Sale]),
        Query::new().of_payments(["p1", "p2", "none"]).of_party(&did(1)),
    ];
    filters.into_iter().flat_map(|query| [query.clone().newest_first(), query]).collect()
}

async fn reads_as_memory_does(books: &SqlBooks) {
    // Times go back and forth, as those of a fleet and of late copies do.
    let entry = |n: usize| {
        let (kind, amount) = (Kind::ALL[n % Kind::ALL.len()], "1 USD".parse().unwrap());
        let entry = Entry::of_payment(kind, &format!("p{}", n % 7), at(n as u64 * 5 % 11), amount);
        (entry.repeated(n).with_balance(&format!("b'{}", n % 2)).with_route("GET /\0\"é"))
            .with_parties(Some(&did(n % 5)), (!n.is_multiple_of(4)).then(|| did(n % 3)).as_ref())
            .with_payer(&did(n % 4))
    };
    let (entries, memory): (Vec<_>, _) = ((0..300).map(entry).collect(), MemoryBooks::new());
    for entries in [&entries[..200], &entries[100..]] {
        books.record(entries).await.unwrap();
        memory.record(entries).await.unwrap();
    }
    assert_eq!(all(books, Query::new()).await.len(), 300);
    for query in queries() {
        let expected = all(&memory, query.clone()).await;
        assert!(!expected.is_empty(), "{query:?}");
        assert_eq!(all(books, query.clone().at_most(7)).await, expected, "{query:?}");
    }
    assert_eq!(books.read(&Query::new().of_kinds([])).await.unwrap(), []);
}

async fn the_first_of_an_id_stands(first: &SqlBooks, second: &SqlBooks) {
    let mut writers = tokio::task::JoinSet::new();
    for n in 0..200 {
        let books = [first, second][n % 2].clone();
        writers.spawn(async move {
            let payment = format!("race {}", n / 4);
            books.record(&[sale(&payment).with_reason(&n.to_string())]).await.unwrap();
            (all(&books, Query::new().of_payment(&payment)).await, payment)
        });
    }
    for (seen, payment) in writers.join_all().await {
        assert_eq!(seen.len(), 1);
        assert_eq!(all(first, Query::new().of_payment(&payment)).await, seen);
    }
}

async fn behaves(location: &str) {
    let (first, second) = tokio::join!(SqlBooks::open(location), SqlBooks::open(location));
    let reader = SqlBooks::open_existing(location).await.unwrap();
    reads_as_memory_does(&reader).await;
    the_first_of_an_id_stands(&first.unwrap(), &second.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_share_books_in_sqlite() {
    behaves(&location(&TempDir::new().unwrap())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at ACK_TEST_POSTGRES"]
async fn two_servers_share_books_in_postgres() {
    let server = std::env::var("ACK_TEST_POSTGRES").unwrap();
    let name = format!("books_{}", crate::proto::random::uuid().simple());
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    create.execute(Database::open(&server).await.unwrap().pool()).await.unwrap();
    let location = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
    let error = SqlBooks::open_existing(&location).await.unwrap_err();
    assert_eq!(error.to_string(), "that database holds no books");
    behaves(&location).await;
}

#[tokio::test]
async fn calls_at_the_same_time_share_a_commit() {
    let folder = TempDir::new().unwrap();
    let books = SqlBooks::open(location(&folder)).await.unwrap();
    let sales: Vec<_> = (0..200).map(|n| [sale(&n.to_string())]).collect();
    futures_util::future::try_join_all(sales.iter().map(|sale| books.record(sale))).await.unwrap();
    // Each commit adds several pages to the log.
    let pages = folder.path().join("books.db-wal").metadata().unwrap().len() / 4096;
    assert!((1..200).contains(&pages), "{pages}");
}

#[tokio::test]
async fn a_refused_entry_fails_its_own_call_whole_and_no_other() {
    let folder = TempDir::new().unwrap();
    let books = SqlBooks::open(location(&folder)).await.unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON books WHEN NEW.payment = 'bad'
                  BEGIN SELECT RAISE(ABORT, 'no'); END";
    run(&books, refuse).await;
    let bad: Vec<_> = (0..40).map(|n| sale(&n.to_string())).chain([sale("bad")]).collect();
    let good = [sale("good")];
    let (refused, written) = tokio::join!(books.record(&bad), books.record(&good));
    assert!(refused.is_err() && written.is_ok());
    assert_eq!(all(&books, Query::new()).await, [good[0].to_record()]);
}

#[tokio::test]
async fn every_page_is_read_from_a_range_of_the_right_index() {
    let folder = TempDir::new().unwrap();
    let books = SqlBooks::open(location(&folder)).await.unwrap();
    for query in queries() {
        let mut select = Select::new(&query).unwrap();
        select.sql.insert_str(0, "EXPLAIN QUERY PLAN ");
        let plan: Vec<(i64, i64, i64, String)> = select.fetch(books.database.pool()).await.unwrap();
        let expected = match query.caller().or(query.party()) {
            _ if query.payments().is_some() => "(payment=?)",
            Some(_) => "er=? AND kind=? AND at>? AND at<?)",
            None => "(kind=? AND at>? AND at<?)",
        };
        let steps = plan.iter().map(|step| &step.3);
        let mut steps = steps.filter(|s| s.contains(" books") && !s.contains("rowid=?")).peekable();
        assert!(steps.peek().is_some() && steps.all(|step| step.ends_with(expected)), "{plan:#?}");
    }
}

#[tokio::test]
async fn version_1_opens_whole() {
    let folder = TempDir::new().unwrap();
    let database = Database::open(&location(&folder)).await.unwrap();
    sqlx::raw_sql(include_str!("version-1.sql")).execute(database.pool()).await.unwrap();
    let top_up = Entry::of_payment(Kind::TopUp, "p-1", at(0), "1 USDC".parse().unwrap())
        .with_credited("1 USD".parse().unwrap())
        .with_parties(Some(&did("caller")), Some(&did("owner")))
        .with_payer(&did("payer"))
        .with_seller(&did("seller"))
        .with_balance("default")
        .with_route("POST /chat")
        .with_protocol("x402")
        .with_network("eip155:8453")
        .with_asset("0xa55e7")
        .with_recipient("0x5e11e7")
        .with_settlement("0x7a5")
        .with_proof("signed");
    let fine = Money::with_decimals("0.0000006", 18, "USD").unwrap();
    let charge = Entry::new(Kind::Charge, "c-1", at(1), fine).repeated(2).with_balance("default");
    let entries = [top_up, charge.with_units("token", 1).with_reason("cut off")];

    let books = SqlBooks::open(location(&folder)).await.unwrap();
    books.record(&entries).await.unwrap();
    assert_eq!(all(&books, Query::new()).await, entries.each_ref().map(Entry::to_record));
    assert!(!format!("{entries:?}").contains("signed"));

    run(&books, r#"UPDATE books SET record = replace(record, '"v":1', '"v":2')"#).await;
    assert!(books.read(&Query::new()).await.unwrap_err().to_string().contains("newer release"));
    run(&books, "UPDATE ack_schema SET version = 99").await;
    let error = SqlBooks::open_existing(&location(&folder)).await.unwrap_err();
    assert!(error.to_string().contains("newer release"));
}

#[tokio::test]
async fn a_wrong_location_makes_no_file_and_shows_no_password() {
    let folder = TempDir::new().unwrap();
    let error = SqlBooks::open_existing(&location(&folder)).await.unwrap_err();
    assert!(error.to_string().starts_with("there are no books at"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    for location in
        ["postgres://ack:hunter2@127.0.0.1:port/ack", "mysql://ack:hunter2@127.0.0.1/ack"]
    {
        let error = SqlBooks::open_existing(location).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}
