//! Paid calls, and the operator's part in them.

use serde_json::{Value, json};

use crate::shop::Shop;
use crate::user::{Run, Service, User, eventually};

struct Market {
    dev: Service,
    shop: Shop,
    user: User,
}

impl Market {
    fn new() -> Self {
        let user = User::new();
        let dev = user.dev();
        Self { shop: Shop::open(&dev.did), dev, user }
    }

    fn line(&self, path: &str, budget: &str, flags: &str) -> String {
        let (shop, wallet) = (&self.shop.url, &self.dev.url);
        format!("call {shop}{path} --wallet {wallet} --budget '{budget} USD' {flags}")
    }

    fn buy(&self, path: &str, flags: &str) -> Run {
        self.user.ack(&self.line(path, "50", flags))
    }

    fn operate(&self, words: &str) -> Run {
        self.user.ack(&format!("payments {words} --service {}", self.dev.url))
    }

    fn states(&self) -> Value {
        let page = self.operate("list --all --json").json(0);
        page["payments"].as_array().unwrap().iter().map(|p| p["state"].clone()).collect()
    }

    /// How many purchases are in the buyer's books.
    fn booked(&self) -> u64 {
        let agent =
            ack_axum::AgentBuilder::from_folder(self.user.path("home/agent")).share_folder();
        self.shop
            .runtime
            .block_on(ack_axum::client::purchase_count(&agent.build().unwrap()))
            .unwrap()
    }

    fn held(&self) -> String {
        eventually(|| Some(self.operate("list").ok().split_once(' ')?.0.to_owned()))
    }
}

#[test]
fn pays_within_a_budget_that_outlasts_the_run() {
    let m = Market::new();
    let run = |flags| m.user.ack(&m.line("/report", "0.10", flags));
    let (first, second) = (run(""), run("--json --save-receipt receipt.jwt"));
    assert!(first.err.contains(&format!("paid 0.05 USD to {}", m.shop.agent.did())), "{first:?}");
    let json = second.json(0);
    assert_ne!(json["body"], first.ok());
    let (amount, seller) =
        (json!({"amount": "5", "decimals": 2, "currency": "USD"}), m.shop.agent.did());
    assert_eq!(
        json["payment"],
        json!({"paymentRequestId": json["body"], "amount": amount, "recipient": seller, "earlier": false})
    );
    second.hides(m.user.read("receipt.jwt").trim());
    run("").fails(4, "limit of 0.10 USD in 24 hours\nhint: --budget counts");
    assert_eq!(m.states(), json!(["paid", "paid"]));
}

#[test]
fn runs_at_once_keep_to_one_budget() {
    let m = Market::new();
    let runs = [(); 4].map(|()| m.user.command(&m.line("/report", "0.10", "")).spawn().unwrap());
    let mut codes = runs.map(|child| Run::of(child).code);
    codes.sort();
    assert_eq!(codes, [0, 0, 4, 4]);
}

