//! A seller's books and a buyer's purchases, read while the server runs.

use ack_axum::books::{Books, Entry, SqlBooks};
use ack_axum::{AckIdLayer, AckMeterLayer, AckPayLayer, AgentBuilder, Price, Rate, Trust};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::shop::HOSTILE;
use crate::user::{Run, Service, User};

struct Market {
    runtime: Runtime,
    books: SqlBooks,
    database: Option<String>,
    shop: String,
    dev: Service,
    user: User,
}

impl Market {
    fn new() -> Self {
        Self::with(None)
    }

    /// Without a `database`, the books are in the shop's folder.
    fn with(database: Option<String>) -> Self {
        let user = User::new();
        let dev = user.dev();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let shop = format!("http://{}", listener.local_addr().unwrap());
        let location = database.clone().map_or(user.path("shop/books.db"), Into::into);
        let books = runtime.block_on(SqlBooks::open(location)).unwrap();
        let agent = AgentBuilder::from_folder(user.path("shop")).share_folder().origin(&shop);
        let agent = agent.allow_loopback().books(books.clone()).build().unwrap();

        let price = Price::new("0.05 USD", &dev.did).unwrap().description("=1+1");
        let pay = AckPayLayer::new(&agent, price);
        let rate = Rate::per_call("0.001 USD").unwrap().top_up("1 USD", &dev.did).unwrap();
        let app = Router::new()
            .route("/report", get("a report").route_layer(pay.clone()))
            .route("/broken", get(StatusCode::INTERNAL_SERVER_ERROR).route_layer(pay))
            .route("/chat", get("hello").route_layer(AckMeterLayer::new(&agent, rate).unwrap()))
            .layer(AckIdLayer::new(&agent, Trust::any()))
            .merge(ack_axum::well_known(&agent));
        runtime.spawn(axum::serve(listener, app).into_future());
        Self { runtime, books, database, shop, dev, user }
    }

    fn buy(&self, path: &str) -> Run {
        let (shop, wallet) = (&self.shop, &self.dev.url);
        self.user.ack(&format!("call {shop}{path} --wallet {wallet} --budget '5 USD'"))
    }

    fn sales(&self, words: &str) -> Run {
        let mut command = self.user.command(&format!("sales {words} --agent shop"));
        command.envs(self.database.iter().map(|url| ("ACK_BOOKS", url)));
        Run::of(command.env("ACK_SERVICE", &self.dev.url).spawn().unwrap())
    }

    fn record(&self, entries: impl Iterator<Item = Value>) {
        let entry = |record: Value| Entry::from_record(&record.to_string(), 0).unwrap();
        self.runtime.block_on(self.books.record(&entries.map(entry).collect::<Vec<_>>())).unwrap();
    }
}

