//! Puts the library's layers around one route's upstream.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use ack_axum::pay::PriceRequest;
use ack_axum::policy::PolicyLayer;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, Body, Code, Error, Price, Refusal};
use http::{Request, Response};
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceExt, service_fn};

use super::forward::Forward;
use super::settings::{A2a, Callers, Repeats, Route, Sale};
use super::{overrides, tunnel};

pub(super) type Stack = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// From the inside out: the upstream, the sale, the policy and the caller's identity.
pub(super) fn build(agent: &Agent, route: &Route, shares_path: bool) -> Result<Stack, Error> {
    let forward = Arc::new(Forward::new(agent, route));
    let mut stack = Stack::new(service_fn(move |request| {
        let forward = forward.clone();
        async move { Ok(forward.answer(request).await) }
    }));
    stack = sell(agent, route, stack)?;
    if !matches!(route.sale, Sale::Free) {
        stack = Stack::new(stack.map_request(tunnel::without_idempotency_key));
    }
    if shares_path || !route.methods.is_empty() {
        stack = without_override_in_body(agent, stack);
    }
    let Some(callers) = &route.callers else { return Ok(stack) };
    if let Some(policy) = &callers.policy {
        stack = Stack::new(PolicyLayer::new(agent, policy.clone()).layer(stack));
    }
    Ok(Stack::new(identity(agent, route, callers).layer(stack)))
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
    if callers.allows_unaddressed {
        layer = layer.allow_unaddressed();
    }
    if callers.signs_responses {
        layer = layer.sign_responses();
    }
    layer
}

fn sell(agent: &Agent, route: &Route, stack: Stack) -> Result<Stack, Error> {
    let mut layer = match &route.sale {
        Sale::Free => return Ok(stack),
        Sale::Meter(metered) => {
            let layer = metered.layer(agent)?.messages_only();
            let layer = match route.repeats {
                Some(Repeats::Refused) => layer.without_kept_answers(),
                Some(Repeats::Safe) => layer.safe_to_repeat(),
                None => layer,
            };
            return Ok(Stack::new(layer.layer(stack)));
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
    Ok(Stack::new(layer.layer(stack)))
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
