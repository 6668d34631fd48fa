//! An A2A endpoint that answers the handshake with a redirect.

use http::header::LOCATION;
use http::{Response, Uri};
use url::Url;

use crate::Body;
use crate::client::transport::parse_url;
use crate::client::{ClientError, ClientErrorKind};

/// Where `endpoint` is now, if the request to `asked`, at or under it, was redirected with its body.
pub(super) fn new_endpoint(
    endpoint: &Url,
    asked: &Uri,
    response: &Response<Body>,
) -> Result<Option<Url>, ClientError> {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    let Some(location) = location.filter(|_| matches!(response.status().as_u16(), 307 | 308))
    else {
        return Ok(None);
    };
    let asked = parse_url(&asked.to_string())?;
    let to = asked.join(location).ok().and_then(|url| parse_url(url.as_str()).ok());
    let mut to = (to.filter(|to| to.origin() == asked.origin()))
        .ok_or_else(|| not_followed("to another origin"))?;
    if asked.path() != endpoint.path() {
        // HTTP+JSON has its routes under the endpoint.
        let route = asked.path().strip_prefix(endpoint.path().trim_end_matches('/'));
        let base = route.and_then(|route| to.path().strip_suffix(route)).map(str::to_owned);
        to.set_path(&base.ok_or_else(|| not_followed("to a path that is no route of A2A"))?);
    }
    Ok(Some(to))
}

pub(super) fn not_followed(how: &str) -> ClientError {
    let message = format!("the A2A endpoint redirects {how}; connect to the URL that it has now");
    ClientError::new(ClientErrorKind::Transport, message)
}
