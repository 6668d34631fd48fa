//! What a supervisor or a load balancer asks of a command that keeps running.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::Agent;
use ack_axum::store::{Key, Lifetime};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::failure::Failure;

const PROBE: Duration = Duration::from_secs(2);
/// A probe writes, and anybody may ask for one, so its verdict stands this long.
const VERDICT_LASTS: Duration = Duration::from_secs(1);

/// `/healthz`, and `/readyz`, which writes to the agent's store and tries `database`.
pub(crate) fn routes<F>(
    agent: &Agent,
    database: impl Fn() -> F + Clone + Send + Sync + 'static,
) -> Router
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let (agent, last) = (agent.clone(), Arc::new(Mutex::new(None::<(Instant, bool)>)));
    let ready = get(async move || {
        let mut last = last.lock().await;
        let is_ready = match *last {
            Some((at, verdict)) if at.elapsed() < VERDICT_LASTS => verdict,
            _ => {
                let verdict = probe(&agent, database()).await;
                last.insert((Instant::now(), verdict)).1
            }
        };
        match is_ready {
            true => (StatusCode::OK, "ready\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        }
    });
    Router::new().route("/healthz", get("ok\n")).route("/readyz", ready)
}

/// The cause goes to the log alone, since anybody may ask.
async fn probe(agent: &Agent, database: impl Future<Output = Result<(), Failure>>) -> bool {
    let store = async {
        let now = agent.now();
        let key = Key::new(&["ready?", &now.unix().to_string()]);
        Ok::<_, Failure>(agent.store().mark(key, Lifetime::new(now, now + PROBE)).await?)
    };
    let cause = match timeout(PROBE, async { tokio::join!(database, store) }).await {
        Ok((Ok(()), Ok(_))) => return true,
        Ok((Err(failure), _) | (_, Err(failure))) => failure.message,
        Err(_) => "the database or the store does not answer".into(),
    };
    tracing::warn!(cause, "not ready");
    false
}