#[test]
fn pays_above_the_threshold_only_on_a_yes() {
    let m = Market::new();
    let line = m.line("/report", "1", "--ask-above '0.01 USD'");
    for answer in ["", "\n", "no\n", "yes please\n"] {
        let run = m.user.ack_with(&line, answer);
        run.fails(4, "Pay 0.05 USD to did:web:127.0.0.1").hides("\u{1b}");
    }
    assert_eq!(m.states(), json!([]));
    m.user.ack_with(&line, "Y\r\n").ok();
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn a_call_that_was_paid_and_failed_is_not_paid_again() {
    let m = Market::new();
    m.buy("/report", "-H fail:500").fails(5, "the same call goes on with the same payment");
    assert_eq!(m.buy("/report", "--json").json(0)["payment"]["earlier"], true);
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn a_json_rpc_error_is_not_paid_again() {
    let m = Market::new();
    let call = |flags| m.buy("/tool", &format!(r#"-d '{{"jsonrpc":"2.0"}}' {flags}"#));
    for flags in ["-H fail:plain", "-H fail:stream"] {
        call(flags).fails(5, "oops; the same call goes on with the same payment");
    }
    assert!(call("").ok().contains("result"));
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn a_call_for_another_variant_leaves_a_pass_whole() {
    let m = Market::new();
    let first = m.buy("/variants", "").ok();
    assert_ne!(m.buy("/variants", "-H gold:1").ok(), first);
    assert_eq!((m.buy("/variants", "").ok(), m.states()), (first, json!(["paid", "paid"])));
}

#[test]
fn a_receipt_that_was_spent_meanwhile_is_replaced_only_on_the_users_word() {
    let m = Market::new();
    m.buy("/report", "-H fail:500 --save-receipt receipt").fails(5, "500");
    m.user.write("header", format!("ACK-Receipt: {}", m.user.read("receipt")));
    m.user.ack(&format!("call {}/report -H @header", m.shop.url)).ok();
    m.buy("/report", "").fails(5, "receipt_spent").fails(5, "only with --pay-again");
    assert_eq!(m.states(), json!(["paid"]));
    m.buy("/report", "--pay-again").ok();
    assert_eq!(m.states(), json!(["paid", "paid"]));
}

#[test]
fn a_receipt_that_the_seller_does_not_trust_is_paid_once() {
    let m = Market::new();
    for _ in 0..3 {
        m.buy("/distrusting", "").fails(5, "receipt_invalid");
    }
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn a_gateway_that_drops_the_receipt_is_paid_once() {
    let m = Market::new();
    for _ in 0..3 {
        m.buy("/gateway", "").fails(5, "a gateway in front of the server");
    }
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn an_answer_that_outlasts_the_timeout_is_bought_once() {
    let m = Market::new();
    m.buy("/report", "-H slow:1 --timeout 1").ok();
    assert_eq!(m.states(), json!(["paid"]));
}

#[test]
fn a_key_names_the_call_over_all_runs() {
    let m = Market::new();
    let [first, other, again] =
        ["a", "b", "a"].map(|key| m.buy("/report", &format!("-H Idempotency-Key:{key}")).ok());
    assert!(first == again && first != other);
    assert_eq!(m.states(), json!(["paid", "paid"]));
}

#[test]
fn a_pass_is_used_up_before_the_next_is_bought() {
    let m = Market::new();
    for (path, flags) in [("/pass", ""), ("/paid", "-m hello")] {
        let [first, second, third] = [(); 3].map(|()| m.buy(path, flags).ok());
        assert!(first == second && second != third, "{path}");
    }
    assert_eq!(m.states(), json!(["paid", "paid", "paid", "paid"]));
}

#[test]
fn a_held_payment_holds_up_no_other_and_is_picked_up_after_its_run_was_killed() {
    let m = Market::new();
    let mut waiting = m.user.command(&m.line("/dear", "50", "")).spawn().unwrap();
    let id = m.held();
    m.buy("/report", "").ok();
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    m.buy("/dear", "--wait 0").fails(5, &format!("payment {id} is held"));
    assert!(m.operate(&format!("approve {id} --note fine")).ok().contains("12.00 USD"));
    m.buy("/dear", "").ok();
    assert_eq!((m.states(), m.booked()), (json!(["paid", "paid"]), 2));
    assert!(m.operate(&format!("show {id}")).json(0)["history"].to_string().contains("fine"));
    m.operate(&format!("deny {id}")).fails(1, "409");
    m.operate(&format!("refund {id}")).ok();
    eventually(|| m.states().to_string().contains("refunded").then_some(()));
}

#[test]
fn a_denied_payment_is_not_paid() {
    let m = Market::new();
    m.buy("/dear", "--wait 0").fails(5, "is held");
    m.operate(&format!("deny {}", m.held())).ok();
    m.buy("/dear", "").fails(4, "denied");
    // Its share of the budget is free again.
    m.user.ack(&m.line("/report", "0.05", "")).ok();
    assert_eq!(m.states().as_array().unwrap().len(), 2);
}

#[test]
fn only_an_operators_key_decides() {
    let m = Market::new();
    m.user.write("key", "0123456789-not-the-key-0123456789\n");
    m.operate("list --key key").fails(1, "not an operator's").hides("not-the-key");
    User::new().ack(&format!("payments list --service {}", m.dev.url)).fails(2, "ACK_OPERATOR_KEY");
}

#[test]
fn nothing_is_at_stake_when_the_wallet_or_the_receipts_file_is_wrong() {
    let m = Market::new();
    let line = format!("call {0}/report --wallet {0} --budget '0.05 USD'", m.shop.url);
    m.user.ack(&line).fails(4, "is not a payment service");
    m.buy("/report", "--save-receipt no/such/folder").fails(2, "no/such/folder");
    m.user.ack(&m.line("/report", "0.05", "")).ok();
}

#[test]
fn a_seller_that_needs_another_kind_of_wallet_is_answered_with_the_flags() {
    let m = Market::new();
    m.user.write("evm.key", "11".repeat(32));
    let line =
        format!("call {}/report --evm-key evm.key --chain base --budget '1 USDC'", m.shop.url);
    m.user.ack(&line).fails(4, "asks for 0.05 USD; to pay, give --wallet");
}

#[test]
fn an_authorization_is_called_paid_only_if_the_seller_names_its_settlement() {
    use axum::http::{HeaderMap, StatusCode};
    use axum::response::IntoResponse;
    use base64::prelude::{BASE64_STANDARD, Engine};
    let sell = async |headers: HeaderMap| {
        let entry = json!({
            "scheme": "exact", "network": "base", "maxAmountRequired": "10000",
            "asset": ack_axum::evm::Chain::base().usdc().address(), "maxTimeoutSeconds": 60,
            "payTo": "0x71C7656EC7ab88b098defB751B7401B5f6d8976F",
        });
        let offer = axum::Json(json!({"x402Version": 1, "accepts": [entry]}));
        let result = json!({"success": true, "transaction": format!("0x{:064}", 1)});
        let told = [("x-payment-response", BASE64_STANDARD.encode(result.to_string()))];
        match (headers.contains_key("x-payment"), headers.contains_key("fail")) {
            (false, _) => (StatusCode::PAYMENT_REQUIRED, offer).into_response(),
            (true, true) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            (true, false) => told.into_response(),
        }
    };
    let (user, shop) = (User::new(), Shop::free());
    let listener = shop.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let host = listener.local_addr().unwrap();
    let app: axum::Router = axum::Router::new().fallback(sell);
    shop.runtime.spawn(axum::serve(listener, app).into_future());

    user.write("evm.key", "11".repeat(32));
    let flags = "--evm-key evm.key --chain base --budget '0.02 USDC'";
    let call = |rest: &str| user.ack(&format!("call http://{host}{rest} {flags}"));
    call("/a -H fail:1").fails(5, "authorized a payment of 0.010000 USDC").hides("paid 0.01");
    let served = call("/b");
    assert!(served.code == 0 && served.err.contains("paid 0.010000 USDC"), "{served:?}");
    call("/c").fails(4, "limit of 0.020000 USDC");
}

#[test]
fn reads_a_payment_that_format_1_kept() {
    use ack_axum::store::{FileStore, Key, Lifetime, Store};
    let m = Market::new();
    let (did, url) = (m.user.ack("identity new").ok(), format!("{}/report", m.shop.url));
    let quote = m.user.ack(&format!("call {url}")).json(4);
    let (token, offer) = (&quote["paymentRequestToken"], &quote["paymentRequest"]);
    let option = &offer["paymentOptions"][0]["id"];
    let record =
        format!(r#"{{"v":1,"quote":{token},"option":{option},"receipt":null,"honoured":false}}"#);
    let store = FileStore::open(m.user.path("home/agent")).unwrap();
    let key = Key::new(&["call", &did, &m.dev.did, "GET", &url, ""]);
    let life = Lifetime::new(m.shop.agent.now(), ack_axum::proto::Timestamp::MAX);
    m.shop.runtime.block_on(store.put(key, record.into(), life)).unwrap();
    drop(store);
    assert_eq!(offer["id"], m.buy("/report", "").ok());
    assert_ne!(offer["id"], m.buy("/report", "").ok());
    assert_eq!(m.booked(), 2);
}
