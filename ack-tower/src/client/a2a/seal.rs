//! The step in a client's stack that signs an A2A message, and has the answers checked.

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Request, Response, StatusCode};

use super::outgoing::Outgoing;
use super::reader::Reader;
use super::replies::Checker;
use crate::client::error::Head;
use crate::client::sign::{ProofInBody, SentNonce};
use crate::client::transport::{Next, Outcome};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::a2a::call::Call;
use crate::proto::a2a::tokens::Binding;
use crate::proto::json::Tree;
use crate::proto::random;
use crate::{Body, Code, Error};

pub(in crate::client) fn sealing(next: Next) -> Next {
    Next::new(tower::service_fn(move |request| exchange(next.clone(), request)))
}

async fn exchange(mut next: Next, mut request: Request<Bytes>) -> Outcome {
    let Some(outgoing) = request.extensions_mut().remove::<Outgoing>() else {
        return next.send(request).await;
    };
    if outgoing.call.message.is_none() {
        let response = next.send(request).await?;
        let nonce = response.extensions().get::<SentNonce>().map(|nonce| nonce.0.clone());
        return match outgoing.call.frame.streams {
            true => check(&outgoing, nonce.unwrap_or_default(), response).await,
            false => Ok(response),
        };
    }
    let jti = seal(&outgoing, &mut request).await?;
    let mut send = async || check(&outgoing, jti.clone(), next.send(request.clone()).await?).await;
    match send().await {
        // The same signed message goes again, so it is served once even if the first copy is
        // replayed.
        Err(error) if calls_for_handshake(&error) => {
            outgoing.link.greet_again().await?;
            send().await
        }
        outcome => outcome,
    }
}

/// Signs the message as the layers above have left it, and yields its `jti`.
async fn seal(outgoing: &Outgoing, request: &mut Request<Bytes>) -> Result<String, ClientError> {
    let (to, Call { frame, operation, .. }) = (&outgoing.link.to, &outgoing.call);
    let call = match frame.dialect.is_json_rpc() {
        true => Call::from_json_rpc(request.method(), request.body()),
        false => Call::from_rest(frame.clone(), *operation, request.body()),
    };
    let call = call.map_err(Error::from)?;
    if !call.sets_webhook() {
        request.extensions_mut().insert(ProofInBody);
    }
    let Some(message) = &call.message else {
        return Err(ClientError::request("a layer took the message out of the request"));
    };
    let jti = random::uuid().to_string();
    let aud = (!to.allows_unaddressed).then_some(&to.server);
    let binding = Binding { aud, jti: jti.clone(), ..Binding::default() };
    let message = Tree::from(&message.to_json(frame.dialect));
    let signed = to.agent.seal(("message", message.root()), binding).await?;
    *request.body_mut() = call.body_around(Some(signed)).into();
    request.headers_mut().remove(CONTENT_LENGTH);
    Ok(jti)
}

async fn check(outgoing: &Outgoing, asked: String, response: Response<Body>) -> Outcome {
    if response.status() == StatusCode::PAYMENT_REQUIRED && outgoing.call.message.is_none() {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let (link, response) = (outgoing.link.clone(), Response::from_parts(head.clone(), body));
    let reading = async {
        let reader = Reader::new(&link.to.agent, &outgoing.call.frame, response).await?;
        Checker { link, reader, asked, count: 0 }.start().await
    };
    let replies = reading.await.map_err(|error| error.with_head(Head::of(&head)))?;
    head.extensions.insert(replies);
    Ok(Response::from_parts(head, Body::default()))
}

/// Whether the server has forgotten the handshake, or holds a credential that may have been renewed.
fn calls_for_handshake(error: &ClientError) -> bool {
    let is_unauthorized =
        error.rpc_code() == Some(-31401) || error.status() == Some(StatusCode::UNAUTHORIZED);
    error.kind() == ClientErrorKind::Refused
        && error.code().map_or(is_unauthorized, |code| {
            matches!(
                code,
                Code::HandshakeRequired | Code::CredentialInvalid | Code::CredentialRevoked
            )
        })
}
