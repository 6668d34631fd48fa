//! A request that can be signed, changed and sent again, and what came back.

use ack_axum::Refusal;
use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::{ORIGIN, Party, unique};

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) method: &'static str,
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

/// What goes into an RFC 9421 signature.
pub(crate) struct Signing {
    /// Each covered component as it is written, with its value.
    pub(crate) components: Vec<(String, String)>,
    pub(crate) parameters: Vec<(&'static str, String)>,
}

impl Signing {
    /// Covers a component, in place of any of that name.
    pub(crate) fn cover(&mut self, name: &str, value: &str) {
        self.omit(name);
        self.components.push((format!("\"{name}\""), value.to_owned()));
    }

    pub(crate) fn set(&mut self, name: &'static str, value: impl ToString) {
        self.omit(name);
        self.parameters.push((name, value.to_string()));
    }

    /// Leaves out a component or a parameter.
    pub(crate) fn omit(&mut self, name: &str) {
        self.components.retain(|(known, _)| known.trim_matches('"') != name);
        self.parameters.retain(|(known, _)| *known != name);
    }
}

impl Call {
    pub(crate) fn new(method: &'static str, path: &str, body: impl ToString) -> Self {
        Self { method, path: path.into(), headers: HeaderMap::new(), body: body.to_string() }
    }

    pub(crate) fn get(path: &str) -> Self {
        Self::new("GET", path, "")
    }

    pub(crate) fn post(path: &str, body: impl ToString) -> Self {
        Self::new("POST", path, body)
    }

    /// A JSON-RPC call to `/a2a`, with the id 7.
    pub(crate) fn rpc(method: &str, params: Value) -> Self {
        Self::post("/a2a", json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
    }

    pub(crate) fn message(message: &Value) -> Self {
        Self::rpc("message/send", json!({"message": message}))
    }

    pub(crate) fn handshake(jwt: &str) -> Self {
        let parts = json!([{"kind": "data", "data": {"jwt": jwt}}]);
        Self::message(
            &json!({"kind": "message", "messageId": unique(), "role": "user", "parts": parts}),
        )
    }

    /// A copy with this header set.
    pub(crate) fn header(&self, name: &'static str, value: impl AsRef<str>) -> Self {
        let mut call = self.clone();
        call.headers.insert(name, value.as_ref().parse().unwrap());
        call
    }

    /// A copy with a fresh signature for [`ORIGIN`].
    pub(crate) fn signed(&self, party: &Party) -> Self {
        self.signed_with(party, |_| {})
    }

    /// The same, after `edit`. A `Signature-Agent` or `Content-Digest` that is set already stays.
    pub(crate) fn signed_with(&self, party: &Party, edit: impl FnOnce(&mut Signing)) -> Self {
        let hash = BASE64_STANDARD.encode(digest(&SHA256, self.body.as_bytes()));
        let mut call = self.clone();
        let mut signing = Signing { components: Vec::new(), parameters: Vec::new() };
        signing.cover("@method", self.method);
        signing.cover("@target-uri", &format!("{ORIGIN}{}", self.path));
        for (name, usual) in [
            ("signature-agent", Some(format!("\"{}\"", party.did))),
            ("content-digest", (!self.body.is_empty()).then(|| format!("sha-256=:{hash}:"))),
            ("ack-credential", party.credential.clone()),
        ] {
            let given = self.headers.get(name).map(|value| value.to_str().unwrap().to_owned());
            if let Some(value) = given.or(usual) {
                signing.cover(name, &value);
                call = call.header(name, value);
            }
        }
        signing.set("created", party.now());
        signing.set("keyid", format!("\"{}\"", party.key.public_key().thumbprint()));
        signing.set("nonce", format!("\"{}\"", unique()));
        edit(&mut signing);

        let (mut base, mut names) = (String::new(), Vec::new());
        for (name, value) in signing.components {
            base += &format!("{name}: {value}\n");
            names.push(name);
        }
        let mut input = format!("({})", names.join(" "));
        input.extend(signing.parameters.iter().map(|(name, value)| format!(";{name}={value}")));
        let signature = party.sign(&format!("{base}\"@signature-params\": {input}"));
        (call.header("signature-input", format!("sig1={input}")))
            .header("signature", format!("sig1=:{}:", BASE64_STANDARD.encode(signature)))
    }

    pub(crate) fn request(self) -> Request<Body> {
        let request = Request::builder().method(self.method).uri(self.path);
        let mut request = request.body(self.body.into()).unwrap();
        *request.headers_mut() = self.headers;
        request
    }

    pub(crate) async fn send(self, app: &Router) -> Seen {
        Seen::read(app.clone().oneshot(self.request()).await.unwrap()).await
    }
}

#[derive(Debug)]
pub(crate) struct Seen {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// From the response's extensions.
    pub(crate) refusal: Option<Refusal>,
    pub(crate) text: String,
}

impl Seen {
    pub(crate) async fn read<B: http_body::Body<Error: std::fmt::Debug>>(
        response: Response<B>,
    ) -> Self {
        let (mut head, body) = response.into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let refusal = head.extensions.remove();
        Self { status: head.status.as_u16(), headers: head.headers, refusal, text }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    /// All lines of a header, joined. Empty if there is none.
    pub(crate) fn header(&self, name: &str) -> String {
        let lines = self.headers.get_all(name).iter().map(|line| line.to_str().unwrap());
        lines.collect::<Vec<_>>().join(", ")
    }
}
