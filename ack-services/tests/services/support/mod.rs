#[cfg(feature = "evm")]
pub(crate) mod chain;
#[cfg(all(feature = "evm", feature = "stripe"))]
pub(crate) mod network;
#[cfg(any(feature = "evm", feature = "stripe"))]
pub(crate) mod proxy;
#[cfg(feature = "stripe")]
pub(crate) mod stripe;
pub(crate) mod world;

use std::time::Duration;

use ack_axum::proto::{Did, Money};
use ack_services::Database;
use axum::Router;
use sqlx::{AssertSqlSafe, Connection};
use tempfile::TempDir;
use tokio::net::TcpListener;

pub(crate) fn money(text: &str) -> Money {
    text.parse().unwrap()
}

/// So many cents, as the APIs write money.
pub(crate) fn usd(cents: u64) -> serde_json::Value {
    serde_json::json!({"amount": cents.to_string(), "decimals": 2, "currency": "USD"})
}

pub(crate) fn did(name: &str) -> Did {
    format!("did:web:{name}.example").parse().unwrap()
}

pub(crate) fn env(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use tests/interop/run"))
}

/// An empty database that can be opened more than once.
pub(crate) struct Place {
    pub(crate) location: String,
    _folder: TempDir,
}

impl Place {
    pub(crate) async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut location = format!("sqlite://{}", folder.path().join("ack.db").display());
        if let Ok(server) = std::env::var("ACK_TEST_POSTGRES") {
            let name = format!("test_{}", uuid::Uuid::new_v4().simple());
            run_sql(&server, &format!("CREATE DATABASE {name}")).await;
            location = {
                let mut url = url::Url::parse(&server).unwrap();
                url.set_path(&name);
                url.into()
            };
        }
        Self { location, _folder: folder }
    }

    pub(crate) async fn open(&self) -> Database {
        Database::open(&self.location).await.unwrap()
    }

    #[cfg(all(feature = "evm", feature = "stripe"))]
    pub(crate) async fn count(&self, rows: &str) -> u64 {
        let mut connection = sqlx::AnyConnection::connect(&self.location).await.unwrap();
        let query = sqlx::raw_sql(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
        let count: i64 = sqlx::Row::get(&query.fetch_one(&mut connection).await.unwrap(), 0);
        connection.close().await.unwrap();
        count.unsigned_abs()
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.open().await;
        run_sql(&self.location, sql).await;
    }
}

async fn run_sql(location: &str, sql: &str) {
    sqlx::any::install_default_drivers();
    let mut connection = sqlx::AnyConnection::connect(location).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub(crate) fn serve(listener: TcpListener, app: Router) {
    tokio::spawn(async { axum::serve(listener, app).await });
}

pub(crate) fn http() -> reqwest::Client {
    static CLIENT: std::sync::OnceLock<reqwest::Client> = std::sync::OnceLock::new();
    // Each test has its own runtime, which a pooled connection would not outlive.
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
    CLIENT
        .get_or_init(|| builder.redirect(reqwest::redirect::Policy::none()).build().unwrap())
        .clone()
}

/// Asks until there is an answer.
pub(crate) async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(answer) = ask().await {
            return answer;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("waited in vain for {what}");
}
