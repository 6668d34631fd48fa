//! The extension at the client.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http::{Method, Request};
use serde_json::Value;
use tower_layer::Layer;
use tower_service::Service;
use url::{Origin, Url};

use super::activation;
use super::book::{IronBook, TokenRequest};
use super::fields::{Field, Fields};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::Did;
use crate::proto::a2a::Message;
use crate::proto::a2a::operation::Operation;
use crate::proto::a2a::tokens::{SIG, handshake_token};
use crate::proto::json::{self, Object};
use crate::proto::jwt::{Jwt, Kind};
use crate::{BoxError, Error};

/// Activates the Iron Book extension at one server, and gives each A2A message a fresh token.
///
/// Each attempt gets its own token, so put the layer inside whatever repeats a request, and
/// outside whatever signs one. That is where
/// [`ClientBuilder::layer`](crate::client::ClientBuilder::layer) puts it.
/// It wraps any service that takes a `Request<Bytes>`, and speaks JSON-RPC and HTTP+JSON.
///
/// The fields are written both where the extension's page wants them, in the message, and where
/// the vendor's code does, beside it. Requests to other servers pass unchanged.
///
/// ```
/// # use ack_tower::policy::{IronBook, IronBookClientLayer, Registration, TokenRequest};
/// # fn layer(book: impl IronBook, triage: Registration) -> Result<(), ack_tower::Error> {
/// let wish = TokenRequest::new(&triage, "delegate", "llm://responses");
/// let layer = IronBookClientLayer::new("https://summarizer.example.com", book, wish)?
///     .context("region", "EU");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct IronBookClientLayer {
    server: Origin,
    book: Arc<dyn IronBook>,
    wish: TokenRequest,
    context: Object,
}

impl IronBookClientLayer {
    /// The metadata key of the context. An object that a message has under it is added to the
    /// layer's context, for that message.
    pub const CONTEXT: &str =
        "https://github.com/identitymachines/ironbook-a2a-extension/v1/context";

    /// Gets tokens for `wish` from `book`, and sends them only to the origin of `server`, which is
    /// `https`, or `http` on loopback.
    pub fn new(server: &str, book: impl IronBook, wish: TokenRequest) -> Result<Self, Error> {
        let url = Url::parse(server).ok().filter(|_| Did::from_url(server).is_ok());
        let url = url.ok_or_else(|| {
            Error::invalid(
                "the server's URL must be https, or http on loopback, with no user or query",
            )
        })?;
        Ok(Self { server: url.origin(), book: Arc::new(book), wish, context: Object::new() })
    }

    /// Sets a member of the context of every message.
    pub fn context(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.context.insert(name.into(), value.into());
        self
    }

    async fn prepare(&self, head: &mut Parts, body: &mut Bytes) -> Result<(), ClientError> {
        if !Url::parse(&head.uri.to_string()).is_ok_and(|url| url.origin() == self.server) {
            return Ok(());
        }
        activation::NAMES.into_iter().for_each(|name| activation::list(&mut head.headers, name));
        let Ok(mut call) = json::parse(body) else { return Ok(()) };
        let Some((params, place)) = sending(head, &mut call) else { return Ok(()) };
        let message = Message::from_json(params[place].clone()).map_err(ClientError::request)?;
        if handshake_token(&message).is_some_and(|jwt| Jwt::parse(jwt, Kind::Handshake).is_ok()) {
            return Ok(());
        }

        let mut own = Fields::default();
        let beside = params.get("metadata").and_then(Value::as_object).into_iter().flatten();
        for (key, value) in beside.chain(message.metadata()) {
            if Field::named(key) == Some(Field::Context) {
                own.add(Field::Context, value).map_err(ClientError::request)?;
            }
        }
        let mut context = self.context.clone();
        context.extend(own.into_context());
        let token = self.book.token(&self.wish).await.map_err(|error| {
            ClientError::new(
                ClientErrorKind::Agent,
                format!("no Iron Book token could be had: {error}"),
            )
        })?;
        let did = self.wish.agent().did().as_str();
        let values = [did.into(), token.as_str().into(), context.into()];

        write(params, Field::short_key, &values)?;
        // A signature that is already there may cover the message's metadata.
        let is_signed = json::member(message.metadata(), SIG).is_some();
        if let Some(Value::Object(message)) = params.get_mut(place).filter(|_| !is_signed) {
            write(message, Field::key, &values)?;
        }
        *body = json::to_vec(&call).into();
        if head.headers.contains_key(CONTENT_LENGTH) {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        Ok(())
    }
}

/// The parameters of a call that sends a message, and the member that holds it.
fn sending<'a>(head: &Parts, call: &'a mut Value) -> Option<(&'a mut Object, &'static str)> {
    let route = head.uri.path().rsplit('/').next().unwrap_or_default();
    let (operation, params) = match call["method"].as_str() {
        Some(method) => (Operation::from_method(method)?.0, call.get_mut("params")?),
        None => (Operation::from_route(&head.method, route).0?, call),
    };
    let place = ["message", "request"].into_iter().find(|name| params[name].is_object())?;
    let sends = head.method == Method::POST && operation.sends_message();
    Some((params.as_object_mut().filter(|_| sends)?, place))
}

/// Puts the fields into the metadata of `holder`, in place of any older copies.
fn write(holder: &mut Object, key: fn(Field) -> String, values: &[Value; 3]) -> Result<(), Error> {
    let mut metadata = match holder.remove("metadata") {
        None | Some(Value::Null) => Object::new(),
        Some(Value::Object(metadata)) => metadata,
        Some(_) => return Err(Error::invalid("`metadata` must be an object")),
    };
    metadata.retain(|key, _| Field::named(key).is_none());
    metadata.extend(Field::ALL.map(key).into_iter().zip(values.iter().cloned()));
    holder.insert("metadata".to_owned(), metadata.into());
    Ok(())
}

impl fmt::Debug for IronBookClientLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("IronBookClientLayer").field("server", &self.server))
            .field("wish", &self.wish)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for IronBookClientLayer {
    type Service = IronBookClient<S>;

    fn layer(&self, inner: S) -> Self::Service {
        IronBookClient { inner, layer: Arc::new(self.clone()) }
    }
}

/// The service that [`IronBookClientLayer`] makes. If no token can be had, it fails with a
/// [`ClientError`] and sends nothing.
#[derive(Debug, Clone)]
pub struct IronBookClient<S> {
    inner: S,
    layer: Arc<IronBookClientLayer>,
}

impl<S> Service<Request<Bytes>> for IronBookClient<S>
where
    S: Service<Request<Bytes>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        // Only the service that was polled is known to be ready, so the clone stays behind.
        let (clone, layer) = (self.inner.clone(), self.layer.clone());
        let mut ready = std::mem::replace(&mut self.inner, clone);
        Box::pin(async move {
            let (mut head, mut body) = request.into_parts();
            layer.prepare(&mut head, &mut body).await?;
            ready.call(Request::from_parts(head, body)).await.map_err(Into::into)
        })
    }
}
