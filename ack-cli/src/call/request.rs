//! What a call asks for.

use std::path::Path;

use ack_axum::Trust;
use ack_axum::client::{Client, ClientError};
use ack_axum::proto::Did;
use ack_axum::proto::a2a::Message;
use ack_axum::store::Key;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::report::Report;
use crate::failure::Failure;
use crate::{files, party};

const MAX_BODY_MEBIBYTES: u64 = 256;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The URL. With --message, an A2A endpoint's URL or the agent's DID
    target: String,
    /// The method [default: GET, or POST with --data]
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// A header as "Name: value", or @FILE with one on each line, which keeps secrets out of sight
    #[arg(short = 'H', long)]
    header: Vec<String>,
    /// The body, or @FILE, or @- for standard input. JSON is sent as JSON, anything else as a form
    #[arg(short, long)]
    data: Option<String>,
    /// Make the A2A handshake, and send this text
    #[arg(short, long, value_name = "TEXT", conflicts_with_all = ["method", "header", "data"])]
    message: Option<String>,
    /// The server's DID, if it is not the did:web of the URL
    #[arg(long, value_name = "DID", value_parser = party::did)]
    server: Option<Did>,
    /// Leave the recipient out of the message, as servers on the TypeScript SDK 0.11 need
    #[arg(long, requires = "message")]
    allow_unaddressed: bool,
}

pub(super) enum Request {
    Http { url: Url, server: Option<Did>, method: Method, headers: HeaderMap, body: Bytes },
    A2a { url: Option<Url>, server: Did, text: String, allows_unaddressed: bool },
}

impl Request {
    pub(super) fn new(arguments: Arguments) -> Result<Self, Failure> {
        let Arguments { target, method, header, data, message, server, allow_unaddressed } =
            arguments;
        let url = Url::parse(&target).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let wrong = || {
            Failure::usage("call a URL such as https://example.com/path, or a DID with --message")
        };
        if let Some(text) = message {
            let server = match (server, &url) {
                (Some(server), Some(_)) => server,
                (None, Some(url)) => Did::from_url(&url.origin().ascii_serialization())?,
                (None, None) => target.parse().map_err(|_| wrong())?,
                (Some(_), None) => return Err(Failure::usage("--server goes with a URL")),
            };
            return Ok(Self::A2a { url, server, text, allows_unaddressed: allow_unaddressed });
        }
        let usual = if data.is_some() { Method::POST } else { Method::GET };
        let method = method.map_or(Ok(usual), |name| name.to_ascii_uppercase().parse());
        let method = method.map_err(|_| Failure::usage("--method is not an HTTP method"))?;
        let (url, data) = (url.ok_or_else(wrong)?, data.unwrap_or_default());
        let body: Bytes = match data.strip_prefix('@') {
            Some(file) => files::bytes(Path::new(file), MAX_BODY_MEBIBYTES)?.into(),
            None => data.into(),
        };
        let mut headers = headers(&header)?;
        if !body.is_empty() {
            let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok();
            let kind =
                if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
        }
        Ok(Self::Http { url, server, method, headers, body })
    }

    pub(super) fn is_local(&self) -> bool {
        match self {
            Self::Http { url, .. } | Self::A2a { url: Some(url), .. } => party::is_local_url(url),
            Self::A2a { server, .. } => party::is_local(server),
        }
    }

    /// The URL that is called, and that of the server's DID.
    pub(super) fn urls(&self) -> impl Iterator<Item = Url> {
        let (url, server) = match self {
            Self::Http { url, server, .. } => (Some(url), server.as_ref()),
            Self::A2a { url, server, .. } => (url.as_ref(), Some(server)),
        };
        url.cloned().into_iter().chain(server.and_then(|did| did.base_url().ok()))
    }

    /// Where release 0.1 kept the payment of this call.
    pub(super) fn former_key(&self, payer: &Did, service: &Did) -> Key {
        let [a, b, c] = match self {
            Self::Http { url, method, body, .. } => {
                [method.to_string(), url.to_string(), BASE64_STANDARD.encode(body)]
            }
            Self::A2a { url, server, text, .. } => {
                let url = url.as_ref().map_or("", Url::as_str);
                [server.canonical().into(), url.into(), text.clone()]
            }
        };
        Key::new(&["call", payer.canonical(), service.canonical(), &a, &b, &c])
    }

    pub(super) async fn send(&self, client: &Client, may_pay_again: bool) -> Report {
        self.try_send(client, may_pay_again).await.unwrap_or_else(Report::of_error)
    }

    async fn try_send(&self, client: &Client, may_pay_again: bool) -> Result<Report, ClientError> {
        match self {
            Self::Http { url, server, method, headers, body } => {
                let request = client.request(method.clone(), url).body(body.clone());
                let request =
                    headers.iter().fold(request, |r, (name, value)| r.header(name, value));
                let request = server.iter().fold(request, |r, did| r.server(did.clone()));
                let request = if may_pay_again { request.pay_again() } else { request };
                Report::of_response(request.send().await?).await
            }
            Self::A2a { url, server, text, allows_unaddressed } => {
                let connect = client.a2a(server, Trust::dids([server])?);
                let connect = url.iter().fold(connect, |c, url| c.endpoint(url.as_str()));
                let connect =
                    if *allows_unaddressed { connect.allow_unaddressed() } else { connect };
                let talk = connect.connect().await?;
                let talk = if may_pay_again { talk.pay_again() } else { talk };
                Ok(Report::of_message(&talk.send(Message::user().with_text(text)).await?))
            }
        }
    }
}

/// No message here quotes a header.
fn headers(arguments: &[String]) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    let mut add = |line: &str, place: String| {
        let header = line.split_once(':').and_then(|(name, value)| {
            let name = HeaderName::try_from(name.trim()).ok()?;
            headers.try_append(name, value.trim().try_into().ok()?).ok()
        });
        let wrong = || Failure::usage(format_args!("{place}: a header looks like \"Name: value\""));
        header.map(drop).ok_or_else(wrong)
    };
    for argument in arguments {
        let Some(file) = argument.strip_prefix('@') else {
            add(argument, "--header".into())?;
            continue;
        };
        let text = files::text(Path::new(file))?;
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            add(line, format!("{file}:{number}"))?;
        }
    }
    Ok(headers)
}
