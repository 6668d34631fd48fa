//! How often a host is asked.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::{Web, document, refusal};
use crate::Code::*;
use crate::resolve::Source;

const DID: &str = "did:web:a.example";
const URL: &str = "https://a.example/.well-known/did.json";

#[tokio::test(start_paused = true)]
async fn a_document_is_kept_for_a_minute_and_a_failure_for_two_seconds() {
    for (status, seconds, expected) in [(200, 60, None), (404, 2, Some(DidNotFound))] {
        let web = Web::new();
        let agent = web.agent();
        web.serve(URL, status, document(DID));
        for (wait, fetches) in [(0, 1), (seconds - 1, 0), (1, 1)] {
            web.clock.advance(Duration::from_secs(wait));
            let all = join_all(
                [DID, "did:web:A.EXAMPLE"].repeat(8).into_iter().map(|did| refusal(&agent, did)),
            );
            assert_eq!((all.await, web.asked().len()), (vec![expected; 16], fetches));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_hangs_up_leaves_the_lookup_to_the_next() {
    let web = Web::new();
    let agent = web.agent();
    web.serve(URL, 200, document(DID));
    let (mut first, mut second) = (Box::pin(refusal(&agent, DID)), Box::pin(refusal(&agent, DID)));
    assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
    drop(first);
    assert_eq!((second.await, web.asked().len()), (None, 2));
}

#[tokio::test(start_paused = true)]
async fn strangers_get_only_so_many_fetches_and_hold_up_nobody_known() {
    let web = Web::new();
    let agent = web.agent();
    web.serve(URL, 200, document(DID));
    refusal(&agent, DID).await;
    web.clock.advance(Duration::from_secs(60));
    let dids: Vec<_> = (0..100).map(|n| format!("did:web:slow.example:{n}")).collect();
    (0..100).for_each(|n| web.serve(&format!("https://slow.example/{n}/did.json"), 0, ""));
    web.asked();
    let mut flood: Vec<_> = dids.iter().map(|did| Box::pin(refusal(&agent, did))).collect();
    for lookup in &mut flood {
        assert!(lookup.now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    assert_eq!(web.asked().len(), crate::resolve::AT_ONCE);
    assert_eq!(refusal(&agent, DID).await, None);
    assert_eq!(join_all(flood).await, [Some(DidUnavailable); 100]);
}

#[tokio::test(start_paused = true)]
async fn a_stranger_who_names_an_issuer_does_not_make_its_lookup_wait() {
    use crate::resolve::{Directory, Standing, WebResolver};

    let (web, limits) = (Web::new(), crate::Limits::default());
    let (resolver, clock) =
        (std::sync::Arc::new(WebResolver), std::sync::Arc::new(web.clock.clone()));
    let directory =
        Directory::new(resolver, clock, &limits, &Default::default(), Some(web.clone()));
    web.serve(URL, 200, document(DID));
    (0..100).for_each(|n| web.serve(&format!("https://slow.example/{n}/did.json"), 0, ""));
    let dids = (0..100).map(|n| format!("did:web:slow.example:{n}")).chain([DID.to_owned()]);
    let dids: Vec<_> = dids.map(|did| did.parse().unwrap()).collect();
    let mut flood: Vec<_> = dids
        .iter()
        .map(|did| Box::pin(directory.document((Source::Document, did), Standing::Stranger)))
        .collect();
    for lookup in &mut flood {
        assert!(lookup.now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    let trusted = directory.document((Source::Document, &dids[100]), Standing::Trusted);
    let entry = tokio::time::timeout(Duration::from_secs(2), trusted).await.unwrap();
    assert!(entry.value.is_ok());
}
