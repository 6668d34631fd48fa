//! The built-in functions of OPA that regorus lacks, or that we replace.
//!
//! JSON in text goes through our strict reader. regorus's own takes one of `serde_json`'s reserved
//! keys for a number of any size, and works out all of its digits in one step that no time limit
//! interrupts.

use aws_lc_rs::{constant_time, digest, hmac};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use ipnet::IpNet;
use regorus::{Engine, Value};

use crate::BoxError;
use crate::proto::json;

/// `None` leaves the call undefined, as an error in a built-in function does in OPA.
type Function = fn(&[Value]) -> Option<Value>;

const FUNCTIONS: [(&str, u8, Function); 15] = [
    ("json.unmarshal", 1, |args| unmarshal(text(args, 0)?.as_bytes())),
    ("json.is_valid", 1, |args| {
        Some(text(args, 0).and_then(|text| unmarshal(text.as_bytes())).is_some().into())
    }),
    ("to_number", 1, to_number),
    ("array.flatten", 1, flatten),
    ("crypto.sha1", 1, |args| hash(&digest::SHA1_FOR_LEGACY_USE_ONLY, args)),
    ("crypto.sha256", 1, |args| hash(&digest::SHA256, args)),
    ("crypto.hmac.sha1", 2, |args| mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, args)),
    ("crypto.hmac.sha256", 2, |args| mac(hmac::HMAC_SHA256, args)),
    ("crypto.hmac.sha512", 2, |args| mac(hmac::HMAC_SHA512, args)),
    ("crypto.hmac.equal", 2, |args| {
        let (one, other) = (text(args, 0)?.as_bytes(), text(args, 1)?.as_bytes());
        Some(constant_time::verify_slices_are_equal(one, other).is_ok().into())
    }),
    ("io.jwt.decode", 1, decode_jwt),
    ("io.jwt.verify_hs256", 2, |args| verify_jwt(hmac::HMAC_SHA256, args)),
    ("io.jwt.verify_hs384", 2, |args| verify_jwt(hmac::HMAC_SHA384, args)),
    ("io.jwt.verify_hs512", 2, |args| verify_jwt(hmac::HMAC_SHA512, args)),
    ("net.cidr_intersects", 2, |args| {
        let (one, other): (IpNet, IpNet) =
            (text(args, 0)?.parse().ok()?, text(args, 1)?.parse().ok()?);
        Some((one.contains(&other) || other.contains(&one)).into())
    }),
];

pub(super) fn add_to(engine: &mut Engine) -> Result<(), BoxError> {
    for (name, arguments, function) in FUNCTIONS {
        let call = move |args: Vec<Value>| Ok(function(&args).unwrap_or(Value::Undefined));
        engine.add_extension(name.to_owned(), arguments, Box::new(call))?;
    }
    Ok(())
}

pub(super) fn has(name: &str) -> bool {
    FUNCTIONS.iter().any(|(known, ..)| *known == name)
}

fn text(args: &[Value], place: usize) -> Option<&str> {
    args.get(place)?.as_string().ok().map(|text| &**text)
}

fn unmarshal(text: &[u8]) -> Option<Value> {
    json::parse(text).ok().map(Value::from)
}

fn to_number(args: &[Value]) -> Option<Value> {
    match args.first()? {
        Value::Null => Some(0u64.into()),
        Value::Bool(flag) => Some(u64::from(*flag).into()),
        number @ Value::Number(_) => Some(number.clone()),
        _ => unmarshal(text(args, 0)?.as_bytes()).filter(|read| matches!(read, Value::Number(_))),
    }
}

fn flatten(args: &[Value]) -> Option<Value> {
    let mut flat = Vec::new();
    for item in args.first()?.as_array().ok()?.iter() {
        match item.as_array() {
            Ok(items) => flat.extend(items.iter().cloned()),
            Err(_) => flat.push(item.clone()),
        }
    }
    Some(flat.into())
}

fn hash(algorithm: &'static digest::Algorithm, args: &[Value]) -> Option<Value> {
    Some(hex::encode(digest::digest(algorithm, text(args, 0)?.as_bytes())).into())
}

fn mac(algorithm: hmac::Algorithm, args: &[Value]) -> Option<Value> {
    let key = hmac::Key::new(algorithm, text(args, 1)?.as_bytes());
    Some(hex::encode(hmac::sign(&key, text(args, 0)?.as_bytes())).into())
}

fn jwt_parts(token: &str) -> Option<[Vec<u8>; 3]> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok();
    token.splitn(3, '.').map(decode).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn decode_jwt(args: &[Value]) -> Option<Value> {
    let [header, claims, signature] = jwt_parts(text(args, 0)?)?;
    let object = |json: &[u8]| unmarshal(json).filter(|read| matches!(read, Value::Object(_)));
    Some(vec![object(&header)?, object(&claims)?, hex::encode(signature).into()].into())
}

fn verify_jwt(algorithm: hmac::Algorithm, args: &[Value]) -> Option<Value> {
    let (token, key) = (text(args, 0)?, hmac::Key::new(algorithm, text(args, 1)?.as_bytes()));
    let ([.., signature], (signed, _)) = (jwt_parts(token)?, token.rsplit_once('.')?);
    Some(hmac::verify(&key, signed.as_bytes(), &signature).is_ok().into())
}
