//! Limits that the agent's clock decides, and the count of give-backs.

use ack_axum::proto::Token;
use ack_axum::{Code, Limits};
use http::StatusCode;
use serde_json::json;

use super::{timed, worlds};
use crate::fleet::{hello, message, reply};
use crate::server::kit::{Call, patched};

const YEAR: u64 = 365 * 86_400;

#[tokio::test]
async fn clock_skew() {
    for (w, skew) in timed(Limits::clock_skew, 60, 5) {
        let app = w.app(hello).layer(w.id());
        let dated = |time: u64| Call::get("/a").signed_with(&w.alice, |s| s.set("created", time));
        let (latest, earliest) = (w.now() + skew, w.now() - 300 - skew);
        w.serves(&app, dated(latest)).await;
        w.serves(&app, dated(earliest)).await;
        for time in [latest + 1, earliest - 1, 999_999_999_999_999, 0] {
            w.turns_away(&app, dated(time), Code::ProofExpired, "it is now").await;
        }
    }
}

#[tokio::test]
async fn proof_lifetime() {
    for (w, lifetime) in timed(Limits::proof_lifetime, 300, 20) {
        let app = w.app(hello).layer(w.id());
        let greet = |exp: u64| {
            Call::handshake(&w.alice.jwt(patched(w.alice.greeting(), &json!({"exp": exp}))))
        };
        // One second is for a signer that reads its clock twice.
        assert_eq!(greet(w.now() + lifetime + 1).send(&app).await.refusal, None);
        for exp in [w.now() + lifetime + 2, u64::MAX] {
            w.turns_away(&app, greet(exp), Code::ProofInvalid, "lives longer").await;
        }

        let lasting =
            || Call::get("/a").signed_with(&w.alice, |s| s.set("expires", w.now() + YEAR));
        let (first, second) = (lasting(), lasting());
        w.wait(lifetime + 60);
        w.serves(&app, first).await;
        w.wait(1);
        w.turns_away(&app, second, Code::ProofExpired, "expired").await;
    }
}

#[tokio::test]
async fn handshake_lifetime() {
    for (w, lifetime) in timed(Limits::handshake_lifetime, 3600, 10) {
        let app = w.app(reply).layer(w.id());
        let send = || Call::message(&w.alice.seal(&message(), &json!({})));
        w.greet(&app, &w.alice).await;
        w.wait(lifetime - 1);
        w.serves(&app, send()).await;
        for wait in [1, YEAR] {
            w.wait(wait);
            w.turns_away(&app, send(), Code::HandshakeRequired, "run out").await;
        }
    }
}

#[tokio::test]
async fn cache() {
    for (w, lasts) in timed(Limits::cache, 60, 7) {
        let (app, bob) = (w.app(hello).layer(w.id()), w.web_party("bob.example"));
        w.serves(&app, Call::get("/a").signed(&bob)).await;
        // Bob replaces his key.
        w.web_party("bob.example");
        w.wait(lasts - 1);
        w.serves(&app, Call::get("/a").signed(&bob)).await;
        assert_eq!(w.documents.lookups(), 1);
        w.wait(1);
        w.turns_away(&app, Call::get("/a").signed(&bob), Code::SignatureInvalid, "").await;
        w.wait(YEAR);
        w.documents.set_down(true);
        w.turns_away(&app, Call::get("/a").signed(&bob), Code::DidUnavailable, "").await;
    }
}

#[tokio::test]
async fn quote_lifetime() {
    for (w, lifetime) in timed(Limits::quote_lifetime, 900, 30) {
        let app = w.app(hello).layer(w.pay().bearer());
        let token = Token::new(w.quote(&app, Call::get("/a")).await);
        let quote = w.server.verify_quote(&token).await.unwrap();
        w.wait(lifetime - 1);
        assert_eq!(quote.check_payable(w.server.now()), Ok(()));
        for wait in [1, YEAR] {
            w.wait(wait);
            assert_eq!(quote.check_payable(w.server.now()).unwrap_err().code(), Code::QuoteExpired);
        }
    }
}

#[tokio::test]
async fn redeemable() {
    for (w, time) in timed(Limits::redeemable, 86_400, 0) {
        let app = w.app(hello).layer(w.pay().bearer());
        let buy = || w.buy(&app, Call::get("/a"));
        let (early, last, late) = (buy().await, buy().await, buy().await);
        w.serves(&app, early.clone()).await;
        w.wait(900 + time);
        w.serves(&app, last).await;
        w.refuses(&app, early.clone(), Code::ReceiptSpent, "").await;
        for wait in [1, YEAR] {
            w.wait(wait);
            for call in [early.clone(), late.clone()] {
                w.turns_away(&app, call, Code::ReceiptExpired, "could be redeemed until").await;
            }
        }
    }
}

#[tokio::test]
async fn give_backs() {
    for (w, most) in worlds(Limits::give_backs, 3, 0) {
        let app = w.app(async || StatusCode::BAD_GATEWAY).layer(w.pay().bearer());
        let paid = w.buy(&app, Call::get("/a")).await;
        for attempt in 0..30 {
            let status = paid.clone().send(&app).await.status;
            assert_eq!(status, if attempt <= most { 502 } else { 409 }, "attempt {attempt}");
        }
    }
}
