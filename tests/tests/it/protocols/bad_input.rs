//! Payments that are wrong get their protocol's own error, and move nothing.

use ack_axum::evm::{Authorization, Chain, EvmKey, Reason};
use ack_axum::proto::Timestamp;
use ack_axum::{AckPayLayer, Code, Price};
use serde_json::json;

use super::kit::chain::WALLET_SIGNATURE;
use super::kit::*;

#[tokio::test]
async fn wrong_terms_and_dates_are_refused_without_the_facilitator() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let cheque = market.cheque(&app, &call).await;
    let (good, me) = (cheque.authorization(), market.buyer.address());
    let with = |value, seconds| market.authorization(value, seconds, good.nonce());
    let soon = Timestamp::from_unix(market.world.now() + 1);
    for (wrong, expected) in [
        (with(PRICE - 1, 300), Reason::VALUE),
        (with(PRICE + 1, 300), Reason::VALUE),
        (
            Authorization::new(me, me, good.value(), good.valid_before(), good.nonce()),
            Reason::RECIPIENT,
        ),
        (good.with_valid_after(soon), Reason::VALID_AFTER),
        // It would lapse while the handler runs.
        (with(PRICE, 35), Reason::VALID_BEFORE),
        (with(PRICE, 3901), Reason::VALID_TOO_LONG),
    ] {
        let cheque = Cheque { signed: market.sign(wrong), ..cheque.clone() };
        for wrapper in WRAPPERS {
            let call = cheque.on(wrapper, &call);
            let asked = market.world.turns_away(&app, call, Code::PaymentRequired, "").await;
            let expected = match wrapper {
                Wrapper::Mpp if expected == Reason::VALID_BEFORE => "payment-expired",
                Wrapper::Mpp => "verification-failed",
                _ => expected.as_str(),
            };
            assert_eq!(reason(wrapper, &asked), expected);
        }
    }
    assert!(market.chain.ledger().calls.is_empty());
    let just_enough = Cheque { signed: market.sign(with(PRICE, 36)), ..cheque };
    market.world.serves(&app, just_enough.on(Wrapper::V2, &call)).await;
}

#[tokio::test]
async fn what_cannot_be_read_or_was_not_offered_is_named() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let cheque = market.cheque(&app, &call).await;
    let fields = |patch| json!({"payload": {"authorization": patch}});
    for (patch, expected) in [
        (json!({"x402Version": 3}), Reason::VERSION),
        (json!({"accepted": {"scheme": "upto"}}), Reason::SCHEME),
        (json!({"accepted": {"extra": {"assetTransferMethod": "permit2"}}}), Reason::SCHEME),
        (json!({"accepted": {"network": "eip155:8453"}}), Reason::NETWORK),
        (json!({"accepted": {"network": "solana:devnet"}}), Reason::NETWORK),
        (json!({"accepted": {"asset": SELLER}}), Reason::ASSET),
        (json!({"payload": {"signature": "ab".repeat(4097)}}), Reason::PAYLOAD),
        (json!({"payload": 7}), Reason::PAYLOAD),
        (fields(json!({"value": "5e4"})), Reason::PAYLOAD),
        (fields(json!({"validBefore": "soon"})), Reason::PAYLOAD),
        (fields(json!({"nonce": "0x01"})), Reason::PAYLOAD),
    ] {
        let asked = cheque.patched_on(Wrapper::V2, &call, patch).send(&app).await;
        assert_eq!(reason(Wrapper::V2, &asked), expected.as_str());
        assert_eq!(decode(&asked.header("payment-response"))["errorReason"], expected.as_str());
    }
    for wrapper in WRAPPERS {
        let padded = patched(cheque.message(wrapper), &json!({"more": "a".repeat(32 << 10)}));
        for text in ["!!!".into(), encode(&json!({})), encode(&json!(null)), encode(&padded)] {
            let asked = carrying(wrapper, &call, &text).send(&app).await;
            let is_mpp = wrapper == Wrapper::Mpp;
            let expected = if is_mpp { "malformed-credential" } else { "invalid_payload" };
            assert_eq!(reason(wrapper, &asked), expected);
            assert_eq!(asked.header("content-type").contains("problem"), is_mpp);
        }
    }
    assert_eq!((market.sales_and_runs(), market.chain.calls("verify")), ((0, 0), 0));
}

