//! `IronBookLayer`: activation, the fields and the token.

use axum::Router;

use super::*;

fn setup() -> (World, Router, Arc<Book>) {
    let world = World::new();
    let (layer, book) = iron_book(&world);
    let app = world.app(tell).layer(layer.bearer().a2a("/a2a").a2a_rest("/rest"));
    (world, app, book)
}

#[tokio::test]
async fn either_header_activates_in_a_list_or_on_several_lines_and_is_echoed() {
    let (world, app, _) = setup();
    let (old, new) = ("x-a2a-extensions", "a2a-extensions");
    for (name, other) in [(old, new), (new, old)] {
        for lines in [&[URI][..], &[&format!("urn:a,\t{URI} , urn:b")], &["urn:a", URI, "urn:b"]] {
            let mut call = with_token("t");
            call.headers.clear();
            lines.iter().for_each(|line| _ = call.headers.append(name, line.parse().unwrap()));
            let seen = world.serves(&app, call).await;
            assert_eq!((seen.header(name), seen.header(other)), (URI.into(), String::new()));
        }
    }
}

#[tokio::test]
async fn the_echo_keeps_the_handlers_own_extensions() {
    let world = World::new();
    let layer = iron_book(&world).0.bearer().a2a("/a2a");
    let both = format!("urn:a,{URI}");
    for own in ["urn:a".to_owned(), both.clone()] {
        let app = world.app(async move || [("x-a2a-extensions", own)]).layer(layer.clone());
        assert_eq!(world.serves(&app, with_token("t")).await.header("x-a2a-extensions"), both);
    }
}

#[tokio::test]
async fn leaving_the_header_out_never_skips_the_check() {
    let (world, app, book) = setup();
    let mut bare = with_token("t");
    bare.headers.clear();
    let near_misses = [SHORT.to_owned(), format!("{URI}0"), format!("{URI}/"), String::new()];
    let calls = near_misses.map(|uri| bare.header("a2a-extensions", uri));
    for call in calls.into_iter().chain([bare]) {
        let seen = world.refuses(&app, call, Code::ExtensionRequired, URI).await;
        assert_eq!((seen.status, &seen.json()["error"]["code"]), (200, &json!(-32008)));
        assert_eq!(seen.header("a2a-extensions"), "");
    }
    assert_eq!(book.asked(), []);
}

#[tokio::test]
async fn the_fields_are_read_in_both_spellings_and_places_and_the_token_is_taken_out() {
    let (world, app, book) = setup();
    let (long, short) = (fields(URI, TRIAGE, "s3cret"), fields(SHORT, TRIAGE, "s3cret"));
    let respelled = json!({
        format!("{SHORT}/agent-did"): "did:web:Agents.Example.test:a",
        format!("{SHORT}/context"): {"cents": 15.0, "region": "EU"},
        format!("{SHORT}/auth-token"): null,
    });
    let context = json!({"region": "EU", "cents": 15});
    let places = [
        (long.clone(), json!({})),
        (short.clone(), json!({})),
        (json!({}), long.clone()),
        (json!({}), short.clone()),
        (patched(long.clone(), &short), patched(long.clone(), &short)),
        (long, respelled),
    ];
    for (count, (inside, beside)) in places.into_iter().enumerate() {
        let call = send(patched(inside, &json!({"mine": "kept"})), beside);
        let got = told(&world.serves(&app, call).await);
        assert_eq!((&got["agent"], &got["context"]), (&json!(TRIAGE), &context));
        let body = got["body"].as_str().unwrap();
        assert!(!body.contains("s3cret") && body.contains("kept"), "{body}");
        let question = json!({"agentDid": TRIAGE, "policyId": "guard", "context": context});
        assert_eq!(book.asked()[count..], [("s3cret".to_owned(), question)]);
    }
}

