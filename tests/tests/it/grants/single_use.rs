//! A grant is spent after a 402 and before a settlement or the handler, and never given back.

use ack_axum::Code::*;
use ack_axum::policy::{PolicyInput, PolicyLayer};
use ack_axum::store::Key;
use ack_axum::{AckMeterLayer, AckPayLayer, Meter, Price, Rate};
use axum::Router;
use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};

use super::kit::*;
use crate::protocols::kit::{Market, Wrapper, report};

async fn order(headers: HeaderMap) -> (StatusCode, String) {
    let fails = headers.contains_key("x-fail");
    (if fails { StatusCode::BAD_GATEWAY } else { StatusCode::OK }, unique())
}

impl Shop {
    fn fresh(&self) -> String {
        self.grant(json!({}))
    }

    fn on(&self, call: &Call, grant: &str) -> Call {
        showing(call, &self.caller, &[grant])
    }

    /// Gets a quote for `call` under this grant, and pays it.
    pub(super) async fn buy(&self, app: &Router, call: &Call, grant: &str) -> Call {
        let quote = self.w.quote(app, self.on(call, grant)).await;
        let receipts = &self.w.receipts;
        call.header("ack-receipt", receipts.jwt(receipts.receipt(&quote, &self.caller.did)))
    }

    pub(super) fn meter(&self) -> AckMeterLayer {
        let rate = Rate::per(1, "unit", "0.01 USD").unwrap().at_most(1);
        let rate = rate.top_up("0.10 USD", &self.w.receipts.did).unwrap();
        AckMeterLayer::new(&self.w.server, rate).unwrap()
    }

    /// Sends all at once, and yields the one that was served. The others must find it spent.
    async fn race(&self, app: &Router, calls: &[Call], grant: &str) -> usize {
        let (before, sent) = (self.w.runs(), calls.iter().map(|c| self.on(c, grant).send(app)));
        let seen = join_all(sent).await;
        let is_spent = |text: &str| text.contains("grant_spent");
        assert_eq!(seen.iter().filter(|seen| is_spent(&seen.text)).count(), calls.len() - 1);
        assert_eq!(self.w.runs(), before + 1);
        seen.iter().position(|seen| seen.status == 200).unwrap()
    }
}

#[tokio::test]
async fn on_a_free_route_it_is_spent_once_whatever_the_outcome() {
    let mut shop = Shop::new();
    shop.app = shop.w.app(order).layer(shop.layer().single_use());
    let (call, first, second) = (Call::get("/report"), shop.fresh(), shop.fresh());
    shop.race(&shop.app, &vec![call.clone(); 16], &first).await;
    shop.refuses(&[&first], GrantSpent, "").await;
    let failing = showing(&call.header("x-fail", "1"), &shop.caller, &[&first, &second]);
    assert_eq!(failing.send(&shop.app).await.status, 502);
    shop.w.wait(660);
    shop.refuses(&[&second], GrantSpent, "").await;

    for method in ["get", "swap"] {
        shop.w.store.fail(method);
        shop.w.refuses(&shop.app, shop.show(&[&shop.fresh()]), StoreUnavailable, "").await;
    }
}

#[tokio::test]
async fn the_record_is_by_owner_issuer_and_id_in_its_first_format() {
    let mut shop = Shop::new();
    shop.app = shop.w.app(order).layer(shop.layer().single_use()).layer(shop.layer().single_use());
    shop.w.serves(&shop.app, shop.show(&[&shop.grant(json!({"jti": "1"}))])).await;
    shop.refuses(&[&shop.grant(json!({"jti": "1", "x": "signed anew"}))], GrantSpent, "").await;
    let owner = "did:web:owner.example";
    let (store, key) = (shop.w.server.store(), Key::new(&["grant", SERVER, owner, owner, "1"]));
    assert_eq!(store.get(key, shop.w.server.now()).await.unwrap().unwrap(), "1");

    let other = shop.w.party();
    shop.owners.pin(pin(&other));
    shop.w
        .serves(&shop.app, shop.show(&[&link(&other, &shop.caller, LEAF, json!({"jti": "1"}))]))
        .await;
}

#[tokio::test]
async fn a_denial_does_not_spend_it_and_a_free_call_does() {
    let shop = Shop::new();
    let policy = PolicyLayer::new(&shop.w.server, |input: &PolicyInput| input.action() == "GET");
    let layers = (policy, AckPayLayer::new(&shop.w.server, Price::free()));
    let (app, grant) =
        (shop.w.app(order).layer(shop.layer().single_use_around(layers)), shop.fresh());
    shop.w.refuses(&app, shop.on(&Call::post("/a", ""), &grant), PolicyDenied, "").await;
    shop.w.serves(&app, shop.show(&[&grant])).await;
    shop.w.refuses(&app, shop.show(&[&grant]), GrantSpent, "").await;
}

#[tokio::test]
async fn a_402_or_a_bad_receipt_does_not_spend_it_and_a_spent_one_takes_no_receipt() {
    let shop = Shop::new();
    let (w, call, grant) = (&shop.w, Call::post("/order", "{}"), shop.fresh());
    let app = w.app(order).layer(shop.layer().single_use_around(w.pay())).layer(w.id());
    let (first, second) =
        (shop.buy(&app, &call, &grant).await, shop.buy(&app, &call, &grant).await);
    w.serves(&app, shop.on(&first, &shop.fresh())).await;
    w.refuses(&app, shop.on(&first, &grant), ReceiptSpent, "").await;

    assert_eq!(shop.on(&second.header("x-fail", "1"), &grant).send(&app).await.status, 502);
    w.refuses(&app, shop.on(&second, &grant), GrantSpent, "").await;
    w.refuses(&app, shop.on(&call, &grant), GrantSpent, "").await;
    w.serves(&app, shop.on(&second, &shop.fresh())).await;
}

