//! One authorization pays once, for one answer.

use ack_axum::Code;
use ack_axum::evm::{Authorization, Reason};
use ack_axum::store::Key;
use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::json;
use tower::ServiceExt;

use super::kit::*;

#[tokio::test]
async fn racing_copies_in_every_wrapper_are_served_once_by_two_servers() {
    let market = Market::new().await;
    let (apps, call) = ([market.app(), market.app()], Call::get("/report"));
    let cheque = market.cheque(&apps[0], &call).await;
    let copies = (0..24).map(|n| cheque.on(WRAPPERS[n % 3], &call).send(&apps[n % 2]));
    let mut statuses: Vec<_> = join_all(copies).await.iter().map(|seen| seen.status).collect();
    statuses.sort();
    assert_eq!(statuses, [vec![200], vec![409; 23]].concat());
    assert_eq!((market.sales_and_runs(), market.chain.calls("settle")), ((1, 1), 1));
}

#[tokio::test]
async fn another_spelling_is_the_same_payment_also_after_it_has_expired() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let cheque = market.cheque(&app, &call).await;
    let it = cheque.authorization();
    let respelled = json!({"payload": {"authorization": {
        "from": it.from().to_string().to_uppercase(), "nonce": it.nonce().to_string().to_uppercase(),
        "to": SELLER.to_lowercase(), "value": 50_000, "validAfter": "00",
    }}});
    market.world.serves(&app, cheque.patched_on(Wrapper::V2, &call, respelled)).await;
    market.world.wait(3600);
    for wrapper in WRAPPERS {
        assert_refused(&cheque.on(wrapper, &call).send(&app).await, Code::ReceiptSpent);
    }
    assert_eq!(market.chain.calls("verify"), 1);
}

#[tokio::test]
async fn an_authorization_that_was_settled_elsewhere_buys_nothing() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let cheque = market.cheque(&app, &call).await;
    market.chain.cash(&cheque.authorization());
    market.world.turns_away(&app, cheque.on(Wrapper::V2, &call), Code::ReceiptSpent, "").await;

    // Another server with the same recipient settles it while the handler runs.
    let cheque = market.cheque(&app, &call).await;
    let (chain, it) = (market.chain.clone(), cheque.authorization());
    let app = market.world.app(async move || chain.cash(&it));
    let app = app.layer(market.layer(&market.chain.terms()));
    for _now_and_expired in 0..2 {
        assert_refused(&cheque.on(Wrapper::V2, &call).send(&app).await, Code::ReceiptSpent);
        market.world.wait(300);
    }
}

#[tokio::test]
async fn a_failed_handler_costs_nothing_and_does_not_run_without_end() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    for wrapper in WRAPPERS {
        let paid = market.paid(&app, wrapper, &call).await;
        let failed = paid.header("x-status", "500").send(&app).await;
        assert_eq!((failed.status, failed.header("payment-receipt")), (500, String::new()));
        market.world.serves(&app, paid).await;
    }
    assert_eq!(market.sales_and_runs(), (3, 6));

    let cheque = market.cheque(&app, &call).await;
    for wrapper in WRAPPERS.into_iter().cycle().take(20) {
        cheque.on(wrapper, &call).header("x-status", "500").send(&app).await;
    }
    assert_eq!(market.sales_and_runs(), (3, 6 + 4));
}

#[tokio::test]
async fn a_payment_that_lapsed_after_a_failure_runs_no_handler() {
    let market = Market::new().await;
    let app = market.app();
    let paid = market.paid(&app, Wrapper::V2, &Call::get("/report")).await;
    paid.header("x-status", "500").send(&app).await;
    market.world.wait(300);
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::VALID_BEFORE.as_str());
    assert_eq!(market.sales_and_runs(), (0, 1));
}

#[tokio::test]
async fn head_is_no_free_get() {
    let market = Market::new().await;
    let app = market.app();
    let cheque = market.cheque(&app, &Call::get("/report")).await;
    let head = cheque.on(Wrapper::V2, &Call::new("HEAD", "/report", "")).send(&app).await;
    assert_eq!((head.status, market.sales_and_runs()), (402, (0, 0)));
}

#[tokio::test]
async fn a_stream_starts_only_once_it_is_paid_for_and_is_not_held_back() {
    let market = Market::new().await;
    let endless = async || {
        let first = stream::iter([Ok::<_, std::io::Error>("data: secret\n\n")]);
        ([("content-type", "text/event-stream")], Body::from_stream(first.chain(stream::pending())))
    };
    let app = market.world.app(endless).layer(market.layer(&market.chain.terms()));
    let paid = market.paid(&app, Wrapper::V2, &Call::get("/feed")).await;

    let refusal = json!({"success": false, "errorReason": Reason::BALANCE.as_str()});
    market.chain.fail("settle", Fault::Says(200, refusal));
    let unpaid = paid.clone().send(&app).await;
    assert_eq!(reason(Wrapper::V2, &unpaid), Reason::BALANCE.as_str());
    assert!(!unpaid.text.contains("secret"));

    market.chain.mend();
    let mut response = app.oneshot(paid.request()).await.unwrap();
    assert_eq!(market.sales_and_runs(), (1, 2));
    let first = response.body_mut().frame().await.unwrap().unwrap();
    assert_eq!(first.into_data().unwrap(), "data: secret\n\n");
}

