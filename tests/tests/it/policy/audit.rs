//! The audit events.

use std::io;

use tracing::instrument::WithSubscriber;

use super::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn each_decision_is_one_line_without_the_token_or_the_context() {
    let (world, log) = (World::new(), Log::default());
    let layer = iron_book(&world).0.link(world.alice.did.clone(), did(TRIAGE));
    let local = PolicyLayer::new(&world.server, |_: &PolicyInput| Decision::deny("two\nlines"));
    let app = world.app(tell).layer((world.id(), layer, local));
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone());
    // While there is only one subscriber, `tracing` lets other tests' threads switch events off.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let calls = async {
        for token in ["s3cret", "fail"] {
            with_token(token).signed(&world.alice).send(&app).await;
        }
    };
    calls.with_subscriber(subscriber.with_max_level(tracing::Level::TRACE).finish()).await;

    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(!text.contains("s3cret") && !text.contains("cents"), "{text}");
    let events: Vec<_> = text.lines().filter(|line| line.contains("ack::audit")).collect();
    let about = format!(
        r#"caller="{}" action="SendMessage" resource="/a2a" iron_book_did="{TRIAGE}""#,
        world.alice.did
    );
    let expected = [
        format!(r#"outcome="allow" {about} policy_id="guard""#),
        format!(r#"outcome="deny" {about} reason="two\nlines""#),
        format!(r#"outcome="error" {about} policy_id="guard" reason="no route to 10.1.2.3""#),
    ];
    assert_eq!(events.len(), expected.len(), "{text}");
    assert!(events.iter().zip(expected).all(|(event, end)| event.ends_with(&end)), "{text}");
}
