//! `IronBookLayer` among the other layers.

use ack_axum::VerifiedMessage;

use super::*;

#[tokio::test]
async fn a_token_is_the_verified_callers_or_linked_to_it() {
    let world = World::new();
    let (layer, book) = iron_book(&world);
    let (alice, bob) = (&world.alice, world.party());
    let layer = layer.link(alice.did.clone(), did(TRIAGE));
    let alices = send(fields(URI, alice.did.as_str(), "t"), Value::Null);
    for layer in [layer.clone(), layer.bearer()] {
        let app = world.app(tell).layer((world.id(), layer));
        world.serves(&app, with_token("t").signed(alice)).await;
        world.serves(&app, alices.signed(alice)).await;
        world.refuses(&app, with_token("t").signed(&bob), Code::PolicyDenied, "no link").await;
        world.refuses(&app, alices.signed(&bob), Code::PolicyDenied, "no link").await;
    }
    assert_eq!(book.asked().len(), 4, "somebody else's token is not spent");
}

#[tokio::test]
async fn hiding_ones_identity_does_not_undo_the_link() {
    let world = World::new();
    let layer = iron_book(&world).0;
    let app = world.app(tell).layer((world.id().optional(), layer.clone()));
    world.refuses(&app, with_token("t"), Code::ProofMissing, "identity").await;
    let app = world.app(tell).layer((world.id().optional(), layer.bearer()));
    world.serves(&app, with_token("t")).await;
}

#[tokio::test]
async fn a_handshake_needs_no_token_and_the_verified_message_holds_none() {
    let world = World::new();
    let (layer, book) = iron_book(&world);
    let handler =
        async |message: VerifiedMessage| message.reply_text(json!(message.metadata()).to_string());
    let app = world.app(handler).layer((world.id(), layer));
    let alice = &world.alice;
    world.greet(&app, alice).await;
    let sealed = alice.seal(&message(fields(URI, alice.did.as_str(), "s3cret")), &json!({}));
    let call = Call::message(&sealed).header("a2a-extensions", URI);
    let seen = world.serves(&app, call.clone()).await;
    assert!(seen.text.contains("region") && !seen.text.contains("s3cret"), "{}", seen.text);
    assert_eq!(seen.header("a2a-extensions"), URI);
    world.refuses(&app, call, Code::ProofReplayed, "").await;
    assert_eq!(book.asked().len(), 1, "a request that fails the identity check spends nothing");
}

#[tokio::test]
async fn a_wrong_stack_names_the_fix() {
    let world = World::new();
    let layer = iron_book(&world).0.a2a("/a2a").link(world.alice.did.clone(), did(TRIAGE));
    let free = ack_axum::AckPayLayer::new(&world.server, ack_axum::Price::free());
    for (app, fix) in [
        (world.app(tell).layer((layer.clone(), world.id())), "`IronBookLayer::bearer`"),
        (world.app(tell).layer((world.id(), free, layer.clone())), "outside `AckPayLayer`"),
        (world.app(tell).layer((world.id(), layer.clone(), layer)), "two `IronBookLayer`s"),
    ] {
        world.refuses(&app, with_token("t").signed(&world.alice), Code::Misconfigured, fix).await;
    }
}
