//! Entry points for the fuzz targets. Each gives bytes to a parser, panics if what comes out breaks
//! one of its promises, and returns `Some` if the parser accepted them.
#![allow(clippy::unwrap_used, missing_docs)]

mod bots;
mod grants;
#[cfg(all(feature = "x402", feature = "mpp"))]
mod tokens;

pub use grants::grant;

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use serde_json::Value;

use crate::policy::ironbook::protobuf::{entry, rewrite, value};
use crate::proto::a2a::call::{Call, Frame};
use crate::proto::a2a::operation::Operation;
use crate::proto::a2a::sse::Decoder;
use crate::proto::a2a::tokens::{Greeting, Recipient, Seal};
use crate::proto::a2a::{Dialect, Message};
use crate::proto::document::Purpose;
use crate::proto::freshness::{Once, Window};
use crate::proto::httpsig::{HttpSignature, RequestView, View};
use crate::proto::json::Tree;
use crate::proto::jwt::{Jwt, Kind};
use crate::proto::{Amount, ControllerCredential, Did, DidDocument, Money, PaymentRequest};
use crate::proto::{Receipt, StatusList, Timestamp, Token, json, vc};

#[cfg(all(feature = "x402", feature = "mpp"))]
pub use tokens::{mpp, x402};

const WINDOW: Window = Window {
    now: Timestamp::from_unix(1_800_000_000),
    skew: Duration::from_secs(60),
    lifetime: Duration::from_secs(300),
};

fn text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok()
}

fn us() -> Did {
    "did:web:us.example".parse().unwrap()
}

fn assert_short_lived(once: &Once) {
    assert!((WINDOW.now..=WINDOW.now + Duration::from_secs(421)).contains(&once.valid_until));
}

/// A token, as a handshake or a controller credential.
pub fn jws(input: &[u8]) -> Option<()> {
    use Kind::*;
    let token = Token::new(text(input)?);
    let _ = vc::wrap(&token);
    let kinds = [Handshake, HandshakeReply, Message, Event, Quote, Credential, Other];
    let mut read = kinds.into_iter().filter_map(|kind| Jwt::parse(token.clone(), kind).ok());
    let jwt = read.next()?;
    assert!(read.next().is_none(), "one token passes for two kinds");
    if let Some(Ok(document)) = DidDocument::derive(&jwt.issuer) {
        assert!(jwt.signed().verify(&document, Purpose::Assertion, 8).is_err(), "a forgery");
    }
    match Greeting::read(token.clone(), Handshake, &us(), &WINDOW) {
        Ok(greeting) => assert_short_lived(&greeting.once),
        Err(_) => assert_eq!(ControllerCredential::parse(token).ok()?.0.issuer(), &jwt.issuer),
    }
    Some(())
}

/// A DID, a DID document or a JWK set.
pub fn did(input: &[u8]) -> Option<()> {
    if let Ok(json) = json::parse(input) {
        let document =
            DidDocument::from_json(&json).or_else(|_| DidDocument::from_jwks(&us(), &json)).ok()?;
        let again = DidDocument::from_json(&document.to_json()).unwrap();
        assert_eq!((again.id(), again.methods().len()), (document.id(), document.methods().len()));
        assert!(document.methods().iter().all(|method| !method.purposes.is_empty()));
        let _ = (document.allows_controller(&us()), document.weight());
        return Some(());
    }
    let did: Did = text(input)?.parse().or_else(|_| Did::from_url(text(input).unwrap())).ok()?;
    assert_eq!(did.canonical().parse::<Did>().unwrap().canonical(), did.canonical());
    if let Some(document) = DidDocument::derive(&did) {
        assert_eq!(document.ok()?.id(), &did);
        return Some(());
    }
    let url = did.base_url().ok()?;
    assert!(url.username().is_empty() && url.query().is_none() && url.fragment().is_none());
    assert_eq!(url.path().matches('/').count(), did.specific_id().split(':').count());
    Some(())
}

