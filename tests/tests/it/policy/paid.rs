//! Both ends of the extension with identity, payment and the real policy service.

use ack_axum::client::{Budget, Client, ClientErrorKind, Order, PayError, Wallet};
use ack_axum::policy::{IronBookClientLayer, NewAgent};
use ack_axum::proto::a2a::{Dialect, Message};
use ack_axum::{PaidReceipt, Trust, VerifiedMessage};
use ack_services::Database;
use ack_services::policy::{PolicyService, PolicySettings};

use super::*;

struct PlayMoney(Party);

#[async_trait]
impl Wallet for PlayMoney {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let receipt = self.0.receipt(order.quote().token().as_str(), order.payer());
        Ok(Token::new(self.0.jwt(receipt)))
    }
}

#[tokio::test]
async fn the_attempt_after_a_quote_gets_a_token_of_its_own() {
    let world = World::new();
    let settings = PolicySettings::new(did("did:web:book.example"));
    let book = PolicyService::new(&Database::temporary().await.unwrap(), settings).await.unwrap();
    let policy = book.upload_policy("package p\nallow if input.context.cents < 20").await.unwrap();
    let buyer = world.agent(world.alice.key.clone()).build().unwrap();
    let new = NewAgent::new("buyer", ["buy"]).with_did(buyer.did().clone());
    let registration = book.register(&new).await.unwrap();
    world.documents.publish(world.server.document().to_json());

    let handler = async |message: VerifiedMessage, paid: PaidReceipt, allowed: Allowed| {
        message.reply_text(format!("{} for {}", paid.amount(), allowed.context()["cents"]))
    };
    let guard = IronBookLayer::new(&world.server, book.clone(), policy);
    let app = world.app(handler).layer((world.id().a2a_rest("/rest"), guard, world.pay()));
    let wish = TokenRequest::new(&registration, "buy", "report");
    let client = Client::builder(&buyer)
        .custom_wallet(PlayMoney(world.receipts.clone()), Budget::per_day("1.00 USD").unwrap())
        .layer(IronBookClientLayer::new(ORIGIN, book.clone(), wish).unwrap())
        .transport(app)
        .build()
        .unwrap();
    let costing = |cents: u32| {
        let context = json!({"cents": cents});
        Message::user().with_text("report").with_metadata(IronBookClientLayer::CONTEXT, context)
    };
    let connect = async |dialect: Dialect| {
        let url = format!("{ORIGIN}{}", if dialect.is_json_rpc() { "/a2a" } else { "/rest" });
        client.a2a(SERVER, Trust::any()).endpoint(url).dialect(dialect).connect().await.unwrap()
    };

    for dialect in [Dialect::JsonRpc03, Dialect::JsonRpc1, Dialect::Rest03, Dialect::Rest1] {
        let seller = connect(dialect).await;
        assert_eq!(seller.send(costing(15)).await.unwrap().text(), "0.05 USD for 15");
        let denied = seller.send(costing(25)).await.unwrap_err();
        assert!(
            denied.code() == Some(Code::PolicyDenied) && denied.receipt().is_none(),
            "{denied}"
        );
    }
    let log = book.audit_log(Some(buyer.did()), 100).await.unwrap();
    let count = |event: &str| log.iter().filter(|entry| entry["eventType"] == event).count();
    assert_eq!((count("AUTH"), count("POLICY"), world.runs()), (12, 12, 4));

    book.set_active(buyer.did(), false).await.unwrap();
    let unsent = connect(Dialect::JsonRpc1).await.send(costing(15)).await.unwrap_err();
    assert_eq!(unsent.kind(), ClientErrorKind::Agent, "{unsent}");
}
