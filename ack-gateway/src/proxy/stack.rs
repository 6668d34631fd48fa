//! Puts the library's layers around one route's upstream.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use ack_axum::grant::SingleUse;
use ack_axum::pay::PriceRequest;
use ack_axum::policy::PolicyLayer;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, Body, Code, Error, Price, Refusal};
use http::{Request, Response};
use tower::layer::layer_fn;
use tower::util::{BoxCloneSyncService, BoxCloneSyncServiceLayer};
use tower::{Layer, ServiceExt, service_fn};

use super::forward::Forward;
use super::settings::{A2a, Callers, Granting, Repeats, Route, Sale};
use super::{overrides, tunnel};

pub(super) type Stack = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;
type SaleLayer = BoxCloneSyncServiceLayer<Stack, Request<Body>, Response<Body>, Infallible>;

/// From the inside out: the upstream, the sale, the policy, the caller's identity and its grant.
pub(super) fn build(agent: &Agent, route: &Route, shares_path: bool) -> Result<Stack, Error> {
    let forward = Arc::new(Forward::new(agent, route));
    let upstream = Stack::new(service_fn(move |request| {
        let forward = forward.clone();
        async move { Ok(forward.answer(request).await) }
    }));
    let (sale, callers) = (sell(agent, route)?, route.callers.as_ref());
    let identified = |stack: Stack| match callers {
        Some(callers) => Stack::new(identity(agent, route, callers).layer(stack)),
        None => stack,
    };
    let sold = |stack: Stack| {
        let mut stack = sale.iter().fold(stack, |stack, sale| sale.layer(stack));
        if sale.is_some() {
            stack = Stack::new(stack.map_request(tunnel::without_idempotency_key));
        }
        if shares_path || !route.methods.is_empty() {
            stack = without_override_in_body(agent, stack);
        }
        if let Some(policy) = callers.and_then(|callers| callers.policy.as_ref()) {
            stack = Stack::new(PolicyLayer::new(agent, policy.clone()).layer(stack));
        }
        stack
    };
    Ok(match callers.and_then(|callers| callers.grant.as_ref()) {
        None => identified(sold(upstream)),
        // The identity layer answers A2A's handshake, and words refusals in its dialect.
        Some(grant) if route.a2a.is_some() => identified(granted(agent, grant, sold, upstream)),
        Some(grant) => granted(agent, grant, |stack| identified(sold(stack)), upstream),
    })
}

fn granted(
    agent: &Agent,
    grant: &Granting,
    inside: impl Fn(Stack) -> Stack,
    upstream: Stack,
) -> Stack {
    let layer = grant.layer(agent);
    if grant.is_single_use() {
        let inside = layer_fn(|spending: SingleUse<Stack>| inside(Stack::new(spending)));
        return Stack::new(layer.single_use_around(inside).layer(upstream));
    }
    Stack::new(layer.layer(inside(upstream)))
}

fn identity(agent: &Agent, route: &Route, callers: &Callers) -> AckIdLayer {
    let mut layer = AckIdLayer::new(agent, callers.trust.clone());
    layer = match route.a2a {
        Some(A2a::JsonRpc) => layer.a2a(route.base_path()),
        Some(A2a::Rest) => layer.a2a_rest(route.base_path()),
        None => layer,
    };
    if callers.may_be_anonymous {
        layer = layer.optional();
    }
    if let Some(bots) = &callers.bots {
        layer = layer.web_bot_auth(bots.clone());
    }
    if callers.allows_unaddressed {
        layer = layer.allow_unaddressed();
    }
    if callers.signs_responses {
        layer = layer.sign_responses();
    }
    layer
}

fn sell(agent: &Agent, route: &Route) -> Result<Option<SaleLayer>, Error> {
    let mut layer = match &route.sale {
        Sale::Free => return Ok(None),
        Sale::Meter(metered) => {
            let layer = metered.layer(agent)?.messages_only();
            let layer = match route.repeats {
                Some(Repeats::Refused) => layer.without_kept_answers(),
                Some(Repeats::Safe) => layer.safe_to_repeat(),
                None => layer,
            };
            return Ok(Some(SaleLayer::new(layer)));
        }
        Sale::Price(price) => AckPayLayer::new(agent, price.clone()).messages_only(),
        Sale::Tools(prices) => {
            let prices = prices.clone();
            AckPayLayer::dynamic(agent, move |request| ready(price_of_tool(&prices, &request)))
        }
    };
    if route.callers.as_ref().is_some_and(|callers| callers.may_be_anonymous) {
        layer = layer.bearer();
    }
    if route.settles_first {
        layer = layer.settle_first();
    }
    layer = match route.repeats {
        Some(Repeats::Refused) => layer.without_kept_answers(),
        Some(Repeats::Safe) => layer.safe_to_repeat(),
        None => layer,
    };
    Ok(Some(SaleLayer::new(layer)))
}

/// All of MCP but a tool call is free.
fn price_of_tool(
    prices: &BTreeMap<String, Price>,
    request: &PriceRequest,
) -> Result<Price, Refusal> {
    let Some(name) = request.mcp_tool()? else { return Ok(Price::free()) };
    let is_respelling = |known: &String| known.eq_ignore_ascii_case(name.trim());
    let others = || prices.get("*").filter(|_| !prices.keys().any(is_respelling));
    let price = prices.get(&name).or_else(others).cloned();
    price.ok_or_else(|| Refusal::new(Code::InvalidRequest, "no tool of this name is for sale"))
}

fn without_override_in_body(agent: &Agent, stack: Stack) -> Stack {
    let agent = agent.clone();
    Stack::new(service_fn(move |request| {
        let (agent, stack) = (agent.clone(), stack.clone());
        async move {
            match overrides::check_body(&agent, request).await {
                Ok(request) => stack.oneshot(request).await,
                Err(refusal) => Ok(refusal.into()),
            }
        }
    }))
}