/// Strict JSON, against `serde_json`'s own reading.
pub fn json(input: &[u8]) -> Option<()> {
    fn agree(left: &Value, right: &Value) -> bool {
        match (left, right) {
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
            }
            (Value::Object(a), Value::Object(b)) => {
                a.len() == b.len() && a.iter().all(|(name, a)| agree(a, &b[name]))
            }
            // `serde_json` does not round to the nearest double.
            _ => (left.as_f64().zip(right.as_f64()))
                .map_or(left == right, |(a, b)| (a - b).abs() <= a.abs() * 1e-14 + 1e-320),
        }
    }
    let value = json::parse(input).ok()?;
    assert!(agree(&value, &serde_json::from_slice(input).unwrap()));
    let again = json::parse(&json::to_vec(&value)).unwrap();
    assert_eq!((json::digest(&again), &again), (json::digest(&value), &value));
    Some(())
}

/// A JSON-RPC call, an HTTP+JSON call after a line with its route, or a stream of answers.
pub fn a2a(input: &[u8]) -> Option<()> {
    let call = match input.first()? {
        b'{' => {
            let _ = Frame::guess(input);
            Call::from_json_rpc(&Method::POST, input).ok()?
        }
        b'/' => {
            let (route, body) = text(input)?.split_once('\n')?;
            let (operation, dialect) = Operation::from_route(&Method::POST, route);
            let frame = Frame { dialect, streams: false, id: Value::Null };
            Call::from_rest(frame, operation?, body.as_bytes()).ok()?
        }
        _ => return stream(input),
    };
    // The handler reads the body that is written here, so that must say what was checked.
    let again = match call.frame.dialect.is_json_rpc() {
        true => Call::from_json_rpc(&Method::POST, &call.to_body()),
        false => Call::from_rest(call.frame.clone(), call.operation, &call.to_body()),
    };
    // The clean form can be nested one level deeper, and so be past the limit.
    if again.as_ref().is_err_and(|refusal| refusal.detail().contains("recursion")) {
        return None;
    }
    let again = again.unwrap();
    assert_eq!((again.operation, &again.frame.id), (call.operation, &call.frame.id));
    assert_eq!((&again.message, &again.params), (&call.message, &call.params));

    let Some(mut message) = call.message.map(Arc::unwrap_or_clone) else { return Some(()) };
    for dialect in [Dialect::JsonRpc03, Dialect::Rest03, Dialect::JsonRpc1] {
        assert_eq!(Message::from_json(message.to_json(dialect)).as_ref(), Ok(&message));
    }
    if message.metadata().contains_key("sig") {
        let recipient = Recipient { did: &us(), allows_unaddressed: true, window: WINDOW };
        assert_short_lived(&Seal::open_message(&mut message, &recipient).ok()?.once);
    }
    Some(())
}

fn stream(input: &[u8]) -> Option<()> {
    let events = |input: &[u8], chunk_size, limit| {
        let (mut decoder, mut events) = (Decoder::new(limit), Vec::new());
        for chunk in input.chunks(chunk_size) {
            decoder.push(chunk);
            while let Some(event) = decoder.next().ok()? {
                events.push(event);
            }
        }
        Some(events)
    };
    let whole = events(input, usize::MAX, 512);
    assert_eq!(whole, events(input, 1 + input.len() % 7, 512));
    for event in whole? {
        let (data, written) = (event.data.clone(), event.into_bytes());
        assert_eq!(events(&written, usize::MAX, usize::MAX).unwrap()[0].data, data);
        let Some(Ok(answer)) = data.map(|data| Tree::parse(&data)) else { continue };
        for dialect in [Dialect::JsonRpc03, Dialect::JsonRpc1, Dialect::Rest1] {
            let frame = Frame { dialect, streams: true, id: Value::Null };
            if let Ok(Some((kind, payload))) = frame.payload(answer.root()) {
                let recipient = Recipient { did: &us(), allows_unaddressed: true, window: WINDOW };
                let _ = Seal::open_event(kind, payload, &recipient);
            }
        }
    }
    Some(())
}

