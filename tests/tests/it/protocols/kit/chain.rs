//! A stand-in for a facilitator and for a node of its chain, on one port of loopback.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use ack_axum::evm::facilitator::{Request, Settlement, Verdict};
use ack_axum::evm::{Address, Authorization, Bytes32, Chain, Reason, Terms};
use ack_axum::proto::{Clock, Timestamp};
use ack_axum::testing::TestClock;
use ack_tests::Port;
use axum::extract::{Path, State};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Notify;

pub(crate) const SELLER: &str = "0x71C7656EC7ab88b098defB751B7401B5f6d8976F";
/// What a contract wallet of the stand-in takes for a signature.
pub(crate) const WALLET_SIGNATURE: &[u8] = b"the owners agree";

const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const CANCELLED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

/// How a route misbehaves.
#[derive(Clone)]
pub(crate) enum Fault {
    /// Answers this, and does nothing.
    Says(u16, Value),
    /// Does the work, and answers 502.
    Lost,
    Hangs,
    /// Does nothing, and answers 502 when it is told to.
    Waits(Arc<Notify>),
}

/// A log of the token in the transaction that takes a nonce.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Log {
    Use,
    /// Of another nonce of the same payer.
    OtherUse,
    Moved(u64),
}

#[derive(Default)]
pub(crate) struct Ledger {
    balances: HashMap<Address, u64>,
    /// The block and the logs of the transaction that took each nonce.
    uses: HashMap<(Address, Bytes32), (u64, Value)>,
    faults: HashMap<String, Fault>,
    pub(crate) contract_wallets: HashSet<Address>,
    /// The route, headers and body of each call.
    pub(crate) calls: Vec<(String, HeaderMap, Value)>,
}

/// The chain makes a block each second, so a block's number is its time.
#[derive(Clone)]
pub(crate) struct StandIn {
    pub(crate) url: String,
    clock: TestClock,
    ledger: Arc<Mutex<Ledger>>,
}

impl StandIn {
    pub(crate) async fn start(clock: &TestClock) -> Self {
        let port = Port::bind().await;
        let chain = Self { url: port.origin(), clock: clock.clone(), ledger: Arc::default() };
        port.serve(Router::new().route("/{route}", post(answer)).with_state(chain.clone()));
        chain
    }

    pub(crate) fn terms_without_node(&self) -> Terms {
        Chain::base_sepolia().usdc().pay_to(SELLER).unwrap().facilitator(&self.url).unwrap()
    }

