//! Hands a request that has passed its checks to the upstream, and the answer back.

use std::sync::Arc;

use ack_axum::server::Connection;
use ack_axum::{Agent, Body, Charge, Code, Refusal, VerifiedPeer};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONNECTION, COOKIE, LOCATION, TE, VIA};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, request, response};
use http_body::Frame;
use http_body_util::BodyExt;

use super::settings::{Route, Sale};
use super::tunnel::Tunnel;
use super::upstream::{self, Upstream};
use super::usage::{ACK_UNITS, Unit, Usage};
use super::{assertion, forwarded, media_type, redirect};
use crate::headers::{folded, lists, remove_hop_by_hop, remove_where};

/// The upstream's word on whether its answer is to be paid for.
const ACK_CHARGE: &str = "ack-charge";
/// Whoever holds one of these can spend it, and the upstream has no use for them.
const PAYMENTS: [&str; 4] =
    ["ack-receipt", "payment-signature", "x-payment", "payment-authorization"];

pub(super) struct Forward {
    agent: Agent,
    origin: Option<forwarded::Origin>,
    upstream: Arc<Upstream>,
    is_sold: bool,
    /// A policy has judged the path as it was spelled, so no other spelling may be asked for.
    has_policy: bool,
    /// Whether the layers or the meter have to read the answer.
    reads_answer: bool,
    is_mcp: bool,
    /// Messages in a WebSocket cannot be priced or metered.
    passes_websockets: bool,
    units: Option<Arc<[Unit]>>,
}

impl Forward {
    pub(super) fn new(agent: &Agent, route: &Route) -> Self {
        let reads_answer = matches!(route.sale, Sale::Tools(_) | Sale::Meter(_));
        Self {
            agent: agent.clone(),
            origin: forwarded::Origin::of(agent),
            upstream: route.upstream.clone(),
            is_sold: !matches!(route.sale, Sale::Free),
            has_policy: route.callers.as_ref().is_some_and(|callers| callers.policy.is_some()),
            reads_answer,
            is_mcp: matches!(route.sale, Sale::Tools(_)),
            passes_websockets: !reads_answer && route.a2a.is_none(),
            units: match &route.sale {
                Sale::Meter(metered) => Some(metered.units.clone()),
                _ => None,
            },
        }
    }

