//! The agent that `tests/interop/peer` runs real peers against. It uses the public API alone.

mod grants;
mod tokens;

use std::collections::HashMap;
use std::fs::read_to_string;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ack_axum::books::SqlBooks;
use ack_axum::proto::{PrivateKey, Token};
use ack_axum::store::{FileStore, RedisStore};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, BoxError, Limits, PaidReceipt, Price, Reply};
use ack_axum::{AckMeterLayer, Meter, Rate, Trust, VerifiedGrant, VerifiedMessage, VerifiedPeer};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use clap::Parser;
use serde_json::{Value, json};

#[derive(Debug, Parser)]
struct Flags {
    #[arg(long)]
    port: u16,
    /// The public origin, whose did:web is the agent's DID.
    #[arg(long)]
    origin: String,
    /// A private JWK.
    #[arg(long)]
    key: PathBuf,
    /// The agent's controller credential.
    #[arg(long)]
    credential: Option<PathBuf>,
    /// Callers need a credential from this issuer. Without it, any DID will do.
    #[arg(long)]
    trust_issuer: Option<String>,
    /// Whose receipts count.
    #[arg(long)]
    receipt_issuer: String,
    #[arg(long)]
    allow_loopback: bool,
    #[arg(long)]
    allow_unaddressed: bool,
    /// How long documents and status lists are cached.
    #[arg(long, default_value_t = 60)]
    cache_seconds: u64,
    /// How long a paid call counts as running after its server was last heard of.
    #[arg(long, default_value_t = 20)]
    lease_seconds: u64,
    /// `memory`, `file:DIR` or a Redis URL.
    #[arg(long, default_value = "memory")]
    store: String,
    /// Keeps books, in this SQLite file or at this PostgreSQL URL.
    #[arg(long)]
    books: Option<String>,
    /// An owner whose grants count, and the file with its public JWK.
    #[arg(long, value_name = "DID=FILE")]
    pin_owner: Vec<String>,
    #[command(flatten)]
    tokens: tokens::TokenFlags,
}

/// How often a guarded handler has been entered.
#[derive(Clone, Default)]
struct Runs(Arc<AtomicU64>);

impl Runs {
    fn enter(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

async fn runs(State(runs): State<Runs>) -> Json<Value> {
    Json(json!({"runs": runs.0.load(Ordering::Relaxed)}))
}

async fn a2a(State(runs): State<Runs>, peer: VerifiedPeer, message: VerifiedMessage) -> Reply {
    runs.enter();
    message.reply_text(peer.did().as_str())
}

async fn whoami(State(runs): State<Runs>, peer: VerifiedPeer) -> Json<Value> {
    runs.enter();
    Json(json!({"did": peer.did(), "controller": peer.controller()}))
}

async fn report(
    State(runs): State<Runs>,
    peer: VerifiedPeer,
    paid: PaidReceipt,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    runs.enter();
    if headers.contains_key("x-fail") {
        return Err(StatusCode::INTERNAL_SERVER_ERROR);
    }
    Ok(Json(
        json!({"did": peer.did(), "payer": paid.payer(), "paymentRequestId": paid.request_id()}),
    ))
}

async fn metered(
    State(runs): State<Runs>,
    meter: Meter,
    Query(query): Query<HashMap<String, u64>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    runs.enter();
    let units = *query.get("units").ok_or(StatusCode::BAD_REQUEST)?;
    meter.add(units);
    if headers.contains_key("x-fail") {
        return Err(StatusCode::INTERNAL_SERVER_ERROR);
    }
    Ok(Json(json!({"units": units})))
}

async fn granted(
    State(runs): State<Runs>,
    peer: VerifiedPeer,
    grant: VerifiedGrant,
) -> Json<Value> {
    runs.enter();
    Json(json!({"did": peer.did(), "owner": grant.owner()}))
}

async fn bearer(State(runs): State<Runs>, paid: PaidReceipt) -> Json<Value> {
    runs.enter();
    Json(json!({"payer": paid.payer(), "paymentRequestId": paid.request_id()}))
}

async fn agent(flags: &Flags) -> Result<Agent, BoxError> {
    let mut agent = Agent::builder(PrivateKey::from_jwk(&read_to_string(&flags.key)?)?)
        .origin(&flags.origin)
        .limits(
            Limits::default()
                .cache(Duration::from_secs(flags.cache_seconds))
                .lease(Duration::from_secs(flags.lease_seconds)),
        );
    if let Some(file) = &flags.credential {
        agent = agent.credential(Token::new(read_to_string(file)?));
    }
    if flags.allow_loopback {
        agent = agent.allow_loopback();
    }
    agent = match flags.store.strip_prefix("file:") {
        Some(dir) => agent.store(FileStore::open(dir)?),
        None if flags.store == "memory" => agent,
        None => agent.store(RedisStore::connect(&flags.store).await?),
    };
    if let Some(location) = &flags.books {
        agent = agent.books(SqlBooks::open(location).await?);
    }
    Ok(agent.build()?)
}

fn app(agent: &Agent, flags: &Flags) -> Result<Router, BoxError> {
    let trust =
        flags.trust_issuer.as_ref().map_or(Ok(Trust::any()), |did| Trust::issuers([did]))?;
    let mut identity = AckIdLayer::new(agent, trust).a2a("/a2a");
    if flags.allow_unaddressed {
        identity = identity.allow_unaddressed();
    }
    let cheap = Price::new("0.05 USD", &flags.receipt_issuer)?;
    let dear = Price::new("5.00 USD", &flags.receipt_issuer)?;
    let pay = |price| AckPayLayer::new(agent, price);
    let rate = Rate::per(1, "unit", "0.0002 USD")?.at_most(100);
    let meter = AckMeterLayer::new(agent, rate.top_up("0.10 USD", &flags.receipt_issuer)?)?;
    let api = Router::new()
        .route("/metered", get(metered).route_layer(meter))
        .route("/report/{id}", get(report).post(report).route_layer(pay(cheap.clone())))
        .route("/premium", get(report).route_layer(pay(dear)))
        .route("/pass", get(report).route_layer(pay(cheap.clone().uses(3)?)));
    let [reading, ordering] = grants::layers(agent, &flags.pin_owner)?;
    // The identity layer is inside, so a bad grant costs no fetch and no write.
    let ordering = ordering.single_use_around((identity.clone(), pay(cheap.clone())));
    let grants = Router::new()
        .route("/read", get(granted).route_layer((reading, identity.clone())))
        .route("/order", post(granted).route_layer(ordering));
    Ok(Router::new()
        .route("/a2a", post(a2a))
        .route("/whoami", get(whoami).post(whoami))
        .nest("/api", api)
        .layer(identity)
        .nest("/grants", grants)
        .route("/bearer", get(bearer).route_layer(pay(cheap).bearer()))
        .route("/open", get(async || Json(json!({"ok": true}))))
        .route("/runs", get(runs))
        .merge(tokens::routes(agent, &flags.tokens, &flags.receipt_issuer)?)
        .merge(ack_axum::well_known(agent))
        .with_state(Runs::default()))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let flags = Flags::parse();
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(std::io::stderr)
        .init();
    let app = app(&agent(&flags).await?, &flags)?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", flags.port)).await?;
    Ok(axum::serve(listener, app.into_make_service()).await?)
}