    pub(crate) fn terms(&self) -> Terms {
        self.terms_without_node().node(&format!("{}/node", self.url)).unwrap()
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// Sets a balance.
    pub(crate) fn fund(&self, account: Address, amount: u64) {
        self.ledger().balances.insert(account, amount);
    }

    pub(crate) fn balance(&self, account: Address) -> u64 {
        self.ledger().balances.get(&account).copied().unwrap_or(0)
    }

    /// Makes `verify`, `settle` or `node` misbehave.
    pub(crate) fn fail(&self, route: &str, fault: Fault) {
        self.ledger().faults.insert(route.into(), fault);
    }

    pub(crate) fn mend(&self) {
        self.ledger().faults.clear();
    }

    pub(crate) fn calls(&self, route: &str) -> usize {
        self.ledger().calls.iter().filter(|call| call.0 == route).count()
    }

    /// Puts an authorization on the chain, as anybody who holds it can.
    pub(crate) fn cash(&self, it: &Authorization) {
        let value = u64::try_from(it.value()).unwrap();
        self.fund(it.from(), self.balance(it.from()) - value);
        self.fund(it.to(), self.balance(it.to()) + value);
        self.take_with(it, &[Log::Use, Log::Moved(value)]);
    }

    /// Takes its nonce in a transaction with these logs.
    pub(crate) fn take_with(&self, it: &Authorization, logs: &[Log]) {
        let from = topic(it.from());
        let write = |kind: &Log| match *kind {
            Log::Use => log([USED, &from, &it.nonce().to_string()], 0, it),
            Log::OtherUse => log([USED, &from, &from], 0, it),
            Log::Moved(value) => log([TRANSFER, &from, &topic(it.to())], value, it),
        };
        self.take(it, logs.iter().map(write).collect());
    }

    /// Holds the next call of `/settle` until the test lets it go, and serves the later ones.
    pub(crate) fn hold_settle(&self) -> impl Future<Output = Arc<Notify>> {
        let (go, before) = (Arc::new(Notify::new()), self.calls("settle"));
        self.fail("settle", Fault::Waits(go.clone()));
        async move {
            while self.calls("settle") == before {
                tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            }
            self.mend();
            go
        }
    }

    pub(crate) fn cancel(&self, it: &Authorization) {
        self.take(it, json!([log([CANCELLED, &topic(it.from()), &it.nonce().to_string()], 0, it)]));
    }

    fn take(&self, it: &Authorization, logs: Value) {
        let block = self.clock.now().unix();
        assert!(self.ledger().uses.insert((it.from(), it.nonce()), (block, logs)).is_none());
    }

    fn judge(&self, request: &Request, now: Timestamp) -> Result<(), Reason> {
        let usdc = request.network().parse::<Chain>().unwrap().usdc();
        let (signed, it) = (request.signed(), request.signed().authorization());
        request.check_terms(&usdc)?;
        let is_wallet = self.ledger().contract_wallets.contains(&it.from());
        if !(signed.is_signed_by_key(&usdc) || is_wallet && signed.signature() == WALLET_SIGNATURE)
        {
            return Err(Reason::SIGNATURE);
        }
        request.check_time(now)?;
        if self.ledger().uses.contains_key(&(it.from(), it.nonce())) {
            return Err(Reason::NONCE_USED);
        }
        if it.value() > self.balance(it.from()).into() { Err(Reason::BALANCE) } else { Ok(()) }
    }

    fn facilitate(&self, route: &str, body: &[u8]) -> Value {
        let request = Request::parse(body).unwrap();
        let it = request.signed().authorization();
        match (route, self.judge(&request, self.clock.now())) {
            ("verify", Ok(())) => Verdict::valid(it.from()).to_json(),
            ("verify", Err(reason)) => Verdict::invalid(reason, None).to_json(),
            (_, Err(reason)) => Settlement::failed(reason, request.network(), None).to_json(),
            (_, Ok(())) => {
                self.cash(it);
                Settlement::settled(it.nonce(), request.network(), it.from()).to_json()
            }
        }
    }

    fn rpc(&self, method: &str, params: &Value) -> Value {
        let number = |text: &Value| u64::from_str_radix(&text.as_str().unwrap()[2..], 16).ok();
        let (ledger, asked) = (self.ledger(), &params[0]);
        let with_nonce = |text: &Value| {
            let is_it = |nonce: Bytes32| text.as_str().unwrap().ends_with(&nonce.to_string()[2..]);
            ledger.uses.iter().find(|((_, nonce), _)| is_it(*nonce)).map(|(_, used)| used)
        };
        match method {
            "eth_chainId" => json!("0x14a34"),
            "eth_getBlockByNumber" => {
                let block = format!("{:#x}", number(asked).unwrap_or(self.clock.now().unix()));
                json!({"number": block, "timestamp": block})
            }
            "eth_call" => {
                json!(format!("0x{:064x}", u8::from(with_nonce(&asked["data"]).is_some())))
            }
            "eth_getLogs" => {
                let range =
                    number(&asked["fromBlock"]).unwrap()..=number(&asked["toBlock"]).unwrap();
                assert!(range.clone().count() <= 500, "more blocks than hosted nodes search");
                let found = with_nonce(&asked["topics"][2]).filter(|used| range.contains(&used.0));
                found.map(|used| used.1[0].clone()).into_iter().collect()
            }
            "eth_getTransactionReceipt" => json!({"logs": with_nonce(asked).unwrap().1}),
            other => panic!("the node is asked for {other}"),
        }
    }
}

fn topic(address: Address) -> String {
    format!("0x{:0>64}", hex::encode(address.to_bytes()))
}

/// A transaction's hash is the nonce that it takes.
fn log(topics: [&str; 3], data: u64, it: &Authorization) -> Value {
    json!({
        "address": Chain::base_sepolia().usdc().address(), "topics": topics,
        "data": format!("0x{data:064x}"), "transactionHash": it.nonce(),
    })
}

async fn answer(
    State(chain): State<StandIn>,
    Path(route): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let call: Value = serde_json::from_slice(&body).unwrap();
    let fault = chain.ledger().faults.get(&route).cloned();
    chain.ledger().calls.push((route.clone(), headers, call.clone()));
    match &fault {
        Some(Fault::Says(status, what)) => {
            return ((*status).try_into().unwrap(), Json(what.clone()));
        }
        Some(Fault::Hangs) => std::future::pending().await,
        Some(Fault::Waits(go)) => {
            go.notified().await;
            return (StatusCode::BAD_GATEWAY, Json(Value::Null));
        }
        _ => {}
    }
    let result = match call["method"].as_str() {
        Some(method) => json!({"result": chain.rpc(method, &call["params"])}),
        None => chain.facilitate(&route, &body),
    };
    match fault {
        Some(_) => (StatusCode::BAD_GATEWAY, Json(Value::Null)),
        None => (StatusCode::OK, Json(result)),
    }
}
