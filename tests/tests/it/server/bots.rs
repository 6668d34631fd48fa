//! Callers that sign by Web Bot Auth, and our agent as one of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ack_axum::Code::*;
use ack_axum::id::{Bots, HandshakeLayer, ProofLayer, ReplayLayer, VerifiedBot};
use ack_axum::proto::{Algorithm, Did};
use ack_axum::{AckIdLayer, AckMeterLayer, Agent, AgentBuilder, Rate, Trust, VerifiedPeer};
use ack_tests::Port;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::kit::{Call, ORIGIN, Party, Seen, Signing, World, key, patched};
use super::{echo, says, whoami};

/// A signer with a key directory on loopback, and no DID document.
struct Bot {
    party: Party,
    origin: String,
    /// A string is the target of a redirect.
    directory: Arc<Mutex<Value>>,
    fetches: Arc<AtomicUsize>,
}

impl Bot {
    async fn new(w: &World) -> Self {
        let (party, port) = (w.party(), Port::bind().await);
        let keys = json!({"keys": [party.key.public_key().to_jwk()]});
        let (directory, fetches) = (Arc::new(Mutex::new(keys.clone())), Arc::default());
        let bot = Self { party, origin: port.origin(), directory, fetches };
        let (directory, fetches) = (bot.directory.clone(), bot.fetches.clone());
        let answer = async move || -> Response {
            fetches.fetch_add(1, Ordering::SeqCst);
            match directory.lock().unwrap().clone() {
                Value::String(path) => Redirect::temporary(&path).into_response(),
                keys => Json(keys).into_response(),
            }
        };
        let site = Router::new().route(Agent::KEY_DIRECTORY_PATH, get(answer));
        port.serve(site.route("/moved", get(Json(keys))));
        bot
    }

    fn signs(&self, call: Call) -> Call {
        self.signs_with(call, |_| {})
    }

