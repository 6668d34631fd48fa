//! The testing kit, used as its page says.

use std::time::Duration;

use ack_axum::client::{ClientErrorKind, purchases};
use ack_axum::proto::a2a::{Dialect, Message};
use ack_axum::testing::TestKit;
use ack_axum::{AckIdLayer, AckPayLayer, AgentCard, BoxError, Code, PaidReceipt, Reply};
use ack_axum::{VerifiedMessage, VerifiedPeer};
use axum::Router;
use axum::routing::{get, post};

async fn report(peer: VerifiedPeer, paid: PaidReceipt) -> String {
    format!("{} paid {}", peer.controller().unwrap(), paid.amount())
}

async fn teller(message: VerifiedMessage, paid: PaidReceipt) -> Reply {
    message.reply_text(format!("{} costs {}", message.text(), paid.amount()))
}

fn app(kit: &TestKit) -> Result<Router, BoxError> {
    let price = kit.price("0.05 USD")?;
    let pay = AckPayLayer::new(kit.server(), price.clone());
    let pass = AckPayLayer::new(kit.server(), price.period(Duration::from_secs(3600))?);
    Ok(Router::new()
        .route("/report", get(report).route_layer(pay.clone()))
        .route("/feed", get(report).route_layer(pass))
        .route("/a2a", post(teller).route_layer(pay))
        .layer(AckIdLayer::new(kit.server(), kit.trust()).a2a("/a2a"))
        .merge(AgentCard::new("Teller", "Tells").json_rpc("/a2a").serve(kit.server())?))
}

#[tokio::test]
async fn a_paid_route_is_called_in_a_few_lines() -> Result<(), BoxError> {
    let kit = TestKit::new().await?;
    let response = kit.client(app(&kit)?)?.get(kit.url("/report")).send().await?;
    assert_eq!(response.text().await?, "did:web:owner.example paid 0.05 USD");
    Ok(())
}

#[tokio::test]
async fn a_conversation_starts_from_the_did_alone() -> Result<(), BoxError> {
    let kit = TestKit::new().await?;
    let teller = kit.client(app(&kit)?)?.a2a(kit.server().did(), kit.trust()).connect().await?;
    assert_eq!(teller.dialect(), Dialect::JsonRpc1);
    assert_eq!(teller.send(Message::user().with_text("Tea")).await?.text(), "Tea costs 0.05 USD");
    Ok(())
}

#[tokio::test]
async fn callers_meet_the_real_checks() -> Result<(), BoxError> {
    let (kit, other) = (TestKit::new().await?, TestKit::new().await?);
    let call = async |caller| -> Result<_, BoxError> {
        let response = kit.client_as(&caller, app(&kit)?)?.get(kit.url("report")).send().await?;
        Ok(response.error_for_status().await)
    };
    let served = call(kit.caller_of("did:web:bob.example").await?).await??;
    assert_eq!(served.text().await?, "did:web:bob.example paid 0.05 USD");
    assert_eq!(call(kit.stranger()?).await?.unwrap_err().code(), Some(Code::CredentialMissing));
    assert_eq!(call(other.caller().clone()).await?.unwrap_err().code(), Some(Code::NotTrusted));
    Ok(())
}

#[tokio::test]
async fn the_clock_moves_for_all_parties() -> Result<(), BoxError> {
    let kit = TestKit::new().await?;
    let client = kit.client(app(&kit)?)?;
    for (wait, paid) in [(0, 1), (3000, 1), (601, 2)] {
        kit.clock().advance(Duration::from_secs(wait));
        assert_eq!(client.get(kit.url("/feed")).send().await?.status(), 200);
        assert_eq!(purchases(kit.caller(), 0..9).await?.len(), paid);
    }
    Ok(())
}

#[tokio::test]
async fn nothing_but_the_server_can_be_reached() -> Result<(), BoxError> {
    let kit = TestKit::new().await?;
    let client = kit.client(app(&kit)?)?;
    let error = client.a2a("did:web:other.example", kit.trust()).connect().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.code()),
        (ClientErrorKind::Unverified, Some(Code::DidNotFound))
    );
    for agent in [kit.server(), kit.caller()] {
        let fetched = agent.fetcher().get("https://other.example/.well-known/agent.json").await;
        assert_eq!(fetched.unwrap_err().to_string(), "the test kit has no network");
    }
    Ok(())
}
