//! The bazaar extension, by which catalogues learn of a route.

use http::Method;
use serde_json::{Value, json};

use crate::Error;
use crate::proto::error::quoted;
use crate::proto::json;

pub(super) const BAZAAR: &str = "bazaar";
/// A listing travels in the headers of each 402 and each payment.
const MAX_BYTES: usize = 2048;

/// How to call a priced route, for x402's catalogues. Give it to
/// [`Price::listed`](crate::Price::listed).
///
/// Needs the feature `x402`.
///
/// ```
/// # use ack_tower::pay::Listing;
/// # use serde_json::json;
/// let listing = Listing::new(http::Method::GET, "/weather/{city}")
///     .input(json!({"units": "metric"}))
///     .output(json!({"sky": "clear"}));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Listing {
    method: Method,
    path: String,
    input: Value,
    output: Option<Value>,
}

impl Listing {
    /// The route at `path` under the agent's origin. A segment such as `{city}` is a parameter.
    pub fn new(method: Method, path: &str) -> Self {
        let parameter = |segment: &str| match segment.strip_prefix('{') {
            Some(name) => format!(":{}", name.trim_start_matches('*').trim_end_matches('}')),
            None => segment.to_owned(),
        };
        let path = path.trim().split('/').map(parameter).collect::<Vec<_>>().join("/");
        Self { method, path, input: json!({}), output: None }
    }

    /// An example of the JSON body, or for `GET` and `DELETE` of the query's parameters.
    pub fn input(self, example: Value) -> Self {
        Self { input: example, ..self }
    }

    /// An example of the JSON answer.
    pub fn output(self, example: Value) -> Self {
        Self { output: Some(example), ..self }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if !self.path.starts_with('/') || self.path.contains(['?', '#']) {
            let path = quoted(&self.path);
            return Err(Error::invalid(format!("{path} is not a path such as /report")));
        }
        if !self.has_body() && !matches!(self.method, Method::GET | Method::DELETE) {
            return Err(Error::invalid("a listing is for GET, DELETE, POST, PUT or PATCH"));
        }
        if !self.has_body() && !self.input.is_object() {
            return Err(Error::invalid("the example of a query must be a JSON object"));
        }
        if json::to_vec(&self.extension()).len() > MAX_BYTES {
            return Err(Error::invalid(format!("the listing is over {MAX_BYTES} bytes of JSON")));
        }
        Ok(())
    }

    fn has_body(&self) -> bool {
        matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
    }

    /// Its URL, with no buyer's parameters in it.
    pub(super) fn url(&self, origin: &str) -> String {
        format!("{origin}{}", self.path)
    }

    pub(super) fn extension(&self) -> Value {
        let mut info = json!({"input": {"type": "http", "method": self.method.as_str()}});
        if self.has_body() {
            info["input"]["bodyType"] = "json".into();
            info["input"]["body"] = self.input.clone();
        } else {
            info["input"]["queryParams"] = self.input.clone();
        }
        if let Some(example) = &self.output {
            info["output"] = json!({"type": "json", "example": example});
        }
        let input = json!({
            "type": "object", "required": ["type", "method"],
            "properties": {"type": {"const": "http"}, "method": {"enum": [self.method.as_str()]}},
        });
        json!({
            "info": info,
            "schema": {"type": "object", "properties": {"input": input}, "required": ["input"]},
        })
    }
}
