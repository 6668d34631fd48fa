//! A client that holds grants.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use ack_axum::client::{Budget, Client, ClientErrorKind};
use ack_axum::grant::{Constraint, Grant, GrantLayer, NewGrant, Owners, VerifiedGrant};
use ack_axum::proto::a2a::Message;
use ack_axum::{AckIdLayer, AckPayLayer, AgentCard, Body, Price, Trust, VerifiedMessage};
use axum::Router;
use axum::http::{Request, Response};
use axum::routing::post;

use super::{agent, running};
use crate::support::world::{World, key};
use crate::support::{listen, money, serve};

#[tokio::test]
async fn a_client_pays_by_its_latest_allowance_and_never_falls_back_on_its_own_money() {
    let (world, _services) = running().await;
    let (agent, first) = agent(&world, "1 USD", |it| it.lifetime(Duration::from_secs(100))).await;
    let client = Client::builder(&agent).wallet(&world.origin, Budget::per_day("50 USD").unwrap());
    let client = client.build().unwrap();
    let pay = async || {
        let invoice = world.request(world.option("1 USD")).with_reference("INV-7");
        let outcome = client.pay_invoice(&invoice).await;
        outcome.map(drop).map_err(|error| (error.kind(), error.to_string()))
    };
    pay().await.unwrap();
    let (kind, message) = pay().await.unwrap_err();
    assert!(kind == ClientErrorKind::NotPaid && message.contains("of its 1.00 USD"), "{message}");

    let terms = || NewGrant::to_thumbprint(agent.did(), first.leaf().subject_key());
    let renewed = terms().allowance(world.service.did(), &money("5 USD"));
    for terms in [renewed, terms().audience(&world.origin).scope("other")] {
        agent.hold_grant(world.buyer.issue_grant(&terms).await.unwrap()).unwrap();
    }
    pay().await.unwrap();
    world.clock.advance(Duration::from_secs(4000));
    let (kind, message) = pay().await.unwrap_err();
    assert!(kind == ClientErrorKind::NotPaid && message.contains("grant_expired"), "{message}");
    assert_eq!(world.balance(world.buyer.did()).await, "98.00 USD");
}

#[tokio::test]
async fn a_grant_goes_to_its_server_alone_and_is_covered() {
    let (world, key) = (World::new().await, key());
    let agent = world.agent(key.clone()).build().unwrap();
    let grant = async |audience: &str| {
        let terms = NewGrant::to(agent.did(), key.public_key()).audience(audience).scope("read");
        world.buyer.issue_grant(&terms).await.unwrap()
    };
    let (by_url, by_did) = (grant("https://a.example/v1").await, grant("did:web:b.example").await);
    assert!(world.stranger().hold_grant(by_url.clone()).is_err());
    for grant in [&by_url, &by_did] {
        agent.hold_grant(grant.clone()).unwrap();
    }
    let mut many = Vec::new();
    for _ in 0..9 {
        many.insert(0, grant("https://c.example").await);
        agent.hold_grant(many[0].clone()).unwrap();
    }
    let echo = tower::service_fn(async |request: Request<Body>| {
        let header = |name| request.headers().get(name).map_or("", |it| it.to_str().unwrap());
        let is_covered = header("signature-input").contains(r#""grant";sf"#);
        assert_eq!(is_covered, !header("grant").is_empty());
        Ok::<_, Infallible>(Response::new(axum::body::Body::from(header("grant").to_owned())))
    });
    let client = Client::builder(&agent).transport(echo).build().unwrap();
    for (url, expected) in [
        ("https://a.example/v1/x?y", vec![by_url.clone()]),
        ("https://A.example:443/v1", vec![by_url]),
        ("https://a.example/v10", vec![]),
        ("https://b.example/", vec![by_did]),
        ("https://b.example.evil.example/", vec![]),
        ("https://b.example:8443/", vec![]),
        ("https://c.example/", many[..8].to_vec()),
    ] {
        let sent = client.get(url).send().await.unwrap().text().await.unwrap();
        assert_eq!(
            sent,
            expected.iter().map(Grant::to_text).collect::<Vec<_>>().join(", "),
            "{url}"
        );
    }
}

#[tokio::test]
async fn a_worker_shows_a_shared_grant_beside_an_a2a_message() {
    let (world, (listener, url)) = (World::new().await, listen().await);
    let server = world.agent(key()).origin(&url).build().unwrap();
    let talk = async |grant: VerifiedGrant, message: VerifiedMessage| {
        message.reply_text(grant.owner().to_string())
    };
    let layer = GrantLayer::new(&server, &Owners::any_did_key()).scope("talk");
    let app = (Router::new().route("/a2a", post(talk).route_layer(layer)))
        .layer(AckIdLayer::new(&server, Trust::any()).a2a("/a2a"))
        .merge(AgentCard::new("shop", "talks").json_rpc("/a2a").serve(&server).unwrap());
    serve(listener, app.merge(ack_axum::well_known(&server)));

    let (agent, allowance) = agent(&world, "1 USD", |grant| grant).await;
    let terms = NewGrant::to_thumbprint(agent.did(), allowance.leaf().subject_key());
    let terms = terms.audience(&url).scope("talk").intermediate();
    let grant = world.buyer.issue_grant(&terms).await.unwrap();
    let worker = agent.worker(&allowance, |grant| grant).await.unwrap();
    agent.share_grant(&worker, &grant, |grant| grant).await.unwrap();
    let conversation =
        Client::new(&worker).a2a(server.did(), Trust::any()).connect().await.unwrap();
    let answer = conversation.send(Message::user().with_text("hello")).await.unwrap();
    assert_eq!(answer.text(), world.buyer.did().as_str());
}

#[tokio::test]
async fn a_payment_outlasts_a_refused_grant_and_an_intermediates_own_child_is_short_lived() {
    let ((world, _services), (listener, url)) = (running().await, listen().await);
    let server = world.agent(key()).origin(&url).build().unwrap();
    // It is asked for both links: twice before the 402, and then for the paid request.
    let asked = AtomicU32::new(0);
    let not_the_second = move |_: &_, _: &_| asked.fetch_add(1, Ordering::SeqCst) != 2;
    let layer = (GrantLayer::new(&server, &Owners::any_did_key()).scope("order"))
        .max_lifetime(Duration::from_secs(300))
        .constraint(Constraint::new("open", not_the_second));
    let price = AckPayLayer::new(&server, Price::new("1 USD", world.service.did()).unwrap());
    let app = Router::new().route("/", post("done").route_layer(layer.single_use_around(price)));
    serve(listener, app.merge(ack_axum::well_known(&server)));

    let (agent, allowance) = agent(&world, "5 USD", |grant| grant).await;
    let terms = NewGrant::to_thumbprint(agent.did(), allowance.leaf().subject_key());
    let terms = terms.audience(&url).scope("order").constraint("open", true).intermediate();
    agent.hold_grant(world.buyer.issue_grant(&terms).await.unwrap()).unwrap();
    let client = Client::builder(&agent).wallet(&world.origin, Budget::per_day("50 USD").unwrap());
    let client = client.build().unwrap();
    for status in [403, 200] {
        assert_eq!(client.post(&url).send().await.unwrap().status(), status);
        assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");
    }
}
