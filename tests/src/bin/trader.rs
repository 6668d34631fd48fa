//! The seller and the buyer of `purchases.mjs` and `answers.mjs` in `tests/interop/store`. They use
//! the public API alone, and print each fact as a line of JSON before they act on it.

use std::path::PathBuf;
use std::time::Duration;

use ack_axum::books::{Books, Kind, Query, SqlBooks};
use ack_axum::client::{Budget, Client, ClientError, Order, PayError, Wallet};
use ack_axum::proto::{NewReceipt, PrivateKey, Token};
use ack_axum::store::{MemoryStore, RedisStore};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentBuilder, BoxError, Code, Limits};
use ack_axum::{PaidReceipt, Price, Trust, async_trait};
use axum::extract::{Path, State};
use axum::routing::get;
use axum::{Json, Router};
use clap::{Parser, ValueEnum};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Role {
    /// Sells `GET` and `POST /calls/{name}`.
    Seller,
    /// Reads lines such as `GET 17`, and repeats each call until it has an outcome.
    Buyer,
}

#[derive(Debug, Parser)]
struct Flags {
    role: Role,
    /// The port of the seller's origin. The seller listens on a free one, which is its default.
    #[arg(long, required_if_eq("role", "buyer"))]
    port: Option<u16>,
    /// Holds the keys, the seller's books and, by default, the store.
    #[arg(long)]
    folder: PathBuf,
    #[arg(long)]
    redis: Option<String>,
    /// Uses the memory store.
    #[arg(long, conflicts_with = "redis")]
    memory: bool,
    /// How many spaces follow the JSON of each answer.
    #[arg(long, default_value_t = 0)]
    padding: usize,
    /// The private JWK of the receipts' issuer.
    #[arg(long)]
    issuer: PathBuf,
}

async fn builder(flags: &Flags) -> Result<AgentBuilder, BoxError> {
    // Kills come so often that a GET could meet more of them than it may by default.
    let limits = Limits::default().lease(Duration::from_secs(2)).reruns(20);
    // A dead buyer's purchases are taken over without a wait once the skew has passed.
    let limits = limits.clock_skew(Duration::from_secs(1));
    let agent = AgentBuilder::from_folder(&flags.folder).allow_loopback().limits(limits);
    if flags.memory {
        return Ok(agent.store(MemoryStore::new()));
    }
    let Some(url) = &flags.redis else { return Ok(agent) };
    let prefix = format!("{:?}:", flags.role);
    Ok(agent.store(RedisStore::builder(url).prefix(prefix).connect().await?))
}

async fn handle(
    State(padding): State<usize>,
    Path(call): Path<String>,
    paid: PaidReceipt,
) -> String {
    let answer = json!({"call": call, "payment": paid.request_id()});
    println!("{}", json!({"ran": answer}));
    // A kill should often find a handler at work.
    tokio::time::sleep(Duration::from_millis(20)).await;
    answer.to_string() + &" ".repeat(padding)
}

async fn unanswered(books: SqlBooks) -> Json<Vec<String>> {
    let entries = books.read(&Query::new().of_kinds([Kind::Unanswered])).await.unwrap_or_default();
    Json(entries.iter().filter_map(|entry| Some(entry.payment()?.to_owned())).collect())
}

fn origin(port: u16) -> String {
    format!("http://localhost:{port}")
}

async fn sell(flags: &Flags, issuer: Agent) -> Result<(), BoxError> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    let origin = origin(flags.port.unwrap_or(port));
    std::fs::create_dir_all(&flags.folder)?;
    let books = SqlBooks::open(flags.folder.join("books.sqlite")).await?;
    let agent = builder(flags).await?.origin(origin).books(books.clone()).build()?;
    let price = Price::new("0.01 USD", issuer.did().as_str())?;
    // The description tells the wallet which call it pays for.
    let pay = AckPayLayer::dynamic(&agent, move |request| {
        let name = request.uri().path().trim_start_matches("/calls/");
        std::future::ready(Ok::<_, BoxError>(price.clone().description(name)))
    });
    let app = Router::new()
        .route("/calls/{name}", get(handle).post(handle).route_layer(pay))
        .with_state(flags.padding)
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .route("/unanswered", get(move || unanswered(books)))
        .merge(ack_axum::well_known(&agent));
    println!("{}", json!({"ready": {"port": port, "pid": std::process::id()}}));
    Ok(axum::serve(listener, app).await?)
}

/// Like a payment service, it pays a payment request once however often it is ordered.
struct IssuingWallet(Agent);

#[async_trait]
impl Wallet for IssuingWallet {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let (call, payment) = (order.quote().request().description(), order.quote().request().id());
        println!("{}", json!({"paid": {"call": call, "payment": payment}}));
        tokio::time::sleep(Duration::from_millis(10)).await;
        let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
        self.0.issue_receipt(&receipt).await.map_err(PayError::pending)
    }
}

async fn attempt(
    client: &Client,
    method: &str,
    url: &str,
    call: &str,
) -> Result<Value, ClientError> {
    let request = if method == "GET" { client.get(url) } else { client.post(url).body("{}") };
    let response = request.header("idempotency-key", format!("\"call-{call}\"")).send().await?;
    response.error_for_status().await?.json().await
}

async fn call(client: Client, origin: String, line: String) {
    let (method, call) = line.split_once(' ').expect("a method and a name");
    let url = format!("{origin}/calls/{call}");
    loop {
        match attempt(&client, method, &url, call).await {
            Ok(answer) => {
                return println!("{}", json!({"served": {"call": call, "answer": answer}}));
            }
            Err(error) if error.code() == Some(Code::SaleUnanswered) => {
                return println!("{}", json!({"unanswered": {"call": call}}));
            }
            Err(error) => {
                println!("{}", json!({"failed": {"call": call, "error": error.to_string()}}))
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn buy(flags: &Flags, issuer: Agent) -> Result<(), BoxError> {
    let agent = builder(flags).await?.share_folder().build()?;
    let budget = Budget::per_day("1000 USD")?;
    let client = Client::builder(&agent).custom_wallet(IssuingWallet(issuer), budget).build()?;
    println!("{}", json!({"ready": true}));
    let origin = origin(flags.port.unwrap_or_default());
    let read = move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            tokio::spawn(call(client.clone(), origin.clone(), line));
        }
    };
    Ok(tokio::task::spawn_blocking(read).await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let flags = Flags::parse();
    let issuer = PrivateKey::from_jwk(&std::fs::read_to_string(&flags.issuer)?)?;
    let issuer = Agent::builder(issuer).build()?;
    match flags.role {
        Role::Seller => sell(&flags, issuer).await,
        Role::Buyer => buy(&flags, issuer).await,
    }
}
