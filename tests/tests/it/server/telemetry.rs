//! What an operator sees, and what nobody may.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::{AckPayLayer, Agent, KeyFolder, PaidReceipt, VerifiedMessage, VerifiedPeer};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use serde_json::{Value, json};
use tracing::Dispatch;
use tracing::subscriber::{DefaultGuard, NoSubscriber};

use super::kit::{Call, ORIGIN, World, claims_of, patched};
use super::{report, says};

/// The events of this thread.
struct Log {
    file: tempfile::NamedTempFile,
    _scope: (DefaultGuard, Dispatch),
}

impl Log {
    fn start() -> Self {
        // While there is only one subscriber, tracing lets a thread without it switch events off.
        let second = Dispatch::new(NoSubscriber::new());
        let file = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        let subscriber = subscriber.with_ansi(false).with_writer(file.reopen().unwrap()).finish();
        Self { file, _scope: (tracing::subscriber::set_default(subscriber), second) }
    }

    fn lines_with(&self, words: &[&str]) -> usize {
        let text = std::fs::read_to_string(&self.file).unwrap();
        text.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    }
}

/// Each metric by its name and label values.
#[derive(Default)]
struct Metrics(Mutex<HashMap<String, Arc<AtomicU64>>>);

impl Metrics {
    fn entry(&self, key: &Key) -> Arc<AtomicU64> {
        let words: Vec<_> =
            [key.name()].into_iter().chain(key.labels().map(|l| l.value())).collect();
        self.0.lock().unwrap().entry(words.join(" ")).or_default().clone()
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.0.lock().unwrap().get(name).map(|count| count.load(Ordering::SeqCst))
    }
}

impl Recorder for Metrics {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.entry(key))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.entry(key);
        Histogram::noop()
    }
}

#[tokio::test(start_paused = true)]
async fn each_step_of_a_use_is_logged_and_counted_without_its_receipt() {
    let (w, log, metrics) = (World::new(), Log::start(), Metrics::default());
    let _scope = metrics::set_default_local_recorder(&metrics);
    let pay = AckPayLayer::new(&w.server, w.price().uses(3).unwrap());
    let app = w.app(report).layer((w.id(), pay.clone()));
    let quote = w.quote(&app, Call::get("/x").signed(&w.alice)).await;
    let paid = Call::get("/x").header("ack-receipt", w.receipt(&quote));
    let failing = paid.header("x-status", "500");
    failing.signed(&w.alice).send(&app).await;
    w.store.fail("give_back");
    failing.signed(&w.alice).send(&app).await;
    w.serves(&app, paid.signed(&w.alice)).await;
    let stuck = w.app(std::future::pending::<()>).layer((w.id(), pay));
    let hung_up = tokio::time::timeout(Duration::from_secs(1), paid.signed(&w.alice).send(&stuck));
    assert!(hung_up.await.is_err());
    w.quote(&app, paid.signed(&w.alice)).await;
    paid.clone().send(&app).await;

    let payment = claims_of(&quote)["id"].to_string();
    for (level, message, event, count) in [
        ("INFO", "use spent payment", "spent", 4),
        ("INFO", "use given back", "given_back", 1),
        ("ERROR", "use not given back", "not_given_back", 1),
        ("WARN", "use spent without an answer", "unanswered", 1),
    ] {
        let words = [level, message, &payment, w.alice.did.as_str(), "0.05 USD"];
        assert_eq!(log.lines_with(&words), count, "{message}");
        assert_eq!(metrics.get(&format!("ack_uses_total {event}")), Some(count as u64));
    }
    assert_eq!(metrics.get("ack_quotes_total"), Some(2));
    assert_eq!(metrics.get("ack_refusals_total proof_missing"), Some(1));
    assert!(
        metrics.get("ack_check_seconds id").and(metrics.get("ack_check_seconds pay")).is_some()
    );
    assert_eq!(log.lines_with(&["eyJhbGci"]), 0);
}

#[tokio::test]
async fn hanging_up_on_a_spent_receipt_is_not_logged_as_money_lost() {
    use futures_util::FutureExt;

    let (w, log) = (World::new(), Log::start());
    let app = w.app(async || "").layer(w.pay().bearer());
    let paid =
        Call::get("/x").header("ack-receipt", w.receipt(&w.quote(&app, Call::get("/x")).await));
    w.serves(&app, paid.clone()).await;
    // The store's first answer takes a turn.
    assert!(paid.send(&app).now_or_never().is_none());
    assert_eq!(log.lines_with(&["caller left while a use was being taken"]), 1);
    assert_eq!(log.lines_with(&["without an answer"]), 0);
}

#[test]
fn selling_on_the_memory_store_is_warned_of_once() {
    let (w, log, dir) = (World::new(), Log::start(), tempfile::tempdir().unwrap());
    let forgetful = Agent::builder(w.key.clone()).build().unwrap();
    let durable = Agent::open(ORIGIN, &dir).unwrap();
    for (agent, warnings) in [(&durable, 0), (&forgetful, 1), (&forgetful, 1)] {
        let _layer = AckPayLayer::new(agent, w.price());
        assert_eq!(log.lines_with(&["WARN", "a restart empties"]), warnings);
    }
}

#[tokio::test]
async fn no_debug_output_holds_a_key_or_a_token() {
    let (w, dir) = (World::new(), tempfile::tempdir().unwrap());
    let (price, shown) = (w.price(), Arc::new(Mutex::new(String::new())));
    let priced = shown.clone();
    let pay = AckPayLayer::dynamic(&w.server, move |request| {
        *priced.lock().unwrap() += &format!("{request:?}");
        std::future::ready(Ok::<_, ack_axum::Error>(price.clone()))
    });
    let handler = async |peer: VerifiedPeer, paid: PaidReceipt, message: VerifiedMessage| {
        message.reply_text(format!("{peer:?} {paid:?} {:?} {message:?}", paid.token()))
    };
    let app = w.app(handler).layer((w.id_for(w.by_issuer()), pay.clone()));
    let receipt = w.receipt(&w.quote(&app, Call::message(&says("hi")).signed(&w.alice)).await);
    let message = patched(says("hi"), &json!({"metadata": {"ack.payment.receipt": receipt}}));
    let seen = w.serves(&app, Call::message(&message).signed(&w.alice)).await.json();
    let receipt = w
        .server
        .verify_receipt(
            &ack_axum::proto::Token::new(receipt),
            std::slice::from_ref(&w.receipts.did),
        )
        .await;
    let settings = (&w.key, &w.server, w.agent(w.key.clone()), w.id(), pay, receipt.unwrap());
    let folder = KeyFolder::create(&dir, w.key.clone()).unwrap();
    let text = format!("{settings:?} {folder:?} {shown:?} {}", seen["result"]["parts"]);
    let jwk: Value = serde_json::from_str(&w.key.to_jwk()).unwrap();
    assert!(text.contains("PaidReceipt") && text.contains("PriceRequest"));
    // Every token here starts with `{"alg"` in base64.
    assert!(!text.contains("eyJhbGci") && !text.contains(jwk["d"].as_str().unwrap()), "{text}");
}
