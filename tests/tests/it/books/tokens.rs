//! Returning an x402 sale, against a stand-in for the facilitator and the chain.

use std::time::Duration;

use ack_axum::books::Kind;
use ack_axum::client::ClientErrorKind;
use ack_axum::evm::{Authorization, Bytes32, Chain, EvmKey, Terms};
use ack_axum::sales::Sales;
use ack_axum::testing::TestClock;
use ack_axum::{AckPayLayer, Agent, Price};
use axum::Router;
use axum::body::Body;
use axum::routing::get;
use serde_json::json;
use tower::ServiceExt;

use super::kit::{Watched, agent};
use crate::protocols::kit::{Fault, StandIn, encode};

const PRICE: u64 = 50_000;

/// A seller that has sold once, and has money for more refunds than that.
struct Sold {
    clock: TestClock,
    chain: StandIn,
    books: Watched,
    seller: Agent,
    terms: Terms,
    key: EvmKey,
    buyer: EvmKey,
    payment: String,
}

impl Sold {
    async fn new() -> Self {
        let (clock, books) = (TestClock::new(), Watched::default());
        let (chain, usdc) = (StandIn::start(&clock).await, Chain::base_sepolia().usdc());
        let [key, buyer] = [(); 2].map(|()| EvmKey::generate().unwrap());
        chain.fund(key.address(), 10 * PRICE);
        chain.fund(buyer.address(), PRICE);
        let payee = usdc.clone().pay_to(&key.address().to_string()).unwrap();
        let terms = payee.facilitator(&chain.url).unwrap();
        let seller = agent().origin("https://shop.example").clock(clock.clone());
        let seller = seller.books(books.clone()).build().unwrap();
        let price = Price::new("0.05 USD", "did:web:receipts.example").unwrap();
        let layer = AckPayLayer::new(&seller, price.or_x402(&terms).unwrap()).bearer();

        let (until, nonce) = (seller.now() + Duration::from_secs(300), Bytes32::random().unwrap());
        let it = Authorization::new(buyer.address(), key.address(), PRICE.into(), until, nonce);
        let signature = hex::encode(buyer.authorize(&usdc, it).signature());
        let payment = json!({"x402Version": 1, "scheme": "exact", "network": "base-sepolia", "payload": {
            "signature": format!("0x{signature}"),
            "authorization": {
                "from": it.from(), "to": it.to(), "value": it.value(), "nonce": nonce,
                "validAfter": "0", "validBefore": until.unix().to_string(),
            },
        }});
        let request = http::Request::get("/").header("x-payment", encode(&payment));
        let app = Router::new().route("/", get("sold")).layer(layer);
        assert_eq!(app.oneshot(request.body(Body::empty()).unwrap()).await.unwrap().status(), 200);
        let payment = books.of_kind(Kind::Sale)[0].payment().unwrap().to_owned();
        Self { clock, chain, books, seller, terms, key, buyer, payment }
    }

    fn sales(&self, key: &EvmKey) -> Sales {
        let terms = self.terms.clone().node(&format!("{}/node", self.chain.url)).unwrap();
        Sales::new(&self.seller).unwrap().token(&terms, key.clone()).patience(Duration::ZERO)
    }

    fn returned(&self) -> u64 {
        self.chain.balance(self.buyer.address())
    }
}

#[tokio::test]
async fn a_refund_whose_answer_was_lost_is_found_on_the_chain_days_later() {
    let sold = Sold::new().await;
    let sales = sold.sales(&sold.key);
    sold.chain.fail("settle", Fault::Lost);
    let error = sales.refund(&sold.payment, None).await.unwrap_err();
    assert_eq!((error.kind(), sold.returned()), (ClientErrorKind::PaymentPending, PRICE));

    sold.chain.mend();
    sold.clock.advance(Duration::from_secs(3 * 86_400));
    let refund = sales.refund(&sold.payment, None).await.unwrap();
    assert!(refund.settlement().unwrap().starts_with("0x"));
    assert_eq!((sold.books.of_kind(Kind::Refund).len(), sold.returned()), (1, PRICE));
}

#[tokio::test]
async fn a_refund_that_the_facilitator_refuses_can_be_made_later() {
    let sold = Sold::new().await;
    let sales = sold.sales(&sold.key);
    sold.chain.fund(sold.key.address(), 0);
    let error = sales.refund(&sold.payment, None).await.unwrap_err();
    assert!(error.to_string().contains("insufficient_balance"), "{error}");

    sold.chain.fund(sold.key.address(), PRICE);
    sold.clock.advance(Duration::from_secs(86_400));
    sales.refund(&sold.payment, None).await.unwrap();
    assert_eq!(sold.returned(), PRICE);
}

#[tokio::test]
async fn nothing_is_begun_without_a_node_or_with_another_key() {
    let (sold, other) = (Sold::new().await, EvmKey::generate().unwrap());
    sold.chain.fund(other.address(), PRICE);
    let without_node = Sales::new(&sold.seller).unwrap().token(&sold.terms, sold.key.clone());
    for (sales, cause) in [(sold.sales(&other), "give the key of"), (without_node, "with a node")] {
        let error = sales.refund(&sold.payment, None).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!((sold.books.of_kind(Kind::Refunding).len(), sold.returned()), (0, 0));
}
