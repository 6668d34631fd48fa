//! Buyers and sellers in this process, who pay and are paid through one service.

use std::time::Instant;

use ack_axum::client::{Budget, Client};
use ack_axum::proto::{Algorithm, Did, Money, PrivateKey};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentBuilder, PaidReceipt, Price, Trust};
use ack_benches::median;
use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::service::{Engine, Service};

pub(crate) const BUYERS: usize = 64;
const FUNDS_IN_CENTS: usize = 1_000_000;

pub(crate) struct Market {
    pub(crate) service: Service,
    buyers: Vec<(Did, Client)>,
    /// The URL of each one's goods, which cost a cent.
    sellers: Vec<String>,
    /// By the first buyer, and by all.
    purchases: (usize, usize),
}

/// What some purchases took.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Round {
    pub(crate) per_second: f64,
    /// The service's, for each purchase.
    pub(crate) cpu_micros: f64,
    pub(crate) median_millis: f64,
}

fn agent() -> AgentBuilder {
    Agent::builder(PrivateKey::generate(Algorithm::EdDsa).expect("a key")).allow_loopback()
}

async fn seller(service: &Service) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port on loopback");
    let origin = format!("http://{}", listener.local_addr().expect("an address"));
    let agent = agent().origin(&origin).build().expect("an agent");
    let issuer = Did::from_url(&service.origin).expect("a DID");
    let price = AckPayLayer::new(&agent, Price::new("0.01 USD", &issuer).expect("a price"));
    let app = Router::new()
        .route("/report", get(async |_: PaidReceipt| "Sunny all week.").route_layer(price))
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    tokio::spawn(async { axum::serve(listener, app).await });
    format!("{origin}/report")
}

impl Market {
    pub(crate) async fn open(program: &str, engine: Engine) -> Self {
        let service = Service::start(program, engine).await;
        let (mut buyers, mut sellers) = (Vec::new(), Vec::new());
        for _ in 0..BUYERS {
            let (agent, funds) = (agent().build().expect("an agent"), dollars(FUNDS_IN_CENTS));
            let did = agent.did().clone();
            service.ledger("deposit", &did, &[&funds, "--reference", did.as_str()]).await;
            let budget = Budget::per_day(&funds).expect("a budget");
            let client = Client::builder(&agent).wallet(&service.origin, budget).build();
            buyers.push((did, client.expect("a client")));
            sellers.push(seller(&service).await);
        }
        Self { service, buyers, sellers, purchases: (0, 0) }
    }

    /// So many buyers at once each buy `count` times, from so many sellers.
    pub(crate) async fn buy(&mut self, buyers: usize, sellers: usize, count: usize) -> Round {
        let urls = self.sellers[..sellers].iter().cloned().cycle();
        let clients = self.buyers[..buyers].iter().map(|(_, client)| client.clone());
        let (started, cpu) = (Instant::now(), self.service.process.cpu_time());
        let buying = clients.zip(urls).map(|(client, url)| async move {
            let mut millis = Vec::new();
            for _ in 0..count {
                let started = Instant::now();
                let answer = client.get(&url).send().await.expect("an answer");
                assert_eq!(answer.text().await.expect("a body"), "Sunny all week.");
                millis.push(started.elapsed().as_secs_f64() * 1e3);
            }
            millis
        });
        let millis = buying.collect::<JoinSet<_>>().join_all().await.concat();
        self.purchases = (self.purchases.0 + count, self.purchases.1 + millis.len());
        let (all, cpu) = (millis.len() as f64, self.service.process.cpu_time() - cpu);
        Round {
            per_second: all / started.elapsed().as_secs_f64(),
            cpu_micros: cpu.as_secs_f64() * 1e6 / all,
            median_millis: median(millis),
        }
    }

    /// How many purchases there have been. The first buyer must have been charged for each of its own.
    pub(crate) async fn checked_purchases(&self) -> f64 {
        let balance = self.service.ledger("balance", &self.buyers[0].0, &[]).await;
        let left = dollars(FUNDS_IN_CENTS - self.purchases.0);
        assert_eq!(balance.trim().parse::<Money>().ok(), left.parse().ok(), "{balance}");
        self.purchases.1 as f64
    }
}

fn dollars(cents: usize) -> String {
    format!("{}.{:02} USD", cents / 100, cents % 100)
}