    /// Covers what the draft asks for, and no more unless `edit` does.
    fn signs_with(&self, call: Call, edit: impl FnOnce(&mut Signing)) -> Call {
        self.named(call).signed_with(&self.party, |s| {
            for name in ["@method", "@target-uri", "content-digest"] {
                s.omit(name);
            }
            s.cover("@authority", "api.example");
            s.set("expires", self.party.now() + 3600);
            s.set("tag", r#""web-bot-auth""#);
            edit(s);
        })
    }

    /// Covers all that ACK asks for too.
    fn signs_in_full(&self, call: Call) -> Call {
        self.named(call).signed_with(&self.party, |s| s.set("tag", r#""web-bot-auth""#))
    }

    fn named(&self, call: Call) -> Call {
        match call.headers.contains_key("signature-agent") {
            true => call,
            false => call.header("signature-agent", format!("{:?}", self.origin)),
        }
    }

    fn did(&self) -> Did {
        Did::from_url(&self.origin).unwrap()
    }
}

async fn who(peer: Option<VerifiedPeer>, bot: Option<VerifiedBot>, body: String) -> Json<Value> {
    let (peer, bot) = (peer.as_ref().map(VerifiedPeer::did), bot.as_ref().map(VerifiedBot::origin));
    Json(json!([peer, bot, body]))
}

async fn world() -> (World, Bot) {
    let w = World::with(AgentBuilder::allow_loopback);
    let bot = Bot::new(&w).await;
    (w, bot)
}

fn for_bots(w: &World) -> AckIdLayer {
    w.id().web_bot_auth(Bots::any())
}

fn page() -> Call {
    Call::get("/x")
}

#[tokio::test]
async fn a_bot_is_let_in_by_the_switch_alone_and_is_told_from_a_peer() {
    let (w, bot) = world().await;
    let closed = w.app(who).layer(w.id());
    w.turns_away(&closed, bot.signs(page()), ProofInvalid, "Web Bot Auth is not enough").await;
    w.turns_away(&closed, bot.signs_in_full(page()), DidNotFound, "").await;
    assert_eq!(bot.fetches.load(Ordering::SeqCst), 0);

    let proof = ProofLayer::new(&w.server, Trust::any()).web_bot_auth(Bots::any());
    let in_parts = w.app(who).layer((proof, ReplayLayer::new(), HandshakeLayer::new()));
    for app in [w.app(who).layer(for_bots(&w)), in_parts] {
        for call in [bot.signs(Call::post("/x", "hi")), bot.signs_in_full(Call::post("/x", "hi"))] {
            let seen = w.serves(&app, call.clone()).await;
            assert_eq!(seen.json(), json!([null, bot.origin, "hi"]));
            assert_eq!(seen.header("cache-control"), "private");
            w.refuses(&app, call, ProofReplayed, "nonce").await;
        }
        let seen = w.serves(&app, page().signed(&w.alice)).await;
        assert_eq!(seen.json(), json!([w.alice.did, null, ""]));
        w.turns_away(&app, page(), ProofMissing, "").await;
    }
    assert_eq!(bot.fetches.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_bot_is_no_peer_and_spends_no_balance_even_if_its_key_is_a_peers() {
    let (w, bot) = world().await;
    let peer = Party { did: bot.did(), ..bot.party.clone() };
    w.documents.publish(peer.document());
    let rate = Rate::per(1, "unit", "0.01 USD").unwrap().at_most(1);
    let rate = rate.top_up("1.00 USD", &w.receipts.did).unwrap();
    let metered = w.app(who).layer(AckMeterLayer::new(&w.server, rate).unwrap());
    for app in [w.app(whoami), w.app(who).layer(w.pay()), metered, w.app(who).layer(w.id())] {
        let seen = bot.signs(page()).send(&app.layer(for_bots(&w))).await;
        assert_eq!((seen.status, w.runs() <= 1), (401, true), "{}", seen.text);
    }
    // With all that ACK asks for, the same signer is a peer, and is not then served again as a bot.
    let (app, call) = (w.app(who).layer(for_bots(&w)), bot.signs_in_full(page()));
    assert_eq!(w.serves(&app, call.clone()).await.json(), json!([peer.did, null, ""]));
    let other_trust = w.app(who).layer(w.id_for(w.by_issuer()).web_bot_auth(Bots::any()));
    w.refuses(&other_trust, call, ProofReplayed, "").await;
}

#[tokio::test]
async fn a_key_of_the_directory_is_not_one_of_the_did_document() {
    let (w, bot) = world().await;
    let app = w.app(who).layer(for_bots(&w));
    w.serves(&app, bot.signs(page())).await;
    let as_peer = Party { did: bot.did(), ..bot.party.clone() };
    w.turns_away(&app, page().signed(&as_peer), DidNotFound, "").await;
}

#[tokio::test]
async fn on_an_optional_route_a_bot_is_at_worst_anonymous() {
    let (w, bot) = world().await;
    let (off, on) =
        (w.app(who).layer(w.id().optional()), w.app(who).layer(for_bots(&w).optional()));
    let nobody = json!([null, null, ""]);
    for call in [bot.signs(page()), bot.signs_in_full(page())] {
        assert_eq!(w.serves(&off, call).await.json(), nobody);
    }
    assert_eq!((bot.fetches.load(Ordering::SeqCst), w.store.written().len()), (0, 0));

    let good = bot.signs(page());
    assert_eq!(w.serves(&on, good.clone()).await.json()[1], bot.origin);
    let forged = bot.signs_with(page(), |s| s.cover("@authority", "other.example"));
    for call in [good, forged, bot.signs_with(page(), |s| s.set("alg", r#""rsa-pss-sha512""#))] {
        assert_eq!(w.serves(&on, call).await.json(), nobody);
    }
    let changed = Call { body: "changed".into(), ..bot.signs_in_full(Call::post("/x", "hi")) };
    assert_eq!(w.serves(&on, changed).await.json(), json!([null, null, "changed"]));

    // Whoever asks to be a peer is still told what is wrong.
    let by_did = page().header("signature-agent", format!("\"{}\"", bot.party.did));
    for call in [by_did, page().header("ack-credential", "a.b.c")] {
        w.turns_away(&on, bot.signs(call), ProofInvalid, "@method").await;
    }
    w.turns_away(&on, bot.signs_with(page(), |s| s.omit("tag")), ProofInvalid, "@method").await;
}

#[tokio::test]
async fn a_bots_signature_is_refused_with_its_cause() {
    let (w, bot) = world().await;
    let app = w.app(who).layer(for_bots(&w));
    let named = |agent: String| bot.signs(page().header("signature-agent", agent));
    let stranger = w.party().key.public_key().clone();
    let changed = Call { body: "changed".into(), ..bot.signs_in_full(Call::post("/x", "hi")) };
    for (call, code, cause) in [
        (bot.signs_with(page(), |s| s.omit("@authority")), ProofInvalid, "neither `@authority`"),
        (bot.signs_with(page(), |s| s.omit("signature-agent")), ProofInvalid, "signature-agent"),
        (bot.signs_with(page(), |s| s.set("created", w.now() - 361)), ProofExpired, "expired"),
        (
            bot.signs_with(page(), |s| s.cover("@authority", "b.example")),
            SignatureInvalid,
            "not made",
        ),
        (
            bot.signs_with(page(), |s| s.set("keyid", format!("{:?}", stranger.thumbprint()))),
            SignatureInvalid,
            "directory of",
        ),
        (named(format!("\"{}/users/a\"", bot.origin)), ProofInvalid, "no path"),
        (named(format!("sig1=\"{}\";type=cimd", bot.origin)), ProofInvalid, "`type`"),
        (changed, ProofInvalid, "Content-Digest"),
    ] {
        w.turns_away(&app, call, code, cause).await;
    }
    // The guard on addresses holds for directories.
    let (strict, before) = (World::new(), bot.fetches.load(Ordering::SeqCst));
    let app = strict.app(who).layer(for_bots(&strict));
    strict.turns_away(&app, bot.signs(page()), DidNotAllowed, "key directory").await;
    assert_eq!(bot.fetches.load(Ordering::SeqCst), before);
}

#[tokio::test]
async fn each_drafts_spelling_is_read_and_a_nonce_is_not_needed() {
    let (w, bot) = world().await;
    let (app, origin) = (w.app(who).layer(for_bots(&w)), &bot.origin);
    for agent in [
        format!("\"{origin}/\""),
        format!("\"{origin}{}\"", Agent::KEY_DIRECTORY_PATH),
        format!("any=\"{origin}\";type=directory"),
    ] {
        let seen = w.serves(&app, bot.signs(page().header("signature-agent", agent))).await;
        assert_eq!(seen.json()[1], *origin);
    }
    let two = page().header("signature-agent", format!("a=\"https://a.example\", sig1={origin:?}"));
    let by_keys = bot.signs_with(two, |s| {
        s.omit("signature-agent");
        for (key, url) in [("a", "https://a.example"), ("sig1", origin)] {
            s.components.push((format!("\"signature-agent\";key={key:?}"), format!("{url:?}")));
        }
    });
    assert_eq!(w.serves(&app, by_keys).await.json()[1], *origin);

    let plain = bot.signs_with(page(), |s| s.omit("nonce"));
    w.serves(&app, plain.clone()).await;
    w.refuses(&app, Call { path: "/y".into(), ..plain }, ProofReplayed, "").await;
}

#[tokio::test]
async fn a_directory_counts_for_its_keys_in_date_and_is_not_followed_elsewhere() {
    let (w, bot) = world().await;
    let (app, now) = (w.app(who).layer(for_bots(&w)), w.now());
    let listing = |dates| json!({"keys": [patched(bot.party.key.public_key().to_jwk(), &dates)]});
    for (directory, code) in [
        (listing(json!({"nbf": now, "exp": now + 9999})), None),
        (listing(json!({"nbf": now * 1000})), None),
        (listing(json!({"nbf": now + 9999})), Some(SignatureInvalid)),
        (listing(json!({"exp": now})), Some(SignatureInvalid)),
        (listing(json!({"exp": now * 1000})), Some(SignatureInvalid)),
        (listing(json!({"exp": "soon"})), Some(SignatureInvalid)),
        (json!({}), Some(DidNotFound)),
        (json!("/moved"), Some(DidNotAllowed)),
    ] {
        *bot.directory.lock().unwrap() = directory.clone();
        w.wait(61);
        let seen = bot.signs(page()).send(&app).await;
        assert_eq!(seen.refusal.map(|refusal| refusal.code()), code, "{directory}");
    }
}

#[tokio::test]
async fn each_layer_applies_its_own_list_and_fetches_nothing_for_others() {
    let (w, bot) = world().await;
    let only = |origin: &str| w.id().web_bot_auth(Bots::origins([origin]).unwrap());
    let app = w.app(who).layer(only("https://other.example"));
    w.turns_away(&app, bot.signs(page()), NotTrusted, "trusted bots").await;
    assert_eq!(bot.fetches.load(Ordering::SeqCst), 0);
    w.refuses(&app.layer(for_bots(&w)), bot.signs(page()), NotTrusted, "trusted bots").await;

    for (inner, seen_as) in
        [(only(&bot.origin), json!(bot.origin)), (w.id().optional(), Value::Null)]
    {
        let app = w.app(who).layer(inner).layer(for_bots(&w));
        assert_eq!(w.serves(&app, bot.signs(page())).await.json()[1], seen_as);
    }
    for list in [&[][..], &["bot.example"], &["https://bot.example/a"], &["did:web:bot.example"]] {
        assert!(Bots::origins(list).is_err(), "{list:?}");
    }
}

#[tokio::test]
async fn a_bot_proves_nothing_at_an_a2a_endpoint() {
    let (w, bot) = world().await;
    let call = || bot.signs(Call::message(&says("hi")));
    w.turns_away(&w.app(echo).layer(for_bots(&w)), call(), ProofMissing, "metadata.sig").await;
    let seen = w.serves(&w.app(who).layer(for_bots(&w).optional()), call()).await;
    assert_eq!(seen.json()[1], Value::Null);
}

#[tokio::test]
async fn a_gateways_signature_does_not_hide_that_of_the_peer_behind_it() {
    let w = World::new();
    let mut call = page().signed(&w.alice);
    let input = r#"gw=("@authority" "signature-agent";key="gw");created=1;tag="web-bot-auth""#;
    for (name, line) in [("signature-input", input), ("signature", "gw=:AAAA:")] {
        let ours = call.headers.insert(name, line.parse().unwrap()).unwrap();
        call.headers.append(name, ours);
    }
    w.serves(&w.app(whoami).layer(w.id()), call).await;
}

#[tokio::test]
async fn our_agent_signs_as_a_bot_and_stays_a_peer() {
    let w = World::with(AgentBuilder::allow_loopback);
    let app = w.app(who).layer(for_bots(&w));
    let port = Port::bind().await;
    let origin = port.origin();
    let ours = w.agent(key(Algorithm::Es256)).origin(&origin).sign_as_bot().build().unwrap();
    port.serve(ack_axum::key_directory(&ours));
    let call = async || {
        let mut request = http::Request::post(format!("{ORIGIN}/x")).body("hi").unwrap();
        ours.sign_request(&mut request).await.unwrap();
        Call { headers: request.headers().clone(), ..Call::post("/x", "hi") }
    };
    assert_eq!(w.serves(&app, call().await).await.json(), json!([null, origin, "hi"]));
    w.documents.publish(ours.document().to_json());
    w.wait(3);
    assert_eq!(w.serves(&app, call().await).await.json(), json!([ours.did(), null, "hi"]));

    let as_bot = |algorithm| w.agent(key(algorithm)).sign_as_bot();
    for (agent, cause) in [
        (as_bot(Algorithm::EdDsa), "needs an origin"),
        (as_bot(Algorithm::EdDsa).origin("https://a.example/v1"), "no path"),
        (as_bot(Algorithm::Es256k).origin("https://a.example"), "Ed25519"),
    ] {
        assert!(agent.build().unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn our_directory_is_signed_once_an_hour_and_when_the_keys_change() {
    let w = World::new();
    let read = async || Seen::read(w.server.key_directory().await.unwrap()).await;
    let first = read().await;
    assert_eq!(first.json()["keys"][0]["kid"], w.key.public_key().thumbprint());
    assert_eq!(read().await.header("signature"), first.header("signature"));
    w.wait(3600);
    let later = read().await;
    assert_ne!(later.header("signature"), first.header("signature"));

    let others = [Algorithm::Es256, Algorithm::Es256k].map(|kind| key(kind).public_key().clone());
    w.server.set_keys(w.key.clone(), others).unwrap();
    let rotated = read().await;
    assert_eq!(rotated.json()["keys"].as_array().unwrap().len(), 2);
    assert_ne!(rotated.header("content-digest"), later.header("content-digest"));
}
