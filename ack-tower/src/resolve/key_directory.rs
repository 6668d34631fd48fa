//! Fetches the keys of a bot that signs by Web Bot Auth.

use super::Fetcher;
use super::web::{code_of, read_json};
use crate::proto::freshness::Window;
use crate::proto::httpsig::bot::{self, KEY_DIRECTORY};
use crate::proto::{Did, DidDocument};
use crate::{Code, Refusal};

/// `name` is the did:web of the bot's origin.
pub(super) async fn fetch(
    name: &Did,
    fetcher: &Fetcher,
    window: &Window,
) -> Result<DidDocument, Refusal> {
    let url = name.base_url().ok().and_then(|origin| origin.join(KEY_DIRECTORY).ok());
    let url = url.ok_or_else(|| Refusal::new(Code::DidNotAllowed, "the bot has no origin"))?;
    let refuse = |code, why: String| Refusal::new(code, format!("the key directory {url} {why}"));
    let body = (fetcher.get_without_redirects(&url).await)
        .map_err(|error| refuse(code_of(&error), format!("was not fetched: {error}")))?;
    (read_json(&body).and_then(|json| bot::read_directory(name, &json, window)))
        .map_err(|error| refuse(Code::DidNotFound, format!("cannot be used: {error}")))
}
