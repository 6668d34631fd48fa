//! An agent on the official A2A server crate, which knows nothing of ACK.

use std::collections::HashMap;
use std::sync::Arc;

use a2a::{A2AError, Artifact, Part, StreamResponse, TaskState, TaskStatus};
use a2a::{TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use ack_axum::proto::Did;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentCard, BoxError, Price, Trust, VerifiedPeer};
use axum::Router;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::Mutex;
use tower::ServiceExt;

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

/// Works for one caller.
struct Greeter(Did);

impl AgentExecutor for Greeter {
    fn execute(&self, context: ExecutorContext) -> Events {
        let (task_id, context_id) = context.task_info();
        let greeting = StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id,
            context_id,
            artifact: Artifact {
                artifact_id: a2a::new_artifact_id(),
                name: None,
                description: None,
                parts: vec![Part::text(format!("Hello, {}", self.0))],
                metadata: None,
                extensions: None,
            },
            append: None,
            last_chunk: Some(true),
            metadata: None,
        });
        stream::iter([Ok(greeting), Ok(end(&context, TaskState::Completed))]).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        stream::iter([Ok(end(&context, TaskState::Canceled))]).boxed()
    }
}

fn end(context: &ExecutorContext, state: TaskState) -> StreamResponse {
    let (task_id, context_id) = context.task_info();
    let status = TaskStatus { state, message: None, timestamp: None };
    StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
        task_id,
        context_id,
        status,
        metadata: None,
    })
}

fn server_for(caller: &Did) -> Router {
    let handler = DefaultRequestHandler::new(Greeter(caller.clone()), InMemoryTaskStore::new());
    let handler = Arc::new(handler);
    Router::new()
        .nest("/a2a", a2a_server::jsonrpc::jsonrpc_router(handler.clone()))
        .nest("/rest", a2a_server::rest::rest_router(handler))
}

/// The crate shows every task to every caller, and does not pass a request's extensions to the
/// executor. So each caller has an executor and a task store of its own.
async fn dispatch(
    State(servers): State<Arc<Mutex<HashMap<Did, Router>>>>,
    peer: VerifiedPeer,
    request: Request,
) -> impl IntoResponse {
    let server =
        servers.lock().await.entry(peer.did().clone()).or_insert_with_key(server_for).clone();
    server.oneshot(request).await
}

/// Charges for each message, over JSON-RPC and HTTP+JSON. Reading a task is free.
pub fn app(agent: &Agent, trust: Trust, price: Price) -> Result<Router, BoxError> {
    let card = AgentCard::new("Greeter", "Greets whoever pays")
        .json_rpc("/a2a")
        .rest("/rest")
        .only_version_1()
        .skill("greet", "Greet", "Says hello")
        .streaming()
        .paid();
    Ok(Router::new()
        .route("/a2a", axum::routing::post(dispatch))
        .route("/rest/{*operation}", axum::routing::any(dispatch))
        .route_layer(AckPayLayer::new(agent, price).messages_only())
        .layer(AckIdLayer::new(agent, trust).a2a("/a2a").a2a_rest("/rest"))
        .merge(card.serve(agent)?)
        .merge(ack_axum::well_known(agent))
        .with_state(Arc::default()))
}