#[tokio::test]
async fn two_different_payments_in_one_request_are_ambiguous() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let one = market.paid(&app, Wrapper::V2, &call).await;
    for wrapper in [Wrapper::V1, Wrapper::Mpp] {
        let two = market.cheque(&app, &call).await.on(wrapper, &one);
        market.world.turns_away(&app, two, Code::Unreadable, "two").await;
    }
}

#[tokio::test]
async fn an_empty_wallet_and_a_foreign_signature_run_no_handler() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let cheque = market.cheque(&app, &call).await;
    let (it, usdc) = (cheque.authorization(), Chain::base_sepolia().usdc());
    market.chain.fund(it.from(), PRICE - 1);
    for (signed, expected) in [
        (EvmKey::generate().unwrap().authorize(&usdc, it), Reason::SIGNATURE),
        (market.buyer.authorize(&Chain::base().usdc(), it), Reason::SIGNATURE),
        (cheque.signed.clone(), Reason::BALANCE),
    ] {
        let call = Cheque { signed, ..cheque.clone() }.on(Wrapper::V1, &call);
        let asked = market.world.turns_away(&app, call, Code::PaymentRequired, "").await;
        assert_eq!(reason(Wrapper::V1, &asked), expected.as_str());
    }
}

#[tokio::test]
async fn a_contract_wallet_pays_and_a_forger_cannot_use_up_its_authorization() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    market.chain.ledger().contract_wallets.insert(market.buyer.address());
    let cheque = market.cheque(&app, &call).await;
    let signed_by = |signature: &[u8]| {
        let signed = cheque.authorization().with_signature(signature);
        Cheque { signed, ..cheque.clone() }.on(Wrapper::V2, &call).header("idempotency-key", SECRET)
    };
    for _ in 0..10 {
        market
            .world
            .turns_away(&app, signed_by(b"forged"), Code::PaymentRequired, "signature")
            .await;
    }
    let served = market.world.serves(&app, signed_by(WALLET_SIGNATURE)).await;
    let forged = signed_by(b"forged").send(&app).await;
    assert!(forged.status >= 400 && forged.text != served.text);
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn a_payment_for_a_cheap_route_does_not_open_a_dear_one() {
    let market = Market::new().await;
    let (terms, call) = (market.chain.terms(), Call::get("/report"));
    let price = Price::by_x402("0.10 USD", &terms).unwrap().or_mpp(&terms).unwrap();
    let dear = market.app_with(AckPayLayer::new(&market.world.server, price).bearer());
    let cheap = market.app_with(market.layer(&terms).settle_first());
    let cheque = market.cheque(&cheap, &call).await;
    let claimed = json!({"accepted": {"amount": "50000"}});
    for wrapper in WRAPPERS {
        let call = cheque.patched_on(wrapper, &call, claimed.clone());
        market.world.turns_away(&dear, call, Code::PaymentRequired, "price").await;
    }

    // The cheap payment is settled and still owed its answer. Its nonce is signed again for more.
    let call = call.header("idempotency-key", SECRET);
    assert_eq!(
        cheque.on(Wrapper::V2, &call).header("x-status", "500").send(&cheap).await.status,
        500
    );
    let signed = market.sign(market.authorization(2 * PRICE, 300, cheque.authorization().nonce()));
    let again = Cheque { signed, ..cheque.clone() }.on(Wrapper::V2, &call).send(&dear).await;
    assert!(again.status >= 400);
    market.world.serves(&cheap, cheque.on(Wrapper::V2, &call)).await;
    assert_eq!(market.sales_and_runs(), (1, 2));
}
