//! The seller and the buyer that `tests/interop/store/balances.mjs` kills. They use the public API
//! alone, and print each fact as a line of JSON.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use ack_axum::books::SqlBooks;
use ack_axum::client::{Budget, Client, ClientError};
use ack_axum::store::RedisStore;
use ack_axum::{AckIdLayer, AckMeterLayer, AgentBuilder, BoxError, Code, Limits};
use ack_axum::{Meter, Rate, Trust};
use axum::Router;
use axum::extract::Query;
use axum::http::{Method, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::routing::any;
use clap::{Parser, ValueEnum};
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Role {
    /// Sells `/whole` and `/stream` from one balance. Several can listen on one port.
    Seller,
    /// Reads calls as lines of JSON, and repeats each until it has an outcome.
    Buyer,
}

#[derive(Debug, Parser)]
struct Flags {
    role: Role,
    /// The seller's port.
    #[arg(long)]
    port: u16,
    /// Holds the keys, the seller's books and, without `--redis`, the store.
    #[arg(long)]
    folder: PathBuf,
    #[arg(long)]
    redis: Option<String>,
    /// Lets the `ack` command open the folder's store meanwhile.
    #[arg(long)]
    share_folder: bool,
    /// The DID of the payment and receipt services.
    #[arg(long)]
    service: String,
    /// For how many seconds a dead server's calls count as running. It reserves for twice as long.
    #[arg(long)]
    lease: u64,
}

async fn builder(flags: &Flags) -> Result<AgentBuilder, BoxError> {
    let lease = Duration::from_secs(flags.lease);
    // Kills come so often that a GET could meet more of them than it may by default.
    let limits = Limits::default().lease(lease).reservation(lease * 2).clock_skew(lease).reruns(20);
    let agent = AgentBuilder::from_folder(&flags.folder).allow_loopback().limits(limits);
    Ok(match &flags.redis {
        Some(url) => agent.store(RedisStore::connect(url).await?),
        None if flags.share_folder => agent.share_folder(),
        None => agent,
    })
}

/// The numbers `call`, `output` and `status`.
type Asked = Query<HashMap<String, u64>>;

/// The call's number is its input, which is how the books name it.
fn begin(meter: &Meter, asked: &Asked) -> u64 {
    println!("{}", json!({"ran": {"call": asked["call"]}}));
    meter.add(asked["call"]);
    asked["output"]
}

async fn whole(meter: Meter, asked: Asked) -> Result<String, StatusCode> {
    meter.add_of("output", begin(&meter, &asked)).expect("the rate has this unit");
    if asked["status"] == 200 {
        Ok(asked["call"].to_string())
    } else {
        Err(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

async fn events(meter: Meter, asked: Asked) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let pieces = stream::iter(0..begin(&meter, &asked));
    // A kill should often find a stream half sent.
    Sse::new(pieces.then(|_| tokio::time::sleep(Duration::from_millis(2))).map(move |()| {
        meter.add_of("output", 1).expect("the rate has this unit");
        Ok(Event::default().data("token"))
    }))
}

async fn sell(flags: &Flags, origin: &str) -> Result<(), BoxError> {
    let books = SqlBooks::open(flags.folder.join("books.db")).await?;
    let agent = builder(flags).await?.origin(origin).books(books).build()?;
    let rate = (Rate::per(1_000_000_000, "input", "0.07 USD")?.at_most(1_000_000))
        .and(1_000, "output", "0.60 USD")?
        .at_most(8)
        .top_up("0.25 USD", &flags.service)?;
    let app = Router::new()
        .route("/whole", any(whole).layer(AckMeterLayer::new(&agent, rate.clone())?))
        .route("/stream", any(events).layer(AckMeterLayer::new(&agent, rate.in_steps_of(4))?))
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    #[cfg(unix)]
    socket.set_reuseport(true)?;
    socket.bind(([127, 0, 0, 1], flags.port).into())?;
    let listener = socket.listen(1024)?;
    println!("{}", json!({"ready": agent.did()}));
    Ok(axum::serve(listener, app).await?)
}

/// The fact that ends the call.
async fn attempt(client: &Client, origin: &str, order: &Value) -> Result<Value, ClientError> {
    let (call, target) = (&order["call"], order["target"].as_str().unwrap_or_default());
    let method = if order["method"] == "POST" { Method::POST } else { Method::GET };
    let request = client.request(method, format!("{origin}{target}"));
    if call.is_null() {
        return Ok(json!({"statement": request.statement().await?}));
    }
    let mut response = request.header("idempotency-key", format!("\"call-{call}\"")).send().await?;
    if response.status() != StatusCode::INTERNAL_SERVER_ERROR {
        response = response.error_for_status().await?;
    }
    let mut text = String::new();
    while let Some(chunk) = response.chunk().await? {
        text += &String::from_utf8_lossy(&chunk);
        if order["hangsUp"] == true {
            break;
        }
    }
    let (status, told) = (response.status().as_u16(), response.balance());
    let told = told.and_then(|told| Some((told.call()?.to_owned(), told.charge()?.to_string())));
    Ok(json!({"answered": {"call": call, "status": status, "text": text, "told": told}}))
}

async fn call(client: Client, origin: String, order: Value) {
    let call = &order["call"];
    loop {
        match attempt(&client, &origin, &order).await {
            Ok(fact) => return println!("{fact}"),
            Err(error) if error.code() == Some(Code::SaleUnanswered) || error.needs_pay_again() => {
                let detail = json!({"call": call, "error": error.to_string()});
                return println!("{}", json!({"unanswered": detail}));
            }
            Err(error) => {
                println!("{}", json!({"failed": {"call": call, "error": error.to_string()}}));
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn buy(flags: &Flags, origin: String) -> Result<(), BoxError> {
    let agent = builder(flags).await?.build()?;
    let budget = Budget::per_day("10000 USD")?;
    let client = Client::builder(&agent).wallet(&flags.service, budget).build()?;
    println!("{}", json!({"ready": agent.did()}));
    let read = move || {
        for line in std::io::stdin().lines() {
            tokio::spawn(call(client.clone(), origin.clone(), serde_json::from_str(&line?)?));
        }
        Ok(())
    };
    tokio::task::spawn_blocking(read).await?
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let flags = Flags::parse();
    let origin = format!("http://localhost:{}", flags.port);
    match flags.role {
        Role::Seller => sell(&flags, &origin).await,
        Role::Buyer => buy(&flags, origin).await,
    }
}