fn column(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn total(of: &str, count: u64, cents: &str) -> Value {
    json!({"of": of, "count": count, "amount": {"amount": cents, "decimals": 2, "currency": "USD"}})
}

#[test]
fn a_seller_finds_and_refunds_those_who_got_nothing() {
    sell_refund_and_check(&Market::new());
}

#[test]
#[ignore = "needs PostgreSQL at ACK_TEST_POSTGRES"]
fn a_seller_keeps_its_books_in_postgres() {
    let m = Market::with(Some(std::env::var("ACK_TEST_POSTGRES").unwrap()));
    sell_refund_and_check(&m);
    return_a_balance(&m);
    assert!(!m.user.path("shop/books.db").exists());
}

fn sell_refund_and_check(m: &Market) {
    m.buy("/report").ok();
    assert_eq!(m.buy("/broken").code, 5);
    let sales = m.sales("--kind sale --json").json(0);
    assert_eq!(column(&sales["entries"], "state"), json!(["answered", "open"]));
    assert_eq!(sales["totals"], json!([total("sales", 2, "10")]));
    assert!(!sales.to_string().contains("eyJ"), "a receipt is shown");
    assert!(m.sales("export --proofs").ok().contains("eyJ"));

    m.sales("refund").fails(2, "give a payment's id");
    m.sales("refund 17 --from 2027-01").fails(2, "only the last takes filters");
    m.sales("refund 17").fails(1, "not in the books");
    assert_eq!(m.sales("refund --unanswered --json").json(0)["refunds"], json!([]));
    let refunds = m.sales("refund --unanswered --older-than 0 --json").json(0);
    assert_eq!(column(&refunds["refunds"], "payment"), json!([sales["entries"][1]["payment"]]));
    assert_eq!(m.sales("--unanswered --older-than 0").ok(), "");
    assert_eq!(m.sales("total --json").json(0)["totals"][1], total("refunds", 1, "5"));
    assert_eq!(m.sales("check").ok(), "the books agree (payments: 2, differences: 0)");
}

#[test]
fn a_check_names_an_operators_refund_until_it_is_entered() {
    let m = Market::new();
    m.buy("/report").ok();
    let operate = |words: &str| m.user.ack(&format!("payments {words} --service {}", m.dev.url));
    let id = operate("list --all --json").json(0)["payments"][0]["id"].take();
    operate(&format!("refund {}", id.as_str().unwrap())).ok();
    let found = m.sales("check --json").json(1)["differences"].take();
    assert_eq!(column(&found, "kind"), json!(["refunded"]));
    m.sales(&format!("refund {}", found[0]["subject"].as_str().unwrap())).ok();
    m.sales("check").ok();
    let gone = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    m.sales(&format!("check --service http://{gone}")).fails(3, &format!("service http://{gone}"));
    m.sales("check --party did:web:a.example").fails(2, "no filters but");
}

#[test]
fn an_operators_refund_of_a_part_is_entered_without_returning_the_rest() {
    let m = Market::new();
    m.buy("/report").ok();
    m.buy("/chat").ok();
    let operate = |words: &str| m.user.ack(&format!("payments {words} --service {}", m.dev.url));
    let payments = operate("list --all --json").json(0)["payments"].take();
    for payment in payments.as_array().unwrap() {
        let [id, request] = ["id", "paymentRequestId"].map(|name| payment[name].as_str().unwrap());
        operate(&format!("refund {id} --amount '0.02 USD' --reference late")).ok();
        m.sales(&format!("refund {request} --enter-only")).ok();
    }
    assert_eq!(
        m.sales("total --kind refund --json").json(0)["totals"][0],
        total("refunds", 2, "4")
    );
    m.sales("check --balances").ok();
    m.sales("refund --enter-only --balance-of did:web:a.example").fails(2, "--enter-only");
}

#[test]
fn what_is_left_of_a_balance_is_returned() {
    return_a_balance(&Market::new());
}

fn return_a_balance(m: &Market) {
    m.buy("/chat").ok();
    let buyer = m.sales("--json").json(0)["entries"][0]["caller"].take();
    let refund = format!("refund --balance-of {}", buyer.as_str().unwrap());
    assert!(m.sales(&refund).ok().contains("returned 0.99 USD"));
    assert_eq!(m.sales(&refund).ok(), "");
    assert!(m.sales("check --balances").ok().contains("balances: 1, differences: 0"));
}

#[test]
fn filters_choose_entries_and_every_form_keeps_text_harmless() {
    let m = Market::new();
    // From 2027-01-31T23:00:00Z on, one every three seconds: more than a page on each day.
    m.record((0..2500).map(|n| {
        json!({
            "v": 1, "id": n.to_string(), "kind": "charge", "time": 1_801_436_400 + 3 * n,
            "amount": "0.000100 USD", "owner": format!("did:web:owner{}.example", n % 2),
            "reason": format!("=cmd|{HOSTILE}\n"),
        })
    }));
    let count = |flags| m.sales(&format!("total --json {flags}")).json(0)["totals"][0].take();
    assert_eq!(count(""), total("charged", 2500, "25"));
    assert_eq!(count("--to 2027-01"), total("charged", 1200, "12"));
    assert_eq!(count("--from 2027-02-01 --party https://OWNER1.example")["count"], 650);
    assert_eq!(m.sales("total --json --kind Top-Up").json(0)["totals"], json!([]));

    let csv = m.sales("export").out;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let reason = reader.headers().unwrap().iter().position(|name| name == "reason").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][1]), (2500, "0.0001"));
    assert!(rows[0][reason].starts_with("'=cmd"));
    let rows = m.sales("export --format JSON").json(0);
    assert_eq!(rows[2499]["reason"], format!("=cmd|{HOSTILE}\n"));
    for listing in ["", "--json"] {
        assert!(!m.sales(listing).ok().contains(['\u{1b}', '\u{9b}', '\u{202e}']));
    }
    m.sales("--from 2027-02 --to 2027-01").fails(2, "must be before");
    m.sales("--from 1/2/2027").fails(2, "such as 2027-01");
}

#[test]
fn books_that_are_not_there_are_not_made() {
    let user = User::new();
    user.ack("sales").fails(2, "give --agent or --books");
    user.ack("sales --books typo.db").fails(2, "there are no books at typo.db");
    assert!(!user.path("typo.db").exists());
    user.ack("sales --books mysql://ack:hunter2@127.0.0.1/ack")
        .fails(2, "postgres")
        .hides("hunter2");
    let mut help = user.command("help sales check");
    help.env("ACK_BOOKS", "hunter2").env("ACK_STORE", "hunter2");
    Run::of(help.spawn().unwrap()).hides("hunter2");
}

#[test]
fn a_buyer_lists_its_purchases() {
    let m = Market::new();
    m.buy("/report").ok();
    m.buy("/report").ok();
    let purchases = |words: &str| m.user.ack(&format!("purchases {words}"));
    let listed = purchases(&format!("--json --party {}", m.shop)).json(0);
    let sold = m.sales("--json").json(0);
    assert_eq!(column(&listed["purchases"], "payment"), column(&sold["entries"], "payment"));
    assert_eq!(listed["totals"], json!([total("purchases", 2, "10")]));
    for filter in ["--party did:web:other.example", "--to 2020-01", "--from 2999-01"] {
        assert_eq!(purchases(&format!("total --json {filter}")).json(0)["totals"], json!([]));
    }
    assert!(purchases("export").ok().contains(",\"'=1+1\",ack,"));
    assert!(!purchases("export").ok().contains("eyJ"), "a receipt is shown");
    assert!(purchases("export --format json --proofs").ok().contains("eyJ"));
    assert!(purchases("--agent shop").err.contains("has bought nothing"));
    purchases("--store typo").fails(2, "neither a folder");
}
