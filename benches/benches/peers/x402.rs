//! What an x402 sale costs the seller's process: the paid request, with its two calls of the
//! facilitator. The three sellers have their default settings, and one thread for requests.

use std::net::SocketAddr;
use std::time::Duration;

use ack_axum::evm::{Authorization, Bytes32, EvmKey};
use ack_axum::proto::{Algorithm, Clock, PrivateKey, SystemClock};
use ack_axum::{AckPayLayer, Agent, Price};
use ack_benches::table::{Target, compare};
use ack_benches::{Comparison, Process, free_address, installed};
use axum::{Json, Router, routing::get};
use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::facilitator::{CHAIN, Facilitator};
use crate::wire::{END_OF_HEAD, Wire, header, load, written};

/// The first argument with which this program is our seller.
pub(crate) const SELL: &str = "--sell";
const PAYEE: &str = "0x71C7656EC7ab88b098defB751B7401B5f6d8976F";
const CONNECTIONS: usize = 16;
/// Sales in one round, enough for a clock that counts hundredths of a second.
const SALES: usize = 5000;
const SALES_IN_NODE: usize = 1000;
/// Node compiles a function well only once it has run often.
const WARM_UP_IN_NODE: usize = 5000;

/// Our seller. Its arguments are those of the two in `benches/peers`.
#[tokio::main]
pub(crate) async fn sell() {
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    let [address, facilitator, payee] = &arguments[..] else { panic!("three arguments") };
    let key = PrivateKey::generate(Algorithm::EdDsa).expect("a key");
    let agent = Agent::builder(key).origin(format!("http://{address}")).build().expect("an agent");
    let terms = CHAIN.usdc().pay_to(payee).and_then(|payee| payee.facilitator(facilitator));
    let cent = Price::by_x402("0.01 USDC", &terms.expect("terms")).expect("a price");
    let sale = AckPayLayer::new(&agent, cent).bearer();
    let report = async || Json(json!({"report": "sunny"}));
    let app = Router::new().route("/report", get(report).route_layer(sale));
    let listener = tokio::net::TcpListener::bind(address).await.expect("a free port");
    axum::serve(listener, app).await.expect("a server");
}

pub(crate) async fn sales() {
    let (facilitator, url) = Facilitator::start().await;
    let start = async |command: &mut Command| Seller::start(command, &facilitator, &url).await;
    let ours = start(Command::new(std::env::current_exe().expect("this program")).arg(SELL)).await;
    let job = "x402 sale, the seller's CPU (µs)";

    let node = start(Command::new("node").arg(installed("ACK_BENCH_X402_EXPRESS"))).await;
    node.cost(WARM_UP_IN_NODE).await;
    let round = async || (ours.cost(SALES).await, node.cost(SALES_IN_NODE).await);
    let comparison = Comparison::of_rounds(5, round).await;
    compare(job, "The official TypeScript middleware", comparison, Target::AtMost(0.1));
    drop(node);

    let rust = start(&mut Command::new(installed("ACK_BENCH_X402_AXUM"))).await;
    let round = async || (ours.cost(SALES).await, rust.cost(SALES).await);
    compare(job, "`x402-axum`", Comparison::of_rounds(7, round).await, Target::AtMost(1.0));
}

struct Seller {
    server: (Process, SocketAddr),
    facilitator: Facilitator,
    /// What its 402 says.
    required: Value,
    payer: EvmKey,
}

impl Seller {
    async fn start(command: &mut Command, facilitator: &Facilitator, url: &str) -> Self {
        let address = free_address();
        command.args([&address.to_string(), url, PAYEE]).env("TOKIO_WORKER_THREADS", "1");
        command.env("NODE_ENV", "production").env("NO_PROXY", "127.0.0.1");
        let process = Process::serve(command, address).await;
        let mut wire = Wire::open(address).await;
        wire.send(&request(address, None)).await;
        let head = wire.until(END_OF_HEAD).await.expect("an answer");
        assert!(head.starts_with("HTTP/1.1 402 "), "{head}");
        let (required, payer) = (decoded(head, "payment-required"), EvmKey::generate());
        let (facilitator, payer) = (facilitator.clone(), payer.expect("a key"));
        Self { server: (process, address), facilitator, required, payer }
    }

    /// A fresh payment of what the seller asks for, as the official client writes it.
    fn payment(&self) -> Value {
        let accepted = &self.required["accepts"][0];
        assert_eq!((&accepted["amount"], &accepted["payTo"]), (&json!("10000"), &json!(PAYEE)));
        let seconds = accepted["maxTimeoutSeconds"].as_u64().expect("a time");
        let until = SystemClock::default().now() + Duration::from_secs(seconds);
        let (from, to) = (self.payer.address(), PAYEE.parse().expect("an address"));
        let nonce = Bytes32::random().expect("a nonce");
        let authorization = Authorization::new(from, to, 10_000.into(), until, nonce);
        let signed = self.payer.authorize(&CHAIN.usdc(), authorization);
        let payload = json!({
            "signature": format!("0x{}", hex::encode(signed.signature())),
            "authorization": {
                "from": from, "to": to, "value": "10000", "validAfter": "0",
                "validBefore": until.unix().to_string(), "nonce": nonce,
            },
        });
        let mut payment = json!({"x402Version": 2, "accepted": accepted, "payload": payload});
        for name in ["resource", "extensions"] {
            if let Some(echo) = self.required.get(name) {
                payment[name] = echo.clone();
            }
        }
        payment
    }

    /// Microseconds of the seller's CPU for each of this many sales.
    async fn cost(&self, count: usize) -> f64 {
        let pay = |_| request(self.server.1, Some(self.payment()));
        let (requests, before) =
            ((0..count).map(pay).collect::<Vec<_>>(), self.facilitator.settled());
        let is_settled =
            |head: &str| assert_eq!(decoded(head, "payment-response")["success"], true);
        let taken = load(&self.server, CONNECTIONS, requests.iter(), is_settled).await;
        assert_eq!(self.facilitator.settled() - before, count);
        taken
    }
}

fn request(address: SocketAddr, payment: Option<Value>) -> Vec<u8> {
    let mut request = http::Request::get(format!("http://{address}/report"));
    if let Some(payment) = payment {
        request = request.header("payment-signature", BASE64.encode(payment.to_string()));
    }
    written(&request.body(Bytes::new()).expect("a request"))
}

fn decoded(head: &str, name: &str) -> Value {
    let value = header(head, name).unwrap_or_else(|| panic!("no {name} in {head}"));
    serde_json::from_slice(&BASE64.decode(value).expect("base64")).expect("JSON")
}