    pub(super) async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let peer = request.extensions().get::<VerifiedPeer>().cloned();
        let mut response = self.exchange(request).await.unwrap_or_else(refuse);
        // For the log.
        if let Some(peer) = peer {
            response.extensions_mut().insert(peer);
        }
        response
    }

    async fn exchange(&self, request: Request<Body>) -> Result<Response<Body>, Refusal> {
        let (mut head, mut body) = request.into_parts();
        let mut usage = self.units.as_ref().and_then(|units| Usage::of(units, &head.extensions));
        if let Some(usage) = &mut usage {
            body = usage.ask(&self.agent, &mut head, body).await?;
        }
        let open = head.extensions.get::<Connection>().cloned();
        let tunnel = Tunnel::asked_for(&mut head).filter(|_| self.passes_websockets);
        let response = match (&tunnel, self.is_sold) {
            (None, true) => self.send_sold(head, body).await?,
            _ => self.send(head, body, tunnel.is_some()).await?,
        };
        let (mut head, body) = response.into_parts();
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            tunnel.ok_or_else(upstream::failed)?.open(&mut head)?;
        }
        // A stop waits while the answer is read, kept and metered, even if its caller has left.
        head.extensions.insert(open.clone());
        let body = Body::new(body.inspect_err(move |_| _ = &open));
        let body = match usage {
            Some(usage) => usage.read(&mut head, body),
            None => body,
        };
        Ok(Response::from_parts(head, body))
    }

    /// A payment is for one URL, and a buyer that is sent on to the same path with or without a
    /// final slash would have paid for nothing. So the proxy follows that redirect itself.
    async fn send_sold(
        &self,
        mut request: request::Parts,
        body: Body,
    ) -> Result<Response<Body>, Refusal> {
        let body = self.agent.read_body(&HeaderMap::new(), body).await?;
        let response = self.send(request.clone(), body.clone().into(), false).await?;
        let (mut head, rest) = response.into_parts();
        let origin = self.agent.origin().unwrap_or_default();
        if redirect::is_loop(&request, &head, origin) {
            tracing::warn!(
                upstream = self.upstream.url,
                "the upstream redirects a request to itself; it may want HTTPS"
            );
            return Err(upstream::failed());
        }
        match redirect::to_other_slash(&request, &head, origin) {
            Some(_) if self.has_policy => _ = head.extensions.insert(Charge::GiveBack),
            Some(target) => {
                request.uri = target;
                return self.send(request, body.into(), false).await;
            }
            None => {}
        }
        Ok(Response::from_parts(head, rest))
    }

    async fn send(
        &self,
        mut head: request::Parts,
        body: Body,
        is_upgrade: bool,
    ) -> Result<Response<Body>, Refusal> {
        self.prepare(&mut head).await?;
        if is_upgrade {
            Tunnel::announce(&mut head.headers);
        }
        // Some servers merge trailers into the headers.
        let body = Body::new(body.map_frame(|frame| match frame.into_trailers() {
            Ok(mut trailers) => {
                remove_where(&mut trailers, |name| {
                    assertion::is_ours(name) || forwarded::is_claim(name)
                });
                Frame::trailers(trailers)
            }
            Err(data) => data,
        }));

        let response = self.upstream.send(Request::from_parts(head, body)).await?;
        let (mut head, body) = response.into_parts();
        self.finish(&mut head);
        Ok(Response::from_parts(head, body))
    }

    async fn prepare(&self, head: &mut request::Parts) -> Result<(), Refusal> {
        let headers = &mut head.headers;
        // First, so that `Connection` can name none of the headers that are added below.
        remove_hop_by_hop(headers);
        let added: Vec<_> = self.upstream.headers.keys().map(folded).collect();
        remove_where(headers, |name| {
            // Under CGI, `Proxy` becomes the variable HTTP_PROXY.
            matches!(name, "host" | "expect" | "proxy")
                || assertion::is_ours(name)
                // An upstream that echoes headers would say them as its own.
                || name == ACK_CHARGE
                || name == ACK_UNITS
                || added.iter().any(|added| added == name)
                || (self.is_sold && PAYMENTS.contains(&name))
        });
        if self.is_sold && headers.get_all(AUTHORIZATION).iter().any(is_payment) {
            headers.remove(AUTHORIZATION);
        }
        if self.reads_answer {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        if self.is_mcp {
            media_type::make_json(headers);
        }
        join_cookies(headers);
        headers.insert(TE, HeaderValue::from_static("trailers"));
        headers.insert(CONNECTION, HeaderValue::from_static("te"));
        forwarded::write(self.origin.as_ref(), head);
        assertion::write(&self.agent, &self.upstream.url, head).await
    }

    fn finish(&self, head: &mut response::Parts) {
        let headers = &mut head.headers;
        remove_hop_by_hop(headers);
        headers.append(VIA, forwarded::via(head.version));
        head.version = http::Version::default();
        for name in self.upstream.headers.keys() {
            headers.remove(name);
        }
        for (word, charge) in [("keep", Charge::Keep), ("give-back", Charge::GiveBack)] {
            if lists(headers, http::HeaderName::from_static(ACK_CHARGE), word) {
                head.extensions.insert(charge);
            }
        }
        headers.remove(ACK_CHARGE);
        if let Some(location) = headers.get(LOCATION).and_then(|url| self.public_url(url)) {
            headers.insert(LOCATION, location);
        }
    }

    fn public_url(&self, url: &HeaderValue) -> Option<HeaderValue> {
        let url =
            redirect::public_url(url.to_str().ok()?, &self.upstream.url, self.agent.origin()?);
        url?.try_into().ok()
    }
}

/// An outage costs a buyer nothing, however often it tries while that lasts.
fn refuse(refusal: Refusal) -> Response<Body> {
    let is_outage = matches!(refusal.code(), Code::UpstreamUnavailable | Code::UpstreamTimeout);
    let mut response = Response::from(refusal);
    if is_outage {
        response.extensions_mut().insert(Charge::Waive);
    }
    response
}

fn is_payment(authorization: &HeaderValue) -> bool {
    let scheme = authorization.as_bytes().split(|byte| *byte == b' ').next();
    scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"payment"))
}

/// HTTP/2 splits `Cookie` into lines, and HTTP/1.1 allows only one (RFC 9113, section 8.2.3).
fn join_cookies(headers: &mut HeaderMap) {
    let lines: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if lines.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&lines.join(&b"; "[..]))
    {
        headers.insert(COOKIE, joined);
    }
}