#[tokio::test]
async fn those_who_lose_a_race_for_it_keep_their_receipts() {
    let shop = Shop::new();
    let app = shop.w.app(order).layer(shop.layer().single_use_around(shop.w.pay()));
    for plain in [Call::post("/order", ""), Call::post("/order", "").header("idempotency-key", "k")]
    {
        let (grant, mut calls) = (shop.fresh(), Vec::new());
        for _ in 0..4 {
            calls.push(shop.buy(&app, &plain, &grant).await);
        }
        calls.remove(shop.race(&app, &calls, &grant).await);
        for call in calls {
            shop.w.serves(&app, shop.on(&call, &shop.fresh())).await;
        }
    }
}

#[tokio::test]
async fn a_spent_grant_fetches_a_kept_answer_and_never_runs_the_handler_again() {
    let shop = Shop::new();
    let (w, call) = (&shop.w, Call::get("/report").header("idempotency-key", "k"));
    let (app, grant) = (w.app(order).layer(shop.layer().single_use_around(w.pay())), shop.fresh());
    let paid = shop.buy(&app, &call, &grant).await;
    let first = w.serves(&app, shop.on(&paid, &grant)).await;
    let again = shop.on(&paid, &grant).send(&app).await;
    assert_eq!((again.status, again.text, w.runs()), (200, first.text, 1));

    let forgetful = shop.layer().single_use_around(w.pay().without_kept_answers());
    let (app, grant) = (w.app(order).layer(forgetful), shop.fresh());
    let paid = shop.buy(&app, &call, &grant).await;
    w.serves(&app, shop.on(&paid, &grant)).await;
    for _ in 0..4 {
        w.refuses(&app, shop.on(&paid, &grant), GrantSpent, "").await;
    }
    w.serves(&app, shop.on(&paid, &shop.fresh())).await;
}

#[tokio::test]
async fn on_a_metered_route_only_a_run_spends_it() {
    let shop = Shop::new();
    let handler = async |meter: Meter| {
        meter.add(1);
        unique()
    };
    let (w, plain, grant) = (&shop.w, Call::get("/report"), shop.fresh());
    let app = w.app(handler).layer(shop.layer().single_use_around(shop.meter()));
    let keyed = plain.header("idempotency-key", "k");
    let paid = shop.buy(&app, &keyed, &grant).await;
    let statement = plain.header("ack-statement", "?1");
    assert_eq!(shop.on(&statement, &grant).send(&app).await.status, 200);
    let first = w.serves(&app, shop.on(&paid, &grant)).await;
    assert_eq!(shop.on(&paid, &grant).send(&app).await.text, first.text);
    for call in [&plain, &plain.header("idempotency-key", "other")] {
        w.refuses(&app, shop.on(call, &grant), GrantSpent, "").await;
    }

    let mut calls = Vec::from_iter((0..3).map(|_| plain.header("idempotency-key", unique())));
    calls.remove(shop.race(&app, &calls, &shop.fresh()).await);
    for call in calls {
        w.serves(&app, shop.on(&call, &shop.fresh())).await;
    }
}

#[tokio::test]
async fn no_token_moves_for_a_request_that_has_not_spent_it() {
    let shop = Shop::new();
    let market = Market::new().await;
    let (price, call) = (market.price(&market.chain.terms()), Call::get("/report"));
    let pay = AckPayLayer::new(&shop.w.server, price).settle_first();
    let app = shop.w.app(report).layer(shop.layer().single_use_around(pay));
    let (grant, mut calls) = (shop.fresh(), Vec::new());
    for _ in 0..3 {
        calls.push(market.cheque(&app, &shop.on(&call, &grant)).await.on(Wrapper::V2, &call));
    }
    calls.remove(shop.race(&app, &calls, &grant).await);
    shop.w.refuses(&app, shop.on(&calls[0], &grant), GrantSpent, "").await;
    assert_eq!(market.sales_and_runs().0, 1);
    shop.w.serves(&app, shop.on(&calls[0], &shop.fresh())).await;
    assert_eq!(market.sales_and_runs().0, 2);
}

#[tokio::test]
async fn nor_does_one_move_for_a_top_up() {
    let (shop, market) = (Shop::new(), Market::new().await);
    let rate = Rate::per(1, "unit", "0.01 USD").unwrap().at_most(1);
    let rate = rate.top_up_by(market.price(&market.chain.terms())).unwrap();
    let meter = AckMeterLayer::new(&shop.w.server, rate).unwrap();
    let app = shop.w.app(order).layer(shop.layer().single_use_around(meter));
    let (call, grant, mut calls) = (Call::get("/report"), shop.fresh(), Vec::new());
    for _ in 0..3 {
        let cheque = market.cheque(&app, &shop.on(&call, &grant)).await;
        calls.push(cheque.on(Wrapper::V2, &call.header("idempotency-key", unique())));
    }
    calls.remove(shop.race(&app, &calls, &grant).await);
    shop.w.refuses(&app, shop.on(&calls[0], &grant), GrantSpent, "").await;
    assert_eq!(market.sales_and_runs().0, 1);
}

#[tokio::test]
async fn one_that_expires_on_the_way_to_the_handler_is_not_taken() {
    let shop = Shop::new();
    let clock = shop.w.clock.clone();
    let slow = PolicyLayer::new(&shop.w.server, move |_: &PolicyInput| {
        clock.advance(std::time::Duration::from_secs(661));
        true
    });
    let app = shop.w.app(order).layer(shop.layer().single_use_around(slow));
    shop.w.refuses(&app, shop.show(&[&shop.fresh()]), GrantExpired, "while").await;
}