#[tokio::test]
async fn a_field_that_is_missing_wrong_or_in_two_minds_is_named() {
    let (world, app, book) = setup();
    let good = fields(URI, TRIAGE, "s3cret");
    for (name, other, wrong) in [
        ("agent-did", json!("did:web:other.test"), json!("triage")),
        ("auth-token", json!("other"), json!("s3cret\r\nx: y")),
        ("context", json!({"region": "US", "cents": 15}), json!("EU")),
    ] {
        let (key, short_key) = (format!("{URI}/{name}"), format!("{SHORT}/{name}"));
        let with = |key: &str, value: &Value| patched(good.clone(), &json!({key: value}));
        for (call, cause) in [
            (send(with(&key, &Value::Null), json!({})), format!("lacks `{key}`")),
            (send(with(&key, &json!("")), json!({})), format!("lacks `{key}`")),
            (send(with(&key, &wrong), json!({})), format!("`{key}` must be")),
            (send(with(&key, &json!(5)), json!({})), format!("`{key}` must be")),
            (send(with(&short_key, &other), json!({})), format!("`{key}` must be the same")),
            (send(good.clone(), with(&key, &other)), format!("`{key}` must be the same")),
        ] {
            let seen = world.refuses(&app, call, Code::Unreadable, &cause).await;
            assert!(seen.json()["error"]["code"] == -32602 && !seen.text.contains("s3cret"));
        }
    }
    let wordy = patched(good, &json!({format!("{URI}/context"): {"a": "a".repeat(64 << 10)}}));
    world.refuses(&app, send(wordy, json!({})), Code::TooLarge, "context").await;
    world.refuses(&app, with_token(&"a".repeat(17 << 10)), Code::TooLarge, "token").await;
    assert_eq!(book.asked(), []);
}

#[tokio::test(start_paused = true)]
async fn each_request_submits_its_token_once_whatever_the_outcome() {
    let (world, app, book) = setup();
    world.serves(&app, with_token("t")).await;
    world.serves(&app, with_token("t")).await;
    let denied = world.refuses(&app, with_token("deny"), Code::PolicyDenied, "wrong region").await;
    assert_eq!(denied.json()["error"]["code"], -31403);
    assert_eq!(denied.header("x-a2a-extensions"), URI);
    for token in ["fail", "hang"] {
        let seen = world.refuses(&app, with_token(token), Code::PolicyUnavailable, "").await;
        assert!(seen.json()["error"]["code"] == -32603 && !seen.text.contains("10.1.2.3"));
    }
    let tokens: Vec<_> = book.asked().into_iter().map(|(token, _)| token).collect();
    assert_eq!(tokens, ["t", "t", "deny", "fail", "hang"]);
}

#[tokio::test]
async fn the_servers_context_wins_also_for_a_policy_further_in() {
    let world = World::new();
    let (layer, book) = iron_book(&world);
    let outer = layer.bearer().a2a("/a2a").context("region", "US");
    let inner = PolicyLayer::new(&world.server, mirror).without_identity();
    let seen = world.serves(&world.app(tell).layer((outer, inner)), with_token("t")).await;
    let context = json!({"region": "US", "cents": 15});
    assert_eq!((&book.asked()[0].1["context"], &mirrored(&seen)["context"]), (&context, &context));
    assert_eq!(told(&seen)["agent"], TRIAGE);
}

#[tokio::test]
async fn what_cannot_bring_a_token_is_refused_unless_it_is_let_by() {
    let (world, app, book) = setup();
    let params = json!({"id": "t", "metadata": fields(URI, TRIAGE, "s3cret")});
    let get = Call::rpc("tasks/get", params).header("a2a-extensions", URI);
    world.refuses(&app, get.clone(), Code::PolicyDenied, "`messages_only`").await;
    world.refuses(&app, Call::get("/rest/tasks"), Code::PolicyDenied, "`messages_only`").await;
    assert_eq!(book.asked(), []);

    let layer = iron_book(&world).0.bearer().a2a("/a2a").messages_only();
    let app = world.app(tell).layer(layer.clone());
    let seen = world.serves(&app, get.clone()).await;
    assert!(told(&seen)["allowed"] == false && !seen.text.contains("s3cret"));
    world.refuses(&app, with_token("deny"), Code::PolicyDenied, "").await;
    for path in ["/a2a/", "/A2A", "/report", "/a2a.v1.A2AService/GetTask"] {
        let elsewhere = Call { path: path.into(), ..with_token("t") };
        world.refuses(&app, elsewhere, Code::UnknownOperation, "declared").await;
    }
    let seen = get.send(&world.app(async |_: Allowed| ()).layer(layer)).await;
    assert!(seen.text.contains("`Option<Allowed>`"), "{}", seen.text);
}