/// A line with a target, and then one for each header of a signed request or response.
pub fn signature(input: &[u8]) -> Option<()> {
    let mut lines = input.split(|byte| *byte == b'\n');
    let target_uri = text(lines.next()?)?;
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?))
    };
    let headers: HeaderMap = lines.filter_map(header).collect();
    let request = RequestView { method: &Method::POST, target_uri, headers: &headers };
    let is_for_bots = bots::check(request, input);
    let response = View { request, response: Some((StatusCode::OK, &headers)) };
    let (read, wanted) = match HttpSignature::read(request.into(), &WINDOW, 16 << 10) {
        Ok(read) => (read, format!("\"@target-uri\": {target_uri}")),
        Err(_) if is_for_bots => return Some(()),
        Err(_) => {
            (HttpSignature::read(response, &WINDOW, 16 << 10).ok()?, "\"@status\": 200".into())
        }
    };
    assert_short_lived(&read.once);
    assert!(read.signed().message.split(|byte| *byte == b'\n').any(|l| l == wanted.as_bytes()));
    let _ = read.answers("ack");
    assert!(read.check_body(&headers, b"a body that no digest here is of").is_err());
    read.check_body(&headers, b"").ok()
}

/// A receipt with its quote.
pub fn receipt(input: &[u8]) -> Option<()> {
    let token = Token::new(text(input)?);
    let receipt = Receipt::parse(token.clone()).ok()?.receipt;
    assert!(Receipt::is_claimed_by(&token));
    let (request, option) = (receipt.quote().request(), receipt.option());
    assert!(request.options().contains(option) && option.amount().subunits() > Amount::ZERO);
    let written = Tree::from(&request.to_object().into());
    assert_eq!(&PaymentRequest::read(written.root()).unwrap(), request);
    let _ = (receipt.quote().receipt_issuer(option.id()), receipt.validity.check(&WINDOW));
    Some(())
}

/// What a status list's URL serves.
pub fn status(input: &[u8]) -> Option<()> {
    const MAX_BYTES: usize = 32 << 10;
    let url = "https://us.example/list".parse().unwrap();
    let credential = StatusList::read_credential(input, &url).ok()?;
    let list = StatusList::decode(credential.subject().get("encodedList").as_str()?, MAX_BYTES);
    let list = list.ok()?;
    let end = 8 * list.bytes() as u64;
    assert!(list.bytes() <= MAX_BYTES && list.is_revoked(end).is_none());
    assert!(end == 0 || list.is_revoked(end - 1).is_some());
    Some(())
}

/// An amount as JSON, or two sums of money with a comma between them.
pub fn amount(input: &[u8]) -> Option<()> {
    let Some((left, right)) = text(input)?.split_once(',') else {
        let amount = Amount::from_json(&json::parse(input).ok()?).ok()?;
        assert_eq!(amount.to_string().parse::<Amount>().unwrap(), amount);
        return Some(());
    };
    let left: Money = left.parse().ok()?;
    assert_eq!(left.to_string().parse::<Money>().unwrap(), left);
    let (number, decimals) = right.split_once('/')?;
    let right = Money::with_decimals(number, decimals.parse().ok()?, left.currency()).ok()?;
    assert_eq!(left.partial_cmp(&right), right.partial_cmp(&left).map(|order| order.reverse()));
    assert!(left.rescale(right.decimals()).is_none_or(|same| same == left));
    let sum = left.checked_add(&right)?;
    assert!(sum >= left && sum.checked_sub(&right).unwrap() == left);
    Some(())
}

/// A `google.protobuf.Value`, as in the metadata of a gRPC message.
pub fn protobuf(input: &[u8]) -> Option<()> {
    const STRUCT: u64 = 5;
    assert_eq!(rewrite(input, u64::MAX, |_| Ok(None)).ok()?, input);
    let without_a = rewrite(input, STRUCT, |members| {
        rewrite(members, 1, |member| Ok((entry(member)?.0 != "a").then(|| member.to_vec())))
            .map(Some)
    });
    assert!(without_a.as_ref().ok().is_none_or(|edited| edited.len() <= input.len()));
    let mut expected = value(input).ok()?;
    expected.as_object_mut().map(|members| members.remove("a"));
    assert_eq!(value(&without_a.unwrap()).unwrap(), expected);
    Some(())
}
