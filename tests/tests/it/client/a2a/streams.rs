//! Streams of tasks and updates.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::Code;
use ack_axum::client::{ClientError, Event, EventStream};
use ack_axum::proto::a2a::{Dialect, Message};
use axum::body::Body;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{DIALECTS, SSE, answer, assert_unverified, event, failure, hello, id, serving, talk};
use crate::client::kit::Shop;

/// The life of a task.
fn life(dialect: Dialect) -> Vec<String> {
    let status = |state| json!({"taskId": "t-1", "status": {"state": state}});
    let artifact = json!({"taskId": "t-1", "artifact": {"parts": [{"text": "the report"}]}});
    let events: [(&str, Value); 4] = [
        ("task", json!({"id": "t-1"})),
        ("statusUpdate", status("working")),
        ("artifactUpdate", artifact),
        ("statusUpdate", status("completed")),
    ];
    events.map(|(kind, payload)| event(&answer(dialect, kind, payload))).into()
}

/// The events before the first error, and that error. Nothing may follow it.
async fn drain(stream: Result<EventStream, ClientError>) -> (Vec<Event>, Option<ClientError>) {
    let mut all = match stream {
        Ok(stream) => stream.collect::<Vec<_>>().await,
        Err(error) => vec![Err(error)],
    };
    let error = all.pop_if(|last| last.is_err()).and_then(Result::err);
    (all.into_iter().map(Result::unwrap).collect(), error)
}

#[tokio::test]
async fn tasks_and_updates_arrive_checked_when_sent_and_when_subscribed_to() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let body = format!(": alive\n\n{}", life(dialect).concat()).replace('\n', "\r\n");
        let talk = talk(&s, serving(&s, async move || (SSE, body)), dialect).await;
        for stream in [talk.stream(hello()).await, talk.subscribe("t-1").await] {
            let (events, error) = drain(stream).await;
            let [
                Event::Task(_),
                Event::StatusUpdate(_),
                Event::ArtifactUpdate(made),
                Event::StatusUpdate(end),
            ] = &events[..]
            else {
                panic!("{dialect:?}: {events:?} {error:?}")
            };
            assert_eq!(made["artifact"]["parts"][0]["text"], "the report");
            assert!(end["status"]["state"] == "completed" && error.is_none());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_event_waits_for_the_next_even_in_a_paid_stream() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let (sender, receiver) = mpsc::unbounded_channel::<String>();
        let receiver = Arc::new(Mutex::new(Some(receiver)));
        let app = s.app(async move || {
            let mut receiver = receiver.lock().unwrap().take().unwrap();
            let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
            (SSE, Body::from_stream(chunks.map(Ok::<_, Infallible>)))
        });
        let talk = talk(&s, app.layer(s.pay()).layer(id(&s)), dialect).await;
        let in_step = async {
            let mut stream = None;
            for event in life(dialect) {
                let (start, end) = event.split_at(20);
                [start, end].into_iter().for_each(|half| sender.send(half.into()).unwrap());
                if stream.is_none() {
                    stream = Some(talk.stream(hello()).await.unwrap());
                }
                assert!(stream.as_mut().unwrap().event().await.unwrap().is_some());
            }
            assert!(stream.unwrap().purchase().is_some());
        };
        tokio::time::timeout(Duration::from_secs(1), in_step).await.unwrap();
    }
}

#[tokio::test]
async fn a_dropped_reordered_repeated_or_changed_event_ends_the_stream() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk =
            talk(&s, serving(&s, async move || (SSE, life(dialect).concat())), dialect).await;
        let orders: [(&[usize], usize); 4] =
            [(&[1, 2, 3], 0), (&[0, 1, 3], 2), (&[0, 2, 1, 3], 1), (&[0, 1, 1, 2, 3], 2)];
        for (order, good) in orders {
            s.wire.rewrite(move |_, text| {
                let events: Vec<_> = text.split_inclusive("\n\n").collect();
                order.iter().map(|index| events[*index]).collect()
            });
            let (events, error) = drain(talk.stream(hello()).await).await;
            assert_eq!(events.len(), good);
            assert_unverified(&error.unwrap(), "missing, repeated or out of order");
        }
        let relabel = if dialect == Dialect::JsonRpc03 {
            ("artifact-update", "status-update")
        } else {
            ("artifactUpdate", "statusUpdate")
        };
        for (from, to) in [("the report", "a forgery"), relabel] {
            s.wire.rewrite(move |_, text| text.replace(from, to));
            let (events, error) = drain(talk.stream(hello()).await).await;
            assert_eq!(events.len(), 2);
            assert_unverified(&error.unwrap(), "differs");
        }
    }
}

#[tokio::test]
async fn events_of_another_stream_cannot_be_spliced_in() {
    for dialect in DIALECTS {
        let (s, first) = (Shop::new(), Mutex::new(None));
        let talk =
            talk(&s, serving(&s, async move || (SSE, life(dialect).concat())), dialect).await;
        s.wire.rewrite(move |_, text| {
            let old: String = first.lock().unwrap().get_or_insert(text.clone()).clone();
            text.split_inclusive("\n\n")
                .take(2)
                .chain(old.split_inclusive("\n\n").skip(2))
                .collect()
        });
        assert_eq!(drain(talk.stream(hello()).await).await.0.len(), 4);
        for stream in [talk.stream(hello()).await, talk.subscribe("t-1").await] {
            let (events, error) = drain(stream).await;
            assert_eq!(events.len(), 2);
            assert_unverified(&error.unwrap(), "another request");
        }
    }
}

#[tokio::test]
async fn an_error_or_an_event_that_cannot_be_signed_ends_the_stream() {
    for dialect in DIALECTS {
        let echoed = answer(dialect, "message", Message::user().to_json(dialect));
        let invalid = Some(Code::ReplyInvalid);
        for (bad, code) in
            [(failure(dialect), None), (json!({"secret": 1}), invalid), (echoed, invalid)]
        {
            let (s, mut body) = (Shop::new(), life(dialect));
            body.insert(1, event(&bad));
            let talk = talk(&s, serving(&s, async move || (SSE, body.concat())), dialect).await;
            let (events, error) = drain(talk.stream(hello()).await).await;
            assert_eq!((events.len(), error.unwrap().code()), (1, code));
        }
    }
}