#[tokio::test]
async fn settling_first_shows_the_handler_the_transaction_and_keeps_a_failure_payable() {
    let market = Market::new().await;
    let app = market.app_with(market.layer(&market.chain.terms()).settle_first());
    let cheque = market.cheque(&app, &Call::get("/report")).await;
    let paid = cheque.on(Wrapper::Mpp, &Call::get("/report")).header("idempotency-key", SECRET);
    assert_eq!(paid.header("x-status", "500").send(&app).await.status, 500);
    assert_eq!(market.sales_and_runs(), (1, 1));

    market.world.wait(600);
    let served = market.world.serves(&app, paid.clone()).await;
    assert_eq!(served.json()["settlement"], json!(cheque.authorization().nonce()));
    assert_eq!(paid.send(&app).await.text, served.text);
    assert_eq!((market.sales_and_runs(), market.chain.calls("settle")), ((1, 2), 1));
}

#[tokio::test]
async fn only_the_secret_of_the_first_request_fetches_a_kept_answer() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::post("/order", "one"));
    for by_header in [true, false] {
        let cheque = market.cheque(&app, &call).await;
        let with = |secret: &str| match by_header {
            true => cheque.on(Wrapper::Mpp, &call).header("idempotency-key", secret),
            false => {
                let extension = json!({"payment-identifier": {"info": {"id": secret}}});
                cheque.patched_on(Wrapper::V2, &call, json!({"extensions": extension}))
            }
        };
        let first = market.world.serves(&app, with(SECRET)).await;
        for stranger in [cheque.on(Wrapper::V2, &call), with("a-guess-of-a-stranger")] {
            let seen = stranger.send(&app).await;
            assert!([409, 422].contains(&seen.status), "{} {}", seen.status, seen.text);
        }
        let again = with(SECRET).send(&app).await;
        assert_eq!((&again.text, &*again.header("idempotent-replayed")), (&first.text, "true"));
        assert_eq!(again.header("payment-response"), first.header("payment-response"));
    }
    assert_eq!(market.sales_and_runs(), (2, 2));
    assert!(market.chain.ledger().calls.iter().all(|call| !call.2.to_string().contains(SECRET)));

    let cheque = market.cheque(&app, &call).await;
    let short = json!({"extensions": {"payment-identifier": {"info": {"id": "1"}}}});
    let call = cheque.patched_on(Wrapper::V2, &call, short);
    market.world.turns_away(&app, call, Code::Unreadable, "16 to 128").await;
}

/// The store and the books keep these two texts, and the store has the proof under two keys.
#[tokio::test]
async fn version_1_of_a_payments_id_and_proof_stays_as_it_is() {
    let fixture: serde_json::Value = serde_json::from_str(include_str!("proof-1.json")).unwrap();
    let mut market = Market::new().await;
    market.buyer = format!("{:064x}", 1).parse().unwrap();
    market.chain.fund(market.buyer.address(), PRICE);
    let until: ack_axum::proto::Timestamp = "2100-01-01T00:00:00Z".parse().unwrap();
    market.world.wait(until.unix() - 300 - market.world.now());
    let (from, to) = (market.buyer.address(), SELLER.parse().unwrap());
    let signed = market.sign(Authorization::new(from, to, PRICE.into(), until, keccak("")));
    let named = json!({"extensions": {"payment-identifier": {"info": {"id": SECRET}}}});
    let cheque = Cheque { signed, challenge: json!({}) };
    let paid = cheque.patched_on(Wrapper::V2, &Call::get("/report"), named);
    let facts = market.world.serves(&market.app(), paid).await.json();
    assert_eq!((&facts["id"], &facts["token"]), (&fixture["id"], &fixture["proof"]));
    let (server, text) = (&market.world.server, |name: &str| fixture[name].as_str().unwrap());
    let payer = "did:pkh:eip155:84532:0x7e5f4552091a69125d5dfcb7b8c2659029395bdf";
    let marks: [&[&str]; 2] = [
        &["transfer-sent", text("id")],
        &["payment-identifier", "did:web:api.example", payer, SECRET],
    ];
    for mark in marks {
        let found = server.store().get(Key::new(mark), server.now()).await.unwrap();
        assert_eq!(found.unwrap(), text("proof"));
    }
}
